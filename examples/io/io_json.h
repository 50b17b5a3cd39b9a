/* io_json.h - reads JSON (RFC 8259) into a tree, and writes its strings and numbers. */

#ifndef IO_JSON_H_INCLUDED
#define IO_JSON_H_INCLUDED

#include "io_base.h"

#define IO_JSON_DEPTH_LIMIT 200      /* arrays and objects inside each other */
#define IO_JSON_VALUE_LIMIT 50000000 /* values in one text */

typedef enum io_json_kind {
    IO_JSON_NULL,
    IO_JSON_BOOLEAN,
    IO_JSON_NUMBER,
    IO_JSON_STRING,
    IO_JSON_ARRAY,
    IO_JSON_OBJECT
} io_json_kind;

typedef struct io_json {
    io_json_kind kind;
    char *key;             /* if it is a member of an object */
    char *text;            /* a string's, in UTF-8; \u0000 and half a surrogate pair become U+FFFD */
    double number;         /* always finite; a boolean's is 0 or 1 */
    struct io_json *items; /* an array's or an object's, in the order written */
    size_t count;
} io_json;

/* `name` begins any message, as in "name:12: expected ...". After a failure there is nothing to free. */
fx_status io_json_parse(const char *text, size_t size, const char *name, io_json *root, fx_error *error);
void io_json_free(io_json *root);

/* These take NULL or a value of another kind, and then give NULL, 0 or the fallback, so calls can be chained. */
const io_json *io_json_get(const io_json *object, const char *key);
const io_json *io_json_at(const io_json *array, size_t index);
size_t io_json_count(const io_json *array);
double io_json_number(const io_json *value, double fallback); /* of a number or a boolean */
const char *io_json_text(const io_json *value, const char *fallback);

/* Writes any bytes as a quoted string that is valid UTF-8 and safe inside an HTML script element. A byte that
   is not part of UTF-8 stands for its Latin-1 character. */
void io_json_write_string(FILE *file, const char *text);
/* Whole numbers in full, others to 9 digits, which is all that a float holds; null for NaN and infinity. */
void io_json_write_number(FILE *file, double number);

#endif /* IO_JSON_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_JSON_IMPLEMENTED)
#define IO_JSON_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* ==== Reading ========================================================================================= */

typedef struct ioi_json_parser {
    const char *start, *at, *end, *name;
    size_t value_count;
    fx_error *error;
} ioi_json_parser;

static fx_status ioi_json_fail(const ioi_json_parser *parser, fx_status status, const char *cause) {
    size_t line = 1;
    for (const char *c = parser->start; c < parser->at; c++) {
        line += *c == '\n' || (*c == '\r' && (c + 1 == parser->end || c[1] != '\n'));
    }
    const char *cut = status == FX_INVALID && parser->at == parser->end ? ", but the JSON ends here" : "";
    return io_fail(parser->error, status, "%s:%zu: %s%s", parser->name, line, cause, cut);
}

static bool ioi_json_at_any(const ioi_json_parser *parser, const char *characters) {
    return parser->at < parser->end && *parser->at && strchr(characters, *parser->at);
}

static void ioi_json_skip_space(ioi_json_parser *parser) {
    while (ioi_json_at_any(parser, " \n\r\t")) parser->at++;
}

static bool ioi_json_take(ioi_json_parser *parser, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(parser->end - parser->at) < size || memcmp(parser->at, word, size) != 0) return false;
    parser->at += size;
    return true;
}

static bool ioi_json_take_mark(ioi_json_parser *parser, const char *mark) {
    ioi_json_skip_space(parser);
    return ioi_json_take(parser, mark);
}

/* The four digits after \u, or -1. */
static long ioi_json_code_unit(ioi_json_parser *parser) {
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        if (!ioi_json_at_any(parser, "0123456789abcdefABCDEF")) return -1;
        digits[i] = *parser->at++;
    }
    return strtol(digits, NULL, 16);
}

static long ioi_json_code_point(ioi_json_parser *parser) {
    long code = ioi_json_code_unit(parser);
    if (code >= 0xD800 && code < 0xDC00) {
        ioi_json_parser ahead = *parser;
        long low = ioi_json_take(&ahead, "\\u") ? ioi_json_code_unit(&ahead) : -1;
        if (low >= 0xDC00 && low < 0xE000) {
            parser->at = ahead.at;
            return 0x10000 + (code - 0xD800) * 0x400 + (low - 0xDC00);
        }
    }
    return code == 0 || (code >= 0xD800 && code < 0xE000) ? 0xFFFD : code;
}

static char *ioi_json_put_utf8(char *out, long code) {
    static const long leads[] = {0, 0xC0, 0xE0, 0xF0};
    int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(leads[tail] | code >> 6 * tail);
    while (tail--) *out++ = (char)(0x80 | (code >> 6 * tail & 0x3F));
    return out;
}

/* Decodes what follows a backslash. Returns the end of what it wrote, or NULL. */
static char *ioi_json_escape(ioi_json_parser *parser, char *out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (ioi_json_take(parser, "u")) {
        long code = ioi_json_code_point(parser);
        return code < 0 ? NULL : ioi_json_put_utf8(out, code);
    }
    if (!ioi_json_at_any(parser, letters)) return NULL;
    *out = meanings[strchr(letters, *parser->at++) - letters];
    return out + 1;
}

/* From just after the opening quote. No escape is shorter than what it stands for. */
static fx_status ioi_json_string(ioi_json_parser *parser, char **text) {
    size_t size = 0, left = (size_t)(parser->end - parser->at);
    while (size < left && parser->at[size] != '"') size += parser->at[size] == '\\' ? 2 : 1;
    char *out = *text = (char *)calloc(size + 1, 1);
    if (!out) return ioi_json_fail(parser, FX_OUT_OF_MEMORY, "out of memory");
    while (parser->at < parser->end && *parser->at != '"' && (unsigned char)*parser->at >= ' ') {
        char c = *parser->at++;
        if (c != '\\') {
            *out++ = c;
            continue;
        }
        out = ioi_json_escape(parser, out);
        if (!out) return ioi_json_fail(parser, FX_INVALID, "expected an escape such as \\\\, \\n or \\u00e9");
    }
    return ioi_json_take(parser, "\"") ? FX_OK
                                       : ioi_json_fail(parser, FX_INVALID, "expected a closing quote");
}

static fx_status ioi_json_numeral(ioi_json_parser *parser, double *number) {
    char digits[400], *end; /* a copy, since the text need not end in a 0 */
    size_t size = 0;
    while (size + 1 < sizeof digits && ioi_json_at_any(parser, "0123456789.-+eE"))
        digits[size++] = *parser->at++;
    digits[size] = 0;
    *number = strtod(digits, &end);
    if (size == 0)
        return ioi_json_fail(parser, FX_INVALID, "expected a JSON value, which a comment or NaN is not");
    if (*end || !isfinite(*number)) return ioi_json_fail(parser, FX_INVALID, "expected a finite number");
    return FX_OK;
}

/* The capacity is implied: it doubles whenever the count is a power of two. */
static io_json *ioi_json_add_item(io_json *parent) {
    size_t count = parent->count;
    if (!(count & (count - 1))) {
        io_json *items = (io_json *)realloc(parent->items, (count ? 2 * count : 1) * sizeof *items);
        if (!items) return NULL;
        parent->items = items;
    }
    return (io_json *)memset(&parent->items[parent->count++], 0, sizeof(io_json));
}

static fx_status ioi_json_key(ioi_json_parser *parser, char **key) {
    if (!ioi_json_take_mark(parser, "\""))
        return ioi_json_fail(parser, FX_INVALID, "expected a key in quotes");
    fx_status status = ioi_json_string(parser, key);
    if (status != FX_OK) return status;
    return ioi_json_take_mark(parser, ":") ? FX_OK : ioi_json_fail(parser, FX_INVALID, "expected ':'");
}

static fx_status ioi_json_value(ioi_json_parser *parser, io_json *value, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): at most IO_JSON_DEPTH_LIMIT deep */
static fx_status ioi_json_items(ioi_json_parser *parser, io_json *parent, io_json_kind kind, int depth) {
    bool keyed = kind == IO_JSON_OBJECT;
    parent->kind = kind;
    if (depth == IO_JSON_DEPTH_LIMIT) return ioi_json_fail(parser, FX_TOO_LARGE, "it nests over 200 deep");
    if (ioi_json_take_mark(parser, keyed ? "}" : "]")) return FX_OK;
    do {
        io_json *item = ioi_json_add_item(parent);
        if (!item) return ioi_json_fail(parser, FX_OUT_OF_MEMORY, "out of memory");
        fx_status status = keyed ? ioi_json_key(parser, &item->key) : FX_OK;
        if (status == FX_OK) status = ioi_json_value(parser, item, depth + 1);
        if (status != FX_OK) return status;
    } while (ioi_json_take_mark(parser, ","));
    if (ioi_json_take_mark(parser, keyed ? "}" : "]")) return FX_OK;
    return ioi_json_fail(parser, FX_INVALID, keyed ? "expected ',' or '}'" : "expected ',' or ']'");
}

/* NOLINTNEXTLINE(misc-no-recursion): at most IO_JSON_DEPTH_LIMIT deep */
static fx_status ioi_json_value(ioi_json_parser *parser, io_json *value, int depth) {
    if (++parser->value_count > IO_JSON_VALUE_LIMIT) {
        return ioi_json_fail(parser, FX_TOO_LARGE, "it has over 50 million values");
    }
    ioi_json_skip_space(parser);
    if (ioi_json_take(parser, "{")) return ioi_json_items(parser, value, IO_JSON_OBJECT, depth);
    if (ioi_json_take(parser, "[")) return ioi_json_items(parser, value, IO_JSON_ARRAY, depth);
    if (ioi_json_take(parser, "null")) return FX_OK;
    if (ioi_json_take(parser, "\"")) {
        value->kind = IO_JSON_STRING;
        return ioi_json_string(parser, &value->text);
    }
    bool truth = ioi_json_take(parser, "true");
    if (truth || ioi_json_take(parser, "false")) {
        value->kind = IO_JSON_BOOLEAN;
        value->number = truth;
        return FX_OK;
    }
    value->kind = IO_JSON_NUMBER;
    return ioi_json_numeral(parser, &value->number);
}

fx_status io_json_parse(const char *text, size_t size, const char *name, io_json *root, fx_error *error) {
    ioi_json_parser parser = {text, text, text + size, name, 0, error};
    memset(root, 0, sizeof *root);
    ioi_json_take(&parser, "\xEF\xBB\xBF");
    fx_status status = ioi_json_value(&parser, root, 0);
    ioi_json_skip_space(&parser);
    if (status == FX_OK && parser.at < parser.end) {
        status = ioi_json_fail(&parser, FX_INVALID, "expected nothing more after the JSON value");
    }
    if (status != FX_OK) io_json_free(root);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most IO_JSON_DEPTH_LIMIT deep */
void io_json_free(io_json *root) {
    for (size_t i = 0; i < root->count; i++) io_json_free(&root->items[i]);
    free(root->items);
    free(root->key);
    free(root->text);
    memset(root, 0, sizeof *root);
}

const io_json *io_json_get(const io_json *object, const char *key) {
    if (!object || object->kind != IO_JSON_OBJECT) return NULL;
    for (size_t i = 0; i < object->count; i++) {
        if (strcmp(object->items[i].key, key) == 0) return &object->items[i];
    }
    return NULL;
}

size_t io_json_count(const io_json *array) {
    return array && array->kind == IO_JSON_ARRAY ? array->count : 0;
}

const io_json *io_json_at(const io_json *array, size_t index) {
    return index < io_json_count(array) ? &array->items[index] : NULL;
}

double io_json_number(const io_json *value, double fallback) {
    return value && (value->kind == IO_JSON_NUMBER || value->kind == IO_JSON_BOOLEAN) ? value->number
                                                                                      : fallback;
}

const char *io_json_text(const io_json *value, const char *fallback) {
    return value && value->kind == IO_JSON_STRING ? value->text : fallback;
}

/* ==== Writing ========================================================================================= */

void io_json_write_string(FILE *file, const char *text) {
    fputc('"', file);
    while (*text) {
        unsigned code;
        size_t size = io_utf8_get(text, &code);
        bool control = code < ' ' || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029;
        if (size == 0 || control || code == '<' || code == '>' || code == '&') {
            fprintf(file, "\\u%04x", code);
        } else {
            if (code == '"' || code == '\\') fputc('\\', file);
            fwrite(text, 1, size, file);
        }
        text += size ? size : 1;
    }
    fputc('"', file);
}

void io_json_write_number(FILE *file, double number) {
    if (!isfinite(number)) {
        fputs("null", file);
    } else if (number == floor(number) && fabs(number) < 1e18) {
        fprintf(file, "%lld", (long long)number);
    } else {
        fprintf(file, "%.9g", number);
    }
}

#endif /* IO_IMPLEMENTATION */

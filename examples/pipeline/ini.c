#include "ini.h"

#include "pool.h"
#include <ctype.h>
#include <string.h>

#define BLANKS " \t"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1])) text[--length] = 0;
    return text;
}

static char *normalise(char *word) {
    word = trim(word);
    for (char *c = word; *c; c++) *c = (char)(*c == '-' || *c == ' ' ? '_' : tolower((unsigned char)*c));
    return word;
}

static bool is_blank_or_comment(const char *text) {
    return strchr("#;", text[strspn(text, BLANKS)]) != NULL;
}

static void append(ini *ini, const ini_entry *entry) {
    ini_entry *kept = pool_array(1, sizeof *kept);
    *kept = *entry;
    *(ini->last ? &ini->last->next : &ini->first) = kept;
    ini->last = kept;
}

static void split_title(char *title, ini_entry *entry) {
    title = trim(title);
    char *end = title + strcspn(title, "." BLANKS);
    entry->name = *end ? trim(end + 1) : "";
    *end = 0;
    entry->section = normalise(title);
}

static fx_status read_heading(char *line, ini_entry *entry, fx_error *error) {
    char *end = strchr(line, ']');
    if (!end || !is_blank_or_comment(end + 1)) {
        return io_fail(error, FX_INVALID, "%s: a heading is one name in brackets, such as [gas]",
                       entry->place);
    }
    *end = 0;
    split_title(line + 1, entry);
    entry->key = entry->value = NULL;
    return FX_OK;
}

/* A comment needs a blank before it, so that name.####.obj stays whole. */
static void cut_comment(char *text) {
    for (char *c = text; *c; c++) {
        if (strchr(BLANKS, *c) && (c[1] == '#' || c[1] == ';')) {
            *c = 0;
            return;
        }
    }
}

static fx_status read_value(char *text, ini_entry *entry, fx_error *error) {
    char *start = text + strspn(text, BLANKS);
    if (*start != '"' && *start != '\'') {
        if (entry->in_file) cut_comment(text);
        entry->value = trim(text);
        return FX_OK;
    }
    char *end = strchr(start + 1, *start);
    if (!end || !is_blank_or_comment(end + 1)) {
        return io_fail(error, FX_INVALID, "%s: %s; put one pair of quotes round the whole value",
                       entry->place,
                       end ? "there is text after the closing quote" : "the quote is not closed");
    }
    *end = 0;
    entry->value = start + 1;
    return FX_OK;
}

static fx_status read_setting(char *line, ini_entry *entry, fx_error *error) {
    char *equals = strchr(line, '=');
    if (!equals || equals == line) {
        return io_fail(error, FX_INVALID,
                       "%s: expected key = value, a [section] or a # comment, not \"%.60s\"", entry->place,
                       line);
    }
    *equals = 0;
    entry->key = normalise(line);
    if (!entry->section) {
        return io_fail(error, FX_INVALID, "%s: \"%.60s\" comes before any section; begin with [shot]",
                       entry->place, entry->key);
    }
    return read_value(equals + 1, entry, error);
}

/* Text pasted from a web page has no-break spaces, which look like any other. Quotes protect them. */
static void mend_spaces(char *line) {
    for (char *c = line; *c && *c != '"' && *c != '\''; c++) {
        if (c[0] == '\xc2' && c[1] == '\xa0') c[0] = c[1] = ' ';
    }
}

/* Ends the line that *text is at, and moves to the next. */
static char *take_line(char **text) {
    char *line = *text, *end = line + strcspn(line, "\r\n");
    *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != 0);
    *end = 0;
    mend_spaces(line);
    return trim(line);
}

static fx_status parse(ini *ini, const char *path, char *text, fx_error *error) {
    ini_entry entry = {.in_file = true};
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
    for (int number = 1, count = 0; *text; number++) {
        char *line = take_line(&text);
        if (is_blank_or_comment(line)) continue;
        entry.place = pool_text("%s:%d", path, number);
        if (++count > INI_ENTRY_LIMIT) {
            return io_fail(error, FX_TOO_LARGE, "%s: a shot may have %d headings and settings", entry.place,
                           INI_ENTRY_LIMIT);
        }
        fx_status status =
            *line == '[' ? read_heading(line, &entry, error) : read_setting(line, &entry, error);
        if (status != FX_OK) return status;
        append(ini, &entry);
    }
    return FX_OK;
}

fx_status ini_read(ini *ini, const char *path, fx_error *error) {
    io_bytes bytes;
    fx_status status = io_read_file(path, &bytes, error);
    if (status != FX_OK) return status;
    if (bytes.size > INI_SIZE_LIMIT) {
        status = io_fail(error, FX_TOO_LARGE, "%s: it has %zu bytes; a shot may have %d", path, bytes.size,
                         INI_SIZE_LIMIT);
    } else if (memchr(bytes.data, 0, bytes.size)) {
        status =
            io_fail(error, FX_UNSUPPORTED, "%s: it is binary or UTF-16; save a shot as UTF-8 text", path);
    } else {
        status = parse(ini, path, pool_text("%s", (const char *)bytes.data), error);
    }
    io_bytes_free(&bytes);
    return status;
}

const ini_entry *ini_unwrap(const ini_entry *entry) {
    ini_entry *inner = pool_array(1, sizeof *inner);
    *inner = *entry;
    inner->unwrapped = true;
    split_title(pool_text("%s", entry->name), inner);
    return inner;
}

fx_status ini_set(ini *ini, const char *setting, fx_error *error) {
    ini_entry entry = {.place = pool_text("--set %.100s", setting)};
    char *text = pool_text("%s", setting), *equals = strchr(text, '=');
    if (equals) *equals = 0;
    char *dot = strrchr(text, '.');
    if (!equals || !dot) return io_fail(error, FX_INVALID, "%s: expected section.key=value", entry.place);
    *dot = 0;
    split_title(text, &entry);
    entry.key = normalise(dot + 1);
    fx_status status = read_value(equals + 1, &entry, error);
    if (status == FX_OK) append(ini, &entry);
    return status;
}

#include "curve.h"

#include "pool.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS " \t,()[]"

typedef struct token {
    double number;
    bool is_frame; /* a colon follows it */
    bool tight;    /* only a comma parts it from the digits before, so it may be their decimals */
} token;

typedef struct tokens {
    token *items;
    size_t count;
} tokens;

static fx_status scan(const char *text, tokens *found, fx_error *error) {
    found->items = pool_array(strlen(text) / 2 + 1, sizeof(token));
    for (const char *c = text + strspn(text, SEPARATORS); *c; c += strspn(c, SEPARATORS)) {
        char *end = NULL;
        token *item = &found->items[found->count++];
        item->number = strtod(c, &end);
        if (end == c || !strchr(SEPARATORS ":", *end) || !isfinite(item->number)) {
            return io_fail(error, FX_INVALID, "\"%.*s\" is not a number", (int)strcspn(c, SEPARATORS), c);
        }
        item->tight = c - text >= 2 && c[-1] == ',' && isdigit((unsigned char)c[-2]);
        c = end + strspn(end, " \t");
        item->is_frame = *c == ':';
        c += item->is_frame;
    }
    return FX_OK;
}

/* Tight commas pass only where they cannot be decimal ones: in "1,2,3" for a vector, and before a frame. */
static bool has_decimal_comma(const tokens *all, size_t components) {
    size_t run = 1; /* numbers in a row that tight commas join */
    for (size_t i = 1; i <= all->count; i++) {
        if (i < all->count && all->items[i].tight && !all->items[i].is_frame) {
            run++;
        } else if (run > 1 && run != components) {
            return true;
        } else {
            run = 1;
        }
    }
    return false;
}

static fx_status read_row(const token *row, size_t components, curve *made, fx_error *error) {
    size_t index = made->count++;
    if (made->frames) {
        if (!row->is_frame)
            return io_fail(error, FX_INVALID, "expected a frame and a colon at %g", row->number);
        if (index > 0 && row->number <= made->frames[index - 1]) {
            return io_fail(error, FX_INVALID, "frame %g follows frame %g; keys must be in order", row->number,
                           made->frames[index - 1]);
        }
        made->frames[index] = row++->number;
    }
    double parts[3] = {0, 0, 0};
    for (size_t i = 0; i < components; i++) {
        if (row[i].is_frame)
            return io_fail(error, FX_INVALID, "expected a value before frame %g", row[i].number);
        parts[i] = row[i].number;
    }
    made->values[index] = fx_d3(parts[0], parts[1], parts[2]);
    return FX_OK;
}

fx_status curve_parse(const char *text, size_t components, curve *made, fx_error *error) {
    tokens all = {0};
    fx_status status = scan(text, &all, error);
    if (status != FX_OK) return status;
    if (has_decimal_comma(&all, components)) {
        return io_fail(
            error, FX_INVALID,
            "\"%.60s\" seems to have a decimal comma; write 1.5 for 1,5 and 1000 for 1,000, and put a "
            "space after a comma that parts numbers",
            text);
    }
    bool keyed = all.count > 0 && all.items[0].is_frame;
    size_t width = components + keyed;
    if (all.count == 0 || all.count % width != 0) {
        return io_fail(error, FX_INVALID, "expected %s%s, not \"%.60s\"",
                       components == 1 ? "a number" : "three numbers", keyed ? " after each frame" : "",
                       text);
    }
    *made = (curve){.values = pool_array(all.count / width, sizeof(fx_dvec3)),
                    .frames = keyed ? pool_array(all.count / width, sizeof(double)) : NULL};
    for (size_t i = 0; i < all.count && status == FX_OK; i += width) {
        status = read_row(&all.items[i], components, made, error);
    }
    return status;
}

fx_dvec3 curve_at(const curve *curve, double frame) {
    if (curve->count == 0) return fx_d3(0, 0, 0);
    if (!curve->frames || frame <= curve->frames[0]) return curve->values[0];
    size_t before = 0, after = curve->count - 1;
    if (frame >= curve->frames[after]) return curve->values[after];
    while (after - before > 1) {
        size_t middle = (before + after) / 2;
        *(curve->frames[middle] <= frame ? &before : &after) = middle;
    }
    double share = (frame - curve->frames[before]) / (curve->frames[after] - curve->frames[before]);
    fx_dvec3 change = fx_d3_sub(curve->values[after], curve->values[before]);
    return fx_d3_add(curve->values[before], fx_d3_scale(change, share));
}

float curve_item(const curve *list, size_t index) {
    return (float)list->values[list->count > 1 ? index : 0].x;
}

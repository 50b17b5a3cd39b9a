/* A libFuzzer target for the values of a shot: numbers, vectors and keyed curves; and patterns, against the last line. */
#include "../../examples/pipeline/curve.h"
#include "../../examples/pipeline/pattern.h"
#include "../../examples/pipeline/pool.h"
#include "input.h"

static void check_curve(const char *text, size_t components) {
    curve made;
    fx_error error;
    if (curve_parse(text, components, &made, &error) != FX_OK) return;
    require(made.count > 0);
    for (size_t i = 0; made.frames && i < made.count; i++) {
        require(isfinite(made.values[i].x) && (i == 0 || made.frames[i] > made.frames[i - 1]));
        curve_at(&made, made.frames[i] + 0.5);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = pool_text("%.*s", (int)size, size ? (const char *)data : ""),
               *path = strrchr(text, '\n');
    check_curve(text, 1);
    check_curve(text, 3);
    if (path) pattern_matches(pool_text("%.*s", (int)(path - text), text), path + 1);
    while (pattern_next(&text)) continue;
    pool_free();
    return 0;
}

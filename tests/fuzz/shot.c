/* A libFuzzer target for shot files. The input is a file, and its last line is also given to --set. */
#define _POSIX_C_SOURCE 200809L
#include "../../examples/pipeline/pool.h"
#include "../../examples/pipeline/shot.h"
#include "input.h"

static void hash_sections(const shot *shot) {
    const void *const lists[] = {shot->settings, shot->dust,   shot->gas,   shot->liquid, shot->camera,
                                 shot->paths,    shot->wheels, shot->marks, shot->props,  shot->overrides};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const section *each = lists[i]; each; each = each->next) shot_hash(0, each, 10.5);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = write_input("input.ini", data, size);
    const char *last = strrchr(pool_text("%.*s", (int)size, size ? (const char *)data : ""), '\n');
    const cli_list sets = {{last ? last + 1 : ""}, last && last[1]};
    shot shot;
    fx_error error;
    if (shot_read(path, size % 2 ? "car.usda" : NULL, &sets, &shot, &error) == FX_OK) {
        hash_sections(&shot);
        if (shot.edited) hash_sections(shot.edited);
    } else {
        require_named(&error, sets.count && error.text[0] == '-' ? "--set" : path);
    }
    pool_free();
    return 0;
}

/* A libFuzzer target for the table that a derez reads back. It runs in a folder that holds tests/samples/derez.ini. */
#include "../../examples/pipeline/derez.h"
#include "../../examples/pipeline/pool.c" /* NOLINT(bugprone-suspicious-include): to keep the shot out of the pool */
#include "input.h"

#define TABLE "input.csv"

static world pillar;
static block *kept;

static void plan(void) {
    static shot shot;
    static camera camera;
    const cli_list sets = {{"cubes.table=" TABLE}, 1};
    fx_error error;
    require(shot_read("derez.ini", NULL, &sets, &shot, &error) == FX_OK &&
            world_load(&pillar, &shot, 1, true, &error) == FX_OK &&
            camera_fit(&camera, &pillar, &error) == FX_OK);
    write_input(TABLE, "", 0);
    require(derez_plan(pillar.derez, &camera, &error) != FX_OK && strstr(error.text, "it has no rows"));
    kept = latest;
    latest = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!kept) plan();
    write_input(TABLE, data, size);
    fx_error error;
    if (derez_read_table(pillar.derez, &error) != FX_OK) require(strstr(error.text, TABLE) != NULL);
    io_names_free(&pillar.warnings);
    pool_free();
    return 0;
}

#include "world.h"

#include "derez.h"
#include "dump.h"
#include "hash.h"
#include "pool.h"

double world_time(const world *world, double frame) {
    return frame / world->assets.frame_rate;
}

void world_guess(world *world, const char *key, const char *value, const char *reason) {
    guess **place = &world->guesses;
    while (*place) place = &(*place)->next;
    *place = pool_array(1, sizeof **place);
    **place = (guess){key, value, reason, NULL};
}

double world_two_digits(double value) {
    const double digit = pow(10, floor(log10(value)) - 1);
    return round(value / digit) * digit;
}

double world_fit(world *world, const char *key, double given, double fitted, const char *reason) {
    if (!isnan(given)) return given;
    const double rounded = world_two_digits(fitted);
    world_guess(world, key, pool_text("%g", rounded), reason);
    return rounded;
}

void world_warn(world *world, const char *text) {
    if (!io_names_add(&world->warnings, "%s", text)) cli_warn("%s", text);
}

void world_announce(world *world) {
    for (size_t i = 0; i < world->info->piece_count; i++) {
        const traffic_part *source = &world->parts[world->info->pieces[i].part];
        const char *warning = asset_blink_warning(source->asset, source->part, "part of a vehicle");
        if (warning) world_warn(world, warning);
    }
    for (const asset *each = world->assets.input; each; each = each->next) {
        for (size_t i = 0; i < each->scene.warnings.count; i++)
            world_warn(world, each->scene.warnings.items[i]);
    }
    cli_warn_all(&world->warnings);
    for (const guess *each = world->guesses; each; each = each->next) {
        cli_note("guessed %s: %s (%s)", each->key, each->value, each->reason);
    }
}

uint64_t world_hash_space(uint64_t hash, const assets *assets) {
    hash = hash_number(hash_number(hash, assets->metres_per_unit), assets->up_axis);
    hash = hash_number(hash_number(hash, assets->frame_rate), assets->input->scene.frame_rate);
    const io_scene *input = &assets->input->scene; /* other files are converted to what it states */
    if (input->states_units) hash = hash_number(hash_number(hash, input->metres_per_unit), input->up_axis);
    return hash_vector(hash, assets->origin);
}

uint64_t world_space_key(const world *world) {
    return hash_number(world_hash_space(0, &world->assets), world->ground_is_flat ? 0 : world->floor);
}

void world_free(world *world) {
    pit_free(world->pit);
    derez_free(world->derez);
    dump_free(world->dump);
    fx_wraps_destroy(world->wraps);
    fx_traffic_destroy(world->traffic);
    fx_bvh_destroy(world->ground);
    assets_free(&world->assets);
    io_names_free(&world->warnings);
    io_names_free(&world->solvers);
}

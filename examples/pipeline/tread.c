#include "tread.h"

#include "../io/io_png.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include <stdlib.h>
#include <string.h>

#define TEXELS_ACROSS_TYRE 56

/* ==== Tyres and ground ================================================================================ */

/* Of the vehicles' wheels; without any, of the first [mark] that says. */
static void measure_tyres(tread *tread) {
    const world *world = tread->world;
    const size_t count = world->info->wheel_count;
    const fx_stroke usual = fx_stroke_defaults();
    for (size_t w = 0; w < count; w++) {
        tread->tyre_width += world->info->wheels[w].width / (float)count;
        tread->tyre_radius += world->info->wheels[w].radius / (float)count;
    }
    for (const shot_mark *each = world->shot->marks; each && tread->tyre_width == 0; each = each->head.next) {
        if (!isnan(each->width)) tread->tyre_width = (float)(each->width * world->assets.metres_per_unit);
    }
    if (tread->tyre_width == 0) tread->tyre_width = usual.width;
    if (tread->tyre_radius == 0) tread->tyre_radius = usual.radius * tread->tyre_width / usual.width;
}

static int soil_of(const shot *shot) {
    if (shot->tread->ground != SOIL_AUTO) return shot->tread->ground;
    if (shot->preview->ground == PREVIEW_ASPHALT) return SOIL_ASPHALT;
    return shot->preview->ground == PREVIEW_SAND ? SOIL_SAND : SOIL_DIRT;
}

/* The header's sizes suit a car's tyre, and a toy's or a tractor's marks are in proportion. */
static float fit_length(const tread *tread, const char *key, double given, float usual) {
    if (isnan(given) && usual == 0) return 0;
    return (float)world_fit(tread->world, key, given, usual * tread->tyre_width / fx_stroke_defaults().width,
                            "by the ground and the tyres' width");
}

static fx_soil fit_soil(const tread *tread) {
    const shot_tread *keys = tread->keys;
    fx_soil soil = tread->soil == SOIL_DIRT   ? fx_soil_defaults()
                   : tread->soil == SOIL_SAND ? fx_soil_sand()
                                              : fx_soil_asphalt();
    soil.rut = fit_length(tread, "tread.rut", keys->rut, soil.rut);
    soil.print = fit_length(tread, "tread.print", keys->print, soil.print);
    soil.berm = fit_length(tread, "tread.berm", keys->berm, soil.berm);
    if (!isnan(keys->albedo)) soil.albedo = (float)keys->albedo;
    if (!isnan(keys->specular)) soil.specular = (float)keys->specular;
    return soil;
}

/* ==== The pattern and its responses =================================================================== */

/* What is transparent is a groove. */
static fx_status read_image(const shot_tread *keys, fx_tread_pattern *pattern, fx_error *error) {
    io_bytes file = {0};
    io_image image = {0};
    fx_status status = io_read_file(keys->image, &file, error);
    if (status == FX_OK) status = io_decode_png(keys->image, file.data, file.size, &image, error);
    if (status == FX_OK && (image.width > FX_MARK_SIDE_LIMIT || image.height > FX_MARK_SIDE_LIMIT)) {
        status = io_fail(error, FX_TOO_LARGE, "%s: it is %d by %d pixels; the limit is %d a side",
                         keys->image, image.width, image.height, FX_MARK_SIDE_LIMIT);
    }
    const size_t count = status == FX_OK ? (size_t)image.width * (size_t)image.height : 0;
    float *values = pool_array(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        const unsigned char *rgba = image.pixels + 4 * i;
        values[i] = (float)((rgba[0] + rgba[1] + rgba[2]) * rgba[3]) / (3 * 255 * 255);
    }
    *pattern = (fx_tread_pattern){FX_PATTERN_IMAGE, pattern->repeats, values, image.width, image.height};
    io_image_free(&image);
    io_bytes_free(&file);
    return status == FX_OK ? FX_OK : shot_fail(error, &keys->head, "image", "%s", error->text);
}

static fx_status fit_pattern(const tread *tread, fx_tread_pattern *pattern, fx_error *error) {
    const shot_tread *keys = tread->keys;
    const fx_pattern_kind kinds[] = {tread->soil == SOIL_ASPHALT ? FX_PATTERN_ROAD : FX_PATTERN_KNOBS,
                                     FX_PATTERN_ROAD, FX_PATTERN_KNOBS, FX_PATTERN_CHEVRON, FX_PATTERN_SLICK};
    pattern->kind = kinds[keys->pattern];
    pattern->repeats = isnan(keys->repeats) ? 0 : (int)keys->repeats;
    if (!*keys->image) return FX_OK;
    if (keys->pattern) return shot_fail(error, &keys->head, "image", "give a pattern or an image, not both");
    return read_image(keys, pattern, error);
}

/* The curve's frames stand for slip or spin, which runs from `lowest` to 1. */
static fx_status take_ramp(const shot_tread *keys, const char *key, const curve *given, double lowest,
                           fx_mark_ramp *ramp, fx_error *error) {
    if (given->count > FX_MARK_RAMP_LIMIT) {
        return shot_fail(error, &keys->head, key, "it has %zu points; the limit is %d", given->count,
                         FX_MARK_RAMP_LIMIT);
    }
    if (given->count) *ramp = (fx_mark_ramp){.count = (int)given->count};
    for (size_t i = 0; i < given->count; i++) {
        const double at = given->frames ? given->frames[i] : 0;
        if (at < lowest || at > 1) {
            return shot_fail(error, &keys->head, key,
                             "it has a point at %g, but is keyed over %s, from %g to 1", at,
                             strchr(key, '_') + 1, lowest);
        }
        ramp->at[i] = (float)at;
        ramp->value[i] = (float)given->values[i].x;
    }
    return FX_OK;
}

static fx_status take_responses(const shot_tread *keys, fx_marks_desc *desc, fx_error *error) {
    const struct {
        const char *key;
        const curve *given;
        double lowest;
        fx_mark_ramp *ramp;
    } ramps[] = {{"presence_slip", &keys->presence_slip, 0, &desc->presence.slip},
                 {"presence_spin", &keys->presence_spin, -1, &desc->presence.spin},
                 {"blur_slip", &keys->blur_slip, 0, &desc->blur.slip},
                 {"blur_spin", &keys->blur_spin, -1, &desc->blur.spin},
                 {"noise_slip", &keys->noise_slip, 0, &desc->noise.slip},
                 {"noise_spin", &keys->noise_spin, -1, &desc->noise.spin}};
    fx_status status = FX_OK;
    for (size_t i = 0; i < COUNT_OF(ramps) && status == FX_OK; i++)
        status = take_ramp(keys, ramps[i].key, ramps[i].given, ramps[i].lowest, ramps[i].ramp, error);
    return status;
}

/* ==== The marks ======================================================================================= */

static uint64_t hash_ramp(uint64_t hash, const fx_mark_ramp *ramp) {
    for (int i = 0; i < ramp->count; i++) hash = hash_number(hash_number(hash, ramp->at[i]), ramp->value[i]);
    return hash_number(hash, ramp->count);
}

/* Not from the world's key: a new take of the car leaves the tiles that it has not reached by then. */
static uint64_t hash_settings(const fx_marks_desc *desc, const fx_affine *to_file) {
    const fx_tread_pattern *pattern = &desc->pattern;
    const fx_mark_response *responses[] = {&desc->presence, &desc->blur, &desc->noise};
    const double numbers[] = {pattern->kind, pattern->repeats, pattern->width,  desc->noise_size,
                              desc->seed,    desc->texel_size, desc->tile_size, desc->border};
    uint64_t hash = hash_bytes(hash_bytes(0, numbers, sizeof numbers), to_file, sizeof *to_file);
    for (size_t i = 0; i < COUNT_OF(responses); i++)
        hash = hash_ramp(hash_ramp(hash, &responses[i]->slip), &responses[i]->spin);
    if (pattern->kind != FX_PATTERN_IMAGE) return hash;
    return hash_bytes(hash, pattern->values,
                      sizeof(float) * (size_t)pattern->width * (size_t)pattern->height);
}

static uint64_t hash_soil(const fx_soil *soil) {
    const float numbers[] = {soil->rut, soil->print, soil->berm, soil->albedo, soil->specular};
    return hash_bytes(0, numbers, sizeof numbers);
}

/* The header's refusal of a texel size ends with one that fits, which is put in terms of the shot's key. */
static fx_status blame(const tread *tread, fx_status status, fx_error *error) {
    const shot_tread *keys = tread->keys;
    const double quality = tread->world->shot->settings->quality;
    const char *advice =
        status == FX_TOO_LARGE && strstr(error->text, "would fit") ? strrchr(error->text, ';') : NULL;
    if (!advice) return shot_fail(error, &keys->head, *keys->ribbons ? "ribbons" : NULL, "%s", error->text);
    return shot_fail(
        error, &keys->head, "texel_size",
        "at %g m and a quality of %g, the marks would need over %d tiles, or lie too many from the "
        "origin; %g m would fit",
        tread->texel_size * quality, quality, FX_MARK_TILE_LIMIT, strtod(advice + 1, NULL) * quality);
}

static fx_status make_marks(tread *tread, fx_error *error) {
    world *world = tread->world;
    const shot_tread *keys = tread->keys;
    const double texel = world_fit(world, "tread.texel_size", keys->texel_size,
                                   tread->tyre_width / TEXELS_ACROSS_TYRE, "a 56th of the tyres' width");
    fx_marks_desc desc = tread->soil == SOIL_ASPHALT ? fx_marks_rubber() : fx_marks_defaults();
    desc.ribbons = tread->ribbons;
    desc.noise_size = fit_length(tread, "tread.noise_size", keys->noise_size, desc.noise_size);
    desc.seed = (uint32_t)world->shot->settings->seed;
    desc.texel_size = tread->texel_size = (float)(texel / world->shot->settings->quality);
    desc.tile_size = (int)keys->tile_size;
    desc.host = world->host;
    fx_status status = fit_pattern(tread, &desc.pattern, error);
    if (status == FX_OK) status = take_responses(keys, &desc, error);
    if (status != FX_OK) return status;
    status = fx_marks_create(&desc, &tread->marks, error);
    if (status != FX_OK) return blame(tread, status, error);

    tread->info = fx_marks_inspect(tread->marks);
    tread->set = (io_mark_set){"tiles/tread", fit_soil(tread), assets_local_to_input(&world->assets),
                               tread->info->start};
    tread->bake_key = hash_settings(&desc, &tread->set.to_file);
    tread->soil_key = hash_soil(&tread->set.soil);
    return FX_OK;
}

size_t tread_change_count(const tread *tread, size_t tile) {
    size_t count = tread->changes[tile].count;
    while (count > 0 && tread->changes[tile].frames[count - 1] > tread->last_frame) count--;
    return count;
}

/* Which files a task has follows from the one before it. Left free, that one could take away files that are locked,
   or that a locked file names. */
static fx_status check_locks(const shot_tasks *keys, fx_error *error) {
    static const char *const needs[][2] = {
        {"tread/raw", "tread/ribbons"}, {"tread/shade", "tread/ribbons"}, {"tread/usd", "tread/shade"}};
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        if (!pattern_matches(keys->locked, needs[i][0]) || pattern_matches(keys->locked, needs[i][1]))
            continue;
        return shot_fail(error, &keys->head, "locked", "%s is made from %s; lock that too, or all of tread",
                         needs[i][0], needs[i][1]);
    }
    return FX_OK;
}

fx_status tread_elements(world *world, int last_frame, element_list *list, fx_error *error) {
    tread *tread = pool_array(1, sizeof *tread);
    *tread = (struct tread){
        .world = world, .keys = world->shot->tread, .last_frame = last_frame, .soil = soil_of(world->shot)};
    element *ribbons = list->items[list->count++] = tread_ribbons_element(tread);
    measure_tyres(tread);
    fx_status status = check_locks(world->shot->tasks, error);
    if (status == FX_OK) status = world_uneven_ground(world, &tread->ground, &tread->implied_ground, error);
    if (status == FX_OK) status = tread_make_ribbons(tread, ribbons, error);
    if (status == FX_OK) status = make_marks(tread, error);
    if (status != FX_OK) return status;
    if (tread->info->tile_count == 0) world_warn(world, "tread: nothing leaves a mark");
    tread_find_changes(tread);
    if (tread->keys->raw) list->items[list->count++] = tread_raw_element(tread);
    list->items[list->count++] = tread_shade_element(tread);
    list->items[list->count++] = tread_usd_element(tread);
    return FX_OK;
}

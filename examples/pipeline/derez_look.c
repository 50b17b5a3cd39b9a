/* A derez as the preview draws it: glass that lights up as the front nears, and cools once it has broken away. */
#include "derez.h"
#include "hash.h"
#include "pool.h"

/* s, for a body of the usual size. */
#define WARMING 0.06f
#define COOLING 0.14f
#define RAGGED 0.03f  /* by which neighbours differ */
#define FLICKER 0.35f /* by which a few small cubes stay lit for longer */

#define BRIGHTEST 7.0f /* radiance, in the preview's units */
#define EMBER 0.012f   /* of that, which loose cubes keep */

static fx_status require(fx_points *points, const char *name, int components, fx_error *error) {
    const fx_column column = fx_column_of(name, FX_FLOAT32, components);
    return fx_points_find(points, name) ? FX_OK : fx_points_add(points, &column, error);
}

/* Gives each control point the time at which it is brightest, as "lit". */
static fx_status time_lights(const derez *derez, fx_error *error) {
    const float *above = NULL;
    for (int level = 0; level < derez->stages; level++) {
        fx_points *points = derez_cubes(derez, level).points;
        const fx_status status = require(points, "lit", 1, error);
        if (status != FX_OK) return status;
        float *lit = element_column(points, "lit");
        const float *releases = element_column(points, "release");
        const int32_t *parents = above ? element_column(points, "parent") : NULL;
        for (size_t i = 0; i < fx_points_count(points); i++) {
            const float luck = fx_random((uint32_t)level, i);
            /* A cube that never goes must not darken the corners that it shares with one that does. */
            lit[i] =
                above ? above[parents[i]] : fx_minf(releases[i], derez_time(derez, derez->world->end) + 1);
            lit[i] += (float)derez->pace * (RAGGED * luck + (above ? FLICKER * powf(luck, 8) : 0));
        }
        above = lit;
    }
    return FX_OK;
}

static fx_status light(const derez *derez, int frame, bool is_loose, fx_mesh *mesh, fx_error *error) {
    const shot_preview *keys = derez->world->shot->preview;
    const fx_status status = require(mesh->vertices, "glow", 3, error);
    if (status != FX_OK) return status;
    const fx_vec3 colour = fx_v3_scale(fx_v3_from(keys->colour.values[0]), BRIGHTEST * (float)keys->glow);
    const float *lit = element_column(mesh->vertices, "lit"), now = derez_time(derez, frame);
    fx_vec3 *glows = element_column(mesh->vertices, "glow");
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const float age = (now - lit[v]) / (float)derez->pace;
        const float heat =
            is_loose ? EMBER + expf(-fx_maxf(age, 0) / COOLING) : expf(-age * age / (WARMING * WARMING));
        /* Each loose cube has a time of its own, which gives it a brightness of its own. */
        const float luck = is_loose ? fx_random(0, hash_number(0, lit[v])) : 0.6f;
        glows[v] = fx_v3_scale(colour, heat * (0.08f + luck * luck * luck));
    }
    return FX_OK;
}

static io_material glass_of(const derez *derez) {
    const fx_vec3 tint = fx_v3_from(derez->world->shot->preview->colour.values[0]);
    return (io_material){fx_v3_lerp(tint, fx_v3(0.35f, 0.4f, 0.45f), 0.65f), 0.25f, 0.8f};
}

io_material *derez_materials(const derez *derez, bool is_all_glass, size_t *count) {
    const size_t cut = fx_dice_inspect(derez->dice)->cut_group;
    io_material *materials = pool_array(cut + 1, sizeof *materials);
    for (size_t group = 0; group <= cut; group++)
        materials[group] = is_all_glass || group == cut ? glass_of(derez) : derez->rest.materials[group];
    *count = cut + 1;
    return materials;
}

/* Loose cubes glow as the brightest of them do once they have cooled. */
io_usd_look derez_usd_look(const derez *derez, bool is_loose) {
    const shot_preview *keys = derez->world->shot->preview;
    if (!is_loose) return (io_usd_look){.shading = IO_USD_PAINTED, .material = derez->rest.materials[0]};
    return (io_usd_look){
        .material = glass_of(derez),
        .emission = fx_v3_scale(fx_v3_from(keys->colour.values[0]), EMBER * BRIGHTEST * (float)keys->glow)};
}

static preview_mesh shown(const derez *derez, const fx_mesh *mesh, bool is_all_glass) {
    preview_mesh made = preview_mesh_of(mesh->triangle_count ? mesh : NULL);
    made.materials = derez_materials(derez, is_all_glass, &made.material_count);
    made.finish = PREVIEW_GLOWING;
    return made;
}

fx_status derez_look(derez *derez, const char *path, element_look *look, fx_error *error) {
    fx_dice_frame frame;
    fx_status status = derez_read_frame(derez, path, &look->points, &frame, error);
    frame.carry = "lit";
    if (status == FX_OK) status = time_lights(derez, error);
    if (status == FX_OK) status = derez_pose(derez, look->frame, error);
    if (status == FX_OK) status = fx_dice_intact_mesh(derez->dice, &frame, &look->surface, error);
    if (status == FX_OK) status = fx_dice_loose_mesh(derez->dice, &frame, true, &look->drops, error);
    if (status == FX_OK) status = light(derez, look->frame, false, look->surface, error);
    if (status == FX_OK) status = light(derez, look->frame, true, look->drops, error);
    if (status != FX_OK) return status;
    look->mesh = shown(derez, look->surface, false);
    look->spray = shown(derez, look->drops, true);
    return FX_OK;
}

/* fx preview: one picture of a geometry file or a volume, framed and lit with no set-up.

Whatever its units, the subject is scaled to the size of a car and stood on the ground at the origin. */

#include "../io/io_vdb.h"
#include "../io/io_vdb_read.h"
#include "../preview/preview_pose.h"
#include "../preview/preview_render.h"
#include "cli.h"
#include "moment.h"
#include "pool.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SUBJECT_SIZE 5.0 /* m, across its box's diagonal */

typedef struct request {
    const char *input, *output, *size, *clip, *up;
    const char *grid, *colour, *temperature; /* names of grids */
    double kelvin;                           /* K for each unit of the temperature grid; NaN to guess */
    double glow;
    double time; /* s; NaN for the animation's start */
    double turn; /* degrees */
    preview_scene scene;
} request;

/* ==== Framing ========================================================================================= */

static bool is_empty(fx_bounds box) {
    return box.lo.x > box.hi.x;
}

static fx_affine upright(const request *asked, int up_axis) {
    bool z_up = asked->up ? tolower((unsigned char)*asked->up) == 'z' : up_axis == 2;
    fx_quat turn = fx_quat_from_turn(fx_v3(z_up ? (float)(-FX_PI / 2) : 0, 0, 0));
    return fx_affine_from(fx_d3(0, 0, 0), turn, fx_d3(1, 1, 1));
}

/* The map that scales a box and stands it on the origin. The box is moved with it. */
static fx_affine stand(fx_bounds *box) {
    fx_dvec3 lo = fx_d3_from(box->lo), size = fx_d3_sub(fx_d3_from(box->hi), lo);
    double diagonal = sqrt(size.x * size.x + size.y * size.y + size.z * size.z);
    double scale = diagonal > 0 ? SUBJECT_SIZE / diagonal : 1;
    fx_dvec3 foot = fx_d3(lo.x + size.x / 2, lo.y, lo.z + size.z / 2);
    fx_vec3 half = fx_v3_from(fx_d3_scale(size, scale / 2));
    *box = fx_bounds_of(fx_v3(-half.x, 0, -half.z), fx_v3(half.x, 2 * half.y, half.z));
    return fx_affine_from(fx_d3_scale(foot, -scale), fx_quat_identity(), fx_d3(scale, scale, scale));
}

/* A three-quarter view from the front (+z), or from the side (+x) for a thing that is thin that way. */
static void frame_subject(request *asked, fx_bounds box) {
    preview_scene *scene = &asked->scene;
    fx_vec3 size = fx_v3_sub(box.hi, box.lo);
    bool from_side = size.z > 1.3f * size.x;
    float heading = (from_side ? 0.95f : 0.6f) + (float)(asked->turn * FX_PI / 180);
    float sun_heading = heading + (from_side ? 1.05f : -1.15f); /* it lights the broad side */
    float dip = size.y < 0.08f * (float)SUBJECT_SIZE ? 0.75f : 0.3f;
    fx_vec3 forward = fx_v3(-sinf(heading), -dip, -cosf(heading));
    scene->camera = preview_frame_box(box, forward, 0.6f, (float)scene->width / (float)scene->height);
    scene->sun = fx_v3(sinf(sun_heading), 0.85f, cosf(sun_heading));
    scene->ground = PREVIEW_STUDIO;
    scene->plane_height = -0.002f; /* so that a flat subject does not lie in it */
}

/* ==== Geometry ======================================================================================== */

/* False if it shears or flattens, which an instance cannot. A mirror goes into the scale. */
static bool split_transform(const fx_affine *transform, fx_vec3 *position, fx_quat *turn, fx_vec3 *scale) {
    fx_vec3 axes[3];
    float lengths[3];
    for (int k = 0; k < 3; k++) {
        axes[k] = fx_v3_from(fx_affine_vector(transform, fx_d3(k == 0, k == 1, k == 2)));
        lengths[k] = fx_v3_length(axes[k]) * (k == 2 && fx_affine_determinant(transform) < 0 ? -1.0f : 1.0f);
        axes[k] = fx_v3_scale(axes[k], 1 / lengths[k]);
    }
    if (!(fx_v3_dot(fx_v3_cross(axes[0], axes[1]), axes[2]) > 1 - 1e-5f)) return false;
    *position = fx_v3_from(fx_affine_point(transform, fx_d3(0, 0, 0)));
    *turn = fx_quat_from_axes(axes[0], axes[1], axes[2]);
    *scale = fx_v3(lengths[0], lengths[1], lengths[2]);
    return true;
}

/* Takes copies of one mesh from their list, so that the renderer holds its triangles once. */
static preview_instances take_instances(preview_mesh *copies, size_t count) {
    preview_mesh *model = pool_array(1, sizeof *model);
    fx_vec3 *positions = pool_array(count, sizeof *positions), *scales = pool_array(count, sizeof *scales);
    fx_quat *turns = pool_array(count, sizeof *turns);
    preview_instances set = preview_instances_of(model, 1);
    for (preview_mesh *each = copies; each < copies + count; each++) {
        if (!each->mesh || each->positions || !each->mesh->triangle_count) continue;
        if (!split_transform(&each->transform, &positions[set.count], &turns[set.count], &scales[set.count]))
            continue;
        *model = *each;
        each->mesh = NULL;
        set.count++;
    }
    model->transform = fx_affine_identity();
    set.positions = positions;
    set.orientations = turns;
    set.scales = scales;
    return set;
}

/* `meshes` are the scene's parts. */
static void gather_instances(const io_scene *from, preview_mesh *meshes, preview_scene *scene) {
    size_t count = 0;
    for (size_t i = 0; i < from->part_count; i += io_scene_copies(from, i))
        count += from->parts[i].is_instance;
    preview_instances *sets = pool_array(count, sizeof *sets);
    scene->instance_sets = sets;
    for (size_t i = 0, copies; i < from->part_count; i += copies) {
        copies = io_scene_copies(from, i);
        if (from->parts[i].is_instance)
            sets[scene->instance_set_count++] = take_instances(meshes + i, copies);
    }
}

static float diagonal_of(fx_bounds box) {
    return is_empty(box) ? 0 : fx_v3_distance(box.lo, box.hi);
}

/* The box to frame. If one mesh is a flat ground far wider than all else, as in a shot.usda, it is that of the rest,
   down to the ground. A ground that would then be out of the renderer's reach is taken away. */
static fx_bounds subject_box(preview_mesh *meshes, size_t count) {
    fx_bounds widest = fx_bounds_empty(), rest = widest;
    preview_mesh *ground = NULL;
    for (preview_mesh *each = meshes; each < meshes + count; each++) {
        const fx_bounds own = preview_mesh_bounds(each);
        const bool is_wider = diagonal_of(own) > diagonal_of(widest);
        rest = fx_bounds_join(rest, is_wider ? widest : own);
        if (is_wider) widest = own;
        if (is_wider) ground = each;
    }
    const fx_bounds all = fx_bounds_join(widest, rest);
    const float size = diagonal_of(rest);
    if (!ground || !(size > 0) || diagonal_of(widest) < 10 * size || widest.hi.y - widest.lo.y > size)
        return all;
    if (!ground->mesh->triangle_count) return all;
    ground->is_ground = true; /* or the shadows would be spread over all of it */
    rest.lo.y = fx_maxf(all.lo.y, rest.lo.y - size);
    if ((double)(diagonal_of(all) / size) * SUBJECT_SIZE > (double)PREVIEW_REACH / 2) ground->mesh = NULL;
    return rest;
}

/* From the vertices' "colour", if there is one. A triangle takes the mean of its corners. */
static const io_material *paints_of(const fx_mesh *mesh) {
    const fx_column *colours = io_mesh_floats(mesh, "colour", 3);
    if (!colours) return NULL;
    const size_t corners = mesh->triangle_count ? 3 : 1,
                 count = mesh->triangle_count ? mesh->triangle_count : mesh->vertex_count;
    io_material *paints = pool_array(count, sizeof *paints);
    for (size_t i = 0; i < count; i++) {
        float mean[3] = {0};
        for (size_t k = 0; k < corners; k++) {
            const size_t vertex = mesh->triangle_count ? mesh->indices[3 * i + k] : i;
            for (int c = 0; c < 3; c++)
                mean[c] +=
                    fminf(fmaxf(*(const float *)fx_column_at(colours, vertex, c), 0), 1) / (float)corners;
        }
        paints[i] = (io_material){.colour = fx_v3(mean[0], mean[1], mean[2]), .roughness = 0.5f};
    }
    return paints;
}

/* An empty frame of an animation gets an empty picture, so that a loop over its frames goes on. */
static fx_status draw_meshes(request *asked, const moment *now, preview_mesh *meshes, size_t count,
                             fx_error *error) {
    const bool animated = now->points ? now->particles.animated : now->scene.animated;
    fx_bounds box = subject_box(meshes, count);
    if (is_empty(box) && !animated)
        return io_fail(error, FX_INVALID, "%s: it holds no geometry to draw", asked->input);
    if (is_empty(box)) cli_warn("%s: it is empty at this time", asked->input);
    fx_affine standing = is_empty(box) ? fx_affine_identity() : stand(&box);
    bool has_points = false;
    for (size_t i = 0; i < count; i++) {
        meshes[i].transform = fx_affine_multiply(&standing, &meshes[i].transform);
        if (meshes[i].mesh) meshes[i].paints = paints_of(meshes[i].mesh);
        has_points = has_points || (meshes[i].mesh && !meshes[i].mesh->triangle_count);
    }
    gather_instances(&now->scene, meshes, &asked->scene);
    frame_subject(asked, box);
    if (has_points) asked->scene.plane_height = -0.08f; /* under their balls */
    asked->scene.meshes = meshes;
    asked->scene.mesh_count = count;
    fx_status status = preview_render_png(&asked->scene, asked->output, error);
    asked->scene.meshes = NULL;
    return status;
}

static fx_status draw_scene(request *asked, const moment *now, fx_error *error) {
    fx_affine to_local = upright(asked, now->scene.up_axis);
    preview_posed posed;
    fx_status status = preview_pose(&now->scene, now->time, &to_local, &posed, error);
    if (status == FX_OK) status = draw_meshes(asked, now, posed.meshes, posed.count, error);
    preview_posed_free(&posed);
    return status;
}

static fx_status draw_particles(request *asked, const moment *now, fx_error *error) {
    const fx_mesh cloud = {.vertices = now->points,
                           .positions = fx_points_find(now->points, "position")->data,
                           .vertex_count = fx_points_count(now->points)};
    preview_mesh balls = preview_mesh_of(&cloud);
    balls.transform = upright(asked, now->particles.up_axis);
    return draw_meshes(asked, now, &balls, cloud.vertex_count > 0, error);
}

static fx_status preview_geometry(request *asked, fx_error *error) {
    if (asked->grid || asked->colour || asked->temperature || !isnan(asked->kelvin) || asked->glow != 1) {
        cli_warn("%s: --grid, --colour, --temperature, --kelvin and --glow are for volumes, and are ignored",
                 asked->input);
    }
    moment now;
    fx_status status = moment_read(asked->input, asked->clip, asked->time, &now, error);
    if (status == FX_OK)
        status = now.points ? draw_particles(asked, &now, error) : draw_scene(asked, &now, error);
    moment_free(&now);
    return status;
}

/* ==== Volumes ========================================================================================= */

static bool is_level_set(const io_vdb_grid *grid) {
    return strcmp(grid->grid_class, "level set") == 0;
}

static int suitability(const io_vdb_grid *grid) {
    if (grid->left_out) return 0;
    if (grid->channels != 1) return 1;
    if (strcmp(grid->name, "density") == 0) return 4;
    return strcmp(grid->grid_class, "fog volume") == 0 ? 3 : 2;
}

static const io_vdb_grid *choose_grid(const request *asked, const io_vdb *vdb, fx_error *error) {
    const io_vdb_grid *best = NULL;
    for (const io_vdb_grid *grid = vdb->grids; grid < vdb->grids + vdb->grid_count; grid++) {
        if (asked->grid && strcmp(grid->name, asked->grid) != 0) continue;
        if (!best || suitability(grid) > suitability(best)) best = grid;
    }
    if (best && !best->left_out) return best;
    if (best) {
        io_fail(error, FX_UNSUPPORTED, "%s: grid \"%s\" cannot be drawn: %s", asked->input, best->name,
                best->left_out);
    } else if (asked->grid) {
        io_fail(error, FX_INVALID, "%s: it has no grid \"%s\"; fx info lists those it has", asked->input,
                asked->grid);
    } else {
        io_fail(error, FX_INVALID, "%s: it holds no grids", asked->input);
    }
    return NULL;
}

/* A level set is drawn as a solid, and a vector by its length. */
static float density_of(const io_vdb_grid *source, const fx_block *block, int32_t i, int32_t j, int32_t k) {
    float value = *fx_block_at(block, 0, i, j, k);
    if (is_level_set(source)) return fx_clampf(0.5f - 0.75f * value / source->background[0], 0, 1);
    if (source->channels == 1) return fabsf(value - source->background[0]);
    return fx_v3_length(fx_v3(value, *fx_block_at(block, 1, i, j, k), *fx_block_at(block, 2, i, j, k)));
}

/* A density grid, with the sums over its cells of the density and of its square. */
typedef struct smoke {
    fx_grid *grid;
    double sum, squares;
} smoke;

enum { RUN = 64 }; /* cells written at a time */

static fx_cells run_from(fx_cells box, int32_t i, int32_t j, int32_t k) {
    fx_cells run = {{i, j, k}, {box.hi[0] < i + RUN ? box.hi[0] : i + RUN, j + 1, k + 1}};
    return run;
}

static fx_status convert_row(const io_vdb_grid *source, const fx_block *block, int32_t j, int32_t k,
                             smoke *made, fx_error *error) {
    fx_status status = FX_OK;
    for (int32_t start = block->cells.lo[0]; start < block->cells.hi[0] && status == FX_OK; start += RUN) {
        fx_cells run = run_from(block->cells, start, j, k);
        float values[RUN];
        double sum = 0;
        for (int32_t i = start; i < run.hi[0]; i++) {
            double density = values[i - start] = fx_clampf(density_of(source, block, i, j, k), 0, FX_FAR);
            sum += density;
            made->squares += density * density;
        }
        made->sum += sum;
        if (sum > 0) status = fx_grid_write(made->grid, 0, run, values, error);
    }
    return status;
}

static fx_status make_smoke(const io_vdb_grid *source, const fx_grid *values, smoke *made, fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_grid_inspect(values)->domain;
    fx_status status = fx_grid_create(&desc, &made->grid, error);
    for (size_t i = 0; i < fx_grid_block_count(values) && status == FX_OK; i++) {
        fx_block block = fx_grid_block(values, i);
        for (int32_t k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int32_t j = block.cells.lo[1]; j < block.cells.hi[1] && status == FX_OK; j++) {
                status = convert_row(source, &block, j, k, made, error);
            }
        }
    }
    return status;
}

/* ==== Grids that go with the smoke ==================================================================== */

/* One of a file's grids, in memory. */
typedef struct layer {
    const io_vdb_grid *source; /* NULL if the file has none */
    fx_grid *values;
    fx_affine to_file;
} layer;

/* What is drawn. The grids share the smoke's cells. */
typedef struct subject {
    const io_vdb_grid *source; /* of the smoke */
    fx_affine to_file;
    smoke smoke;
    fx_grid *temperature, *tint; /* either may be NULL */
} subject;

/* `lower` is in lower case. */
static bool is_called(const char *name, const char *lower) {
    while (*lower && tolower((unsigned char)*name) == *lower) name++, lower++;
    return !*name && !*lower;
}

/* `usual` ends with NULL. */
static const io_vdb_grid *find_usual(const io_vdb *vdb, const char *const *usual) {
    for (; *usual; usual++) {
        for (const io_vdb_grid *grid = vdb->grids; grid < vdb->grids + vdb->grid_count; grid++) {
            if (is_called(grid->name, *usual)) return grid;
        }
    }
    return NULL;
}

/* Loads the grid that was named, or else one with a usual name. Only a named one has to be usable. */
static fx_status load_layer(const request *asked, const io_vdb *vdb, const char *named,
                            const char *const *usual, int channels, layer *loaded, fx_error *error) {
    const io_vdb_grid *grid = named ? io_vdb_find(vdb, named) : asked->grid ? NULL : find_usual(vdb, usual);
    if (grid && grid->channels == channels) {
        loaded->source = grid;
        return io_vdb_to_grid(vdb, grid, &asked->scene.host, &loaded->values, &loaded->to_file, error);
    }
    const char *kind = channels == 1 ? "scalar" : "vector";
    if (named) {
        return io_fail(error, FX_INVALID, "%s: it has no %s grid \"%s\"; fx info lists those it has",
                       asked->input, kind, named);
    }
    if (grid) cli_warn("%s: grid \"%s\" holds no %ss, and is ignored", asked->input, grid->name, kind);
    return FX_OK;
}

/* Takes local positions of one grid to those of another. */
static fx_affine map_between(const fx_affine *from_to_file, const fx_affine *other_to_file) {
    fx_affine from_file = fx_affine_identity();
    (void)fx_affine_invert(other_to_file, &from_file); /* a flat one would have made no grid */
    return fx_affine_multiply(&from_file, from_to_file);
}

static int32_t cell_at(float position, float cell_size) {
    return (int32_t)fx_clampf(floorf(position / cell_size), -FX_CELL_LIMIT, FX_CELL_LIMIT - 1);
}

/* Programs often give each grid a transform of its own, so a layer is read again at the smoke's cells. */
typedef struct transfer {
    const fx_grid *from;
    fx_grid *to;
    fx_affine back; /* from `to`'s local positions to `from`'s */
    float kelvin;   /* for each unit, if it is a temperature */
} transfer;

/* A colour is the nearest voxel's, since a blend with the background would darken the smoke's edge. */
static float transferred(const transfer *job, int channel, int32_t i, int32_t j, int32_t k) {
    const fx_grid_desc *from = fx_grid_inspect(job->from);
    fx_vec3 centre = fx_domain_centre(&fx_grid_inspect(job->to)->domain, i, j, k);
    fx_vec3 p = fx_v3_from(fx_affine_point(&job->back, fx_d3_from(centre)));
    if (from->channels == 1) {
        return fx_clampf(job->kelvin * (fx_grid_sample(job->from, 0, p) - from->background[0]), 0, FX_FAR);
    }
    int32_t cell[3];
    for (int axis = 0; axis < 3; axis++) cell[axis] = cell_at(fx_v3_at(p, axis), from->domain.cell_size);
    return fx_grid_get(job->from, channel, cell[0], cell[1], cell[2]);
}

static fx_status transfer_row(const transfer *job, fx_cells box, int32_t j, int32_t k, fx_error *error) {
    const fx_grid_desc *to = fx_grid_inspect(job->to);
    fx_status status = FX_OK;
    for (int32_t start = box.lo[0]; start < box.hi[0]; start += RUN) {
        fx_cells run = run_from(box, start, j, k);
        for (int channel = 0; channel < to->channels && status == FX_OK; channel++) {
            float values[RUN];
            bool blank = true;
            for (int32_t i = start; i < run.hi[0]; i++) {
                values[i - start] = transferred(job, channel, i, j, k);
                blank = blank && values[i - start] == to->background[channel];
            }
            if (!blank) status = fx_grid_write(job->to, channel, run, values, error);
        }
    }
    return status;
}

static fx_status transfer_box(const transfer *job, fx_cells box, fx_error *error) {
    fx_status status = FX_OK;
    for (int32_t k = box.lo[2]; k < box.hi[2] && status == FX_OK; k++) {
        for (int32_t j = box.lo[1]; j < box.hi[1] && status == FX_OK; j++) {
            status = transfer_row(job, box, j, k, error);
        }
    }
    return status;
}

static fx_status add_tint(subject *drawn, const layer *colour, fx_error *error) {
    fx_grid_desc desc = *fx_grid_inspect(drawn->smoke.grid);
    desc.channels = 3;
    memcpy(desc.background, colour->source->background, sizeof colour->source->background);
    fx_status status = fx_grid_create(&desc, &drawn->tint, error);
    const transfer job = {colour->values, drawn->tint, map_between(&drawn->to_file, &colour->to_file), 0};
    for (size_t i = 0; i < fx_grid_block_count(drawn->smoke.grid) && status == FX_OK; i++) {
        status = transfer_box(&job, fx_grid_block(drawn->smoke.grid, i).cells, error);
    }
    cli_note("colouring it by grid \"%s\"", colour->source->name);
    return status;
}

/* ==== Flames ========================================================================================== */

/* Above the background. Values that are not finite are passed over. */
static float peak_of(const fx_grid *grid) {
    float background = fx_grid_inspect(grid)->background[0], peak = 0;
    for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
        fx_block block = fx_grid_block(grid, b);
        for (int32_t k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int32_t j = block.cells.lo[1]; j < block.cells.hi[1]; j++) {
                for (int32_t i = block.cells.lo[0]; i < block.cells.hi[0]; i++) {
                    float value = *fx_block_at(&block, 0, i, j, k) - background;
                    if (value > peak && value < FX_FAR) peak = value;
                }
            }
        }
    }
    return peak;
}

/* Only our own files give their temperature's unit. Many programs keep it near 1, where kelvin would be no warmer
   than the air. Such a grid's peak, or 1 if it has died down, is made a bright flame. */
static float kelvin_per_unit(const request *asked, const layer *heat) {
    const float normalised_limit = 20, bright_flame = 2000; /* K above the air */
    float peak = peak_of(heat->values), kelvin = (float)asked->kelvin;
    const char *reading = "as asked";
    if (isnan(kelvin) && strcmp(heat->source->unit, IO_VDB_KELVIN) == 0) {
        kelvin = 1;
        reading = "as the file states";
    } else if (isnan(kelvin)) {
        bool normalised = peak > 0 && peak <= normalised_limit && heat->source->background[0] < 200;
        kelvin = normalised ? roundf(bright_flame / fx_maxf(peak, 1)) : 1;
        reading = normalised ? "a guess, since it looks normalised; --kelvin sets it"
                             : "a guess, since it looks like kelvin; --kelvin sets it";
    }
    cli_note("grid \"%s\" peaks at %.4g, drawn as %.0f K above the air: %g K a unit (%s)", heat->source->name,
             (double)(peak + heat->source->background[0]), (double)peak * (double)kelvin, (double)kelvin,
             reading);
    return kelvin;
}

/* The cells of job->to whose samples may reach into a block of job->from. */
static fx_cells cells_over(const transfer *job, const fx_affine *forth, size_t block) {
    fx_cells cells = fx_grid_block(job->from, block).cells;
    const fx_domain *from = &fx_grid_inspect(job->from)->domain;
    fx_bounds centres =
        fx_bounds_of(fx_domain_centre(from, cells.lo[0] - 1, cells.lo[1] - 1, cells.lo[2] - 1),
                     fx_domain_centre(from, cells.hi[0], cells.hi[1], cells.hi[2]));
    fx_bounds box = fx_bounds_empty();
    for (int corner = 0; corner < 8; corner++) {
        fx_dvec3 p = fx_affine_point(forth, fx_d3_from(fx_bounds_corner(centres, corner)));
        box = fx_bounds_add(box, fx_v3_from(p));
    }
    float cell_size = fx_grid_inspect(job->to)->domain.cell_size;
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] = cell_at(fx_v3_at(box.lo, axis), cell_size);
        cells.hi[axis] = cell_at(fx_v3_at(box.hi, axis), cell_size) + 1;
    }
    return cells;
}

static double count_of(fx_cells box) {
    return (double)(box.hi[0] - box.lo[0]) * (box.hi[1] - box.lo[1]) * (box.hi[2] - box.lo[2]);
}

static fx_status add_temperature(const request *asked, subject *drawn, const layer *heat, fx_error *error) {
    fx_status status = fx_grid_create(fx_grid_inspect(drawn->smoke.grid), &drawn->temperature, error);
    if (status != FX_OK) return status;
    const transfer job = {heat->values, drawn->temperature, map_between(&drawn->to_file, &heat->to_file),
                          kelvin_per_unit(asked, heat)};
    const fx_affine forth = map_between(&heat->to_file, &drawn->to_file);
    size_t blocks = fx_grid_block_count(heat->values);
    double cells = 0;
    for (size_t i = 0; i < blocks; i++) cells += count_of(cells_over(&job, &forth, i));
    if (cells > (double)IO_VDB_VOXEL_LIMIT) {
        return io_fail(
            error, FX_TOO_LARGE,
            "%s: grid \"%s\" spans %.3g of \"%s\"'s voxels; the limit is %.3g. --glow 0 leaves it out",
            asked->input, heat->source->name, cells, drawn->source->name, (double)IO_VDB_VOXEL_LIMIT);
    }
    for (size_t i = 0; i < blocks && status == FX_OK; i++) {
        status = transfer_box(&job, cells_over(&job, &forth, i), error);
    }
    return status;
}

/* ==== Drawing a volume ================================================================================ */

/* A file does not say how opaque its density is. This gives a cube of the same smoke, at its typical density,
   that optical depth. `cell` is in metres. */
static float fitting_extinction(const smoke *made, double cell, double optical_depth) {
    if (!(made->sum > 0)) return 0;
    double typical = made->squares / made->sum, side = cell * cbrt(made->sum / typical);
    return (float)fmin(optical_depth / (typical * side), 1e29);
}

/* Plain smoke is white, and hides nearly all that is behind it. A fire's is soot, thin enough to show it. */
static void dress_volume(const subject *drawn, preview_volume *volume) {
    const float dull_red = 700; /* K above the air: the least that shows through soot */
    bool burns = drawn->temperature && peak_of(drawn->temperature) > dull_red;
    double cell = fx_grid_inspect(volume->density)->domain.cell_size * io_scale_of(&volume->transform);
    volume->colour = burns ? fx_v3(0.03f, 0.03f, 0.03f) : fx_v3(0.8f, 0.8f, 0.8f);
    volume->extinction = is_level_set(drawn->source) ? (float)(1.2 / cell)
                                                     : fitting_extinction(&drawn->smoke, cell, burns ? 5 : 9);
}

static fx_status draw_subject(request *asked, const subject *drawn, fx_error *error) {
    preview_volume volume = preview_volume_of(drawn->smoke.grid);
    volume.temperature = drawn->temperature;
    volume.glow = (float)asked->glow;
    volume.tint = drawn->tint;
    fx_affine to_local = upright(asked, 1);
    volume.transform = fx_affine_multiply(&to_local, &drawn->to_file);
    fx_bounds box = preview_volume_bounds(&volume);
    if (is_empty(box)) {
        cli_warn("%s: grid \"%s\" is empty", asked->input, drawn->source->name);
    } else {
        fx_affine standing = stand(&box);
        volume.transform = fx_affine_multiply(&standing, &volume.transform);
        dress_volume(drawn, &volume);
    }
    frame_subject(asked, box);
    asked->scene.volumes = &volume;
    asked->scene.volume_count = 1;
    fx_status status = preview_render_png(&asked->scene, asked->output, error);
    asked->scene.volumes = NULL;
    return status;
}

static fx_status add_layers(const request *asked, const io_vdb *vdb, subject *drawn, fx_error *error) {
    static const char *const heat_names[] = {"temperature", NULL};
    static const char *const colour_names[] = {"cd", "color", "colour", NULL};
    layer heat = {0}, colour = {0};
    fx_status status = FX_OK;
    if (asked->glow > 0) status = load_layer(asked, vdb, asked->temperature, heat_names, 1, &heat, error);
    if (status == FX_OK && heat.source) status = add_temperature(asked, drawn, &heat, error);
    fx_grid_destroy(heat.values);
    if (status == FX_OK && !heat.source && !isnan(asked->kelvin)) {
        cli_warn("%s: --kelvin is ignored, as no temperature is drawn; --temperature names one",
                 asked->input);
    }
    if (status == FX_OK) status = load_layer(asked, vdb, asked->colour, colour_names, 3, &colour, error);
    if (status == FX_OK && colour.source) status = add_tint(drawn, &colour, error);
    fx_grid_destroy(colour.values);
    return status;
}

static fx_status draw_grid(request *asked, const io_vdb *vdb, const io_vdb_grid *source, fx_error *error) {
    if (!asked->grid && vdb->grid_count > 1)
        cli_note("drawing grid \"%s\"; --grid picks another", source->name);
    fx_grid *values = NULL;
    subject drawn = {.source = source};
    fx_status status = io_vdb_to_grid(vdb, source, &asked->scene.host, &values, &drawn.to_file, error);
    if (status == FX_OK) status = make_smoke(source, values, &drawn.smoke, error);
    fx_grid_destroy(values);
    if (status == FX_OK) status = add_layers(asked, vdb, &drawn, error);
    if (status == FX_OK) status = draw_subject(asked, &drawn, error);
    fx_grid_destroy(drawn.smoke.grid);
    fx_grid_destroy(drawn.temperature);
    fx_grid_destroy(drawn.tint);
    return status;
}

static fx_status preview_vdb(request *asked, fx_error *error) {
    if (asked->clip || !isnan(asked->time))
        cli_warn("%s: a volume has no clips or times to pick", asked->input);
    const char *only = asked->temperature || asked->colour ? NULL : asked->grid;
    io_vdb vdb;
    fx_status status = io_read_vdb(asked->input, only, &asked->scene.host, &vdb, error);
    if (status != FX_OK) return status;
    const io_vdb_grid *source = choose_grid(asked, &vdb, error);
    status = source ? draw_grid(asked, &vdb, source, error) : error->status;
    io_vdb_free(&vdb);
    return status;
}

/* ==== The command ===================================================================================== */

/* `ending` is in lower case. */
static bool ends_with(const char *text, const char *ending) {
    size_t size = strlen(text), ending_size = strlen(ending);
    return size >= ending_size && is_called(text + size - ending_size, ending);
}

static bool parse_size(const char *text, preview_scene *scene) {
    char *end = NULL;
    long width = strtol(text, &end, 10);
    long height = tolower((unsigned char)*end) == 'x' ? strtol(end + 1, &end, 10) : 0;
    if (*end || width < 1 || height < 1 || width > PREVIEW_SIZE_LIMIT || height > PREVIEW_SIZE_LIMIT)
        return false;
    scene->width = (int)width;
    scene->height = (int)height;
    return true;
}

static int check_request(request *asked) {
    if (asked->size && !parse_size(asked->size, &asked->scene)) {
        return cli_misuse("preview", "--size is \"%s\"; write it like 960x540, each side from 1 to %d",
                          asked->size, PREVIEW_SIZE_LIMIT);
    }
    if (asked->up && (strlen(asked->up) != 1 || !strchr("yzYZ", *asked->up))) {
        return cli_misuse("preview", "--up-axis is \"%s\"; it must be y or z", asked->up);
    }
    if (!ends_with(asked->output, ".png")) {
        return cli_misuse("preview", "-o is \"%s\"; the picture's name must end in .png", asked->output);
    }
    return CLI_DONE;
}

static void explain_volumes(void) {
    puts("\nA volume glows by its grid \"temperature\", and is coloured by \"Cd\", \"color\" or \"colour\". "
         "With --grid,\n"
         "only the grids that you name are drawn. Temperature counts from the grid's background, and glows "
         "from\n"
         "about 500 K above it. Unless fx wrote it, one that peaks at 20 or less is taken as normalised, and "
         "scaled\n"
         "to a flame's; give --kelvin to keep one scale over a sequence.");
}

/* False if the command should end, with *exit_status. */
static bool parse_request(request *asked, int argc, char **argv, int *exit_status) {
    const cli_option options[] = {
        {.name = "FILE", .kind = CLI_TEXT, .value = &asked->input, .help = MOMENT_FORMATS " or VDB"},
        {.name = "-o",
         .placeholder = "PICTURE.png",
         .kind = CLI_TEXT,
         .value = &asked->output,
         .help = "where to write the picture",
         .required = true},
        {.name = "--time",
         .placeholder = "SECONDS",
         .kind = CLI_NUMBER,
         .value = &asked->time,
         .help = MOMENT_TIME_HELP},
        {.name = "--clip",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->clip,
         .help = MOMENT_CLIP_HELP},
        {.name = "--grid",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->grid,
         .help = "which grid of a volume to draw (default: density)"},
        {.name = "--colour",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->colour,
         .help = "which grid colours it"},
        {.name = "--temperature",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->temperature,
         .help = "which grid makes it glow"},
        {.name = "--kelvin",
         .placeholder = "K",
         .kind = CLI_NUMBER,
         .value = &asked->kelvin,
         .help = "for each unit of that grid (default: a guess)",
         .low = 1e-6,
         .high = 1e6},
        {.name = "--glow",
         .placeholder = "GAIN",
         .kind = CLI_NUMBER,
         .value = &asked->glow,
         .help = "how bright flames are; 0 hides them (default: 1)",
         .high = 1e6},
        {.name = "--size",
         .placeholder = "WxH",
         .kind = CLI_TEXT,
         .value = &asked->size,
         .help = "pixels (default: 960x540)"},
        {.name = "--up-axis",
         .placeholder = "AXIS",
         .kind = CLI_TEXT,
         .value = &asked->up,
         .help = "y or z (default: what the file says, or y)"},
        {.name = "--turn",
         .placeholder = "DEGREES",
         .kind = CLI_NUMBER,
         .value = &asked->turn,
         .help = "walks the camera round it",
         .low = -360,
         .high = 360},
        {.name = "--threads",
         .placeholder = "N",
         .kind = CLI_INTEGER,
         .value = &asked->scene.host.threads.count,
         .help = CLI_THREADS_HELP,
         .low = 1,
         .high = FX_THREAD_LIMIT},
    };
    const cli_command command = {"preview",
                                 "Draws a model, a set of points or a volume, framed and lit automatically.",
                                 options, COUNT_OF(options), explain_volumes};
    return cli_parse(&command, argc, argv, exit_status);
}

int cmd_preview(int argc, char **argv) {
    request asked = {
        .input = "", .output = "", .time = NAN, .kelvin = NAN, .glow = 1, .scene = preview_scene_defaults()};
    int exit_status = CLI_DONE;
    if (!parse_request(&asked, argc, argv, &exit_status)) return exit_status;
    exit_status = check_request(&asked);
    if (exit_status != CLI_DONE) return exit_status;
    fx_error error;
    fx_status status =
        ends_with(asked.input, ".vdb") ? preview_vdb(&asked, &error) : preview_geometry(&asked, &error);
    return cli_finish(status, &error);
}

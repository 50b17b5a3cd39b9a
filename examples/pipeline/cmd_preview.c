/* fx preview: one picture of a geometry file or a volume, framed and lit with no set-up.

Whatever its units, the subject is scaled to the size of a car and stood on the ground at the origin. */

#include "../io/io_read.h"
#include "../io/io_vdb_read.h"
#include "../preview/preview_pose.h"
#include "../preview/preview_render.h"
#include "cli.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SUBJECT_SIZE 5.0 /* m, across its box's diagonal */

typedef struct request {
    const char *input, *output, *size, *clip, *grid, *up;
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

static fx_status draw_posed(request *asked, preview_posed *posed, fx_error *error) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < posed->count; i++)
        box = fx_bounds_join(box, preview_mesh_bounds(&posed->meshes[i]));
    if (is_empty(box)) return io_fail(error, FX_INVALID, "%s: it holds no geometry to draw", asked->input);
    fx_affine standing = stand(&box);
    bool has_points = false;
    for (size_t i = 0; i < posed->count; i++) {
        posed->meshes[i].transform = fx_affine_multiply(&standing, &posed->meshes[i].transform);
        has_points = has_points || !posed->meshes[i].mesh->triangle_count;
    }
    frame_subject(asked, box);
    if (has_points) asked->scene.plane_height = -0.08f; /* under their balls */
    asked->scene.meshes = posed->meshes;
    asked->scene.mesh_count = posed->count;
    return preview_render_png(&asked->scene, asked->output, error);
}

static fx_status preview_geometry(request *asked, fx_error *error) {
    if (asked->grid) cli_warn("%s: --grid is for volumes, and is ignored", asked->input);
    io_read_options options = {asked->clip, 0};
    io_scene scene;
    fx_status status = io_read_scene(asked->input, &options, &scene, error);
    if (status != FX_OK) return status;
    cli_warn_all(&scene.warnings);
    fx_affine to_local = upright(asked, scene.up_axis);
    preview_posed posed;
    status = preview_pose(&scene, isnan(asked->time) ? scene.start : asked->time, &to_local, &posed, error);
    if (status == FX_OK) status = draw_posed(asked, &posed, error);
    preview_posed_free(&posed);
    io_scene_free(&scene);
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

static fx_status convert_row(const io_vdb_grid *source, const fx_block *block, int32_t j, int32_t k,
                             smoke *made, fx_error *error) {
    enum { RUN = 64 };
    fx_status status = FX_OK;
    for (int32_t start = block->cells.lo[0]; start < block->cells.hi[0] && status == FX_OK; start += RUN) {
        fx_cells run = {{start, j, k},
                        {block->cells.hi[0] < start + RUN ? block->cells.hi[0] : start + RUN, j + 1, k + 1}};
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
    desc.domain = fx_grid_describe(values)->domain;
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

/* A file does not say how opaque its density is. This makes a cube of the same smoke, at its typical density,
   hide nearly all that is behind it. `cell` is in metres. */
static float fitting_extinction(const smoke *made, double cell) {
    const double optical_depth = 9;
    double typical = made->squares / made->sum, side = cell * cbrt(made->sum / typical);
    return (float)fmin(optical_depth / (typical * side), 1e29);
}

static fx_status draw_smoke(request *asked, const io_vdb_grid *source, const smoke *made,
                            const fx_affine *to_file, fx_error *error) {
    preview_volume volume = preview_volume_of(made->grid);
    fx_affine to_local = upright(asked, 1);
    volume.transform = fx_affine_multiply(&to_local, to_file);
    fx_bounds box = preview_volume_bounds(&volume);
    if (is_empty(box)) {
        cli_warn("%s: grid \"%s\" is empty", asked->input, source->name);
    } else {
        fx_affine standing = stand(&box);
        volume.transform = fx_affine_multiply(&standing, &volume.transform);
        double cell = fx_grid_describe(made->grid)->domain.cell_size *
                      cbrt(fabs(fx_affine_determinant(&volume.transform)));
        volume.extinction = is_level_set(source) ? (float)(1.2 / cell) : fitting_extinction(made, cell);
    }
    volume.colour = fx_v3(0.8f, 0.8f, 0.8f);
    frame_subject(asked, box);
    asked->scene.volumes = &volume;
    asked->scene.volume_count = 1;
    fx_status status = preview_render_png(&asked->scene, asked->output, error);
    asked->scene.volumes = NULL;
    return status;
}

static fx_status draw_grid(request *asked, const io_vdb *vdb, const io_vdb_grid *source, fx_error *error) {
    if (!asked->grid && vdb->grid_count > 1)
        cli_note("drawing grid \"%s\"; --grid picks another", source->name);
    fx_grid *values = NULL;
    fx_affine to_file;
    smoke made = {NULL, 0, 0};
    fx_status status = io_vdb_to_grid(vdb, source, &asked->scene.host, &values, &to_file, error);
    if (status == FX_OK) status = make_smoke(source, values, &made, error);
    fx_grid_destroy(values);
    if (status == FX_OK) status = draw_smoke(asked, source, &made, &to_file, error);
    fx_grid_destroy(made.grid);
    return status;
}

static fx_status preview_vdb(request *asked, fx_error *error) {
    if (asked->clip || !isnan(asked->time))
        cli_warn("%s: a volume has no clips or times to pick", asked->input);
    io_vdb vdb;
    fx_status status = io_read_vdb(asked->input, asked->grid, &asked->scene.host, &vdb, error);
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
    for (size_t i = 0; i < ending_size; i++) {
        if (size < ending_size || tolower((unsigned char)text[size - ending_size + i]) != ending[i])
            return false;
    }
    return true;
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
        return cli_misuse("preview", "--up is \"%s\"; it must be y or z", asked->up);
    }
    if (!ends_with(asked->output, ".png")) {
        return cli_misuse("preview", "-o is \"%s\"; the picture's name must end in .png", asked->output);
    }
    return CLI_DONE;
}

int cmd_preview(int argc, char **argv) {
    request asked = {.time = NAN, .scene = preview_scene_defaults()};
    const cli_option options[] = {
        {.name = "FILE",
         .kind = CLI_TEXT,
         .value = &asked.input,
         .help = "text USD, glTF, GLB, OBJ, PLY, STL or VDB"},
        {.name = "-o",
         .placeholder = "PICTURE.png",
         .kind = CLI_TEXT,
         .value = &asked.output,
         .help = "where to write the picture",
         .required = true},
        {.name = "--time",
         .placeholder = "SECONDS",
         .kind = CLI_NUMBER,
         .value = &asked.time,
         .help = "when to pose it (default: its start)"},
        {.name = "--clip",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked.clip,
         .help = "which animation to play"},
        {.name = "--grid",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked.grid,
         .help = "which grid of a volume to draw (default: density)"},
        {.name = "--size",
         .placeholder = "WxH",
         .kind = CLI_TEXT,
         .value = &asked.size,
         .help = "pixels (default: 960x540)"},
        {.name = "--up",
         .placeholder = "AXIS",
         .kind = CLI_TEXT,
         .value = &asked.up,
         .help = "y or z (default: what the file says, or y)"},
        {.name = "--turn",
         .placeholder = "DEGREES",
         .kind = CLI_NUMBER,
         .value = &asked.turn,
         .help = "walks the camera round it",
         .low = -360,
         .high = 360},
        {.name = "--threads",
         .placeholder = "N",
         .kind = CLI_INTEGER,
         .value = &asked.scene.host.threads.count,
         .help = "default: every core",
         .low = 1,
         .high = FX_THREAD_LIMIT},
    };
    const cli_command command = {"preview",
                                 "Draws a model, a set of points or a volume, framed and lit automatically.",
                                 options, COUNT_OF(options), NULL};
    int exit_status = CLI_DONE;
    if (!cli_parse(&command, argc, argv, &exit_status)) return exit_status;
    exit_status = check_request(&asked);
    if (exit_status != CLI_DONE) return exit_status;
    fx_error error;
    fx_status status =
        ends_with(asked.input, ".vdb") ? preview_vdb(&asked, &error) : preview_geometry(&asked, &error);
    return cli_finish(status, &error);
}

/* fx info: what a file holds, as JSON. */
#include "../io/io_json.h"
#include "../io/io_vdb_read.h"
#include "cli.h"
#include "moment.h"

#include <stdlib.h>
#include <string.h>

/* ==== JSON ============================================================================================ */

static const char *truth(bool value) {
    return value ? "true" : "false";
}

/* Each of these prints `before`, which holds the punctuation and the key, and then a value. */
static void print_text(const char *before, const char *text) {
    fputs(before, stdout);
    io_json_write_string(stdout, text);
}

static void print_number(const char *before, double number) {
    fputs(before, stdout);
    io_json_write_number(stdout, number);
}

/* Null for no point. */
static void print_point(const char *before, const fx_dvec3 *point) {
    printf("%s%s", before, point ? "" : "null");
    if (point) printf("[%.12g, %.12g, %.12g]", point->x + 0, point->y + 0, point->z + 0); /* -0 + 0 is 0 */
}

static void print_names(const char *before, const io_names *names) {
    printf("%s[", before);
    for (size_t i = 0; i < names->count; i++) print_text(i ? ", " : "", names->items[i]);
    putchar(']');
}

/* ==== Geometry ======================================================================================== */

typedef struct box {
    fx_dvec3 lo, hi;
    size_t points;
} box;

static void box_add(box *bounds, fx_dvec3 p) {
    if (bounds->points++ == 0) bounds->lo = bounds->hi = p;
    bounds->lo = fx_d3(fmin(bounds->lo.x, p.x), fmin(bounds->lo.y, p.y), fmin(bounds->lo.z, p.z));
    bounds->hi = fx_d3(fmax(bounds->hi.x, p.x), fmax(bounds->hi.y, p.y), fmax(bounds->hi.z, p.z));
}

/* What is shown of the posed scene, in the file's units. */
typedef struct survey {
    const char *path;
    double time;      /* s */
    bool with_shapes; /* cubes, spheres and the like count too, though their triangles are not the file's */
    box bounds;
    double area;
    size_t triangles;
    fx_topology topology;
} survey;

/* Some parts as one mesh, whose edges are to be counted. */
typedef struct heap {
    fx_mesh *mesh;
    fx_dvec3 origin; /* of the positions: the first point, so that floats keep a far model's detail */
    size_t points, triangles; /* filled so far */
} heap;

static double triangle_area(const fx_affine *transform, const fx_vec3 *positions, const uint32_t *corners) {
    fx_dvec3 apex = fx_d3_from(positions[corners[0]]);
    fx_dvec3 a = fx_affine_vector(transform, fx_d3_sub(fx_d3_from(positions[corners[1]]), apex));
    fx_dvec3 b = fx_affine_vector(transform, fx_d3_sub(fx_d3_from(positions[corners[2]]), apex));
    fx_dvec3 normal = fx_d3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
    return sqrt(normal.x * normal.x + normal.y * normal.y + normal.z * normal.z) / 2;
}

static bool counts(const survey *all, const io_scene *scene, size_t part) {
    return (all->with_shapes || !scene->parts[part].is_shape) && io_scene_is_shown(scene, part, all->time);
}

static void add_triangles(survey *all, heap *onto, const fx_mesh *mesh, const fx_affine *transform) {
    bool mirrored = fx_affine_determinant(transform) < 0;
    for (size_t i = 0; i < mesh->triangle_count; i++) {
        const uint32_t *from = &mesh->indices[3 * i];
        uint32_t *to = &onto->mesh->indices[3 * onto->triangles++];
        for (int k = 0; k < 3; k++) to[k] = (uint32_t)onto->points + from[mirrored ? 2 - k : k];
        all->area += triangle_area(transform, onto->mesh->positions + onto->points, from);
    }
    all->triangles += mesh->triangle_count;
}

static fx_status add_part(survey *all, heap *onto, const io_scene *scene, size_t index, fx_error *error) {
    const io_part *part = &scene->parts[index];
    fx_vec3 *positions = onto->mesh->positions + onto->points;
    fx_affine transform = io_scene_transform(scene, index, all->time);
    fx_status status = io_scene_positions(scene, index, all->time, positions, error);
    if (status != FX_OK) return status;
    add_triangles(all, onto, part->mesh, &transform);
    for (size_t i = 0; i < part->mesh->vertex_count; i++) {
        fx_dvec3 p = fx_affine_point(&transform, fx_d3_from(positions[i]));
        if (!(fabs(p.x) + fabs(p.y) + fabs(p.z) < (double)FX_FAR)) {
            return io_fail(error, FX_INVALID,
                           "%s: at %g s, point %zu of %s is at (%g, %g, %g), which is out of range",
                           all->path, all->time, i, part->path, p.x, p.y, p.z);
        }
        if (onto->points++ == 0) onto->origin = p;
        box_add(&all->bounds, p);
        positions[i] = fx_v3_from(fx_d3_sub(p, onto->origin));
    }
    return FX_OK;
}

static fx_status make_heap(const survey *all, size_t points, size_t triangles, heap *made, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = points;
    desc.triangle_count = triangles;
    fx_status status = fx_mesh_create(&desc, &made->mesh, error);
    return status == FX_OK ? FX_OK : io_fail(error, status, "%s: %s", all->path, error->text);
}

static fx_status add_topology(survey *all, const fx_mesh *mesh, size_t copies, fx_error *error) {
    if (!mesh->triangle_count) return FX_OK;
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    fx_topology one;
    fx_status status = fx_triangles_topology(&triangles, NULL, &one, NULL, error);
    if (status != FX_OK) return io_fail(error, status, "%s: %s", all->path, error->text);
    all->topology.shells += copies * one.shells;
    all->topology.open_edges += copies * one.open_edges;
    all->topology.misoriented_edges += copies * one.misoriented_edges;
    all->topology.nonmanifold_edges += copies * one.nonmanifold_edges;
    return FX_OK;
}

/* Parts are welded where they meet, so a model in several pieces can be closed. */
static fx_status measure_parts(survey *all, const io_scene *scene, fx_error *error) {
    size_t points = 0, triangles = 0;
    for (size_t i = 0; i < scene->part_count; i++) {
        if (scene->parts[i].is_instance || !counts(all, scene, i)) continue;
        points += scene->parts[i].mesh->vertex_count;
        triangles += scene->parts[i].mesh->triangle_count;
    }
    heap joined = {.mesh = NULL};
    fx_status status = make_heap(all, points, triangles, &joined, error);
    for (size_t i = 0; status == FX_OK && i < scene->part_count; i++) {
        if (!scene->parts[i].is_instance && counts(all, scene, i))
            status = add_part(all, &joined, scene, i, error);
    }
    if (status == FX_OK) status = add_topology(all, joined.mesh, 1, error);
    fx_mesh_destroy(joined.mesh);
    return status;
}

/* Each instance stands alone and has its model's edges, so only one is in memory at a time. */
static fx_status measure_instances(survey *all, const io_scene *scene, size_t first, size_t count,
                                   fx_error *error) {
    const fx_mesh *model = scene->parts[first].mesh;
    heap one = {.mesh = NULL};
    size_t shown = 0;
    fx_status status = make_heap(all, model->vertex_count, model->triangle_count, &one, error);
    for (size_t i = first; status == FX_OK && i < first + count; i++) {
        if (!counts(all, scene, i)) continue;
        one.points = one.triangles = 0;
        status = add_part(all, &one, scene, i, error);
        shown++;
    }
    fx_mesh_destroy(one.mesh);
    return status == FX_OK ? add_topology(all, model, shown, error) : status;
}

static fx_status measure(survey *all, const io_scene *scene, fx_error *error) {
    fx_status status = measure_parts(all, scene, error);
    for (size_t i = 0, copies; status == FX_OK && i < scene->part_count; i += copies) {
        copies = io_scene_copies(scene, i);
        if (scene->parts[i].is_instance) status = measure_instances(all, scene, i, copies, error);
    }
    return status;
}

static void print_shape(const survey *all) {
    const fx_topology *topology = &all->topology;
    printf(",\n  \"points\": %zu,\n  \"triangles\": %zu", all->bounds.points, all->triangles);
    print_point(",\n  \"min\": ", all->bounds.points ? &all->bounds.lo : NULL);
    print_point(",\n  \"max\": ", all->bounds.points ? &all->bounds.hi : NULL);
    print_number(",\n  \"area\": ", all->area);
    printf(",\n  \"closed\": %s", truth(all->triangles > 0 && topology->open_edges == 0));
    printf(",\n  \"open_edges\": %zu,\n  \"misoriented_edges\": %zu,\n  \"nonmanifold_edges\": %zu,\n  "
           "\"shells\": %zu",
           topology->open_edges, topology->misoriented_edges, topology->nonmanifold_edges, topology->shells);
}

static void print_conventions(const io_scene *scene) {
    print_text(",\n  \"up_axis\": ", scene->up_axis == 2 ? "z" : "y");
    print_number(",\n  \"metres_per_unit\": ", scene->metres_per_unit);
    printf(",\n  \"states_units\": %s,\n  \"animated\": %s", truth(scene->states_units),
           truth(scene->animated));
    print_number(",\n  \"frame_rate\": ", scene->frame_rate);
    printf(",\n  \"states_frame_rate\": %s", truth(scene->states_frame_rate));
    print_number(",\n  \"frame_range\": [", scene->start * scene->frame_rate);
    print_number(", ", scene->end * scene->frame_rate);
    print_number("],\n  \"time_range\": [", scene->start);
    print_number(", ", scene->end);
    putchar(']');
}

/* The first of a model's instances stands for them all. */
static void print_part(const io_scene *scene, size_t first, size_t copies, double time) {
    const io_part *part = &scene->parts[first];
    size_t shown = 0;
    for (size_t i = first; i < first + copies; i++) shown += io_scene_is_shown(scene, i, time);
    print_text(first ? ",\n    {\"path\": " : "\n    {\"path\": ", part->path);
    printf(", \"points\": %zu, \"triangles\": %zu, \"moves\": %s, \"deforms\": %s", part->mesh->vertex_count,
           part->mesh->triangle_count, truth(part->moves), truth(part->deforms || part->remeshes));
    if (part->is_shape) printf(", \"shape\": true");
    if (part->is_instance) printf(", \"instances\": %zu", shown);
    if (part->blinks) printf(", \"shown\": %s", truth(shown > 0));
    putchar('}');
}

static void print_contents(const io_scene *scene, double time) {
    print_names(",\n  \"clips\": ", &scene->clips);
    print_names(",\n  \"attributes\": ", &scene->attributes);
    printf(",\n  \"cameras\": [");
    for (size_t i = 0; i < scene->camera_count; i++) print_text(i ? ", " : "", scene->cameras[i].path);
    printf("],\n  \"parts\": [");
    for (size_t i = 0, copies; i < scene->part_count; i += copies) {
        copies = io_scene_copies(scene, i);
        print_part(scene, i, copies, time);
    }
    printf("\n  ]");
}

static void print_joints(const io_scene *scene, double time) {
    printf(",\n  \"joints\": [");
    for (size_t i = 0; i < scene->joint_count; i++) {
        const io_joint *joint = &scene->joints[i];
        const fx_affine pose = scene->skinner.joint(scene, i, time);
        print_text(i ? ",\n    {\"name\": " : "\n    {\"name\": ", io_joint_name(joint));
        if (joint->parent) print_text(", \"parent\": ", io_joint_name(&scene->joints[joint->parent - 1]));
        if (!joint->parent) print_text(", \"parent\": null, \"path\": ", joint->path);
        for (int axis = 0; axis < 3; axis++) print_number(axis ? ", " : ", \"position\": [", pose.m[axis][3]);
        printf("]}");
    }
    printf("%s]", scene->joint_count ? "\n  " : "");
}

static void print_scene(const survey *all, const io_scene *scene) {
    print_text("{\n  \"file\": ", all->path);
    print_number(",\n  \"time\": ", all->time);
    print_shape(all);
    print_conventions(scene);
    print_contents(scene, all->time);
    print_joints(scene, all->time);
}

static void print_with_shapes(const survey *all) {
    printf(",\n  \"with_shapes\": {\"points\": %zu, \"triangles\": %zu", all->bounds.points, all->triangles);
    print_point(", \"min\": ", all->bounds.points ? &all->bounds.lo : NULL);
    print_point(", \"max\": ", all->bounds.points ? &all->bounds.hi : NULL);
    print_number(", \"area\": ", all->area);
    printf(", \"closed\": %s}", truth(all->triangles > 0 && all->topology.open_edges == 0));
}

static fx_status describe_scene(const char *path, const io_scene *scene, double time, fx_error *error) {
    survey own = {.path = path, .time = time}, all = own;
    for (size_t i = 0; i < scene->part_count; i++)
        all.with_shapes = all.with_shapes || scene->parts[i].is_shape;
    fx_status status = measure(&own, scene, error);
    if (status == FX_OK && all.with_shapes) status = measure(&all, scene, error);
    if (status != FX_OK) return status;
    print_scene(&own, scene);
    if (all.with_shapes) print_with_shapes(&all);
    printf("\n}\n");
    return FX_OK;
}

/* ==== Particles ======================================================================================= */

/* Null if the particles have no velocities. */
static void print_top_speed(const fx_points *points) {
    const fx_column *column = fx_points_find(points, "velocity");
    double top = 0;
    for (size_t i = 0; column && i < fx_points_count(points); i++) {
        fx_dvec3 v = fx_d3_from(((const fx_vec3 *)column->data)[i]);
        top = fmax(top, sqrt(v.x * v.x + v.y * v.y + v.z * v.z));
    }
    fputs(",\n  \"max_speed\": ", stdout);
    if (column) io_json_write_number(stdout, top);
    if (!column) fputs("null", stdout);
}

/* The fields of a scene, as if it had one part, and then those that only particles have. */
static fx_status describe_particles(const char *path, const io_particles *source, const fx_points *points,
                                    double time, fx_error *error) {
    const double rate = source->animated ? source->frame_rate : (double)INFINITY; /* a still is at time 0 */
    char name[] = "/points";
    fx_mesh mesh = {.vertex_count = fx_points_count(points)};
    io_part part = {.path = name, .mesh = &mesh, .deforms = source->frame_count > 1};
    io_scene scene = {.parts = &part,
                      .part_count = mesh.vertex_count > 0,
                      .up_axis = source->up_axis,
                      .metres_per_unit = source->metres_per_unit,
                      .states_units = source->states_units,
                      .animated = part.deforms,
                      .frame_rate = source->frame_rate,
                      .states_frame_rate = source->states_frame_rate,
                      .start = source->frames[0] / rate,
                      .end = source->frames[source->frame_count - 1] / rate};
    survey all = {.path = path, .time = time};
    const fx_vec3 *positions = (const fx_vec3 *)fx_points_find(points, "position")->data;
    for (size_t i = 0; i < mesh.vertex_count; i++)
        box_add(&all.bounds, fx_d3_add(source->origin, fx_d3_from(positions[i])));
    bool ok = true;
    for (size_t i = 1; ok && i < fx_points_column_count(points); i++)
        ok = io_names_append(&scene.attributes, fx_points_column(points, i)->name);
    if (ok) {
        print_scene(&all, &scene);
        printf(",\n  \"frames\": %zu,\n  \"frame_step\": %d", source->frame_count, source->frame_step);
        print_top_speed(points);
        printf("\n}\n");
    }
    io_names_free(&scene.attributes);
    return ok ? FX_OK : io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", path);
}

static fx_status describe_geometry(const char *path, const char *clip, double time, fx_error *error) {
    moment now;
    fx_status status = moment_read(path, clip, time, &now, error);
    if (status == FX_OK) {
        status = now.points ? describe_particles(path, &now.particles, now.points, now.time, error)
                            : describe_scene(path, &now.scene, now.time, error);
    }
    moment_free(&now);
    return status;
}

/* ==== Volumes ========================================================================================= */

/* The box round the active voxels, in the file's axes and units. */
static void print_grid_box(const io_vdb_grid *grid) {
    box bounds = {.points = 0};
    for (int corner = 0; grid->active_voxels && corner < 8; corner++) {
        double at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = (corner >> axis & 1 ? grid->bounds.hi : grid->bounds.lo)[axis] - 0.5;
        box_add(&bounds, fx_affine_point(&grid->transform, fx_d3(at[0], at[1], at[2])));
    }
    print_point(",\n     \"min\": ", bounds.points ? &bounds.lo : NULL);
    print_point(", \"max\": ", bounds.points ? &bounds.hi : NULL);
}

static void print_grid_values(const io_vdb_grid *grid) {
    const double(*m)[4] = grid->transform.m;
    printf(", \"active_voxels\": %llu, \"active_sum\": %s", (unsigned long long)grid->active_voxels,
           grid->channels > 1 ? "[" : "");
    for (int i = 0; i < grid->channels; i++) print_number(i ? ", " : "", grid->active_sum[i]);
    printf("%s,\n     \"voxel_size\": [", grid->channels > 1 ? "]" : "");
    for (int i = 0; i < 3; i++) print_number(i ? ", " : "", hypot(hypot(m[0][i], m[1][i]), m[2][i]));
    putchar(']');
    print_grid_box(grid);
}

static fx_status describe_volume(const char *path, fx_error *error) {
    io_vdb vdb;
    fx_status status = io_read_vdb(path, NULL, NULL, &vdb, error);
    if (status != FX_OK) return status;
    print_text("{\n  \"file\": ", path);
    printf(",\n  \"grids\": [");
    for (size_t i = 0; i < vdb.grid_count; i++) {
        const io_vdb_grid *grid = &vdb.grids[i];
        print_text(i ? ",\n    {\"name\": " : "\n    {\"name\": ", grid->name);
        print_text(", \"type\": ", grid->value_type);
        print_text(", \"class\": ", grid->grid_class);
        if (grid->left_out) {
            cli_warn("%s: the grid \"%s\" is left out: %s", path, grid->name, grid->left_out);
            print_text(", \"active_voxels\": null, \"active_sum\": null, \"left_out\": ", grid->left_out);
        } else {
            print_grid_values(grid);
        }
        putchar('}');
    }
    printf("\n  ]\n}\n");
    io_vdb_free(&vdb);
    return FX_OK;
}

int cmd_info(int argc, char **argv) {
    const char *path = "", *clip = NULL;
    double time = NAN;
    const cli_option options[] = {
        OPTION_TEXT("FILE", NULL, &path, MOMENT_FORMATS " or VDB"),
        OPTION_NUMBER("--time", "SECONDS", &time, 0, 0, MOMENT_TIME_HELP),
        OPTION_TEXT("--clip", "NAME", &clip, MOMENT_CLIP_HELP),
    };
    const cli_command command = {.name = "info",
                                 .summary =
                                     "Prints what a file holds as JSON, in the file's own axes and units.",
                                 .options = options,
                                 .option_count = COUNT_OF(options)};
    int status;
    if (!cli_parse(&command, argc, argv, &status)) return status;
    fx_error error;
    if (io_has_extension(path, ".vdb")) return cli_finish(describe_volume(path, &error), &error);
    return cli_finish(describe_geometry(path, clip, time, &error), &error);
}

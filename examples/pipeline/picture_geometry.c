/* A picture of meshes, instances or particles. */
#include "../preview/preview_pose.h"
#include "moment.h"
#include "picture.h"
#include "pool.h"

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
    return picture_is_empty(box) ? 0 : fx_v3_distance(box.lo, box.hi);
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
static fx_status draw_meshes(picture_request *asked, const moment *now, preview_mesh *meshes, size_t count,
                             fx_error *error) {
    const bool animated = now->points ? now->particles.animated : now->scene.animated;
    fx_bounds box = subject_box(meshes, count);
    if (picture_is_empty(box) && !animated)
        return io_fail(error, FX_INVALID, "%s: it holds no geometry to draw", asked->input);
    if (picture_is_empty(box)) cli_warn("%s: it is empty at this time", asked->input);
    fx_affine standing = picture_is_empty(box) ? fx_affine_identity() : picture_stand(&box);
    bool has_points = false;
    for (size_t i = 0; i < count; i++) {
        meshes[i].transform = fx_affine_multiply(&standing, &meshes[i].transform);
        if (meshes[i].mesh) meshes[i].paints = paints_of(meshes[i].mesh);
        has_points = has_points || (meshes[i].mesh && !meshes[i].mesh->triangle_count);
    }
    gather_instances(&now->scene, meshes, &asked->scene);
    picture_frame(asked, box);
    if (has_points) asked->scene.plane_height = -0.08f; /* under their balls */
    asked->scene.meshes = meshes;
    asked->scene.mesh_count = count;
    fx_status status = preview_render_png(&asked->scene, asked->output, error);
    asked->scene.meshes = NULL;
    return status;
}

static fx_status draw_scene(picture_request *asked, const moment *now, fx_error *error) {
    fx_affine to_local = picture_upright(asked, now->scene.up_axis);
    preview_posed posed;
    fx_status status = preview_pose(&now->scene, now->time, &to_local, &posed, error);
    if (status == FX_OK) status = draw_meshes(asked, now, posed.meshes, posed.count, error);
    preview_posed_free(&posed);
    return status;
}

static fx_status draw_particles(picture_request *asked, const moment *now, fx_error *error) {
    const fx_mesh cloud = {.vertices = now->points,
                           .positions = fx_points_find(now->points, "position")->data,
                           .vertex_count = fx_points_count(now->points)};
    preview_mesh balls = preview_mesh_of(&cloud);
    balls.transform = picture_upright(asked, now->particles.up_axis);
    return draw_meshes(asked, now, &balls, cloud.vertex_count > 0, error);
}

fx_status picture_of_geometry(picture_request *asked, fx_error *error) {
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

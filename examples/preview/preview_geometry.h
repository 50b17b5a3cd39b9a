/* preview_geometry.h - private to the renderer: a scene's meshes as one list of triangles and one of balls. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_GEOMETRY_IMPLEMENTED)
#define PREVIEW_GEOMETRY_IMPLEMENTED

#include "preview_math.h"

#define PVI_SHAPE_LIMIT 400000000 /* triangles and points in a picture */
#define PVI_CREASE_COSINE 0.82f   /* faces that meet at over 35 degrees keep their edge */
#define PVI_FAN_LIMIT 64          /* faces round a vertex that are averaged */

typedef struct pvi_triangle {
    fx_vec3 corners[3];          /* m */
    fx_vec3 normals[3];          /* unit or zero, on either side */
    const io_material *material; /* NULL for ground */
} pvi_triangle;

typedef struct pvi_ball {
    fx_vec3 centre; /* m */
    float radius;   /* m */
    const io_material *material;
} pvi_ball;

typedef struct pvi_shapes {
    pvi_triangle *triangles;
    pvi_ball *balls;
    size_t triangle_count, ball_count;
    fx_bounds bounds;
} pvi_shapes;

/* The two share their arrays. They are kept apart so that a vast terrain does not coarsen a car's shadow. */
typedef struct pvi_geometry {
    pvi_shapes all, props, terrain;
} pvi_geometry;

static const io_material *pvi_material(const preview_mesh *mesh, size_t group) {
    static const io_material grey = {{0.5f, 0.5f, 0.5f}, 0.5f, 0};
    return mesh->materials && group < mesh->material_count ? &mesh->materials[group] : &grey;
}

/* As long as twice the triangle's area. */
static fx_vec3 pvi_face_normal(const pvi_triangle *triangle) {
    const fx_vec3 *p = triangle->corners;
    return fx_v3_cross(fx_v3_sub(p[1], p[0]), fx_v3_sub(p[2], p[0]));
}

/* ---- Smooth normals ---- */

/* Corners are matched by position, since many files split every vertex. */
typedef struct pvi_fans {
    uint32_t *heads, *links; /* chains of corners whose positions hash alike; each is a corner plus 1 */
    size_t mask;
    fx_vec3 *faces; /* unit normals */
    float *areas;
} pvi_fans;

static size_t pvi_position_hash(fx_vec3 p) {
    const float no_minus_zero[3] = {p.x + 0.0f, p.y + 0.0f, p.z + 0.0f};
    int32_t bits[3];
    memcpy(bits, no_minus_zero, sizeof bits);
    uint32_t hash = pvi_hash((int)(pvi_hash(bits[0], bits[1]) >> 1), bits[2]);
    return hash ^ hash >> 16;
}

static fx_vec3 pvi_fan_normal(const pvi_fans *fans, const pvi_triangle *triangles, size_t corner) {
    fx_vec3 p = triangles[corner / 3].corners[corner % 3], own = fans->faces[corner / 3], sum = {0, 0, 0};
    uint32_t link = fans->heads[pvi_position_hash(p) & fans->mask];
    for (int seen = 0; link && seen < PVI_FAN_LIMIT; seen++, link = fans->links[link - 1]) {
        size_t face = (link - 1) / 3;
        fx_vec3 q = triangles[face].corners[(link - 1) % 3];
        if (q.x != p.x || q.y != p.y || q.z != p.z) continue;
        if (fx_v3_dot(own, fans->faces[face]) < PVI_CREASE_COSINE) continue;
        sum = fx_v3_madd(sum, fans->faces[face], fans->areas[face]);
    }
    return link ? own : fx_v3_unit(sum);
}

static void pvi_link_fans(pvi_fans *fans, const pvi_triangle *triangles, size_t count) {
    for (size_t face = 0; face < count; face++) {
        fx_vec3 normal = pvi_face_normal(&triangles[face]);
        fans->faces[face] = fx_v3_unit(normal);
        fans->areas[face] = fx_v3_length(normal);
        for (size_t k = 0; k < 3; k++) {
            uint32_t *head = &fans->heads[pvi_position_hash(triangles[face].corners[k]) & fans->mask];
            fans->links[3 * face + k] = *head;
            *head = (uint32_t)(3 * face + k + 1);
        }
    }
}

static bool pvi_smooth_normals(pvi_triangle *triangles, size_t count) {
    pvi_fans fans = {NULL, NULL, 15, NULL, NULL};
    while (fans.mask < 2 * count) fans.mask = 2 * fans.mask + 1;
    fans.heads = (uint32_t *)calloc(fans.mask + 1, sizeof *fans.heads);
    fans.links = (uint32_t *)calloc(3 * count + 1, sizeof *fans.links);
    fans.faces = (fx_vec3 *)calloc(count + 1, sizeof *fans.faces);
    fans.areas = (float *)calloc(count + 1, sizeof *fans.areas);
    bool made = fans.heads && fans.links && fans.faces && fans.areas;
    if (made) pvi_link_fans(&fans, triangles, count);
    for (size_t corner = 0; made && corner < 3 * count; corner++) {
        triangles[corner / 3].normals[corner % 3] = pvi_fan_normal(&fans, triangles, corner);
    }
    free(fans.heads);
    free(fans.links);
    free(fans.faces);
    free(fans.areas);
    return made;
}

/* False if the mesh has no normals that still hold. */
static bool pvi_carry_normals(const preview_mesh *mesh, pvi_triangle *triangles) {
    fx_affine inverse, transposed = fx_affine_identity();
    if (!mesh->mesh->normals || mesh->positions || !fx_affine_invert(&mesh->transform, &inverse))
        return false;
    for (int i = 0; i < 9; i++) transposed.m[i / 3][i % 3] = inverse.m[i % 3][i / 3];
    for (size_t corner = 0; corner < 3 * mesh->mesh->triangle_count; corner++) {
        fx_vec3 normal = pvi_vector(&transposed, mesh->mesh->normals[corner]);
        triangles[corner / 3].normals[corner % 3] = fx_v3_unit(normal);
    }
    return true;
}

/* ---- Gathering ---- */

static fx_status pvi_place_vertex(const preview_mesh *mesh, size_t vertex, fx_vec3 *p, fx_error *error) {
    if (vertex >= mesh->mesh->vertex_count) {
        return io_fail(error, FX_INVALID, "a triangle uses vertex %zu of %zu", vertex,
                       mesh->mesh->vertex_count);
    }
    *p = pvi_mesh_vertex(mesh, vertex);
    if (pvi_is_in_reach(*p)) return FX_OK;
    return io_fail(error, FX_INVALID, "vertex %zu is at (%g, %g, %g); it must be within %g m of the origin",
                   vertex, (double)p->x, (double)p->y, (double)p->z, (double)PREVIEW_REACH);
}

static fx_status pvi_add_triangles(pvi_shapes *shapes, const preview_mesh *mesh, fx_error *error) {
    const fx_mesh *source = mesh->mesh;
    pvi_triangle *added = shapes->triangles + shapes->triangle_count;
    for (size_t i = 0; i < source->triangle_count; i++) {
        added[i].material =
            mesh->is_ground ? NULL : pvi_material(mesh, source->groups ? source->groups[i] : 0);
        for (size_t k = 0; k < 3; k++) {
            fx_status status =
                pvi_place_vertex(mesh, source->indices[3 * i + k], &added[i].corners[k], error);
            if (status != FX_OK) return status;
            shapes->bounds = fx_bounds_add(shapes->bounds, added[i].corners[k]);
        }
    }
    shapes->triangle_count += source->triangle_count;
    if (pvi_carry_normals(mesh, added) || pvi_smooth_normals(added, source->triangle_count)) return FX_OK;
    return io_fail(error, FX_OUT_OF_MEMORY, "no memory for its normals");
}

/* Points may fill their box, or lie on a sheet inside it. This is a little under the spacing of either. */
static float pvi_fitting_radius(const preview_mesh *mesh) {
    fx_bounds box = preview_mesh_bounds(mesh);
    float diagonal = fx_v3_distance(box.lo, box.hi), count = (float)mesh->mesh->vertex_count;
    return diagonal > 0 ? diagonal * fx_minf(0.4f / sqrtf(count), 0.015f) : 0.05f;
}

static fx_status pvi_add_balls(pvi_shapes *shapes, const preview_mesh *mesh, fx_error *error) {
    float radius = mesh->point_radius > 0 ? mesh->point_radius : pvi_fitting_radius(mesh);
    for (size_t i = 0; i < mesh->mesh->vertex_count; i++) {
        pvi_ball *ball = &shapes->balls[shapes->ball_count++];
        fx_status status = pvi_place_vertex(mesh, i, &ball->centre, error);
        if (status != FX_OK) return status;
        ball->radius = fx_minf(radius, PREVIEW_REACH);
        ball->material = pvi_material(mesh, 0);
        fx_bounds box = fx_bounds_grow(fx_bounds_of(ball->centre, ball->centre), ball->radius);
        shapes->bounds = fx_bounds_join(shapes->bounds, box);
    }
    return FX_OK;
}

static fx_status pvi_add_meshes(pvi_shapes *shapes, const preview_scene *scene, bool ground,
                                fx_error *error) {
    shapes->bounds = fx_bounds_empty();
    for (size_t i = 0; i < scene->mesh_count; i++) {
        const preview_mesh *mesh = &scene->meshes[i];
        if (!mesh->mesh || ground != (mesh->is_ground && mesh->mesh->triangle_count)) continue;
        fx_status status = mesh->mesh->triangle_count ? pvi_add_triangles(shapes, mesh, error)
                                                      : pvi_add_balls(shapes, mesh, error);
        if (status != FX_OK) return io_fail(error, status, "mesh %zu: %s", i, error ? error->text : "");
    }
    return FX_OK;
}

static fx_status pvi_allocate_shapes(pvi_shapes *all, const preview_scene *scene, fx_error *error) {
    for (size_t i = 0; i < scene->mesh_count; i++) {
        const fx_mesh *mesh = scene->meshes[i].mesh;
        if (!mesh) continue;
        all->triangle_count += mesh->triangle_count;
        all->ball_count += mesh->triangle_count ? 0 : mesh->vertex_count;
        if (all->triangle_count + all->ball_count > PVI_SHAPE_LIMIT) {
            return io_fail(error, FX_TOO_LARGE, "there are over %d triangles and points", PVI_SHAPE_LIMIT);
        }
    }
    all->triangles = (pvi_triangle *)calloc(all->triangle_count + 1, sizeof *all->triangles);
    all->balls = (pvi_ball *)calloc(all->ball_count + 1, sizeof *all->balls);
    if (all->triangles && all->balls) return FX_OK;
    return io_fail(error, FX_OUT_OF_MEMORY, "no memory to draw %zu triangles and %zu points",
                   all->triangle_count, all->ball_count);
}

static fx_status pvi_gather_geometry(pvi_geometry *geometry, const preview_scene *scene, fx_error *error) {
    fx_status status = pvi_allocate_shapes(&geometry->all, scene, error);
    if (status != FX_OK) return status;
    geometry->props.triangles = geometry->all.triangles;
    geometry->props.balls = geometry->all.balls;
    status = pvi_add_meshes(&geometry->props, scene, false, error);
    if (status != FX_OK) return status;
    geometry->terrain.triangles = geometry->all.triangles + geometry->props.triangle_count;
    status = pvi_add_meshes(&geometry->terrain, scene, true, error);
    geometry->all.bounds = fx_bounds_join(geometry->props.bounds, geometry->terrain.bounds);
    return status;
}

static void pvi_free_geometry(pvi_geometry *geometry) {
    free(geometry->all.triangles);
    free(geometry->all.balls);
}

#endif /* PREVIEW_IMPLEMENTATION */

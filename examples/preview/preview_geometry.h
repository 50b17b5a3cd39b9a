/* preview_geometry.h - private to the renderer: a scene's meshes as one list of triangles and one of balls. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_GEOMETRY_IMPLEMENTED)
#define PREVIEW_GEOMETRY_IMPLEMENTED

#include "preview_pit.h"

#define PVI_SHAPE_LIMIT 400000000 /* triangles and points in a picture */
#define PVI_CREASE_COSINE 0.82f   /* faces that meet at over 35 degrees keep their edge */
#define PVI_FAN_LIMIT 64          /* faces round a vertex that are averaged */

#define PVI_CHUNK 4096 /* shapes that a worker takes at once */

#define PVI_DETAIL_SIZE 0.04f /* m */

/* What a mesh's finish reads. A column that the mesh lacks is NULL. */
typedef struct pvi_coat {
    const preview_mesh *mesh;
    const struct pvi_triangle *first; /* of the mesh's */
    const fx_column *rest, *hardness, *cell, *foam, *glow;
    float detail_size; /* m */
} pvi_coat;

typedef struct pvi_triangle {
    fx_vec3 corners[3];          /* m */
    fx_vec3 normals[3];          /* unit or zero, on either side */
    const io_material *material; /* NULL for ground */
    const pvi_coat *coat;        /* NULL for a plain finish */
} pvi_triangle;

typedef struct pvi_ball {
    fx_vec3 centre;              /* m */
    float radius;                /* m */
    const io_material *material; /* NULL for grains of the ground */
} pvi_ball;

/* An instance. */
typedef struct pvi_copy {
    const struct pvi_shapes *prototype;
    fx_vec3 origin, axes[3]; /* m */
    pvi_ball ball;           /* stands in for it in a coarse shadow map */
    size_t first;            /* the triangles of the copies before it */
} pvi_copy;

typedef struct pvi_shapes {
    pvi_triangle *triangles;
    pvi_ball *balls;
    pvi_copy *copies; /* only among the props */
    size_t triangle_count, ball_count, copy_count, copied_triangles;
    fx_bounds bounds;
} pvi_shapes;

typedef struct pvi_prototype {
    pvi_shapes shapes;
    pvi_coat coat;
} pvi_prototype;

/* Props and terrain share the arrays of `all`. They are kept apart so that a vast terrain does not coarsen a car's
   shadow. */
typedef struct pvi_geometry {
    pvi_shapes all, props, terrain;
    /* water's triangles and spray's balls, which are drawn over the rest and cast no shadow */
    pvi_shapes clear;
    pvi_coat *coats; /* one a mesh */
    pvi_prototype *prototypes;
    size_t prototype_count;
    pvi_pit pit;
} pvi_geometry;

static const io_material *pvi_material(const preview_mesh *mesh, size_t group) {
    static const io_material grey = {{0.5f, 0.5f, 0.5f}, 0.5f, 0};
    return mesh->materials && group < mesh->material_count ? &mesh->materials[group] : &grey;
}

static inline fx_vec3 pvi_column_vector(const fx_column *column, size_t vertex) {
    return fx_v3(*(const float *)fx_column_at(column, vertex, 0),
                 *(const float *)fx_column_at(column, vertex, 1),
                 *(const float *)fx_column_at(column, vertex, 2));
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

static fx_status pvi_find_column(const fx_mesh *mesh, const char *name, fx_type type, int components,
                                 const fx_column **column, fx_error *error) {
    *column = mesh->vertices ? fx_points_find(mesh->vertices, name) : NULL;
    if (!*column || ((*column)->type == type && (*column)->components == components)) return FX_OK;
    return io_fail(error, FX_INVALID, "its finish needs the column \"%s\" to hold %d %s", name, components,
                   type == FX_INT32    ? "FX_INT32"
                   : type == FX_UINT64 ? "FX_UINT64"
                                       : "FX_FLOAT32");
}

static fx_status pvi_make_coat(pvi_coat *coat, const preview_mesh *mesh, const pvi_triangle *first,
                               fx_error *error) {
    if (!(mesh->detail_size >= 0 && mesh->detail_size <= PREVIEW_REACH)) {
        return io_fail(error, FX_INVALID, "detail_size is %g; it must be from 0 to 1e7 m",
                       (double)mesh->detail_size);
    }
    coat->mesh = mesh;
    coat->first = first;
    coat->detail_size = mesh->detail_size > 0 ? mesh->detail_size : PVI_DETAIL_SIZE;
    if (mesh->finish == PREVIEW_GLOWING)
        return pvi_find_column(mesh->mesh, "glow", FX_FLOAT32, 3, &coat->glow, error);
    if (mesh->finish == PREVIEW_WATER) {
        if (mesh->ripples >= 0 && mesh->ripples <= 1)
            return pvi_find_column(mesh->mesh, "foam", FX_FLOAT32, 1, &coat->foam, error);
        return io_fail(error, FX_INVALID, "ripples is %g; it must be from 0 to 1", (double)mesh->ripples);
    }
    fx_status status = pvi_find_column(mesh->mesh, "rest", FX_FLOAT32, 3, &coat->rest, error);
    if (status != FX_OK || mesh->finish != PREVIEW_MUD) return status;
    status = pvi_find_column(mesh->mesh, "hardness", FX_FLOAT32, 1, &coat->hardness, error);
    return status == FX_OK ? pvi_find_column(mesh->mesh, "cell", FX_INT32, 1, &coat->cell, error) : status;
}

/* A mesh on its way to being triangles, a chunk at a time. */
typedef struct pvi_unpacking {
    const preview_mesh *mesh;
    const pvi_coat *coat;
    pvi_triangle *triangles;
    const fx_column *normals; /* by vertex, or NULL */
    bool keeps_normals;       /* it has some that still hold, */
    fx_affine turn;           /* and this turns them */
    fx_bounds *boxes;         /* one a chunk; it is empty if the chunk has a bad vertex */
} pvi_unpacking;

static void pvi_find_normals(pvi_unpacking *job) {
    const preview_mesh *mesh = job->mesh;
    fx_affine inverse;
    job->normals = io_mesh_floats(mesh->mesh, "normal", 3);
    job->keeps_normals = (mesh->mesh->normals || job->normals) && !mesh->positions &&
                         fx_affine_invert(&mesh->transform, &inverse);
    for (int i = 0; i < 9 && job->keeps_normals; i++) job->turn.m[i / 3][i % 3] = inverse.m[i % 3][i / 3];
}

static fx_status pvi_unpack_triangles(const pvi_unpacking *job, size_t chunk, fx_error *error) {
    const preview_mesh *mesh = job->mesh;
    const fx_mesh *source = mesh->mesh;
    fx_bounds box = job->boxes[chunk] = fx_bounds_empty();
    for (size_t i = chunk * PVI_CHUNK; i < (chunk + 1) * PVI_CHUNK && i < source->triangle_count; i++) {
        pvi_triangle *made = &job->triangles[i];
        made->coat = job->coat;
        made->material = mesh->is_ground ? NULL
                         : mesh->paints  ? &mesh->paints[i]
                                         : pvi_material(mesh, source->groups ? source->groups[i] : 0);
        for (size_t k = 0, corner = 3 * i; k < 3; k++, corner++) {
            const fx_status status =
                pvi_place_vertex(mesh, source->indices[corner], &made->corners[k], error);
            if (status != FX_OK) return status;
            box = fx_bounds_add(box, made->corners[k]);
            if (!job->keeps_normals) continue;
            const fx_vec3 normal = source->normals ? source->normals[corner]
                                                   : pvi_column_vector(job->normals, source->indices[corner]);
            made->normals[k] = fx_v3_unit(pvi_vector(&job->turn, normal));
        }
    }
    job->boxes[chunk] = box;
    return FX_OK;
}

static void pvi_unpack_chunk(void *job, size_t chunk, int worker) {
    (void)worker;
    pvi_unpack_triangles((const pvi_unpacking *)job, chunk, NULL);
}

/* `coat` is filled in if the mesh has a finish. */
static fx_status pvi_add_triangles(pvi_shapes *shapes, const preview_mesh *mesh, pvi_coat *coat,
                                   const fx_host *host, fx_error *error) {
    const size_t count = mesh->mesh->triangle_count, chunks = (count + PVI_CHUNK - 1) / PVI_CHUNK;
    pvi_triangle *added = shapes->triangles + shapes->triangle_count;
    if (mesh->finish == PREVIEW_PLAIN || mesh->finish == PREVIEW_SPRAY || mesh->finish == PREVIEW_GRAINS ||
        mesh->is_ground)
        coat = NULL;
    fx_status status = coat ? pvi_make_coat(coat, mesh, added, error) : FX_OK;
    if (status != FX_OK) return status;
    pvi_unpacking job = {mesh,
                         coat,
                         added,
                         NULL,
                         false,
                         fx_affine_identity(),
                         (fx_bounds *)calloc(chunks + 1, sizeof(fx_bounds))};
    if (!job.boxes) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for its triangles");
    pvi_find_normals(&job);
    fx_parallel_for(host, chunks, pvi_unpack_chunk, &job);
    for (size_t c = 0; c < chunks && status == FX_OK; c++) {
        if (pvi_is_empty(job.boxes[c]))
            status = pvi_unpack_triangles(&job, c, error); /* again, for the message */
        shapes->bounds = fx_bounds_join(shapes->bounds, job.boxes[c]);
    }
    free(job.boxes);
    shapes->triangle_count += count;
    if (status != FX_OK || job.keeps_normals || pvi_smooth_normals(added, count)) return status;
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
    const fx_column *radii = NULL;
    if (mesh->finish == PREVIEW_SPRAY) {
        fx_status status = pvi_find_column(mesh->mesh, "radius", FX_FLOAT32, 1, &radii, error);
        if (status != FX_OK) return status;
    }
    for (size_t i = 0; i < mesh->mesh->vertex_count; i++) {
        pvi_ball *ball = &shapes->balls[shapes->ball_count++];
        fx_status status = pvi_place_vertex(mesh, i, &ball->centre, error);
        if (status != FX_OK) return status;
        if (radii) radius = fx_maxf(*(const float *)fx_column_at(radii, i, 0), 0); /* NaN becomes 0 */
        ball->radius = fx_minf(radius, PREVIEW_REACH);
        ball->material = mesh->paints ? &mesh->paints[i] : pvi_material(mesh, 0);
        fx_bounds box = fx_bounds_grow(fx_bounds_of(ball->centre, ball->centre), ball->radius);
        shapes->bounds = fx_bounds_join(shapes->bounds, box);
    }
    return FX_OK;
}

#define PVI_SPECKS 4        /* that a point of PREVIEW_GRAINS is drawn as */
#define PVI_STREWING 0.008f /* s of its travel over which they lie */

/* A clod in flight comes apart, so its specks are smaller and further spread than those of one at rest. */
static void pvi_add_specks(pvi_shapes *shapes, pvi_ball clod, fx_vec3 travel, uint64_t id) {
    float length = fx_v3_length(travel), loose = pvi_ramp(0, clod.radius, length);
    if (!(length < PREVIEW_REACH)) return;
    for (uint32_t n = 0; n < PVI_SPECKS; n++) {
        uint32_t bits = pvi_hash((int)(id & 0x7fffffff), (int)n);
        fx_vec3 way = fx_v3((float)(bits >> 24), (float)(bits >> 16 & 255), (float)(bits >> 8 & 255));
        fx_vec3 centre = fx_v3_madd(clod.centre, fx_v3_sub(fx_v3_scale(way, 2.0f / 255), pvi_grey(1)),
                                    clod.radius * fx_lerpf(0.9f, 2, loose));
        pvi_ball *speck = &shapes->balls[shapes->ball_count++];
        *speck = clod;
        speck->centre = fx_v3_madd(centre, travel, (float)n / (PVI_SPECKS - 1) - 0.5f);
        speck->radius *= fx_lerpf(0.65f, 0.36f, loose);
        fx_bounds box = fx_bounds_grow(fx_bounds_of(speck->centre, speck->centre), speck->radius);
        shapes->bounds = fx_bounds_join(shapes->bounds, box);
    }
}

static fx_status pvi_add_grains(pvi_shapes *shapes, const preview_mesh *mesh, fx_error *error) {
    pvi_ball clod = {{0, 0, 0},
                     mesh->point_radius > 0 ? mesh->point_radius : pvi_fitting_radius(mesh),
                     mesh->is_ground ? NULL : pvi_material(mesh, 0)};
    clod.radius = fx_minf(clod.radius, PREVIEW_REACH);
    const fx_column *ids = NULL, *velocities = NULL;
    fx_status status = pvi_find_column(mesh->mesh, "id", FX_UINT64, 1, &ids, error);
    if (status == FX_OK) status = pvi_find_column(mesh->mesh, "velocity", FX_FLOAT32, 3, &velocities, error);
    for (size_t i = 0; i < mesh->mesh->vertex_count && status == FX_OK; i++) {
        fx_vec3 velocity = velocities ? pvi_column_vector(velocities, i) : fx_v3(0, 0, 0);
        status = pvi_place_vertex(mesh, i, &clod.centre, error);
        if (status != FX_OK) break;
        pvi_add_specks(shapes, clod, fx_v3_scale(pvi_vector(&mesh->transform, velocity), PVI_STREWING),
                       ids ? *(const uint64_t *)fx_column_at(ids, i, 0) : i);
    }
    return status;
}

typedef enum pvi_role { PVI_PROP, PVI_TERRAIN, PVI_WET } pvi_role;

static pvi_role pvi_role_of(const preview_mesh *mesh) {
    if (!mesh->mesh->triangle_count) return mesh->finish == PREVIEW_SPRAY ? PVI_WET : PVI_PROP;
    if (mesh->is_ground) return PVI_TERRAIN;
    return mesh->finish == PREVIEW_WATER ? PVI_WET : PVI_PROP;
}

static fx_status pvi_add_meshes(pvi_shapes *shapes, const preview_scene *scene, pvi_coat *coats,
                                pvi_role role, fx_error *error) {
    shapes->bounds = fx_bounds_empty();
    for (size_t i = 0; i < scene->mesh_count; i++) {
        const preview_mesh *mesh = &scene->meshes[i];
        if (!mesh->mesh || pvi_role_of(mesh) != role) continue;
        fx_status status = mesh->mesh->triangle_count
                               ? pvi_add_triangles(shapes, mesh, &coats[i], &scene->host, error)
                           : mesh->finish == PREVIEW_GRAINS ? pvi_add_grains(shapes, mesh, error)
                                                            : pvi_add_balls(shapes, mesh, error);
        if (status != FX_OK) return io_fail(error, status, "mesh %zu: %s", i, error ? error->text : "");
    }
    return FX_OK;
}

static fx_status pvi_allocate_shapes(pvi_shapes *all, const preview_scene *scene, bool clear,
                                     fx_error *error) {
    for (size_t i = 0; i < scene->mesh_count; i++) {
        const fx_mesh *mesh = scene->meshes[i].mesh;
        if (!mesh || clear != (pvi_role_of(&scene->meshes[i]) == PVI_WET)) continue;
        all->triangle_count += mesh->triangle_count;
        size_t balls = scene->meshes[i].finish == PREVIEW_GRAINS ? PVI_SPECKS : 1;
        all->ball_count += mesh->triangle_count ? 0 : balls * mesh->vertex_count;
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
    geometry->coats = (pvi_coat *)calloc(scene->mesh_count + 1, sizeof *geometry->coats);
    if (!geometry->coats)
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for %zu meshes", scene->mesh_count);
    fx_status status = pvi_dig_pit(&geometry->pit, scene, error);
    preview_mesh bed = preview_mesh_of(geometry->pit.bed);
    bed.is_ground = true;
    geometry->all.triangle_count = bed.mesh ? bed.mesh->triangle_count : 0;
    if (status == FX_OK) status = pvi_allocate_shapes(&geometry->all, scene, false, error);
    if (status != FX_OK) return status;
    geometry->props.triangles = geometry->all.triangles;
    geometry->props.balls = geometry->all.balls;
    status = pvi_add_meshes(&geometry->props, scene, geometry->coats, PVI_PROP, error);
    if (status != FX_OK) return status;
    geometry->terrain.triangles = geometry->all.triangles + geometry->props.triangle_count;
    status = pvi_add_meshes(&geometry->terrain, scene, geometry->coats, PVI_TERRAIN, error);
    if (status == FX_OK && bed.mesh)
        status = pvi_add_triangles(&geometry->terrain, &bed, NULL, &scene->host, error);
    geometry->all.bounds = fx_bounds_join(geometry->props.bounds, geometry->terrain.bounds);
    if (status == FX_OK) status = pvi_allocate_shapes(&geometry->clear, scene, true, error);
    if (status != FX_OK) return status;
    geometry->clear.triangle_count = geometry->clear.ball_count = 0;
    return pvi_add_meshes(&geometry->clear, scene, geometry->coats, PVI_WET, error);
}

static void pvi_free_geometry(pvi_geometry *geometry) {
    free(geometry->all.triangles);
    free(geometry->all.balls);
    free(geometry->clear.triangles);
    free(geometry->clear.balls);
    free(geometry->props.copies);
    free(geometry->coats);
    for (size_t i = 0; i < geometry->prototype_count; i++) free(geometry->prototypes[i].shapes.triangles);
    free(geometry->prototypes);
    pvi_free_pit(&geometry->pit);
}

#endif /* PREVIEW_IMPLEMENTATION */

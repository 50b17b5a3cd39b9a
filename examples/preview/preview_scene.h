/* preview_scene.h - what the preview renderer draws: a camera, meshes, volumes, the ground and the sun.

Each header in this folder is a drop-in, like those in ../io: define PREVIEW_IMPLEMENTATION in one source
file. Everything is in local metres with y up, and colours are linear RGB. A scene borrows all its arrays. */

#ifndef PREVIEW_SCENE_H_INCLUDED
#define PREVIEW_SCENE_H_INCLUDED

#include "../io/io_scene.h"

#define PREVIEW_SIZE_LIMIT 8192 /* pixels along a side */
#define PREVIEW_VOLUME_LIMIT 1024
#define PREVIEW_REACH 1e7f /* m: no coordinate may be further from the origin */

typedef struct preview_camera {
    fx_vec3 position;    /* m */
    fx_vec3 forward, up; /* of any length, and not parallel */
    float field_of_view; /* radians, across the picture's width */
} preview_camera;

/* Mud and sauce take only the colour of their material. Their detail is laid in the vertex column "rest" (3 floats,
   m), so it flows and stretches with the liquid; without that, it is fixed in space, or to an instance. */
typedef enum preview_finish {
    PREVIEW_PLAIN,
    /* From dirty water to clods by "hardness" (1 float from 0 to 1; 1 if missing), with a tint for each "cell"
       (1 FX_INT32; none if missing). */
    PREVIEW_MUD,
    PREVIEW_SAUCE, /* glossy, with swirls and flecks */
    /* It mirrors the sky and the other meshes, and casts no shadow. Over some ten detail sizes, what lies under it
       fades to the material's colour, which is that of deep water. "foam" (1 float from 0 to 1; 0 if missing) is the
       share that is white. With no plane, water over 4000 detail sizes wide is a sea: it has no floor, and goes on
       to the horizon. Points and instances that have this finish are plain. */
    PREVIEW_WATER,
    /* For points: white drops and mist, each of its own "radius" (1 float, m; point_radius if missing).
       Water hides those under it. Triangles that have this finish are plain. */
    PREVIEW_SPRAY,
    /* For points: each stands for a clod of finer grains, and is drawn as a few of them, placed by its "id" (1
       FX_UINT64) and strewn along its "velocity" (3 floats, m/s); both are optional. Triangles that have this finish
       are plain. */
    PREVIEW_GRAINS,
    /* Plain, but it gives off the radiance "glow" (3 floats; none if missing), more from some faces than others, as
       glass that is lit from within. That light falls on nothing else. */
    PREVIEW_GLOWING
} preview_finish;

/* A mesh with no triangles is a set of points, and is drawn as small spheres. */
typedef struct preview_mesh {
    const fx_mesh *mesh;      /* NULL draws nothing */
    const fx_vec3 *positions; /* optional: deformed vertices, in place of the mesh's own and its normals */
    fx_affine transform;      /* from the mesh's space to local metres */
    const io_material *materials; /* one for each group; groups past the end are grey */
    size_t material_count;
    const io_material *paints; /* optional: in place of those, one for each triangle, or else each point */
    float point_radius;        /* m; 0 fits it to the points' spacing */
    bool is_ground;            /* it takes the ground's look in place of its materials */
    bool is_sunken; /* the plane is dug away where this mesh lies under it, down to its lowest point */
    preview_finish finish;
    float detail_size; /* m: of a finish's lumps and flecks; 0 is 0.04 */
    float ripples;     /* 0 to 1: how much the wind ruffles water, in its shading only */
} preview_mesh;

/* Copies of a few meshes. Each is scaled, turned, moved, and then transformed with the whole set. */
typedef struct preview_instances {
    /* one without triangles draws nothing; a detail_size scales with the copy */
    const preview_mesh *prototypes;
    size_t prototype_count;
    size_t count;
    const fx_vec3 *positions;          /* m */
    const fx_quat *orientations;       /* optional */
    const fx_vec3 *scales;             /* optional */
    const uint32_t *prototype_indices; /* optional: all 0 */
    fx_affine transform;               /* from the positions' space to local metres */
} preview_instances;

/* Where volumes overlap, their smoke adds. They may have any cells. */
typedef struct preview_volume {
    const fx_grid *density; /* channel 0, with a background of 0; NULL draws nothing */
    fx_affine transform;    /* from the grid's local space, without its origin, to local metres */
    fx_vec3 colour;         /* how a thick cloud of it looks in white light, 0 to 1 */
    float extinction;       /* 1/m for each unit of density; m^2/kg if that is kg/m^3 */

    /* Both grids are optional. They share the density's transform and cell size, but may store other cells. */
    const fx_grid *temperature; /* K above the air's 293, with a background of 0; it glows from about 500 */
    float glow;                 /* a gain on that light, up to 1e6; 0 is none */
    const fx_grid *tint; /* 3 channels, not staggered: each cell's `colour`, unless it holds the background */
} preview_volume;

typedef enum preview_ground {
    PREVIEW_DIRT,
    PREVIEW_ASPHALT,
    PREVIEW_STUDIO, /* a grey floor, lit round the origin, for things of no known size */
    PREVIEW_SAND,
    PREVIEW_GRID /* dark tiles at night, for things that glow */
} preview_ground;

typedef struct preview_marks preview_marks; /* see preview_marks.h */

typedef struct preview_scene {
    int width, height; /* pixels */
    preview_camera camera;
    const preview_mesh *meshes;
    size_t mesh_count;
    const preview_volume *volumes;
    size_t volume_count;
    preview_ground ground;
    bool has_plane;     /* level ground out to the horizon; put it under any meshes that are ground */
    float plane_height; /* m */
    fx_vec3 sun;        /* towards it, of any length */
    float exposure;     /* stops */
    float time;         /* s: moves the ripples on water */
    fx_host host;       /* its threads are used */
    const preview_instances *instance_sets;
    size_t instance_set_count;
    float bloom;                /* 0 to 1: the share of bright surfaces' light that makes a halo round them */
    const preview_marks *marks; /* optional: tread marks on all that is ground, prepared for this scene */
} preview_scene;

/* 960 by 540 pixels of a dirt plane at y = 0 in afternoon sun. */
preview_scene preview_scene_defaults(void);
/* Both are untransformed. The mesh is grey, and the volume is pale dust with an extinction and a glow of 1. */
preview_mesh preview_mesh_of(const fx_mesh *mesh);
preview_volume preview_volume_of(const fx_grid *density);
/* An untransformed set, with no instances yet. */
preview_instances preview_instances_of(const preview_mesh *prototypes, size_t prototype_count);

preview_camera preview_look_at(fx_vec3 from, fx_vec3 target, float field_of_view);
/* A camera that looks along the transform's -z with its y up, as an io_lens does. */
preview_camera preview_camera_from(const fx_affine *to_local, float field_of_view);
/* Looks along `forward` from just far enough to see all of a box. `aspect` is width over height. */
preview_camera preview_frame_box(fx_bounds box, fx_vec3 forward, float field_of_view, float aspect);
/* A sun that models shapes well for this camera: low, and off to its left. Keep one for a whole shot. */
fx_vec3 preview_sun_for(const preview_camera *camera);

/* Boxes in local metres; empty if there is nothing to draw. */
fx_bounds preview_mesh_bounds(const preview_mesh *mesh);
fx_bounds preview_volume_bounds(const preview_volume *volume); /* its smoke and its flames */
fx_bounds preview_flame_bounds(const preview_volume *volume); /* only the cells that are hot enough to glow */

#endif /* PREVIEW_SCENE_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_SCENE_IMPLEMENTED)
#define PREVIEW_SCENE_IMPLEMENTED

#include <string.h>

#define PVI_AIR 293.0f       /* K */
#define PVI_DARK_HEAT 400.0f /* K above the air: no cooler gas glows */

preview_scene preview_scene_defaults(void) {
    preview_scene scene;
    memset(&scene, 0, sizeof scene);
    scene.width = 960;
    scene.height = 540;
    scene.camera = preview_look_at(fx_v3(0, 2, 8), fx_v3(0, 1, 0), 0.8f);
    scene.ground = PREVIEW_DIRT;
    scene.has_plane = true;
    scene.sun = preview_sun_for(&scene.camera);
    return scene;
}

preview_mesh preview_mesh_of(const fx_mesh *mesh) {
    preview_mesh made = {mesh,  NULL,  fx_affine_identity(), NULL, 0, NULL, 0,
                         false, false, PREVIEW_PLAIN,        0,    0};
    return made;
}

preview_instances preview_instances_of(const preview_mesh *prototypes, size_t prototype_count) {
    preview_instances made = {prototypes, prototype_count, 0, NULL, NULL, NULL, NULL, fx_affine_identity()};
    return made;
}

preview_volume preview_volume_of(const fx_grid *density) {
    preview_volume made = {density, fx_affine_identity(), {0.7f, 0.53f, 0.37f}, 1, NULL, 1, NULL};
    return made;
}

preview_camera preview_look_at(fx_vec3 from, fx_vec3 target, float field_of_view) {
    fx_vec3 forward = fx_v3_unit(fx_v3_sub(target, from));
    fx_vec3 up = fabsf(forward.y) > 0.9999f ? fx_v3(0, 0, -1) : fx_v3(0, 1, 0);
    preview_camera camera = {from, forward, up, field_of_view};
    return camera;
}

static fx_vec3 pvi_point(const fx_affine *transform, fx_vec3 p) {
    return fx_v3_from(fx_affine_point(transform, fx_d3_from(p)));
}

static fx_vec3 pvi_vector(const fx_affine *transform, fx_vec3 v) {
    return fx_v3_from(fx_affine_vector(transform, fx_d3_from(v)));
}

preview_camera preview_camera_from(const fx_affine *to_local, float field_of_view) {
    preview_camera camera = {pvi_point(to_local, fx_v3(0, 0, 0)), pvi_vector(to_local, fx_v3(0, 0, -1)),
                             pvi_vector(to_local, fx_v3(0, 1, 0)), field_of_view};
    return camera;
}

static bool pvi_is_empty(fx_bounds box) {
    return box.lo.x > box.hi.x;
}

/* Along one axis of the picture, each of the frustum's two sides slides in until it touches the box. They
   meet `across` that axis from the box's centre, and `back` from it. */
typedef struct pvi_fit {
    float across, back; /* m */
} pvi_fit;

static pvi_fit pvi_fit_sides(fx_bounds box, fx_vec3 forward, fx_vec3 axis, float slope) {
    float high = 0, low = 0;
    for (int corner = 0; corner < 8; corner++) {
        fx_vec3 p = fx_v3_sub(fx_bounds_corner(box, corner), fx_v3_lerp(box.lo, box.hi, 0.5f));
        high = fx_maxf(high, fx_v3_dot(p, axis) - slope * fx_v3_dot(p, forward));
        low = fx_minf(low, fx_v3_dot(p, axis) + slope * fx_v3_dot(p, forward));
    }
    pvi_fit fit = {(high + low) / 2, (high - low) / (2 * slope)};
    return fit;
}

preview_camera preview_frame_box(fx_bounds box, fx_vec3 forward, float field_of_view, float aspect) {
    if (pvi_is_empty(box)) box = fx_bounds_of(fx_v3(0, 0, 0), fx_v3(0, 0, 0));
    if (fx_v3_distance(box.lo, box.hi) == 0) box = fx_bounds_grow(box, 1);
    preview_camera camera = preview_look_at(fx_v3(0, 0, 0), forward, field_of_view);
    fx_vec3 right = fx_v3_unit(fx_v3_cross(camera.forward, camera.up));
    fx_vec3 up = fx_v3_cross(right, camera.forward);
    float slope = 0.92f * tanf(field_of_view / 2); /* leaves a margin */
    pvi_fit wide = pvi_fit_sides(box, camera.forward, right, slope);
    pvi_fit tall = pvi_fit_sides(box, camera.forward, up, slope / aspect);
    fx_vec3 aim =
        fx_v3_madd(fx_v3_madd(fx_v3_lerp(box.lo, box.hi, 0.5f), right, wide.across), up, tall.across);
    camera.position = fx_v3_madd(aim, camera.forward, -fx_maxf(wide.back, tall.back));
    return camera;
}

fx_vec3 preview_sun_for(const preview_camera *camera) {
    const float elevation = 0.52f, round_to_the_left = 1.85f; /* radians */
    float heading = atan2f(camera->forward.x, camera->forward.z) + round_to_the_left;
    return fx_v3(sinf(heading) * cosf(elevation), sinf(elevation), cosf(heading) * cosf(elevation));
}

static fx_vec3 pvi_mesh_vertex(const preview_mesh *mesh, size_t vertex) {
    return pvi_point(&mesh->transform, (mesh->positions ? mesh->positions : mesh->mesh->positions)[vertex]);
}

fx_bounds preview_mesh_bounds(const preview_mesh *mesh) {
    fx_bounds box = fx_bounds_empty();
    if (!mesh->mesh) return box;
    size_t corners = 3 * mesh->mesh->triangle_count;
    for (size_t i = 0; i < (corners ? corners : mesh->mesh->vertex_count); i++) {
        size_t vertex = corners ? mesh->mesh->indices[i] : i;
        if (vertex < mesh->mesh->vertex_count) box = fx_bounds_add(box, pvi_mesh_vertex(mesh, vertex));
    }
    return box;
}

static fx_vec3 pvi_cell_corner(const int32_t cell[3]) {
    return fx_v3((float)cell[0], (float)cell[1], (float)cell[2]);
}

/* The box round a block's cells that are above `least`, counted in cells. */
static fx_bounds pvi_filled_cells(const fx_block *block, float least) {
    const int32_t *lo = block->cells.lo, *hi = block->cells.hi;
    fx_bounds box = fx_bounds_empty();
    if (!block->stride[0] && !block->stride[1] && !block->stride[2]) {
        return *block->data > least ? fx_bounds_of(pvi_cell_corner(lo), pvi_cell_corner(hi)) : box;
    }
    for (int32_t k = lo[2]; k < hi[2]; k++) {
        for (int32_t j = lo[1]; j < hi[1]; j++) {
            int32_t first = lo[0], end = hi[0];
            while (first < end && !(*fx_block_at(block, 0, first, j, k) > least)) first++;
            if (first == end) continue;
            while (!(*fx_block_at(block, 0, end - 1, j, k) > least)) end--;
            const int32_t from[3] = {first, j, k}, to[3] = {end, j + 1, k + 1};
            box = fx_bounds_join(box, fx_bounds_of(pvi_cell_corner(from), pvi_cell_corner(to)));
        }
    }
    return box;
}

static fx_bounds pvi_filled_bounds(const fx_grid *grid, float least, const fx_affine *transform) {
    fx_bounds box = fx_bounds_empty();
    float cell_size = fx_grid_inspect(grid)->domain.cell_size;
    for (size_t i = 0; i < fx_grid_block_count(grid); i++) {
        fx_block block = fx_grid_block(grid, i);
        fx_bounds cells = pvi_filled_cells(&block, least);
        for (int corner = 0; corner < 8 && !pvi_is_empty(cells); corner++) {
            fx_vec3 p = fx_v3_scale(fx_bounds_corner(cells, corner), cell_size);
            box = fx_bounds_add(box, pvi_point(transform, p));
        }
    }
    return box;
}

fx_bounds preview_flame_bounds(const preview_volume *volume) {
    if (!volume->density || !volume->temperature || !(volume->glow > 0)) return fx_bounds_empty();
    return pvi_filled_bounds(volume->temperature, PVI_DARK_HEAT, &volume->transform);
}

fx_bounds preview_volume_bounds(const preview_volume *volume) {
    if (!volume->density) return fx_bounds_empty();
    return fx_bounds_join(pvi_filled_bounds(volume->density, 0, &volume->transform),
                          preview_flame_bounds(volume));
}

#endif /* PREVIEW_IMPLEMENTATION */

/* fx_mesh.h 1.0.0 - makes and moves geometry: surfaces from anyone's particles, skins that follow bones, and
characters diced into cubes.

Copy this file with fx_grid.h, whose opening comment gives the conventions and switches.

EXAMPLE: a surface round a block of particles

    #define FX_IMPLEMENTATION
    #include "fx_mesh.h"
    #include <stdio.h>

    int main(void) {
        static fx_vec3 positions[1000];
        for (int n = 0; n < 1000; n++) positions[n] = fx_v3(n % 10 * 0.1f, n / 10 % 10 * 0.1f, n / 100 * 0.1f);
        fx_column column = fx_column_of("position", FX_FLOAT32, 3);
        column.data = positions; // borrowed, not copied
        const fx_surface_desc desc = fx_surface_defaults(); // it fits itself to the particles

        fx_points *particles = NULL;
        fx_mesh *mesh = NULL;
        fx_error error;
        if (fx_points_create(1000, NULL, &particles, &error) || fx_points_add(particles, &column, &error) ||
            fx_surface_mesh(&desc, particles, NULL, &mesh, &error)) {
            puts(error.text);
        } else {
            printf("%d triangles\n", (int)mesh->triangle_count);
        }
        fx_mesh_destroy(mesh);
        fx_points_destroy(particles);
        return 0;
    }

CONVENTIONS
    Particles are a point set with a "position". They may have a "velocity", a "radius" (one FX_FLOAT32) and an
    "id" (one FX_UINT64 or FX_INT32). Lengths may be in any one unit. A field is a grid of one channel that is
    negative inside, and has a background of 0 or more. Near the surface it is roughly a distance; for exact
    ones, give the mesh to fx_sdf_create. Memory follows the particles and the surface, never their box.
    Progress is that of the stage in hand, so within one call it can start from 0 several times.

LIMITS
    A particle's influence reaches at most FX_SURFACE_REACH_LIMIT cells, and smoothing at most
    FX_SURFACE_SMOOTHING_LIMIT. A particle whose radius is under 0.87 cells can fall between the samples. Particles
    lie within FX_CELL_LIMIT cells of 0; subtract an origin from coordinates that are far away. A clump that is tens
    of times denser than the liquid round it draws the mean to itself, and leaves a false hollow.

PAPERS
    Shen and Shah 2007, Extracting and Parametrizing Temporally Coherent Surfaces from Particles. Zhu and
    Bridson 2005, Animating Sand as a Fluid. Solenthaler, Schlaefli and Pajarola 2007, A Unified Particle Model
    for Fluid-Solid Interactions. Lorensen and Cline 1987, Marching Cubes. Marshall, Speltz, Gladstone, Rost and
    Reisch 2017, Racing to the Finish Line: Effects Challenges on Cars 3. Ikarashi, Smith, Sakaguchi, Gazdik and Bin
    Zafar, End of Line: Character Destruction in "Tron: Legacy". Horn 1987, Closed-form Solution of Absolute
    Orientation Using Unit Quaternions.

CONTENTS
    1 Clouds (private): which particles are near a place
    2 Fields: building, smoothing, trimming
    3 Contours: marching cubes, open water
    4 Tags: attributes, density, ids, projected textures, riders
    5 Surfaces: the reference particle, slow and fast, fitting, one frame
    6 Sequences: blending over frames
    7 Skins: binding a mesh to bones, and moving it
    8 Carriers: points that ride inside an animated mesh
    9 Dicing: closing a mesh, cutting it into cubes, and rebuilding it as it breaks

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 10000
#error "fx_mesh.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_MESH_H_INCLUDED
#define FX_MESH_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

#define FX_SURFACE_REACH_LIMIT 128
#define FX_SURFACE_SMOOTHING_LIMIT 10
#define FX_SURFACE_WINDOW_LIMIT 8
#define FX_SURFACE_SMALL_SET 2000 /* particles; see fx_surface_fit */

/* ==== 2 Fields ======================================================================================== */

/* These replace *field, whose background must be above 0, by a sparse one; after a failure it is as it was. Its
   values must be finite. They and fx_field_contour use the field's own host, and take all that is past the domain to
   be outside, even past a wall; so smoothing rounds off whatever touches the domain's sides. */

/* Evens out bumps that are narrower than about three times `width` (m). What is larger keeps its size and volume;
   a drop whose radius is under two thirds of that width is lost. */
FX_LINKAGE fx_status fx_field_smooth(fx_grid **field, float width, fx_error *error);
/* Takes away what is inside the scene's colliders, as they stand at time 0. */
FX_LINKAGE fx_status fx_field_trim(fx_grid **field, const fx_scene *scene, fx_error *error);

/* ==== 3 Contours ====================================================================================== */

/* The surface of all that is below 0, by marching cubes. Whatever the values, it is closed, manifold and faces
   outward. With `normals`, the vertices get a column "normal". */
FX_LINKAGE fx_status fx_field_contour(const fx_grid *field, bool normals, fx_mesh **mesh, fx_error *error);

typedef struct fx_horizon_desc {
    uint32_t cookie;
    fx_domain domain; /* must be set: the contoured field's. Water is taken to be still at its sides. */
    float level;      /* m: the y of still water */
    float distance;   /* m from those sides to the horizon */
    float depth;      /* m under the level, of the new bottom; it is no higher than the domain's */
    float bend;       /* the most by which the slope may vary over a patch that becomes one vertex */
    float contrast;   /* and the column "foam", of one FX_FLOAT32, if there is one */
    fx_host host;
} fx_horizon_desc;

/* Makes a sea of the contour of open water, which has y up and a "normal": with few vertices where it is calm, and on
   out to the horizon. It is closed, as the contour was. The vertices keep their columns, which are 0 from the sides
   on. */
FX_LINKAGE fx_horizon_desc fx_horizon_defaults(void);
FX_LINKAGE fx_status fx_horizon_mesh(const fx_horizon_desc *desc, const fx_mesh *contour, fx_mesh **mesh,
                                     fx_error *error);

/* ==== 4 Tags ========================================================================================== */

typedef struct fx_tag_desc {
    uint32_t cookie;
    float reach; /* m within which particles count; 0 is a little over twice their spacing */
    fx_host host;
} fx_tag_desc;

FX_LINKAGE fx_tag_desc fx_tag_defaults(void);

/* Gives `vertices`, which may be any points, each of the particles' columns but "position" and "normal", mixed as
   the column says. A vertex with no particle in reach looks up to eight times as far, and failing that gets 0;
   `missed`, which may be NULL, counts those. After a failure, the new columns' values are unspecified. */
FX_LINKAGE fx_status fx_tag_attributes(const fx_tag_desc *desc, const fx_points *particles,
                                       fx_points *vertices, size_t *missed, fx_error *error);

/* Gives them a column of that name: particles a cubic metre, within reach. */
FX_LINKAGE fx_status fx_tag_density(const fx_tag_desc *desc, const fx_points *particles, const char *name,
                                    fx_points *vertices, fx_error *error);

/* Sets "velocity" from where each id is in the frames before and after, `dt` seconds away. One of them may be NULL.
   An id that neither has gets 0; `missed`, which may be NULL, counts those. */
FX_LINKAGE fx_status fx_tag_velocity(const fx_points *before, const fx_points *after, float dt,
                                     fx_points *particles, size_t *missed, fx_error *error);

/* Sets "rest" (m), for textures that stay with the material: each "id" keeps the one that it has in `before`, which is
   the last frame's result. A new id rests where it is now, and so do all if `before` is NULL. A new column is
   FX_MIX_LINEAR. */
FX_LINKAGE fx_status fx_tag_rest(const fx_points *before, fx_points *particles, fx_error *error);

/* A slide projector. It shines along its own -y, with u along its x and v along its -z. */
typedef struct fx_projector {
    uint32_t cookie;
    fx_pose pose;
    float size;  /* m across one repeat of the texture */
    float depth; /* m under the topmost particles that it reaches; 0 is three times their spacing */
    fx_host host;
} fx_projector;

FX_LINKAGE fx_projector fx_projector_defaults(void); /* from above, a metre across */

/* Makes a key frame: the "id" and "uv" of each particle in the top layer. No two particles may share an id. */
FX_LINKAGE fx_status fx_projector_key(const fx_projector *projector, const fx_points *particles,
                                      fx_points **key, fx_error *error);

/* Gives the vertices both keys' coordinates, from where their particles are now, as "uv" and "uv_next". Shade with
   the texture at each, times the two components of "uv_weights". Those go from (1, 0) to (0, 1) as `share` goes
   from 0 to 1, and fall to 0 away from each key's layer. */
FX_LINKAGE fx_status fx_tag_texture(const fx_tag_desc *desc, const fx_points *particles, const fx_points *key,
                                    const fx_points *next_key, float share, fx_points *vertices,
                                    fx_error *error);

typedef struct fx_riders_desc {
    uint32_t cookie;
    float density; /* riders a square metre */
    fx_vec3 up;    /* they start only on what faces this way; 0 is anywhere */
    uint32_t seed;
    fx_host host;
} fx_riders_desc;

/* Riders are lasting points on a liquid's surface, which carry instances such as clumps or leaves. This scatters them,
   with a "position", an "id" from 1 and a random "orientation" (an fx_quat). They are a plain point set: save it with
   the simulation, or make your own. */
FX_LINKAGE fx_riders_desc fx_riders_defaults(void); /* 50 a square metre, on top */
FX_LINKAGE fx_status fx_riders_scatter(const fx_riders_desc *desc, const fx_mesh *surface, fx_points **riders,
                                       fx_error *error);

/* Call it at every frame, the first too, dt seconds after the last. Each rider goes with the particle that it held,
   steps onto the surface, whose vertices need a "normal", and takes hold of the nearest particle there. So none is
   buried or lost. It turns as the surface under it does, and gets a "velocity" and an "angular_velocity" (rad/s).
   The particles need an "id" and a "velocity". After a failure, the riders' values are unspecified. */
FX_LINKAGE fx_status fx_riders_follow(const fx_tag_desc *desc, const fx_points *particles,
                                      const fx_mesh *surface, float dt, fx_points *riders, fx_error *error);

/* ==== 5 Surfaces ====================================================================================== */

typedef struct fx_surface_look {
    float scale;     /* of the particles' radii */
    float influence; /* scaled radii within which a particle counts; above 1, or 0 to fit it */
    float smoothing; /* scaled radii: the width for fx_field_smooth */
} fx_surface_look;

typedef struct fx_surface_desc {
    uint32_t cookie;
    float radius;    /* m, of a lone particle; 0 is fitted */
    float cell_size; /* m; 0 is fitted */
    bool own_radii;  /* use the particles' "radius" if they have one; the radius above is then only typical */
    bool fix_blobs;  /* removes false blobs in hollows and between drops, at about twice the cost */
    fx_surface_look look;

    /* With a fast_speed above 0, particles pass from `look` to `fast` between these two speeds (m/s). */
    float slow_speed, fast_speed;
    fx_surface_look fast;

    int window; /* frames on each side that a surfacer blends, up to FX_SURFACE_WINDOW_LIMIT; it needs velocities */
    float min_size; /* m: a mesh leaves out each drop and bubble that is smaller than this along every axis */
    bool normals;   /* give the vertices a "normal" */
    bool attributes; /* and the particles' own columns, "velocity" among them */
    fx_host host;
} fx_surface_desc;

FX_LINKAGE fx_surface_desc fx_surface_defaults(void);

/* Fills in whatever is to be fitted, from the particles' spacing. With no particles, it changes nothing. Fewer than
   FX_SURFACE_SMALL_SET get finer cells, so for a sequence, fit to a frame that has that many, or to the fullest. */
FX_LINKAGE fx_status fx_surface_fit(fx_surface_desc *desc, const fx_points *particles, fx_error *error);

/* One frame, as a field; or as a mesh, trimmed by the colliders of `scene`, which may be NULL. Both fit first. */
FX_LINKAGE fx_status fx_surface_field(const fx_surface_desc *desc, const fx_points *particles,
                                      fx_grid **field, fx_error *error);
FX_LINKAGE fx_status fx_surface_mesh(const fx_surface_desc *desc, const fx_points *particles,
                                     const fx_scene *scene, fx_mesh **mesh, fx_error *error);

/* ==== 6 Sequences ===================================================================================== */

/* Meshes frame after frame, each blended with those round it, and holds only those. It needs no ids. A mesh depends
   on nothing but its window, so to resume, fit as before and begin that many frames early.

       for (int frame = 0; frame <= count; frame++) {
           fx_surfacer_push(surfacer, frame < count ? particles_at(frame) : NULL, 1.0f / 24, &error);
           while (fx_surfacer_ready(surfacer)) fx_surfacer_pull(surfacer, NULL, &mesh, &error), use(mesh);
       } */
typedef struct fx_surfacer fx_surfacer;

FX_LINKAGE fx_status fx_surfacer_create(const fx_surface_desc *desc, fx_surfacer **surfacer, fx_error *error);
FX_LINKAGE void fx_surfacer_destroy(fx_surfacer *surfacer);
/* As fitted to its first particles, without the finer cells of a small set. If those are too few to be typical, fit
   the description to a later frame. */
FX_LINKAGE fx_surface_desc fx_surfacer_describe(const fx_surfacer *surfacer);

/* Copies the next frame, which is dt seconds after the last; that is refused while a mesh is ready. NULL ends the
   sequence; once all of it has been pulled, another may begin. A call that fails changes nothing. */
FX_LINKAGE fx_status fx_surfacer_push(fx_surfacer *surfacer, const fx_points *particles, float dt,
                                      fx_error *error);
FX_LINKAGE bool fx_surfacer_ready(const fx_surfacer *surfacer);
/* The earliest frame that has not been pulled, trimmed by `scene`, which may be NULL. A NULL `mesh` skips it. */
FX_LINKAGE fx_status fx_surfacer_pull(fx_surfacer *surfacer, const fx_scene *scene, fx_mesh **mesh,
                                      fx_error *error);

/* ==== 7 Skins ========================================================================================= */

#define FX_INFLUENCE_LIMIT 8
#define FX_BONE_LIMIT 4096 /* in a skin */

typedef struct fx_skin_desc {
    uint32_t cookie;
    int influences; /* the most bones that move one vertex, up to FX_INFLUENCE_LIMIT */
    float blend; /* 0 to 1: from following the bone that a vertex lies on, to bending evenly between bones */
    fx_host host;
} fx_skin_desc;

/* A mesh that is bound to bones. A bone is a region, of which only the shape and `motion` are read: a sphere, box,
   capsule or cylinder. One skin serves any number of copies, from any number of threads. */
typedef struct fx_skin fx_skin;

FX_LINKAGE fx_skin_desc fx_skin_defaults(void);
/* Copies the mesh, and binds it to the bones as they lie at rest. Vertices in one place stay together. */
FX_LINKAGE fx_status fx_skin_create(const fx_skin_desc *desc, const fx_mesh *mesh, const fx_region *bones,
                                    size_t bone_count, fx_skin **skin, fx_error *error);
FX_LINKAGE void fx_skin_destroy(fx_skin *skin);

/* Moves a copy that is `scale` times as large with its bones, and allocates nothing. It fills a position (m) and a
   velocity (m/s) for each vertex, and a normal for each corner if the mesh had those; the last two may be NULL.
   Bones at rest give the mesh's own numbers exactly. */
FX_LINKAGE fx_status fx_skin_deform(const fx_skin *skin, const fx_region *bones, size_t bone_count,
                                    float scale, fx_vec3 *positions, fx_vec3 *velocities, fx_vec3 *normals,
                                    fx_error *error);
/* The same as a new mesh, with a "velocity", and with the uvs, groups and other columns that it had. */
FX_LINKAGE fx_status fx_skin_mesh(const fx_skin *skin, const fx_region *bones, size_t bone_count, float scale,
                                  fx_mesh **mesh, fx_error *error);

/* ==== 8 Carriers ====================================================================================== */

/* A barycentric deformer. Each point is a weighted mean of places on the surface that it can see from inside, so it
   stays in its own limb. One outside the body rides on the nearest part. An animated mesh, here and in the next
   section, has the rest mesh's vertex count and triangles; its vertices may have a "velocity" (m/s), or are still. */
typedef struct fx_carrier fx_carrier;

/* Binds points, which have a "position" in the rest pose. If they have an "anchor" (three FX_FLOAT32, m), each goes
   with the limb that its anchor is in. It keeps what it needs of both. `host` may be NULL. */
FX_LINKAGE fx_status fx_carrier_create(const fx_mesh *rest, const fx_points *points, const fx_host *host,
                                       fx_carrier **carrier, fx_error *error);
FX_LINKAGE void fx_carrier_destroy(fx_carrier *carrier);

/* Makes the points' poses, in their order: "position", "orientation" (an fx_quat: the turn from the rest pose),
   "velocity", "angular_velocity" (rad/s) and "id" (their FX_UINT64 one, or else from 1). */
FX_LINKAGE fx_status fx_carrier_move(const fx_carrier *carrier, const fx_mesh *animated, fx_points **poses,
                                     fx_error *error);
/* Takes one value for each of the rest mesh's vertices, such as a skin's weights, and fills one for each point: the
   mean over the surface that carries it. These are the `shares` of an fx_derez_limb. */
FX_LINKAGE fx_status fx_carrier_average(const fx_carrier *carrier, const float *of_vertices, float *of_points,
                                        fx_error *error);

/* ==== 9 Dicing ======================================================================================== */

#define FX_DICE_LEVELS 3
#define FX_DICE_LIMIT 16000000 /* cubes on the finest level, as estimated from the volume and the area */

typedef struct fx_dice_desc {
    uint32_t cookie;
    int levels;      /* 1 to FX_DICE_LEVELS; each halves the edge */
    float cube_size; /* m: the edge on level 0, the largest; 0 is fitted to `cubes` */
    size_t cubes;    /* about how many there are to be on the finest level */
    fx_host host;
} fx_dice_desc;

/* What had to be done to give a mesh one inside. */
typedef enum fx_closing {
    FX_CLOSED_ALREADY,
    FX_CLOSED_BY_PATCHES, /* its holes were covered, with faces of the cut group */
    FX_CLOSED_BY_WRAPPING /* its shells overlap: their union got a new surface, with the nearest uvs and groups */
} fx_closing;

typedef struct fx_dice_info {
    int levels;
    float cube_size;    /* m, on level 0 */
    double volume;      /* m^3 of the closed body */
    uint32_t cut_group; /* of cut faces: one more than the mesh's highest, or 1 if it has no groups */
    fx_closing closing;
    fx_topology topology; /* of the mesh as it was given */
} fx_dice_info;

/* A body in its rest pose, cut into cubes. The same mesh and description always give the same pieces. */
typedef struct fx_dice fx_dice;

FX_LINKAGE fx_dice_desc fx_dice_defaults(void); /* 8,000 cubes on one level */
FX_LINKAGE fx_status fx_dice_create(const fx_dice_desc *desc, const fx_mesh *rest, fx_dice **dice,
                                    fx_error *error);
FX_LINKAGE void fx_dice_destroy(fx_dice *dice);
FX_LINKAGE const fx_dice_info *fx_dice_inspect(const fx_dice *dice);

/* A level's control points, one a piece; NULL past the last level. The dice owns them. Add columns and change values
   as you like, but not their number. A cell that holds separate bits of the body has a piece for each on level 0.
     "position", "half_size"  m: the piece's box, grown within its cell to at least 0.3 of an edge each way
     "anchor"                 m: a place inside the piece, for fx_carrier_create
     "volume"                 m^3 of the real piece
     "id"                     FX_UINT64, unique over all levels
     "whole"                  FX_INT32: 1 for a plain cube, which has only cut faces
     "parent"                 FX_INT32, past level 0: an index into the level above. Siblings, up to 8, are in a row. */
FX_LINKAGE fx_points *fx_dice_points(fx_dice *dice, int level);
/* Two indices into level 0, the lower first, for each of the `count` pairs of pieces that share a cut face. */
FX_LINKAGE const uint32_t *fx_dice_bonds(const fx_dice *dice, size_t *count);

/* One piece, closed, in the rest pose and with its control point at 0. This and the meshes below have groups, and
   have uvs and normals if the rest mesh had. A cut face's uvs run from 0 to 1 across its cell. */
FX_LINKAGE fx_status fx_dice_piece(const fx_dice *dice, int level, size_t index, fx_mesh **mesh,
                                   fx_error *error);

/* One moment of the body's breaking. */
typedef struct fx_dice_frame {
    uint32_t cookie;
    /* only fx_dice_intact_mesh needs it. Without normals, the rest mesh's are turned. */
    const fx_mesh *animated;
    int level; /* of the poses */
    /* One for each control point of that level, with the columns that fx_carrier_move gives and two FX_INT32 more,
       which are 0 if absent. "stage" is 0 while it is intact, and k once it is loose as part of its ancestor on level
       k - 1. "fallen" is 1 if it is intact but follows its pose, and not the animation. */
    const fx_points *poses;
    /* NULL, or a column of one FX_FLOAT32 on the control points, such as a time of release. Vertices and loose pieces
       get it too, from their own level or else the nearest above that has it. Level 0 must have it. */
    const char *carry;
} fx_dice_frame;

typedef struct fx_dice_report {
    double intact_volume, loose_volume; /* m^3 of the rest pose; their sum is constant */
    size_t intact_pieces;               /* on level 0 */
    size_t loose_pieces;                /* as they are seen, on any level */
} fx_dice_report;

FX_LINKAGE fx_dice_frame fx_dice_frame_defaults(void);
FX_LINKAGE fx_status fx_dice_measure(const fx_dice *dice, const fx_dice_frame *frame, fx_dice_report *report,
                                     fx_error *error);

/* All that is intact, as one closed mesh with no inner faces and a "velocity". While nothing is loose or fallen, it
   has the animated mesh's own vertices and triangles. */
FX_LINKAGE fx_status fx_dice_intact_mesh(const fx_dice *dice, const fx_dice_frame *frame, fx_mesh **mesh,
                                         fx_error *error);
/* The loose pieces, to instance: each one's pose columns, "id", "half_size" and "whole", and the "level" and "index"
   (FX_INT32) to give to fx_dice_piece. */
FX_LINKAGE fx_status fx_dice_loose_points(const fx_dice *dice, const fx_dice_frame *frame, fx_points **points,
                                          fx_error *error);
/* The same pieces as one mesh, with a "velocity". Without `whole_too` it leaves out the plain cubes, for you to
   instance. */
FX_LINKAGE fx_status fx_dice_loose_mesh(const fx_dice *dice, const fx_dice_frame *frame, bool whole_too,
                                        fx_mesh **mesh, fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_MESH_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_MESH_IMPLEMENTED)
#define FXI_MESH_IMPLEMENTED

/* ==== 1 Clouds ======================================================================================== */

/* ---- Sorting them by tile ---- */

/* How large each particle is. */
typedef struct fxi_sizing {
    const fx_column *radii; /* or NULL, for 1 */
    float scale, influence;
    const fx_column *velocities; /* or NULL, for no fading */
    float full, gone;            /* m/s: a particle fades out from one speed to the other */
    float above, up_to;          /* m: particles of other scaled radii are left out */
} fxi_sizing;

typedef struct fxi_bin_reach {
    fx_bounds box; /* cells, round all that its particles reach */
    float most;    /* cells that the largest reaches */
} fxi_bin_reach;

/* Particles in the order of their bins, measured in cells. All zero is empty. */
typedef struct fxi_cloud {
    fxi_bins bins;
    float *memory, *x, *y, *z, *radius; /* each has a vector to spare */
    float *share;                       /* how much of each is there, or NULL for all */
    fxi_bin_reach *reaches;             /* one a bin */
    float cell_size, influence;
    float reach;     /* cells: the most of any particle */
    size_t capacity; /* no tile has more particles near it */
} fxi_cloud;

typedef struct fxi_clouding {
    fxi_cloud *cloud;
    const fx_column *positions;
    const fxi_sizing *sizing;
} fxi_clouding;

static float fxi_radius_of(const fxi_sizing *sizing, size_t point) {
    const float radius =
        sizing->radii ? sizing->scale * fxi_column_float(sizing->radii, point, 0) : sizing->scale;
    return radius > sizing->above && radius <= sizing->up_to ? radius : 0;
}

static float fxi_share_of(const fxi_sizing *sizing, size_t point) {
    const float speed = fx_v3_length(fxi_column_vec3(sizing->velocities, point));
    return fx_clampf((speed - sizing->gone) / (sizing->full - sizing->gone), 0, 1);
}

static void fxi_fill_bin(void *user, size_t index, int worker) {
    const fxi_clouding *job = (const fxi_clouding *)user;
    const fxi_cloud *cloud = job->cloud;
    const fxi_bin bin = fxi_bin_of(&cloud->bins, index);
    const size_t first = ((const uint32_t *)cloud->bins.firsts.data)[index];
    const float per_metre = 1 / cloud->cell_size;
    fxi_bin_reach reach = {fx_bounds_empty(), 0};
    (void)worker;
    for (size_t n = 0; n < bin.count; n++) {
        const fx_vec3 p = fx_v3_scale(fxi_column_vec3(job->positions, bin.points[n]), per_metre);
        const float radius = fxi_radius_of(job->sizing, bin.points[n]) * per_metre;
        if (cloud->share) cloud->share[first + n] = fxi_share_of(job->sizing, bin.points[n]);
        const bool counts = radius > 1e-3f && (!cloud->share || cloud->share[first + n] > 0);
        cloud->x[first + n] = p.x;
        cloud->y[first + n] = p.y;
        cloud->z[first + n] = p.z;
        cloud->radius[first + n] = counts ? radius : 0;
        if (counts) reach.box = fx_bounds_add(reach.box, p);
        if (counts) reach.most = fx_maxf(reach.most, radius * cloud->influence);
    }
    reach.box = fx_bounds_grow(reach.box, reach.most);
    cloud->reaches[index] = reach;
}

static void fxi_cloud_free(const fx_host *host, fxi_cloud *cloud) {
    fxi_bins_free(host, &cloud->bins);
    fxi_release(host, cloud->memory);
    fxi_release(host, cloud->reaches);
    FXI_CLEAR(*cloud);
}

/* The tiles whose particles may reach into one. */
static fx_cells fxi_tiles_in_reach(const fxi_cloud *cloud, uint64_t key) {
    return fxi_tiles_touching(fxi_cells_grow(fxi_tile_cells(key), (int32_t)ceilf(cloud->reach)));
}

static fx_status fxi_cloud_measure(fxi_cloud *cloud, size_t count, fx_error *error) {
    size_t fullest = 0;
    for (size_t b = 0; b < cloud->bins.tiles.count; b++) {
        const size_t size = fxi_bin_of(&cloud->bins, b).count;
        if (size > fullest) fullest = size;
        cloud->reach = fx_maxf(cloud->reach, cloud->reaches[b].most);
    }
    if (cloud->reach > FX_SURFACE_REACH_LIMIT) {
        size_t largest = 0;
        for (size_t n = 1; n < count; n++) largest = cloud->radius[n] > cloud->radius[largest] ? n : largest;
        return FXI_FAIL(error, FX_TOO_LARGE,
                        "particles[%lu] reaches %.0f cells, and the limit is %d; use a larger cell_size",
                        (unsigned long)((const uint32_t *)cloud->bins.order.data)[largest],
                        (double)cloud->reach, FX_SURFACE_REACH_LIMIT);
    }
    const double most = (double)fullest * fxi_cells_count(fxi_tiles_in_reach(cloud, fxi_key(0, 0, 0)));
    cloud->capacity = (most < (double)count ? (size_t)most : count) + 2 * FXI_TILE_X;
    return FX_OK;
}

/* The caller frees the cloud, whatever this returns. */
static fx_status fxi_cloud_build(const fx_host *host, const fx_points *particles, float cell_size,
                                 const fxi_sizing *sizing, fxi_cloud *cloud, fx_error *error) {
    const size_t count = particles->count, room = count + FXI_LANES;
    const float limit = (float)(FX_CELL_LIMIT - 4 * FX_SURFACE_REACH_LIMIT) * cell_size;
    fxi_clouding job = {cloud, NULL, sizing};
    fxi_cloud_free(host, cloud);
    cloud->cell_size = cell_size;
    cloud->influence = sizing->influence;
    FXI_TRY(fxi_find_positions("particles", particles, limit, &job.positions, error));
    FXI_TRY(fxi_bins_fill(host, &cloud->bins, job.positions, count, cell_size, error));
    fxi_buffer_free(host, &cloud->bins.homes);
    FXI_NEW(host, cloud->reaches, fxi_bin_reach, cloud->bins.tiles.count);
    cloud->memory =
        (float *)fxi_allocate_raw(host, room, (sizing->velocities ? 5 : 4) * sizeof(float), error);
    if (!cloud->memory) return FX_OUT_OF_MEMORY;
    float **arrays[] = {&cloud->x, &cloud->y, &cloud->z, &cloud->radius};
    for (size_t a = 0; a < 4; a++) {
        *arrays[a] = cloud->memory + a * room;
        fxi_fill(*arrays[a] + count, FXI_LANES, 0);
    }
    if (sizing->velocities) cloud->share = cloud->radius + room;
    fx_parallel_for(host, cloud->bins.tiles.count, fxi_fill_bin, &job);
    return fxi_cloud_measure(cloud, count, error);
}

/* The cells whose centres lie in a box that is measured in cells. */
static fx_cells fxi_centres_within(fx_bounds box) {
    fx_cells cells;
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] = fxi_floor_cell(fx_v3_at(box.lo, axis) + 0.5f);
        cells.hi[axis] = fxi_floor_cell(fx_v3_at(box.hi, axis) + 0.5f);
    }
    return cells;
}

/* ---- The particles near one tile ---- */

/* They are sorted into slabs along z, and in each into strips along y. So those near a row of cells, or near a point,
   are one run in each of a few slabs. */
enum { FXI_SLABS_IN_SPAN = 4, FXI_STRIPS_IN_SPAN = 8, FXI_SLABS = 18, FXI_STRIPS = 2 * FXI_SLABS };
enum { FXI_RUN_LIMIT = 2 * FXI_SLABS_IN_SPAN + 2, FXI_FEW_PARTICLES = 24 };

typedef struct fxi_near {
    size_t count;
    float *x, *y, *z;        /* cells from the tile's corner */
    float *radius;           /* cells */
    float *peak, *slope;     /* a weight is the cube of peak + slope d^2 */
    uint32_t *place;         /* in the cloud */
    uint32_t *found, *strip; /* scratch */
    float *weights;          /* scratch */
    float reach;             /* cells: the most of any one's */
    float span;              /* cells that slabs and strips are fitted to: that, or 4 if it is more */
    uint32_t starts[FXI_SLABS * FXI_STRIPS + 2];
} fxi_near;

typedef struct fxi_runs {
    int count;
    uint32_t first[FXI_RUN_LIMIT], end[FXI_RUN_LIMIT];
} fxi_runs;

FXI_INLINE size_t fxi_near_floats(const fxi_cloud *cloud) {
    return 10 * cloud->capacity;
}

FXI_KERNEL fxi_wide fxi_gap_along(const float *values, float lo, float hi) {
    const fxi_wide p = fxi_load(values);
    return fxi_sub(p, fxi_clamp(p, lo, hi));
}

static void fxi_near_scan(fxi_near *near_tile, const fxi_cloud *cloud, size_t bin, fx_bounds tile) {
    if (!fxi_bounds_overlap(cloud->reaches[bin].box, tile)) return;
    near_tile->reach = fx_maxf(near_tile->reach, cloud->reaches[bin].most);
    const uint32_t *firsts = (const uint32_t *)cloud->bins.firsts.data, end = firsts[bin + 1];
    size_t count = near_tile->count;
    for (uint32_t n = firsts[bin]; n < end; n += FXI_LANES) {
        const fxi_wide3 gap = fxi_w3(fxi_gap_along(cloud->x + n, tile.lo.x, tile.hi.x),
                                     fxi_gap_along(cloud->y + n, tile.lo.y, tile.hi.y),
                                     fxi_gap_along(cloud->z + n, tile.lo.z, tile.hi.z));
        const fxi_wide reach = fxi_scale(fxi_load(cloud->radius + n), cloud->influence);
        uint32_t lanes = fxi_mask_bits(fxi_less(fxi_dot(gap, gap), fxi_mul(reach, reach)));
        if (end - n < FXI_LANES) lanes &= (1u << (end - n)) - 1;
        for (; lanes; lanes &= lanes - 1) near_tile->found[count++] = n + (uint32_t)fxi_lowest_bit(lanes);
    }
    near_tile->count = count;
}

/* Which of `count` slabs or strips, of which `in_span` make up a span, holds each coordinate. */
FXI_KERNEL fxi_ints fxi_near_step(float per_span, fxi_wide at, int in_span, int count) {
    const fxi_wide steps =
        fxi_offset(fxi_scale(fxi_offset(at, -0.5f), (float)in_span * per_span), (float)in_span);
    return fxi_truncate(fxi_clamp(steps, 0, (float)(count - 1)));
}

FXI_KERNEL fxi_ints fxi_near_strip(float per_span, fxi_ints slab, fxi_wide y) {
    return fxi_int_add(fxi_int_scale(slab, FXI_STRIPS),
                       fxi_near_step(per_span, y, FXI_STRIPS_IN_SPAN, FXI_STRIPS));
}

/* It borrows `peak` and `slope` for the y and z of those found. */
static void fxi_near_find_strips(const fxi_near *near_tile, const fxi_cloud *cloud, fx_vec3 corner) {
    const size_t count = near_tile->count;
    const float per_span = 1 / near_tile->span;
    float *ys = near_tile->peak, *zs = near_tile->slope;
    for (size_t n = 0; n < count; n++) {
        ys[n] = cloud->y[near_tile->found[n]] - corner.y;
        zs[n] = cloud->z[near_tile->found[n]] - corner.z;
    }
    fxi_store(ys + count, fxi_zero());
    fxi_store(zs + count, fxi_zero());
    for (size_t n = 0; n < count; n += FXI_LANES) {
        const fxi_ints slab = fxi_near_step(per_span, fxi_load(zs + n), FXI_SLABS_IN_SPAN, FXI_SLABS),
                       strip = count > FXI_FEW_PARTICLES ? fxi_near_strip(per_span, slab, fxi_load(ys + n))
                                                         : fxi_int_zero();
        memcpy(near_tile->strip + n, &strip, sizeof strip);
    }
}

static void fxi_near_sort(fxi_near *near_tile, const fxi_cloud *cloud, fx_vec3 corner) {
    const size_t count = near_tile->count, strips = count <= FXI_FEW_PARTICLES ? 1 : FXI_SLABS * FXI_STRIPS;
    const uint32_t *strip = near_tile->strip;
    uint32_t *starts = near_tile->starts, sum = 0;
    fxi_near_find_strips(near_tile, cloud, corner);
    memset(starts, 0, (strips + 2) * sizeof *starts);
    for (size_t n = 0; n < count; n++) starts[strip[n] + 2]++;
    for (size_t s = 2; s <= strips; s++) starts[s] = sum += starts[s];
    for (size_t n = 0; n < count; n++) {
        const uint32_t from = near_tile->found[n], to = starts[strip[n] + 1]++;
        near_tile->x[to] = cloud->x[from] - corner.x;
        near_tile->y[to] = near_tile->peak[n];
        near_tile->z[to] = near_tile->slope[n];
        near_tile->radius[to] = cloud->radius[from];
        near_tile->place[to] = from;
    }
}

/* A particle that fades loses radius and weight but keeps its reach. So a surface sinks as a whole, and does not
   break into beads. */
static void fxi_near_weigh(fxi_near *near_tile, const fxi_cloud *cloud) {
    float *arrays[] = {near_tile->x, near_tile->y, near_tile->z, near_tile->radius};
    for (int a = 0; a < 4; a++) fxi_store(arrays[a] + near_tile->count, fxi_splat(1));
    for (size_t n = 0; n <= near_tile->count; n += FXI_LANES) {
        const fxi_wide reach = fxi_scale(fxi_load(near_tile->radius + n), cloud->influence);
        fxi_store(near_tile->peak + n, fxi_splat(1));
        fxi_store(near_tile->slope + n,
                  fxi_div(fxi_splat(-1), fxi_max(fxi_mul(reach, reach), fxi_splat(1e-9f))));
    }
    for (size_t n = 0; cloud->share && n < near_tile->count; n++) {
        const float share = cloud->share[near_tile->place[n]];
        near_tile->radius[n] *= share;
        near_tile->peak[n] = sqrtf(share);
        near_tile->slope[n] *= near_tile->peak[n];
    }
}

/* It takes fxi_near_floats of scratch, and keeps them. */
static void fxi_near_gather(fxi_near *near_tile, const fxi_cloud *cloud, uint64_t key, float *scratch) {
    const fx_bounds tile = fxi_cells_bounds(fxi_tile_cells(key), 1);
    const fx_cells around = fxi_tiles_in_reach(cloud, key);
    float **arrays[] = {&near_tile->x,    &near_tile->y,     &near_tile->z,      &near_tile->radius,
                        &near_tile->peak, &near_tile->slope, &near_tile->weights};
    uint32_t **lists[] = {&near_tile->place, &near_tile->found, &near_tile->strip};
    for (size_t a = 0; a < 7; a++) *arrays[a] = scratch + a * cloud->capacity;
    for (size_t a = 0; a < 3; a++) *lists[a] = (uint32_t *)(void *)(scratch + (7 + a) * cloud->capacity);
    near_tile->count = 0;
    near_tile->reach = 0;
    /* One large particle puts thousands of tiles in reach, and it is then quicker to try every bin. */
    if ((double)cloud->bins.tiles.count < fxi_cells_count(around)) {
        for (size_t bin = 0; bin < cloud->bins.tiles.count; bin++) fxi_near_scan(near_tile, cloud, bin, tile);
    } else {
        FXI_EACH_CELL(around) {
            const uint32_t bin = fxi_keyset_find(&cloud->bins.tiles, fxi_key(i, j, k));
            if (bin != FXI_NONE) fxi_near_scan(near_tile, cloud, bin, tile);
        }
    }
    near_tile->span = fx_maxf(near_tile->reach, 4);
    fxi_near_sort(near_tile, cloud, tile.lo);
    fxi_near_weigh(near_tile, cloud);
}

/* The runs that hold every particle in reach of a line along x. */
static fxi_runs fxi_near_runs(const fxi_near *near_tile, float y, float z) {
    fxi_runs runs;
    runs.count = near_tile->count <= FXI_FEW_PARTICLES;
    runs.first[0] = 0;
    runs.end[0] = (uint32_t)near_tile->count;
    if (runs.count) return runs;
    const float reach = near_tile->reach, per_span = 1 / near_tile->span,
                thickness = near_tile->span / (float)FXI_SLABS_IN_SPAN;
    const fxi_ints ends =
        fxi_near_step(per_span, fxi_offset(fxi_scale(fxi_ramp(0), 1.9999f * reach), z - reach),
                      FXI_SLABS_IN_SPAN, FXI_SLABS);
    for (int32_t first = FXI_LANE(ends, 0), last = FXI_LANE(ends, 1); first <= last; first += FXI_LANES) {
        const fxi_wide slabs = fxi_ramp(first),
                       middle =
                           fxi_offset(fxi_scale(slabs, thickness), thickness / 2 + 0.5f - near_tile->span),
                       gap = fxi_max(fxi_offset(fxi_abs(fxi_offset(middle, -z)), -thickness / 2), fxi_zero()),
                       half = fxi_scale(fxi_sqrt(fxi_max(fxi_sub(fxi_splat(reach * reach), fxi_mul(gap, gap)),
                                                         fxi_zero())),
                                        0.9999f);
        const fxi_ints lowest = fxi_near_strip(per_span, fxi_truncate(slabs), fxi_sub(fxi_splat(y), half)),
                       highest = fxi_near_strip(per_span, fxi_truncate(slabs), fxi_offset(half, y));
        for (int l = 0; l < FXI_LANES && first + l <= last; l++) {
            runs.first[runs.count] = near_tile->starts[FXI_LANE(lowest, l)];
            runs.end[runs.count] = near_tile->starts[FXI_LANE(highest, l) + 1];
            runs.count += runs.first[runs.count] < runs.end[runs.count];
        }
    }
    return runs;
}

/* ---- The particles near one point ---- */

/* Their weights are Zhu and Bridson's, (1 - s^2)^3 at the share s of the reach. They last until the next query. */
typedef struct fxi_neighbours {
    const fxi_near *near_tile;
    fx_vec3 at; /* cells from the tile's corner */
    size_t count;
    const uint32_t *members;   /* of `near_tile` */
    const uint32_t *particles; /* the same, as the user numbers them */
    float *weights, total;
} fxi_neighbours;

#define FXI_LEAST_CLOSENESS 1e-4f /* of a neighbour */

/* The cube roots of the weights of a vector of particles, from number n on. */
FXI_KERNEL fxi_wide fxi_near_closeness(const fxi_near *near_tile, size_t n, fx_vec3 at) {
    const fxi_wide3 d = fxi_w3_minus(
        fxi_w3(fxi_load(near_tile->x + n), fxi_load(near_tile->y + n), fxi_load(near_tile->z + n)), at);
    return fxi_madd(fxi_load(near_tile->peak + n), fxi_dot(d, d), fxi_load(near_tile->slope + n));
}

static fxi_neighbours fxi_neighbours_of(const fxi_cloud *cloud, const fxi_near *near_tile, fx_vec3 at) {
    const fxi_runs runs = fxi_near_runs(near_tile, at.y, at.z);
    fxi_neighbours found = {near_tile, at, 0, near_tile->found, near_tile->strip, near_tile->weights, 0};
    for (int r = 0; r < runs.count; r++) {
        for (uint32_t n = runs.first[r]; n < runs.end[r]; n += FXI_LANES) {
            const fxi_wide q = fxi_near_closeness(near_tile, n, at);
            uint32_t lanes = fxi_mask_bits(fxi_less(fxi_splat(FXI_LEAST_CLOSENESS), q));
            float weights[FXI_LANES];
            fxi_store(weights, fxi_mul(q, fxi_mul(q, q)));
            if (runs.end[r] - n < FXI_LANES) lanes &= (1u << (runs.end[r] - n)) - 1;
            for (; lanes; lanes &= lanes - 1) {
                near_tile->found[found.count] = n + (uint32_t)fxi_lowest_bit(lanes);
                found.weights[found.count++] = weights[fxi_lowest_bit(lanes)];
            }
        }
    }
    for (size_t n = 0; n < found.count; n++) {
        near_tile->strip[n] = ((const uint32_t *)cloud->bins.order.data)[near_tile->place[found.members[n]]];
        found.total += found.weights[n];
    }
    return found;
}

/* Cells from the point to one of its neighbours. */
FXI_INLINE fx_vec3 fxi_neighbour_offset(const fxi_neighbours *found, size_t n) {
    const uint32_t member = found->members[n];
    return fx_v3_sub(
        fx_v3(found->near_tile->x[member], found->near_tile->y[member], found->near_tile->z[member]),
        found->at);
}

/* ---- Visiting many points ---- */

/* Called, from any thread, for each point that has neighbours. */
typedef void fxi_visitor(void *user, size_t point, const fxi_neighbours *found);

typedef struct fxi_visit {
    const fxi_cloud *cloud;
    const fx_column *positions;
    const bool *skipped; /* one a point, or NULL */
    fxi_visitor *visitor;
    void *user;
    fxi_bins bins;
    size_t first; /* bin of the lot in hand */
    fxi_scratch scratch;
} fxi_visit;

#define FXI_VISIT_LOT 2048 /* bins between two reports of progress */

static void fxi_visit_bin(void *user, size_t index, int worker) {
    const fxi_visit *job = (const fxi_visit *)user;
    const uint64_t key = job->bins.tiles.keys[job->first + index];
    const fxi_bin bin = fxi_bin_of(&job->bins, job->first + index);
    const fx_vec3 corner = fxi_cells_bounds(fxi_tile_cells(key), 1).lo;
    fxi_near near_tile;
    bool gathered = false;
    for (size_t n = 0; n < bin.count; n++) {
        const size_t point = bin.points[n];
        if (job->skipped && job->skipped[point]) continue;
        if (!gathered) fxi_near_gather(&near_tile, job->cloud, key, fxi_scratch_of(&job->scratch, worker));
        gathered = true;
        const fx_vec3 p = fx_v3_scale(fxi_column_vec3(job->positions, point), 1 / job->cloud->cell_size);
        const fxi_neighbours found = fxi_neighbours_of(job->cloud, &near_tile, fx_v3_sub(p, corner));
        if (found.count) job->visitor(job->user, point, &found);
    }
}

/* Sorts the points into bins, and calls `body` for each bin. */
static fx_status fxi_visit_bins(const fx_host *host, fxi_visit job, size_t count, fx_loop_body *body,
                                size_t scratch_floats, fx_error *error) {
    fx_status status = fxi_bins_fill(host, &job.bins, job.positions, count, job.cloud->cell_size, error);
    if (status == FX_OK) status = fxi_scratch_reserve(host, &job.scratch, scratch_floats, error);
    for (; status == FX_OK && job.first < job.bins.tiles.count; job.first += FXI_VISIT_LOT) {
        const size_t left = job.bins.tiles.count - job.first;
        status = fxi_report_progress(host, (float)job.first / (float)job.bins.tiles.count, error);
        if (status == FX_OK) fx_parallel_for(host, left < FXI_VISIT_LOT ? left : FXI_VISIT_LOT, body, &job);
    }
    fxi_bins_free(host, &job.bins);
    fxi_buffer_free(host, &job.scratch.buffer);
    return status;
}

static fxi_visit fxi_visit_of(const fxi_cloud *cloud, const fx_column *positions, const bool *skipped,
                              void *user) {
    fxi_visit job;
    FXI_CLEAR(job);
    job.cloud = cloud;
    job.positions = positions;
    job.skipped = skipped;
    job.user = user;
    return job;
}

static fx_status fxi_visit_points(const fx_host *host, const fxi_cloud *cloud, const fx_column *positions,
                                  size_t count, const bool *skipped, fxi_visitor *visitor, void *user,
                                  fx_error *error) {
    fxi_visit job = fxi_visit_of(cloud, positions, skipped, user);
    job.visitor = visitor;
    return fxi_visit_bins(host, job, count, fxi_visit_bin, fxi_near_floats(cloud), error);
}

/* ---- Their spacing ---- */

enum { FXI_SPACING_SAMPLES = 128, FXI_SPACING_RANK = 12 };

static int fxi_compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* Sorts the values, and gives the one that `share` of them lie below. */
static float fxi_quantile(float *values, size_t count, float share) {
    qsort(values, count, sizeof *values, fxi_compare_floats);
    return count ? values[(size_t)(share * (float)count)] : 0;
}

FXI_INLINE size_t fxi_sampled_point(size_t sample, size_t count) {
    return (size_t)(fxi_mix_bits(sample + 1) % count);
}

/* For a vector of samples, the squares of the least distances above 0 to any particle, in rising order.
   Returns how many particles lie exactly at each. */
static fxi_wide fxi_rank_distances(const fx_column *positions, size_t count, size_t first, fxi_wide *ranked) {
    fxi_wide copies = fxi_zero();
    fx_vec3 samples[FXI_LANES];
    for (size_t l = 0; l < FXI_LANES; l++)
        samples[l] = fxi_column_vec3(positions, fxi_sampled_point(first + l, count));
    const fxi_wide3 p = fxi_load3(samples, FXI_LANES);
    for (int rank = 0; rank < FXI_SPACING_RANK; rank++) ranked[rank] = fxi_splat(FX_FAR);
    for (size_t point = 0; point < count; point++) {
        const fxi_wide3 d = fxi_w3_minus(p, fxi_column_vec3(positions, point));
        fxi_wide square = fxi_dot(d, d);
        if (!fxi_any(fxi_less(square, ranked[FXI_SPACING_RANK - 1]))) continue;
        copies = fxi_add(copies, fxi_select(fxi_positive(square), fxi_zero(), fxi_splat(1)));
        square = fxi_select(fxi_positive(square), square, fxi_splat(FX_FAR));
        for (int rank = 0; rank < FXI_SPACING_RANK; rank++) {
            const fxi_wide larger = fxi_max(square, ranked[rank]);
            ranked[rank] = fxi_min(square, ranked[rank]);
            square = larger;
        }
    }
    return copies;
}

/* From one lane of those; 0 if no particle is apart from the sample. Among a few dozen particles the twelfth
   neighbour lies across the whole set, so the guess passes to the nearest. */
static float fxi_spacing_round(const fxi_wide *ranked, int lane, float copies, size_t count) {
    const float first = FXI_LANE(ranked[0], lane), last = FXI_LANE(ranked[FXI_SPACING_RANK - 1], lane);
    if (!(first < FX_FAR)) return 0;
    if (!(last < FX_FAR)) return sqrtf(first);
    const float usual = sqrtf(last) *
                        fx_minf(cbrtf(4 * (float)FX_PI / 3 / ((float)FXI_SPACING_RANK / copies)), 1),
                tininess = fx_clampf((100 - (float)count) / 75, 0, 1);
    return usual + tininess * (sqrtf(first) - usual);
}

/* The side of the cube that each particle has to itself, or 0 if no two are apart. It goes by how far the twelfth
   neighbour is, which is alike on a lattice and at random. A low quantile leaves out spray and the surface.
   A few copies of a sample suggest that its neighbours have as many. More are a pile, such as the dead particles
   that a solver parks at one point, and count only if there is nothing else. */
static fx_status fxi_find_spacing(const fx_points *particles, float *spacing, fx_error *error) {
    const fx_column *positions;
    float guesses[2][FXI_SPACING_SAMPLES]; /* from single samples, and from piles */
    size_t counts[2] = {0, 0};
    FXI_TRY(fxi_find_positions("particles", particles, FXI_HUGE, &positions, error));
    for (size_t first = 0; first < FXI_SPACING_SAMPLES && particles->count; first += FXI_LANES) {
        fxi_wide ranked[FXI_SPACING_RANK];
        const fxi_wide copies = fxi_rank_distances(positions, particles->count, first, ranked);
        for (int l = 0; l < FXI_LANES; l++) {
            const int piled = FXI_LANE(copies, l) > (float)FXI_SPACING_RANK;
            const float guess = fxi_spacing_round(ranked, l, FXI_LANE(copies, l), particles->count);
            if (guess > 0) guesses[piled][counts[piled]++] = guess;
        }
    }
    const int kind = counts[0] ? 0 : 1;
    *spacing = fxi_quantile(guesses[kind], counts[kind], 0.3f);
    return FX_OK;
}

/* ==== 2 Fields ======================================================================================== */

/* ---- Building ---- */

typedef enum fxi_tile_kind { FXI_TILE_OUTSIDE, FXI_TILE_DEEP, FXI_TILE_BAND } fxi_tile_kind;

/* Fills a packed tile and returns FXI_TILE_BAND, unless it knows that the tile is all of one kind. */
typedef fxi_tile_kind fxi_field_kernel(const void *job, uint64_t key, float *scratch, float *values);

#define FXI_FIELD_LOT 1024 /* tiles; only this many that turn out to be of one kind ever take memory */

typedef struct fxi_field_builder {
    fxi_field_kernel *kernel;
    const void *job;
    size_t scratch_floats;
    fxi_keyset tiles; /* that may not be outside */
    fx_grid *field;
    fxi_scratch scratch;
    size_t first;
    float *lot[FXI_FIELD_LOT];
    uint8_t kinds[FXI_FIELD_LOT];
} fxi_field_builder;

static fxi_tile_kind fxi_clamp_tile(const fx_grid *field, uint64_t key, float *values) {
    const float band = field->desc.background[0], nearly = 0.99f * band;
    const fx_cells whole = fxi_whole_tile(), part = fxi_tile_part(key, field->range);
    const bool cut = !fxi_cells_equal(part, whole);
    fxi_wide least = fxi_splat(band), most = fxi_splat(-band);
    FXI_EACH_VECTOR(whole) {
        fxi_wide value = fxi_clamp(fxi_load(values + fxi_tile_offset(i, j, k)), -band, band);
        if (cut) value = fxi_select(fxi_row_within(&part, i, j, k), value, fxi_splat(band));
        fxi_store(values + fxi_tile_offset(i, j, k), value);
        least = fxi_min(value, least);
        most = fxi_max(value, most);
    }
    if (!fxi_any(fxi_less(least, fxi_splat(nearly)))) return FXI_TILE_OUTSIDE;
    return fxi_any(fxi_less(fxi_splat(-nearly), most)) ? FXI_TILE_BAND : FXI_TILE_DEEP;
}

static void fxi_build_field_tile(void *user, size_t index, int worker) {
    fxi_field_builder *builder = (fxi_field_builder *)user;
    const uint64_t key = builder->tiles.keys[builder->first + index];
    float *values = builder->lot[index];
    const fxi_tile_kind kind =
        builder->kernel(builder->job, key, fxi_scratch_of(&builder->scratch, worker), values);
    builder->kinds[index] =
        (uint8_t)(kind == FXI_TILE_BAND ? fxi_clamp_tile(builder->field, key, values) : kind);
}

static fx_status fxi_build_field_lots(fxi_field_builder *builder, fx_error *error) {
    fx_grid *field = builder->field;
    const fx_host *host = &field->desc.host;
    fxi_keyset_sort(&builder->tiles);
    FXI_TRY(fxi_scratch_reserve(host, &builder->scratch, builder->scratch_floats + 1, error));
    for (builder->first = 0; builder->first < builder->tiles.count; builder->first += FXI_FIELD_LOT) {
        const size_t left = builder->tiles.count - builder->first,
                     count = left < FXI_FIELD_LOT ? left : FXI_FIELD_LOT;
        FXI_TRY(fxi_report_progress(host, (float)builder->first / (float)builder->tiles.count, error));
        /* Spare tiles go first. Reserving would list them, which makes one thread fault in all their pages. */
        size_t taken = 0;
        while (taken < count && field->fresh_count + field->recycled_count)
            builder->lot[taken++] = fxi_grid_take(field);
        FXI_TRY(fxi_grid_reserve(field, field->tiles.count + count, count - taken, error));
        while (taken < count) builder->lot[taken++] = fxi_grid_take(field);
        fx_parallel_for(host, count, fxi_build_field_tile, builder);
        for (size_t n = 0; n < count; n++) {
            if (builder->kinds[n] != FXI_TILE_BAND) fxi_grid_recycle(field, builder->lot[n]);
            if (builder->kinds[n] == FXI_TILE_OUTSIDE) continue;
            const uint32_t tile = fxi_keyset_put(&field->tiles, builder->tiles.keys[builder->first + n]);
            fxi_grid_pointers(field)[tile] =
                builder->kinds[n] == FXI_TILE_BAND ? builder->lot[n] : field->deep;
        }
    }
    return FX_OK;
}

/* Makes a field like `like`, over `tiles`, which it frees. It then replaces *field, which the kernel may read.
   `status` is that of listing the tiles. */
static fx_status fxi_build_field(fx_status status, const fx_grid_desc *like, fxi_keyset *tiles,
                                 fxi_field_kernel *kernel, const void *job, size_t scratch_floats,
                                 fx_grid **field, fx_error *error) {
    const fx_host host = like->host;
    fxi_field_builder builder;
    FXI_CLEAR(builder);
    builder.kernel = kernel;
    builder.job = job;
    builder.scratch_floats = scratch_floats;
    builder.tiles = *tiles;
    if (status == FX_OK)
        status = fxi_grid_create_sparse(&host, &like->domain, 1, false, like->background[0], &builder.field,
                                        error);
    if (status == FX_OK) status = fxi_build_field_lots(&builder, error);
    fx_grid_destroy(status == FX_OK ? *field : builder.field);
    if (status == FX_OK) *field = builder.field;
    fxi_keyset_free(&host, tiles);
    fxi_buffer_free(&host, &builder.scratch.buffer);
    return status;
}

static fxi_tile_kind fxi_kind_of_tile(const fx_grid *field, uint64_t key) {
    const uint32_t tile = fxi_keyset_find(&field->tiles, key);
    if (tile == FXI_NONE) return FXI_TILE_OUTSIDE;
    return fxi_grid_pointers(field)[tile] == field->deep ? FXI_TILE_DEEP : FXI_TILE_BAND;
}

static bool fxi_all_deep(const fx_grid *field, fx_cells cells) {
    const fx_cells tiles = fxi_tiles_touching(cells);
    FXI_EACH_CELL(tiles)
        if (fxi_kind_of_tile(field, fxi_key(i, j, k)) != FXI_TILE_DEEP) return false;
    return true;
}

static fx_status fxi_need_field(const fx_grid *field, bool banded, fx_error *error) {
    FXI_NEED(field);
    FXI_TRY(fxi_need_grid("the field", field, &field->desc.domain, 1, false, error));
    return banded ? fxi_need_positive("the field's background", &field->desc.background[0], error)
                  : fxi_need_range("the field's background", &field->desc.background[0], 0, FX_FAR, error);
}

/* ---- Smoothing ---- */

#define FXI_TAPS_IN_WIDTH 3.2f

typedef struct fxi_smoothing {
    const fx_grid *field, *smoothed;
    int32_t radius;
    float taps[4 * FX_SURFACE_SMOOTHING_LIMIT]; /* from the middle outward */
} fxi_smoothing;

/* A Gaussian times a parabola, so that the second moment is 0. A plain Gaussian would shrink every curved surface
   by its variance times the curvature. */
static void fxi_set_taps(fxi_smoothing *job, float cells) {
    double moments[3] = {0, 0, 0};
    job->radius = fxi_maxi((int32_t)(FXI_TAPS_IN_WIDTH * cells + 0.5f), 2);
    for (int32_t n = 0; n <= job->radius; n++) {
        job->taps[n] = expf(-0.5f * (float)(n * n) / (cells * cells));
        for (int m = 0; m < 3; m++) moments[m] += (n ? 2 : 1) * (double)job->taps[n] * pow(n * n, m);
    }
    const double scale = 1 / (moments[0] * moments[2] - moments[1] * moments[1]);
    for (int32_t n = 0; n <= job->radius; n++)
        job->taps[n] *= (float)((moments[2] - moments[1] * n * n) * scale);
}

static void fxi_filter_along(const fxi_smoothing *job, fxi_view from, int axis, fx_cells rows, fxi_view to) {
    const ptrdiff_t stride = fxi_shifted(from, axis, 1).data - from.data;
    from = fxi_shifted(from, axis, job->radius);
    FXI_EACH_VECTOR(rows) {
        const float *middle = fxi_at(from, i, j, k);
        fxi_wide sum = fxi_scale(fxi_load(middle), job->taps[0]);
        for (ptrdiff_t n = 1; n <= job->radius; n++)
            sum = fxi_madd(sum, fxi_add(fxi_load(middle - n * stride), fxi_load(middle + n * stride)),
                           fxi_splat(job->taps[n]));
        fxi_store(fxi_at(to, i, j, k), sum);
    }
}

/* From a packed box round a tile, which it spoils, into a packed tile. `spare` has room for that box. */
static void fxi_filter_into_tile(const fxi_smoothing *job, float *box, float *spare, float *values) {
    const int32_t row = FXI_TILE_X + 2 * job->radius, rows = FXI_TILE_Y + 2 * job->radius,
                  planes = FXI_TILE_Z + 2 * job->radius;
    const fxi_view along_x = fxi_view_of(spare, FXI_TILE_X, FXI_TILE_X * rows),
                   along_y = fxi_packed_tile(box, 0);
    fxi_filter_along(job, fxi_view_of(box, row, row * rows), 0, fxi_cells(0, 0, 0, FXI_TILE_X, rows, planes),
                     along_x);
    fxi_filter_along(job, along_x, 1, fxi_cells(0, 0, 0, FXI_TILE_X, FXI_TILE_Y, planes), along_y);
    fxi_filter_along(job, along_y, 2, fxi_whole_tile(), fxi_packed_tile(values, 0));
}

FXI_INLINE size_t fxi_filter_floats(const fxi_smoothing *job) {
    return (size_t)fxi_cells_count(fxi_cells_grow(fxi_whole_tile(), job->radius)) + FXI_TILE_X;
}

static fxi_tile_kind fxi_filter_tile(const void *user, uint64_t key, float *scratch, float *values) {
    const fxi_smoothing *job = (const fxi_smoothing *)user;
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), job->radius);
    if (fxi_all_deep(job->field, box)) return FXI_TILE_DEEP;
    fx_grid_read(job->field, 0, box, scratch);
    fxi_filter_into_tile(job, scratch, scratch + fxi_filter_floats(job), values);
    return FXI_TILE_BAND;
}

/* Moves the smoothed surface out by the volume that has been lost round each cell, over the area that is there. */
static fxi_tile_kind fxi_restore_volume_tile(const void *user, uint64_t key, float *scratch, float *values) {
    const fxi_smoothing *job = (const fxi_smoothing *)user;
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), job->radius);
    const float band = job->field->desc.background[0], edge = 0.7f * job->field->desc.domain.cell_size;
    const size_t floats = fxi_filter_floats(job);
    float *lost = scratch, *area = lost + floats, *spare = area + floats, *sums = spare + floats;
    if (fxi_kind_of_tile(job->smoothed, key) == FXI_TILE_DEEP) return FXI_TILE_DEEP;
    fx_grid_read(job->field, 0, box, lost);
    fx_grid_read(job->smoothed, 0, box, area);
    for (size_t n = 0; n < floats - FXI_TILE_X; n += FXI_LANES) {
        const fxi_wide after = fxi_load(area + n);
        fxi_store(lost + n, fxi_sub(fxi_clamp(after, -edge / 2, edge / 2),
                                    fxi_clamp(fxi_load(lost + n), -edge / 2, edge / 2)));
        fxi_store(area + n, fxi_max(fxi_offset(fxi_scale(fxi_abs(after), -1 / edge), 1), fxi_zero()));
    }
    fxi_filter_into_tile(job, lost, spare, sums);
    fxi_filter_into_tile(job, area, spare, sums + FXI_TILE_CELLS);
    fx_grid_read(job->smoothed, 0, fxi_tile_cells(key), values);
    for (int n = 0; n < FXI_TILE_CELLS; n += FXI_LANES) {
        const fxi_wide value = fxi_load(values + n), fraction = fxi_scale(value, 1 / band);
        const fxi_wide shift =
            fxi_clamp(fxi_div(fxi_load(sums + n), fxi_offset(fxi_load(sums + FXI_TILE_CELLS + n), 1e-3f)),
                      -band / 4, band / 4);
        fxi_store(values + n, fxi_madd(value, shift, fxi_offset(fxi_mul(fraction, fraction), -1)));
    }
    return FXI_TILE_BAND;
}

/* A filter that is wider than the band no longer sees distances, and its second moment is not enough. */
static fx_status fxi_restore_volume(fxi_smoothing job, fx_grid **smoothed, fx_error *error) {
    const fx_grid_desc desc = job.field->desc;
    const float end = (float)job.radius + 1;
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    job.smoothed = *smoothed;
    for (int32_t n = 0; n <= job.radius; n++) job.taps[n] = 0.75f / end * (1 - (float)(n * n) / (end * end));
    const fx_status status = fxi_keyset_add_all(&desc.host, &tiles, &job.smoothed->tiles, error);
    return fxi_build_field(status, &desc, &tiles, fxi_restore_volume_tile, &job,
                           3 * fxi_filter_floats(&job) + 2 * FXI_TILE_CELLS, smoothed, error);
}

FX_LINKAGE fx_status fx_field_smooth(fx_grid **field, float width, fx_error *error) {
    const float finest = 0.3f; /* cells; a narrower filter changes nothing */
    FXI_NEED(field);
    FXI_TRY(fxi_need_field(*field, true, error));
    const fx_grid_desc desc = (*field)->desc;
    const float cells = width / desc.domain.cell_size;
    FXI_TRY(
        fxi_need_range("the width of smoothing, in cells,", &cells, 0, FX_SURFACE_SMOOTHING_LIMIT, error));
    if (cells < finest) return FX_OK;
    fxi_smoothing job = {*field, NULL, 0, {0}};
    fxi_set_taps(&job, cells);
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    fxi_survey survey = {NULL, {NULL, 0}};
    fx_grid *result = NULL;
    fx_status status = fxi_tiles_add_occupied(&desc.host, &survey, &tiles, *field, (int32_t)(cells + 0.5f),
                                              (*field)->range, error);
    fxi_buffer_free(&desc.host, &survey.results);
    status = fxi_build_field(status, &desc, &tiles, fxi_filter_tile, &job, 2 * fxi_filter_floats(&job),
                             &result, error);
    if (status == FX_OK && width > 0.75f * desc.background[0])
        status = fxi_restore_volume(job, &result, error);
    if (status == FX_OK) fxi_swap_grids(field, &result);
    fx_grid_destroy(result);
    return status;
}

/* ---- Trimming and joining ---- */

typedef struct fxi_trimming {
    const fx_grid *field;
    const fx_scene *scene;
} fxi_trimming;

static fxi_tile_kind fxi_trim_tile(const void *user, uint64_t key, float *scratch, float *values) {
    const fxi_trimming *job = (const fxi_trimming *)user;
    const float h = job->field->desc.domain.cell_size, band = job->field->desc.background[0];
    const fx_cells tile = fxi_tile_cells(key), whole = fxi_whole_tile();
    const fxi_view out = fxi_packed_tile(values, 0);
    (void)scratch;
    fx_grid_read(job->field, 0, tile, values);
    for (size_t c = 0; c < job->scene->collider_count; c++) {
        const fxi_placed placed = fxi_place(&job->scene->colliders[c].region, 0);
        if (!fxi_placed_may_touch(&placed, fx_bounds_grow(fxi_cells_bounds(tile, h), band))) continue;
        FXI_EACH_VECTOR(whole) {
            if (!fxi_any(fxi_less(fxi_get(out, i, j, k), fxi_splat(band)))) continue;
            const fxi_wide3 p = fxi_row_positions(tile, h, 0.5f, i, j, k);
            const fxi_wide depth = fxi_scale(fxi_placed_distance(&placed, &p, 0, FXI_LANES, band), -1);
            fxi_store(fxi_at(out, i, j, k), fxi_max(depth, fxi_get(out, i, j, k)));
        }
    }
    return FXI_TILE_BAND;
}

/* `result` may point at the field itself. */
static fx_status fxi_field_trim(const fx_grid *field, const fx_scene *scene, fx_grid **result,
                                fx_error *error) {
    const fxi_trimming job = {field, scene};
    const fx_grid_desc desc = field->desc;
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    FXI_TRY(fxi_need_scene(scene, error));
    const fx_status status = fxi_keyset_add_all(&desc.host, &tiles, &field->tiles, error);
    return fxi_build_field(status, &desc, &tiles, fxi_trim_tile, &job, 0, result, error);
}

FX_LINKAGE fx_status fx_field_trim(fx_grid **field, const fx_scene *scene, fx_error *error) {
    FXI_NEED(field);
    FXI_TRY(fxi_need_field(*field, true, error));
    return fxi_field_trim(*field, scene, field, error);
}

static fxi_tile_kind fxi_join_tile(const void *user, uint64_t key, float *scratch, float *values) {
    const fx_grid *const *pair = (const fx_grid *const *)user;
    const fxi_view a = fxi_grid_find(pair[0], 0, key), b = fxi_grid_find(pair[1], 0, key);
    const fx_cells whole = fxi_whole_tile();
    (void)scratch;
    FXI_EACH_VECTOR(whole)
        fxi_store(values + fxi_tile_offset(i, j, k), fxi_min(fxi_get(a, i, j, k), fxi_get(b, i, j, k)));
    return FXI_TILE_BAND;
}

static fx_status fxi_field_join(fx_grid **field, const fx_grid *other, fx_error *error) {
    const fx_grid *const pair[2] = {*field, other};
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    fx_status status = fxi_keyset_add_all(&other->desc.host, &tiles, &other->tiles, error);
    if (status == FX_OK) status = fxi_keyset_add_all(&other->desc.host, &tiles, &(*field)->tiles, error);
    return fxi_build_field(status, &other->desc, &tiles, fxi_join_tile, pair, 0, field, error);
}

/* ==== 3 Contours ====================================================================================== */

/* ---- The cases ---- */

/* Bits 0, 1 and 2 of a cube's corner are its x, y and z. An edge is its lower corner, plus 8 times its axis. */
enum { FXI_EDGE_CODES = 24, FXI_CASE_CORNERS = 15 };

typedef struct fxi_case {
    uint8_t corner_count; /* three a triangle */
    uint8_t edges[FXI_CASE_CORNERS];
} fxi_case;

FXI_INLINE int fxi_edge_between(int a, int b) {
    return (a & b) + 8 * ((a ^ b) >> 1);
}

/* The two faces that an edge lies in, as FX_WALL_ bits. */
static uint32_t fxi_faces_of_edge(int edge) {
    uint32_t faces = 0;
    for (int axis = 0; axis < 3; axis++) {
        if (axis != edge / 8) faces |= edge >> axis & 1 ? fxi_upper_side(axis) : fxi_lower_side(axis);
    }
    return faces;
}

/* Walks round each face, and joins the edge at which it enters the inside to the next at which it leaves. That
   depends on the face alone, so the two cubes that share it agree. */
static void fxi_link_edges(int inside, int *next) {
    for (int edge = 0; edge < FXI_EDGE_CODES; edge++) next[edge] = -1;
    for (int face = 0; face < 6; face++) {
        const int axis = face / 2, upper = face % 2, first = upper << axis;
        const int u = 1 << (axis + 2 - upper) % 3, v = 1 << (axis + 1 + upper) % 3;
        const int ring[4] = {first, first + u, first + u + v, first + v}; /* anticlockwise from outside */
        for (int n = 0; n < 4; n++) {
            int last = n + 1;
            if (inside >> ring[n] & 1 || !(inside >> ring[last % 4] & 1)) continue;
            while (inside >> ring[(last + 1) % 4] & 1) last++;
            next[fxi_edge_between(ring[n], ring[(n + 1) % 4])] =
                fxi_edge_between(ring[last % 4], ring[(last + 1) % 4]);
        }
    }
}

/* A fan's diagonal must not lie in a face, or the next cube might use it too. Every loop has an apex that will do. */
static int fxi_choose_apex(const int *loop, int count) {
    int apex = 0;
    for (int n = 2; n < count - 1 && apex < count - 1; n++) {
        if (!(fxi_faces_of_edge(loop[apex]) & fxi_faces_of_edge(loop[(apex + n) % count]))) continue;
        apex++;
        n = 1;
    }
    return apex;
}

static fxi_case fxi_case_of(int inside) {
    fxi_case made;
    int next[FXI_EDGE_CODES], loop[12];
    FXI_CLEAR(made);
    fxi_link_edges(inside, next);
    for (int start = 0; start < FXI_EDGE_CODES; start++) {
        int count = 0;
        for (int edge = start; next[edge] >= 0; count++) {
            loop[count] = edge;
            edge = next[edge];
            next[loop[count]] = -1;
        }
        const int apex = fxi_choose_apex(loop, count);
        for (int n = 1; n < count - 1; n++) {
            const int corners[3] = {apex, (apex + n) % count, (apex + n + 1) % count};
            for (int c = 0; c < 3; c++) made.edges[made.corner_count++] = (uint8_t)loop[corners[c]];
        }
    }
    return made;
}

/* ---- Counting ---- */

enum { FXI_TILE_ROWS = FXI_TILE_Y * FXI_TILE_Z };

/* The cubes whose lower corners are one tile's centres, and the edges that start there. */
typedef struct fxi_cube_patch {
    uint32_t beside[8];    /* the patches that its cubes reach into, numbered as corners; FXI_NONE if none */
    size_t vertex, corner; /* how many it has; and later, its first */
    uint32_t crossings;    /* which are its own; FXI_NONE if its cubes are all inside or all outside */
    uint8_t contacts; /* bit n: a cube that starts in the tile n corners below has a corner inside this one */
    bool is_full;     /* all of its centres are inside */
    uint16_t inside[FXI_TILE_ROWS]; /* a bit a cell */
} fxi_cube_patch;

typedef struct fxi_crossings {
    uint16_t crossed[FXI_TILE_ROWS][3],
        before[FXI_TILE_ROWS][3]; /* edges along each axis; vertices before those */
} fxi_crossings;

typedef struct fxi_contouring {
    const fx_grid *field;
    fxi_case cases[256];
    fxi_keyset tiles; /* the field's, and then those below them that an edge starts in */
    fxi_buffer patches, crossings;
    fxi_scratch scratch;
    fx_mesh *mesh;
    fx_vec3 *normals; /* or NULL */
} fxi_contouring;

/* A patch's rows, each with one more cell, and one more row along y and z. */
typedef struct fxi_signs {
    uint32_t rows[FXI_TILE_Z + 1][FXI_TILE_Y + 1];
} fxi_signs;

FXI_INLINE fxi_cube_patch *fxi_patch_at(const fxi_contouring *job, size_t tile) {
    return (fxi_cube_patch *)job->patches.data + tile;
}

FXI_INLINE fxi_crossings *fxi_crossings_of(const fxi_contouring *job, const fxi_cube_patch *patch) {
    return (fxi_crossings *)job->crossings.data + patch->crossings;
}

static uint32_t fxi_lower_contacts(const fxi_cube_patch *patch) {
    uint32_t contacts = 0;
    for (int row = 0; row < FXI_TILE_ROWS; row++) {
        if (!patch->inside[row]) continue;
        uint32_t own = patch->inside[row] & 1 ? 3 : 1;
        if (row % FXI_TILE_Y == 0) own |= own << 2;
        if (row < FXI_TILE_Y) own |= own << 4;
        contacts |= own;
    }
    return contacts;
}

static void fxi_find_signs_tile(void *user, size_t tile, int worker) {
    const fxi_contouring *job = (const fxi_contouring *)user;
    const fxi_view values = fxi_grid_tile(job->field, 0, tile);
    const fx_cells whole = fxi_whole_tile();
    fxi_cube_patch *patch = fxi_patch_at(job, tile);
    uint32_t all = UINT16_MAX;
    (void)worker;
    FXI_EACH_ROW(whole) {
        uint32_t row = 0;
        FXI_UNROLLED(int32_t i = 0; i < FXI_TILE_X; i += FXI_LANES)
            row |= fxi_mask_bits(fxi_less(fxi_get(values, i, j, k), fxi_zero())) << i;
        patch->inside[j + FXI_TILE_Y * k] = (uint16_t)row;
        all &= row;
    }
    patch->is_full = all == UINT16_MAX;
    patch->contacts = (uint8_t)(patch->is_full ? UINT8_MAX : fxi_lower_contacts(patch));
}

FXI_INLINE uint64_t fxi_key_at_corner(uint64_t key, int corner, int direction) {
    for (int axis = 0; axis < 3; axis++) key = fxi_key_step(key, axis, direction * (corner >> axis & 1));
    return key;
}

static fx_status fxi_list_patches(fxi_contouring *job, fx_error *error) {
    const fx_host *host = &job->field->desc.host;
    const size_t stored = job->field->tiles.count;
    FXI_TRY(fxi_keyset_reserve(host, &job->tiles, stored, error));
    FXI_TRY(fxi_keyset_add_all(host, &job->tiles, &job->field->tiles, error));
    FXI_TRY(fxi_reserve(host, &job->patches, stored + stored / 4, sizeof(fxi_cube_patch), error));
    fx_parallel_for(host, stored, fxi_find_signs_tile, job);
    for (size_t t = 0; t < stored; t++) {
        for (uint32_t left = fxi_patch_at(job, t)->contacts & ~1u; left; left &= left - 1)
            FXI_TRY(fxi_keyset_add(host, &job->tiles,
                                   fxi_key_at_corner(job->tiles.keys[t], fxi_lowest_bit(left), -1), error));
    }
    FXI_TRY(fxi_reserve(host, &job->patches, job->tiles.count, sizeof(fxi_cube_patch), error));
    memset(fxi_patch_at(job, stored), 0, (job->tiles.count - stored) * sizeof(fxi_cube_patch));
    return FX_OK;
}

static void fxi_link_patch(void *user, size_t tile, int worker) {
    const fxi_contouring *job = (const fxi_contouring *)user;
    fxi_cube_patch *patch = fxi_patch_at(job, tile);
    bool any = false, all = true;
    (void)worker;
    for (int n = 0; n < 8; n++) {
        patch->beside[n] = fxi_keyset_find(&job->tiles, fxi_key_at_corner(job->tiles.keys[tile], n, 1));
        const fxi_cube_patch *other =
            patch->beside[n] == FXI_NONE ? NULL : fxi_patch_at(job, patch->beside[n]);
        any = any || (other && other->contacts >> n & 1);
        all = all && other && other->is_full;
    }
    patch->crossings = any && !all ? 0 : FXI_NONE;
    patch->vertex = patch->corner = 0;
}

static fx_status fxi_link_patches(fxi_contouring *job, fx_error *error) {
    uint32_t count = 0;
    fx_parallel_for(&job->field->desc.host, job->tiles.count, fxi_link_patch, job);
    for (size_t t = 0; t < job->tiles.count; t++) {
        if (fxi_patch_at(job, t)->crossings != FXI_NONE) fxi_patch_at(job, t)->crossings = count++;
    }
    return fxi_reserve(&job->field->desc.host, &job->crossings, count, sizeof(fxi_crossings), error);
}

static void fxi_gather_signs(const fxi_contouring *job, const fxi_cube_patch *patch, fxi_signs *signs) {
    static const uint16_t outside[FXI_TILE_ROWS] = {0};
    const uint16_t *inside[8];
    for (int n = 0; n < 8; n++)
        inside[n] = patch->beside[n] == FXI_NONE ? outside : fxi_patch_at(job, patch->beside[n])->inside;
    for (int k = 0; k <= FXI_TILE_Z; k++) {
        for (int j = 0; j <= FXI_TILE_Y; j++) {
            const int n = 2 * (j == FXI_TILE_Y) + 4 * (k == FXI_TILE_Z),
                      row = j % FXI_TILE_Y + k % FXI_TILE_Z * FXI_TILE_Y;
            signs->rows[k][j] = inside[n][row] | (inside[n + 1][row] & 1u) << FXI_TILE_X;
        }
    }
}

/* The cubes of a row that the surface passes through. */
FXI_INLINE uint32_t fxi_cut_cubes(const fxi_signs *signs, int32_t j, int32_t k) {
    const uint32_t a = signs->rows[k][j], b = signs->rows[k][j + 1], c = signs->rows[k + 1][j],
                   d = signs->rows[k + 1][j + 1], any = a | b | c | d, all = a & b & c & d;
    return (any | any >> 1) & ~(all & all >> 1) & ((1u << FXI_TILE_X) - 1);
}

FXI_INLINE uint32_t fxi_cube_signs(const fxi_signs *signs, int i, int32_t j, int32_t k) {
    return (signs->rows[k][j] >> i & 3) | (signs->rows[k][j + 1] >> i & 3) << 2 |
           (signs->rows[k + 1][j] >> i & 3) << 4 | (signs->rows[k + 1][j + 1] >> i & 3) << 6;
}

static void fxi_count_patch(void *user, size_t tile, int worker) {
    const fxi_contouring *job = (const fxi_contouring *)user;
    const fx_cells whole = fxi_whole_tile();
    fxi_cube_patch *patch = fxi_patch_at(job, tile);
    fxi_signs signs;
    uint32_t vertices = 0, corners = 0;
    (void)worker;
    if (patch->crossings == FXI_NONE) return;
    fxi_crossings *edges = fxi_crossings_of(job, patch);
    fxi_gather_signs(job, patch, &signs);
    FXI_EACH_ROW(whole) {
        const uint32_t own = signs.rows[k][j],
                       next[3] = {own >> 1, signs.rows[k][j + 1], signs.rows[k + 1][j]};
        uint32_t cubes = fxi_cut_cubes(&signs, j, k);
        for (int axis = 0; axis < 3; axis++) {
            edges->crossed[j + FXI_TILE_Y * k][axis] = (uint16_t)(own ^ next[axis]);
            edges->before[j + FXI_TILE_Y * k][axis] = (uint16_t)vertices;
            if (cubes) vertices += fxi_bit_count((uint16_t)(own ^ next[axis]));
        }
        for (; cubes; cubes &= cubes - 1)
            corners += job->cases[fxi_cube_signs(&signs, fxi_lowest_bit(cubes), j, k)].corner_count;
    }
    patch->vertex = vertices;
    patch->corner = corners;
    if (corners == 0) patch->crossings = FXI_NONE;
}

/* ---- Writing ---- */

FXI_INLINE fx_vec3 fxi_slope_at(fxi_view values, const float *at) {
    return fx_v3(at[1] - at[-1], at[values.row] - at[-values.row], at[values.plane] - at[-values.plane]);
}

/* On a sheet thinner than a cell the slope can point inward; there, the edge is all that is known. */
static fx_vec3 fxi_crossing_normal(fxi_view values, const float *from, const float *to, int axis, float t) {
    const fx_vec3 normal = fx_v3_unit(fx_v3_lerp(fxi_slope_at(values, from), fxi_slope_at(values, to), t)),
                  out = fx_v3_scale(fxi_unit_axis(axis), *from < 0 ? 1.0f : -1.0f);
    return fx_v3_dot(normal, out) > -0.5f && fx_v3_dot(normal, normal) > 0.5f ? normal : out;
}

/* A vertex keeps a little way from the cells' centres, so that no two meet where a value is exactly 0. */
static void fxi_write_vertices(const fxi_contouring *job, size_t tile, float *scratch) {
    const fxi_cube_patch *patch = fxi_patch_at(job, tile);
    const fx_cells cells = fxi_tile_cells(job->tiles.keys[tile]), whole = fxi_whole_tile();
    const int32_t halo = job->normals != NULL;
    fx_cells box = fxi_cells_grow(cells, halo);
    for (int axis = 0; axis < 3; axis++) box.hi[axis]++;
    fxi_view values = fxi_grid_window(job->field, 0, box, scratch, false);
    values.data = fxi_at(values, halo, halo, halo);
    const fxi_crossings *edges = fxi_crossings_of(job, patch);
    size_t vertex = patch->vertex;
    FXI_EACH_ROW(whole) {
        for (int axis = 0; axis < 3; axis++) {
            for (uint32_t left = edges->crossed[j + FXI_TILE_Y * k][axis]; left; left &= left - 1, vertex++) {
                const int32_t i = fxi_lowest_bit(left);
                const float *from = fxi_at(values, i, j, k),
                            *to = fxi_at(fxi_shifted(values, axis, 1), i, j, k);
                const float t = fx_clampf(*from / (*from - *to), 0.005f, 0.995f);
                const fx_vec3 centre = fx_domain_centre(&job->field->desc.domain, cells.lo[0] + i,
                                                        cells.lo[1] + j, cells.lo[2] + k);
                job->mesh->positions[vertex] =
                    fx_v3_madd(centre, fxi_unit_axis(axis), t * job->field->desc.domain.cell_size);
                if (job->normals) job->normals[vertex] = fxi_crossing_normal(values, from, to, axis, t);
            }
        }
    }
}

/* The vertices on the edges of a patch's cubes, by each edge's lower end and axis. The others are not set. */
typedef uint32_t fxi_edge_vertices[(FXI_TILE_Z + 1) * (FXI_TILE_Y + 1) * 3 * (FXI_TILE_X + 1)];

FXI_INLINE int32_t fxi_edge_place(int32_t i, int32_t j, int32_t k, int axis) {
    return i + (FXI_TILE_X + 1) * (axis + 3 * (j + (FXI_TILE_Y + 1) * k));
}

/* Those of one row, from the patch that owns it, which is so many corners on. */
FXI_KERNEL void fxi_number_row(const fxi_contouring *job, const fxi_cube_patch *patch, int corner, int row,
                               uint32_t *vertices) {
    if (patch->beside[corner] == FXI_NONE) return;
    const fxi_cube_patch *owner = fxi_patch_at(job, patch->beside[corner]);
    if (owner->crossings == FXI_NONE) return;
    const fxi_crossings *edges = fxi_crossings_of(job, owner);
    for (int axis = 0; axis < 3; axis++) {
        uint32_t vertex = (uint32_t)owner->vertex + edges->before[row][axis];
        if (corner & 1) vertices[fxi_edge_place(FXI_TILE_X, 0, 0, axis)] = vertex;
        for (uint32_t left = corner & 1 ? 0 : edges->crossed[row][axis]; left; left &= left - 1)
            vertices[fxi_edge_place(fxi_lowest_bit(left), 0, 0, axis)] = vertex++;
    }
}

/* `cubes` has the cut ones of each row. Only the rows round those are numbered. */
static void fxi_number_edges(const fxi_contouring *job, const fxi_cube_patch *patch, const uint32_t *cubes,
                             fxi_edge_vertices vertices) {
    const fx_cells rows = fxi_cells(0, 0, 0, 0, FXI_TILE_Y + 1, FXI_TILE_Z + 1), whole = fxi_whole_tile();
    uint32_t wanted[FXI_TILE_Z + 1][FXI_TILE_Y + 1] = {{0}};
    FXI_EACH_ROW(whole) {
        FXI_UNROLLED(int n = 0; n < 4; n++) wanted[k + n / 2][j + n % 2] |= cubes[j + FXI_TILE_Y * k];
    }
    FXI_EACH_ROW(rows) {
        const int corner = 2 * (j / FXI_TILE_Y) + 4 * (k / FXI_TILE_Z),
                  row = j % FXI_TILE_Y + k % FXI_TILE_Z * FXI_TILE_Y;
        if (wanted[k][j]) fxi_number_row(job, patch, corner, row, vertices + fxi_edge_place(0, j, k, 0));
        if (wanted[k][j] >> (FXI_TILE_X - 1))
            fxi_number_row(job, patch, corner + 1, row, vertices + fxi_edge_place(0, j, k, 0));
    }
}

/* A worker's scratch holds this many of the field's values, and then an fxi_edge_vertices. */
#define FXI_PATCH_WINDOW ((FXI_TILE_X + 4) * (FXI_TILE_Y + 4) * (FXI_TILE_Z + 4))

static void fxi_write_patch(void *user, size_t tile, int worker) {
    const fxi_contouring *job = (const fxi_contouring *)user;
    const fxi_cube_patch *patch = fxi_patch_at(job, tile);
    const fx_cells whole = fxi_whole_tile();
    if (patch->crossings == FXI_NONE) return;
    fxi_signs signs;
    float *scratch = fxi_scratch_of(&job->scratch, worker);
    uint32_t *vertices = (uint32_t *)(void *)(scratch + FXI_PATCH_WINDOW);
    uint32_t *out = job->mesh->indices + patch->corner, cubes[FXI_TILE_ROWS];
    int steps[FXI_EDGE_CODES];
    for (int edge = 0; edge < FXI_EDGE_CODES; edge++)
        steps[edge] = fxi_edge_place(edge & 1, edge >> 1 & 1, edge >> 2 & 1, edge / 8);
    fxi_write_vertices(job, tile, scratch);
    fxi_gather_signs(job, patch, &signs);
    FXI_EACH_ROW(whole) cubes[j + FXI_TILE_Y * k] = fxi_cut_cubes(&signs, j, k);
    fxi_number_edges(job, patch, cubes, vertices);
    FXI_EACH_ROW(whole) {
        for (uint32_t left = cubes[j + FXI_TILE_Y * k]; left; left &= left - 1) {
            const int i = fxi_lowest_bit(left);
            const fxi_case *found = &job->cases[fxi_cube_signs(&signs, i, j, k)];
            const uint32_t *first = vertices + fxi_edge_place(i, j, k, 0);
            for (int n = 0; n < found->corner_count; n++) *out++ = first[steps[found->edges[n]]];
        }
    }
}

/* Turns each patch's counts into its first vertex and corner. */
static fx_status fxi_make_contour_mesh(fxi_contouring *job, bool normals, fx_error *error) {
    fx_mesh_desc empty = fx_mesh_defaults();
    size_t vertices = 0, corners = 0;
    empty.host = job->field->desc.host;
    for (size_t t = 0; t < job->tiles.count; t++) {
        fxi_cube_patch *patch = fxi_patch_at(job, t);
        vertices += patch->vertex;
        corners += patch->corner;
        patch->vertex = vertices - patch->vertex;
        patch->corner = corners - patch->corner;
    }
    FXI_TRY(fx_mesh_create(&empty, &job->mesh, error));
    if (normals) FXI_TRY(fxi_points_require(job->mesh->vertices, "normal", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_mesh_make_room(job->mesh, vertices, corners / 3, error));
    if (normals) job->normals = (fx_vec3 *)fx_points_find(job->mesh->vertices, "normal")->data;
    return FX_OK;
}

static fx_status fxi_contour(fxi_contouring *job, bool normals, fx_error *error) {
    const fx_host *host = &job->field->desc.host;
    for (int inside = 0; inside < 256; inside++) job->cases[inside] = fxi_case_of(inside);
    FXI_TRY(fxi_report_progress(host, 0, error));
    FXI_TRY(fxi_list_patches(job, error));
    FXI_TRY(fxi_link_patches(job, error));
    fx_parallel_for(host, job->tiles.count, fxi_count_patch, job);
    FXI_TRY(fxi_report_progress(host, 0.25f, error));
    FXI_TRY(fxi_make_contour_mesh(job, normals, error));
    FXI_TRY(fxi_scratch_reserve(host, &job->scratch,
                                FXI_PATCH_WINDOW + sizeof(fxi_edge_vertices) / sizeof(float), error));
    fx_parallel_for(host, job->tiles.count, fxi_write_patch, job);
    return FX_OK;
}

FX_LINKAGE fx_status fx_field_contour(const fx_grid *field, bool normals, fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    FXI_TRY(fxi_need_field(field, false, error));
    fxi_contouring job;
    FXI_CLEAR(job);
    job.field = field;
    const fx_status status = fxi_contour(&job, normals, error);
    if (status == FX_OK) *mesh = job.mesh;
    if (status != FX_OK) fx_mesh_destroy(job.mesh);
    fxi_keyset_free(&field->desc.host, &job.tiles);
    fxi_buffer_free(&field->desc.host, &job.patches);
    fxi_buffer_free(&field->desc.host, &job.crossings);
    fxi_buffer_free(&field->desc.host, &job.scratch.buffer);
    return status;
}

/* Gives `points` a column of zeros like another's. */
static fx_status fxi_add_column_like(fx_points *points, const fx_column *like, fx_column *made,
                                     fx_error *error) {
    const fx_column *found = fx_points_find(points, like->name);
    *made = *like;
    made->data = NULL;
    FXI_TRY(found ? fxi_need_column(found, like->type, like->components, error)
                  : fx_points_add(points, made, error));
    *made = *fx_points_find(points, like->name);
    if (found) fxi_column_zero(made, 0, points->count);
    return FX_OK;
}

static fx_status fxi_need_indices(const fx_mesh *mesh, fx_error *error) {
    for (size_t n = 0; n < 3 * mesh->triangle_count; n++) {
        if (mesh->indices[n] >= mesh->vertex_count)
            return fxi_need_count("an index", mesh->indices[n], 0, (double)mesh->vertex_count - 1, error);
    }
    return FX_OK;
}

/* ---- Open water ---- */

/* Vertices are merged, and nothing is cut or stitched, so no crack can open. The top's merge within the patches of a
   quadtree, whose centres make no folds. Those of the sides and the bottom merge into the corners of a vast box. */

#define FXI_PATCH_LEVELS 5
#define FXI_BOX_CORNERS 8

typedef struct fxi_sea_column {
    fx_bounds span;  /* of its vertices' slopes along x and z, with their foam in y */
    uint32_t vertex; /* in a patch's first column: the one that it becomes */
    int level;       /* of its patch, which is 2^level columns wide */
    float height;    /* m, of one of its vertices */
    bool is_wild;    /* it is steep, or has water over water; so its vertices stay as they are */
} fxi_sea_column;

typedef struct fxi_calming {
    const fx_horizon_desc *desc;
    const fx_mesh *contour;
    const fx_column *normals, *foam;
    fx_bounds centres; /* m: of the domain's outermost cells */
    int32_t width, rows;
    fxi_sea_column *columns;
    uint32_t *merged;  /* for each of the contour's vertices, the new one */
    uint32_t *sources; /* for each new one, that which it takes its values from */
    fx_mesh_desc size;
} fxi_calming;

FX_LINKAGE fx_horizon_desc fx_horizon_defaults(void) {
    fx_horizon_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.distance = 2000;
    desc.depth = 50;
    desc.bend = 0.02f;
    desc.contrast = 0.04f;
    return desc;
}

/* The corner of the box that a vertex of the sides or the bottom goes to; -1 for one of the top. */
static int fxi_box_corner_of(const fxi_calming *job, fx_vec3 p) {
    const fx_bounds top = fx_bounds_grow(job->centres, 0.002f * job->desc->domain.cell_size);
    const fx_vec3 middle = fxi_bounds_middle(top);
    if (p.y > top.lo.y && p.x > top.lo.x && p.x < top.hi.x && p.z > top.lo.z && p.z < top.hi.z) return -1;
    return (p.x > middle.x) + 2 * (p.y > top.lo.y) + 4 * (p.z > middle.z);
}

/* As one column, counted from the domain's first. */
static fx_cells fxi_column_round(const fxi_calming *job, fx_vec3 p) {
    const fx_domain *domain = &job->desc->domain;
    const int32_t i = fxi_clampi(fxi_floor_cell(p.x / domain->cell_size) - domain->cells.lo[0], 0,
                                 job->width - 1),
                  k = fxi_clampi(fxi_floor_cell(p.z / domain->cell_size) - domain->cells.lo[2], 0,
                                 job->rows - 1);
    return fxi_cells(i, 0, k, i + 1, 1, k + 1);
}

FXI_INLINE fxi_sea_column *fxi_sea_column_at(const fxi_calming *job, int32_t i, int32_t k) {
    return job->columns + (ptrdiff_t)k * job->width + i;
}

static fx_cells fxi_patch_of(const fxi_calming *job, int level, int32_t i, int32_t k) {
    i = i >> level << level;
    k = k >> level << level;
    return fxi_cells(i, 0, k, fxi_mini(i + (1 << level), job->width), 1,
                     fxi_mini(k + (1 << level), job->rows));
}

static fx_cells fxi_patch_round(const fxi_calming *job, fx_vec3 p) {
    const fx_cells at = fxi_column_round(job, p);
    return fxi_patch_of(job, fxi_sea_column_at(job, at.lo[0], at.lo[2])->level, at.lo[0], at.lo[2]);
}

FXI_INLINE bool fxi_is_shore(const fxi_calming *job, fx_cells patch) {
    return patch.lo[0] == 0 || patch.lo[2] == 0 || patch.hi[0] == job->width || patch.hi[2] == job->rows;
}

FXI_INLINE bool fxi_is_merged(const fxi_calming *job, fx_cells patch) {
    return !fxi_sea_column_at(job, patch.lo[0], patch.lo[2])->is_wild;
}

/* At the level; or on the side that it touches, from where a fan can reach the horizon. */
static fx_vec3 fxi_patch_centre(const fxi_calming *job, fx_cells patch) {
    float at[3] = {0, job->desc->level, 0};
    for (int axis = 0; axis < 3; axis += 2) {
        const int32_t last = (axis ? job->rows : job->width) - 1;
        const float middle = patch.lo[axis] == 0     ? 0
                             : patch.hi[axis] > last ? (float)last
                                                     : (float)(patch.lo[axis] + patch.hi[axis] - 1) / 2;
        at[axis] = fx_v3_at(job->centres.lo, axis) + middle * job->desc->domain.cell_size;
    }
    return fx_v3(at[0], at[1], at[2]);
}

/* What is wild spans more than any bend. At the sides, the normals lean outward and tell nothing. */
static void fxi_measure_sea_columns(const fxi_calming *job) {
    for (ptrdiff_t n = 0; n < (ptrdiff_t)job->width * job->rows; n++) {
        job->columns[n].span = fx_bounds_empty();
        job->columns[n].vertex = FXI_NONE;
    }
    for (size_t v = 0; v < job->contour->vertex_count; v++) {
        const fx_vec3 p = job->contour->positions[v], normal = fxi_column_vec3(job->normals, v);
        if (fxi_box_corner_of(job, p) >= 0) continue;
        const fx_cells at = fxi_column_round(job, p);
        if (fxi_is_shore(job, at)) continue;
        fxi_sea_column *column = fxi_sea_column_at(job, at.lo[0], at.lo[2]);
        if (column->span.lo.x == FX_FAR) column->height = p.y;
        column->span = fx_bounds_add(
            column->span, fx_v3(normal.x, job->foam ? fxi_column_float(job->foam, v, 0) : 0, normal.z));
        if (normal.y > 0.75f && fabsf(p.y - column->height) < job->desc->domain.cell_size) continue;
        column->is_wild = true;
        column->span.hi.x = FX_FAR;
    }
}

/* Gathers the spans of a square's quarters into its first column, and makes it a patch if that is small. */
static void fxi_join_quarters(const fxi_calming *job, int level, int32_t x, int32_t z) {
    fx_bounds *span = &fxi_sea_column_at(job, x, z)->span;
    for (int32_t n = 1; n < 4; n++) {
        const int32_t i = x + ((n & 1) << (level - 1)), k = z + ((n >> 1) << (level - 1));
        if (i < job->width && k < job->rows)
            *span = fx_bounds_join(*span, fxi_sea_column_at(job, i, k)->span);
    }
    if (fx_maxf(span->hi.x - span->lo.x, span->hi.z - span->lo.z) > job->desc->bend ||
        span->hi.y - span->lo.y > job->desc->contrast)
        return;
    const fx_cells patch = fxi_patch_of(job, level, x, z);
    FXI_EACH_CELL(patch) fxi_sea_column_at(job, i, k)->level = level;
}

/* None reaches across the domain. */
static void fxi_find_calm(const fxi_calming *job) {
    for (int level = 1; level <= FXI_PATCH_LEVELS && 4 << level <= fxi_mini(job->width, job->rows); level++) {
        for (int32_t z = 0; z < job->rows; z += 1 << level) {
            for (int32_t x = 0; x < job->width; x += 1 << level) fxi_join_quarters(job, level, x, z);
        }
    }
}

/* A patch takes its values from the vertex that is nearest to its centre. */
static uint32_t fxi_merge_vertex(fxi_calming *job, uint32_t v) {
    const fx_vec3 *positions = job->contour->positions;
    const int corner = fxi_box_corner_of(job, positions[v]);
    if (corner >= 0) return (uint32_t)corner;
    const fx_cells patch = fxi_patch_round(job, positions[v]);
    uint32_t *vertex = &fxi_sea_column_at(job, patch.lo[0], patch.lo[2])->vertex;
    if (*vertex == FXI_NONE || !fxi_is_merged(job, patch)) {
        *vertex = (uint32_t)job->size.vertex_count++;
        job->sources[*vertex] = v;
        return *vertex;
    }
    const fx_vec3 centre = fxi_patch_centre(job, patch), own = fx_v3_sub(positions[v], centre),
                  best = fx_v3_sub(positions[job->sources[*vertex]], centre);
    if (own.x * own.x + own.z * own.z < best.x * best.x + best.z * best.z) job->sources[*vertex] = v;
    return *vertex;
}

/* Counts the triangles that keep three corners, and writes them if `out` is not NULL. */
static size_t fxi_merge_triangles(const fxi_calming *job, uint32_t *out) {
    size_t count = 0;
    for (size_t t = 0; t < job->contour->triangle_count; t++) {
        const uint32_t *old = job->contour->indices + 3 * t,
                       corners[3] = {job->merged[old[0]], job->merged[old[1]], job->merged[old[2]]};
        if (corners[0] == corners[1] || corners[1] == corners[2] || corners[2] == corners[0]) continue;
        if (out) memcpy(out + 3 * count, corners, sizeof corners);
        count++;
    }
    return count;
}

static fx_status fxi_copy_sea_columns(const fxi_calming *job, fx_mesh *mesh, fx_error *error) {
    for (size_t c = 0; c < fx_points_column_count(job->contour->vertices); c++) {
        const fx_column *from = fx_points_column(job->contour->vertices, c);
        fx_column to;
        FXI_TRY(fxi_add_column_like(mesh->vertices, from, &to, error));
        for (size_t v = FXI_BOX_CORNERS; v < mesh->vertex_count; v++) {
            if (!fxi_is_shore(job, fxi_patch_round(job, job->contour->positions[job->sources[v]])))
                fxi_column_copy(from, job->sources[v], &to, v);
        }
    }
    return FX_OK;
}

/* A patch's vertex slides to its centre along the surface. */
static void fxi_place_sea_vertices(const fxi_calming *job, fx_mesh *mesh) {
    const fx_column *normals = fx_points_find(mesh->vertices, "normal");
    fx_bounds box = fx_bounds_grow(job->centres, job->desc->distance + job->desc->domain.cell_size);
    box.lo.y = fx_minf(job->desc->level - job->desc->depth, job->centres.lo.y);
    box.hi.y = job->desc->level;
    for (int corner = 0; corner < FXI_BOX_CORNERS; corner++) {
        mesh->positions[corner] = fx_bounds_corner(box, corner);
        fxi_column_set_vec3(normals, (size_t)corner, fx_v3(0, corner & 2 ? 1.0f : -1.0f, 0));
    }
    for (size_t v = FXI_BOX_CORNERS; v < mesh->vertex_count; v++) {
        const fx_vec3 p = job->contour->positions[job->sources[v]], normal = fxi_column_vec3(normals, v);
        const fx_cells patch = fxi_patch_round(job, p);
        if (!fxi_is_merged(job, patch)) continue;
        fx_vec3 centre = fxi_patch_centre(job, patch);
        if (fxi_is_shore(job, patch)) {
            fxi_column_set_vec3(normals, v, fx_v3(0, 1, 0));
        } else {
            centre.y += fx_v3_dot(normal, fx_v3_sub(p, centre)) / normal.y;
        }
        mesh->positions[v] = centre;
    }
}

static fx_status fxi_calm_sea(fxi_calming *job, fx_mesh **mesh, fx_error *error) {
    const fx_host *host = &job->desc->host;
    const size_t count = job->contour->vertex_count;
    FXI_NEW(host, job->columns, fxi_sea_column, (size_t)job->width * (size_t)job->rows);
    FXI_NEW(host, job->merged, uint32_t, 2 * count + FXI_BOX_CORNERS);
    job->sources = job->merged + count;
    fxi_measure_sea_columns(job);
    fxi_find_calm(job);
    job->size = fx_mesh_defaults();
    job->size.host = *host;
    job->size.vertex_count = FXI_BOX_CORNERS;
    for (uint32_t v = 0; v < count; v++) job->merged[v] = fxi_merge_vertex(job, v);
    job->size.triangle_count = fxi_merge_triangles(job, NULL);
    FXI_TRY(fx_mesh_create(&job->size, mesh, error));
    fxi_merge_triangles(job, (*mesh)->indices);
    FXI_TRY(fxi_copy_sea_columns(job, *mesh, error));
    fxi_place_sea_vertices(job, *mesh);
    return FX_OK;
}

static fx_status fxi_need_horizon(const fx_horizon_desc *desc, const fx_mesh *contour, fxi_calming *job,
                                  fx_error *error) {
    const fx_column *positions;
    FXI_NEED_DEFAULTS(desc, fx_horizon_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_RANGE(desc, level, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(desc, distance, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, depth, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, bend, 0, 1);
    FXI_NEED_RANGE(desc, contrast, 0, FXI_HUGE);
    const int32_t *lo = desc->domain.cells.lo, *hi = desc->domain.cells.hi;
    FXI_TRY(fxi_need_count("the domain's count of cells along x", hi[0] - lo[0], 4, 16384, error));
    FXI_TRY(fxi_need_count("the domain's count of cells along z", hi[2] - lo[2], 4, 16384, error));
    FXI_NEED_MESH(contour);
    FXI_TRY(fxi_find_positions("vertices", contour->vertices, FXI_HUGE, &positions, error));
    FXI_TRY(fxi_find_floats(contour->vertices, "normal", 3, true, &job->normals, error));
    FXI_TRY(fxi_find_floats(contour->vertices, "foam", 1, false, &job->foam, error));
    FXI_TRY(fxi_need_values("vertices", job->normals, contour->vertex_count, -2, 2, error));
    FXI_TRY(fxi_need_values("vertices", job->foam, contour->vertex_count, -FXI_HUGE, FXI_HUGE, error));
    return fxi_need_indices(contour, error);
}

FX_LINKAGE fx_status fx_horizon_mesh(const fx_horizon_desc *desc, const fx_mesh *contour, fx_mesh **mesh,
                                     fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    fxi_calming job;
    FXI_CLEAR(job);
    FXI_TRY(fxi_need_horizon(desc, contour, &job, error));
    const int32_t *lo = desc->domain.cells.lo, *hi = desc->domain.cells.hi;
    job.desc = desc;
    job.contour = contour;
    job.centres = fx_bounds_of(fx_domain_centre(&desc->domain, lo[0], lo[1], lo[2]),
                               fx_domain_centre(&desc->domain, hi[0] - 1, hi[1] - 1, hi[2] - 1));
    job.width = hi[0] - lo[0];
    job.rows = hi[2] - lo[2];
    fx_mesh *made = NULL;
    const fx_status status = fxi_calm_sea(&job, &made, error);
    if (status == FX_OK) *mesh = made;
    if (status != FX_OK) fx_mesh_destroy(made);
    fxi_release(&desc->host, job.columns);
    fxi_release(&desc->host, job.merged);
    return status;
}

/* ==== 4 Tags ========================================================================================== */

#define FXI_SPACINGS_IN_REACH 2.25f
#define FXI_CELLS_IN_REACH 4 /* of a cloud that is only for tagging */

FX_LINKAGE fx_tag_desc fx_tag_defaults(void) {
    fx_tag_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    return desc;
}

/* Checks the arguments that all tags share, and gives the reach. */
static fx_status fxi_need_tagging(const fx_tag_desc *desc, const fx_points *particles,
                                  const fx_points *vertices, float *reach, fx_error *error) {
    const fx_column *positions;
    FXI_NEED_DEFAULTS(desc, fx_tag_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_RANGE(desc, reach, 0, FXI_HUGE);
    FXI_NEED(particles);
    FXI_NEED(vertices);
    if (particles == vertices)
        return FXI_FAIL(error, FX_INVALID, "the vertices are the particles; they must be another set");
    FXI_TRY(fxi_find_positions("vertices", vertices, FXI_HUGE, &positions, error));
    *reach = particles->count ? desc->reach : 1;
    if (*reach > 0) return FX_OK;
    FXI_TRY(fxi_find_spacing(particles, reach, error));
    *reach *= FXI_SPACINGS_IN_REACH;
    return *reach > 0
               ? FX_OK
               : FXI_FAIL(error, FX_INVALID, "reach is 0, and no two particles are apart to fit it to");
}

static fx_status fxi_cloud_of_reach(const fx_host *host, const fx_points *particles, float reach,
                                    fxi_cloud *cloud, fx_error *error) {
    const fxi_sizing sizing = {NULL, reach, 1, NULL, 0, 0, 0, FX_FAR};
    return fxi_cloud_build(host, particles, reach / FXI_CELLS_IN_REACH, &sizing, cloud, error);
}

/* ---- Attributes ---- */

typedef struct fxi_tag_pair {
    fx_column from, to;
} fxi_tag_pair;

typedef struct fxi_tagging {
    fxi_tag_pair *pairs;
    size_t pair_count;
    bool *done; /* one a vertex */
    bool fits;  /* some column is FX_MIX_LINEAR */
} fxi_tagging;

static size_t fxi_nearest_neighbour(const fxi_neighbours *found) {
    size_t nearest = 0;
    float least = FX_FAR;
    for (size_t n = 0; n < found->count; n++) {
        const float square = fx_v3_dot(fxi_neighbour_offset(found, n), fxi_neighbour_offset(found, n));
        if (square < least) nearest = n;
        least = fx_minf(square, least);
    }
    return found->particles[nearest];
}

/* Changes the weights from those of a mean to those of the least-squares plane's value at the point. Across a sheet
   or a thread, where the particles tell nothing, the plane is level. */
static void fxi_fit_weights(const fxi_neighbours *found) {
    const float slack = 0.02f * found->near_tile->reach;
    fx_vec3 mean = {0, 0, 0}, rows[3];
    for (size_t n = 0; n < found->count; n++)
        mean = fx_v3_madd(mean, fxi_neighbour_offset(found, n), found->weights[n] / found->total);
    for (int axis = 0; axis < 3; axis++) rows[axis] = fx_v3_scale(fxi_unit_axis(axis), slack * slack);
    for (size_t n = 0; n < found->count; n++) {
        const fx_vec3 d = fx_v3_sub(fxi_neighbour_offset(found, n), mean);
        for (int axis = 0; axis < 3; axis++)
            rows[axis] = fx_v3_madd(rows[axis], d, fx_v3_at(d, axis) * found->weights[n] / found->total);
    }
    const fx_vec3 x = fx_v3_cross(rows[1], rows[2]), y = fx_v3_cross(rows[2], rows[0]),
                  z = fx_v3_cross(rows[0], rows[1]);
    const fx_vec3 lever = fx_v3_scale(fx_v3(fx_v3_dot(x, mean), fx_v3_dot(y, mean), fx_v3_dot(z, mean)),
                                      -1 / fx_v3_dot(rows[0], x));
    for (size_t n = 0; n < found->count; n++)
        found->weights[n] *= 1 + fx_v3_dot(lever, fx_v3_sub(fxi_neighbour_offset(found, n), mean));
}

/* Differences from the first value are mixed, so that large values keep their precision, and equal ones stay so. */
static void fxi_mix_column(const fxi_tag_pair *pair, size_t vertex, const fxi_neighbours *found) {
    for (int c = 0; c < pair->from.components; c++) {
        void *out = fx_column_at(&pair->to, vertex, c);
        if (pair->from.type == FX_FLOAT32) {
            const float first = fxi_column_float(&pair->from, found->particles[0], c);
            float sum = 0;
            for (size_t n = 1; n < found->count; n++)
                sum += found->weights[n] * (fxi_column_float(&pair->from, found->particles[n], c) - first);
            *(float *)out = first + sum / found->total;
            continue;
        }
        const double first = *(const double *)fx_column_at(&pair->from, found->particles[0], c);
        double sum = 0;
        for (size_t n = 1; n < found->count; n++)
            sum += (double)found->weights[n] *
                   (*(const double *)fx_column_at(&pair->from, found->particles[n], c) - first);
        *(double *)out = first + sum / (double)found->total;
    }
}

static void fxi_tag_vertex(void *user, size_t vertex, const fxi_neighbours *found) {
    const fxi_tagging *job = (const fxi_tagging *)user;
    size_t nearest = SIZE_MAX;
    for (const fxi_tag_pair *pair = job->pairs; pair < job->pairs + job->pair_count; pair++) {
        if (pair->from.mixing == FX_MIX_BLEND) fxi_mix_column(pair, vertex, found);
        if (pair->from.mixing != FX_MIX_NEAREST) continue;
        if (nearest == SIZE_MAX) nearest = fxi_nearest_neighbour(found);
        fxi_column_copy(&pair->from, nearest, &pair->to, vertex);
    }
    if (job->fits) fxi_fit_weights(found);
    for (size_t p = 0; p < job->pair_count && job->fits; p++) {
        if (job->pairs[p].from.mixing == FX_MIX_LINEAR) fxi_mix_column(&job->pairs[p], vertex, found);
    }
    job->done[vertex] = true;
}

static bool fxi_is_carried(const fx_column *column) {
    return strcmp(column->name, "position") != 0 && strcmp(column->name, "normal") != 0;
}

/* Whatever columns the vertices already have must be able to take the particles'. */
static fx_status fxi_need_like_columns(const fx_points *particles, const fx_points *vertices,
                                       fx_error *error) {
    for (size_t c = 0; c < particles->column_count; c++) {
        const fx_column *from = fx_points_column(particles, c), *to = fx_points_find(vertices, from->name);
        if (to && fxi_is_carried(from)) FXI_TRY(fxi_need_column(to, from->type, from->components, error));
    }
    return FX_OK;
}

static fx_status fxi_pair_columns(const fx_host *host, const fx_points *particles, fx_points *vertices,
                                  fxi_tagging *job, fx_error *error) {
    FXI_TRY(fxi_need_like_columns(particles, vertices, error));
    FXI_NEW(host, job->pairs, fxi_tag_pair, particles->column_count);
    FXI_NEW(host, job->done, bool, vertices->count);
    for (size_t c = 0; c < particles->column_count; c++) {
        if (!fxi_is_carried(fx_points_column(particles, c))) continue;
        fxi_tag_pair *pair = &job->pairs[job->pair_count++];
        pair->from = *fx_points_column(particles, c);
        if (pair->from.type != FX_FLOAT32 && pair->from.type != FX_FLOAT64)
            pair->from.mixing = FX_MIX_NEAREST;
        job->fits = job->fits || pair->from.mixing == FX_MIX_LINEAR;
        FXI_TRY(fxi_add_column_like(vertices, &pair->from, &pair->to, error));
    }
    return FX_OK;
}

/* From a cloud of the particles, and then from wider ones while any vertex is left. */
static fx_status fxi_tag_from(const fx_host *host, const fxi_cloud *cloud, const fx_points *particles,
                              fx_points *vertices, size_t *missed, fx_error *error) {
    fxi_tagging job = {NULL, 0, NULL, false};
    fxi_cloud wider;
    FXI_CLEAR(wider);
    fx_status status = fxi_pair_columns(host, particles, vertices, &job, error);
    size_t left = job.pair_count ? vertices->count : 0;
    for (int round = 0; round <= 3 && left && cloud->reach > 0 && status == FX_OK; round++) {
        if (round)
            status = fxi_cloud_of_reach(host, particles,
                                        cloud->reach * cloud->cell_size * (float)(1 << round), &wider, error);
        if (status == FX_OK)
            status = fxi_visit_points(host, round ? &wider : cloud, fx_points_find(vertices, "position"),
                                      vertices->count, job.done, fxi_tag_vertex, &job, error);
        left = 0;
        for (size_t v = 0; v < vertices->count; v++) left += !job.done[v];
    }
    if (missed) *missed = left;
    fxi_cloud_free(host, &wider);
    fxi_release(host, job.pairs);
    fxi_release(host, job.done);
    return status;
}

static fx_status fxi_tag_within(const fx_host *host, const fx_points *particles, float reach,
                                fx_points *vertices, size_t *missed, fx_error *error) {
    fxi_cloud cloud;
    FXI_CLEAR(cloud);
    fx_status status = fxi_cloud_of_reach(host, particles, reach, &cloud, error);
    if (status == FX_OK) status = fxi_tag_from(host, &cloud, particles, vertices, missed, error);
    fxi_cloud_free(host, &cloud);
    return status;
}

FX_LINKAGE fx_status fx_tag_attributes(const fx_tag_desc *desc, const fx_points *particles,
                                       fx_points *vertices, size_t *missed, fx_error *error) {
    float reach;
    FXI_TRY(fxi_need_tagging(desc, particles, vertices, &reach, error));
    return fxi_tag_within(&desc->host, particles, reach, vertices, missed, error);
}

/* ---- Density ---- */

typedef struct fxi_counting {
    fx_column out;
    float volume; /* m^3: the integral of one particle's weight */
} fxi_counting;

static void fxi_count_at_vertex(void *user, size_t vertex, const fxi_neighbours *found) {
    const fxi_counting *job = (const fxi_counting *)user;
    *(float *)fx_column_at(&job->out, vertex, 0) = found->total / job->volume;
}

FX_LINKAGE fx_status fx_tag_density(const fx_tag_desc *desc, const fx_points *particles, const char *name,
                                    fx_points *vertices, fx_error *error) {
    float reach;
    FXI_NEED(name);
    FXI_TRY(fxi_need_tagging(desc, particles, vertices, &reach, error));
    const fx_column like = fx_column_of(name, FX_FLOAT32, 1);
    FXI_TRY(fxi_need_name("name", like.name, error));
    fxi_counting job = {like, (float)(64 * FX_PI / 315) * reach * reach * reach};
    fxi_cloud cloud;
    FXI_CLEAR(cloud);
    fx_status status = fxi_cloud_of_reach(&desc->host, particles, reach, &cloud, error);
    if (status == FX_OK) status = fxi_add_column_like(vertices, &like, &job.out, error);
    if (status == FX_OK)
        status = fxi_visit_points(&desc->host, &cloud, fx_points_find(vertices, "position"), vertices->count,
                                  NULL, fxi_count_at_vertex, &job, error);
    fxi_cloud_free(&desc->host, &cloud);
    return status;
}

/* ---- Ids ---- */

/* A frame in which ids can be looked up. All zero is a frame with no particles. */
typedef struct fxi_roll {
    const fx_column *positions;
    fxi_keyset index;
} fxi_roll;

static fx_status fxi_roll_of(const fx_host *host, const char *owner, const fx_points *points, fxi_roll *roll,
                             fx_error *error) {
    if (!points) return FX_OK;
    FXI_TRY(fxi_find_positions(owner, points, FXI_HUGE, &roll->positions, error));
    return fxi_index_ids(host, points, &roll->index, error);
}

static fx_status fxi_difference_rolls(const fxi_roll *rolls, float dt, fx_points *particles, size_t *missed,
                                      fx_error *error) {
    const fx_column *positions, *ids;
    FXI_TRY(fxi_find_ids(particles, &ids, error));
    FXI_TRY(fxi_find_positions("particles", particles, FXI_HUGE, &positions, error));
    FXI_TRY(fxi_points_require(particles, "velocity", FX_FLOAT32, 3, error));
    ids = fx_points_find(particles, "id"); /* a new column moves the others */
    positions = fx_points_find(particles, "position");
    const fx_column *velocities = fx_points_find(particles, "velocity");
    for (size_t point = 0; point < particles->count; point++) {
        fx_vec3 ends[2];
        float span = 0;
        for (int side = 0; side < 2; side++) {
            const uint32_t found = fxi_keyset_find(&rolls[side].index, fxi_id_at(ids, point));
            ends[side] = found == FXI_NONE ? fxi_column_vec3(positions, point)
                                           : fxi_column_vec3(rolls[side].positions, found);
            span += found == FXI_NONE ? 0 : dt;
        }
        fxi_column_set_vec3(velocities, point,
                            fx_v3_scale(fx_v3_sub(ends[1], ends[0]), span > 0 ? 1 / span : 0));
        *missed += span == 0;
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_tag_velocity(const fx_points *before, const fx_points *after, float dt,
                                     fx_points *particles, size_t *missed, fx_error *error) {
    FXI_NEED(particles);
    FXI_TRY(fxi_need_positive("dt", &dt, error));
    if (before == particles || after == particles)
        return FXI_FAIL(error, FX_INVALID, "before or after is the particles themselves; give NULL");
    fxi_roll rolls[2];
    size_t unmatched = 0;
    FXI_CLEAR(rolls);
    fx_status status = fxi_roll_of(&particles->host, "before", before, &rolls[0], error);
    if (status == FX_OK) status = fxi_roll_of(&particles->host, "after", after, &rolls[1], error);
    if (status == FX_OK) status = fxi_difference_rolls(rolls, dt, particles, &unmatched, error);
    if (missed) *missed = unmatched;
    for (int side = 0; side < 2; side++) fxi_keyset_free(&particles->host, &rolls[side].index);
    return status;
}

static fx_status fxi_hand_on_rest(const fxi_roll *before, const fx_column *rests, fx_points *particles,
                                  fx_error *error) {
    const fx_column *positions, *ids;
    fx_column own = fx_column_of("rest", FX_FLOAT32, 3);
    own.mixing = FX_MIX_LINEAR;
    FXI_TRY(fxi_find_ids(particles, &ids, error));
    FXI_TRY(fxi_find_positions("particles", particles, FXI_HUGE, &positions, error));
    if (!fx_points_find(particles, "rest")) FXI_TRY(fx_points_add(particles, &own, error));
    FXI_TRY(fxi_need_column(fx_points_find(particles, "rest"), FX_FLOAT32, 3, error));
    own = *fx_points_find(particles, "rest");
    ids = fx_points_find(particles, "id"); /* a new column moves the others */
    positions = fx_points_find(particles, "position");
    for (size_t point = 0; point < particles->count; point++) {
        const uint32_t found = fxi_keyset_find(&before->index, fxi_id_at(ids, point));
        fxi_column_set_vec3(&own, point,
                            found == FXI_NONE ? fxi_column_vec3(positions, point)
                                              : fxi_column_vec3(rests, found));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_tag_rest(const fx_points *before, fx_points *particles, fx_error *error) {
    FXI_NEED(particles);
    if (before == particles)
        return FXI_FAIL(error, FX_INVALID, "before is the particles themselves; give NULL");
    const fx_column *rests = NULL;
    if (before) {
        FXI_TRY(fxi_find_floats(before, "rest", 3, before->count > 0, &rests, error));
        FXI_TRY(fxi_need_values("before", rests, before->count, -FXI_HUGE, FXI_HUGE, error));
    }
    fxi_roll roll;
    FXI_CLEAR(roll);
    fx_status status = fxi_roll_of(&particles->host, "before", before, &roll, error);
    if (status == FX_OK) status = fxi_hand_on_rest(&roll, rests, particles, error);
    fxi_keyset_free(&particles->host, &roll.index);
    return status;
}

/* ---- Projected textures ---- */

FX_LINKAGE fx_projector fx_projector_defaults(void) {
    fx_projector projector;
    FXI_CLEAR(projector);
    projector.cookie = FXI_COOKIE(projector);
    projector.pose.rotation = fx_quat_identity();
    projector.size = 1;
    return projector;
}

/* The projector's beam is cut into square shafts, and each is lit to a depth under its topmost particle. */
typedef struct fxi_projecting {
    const fx_projector *projector;
    const fx_column *positions, *ids;
    float depth;
    fxi_keyset shafts;
    float *tops; /* m along the projector's y, one a shaft */
} fxi_projecting;

static fx_vec3 fxi_seen_by_projector(const fxi_projecting *job, size_t point, uint64_t *shaft) {
    const fx_vec3 p = fx_pose_undo(job->projector->pose, fxi_column_vec3(job->positions, point));
    *shaft = (uint64_t)(uint32_t)fxi_floor_cell(2 * p.x / job->depth) << 32 |
             (uint32_t)fxi_floor_cell(2 * p.z / job->depth);
    return p;
}

static fx_status fxi_find_tops(fxi_projecting *job, size_t count, fx_error *error) {
    const fx_host *host = &job->projector->host;
    FXI_NEW(host, job->tops, float, count);
    fxi_fill(job->tops, count, -FX_FAR);
    for (size_t point = 0; point < count; point++) {
        uint64_t shaft;
        const fx_vec3 p = fxi_seen_by_projector(job, point, &shaft);
        FXI_TRY(fxi_keyset_reserve(host, &job->shafts, job->shafts.count + 1, error));
        float *top = job->tops + fxi_keyset_put(&job->shafts, shaft);
        *top = fx_maxf(*top, p.y);
    }
    return FX_OK;
}

static fx_status fxi_project_onto_tops(const fxi_projecting *job, size_t count, fx_points *key,
                                       fx_error *error) {
    fx_column uv = fx_column_of("uv", FX_FLOAT32, 2);
    uv.mixing = FX_MIX_LINEAR;
    FXI_TRY(fxi_points_require(key, "id", FX_UINT64, 1, error));
    FXI_TRY(fx_points_add(key, &uv, error));
    for (size_t point = 0; point < count; point++) {
        uint64_t shaft;
        const fx_vec3 p = fxi_seen_by_projector(job, point, &shaft);
        if (p.y < job->tops[fxi_keyset_find(&job->shafts, shaft)] - job->depth) continue;
        FXI_TRY(fx_points_resize(key, key->count + 1, error));
        float *out = (float *)fx_column_at(fx_points_column(key, 1), key->count - 1, 0);
        *(uint64_t *)fx_column_at(fx_points_column(key, 0), key->count - 1, 0) = fxi_id_at(job->ids, point);
        out[0] = p.x / job->projector->size;
        out[1] = -p.z / job->projector->size;
    }
    return FX_OK;
}

static fx_status fxi_need_projecting(fxi_projecting *job, const fx_points *particles, fx_error *error) {
    const fx_projector *projector = job->projector;
    float spacing;
    FXI_NEED_DEFAULTS(projector, fx_projector_defaults);
    FXI_TRY(fxi_need_host(&projector->host, error));
    FXI_TRY(fxi_need_pose(&projector->pose, error));
    FXI_NEED_POSITIVE(projector, size);
    FXI_NEED_RANGE(projector, depth, 0, FXI_HUGE);
    FXI_NEED(particles);
    FXI_TRY(fxi_find_spacing(particles, &spacing, error));
    job->depth = projector->depth > 0 ? projector->depth : spacing > 0 ? 3 * spacing : 1;
    job->positions = fx_points_find(particles, "position");
    job->ids = fx_points_find(particles, "id");
    return fxi_need_unique_ids(&projector->host, particles, error);
}

FX_LINKAGE fx_status fx_projector_key(const fx_projector *projector, const fx_points *particles,
                                      fx_points **key, fx_error *error) {
    FXI_NEED(key);
    *key = NULL;
    fxi_projecting job = {projector, NULL, NULL, 0, {NULL, NULL, 0, 0}, NULL};
    FXI_TRY(fxi_need_projecting(&job, particles, error));
    fx_points *made = NULL;
    fx_status status = fxi_find_tops(&job, particles->count, error);
    if (status == FX_OK) status = fx_points_create(0, &projector->host, &made, error);
    if (status == FX_OK) status = fxi_project_onto_tops(&job, particles->count, made, error);
    if (status == FX_OK) *key = made;
    if (status != FX_OK) fx_points_destroy(made);
    fxi_keyset_free(&projector->host, &job.shafts);
    fxi_release(&projector->host, job.tops);
    return status;
}

typedef struct fxi_texturing {
    const fx_host *host;
    const fx_points *particles;
    fx_points *weighted;  /* every particle, with its weight for each key */
    fx_points *layers[2]; /* each key's particles, with their coordinates */
    fxi_keyset index;     /* of one key's ids */
} fxi_texturing;

static fx_status fxi_follow_key(fxi_texturing *job, const fx_points *key, int which, float weight,
                                fx_error *error) {
    const fx_column *ids, *uvs, *positions = fx_points_find(job->particles, "position"),
                                *weights = fx_points_find(job->weighted, "uv_weights");
    fx_column uv = fx_column_of(which ? "uv_next" : "uv", FX_FLOAT32, 2);
    uv.mixing = FX_MIX_LINEAR;
    fxi_keyset_clear(&job->index);
    FXI_TRY(fx_points_create(0, job->host, &job->layers[which], error));
    fx_points *layer = job->layers[which];
    FXI_TRY(fxi_points_require(layer, "position", FX_FLOAT32, 3, error));
    FXI_TRY(fx_points_add(layer, &uv, error));
    FXI_TRY(fxi_find_floats(key, "uv", 2, true, &uvs, error));
    FXI_TRY(fxi_find_ids(job->particles, &ids, error));
    FXI_TRY(fxi_index_ids(job->host, key, &job->index, error));
    for (size_t point = 0; point < job->particles->count; point++) {
        const size_t found = fxi_keyset_find(&job->index, fxi_id_at(ids, point)), last = layer->count;
        if (found == FXI_NONE) continue;
        FXI_TRY(fx_points_resize(layer, last + 1, error));
        fxi_column_copy(positions, point, fx_points_column(layer, 0), last);
        fxi_column_copy(uvs, found, fx_points_column(layer, 1), last);
        *(float *)fx_column_at(weights, point, which) = weight;
    }
    return FX_OK;
}

static fx_status fxi_tag_texture(fxi_texturing *job, const fx_points *const *keys, float share, float reach,
                                 fx_points *vertices, fx_error *error) {
    const fx_column *positions;
    FXI_TRY(fxi_find_positions("particles", job->particles, FXI_HUGE, &positions, error));
    FXI_TRY(fx_points_create(job->particles->count, job->host, &job->weighted, error));
    if (positions) FXI_TRY(fx_points_add(job->weighted, positions, error));
    FXI_TRY(fxi_points_require(job->weighted, "uv_weights", FX_FLOAT32, 2, error));
    for (int which = 0; which < 2; which++) {
        FXI_TRY(fxi_follow_key(job, keys[which], which, which ? share : 1 - share, error));
        FXI_TRY(fxi_need_like_columns(job->layers[which], vertices, error));
    }
    /* The set that holds every particle goes first, so that a bad one is met before anything has changed. */
    FXI_TRY(fxi_tag_within(job->host, job->weighted, reach, vertices, NULL, error));
    FXI_TRY(fxi_tag_within(job->host, job->layers[0], reach, vertices, NULL, error));
    return fxi_tag_within(job->host, job->layers[1], reach, vertices, NULL, error);
}

FX_LINKAGE fx_status fx_tag_texture(const fx_tag_desc *desc, const fx_points *particles, const fx_points *key,
                                    const fx_points *next_key, float share, fx_points *vertices,
                                    fx_error *error) {
    const fx_points *const keys[2] = {key, next_key};
    float reach;
    FXI_NEED(key);
    FXI_NEED(next_key);
    FXI_TRY(fxi_need_range("share", &share, 0, 1, error));
    FXI_TRY(fxi_need_tagging(desc, particles, vertices, &reach, error));
    fxi_texturing job = {&desc->host, particles, NULL, {NULL, NULL}, {NULL, NULL, 0, 0}};
    const fx_status status = fxi_tag_texture(&job, keys, share, reach, vertices, error);
    fx_points_destroy(job.weighted);
    for (int which = 0; which < 2; which++) fx_points_destroy(job.layers[which]);
    fxi_keyset_free(job.host, &job.index);
    return status;
}

/* ---- Riders ---- */

FX_LINKAGE fx_riders_desc fx_riders_defaults(void) {
    fx_riders_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.density = 50;
    desc.up.y = 1;
    return desc;
}

static fx_status fxi_add_rider(const fxi_triangle *triangle, uint32_t seed, fx_points *riders,
                               fx_error *error) {
    const size_t last = riders->count;
    float u[5];
    for (size_t n = 0; n < 5; n++) u[n] = fx_random(seed, 5 * (uint64_t)last + n);
    FXI_TRY(fx_points_resize(riders, last + 1, error));
    fxi_column_set_vec3(
        fx_points_column(riders, 0), last,
        fx_v3_lerp(triangle->p[0], fx_v3_lerp(triangle->p[1], triangle->p[2], u[0]), sqrtf(u[1])));
    *(uint64_t *)fx_column_at(fx_points_column(riders, 1), last, 0) = last + 1;
    *(fx_quat *)fx_column_at(fx_points_column(riders, 2), last, 0) =
        fx_quat_from_turn(fx_v3_scale(fx_v3(u[2] - 0.5f, u[3] - 0.5f, u[4] - 0.5f), 6));
    return FX_OK;
}

static fx_status fxi_scatter_riders(const fx_riders_desc *desc, const fx_mesh *surface, fx_points *riders,
                                    fx_error *error) {
    FXI_TRY(fxi_points_require(riders, "position", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(riders, "id", FX_UINT64, 1, error));
    FXI_TRY(fxi_points_require(riders, "orientation", FX_FLOAT32, 4, error));
    for (size_t t = 0; t < surface->triangle_count; t++) {
        fxi_triangle triangle;
        for (size_t c = 0; c < 3; c++) triangle.p[c] = surface->positions[surface->indices[3 * t + c]];
        const fx_vec3 normal = fxi_area_normal(&triangle);
        if (fx_v3_dot(normal, desc->up) < 0.2f * fx_v3_length(normal) * fx_v3_length(desc->up)) continue;
        const double due =
            floor((double)desc->density * (double)fx_v3_length(normal) + (double)fx_random(~desc->seed, t));
        FXI_TRY(fxi_need_count("the number of riders", (double)riders->count + due, 0, 1e8, error));
        for (size_t n = 0; n < (size_t)due; n++) FXI_TRY(fxi_add_rider(&triangle, desc->seed, riders, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_riders_scatter(const fx_riders_desc *desc, const fx_mesh *surface, fx_points **riders,
                                       fx_error *error) {
    const fx_column *positions;
    FXI_NEED(riders);
    *riders = NULL;
    FXI_NEED_DEFAULTS(desc, fx_riders_defaults);
    FXI_NEED_RANGE(desc, density, 0, FXI_HUGE);
    FXI_NEED_VEC3(desc, up);
    FXI_NEED_MESH(surface);
    FXI_TRY(fxi_find_positions("vertices", surface->vertices, FXI_HUGE, &positions, error));
    FXI_TRY(fxi_need_indices(surface, error));
    fx_points *made;
    FXI_TRY(fx_points_create(0, &desc->host, &made, error));
    const fx_status status = fxi_scatter_riders(desc, surface, made, error);
    if (status == FX_OK) *riders = made;
    if (status != FX_OK) fx_points_destroy(made);
    return status;
}

enum {
    FXI_RIDER_POSITION,
    FXI_RIDER_HOLD,
    FXI_RIDER_NORMAL,
    FXI_RIDER_VELOCITY,
    FXI_RIDER_TURNING,
    FXI_RIDER_VECTORS
};

typedef struct fxi_riding {
    const fx_host *host;
    float reach;
    fx_points *riders;
    const fx_column *vectors[FXI_RIDER_VECTORS], *orientations, *mounts;
    fx_points *source, *found; /* columns to look up, under other names; and what each rider finds of them */
    fxi_keyset held;           /* the ids of the mounts */
    fx_vec3 *places;           /* m: where each of those is now; x is FX_FAR if it is gone */
} fxi_riding;

/* A rider's "mount" is the id of its particle plus 1, or 0 for none; and its "hold" is the way from that to it. */
static fx_status fxi_require_rider_columns(fxi_riding *job, fx_error *error) {
    const char *const names[FXI_RIDER_VECTORS] = {"position", "hold", "normal", "velocity",
                                                  "angular_velocity"};
    for (int v = 0; v < FXI_RIDER_VECTORS; v++)
        FXI_TRY(fxi_points_require(job->riders, names[v], FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(job->riders, "mount", FX_UINT64, 1, error));
    FXI_TRY(fxi_find_floats(job->riders, "orientation", 4, false, &job->orientations, error));
    for (int v = 0; v < FXI_RIDER_VECTORS; v++) job->vectors[v] = fx_points_find(job->riders, names[v]);
    job->mounts = fx_points_find(job->riders, "mount");
    const fx_column *kept[] = {job->vectors[FXI_RIDER_HOLD], job->vectors[FXI_RIDER_NORMAL],
                               job->orientations};
    for (int n = 0; n < 3; n++)
        FXI_TRY(fxi_need_values("riders", kept[n], job->riders->count, -FXI_HUGE, FXI_HUGE, error));
    return FX_OK;
}

static fx_status fxi_go_with_mounts(fxi_riding *job, const fx_points *particles, fx_error *error) {
    const fx_column *ids, *positions = fx_points_find(particles, "position");
    const size_t count = job->riders->count;
    FXI_TRY(fxi_find_ids(particles, &ids, error));
    FXI_TRY(fxi_keyset_reserve(job->host, &job->held, count, error));
    FXI_NEW(job->host, job->places, fx_vec3, count);
    for (size_t r = 0; r < count; r++)
        job->places[fxi_keyset_put(&job->held, fxi_id_at(job->mounts, r))].x = FX_FAR;
    for (size_t point = 0; point < particles->count; point++) {
        const uint32_t mount = fxi_keyset_find(&job->held, fxi_id_at(ids, point) + 1);
        if (mount != FXI_NONE) job->places[mount] = fxi_column_vec3(positions, point);
    }
    for (size_t r = 0; r < count; r++) {
        const fx_vec3 place = job->places[fxi_keyset_find(&job->held, fxi_id_at(job->mounts, r))];
        if (place.x != FX_FAR)
            fxi_column_set_vec3(job->vectors[FXI_RIDER_POSITION], r,
                                fx_v3_add(place, fxi_column_vec3(job->vectors[FXI_RIDER_HOLD], r)));
    }
    return FX_OK;
}

static fx_status fxi_lend_as(fx_points *points, const fx_column *column, const char *name, fx_mixing mixing,
                             fx_error *error) {
    fx_column lent = fx_column_of(name, column->type, column->components);
    lent.mixing = mixing;
    lent.data = column->data;
    lent.stride = column->stride;
    lent.component_stride = column->component_stride;
    return fx_points_add(points, &lent, error);
}

/* Gives each rider, in `found`: 1 if any of the points is near; the nearest one's position; the mean of a vector; and
   the nearest one's id, if that is not NULL. Those are its columns 1 to 4. */
static fx_status fxi_look_round_riders(fxi_riding *job, const fx_points *points, const fx_column *vector,
                                       const fx_column *ids, fx_error *error) {
    float one = 1;
    fx_column ones = fx_column_of("near", FX_FLOAT32, 1);
    ones.data = &one;
    ones.stride = 0;
    fx_points_destroy(job->source);
    fx_points_destroy(job->found);
    job->found = NULL;
    FXI_TRY(fx_points_create(points->count, job->host, &job->source, error));
    FXI_TRY(fx_points_create(job->riders->count, job->host, &job->found, error));
    FXI_TRY(fx_points_add(job->found, job->vectors[FXI_RIDER_POSITION], error));
    FXI_TRY(fx_points_add(job->source, fx_points_find(points, "position"), error));
    FXI_TRY(fxi_lend_as(job->source, &ones, "near", FX_MIX_NEAREST, error));
    FXI_TRY(fxi_lend_as(job->source, fx_points_find(points, "position"), "spot", FX_MIX_NEAREST, error));
    FXI_TRY(fxi_lend_as(job->source, vector, "vector", FX_MIX_BLEND, error));
    if (ids) FXI_TRY(fxi_lend_as(job->source, ids, "id", FX_MIX_NEAREST, error));
    return fxi_tag_within(job->host, job->source, job->reach, job->found, NULL, error);
}

/* Onto the plane through the nearest vertex, and not far along it. So a rider on a still surface stays where it is. */
static void fxi_step_onto_surface(const fxi_riding *job, size_t r, float dt) {
    const fx_vec3 spot = fxi_column_vec3(fx_points_column(job->found, 2), r),
                  normal = fx_v3_unit(fxi_column_vec3(fx_points_column(job->found, 3), r)),
                  way = fx_v3_sub(fxi_column_vec3(job->vectors[FXI_RIDER_POSITION], r), spot),
                  along = fx_v3_madd(way, normal, -fx_v3_dot(way, normal)),
                  turn = fx_v3_cross(fxi_column_vec3(job->vectors[FXI_RIDER_NORMAL], r), normal);
    const float slack = 0.2f * job->reach;
    fxi_column_set_vec3(job->vectors[FXI_RIDER_POSITION], r,
                        fx_v3_madd(spot, along, slack / fx_maxf(fx_v3_length(along), slack)));
    fxi_column_set_vec3(job->vectors[FXI_RIDER_NORMAL], r, normal);
    fxi_column_set_vec3(job->vectors[FXI_RIDER_TURNING], r, fx_v3_scale(turn, 1 / dt));
    if (!job->orientations) return;
    float *parts[4];
    for (int c = 0; c < 4; c++) parts[c] = (float *)fx_column_at(job->orientations, r, c);
    const fx_quat q = fxi_quat_unit(
        fx_quat_multiply(fx_quat_from_turn(turn), fx_q4(*parts[0], *parts[1], *parts[2], *parts[3])));
    fxi_column_set_vec3(job->orientations, r, fx_v3(q.x, q.y, q.z));
    *parts[3] = q.w;
}

static fx_status fxi_follow_surface(fxi_riding *job, const fx_points *particles, const fx_mesh *surface,
                                    float dt, fx_error *error) {
    const fx_column *normals, *velocities, *positions;
    FXI_TRY(fxi_find_positions("particles", particles, FXI_HUGE, &positions, error));
    FXI_TRY(fxi_find_floats(particles, "velocity", 3, particles->count > 0, &velocities, error));
    FXI_TRY(fxi_find_floats(surface->vertices, "normal", 3, surface->vertex_count > 0, &normals, error));
    FXI_TRY(fxi_need_values("particles", velocities, particles->count, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_need_values("vertices", normals, surface->vertex_count, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_require_rider_columns(job, error));
    FXI_TRY(fxi_go_with_mounts(job, particles, error));
    if (!particles->count || !surface->vertex_count) return FX_OK;
    FXI_TRY(fxi_look_round_riders(job, surface->vertices, normals, NULL, error));
    for (size_t r = 0; r < job->riders->count; r++) {
        if (fxi_column_float(fx_points_column(job->found, 1), r, 0) > 0) fxi_step_onto_surface(job, r, dt);
    }
    FXI_TRY(fxi_look_round_riders(job, particles, velocities, fx_points_find(particles, "id"), error));
    for (size_t r = 0; r < job->riders->count; r++) {
        const bool holds = fxi_column_float(fx_points_column(job->found, 1), r, 0) > 0;
        const fx_vec3 hold = fx_v3_sub(fxi_column_vec3(job->vectors[FXI_RIDER_POSITION], r),
                                       fxi_column_vec3(fx_points_column(job->found, 2), r));
        *(uint64_t *)fx_column_at(job->mounts, r, 0) =
            holds ? fxi_id_at(fx_points_column(job->found, 4), r) + 1 : 0;
        fxi_column_set_vec3(job->vectors[FXI_RIDER_HOLD], r, hold);
        fxi_column_copy(fx_points_column(job->found, 3), r, job->vectors[FXI_RIDER_VELOCITY], r);
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_riders_follow(const fx_tag_desc *desc, const fx_points *particles,
                                      const fx_mesh *surface, float dt, fx_points *riders, fx_error *error) {
    fxi_riding job;
    FXI_CLEAR(job);
    FXI_NEED_MESH(surface);
    FXI_NEED(riders);
    FXI_TRY(fxi_need_positive("dt", &dt, error));
    FXI_TRY(fxi_need_tagging(desc, particles, riders, &job.reach, error));
    job.host = &desc->host;
    job.riders = riders;
    const fx_status status = fxi_follow_surface(&job, particles, surface, dt, error);
    fx_points_destroy(job.source);
    fx_points_destroy(job.found);
    fxi_keyset_free(job.host, &job.held);
    fxi_release(job.host, job.places);
    return status;
}

/* ==== 5 Surfaces ====================================================================================== */

/* ---- The reference particle ---- */

/* Sums over the particles near a row of cells. d is from a cell to a particle, w is its weight, and g d is w's
   gradient over -6. */
typedef struct fxi_row_sums {
    fxi_wide w, radius;
    fxi_wide3 d;                       /* of w d */
    fxi_wide3 pull, squares, products; /* of g d; of g times xx, yy, zz; and of g times yz, zx, xy */
} fxi_row_sums;

#define FXI_LEAST_WEIGHT 1e-12f /* a point with less has no particle near */

/* The cube root of a particle's weight at each of the points `at`, and its offsets from them. */
FXI_KERNEL fxi_wide fxi_closeness(const fxi_near *near_tile, size_t n, fxi_wide3 at, fxi_wide3 *d) {
    *d = fxi_w3(fxi_sub(fxi_splat(near_tile->x[n]), at.x), fxi_sub(fxi_splat(near_tile->y[n]), at.y),
                fxi_sub(fxi_splat(near_tile->z[n]), at.z));
    return fxi_max(fxi_madd(fxi_splat(near_tile->peak[n]), fxi_dot(*d, *d), fxi_splat(near_tile->slope[n])),
                   fxi_zero());
}

/* The particles near a row of cells, in one list, with what is the same all along the row worked out. */
typedef struct fxi_row_list {
    size_t count;
    float *x, *dy, *dz, *radius, *slope;
    float *peak; /* at the nearest point of the row */
} fxi_row_list;

FXI_INLINE size_t fxi_row_list_floats(const fxi_cloud *cloud) {
    return 6 * cloud->capacity;
}

FXI_KERNEL fxi_row_list fxi_list_row(const fxi_near *near_tile, float y, float z, float *scratch,
                                     size_t room) {
    const fxi_runs runs = fxi_near_runs(near_tile, y, z);
    const float *xs = near_tile->x, *ys = near_tile->y, *zs = near_tile->z, *radii = near_tile->radius,
                *slopes = near_tile->slope, *peaks = near_tile->peak;
    fxi_row_list list = {0,
                         scratch,
                         scratch + room,
                         scratch + 2 * room,
                         scratch + 3 * room,
                         scratch + 4 * room,
                         scratch + 5 * room};
    for (int r = 0; r < runs.count; r++) {
        for (size_t n = runs.first[r], to = list.count; n < runs.end[r]; n += FXI_LANES, to += FXI_LANES) {
            const fxi_wide dy = fxi_offset(fxi_load(ys + n), -y), dz = fxi_offset(fxi_load(zs + n), -z),
                           slope = fxi_load(slopes + n);
            fxi_store(list.x + to, fxi_load(xs + n));
            fxi_store(list.dy + to, dy);
            fxi_store(list.dz + to, dz);
            fxi_store(list.radius + to, fxi_load(radii + n));
            fxi_store(list.slope + to, slope);
            fxi_store(list.peak + to,
                      fxi_madd(fxi_load(peaks + n), fxi_madd(fxi_mul(dy, dy), dz, dz), slope));
        }
        list.count += runs.end[r] - runs.first[r];
    }
    return list;
}

/* At the places `x` along the row. `with_slopes` is a constant in each caller, so each gets a loop of its own. */
FXI_KERNEL fxi_row_sums fxi_sum_row(const fxi_row_list *list, fxi_wide x, bool with_slopes) {
    const fxi_wide3 none = fxi_w3(fxi_zero(), fxi_zero(), fxi_zero());
    fxi_row_sums sums = {fxi_zero(), fxi_zero(), none, none, none, none};
    for (size_t n = 0; n < list->count; n++) {
        const fxi_wide3 d =
            fxi_w3(fxi_sub(fxi_splat(list->x[n]), x), fxi_splat(list->dy[n]), fxi_splat(list->dz[n]));
        const fxi_wide q = fxi_max(
                           fxi_madd(fxi_splat(list->peak[n]), fxi_mul(d.x, d.x), fxi_splat(list->slope[n])),
                           fxi_zero()),
                       square = fxi_mul(q, q), w = fxi_mul(square, q);
        sums.w = fxi_add(sums.w, w);
        sums.radius = fxi_madd(sums.radius, w, fxi_splat(list->radius[n]));
        sums.d = fxi_w3_madd(sums.d, d, fxi_w3(w, w, w));
        if (!with_slopes) continue;
        const fxi_wide3 pull = fxi_w3_scale(d, fxi_scale(square, list->slope[n]));
        sums.pull =
            fxi_w3(fxi_add(sums.pull.x, pull.x), fxi_add(sums.pull.y, pull.y), fxi_add(sums.pull.z, pull.z));
        sums.squares = fxi_w3_madd(sums.squares, pull, d);
        sums.products = fxi_w3_madd(sums.products, fxi_w3(pull.y, pull.z, pull.x), fxi_w3(d.z, d.x, d.y));
    }
    return sums;
}

/* Of a symmetric matrix, by Smith's closed form, with a parabola for its cosine; good to 0.2%. */
static fxi_wide fxi_largest_eigenvalue(fxi_wide3 diagonal, fxi_wide3 off) {
    const fxi_wide mean = fxi_scale(fxi_add(diagonal.x, fxi_add(diagonal.y, diagonal.z)), 1.0f / 3);
    const fxi_wide3 d =
        fxi_w3(fxi_sub(diagonal.x, mean), fxi_sub(diagonal.y, mean), fxi_sub(diagonal.z, mean));
    const fxi_wide variance = fxi_offset(
                       fxi_scale(fxi_madd(fxi_dot(d, d), fxi_dot(off, off), fxi_splat(2)), 1.0f / 6), 1e-12f),
                   spread = fxi_sqrt(variance);
    const fxi_wide determinant =
        fxi_dot(fxi_w3(d.x, off.z, off.y), fxi_cross(fxi_w3(off.z, d.y, off.x), fxi_w3(off.y, off.x, d.z)));
    const fxi_wide t = fxi_sqrt(
        fxi_clamp(fxi_offset(fxi_div(determinant, fxi_scale(fxi_mul(variance, spread), 4)), 0.5f), 0, 1));
    return fxi_madd(mean, spread,
                    fxi_madd(fxi_splat(1), t, fxi_madd(fxi_splat(1.128f), t, fxi_splat(-0.128f))));
}

/* Between two drops, the mean position rushes from one to the other, and passes through empty space. Solenthaler et
   al. shrink the radius by how fast it moves: the largest eigenvalue of its gradient. */
static fxi_wide fxi_blob_factor(const fxi_row_sums *sums, fxi_wide3 mean, fxi_wide per_weight) {
    const float t_low = 0.4f, t_high = 3.5f;
    const fxi_wide3 pull = sums->pull, back = fxi_w3_scale(mean, fxi_splat(-1)),
                    half = fxi_w3_scale(mean, fxi_splat(-0.5f));
    fxi_wide3 diagonal = fxi_w3_madd(sums->squares, back, pull);
    fxi_wide3 off = fxi_w3_madd(
        fxi_w3_madd(sums->products, fxi_w3(half.y, half.z, half.x), fxi_w3(pull.z, pull.x, pull.y)),
        fxi_w3(half.z, half.x, half.y), fxi_w3(pull.y, pull.z, pull.x));
    const fxi_wide scale = fxi_scale(per_weight, -6);
    diagonal = fxi_w3_scale(diagonal, scale);
    off = fxi_w3_scale(off, scale);
    const fxi_wide excess = fxi_clamp(
        fxi_scale(fxi_offset(fxi_largest_eigenvalue(diagonal, off), -t_low), 1 / (t_high - t_low)), 0, 1);
    return fxi_sub(fxi_splat(1), fxi_mul(excess, fxi_mul(excess, excess)));
}

/* Zhu and Bridson's distance never falls below minus the radius, and wavers with the particles just above that. So
   this share of the radius is bent down to the band's end, and the inside is level. */
#define FXI_LEVEL_DEPTH 0.7f

typedef struct fxi_surfacing {
    const fxi_cloud *cloud;
    float band; /* cells */
    bool fix_blobs;
} fxi_surfacing;

/* In cells. */
FXI_KERNEL fxi_wide fxi_reference_distance(const fxi_surfacing *job, const fxi_row_sums *sums,
                                           bool fix_blobs) {
    const fxi_ints reached = fxi_less(fxi_splat(FXI_LEAST_WEIGHT), sums->w);
    if (!fxi_any(reached)) return fxi_splat(job->band);
    const fxi_wide per_weight = fxi_div(fxi_splat(1), fxi_max(sums->w, fxi_splat(FXI_LEAST_WEIGHT)));
    const fxi_wide3 mean = fxi_w3_scale(sums->d, per_weight);
    const fxi_wide radius = fxi_mul(sums->radius, per_weight),
                   level = fxi_max(fxi_scale(radius, FXI_LEVEL_DEPTH), fxi_splat(1e-4f));
    const fxi_wide distance =
        fxi_sub(fxi_sqrt(fxi_dot(mean, mean)),
                fix_blobs ? fxi_mul(radius, fxi_blob_factor(sums, mean, per_weight)) : radius);
    const fxi_wide depth = fxi_div(fxi_min(distance, fxi_zero()), level), square = fxi_mul(depth, depth);
    const fxi_wide shortfall = fxi_max(fxi_sub(fxi_splat(job->band), level), fxi_zero());
    return fxi_select(reached, fxi_madd(distance, shortfall, fxi_mul(depth, fxi_mul(square, square))),
                      fxi_splat(job->band));
}

FXI_KERNEL fxi_wide3 fxi_row_in_tile(int32_t i, int32_t j, int32_t k) {
    return fxi_row_positions(fxi_whole_tile(), 1, 0.5f, i, j, k);
}

/* The least and most weight along a row, and whether it is all inside. */
typedef struct fxi_row_sounding {
    float least, most;
    bool is_deep;
} fxi_row_sounding;

/* Writes a row's distances, in metres. */
FXI_KERNEL fxi_row_sounding fxi_surface_row(const fxi_surfacing *job, const fxi_near *near_tile, int32_t j,
                                            int32_t k, bool fix_blobs, float *values) {
    const fxi_row_list list = fxi_list_row(near_tile, (float)j + 0.5f, (float)k + 0.5f,
                                           near_tile->x + fxi_near_floats(job->cloud), job->cloud->capacity);
    fxi_wide least = fxi_splat(FX_FAR), most = fxi_zero(), highest = fxi_splat(-job->band);
    for (int32_t i = 0; i < FXI_TILE_X; i += FXI_LANES) {
        const fxi_row_sums sums = fxi_sum_row(&list, fxi_row_in_tile(i, j, k).x, fix_blobs);
        const fxi_wide distance = fxi_reference_distance(job, &sums, fix_blobs);
        fxi_store(values + fxi_tile_offset(i, j, k), fxi_scale(distance, job->cloud->cell_size));
        least = fxi_min(sums.w, least);
        most = fxi_max(sums.w, most);
        highest = fxi_max(distance, highest);
    }
    const bool is_deep = !fxi_any(fxi_less(fxi_splat(-job->band), highest));
    const fxi_row_sounding sounding = {is_deep ? fxi_lane_min(least) : 0, is_deep ? fxi_lane_max(most) : 0,
                                       is_deep};
    return sounding;
}

static fxi_row_sounding fxi_plain_row(const fxi_surfacing *job, const fxi_near *near_tile, int32_t j,
                                      int32_t k, float *values) {
    return fxi_surface_row(job, near_tile, j, k, false, values);
}

FXI_INLINE uint64_t fxi_row_bit(int32_t j, int32_t k) {
    return (uint64_t)1 << (j + FXI_TILE_Y * k);
}

/* The rows between four others. A surface nearby would raise the distance in one of those, and a bubble would lower
   the weight. */
static bool fxi_is_deep_between(const fxi_row_sounding *first, ptrdiff_t stride) {
    const fxi_row_sounding corners[4] = {first[0], first[1], first[stride], first[stride + 1]};
    float least = FX_FAR, most = 0;
    for (int n = 0; n < 4; n++) {
        least = fx_minf(least, corners[n].least);
        most = fx_maxf(most, corners[n].most);
    }
    return least > 0.5f * most;
}

enum { FXI_SOUNDING_GAPS = 3 }; /* at most, along a side; more would save too little */

/* Writes a few rows, a reach apart, and gives a bit for each of those. `deep` gets those that are deep inside. */
static uint64_t fxi_sound_tile(const fxi_surfacing *job, const fxi_near *near_tile, float *values,
                               uint64_t *deep) {
    const int32_t last = FXI_TILE_Y - 1, gaps = (int32_t)ceilf((float)last / fx_maxf(job->cloud->reach, 1));
    const fx_cells lattice = fxi_cells(0, 0, 0, 0, gaps + 1, gaps + 1);
    fxi_row_sounding soundings[FXI_SOUNDING_GAPS + 1][FXI_SOUNDING_GAPS + 1];
    uint64_t written = 0;
    if (near_tile->count <= FXI_FEW_PARTICLES || gaps > FXI_SOUNDING_GAPS) return 0;
    FXI_EACH_ROW(lattice) {
        const int32_t y = j * last / gaps, z = k * last / gaps;
        soundings[k][j] = fxi_plain_row(job, near_tile, y, z, values);
        written |= fxi_row_bit(y, z);
        if (j == 0 || k == 0 || !fxi_is_deep_between(&soundings[k - 1][j - 1], FXI_SOUNDING_GAPS + 1))
            continue;
        for (int32_t plane = (k - 1) * last / gaps; plane <= z; plane++)
            *deep |= 2 * fxi_row_bit(y, plane) - fxi_row_bit((j - 1) * last / gaps, plane);
    }
    return written;
}

static fxi_tile_kind fxi_surface_tile(const void *user, uint64_t key, float *scratch, float *values) {
    const fxi_surfacing *job = (const fxi_surfacing *)user;
    const fx_cells whole = fxi_whole_tile();
    fxi_near near_tile;
    uint64_t deep = 0;
    fxi_near_gather(&near_tile, job->cloud, key, scratch);
    if (!near_tile.count) return FXI_TILE_OUTSIDE;
    const uint64_t sounded = fxi_sound_tile(job, &near_tile, values, &deep);
    if (deep == UINT64_MAX) return FXI_TILE_DEEP;
    FXI_EACH_ROW(whole) {
        if (deep & fxi_row_bit(j, k)) {
            fxi_fill(values + fxi_tile_offset(0, j, k), FXI_TILE_X, -job->band * job->cloud->cell_size);
        } else if (job->fix_blobs && near_tile.count > 1) {
            fxi_surface_row(job, &near_tile, j, k, true, values);
        } else if (!(sounded & fxi_row_bit(j, k))) {
            fxi_plain_row(job, &near_tile, j, k, values);
        }
    }
    return FXI_TILE_BAND;
}

/* The band comes from the description alone, so that every frame and look has the same. */
static fx_status fxi_field_of_cloud(const fx_surface_desc *desc, const fxi_cloud *cloud, fx_grid **field,
                                    fx_error *error) {
    const fxi_surfacing job = {cloud, fx_maxf(desc->radius * desc->look.scale / desc->cell_size, 2),
                               desc->fix_blobs};
    fx_grid_desc like = fx_grid_defaults();
    like.domain = fx_domain_unbounded(desc->cell_size);
    like.background[0] = job.band * desc->cell_size;
    like.host = desc->host;
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    fx_status status = FX_OK;
    for (size_t b = 0; b < cloud->bins.tiles.count && status == FX_OK; b++)
        status = fxi_tiles_add(&desc->host, &tiles, fxi_centres_within(cloud->reaches[b].box), error);
    return fxi_build_field(status, &like, &tiles, fxi_surface_tile, &job,
                           fxi_near_floats(cloud) + fxi_row_list_floats(cloud), field, error);
}

#define FXI_SIZE_STEP 3 /* the ratio of radii that one reference particle can stand for */

/* A mean of very unlike particles is like neither: it wipes out drops near a large one, and digs holes where they
   meet. So each step in size gets a field of its own, and those are joined. `largest` is a scaled radius in m. */
static fx_status fxi_field_by_sizes(const fx_surface_desc *desc, const fx_points *particles,
                                    fxi_sizing sizing, float largest, fx_grid **field, fx_error *error) {
    fxi_cloud cloud;
    fx_grid *part = NULL;
    fx_status status = FX_OK;
    FXI_CLEAR(cloud);
    while (sizing.above < largest && status == FX_OK) {
        status = fxi_cloud_build(&desc->host, particles, desc->cell_size, &sizing, &cloud, error);
        if (status == FX_OK) status = fxi_field_of_cloud(desc, &cloud, *field ? &part : field, error);
        if (status == FX_OK && part && part->tiles.count) status = fxi_field_join(field, part, error);
        sizing.above = sizing.up_to;
        sizing.up_to *= FXI_SIZE_STEP;
    }
    fx_grid_destroy(part);
    fxi_cloud_free(&desc->host, &cloud);
    return status;
}

/* It leaves a cloud of all the particles, which the caller frees. */
static fx_status fxi_field_of_look(const fx_surface_desc *desc, const fx_surface_look *look,
                                   const fx_points *particles, fxi_sizing sizing, fxi_cloud *cloud,
                                   fx_grid **field, fx_error *error) {
    const float typical = look->scale * desc->radius;
    FXI_TRY(fxi_cloud_build(&desc->host, particles, desc->cell_size, &sizing, cloud, error));
    /* A little over, so that rounding leaves none out. */
    const float largest = cloud->reach > 0 ? 1.001f * cloud->reach * cloud->cell_size / cloud->influence : 0;
    sizing.up_to = FXI_SIZE_STEP * typical;
    FXI_TRY(largest > sizing.up_to ? fxi_field_by_sizes(desc, particles, sizing, largest, field, error)
                                   : fxi_field_of_cloud(desc, cloud, field, error));
    return fx_field_smooth(field, look->smoothing * typical, error);
}

/* ---- One frame's field ---- */

/* All zero is empty. */
typedef struct fxi_frame {
    const fx_points *particles;
    fx_points *copy; /* the same, if the frame owns them */
    fxi_cloud cloud; /* of them all, at the larger of their two looks */
    fx_grid *field;
    float dt; /* s since the frame before */
} fxi_frame;

static void fxi_frame_free(const fx_host *host, fxi_frame *frame) {
    fx_points_destroy(frame->copy);
    fxi_cloud_free(host, &frame->cloud);
    fx_grid_destroy(frame->field);
    FXI_CLEAR(*frame);
}

static fxi_sizing fxi_sizing_of(const fx_surface_desc *desc, const fx_surface_look *look,
                                const fx_points *particles) {
    const fx_column *radii = desc->own_radii ? fx_points_find(particles, "radius") : NULL;
    const fxi_sizing sizing = {
        radii, radii ? look->scale : look->scale * desc->radius, look->influence, NULL, 0, 0, 0, FX_FAR};
    return sizing;
}

/* A particle has grown to its full size in one field before it starts to fade in the other, so their union never
   jumps. */
static fx_status fxi_frame_split(const fx_surface_desc *desc, fxi_frame *frame, fx_error *error) {
    fx_grid *fast_field = NULL;
    fx_status status = FX_OK;
    for (int fast = 0; fast < 2 && status == FX_OK; fast++) {
        const fx_surface_look *look = fast ? &desc->fast : &desc->look;
        fxi_sizing sizing = fxi_sizing_of(desc, look, frame->particles);
        sizing.velocities = fx_points_find(frame->particles, "velocity");
        sizing.full = (desc->slow_speed + desc->fast_speed) / 2;
        sizing.gone = fast ? desc->slow_speed : desc->fast_speed;
        status = fxi_field_of_look(desc, look, frame->particles, sizing, &frame->cloud,
                                   fast ? &fast_field : &frame->field, error);
    }
    if (status == FX_OK) status = fxi_field_join(&frame->field, fast_field, error);
    fx_grid_destroy(fast_field);
    return status;
}

static fx_status fxi_need_particles(const fx_surface_desc *desc, const fx_points *particles, bool moving,
                                    fx_error *error) {
    const fx_column *radii = NULL, *velocities = fx_points_find(particles, "velocity");
    if (desc->own_radii) FXI_TRY(fxi_find_floats(particles, "radius", 1, false, &radii, error));
    if (moving) FXI_TRY(fxi_find_floats(particles, "velocity", 3, particles->count > 0, &velocities, error));
    FXI_TRY(fxi_need_values("particles", radii, particles->count, 0, FXI_HUGE, error));
    const bool carried = desc->attributes && velocities && velocities->type == FX_FLOAT32;
    if (!moving && !carried) return FX_OK;
    return fxi_need_values("particles", velocities, particles->count, -FXI_HUGE, FXI_HUGE, error);
}

/* With no particles, nothing has been fitted, and any size will do. */
static fx_status fxi_frame_build(fx_surface_desc desc, bool blends, fxi_frame *frame, fx_error *error) {
    const bool splits = desc.fast_speed > 0;
    if (!frame->particles->count) desc.look.smoothing = desc.fast.smoothing = 0;
    if (desc.cell_size == 0) desc.cell_size = 1;
    FXI_TRY(fxi_need_particles(&desc, frame->particles, blends || splits, error));
    if (splits) FXI_TRY(fxi_frame_split(&desc, frame, error));
    const bool fast_is_larger =
        splits && desc.fast.scale * desc.fast.influence > desc.look.scale * desc.look.influence;
    const fxi_sizing sizing =
        fxi_sizing_of(&desc, fast_is_larger ? &desc.fast : &desc.look, frame->particles);
    return splits
               ? fxi_cloud_build(&desc.host, frame->particles, desc.cell_size, &sizing, &frame->cloud, error)
               : fxi_field_of_look(&desc, &desc.look, frame->particles, sizing, &frame->cloud, &frame->field,
                                   error);
}

/* Numbers the vertices that stay, and gives the others FXI_NONE. A shell's root is its first vertex. */
static uint32_t fxi_number_large_shells(const fx_mesh *contour, float min_size, uint32_t *numbers,
                                        fx_bounds *boxes) {
    uint32_t kept = 0;
    for (uint32_t v = 0; v < contour->vertex_count; v++) numbers[v] = v, boxes[v] = fx_bounds_empty();
    for (size_t corner = 0; corner < 3 * contour->triangle_count; corner++)
        fxi_unite(numbers, contour->indices[corner], contour->indices[corner - corner % 3]);
    for (uint32_t v = 0; v < contour->vertex_count; v++) {
        numbers[v] = numbers[numbers[v]];
        boxes[numbers[v]] = fx_bounds_add(boxes[numbers[v]], contour->positions[v]);
    }
    for (uint32_t v = 0; v < contour->vertex_count; v++) {
        const fx_vec3 size = fx_v3_sub(boxes[numbers[v]].hi, boxes[numbers[v]].lo);
        numbers[v] = fx_maxf(size.x, fx_maxf(size.y, size.z)) < min_size ? FXI_NONE : kept++;
    }
    return kept;
}

static void fxi_keep_vertices(fx_mesh *contour, const uint32_t *numbers, uint32_t kept) {
    size_t corners = 0;
    for (size_t corner = 0; corner < 3 * contour->triangle_count; corner++) {
        const uint32_t number = numbers[contour->indices[corner]];
        if (number != FXI_NONE) contour->indices[corners++] = number;
    }
    for (size_t c = 0; c < fx_points_column_count(contour->vertices); c++) {
        const fx_column *column = fx_points_column(contour->vertices, c);
        for (size_t v = 0; v < contour->vertex_count; v++) {
            if (numbers[v] < v) fxi_column_copy(column, v, column, numbers[v]);
        }
    }
    contour->vertex_count = contour->vertices->count = kept;
    contour->triangle_count = corners / 3;
}

static fx_status fxi_drop_small_shells(const fx_host *host, float min_size, fx_mesh *contour,
                                       fx_error *error) {
    uint32_t *numbers;
    FXI_NEW(host, numbers, uint32_t, contour->vertex_count);
    fx_bounds *boxes = (fx_bounds *)fxi_allocate(host, contour->vertex_count, sizeof *boxes, error);
    const fx_status status = boxes ? FX_OK : FX_OUT_OF_MEMORY;
    if (boxes)
        fxi_keep_vertices(contour, numbers, fxi_number_large_shells(contour, min_size, numbers, boxes));
    fxi_release(host, boxes);
    fxi_release(host, numbers);
    return status;
}

/* `field` is the frame's own, or that blended. */
static fx_status fxi_frame_mesh(const fx_surface_desc *desc, const fxi_frame *frame, const fx_grid *field,
                                const fx_scene *scene, fx_mesh **mesh, fx_error *error) {
    fx_grid *trimmed = NULL;
    if (scene && scene->collider_count) FXI_TRY(fxi_field_trim(field, scene, &trimmed, error));
    fx_status status = fx_field_contour(trimmed ? trimmed : field, desc->normals, mesh, error);
    fx_grid_destroy(trimmed);
    if (status == FX_OK && desc->min_size > 0)
        status = fxi_drop_small_shells(&desc->host, desc->min_size, *mesh, error);
    if (status == FX_OK && desc->attributes)
        status = fxi_tag_from(&desc->host, &frame->cloud, frame->particles, (*mesh)->vertices, NULL, error);
    if (status == FX_OK) return FX_OK;
    fx_mesh_destroy(*mesh);
    *mesh = NULL;
    return status;
}

/* ---- Settings ---- */

FX_LINKAGE fx_surface_desc fx_surface_defaults(void) {
    fx_surface_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.own_radii = desc.fix_blobs = desc.normals = desc.attributes = true;
    desc.look.scale = 1;
    desc.look.smoothing = 0.7f;
    desc.fast.scale = 0.8f;
    desc.window = 1;
    return desc;
}

static fx_status fxi_need_surface_desc(const fx_surface_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_surface_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_RANGE(desc, radius, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, cell_size, 0, FXI_HUGE);
    if (desc->radius != 0) FXI_NEED_POSITIVE(desc, radius);
    if (desc->cell_size != 0) FXI_NEED_POSITIVE(desc, cell_size);
    FXI_NEED_POSITIVE(desc, look.scale);
    FXI_NEED_POSITIVE(desc, fast.scale);
    if (desc->look.influence != 0) FXI_NEED_RANGE(desc, look.influence, 1.05f, FX_SURFACE_REACH_LIMIT);
    if (desc->fast.influence != 0) FXI_NEED_RANGE(desc, fast.influence, 1.05f, FX_SURFACE_REACH_LIMIT);
    FXI_NEED_RANGE(desc, look.smoothing, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, fast.smoothing, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, fast_speed, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, slow_speed, 0, 0.999f * desc->fast_speed);
    FXI_NEED_RANGE(desc, min_size, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, window, 0, FX_SURFACE_WINDOW_LIMIT);
    return FX_OK;
}

static float fxi_typical_radius(const fx_column *radii, size_t count) {
    float samples[FXI_SPACING_SAMPLES];
    for (size_t n = 0; n < FXI_SPACING_SAMPLES; n++)
        samples[n] = fxi_column_float(radii, fxi_sampled_point(n, count), 0);
    return fxi_quantile(samples, FXI_SPACING_SAMPLES, 0.5f);
}

static void fxi_fit_look(fx_surface_look *look, float radius, float reach) {
    if (look->influence == 0) look->influence = fx_clampf(reach / (radius * look->scale), 2, 4);
}

#define FXI_CELLS_IN_RADIUS 1.4f

/* A small set is seen from close by, so it gets as many cells as FX_SURFACE_SMALL_SET particles would, up to 4 a
   radius. That stops well short of the limits on position, reach and smoothing. */
static float fxi_refined_cell(const fx_surface_desc *desc, const fx_points *particles,
                              const fx_column *radii) {
    const fx_column *positions = fx_points_find(particles, "position");
    const float share =
        fx_maxf(cbrtf((float)particles->count / FX_SURFACE_SMALL_SET), FXI_CELLS_IN_RADIUS / 4);
    float cell = share * desc->cell_size, largest = desc->radius;
    for (size_t n = 0; n < particles->count; n++) {
        cell = fx_maxf(cell, 4 * fx_v3_length(fxi_column_vec3(positions, n)) / FX_CELL_LIMIT);
        if (radii) largest = fx_maxf(largest, fxi_column_float(radii, n, 0));
    }
    for (int fast = 0; fast <= (desc->fast_speed > 0); fast++) {
        const fx_surface_look *look = fast ? &desc->fast : &desc->look;
        cell = fx_maxf(cell, 8 * largest * look->scale * look->influence / FX_SURFACE_REACH_LIMIT);
        cell = fx_maxf(cell, 2 * desc->radius * look->scale * look->smoothing / FX_SURFACE_SMOOTHING_LIMIT);
    }
    return fx_minf(cell, desc->cell_size);
}

/* At 0.7 spacings, a flat surface lies about where the particles' own cubes end. `may_grow` says that later frames
   may have far more particles than these. */
static fx_status fxi_surface_fit(fx_surface_desc *desc, const fx_points *particles, bool may_grow,
                                 fx_error *error) {
    FXI_TRY(fxi_need_surface_desc(desc, error));
    FXI_NEED(particles);
    const bool splits = desc->fast_speed > 0;
    const bool fitted = desc->radius > 0 && desc->cell_size > 0 && desc->look.influence > 0 &&
                        (!splits || desc->fast.influence > 0);
    if (fitted || !particles->count) return FX_OK;
    float spacing, radius = desc->radius;
    FXI_TRY(fxi_need_particles(desc, particles, false, error));
    FXI_TRY(fxi_find_spacing(particles, &spacing, error));
    const fx_column *radii = fxi_sizing_of(desc, &desc->look, particles).radii;
    if (radius == 0 && radii) radius = fxi_typical_radius(radii, particles->count);
    if (radius == 0) radius = 0.7f * spacing;
    if (radius == 0)
        return FXI_FAIL(error, FX_INVALID, "radius is 0, and no two particles are apart to fit it to");
    FXI_TRY(fxi_need_positive("the fitted radius", &radius, error));
    desc->radius = radius;
    fxi_fit_look(&desc->look, radius, FXI_SPACINGS_IN_REACH * spacing);
    fxi_fit_look(&desc->fast, radius, 0.7f * FXI_SPACINGS_IN_REACH * spacing);
    if (desc->cell_size > 0) return FX_OK;
    desc->cell_size =
        radius * fx_minf(desc->look.scale, splits ? desc->fast.scale : FX_FAR) / FXI_CELLS_IN_RADIUS;
    if (!may_grow && particles->count < FX_SURFACE_SMALL_SET)
        desc->cell_size = fxi_refined_cell(desc, particles, radii);
    return FX_OK;
}

FX_LINKAGE fx_status fx_surface_fit(fx_surface_desc *desc, const fx_points *particles, fx_error *error) {
    return fxi_surface_fit(desc, particles, false, error);
}

/* ---- One call ---- */

/* Makes whichever of `field` and `mesh` is not NULL. */
static fx_status fxi_surface_once(const fx_surface_desc *desc, const fx_points *particles,
                                  const fx_scene *scene, fx_grid **field, fx_mesh **mesh, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_surface_defaults);
    fx_surface_desc fitted = *desc;
    fxi_frame frame;
    FXI_CLEAR(frame);
    frame.particles = particles;
    FXI_TRY(fx_surface_fit(&fitted, particles, error));
    fx_status status = fxi_frame_build(fitted, false, &frame, error);
    if (!desc->attributes) fxi_cloud_free(&desc->host, &frame.cloud);
    if (status == FX_OK && mesh) status = fxi_frame_mesh(&fitted, &frame, frame.field, scene, mesh, error);
    if (status == FX_OK && field) fxi_swap_grids(field, &frame.field);
    fxi_frame_free(&desc->host, &frame);
    return status;
}

FX_LINKAGE fx_status fx_surface_field(const fx_surface_desc *desc, const fx_points *particles,
                                      fx_grid **field, fx_error *error) {
    FXI_NEED(field);
    *field = NULL;
    return fxi_surface_once(desc, particles, NULL, field, NULL, error);
}

FX_LINKAGE fx_status fx_surface_mesh(const fx_surface_desc *desc, const fx_points *particles,
                                     const fx_scene *scene, fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    if (scene) FXI_TRY(fxi_need_scene(scene, error));
    return fxi_surface_once(desc, particles, scene, NULL, mesh, error);
}

/* ==== 6 Sequences ===================================================================================== */

struct fx_surfacer {
    fx_surface_desc desc;
    fxi_frame frames[2 * FX_SURFACE_WINDOW_LIMIT + 1];
    int count, next; /* frames held; and the one to pull */
    bool ended;
};

/* ---- Tracing particles to the other frames ---- */

typedef struct fxi_blending {
    const fx_surfacer *surfacer;
    const fxi_frame *frame; /* that is pulled */
    size_t count;           /* of the frame's particles */
    bool *buried;           /* one a particle: it has no say in the surface */
    fx_vec3 *ways;          /* m from each particle to where its liquid is, for each frame held in turn */
    fx_vec3 *places, *velocities; /* m and m/s: where the traces have got to */
    fx_vec3 *arrivals;            /* m/s: the other frame's velocity there */
    const fx_column *others_velocities;
} fxi_blending;

/* In floats and four at a time, where fxi_lane_sum is one long chain. */
FXI_KERNEL float fxi_quick_sum(fxi_wide a) {
    float lanes[FXI_LANES], sums[4] = {0, 0, 0, 0};
    fxi_store(lanes, a);
    for (int first = 0; first < FXI_LANES; first += 4) {
        for (int l = 0; l < 4; l++) sums[l] += lanes[first + l];
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* Sets `mean` to that of the near particles' vectors, unless none is in reach. Each component has a vector to spare.
   Every particle of a frame asks, so this sums whole runs, which is quicker than picking out the neighbours. */
static void fxi_near_mean(const fxi_near *near_tile, float *const *components, fx_vec3 at, fx_vec3 *mean) {
    const fxi_runs runs = fxi_near_runs(near_tile, at.y, at.z);
    fxi_wide3 sum = fxi_splat3(fx_v3(0, 0, 0));
    fxi_wide total = fxi_zero();
    for (int r = 0; r < runs.count; r++) {
        for (uint32_t n = runs.first[r]; n < runs.end[r]; n += FXI_LANES) {
            const fxi_wide q = fxi_near_closeness(near_tile, n, at);
            const fxi_ints counts = fxi_and(fxi_less(fxi_splat(FXI_LEAST_CLOSENESS), q),
                                            fxi_less(fxi_ramp(0), fxi_splat((float)(runs.end[r] - n))));
            const fxi_wide w = fxi_where(counts, fxi_mul(q, fxi_mul(q, q)));
            const fxi_wide3 vectors =
                fxi_w3(fxi_load(components[0] + n), fxi_load(components[1] + n), fxi_load(components[2] + n));
            sum = fxi_w3_madd(sum, vectors, fxi_w3(w, w, w));
            total = fxi_add(total, w);
        }
    }
    const float weight = fxi_quick_sum(total);
    if (weight > 0)
        *mean =
            fx_v3_scale(fx_v3(fxi_quick_sum(sum.x), fxi_quick_sum(sum.y), fxi_quick_sum(sum.z)), 1 / weight);
}

static void fxi_gather_velocities(const fxi_cloud *cloud, const fxi_near *near_tile,
                                  const fx_column *velocities, float *const *components) {
    const uint32_t *order = (const uint32_t *)cloud->bins.order.data;
    for (size_t n = 0; n < near_tile->count; n++) {
        for (int c = 0; c < 3; c++)
            components[c][n] = fxi_column_float(velocities, order[near_tile->place[n]], c);
    }
    for (int c = 0; c < 3; c++) fxi_store(components[c] + near_tile->count, fxi_zero());
}

/* Finds the other frame's velocity where each of a bin's traces arrives. */
static void fxi_arrive_in_bin(void *user, size_t index, int worker) {
    const fxi_visit *visit = (const fxi_visit *)user;
    const fxi_blending *job = (const fxi_blending *)visit->user;
    const fxi_cloud *cloud = visit->cloud;
    const uint64_t key = visit->bins.tiles.keys[visit->first + index];
    const fxi_bin bin = fxi_bin_of(&visit->bins, visit->first + index);
    size_t n = 0;
    while (n < bin.count && visit->skipped[bin.points[n]]) n++;
    if (n == bin.count) return;
    float *scratch = fxi_scratch_of(&visit->scratch, worker), *spare = scratch + fxi_near_floats(cloud);
    float *const components[3] = {spare, spare + cloud->capacity, spare + 2 * cloud->capacity};
    fxi_near near_tile;
    fxi_near_gather(&near_tile, cloud, key, scratch);
    fxi_gather_velocities(cloud, &near_tile, job->others_velocities, components);
    const fx_vec3 corner = fxi_cells_bounds(fxi_tile_cells(key), 1).lo;
    for (; n < bin.count; n++) {
        const size_t point = bin.points[n];
        const fx_vec3 at = fx_v3_sub(fx_v3_scale(job->places[point], 1 / cloud->cell_size), corner);
        if (!visit->skipped[point]) fxi_near_mean(&near_tile, components, at, &job->arrivals[point]);
    }
}

/* By the trapezoid rule. A straight trace would miss a falling drop by about its own size. */
static fx_status fxi_trace_to_frame(fxi_blending *job, const fxi_frame *other, float dt, fx_error *error) {
    fx_column places = fx_column_of("position", FX_FLOAT32, 3);
    places.data = job->places;
    job->others_velocities = fx_points_find(other->particles, "velocity");
    for (size_t n = 0; n < job->count; n++) {
        job->places[n] = fx_v3_madd(job->places[n], job->velocities[n], dt);
        job->arrivals[n] = job->velocities[n];
    }
    FXI_TRY(fxi_visit_bins(&job->surfacer->desc.host, fxi_visit_of(&other->cloud, &places, job->buried, job),
                           job->count, fxi_arrive_in_bin,
                           fxi_near_floats(&other->cloud) + 3 * other->cloud.capacity, error));
    for (size_t n = 0; n < job->count; n++) {
        job->places[n] = fx_v3_madd(job->places[n], fx_v3_sub(job->arrivals[n], job->velocities[n]), dt / 2);
        job->velocities[n] = job->arrivals[n];
    }
    return FX_OK;
}

static fx_status fxi_trace_particles(fxi_blending *job, int direction, fx_error *error) {
    const fx_surfacer *surfacer = job->surfacer;
    const fx_column *positions = fx_points_find(job->frame->particles, "position"),
                    *velocities = fx_points_find(job->frame->particles, "velocity");
    for (size_t n = 0; n < job->count; n++) {
        job->places[n] = fxi_column_vec3(positions, n);
        job->velocities[n] = fxi_column_vec3(velocities, n);
    }
    for (int f = surfacer->next + direction; f >= 0 && f < surfacer->count; f += direction) {
        const float dt = direction > 0 ? surfacer->frames[f].dt : -surfacer->frames[f + 1].dt;
        FXI_TRY(fxi_trace_to_frame(job, &surfacer->frames[f], dt, error));
        for (size_t n = 0; n < job->count; n++)
            job->ways[(size_t)f * job->count + n] = fx_v3_sub(job->places[n], fxi_column_vec3(positions, n));
    }
    return FX_OK;
}

static fx_status fxi_trace_window(fxi_blending *job, fx_error *error) {
    const fx_host *host = &job->surfacer->desc.host;
    const fxi_cloud *cloud = &job->frame->cloud;
    FXI_NEW(host, job->buried, bool, job->count);
    FXI_NEW(host, job->ways, fx_vec3, job->count * (size_t)job->surfacer->count);
    FXI_NEW(host, job->places, fx_vec3, 3 * job->count);
    job->velocities = job->places + job->count;
    job->arrivals = job->velocities + job->count;
    for (size_t b = 0; b < cloud->bins.tiles.count; b++) {
        const fxi_bin bin = fxi_bin_of(&cloud->bins, b);
        if (!fxi_all_deep(job->frame->field, fxi_centres_within(cloud->reaches[b].box))) continue;
        for (size_t n = 0; n < bin.count; n++) job->buried[bin.points[n]] = true;
    }
    FXI_TRY(fxi_trace_particles(job, -1, error));
    return fxi_trace_particles(job, 1, error);
}

/* ---- Blending ---- */

/* One tile, with the two frames that are `gap` before and after it. */
typedef struct fxi_blend {
    const fxi_blending *job;
    fx_cells cells;
    fxi_near near_tile;
    int gap;
    const fx_grid *others[2]; /* NULL where there is no frame, or nothing in it */
    fx_vec3 *ways;            /* m: two for each of the near particles */
    float changes[FXI_TILE_CELLS], weights[FXI_TILE_CELLS]; /* sums over the other frames */
} fxi_blend;

static void fxi_blend_choose_frames(fxi_blend *blend) {
    const fx_surfacer *surfacer = blend->job->surfacer;
    const uint32_t *order = (const uint32_t *)blend->job->frame->cloud.bins.order.data;
    for (int side = 0; side < 2; side++) {
        const int f = surfacer->next + (side ? blend->gap : -blend->gap);
        const bool held = f >= 0 && f < surfacer->count && surfacer->frames[f].particles->count;
        const fx_vec3 *ways = blend->job->ways + (size_t)(held ? f : surfacer->next) * blend->job->count;
        blend->others[side] = held ? surfacer->frames[f].field : NULL;
        for (size_t n = 0; n < blend->near_tile.count; n++)
            blend->ways[2 * n + (size_t)side] = ways[order[blend->near_tile.place[n]]];
    }
}

/* Finds how far the liquid at `at` has moved in the two frames, and gives the lanes that have a particle near. */
static uint32_t fxi_blend_follow(const fxi_blend *blend, const fxi_runs *runs, fxi_wide3 at,
                                 fxi_wide3 *moves) {
    fxi_wide3 back = fxi_splat3(fx_v3(0, 0, 0)), on = back, d;
    fxi_wide total = fxi_zero();
    for (int r = 0; r < runs->count; r++) {
        for (size_t n = runs->first[r]; n < runs->end[r]; n++) {
            const fxi_wide q = fxi_closeness(&blend->near_tile, n, at, &d), w = fxi_mul(q, fxi_mul(q, q));
            total = fxi_add(total, w);
            back = fxi_w3_madd(back, fxi_splat3(blend->ways[2 * n]), fxi_w3(w, w, w));
            on = fxi_w3_madd(on, fxi_splat3(blend->ways[2 * n + 1]), fxi_w3(w, w, w));
        }
    }
    const fxi_wide per_weight = fxi_div(fxi_splat(1), fxi_max(total, fxi_splat(FXI_LEAST_WEIGHT)));
    moves[0] = fxi_w3_scale(back, per_weight);
    moves[1] = fxi_w3_scale(on, per_weight);
    return fxi_mask_bits(fxi_less(fxi_splat(FXI_LEAST_WEIGHT), total));
}

/* Nearer frames count for more. One whose surface is far from here counts for nothing: there a drop has been born,
   or has hit something, and no trace finds it. */
static void fxi_blend_cell(fxi_blend *blend, ptrdiff_t cell, float own, float other) {
    const float band = blend->job->frame->field->desc.background[0], difference = other - own,
                doubt = fx_maxf(fabsf(difference), fabsf(other)) / band;
    const float weight =
        (float)(blend->job->surfacer->desc.window + 1 - blend->gap) * fx_maxf(1 - doubt * doubt, 0);
    blend->changes[cell] += weight * difference;
    blend->weights[cell] += weight;
}

static void fxi_blend_row(fxi_blend *blend, const float *values, int32_t j, int32_t k) {
    const fx_grid_desc *desc = &blend->job->frame->field->desc;
    const fxi_runs runs = fxi_near_runs(&blend->near_tile, (float)j + 0.5f, (float)k + 0.5f);
    for (int32_t i = 0; i < FXI_TILE_X; i += FXI_LANES) {
        const ptrdiff_t first = fxi_tile_offset(i, j, k);
        fxi_wide3 moves[2];
        uint32_t lanes = fxi_mask_bits(
            fxi_less(fxi_abs(fxi_load(values + first)), fxi_splat(0.95f * desc->background[0])));
        if (lanes) lanes &= fxi_blend_follow(blend, &runs, fxi_row_in_tile(i, j, k), moves);
        for (int side = 0; side < 2 && lanes; side++) {
            if (!blend->others[side]) continue;
            const fxi_wide3 p = fxi_w3_add(
                fxi_row_positions(blend->cells, desc->domain.cell_size, 0.5f, i, j, k), moves[side]);
            const fxi_wide there = fxi_grid_sample_lanes(blend->others[side], 0, &p, lanes);
            for (uint32_t left = lanes; left; left &= left - 1) {
                const int l = fxi_lowest_bit(left);
                fxi_blend_cell(blend, first + l, values[first + l], FXI_LANE(there, l));
            }
        }
    }
}

static fxi_tile_kind fxi_blend_tile(const void *user, uint64_t key, float *scratch, float *values) {
    const fxi_blending *job = (const fxi_blending *)user;
    const int window = job->surfacer->desc.window;
    const fx_cells whole = fxi_whole_tile();
    if (fxi_kind_of_tile(job->frame->field, key) == FXI_TILE_DEEP) return FXI_TILE_DEEP;
    fxi_blend blend;
    blend.job = job;
    blend.cells = fxi_tile_cells(key);
    blend.ways = (fx_vec3 *)(void *)(scratch + fxi_near_floats(&job->frame->cloud));
    fxi_fill(blend.changes, FXI_TILE_CELLS, 0);
    fxi_fill(blend.weights, FXI_TILE_CELLS, (float)window + 1);
    fx_grid_read(job->frame->field, 0, blend.cells, values);
    fxi_near_gather(&blend.near_tile, &job->frame->cloud, key, scratch);
    for (blend.gap = 1; blend.gap <= window; blend.gap++) {
        fxi_blend_choose_frames(&blend);
        FXI_EACH_ROW(whole) fxi_blend_row(&blend, values, j, k);
    }
    for (int n = 0; n < FXI_TILE_CELLS; n++) values[n] += blend.changes[n] / blend.weights[n];
    return FXI_TILE_BAND;
}

static fx_status fxi_blend_window(const fx_surfacer *surfacer, fx_grid **blended, fx_error *error) {
    const fx_host *host = &surfacer->desc.host;
    fxi_blending job;
    FXI_CLEAR(job);
    job.surfacer = surfacer;
    job.frame = &surfacer->frames[surfacer->next];
    job.count = job.frame->particles->count;
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    fx_status status = fxi_trace_window(&job, error);
    if (status == FX_OK) status = fxi_keyset_add_all(host, &tiles, &job.frame->field->tiles, error);
    status =
        fxi_build_field(status, &job.frame->field->desc, &tiles, fxi_blend_tile, &job,
                        fxi_near_floats(&job.frame->cloud) + 6 * job.frame->cloud.capacity, blended, error);
    fxi_release(host, job.buried);
    fxi_release(host, job.ways);
    fxi_release(host, job.places);
    return status;
}

/* ---- The window ---- */

FX_LINKAGE fx_status fx_surfacer_create(const fx_surface_desc *desc, fx_surfacer **surfacer,
                                        fx_error *error) {
    FXI_NEED(surfacer);
    *surfacer = NULL;
    FXI_TRY(fxi_need_surface_desc(desc, error));
    FXI_NEW(&desc->host, *surfacer, fx_surfacer, 1);
    (*surfacer)->desc = *desc;
    return FX_OK;
}

FX_LINKAGE void fx_surfacer_destroy(fx_surfacer *surfacer) {
    if (!surfacer) return;
    for (int f = 0; f < surfacer->count; f++) fxi_frame_free(&surfacer->desc.host, &surfacer->frames[f]);
    fxi_release(&surfacer->desc.host, surfacer);
}

FX_LINKAGE fx_surface_desc fx_surfacer_describe(const fx_surfacer *surfacer) {
    return surfacer->desc;
}

FX_LINKAGE bool fx_surfacer_ready(const fx_surfacer *surfacer) {
    return surfacer && surfacer->count - surfacer->next > (surfacer->ended ? 0 : surfacer->desc.window);
}

static fx_status fxi_copy_particles(const fx_surface_desc *desc, const fx_points *particles, fxi_frame *frame,
                                    fx_error *error) {
    FXI_TRY(fx_points_create(particles->count, &desc->host, &frame->copy, error));
    frame->particles = frame->copy;
    for (size_t c = 0; c < particles->column_count; c++) {
        const fx_column *from = fx_points_column(particles, c);
        fx_column to;
        const bool shapes = !strcmp(from->name, "position") || !strcmp(from->name, "velocity") ||
                            !strcmp(from->name, "radius");
        if (!shapes && !desc->attributes) continue;
        FXI_TRY(fxi_add_column_like(frame->copy, from, &to, error));
        for (size_t point = 0; point < particles->count; point++) fxi_column_copy(from, point, &to, point);
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_surfacer_push(fx_surfacer *surfacer, const fx_points *particles, float dt,
                                      fx_error *error) {
    FXI_NEED(surfacer);
    if (!particles) {
        surfacer->ended = surfacer->count > 0;
        return FX_OK;
    }
    if (fx_surfacer_ready(surfacer)) return FXI_FAIL(error, FX_INVALID, "a mesh is ready; pull it first");
    if (surfacer->count > 0) FXI_TRY(fxi_need_positive("dt", &dt, error));
    fx_surface_desc fitted = surfacer->desc;
    fxi_frame *frame = &surfacer->frames[surfacer->count];
    FXI_TRY(fxi_surface_fit(&fitted, particles, true, error));
    frame->dt = dt;
    fx_status status = fxi_copy_particles(&fitted, particles, frame, error);
    if (status == FX_OK) status = fxi_frame_build(fitted, fitted.window > 0, frame, error);
    if (status != FX_OK) {
        fxi_frame_free(&fitted.host, frame);
        return status;
    }
    surfacer->desc = fitted;
    surfacer->count++;
    return FX_OK;
}

/* Frees the frames that the next window does not hold. */
static void fxi_surfacer_advance(fx_surfacer *surfacer) {
    surfacer->next++;
    const bool over = surfacer->ended && surfacer->next == surfacer->count;
    const int spent = over ? surfacer->count : surfacer->next > surfacer->desc.window;
    for (int f = 0; f < spent; f++) fxi_frame_free(&surfacer->desc.host, &surfacer->frames[f]);
    surfacer->count -= spent;
    surfacer->next -= spent;
    surfacer->ended = surfacer->ended && !over;
    memmove(surfacer->frames, surfacer->frames + spent, (size_t)surfacer->count * sizeof(fxi_frame));
    memset(surfacer->frames + surfacer->count, 0, (size_t)spent * sizeof(fxi_frame));
}

FX_LINKAGE fx_status fx_surfacer_pull(fx_surfacer *surfacer, const fx_scene *scene, fx_mesh **mesh,
                                      fx_error *error) {
    if (mesh) *mesh = NULL;
    FXI_NEED(surfacer);
    if (scene) FXI_TRY(fxi_need_scene(scene, error));
    if (!fx_surfacer_ready(surfacer))
        return FXI_FAIL(error, FX_INVALID, "no mesh is ready; push more frames, or NULL");
    const fxi_frame *frame = &surfacer->frames[surfacer->next];
    fx_grid *blended = NULL;
    if (mesh && surfacer->count > 1) FXI_TRY(fxi_blend_window(surfacer, &blended, error));
    const fx_status status =
        mesh ? fxi_frame_mesh(&surfacer->desc, frame, blended ? blended : frame->field, scene, mesh, error)
             : FX_OK;
    fx_grid_destroy(blended);
    if (status == FX_OK) fxi_surfacer_advance(surfacer);
    return status;
}

/* ==== 7 Skins ========================================================================================= */

/* A bone's share in one vertex, or in one corner's normal. */
typedef struct fxi_skin_share {
    fx_vec3 value;  /* m from the bone to the vertex, at rest; or the normal */
    float weight;   /* a vertex's add up to 1 */
    uint32_t index; /* of the vertex or corner */
} fxi_skin_share;

/* Shares are listed bone by bone. Deforming then holds one bone's matrices at a time, and needs no scratch. */
typedef struct fxi_skin_list {
    fxi_skin_share *shares;
    size_t *starts; /* one a bone, and one more */
} fxi_skin_list;

struct fx_skin {
    fx_host host;
    fx_mesh *mesh;
    fx_pose *rest; /* one a bone */
    size_t bone_count;
    fxi_skin_list vertices, normals;
    uint32_t *twins; /* for each corner, an earlier one with its vertex and normal, or itself */
};

/* ---- Binding ---- */

typedef struct fxi_skin_grip {
    uint32_t bones[FX_INFLUENCE_LIMIT];
    float weights[FX_INFLUENCE_LIMIT]; /* 0 where there is no bone */
} fxi_skin_grip;

typedef struct fxi_binding {
    const fx_skin_desc *desc;
    const fx_region *bones;
    fx_skin *skin;
    fxi_skin_grip *grips; /* one a vertex */
    uint32_t *latest;     /* for each vertex, its last corner that had a new normal */
} fxi_binding;

FX_LINKAGE fx_skin_desc fx_skin_defaults(void) {
    fx_skin_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.influences = 4;
    desc.blend = 0.7f;
    return desc;
}

/* A mix of the distances to the bone's surface and to its centre. It is never 0. */
static fxi_wide fxi_skin_distance(const fx_region *bone, float blend, const fxi_wide3 *p) {
    fx_region still = fx_region_of(bone->shape, fx_v3(0, 0, 0));
    still.motion.pose = bone->motion.pose;
    const fxi_placed placed = fxi_place(&still, 0);
    const fxi_wide outside = fxi_max(fxi_placed_distance(&placed, p, 0, FXI_LANES, FX_FAR), fxi_zero());
    const fxi_wide centre = fxi_w3_length(fxi_w3_minus(*p, bone->motion.pose.position));
    return fxi_offset(fxi_lerp(outside, centre, fxi_splat(blend)),
                      1e-3f * fx_v3_length(bone->shape.half_size) + 1e-12f);
}

/* The nearest bones to one vertex, in order, and one more. */
typedef struct fxi_skin_ranking {
    uint32_t bones[FX_INFLUENCE_LIMIT + 1];
    float distances[FX_INFLUENCE_LIMIT + 1];
} fxi_skin_ranking;

static void fxi_skin_rank(fxi_skin_ranking *ranking, int last, uint32_t bone, float distance) {
    if (distance >= ranking->distances[last]) return;
    for (; last > 0 && distance < ranking->distances[last - 1]; last--) {
        ranking->bones[last] = ranking->bones[last - 1];
        ranking->distances[last] = ranking->distances[last - 1];
    }
    ranking->bones[last] = bone;
    ranking->distances[last] = distance;
}

/* Inverse distances, less that of the first bone to be left out, so that the skin has no step where one bone takes
   another's place. */
static fxi_skin_grip fxi_skin_weigh(const fxi_skin_ranking *ranking, int influences) {
    fxi_skin_grip grip;
    FXI_CLEAR(grip);
    const float nearest = ranking->distances[0], cut = nearest / ranking->distances[influences];
    float sum = 0;
    for (int n = 0; n < influences && ranking->distances[n] < FX_FAR; n++) {
        const float closeness = nearest / ranking->distances[n] - cut;
        grip.bones[n] = ranking->bones[n];
        sum += grip.weights[n] = closeness * closeness + 1e-9f; /* all may be equally far */
    }
    for (int n = 0; n < influences; n++) grip.weights[n] /= sum;
    return grip;
}

static void fxi_skin_bind_batch(void *user, size_t batch, int worker) {
    const fxi_binding *job = (const fxi_binding *)user;
    const fx_mesh *mesh = job->skin->mesh;
    const size_t first = batch * FXI_LANES, left = mesh->vertex_count - first;
    const int lanes = fxi_lanes_left(left), influences = job->desc->influences;
    const fxi_wide3 p = fxi_load3(mesh->positions + first, lanes);
    fxi_skin_ranking rankings[FXI_LANES];
    (void)worker;
    FXI_CLEAR(rankings);
    for (int l = 0; l < lanes; l++) fxi_fill(rankings[l].distances, FX_INFLUENCE_LIMIT + 1, FX_FAR);
    for (uint32_t bone = 0; bone < job->skin->bone_count; bone++) {
        fxi_wide distances = fxi_skin_distance(&job->bones[bone], job->desc->blend, &p);
        for (int l = 0; l < lanes; l++) fxi_skin_rank(&rankings[l], influences, bone, FXI_LANE(distances, l));
    }
    for (int l = 0; l < lanes; l++) job->grips[first + (size_t)l] = fxi_skin_weigh(&rankings[l], influences);
}

/* On a smooth mesh about six corners share each normal, and it is turned only once. */
static void fxi_skin_find_twins(const fxi_binding *job) {
    const fx_mesh *mesh = job->skin->mesh;
    memset(job->latest, 0xff, mesh->vertex_count * sizeof *job->latest);
    for (uint32_t corner = 0; corner < 3 * mesh->triangle_count; corner++) {
        uint32_t *latest = &job->latest[mesh->indices[corner]];
        const fx_vec3 a = mesh->normals[corner], b = mesh->normals[*latest == FXI_NONE ? corner : *latest];
        if (*latest == FXI_NONE || a.x != b.x || a.y != b.y || a.z != b.z) *latest = corner;
        job->skin->twins[corner] = *latest;
    }
}

/* Counts each bone's shares; or, once there is room, fills them in from the bone's end to its start. */
static void fxi_skin_deal(const fxi_binding *job, bool normals, fxi_skin_list *list) {
    const fx_skin *skin = job->skin;
    const fx_mesh *mesh = skin->mesh;
    for (uint32_t index = (uint32_t)(normals ? 3 * mesh->triangle_count : mesh->vertex_count); index-- > 0;) {
        if (normals && skin->twins[index] != index) continue;
        const fxi_skin_grip *grip = &job->grips[normals ? mesh->indices[index] : index];
        for (int n = 0; n < FX_INFLUENCE_LIMIT && grip->weights[n] > 0; n++) {
            const uint32_t bone = grip->bones[n];
            if (!list->shares) {
                list->starts[bone]++;
                continue;
            }
            fxi_skin_share *share = &list->shares[--list->starts[bone]];
            share->value =
                normals ? mesh->normals[index] : fx_v3_sub(mesh->positions[index], skin->rest[bone].position);
            share->weight = grip->weights[n];
            share->index = index;
        }
    }
}

static fx_status fxi_skin_list_shares(const fxi_binding *job, bool normals, fxi_skin_list *list,
                                      fx_error *error) {
    const size_t bones = job->skin->bone_count;
    FXI_NEW(&job->desc->host, list->starts, size_t, bones + 1);
    fxi_skin_deal(job, normals, list);
    for (size_t bone = 0; bone < bones; bone++) list->starts[bone + 1] += list->starts[bone];
    FXI_NEW(&job->desc->host, list->shares, fxi_skin_share, list->starts[bones]);
    fxi_skin_deal(job, normals, list);
    return FX_OK;
}

static fx_status fxi_skin_copy_columns(const fx_points *from, fx_points *to, fx_error *error) {
    for (size_t c = 0; c < from->column_count; c++) {
        const fx_column *column = fx_points_column(from, c);
        fx_column empty = *column;
        empty.data = NULL;
        if (!fx_points_find(to, column->name)) FXI_TRY(fx_points_add(to, &empty, error));
        const fx_column *copy = fx_points_find(to, column->name);
        for (size_t v = 0; v < from->count; v++) fxi_column_copy(column, v, copy, v);
    }
    return FX_OK;
}

/* The caller destroys the copy, whatever this returns. It has a "velocity". */
static fx_status fxi_skin_copy_mesh(const fx_host *host, const fx_mesh *mesh, fx_mesh **copy,
                                    fx_error *error) {
    const size_t count = mesh->triangle_count;
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = mesh->vertex_count;
    desc.triangle_count = count;
    desc.uvs = mesh->uvs != NULL;
    desc.normals = mesh->normals != NULL;
    desc.groups = mesh->groups != NULL;
    desc.host = *host;
    FXI_TRY(fx_mesh_create(&desc, copy, error));
    memcpy((*copy)->indices, mesh->indices, 3 * count * sizeof *mesh->indices);
    if (mesh->uvs) memcpy((*copy)->uvs, mesh->uvs, 6 * count * sizeof *mesh->uvs);
    if (mesh->normals) memcpy((*copy)->normals, mesh->normals, 3 * count * sizeof *mesh->normals);
    if (mesh->groups) memcpy((*copy)->groups, mesh->groups, count * sizeof *mesh->groups);
    FXI_TRY(fxi_skin_copy_columns(mesh->vertices, (*copy)->vertices, error));
    return fxi_points_require((*copy)->vertices, "velocity", FX_FLOAT32, 3, error);
}

/* Normals on the vertices become normals on the corners, so that there is one kind to turn. */
static fx_status fxi_skin_spread_normals(const fx_host *host, fx_mesh *mesh, fx_error *error) {
    const fx_column *normals;
    FXI_TRY(fxi_find_floats(mesh->vertices, "normal", 3, false, &normals, error));
    if (!normals || mesh->normals) return FX_OK;
    FXI_NEW(host, mesh->normals, fx_vec3, 3 * mesh->triangle_count);
    for (size_t corner = 0; corner < 3 * mesh->triangle_count; corner++)
        mesh->normals[corner] = fxi_column_vec3(normals, mesh->indices[corner]);
    return FX_OK;
}

static fx_status fxi_skin_bind(fxi_binding *job, const fx_mesh *mesh, fx_error *error) {
    fx_skin *skin = job->skin;
    const fx_host *host = &skin->host;
    FXI_TRY(fxi_skin_copy_mesh(host, mesh, &skin->mesh, error));
    FXI_TRY(fxi_skin_spread_normals(host, skin->mesh, error));
    FXI_NEW(host, skin->rest, fx_pose, skin->bone_count);
    for (size_t bone = 0; bone < skin->bone_count; bone++) skin->rest[bone] = job->bones[bone].motion.pose;
    FXI_NEW(host, job->grips, fxi_skin_grip, mesh->vertex_count);
    fx_parallel_for(host, (mesh->vertex_count + FXI_LANES - 1) / FXI_LANES, fxi_skin_bind_batch, job);
    FXI_TRY(fxi_skin_list_shares(job, false, &skin->vertices, error));
    if (!skin->mesh->normals) return FX_OK;
    FXI_NEW(host, job->latest, uint32_t, mesh->vertex_count);
    FXI_NEW(host, skin->twins, uint32_t, 3 * mesh->triangle_count);
    fxi_skin_find_twins(job);
    return fxi_skin_list_shares(job, true, &skin->normals, error);
}

static fx_status fxi_skin_need_bone(const fx_region *bone, fx_error *error) {
    FXI_NEED_COUNT(bone, shape.kind, FX_SHAPE_SPHERE, FX_SHAPE_CYLINDER);
    FXI_NEED_VEC3(bone, shape.half_size);
    return fxi_need_motion(&bone->motion, error);
}

FX_LINKAGE fx_status fx_skin_create(const fx_skin_desc *desc, const fx_mesh *mesh, const fx_region *bones,
                                    size_t bone_count, fx_skin **skin, fx_error *error) {
    FXI_NEED(skin);
    *skin = NULL;
    FXI_NEED_DEFAULTS(desc, fx_skin_defaults);
    FXI_NEED_COUNT(desc, influences, 1, FX_INFLUENCE_LIMIT);
    FXI_NEED_RANGE(desc, blend, 0, 1);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_MESH(mesh);
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    FXI_TRY(fxi_need_triangles(&triangles, error));
    FXI_NEED(bones);
    FXI_TRY(fxi_need_count("bone_count", (double)bone_count, 1, FX_BONE_LIMIT, error));
    for (size_t bone = 0; bone < bone_count; bone++)
        FXI_TRY(fxi_blame_item(fxi_skin_need_bone(&bones[bone], error), "bones", bone, error));

    fxi_binding job = {desc, bones, NULL, NULL, NULL};
    FXI_NEW(&desc->host, job.skin, fx_skin, 1);
    job.skin->host = desc->host;
    job.skin->bone_count = bone_count;
    const fx_status status = fxi_skin_bind(&job, mesh, error);
    fxi_release(&desc->host, job.grips);
    fxi_release(&desc->host, job.latest);
    if (status == FX_OK) *skin = job.skin;
    if (status != FX_OK) fx_skin_destroy(job.skin);
    return status;
}

FX_LINKAGE void fx_skin_destroy(fx_skin *skin) {
    if (!skin) return;
    void *blocks[] = {skin->rest,           skin->vertices.shares, skin->vertices.starts,
                      skin->normals.shares, skin->normals.starts,  skin->twins};
    for (size_t n = 0; n < sizeof blocks / sizeof *blocks; n++) fxi_release(&skin->host, blocks[n]);
    fx_mesh_destroy(skin->mesh);
    fxi_release(&skin->host, skin);
}

/* ---- Deforming ---- */

/* What a bone adds to a value v is v.x axes[0] + v.y axes[1] + v.z axes[2] + shift. */
typedef struct fxi_skin_map {
    fx_vec3 axes[3], shift;
} fxi_skin_map;

/* The bone's turn from rest, less the identity. It is built from a difference, so it is exactly 0 at rest. */
static fxi_skin_map fxi_skin_turn(fx_quat rest, fx_quat now) {
    const fx_quat change = fx_q4(now.x - rest.x, now.y - rest.y, now.z - rest.z, now.w - rest.w);
    fx_quat turn = fx_quat_multiply(change, fx_quat_inverse(rest));
    turn.w += 1;
    fxi_skin_map map;
    for (int axis = 0; axis < 3; axis++)
        map.axes[axis] = fx_v3_sub(fx_quat_rotate(turn, fxi_unit_axis(axis)), fxi_unit_axis(axis));
    map.shift = fx_v3(0, 0, 0);
    return map;
}

static void fxi_skin_apply(const fxi_skin_list *list, size_t bone, fxi_skin_map map, fx_vec3 *values) {
    const fxi_skin_share *end = list->shares + list->starts[bone + 1];
    for (const fxi_skin_share *share = list->shares + list->starts[bone]; share < end; share++) {
        fx_vec3 change = fx_v3_madd(map.shift, map.axes[0], share->value.x);
        change = fx_v3_madd(fx_v3_madd(change, map.axes[1], share->value.y), map.axes[2], share->value.z);
        values[share->index] = fx_v3_madd(values[share->index], change, share->weight);
    }
}

static void fxi_skin_move_vertices(const fx_skin *skin, const fx_region *bones, float scale,
                                   fx_vec3 *positions, fx_vec3 *velocities) {
    const fx_mesh *mesh = skin->mesh;
    for (size_t v = 0; v < mesh->vertex_count; v++) positions[v] = fx_v3_scale(mesh->positions[v], scale);
    if (velocities) memset(velocities, 0, mesh->vertex_count * sizeof *velocities);
    for (size_t bone = 0; bone < skin->bone_count; bone++) {
        const fx_motion *motion = &bones[bone].motion;
        fxi_skin_map move = fxi_skin_turn(skin->rest[bone].rotation, motion->pose.rotation), flow;
        for (int axis = 0; axis < 3; axis++) {
            move.axes[axis] = fx_v3_scale(move.axes[axis], scale);
            flow.axes[axis] = fx_v3_cross(motion->angular_velocity,
                                          fx_v3_madd(move.axes[axis], fxi_unit_axis(axis), scale));
        }
        move.shift = fx_v3_madd(motion->pose.position, skin->rest[bone].position, -scale);
        flow.shift = motion->velocity;
        fxi_skin_apply(&skin->vertices, bone, move, positions);
        if (velocities) fxi_skin_apply(&skin->vertices, bone, flow, velocities);
    }
}

static void fxi_skin_turn_normals(const fx_skin *skin, const fx_region *bones, fx_vec3 *normals) {
    const fx_mesh *mesh = skin->mesh;
    memset(normals, 0, 3 * mesh->triangle_count * sizeof *normals);
    for (size_t bone = 0; bone < skin->bone_count; bone++) {
        const fxi_skin_map turn = fxi_skin_turn(skin->rest[bone].rotation, bones[bone].motion.pose.rotation);
        fxi_skin_apply(&skin->normals, bone, turn, normals);
    }
    for (size_t corner = 0; corner < 3 * mesh->triangle_count; corner++) {
        const fx_vec3 rest = mesh->normals[corner], change = normals[corner];
        if (skin->twins[corner] != corner) {
            normals[corner] = normals[skin->twins[corner]];
        } else {
            normals[corner] = fx_v3_dot(change, change) > 0 ? fx_v3_unit(fx_v3_add(rest, change)) : rest;
        }
    }
}

FX_LINKAGE fx_status fx_skin_deform(const fx_skin *skin, const fx_region *bones, size_t bone_count,
                                    float scale, fx_vec3 *positions, fx_vec3 *velocities, fx_vec3 *normals,
                                    fx_error *error) {
    FXI_NEED(skin);
    FXI_NEED(bones);
    FXI_NEED(positions);
    if (bone_count != skin->bone_count) {
        return FXI_FAIL(error, FX_INVALID, "bone_count is %lu, but the skin was bound to %lu bones",
                        (unsigned long)bone_count, (unsigned long)skin->bone_count);
    }
    FXI_TRY(fxi_need_positive("scale", &scale, error));
    for (size_t bone = 0; bone < bone_count; bone++)
        FXI_TRY(fxi_blame_item(fxi_need_motion(&bones[bone].motion, error), "bones", bone, error));
    fxi_skin_move_vertices(skin, bones, scale, positions, velocities);
    if (normals && skin->mesh->normals) fxi_skin_turn_normals(skin, bones, normals);
    return FX_OK;
}

static fx_status fxi_skin_fill_mesh(const fx_skin *skin, const fx_region *bones, size_t bone_count,
                                    float scale, fx_mesh *mesh, fx_error *error) {
    fx_vec3 *velocities = (fx_vec3 *)fx_points_find(mesh->vertices, "velocity")->data;
    FXI_TRY(
        fx_skin_deform(skin, bones, bone_count, scale, mesh->positions, velocities, mesh->normals, error));
    const fx_column *normals = fx_points_find(mesh->vertices, "normal");
    for (size_t corner = 0; normals && mesh->normals && corner < 3 * mesh->triangle_count; corner++)
        fxi_column_set_vec3(normals, mesh->indices[corner], mesh->normals[corner]);
    return FX_OK;
}

FX_LINKAGE fx_status fx_skin_mesh(const fx_skin *skin, const fx_region *bones, size_t bone_count, float scale,
                                  fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    FXI_NEED(skin);
    fx_mesh *made = NULL;
    fx_status status = fxi_skin_copy_mesh(&skin->host, skin->mesh, &made, error);
    if (status == FX_OK) status = fxi_skin_fill_mesh(skin, bones, bone_count, scale, made, error);
    if (status == FX_OK) *mesh = made;
    if (status != FX_OK) fx_mesh_destroy(made);
    return status;
}

/* ==== 8 Carriers ====================================================================================== */

/* ---- The turn that fits some pairs of vectors best ---- */

typedef struct fxi_turn_fit {
    double m[3][3]; /* the sum of weight * rest[row] * now[column] */
} fxi_turn_fit;

FXI_INLINE double fxi_d3_at(fx_dvec3 v, int axis) {
    return axis == 0 ? v.x : axis == 1 ? v.y : v.z;
}

FXI_INLINE double fxi_carry_dot(fx_dvec3 a, fx_dvec3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

FXI_INLINE fx_dvec3 fxi_carry_cross(fx_dvec3 a, fx_dvec3 b) {
    return fx_d3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

FXI_INLINE fx_dvec3 fxi_carry_madd(fx_dvec3 a, fx_dvec3 b, double s) {
    return fx_d3_add(a, fx_d3_scale(b, s));
}

FXI_INLINE void fxi_turn_fit_add(fxi_turn_fit *fit, fx_dvec3 rest, fx_dvec3 now, double weight) {
    for (int r = 0; r < 3; r++)
        for (int c = 0; c < 3; c++) fit->m[r][c] += weight * fxi_d3_at(rest, r) * fxi_d3_at(now, c);
}

/* Squares a symmetric matrix of trace 1, and gives it that trace again. Returns what the trace was. */
static double fxi_turn_fit_square(double a[4][4]) {
    double b[4][4], trace = 0;
    for (int r = 0; r < 4; r++) {
        for (int c = 0; c < 4; c++)
            b[r][c] = a[r][0] * a[0][c] + a[r][1] * a[1][c] + a[r][2] * a[2][c] + a[r][3] * a[3][c];
        trace += b[r][r];
    }
    const double scale = 1 / trace;
    for (int n = 0; n < 16; n++) a[n / 4][n % 4] = b[n / 4][n % 4] * scale;
    return trace;
}

/* The leading eigenvector of Horn's matrix. Repeated squaring needs no first guess, and takes flat fits too. */
static fx_quat fxi_turn_fit_solve(const fxi_turn_fit *fit) {
    const double(*m)[3] = fit->m;
    double size = 0;
    for (int n = 0; n < 9; n++) size += m[n / 3][n % 3] * m[n / 3][n % 3];
    if (!(size > 0)) return fx_quat_identity();
    const double shift = sqrt(3 * size); /* leaves no eigenvalue negative */
    const double x = m[1][2] - m[2][1], y = m[2][0] - m[0][2], z = m[0][1] - m[1][0];
    const double xy = m[0][1] + m[1][0], yz = m[1][2] + m[2][1], zx = m[2][0] + m[0][2];
    double a[4][4] = {{m[0][0] + m[1][1] + m[2][2], x, y, z},
                      {x, m[0][0] - m[1][1] - m[2][2], xy, zx},
                      {y, xy, m[1][1] - m[2][2] - m[0][0], yz},
                      {z, zx, yz, m[2][2] - m[0][0] - m[1][1]}};
    for (int n = 0; n < 16; n++) a[n / 4][n % 4] = (a[n / 4][n % 4] + (n % 5 ? 0 : shift)) / (4 * shift);
    for (int pass = 0; pass < 40; pass++)
        if (fxi_turn_fit_square(a) > 1 - 1e-5) break;
    int best = 0;
    for (int r = 1; r < 4; r++) best = a[r][r] > a[best][best] ? r : best;
    const double *q = a[best], sign = q[0] < 0 ? -1 : 1;
    return fxi_quat_unit(
        fx_q4((float)(sign * q[1]), (float)(sign * q[2]), (float)(sign * q[3]), (float)(sign * q[0])));
}

/* ---- Binding ---- */

#define FXI_CARRY_CHORDS 6
/* of the body's diagonal: how far under the surface a point on it looks out from */
#define FXI_CARRY_DEPTH 2e-3f

/* A place on the surface. */
typedef struct fxi_carry_hold {
    uint32_t triangle;
    float u, v;   /* the weights of its second and third corners */
    float weight; /* its share of the point's position */
} fxi_carry_hold;

typedef struct fxi_carry_grip {
    fxi_carry_hold ends[FXI_CARRY_CHORDS][2]; /* of chords through the point */
    int chords;
    fx_vec3 offset; /* m at rest, from the holds' mean to the point */
    uint64_t id;
} fxi_carry_grip;

struct fx_carrier {
    fx_host host;
    fx_mesh *rest;
    fxi_carry_grip *grips;
    size_t count;
};

typedef struct fxi_carry_binding {
    fx_carrier *carrier;
    fx_bvh *bvh;
    const fx_column *positions, *anchors, *ids;
    float diagonal; /* m */
} fxi_carry_binding;

static fx_dvec3 fxi_carry_sample(const fx_column *column, const uint32_t *indices,
                                 const fxi_carry_hold *hold) {
    const uint32_t *corners = indices + 3 * (size_t)hold->triangle;
    const fx_dvec3 a = fx_d3_from(fxi_column_vec3(column, corners[0]));
    const fx_dvec3 ab = fx_d3_sub(fx_d3_from(fxi_column_vec3(column, corners[1])), a);
    const fx_dvec3 ac = fx_d3_sub(fx_d3_from(fxi_column_vec3(column, corners[2])), a);
    return fxi_carry_madd(fxi_carry_madd(a, ab, (double)hold->u), ac, (double)hold->v);
}

/* The weighted mean of a column over a grip's holds, and its difference along each chord. */
static fx_dvec3 fxi_carry_gather(const fxi_carry_grip *grip, const fx_column *column, const uint32_t *indices,
                                 fx_dvec3 *chords) {
    fx_dvec3 sum = fx_d3(0, 0, 0);
    double total = 0;
    for (int c = 0; c < grip->chords; c++) {
        const fxi_carry_hold *ends = grip->ends[c];
        const fx_dvec3 a = fxi_carry_sample(column, indices, ends),
                       b = fxi_carry_sample(column, indices, ends + 1);
        sum = fxi_carry_madd(fxi_carry_madd(sum, a, (double)ends[0].weight), b, (double)ends[1].weight);
        total += (double)ends[0].weight + (double)ends[1].weight;
        chords[c] = fx_d3_sub(b, a);
    }
    return fx_d3_scale(sum, 1 / total);
}

/* A place that is clearly inside the body: p itself, or else just under the surface that is nearest to it. */
static fx_vec3 fxi_carry_eye(const fxi_carry_binding *job, fx_vec3 p) {
    const fx_mesh *rest = job->carrier->rest;
    const float depth = FXI_CARRY_DEPTH * job->diagonal;
    const fx_hit hit = fx_bvh_nearest(job->bvh, 0, p, fx_bvh_contains(job->bvh, 0, p) ? depth / 8 : FX_FAR);
    if (!hit.found) return p;
    fx_vec3 inward = fx_v3(0, 0, 0); /* away from the triangle's edges, under which there may be nothing */
    for (size_t c = 0; c < 3; c++) {
        const fx_vec3 corner = rest->positions[rest->indices[3 * (size_t)hit.triangle + c]];
        inward = fx_v3_madd(inward, fx_v3_sub(corner, hit.position), 1.0f / 3);
    }
    const fx_vec3 seat = fx_v3_madd(hit.position, fx_v3_unit(inward), fx_minf(depth, fx_v3_length(inward)));
    const fx_vec3 start = fx_v3_madd(seat, hit.normal, -depth / 32);
    const fx_hit back = fx_bvh_cast(job->bvh, 0, start, fx_v3_madd(start, hit.normal, -2 * depth));
    return fx_v3_madd(start, hit.normal, back.found ? -back.distance / 2 : -depth);
}

/* Along each chord, the ends are weighted so as to meet at the eye. Short chords count for most, since a long one
   may run past a joint. These are mean value coordinates, sampled along the axes of an icosahedron. */
static void fxi_carry_cast_chords(const fxi_carry_binding *job, fx_vec3 eye, fxi_carry_grip *grip) {
    for (int c = 0; c < FXI_CARRY_CHORDS; c++) {
        const fx_vec3 way = fx_v3_madd(fx_v3_scale(fxi_unit_axis(c % 3), 0.85065f),
                                       fxi_unit_axis((c + 1) % 3), c < 3 ? 0.52573f : -0.52573f);
        const fx_hit hits[2] = {fx_bvh_cast(job->bvh, 0, eye, fx_v3_madd(eye, way, -job->diagonal)),
                                fx_bvh_cast(job->bvh, 0, eye, fx_v3_madd(eye, way, job->diagonal))};
        if (!hits[0].found || !hits[1].found) continue;
        const float lengths[2] = {hits[0].distance / job->diagonal + 1e-7f,
                                  hits[1].distance / job->diagonal + 1e-7f};
        for (int end = 0; end < 2; end++) {
            const fxi_carry_hold hold = {hits[end].triangle, hits[end].weights[1], hits[end].weights[2],
                                         1 / (lengths[end] * (lengths[0] + lengths[1]))};
            grip->ends[grip->chords][end] = hold;
        }
        grip->chords++;
    }
}

/* Where there is no inside to look out from, the nearest triangle's edges are the chords. */
static void fxi_carry_grip_triangle(const fxi_carry_binding *job, fx_vec3 p, fxi_carry_grip *grip) {
    const fx_hit hit = fx_bvh_nearest(job->bvh, 0, p, FX_FAR);
    for (int c = 0; c < 3; c++) {
        for (int end = 0; end < 2; end++) {
            const int corner = (c + end) % 3;
            const fxi_carry_hold hold = {hit.triangle, corner == 1 ? 1.0f : 0, corner == 2 ? 1.0f : 0,
                                         hit.found ? hit.weights[corner] : 1};
            grip->ends[c][end] = hold;
        }
    }
    grip->chords = 3;
}

static void fxi_carry_bind_point(void *user, size_t index, int worker) {
    const fxi_carry_binding *job = (const fxi_carry_binding *)user;
    const fx_mesh *rest = job->carrier->rest;
    fxi_carry_grip *grip = &job->carrier->grips[index];
    const fx_vec3 p = fxi_column_vec3(job->positions, index);
    fx_vec3 home = job->anchors ? fxi_column_vec3(job->anchors, index) : p;
    (void)worker;
    const bool apart = fx_v3_distance(home, p) > 0;
    if (apart && fx_bvh_contains(job->bvh, 0, home) && !fx_bvh_cast(job->bvh, 0, home, p).found) home = p;
    fxi_carry_cast_chords(job, fxi_carry_eye(job, home), grip);
    if (grip->chords < 3) fxi_carry_grip_triangle(job, home, grip);
    fx_dvec3 chords[FXI_CARRY_CHORDS];
    const fx_dvec3 mean = fxi_carry_gather(grip, fx_points_column(rest->vertices, 0), rest->indices, chords);
    grip->offset = fx_v3_from(fx_d3_sub(fx_d3_from(p), mean));
    grip->id = index + 1;
    if (job->ids) memcpy(&grip->id, fx_column_at(job->ids, index, 0), sizeof grip->id);
}

static fx_status fxi_carry_need_rest(const fx_mesh *rest, fx_error *error) {
    FXI_NEED_MESH(rest);
    const fx_triangles triangles = fx_mesh_triangles(rest);
    FXI_TRY(fxi_need_triangles(&triangles, error));
    return rest->triangle_count ? FX_OK : FXI_FAIL(error, FX_INVALID, "the rest mesh has no triangles");
}

static fx_status fxi_carry_tree(const fx_host *host, fx_triangles triangles, fx_bvh **bvh, fx_error *error) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = triangles;
    desc.host = *host;
    return fx_bvh_create(&desc, bvh, error);
}

static fx_status fxi_carry_bind(fxi_carry_binding *job, const fx_mesh *rest, fx_error *error) {
    fx_carrier *carrier = job->carrier;
    FXI_TRY(fxi_skin_copy_mesh(&carrier->host, rest, &carrier->rest, error));
    FXI_NEW(&carrier->host, carrier->grips, fxi_carry_grip, carrier->count);
    FXI_TRY(fxi_carry_tree(&carrier->host, fx_mesh_triangles(rest), &job->bvh, error));
    const fx_bounds box = fx_bvh_bounds(job->bvh);
    job->diagonal = fx_maxf(fx_v3_distance(box.lo, box.hi), 1 / FXI_HUGE);
    fx_parallel_for(&carrier->host, carrier->count, fxi_carry_bind_point, job);
    return FX_OK;
}

FX_LINKAGE fx_status fx_carrier_create(const fx_mesh *rest, const fx_points *points, const fx_host *host,
                                       fx_carrier **carrier, fx_error *error) {
    FXI_NEED(carrier);
    *carrier = NULL;
    FXI_NEED(points);
    const fx_host own = fxi_host_or_default(host);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_TRY(fxi_carry_need_rest(rest, error));
    fxi_carry_binding job;
    FXI_CLEAR(job);
    FXI_TRY(fxi_find_positions("points", points, FXI_HUGE, &job.positions, error));
    FXI_TRY(fxi_find_floats(points, "anchor", 3, false, &job.anchors, error));
    FXI_TRY(fxi_need_values("points", job.anchors, points->count, -FXI_HUGE, FXI_HUGE, error));
    job.ids = fx_points_find(points, "id");
    if (job.ids) FXI_TRY(fxi_need_column(job.ids, FX_UINT64, 1, error));
    FXI_NEW(&own, job.carrier, fx_carrier, 1);
    job.carrier->host = own;
    job.carrier->count = points->count;
    const fx_status status = fxi_carry_bind(&job, rest, error);
    fx_bvh_destroy(job.bvh);
    if (status == FX_OK) *carrier = job.carrier;
    if (status != FX_OK) fx_carrier_destroy(job.carrier);
    return status;
}

FX_LINKAGE void fx_carrier_destroy(fx_carrier *carrier) {
    if (!carrier) return;
    fx_mesh_destroy(carrier->rest);
    fxi_release(&carrier->host, carrier->grips);
    fxi_release(&carrier->host, carrier);
}

/* ---- Moving ---- */

typedef struct fxi_carry_motion {
    fx_pose pose;
    fx_vec3 velocity, spin; /* m/s, rad/s */
} fxi_carry_motion;

/* The columns of a set of poses. */
typedef struct fxi_carry_poses {
    const fx_column *position, *orientation, *velocity, *spin;
} fxi_carry_poses;

static fx_status fxi_carry_find_poses(const fx_points *points, fxi_carry_poses *poses, fx_error *error) {
    FXI_TRY(fxi_find_floats(points, "position", 3, true, &poses->position, error));
    FXI_TRY(fxi_find_floats(points, "orientation", 4, true, &poses->orientation, error));
    FXI_TRY(fxi_find_floats(points, "velocity", 3, true, &poses->velocity, error));
    return fxi_find_floats(points, "angular_velocity", 3, true, &poses->spin, error);
}

static fx_status fxi_carry_add_poses(fx_points *points, fx_error *error) {
    FXI_TRY(fxi_points_require(points, "position", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(points, "orientation", FX_FLOAT32, 4, error));
    FXI_TRY(fxi_points_require(points, "velocity", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(points, "angular_velocity", FX_FLOAT32, 3, error));
    return fxi_points_require(points, "id", FX_UINT64, 1, error);
}

/* Into columns that fxi_carry_add_poses made. */
static void fxi_carry_set_pose(const fxi_carry_poses *poses, size_t index, const fxi_carry_motion *motion) {
    fxi_column_set_vec3(poses->position, index, motion->pose.position);
    memcpy(fx_column_at(poses->orientation, index, 0), &motion->pose.rotation, sizeof(fx_quat));
    fxi_column_set_vec3(poses->velocity, index, motion->velocity);
    fxi_column_set_vec3(poses->spin, index, motion->spin);
}

/* `velocities` gets the vertices' column, or NULL. */
static fx_status fxi_carry_need_animated(const fx_mesh *rest, const fx_mesh *animated,
                                         const fx_column **velocities, fx_error *error) {
    FXI_NEED_MESH(animated);
    if (animated->vertex_count != rest->vertex_count || animated->triangle_count != rest->triangle_count) {
        return FXI_FAIL(
            error, FX_INVALID,
            "the topology changes: the animated mesh has %lu vertices and %lu triangles, but the rest "
            "pose has %lu and %lu; only the vertices' positions may differ",
            (unsigned long)animated->vertex_count, (unsigned long)animated->triangle_count,
            (unsigned long)rest->vertex_count, (unsigned long)rest->triangle_count);
    }
    for (size_t corner = 0; corner < 3 * rest->triangle_count; corner++) {
        if (animated->indices[corner] == rest->indices[corner]) continue;
        return FXI_FAIL(
            error, FX_INVALID,
            "the topology changes: triangle %lu of the animated mesh joins other vertices than in the "
            "rest pose; only the vertices' positions may differ",
            (unsigned long)(corner / 3));
    }
    FXI_TRY(
        fxi_need_vertices("animated", animated->positions, sizeof(fx_vec3), animated->vertex_count, error));
    FXI_TRY(fxi_find_floats(animated->vertices, "velocity", 3, false, velocities, error));
    return fxi_need_values("animated", *velocities, animated->vertex_count, -FXI_HUGE, FXI_HUGE, error);
}

typedef struct fxi_carry_moving {
    const fx_carrier *carrier;
    const fx_column *positions, *velocities; /* of the animated vertices */
    fxi_carry_poses poses;
    const fx_column *ids;
} fxi_carry_moving;

/* A grip's chords at rest and now, and what each counts for in its turn. */
typedef struct fxi_carry_chords {
    fx_dvec3 rest[FXI_CARRY_CHORDS], now[FXI_CARRY_CHORDS], rates[FXI_CARRY_CHORDS];
    double weights[FXI_CARRY_CHORDS];
    int count;
} fxi_carry_chords;

static fx_quat fxi_carry_turn(fxi_carry_chords *chords) {
    double squares[FXI_CARRY_CHORDS], reach = 0;
    for (int c = 0; c < chords->count; c++) {
        squares[c] = fxi_carry_dot(chords->rest[c], chords->rest[c]);
        reach += sqrt(squares[c]) / chords->count;
    }
    fxi_turn_fit fit;
    FXI_CLEAR(fit);
    for (int c = 0; c < chords->count; c++) {
        /* Long chords are bent by joints, and very short ones by rounding. */
        const double soft = squares[c] + reach * reach / 16;
        chords->weights[c] = soft > 0 ? reach / (soft * sqrt(soft)) : 0;
        fxi_turn_fit_add(&fit, chords->rest[c], chords->now[c], chords->weights[c]);
    }
    return fxi_turn_fit_solve(&fit);
}

/* The rate of that turn: the best fit leaves no torque between the turned chords and the real ones, at any time. */
static fx_vec3 fxi_carry_spin(const fxi_carry_chords *chords, fx_quat turn) {
    fx_affine inertia, inverse;
    fx_dvec3 momentum = fx_d3(0, 0, 0);
    FXI_CLEAR(inertia);
    for (int c = 0; c < chords->count; c++) {
        const fx_vec3 turned = fx_quat_rotate(turn, fx_v3_from(chords->rest[c]));
        const fx_dvec3 arm = fx_d3_scale(fx_d3_from(turned), chords->weights[c]), now = chords->now[c];
        momentum = fx_d3_add(momentum, fxi_carry_cross(arm, chords->rates[c]));
        for (int r = 0; r < 3; r++) {
            inertia.m[r][r] += fxi_carry_dot(arm, now);
            for (int k = 0; k < 3; k++) inertia.m[r][k] -= fxi_d3_at(arm, r) * fxi_d3_at(now, k);
        }
    }
    if (!fx_affine_invert(&inertia, &inverse)) return fx_v3(0, 0, 0);
    return fx_v3_from(fx_affine_vector(&inverse, momentum));
}

static void fxi_carry_move_point(void *user, size_t index, int worker) {
    const fxi_carry_moving *job = (const fxi_carry_moving *)user;
    const fx_mesh *rest = job->carrier->rest;
    const fxi_carry_grip *grip = &job->carrier->grips[index];
    fxi_carry_chords chords;
    fxi_carry_motion motion;
    (void)worker;
    FXI_CLEAR(motion);
    chords.count = grip->chords;
    fxi_carry_gather(grip, fx_points_column(rest->vertices, 0), rest->indices, chords.rest);
    const fx_dvec3 mean = fxi_carry_gather(grip, job->positions, rest->indices, chords.now);
    motion.pose.rotation = fxi_carry_turn(&chords);
    const fx_vec3 offset = fx_quat_rotate(motion.pose.rotation, grip->offset);
    motion.pose.position = fx_v3_from(fx_d3_add(mean, fx_d3_from(offset)));
    if (job->velocities) {
        const fx_vec3 drift =
            fx_v3_from(fxi_carry_gather(grip, job->velocities, rest->indices, chords.rates));
        motion.spin = fxi_carry_spin(&chords, motion.pose.rotation);
        motion.velocity = fx_v3_add(drift, fx_v3_cross(motion.spin, offset));
    }
    fxi_carry_set_pose(&job->poses, index, &motion);
    memcpy(fx_column_at(job->ids, index, 0), &grip->id, sizeof grip->id);
}

/* Ends a call that makes a point set: hands it over, or destroys it. */
static fx_status fxi_carry_hand_over(fx_status status, fx_points **points) {
    if (status == FX_OK) return FX_OK;
    fx_points_destroy(*points);
    *points = NULL;
    return status;
}

FX_LINKAGE fx_status fx_carrier_move(const fx_carrier *carrier, const fx_mesh *animated, fx_points **poses,
                                     fx_error *error) {
    FXI_NEED(poses);
    *poses = NULL;
    FXI_NEED(carrier);
    fxi_carry_moving job;
    FXI_TRY(fxi_carry_need_animated(carrier->rest, animated, &job.velocities, error));
    FXI_TRY(fx_points_create(carrier->count, &carrier->host, poses, error));
    fx_status status = fxi_carry_add_poses(*poses, error);
    if (status == FX_OK) status = fxi_carry_find_poses(*poses, &job.poses, error);
    job.carrier = carrier;
    job.positions = fx_points_column(animated->vertices, 0);
    job.ids = fx_points_find(*poses, "id");
    if (status == FX_OK) fx_parallel_for(&carrier->host, carrier->count, fxi_carry_move_point, &job);
    return fxi_carry_hand_over(status, poses);
}

static float fxi_carry_average(const fxi_carry_grip *grip, const uint32_t *indices, const float *values) {
    float sum = 0, total = 0;
    for (int n = 0; n < 2 * grip->chords; n++) {
        const fxi_carry_hold *hold = &grip->ends[n / 2][n % 2];
        const uint32_t *corners = indices + 3 * (size_t)hold->triangle;
        const float first = values[corners[0]];
        sum += hold->weight *
               (first + hold->u * (values[corners[1]] - first) + hold->v * (values[corners[2]] - first));
        total += hold->weight;
    }
    return sum / total;
}

FX_LINKAGE fx_status fx_carrier_average(const fx_carrier *carrier, const float *of_vertices, float *of_points,
                                        fx_error *error) {
    FXI_NEED(carrier);
    FXI_NEED(of_vertices);
    if (carrier->count > 0) FXI_NEED(of_points);
    for (size_t v = 0; v < carrier->rest->vertex_count; v++)
        FXI_TRY(fxi_blame_item(fxi_need_range("value", &of_vertices[v], -FXI_HUGE, FXI_HUGE, error),
                               "of_vertices", v, error));
    for (size_t i = 0; i < carrier->count; i++)
        of_points[i] = fxi_carry_average(&carrier->grips[i], carrier->rest->indices, of_vertices);
    return FX_OK;
}

/* ==== 9 Dicing ======================================================================================== */

/* The mesh is first made a solid: closed, and facing outward. On each level its triangles are cut by the lattice's
   planes, the cuts are capped, and the faces of each cell fall into bits. Cells that meet share their vertices by
   number, never by place, so pieces close and fit whatever the rounding, even where the body passes through itself. */

/* An array that grows. All zero is empty. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FXI_DICE_LIST(type)                                                                                  \
    struct {                                                                                                 \
        type *at;                                                                                            \
        size_t count;                                                                                        \
        fxi_buffer buffer;                                                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* `at` is the address of the list's pointer, whatever its type. */
static fx_status fxi_dice_grow(const fx_host *host, fxi_buffer *buffer, size_t count, size_t size, void *at,
                               fx_error *error) {
    if (count > FXI_MESH_LIMIT)
        return FXI_FAIL(error, FX_TOO_LARGE, "the pieces would have over %u faces; use larger cubes",
                        FXI_MESH_LIMIT);
    FXI_TRY(fxi_reserve(host, buffer, count, size, error));
    memcpy(at, &buffer->data, sizeof buffer->data);
    return FX_OK;
}

#define FXI_DICE_ROOM(host, list, room)                                                                      \
    FXI_TRY(fxi_dice_grow(host, &(list).buffer, room, sizeof *(list).at, (void *)&(list).at, error))
#define FXI_DICE_PUSH(host, list, item)                                                                      \
    do {                                                                                                     \
        FXI_DICE_ROOM(host, list, (list).count + 1);                                                         \
        (list).at[(list).count++] = (item);                                                                  \
    } while (0)

#define FXI_DICE_LEAST_BOX 0.3 /* of an edge */

/* A vertex of the solid, as a mean of the mesh's. */
typedef struct fxi_dice_blend {
    uint32_t vertices[3];
    float weights[3];
} fxi_dice_blend;

/* A triangle of the solid. */
typedef struct fxi_dice_triangle {
    uint32_t vertices[3];
    uint32_t source;     /* the mesh's triangle that it looks like, or FXI_NONE for a patch */
    float weights[3][3]; /* of that one's corners, at each of its own */
} fxi_dice_triangle;

/* A vertex of the pieces. */
typedef struct fxi_dice_vertex {
    fx_dvec3 p;        /* cells of its level */
    uint32_t triangle; /* of the solid, that it lies on; FXI_NONE for a corner of the lattice */
    float u, v;        /* the weights of that one's second and third corners */
    uint32_t planes;   /* a bit for each axis along which it lies on a plane of the lattice */
} fxi_dice_vertex;

/* A triangle of a piece, facing out of it. */
typedef struct fxi_dice_side {
    uint32_t corners[3];
    uint32_t piece;
    uint32_t triangle; /* of the solid, or FXI_NONE for a cap */
    uint32_t twin; /* of a cap: the same in the next piece, with its last two corners swapped; or FXI_NONE */
    int facing;    /* of a cap: twice its axis, plus 1 if it faces up that axis */
} fxi_dice_side;

/* Its sides, corners and children run up to the next piece's. Past level 0, a whole cube stores no sides or corners. */
typedef struct fxi_dice_piece {
    uint64_t cell;
    fx_vec3 centre, half_size; /* m */
    float volume;              /* m^3 */
    uint32_t parent, first_child, first_side, first_corner;
    bool whole;
} fxi_dice_piece;

typedef struct fxi_dice_level {
    double edge; /* m */
    FXI_DICE_LIST(fxi_dice_vertex) vertices;
    FXI_DICE_LIST(uint32_t) corners; /* each piece's own vertices */
    fxi_dice_side *sides;
    fxi_dice_piece *pieces; /* and one more, past the end */
    uint32_t count;
    uint64_t first_id;
    fx_points *points;
} fxi_dice_level;

struct fx_dice {
    fx_host host;
    fx_dice_info info;
    fx_mesh *rest;
    uint32_t *welded;   /* for each of its vertices, the first in the same place */
    uint32_t *piece_of; /* and its piece on level 0 */
    FXI_DICE_LIST(fxi_dice_blend) blends;
    FXI_DICE_LIST(fxi_dice_triangle) triangles;
    fx_dvec3 origin; /* m: the lattice's */
    fxi_dice_level levels[FX_DICE_LEVELS];
    FXI_DICE_LIST(uint32_t) bonds;
};

static fx_dvec3 fxi_dice_blended(const fxi_dice_blend *blend, const fx_column *column) {
    const fxi_carry_hold hold = {0, blend->weights[1], blend->weights[2], 1};
    return fxi_carry_sample(column, blend->vertices, &hold);
}

static fx_dvec3 fxi_dice_rest_of(const fx_dice *dice, size_t vertex) {
    return fxi_dice_blended(&dice->blends.at[vertex], fx_points_column(dice->rest->vertices, 0));
}

FXI_INLINE fx_vec3 fxi_dice_place(const fx_dice *dice, const fxi_dice_level *level, fx_dvec3 p) {
    return fx_v3_from(fxi_carry_madd(dice->origin, p, level->edge));
}

FXI_INLINE fx_dvec3 fxi_dice_cell_corner(uint64_t cell) {
    return fx_d3(fxi_key_at(cell, 0), fxi_key_at(cell, 1), fxi_key_at(cell, 2));
}

/* ---- Making a solid ---- */

#define FXI_DICE_OVERLAP 0.01     /* the share of the volume within two shells, past which they are wrapped */
#define FXI_DICE_WRAP_CELLS 60000 /* the wrapping's cells, as the area over one's face */

typedef struct fxi_dice_closer {
    fx_dice *dice;
    fx_bvh *given, *patched; /* the mesh, and the solid before it is wrapped */
    fx_triangles rest;       /* which the adjacency borrows */
    fxi_adjacency adjacency;
    bool *flipped; /* for each triangle */
    uint32_t *indices;
    fx_grid *field;
    fx_mesh *wrapping;
} fxi_dice_closer;

static fx_status fxi_dice_add_triangle(fx_dice *dice, const uint32_t *vertices, uint32_t source, bool flipped,
                                       fx_error *error) {
    if (vertices[0] == vertices[1] || vertices[1] == vertices[2] || vertices[2] == vertices[0]) return FX_OK;
    fxi_dice_triangle triangle;
    FXI_CLEAR(triangle);
    triangle.source = source;
    for (int c = 0; c < 3; c++) {
        const int from = flipped ? (3 - c) % 3 : c;
        triangle.vertices[c] = vertices[from];
        triangle.weights[c][from] = 1;
    }
    FXI_DICE_PUSH(&dice->host, dice->triangles, triangle);
    return FX_OK;
}

static fx_status fxi_dice_weld(fxi_dice_closer *job, fx_error *error) {
    fx_dice *dice = job->dice;
    const fx_mesh *rest = dice->rest;
    FXI_NEW(&dice->host, dice->welded, uint32_t, rest->vertex_count);
    for (size_t v = 0; v < rest->vertex_count; v++) {
        const uint32_t first = dice->welded[v] = job->adjacency.welded[v];
        const fxi_dice_blend blend = {{first, first, first}, {1, 0, 0}};
        FXI_DICE_PUSH(&dice->host, dice->blends, blend);
    }
    FXI_NEW(&dice->host, job->flipped, bool, rest->triangle_count);
    for (uint32_t f = 0; f < job->given->face_count; f++)
        job->flipped[job->given->faces[f].triangle] = job->given->faces[f].outward < 0;
    for (uint32_t t = 0; t < rest->triangle_count; t++) {
        uint32_t vertices[3];
        for (size_t c = 0; c < 3; c++) vertices[c] = fxi_corner_vertex(&job->adjacency, 3 * (size_t)t, c);
        FXI_TRY(fxi_dice_add_triangle(dice, vertices, t, job->flipped[t], error));
    }
    return FX_OK;
}

/* How many more triangles run up the edge that begins at `first` in the sorted list than down it. */
static int fxi_dice_edge_balance(const fxi_dice_closer *job, size_t first) {
    int balance = 0;
    for (size_t e = first, end = first + fxi_edge_uses(&job->adjacency, first); e < end; e++) {
        const uint32_t corner = job->adjacency.corners[e];
        balance += fxi_edge_rises(&job->adjacency, corner) != job->flipped[corner / 3] ? 1 : -1;
    }
    return balance;
}

/* Covers each hole with a fan from one vertex of its rim. */
static fx_status fxi_dice_patch(fxi_dice_closer *job, fx_error *error) {
    const fxi_adjacency *adjacency = &job->adjacency;
    uint32_t *rims = adjacency->links;
    for (uint32_t v = 0; v < job->dice->rest->vertex_count; v++) rims[v] = v;
    for (size_t e = 0; e < adjacency->edge_count; e += fxi_edge_uses(adjacency, e)) {
        if (!fxi_dice_edge_balance(job, e)) continue;
        fxi_unite(rims, (uint32_t)(adjacency->edges[e] >> 32), (uint32_t)adjacency->edges[e]);
        job->dice->info.closing = FX_CLOSED_BY_PATCHES;
    }
    for (size_t e = 0; e < adjacency->edge_count; e += fxi_edge_uses(adjacency, e)) {
        const uint32_t low = (uint32_t)(adjacency->edges[e] >> 32);
        const uint32_t fan[3] = {fxi_root(rims, low), low, (uint32_t)adjacency->edges[e]};
        const int balance = fxi_dice_edge_balance(job, e);
        for (int n = 0; n < abs(balance); n++)
            FXI_TRY(fxi_dice_add_triangle(job->dice, fan, FXI_NONE, balance > 0, error));
    }
    return FX_OK;
}

typedef struct fxi_dice_measures {
    fx_bounds box;       /* m */
    double volume, area; /* m^3, m^2 */
    double shadows;      /* m^2: its area as seen along each axis, added up */
} fxi_dice_measures;

static fxi_dice_measures fxi_dice_measure_solid(const fx_dice *dice) {
    fxi_dice_measures solid = {fx_bounds_empty(), 0, 0, 0};
    const fx_dvec3 origin = fx_d3_from(dice->rest->positions[dice->rest->indices[0]]);
    for (size_t t = 0; t < dice->triangles.count; t++) {
        fx_dvec3 p[3];
        for (int c = 0; c < 3; c++) {
            p[c] = fxi_dice_rest_of(dice, dice->triangles.at[t].vertices[c]);
            solid.box = fx_bounds_add(solid.box, fx_v3_from(p[c]));
        }
        const fx_dvec3 normal = fxi_carry_cross(fx_d3_sub(p[1], p[0]), fx_d3_sub(p[2], p[0]));
        solid.volume += fxi_carry_dot(fx_d3_sub(p[0], origin), normal) / 6;
        solid.area += sqrt(fxi_carry_dot(normal, normal)) / 2;
        solid.shadows += (fabs(normal.x) + fabs(normal.y) + fabs(normal.z)) / 2;
    }
    return solid;
}

static bool fxi_dice_shells_overlap(const fx_bvh *bvh) {
    const fx_bounds box = fx_bvh_bounds(bvh);
    double inside = 0, twice = 0;
    for (uint64_t n = 0; n < 20000; n++) {
        const fx_vec3 p = fx_v3(fx_lerpf(box.lo.x, box.hi.x, fx_random(1, n)),
                                fx_lerpf(box.lo.y, box.hi.y, fx_random(2, n)),
                                fx_lerpf(box.lo.z, box.hi.z, fx_random(3, n)));
        const float winding = fxi_winding(bvh, 0, p);
        inside += winding > 0.5f;
        twice += winding > 1.5f;
    }
    return twice > FXI_DICE_OVERLAP * inside;
}

/* Gives a triangle of the wrapping the look of the mesh's nearest. */
static void fxi_dice_dress(const fxi_dice_closer *job, fxi_dice_triangle *triangle) {
    const fx_mesh *rest = job->dice->rest;
    fx_vec3 p[3], middle = fx_v3(0, 0, 0);
    for (int c = 0; c < 3; c++) {
        p[c] = fx_v3_from(fxi_dice_rest_of(job->dice, triangle->vertices[c]));
        middle = fx_v3_madd(middle, p[c], 1.0f / 3);
    }
    triangle->source = fx_bvh_nearest(job->given, 0, middle, FX_FAR).triangle;
    fxi_triangle source;
    FXI_CLEAR(source);
    for (size_t c = 0; c < 3; c++)
        source.p[c] = rest->positions[rest->indices[3 * (size_t)triangle->source + c]];
    for (int c = 0; c < 3; c++) fxi_nearest_on_triangle(p[c], &source, triangle->weights[c]);
}

/* Replaces the solid by a contour of its shells' union, whose vertices are drawn onto it and so follow the mesh's. */
static fx_status fxi_dice_wrap(fxi_dice_closer *job, double area, fx_error *error) {
    fx_dice *dice = job->dice;
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = (float)sqrt(area / FXI_DICE_WRAP_CELLS);
    sampling.band = 2;
    sampling.host = dice->host;
    FXI_TRY(fx_sdf_create(&sampling, job->patched, &job->field, error));
    FXI_TRY(fx_field_contour(job->field, false, &job->wrapping, error));
    dice->info.closing = FX_CLOSED_BY_WRAPPING;
    dice->blends.count = dice->triangles.count = 0;
    for (size_t v = 0; v < job->wrapping->vertex_count; v++) {
        const fx_hit hit = fx_bvh_nearest(job->patched, 0, job->wrapping->positions[v], FX_FAR);
        fxi_dice_blend blend;
        memcpy(blend.vertices, job->indices + 3 * (size_t)hit.triangle, sizeof blend.vertices);
        memcpy(blend.weights, hit.weights, sizeof blend.weights);
        FXI_DICE_PUSH(&dice->host, dice->blends, blend);
    }
    for (size_t t = 0; t < job->wrapping->triangle_count; t++)
        FXI_TRY(fxi_dice_add_triangle(dice, job->wrapping->indices + 3 * t, 0, false, error));
    for (size_t t = 0; t < dice->triangles.count; t++) fxi_dice_dress(job, &dice->triangles.at[t]);
    return FX_OK;
}

/* ---- Fitting the lattice ---- */

#define FXI_DICE_SPAN 100000 /* of the finest cubes, along the body */

/* Half of the cells that the surface passes through are counted in the volume already. */
static double fxi_dice_estimate(const fxi_dice_measures *solid, double edge) {
    return (solid->volume / edge + solid->shadows / 2) / (edge * edge);
}

static double fxi_dice_edge_for(const fxi_dice_measures *solid, double cubes) {
    double edge = cbrt(solid->volume / cubes);
    for (int pass = 0; pass < 20; pass++) edge *= cbrt(fxi_dice_estimate(solid, edge) / cubes);
    return edge;
}

/* Centres the lattice on the body, with a cell to spare so that no coordinate is negative. */
static fx_status fxi_dice_fit(fx_dice *dice, const fx_dice_desc *desc, const fxi_dice_measures *solid,
                              fx_error *error) {
    if (!(solid->volume > 1e-7 * solid->area * sqrt(solid->area)))
        return FXI_FAIL(error, FX_INVALID, "the rest mesh encloses no volume, so there is nothing to dice");
    const fx_dvec3 lo = fx_d3_from(solid->box.lo), size = fx_d3_sub(fx_d3_from(solid->box.hi), lo);
    const double longest = fmax(size.x, fmax(size.y, size.z)), split = 1 << (desc->levels - 1);
    const double edge = desc->cube_size > 0
                            ? (double)desc->cube_size
                            : (double)(float)(split * fxi_dice_edge_for(solid, (double)desc->cubes));
    if (edge > longest * (1 + 1e-6)) {
        return FXI_FAIL(error, FX_INVALID, "a cube of %g m is larger than the body, which is %g m long; %s",
                        edge, longest,
                        desc->cube_size > 0 ? "lower cube_size" : "ask for more cubes or fewer levels");
    }
    const double cubes = fxi_dice_estimate(solid, edge / split);
    if (cubes > 1.001 * FX_DICE_LIMIT || longest * split / edge > FXI_DICE_SPAN) {
        return FXI_FAIL(
            error, FX_TOO_LARGE,
            "a cube_size of %g m with %d level(s) gives about %.3g cubes, %.0f along the body; the limits "
            "are %d and %d",
            edge, desc->levels, cubes, longest * split / edge, FX_DICE_LIMIT, FXI_DICE_SPAN);
    }
    const fx_dvec3 cells =
        fx_d3(ceil(size.x / edge - 1e-4), ceil(size.y / edge - 1e-4), ceil(size.z / edge - 1e-4));
    dice->origin = fxi_carry_madd(fxi_carry_madd(lo, size, 0.5), fx_d3_add(cells, fx_d3(2, 2, 2)), -edge / 2);
    dice->info.cube_size = (float)edge;
    dice->info.volume = solid->volume;
    for (int level = 0; level < desc->levels; level++) dice->levels[level].edge = edge / (1 << level);
    return FX_OK;
}

static fx_status fxi_dice_close_with(fxi_dice_closer *job, const fx_dice_desc *desc, fx_error *error) {
    fx_dice *dice = job->dice;
    fx_triangles triangles = job->rest = fx_mesh_triangles(dice->rest);
    FXI_TRY(fxi_carry_tree(&dice->host, triangles, &job->given, error));
    FXI_TRY(fxi_adjacency_build(&dice->host, &job->rest, &job->adjacency, error));
    fxi_count_edges(&job->adjacency, &dice->info.topology);
    fxi_count_shells(&job->adjacency, &dice->info.topology, NULL);
    FXI_TRY(fxi_dice_weld(job, error));
    FXI_TRY(fxi_dice_patch(job, error));
    fxi_dice_measures solid = fxi_dice_measure_solid(dice);
    FXI_TRY(fxi_dice_fit(dice, desc, &solid, error));
    if (dice->info.topology.shells < 2) return FX_OK;

    FXI_NEW(&dice->host, job->indices, uint32_t, 3 * dice->triangles.count);
    for (size_t t = 0; t < dice->triangles.count; t++)
        memcpy(job->indices + 3 * t, dice->triangles.at[t].vertices, 3 * sizeof(uint32_t));
    triangles.indices = job->indices;
    triangles.count = dice->triangles.count;
    FXI_TRY(fxi_carry_tree(&dice->host, triangles, &job->patched, error));
    if (!fxi_dice_shells_overlap(job->patched)) return FX_OK;
    FXI_TRY(fxi_dice_wrap(job, solid.area, error));
    solid = fxi_dice_measure_solid(dice);
    return fxi_dice_fit(dice, desc, &solid, error);
}

static fx_status fxi_dice_close(fx_dice *dice, const fx_dice_desc *desc, fx_error *error) {
    fxi_dice_closer job;
    FXI_CLEAR(job);
    job.dice = dice;
    const fx_status status = fxi_dice_close_with(&job, desc, error);
    fx_bvh_destroy(job.given);
    fx_bvh_destroy(job.patched);
    fxi_adjacency_free(&dice->host, &job.adjacency);
    fxi_release(&dice->host, job.flipped);
    fxi_release(&dice->host, job.indices);
    fx_grid_destroy(job.field);
    fx_mesh_destroy(job.wrapping);
    return status;
}

/* ---- Cutting the surface ---- */

#define FXI_DICE_SHRINK 5e-7 /* cells of level 0 */
#define FXI_DICE_JITTER 5e-8
#define FXI_DICE_POLYGON 32 /* corners; a triangle that is cut by six planes has at most 9 */

/* A triangle of the surface in one cell, or of a cap between two. */
typedef struct fxi_dice_face {
    uint32_t vertices[3];
    uint32_t triangle;  /* of the solid, or FXI_NONE for a cap */
    uint32_t owners[2]; /* behind it and before it, or FXI_NONE: first cells, then bits */
    int axis;           /* up which a cap faces */
} fxi_dice_face;

/* Part of a cap's outline, which runs anticlockwise round the inside as seen from up its axis. */
typedef struct fxi_dice_edge {
    uint32_t from, to, next;
} fxi_dice_edge;

typedef struct fxi_dice_cell {
    uint32_t edges[3]; /* the first where the surface crosses each of its lower faces */
    int winding;       /* at its lowest corner: 1 inside, 0 outside, more where the body overlaps itself */
    int step;          /* from there to the next corner along x */
    uint32_t first; /* its first side, which is twice a face plus which of its owners; then its first bit */
    uint32_t root;  /* that of whatever is at its centre */
    bool cut;
} fxi_dice_cell;

/* Faces of one cell that hang together. */
typedef struct fxi_dice_bit {
    uint32_t cell;
    uint32_t root; /* a bit of level 0 that it is part of */
    uint32_t piece;
} fxi_dice_bit;

/* A corner of a cap's outline. */
typedef struct fxi_dice_node {
    double u, v; /* cells */
    uint32_t vertex, before, after;
    uint32_t loop; /* its first node */
    double area; /* at that one: twice the loop's, negative for a hole, and 0 once that has been dealt with */
} fxi_dice_node;

/* Where the surface crosses the rim of a cell's face. */
typedef struct fxi_dice_crossing {
    int side;     /* of the rim, anticlockwise from the lowest corner */
    double along; /* grows anticlockwise, as does `tie` */
    int64_t tie;
    uint32_t vertex;
    int step; /* in the winding number */
} fxi_dice_crossing;

/* The work on one level. */
typedef struct fxi_dice_cutter {
    fx_dice *dice;
    const fx_host *host;
    fxi_dice_level *level;
    int depth;
    /* names each vertex past the solid's: by the two that it lies between, or by its corner */
    fxi_keyset made;
    fxi_keyset keys; /* of the cells */
    FXI_DICE_LIST(fxi_dice_cell) cells;
    FXI_DICE_LIST(fxi_dice_face) faces;
    FXI_DICE_LIST(fxi_dice_edge) edges;
    FXI_DICE_LIST(fxi_dice_bit) bits;
    FXI_DICE_LIST(uint64_t) sorted;       /* keys of cells, and at last those of the pieces */
    FXI_DICE_LIST(uint32_t) order;        /* what each belongs to */
    FXI_DICE_LIST(uint32_t) marks;        /* one a vertex */
    FXI_DICE_LIST(uint32_t) links;        /* two a side */
    FXI_DICE_LIST(fxi_dice_edge) outline; /* these three hold one cap at a time */
    FXI_DICE_LIST(fxi_dice_node) nodes;
    FXI_DICE_LIST(fxi_dice_crossing) crossings;
} fxi_dice_cutter;

/* Sets each vertex to the sum of its triangles' normals, weighted by their angles. */
static void fxi_dice_sum_normals(const fx_dice *dice, fxi_dice_vertex *vertices) {
    for (size_t corner = 0; corner < 3 * dice->triangles.count; corner++) {
        const uint32_t *v = dice->triangles.at[corner / 3].vertices;
        const fx_dvec3 p = fxi_dice_rest_of(dice, v[corner % 3]);
        const fx_dvec3 a = fx_d3_sub(fxi_dice_rest_of(dice, v[(corner + 1) % 3]), p);
        const fx_dvec3 b = fx_d3_sub(fxi_dice_rest_of(dice, v[(corner + 2) % 3]), p),
                       normal = fxi_carry_cross(a, b);
        const double size = sqrt(fxi_carry_dot(normal, normal));
        fxi_dice_vertex *vertex = &vertices[v[corner % 3]];
        if (size > 0) vertex->p = fxi_carry_madd(vertex->p, normal, atan2(size, fxi_carry_dot(a, b)) / size);
        vertex->triangle = (uint32_t)(corner / 3);
        vertex->u = corner % 3 == 1 ? 1.0f : 0;
        vertex->v = corner % 3 == 2 ? 1.0f : 0;
    }
}

/* Puts the solid's vertices on level 0's lattice. One that is within rounding of a plane of any level goes onto it.
   All then move a hair inward, so that a face on a plane leaves no film beyond; and at random, so that no edge
   meets a line of the lattice, but all one way, so that an edge in a plane does not cross it. */
static void fxi_dice_settle(const fx_dice *dice, fxi_dice_vertex *vertices) {
    const double edge = dice->levels[0].edge, split = 1 << (FX_DICE_LEVELS - 1);
    const double remote = sqrt(fxi_carry_dot(dice->origin, dice->origin)) / edge;
    memset(vertices, 0, dice->blends.count * sizeof *vertices);
    fxi_dice_sum_normals(dice, vertices);
    for (size_t v = 0; v < dice->blends.count; v++) {
        const fx_dvec3 p = fx_d3_scale(fx_d3_sub(fxi_dice_rest_of(dice, v), dice->origin), 1 / edge);
        const fx_dvec3 normal = vertices[v].p;
        const double inward = -FXI_DICE_SHRINK / (sqrt(fxi_carry_dot(normal, normal)) + 1e-9);
        double at[3];
        for (int axis = 0; axis < 3; axis++) {
            const double x = fxi_d3_at(p, axis), plane = floor(x * split + 0.5) / split;
            at[axis] = fabs(x - plane) < fmin(1e-4 + 3e-7 * (remote + x), 2e-3) ? plane : x;
            at[axis] += inward * fxi_d3_at(normal, axis) +
                        FXI_DICE_JITTER * ((double)fx_random((uint32_t)axis, v) + 0.5);
        }
        vertices[v].p = fx_d3(at[0], at[1], at[2]);
    }
}

static fx_status fxi_dice_seed_vertices(fxi_dice_cutter *job, fx_error *error) {
    const size_t count = job->dice->blends.count;
    FXI_DICE_ROOM(job->host, job->level->vertices, count);
    fxi_dice_vertex *vertices = job->level->vertices.at;
    job->level->vertices.count = count;
    if (job->depth == 0) fxi_dice_settle(job->dice, vertices);
    for (size_t v = 0; job->depth > 0 && v < count; v++) {
        vertices[v] = job->level[-1].vertices.at[v];
        vertices[v].p = fx_d3_scale(vertices[v].p, 2);
    }
    return FX_OK;
}

/* The number of the vertex that `key` names, which is added if it is new. */
static fx_status fxi_dice_name_vertex(fxi_dice_cutter *job, uint64_t key, const fxi_dice_vertex *vertex,
                                      uint32_t *number, fx_error *error) {
    FXI_TRY(fxi_keyset_reserve(job->host, &job->made, job->made.count + 1, error));
    *number = (uint32_t)job->dice->blends.count + fxi_keyset_put(&job->made, key);
    if (*number == job->level->vertices.count) FXI_DICE_PUSH(job->host, job->level->vertices, *vertex);
    return FX_OK;
}

static fx_status fxi_dice_name_cell(fxi_dice_cutter *job, uint64_t key, uint32_t *number, fx_error *error) {
    const fxi_dice_cell empty = {{FXI_NONE, FXI_NONE, FXI_NONE}, 0, 0, FXI_NONE, FXI_NONE, false};
    FXI_TRY(fxi_keyset_reserve(job->host, &job->keys, job->keys.count + 1, error));
    *number = fxi_keyset_put(&job->keys, key);
    if (*number == job->cells.count) FXI_DICE_PUSH(job->host, job->cells, empty);
    return FX_OK;
}

typedef struct fxi_dice_corner {
    uint32_t vertex;
    float u, v; /* in the triangle that is being cut */
} fxi_dice_corner;

typedef struct fxi_dice_polygon {
    fxi_dice_corner corners[FXI_DICE_POLYGON];
    int count;
    uint32_t triangle;
} fxi_dice_polygon;

FXI_INLINE void fxi_dice_extend(fxi_dice_polygon *polygon, fxi_dice_corner corner) {
    if (polygon->count < FXI_DICE_POLYGON) polygon->corners[polygon->count++] = corner;
}

FXI_INLINE bool fxi_dice_on_plane(const fxi_dice_vertex *vertex, int axis, double plane) {
    return (vertex->planes >> axis & 1) && fxi_d3_at(vertex->p, axis) == plane;
}

/* Where an edge crosses a plane. Both polygons that have the edge meet that plane first, and get one vertex. */
static fx_status fxi_dice_cut_edge(fxi_dice_cutter *job, uint32_t triangle, const fxi_dice_corner *ends,
                                   int axis, double plane, fxi_dice_corner *cut, fx_error *error) {
    const fxi_dice_vertex *a = &job->level->vertices.at[ends[0].vertex],
                          *b = &job->level->vertices.at[ends[1].vertex];
    const double t = (plane - fxi_d3_at(a->p, axis)) / (fxi_d3_at(b->p, axis) - fxi_d3_at(a->p, axis));
    const fx_dvec3 p = fxi_carry_madd(a->p, fx_d3_sub(b->p, a->p), t);
    cut->u = fx_lerpf(ends[0].u, ends[1].u, (float)t);
    cut->v = fx_lerpf(ends[0].v, ends[1].v, (float)t);
    fxi_dice_vertex vertex = {
        fx_d3(axis == 0 ? plane : p.x, axis == 1 ? plane : p.y, axis == 2 ? plane : p.z), triangle, cut->u,
        cut->v, 1u << axis};
    for (int other = 0; other < axis; other++) {
        if ((a->planes >> other & 1) && fxi_dice_on_plane(b, other, fxi_d3_at(a->p, other)))
            vertex.planes |= 1u << other;
    }
    return fxi_dice_name_vertex(job, (uint64_t)ends[0].vertex << 32 | ends[1].vertex, &vertex, &cut->vertex,
                                error);
}

/* Takes from `rest` what lies in its lowest layer of cells along an axis. */
static fx_status fxi_dice_peel(fxi_dice_cutter *job, fxi_dice_polygon *rest, int axis, fxi_dice_polygon *slab,
                               int32_t *layer, fx_error *error) {
    const fxi_dice_polygon whole = *rest;
    double heights[FXI_DICE_POLYGON], lowest = (double)FX_FAR;
    for (int c = 0; c < whole.count; c++) {
        heights[c] = fxi_d3_at(job->level->vertices.at[whole.corners[c].vertex].p, axis);
        lowest = heights[c] < lowest ? heights[c] : lowest;
    }
    *layer = (int32_t)lowest;
    const double plane = *layer + 1;
    slab->triangle = whole.triangle;
    slab->count = rest->count = 0;
    for (int c = 0; c < whole.count; c++) {
        const int next = (c + 1) % whole.count;
        const bool below = heights[c] < plane;
        fxi_dice_extend(below ? slab : rest, whole.corners[c]);
        if (below == (heights[next] < plane)) continue;
        const fxi_dice_corner ends[2] = {whole.corners[below ? c : next], whole.corners[below ? next : c]};
        fxi_dice_corner cut;
        FXI_TRY(fxi_dice_cut_edge(job, whole.triangle, ends, axis, plane, &cut, error));
        fxi_dice_extend(slab, cut);
        fxi_dice_extend(rest, cut);
    }
    return FX_OK;
}

/* Notes an edge of the surface if it lies on one of its cell's lower faces. */
static fx_status fxi_dice_note_edge(fxi_dice_cutter *job, fxi_dice_cell *cell, const int32_t *at,
                                    uint32_t from, uint32_t to, fx_error *error) {
    const fxi_dice_vertex *a = &job->level->vertices.at[from], *b = &job->level->vertices.at[to];
    for (int axis = 0; axis < 3; axis++) {
        if (!fxi_dice_on_plane(a, axis, at[axis]) || !fxi_dice_on_plane(b, axis, at[axis])) continue;
        const fxi_dice_edge edge = {from, to, cell->edges[axis]};
        cell->edges[axis] = (uint32_t)job->edges.count;
        FXI_DICE_PUSH(job->host, job->edges, edge);
        if (axis == 2)
            cell->step += (int)fxi_dice_on_plane(b, 1, at[1]) - (int)fxi_dice_on_plane(a, 1, at[1]);
    }
    return FX_OK;
}

static fx_status fxi_dice_keep(fxi_dice_cutter *job, const fxi_dice_polygon *polygon, const int32_t *at,
                               fx_error *error) {
    uint32_t cell;
    FXI_TRY(fxi_dice_name_cell(job, fxi_key(at[0], at[1], at[2]), &cell, error));
    job->cells.at[cell].cut = true;
    for (int c = 0; c < polygon->count; c++) {
        const uint32_t from = polygon->corners[c].vertex,
                       to = polygon->corners[(c + 1) % polygon->count].vertex;
        const fxi_dice_face face = {
            {polygon->corners[0].vertex, from, to}, polygon->triangle, {cell, FXI_NONE}, 0};
        if (c > 0 && c + 1 < polygon->count) FXI_DICE_PUSH(job->host, job->faces, face);
        FXI_TRY(fxi_dice_note_edge(job, &job->cells.at[cell], at, from, to, error));
    }
    return FX_OK;
}

static fx_status fxi_dice_cut_triangle(fxi_dice_cutter *job, uint32_t triangle, fx_error *error) {
    const uint32_t *v = job->dice->triangles.at[triangle].vertices;
    fxi_dice_polygon rest = {{{v[0], 0, 0}, {v[1], 1, 0}, {v[2], 0, 1}}, 3, triangle}, slab = rest,
                     rod = rest, fragment = rest;
    int32_t at[3];
    while (rest.count) {
        FXI_TRY(fxi_dice_peel(job, &rest, 0, &slab, &at[0], error));
        while (slab.count) {
            FXI_TRY(fxi_dice_peel(job, &slab, 1, &rod, &at[1], error));
            while (rod.count) {
                FXI_TRY(fxi_dice_peel(job, &rod, 2, &fragment, &at[2], error));
                FXI_TRY(fxi_dice_keep(job, &fragment, at, error));
            }
        }
    }
    return FX_OK;
}

/* Makes `sorted` and `order` ready for fxi_sort, with each key's place as its value. */
static fx_status fxi_dice_sorting_room(fxi_dice_cutter *job, size_t count, fx_error *error) {
    FXI_DICE_ROOM(job->host, job->sorted, 2 * count);
    FXI_DICE_ROOM(job->host, job->order, 2 * count);
    job->sorted.count = count;
    for (uint32_t n = 0; n < count; n++) job->order.at[n] = n;
    return FX_OK;
}

static fx_status fxi_dice_sort_cells(fxi_dice_cutter *job, fx_error *error) {
    FXI_TRY(fxi_dice_sorting_room(job, job->keys.count, error));
    memcpy(job->sorted.at, job->keys.keys, job->keys.count * sizeof(uint64_t));
    fxi_sort(job->sorted.at, job->order.at, job->sorted.count);
    return FX_OK;
}

/* Counts crossings along each row, and adds the cells that lie inside between those that are cut. */
static fx_status fxi_dice_fill(fxi_dice_cutter *job, fx_error *error) {
    FXI_TRY(fxi_dice_sort_cells(job, error));
    int winding = 0;
    for (size_t n = 0; n + 1 < job->sorted.count; n++) {
        const uint64_t key = job->sorted.at[n], next = job->sorted.at[n + 1];
        winding = key >> 21 == next >> 21 ? winding + job->cells.at[job->order.at[n]].step : 0;
        for (uint64_t between = key + 1; winding && between <= next; between++) {
            uint32_t cell;
            FXI_TRY(fxi_dice_name_cell(job, between, &cell, error));
            job->cells.at[cell].winding = winding;
        }
    }
    return fxi_dice_sort_cells(job, error);
}

FXI_INLINE bool fxi_dice_is_whole(const fxi_dice_cell *cell) {
    return !cell->cut && cell->winding == 1;
}

/* ---- Capping: the outline ---- */

/* The lower face of a cell along an axis. Its u and v are the next two axes. */
typedef struct fxi_dice_cap {
    uint64_t key;
    uint32_t cells[2]; /* under it and over it */
    int axis;
} fxi_dice_cap;

static fx_status fxi_dice_note_crossing(fxi_dice_cutter *job, const fxi_dice_cap *cap, uint32_t number,
                                        int step, fx_error *error) {
    const fxi_dice_vertex *vertex = &job->level->vertices.at[number];
    for (int side = 0; side < 4; side++) {
        const int along = (cap->axis + 1 + side % 2) % 3, across = (cap->axis + 2 - side % 2) % 3;
        if (!fxi_dice_on_plane(vertex, across, fxi_key_at(cap->key, across) + (side == 1 || side == 2)))
            continue;
        const int way = side < 2 ? 1 : -1;
        const fxi_dice_crossing crossing = {side, way * fxi_d3_at(vertex->p, along), way * (int64_t)number,
                                            number, step};
        FXI_DICE_PUSH(job->host, job->crossings, crossing);
    }
    return FX_OK;
}

static int fxi_dice_compare_crossings(const void *first, const void *second) {
    const fxi_dice_crossing *a = (const fxi_dice_crossing *)first, *b = (const fxi_dice_crossing *)second;
    if (a->side != b->side) return a->side - b->side;
    if (a->along != b->along) return a->along < b->along ? -1 : 1;
    return (a->tie > b->tie) - (a->tie < b->tie);
}

/* The corner of the lattice at which a side of the rim starts. */
static fx_status fxi_dice_name_corner(fxi_dice_cutter *job, const fxi_dice_cap *cap, int side,
                                      uint32_t *number, fx_error *error) {
    uint64_t key = fxi_key_step(cap->key, (cap->axis + 1) % 3, side == 1 || side == 2);
    key = fxi_key_step(key, (cap->axis + 2) % 3, side == 2 || side == 3);
    const fxi_dice_vertex corner = {fxi_dice_cell_corner(key), FXI_NONE, 0, 0, 7};
    return fxi_dice_name_vertex(job, key | 1ull << 63, &corner, number, error);
}

static fx_status fxi_dice_add_stretch(fxi_dice_cutter *job, uint32_t from, uint32_t to, int winding,
                                      fx_error *error) {
    const fxi_dice_edge edge = {winding > 0 ? from : to, winding > 0 ? to : from, FXI_NONE};
    for (int n = 0; n < abs(winding); n++) FXI_DICE_PUSH(job->host, job->outline, edge);
    return FX_OK;
}

/* Goes round the rim, and adds each stretch as many times as it is inside. */
static fx_status fxi_dice_walk_rim(fxi_dice_cutter *job, const fxi_dice_cap *cap, fx_error *error) {
    int winding = job->cells.at[cap->cells[1]].winding;
    uint32_t from = FXI_NONE, to = FXI_NONE;
    size_t n = 0;
    for (int side = 0; side <= 4; side++) {
        if (winding) FXI_TRY(fxi_dice_name_corner(job, cap, side, &to, error));
        if (side > 0) FXI_TRY(fxi_dice_add_stretch(job, from, to, winding, error));
        for (from = to; n < job->crossings.count && job->crossings.at[n].side == side; n++) {
            FXI_TRY(fxi_dice_add_stretch(job, from, job->crossings.at[n].vertex, winding, error));
            from = job->crossings.at[n].vertex;
            winding += job->crossings.at[n].step;
        }
    }
    return FX_OK;
}

static fx_status fxi_dice_trace(fxi_dice_cutter *job, const fxi_dice_cap *cap, fx_error *error) {
    job->outline.count = job->crossings.count = 0;
    for (uint32_t e = job->cells.at[cap->cells[1]].edges[cap->axis]; e != FXI_NONE;
         e = job->edges.at[e].next) {
        const fxi_dice_edge edge = job->edges.at[e];
        FXI_DICE_PUSH(job->host, job->outline, edge);
        FXI_TRY(fxi_dice_note_crossing(job, cap, edge.from, -1, error));
        FXI_TRY(fxi_dice_note_crossing(job, cap, edge.to, 1, error));
    }
    if (job->crossings.count)
        qsort(job->crossings.at, job->crossings.count, sizeof *job->crossings.at, fxi_dice_compare_crossings);
    return fxi_dice_walk_rim(job, cap, error);
}

/* Twice the area of a triangle, negative if it is clockwise. */
FXI_INLINE double fxi_dice_turn(const fxi_dice_node *a, const fxi_dice_node *b, const fxi_dice_node *c) {
    return (b->u - a->u) * (c->v - a->v) - (b->v - a->v) * (c->u - a->u);
}

/* Follows unused edges from a vertex until there are none, which happens only back at it. */
static void fxi_dice_follow(fxi_dice_cutter *job, const fxi_dice_cap *cap, uint32_t vertex) {
    fxi_dice_node *nodes = job->nodes.at;
    const uint32_t first = (uint32_t)job->nodes.count;
    uint32_t n = first;
    for (; job->marks.at[vertex] != FXI_NONE; n++) {
        const fxi_dice_edge *edge = &job->outline.at[job->marks.at[vertex]];
        const fx_dvec3 p = job->level->vertices.at[vertex].p;
        const fxi_dice_node node = {fxi_d3_at(p, (cap->axis + 1) % 3),
                                    fxi_d3_at(p, (cap->axis + 2) % 3),
                                    vertex,
                                    n - 1,
                                    n + 1,
                                    first,
                                    0};
        nodes[n] = node;
        if (n > first) nodes[first].area += fxi_dice_turn(&nodes[first], &nodes[n - 1], &nodes[n]);
        job->marks.at[vertex] = edge->next;
        vertex = edge->to;
    }
    if (n == first) return;
    nodes[first].before = n - 1;
    nodes[n - 1].after = first;
    job->nodes.count = n;
}

/* Gives each vertex that has no mark yet FXI_NONE. */
static fx_status fxi_dice_extend_marks(fxi_dice_cutter *job, fx_error *error) {
    while (job->marks.count < job->level->vertices.count) FXI_DICE_PUSH(job->host, job->marks, FXI_NONE);
    return FX_OK;
}

static fx_status fxi_dice_chain(fxi_dice_cutter *job, const fxi_dice_cap *cap, fx_error *error) {
    FXI_TRY(fxi_dice_extend_marks(job, error));
    FXI_DICE_ROOM(job->host, job->nodes, 3 * job->outline.count); /* each hole takes two more */
    job->nodes.count = 0;
    for (uint32_t e = 0; e < job->outline.count; e++) {
        job->outline.at[e].next = job->marks.at[job->outline.at[e].from];
        job->marks.at[job->outline.at[e].from] = e;
    }
    for (size_t e = 0; e < job->outline.count; e++) fxi_dice_follow(job, cap, job->outline.at[e].from);
    return FX_OK;
}

/* ---- Capping: the triangles ---- */

/* Whether the way from a node to p starts into the cap. */
static bool fxi_dice_opens_to(const fxi_dice_node *nodes, const fxi_dice_node *node, const fxi_dice_node *p) {
    const fxi_dice_node *before = &nodes[node->before], *after = &nodes[node->after];
    const bool left_of_last = fxi_dice_turn(before, node, p) > 0,
               left_of_next = fxi_dice_turn(node, after, p) > 0;
    return fxi_dice_turn(before, node, after) > 0 ? left_of_last && left_of_next
                                                  : left_of_last || left_of_next;
}

static bool fxi_dice_in_sight(const fxi_dice_node *nodes, size_t count, const fxi_dice_node *a,
                              const fxi_dice_node *b) {
    for (const fxi_dice_node *c = nodes; c < nodes + count; c++) {
        const fxi_dice_node *d = &nodes[c->after];
        if (c->vertex == a->vertex || c->vertex == b->vertex || d->vertex == a->vertex ||
            d->vertex == b->vertex)
            continue;
        if (fxi_dice_turn(a, b, c) * fxi_dice_turn(a, b, d) <= 0 &&
            fxi_dice_turn(c, d, a) * fxi_dice_turn(c, d, b) < 0)
            return false;
    }
    return true;
}

/* The nearest node of an outer loop that a hole's node can see, or FXI_NONE. */
static uint32_t fxi_dice_find_bridge(const fxi_dice_node *nodes, size_t count, const fxi_dice_node *from) {
    uint32_t best = FXI_NONE;
    double least = (double)FX_FAR;
    for (uint32_t n = 0; n < count; n++) {
        const fxi_dice_node *to = &nodes[n];
        const double squared = (to->u - from->u) * (to->u - from->u) + (to->v - from->v) * (to->v - from->v);
        if (squared >= least || !(nodes[to->loop].area > 0) || !fxi_dice_opens_to(nodes, to, from)) continue;
        if (!fxi_dice_opens_to(nodes, from, to) || !fxi_dice_in_sight(nodes, count, from, to)) continue;
        least = squared;
        best = n;
    }
    return best;
}

/* Makes a hole part of an outer loop, by a slit between two of their nodes. */
static void fxi_dice_bridge(fxi_dice_cutter *job, uint32_t inner, uint32_t outer) {
    fxi_dice_node *nodes = job->nodes.at;
    const uint32_t hole = nodes[inner].loop, inner_too = (uint32_t)job->nodes.count,
                   outer_too = inner_too + 1;
    for (size_t n = 0; n < job->nodes.count; n++)
        if (nodes[n].loop == hole) nodes[n].loop = nodes[outer].loop;
    nodes[inner_too] = nodes[inner];
    nodes[outer_too] = nodes[outer];
    job->nodes.count += 2;
    nodes[nodes[inner].before].after = inner_too;
    nodes[nodes[outer].after].before = outer_too;
    nodes[outer].after = inner;
    nodes[inner].before = outer;
    nodes[inner_too].after = outer_too;
    nodes[outer_too].before = inner_too;
}

/* The rightmost hole goes first, since no other can hide the outer loop from it. */
static void fxi_dice_join_holes(fxi_dice_cutter *job) {
    fxi_dice_node *nodes = job->nodes.at;
    for (;;) {
        uint32_t inner = FXI_NONE;
        for (uint32_t n = 0; n < job->nodes.count; n++)
            if (nodes[nodes[n].loop].area < 0 && (inner == FXI_NONE || nodes[n].u > nodes[inner].u))
                inner = n;
        if (inner == FXI_NONE) return;
        const uint32_t outer = fxi_dice_find_bridge(nodes, job->nodes.count, &nodes[inner]);
        nodes[nodes[inner].loop].area = 0;
        if (outer != FXI_NONE) fxi_dice_bridge(job, inner, outer);
    }
}

static bool fxi_dice_is_ear(const fxi_dice_node *nodes, const fxi_dice_node *b) {
    const fxi_dice_node *a = &nodes[b->before], *c = &nodes[b->after];
    if (!(fxi_dice_turn(a, b, c) > 0)) return false;
    for (const fxi_dice_node *p = &nodes[c->after]; p != a; p = &nodes[p->after]) {
        if (p->vertex == a->vertex || p->vertex == b->vertex || p->vertex == c->vertex) continue;
        if (fxi_dice_turn(c, a, p) >= 0 && fxi_dice_turn(a, b, p) >= 0 && fxi_dice_turn(b, c, p) >= 0)
            return false;
    }
    return true;
}

/* A loop that crosses itself may have no ear. Any corner keeps the piece closed, and the smallest shows least. */
static uint32_t fxi_dice_find_ear(const fxi_dice_node *nodes, uint32_t start) {
    uint32_t n = start, smallest = start;
    double least = (double)FX_FAR;
    do {
        if (fxi_dice_is_ear(nodes, &nodes[n])) return n;
        const double size = fabs(fxi_dice_turn(&nodes[nodes[n].before], &nodes[n], &nodes[nodes[n].after]));
        smallest = size < least ? n : smallest;
        least = fmin(least, size);
        n = nodes[n].after;
    } while (n != start);
    return smallest;
}

static fx_status fxi_dice_clip_ears(fxi_dice_cutter *job, const fxi_dice_cap *cap, uint32_t n,
                                    fx_error *error) {
    fxi_dice_node *nodes = job->nodes.at;
    while (nodes[n].before != nodes[n].after) {
        const fxi_dice_node *b = &nodes[fxi_dice_find_ear(nodes, n)];
        fxi_dice_node *a = &nodes[b->before], *c = &nodes[b->after];
        const fxi_dice_face face = {
            {a->vertex, b->vertex, c->vertex}, FXI_NONE, {cap->cells[0], cap->cells[1]}, cap->axis};
        if (a->vertex != b->vertex && b->vertex != c->vertex && c->vertex != a->vertex)
            FXI_DICE_PUSH(job->host, job->faces, face);
        a->after = b->after;
        c->before = b->before;
        n = c->after;
    }
    return FX_OK;
}

static fx_status fxi_dice_cap_face(fxi_dice_cutter *job, uint32_t cell, int axis, fx_error *error) {
    const fxi_dice_cell *over = &job->cells.at[cell];
    if (over->edges[axis] == FXI_NONE && !over->winding) return FX_OK;
    const uint64_t key = job->keys.keys[cell];
    fxi_dice_cap cap = {key, {fxi_keyset_find(&job->keys, fxi_key_step(key, axis, -1)), cell}, axis};
    const bool under_whole = cap.cells[0] != FXI_NONE && fxi_dice_is_whole(&job->cells.at[cap.cells[0]]);
    if (job->depth > 0 && under_whole && fxi_dice_is_whole(over)) return FX_OK;
    FXI_TRY(fxi_dice_trace(job, &cap, error));
    FXI_TRY(fxi_dice_chain(job, &cap, error));
    fxi_dice_join_holes(job);
    if (job->depth > 0 && under_whole) cap.cells[0] = FXI_NONE;
    if (job->depth > 0 && fxi_dice_is_whole(over)) cap.cells[1] = FXI_NONE;
    for (uint32_t n = 0; n < job->nodes.count; n++)
        if (job->nodes.at[n].loop == n) FXI_TRY(fxi_dice_clip_ears(job, &cap, n, error));
    return FX_OK;
}

/* ---- Bits ---- */

FXI_INLINE uint32_t *fxi_dice_owner(const fxi_dice_cutter *job, size_t side) {
    return &job->faces.at[side / 2].owners[side % 2];
}

/* Lists each cell's sides in rising order through `next`, and joins in `sets` those that share a vertex. */
static void fxi_dice_link_sides(fxi_dice_cutter *job, uint32_t *next, uint32_t *sets) {
    for (uint32_t side = 2 * (uint32_t)job->faces.count; side-- > 0;) {
        const uint32_t cell = *fxi_dice_owner(job, side);
        sets[side] = side;
        if (cell == FXI_NONE) continue;
        next[side] = job->cells.at[cell].first;
        job->cells.at[cell].first = side;
    }
    for (uint32_t cell = 0; cell < job->cells.count; cell++) {
        for (uint32_t side = job->cells.at[cell].first; side != FXI_NONE; side = next[side]) {
            for (int c = 0; c < 3; c++) {
                uint32_t *mark = &job->marks.at[job->faces.at[side / 2].vertices[c]];
                if (*mark != FXI_NONE && *fxi_dice_owner(job, *mark) == cell) fxi_unite(sets, *mark, side);
                *mark = side;
            }
        }
    }
}

/* Makes the faces' owners bits, which come in the order of their cells' keys. */
static fx_status fxi_dice_find_bits(fxi_dice_cutter *job, fx_error *error) {
    FXI_TRY(fxi_dice_extend_marks(job, error));
    FXI_DICE_ROOM(job->host, job->links, 4 * job->faces.count);
    uint32_t *next = job->links.at, *sets = next + 2 * job->faces.count;
    fxi_dice_link_sides(job, next, sets);
    for (size_t n = 0; n < job->cells.count; n++) {
        const fxi_dice_bit bit = {job->order.at[n], FXI_NONE, FXI_NONE};
        fxi_dice_cell *cell = &job->cells.at[bit.cell];
        uint32_t side = cell->first;
        cell->first = (uint32_t)job->bits.count;
        if (side == FXI_NONE) FXI_DICE_PUSH(job->host, job->bits, bit);
        for (; side != FXI_NONE; side = next[side]) {
            const uint32_t leader = fxi_root(sets, side);
            *fxi_dice_owner(job, side) =
                leader == side ? (uint32_t)job->bits.count : *fxi_dice_owner(job, leader);
            if (leader == side) FXI_DICE_PUSH(job->host, job->bits, bit);
        }
    }
    return FX_OK;
}

/* Frees all but the faces, cells and bits, and what sorts them. */
static void fxi_dice_free_scratch(fxi_dice_cutter *job) {
    fxi_keyset_free(job->host, &job->made);
    fxi_buffer_free(job->host, &job->edges.buffer);
    fxi_buffer_free(job->host, &job->links.buffer);
    fxi_buffer_free(job->host, &job->outline.buffer);
    fxi_buffer_free(job->host, &job->nodes.buffer);
    fxi_buffer_free(job->host, &job->crossings.buffer);
}

static fx_status fxi_dice_cut_level(fxi_dice_cutter *job, fx_error *error) {
    const float all = (float)(1 << 2 * job->dice->info.levels), done = (float)(1 << 2 * job->depth) / all;
    FXI_TRY(fxi_report_progress(job->host, done, error));
    FXI_TRY(fxi_dice_seed_vertices(job, error));
    for (uint32_t t = 0; t < job->dice->triangles.count; t++) FXI_TRY(fxi_dice_cut_triangle(job, t, error));
    FXI_TRY(fxi_dice_fill(job, error));
    FXI_TRY(fxi_report_progress(job->host, 2 * done, error));
    for (size_t n = 0; n < job->cells.count; n++)
        for (int axis = 0; axis < 3; axis++) FXI_TRY(fxi_dice_cap_face(job, job->order.at[n], axis, error));
    FXI_TRY(fxi_report_progress(job->host, 3 * done, error));
    FXI_TRY(fxi_dice_find_bits(job, error));
    fxi_dice_free_scratch(job);
    return FX_OK;
}

/* ---- Families: which bits of the finer levels belong to which of level 0 ---- */

typedef struct fxi_dice_family {
    fxi_dice_cutter cutters[FX_DICE_LEVELS];
    uint32_t *roots;      /* sets of level 0's bits, each of which becomes one piece */
    double *volumes;      /* of those bits, in cells */
    fxi_keyset fragments; /* of level 0: a cell and a triangle */
    FXI_DICE_LIST(uint32_t) bit_of_fragment;
} fxi_dice_family;

/* In cells: a triangle's share of the volume of a piece in the given cell. */
static double fxi_dice_cone(const fx_dvec3 *p, uint64_t cell) {
    const fx_dvec3 normal = fxi_carry_cross(fx_d3_sub(p[1], p[0]), fx_d3_sub(p[2], p[0]));
    return fxi_carry_dot(fx_d3_sub(p[0], fxi_dice_cell_corner(cell)), normal) / 6;
}

/* A bit with a negative volume is a cavity within its cell, and goes with the largest bit there. */
static fx_status fxi_dice_found_family(fxi_dice_family *family, fx_error *error) {
    fxi_dice_cutter *top = family->cutters;
    FXI_NEW(top->host, family->roots, uint32_t, top->bits.count);
    FXI_NEW(top->host, family->volumes, double, top->bits.count);
    for (size_t side = 0; side < 2 * top->faces.count; side++) {
        const uint32_t bit = *fxi_dice_owner(top, side), *v = top->faces.at[side / 2].vertices;
        if (bit == FXI_NONE) continue;
        const fxi_dice_vertex *vertices = top->level->vertices.at;
        const fx_dvec3 p[3] = {vertices[v[0]].p, vertices[v[1 + side % 2]].p, vertices[v[2 - side % 2]].p};
        family->volumes[bit] += fxi_dice_cone(p, top->keys.keys[top->bits.at[bit].cell]);
    }
    for (uint32_t bit = 0; bit < top->bits.count; bit++) {
        uint32_t *largest = &top->cells.at[top->bits.at[bit].cell].root;
        family->roots[bit] = top->bits.at[bit].root = bit;
        if (*largest == FXI_NONE || family->volumes[bit] > family->volumes[*largest]) *largest = bit;
    }
    for (uint32_t bit = 0; bit < top->bits.count; bit++)
        if (family->volumes[bit] <= 0)
            fxi_unite(family->roots, bit, top->cells.at[top->bits.at[bit].cell].root);
    return FX_OK;
}

static fx_status fxi_dice_list_fragments(fxi_dice_family *family, fx_error *error) {
    const fxi_dice_cutter *top = family->cutters;
    for (size_t f = 0; f < top->faces.count && top->faces.at[f].triangle != FXI_NONE; f++) {
        const fxi_dice_face *face = &top->faces.at[f];
        const uint64_t key = (uint64_t)top->bits.at[face->owners[0]].cell << 32 | face->triangle;
        FXI_TRY(fxi_keyset_add(top->host, &family->fragments, key, error));
        if (family->bit_of_fragment.count < family->fragments.count)
            FXI_DICE_PUSH(top->host, family->bit_of_fragment, face->owners[0]);
    }
    return FX_OK;
}

/* The cell, so many levels up, that a bit lies in. */
static uint32_t fxi_dice_cell_above(const fxi_dice_cutter *job, const fxi_dice_bit *bit, int levels) {
    const uint64_t key = job->keys.keys[bit->cell];
    return fxi_keyset_find(
        &job[-levels].keys,
        fxi_key(fxi_key_at(key, 0) >> levels, fxi_key_at(key, 1) >> levels, fxi_key_at(key, 2) >> levels));
}

/* A bit belongs where its triangles do. If they are in two bits of level 0, those overlap, and become one. */
static void fxi_dice_root_by_surface(fxi_dice_family *family, fxi_dice_cutter *job) {
    for (size_t f = 0; f < job->faces.count && job->faces.at[f].triangle != FXI_NONE; f++) {
        const fxi_dice_face *face = &job->faces.at[f];
        fxi_dice_bit *bit = &job->bits.at[face->owners[0]];
        const uint64_t key = (uint64_t)fxi_dice_cell_above(job, bit, job->depth) << 32 | face->triangle;
        const uint32_t fragment = fxi_keyset_find(&family->fragments, key);
        if (fragment == FXI_NONE) continue;
        if (bit->root == FXI_NONE) bit->root = family->bit_of_fragment.at[fragment];
        fxi_unite(family->roots, bit->root, family->bit_of_fragment.at[fragment]);
    }
}

static bool fxi_dice_is_centre_above(const fxi_dice_vertex *vertex) {
    return vertex->triangle == FXI_NONE &&
           ((int32_t)vertex->p.x & (int32_t)vertex->p.y & (int32_t)vertex->p.z & 1);
}

/* A bit with no surface fills its cell, so it touches the centre of the cell above, and belongs with what is there. */
static void fxi_dice_root_by_centre(fxi_dice_cutter *job) {
    fxi_dice_cell *above = job[-1].cells.at;
    for (size_t side = 0; side < 2 * job->faces.count; side++) {
        const uint32_t owner = *fxi_dice_owner(job, side);
        if (owner == FXI_NONE || job->bits.at[owner].root == FXI_NONE) continue;
        for (int c = 0; c < 3; c++) {
            if (!fxi_dice_is_centre_above(&job->level->vertices.at[job->faces.at[side / 2].vertices[c]]))
                continue;
            const uint32_t cell = fxi_dice_cell_above(job, &job->bits.at[owner], 1);
            if (cell != FXI_NONE) above[cell].root = job->bits.at[owner].root;
        }
    }
    for (fxi_dice_bit *bit = job->bits.at; bit < job->bits.at + job->bits.count; bit++) {
        const uint32_t cell = bit->root == FXI_NONE ? fxi_dice_cell_above(job, bit, 1) : FXI_NONE;
        if (bit->root == FXI_NONE) bit->root = cell == FXI_NONE ? 0 : above[cell].root;
        job->cells.at[bit->cell].root = bit->root;
    }
}

/* ---- Pieces ---- */

/* A piece is all the bits with one root and one cell. Its key is that root, and then its octant on each level. */
static fx_status fxi_dice_number_pieces(fxi_dice_cutter *job, uint32_t *roots, fx_error *error) {
    FXI_TRY(fxi_dice_sorting_room(job, job->bits.count, error));
    uint64_t *keys = job->sorted.at;
    for (size_t bit = 0; bit < job->bits.count; bit++) {
        const uint64_t cell = job->keys.keys[job->bits.at[bit].cell];
        keys[bit] = fxi_root(roots, job->bits.at[bit].root);
        for (int up = job->depth - 1; up >= 0; up--)
            for (int axis = 2; axis >= 0; axis--)
                keys[bit] = keys[bit] << 1 | (uint64_t)(fxi_key_at(cell, axis) >> up & 1);
    }
    fxi_sort(keys, job->order.at, job->bits.count);
    fxi_dice_level *level = job->level;
    for (size_t n = 0; n < job->bits.count; n++) {
        if (n == 0 || keys[n] != keys[level->count - 1]) keys[level->count++] = keys[n];
        job->bits.at[job->order.at[n]].piece = level->count - 1;
    }
    FXI_NEW(job->host, level->pieces, fxi_dice_piece, (size_t)level->count + 1);
    for (const fxi_dice_bit *bit = job->bits.at; bit < job->bits.at + job->bits.count; bit++) {
        level->pieces[bit->piece].cell = job->keys.keys[bit->cell];
        level->pieces[bit->piece].whole = fxi_dice_is_whole(&job->cells.at[bit->cell]);
    }
    level->first_id = job->depth ? level[-1].first_id + level[-1].count : 1;
    return FX_OK;
}

static void fxi_dice_find_parents(const fxi_dice_cutter *job) {
    fxi_dice_level *level = job->level, *above = level - 1;
    uint32_t parent = 0;
    for (uint32_t n = 0; n < level->count; n++) {
        while (parent + 1 < above->count && job[-1].sorted.at[parent] < job->sorted.at[n] >> 3)
            above->pieces[++parent].first_child = n;
        level->pieces[n].parent = parent;
    }
    while (parent < above->count) above->pieces[++parent].first_child = level->count;
}

/* Deals the faces to their pieces, from the back, so that each count ends as a start. Corners are still vertices. */
static fx_status fxi_dice_deal_sides(const fxi_dice_cutter *job, fx_error *error) {
    fxi_dice_level *level = job->level;
    for (size_t side = 0; side < 2 * job->faces.count; side++) {
        const uint32_t bit = *fxi_dice_owner(job, side);
        if (bit != FXI_NONE) level->pieces[job->bits.at[bit].piece].first_side++;
    }
    for (uint32_t n = 0; n < level->count; n++)
        level->pieces[n + 1].first_side += level->pieces[n].first_side;
    FXI_NEW(job->host, level->sides, fxi_dice_side, level->pieces[level->count].first_side);
    for (size_t f = job->faces.count; f-- > 0;) {
        const fxi_dice_face *face = &job->faces.at[f];
        uint32_t twin = FXI_NONE;
        for (int back = 0; back < 2; back++) {
            if (face->owners[back] == FXI_NONE) continue;
            const uint32_t piece = job->bits.at[face->owners[back]].piece,
                           at = --level->pieces[piece].first_side;
            const fxi_dice_side side = {
                {face->vertices[0], face->vertices[1 + back], face->vertices[2 - back]},
                piece,
                face->triangle,
                twin,
                2 * face->axis + 1 - back};
            level->sides[at] = side;
            if (twin != FXI_NONE) level->sides[twin].twin = at;
            twin = at;
        }
    }
    return FX_OK;
}

static fx_status fxi_dice_deal_corners(fxi_dice_cutter *job, fx_error *error) {
    fxi_dice_level *level = job->level;
    memset(job->marks.at, 0xff, job->marks.count * sizeof *job->marks.at);
    for (fxi_dice_piece *piece = level->pieces; piece < level->pieces + level->count; piece++) {
        for (size_t n = 3 * (size_t)piece->first_side; n < 3 * (size_t)piece[1].first_side; n++) {
            uint32_t *corner = &level->sides[n / 3].corners[n % 3], *mark = &job->marks.at[*corner];
            if (*mark == FXI_NONE || *mark < piece->first_corner) {
                *mark = (uint32_t)level->corners.count;
                FXI_DICE_PUSH(job->host, level->corners, *corner);
            }
            *corner = *mark;
        }
        piece[1].first_corner = (uint32_t)level->corners.count;
    }
    return FX_OK;
}

FXI_INLINE const fxi_dice_vertex *fxi_dice_vertex_at(const fxi_dice_level *level, uint32_t corner) {
    return &level->vertices.at[level->corners.at[corner]];
}

static void fxi_dice_box_piece(const fx_dice *dice, const fxi_dice_level *level, fxi_dice_piece *piece) {
    double middle[3], half[3];
    for (int axis = 0; axis < 3; axis++) {
        const double base = fxi_key_at(piece->cell, axis);
        double lo = piece->whole ? 0 : 1, hi = 1 - lo;
        for (uint32_t corner = piece->first_corner; corner < piece[1].first_corner; corner++) {
            const double x = fxi_d3_at(fxi_dice_vertex_at(level, corner)->p, axis) - base;
            lo = x < lo ? x : lo;
            hi = x > hi ? x : hi;
        }
        half[axis] = fmax(hi - lo, FXI_DICE_LEAST_BOX) / 2;
        middle[axis] = base + fmin(fmax((lo + hi) / 2, half[axis]), 1 - half[axis]);
    }
    piece->centre = fxi_dice_place(dice, level, fx_d3(middle[0], middle[1], middle[2]));
    piece->half_size = fx_v3_from(fx_d3_scale(fx_d3(half[0], half[1], half[2]), level->edge));
}

/* Sets a piece's volume, and returns its anchor: just under the largest triangle of its surface. */
static fx_vec3 fxi_dice_weigh_piece(const fx_dice *dice, const fxi_dice_level *level, fxi_dice_piece *piece) {
    double volume = piece->whole ? 1 : 0, largest = 0;
    fx_vec3 anchor = piece->centre;
    for (uint32_t s = piece->first_side; !piece->whole && s < piece[1].first_side; s++) {
        fx_dvec3 p[3];
        for (int c = 0; c < 3; c++) p[c] = fxi_dice_vertex_at(level, level->sides[s].corners[c])->p;
        volume += fxi_dice_cone(p, piece->cell);
        const fx_dvec3 normal = fxi_carry_cross(fx_d3_sub(p[1], p[0]), fx_d3_sub(p[2], p[0]));
        const double size = sqrt(fxi_carry_dot(normal, normal));
        if (level->sides[s].triangle == FXI_NONE || size <= largest) continue;
        const fx_dvec3 middle = fx_d3_scale(fx_d3_add(fx_d3_add(p[0], p[1]), p[2]), 1.0 / 3);
        anchor = fxi_dice_place(dice, level, fxi_carry_madd(middle, normal, -0.005 / size));
        largest = size;
    }
    /* Where the surface folds over, a sliver can be inside out. It must still have a mass. */
    piece->volume = (float)(fmax(volume, 1e-9) * level->edge * level->edge * level->edge);
    return anchor;
}

/* Adds a column, and gives its packed values. */
static fx_status fxi_dice_add_column(fx_points *points, const char *name, fx_type type, int components,
                                     void **values, fx_error *error) {
    const fx_column column = fx_column_of(name, type, components);
    FXI_TRY(fx_points_add(points, &column, error));
    *values = fx_points_find(points, name)->data;
    return FX_OK;
}

static fx_status fxi_dice_make_points(const fxi_dice_cutter *job, fx_error *error) {
    fxi_dice_level *level = job->level;
    void *positions, *half_sizes, *anchors, *volumes, *ids, *wholes, *parents = NULL;
    FXI_TRY(fx_points_create(level->count, job->host, &level->points, error));
    FXI_TRY(fxi_dice_add_column(level->points, "position", FX_FLOAT32, 3, &positions, error));
    FXI_TRY(fxi_dice_add_column(level->points, "half_size", FX_FLOAT32, 3, &half_sizes, error));
    FXI_TRY(fxi_dice_add_column(level->points, "anchor", FX_FLOAT32, 3, &anchors, error));
    FXI_TRY(fxi_dice_add_column(level->points, "volume", FX_FLOAT32, 1, &volumes, error));
    FXI_TRY(fxi_dice_add_column(level->points, "id", FX_UINT64, 1, &ids, error));
    FXI_TRY(fxi_dice_add_column(level->points, "whole", FX_INT32, 1, &wholes, error));
    if (job->depth > 0) FXI_TRY(fxi_dice_add_column(level->points, "parent", FX_INT32, 1, &parents, error));
    for (uint32_t n = 0; n < level->count; n++) {
        fxi_dice_piece *piece = &level->pieces[n];
        fxi_dice_box_piece(job->dice, level, piece);
        ((fx_vec3 *)anchors)[n] = fxi_dice_weigh_piece(job->dice, level, piece);
        ((fx_vec3 *)positions)[n] = piece->centre;
        ((fx_vec3 *)half_sizes)[n] = piece->half_size;
        ((float *)volumes)[n] = piece->volume;
        ((uint64_t *)ids)[n] = level->first_id + n;
        ((int32_t *)wholes)[n] = piece->whole;
        if (parents) ((int32_t *)parents)[n] = (int32_t)piece->parent;
    }
    return FX_OK;
}

static fx_status fxi_dice_find_bonds(fx_dice *dice, fx_error *error) {
    const fxi_dice_level *level = dice->levels;
    FXI_DICE_ROOM(&dice->host, dice->bonds, 6 * (size_t)level->count);
    for (uint32_t piece = 0; piece < level->count; piece++) {
        const size_t first = dice->bonds.count;
        for (uint32_t s = level->pieces[piece].first_side; s < level->pieces[piece + 1].first_side; s++) {
            const uint32_t twin = level->sides[s].twin,
                           other = twin == FXI_NONE ? 0 : level->sides[twin].piece;
            bool known = other <= piece;
            for (size_t n = first + 1; !known && n < dice->bonds.count; n += 2)
                known = dice->bonds.at[n] == other;
            if (known) continue;
            FXI_DICE_PUSH(&dice->host, dice->bonds, piece);
            FXI_DICE_PUSH(&dice->host, dice->bonds, other);
        }
    }
    return FX_OK;
}

/* A piece in the cell of p, or else in one beside it; or else the first. */
static uint32_t fxi_dice_piece_near(const fxi_dice_cutter *top, fx_vec3 p) {
    const fx_vec3 at =
        fx_v3_from(fx_d3_scale(fx_d3_sub(fx_d3_from(p), top->dice->origin), 1 / top->level->edge));
    for (int n = 13; n < 13 + 27; n++) {
        const int steps[3] = {n % 3 - 1, n / 3 % 3 - 1, n / 9 % 3 - 1};
        int32_t beside[3];
        for (int axis = 0; axis < 3; axis++)
            beside[axis] = fxi_clampi(fxi_floor_cell(fx_v3_at(at, axis)) + steps[axis], 0, 2 * FXI_DICE_SPAN);
        const uint32_t cell = fxi_keyset_find(&top->keys, fxi_key(beside[0], beside[1], beside[2]));
        if (cell != FXI_NONE) return top->bits.at[top->cells.at[cell].first].piece;
    }
    return 0;
}

static fx_status fxi_dice_house_vertices(const fxi_dice_cutter *top, fx_error *error) {
    fx_dice *dice = top->dice;
    const fxi_dice_level *level = top->level;
    const size_t count = dice->rest->vertex_count;
    FXI_NEW(&dice->host, dice->piece_of, uint32_t, count);
    for (size_t v = 0; v < count; v++) dice->piece_of[v] = fxi_dice_piece_near(top, dice->rest->positions[v]);
    if (dice->info.closing == FX_CLOSED_BY_WRAPPING) return FX_OK;
    for (uint32_t piece = 0; piece < level->count; piece++) {
        for (uint32_t c = level->pieces[piece].first_corner; c < level->pieces[piece + 1].first_corner; c++)
            if (level->corners.at[c] < count) dice->piece_of[level->corners.at[c]] = piece;
    }
    for (size_t v = 0; v < count; v++) dice->piece_of[v] = dice->piece_of[dice->welded[v]];
    return FX_OK;
}

/* ---- The whole ---- */

static fx_status fxi_dice_cut_with(fxi_dice_family *family, int levels, fx_error *error) {
    fxi_dice_cutter *top = family->cutters;
    FXI_TRY(fxi_dice_cut_level(top, error));
    FXI_TRY(fxi_dice_found_family(family, error));
    if (levels > 1) FXI_TRY(fxi_dice_list_fragments(family, error));
    for (fxi_dice_cutter *job = top + 1; job < top + levels; job++) {
        FXI_TRY(fxi_dice_cut_level(job, error));
        fxi_dice_root_by_surface(family, job);
        fxi_dice_root_by_centre(job);
    }
    for (fxi_dice_cutter *job = top; job < top + levels; job++) {
        FXI_TRY(fxi_dice_number_pieces(job, family->roots, error));
        if (job > top) fxi_dice_find_parents(job);
        FXI_TRY(fxi_dice_deal_sides(job, error));
        fxi_buffer_free(job->host, &job->faces.buffer);
        FXI_TRY(fxi_dice_deal_corners(job, error));
        FXI_TRY(fxi_dice_make_points(job, error));
    }
    FXI_TRY(fxi_dice_house_vertices(top, error));
    return fxi_dice_find_bonds(top->dice, error);
}

static void fxi_dice_free_cutter(fxi_dice_cutter *job) {
    fxi_dice_free_scratch(job);
    fxi_keyset_free(job->host, &job->keys);
    fxi_buffer_free(job->host, &job->cells.buffer);
    fxi_buffer_free(job->host, &job->faces.buffer);
    fxi_buffer_free(job->host, &job->bits.buffer);
    fxi_buffer_free(job->host, &job->sorted.buffer);
    fxi_buffer_free(job->host, &job->order.buffer);
    fxi_buffer_free(job->host, &job->marks.buffer);
}

static fx_status fxi_dice_cut(fx_dice *dice, fx_error *error) {
    fxi_dice_family family;
    FXI_CLEAR(family);
    for (int depth = 0; depth < FX_DICE_LEVELS; depth++) {
        family.cutters[depth].dice = dice;
        family.cutters[depth].host = &dice->host;
        family.cutters[depth].level = &dice->levels[depth];
        family.cutters[depth].depth = depth;
    }
    const fx_status status = fxi_dice_cut_with(&family, dice->info.levels, error);
    for (int depth = 0; depth < FX_DICE_LEVELS; depth++) fxi_dice_free_cutter(&family.cutters[depth]);
    fxi_release(&dice->host, family.roots);
    fxi_release(&dice->host, family.volumes);
    fxi_keyset_free(&dice->host, &family.fragments);
    fxi_buffer_free(&dice->host, &family.bit_of_fragment.buffer);
    return status;
}

static fx_status fxi_dice_build(fx_dice *dice, const fx_dice_desc *desc, const fx_mesh *rest,
                                fx_error *error) {
    uint32_t highest = 0;
    for (size_t t = 0; rest->groups && t < rest->triangle_count; t++)
        highest = rest->groups[t] > highest ? rest->groups[t] : highest;
    FXI_TRY(fxi_need_count("the highest group", highest, 0, FXI_NONE - 1, error));
    dice->info.cut_group = highest + 1;
    dice->info.levels = desc->levels;
    FXI_TRY(fxi_skin_copy_mesh(&dice->host, rest, &dice->rest, error));
    FXI_TRY(fxi_skin_spread_normals(&dice->host, dice->rest, error));
    FXI_TRY(fxi_dice_close(dice, desc, error));
    return fxi_dice_cut(dice, error);
}

FX_LINKAGE fx_dice_desc fx_dice_defaults(void) {
    fx_dice_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.levels = 1;
    desc.cubes = 8000;
    return desc;
}

FX_LINKAGE fx_status fx_dice_create(const fx_dice_desc *desc, const fx_mesh *rest, fx_dice **dice,
                                    fx_error *error) {
    FXI_NEED(dice);
    *dice = NULL;
    FXI_NEED_DEFAULTS(desc, fx_dice_defaults);
    FXI_NEED_COUNT(desc, levels, 1, FX_DICE_LEVELS);
    FXI_NEED_RANGE(desc, cube_size, 0, FXI_HUGE);
    if (desc->cube_size == 0) FXI_NEED_COUNT(desc, cubes, 1, FX_DICE_LIMIT);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_carry_need_rest(rest, error));
    fx_dice *made;
    FXI_NEW(&desc->host, made, fx_dice, 1);
    made->host = desc->host;
    const fx_status status = fxi_dice_build(made, desc, rest, error);
    if (status == FX_OK) *dice = made;
    if (status != FX_OK) fx_dice_destroy(made);
    return status;
}

FX_LINKAGE void fx_dice_destroy(fx_dice *dice) {
    if (!dice) return;
    const fx_host *host = &dice->host;
    for (fxi_dice_level *level = dice->levels; level < dice->levels + FX_DICE_LEVELS; level++) {
        fxi_buffer_free(host, &level->vertices.buffer);
        fxi_buffer_free(host, &level->corners.buffer);
        fxi_release(host, level->sides);
        fxi_release(host, level->pieces);
        fx_points_destroy(level->points);
    }
    fx_mesh_destroy(dice->rest);
    fxi_release(host, dice->welded);
    fxi_release(host, dice->piece_of);
    fxi_buffer_free(host, &dice->blends.buffer);
    fxi_buffer_free(host, &dice->triangles.buffer);
    fxi_buffer_free(host, &dice->bonds.buffer);
    fxi_release(host, dice);
}

FX_LINKAGE const fx_dice_info *fx_dice_inspect(const fx_dice *dice) {
    return &dice->info;
}

FX_LINKAGE fx_points *fx_dice_points(fx_dice *dice, int level) {
    return level >= 0 && level < dice->info.levels ? dice->levels[level].points : NULL;
}

FX_LINKAGE const uint32_t *fx_dice_bonds(const fx_dice *dice, size_t *count) {
    *count = dice->bonds.count / 2;
    return dice->bonds.at;
}

/* ---- Meshes of pieces ---- */

/* A mesh that is being filled, and its vertices' other columns, which may be NULL. */
typedef struct fxi_dice_canvas {
    const fx_dice *dice;
    fx_mesh *mesh;
    fx_vec3 *velocities;
    float *carried;
} fxi_dice_canvas;

/* A piece as it is seen, and where it goes in a mesh. */
typedef struct fxi_dice_shown {
    int level;
    uint32_t index;
    size_t first_vertex, first_triangle;
} fxi_dice_shown;

static fx_status fxi_dice_start_mesh(fxi_dice_canvas *canvas, size_t vertices, size_t triangles,
                                     fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = vertices;
    desc.triangle_count = triangles;
    desc.uvs = canvas->dice->rest->uvs != NULL;
    desc.normals = canvas->dice->rest->normals != NULL;
    desc.groups = true;
    desc.host = canvas->dice->host;
    return fx_mesh_create(&desc, &canvas->mesh, error);
}

/* The weights of the source's corners at a vertex of one of the solid's triangles. The vertex may know itself by a
   neighbouring triangle, but then it lies between the corners that the two share. */
static void fxi_dice_source_weights(const fx_dice *dice, const fxi_dice_triangle *triangle,
                                    const fxi_dice_vertex *vertex, float *weights) {
    const uint32_t *home = dice->triangles.at[vertex->triangle].vertices;
    const float shares[3] = {1 - vertex->u - vertex->v, vertex->u, vertex->v};
    weights[0] = weights[1] = weights[2] = 0;
    for (int n = 0; n < 9; n++) {
        if (home[n / 3] != triangle->vertices[n % 3]) continue;
        for (int c = 0; c < 3; c++) weights[c] += shares[n / 3] * triangle->weights[n % 3][c];
    }
}

/* A corner of an outer face gets the source's uv, and its normal from `normals`. */
static void fxi_dice_paint_outer(const fxi_dice_canvas *canvas, size_t corner,
                                 const fxi_dice_triangle *triangle, const fxi_dice_vertex *vertex,
                                 const fx_vec3 *normals, fx_quat turn) {
    const fx_mesh *rest = canvas->dice->rest, *mesh = canvas->mesh;
    const size_t first = 3 * (size_t)triangle->source;
    fx_vec3 normal = fx_v3(0, 0, 0);
    float weights[3];
    fxi_dice_source_weights(canvas->dice, triangle, vertex, weights);
    for (size_t c = 0; c < 3; c++) {
        if (mesh->normals) normal = fx_v3_madd(normal, normals[first + c], weights[c]);
        for (size_t k = 0; mesh->uvs && k < 2; k++)
            mesh->uvs[2 * corner + k] += weights[c] * rest->uvs[2 * (first + c) + k];
    }
    if (mesh->normals) mesh->normals[corner] = fx_quat_rotate(turn, fx_v3_unit(normal));
}

/* `within` is the corner's place in its cell, from 0 to 1. */
static void fxi_dice_paint_cut(const fx_mesh *mesh, size_t corner, int facing, fx_dvec3 within,
                               fx_vec3 normal) {
    for (size_t k = 0; mesh->uvs && k < 2; k++)
        mesh->uvs[2 * corner + k] = (float)fxi_d3_at(within, (facing / 2 + 1 + (int)k) % 3);
    if (mesh->normals) mesh->normals[corner] = normal;
}

FXI_INLINE fx_vec3 fxi_dice_facing(int facing) {
    return fx_v3_scale(fxi_unit_axis(facing / 2), facing % 2 ? 1.0f : -1.0f);
}

static fx_vec3 fxi_dice_patch_normal(const fx_dice *dice, const fxi_dice_triangle *patch) {
    const fx_dvec3 p = fxi_dice_rest_of(dice, patch->vertices[0]);
    return fx_v3_unit(fx_v3_from(fxi_carry_cross(fx_d3_sub(fxi_dice_rest_of(dice, patch->vertices[1]), p),
                                                 fx_d3_sub(fxi_dice_rest_of(dice, patch->vertices[2]), p))));
}

/* Gives a triangle of the mesh a side's group, uvs and normals. Those of the rest pose get the piece's turn, but an
   outer face takes `animated` normals as they are, if there are any. */
static void fxi_dice_paint(const fxi_dice_canvas *canvas, size_t t, const fxi_dice_level *level,
                           const fxi_dice_side *side, const fx_vec3 *animated, fx_quat turn) {
    const fx_dice *dice = canvas->dice;
    const fxi_dice_triangle *triangle =
        side->triangle == FXI_NONE ? NULL : &dice->triangles.at[side->triangle];
    if (triangle && triangle->source != FXI_NONE) {
        canvas->mesh->groups[t] = dice->rest->groups ? dice->rest->groups[triangle->source] : 0;
        for (size_t c = 0; c < 3; c++) {
            fxi_dice_paint_outer(canvas, 3 * t + c, triangle, fxi_dice_vertex_at(level, side->corners[c]),
                                 animated ? animated : dice->rest->normals,
                                 animated ? fx_quat_identity() : turn);
        }
        return;
    }
    const fx_vec3 normal = triangle ? fxi_dice_patch_normal(dice, triangle) : fxi_dice_facing(side->facing);
    const fx_dvec3 base = fxi_dice_cell_corner(level->pieces[side->piece].cell);
    canvas->mesh->groups[t] = dice->info.cut_group;
    for (size_t c = 0; c < 3; c++) {
        const fx_dvec3 within = fx_d3_sub(fxi_dice_vertex_at(level, side->corners[c])->p, base);
        fxi_dice_paint_cut(canvas->mesh, 3 * t + c, side->facing, within, fx_quat_rotate(turn, normal));
    }
}

/* The motion of what lies `offset` from a control point at rest, and moves rigidly with it. */
static fxi_carry_motion fxi_dice_motion_at(fxi_carry_motion motion, fx_vec3 offset) {
    const fx_vec3 arm = fx_quat_rotate(motion.pose.rotation, offset);
    motion.pose.position = fx_v3_add(motion.pose.position, arm);
    motion.velocity = fx_v3_add(motion.velocity, fx_v3_cross(motion.spin, arm));
    return motion;
}

/* From a piece's control point to p, which is in cells. */
static fx_vec3 fxi_dice_offset(const fx_dice *dice, const fxi_dice_level *level, const fxi_dice_piece *piece,
                               fx_dvec3 p) {
    return fx_v3_from(fx_d3_sub(fxi_carry_madd(dice->origin, p, level->edge), fx_d3_from(piece->centre)));
}

FXI_INLINE fx_dvec3 fxi_dice_cube_corner(uint32_t corner) {
    return fx_d3(corner & 1, corner >> 1 & 1, corner >> 2);
}

static void fxi_dice_draw_cube(const fxi_dice_canvas *canvas, const fxi_dice_shown *shown, fx_quat turn) {
    static const uint32_t quads[6][4] = {{0, 4, 6, 2}, {1, 3, 7, 5}, {0, 1, 5, 4},
                                         {2, 6, 7, 3}, {0, 2, 3, 1}, {4, 5, 7, 6}};
    static const int fan[6] = {0, 1, 2, 0, 2, 3};
    for (int facing = 0; facing < 6; facing++) {
        const fx_vec3 normal = fx_quat_rotate(turn, fxi_dice_facing(facing));
        for (size_t n = 0; n < 6; n++) {
            const size_t corner = 3 * shown->first_triangle + 6 * (size_t)facing + n;
            const uint32_t vertex = quads[facing][fan[n]];
            canvas->mesh->indices[corner] = (uint32_t)shown->first_vertex + vertex;
            canvas->mesh->groups[corner / 3] = canvas->dice->info.cut_group;
            fxi_dice_paint_cut(canvas->mesh, corner, facing, fxi_dice_cube_corner(vertex), normal);
        }
    }
}

FXI_INLINE uint32_t fxi_dice_vertex_count(const fxi_dice_piece *piece) {
    return piece->whole ? 8 : piece[1].first_corner - piece->first_corner;
}

FXI_INLINE uint32_t fxi_dice_triangle_count(const fxi_dice_piece *piece) {
    return piece->whole ? 12 : piece[1].first_side - piece->first_side;
}

static void fxi_dice_draw_piece(const fxi_dice_canvas *canvas, const fxi_dice_shown *shown,
                                const fxi_carry_motion *motion, float carried) {
    const fxi_dice_level *level = &canvas->dice->levels[shown->level];
    const fxi_dice_piece *piece = &level->pieces[shown->index];
    for (uint32_t n = 0; n < fxi_dice_vertex_count(piece); n++) {
        const fx_dvec3 p = piece->whole
                               ? fx_d3_add(fxi_dice_cell_corner(piece->cell), fxi_dice_cube_corner(n))
                               : fxi_dice_vertex_at(level, piece->first_corner + n)->p;
        const fxi_carry_motion at =
            fxi_dice_motion_at(*motion, fxi_dice_offset(canvas->dice, level, piece, p));
        canvas->mesh->positions[shown->first_vertex + n] = at.pose.position;
        if (canvas->velocities) canvas->velocities[shown->first_vertex + n] = at.velocity;
        if (canvas->carried) canvas->carried[shown->first_vertex + n] = carried;
    }
    if (piece->whole) fxi_dice_draw_cube(canvas, shown, motion->pose.rotation);
    for (uint32_t n = 0; !piece->whole && n < fxi_dice_triangle_count(piece); n++) {
        const fxi_dice_side *side = &level->sides[piece->first_side + n];
        const size_t t = shown->first_triangle + n;
        for (size_t c = 0; c < 3; c++)
            canvas->mesh->indices[3 * t + c] =
                (uint32_t)shown->first_vertex + side->corners[c] - piece->first_corner;
        fxi_dice_paint(canvas, t, level, side, NULL, motion->pose.rotation);
    }
}

FX_LINKAGE fx_status fx_dice_piece(const fx_dice *dice, int level, size_t index, fx_mesh **mesh,
                                   fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    FXI_NEED(dice);
    FXI_TRY(fxi_need_count("level", level, 0, dice->info.levels - 1, error));
    FXI_TRY(fxi_need_count("index", (double)index, 0, dice->levels[level].count - 1, error));
    const fxi_dice_piece *piece = &dice->levels[level].pieces[index];
    fxi_dice_canvas canvas = {dice, NULL, NULL, NULL};
    FXI_TRY(
        fxi_dice_start_mesh(&canvas, fxi_dice_vertex_count(piece), fxi_dice_triangle_count(piece), error));
    const fxi_dice_shown shown = {level, (uint32_t)index, 0, 0};
    fxi_carry_motion still;
    FXI_CLEAR(still);
    still.pose.rotation = fx_quat_identity();
    fxi_dice_draw_piece(&canvas, &shown, &still, 0);
    *mesh = canvas.mesh;
    return FX_OK;
}

/* ---- Reading a frame ---- */

typedef struct fxi_dice_moment {
    const fx_dice *dice;
    const fx_dice_frame *frame;
    fxi_carry_poses poses;
    const fx_column *stages, *fallen;         /* or NULL */
    const fx_column *carried[FX_DICE_LEVELS]; /* likewise */
    FXI_DICE_LIST(fxi_dice_shown) loose;
} fxi_dice_moment;

FX_LINKAGE fx_dice_frame fx_dice_frame_defaults(void) {
    fx_dice_frame frame;
    FXI_CLEAR(frame);
    frame.cookie = FXI_COOKIE(frame);
    return frame;
}

FXI_INLINE int32_t fxi_dice_label(const fx_column *column, size_t point) {
    return column ? *(const int32_t *)fx_column_at(column, point, 0) : 0;
}

static fx_status fxi_dice_find_labels(const fx_points *poses, const char *name, int most,
                                      const fx_column **column, fx_error *error) {
    *column = fx_points_find(poses, name);
    if (*column) FXI_TRY(fxi_need_column(*column, FX_INT32, 1, error));
    for (size_t n = 0; *column && n < poses->count; n++)
        FXI_TRY(fxi_blame_item(fxi_need_count(name, fxi_dice_label(*column, n), 0, most, error), "poses", n,
                               error));
    return FX_OK;
}

static fx_status fxi_dice_read_frame(const fx_dice *dice, const fx_dice_frame *frame, fxi_dice_moment *moment,
                                     fx_error *error) {
    FXI_CLEAR(*moment);
    FXI_NEED(dice);
    FXI_NEED_DEFAULTS(frame, fx_dice_frame_defaults);
    FXI_NEED_COUNT(frame, level, 0, dice->info.levels - 1);
    FXI_NEED(frame->poses);
    const size_t count = frame->poses->count;
    if (count != dice->levels[frame->level].count) {
        return FXI_FAIL(error, FX_INVALID, "there are %lu poses, but level %d has %lu pieces",
                        (unsigned long)count, frame->level, (unsigned long)dice->levels[frame->level].count);
    }
    moment->dice = dice;
    moment->frame = frame;
    FXI_TRY(fxi_carry_find_poses(frame->poses, &moment->poses, error));
    FXI_TRY(fxi_need_values("poses", moment->poses.position, count, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_need_values("poses", moment->poses.orientation, count, -2, 2, error));
    FXI_TRY(fxi_need_values("poses", moment->poses.velocity, count, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_need_values("poses", moment->poses.spin, count, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_dice_find_labels(frame->poses, "stage", frame->level + 1, &moment->stages, error));
    FXI_TRY(fxi_dice_find_labels(frame->poses, "fallen", 1, &moment->fallen, error));
    for (int level = 0; frame->carry && level < dice->info.levels; level++) {
        const fxi_dice_level *own = &dice->levels[level];
        FXI_TRY(fxi_need_count("the number of control points", (double)own->points->count, own->count,
                               own->count, error));
        FXI_TRY(fxi_find_floats(own->points, frame->carry, 1, level == 0, &moment->carried[level], error));
    }
    return FX_OK;
}

/* The pose that speaks for a piece: that of its first descendant. */
static uint32_t fxi_dice_speaker(const fxi_dice_moment *moment, int level, uint32_t index) {
    for (; level < moment->frame->level; level++) {
        const uint32_t child = moment->dice->levels[level].pieces[index].first_child;
        index = child < moment->dice->levels[level + 1].count ? child : child - 1;
    }
    return index;
}

FXI_INLINE int32_t fxi_dice_stage(const fxi_dice_moment *moment, int level, uint32_t index) {
    return fxi_dice_label(moment->stages, fxi_dice_speaker(moment, level, index));
}

static fxi_carry_motion fxi_dice_motion_of(const fxi_dice_moment *moment, int level, uint32_t index) {
    const uint32_t n = fxi_dice_speaker(moment, level, index);
    const fxi_carry_poses *poses = &moment->poses;
    const fx_vec3 axis = fxi_column_vec3(poses->orientation, n);
    const fx_quat turn =
        fxi_quat_unit(fx_q4(axis.x, axis.y, axis.z, fxi_column_float(poses->orientation, n, 3)));
    const fxi_carry_motion motion = {fx_pose_of(fxi_column_vec3(poses->position, n), turn),
                                     fxi_column_vec3(poses->velocity, n), fxi_column_vec3(poses->spin, n)};
    const fxi_dice_level *levels = moment->dice->levels;
    return fxi_dice_motion_at(
        motion, fx_v3_sub(levels[level].pieces[index].centre, levels[moment->frame->level].pieces[n].centre));
}

static float fxi_dice_carried(const fxi_dice_moment *moment, int level, uint32_t index) {
    for (; level > 0 && !moment->carried[level]; level--)
        index = moment->dice->levels[level].pieces[index].parent;
    return moment->carried[level] ? fxi_column_float(moment->carried[level], index, 0) : 0;
}

/* Lists the loose pieces of level 0. Each that a later stage has split is then replaced by its children, which go to
   the end and are looked at in their turn. */
static fx_status fxi_dice_list_loose(fxi_dice_moment *moment, fx_error *error) {
    const fx_dice *dice = moment->dice;
    for (uint32_t n = 0; n < dice->levels[0].count; n++) {
        const fxi_dice_shown shown = {0, n, 0, 0};
        if (fxi_dice_stage(moment, 0, n) > 0) FXI_DICE_PUSH(&dice->host, moment->loose, shown);
    }
    size_t kept = 0;
    for (size_t n = 0; n < moment->loose.count; n++) {
        const fxi_dice_shown shown = moment->loose.at[n];
        const fxi_dice_piece *piece = &dice->levels[shown.level].pieces[shown.index];
        const bool split = fxi_dice_stage(moment, shown.level, shown.index) > shown.level + 1;
        if (!split) moment->loose.at[kept++] = shown;
        for (uint32_t index = piece->first_child; split && index < piece[1].first_child; index++) {
            const fxi_dice_shown child = {shown.level + 1, index, 0, 0};
            FXI_DICE_PUSH(&dice->host, moment->loose, child);
        }
    }
    moment->loose.count = kept;
    return FX_OK;
}

FX_LINKAGE fx_status fx_dice_measure(const fx_dice *dice, const fx_dice_frame *frame, fx_dice_report *report,
                                     fx_error *error) {
    FXI_NEED(report);
    fxi_dice_moment moment;
    FXI_TRY(fxi_dice_read_frame(dice, frame, &moment, error));
    fx_dice_report sums = {0, 0, 0, 0};
    for (uint32_t n = 0; n < dice->levels[0].count; n++) {
        const bool intact = fxi_dice_stage(&moment, 0, n) == 0;
        *(intact ? &sums.intact_volume : &sums.loose_volume) += (double)dice->levels[0].pieces[n].volume;
        sums.intact_pieces += intact;
    }
    const fx_status status = fxi_dice_list_loose(&moment, error);
    sums.loose_pieces = moment.loose.count;
    fxi_buffer_free(&dice->host, &moment.loose.buffer);
    if (status == FX_OK) *report = sums;
    return status;
}

/* ---- What is loose ---- */

static fx_status fxi_dice_fill_loose_points(const fxi_dice_moment *moment, fx_points *points,
                                            fx_error *error) {
    void *half_sizes, *wholes, *levels, *indices, *carried = NULL;
    FXI_TRY(fxi_carry_add_poses(points, error));
    FXI_TRY(fxi_dice_add_column(points, "half_size", FX_FLOAT32, 3, &half_sizes, error));
    FXI_TRY(fxi_dice_add_column(points, "whole", FX_INT32, 1, &wholes, error));
    FXI_TRY(fxi_dice_add_column(points, "level", FX_INT32, 1, &levels, error));
    FXI_TRY(fxi_dice_add_column(points, "index", FX_INT32, 1, &indices, error));
    if (moment->frame->carry)
        FXI_TRY(fxi_dice_add_column(points, moment->frame->carry, FX_FLOAT32, 1, &carried, error));
    fxi_carry_poses poses;
    FXI_TRY(fxi_carry_find_poses(points, &poses, error));
    uint64_t *ids = (uint64_t *)fx_points_find(points, "id")->data;
    for (size_t n = 0; n < moment->loose.count; n++) {
        const fxi_dice_shown *shown = &moment->loose.at[n];
        const fxi_dice_level *level = &moment->dice->levels[shown->level];
        const fxi_carry_motion motion = fxi_dice_motion_of(moment, shown->level, shown->index);
        fxi_carry_set_pose(&poses, n, &motion);
        ids[n] = level->first_id + shown->index;
        ((fx_vec3 *)half_sizes)[n] = level->pieces[shown->index].half_size;
        ((int32_t *)wholes)[n] = level->pieces[shown->index].whole;
        ((int32_t *)levels)[n] = shown->level;
        ((int32_t *)indices)[n] = (int32_t)shown->index;
        if (carried) ((float *)carried)[n] = fxi_dice_carried(moment, shown->level, shown->index);
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_dice_loose_points(const fx_dice *dice, const fx_dice_frame *frame, fx_points **points,
                                          fx_error *error) {
    FXI_NEED(points);
    *points = NULL;
    fxi_dice_moment moment;
    FXI_TRY(fxi_dice_read_frame(dice, frame, &moment, error));
    fx_status status = fxi_dice_list_loose(&moment, error);
    if (status == FX_OK) status = fx_points_create(moment.loose.count, &dice->host, points, error);
    if (status == FX_OK) status = fxi_dice_fill_loose_points(&moment, *points, error);
    fxi_buffer_free(&dice->host, &moment.loose.buffer);
    return fxi_carry_hand_over(status, points);
}

/* The work on either mesh of a frame. */
typedef struct fxi_dice_rebuild {
    fxi_dice_moment moment;
    fxi_dice_canvas canvas;
    const fx_column *velocities; /* of the animated vertices, or NULL */
    const fx_vec3 *normals;      /* of its corners, or NULL */
    fx_vec3 *turned;             /* those, if we had to make them */
    fxi_turn_fit *fits;          /* for each of its vertices, to make them from */
    fx_quat *turns;
    uint8_t *states;   /* of level 0's pieces */
    uint32_t *seams;   /* sets of level 0's corners that are one vertex */
    uint32_t *numbers; /* of each set's vertex in the mesh, plus 1; or 0 if it is hidden */
    float *shares;     /* how many corners each vertex stands for */
} fxi_dice_rebuild;

static fx_status fxi_dice_start_frame(fxi_dice_rebuild *job, size_t vertices, size_t triangles,
                                      fx_error *error) {
    const char *carry = job->moment.frame->carry;
    void *velocities, *carried = NULL;
    job->canvas.dice = job->moment.dice;
    FXI_TRY(fxi_dice_start_mesh(&job->canvas, vertices, triangles, error));
    FXI_TRY(fxi_dice_add_column(job->canvas.mesh->vertices, "velocity", FX_FLOAT32, 3, &velocities, error));
    if (carry)
        FXI_TRY(fxi_dice_add_column(job->canvas.mesh->vertices, carry, FX_FLOAT32, 1, &carried, error));
    job->canvas.velocities = (fx_vec3 *)velocities;
    job->canvas.carried = (float *)carried;
    return FX_OK;
}

static fx_status fxi_dice_end_frame(fxi_dice_rebuild *job, fx_status status, fx_mesh **mesh) {
    const fx_host *host = &job->moment.dice->host;
    fxi_buffer_free(host, &job->moment.loose.buffer);
    fxi_release(host, job->turned);
    fxi_release(host, job->fits);
    fxi_release(host, job->turns);
    fxi_release(host, job->states);
    fxi_release(host, job->seams);
    fxi_release(host, job->numbers);
    fxi_release(host, job->shares);
    if (status == FX_OK) *mesh = job->canvas.mesh;
    if (status != FX_OK) fx_mesh_destroy(job->canvas.mesh);
    return status;
}

static void fxi_dice_draw_loose(void *user, size_t index, int worker) {
    const fxi_dice_rebuild *job = (const fxi_dice_rebuild *)user;
    const fxi_dice_shown *shown = &job->moment.loose.at[index];
    const fxi_carry_motion motion = fxi_dice_motion_of(&job->moment, shown->level, shown->index);
    (void)worker;
    fxi_dice_draw_piece(&job->canvas, shown, &motion,
                        fxi_dice_carried(&job->moment, shown->level, shown->index));
}

static fx_status fxi_dice_rebuild_loose(fxi_dice_rebuild *job, bool whole_too, fx_error *error) {
    fxi_dice_moment *moment = &job->moment;
    FXI_TRY(fxi_dice_list_loose(moment, error));
    size_t kept = 0, vertices = 0, triangles = 0;
    for (size_t n = 0; n < moment->loose.count; n++) {
        const fxi_dice_shown shown = {moment->loose.at[n].level, moment->loose.at[n].index, vertices,
                                      triangles};
        const fxi_dice_piece *piece = &moment->dice->levels[shown.level].pieces[shown.index];
        if (piece->whole && !whole_too) continue;
        moment->loose.at[kept++] = shown;
        vertices += fxi_dice_vertex_count(piece);
        triangles += fxi_dice_triangle_count(piece);
    }
    FXI_TRY(fxi_dice_start_frame(job, vertices, triangles, error));
    fx_parallel_for(&moment->dice->host, kept, fxi_dice_draw_loose, job);
    return FX_OK;
}

FX_LINKAGE fx_status fx_dice_loose_mesh(const fx_dice *dice, const fx_dice_frame *frame, bool whole_too,
                                        fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    fxi_dice_rebuild job;
    FXI_CLEAR(job);
    FXI_TRY(fxi_dice_read_frame(dice, frame, &job.moment, error));
    return fxi_dice_end_frame(&job, fxi_dice_rebuild_loose(&job, whole_too, error), mesh);
}

/* ---- What is intact ---- */

enum { FXI_DICE_ANIMATED, FXI_DICE_FALLEN, FXI_DICE_LOOSE };

/* Turns each rest normal as the triangles round its vertex have turned, so that smooth shading stays smooth. */
static fx_status fxi_dice_turn_normals(fxi_dice_rebuild *job, fx_error *error) {
    const fx_dice *dice = job->moment.dice;
    const fx_mesh *rest = dice->rest;
    const fx_vec3 *now = job->moment.frame->animated->positions;
    FXI_NEW(&dice->host, job->fits, fxi_turn_fit, rest->vertex_count);
    FXI_NEW(&dice->host, job->turns, fx_quat, rest->vertex_count);
    for (size_t corner = 0; corner < 3 * rest->triangle_count; corner++) {
        for (size_t step = 1; step < 3; step++) {
            const uint32_t a = rest->indices[corner],
                           b = rest->indices[corner - corner % 3 + (corner + step) % 3];
            fxi_turn_fit_add(&job->fits[dice->welded[a]],
                             fx_d3_from(fx_v3_unit(fx_v3_sub(rest->positions[b], rest->positions[a]))),
                             fx_d3_from(fx_v3_unit(fx_v3_sub(now[b], now[a]))), 1);
        }
    }
    for (size_t v = 0; v < rest->vertex_count; v++) job->turns[v] = fxi_turn_fit_solve(&job->fits[v]);
    for (size_t corner = 0; corner < 3 * rest->triangle_count; corner++)
        job->turned[corner] =
            fx_quat_rotate(job->turns[dice->welded[rest->indices[corner]]], rest->normals[corner]);
    return FX_OK;
}

static fx_status fxi_dice_find_normals(fxi_dice_rebuild *job, fx_error *error) {
    const fx_dice *dice = job->moment.dice;
    const fx_mesh *animated = job->moment.frame->animated;
    job->normals = dice->rest->normals ? animated->normals : NULL;
    if (job->normals || !dice->rest->normals) return FX_OK;
    const fx_column *column;
    FXI_TRY(fxi_find_floats(animated->vertices, "normal", 3, false, &column, error));
    FXI_NEW(&dice->host, job->turned, fx_vec3, 3 * animated->triangle_count);
    job->normals = job->turned;
    for (size_t corner = 0; column && corner < 3 * animated->triangle_count; corner++)
        job->turned[corner] = fxi_column_vec3(column, animated->indices[corner]);
    return column ? FX_OK : fxi_dice_turn_normals(job, error);
}

static fx_status fxi_dice_copy_animated(fxi_dice_rebuild *job, fx_error *error) {
    const fx_dice *dice = job->moment.dice;
    const fx_mesh *rest = dice->rest;
    FXI_TRY(fxi_dice_start_frame(job, rest->vertex_count, rest->triangle_count, error));
    const fx_mesh *mesh = job->canvas.mesh;
    const size_t corners = 3 * rest->triangle_count;
    memcpy(mesh->indices, rest->indices, corners * sizeof *mesh->indices);
    if (rest->uvs) memcpy(mesh->uvs, rest->uvs, 2 * corners * sizeof *mesh->uvs);
    if (job->normals) memcpy(mesh->normals, job->normals, corners * sizeof *mesh->normals);
    if (rest->groups) memcpy(mesh->groups, rest->groups, rest->triangle_count * sizeof *mesh->groups);
    for (size_t v = 0; v < rest->vertex_count; v++) {
        mesh->positions[v] = job->moment.frame->animated->positions[v];
        if (job->velocities) job->canvas.velocities[v] = fxi_column_vec3(job->velocities, v);
        if (job->canvas.carried)
            job->canvas.carried[v] = fxi_dice_carried(&job->moment, 0, dice->piece_of[v]);
    }
    return FX_OK;
}

/* Whether a side is a cap between two pieces that are still one. */
static bool fxi_dice_is_seam(const fxi_dice_rebuild *job, const fxi_dice_side *side) {
    const fxi_dice_side *sides = job->moment.dice->levels[0].sides;
    return side->twin != FXI_NONE && job->states[side->piece] == job->states[sides[side->twin].piece];
}

/* Joins corners across the seams alone, so parts that only touch at an edge can go their own ways. Then numbers the
   vertices that show, and starts the mesh. */
static fx_status fxi_dice_sew(fxi_dice_rebuild *job, fx_error *error) {
    const fx_host *host = &job->moment.dice->host;
    const fxi_dice_level *level = job->moment.dice->levels;
    const fxi_dice_side *end = level->sides + level->pieces[level->count].first_side;
    FXI_NEW(host, job->seams, uint32_t, level->corners.count);
    FXI_NEW(host, job->numbers, uint32_t, level->corners.count);
    for (uint32_t corner = 0; corner < level->corners.count; corner++) job->seams[corner] = corner;
    for (const fxi_dice_side *side = level->sides; side < end; side++) {
        if (job->states[side->piece] == FXI_DICE_LOOSE || side->facing % 2 || !fxi_dice_is_seam(job, side))
            continue;
        for (int c = 0; c < 3; c++)
            fxi_unite(job->seams, side->corners[c], level->sides[side->twin].corners[(3 - c) % 3]);
    }
    uint32_t vertices = 0, triangles = 0;
    for (const fxi_dice_side *side = level->sides; side < end; side++) {
        if (job->states[side->piece] == FXI_DICE_LOOSE || fxi_dice_is_seam(job, side)) continue;
        for (int c = 0; c < 3; c++) {
            uint32_t *number = &job->numbers[fxi_root(job->seams, side->corners[c])];
            if (!*number) *number = ++vertices;
        }
        triangles++;
    }
    FXI_NEW(host, job->shares, float, vertices);
    return fxi_dice_start_frame(job, vertices, triangles, error);
}

/* A column of the animated vertices, at a place on the solid. */
static fx_vec3 fxi_dice_on_surface(const fx_dice *dice, const fxi_dice_vertex *vertex,
                                   const fx_column *column) {
    if (!column) return fx_v3(0, 0, 0);
    const uint32_t *v = dice->triangles.at[vertex->triangle].vertices;
    const fx_dvec3 a = fxi_dice_blended(&dice->blends.at[v[0]], column);
    const fx_dvec3 ab = fx_d3_sub(fxi_dice_blended(&dice->blends.at[v[1]], column), a);
    const fx_dvec3 ac = fx_d3_sub(fxi_dice_blended(&dice->blends.at[v[2]], column), a);
    return fx_v3_from(fxi_carry_madd(fxi_carry_madd(a, ab, (double)vertex->u), ac, (double)vertex->v));
}

/* Each vertex is the mean of where its pieces put it. On the animated surface they all agree. */
static void fxi_dice_place_corners(const fxi_dice_rebuild *job, uint32_t index,
                                   const fxi_carry_motion *motion) {
    const fx_dice *dice = job->moment.dice;
    const fxi_dice_level *level = dice->levels;
    const fxi_dice_piece *piece = &level->pieces[index];
    const fxi_dice_canvas *canvas = &job->canvas;
    for (uint32_t corner = piece->first_corner; corner < piece[1].first_corner; corner++) {
        const uint32_t v = job->numbers[fxi_root(job->seams, corner)] - 1;
        if (v == FXI_NONE) continue;
        const fxi_dice_vertex *vertex = fxi_dice_vertex_at(level, corner);
        fxi_carry_motion at = fxi_dice_motion_at(*motion, fxi_dice_offset(dice, level, piece, vertex->p));
        if (vertex->triangle != FXI_NONE && job->states[index] == FXI_DICE_ANIMATED) {
            at.pose.position =
                fxi_dice_on_surface(dice, vertex, fx_points_column(job->moment.frame->animated->vertices, 0));
            at.velocity = fxi_dice_on_surface(dice, vertex, job->velocities);
        }
        const float share = 1 / ++job->shares[v];
        canvas->mesh->positions[v] = fx_v3_lerp(canvas->mesh->positions[v], at.pose.position, share);
        canvas->velocities[v] = fx_v3_lerp(canvas->velocities[v], at.velocity, share);
        if (canvas->carried)
            canvas->carried[v] =
                fx_lerpf(canvas->carried[v], fxi_dice_carried(&job->moment, 0, index), share);
    }
}

static void fxi_dice_draw_intact(const fxi_dice_rebuild *job) {
    const fxi_dice_level *level = job->moment.dice->levels;
    size_t t = 0;
    for (uint32_t index = 0; index < level->count; index++) {
        if (job->states[index] == FXI_DICE_LOOSE) continue;
        const fxi_carry_motion motion = fxi_dice_motion_of(&job->moment, 0, index);
        const fx_vec3 *normals = job->states[index] == FXI_DICE_ANIMATED ? job->normals : NULL;
        fxi_dice_place_corners(job, index, &motion);
        for (uint32_t s = level->pieces[index].first_side; s < level->pieces[index + 1].first_side; s++) {
            const fxi_dice_side *side = &level->sides[s];
            if (fxi_dice_is_seam(job, side)) continue;
            for (size_t c = 0; c < 3; c++)
                job->canvas.mesh->indices[3 * t + c] =
                    job->numbers[fxi_root(job->seams, side->corners[c])] - 1;
            fxi_dice_paint(&job->canvas, t++, level, side, normals, motion.pose.rotation);
        }
    }
}

static fx_status fxi_dice_rebuild_intact(fxi_dice_rebuild *job, fx_error *error) {
    const fxi_dice_moment *moment = &job->moment;
    const fx_dice *dice = moment->dice;
    FXI_TRY(fxi_carry_need_animated(dice->rest, moment->frame->animated, &job->velocities, error));
    FXI_TRY(fxi_dice_find_normals(job, error));
    FXI_NEW(&dice->host, job->states, uint8_t, dice->levels[0].count);
    bool touched = false;
    for (uint32_t n = 0; n < dice->levels[0].count; n++) {
        if (fxi_dice_label(moment->fallen, fxi_dice_speaker(moment, 0, n))) job->states[n] = FXI_DICE_FALLEN;
        if (fxi_dice_stage(moment, 0, n) > 0) job->states[n] = FXI_DICE_LOOSE;
        touched = touched || job->states[n] != FXI_DICE_ANIMATED;
    }
    if (!touched) return fxi_dice_copy_animated(job, error);
    FXI_TRY(fxi_dice_sew(job, error));
    fxi_dice_draw_intact(job);
    return FX_OK;
}

FX_LINKAGE fx_status fx_dice_intact_mesh(const fx_dice *dice, const fx_dice_frame *frame, fx_mesh **mesh,
                                         fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    fxi_dice_rebuild job;
    FXI_CLEAR(job);
    FXI_TRY(fxi_dice_read_frame(dice, frame, &job.moment, error));
    return fxi_dice_end_frame(&job, fxi_dice_rebuild_intact(&job, error), mesh);
}

#endif /* FX_IMPLEMENTATION */

/*
MIT No Attribution

Copyright 2026 The fx authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction, including
without limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is furnished to do so.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT
LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO
EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER
IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE
USE OR OTHER DEALINGS IN THE SOFTWARE.
*/

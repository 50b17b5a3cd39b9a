#ifndef FX_RBD_RIG_INCLUDED
#define FX_RBD_RIG_INCLUDED
#ifdef __cplusplus
extern "C" {
#endif
/* DECLARATIONS */

/* ==== 9 Rigs ========================================================================================== */

#define FX_RIG_PART_LIMIT 4096
#define FX_RIG_LINK_LIMIT 65536
#define FX_RIG_TOOL_LIMIT 1024 /* parts or plates that a rigging tool can be asked for */

/* A soft thing: a few bodies in a mesh of springs, at rest, in the axes of the geometry that they stand for. Edit
   the arrays freely, but leave the pointers and the two counts alone. */
typedef struct fx_rig {
    /* Spheres, boxes and capsules. Parts with one `group` above 0 are a piece, and pass through each other; no
       group is above part_count. Their velocities, layers, meets, reports and tag come from a placement. */
    fx_body *parts;
    fx_joint *links; /* `a` and `b` number the parts from 1, and 0 is still the world */
    size_t part_count, link_count;
    size_t bone_count; /* the first parts, which drive the geometry: all but a bag's filling */
    float fit_error; /* m, as rigged: the root mean square distance from the geometry to the bones' surface */
} fx_rig;

/* For a rig of your own: default bodies, all of them bones and of one piece, and welds that join nothing yet. */
FX_LINKAGE fx_status fx_rig_create(size_t part_count, size_t link_count, const fx_host *host, fx_rig **rig,
                                   fx_error *error);
FX_LINKAGE void fx_rig_destroy(fx_rig *rig);

/* ---- Rigging tools ---- */

/* Values are of the thing as a whole: a can has the density and modulus of a can, not of aluminium. */
typedef struct fx_rig_material {
    float density; /* kg/m^3 */
    float modulus; /* Pa: a link's stiffness is this times its area over its length; 0 welds the parts */
    float damping_ratio; /* of the thing's slowest wobble, roughly */
    float yield_strain;  /* past this it dents for good; FX_FAR never does */
    float friction, restitution;
} fx_rig_material;

typedef enum fx_rig_preset {
    FX_RIG_FOAM,
    FX_RIG_RUBBER,
    FX_RIG_ORGANIC, /* heavy, wet and dead */
    FX_RIG_CARDBOARD,
    FX_RIG_METAL,   /* a can, which dents */
    FX_RIG_PLASTIC, /* a thin bottle, which springs back */
    FX_RIG_RIGID,
    FX_RIG_PRESET_COUNT
} fx_rig_preset;

FX_LINKAGE fx_rig_material fx_rig_material_of(fx_rig_preset preset); /* all zero if there is no such preset */
FX_LINKAGE const char *fx_rig_preset_name(fx_rig_preset preset);     /* "foam" and so on; or NULL */

enum { FX_RIG_SPHERES = 1, FX_RIG_BOXES = 2, FX_RIG_CAPSULES = 4 };

typedef struct fx_rig_desc {
    uint32_t cookie;
    int count;       /* the most parts: a few for a pile, and dozens for a hero */
    uint32_t shapes; /* those that fx_rig_fit may choose from */
    int iterations;  /* of its clustering */
    fx_rig_material material;
    fx_host host;
} fx_rig_desc;

FX_LINKAGE fx_rig_desc fx_rig_defaults(void); /* 8 parts of any shape, in foam */

/* Each makes one connected piece of any triangles, even open ones or several shells. The first splats them into the
   finest voxel grid that has no more than `count` cells filled, and puts a box in each. The second clusters them,
   and fits a primitive to each cluster. */
FX_LINKAGE fx_status fx_rig_splat(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                  fx_error *error);
FX_LINKAGE fx_status fx_rig_fit(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error);

typedef struct fx_bag_desc {
    uint32_t cookie;
    int plates;         /* the most in the shell */
    float area_density; /* kg/m^2 of the film */
    float bending;      /* m: about how far the film can jut out before it droops */
    float friction;
    int lumps;               /* loose soft bodies inside; 0 is an empty bag */
    int lump_parts;          /* balls in each, 1 to 4 */
    fx_rig_material filling; /* theirs */
    fx_host host;
} fx_bag_desc;

/* A shell of thin plates round loose soft bodies. Its links are stiff against stretching, and soft against bending
   and wrinkling. Each plate's shaper is its normal, for wind. So that the shell can hold its lumps, it is made heavier
   if it is under a third of their mass. Lumps need triangles that enclose something. */
FX_LINKAGE fx_bag_desc fx_bag_defaults(void); /* empty, of 48 plates */
FX_LINKAGE fx_status fx_rig_bag(const fx_bag_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error);

/* ---- Placing ---- */

typedef struct fx_placement {
    uint32_t cookie;
    fx_pose pose;             /* of the rig's origin */
    float scale;              /* of its size; it stays of the same material */
    fx_vec3 velocity;         /* m/s, of that origin */
    fx_vec3 angular_velocity; /* rad/s */
    float mass;     /* kg in all; 0 is the rig's own, scaled. Springs follow it, so it sags alike. */
    uint32_t group; /* of piece 1, and the others count on; 0 takes unused ones, from 2^31 up */
    uint32_t layers, meets, tag; /* of every part, as in fx_body */
    bool reports;
} fx_placement;

/* A rig in a world. It is plain numbers, which stay true of a world that is saved and loaded. */
typedef struct fx_rig_instance {
    uint64_t first_id; /* part n, from 0, is body first_id + n; the links' ids follow the parts' */
    float scale;
} fx_rig_instance;

FX_LINKAGE fx_placement fx_placement_defaults(void); /* as it was rigged, on layer 1, meeting all */
/* Adds all of its bodies and joints or none, though a failure may use up ids. `instance` may be NULL. */
FX_LINKAGE fx_status fx_rig_place(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                  fx_rig_instance *instance, fx_error *error);
/* Removes whatever is left of it. */
FX_LINKAGE void fx_rig_remove(const fx_rig *rig, fx_rig_instance instance, fx_rbd *rbd);

/* These fill rig->bone_count regions, for fx_mesh.h's skins or as colliders: at rest, and as they move now. A bone
   whose body has been removed rides on the nearest that is left; with none left, the call fails. */
FX_LINKAGE void fx_rig_rest(const fx_rig *rig, fx_region *bones);
FX_LINKAGE fx_status fx_rig_bones(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd,
                                  fx_region *bones, fx_error *error);

/* END OF DECLARATIONS */
#ifdef __cplusplus
}
#endif
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_RBD_RIG_IMPLEMENTED)
#define FXI_RBD_RIG_IMPLEMENTED
/* IMPLEMENTATION */

/* ==== 9 Rigs ========================================================================================== */

typedef struct fxi_rig_owner {
    fx_rig rig; /* first, so that the two share an address */
    fx_host host;
} fxi_rig_owner;

FX_LINKAGE fx_status fx_rig_create(size_t part_count, size_t link_count, const fx_host *host, fx_rig **rig,
                                   fx_error *error) {
    FXI_NEED(rig);
    *rig = NULL;
    const fx_host own = fxi_host_or_default(host);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_TRY(fxi_need_count("part_count", (double)part_count, 1, FX_RIG_PART_LIMIT, error));
    FXI_TRY(fxi_need_count("link_count", (double)link_count, 0, FX_RIG_LINK_LIMIT, error));
    fxi_rig_owner *owner;
    FXI_NEW(&own, owner, fxi_rig_owner, 1);
    owner->host = own;
    fx_rig *made = &owner->rig;
    made->parts = (fx_body *)fxi_allocate(&own, part_count, sizeof(fx_body), error);
    made->links = (fx_joint *)fxi_allocate(&own, link_count, sizeof(fx_joint), error);
    if (!made->parts || !made->links) {
        fx_rig_destroy(made);
        return FX_OUT_OF_MEMORY;
    }
    made->part_count = made->bone_count = part_count;
    made->link_count = link_count;
    for (size_t n = 0; n < part_count; n++) {
        made->parts[n] = fx_body_defaults();
        made->parts[n].group = 1;
    }
    for (size_t n = 0; n < link_count; n++) made->links[n] = fx_joint_defaults();
    *rig = made;
    return FX_OK;
}

FX_LINKAGE void fx_rig_destroy(fx_rig *rig) {
    if (!rig) return;
    const fx_host *host = &((fxi_rig_owner *)(void *)rig)->host;
    fxi_release(host, rig->parts);
    fxi_release(host, rig->links);
    fxi_release(host, rig);
}

/* ---- Materials ---- */

FX_LINKAGE fx_rig_material fx_rig_material_of(fx_rig_preset preset) {
    static const fx_rig_material presets[FX_RIG_PRESET_COUNT + 1] = {
        {80, 6e3f, 0.25f, FX_FAR, 0.8f, 0},   /* foam */
        {500, 1e5f, 0.05f, FX_FAR, 1, 0.4f},  /* rubber */
        {600, 2e4f, 0.8f, 0.2f, 0.7f, 0},     /* organic */
        {90, 6e4f, 0.4f, 0.06f, 0.6f, 0},     /* cardboard */
        {150, 5e5f, 0.2f, 0.02f, 0.4f, 0.1f}, /* metal */
        {60, 2e4f, 0.15f, 0.4f, 0.35f, 0.2f}, /* plastic */
        {600, 0, 0, FX_FAR, 0.5f, 0.1f},      /* rigid */
        {0, 0, 0, 0, 0, 0}};
    return presets[fx_rig_preset_name(preset) ? preset : FX_RIG_PRESET_COUNT];
}

FX_LINKAGE const char *fx_rig_preset_name(fx_rig_preset preset) {
    static const char *const names[] = {"foam",  "rubber",  "organic", "cardboard",
                                        "metal", "plastic", "rigid"};
    return (unsigned)preset < FX_RIG_PRESET_COUNT ? names[preset] : NULL;
}

static fx_status fxi_rig_need_material(const fx_rig_material *material, fx_error *error) {
    FXI_NEED_POSITIVE(material, density);
    FXI_NEED_RANGE(material, modulus, 0, FXI_HUGE);
    FXI_NEED_RANGE(material, damping_ratio, 0, 100);
    FXI_NEED_RANGE(material, yield_strain, 1e-6f, FX_FAR);
    FXI_NEED_RANGE(material, friction, 0, 100);
    FXI_NEED_RANGE(material, restitution, 0, 1);
    return FX_OK;
}

/* Keeps "no limit" as it is. */
static float fxi_rig_times(float value, float factor) {
    return fabsf(value) == FX_FAR ? value : value * factor;
}

static fx_axis fxi_rig_spring(float stiffness, float lag, float yield, float lower, float upper) {
    fx_axis axis = fx_axis_spring(stiffness, stiffness * lag);
    axis.yield = yield;
    axis.lower = lower;
    axis.upper = upper;
    return axis;
}

/* A block of the material that lies between two parts, along the link's x. */
typedef struct fxi_rig_beam {
    float area;   /* m^2 */
    float length; /* m of material whose give it stands for */
    float gap;    /* m between the parts' centres */
    float size;   /* m: the longest side of the whole thing */
} fxi_rig_beam;

/* With shear as stiff as stretch, a Voronoi mesh of such springs is a uniform solid (Bolander and Saito). Damping is
   in proportion to stiffness, so it too is the same at any count. The limits keep a crushed thing from turning
   inside out. */
static void fxi_rig_set_springs(fx_joint *link, const fx_rig_material *material, fxi_rig_beam beam) {
    if (material->modulus == 0) return;
    const float slowest = (float)FX_PI / beam.size * sqrtf(material->modulus / material->density); /* rad/s */
    const float lag = 2 * material->damping_ratio / slowest;                                       /* s */
    const float stiffness = material->modulus * beam.area / beam.length;
    const float yield = fxi_rig_times(material->yield_strain, material->modulus * beam.area);
    for (int axis = 0; axis < 3; axis++) {
        link->linear[axis] = fxi_rig_spring(stiffness, lag, yield, -0.8f * beam.gap, 0.8f * beam.gap);
        link->angular[axis] = fxi_rig_spring(stiffness * beam.area / (axis ? 12.0f : 6.0f), lag,
                                             fxi_rig_times(yield, sqrtf(beam.area) / 4), -1.2f, 1.2f);
    }
}

static void fxi_rig_set_surface(fx_body *part, const fx_rig_material *material, float volume) {
    part->mass = material->density * volume;
    part->friction = material->friction;
    part->restitution = material->restitution;
}

/* Its x is along `x`, and its y as near `y` as can be. */
static fx_quat fxi_rig_frame(fx_vec3 x, fx_vec3 y) {
    x = fx_v3_length(x) > 1e-20f ? fx_v3_unit(x) : fxi_unit_axis(0);
    fx_vec3 z = fx_v3_cross(x, fx_v3_unit(y));
    if (fx_v3_length(z) < 0.01f) z = fx_v3_cross(x, fxi_unit_axis(fabsf(x.y) < 0.7f ? 1 : 2));
    z = fx_v3_unit(z);
    return fx_quat_from_axes(x, fx_v3_cross(z, x), z);
}

/* ---- Samples: the geometry as points ---- */

#define FXI_RIG_THINNEST 0.01f /* of its box's diagonal: what is thinner is rigged as if it were this thick */

typedef struct fxi_rig_sample {
    fx_vec3 p;    /* m */
    float volume; /* m^3 that it stands for */
    float gap;    /* m: to the nearest seed while those are spread, and then to a bag's walls */
    uint32_t cell;
} fxi_rig_sample;

/* The region that is nearest to one seed. It becomes a part. */
typedef struct fxi_rig_cell {
    fx_vec3 seed;      /* m */
    fx_dvec3 sum;      /* of its samples, while the seed moves to their mean */
    float weight;      /* of that sum */
    float volume;      /* m^3 */
    size_t first, end; /* its samples, in `members` */
    float spacing;     /* m to the nearest other seed */
    float widest;      /* m^2: its largest face */
    float room;        /* m: the radius of the largest ball in it, inside a bag */
    fx_shape shape;
    fx_pose pose;
} fxi_rig_cell;

/* Where two cells meet. It becomes a link. */
typedef struct fxi_rig_face {
    uint32_t a, b;
    float area;     /* m^2 */
    fx_vec3 centre; /* m */
} fxi_rig_face;

/* All that one rigging holds. All zero but the host is empty. */
typedef struct fxi_rigger {
    fx_host host;
    fx_bvh *bvh;
    fx_bounds box;
    float area, volume, thinnest; /* m^2, m^3 and m */
    fxi_rig_sample *samples;      /* those on the surface, then those inside */
    size_t surface_count, sample_count;
    uint32_t *members; /* samples, cell by cell */
    fxi_rig_cell *cells;
    uint32_t cell_count, *roots;
    fxi_keyset keys;  /* of voxels, and then of faces */
    fxi_buffer faces; /* fxi_rig_face */
    size_t face_count;
    uint32_t shapes; /* to fit */
} fxi_rigger;

static void fxi_rigger_free(fxi_rigger *rigger) {
    fx_bvh_destroy(rigger->bvh);
    fxi_release(&rigger->host, rigger->samples);
    fxi_release(&rigger->host, rigger->members);
    fxi_release(&rigger->host, rigger->cells);
    fxi_release(&rigger->host, rigger->roots);
    fxi_keyset_free(&rigger->host, &rigger->keys);
    fxi_buffer_free(&rigger->host, &rigger->faces);
}

static fx_vec3 fxi_rig_extent(fx_bounds box) {
    return fx_v3_sub(box.hi, box.lo);
}

static float fxi_rig_longest(fx_vec3 v) {
    return fx_maxf(v.x, fx_maxf(v.y, v.z));
}

static fx_vec3 fxi_rig_product(fx_vec3 a, fx_vec3 b) {
    return fx_v3(a.x * b.x, a.y * b.y, a.z * b.z);
}

/* Point n of a sequence that fills the unit cube evenly: the powers of the root of x^4 = x + 1. */
static fx_vec3 fxi_rig_even_point(size_t n) {
    const fx_dvec3 p =
        fx_d3_scale(fx_d3(0.8191725133961645, 0.6710436067037893, 0.5497004779019703), (double)n + 0.5);
    return fx_v3_from(fx_d3(p.x - floor(p.x), p.y - floor(p.y), p.z - floor(p.z)));
}

static double fxi_rig_triangle(const fx_triangles *triangles, size_t index, fx_vec3 corners[3]) {
    for (size_t c = 0; c < 3; c++)
        corners[c] = fx_triangles_vertex(triangles, triangles->indices[3 * index + c]);
    const fx_dvec3 twice =
        fx_d3_from(fx_v3_cross(fx_v3_sub(corners[1], corners[0]), fx_v3_sub(corners[2], corners[0])));
    return sqrt(twice.x * twice.x + twice.y * twice.y + twice.z * twice.z) / 2;
}

static fx_status fxi_rig_measure(fxi_rigger *rigger, const fx_triangles *triangles, fx_error *error) {
    double area = 0;
    rigger->box = fx_bounds_empty();
    for (size_t t = 0; t < triangles->count; t++) {
        fx_vec3 corners[3];
        const double own = fxi_rig_triangle(triangles, t, corners);
        for (int c = 0; c < 3 && own > 0; c++) rigger->box = fx_bounds_add(rigger->box, corners[c]);
        area += own;
    }
    if (area == 0)
        return FXI_FAIL(error, FX_INVALID, "the triangles have no area, so there is nothing to rig");
    const float size = fx_v3_length(fxi_rig_extent(rigger->box));
    FXI_TRY(fxi_need_range("the triangles' size", &size, 1e-3f, 1e4f, error));
    rigger->area = (float)area;
    rigger->thinnest = FXI_RIG_THINNEST * size;
    return FX_OK;
}

static void fxi_rig_sample_surface(fxi_rigger *rigger, const fx_triangles *triangles, size_t count) {
    double due = 0;
    size_t n = 0;
    for (size_t t = 0; t < triangles->count; t++) {
        fx_vec3 corners[3];
        due += fxi_rig_triangle(triangles, t, corners) / (double)rigger->area * (double)count;
        for (; n < count && (double)n + 0.5 < due; n++) {
            const fx_vec3 even = fxi_rig_even_point(n);
            rigger->samples[n].p =
                fx_v3_lerp(corners[0], fx_v3_lerp(corners[1], corners[2], even.x), sqrtf(even.y));
        }
    }
    rigger->sample_count = rigger->surface_count = n;
}

static fx_status fxi_rig_sample_inside(fxi_rigger *rigger, const fx_triangles *triangles, size_t count,
                                       fx_error *error) {
    fx_bvh_desc solid = fx_bvh_defaults();
    solid.triangles = *triangles;
    solid.host = rigger->host;
    FXI_TRY(fx_bvh_create(&solid, &rigger->bvh, error));
    const fx_vec3 extent = fxi_rig_extent(rigger->box);
    size_t tries = 0;
    for (; tries < 4 * count && rigger->sample_count < rigger->surface_count + count; tries++) {
        const fx_vec3 p = fx_v3_add(rigger->box.lo, fxi_rig_product(extent, fxi_rig_even_point(tries)));
        if (fx_bvh_contains(rigger->bvh, 0, p)) rigger->samples[rigger->sample_count++].p = p;
    }
    const float each = extent.x * extent.y * extent.z / (float)tries;
    for (size_t n = rigger->surface_count; n < rigger->sample_count; n++) rigger->samples[n].volume = each;
    rigger->volume = each * (float)(rigger->sample_count - rigger->surface_count);
    return FX_OK;
}

/* Takes enough samples for `cells`. Those on the surface make up the volume of what is thin or not `solid`. */
static fx_status fxi_rig_sample_all(fxi_rigger *rigger, const fx_triangles *triangles, int cells, bool solid,
                                    fx_error *error) {
    const size_t count = (size_t)fxi_maxi(1024, 64 * cells);
    FXI_TRY(fxi_need_host(&rigger->host, error));
    FXI_TRY(fxi_need_triangles(triangles, error));
    FXI_TRY(fxi_rig_measure(rigger, triangles, error));
    FXI_NEW(&rigger->host, rigger->samples, fxi_rig_sample, 2 * count);
    FXI_NEW(&rigger->host, rigger->members, uint32_t, 2 * count);
    FXI_NEW(&rigger->host, rigger->cells, fxi_rig_cell, (size_t)cells);
    FXI_NEW(&rigger->host, rigger->roots, uint32_t, (size_t)cells);
    fxi_rig_sample_surface(rigger, triangles, count);
    if (solid) FXI_TRY(fxi_rig_sample_inside(rigger, triangles, count, error));
    const float lacking = fx_maxf(rigger->area * rigger->thinnest - rigger->volume, 0);
    for (size_t n = 0; n < rigger->surface_count; n++)
        rigger->samples[n].volume = lacking / (float)rigger->surface_count;
    rigger->volume += lacking;
    return FX_OK;
}

/* ---- Cells: clusters and voxels ---- */

#define FXI_RIG_BATCH 256 /* samples */

static uint32_t fxi_rig_nearest_cell(const fxi_rigger *rigger, fx_vec3 p) {
    uint32_t nearest = 0;
    float least = FX_FAR;
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        const fx_vec3 away = fx_v3_sub(p, rigger->cells[c].seed);
        const float squared = fx_v3_dot(away, away);
        nearest = squared < least ? c : nearest;
        least = fx_minf(squared, least);
    }
    return nearest;
}

static void fxi_rig_assign_batch(void *user, size_t batch, int worker) {
    const fxi_rigger *rigger = (const fxi_rigger *)user;
    (void)worker;
    for (size_t n = batch * FXI_RIG_BATCH; n < (batch + 1) * FXI_RIG_BATCH && n < rigger->sample_count; n++)
        rigger->samples[n].cell = fxi_rig_nearest_cell(rigger, rigger->samples[n].p);
}

static void fxi_rig_assign(fxi_rigger *rigger) {
    fx_parallel_for(&rigger->host, rigger->sample_count / FXI_RIG_BATCH + 1, fxi_rig_assign_batch, rigger);
}

/* Each seed is the sample farthest from those before it, so no limb or loose shell is missed. Only samples from
   `first` on count, here and in the next two. */
static void fxi_rig_spread_seeds(fxi_rigger *rigger, size_t first, int count) {
    for (size_t n = first; n < rigger->sample_count; n++) rigger->samples[n].gap = FX_FAR;
    size_t farthest = first;
    for (rigger->cell_count = 0; rigger->cell_count < (uint32_t)count && rigger->samples[farthest].gap > 0;) {
        const fx_vec3 seed = rigger->cells[rigger->cell_count++].seed = rigger->samples[farthest].p;
        farthest = first;
        for (size_t n = first; n < rigger->sample_count; n++) {
            rigger->samples[n].gap =
                fx_minf(rigger->samples[n].gap, fx_v3_distance(rigger->samples[n].p, seed));
            if (rigger->samples[n].gap > rigger->samples[farthest].gap) farthest = n;
        }
    }
}

static void fxi_rig_centre_seeds(fxi_rigger *rigger, size_t first) {
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        rigger->cells[c].sum = fx_d3(0, 0, 0);
        rigger->cells[c].weight = 0;
    }
    for (size_t n = first; n < rigger->sample_count; n++) {
        fxi_rig_cell *cell = &rigger->cells[rigger->samples[n].cell];
        cell->sum = fx_d3_add(cell->sum, fx_d3_from(rigger->samples[n].p));
        cell->weight += 1;
    }
    for (fxi_rig_cell *cell = rigger->cells; cell < rigger->cells + rigger->cell_count; cell++) {
        if (cell->weight > 0) cell->seed = fx_v3_from(fx_d3_scale(cell->sum, 1 / (double)cell->weight));
    }
}

/* Lloyd's method. */
static fx_status fxi_rig_cluster(fxi_rigger *rigger, size_t first, int count, int iterations,
                                 fx_error *error) {
    fxi_rig_spread_seeds(rigger, first, count);
    for (int n = 0; n < iterations; n++) {
        FXI_TRY(fxi_report_progress(&rigger->host, (float)n / (float)iterations, error));
        fxi_rig_assign(rigger);
        fxi_rig_centre_seeds(rigger, first);
    }
    return FX_OK;
}

/* Lists the voxels that hold a sample, and seeds the first `limit`. Voxels are about 1 / `across` of the longest
   side, and are stretched to fill the box. */
static void fxi_rig_splat_samples(fxi_rigger *rigger, int across, int limit) {
    const fx_vec3 extent = fxi_rig_extent(rigger->box);
    int32_t counts[3];
    float sides[3];
    for (int axis = 0; axis < 3; axis++) {
        counts[axis] = fxi_maxi(
            (int32_t)(fx_v3_at(extent, axis) / fxi_rig_longest(extent) * (float)across / 4 + 0.51f), 1);
        sides[axis] = fx_maxf(fx_v3_at(extent, axis) / (float)counts[axis], 1e-12f);
    }
    fxi_keyset_clear(&rigger->keys);
    for (size_t n = 0; n < rigger->sample_count && rigger->keys.count <= (size_t)limit; n++) {
        const fx_vec3 p = fx_v3_sub(rigger->samples[n].p, rigger->box.lo);
        int32_t at[3];
        float centre[3];
        for (int axis = 0; axis < 3; axis++) {
            at[axis] = fxi_clampi((int32_t)(fx_v3_at(p, axis) / sides[axis]), 0, counts[axis] - 1);
            centre[axis] = ((float)at[axis] + 0.5f) * sides[axis];
        }
        const uint32_t cell = fxi_keyset_put(&rigger->keys, fxi_key(at[0], at[1], at[2]));
        if (cell < (uint32_t)limit)
            rigger->cells[cell].seed = fx_v3_add(rigger->box.lo, fx_v3(centre[0], centre[1], centre[2]));
    }
}

/* A finer grid can fill fewer voxels, so the search goes on a little past the first that fills too many. */
static fx_status fxi_rig_voxelize(fxi_rigger *rigger, int limit, fx_error *error) {
    FXI_TRY(fxi_keyset_reserve(&rigger->host, &rigger->keys, (size_t)limit + 1, error));
    int finest = 4;
    for (int across = 5; across <= finest + 8 && across <= 4 * limit + 4; across += 1 + across / 64) {
        fxi_rig_splat_samples(rigger, across, limit);
        if (rigger->keys.count <= (size_t)limit) finest = across;
    }
    fxi_rig_splat_samples(rigger, finest, limit);
    rigger->cell_count = (uint32_t)rigger->keys.count;
    return FX_OK;
}

/* Drops the cells that no sample is nearest to, and lists the others' samples. */
static void fxi_rig_gather(fxi_rigger *rigger) {
    fxi_rig_assign(rigger);
    for (size_t n = 0; n < rigger->sample_count; n++) rigger->cells[rigger->samples[n].cell].end++;
    uint32_t kept = 0;
    size_t first = 0;
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        const size_t size = rigger->cells[c].end;
        if (!size) continue;
        rigger->roots[c] = kept;
        rigger->cells[kept].seed = rigger->cells[c].seed;
        rigger->cells[kept].first = rigger->cells[kept].end = first;
        first += size;
        kept++;
    }
    rigger->cell_count = kept;
    for (uint32_t n = 0; n < rigger->sample_count; n++) {
        fxi_rig_sample *sample = &rigger->samples[n];
        sample->cell = rigger->roots[sample->cell];
        rigger->members[rigger->cells[sample->cell].end++] = n;
        rigger->cells[sample->cell].volume += sample->volume;
    }
}

/* The solver holds heavy parts on light ones poorly, so slivers get more than their share of the same total. */
static void fxi_rig_even_volumes(fxi_rigger *rigger) {
    const float least = 0.3f * rigger->volume / (float)rigger->cell_count;
    float total = 0;
    for (uint32_t c = 0; c < rigger->cell_count; c++)
        total += rigger->cells[c].volume = fx_maxf(rigger->cells[c].volume, least);
    for (uint32_t c = 0; c < rigger->cell_count; c++) rigger->cells[c].volume *= rigger->volume / total;
}

/* ---- Faces ---- */

static fxi_rig_face *fxi_rig_faces(const fxi_rigger *rigger) {
    return (fxi_rig_face *)rigger->faces.data;
}

static fx_vec3 fxi_rig_span(const fxi_rigger *rigger, uint32_t from, uint32_t to) {
    return fx_v3_sub(rigger->cells[to].seed, rigger->cells[from].seed);
}

static void fxi_rig_space_cells(fxi_rigger *rigger) {
    for (uint32_t a = 0; a < rigger->cell_count; a++) {
        float least = fx_v3_length(fxi_rig_extent(rigger->box));
        for (uint32_t b = 0; b < rigger->cell_count; b++)
            least = a == b ? least : fx_minf(least, fx_v3_length(fxi_rig_span(rigger, a, b)));
        rigger->cells[a].spacing = least;
    }
}

/* Adds a patch to the face between two cells. It lies where `near` meets the plane halfway between their seeds. */
static fx_status fxi_rig_add_patch(fxi_rigger *rigger, uint32_t a, uint32_t b, fx_vec3 near_by, float area,
                                   fx_error *error) {
    const fxi_rig_face empty = {a < b ? a : b, a < b ? b : a, 0, {0, 0, 0}};
    const uint64_t key = (uint64_t)empty.a << 32 | empty.b;
    FXI_TRY(fxi_reserve(&rigger->host, &rigger->faces, rigger->face_count + 1, sizeof empty, error));
    FXI_TRY(fxi_keyset_reserve(&rigger->host, &rigger->keys, rigger->face_count + 1, error));
    const uint32_t index = fxi_keyset_put(&rigger->keys, key);
    fxi_rig_face *face = &fxi_rig_faces(rigger)[index];
    if (index == rigger->face_count) *face = empty;
    rigger->face_count = rigger->keys.count;
    const fx_vec3 normal = fx_v3_unit(fxi_rig_span(rigger, a, b));
    const fx_vec3 middle = fx_v3_lerp(rigger->cells[a].seed, rigger->cells[b].seed, 0.5f);
    const fx_vec3 p = fx_v3_madd(near_by, normal, fx_v3_dot(fx_v3_sub(middle, near_by), normal));
    face->area += area;
    face->centre = fx_v3_lerp(face->centre, p, area / face->area);
    return FX_OK;
}

/* Each sample takes a short step along each axis. The volume that crosses a face, over the step, is the area that
   the face shows to that axis. This holds for solids and sheets, and for voxels and clusters. */
static fx_status fxi_rig_find_faces(fxi_rigger *rigger, fx_error *error) {
    fxi_keyset_clear(&rigger->keys);
    for (size_t n = 0; n < rigger->sample_count; n++) {
        const fxi_rig_sample *sample = &rigger->samples[n];
        const float step = 0.2f * rigger->cells[sample->cell].spacing;
        for (int way = 0; way < 6 && sample->volume > 0; way++) {
            const fx_vec3 to = fx_v3_madd(sample->p, fxi_unit_axis(way / 2), way % 2 ? step : -step);
            const uint32_t other = fxi_rig_nearest_cell(rigger, to);
            if (other == sample->cell) continue;
            const fx_vec3 normal = fx_v3_unit(fxi_rig_span(rigger, sample->cell, other));
            const float shown = 2 * (fabsf(normal.x) + fabsf(normal.y) + fabsf(normal.z));
            FXI_TRY(fxi_rig_add_patch(rigger, sample->cell, other, sample->p, sample->volume / (step * shown),
                                      error));
        }
    }
    return FX_OK;
}

/* A sliver of a face costs as much to solve as any other, and adds little. */
static void fxi_rig_drop_slivers(fxi_rigger *rigger) {
    fxi_rig_face *faces = fxi_rig_faces(rigger);
    for (size_t f = 0; f < rigger->face_count; f++) {
        rigger->cells[faces[f].a].widest = fx_maxf(rigger->cells[faces[f].a].widest, faces[f].area);
        rigger->cells[faces[f].b].widest = fx_maxf(rigger->cells[faces[f].b].widest, faces[f].area);
    }
    size_t kept = 0;
    for (size_t f = 0; f < rigger->face_count; f++) {
        const float widest = fx_minf(rigger->cells[faces[f].a].widest, rigger->cells[faces[f].b].widest);
        if (faces[f].area >= 0.15f * widest) faces[kept++] = faces[f];
    }
    rigger->face_count = kept;
}

/* The shortest way from the cells that are joined to cell 0 to any other; its area is 0 if there is no other. */
static fxi_rig_face fxi_rig_shortest_bridge(const fxi_rigger *rigger) {
    fxi_rig_face bridge = {0, 0, 0, {0, 0, 0}};
    float least = FX_FAR;
    for (uint32_t b = 1; b < rigger->cell_count; b++) {
        for (uint32_t a = 0; a < rigger->cell_count && rigger->roots[b] != 0; a++) {
            if (rigger->roots[a] != 0 || fx_v3_length(fxi_rig_span(rigger, a, b)) >= least) continue;
            least = fx_v3_length(fxi_rig_span(rigger, a, b));
            bridge.a = a;
            bridge.b = b;
        }
    }
    const fxi_rig_cell *a = &rigger->cells[bridge.a], *b = &rigger->cells[bridge.b];
    if (bridge.b) bridge.area = powf(fx_minf(a->volume, b->volume), 2.0f / 3);
    bridge.centre = fx_v3_lerp(a->seed, b->seed, 0.5f);
    return bridge;
}

/* Ties loose shells together, so that the rig is one piece. */
static fx_status fxi_rig_bridge_gaps(fxi_rigger *rigger, fx_error *error) {
    for (uint32_t c = 0; c < rigger->cell_count; c++) rigger->roots[c] = c;
    for (size_t f = 0;; f++) {
        if (f == rigger->face_count) {
            for (uint32_t c = 0; c < rigger->cell_count; c++) rigger->roots[c] = fxi_root(rigger->roots, c);
            const fxi_rig_face bridge = fxi_rig_shortest_bridge(rigger);
            if (bridge.area == 0) return FX_OK;
            FXI_TRY(fxi_reserve(&rigger->host, &rigger->faces, f + 1, sizeof bridge, error));
            fxi_rig_faces(rigger)[rigger->face_count++] = bridge;
        }
        fxi_unite(rigger->roots, fxi_rig_faces(rigger)[f].a, fxi_rig_faces(rigger)[f].b);
    }
}

/* From seeds to cells with their samples, volumes and faces. */
static fx_status fxi_rig_connect(fxi_rigger *rigger, fx_error *error) {
    fxi_rig_gather(rigger);
    fxi_rig_even_volumes(rigger);
    fxi_rig_space_cells(rigger);
    FXI_TRY(fxi_rig_find_faces(rigger, error));
    fxi_rig_drop_slivers(rigger);
    return fxi_rig_bridge_gaps(rigger, error);
}

/* ---- Fitting primitives ---- */

static fx_vec3 fxi_rig_member(const fxi_rigger *rigger, size_t member) {
    return rigger->samples[rigger->members[member]].p;
}

/* Turns y to the cell's longest way, and x to its shortest. */
static fx_quat fxi_rig_principal_axes(const fxi_rigger *rigger, const fxi_rig_cell *cell) {
    double spread[4][4] = {{0}}, ways[4][4];
    for (size_t m = cell->first; m < cell->end; m++) {
        const fx_vec3 p = fx_v3_sub(fxi_rig_member(rigger, m), cell->seed);
        for (int n = 0; n < 9; n++) spread[n / 3][n % 3] += (double)(fx_v3_at(p, n / 3) * fx_v3_at(p, n % 3));
    }
    fxi_diagonalise(spread, ways, 3);
    int least = 0, most = 2;
    for (int n = 0; n < 3; n++) {
        if (spread[n][n] < spread[least][least]) least = n;
        if (spread[n][n] > spread[most][most]) most = n;
    }
    return fxi_rig_frame(fx_v3_from(fx_d3(ways[least][0], ways[least][1], ways[least][2])),
                         fx_v3_from(fx_d3(ways[most][0], ways[most][1], ways[most][2])));
}

typedef struct fxi_rig_primitive {
    fx_shape shape;
    fx_pose pose;
} fxi_rig_primitive;

/* The box round a cell's samples, in given axes. */
static fxi_rig_primitive fxi_rig_box_round(const fxi_rigger *rigger, const fxi_rig_cell *cell, fx_quat axes) {
    const fx_pose frame = fx_pose_of(cell->seed, axes);
    const float least = rigger->thinnest / 2;
    fx_bounds box = fx_bounds_empty();
    for (size_t m = cell->first; m < cell->end; m++)
        box = fx_bounds_add(box, fx_pose_undo(frame, fxi_rig_member(rigger, m)));
    const fxi_rig_primitive round = {
        fx_shape_box(fx_v3_max(fx_v3_scale(fxi_rig_extent(box), 0.5f), fx_v3(least, least, least))),
        fx_pose_of(fx_pose_apply(frame, fx_v3_lerp(box.lo, box.hi, 0.5f)), axes)};
    return round;
}

enum { FXI_RIG_PROBES = 128, FXI_RIG_WAYS = 26 };

/* What a primitive is judged by. Probes come in three runs: the cell's surface, which it should pass through; the
   cell's inside, which it should cover; and the neighbours' surface, which it should not. */
typedef struct fxi_rig_target {
    float x[3 * FXI_RIG_PROBES], y[3 * FXI_RIG_PROBES], z[3 * FXI_RIG_PROBES]; /* m */
    float if_outside[3 * FXI_RIG_PROBES], if_inside[3 * FXI_RIG_PROBES];       /* weights */
    size_t count;
    fx_vec3 ways[FXI_RIG_WAYS];
    float reaches[FXI_RIG_WAYS]; /* m from the seed that it may go each way; a larger one would not squash */
    fx_vec3 seed;
    float radius, weight; /* m, and samples, of the cell */
    fx_hit walls[8];      /* the surface nearest to each corner of a box, with a normal that points out */
} fxi_rig_target;

static int fxi_rig_probe_run(const fxi_rigger *rigger, const fxi_rig_target *target, uint32_t cell,
                             size_t n) {
    const fxi_rig_sample *sample = &rigger->samples[n];
    if (sample->cell == cell) return n < rigger->surface_count ? 0 : 1;
    const fx_vec3 away = fx_v3_sub(sample->p, target->seed);
    return n < rigger->surface_count && fx_v3_dot(away, away) < 2.5f * target->radius * target->radius ? 2
                                                                                                       : 3;
}

static void fxi_rig_pick_probes(const fxi_rigger *rigger, uint32_t cell, fxi_rig_target *target) {
    static const float if_outside[] = {1, 0.1f, 0}, if_inside[] = {1, 0, 1};
    size_t counts[4] = {0, 0, 0, 0}, seen[4] = {0, 0, 0, 0};
    for (size_t n = 0; n < rigger->sample_count; n++) counts[fxi_rig_probe_run(rigger, target, cell, n)]++;
    for (size_t n = 0; n < rigger->sample_count; n++) {
        const int run = fxi_rig_probe_run(rigger, target, cell, n);
        if (run == 3) continue;
        const size_t wanted = run == 1 ? FXI_RIG_PROBES / 4 : FXI_RIG_PROBES;
        if (seen[run]++ * wanted % counts[run] >= wanted) continue;
        const float stands_for = fx_maxf((float)counts[run] / (float)wanted, 1);
        const size_t at = target->count++;
        target->x[at] = rigger->samples[n].p.x;
        target->y[at] = rigger->samples[n].p.y;
        target->z[at] = rigger->samples[n].p.z;
        target->if_outside[at] = if_outside[run] * stands_for;
        target->if_inside[at] = if_inside[run] * stands_for;
    }
}

static void fxi_rig_aim(const fxi_rigger *rigger, uint32_t index, fxi_rig_target *target) {
    const fxi_rig_cell *cell = &rigger->cells[index];
    FXI_CLEAR(*target);
    target->seed = cell->seed;
    target->radius = rigger->thinnest;
    target->weight = (float)(cell->end - cell->first);
    for (size_t m = cell->first; m < cell->end; m++)
        target->radius = fx_maxf(target->radius, fx_v3_distance(fxi_rig_member(rigger, m), cell->seed));
    for (int w = 0; w < FXI_RIG_WAYS; w++) {
        const int code = w + (w >= 13), y = code / 3 % 3, z = code / 9; /* 13 would be the zero vector */
        const fx_vec3 way = target->ways[w] =
            fx_v3_unit(fx_v3((float)(code % 3 - 1), (float)(y - 1), (float)(z - 1)));
        for (size_t m = cell->first; m < cell->end; m++) {
            const float reach = fx_v3_dot(fx_v3_sub(fxi_rig_member(rigger, m), cell->seed), way);
            target->reaches[w] = fx_maxf(target->reaches[w], reach + 0.2f * target->radius);
        }
    }
    fxi_rig_pick_probes(rigger, index, target);
}

/* How far a shape reaches from its centre along a unit vector of its own. */
static float fxi_rig_support(const fx_shape *shape, fx_vec3 way) {
    const fx_vec3 size = shape->half_size;
    if (shape->kind != FX_SHAPE_BOX) return size.x + size.y * fabsf(way.y);
    return size.x * fabsf(way.x) + size.y * fabsf(way.y) + size.z * fabsf(way.z);
}

static fx_vec3 fxi_rig_corner(const fxi_rig_primitive *box, int corner) {
    const fx_vec3 half = box->shape.half_size;
    return fx_pose_apply(box->pose, fx_bounds_corner(fx_bounds_of(fx_v3_scale(half, -1), half), corner));
}

static void fxi_rig_find_walls(const fxi_rigger *rigger, const fxi_rig_primitive *box,
                               fxi_rig_target *target) {
    for (int c = 0; c < 8; c++) {
        const fx_vec3 corner = fxi_rig_corner(box, c);
        fx_hit *wall = &target->walls[c];
        *wall = fx_bvh_nearest(rigger->bvh, 0, corner, FX_FAR);
        const float side = fx_bvh_contains(rigger->bvh, 0, corner) ? -1.0f : 1.0f;
        wall->normal = fx_v3_scale(fx_v3_unit(fx_v3_sub(corner, wall->position)), side);
        wall->position = fx_v3_madd(wall->position, wall->normal, rigger->thinnest / 2);
    }
}

/* What the probes cannot see: a primitive that outgrows its cell, and a box's corner that juts through the surface,
   on which the thing would seem to hover. */
static float fxi_rig_overreach(const fxi_rig_target *target, const fxi_rig_primitive *primitive) {
    const fx_quat back = fx_quat_inverse(primitive->pose.rotation);
    const fx_vec3 shift = fx_v3_sub(primitive->pose.position, target->seed);
    float sum = 0;
    for (int w = 0; w < FXI_RIG_WAYS; w++) {
        const float reach = fx_v3_dot(shift, target->ways[w]) +
                            fxi_rig_support(&primitive->shape, fx_quat_rotate(back, target->ways[w]));
        const float excess = fx_maxf(reach - target->reaches[w], 0);
        sum += excess * excess;
    }
    for (int c = 0; c < 8 && primitive->shape.kind == FX_SHAPE_BOX; c++) {
        const fx_hit *wall = &target->walls[c];
        const float jut =
            fx_maxf(fx_v3_dot(fx_v3_sub(fxi_rig_corner(primitive, c), wall->position), wall->normal), 0);
        sum += jut * jut;
    }
    return 0.02f * target->weight * sum;
}

static float fxi_rig_misfit(const fxi_rig_target *target, const fxi_rig_primitive *primitive) {
    fxi_wide3 axes[3];
    for (int axis = 0; axis < 3; axis++)
        axes[axis] = fxi_splat3(fx_quat_rotate(primitive->pose.rotation, fxi_unit_axis(axis)));
    fxi_wide sums = fxi_zero();
    for (size_t n = 0; n < target->count; n += FXI_LANES) {
        const fxi_wide3 p = fxi_w3(fxi_load(target->x + n), fxi_load(target->y + n), fxi_load(target->z + n));
        const fxi_wide3 offset = fxi_w3_minus(p, primitive->pose.position);
        const fxi_wide3 local =
            fxi_w3(fxi_dot(offset, axes[0]), fxi_dot(offset, axes[1]), fxi_dot(offset, axes[2]));
        const fxi_wide distance = fxi_primitive_distance(&primitive->shape, local);
        const fxi_wide out = fxi_max(distance, fxi_zero()), in = fxi_min(distance, fxi_zero());
        sums = fxi_madd(sums, fxi_mul(out, out), fxi_load(target->if_outside + n));
        sums = fxi_madd(sums, fxi_mul(in, in), fxi_load(target->if_inside + n));
    }
    float sum = 0;
    for (int l = 0; l < FXI_LANES; l++) sum += FXI_LANE(sums, l);
    return sum + fxi_rig_overreach(target, primitive);
}

/* Moves 0 to 2 slide it along its axes, 3 to 5 turn it about them, and 6 to 11 push one of its sides. */
static fxi_rig_primitive fxi_rig_nudge(fxi_rig_primitive was, int move, float step, float radius,
                                       float least) {
    const fx_vec3 axis = fxi_unit_axis(move % 3), along = fx_quat_rotate(was.pose.rotation, axis);
    fxi_rig_primitive now = was;
    if (move < 3) {
        now.pose.position = fx_v3_madd(was.pose.position, along, step);
    } else if (move < 6) {
        const fx_quat turn = fx_quat_from_turn(fx_v3_scale(along, 2 * step / radius));
        now.pose.rotation = fxi_quat_unit(fx_quat_multiply(turn, was.pose.rotation));
    } else {
        const bool is_radius =
            was.shape.kind == FX_SHAPE_SPHERE || (was.shape.kind == FX_SHAPE_CAPSULE && move % 3 != 1);
        const int side = is_radius ? 0 : move % 3;
        if (fx_v3_at(was.shape.half_size, side) + step < least) return was;
        now.shape.half_size = fx_v3_madd(was.shape.half_size, fxi_unit_axis(side), step);
        now.pose.position = fx_v3_madd(was.pose.position, along, move < 9 ? step : -step);
    }
    return now;
}

/* A pattern search: it keeps each nudge that helps, with ever smaller steps. Returns the misfit. */
static float fxi_rig_refine(const fxi_rigger *rigger, fxi_rig_target *target, fxi_rig_primitive *primitive) {
    const float least = rigger->thinnest / 2;
    float best = 0, step = 0.12f * target->radius;
    for (int round = 0; round < 14; round++, step *= 0.75f) {
        if (primitive->shape.kind == FX_SHAPE_BOX) fxi_rig_find_walls(rigger, primitive, target);
        best = fxi_rig_misfit(target, primitive);
        for (int trial = 0; trial < 24; trial++) {
            const fxi_rig_primitive other =
                fxi_rig_nudge(*primitive, trial / 2, trial % 2 ? step : -step, target->radius, least);
            const float misfit = fxi_rig_misfit(target, &other);
            if (misfit >= best) continue;
            best = misfit;
            *primitive = other;
            trial |= 1; /* the opposite nudge would only undo it */
        }
    }
    return best;
}

static void fxi_rig_fit_cell(void *user, size_t index, int worker) {
    static const uint32_t kinds[] = {FX_RIG_SPHERES, FX_RIG_CAPSULES, FX_RIG_BOXES, FX_RIG_BOXES};
    const fxi_rigger *rigger = (const fxi_rigger *)user;
    fxi_rig_cell *cell = &rigger->cells[index];
    const fxi_rig_primitive box = fxi_rig_box_round(rigger, cell, fxi_rig_principal_axes(rigger, cell));
    const fx_vec3 half = box.shape.half_size;
    const float least = rigger->thinnest / 2, girth = (half.x + half.z) / 2;
    /* A squarish cell has no clear principal axes, so the model's own are tried too. */
    fxi_rig_primitive starts[] = {{fx_shape_sphere((half.x + half.y + half.z) / 3), box.pose},
                                  {fx_shape_capsule(girth, fx_maxf(half.y - girth, least)), box.pose},
                                  box,
                                  fxi_rig_box_round(rigger, cell, fx_quat_identity())};
    fxi_rig_target target;
    float best = FX_FAR;
    (void)worker;
    fxi_rig_aim(rigger, (uint32_t)index, &target);
    for (int n = 0; n < 4; n++) {
        const float misfit = rigger->shapes & kinds[n] ? fxi_rig_refine(rigger, &target, &starts[n]) : FX_FAR;
        if (misfit >= best) continue;
        best = misfit;
        cell->shape = starts[n].shape;
        cell->pose = starts[n].pose;
    }
}

static float fxi_rig_cell_distance(const fxi_rigger *rigger, fx_vec3 p) {
    float least = FX_FAR;
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        const fxi_rig_cell *cell = &rigger->cells[c];
        if (fx_v3_distance(p, cell->pose.position) - 1.5f * fx_v3_length(cell->shape.half_size) > least)
            continue;
        const fx_vec3 local = fx_pose_undo(cell->pose, p);
        fxi_wide distance = fxi_primitive_distance(&cell->shape, fxi_load3(&local, 1));
        least = fx_minf(least, FXI_LANE(distance, 0));
    }
    return least;
}

static float fxi_rig_fit_error(const fxi_rigger *rigger) {
    float sum = 0;
    for (size_t n = 0; n < rigger->surface_count; n++) {
        const float distance = fxi_rig_cell_distance(rigger, rigger->samples[n].p);
        sum += distance * distance;
    }
    return sqrtf(sum / (float)rigger->surface_count);
}

/* ---- Soft solids ---- */

/* A row of n cells has only n - 1 links. So that it gives as much at any count, a link answers for the whole of a
   cell that has nothing behind it, and for half of one that has. Returns that share. */
static float fxi_rig_share_of_cell(const fxi_rigger *rigger, uint32_t cell, fx_vec3 forward) {
    const fxi_rig_face *faces = fxi_rig_faces(rigger);
    float ahead = 0, behind = 0;
    for (size_t f = 0; f < rigger->face_count; f++) {
        if (faces[f].a != cell && faces[f].b != cell) continue;
        const fx_vec3 out = fx_v3_unit(fxi_rig_span(rigger, cell, faces[f].a + faces[f].b - cell));
        const float shown = faces[f].area * fx_v3_dot(out, forward);
        *(shown > 0 ? &ahead : &behind) += fabsf(shown);
    }
    return behind < ahead ? 1 - behind / ahead / 2 : 0.5f;
}

static void fxi_rig_link_solid(const fxi_rigger *rigger, const fxi_rig_face *face,
                               const fx_rig_material *material, fx_joint *link) {
    const fx_vec3 span = fxi_rig_span(rigger, face->a, face->b);
    const float shares = fxi_rig_share_of_cell(rigger, face->a, span) +
                         fxi_rig_share_of_cell(rigger, face->b, fx_v3_scale(span, -1));
    const fxi_rig_beam beam = {face->area, shares * fx_v3_length(span), fx_v3_length(span),
                               fxi_rig_longest(fxi_rig_extent(rigger->box))};
    link->frame.rotation = fxi_rig_frame(span, fxi_unit_axis(1));
    fxi_rig_set_springs(link, material, beam);
}

/* A part for each cell and a link for each face, with room for more of both. */
static fx_status fxi_rig_assemble(const fxi_rigger *rigger, size_t more_parts, size_t more_links,
                                  fx_rig **rig, fx_error *error) {
    FXI_TRY(fx_rig_create(rigger->cell_count + more_parts, rigger->face_count + more_links, &rigger->host,
                          rig, error));
    (*rig)->bone_count = rigger->cell_count;
    (*rig)->fit_error = fxi_rig_fit_error(rigger);
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        (*rig)->parts[c].shape = rigger->cells[c].shape;
        (*rig)->parts[c].pose = rigger->cells[c].pose;
    }
    for (size_t f = 0; f < rigger->face_count; f++) {
        const fxi_rig_face *face = &fxi_rig_faces(rigger)[f];
        (*rig)->links[f].a = face->a + 1;
        (*rig)->links[f].b = face->b + 1;
        (*rig)->links[f].frame.position = face->centre;
    }
    return FX_OK;
}

static fx_status fxi_rig_finish_solid(const fxi_rigger *rigger, const fx_rig_material *material, fx_rig **rig,
                                      fx_error *error) {
    FXI_TRY(fxi_rig_assemble(rigger, 0, 0, rig, error));
    for (uint32_t c = 0; c < rigger->cell_count; c++)
        fxi_rig_set_surface(&(*rig)->parts[c], material, rigger->cells[c].volume);
    for (size_t f = 0; f < rigger->face_count; f++)
        fxi_rig_link_solid(rigger, &fxi_rig_faces(rigger)[f], material, &(*rig)->links[f]);
    return FX_OK;
}

static fx_status fxi_rig_by_voxels(fxi_rigger *rigger, const fx_rig_desc *desc, fx_error *error) {
    FXI_TRY(fxi_rig_voxelize(rigger, desc->count, error));
    FXI_TRY(fxi_rig_connect(rigger, error));
    for (fxi_rig_cell *cell = rigger->cells; cell < rigger->cells + rigger->cell_count; cell++) {
        const fxi_rig_primitive box = fxi_rig_box_round(rigger, cell, fx_quat_identity());
        cell->shape = box.shape;
        cell->pose = box.pose;
    }
    return FX_OK;
}

static fx_status fxi_rig_by_clusters(fxi_rigger *rigger, const fx_rig_desc *desc, fx_error *error) {
    FXI_TRY(fxi_rig_cluster(rigger, 0, desc->count, desc->iterations, error));
    FXI_TRY(fxi_rig_connect(rigger, error));
    rigger->shapes = desc->shapes;
    fx_parallel_for(&rigger->host, rigger->cell_count, fxi_rig_fit_cell, rigger);
    return FX_OK;
}

typedef fx_status fxi_rig_tool(fxi_rigger *rigger, const fx_rig_desc *desc, fx_error *error);

static fx_status fxi_rig_solid(fxi_rig_tool *tool, const fx_rig_desc *desc, const fx_triangles *triangles,
                               fx_rig **rig, fx_error *error) {
    FXI_NEED(rig);
    *rig = NULL;
    FXI_NEED_DEFAULTS(desc, fx_rig_defaults);
    FXI_NEED_COUNT(desc, count, 1, FX_RIG_TOOL_LIMIT);
    FXI_NEED_COUNT(desc, shapes, 1, FX_RIG_SPHERES | FX_RIG_BOXES | FX_RIG_CAPSULES);
    FXI_NEED_COUNT(desc, iterations, 1, 1000);
    FXI_TRY(fxi_rig_need_material(&desc->material, error));
    fxi_rigger rigger;
    FXI_CLEAR(rigger);
    rigger.host = desc->host;
    fx_status status = fxi_rig_sample_all(&rigger, triangles, desc->count, true, error);
    if (status == FX_OK) status = tool(&rigger, desc, error);
    if (status == FX_OK) status = fxi_rig_finish_solid(&rigger, &desc->material, rig, error);
    fxi_rigger_free(&rigger);
    return status;
}

FX_LINKAGE fx_rig_desc fx_rig_defaults(void) {
    fx_rig_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.count = 8;
    desc.shapes = FX_RIG_SPHERES | FX_RIG_BOXES | FX_RIG_CAPSULES;
    desc.iterations = 20;
    desc.material = fx_rig_material_of(FX_RIG_FOAM);
    return desc;
}

FX_LINKAGE fx_status fx_rig_splat(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                  fx_error *error) {
    return fxi_rig_solid(fxi_rig_by_voxels, desc, triangles, rig, error);
}

FX_LINKAGE fx_status fx_rig_fit(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error) {
    return fxi_rig_solid(fxi_rig_by_clusters, desc, triangles, rig, error);
}

/* ---- Bags ---- */

FX_LINKAGE fx_bag_desc fx_bag_defaults(void) {
    fx_bag_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.plates = 48;
    desc.area_density = 0.05f;
    desc.bending = 0.045f;
    desc.friction = 0.4f;
    desc.lump_parts = 3;
    desc.filling = fx_rig_material_of(FX_RIG_FOAM);
    return desc;
}

static float fxi_rig_plate_width(const fxi_rigger *shell) {
    return sqrtf(shell->area / (float)shell->cell_count);
}

/* The smallest rectangle round the cell, in its own plane; so plates overlap, and leave no gaps. Its normal is x. */
static void fxi_rig_fit_plate(const fxi_rigger *shell, fxi_rig_cell *cell) {
    const fx_quat axes = fxi_rig_principal_axes(shell, cell);
    float least = FX_FAR;
    for (int n = 0; n < 12; n++) {
        const fx_quat spin = fx_quat_from_turn(fx_v3((float)FX_PI / 24 * (float)n, 0, 0));
        const fxi_rig_primitive box = fxi_rig_box_round(shell, cell, fx_quat_multiply(axes, spin));
        if (box.shape.half_size.y * box.shape.half_size.z >= least) continue;
        least = box.shape.half_size.y * box.shape.half_size.z;
        cell->shape = box.shape;
        cell->pose = box.pose;
    }
    const fx_vec3 normal = fx_quat_rotate(axes, fxi_unit_axis(0));
    const float off_plane = fx_v3_dot(fx_v3_sub(cell->seed, cell->pose.position), normal);
    cell->pose.position = fx_v3_madd(cell->pose.position, normal, off_plane);
    cell->shape.half_size.x = 0.05f * fxi_rig_plate_width(shell);
}

/* The hinge lies along x, and y runs across it from a to b. Film does not stretch, but it wrinkles at sizes far below
   a plate's, so plates may slide over each other. Without that a closed shell is as rigid as an egg. */
static void fxi_rig_link_plates(const fxi_rigger *shell, const fxi_rig_face *face, const fx_bag_desc *desc,
                                float plate_mass, fx_joint *link) {
    const fx_vec3 a = fx_quat_rotate(shell->cells[face->a].pose.rotation, fxi_unit_axis(0));
    const fx_vec3 b = fx_quat_rotate(shell->cells[face->b].pose.rotation, fxi_unit_axis(0));
    const fx_vec3 normal = fx_v3_madd(a, b, fx_v3_dot(a, b) < 0 ? -1.0f : 1.0f);
    const fx_vec3 span = fxi_rig_span(shell, face->a, face->b);
    const float width = fxi_rig_plate_width(shell), gap = fx_v3_length(span);
    const float weight = plate_mass / (width * width) * 9.81f; /* N/m^2 */
    /* Peirce's bending length: its cube is the film's rigidity over that weight. */
    const float rigidity = weight * desc->bending * desc->bending * desc->bending;
    const float rate = sqrtf(rigidity / (plate_mass * width * width / 3)); /* rad/s of one plate's flapping */
    const float lag = 1 / fx_maxf(rate, 1);
    link->frame.rotation = fxi_rig_frame(fx_v3_cross(span, normal), span);
    const float play = (desc->lumps ? 0.01f : 0.1f) * gap; /* a full bag is taut, and has fewer wrinkles */
    const float wrinkling = 2.5f * weight * desc->bending; /* N/m */
    link->linear[0] = link->linear[2] = fxi_rig_spring(wrinkling, lag, FX_FAR, -play, play);
    link->linear[1] = fxi_rig_spring(wrinkling, lag, FX_FAR, -0.8f * gap, 0);
    link->angular[0] = fxi_rig_spring(rigidity, lag, FX_FAR, -2.6f, 2.6f);
    link->angular[1] = link->angular[2] = fxi_rig_spring(2 * rigidity, lag, FX_FAR, -1.5f, 1.5f);
}

/* The radius of the largest ball at p that stays in its cell, and clear of the plates. */
static float fxi_rig_clearance(const fxi_rigger *inside, const fxi_rigger *shell, uint32_t cell, fx_vec3 p) {
    float least =
        fx_minf(fxi_rig_cell_distance(shell, p), fx_bvh_nearest(inside->bvh, 0, p, FX_FAR).distance);
    for (uint32_t other = 0; other < inside->cell_count; other++) {
        const fx_vec3 span = fxi_rig_span(inside, cell, other);
        const fx_vec3 middle = fx_v3_madd(inside->cells[cell].seed, span, 0.5f);
        if (other != cell) least = fx_minf(least, fx_v3_dot(fx_v3_sub(middle, p), fx_v3_unit(span)));
    }
    return least;
}

/* Cuts the inside into cells. Each sample's `gap` becomes its clearance, which is 0 on the surface. */
static fx_status fxi_rig_find_room(fxi_rigger *inside, const fxi_rigger *shell, const fx_triangles *triangles,
                                   int count, fx_error *error) {
    FXI_TRY(fxi_rig_sample_all(inside, triangles, 4 * count, true, error));
    if (inside->sample_count == inside->surface_count) return FX_OK;
    FXI_TRY(fxi_rig_cluster(inside, inside->surface_count, count, 20, error));
    fxi_rig_gather(inside);
    for (size_t n = inside->surface_count; n < inside->sample_count; n++) {
        fxi_rig_sample *sample = &inside->samples[n];
        sample->gap = fxi_rig_clearance(inside, shell, sample->cell, sample->p);
        inside->cells[sample->cell].room = fx_maxf(inside->cells[sample->cell].room, sample->gap);
    }
    return FX_OK;
}

static fx_status fxi_rig_need_room(const fxi_rigger *inside, int lumps, fx_error *error) {
    int roomy = 0;
    for (uint32_t c = 0; c < inside->cell_count; c++) roomy += inside->cells[c].room > inside->thinnest;
    if (roomy == lumps) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "lumps is %d, but the triangles do not enclose room for that many",
                    lumps);
}

/* The volume that a ball at a sample adds to its cell's lump. Taking it leaves that to no later ball. */
static float fxi_rig_cover(const fxi_rigger *inside, const fxi_rig_sample *centre, bool takes) {
    const fxi_rig_cell *cell = &inside->cells[centre->cell];
    float volume = 0;
    for (size_t m = cell->first; m < cell->end; m++) {
        fxi_rig_sample *sample = &inside->samples[inside->members[m]];
        const fx_vec3 away = fx_v3_sub(sample->p, centre->p);
        if (fx_v3_dot(away, away) >= centre->gap * centre->gap) continue;
        volume += sample->volume;
        if (takes) sample->volume = 0;
    }
    return volume;
}

/* Of the balls that are not tiny, the one that adds most. */
static const fxi_rig_sample *fxi_rig_best_ball(const fxi_rigger *inside, const fxi_rig_cell *cell) {
    const fxi_rig_sample *best = inside->samples;
    float most = -1;
    for (size_t m = cell->first; m < cell->end; m++) {
        const fxi_rig_sample *sample = &inside->samples[inside->members[m]];
        const float volume = sample->gap < 0.5f * cell->room ? -1 : fxi_rig_cover(inside, sample, false);
        if (volume > most) best = sample;
        most = fx_maxf(most, volume);
    }
    return best;
}

/* Fills a cell with overlapping balls, each linked to all the others. Returns their mass. */
static float fxi_rig_make_lump(const fxi_rigger *inside, uint32_t index, const fx_bag_desc *desc, fx_rig *rig,
                               size_t first_part, size_t first_link) {
    const fxi_rig_cell *cell = &inside->cells[index];
    const size_t count = (size_t)desc->lump_parts;
    const float size = cbrtf(cell->volume);
    const fxi_rig_beam beam = {size * size / (float)count, size, size / 3, size};
    fx_body *parts = rig->parts + first_part;
    fx_joint *link = rig->links + first_link;
    for (size_t b = 0; b < count; b++) {
        const fxi_rig_sample *ball = fxi_rig_best_ball(inside, cell);
        fxi_rig_cover(inside, ball, true);
        parts[b].shape = fx_shape_sphere(ball->gap);
        parts[b].pose.position = ball->p;
        parts[b].group = index + 2;
        fxi_rig_set_surface(&parts[b], &desc->filling, cell->volume / (float)count);
        for (size_t a = 0; a < b; a++, link++) {
            const fx_vec3 span = fx_v3_sub(ball->p, parts[a].pose.position);
            link->a = first_part + a + 1;
            link->b = first_part + b + 1;
            link->frame = fx_pose_of(fx_v3_madd(ball->p, span, -0.5f), fxi_rig_frame(span, fxi_unit_axis(1)));
            fxi_rig_set_springs(link, &desc->filling, beam);
        }
    }
    return desc->filling.density * cell->volume;
}

static fx_status fxi_rig_make_bag(fxi_rigger *shell, fxi_rigger *inside, const fx_bag_desc *desc,
                                  const fx_triangles *triangles, fx_rig **rig, fx_error *error) {
    FXI_TRY(fxi_rig_sample_all(shell, triangles, desc->plates, false, error));
    FXI_TRY(fxi_rig_cluster(shell, 0, desc->plates, 20, error));
    FXI_TRY(fxi_rig_connect(shell, error));
    for (uint32_t c = 0; c < shell->cell_count; c++) fxi_rig_fit_plate(shell, &shell->cells[c]);
    if (desc->lumps) FXI_TRY(fxi_rig_find_room(inside, shell, triangles, desc->lumps, error));
    FXI_TRY(fxi_rig_need_room(inside, desc->lumps, error));

    const size_t balls = (size_t)desc->lump_parts, ties = balls * (balls - 1) / 2;
    FXI_TRY(fxi_rig_assemble(shell, inside->cell_count * balls, inside->cell_count * ties, rig, error));
    float filling = 0;
    for (uint32_t c = 0; c < inside->cell_count; c++)
        filling += fxi_rig_make_lump(inside, c, desc, *rig, shell->cell_count + c * balls,
                                     shell->face_count + c * ties);
    /* All plates weigh the same, since the lightest would set how much the shell gives. */
    const float plate_mass =
        fx_maxf(desc->area_density * shell->area, filling / 3) / (float)shell->cell_count;
    for (fx_body *plate = (*rig)->parts; plate < (*rig)->parts + shell->cell_count; plate++) {
        plate->mass = plate_mass;
        plate->friction = desc->friction;
        plate->shaper = fxi_unit_axis(0);
    }
    for (size_t f = 0; f < shell->face_count; f++)
        fxi_rig_link_plates(shell, &fxi_rig_faces(shell)[f], desc, plate_mass, &(*rig)->links[f]);
    return FX_OK;
}

FX_LINKAGE fx_status fx_rig_bag(const fx_bag_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error) {
    FXI_NEED(rig);
    *rig = NULL;
    FXI_NEED_DEFAULTS(desc, fx_bag_defaults);
    FXI_NEED_COUNT(desc, plates, 1, FX_RIG_TOOL_LIMIT);
    FXI_NEED_POSITIVE(desc, area_density);
    FXI_NEED_RANGE(desc, bending, 0, 1000);
    FXI_NEED_RANGE(desc, friction, 0, 100);
    FXI_NEED_COUNT(desc, lumps, 0, FX_RIG_TOOL_LIMIT / 4.0);
    FXI_NEED_COUNT(desc, lump_parts, 1, 4);
    FXI_TRY(fxi_rig_need_material(&desc->filling, error));
    fxi_rigger shell, inside;
    FXI_CLEAR(shell);
    shell.host = desc->host;
    inside = shell;
    const fx_status status = fxi_rig_make_bag(&shell, &inside, desc, triangles, rig, error);
    fxi_rigger_free(&shell);
    fxi_rigger_free(&inside);
    return status;
}

/* ---- Placing ---- */

FX_LINKAGE fx_placement fx_placement_defaults(void) {
    const fx_body body = fx_body_defaults();
    fx_placement placement;
    FXI_CLEAR(placement);
    placement.cookie = FXI_COOKIE(placement);
    placement.pose.rotation = fx_quat_identity();
    placement.scale = 1;
    placement.layers = body.layers;
    placement.meets = body.meets;
    return placement;
}

/* How a placement changes a rig's quantities. */
typedef struct fxi_rig_factors {
    float length, mass, stiffness, damping;
} fxi_rig_factors;

static fxi_rig_factors fxi_rig_factors_of(const fx_rig *rig, const fx_placement *placement) {
    const float scale = placement->scale, cube = scale * scale * scale;
    float mass = 0;
    for (size_t n = 0; n < rig->part_count; n++) mass += rig->parts[n].mass * cube;
    const float denser = placement->mass > 0 ? placement->mass / mass : 1;
    const fxi_rig_factors factors = {scale, denser * cube, denser * scale, denser * scale * scale};
    return factors;
}

static fx_pose fxi_rig_placed_pose(const fx_placement *placement, fx_pose pose) {
    return fx_pose_of(fx_pose_apply(placement->pose, fx_v3_scale(pose.position, placement->scale)),
                      fx_quat_multiply(placement->pose.rotation, pose.rotation));
}

static fx_body fxi_rig_placed_part(const fx_placement *placement, fxi_rig_factors factors, fx_body part) {
    part.shape.half_size = fx_v3_scale(part.shape.half_size, factors.length);
    part.pose = fxi_rig_placed_pose(placement, part.pose);
    const fx_vec3 arm = fx_v3_sub(part.pose.position, placement->pose.position);
    part.velocity = fx_v3_add(placement->velocity, fx_v3_cross(placement->angular_velocity, arm));
    part.angular_velocity = placement->angular_velocity;
    part.mass *= factors.mass;
    part.stiffness *= factors.stiffness;
    part.layers = placement->layers;
    part.meets = placement->meets;
    part.reports = placement->reports;
    part.tag = placement->tag;
    return part;
}

static fx_joint fxi_rig_placed_link(const fx_placement *placement, fxi_rig_factors factors, uint64_t first_id,
                                    fx_joint link) {
    const float force = factors.stiffness * factors.length, square = factors.length * factors.length;
    if (link.a) link.a += first_id - 1;
    if (link.b) link.b += first_id - 1;
    link.frame = fxi_rig_placed_pose(placement, link.frame);
    for (int axis = 0; axis < 3; axis++) {
        fx_axis *slide = &link.linear[axis], *turn = &link.angular[axis];
        slide->stiffness *= factors.stiffness;
        slide->damping *= factors.damping;
        slide->rest *= factors.length;
        slide->yield = fxi_rig_times(slide->yield, force);
        slide->lower = fxi_rig_times(slide->lower, factors.length);
        slide->upper = fxi_rig_times(slide->upper, factors.length);
        turn->stiffness *= factors.stiffness * square;
        turn->damping *= factors.damping * square;
        turn->yield = fxi_rig_times(turn->yield, force * factors.length);
    }
    link.break_force = fxi_rig_times(link.break_force, force);
    link.break_torque = fxi_rig_times(link.break_torque, force * factors.length);
    return link;
}

static fx_status fxi_rig_need_part(const fx_rig *rig, const fx_body *part, fx_error *error) {
    FXI_NEED_POSITIVE(part, mass);
    FXI_NEED_COUNT(part, form, 0, 0);
    FXI_NEED_COUNT(part, group, 0, (double)rig->part_count);
    return FX_OK;
}

static fx_status fxi_rig_need_link(const fx_rig *rig, const fx_joint *link, fx_error *error) {
    FXI_NEED_COUNT(link, a, 0, (double)rig->part_count);
    FXI_NEED_COUNT(link, b, 0, (double)rig->part_count);
    return FX_OK;
}

/* The solver checks the rest, as it takes each body and joint. */
static fx_status fxi_rig_need_placing(const fx_rig *rig, const fx_placement *placement, fx_error *error) {
    FXI_NEED(rig);
    FXI_NEED_COUNT(rig, bone_count, 1, (double)rig->part_count);
    for (size_t n = 0; n < rig->part_count; n++)
        FXI_TRY(fxi_blame_item(fxi_rig_need_part(rig, &rig->parts[n], error), "parts", n, error));
    for (size_t n = 0; n < rig->link_count; n++)
        FXI_TRY(fxi_blame_item(fxi_rig_need_link(rig, &rig->links[n], error), "links", n, error));
    FXI_NEED_DEFAULTS(placement, fx_placement_defaults);
    FXI_TRY(fxi_need_pose(&placement->pose, error));
    FXI_NEED_POSITIVE(placement, scale);
    FXI_NEED_VEC3(placement, velocity);
    FXI_NEED_VEC3(placement, angular_velocity);
    FXI_NEED_RANGE(placement, mass, 0, FXI_HUGE);
    FXI_NEED_COUNT(placement, group, 0, INT32_MAX);
    return FX_OK;
}

/* No two rigs share an id, and no piece's number is above the count of parts; so ids make groups that are unused. */
static uint32_t fxi_rig_placed_group(const fx_placement *placement, uint64_t first_id, uint32_t piece) {
    if (!piece) return 0;
    return placement->group ? placement->group + piece - 1 : (uint32_t)(first_id + piece - 1) | 0x80000000u;
}

/* *first_id stays 0 until a body has been added. */
static fx_status fxi_rig_add_all(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                 uint64_t *first_id, fx_error *error) {
    const fxi_rig_factors factors = fxi_rig_factors_of(rig, placement);
    for (size_t n = 0; n < rig->part_count; n++) {
        fx_body body = fxi_rig_placed_part(placement, factors, rig->parts[n]);
        uint64_t id;
        FXI_TRY(fxi_blame_item(fx_rbd_add(rbd, &body, &id, error), "parts", n, error));
        if (n == 0) *first_id = id;
        body.group = fxi_rig_placed_group(placement, *first_id, body.group); /* which needed that id */
        FXI_TRY(fx_rbd_set(rbd, id, &body, error));
    }
    for (size_t n = 0; n < rig->link_count; n++) {
        const fx_joint joint = fxi_rig_placed_link(placement, factors, *first_id, rig->links[n]);
        FXI_TRY(fxi_blame_item(fx_rbd_join(rbd, &joint, NULL, error), "links", n, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_rig_place(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                  fx_rig_instance *instance, fx_error *error) {
    FXI_NEED(rbd);
    FXI_TRY(fxi_rig_need_placing(rig, placement, error));
    fx_rig_instance placed = {0, placement->scale};
    const fx_status status = fxi_rig_add_all(rig, placement, rbd, &placed.first_id, error);
    if (status != FX_OK) fx_rig_remove(rig, placed, rbd);
    if (status == FX_OK && instance) *instance = placed;
    return status;
}

FX_LINKAGE void fx_rig_remove(const fx_rig *rig, fx_rig_instance instance, fx_rbd *rbd) {
    for (size_t n = 0; instance.first_id && n < rig->part_count; n++) {
        if (fx_rbd_has(rbd, instance.first_id + n)) fx_rbd_remove(rbd, instance.first_id + n, NULL);
    }
}

/* ---- Bones ---- */

FX_LINKAGE void fx_rig_rest(const fx_rig *rig, fx_region *bones) {
    for (size_t n = 0; n < rig->bone_count; n++) {
        bones[n] = fxi_still_region(rig->parts[n].shape);
        bones[n].motion.pose = rig->parts[n].pose;
    }
}

/* The part itself if it is still in the world, or else the nearest at rest that is; or part_count. */
static size_t fxi_rig_carrier(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd, size_t part) {
    if (fx_rbd_has(rbd, instance.first_id + part)) return part;
    size_t nearest = rig->part_count;
    float least = FX_FAR;
    for (size_t n = 0; n < rig->part_count; n++) {
        const float distance = fx_v3_distance(rig->parts[n].pose.position, rig->parts[part].pose.position);
        if (distance >= least || !fx_rbd_has(rbd, instance.first_id + n)) continue;
        least = distance;
        nearest = n;
    }
    return nearest;
}

/* The motion of what is welded to a carrier, given both of their poses in the rig. */
static fx_motion fxi_rig_ride(fx_motion carrier, fx_pose carrier_rest, fx_pose rest, float scale) {
    const fx_quat turn = fx_quat_multiply(carrier.pose.rotation, fx_quat_inverse(carrier_rest.rotation));
    const fx_vec3 arm = fx_quat_rotate(turn, fx_v3_sub(rest.position, carrier_rest.position));
    fx_motion rider = carrier;
    rider.pose =
        fx_pose_of(fx_v3_madd(carrier.pose.position, arm, scale), fx_quat_multiply(turn, rest.rotation));
    rider.velocity = fxi_motion_velocity(&carrier, rider.pose.position);
    return rider;
}

FX_LINKAGE fx_status fx_rig_bones(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd,
                                  fx_region *bones, fx_error *error) {
    FXI_NEED(rig);
    FXI_NEED(rbd);
    FXI_NEED(bones);
    FXI_NEED_COUNT(rig, bone_count, 1, (double)rig->part_count);
    FXI_TRY(fxi_need_positive("instance.scale", &instance.scale, error));
    for (size_t n = 0; n < rig->bone_count; n++) {
        const size_t carrier = instance.first_id ? fxi_rig_carrier(rig, instance, rbd, n) : rig->part_count;
        if (carrier == rig->part_count) {
            return FXI_FAIL(error, FX_INVALID,
                            "instance.first_id is %llu, and none of its bodies is in the world",
                            (unsigned long long)instance.first_id);
        }
        fx_body body;
        FXI_TRY(fx_rbd_get(rbd, instance.first_id + carrier, &body, error));
        const fx_motion motion = {0, body.pose, body.velocity, body.angular_velocity};
        bones[n] = fxi_still_region(rig->parts[n].shape);
        bones[n].shape.half_size = fx_v3_scale(bones[n].shape.half_size, instance.scale);
        bones[n].motion =
            carrier == n ? motion
                         : fxi_rig_ride(motion, rig->parts[carrier].pose, rig->parts[n].pose, instance.scale);
    }
    return FX_OK;
}

/* END OF IMPLEMENTATION */
#endif

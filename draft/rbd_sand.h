#ifndef FX_RBD_SAND_INCLUDED
#define FX_RBD_SAND_INCLUDED
/* DECLARATIONS */

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 11 Debris ======================================================================================= */

#define FX_DEBRIS_SHAPES 8

typedef struct fx_debris {
    uint32_t cookie;
    uint32_t first_form; /* from fx_debris_add_forms; must be set */
    float size;          /* m across the longest side of a middling stone */
    float size_range;    /* the largest stone over the smallest, 1 to 100; small ones are the commoner */
    float density;       /* kg/m^3 */
    float scatter;       /* 0 to 1: the share of its emitter's speed by which a stone's velocity strays */
    float spin;          /* the most that its ends whirl at, over its speed */
    fx_bounds bounds;    /* m: a stone that leaves is removed */
    uint32_t seed;
    fx_body body; /* what each is like but for its form, scale, mass, place, motion and tag */
} fx_debris;

FX_LINKAGE fx_debris fx_debris_defaults(void); /* gravel of about 4 cm */

/* Adds FX_DEBRIS_SHAPES forms in a row, and gives the first one's number. */
FX_LINKAGE fx_status fx_debris_add_forms(fx_rbd *rbd, uint32_t *first_form, fx_error *error);
/* One of those, from 0, to draw a stone with. Multiply it by the body's scale. */
FX_LINKAGE fx_status fx_debris_mesh(uint32_t shape, const fx_host *host, fx_mesh **mesh, fx_error *error);

typedef struct fx_debris_report {
    size_t born, removed;
} fx_debris_report;

/* Call it after fx_rbd_step, with the same scene and dt. It removes stones by the emitters' `drain`, and adds
   those that their particle_rate gave, each flown on to the step's end and with its emitter's tag. `time` is the shot's clock
   at the step's start, in seconds: it takes the place of any state. `report` may be NULL. A failure undoes nothing. */
FX_LINKAGE fx_status fx_debris_throw(fx_rbd *rbd, const fx_debris *debris, const fx_scene *scene, double time,
                                     float dt, fx_debris_report *report, fx_error *error);

/* ==== 12 Sand ========================================================================================= */

#define FX_GRAIN_LIMIT 100000000
#define FX_SAND_REACH 100000 /* grain sizes from the origin, past which floats could not place a grain */

typedef struct fx_sand_desc {
    uint32_t cookie;
    fx_dvec3 origin;  /* m: where local (0, 0, 0) lies in the world */
    float grain_size; /* m across the largest grain */
    float variation;  /* 0 to 0.5: the share by which the smallest is smaller, so that they form no crystal */
    float friction;   /* Coulomb's coefficient; grains slide, and do not roll */
    fx_vec3 gravity;  /* m/s^2 */
    float drag;       /* 1/s: how fast still air slows a grain that touches nothing */
    float scatter;    /* 0 to 1: the share of its emitter's speed by which a new grain's velocity strays */
    fx_bounds bounds; /* m: a grain that leaves is lost */

    /* Substeps are short enough for both of these. */
    float
        firmness; /* grains whose weight squeezes a contact by 5%; at least the deepest pile's depth in grains */
    float cfl;    /* grain sizes that anything moves in one, 0.01 to 1 */
    int max_substeps; /* in a step */
    float max_speed;  /* m/s: no grain goes faster */
    float
        sleep_time; /* s within a fifth of its size of one place, after which a grain sleeps; 0 never does */
    uint32_t seed;
    uint64_t first_id; /* start each cluster's far apart */
    fx_host host;
} fx_sand_desc;

typedef struct fx_sand fx_sand;

FX_LINKAGE fx_sand_desc fx_sand_defaults(void); /* dry grains of 2 cm */
FX_LINKAGE fx_status fx_sand_create(const fx_sand_desc *desc, fx_sand **sand, fx_error *error);
FX_LINKAGE void fx_sand_destroy(fx_sand *sand);
FX_LINKAGE const fx_sand_desc *fx_sand_describe(const fx_sand *sand);
/* Changes any setting but origin, grain_size, first_id and the host's allocator and threads. New gravity or friction,
   or turning sleep off, wakes every grain. */
FX_LINKAGE fx_status fx_sand_configure(fx_sand *sand, const fx_sand_desc *desc, fx_error *error);

/* Adds grains, awake. `velocities` may be NULL. Those that overlap part gently. */
FX_LINKAGE fx_status fx_sand_add(fx_sand *sand, const fx_vec3 *positions, const fx_vec3 *velocities,
                                 size_t count, fx_error *error);
/* Packs a finite region with still grains, outside the colliders of `scene`, which may be NULL. If they are `asleep`, they
   keep their shape until something stirs them. */
FX_LINKAGE fx_status fx_sand_fill(fx_sand *sand, const fx_region *region, const fx_scene *scene, bool asleep,
                                  fx_error *error);

/* Loose sand only where it will be stirred: in a trench along some tracks, level with the ground. */
typedef struct fx_sand_bed {
    uint32_t cookie;
    fx_region ground;      /* as it is at time 0; by default, level at y = 0 */
    const fx_vec3 *tracks; /* m: places on the ground, in any order, a quarter of `width` apart or less */
    size_t track_count;
    float width, depth; /* m, of the trench */
    float margin;       /* m from the tracks, out to which the floor catches what is thrown */
} fx_sand_bed;

/* Fills the trench with sleeping grains, and makes `floor`, the distance field of the ground less the trench. Give that to
   each step as a collider in the ground's place, and destroy it after. fx_sand_floor makes it alone, for loaded sand. */
FX_LINKAGE fx_sand_bed fx_sand_bed_defaults(void);
FX_LINKAGE fx_status fx_sand_lay(fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor, fx_error *error);
FX_LINKAGE fx_status fx_sand_floor(const fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor,
                                   fx_error *error);

/* Every grain, without a copy, until the sand next changes. The columns are "position", "velocity", "radius" and
   "id". They are strided, and the order changes from step to step. */
FX_LINKAGE const fx_points *fx_sand_grains(const fx_sand *sand);

typedef struct fx_sand_report {
    int passes, substeps;       /* in all; each pass finds neighbours anew */
    size_t grains, awake;       /* at the end */
    size_t born, drained, lost; /* in this step */
    size_t capped;              /* times that a grain was held to max_speed */
    bool substeps_capped;       /* max_substeps was too few, so the sand was softer than asked */
    float top_speed;            /* m/s, of any grain at the end */
    double work;                /* substeps of single grains: a measure of cost */
} fx_sand_report;

/* An emitter gives grains at its particle_rate, and kills those in it at its `drain`. A sleeping grain wakes when a
   neighbour moves off, a moving collider or a drain comes near, a still collider comes or goes, or a force of over a
   quarter of gravity acts on it. `scene` and `report` may be NULL. After a failure the sand stands at its last whole pass. */
FX_LINKAGE fx_status fx_sand_step(fx_sand *sand, const fx_scene *scene, float dt, fx_sand_report *report,
                                  fx_error *error);

FX_LINKAGE fx_status fx_sand_save(const fx_sand *sand, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_sand_load(const fx_stream *stream, const fx_host *host, fx_sand **sand,
                                  fx_error *error);

#ifdef __cplusplus
}
#endif

/* END OF DECLARATIONS */
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_RBD_SAND_IMPLEMENTED)
#define FXI_RBD_SAND_IMPLEMENTED
/* IMPLEMENTATION */

/* ==== 11 Debris ======================================================================================= */

/* ---- Births, which sand shares ---- */

/* Evenly spread through a ball of radius 1. It uses three seeds in a row. */
static fx_vec3 fxi_debris_in_ball(uint32_t seed, uint64_t id) {
    const float y = 2 * fx_random(seed, id) - 1, angle = 2 * (float)FX_PI * fx_random(seed + 1, id),
                ring = sqrtf(1 - y * y);
    return fx_v3_scale(fx_v3(ring * cosf(angle), y, ring * sinf(angle)), cbrtf(fx_random(seed + 2, id)));
}

/* What one emitter gives between two times. */
typedef struct fxi_debris_litter {
    const fx_emitter *emitter;
    fx_bounds local;       /* m: its shape's box */
    float start, duration; /* s */
    double count;
} fxi_debris_litter;

/* A scene's emitters change from step to step, so none can carry a fraction over. Births fall instead where the rate times
   the clock passes a whole number, which is exact for a steady rate and right on average for any other. */
static fxi_debris_litter fxi_debris_litter_of(const fx_emitter *emitter, double clock, float start,
                                              float end) {
    fxi_debris_litter litter;
    litter.emitter = emitter;
    litter.local = fx_bounds_grow(fxi_shape_bounds(&emitter->region.shape), emitter->region.thickness);
    litter.start = fx_clampf(emitter->start, start, end);
    litter.duration = fx_maxf(fx_minf(end, emitter->end) - litter.start, 0);
    const double rate = (double)emitter->particle_rate,
                 before =
                     rate * (clock + (double)litter.start) + (double)fx_random(emitter->seed, emitter->tag);
    litter.count = floor(before - floor(before) + rate * (double)litter.duration);
    return litter;
}

static fx_status fxi_debris_need_emitters(const fx_scene *scene, float dt, double limit, fx_error *error) {
    double births = 0;
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fxi_debris_litter litter = fxi_debris_litter_of(&scene->emitters[e], 0, 0, dt);
        births += litter.count;
        if (litter.emitter->particle_rate == 0 || fxi_bounded(litter.local)) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "emitters[%lu]: its shape is empty or endless; particle_rate needs a finite one",
                        (unsigned long)e);
    }
    if (births <= limit) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE, "particle_rate would give %.3g in this step; there is room for %.3g",
                    births, limit);
}

typedef struct fxi_debris_birth {
    float time;                 /* s */
    fx_vec3 position, velocity; /* m, m/s */
} fxi_debris_birth;

static fxi_debris_birth fxi_debris_birth_of(const fxi_debris_litter *litter, uint64_t key, float scatter) {
    const fx_emitter *emitter = litter->emitter;
    fxi_debris_birth birth;
    birth.time = litter->start + litter->duration * fx_random(emitter->seed, key);
    birth.position = fxi_birthplace(emitter, litter->local, birth.time, key);
    birth.velocity = fx_v3_madd(emitter->velocity, fxi_debris_in_ball(emitter->seed + 1, key),
                                scatter * fx_v3_length(emitter->velocity));
    return birth;
}

/* The way out of a region, from the distances at the corners of a tetrahedron; zero where it has no slope. */
static fx_vec3 fxi_debris_normal(const fxi_placed *placed, fx_vec3 p, float step) {
    static const float signs[3][16] = {{1, 1, -1, -1}, {1, -1, 1, -1}, {1, -1, -1, 1}};
    const fxi_wide3 corners = fxi_w3_along(
        fxi_splat3(p), fxi_w3(fxi_load(signs[0]), fxi_load(signs[1]), fxi_load(signs[2])), fxi_splat(step));
    float d[FXI_LANES];
    fxi_store(d, fxi_placed_distance(placed, &corners, 0, 4, FX_FAR));
    return fx_v3_unit(
        fx_v3((d[0] + d[1]) - (d[2] + d[3]), (d[0] + d[2]) - (d[1] + d[3]), (d[0] + d[3]) - (d[1] + d[2])));
}

/* Moves a ball out of each collider in turn, since an emitter may lie partly in the ground or in a tyre. */
static fx_vec3 fxi_debris_clear(const fx_scene *scene, float time, fx_vec3 p, float radius) {
    for (size_t c = 0; c < scene->collider_count; c++) {
        const fxi_placed placed = fxi_place(&scene->colliders[c].region, time);
        if (fxi_placed_distance_to(&placed, p, 2 * radius) >= radius) continue;
        const float depth = fx_minf(radius - fxi_placed_distance_to(&placed, p, FX_FAR), FXI_HUGE);
        p = fx_v3_madd(p, fxi_debris_normal(&placed, p, radius / 4), depth);
    }
    return p;
}

static fx_status fxi_debris_need_bounds(const fx_bounds *bounds, fx_error *error) {
    for (int axis = 0; axis < 3; axis++) {
        const float lo = fx_v3_at(bounds->lo, axis), hi = fx_v3_at(bounds->hi, axis);
        FXI_TRY(fxi_need_range("a side of bounds.lo", &lo, -FX_FAR, FX_FAR, error));
        FXI_TRY(fxi_need_range("a side of bounds.hi", &hi, lo, FX_FAR, error));
    }
    return FX_OK;
}

/* ---- Shapes ---- */

enum { FXI_DEBRIS_CORNERS = 12, FXI_DEBRIS_FACES = 20 };

/* An icosahedron with its corners shaken, too little to dent it, and then squashed. It is about 1 long. */
static void fxi_debris_corners(uint32_t shape, fx_vec3 *corners) {
    const float wide = 0.6f + 0.35f * fx_random(1, shape),
                thick = wide * (0.55f + 0.4f * fx_random(2, shape));
    for (uint32_t i = 0; i < FXI_DEBRIS_CORNERS; i++) {
        float c[3] = {0, 0, 0};
        c[(i / 4 + 1) % 3] = i & 1 ? -0.526f : 0.526f;
        c[(i / 4 + 2) % 3] = i & 2 ? -0.851f : 0.851f;
        const fx_vec3 p =
            fx_v3_madd(fx_v3(c[0], c[1], c[2]), fxi_debris_in_ball(3, FXI_DEBRIS_CORNERS * shape + i), 0.24f);
        corners[i] = fx_v3_scale(fx_v3(p.x, p.y * thick, p.z * wide), 0.55f);
    }
}

static const uint32_t *fxi_debris_faces(void) {
    static const uint32_t faces[3 * FXI_DEBRIS_FACES] = {
        0, 1, 4, 0, 6, 1, 0, 4, 8, 0, 9, 6,  0, 8,  9, 1, 10, 4,  1, 6, 11, 1, 11, 10, 2, 5, 3, 2, 3, 7,
        2, 8, 5, 2, 7, 9, 2, 9, 8, 3, 5, 10, 3, 11, 7, 3, 10, 11, 4, 5, 8,  4, 10, 5,  6, 9, 7, 6, 7, 11};
    return faces;
}

/* m^3, at a scale of 1. */
static float fxi_debris_volume(uint32_t shape) {
    fx_vec3 corners[FXI_DEBRIS_CORNERS];
    fxi_debris_corners(shape, corners);
    float volume = 0;
    for (size_t f = 0; f < FXI_DEBRIS_FACES; f++) {
        const uint32_t *face = fxi_debris_faces() + 3 * f;
        volume += fx_v3_dot(corners[face[0]], fx_v3_cross(corners[face[1]], corners[face[2]])) / 6;
    }
    return volume;
}

FX_LINKAGE fx_status fx_debris_add_forms(fx_rbd *rbd, uint32_t *first_form, fx_error *error) {
    FXI_NEED(first_form);
    uint32_t form = 0;
    for (uint32_t shape = 0; shape < FX_DEBRIS_SHAPES; shape++) {
        fx_vec3 corners[FXI_DEBRIS_CORNERS];
        fxi_debris_corners(shape, corners);
        const fx_solid hull = fx_solid_hull(corners, FXI_DEBRIS_CORNERS);
        FXI_TRY(fx_rbd_add_form(rbd, &hull, 1, &form, error));
    }
    *first_form = form + 1 - FX_DEBRIS_SHAPES;
    return FX_OK;
}

FX_LINKAGE fx_status fx_debris_mesh(uint32_t shape, const fx_host *host, fx_mesh **mesh, fx_error *error) {
    FXI_TRY(fxi_need_count("shape", shape, 0, FX_DEBRIS_SHAPES - 1, error));
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = FXI_DEBRIS_CORNERS;
    desc.triangle_count = FXI_DEBRIS_FACES;
    desc.host = fxi_host_or_default(host);
    FXI_TRY(fx_mesh_create(&desc, mesh, error));
    fxi_debris_corners(shape, (*mesh)->positions);
    memcpy((*mesh)->indices, fxi_debris_faces(), sizeof(uint32_t[3 * FXI_DEBRIS_FACES]));
    return FX_OK;
}

/* ---- Throwing ---- */

#define FXI_DEBRIS_LIMIT 1e6 /* stones in one step */

FX_LINKAGE fx_debris fx_debris_defaults(void) {
    fx_debris debris;
    FXI_CLEAR(debris);
    debris.cookie = FXI_COOKIE(debris);
    debris.size = 0.04f;
    debris.size_range = 3;
    debris.density = 2600;
    debris.scatter = 0.35f;
    debris.spin = 0.2f;
    debris.bounds = fxi_everywhere();
    debris.body = fx_body_defaults();
    debris.body.friction = 0.8f;
    debris.body.restitution = 0.25f;
    debris.body.angular_damping = 1;
    return debris;
}

static fx_status fxi_debris_need(const fx_debris *debris, fx_error *error) {
    FXI_NEED_DEFAULTS(debris, fx_debris_defaults);
    FXI_NEED_COUNT(debris, first_form, 1, UINT32_MAX - FX_DEBRIS_SHAPES);
    FXI_NEED_POSITIVE(debris, size);
    FXI_NEED_RANGE(debris, size_range, 1, 100);
    FXI_NEED_POSITIVE(debris, density);
    FXI_NEED_RANGE(debris, scatter, 0, 1);
    FXI_NEED_RANGE(debris, spin, 0, 10);
    return fxi_debris_need_bounds(&debris->bounds, error);
}

/* The chance that a stone at `p` comes through a step's drains. */
static float fxi_debris_survival(const fx_scene *scene, fx_vec3 p, float size, float dt) {
    float dose = 0;
    for (const fx_emitter *each = scene->emitters; each && each < scene->emitters + scene->emitter_count;
         each++) {
        const float duration = fx_minf(dt, each->end) - fx_maxf(0, each->start);
        if (each->drain == 0 || duration <= 0) continue;
        float distance;
        fx_region_distance(&each->region, dt, &p, 1, each->softness + size, &distance);
        const fxi_wide share = fxi_coverage(fxi_splat(distance), size, each->softness);
        dose += each->drain * duration * FXI_LANE(share, 0);
    }
    return expf(-dose);
}

static fx_status fxi_debris_sweep_up(fx_rbd *rbd, const fx_debris *debris, const fx_scene *scene,
                                     uint32_t seed, float dt, size_t *removed, fx_error *error) {
    const fx_host *host = &fx_rbd_describe(rbd)->host;
    const fx_points *bodies = fx_rbd_bodies(rbd);
    const fx_column *positions = fx_points_find(bodies, "position"), *forms = fx_points_find(bodies, "form"),
                    *ids = fx_points_find(bodies, "id");
    fxi_buffer doomed = {NULL, 0};
    size_t count = 0;
    fx_status status = FX_OK;
    for (size_t i = 0; i < fx_points_count(bodies) && status == FX_OK; i++) {
        if (*(const uint32_t *)fx_column_at(forms, i, 0) - debris->first_form >= FX_DEBRIS_SHAPES) continue;
        const fx_vec3 p = fxi_column_vec3(positions, i);
        const uint64_t id = *(const uint64_t *)fx_column_at(ids, i, 0);
        if (fxi_bounds_overlap(debris->bounds, fx_bounds_of(p, p)) &&
            fx_random(seed, id) < fxi_debris_survival(scene, p, debris->size, dt))
            continue;
        status = fxi_reserve(host, &doomed, count + 1, sizeof id, error);
        if (status == FX_OK) ((uint64_t *)doomed.data)[count++] = id;
    }
    for (; *removed < count && status == FX_OK; ++*removed)
        status = fx_rbd_remove(rbd, ((const uint64_t *)doomed.data)[*removed], error);
    fxi_buffer_free(host, &doomed);
    return status;
}

static fx_body fxi_debris_stone(const fx_debris *debris, const fx_scene *scene,
                                const fxi_debris_litter *litter, uint64_t key, fx_vec3 gravity, float end) {
    const fxi_debris_birth birth = fxi_debris_birth_of(litter, key, debris->scatter);
    const uint32_t shape = (uint32_t)(fx_random(101, key) * FX_DEBRIS_SHAPES);
    const float rank = fx_random(102, key), flight = end - birth.time;
    fx_body stone = debris->body;
    stone.form = debris->first_form + shape;
    stone.scale = debris->size * powf(debris->size_range, rank * rank - 0.25f); /* the median is `size` */
    stone.mass = debris->density * fxi_debris_volume(shape) * stone.scale * stone.scale * stone.scale;
    stone.tag = litter->emitter->tag;
    stone.velocity = fx_v3_madd(birth.velocity, gravity, flight);
    stone.angular_velocity = fx_v3_scale(fxi_debris_in_ball(103, key),
                                         2 * debris->spin * fx_v3_length(birth.velocity) / stone.scale);
    const fx_vec3 flown =
        fx_v3_madd(birth.position, fx_v3_lerp(birth.velocity, stone.velocity, 0.5f), flight);
    stone.pose = fx_pose_of(fxi_debris_clear(scene, end, flown, 0.6f * stone.scale),
                            fx_quat_from_turn(fx_v3_scale(fxi_debris_in_ball(106, key), (float)FX_PI)));
    return stone;
}

FX_LINKAGE fx_status fx_debris_throw(fx_rbd *rbd, const fx_debris *debris, const fx_scene *scene, double time,
                                     float dt, fx_debris_report *report, fx_error *error) {
    fx_debris_report unused;
    if (!report) report = &unused;
    FXI_CLEAR(*report);
    FXI_NEED(rbd);
    FXI_NEED(scene);
    FXI_TRY(fxi_debris_need(debris, error));
    FXI_TRY(fxi_need_step(scene, dt, error));
    const float rough_time = (float)time;
    FXI_TRY(fxi_need_range("time", &rough_time, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_debris_need_emitters(scene, dt, FXI_DEBRIS_LIMIT, error));
    const uint64_t first_key = fxi_mix_bits(fxi_mix_bits((uint64_t)(int64_t)(time * 1e6)) + debris->seed);
    FXI_TRY(fxi_debris_sweep_up(rbd, debris, scene, (uint32_t)first_key, dt, &report->removed, error));
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fxi_debris_litter litter = fxi_debris_litter_of(&scene->emitters[e], time, 0, dt);
        for (size_t i = 0; i < (size_t)litter.count; i++) {
            const fx_body stone = fxi_debris_stone(debris, scene, &litter, first_key + report->born,
                                                   fx_rbd_describe(rbd)->gravity, dt);
            FXI_TRY(fx_rbd_add(rbd, &stone, NULL, error));
            report->born++;
        }
    }
    return FX_OK;
}

/* ==== 12 Sand ========================================================================================= */

/* Position-based grains (Macklin et al. 2014, Unified Particle Physics) in small steps: a substep is one Jacobi sweep, in
   which each grain sums the corrections from its own list of neighbours. A pass is a few substeps that share those lists.

   One sweep cannot make friction hold, so each contact remembers its correction along the surface and starts from that
   (Cundall and Strack 1979). Grains are held in a store, binned once a step. A pass works only on the tiles that have been
   taken out of it, because something in or near them moves. */

enum {
    FXI_SAND_NEIGHBOURS = 20, /* in a list */
    FXI_SAND_GRIPS = 10,      /* contacts that a grain remembers from pass to pass */
    FXI_SAND_PLANES = 3,      /* colliders that it meets at once */
    FXI_SAND_LOT = 1024       /* grains in one piece of a parallel loop; a multiple of FXI_LANES */
};

/* Lengths here are in grain sizes. */
#define FXI_SAND_SEARCH 1.25f /* between the centres of neighbours */
#define FXI_SAND_STIR 0.2f    /* from its home, at which a grain counts as having moved */
#define FXI_SAND_TILE 0.5f    /* a cell of the store's tiles, which then hold up to 180 grains */
#define FXI_SAND_SHARE                                                                                       \
    0.15f /* of its overlap that a contact corrects: more is unstable with twelve neighbours */
#define FXI_SAND_ASLEEP FX_FAR

typedef struct fxi_sand_grain {
    fx_vec3 position; /* m */
    float radius;     /* m */
    fx_vec3 velocity; /* m/s */
    float calm;       /* s since it last moved, or FXI_SAND_ASLEEP */
    fx_vec3 home;     /* m: where it was then */
    uint32_t grips;   /* its place among the sand's, or FXI_NONE */
    uint64_t id;
} fxi_sand_grain;

typedef struct fxi_sand_grip {
    uint32_t partner; /* the low bits of its id */
    float slack;      /* m of overlap that is let be for now, because the two were found like that */
    fx_vec3 hold;     /* m: the correction by friction */
} fxi_sand_grip;

typedef struct fxi_sand_grips {
    uint32_t count;
    fxi_sand_grip items[FXI_SAND_GRIPS];
} fxi_sand_grips;

/* A collider that does not move, as it is known again in the next step. */
typedef struct fxi_sand_fixture {
    uint64_t hash;
    fx_bounds box; /* m */
} fxi_sand_fixture;

struct fx_sand {
    fx_sand_desc desc;
    double clock; /* s */
    uint64_t next_id;
    size_t count, fixture_count;
    size_t loaded_grips; /* while it is being loaded */
    fxi_buffer store;    /* fxi_sand_grain */
    fxi_buffer grips;    /* fxi_sand_grips, for those that were awake in the last pass */
    fxi_buffer fixtures; /* fxi_sand_fixture, in order of hash */
    fx_points *view;

    /* Scratch for a step, */
    fxi_bins bins;
    fxi_buffer taken;        /* a byte for each tile */
    fxi_buffer near_tiles;   /* uint32_t: those that an actor may wake */
    fxi_buffer actors;       /* fxi_sand_actor */
    fxi_buffer new_fixtures; /* like `fixtures` */
    /* and for a pass. */
    fxi_buffer work, sorted; /* fxi_sand_grain */
    fxi_buffer keys, order, lots, columns, awake, nodes[2], batches;
    fxi_buffer rows, names;
};

FXI_INLINE fxi_sand_grain *fxi_sand_grains_in(const fxi_buffer *buffer) {
    return (fxi_sand_grain *)buffer->data;
}

FXI_INLINE bool fxi_sand_sleeps(const fxi_sand_grain *grain) {
    return grain->calm >= FXI_SAND_ASLEEP;
}

FXI_INLINE void fxi_sand_wake(fxi_sand_grain *grain) {
    if (fxi_sand_sleeps(grain)) grain->calm = 0;
}

FXI_INLINE size_t fxi_sand_lots(size_t count) {
    return (count + FXI_SAND_LOT - 1) / FXI_SAND_LOT;
}

FXI_INLINE size_t fxi_sand_lot_end(size_t lot, size_t count) {
    return count - lot * FXI_SAND_LOT < FXI_SAND_LOT ? count : (lot + 1) * FXI_SAND_LOT;
}

FXI_INLINE bool fxi_sand_within(fx_bounds box, fx_vec3 p) {
    return fxi_bounds_overlap(box, fx_bounds_of(p, p));
}

/* Where floats can place a grain. */
FXI_INLINE fx_bounds fxi_sand_space(const fx_sand_desc *desc) {
    return fx_bounds_grow(fx_bounds_of(fx_v3(0, 0, 0), fx_v3(0, 0, 0)), FX_SAND_REACH * desc->grain_size);
}

/* ---- Making ---- */

FX_LINKAGE fx_sand_desc fx_sand_defaults(void) {
    fx_sand_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.grain_size = 0.02f;
    desc.variation = 0.1f;
    desc.friction = 0.32f;
    desc.gravity = fx_v3(0, -9.81f, 0);
    desc.scatter = 0.25f;
    desc.bounds = fxi_everywhere();
    desc.firmness = 25;
    desc.cfl = 0.4f;
    desc.max_substeps = 2000;
    desc.max_speed = 30;
    desc.sleep_time = 0.2f;
    return desc;
}

static fx_status fxi_sand_need_desc(const fx_sand_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_sand_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    const fx_vec3 origin = fx_v3_from(desc->origin);
    FXI_TRY(fxi_need_vec3("origin", &origin, error));
    FXI_NEED_RANGE(desc, grain_size, 1e-5f, 100);
    FXI_NEED_RANGE(desc, variation, 0, 0.5f);
    FXI_NEED_RANGE(desc, friction, 0, 10);
    FXI_NEED_VEC3(desc, gravity);
    FXI_NEED_RANGE(desc, drag, 0, 1e6f);
    FXI_NEED_RANGE(desc, scatter, 0, 1);
    FXI_TRY(fxi_debris_need_bounds(&desc->bounds, error));
    FXI_NEED_RANGE(desc, firmness, 1, 1e6f);
    FXI_NEED_RANGE(desc, cfl, 0.01f, 1);
    FXI_NEED_COUNT(desc, max_substeps, 1, 1000000);
    FXI_NEED_RANGE(desc, max_speed, 1e-6f, 1e6f);
    FXI_NEED_RANGE(desc, sleep_time, 0, 1e6f);
    return FX_OK;
}

static fx_column fxi_sand_column(const fx_sand *sand, size_t index) {
    static const struct {
        const char *name;
        fx_type type;
        int components;
        size_t offset;
    } columns[] = {{"position", FX_FLOAT32, 3, offsetof(fxi_sand_grain, position)},
                   {"velocity", FX_FLOAT32, 3, offsetof(fxi_sand_grain, velocity)},
                   {"radius", FX_FLOAT32, 1, offsetof(fxi_sand_grain, radius)},
                   {"id", FX_UINT64, 1, offsetof(fxi_sand_grain, id)}};
    fx_column column = fx_column_of(columns[index].name, columns[index].type, columns[index].components);
    column.data = (char *)sand->store.data + columns[index].offset;
    column.stride = sizeof(fxi_sand_grain);
    return column;
}

/* Points the view at the store, which may have moved. */
static void fxi_sand_show(fx_sand *sand) {
    sand->view->count = sand->count;
    for (size_t c = 0; c < sand->view->column_count; c++) {
        fxi_columns(sand->view)[c].column = fxi_sand_column(sand, c);
        fxi_columns(sand->view)[c].lent_count = sand->count;
    }
}

static fx_status fxi_sand_make_room(fx_sand *sand, double count, fx_error *error) {
    if (count > FX_GRAIN_LIMIT) {
        return FXI_FAIL(error, FX_TOO_LARGE,
                        "there would be %.3g grains, and the limit is %.3g; use a larger grain_size", count,
                        (double)FX_GRAIN_LIMIT);
    }
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->store, (size_t)count + 1, sizeof(fxi_sand_grain), error));
    fxi_sand_show(sand);
    return FX_OK;
}

static fx_status fxi_sand_build(fx_sand *sand, fx_error *error) {
    FXI_TRY(fx_points_create(0, &sand->desc.host, &sand->view, error));
    FXI_TRY(fxi_sand_make_room(sand, 0, error));
    for (size_t c = 0; c < 4; c++) {
        const fx_column column = fxi_sand_column(sand, c);
        FXI_TRY(fx_points_add(sand->view, &column, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_sand_create(const fx_sand_desc *desc, fx_sand **sand, fx_error *error) {
    FXI_NEED(sand);
    *sand = NULL;
    FXI_TRY(fxi_sand_need_desc(desc, error));
    fx_sand *made;
    FXI_NEW(&desc->host, made, fx_sand, 1);
    made->desc = *desc;
    made->next_id = desc->first_id;
    const fx_status status = fxi_sand_build(made, error);
    if (status == FX_OK) *sand = made;
    if (status != FX_OK) fx_sand_destroy(made);
    return status;
}

FX_LINKAGE void fx_sand_destroy(fx_sand *sand) {
    if (!sand) return;
    const fx_host *host = &sand->desc.host;
    fxi_buffer *const buffers[] = {&sand->store,      &sand->grips,  &sand->fixtures, &sand->taken,
                                   &sand->near_tiles, &sand->actors, &sand->work,     &sand->new_fixtures,
                                   &sand->sorted,     &sand->keys,   &sand->order,    &sand->lots,
                                   &sand->columns,    &sand->awake,  &sand->nodes[0], &sand->nodes[1],
                                   &sand->batches,    &sand->rows,   &sand->names};
    for (size_t i = 0; i < sizeof buffers / sizeof(fxi_buffer *); i++) fxi_buffer_free(host, buffers[i]);
    fxi_bins_free(host, &sand->bins);
    fx_points_destroy(sand->view);
    fxi_release(host, sand);
}

FX_LINKAGE const fx_sand_desc *fx_sand_describe(const fx_sand *sand) {
    return &sand->desc;
}

FX_LINKAGE const fx_points *fx_sand_grains(const fx_sand *sand) {
    return sand->view;
}

static const char *fxi_sand_changed(const fx_sand_desc *a, const fx_sand_desc *b) {
    if (a->origin.x != b->origin.x || a->origin.y != b->origin.y || a->origin.z != b->origin.z)
        return "origin";
    if (a->grain_size != b->grain_size) return "grain_size";
    return a->first_id != b->first_id ? "first_id" : fxi_changed_host(&a->host, &b->host);
}

FX_LINKAGE fx_status fx_sand_configure(fx_sand *sand, const fx_sand_desc *desc, fx_error *error) {
    FXI_NEED(sand);
    FXI_TRY(fxi_sand_need_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_sand_changed(&sand->desc, desc), error));
    const bool wakes = fx_v3_distance(desc->gravity, sand->desc.gravity) > 0 ||
                       desc->friction != sand->desc.friction || desc->sleep_time == 0;
    for (size_t i = 0; wakes && i < sand->count; i++) fxi_sand_wake(fxi_sand_grains_in(&sand->store) + i);
    sand->desc = *desc;
    return FX_OK;
}

/* ---- Adding grains ---- */

static fxi_sand_grain fxi_sand_new_grain(fx_sand *sand, fx_vec3 position, fx_vec3 velocity, bool asleep) {
    const fx_sand_desc *desc = &sand->desc;
    const float speed = fx_v3_length(velocity);
    fxi_sand_grain grain;
    grain.id = sand->next_id++;
    grain.position = grain.home = position;
    grain.radius = desc->grain_size / 2 * (1 - desc->variation * fx_random(desc->seed, grain.id));
    grain.velocity = speed > desc->max_speed ? fx_v3_scale(velocity, desc->max_speed / speed) : velocity;
    grain.calm = asleep && desc->sleep_time > 0 ? FXI_SAND_ASLEEP : 0;
    grain.grips = FXI_NONE;
    return grain;
}

static fx_status fxi_sand_need_place(const fx_sand *sand, const char *name, const fx_vec3 *p,
                                     fx_error *error) {
    FXI_TRY(fxi_need_vec3(name, p, error));
    const fx_bounds space = fxi_sand_space(&sand->desc);
    if (fxi_sand_within(space, *p)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "%s is (%g, %g, %g); grains of this size must be within %g m of the origin", name,
                    (double)p->x, (double)p->y, (double)p->z, (double)space.hi.x);
}

FX_LINKAGE fx_status fx_sand_add(fx_sand *sand, const fx_vec3 *positions, const fx_vec3 *velocities,
                                 size_t count, fx_error *error) {
    FXI_NEED(sand);
    if (count) FXI_NEED(positions);
    FXI_TRY(fxi_sand_make_room(sand, (double)sand->count + (double)count, error));
    for (size_t i = 0; i < count; i++) {
        FXI_TRY(fxi_blame_item(fxi_sand_need_place(sand, "it", &positions[i], error), "positions", i, error));
        if (velocities)
            FXI_TRY(fxi_blame_item(fxi_need_vec3("it", &velocities[i], error), "velocities", i, error));
    }
    for (size_t i = 0; i < count; i++) {
        fxi_sand_grains_in(&sand->store)[sand->count++] =
            fxi_sand_new_grain(sand, positions[i], velocities ? velocities[i] : fx_v3(0, 0, 0), false);
    }
    fxi_sand_show(sand);
    return FX_OK;
}

/* Fresh sand is close-packed, in level layers of which one lies on y = 0. This is the spacing of its sites. */
static fx_vec3 fxi_sand_pitch(const fx_sand_desc *desc) {
    return fx_v3_scale(fx_v3(1, 0.8165f, 0.866f), desc->grain_size * (1 - desc->variation / 2));
}

static fx_vec3 fxi_sand_site(const fx_sand_desc *desc, int32_t i, int32_t j, int32_t k) {
    const fx_vec3 pitch = fxi_sand_pitch(desc);
    return fx_v3(pitch.x * ((float)i + 0.5f * (float)((j + k) & 1)), pitch.y * (float)j + pitch.x / 2,
                 pitch.z * ((float)k + (float)(j & 1) / 3));
}

/* Those from which a site may lie in a box. Boxes that abut share none. */
static fx_cells fxi_sand_sites(const fx_sand_desc *desc, fx_bounds box) {
    const fx_vec3 pitch = fxi_sand_pitch(desc);
    fx_cells sites;
    for (int axis = 0; axis < 3; axis++) {
        sites.lo[axis] = fxi_floor_cell(fx_v3_at(box.lo, axis) / fx_v3_at(pitch, axis));
        sites.hi[axis] = fxi_floor_cell(fx_v3_at(box.hi, axis) / fx_v3_at(pitch, axis));
    }
    return sites;
}

#define FXI_SAND_CLEARANCE 0.3f /* grain sizes from a fresh grain's centre to a collider */

static fx_status fxi_sand_settle_site(fx_sand *sand, fx_vec3 p, bool asleep, fx_error *error) {
    if (sand->count + 1 >= sand->store.size / sizeof(fxi_sand_grain) || sand->count >= FX_GRAIN_LIMIT)
        FXI_TRY(fxi_sand_make_room(sand, (double)sand->count + 1, error));
    fxi_sand_grains_in(&sand->store)[sand->count++] = fxi_sand_new_grain(sand, p, fx_v3(0, 0, 0), asleep);
    return FX_OK;
}

/* Ends a filling that began with `count` grains, by taking it back if it failed. */
static fx_status fxi_sand_end_filling(fx_sand *sand, size_t count, fx_status status) {
    if (status != FX_OK) {
        sand->next_id -= sand->count - count;
        sand->count = count;
    }
    fxi_sand_show(sand);
    return status;
}

static bool fxi_sand_is_clear(const fx_scene *scene, fx_vec3 p, float clearance) {
    for (size_t c = 0; scene && c < scene->collider_count; c++) {
        float distance;
        fx_region_distance(&scene->colliders[c].region, 0, &p, 1, 2 * clearance, &distance);
        if (distance < clearance) return false;
    }
    return true;
}

static fx_status fxi_sand_pack(fx_sand *sand, const fx_region *region, fx_cells sites, const fx_scene *scene,
                               bool asleep, fx_error *error) {
    const fxi_placed placed = fxi_place(region, 0);
    const float size = sand->desc.grain_size;
    FXI_EACH_ROW(sites) {
        FXI_TRY(fxi_report_progress(&sand->desc.host,
                                    (float)(k - sites.lo[2]) / (float)(sites.hi[2] - sites.lo[2]), error));
        for (int32_t i = sites.lo[0]; i < sites.hi[0]; i++) {
            const fx_vec3 p = fxi_sand_site(&sand->desc, i, j, k);
            if (fxi_placed_distance_to(&placed, p, size) >= 0) continue;
            if (fxi_sand_is_clear(scene, p, FXI_SAND_CLEARANCE * size))
                FXI_TRY(fxi_sand_settle_site(sand, p, asleep, error));
        }
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_sand_fill(fx_sand *sand, const fx_region *region, const fx_scene *scene, bool asleep,
                                  fx_error *error) {
    FXI_NEED(sand);
    FXI_NEED(region);
    FXI_TRY(fxi_need_region(region, error));
    FXI_TRY(fxi_need_step(scene, 0, error));
    const fx_bounds box = fx_bounds_grow(fx_region_bounds(region, 0, 0), 2 * sand->desc.grain_size);
    if (!fxi_bounded(box))
        return FXI_FAIL(error, FX_INVALID, "the region's shape is empty or endless; sand needs a finite one");
    FXI_TRY(fxi_sand_need_place(sand, "a corner of the region", &box.lo, error));
    FXI_TRY(fxi_sand_need_place(sand, "a corner of the region", &box.hi, error));
    const fx_cells sites = fxi_sand_sites(&sand->desc, box);
    if (fxi_cells_count(sites) > FX_GRAIN_LIMIT)
        return fxi_sand_make_room(sand, fxi_cells_count(sites), error);
    const size_t count = sand->count;
    return fxi_sand_end_filling(sand, count, fxi_sand_pack(sand, region, sites, scene, asleep, error));
}

/* ---- Beds ---- */

#define FXI_SAND_FLOOR_CELL 2.0f /* grain sizes */
#define FXI_SAND_FLOOR_BAND 2.0f /* cells */

/* A bed is made a plot at a time: the ground under one column of the floor's tiles. */
typedef struct fxi_sand_digging {
    const fx_sand_desc *desc;
    const fx_sand_bed *bed;
    fx_sand *sand; /* NULL if only the floor is wanted */
    fx_grid *floor;
    fxi_keyset plots;
    fxi_buffer near; /* fx_vec3: the tracks whose trench may reach this plot */
    size_t near_count;
    float level; /* m: the y of the nearest track */
} fxi_sand_digging;

FX_LINKAGE fx_sand_bed fx_sand_bed_defaults(void) {
    fx_sand_bed bed;
    FXI_CLEAR(bed);
    bed.cookie = FXI_COOKIE(bed);
    bed.ground = fxi_still_region(fx_shape_ground());
    bed.width = 0.6f;
    bed.depth = 0.1f;
    bed.margin = 4;
    return bed;
}

static fx_status fxi_sand_need_bed(const fx_sand *sand, const fx_sand_bed *bed, fx_error *error) {
    const float size = sand->desc.grain_size;
    FXI_NEED_DEFAULTS(bed, fx_sand_bed_defaults);
    FXI_TRY(fxi_need_region(&bed->ground, error));
    FXI_NEED_RANGE(bed, width, size, 5000 * size);
    FXI_NEED_RANGE(bed, depth, 0, 1000 * size);
    FXI_NEED_RANGE(bed, margin, 0, 5000 * size);
    if (bed->track_count) FXI_NEED(bed->tracks);
    for (size_t t = 0; t < bed->track_count; t++)
        FXI_TRY(fxi_blame_item(fxi_sand_need_place(sand, "it", &bed->tracks[t], error), "tracks", t, error));
    return FX_OK;
}

FXI_INLINE fx_vec3 fxi_sand_flat(fx_vec3 p) {
    return fx_v3(p.x, 0, p.z);
}

/* With no height. */
static fx_bounds fxi_sand_plot_box(const fxi_sand_digging *digging, uint64_t plot) {
    const fx_bounds box = fxi_cells_bounds(fxi_tile_cells(plot), digging->floor->desc.domain.cell_size);
    return fx_bounds_of(fxi_sand_flat(box.lo), fxi_sand_flat(box.hi));
}

static fx_status fxi_sand_find_plots(fxi_sand_digging *digging, fx_error *error) {
    const fx_sand_bed *bed = digging->bed;
    const fx_domain *domain = &digging->floor->desc.domain;
    const float slop = FXI_TILE_Z * domain->cell_size, reach = fx_maxf(bed->margin, bed->width) + slop;
    fx_vec3 last = fx_v3(FX_FAR, 0, 0);
    for (size_t t = 0; t < bed->track_count; t++) {
        const fx_vec3 p = fxi_sand_flat(bed->tracks[t]);
        if (fabsf(p.x - last.x) + fabsf(p.z - last.z) < slop) continue;
        last = p;
        fx_cells range =
            fxi_tiles_touching(fx_domain_cells(domain, fx_bounds_grow(fx_bounds_of(p, p), reach)));
        range.lo[1] = 0;
        range.hi[1] = 1;
        FXI_EACH_CELL(range) {
            if (fxi_bounds_distance_squared(fxi_sand_plot_box(digging, fxi_key(i, j, k)), p) <= reach * reach)
                FXI_TRY(fxi_keyset_add(&digging->desc->host, &digging->plots, fxi_key(i, j, k), error));
        }
        FXI_TRY(fxi_need_tile_count(16 * (double)digging->plots.count, error));
    }
    if (digging->plots.count) fxi_keyset_sort(&digging->plots);
    return FX_OK;
}

static void fxi_sand_survey_plot(fxi_sand_digging *digging, fx_bounds plot) {
    const fx_sand_bed *bed = digging->bed;
    const float reach = bed->width / 2 + 4 * digging->desc->grain_size;
    float nearest = FX_FAR;
    digging->near_count = 0;
    for (size_t t = 0; t < bed->track_count; t++) {
        const float squared = fxi_bounds_distance_squared(plot, fxi_sand_flat(bed->tracks[t]));
        if (squared < nearest) digging->level = bed->tracks[t].y;
        nearest = fx_minf(nearest, squared);
        if (squared < reach * reach)
            ((fx_vec3 *)digging->near.data)[digging->near_count++] = fxi_sand_flat(bed->tracks[t]);
    }
}

/* The ground above or below a point, sought from a little above the tracks. */
static fx_hit fxi_sand_ground_at(const fxi_sand_digging *digging, fx_vec3 p) {
    const float rise = fx_maxf(digging->bed->margin, digging->bed->width) + 64 * digging->desc->grain_size;
    const fx_vec3 from = fx_v3(p.x, digging->level + rise, p.z), to = fx_v3(p.x, digging->level - rise, p.z);
    fx_hit hit;
    fx_region_cast(&digging->bed->ground, 0, &from, &to, 1, &hit);
    hit.found = hit.found && hit.distance > 0;
    return hit;
}

/* How far the floor is under the ground. The trench's banks slope at 1 in 1. */
static float fxi_sand_dug(const fxi_sand_digging *digging, fx_vec3 p) {
    float squared = FX_FAR;
    for (size_t t = 0; t < digging->near_count; t++) {
        const fx_vec3 gap = fx_v3_sub(fxi_sand_flat(p), ((const fx_vec3 *)digging->near.data)[t]);
        squared = fx_minf(squared, fx_v3_dot(gap, gap));
    }
    return fx_clampf(digging->bed->width / 2 - sqrtf(squared), 0, digging->bed->depth);
}

/* Writes the floor's tiles in a plot, and gives the range of y that its trench may have. */
static fx_status fxi_sand_dig_plot(fxi_sand_digging *digging, uint64_t plot, fx_bounds *box,
                                   fx_error *error) {
    const fx_domain *domain = &digging->floor->desc.domain;
    const float band = FXI_SAND_FLOOR_BAND * domain->cell_size;
    float heights[FXI_TILE_Z][FXI_TILE_X], cosines[FXI_TILE_Z][FXI_TILE_X], values[FXI_TILE_Z][FXI_TILE_X];
    fx_cells layer = fxi_tile_cells(plot);
    const fx_cells columns = fxi_cells(0, 0, 0, FXI_TILE_X, 1, FXI_TILE_Z);
    box->lo.y = FX_FAR;
    box->hi.y = -FX_FAR;
    FXI_EACH_CELL(columns) {
        const fx_vec3 p = fx_domain_centre(domain, layer.lo[0] + i, j, layer.lo[2] + k);
        const fx_hit ground = fxi_sand_ground_at(digging, p);
        heights[k][i] = ground.found ? ground.position.y - fxi_sand_dug(digging, p) : -FX_FAR;
        cosines[k][i] = fx_maxf(fabsf(ground.normal.y), 0.5f);
        if (ground.found) box->lo.y = fx_minf(box->lo.y, heights[k][i]);
        if (ground.found) box->hi.y = fx_maxf(box->hi.y, ground.position.y);
    }
    const int32_t top = fxi_floor_cell((box->hi.y + 2 * band) / domain->cell_size);
    for (int32_t y = fxi_floor_cell((box->lo.y - 2 * band) / domain->cell_size); y <= top; y++) {
        layer.lo[1] = y;
        layer.hi[1] = y + 1;
        FXI_EACH_CELL(columns) {
            const float above = fx_domain_centre(domain, 0, y + j, 0).y - heights[k][i];
            values[k][i] = fx_minf(above * cosines[k][i], band);
        }
        FXI_TRY(fx_grid_write(digging->floor, 0, layer, values[0], error));
    }
    return FX_OK;
}

static fx_status fxi_sand_fill_plot(fxi_sand_digging *digging, fx_bounds box, fx_error *error) {
    const float size = digging->desc->grain_size;
    box.lo.y -= size;
    box.hi.y += size;
    const fx_cells sites = fxi_sand_sites(digging->desc, box);
    FXI_EACH_CELL(sites) {
        const fx_vec3 p = fxi_sand_site(digging->desc, i, j, k);
        if (fx_grid_sample(digging->floor, 0, p) < FXI_SAND_CLEARANCE * size) continue;
        const fx_hit ground = fxi_sand_ground_at(digging, p);
        const float depth = ground.position.y - p.y;
        if (ground.found && depth > 0.1f * size && depth < fxi_sand_dug(digging, p))
            FXI_TRY(fxi_sand_settle_site(digging->sand, p, true, error));
    }
    return FX_OK;
}

/* Grains come after all of the floor, since those at a plot's edge feel the next one's. */
static fx_status fxi_sand_dig(fxi_sand_digging *digging, fxi_buffer *boxes, fx_error *error) {
    const fx_host *host = &digging->desc->host;
    FXI_TRY(fxi_sand_find_plots(digging, error));
    const size_t count = digging->plots.count;
    FXI_TRY(fxi_reserve(host, &digging->near, digging->bed->track_count, sizeof(fx_vec3), error));
    FXI_TRY(fxi_reserve(host, boxes, count, sizeof(fx_bounds), error));
    for (size_t p = 0; p < (digging->sand ? 2 : 1) * count; p++) {
        const uint64_t plot = digging->plots.keys[p % count];
        fx_bounds *box = (fx_bounds *)boxes->data + p % count;
        FXI_TRY(fxi_report_progress(host, (float)p / (float)(2 * count), error));
        fxi_sand_survey_plot(digging, fxi_sand_plot_box(digging, plot));
        if (p < count) {
            *box = fxi_sand_plot_box(digging, plot);
            FXI_TRY(fxi_sand_dig_plot(digging, plot, box, error));
        } else if (digging->near_count) {
            FXI_TRY(fxi_sand_fill_plot(digging, *box, error));
        }
    }
    return FX_OK;
}

static fx_status fxi_sand_make_bed(const fx_sand *sand, fx_sand *filled, const fx_sand_bed *bed,
                                   fx_grid **floor, fx_error *error) {
    FXI_NEED(floor);
    *floor = NULL;
    FXI_TRY(fxi_sand_need_bed(sand, bed, error));
    const fx_host *host = &sand->desc.host;
    fx_domain domain = fx_domain_unbounded(FXI_SAND_FLOOR_CELL * sand->desc.grain_size);
    domain.origin = sand->desc.origin;
    fxi_sand_digging digging;
    FXI_CLEAR(digging);
    digging.desc = &sand->desc;
    digging.bed = bed;
    digging.sand = filled;
    FXI_TRY(fxi_grid_create_sparse(host, &domain, 1, false, FXI_SAND_FLOOR_BAND * domain.cell_size,
                                   &digging.floor, error));
    fxi_buffer boxes = {NULL, 0};
    const fx_status status = fxi_sand_dig(&digging, &boxes, error);
    fxi_buffer_free(host, &boxes);
    fxi_buffer_free(host, &digging.near);
    fxi_keyset_free(host, &digging.plots);
    if (status == FX_OK) *floor = digging.floor;
    if (status != FX_OK) fx_grid_destroy(digging.floor);
    return status;
}

FX_LINKAGE fx_status fx_sand_lay(fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor, fx_error *error) {
    FXI_NEED(sand);
    const size_t count = sand->count;
    return fxi_sand_end_filling(sand, count, fxi_sand_make_bed(sand, sand, bed, floor, error));
}

FX_LINKAGE fx_status fx_sand_floor(const fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor,
                                   fx_error *error) {
    FXI_NEED(sand);
    return fxi_sand_make_bed(sand, NULL, bed, floor, error);
}

/* ---- A step's parts ---- */

/* A collider, or an emitter that drains. */
typedef struct fxi_sand_actor {
    const fx_collider *collider; /* one of these two */
    const fx_emitter *drain;
    const fx_region *region;
    bool wakes;        /* sleepers that it comes near */
    float speed;       /* m/s, of its outline */
    float sight;       /* m past which its distances mean nothing */
    fx_bounds sweep;   /* m: round all that it may touch or wake in the step, */
    fx_bounds box;     /* and in the pass */
    fxi_placed placed; /* at the start of the pass */
} fxi_sand_actor;

typedef struct fxi_sand_step {
    fx_sand *sand;
    const fx_scene *scene;
    float dt; /* s */
    fxi_sand_actor *actors;
    size_t actor_count, near_count;
    size_t stored;       /* grains that are still in the store, */
    size_t count;        /* that are at work, */
    size_t awake_count;  /* and of those, that are awake in this pass */
    float top_speed;     /* m/s */
    fx_bounds store_box; /* m: round where a stored grain may have a neighbour */
    fx_sand_report report;

    float start, end, h; /* s: the pass, and a substep of it */
    int substeps, substep;
    size_t row_count;
    int32_t corner[3]; /* the cell that keys count from */
} fxi_sand_step;

FXI_INLINE fxi_sand_grain *fxi_sand_work(const fxi_sand_step *step) {
    return fxi_sand_grains_in(&step->sand->work);
}

/* Some grains, one a lane. Spare lanes repeat the first. */
typedef struct fxi_sand_party {
    fxi_sand_grain *grains[FXI_LANES];
    fx_vec3 positions[FXI_LANES];
    int count;
} fxi_sand_party;

/* The next ones from *at on that are in a box, of all grains or of sleepers alone. False if there are none. */
static bool fxi_sand_next_party(fxi_sand_grain **at, const fxi_sand_grain *end, fx_bounds box, bool sleepers,
                                fxi_sand_party *party) {
    for (party->count = 0; *at < end && party->count < FXI_LANES; ++*at) {
        if ((sleepers && !fxi_sand_sleeps(*at)) || !fxi_sand_within(box, (*at)->position)) continue;
        party->grains[party->count] = *at;
        party->positions[party->count++] = (*at)->position;
    }
    return party->count > 0;
}

static fxi_wide fxi_sand_party_distance(const fxi_placed *placed, const fxi_sand_party *party, float reach) {
    const fxi_wide3 p = fxi_load3(party->positions, party->count);
    return fxi_placed_distance(placed, &p, 0, party->count, reach);
}

/* Adds what a force does to some grains to their accelerations. */
static void fxi_sand_force(const fx_force *force, const fxi_sand_party *party, float time, float size,
                           fxi_wide3 *sum) {
    const fxi_placed placed = fxi_place(&force->region, time);
    const fxi_wide share =
        fxi_coverage(fxi_sand_party_distance(&placed, party, force->softness + size), size, force->softness);
    if (!fxi_any(fxi_positive(share))) return;
    fx_vec3 velocities[FXI_LANES], accelerations[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) {
        velocities[l] = party->grains[l < party->count ? l : 0]->velocity;
        accelerations[l] = force->acceleration;
    }
    if (force->function)
        force->function(force->user, time, party->positions, velocities, (size_t)party->count, accelerations);
    for (int l = 0; l < party->count; l++) {
        if (!fxi_sane_vec3(&accelerations[l])) accelerations[l] = fx_v3(0, 0, 0);
    }
    *sum = fxi_w3_along(*sum, fxi_load3(accelerations, party->count), share);
}

/* ---- Waking ---- */

static void fxi_sand_wake_near(fxi_sand_grain *at, const fxi_sand_grain *end, const fxi_placed *placed,
                               fx_bounds box, float reach) {
    for (fxi_sand_party party; fxi_sand_next_party(&at, end, box, true, &party);) {
        const fxi_wide distance = fxi_sand_party_distance(placed, &party, 2 * reach);
        for (int l = 0; l < party.count; l++) {
            if (FXI_LANE(distance, l) < reach) fxi_sand_wake(party.grains[l]);
        }
    }
}

static void fxi_sand_wake_by_forces(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand *sand = step->sand;
    fxi_sand_grain *store = fxi_sand_grains_in(&sand->store), *at = store + lot * FXI_SAND_LOT;
    const fxi_sand_grain *end = store + fxi_sand_lot_end(lot, sand->count);
    fx_bounds box = fx_bounds_empty();
    (void)worker;
    for (size_t f = 0; f < step->scene->force_count; f++)
        box = fx_bounds_join(box, fx_region_bounds(&step->scene->forces[f].region, 0, step->dt));
    for (fxi_sand_party party; fxi_sand_next_party(&at, end, box, true, &party);) {
        fxi_wide3 sum = fxi_splat3(fx_v3(0, 0, 0));
        for (size_t f = 0; f < step->scene->force_count; f++)
            fxi_sand_force(&step->scene->forces[f], &party, step->dt / 2, sand->desc.grain_size, &sum);
        for (int l = 0; l < party.count; l++) {
            if (fx_v3_length(fxi_lane3(&sum, l)) > fx_v3_length(sand->desc.gravity) / 4)
                fxi_sand_wake(party.grains[l]);
        }
    }
}

static fxi_sand_fixture fxi_sand_fixture_of(const fxi_sand_actor *actor) {
    const fx_region *region = actor->region;
    const fx_pose pose = fx_region_motion(region, 0).pose;
    const float numbers[] = {(float)region->shape.kind, region->thickness,         actor->collider->friction,
                             region->shape.half_size.x, region->shape.half_size.y, region->shape.half_size.z,
                             pose.position.x,           pose.position.y,           pose.position.z,
                             pose.rotation.x,           pose.rotation.y,           pose.rotation.z};
    fxi_sand_fixture fixture = {0, actor->sweep};
    fixture.hash = fxi_checksum(fxi_checksum(0, (const unsigned char *)numbers, sizeof numbers),
                                (const unsigned char *)&fixture.box, sizeof fixture.box);
    return fixture;
}

static int fxi_sand_compare_fixtures(const void *a, const void *b) {
    const uint64_t x = ((const fxi_sand_fixture *)a)->hash, y = ((const fxi_sand_fixture *)b)->hash;
    return (x > y) - (x < y);
}

static bool fxi_sand_has_fixture(const fxi_buffer *list, size_t count, const fxi_sand_fixture *fixture) {
    return count && bsearch(fixture, list->data, count, sizeof *fixture, fxi_sand_compare_fixtures);
}

/* A still collider that is new wakes the grains that it buries, and one that has gone wakes those round it. */
static fx_status fxi_sand_wake_by_fixtures(const fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->new_fixtures, step->actor_count, sizeof(fxi_sand_fixture),
                        error));
    fxi_sand_fixture *now = (fxi_sand_fixture *)sand->new_fixtures.data;
    fxi_sand_grain *store = fxi_sand_grains_in(&sand->store);
    size_t count = 0;
    for (const fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
        if (actor->wakes) continue;
        now[count] = fxi_sand_fixture_of(actor);
        if (fxi_sand_has_fixture(&sand->fixtures, sand->fixture_count, &now[count++])) continue;
        fxi_sand_wake_near(store, store + sand->count, &actor->placed, actor->sweep,
                           0.9f * FXI_SAND_CLEARANCE * sand->desc.grain_size);
    }
    qsort(now, count, sizeof *now, fxi_sand_compare_fixtures);
    for (size_t f = 0; f < sand->fixture_count; f++) {
        const fxi_sand_fixture *old = (const fxi_sand_fixture *)sand->fixtures.data + f;
        if (fxi_sand_has_fixture(&sand->new_fixtures, count, old)) continue;
        for (size_t i = 0; i < sand->count; i++) {
            if (fxi_sand_within(old->box, store[i].position)) fxi_sand_wake(store + i);
        }
    }
    const fxi_buffer spare = sand->fixtures;
    sand->fixtures = sand->new_fixtures;
    sand->new_fixtures = spare;
    sand->fixture_count = count;
    return FX_OK;
}

/* Grains this near to what moves are woken, so that the first ones it pushes have room to give. */
static float fxi_sand_wake_reach(const fxi_sand_step *step, const fxi_sand_actor *actor) {
    return fx_minf(2 * step->sand->desc.grain_size + actor->speed * (step->end - step->start), actor->sight);
}

static void fxi_sand_wake_by_actors(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    fxi_sand_grain *first = fxi_sand_work(step) + lot * FXI_SAND_LOT;
    const fxi_sand_grain *end = fxi_sand_work(step) + fxi_sand_lot_end(lot, step->count);
    fx_bounds box = fx_bounds_empty();
    (void)worker;
    for (const fxi_sand_grain *grain = first; grain < end; grain++) box = fx_bounds_add(box, grain->position);
    for (const fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
        if (actor->wakes && fxi_bounds_overlap(box, actor->box))
            fxi_sand_wake_near(first, end, &actor->placed, actor->box, fxi_sand_wake_reach(step, actor));
    }
}

/* ---- Taking tiles out of the store ---- */

FXI_INLINE float fxi_sand_tile_cell(const fx_sand *sand) {
    return FXI_SAND_TILE * sand->desc.grain_size;
}

FXI_INLINE fx_bounds fxi_sand_tile_box(const fx_sand *sand, size_t tile) {
    return fxi_cells_bounds(fxi_tile_cells(sand->bins.tiles.keys[tile]), fxi_sand_tile_cell(sand));
}

FXI_INLINE bool fxi_sand_is_stored(const fx_sand *sand, uint32_t tile) {
    return tile != FXI_NONE && !((const unsigned char *)sand->taken.data)[tile];
}

static fx_status fxi_sand_take(fxi_sand_step *step, uint32_t tile, fx_error *error) {
    fx_sand *sand = step->sand;
    if (!fxi_sand_is_stored(sand, tile)) return FX_OK;
    const fxi_bin bin = fxi_bin_of(&sand->bins, tile);
    FXI_TRY(
        fxi_reserve(&sand->desc.host, &sand->work, step->count + bin.count, sizeof(fxi_sand_grain), error));
    for (size_t i = 0; i < bin.count; i++)
        fxi_sand_work(step)[step->count++] = fxi_sand_grains_in(&sand->store)[bin.points[i]];
    ((unsigned char *)sand->taken.data)[tile] = 1;
    step->stored -= bin.count;
    return FX_OK;
}

static fx_status fxi_sand_take_near_actors(fxi_sand_step *step, fx_error *error) {
    const fx_sand *sand = step->sand;
    for (size_t n = 0; n < step->near_count; n++) {
        const uint32_t tile = ((const uint32_t *)sand->near_tiles.data)[n];
        const fx_bounds box = fxi_sand_tile_box(sand, tile);
        const fx_vec3 centre = fx_v3_lerp(box.lo, box.hi, 0.5f);
        for (size_t a = 0; a < step->actor_count && fxi_sand_is_stored(sand, tile); a++) {
            const fxi_sand_actor *actor = &step->actors[a];
            if (!actor->wakes || !fxi_bounds_overlap(box, actor->box)) continue;
            const float reach = fx_v3_distance(centre, box.hi) + fxi_sand_wake_reach(step, actor);
            if (fxi_placed_distance_to(&actor->placed, centre, 2 * reach) < reach)
                FXI_TRY(fxi_sand_take(step, tile, error));
        }
    }
    return FX_OK;
}

/* Neighbours are sought where grains will be half-way through the pass. */
FXI_INLINE fx_vec3 fxi_sand_midway(const fxi_sand_step *step, const fxi_sand_grain *grain) {
    return fx_v3_madd(grain->position, grain->velocity, (step->end - step->start) / 2);
}

/* The tiles that may hold a grain's neighbours, until it next counts as having moved. */
static fx_cells fxi_sand_tiles_round(const fxi_sand_step *step, const fxi_sand_grain *grain) {
    const fx_vec3 p = fx_v3_scale(fxi_sand_midway(step, grain), 1 / fxi_sand_tile_cell(step->sand));
    const float reach = (FXI_SAND_SEARCH + 2 * FXI_SAND_STIR) / FXI_SAND_TILE;
    fx_cells tiles;
    for (int axis = 0; axis < 3; axis++) {
        tiles.lo[axis] = fxi_tile_of(fxi_floor_cell(fx_v3_at(p, axis) - reach), axis);
        tiles.hi[axis] = fxi_tile_of(fxi_floor_cell(fx_v3_at(p, axis) + reach), axis) + 1;
    }
    return tiles;
}

/* Marks, in `order`, each awake grain that has a stored tile near it. Few have. */
static void fxi_sand_look_round(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand *sand = step->sand;
    fx_cells last = fxi_no_cells();
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++) {
        uint32_t *marked = (uint32_t *)sand->order.data + n;
        *marked = false;
        const fxi_sand_grain *grain = fxi_sand_work(step) + n;
        if (fxi_sand_sleeps(grain) || (grain->calm > 0 && step->report.passes > 0)) continue;
        if (!fxi_sand_within(step->store_box, fxi_sand_midway(step, grain))) continue;
        const fx_cells tiles = fxi_sand_tiles_round(step, grain);
        if (fxi_cells_equal(tiles, last)) continue;
        last = tiles;
        FXI_EACH_CELL(tiles)
            *marked |= fxi_sand_is_stored(sand, fxi_keyset_find(&sand->bins.tiles, fxi_key(i, j, k)));
    }
}

static fx_status fxi_sand_take_near_awake(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const size_t count = step->count;
    if (step->stored == 0) return FX_OK;
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->order, count, sizeof(uint32_t), error));
    fx_parallel_for(&sand->desc.host, fxi_sand_lots(count), fxi_sand_look_round, step);
    for (size_t n = 0; n < count; n++) {
        if (!((const uint32_t *)sand->order.data)[n]) continue;
        const fx_cells tiles = fxi_sand_tiles_round(step, fxi_sand_work(step) + n);
        FXI_EACH_CELL(tiles)
            FXI_TRY(fxi_sand_take(step, fxi_keyset_find(&sand->bins.tiles, fxi_key(i, j, k)), error));
    }
    return FX_OK;
}

/* The store has room, because it is given some before each birth. */
static void fxi_sand_put_back(const fxi_sand_step *step) {
    fx_sand *sand = step->sand;
    fxi_sand_grain *store = fxi_sand_grains_in(&sand->store);
    if (step->stored < sand->count) {
        uint32_t *leaves = (uint32_t *)sand->bins.homes.data;
        for (size_t tile = 0; tile < sand->bins.tiles.count; tile++) {
            const fxi_bin bin = fxi_bin_of(&sand->bins, tile);
            for (size_t i = 0; i < bin.count; i++)
                leaves[bin.points[i]] = ((const unsigned char *)sand->taken.data)[tile];
        }
        for (size_t i = 0, kept = 0; i < sand->count; i++) {
            if (!leaves[i] && kept != i) store[kept] = store[i];
            kept += !leaves[i];
        }
    }
    if (step->count) memcpy(store + step->stored, fxi_sand_work(step), step->count * sizeof *store);
    sand->count = step->stored + step->count;
    fxi_sand_show(sand);
}

/* ---- Sorting ---- */

/* The grains at work are sorted into rows of cells along x, each cell as wide as the search. The neighbours of a run of
   grains are then in nine runs, through which nine cursors move. */

enum { FXI_SAND_X, FXI_SAND_Y, FXI_SAND_Z, FXI_SAND_CELL, FXI_SAND_COLUMNS };

/* Midway positions in cells, and the x of the cell itself. Each column has room to read a vector past its end. */
FXI_INLINE float *fxi_sand_sorted_column(const fxi_sand_step *step, int column) {
    return (float *)step->sand->columns.data + (size_t)column * (step->count + FXI_LANES);
}

FXI_INLINE fx_vec3 fxi_sand_in_cells(const fxi_sand_step *step, const fxi_sand_grain *grain) {
    return fx_v3_scale(fxi_sand_midway(step, grain), 1 / (FXI_SAND_SEARCH * step->sand->desc.grain_size));
}

/* Keys count from a corner near the grains, so that few of their bits vary and the sort has little to do. */
static void fxi_sand_find_corner(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    fx_vec3 lo = fx_v3(FX_FAR, FX_FAR, FX_FAR);
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++)
        lo = fx_v3_min(lo, fxi_sand_in_cells(step, fxi_sand_work(step) + n));
    ((fx_vec3 *)step->sand->lots.data)[lot] = lo;
}

static void fxi_sand_make_keys(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++) {
        const fx_vec3 p = fxi_sand_in_cells(step, fxi_sand_work(step) + n);
        int32_t cell[3];
        for (int axis = 0; axis < 3; axis++)
            cell[axis] =
                fxi_clampi(fxi_floor_cell(fx_v3_at(p, axis)) - step->corner[axis], 1, FXI_KEY_BIAS - 2);
        ((uint64_t *)step->sand->keys.data)[n] = fxi_key(cell[0], cell[1], cell[2]);
        ((uint32_t *)step->sand->order.data)[n] = (uint32_t)n;
    }
}

/* What a grain shows its neighbours in a substep. */
typedef struct fxi_sand_node {
    fx_vec3 position; /* m: where its velocity alone would take it */
    float radius;     /* m */
    fx_vec3 move;     /* m: its velocity times the substep */
    float share;      /* of an overlap that it can correct; 1 marks a sleeper, and leaves that to the other */
} fxi_sand_node;

FXI_INLINE fxi_sand_node *fxi_sand_nodes(const fxi_sand_step *step, int substep) {
    return (fxi_sand_node *)step->sand->nodes[substep & 1].data;
}

/* The low bits of a grain's id, by which its neighbours remember it. */
FXI_INLINE uint32_t fxi_sand_name(const fxi_sand_step *step, uint32_t grain) {
    return ((const uint32_t *)step->sand->names.data)[grain];
}

static void fxi_sand_move_lot(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand *sand = step->sand;
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++) {
        const fxi_sand_grain grain = fxi_sand_work(step)[((const uint32_t *)sand->order.data)[n]];
        const fx_vec3 p = fxi_sand_in_cells(step, &grain), move = fx_v3_scale(grain.velocity, step->h);
        const fxi_sand_node node = {fx_v3_add(grain.position, move), grain.radius, move, 1};
        fxi_sand_grains_in(&sand->sorted)[n] = grain;
        ((uint32_t *)sand->names.data)[n] = (uint32_t)grain.id;
        fxi_sand_nodes(step, 0)[n] = fxi_sand_nodes(step, 1)[n] = node;
        for (int axis = 0; axis < 3; axis++) fxi_sand_sorted_column(step, axis)[n] = fx_v3_at(p, axis);
        fxi_sand_sorted_column(step, FXI_SAND_CELL)[n] =
            (float)fxi_key_at(((const uint64_t *)sand->keys.data)[n], 0);
    }
}

FXI_INLINE uint64_t fxi_sand_row_of(const fxi_sand_step *step, size_t grain) {
    return ((const uint64_t *)step->sand->keys.data)[grain] >> 21 << 21;
}

typedef struct fxi_sand_row {
    uint64_t key;
    uint32_t first; /* grain */
} fxi_sand_row;

/* Lists the grains that are awake, and the rows, with one more that lies past them all. */
static void fxi_sand_index(fxi_sand_step *step) {
    fxi_sand_row *rows = (fxi_sand_row *)step->sand->rows.data;
    uint32_t *awake = (uint32_t *)step->sand->awake.data;
    size_t row_count = 0, awake_count = 0;
    for (size_t n = 0; n < step->count; n++) {
        awake[awake_count] = (uint32_t)n;
        awake_count += !fxi_sand_sleeps(fxi_sand_work(step) + n);
        rows[row_count].key = fxi_sand_row_of(step, n);
        rows[row_count].first = (uint32_t)n;
        row_count += n == 0 || fxi_sand_row_of(step, n) != fxi_sand_row_of(step, n - 1);
    }
    rows[row_count].key = UINT64_MAX;
    rows[row_count].first = (uint32_t)step->count;
    step->row_count = row_count;
    step->awake_count = awake_count;
}

static fx_status fxi_sand_reserve_sorting(fx_sand *sand, size_t count, fx_error *error) {
    const fx_host *host = &sand->desc.host;
    FXI_TRY(fxi_reserve(host, &sand->lots, fxi_sand_lots(count), sizeof(fx_vec3), error));
    FXI_TRY(fxi_reserve(host, &sand->keys, 2 * count, sizeof(uint64_t), error));
    FXI_TRY(fxi_reserve(host, &sand->order, 2 * count, sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(host, &sand->sorted, count, sizeof(fxi_sand_grain), error));
    FXI_TRY(fxi_reserve(host, &sand->columns, count + FXI_LANES, FXI_SAND_COLUMNS * sizeof(float), error));
    FXI_TRY(fxi_reserve(host, &sand->nodes[0], count, sizeof(fxi_sand_node), error));
    FXI_TRY(fxi_reserve(host, &sand->nodes[1], count, sizeof(fxi_sand_node), error));
    FXI_TRY(fxi_reserve(host, &sand->rows, count + 1, sizeof(fxi_sand_row), error));
    FXI_TRY(fxi_reserve(host, &sand->names, count, sizeof(uint32_t), error));
    return fxi_reserve(host, &sand->awake, count, sizeof(uint32_t), error);
}

static fx_status fxi_sand_sort(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const size_t lots = fxi_sand_lots(step->count);
    FXI_TRY(fxi_sand_reserve_sorting(sand, step->count, error));
    fx_parallel_for(&sand->desc.host, lots, fxi_sand_find_corner, step);
    fx_vec3 lo = fx_v3(FX_FAR, FX_FAR, FX_FAR);
    for (size_t lot = 0; lot < lots; lot++) lo = fx_v3_min(lo, ((const fx_vec3 *)sand->lots.data)[lot]);
    for (int axis = 0; axis < 3; axis++) step->corner[axis] = fxi_floor_cell(fx_v3_at(lo, axis)) - 1;
    fx_parallel_for(&sand->desc.host, lots, fxi_sand_make_keys, step);
    fxi_sort((uint64_t *)sand->keys.data, (uint32_t *)sand->order.data, step->count);
    fx_parallel_for(&sand->desc.host, lots, fxi_sand_move_lot, step);
    for (int column = 0; column < FXI_SAND_COLUMNS; column++)
        fxi_fill(fxi_sand_sorted_column(step, column) + step->count, FXI_LANES, 0);
    const fxi_buffer unsorted = sand->work;
    sand->work = sand->sorted;
    sand->sorted = unsorted;
    fxi_sand_index(step);
    return FX_OK;
}

/* ---- Batches ---- */

/* One neighbour of each of a batch's grains. A lane that has run out names itself. */
typedef struct fxi_sand_slot {
    uint32_t others[FXI_LANES];
    fxi_wide slack; /* m; FX_FAR for a pair that has just been found */
    fxi_wide3 hold; /* m */
} fxi_sand_slot;

/* A collider near each, as a plane for the length of the pass. */
typedef struct fxi_sand_plane {
    fxi_wide3 normal, move; /* unit, or zero for none; m that the surface moves in a substep */
    fxi_wide gap, friction; /* m from the grain's surface */
} fxi_sand_plane;

/* Awake grains, one a lane. */
typedef struct fxi_sand_batch {
    fxi_wide3 position, move, fall; /* m; `fall` is the acceleration times the substep squared */
    fxi_wide radius, share;
    uint32_t selves[FXI_LANES];
    uint32_t touching[FXI_SAND_NEIGHBOURS]; /* a bit a lane; where none is set, the slot's values are stale */
    uint32_t beside_sleepers;               /* likewise */
    int count, slot_count, plane_count;
    uint32_t capped;
    float top_speed; /* m/s */
    fxi_sand_slot slots[FXI_SAND_NEIGHBOURS];
    fxi_sand_plane planes[FXI_SAND_PLANES];
} fxi_sand_batch;

FXI_INLINE fxi_sand_batch *fxi_sand_batch_at(const fxi_sand_step *step, size_t batch) {
    return (fxi_sand_batch *)step->sand->batches.data + batch;
}

FXI_INLINE size_t fxi_sand_batch_count(const fxi_sand_step *step) {
    return (step->awake_count + FXI_LANES - 1) / FXI_LANES;
}

FXI_KERNEL void fxi_sand_set_lane(fxi_wide3 *v, int lane, fx_vec3 value) {
    FXI_LANE(v->x, lane) = value.x;
    FXI_LANE(v->y, lane) = value.y;
    FXI_LANE(v->z, lane) = value.z;
}

FXI_KERNEL fxi_wide3 fxi_sand_select(fxi_ints mask, fxi_wide3 yes, fxi_wide3 no) {
    return fxi_w3(fxi_select(mask, yes.x, no.x), fxi_select(mask, yes.y, no.y),
                  fxi_select(mask, yes.z, no.z));
}

/* ---- Neighbours ---- */

typedef struct fxi_sand_cursors {
    uint64_t row;
    const fxi_sand_row *slabs[3]; /* no further on than the first row that is wanted at each z */
    int count;
    uint32_t at[9], end[9];
} fxi_sand_cursors;

static fxi_sand_cursors fxi_sand_cursors_from(const fxi_sand_step *step, uint32_t grain) {
    const fxi_sand_row *rows = (const fxi_sand_row *)step->sand->rows.data;
    const uint64_t lowest = fxi_key_step(fxi_key_step(fxi_sand_row_of(step, grain), 1, -1), 2, -1);
    size_t first = 0, last = step->row_count;
    while (last - first > 1) {
        const size_t middle = first + (last - first) / 2;
        *(rows[middle].key <= lowest ? &first : &last) = middle;
    }
    fxi_sand_cursors cursors;
    FXI_CLEAR(cursors);
    cursors.slabs[0] = cursors.slabs[1] = cursors.slabs[2] = rows + first;
    return cursors;
}

static void fxi_sand_enter_row(uint64_t row, fxi_sand_cursors *cursors) {
    cursors->row = row;
    cursors->count = 0;
    for (int z = 0; z < 3; z++) {
        const uint64_t middle = fxi_key_step(row, 2, z - 1);
        while (cursors->slabs[z]->key < fxi_key_step(middle, 1, -1)) cursors->slabs[z]++;
        for (const fxi_sand_row *each = cursors->slabs[z]; each->key <= fxi_key_step(middle, 1, 1); each++) {
            cursors->at[cursors->count] = each->first;
            cursors->end[cursors->count++] = each[1].first;
        }
    }
}

enum { FXI_SAND_CROWD = 64 }; /* neighbours past which the search stops */

/* Lists `first` plus the number of each bit that is set, and counts them. It may write a whole vector. Which bits are set
   is a matter of chance, so it avoids branching on them. */
FXI_KERNEL int fxi_sand_list_bits(uint32_t bits, uint32_t first, uint32_t *list) {
#if defined(FXI_X86) && FXI_LANES == 16
    const fxi_ints numbers = fxi_int_add(fxi_truncate(fxi_ramp(0)), fxi_int_splat((int32_t)first));
    _mm512_storeu_si512(list, _mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)numbers));
    return (int)fxi_bit_count(bits);
#else
    int count = 0;
    for (uint32_t l = 0; l < FXI_LANES; l++) {
        list[count] = first + l;
        count += (int)(bits >> l & 1);
    }
    return count;
#endif
}

/* Lists those within a cell's width of a grain, and counts them. `found` has room for a vector more than a crowd. */
static int fxi_sand_search(const fxi_sand_step *step, uint32_t self, fxi_sand_cursors *cursors,
                           uint32_t *found) {
    const float *x = fxi_sand_sorted_column(step, FXI_SAND_X), *y = fxi_sand_sorted_column(step, FXI_SAND_Y),
                *z = fxi_sand_sorted_column(step, FXI_SAND_Z),
                *cells = fxi_sand_sorted_column(step, FXI_SAND_CELL);
    const fx_vec3 p = fx_v3(x[self], y[self], z[self]);
    const float cell = cells[self];
    int count = 0;
    if (fxi_sand_row_of(step, self) != cursors->row) fxi_sand_enter_row(fxi_sand_row_of(step, self), cursors);
    for (int n = 0; n < cursors->count; n++) {
        const uint32_t end = cursors->end[n];
        for (uint32_t at = cursors->at[n]; at < end && count < FXI_SAND_CROWD; at += FXI_LANES) {
            const uint32_t valid = end - at < FXI_LANES ? (1u << (end - at)) - 1 : FXI_ALL_LANES;
            const fxi_wide3 gap =
                fxi_w3_minus(fxi_w3(fxi_load(x + at), fxi_load(y + at), fxi_load(z + at)), p);
            uint32_t near = fxi_mask_bits(fxi_less(fxi_dot(gap, gap), fxi_splat(1))) & valid;
            cursors->at[n] +=
                fxi_bit_count(fxi_mask_bits(fxi_less(fxi_load(cells + at), fxi_splat(cell - 1))) & valid);
            if (self - at < FXI_LANES) near &= ~(1u << (self - at));
            count += fxi_sand_list_bits(near, at, found + count);
            if (cells[at + FXI_LANES - 1] > cell + 1) break;
        }
    }
    return count;
}

/* Drops the farthest of too many, so that a crowd spreads evenly. */
static int fxi_sand_thin(const fxi_sand_step *step, uint32_t self, uint32_t *found, int count) {
    const fxi_sand_grain *work = fxi_sand_work(step);
    float distances[FXI_SAND_CROWD + FXI_LANES];
    for (int n = 0; n < count; n++)
        distances[n] = fx_v3_distance(work[found[n]].position, work[self].position);
    for (; count > FXI_SAND_NEIGHBOURS; count--) {
        int farthest = 0;
        for (int n = 1; n < count; n++) farthest = distances[n] > distances[farthest] ? n : farthest;
        found[farthest] = found[count - 1];
        distances[farthest] = distances[count - 1];
    }
    return count;
}

static void fxi_sand_list_neighbours(const fxi_sand_step *step, fxi_sand_batch *batch,
                                     fxi_sand_cursors *cursors) {
    batch->slot_count = 0;
    batch->share = fxi_zero();
    for (int l = 0; l < batch->count; l++) {
        uint32_t found[FXI_SAND_CROWD + FXI_LANES];
        const uint32_t self = batch->selves[l];
        int count = fxi_sand_search(step, self, cursors, found);
        if (count > FXI_SAND_NEIGHBOURS) count = fxi_sand_thin(step, self, found, count);
        for (; batch->slot_count < count; batch->slot_count++)
            memcpy(batch->slots[batch->slot_count].others, batch->selves, sizeof batch->selves);
        for (int n = 0; n < count; n++) batch->slots[n].others[l] = found[n];
        /* The more neighbours push at once, the less each may. */
        FXI_LANE(batch->share, l) = fxi_sand_nodes(step, 0)[self].share =
            FXI_SAND_SHARE * 12 / (float)fxi_maxi(count, 12);
    }
}

/* The grips that a batch's grains had at the end of the last pass, across the lanes. */
typedef struct fxi_sand_memory {
    int count;
    fxi_ints partners[FXI_SAND_GRIPS];
    fxi_wide slacks[FXI_SAND_GRIPS];
    fxi_wide3 holds[FXI_SAND_GRIPS];
} fxi_sand_memory;

static void fxi_sand_recall(const fxi_sand_step *step, const fxi_sand_batch *batch, fxi_sand_memory *memory) {
    fxi_ints own = fxi_int_zero();
    for (int l = 0; l < batch->count; l++) FXI_LANE(own, l) = (int32_t)fxi_sand_name(step, batch->selves[l]);
    memory->count = 0;
    for (int l = 0; l < batch->count; l++) {
        const uint32_t place = fxi_sand_work(step)[batch->selves[l]].grips;
        if (place == FXI_NONE) continue;
        const fxi_sand_grips *grips = (const fxi_sand_grips *)step->sand->grips.data + place;
        for (; memory->count < (int)grips->count; memory->count++) {
            memory->partners[memory->count] = own;
            memory->slacks[memory->count] = fxi_zero();
            memory->holds[memory->count] = fxi_splat3(fx_v3(0, 0, 0));
        }
        for (uint32_t g = 0; g < grips->count; g++) {
            FXI_LANE(memory->partners[g], l) = (int32_t)grips->items[g].partner;
            FXI_LANE(memory->slacks[g], l) = grips->items[g].slack;
            fxi_sand_set_lane(&memory->holds[g], l, grips->items[g].hold);
        }
    }
}

static void fxi_sand_renew_grips(const fxi_sand_step *step, fxi_sand_batch *batch) {
    fxi_sand_memory memory;
    fxi_sand_recall(step, batch, &memory);
    for (int s = 0; s < batch->slot_count; s++) {
        fxi_sand_slot *slot = &batch->slots[s];
        int32_t ids[FXI_LANES];
        for (int l = 0; l < FXI_LANES; l++) ids[l] = (int32_t)fxi_sand_name(step, slot->others[l]);
        fxi_ints partners;
        memcpy(&partners, ids, sizeof partners);
        fxi_wide slack = fxi_splat(FX_FAR);
        fxi_wide3 hold = fxi_splat3(fx_v3(0, 0, 0));
        for (int g = 0; g < memory.count; g++) {
            const fxi_ints same = fxi_int_equal(partners, memory.partners[g]);
            slack = fxi_select(same, memory.slacks[g], slack);
            hold = fxi_sand_select(same, memory.holds[g], hold);
        }
        slot->slack = slack;
        slot->hold = hold;
        batch->touching[s] = FXI_ALL_LANES;
    }
}

/* ---- Colliders ---- */

static fx_vec3 fxi_sand_way_out(const fxi_placed *placed, fx_vec3 p, float distance, float size) {
    const fx_shape *shape = &placed->region->shape;
    if (shape->kind != FX_SHAPE_MESH) return fxi_debris_normal(placed, p, size / 8);
    const fx_vec3 local = fx_pose_undo(placed->motion.pose, p);
    const fx_hit hit = fx_bvh_nearest(shape->mesh, placed->motion.time, local, FX_FAR);
    const float side = distance + placed->region->thickness < 0 ? -1.0f : 1.0f;
    const fx_vec3 way = hit.distance > size / 100
                            ? fx_v3_scale(fx_v3_sub(local, hit.position), side / hit.distance)
                            : hit.normal;
    return fx_quat_rotate(placed->motion.pose.rotation, way);
}

/* A field's distances and, from the same eight cells, its slopes. Lanes outside `box` are far. */
static fxi_wide fxi_sand_probe(const fxi_placed *placed, fx_bounds box, const fxi_sand_batch *batch,
                               fxi_wide3 *slopes) {
    const fx_grid *field = placed->region->shape.field;
    const fx_cells limits = fxi_sampling_limits(field, 0);
    const fxi_wide3 offset = fxi_w3_minus(batch->position, placed->motion.pose.position);
    fxi_wide t[3], v[8];
    fxi_ints cells[3];
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide local = fxi_dot(offset, fxi_splat3(placed->axes[axis])),
                       index =
                           fxi_clamp(fxi_offset(fxi_scale(local, 1 / field->desc.domain.cell_size), -0.5f),
                                     (float)limits.lo[axis], (float)limits.hi[axis]);
        cells[axis] = fxi_floor(index);
        t[axis] = fxi_sub(index, fxi_to_floats(cells[axis]));
    }
    float corners[FXI_LANES][8];
    const float *lanes[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) {
        const int32_t first[3] = {FXI_LANE(cells[0], l), FXI_LANE(cells[1], l), FXI_LANE(cells[2], l)};
        lanes[l] = corners[l];
        if (fxi_sand_within(box, fxi_lane3(&batch->position, l))) {
            fxi_grid_corners(field, 0, 1, first, corners[l]);
        } else {
            for (int c = 0; c < 8; c++) corners[l][c] = FXI_HUGE;
        }
    }
    for (int c = 0; c < 8; c++) v[c] = fxi_gather(lanes, c);
    /* Each round halves the corners along one axis; the slopes along those before it are halved with them. */
    fxi_wide slope[3][4];
    for (int axis = 0, count = 4; axis < 3; axis++, count /= 2) {
        for (ptrdiff_t c = 0; c < count; c++) {
            for (int done = 0; done < axis; done++)
                slope[done][c] = fxi_lerp(slope[done][2 * c], slope[done][2 * c + 1], t[axis]);
            slope[axis][c] = fxi_sub(v[2 * c + 1], v[2 * c]);
            v[c] = fxi_madd(v[2 * c], slope[axis][c], t[axis]);
        }
    }
    *slopes = fxi_splat3(fx_v3(0, 0, 0));
    for (int axis = 0; axis < 3; axis++)
        *slopes = fxi_w3_along(*slopes, fxi_splat3(placed->axes[axis]), slope[axis][0]);
    return fxi_offset(v[0], -placed->region->thickness);
}

/* The plane that a lane should keep a collider in: a free one, or else its farthest; or NULL. */
static fxi_sand_plane *fxi_sand_plane_for(fxi_sand_batch *batch, int lane, int *used, float gap) {
    if (*used < FXI_SAND_PLANES) {
        if (*used == batch->plane_count) FXI_CLEAR(batch->planes[*used]);
        batch->plane_count = fxi_maxi(batch->plane_count, *used + 1);
        return &batch->planes[(*used)++];
    }
    fxi_sand_plane *farthest = batch->planes;
    for (int p = 1; p < FXI_SAND_PLANES; p++) {
        if (FXI_LANE(batch->planes[p].gap, lane) > FXI_LANE(farthest->gap, lane))
            farthest = &batch->planes[p];
    }
    return gap < FXI_LANE(farthest->gap, lane) ? farthest : NULL;
}

static void fxi_sand_meet(const fxi_sand_step *step, const fxi_sand_actor *actor, fxi_sand_batch *batch,
                          int *used) {
    const fx_sand_desc *desc = &step->sand->desc;
    const float size = desc->grain_size, duration = step->end - step->start,
                friction = sqrtf(desc->friction * actor->collider->friction);
    /* A mesh may be thin, so it allows for a grain being knocked to the top speed. */
    const fxi_wide travel = actor->region->shape.kind == FX_SHAPE_MESH
                                ? fxi_splat(step->top_speed * duration)
                                : fxi_scale(fxi_w3_length(batch->move), (float)step->substeps);
    const fxi_wide reach =
        fxi_min(fxi_offset(travel, size + actor->speed * duration), fxi_splat(actor->sight));
    const bool is_field = actor->region->shape.kind == FX_SHAPE_FIELD;
    fxi_wide3 slopes = batch->move;
    const fxi_wide distances = is_field ? fxi_sand_probe(&actor->placed, actor->box, batch, &slopes)
                                        : fxi_placed_distance(&actor->placed, &batch->position, 0,
                                                              batch->count, 1.5f * fxi_lane_max(reach));
    uint32_t near = fxi_mask_bits(fxi_less(distances, reach)) & ((1u << batch->count) - 1);
    for (; near; near &= near - 1) {
        const int l = fxi_lowest_bit(near);
        const float gap = FXI_LANE(distances, l) - FXI_LANE(batch->radius, l);
        fxi_sand_plane *plane = fxi_sand_plane_for(batch, l, &used[l], gap);
        if (!plane) continue;
        const fx_vec3 p = fxi_lane3(&batch->position, l),
                      normal = is_field ? fx_v3_unit(fxi_lane3(&slopes, l))
                                        : fxi_sand_way_out(&actor->placed, p, FXI_LANE(distances, l), size),
                      surface = fx_v3_madd(p, normal, -fx_maxf(FXI_LANE(distances, l), 0));
        fxi_sand_set_lane(&plane->normal, l, normal);
        fxi_sand_set_lane(&plane->move, l,
                          fx_v3_scale(fxi_placed_velocity(&actor->placed, surface), step->h));
        FXI_LANE(plane->gap, l) = fx_v3_dot(normal, normal) > 0 ? gap : size;
        FXI_LANE(plane->friction, l) = friction;
    }
}

/* Still colliders come last, so that a grain caught under a wheel goes into that and not through the ground. */
static void fxi_sand_find_planes(const fxi_sand_step *step, const fxi_sand_party *party,
                                 fxi_sand_batch *batch) {
    int used[FXI_LANES] = {0};
    fx_bounds box = fx_bounds_empty();
    for (int l = 0; l < party->count; l++) box = fx_bounds_add(box, party->positions[l]);
    batch->plane_count = 0;
    for (int still = 0; still < 2; still++) {
        for (const fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
            if (actor->collider && actor->wakes != (still == 1) && fxi_bounds_overlap(box, actor->box))
                fxi_sand_meet(step, actor, batch, used);
        }
    }
}

static void fxi_sand_load_batch(const fxi_sand_step *step, size_t first, fxi_sand_party *party,
                                fxi_sand_batch *batch) {
    const fx_sand_desc *desc = &step->sand->desc;
    const size_t left = step->awake_count - first;
    party->count = batch->count = left < FXI_LANES ? (int)left : FXI_LANES;
    for (int l = 0; l < FXI_LANES; l++) {
        batch->selves[l] =
            ((const uint32_t *)step->sand->awake.data)[first + (size_t)(l < batch->count ? l : 0)];
        const fxi_sand_grain *grain = party->grains[l] = fxi_sand_work(step) + batch->selves[l];
        party->positions[l] = grain->position;
        fxi_sand_set_lane(&batch->position, l, grain->position);
        fxi_sand_set_lane(&batch->move, l, fx_v3_scale(grain->velocity, step->h));
        FXI_LANE(batch->radius, l) = grain->radius;
    }
    fxi_wide3 acceleration = fxi_splat3(desc->gravity);
    for (size_t f = 0; f < step->scene->force_count; f++)
        fxi_sand_force(&step->scene->forces[f], party, (step->start + step->end) / 2, desc->grain_size,
                       &acceleration);
    batch->fall = fxi_w3_scale(acceleration, fxi_splat(step->h * step->h));
    batch->capped = batch->beside_sleepers = 0;
}

static void fxi_sand_prepare_lot(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    fxi_sand_cursors cursors =
        fxi_sand_cursors_from(step, ((const uint32_t *)step->sand->awake.data)[lot * FXI_SAND_LOT]);
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->awake_count); n < end;
         n += FXI_LANES) {
        fxi_sand_batch *batch = fxi_sand_batch_at(step, n / FXI_LANES);
        fxi_sand_party party;
        fxi_sand_load_batch(step, n, &party, batch);
        fxi_sand_list_neighbours(step, batch, &cursors);
        fxi_sand_renew_grips(step, batch);
        fxi_sand_find_planes(step, &party, batch);
    }
}

/* ---- A substep ---- */

/* Half of a node in each lane. */
typedef struct fxi_sand_half {
    fxi_wide3 vector;
    fxi_wide number;
} fxi_sand_half;

#ifdef FXI_X86
/* Four floats for each fourth lane. */
FXI_KERNEL fxi_wide fxi_sand_quads(const float *first, const uint32_t *indices) {
#define FXI_SAND_QUAD(l) _mm_loadu_ps(first + 8 * (size_t)indices[l])
#if FXI_LANES == 4
    return FXI_SAND_QUAD(0);
#elif FXI_LANES == 8
    return _mm256_insertf128_ps(_mm256_castps128_ps256(FXI_SAND_QUAD(0)), FXI_SAND_QUAD(4), 1);
#else
    const __m512 low = _mm512_insertf32x4(_mm512_castps128_ps512(FXI_SAND_QUAD(0)), FXI_SAND_QUAD(4), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(low, FXI_SAND_QUAD(8), 2), FXI_SAND_QUAD(12), 3);
#endif
#undef FXI_SAND_QUAD
}
#endif

/* `first` is that half of the first node. Whole halves are loaded and then transposed. */
FXI_KERNEL fxi_sand_half fxi_sand_gather(const float *first, const uint32_t *indices) {
#ifdef FXI_X86
    const fxi_wide a = fxi_sand_quads(first, indices), b = fxi_sand_quads(first, indices + 1),
                   c = fxi_sand_quads(first, indices + 2), d = fxi_sand_quads(first, indices + 3);
    const fxi_wide ab = FXI_X86(unpacklo_ps)(a, b), cd = FXI_X86(unpacklo_ps)(c, d),
                   high_ab = FXI_X86(unpackhi_ps)(a, b), high_cd = FXI_X86(unpackhi_ps)(c, d);
    const fxi_sand_half half = {{FXI_X86(shuffle_ps)(ab, cd, 0x44), FXI_X86(shuffle_ps)(ab, cd, 0xee),
                                 FXI_X86(shuffle_ps)(high_ab, high_cd, 0x44)},
                                FXI_X86(shuffle_ps)(high_ab, high_cd, 0xee)};
#else
    const float *at[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) at[l] = first + 8 * (size_t)indices[l];
    const fxi_sand_half half = {{fxi_gather(at, 0), fxi_gather(at, 1), fxi_gather(at, 2)}, fxi_gather(at, 3)};
#endif
    return half;
}

/* What is left of a vector once its part along a unit normal is taken out. */
FXI_KERNEL fxi_wide3 fxi_sand_tangent(fxi_wide3 v, fxi_wide3 normal) {
    return fxi_w3_along(v, normal, fxi_sub(fxi_zero(), fxi_dot(v, normal)));
}

/* The factor, up to 1, that brings a vector within a length. */
FXI_KERNEL fxi_wide fxi_sand_limit(fxi_wide3 v, fxi_wide most) {
    return fxi_min(fxi_div(most, fxi_max(fxi_w3_length(v), fxi_splat(1e-20f))), fxi_splat(1));
}

/* What a substep's contacts share. Lengths are in metres. */
typedef struct fxi_sand_rules {
    const float *nodes;
    float friction;
    float nudge;     /* parts grains that are in one place */
    float tolerance; /* of overlap in a new pair that is not slack */
    float parting;   /* by which slack shrinks */
} fxi_sand_rules;

/* The correction from one slot's neighbours. Both grains of a pair work out the same, with opposite signs. */
FXI_KERNEL fxi_wide3 fxi_sand_contact(const fxi_sand_rules *rules, fxi_sand_batch *batch, int s,
                                      fxi_wide3 ahead) {
    fxi_sand_slot *slot = &batch->slots[s];
    const fxi_wide3 none = fxi_splat3(fx_v3(0, 0, 0));
    fxi_ints selves, others;
    memcpy(&selves, batch->selves, sizeof selves);
    memcpy(&others, slot->others, sizeof others);
    const fxi_wide side = fxi_clamp(fxi_to_floats(fxi_int_add(selves, fxi_int_scale(others, ~0u))), -1, 1);
    const fxi_sand_half place = fxi_sand_gather(rules->nodes, slot->others);
    fxi_wide3 gap = fxi_w3_sub(ahead, place.vector);
    gap.x = fxi_madd(gap.x, side, fxi_splat(rules->nudge));
    const fxi_wide squared = fxi_dot(gap, gap), span = fxi_add(batch->radius, place.number);
    const fxi_ints touches = fxi_and(fxi_less(squared, fxi_mul(span, span)), fxi_positive(squared));
    const bool is_stale = !batch->touching[s];
    batch->touching[s] = fxi_mask_bits(touches);
    if (!batch->touching[s]) return none;

    const fxi_sand_half motion = fxi_sand_gather(rules->nodes + 4, slot->others);
    const fxi_wide distance = fxi_sqrt(fxi_max(squared, fxi_splat(1e-30f))),
                   overlap = fxi_sub(span, distance), share = fxi_min(batch->share, motion.number);
    const fxi_wide3 normal = fxi_w3_scale(gap, fxi_div(fxi_splat(1), distance)),
                    relative = fxi_w3_sub(batch->move, motion.vector);
    const fxi_wide opening = fxi_dot(relative, normal), old = is_stale ? fxi_zero() : slot->slack;
    const fxi_wide most =
        fxi_select(fxi_less(fxi_splat(FXI_HUGE), old),
                   fxi_offset(fxi_add(overlap, fxi_min(opening, fxi_zero())), -rules->tolerance),
                   fxi_min(fxi_offset(old, -rules->parting), overlap));
    slot->slack = fxi_max(most, fxi_zero());
    const fxi_wide push = fxi_where(touches, fxi_mul(share, fxi_sub(overlap, slot->slack)));

    /* The hold follows the slip so far. Looking one more slip ahead, as the normal does, damps it. */
    const fxi_wide3 slip = fxi_w3_scale(fxi_w3_along(relative, normal, fxi_sub(fxi_zero(), opening)),
                                        fxi_scale(share, -0.3f)),
                    hold = fxi_w3_add(fxi_sand_tangent(is_stale ? none : slot->hold, normal), slip),
                    wanted = fxi_w3_add(hold, slip);
    const fxi_wide kept = fxi_sand_limit(wanted, fxi_scale(push, rules->friction));
    slot->hold = fxi_w3_scale(hold, kept);
    return fxi_w3_along(fxi_w3_scale(normal, push), wanted, kept);
}

/* Colliders do not give, so one projection is exact. What starts inside comes out by `parting` a substep. */
FXI_KERNEL fxi_wide3 fxi_sand_project(const fxi_sand_plane *plane, fxi_wide3 move, float parting) {
    const fxi_wide3 relative = fxi_w3_sub(move, plane->move),
                    slip = fxi_sand_tangent(relative, plane->normal);
    const fxi_wide closing = fxi_sub(fxi_zero(), fxi_dot(relative, plane->normal));
    const fxi_wide push = fxi_max(fxi_sub(closing, fxi_max(plane->gap, fxi_splat(-parting))), fxi_zero());
    const fxi_wide held = fxi_sand_limit(slip, fxi_mul(push, plane->friction));
    return fxi_w3_along(fxi_w3_along(move, plane->normal, push), slip, fxi_sub(fxi_zero(), held));
}

static void fxi_sand_publish(const fxi_sand_batch *batch, fxi_sand_node *nodes) {
    const fxi_wide3 ahead = fxi_w3_add(batch->position, batch->move);
    for (int l = 0; l < batch->count; l++) {
        const fxi_sand_node node = {fxi_lane3(&ahead, l), FXI_LANE(batch->radius, l),
                                    fxi_lane3(&batch->move, l), FXI_LANE(batch->share, l)};
        nodes[batch->selves[l]] = node;
    }
}

/* The gaps that unused slots leave hide the next batch from the processor. There is a spare one after the last. */
FXI_KERNEL void fxi_sand_prefetch(const void *memory, size_t size) {
    for (size_t at = 0; at < size; at += FXI_ALIGNMENT)
        fxi_prefetch((const float *)memory + at / sizeof(float));
}

/* A position-based velocity is the move over the substep. Keeping the move itself spares it the rounding of positions. */
static void fxi_sand_advance(const fxi_sand_step *step, const fxi_sand_rules *rules, fxi_sand_batch *batch) {
    const fx_sand_desc *desc = &step->sand->desc;
    const fxi_wide3 ahead = fxi_w3_add(batch->position, batch->move);
    fxi_wide3 correction = fxi_splat3(fx_v3(0, 0, 0));
    fxi_sand_prefetch(batch + 1, offsetof(fxi_sand_batch, slots));
    for (int s = 0; s < batch->slot_count; s++) {
        fxi_sand_prefetch(&batch[1].slots[s], sizeof(fxi_sand_slot));
        correction = fxi_w3_add(correction, fxi_sand_contact(rules, batch, s, ahead));
    }
    const fxi_wide kept = fxi_select(fxi_positive(fxi_dot(correction, correction)), fxi_splat(1),
                                     fxi_splat(1 / (1 + desc->drag * step->h)));
    fxi_wide3 move = fxi_w3_along(fxi_w3_add(correction, batch->fall), batch->move, kept);
    for (int p = 0; p < batch->plane_count; p++)
        move = fxi_sand_project(&batch->planes[p], move, rules->parting);
    const fxi_wide allowed = fxi_sand_limit(move, fxi_splat(desc->max_speed * step->h));
    batch->capped +=
        fxi_bit_count(fxi_mask_bits(fxi_less(allowed, fxi_splat(1))) & ((1u << batch->count) - 1));
    batch->move = fxi_w3_scale(move, allowed);
    batch->position = fxi_w3_add(batch->position, batch->move);
    for (fxi_sand_plane *plane = batch->planes; plane < batch->planes + batch->plane_count; plane++)
        plane->gap = fxi_add(plane->gap, fxi_dot(fxi_w3_sub(batch->move, plane->move), plane->normal));
}

/* ---- Ending a pass ---- */

static void fxi_sand_keep_grips(const fxi_sand_step *step, const fxi_sand_batch *batch,
                                fxi_sand_grips *grips) {
    for (int l = 0; l < batch->count; l++) grips[l].count = 0;
    for (int s = 0; s < batch->slot_count; s++) {
        const fxi_sand_slot *slot = &batch->slots[s];
        for (uint32_t lanes = batch->touching[s] & ((1u << batch->count) - 1); lanes; lanes &= lanes - 1) {
            const int l = fxi_lowest_bit(lanes);
            const fxi_sand_grip grip = {fxi_sand_name(step, slot->others[l]), FXI_LANE(slot->slack, l),
                                        fxi_lane3(&slot->hold, l)};
            if (grips[l].count < FXI_SAND_GRIPS) grips[l].items[grips[l].count++] = grip;
        }
    }
}

static bool fxi_sand_is_beside_sleeper(const fxi_sand_step *step, const fxi_sand_batch *batch, int lane) {
    const fxi_sand_node *nodes = fxi_sand_nodes(step, step->substep);
    float most = 0;
    for (int s = 0; s < batch->slot_count; s++)
        most = fx_maxf(most, nodes[batch->slots[s].others[lane]].share);
    return most == 1;
}

static void fxi_sand_store_batch(const fxi_sand_step *step, size_t first, fxi_sand_batch *batch) {
    const fx_sand_desc *desc = &step->sand->desc;
    const float stir = FXI_SAND_STIR * desc->grain_size;
    fxi_sand_keep_grips(step, batch, (fxi_sand_grips *)step->sand->grips.data + first);
    float top = 0;
    for (int l = 0; l < batch->count; l++) {
        fxi_sand_grain *grain = fxi_sand_work(step) + batch->selves[l];
        grain->position = fxi_lane3(&batch->position, l);
        grain->velocity = fx_v3_scale(fxi_lane3(&batch->move, l), 1 / step->h);
        grain->grips = (uint32_t)first + (uint32_t)l;
        grain->calm += step->end - step->start;
        const fx_vec3 away = fx_v3_sub(grain->position, grain->home);
        if (fx_v3_dot(away, away) > stir * stir) {
            grain->home = grain->position;
            grain->calm = 0;
            if (step->awake_count < step->count && fxi_sand_is_beside_sleeper(step, batch, l))
                batch->beside_sleepers |= 1u << l;
        } else if (desc->sleep_time > 0 && grain->calm >= desc->sleep_time) {
            grain->home = grain->position;
            grain->calm = FXI_SAND_ASLEEP;
            grain->velocity = fx_v3(0, 0, 0);
            grain->grips = FXI_NONE;
        }
        top = fx_maxf(top, fx_v3_dot(grain->velocity, grain->velocity));
    }
    batch->top_speed = sqrtf(top);
}

static void fxi_sand_sweep_lot(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand_desc *desc = &step->sand->desc;
    /* Overlaps part at a speed that would lift a grain by a tenth of its size on Earth. */
    const fxi_sand_rules rules = {&fxi_sand_nodes(step, step->substep)->position.x, desc->friction,
                                  1e-5f * desc->grain_size, 0.02f * desc->grain_size,
                                  sqrtf(2 * desc->grain_size) * step->h};
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->awake_count); n < end;
         n += FXI_LANES) {
        fxi_sand_batch *batch = fxi_sand_batch_at(step, n / FXI_LANES);
        fxi_sand_advance(step, &rules, batch);
        if (step->substep + 1 < step->substeps) {
            fxi_sand_publish(batch, fxi_sand_nodes(step, step->substep + 1));
        } else {
            fxi_sand_store_batch(step, n, batch);
        }
    }
}

/* Grains that have moved wake their neighbours. */
static void fxi_sand_sum_batches(fxi_sand_step *step) {
    for (size_t b = 0; b < fxi_sand_batch_count(step); b++) {
        const fxi_sand_batch *batch = fxi_sand_batch_at(step, b);
        step->top_speed = fx_maxf(step->top_speed, batch->top_speed);
        step->report.capped += batch->capped;
        for (uint32_t lanes = batch->beside_sleepers; lanes; lanes &= lanes - 1) {
            for (int s = 0; s < batch->slot_count; s++)
                fxi_sand_wake(fxi_sand_work(step) + batch->slots[s].others[fxi_lowest_bit(lanes)]);
        }
    }
}

/* Marks its victims by a radius of 0. */
static void fxi_sand_drain(const fxi_sand_step *step, const fxi_sand_actor *actor) {
    const fx_sand *sand = step->sand;
    const fx_emitter *drain = actor->drain;
    const float size = sand->desc.grain_size,
                duration = fx_minf(step->end, drain->end) - fx_maxf(step->start, drain->start);
    const double moment = sand->clock + (double)step->end;
    const uint32_t seed =
        sand->desc.seed + (uint32_t)fxi_checksum((uint64_t)(actor - step->actors),
                                                 (const unsigned char *)&moment, sizeof moment);
    const fxi_placed placed = fxi_place(actor->region, step->end);
    fxi_sand_grain *at = fxi_sand_work(step);
    for (fxi_sand_party party; duration > 0 && fxi_sand_next_party(&at, fxi_sand_work(step) + step->count,
                                                                   actor->box, false, &party);) {
        const fxi_wide share = fxi_coverage(fxi_sand_party_distance(&placed, &party, drain->softness + size),
                                            size, drain->softness);
        for (int l = 0; l < party.count; l++) {
            if (fx_random(seed, party.grains[l]->id) >= expf(-drain->drain * duration * FXI_LANE(share, l)))
                party.grains[l]->radius = 0;
        }
    }
}

static void fxi_sand_remove(fxi_sand_step *step) {
    const fx_bounds space = fxi_sand_space(&step->sand->desc), bounds = step->sand->desc.bounds;
    const fx_bounds box = fx_bounds_of(fx_v3_max(space.lo, bounds.lo), fx_v3_min(space.hi, bounds.hi));
    for (size_t a = 0; a < step->actor_count; a++) {
        if (step->actors[a].drain) fxi_sand_drain(step, &step->actors[a]);
    }
    fxi_sand_grain *work = fxi_sand_work(step);
    size_t kept = 0;
    for (size_t n = 0; n < step->count; n++) {
        if (work[n].radius == 0) {
            step->report.drained++;
        } else if (!fxi_sand_sleeps(work + n) && !fxi_sand_within(box, work[n].position)) {
            step->report.lost++;
        } else if (kept++ != n) {
            work[kept - 1] = work[n];
        }
    }
    step->count = kept;
}

static fxi_debris_litter fxi_sand_litter(const fxi_sand_step *step, size_t emitter) {
    return fxi_debris_litter_of(&step->scene->emitters[emitter], step->sand->clock, step->start, step->end);
}

static fx_status fxi_sand_reserve_births(fxi_sand_step *step, fx_error *error) {
    double count = (double)step->count;
    for (size_t e = 0; e < step->scene->emitter_count; e++) count += fxi_sand_litter(step, e).count;
    FXI_TRY(fxi_sand_make_room(step->sand, (double)step->stored + count, error));
    return fxi_reserve(&step->sand->desc.host, &step->sand->work, (size_t)count, sizeof(fxi_sand_grain),
                       error);
}

static void fxi_sand_give_birth(fxi_sand_step *step) {
    fx_sand *sand = step->sand;
    for (size_t e = 0; e < step->scene->emitter_count; e++) {
        const fxi_debris_litter litter = fxi_sand_litter(step, e);
        for (size_t i = 0; i < (size_t)litter.count; i++) {
            const fxi_debris_birth birth = fxi_debris_birth_of(
                &litter, fxi_mix_bits(sand->desc.seed) + sand->next_id, sand->desc.scatter);
            const fx_vec3 flown = fx_v3_madd(birth.position, birth.velocity, step->end - birth.time),
                          p = fxi_debris_clear(step->scene, step->end, flown, sand->desc.grain_size / 2);
            const fxi_sand_grain grain = fxi_sand_new_grain(sand, p, birth.velocity, false);
            step->report.born++;
            if (fxi_sand_within(fxi_sand_space(&sand->desc), p)) {
                fxi_sand_work(step)[step->count++] = grain;
                step->top_speed = fx_maxf(step->top_speed, fx_v3_length(grain.velocity));
            } else {
                step->report.lost++;
            }
        }
    }
}

/* ---- Stepping ---- */

#define FXI_SAND_PASS 8.0f /* substeps at most; half as many when speed limits them */

static void fxi_sand_cast_actor(fxi_sand_step *step, const fx_collider *collider, const fx_emitter *drain) {
    fxi_sand_actor *actor = &step->actors[step->actor_count++];
    const fx_region *region = collider ? &collider->region : &drain->region;
    const fxi_sweep sweep = fxi_region_sweep(region, 0, step->dt);
    const bool is_field = region->shape.kind == FX_SHAPE_FIELD;
    actor->collider = collider;
    actor->drain = drain;
    actor->region = region;
    actor->wakes = sweep.moves || drain;
    actor->speed = sweep.speed;
    actor->sight = is_field ? 0.95f * (region->shape.field->desc.background[0] - region->thickness) : FX_FAR;
    actor->sweep = fx_bounds_grow(sweep.box, (actor->wakes ? 6.0f : 2.0f) * step->sand->desc.grain_size);
    actor->placed = fxi_place(region, 0);
}

static fx_status fxi_sand_cast_actors(fxi_sand_step *step, fx_error *error) {
    const fx_scene *scene = step->scene;
    fx_sand *sand = step->sand;
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->actors, scene->collider_count + scene->emitter_count,
                        sizeof(fxi_sand_actor), error));
    step->actors = (fxi_sand_actor *)sand->actors.data;
    for (size_t c = 0; c < scene->collider_count; c++) fxi_sand_cast_actor(step, &scene->colliders[c], NULL);
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fx_emitter *emitter = &scene->emitters[e];
        if (emitter->drain > 0 && emitter->start < step->dt && emitter->end > 0)
            fxi_sand_cast_actor(step, NULL, emitter);
    }
    return FX_OK;
}

/* Bins the store, takes out each tile that has a grain awake, and lists those that an actor may reach. */
static fx_status fxi_sand_open_store(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const fx_host *host = &sand->desc.host;
    const fx_column positions = fxi_sand_column(sand, 0);
    FXI_TRY(fxi_bins_fill(host, &sand->bins, &positions, sand->count, fxi_sand_tile_cell(sand), error));
    const size_t tiles = sand->bins.tiles.count;
    FXI_TRY(fxi_reserve(host, &sand->taken, tiles, 1, error));
    FXI_TRY(fxi_reserve(host, &sand->near_tiles, tiles, sizeof(uint32_t), error));
    memset(sand->taken.data, 0, tiles);
    step->store_box = fx_bounds_empty();
    for (uint32_t tile = 0; tile < tiles; tile++) {
        const fxi_bin bin = fxi_bin_of(&sand->bins, tile);
        bool awake = false, near = false;
        for (size_t i = 0; i < bin.count; i++) {
            const fxi_sand_grain *grain = fxi_sand_grains_in(&sand->store) + bin.points[i];
            if (fxi_sand_sleeps(grain)) continue;
            awake = true;
            step->top_speed = fx_maxf(step->top_speed, fx_v3_length(grain->velocity));
        }
        if (awake) FXI_TRY(fxi_sand_take(step, tile, error));
        if (awake) continue;
        const fx_bounds box = fxi_sand_tile_box(sand, tile);
        step->store_box = fx_bounds_join(step->store_box, fx_bounds_grow(box, 2 * sand->desc.grain_size));
        for (size_t a = 0; a < step->actor_count && !near; a++)
            near = step->actors[a].wakes && fxi_bounds_overlap(step->actors[a].sweep, box);
        if (near) ((uint32_t *)sand->near_tiles.data)[step->near_count++] = tile;
    }
    return FX_OK;
}

/* Cuts what is left of the step into equal passes, and takes the first. */
static void fxi_sand_plan_pass(fxi_sand_step *step) {
    const fx_sand_desc *desc = &step->sand->desc;
    float speed = fx_maxf(step->top_speed, 1e-6f);
    for (size_t a = 0; a < step->actor_count; a++) speed = fx_maxf(speed, step->actors[a].speed);
    /* A load of n grains overlaps a contact by n g h^2 / share. Weightless sand is kept as firm as on the Moon. */
    const float gravity = fx_maxf(fx_v3_length(desc->gravity), 1.6f), left = step->dt - step->end,
                firm = sqrtf(0.05f * FXI_SAND_SHARE * desc->grain_size / (gravity * desc->firmness)),
                swift = desc->cfl * desc->grain_size / fx_minf(speed, desc->max_speed),
                wanted = ceilf(left / fx_minf(firm, swift)),
                substeps = fx_clampf(wanted, 1, (float)(desc->max_substeps - step->report.substeps));
    step->report.substeps_capped = step->report.substeps_capped || substeps < wanted;
    step->h = left / substeps;
    const float longest = fx_clampf(floorf(0.5f * FXI_SAND_PASS * swift / step->h), 1, FXI_SAND_PASS),
                passes = ceilf(substeps / longest);
    step->substeps = (int)ceilf(substeps / passes);
    step->start = step->end;
    step->end = passes > 1 ? step->start + step->h * (float)step->substeps : step->dt;
    const float travel = fx_minf(speed, desc->max_speed) * (step->end - step->start);
    for (fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
        const fx_bounds box =
            actor->wakes ? fx_region_bounds(actor->region, step->start, step->end) : actor->sweep;
        actor->placed = fxi_place(actor->region, step->start);
        actor->box = fx_bounds_grow(box, 2 * desc->grain_size + travel);
    }
}

/* All that can fail comes before any grain moves. */
static fx_status fxi_sand_pass(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const fx_host *host = &sand->desc.host;
    FXI_TRY(fxi_sand_take_near_actors(step, error));
    fx_parallel_for(host, fxi_sand_lots(step->count), fxi_sand_wake_by_actors, step);
    FXI_TRY(fxi_sand_take_near_awake(step, error));
    step->awake_count = 0;
    if (step->count) FXI_TRY(fxi_sand_sort(step, error));
    FXI_TRY(fxi_reserve(host, &sand->batches, fxi_sand_batch_count(step) + 1, sizeof(fxi_sand_batch), error));
    FXI_TRY(fxi_reserve(host, &sand->grips, step->awake_count, sizeof(fxi_sand_grips), error));
    FXI_TRY(fxi_sand_reserve_births(step, error));

    fx_parallel_for(host, fxi_sand_lots(step->awake_count), fxi_sand_prepare_lot, step);
    for (step->substep = 0; step->substep < step->substeps; step->substep++)
        fx_parallel_for(host, fxi_sand_lots(step->awake_count), fxi_sand_sweep_lot, step);
    step->top_speed = 0;
    fxi_sand_sum_batches(step);
    fxi_sand_remove(step);
    fxi_sand_give_birth(step);
    step->report.passes++;
    step->report.substeps += step->substeps;
    step->report.work += (double)step->awake_count * step->substeps;
    return FX_OK;
}

/* `done` is the time that has been stepped through. */
static fx_status fxi_sand_run(fxi_sand_step *step, float *done, fx_error *error) {
    const fx_host *host = &step->sand->desc.host;
    FXI_TRY(fxi_sand_cast_actors(step, error));
    FXI_TRY(fxi_sand_wake_by_fixtures(step, error));
    if (step->scene->force_count)
        fx_parallel_for(host, fxi_sand_lots(step->sand->count), fxi_sand_wake_by_forces, step);
    FXI_TRY(fxi_sand_open_store(step, error));
    while (*done < step->dt) {
        FXI_TRY(fxi_report_progress(host, *done / step->dt, error));
        fxi_sand_plan_pass(step);
        FXI_TRY(fxi_sand_pass(step, error));
        *done = step->end;
    }
    return FX_OK;
}

static void fxi_sand_finish_report(fxi_sand_step *step) {
    step->report.grains = step->stored + step->count;
    step->report.top_speed = step->top_speed;
    for (size_t n = 0; n < step->count; n++) step->report.awake += !fxi_sand_sleeps(fxi_sand_work(step) + n);
}

FX_LINKAGE fx_status fx_sand_step(fx_sand *sand, const fx_scene *scene, float dt, fx_sand_report *report,
                                  fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    FXI_NEED(sand);
    FXI_TRY(fxi_need_step(scene, dt, error));
    fxi_sand_step step;
    FXI_CLEAR(step);
    step.sand = sand;
    step.scene = scene ? scene : &empty;
    step.dt = dt;
    step.stored = sand->count;
    FXI_TRY(fxi_debris_need_emitters(step.scene, dt, (double)(FX_GRAIN_LIMIT - sand->count), error));
    float done = 0;
    const fx_status status = dt > 0 ? fxi_sand_run(&step, &done, error) : fxi_sand_open_store(&step, error);
    sand->clock += (double)done;
    fxi_sand_finish_report(&step);
    fxi_sand_put_back(&step);
    if (report) *report = step.report;
    return status;
}

/* ---- Saving ---- */

#define FXI_SAND_FORMAT 1

static void fxi_sand_archive_desc(fxi_archive *archive, fx_sand_desc *desc) {
    fxi_archive_section(archive, "DESC");
    FXI_ARCHIVE_64(archive, desc->origin);
    FXI_ARCHIVE_32(archive, desc->grain_size);
    FXI_ARCHIVE_32(archive, desc->variation);
    FXI_ARCHIVE_32(archive, desc->friction);
    FXI_ARCHIVE_32(archive, desc->gravity);
    FXI_ARCHIVE_32(archive, desc->drag);
    FXI_ARCHIVE_32(archive, desc->scatter);
    FXI_ARCHIVE_32(archive, desc->bounds);
    FXI_ARCHIVE_32(archive, desc->firmness);
    FXI_ARCHIVE_32(archive, desc->cfl);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_substeps, 1000000);
    FXI_ARCHIVE_32(archive, desc->max_speed);
    FXI_ARCHIVE_32(archive, desc->sleep_time);
    FXI_ARCHIVE_32(archive, desc->seed);
    FXI_ARCHIVE_64(archive, desc->first_id);
}

/* An awake grain's velocity and grips follow it. The store grows as they are read, since a damaged count may be huge. */
static fx_status fxi_sand_archive_grain(fxi_archive *archive, fx_sand *sand, size_t index) {
    if (archive->loading) FXI_TRY(fxi_sand_settle_site(sand, fx_v3(0, 0, 0), false, archive->error));
    fxi_sand_grain *grain = fxi_sand_grains_in(&sand->store) + index;
    FXI_ARCHIVE_64(archive, grain->id);
    FXI_ARCHIVE_32(archive, grain->position);
    FXI_ARCHIVE_32(archive, grain->radius);
    FXI_ARCHIVE_32(archive, grain->calm);
    if (archive->loading) grain->home = grain->position;
    if (fxi_sand_sleeps(grain)) return archive->status;
    FXI_ARCHIVE_32(archive, grain->velocity);
    FXI_ARCHIVE_32(archive, grain->home);
    fxi_sand_grips grips;
    FXI_CLEAR(grips);
    if (grain->grips != FXI_NONE) grips = ((const fxi_sand_grips *)sand->grips.data)[grain->grips];
    FXI_ARCHIVE_SMALL(archive, uint32_t, grips.count, FXI_SAND_GRIPS);
    fxi_archive_numbers(archive, grips.items, grips.count * sizeof *grips.items, 4);
    if (!archive->loading) return archive->status;
    FXI_TRY(
        fxi_reserve(&sand->desc.host, &sand->grips, sand->loaded_grips + 1, sizeof grips, archive->error));
    grain->grips = (uint32_t)sand->loaded_grips++;
    ((fxi_sand_grips *)sand->grips.data)[grain->grips] = grips;
    return archive->status;
}

static fx_status fxi_sand_archive_state(fxi_archive *archive, fx_sand *sand) {
    fxi_archive_section(archive, "GRNS");
    const size_t count = fxi_archive_count(archive, sand->count, FX_GRAIN_LIMIT);
    for (size_t i = 0; i < count; i++) FXI_TRY(fxi_sand_archive_grain(archive, sand, i));
    fxi_archive_section(archive, "PAST");
    FXI_ARCHIVE_64(archive, sand->clock);
    FXI_ARCHIVE_64(archive, sand->next_id);
    const size_t fixtures = fxi_archive_count(archive, sand->fixture_count, FXI_ITEM_LIMIT);
    for (size_t f = 0; f < fixtures && archive->status == FX_OK; f++) {
        FXI_TRY(
            fxi_reserve(&sand->desc.host, &sand->fixtures, f + 1, sizeof(fxi_sand_fixture), archive->error));
        fxi_sand_fixture *fixture = (fxi_sand_fixture *)sand->fixtures.data + f;
        FXI_ARCHIVE_64(archive, fixture->hash);
        FXI_ARCHIVE_32(archive, fixture->box);
    }
    if (!archive->loading) return archive->status;
    sand->fixture_count = fixtures;
    fxi_sand_show(sand);
    return archive->status;
}

FX_LINKAGE fx_status fx_sand_save(const fx_sand *sand, const fx_stream *stream, fx_error *error) {
    FXI_NEED(sand);
    fxi_archive archive;
    fx_sand_desc desc = sand->desc;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SAND", FXI_SAND_FORMAT, &desc.host, error));
    fxi_sand_archive_desc(&archive, &desc);
    return fxi_archive_close(&archive, fxi_sand_archive_state(&archive, (fx_sand *)sand));
}

FX_LINKAGE fx_status fx_sand_load(const fx_stream *stream, const fx_host *host, fx_sand **sand,
                                  fx_error *error) {
    FXI_NEED(sand);
    *sand = NULL;
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SAND", FXI_SAND_FORMAT, host, error));
    fx_sand_desc desc = fx_sand_defaults();
    fx_sand *loaded = NULL;
    desc.host = archive.host;
    fxi_sand_archive_desc(&archive, &desc);
    fx_status status = archive.status == FX_OK ? fx_sand_create(&desc, &loaded, error) : archive.status;
    if (status == FX_OK) status = fxi_sand_archive_state(&archive, loaded);
    status = fxi_archive_close(&archive, status);
    if (status == FX_OK) *sand = loaded;
    if (status != FX_OK) fx_sand_destroy(loaded);
    return status;
}

/* END OF IMPLEMENTATION */
#endif

#ifndef FX_RBD_DEREZ_INCLUDED
#define FX_RBD_DEREZ_INCLUDED
/* DECLARATIONS */

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 13 Derez timing ================================================================================= */

/* A body that has been diced, as by fx_mesh.h. Each cube is a control point in the rest pose, with a "position" and
   "half_size" (m), a "volume" (m^3) and an "id"; cubes that split from larger ones have a "parent" too. All that is to
   happen to a cube is in these further columns, which the functions below fill in and which you can edit:

     "release"  s: it leaves the body, with its chunk if it has one. FX_FAR is never, here and below.
     "chunk"    FX_INT32: bonded cubes of one chunk above 0 hold together
     "cut"      s: it leaves its chunk; never before its release
     "delay"    s from then until it splits into its children
     "detach"   s: from then on the intact part that it is in falls, once no bonds lead from that to a support
     "support"  FX_INT32: 1 if it holds the body up; at first, the lowest cubes
     "mass" (kg), "friction", "restitution"
     "kick"     m/s that it gains as it is released, and again as it is cut; in the rest pose's axes

   Poses are a point set in the same order, with a "position" and an "orientation" (the turn from the rest pose), a
   "velocity" and an "angular_velocity". */
typedef struct fx_cubes {
    fx_points *points;
    const uint32_t *bonds; /* two indices for each pair of cubes that share a face; later stages need none */
    size_t bond_count;
} fx_cubes;

typedef struct fx_derez_matter {
    uint32_t cookie;
    float density; /* kg/m^3; a sliver weighs as much as a fifth of a cube */
    float friction, restitution;
    float burst;        /* m/s of kick, outward, for cubes on the surface */
    float scatter;      /* m/s of kick, in any direction */
    float delay;        /* s */
    float delay_spread; /* 0 to 1: delays vary by this share, either way */
    uint32_t seed;
} fx_derez_matter;

FX_LINKAGE fx_derez_matter fx_derez_matter_defaults(void); /* glass, with no kick */
/* Adds or resets all of those columns. Nothing is released yet. */
FX_LINKAGE fx_status fx_derez_prepare(const fx_derez_matter *matter, const fx_cubes *cubes, fx_error *error);
/* The same for the next level, whose cubes are released as their parents split, have those's substance and get no kick. */
FX_LINKAGE fx_status fx_derez_inherit(const fx_derez_matter *matter, const fx_points *parents,
                                      fx_points *children, fx_error *error);

/* A front that spreads along the bonds. */
typedef struct fx_derez_front {
    uint32_t cookie;
    fx_vec3 from;           /* m: it starts at the nearest cube, which must be near */
    const fx_points *poses; /* optional: the cubes as they stand for `from`, in place of the rest pose */
    float start;            /* s */
    float speed;            /* m/s */
    float reach;            /* m along the body, at which it stops; FX_FAR never does */
    float noise;            /* 0 to 1: how ragged it is */
    float noise_size;       /* m */
    uint32_t seed;
    bool leaps; /* to pieces that no bonds lead to, from the nearest cube */
} fx_derez_front;

FX_LINKAGE fx_derez_front fx_derez_front_defaults(void);
/* Brings each release forward to when the front arrives, if that is sooner. So fronts and bounds can be combined. */
FX_LINKAGE fx_status fx_derez_spread(const fx_derez_front *front, const fx_cubes *cubes, fx_error *error);

/* Likewise brings `column`, "release" or "detach", forward to when a cube is first inside a bound. Call it for each
   frame: between `start` and `dt` seconds later the cubes go from one set of poses to the other, and the bound's times
   count from `start`. */
FX_LINKAGE fx_status fx_derez_sweep(const fx_region *bound, const char *column, const fx_points *from,
                                    const fx_points *to, float start, float dt, fx_points *points,
                                    fx_error *error);

typedef struct fx_derez_chunks {
    uint32_t cookie;
    size_t count;  /* at most one for each cube */
    float hold;    /* s for which a chunk stays whole */
    float crumble; /* m/s at which it then wears away from its outside; 0 is never */
    uint32_t seed;
} fx_derez_chunks;

FX_LINKAGE fx_derez_chunks fx_derez_chunks_defaults(void);
/* Groups the cubes that have a release into random, connected chunks. Each goes when the first of its cubes would have.
   Call it after all fronts and bounds. */
FX_LINKAGE fx_status fx_derez_chunk(const fx_derez_chunks *chunks, const fx_cubes *cubes, fx_error *error);

/* ==== 14 Derez stages ================================================================================= */

#define FX_DEREZ_JOINT_LIMIT 256

/* A stage simulates one level of cubes. They follow a guide until they are released: the first stage's guide is their
   own poses on the animated body, and a later stage's is the poses that the stage before it gave. */
typedef struct fx_derez_desc {
    uint32_t cookie;
    int stage;                /* from 1 */
    fx_cubes cubes;           /* copied */
    const fx_points *parents; /* the control points of the stage before, if there is one */
    double start;             /* s */
    fx_vec3 velocity; /* m/s that the first stage's cubes gain as they are released, in the scene's axes */

    /* The body is cut into limbs where it is thinnest through each joint. What falls intact bends at those. */
    const fx_vec3 *joints; /* m, in the rest pose; for the first stage */
    size_t joint_count;
    float swing;   /* rad that a joint can bend from how it was; it twists half as far */
    float ragdoll; /* s: when the whole body goes limp; FX_FAR is never */

    fx_dvec3 origin; /* m: where local (0, 0, 0) lies in the world */
    fx_vec3 gravity; /* m/s^2 */
    float quality;   /* passes follow the cubes' size, and are this many times as many */
    fx_host host;
} fx_derez_desc;

typedef struct fx_derez_report {
    fx_rbd_report world; /* counts of passes and events are for the whole step */
    size_t following, fallen, bonded,
        loose; /* cubes that still follow the guide; are intact but do not; are in chunks; and are by themselves */
    size_t joints; /* of those given, the ones that part two limbs */
} fx_derez_report;

typedef struct fx_derez fx_derez;

FX_LINKAGE fx_derez_desc fx_derez_defaults(void);
/* `guide` is as it stands at the start. */
FX_LINKAGE fx_status fx_derez_create(const fx_derez_desc *desc, const fx_points *guide, fx_derez **derez,
                                     fx_error *error);
FX_LINKAGE void fx_derez_destroy(fx_derez *derez);
/* To set fields on, or to configure. Leave its bodies and joints alone. */
FX_LINKAGE fx_rbd *fx_derez_world(fx_derez *derez);

/* `guide` is as it stands at the end of the step, and is only read. Later stages split cubes as a step begins, so give
   them the steps that the stage before had. `scene` and `report` may be NULL. After a failure it stands at fx_derez_time,
   and can go on from there to the same guide. */
FX_LINKAGE fx_status fx_derez_step(fx_derez *derez, const fx_scene *scene, const fx_points *guide, float dt,
                                   fx_derez_report *report, fx_error *error);
FX_LINKAGE double fx_derez_time(const fx_derez *derez);
/* The poses after the last whole step, with an "id" and two FX_INT32: "stage" is 0 for a cube that is intact, and otherwise
   the last stage that has released it or an ancestor; "fallen" is 1 if it is intact but has left the animation. */
FX_LINKAGE const fx_points *fx_derez_poses(const fx_derez *derez);

FX_LINKAGE fx_status fx_derez_save(const fx_derez *derez, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_derez_load(const fx_stream *stream, const fx_host *host, fx_derez **derez,
                                   fx_error *error);

#ifdef __cplusplus
}
#endif

/* END OF DECLARATIONS */
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_RBD_DEREZ_IMPLEMENTED)
#define FXI_RBD_DEREZ_IMPLEMENTED
/* IMPLEMENTATION */

/* ==== 13 Derez timing ================================================================================= */

/* ---- Columns ---- */

/* Dicing gives those before FXI_DEREZ_RELEASE. */
enum {
    FXI_DEREZ_POSITION,
    FXI_DEREZ_HALF_SIZE,
    FXI_DEREZ_VOLUME,
    FXI_DEREZ_RELEASE,
    FXI_DEREZ_CUT,
    FXI_DEREZ_DELAY,
    FXI_DEREZ_DETACH,
    FXI_DEREZ_MASS,
    FXI_DEREZ_FRICTION,
    FXI_DEREZ_RESTITUTION,
    FXI_DEREZ_KICK,
    FXI_DEREZ_CHUNK,
    FXI_DEREZ_SUPPORT,
    FXI_DEREZ_COLUMNS
};

static const struct {
    const char *name;
    int components; /* floats; 0 for one integer */
    float lo, hi;
} fxi_derez_columns[FXI_DEREZ_COLUMNS] = {{"position", 3, -FXI_RB_LARGEST, FXI_RB_LARGEST},
                                          {"half_size", 3, 1e-5f, 1e4f},
                                          {"volume", 1, 0, FXI_HUGE},
                                          {"release", 1, -FX_FAR, FX_FAR},
                                          {"cut", 1, -FX_FAR, FX_FAR},
                                          {"delay", 1, 0, FX_FAR},
                                          {"detach", 1, -FX_FAR, FX_FAR},
                                          {"mass", 1, 1 / FXI_HUGE, FXI_HUGE},
                                          {"friction", 1, 0, 1e3f},
                                          {"restitution", 1, 0, 1},
                                          {"kick", 3, -1e6f, 1e6f},
                                          {"chunk", 0, 0, 0},
                                          {"support", 0, 0, 0}};

/* Control points, checked. */
typedef struct fxi_derez_table {
    const fx_column *of[FXI_DEREZ_COLUMNS];
    uint32_t count;
    float edge; /* m, of a whole cube */
} fxi_derez_table;

FXI_INLINE float *fxi_derez_float(const fxi_derez_table *table, int column, size_t cube) {
    return (float *)fx_column_at(table->of[column], cube, 0);
}

FXI_INLINE int32_t *fxi_derez_int(const fx_column *column, size_t cube) {
    return (int32_t *)fx_column_at(column, cube, 0);
}

FXI_INLINE fx_vec3 fxi_derez_position(const fxi_derez_table *table, size_t cube) {
    return fxi_column_vec3(table->of[FXI_DEREZ_POSITION], cube);
}

static fx_status fxi_derez_find(const fx_points *points, const char *name, fx_type type, int components,
                                const fx_column **column, fx_error *error) {
    *column = fx_points_find(points, name);
    if (!*column) return FXI_FAIL(error, FX_INVALID, "the points have no column \"%s\"", name);
    return fxi_need_column(*column, type, components, error);
}

/* Takes the first `columns` of them. */
static fx_status fxi_derez_open(const fx_points *points, int columns, fxi_derez_table *table,
                                fx_error *error) {
    FXI_NEED(points);
    FXI_TRY(fxi_need_count("the number of cubes", (double)points->count, 1, FXI_RB_LIMIT, error));
    FXI_CLEAR(*table);
    table->count = (uint32_t)points->count;
    for (int c = 0; c < columns; c++) {
        const int floats = fxi_derez_columns[c].components;
        FXI_TRY(fxi_derez_find(points, fxi_derez_columns[c].name, floats ? FX_FLOAT32 : FX_INT32,
                               floats ? floats : 1, &table->of[c], error));
        if (floats)
            FXI_TRY(fxi_need_values("cubes", table->of[c], points->count, fxi_derez_columns[c].lo,
                                    fxi_derez_columns[c].hi, error));
    }
    for (uint32_t i = 0; i < table->count; i++) {
        const fx_vec3 half = fxi_column_vec3(table->of[FXI_DEREZ_HALF_SIZE], i);
        table->edge = fx_maxf(table->edge, 2 * fx_maxf(half.x, fx_maxf(half.y, half.z)));
    }
    return FX_OK;
}

static fx_status fxi_derez_open_cubes(const fx_cubes *cubes, int columns, fxi_derez_table *table,
                                      fx_error *error) {
    FXI_NEED(cubes);
    FXI_TRY(fxi_derez_open(cubes->points, columns, table, error));
    FXI_NEED_COUNT(cubes, bond_count, 0, 1e9);
    if (cubes->bond_count) FXI_NEED(cubes->bonds);
    for (size_t n = 0; n < 2 * cubes->bond_count; n++)
        FXI_TRY(fxi_blame_item(fxi_need_count("a cube's index", cubes->bonds[n], 0, table->count - 1, error),
                               "bonds", n / 2, error));
    return FX_OK;
}

/* s: when it is first by itself. */
static float fxi_derez_cut(const fxi_derez_table *table, size_t cube) {
    const float release = *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube);
    return *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube) > 0
               ? fx_maxf(release, *fxi_derez_float(table, FXI_DEREZ_CUT, cube))
               : release;
}

static void fxi_derez_hasten(const fxi_derez_table *table, size_t cube, float time) {
    float *release = fxi_derez_float(table, FXI_DEREZ_RELEASE, cube);
    if (time < *release) *fxi_derez_float(table, FXI_DEREZ_CUT, cube) = *release = time;
}

/* ---- Matter ---- */

FX_LINKAGE fx_derez_matter fx_derez_matter_defaults(void) {
    fx_derez_matter matter;
    FXI_CLEAR(matter);
    matter.cookie = FXI_COOKIE(matter);
    matter.density = 2500;
    matter.friction = 0.4f;
    matter.delay = 0.25f;
    matter.delay_spread = 0.8f;
    return matter;
}

static fx_status fxi_derez_need_matter(const fx_derez_matter *matter, fx_error *error) {
    FXI_NEED_DEFAULTS(matter, fx_derez_matter_defaults);
    FXI_NEED_RANGE(matter, density, 1e-3f, 1e6f);
    FXI_NEED_RANGE(matter, friction, 0, 1e3f);
    FXI_NEED_RANGE(matter, restitution, 0, 1);
    FXI_NEED_RANGE(matter, burst, -1e3f, 1e3f);
    FXI_NEED_RANGE(matter, scatter, 0, 1e3f);
    FXI_NEED_RANGE(matter, delay, 0, 1e6f);
    FXI_NEED_RANGE(matter, delay_spread, 0, 1);
    return FX_OK;
}

static fx_status fxi_derez_add_columns(fx_points *points, fxi_derez_table *table, fx_error *error) {
    for (int c = FXI_DEREZ_RELEASE; c < FXI_DEREZ_COLUMNS; c++) {
        const int floats = fxi_derez_columns[c].components;
        FXI_TRY(fxi_points_require(points, fxi_derez_columns[c].name, floats ? FX_FLOAT32 : FX_INT32,
                                   floats ? floats : 1, error));
    }
    for (int c = 0; c < FXI_DEREZ_COLUMNS; c++)
        table->of[c] = fx_points_find(points, fxi_derez_columns[c].name);
    return FX_OK;
}

/* m^3. A solver cannot stack heavy things on very light ones. */
static float fxi_derez_bulk(const fxi_derez_table *table, size_t cube) {
    return fx_maxf(*fxi_derez_float(table, FXI_DEREZ_VOLUME, cube),
                   0.2f * table->edge * table->edge * table->edge);
}

static void fxi_derez_reset(const fx_derez_matter *matter, const fxi_derez_table *table, uint32_t cube) {
    *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube) = *fxi_derez_float(table, FXI_DEREZ_CUT, cube) = FX_FAR;
    *fxi_derez_float(table, FXI_DEREZ_DETACH, cube) = FX_FAR;
    const float luck = fx_random(matter->seed, (uint64_t)table->count << 32 | cube);
    *fxi_derez_float(table, FXI_DEREZ_DELAY, cube) =
        matter->delay * (1 + matter->delay_spread * (2 * luck - 1));
    *fxi_derez_float(table, FXI_DEREZ_MASS, cube) =
        fx_clampf(matter->density * fxi_derez_bulk(table, cube), 1 / FXI_HUGE, FXI_HUGE);
    *fxi_derez_float(table, FXI_DEREZ_FRICTION, cube) = matter->friction;
    *fxi_derez_float(table, FXI_DEREZ_RESTITUTION, cube) = matter->restitution;
    *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube) = *fxi_derez_int(table->of[FXI_DEREZ_SUPPORT], cube) = 0;
    fxi_column_set_vec3(table->of[FXI_DEREZ_KICK], cube, fx_v3(0, 0, 0));
}

/* Outward is away from a cube's neighbours, which cancel inside the body. */
static void fxi_derez_aim_kicks(const fx_derez_matter *matter, const fx_cubes *cubes,
                                const fxi_derez_table *table) {
    const fx_column *kicks = table->of[FXI_DEREZ_KICK];
    for (size_t n = 0; n < 2 * cubes->bond_count; n++) {
        const uint32_t cube = cubes->bonds[n];
        const fx_vec3 away = fx_v3_unit(
            fx_v3_sub(fxi_derez_position(table, cube), fxi_derez_position(table, cubes->bonds[n ^ 1])));
        fxi_column_set_vec3(kicks, cube, fx_v3_add(fxi_column_vec3(kicks, cube), away));
    }
    for (uint64_t cube = 0; cube < table->count; cube++) {
        const fx_vec3 outward = fxi_column_vec3(kicks, (size_t)cube);
        const float y = 2 * fx_random(matter->seed + 1, cube) - 1,
                    angle = 2 * (float)FX_PI * fx_random(matter->seed + 2, cube);
        const fx_vec3 anywhere = fx_v3(sqrtf(1 - y * y) * cosf(angle), y, sqrtf(1 - y * y) * sinf(angle));
        fxi_column_set_vec3(kicks, (size_t)cube,
                            fx_v3_madd(fx_v3_scale(anywhere, matter->scatter), outward,
                                       matter->burst / fx_maxf(fx_v3_length(outward), 1)));
    }
}

FX_LINKAGE fx_status fx_derez_prepare(const fx_derez_matter *matter, const fx_cubes *cubes, fx_error *error) {
    fxi_derez_table table;
    FXI_TRY(fxi_derez_need_matter(matter, error));
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_RELEASE, &table, error));
    FXI_TRY(fxi_derez_add_columns(cubes->points, &table, error));
    float lowest = FX_FAR;
    for (uint32_t cube = 0; cube < table.count; cube++)
        lowest = fx_minf(lowest, fxi_derez_position(&table, cube).y);
    for (uint32_t cube = 0; cube < table.count; cube++) {
        fxi_derez_reset(matter, &table, cube);
        *fxi_derez_int(table.of[FXI_DEREZ_SUPPORT], cube) =
            fxi_derez_position(&table, cube).y < lowest + 2.5f * table.edge;
    }
    fxi_derez_aim_kicks(matter, cubes, &table);
    return FX_OK;
}

/* Children must be in the order of their parents. */
static fx_status fxi_derez_find_parents(const fx_points *children, uint32_t parent_count,
                                        const fx_column **parents, fx_error *error) {
    FXI_TRY(fxi_derez_find(children, "parent", FX_INT32, 1, parents, error));
    for (size_t cube = 0; cube < children->count; cube++) {
        const double least = cube ? *fxi_derez_int(*parents, cube - 1) : 0;
        FXI_TRY(fxi_blame_item(
            fxi_need_count("parent", *fxi_derez_int(*parents, cube), least, parent_count - 1, error), "cubes",
            cube, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_derez_inherit(const fx_derez_matter *matter, const fx_points *parents,
                                      fx_points *children, fx_error *error) {
    fxi_derez_table above, table;
    const fx_column *indices;
    FXI_TRY(fxi_derez_need_matter(matter, error));
    FXI_TRY(fxi_derez_open(parents, FXI_DEREZ_COLUMNS, &above, error));
    FXI_TRY(fxi_derez_open(children, FXI_DEREZ_RELEASE, &table, error));
    if (parents == children) return FXI_FAIL(error, FX_INVALID, "parents and children are the same points");
    FXI_TRY(fxi_derez_find_parents(children, above.count, &indices, error));
    FXI_TRY(fxi_derez_add_columns(children, &table, error));
    indices = fx_points_find(children, "parent");
    for (uint32_t cube = 0; cube < table.count; cube++) {
        const size_t parent = (size_t)*fxi_derez_int(indices, cube);
        fx_derez_matter own = *matter;
        own.density = *fxi_derez_float(&above, FXI_DEREZ_MASS, parent) / fxi_derez_bulk(&above, parent);
        own.friction = *fxi_derez_float(&above, FXI_DEREZ_FRICTION, parent);
        own.restitution = *fxi_derez_float(&above, FXI_DEREZ_RESTITUTION, parent);
        fxi_derez_reset(&own, &table, cube);
        fxi_derez_hasten(&table, cube,
                         fxi_derez_cut(&above, parent) + *fxi_derez_float(&above, FXI_DEREZ_DELAY, parent));
    }
    return FX_OK;
}

/* ---- Walking the bonds ---- */

/* Each cube's neighbours, and the shortest ways from some cubes to the rest. */
typedef struct fxi_derez_graph {
    const fxi_derez_table *table;
    uint32_t *firsts, *neighbours;
    float *costs;              /* of going a metre through each cube; 0 bars it */
    float *distances;          /* FX_FAR until it is reached */
    uint32_t *sources;         /* the label of the cube that its way starts from */
    uint32_t *queue, *waiting; /* a ring of cubes to go on from, and whether each is in it */
    size_t head, tail;
} fxi_derez_graph;

#define FXI_DEREZ_EACH_NEIGHBOUR(graph, cube, at)                                                            \
    for (const uint32_t *at = (graph)->neighbours + (graph)->firsts[cube];                                   \
         at < (graph)->neighbours + (graph)->firsts[(cube) + 1];                                             \
         at++) /* NOLINT(bugprone-macro-parentheses) */

static void fxi_derez_forget_ways(fxi_derez_graph *graph) {
    fxi_fill(graph->distances, graph->table->count, FX_FAR);
    memset(graph->sources, 0, graph->table->count * sizeof *graph->sources);
}

/* Release `firsts` to free it all. */
static fx_status fxi_derez_make_graph(const fx_cubes *cubes, const fxi_derez_table *table,
                                      fxi_derez_graph *graph, fx_error *error) {
    const size_t count = table->count;
    FXI_CLEAR(*graph);
    graph->table = table;
    FXI_NEW(&cubes->points->host, graph->firsts, uint32_t, 6 * count + 2 + 2 * cubes->bond_count);
    graph->sources = graph->firsts + count + 2;
    graph->queue = graph->sources + count;
    graph->waiting = graph->queue + count;
    graph->costs = (float *)(void *)(graph->waiting + count);
    graph->distances = graph->costs + count;
    graph->neighbours = graph->waiting + 3 * count;
    /* Counted two places on and filled one place on, which leaves each start in its own place. */
    for (size_t n = 0; n < 2 * cubes->bond_count; n++) graph->firsts[cubes->bonds[n] + 2]++;
    for (size_t cube = 2; cube <= count; cube++) graph->firsts[cube] += graph->firsts[cube - 1];
    for (size_t n = 0; n < 2 * cubes->bond_count; n++)
        graph->neighbours[graph->firsts[cubes->bonds[n] + 1]++] = cubes->bonds[n ^ 1];
    fxi_fill(graph->costs, count, 1);
    fxi_derez_forget_ways(graph);
    return FX_OK;
}

static void fxi_derez_arrive(fxi_derez_graph *graph, uint32_t cube, float distance, uint32_t source) {
    if (!(distance < graph->distances[cube]) || graph->costs[cube] == 0) return;
    graph->distances[cube] = distance;
    graph->sources[cube] = source;
    if (!graph->waiting[cube]) graph->queue[graph->tail++ % graph->table->count] = cube;
    graph->waiting[cube] = 1;
}

static void fxi_derez_stride(fxi_derez_graph *graph, uint32_t from, uint32_t to) {
    const float length =
        fx_v3_distance(fxi_derez_position(graph->table, from), fxi_derez_position(graph->table, to));
    fxi_derez_arrive(graph, to, graph->distances[from] + length * (graph->costs[from] + graph->costs[to]) / 2,
                     graph->sources[from]);
}

/* Bellman and Ford's method, which on a lattice visits each cube only a few times. Cutting corners, across two bonds,
   makes a front round where it would be a diamond. */
static void fxi_derez_walk(fxi_derez_graph *graph, bool cuts_corners) {
    while (graph->head < graph->tail) {
        const uint32_t cube = graph->queue[graph->head++ % graph->table->count];
        graph->waiting[cube] = 0;
        FXI_DEREZ_EACH_NEIGHBOUR(graph, cube, next) {
            fxi_derez_stride(graph, cube, *next);
            if (!cuts_corners) continue;
            FXI_DEREZ_EACH_NEIGHBOUR(graph, *next, beyond) fxi_derez_stride(graph, cube, *beyond);
        }
    }
}

/* Among the cubes that have been reached, or among all if `graph` is NULL. */
static uint32_t fxi_derez_nearest(const fx_column *positions, uint32_t count, const fxi_derez_graph *graph,
                                  fx_vec3 p, float *distance) {
    uint32_t best = 0;
    *distance = FX_FAR;
    for (uint32_t cube = 0; cube < count; cube++) {
        const float own = graph && graph->distances[cube] == FX_FAR
                              ? FX_FAR
                              : fx_v3_distance(fxi_column_vec3(positions, cube), p);
        if (own < *distance) best = cube, *distance = own;
    }
    return best;
}

/* Near is within a tenth of the body's size, or three cubes. */
static fx_status fxi_derez_need_near(const char *what, const fxi_derez_table *table,
                                     const fx_column *positions, const fx_vec3 *p, uint32_t *cube,
                                     fx_error *error) {
    FXI_TRY(fxi_need_vec3(what, p, error));
    fx_bounds box = fx_bounds_empty();
    for (uint32_t i = 0; i < table->count; i++) box = fx_bounds_add(box, fxi_column_vec3(positions, i));
    float distance;
    *cube = fxi_derez_nearest(positions, table->count, NULL, *p, &distance);
    if (distance <= fx_maxf(3 * table->edge, fx_v3_distance(box.lo, box.hi) / 10)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "%s (%g, %g, %g) is %.3g m off the body, which lies between (%.3g, %.3g, %.3g) and "
                    "(%.3g, %.3g, %.3g)",
                    what, (double)p->x, (double)p->y, (double)p->z, (double)distance, (double)box.lo.x,
                    (double)box.lo.y, (double)box.lo.z, (double)box.hi.x, (double)box.hi.y, (double)box.hi.z);
}

/* ---- Fronts and bounds ---- */

FX_LINKAGE fx_derez_front fx_derez_front_defaults(void) {
    fx_derez_front front;
    FXI_CLEAR(front);
    front.cookie = FXI_COOKIE(front);
    front.speed = 1;
    front.reach = FX_FAR;
    front.noise = 0.5f;
    front.noise_size = 0.15f;
    front.leaps = true;
    return front;
}

static fx_status fxi_derez_find_positions(const char *owner, const fx_points *poses, size_t count,
                                          const fx_column **positions, fx_error *error) {
    if (!poses || poses->count != count) {
        return FXI_FAIL(error, FX_INVALID, "%s has %.0f points; it must have one for each of %.0f cubes",
                        owner, poses ? (double)poses->count : 0, (double)count);
    }
    return fxi_find_positions(owner, poses, FXI_RB_REACH, positions, error);
}

#define FXI_DEREZ_LEAP_LIMIT                                                                                 \
    2000 /* each searches all cubes; crumbs past these go by the straight line from the start */

static void fxi_derez_leap(fxi_derez_graph *graph, uint32_t start) {
    const fxi_derez_table *table = graph->table;
    for (uint32_t cube = 0, leaps = 0; cube < table->count; cube++) {
        if (graph->distances[cube] < FX_FAR) continue;
        float gap = fx_v3_distance(fxi_derez_position(table, cube), fxi_derez_position(table, start));
        const uint32_t from = leaps++ < FXI_DEREZ_LEAP_LIMIT
                                  ? fxi_derez_nearest(table->of[FXI_DEREZ_POSITION], table->count, graph,
                                                      fxi_derez_position(table, cube), &gap)
                                  : start;
        fxi_derez_arrive(graph, cube, graph->distances[from] + gap, 0);
        fxi_derez_walk(graph, true);
    }
}

FX_LINKAGE fx_status fx_derez_spread(const fx_derez_front *front, const fx_cubes *cubes, fx_error *error) {
    FXI_NEED_DEFAULTS(front, fx_derez_front_defaults);
    FXI_NEED_RANGE(front, start, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_POSITIVE(front, speed);
    FXI_NEED_RANGE(front, reach, 0, FX_FAR);
    FXI_NEED_RANGE(front, noise, 0, 1);
    FXI_NEED_POSITIVE(front, noise_size);
    fxi_derez_table table;
    fxi_derez_graph graph;
    uint32_t start;
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_COLUMNS, &table, error));
    const fx_column *positions = table.of[FXI_DEREZ_POSITION];
    if (front->poses)
        FXI_TRY(fxi_derez_find_positions("poses", front->poses, table.count, &positions, error));
    FXI_TRY(fxi_derez_need_near("the start point", &table, positions, &front->from, &start, error));
    FXI_TRY(fxi_derez_make_graph(cubes, &table, &graph, error));
    for (uint32_t cube = 0; cube < table.count; cube++)
        graph.costs[cube] =
            expf(3 * front->noise *
                 fx_noise(fx_v3_scale(fxi_derez_position(&table, cube), 1 / front->noise_size), front->seed));
    fxi_derez_arrive(&graph, start, 0, 0);
    fxi_derez_walk(&graph, true);
    if (front->leaps) fxi_derez_leap(&graph, start);
    for (uint32_t cube = 0; cube < table.count; cube++) {
        if (graph.distances[cube] < front->reach)
            fxi_derez_hasten(&table, cube, front->start + graph.distances[cube] / front->speed);
    }
    fxi_release(&cubes->points->host, graph.firsts);
    return FX_OK;
}

#define FXI_DEREZ_LOOKS 8 /* at a bound, in a frame */

/* The share of the frame at which each of a few cubes enters the bound; above 1 if it does not. */
static fxi_wide fxi_derez_entries(const fxi_placed *bound, const fx_column *const *ends, uint32_t first,
                                  int count, float reach) {
    fx_vec3 from[FXI_LANES], to[FXI_LANES];
    for (int l = 0; l < count; l++)
        from[l] = fxi_column_vec3(ends[0], first + (size_t)l),
        to[l] = fxi_column_vec3(ends[1], first + (size_t)l);
    const fxi_wide3 start = fxi_load3(from, count), way = fxi_w3_sub(fxi_load3(to, count), start);
    fxi_wide entries = fxi_splat(2), had = fxi_zero();
    for (int look = 0; look <= FXI_DEREZ_LOOKS; look++) {
        const float share = (float)look / FXI_DEREZ_LOOKS;
        const fxi_wide3 p = fxi_w3_along(start, way, fxi_splat(share));
        const fxi_wide distance =
            fxi_clamp(fxi_placed_distance(bound + look, &p, 0, count, reach), -FXI_HUGE, FXI_HUGE);
        const fxi_wide crossing =
            look ? fxi_offset(fxi_scale(fxi_over(distance, fxi_sub(had, distance)), 1.0f / FXI_DEREZ_LOOKS),
                              share)
                 : fxi_zero();
        entries = fxi_select(fxi_and(fxi_less(distance, fxi_zero()), fxi_less(fxi_splat(1), entries)),
                             crossing, entries);
        had = distance;
    }
    return entries;
}

FX_LINKAGE fx_status fx_derez_sweep(const fx_region *bound, const char *column, const fx_points *from,
                                    const fx_points *to, float start, float dt, fx_points *points,
                                    fx_error *error) {
    FXI_NEED(bound);
    FXI_NEED(column);
    FXI_TRY(fxi_need_region(bound, error));
    FXI_TRY(fxi_need_range("start", &start, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_need_step(NULL, dt, error));
    const bool releases = strcmp(column, "release") == 0;
    if (!releases && strcmp(column, "detach") != 0)
        return FXI_FAIL(error, FX_INVALID, "column is \"%.64s\"; it must be \"release\" or \"detach\"",
                        column);
    fxi_derez_table table;
    const fx_column *ends[2];
    FXI_TRY(fxi_derez_open(points, FXI_DEREZ_COLUMNS, &table, error));
    FXI_TRY(fxi_derez_find_positions("from", from, table.count, &ends[0], error));
    FXI_TRY(fxi_derez_find_positions("to", to, table.count, &ends[1], error));
    fxi_placed looks[FXI_DEREZ_LOOKS + 1];
    for (int look = 0; look <= FXI_DEREZ_LOOKS; look++)
        looks[look] = fxi_place(bound, dt * (float)look / FXI_DEREZ_LOOKS);
    for (uint32_t first = 0; first < table.count; first += FXI_LANES) {
        const int count = fxi_mini(FXI_LANES, (int32_t)(table.count - first));
        const fxi_wide entries = fxi_derez_entries(looks, ends, first, count, 4 * table.edge);
        for (int l = 0; l < count; l++) {
            const float time = FXI_LANE(entries, l) > 1 ? FX_FAR : start + dt * FXI_LANE(entries, l);
            float *detach = fxi_derez_float(&table, FXI_DEREZ_DETACH, first + (size_t)l);
            if (releases) fxi_derez_hasten(&table, first + (size_t)l, time);
            if (!releases) *detach = fx_minf(*detach, time);
        }
    }
    return FX_OK;
}

/* ---- Chunks ---- */

FX_LINKAGE fx_derez_chunks fx_derez_chunks_defaults(void) {
    fx_derez_chunks chunks;
    FXI_CLEAR(chunks);
    chunks.cookie = FXI_COOKIE(chunks);
    chunks.count = 60;
    chunks.hold = 0.1f;
    chunks.crumble = 0.15f;
    return chunks;
}

/* Chunks grow from random cubes, through random costs, which roughens their sides. Selection sampling (Knuth's
   algorithm S) draws just the number asked for. */
static void fxi_derez_grow_chunks(const fx_derez_chunks *chunks, fxi_derez_graph *graph) {
    const fxi_derez_table *table = graph->table;
    size_t left = 0;
    for (uint32_t cube = 0; cube < table->count; cube++) {
        const bool breaks = *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube) < FX_FAR;
        graph->costs[cube] = breaks ? 0.5f + fx_random(chunks->seed, cube) : 0;
        left += breaks;
    }
    for (uint32_t cube = 0, made = 0; cube < table->count; cube++) {
        if (graph->costs[cube] == 0) continue;
        if ((double)fx_random(chunks->seed + 1, cube) * (double)left-- < (double)(chunks->count - made))
            fxi_derez_arrive(graph, cube, 0, ++made);
    }
    fxi_derez_walk(graph, false);
    for (uint32_t cube = 0; cube < table->count; cube++)
        *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube) = (int32_t)graph->sources[cube];
}

/* Leaves each chunk's first release in `costs`, by its number less one. */
static void fxi_derez_time_chunks(fxi_derez_graph *graph) {
    const fxi_derez_table *table = graph->table;
    fxi_fill(graph->costs, table->count, FX_FAR);
    for (uint32_t cube = 0; cube < table->count; cube++) {
        const int32_t chunk = *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube);
        if (chunk)
            graph->costs[chunk - 1] =
                fx_minf(graph->costs[chunk - 1], *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube));
    }
}

/* Leaves in `distances` how deep each cube lies in its chunk. One with a face that is not bonded to its own is outside. */
static void fxi_derez_sound_chunks(fxi_derez_graph *graph) {
    const fx_column *chunks = graph->table->of[FXI_DEREZ_CHUNK];
    fxi_derez_forget_ways(graph);
    fxi_fill(graph->costs, graph->table->count, 1);
    for (uint32_t cube = 0; cube < graph->table->count; cube++) {
        int own = 0;
        FXI_DEREZ_EACH_NEIGHBOUR(graph, cube, next)
            own += *fxi_derez_int(chunks, *next) == *fxi_derez_int(chunks, cube);
        if (own < 6) fxi_derez_arrive(graph, cube, 0, 0);
    }
    fxi_derez_walk(graph, false);
}

FX_LINKAGE fx_status fx_derez_chunk(const fx_derez_chunks *chunks, const fx_cubes *cubes, fx_error *error) {
    FXI_NEED_DEFAULTS(chunks, fx_derez_chunks_defaults);
    FXI_NEED_COUNT(chunks, count, 0, FXI_RB_LIMIT);
    FXI_NEED_RANGE(chunks, hold, 0, 1e6f);
    FXI_NEED_RANGE(chunks, crumble, 0, 1e6f);
    fxi_derez_table table;
    fxi_derez_graph graph;
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_COLUMNS, &table, error));
    FXI_TRY(fxi_derez_make_graph(cubes, &table, &graph, error));
    fxi_derez_grow_chunks(chunks, &graph);
    fxi_derez_sound_chunks(&graph);
    fxi_derez_time_chunks(&graph);
    for (uint32_t cube = 0; cube < table.count; cube++) {
        const int32_t chunk = *fxi_derez_int(table.of[FXI_DEREZ_CHUNK], cube);
        if (!chunk) continue;
        /* A layer's cubes go one by one, over the time that it takes to wear through. */
        const float depth =
            fx_minf(graph.distances[cube], FXI_HUGE) + table.edge * fx_random(chunks->seed + 2, cube);
        const float release = *fxi_derez_float(&table, FXI_DEREZ_RELEASE, cube) = graph.costs[chunk - 1];
        *fxi_derez_float(&table, FXI_DEREZ_CUT, cube) =
            chunks->crumble > 1e-12f ? release + chunks->hold + depth / chunks->crumble : FX_FAR;
    }
    fxi_release(&cubes->points->host, graph.firsts);
    return FX_OK;
}

/* ==== 14 Derez stages ================================================================================= */

#define FXI_DEREZ_GAP                                                                                        \
    0.02f /* edges that a body lacks on each side, so that neighbours start clear of each other */
#define FXI_DEREZ_SLICES 4         /* times in a step at which the first stage lets cubes go */
#define FXI_DEREZ_LEAD 0x80000000u /* marks a body's tag as a lead's index, not a cube's */

typedef enum fxi_derez_state {
    FXI_DEREZ_FOLLOWING,
    FXI_DEREZ_FALLEN,
    FXI_DEREZ_BONDED,
    FXI_DEREZ_LOOSE
} fxi_derez_state;

/* Like a body, cubes, leads and poses are an id and then 32-bit numbers, with no padding. */
typedef struct fxi_derez_cube {
    uint64_t body;             /* 0 while it follows */
    fx_vec3 offset, half_size; /* m: from its lead, in the rest pose; and of its body */
    fx_vec3 kick;
    float cut, detach, mass, friction, restitution;
    uint32_t lead, state, chunk, limb, support, weld;
} fxi_derez_cube;

/* A point of the guide. Until its cubes leave it, it is a keyframed box that stands for them all. */
typedef struct fxi_derez_lead {
    uint64_t body;     /* 0 once they have */
    fx_motion motion;  /* as the guide had it, or on the way to the next */
    fx_vec3 half_size; /* m */
    float release, friction;
    uint32_t stage, fallen, moving;
} fxi_derez_lead;

typedef struct fxi_derez_joint {
    uint64_t joint; /* 0 until both cubes have fallen */
    fx_pose frame;  /* from the first cube, in the rest pose; x lies along the limb */
    float damping;  /* N m s */
    uint32_t cubes[2];
} fxi_derez_joint;

/* What fx_derez_poses lends. */
typedef struct fxi_derez_pose {
    uint64_t id;
    fx_pose pose;
    fx_vec3 velocity, spin;
    uint32_t stage, fallen, unused;
} fxi_derez_pose;

struct fx_derez {
    fx_host host;
    fx_rbd *rbd;
    double time; /* s */
    uint32_t stage;
    fx_vec3 velocity;
    float swing, ragdoll;
    fxi_buffer cubes, leads, bonds, joints, poses;
    size_t cube_count, lead_count, bond_count, joint_count;
    fxi_buffer families; /* scratch: two uint32_t a cube, if there are bonds or a rag doll */
    fx_points *view;
};

/* clang-format off */
FXI_INLINE fxi_derez_cube *fxi_derez_cubes(const fx_derez *derez) { return (fxi_derez_cube *)derez->cubes.data; }
FXI_INLINE fxi_derez_lead *fxi_derez_leads(const fx_derez *derez) { return (fxi_derez_lead *)derez->leads.data; }
FXI_INLINE fxi_derez_joint *fxi_derez_joints(const fx_derez *derez) { return (fxi_derez_joint *)derez->joints.data; }
FXI_INLINE fxi_derez_pose *fxi_derez_poses(const fx_derez *derez) { return (fxi_derez_pose *)derez->poses.data; }
/* clang-format on */

/* ---- Guides ---- */

typedef struct fxi_derez_guide {
    const fx_column *position, *orientation, *velocity, *spin, *stage,
        *fallen; /* the last two for later stages */
} fxi_derez_guide;

static fx_pose fxi_derez_guide_pose(const fxi_derez_guide *guide, size_t lead) {
    const fx_vec3 axis = fxi_column_vec3(guide->orientation, lead);
    return fx_pose_of(fxi_column_vec3(guide->position, lead),
                      fx_q4(axis.x, axis.y, axis.z, fxi_column_float(guide->orientation, lead, 3)));
}

static fx_status fxi_derez_open_guide(const fx_points *points, size_t count, uint32_t stage,
                                      fxi_derez_guide *guide, fx_error *error) {
    FXI_CLEAR(*guide);
    FXI_TRY(fxi_derez_find_positions("guide", points, count, &guide->position, error));
    FXI_TRY(fxi_find_floats(points, "orientation", 4, true, &guide->orientation, error));
    FXI_TRY(fxi_find_floats(points, "velocity", 3, true, &guide->velocity, error));
    FXI_TRY(fxi_find_floats(points, "angular_velocity", 3, true, &guide->spin, error));
    FXI_TRY(fxi_need_values("guide", guide->velocity, count, -1e9f, 1e9f, error));
    FXI_TRY(fxi_need_values("guide", guide->spin, count, -1e9f, 1e9f, error));
    for (size_t lead = 0; lead < count; lead++) {
        const fx_pose pose = fxi_derez_guide_pose(guide, lead);
        FXI_TRY(fxi_blame_item(fxi_need_pose(&pose, error), "guide", lead, error));
    }
    if (stage == 1) return FX_OK;
    FXI_TRY(fxi_derez_find(points, "stage", FX_INT32, 1, &guide->stage, error));
    return fxi_derez_find(points, "fallen", FX_INT32, 1, &guide->fallen, error);
}

static void fxi_derez_take_guide(fx_derez *derez, const fxi_derez_guide *guide) {
    for (size_t l = 0; l < derez->lead_count; l++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        const fx_motion motion = {0, fxi_derez_guide_pose(guide, l), fxi_column_vec3(guide->velocity, l),
                                  fxi_column_vec3(guide->spin, l)};
        lead->motion = motion;
        lead->stage = guide->stage ? (uint32_t)*fxi_derez_int(guide->stage, l) : 0;
        lead->fallen = guide->fallen && *fxi_derez_int(guide->fallen, l);
    }
}

/* Sets each lead on its way to the guide. One that stays still is left alone, so that what rests on it can sleep. */
static fx_status fxi_derez_steer(fx_derez *derez, const fxi_derez_guide *guide, float dt, fx_error *error) {
    for (size_t l = 0; l < derez->lead_count; l++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        if (!lead->body) continue;
        const fx_pose to = fxi_derez_guide_pose(guide, l), from = lead->motion.pose;
        const fx_quat p = from.rotation, q = to.rotation;
        const bool moves =
            !fxi_rb_is_zero(fx_v3_sub(to.position, from.position)) || p.x != q.x || p.y != q.y || p.z != q.z;
        lead->motion = fx_motion_between(from, 0, to, moves ? dt : 0);
        if (!moves && !lead->moving) continue;
        fx_body body;
        FXI_TRY(fx_rbd_get(derez->rbd, lead->body, &body, error));
        body.pose = from;
        body.velocity = lead->motion.velocity;
        body.angular_velocity = lead->motion.angular_velocity;
        FXI_TRY(fx_rbd_set(derez->rbd, lead->body, &body, error));
        lead->moving = moves;
    }
    return FX_OK;
}

/* ---- Limbs ---- */

/* A plane through a joint, and the bonds that it cuts in the limb there. */
typedef struct fxi_derez_section {
    fx_vec3 point, normal;
    uint32_t start; /* the cube nearest to the joint */
} fxi_derez_section;

FXI_INLINE float fxi_derez_height(const fxi_derez_graph *graph, const fxi_derez_section *section,
                                  uint32_t cube) {
    return fx_v3_dot(fx_v3_sub(fxi_derez_position(graph->table, cube), section->point), section->normal);
}

/* Lists in `queue` the cubes near the plane that are linked to the joint along it, and returns how many. That is the
   limb's cross-section, and not that of another which the plane happens to meet. */
static size_t fxi_derez_cross_section(fxi_derez_graph *graph, const fxi_derez_section *section, size_t most) {
    size_t count = 1;
    graph->waiting[graph->queue[0] = section->start] = 1;
    for (size_t n = 0; n < count && count < most; n++) {
        FXI_DEREZ_EACH_NEIGHBOUR(graph, graph->queue[n], next) {
            if (graph->waiting[*next] ||
                fabsf(fxi_derez_height(graph, section, *next)) > 1.4f * graph->table->edge)
                continue;
            graph->waiting[graph->queue[count++] = *next] = 1;
        }
    }
    for (size_t n = 0; n < count; n++) graph->waiting[graph->queue[n]] = 0;
    return count;
}

/* Tries planes whose normals spiral evenly over half a sphere. */
static fx_vec3 fxi_derez_thinnest_way(fxi_derez_graph *graph, fxi_derez_section section) {
    fx_vec3 best = fx_v3(0, 1, 0);
    size_t least = SIZE_MAX;
    for (int n = 0; n < 150; n++) {
        const float y = ((float)n + 0.5f) / 150, angle = 2.39996f * (float)n;
        section.normal = fx_v3(sqrtf(1 - y * y) * cosf(angle), y, sqrtf(1 - y * y) * sinf(angle));
        const size_t count = fxi_derez_cross_section(graph, &section, least);
        if (count < least) best = section.normal, least = count;
    }
    return best;
}

/* Marks the cubes of a joint's cross-section in `sources`: twice its number, and 1 more for those above the plane. */
static void fxi_derez_mark_section(fxi_derez_graph *graph, const fxi_derez_section *section,
                                   uint32_t number) {
    const size_t count = fxi_derez_cross_section(graph, section, SIZE_MAX);
    for (size_t n = 0; n < count; n++) {
        if (!graph->sources[graph->queue[n]])
            graph->sources[graph->queue[n]] =
                2 * number + (fxi_derez_height(graph, section, graph->queue[n]) > 0);
    }
}

/* A joint hangs from the cut bond that stays intact longest, and of those the nearest. False if it parts nothing. */
static bool fxi_derez_anchor(const fx_derez *derez, const fxi_derez_graph *graph,
                             const fxi_derez_section *section, uint32_t number, fxi_derez_joint *joint) {
    const fxi_derez_cube *cubes = fxi_derez_cubes(derez);
    const uint32_t *bonds = (const uint32_t *)derez->bonds.data;
    float latest = -FX_FAR, nearest = FX_FAR, masses[2] = {0, 0};
    FXI_CLEAR(*joint);
    for (size_t n = 0; n < 2 * derez->bond_count; n++) {
        const uint32_t a = bonds[n], b = bonds[n ^ 1];
        if (graph->sources[a] != 2 * number || graph->sources[b] != 2 * number + 1 ||
            cubes[a].limb == cubes[b].limb)
            continue;
        const float lasts = fx_minf(fxi_derez_leads(derez)[a].release, fxi_derez_leads(derez)[b].release);
        const float distance = fx_v3_distance(fxi_derez_position(graph->table, a), section->point);
        if (lasts < latest || (lasts == latest && distance >= nearest)) continue;
        latest = lasts, nearest = distance;
        joint->cubes[0] = a, joint->cubes[1] = b;
    }
    if (nearest == FX_FAR) return false;
    for (size_t c = 0; c < derez->cube_count; c++) {
        for (int side = 0; side < 2; side++)
            masses[side] += cubes[c].limb == cubes[joint->cubes[side]].limb ? cubes[c].mass : 0;
    }
    /* Enough to calm the lighter limb in about a second, were it a ball of its own volume on the joint. */
    const float mass = fx_minf(masses[0], masses[1]),
                size = graph->table->edge * cbrtf(mass / cubes[section->start].mass);
    const fx_vec3 x = section->normal,
                  y = fx_v3_unit(fx_v3_cross(x, fxi_unit_axis(fabsf(x.x) < 0.7f ? 0 : 1)));
    joint->damping = fx_minf(mass * size * size, FXI_HUGE);
    joint->frame = fx_pose_of(fx_v3_sub(section->point, fxi_derez_position(graph->table, joint->cubes[0])),
                              fx_quat_from_axes(x, y, fx_v3_cross(x, y)));
    return true;
}

static fx_status fxi_derez_cut_limbs(fx_derez *derez, const fx_derez_desc *desc, fxi_derez_graph *graph,
                                     fx_error *error) {
    fxi_derez_section sections[FX_DEREZ_JOINT_LIMIT];
    const fxi_derez_table *table = graph->table;
    for (uint32_t j = 0; j < desc->joint_count; j++) {
        fxi_derez_section *section = sections + j;
        FXI_TRY(fxi_blame_item(fxi_derez_need_near("the joint", table, table->of[FXI_DEREZ_POSITION],
                                                   desc->joints + j, &section->start, error),
                               "joints", j, error));
        const fx_vec3 nearest = fxi_derez_position(table, section->start);
        section->point = fx_v3_distance(nearest, desc->joints[j]) < table->edge ? desc->joints[j] : nearest;
        section->normal = fx_v3(0, 1, 0);
        section->normal = fxi_derez_thinnest_way(graph, *section);
        fxi_derez_mark_section(graph, section, j + 1);
    }
    uint32_t *limbs = graph->queue;
    for (uint32_t c = 0; c < table->count; c++) limbs[c] = c;
    for (const uint32_t *bond = desc->cubes.bonds; bond != desc->cubes.bonds + 2 * desc->cubes.bond_count;
         bond += 2) {
        if ((graph->sources[bond[0]] ^ graph->sources[bond[1]]) != 1) fxi_unite(limbs, bond[0], bond[1]);
    }
    for (uint32_t c = 0; c < table->count; c++) fxi_derez_cubes(derez)[c].limb = fxi_root(limbs, c);
    FXI_TRY(fxi_reserve(&derez->host, &derez->joints, desc->joint_count, sizeof(fxi_derez_joint), error));
    for (uint32_t j = 0; j < desc->joint_count; j++)
        derez->joint_count +=
            fxi_derez_anchor(derez, graph, sections + j, j + 1, fxi_derez_joints(derez) + derez->joint_count);
    return FX_OK;
}

static fx_status fxi_derez_find_limbs(fx_derez *derez, const fx_derez_desc *desc,
                                      const fxi_derez_table *table, fx_error *error) {
    fxi_derez_graph graph;
    if (!desc->joint_count || !desc->cubes.bond_count) return FX_OK;
    FXI_TRY(fxi_derez_make_graph(&desc->cubes, table, &graph, error));
    const fx_status status = fxi_derez_cut_limbs(derez, desc, &graph, error);
    fxi_release(&desc->cubes.points->host, graph.firsts);
    return status;
}

/* ---- Poses ---- */

static const fxi_rb_column fxi_derez_pose_columns[] = {
    {"position", FX_FLOAT32, 3, offsetof(fxi_derez_pose, pose.position)},
    {"orientation", FX_FLOAT32, 4, offsetof(fxi_derez_pose, pose.rotation)},
    {"velocity", FX_FLOAT32, 3, offsetof(fxi_derez_pose, velocity)},
    {"angular_velocity", FX_FLOAT32, 3, offsetof(fxi_derez_pose, spin)},
    {"id", FX_UINT64, 1, offsetof(fxi_derez_pose, id)},
    {"stage", FX_INT32, 1, offsetof(fxi_derez_pose, stage)},
    {"fallen", FX_INT32, 1, offsetof(fxi_derez_pose, fallen)},
    {NULL, FX_INT32, 0, 0}};

static fx_motion fxi_derez_carried(const fx_derez *derez, const fxi_derez_cube *cube) {
    fx_motion motion = fxi_derez_leads(derez)[cube->lead].motion;
    const fx_vec3 arm = fx_quat_rotate(motion.pose.rotation, cube->offset);
    motion.pose.position = fx_v3_add(motion.pose.position, arm);
    motion.velocity = fxi_rb_velocity_at(motion.velocity, motion.angular_velocity, arm);
    return motion;
}

static void fxi_derez_show_poses(fx_derez *derez) {
    for (size_t c = 0; c < derez->cube_count; c++) {
        const fxi_derez_cube *cube = fxi_derez_cubes(derez) + c;
        const fxi_derez_lead *lead = fxi_derez_leads(derez) + cube->lead;
        fxi_derez_pose *pose = fxi_derez_poses(derez) + c;
        const fx_motion motion = fxi_derez_carried(derez, cube);
        pose->pose = motion.pose, pose->velocity = motion.velocity, pose->spin = motion.angular_velocity;
        pose->stage = cube->state >= FXI_DEREZ_BONDED ? derez->stage : lead->stage;
        pose->fallen = cube->body ? cube->state == FXI_DEREZ_FALLEN : lead->fallen;
    }
    for (size_t b = 0; b < derez->rbd->body_count; b++) {
        const fxi_rb_body *body = fxi_rb_bodies(derez->rbd) + b;
        if (body->tag >= derez->cube_count) continue;
        fxi_derez_pose *pose = fxi_derez_poses(derez) + body->tag;
        pose->pose = body->pose, pose->velocity = body->velocity, pose->spin = body->spin;
    }
}

FX_LINKAGE const fx_points *fx_derez_poses(const fx_derez *derez) {
    return derez->view;
}

/* ---- Making ---- */

FX_LINKAGE fx_derez_desc fx_derez_defaults(void) {
    fx_derez_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.stage = 1;
    desc.swing = 1.2f;
    desc.ragdoll = FX_FAR;
    desc.gravity = fx_rbd_defaults().gravity;
    desc.quality = 1;
    return desc;
}

static fx_status fxi_derez_need_desc(const fx_derez_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_derez_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_COUNT(desc, stage, 1, 8);
    if ((desc->stage > 1) != (desc->parents != NULL))
        return FXI_FAIL(error, FX_INVALID, "stage is %d; later stages need parents, and the first has none",
                        desc->stage);
    const float start = (float)desc->start;
    FXI_TRY(fxi_need_range("start", &start, -FXI_HUGE, FXI_HUGE, error));
    FXI_NEED_VEC3(desc, velocity);
    FXI_NEED_COUNT(desc, joint_count, 0, desc->stage > 1 ? 0 : FX_DEREZ_JOINT_LIMIT);
    if (desc->joint_count) FXI_NEED(desc->joints);
    FXI_NEED_RANGE(desc, swing, 0, 1.5f);
    FXI_NEED_RANGE(desc, ragdoll, -FX_FAR, FX_FAR);
    FXI_NEED_RANGE(desc, quality, 0.1f, 100);
    return FX_OK;
}

/* Under gravity, a small pile is a large one with time scaled by the root of the size. */
static fx_rbd_desc fxi_derez_world_for(const fx_derez_desc *desc, float edge) {
    const float pace = fx_minf(sqrtf(edge / 0.5f), 1);
    fx_rbd_desc world = fx_rbd_defaults();
    world.origin = desc->origin;
    world.gravity = desc->gravity;
    world.host = desc->host;
    world.max_step = fx_maxf(world.max_step * pace / desc->quality, 1e-6f);
    world.parting_time *= pace / 2;
    world.bounce_speed *= pace;
    world.sleep_speed *= 3 / pace;
    world.sleep_time *= pace;
    return world;
}

FXI_INLINE fx_vec3 fxi_derez_shrink(const fxi_derez_table *table, size_t cube) {
    const fx_vec3 half = fxi_column_vec3(table->of[FXI_DEREZ_HALF_SIZE], cube);
    const float gap = FXI_DEREZ_GAP * table->edge;
    return fx_v3_max(fx_v3_sub(half, fx_v3(gap, gap, gap)), fx_v3_scale(half, 0.5f));
}

static fxi_derez_cube fxi_derez_cube_of(const fxi_derez_table *table, uint32_t index,
                                        const fxi_derez_table *leads, uint32_t lead) {
    fxi_derez_cube cube;
    FXI_CLEAR(cube);
    cube.offset = fx_v3_sub(fxi_derez_position(table, index), fxi_derez_position(leads, lead));
    cube.half_size = fxi_derez_shrink(table, index);
    cube.kick = fxi_column_vec3(table->of[FXI_DEREZ_KICK], index);
    cube.cut = fxi_derez_cut(table, index);
    cube.detach = *fxi_derez_float(table, FXI_DEREZ_DETACH, index);
    cube.mass = *fxi_derez_float(table, FXI_DEREZ_MASS, index);
    cube.friction = *fxi_derez_float(table, FXI_DEREZ_FRICTION, index);
    cube.restitution = *fxi_derez_float(table, FXI_DEREZ_RESTITUTION, index);
    cube.lead = lead;
    cube.chunk =
        table == leads ? (uint32_t)fxi_maxi(*fxi_derez_int(table->of[FXI_DEREZ_CHUNK], index), 0) : 0;
    cube.support = *fxi_derez_int(table->of[FXI_DEREZ_SUPPORT], index) != 0;
    return cube;
}

/* `leads` is `table` itself in the first stage. A parent splits as soon as any of its children is released. */
static fx_status fxi_derez_take_cubes(fx_derez *derez, const fx_points *points, const fxi_derez_table *table,
                                      const fxi_derez_table *leads, fx_error *error) {
    const fx_column *parents = NULL, *ids;
    FXI_TRY(fxi_derez_find(points, "id", FX_UINT64, 1, &ids, error));
    if (leads != table) FXI_TRY(fxi_derez_find_parents(points, leads->count, &parents, error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->cubes, derez->cube_count = table->count, sizeof(fxi_derez_cube),
                        error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->poses, table->count, sizeof(fxi_derez_pose), error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->leads, derez->lead_count = leads->count, sizeof(fxi_derez_lead),
                        error));
    memset(derez->leads.data, 0, derez->leads.size);
    memset(derez->poses.data, 0, derez->poses.size);
    for (uint32_t l = 0; l < leads->count; l++) {
        fxi_derez_leads(derez)[l].half_size = fxi_derez_shrink(leads, l);
        fxi_derez_leads(derez)[l].release = FX_FAR;
    }
    for (uint32_t c = 0; c < table->count; c++) {
        const fxi_derez_cube cube =
            fxi_derez_cube_of(table, c, leads, parents ? (uint32_t)*fxi_derez_int(parents, c) : c);
        fxi_derez_lead *lead = fxi_derez_leads(derez) + cube.lead;
        lead->release = fx_minf(lead->release, *fxi_derez_float(table, FXI_DEREZ_RELEASE, c));
        lead->friction = cube.friction;
        fxi_derez_cubes(derez)[c] = cube;
        fxi_derez_poses(derez)[c].id = *(const uint64_t *)fx_column_at(ids, c, 0);
    }
    return FX_OK;
}

static fx_status fxi_derez_add_leads(fx_derez *derez, fx_error *error) {
    fx_body body = fx_body_defaults();
    body.keyframed = true;
    for (uint32_t l = 0; l < derez->lead_count; l++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        body.shape = fx_shape_box(lead->half_size);
        body.pose = lead->motion.pose;
        body.friction = lead->friction;
        body.tag = FXI_DEREZ_LEAD | l;
        FXI_TRY(fx_rbd_add(derez->rbd, &body, &lead->body, error));
    }
    return FX_OK;
}

/* What a stage needs besides what is saved. */
static fx_status fxi_derez_finish(fx_derez *derez, fx_error *error) {
    FXI_TRY(fxi_reserve(&derez->host, &derez->families, derez->stage == 1 ? 2 * derez->cube_count : 0,
                        sizeof(uint32_t), error));
    return fxi_rb_lend(&derez->host, fxi_derez_pose_columns, derez->poses.data, derez->cube_count,
                       sizeof(fxi_derez_pose), &derez->view, error);
}

static fx_status fxi_derez_build(fx_derez *derez, const fx_derez_desc *desc, const fx_points *poses,
                                 fx_error *error) {
    fxi_derez_table table, above;
    fxi_derez_guide guide;
    FXI_TRY(fxi_derez_open_cubes(&desc->cubes, FXI_DEREZ_COLUMNS, &table, error));
    if (desc->parents) FXI_TRY(fxi_derez_open(desc->parents, FXI_DEREZ_RELEASE, &above, error));
    FXI_TRY(fxi_derez_take_cubes(derez, desc->cubes.points, &table, desc->parents ? &above : &table, error));
    FXI_TRY(fxi_derez_open_guide(poses, derez->lead_count, derez->stage, &guide, error));
    derez->bond_count = desc->parents ? 0 : desc->cubes.bond_count;
    FXI_TRY(fxi_reserve(&derez->host, &derez->bonds, derez->bond_count, 2 * sizeof(uint32_t), error));
    if (derez->bond_count)
        memcpy(derez->bonds.data, desc->cubes.bonds, 2 * derez->bond_count * sizeof(uint32_t));
    FXI_TRY(fxi_derez_find_limbs(derez, desc, &table, error));
    const fx_rbd_desc world = fxi_derez_world_for(desc, table.edge);
    FXI_TRY(fx_rbd_create(&world, &derez->rbd, error));
    fxi_derez_take_guide(derez, &guide);
    FXI_TRY(fxi_derez_add_leads(derez, error));
    fxi_derez_show_poses(derez);
    return fxi_derez_finish(derez, error);
}

FX_LINKAGE fx_status fx_derez_create(const fx_derez_desc *desc, const fx_points *guide, fx_derez **derez,
                                     fx_error *error) {
    FXI_NEED(derez);
    *derez = NULL;
    FXI_TRY(fxi_derez_need_desc(desc, error));
    fx_derez *made;
    FXI_NEW(&desc->host, made, fx_derez, 1);
    made->host = desc->host;
    made->time = desc->start;
    made->stage = (uint32_t)desc->stage;
    made->velocity = desc->parents ? fx_v3(0, 0, 0) : desc->velocity;
    made->swing = desc->swing;
    made->ragdoll = desc->parents ? FX_FAR : desc->ragdoll;
    const fx_status status = fxi_derez_build(made, desc, guide, error);
    if (status == FX_OK) *derez = made;
    if (status != FX_OK) fx_derez_destroy(made);
    return status;
}

FX_LINKAGE void fx_derez_destroy(fx_derez *derez) {
    if (!derez) return;
    fxi_buffer *buffers[] = {&derez->cubes, &derez->leads,    &derez->bonds, &derez->joints,
                             &derez->poses, &derez->families, NULL};
    for (fxi_buffer **buffer = buffers; *buffer; buffer++) fxi_buffer_free(&derez->host, *buffer);
    fx_points_destroy(derez->view);
    fx_rbd_destroy(derez->rbd);
    fxi_release(&derez->host, derez);
}

FX_LINKAGE fx_rbd *fx_derez_world(fx_derez *derez) {
    return derez->rbd;
}

FX_LINKAGE double fx_derez_time(const fx_derez *derez) {
    return derez->time;
}

/* ---- Letting go ---- */

static fx_body fxi_derez_body_of(const fx_derez *derez, uint32_t index) {
    const fxi_derez_cube *cube = fxi_derez_cubes(derez) + index;
    const fx_motion motion = fxi_derez_carried(derez, cube);
    fx_body body = fx_body_defaults();
    body.shape = fx_shape_box(cube->half_size);
    body.pose = motion.pose;
    body.velocity = motion.velocity;
    body.angular_velocity = motion.angular_velocity;
    body.mass = cube->mass;
    body.friction = cube->friction;
    body.restitution = cube->restitution;
    body.tag = index;
    return body;
}

/* Moves a cube on to a looser state. The limbs of a rag doll overlap where they bend, so they share a group. */
static fx_status fxi_derez_loosen(fx_derez *derez, uint32_t index, fxi_derez_state state, fx_error *error) {
    fxi_derez_cube *cube = fxi_derez_cubes(derez) + index;
    fx_body body = fxi_derez_body_of(derez, index);
    if (cube->body) FXI_TRY(fx_rbd_get(derez->rbd, cube->body, &body, error));
    if (state != FXI_DEREZ_FALLEN)
        body.velocity = fx_v3_add(body.velocity, fx_quat_rotate(body.pose.rotation, cube->kick));
    if (state != FXI_DEREZ_FALLEN && cube->state < FXI_DEREZ_BONDED)
        body.velocity = fx_v3_add(body.velocity, derez->velocity);
    body.group = state == FXI_DEREZ_FALLEN && derez->joint_count;
    body.weld = 0;
    FXI_TRY(cube->body ? fx_rbd_set(derez->rbd, cube->body, &body, error)
                       : fx_rbd_add(derez->rbd, &body, &cube->body, error));
    cube->state = state;
    cube->weld = 0;
    return FX_OK;
}

/* A later stage also waits until the guide has let the parent go. */
static fx_status fxi_derez_release(fx_derez *derez, float time, fx_error *error) {
    for (uint32_t c = 0; c < derez->cube_count; c++) {
        const fxi_derez_cube *cube = fxi_derez_cubes(derez) + c;
        const fxi_derez_lead *lead = fxi_derez_leads(derez) + cube->lead;
        const bool released = lead->release <= time && lead->stage + 1 == derez->stage;
        const fxi_derez_state state = !released
                                          ? derez->ragdoll <= time ? FXI_DEREZ_FALLEN : FXI_DEREZ_FOLLOWING
                                      : cube->chunk && cube->cut > time ? FXI_DEREZ_BONDED
                                                                        : FXI_DEREZ_LOOSE;
        if ((uint32_t)state > cube->state) FXI_TRY(fxi_derez_loosen(derez, c, state, error));
    }
    return FX_OK;
}

/* Unites the bonded cubes that hold together: all that follow, the fallen of one limb, and those of one chunk. */
static uint32_t *fxi_derez_find_families(const fx_derez *derez) {
    const fxi_derez_cube *cubes = fxi_derez_cubes(derez);
    uint32_t *families = (uint32_t *)derez->families.data;
    for (uint32_t c = 0; c < derez->cube_count; c++) families[c] = c;
    for (size_t n = 0; n < derez->bond_count; n++) {
        const uint32_t *bond = (const uint32_t *)derez->bonds.data + 2 * n;
        const fxi_derez_cube *a = cubes + bond[0], *b = cubes + bond[1];
        const bool holds = a->state == FXI_DEREZ_FOLLOWING ||
                           (a->state == FXI_DEREZ_FALLEN && a->limb == b->limb) ||
                           (a->state == FXI_DEREZ_BONDED && a->chunk == b->chunk);
        if (holds && a->state == b->state) fxi_unite(families, bond[0], bond[1]);
    }
    return families;
}

static fx_status fxi_derez_detach(fx_derez *derez, float time, fx_error *error) {
    enum { MAY_FALL = 1, SUPPORTED = 2 };
    const fxi_derez_cube *cubes = fxi_derez_cubes(derez);
    uint32_t *families = fxi_derez_find_families(derez), *fates = families + derez->cube_count;
    memset(fates, 0, derez->cube_count * sizeof *fates);
    for (uint32_t c = 0; c < derez->cube_count; c++)
        fates[fxi_root(families, c)] |=
            (uint32_t)((cubes[c].detach <= time ? MAY_FALL : 0) | (cubes[c].support ? SUPPORTED : 0));
    /* Room is made first, since a part that had half fallen would be judged anew. */
    FXI_TRY(fxi_rb_reserve_bodies(derez->rbd, derez->cube_count, error));
    for (uint32_t c = 0; c < derez->cube_count; c++) {
        if (cubes[c].state == FXI_DEREZ_FOLLOWING && fates[fxi_root(families, c)] == MAY_FALL)
            FXI_TRY(fxi_derez_loosen(derez, c, FXI_DEREZ_FALLEN, error));
    }
    return FX_OK;
}

/* Each family is one rigid body, so a chunk that wears through falls in two. */
static fx_status fxi_derez_weld(fx_derez *derez, fx_error *error) {
    uint32_t *families = fxi_derez_find_families(derez);
    for (uint32_t c = 0; c < derez->cube_count; c++) {
        fxi_derez_cube *cube = fxi_derez_cubes(derez) + c;
        const uint32_t weld = cube->state == FXI_DEREZ_FALLEN || cube->state == FXI_DEREZ_BONDED
                                  ? fxi_root(families, c) + 1
                                  : 0;
        if (weld == cube->weld) continue;
        fx_body body;
        FXI_TRY(fx_rbd_get(derez->rbd, cube->body, &body, error));
        body.weld = cube->weld = weld;
        FXI_TRY(fx_rbd_set(derez->rbd, cube->body, &body, error));
    }
    return FX_OK;
}

/* A joint lasts while both of its cubes are fallen and intact. */
static fx_status fxi_derez_articulate(fx_derez *derez, fxi_derez_joint *own, fx_error *error) {
    const fxi_derez_cube *a = fxi_derez_cubes(derez) + own->cubes[0],
                         *b = fxi_derez_cubes(derez) + own->cubes[1];
    const bool holds = a->state == FXI_DEREZ_FALLEN && b->state == FXI_DEREZ_FALLEN;
    if (!holds)
        return fx_rbd_has(derez->rbd, own->joint) ? fx_rbd_remove(derez->rbd, own->joint, error) : FX_OK;
    if (own->joint) return FX_OK;
    fx_body body;
    FXI_TRY(fx_rbd_get(derez->rbd, a->body, &body, error));
    fx_joint joint = fx_joint_defaults();
    joint.a = a->body;
    joint.b = b->body;
    joint.frame = fxi_rb_compose(body.pose, own->frame);
    for (int axis = 0; axis < 3; axis++) {
        joint.angular[axis] =
            fx_axis_range(axis ? -derez->swing : -derez->swing / 2, axis ? derez->swing : derez->swing / 2);
        joint.angular[axis].damping = own->damping;
    }
    return fx_rbd_join(derez->rbd, &joint, &own->joint, error);
}

/* Does all that is due by `time`. If it fails, it can be done again. */
static fx_status fxi_derez_let_go(fx_derez *derez, float time, fx_error *error) {
    FXI_TRY(fxi_derez_release(derez, time, error));
    if (derez->stage == 1) {
        FXI_TRY(fxi_derez_detach(derez, time, error));
        FXI_TRY(fxi_derez_weld(derez, error));
        for (size_t j = 0; j < derez->joint_count; j++)
            FXI_TRY(fxi_derez_articulate(derez, fxi_derez_joints(derez) + j, error));
    }
    for (size_t c = 0; c < derez->cube_count; c++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + fxi_derez_cubes(derez)[c].lead;
        if (!fxi_derez_cubes(derez)[c].body || !lead->body) continue;
        FXI_TRY(fx_rbd_remove(derez->rbd, lead->body, error));
        lead->body = 0;
    }
    return FX_OK;
}

/* ---- Stepping ---- */

/* Runs the world from `start` to `end`, in seconds from the start of the step, and brings the leads along. */
static fx_status fxi_derez_run(fx_derez *derez, const fx_scene *scene, float start, float end,
                               fx_rbd_report *report, fx_error *error) {
    const double age = derez->rbd->age;
    const fx_status status = fxi_rb_step_from(derez->rbd, scene, start, end - start, report, error);
    const float elapsed = status == FX_OK ? end - start : (float)(derez->rbd->age - age);
    derez->time += (double)elapsed;
    for (size_t l = 0; l < derez->lead_count && elapsed > 0; l++) {
        fx_motion *motion = &fxi_derez_leads(derez)[l].motion;
        if (fxi_derez_leads(derez)[l].body && fxi_derez_leads(derez)[l].moving)
            motion->pose = fxi_motion_at(*motion, elapsed).pose;
    }
    return status;
}

static fx_derez_report fxi_derez_report_of(const fx_derez *derez, fx_rbd_report world) {
    size_t counts[4] = {0, 0, 0, 0};
    for (size_t c = 0; c < derez->cube_count; c++) counts[fxi_derez_cubes(derez)[c].state]++;
    const fx_derez_report report = {world, counts[0], counts[1], counts[2], counts[3], derez->joint_count};
    return report;
}

/* The first stage's cubes leave with the speed at which their leads are really going, at the slice nearest to their time.
   Later ones leave before their leads are steered, and so with just the speeds that the stage before gave those. */
FX_LINKAGE fx_status fx_derez_step(fx_derez *derez, const fx_scene *scene, const fx_points *guide, float dt,
                                   fx_derez_report *report, fx_error *error) {
    FXI_NEED(derez);
    FXI_TRY(fxi_need_step(scene, dt, error));
    fxi_derez_guide columns;
    FXI_TRY(fxi_derez_open_guide(guide, derez->lead_count, derez->stage, &columns, error));
    const int slices = dt == 0 ? 0 : derez->stage == 1 ? FXI_DEREZ_SLICES : 1;
    fx_rbd_report world;
    FXI_CLEAR(world);
    for (int s = 0; s < slices; s++) {
        const float start = dt * (float)s / (float)slices, end = dt * (float)(s + 1) / (float)slices;
        const float due = (float)derez->time + (end - start) / 2;
        if (derez->stage > 1) FXI_TRY(fxi_derez_let_go(derez, due, error));
        if (s == 0) FXI_TRY(fxi_derez_steer(derez, &columns, dt, error));
        if (derez->stage == 1) FXI_TRY(fxi_derez_let_go(derez, due, error));
        FXI_TRY(fxi_derez_run(derez, scene, start, end, &world, error));
    }
    if (slices) fxi_derez_take_guide(derez, &columns);
    if (slices) fxi_derez_show_poses(derez);
    if (report) *report = fxi_derez_report_of(derez, world);
    return FX_OK;
}

/* ---- Saving: the stage, then its world ---- */

#define FXI_DEREZ_FORMAT 1

static bool fxi_derez_archive_lead(fxi_archive *archive, void *owner, void *item) {
    (void)owner;
    fxi_rb_archive_rest(archive, item, sizeof(fxi_derez_lead));
    return true;
}

static bool fxi_derez_archive_cube(fxi_archive *archive, void *owner, void *item) {
    const fxi_derez_cube *cube = (const fxi_derez_cube *)item;
    fxi_rb_archive_rest(archive, item, sizeof *cube);
    return cube->lead < ((const fx_derez *)owner)->lead_count && cube->state <= FXI_DEREZ_LOOSE;
}

static bool fxi_derez_archive_bond(fxi_archive *archive, void *owner, void *item) {
    const uint32_t *bond = (const uint32_t *)item;
    fxi_archive_numbers(archive, item, 2 * sizeof *bond, 4);
    return bond[0] < ((const fx_derez *)owner)->cube_count && bond[1] < ((const fx_derez *)owner)->cube_count;
}

static bool fxi_derez_archive_joint(fxi_archive *archive, void *owner, void *item) {
    fxi_derez_joint *joint = (fxi_derez_joint *)item;
    FXI_ARCHIVE_64(archive, joint->joint);
    FXI_ARCHIVE_32(archive, joint->frame);
    FXI_ARCHIVE_32(archive, joint->damping);
    return fxi_derez_archive_bond(archive, owner, joint->cubes);
}

static bool fxi_derez_archive_pose(fxi_archive *archive, void *owner, void *item) {
    (void)owner;
    fxi_rb_archive_rest(archive, item, sizeof(fxi_derez_pose));
    return true;
}

static fx_status fxi_derez_archive(fxi_archive *archive, fx_derez *derez) {
    size_t pose_count = derez->cube_count;
    fxi_archive_section(archive, "DESC");
    FXI_ARCHIVE_64(archive, derez->time);
    FXI_ARCHIVE_SMALL(archive, uint32_t, derez->stage, 8);
    FXI_ARCHIVE_32(archive, derez->velocity);
    FXI_ARCHIVE_32(archive, derez->swing);
    FXI_ARCHIVE_32(archive, derez->ragdoll);
    FXI_TRY(fxi_rb_archive_array(archive, derez, "LEAD", &derez->leads, &derez->lead_count,
                                 sizeof(fxi_derez_lead), fxi_derez_archive_lead));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "CUBE", &derez->cubes, &derez->cube_count,
                                 sizeof(fxi_derez_cube), fxi_derez_archive_cube));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "BOND", &derez->bonds, &derez->bond_count,
                                 2 * sizeof(uint32_t), fxi_derez_archive_bond));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "JOIN", &derez->joints, &derez->joint_count,
                                 sizeof(fxi_derez_joint), fxi_derez_archive_joint));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "POSE", &derez->poses, &pose_count, sizeof(fxi_derez_pose),
                                 fxi_derez_archive_pose));
    if (!pose_count || pose_count != derez->cube_count)
        fxi_archive_damaged(archive, "the cubes and poses differ in number");
    return archive->status == FX_OK && archive->loading ? fxi_derez_finish(derez, archive->error)
                                                        : archive->status;
}

FX_LINKAGE fx_status fx_derez_save(const fx_derez *derez, const fx_stream *stream, fx_error *error) {
    FXI_NEED(derez);
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "DREZ", FXI_DEREZ_FORMAT, &derez->host, error));
    FXI_TRY(fxi_archive_close(&archive, fxi_derez_archive(&archive, (fx_derez *)derez)));
    return fx_rbd_save(derez->rbd, stream, error);
}

FX_LINKAGE fx_status fx_derez_load(const fx_stream *stream, const fx_host *host, fx_derez **derez,
                                   fx_error *error) {
    FXI_NEED(derez);
    *derez = NULL;
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "DREZ", FXI_DEREZ_FORMAT, host, error));
    fx_derez *loaded = (fx_derez *)fxi_allocate(&archive.host, 1, sizeof *loaded, error);
    if (!loaded) return fxi_archive_close(&archive, FX_OUT_OF_MEMORY);
    loaded->host = archive.host;
    fx_status status = fxi_archive_close(&archive, fxi_derez_archive(&archive, loaded));
    if (status == FX_OK) status = fx_rbd_load(stream, host, &loaded->rbd, error);
    if (status == FX_OK) *derez = loaded;
    if (status != FX_OK) fx_derez_destroy(loaded);
    return status;
}

/* END OF IMPLEMENTATION */
#endif

#ifndef FX_MESH_DICE_INCLUDED
#define FX_MESH_DICE_INCLUDED
/* DECLARATIONS */

#ifdef __cplusplus
extern "C" {
#endif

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
FX_LINKAGE fx_dice_info fx_dice_describe(const fx_dice *dice);

/* A level's control points, one a piece; NULL past the last level. The dice owns them. Add columns and change values
   as you like, but not their number. A cell that holds separate bits of the body has a piece for each on level 0.
     "position", "half_size"  m: the piece's box, grown within its cell to at least 0.3 of an edge each way
     "anchor"                 m: a place inside the piece, for fx_carrier_create
     "volume"                 m^3 of the real piece
     "id"                     FX_UINT64, unique over all levels
     "whole"                  FX_INT32: 1 for a plain cube, which has only cut faces
     "parent"                 FX_INT32, past level 0: an index into the level above. Its 1 to 8 children are in a row. */
FX_LINKAGE fx_points *fx_dice_points(const fx_dice *dice, int level);
/* Two indices into level 0, the lower first, for each of the `count` pairs of pieces that share a cut face. */
FX_LINKAGE const uint32_t *fx_dice_bonds(const fx_dice *dice, size_t *count);

/* One piece, closed, in the rest pose and with its control point at 0. This and the meshes below have groups, and
   have uvs and normals if the rest mesh had. A cut face's uvs run from 0 to 1 across its cell. */
FX_LINKAGE fx_status fx_dice_piece(const fx_dice *dice, int level, size_t index, fx_mesh **mesh,
                                   fx_error *error);

/* One moment of the body's breaking. */
typedef struct fx_dice_frame {
    uint32_t cookie;
    const fx_mesh
        *animated; /* only fx_dice_intact_mesh needs it. Without normals, the rest mesh's are turned. */
    int level;     /* of the poses */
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
/* The same pieces as one mesh, with a "velocity". Without `whole_too` it leaves out the plain cubes, for you to instance. */
FX_LINKAGE fx_status fx_dice_loose_mesh(const fx_dice *dice, const fx_dice_frame *frame, bool whole_too,
                                        fx_mesh **mesh, fx_error *error);

#ifdef __cplusplus
}
#endif

/* END OF DECLARATIONS */
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_MESH_DICE_IMPLEMENTED)
#define FXI_MESH_DICE_IMPLEMENTED
/* IMPLEMENTATION */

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
#define FXI_CARRY_DEPTH                                                                                      \
    2e-3f /* of the body's diagonal: how far under the surface a point on it looks out from */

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
    FXI_NEED(rest);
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
    FXI_NEED(animated);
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
    FXI_TRY(fx_sdf_create(job->patched, &sampling, &job->field, error));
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
    fx_triangles triangles = fx_mesh_triangles(dice->rest);
    FXI_TRY(fxi_carry_tree(&dice->host, triangles, &job->given, error));
    FXI_TRY(fxi_adjacency_build(&dice->host, &triangles, &job->adjacency, error));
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
    fxi_keyset
        made; /* names each vertex past the solid's: by the two that it lies between, or by its corner */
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

FX_LINKAGE fx_dice_info fx_dice_describe(const fx_dice *dice) {
    return dice->info;
}

FX_LINKAGE fx_points *fx_dice_points(const fx_dice *dice, int level) {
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

/* END OF IMPLEMENTATION */
#endif

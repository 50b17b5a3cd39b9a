/* Sections 6 to 8 of fx_tread.h, until they are pasted into it. */
#ifndef FX_TREAD_MARKS_DRAFT
#define FX_TREAD_MARKS_DRAFT
/* DECLARATIONS */
#ifdef __cplusplus
extern "C" {
#endif

/* ==== 6 Ribbons: where tyres have touched the ground ================================================== */

#define FX_RIBBON_ROW_LIMIT 5000000 /* cross-sections, in all */
#define FX_RIBBON_SKIRT 0.35f       /* tread widths by which a ribbon reaches past each side of its tread */

/* Each value blends into the next point's. */
typedef struct fx_stroke_point {
    double time;            /* s: when the mark reaches it; never less than the last point's */
    fx_vec3 position;       /* m, local; a ground decides its height */
    float load, slip, spin; /* as in a ribbon */
} fx_stroke_point;

/* A mark drawn along a curve, with no vehicle. */
typedef struct fx_stroke {
    uint32_t cookie;
    const fx_stroke_point *points; /* two or more, joined by a smooth curve */
    size_t point_count;
    float width, radius; /* m, of the tyre that it stands for */
} fx_stroke;

typedef struct fx_ribbon_desc {
    uint32_t cookie;
    const fx_traffic *traffic; /* optional */
    double start, end;         /* s: the part of its animation that leaves marks; by default, all */
    /* Optional: a factor on a wheel's load at a time. 0 mutes it. It is called on the calling thread. */
    float (*gain)(void *user, size_t wheel, double time);
    void *user;
    const fx_stroke *strokes;
    size_t stroke_count;
    const fx_bvh *ground; /* optional, local: what strokes lie on. Wheels have the traffic's. */
    float
        tolerance; /* m by which a ribbon may stray from a curved path or ground, before a subframe is added */
    fx_host host;
} fx_ribbon_desc;

FX_LINKAGE fx_stroke fx_stroke_defaults(void); /* a car's tyre, and no points */
FX_LINKAGE fx_ribbon_desc fx_ribbon_defaults(void);

/* Makes one mesh of strips that face up, perhaps with no triangles. Beside "position", its vertices have:
     "uv"     two FX_FLOAT32: turns of the tyre, and across the tread from 0 at its left to 1 at its right
     "time"   FX_FLOAT64, s: when the tyre was there
     "load"   FX_FLOAT32: how hard it pressed; 1 is usual, and 0 leaves no mark
     "slip"   FX_FLOAT32: how much of its motion was sliding, from 0 when rolling to 1
     "spin"   FX_FLOAT32: -1 locked, 0 rolling, up to 1 spinning on the spot
     "wheel"  FX_INT32: its number in the traffic; strokes count down from -1 */
FX_LINKAGE fx_status fx_ribbons_create(const fx_ribbon_desc *desc, fx_mesh **ribbons, fx_error *error);

/* ==== 7 Marks: the ribbons as tiles of texture ======================================================== */

#define FX_MARK_TILE_LIMIT 100000
#define FX_MARK_SIDE_LIMIT 8192 /* texels along a tile, a window or a pattern */
#define FX_RESPONSE_POINT_LIMIT 16

typedef enum fx_pattern_kind {
    FX_PATTERN_ROAD,    /* ribs, cut by slanting grooves */
    FX_PATTERN_KNOBS,   /* off-road blocks */
    FX_PATTERN_CHEVRON, /* a tractor's */
    FX_PATTERN_SLICK,
    FX_PATTERN_IMAGE /* your own */
} fx_pattern_kind;

typedef struct fx_pattern {
    fx_pattern_kind kind;
    int repeats; /* round the tyre; 0 keeps the proportions of the pattern on a car's tyre */
    /* An image, which is copied: 1 where rubber touches and 0 in grooves. A row runs across the tread from its
       left, and each row is printed after the one before when the tyre rolls forward. */
    const float *values;
    int width, height;
} fx_pattern;

/* Straight lines through points of rising `at`, level past both ends. With no points it is 0. */
typedef struct fx_ramp {
    int count;
    float at[FX_RESPONSE_POINT_LIMIT], value[FX_RESPONSE_POINT_LIMIT];
} fx_ramp;

/* The sum of a ramp over a ribbon's "slip" and one over its "spin", kept within 0 to 1. */
typedef struct fx_response {
    fx_ramp slip, spin;
} fx_response;

typedef struct fx_marks_desc {
    uint32_t cookie;
    /* Copied. Any triangles will do, as after an edit. Their vertices need "uv" and "time", in either type of
       float; without "load" it is 1, and without "slip" or "spin", 0. */
    const fx_mesh *ribbons;
    fx_pattern pattern;
    fx_response presence; /* times the load: how strong the mark is */
    fx_response blur;     /* 1 smears the pattern over all of its length */
    fx_response noise;    /* 1 breaks the mark wholly into streaks */
    float noise_size;     /* m along a streak */
    uint32_t seed;
    float texel_size; /* m */
    int tile_size;    /* texels along a tile's side, with its borders */
    int border;       /* texels on each side that repeat its neighbours', so that filtering leaves no seam */
    fx_host host;
} fx_marks_desc;

/* A rectangle of a lattice on the ground, seen from above. Texel (i, j) has its centre at (i + 1/2, j + 1/2)
   times the texel size, in local x and z. */
typedef struct fx_window {
    int32_t i, j;
    int width, height;
} fx_window;

typedef struct fx_mark_tile {
    int32_t column, row; /* along x and z; it owns the texels from these times (tile_size - 2 border) */
    fx_window window;    /* with its borders */
    fx_bounds box;       /* m: the texels that it owns, and the heights of its marks */
    /* From local space to (s, t, r). s and t run from 0 to 1 over the window, s with x and t against z, so the
       first row of texels is the top of an image. r is the height over the box's middle, in metres. */
    fx_affine projection;
    double start, end;         /* s: when its first and last marks are made */
    const uint32_t *triangles; /* of the ribbons, that reach into its window, oldest first */
    size_t triangle_count;
} fx_mark_tile;

/* What tyres have left in a texel. All are 0 off the track. */
typedef enum fx_signal {
    FX_SIGNAL_PRESENCE, /* 0 to 1: how strongly tyres have passed over it */
    FX_SIGNAL_PRINT,    /* 0 to the presence: the part of that which is rubber, not groove */
    FX_SIGNAL_BERM,     /* 0 to 1: what they have pushed aside onto it */
    FX_SIGNAL_SLIP,     /* of the marks there, each over those before it */
    FX_SIGNAL_SPIN,
    FX_SIGNAL_BIRTH, /* s after the ribbons' earliest time, fx_marks_info.start: when the topmost mark was made */
    FX_SIGNAL_FIRST, /* likewise, the lowest */
    FX_SIGNALS
} fx_signal;

typedef struct fx_marks_info {
    const fx_mark_tile *tiles; /* those that any mark touches, by row and then column */
    size_t tile_count;
    double start, end; /* s, of all the ribbons */
} fx_marks_info;

/* The ribbons, sorted into tiles. It holds no texels. */
typedef struct fx_marks fx_marks;

/* For loose ground, where a rolling tyre prints: a road pattern, 4 mm texels and tiles of 512. */
FX_LINKAGE fx_marks_desc fx_marks_defaults(void);
FX_LINKAGE fx_marks_desc fx_marks_rubber(void); /* for asphalt, where little is left without slip */
/* More than FX_MARK_TILE_LIMIT tiles is FX_TOO_LARGE, and the message gives a texel size that fits. */
FX_LINKAGE fx_status fx_marks_create(const fx_marks_desc *desc, fx_marks **marks, fx_error *error);
FX_LINKAGE void fx_marks_destroy(fx_marks *marks);
FX_LINKAGE const fx_marks_info *fx_marks_describe(const fx_marks *marks);

/* Whether a tile gets any mark after `from`, up to and with `to` seconds. */
FX_LINKAGE bool fx_marks_change(const fx_marks *marks, size_t tile, double from, double to);

/* Bakes a tile's window, or any other, as it stands at `time`; FX_FAR is the end. `signals` takes FX_SIGNALS
   planes, each of packed rows along x. A texel is the same in every window. This allocates nothing and uses no
   threads, so call it for a tile on each of yours. */
FX_LINKAGE fx_status fx_marks_bake(const fx_marks *marks, fx_window window, double time, float *signals,
                                   fx_error *error);

/* ==== 8 Ground shading ================================================================================ */

/* How a ground answers marks at full presence. */
typedef struct fx_soil {
    uint32_t cookie;
    float rut;      /* m by which a tyre sinks; twice that under one that spins on the spot */
    float print;    /* m by which its rubber presses deeper than its grooves */
    float berm;     /* m: the height of the raised edges */
    float albedo;   /* a factor on the ground's colour, under rubber */
    float specular; /* and on its specular reflection */
} fx_soil;

/* What to do to the ground's own shading. Off the track, these are exactly 0, 1 and 1. */
typedef enum fx_shade {
    FX_SHADE_DISPLACEMENT, /* m, upward */
    FX_SHADE_ALBEDO,       /* a factor */
    FX_SHADE_SPECULAR,     /* a factor */
    FX_SHADES
} fx_shade;

FX_LINKAGE fx_soil fx_soil_dirt(void);
FX_LINKAGE fx_soil fx_soil_sand(void);
FX_LINKAGE fx_soil fx_soil_asphalt(void);

/* Turns FX_SIGNALS planes of `texels` floats each into FX_SHADES planes. The two may not overlap. */
FX_LINKAGE fx_status fx_soil_shade(const fx_soil *soil, const float *signals, size_t texels, float *shades,
                                   fx_error *error);

#ifdef __cplusplus
}
#endif
/* END OF DECLARATIONS */
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_TREAD_MARKS_DRAFT)
#define FXI_TREAD_MARKS_DRAFT
/* IMPLEMENTATION */
/* ==== 6 Ribbons ======================================================================================= */

#define FXI_ROW_POINTS 7     /* across a ribbon, with its two skirts */
#define FXI_SUBFRAME_DEPTH 6 /* halvings of a frame */
#define FXI_CREEP 0.5f       /* tyre radii a second: slower motion than this counts as little slip */

/* A tyre on the ground, at one moment. */
typedef struct fxi_touch {
    double at;   /* along its course: seconds for a wheel, and points for a stroke */
    double time; /* s */
    double turns;
    fx_vec3 centre, normal, forward; /* m, and unit */
    fx_vec3 heading;                 /* unit, along the ground, of its travel; zero at rest */
    float width, length;             /* m, of the contact patch */
    float lean;                      /* m by which its left side rises, for each metre */
    float load, slip, spin;
} fxi_touch;

/* One cross-section of a ribbon, from the left of its travel to the right. */
typedef struct fxi_ribbon_row {
    double time;
    fx_vec3 positions[FXI_ROW_POINTS];
    float loads[FXI_ROW_POINTS];
    float turns, slip, spin;
    int32_t wheel;
    uint16_t faces; /* a bit for each triangle that joins it to the row before */
    bool backward;  /* the tread's left is on the right */
} fxi_ribbon_row;

/* Follows one wheel or stroke after another, and lays their rows. */
typedef struct fxi_plotter {
    const fx_ribbon_desc *desc;
    const fx_bvh *ground;
    const fx_stroke *stroke; /* NULL for a wheel */
    fxi_buffer rows;
    size_t row_count;
    fxi_touch last;  /* where the ribbon has got to */
    double dug;      /* turns of the tyre when it last left a mark */
    fx_vec3 heading; /* unit: what the newest row is square to */
    fx_wheel tyre;
    int32_t wheel;
    bool laying; /* the newest row is at `last`, and the next can join it */
} fxi_plotter;

FX_LINKAGE fx_stroke fx_stroke_defaults(void) {
    fx_stroke stroke;
    FXI_CLEAR(stroke);
    stroke.cookie = FXI_COOKIE(stroke);
    stroke.width = 0.22f;
    stroke.radius = 0.33f;
    return stroke;
}

FX_LINKAGE fx_ribbon_desc fx_ribbon_defaults(void) {
    fx_ribbon_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.start = -FXI_TRAFFIC_ERA;
    desc.end = FXI_TRAFFIC_ERA;
    desc.tolerance = 0.002f;
    return desc;
}

/* ---- Touches ---- */

/* m, at `x` to the left of the tyre's middle. */
static float fxi_profile_radius(const fx_wheel *tyre, float x) {
    float at = fx_clampf(0.5f - x / fx_maxf(tyre->overall_width, 1e-9f), 0, 1) * (FX_PROFILE_POINTS - 1);
    int below = fxi_mini((int32_t)at, FX_PROFILE_POINTS - 2);
    return fx_lerpf(tyre->profile[below], tyre->profile[below + 1], at - (float)below);
}

/* m of the tyre's profile that a patch of this length takes in. The tread is its outer 3% anyway. */
static float fxi_patch_depth(const fx_wheel *tyre, float length) {
    return fx_maxf(length * length / (8 * tyre->radius), 0.03f * tyre->radius);
}

/* A squashed tyre also rolls on its shoulders. */
static float fxi_patch_width(const fx_wheel *tyre, float length) {
    float shoulder = fx_maxf(tyre->overall_width - tyre->width, 0), tread = fxi_patch_depth(tyre, 0);
    float drop = tyre->radius - fx_maxf(tyre->profile[0], tyre->profile[FX_PROFILE_POINTS - 1]);
    return tyre->width +
           shoulder * fx_minf((fxi_patch_depth(tyre, length) - tread) / fx_maxf(drop, tread), 1);
}

static fxi_touch fxi_wheel_touch_at(const fxi_plotter *plotter, double time) {
    const fx_ribbon_desc *desc = plotter->desc;
    const fx_wheel_state state = fx_traffic_wheel(desc->traffic, (size_t)plotter->wheel, time);
    float gain = desc->gain ? desc->gain(desc->user, (size_t)plotter->wheel, time) : 1;
    float tread = state.spin_rate * plotter->tyre.radius, along = fx_v3_dot(state.velocity, state.forward);
    float fastest = fx_maxf(fx_maxf(state.speed, fabsf(tread)), FXI_CREEP * plotter->tyre.radius);
    fxi_touch touch;
    touch.at = touch.time = time;
    touch.turns = state.spin / FXI_WHOLE_TURN;
    touch.centre = state.contact;
    touch.normal = state.normal;
    touch.forward = state.forward;
    touch.heading = state.has_slip ? fx_v3_unit(fxi_square_to(state.velocity, state.normal)) : fx_v3(0, 0, 0);
    touch.width = fxi_patch_width(&plotter->tyre, state.patch_length);
    touch.length = fx_maxf(state.patch_length, 0.25f * plotter->tyre.radius);
    touch.lean = fx_v3_dot(fxi_left_of(state.pose.rotation), state.normal);
    touch.load = fxi_finite(&gain) ? state.load * fx_clampf(gain, 0, FXI_HUGE) : 0;
    touch.slip = fx_minf(fx_v3_length(state.slip_velocity) / fastest, 1);
    touch.spin = fx_clampf((fabsf(tread) - fabsf(along)) / fastest, -1, 1);
    return touch;
}

/* Halves the angle between the chords on either side. */
static fx_vec3 fxi_stroke_tangent(const fx_stroke *stroke, size_t point) {
    const fx_stroke_point *here = &stroke->points[point];
    fx_vec3 in = fx_v3_sub(here->position, here[point > 0 ? -1 : 0].position);
    fx_vec3 out = fx_v3_sub(here[point + 1 < stroke->point_count ? 1 : 0].position, here->position);
    return fx_v3_unit(fx_v3_add(fx_v3_unit(in), fx_v3_unit(out)));
}

/* From the leg's first point. */
static fx_vec3 fxi_stroke_offset(const fx_stroke *stroke, size_t leg, double t) {
    fx_dvec3 chord = fx_d3_from(fx_v3_sub(stroke->points[leg + 1].position, stroke->points[leg].position));
    double length = (double)fx_v3_length(fx_v3_from(chord));
    fx_dvec3 from = fx_d3_scale(fx_d3_from(fxi_stroke_tangent(stroke, leg)), length);
    fx_dvec3 to = fx_d3_scale(fx_d3_from(fxi_stroke_tangent(stroke, leg + 1)), length);
    return fx_v3_from(fx_d3(fxi_ease(chord.x, from.x, to.x, t), fxi_ease(chord.y, from.y, to.y, t),
                            fxi_ease(chord.z, from.z, to.z, t)));
}

/* Its turns are left to fxi_plotter_reach, which knows how far it has come. */
static fxi_touch fxi_stroke_touch_at(const fxi_plotter *plotter, double at) {
    const fx_stroke *stroke = plotter->stroke;
    size_t leg = (size_t)fmin(at, (double)(stroke->point_count - 2));
    const fx_stroke_point *from = &stroke->points[leg], *to = from + 1;
    double t = at - (double)leg;
    fxi_touch touch;
    FXI_CLEAR(touch);
    touch.at = at;
    touch.time = from->time + t * (to->time - from->time);
    touch.centre = fx_v3_add(from->position, fxi_stroke_offset(stroke, leg, t));
    touch.normal = fxi_skyward();
    bool grounded = true;
    if (plotter->ground) {
        fx_hit hit = fxi_ground_below(plotter->ground, touch.centre, stroke->radius);
        if (hit.found) touch.centre = hit.position;
        if (hit.found) touch.normal = hit.normal;
        grounded = hit.found;
    }
    fx_vec3 step =
        fx_v3_sub(fxi_stroke_offset(stroke, leg, t + 0.01), fxi_stroke_offset(stroke, leg, t - 0.01));
    touch.heading = touch.forward = fx_v3_unit(fxi_square_to(step, touch.normal));
    touch.width = stroke->width;
    touch.length = stroke->radius / 2;
    touch.load = grounded ? fx_lerpf(from->load, to->load, (float)t) : 0;
    touch.slip = fx_lerpf(from->slip, to->slip, (float)t);
    touch.spin = fx_lerpf(from->spin, to->spin, (float)t);
    return touch;
}

static fxi_touch fxi_touch_at(const fxi_plotter *plotter, double at) {
    return plotter->stroke ? fxi_stroke_touch_at(plotter, at) : fxi_wheel_touch_at(plotter, at);
}

/* ---- Rows ---- */

/* Shares of the tread's width, from the left of its travel. */
static float fxi_row_share(int point) {
    const float shares[FXI_ROW_POINTS] = {-FX_RIBBON_SKIRT, 0, 0.2f, 0.5f, 0.8f, 1, 1 + FX_RIBBON_SKIRT};
    return shares[point];
}

/* A round or leaning tyre presses hardest where it is lowest. The skirts take the load of the edges. */
static void fxi_row_press(const fx_wheel *tyre, const fxi_touch *touch, fxi_ribbon_row *row) {
    float gaps[FXI_ROW_POINTS], least = FX_FAR;
    for (int i = 0; i < FXI_ROW_POINTS; i++) {
        float x = (0.5f - fx_clampf(fxi_row_share(i), 0, 1)) * (row->backward ? -touch->width : touch->width);
        gaps[i] = x * touch->lean - fxi_profile_radius(tyre, x);
        least = fx_minf(least, gaps[i]);
    }
    float clear = 3 * fxi_patch_depth(tyre, touch->length);
    for (int i = 0; i < FXI_ROW_POINTS; i++)
        row->loads[i] = touch->load * fx_maxf(1 - (gaps[i] - least) / clear, 0);
}

/* A row lies square to the travel, not to the wheel, so a sideways slide sweeps the patch's length. */
static fxi_ribbon_row fxi_row_at(const fxi_plotter *plotter, const fxi_touch *touch, fx_vec3 heading,
                                 bool backward) {
    fx_vec3 left = fx_v3_unit(fx_v3_cross(touch->normal, heading));
    float skew = fx_v3_dot(left, touch->forward), aside = fabsf(skew);
    float swept = touch->width * sqrtf(fx_maxf(1 - aside * aside, 0)) + touch->length * aside;
    fxi_ribbon_row row;
    FXI_CLEAR(row);
    row.time = touch->time;
    row.turns = (float)touch->turns;
    row.slip = touch->slip;
    row.spin = touch->spin;
    row.wheel = plotter->wheel;
    row.backward = backward;
    for (int i = 0; i < FXI_ROW_POINTS; i++) {
        fx_vec3 *p = &row.positions[i];
        *p = fx_v3_madd(touch->centre, left, (0.5f - fxi_row_share(i)) * swept);
        if (!plotter->ground) continue;
        fx_hit hit = fxi_ground_below(plotter->ground, *p, swept);
        if (hit.found && fabsf(hit.position.y - p->y) < swept) p->y = hit.position.y; /* not down a ledge */
    }
    fxi_row_press(&plotter->tyre, touch, &row);
    /* A skewed tyre ploughs the ground to the side that it points away from. */
    row.loads[(skew > 0) != backward ? 0 : FXI_ROW_POINTS - 1] *= fx_maxf(1 - 3 * aside, 0);
    return row;
}

static bool fxi_faces_up(fx_vec3 a, fx_vec3 b, fx_vec3 c) {
    return fx_v3_cross(fx_v3_sub(b, a), fx_v3_sub(c, a)).y > 0;
}

/* Two triangles lie between each pair of points. On the inside of a tight turn some would fold over ground that is
   already covered, and those are left out. */
static uint16_t fxi_faces_between(const fxi_ribbon_row *from, const fxi_ribbon_row *to) {
    uint32_t faces = 0;
    for (int i = 0; i + 1 < FXI_ROW_POINTS; i++) {
        const fx_vec3 *a = &from->positions[i], *b = &to->positions[i];
        if (fxi_faces_up(a[0], a[1], b[1])) faces |= 1u << 2 * i;
        if (fxi_faces_up(a[0], b[1], b[0])) faces |= 2u << 2 * i;
    }
    return (uint16_t)faces;
}

static const fxi_ribbon_row *fxi_newest_row(const fxi_plotter *plotter) {
    return (const fxi_ribbon_row *)plotter->rows.data + plotter->row_count - 1;
}

static fx_status fxi_need_row_count(double rows, fx_error *error) {
    if (rows <= FX_RIBBON_ROW_LIMIT) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE, "the ribbons would have over %d cross-sections; make them in parts",
                    FX_RIBBON_ROW_LIMIT);
}

static fx_status fxi_add_row(fxi_plotter *plotter, fxi_ribbon_row row, bool join, fx_error *error) {
    FXI_TRY(fxi_need_row_count((double)plotter->row_count + 1, error));
    FXI_TRY(fxi_reserve(&plotter->desc->host, &plotter->rows, plotter->row_count + 1, sizeof row, error));
    row.faces = join ? fxi_faces_between(fxi_newest_row(plotter), &row) : (uint16_t)0;
    ((fxi_ribbon_row *)plotter->rows.data)[plotter->row_count++] = row;
    return FX_OK;
}

/* The row of a part of the patch, `ahead` metres from its middle. */
static fxi_ribbon_row fxi_patch_row(const fxi_plotter *plotter, fxi_touch touch, fx_vec3 heading, float ahead,
                                    float share) {
    float along = fx_v3_dot(heading, touch.forward);
    touch.centre = fx_v3_madd(touch.centre, heading, ahead);
    touch.turns += (double)(along * ahead / plotter->tyre.radius) / FXI_WHOLE_TURN;
    touch.load *= share;
    return fxi_row_at(plotter, &touch, heading, along < 0);
}

/* ---- Strips ---- */

/* A wheel that spins on the spot sweeps nothing, but wears into its whole patch as it turns. */
static fx_status fxi_plotter_dig(fxi_plotter *plotter, const fxi_touch *touch, fx_error *error) {
    const float worn = (float)fmin(4 * fabs(touch->turns - plotter->dug), 1);
    if (touch->load <= 0 || worn < 0.1f || touch->spin < 0.5f) return FX_OK;
    plotter->last = *touch;
    plotter->dug = touch->turns;
    plotter->laying = false;
    const float stops[4] = {-0.7f, -0.3f, 0.2f, 0.5f}, shares[4] = {0, worn, worn, 0};
    for (int i = 0; i < 4; i++) {
        fxi_ribbon_row row =
            fxi_patch_row(plotter, *touch, touch->forward, stops[i] * touch->length, shares[i]);
        FXI_TRY(fxi_add_row(plotter, row, i > 0, error));
    }
    return FX_OK;
}

/* After a wait, the newest row is laid again with a later time. Otherwise the mark would creep on ahead of a
   tyre that stands still. */
static fx_status fxi_plotter_resume(fxi_plotter *plotter, fx_error *error) {
    if (!plotter->laying || fxi_newest_row(plotter)->time >= plotter->last.time) return FX_OK;
    fxi_ribbon_row row = *fxi_newest_row(plotter);
    row.time = plotter->last.time;
    fxi_row_press(&plotter->tyre, &plotter->last, &row);
    return fxi_add_row(plotter, row, false, error);
}

/* Sets out straight along the chord: at first, and again after a sharp turn or on reversing. */
static fx_status fxi_plotter_set_out(fxi_plotter *plotter, fx_vec3 chord, fx_error *error) {
    const fxi_touch *from = &plotter->last;
    const fxi_ribbon_row row = fxi_patch_row(plotter, *from, chord, 0, 1);
    const bool fades_in = !plotter->laying && from->load > 0;
    const bool pivots = plotter->laying && row.backward == fxi_newest_row(plotter)->backward &&
                        fx_v3_dot(chord, plotter->heading) > -0.7f; /* the wedge outside the turn is filled */
    if (fades_in)
        FXI_TRY(
            fxi_add_row(plotter, fxi_patch_row(plotter, *from, chord, -from->length / 2, 0), false, error));
    plotter->laying = true;
    plotter->heading = chord;
    return fxi_add_row(plotter, row, fades_in || pivots, error);
}

/* A heading takes about a patch's length to change, so a trembling animation does not shred the ribbon. */
static fx_status fxi_plotter_lay(fxi_plotter *plotter, const fxi_touch *to, fx_vec3 step, fx_error *error) {
    const fx_vec3 chord = fx_v3_unit(step), aim = fx_v3_dot(to->heading, chord) > 0.7f ? to->heading : chord;
    const float rolls = plotter->laying && fxi_newest_row(plotter)->backward ? -1.0f : 1.0f;
    if (!plotter->laying || fx_v3_dot(chord, plotter->heading) < 0.3f ||
        rolls * fx_v3_dot(plotter->heading, to->forward) < -0.5f)
        FXI_TRY(fxi_plotter_set_out(plotter, chord, error));
    plotter->heading =
        fx_v3_unit(fx_v3_lerp(plotter->heading, aim, fx_minf(fx_v3_length(step) / to->length, 1)));
    return fxi_add_row(plotter, fxi_row_at(plotter, to, plotter->heading, fxi_newest_row(plotter)->backward),
                       true, error);
}

static fx_status fxi_plotter_reach(fxi_plotter *plotter, fxi_touch touch, fx_error *error) {
    fx_vec3 step = fx_v3_sub(touch.centre, plotter->last.centre);
    float distance = fx_v3_length(fxi_square_to(step, touch.normal));
    if (plotter->stroke) {
        float treads = touch.spin < 0 ? 1 + touch.spin : 1 / (1 - 0.9f * touch.spin);
        touch.turns =
            plotter->last.turns + (double)(treads * distance / plotter->tyre.radius) / FXI_WHOLE_TURN;
    }
    const bool cliff = fabsf(step.y) > 4 * hypotf(step.x, step.z) + touch.width;
    if (cliff || (touch.load <= 0 && plotter->last.load <= 0)) {
        plotter->laying = false;
    } else if (distance < 0.05f * touch.width) {
        plotter->last.time = touch.time;
        plotter->last.load = touch.load;
        return fxi_plotter_dig(plotter, &touch, error);
    } else {
        FXI_TRY(fxi_plotter_resume(plotter, error));
        FXI_TRY(fxi_plotter_lay(plotter, &touch, step, error));
    }
    plotter->last = touch;
    plotter->dug = touch.turns;
    return FX_OK;
}

/* Whether a straight piece from a to b would miss something that happens half way. */
static bool fxi_needs_subframe(const fxi_plotter *plotter, const fxi_touch *a, const fxi_touch *middle,
                               const fxi_touch *b) {
    if (a->load <= 0 && middle->load <= 0 && b->load <= 0) return false;
    float length = fx_v3_distance(a->centre, b->centre), tolerance = plotter->desc->tolerance;
    if (length < 0.2f * a->width) return false;
    if (plotter->ground && length > 2 * a->width) return true; /* a bump might lie between the three */
    if ((a->load > 0) != (b->load > 0)) return true;           /* it takes off or lands */
    float strayed = fx_v3_distance(middle->centre, fx_v3_lerp(a->centre, b->centre, 0.5f));
    double slid =
        fabs(middle->turns - (a->turns + b->turns) / 2) * FXI_WHOLE_TURN * (double)plotter->tyre.radius;
    float loaded = fabsf(middle->load - a->load) + fabsf(b->load - middle->load);
    return strayed > tolerance || (middle->slip < 0.1f && slid > (double)tolerance) || loaded > 0.25f ||
           fabsf(middle->slip - a->slip) + fabsf(b->slip - middle->slip) > 0.25f;
}

/* Covers `from` to `to` in equal steps, each halved for as long as it needs. */
static fx_status fxi_plotter_follow(fxi_plotter *plotter, double from, double to, size_t steps,
                                    fx_error *error) {
    fxi_touch behind = fxi_touch_at(plotter, from), ahead[FXI_SUBFRAME_DEPTH + 1];
    for (size_t step = 1; step <= steps; step++) {
        double shortest = 1.5 * (to - from) / (double)(steps << FXI_SUBFRAME_DEPTH);
        ahead[0] =
            fxi_touch_at(plotter, step < steps ? from + (to - from) * (double)step / (double)steps : to);
        for (int top = 0; top >= 0;) {
            fxi_touch middle = fxi_touch_at(plotter, (behind.at + ahead[top].at) / 2);
            if (top < FXI_SUBFRAME_DEPTH && ahead[top].at - behind.at > shortest &&
                fxi_needs_subframe(plotter, &behind, &middle, &ahead[top])) {
                ahead[++top] = middle;
            } else {
                behind = ahead[top--];
                FXI_TRY(fxi_plotter_reach(plotter, behind, error));
            }
        }
    }
    return FX_OK;
}

static void fxi_plotter_begin(fxi_plotter *plotter, double at) {
    plotter->last = fxi_touch_at(plotter, at);
    plotter->dug = plotter->last.turns;
    plotter->laying = false;
}

static float fxi_stride_to(const fxi_track *track, size_t key) {
    if (key == 0 || key >= track->count) return 0;
    return fx_v3_length(fx_v3_from(fx_d3_sub(track->keys[key].position, track->keys[key - 1].position)));
}

/* At a cut in the animation, a wheel is put somewhere else without having driven there. */
static bool fxi_is_cut(const fxi_track *track, size_t key, float radius) {
    const float beside = fx_maxf(fxi_stride_to(track, key - 1), fxi_stride_to(track, key + 1));
    return track->count > 2 && fxi_stride_to(track, key) > 4 * (beside + radius);
}

/* Steps end on the animation's keys, so a ribbon is exact at every frame. */
static fx_status fxi_trace_wheel(fxi_plotter *plotter, size_t wheel, fx_error *error) {
    const fx_ribbon_desc *desc = plotter->desc;
    const fxi_track *track = &desc->traffic->hubs[wheel].track;
    double at = fmax(desc->start, track->start), end = fmin(desc->end, track->end);
    if (at >= end) return FX_OK;
    plotter->ground = desc->traffic->ground;
    plotter->stroke = NULL;
    plotter->tyre = desc->traffic->wheels[wheel];
    plotter->wheel = (int32_t)wheel;
    fxi_plotter_begin(plotter, at);
    for (size_t key = fxi_track_span_at(track, at) + 1; key < track->count && at < end; key++) {
        double next = fmin(fxi_track_time(track, key), end);
        if (fxi_is_cut(track, key, plotter->tyre.radius)) {
            fxi_plotter_begin(plotter, next);
        } else if (next > at) {
            FXI_TRY(fxi_plotter_follow(plotter, at, next, 1, error));
        }
        at = fmax(at, next);
    }
    return FX_OK;
}

static double fxi_stroke_steps(const fx_stroke *stroke, size_t leg) {
    float chord = fx_v3_distance(stroke->points[leg].position, stroke->points[leg + 1].position);
    return 4 + floor((double)chord / (2 * (double)stroke->width));
}

static fx_status fxi_trace_stroke(fxi_plotter *plotter, size_t index, fx_error *error) {
    const fx_stroke *stroke = plotter->stroke = &plotter->desc->strokes[index];
    plotter->ground = plotter->desc->ground;
    plotter->tyre.width = plotter->tyre.overall_width = stroke->width;
    plotter->tyre.radius = stroke->radius;
    for (int i = 0; i < FX_PROFILE_POINTS; i++) plotter->tyre.profile[i] = stroke->radius;
    plotter->wheel = -1 - (int32_t)index;
    fxi_plotter_begin(plotter, 0);
    for (size_t leg = 0; leg + 1 < stroke->point_count; leg++)
        FXI_TRY(fxi_plotter_follow(plotter, (double)leg, (double)leg + 1,
                                   (size_t)fxi_stroke_steps(stroke, leg), error));
    return FX_OK;
}

/* ---- The mesh ---- */

static fx_status fxi_add_ribbon_columns(fx_points *vertices, fx_error *error) {
    const fx_column columns[] = {fx_column_of("uv", FX_FLOAT32, 2),   fx_column_of("time", FX_FLOAT64, 1),
                                 fx_column_of("load", FX_FLOAT32, 1), fx_column_of("slip", FX_FLOAT32, 1),
                                 fx_column_of("spin", FX_FLOAT32, 1), fx_column_of("wheel", FX_INT32, 1)};
    for (size_t i = 0; i < sizeof columns / sizeof columns[0]; i++)
        FXI_TRY(fx_points_add(vertices, &columns[i], error));
    return FX_OK;
}

static void fxi_write_rows(const fxi_ribbon_row *rows, size_t count, fx_mesh *mesh) {
    float *uvs = (float *)fx_points_find(mesh->vertices, "uv")->data;
    double *times = (double *)fx_points_find(mesh->vertices, "time")->data;
    float *loads = (float *)fx_points_find(mesh->vertices, "load")->data;
    float *slips = (float *)fx_points_find(mesh->vertices, "slip")->data;
    float *spins = (float *)fx_points_find(mesh->vertices, "spin")->data;
    int32_t *wheels = (int32_t *)fx_points_find(mesh->vertices, "wheel")->data;
    uint32_t *corner = mesh->indices;
    for (uint32_t v = 0; v < count * FXI_ROW_POINTS; v++) {
        const fxi_ribbon_row *row = &rows[v / FXI_ROW_POINTS];
        const int point = (int)(v % FXI_ROW_POINTS);
        mesh->positions[v] = row->positions[point];
        uvs[2 * v] = row->turns;
        uvs[2 * v + 1] = row->backward ? 1 - fxi_row_share(point) : fxi_row_share(point);
        times[v] = row->time;
        loads[v] = row->loads[point];
        slips[v] = row->slip;
        spins[v] = row->spin;
        wheels[v] = row->wheel;
        const uint32_t back = v - FXI_ROW_POINTS, quad[2][3] = {{back - 1, back, v}, {back - 1, v, v - 1}};
        for (int half = 0; half < 2 && point > 0; half++) {
            if (!(row->faces >> (2 * (point - 1) + half) & 1)) continue;
            memcpy(corner, quad[half], sizeof quad[half]);
            corner += 3;
        }
    }
}

static fx_status fxi_mesh_rows(const fxi_plotter *plotter, fx_mesh **ribbons, fx_error *error) {
    const fxi_ribbon_row *rows = (const fxi_ribbon_row *)plotter->rows.data;
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.host = plotter->desc->host;
    desc.vertex_count = plotter->row_count * FXI_ROW_POINTS;
    for (size_t i = 0; i < plotter->row_count; i++) {
        for (uint32_t faces = rows[i].faces; faces; faces &= faces - 1) desc.triangle_count++;
    }
    FXI_TRY(fx_mesh_create(&desc, ribbons, error));
    FXI_TRY(fxi_add_ribbon_columns((*ribbons)->vertices, error));
    fxi_write_rows(rows, plotter->row_count, *ribbons);
    return FX_OK;
}

static fx_status fxi_need_moment(const char *name, const double *time, double earliest, fx_error *error) {
    if (fxi_finite_double(time) && *time >= earliest) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is %g s; it must be finite, and %g or later", name, *time,
                    earliest);
}

static fx_status fxi_need_stroke_point(const fx_stroke_point *point, double earliest, fx_error *error) {
    FXI_TRY(fxi_need_moment("time", &point->time, earliest, error));
    FXI_TRY(fxi_need_count("time", point->time, -FXI_TRAFFIC_ERA, FXI_TRAFFIC_ERA, error));
    FXI_NEED_VEC3(point, position);
    FXI_NEED_RANGE(point, load, 0, FXI_HUGE);
    FXI_NEED_RANGE(point, slip, 0, 1);
    FXI_NEED_RANGE(point, spin, -1, 1);
    return FX_OK;
}

static fx_status fxi_need_stroke(const fx_stroke *stroke, double *rows, fx_error *error) {
    FXI_NEED_DEFAULTS(stroke, fx_stroke_defaults);
    FXI_NEED_COUNT(stroke, point_count, 2, FX_RIBBON_ROW_LIMIT);
    FXI_NEED(stroke->points);
    FXI_NEED_POSITIVE(stroke, width);
    FXI_NEED_POSITIVE(stroke, radius);
    for (size_t i = 0; i < stroke->point_count; i++) {
        double earliest = i > 0 ? stroke->points[i - 1].time : -FXI_TRAFFIC_ERA;
        FXI_TRY(
            fxi_blame_item(fxi_need_stroke_point(&stroke->points[i], earliest, error), "points", i, error));
        if (i > 0) *rows += fxi_stroke_steps(stroke, i - 1);
    }
    return fxi_need_row_count(*rows, error);
}

static fx_status fxi_need_ribbon_desc(const fx_ribbon_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_ribbon_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_moment("start", &desc->start, -(double)FX_FAR, error));
    FXI_TRY(fxi_need_moment("end", &desc->end, desc->start, error));
    FXI_NEED_POSITIVE(desc, tolerance);
    if (desc->stroke_count > 0) FXI_NEED(desc->strokes);
    double rows = 0;
    for (size_t i = 0; i < desc->stroke_count; i++)
        FXI_TRY(fxi_blame_item(fxi_need_stroke(&desc->strokes[i], &rows, error), "strokes", i, error));
    return FX_OK;
}

static fx_status fxi_trace_all(fxi_plotter *plotter, fx_error *error) {
    const fx_ribbon_desc *desc = plotter->desc;
    size_t wheels = desc->traffic ? desc->traffic->info.wheel_count : 0, count = wheels + desc->stroke_count;
    for (size_t i = 0; i < count; i++) {
        FXI_TRY(i < wheels ? fxi_trace_wheel(plotter, i, error)
                           : fxi_trace_stroke(plotter, i - wheels, error));
        FXI_TRY(fxi_report_progress(&desc->host, (float)(i + 1) / (float)count, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_ribbons_create(const fx_ribbon_desc *desc, fx_mesh **ribbons, fx_error *error) {
    FXI_NEED(ribbons);
    *ribbons = NULL;
    FXI_TRY(fxi_need_ribbon_desc(desc, error));
    fxi_plotter plotter;
    FXI_CLEAR(plotter);
    plotter.desc = desc;
    fx_mesh *made = NULL;
    fx_status status = fxi_trace_all(&plotter, error);
    if (status == FX_OK) status = fxi_mesh_rows(&plotter, &made, error);
    fxi_buffer_free(&desc->host, &plotter.rows);
    if (status == FX_OK) *ribbons = made;
    if (status != FX_OK) fx_mesh_destroy(made);
    return status;
}

/* ==== 7 Marks ========================================================================================= */

#define FXI_PATTERN_SIDE 512           /* pixels: a larger image is averaged down */
#define FXI_TYRE_PROPORTION 9.4f       /* a car tyre's circumference over its width */
#define FXI_STREAKS 13.0f              /* across a tread */
#define FXI_CRUMBS 16.0f               /* along a streak */
#define FXI_TEXEL_REACH 1e9            /* texels from the origin */
#define FXI_TILE_ENTRY_LIMIT 100000000 /* triangles in tiles, in all */

/* What varies over a ribbon's triangle. The responses are taken at its corners. */
enum {
    FXI_MARK_U,
    FXI_MARK_V,
    FXI_MARK_TIME,
    FXI_MARK_STRENGTH,
    FXI_MARK_BLUR,
    FXI_MARK_NOISE,
    FXI_MARK_SLIP,
    FXI_MARK_SPIN,
    FXI_MARK_VALUES
};

typedef struct fxi_mark_vertex {
    double turns, time;
    fx_vec3 position;
    float across, strength, blur, noise, slip, spin;
} fxi_mark_vertex;

/* A summed-area table, so that a box of any size costs the same: a texel's footprint, or a skid's smear. */
typedef struct fxi_tread_table {
    double *sums; /* (width + 1) x (height + 1), in units of the whole pattern's area */
    int width, height, repeats;
} fxi_tread_table;

struct fx_marks {
    fx_marks_info info;
    fx_marks_desc desc;
    fxi_tread_table pattern;
    fxi_mark_vertex *vertices;
    uint32_t *indices; /* three a triangle */
    uint32_t *order;   /* the triangles that leave any mark, oldest first */
    size_t count;      /* of those */
    fxi_keyset keys;   /* of the tiles */
    fx_mark_tile *tiles;
    uint32_t *entries; /* the tiles' triangles */
};

static fx_ramp fxi_ramp_of(float from, float low, float to, float high) {
    fx_ramp ramp;
    FXI_CLEAR(ramp);
    ramp.count = 2;
    ramp.at[0] = from;
    ramp.at[1] = to;
    ramp.value[0] = low;
    ramp.value[1] = high;
    return ramp;
}

FX_LINKAGE fx_marks_desc fx_marks_defaults(void) {
    fx_marks_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.presence.slip = fxi_ramp_of(0, 0.9f, 0.3f, 1);
    desc.blur.slip = fxi_ramp_of(0.06f, 0, 0.3f, 1);
    desc.noise.slip = fxi_ramp_of(0.06f, 0.15f, 0.5f, 0.45f);
    desc.noise.spin = fxi_ramp_of(0, 0, 1, 0.2f);
    desc.noise_size = 0.6f;
    desc.texel_size = 0.004f;
    desc.tile_size = 512;
    desc.border = 8;
    return desc;
}

FX_LINKAGE fx_marks_desc fx_marks_rubber(void) {
    fx_marks_desc desc = fx_marks_defaults();
    desc.presence.slip = fxi_ramp_of(0.08f, 0.06f, 0.5f, 0.92f);
    desc.presence.spin = fxi_ramp_of(0, 0, 1, 0.08f);
    desc.noise.spin.count = 0;
    desc.noise_size = 1.5f;
    return desc;
}

/* ---- Patterns ---- */

static float fxi_fraction(float x) {
    return x - floorf(x);
}

/* Whether rubber touches at x across the tread and y along one pitch, both from 0 to 1. */
static bool fxi_pattern_touches(fx_pattern_kind kind, float x, float y) {
    float out = 2 * fabsf(x - 0.5f), stagger = x < 0.5f ? 0 : 0.5f;
    if (kind == FX_PATTERN_ROAD) {
        if (fabsf(out - 0.2f) < 0.055f || fabsf(out - 0.6f) < 0.055f) return false;
        return out < 0.2f || fxi_fraction(y + stagger + (out < 0.6f ? 1.6f : 0.5f) * out) > 0.24f;
    }
    if (kind == FX_PATTERN_KNOBS) {
        float column = floorf(4 * x), within = fxi_fraction(4 * x),
              along = fxi_fraction(y + column / 2 + out / 4);
        return along > 0.36f && (within > 0.16f || column < 1) && (within < 0.84f || column > 2);
    }
    return kind == FX_PATTERN_SLICK || fxi_fraction(y + stagger + 0.9f * out) > 0.58f;
}

/* Every pixel of the source is added to the one of the table that holds it. */
static void fxi_tread_table_fill(fxi_tread_table *table, const fx_pattern *pattern, int width, int height) {
    const ptrdiff_t stride = table->width + 1;
    for (int j = 0; j < table->height; j++) {
        const int top = j * height / table->height, bottom = (j + 1) * height / table->height;
        double row = 0;
        for (int i = 0; i < table->width; i++) {
            const int left = i * width / table->width, right = (i + 1) * width / table->width;
            const int count = (right - left) * (bottom - top);
            double sum = 0;
            for (int k = 0; k < count; k++) {
                const int x = left + k % (right - left), y = top + k / (right - left);
                if (pattern->kind == FX_PATTERN_IMAGE) {
                    sum += (double)pattern->values[y * width + x];
                } else if (fxi_pattern_touches(pattern->kind, ((float)x + 0.5f) / (float)width,
                                               ((float)y + 0.5f) / (float)height)) {
                    sum++;
                }
            }
            row += sum / ((double)count * table->width * table->height);
            table->sums[(j + 1) * stride + i + 1] = table->sums[j * stride + i + 1] + row;
        }
    }
}

static fx_status fxi_tread_table_make(const fx_host *host, const fx_pattern *pattern, fxi_tread_table *table,
                                      fx_error *error) {
    const int pitches[FX_PATTERN_IMAGE] = {36, 64, 88, 32};
    const bool image = pattern->kind == FX_PATTERN_IMAGE;
    const int width = image ? pattern->width : 128, height = image ? pattern->height : pitches[pattern->kind];
    const int fitting = (int)lroundf(FXI_TYRE_PROPORTION * (float)width / (float)height);
    table->width = fxi_mini(width, FXI_PATTERN_SIDE);
    table->height = fxi_mini(height, 4 * FXI_PATTERN_SIDE);
    table->repeats = pattern->repeats > 0 ? pattern->repeats : fxi_maxi(fitting, 1);
    FXI_NEW(host, table->sums, double, (size_t)(table->width + 1) * (size_t)(table->height + 1));
    fxi_tread_table_fill(table, pattern, width, height);
    return FX_OK;
}

/* The integral over the pattern between two of its columns, from the start of a pitch up to `y` pitches. */
static double fxi_tread_integral(const fxi_tread_table *table, const int *columns, const double *shares,
                                 double y) {
    const double pitches = floor(y), at = (y - pitches) * table->height;
    const int row = fxi_mini((int32_t)at, table->height - 1), rows[3] = {row, row + 1, table->height};
    double bands[3];
    for (int k = 0; k < 3; k++) {
        const double *sums = table->sums + rows[k] * (table->width + 1);
        const double *left = sums + columns[0], *right = sums + columns[1];
        bands[k] = right[0] + shares[1] * (right[1] - right[0]) - left[0] - shares[0] * (left[1] - left[0]);
    }
    return pitches * bands[2] + bands[0] + (at - row) * (bands[1] - bands[0]);
}

/* The share of rubber in a box: `across` of the tread's width, and `along` pitches. */
static float fxi_tread_mean(const fxi_tread_table *table, double turns, float v, float across, float along) {
    across = fx_clampf(across, 1 / (float)table->width, 1);
    const float left = fx_clampf(v - across / 2, 0, 1 - across);
    int columns[2];
    double shares[2];
    for (int side = 0; side < 2; side++) {
        const double at = ((double)left + side * (double)across) * table->width;
        columns[side] = fxi_mini((int32_t)at, table->width - 1);
        shares[side] = at - columns[side];
    }
    const double length = fmax((double)along, 1.0 / table->height), middle = turns * table->repeats;
    const double start = middle - floor(middle) - length / 2;
    const double sum = fxi_tread_integral(table, columns, shares, start + length) -
                       fxi_tread_integral(table, columns, shares, start);
    return fx_clampf((float)(sum / (length * (double)across)), 0, 1);
}

/* ---- Reading the ribbons ---- */

static float fxi_ramp_at(const fx_ramp *ramp, float x) {
    if (ramp->count == 0) return 0;
    int next = 0;
    while (next < ramp->count && ramp->at[next] < x) next++;
    if (next == 0 || next == ramp->count) return ramp->value[next == 0 ? 0 : next - 1];
    float share = (x - ramp->at[next - 1]) / (ramp->at[next] - ramp->at[next - 1]);
    return fx_lerpf(ramp->value[next - 1], ramp->value[next], share);
}

static float fxi_respond(const fx_response *response, float slip, float spin) {
    return fx_clampf(fxi_ramp_at(&response->slip, slip) + fxi_ramp_at(&response->spin, spin), 0, 1);
}

/* An edited ribbon comes back in whatever types its editor writes. */
static double fxi_column_number(const fx_column *column, size_t point, int component) {
    const void *at = fx_column_at(column, point, component);
    if (column->type == FX_FLOAT32) return (double)*(const float *)at;
    if (column->type == FX_FLOAT64) return *(const double *)at;
    return column->type == FX_INT32 ? (double)*(const int32_t *)at : (double)*(const uint64_t *)at;
}

static fx_status fxi_find_ribbon_column(const fx_mesh *ribbons, const char *name, int components, bool needed,
                                        const fx_column **found, fx_error *error) {
    const fx_column *column = *found = fx_points_find(ribbons->vertices, name);
    if (!column && !needed) return FX_OK;
    if (!column || column->components < components) {
        return FXI_FAIL(error, FX_INVALID, "the ribbons' vertices need \"%s\", of %d %s", name, components,
                        components > 1 ? "numbers" : "number");
    }
    for (size_t i = 0; i < ribbons->vertex_count * (size_t)components; i++) {
        const double value = fxi_column_number(column, i / (size_t)components, (int)(i % (size_t)components));
        if (fxi_finite_double(&value) && fabs(value) <= (double)FXI_HUGE) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "the ribbons' \"%s\" is %g at vertex %.0f; it must be finite and below %g", name,
                        value, floor((double)i / components), (double)FXI_HUGE);
    }
    return FX_OK;
}

static fx_status fxi_marks_read_vertices(fx_marks *marks, const fx_mesh *ribbons, fx_error *error) {
    const fx_column *uv, *time, *load, *slip, *spin;
    FXI_TRY(fxi_find_ribbon_column(ribbons, "uv", 2, true, &uv, error));
    FXI_TRY(fxi_find_ribbon_column(ribbons, "time", 1, true, &time, error));
    FXI_TRY(fxi_find_ribbon_column(ribbons, "load", 1, false, &load, error));
    FXI_TRY(fxi_find_ribbon_column(ribbons, "slip", 1, false, &slip, error));
    FXI_TRY(fxi_find_ribbon_column(ribbons, "spin", 1, false, &spin, error));
    const fx_marks_desc *desc = &marks->desc;
    FXI_NEW(&desc->host, marks->vertices, fxi_mark_vertex, ribbons->vertex_count);
    for (size_t i = 0; i < ribbons->vertex_count; i++) {
        fxi_mark_vertex *vertex = &marks->vertices[i];
        vertex->position = ribbons->positions[i];
        vertex->turns = fxi_column_number(uv, i, 0);
        vertex->across = (float)fxi_column_number(uv, i, 1);
        vertex->time = fxi_column_number(time, i, 0);
        vertex->slip = slip ? fx_clampf((float)fxi_column_number(slip, i, 0), 0, 1) : 0;
        vertex->spin = spin ? fx_clampf((float)fxi_column_number(spin, i, 0), -1, 1) : 0;
        vertex->strength = fxi_respond(&desc->presence, vertex->slip, vertex->spin) *
                           (load ? fx_maxf((float)fxi_column_number(load, i, 0), 0) : 1);
        vertex->blur = fxi_respond(&desc->blur, vertex->slip, vertex->spin);
        vertex->noise = fxi_respond(&desc->noise, vertex->slip, vertex->spin);
        marks->info.start = i > 0 ? fmin(marks->info.start, vertex->time) : vertex->time;
        marks->info.end = i > 0 ? fmax(marks->info.end, vertex->time) : vertex->time;
    }
    return FX_OK;
}

static const fxi_mark_vertex *fxi_mark_corner(const fx_marks *marks, uint32_t triangle, int corner) {
    return &marks->vertices[marks->indices[3 * (size_t)triangle + (size_t)corner]];
}

/* A key that sorts as the number does. */
static uint64_t fxi_ordered_bits(double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits >> 63 ? ~bits : bits | (uint64_t)1 << 63;
}

static fx_status fxi_marks_read_triangles(fx_marks *marks, const fx_mesh *ribbons, fx_error *error) {
    const fx_host *host = &marks->desc.host;
    uint64_t *keys;
    FXI_NEW(host, marks->indices, uint32_t, 3 * ribbons->triangle_count);
    FXI_NEW(host, marks->order, uint32_t, 2 * ribbons->triangle_count);
    FXI_NEW(host, keys, uint64_t, 2 * ribbons->triangle_count);
    for (uint32_t t = 0; t < ribbons->triangle_count; t++) {
        memcpy(marks->indices + 3 * (size_t)t, ribbons->indices + 3 * (size_t)t, 3 * sizeof(uint32_t));
        const fxi_mark_vertex *a = fxi_mark_corner(marks, t, 0), *b = fxi_mark_corner(marks, t, 1),
                              *c = fxi_mark_corner(marks, t, 2);
        if (a->strength + b->strength + c->strength <= 0) continue;
        keys[marks->count] = fxi_ordered_bits(fmin(a->time, fmin(b->time, c->time)));
        marks->order[marks->count++] = t;
    }
    fxi_sort(keys, marks->order, marks->count);
    fxi_release(host, keys);
    return FX_OK;
}

/* ---- Dicing ---- */

enum { FXI_SCRAP_I, FXI_SCRAP_J, FXI_SCRAP_HEIGHT, FXI_SCRAP_TIME, FXI_SCRAP_VALUES };

/* What is left of a triangle after cuts along the lattice. Its corners are in texels, metres and seconds. */
typedef struct fxi_scrap {
    double corners[8][FXI_SCRAP_VALUES];
    int count;
} fxi_scrap;

static fxi_scrap fxi_scrap_of(const fx_marks *marks, uint32_t triangle, float texel_size) {
    fxi_scrap scrap;
    scrap.count = 3;
    for (int k = 0; k < 3; k++) {
        const fxi_mark_vertex *vertex = fxi_mark_corner(marks, triangle, k);
        scrap.corners[k][FXI_SCRAP_I] = (double)vertex->position.x / (double)texel_size;
        scrap.corners[k][FXI_SCRAP_J] = (double)vertex->position.z / (double)texel_size;
        scrap.corners[k][FXI_SCRAP_HEIGHT] = (double)vertex->position.y;
        scrap.corners[k][FXI_SCRAP_TIME] = vertex->time;
    }
    return scrap;
}

/* Keeps what lies above `bound` along an axis, or with a `sign` of -1, below. */
static fxi_scrap fxi_scrap_cut(const fxi_scrap *scrap, int axis, double bound, double sign) {
    fxi_scrap kept;
    kept.count = 0;
    for (int k = 0; k < scrap->count && kept.count < 7; k++) {
        const double *a = scrap->corners[k], *b = scrap->corners[(k + 1) % scrap->count];
        const double from = sign * (a[axis] - bound), to = sign * (b[axis] - bound);
        if (from >= 0) memcpy(kept.corners[kept.count++], a, sizeof kept.corners[0]);
        if ((from >= 0) == (to >= 0)) continue;
        double *crossing = kept.corners[kept.count++];
        for (int v = 0; v < FXI_SCRAP_VALUES; v++) crossing[v] = a[v] + (b[v] - a[v]) * (from / (from - to));
    }
    return kept;
}

static fxi_scrap fxi_scrap_between(const fxi_scrap *scrap, int axis, double lo, double hi) {
    const fxi_scrap above = fxi_scrap_cut(scrap, axis, lo, 1);
    return fxi_scrap_cut(&above, axis, hi, -1);
}

static fxi_scrap fxi_scrap_in_window(const fx_marks *marks, uint32_t triangle, fx_window window) {
    const fxi_scrap whole = fxi_scrap_of(marks, triangle, marks->desc.texel_size);
    const fxi_scrap band = fxi_scrap_between(&whole, FXI_SCRAP_J, window.j, (double)window.j + window.height);
    return fxi_scrap_between(&band, FXI_SCRAP_I, window.i, (double)window.i + window.width);
}

typedef struct fxi_range {
    double lo, hi; /* empty when lo > hi */
} fxi_range;

static fxi_range fxi_no_range(void) {
    const fxi_range none = {(double)FX_FAR, -(double)FX_FAR};
    return none;
}

static fxi_range fxi_range_add(fxi_range range, double lo, double hi) {
    const fxi_range wider = {fmin(range.lo, lo), fmax(range.hi, hi)};
    return wider;
}

static fxi_range fxi_scrap_range(const fxi_scrap *scrap, int value) {
    fxi_range range = fxi_no_range();
    for (int k = 0; k < scrap->count; k++)
        range = fxi_range_add(range, scrap->corners[k][value], scrap->corners[k][value]);
    return range;
}

/* The texels along a tile's side that are its own. */
static int fxi_tile_core(const fx_marks_desc *desc) {
    return desc->tile_size - 2 * desc->border;
}

/* Walks the tiles that come within `margin` texels of a triangle, a row at a time. */
typedef struct fxi_tile_walk {
    fxi_scrap triangle;
    double core, margin;
    int32_t column, row, last_column, last_row;
} fxi_tile_walk;

static fxi_tile_walk fxi_tile_walk_over(const fx_marks *marks, uint32_t triangle, float texel_size,
                                        int margin) {
    fxi_tile_walk walk;
    walk.triangle = fxi_scrap_of(marks, triangle, texel_size);
    walk.core = fxi_tile_core(&marks->desc);
    walk.margin = margin;
    const fxi_range rows = fxi_scrap_range(&walk.triangle, FXI_SCRAP_J);
    walk.row = (int32_t)floor((rows.lo - walk.margin) / walk.core) - 1;
    walk.last_row = (int32_t)floor((rows.hi + walk.margin) / walk.core);
    walk.column = walk.last_column = 0;
    return walk;
}

static bool fxi_tile_walk_next(fxi_tile_walk *walk, uint64_t *key) {
    for (walk->column++; walk->column > walk->last_column;) {
        if (++walk->row > walk->last_row) return false;
        const double top = walk->row * walk->core;
        const fxi_scrap band = fxi_scrap_between(&walk->triangle, FXI_SCRAP_J, top - walk->margin,
                                                 top + walk->core + walk->margin);
        if (band.count == 0) continue;
        const fxi_range columns = fxi_scrap_range(&band, FXI_SCRAP_I);
        walk->column = (int32_t)floor((columns.lo - walk->margin) / walk->core);
        walk->last_column = (int32_t)floor((columns.hi + walk->margin) / walk->core);
    }
    *key = fxi_key(walk->column, 0, walk->row);
    return true;
}

/* Lists the tiles that texels of this size would need, but gives up as soon as they are too many. A tile
   within a texel of a mark is kept, since a filter reads that far. */
static fx_status fxi_marks_find_tiles(fx_marks *marks, float texel_size, float reach, bool *fits,
                                      fx_error *error) {
    const double texels = (double)reach / (double)texel_size;
    size_t entries = 0;
    fxi_keyset_clear(&marks->keys);
    *fits = texels < FXI_TEXEL_REACH && texels / fxi_tile_core(&marks->desc) < FXI_KEY_BIAS - 4;
    for (size_t t = 0; t < marks->count && *fits; t++) {
        fxi_tile_walk walk = fxi_tile_walk_over(marks, marks->order[t], texel_size, 1);
        for (uint64_t key; *fits && fxi_tile_walk_next(&walk, &key);) {
            FXI_TRY(fxi_keyset_add(&marks->desc.host, &marks->keys, key, error));
            *fits = marks->keys.count <= FX_MARK_TILE_LIMIT && ++entries <= FXI_TILE_ENTRY_LIMIT;
        }
    }
    return FX_OK;
}

/* The next larger of the sizes that a person would type. */
static float fxi_next_round_size(float size) {
    const float steps[] = {1.2f, 1.5f, 2, 2.5f, 3, 4, 5, 6, 8, 10, 12};
    const float decade = powf(10, floorf(log10f(size)));
    int step = 0;
    while (step < 10 && steps[step] * decade < 1.01f * size) step++;
    return steps[step] * decade;
}

static fx_status fxi_marks_choose_tiles(fx_marks *marks, fx_error *error) {
    float reach = 0, size = marks->desc.texel_size;
    for (size_t k = 0; k < 3 * marks->count; k++) {
        const fx_vec3 p = fxi_mark_corner(marks, marks->order[k / 3], (int)(k % 3))->position;
        reach = fx_maxf(reach, fx_maxf(fabsf(p.x), fabsf(p.z)));
    }
    bool fits;
    FXI_TRY(fxi_marks_find_tiles(marks, size, reach, &fits, error));
    if (fits) return FX_OK;
    while (!fits && size < FXI_HUGE) {
        size = fxi_next_round_size(size);
        FXI_TRY(fxi_marks_find_tiles(marks, size, reach, &fits, error));
    }
    return FXI_FAIL(error, FX_TOO_LARGE,
                    "texel_size is %g m, so the marks would need over %d tiles, %d triangles in all of them, "
                    "or too many texels from the origin; %g m would fit",
                    (double)marks->desc.texel_size, FX_MARK_TILE_LIMIT, FXI_TILE_ENTRY_LIMIT, (double)size);
}

/* Counts each tile's triangles or, once there is room for them, lists them. */
static void fxi_marks_deal(fx_marks *marks) {
    const int margin = fxi_maxi(marks->desc.border, 1);
    for (size_t t = 0; t < marks->count; t++) {
        fxi_tile_walk walk = fxi_tile_walk_over(marks, marks->order[t], marks->desc.texel_size, margin);
        for (uint64_t key; fxi_tile_walk_next(&walk, &key);) {
            const uint32_t index = fxi_keyset_find(&marks->keys, key);
            if (index == FXI_NONE) continue;
            fx_mark_tile *tile = &marks->tiles[index];
            if (marks->entries)
                marks->entries[(size_t)(tile->triangles - marks->entries) + tile->triangle_count] =
                    marks->order[t];
            tile->triangle_count++;
        }
    }
}

static fx_affine fxi_tile_projection(const fx_mark_tile *tile, float texel_size) {
    const double side = tile->window.width;
    fx_affine projection;
    FXI_CLEAR(projection);
    projection.m[0][0] = 1 / (side * (double)texel_size);
    projection.m[0][3] = -tile->window.i / side;
    projection.m[1][2] = -projection.m[0][0];
    projection.m[1][3] = 1 + tile->window.j / side;
    projection.m[2][1] = 1;
    projection.m[2][3] = -((double)tile->box.lo.y + (double)tile->box.hi.y) / 2;
    return projection;
}

static void fxi_place_mark_tile(void *user, size_t index, int worker) {
    const fx_marks *marks = (const fx_marks *)user;
    const fx_marks_desc *desc = &marks->desc;
    const int core = fxi_tile_core(desc);
    fx_mark_tile *tile = &marks->tiles[index];
    (void)worker;
    tile->column = fxi_key_at(marks->keys.keys[index], 0);
    tile->row = fxi_key_at(marks->keys.keys[index], 2);
    const fx_window window = {tile->column * core - desc->border, tile->row * core - desc->border,
                              desc->tile_size, desc->tile_size};
    const fx_window padded = {window.i - 2, window.j - 2, window.width + 4, window.height + 4};
    fxi_range heights = fxi_no_range(), times = heights;
    for (size_t t = 0; t < tile->triangle_count; t++) {
        const fxi_scrap scrap = fxi_scrap_in_window(marks, tile->triangles[t], padded);
        const fxi_range y = fxi_scrap_range(&scrap, FXI_SCRAP_HEIGHT),
                        time = fxi_scrap_range(&scrap, FXI_SCRAP_TIME);
        heights = fxi_range_add(heights, y.lo, y.hi);
        times = fxi_range_add(times, time.lo, time.hi);
    }
    const double side = core * (double)desc->texel_size;
    tile->window = window;
    tile->box =
        fx_bounds_of(fx_v3_from(fx_d3(tile->column * side, heights.lo, tile->row * side)),
                     fx_v3_from(fx_d3((tile->column + 1) * side, heights.hi, (tile->row + 1) * side)));
    tile->projection = fxi_tile_projection(tile, desc->texel_size);
    tile->start = times.lo;
    tile->end = times.hi;
}

static fx_status fxi_marks_dice(fx_marks *marks, fx_error *error) {
    const fx_host *host = &marks->desc.host;
    FXI_TRY(fxi_marks_choose_tiles(marks, error));
    const size_t count = marks->keys.count;
    if (count > 0) fxi_keyset_sort(&marks->keys);
    FXI_NEW(host, marks->tiles, fx_mark_tile, count);
    fxi_marks_deal(marks);
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += marks->tiles[i].triangle_count;
    FXI_NEW(host, marks->entries, uint32_t, total);
    for (size_t i = 0, first = 0; i < count; i++) {
        marks->tiles[i].triangles = marks->entries + first;
        first += marks->tiles[i].triangle_count;
        marks->tiles[i].triangle_count = 0;
    }
    fxi_marks_deal(marks);
    fx_parallel_for(host, count, fxi_place_mark_tile, marks);
    marks->info.tiles = marks->tiles;
    marks->info.tile_count = count;
    return FX_OK;
}

/* ---- Making marks ---- */

static fx_status fxi_need_ramp(const char *name, const char *over, const fx_ramp *ramp, fx_error *error) {
    if (ramp->count < 0 || ramp->count > FX_RESPONSE_POINT_LIMIT) {
        return FXI_FAIL(error, FX_INVALID, "%s.%s.count is %d; it must be from 0 to %d", name, over,
                        ramp->count, FX_RESPONSE_POINT_LIMIT);
    }
    for (int i = 0; i < ramp->count; i++) {
        const fx_vec3 point = fx_v3(ramp->at[i], ramp->value[i], 0);
        if (fxi_sane_vec3(&point) && (i == 0 || ramp->at[i] > ramp->at[i - 1])) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "%s.%s has %g at %g; its points must be finite, and `at` must rise", name, over,
                        (double)point.y, (double)point.x);
    }
    return FX_OK;
}

static fx_status fxi_need_response(const char *name, const fx_response *response, fx_error *error) {
    FXI_TRY(fxi_need_ramp(name, "slip", &response->slip, error));
    return fxi_need_ramp(name, "spin", &response->spin, error);
}

static fx_status fxi_need_pattern(const fx_marks_desc *desc, fx_error *error) {
    FXI_NEED_COUNT(desc, pattern.kind, FX_PATTERN_ROAD, FX_PATTERN_IMAGE);
    FXI_NEED_COUNT(desc, pattern.repeats, 0, 100000);
    if (desc->pattern.kind != FX_PATTERN_IMAGE) return FX_OK;
    FXI_NEED(desc->pattern.values);
    FXI_NEED_COUNT(desc, pattern.width, 1, FX_MARK_SIDE_LIMIT);
    FXI_NEED_COUNT(desc, pattern.height, 1, FX_MARK_SIDE_LIMIT);
    for (int i = 0; i < desc->pattern.width * desc->pattern.height; i++)
        FXI_TRY(fxi_need_range("one of pattern.values", &desc->pattern.values[i], 0, 1, error));
    return FX_OK;
}

static fx_status fxi_need_marks_desc(const fx_marks_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_marks_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED(desc->ribbons);
    const fx_triangles triangles = fx_mesh_triangles(desc->ribbons);
    if (triangles.count > 0) FXI_TRY(fxi_need_triangles(&triangles, error));
    FXI_TRY(fxi_need_pattern(desc, error));
    FXI_TRY(fxi_need_response("presence", &desc->presence, error));
    FXI_TRY(fxi_need_response("blur", &desc->blur, error));
    FXI_TRY(fxi_need_response("noise", &desc->noise, error));
    FXI_NEED_POSITIVE(desc, noise_size);
    FXI_NEED_POSITIVE(desc, texel_size);
    FXI_NEED_COUNT(desc, tile_size, 16, FX_MARK_SIDE_LIMIT);
    FXI_NEED_COUNT(desc, border, 0, floor(desc->tile_size / 4.0));
    return FX_OK;
}

FX_LINKAGE fx_status fx_marks_create(const fx_marks_desc *desc, fx_marks **marks, fx_error *error) {
    FXI_NEED(marks);
    *marks = NULL;
    FXI_TRY(fxi_need_marks_desc(desc, error));
    fx_marks *made;
    FXI_NEW(&desc->host, made, fx_marks, 1);
    made->desc = *desc;
    fx_status status = fxi_marks_read_vertices(made, desc->ribbons, error);
    if (status == FX_OK) status = fxi_marks_read_triangles(made, desc->ribbons, error);
    if (status == FX_OK) status = fxi_marks_dice(made, error);
    if (status == FX_OK) status = fxi_tread_table_make(&desc->host, &desc->pattern, &made->pattern, error);
    if (status == FX_OK) *marks = made;
    if (status != FX_OK) fx_marks_destroy(made);
    return status;
}

FX_LINKAGE void fx_marks_destroy(fx_marks *marks) {
    if (!marks) return;
    const fx_host host = marks->desc.host;
    fxi_keyset_free(&host, &marks->keys);
    fxi_release(&host, marks->pattern.sums);
    fxi_release(&host, marks->vertices);
    fxi_release(&host, marks->indices);
    fxi_release(&host, marks->order);
    fxi_release(&host, marks->tiles);
    fxi_release(&host, marks->entries);
    fxi_release(&host, marks);
}

FX_LINKAGE const fx_marks_info *fx_marks_describe(const fx_marks *marks) {
    return marks ? &marks->info : NULL;
}

/* At the very moment that a tyre reaches a triangle, it has covered none of it. */
static bool fxi_has_begun(fxi_range times, double time) {
    return times.lo < time || times.hi <= time;
}

FX_LINKAGE bool fx_marks_change(const fx_marks *marks, size_t tile, double from, double to) {
    if (!marks || tile >= marks->info.tile_count) return false;
    const fx_mark_tile *own = &marks->tiles[tile];
    for (size_t t = 0; t < own->triangle_count && own->start <= to && own->end > from && from < to; t++) {
        const fxi_scrap whole = fxi_scrap_of(marks, own->triangles[t], marks->desc.texel_size);
        fxi_range times = fxi_scrap_range(&whole, FXI_SCRAP_TIME);
        if (times.lo > to) break;
        if (times.hi <= from) continue;
        const fxi_scrap scrap = fxi_scrap_in_window(marks, own->triangles[t], own->window);
        times = fxi_scrap_range(&scrap, FXI_SCRAP_TIME);
        if (times.hi > from && fxi_has_begun(times, to)) return true;
    }
    return false;
}

/* ---- Baking ---- */

/* One triangle on its way into a window. Each value is a plane over the whole lattice, so a texel does not
   depend on which window asks for it. */
typedef struct fxi_baker {
    const fx_marks *marks;
    fx_window window;
    float *signals;
    double time;
    double i, j; /* texels: the triangle's first corner */
    double values[FXI_MARK_VALUES], along_i[FXI_MARK_VALUES], along_j[FXI_MARK_VALUES];
    fxi_range times;
    float across, along; /* a texel's footprint, in tread widths and in pitches */
} fxi_baker;

/* What one pass of a tyre does to one texel. */
typedef struct fxi_imprint {
    float cover, rubber, berm, slip, spin, age;
} fxi_imprint;

static void fxi_mark_values(const fxi_mark_vertex *vertex, double *values) {
    values[FXI_MARK_U] = vertex->turns;
    values[FXI_MARK_V] = (double)vertex->across;
    values[FXI_MARK_TIME] = vertex->time;
    values[FXI_MARK_STRENGTH] = (double)vertex->strength;
    values[FXI_MARK_BLUR] = (double)vertex->blur;
    values[FXI_MARK_NOISE] = (double)vertex->noise;
    values[FXI_MARK_SLIP] = (double)vertex->slip;
    values[FXI_MARK_SPIN] = (double)vertex->spin;
}

/* False if the triangle has no area from above. */
static bool fxi_baker_aim(fxi_baker *baker, uint32_t triangle, const fxi_scrap *scrap) {
    const double *a = scrap->corners[0], *b = scrap->corners[1], *c = scrap->corners[2];
    const double bi = b[FXI_SCRAP_I] - a[FXI_SCRAP_I], bj = b[FXI_SCRAP_J] - a[FXI_SCRAP_J],
                 ci = c[FXI_SCRAP_I] - a[FXI_SCRAP_I], cj = c[FXI_SCRAP_J] - a[FXI_SCRAP_J],
                 area = bi * cj - ci * bj;
    if (fabs(area) < 1e-9) return false;
    double second[FXI_MARK_VALUES], third[FXI_MARK_VALUES];
    fxi_mark_values(fxi_mark_corner(baker->marks, triangle, 0), baker->values);
    fxi_mark_values(fxi_mark_corner(baker->marks, triangle, 1), second);
    fxi_mark_values(fxi_mark_corner(baker->marks, triangle, 2), third);
    for (int v = 0; v < FXI_MARK_VALUES; v++) {
        const double to_b = second[v] - baker->values[v], to_c = third[v] - baker->values[v];
        baker->along_i[v] = (to_b * cj - to_c * bj) / area;
        baker->along_j[v] = (to_c * bi - to_b * ci) / area;
    }
    baker->i = a[FXI_SCRAP_I];
    baker->j = a[FXI_SCRAP_J];
    baker->across = (float)fmin(hypot(baker->along_i[FXI_MARK_V], baker->along_j[FXI_MARK_V]), 1);
    baker->along = (float)fmin(
        hypot(baker->along_i[FXI_MARK_U], baker->along_j[FXI_MARK_U]) * baker->marks->pattern.repeats, 1);
    return true;
}

/* Streaks run with the ribbon and thin the mark. Crumbs lie on the ground, and roughen its edges and berm. */
static fxi_imprint fxi_imprint_of(const fxi_baker *baker, const double *values, float streak, float crumb) {
    const float v = (float)values[FXI_MARK_V], noise = (float)values[FXI_MARK_NOISE];
    const float blur = (float)values[FXI_MARK_BLUR],
                strength = fx_clampf((float)values[FXI_MARK_STRENGTH], 0, 1);
    const float outside = fabsf(v - 0.5f) - 0.5f + 0.12f * noise * crumb; /* tread widths past the edge */
    const float inside = fx_clampf(0.5f - outside / fx_maxf(baker->across, 0.05f + 0.05f * blur), 0, 1);
    const float heap = fx_maxf(1 - fabsf(outside / (0.4f * FX_RIBBON_SKIRT) - 0.9f), 0);
    fxi_imprint imprint;
    imprint.slip = fx_clampf((float)values[FXI_MARK_SLIP], 0, 1);
    imprint.spin = fx_clampf((float)values[FXI_MARK_SPIN], -1, 1);
    imprint.cover = inside * strength * (1 - noise * fx_clampf(0.45f - 1.3f * streak, 0, 1));
    imprint.berm = heap * heap * (3 - 2 * heap) * strength * (0.55f + 0.45f * imprint.slip) *
                   (1 - fx_minf(2 * noise, 1) * fx_clampf(0.4f - crumb - 0.5f * streak, 0, 1));
    imprint.rubber = 0;
    if (imprint.cover > 0) {
        imprint.rubber = fxi_tread_mean(&baker->marks->pattern, values[FXI_MARK_U], v,
                                        fx_maxf(baker->across, 0.07f * blur), fx_maxf(baker->along, blur));
        imprint.rubber *= 1 - noise * fx_clampf(0.2f - 0.6f * crumb, 0, 1);
    }
    imprint.age = (float)(values[FXI_MARK_TIME] - baker->marks->info.start);
    return imprint;
}

/* Lays an imprint over what a texel holds or, if that is newer, under it. */
static void fxi_layer(float *texel, size_t plane, fxi_imprint imprint) {
    float *presence = texel + FX_SIGNAL_PRESENCE * plane, *print = texel + FX_SIGNAL_PRINT * plane;
    float *berm = texel + FX_SIGNAL_BERM * plane, *slip = texel + FX_SIGNAL_SLIP * plane;
    float *spin = texel + FX_SIGNAL_SPIN * plane, *birth = texel + FX_SIGNAL_BIRTH * plane;
    float *first = texel + FX_SIGNAL_FIRST * plane;
    const bool bare = *presence <= 0 && *berm <= 0, over = imprint.age >= *birth;
    const float added = over ? imprint.cover : imprint.cover * (1 - *presence);
    const float kept = over ? 1 - imprint.cover : 1;
    *first = bare ? imprint.age : fx_minf(*first, imprint.age);
    if (*presence <= 0 || (over && imprint.cover > 0)) *birth = imprint.age;
    *berm = fx_maxf(*berm * kept, over ? imprint.berm : imprint.berm * (1 - *presence));
    if (added <= 0) return;
    *presence = fx_minf(*presence * kept + added, 1);
    *print = fx_minf(*print * kept + added * imprint.rubber, *presence);
    *slip = fx_lerpf(*slip, imprint.slip, added / *presence);
    *spin = fx_lerpf(*spin, imprint.spin, added / *presence);
}

/* Up to FXI_LANES texels of row j, from column i. */
static void fxi_bake_lanes(const fxi_baker *baker, int32_t i, int32_t j, int count) {
    const fx_marks_desc *desc = &baker->marks->desc;
    const double scale = fmin((double)desc->texel_size / (double)desc->noise_size, 1);
    const double down = j + 0.5 - baker->j;
    double values[FXI_LANES][FXI_MARK_VALUES];
    float xs[FXI_LANES], vs[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) {
        const double right = i + l + 0.5 - baker->i;
        for (int v = 0; v < FXI_MARK_VALUES; v++)
            values[l][v] = baker->values[v] + down * baker->along_j[v] + right * baker->along_i[v];
        xs[l] = (float)((i + l) * scale);
        vs[l] = FXI_STREAKS * fx_clampf((float)values[l][FXI_MARK_V], -1, 2);
    }
    const fxi_wide x = fxi_load(xs), z = fxi_splat((float)(j * scale));
    const fxi_wide fine = fxi_splat(fx_minf(FXI_CRUMBS, 0.5f / (float)scale));
    const fxi_wide3 on_ribbon = fxi_w3(x, fxi_load(vs), z);
    const fxi_wide streaks = fxi_noise(&on_ribbon, desc->seed);
    /* Turned off the lattice and warped by the streaks, or crumbs would line up like stitches. */
    const fxi_wide3 on_ground =
        fxi_w3(fxi_mul(fxi_madd(fxi_scale(x, 0.8f), z, fxi_splat(0.6f)), fine), fxi_scale(streaks, 2),
               fxi_mul(fxi_madd(fxi_scale(z, 0.8f), x, fxi_splat(-0.6f)), fine));
    const fxi_wide crumbs = fxi_noise(&on_ground, desc->seed + 1);
    const fx_window window = baker->window;
    const size_t plane = (size_t)window.width * (size_t)window.height;
    float *texels = baker->signals + (size_t)(j - window.j) * (size_t)window.width + (i - window.i);
    for (int l = 0; l < count; l++) {
        double *time = &values[l][FXI_MARK_TIME];
        *time = *time < baker->times.lo ? baker->times.lo : *time > baker->times.hi ? baker->times.hi : *time;
        if (*time > baker->time) continue;
        const fxi_imprint imprint =
            fxi_imprint_of(baker, values[l], FXI_LANE(streaks, l), FXI_LANE(crumbs, l));
        if (imprint.cover > 0 || imprint.berm > 0) fxi_layer(texels + l, plane, imprint);
    }
}

/* Where a row of texel centres enters and leaves a triangle. An edge is always taken from its upper end, so
   two triangles that share it agree to the bit, and no texel is missed or printed twice. */
static fxi_range fxi_scan_row(const fxi_scrap *triangle, double j) {
    fxi_range span = fxi_no_range();
    for (int k = 0; k < 3; k++) {
        const double *a = triangle->corners[k], *b = triangle->corners[(k + 1) % 3];
        const double *top = a[FXI_SCRAP_J] < b[FXI_SCRAP_J] ? a : b,
                     *bottom = a[FXI_SCRAP_J] < b[FXI_SCRAP_J] ? b : a;
        if (j < top[FXI_SCRAP_J] || j >= bottom[FXI_SCRAP_J]) continue;
        const double i =
            top[FXI_SCRAP_I] + (bottom[FXI_SCRAP_I] - top[FXI_SCRAP_I]) *
                                   ((j - top[FXI_SCRAP_J]) / (bottom[FXI_SCRAP_J] - top[FXI_SCRAP_J]));
        span = fxi_range_add(span, i, i);
    }
    return span;
}

/* The first texel whose centre is at or past a place, kept within a window's side. */
static int32_t fxi_texel_from(double at, int32_t first, int count) {
    return (int32_t)fmin(fmax(ceil(at - 0.5), first), (double)first + count);
}

static void fxi_bake_triangle(fxi_baker *baker, uint32_t triangle) {
    const fx_window window = baker->window;
    const fxi_scrap scrap = fxi_scrap_of(baker->marks, triangle, baker->marks->desc.texel_size);
    const fxi_range columns = fxi_scrap_range(&scrap, FXI_SCRAP_I),
                    rows = fxi_scrap_range(&scrap, FXI_SCRAP_J);
    const int32_t top = fxi_texel_from(rows.lo, window.j, window.height);
    const int32_t bottom = fxi_texel_from(rows.hi, window.j, window.height);
    baker->times = fxi_scrap_range(&scrap, FXI_SCRAP_TIME);
    if (top == bottom || columns.hi < window.i || columns.lo > (double)window.i + window.width) return;
    if (!fxi_has_begun(baker->times, baker->time) || !fxi_baker_aim(baker, triangle, &scrap)) return;
    for (int32_t j = top; j < bottom; j++) {
        const fxi_range span = fxi_scan_row(&scrap, j + 0.5);
        const int32_t end = fxi_texel_from(span.hi, window.i, window.width);
        for (int32_t i = fxi_texel_from(span.lo, window.i, window.width); i < end; i += FXI_LANES)
            fxi_bake_lanes(baker, i, j, fxi_mini(end - i, FXI_LANES));
    }
}

/* The tile whose window holds all of this one, or NULL. */
static const fx_mark_tile *fxi_tile_round(const fx_marks *marks, fx_window window) {
    const double core = fxi_tile_core(&marks->desc);
    const double column = floor((window.i + window.width / 2.0) / core),
                 row = floor((window.j + window.height / 2.0) / core);
    if (fmax(fabs(column), fabs(row)) >= FXI_KEY_BIAS) return NULL;
    const uint32_t index = fxi_keyset_find(&marks->keys, fxi_key((int32_t)column, 0, (int32_t)row));
    if (index == FXI_NONE) return NULL;
    const fx_window own = marks->tiles[index].window;
    const bool holds = window.i >= own.i && window.i + window.width <= own.i + own.width &&
                       window.j >= own.j && window.j + window.height <= own.j + own.height;
    return holds ? &marks->tiles[index] : NULL;
}

FX_LINKAGE fx_status fx_marks_bake(const fx_marks *marks, fx_window window, double time, float *signals,
                                   fx_error *error) {
    FXI_NEED(marks);
    FXI_NEED(signals);
    FXI_TRY(fxi_need_count("window.i", window.i, -2 * FXI_TEXEL_REACH, 2 * FXI_TEXEL_REACH, error));
    FXI_TRY(fxi_need_count("window.j", window.j, -2 * FXI_TEXEL_REACH, 2 * FXI_TEXEL_REACH, error));
    FXI_TRY(fxi_need_count("window.width", window.width, 1, FX_MARK_SIDE_LIMIT, error));
    FXI_TRY(fxi_need_count("window.height", window.height, 1, FX_MARK_SIDE_LIMIT, error));
    FXI_TRY(fxi_need_moment("time", &time, -(double)FX_FAR, error));
    memset(signals, 0, FX_SIGNALS * (size_t)window.width * (size_t)window.height * sizeof *signals);
    fxi_baker baker;
    FXI_CLEAR(baker);
    baker.marks = marks;
    baker.window = window;
    baker.signals = signals;
    baker.time = time;
    const fx_mark_tile *tile = fxi_tile_round(marks, window);
    const uint32_t *triangles = tile ? tile->triangles : marks->order;
    for (size_t t = 0; t < (tile ? tile->triangle_count : marks->count); t++)
        fxi_bake_triangle(&baker, triangles[t]);
    return FX_OK;
}

/* ==== 8 Ground shading ================================================================================ */

static fx_soil fxi_soil_of(float rut, float print, float berm, float albedo, float specular) {
    fx_soil soil = {FXI_COOKIE(fx_soil), rut, print, berm, albedo, specular};
    return soil;
}

FX_LINKAGE fx_soil fx_soil_dirt(void) {
    return fxi_soil_of(0.008f, 0.007f, 0.012f, 0.6f, 1);
}

FX_LINKAGE fx_soil fx_soil_sand(void) {
    return fxi_soil_of(0.014f, 0.006f, 0.016f, 0.8f, 1);
}

/* Fresh rubber is darker than the road, and fills its pores, so it is also glossier. */
FX_LINKAGE fx_soil fx_soil_asphalt(void) {
    return fxi_soil_of(0, 0, 0, 0.12f, 1.4f);
}

FX_LINKAGE fx_status fx_soil_shade(const fx_soil *soil, const float *signals, size_t texels, float *shades,
                                   fx_error *error) {
    FXI_NEED_DEFAULTS(soil, fx_soil_dirt);
    FXI_NEED_RANGE(soil, rut, 0, FXI_HUGE);
    FXI_NEED_RANGE(soil, print, 0, FXI_HUGE);
    FXI_NEED_RANGE(soil, berm, 0, FXI_HUGE);
    FXI_NEED_RANGE(soil, albedo, 0, FXI_HUGE);
    FXI_NEED_RANGE(soil, specular, 0, FXI_HUGE);
    FXI_NEED(signals);
    FXI_NEED(shades);
    const fx_soil own = *soil;
    for (size_t i = 0; i < texels; i++) {
        const float presence = signals[FX_SIGNAL_PRESENCE * texels + i],
                    print = signals[FX_SIGNAL_PRINT * texels + i];
        const float berm = signals[FX_SIGNAL_BERM * texels + i], slip = signals[FX_SIGNAL_SLIP * texels + i];
        const float dug = 1 + fx_maxf(signals[FX_SIGNAL_SPIN * texels + i], 0);
        /* Grooves stain the ground a little, and more when a skid wipes the rubber over them. */
        const float stain = fx_lerpf(print, presence, 0.3f + 0.5f * slip);
        shades[FX_SHADE_DISPLACEMENT * texels + i] =
            own.berm * berm - own.rut * presence * dug - own.print * print;
        shades[FX_SHADE_ALBEDO * texels + i] = fx_lerpf(1, own.albedo, stain);
        shades[FX_SHADE_SPECULAR * texels + i] = fx_lerpf(1, own.specular, stain);
    }
    return FX_OK;
}

/* END OF IMPLEMENTATION */
#endif

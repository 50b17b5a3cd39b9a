/* Sections 6 to 8 of fx_tread.h, until they are pasted into it. */
#ifndef FX_TREAD_MARKS_DRAFT
#define FX_TREAD_MARKS_DRAFT
/* DECLARATIONS */
#ifdef __cplusplus
extern "C" {
#endif

/* ==== 6 Ribbons: where tyres have touched the ground ================================================== */

#define FX_RIBBON_ROW_LIMIT 20000000 /* cross-sections, in all */
#define FX_RIBBON_SKIRT 0.35f        /* tread widths by which a ribbon reaches past each side of its tread */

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
    float noise_size;     /* m across a streak */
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
    float rut;      /* m by which a tyre sinks */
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
/* END OF IMPLEMENTATION */
#endif

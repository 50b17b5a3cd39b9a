/* fx_tread.h 1.0.0 - vehicles: their wheels, slip and shrinkwraps, what they throw, and their tread marks.

Copy this file with fx_grid.h, whose opening comment gives the conventions and switches.

EXAMPLE: find the wheels of a bare model, drive it, and ask for its dust

    #define FX_IMPLEMENTATION
    #include "fx_tread.h"
    #include <stdio.h>

    static fx_affine place(void *user, size_t part, double time) {
        (void)user, (void)time;
        fx_dvec3 hub = fx_d3(part % 2 ? 0.8 : -0.8, 0.3, part / 2 ? 1.3 : -1.3);
        return fx_affine_from(hub, fx_quat_identity(), fx_d3(0.1, 0.3, 0.3));
    }

    int main(void) {
        fx_vec3 rim[32];
        uint32_t tread[96];
        for (uint32_t i = 0; i < 32; i++) {
            float angle = (float)i * (float)FX_PI / 16;
            rim[i] = fx_v3(i % 2 ? 1.0f : -1.0f, cosf(angle), sinf(angle));
            for (uint32_t k = 0; k < 3; k++) tread[3 * i + k] = (i + k) % 32;
        }
        fx_part parts[4];
        for (int i = 0; i < 4; i++) parts[i] = fx_part_of("tyre", fx_triangles_of(rim, 32, tread, 32));
        fx_traffic_desc desc = fx_traffic_defaults();
        desc.parts = parts;
        desc.part_count = 4;
        desc.transform = place;
        fx_route route = fx_route_defaults();
        fx_wake_desc sampling = fx_wake_defaults();
        sampling.cell_size = 0.1f;
        fx_dust dust = fx_dust_defaults();

        fx_traffic *traffic = NULL;
        fx_wake *wake = NULL;
        fx_scene scene;
        fx_error error;
        if (fx_traffic_create(&desc, &traffic, &error) || fx_traffic_drive(traffic, 0, &route, &error) ||
            fx_wake_create(&sampling, traffic, &wake, &error) ||
            fx_wake_scene(wake, &dust, 0.5, 1.0f / 24, &scene, &error)) {
            puts(error.text);
        } else {
            printf("%s slips by %.1f m/s; %d emitters\n", fx_traffic_inspect(traffic)->wheels[2].label,
                   fx_v3_length(fx_traffic_wheel(traffic, 2, 0.5).slip_velocity), (int)scene.emitter_count);
        }
        fx_wake_destroy(wake);
        fx_traffic_destroy(traffic);
        return 0;
    }

CONVENTIONS
    A vehicle's own axes are x to its left, y up and z forward, from the middle of its hubs. A wheel's are
    the same, from its hub. Times are the animation's own, in seconds; outside its range, its ends hold.

LIMITS
    A vehicle has at most FX_WHEEL_LIMIT wheels, and an animation at most FX_TRAFFIC_FRAME_LIMIT frames.
    Wheels and bodies keep the size that they have at the start; only their meshes and wraps deform. Keys that
    are quaternions, matrices or vertices do not say how many whole turns lie between them: the spin that
    changes least is taken, and of those the one that is most often at rest or rolling. A wrap is tested
    against points a fifth of a face apart on its source's edges, and may cross itself in a tight crease.
    Marks are projected from above, in at most FX_MARK_TILE_LIMIT tiles.

PAPERS
    Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on
    Cars 3.

CONTENTS
    1 Traffic: fitting, shells, round things, road wheels, vehicles, tracks, forward, labels, spin, rates,
      the implied ground
    2 Wheels in motion   3 Driving: routes, crowds, a race, a derby
    4 Meshes and shrinkwraps: reading a model, how it bends, a wheel's wrap, a body's, shrinking and swelling
    5 Emitters and colliders   6 Ribbons: touches, rows, strips, the mesh
    7 Marks: patterns, reading the ribbons, dicing, baking   8 Ground shading

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 10000
#error "fx_tread.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_TREAD_H_INCLUDED
#define FX_TREAD_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Traffic: the vehicles in an animation ========================================================= */

#define FX_WHEEL_LIMIT 255
#define FX_TRAFFIC_FRAME_LIMIT 1000000
#define FX_NO_WHEEL SIZE_MAX
#define FX_PROFILE_POINTS 9

typedef enum fx_part_role {
    FX_PART_GUESS,
    FX_PART_WHEEL,  /* holds road wheels, however they look or move. If any part says so, no other does. */
    FX_PART_BODY,   /* holds none, and belongs to the nearest vehicle */
    FX_PART_SCENERY /* belongs to no vehicle */
} fx_part_role;

/* One mesh with one transform. It may hold a piece of a wheel, several wheels, or a whole car. */
typedef struct fx_part {
    uint32_t cookie;
    fx_part_role role;
    const char *name;       /* for messages only */
    fx_triangles triangles; /* in the part's own space and units */
    float radius;           /* m, of the wheels in it; 0 measures them */
    bool deforms;           /* its vertices come from the `deform` callback */
} fx_part;

/* All but `ground` is borrowed only during fx_traffic_create, which calls back on its own thread. */
typedef struct fx_traffic_desc {
    uint32_t cookie;
    const fx_part *parts;
    size_t part_count;
    /* From a part's own space to the world, in metres with y up. NULL is the identity. */
    fx_affine (*transform)(void *user, size_t part, double time);
    /* Writes all of a deforming part's vertices, in its own space. */
    fx_status (*deform)(void *user, size_t part, double time, fx_vec3 *positions, fx_error *error);
    void *user;
    double start, end; /* s; equal for a still model. Keys are expected at `start` and each frame after it. */
    double frame_rate; /* frames a second */
    fx_dvec3 origin;   /* m: where local (0, 0, 0) lies in the world. Every result is local. */
    const fx_bvh *ground; /* optional, local; it must outlive the traffic */
    fx_vec3 forward;      /* roughly where vehicles face at `start`; zero guesses */
    fx_host host;
} fx_traffic_desc;

typedef struct fx_vehicle {
    size_t first_wheel, wheel_count; /* its wheels, front to back and left to right */
    fx_bounds box;                   /* m, round its body and wheels, in its own axes */
    float travel;                    /* m that it covers; 0 if it stands still */
} fx_vehicle;

typedef struct fx_wheel {
    /* F, R, or M for a middle axle (M1, M2 if there are several); then L or R unless it is alone on its axle;
       then 2, 3 for the inner wheels of a set. So "FL", "RR", "M2L", "RL2", and "F" on a motorcycle. */
    char label[16];
    size_t vehicle;
    size_t part;         /* the one that holds its tyre */
    float radius;        /* m, to the tread's outermost points */
    float width;         /* m, of the tread */
    float overall_width; /* m, with the sidewalls: twice the farther one's distance from the hub */
    /* m: the tyre's radius at even steps over that width, from its left to its right. Grooves are bridged. */
    float profile[FX_PROFILE_POINTS];
} fx_wheel;

/* Those triangles of one part that belong to one wheel or one body. Scenery is in no piece. */
typedef struct fx_piece {
    size_t part, vehicle;
    size_t wheel;              /* FX_NO_WHEEL for the body */
    const uint32_t *triangles; /* their numbers in the part, rising */
    size_t triangle_count;
} fx_piece;

typedef struct fx_traffic_info {
    const fx_vehicle *vehicles;
    size_t vehicle_count;
    const fx_wheel *wheels;
    size_t wheel_count;
    const fx_piece *pieces; /* in order of part */
    size_t piece_count;
    double start, end; /* s, through every vehicle's animation or route */
    fx_bounds bounds;  /* m, round all that the vehicles sweep */

    /* The ground that the tyres imply. If one was given, it is not called flat and has no triangles here. */
    bool ground_is_flat;
    float ground_height; /* m: of flat ground, or else of the lowest contact */
    fx_triangles ground; /* facing up, through the contacts and some vehicle lengths round them */
} fx_traffic_info;

typedef struct fx_traffic fx_traffic;

FX_LINKAGE fx_part fx_part_of(const char *name, fx_triangles triangles);
FX_LINKAGE fx_traffic_desc fx_traffic_defaults(void); /* no parts, still, 24 frames a second */

/* Finds wheels and vehicles from shape and motion, and records how they move. Finding none is an error. */
FX_LINKAGE fx_status fx_traffic_create(const fx_traffic_desc *desc, fx_traffic **traffic, fx_error *error);
FX_LINKAGE void fx_traffic_destroy(fx_traffic *traffic);
/* Lasts as long as the traffic. Driving changes its times, bounds, travel and ground. */
FX_LINKAGE const fx_traffic_info *fx_traffic_inspect(const fx_traffic *traffic);

/* ==== 2 Wheels in motion ============================================================================== */

/* With v the hub's velocity, the slip ratio is (spin_rate radius - v.forward) / |v.forward|: 0 rolling, -1
   locked, above 0 in wheelspin. The slip angle is atan2(v.left, |v.forward|). */
typedef struct fx_wheel_state {
    fx_pose pose;          /* of the hub: steered and leaning, but not spun */
    fx_vec3 velocity;      /* m/s, of the hub */
    double spin;           /* rad about the wheel's x since the start, rising as it rolls forward */
    float spin_rate;       /* rad/s */
    float steer;           /* rad, to the left of the vehicle's heading */
    fx_vec3 contact;       /* m: the ground under the tread's centre */
    fx_vec3 normal;        /* unit, of the ground there */
    fx_vec3 forward, left; /* unit, along the ground */
    float clearance;       /* m down to the ground; below 0 if pressed in, FX_FAR past its edge */
    float load;            /* 1 on the ground, fading to 0 in the air */
    float patch_length;    /* m of the tread that lie on the ground; more when the tyre is squashed */
    float speed;           /* m/s, of the hub along the ground */
    fx_vec3 slip_velocity; /* m/s, of the tread over the ground at the contact */
    bool has_slip;         /* false at rest, where the two below mean nothing and are 0 */
    float slip_ratio;
    float slip_angle; /* rad */
} fx_wheel_state;

/* An index out of range gives zeros. A piece's transform goes from its part's own space to local metres;
   for a deforming part, it carries the vertices as they are at the start. A vehicle's motion has a time of 0,
   ready for a step that starts then. */
FX_LINKAGE fx_wheel_state fx_traffic_wheel(const fx_traffic *traffic, size_t wheel, double time);
FX_LINKAGE fx_motion fx_traffic_vehicle(const fx_traffic *traffic, size_t vehicle, double time);
FX_LINKAGE fx_affine fx_traffic_piece(const fx_traffic *traffic, size_t piece, double time);

/* ==== 3 Driving ======================================================================================= */

/* Each value blends into the next point's. Zero is plain rolling. */
typedef struct fx_waypoint {
    fx_vec3 position; /* m, local, of the vehicle's middle; the ground decides its height */
    float speed;      /* m/s; two points in a row cannot both have 0 */
    float wheelspin;  /* m/s by which the rear treads outrun the ground */
    float drift;      /* rad by which the nose points left of the path, within +-1.5 */
    float lock;       /* 0 to 1: how far the brakes stop the wheels */
} fx_waypoint;

typedef struct fx_route {
    uint32_t cookie;
    /* Two or more, joined by a smooth curve. With none, the vehicle launches from where it stands, drifts to
       the left and brakes to a stop, in about 4 s and 8 of its own lengths. */
    const fx_waypoint *points;
    size_t point_count;
    double start; /* s: when it is at the first point */
} fx_route;

/* Replaces a vehicle's animation: it follows the route and the ground, and steers and spins its wheels. */
FX_LINKAGE fx_route fx_route_defaults(void);
FX_LINKAGE fx_status fx_traffic_drive(fx_traffic *traffic, size_t vehicle, const fx_route *route,
                                      fx_error *error);

#define FX_CROWD_LIMIT 10000

typedef enum fx_crowd_pattern {
    /* Three lanes of a winding track that runs towards +x. The first car leads, and some slide through the bends. */
    FX_CROWD_RACE,
    /* Ovals and eights that cross each other. The first car drifts through `centre` towards +x, FX_DERBY_ENTRY
       lengths after `start`, and others follow it there. None goes over 1.7 lengths past it towards (1, 0, 1),
       which leaves that side for a camera. */
    FX_CROWD_DERBY
} fx_crowd_pattern;

#define FX_DERBY_ENTRY 3.2f

/* A length is that of the longest vehicle. */
typedef struct fx_crowd_desc {
    uint32_t cookie;
    fx_crowd_pattern pattern;
    size_t count;    /* 1 to FX_CROWD_LIMIT */
    double start;    /* s: when a race's leader is level with `centre` */
    double lead_in;  /* s for which they have been driving by then, to leave tracks and dust */
    double duration; /* s for which they go on */
    fx_vec3 centre;  /* m, local; the ground decides its height */
    float speed;     /* m/s, on average; 0 suits the pattern and the length */
    /* 0.75 to 10: a factor on the bends and loops, which are already in proportion to the length */
    float size;
    float drift; /* 0 to 1: how far they slide */
    uint32_t seed;
} fx_crowd_desc;

FX_LINKAGE fx_crowd_desc fx_crowd_defaults(void); /* a race of 8, for 4 s */

/* Makes new traffic from copies of the vehicles of `models`, taken in turn, on routes that keep them apart. A route
   does not depend on the count. Copies share their geometry: the pieces of one model's piece are in a row, with the
   same `triangles`. It has the models' host, ground and parts, and does not borrow `models`. */
FX_LINKAGE fx_status fx_crowd_create(const fx_crowd_desc *desc, const fx_traffic *models, fx_traffic **crowd,
                                     fx_error *error);

/* ==== 4 Meshes and shrinkwraps ======================================================================== */

/* Which mesh of a wheel or a body is wanted: any of these added together. With none, it is the source's own
   triangles in their rest shape, and a wheel steers and leans but does not turn. */
enum {
    FX_WRAP_SHRUNK = 1,    /* the shrinkwrap: closed, manifold and facing outward, round all of the source */
    FX_WRAP_DEFORMING = 2, /* it bends as the source does; a tyre's flat stays on the road */
    FX_WRAP_SPINNING = 4   /* a wheel turns; a body ignores it */
};

typedef struct fx_wraps_desc {
    uint32_t cookie;
    /* What the traffic was made from; must be set. It is copied, but its parts and `user` are borrowed, and it
       is called back on the thread that asks for a mesh or a scene. */
    const fx_traffic_desc *source;
    int resolution; /* 8 to 256: a wrap's faces along a body's longest side, and round a wheel */
    fx_host host;
} fx_wraps_desc;

/* The meshes of a traffic's wheels and bodies. It borrows the traffic; make it after any driving. Each wrap is
   made when it is first wanted, and copies of one body share theirs. */
typedef struct fx_wraps fx_wraps;

FX_LINKAGE fx_wraps_desc fx_wraps_defaults(void); /* a resolution of 64 */
FX_LINKAGE fx_status fx_wraps_create(const fx_wraps_desc *desc, const fx_traffic *traffic, fx_wraps **wraps,
                                     fx_error *error);
FX_LINKAGE void fx_wraps_destroy(fx_wraps *wraps);

/* A new mesh in local metres, whose vertices have a "velocity"; destroy it. Its topology depends on
   FX_WRAP_SHRUNK alone, never on the time. A vehicle without a body gives an empty mesh, and one that has been
   driven does not deform. */
FX_LINKAGE fx_status fx_wraps_wheel(fx_wraps *wraps, size_t wheel, uint32_t form, double time, fx_mesh **mesh,
                                    fx_error *error);
FX_LINKAGE fx_status fx_wraps_body(fx_wraps *wraps, size_t vehicle, uint32_t form, double time,
                                   fx_mesh **mesh, fx_error *error);

/* ==== 5 Emitters and colliders ======================================================================== */

/* What tyres throw. A wheel gives load x width x (rolling x speed + slipping x (slip speed - threshold))
   kg/s. */
typedef struct fx_dust {
    uint32_t cookie;
    float rolling;   /* kg for each m^2 of ground that a tread passes over */
    float slipping;  /* kg for each m^2 of tread that slides */
    float sideways;  /* a factor on slip across the wheel, which then ploughs with its flank */
    float braking;   /* and on slip under braking, which pushes dirt ahead and flings little */
    float threshold; /* m/s of slip that raises nothing */
    float size;      /* an emitter's radius over its wheel's; it is never under a cell */
    float fling;     /* the share of the tread's velocity that it is thrown with */
    float lift;      /* rad above the ground at which it is thrown */
    float grip;      /* 1/s: see fx_emitter */
    float heating;   /* K/s for each m/s of slip */
    float expansion; /* 1/s for each m/s of slip */
    float noise;     /* 0 to 1: how patchy it is */
    uint32_t seed;
    const float *gains; /* optional: a factor on all of a wheel's emission, for each wheel of the traffic */
    float particles; /* in each kg: gives the emitters a particle_rate, for grains or stones; by default, 0 */
} fx_dust;

typedef struct fx_wake_desc {
    uint32_t cookie;
    float cell_size;             /* m, of the solver; must be set */
    bool bodies, wheels, ground; /* which colliders to make; by default, all */
    float friction;              /* of bodies and wheels: see fx_collider */
    float ground_friction;
    /* m by which wheels' colliders are lowered, to bite into loose ground that they are animated on */
    float sink;
    /* Optional, borrowed, of the same traffic: bodies and wheels collide as their deforming wraps. Without it, a
       wheel is a cylinder, and a body is rigid and solid down to a flat underside that clears the emitters. */
    fx_wraps *wraps;
    /* Bodies share a field only if they are equal to the bit, so that where one stands never changes another's. */
    bool independent;
    fx_host host;
} fx_wake_desc;

/* Turns traffic into scenes for a solver. It holds the bodies' distance fields, which copies of one body
   share, and borrows the traffic. Make it after any driving. */
typedef struct fx_wake fx_wake;

FX_LINKAGE fx_dust fx_dust_defaults(void);   /* a dirt road: from rolling, and far more from slip */
FX_LINKAGE fx_dust fx_dust_tyre_smoke(void); /* asphalt: warm, and from slip alone */

FX_LINKAGE fx_wake_desc fx_wake_defaults(void);
FX_LINKAGE fx_status fx_wake_create(const fx_wake_desc *desc, const fx_traffic *traffic, fx_wake **wake,
                                    fx_error *error);
FX_LINKAGE void fx_wake_destroy(fx_wake *wake);

/* The scene for a step from `time` to `time + dt`, valid until the next call. A NULL `dust` gives colliders
   alone. Outside a vehicle's animation, it stands still and emits nothing. */
FX_LINKAGE fx_status fx_wake_scene(fx_wake *wake, const fx_dust *dust, double time, float dt, fx_scene *scene,
                                   fx_error *error);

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

typedef struct fx_ribbons_desc {
    uint32_t cookie;
    const fx_traffic *traffic; /* optional */
    double start, end;         /* s: the part of its animation that leaves marks; by default, all */
    /* Optional: a factor on a wheel's load at a time. 0 mutes it. It is called on the calling thread. */
    float (*gain)(void *user, size_t wheel, double time);
    void *user;
    const fx_stroke *strokes;
    size_t stroke_count;
    const fx_bvh *ground; /* optional, local: what strokes lie on. Wheels have the traffic's. */
    /* m by which a ribbon may stray from a curved path or ground, before a subframe is added */
    float tolerance;
    fx_host host;
} fx_ribbons_desc;

FX_LINKAGE fx_stroke fx_stroke_defaults(void); /* a car's tyre, and no points */
FX_LINKAGE fx_ribbons_desc fx_ribbons_defaults(void);

/* Makes one mesh of strips that face up, perhaps with no triangles. Beside "position", its vertices have:
     "uv"     two FX_FLOAT32: turns of the tyre, and across the tread from 0 at its left to 1 at its right
     "time"   FX_FLOAT64, s: when the tyre was there
     "load"   FX_FLOAT32: how hard it pressed; 1 is usual, and 0 leaves no mark
     "slip"   FX_FLOAT32: how much of its motion was sliding, from 0 when rolling to 1
     "spin"   FX_FLOAT32: -1 locked, 0 rolling, up to 1 spinning on the spot
     "wheel"  FX_INT32: its number in the traffic; strokes count down from -1 */
FX_LINKAGE fx_status fx_ribbons_create(const fx_ribbons_desc *desc, fx_mesh **ribbons, fx_error *error);

/* ==== 7 Marks: the ribbons as tiles of texture ======================================================== */

#define FX_MARK_TILE_LIMIT 100000
#define FX_MARK_SIDE_LIMIT 8192 /* texels along a tile, a window or a pattern */
#define FX_MARK_RAMP_LIMIT 16

typedef enum fx_pattern_kind {
    FX_PATTERN_ROAD,    /* ribs, cut by slanting grooves */
    FX_PATTERN_KNOBS,   /* off-road blocks */
    FX_PATTERN_CHEVRON, /* a tractor's */
    FX_PATTERN_SLICK,
    FX_PATTERN_IMAGE /* your own */
} fx_pattern_kind;

typedef struct fx_tread_pattern {
    fx_pattern_kind kind;
    int repeats; /* round the tyre; 0 keeps the proportions of the pattern on a car's tyre */
    /* An image, which is copied: 1 where rubber touches and 0 in grooves. A row runs across the tread from its
       left, and each row is printed after the one before when the tyre rolls forward. */
    const float *values;
    int width, height;
} fx_tread_pattern;

/* Straight lines through points of rising `at`, level past both ends. With no points it is 0. */
typedef struct fx_mark_ramp {
    int count;
    float at[FX_MARK_RAMP_LIMIT], value[FX_MARK_RAMP_LIMIT];
} fx_mark_ramp;

/* The sum of a ramp over a ribbon's "slip" and one over its "spin", kept within 0 to 1. */
typedef struct fx_mark_response {
    fx_mark_ramp slip, spin;
} fx_mark_response;

typedef struct fx_marks_desc {
    uint32_t cookie;
    /* Copied. Any triangles will do, as after an edit. Their vertices need "uv" and "time", in either type of
       float; without "load" it is 1, and without "slip" or "spin", 0. */
    const fx_mesh *ribbons;
    fx_tread_pattern pattern;
    fx_mark_response presence; /* times the load: how strong the mark is */
    fx_mark_response blur;     /* 1 smears the pattern over all of its length */
    fx_mark_response noise;    /* 1 breaks the mark wholly into streaks */
    float noise_size;          /* m along a streak */
    uint32_t seed;
    float texel_size; /* m */
    int tile_size;    /* texels along a tile's side, with its borders */
    int border;       /* texels on each side that repeat its neighbours', so that filtering leaves no seam */
    fx_host host;
} fx_marks_desc;

/* A rectangle of a lattice on the ground, seen from above. Texel (i, j) has its centre at (i + 1/2, j + 1/2)
   times the texel size, in local x and z. */
typedef struct fx_mark_window {
    int32_t i, j;
    int width, height;
} fx_mark_window;

typedef struct fx_mark_tile {
    int32_t column, row;   /* along x and z; it owns the texels from these times (tile_size - 2 border) */
    fx_mark_window window; /* with its borders */
    fx_bounds box;         /* m: the texels that it owns, and the heights of its marks */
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
    FX_SIGNAL_COUNT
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
FX_LINKAGE const fx_marks_info *fx_marks_inspect(const fx_marks *marks);

/* Whether a tile gets any mark after `from`, up to and with `to` seconds. */
FX_LINKAGE bool fx_marks_change(const fx_marks *marks, size_t tile, double from, double to);

/* Bakes a tile's window, or any other, as it stands at `time`; FX_FAR is the end. `signals` takes FX_SIGNAL_COUNT
   planes, each of packed rows along x. A texel is the same in every window. This allocates nothing and uses no
   threads, so call it for a tile on each of yours. */
FX_LINKAGE fx_status fx_marks_bake(const fx_marks *marks, fx_mark_window window, double time, float *signals,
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
    FX_SHADE_COUNT
} fx_shade;

FX_LINKAGE fx_soil fx_soil_defaults(void);
FX_LINKAGE fx_soil fx_soil_sand(void);
FX_LINKAGE fx_soil fx_soil_asphalt(void);

/* Turns FX_SIGNAL_COUNT planes of `texels` floats each into FX_SHADE_COUNT planes. The two may not overlap. */
FX_LINKAGE fx_status fx_soil_shade(const fx_soil *soil, const float *signals, size_t texels, float *shades,
                                   fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_TREAD_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_TREAD_IMPLEMENTED)
#define FXI_TREAD_IMPLEMENTED

/* ==== 1 Traffic ======================================================================================= */

#define FXI_NOBODY SIZE_MAX
#define FXI_WHOLE_TURN (2 * FX_PI)
#define FXI_TRAFFIC_REACH 1e9 /* m from the origin; squares of lengths must fit a float */
#define FXI_TRAFFIC_ERA 1e9   /* s either side of time 0 */

/* A wheel or a body at one frame. */
typedef struct fxi_track_key {
    fx_dvec3 position; /* m */
    double spin;       /* rad */
    fx_quat rotation;  /* without the spin */
    fx_vec3 velocity;  /* m/s */
    float spin_rate;   /* rad/s */
    fx_vec3 normal;    /* of the implied ground */
    float clearance;   /* m above the implied ground; below 0, the tyre is squashed */
} fxi_track_key;

/* Keys are `step` apart, but for the last, which is at `end`. */
typedef struct fxi_track {
    double start, end, step; /* s */
    size_t count;
    fxi_track_key *keys;
} fxi_track;

typedef struct fxi_mover {
    fxi_track track;
    fx_pose rest; /* where the source has it at its start */
    fx_vec3 seat; /* m: a wheel's hub in its vehicle's axes */
    size_t axle;  /* a wheel's, from the front */
    size_t shell; /* whose motion it has, while it is being found; FXI_NOBODY for a missing body */
    bool driven;  /* its track is a route's, and no longer the source's */
} fxi_mover;

struct fx_traffic {
    fx_traffic_info info;
    fx_host host;
    const fx_bvh *ground;
    double frame_rate;
    fx_vehicle *vehicles;
    fx_wheel *wheels;
    fx_piece *pieces;
    fxi_mover *bodies, *hubs; /* one a vehicle, and one a wheel */
    fx_affine *placements;    /* one a piece: from its part's space to local metres, at the start */
    uint32_t *piece_triangles;
    fx_vec3 *body_corners; /* three a triangle, in the vehicles' own axes, a model after another */
    size_t *body_ends;     /* one a model: where its corners end */
    size_t model_count;    /* vehicle v has the shape of model v % model_count */
    fx_mesh *implied_ground;
};

static fx_vec3 fxi_skyward(void) {
    return fx_v3(0, 1, 0);
}

static fx_vec3 fxi_left_of(fx_quat rotation) {
    return fx_quat_rotate(rotation, fx_v3(1, 0, 0));
}

static fx_vec3 fxi_ahead_of(fx_quat rotation) {
    return fx_quat_rotate(rotation, fx_v3(0, 0, 1));
}

/* The part of v at right angles to a unit axis. */
static fx_vec3 fxi_square_to(fx_vec3 v, fx_vec3 axis) {
    return fx_v3_madd(v, axis, -fx_v3_dot(v, axis));
}

/* A point in a wheel's axes as its place along the axle, x, and its distance from it, y. */
static fx_vec3 fxi_section_point(fx_vec3 p) {
    return fx_v3(p.x, sqrtf(p.y * p.y + p.z * p.z), 0);
}

/* The corner after this one in its triangle, with three a triangle. */
static size_t fxi_next_corner(size_t corner) {
    return corner % 3 == 2 ? corner - 2 : corner + 1;
}

/* The rotation whose x is `left`, with its y as near to `up` as can be. */
static fx_quat fxi_upright(fx_vec3 left, fx_vec3 up) {
    fx_vec3 x = fx_v3_length(left) > 1e-20f ? fx_v3_unit(left) : fx_v3(1, 0, 0);
    fx_vec3 y = fxi_square_to(fx_v3_unit(up), x);
    if (fx_v3_length(y) < 1e-3f) y = fxi_square_to(fabsf(x.z) < 0.7f ? fx_v3(0, 0, 1) : fxi_skyward(), x);
    y = fx_v3_unit(y);
    return fx_quat_from_axes(x, y, fx_v3_cross(x, y));
}

static fx_vec3 fxi_carry_vector(const fx_affine *move, fx_vec3 v) {
    return fx_v3_from(fx_affine_vector(move, fx_d3_from(v)));
}

static fx_quat fxi_carry_rotation(const fx_affine *move, fx_quat rotation) {
    fx_vec3 up = fx_quat_rotate(rotation, fxi_skyward());
    return fxi_upright(fxi_carry_vector(move, fxi_left_of(rotation)), fxi_carry_vector(move, up));
}

/* The rigid motion that turns about `from` and takes it to `to`. */
static fx_affine fxi_rigid_move(fx_dvec3 from, fx_dvec3 to, fx_quat turn) {
    fx_affine about_zero = fx_affine_from(fx_d3(0, 0, 0), turn, fx_d3(1, 1, 1));
    return fx_affine_from(fx_d3_sub(to, fx_affine_vector(&about_zero, from)), turn, fx_d3(1, 1, 1));
}

/* ---- Fitting ---- */

/* Weighted sums over pairs of points, for the rigid motion between them or the spread of one set. */
typedef struct fxi_moments {
    double weight;
    fx_dvec3 from, to;
    double products[3][3];
} fxi_moments;

static void fxi_moments_add_directions(fxi_moments *sums, fx_dvec3 from, fx_dvec3 to, double weight) {
    const double p[3] = {from.x, from.y, from.z}, q[3] = {to.x, to.y, to.z};
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) sums->products[i][j] += weight * p[i] * q[j];
    }
}

static void fxi_moments_add(fxi_moments *sums, fx_dvec3 from, fx_dvec3 to, double weight) {
    sums->weight += weight;
    sums->from = fx_d3_add(sums->from, fx_d3_scale(from, weight));
    sums->to = fx_d3_add(sums->to, fx_d3_scale(to, weight));
    fxi_moments_add_directions(sums, from, to, weight);
}

/* Makes `from` and `to` the means, and takes the products about them. */
static void fxi_moments_centre(fxi_moments *sums) {
    double share = sums->weight > 0 ? 1 / sums->weight : 0;
    sums->from = fx_d3_scale(sums->from, share);
    sums->to = fx_d3_scale(sums->to, share);
    fxi_moments_add_directions(sums, sums->from, sums->to, -sums->weight);
}

/* The least-squares rigid motion, by Horn's unit quaternions. */
static fx_affine fxi_moments_fit(fxi_moments sums) {
    fxi_moments_centre(&sums);
    double(*s)[3] = sums.products;
    double trace = s[0][0] + s[1][1] + s[2][2], n[4][4], vectors[4][4];
    for (int i = 0; i < 3; i++) {
        for (int j = 0; j < 3; j++) n[i][j] = s[i][j] + s[j][i] - (i == j ? trace : 0);
        n[i][3] = n[3][i] = s[(i + 1) % 3][(i + 2) % 3] - s[(i + 2) % 3][(i + 1) % 3];
    }
    n[3][3] = trace;
    fxi_diagonalise(n, vectors, 4);
    int best = 3;
    for (int i = 0; i < 3; i++) best = n[i][i] > n[best][best] ? i : best;
    const double *q = vectors[best];
    return fxi_rigid_move(sums.from, sums.to, fx_q4((float)q[0], (float)q[1], (float)q[2], (float)q[3]));
}

/* ---- Shells: the connected pieces of each part, and how they move ---- */

#define FXI_PROBES 16 /* frames at which motions are compared */
#define FXI_SIDES 32  /* directions, over half a turn, in which an outline is measured */

/* How far points reach either way along each direction in a plane: their convex hull, nearly. */
typedef struct fxi_outline {
    float lo[FXI_SIDES], hi[FXI_SIDES];
} fxi_outline;

typedef struct fxi_shell {
    size_t part, first, count; /* its triangles in the finder's lists */
    fx_bounds box;             /* at the start, like all that is measured */
    fx_vec3 centre;
    float size;                 /* m: the box's diagonal */
    fxi_outline plan;           /* from above */
    fx_pose probes[FXI_PROBES]; /* where its centre is, and how it has turned */
    bool moves, round;
    size_t group, vehicle, wheel; /* or FXI_NOBODY */
} fxi_shell;

/* Something round, which may be a wheel. */
typedef struct fxi_disc {
    size_t shell;
    fx_vec3 centre, axis;
    float radius, mean_radius; /* m */
    float roundness;           /* the outline's least radius over its greatest */
    float width, tyre_width;   /* m, of the tread, and with the sidewalls */
    float offset;              /* m along the axle between the middles of those two */
    bool soft;                 /* it deforms, and so may have a flat on the road */
    bool forced, spins, travels, on_road;
    size_t group;
} fxi_disc;

/* Shells that touch and move together, and so may be a vehicle. It has the number of its first disc. */
typedef struct fxi_convoy {
    size_t body; /* its largest shell that is no wheel, or FXI_NOBODY */
    fx_vec3 left, up;
    size_t wheels;
    bool complete; /* it can stand on its wheels */
    int rank;      /* 0 is no vehicle; 1 is one if nothing better is found; 2 is one */
} fxi_convoy;

typedef struct fxi_part_pose {
    fx_affine rest, undo_rest, now; /* to local metres at the start, back from there, and at `time` */
    double time;
    bool posed;
    fx_vec3 *positions; /* of a deforming part, at `time` */
} fxi_part_pose;

/* The scratch of fx_traffic_create. Once `status` is set, it stays, and the stages do nothing more. */
typedef struct fxi_finder {
    const fx_traffic_desc *desc;
    const fx_host *host;
    fx_status status;
    fx_error *error;
    fxi_track frames; /* without keys */
    float cosines[FXI_SIDES], sines[FXI_SIDES];
    fxi_part_pose *poses;
    fx_vec3 *corners;  /* three a triangle, local, a shell after another */
    uint32_t *numbers; /* each of those triangles' number in its part */
    uint32_t *labels;  /* one a triangle of the largest part */
    size_t triangle_count;
    fxi_shell *shells;
    size_t shell_count;
    fxi_buffer shell_memory;
    fxi_disc *discs;
    size_t disc_count;
    fxi_convoy *convoys; /* one a disc */
    size_t *list;        /* one a shell */
} fxi_finder;

/* Zeros, or NULL with the status set. */
static void *fxi_finder_array(fxi_finder *finder, size_t count, size_t size) {
    if (finder->status) return NULL;
    void *memory = fxi_allocate(finder->host, count, size, finder->error);
    if (!memory) finder->status = FX_OUT_OF_MEMORY;
    return memory;
}

static void fxi_finder_report(fxi_finder *finder, double fraction) {
    if (!finder->status) finder->status = fxi_report_progress(finder->host, (float)fraction, finder->error);
}

static const char *fxi_part_name(const fx_part *part) {
    return part->name ? part->name : "";
}

static double fxi_track_time(const fxi_track *track, size_t key) {
    return key + 1 < track->count ? track->start + (double)key * track->step : track->end;
}

static bool fxi_within_reach(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!fxi_finite_double(&values[i]) || fabs(values[i]) > FXI_TRAFFIC_REACH) return false;
    }
    return true;
}

static bool fxi_point_within_reach(fx_dvec3 p) {
    const double values[3] = {p.x, p.y, p.z};
    return fxi_within_reach(values, 3);
}

static fx_affine fxi_finder_transform(fxi_finder *finder, size_t part, double time) {
    const fx_traffic_desc *desc = finder->desc;
    fx_affine transform = desc->transform ? desc->transform(desc->user, part, time) : fx_affine_identity();
    transform.m[0][3] -= desc->origin.x;
    transform.m[1][3] -= desc->origin.y;
    transform.m[2][3] -= desc->origin.z;
    for (int row = 0; row < 3; row++) {
        if (fxi_within_reach(transform.m[row], 4)) continue;
        finder->status = FXI_FAIL(finder->error, FX_INVALID,
                                  "the transform of part \"%.200s\" at %g s is not finite, or is past %g m",
                                  fxi_part_name(&desc->parts[part]), time, FXI_TRAFFIC_REACH);
        return fx_affine_identity();
    }
    return transform;
}

/* Calls back only when the time has changed, since a part's vertices may come from a file. */
static const fxi_part_pose *fxi_finder_pose(fxi_finder *finder, size_t part, double time) {
    fxi_part_pose *pose = &finder->poses[part];
    if (finder->status || (pose->posed && pose->time == time)) return pose;
    pose->posed = true;
    pose->time = time;
    pose->now = fxi_finder_transform(finder, part, time);
    if (pose->positions && !finder->status) {
        fx_error unread;
        finder->status = finder->desc->deform(finder->desc->user, part, time, pose->positions,
                                              finder->error ? finder->error : &unread);
    }
    return pose;
}

/* One of a part's vertices, as the part was last posed. */
static fx_dvec3 fxi_finder_vertex(fxi_finder *finder, size_t part, uint32_t vertex) {
    const fx_part *source = &finder->desc->parts[part];
    const fxi_part_pose *pose = &finder->poses[part];
    fx_vec3 own = pose->positions ? pose->positions[vertex] : fx_triangles_vertex(&source->triangles, vertex);
    fx_dvec3 p = fx_affine_point(&pose->now, fx_d3_from(own));
    if (fxi_point_within_reach(p)) return p;
    if (!finder->status) {
        finder->status = FXI_FAIL(
            finder->error, FX_INVALID, "vertex %lu of part \"%.200s\" at %g s is not finite, or is past %g m",
            (unsigned long)vertex, fxi_part_name(source), pose->time, FXI_TRAFFIC_REACH);
    }
    return fx_d3(0, 0, 0);
}

static fx_dvec3 fxi_finder_corner(fxi_finder *finder, size_t part, uint32_t triangle, size_t corner) {
    return fxi_finder_vertex(finder, part,
                             finder->desc->parts[part].triangles.indices[3 * (size_t)triangle + corner]);
}

/* The rigid motion nearest that of a shell's deforming vertices. Those under one height at the start, or under
   another now, hardly count. */
static fx_affine fxi_shell_fit(fxi_finder *finder, const fxi_shell *shell, float floor_at_start,
                               double floor_now) {
    fxi_moments sums;
    FXI_CLEAR(sums);
    for (size_t t = shell->first; t < shell->first + shell->count; t += shell->count / 4096 + 1) {
        for (size_t k = 0; k < 3; k++) {
            fx_dvec3 now = fxi_finder_corner(finder, shell->part, finder->numbers[t], k);
            fx_vec3 then = finder->corners[3 * t + k];
            fxi_moments_add(&sums, fx_d3_from(then), now,
                            then.y < floor_at_start || now.y < floor_now ? 1e-3 : 1);
        }
    }
    return fxi_moments_fit(sums);
}

/* What takes a shell from the start to `time`. A deforming tyre is followed by what the road leaves alone. */
static fx_affine fxi_shell_move(fxi_finder *finder, const fxi_shell *shell, double time) {
    const fxi_part_pose *pose = fxi_finder_pose(finder, shell->part, time);
    if (finder->status) return fx_affine_identity();
    if (!pose->positions) return fx_affine_multiply(&pose->now, &pose->undo_rest);
    fx_affine move = fxi_shell_fit(finder, shell, -FX_FAR, (double)-FX_FAR);
    if (shell->wheel == FXI_NOBODY) return move;
    float drop = 0.3f * (shell->box.hi.y - shell->box.lo.y);
    return fxi_shell_fit(finder, shell, shell->centre.y - drop,
                         fx_affine_point(&move, fx_d3_from(shell->centre)).y - (double)drop);
}

/* Where a point that is fixed to the shell lies at a probe. */
static fx_vec3 fxi_shell_carry(const fxi_shell *shell, int probe, fx_vec3 p) {
    return fx_pose_apply(shell->probes[probe], fx_v3_sub(p, shell->centre));
}

static fxi_outline fxi_outline_empty(void) {
    fxi_outline outline;
    for (int side = 0; side < FXI_SIDES; side++) {
        outline.lo[side] = FX_FAR;
        outline.hi[side] = -FX_FAR;
    }
    return outline;
}

/* Adds a shell as it is seen along the x of `view`. */
static void fxi_outline_add(fxi_outline *outline, const fxi_finder *finder, const fxi_shell *shell,
                            fx_pose view) {
    fxi_outline own = *outline; /* nothing can alias a copy, so the inner loop is vectorised */
    for (size_t i = 3 * shell->first; i < 3 * (shell->first + shell->count); i++) {
        fx_vec3 p = fx_pose_undo(view, finder->corners[i]);
        for (int side = 0; side < FXI_SIDES; side++) {
            float reach = p.y * finder->cosines[side] + p.z * finder->sines[side];
            own.lo[side] = fx_minf(own.lo[side], reach);
            own.hi[side] = fx_maxf(own.hi[side], reach);
        }
    }
    *outline = own;
}

static fx_bounds fxi_shell_box(const fxi_finder *finder, const fxi_shell *shell, fx_pose view) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 3 * shell->first; i < 3 * (shell->first + shell->count); i++) {
        box = fx_bounds_add(box, fx_pose_undo(view, finder->corners[i]));
    }
    return box;
}

static fxi_shell fxi_shell_of(const fxi_finder *finder, size_t part, size_t first, size_t count) {
    fxi_shell shell;
    FXI_CLEAR(shell);
    shell.part = part;
    shell.first = first;
    shell.count = count;
    shell.box = fxi_shell_box(finder, &shell, fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity()));
    shell.centre = fxi_bounds_middle(shell.box);
    shell.size = fx_v3_distance(shell.box.lo, shell.box.hi);
    shell.plan = fxi_outline_empty();
    fxi_outline_add(&shell.plan, finder, &shell,
                    fx_pose_of(fx_v3(0, 0, 0), fxi_upright(fxi_skyward(), fx_v3(1, 0, 0))));
    shell.group = shell.vehicle = shell.wheel = FXI_NOBODY;
    return shell;
}

/* Whether the upright prisms round two shells come within `margin` of each other. */
static bool fxi_shells_touch(const fxi_shell *a, const fxi_shell *b, float margin) {
    if (a->box.lo.y > b->box.hi.y + margin || b->box.lo.y > a->box.hi.y + margin) return false;
    for (int side = 0; side < FXI_SIDES; side++) {
        if (a->plan.lo[side] > b->plan.hi[side] + margin || b->plan.lo[side] > a->plan.hi[side] + margin)
            return false;
    }
    return true;
}

/* ---- Round things ---- */

#define FXI_ROUND 0.9f    /* an octagon has 0.92, and a hexagon 0.87 */
#define FXI_SIDEWALL 0.7f /* radii from the axle, outside which a wheel is taken to be tyre */

static fx_pose fxi_disc_pose(const fxi_disc *disc) {
    return fx_pose_of(disc->centre, fxi_upright(disc->axis, fxi_skyward()));
}

static float fxi_disc_bottom(const fxi_disc *disc) {
    return disc->centre.y - disc->radius * fx_v3_length(fxi_horizontal(disc->axis));
}

/* A circle's fit to an outline, in the outline's own axes. */
typedef struct fxi_circle {
    fx_vec3 centre;
    float least, mean, most; /* m from there to the outline */
} fxi_circle;

/* One of twice FXI_SIDES directions round a whole turn, with the outline's reach that way in x. */
static fx_vec3 fxi_outline_reach(const fxi_outline *outline, const fxi_finder *finder, int way) {
    int side = way % FXI_SIDES;
    return way < FXI_SIDES ? fx_v3(outline->hi[side], finder->cosines[side], finder->sines[side])
                           : fx_v3(-outline->lo[side], -finder->cosines[side], -finder->sines[side]);
}

/* Least squares over the directions whose y is above `lowest`. Over all, that gives the Steiner point, which
   knobs and the mesh's density do not sway. */
static fxi_circle fxi_outline_circle(const fxi_outline *outline, const fxi_finder *finder, float lowest) {
    fx_vec3 sum = fx_v3(0, 0, 0), squares = sum, products = sum;
    float count = 0;
    for (int way = 0; way < 2 * FXI_SIDES; way++) {
        fx_vec3 reach = fxi_outline_reach(outline, finder, way);
        if (reach.y < lowest) continue;
        count++;
        sum = fx_v3_add(sum, reach);
        squares = fx_v3_add(squares, fx_v3(0, reach.y * reach.y, reach.z * reach.z));
        products = fx_v3_madd(products, reach, reach.x);
    }
    float rise = (products.y - sum.x * sum.y / count) / (squares.y - sum.y * sum.y / count);
    fxi_circle circle = {fx_v3(0, rise, products.z / squares.z), FX_FAR, (sum.x - rise * sum.y) / count, 0};
    for (int way = 0; way < 2 * FXI_SIDES; way++) {
        fx_vec3 reach = fxi_outline_reach(outline, finder, way);
        if (reach.y < lowest) continue;
        circle.least = fx_minf(circle.least, reach.x - fx_v3_dot(reach, circle.centre));
        circle.most = fx_maxf(circle.most, reach.x - fx_v3_dot(reach, circle.centre));
    }
    return circle;
}

/* Centres the disc on an outline, or on all but its lowest quarter if it is soft and has a flat there. */
static void fxi_disc_fit(fxi_disc *disc, const fxi_finder *finder, const fxi_outline *outline) {
    fxi_circle circle = fxi_outline_circle(outline, finder, -2);
    if (disc->soft) {
        fxi_circle upper = fxi_outline_circle(outline, finder, -0.72f);
        float down = upper.centre.y - outline->lo[0];
        if (down > 0.65f * upper.most && down < upper.least - 0.02f * upper.most) circle = upper;
    }
    disc->centre = fx_pose_apply(fxi_disc_pose(disc), circle.centre);
    disc->radius = circle.most;
    disc->mean_radius = circle.mean;
    disc->roundness = circle.most > 1e-9f ? circle.least / circle.most : 0;
}

/* The box round those corners of a shell that lie `inner` or more from the axis, with x along the axis and
   y away from it. */
static fx_bounds fxi_disc_section(const fxi_disc *disc, const fxi_finder *finder, const fxi_shell *shell,
                                  float inner) {
    fx_bounds section = fx_bounds_empty();
    for (size_t i = 3 * shell->first; i < 3 * (shell->first + shell->count); i++) {
        fx_vec3 p = fx_v3_sub(finder->corners[i], disc->centre);
        float out = fx_v3_length(fxi_square_to(p, disc->axis));
        if (out >= inner) section = fx_bounds_add(section, fx_v3(fx_v3_dot(p, disc->axis), out, 0));
    }
    return section;
}

/* Sets the radius and widths, and centres the disc on its tread. `members` numbers some of `shells`. */
static void fxi_disc_size(fxi_disc *disc, const fxi_finder *finder, const fxi_shell *shells,
                          const size_t *members, size_t count) {
    fx_bounds tyre = fx_bounds_empty(), tread = fx_bounds_empty();
    for (size_t i = 0; i < count; i++) {
        tyre = fx_bounds_join(
            tyre, fxi_disc_section(disc, finder, &shells[members[i]], FXI_SIDEWALL * disc->radius));
    }
    for (size_t i = 0; i < count; i++) {
        tread = fx_bounds_join(tread, fxi_disc_section(disc, finder, &shells[members[i]], 0.97f * tyre.hi.y));
    }
    if (tyre.lo.x > tyre.hi.x) return;
    disc->radius = tyre.hi.y;
    disc->tyre_width = tyre.hi.x - tyre.lo.x;
    disc->offset = fabsf(tyre.lo.x + tyre.hi.x - tread.lo.x - tread.hi.x) / 2;
    /* A crowned tyre may have a single ring of vertices on top. */
    disc->width = fx_maxf(tread.hi.x - tread.lo.x, 0.4f * disc->tyre_width);
    disc->centre = fx_v3_madd(disc->centre, disc->axis, (tread.lo.x + tread.hi.x) / 2);
}

static fxi_disc fxi_disc_along(const fxi_finder *finder, const fxi_shell *shell, fx_vec3 axis) {
    fxi_disc disc;
    FXI_CLEAR(disc);
    disc.centre = shell->centre;
    disc.axis = axis;
    disc.group = FXI_NOBODY;
    disc.soft = finder->desc->parts[shell->part].deforms;
    fxi_outline outline = fxi_outline_empty();
    fxi_outline_add(&outline, finder, shell, fxi_disc_pose(&disc));
    fxi_disc_fit(&disc, finder, &outline);
    return disc;
}

/* The principal axes of a shell's surface. Anything with three or more equal sectors has its axis among
   them. */
static void fxi_shell_axes(const fxi_finder *finder, const fxi_shell *shell, fx_vec3 axes[3]) {
    fxi_moments sums;
    FXI_CLEAR(sums);
    for (size_t t = shell->first; t < shell->first + shell->count; t++) {
        const fx_vec3 *p = &finder->corners[3 * t];
        double area = (double)fx_v3_length(fx_v3_cross(fx_v3_sub(p[1], p[0]), fx_v3_sub(p[2], p[0])));
        for (int k = 0; k < 3; k++) { /* the edges' middles integrate a quadratic exactly */
            fx_vec3 from = fx_v3_sub(p[k], shell->centre), to = fx_v3_sub(p[(k + 1) % 3], shell->centre);
            fx_dvec3 middle = fx_d3_from(fx_v3_lerp(from, to, 0.5f));
            fxi_moments_add(&sums, middle, middle, area);
        }
    }
    fxi_moments_centre(&sums);
    double spread[4][4], vectors[4][4];
    for (int i = 0; i < 9; i++) spread[i / 3][i % 3] = sums.products[i / 3][i % 3];
    fxi_diagonalise(spread, vectors, 3);
    for (int i = 0; i < 3; i++) axes[i] = fx_v3_from(fx_d3(vectors[i][0], vectors[i][1], vectors[i][2]));
}

/* The shell as a disc about its roundest axis. A ball, being round every way, gets a roundness of 0. */
static fxi_disc fxi_disc_of(const fxi_finder *finder, const fxi_shell *shell) {
    fx_vec3 axes[3];
    fxi_shell_axes(finder, shell, axes);
    fxi_disc best = fxi_disc_along(finder, shell, axes[0]);
    int round_ways = best.roundness >= FXI_ROUND;
    for (int i = 1; i < 3; i++) {
        fxi_disc disc = fxi_disc_along(finder, shell, axes[i]);
        round_ways += disc.roundness >= FXI_ROUND;
        if (disc.roundness > best.roundness) best = disc;
    }
    const size_t only = 0;
    fxi_disc_size(&best, finder, shell, &only, 1);
    if (round_ways == 3) best.roundness = 0;
    return best;
}

static bool fxi_disc_stands(const fxi_disc *disc) {
    return disc->roundness >= FXI_ROUND && fabsf(disc->axis.y) < 0.8f;
}

static bool fxi_disc_could_roll(const fxi_disc *disc) {
    return fxi_disc_stands(disc) && disc->tyre_width > 0.02f * disc->radius &&
           disc->tyre_width < 3 * disc->radius;
}

/* ---- Reading the parts ---- */

static void fxi_finder_push(fxi_finder *finder, const fxi_shell *shell) {
    if (finder->status) return;
    finder->status = fxi_reserve(finder->host, &finder->shell_memory, finder->shell_count + 1, sizeof *shell,
                                 finder->error);
    if (finder->status) return;
    finder->shells = (fxi_shell *)finder->shell_memory.data;
    finder->shells[finder->shell_count++] = *shell;
}

/* True for two wheels welded to their axle: round, with nothing near the full radius at its middle. */
static bool fxi_shell_is_wheel_pair(const fxi_finder *finder, const fxi_shell *shell, const fxi_disc *disc) {
    if (!fxi_disc_stands(disc) || disc->tyre_width < 2 * disc->radius) return false;
    for (size_t t = shell->first; t < shell->first + shell->count; t++) {
        fxi_shell one = *shell;
        one.first = t;
        one.count = 1;
        fx_bounds outer = fxi_disc_section(disc, finder, &one, 0.7f * disc->radius);
        if (outer.lo.x < 0.25f * disc->radius && outer.hi.x > -0.25f * disc->radius) return false;
    }
    return true;
}

/* Puts the triangles on one side of the disc first, and counts them. */
static size_t fxi_shell_divide(fxi_finder *finder, const fxi_shell *shell, const fxi_disc *disc) {
    size_t next = shell->first;
    for (size_t t = shell->first; t < shell->first + shell->count; t++) {
        fx_vec3 *p = &finder->corners[3 * t], held[3];
        fx_vec3 middle = fx_v3_scale(fx_v3_add(p[0], fx_v3_add(p[1], p[2])), 1.0f / 3);
        if (fx_v3_dot(fx_v3_sub(middle, disc->centre), disc->axis) > 0) continue;
        memcpy(held, p, sizeof held);
        memmove(p, &finder->corners[3 * next], sizeof held);
        memcpy(&finder->corners[3 * next], held, sizeof held);
        uint32_t number = finder->numbers[t];
        finder->numbers[t] = finder->numbers[next];
        finder->numbers[next++] = number;
    }
    return next - shell->first;
}

static void fxi_finder_add_shell(fxi_finder *finder, size_t part, size_t first, size_t count) {
    fxi_shell shell = fxi_shell_of(finder, part, first, count);
    fxi_disc disc = fxi_disc_of(finder, &shell);
    size_t half =
        fxi_shell_is_wheel_pair(finder, &shell, &disc) ? fxi_shell_divide(finder, &shell, &disc) : 0;
    if (half > 0 && half < count) {
        shell = fxi_shell_of(finder, part, first, half);
        shell.round = true;
        fxi_finder_push(finder, &shell);
        shell = fxi_shell_of(finder, part, first + half, count - half);
    }
    shell.round = half > 0 || fxi_disc_could_roll(&disc);
    fxi_finder_push(finder, &shell);
}

/* Appends a part's triangles in order of shell, which `labels` gives for each. */
static void fxi_finder_add_shells(fxi_finder *finder, size_t part, size_t shell_count) {
    size_t *ends = (size_t *)fxi_finder_array(finder, shell_count + 1, sizeof *ends);
    if (!ends) return;
    size_t count = finder->desc->parts[part].triangles.count, base = finder->triangle_count;
    for (size_t t = 0; t < count; t++) ends[finder->labels[t] + 1]++;
    for (size_t s = 0; s < shell_count; s++) ends[s + 1] += ends[s];
    for (size_t t = 0; t < count; t++) {
        size_t slot = base + ends[finder->labels[t]]++;
        finder->numbers[slot] = (uint32_t)t;
        for (size_t k = 0; k < 3; k++) {
            finder->corners[3 * slot + k] = fx_v3_from(fxi_finder_corner(finder, part, (uint32_t)t, k));
        }
    }
    for (size_t s = 0, first = 0; s < shell_count && !finder->status; first = ends[s++]) {
        if (ends[s] > first) fxi_finder_add_shell(finder, part, base + first, ends[s] - first);
    }
    finder->triangle_count += count;
    fxi_release(finder->host, ends);
}

static void fxi_finder_read_part(fxi_finder *finder, size_t index) {
    const fx_part *part = &finder->desc->parts[index];
    fxi_part_pose *pose = &finder->poses[index];
    fx_triangles triangles = part->triangles;
    if (part->deforms) {
        pose->positions = (fx_vec3 *)fxi_finder_array(finder, triangles.vertex_count, sizeof(fx_vec3));
        triangles =
            fx_triangles_of(pose->positions, triangles.vertex_count, triangles.indices, triangles.count);
    }
    pose->rest = fxi_finder_pose(finder, index, finder->frames.start)->now;
    /* A part that is scaled to nothing is hidden. */
    if (finder->status || !fx_affine_invert(&pose->rest, &pose->undo_rest)) return;
    fx_topology topology;
    fx_error cause;
    fx_status status = fx_triangles_topology(&triangles, finder->host, &topology, finder->labels, &cause);
    if (status) {
        finder->status =
            FXI_FAIL(finder->error, status, "part \"%.200s\": %.290s", fxi_part_name(part), cause.text);
        return;
    }
    fxi_finder_add_shells(finder, index, topology.shells);
}

static bool fxi_part_counts(const fx_part *part) {
    return part->role != FX_PART_SCENERY && part->triangles.count > 0;
}

static void fxi_finder_read_parts(fxi_finder *finder) {
    const fx_traffic_desc *desc = finder->desc;
    size_t total = 0, largest = 0;
    for (size_t i = 0; i < desc->part_count; i++) {
        size_t count = fxi_part_counts(&desc->parts[i]) ? desc->parts[i].triangles.count : 0;
        total = count > SIZE_MAX - total ? SIZE_MAX : total + count;
        largest = count > largest ? count : largest;
    }
    finder->poses = (fxi_part_pose *)fxi_finder_array(finder, desc->part_count, sizeof *finder->poses);
    finder->corners = (fx_vec3 *)fxi_finder_array(finder, total, 3 * sizeof(fx_vec3));
    finder->numbers = (uint32_t *)fxi_finder_array(finder, total, sizeof(uint32_t));
    finder->labels = (uint32_t *)fxi_finder_array(finder, largest, sizeof(uint32_t));
    for (size_t i = 0; i < desc->part_count && !finder->status; i++) {
        if (fxi_part_counts(&desc->parts[i])) fxi_finder_read_part(finder, i);
        fxi_finder_report(finder, 0.4 * (double)(i + 1) / (double)desc->part_count);
    }
}

/* The probes are unevenly spread, so that no steady spin looks the same at all of them. */
static void fxi_finder_probe(fxi_finder *finder) {
    for (int probe = 0; probe < FXI_PROBES && !finder->status; probe++) {
        double share = pow((probe + 1.0) / FXI_PROBES, 1.3);
        double time =
            fxi_track_time(&finder->frames, (size_t)ceil(share * (double)(finder->frames.count - 1)));
        for (size_t s = 0; s < finder->shell_count; s++) {
            fxi_shell *shell = &finder->shells[s];
            fx_affine move = fxi_shell_move(finder, shell, time);
            fx_vec3 centre = fx_v3_from(fx_affine_point(&move, fx_d3_from(shell->centre)));
            fx_quat turn = fxi_carry_rotation(&move, fx_quat_identity());
            shell->probes[probe] = fx_pose_of(centre, turn);
            shell->moves |=
                fx_v3_distance(centre, shell->centre) > 1e-3f * shell->size || fabsf(turn.w) < 0.9999f;
        }
    }
}

static void fxi_finder_add_disc(fxi_finder *finder, fxi_disc disc, size_t shell) {
    disc.shell = shell;
    for (int probe = 0; probe < FXI_PROBES; probe++) {
        const fxi_shell *own = &finder->shells[shell];
        disc.spins |= fx_quat_rotate(own->probes[probe].rotation, fxi_skyward()).y < 0.5f;
        disc.travels |= fx_v3_distance(fxi_shell_carry(own, probe, disc.centre), disc.centre) > disc.radius;
    }
    finder->discs[finder->disc_count++] = disc;
}

/* A wheel made of segments is round only as a whole, and one that the caller names need not be round at all.
   `radius` is that of the part's largest disc, before and after. */
static float fxi_finder_add_whole_part(fxi_finder *finder, size_t first, size_t end, bool forced,
                                       float radius) {
    const fxi_shell *head = &finder->shells[first], *tail = &finder->shells[end - 1];
    fxi_shell whole = fxi_shell_of(finder, head->part, head->first, tail->first + tail->count - head->first);
    fxi_disc disc = fxi_disc_of(finder, &whole);
    bool wanted =
        fxi_disc_could_roll(&disc) ? radius < 0.8f * disc.radius : forced && radius == 0 && disc.radius > 0;
    if (!wanted) return radius;
    size_t largest = first;
    for (size_t s = first; s < end; s++) {
        finder->shells[s].round = true;
        if (finder->shells[s].size > finder->shells[largest].size) largest = s;
    }
    fxi_finder_add_disc(finder, disc, largest);
    return disc.radius;
}

static void fxi_finder_add_part_discs(fxi_finder *finder, size_t first, size_t end, bool forced) {
    size_t first_disc = finder->disc_count;
    float radius = 0;
    for (size_t s = first; s < end; s++) {
        if (!finder->shells[s].round) continue;
        fxi_finder_add_disc(finder, fxi_disc_of(finder, &finder->shells[s]), s);
        radius = fx_maxf(radius, finder->discs[finder->disc_count - 1].radius);
    }
    if (forced || end - first > 1) radius = fxi_finder_add_whole_part(finder, first, end, forced, radius);
    for (size_t d = first_disc; d < finder->disc_count; d++) {
        finder->discs[d].forced = forced && finder->discs[d].radius > 0.9f * radius;
    }
}

/* The shell after the last of those that share a part with `first`. */
static size_t fxi_finder_part_end(const fxi_finder *finder, size_t first) {
    size_t end = first + 1;
    while (end < finder->shell_count && finder->shells[end].part == finder->shells[first].part) end++;
    return end;
}

static void fxi_finder_list_discs(fxi_finder *finder) {
    const fx_traffic_desc *desc = finder->desc;
    finder->discs =
        (fxi_disc *)fxi_finder_array(finder, finder->shell_count + desc->part_count, sizeof(fxi_disc));
    if (!finder->discs) return;
    fx_part_role wanted = FX_PART_GUESS;
    for (size_t i = 0; i < desc->part_count; i++) {
        if (desc->parts[i].role == FX_PART_WHEEL) wanted = FX_PART_WHEEL;
    }
    for (size_t first = 0, end = 0; first < finder->shell_count; first = end) {
        size_t part = finder->shells[first].part;
        end = fxi_finder_part_end(finder, first);
        if (desc->parts[part].role == wanted) {
            fxi_finder_add_part_discs(finder, first, end, wanted == FX_PART_WHEEL);
        } else {
            for (size_t s = first; s < end; s++) finder->shells[s].round = false;
        }
    }
}

/* ---- Which round things are road wheels ---- */

/* Whether a shell could be on the same vehicle as a wheel. What stands still can be told from the ground and
   from what is built on it only by being clear of the road. */
static bool fxi_rides_with(const fxi_finder *finder, const fxi_shell *shell, const fxi_disc *wheel) {
    float distance = fx_v3_distance(shell->centre, wheel->centre);
    if (distance > 60 * wheel->radius || shell->size > 80 * wheel->radius) return false;
    if (wheel->travels && !shell->moves) return false;
    if (!shell->moves && !shell->round && shell->box.lo.y < fxi_disc_bottom(wheel) + 0.05f * wheel->radius)
        return false;
    for (int probe = 0; probe < FXI_PROBES; probe++) {
        fx_vec3 hub = fxi_shell_carry(&finder->shells[wheel->shell], probe, wheel->centre);
        float change = fx_v3_distance(shell->probes[probe].position, hub) - distance;
        if (fabsf(change) > wheel->radius + 0.05f * distance) return false;
    }
    return true;
}

static size_t fxi_larger_shell(const fxi_finder *finder, size_t a, size_t b) {
    if (a == FXI_NOBODY || b == FXI_NOBODY) return a == FXI_NOBODY ? b : a;
    return finder->shells[b].size > finder->shells[a].size ? b : a;
}

/* Floods from a disc through the shells that touch and ride with it. */
static void fxi_convoy_gather(fxi_finder *finder, size_t seed) {
    const fxi_disc *wheel = &finder->discs[seed];
    size_t *list = finder->list, count = 1, taken = 1;
    list[0] = wheel->shell;
    finder->shells[wheel->shell].group = seed;
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (finder->shells[s].group == FXI_NOBODY && fxi_rides_with(finder, &finder->shells[s], wheel))
            list[count++] = s;
    }
    for (size_t next = 0; next < taken; next++) {
        const fxi_shell *from = &finder->shells[list[next]];
        if (!from->round && from->size > 3.5f * wheel->radius) {
            finder->convoys[seed].body = fxi_larger_shell(finder, finder->convoys[seed].body, list[next]);
        }
        for (size_t i = taken; i < count; i++) {
            size_t s = list[i];
            if (!fxi_shells_touch(from, &finder->shells[s], 0.5f * wheel->radius)) continue;
            finder->shells[s].group = seed;
            list[i] = list[taken];
            list[taken++] = s;
        }
    }
    for (size_t d = 0; d < finder->disc_count; d++) {
        fxi_disc *disc = &finder->discs[d];
        if (disc->group == FXI_NOBODY && finder->shells[disc->shell].group == seed) disc->group = seed;
    }
}

/* The lowest and largest disc that is in no convoy yet: of a vehicle's, that is a road wheel. */
static size_t fxi_finder_next_seed(const fxi_finder *finder) {
    size_t seed = FXI_NOBODY;
    float lowest = FX_FAR;
    for (size_t d = 0; d < finder->disc_count; d++) {
        float height = fxi_disc_bottom(&finder->discs[d]) - 0.5f * finder->discs[d].radius;
        if (finder->discs[d].group != FXI_NOBODY || height >= lowest) continue;
        lowest = height;
        seed = d;
    }
    return seed;
}

/* Some of the finder's discs. */
typedef struct fxi_disc_set {
    fxi_disc *all;
    size_t *members, count;
} fxi_disc_set;

static fxi_disc *fxi_disc_at(const fxi_disc_set *set, size_t i) {
    return &set->all[set->members[i]];
}

/* A rim, a hub cap or a brake: within a larger disc, or smaller and on its axle. */
static bool fxi_disc_belongs_to(const fxi_disc *disc, const fxi_disc *tyre) {
    fx_vec3 offset = fx_v3_sub(disc->centre, tyre->centre);
    float along = fabsf(fx_v3_dot(offset, tyre->axis)), out = fx_v3_length(fxi_square_to(offset, tyre->axis));
    if (disc->radius < 0.9f * tyre->radius) {
        return out + disc->radius < 1.05f * tyre->radius && along < tyre->tyre_width / 2 + tyre->radius;
    }
    bool lesser = disc->radius < tyre->radius || (disc->radius == tyre->radius && disc > tyre);
    return lesser && out < 0.2f * tyre->radius && along < 0.505f * (disc->tyre_width + tyre->tyre_width);
}

static void fxi_disc_set_keep_marked(fxi_disc_set *set) {
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (fxi_disc_at(set, i)->on_road) set->members[kept++] = set->members[i];
    }
    set->count = kept;
}

/* The axle that is most like a road axle: low, large, and with equal wheels square to the line between them.
   Returns one of its discs, or the seed if there is no pair. */
static const fxi_disc *fxi_disc_set_axle(const fxi_disc_set *set, const fxi_disc *seed, fx_vec3 *left) {
    const fxi_disc *found = seed;
    float best = 0;
    *left = seed->axis;
    for (size_t i = 0; i < set->count; i++) {
        const fxi_disc *a = fxi_disc_at(set, i);
        if (fxi_disc_bottom(a) > fxi_disc_bottom(seed) + a->radius) continue;
        for (size_t j = 0; j < set->count; j++) {
            const fxi_disc *b = fxi_disc_at(set, j);
            fx_vec3 line = fx_v3_unit(fx_v3_sub(b->centre, a->centre));
            float square = fabsf(fx_v3_dot(line, a->axis) * fx_v3_dot(line, b->axis));
            float score = a->radius * powf(square, 8);
            if (square < 0.5f || fabsf(a->radius - b->radius) > 0.05f * a->radius || score <= best) continue;
            if (fx_v3_distance(a->centre, b->centre) < a->radius) continue;
            best = score;
            found = a;
            *left = line;
        }
    }
    return found;
}

/* How far a disc's lowest point is above the road that touches `base` and faces `up`. */
static float fxi_disc_height(const fxi_disc *disc, const fxi_disc *base, fx_vec3 up) {
    return fx_v3_dot(fx_v3_sub(disc->centre, base->centre), up) - disc->radius + base->radius;
}

/* The road's normal if it touches both discs from below, or zero if it cannot. */
static fx_vec3 fxi_disc_set_tangent(const fxi_disc_set *set, const fxi_disc *a, const fxi_disc *b,
                                    fx_vec3 left) {
    fx_vec3 line = fxi_square_to(fx_v3_sub(b->centre, a->centre), left), none = fx_v3(0, 0, 0);
    float span = fx_v3_length(line);
    if (span < a->radius + b->radius) return none;
    line = fx_v3_scale(line, 1 / span);
    fx_vec3 square = fx_v3_cross(line, left);
    float sine = (b->radius - a->radius) / span, cosine = sqrtf(1 - sine * sine);
    fx_vec3 up = fx_v3_madd(fx_v3_scale(line, sine), square, square.y < 0 ? -cosine : cosine);
    for (size_t i = 0; i < set->count; i++) {
        if (fxi_disc_height(fxi_disc_at(set, i), a, up) < -0.35f * a->radius) return none;
    }
    return up.y > 0.7f * fx_v3_length(fxi_horizontal(left)) ? up : none;
}

/* Seen from the side, the road is the longest common tangent under large discs. Returns one that it
   touches. */
static const fxi_disc *fxi_disc_set_road(const fxi_disc_set *set, const fxi_disc *axle, fxi_convoy *convoy) {
    const fxi_disc *base = axle;
    float best = 0;
    convoy->up = fx_quat_rotate(fxi_upright(convoy->left, fxi_skyward()), fxi_skyward());
    for (size_t i = 0; i < set->count; i++) {
        for (size_t j = 0; j < i; j++) {
            const fxi_disc *a = fxi_disc_at(set, i), *b = fxi_disc_at(set, j);
            float span = fx_v3_length(fxi_square_to(fx_v3_sub(b->centre, a->centre), convoy->left));
            float score = span * a->radius * b->radius;
            if (score <= best) continue;
            fx_vec3 up = fxi_disc_set_tangent(set, a, b, convoy->left);
            if (up.y <= 0) continue;
            best = score;
            base = a;
            convoy->up = up;
        }
    }
    return base;
}

/* Leaves in the set only the convoy's road wheels, and finds its axes. */
static void fxi_disc_set_choose(fxi_disc_set *set, const fxi_disc *seed, fxi_convoy *convoy) {
    for (size_t i = 0; i < set->count; i++) {
        fxi_disc *disc = fxi_disc_at(set, i);
        disc->on_road = disc->forced || disc->radius > 0.2f * seed->radius; /* spares comparing every bolt */
        for (size_t j = 0; j < set->count && disc->on_road; j++) {
            disc->on_road = !fxi_disc_belongs_to(disc, fxi_disc_at(set, j));
        }
    }
    fxi_disc_set_keep_marked(set);
    const fxi_disc *axle = fxi_disc_set_axle(set, seed, &convoy->left);
    for (size_t i = 0; i < set->count; i++) {
        fxi_disc *disc = fxi_disc_at(set, i);
        bool aligned = fabsf(fx_v3_dot(disc->axis, convoy->left)) > 0.6f;
        disc->on_road = disc->forced || (aligned && disc->radius > 0.3f * axle->radius);
    }
    fxi_disc_set_keep_marked(set);
    const fxi_disc *base = fxi_disc_set_road(set, axle, convoy);
    for (size_t i = 0; i < set->count; i++) {
        fxi_disc *disc = fxi_disc_at(set, i);
        float height = fxi_disc_height(disc, base, convoy->up) / disc->radius;
        disc->on_road = disc->forced || height < (disc->spins ? 1.5f : 0.35f);
    }
    fxi_disc_set_keep_marked(set);
}

static void fxi_convoy_judge(fxi_finder *finder, size_t seed, size_t *scratch) {
    fxi_convoy *convoy = &finder->convoys[seed];
    fxi_disc_set set = {finder->discs, scratch, 0};
    for (size_t d = 0; d < finder->disc_count; d++) {
        if (finder->discs[d].group == seed) scratch[set.count++] = d;
    }
    fxi_disc_set_choose(&set, &finder->discs[seed], convoy);
    bool axles = false, forced = false, spins = false, travels = false, bodied = convoy->body != FXI_NOBODY;
    for (size_t i = 0; i < set.count; i++) {
        const fxi_disc *disc = fxi_disc_at(&set, i);
        fx_vec3 offset = fx_v3_sub(disc->centre, fxi_disc_at(&set, 0)->centre);
        axles |= fx_v3_length(fxi_square_to(offset, convoy->left)) > disc->radius;
        forced |= disc->forced;
        spins |= disc->spins;
        travels |= disc->travels;
    }
    convoy->wheels = set.count;
    convoy->complete = axles && (bodied || set.count > 2);
    bool sure = convoy->complete ? bodied || travels : bodied && spins && travels;
    convoy->rank = forced || sure ? 2 : convoy->complete || spins;
}

static bool fxi_convoy_is_fragment(const fxi_finder *finder, size_t seed) {
    return finder->discs[seed].group == seed && !finder->convoys[seed].complete;
}

static void fxi_convoy_merge(fxi_finder *finder, size_t into, size_t from) {
    for (size_t d = 0; d < finder->disc_count; d++) {
        if (finder->discs[d].group == from) finder->discs[d].group = into;
    }
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (finder->shells[s].group == from) finder->shells[s].group = into;
    }
    finder->convoys[into].body =
        fxi_larger_shell(finder, finder->convoys[into].body, finder->convoys[from].body);
    finder->convoys[from].rank = 0;
}

/* Joins wheels that no body connects to the fragments near them that keep their distance. */
static void fxi_convoy_join_fragments(fxi_finder *finder, size_t seed) {
    const fxi_disc *wheel = &finder->discs[seed];
    for (size_t other = 0; other < finder->disc_count; other++) {
        const fxi_disc *disc = &finder->discs[other];
        if (other == seed || !fxi_convoy_is_fragment(finder, other)) continue;
        bool close = fx_v3_distance(wheel->centre, disc->centre) < 20 * wheel->radius;
        if (close && fxi_rides_with(finder, &finder->shells[disc->shell], wheel))
            fxi_convoy_merge(finder, seed, other);
    }
}

/* The vehicle that a stray wheel stands just clear of, if it has others of that size; or FXI_NOBODY. */
static size_t fxi_convoy_missing(const fxi_finder *finder, const fxi_disc *stray) {
    for (size_t d = 0; d < finder->disc_count; d++) {
        const fxi_disc *wheel = &finder->discs[d];
        const fxi_convoy *convoy = &finder->convoys[wheel->group];
        if (!wheel->on_road || !convoy->complete || convoy->body == FXI_NOBODY) continue;
        if (!stray->spins && fabsf(wheel->radius - stray->radius) > 0.05f * wheel->radius) continue;
        const fxi_shell *body = &finder->shells[convoy->body];
        if (!fxi_shells_touch(body, &finder->shells[stray->shell], 1.5f * stray->radius)) continue;
        if (fxi_rides_with(finder, body, stray)) return wheel->group;
    }
    return FXI_NOBODY;
}

static void fxi_finder_group(fxi_finder *finder) {
    finder->convoys = (fxi_convoy *)fxi_finder_array(finder, finder->disc_count, sizeof(fxi_convoy));
    finder->list = (size_t *)fxi_finder_array(finder, finder->shell_count, sizeof(size_t));
    size_t *seeds = (size_t *)fxi_finder_array(finder, finder->disc_count, 2 * sizeof(size_t));
    if (!seeds) return;
    size_t *scratch = seeds + finder->disc_count, count = 0;
    for (size_t seed = fxi_finder_next_seed(finder); seed != FXI_NOBODY;
         seed = fxi_finder_next_seed(finder)) {
        seeds[count++] = seed;
        finder->convoys[seed].body = FXI_NOBODY;
        fxi_convoy_gather(finder, seed);
        fxi_convoy_judge(finder, seed, scratch);
    }
    for (size_t i = 0; i < count; i++) {
        if (!fxi_convoy_is_fragment(finder, seeds[i])) continue;
        fxi_convoy_join_fragments(finder, seeds[i]);
        fxi_convoy_judge(finder, seeds[i], scratch);
    }
    for (size_t i = 0; i < count; i++) {
        if (!fxi_convoy_is_fragment(finder, seeds[i]) || finder->convoys[seeds[i]].body != FXI_NOBODY)
            continue;
        size_t owner = fxi_convoy_missing(finder, &finder->discs[seeds[i]]);
        if (owner == FXI_NOBODY) continue;
        fxi_convoy_merge(finder, owner, seeds[i]);
        fxi_convoy_judge(finder, owner, scratch);
    }
    fxi_release(finder->host, seeds);
}

/* ---- Wheels and vehicles ---- */

static bool fxi_shells_turn_together(const fxi_shell *shell, const fxi_shell *tyre, float radius) {
    for (int probe = 0; probe < FXI_PROBES; probe++) {
        fx_pose own = shell->probes[probe];
        fx_quat between = fx_quat_multiply(own.rotation, fx_quat_inverse(tyre->probes[probe].rotation));
        float apart = fx_v3_distance(own.position, fxi_shell_carry(tyre, probe, shell->centre));
        if (fabsf(between.w) < 0.98f || apart > 0.25f * radius) return false;
    }
    return true;
}

/* Whether a shell lies within `reach` radii of a wheel's axis, beside its tyre, and turns with it. */
static bool fxi_wheel_holds(const fxi_finder *finder, const fxi_disc *disc, const fxi_shell *shell,
                            float reach) {
    const fxi_shell *tyre = &finder->shells[disc->shell];
    if (shell == tyre) return true;
    if (shell->wheel != FXI_NOBODY || finder->desc->parts[shell->part].role == FX_PART_BODY) return false;
    float aside = disc->tyre_width / 2;
    if (fx_v3_distance(shell->centre, disc->centre) > aside + 2 * disc->radius) return false;
    fx_bounds section = fxi_disc_section(disc, finder, shell, 0);
    /* At the full radius, what does not meet the tyre is its twin on a double wheel. */
    bool apart = section.lo.x > 1.02f * aside || section.hi.x < -1.02f * aside;
    if (section.hi.y > (apart ? 0.9f : reach) * disc->radius) return false;
    aside += fx_maxf(0.6f * disc->radius, disc->tyre_width);
    return section.lo.x > -aside && section.hi.x < aside &&
           fxi_shells_turn_together(shell, tyre, disc->radius);
}

/* Lists a wheel's shells in finder->list, and fits `fitted` to them. */
static size_t fxi_wheel_collect(fxi_finder *finder, const fxi_disc *disc, float reach, fxi_disc *fitted) {
    fxi_outline outline = fxi_outline_empty();
    size_t count = 0;
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (!fxi_wheel_holds(finder, disc, &finder->shells[s], reach)) continue;
        finder->list[count++] = s;
        fxi_outline_add(&outline, finder, &finder->shells[s], fxi_disc_pose(disc));
    }
    *fitted = *disc;
    fxi_disc_fit(fitted, finder, &outline);
    return count;
}

/* Claims a disc's rim, nuts and knobs. What sticks out past the tyre is tread only if it does so all
   round. */
static fxi_disc fxi_wheel_assemble(fxi_finder *finder, const fxi_disc *disc, size_t wheel) {
    fxi_disc whole;
    size_t count = fxi_wheel_collect(finder, disc, 1.3f, &whole);
    float growth = whole.radius - disc->radius + fx_v3_distance(whole.centre, disc->centre);
    if (growth > 0.01f * disc->radius && whole.mean_radius - disc->mean_radius < 0.5f * growth) {
        count = fxi_wheel_collect(finder, disc, 1.01f, &whole);
        whole = *disc;
    }
    fxi_disc_size(&whole, finder, finder->shells, finder->list, count);
    for (size_t i = 0; i < count; i++) finder->shells[finder->list[i]].wheel = wheel;
    return whole;
}

static void fxi_traffic_add_wheel(fx_traffic *traffic, fxi_finder *finder, const fxi_disc *found,
                                  fx_vec3 left) {
    size_t index = traffic->info.wheel_count++;
    fxi_disc disc = fxi_wheel_assemble(finder, found, index);
    fx_wheel *wheel = &traffic->wheels[index];
    wheel->vehicle = traffic->info.vehicle_count - 1;
    wheel->part = finder->shells[disc.shell].part;
    float given = finder->desc->parts[wheel->part].radius;
    wheel->radius = given > 0 ? given : disc.radius;
    wheel->width = disc.width;
    wheel->overall_width = disc.tyre_width + 2 * disc.offset;
    if (fx_v3_dot(disc.axis, left) < 0) disc.axis = fx_v3_scale(disc.axis, -1);
    traffic->hubs[index].rest = fxi_disc_pose(&disc);
    traffic->hubs[index].shell = disc.shell;
}

static void fxi_traffic_add_vehicle(fx_traffic *traffic, fxi_finder *finder, size_t seed) {
    const fxi_convoy *convoy = &finder->convoys[seed];
    size_t index = traffic->info.vehicle_count++;
    fx_vehicle *vehicle = &traffic->vehicles[index];
    vehicle->first_wheel = traffic->info.wheel_count;
    fx_dvec3 sum = fx_d3(0, 0, 0);
    for (size_t d = 0; d < finder->disc_count; d++) {
        if (finder->discs[d].group != seed || !finder->discs[d].on_road) continue;
        fxi_traffic_add_wheel(traffic, finder, &finder->discs[d], convoy->left);
        sum = fx_d3_add(sum, fx_d3_from(traffic->hubs[traffic->info.wheel_count - 1].rest.position));
    }
    vehicle->wheel_count = convoy->wheels;
    fx_vec3 middle = fx_v3_from(fx_d3_scale(sum, 1 / (double)convoy->wheels));
    traffic->bodies[index].rest = fx_pose_of(middle, fxi_upright(convoy->left, convoy->up));
    traffic->bodies[index].shell = convoy->body;
    vehicle->box = fx_bounds_empty();
    for (size_t w = vehicle->first_wheel; w < traffic->info.wheel_count; w++) {
        traffic->hubs[w].seat = fx_pose_undo(traffic->bodies[index].rest, traffic->hubs[w].rest.position);
        fx_bounds hub = fx_bounds_of(traffic->hubs[w].seat, traffic->hubs[w].seat);
        vehicle->box = fx_bounds_join(vehicle->box, hub);
    }
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (finder->shells[s].group == seed) finder->shells[s].vehicle = index;
    }
}

/* Whether a shell that touches no vehicle still rides over this one's wheels. Its box holds just the hubs. */
static bool fxi_vehicle_carries(const fx_traffic *traffic, const fxi_finder *finder, size_t index,
                                const fxi_shell *shell) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    const fxi_mover *hub = &traffic->hubs[vehicle->first_wheel];
    const fxi_disc *wheel = finder->discs;
    float radius = traffic->wheels[vehicle->first_wheel].radius;
    fx_vec3 p = fx_pose_undo(traffic->bodies[index].rest, shell->centre);
    fx_vec3 out = fx_v3_max(fx_v3_sub(p, vehicle->box.hi), fx_v3_sub(vehicle->box.lo, p));
    if (out.x > radius || out.y > 6 * radius || out.z > 3 * radius) return false;
    while (wheel->shell != hub->shell || !wheel->on_road) wheel++;
    return fxi_rides_with(finder, shell, wheel);
}

/* Gives a shell that is in no convoy to the nearest vehicle that carries it. */
static void fxi_traffic_adopt(fx_traffic *traffic, fxi_finder *finder, size_t index) {
    fxi_shell *shell = &finder->shells[index];
    bool forced = finder->desc->parts[shell->part].role == FX_PART_BODY;
    float nearest = FX_FAR;
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) {
        float distance = fx_v3_distance(shell->centre, traffic->bodies[v].rest.position);
        if (distance >= nearest || !(forced || fxi_vehicle_carries(traffic, finder, v, shell))) continue;
        nearest = distance;
        shell->vehicle = v;
    }
    if (shell->vehicle == FXI_NOBODY) return;
    float radius = traffic->wheels[traffic->vehicles[shell->vehicle].first_wheel].radius;
    fxi_mover *body = &traffic->bodies[shell->vehicle];
    if (shell->size > 3.5f * radius) body->shell = fxi_larger_shell(finder, body->shell, index);
}

static fx_status fxi_finder_no_wheels(const fxi_finder *finder) {
    return FXI_FAIL(
        finder->error, FX_INVALID,
        "no wheels found in %lu parts: looked for round shells of 8 or more sides on level axles, "
        "which spin or carry a body on two or more axles, and saw %lu round shells; check the up "
        "axis, or say which parts are wheels",
        (unsigned long)finder->desc->part_count, (unsigned long)finder->disc_count);
}

/* The rank that a convoy needs to be a vehicle, and the number of wheels that those have. */
static int fxi_finder_pass_mark(fxi_finder *finder, size_t *wheels) {
    int mark = 1;
    for (size_t d = 0; d < finder->disc_count; d++) mark = finder->convoys[d].rank > 1 ? 2 : mark;
    for (size_t d = 0; d < finder->disc_count && !finder->status; d++) {
        if (finder->convoys[d].rank < mark) continue;
        *wheels += finder->convoys[d].wheels;
        if (finder->convoys[d].wheels <= FX_WHEEL_LIMIT) continue;
        const fx_part *part = &finder->desc->parts[finder->shells[finder->discs[d].shell].part];
        finder->status = FXI_FAIL(
            finder->error, FX_TOO_LARGE, "the vehicle with part \"%.200s\" has %lu wheels; the limit is %d",
            fxi_part_name(part), (unsigned long)finder->convoys[d].wheels, FX_WHEEL_LIMIT);
    }
    if (*wheels == 0) finder->status = fxi_finder_no_wheels(finder);
    return mark;
}

static void fxi_traffic_assemble(fx_traffic *traffic, fxi_finder *finder) {
    if (finder->status) return;
    size_t wheels = 0;
    int mark = fxi_finder_pass_mark(finder, &wheels);
    traffic->vehicles = (fx_vehicle *)fxi_finder_array(finder, wheels, sizeof(fx_vehicle));
    traffic->bodies = (fxi_mover *)fxi_finder_array(finder, wheels, sizeof(fxi_mover));
    traffic->wheels = (fx_wheel *)fxi_finder_array(finder, wheels, sizeof(fx_wheel));
    traffic->hubs = (fxi_mover *)fxi_finder_array(finder, wheels, sizeof(fxi_mover));
    if (!traffic->hubs) return;
    for (size_t d = 0; d < finder->disc_count; d++) {
        if (finder->convoys[d].rank >= mark) fxi_traffic_add_vehicle(traffic, finder, d);
    }
    for (size_t s = 0; s < finder->shell_count; s++) {
        fxi_shell *shell = &finder->shells[s];
        if (shell->wheel != FXI_NOBODY) shell->vehicle = traffic->wheels[shell->wheel].vehicle;
        if (shell->vehicle == FXI_NOBODY) fxi_traffic_adopt(traffic, finder, s);
    }
}

/* ---- Tracks ---- */

static fx_status fxi_track_allocate(const fx_host *host, fxi_track *track, const fxi_track *times,
                                    fx_error *error) {
    *track = *times;
    FXI_NEW(host, track->keys, fxi_track_key, times->count);
    return FX_OK;
}

/* Spans are numbered by the key that they start at. */
static double fxi_track_span(const fxi_track *track, size_t span) {
    return fxi_track_time(track, span + 1) - fxi_track_time(track, span);
}

static fx_vec3 fxi_track_stride(const fxi_track *track, size_t span) {
    return fx_v3_from(fx_d3_sub(track->keys[span + 1].position, track->keys[span].position));
}

/* How far the hub goes along the wheel's heading in a span. */
static float fxi_track_advance(const fxi_track *track, size_t span) {
    fx_vec3 stride = fxi_track_stride(track, span);
    fx_vec3 ahead = fx_v3_unit(
        fx_v3_add(fxi_ahead_of(track->keys[span].rotation), fxi_ahead_of(track->keys[span + 1].rotation)));
    return copysignf(hypotf(fx_v3_dot(stride, ahead), stride.y), fx_v3_dot(stride, ahead));
}

/* The lowest point of a wheel, were the ground level. */
static fx_vec3 fxi_key_foot(const fxi_track_key *key, float radius) {
    float drop = radius * fx_v3_length(fxi_horizontal(fxi_left_of(key->rotation)));
    return fx_v3_madd(fx_v3_from(key->position), fxi_skyward(), -drop);
}

static double fxi_shortest_angle(double angle) {
    return angle - FXI_WHOLE_TURN * floor(angle / FXI_WHOLE_TURN + 0.5);
}

/* The angle to which a motion takes the top of a wheel, from the top of `unspun`. */
static double fxi_wheel_phase(const fxi_mover *hub, const fx_affine *move, fx_quat unspun) {
    fx_vec3 top = fxi_carry_vector(move, fx_quat_rotate(hub->rest.rotation, fxi_skyward()));
    top = fx_quat_rotate(fx_quat_inverse(unspun), top);
    return atan2((double)top.z, (double)top.y);
}

/* The rigid motion that best takes a vehicle's seats to its hubs. Where they are too few to fix it, their
   axles do, and then the upright. */
static fx_affine fxi_chassis_fit(const fx_traffic *traffic, size_t index, size_t key) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    fx_dvec3 base = traffic->hubs[vehicle->first_wheel].track.keys[key].position;
    fxi_moments sums;
    FXI_CLEAR(sums);
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        const fxi_track_key *hub = &traffic->hubs[w].track.keys[key];
        double weak = 1e-4 * (double)(traffic->wheels[w].radius * traffic->wheels[w].radius);
        fxi_moments_add(&sums, fx_d3_from(traffic->hubs[w].seat), fx_d3_sub(hub->position, base), 1);
        fxi_moments_add_directions(&sums, fx_d3(1, 0, 0), fx_d3_from(fxi_left_of(hub->rotation)), weak);
        fxi_moments_add_directions(&sums, fx_d3(0, 1, 0), fx_d3(0, 1, 0), 1e-2 * weak);
    }
    fx_affine fit = fxi_moments_fit(sums), back = fx_affine_from(base, fx_quat_identity(), fx_d3(1, 1, 1));
    return fx_affine_multiply(&back, &fit);
}

#define FXI_FACETS 0.035f /* radii: a tyre that is flattened by less may only have few sides */

/* How far a deforming tyre is flattened where it meets the road. */
static float fxi_wheel_squash(const fx_traffic *traffic, fxi_finder *finder, size_t index, size_t frame) {
    const fx_wheel *wheel = &traffic->wheels[index];
    const fx_part *part = &finder->desc->parts[wheel->part];
    if (!part->deforms || part->radius > 0 || finder->status) return 0;
    double lowest = FXI_TRAFFIC_REACH;
    for (size_t s = 0; s < finder->shell_count; s++) {
        const fxi_shell *shell = &finder->shells[s];
        if (shell->wheel != index) continue;
        fxi_finder_pose(finder, shell->part, fxi_track_time(&finder->frames, frame));
        for (size_t i = 3 * shell->first; i < 3 * (shell->first + shell->count); i++) {
            lowest = fmin(lowest, fxi_finder_corner(finder, shell->part, finder->numbers[i / 3], i % 3).y);
        }
    }
    float squash = (float)lowest - fxi_key_foot(&traffic->hubs[index].track.keys[frame], wheel->radius).y;
    return squash > FXI_FACETS * wheel->radius ? squash : 0;
}

/* Records one frame. Spins are still only phases, within half a turn of 0. */
static void fxi_traffic_record(fx_traffic *traffic, fxi_finder *finder, size_t frame) {
    double time = fxi_track_time(&finder->frames, frame);
    for (size_t w = 0; w < traffic->info.wheel_count; w++) {
        fxi_mover *hub = &traffic->hubs[w];
        fxi_track_key *key = &hub->track.keys[frame];
        fx_affine move = fxi_shell_move(finder, &finder->shells[hub->shell], time);
        key->position = fx_affine_point(&move, fx_d3_from(hub->rest.position));
        key->rotation = fxi_upright(fxi_carry_vector(&move, fxi_left_of(hub->rest.rotation)), fxi_skyward());
        key->spin = fxi_wheel_phase(hub, &move, key->rotation);
        key->clearance = -fxi_wheel_squash(traffic, finder, w, frame);
    }
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) {
        fxi_mover *body = &traffic->bodies[v];
        bool bare = body->shell == FXI_NOBODY;
        fx_affine move = bare ? fxi_chassis_fit(traffic, v, frame)
                              : fxi_shell_move(finder, &finder->shells[body->shell], time);
        fx_pose from = bare ? fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity()) : body->rest;
        body->track.keys[frame].position = fx_affine_point(&move, fx_d3_from(from.position));
        body->track.keys[frame].rotation = fxi_carry_rotation(&move, from.rotation);
    }
}

static fx_status fxi_traffic_record_all(fx_traffic *traffic, fxi_finder *finder, fx_error *error) {
    for (size_t w = 0; w < traffic->info.wheel_count; w++) {
        FXI_TRY(fxi_track_allocate(&traffic->host, &traffic->hubs[w].track, &finder->frames, error));
    }
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) {
        FXI_TRY(fxi_track_allocate(&traffic->host, &traffic->bodies[v].track, &finder->frames, error));
    }
    for (size_t frame = 0; frame < finder->frames.count && !finder->status; frame++) {
        fxi_traffic_record(traffic, finder, frame);
        fxi_finder_report(finder, 0.4 + 0.3 * (double)(frame + 1) / (double)finder->frames.count);
    }
    return finder->status;
}

/* ---- Which way is forward: each clue is above 0 if it is the vehicle's present z ---- */

static float fxi_steer_angle(fx_quat body, fx_quat wheel) {
    fx_vec3 axle = fx_quat_rotate(fx_quat_inverse(body), fxi_left_of(wheel));
    return atan2f(-axle.z, axle.x);
}

static float fxi_clue_from_steering(const fx_traffic *traffic, size_t index) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    const fxi_track *body = &traffic->bodies[index].track;
    float clue = 0;
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        const fxi_mover *hub = &traffic->hubs[w];
        float most = 0;
        for (size_t k = 0; k < body->count; k++) {
            most = fx_maxf(most, fabsf(fxi_steer_angle(body->keys[k].rotation, hub->track.keys[k].rotation)));
        }
        if (fabsf(hub->seat.z) > traffic->wheels[w].radius) clue += hub->seat.z > 0 ? most : -most;
    }
    return fabsf(clue) > 0.1f ? clue : 0;
}

static float fxi_clue_from_motion(const fx_traffic *traffic, size_t index) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    double travel = 0, spin = 0;
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        const fxi_track *track = &traffic->hubs[w].track;
        for (size_t k = 0; k + 1 < track->count; k++) {
            travel += (double)(fx_v3_dot(fxi_track_stride(track, k), fxi_ahead_of(track->keys[k].rotation)) /
                               traffic->wheels[w].radius);
            spin += fxi_shortest_angle(track->keys[k + 1].spin - track->keys[k].spin);
        }
    }
    double enough = (double)vehicle->wheel_count;
    return (float)(fabs(travel) > enough ? travel : fabs(spin) > enough ? spin : 0);
}

static float fxi_clue_from_wheel_sizes(const fx_traffic *traffic, size_t index) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    size_t front = vehicle->first_wheel, back = front;
    for (size_t w = front; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        if (traffic->hubs[w].seat.z > traffic->hubs[front].seat.z) front = w;
        if (traffic->hubs[w].seat.z < traffic->hubs[back].seat.z) back = w;
    }
    float larger_behind = traffic->wheels[back].radius / traffic->wheels[front].radius - 1;
    return fabsf(larger_behind) > 0.05f ? larger_behind : 0;
}

#define FXI_SKYLINE_STEPS 48

/* Raises a skyline to an edge whose z is in steps. */
static void fxi_skyline_add(float *heights, fx_vec3 from, fx_vec3 to) {
    int count = (int)fabsf(to.z - from.z) + 1;
    for (int i = 0; i <= count; i++) {
        fx_vec3 p = fx_v3_lerp(from, to, (float)i / (float)count);
        int32_t step = fxi_clampi((int32_t)p.z, 0, FXI_SKYLINE_STEPS - 1);
        heights[step] = fx_maxf(heights[step], p.y);
    }
}

/* Newton's drag on a skyline met from one end: a bonnet and a raked windscreen give less than a tail. */
static float fxi_skyline_drag(const float *heights, float step, bool from_high_z) {
    float drag = 0, level = 0;
    for (int i = 0; i < FXI_SKYLINE_STEPS; i++) {
        float rise = heights[from_high_z ? FXI_SKYLINE_STEPS - 1 - i : i] - level;
        if (rise <= 0) continue;
        drag += rise * rise * rise / (rise * rise + step * step);
        level += rise;
    }
    return drag;
}

static float fxi_clue_from_shape(const fx_traffic *traffic, const fxi_finder *finder, size_t index) {
    fx_pose rest = traffic->bodies[index].rest;
    fx_bounds box = traffic->vehicles[index].box;
    float heights[FXI_SKYLINE_STEPS] = {0}, step = (box.hi.z - box.lo.z) / FXI_SKYLINE_STEPS;
    for (size_t s = 0; s < finder->shell_count; s++) {
        const fxi_shell *shell = &finder->shells[s];
        if (shell->vehicle != index || shell->wheel != FXI_NOBODY) continue;
        for (size_t i = 3 * shell->first; i < 3 * (shell->first + shell->count); i++) {
            fx_vec3 from = fx_pose_undo(rest, finder->corners[i]);
            fx_vec3 to = fx_pose_undo(rest, finder->corners[fxi_next_corner(i)]);
            from.z = (from.z - box.lo.z) / step;
            to.z = (to.z - box.lo.z) / step;
            fxi_skyline_add(heights, from, to);
        }
    }
    float clue = fxi_skyline_drag(heights, step, false) - fxi_skyline_drag(heights, step, true);
    return fabsf(clue) > 0.02f * box.hi.y ? clue : 0;
}

/* The best clue that there is decides. With none, a vehicle faces +z, or else +x. */
static bool fxi_vehicle_faces_back(const fx_traffic *traffic, const fxi_finder *finder, size_t index) {
    fx_vec3 ahead = fxi_ahead_of(traffic->bodies[index].rest.rotation);
    float clue = fx_v3_dot(ahead, fx_v3_unit(finder->desc->forward));
    if (fabsf(clue) < 0.01f) clue = fxi_clue_from_steering(traffic, index);
    if (clue == 0) clue = fxi_clue_from_motion(traffic, index);
    if (clue == 0) clue = fxi_clue_from_wheel_sizes(traffic, index);
    if (clue == 0) clue = fxi_clue_from_shape(traffic, finder, index);
    if (clue == 0) clue = ahead.z + 0.1f * ahead.x;
    return clue < 0;
}

static fx_vec3 fxi_about_face(fx_vec3 v) {
    return fx_v3(-v.x, v.y, -v.z);
}

static void fxi_mover_turn_round(fxi_mover *mover) {
    fx_quat half_turn = fx_q4(0, 1, 0, 0);
    mover->rest.rotation = fx_quat_multiply(mover->rest.rotation, half_turn);
    mover->seat = fxi_about_face(mover->seat);
    for (size_t k = 0; k < mover->track.count; k++) {
        fxi_track_key *key = &mover->track.keys[k];
        key->rotation = fx_quat_multiply(key->rotation, half_turn);
        key->spin = -key->spin;
    }
}

static void fxi_vehicle_orient(fx_traffic *traffic, const fxi_finder *finder, size_t index) {
    fx_vehicle *vehicle = &traffic->vehicles[index];
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (finder->shells[s].vehicle != index) continue;
        vehicle->box = fx_bounds_join(vehicle->box,
                                      fxi_shell_box(finder, &finder->shells[s], traffic->bodies[index].rest));
    }
    if (!fxi_vehicle_faces_back(traffic, finder, index)) return;
    fxi_mover_turn_round(&traffic->bodies[index]);
    for (size_t w = 0; w < vehicle->wheel_count; w++)
        fxi_mover_turn_round(&traffic->hubs[vehicle->first_wheel + w]);
    fx_vec3 a = fxi_about_face(vehicle->box.lo), b = fxi_about_face(vehicle->box.hi);
    vehicle->box = fx_bounds_of(fx_v3_min(a, b), fx_v3_max(a, b));
}

/* ---- Labels, profiles and pieces ---- */

/* By axle once those are numbered, and until then from front to back. */
static bool fxi_hub_comes_before(const fxi_mover *a, const fxi_mover *b, bool by_axle) {
    if (!by_axle) return a->seat.z > b->seat.z;
    return a->axle != b->axle ? a->axle < b->axle : a->seat.x > b->seat.x;
}

static void fxi_wheels_sort(fx_wheel *wheels, fxi_mover *hubs, size_t count, bool by_axle) {
    for (size_t i = 1; i < count; i++) {
        fxi_mover hub = hubs[i];
        fx_wheel wheel = wheels[i];
        size_t j = i;
        for (; j > 0 && fxi_hub_comes_before(&hub, &hubs[j - 1], by_axle); j--) {
            hubs[j] = hubs[j - 1];
            wheels[j] = wheels[j - 1];
        }
        hubs[j] = hub;
        wheels[j] = wheel;
    }
}

/* `place` counts from the left among the `mates` on an axle. */
static void fxi_wheel_label(fx_wheel *wheel, size_t axle, size_t axles, size_t place, size_t mates) {
    char number[4] = "", depth[4] = "";
    bool middle = axle > 0 && axle + 1 < axles, left = 2 * place + 1 < mates, right = 2 * place + 1 > mates;
    size_t inward = left ? place : mates - 1 - place;
    if (middle && axles > 3) snprintf(number, sizeof number, "%d", (unsigned char)axle);
    if (inward > 0 && (left || right)) snprintf(depth, sizeof depth, "%d", (unsigned char)(inward + 1));
    const char *side = left ? "L" : right ? "R" : "";
    snprintf(wheel->label, sizeof wheel->label, "%c%s%s%s",
             middle ? 'M'
             : axle ? 'R'
                    : 'F',
             number, side, depth);
}

static void fxi_vehicle_label(fx_traffic *traffic, const fx_vehicle *vehicle) {
    fx_wheel *wheels = &traffic->wheels[vehicle->first_wheel];
    fxi_mover *hubs = &traffic->hubs[vehicle->first_wheel];
    size_t count = vehicle->wheel_count;
    fxi_wheels_sort(wheels, hubs, count, false);
    for (size_t w = 1; w < count; w++) {
        hubs[w].axle = hubs[w - 1].axle + (hubs[w - 1].seat.z - hubs[w].seat.z > wheels[w].radius);
    }
    fxi_wheels_sort(wheels, hubs, count, true);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && hubs[end].axle == hubs[first].axle) end++;
        for (size_t w = first; w < end; w++) {
            fxi_wheel_label(&wheels[w], hubs[w].axle, hubs[count - 1].axle + 1, w - first, end - first);
        }
    }
}

/* Raises a profile to an edge whose x is in steps of the profile, and whose y is its distance from the axle.
   The end steps lie just inside the sidewalls, so that they meet them. */
static void fxi_profile_add(float *profile, fx_vec3 from, fx_vec3 to) {
    for (int i = 0; i < FX_PROFILE_POINTS; i++) {
        float x = fx_clampf((float)i, 0.05f, FX_PROFILE_POINTS - 1.05f);
        if ((from.x < x) == (to.x < x)) continue;
        profile[i] = fx_maxf(profile[i], fx_lerpf(from.y, to.y, (x - from.x) / (to.x - from.x)));
    }
}

/* Fills grooves and the gaps between knobs, and makes the highest point `radius`. */
static void fxi_profile_finish(float *profile, float radius) {
    float most = 0;
    for (int i = 0; i < FX_PROFILE_POINTS; i++) {
        most = fx_maxf(most, profile[i]);
        for (int j = i + 2; j < FX_PROFILE_POINTS; j++) {
            for (int k = i + 1; k < j; k++)
                profile[k] =
                    fx_maxf(profile[k], fx_lerpf(profile[i], profile[j], (float)(k - i) / (float)(j - i)));
        }
    }
    for (int i = 0; i < FX_PROFILE_POINTS; i++)
        profile[i] = most > 0 ? radius * fx_maxf(profile[i] / most, FXI_SIDEWALL) : radius;
}

/* The radii are those of the corners, so that a tyre of few sides has the profile of the round one. */
static void fxi_wheel_measure_profile(fx_wheel *wheel, const fxi_mover *hub, const fxi_finder *finder) {
    float steps = (FX_PROFILE_POINTS - 1) / fx_maxf(wheel->overall_width, 1e-20f);
    for (size_t s = 0; s < finder->shell_count; s++) {
        const fxi_shell *shell = &finder->shells[s];
        if (shell->wheel != finder->shells[hub->shell].wheel) continue;
        for (size_t t = shell->first; t < shell->first + shell->count; t++) {
            fx_vec3 section[3];
            for (size_t k = 0; k < 3; k++) {
                section[k] = fxi_section_point(fx_pose_undo(hub->rest, finder->corners[3 * t + k]));
                section[k].x = (wheel->overall_width / 2 - section[k].x) * steps;
            }
            for (int k = 0; k < 3; k++) fxi_profile_add(wheel->profile, section[k], section[(k + 1) % 3]);
        }
    }
    fxi_profile_finish(wheel->profile, wheel->radius);
}

/* The piece for a shell, among those that its part has so far; a new one if need be. */
static size_t fxi_traffic_piece_for(fx_traffic *traffic, const fxi_finder *finder, const fxi_shell *shell) {
    size_t wheel = FX_NO_WHEEL;
    if (shell->wheel != FXI_NOBODY) { /* labelling has reordered the wheels */
        const fx_vehicle *vehicle = &traffic->vehicles[shell->vehicle];
        for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
            if (finder->shells[traffic->hubs[w].shell].wheel == shell->wheel) wheel = w;
        }
    }
    for (size_t p = traffic->info.piece_count; p-- > 0 && traffic->pieces[p].part == shell->part;) {
        if (traffic->pieces[p].vehicle == shell->vehicle && traffic->pieces[p].wheel == wheel) return p;
    }
    fx_piece piece = {shell->part, shell->vehicle, wheel, NULL, 0};
    traffic->pieces[traffic->info.piece_count] = piece;
    traffic->placements[traffic->info.piece_count] = finder->poses[shell->part].rest;
    return traffic->info.piece_count++;
}

/* Makes the pieces of the part with shells `first` to `end`, and lists their triangles from `next` on. */
static uint32_t *fxi_traffic_cut_part(fx_traffic *traffic, fxi_finder *finder, size_t first, size_t end,
                                      uint32_t *next) {
    size_t first_piece = traffic->info.piece_count, count = 0;
    for (size_t s = first; s < end; s++) {
        const fxi_shell *shell = &finder->shells[s];
        uint32_t piece =
            shell->vehicle == FXI_NOBODY ? FXI_NONE : (uint32_t)fxi_traffic_piece_for(traffic, finder, shell);
        for (size_t t = 0; t < shell->count; t++) finder->labels[finder->numbers[shell->first + t]] = piece;
        if (piece != FXI_NONE) traffic->pieces[piece].triangle_count += shell->count;
        count += shell->count;
    }
    for (size_t p = first_piece; p < traffic->info.piece_count; p++) {
        traffic->pieces[p].triangles = next;
        next += traffic->pieces[p].triangle_count;
        traffic->pieces[p].triangle_count = 0;
    }
    for (size_t t = 0; t < count; t++) {
        if (finder->labels[t] == FXI_NONE) continue;
        fx_piece *piece = &traffic->pieces[finder->labels[t]];
        traffic->piece_triangles[(size_t)(piece->triangles - traffic->piece_triangles) +
                                 piece->triangle_count++] = (uint32_t)t;
    }
    return next;
}

static fx_status fxi_traffic_cut(fx_traffic *traffic, fxi_finder *finder, fx_error *error) {
    size_t shells = 0, triangles = 0;
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (finder->shells[s].vehicle == FXI_NOBODY) continue;
        shells++;
        triangles += finder->shells[s].count;
    }
    FXI_NEW(&traffic->host, traffic->pieces, fx_piece, shells);
    FXI_NEW(&traffic->host, traffic->placements, fx_affine, shells);
    FXI_NEW(&traffic->host, traffic->piece_triangles, uint32_t, triangles);
    uint32_t *next = traffic->piece_triangles;
    for (size_t first = 0, end = 0; first < finder->shell_count; first = end) {
        end = fxi_finder_part_end(finder, first);
        next = fxi_traffic_cut_part(traffic, finder, first, end, next);
    }
    return FX_OK;
}

static bool fxi_shell_is_body(const fxi_shell *shell) {
    return shell->vehicle != FXI_NOBODY && shell->wheel == FXI_NOBODY;
}

static fx_status fxi_traffic_keep_bodies(fx_traffic *traffic, const fxi_finder *finder, fx_error *error) {
    size_t count = 0;
    for (size_t s = 0; s < finder->shell_count; s++) {
        if (fxi_shell_is_body(&finder->shells[s])) count += 3 * finder->shells[s].count;
    }
    FXI_NEW(&traffic->host, traffic->body_corners, fx_vec3, count);
    FXI_NEW(&traffic->host, traffic->body_ends, size_t, traffic->info.vehicle_count);
    traffic->model_count = traffic->info.vehicle_count;
    count = 0;
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) {
        for (size_t s = 0; s < finder->shell_count; s++) {
            const fxi_shell *shell = &finder->shells[s];
            if (shell->vehicle != v || !fxi_shell_is_body(shell)) continue;
            for (size_t i = 3 * shell->first; i < 3 * (shell->first + shell->count); i++) {
                traffic->body_corners[count++] = fx_pose_undo(traffic->bodies[v].rest, finder->corners[i]);
            }
        }
        traffic->body_ends[v] = count;
    }
    return FX_OK;
}

/* ---- Spin: the whole turns between frames ---- */

#define FXI_SPIN_SUBFRAMES 12 /* enough for 6 turns a frame */
#define FXI_SPIN_CHOICES 13   /* whole turns tried round rolling, which must reach a locked wheel */

/* The angle that the source's own subframes turn a wheel by in a span. False if its axle swings about between
   the keys, as it does when Euler angles flip. */
static bool fxi_spin_observe(fxi_finder *finder, const fxi_mover *hub, size_t span, double *turned) {
    const fxi_track_key *from = &hub->track.keys[span], *to = from + 1;
    double phase = from->spin;
    *turned = 0;
    for (int i = 1; i < FXI_SPIN_SUBFRAMES; i++) {
        double share = (double)i / FXI_SPIN_SUBFRAMES;
        double time = fxi_track_time(&hub->track, span) + share * fxi_track_span(&hub->track, span);
        fx_affine move = fxi_shell_move(finder, &finder->shells[hub->shell], time);
        fx_quat unspun = fx_quat_slerp(from->rotation, to->rotation, (float)share);
        fx_vec3 axle = fx_v3_unit(fxi_carry_vector(&move, fxi_left_of(hub->rest.rotation)));
        if (fx_v3_dot(axle, fxi_left_of(unspun)) < 0.9f) return false;
        double next = fxi_wheel_phase(hub, &move, unspun);
        *turned += fxi_shortest_angle(next - phase);
        phase = next;
    }
    *turned += fxi_shortest_angle(to->spin - phase);
    return true;
}

/* The turn, apart from spin, in a span. */
static fx_vec3 fxi_track_turn(const fxi_track *track, size_t span) {
    return fx_quat_to_turn(
        fx_quat_multiply(track->keys[span + 1].rotation, fx_quat_inverse(track->keys[span].rotation)));
}

/* Fills `turns` from subframes, and says whether they can be believed. Only an angle that is keyed as such
   goes past half a turn in a frame by more than steering and pitching add. One that is keyed but wrapped does
   so too, and never gets anywhere. */
static bool fxi_spin_is_keyed(fxi_finder *finder, const fxi_mover *hub, const fxi_track *body,
                              double *turns) {
    if (finder->poses[finder->shells[hub->shell].part].positions) return false;
    double angle = 0, lo = 0, hi = 0;
    bool fast = false;
    for (size_t span = 0; span + 1 < hub->track.count; span++) {
        if (!fxi_spin_observe(finder, hub, span, &turns[span])) return false;
        angle += turns[span];
        lo = fmin(lo, angle);
        hi = fmax(hi, angle);
        float added =
            fx_v3_length(fxi_track_turn(&hub->track, span)) + fx_v3_length(fxi_track_turn(body, span));
        fast |= fabs(turns[span]) > FX_PI + 0.03 + 2 * (double)added;
    }
    return fast && hi - lo > 1.5 * FXI_WHOLE_TURN;
}

/* The spins that a span's keys allow, in radians a frame. */
typedef struct fxi_spin_choices {
    double rolling, first, apart;
} fxi_spin_choices;

static fxi_spin_choices fxi_spin_choices_of(const fxi_track *track, size_t span, float radius) {
    double seen = fxi_shortest_angle(track->keys[span + 1].spin - track->keys[span].spin);
    double rolling = (double)(fxi_track_advance(track, span) / radius),
           frames = fxi_track_span(track, span) / track->step;
    double whole = floor((rolling - seen) / FXI_WHOLE_TURN + 0.5) - (FXI_SPIN_CHOICES - 1) / 2.0;
    fxi_spin_choices choices = {rolling / frames, (seen + whole * FXI_WHOLE_TURN) / frames,
                                FXI_WHOLE_TURN / frames};
    return choices;
}

/* How unlikely a spin is, on the scale of a sudden change in radians a frame. Rolling and standing still do
   not happen by chance, and spinning against the travel is rare. */
static double fxi_spin_oddness(double spin, double rolling) {
    double slip = fabs(spin - rolling);
    if (fabs(spin) < 0.003) return 0.0001;
    if (slip < 0.05 * fabs(rolling) + 0.02) return 0.1 * fmin(slip, 1);
    return 0.5 + 0.02 * slip + (fabs(rolling) > 0.02 && spin * rolling < 0 ? 0.1 * fabs(spin) : 0);
}

/* One step of Viterbi's search: the cheapest way to each choice, and the choice that it comes from. */
static void fxi_spin_step(fxi_spin_choices before, fxi_spin_choices now, double *costs, unsigned char *from) {
    double next[FXI_SPIN_CHOICES];
    for (int i = 0; i < FXI_SPIN_CHOICES; i++) {
        double spin = now.first + i * now.apart;
        for (int j = 0; j < FXI_SPIN_CHOICES; j++) {
            double change = spin - (before.first + j * before.apart);
            double cost = costs[j] + fmin(fabs(change), fabs(change - (now.rolling - before.rolling)));
            if (j > 0 && cost >= next[i]) continue;
            next[i] = cost;
            from[i] = (unsigned char)j;
        }
        next[i] += fxi_spin_oddness(spin, now.rolling);
    }
    memcpy(costs, next, sizeof next);
}

static void fxi_spin_unwrap(const fxi_track *track, float radius, unsigned char *from, double *turns) {
    double costs[FXI_SPIN_CHOICES] = {0};
    fxi_spin_choices before = fxi_spin_choices_of(track, 0, radius);
    for (size_t span = 0; span + 1 < track->count; span++) {
        fxi_spin_choices now = fxi_spin_choices_of(track, span, radius);
        fxi_spin_step(before, now, costs, &from[span * FXI_SPIN_CHOICES]);
        before = now;
    }
    size_t choice = 0;
    for (size_t i = 1; i < FXI_SPIN_CHOICES; i++) choice = costs[i] < costs[choice] ? i : choice;
    for (size_t span = track->count - 1; span-- > 0;) {
        fxi_spin_choices now = fxi_spin_choices_of(track, span, radius);
        turns[span] = (now.first / now.apart + (double)choice) * FXI_WHOLE_TURN;
        choice = from[span * FXI_SPIN_CHOICES + choice];
    }
}

static void fxi_traffic_count_turns(fx_traffic *traffic, fxi_finder *finder) {
    size_t spans = finder->frames.count - 1, wheels = traffic->info.wheel_count;
    double *turns = (double *)fxi_finder_array(finder, spans, sizeof *turns);
    unsigned char *from = (unsigned char *)fxi_finder_array(finder, spans, FXI_SPIN_CHOICES);
    for (size_t w = 0; w < wheels && spans > 0 && turns && from && !finder->status; w++) {
        fxi_track *track = &traffic->hubs[w].track;
        const fxi_track *body = &traffic->bodies[traffic->wheels[w].vehicle].track;
        if (!fxi_spin_is_keyed(finder, &traffic->hubs[w], body, turns)) {
            fxi_spin_unwrap(track, traffic->wheels[w].radius, from, turns);
        }
        track->keys[0].spin = 0;
        for (size_t span = 0; span < spans; span++)
            track->keys[span + 1].spin = track->keys[span].spin + turns[span];
        fxi_finder_report(finder, 0.7 + 0.3 * (double)(w + 1) / (double)wheels);
    }
    fxi_release(finder->host, turns);
    fxi_release(finder->host, from);
}

/* ---- Rates at the keys ---- */

/* The mean velocity over a span, or the mean spin rate in x. */
static fx_vec3 fxi_track_mean_rate(const fxi_track *track, size_t span, bool spin) {
    fx_vec3 change = spin ? fx_v3((float)(track->keys[span + 1].spin - track->keys[span].spin), 0, 0)
                          : fxi_track_stride(track, span);
    return fx_v3_scale(change, (float)(1 / fxi_track_span(track, span)));
}

static float fxi_rate_roughness(const fx_vec3 *three) {
    return fx_v3_length(fx_v3_madd(fx_v3_add(three[0], three[2]), three[1], -2));
}

/* At a track's end: the first span's rate, carried on by the gentler of the next two changes. */
static fx_vec3 fxi_rate_at_end(fx_vec3 first, fx_vec3 second, fx_vec3 third) {
    fx_vec3 a = fx_v3_sub(first, second), b = fx_v3_sub(second, third);
    return fx_v3_madd(first, fx_v3_length(a) < 2 * fx_v3_length(b) ? a : b, 0.5f);
}

/* How much the rate changes at a key that has a span on each side. */
static float fxi_track_kink(const fxi_track *track, size_t key, bool spin) {
    return fx_v3_distance(fxi_track_mean_rate(track, key - 1, spin), fxi_track_mean_rate(track, key, spin));
}

/* The frames from one of the source's keys to the next, if this is one and they are joined by straight lines,
   as when an animation is baked at a higher rate. Otherwise 1. */
static size_t fxi_track_key_spacing(const fxi_track *track, size_t key, bool spin) {
    float straight = 1e-4f * fx_v3_length(fxi_track_mean_rate(track, key, spin));
    for (size_t apart = 2; apart <= 5 && key >= 3 * apart && key + 3 * apart < track->count; apart++) {
        straight = fx_maxf(straight, fx_maxf(fxi_track_kink(track, key - apart + 1, spin),
                                             fxi_track_kink(track, key + apart - 1, spin)));
        float next =
            fx_maxf(fxi_track_kink(track, key - apart, spin), fxi_track_kink(track, key + apart, spin));
        if (fx_minf(fxi_track_kink(track, key, spin), next) > 5 * straight) return apart;
    }
    return 1;
}

/* A central difference, unless the motion changes abruptly on one side only. Then the smooth side decides, as
   in an ENO scheme, so that the first frame of a burnout is not mixed with the frame before it. */
static fx_vec3 fxi_track_rate(const fxi_track *track, size_t key, bool spin) {
    size_t spans = track->count - 1;
    size_t apart = key < spans ? fxi_track_key_spacing(track, key, spin) : 1;
    fx_vec3 rates[6]; /* between the three keys on each side, with the end ones repeated */
    FXI_CLEAR(rates);
    for (size_t i = 0; i < 6 * apart; i++) {
        size_t span = key + i < 3 * apart ? 0 : key + i - 3 * apart;
        fx_vec3 rate = fxi_track_mean_rate(track, span < spans ? span : spans - 1, spin);
        rates[i / apart] = fx_v3_madd(rates[i / apart], rate, 1 / (float)apart);
    }
    if (key == 0) return fxi_rate_at_end(rates[3], rates[4], rates[5]);
    if (key == spans) return fxi_rate_at_end(rates[2], rates[1], rates[0]);
    fx_vec3 central = fx_v3_lerp(rates[2], rates[3], 0.5f);
    float across = fx_minf(fxi_rate_roughness(&rates[1]), fxi_rate_roughness(&rates[2]));
    float before = key >= 3 ? fxi_rate_roughness(&rates[0]) : FX_FAR,
          after = key + 3 <= spans ? fxi_rate_roughness(&rates[3]) : FX_FAR;
    if (across <= 6 * fx_minf(before, after) + 1e-3f * fx_v3_length(central)) return central;
    return before < after ? fx_v3_lerp(rates[1], rates[2], 1.5f) : fx_v3_lerp(rates[4], rates[3], 1.5f);
}

static void fxi_track_differentiate(fxi_track *track) {
    for (size_t k = 0; k < track->count && track->count > 1; k++) {
        track->keys[k].velocity = fxi_track_rate(track, k, false);
        track->keys[k].spin_rate = fxi_track_rate(track, k, true).x;
    }
}

/* ---- The implied ground: jumps and hills ---- */

#define FXI_GRAVITY 9.81f /* m/s^2 */

/* Signs of flight. The top of a jump only arches, as a hill's does, so that counts between other signs
   alone. */
enum { FXI_GROUNDED, FXI_ARCHING, FXI_PERHAPS_FLYING, FXI_FLYING };

static float fxi_track_rise(const fxi_track *track, size_t key) {
    if (key == 0 || key + 1 >= track->count) return 0;
    float change = fxi_track_mean_rate(track, key, false).y - fxi_track_mean_rate(track, key - 1, false).y;
    return change / (float)track->step;
}

/* Whether a key is one of a run, a sixth of a second or more, in which a body falls freely. A crest
   may pull as hard, but not as steadily. */
static bool fxi_track_is_ballistic(const fxi_track *track, size_t key) {
    size_t needed = (size_t)fmin(fmax(3, 0.16 / track->step), 1000), run = 0;
    for (size_t k = key < needed ? 0 : key - needed + 1; k < key + needed && run < needed; k++) {
        float rise = fxi_track_rise(track, k);
        if (run > 0 && fabsf(rise - fxi_track_rise(track, k - 1)) > 0.02f * FXI_GRAVITY) run = 0;
        run = fabsf(rise + FXI_GRAVITY) < 0.2f * FXI_GRAVITY ? run + 1 : 0;
    }
    return run == needed;
}

static float fxi_track_miss(const fxi_track *track, size_t key, fx_vec3 p) {
    return fx_v3_length(fxi_horizontal(fx_v3_sub(fx_v3_from(track->keys[key].position), p)));
}

/* By how much another wheel, when it passes the same place, disagrees with `foot` about the ground's
   height. */
static float fxi_track_dispute(const fxi_track *track, float radius, size_t key, fx_vec3 foot) {
    for (int steps = 0; steps < 500; steps++) {
        size_t ahead = key + 1 < track->count ? key + 1 : key, behind = key ? key - 1 : key;
        size_t nearer =
            fxi_track_miss(track, ahead, foot) < fxi_track_miss(track, behind, foot) ? ahead : behind;
        if (fxi_track_miss(track, nearer, foot) >= fxi_track_miss(track, key, foot)) break;
        key = nearer;
    }
    if (key == 0 || key + 1 >= track->count) return 0;
    fx_vec3 offset = fx_v3_sub(foot, fxi_key_foot(&track->keys[key], radius));
    fx_vec3 stride = fxi_track_stride(track, key), flat = fxi_horizontal(stride);
    if (fx_v3_dot(offset, flat) < 0) stride = fxi_track_stride(track, key - 1);
    flat = fxi_horizontal(stride);
    offset = fx_v3_madd(offset, stride,
                        -fx_clampf(fx_v3_dot(offset, flat) / fx_maxf(fx_v3_dot(flat, flat), 1e-20f), -1, 1));
    float unseen =
        fabsf(fxi_track_rise(track, key)) * (float)(track->step * track->step) / 2; /* between keys */
    return fabsf(offset.y) - 0.6f * fx_v3_length(fxi_horizontal(offset)) - unseen;
}

/* The wheel that runs most nearly in this one's track, or the farthest along its axle; or the wheel
   itself. */
static size_t fxi_wheel_partner(const fx_traffic *traffic, size_t wheel, bool same_axle) {
    const fx_vehicle *vehicle = &traffic->vehicles[traffic->wheels[wheel].vehicle];
    size_t partner = wheel;
    float best = same_axle ? 0 : -FX_FAR;
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        float aside = fabsf(traffic->hubs[w].seat.x - traffic->hubs[wheel].seat.x),
              score = same_axle ? aside : -aside;
        if ((traffic->hubs[w].axle == traffic->hubs[wheel].axle) != same_axle || score <= best) continue;
        best = score;
        partner = w;
    }
    return partner;
}

/* A wheel is in the air if its vehicle falls freely, if it moves more steeply than any road, or if the wheel
   in its track finds the ground at another height. Weaker signs count only next to those. */
static int fxi_wheel_flight_sign(const fx_traffic *traffic, size_t wheel, size_t partner, size_t key) {
    const fxi_track *track = &traffic->hubs[wheel].track;
    float radius = traffic->wheels[wheel].radius, dispute = 0;
    if (partner != wheel) {
        dispute = fxi_track_dispute(&traffic->hubs[partner].track, traffic->wheels[partner].radius, key,
                                    fxi_key_foot(&track->keys[key], radius));
    }
    fx_vec3 velocity = track->keys[key].velocity;
    float steep = fabsf(velocity.y) - 2 * fx_v3_length(fxi_horizontal(velocity));
    if (dispute > 0.25f * radius || steep > radius) return FXI_FLYING;
    if (fxi_track_is_ballistic(&traffic->bodies[traffic->wheels[wheel].vehicle].track, key))
        return FXI_FLYING;
    if (dispute > 0.02f * radius || steep > 0) return FXI_PERHAPS_FLYING;
    return fxi_track_rise(track, key) < -radius ? FXI_ARCHING : FXI_GROUNDED;
}

/* Takes the ground under keys `first` to `last` to run straight from take-off to landing. */
static void fxi_track_bridge(fxi_track *track, float radius, size_t first, size_t last) {
    fxi_track_key *keys = track->keys;
    bool took_off = first > 0, landed = last + 1 < track->count;
    first -= took_off;
    last += landed;
    /* A landing between two keys hides itself from the key before it. */
    if (first > 0 && keys[first - 1].position.y < keys[first].position.y) first--;
    if (last + 1 < track->count && keys[last + 1].position.y < keys[last].position.y) last++;
    float from = fxi_key_foot(&keys[first], radius).y - keys[first].clearance;
    float to = fxi_key_foot(&keys[last], radius).y - keys[last].clearance;
    if (first == 0 || last + 1 == track->count) from = to = fx_minf(from, to);
    for (size_t k = first; k <= last && last > first; k++) {
        float ground = fx_lerpf(from, to, (float)(k - first) / (float)(last - first));
        keys[k].clearance = fx_maxf(keys[k].clearance, fxi_key_foot(&keys[k], radius).y - ground);
    }
}

static void fxi_wheel_find_flights(fx_traffic *traffic, size_t wheel) {
    fxi_track *track = &traffic->hubs[wheel].track;
    size_t partner = fxi_wheel_partner(traffic, wheel, false), first = FXI_NOBODY, last = 0;
    bool flying = false;
    for (size_t k = 0; k <= track->count; k++) {
        int sign = k < track->count ? fxi_wheel_flight_sign(traffic, wheel, partner, k) : (int)FXI_GROUNDED;
        flying |= sign == FXI_FLYING;
        if (sign > FXI_ARCHING && first == FXI_NOBODY) first = k;
        if (sign > FXI_ARCHING) last = k;
        if (sign != FXI_GROUNDED) continue;
        if (flying) fxi_track_bridge(track, traffic->wheels[wheel].radius, first, last);
        flying = false;
        first = FXI_NOBODY;
    }
}

/* The ground holds the wheel's path, and the line to the contact at the other end of its axle. */
static void fxi_wheel_find_normals(fx_traffic *traffic, size_t wheel) {
    const fxi_track *track = &traffic->hubs[wheel].track;
    const fxi_track *mate = &traffic->hubs[fxi_wheel_partner(traffic, wheel, true)].track;
    const fxi_track *body = &traffic->bodies[traffic->wheels[wheel].vehicle].track;
    for (size_t k = 0; k < track->count; k++) {
        fxi_track_key *key = &track->keys[k];
        fx_vec3 side = fx_v3_from(fx_d3_sub(mate->keys[k].position, key->position));
        side.y -= mate->keys[k].clearance - key->clearance;
        side = fx_v3_unit(mate == track ? fxi_horizontal(fxi_left_of(key->rotation)) : side);
        fx_vec3 normal = fx_v3_cross(key->velocity, side);
        if (fx_v3_length(normal) < 0.5f * fx_v3_length(key->velocity) + traffic->wheels[wheel].radius) {
            normal = fx_v3_cross(fxi_ahead_of(body->keys[k].rotation), side);
        }
        normal = fx_v3_unit(fx_v3_scale(normal, normal.y < 0 ? -1.0f : 1.0f));
        key->normal = normal.y < 0.5f || key->clearance > 0.02f * traffic->wheels[wheel].radius
                          ? fxi_skyward()
                          : normal;
    }
}

static void fxi_vehicle_measure(fx_traffic *traffic, size_t index) {
    fx_vehicle *vehicle = &traffic->vehicles[index];
    fxi_track *body = &traffic->bodies[index].track;
    size_t first = vehicle->first_wheel, end = first + vehicle->wheel_count;
    fxi_track_differentiate(body);
    for (size_t w = first; w < end; w++) fxi_track_differentiate(&traffic->hubs[w].track);
    for (size_t w = first; w < end; w++) fxi_wheel_find_flights(traffic, w);
    for (size_t w = first; w < end; w++) fxi_wheel_find_normals(traffic, w);
    double travel = 0;
    for (size_t span = 0; span + 1 < body->count; span++)
        travel += (double)fx_v3_length(fxi_horizontal(fxi_track_stride(body, span)));
    vehicle->travel = travel > 0.01 * (double)traffic->wheels[first].radius ? (float)travel : 0;
}

/* The point of a wheel's centre circle that is nearest to ground with this normal, from its hub. */
static fx_vec3 fxi_wheel_reach(fx_quat rotation, float radius, fx_vec3 normal) {
    return fx_v3_scale(fx_v3_unit(fxi_square_to(normal, fxi_left_of(rotation))), -radius);
}

static fx_vec3 fxi_key_contact(const fxi_track_key *key, float radius) {
    fx_vec3 lowest =
        fx_v3_add(fx_v3_from(key->position), fxi_wheel_reach(key->rotation, radius, key->normal));
    return fx_v3_madd(lowest, key->normal, -key->clearance);
}

/* ---- The implied ground: its mesh ---- */

#define FXI_TERRAIN_SAMPLES 100000 /* past this many cells of track, cells grow */

/* Heights on the points of a square lattice, as weighted sums of what nearby contacts imply. */
typedef struct fxi_terrain {
    const fx_host *host;
    fx_vec3 corner; /* m: lattice point (0, 0) */
    float cell;     /* m */
    int32_t reach;  /* cells round a contact */
    fxi_keyset points;
    fxi_buffer sums; /* two doubles a point: height times weight, and weight */
} fxi_terrain;

static fx_status fxi_terrain_add(fxi_terrain *terrain, fx_vec3 contact, fx_vec3 normal, fx_error *error) {
    int32_t reach = terrain->reach;
    size_t room = terrain->points.count + (size_t)((2 * reach + 1) * (2 * reach + 1));
    FXI_TRY(fxi_keyset_reserve(terrain->host, &terrain->points, room, error));
    FXI_TRY(fxi_reserve(terrain->host, &terrain->sums, room, 2 * sizeof(double), error));
    fx_vec3 at = fx_v3_scale(fx_v3_sub(contact, terrain->corner), 1 / terrain->cell);
    int32_t x0 = fxi_floor_cell(at.x + 0.5f), z0 = fxi_floor_cell(at.z + 0.5f);
    for (int32_t z = z0 - reach; z <= z0 + reach; z++) {
        for (int32_t x = x0 - reach; x <= x0 + reach; x++) {
            size_t known = terrain->points.count, point = fxi_keyset_put(&terrain->points, fxi_key(x, 0, z));
            double *sum = (double *)terrain->sums.data + 2 * point;
            if (point == known) sum[0] = sum[1] = 0;
            fx_vec3 offset = fx_v3((float)x - at.x, 0, (float)z - at.z);
            float squared = fx_v3_dot(offset, offset), nearness = 1 / (squared + 0.1f);
            float slope =
                -fx_v3_dot(offset, normal) / normal.y; /* followed for a few cells, and then level */
            float height = contact.y + terrain->cell * slope / sqrtf(1 + squared / 64);
            sum[0] += (double)height * (double)(nearness * nearness * nearness);
            sum[1] += (double)(nearness * nearness * nearness);
        }
    }
    return FX_OK;
}

/* Adds contacts about a cell apart. */
static fx_status fxi_terrain_add_track(fxi_terrain *terrain, const fxi_track *track, float radius,
                                       fx_error *error) {
    const fxi_track_key *last = track->keys;
    FXI_TRY(fxi_terrain_add(terrain, fxi_key_contact(last, radius), last->normal, error));
    for (size_t k = 1; k < track->count; k++) {
        const fxi_track_key *key = &track->keys[k];
        fx_vec3 from = fxi_key_contact(last, radius), to = fxi_key_contact(key, radius);
        int count = (int)(fx_v3_length(fxi_horizontal(fx_v3_sub(to, from))) / terrain->cell + 0.5f);
        for (int i = 1; i <= count; i++) {
            float share = (float)i / (float)count;
            FXI_TRY(fxi_terrain_add(terrain, fx_v3_lerp(from, to, share),
                                    fx_v3_lerp(last->normal, key->normal, share), error));
        }
        if (count > 0) last = key;
    }
    return FX_OK;
}

/* Counts the triangles of the squares that have all four corners, and writes them if `indices` is given. */
static size_t fxi_terrain_triangles(const fxi_terrain *terrain, uint32_t *indices) {
    size_t count = 0;
    for (uint32_t a = 0; a < terrain->points.count; a++) {
        uint64_t key = terrain->points.keys[a], beside = fxi_key_step(key, 0, 1);
        uint32_t b = fxi_keyset_find(&terrain->points, fxi_key_step(key, 2, 1));
        uint32_t c = fxi_keyset_find(&terrain->points, fxi_key_step(beside, 2, 1));
        uint32_t d = fxi_keyset_find(&terrain->points, beside);
        if (b == FXI_NONE || c == FXI_NONE || d == FXI_NONE) continue;
        const uint32_t square[6] = {a, b, c, a, c, d};
        if (indices) memcpy(&indices[3 * count], square, sizeof square);
        count += 2;
    }
    return count;
}

static fx_status fxi_plain_mesh_create(const fx_host *host, size_t vertices, size_t triangles, fx_mesh **mesh,
                                       fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = vertices;
    desc.triangle_count = triangles;
    desc.host = *host;
    return fx_mesh_create(&desc, mesh, error);
}

static fx_status fxi_terrain_mesh(fxi_terrain *terrain, const fx_traffic *traffic, fx_mesh **mesh,
                                  fx_error *error) {
    for (size_t w = 0; w < traffic->info.wheel_count; w++) {
        FXI_TRY(fxi_terrain_add_track(terrain, &traffic->hubs[w].track, traffic->wheels[w].radius, error));
    }
    FXI_TRY(fxi_plain_mesh_create(terrain->host, terrain->points.count, fxi_terrain_triangles(terrain, NULL),
                                  mesh, error));
    fxi_terrain_triangles(terrain, (*mesh)->indices);
    for (size_t i = 0; i < terrain->points.count; i++) {
        uint64_t key = terrain->points.keys[i];
        const double *sum = (const double *)terrain->sums.data + 2 * i;
        fx_vec3 at = fx_v3((float)fxi_key_at(key, 0), 0, (float)fxi_key_at(key, 2));
        (*mesh)->positions[i] = fx_v3_madd(terrain->corner, at, terrain->cell);
        (*mesh)->positions[i].y = (float)(sum[0] / sum[1]);
    }
    return FX_OK;
}

/* How far the ground reaches round the track, in metres. */
static float fxi_ground_margin(const fx_traffic *traffic) {
    float length = 0;
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) {
        length = fx_maxf(length, traffic->vehicles[v].box.hi.z - traffic->vehicles[v].box.lo.z);
    }
    return 2 * length;
}

static fx_status fxi_uneven_ground(const fx_traffic *traffic, fx_bounds bounds, fx_mesh **mesh,
                                   fx_error *error) {
    float margin = fxi_ground_margin(traffic), radius = FX_FAR, path = 0;
    for (size_t w = 0; w < traffic->info.wheel_count; w++) {
        const fxi_track *track = &traffic->hubs[w].track;
        radius = fx_minf(radius, traffic->wheels[w].radius);
        for (size_t span = 0; span + 1 < track->count; span++)
            path += fx_v3_length(fxi_track_stride(track, span));
    }
    fxi_terrain terrain;
    FXI_CLEAR(terrain);
    terrain.host = &traffic->host;
    terrain.corner = bounds.lo;
    terrain.cell = fx_maxf(radius, (path + fx_v3_distance(bounds.lo, bounds.hi)) / FXI_TERRAIN_SAMPLES);
    terrain.reach = (int32_t)fx_clampf(margin / terrain.cell, 4, 32);
    fx_status status = fxi_terrain_mesh(&terrain, traffic, mesh, error);
    fxi_keyset_free(terrain.host, &terrain.points);
    fxi_buffer_free(terrain.host, &terrain.sums);
    return status;
}

static fx_status fxi_flat_ground(const fx_traffic *traffic, fx_bounds bounds, float height, fx_mesh **mesh,
                                 fx_error *error) {
    FXI_TRY(fxi_plain_mesh_create(&traffic->host, 4, 2, mesh, error));
    const uint32_t square[6] = {0, 2, 3, 0, 3, 1};
    memcpy((*mesh)->indices, square, sizeof square);
    bounds = fx_bounds_grow(bounds, fxi_ground_margin(traffic));
    for (int i = 0; i < 4; i++) {
        (*mesh)->positions[i] =
            fx_v3(i & 1 ? bounds.hi.x : bounds.lo.x, height, i & 2 ? bounds.hi.z : bounds.lo.z);
    }
    return FX_OK;
}

/* The ground is flat if every contact is within a sixteenth of a wheel's radius of their mean height. */
static void fxi_traffic_level(const fx_traffic *traffic, fx_traffic_info *info) {
    double sum = 0, count = 0;
    float lowest = FX_FAR, least_mean = -FX_FAR, most_mean = FX_FAR;
    for (size_t w = 0; w < info->wheel_count; w++) {
        const fxi_track *track = &traffic->hubs[w].track;
        float radius = traffic->wheels[w].radius;
        for (size_t k = 0; k < track->count; k++) {
            float height = fxi_key_foot(&track->keys[k], radius).y - track->keys[k].clearance;
            lowest = fx_minf(lowest, fxi_key_contact(&track->keys[k], radius).y);
            least_mean = fx_maxf(least_mean, height - radius / 16);
            most_mean = fx_minf(most_mean, height + radius / 16);
            sum += (double)height;
        }
        count += (double)track->count;
    }
    float mean = (float)(sum / count);
    info->ground_is_flat = !traffic->ground && mean >= least_mean && mean <= most_mean;
    info->ground_height = info->ground_is_flat ? mean : lowest;
}

static void fxi_traffic_extent(const fx_traffic *traffic, fx_traffic_info *info) {
    info->bounds = fx_bounds_empty();
    info->start = traffic->bodies[0].track.start;
    info->end = traffic->bodies[0].track.end;
    for (size_t v = 0; v < info->vehicle_count; v++) {
        const fxi_track *track = &traffic->bodies[v].track;
        info->start = fmin(info->start, track->start);
        info->end = fmax(info->end, track->end);
        for (size_t k = 0; k < track->count; k++) {
            fx_pose pose = fx_pose_of(fx_v3_from(track->keys[k].position), track->keys[k].rotation);
            for (int corner = 0; corner < 8; corner++) {
                info->bounds = fx_bounds_add(
                    info->bounds, fx_pose_apply(pose, fx_bounds_corner(traffic->vehicles[v].box, corner)));
            }
        }
    }
}

/* Brings the times, bounds and ground up to date with the tracks. A failure changes nothing. */
static fx_status fxi_traffic_survey(fx_traffic *traffic, fx_error *error) {
    fx_traffic_info info = traffic->info;
    fxi_traffic_extent(traffic, &info);
    fxi_traffic_level(traffic, &info);
    fx_mesh *mesh = NULL;
    if (info.ground_is_flat) {
        FXI_TRY(fxi_flat_ground(traffic, info.bounds, info.ground_height, &mesh, error));
    } else if (!traffic->ground) {
        FXI_TRY(fxi_uneven_ground(traffic, info.bounds, &mesh, error));
    }
    if (mesh) info.ground = fx_mesh_triangles(mesh);
    fx_mesh_destroy(traffic->implied_ground);
    traffic->implied_ground = mesh;
    traffic->info = info;
    return FX_OK;
}

/* ---- Making traffic ---- */

FX_LINKAGE fx_part fx_part_of(const char *name, fx_triangles triangles) {
    fx_part part;
    FXI_CLEAR(part);
    part.cookie = FXI_COOKIE(part);
    part.name = name;
    part.triangles = triangles;
    return part;
}

FX_LINKAGE fx_traffic_desc fx_traffic_defaults(void) {
    fx_traffic_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.frame_rate = 24;
    return desc;
}

static fx_status fxi_need_number(const char *name, const double *value, double lo, double hi,
                                 fx_error *error) {
    if (fxi_finite_double(value) && *value >= lo && *value <= hi) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is %g; it must be from %g to %g", name, *value, lo, hi);
}

static fx_status fxi_need_frames(double frames, fx_error *error) {
    if (frames < FX_TRAFFIC_FRAME_LIMIT) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE, "the motion lasts %.0f frames; the limit is %d", frames + 1,
                    FX_TRAFFIC_FRAME_LIMIT);
}

static fx_status fxi_need_part(const fx_part *part, const fx_traffic_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(part, fx_part_of);
    FXI_NEED_COUNT(part, role, FX_PART_GUESS, FX_PART_SCENERY);
    FXI_NEED_RANGE(part, radius, 0, (float)FXI_TRAFFIC_REACH);
    if (part->radius > 0) FXI_NEED_POSITIVE(part, radius);
    if (part->deforms && !desc->deform)
        return FXI_FAIL(error, FX_INVALID, "deforms is true, but deform is NULL");
    return FX_OK;
}

static fx_status fxi_need_traffic_desc(const fx_traffic_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_traffic_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_number("frame_rate", &desc->frame_rate, 1e-3, 1e6, error));
    FXI_TRY(fxi_need_number("start", &desc->start, -FXI_TRAFFIC_ERA, FXI_TRAFFIC_ERA, error));
    FXI_TRY(fxi_need_number("end", &desc->end, desc->start, FXI_TRAFFIC_ERA, error));
    FXI_TRY(fxi_need_frames((desc->end - desc->start) * desc->frame_rate, error));
    FXI_TRY(fxi_need_number("origin.x", &desc->origin.x, -1e15, 1e15, error));
    FXI_TRY(fxi_need_number("origin.y", &desc->origin.y, -1e15, 1e15, error));
    FXI_TRY(fxi_need_number("origin.z", &desc->origin.z, -1e15, 1e15, error));
    FXI_NEED_VEC3(desc, forward);
    if (desc->part_count) FXI_NEED(desc->parts);
    for (size_t i = 0; i < desc->part_count; i++) {
        FXI_TRY(fxi_blame_item(fxi_need_part(&desc->parts[i], desc, error), "parts", i, error));
    }
    return FX_OK;
}

static void fxi_finder_start(fxi_finder *finder, const fx_traffic_desc *desc, fx_error *error) {
    FXI_CLEAR(*finder);
    finder->desc = desc;
    finder->host = &desc->host;
    finder->error = error;
    size_t spans = (size_t)ceil((desc->end - desc->start) * desc->frame_rate - 0.02); /* less rounding */
    fxi_track frames = {desc->start, spans ? desc->end : desc->start, 1 / desc->frame_rate, spans + 1, NULL};
    finder->frames = frames;
    for (int side = 0; side < FXI_SIDES; side++) {
        finder->cosines[side] = (float)cos(side * FX_PI / FXI_SIDES);
        finder->sines[side] = (float)sin(side * FX_PI / FXI_SIDES);
    }
}

static void fxi_finder_end(fxi_finder *finder) {
    for (size_t i = 0; finder->poses && i < finder->desc->part_count; i++)
        fxi_release(finder->host, finder->poses[i].positions);
    void *arrays[] = {
        finder->poses, finder->corners, finder->numbers, finder->labels, finder->shell_memory.data,
        finder->discs, finder->convoys, finder->list};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) fxi_release(finder->host, arrays[i]);
}

static fx_status fxi_traffic_build(fx_traffic *traffic, fxi_finder *finder, fx_error *error) {
    fxi_finder_read_parts(finder);
    fxi_finder_probe(finder);
    fxi_finder_list_discs(finder);
    fxi_finder_group(finder);
    fxi_traffic_assemble(traffic, finder);
    FXI_TRY(finder->status);
    FXI_TRY(fxi_traffic_record_all(traffic, finder, error));
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) {
        fxi_vehicle_orient(traffic, finder, v);
        fxi_vehicle_label(traffic, &traffic->vehicles[v]);
    }
    for (size_t w = 0; w < traffic->info.wheel_count; w++)
        fxi_wheel_measure_profile(&traffic->wheels[w], &traffic->hubs[w], finder);
    fxi_traffic_count_turns(traffic, finder);
    FXI_TRY(finder->status);
    FXI_TRY(fxi_traffic_cut(traffic, finder, error));
    FXI_TRY(fxi_traffic_keep_bodies(traffic, finder, error));
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) fxi_vehicle_measure(traffic, v);
    traffic->info.vehicles = traffic->vehicles;
    traffic->info.wheels = traffic->wheels;
    traffic->info.pieces = traffic->pieces;
    return fxi_traffic_survey(traffic, error);
}

FX_LINKAGE fx_status fx_traffic_create(const fx_traffic_desc *desc, fx_traffic **traffic, fx_error *error) {
    FXI_NEED(traffic);
    FXI_TRY(fxi_need_traffic_desc(desc, error));
    fx_traffic *made;
    FXI_NEW(&desc->host, made, fx_traffic, 1);
    made->host = desc->host;
    made->ground = desc->ground;
    made->frame_rate = desc->frame_rate;
    fxi_finder finder;
    fxi_finder_start(&finder, desc, error);
    fx_status status = fxi_traffic_build(made, &finder, error);
    fxi_finder_end(&finder);
    if (status == FX_OK) {
        *traffic = made;
    } else {
        fx_traffic_destroy(made);
    }
    return status;
}

FX_LINKAGE void fx_traffic_destroy(fx_traffic *traffic) {
    if (!traffic) return;
    const fx_host *host = &traffic->host;
    for (size_t w = 0; w < traffic->info.wheel_count; w++) fxi_release(host, traffic->hubs[w].track.keys);
    for (size_t v = 0; v < traffic->info.vehicle_count; v++) fxi_release(host, traffic->bodies[v].track.keys);
    fx_mesh_destroy(traffic->implied_ground);
    void *arrays[] = {traffic->vehicles,        traffic->wheels,       traffic->pieces,
                      traffic->bodies,          traffic->hubs,         traffic->placements,
                      traffic->piece_triangles, traffic->body_corners, traffic->body_ends};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) fxi_release(host, arrays[i]);
    fxi_release(host, traffic);
}

FX_LINKAGE const fx_traffic_info *fx_traffic_inspect(const fx_traffic *traffic) {
    return &traffic->info;
}

/* ==== 2 Wheels in motion ============================================================================== */

/* Hermite's cubic, less its start: `change` in all, with slopes that are given as changes over the span. */
static double fxi_ease(double change, double from_slope, double to_slope, double t) {
    return t * change + t * (1 - t) * ((from_slope - change) * (1 - t) - (to_slope - change) * t);
}

static size_t fxi_track_span_at(const fxi_track *track, double time) {
    return (size_t)fmin(fmax((time - track->start) / track->step, 0), (double)(track->count - 2));
}

static bool fxi_track_covers(const fxi_track *track, double time) {
    double slack = 1e-3 * track->step;
    return track->count > 1 && fxi_finite_double(&time) && time >= track->start - slack &&
           time <= track->end + slack;
}

static fxi_track_key fxi_track_at(const fxi_track *track, double time) {
    fxi_track_key key = track->keys[time > track->start ? track->count - 1 : 0];
    key.velocity = fx_v3(0, 0, 0);
    key.spin_rate = 0;
    if (!fxi_track_covers(track, time)) return key;
    size_t span = fxi_track_span_at(track, time);
    const fxi_track_key *a = &track->keys[span], *b = a + 1;
    double length = fxi_track_span(track, span),
           t = fmin(fmax((time - fxi_track_time(track, span)) / length, 0), 1);
    fx_dvec3 change = fx_d3_sub(b->position, a->position);
    fx_dvec3 from = fx_d3_scale(fx_d3_from(a->velocity), length),
             to = fx_d3_scale(fx_d3_from(b->velocity), length);
    key.position =
        fx_d3_add(a->position, fx_d3(fxi_ease(change.x, from.x, to.x, t), fxi_ease(change.y, from.y, to.y, t),
                                     fxi_ease(change.z, from.z, to.z, t)));
    key.spin = a->spin +
               fxi_ease(b->spin - a->spin, (double)a->spin_rate * length, (double)b->spin_rate * length, t);
    key.rotation = fx_quat_slerp(a->rotation, b->rotation, (float)t);
    key.velocity = fx_v3_lerp(a->velocity, b->velocity, (float)t);
    key.spin_rate = fx_lerpf(a->spin_rate, b->spin_rate, (float)t);
    key.normal = fx_v3_unit(fx_v3_lerp(a->normal, b->normal, (float)t));
    key.clearance = fx_lerpf(a->clearance, b->clearance, (float)t);
    return key;
}

/* The first ground below a point that is `lift` above p. Failing that, p is buried: the ground above it. */
static fx_hit fxi_ground_below(const fx_bvh *ground, fx_vec3 p, float lift) {
    fx_bounds box = fx_bounds_grow(fx_bvh_bounds(ground), lift);
    fx_vec3 from = fx_v3(p.x, fx_clampf(p.y + lift, box.lo.y, box.hi.y), p.z);
    fx_hit hit = fx_bvh_cast(ground, 0, from, fx_v3(p.x, box.lo.y, p.z));
    if (!hit.found) hit = fx_bvh_cast(ground, 0, from, fx_v3(p.x, box.hi.y, p.z));
    if (hit.normal.y < 0) hit.normal = fx_v3_scale(hit.normal, -1);
    return hit;
}

/* The nearest ground gives a normal that turns smoothly over edges, but it may be a wall beside the wheel. */
static fx_hit fxi_ground_at_wheel(const fx_bvh *ground, fx_pose hub, float radius) {
    fx_hit hit = fx_bvh_nearest(ground, 0, hub.position, 1.5f * radius);
    hit.normal = fx_v3_unit(fx_v3_sub(hub.position, hit.position));
    bool under = hit.normal.y > 0.3f && fabsf(fx_v3_dot(hit.normal, fxi_left_of(hub.rotation))) < 0.85f;
    return hit.found && under ? hit : fxi_ground_below(ground, hub.position, radius);
}

static void fxi_wheel_touch(const fx_traffic *traffic, const fxi_track_key *key, float radius,
                            fx_wheel_state *state) {
    fx_hit ground;
    ground.found = true;
    ground.position = fxi_key_contact(key, radius);
    ground.normal = key->normal;
    if (traffic->ground) {
        ground = fxi_ground_at_wheel(traffic->ground, state->pose, radius);
    } else if (traffic->info.ground_is_flat) {
        ground.position.y = traffic->info.ground_height;
        ground.normal = fxi_skyward();
    }
    state->normal = ground.found ? ground.normal : fxi_skyward();
    state->contact = fx_v3_add(state->pose.position, fxi_wheel_reach(key->rotation, radius, state->normal));
    state->clearance =
        ground.found ? fx_v3_dot(fx_v3_sub(state->contact, ground.position), state->normal) : FX_FAR;
    if (ground.found) state->contact = fx_v3_madd(state->contact, state->normal, -state->clearance);
    /* Animators let tyres hover a little. */
    state->load = fx_clampf((0.25f * radius - fx_minf(state->clearance, radius)) / (0.15f * radius), 0, 1);
    /* And a real tyre that only seems to touch is flattened by about a hundredth of its radius. */
    float pressed = fx_clampf(-state->clearance, 0.01f * radius, radius);
    state->patch_length = state->load * 2 * sqrtf(pressed * (2 * radius - pressed));
}

static void fxi_wheel_slip(float radius, fx_wheel_state *state) {
    state->forward = fx_v3_unit(fx_v3_cross(fxi_left_of(state->pose.rotation), state->normal));
    state->left = fx_v3_cross(state->normal, state->forward);
    float along = fx_v3_dot(state->velocity, state->forward), aside = fx_v3_dot(state->velocity, state->left);
    float excess = state->spin_rate * radius - along, creep = 0.02f * radius; /* m/s */
    state->speed = hypotf(along, aside);
    state->slip_velocity = fx_v3_madd(fx_v3_scale(state->left, aside), state->forward, -excess);
    state->has_slip = state->speed > creep;
    if (!state->has_slip) return;
    state->slip_ratio = excess / fx_maxf(fabsf(along), creep);
    state->slip_angle = atan2f(aside, fabsf(along));
}

FX_LINKAGE fx_wheel_state fx_traffic_wheel(const fx_traffic *traffic, size_t wheel, double time) {
    fx_wheel_state state;
    FXI_CLEAR(state);
    if (!traffic || wheel >= traffic->info.wheel_count) return state;
    const fx_wheel *tyre = &traffic->wheels[wheel];
    fxi_track_key key = fxi_track_at(&traffic->hubs[wheel].track, time);
    state.pose = fx_pose_of(fx_v3_from(key.position), key.rotation);
    state.velocity = key.velocity;
    state.spin = key.spin;
    state.spin_rate = key.spin_rate;
    state.steer =
        fxi_steer_angle(fxi_track_at(&traffic->bodies[tyre->vehicle].track, time).rotation, key.rotation);
    fxi_wheel_touch(traffic, &key, tyre->radius, &state);
    fxi_wheel_slip(tyre->radius, &state);
    return state;
}

/* Without the spin. */
static fx_motion fxi_track_motion(const fxi_track *track, double time) {
    fx_motion motion;
    FXI_CLEAR(motion);
    fxi_track_key key = fxi_track_at(track, time);
    motion.pose = fx_pose_of(fx_v3_from(key.position), key.rotation);
    motion.velocity = key.velocity;
    if (!fxi_track_covers(track, time)) return motion;
    size_t span = fxi_track_span_at(track, time);
    motion.angular_velocity =
        fx_v3_scale(fxi_track_turn(track, span), (float)(1 / fxi_track_span(track, span)));
    return motion;
}

FX_LINKAGE fx_motion fx_traffic_vehicle(const fx_traffic *traffic, size_t vehicle, double time) {
    fx_motion none;
    FXI_CLEAR(none);
    if (!traffic || vehicle >= traffic->info.vehicle_count) return none;
    return fxi_track_motion(&traffic->bodies[vehicle].track, time);
}

static fx_quat fxi_spin_turn(double spin) {
    return fx_quat_from_turn(fx_v3((float)fxi_shortest_angle(spin), 0, 0));
}

FX_LINKAGE fx_affine fx_traffic_piece(const fx_traffic *traffic, size_t piece, double time) {
    fx_affine none;
    FXI_CLEAR(none);
    if (!traffic || piece >= traffic->info.piece_count) return none;
    const fx_piece *own = &traffic->pieces[piece];
    const fxi_mover *mover =
        own->wheel == FX_NO_WHEEL ? &traffic->bodies[own->vehicle] : &traffic->hubs[own->wheel];
    fxi_track_key key = fxi_track_at(&mover->track, time);
    fx_quat spun = fx_quat_multiply(key.rotation, fxi_spin_turn(key.spin));
    fx_quat turn = fx_quat_multiply(spun, fx_quat_inverse(mover->rest.rotation));
    fx_affine move = fxi_rigid_move(fx_d3_from(mover->rest.position), key.position, turn);
    return fx_affine_multiply(&move, &traffic->placements[piece]);
}

/* ==== 3 Driving ======================================================================================= */

#define FXI_LEG_STEPS 128    /* chords by which a leg's length is measured */
#define FXI_STEER_LIMIT 0.7f /* rad */
#define FXI_SHOW_POINTS 7

/* The curve from one waypoint to the next, driven at a steady acceleration. */
typedef struct fxi_leg {
    const fx_waypoint *from, *to;
    fx_vec3 from_slope, to_slope;
    double lengths[FXI_LEG_STEPS + 1]; /* m, up to each step */
    double duration;                   /* s */
} fxi_leg;

/* A vehicle on its way. */
typedef struct fxi_driver {
    fx_route route;
    size_t leg_index;
    double leg_start; /* s */
    fxi_leg leg;
    fx_waypoint now;
    float heading; /* rad about y: where its rear wheels would point without drift */
    float tail;    /* m from its middle back to the wheels that do not steer */
    float floor;   /* m: the ground's height where no mesh gives it */
} fxi_driver;

static fx_vec3 fxi_route_chord(const fx_route *route, size_t leg) {
    return fxi_horizontal(fx_v3_sub(route->points[leg + 1].position, route->points[leg].position));
}

/* The unit tangent at a waypoint: that of the circle through it and its neighbours. An end mirrors the
   next. */
static fx_vec3 fxi_route_tangent(const fx_route *route, size_t point) {
    size_t last = route->point_count - 1, inner = point == 0 ? 1 : point == last ? last - 1 : point;
    if (last == 1) return fx_v3_unit(fxi_route_chord(route, 0));
    fx_vec3 in = fxi_route_chord(route, inner - 1), out = fxi_route_chord(route, inner);
    fx_vec3 tangent = fx_v3_unit(
        fx_v3_madd(fx_v3_scale(fx_v3_unit(in), fx_v3_length(out)), fx_v3_unit(out), fx_v3_length(in)));
    if (inner == point) return tangent;
    fx_vec3 chord = fx_v3_unit(point == 0 ? in : out);
    return fx_v3_unit(
        fx_v3_madd(chord, fxi_square_to(tangent, chord), -1 / fx_maxf(fx_v3_dot(tangent, chord), 0.5f)));
}

/* From the leg's start. */
static fx_dvec3 fxi_leg_offset(const fxi_leg *leg, double t) {
    fx_dvec3 chord = fx_d3_sub(fx_d3_from(leg->to->position), fx_d3_from(leg->from->position));
    fx_dvec3 from = fx_d3_from(leg->from_slope), to = fx_d3_from(leg->to_slope);
    return fx_d3(fxi_ease(chord.x, from.x, to.x, t), 0, fxi_ease(chord.z, from.z, to.z, t));
}

static void fxi_leg_measure(fxi_leg *leg, const fx_route *route, size_t index) {
    float chord = fx_v3_length(fxi_route_chord(route, index));
    leg->from = &route->points[index];
    leg->to = leg->from + 1;
    leg->from_slope = fx_v3_scale(fxi_route_tangent(route, index), chord);
    leg->to_slope = fx_v3_scale(fxi_route_tangent(route, index + 1), chord);
    leg->lengths[0] = 0;
    for (int i = 0; i < FXI_LEG_STEPS; i++) {
        fx_dvec3 step = fx_d3_sub(fxi_leg_offset(leg, (i + 1.0) / FXI_LEG_STEPS),
                                  fxi_leg_offset(leg, (double)i / FXI_LEG_STEPS));
        leg->lengths[i + 1] = leg->lengths[i] + hypot(step.x, step.z);
    }
    leg->duration = 2 * leg->lengths[FXI_LEG_STEPS] / (double)(leg->from->speed + leg->to->speed);
}

/* The waypoints' values at a share of the leg's duration. */
static fx_waypoint fxi_leg_at(const fxi_leg *leg, double share) {
    const fx_waypoint *from = leg->from, *to = leg->to;
    fx_waypoint now;
    now.speed = fx_lerpf(from->speed, to->speed, (float)share);
    double distance = share * leg->duration * (double)(from->speed + now.speed) / 2;
    int step = 0;
    while (step + 1 < FXI_LEG_STEPS && leg->lengths[step + 1] < distance) step++;
    double within =
        (distance - leg->lengths[step]) / fmax(leg->lengths[step + 1] - leg->lengths[step], 1e-30);
    now.position = fx_v3_from(
        fx_d3_add(fx_d3_from(from->position), fxi_leg_offset(leg, (step + fmin(within, 1)) / FXI_LEG_STEPS)));
    float eased = (float)fxi_ease(1, 0, 0, share);
    now.wheelspin = fx_lerpf(from->wheelspin, to->wheelspin, eased);
    now.drift = fx_lerpf(from->drift, to->drift, eased);
    now.lock = fx_lerpf(from->lock, to->lock, eased);
    return now;
}

static bool fxi_hub_steers(const fxi_mover *hub, float radius) {
    return hub->seat.z > radius;
}

static void fxi_driver_start(fxi_driver *driver, const fx_traffic *traffic, const fx_vehicle *vehicle,
                             const fx_route *route) {
    FXI_CLEAR(*driver);
    driver->route = *route;
    driver->leg_start = route->start;
    fxi_leg_measure(&driver->leg, route, 0);
    driver->now = route->points[0];
    driver->heading = atan2f(driver->leg.from_slope.x, driver->leg.from_slope.z);
    driver->floor = FX_FAR;
    float fixed = 0;
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        const fxi_mover *hub = &traffic->hubs[w];
        driver->floor = fx_minf(driver->floor, hub->rest.position.y - traffic->wheels[w].radius);
        if (fxi_hub_steers(hub, traffic->wheels[w].radius)) continue;
        driver->tail -= hub->seat.z;
        fixed++;
    }
    driver->tail /= fx_maxf(fixed, 1);
}

/* Moves on to `time`. The rear wheels trail the middle along a tractrix, so they roll without side slip. */
static void fxi_driver_advance(fxi_driver *driver, double time) {
    while (time > driver->leg_start + driver->leg.duration &&
           driver->leg_index + 2 < driver->route.point_count) {
        driver->leg_start += driver->leg.duration;
        fxi_leg_measure(&driver->leg, &driver->route, ++driver->leg_index);
    }
    fx_waypoint next = fxi_leg_at(&driver->leg, fmin((time - driver->leg_start) / driver->leg.duration, 1));
    fx_vec3 stride = fxi_horizontal(fx_v3_sub(next.position, driver->now.position));
    driver->now = next;
    if (fx_v3_length(stride) == 0) return;
    float course = atan2f(stride.x, stride.z),
          lag = (float)fxi_shortest_angle((double)(driver->heading - course));
    float kept = driver->tail > 0 ? expf(-fx_v3_length(stride) / driver->tail) : 0;
    driver->heading = course + 2 * atan2f(sinf(lag / 2) * kept, cosf(lag / 2));
}

/* The height at which a hub over p rests on the ground. Past the mesh's edge, it keeps the height p.y. */
static float fxi_driver_hub_height(const fxi_driver *driver, const fx_bvh *ground, fx_vec3 p, float radius) {
    if (!ground) return driver->floor + radius;
    fx_hit hit = fxi_ground_below(ground, p, 2 * radius);
    return hit.found ? hit.position.y + radius / fx_maxf(hit.normal.y, 0.5f) : p.y;
}

/* Sets each hub on the ground under its seat, with the body at `pose`. */
static void fxi_driver_set_down(const fxi_driver *driver, fx_traffic *traffic, const fx_vehicle *vehicle,
                                fx_pose pose, size_t key) {
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        fxi_mover *hub = &traffic->hubs[w];
        fx_vec3 p = fx_pose_apply(pose, hub->seat);
        p.y = key ? (float)hub->track.keys[key - 1].position.y : hub->rest.position.y;
        p.y = fxi_driver_hub_height(driver, traffic->ground, p, traffic->wheels[w].radius);
        hub->track.keys[key].position = fx_d3_from(p);
        hub->track.keys[key].rotation = fxi_upright(fxi_left_of(pose.rotation), fxi_skyward());
    }
}

/* The body tilts to the ground under its wheels, and their suspension takes up the rest. */
static void fxi_driver_place(const fxi_driver *driver, fx_traffic *traffic, size_t index, size_t key) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    fx_pose pose =
        fx_pose_of(driver->now.position, fx_quat_from_turn(fx_v3(0, driver->heading + driver->now.drift, 0)));
    for (int pass = 0; pass < 2; pass++) {
        fxi_driver_set_down(driver, traffic, vehicle, pose, key);
        fx_affine fit = fxi_chassis_fit(traffic, index, key);
        pose.position.y = (float)fit.m[1][3];
        pose.rotation = fxi_carry_rotation(&fit, fx_quat_identity());
    }
    fxi_driver_set_down(driver, traffic, vehicle, pose, key);
    traffic->bodies[index].track.keys[key].position = fx_d3_from(pose.position);
    traffic->bodies[index].track.keys[key].rotation = pose.rotation;
}

/* Points a wheel along its own path, which in a drift is opposite lock. It keeps its angle while it
   creeps. */
static void fxi_track_steer(fxi_track *track, const fxi_track *body, float radius) {
    float steer = 0;
    fxi_track_differentiate(track);
    for (size_t k = 0; k < track->count; k++) {
        fx_quat chassis = body->keys[k].rotation;
        fx_vec3 v = fx_quat_rotate(fx_quat_inverse(chassis), track->keys[k].velocity);
        if (fx_v3_length(v) > radius) steer = fx_clampf(atan2f(v.x, v.z), -FXI_STEER_LIMIT, FXI_STEER_LIMIT);
        track->keys[k].rotation =
            fxi_upright(fx_quat_rotate(chassis, fx_v3(cosf(steer), 0, -sinf(steer))), fxi_skyward());
    }
}

/* `pedals` has the route's values at each key. */
static void fxi_track_roll(fxi_track *track, const fx_waypoint *pedals, float radius, bool powered) {
    for (size_t span = 0; span + 1 < track->count; span++) {
        const fx_waypoint *from = &pedals[span], *to = from + 1;
        double extra = powered ? (double)(from->wheelspin + to->wheelspin) / 2 * track->step : 0;
        double tread =
            ((double)fxi_track_advance(track, span) + extra) * (double)(1 - (from->lock + to->lock) / 2);
        track->keys[span + 1].spin = track->keys[span].spin + tread / (double)radius;
    }
}

/* Fills the vehicle's tracks, which are new. */
static fx_status fxi_vehicle_drive(fx_traffic *traffic, size_t index, const fx_route *route,
                                   fx_error *error) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    const fxi_track *body = &traffic->bodies[index].track;
    fx_waypoint *pedals;
    FXI_NEW(&traffic->host, pedals, fx_waypoint, body->count);
    fxi_driver driver;
    fxi_driver_start(&driver, traffic, vehicle, route);
    for (size_t k = 0; k < body->count; k++) {
        fxi_driver_advance(&driver, fxi_track_time(body, k));
        fxi_driver_place(&driver, traffic, index, k);
        pedals[k] = driver.now;
    }
    for (size_t w = vehicle->first_wheel; w < vehicle->first_wheel + vehicle->wheel_count; w++) {
        float radius = traffic->wheels[w].radius;
        bool steers = fxi_hub_steers(&traffic->hubs[w], radius);
        if (steers) fxi_track_steer(&traffic->hubs[w].track, body, radius);
        fxi_track_roll(&traffic->hubs[w].track, pedals, radius, !steers);
    }
    fxi_release(&traffic->host, pedals);
    fxi_vehicle_measure(traffic, index);
    return FX_OK;
}

static void fxi_show_route(const fx_traffic *traffic, size_t index, fx_waypoint *points) {
    /* Lengths are the vehicle's, and speeds are its lengths a second. */
    static const fx_waypoint show[FXI_SHOW_POINTS] = {{{0, 0, 0}, 0, 2.2f, 0, 0},       /* launch */
                                                      {{0, 0, 1.2f}, 2.2f, 1.8f, 0, 0}, /* the tyres bite */
                                                      {{0.05f, 0, 2.8f}, 2.8f, 0.4f, 0.1f, 0}, /* turn in */
                                                      {{0.6f, 0, 4.4f}, 2.7f, 1.2f, 0.5f, 0},  /* drift */
                                                      {{1.7f, 0, 5.6f}, 2.4f, 1.0f, 0.5f, 0},  /* hold it */
                                                      {{2.7f, 0, 6.2f}, 2.1f, 0, 0.25f, 1},    /* brake */
                                                      {{3.6f, 0, 6.65f}, 0, 0, 0.15f, 1}};     /* stop */
    fx_pose rest = traffic->bodies[index].rest;
    rest.rotation = fxi_upright(fxi_horizontal(fxi_left_of(rest.rotation)), fxi_skyward());
    float length = traffic->vehicles[index].box.hi.z - traffic->vehicles[index].box.lo.z;
    for (int i = 0; i < FXI_SHOW_POINTS; i++) {
        points[i] = show[i];
        points[i].position = fx_pose_apply(rest, fx_v3_scale(show[i].position, length));
        points[i].speed *= length;
        points[i].wheelspin *= length;
    }
}

static fx_status fxi_need_waypoint(const fx_waypoint *point, const fx_waypoint *before, fx_error *error) {
    FXI_NEED_VEC3(point, position);
    FXI_NEED_RANGE(point, speed, 0, 1e6f);
    FXI_NEED_RANGE(point, wheelspin, -1e6f, 1e6f);
    FXI_NEED_RANGE(point, drift, -1.5f, 1.5f);
    FXI_NEED_RANGE(point, lock, 0, 1);
    if (before && point->speed + before->speed == 0) {
        return FXI_FAIL(error, FX_INVALID,
                        "speed is 0, as at the point before, so it would never be reached");
    }
    if (before && fx_v3_length(fxi_horizontal(fx_v3_sub(point->position, before->position))) < 1e-6f) {
        return FXI_FAIL(error, FX_INVALID,
                        "position is (%g, %g) in x and z, as at the point before; they must differ",
                        (double)point->position.x, (double)point->position.z);
    }
    return FX_OK;
}

/* Checks a route, and gives the times of its keys: two or more a frame, since a route is smooth between
   frames. */
static fx_status fxi_route_times(const fx_route *route, double frame_rate, fxi_track *times,
                                 fx_error *error) {
    FXI_NEED(route->points);
    FXI_NEED_COUNT(route, point_count, 2, FX_TRAFFIC_FRAME_LIMIT);
    FXI_TRY(fxi_need_number("start", &route->start, -FXI_TRAFFIC_ERA, FXI_TRAFFIC_ERA, error));
    for (size_t i = 0; i < route->point_count; i++) {
        const fx_waypoint *point = &route->points[i];
        FXI_TRY(fxi_blame_item(fxi_need_waypoint(point, i ? point - 1 : NULL, error), "points", i, error));
    }
    double duration = 0;
    for (size_t i = 0; i + 1 < route->point_count; i++) {
        fxi_leg leg;
        fxi_leg_measure(&leg, route, i);
        duration += leg.duration;
    }
    FXI_TRY(fxi_need_number("the route's duration", &duration, 1e-3, FXI_TRAFFIC_ERA, error));
    FXI_TRY(fxi_need_frames(duration * frame_rate, error));
    double spans = ceil(2 * duration * frame_rate);
    fxi_track found = {route->start, route->start + duration, duration / spans, (size_t)spans + 1, NULL};
    *times = found;
    return FX_OK;
}

/* A vehicle's wheels, and then its body. */
static fxi_mover *fxi_vehicle_mover(fx_traffic *traffic, size_t index, size_t place) {
    const fx_vehicle *vehicle = &traffic->vehicles[index];
    return place < vehicle->wheel_count ? &traffic->hubs[vehicle->first_wheel + place]
                                        : &traffic->bodies[index];
}

/* Exchanges a vehicle's tracks with others, in that order. */
static void fxi_vehicle_swap_tracks(fx_traffic *traffic, size_t index, fxi_track *tracks) {
    for (size_t i = 0; i <= traffic->vehicles[index].wheel_count; i++) {
        fxi_mover *mover = fxi_vehicle_mover(traffic, index, i);
        fxi_track held = mover->track;
        mover->track = tracks[i];
        tracks[i] = held;
    }
}

static fx_status fxi_vehicle_follow(fx_traffic *traffic, size_t index, const fx_route *route,
                                    fx_error *error) {
    fxi_track times, *tracks;
    FXI_TRY(fxi_route_times(route, traffic->frame_rate, &times, error));
    fx_vehicle before = traffic->vehicles[index];
    FXI_NEW(&traffic->host, tracks, fxi_track, before.wheel_count + 1);
    fx_status status = FX_OK;
    for (size_t i = 0; i <= before.wheel_count && !status; i++)
        status = fxi_track_allocate(&traffic->host, &tracks[i], &times, error);
    if (status == FX_OK) {
        fxi_vehicle_swap_tracks(traffic, index, tracks);
        status = fxi_vehicle_drive(traffic, index, route, error);
        if (status == FX_OK) status = fxi_traffic_survey(traffic, error);
        if (status) fxi_vehicle_swap_tracks(traffic, index, tracks);
        if (status) traffic->vehicles[index] = before;
    }
    for (size_t i = 0; i <= before.wheel_count && !status; i++)
        fxi_vehicle_mover(traffic, index, i)->driven = true;
    for (size_t i = 0; i <= before.wheel_count; i++) fxi_release(&traffic->host, tracks[i].keys);
    fxi_release(&traffic->host, tracks);
    return status;
}

FX_LINKAGE fx_route fx_route_defaults(void) {
    fx_route route;
    FXI_CLEAR(route);
    route.cookie = FXI_COOKIE(route);
    return route;
}

FX_LINKAGE fx_status fx_traffic_drive(fx_traffic *traffic, size_t vehicle, const fx_route *route,
                                      fx_error *error) {
    FXI_NEED(traffic);
    FXI_NEED_DEFAULTS(route, fx_route_defaults);
    FXI_TRY(fxi_need_count("vehicle", (double)vehicle, 0, (double)(traffic->info.vehicle_count - 1), error));
    if (route->point_count > 0) return fxi_vehicle_follow(traffic, vehicle, route, error);
    fx_waypoint points[FXI_SHOW_POINTS];
    fxi_show_route(traffic, vehicle, points);
    fx_route show = *route;
    show.points = points;
    show.point_count = FXI_SHOW_POINTS;
    return fxi_vehicle_follow(traffic, vehicle, &show, error);
}

/* ---- Crowds: their routes are laid out for vehicles of length 1, at a speed of 1 ---- */

#define FXI_CROWD_STRIDE 0.3    /* lengths between waypoints */
#define FXI_CROWD_DRIFT 0.7f    /* rad: the most */
#define FXI_CROWD_KEY_LIMIT 1e7 /* of all the bodies' tracks */

/* One car's way. */
typedef struct fxi_course {
    fx_vec3 centre; /* of a derby's loop; in a race, x is its place behind the leader and z its lane */
    fx_vec3 along;  /* a loop's long half-axis */
    fx_vec3 across; /* and its short one */
    float phase;    /* rad */
    float daring;   /* 0 to 1: how much it slides */
    bool is_an_eight;
} fxi_course;

/* A derby's car at one moment, among those in the same cell. */
typedef struct fxi_booking {
    fx_vec3 position, nose;
    uint32_t next;
} fxi_booking;

typedef struct fxi_marshal {
    fx_crowd_desc desc; /* with its speed filled in */
    float length;       /* m */
    float width;        /* lengths: of the widest, about the middle of its hubs */
    float overhang;     /* lengths: the furthest that any reaches ahead of that, or behind */
    fxi_keyset cells;   /* of space and time, that a derby's cars have booked */
    uint32_t *firsts;   /* one a cell: its first booking */
    fxi_booking *bookings;
    size_t booking_count;
    fx_waypoint *points;
    size_t point_count;
} fxi_marshal;

/* From -1 to 1. */
static float fxi_crowd_random(const fxi_marshal *marshal, size_t car, uint32_t attempt, uint32_t which) {
    return 2 * fx_random(marshal->desc.seed, (uint64_t)car << 32 | (uint64_t)attempt << 4 | which) - 1;
}

/* ---- A race: each car keeps to a stretch of one lane, which moves with the pack ---- */

#define FXI_RACE_BEND 3.6  /* lengths along the track, for a radian of its winding */
#define FXI_RACE_SWING 1.5 /* lengths to each side */
#define FXI_RACE_SURGE 0.3 /* lengths by which a car gains and loses ground */

static fxi_course fxi_race_course(const fxi_marshal *marshal, size_t car) {
    static const float lanes[3] = {0, -1, 1};
    float slewed = marshal->width * cosf(0.5f) + 2 * marshal->overhang * sinf(0.5f);
    float pitch = 2 * marshal->overhang + 1.7f;
    fxi_course course;
    FXI_CLEAR(course);
    course.centre = fx_v3(-pitch * (float)car / 3, 0, lanes[car % 3] * (slewed + 0.05f));
    course.phase = car ? (float)FX_PI * fxi_crowd_random(marshal, car, 0, 0) : 0;
    course.daring = car % 4 == 0 ? 0.85f : 0.35f + 0.3f * fxi_crowd_random(marshal, car, 0, 1);
    return course;
}

static fx_dvec3 fxi_race_place(const fxi_marshal *marshal, const fxi_course *course, double time) {
    double size = (double)marshal->desc.size, bend = FXI_RACE_BEND * size;
    double x = time + (double)course->centre.x + FXI_RACE_SURGE * sin(time / 3 + (double)course->phase);
    double slope = -FXI_RACE_SWING / FXI_RACE_BEND * sin(x / bend - 1);
    double aside = (double)course->centre.z / hypot(1, slope);
    return fx_d3(x - aside * slope, 0, FXI_RACE_SWING * size * (cos(x / bend - 1) - cos(1.0)) + aside);
}

/* ---- A derby: each car tries loops until one misses all that are booked. They share a period. ---- */

/* lengths: of a usual loop. An oval takes 2 pi of these, and an eight twice that. */
#define FXI_DERBY_RADIUS 2.3f
#define FXI_DERBY_EDGE 1.1f /* lengths past the centre, towards the clear side, that a car's middle may go */
#define FXI_DERBY_MOMENTS 256 /* in the period, at a size of 1 */
#define FXI_DERBY_GAP 0.16f   /* lengths: for what happens between moments, and for a tail that lags */
#define FXI_DERBY_CROSSERS 6  /* cars that are sent through the centre */

static fx_dvec3 fxi_derby_place(const fxi_marshal *marshal, const fxi_course *course, double time) {
    double angle = time / (double)(FXI_DERBY_RADIUS * marshal->desc.size) + (double)course->phase;
    fx_dvec3 along =
        fx_d3_scale(fx_d3_from(course->along), course->is_an_eight ? sin(angle / 2) : cos(angle));
    fx_dvec3 across = fx_d3_scale(fx_d3_from(course->across), sin(angle));
    return fx_d3_add(fx_d3_from(course->centre), fx_d3_add(along, across));
}

/* A car slides and spins its wheels in proportion to how hard it turns. */
static fx_waypoint fxi_course_at(const fxi_marshal *marshal, const fxi_course *course, double time,
                                 fx_vec3 *velocity) {
    const double step = 0.1;
    bool racing = marshal->desc.pattern == FX_CROWD_RACE;
    fx_dvec3 places[3];
    for (int i = 0; i < 3; i++)
        places[i] = (racing ? fxi_race_place : fxi_derby_place)(marshal, course, time + (i - 1) * step);
    fx_vec3 in = fx_v3_from(fx_d3_scale(fx_d3_sub(places[1], places[0]), 1 / step));
    fx_vec3 out = fx_v3_from(fx_d3_scale(fx_d3_sub(places[2], places[1]), 1 / step));
    *velocity = fx_v3_lerp(in, out, 0.5f);
    fx_waypoint point;
    FXI_CLEAR(point);
    point.position = fx_v3_from(places[1]);
    point.speed = fx_v3_length(*velocity);
    float turning = fx_v3_cross(in, out).y / ((float)step * point.speed) * marshal->desc.size;
    float slide = marshal->desc.drift * course->daring * tanhf(turning * (racing ? 12.0f : 3.5f));
    point.drift = slide * (racing ? 0.8f : 1.1f) * FXI_CROWD_DRIFT;
    point.wheelspin = (racing ? 0.35f : 0.9f) * fabsf(slide);
    return point;
}

static fx_vec3 fxi_derby_clear_side(void) {
    return fx_v3_unit(fx_v3(1, 0, 1));
}

static fxi_course fxi_derby_lead(const fxi_marshal *marshal) {
    float radius = FXI_DERBY_RADIUS * marshal->desc.size;
    fxi_course course;
    FXI_CLEAR(course);
    course.centre = fx_v3(0, 0, -0.95f * radius);
    course.along = fx_v3(-1.1f * radius, 0, 0);
    course.across = fx_v3(0, 0, 0.95f * radius);
    course.phase = (float)FX_PI / 2 - FX_DERBY_ENTRY / radius;
    course.daring = 1;
    return course;
}

/* Later cars, and later attempts, lie further out, so there is always room. */
static fxi_course fxi_derby_course(const fxi_marshal *marshal, size_t car, uint32_t attempt) {
    float dice[8], radius = FXI_DERBY_RADIUS * marshal->desc.size;
    for (uint32_t i = 0; i < 8; i++) dice[i] = fxi_crowd_random(marshal, car, attempt, i);
    fxi_course course;
    FXI_CLEAR(course);
    course.is_an_eight = car % 4 == 2;
    fx_vec3 axis = fx_v3(cosf((float)FX_PI * dice[0]), 0, sinf((float)FX_PI * dice[0]));
    course.along = fx_v3_scale(axis, radius * (course.is_an_eight ? 2.1f : 1.15f + 0.2f * dice[1]));
    course.across =
        fx_v3_scale(fx_v3(axis.z, 0, -axis.x), copysignf(radius * (0.85f + 0.1f * dice[2]), dice[3]));
    course.phase = (float)FXI_WHOLE_TURN * dice[4];
    course.daring = 0.75f + 0.25f * dice[5];
    if (car < FXI_DERBY_CROSSERS && attempt < 3000) {
        double when = (double)FX_DERBY_ENTRY + (car % 2 ? 0.9 : -0.9) * (double)(car + 1) + (double)dice[6];
        course.centre = fx_v3_scale(fx_v3_from(fxi_derby_place(marshal, &course, when)), -1);
        course.centre.z += 0.6f * dice[7];
        return course;
    }
    float spread = radius * sqrtf((float)car / 10) * (0.6f + (float)attempt / 1500);
    fx_vec3 clear = fxi_derby_clear_side();
    course.centre = fx_v3_madd(fx_v3_scale(fx_v3(clear.z, 0, -clear.x), spread * dice[6]), clear,
                               spread * (dice[7] - 1) - radius);
    return course;
}

static int fxi_derby_moments(const fxi_marshal *marshal) {
    return (int)ceilf(FXI_DERBY_MOMENTS * marshal->desc.size);
}

static fxi_booking fxi_derby_booking(const fxi_marshal *marshal, const fxi_course *course, int moment) {
    double period = 2 * FXI_WHOLE_TURN * (double)(FXI_DERBY_RADIUS * marshal->desc.size);
    fx_vec3 velocity;
    fx_waypoint point =
        fxi_course_at(marshal, course, period * moment / fxi_derby_moments(marshal), &velocity);
    float heading = atan2f(velocity.x, velocity.z) + 0.7f * point.drift; /* its tail lags by the rest */
    fxi_booking booking = {point.position, fx_v3(sinf(heading), 0, cosf(heading)), FXI_NONE};
    return booking;
}

/* A car is two discs, one round each half. This is how far apart two cars' discs must stay. */
static float fxi_derby_berth(const fxi_marshal *marshal) {
    return hypotf(marshal->width, marshal->overhang) + FXI_DERBY_GAP;
}

static uint64_t fxi_derby_cell(const fxi_marshal *marshal, fx_vec3 position, int moment, int neighbour) {
    float size = fxi_derby_berth(marshal) + marshal->overhang;
    return fxi_key((int32_t)floorf(position.x / size) + neighbour % 3 - 1, moment,
                   (int32_t)floorf(position.z / size) + neighbour / 3 - 1);
}

static bool fxi_bookings_clash(const fxi_marshal *marshal, const fxi_booking *a, const fxi_booking *b) {
    for (int ends = 0; ends < 4; ends++) {
        fx_vec3 one = fx_v3_madd(a->position, a->nose, (ends & 1 ? 0.5f : -0.5f) * marshal->overhang);
        fx_vec3 other = fx_v3_madd(b->position, b->nose, (ends & 2 ? 0.5f : -0.5f) * marshal->overhang);
        if (fx_v3_distance(one, other) < fxi_derby_berth(marshal)) return true;
    }
    return false;
}

static bool fxi_derby_is_free(const fxi_marshal *marshal, const fxi_course *course, int stride) {
    for (int moment = 0; moment < fxi_derby_moments(marshal); moment += stride) {
        fxi_booking wanted = fxi_derby_booking(marshal, course, moment);
        if (fx_v3_dot(wanted.position, fxi_derby_clear_side()) > FXI_DERBY_EDGE) return false;
        for (int neighbour = 0; neighbour < 9; neighbour++) {
            uint32_t cell =
                fxi_keyset_find(&marshal->cells, fxi_derby_cell(marshal, wanted.position, moment, neighbour));
            uint32_t at = cell == FXI_NONE ? FXI_NONE : marshal->firsts[cell];
            for (; at != FXI_NONE; at = marshal->bookings[at].next) {
                if (fxi_bookings_clash(marshal, &wanted, &marshal->bookings[at])) return false;
            }
        }
    }
    return true;
}

static fx_status fxi_derby_book(fxi_marshal *marshal, const fx_host *host, size_t car, fxi_course *course,
                                fx_error *error) {
    *course = fxi_derby_lead(marshal);
    for (uint32_t attempt = 0; car > 0; attempt++) {
        *course = fxi_derby_course(marshal, car, attempt);
        if (fxi_derby_is_free(marshal, course, 7) && fxi_derby_is_free(marshal, course, 1)) break;
    }
    for (int moment = 0; moment < fxi_derby_moments(marshal); moment++) {
        fxi_booking *booking = &marshal->bookings[marshal->booking_count];
        *booking = fxi_derby_booking(marshal, course, moment);
        uint64_t key = fxi_derby_cell(marshal, booking->position, moment, 4);
        size_t known = marshal->cells.count;
        FXI_TRY(fxi_keyset_add(host, &marshal->cells, key, error));
        uint32_t cell = fxi_keyset_find(&marshal->cells, key);
        if (cell < known) booking->next = marshal->firsts[cell];
        marshal->firsts[cell] = (uint32_t)marshal->booking_count++;
    }
    return FX_OK;
}

/* ---- Making a crowd ---- */

static fx_status fxi_crowd_copy_vehicles(fx_traffic *crowd, const fx_traffic *models, size_t count,
                                         fx_error *error) {
    size_t kinds = models->info.vehicle_count, wheels = 0;
    for (size_t v = 0; v < count; v++) wheels += models->vehicles[v % kinds].wheel_count;
    FXI_NEW(&crowd->host, crowd->vehicles, fx_vehicle, count);
    FXI_NEW(&crowd->host, crowd->bodies, fxi_mover, count);
    FXI_NEW(&crowd->host, crowd->wheels, fx_wheel, wheels);
    FXI_NEW(&crowd->host, crowd->hubs, fxi_mover, wheels);
    for (size_t v = 0; v < count; v++) {
        const fx_vehicle *model = &models->vehicles[v % kinds];
        crowd->vehicles[v] = *model;
        crowd->vehicles[v].first_wheel = crowd->info.wheel_count;
        crowd->bodies[v] = models->bodies[v % kinds];
        FXI_CLEAR(crowd->bodies[v].track);
        for (size_t w = model->first_wheel; w < model->first_wheel + model->wheel_count; w++) {
            size_t copy = crowd->info.wheel_count++;
            crowd->wheels[copy] = models->wheels[w];
            crowd->wheels[copy].vehicle = v;
            crowd->hubs[copy] = models->hubs[w];
            FXI_CLEAR(crowd->hubs[copy].track);
        }
    }
    crowd->info.vehicle_count = count;
    crowd->info.vehicles = crowd->vehicles;
    crowd->info.wheels = crowd->wheels;
    return FX_OK;
}

static fx_status fxi_crowd_copy_pieces(fx_traffic *crowd, const fx_traffic *models, fx_error *error) {
    size_t kinds = models->info.vehicle_count, count = crowd->info.vehicle_count, triangles = 0;
    size_t room = models->info.piece_count * ((count + kinds - 1) / kinds);
    for (size_t p = 0; p < models->info.piece_count; p++) triangles += models->pieces[p].triangle_count;
    FXI_NEW(&crowd->host, crowd->pieces, fx_piece, room);
    FXI_NEW(&crowd->host, crowd->placements, fx_affine, room);
    FXI_NEW(&crowd->host, crowd->piece_triangles, uint32_t, triangles);
    memcpy(crowd->piece_triangles, models->piece_triangles, triangles * sizeof(uint32_t));
    for (size_t p = 0; p < models->info.piece_count; p++) {
        const fx_piece *piece = &models->pieces[p];
        for (size_t v = piece->vehicle; v < count; v += kinds) {
            fx_piece *copy = &crowd->pieces[crowd->info.piece_count];
            *copy = *piece;
            copy->vehicle = v;
            copy->triangles = crowd->piece_triangles + (piece->triangles - models->piece_triangles);
            if (piece->wheel != FX_NO_WHEEL)
                copy->wheel += crowd->vehicles[v].first_wheel - models->vehicles[piece->vehicle].first_wheel;
            crowd->placements[crowd->info.piece_count++] = models->placements[p];
        }
    }
    crowd->info.pieces = crowd->pieces;
    return FX_OK;
}

static fx_status fxi_crowd_copy_bodies(fx_traffic *crowd, const fx_traffic *models, fx_error *error) {
    size_t corners = models->body_ends[models->model_count - 1];
    crowd->model_count = models->model_count;
    FXI_NEW(&crowd->host, crowd->body_corners, fx_vec3, corners);
    FXI_NEW(&crowd->host, crowd->body_ends, size_t, crowd->model_count);
    memcpy(crowd->body_corners, models->body_corners, corners * sizeof(fx_vec3));
    memcpy(crowd->body_ends, models->body_ends, crowd->model_count * sizeof(size_t));
    return FX_OK;
}

static void fxi_marshal_measure(fxi_marshal *marshal, const fx_traffic *models) {
    marshal->length = fxi_ground_margin(models) / 2;
    for (size_t v = 0; v < models->info.vehicle_count; v++) {
        fx_bounds box = models->vehicles[v].box;
        marshal->width = fx_maxf(marshal->width, 2 * fx_maxf(box.hi.x, -box.lo.x) / marshal->length);
        marshal->overhang = fx_maxf(marshal->overhang, fx_maxf(box.hi.z, -box.lo.z) / marshal->length);
    }
    /* At one Froude number, a toy and a truck corner equally hard. */
    float froude = marshal->desc.pattern == FX_CROWD_RACE ? 2.4f : 1.35f;
    if (marshal->desc.speed == 0) marshal->desc.speed = froude * sqrtf(9.81f * marshal->length);
}

static fx_status fxi_marshal_prepare(fxi_marshal *marshal, const fx_traffic *models, fx_error *error) {
    const fx_crowd_desc *desc = &marshal->desc;
    double seconds = desc->lead_in + desc->duration;
    double legs = ceil(seconds * (double)(desc->speed / marshal->length) / FXI_CROWD_STRIDE);
    double keys = fmax(legs, 2 * seconds * models->frame_rate) * (double)desc->count;
    if (legs >= FX_TRAFFIC_FRAME_LIMIT || keys > FXI_CROWD_KEY_LIMIT) {
        return FXI_FAIL(error, FX_TOO_LARGE, "%lu vehicles for %g s at %g m/s need too many keys",
                        (unsigned long)desc->count, seconds, (double)desc->speed);
    }
    marshal->point_count = (size_t)legs + 1;
    FXI_NEW(&models->host, marshal->points, fx_waypoint, marshal->point_count);
    if (desc->pattern != FX_CROWD_DERBY) return FX_OK;
    size_t bookings = desc->count * (size_t)fxi_derby_moments(marshal);
    FXI_NEW(&models->host, marshal->bookings, fxi_booking, bookings);
    FXI_NEW(&models->host, marshal->firsts, uint32_t, bookings);
    return FX_OK;
}

/* A course in metres and seconds. */
static fx_route fxi_marshal_route(fxi_marshal *marshal, const fxi_course *course) {
    const fx_crowd_desc *desc = &marshal->desc;
    double step = (desc->lead_in + desc->duration) / (double)(marshal->point_count - 1);
    for (size_t i = 0; i < marshal->point_count; i++) {
        fx_vec3 velocity;
        double time = ((double)i * step - desc->lead_in) * (double)(desc->speed / marshal->length);
        fx_waypoint *point = &marshal->points[i];
        *point = fxi_course_at(marshal, course, time, &velocity);
        point->position = fx_v3_madd(desc->centre, point->position, marshal->length);
        point->speed *= desc->speed;
        point->wheelspin *= desc->speed;
    }
    fx_route route = fx_route_defaults();
    route.points = marshal->points;
    route.point_count = marshal->point_count;
    route.start = desc->start - desc->lead_in;
    return route;
}

/* A leg is driven at a steady acceleration, so a route takes not quite as long as its course. Its speeds are scaled
   to end on time, or over a long shot a car would creep into another. */
static fx_status fxi_crowd_drive(fx_traffic *crowd, fxi_marshal *marshal, size_t car, fx_error *error) {
    fxi_course course = fxi_race_course(marshal, car);
    if (marshal->desc.pattern == FX_CROWD_DERBY)
        FXI_TRY(fxi_derby_book(marshal, &crowd->host, car, &course, error));
    fx_route route = fxi_marshal_route(marshal, &course);
    fxi_track times;
    FXI_TRY(fxi_route_times(&route, crowd->frame_rate, &times, error));
    double end = marshal->desc.start + marshal->desc.duration;
    float haste = (float)((times.end - times.start) / (end - times.start));
    for (size_t i = 0; i < route.point_count; i++) marshal->points[i].speed *= haste;
    times.end = end;
    times.step = (end - times.start) / (double)(times.count - 1);
    for (size_t i = 0; i <= crowd->vehicles[car].wheel_count; i++) {
        fxi_mover *mover = fxi_vehicle_mover(crowd, car, i);
        mover->driven = true;
        FXI_TRY(fxi_track_allocate(&crowd->host, &mover->track, &times, error));
    }
    return fxi_vehicle_drive(crowd, car, &route, error);
}

static fx_status fxi_crowd_build(fx_traffic *crowd, const fx_traffic *models, fxi_marshal *marshal,
                                 fx_error *error) {
    fxi_marshal_measure(marshal, models);
    FXI_TRY(fxi_marshal_prepare(marshal, models, error));
    FXI_TRY(fxi_crowd_copy_vehicles(crowd, models, marshal->desc.count, error));
    FXI_TRY(fxi_crowd_copy_pieces(crowd, models, error));
    FXI_TRY(fxi_crowd_copy_bodies(crowd, models, error));
    for (size_t car = 0; car < marshal->desc.count; car++)
        FXI_TRY(fxi_crowd_drive(crowd, marshal, car, error));
    return fxi_traffic_survey(crowd, error);
}

FX_LINKAGE fx_crowd_desc fx_crowd_defaults(void) {
    fx_crowd_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.count = 8;
    desc.duration = 4;
    desc.size = 1;
    desc.drift = 0.8f;
    return desc;
}

static fx_status fxi_need_crowd_desc(const fx_crowd_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_crowd_defaults);
    FXI_NEED_COUNT(desc, pattern, FX_CROWD_RACE, FX_CROWD_DERBY);
    FXI_NEED_COUNT(desc, count, 1, FX_CROWD_LIMIT);
    FXI_TRY(fxi_need_number("start", &desc->start, -FXI_TRAFFIC_ERA, FXI_TRAFFIC_ERA, error));
    FXI_TRY(fxi_need_number("lead_in", &desc->lead_in, 0, 1e6, error));
    FXI_TRY(fxi_need_number("duration", &desc->duration, 0.01, 1e6, error));
    FXI_NEED_VEC3(desc, centre);
    FXI_NEED_RANGE(desc, speed, 0, 1e4f);
    FXI_NEED_RANGE(desc, size, 0.75f, 10);
    FXI_NEED_RANGE(desc, drift, 0, 1);
    return FX_OK;
}

FX_LINKAGE fx_status fx_crowd_create(const fx_crowd_desc *desc, const fx_traffic *models, fx_traffic **crowd,
                                     fx_error *error) {
    FXI_NEED(models);
    FXI_NEED(crowd);
    FXI_TRY(fxi_need_crowd_desc(desc, error));
    const fx_host *host = &models->host;
    fx_traffic *made;
    FXI_NEW(host, made, fx_traffic, 1);
    made->host = *host;
    made->ground = models->ground;
    made->frame_rate = models->frame_rate;
    fxi_marshal marshal;
    FXI_CLEAR(marshal);
    marshal.desc = *desc;
    fx_status status = fxi_crowd_build(made, models, &marshal, error);
    fxi_keyset_free(host, &marshal.cells);
    fxi_release(host, marshal.firsts);
    fxi_release(host, marshal.bookings);
    fxi_release(host, marshal.points);
    if (status) fx_traffic_destroy(made);
    if (status == FX_OK) *crowd = made;
    return status;
}

/* ==== 4 Meshes and shrinkwraps ======================================================================== */

#define FXI_ALIKE 2e-4f /* of a model's size: a smaller difference in shape is taken for rounding */

/* How a model's source differs from its rest shape at one key. */
typedef struct fxi_bend {
    size_t key;      /* FXI_NOBODY until it is read */
    bool bent;       /* if not, the rest means nothing */
    double spin;     /* rad */
    float floor;     /* m: the y of a tyre's flat in its unspun axes, or -FX_FAR */
    fx_vec3 *shifts; /* m, one a vertex, in the axes of the rest shape */
} fxi_bend;

/* A point of a model's source: a share of the way along an edge, and then towards the third corner. */
typedef struct fxi_stitch {
    uint32_t corner; /* where the edge starts, counting three a triangle */
    float along, inward;
    uint32_t face; /* of the wrap: the nearest when it was last looked for, or FXI_NONE */
} fxi_stitch;

/* A wheel or a body, in its own axes. Each pointer is NULL until it is needed. */
typedef struct fxi_model {
    const fxi_mover *mover;
    const fx_wheel *wheel; /* NULL for a body */
    fx_mesh *rest;
    fxi_keyset origins; /* of its vertices: the piece, and in the low half the vertex's number in the part */
    fx_bounds box;
    float cell, margin; /* m: the size of the wrap's faces, and how far it stands off */
    fx_bvh *rest_tree;
    fxi_bend bends[2];          /* at an even key and an odd one */
    struct fxi_model *original; /* whose wrap it has: itself, or one that it is a copy of */
    fx_mesh *wrap;
    fx_bvh *wrap_tree; /* scratch: it holds the wrap as it was last swollen */
    fxi_buffer stitches;
    size_t stitch_count;
} fxi_model;

struct fx_wraps {
    const fx_traffic *traffic;
    fx_traffic_desc source; /* with the wraps' own host */
    int resolution;
    fxi_finder reader;
    fxi_model *models; /* the wheels, and then the bodies */
    size_t model_count;
    fxi_buffer scratch, nudges;
};

static float fxi_model_tolerance(const fxi_model *model) {
    return FXI_ALIKE * fx_v3_distance(model->box.lo, model->box.hi);
}

static bool fxi_points_alike(const fx_vec3 *a, const fx_vec3 *b, size_t count, float tolerance) {
    for (size_t i = 0; i < count; i++) {
        if (fx_v3_distance(a[i], b[i]) > tolerance) return false;
    }
    return true;
}

static bool fxi_meshes_alike(const fx_mesh *a, const fx_mesh *b, float tolerance) {
    return a->vertex_count == b->vertex_count && a->triangle_count == b->triangle_count &&
           fxi_points_alike(a->positions, b->positions, a->vertex_count, tolerance) &&
           memcmp(a->indices, b->indices, 3 * a->triangle_count * sizeof *a->indices) == 0;
}

static fx_status fxi_plain_bvh(const fx_host *host, fx_triangles triangles, fx_inside inside, fx_bvh **bvh,
                               fx_error *error) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = triangles;
    desc.inside = inside;
    desc.host = *host;
    return fx_bvh_create(&desc, bvh, error);
}

/* ---- Reading a model ---- */

static bool fxi_model_owns(const fx_wraps *wraps, const fxi_model *model, const fx_piece *piece) {
    size_t owner =
        piece->wheel == FX_NO_WHEEL ? wraps->traffic->info.wheel_count + piece->vehicle : piece->wheel;
    return model == &wraps->models[owner];
}

/* From local metres to the axes of a rest shape that stands at a key. */
static fx_affine fxi_key_undo(const fxi_track_key *key) {
    fx_quat spun = fx_quat_multiply(key->rotation, fxi_spin_turn(key->spin));
    return fxi_rigid_move(key->position, fx_d3(0, 0, 0), fx_quat_inverse(spun));
}

static fx_affine fxi_rest_undo(const fxi_mover *mover) {
    return fxi_rigid_move(fx_d3_from(mover->rest.position), fx_d3(0, 0, 0),
                          fx_quat_inverse(mover->rest.rotation));
}

/* The reader's status, after which it is ready to be asked again. */
static fx_status fxi_reader_status(fxi_finder *reader) {
    fx_status status = reader->status;
    for (size_t i = 0; status && i < reader->desc->part_count; i++) reader->poses[i].posed = false;
    reader->status = FX_OK;
    return status;
}

/* The source's vertices at a time, carried by `undo`. */
static fx_status fxi_model_sample(fx_wraps *wraps, const fxi_model *model, double time, fx_affine undo,
                                  fx_vec3 *positions, fx_error *error) {
    fxi_finder *reader = &wraps->reader;
    reader->error = error;
    for (size_t v = 0; v < model->origins.count && !reader->status; v++) {
        uint64_t origin = model->origins.keys[v];
        size_t part = wraps->traffic->pieces[origin >> 32].part;
        fxi_part_pose *pose = &reader->poses[part];
        if (wraps->source.parts[part].deforms && !pose->positions) {
            size_t count = wraps->source.parts[part].triangles.vertex_count;
            pose->positions = (fx_vec3 *)fxi_finder_array(reader, count, sizeof(fx_vec3));
        }
        fxi_finder_pose(reader, part, time);
        if (reader->status) break;
        positions[v] = fx_v3_from(fx_affine_point(&undo, fxi_finder_vertex(reader, part, (uint32_t)origin)));
    }
    return fxi_reader_status(reader);
}

/* Numbers the vertices that a model's pieces use, and writes the triangles if `indices` is given. */
static fx_status fxi_model_gather(fx_wraps *wraps, fxi_model *model, uint32_t *indices, size_t *count,
                                  fx_error *error) {
    *count = 0;
    for (size_t p = 0; p < wraps->traffic->info.piece_count; p++) {
        const fx_piece *piece = &wraps->traffic->pieces[p];
        if (!fxi_model_owns(wraps, model, piece)) continue;
        const uint32_t *all = wraps->source.parts[piece->part].triangles.indices;
        for (size_t i = 0; i < 3 * piece->triangle_count; i++) {
            uint64_t origin = (uint64_t)p << 32 | all[3 * (size_t)piece->triangles[i / 3] + i % 3];
            FXI_TRY(fxi_keyset_add(&wraps->source.host, &model->origins, origin, error));
            if (indices) indices[3 * *count + i] = fxi_keyset_find(&model->origins, origin);
        }
        *count += piece->triangle_count;
    }
    return FX_OK;
}

/* A tyre may be squashed at the start. What is low then is taken from the key at which it is highest. */
static fx_status fxi_model_round_out(fx_wraps *wraps, const fxi_model *model, fx_vec3 *rest,
                                     fx_error *error) {
    const fxi_track *track = &model->mover->track;
    size_t turned = 0;
    for (size_t k = 1; k < track->count; k++) {
        if (cos(track->keys[k].spin) < cos(track->keys[turned].spin) - 0.01) turned = k;
    }
    FXI_TRY(fxi_reserve(&wraps->source.host, &wraps->scratch, model->origins.count, sizeof(fx_vec3), error));
    fx_vec3 *later = (fx_vec3 *)wraps->scratch.data;
    FXI_TRY(fxi_model_sample(wraps, model, fxi_track_time(track, turned), fxi_key_undo(&track->keys[turned]),
                             later, error));
    fx_quat spin = fxi_spin_turn(track->keys[turned].spin);
    for (size_t v = 0; v < model->origins.count; v++) {
        if (fx_quat_rotate(spin, later[v]).y > rest[v].y) rest[v] = later[v];
    }
    return FX_OK;
}

static void fxi_model_measure(fxi_model *model, int resolution) {
    model->box = fx_bounds_of(fx_v3(0, 0, 0), fx_v3(0, 0, 0));
    for (size_t v = 0; v < model->rest->vertex_count; v++) {
        fx_vec3 p = model->rest->positions[v];
        model->box = v ? fx_bounds_add(model->box, p) : fx_bounds_of(p, p);
    }
    fx_vec3 size = fx_v3_sub(model->box.hi, model->box.lo);
    float longest = fx_maxf(fx_maxf(size.x, size.y), fx_maxf(size.z, 1e-6f));
    model->cell = (model->wheel ? (float)FX_PI * longest : longest) / (float)resolution;
    model->margin = (model->wheel ? 0.05f : 0.15f) * model->cell;
}

static fx_status fxi_model_read(fx_wraps *wraps, fxi_model *model, fx_error *error) {
    if (model->rest) return FX_OK;
    size_t count;
    fx_mesh *rest = NULL;
    FXI_TRY(fxi_model_gather(wraps, model, NULL, &count, error));
    FXI_TRY(fxi_plain_mesh_create(&wraps->source.host, model->origins.count, count, &rest, error));
    fx_status status = fxi_model_gather(wraps, model, rest->indices, &count, error);
    if (status == FX_OK) {
        status = fxi_model_sample(wraps, model, wraps->source.start, fxi_rest_undo(model->mover),
                                  rest->positions, error);
    }
    if (status == FX_OK && model->wheel && !model->mover->driven &&
        wraps->source.parts[model->wheel->part].deforms)
        status = fxi_model_round_out(wraps, model, rest->positions, error);
    if (status) {
        fx_mesh_destroy(rest);
        return status;
    }
    model->rest = rest;
    fxi_model_measure(model, wraps->resolution);
    return FX_OK;
}

static fx_status fxi_model_index(const fx_wraps *wraps, fxi_model *model, fx_error *error) {
    if (model->rest_tree) return FX_OK;
    return fxi_plain_bvh(&wraps->source.host, fx_mesh_triangles(model->rest), FX_INSIDE_NOTHING,
                         &model->rest_tree, error);
}

/* ---- How a model bends ---- */

/* Whether the transforms alone show that a model has its rest shape at a key. That spares reading vertices. */
static bool fxi_model_keeps_shape(fx_wraps *wraps, const fxi_model *model, size_t key) {
    const fxi_track *track = &model->mover->track;
    fx_affine undo_now = fxi_key_undo(&track->keys[key]), undo_rest = fxi_rest_undo(model->mover), to_part;
    for (size_t p = 0; p < wraps->traffic->info.piece_count; p++) {
        const fx_piece *piece = &wraps->traffic->pieces[p];
        if (!fxi_model_owns(wraps, model, piece)) continue;
        fx_affine from_part = fx_affine_multiply(&undo_rest, &wraps->traffic->placements[p]);
        if (wraps->source.parts[piece->part].deforms || !fx_affine_invert(&from_part, &to_part)) return false;
        fx_affine move = fxi_finder_pose(&wraps->reader, piece->part, fxi_track_time(track, key))->now;
        move = fx_affine_multiply(&move, &to_part);
        move = fx_affine_multiply(&undo_now, &move);
        for (int i = 0; i < 8; i++) {
            fx_vec3 corner = fx_bounds_corner(model->box, i);
            fx_vec3 moved = fx_v3_from(fx_affine_point(&move, fx_d3_from(corner)));
            if (fx_v3_distance(moved, corner) > fxi_model_tolerance(model)) return false;
        }
    }
    return true;
}

static fx_status fxi_bend_measure(fx_wraps *wraps, fxi_model *model, size_t key, fxi_bend *bend,
                                  fx_error *error) {
    const fxi_track *track = &model->mover->track;
    const fx_mesh *rest = model->rest;
    if (!bend->shifts) FXI_NEW(&wraps->source.host, bend->shifts, fx_vec3, rest->vertex_count);
    FXI_TRY(fxi_model_sample(wraps, model, fxi_track_time(track, key), fxi_key_undo(&track->keys[key]),
                             bend->shifts, error));
    bend->bent =
        !fxi_points_alike(bend->shifts, rest->positions, rest->vertex_count, fxi_model_tolerance(model));
    bend->spin = track->keys[key].spin;
    fx_quat spin = fxi_spin_turn(bend->spin);
    float lowest = FX_FAR;
    for (size_t v = 0; v < rest->vertex_count; v++) {
        lowest = fx_minf(lowest, fx_quat_rotate(spin, bend->shifts[v]).y);
        bend->shifts[v] = fx_v3_sub(bend->shifts[v], rest->positions[v]);
    }
    bend->floor = model->wheel && lowest > (FXI_FACETS - 1) * model->wheel->radius ? lowest : -FX_FAR;
    return bend->bent ? fxi_model_index(wraps, model, error) : FX_OK;
}

static fx_status fxi_bend_read(fx_wraps *wraps, fxi_model *model, size_t key, fx_error *error) {
    fxi_bend *bend = &model->bends[key % 2];
    if (bend->key == key) return FX_OK;
    bend->key = FXI_NOBODY;
    bend->bent = false;
    wraps->reader.error = error;
    bool rigid = fxi_model_keeps_shape(wraps, model, key);
    FXI_TRY(fxi_reader_status(&wraps->reader));
    if (!rigid) FXI_TRY(fxi_bend_measure(wraps, model, key, bend, error));
    bend->key = key;
    return FX_OK;
}

/* A model at one time. The source is read only at keys: between them, a point cache cuts across the circle that
   a wheel's vertices go round. */
typedef struct fxi_instant {
    const fxi_model *model;
    bool wrapped;
    bool bent;
    const fxi_bend *bends[2]; /* before and after, if it is bent */
    float share, share_rate;  /* of the one after; and 1/s */
    double spin;              /* rad */
    float spin_rate;          /* rad/s */
} fxi_instant;

static fx_status fxi_instant_at(fx_wraps *wraps, fxi_model *model, uint32_t form, double time,
                                fxi_instant *instant, fx_error *error) {
    const fxi_track *track = &model->mover->track;
    FXI_CLEAR(*instant);
    instant->model = model;
    instant->wrapped = (form & FX_WRAP_SHRUNK) != 0;
    if (form & FX_WRAP_SPINNING) {
        fxi_track_key key = fxi_track_at(track, time);
        instant->spin = key.spin;
        instant->spin_rate = key.spin_rate;
    }
    if (!(form & FX_WRAP_DEFORMING) || model->mover->driven || track->count < 2) return FX_OK;
    size_t span = fxi_track_span_at(track, time);
    for (size_t i = 0; i < 2; i++) {
        FXI_TRY(fxi_bend_read(wraps, model, span + i, error));
        instant->bends[i] = &model->bends[(span + i) % 2];
        instant->bent |= instant->bends[i]->bent;
    }
    double length = fxi_track_span(track, span);
    instant->share = (float)fmin(fmax((time - fxi_track_time(track, span)) / length, 0), 1);
    instant->share_rate = fxi_track_covers(track, time) ? (float)(1 / length) : 0;
    return FX_OK;
}

static const fx_mesh *fxi_instant_mesh(const fxi_instant *instant) {
    return instant->wrapped ? instant->model->original->wrap : instant->model->rest;
}

/* Where a bend takes a vertex that has been spun to p. The bend belongs to the place and not to the rubber, so
   the vertex moves as whatever part of the source was there. */
static fx_vec3 fxi_bend_apply(const fxi_bend *bend, const fxi_instant *instant, size_t vertex, fx_vec3 p) {
    if (!bend->bent) return p;
    const fxi_model *model = instant->model;
    fx_quat spin = fxi_spin_turn(bend->spin);
    if (!instant->wrapped && fabs(instant->spin - bend->spin) < 1e-5)
        return fx_v3_add(p, fx_quat_rotate(spin, bend->shifts[vertex]));
    fx_hit hit = fx_bvh_nearest(model->rest_tree, 0, fx_quat_rotate(fx_quat_inverse(spin), p), FXI_HUGE);
    const uint32_t *corners = &model->rest->indices[3 * (size_t)hit.triangle];
    for (int k = 0; k < 3; k++)
        p = fx_v3_madd(p, fx_quat_rotate(spin, bend->shifts[corners[k]]), hit.weights[k]);
    p.y = fx_maxf(p.y, bend->floor - (instant->wrapped ? model->margin : 0));
    return p;
}

/* The vertices in the model's unspun axes, `later` seconds on at the instant's rates. */
static void fxi_instant_place(fxi_instant instant, float later, fx_vec3 *positions) {
    const fx_mesh *mesh = fxi_instant_mesh(&instant);
    instant.spin += (double)(instant.spin_rate * later);
    float share = instant.share + instant.share_rate * later;
    fx_quat spin = fxi_spin_turn(instant.spin);
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        fx_vec3 p = positions[v] = fx_quat_rotate(spin, mesh->positions[v]);
        if (!instant.bent) continue;
        positions[v] = fx_v3_lerp(share == 1 ? p : fxi_bend_apply(instant.bends[0], &instant, v, p),
                                  share == 0 ? p : fxi_bend_apply(instant.bends[1], &instant, v, p), share);
    }
}

/* ---- Scraps: a mesh's triangles, halved until they are small ---- */

#define FXI_SCRAP_DEPTH 64

typedef struct fxi_scraps {
    const fx_mesh *mesh;
    float size; /* m: the longest edge allowed */
    size_t next_triangle, waiting;
    fx_vec3 stack[FXI_SCRAP_DEPTH][3];
} fxi_scraps;

static void fxi_scraps_start(fxi_scraps *scraps, const fx_mesh *mesh, float size) {
    scraps->mesh = mesh;
    scraps->size = size;
    scraps->next_triangle = scraps->waiting = 0;
}

/* The corners of the next scrap, or NULL after the last. */
static const fx_vec3 *fxi_scraps_next(fxi_scraps *scraps) {
    if (scraps->waiting == 0) {
        if (scraps->next_triangle == scraps->mesh->triangle_count) return NULL;
        const uint32_t *corners = &scraps->mesh->indices[3 * scraps->next_triangle++];
        for (int k = 0; k < 3; k++) scraps->stack[0][k] = scraps->mesh->positions[corners[k]];
        scraps->waiting = 1;
    }
    for (; scraps->waiting < FXI_SCRAP_DEPTH; scraps->waiting++) {
        fx_vec3 *top = scraps->stack[scraps->waiting - 1], *half = scraps->stack[scraps->waiting];
        float lengths[3];
        int longest = 0;
        for (int k = 0; k < 3; k++) {
            lengths[k] = fx_v3_distance(top[k], top[(k + 1) % 3]);
            if (lengths[k] > lengths[longest]) longest = k;
        }
        if (lengths[longest] <= scraps->size) break;
        memcpy(half, top, 3 * sizeof *top);
        half[longest] = fx_v3_lerp(top[longest], top[(longest + 1) % 3], 0.5f);
        top[(longest + 1) % 3] = half[longest];
    }
    return scraps->stack[--scraps->waiting];
}

/* ---- A wheel's wrap: the solid that it sweeps as it turns ---- */

#define FXI_RING_LIMIT 64 /* a quarter of the highest resolution */

/* How far a wheel reaches left and right at rings that crowd towards its tread, as a circle's sines do. */
typedef struct fxi_lathe {
    uint32_t rings, sides; /* ring 0 is the axle, and the last is number `rings` */
    float radius;          /* m, of the source */
    float growth;          /* of the rings, so that their flat sides clear it */
    float left[FXI_RING_LIMIT + 1], right[FXI_RING_LIMIT + 1]; /* m */
} fxi_lathe;

static float fxi_lathe_ring_at(const fxi_lathe *lathe, float radius) {
    return asinf(fx_minf(radius / lathe->radius, 1)) * (float)lathe->rings * (float)(2 / FX_PI);
}

static void fxi_lathe_add(fxi_lathe *lathe, const fx_vec3 *scrap) {
    fx_bounds section = fx_bounds_empty();
    for (int k = 0; k < 3; k++) section = fx_bounds_add(section, fxi_section_point(scrap[k]));
    uint32_t first = (uint32_t)fxi_lathe_ring_at(lathe, section.lo.y / lathe->growth);
    uint32_t last = (uint32_t)ceilf(fxi_lathe_ring_at(lathe, section.hi.y));
    for (uint32_t ring = first; ring <= last && ring <= lathe->rings; ring++) {
        lathe->left[ring] = fx_maxf(lathe->left[ring], section.hi.x);
        lathe->right[ring] = fx_minf(lathe->right[ring], section.lo.x);
    }
}

static void fxi_lathe_measure(fxi_lathe *lathe, const fxi_model *model, int resolution) {
    lathe->sides = (uint32_t)resolution;
    lathe->rings = lathe->sides / 4;
    lathe->radius = 1e-9f;
    for (size_t v = 0; v < model->rest->vertex_count; v++)
        lathe->radius = fx_maxf(lathe->radius, fxi_section_point(model->rest->positions[v]).y);
    lathe->growth = (1 + model->margin / lathe->radius) / cosf((float)FX_PI / (float)lathe->sides);
    for (uint32_t ring = 0; ring <= lathe->rings; ring++) {
        lathe->left[ring] = -FX_FAR;
        lathe->right[ring] = FX_FAR;
    }
    fxi_scraps scraps;
    fxi_scraps_start(&scraps, model->rest, model->cell / 2);
    for (const fx_vec3 *scrap = fxi_scraps_next(&scraps); scrap; scrap = fxi_scraps_next(&scraps))
        fxi_lathe_add(lathe, scrap);
    for (uint32_t ring = lathe->rings; ring-- > 0;) { /* where there is no rim, the tyre is carried inward */
        if (lathe->left[ring] >= lathe->right[ring]) continue;
        lathe->left[ring] = lathe->left[ring + 1];
        lathe->right[ring] = lathe->right[ring + 1];
    }
}

/* Rows run from the axle's right end, over the tread, to its left end. Each end is one vertex. */
static uint32_t fxi_lathe_vertex(const fxi_lathe *lathe, uint32_t row, uint32_t side) {
    if (row == 0) return 0;
    return 1 + (row - 1) * lathe->sides + (row > 2 * lathe->rings ? 0 : side % lathe->sides);
}

static fx_vec3 fxi_lathe_point(const fxi_lathe *lathe, uint32_t row, uint32_t side, float margin) {
    uint32_t ring = row <= lathe->rings ? row : 2 * lathe->rings + 1 - row;
    float out = lathe->growth * lathe->radius * sinf((float)ring / (float)lathe->rings * (float)(FX_PI / 2));
    float angle = (float)side / (float)lathe->sides * (float)FXI_WHOLE_TURN;
    float x = row <= lathe->rings ? lathe->right[ring] - margin : lathe->left[ring] + margin;
    return fx_v3(x, out * cosf(angle), out * sinf(angle));
}

static fx_status fxi_wrap_wheel(const fx_wraps *wraps, fxi_model *model, fx_error *error) {
    fxi_lathe lathe;
    fxi_lathe_measure(&lathe, model, wraps->resolution);
    uint32_t last = 2 * lathe.rings + 1;
    size_t between = (size_t)(last - 1) * lathe.sides;
    FXI_TRY(fxi_plain_mesh_create(&wraps->source.host, between + 2, 2 * between, &model->wrap, error));
    uint32_t *next = model->wrap->indices;
    for (uint32_t row = 0; row <= last; row++) {
        for (uint32_t side = 0; side < lathe.sides; side++) {
            uint32_t own = fxi_lathe_vertex(&lathe, row, side),
                     beside = fxi_lathe_vertex(&lathe, row, side + 1);
            model->wrap->positions[own] = fxi_lathe_point(&lathe, row, side, model->margin);
            if (row == 0 || row == last) continue;
            const uint32_t faces[6] = {own,    beside, fxi_lathe_vertex(&lathe, row + 1, side + 1),
                                       beside, own,    fxi_lathe_vertex(&lathe, row - 1, side)};
            memcpy(next, faces, sizeof faces);
            next += 6;
        }
    }
    return FX_OK;
}

/* ---- A body's wrap: a solid of cells ---- */

enum {
    FXI_MOULD_FULL = 1,
    FXI_MOULD_OPEN = 128
}; /* and between them, a bit for each way in which the view is blocked */

typedef struct fxi_mould {
    fx_vec3 corner; /* m */
    float cell;     /* m */
    int gap;        /* cells: holes up to twice as wide are closed */
    size_t sizes[3], strides[3], count;
    unsigned char *cells;
    uint32_t *numbers; /* one a cell: the flood's stack, and then the vertex at its lowest corner, from 1 */
} fxi_mould;

static fxi_mould fxi_mould_round(const fxi_model *model, int resolution) {
    fxi_mould mould;
    FXI_CLEAR(mould);
    mould.cell = model->cell;
    mould.gap = (resolution + 16) / 32;
    float border = (float)mould.gap + 2.5f;
    mould.corner = fx_bounds_grow(model->box, border * mould.cell).lo;
    mould.count = 1;
    for (int axis = 0; axis < 3; axis++) {
        float length = fx_v3_at(fx_v3_sub(model->box.hi, model->box.lo), axis);
        mould.sizes[axis] = (size_t)(length / mould.cell + 2 * border) + 1;
        mould.strides[axis] = mould.count;
        mould.count *= mould.sizes[axis];
    }
    return mould;
}

static void fxi_mould_add_skin(fxi_mould *mould, const fxi_model *model) {
    const fx_domain lattice = fx_domain_unbounded(mould->cell);
    const fx_cells inner = fxi_cells(1, 1, 1, (int32_t)mould->sizes[0] - 1, (int32_t)mould->sizes[1] - 1,
                                     (int32_t)mould->sizes[2] - 1);
    fxi_scraps scraps;
    fxi_scraps_start(&scraps, model->rest, mould->cell);
    for (const fx_vec3 *scrap = fxi_scraps_next(&scraps); scrap; scrap = fxi_scraps_next(&scraps)) {
        fx_bounds box = fx_bounds_empty();
        for (int k = 0; k < 3; k++) box = fx_bounds_add(box, fx_v3_sub(scrap[k], mould->corner));
        fx_cells touched =
            fxi_cells_clip(fx_domain_cells(&lattice, fx_bounds_grow(box, model->margin)), inner);
        FXI_EACH_CELL(touched) {
            mould->cells[(size_t)i + (size_t)j * mould->strides[1] + (size_t)k * mould->strides[2]] =
                FXI_MOULD_FULL;
        }
    }
}

/* The first cell of one of the lines along an axis. */
static unsigned char *fxi_mould_line(const fxi_mould *mould, int axis, size_t line) {
    size_t stride = mould->strides[axis];
    return &mould->cells[line % stride + line / stride * stride * mould->sizes[axis]];
}

/* Fills what has a roof and can see out in one direction at most. So a cabin is solid though it has no floor or
   a window is open, while a pickup's bed and a wheel arch are not. */
static void fxi_mould_fill_sheltered(fxi_mould *mould) {
    for (int way = 0; way < 6; way++) {
        size_t length = mould->sizes[way / 2], stride = mould->strides[way / 2];
        for (size_t line = 0; line < mould->count / length; line++) {
            unsigned char *cells = fxi_mould_line(mould, way / 2, line), blocked = 0;
            for (size_t i = 0; i < length; i++) {
                unsigned char *cell = &cells[(way % 2 ? length - 1 - i : i) * stride];
                if (*cell & FXI_MOULD_FULL) blocked = (unsigned char)(2 << way);
                *cell |= blocked;
            }
        }
    }
    /* Above the bit for "full", a cell has one for each way that is blocked: -x, +x, -y, +y, -z, +z. */
    const unsigned all_ways = 63u << 1, upward = 2u << 3;
    for (size_t c = 0; c < mould->count; c++) {
        unsigned views = all_ways & ~(unsigned)mould->cells[c];
        mould->cells[c] = !(views & upward) && !(views & (views - 1));
    }
}

/* Gives `value` to every cell that has it within one cell, diagonals too. */
static void fxi_mould_spread(fxi_mould *mould, unsigned char value) {
    for (int axis = 0; axis < 3; axis++) {
        size_t length = mould->sizes[axis], stride = mould->strides[axis];
        for (size_t line = 0; line < mould->count / length; line++) {
            unsigned char *cells = fxi_mould_line(mould, axis, line), before = cells[0];
            for (size_t i = 1; i < length; i++) {
                unsigned char own = cells[i * stride];
                if (own != before) cells[i * stride] = cells[(i - 1) * stride] = value;
                before = own;
            }
        }
    }
}

/* The cells of a block of eight, as bits, that share a face with some of `cells` across one axis. */
static unsigned fxi_octet_across(unsigned cells, int axis) {
    const unsigned lower[3] = {0x55, 0x33, 0x0f};
    return (cells & lower[axis]) << (1 << axis) | (cells >> (1 << axis) & lower[axis]);
}

static bool fxi_octet_is_joined(unsigned cells) {
    unsigned reached = cells & (0u - cells);
    for (int step = 0; step < 15; step++) reached |= fxi_octet_across(reached, step % 3) & cells;
    return reached == cells;
}

/* The empty cells of a block that lie between two solid ones, if its solid or its empty cells meet only at an
   edge or a corner; failing those, all that touch one. */
static unsigned fxi_octet_mending(unsigned solid) {
    unsigned empty = ~solid & 255;
    if (!solid || !empty || (fxi_octet_is_joined(solid) && fxi_octet_is_joined(empty))) return 0;
    unsigned x = fxi_octet_across(solid, 0), y = fxi_octet_across(solid, 1), z = fxi_octet_across(solid, 2);
    unsigned between = empty & ((x & y) | (y & z) | (z & x));
    return between ? between : empty & (x | y | z);
}

/* One pass towards a solid whose surface is a manifold. False if it changed nothing. */
static bool fxi_mould_mend(fxi_mould *mould) {
    size_t offsets[8];
    for (size_t i = 0; i < 8; i++)
        offsets[i] = (i & 1) + (i >> 1 & 1) * mould->strides[1] + (i >> 2) * mould->strides[2];
    bool changed = false;
    for (size_t c = 0; c + offsets[7] < mould->count; c++) {
        unsigned solid = 0;
        for (int i = 0; i < 8; i++) solid |= (unsigned)mould->cells[c + offsets[i]] << i;
        unsigned added = fxi_octet_mending(solid);
        for (int i = 0; added && i < 8; i++) mould->cells[c + offsets[i]] |= (unsigned char)(added >> i & 1);
        changed |= added != 0;
    }
    return changed;
}

/* Marks what can be reached from the empty border, which leaves cavities inside. */
static void fxi_mould_flood(fxi_mould *mould) {
    size_t waiting = 1;
    mould->numbers[0] = 0;
    mould->cells[0] = FXI_MOULD_OPEN;
    while (waiting > 0) {
        size_t from = mould->numbers[--waiting];
        for (int way = 0; way < 6; way++) {
            size_t to = way % 2 ? from + mould->strides[way / 2] : from - mould->strides[way / 2];
            if (to >= mould->count || mould->cells[to]) continue;
            mould->cells[to] = FXI_MOULD_OPEN;
            mould->numbers[waiting++] = (uint32_t)to;
        }
    }
    memset(mould->numbers, 0, mould->count * sizeof *mould->numbers);
}

static fx_vec3 fxi_mould_corner(const fxi_mould *mould, size_t cell) {
    size_t i = cell % mould->sizes[0], j = cell / mould->strides[1] % mould->sizes[1],
           k = cell / mould->strides[2];
    return fx_v3_madd(mould->corner, fx_v3((float)i, (float)j, (float)k), mould->cell);
}

/* Counts the triangles between the outside and the rest, and numbers their vertices. Fills `mesh` if given. */
static size_t fxi_mould_surface(fxi_mould *mould, uint32_t *vertex_count, fx_mesh *mesh) {
    size_t corners = 0;
    for (size_t c = mould->strides[2]; c < mould->count; c++) {
        for (int axis = 0; axis < 3; axis++) {
            bool outside = mould->cells[c] == FXI_MOULD_OPEN;
            if (outside == (mould->cells[c - mould->strides[axis]] == FXI_MOULD_OPEN)) continue;
            size_t u = mould->strides[(axis + (outside ? 1 : 2)) % 3],
                   v = mould->strides[(axis + (outside ? 2 : 1)) % 3];
            const size_t square[6] = {c, c + u, c + u + v, c, c + u + v, c + v};
            for (int k = 0; k < 6; k++, corners++) {
                uint32_t *number = &mould->numbers[square[k]];
                if (!*number) *number = ++*vertex_count;
                if (!mesh) continue;
                mesh->indices[corners] = *number - 1;
                mesh->positions[*number - 1] = fxi_mould_corner(mould, square[k]);
            }
        }
    }
    return corners / 3;
}

static fx_status fxi_mould_cast(const fx_host *host, fxi_mould *mould, fxi_model *model, fx_error *error) {
    FXI_NEW(host, mould->cells, unsigned char, mould->count);
    FXI_NEW(host, mould->numbers, uint32_t, mould->count);
    fxi_mould_add_skin(mould, model);
    fxi_mould_fill_sheltered(mould);
    for (int step = 0; step < 2 * mould->gap; step++) fxi_mould_spread(mould, step < mould->gap);
    while (fxi_mould_mend(mould)) continue;
    fxi_mould_flood(mould);
    uint32_t vertex_count = 0;
    size_t count = fxi_mould_surface(mould, &vertex_count, NULL);
    FXI_TRY(fxi_plain_mesh_create(host, vertex_count, count, &model->wrap, error));
    fxi_mould_surface(mould, &vertex_count, model->wrap);
    return FX_OK;
}

/* ---- Shrinking a wrap, and swelling it where the source shows through ---- */

#define FXI_SHRINK_STEPS 6
#define FXI_RELAX_STEPS 4
#define FXI_SWELL_STEPS 24 /* at most */

/* What a vertex of a wrap gathers from the faces round it. */
typedef struct fxi_nudge {
    fx_vec3 sum;  /* of its neighbours, or of their normals */
    float amount; /* how many those are, or m to move by */
    float room;   /* m that it may still move */
    bool moved;
} fxi_nudge;

static fx_status fxi_nudges_clear(fx_wraps *wraps, size_t count, fxi_nudge **nudges, fx_error *error) {
    FXI_TRY(fxi_reserve(&wraps->source.host, &wraps->nudges, count, sizeof(fxi_nudge), error));
    *nudges = (fxi_nudge *)memset(wraps->nudges.data, 0, count * sizeof(fxi_nudge));
    return FX_OK;
}

/* Sets each vertex's `sum` to the mean of its neighbours' values. */
static void fxi_wrap_average(const fx_mesh *wrap, const fx_vec3 *values, fxi_nudge *nudges) {
    for (size_t v = 0; v < wrap->vertex_count; v++) nudges[v].amount = 0;
    for (size_t i = 0; i < 3 * wrap->triangle_count; i++) {
        fxi_nudge *nudge = &nudges[wrap->indices[i]];
        nudge->sum = fx_v3_lerp(nudge->sum, values[wrap->indices[fxi_next_corner(i)]], 1 / ++nudge->amount);
    }
}

/* Evens out how far a wrap's vertices have moved from rest, so that it stretches and does not fold where two
   panels part. */
static fx_status fxi_wrap_relax(fx_wraps *wraps, const fx_mesh *wrap, fx_vec3 *positions, fx_error *error) {
    fxi_nudge *nudges;
    FXI_TRY(fxi_nudges_clear(wraps, wrap->vertex_count, &nudges, error));
    for (size_t v = 0; v < wrap->vertex_count; v++)
        positions[v] = fx_v3_sub(positions[v], wrap->positions[v]);
    for (int step = 0; step < FXI_RELAX_STEPS; step++) {
        fxi_wrap_average(wrap, positions, nudges);
        for (size_t v = 0; v < wrap->vertex_count; v++) positions[v] = nudges[v].sum;
    }
    for (size_t v = 0; v < wrap->vertex_count; v++)
        positions[v] = fx_v3_add(positions[v], wrap->positions[v]);
    return FX_OK;
}

/* Moves each vertex towards the middle of its neighbours, never far enough to cross the source, and then to
   `standoff` from it. One with no source near it spans a hole. */
static void fxi_wrap_shrink(const fxi_model *model, float standoff, fxi_nudge *nudges) {
    fx_mesh *wrap = model->wrap;
    fxi_wrap_average(wrap, wrap->positions, nudges);
    for (size_t v = 0; v < wrap->vertex_count; v++) {
        fxi_nudge *nudge = &nudges[v];
        fx_vec3 p = wrap->positions[v], step = fx_v3_sub(nudge->sum, p);
        p = fx_v3_madd(p, fx_v3_unit(step), fx_minf(fx_v3_length(step), 0.8f * nudge->room));
        fx_hit hit = fx_bvh_nearest(model->rest_tree, 0, p, 2 * model->cell);
        wrap->positions[v] =
            hit.found ? fx_v3_lerp(hit.position, p, standoff / fx_maxf(hit.distance, 1e-20f)) : p;
        nudge->room = standoff;
    }
}

static fx_vec3 fxi_stitch_point(const fxi_stitch *stitch, const uint32_t *indices, const fx_vec3 *positions) {
    size_t next = fxi_next_corner(stitch->corner);
    fx_vec3 on_edge = fx_v3_lerp(positions[indices[stitch->corner]], positions[indices[next]], stitch->along);
    return fx_v3_lerp(on_edge, positions[indices[fxi_next_corner(next)]], stitch->inward);
}

/* Adds `count` stitches, evenly spread between the ends of a row. */
static fx_status fxi_model_stitch_row(const fx_host *host, fxi_model *model, size_t corner, float inward,
                                      size_t count, fx_error *error) {
    FXI_TRY(fxi_reserve(host, &model->stitches, model->stitch_count + count, sizeof(fxi_stitch), error));
    for (size_t i = 1; i <= count; i++) {
        fxi_stitch stitch = {(uint32_t)corner, (float)i / (float)(count + 1), inward, FXI_NONE};
        ((fxi_stitch *)model->stitches.data)[model->stitch_count++] = stitch;
    }
    return FX_OK;
}

/* Stitches each vertex and each edge once, closely, since it is mostly those that cut a wrap; and large faces
   loosely. `taken` holds pairs of vertices. */
static fx_status fxi_model_stitch(const fx_host *host, fxi_model *model, fxi_keyset *taken, fx_error *error) {
    const fx_mesh *rest = model->rest;
    model->stitch_count = 0;
    for (size_t i = 0; i < 3 * rest->triangle_count; i++) {
        size_t next = fxi_next_corner(i), known = taken->count;
        uint64_t a = rest->indices[i], b = rest->indices[next], c = rest->indices[fxi_next_corner(next)];
        FXI_TRY(fxi_keyset_add(host, taken, c << 32 | c, error));
        if (taken->count > known) FXI_TRY(fxi_model_stitch_row(host, model, i, 1, 1, error));
        fx_vec3 edge = fx_v3_sub(rest->positions[b], rest->positions[a]);
        fx_vec3 across = fxi_square_to(fx_v3_sub(rest->positions[c], rest->positions[a]), fx_v3_unit(edge));
        float cells = fx_v3_length(edge) / model->cell;
        known = taken->count;
        FXI_TRY(fxi_keyset_add(host, taken, a < b ? a << 32 | b : b << 32 | a, error));
        if (taken->count > known)
            FXI_TRY(fxi_model_stitch_row(host, model, i, 0, (size_t)(5 * cells), error));
        int rows = i % 3 ? 0 : (int)(1.5f * fx_v3_length(across) / model->cell);
        for (int row = 1; row <= rows; row++) {
            float inward = (float)row / (float)(rows + 1);
            FXI_TRY(
                fxi_model_stitch_row(host, model, i, inward, (size_t)(1.5f * cells * (1 - inward)), error));
        }
    }
    return FX_OK;
}

static fx_status fxi_model_prepare_swell(const fx_host *host, fxi_model *model, fx_error *error) {
    if (model->wrap_tree) return FX_OK;
    fxi_keyset taken;
    FXI_CLEAR(taken);
    fx_status status = fxi_model_stitch(host, model, &taken, error);
    fxi_keyset_free(host, &taken);
    FXI_TRY(status);
    return fxi_plain_bvh(host, fx_mesh_triangles(model->wrap), FX_INSIDE_ENCLOSED, &model->wrap_tree, error);
}

/* Sets each vertex's unit normal, with its faces weighted by their angles there. */
static void fxi_wrap_normals(const fx_mesh *wrap, const fx_vec3 *positions, fxi_nudge *nudges) {
    for (size_t v = 0; v < wrap->vertex_count; v++) nudges[v].sum = fx_v3(0, 0, 0);
    for (size_t i = 0; i < 3 * wrap->triangle_count; i++) {
        size_t next = fxi_next_corner(i);
        fx_vec3 p = positions[wrap->indices[i]], a = fx_v3_sub(positions[wrap->indices[next]], p);
        fx_vec3 b = fx_v3_sub(positions[wrap->indices[fxi_next_corner(next)]], p), normal = fx_v3_cross(a, b);
        fx_vec3 *sum = &nudges[wrap->indices[i]].sum;
        *sum = fx_v3_madd(*sum, fx_v3_unit(normal), atan2f(fx_v3_length(normal), fx_v3_dot(a, b)));
    }
    for (size_t v = 0; v < wrap->vertex_count; v++) nudges[v].sum = fx_v3_unit(nudges[v].sum);
}

/* The wrap's nearest face to a point, with the distance below 0 outside. A fold can turn a face the wrong way, so
   the winding number has the last word on that. */
static fx_hit fxi_wrap_depth(const fxi_model *model, fx_vec3 p, float reach, const fxi_nudge *nudges) {
    fx_hit hit = fx_bvh_nearest(model->wrap_tree, 0, p, reach);
    if (!hit.found) return hit;
    const uint32_t *corners = &model->wrap->indices[3 * (size_t)hit.triangle];
    fx_vec3 normal = fx_v3(0, 0, 0), out = fx_v3_sub(p, hit.position);
    for (int k = 0; k < 3; k++) normal = fx_v3_madd(normal, nudges[corners[k]].sum, hit.weights[k]);
    bool suspect = fx_v3_dot(out, normal) > 0 || fx_v3_dot(out, hit.normal) > 0;
    if (suspect && !fx_bvh_contains(model->wrap_tree, 0, p)) hit.distance = -hit.distance;
    return hit;
}

/* Moves the vertex nearest to each ridge or corner that shows through onto it, which keeps them sharp. */
static fx_status fxi_wrap_snap(fx_wraps *wraps, fxi_model *model, fx_error *error) {
    fx_mesh *wrap = model->wrap;
    fxi_nudge *nudges;
    FXI_TRY(fxi_model_prepare_swell(&wraps->source.host, model, error));
    FXI_TRY(fxi_nudges_clear(wraps, wrap->vertex_count, &nudges, error));
    fxi_wrap_normals(wrap, wrap->positions, nudges);
    for (size_t i = 0; i < model->stitch_count; i++) {
        fx_vec3 p = fxi_stitch_point((const fxi_stitch *)model->stitches.data + i, model->rest->indices,
                                     model->rest->positions);
        fx_hit hit = fxi_wrap_depth(model, p, model->cell, nudges);
        if (!hit.found || hit.distance > 0.25f * model->margin) continue;
        int nearest = hit.weights[1] > hit.weights[0];
        if (hit.weights[2] > hit.weights[nearest]) nearest = 2;
        uint32_t v = wrap->indices[3 * (size_t)hit.triangle + (size_t)nearest];
        float claim = model->margin - hit.distance + 0.2f * model->cell * hit.weights[nearest];
        if (claim <= nudges[v].amount) continue;
        nudges[v].amount = claim;
        wrap->positions[v] = fx_v3_madd(p, hit.normal, 1.3f * model->margin);
    }
    return FX_OK;
}

/* Asks the corners of the nearest face to move out, if a point is not well inside. Returns that face. */
static uint32_t fxi_wrap_cover(const fxi_model *model, fx_vec3 p, float reach, fxi_nudge *nudges) {
    fx_hit hit = fxi_wrap_depth(model, p, reach, nudges);
    if (!hit.found) return FXI_NONE;
    for (size_t k = 0; k < 3 && hit.distance < 0.5f * model->margin; k++) {
        float *amount = &nudges[model->wrap->indices[3 * (size_t)hit.triangle + k]].amount;
        *amount = fx_maxf(*amount, (0.7f * model->margin - hit.distance) * fx_minf(1.5f * hit.weights[k], 1));
    }
    return hit.triangle;
}

static bool fxi_wrap_face_moved(const fx_mesh *wrap, uint32_t face, const fxi_nudge *nudges) {
    if (face == FXI_NONE) return false;
    const uint32_t *corners = &wrap->indices[3 * (size_t)face];
    return nudges[corners[0]].moved || nudges[corners[1]].moved || nudges[corners[2]].moved;
}

/* Moves the `positions` of a model's wrap outward, each by `reach` at most, until they hold its source, whose
   vertices are at `source`. */
static fx_status fxi_wrap_swell(fx_wraps *wraps, fxi_model *model, const fx_vec3 *source, float reach,
                                fx_vec3 *positions, fx_error *error) {
    const fx_mesh *wrap = model->wrap;
    fxi_nudge *nudges;
    FXI_TRY(fxi_model_prepare_swell(&wraps->source.host, model, error));
    FXI_TRY(fxi_nudges_clear(wraps, wrap->vertex_count, &nudges, error));
    for (size_t v = 0; v < wrap->vertex_count; v++) nudges[v].room = reach;
    bool moved = true;
    for (int step = 0; step < FXI_SWELL_STEPS && moved; step++) {
        FXI_TRY(fx_bvh_deform(model->wrap_tree, positions, NULL, 0, error));
        fxi_wrap_normals(wrap, positions, nudges);
        for (size_t i = 0; i < model->stitch_count; i++) {
            fxi_stitch *stitch = (fxi_stitch *)model->stitches.data + i;
            if (step > 0 && !fxi_wrap_face_moved(wrap, stitch->face, nudges)) continue;
            stitch->face =
                fxi_wrap_cover(model, fxi_stitch_point(stitch, model->rest->indices, source), reach, nudges);
        }
        moved = false;
        for (size_t v = 0; v < wrap->vertex_count; v++) {
            fxi_nudge *nudge = &nudges[v];
            float amount = fx_minf(nudge->amount, nudge->room);
            positions[v] = fx_v3_madd(positions[v], nudge->sum, amount);
            nudge->room -= amount;
            nudge->amount = 0;
            nudge->moved = amount > 0;
            moved |= nudge->moved;
        }
    }
    return FX_OK;
}

static fx_status fxi_wrap_body(fx_wraps *wraps, fxi_model *model, fx_error *error) {
    const fx_host *host = &wraps->source.host;
    if (model->rest->triangle_count == 0) return fxi_plain_mesh_create(host, 0, 0, &model->wrap, error);
    fxi_mould mould = fxi_mould_round(model, wraps->resolution);
    fx_status status = fxi_mould_cast(host, &mould, model, error);
    fxi_release(host, mould.cells);
    fxi_release(host, mould.numbers);
    FXI_TRY(status);
    fxi_nudge *nudges;
    FXI_TRY(fxi_model_index(wraps, model, error));
    FXI_TRY(fxi_nudges_clear(wraps, model->wrap->vertex_count, &nudges, error));
    for (size_t v = 0; v < model->wrap->vertex_count; v++) nudges[v].room = model->margin;
    for (int step = 1; step <= FXI_SHRINK_STEPS; step++)
        fxi_wrap_shrink(model, fx_lerpf(model->cell, model->margin, (float)step / FXI_SHRINK_STEPS), nudges);
    FXI_TRY(fxi_wrap_snap(wraps, model, error));
    return fxi_wrap_swell(wraps, model, model->rest->positions, model->cell, model->wrap->positions, error);
}

/* ---- Making meshes ---- */

static void fxi_model_drop_wrap(fxi_model *model) {
    fx_mesh_destroy(model->wrap);
    fx_bvh_destroy(model->wrap_tree);
    model->wrap = NULL;
    model->wrap_tree = NULL;
}

static fx_status fxi_model_wrap(fx_wraps *wraps, fxi_model *model, fx_error *error) {
    FXI_TRY(fxi_model_read(wraps, model, error));
    for (size_t i = 0; i < wraps->model_count && !model->original; i++) {
        fxi_model *other = &wraps->models[i];
        if (!other->wrap || !other->wheel != !model->wheel) continue;
        if (fxi_meshes_alike(model->rest, other->rest,
                             fx_minf(fxi_model_tolerance(model), model->margin / 4)))
            model->original = other;
    }
    if (model->original) return FX_OK;
    fx_status status =
        model->wheel ? fxi_wrap_wheel(wraps, model, error) : fxi_wrap_body(wraps, model, error);
    if (status) fxi_model_drop_wrap(model);
    if (status == FX_OK) model->original = model;
    return status;
}

/* An instant's vertices in the model's unspun axes. A bent wrap is swollen to hold the source as it is then. */
static fx_status fxi_instant_shape(fx_wraps *wraps, fxi_instant instant, double time, fx_vec3 *positions,
                                   fx_error *error) {
    const fxi_model *model = instant.model;
    fxi_instant_place(instant, 0, positions);
    if (!instant.wrapped || !instant.bent) return FX_OK;
    FXI_TRY(
        fxi_reserve(&wraps->source.host, &wraps->scratch, model->rest->vertex_count, sizeof(fx_vec3), error));
    if (!model->wheel) FXI_TRY(fxi_wrap_relax(wraps, model->original->wrap, positions, error));
    instant.wrapped = false;
    instant.spin = fxi_track_at(&model->mover->track, time).spin;
    fxi_instant_place(instant, 0, (fx_vec3 *)wraps->scratch.data);
    return fxi_wrap_swell(wraps, model->original, (const fx_vec3 *)wraps->scratch.data, 3 * model->cell,
                          positions, error);
}

/* Gives a mesh the instant's positions and velocities, in local metres. */
static fx_status fxi_instant_fill(fx_wraps *wraps, fxi_instant instant, double time, fx_mesh *mesh,
                                  fx_error *error) {
    fx_column column = fx_column_of("velocity", FX_FLOAT32, 3);
    FXI_TRY(fx_points_add(mesh->vertices, &column, error));
    FXI_TRY(fxi_instant_shape(wraps, instant, time, mesh->positions, error));
    FXI_TRY(
        fxi_reserve(&wraps->source.host, &wraps->scratch, mesh->vertex_count, 2 * sizeof(fx_vec3), error));
    fx_vec3 *before = (fx_vec3 *)wraps->scratch.data, *after = before + mesh->vertex_count;
    float blink =
        0.05f / (fabsf(instant.spin_rate) + instant.share_rate + 1); /* s: a small turn, within a frame */
    fxi_instant_place(instant, -blink, before);
    fxi_instant_place(instant, blink, after);
    const fx_column *velocities = fx_points_find(mesh->vertices, "velocity");
    fx_motion motion = fxi_track_motion(&instant.model->mover->track, time);
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        fx_vec3 arm = fx_quat_rotate(motion.pose.rotation, mesh->positions[v]);
        fx_vec3 carried = fx_v3_add(motion.velocity, fx_v3_cross(motion.angular_velocity, arm));
        fx_vec3 change = fx_quat_rotate(motion.pose.rotation, fx_v3_sub(after[v], before[v]));
        fxi_column_set_vec3(velocities, v, fx_v3_madd(carried, change, 0.5f / blink));
        mesh->positions[v] = fx_v3_add(motion.pose.position, arm);
    }
    return FX_OK;
}

static fx_status fxi_model_mesh(fx_wraps *wraps, fxi_model *model, uint32_t form, double time, fx_mesh **mesh,
                                fx_error *error) {
    FXI_NEED(mesh);
    FXI_TRY(fxi_need_count("form", form, 0, FX_WRAP_SHRUNK + FX_WRAP_DEFORMING + FX_WRAP_SPINNING, error));
    FXI_TRY(fxi_need_number("time", &time, -FXI_TRAFFIC_ERA, FXI_TRAFFIC_ERA, error));
    FXI_TRY(form & FX_WRAP_SHRUNK ? fxi_model_wrap(wraps, model, error)
                                  : fxi_model_read(wraps, model, error));
    fxi_instant instant;
    FXI_TRY(fxi_instant_at(wraps, model, form, time, &instant, error));
    const fx_mesh *rest = fxi_instant_mesh(&instant);
    fx_mesh *made = NULL;
    FXI_TRY(
        fxi_plain_mesh_create(&wraps->source.host, rest->vertex_count, rest->triangle_count, &made, error));
    memcpy(made->indices, rest->indices, 3 * rest->triangle_count * sizeof *rest->indices);
    fx_status status = fxi_instant_fill(wraps, instant, time, made, error);
    if (status) fx_mesh_destroy(made);
    if (status == FX_OK) *mesh = made;
    return status;
}

FX_LINKAGE fx_status fx_wraps_wheel(fx_wraps *wraps, size_t wheel, uint32_t form, double time, fx_mesh **mesh,
                                    fx_error *error) {
    FXI_NEED(wraps);
    FXI_TRY(fxi_need_count("wheel", (double)wheel, 0, (double)(wraps->traffic->info.wheel_count - 1), error));
    return fxi_model_mesh(wraps, &wraps->models[wheel], form, time, mesh, error);
}

FX_LINKAGE fx_status fx_wraps_body(fx_wraps *wraps, size_t vehicle, uint32_t form, double time,
                                   fx_mesh **mesh, fx_error *error) {
    FXI_NEED(wraps);
    const fx_traffic_info *info = &wraps->traffic->info;
    FXI_TRY(fxi_need_count("vehicle", (double)vehicle, 0, (double)(info->vehicle_count - 1), error));
    return fxi_model_mesh(wraps, &wraps->models[info->wheel_count + vehicle], form, time, mesh, error);
}

FX_LINKAGE fx_wraps_desc fx_wraps_defaults(void) {
    fx_wraps_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.resolution = 64;
    return desc;
}

static bool fxi_source_has_piece(const fx_traffic_desc *source, const fx_piece *piece) {
    if (piece->part >= source->part_count) return false;
    const fx_part *part = &source->parts[piece->part];
    const fx_triangles *all = &part->triangles;
    if (!all->indices || !(all->positions || part->deforms)) return false;
    for (size_t i = 0; i < 3 * piece->triangle_count; i++) {
        size_t triangle = piece->triangles[i / 3];
        if (triangle >= all->count || all->indices[3 * triangle + i % 3] >= all->vertex_count) return false;
    }
    return true;
}

static fx_status fxi_need_wraps_desc(const fx_traffic *traffic, const fx_wraps_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_wraps_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_COUNT(desc, resolution, 8, 4 * FXI_RING_LIMIT);
    FXI_NEED(desc->source);
    FXI_TRY(fxi_need_traffic_desc(desc->source, error));
    for (size_t p = 0; p < traffic->info.piece_count; p++) {
        if (fxi_source_has_piece(desc->source, &traffic->pieces[p])) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "source lacks triangles of part %lu; it must be what made the traffic",
                        (unsigned long)traffic->pieces[p].part);
    }
    return FX_OK;
}

static fx_status fxi_wraps_build(fx_wraps *wraps, fx_error *error) {
    const fx_traffic *traffic = wraps->traffic;
    size_t wheels = traffic->info.wheel_count, count = wheels + traffic->info.vehicle_count;
    fxi_finder_start(&wraps->reader, &wraps->source, error);
    FXI_NEW(&wraps->source.host, wraps->reader.poses, fxi_part_pose, wraps->source.part_count);
    FXI_NEW(&wraps->source.host, wraps->models, fxi_model, count);
    wraps->model_count = count;
    for (size_t i = 0; i < count; i++) {
        fxi_model *model = &wraps->models[i];
        model->mover = i < wheels ? &traffic->hubs[i] : &traffic->bodies[i - wheels];
        model->wheel = i < wheels ? &traffic->wheels[i] : NULL;
        model->bends[0].key = model->bends[1].key = FXI_NOBODY;
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_wraps_create(const fx_wraps_desc *desc, const fx_traffic *traffic, fx_wraps **wraps,
                                     fx_error *error) {
    FXI_NEED(traffic);
    FXI_NEED(wraps);
    FXI_TRY(fxi_need_wraps_desc(traffic, desc, error));
    fx_wraps *made;
    FXI_NEW(&desc->host, made, fx_wraps, 1);
    made->traffic = traffic;
    made->source = *desc->source;
    made->source.host = desc->host;
    made->resolution = desc->resolution;
    fx_status status = fxi_wraps_build(made, error);
    if (status) fx_wraps_destroy(made);
    if (status == FX_OK) *wraps = made;
    return status;
}

FX_LINKAGE void fx_wraps_destroy(fx_wraps *wraps) {
    if (!wraps) return;
    const fx_host *host = &wraps->source.host;
    for (size_t i = 0; i < wraps->model_count; i++) {
        fxi_model *model = &wraps->models[i];
        fx_mesh_destroy(model->rest);
        fxi_keyset_free(host, &model->origins);
        fx_bvh_destroy(model->rest_tree);
        for (int k = 0; k < 2; k++) fxi_release(host, model->bends[k].shifts);
        fxi_model_drop_wrap(model);
        fxi_buffer_free(host, &model->stitches);
    }
    fxi_release(host, wraps->models);
    fxi_finder_end(&wraps->reader);
    fxi_buffer_free(host, &wraps->scratch);
    fxi_buffer_free(host, &wraps->nudges);
    fxi_release(host, wraps);
}

/* ==== 5 Emitters and colliders ======================================================================== */

/* slices a second: a curve at 1 g strays a quarter of a millimetre from each chord */
#define FXI_SLICE_RATE 72
#define FXI_SLICE_LIMIT 256 /* in one step */
#define FXI_DUST_SIZE 0.45f

#define FXI_SOFT_TURN 0.15f /* rad: the most that a squashed tyre's collider turns in one slice */

/* What a wheel or a body collides as. */
typedef struct fxi_wake_solid {
    bool collides;
    fx_shape shape;  /* when it is not bent. A copy borrows another solid's field or mesh. */
    fx_grid *field;  /* its own, or NULL */
    fx_bvh *mesh;    /* likewise */
    fx_bvh *bent;    /* its wrap through the last step in which that was bent, or NULL */
    float underside; /* m: of a body that is not wrapped */
    bool is_bent;    /* in the step at hand */
    int slices;      /* likewise */
} fxi_wake_solid;

struct fx_wake {
    fx_wake_desc desc;
    const fx_traffic *traffic;
    fxi_wake_solid *solids; /* the wheels, and then the bodies */
    size_t solid_count;
    fx_bvh *implied_ground; /* if that is uneven */
    fxi_buffer emitters, colliders, paths, vertices;
};

/* One call of fx_wake_scene. Its step is cut into slices, within which all motion is steady. */
typedef struct fxi_staging {
    fx_wake *wake;
    const fx_dust *dust;
    double time; /* s */
    float dt;    /* s */
    int slices;
    fx_scene scene;
    size_t path_count;
} fxi_staging;

FX_LINKAGE fx_dust fx_dust_defaults(void) {
    fx_dust dust;
    FXI_CLEAR(dust);
    dust.cookie = FXI_COOKIE(dust);
    dust.rolling = 0.05f;
    dust.slipping = 0.6f;
    dust.sideways = 3;
    dust.braking = 0.5f;
    dust.threshold = 0.1f;
    dust.size = FXI_DUST_SIZE;
    dust.fling = 0.5f;
    dust.lift = 0.45f;
    dust.grip = 40;
    dust.expansion = 0.5f;
    dust.noise = 0.6f;
    return dust;
}

FX_LINKAGE fx_dust fx_dust_tyre_smoke(void) {
    fx_dust smoke = fx_dust_defaults();
    smoke.rolling = 0;
    smoke.sideways = smoke.braking = 1;
    smoke.threshold = 1.5f;
    smoke.fling = 0.25f;
    smoke.lift = 0.3f;
    smoke.heating = 20;
    smoke.noise = 0.3f;
    return smoke;
}

FX_LINKAGE fx_wake_desc fx_wake_defaults(void) {
    fx_wake_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.bodies = desc.wheels = desc.ground = true;
    desc.friction = 0.2f;
    desc.ground_friction = 0.05f;
    return desc;
}

/* ---- Bodies ---- */

/* The height of a body's flat underside in its own axes. It clears the emitters, so as not to swallow
   them. */
static float fxi_body_underside(const fx_traffic *traffic, size_t index, fx_bounds body, float cell) {
    size_t last = traffic->vehicles[index].first_wheel + traffic->vehicles[index].wheel_count - 1;
    float radius = traffic->wheels[last].radius, road = traffic->hubs[last].seat.y - radius;
    float clear = road + 1.6f * fx_maxf(FXI_DUST_SIZE * radius, cell);
    return fx_maxf(body.lo.y, fx_minf(clear, (body.lo.y + body.hi.y) / 2));
}

/* Cuts away what is below the underside, a layer of cells at a time. */
static fx_status fxi_body_trim(const fx_host *host, fx_grid *field, float underside, float band,
                               fx_error *error) {
    const fx_domain *domain = &fx_grid_inspect(field)->domain;
    fx_cells layer = fx_grid_extent(field);
    int32_t top = layer.hi[1];
    layer.hi[1] = layer.lo[1] + 1;
    size_t count = fxi_cells_empty(layer) ? 0 : (size_t)fxi_cells_count(layer);
    float *values;
    FXI_NEW(host, values, float, count);
    fx_status status = FX_OK;
    for (; layer.lo[1] < top && !status; layer.lo[1]++, layer.hi[1]++) {
        float below = fx_minf(underside - fx_domain_centre(domain, 0, layer.lo[1], 0).y, band);
        if (below <= -band) break;
        fx_grid_read(field, 0, layer, values);
        for (size_t i = 0; i < count; i++) values[i] = fx_maxf(values[i], below);
        status = fx_grid_write(field, 0, layer, values, error);
    }
    fxi_release(host, values);
    return status;
}

/* A body is solid from its underside up to whatever covers it. That asks nothing of the mesh: it may be loose
   panels, with open windows and no floor. */
static fx_status fxi_wake_sample_body(const fx_wake *wake, fxi_wake_solid *solid, const fx_bvh *skin,
                                      fx_error *error) {
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = wake->desc.cell_size;
    sampling.host = wake->desc.host;
    float band = sampling.band * sampling.cell_size;
    sampling.clip = fx_bounds_grow(fx_bvh_bounds(skin), band);
    sampling.clip.lo.y = solid->underside - band;
    FXI_TRY(fx_sdf_create(&sampling, skin, &solid->field, error));
    solid->shape = fx_shape_field(solid->field);
    return fxi_body_trim(&wake->desc.host, solid->field, solid->underside, band, error);
}

static const fx_vec3 *fxi_body_corners(const fx_traffic *traffic, size_t index, size_t *count) {
    size_t model = index % traffic->model_count, first = model ? traffic->body_ends[model - 1] : 0;
    *count = traffic->body_ends[model] - first;
    return &traffic->body_corners[first];
}

/* An earlier body whose field would be the same, or NULL. */
static const fxi_wake_solid *fxi_wake_find_twin(const fx_wake *wake, size_t index) {
    const fxi_wake_solid *bodies = &wake->solids[wake->traffic->info.wheel_count];
    size_t count, other_count;
    const fx_vec3 *corners = fxi_body_corners(wake->traffic, index, &count);
    float tolerance = wake->desc.independent ? 0 : 0.02f * wake->desc.cell_size;
    for (size_t v = 0; v < index; v++) {
        const fx_vec3 *others = fxi_body_corners(wake->traffic, v, &other_count);
        if (!bodies[v].field || fabsf(bodies[v].underside - bodies[index].underside) > tolerance) continue;
        if (other_count == count &&
            (others == corners || fxi_points_alike(corners, others, count, tolerance)))
            return &bodies[v];
    }
    return NULL;
}

static fx_status fxi_wake_add_body(fx_wake *wake, size_t index, fx_error *error) {
    fxi_wake_solid *solid = &wake->solids[wake->traffic->info.wheel_count + index];
    size_t count;
    const fx_vec3 *corners = fxi_body_corners(wake->traffic, index, &count);
    if (count == 0) return FX_OK;
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < count; i++) box = fx_bounds_add(box, corners[i]);
    solid->collides = true;
    solid->underside = fxi_body_underside(wake->traffic, index, box, wake->desc.cell_size);
    const fxi_wake_solid *twin = fxi_wake_find_twin(wake, index);
    if (twin) {
        solid->shape = twin->shape;
        return FX_OK;
    }
    uint32_t *indices;
    FXI_NEW(&wake->desc.host, indices, uint32_t, count);
    for (size_t i = 0; i < count; i++) indices[i] = (uint32_t)i;
    fx_bvh *skin = NULL;
    fx_triangles triangles = fx_triangles_of(corners, count, indices, count / 3);
    fx_status status = fxi_plain_bvh(&wake->desc.host, triangles, FX_INSIDE_BELOW, &skin, error);
    if (status == FX_OK) status = fxi_wake_sample_body(wake, solid, skin, error);
    fx_bvh_destroy(skin);
    fxi_release(&wake->desc.host, indices);
    return status;
}

/* ---- Wheels and wraps ---- */

/* Half the width of a wheel's collider, which must not fall between the solver's cells. */
static float fxi_wake_half_width(const fx_wake *wake, const fx_wheel *wheel) {
    return fx_maxf(wheel->width, wake->desc.cell_size) / 2;
}

/* A body's wrap becomes a field, for speed. A wheel's is too thin for that, and stays a mesh. */
static fx_status fxi_wake_add_wrap(fx_wake *wake, size_t index, fx_error *error) {
    fxi_model *model = &wake->desc.wraps->models[index];
    fxi_wake_solid *solid = &wake->solids[index];
    FXI_TRY(fxi_model_wrap(wake->desc.wraps, model, error));
    const fx_mesh *wrap = model->original->wrap;
    solid->collides = wrap->triangle_count > 0;
    if (!solid->collides) return FX_OK;
    for (size_t i = 0; i < index; i++) {
        if (!wake->solids[i].mesh) continue;
        const fx_mesh *other = wake->desc.wraps->models[i].original->wrap;
        if (other != wrap && !fxi_meshes_alike(wrap, other, model->margin / 2)) continue;
        solid->shape = wake->solids[i].shape;
        return FX_OK;
    }
    FXI_TRY(
        fxi_plain_bvh(&wake->desc.host, fx_mesh_triangles(wrap), FX_INSIDE_ENCLOSED, &solid->mesh, error));
    solid->shape = fx_shape_mesh(solid->mesh);
    if (model->wheel) return FX_OK;
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = wake->desc.cell_size;
    sampling.host = wake->desc.host;
    FXI_TRY(fx_sdf_create(&sampling, solid->mesh, &solid->field, error));
    solid->shape = fx_shape_field(solid->field);
    return FX_OK;
}

/* A wheel that is narrower than a cell is a cylinder even among wraps, since that can be widened. */
static fx_status fxi_wake_add_wheel(fx_wake *wake, size_t index, fx_error *error) {
    const fx_wheel *wheel = &wake->traffic->wheels[index];
    if (wake->desc.wraps && wheel->overall_width >= wake->desc.cell_size)
        return fxi_wake_add_wrap(wake, index, error);
    wake->solids[index].collides = true;
    wake->solids[index].shape = fx_shape_cylinder(wheel->radius, fxi_wake_half_width(wake, wheel));
    return FX_OK;
}

static fx_status fxi_wake_build(fx_wake *wake, fx_error *error) {
    const fx_traffic_info *info = &wake->traffic->info;
    FXI_NEW(&wake->desc.host, wake->solids, fxi_wake_solid, info->wheel_count + info->vehicle_count);
    wake->solid_count = info->wheel_count + info->vehicle_count;
    for (size_t w = 0; w < info->wheel_count && wake->desc.wheels; w++)
        FXI_TRY(fxi_wake_add_wheel(wake, w, error));
    for (size_t v = 0; v < info->vehicle_count && wake->desc.bodies; v++) {
        FXI_TRY(wake->desc.wraps ? fxi_wake_add_wrap(wake, info->wheel_count + v, error)
                                 : fxi_wake_add_body(wake, v, error));
    }
    if (!wake->desc.ground || info->ground_is_flat || wake->traffic->ground) return FX_OK;
    return fxi_plain_bvh(&wake->desc.host, info->ground, FX_INSIDE_BELOW, &wake->implied_ground, error);
}

FX_LINKAGE fx_status fx_wake_create(const fx_wake_desc *desc, const fx_traffic *traffic, fx_wake **wake,
                                    fx_error *error) {
    FXI_NEED(traffic);
    FXI_NEED(wake);
    FXI_NEED_DEFAULTS(desc, fx_wake_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_POSITIVE(desc, cell_size);
    FXI_NEED_RANGE(desc, friction, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, ground_friction, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, sink, 0, 1e6f);
    if (desc->wraps && desc->wraps->traffic != traffic)
        return FXI_FAIL(error, FX_INVALID, "wraps was made from another traffic");
    fx_wake *made;
    FXI_NEW(&desc->host, made, fx_wake, 1);
    made->desc = *desc;
    made->traffic = traffic;
    fx_status status = fxi_wake_build(made, error);
    if (status == FX_OK) {
        *wake = made;
    } else {
        fx_wake_destroy(made);
    }
    return status;
}

FX_LINKAGE void fx_wake_destroy(fx_wake *wake) {
    if (!wake) return;
    const fx_host *host = &wake->desc.host;
    for (size_t i = 0; i < wake->solid_count; i++) {
        fx_grid_destroy(wake->solids[i].field);
        fx_bvh_destroy(wake->solids[i].mesh);
        fx_bvh_destroy(wake->solids[i].bent);
    }
    fxi_release(host, wake->solids);
    fxi_buffer_free(host, &wake->vertices);
    fx_bvh_destroy(wake->implied_ground);
    fxi_buffer_free(host, &wake->emitters);
    fxi_buffer_free(host, &wake->colliders);
    fxi_buffer_free(host, &wake->paths);
    fxi_release(host, wake);
}

/* ---- Colliders ---- */

static float fxi_slice_start(const fxi_staging *staging, int slice, int slices) {
    return slice == slices ? staging->dt : staging->dt * (float)slice / (float)slices;
}

static uint32_t fxi_wheel_tag(const fx_traffic *traffic, size_t wheel) {
    size_t vehicle = traffic->wheels[wheel].vehicle;
    return (uint32_t)(256 * vehicle + wheel - traffic->vehicles[vehicle].first_wheel + 1);
}

static fx_collider *fxi_stage_collider(fxi_staging *staging, fx_shape shape, float friction, uint32_t tag) {
    fx_collider *collider = (fx_collider *)staging->wake->colliders.data + staging->scene.collider_count++;
    *collider = fx_collider_defaults();
    collider->region.shape = shape;
    collider->friction = friction;
    collider->tag = tag;
    return collider;
}

/* Bends a wrap's collider from its despun shape at the step's start to that at its end, if either is bent. */
static fx_status fxi_stage_bend(fxi_staging *staging, size_t index, fx_error *error) {
    fx_wake *wake = staging->wake;
    fxi_wake_solid *solid = &wake->solids[index];
    fxi_model *model = &wake->desc.wraps->models[index];
    const fx_mesh *wrap = model->original->wrap;
    FXI_TRY(fxi_reserve(&wake->desc.host, &wake->vertices, wrap->vertex_count, 2 * sizeof(fx_vec3), error));
    fx_vec3 *ends[2] = {(fx_vec3 *)wake->vertices.data, (fx_vec3 *)wake->vertices.data + wrap->vertex_count};
    for (int end = 0; end < 2; end++) {
        double time = staging->time + end * (double)staging->dt;
        fxi_instant instant;
        FXI_TRY(fxi_instant_at(wake->desc.wraps, model, FX_WRAP_SHRUNK + FX_WRAP_DEFORMING, time, &instant,
                               error));
        if (instant.bent) FXI_TRY(fxi_instant_shape(wake->desc.wraps, instant, time, ends[end], error));
        if (!instant.bent) ends[end] = wrap->positions;
        solid->is_bent |= instant.bent;
    }
    if (!solid->is_bent) return FX_OK;
    if (!solid->bent)
        FXI_TRY(fxi_plain_bvh(&wake->desc.host, fx_mesh_triangles(wrap), FX_INSIDE_ENCLOSED, &solid->bent,
                              error));
    return fx_bvh_deform(solid->bent, ends[0], ends[1], staging->dt, error);
}

static const fxi_track *fxi_wake_solid_track(const fx_traffic *traffic, size_t index) {
    size_t wheels = traffic->info.wheel_count;
    return index < wheels ? &traffic->hubs[index].track : &traffic->bodies[index - wheels].track;
}

/* Bends the solids and makes room for their paths. A collider must turn for its surface to move, and is put back
   at each slice, so a tyre with a flat gets more slices. */
static fx_status fxi_stage_solids(fxi_staging *staging, fx_error *error) {
    fx_wake *wake = staging->wake;
    size_t total = 0;
    for (size_t i = 0; i < wake->solid_count; i++) {
        fxi_wake_solid *solid = &wake->solids[i];
        solid->is_bent = false;
        solid->slices = staging->slices;
        if (wake->desc.wraps && solid->collides && solid->shape.kind != FX_SHAPE_CYLINDER)
            FXI_TRY(fxi_stage_bend(staging, i, error));
        if (solid->is_bent) {
            const fxi_track *track = fxi_wake_solid_track(wake->traffic, i);
            double turn = fxi_track_at(track, staging->time + (double)staging->dt).spin -
                          fxi_track_at(track, staging->time).spin;
            solid->slices = (int)fx_clampf(ceilf(fabsf((float)turn) / FXI_SOFT_TURN), (float)staging->slices,
                                           FXI_SLICE_LIMIT);
        }
        total += (size_t)solid->slices;
    }
    return fxi_reserve(&wake->desc.host, &wake->paths, total, sizeof(fx_motion), error);
}

/* A collider that follows `sink` metres under its track. */
static void fxi_stage_mover(fxi_staging *staging, size_t index, float sink, uint32_t tag) {
    const fxi_wake_solid *solid = &staging->wake->solids[index];
    if (!solid->collides) return;
    const fxi_track *track = fxi_wake_solid_track(staging->wake->traffic, index);
    fx_motion *path = (fx_motion *)staging->wake->paths.data + staging->path_count;
    staging->path_count += (size_t)solid->slices;
    fxi_track_key from = fxi_track_at(track, staging->time);
    for (int slice = 0; slice < solid->slices; slice++) {
        float start = fxi_slice_start(staging, slice, solid->slices),
              end = fxi_slice_start(staging, slice + 1, solid->slices);
        fxi_track_key to = fxi_track_at(track, staging->time + (double)end);
        fx_motion *motion = &path[slice];
        *motion = fx_motion_between(fx_pose_of(fx_v3_from(from.position), from.rotation), start,
                                    fx_pose_of(fx_v3_from(to.position), to.rotation), end);
        float spin = (float)(to.spin - from.spin);
        motion->angular_velocity =
            fx_v3_madd(motion->angular_velocity, fxi_left_of(from.rotation), spin / (end - start));
        /* A cylinder's y goes along the axle. A wrap is upright in the middle of the slice. */
        fx_vec3 mounting = solid->shape.kind == FX_SHAPE_CYLINDER ? fx_v3(0, 0, (float)(-FX_PI / 2))
                                                                  : fx_v3(-spin / 2, 0, 0);
        motion->pose.rotation = fx_quat_multiply(from.rotation, fx_quat_from_turn(mounting));
        motion->pose.position.y -= sink;
        from = to;
    }
    fx_shape shape = solid->is_bent ? fx_shape_mesh(solid->bent) : solid->shape;
    fx_region *region = &fxi_stage_collider(staging, shape, staging->wake->desc.friction, tag)->region;
    region->motion = path[0];
    region->path = path;
    region->path_count = (size_t)solid->slices;
}

static void fxi_stage_ground(fxi_staging *staging) {
    const fx_wake *wake = staging->wake;
    const fx_bvh *mesh = wake->traffic->ground ? wake->traffic->ground : wake->implied_ground;
    fx_shape shape = mesh ? fx_shape_mesh(mesh) : fx_shape_ground();
    fx_collider *ground = fxi_stage_collider(staging, shape, wake->desc.ground_friction, FX_TAG_SCENERY);
    if (!mesh) ground->region.motion.pose.position.y = wake->traffic->info.ground_height;
}

static void fxi_stage_colliders(fxi_staging *staging) {
    const fx_wake *wake = staging->wake;
    const fx_traffic *traffic = wake->traffic;
    size_t wheels = traffic->info.wheel_count;
    for (size_t v = 0; v < traffic->info.vehicle_count; v++)
        fxi_stage_mover(staging, wheels + v, 0, (uint32_t)(256 * v));
    for (size_t w = 0; w < wheels; w++)
        fxi_stage_mover(staging, w, wake->desc.sink, fxi_wheel_tag(traffic, w));
    if (wake->desc.ground) fxi_stage_ground(staging);
}

/* ---- Emitters ---- */

/* The velocity of the tread where it has turned `lift` past the contact. A tread that slides more than it
   turns ploughs the dust up as steeply. */
static fx_vec3 fxi_tread_velocity(const fx_wheel_state *state, float radius, float lift) {
    float rim = state->spin_rate * radius, rise = fx_maxf(fabsf(rim), fx_v3_length(state->slip_velocity));
    fx_vec3 along = fx_v3_madd(state->slip_velocity, state->forward, rim * (1 - cosf(lift)));
    return fx_v3_madd(along, state->normal, rise * sinf(lift));
}

/* From the contact to the centre of a ball on the ground that just clears the wheel, on the side to which the
   tread slides. Plain rolling leaves it behind. */
static fx_vec3 fxi_emitter_offset(const fx_wheel_state *state, float radius, float half_width, float ball) {
    fx_vec3 way =
        fx_v3_unit(fx_v3_madd(state->slip_velocity, fxi_square_to(state->velocity, state->normal), -0.1f));
    float lengthways = fabsf(fx_v3_dot(way, state->forward)) / (2 * sqrtf(radius * ball));
    float sideways = fabsf(fx_v3_dot(way, state->left)) / (half_width + ball);
    float nearness = fx_maxf(fx_maxf(lengthways, sideways), 1e-20f);
    return fx_v3_madd(fx_v3_scale(way, 1 / nearness), state->normal, 0.8f * ball);
}

/* m/s. A braking tread slides the way that its hub goes, and a spinning one the other way. */
static float fxi_weighted_slip(const fx_wheel_state *state, const fx_dust *dust) {
    float along = fx_v3_dot(state->slip_velocity, state->forward);
    if (along * fx_v3_dot(state->velocity, state->forward) > 0) along *= dust->braking;
    return hypotf(along, dust->sideways * fx_v3_dot(state->slip_velocity, state->left));
}

/* Adds what a wheel throws between two times in the step, if anything. */
static void fxi_stage_emitter(fxi_staging *staging, size_t index, float start, float end) {
    const fx_traffic *traffic = staging->wake->traffic;
    const fx_wheel *wheel = &traffic->wheels[index];
    const fx_dust *dust = staging->dust;
    fx_wheel_state state = fx_traffic_wheel(traffic, index, staging->time + (double)(start + end) / 2);
    float slip =
        fx_maxf(fxi_weighted_slip(&state, dust) - fx_maxf(dust->threshold, 0.02f * wheel->radius), 0);
    float share = state.load * (dust->gains ? dust->gains[index] : 1);
    float rate =
        share * wheel->width * (dust->rolling * (state.has_slip ? state.speed : 0) + dust->slipping * slip);
    if (rate <= 0) return;

    float ball = fx_maxf(dust->size * wheel->radius, staging->wake->desc.cell_size);
    fx_vec3 offset =
        fxi_emitter_offset(&state, wheel->radius, fxi_wake_half_width(staging->wake, wheel), ball);
    offset = fx_v3_add(offset, fx_v3_sub(state.contact, state.pose.position));
    const fxi_track *track = &traffic->hubs[index].track;
    fx_vec3 from = fx_v3_add(fx_v3_from(fxi_track_at(track, staging->time + (double)start).position), offset);
    fx_vec3 to = fx_v3_add(fx_v3_from(fxi_track_at(track, staging->time + (double)end).position), offset);

    fx_emitter *emitter = (fx_emitter *)staging->wake->emitters.data + staging->scene.emitter_count++;
    *emitter = fx_emitter_defaults();
    emitter->region.shape = fx_shape_sphere(ball);
    emitter->region.motion = fx_motion_between(fx_pose_of(from, fx_quat_identity()), start,
                                               fx_pose_of(to, fx_quat_identity()), end);
    emitter->start = start;
    emitter->end = end;
    emitter->softness = ball / 2;
    emitter->noise = dust->noise;
    emitter->noise_size = 2 * ball;
    emitter->tag = fxi_wheel_tag(traffic, index);
    emitter->seed = dust->seed + 0x9e3779b9u * emitter->tag;
    emitter->rate = rate;
    emitter->particle_rate = fx_minf(rate * dust->particles, FXI_HUGE);
    emitter->heating = share * dust->heating * slip;
    emitter->expansion = share * dust->expansion * slip;
    emitter->velocity = fx_v3_scale(fxi_tread_velocity(&state, wheel->radius, dust->lift), dust->fling);
    emitter->grip = fx_minf(share, 1) * dust->grip;
}

static void fxi_stage_emitters(fxi_staging *staging) {
    const fx_traffic *traffic = staging->wake->traffic;
    for (size_t w = 0; w < traffic->info.wheel_count; w++) {
        const fxi_track *track = &traffic->hubs[w].track;
        for (int slice = 0; slice < staging->slices; slice++) {
            float start = fx_maxf(fxi_slice_start(staging, slice, staging->slices),
                                  (float)(track->start - staging->time));
            float end = fx_minf(fxi_slice_start(staging, slice + 1, staging->slices),
                                (float)(track->end - staging->time));
            if (end - start > 1e-4f * staging->dt) fxi_stage_emitter(staging, w, start, end);
        }
    }
}

static fx_status fxi_need_dust(const fx_dust *dust, size_t wheels, fx_error *error) {
    FXI_NEED_DEFAULTS(dust, fx_dust_defaults);
    FXI_NEED_RANGE(dust, rolling, 0, 1e6f);
    FXI_NEED_RANGE(dust, slipping, 0, 1e6f);
    FXI_NEED_RANGE(dust, sideways, 0, 100);
    FXI_NEED_RANGE(dust, braking, 0, 100);
    FXI_NEED_RANGE(dust, threshold, 0, 1e6f);
    FXI_NEED_RANGE(dust, size, 0, 100);
    FXI_NEED_RANGE(dust, fling, 0, 100);
    FXI_NEED_RANGE(dust, lift, 0, 1.5708f);
    FXI_NEED_RANGE(dust, grip, 0, 1e6f);
    FXI_NEED_RANGE(dust, heating, -1e6f, 1e6f);
    FXI_NEED_RANGE(dust, expansion, 0, 1e6f);
    FXI_NEED_RANGE(dust, noise, 0, 1);
    FXI_NEED_RANGE(dust, particles, 0, FXI_HUGE);
    for (size_t w = 0; w < wheels && dust->gains; w++) {
        FXI_TRY(
            fxi_blame_item(fxi_need_range("the gain", &dust->gains[w], 0, 1e6f, error), "gains", w, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_wake_scene(fx_wake *wake, const fx_dust *dust, double time, float dt, fx_scene *scene,
                                   fx_error *error) {
    FXI_NEED(wake);
    FXI_NEED(scene);
    FXI_TRY(fxi_need_number("time", &time, -FXI_TRAFFIC_ERA, FXI_TRAFFIC_ERA, error));
    FXI_TRY(fxi_need_positive("dt", &dt, error));
    size_t wheels = wake->traffic->info.wheel_count;
    if (dust) FXI_TRY(fxi_need_dust(dust, wheels, error));
    int slices = (int)fx_clampf(ceilf(dt * FXI_SLICE_RATE - 0.01f), 1, FXI_SLICE_LIMIT);
    const fx_host *host = &wake->desc.host;
    FXI_TRY(fxi_reserve(host, &wake->emitters, wheels * (size_t)slices, sizeof(fx_emitter), error));
    FXI_TRY(fxi_reserve(host, &wake->colliders, wake->solid_count + 1, sizeof(fx_collider), error));
    fxi_staging staging = {wake, dust, time, dt, slices, fx_scene_defaults(), 0};
    FXI_TRY(fxi_stage_solids(&staging, error));
    fxi_stage_colliders(&staging);
    if (dust) fxi_stage_emitters(&staging);
    *scene = staging.scene;
    scene->colliders = (const fx_collider *)wake->colliders.data;
    scene->emitters = (const fx_emitter *)wake->emitters.data;
    return FX_OK;
}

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
    const fx_ribbons_desc *desc;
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

FX_LINKAGE fx_ribbons_desc fx_ribbons_defaults(void) {
    fx_ribbons_desc desc;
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
    const fx_ribbons_desc *desc = plotter->desc;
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
    const fx_ribbons_desc *desc = plotter->desc;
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
    const fx_column columns[6] = {fx_column_of("uv", FX_FLOAT32, 2),   fx_column_of("time", FX_FLOAT64, 1),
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

static fx_status fxi_need_ribbon_desc(const fx_ribbons_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_ribbons_defaults);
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
    const fx_ribbons_desc *desc = plotter->desc;
    size_t wheels = desc->traffic ? desc->traffic->info.wheel_count : 0, count = wheels + desc->stroke_count;
    for (size_t i = 0; i < count; i++) {
        FXI_TRY(i < wheels ? fxi_trace_wheel(plotter, i, error)
                           : fxi_trace_stroke(plotter, i - wheels, error));
        FXI_TRY(fxi_report_progress(&desc->host, (float)(i + 1) / (float)count, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_ribbons_create(const fx_ribbons_desc *desc, fx_mesh **ribbons, fx_error *error) {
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
    uint32_t *ranks;   /* for each triangle, its place in that order */
    size_t count;      /* of those */
    fxi_keyset keys;   /* of the tiles */
    fx_mark_tile *tiles;
    uint32_t *entries; /* the tiles' triangles */
};

static fx_mark_ramp fxi_ramp_of(float from, float low, float to, float high) {
    fx_mark_ramp ramp;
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
static void fxi_tread_table_fill(fxi_tread_table *table, const fx_tread_pattern *pattern, int width,
                                 int height) {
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

static fx_status fxi_tread_table_make(const fx_host *host, const fx_tread_pattern *pattern,
                                      fxi_tread_table *table, fx_error *error) {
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

static float fxi_ramp_at(const fx_mark_ramp *ramp, float x) {
    if (ramp->count == 0) return 0;
    int next = 0;
    while (next < ramp->count && ramp->at[next] < x) next++;
    if (next == 0 || next == ramp->count) return ramp->value[next == 0 ? 0 : next - 1];
    float share = (x - ramp->at[next - 1]) / (ramp->at[next] - ramp->at[next - 1]);
    return fx_lerpf(ramp->value[next - 1], ramp->value[next], share);
}

static float fxi_respond(const fx_mark_response *response, float slip, float spin) {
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
    marks->ranks = marks->order + ribbons->triangle_count; /* the sort has done with that half */
    for (uint32_t i = 0; i < marks->count; i++) marks->ranks[marks->order[i]] = i;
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

static fxi_scrap fxi_scrap_in_window(const fx_marks *marks, uint32_t triangle, fx_mark_window window) {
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
    const fxi_range wider = {lo < range.lo ? lo : range.lo, hi > range.hi ? hi : range.hi};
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
    const fx_mark_window window = {tile->column * core - desc->border, tile->row * core - desc->border,
                                   desc->tile_size, desc->tile_size};
    const fx_mark_window padded = {window.i - 2, window.j - 2, window.width + 4, window.height + 4};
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

static fx_status fxi_need_ramp(const char *name, const char *over, const fx_mark_ramp *ramp,
                               fx_error *error) {
    if (ramp->count < 0 || ramp->count > FX_MARK_RAMP_LIMIT) {
        return FXI_FAIL(error, FX_INVALID, "%s.%s.count is %d; it must be from 0 to %d", name, over,
                        ramp->count, FX_MARK_RAMP_LIMIT);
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

static fx_status fxi_need_response(const char *name, const fx_mark_response *response, fx_error *error) {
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
    FXI_NEED_MESH(desc->ribbons);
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

FX_LINKAGE const fx_marks_info *fx_marks_inspect(const fx_marks *marks) {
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
    fx_mark_window window;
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
    float xs[FXI_LANES] = {0}, vs[FXI_LANES] = {0};
    for (int l = 0; l < count; l++) {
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
    const fx_mark_window window = baker->window;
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

/* False if it lies in the future, as all that follow it then do. */
static bool fxi_bake_triangle(fxi_baker *baker, uint32_t triangle) {
    const fx_mark_window window = baker->window;
    const fxi_scrap scrap = fxi_scrap_of(baker->marks, triangle, baker->marks->desc.texel_size);
    const fxi_range columns = fxi_scrap_range(&scrap, FXI_SCRAP_I),
                    rows = fxi_scrap_range(&scrap, FXI_SCRAP_J);
    const int32_t top = fxi_texel_from(rows.lo, window.j, window.height);
    const int32_t bottom = fxi_texel_from(rows.hi, window.j, window.height);
    baker->times = fxi_scrap_range(&scrap, FXI_SCRAP_TIME);
    if (baker->times.lo > baker->time) return false;
    if (top == bottom || columns.hi < window.i || columns.lo > (double)window.i + window.width) return true;
    if (!fxi_has_begun(baker->times, baker->time) || !fxi_baker_aim(baker, triangle, &scrap)) return true;
    for (int32_t j = top; j < bottom; j++) {
        const fxi_range span = fxi_scan_row(&scrap, j + 0.5);
        const int32_t end = fxi_texel_from(span.hi, window.i, window.width);
        for (int32_t i = fxi_texel_from(span.lo, window.i, window.width); i < end; i += FXI_LANES)
            fxi_bake_lanes(baker, i, j, fxi_mini(end - i, FXI_LANES));
    }
    return true;
}

/* The tile whose window holds all of this one, or NULL. */
static const fx_mark_tile *fxi_tile_round(const fx_marks *marks, fx_mark_window window) {
    const double core = fxi_tile_core(&marks->desc);
    const double column = floor((window.i + window.width / 2.0) / core),
                 row = floor((window.j + window.height / 2.0) / core);
    if (fmax(fabs(column), fabs(row)) >= FXI_KEY_BIAS) return NULL;
    const uint32_t index = fxi_keyset_find(&marks->keys, fxi_key((int32_t)column, 0, (int32_t)row));
    if (index == FXI_NONE) return NULL;
    const fx_mark_window own = marks->tiles[index].window;
    const bool holds = window.i >= own.i && window.i + window.width <= own.i + own.width &&
                       window.j >= own.j && window.j + window.height <= own.j + own.height;
    return holds ? &marks->tiles[index] : NULL;
}

#define FXI_MERGE_LIMIT 36 /* tiles; a window over more goes through all the triangles */

/* What is left of a tile's triangles. */
typedef struct fxi_tile_rest {
    const uint32_t *next, *end;
} fxi_tile_rest;

/* Lists the tiles under a window. Returns how many, or -1 if there may be too many. */
static int fxi_tiles_under(const fx_marks *marks, fx_mark_window window, fxi_tile_rest *rests) {
    const fx_mark_tile *one = fxi_tile_round(marks, window);
    if (one) {
        rests->next = one->triangles;
        rests->end = one->triangles + one->triangle_count;
        return 1;
    }
    const double core = fxi_tile_core(&marks->desc);
    const double left = floor(window.i / core), top = floor(window.j / core);
    const double columns = floor(((double)window.i + window.width - 1) / core) - left + 1,
                 rows = floor(((double)window.j + window.height - 1) / core) - top + 1;
    if (columns * rows > FXI_MERGE_LIMIT || fmax(fabs(left), fabs(top)) + FXI_MERGE_LIMIT >= FXI_KEY_BIAS)
        return -1;
    int count = 0;
    for (int32_t k = 0; k < (int32_t)(columns * rows); k++) {
        const uint64_t key =
            fxi_key((int32_t)left + k % (int32_t)columns, 0, (int32_t)top + k / (int32_t)columns);
        const uint32_t index = fxi_keyset_find(&marks->keys, key);
        if (index == FXI_NONE) continue;
        rests[count].next = marks->tiles[index].triangles;
        rests[count++].end = marks->tiles[index].triangles + marks->tiles[index].triangle_count;
    }
    return count;
}

/* Takes the oldest triangle from every tile that has it. Returns FXI_NONE after the last. */
static uint32_t fxi_take_oldest(const fx_marks *marks, fxi_tile_rest *rests, int count) {
    uint32_t rank = FXI_NONE;
    for (int k = 0; k < count; k++) {
        if (rests[k].next < rests[k].end && marks->ranks[*rests[k].next] < rank)
            rank = marks->ranks[*rests[k].next];
    }
    if (rank == FXI_NONE) return FXI_NONE;
    for (int k = 0; k < count; k++) {
        if (rests[k].next < rests[k].end && *rests[k].next == marks->order[rank]) rests[k].next++;
    }
    return marks->order[rank];
}

FX_LINKAGE fx_status fx_marks_bake(const fx_marks *marks, fx_mark_window window, double time, float *signals,
                                   fx_error *error) {
    FXI_NEED(marks);
    FXI_NEED(signals);
    FXI_TRY(fxi_need_count("window.i", window.i, -2 * FXI_TEXEL_REACH, 2 * FXI_TEXEL_REACH, error));
    FXI_TRY(fxi_need_count("window.j", window.j, -2 * FXI_TEXEL_REACH, 2 * FXI_TEXEL_REACH, error));
    FXI_TRY(fxi_need_count("window.width", window.width, 1, FX_MARK_SIDE_LIMIT, error));
    FXI_TRY(fxi_need_count("window.height", window.height, 1, FX_MARK_SIDE_LIMIT, error));
    FXI_TRY(fxi_need_moment("time", &time, -(double)FX_FAR, error));
    memset(signals, 0, FX_SIGNAL_COUNT * (size_t)window.width * (size_t)window.height * sizeof *signals);
    fxi_baker baker;
    FXI_CLEAR(baker);
    baker.marks = marks;
    baker.window = window;
    baker.signals = signals;
    baker.time = time;
    fxi_tile_rest rests[FXI_MERGE_LIMIT];
    const int tiles = fxi_tiles_under(marks, window, rests);
    for (size_t t = 0; tiles < 0 && t < marks->count; t++) {
        if (!fxi_bake_triangle(&baker, marks->order[t])) break;
    }
    for (uint32_t t; (t = fxi_take_oldest(marks, rests, tiles)) != FXI_NONE;) {
        if (!fxi_bake_triangle(&baker, t)) break;
    }
    return FX_OK;
}

/* ==== 8 Ground shading ================================================================================ */

static fx_soil fxi_soil_of(float rut, float print, float berm, float albedo, float specular) {
    fx_soil soil = {FXI_COOKIE(fx_soil), rut, print, berm, albedo, specular};
    return soil;
}

FX_LINKAGE fx_soil fx_soil_defaults(void) {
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
    FXI_NEED_DEFAULTS(soil, fx_soil_defaults);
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

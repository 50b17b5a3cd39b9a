/* fx_tread.h 0.1 - vehicles: their wheels and slip, and the emitters and colliders that follow from them.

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
            fx_wake_create(traffic, &sampling, &wake, &error) ||
            fx_wake_scene(wake, &dust, 0.5, 1.0f / 24, &scene, &error)) {
            puts(error.text);
        } else {
            printf("%s slips by %.1f m/s; %d emitters\n", fx_traffic_describe(traffic)->wheels[2].label,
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
    Wheels and bodies are rigid, and keep the size that they have at the start. Keys that are quaternions,
    matrices or vertices do not say how many whole turns lie between them: the spin that changes least is
    taken, and of those the one that is most often at rest or rolling.

PAPERS
    Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on
    Cars 3.

CONTENTS
    1 Traffic: shells, round things, wheels, vehicles, tracks, spin, ground   2 Wheels in motion
    3 Driving   4 Emitters and colliders

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 1
#error "fx_tread.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_TREAD_H_INCLUDED
#define FX_TREAD_H_INCLUDED
#define FX_TREAD_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Traffic: the vehicles in an animation ========================================================= */

#define FX_WHEEL_LIMIT 255
#define FX_TRAFFIC_FRAME_LIMIT 1000000
#define FX_NO_WHEEL SIZE_MAX

typedef enum fx_part_role {
    FX_PART_GUESS,
    FX_PART_WHEEL,  /* holds road wheels, however they look or move. If any part says so, no other does. */
    FX_PART_BODY,   /* holds none, and belongs to the nearest vehicle */
    FX_PART_SCENERY /* belongs to no vehicle */
} fx_part_role;

/* One mesh with one transform. It may hold a piece of a wheel, several wheels, or a whole car. */
typedef struct fx_part {
    uint32_t cookie;
    const char *name;       /* for messages only */
    fx_triangles triangles; /* in the part's own space and units */
    bool deforms;           /* its vertices come from the `deform` callback */
    fx_part_role role;
    float radius; /* m, of the wheels in it; 0 measures them */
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
    size_t part;  /* the one that holds its tyre */
    float radius; /* m, to the tread's outermost points */
    float width;  /* m, of the tread */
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
    float ground_height; /* m, of the lowest contact */
    fx_triangles ground; /* facing up, through the contacts and some vehicle lengths round them */
} fx_traffic_info;

typedef struct fx_traffic fx_traffic;

FX_LINKAGE fx_part fx_part_of(const char *name, fx_triangles triangles);
FX_LINKAGE fx_traffic_desc fx_traffic_defaults(void); /* no parts, still, 24 frames a second */

/* Finds wheels and vehicles from shape and motion, and records how they move. Finding none is an error. */
FX_LINKAGE fx_status fx_traffic_create(const fx_traffic_desc *desc, fx_traffic **traffic, fx_error *error);
FX_LINKAGE void fx_traffic_destroy(fx_traffic *traffic);
/* Lasts as long as the traffic. Driving changes its times, bounds, travel and ground. */
FX_LINKAGE const fx_traffic_info *fx_traffic_describe(const fx_traffic *traffic);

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
    float clearance;       /* m from the tread down to the ground; below 0 it is pressed in */
    float load;            /* 1 on the ground, fading to 0 in the air */
    float speed;           /* m/s, of the hub along the ground */
    fx_vec3 slip_velocity; /* m/s, of the tread over the ground at the contact */
    bool has_slip;         /* false at rest, where the two below mean nothing and are 0 */
    float slip_ratio;
    float slip_angle; /* rad */
} fx_wheel_state;

/* An index out of range gives zeros. A piece's transform goes from its part's own space to local metres;
   for a deforming part, it carries the vertices as they are at the start. */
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

/* ==== 4 Emitters and colliders ======================================================================== */

/* What tyres throw. A wheel gives load x width x (rolling x speed + slipping x (slip speed - threshold)) kg/s. */
typedef struct fx_dust {
    uint32_t cookie;
    float rolling;   /* kg for each m^2 of ground that a tread passes over */
    float slipping;  /* kg for each m^2 of tread that slides */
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
} fx_dust;

typedef struct fx_wake_desc {
    uint32_t cookie;
    float cell_size;             /* m, of the solver; must be set */
    bool bodies, wheels, ground; /* which colliders to make; by default, all */
    float friction;              /* of bodies and wheels: see fx_collider */
    float ground_friction;
    fx_host host;
} fx_wake_desc;

/* Turns traffic into scenes for a solver. It holds the bodies' distance fields, and borrows the traffic. */
typedef struct fx_wake fx_wake;

/* A scene's tags are FX_TAG_GROUND, or 256 x vehicle + place. A body's place is 0; its wheels' count from 1. */
#define FX_TAG_GROUND 0xffffffffu

FX_LINKAGE fx_dust fx_dust_defaults(void);   /* a dirt road: from rolling, and far more from slip */
FX_LINKAGE fx_dust fx_dust_tyre_smoke(void); /* asphalt: warm, and from slip alone */

FX_LINKAGE fx_wake_desc fx_wake_defaults(void);
FX_LINKAGE fx_status fx_wake_create(const fx_traffic *traffic, const fx_wake_desc *desc, fx_wake **wake,
                                    fx_error *error);
FX_LINKAGE void fx_wake_destroy(fx_wake *wake);

/* The scene for a step from `time` to `time + dt`, valid until the next call. A NULL `dust` gives colliders
   alone. Outside a vehicle's animation, it stands still and emits nothing. */
FX_LINKAGE fx_status fx_wake_scene(fx_wake *wake, const fx_dust *dust, double time, float dt, fx_scene *scene,
                                   fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_TREAD_H_INCLUDED */

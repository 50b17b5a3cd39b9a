/* The car that the vehicle scenes share. */
#ifndef CAR_H_INCLUDED
#define CAR_H_INCLUDED

#include "../../fx_tread.h"
#include "bench.h"

enum {
    WHEELS = 4,
    SEGMENTS = 32,
    RINGS = 4,
    TYRE_VERTICES = SEGMENTS * RINGS,
    TYRE_TRIANGLES = 2 * TYRE_VERTICES
};

static inline fx_vec3 hub_of(int wheel) {
    return fx_v3(wheel % 2 ? -0.8f : 0.8f, 0.33f, wheel / 2 ? -1.3f : 1.3f);
}

/* A ring with a square section, about x. */
static inline void make_tyre(fx_vec3 hub, fx_vec3 *positions, uint32_t *indices) {
    static const float section[RINGS][2] = {{-0.11f, 0.33f}, {0.11f, 0.33f}, {0.11f, 0.2f}, {-0.11f, 0.2f}};
    for (uint32_t v = 0; v < TYRE_VERTICES; v++) {
        const uint32_t segment = v / RINGS, ring = v % RINGS, beside = segment * RINGS + (ring + 1) % RINGS;
        const float angle = 2 * (float)FX_PI * (float)segment / SEGMENTS, radius = section[ring][1];
        const uint32_t ahead = (v + RINGS) % TYRE_VERTICES, across = (beside + RINGS) % TYRE_VERTICES;
        const uint32_t quad[] = {v, ahead, across, v, across, beside};
        positions[v] = fx_v3_add(hub, fx_v3(section[ring][0], radius * cosf(angle), radius * sinf(angle)));
        for (uint32_t c = 0; c < 6; c++) indices[6 * v + c] = quad[c];
    }
}

#endif

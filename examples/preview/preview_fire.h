/* preview_fire.h - private to the renderer: the light that hot gas gives off, and casts on what is round it.

What absorbs also emits (Kirchhoff's law), so a flame nears its black body's colour as it thickens, and never
passes it. To light other things, each fire is boiled down to a few soft lamps that cast no shadows. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_FIRE_IMPLEMENTED)
#define PREVIEW_FIRE_IMPLEMENTED

#include "preview_blackbody.h"
#include "preview_bricks.h"

#define PVI_FIRE_LAMPS 8    /* one for each octant round a fire's centre */
#define PVI_FLAME_BODY 3.0f /* 1/m: the extinction of a flame with no soot */

typedef struct pvi_lamp {
    fx_vec3 position;  /* m */
    fx_vec3 intensity; /* radiance times m^2 */
    float spread;      /* m^2: the mean square distance of its flames from it */
} pvi_lamp;

typedef struct pvi_fires {
    pvi_palette palette; /* mixed only if something burns */
    pvi_lamp lamps[PVI_FIRE_LAMPS * PREVIEW_VOLUME_LIMIT];
    int lamp_count;
} pvi_fires;

/* 1/m. It lets clean flames show, and hide enough of a blue sky not to turn pink. It sets in slowly and fades
   with a weak glow, or gas too dim to shine would look like smoke. */
static inline float pvi_flame_body(const preview_volume *volume, float heat) {
    return PVI_FLAME_BODY * fx_minf(volume->glow, 1) * pvi_ramp(PVI_DARK_HEAT, 1000, heat);
}

/* ---- From flames to lamps ---- */

/* Sums over hot cells. All but the first are weighted by the red of their light. */
typedef struct pvi_blaze {
    fx_dvec3 intensity;
    fx_dvec3 places; /* cells from the table's corner */
    double squares;  /* of those */
} pvi_blaze;

static void pvi_feed_blaze(pvi_blaze *blaze, fx_vec3 place, fx_vec3 intensity) {
    fx_dvec3 p = fx_d3_from(place);
    blaze->intensity = fx_d3_add(blaze->intensity, fx_d3_from(intensity));
    blaze->places = fx_d3_add(blaze->places, fx_d3_scale(p, (double)intensity.x));
    blaze->squares += (p.x * p.x + p.y * p.y + p.z * p.z) * (double)intensity.x;
}

/* Light is taken to get out of the smoke as easily as the sky's gets in. */
static void pvi_survey_brick(const pvi_palette *palette, const pvi_cloud *cloud, size_t brick, fx_vec3 centre,
                             pvi_blaze octants[PVI_FIRE_LAMPS]) {
    fx_vec3 corner = fx_v3_scale(pvi_cell_corner(pvi_brick_place(cloud, brick)), PVI_BRICK);
    float scale = cloud->volume->glow * cloud->cell * cloud->cell * cloud->cell;
    for (int cell = 0; cell < PVI_BRICK * PVI_BRICK * PVI_BRICK; cell++) {
        const int32_t at[3] = {cell % PVI_BRICK, cell / PVI_BRICK % PVI_BRICK,
                               cell / (PVI_BRICK * PVI_BRICK)};
        int index = ((at[2] + 1) * PVI_PADDED + at[1] + 1) * PVI_PADDED + at[0] + 1;
        float heat = cloud->heat[brick].values[index];
        if (heat <= PVI_DARK_HEAT) continue;
        fx_vec3 within = fx_v3_add(pvi_cell_corner(at), pvi_grey(0.5f)), place = fx_v3_add(corner, within);
        float extinction = cloud->bricks[brick].extinction[index] + pvi_flame_body(cloud->volume, heat);
        float area = scale * extinction * pvi_brick_sky(&cloud->bricks[brick], within);
        int octant = (place.x > centre.x) + 2 * (place.y > centre.y) + 4 * (place.z > centre.z);
        pvi_feed_blaze(&octants[octant], place, fx_v3_scale(pvi_palette_colour(palette, heat), area));
    }
}

static void pvi_survey_fire(const pvi_palette *palette, const pvi_cloud *cloud, fx_vec3 centre,
                            pvi_blaze octants[PVI_FIRE_LAMPS]) {
    memset(octants, 0, PVI_FIRE_LAMPS * sizeof *octants);
    for (size_t brick = 0; brick < cloud->brick_count; brick++) {
        if (!pvi_brick_is_clear(cloud, brick)) pvi_survey_brick(palette, cloud, brick, centre, octants);
    }
}

static pvi_lamp pvi_lamp_of(const pvi_cloud *cloud, const pvi_blaze *blaze) {
    fx_dvec3 mean = fx_d3_scale(blaze->places, 1 / blaze->intensity.x);
    double spread =
        blaze->squares / blaze->intensity.x - (mean.x * mean.x + mean.y * mean.y + mean.z * mean.z);
    pvi_lamp lamp;
    lamp.position = pvi_point(&cloud->to_local, fx_v3_from(mean));
    lamp.spread = (float)fmax(spread, 1) * cloud->cell * cloud->cell;
    /* A large flame hides its own inside. */
    lamp.intensity = fx_v3_scale(fx_v3_from(blaze->intensity), 1 / (1 + PVI_FLAME_BODY * sqrtf(lamp.spread)));
    return lamp;
}

/* The first survey puts all the fire in one octant, to find its centre. */
static void pvi_add_lamps(pvi_fires *fires, const pvi_cloud *cloud) {
    pvi_blaze octants[PVI_FIRE_LAMPS];
    pvi_survey_fire(&fires->palette, cloud, pvi_grey(FX_FAR), octants);
    if (!(octants[0].intensity.x > 0)) return;
    fx_vec3 centre = fx_v3_from(fx_d3_scale(octants[0].places, 1 / octants[0].intensity.x));
    pvi_survey_fire(&fires->palette, cloud, centre, octants);
    for (int i = 0; i < PVI_FIRE_LAMPS; i++) {
        if (octants[i].intensity.x > 0) fires->lamps[fires->lamp_count++] = pvi_lamp_of(cloud, &octants[i]);
    }
}

/* Call it once the bricks know their sky light. */
static void pvi_light_fires(pvi_fires *fires, const pvi_clouds *clouds) {
    bool mixed = false;
    for (int i = 0; i < clouds->count; i++) {
        if (!clouds->items[i].heat) continue;
        if (!mixed) pvi_mix_palette(&fires->palette);
        mixed = true;
        pvi_add_lamps(fires, &clouds->items[i]);
    }
}

/* ---- Firelight ---- */

/* On a matt surface. A lamp's size carries its light a little way round the edge. */
static fx_vec3 pvi_firelight_on(const pvi_fires *fires, fx_vec3 p, fx_vec3 normal) {
    fx_vec3 sum = {0, 0, 0};
    for (const pvi_lamp *lamp = fires->lamps; lamp < fires->lamps + fires->lamp_count; lamp++) {
        fx_vec3 way = fx_v3_sub(lamp->position, p);
        float square = fx_v3_dot(way, way) + lamp->spread;
        float facing = fx_maxf(fx_v3_dot(way, normal) + 0.25f * sqrtf(lamp->spread), 0) / sqrtf(square);
        sum = fx_v3_madd(sum, lamp->intensity, facing / ((float)FX_PI * square));
    }
    return sum;
}

/* On smoke, which scatters it evenly. */
static fx_vec3 pvi_firelight_in_air(const pvi_fires *fires, fx_vec3 p) {
    fx_vec3 sum = {0, 0, 0};
    for (const pvi_lamp *lamp = fires->lamps; lamp < fires->lamps + fires->lamp_count; lamp++) {
        fx_vec3 way = fx_v3_sub(lamp->position, p);
        sum = fx_v3_madd(sum, lamp->intensity, 1 / (fx_v3_dot(way, way) + lamp->spread));
    }
    return fx_v3_scale(sum, 0.25f / (float)FX_PI);
}

#endif /* PREVIEW_IMPLEMENTATION */

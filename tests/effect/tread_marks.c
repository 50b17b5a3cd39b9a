#include "../marks_kit.h"

/* How sharply the print changes along the left rear's track: the mean step between texels. */
static double crispness(fx_marks_desc desc, double tread_speed) {
    rig *r = rig_plain(5);
    r->desc.end = 1;
    r->cars[0].treads[RIG_RL] = tread_speed;
    fx_marks *marks = kit_marks(desc, kit_rig_ribbons(r, false));
    const kit_sheet sheet = kit_bake(marks, (fx_mark_window){180, 0, 40, 500}, FX_FAR);
    double steps = 0, presence = 0;
    EACH_TEXEL(sheet.window) {
        presence += kit_texel(&sheet, FX_SIGNAL_PRESENCE, i, j);
        if (j > 0)
            steps += fabsf(kit_texel(&sheet, FX_SIGNAL_PRINT, i, j) -
                           kit_texel(&sheet, FX_SIGNAL_PRINT, i, j - 1));
    }
    CHECK(presence > 0.6 * (double)sheet.texels);
    free(sheet.signals);
    fx_marks_destroy(marks);
    return steps / presence;
}

TEST(smear, "effect/tread-texture/smear") {
    fx_marks_desc desc = fx_marks_defaults();
    desc.noise.slip.count = desc.noise.spin.count = 0;
    const double rolling = crispness(desc, 5), locked = crispness(desc, 0.5), spinning = crispness(desc, 10);
    desc.blur.slip.count = 0;
    const double unblurred = crispness(desc, 10);
    test_note("mean step along the track: rolling %.3f, nearly locked %.4f, spinning %.4f; spinning with no "
              "blur %.3f",
              rolling, locked, spinning, unblurred);
    CHECK(rolling > 0.05 && unblurred > 0.05);
    CHECK_BELOW(locked, 0.01 * rolling);
    CHECK_BELOW(spinning, 0.01 * rolling);
}

typedef struct spread {
    double mean, deviation;
} spread;

static spread presence_of(fx_marks_desc desc, float slip, float spin) {
    const fx_stroke_point line[] = {{0, {0, 0, -1}, 1, slip, spin}, {1, {0, 0, 5}, 1, slip, spin}};
    fx_marks *marks = kit_marks(desc, kit_straight_strokes(line, 1));
    const kit_sheet sheet = kit_bake(marks, (fx_mark_window){-18, 0, 36, 1000}, FX_FAR);
    double sum = 0, squares = 0;
    EACH_TEXEL(sheet.window) {
        sum += kit_texel(&sheet, FX_SIGNAL_PRESENCE, i, j) / (double)sheet.texels;
        squares += pow(kit_texel(&sheet, FX_SIGNAL_PRESENCE, i, j), 2) / (double)sheet.texels;
    }
    free(sheet.signals);
    fx_marks_destroy(marks);
    return (spread){sum, sqrt(fmax(squares - sum * sum, 0))};
}

TEST(responses, "effect/tread-texture/curves") {
    fx_marks_desc desc = fx_marks_defaults();
    desc.presence = (fx_mark_response){{3, {0, 0.5f, 1}, {0.1f, 0.7f, 0.3f}}, {2, {0, 1}, {0, 0.2f}}};
    desc.noise = (fx_mark_response){.spin = {2, {-1, -0.5f}, {1, 0}}};
    CHECK_NEAR(presence_of(desc, 0, 0).mean, 0.1, 1e-4);
    CHECK_NEAR(presence_of(desc, 0.25f, 0).mean, 0.4, 1e-4);
    CHECK_NEAR(presence_of(desc, 0.75f, 0.5f).mean, 0.6, 1e-4);
    const spread even = presence_of(desc, 0.5f, 0), streaked = presence_of(desc, 0.5f, -1);
    test_note("presence varies by %.4f without noise, and by %.2f with it", even.deviation,
              streaked.deviation);
    CHECK(even.deviation < 1e-3 && streaked.deviation > 0.1);
}

/* A picture that is rubber on its left, in the first half of its rows. */
TEST(image, "effect/tread-texture/image") {
    const float quarter[8 * 8] = {1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0,
                                  1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0};
    const fx_stroke_point line[] = {{0, {0, 0, 0}, 1, 0, 0}, {1, {0, 0, 5}, 1, 0, 0}};
    fx_marks_desc desc = fx_marks_defaults();
    desc.pattern = (fx_tread_pattern){FX_PATTERN_IMAGE, 2, quarter, 8, 8};
    fx_marks *marks = kit_marks(desc, kit_straight_strokes(line, 1));
    for (int half = 0; half < 8; half++) {
        const double z = (half + 0.5) * FX_PI * 0.33 / 2;
        CHECK_NEAR(kit_signal(marks, FX_SIGNAL_PRINT, 0.055, z, FX_FAR), half % 2 ? 0 : 0.8, 0.15);
        CHECK_BELOW(kit_signal(marks, FX_SIGNAL_PRINT, -0.055, z, FX_FAR), 1e-5);
    }
    fx_marks_destroy(marks);
}

/* A skid along x crosses a rolling mark along z at the origin. */
static fx_marks *crossing(double skid_time, bool skid_listed_first) {
    const fx_stroke_point skid[] = {{skid_time, {-1, 0, 0}, 1, 1, -1}, {skid_time + 1, {1, 0, 0}, 1, 1, -1}};
    const fx_stroke_point roll[] = {{2, {0, 0, -1}, 1, 0, 0}, {3, {0, 0, 1}, 1, 0, 0}};
    fx_stroke_point points[4];
    memcpy(points + (skid_listed_first ? 0 : 2), skid, sizeof skid);
    memcpy(points + (skid_listed_first ? 2 : 0), roll, sizeof roll);
    return kit_marks(fx_marks_defaults(), kit_straight_strokes(points, 2));
}

TEST(layers, "effect/tread-texture/layers") {
    for (int listed = 0; listed < 2; listed++) {
        fx_marks *under = crossing(0, listed), *over = crossing(4, listed), *just = crossing(2.05, listed);
        const float buried = kit_signal(under, FX_SIGNAL_SLIP, 0, 0, FX_FAR),
                    top = kit_signal(over, FX_SIGNAL_SLIP, 0, 0, FX_FAR);
        if (listed) test_note("slip at a crossing: %.2f if the skid came first, %.2f if last", buried, top);
        CHECK(buried < 0.2f && top > 0.5f && kit_signal(just, FX_SIGNAL_SLIP, 0, 0, FX_FAR) > 0.5f);
        CHECK(kit_signal(under, FX_SIGNAL_SLIP, 0, 0, 2) == 1 &&
              kit_signal(over, FX_SIGNAL_SLIP, 0, 0, 4) == 0);
        CHECK_NEAR(kit_signal(under, FX_SIGNAL_BIRTH, 0, 0, FX_FAR), 2.5, 0.002);
        CHECK_NEAR(kit_signal(under, FX_SIGNAL_FIRST, 0, 0, FX_FAR), 0.5, 0.002);
        fx_marks_destroy(under);
        fx_marks_destroy(over);
        fx_marks_destroy(just);
    }
}

TEST(behind, "effect/tread-texture/behind-the-wheel") {
    fx_traffic *traffic = rig_traffic(rig_plain(0));
    const fx_waypoint points[] = {{{0, 0, 0}, 0, 4, 0, 0}, {{0, 0, 6}, 9, 0, 0, 0}, {{0, 0, 10}, 0, 0, 0, 1}};
    fx_route route = fx_route_defaults();
    route.points = points;
    route.point_count = 3;
    CHECK_OK(fx_traffic_drive(traffic, 0, &route, &test_error));
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.traffic = traffic;
    fx_marks *marks = kit_marks(fx_marks_defaults(), kit_ribbons(&desc));
    double ahead = -1, lag = 0;
    for (int tick = 8; tick <= 48 * fx_traffic_inspect(traffic)->end; tick++) {
        const double time = tick / 48.0, wheel = fx_traffic_wheel(traffic, RIG_FL, time).contact.z;
        const kit_sheet sheet =
            kit_bake(marks, (fx_mark_window){190, (int32_t)(wheel / 0.004) - 20, 20, 400}, time);
        double tip = -FX_FAR;
        EACH_TEXEL(sheet.window) {
            if (kit_texel(&sheet, FX_SIGNAL_PRESENCE, i, j) > 0) tip = (j + 0.5) * 0.004;
        }
        ahead = fmax(ahead, tip - wheel);
        lag = fmax(lag, wheel - tip);
        free(sheet.signals);
    }
    test_note("at frames and half frames, the mark's tip is from %.1f mm behind the contact to %.1f mm ahead",
              1000 * lag, 1000 * ahead);
    CHECK(ahead < 0.002 && lag < 0.02);
    fx_marks_destroy(marks);
    fx_traffic_destroy(traffic);
}

/* ==== Tiles =========================================================================================== */

static fx_marks *doughnut(int border) {
    rig *r = rig_plain(5);
    r->cars[0].turn_rate = 2.5;
    r->cars[0].drift = 0.2;
    fx_marks_desc desc = fx_marks_defaults();
    desc.texel_size = test_is_long() ? 0.004f : 0.016f;
    desc.tile_size = 64;
    desc.border = border;
    return kit_marks(desc, kit_rig_ribbons(r, true));
}

/* As a renderer reads a texture: bilinear, with its edges held. */
static double filtered(const kit_sheet *sheet, fx_signal signal, double x, double y) {
    const fx_mark_window w = sheet->window;
    const double left = floor(x - 0.5), top = floor(y - 0.5);
    double sum = 0;
    for (int k = 0; k < 4; k++) {
        const double i = left + k % 2, j = top + (k > 1);
        sum += (1 - fabs(x - 0.5 - i)) * (1 - fabs(y - 0.5 - j)) *
               kit_texel(sheet, signal, w.i + (int)fmin(fmax(i, 0), w.width - 1),
                         w.j + (int)fmin(fmax(j, 0), w.height - 1));
    }
    return sum;
}

/* The largest difference between tiles, read through their matrices, and the undiced texture. Half of the
   samples lie on the tiles' edges. */
static double seam_of(int border, double *lost) {
    fx_marks *marks = doughnut(border);
    const fx_marks_info *info = fx_marks_inspect(marks);
    const double texel = test_is_long() ? 0.004f : 0.016f;
    const int reach = (int)(4 / texel);
    const kit_sheet whole =
        kit_bake(marks, (fx_mark_window){-reach / 2, -reach, 2 * reach, 2 * reach}, FX_FAR);
    double worst = 0;
    *lost = 0;
    EACH_TEXEL(whole.window) *lost += kit_texel(&whole, FX_SIGNAL_PRESENCE, i, j);
    for (const fx_mark_tile *tile = info->tiles; tile < info->tiles + info->tile_count; tile++) {
        const kit_sheet sheet = kit_bake(marks, tile->window, FX_FAR);
        const fx_mark_window core = {tile->window.i + border, tile->window.j + border, 64 - 2 * border,
                                     64 - 2 * border};
        EACH_TEXEL(core) *lost -= kit_texel(&sheet, FX_SIGNAL_PRESENCE, i, j);
        for (uint64_t k = 0; k < 400; k++) {
            const fx_vec3 lo = tile->box.lo, hi = tile->box.hi;
            const fx_dvec3 p = fx_d3(k % 4 == 0 ? lo.x : fx_lerpf(lo.x, hi.x, fx_random(1, k)), 0,
                                     k % 4 == 1 ? hi.z : fx_lerpf(lo.z, hi.z, fx_random(2, k)));
            const fx_dvec3 st = fx_affine_point(&tile->projection, p);
            const fx_signal signal = (fx_signal)(k % FX_SIGNAL_COUNT);
            const double undiced =
                filtered(&whole, signal, p.x / texel - whole.window.i, p.z / texel - whole.window.j);
            worst = fmax(worst, fabs(filtered(&sheet, signal, 64 * st.x, 64 * (1 - st.y)) - undiced));
        }
        free(sheet.signals);
    }
    free(whole.signals);
    fx_marks_destroy(marks);
    return worst;
}

TEST(seams, "effect/tread-tiles/seams") {
    double lost;
    const double bare = seam_of(0, &lost), bordered = seam_of(2, &lost);
    test_note("tiles differ from the undiced texture by %.2g; without borders, by %.2f", bordered, bare);
    CHECK_BELOW(bordered, 1e-6);
    CHECK(bare > 0.1);
    CHECK_NEAR(lost, 0, 1e-3);
}

static size_t diagonal_tiles(float side) {
    const fx_stroke_point line[] = {{0, {0, 0, 1}, 1, 0, 0}, {1, {side, 0, side + 1}, 1, 0, 0}};
    fx_marks *marks = kit_marks(fx_marks_defaults(), kit_straight_strokes(line, 1));
    const size_t count = fx_marks_inspect(marks)->tile_count;
    fx_marks_destroy(marks);
    return count;
}

TEST(counts, "effect/tread-tiles/count") {
    const size_t some = diagonal_tiles(50), many = diagonal_tiles(500);
    test_note("a diagonal of 71 m takes %zu tiles and one of 707 m %zu, of its box's 63,500", some, many);
    CHECK_NEAR((double)many / (double)some, 10, 1);
    CHECK_BELOW(many, 3 * 500 / 1.984);
}

TEST(changes, "effect/tread-tiles/changes") {
    fx_marks *marks = doughnut(2);
    const fx_marks_info *info = fx_marks_inspect(marks);
    int changed = 0, needless = 0, frames = 0;
    for (size_t t = 0; t < info->tile_count; t += 5) {
        kit_sheet before = kit_bake(marks, info->tiles[t].window, -1);
        for (int frame = 0; frame <= 72; frame++, frames++) {
            const kit_sheet now = kit_bake(marks, before.window, frame / 24.0);
            const bool differs =
                memcmp(now.signals, before.signals, FX_SIGNAL_COUNT * now.texels * sizeof(float)) != 0;
            const bool said = fx_marks_change(marks, t, (frame - 1) / 24.0, frame / 24.0);
            CHECK(said || !differs);
            changed += differs;
            needless += said && !differs;
            free(before.signals);
            before = now;
        }
        free(before.signals);
    }
    test_note("of %d tile frames, %d change, and %d more are said to", frames, changed, needless);
    CHECK(changed > 0 && needless < changed / 4);
    fx_marks_destroy(marks);
}

/* ==== Shading ========================================================================================= */

typedef struct extremes {
    float lowest[FX_SHADE_COUNT], highest[FX_SHADE_COUNT];
    double highest_at; /* m from the track's middle */
} extremes;

static extremes shade(fx_soil soil, const kit_sheet *sheet) {
    float *shades = malloc(FX_SHADE_COUNT * sheet->texels * sizeof(float));
    CHECK_OK(fx_soil_shade(&soil, sheet->signals, sheet->texels, shades, &test_error));
    extremes found = {{0, 1, 1}, {0, 1, 1}, 0};
    size_t texel = 0;
    EACH_TEXEL(sheet->window) {
        const double out = fabs(i + 0.5) * 0.004;
        if (shades[texel] > found.highest[0]) found.highest_at = out;
        for (size_t s = 0; s < FX_SHADE_COUNT; s++) {
            const float value = shades[s * sheet->texels + texel];
            if (out > 0.22 * (0.5 + FX_RIBBON_SKIRT))
                CHECK(value == (s == FX_SHADE_DISPLACEMENT ? 0.0f : 1.0f));
            found.lowest[s] = fx_minf(found.lowest[s], value);
            found.highest[s] = fx_maxf(found.highest[s], value);
        }
        texel++;
    }
    free(shades);
    return found;
}

TEST(shading, "effect/ground-shading") {
    const fx_stroke_point line[] = {{0, {0, 0, -1}, 1, 0, 0}, {1, {0, 0, 3}, 1, 1, -1}};
    fx_marks *marks = kit_marks(fx_marks_defaults(), kit_straight_strokes(line, 1));
    const kit_sheet sheet = kit_bake(marks, (fx_mark_window){-100, -300, 200, 1100}, FX_FAR);
    const fx_soil soils[] = {fx_soil_defaults(), fx_soil_sand(), fx_soil_asphalt()};
    const char *names[] = {"dirt", "sand", "asphalt"};
    for (int k = 0; k < 3; k++) {
        const extremes found = shade(soils[k], &sheet);
        test_note("%s: %.1f to %.1f mm, albedo down to %.2f, specular up to %.2f", names[k],
                  1000 * found.lowest[0], 1000 * found.highest[0], found.lowest[FX_SHADE_ALBEDO],
                  found.highest[FX_SHADE_SPECULAR]);
        CHECK(found.lowest[FX_SHADE_ALBEDO] < 0.85f && found.lowest[FX_SHADE_SPECULAR] == 1);
        if (k == 2) {
            CHECK(found.lowest[0] == 0 && found.highest[0] == 0 && found.highest[FX_SHADE_SPECULAR] > 1.3f);
        } else {
            CHECK(found.lowest[0] < -0.008f && found.highest[0] > 0.004f && found.highest_at > 0.11);
            CHECK(found.highest[FX_SHADE_SPECULAR] == 1);
        }
    }
    free(sheet.signals);
    fx_marks_destroy(marks);
}

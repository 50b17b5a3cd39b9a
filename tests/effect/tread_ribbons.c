#include "../marks_kit.h"

/* The m^2 that the ribbons cover from above. Every triangle must face up, and every number be finite. */
static double unfolded_area(const fx_mesh *ribbons) {
    double area = 0;
    for (size_t t = 0; t < ribbons->triangle_count; t++) {
        const uint32_t *corners = ribbons->indices + 3 * t;
        const fx_vec3 *p = ribbons->positions, a = p[corners[0]];
        const float twice = fx_v3_cross(fx_v3_sub(p[corners[1]], a), fx_v3_sub(p[corners[2]], a)).y;
        CHECK(twice > 0);
        area += twice / 2;
    }
    for (size_t v = 0; v < ribbons->vertex_count; v++) {
        CHECK(isfinite(kit_float_at(ribbons, "uv", v, 0) + kit_float_at(ribbons, "load", v, 0)));
        CHECK(fabsf(kit_float_at(ribbons, "slip", v, 0) - 0.5f) <= 0.5f);
        CHECK(fabsf(kit_float_at(ribbons, "spin", v, 0)) <= 1);
    }
    return area;
}

/* A tyre with one bar across it. The distance between the bar's prints is measured in the baked texture. */
static double printed_period(double tread_speed) {
    rig *r = rig_plain(5);
    r->cars[0].treads[RIG_RL] = tread_speed;
    const float bar[20] = {0, 0, 0, 0, 0, 1};
    fx_marks_desc desc = fx_marks_defaults();
    desc.pattern = (fx_tread_pattern){FX_PATTERN_IMAGE, 1, bar, 1, 20};
    desc.blur.slip.count = desc.noise.slip.count = desc.noise.spin.count = 0;
    fx_marks *marks = kit_marks(desc, kit_rig_ribbons(r, false));
    const kit_sheet line = kit_bake(marks, (fx_mark_window){200, -250, 1, 3500}, FX_FAR);
    int first = 0, last = 0, bars = 0;
    for (int j = -249; j < 3250; j++) {
        if (kit_texel(&line, FX_SIGNAL_PRINT, 200, j) < 0.4f ||
            kit_texel(&line, FX_SIGNAL_PRINT, 200, j - 1) >= 0.4f)
            continue;
        if (bars++ == 0) first = j;
        last = j;
    }
    free(line.signals);
    fx_marks_destroy(marks);
    CHECK(bars >= 6);
    return (last - first) * (double)desc.texel_size / (bars - 1);
}

TEST(rolling, "effect/tread-ribbons/rolling") {
    const double circumference = 2 * FX_PI * RIG_RADIUS, rolling = printed_period(5),
                 spinning = printed_period(10);
    test_note("one pattern in %.4f m of a %.4f m tyre; in %.4f m at twice the spin", rolling, circumference,
              spinning);
    CHECK_NEAR(rolling, circumference, 0.002 * circumference);
    CHECK_NEAR(spinning, circumference / 2, 0.002 * circumference);
}

static double bare_length(double hop) {
    rig *r = rig_plain(10);
    r->cars[0].hop = hop;
    r->cars[0].hop_time = 0.75;
    fx_marks *marks = kit_marks(fx_marks_defaults(), kit_rig_ribbons(r, false));
    const kit_sheet line = kit_bake(marks, (fx_mark_window){200, 0, 1, 6000}, FX_FAR);
    int bare = 0;
    EACH_TEXEL(line.window) bare += kit_texel(&line, FX_SIGNAL_PRESENCE, i, j) == 0;
    free(line.signals);
    fx_marks_destroy(marks);
    return 0.004 * bare;
}

TEST(jump, "effect/tread-ribbons/jump") {
    /* The load is gone a quarter of a radius up the parabola. */
    const double hop = 0.69, gap = bare_length(hop), expected = 7.5 * sqrt(1 - 0.25 * RIG_RADIUS / hop);
    test_note("a gap of %.2f m, where the tyre is clear for %.2f m", gap, expected);
    CHECK_NEAR(gap, expected, 0.15);
    CHECK(bare_length(0) == 0);
}

/* The farthest that the middle of the left rear ribbon's triangles' edges lie from the wheel's true circle. */
static double strayed(float tolerance, size_t *rows) {
    rig *r = rig_plain(14);
    r->cars[0].turn_rate = 2;
    r->desc.frame_rate = 12;
    fx_traffic *traffic = rig_traffic(r);
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.traffic = traffic;
    desc.gain = kit_left_rear_only;
    desc.tolerance = tolerance;
    desc.start = 0.25;
    desc.end = 2.75;
    fx_mesh *ribbons = kit_ribbons(&desc);
    const fx_vec3 centre = fx_v3(7, 0, 0);
    const float radius = fx_v3_distance(rig_contact(r, RIG_RL, 0), centre);
    double worst = 0;
    *rows = 0;
    for (size_t v = 0, before = 0; v < ribbons->vertex_count; v++) {
        if (kit_float_at(ribbons, "uv", v, 1) != 0.5f) continue;
        const fx_vec3 middle = fx_v3_lerp(ribbons->positions[before], ribbons->positions[v], 0.5f);
        if (++*rows > 2) worst = fmax(worst, fabsf(fx_v3_distance(middle, centre) - radius));
        before = v;
    }
    CHECK(unfolded_area(ribbons) > 0);
    fx_mesh_destroy(ribbons);
    fx_traffic_destroy(traffic);
    return worst;
}

TEST(curves, "effect/tread-ribbons/subframes") {
    size_t fine_rows, coarse_rows;
    const double fine = strayed(0.002f, &fine_rows), coarse = strayed(1, &coarse_rows);
    test_note("a 6 m circle at 12 frames a second: %.1f mm off with %zu rows; %.1f mm with the frames' %zu",
              1000 * fine, fine_rows, 1000 * coarse, coarse_rows);
    CHECK_BELOW(fine, 0.003);
    CHECK(coarse > 0.015);
}

TEST(uneven, "effect/tread-ribbons/uneven") {
    rig *r = rig_plain(8);
    r->cars[0].hills = 0.6;
    r->cars[0].bank = 0.15;
    kit_mesh *terrain = kit_new_mesh();
    for (uint32_t k = 0; k < 2 * 161; k++) {
        const double x = k % 2 ? 3 : -3, z = 0.2 * floor(k / 2.0) - 4;
        terrain->positions[terrain->vertex_count++] = fx_v3_from(fx_d3(x, rig_height(&r->cars[0], x, z), z));
        const uint32_t triangle[3] = {k - 2, k - k % 2, k - 1 + k % 2};
        if (k >= 2) memcpy(terrain->indices + 3 * terrain->count++, triangle, sizeof triangle);
    }
    fx_bvh *ground = kit_bvh(terrain, FX_INSIDE_BELOW);
    r->desc.ground = ground;
    fx_mesh *ribbons = kit_rig_ribbons(r, true);
    double worst = 0;
    for (size_t v = 0; v < ribbons->vertex_count; v++) {
        const fx_vec3 p = ribbons->positions[v];
        worst = fmax(worst, fabs(p.y - rig_height(&r->cars[0], p.x, p.z)));
    }
    const double area = unfolded_area(ribbons), expected = 4 * 24 * RIG_WIDTH * (1 + 2 * FX_RIBBON_SKIRT);
    test_note("banked hills: at most %.2f mm off the ground, over %.1f m^2", 1000 * worst, area);
    CHECK_BELOW(worst, 0.001);
    CHECK_NEAR(area, expected, 0.1 * expected);
    fx_mesh_destroy(ribbons);
    fx_bvh_destroy(ground);
}

/* It brakes to a stop at 1 s, waits, reverses from 1.5 s, and spins round on the spot from 2.5 s. */
static fx_affine shunt(void *user, size_t part, double time) {
    rig *r = user;
    const double ahead = 1 - fmin(time, 1), back = fmin(fmax(time - 1.5, 0), 1),
                 z = -4 * ahead * ahead - 3 * back * back;
    const fx_affine body = rig_move(0.8, 0, z - 1.3, fx_v3(0, (float)(6 * fmax(time - 2.5, 0)), 0));
    if (r->owners[part] == RIG_BODY) return rig_then(rig_at(-0.8, 0, 1.3), body);
    const fx_dvec3 seat = rig_seat(r, r->owners[part]);
    return rig_then(rig_move(seat.x - 0.85, seat.y, seat.z + 1.3, fx_v3((float)(z / RIG_RADIUS), 0, 0)),
                    body);
}

TEST(awkward, "effect/tread-ribbons/slide-stop-reverse") {
    rig *r = rig_plain(4);
    r->cars[0].drift = FX_PI / 2;
    r->cars[0].treads[RIG_RL] = 0;
    r->desc.forward = fx_v3(1, 0, 0);
    fx_mesh *ribbons = kit_rig_ribbons(r, false);
    const double swept = unfolded_area(ribbons) / (12 * (1 + 2 * FX_RIBBON_SKIRT));
    CHECK(kit_float_at(ribbons, "slip", ribbons->vertex_count / 2, 0) > 0.99f);
    CHECK(swept > 0.2 * RIG_RADIUS &&
          swept < 0.9 * RIG_WIDTH); /* the patch's length, not the tread's width */
    fx_mesh_destroy(ribbons);

    r = rig_plain(0);
    r->desc.transform = shunt;
    r->desc.end = 3.5;
    ribbons = kit_rig_ribbons(r, true);
    const double area = unfolded_area(ribbons);
    test_note("sideways, a ribbon %.3f m wide; a stop, reversing and a pivot, %.1f m^2 with no fold", swept,
              area);
    CHECK(area > 4 * 7 * RIG_WIDTH * (1 + 2 * FX_RIBBON_SKIRT));

    /* Reversing prints over the same lugs, and while the car waits nothing moves. */
    fx_marks *marks = kit_marks(fx_marks_defaults(), ribbons);
    const fx_mark_window window = {150, -800, 75, 1200};
    const kit_sheet stopped = kit_bake(marks, window, 1.05), waited = kit_bake(marks, window, 1.45);
    const kit_sheet reversed = kit_bake(marks, window, 2.45);
    CHECK(memcmp(stopped.signals, waited.signals, FX_SIGNAL_COUNT * stopped.texels * sizeof(float)) == 0);
    double changed = 0, printed = 0;
    EACH_TEXEL(window) {
        printed += kit_texel(&waited, FX_SIGNAL_PRINT, i, j);
        changed +=
            fabsf(kit_texel(&reversed, FX_SIGNAL_PRINT, i, j) - kit_texel(&waited, FX_SIGNAL_PRINT, i, j));
    }
    CHECK_BELOW(changed / printed, 0.3);
    CHECK(kit_texel(&reversed, FX_SIGNAL_BIRTH, 187, -700) > 1.5f);
    free(stopped.signals);
    free(waited.signals);
    free(reversed.signals);
    fx_marks_destroy(marks);
}

TEST(burnout, "effect/tread-ribbons/burnout") {
    rig *r = rig_plain(0);
    r->cars[0].treads[RIG_RL] = r->cars[0].treads[RIG_RR] = 8;
    fx_marks *marks = kit_marks(fx_marks_rubber(), kit_rig_ribbons(r, true));
    const float rear = kit_signal(marks, FX_SIGNAL_PRESENCE, RIG_HALF_TRACK, -RIG_HALF_BASE, FX_FAR);
    test_note("spinning on the spot leaves a presence of %.2f", rear);
    CHECK(rear > 0.95f && kit_signal(marks, FX_SIGNAL_SPIN, RIG_HALF_TRACK, -RIG_HALF_BASE, FX_FAR) > 0.95f);
    CHECK(kit_signal(marks, FX_SIGNAL_PRESENCE, RIG_HALF_TRACK, RIG_HALF_BASE, FX_FAR) == 0);
    fx_marks_destroy(marks);
}

/* It creeps along z while it trembles sideways by 2 mm, and after 2 s is put 50 m on. */
static fx_affine tremble_and_cut(void *user, size_t part, double time) {
    const double frame = round(24 * time), aside = 0.004 * (fx_random(1, (uint64_t)frame) - 0.5);
    return rig_then(rig_pose(user, part, time), rig_at(aside, 0, frame > 48 ? 50 : 0));
}

TEST(trembling, "effect/tread-ribbons/tremble-and-cut") {
    rig *r = rig_plain(0.3);
    r->desc.transform = tremble_and_cut;
    fx_mesh *ribbons = kit_rig_ribbons(r, false);
    CHECK_BELOW(unfolded_area(ribbons), 1.3 * 0.9 * RIG_WIDTH * (1 + 2 * FX_RIBBON_SKIRT));
    fx_marks_desc desc = fx_marks_defaults();
    desc.noise.slip.count = desc.noise.spin.count = 0;
    fx_marks *marks = kit_marks(desc, ribbons);
    const kit_sheet sheet = kit_bake(marks, (fx_mark_window){179, -320, 42, 130}, FX_FAR);
    EACH_TEXEL(sheet.window) CHECK(kit_texel(&sheet, FX_SIGNAL_PRESENCE, i, j) > 0.4f);
    CHECK(kit_signal(marks, FX_SIGNAL_PRESENCE, 0.8, 49.5, FX_FAR) > 0.4f &&
          fx_marks_inspect(marks)->tile_count <= 3);
    free(sheet.signals);
    fx_marks_destroy(marks);
}

/* Grains against Lube's law, Coulomb's law, and a wheel. */
#include "../sand_kit.h"

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* m from the y axis, within which 99% of the grains lie. */
static float front_of(const fx_sand *sand) {
    const size_t count = sand_count(sand);
    float *radii = malloc(count * sizeof *radii);
    CHECK(radii);
    for (size_t i = 0; i < count; i++) radii[i] = hypotf(sand_place(sand, i).x, sand_place(sand, i).z);
    qsort(radii, count, sizeof *radii, compare_floats);
    const float front = radii[count * 99 / 100];
    free(radii);
    return front;
}

/* Sleep is off, so that it is friction which holds the pile. */
static void collapse(float aspect, float grains_in_radius) {
    fx_sand_desc desc = fx_sand_defaults();
    desc.sleep_time = 0;
    const float radius = grains_in_radius * desc.grain_size, height = aspect * radius;
    desc.firmness = fx_maxf(desc.firmness, height / desc.grain_size);
    const fx_collider ground = sand_solid(fx_shape_ground(), fx_v3(0, 0, 0), desc.friction);
    const fx_scene scene = sand_scene(&ground, 1);
    fx_sand *sand = sand_make(&desc);
    sand_fill(sand, fx_shape_cylinder(radius, height / 2), fx_v3(0, height / 2, 0), &scene, false);

    /* Lube's columns stop after 3 sqrt(H / g); the last few grains take longer to find a place. */
    sand_run(sand, &scene, (int)(24 * (0.3f + 5 * sqrtf(height / 9.81f))));
    const float front = front_of(sand), top = sand_box(sand).hi.y,
                law = aspect < 1.7f ? 1.24f * aspect : 1.6f * sqrtf(aspect);
    const fx_vec3 centre = point_mean(fx_sand_particles(sand), "position");
    sand_run(sand, &scene, test_is_long() ? 48 : 8);
    const float sunk = centre.y - point_mean(fx_sand_particles(sand), "position").y;
    test_note(
        "aspect %g, %zu grains: it runs out %.2f radii, against %.2f (%+.0f%%), and is %.2f radii high; "
        "its centre then sinks by %.1g grains",
        aspect, sand_count(sand), front / radius - 1, law, 100 * ((front / radius - 1) / law - 1),
        top / radius, sunk / desc.grain_size);
    CHECK_NEAR(front / radius - 1, law, 0.25f * law);
    CHECK_BELOW(fabsf(sunk), 0.01f * desc.grain_size);
    CHECK_NEAR(front_of(sand), front, 0.1f * desc.grain_size);
    CHECK(top > 0.7f * radius);
    fx_sand_destroy(sand);
}

TEST(sand_squat, "effect/sand/a-squat-column-follows-lube") {
    collapse(1, test_is_long() ? 18 : 8);
}

TEST(sand_tall, "effect/sand/a-tall-column-follows-lube") {
    collapse(3, test_is_long() ? 12 : 5);
}

/* m that a lone grain slides down a slope in half a second. */
static float slide(float slope) {
    fx_sand_desc desc = fx_sand_defaults();
    desc.variation = 0;
    desc.gravity = fx_v3_scale(fx_v3_unit(fx_v3(slope, -1, 0)), 9.81f);
    const fx_collider ground = sand_solid(fx_shape_ground(), fx_v3(0, -desc.grain_size / 2, 0), 1.4f);
    const fx_scene scene = sand_scene(&ground, 1);
    const fx_vec3 start = {0, 0, 0};
    fx_sand *sand = sand_make(&desc);
    CHECK_OK(fx_sand_add(sand, &start, NULL, 1, &test_error));
    sand_run(sand, &scene, 12);
    const float distance = sand_place(sand, 0).x;
    fx_sand_destroy(sand);
    return distance;
}

TEST(sand_slope, "effect/sand/a-grain-slips-at-the-angle-of-friction") {
    const float friction = sqrtf(fx_sand_defaults().friction * 1.4f), steep = 1.2f * friction;
    const float expected = 9.81f * (steep - friction) / hypotf(steep, 1) / 8;
    test_note("%.2g m just under it; past it, %.4f m of %.4f", slide(0.97f * friction), slide(steep),
              expected);
    CHECK_NEAR(slide(0.97f * friction), 0, 1e-5);
    CHECK_NEAR(slide(steep), expected, 0.02f * expected);
}

/* ==== A wheel ========================================================================================= */

#define WHEEL_RADIUS 0.3f /* m */
#define WHEEL_HALF_WIDTH 0.14f
#define SINK 0.05f

typedef struct trial {
    fx_sand *sand;
    fx_grid *floor;
    size_t most_awake;
    double work;
    float throwing; /* m/s: the sum of the velocities along x of what is in the air at the end */
} trial;

/* It goes along x from 0, through a bed that is `length` metres long. */
static trial drive(float length, float speed, float tread, float friction, int frames) {
    fx_sand_desc desc = fx_sand_defaults();
    desc.grain_size = test_is_long() ? 0.012f : 0.025f;
    trial made = {sand_make(&desc), NULL, 0, 0, 0};
    fx_vec3 tracks[400];
    fx_sand_bed bed = fx_sand_bed_defaults();
    for (; (float)bed.track_count <= 10 * length; bed.track_count++)
        tracks[bed.track_count] = fx_v3(0.1f * (float)bed.track_count - 0.2f, 0, 0);
    bed.tracks = tracks;
    bed.width = 0.8f;
    bed.margin = 0.8f;
    CHECK_OK(fx_sand_lay(made.sand, &bed, &made.floor, &test_error));
    fx_collider solids[] = {sand_solid(fx_shape_field(made.floor), fx_v3(0, 0, 0), 2),
                            sand_solid(fx_shape_cylinder(WHEEL_RADIUS, WHEEL_HALF_WIDTH),
                                       fx_v3(0, WHEEL_RADIUS - SINK, 0), friction)};
    fx_motion *wheel = &solids[1].region.motion;
    wheel->pose.rotation = fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0));
    wheel->velocity.x = speed;
    wheel->angular_velocity.z = -tread / WHEEL_RADIUS;
    const fx_scene scene = sand_scene(solids, 2);
    for (int frame = 0; frame < frames; frame++) {
        const fx_sand_report report = sand_run(made.sand, &scene, 1);
        if (report.awake > made.most_awake) made.most_awake = report.awake;
        made.work += report.work;
        wheel->time -= SAND_FRAME;
    }
    for (size_t i = 0; i < sand_count(made.sand); i++) {
        if (sand_place(made.sand, i).y > desc.grain_size)
            made.throwing += point_vector(fx_sand_particles(made.sand), "velocity", i).x;
    }
    return made;
}

static void end_trial(trial done) {
    fx_sand_destroy(done.sand);
    fx_grid_destroy(done.floor);
}

/* m of sand that have been added to a strip between x = 0.3 and 0.7, on both sides of the wheel's middle. */
static float gain_in(const trial *after, const trial *before, float inner, float outer) {
    float counts[2] = {0, 0};
    for (int t = 0; t < 2; t++) {
        const fx_sand *sand = (t ? after : before)->sand;
        for (size_t i = 0; i < sand_count(sand); i++) {
            const fx_vec3 p = sand_place(sand, i);
            counts[t] += (float)(p.x > 0.3f && p.x < 0.7f && fabsf(p.z) >= inner && fabsf(p.z) < outer);
        }
    }
    const float size = fx_sand_describe(after->sand).grain_size;
    return (counts[1] - counts[0]) * 0.6f * size * size * size / (0.4f * 2 * (outer - inner));
}

TEST(sand_rut, "effect/sand/a-wheel-ploughs-a-rut") {
    const trial before = drive(1.6f, 0, 0, 2, 0), after = drive(1.6f, 1.5f, 1.5f, 2, 20);
    const float rut = gain_in(&after, &before, 0, 0.05f), banks = gain_in(&after, &before, 0.16f, 0.26f);
    test_note("sunk by %.0f mm, it lowers its track by %.0f mm and raises the banks by %.0f mm", 1e3 * SINK,
              -1e3 * rut, 1e3 * banks);
    /* Dry sand runs back in behind it, so the rut is shallower than the wheel was deep. */
    CHECK(rut < -0.25f * SINK && rut > -1.1f * SINK);
    CHECK(banks > 0.1f * SINK);
    CHECK(sand_count(after.sand) == sand_count(before.sand) && sand_box(after.sand).lo.y > -0.1f);
    end_trial(before);
    end_trial(after);
}

TEST(sand_throw, "effect/sand/a-spinning-wheel-throws-grains-backward") {
    const trial rolling = drive(1, 1, 1, 2, 8), spinning = drive(1, 1, 8, 2, 8),
                smooth = drive(1, 1, 8, 0, 8);
    test_note("velocities in the air sum to %+.0f m/s rolling, %+.0f spinning, %+.0f spinning without grip",
              rolling.throwing, spinning.throwing, smooth.throwing);
    CHECK(spinning.throwing < -100);
    CHECK(spinning.throwing < -10 * fx_maxf(fabsf(rolling.throwing), fabsf(smooth.throwing)));
    end_trial(rolling);
    end_trial(spinning);
    end_trial(smooth);
}

TEST(sand_long_bed, "effect/sand/a-long-bed-sleeps") {
    const trial brief = drive(1.5f, 1.5f, 1.5f, 2, 8), lengthy = drive(15, 1.5f, 1.5f, 2, 8);
    test_note("%zu and %zu grains: at most %zu and %zu are awake", sand_count(brief.sand),
              sand_count(lengthy.sand), brief.most_awake, lengthy.most_awake);
    CHECK(sand_count(lengthy.sand) > 7 * sand_count(brief.sand));
    CHECK_NEAR(lengthy.work, brief.work, 0.1 * brief.work);
    CHECK(lengthy.most_awake < sand_count(brief.sand) / 2);
    end_trial(brief);
    end_trial(lengthy);
}

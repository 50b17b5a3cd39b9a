/* Emitters for things that catch fire. */
#include "../../fx_rbd.h"
#include "../kit.h"

enum { THINGS = 200 };

/* All of one age, in a row along x from the middle of a hearth's cube. */
static fx_points *make_things(size_t count, float spacing, float age) {
    const fx_column positions = fx_column_of("position", FX_FLOAT32, 3),
                    ages = fx_column_of("age", FX_FLOAT32, 1);
    fx_points *things;
    CHECK_OK(fx_points_create(count, NULL, &things, &test_error));
    CHECK_OK(fx_points_add(things, &positions, &test_error));
    CHECK_OK(fx_points_add(things, &ages, &test_error));
    for (size_t i = 0; i < count; i++) {
        ((fx_vec3 *)fx_points_find(things, "position")->data)[i] =
            fx_v3(spacing * (float)i - 0.45f, 0.15f, 0.15f);
        ((float *)fx_points_find(things, "age")->data)[i] = age;
    }
    return things;
}

/* Over what one thing in full flame is to give. */
static double fuel_of(size_t count, float spacing, float age, size_t hearths) {
    static fx_emitter emitters[THINGS];
    const fx_burn burn = fx_burn_defaults();
    fx_points *things = make_things(count, spacing, age);
    size_t made;
    CHECK_OK(fx_burn_emitters(&burn, things, emitters, &made, &test_error));
    CHECK(made == hearths);
    double fuel = 0;
    for (size_t i = 0; i < made; i++) {
        CHECK_NEAR(emitters[i].region.motion.pose.position.x, spacing * (float)i - 0.45f, 1e-4);
        CHECK(emitters[i].heating > 0 && emitters[i].rate == 0);
        fuel += emitters[i].fuel_rate;
    }
    fx_points_destroy(things);
    return fuel / burn.fuel_rate;
}

TEST(burn_timing, "unit/burn/a-thing-lights-late-and-dies-down") {
    CHECK(fuel_of(1, 0, 0.7f, 0) == 0);
    CHECK_NEAR(fuel_of(1, 0, 1, 1), 0.5 * 10 / 10.5, 1e-4);
    CHECK_NEAR(fuel_of(1, 0, 2, 1), 10.0 / 11, 1e-4);
    CHECK_NEAR(fuel_of(1, 0, 3.8f, 1), 0.5 * 10 / 10.5, 1e-4);
    CHECK(fuel_of(1, 0, 5, 0) == 0 && fuel_of(0, 0, 2, 0) == 0);
}

TEST(burn_heap, "unit/burn/a-heap-wants-for-air") {
    CHECK_NEAR(fuel_of(THINGS, 0.6f, 2, THINGS), THINGS * 10.0 / 11, 0.01);
    CHECK_NEAR(fuel_of(THINGS, 0, 2, 1), THINGS * 10.0 / (THINGS + 10), 0.01);
}

TEST(burn_arguments, "unit/burn/bad-arguments-and-a-failed-allocation-are-refused") {
    fx_points *things = make_things(2, 1, 2), *undated = make_things(2, 1, NAN);
    fx_emitter emitters[2];
    size_t count = 7;
    fx_burn burn = fx_burn_defaults();
    CHECK_FAILS(fx_burn_emitters(&burn, undated, emitters, &count, &test_error), "things[0]");
    CHECK_FAILS(fx_burn_emitters(&burn, things, NULL, &count, &test_error), "emitters is NULL");
    kit_heap heap = {.refuse = 1};
    burn.host = kit_host(&heap);
    CHECK(fx_burn_emitters(&burn, things, emitters, &count, &test_error) == FX_OUT_OF_MEMORY);
    burn.duration = 0;
    CHECK_FAILS(fx_burn_emitters(&burn, things, emitters, &count, &test_error), "duration is 0");
    CHECK(count == 7);
    fx_points_destroy(things);
    fx_points_destroy(undated);
}

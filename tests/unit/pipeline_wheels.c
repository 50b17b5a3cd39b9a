/* `fx wheels`, and with it the loading of vehicles, ground and paths that `fx run` shares. */
#include "pipeline_desk.h"

enum { X, Y, Z, RADIUS, WIDTH, SPEED, SLIP_RATIO, SLIP_ANGLE, COLUMNS };

typedef struct row {
    double values[COLUMNS]; /* NaN for an empty one */
} row;

/* Reads the numbers that follow `text`, each after one separator. */
static row read_numbers(const char *text, char separator) {
    row found;
    for (int i = 0; i < COLUMNS; i++) found.values[i] = NAN;
    for (int i = 0; i < COLUMNS && *text == separator; i++) {
        const char stops[] = {separator, '\n', 0};
        size_t length = strcspn(++text, stops);
        if (length > 0 && *text != 'N') found.values[i] = strtod(text, NULL);
        text += length;
    }
    return found;
}

static row find_row(const char *csv, int frame, const char *wheel) {
    char start[64];
    snprintf(start, sizeof start, "\n%d,%s,", frame, wheel);
    const char *found = strstr(csv, start);
    if (!found) test_fail(__FILE__, __LINE__, "no row for %s at frame %d in: %.300s", wheel, frame, csv);
    return read_numbers(found + strlen(start) - 1, ',');
}

static const char *wheels(const char *arguments) {
    test_output output = desk_shell("fx wheels %s", arguments);
    if (output.status != 0) test_fail(__FILE__, __LINE__, "%s: %s", arguments, output.err);
    CHECK(strstr(output.out, "frame,wheel,x,y,z,radius,width,speed,slip_ratio,slip_angle_deg\n") ==
          output.out);
    return output.out;
}

static bool is_inside_a_phase(int frame) {
    return (frame > 1 && frame < 19) || (frame > 21 && frame < 42) || (frame > 51 && frame < 65) ||
           (frame > 74 && frame < 93) || frame > 94;
}

TEST(wheels_truth, "unit/pipeline/wheels-match-the-truth") {
    const char *csv = test_shell("'%s' wheels '%s'", test_program(), test_input("vehicles/drive.usda")).out;
    const char *truth = test_shell("cut -f 1,3-6,11,12 '%s'", test_input("vehicles/drive_truth.tsv")).out;
    double contact = 0, ratio = 0, angle = 0;
    int rows = 0;
    for (const char *line = strchr(truth, '\n'); line && line[1]; line = strchr(line + 1, '\n')) {
        char *end = NULL;
        int frame = (int)strtol(line + 1, &end, 10);
        const char name[] = {end[1], end[2], 0};
        row want = read_numbers(end + 3, '\t'), got = find_row(csv, frame, name);
        for (int i = X; i <= Z; i++) contact = fmax(contact, fabs(got.values[i] - want.values[i]));
        CHECK_NEAR(got.values[RADIUS], 55.12, 0.5);
        if (!is_inside_a_phase(frame)) continue;
        CHECK(!isnan(got.values[SLIP_RATIO]) == !isnan(want.values[3]));
        ratio = fmax(ratio, fabs(got.values[SLIP_RATIO] - want.values[3]));
        angle = fmax(angle, fabs(got.values[SLIP_ANGLE] - want.values[4]));
        rows++;
    }
    test_note("%d rows: contact within %.3f cm, slip ratio %.4f, angle %.3f degrees", rows, contact, ratio,
              angle);
    CHECK(rows > 250 && contact < 2 && ratio < 0.05 && angle < 1);
}

TEST(wheels_axes, "unit/pipeline/wheels-keep-axes-units-and-frames") {
    desk_write_car(
        "car.usda",
        (desk_car){.z_up = true, .units_per_metre = 100, .first_frame = 1001, .frame_rate = 30, .x = 1e4});
    row rear = find_row(wheels("car.usda"), 1007, "RL");
    CHECK_NEAR(rear.values[X], 1e6 + 80, 0.1);
    CHECK_NEAR(rear.values[Y], 130 - 100 * DESK_SPEED * 6 / 30, 0.1);
    CHECK_NEAR(rear.values[Z], 0, 0.5);
    CHECK_NEAR(rear.values[RADIUS], 100 * DESK_RADIUS, 0.2);
    CHECK_NEAR(rear.values[SPEED], DESK_SPEED, 0.01);
    CHECK_NEAR(rear.values[SLIP_RATIO], 2, 0.02);
    CHECK_NEAR(find_row(wheels("car.usda --set shot.frame_rate=60"), 1007, "RL").values[SPEED],
               2 * DESK_SPEED, 0.02);
}

TEST(wheels_guesses, "unit/pipeline/guesses-are-reported-and-overridden") {
    desk_write_car("car.usda", (desk_car){.units_per_metre = 100, .claimed_unit = 1});
    CHECK_HAS(desk_shell("fx wheels car.usda").err, "guessed shot.metres_per_unit: 0.01");
    CHECK_NEAR(find_row(wheels("car.usda"), 5, "FL").values[SPEED], DESK_SPEED, 0.01);
    CHECK_NEAR(find_row(wheels("car.usda --set shot.metres_per_unit=0.02"), 5, "FL").values[SPEED],
               2 * DESK_SPEED, 0.02);
    CHECK_NEAR(find_row(wheels("car.usda --set vehicle.radius=42"), 5, "FL").values[SLIP_RATIO], 0.2, 0.01);
    CHECK_NEAR(find_row(wheels("car.usda --set ground.height=-3"), 5, "FL").values[Y], -3, 0.01);
    CHECK_HAS(desk_shell("fx wheels car.usda --set vehicle.wheels=tyre2,TYRE3 | grep -c '^5,'").out, "2");
    desk_write_car("car.usda", (desk_car){.extras = DESK_MESH("barn", DESK_CUBE, "20,2,0", "4,4,4")});
    CHECK_HAS(desk_shell("fx wheels car.usda").err, "all but 1, such as /World/barn");
}

TEST(wheels_files, "unit/pipeline/vehicles-come-from-several-files") {
    desk_write_car("car.usda", (desk_car){0});
    desk_write_car("other.usda", (desk_car){.z_up = true, .units_per_metre = 100, .x = 10});
    const char *csv = wheels("car.usda --set vehicle.second.file=other.usda");
    row first = find_row(csv, 5, "1/RL"), second = find_row(csv, 5, "2/RL");
    CHECK_NEAR(fabs(second.values[X] - first.values[X]), 10, 0.01);
    CHECK_NEAR(second.values[Z], first.values[Z], 0.01);
}

TEST(wheels_path, "unit/pipeline/a-still-model-follows-a-path") {
    desk_write_car("car.usda", (desk_car){.still = true, .units_per_metre = 100});
    CHECK(isnan(find_row(wheels("car.usda"), 1, "RL").values[SLIP_RATIO]));
    desk_write("shot.ini",
               "[shot]\ninput = car.usda\n[path]\npoints = 0 0 0, 1000 0 0\nspeed = 5\nwheelspin = 5\n");
    const char *csv = wheels("shot.ini");
    row rear = find_row(csv, 25, "RL");
    CHECK_NEAR(rear.values[X], 500 - 130, 2);
    CHECK_NEAR(rear.values[SLIP_RATIO], 1, 0.02);
    CHECK(strstr(csv, "\n49,") && !strstr(csv, "\n51,"));
    desk_refused("fx wheels shot.ini --set 'path.speed=1, 2, 3'", "3 values for 2 points");
    desk_refused("fx wheels shot.ini --set path.vehicle=2", "there is no vehicle 2");
}

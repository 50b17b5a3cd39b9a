#define _POSIX_C_SOURCE 200809L
#include "world.h"

#include <string.h>
#include <strings.h>

/* Enough decimals for a hundredth of a millimetre, whatever the units. */
static int decimals_for(const assets *assets) {
    return (int)fmax(1, ceil(5 + log10(assets->metres_per_unit)));
}

/* Never "-0.000". */
static void print_number(double number, int decimals) {
    printf(",%.*f", decimals, fabs(number) < 0.5 * pow(10, -decimals) ? 0 : number);
}

static void print_row(const world *world, int frame, size_t index) {
    const fx_wheel *wheel = &world->info->wheels[index];
    fx_wheel_state state = fx_traffic_wheel(world->traffic, index, world_time(world, frame));
    fx_affine to_input = assets_local_to_input(&world->assets);
    fx_dvec3 contact = fx_affine_point(&to_input, fx_d3_from(state.contact));
    double unit = world->assets.metres_per_unit;
    const double lengths[] = {contact.x, contact.y, contact.z, wheel->radius / unit, wheel->width / unit};

    printf("%d,%s", frame, world->wheel_names[index]);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) print_number(lengths[i], decimals_for(&world->assets));
    print_number(state.speed, 4);
    if (state.has_slip) {
        print_number(state.slip_ratio, 4);
        print_number(state.slip_angle / SHOT_DEGREE, 3);
    }
    puts(state.has_slip ? "" : ",,");
}

static fx_status print_wheels(const shot *shot, fx_error *error) {
    if (!shot->has_vehicles)
        return shot_fail(error, &shot->settings->head, "preset", "under it, a shot has no vehicles");
    world world;
    fx_status status = world_load(&world, shot, 0, shot->path != NULL, error);
    if (status == FX_OK) {
        world_announce(&world);
        puts("frame,wheel,x,y,z,radius,width,speed,slip_ratio,slip_angle_deg");
        for (int frame = world.start; frame <= world.end; frame++) {
            for (size_t wheel = 0; wheel < world.info->wheel_count; wheel++) print_row(&world, frame, wheel);
        }
    }
    world_free(&world);
    return status;
}

int cmd_wheels(int argc, char **argv) {
    const char *file = "";
    cli_list sets = {0};
    const cli_option options[] = {
        OPTION_TEXT("FILE", NULL, &file, "a model or an animation; or a shot's .ini"),
        {.name = "--set",
         .placeholder = "SECTION.KEY=VALUE",
         .kind = CLI_LIST,
         .value = &sets,
         .help = "overrides a guess, as in vehicle.wheels=tyre_*; see `fx run --help`"},
    };
    const cli_command command = {.name = "wheels",
                                 .summary = "Finds the wheels of every vehicle, and prints a row of CSV for "
                                            "each wheel at each frame. The contact\n"
                                            "point, radius and width are in the file's axes and units, and "
                                            "speed in m/s. Slip is empty at rest.",
                                 .options = options,
                                 .option_count = COUNT_OF(options)};
    int exit_status = CLI_DONE;
    if (!cli_parse(&command, argc, argv, &exit_status)) return exit_status;

    const char *extension = strrchr(file, '.');
    bool is_shot = extension && strcasecmp(extension, ".ini") == 0;
    shot shot;
    fx_error error;
    fx_status status =
        shot_read(is_shot ? shot_find(file) : NULL, is_shot ? NULL : file, &sets, &shot, &error);
    if (status == FX_OK) status = print_wheels(&shot, &error);
    return cli_finish(status, &error);
}

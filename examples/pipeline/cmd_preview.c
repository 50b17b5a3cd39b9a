/* fx preview: its options. picture.h does the drawing. */
#include "moment.h"
#include "picture.h"
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool parse_size(const char *text, preview_scene *scene) {
    char *end = NULL;
    long width = strtol(text, &end, 10);
    long height = tolower((unsigned char)*end) == 'x' ? strtol(end + 1, &end, 10) : 0;
    if (*end || width < 1 || height < 1 || width > PREVIEW_SIZE_LIMIT || height > PREVIEW_SIZE_LIMIT)
        return false;
    scene->width = (int)width;
    scene->height = (int)height;
    return true;
}

static int check_request(picture_request *asked) {
    if (asked->size && !parse_size(asked->size, &asked->scene)) {
        return cli_misuse("preview", "--size is \"%s\"; write it like 960x540, each side from 1 to %d",
                          asked->size, PREVIEW_SIZE_LIMIT);
    }
    if (asked->up && (strlen(asked->up) != 1 || !strchr("yzYZ", *asked->up))) {
        return cli_misuse("preview", "--up-axis is \"%s\"; it must be y or z", asked->up);
    }
    if (!io_has_extension(asked->output, ".png")) {
        return cli_misuse("preview", "-o is \"%s\"; the picture's name must end in .png", asked->output);
    }
    return CLI_DONE;
}

static void explain_volumes(void) {
    puts("\nA volume glows by its grid \"temperature\", and is coloured by \"Cd\", \"color\" or \"colour\". "
         "With --grid,\n"
         "only the grids that you name are drawn. Temperature counts from the grid's background, and glows "
         "from\n"
         "about 500 K above it. Unless fx wrote it, one that peaks at 20 or less is taken as normalised, and "
         "scaled\n"
         "to a flame's; give --kelvin to keep one scale over a sequence.");
}

/* False if the command should end, with *exit_status. */
static bool parse_request(picture_request *asked, int argc, char **argv, int *exit_status) {
    const cli_option options[] = {
        {.name = "FILE", .kind = CLI_TEXT, .value = &asked->input, .help = MOMENT_FORMATS " or VDB"},
        {.name = "-o",
         .placeholder = "PICTURE.png",
         .kind = CLI_TEXT,
         .value = &asked->output,
         .help = "where to write the picture",
         .required = true},
        {.name = "--time",
         .placeholder = "SECONDS",
         .kind = CLI_NUMBER,
         .value = &asked->time,
         .help = MOMENT_TIME_HELP},
        {.name = "--clip",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->clip,
         .help = MOMENT_CLIP_HELP},
        {.name = "--grid",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->grid,
         .help = "which grid of a volume to draw (default: density)"},
        {.name = "--colour",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->colour,
         .help = "which grid colours it"},
        {.name = "--temperature",
         .placeholder = "NAME",
         .kind = CLI_TEXT,
         .value = &asked->temperature,
         .help = "which grid makes it glow"},
        {.name = "--kelvin",
         .placeholder = "K",
         .kind = CLI_NUMBER,
         .value = &asked->kelvin,
         .help = "for each unit of that grid (default: a guess)",
         .low = 1e-6,
         .high = 1e6},
        {.name = "--glow",
         .placeholder = "GAIN",
         .kind = CLI_NUMBER,
         .value = &asked->glow,
         .help = "how bright flames are; 0 hides them (default: 1)",
         .high = 1e6},
        {.name = "--size",
         .placeholder = "WxH",
         .kind = CLI_TEXT,
         .value = &asked->size,
         .help = "pixels (default: 960x540)"},
        {.name = "--up-axis",
         .placeholder = "AXIS",
         .kind = CLI_TEXT,
         .value = &asked->up,
         .help = "y or z (default: what the file says, or y)"},
        {.name = "--turn",
         .placeholder = "DEGREES",
         .kind = CLI_NUMBER,
         .value = &asked->turn,
         .help = "walks the camera round it",
         .low = -360,
         .high = 360},
        {.name = "--threads",
         .placeholder = "N",
         .kind = CLI_INTEGER,
         .value = &asked->scene.host.threads.count,
         .help = CLI_THREADS_HELP,
         .low = 1,
         .high = FX_THREAD_LIMIT},
    };
    const cli_command command = {"preview",
                                 "Draws a model, a set of points or a volume, framed and lit automatically.",
                                 options, COUNT_OF(options), explain_volumes};
    return cli_parse(&command, argc, argv, exit_status);
}

int cmd_preview(int argc, char **argv) {
    picture_request asked = {
        .input = "", .output = "", .time = NAN, .kelvin = NAN, .glow = 1, .scene = preview_scene_defaults()};
    int exit_status = CLI_DONE;
    if (!parse_request(&asked, argc, argv, &exit_status)) return exit_status;
    exit_status = check_request(&asked);
    if (exit_status != CLI_DONE) return exit_status;
    fx_error error;
    fx_status status = io_has_extension(asked.input, ".vdb") ? picture_of_volume(&asked, &error)
                                                             : picture_of_geometry(&asked, &error);
    return cli_finish(status, &error);
}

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
        OPTION_TEXT("FILE", NULL, &asked->input, MOMENT_FORMATS " or VDB"),
        {.name = "-o",
         .placeholder = "PICTURE.png",
         .kind = CLI_TEXT,
         .value = &asked->output,
         .help = "where to write the picture",
         .required = true},
        OPTION_NUMBER("--time", "SECONDS", &asked->time, 0, 0, MOMENT_TIME_HELP),
        OPTION_TEXT("--clip", "NAME", &asked->clip, MOMENT_CLIP_HELP),
        OPTION_TEXT("--grid", "NAME", &asked->grid, "which grid of a volume to draw (default: density)"),
        OPTION_TEXT("--colour", "NAME", &asked->colour, "which grid colours it"),
        OPTION_TEXT("--temperature", "NAME", &asked->temperature, "which grid makes it glow"),
        OPTION_NUMBER("--kelvin", "K", &asked->kelvin, 1e-6, 1e6,
                      "for each unit of that grid (default: a guess)"),
        OPTION_NUMBER("--glow", "GAIN", &asked->glow, 0, 1e6,
                      "how bright flames are; 0 hides them (default: 1)"),
        OPTION_TEXT("--size", "WxH", &asked->size, "pixels (default: 960x540)"),
        OPTION_TEXT("--up-axis", "AXIS", &asked->up, "y or z (default: what the file says, or y)"),
        OPTION_NUMBER("--turn", "DEGREES", &asked->turn, -360, 360, "walks the camera round it"),
        OPTION_THREADS(&asked->scene.host.threads.count),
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

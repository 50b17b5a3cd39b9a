#define _POSIX_C_SOURCE 200809L
#include "cli.h"

#include "pattern.h"
#include "pool.h"
#include "surface_frames.h"
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SMALL 1e-12 /* the range of a length or a speed, in any unit */
#define LARGE 1e12

/* ==== Options ========================================================================================= */

/* Options that are text until they have been checked. */
typedef struct typed_options {
    const char *range, *up_axis;
} typed_options;

static void more_help(void) {
    puts("\nLengths and speeds are in the particles' own units. --velocity, --radii and --id also take "
         "`none`.\n"
         "Helpers, foam and colliders may be sequences too. Run again, it skips the frames that are up to "
         "date.");
}

static bool parse(int argc, char **argv, surface_options *asked, typed_options *typed, int *status) {
    /* clang-format off */
    const cli_option options[] = {
        OPTION_TEXT("INPUT", NULL, &asked->input, "PLY, CSV, XYZ, VTK, bgeo, bgeo.sc or USD points: a file, or name.####.ext"),
        {.name = "-o", .placeholder = "OUTPUT", .kind = CLI_TEXT, .value = &asked->output, .required = true,
         .help = "a .ply, .obj, .usda or .vdb: a file, or name.####.ext"},
        OPTION_TEXT("--range", "FIRST:LAST", &typed->range, "of frames, or one frame's number; either end may be left out (default: all)"),
        OPTION_NUMBER("--radius", "R", &asked->radius, SMALL, LARGE, "of every particle (default: their own, or else fitted)"),
        OPTION_NUMBER("--radius-scale", "X", &asked->look.scale, 1e-3, 1e3, "multiplies the radii (default: 1)"),
        OPTION_NUMBER("--cell-size", "SIZE", &asked->cell_size, SMALL, LARGE, "about the length of an edge (default: fitted)"),
        OPTION_NUMBER("--influence", "RADII", &asked->look.influence, 1.05, 16, "how far a particle counts; more is smoother (default: fitted)"),
        OPTION_NUMBER("--smoothing", "RADII", &asked->look.smoothing, 0, 100, "evens out bumps, and loses smaller drops (default: 0.7)"),
        OPTION_NUMBER("--min-size", "SIZE", &asked->min_size, 0, LARGE, "leaves out drops and bubbles that are smaller across (default: 0)"),
        OPTION_FLAG("--no-blob-fix", &asked->keep_blobs, "is faster, but leaves false blobs in hollows and between drops"),
        OPTION_INTEGER("--window", &asked->window, 0, FX_SURFACE_WINDOW_LIMIT, "frames on each side to blend, against flicker (default: 1)"),
        OPTION_NUMBER("--time-step", "SECONDS", &asked->time_step, 1e-9, 1e6, "from one stored frame to the next"),
        OPTION_NUMBER("--frame-rate", "RATE", &asked->frame_rate, 1e-6, 1e9, "or frame numbers a second (default: the file's, or 24)"),
        OPTION_NUMBER("--fast-speed", "SPEED", &asked->fast_speed, SMALL, LARGE, "faster particles have settings of their own (default: none do)"),
        OPTION_NUMBER("--slow-speed", "SPEED", &asked->slow_speed, 0, LARGE, "they begin to pass over from this one (default: half of that)"),
        OPTION_NUMBER("--fast-scale", "X", &asked->fast.scale, 1e-3, 1e3, "multiplies their radii (default: 0.8 of --radius-scale)"),
        OPTION_NUMBER("--fast-influence", "RADII", &asked->fast.influence, 1.05, 16, "their influence (default: fitted)"),
        OPTION_NUMBER("--fast-smoothing", "RADII", &asked->fast.smoothing, 0, 100, "their smoothing (default: 0)"),
        OPTION_TEXT("--velocity", "NAME", &asked->names.velocity, "the attribute that holds it, or three as X,Y,Z"),
        OPTION_TEXT("--radii", "NAME", &asked->names.radius, "the attribute that holds each particle's radius"),
        OPTION_TEXT("--id", "NAME", &asked->names.id, "the attribute that holds its id"),
        OPTION_TEXT("--carry", "A,B", &asked->names.carry, "attributes for the vertices, with * and ?, or none (default: all)"),
        OPTION_TEXT("--linear", "A,B", &asked->names.linear, "those that are coordinates, to fit and not average (default: rest,uv)"),
        OPTION_TEXT("--helpers", "FILE", &asked->helpers, "other particles to take attributes from, and to follow below"),
        OPTION_NUMBER("--helper-reach", "R", &asked->helper_reach, SMALL, LARGE, "how far one counts (default: fitted)"),
        OPTION_FLAG("--rest", &asked->rest, "adds \"rest\": where the material was at first, or at its birth"),
        OPTION_INTEGER("--rest-frame", &asked->rest_frame, -999999999, 999999999, "likewise, at this frame"),
        OPTION_NUMBER("--texture", "SIZE", &asked->texture_size, SMALL, LARGE, "projects \"uv\" from above, this wide, to follow the flow"),
        OPTION_INTEGER("--texture-every", &asked->texture_every, 1, 1000000, "frames between its keys, which cross-fade (default: 24)"),
        OPTION_NUMBER("--texture-depth", "D", &asked->texture_depth, SMALL, LARGE, "of the layer that it reaches (default: three spacings)"),
        OPTION_TEXT("--foam", "FILE", &asked->foam, "particles whose number in a cubic unit becomes \"foam\""),
        OPTION_NUMBER("--foam-reach", "R", &asked->foam_reach, SMALL, LARGE, "how far one counts (default: four radii)"),
        {.name = "--collider", .placeholder = "FILE", .kind = CLI_LIST, .value = &asked->colliders,
         .help = "a mesh, still or animated, whose inside is trimmed away"},
        OPTION_TEXT("--parts", "A,B", &asked->parts, "which of the colliders' meshes, by path (default: all)"),
        OPTION_TEXT("--ground", "FILE", &asked->ground, "a mesh below which all is trimmed away"),
        OPTION_NUMBER("--thickness", "D", &asked->thickness, 0, LARGE, "added round colliders and ground (default: 0)"),
        OPTION_TEXT("--up-axis", "AXIS", &typed->up_axis, "y or z (default: what the file says, or y)"),
        OPTION_NUMBER("--metres-per-unit", "M", &asked->metres_per_unit, SMALL, LARGE, "the size of one of the file's units (default: what it says, or 1)"),
        OPTION_THREADS(&asked->host.threads.count),
    };
    /* clang-format on */
    const cli_command command = {
        .name = "surface",
        .summary =
            "Makes a closed surface round particles, which carries their attributes and does not flicker.",
        .options = options,
        .option_count = COUNT_OF(options),
        .more_help = more_help};
    return cli_parse(&command, argc, argv, status);
}

/* Moves past a frame's number, if there is one. */
static const char *read_frame(const char *text, int *frame) {
    char *end = NULL;
    const long number = strtol(text, &end, 10);
    if (end == text || number <= INT_MIN || number >= INT_MAX) return text;
    *frame = (int)number;
    return end;
}

static int read_typed(const typed_options *typed, surface_options *asked) {
    if (typed->up_axis) {
        asked->up_axis = strcasecmp(typed->up_axis, "y") == 0   ? 1
                         : strcasecmp(typed->up_axis, "z") == 0 ? 2
                                                                : 0;
        if (!asked->up_axis)
            return cli_misuse("surface", "--up-axis is \"%s\"; it must be y or z", typed->up_axis);
    }
    if (!typed->range) return CLI_DONE;
    const char *rest = read_frame(typed->range, &asked->first_frame);
    if (!*rest) asked->last_frame = asked->first_frame;
    if (*rest == ':' || *rest == '-') rest = read_frame(rest + 1, &asked->last_frame);
    if (!*rest && asked->first_frame <= asked->last_frame) return CLI_DONE;
    return cli_misuse("surface", "--range is \"%s\"; it must be like 10:20, 10:, :20 or 10", typed->range);
}

static void respell_sequences(surface_options *asked) {
    const char **const paths[] = {&asked->input, &asked->output, &asked->helpers, &asked->foam,
                                  &asked->ground};
    for (size_t i = 0; i < COUNT_OF(paths); i++) *paths[i] = sequence_respell(*paths[i]);
    for (size_t i = 0; i < asked->colliders.count; i++)
        asked->colliders.items[i] = sequence_respell(asked->colliders.items[i]);
}

/* An option that would do nothing is refused, rather than ignored. */
static int check_company(const surface_options *asked) {
    const bool splits = asked->fast_speed > 0, textured = asked->texture_size > 0;
    const struct {
        bool given, allowed;
        const char *complaint;
    } rules[] = {
        {asked->slow_speed >= 0, splits, "--slow-speed needs --fast-speed"},
        {asked->fast.scale > 0, splits, "--fast-scale needs --fast-speed"},
        {asked->fast.influence > 0, splits, "--fast-influence needs --fast-speed"},
        {asked->fast.smoothing >= 0, splits, "--fast-smoothing needs --fast-speed"},
        {splits, asked->slow_speed < 0.99 * asked->fast_speed, "--slow-speed must be below --fast-speed"},
        {asked->helper_reach > 0, asked->helpers != NULL, "--helper-reach needs --helpers"},
        {asked->foam_reach > 0, asked->foam != NULL, "--foam-reach needs --foam"},
        {asked->texture_every > 0, textured, "--texture-every needs --texture"},
        {asked->texture_depth > 0, textured, "--texture-depth needs --texture"},
        {asked->parts != NULL, asked->colliders.count > 0, "--parts needs --collider"},
        {asked->thickness > 0, asked->colliders.count || asked->ground,
         "--thickness needs --collider or --ground"},
        {asked->time_step > 0, asked->frame_rate == 0, "--time-step and --frame-rate say the same; give one"},
        {asked->radius > 0, !asked->names.radius || strcmp(asked->names.radius, "none") == 0,
         "--radius takes the place of --radii; to scale those, give --radius-scale"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].given && !rules[i].allowed) return cli_misuse("surface", "%s", rules[i].complaint);
    }
    if (output_format(asked->output) != FORMAT_UNKNOWN) return CLI_DONE;
    return cli_misuse("surface", "-o is %s; it must end in .ply, .obj, .usda or .vdb", asked->output);
}

/* These follow from other options, or were left unset so that check_company could tell if they were given. */
static void fill_defaults(surface_options *asked, const fx_surface_desc *usual) {
    if (asked->slow_speed < 0) asked->slow_speed = asked->fast_speed / 2;
    if (asked->fast.scale == 0) asked->fast.scale = (double)usual->fast.scale * asked->look.scale;
    if (asked->fast.smoothing < 0) asked->fast.smoothing = (double)usual->fast.smoothing;
    if (asked->texture_every == 0) asked->texture_every = 24;
    asked->rest = asked->rest || asked->rest_frame != INT_MIN;
    asked->names.replaced = pool_text("%s%s%s", asked->rest ? "rest," : "", asked->foam ? "foam," : "",
                                      asked->texture_size > 0 ? "uv,uv_next,uv_weights" : "");
}

/* ==== The steps ======================================================================================= */

static fx_status check_carried(const surface_job *job, fx_error *error) {
    const feed *particles = &job->particles, *helpers = &job->tags.helpers;
    const char *patterns = particles->names.carry;
    if (!patterns || strcmp(patterns, "none") == 0 || job->plan.empty) return FX_OK;
    for (const char *pattern; (pattern = pattern_next(&patterns));) {
        if (feed_matches(particles, pattern) || (helpers->path && feed_matches(helpers, pattern)) ||
            (job->plan.moves && pattern_matches(pattern, "velocity")))
            continue;
        return io_fail(error, FX_INVALID, "%s: --carry %.100s matches no attribute; it has %s",
                       feed_place(particles, particles->sample), pattern, particles->attributes);
    }
    return FX_OK;
}

static fx_status protect_inputs(const surface_job *job, fx_error *error) {
    const feed *const feeds[] = {&job->particles, &job->tags.helpers, &job->tags.foam};
    fx_status status = FX_OK;
    for (size_t i = 0; i < COUNT_OF(feeds) && status == FX_OK; i++)
        status = output_protect(&job->output, &feeds[i]->source.files, error);
    for (size_t i = 0; i < job->solids.count && status == FX_OK; i++)
        status = output_protect(&job->output, &job->solids.items[i].file.scene.files, error);
    return status;
}

static fx_status work(surface_job *job, const surface_options *asked, fx_error *error) {
    fx_status status = plan_make(asked, &job->particles, &job->plan, error);
    if (status == FX_OK) status = tags_open(&job->tags, &job->plan, &job->particles, error);
    if (status == FX_OK) status = check_carried(job, error);
    if (status == FX_OK) status = solids_load(&job->solids, &job->plan, error);
    if (status == FX_OK) status = protect_inputs(job, error);
    return status == FX_OK ? frames_update(job, error) : status;
}

/* Whether a USD file is a sequence shows only once it is open, so that usage is checked late. */
static int run(const surface_options *asked) {
    surface_job job = {0};
    fx_error error;
    bool misuse = false;
    fx_status status = feed_open(&job.particles, asked->input, &asked->names, NULL, &error);
    if (status == FX_OK) status = output_name(&job.output, asked, &job.particles, &misuse, &error);
    if (status == FX_OK && !misuse) status = work(&job, asked, &error);
    const bool numbered = job.output.sequence.numbered;
    output_free(&job.output);
    solids_free(&job.solids);
    tags_close(&job.tags);
    feed_close(&job.particles);
    if (!misuse) return cli_finish(status, &error);
    return cli_misuse("surface",
                      "%s is a sequence, but %s is one file; write #### for the frame number in both",
                      numbered ? asked->output : asked->input, numbered ? asked->input : asked->output);
}

int cmd_surface(int argc, char **argv) {
    const fx_surface_desc usual = fx_surface_defaults();
    surface_options asked = {.input = "",
                             .output = "",
                             .first_frame = INT_MIN,
                             .last_frame = INT_MAX,
                             .names.linear = "rest,uv",
                             .look = {(double)usual.look.scale, 0, (double)usual.look.smoothing},
                             .fast.smoothing = -1,
                             .slow_speed = -1,
                             .window = usual.window,
                             .rest_frame = INT_MIN};
    typed_options typed = {NULL, NULL};
    int exit_status = CLI_DONE;
    if (!parse(argc, argv, &asked, &typed, &exit_status)) return exit_status;
    respell_sequences(&asked);
    exit_status = read_typed(&typed, &asked);
    if (exit_status == CLI_DONE) exit_status = check_company(&asked);
    if (exit_status != CLI_DONE) return exit_status;
    fill_defaults(&asked, &usual);
    return run(&asked);
}

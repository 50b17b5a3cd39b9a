#include "pool.h"
#include "run.h"
#include <string.h>

size_t run_options(run_request *request, cli_option *options) {
    const cli_option all[] = {
        OPTION_TEXT("SHOT.ini", NULL, &request->shot,
                    "yours, or one that comes with fx, such as dust.ini; its keys are below"),
        OPTION_TEXT("-o", "DIR", &request->folder, "where the results go (default: out/SHOT)"),
        OPTION_TEXT("--input", "FILE", &request->input,
                    "replaces the main asset, and the shot fits itself to it"),
        OPTION_INTEGER("--frames", &request->frames, 1, 1e9, "stops after the first N frames"),
        {.name = "--set",
         .placeholder = "SECTION.KEY=VALUE",
         .kind = CLI_LIST,
         .value = &request->sets,
         .help = "overrides a key of the shot"},
        OPTION_TEXT("--cluster", "ID", &request->cluster, "runs one cluster, in a shot that has them"),
        OPTION_THREADS(&request->threads),
        OPTION_FLAG("--overwrite", &request->overwrite,
                    "starts afresh, even in a folder that holds another shot's results"),
    };
    memcpy(options, all, sizeof all);
    return COUNT_OF(all);
}

/* NULL if the options agree. */
static const char *find_misuse(const run_request *request) {
    if (!request->stage) return NULL;
    if (!run_asks_for(request, "shared") && !run_asks_for(request, "join"))
        return pool_text("--stage is \"%.60s\"; it must be shared or join", request->stage);
    if (request->cluster) return "give --stage or --cluster, not both";
    if (run_asks_for(request, "join") && request->overwrite)
        return "--overwrite would discard the clusters that --stage join is to join";
    return NULL;
}

int cmd_run(int argc, char **argv) {
    run_request request = {.shot = ""};
    cli_option options[CLI_OPTION_LIMIT];
    size_t count = run_options(&request, options);
    options[count++] =
        (cli_option){.name = "--stage",
                     .placeholder = "shared|join",
                     .kind = CLI_TEXT,
                     .value = &request.stage,
                     .help = "makes only what all clusters need, or only what comes after them"};
    const cli_command command = {.name = "run",
                                 .summary = "Simulates a shot, and writes its caches, pictures, shot.usda, "
                                            "report.json and index.html. Run again,\n"
                                            "it does only what is missing or what an edit has made stale.",
                                 .options = options,
                                 .option_count = count,
                                 .more_help = shot_print_keys};
    int exit_status = CLI_DONE;
    if (!cli_parse(&command, argc, argv, &exit_status)) return exit_status;
    if (find_misuse(&request)) return cli_misuse("run", "%s", find_misuse(&request));

    shot shot;
    fx_error error;
    request.shot = shot_find(request.shot);
    fx_status status = shot_read(request.shot, request.input, &request.sets, &shot, &error);
    if (status == FX_OK) status = run_shot(&request, &shot, &error);
    return cli_finish(status, &error);
}

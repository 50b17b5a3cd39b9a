/* The fx program. It reads files, calls the headers and writes files; each command has a file of its own. */
#define _XOPEN_SOURCE 700
#include "cli.h"

#include "pool.h"
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", cmd_run, "simulate a shot, and write its caches, pictures and report"},
    {"farm", cmd_farm, "write a shot as jobs for a render farm, and submit them to Slurm"},
    {"surface", cmd_surface, "mesh a file or a sequence of particles, with their attributes"},
    {"sweeten", cmd_sweeten, "add fine detail to the VDB cache of a finished gas simulation"},
    {"wheels", cmd_wheels, "find a vehicle's wheels, and print their contact and slip as CSV"},
    {"info", cmd_info, "print what a geometry or volume file holds, as JSON"},
    {"preview", cmd_preview, "render a picture of a geometry or volume file"},
};

static void print_help(FILE *file) {
    fputs("Usage: fx COMMAND [ARGUMENTS]\n\nFilm effects from your own animation.\n\n", file);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        fprintf(file, "  %-10s %s\n", commands[i].name, commands[i].summary);
    }
    fputs("\n`fx COMMAND --help` tells more, and `fx --version` the release.\n"
          "Exit status: 0 done, 1 bad input or a failed write, 2 wrong usage.\n",
          file);
}

int main(int argc, char **argv) {
    /* A write past `ulimit -f` then fails like one to a full disk, and is reported like one. */
    signal(SIGXFSZ, SIG_IGN);
    atexit(pool_free);
    if (argc < 2) {
        print_help(stderr);
        return CLI_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return cli_finish(FX_OK, NULL);
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("fx %d.%d.%d\n", FX_HEADERS_VERSION / 10000, FX_HEADERS_VERSION / 100 % 100,
               FX_HEADERS_VERSION % 100);
        return cli_finish(FX_OK, NULL);
    }
    cli_suggestion nearest = {.typed = argv[1]};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(argv[1], commands[i].name) == 0) return commands[i].run(argc - 1, argv + 1);
        cli_offer(&nearest, commands[i].name);
    }
    return cli_misuse("", "unknown command \"%s\"; the nearest is \"%s\"", argv[1], nearest.best);
}

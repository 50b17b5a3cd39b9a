/* cli.h - what every command of fx shares: options, --help, messages, exit statuses and progress.

Messages and progress go to stderr, so that stdout holds only a command's JSON or CSV. */

#ifndef CLI_H_INCLUDED
#define CLI_H_INCLUDED

#include "../io/io_scene.h"

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Exit statuses. */
enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_USAGE = 2 };

/* Each returns its exit status. argv[0] is the command's name. */
int cmd_run(int argc, char **argv);
int cmd_farm(int argc, char **argv);
int cmd_surface(int argc, char **argv);
int cmd_sweeten(int argc, char **argv);
int cmd_wheels(int argc, char **argv);
int cmd_info(int argc, char **argv);
int cmd_preview(int argc, char **argv);

/* ==== Options ========================================================================================= */

#define CLI_LIST_LIMIT 256
#define CLI_OPTION_LIMIT 64

typedef struct cli_list {
    const char *items[CLI_LIST_LIMIT];
    size_t count;
} cli_list;

/* What an option's `value` points to. */
typedef enum cli_kind {
    CLI_FLAG,    /* bool; the option takes no value */
    CLI_TEXT,    /* const char *, into argv */
    CLI_INTEGER, /* int */
    CLI_NUMBER,  /* double, finite */
    CLI_LIST     /* cli_list; the option may be repeated */
} cli_kind;

/* Write these with designated initialisers. An option that is not given leaves its value alone. */
typedef struct cli_option {
    const char *name;        /* "--time" or "-o"; one without a dash, like "FILE", is a required argument */
    const char *placeholder; /* "SECONDS" */
    void *value;
    const char *help;
    double low, high; /* the range of a number; both 0 for any */
    cli_kind kind;
    bool required;
} cli_option;

/* The usual ones, for a table. */
#define OPTION_TEXT(option, word, place, words)                                                              \
    { .name = (option), .placeholder = (word), .kind = CLI_TEXT, .value = (place), .help = (words) }
#define OPTION_RANGED(option, word, type, place, least, most, words)                                         \
    {                                                                                                        \
        .name = (option), .placeholder = (word), .kind = (type), .value = (place), .low = (least),           \
        .high = (most), .help = (words)                                                                      \
    }
#define OPTION_NUMBER(option, word, place, least, most, words)                                               \
    OPTION_RANGED(option, word, CLI_NUMBER, place, least, most, words)
#define OPTION_INTEGER(option, place, least, most, words)                                                    \
    OPTION_RANGED(option, "N", CLI_INTEGER, place, least, most, words)
#define OPTION_FLAG(option, place, words)                                                                    \
    { .name = (option), .kind = CLI_FLAG, .value = (place), .help = (words) }

#define OPTION_THREADS(place)                                                                                \
    OPTION_INTEGER("--threads", place, 1, FX_THREAD_LIMIT,                                                   \
                   "results do not depend on it (default: one a core)")

typedef struct cli_command {
    const char *name;    /* "info" */
    const char *summary; /* a few lines for --help */
    const cli_option *options;
    size_t option_count;
    void (*more_help)(void); /* optional: prints after the options */
} cli_command;

/* True if the command should go on. Otherwise it has printed the help or what was wrong, and the command
   returns *status. */
bool cli_parse(const cli_command *command, int argc, char **argv, int *status);

/* ==== Messages ======================================================================================== */

/* Each prints one line, with control characters made harmless. */
void cli_note(const char *format, ...) IO_PRINTF(1, 2);
void cli_warn(const char *format, ...) IO_PRINTF(1, 2);
void cli_warn_all(const io_names *warnings);
/* Returns CLI_USAGE. */
int cli_misuse(const char *command, const char *format, ...) IO_PRINTF(2, 3);
/* A command's exit status: prints the error unless `status` is FX_OK, and checks that stdout was written. */
int cli_finish(fx_status status, const fx_error *error);

/* Finds the known name that is nearest to a mistyped one: start with {typed}, and offer each in turn. */
typedef struct cli_suggestion {
    const char *typed;
    char best[128];
    size_t distance; /* edits from `typed` to `best` */
} cli_suggestion;

void cli_offer(cli_suggestion *suggestion, const char *known);

/* ==== Progress ======================================================================================== */

/* Seconds from some fixed moment. */
double cli_clock(void);

/* Bytes: the most that this process has held. */
double cli_memory(void);

/* On a terminal, one line that is drawn over; in a log, a line every ten seconds. Quick work shows none. */
typedef struct cli_progress {
    const char *label;     /* borrowed */
    double started, shown; /* s, by cli_clock */
} cli_progress;

cli_progress cli_progress_begin(const char *label);
/* `fraction`, 0 to 1, is the share of the time that has gone, as well as the caller can tell. */
void cli_progress_update(cli_progress *progress, double fraction, const char *detail);
void cli_progress_end(void);

#endif

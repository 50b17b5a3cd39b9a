#define _POSIX_C_SOURCE 200809L
#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* ==== Messages ======================================================================================== */

static bool progress_is_drawn; /* the terminal's last line holds it, with no newline */

static void print_line(const char *prefix, const char *format, va_list values) {
    char text[2 * IO_PATH_SIZE];
    vsnprintf(text, sizeof text, format, values);
    for (char *c = text; *c; c++) {
        if (iscntrl((unsigned char)*c)) *c = '?';
    }
    flockfile(stderr); /* clusters speak from several threads */
    cli_progress_end();
    fprintf(stderr, "%s%s\n", prefix, text);
    funlockfile(stderr);
}

void cli_note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line("", format, values);
    va_end(values);
}

void cli_warn(const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line("fx: warning: ", format, values);
    va_end(values);
}

void cli_warn_all(const io_names *warnings) {
    for (size_t i = 0; i < warnings->count; i++) cli_warn("%s", warnings->items[i]);
}

int cli_misuse(const char *command, const char *format, ...) {
    va_list values;
    va_start(values, format);
    print_line("fx: error: ", format, values);
    va_end(values);
    cli_note("See `fx %s%s--help`.", command, *command ? " " : "");
    return CLI_USAGE;
}

int cli_finish(fx_status status, const fx_error *error) {
    if (status != FX_OK) {
        cli_note("fx: error: %s", error->text);
        return CLI_FAILED;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_note("fx: error: cannot write to standard output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return CLI_DONE;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Levenshtein's distance between their beginnings, without regard to letter case. */
static size_t edit_distance(const char *typed, const char *known) {
    size_t row[128];
    size_t length = smaller(strlen(known), COUNT_OF(row) - 1);
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (; *typed && row[0] < COUNT_OF(row); typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            bool differs = tolower((unsigned char)*typed) != tolower((unsigned char)known[j - 1]);
            size_t edits = smaller(diagonal + differs, smaller(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = edits;
        }
    }
    return row[length];
}

void cli_offer(cli_suggestion *suggestion, const char *known) {
    size_t distance = edit_distance(suggestion->typed, known);
    if (suggestion->best[0] && distance >= suggestion->distance) return;
    snprintf(suggestion->best, sizeof suggestion->best, "%s", known);
    suggestion->distance = distance;
}

/* ==== Options ========================================================================================= */

static bool is_argument(const cli_option *option) {
    return option->name[0] != '-';
}

static void spell_option(const cli_option *option, char *text, size_t size) {
    const char *placeholder = option->placeholder ? option->placeholder : "";
    snprintf(text, size, "%s%s%s", option->name, *placeholder ? " " : "", placeholder);
}

static void print_help(const cli_command *command) {
    char text[128];
    const bool brief = command->option_count > 16; /* too many for one line */
    printf("Usage: fx %s", command->name);
    for (size_t i = 0; i < command->option_count; i++) {
        const cli_option *option = &command->options[i];
        if (brief && !is_argument(option) && !option->required) continue;
        spell_option(option, text, sizeof text);
        printf(is_argument(option) || option->required ? " %s" : " [%s]", text);
        if (option->kind == CLI_LIST) printf("...");
    }
    printf("%s\n\n%s\n\n", brief ? " [OPTIONS]" : "", command->summary);
    for (size_t i = 0; i < command->option_count; i++) {
        spell_option(&command->options[i], text, sizeof text);
        printf("  %-24s %s\n", text, command->options[i].help);
    }
    if (command->more_help) command->more_help();
}

static int store_number(const cli_command *command, const cli_option *option, const char *text) {
    char *end = NULL;
    double number = strtod(text, &end);
    bool whole = option->kind == CLI_INTEGER;
    if (end == text || *end || !isfinite(number) ||
        (whole && (number != floor(number) || fabs(number) > INT_MAX))) {
        return cli_misuse(command->name, "%s needs a %snumber, not \"%s\"", option->name,
                          whole ? "whole " : "", text);
    }
    if (option->low < option->high && (number < option->low || number > option->high)) {
        return cli_misuse(command->name, "%s is %s; it must be from %.10g to %.10g", option->name, text,
                          option->low, option->high);
    }
    if (whole) {
        *(int *)option->value = (int)number;
    } else {
        *(double *)option->value = number;
    }
    return CLI_DONE;
}

static int store(const cli_command *command, const cli_option *option, const char *text) {
    if (option->kind == CLI_FLAG) {
        if (text) return cli_misuse(command->name, "%s takes no value", option->name);
        *(bool *)option->value = true;
    } else if (!text || !*text) {
        return cli_misuse(command->name, "%s needs a value", option->name);
    } else if (option->kind == CLI_LIST) {
        cli_list *list = option->value;
        if (list->count == CLI_LIST_LIMIT) {
            return cli_misuse(command->name, "%s is given over %d times", option->name, CLI_LIST_LIMIT);
        }
        list->items[list->count++] = text;
    } else if (option->kind == CLI_TEXT) {
        *(const char **)option->value = text;
    } else {
        return store_number(command, option, text);
    }
    return CLI_DONE;
}

typedef struct parser {
    const cli_command *command;
    char **next, **end; /* the words that are left */
    bool given[CLI_OPTION_LIMIT];
} parser;

static int take_argument(parser *p, const char *word) {
    for (size_t i = 0; i < p->command->option_count; i++) {
        if (!is_argument(&p->command->options[i]) || p->given[i]) continue;
        p->given[i] = true;
        return store(p->command, &p->command->options[i], word);
    }
    return cli_misuse(p->command->name, "\"%s\" is one argument too many", word);
}

/* "--name value" or "--name=value". */
static int take_option(parser *p, const char *word) {
    size_t length = strcspn(word, "=");
    cli_suggestion nearest = {.typed = word};
    cli_offer(&nearest, "--help");
    for (size_t i = 0; i < p->command->option_count; i++) {
        const cli_option *option = &p->command->options[i];
        if (!is_argument(option)) cli_offer(&nearest, option->name);
        if (strlen(option->name) != length || strncmp(option->name, word, length) != 0) continue;
        const char *value = word[length] ? word + length + 1 : NULL;
        if (!value && option->kind != CLI_FLAG && p->next < p->end) value = *p->next++;
        p->given[i] = true;
        return store(p->command, option, value);
    }
    return cli_misuse(p->command->name, "unknown option %s; the nearest is %s", word, nearest.best);
}

static int check_required(const parser *p) {
    for (size_t i = 0; i < p->command->option_count; i++) {
        const cli_option *option = &p->command->options[i];
        if (p->given[i] || !(is_argument(option) || option->required)) continue;
        return cli_misuse(p->command->name, "%s is missing", option->name);
    }
    return CLI_DONE;
}

bool cli_parse(const cli_command *command, int argc, char **argv, int *status) {
    parser p = {.command = command, .next = argv + 1, .end = argv + argc};
    bool only_arguments = false;
    *status = CLI_DONE;
    while (p.next < p.end && *status == CLI_DONE) {
        const char *word = *p.next++;
        if (only_arguments || word[0] != '-') {
            *status = take_argument(&p, word);
        } else if (strcmp(word, "--") == 0) {
            only_arguments = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            print_help(command);
            *status = cli_finish(FX_OK, NULL);
            return false;
        } else {
            *status = take_option(&p, word);
        }
    }
    if (*status == CLI_DONE) *status = check_required(&p);
    return *status == CLI_DONE;
}

/* ==== Progress ======================================================================================== */

double cli_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double cli_memory(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
    return (double)usage.ru_maxrss;
#else
    return 1024 * (double)usage.ru_maxrss;
#endif
}

cli_progress cli_progress_begin(const char *label) {
    double now = cli_clock();
    return (cli_progress){.label = label, .started = now, .shown = now};
}

void cli_progress_update(cli_progress *progress, double fraction, const char *detail) {
    bool terminal = isatty(STDERR_FILENO);
    double now = cli_clock();
    if (now - progress->shown < (terminal ? 0.25 : 10) || !(fraction > 0)) return;
    progress->shown = now;
    double left = ceil((now - progress->started) * (1 - fmin(fraction, 1)) / fraction);
    flockfile(stderr);
    cli_progress_end();
    fprintf(stderr, "%s: %s, %.0f%%, about %.0f:%02.0f left%s", progress->label, detail, 100 * fraction,
            floor(left / 60), fmod(left, 60), terminal ? "" : "\n");
    progress_is_drawn = terminal;
    funlockfile(stderr);
}

void cli_progress_end(void) {
    flockfile(stderr);
    if (progress_is_drawn) fputs("\r\033[K", stderr);
    progress_is_drawn = false;
    funlockfile(stderr);
}

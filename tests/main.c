/* Runs the tests whose names start with a prefix: tests [PREFIX] */
#define _POSIX_C_SOURCE 200809L
#include "test.h"

#include "../examples/io/io_base.h"
#include <setjmp.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <time.h>

enum { PASSED, FAILED, SKIPPED };
enum { TEST_LIMIT = 4096, TEXT_LIMIT = 65536 };

typedef struct test_case {
    const char *name;
    void (*function)(void);
} test_case;

fx_error test_error;
static test_case tests[TEST_LIMIT];
static size_t test_count;
static jmp_buf test_end;
static char *texts[TEXT_LIMIT]; /* freed when the running test ends */
static size_t text_count;
static char folder[IO_PATH_SIZE]; /* the running test's scratch, or empty */
static const char *runner;

void test_register(const char *name, void (*function)(void)) {
    if (test_count == TEST_LIMIT) abort();
    tests[test_count++] = (test_case){name, function};
}

void test_fail(const char *file, int line, const char *format, ...) {
    va_list values;
    va_start(values, format);
    printf("    %s:%d: ", file, line);
    vprintf(format, values);
    va_end(values);
    putchar('\n');
    longjmp(test_end, FAILED);
}

void test_skip(const char *why) {
    test_note("%s", why);
    longjmp(test_end, SKIPPED);
}

void test_note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    printf("    ");
    vprintf(format, values);
    va_end(values);
    putchar('\n');
}

void test_near(const char *file, int line, const char *what, double value, double expected,
               double tolerance) {
    if (fabs(value - expected) <= tolerance) return;
    test_fail(file, line, "%s is %.9g, not within %g of %.9g", what, value, tolerance, expected);
}

void test_below(const char *file, int line, const char *what, double value, double limit) {
    if (!(value < limit)) test_fail(file, line, "%s is %.9g, not below %.9g", what, value, limit);
}

void test_fails(const char *file, int line, const char *what, fx_status status, const char *words) {
    if (status == FX_OK) test_fail(file, line, "%s did not fail", what);
    if (!strstr(test_error.text, words)) test_fail(file, line, "\"%s\" lacks \"%s\"", test_error.text, words);
}

bool test_is_long(void) {
    return getenv("FX_TEST_LONG") != NULL;
}

static const char *keep(char *text) {
    if (!text || text_count == TEXT_LIMIT) abort();
    texts[text_count++] = text;
    return text;
}

static const char *join(const char *parent, int parent_length, const char *name) {
    char path[2 * IO_PATH_SIZE];
    snprintf(path, sizeof path, "%.*s/%s", parent_length, parent, name);
    return keep(strdup(path));
}

const char *test_input(const char *relative) {
    const char *inputs = getenv("FX_INPUTS");
    if (!inputs) test_skip("FX_INPUTS is not set");
    return join(inputs, IO_PATH_SIZE, relative);
}

const char *test_scratch(const char *relative) {
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/fx-test-XXXXXX", parent ? parent : "/tmp");
        CHECK(mkdtemp(folder));
    }
    return join(folder, IO_PATH_SIZE, relative);
}

const char *test_write(const char *relative, const void *bytes, size_t size) {
    const char *path = test_scratch(relative);
    CHECK_OK(io_write_file(path, bytes, size, &test_error));
    return path;
}

const char *test_program(void) {
    const char *slash = strrchr(runner, '/');
    return slash ? join(runner, (int)(slash - runner), "fx") : "fx";
}

static const char *read_text(const char *path) {
    io_bytes bytes;
    CHECK_OK(io_read_file(path, &bytes, &test_error));
    return keep((char *)bytes.data);
}

test_output test_shell(const char *format, ...) {
    static char command[4 * IO_PATH_SIZE], redirected[7 * IO_PATH_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(command, sizeof command, format, values);
    va_end(values);
    const char *out = test_scratch(".stdout"), *err = test_scratch(".stderr");
    snprintf(redirected, sizeof redirected, "(%s) >'%s' 2>'%s'", command, out, err);
    int status = system(redirected);
    return (test_output){WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_text(out), read_text(err)};
}

static void clean_up(void) {
    char command[IO_PATH_SIZE + 16];
    snprintf(command, sizeof command, "rm -rf '%s'", folder);
    if (folder[0] && system(command) != 0) printf("    could not remove %s\n", folder);
    folder[0] = 0;
    while (text_count) free(texts[--text_count]);
}

static int outcome_of(const test_case *test) {
    switch (setjmp(test_end)) {
    case PASSED: test->function(); return PASSED;
    case SKIPPED: return SKIPPED;
    default: return FAILED;
    }
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const test_case *)a)->name, ((const test_case *)b)->name);
}

int main(int argc, char **argv) {
    const char *prefix = argc > 1 ? argv[1] : "";
    const char *words[] = {"ok", "FAILED", "skipped"};
    int counts[3] = {0, 0, 0};
    runner = argv[0];
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    qsort(tests, test_count, sizeof *tests, by_name);
    for (size_t i = 0; i < test_count; i++) {
        if (strncmp(tests[i].name, prefix, strlen(prefix)) != 0) continue;
        printf("%s\n", tests[i].name);
        double start = seconds();
        int outcome = outcome_of(&tests[i]);
        clean_up();
        printf("    %s, %.1f s\n", words[outcome], seconds() - start);
        counts[outcome]++;
    }
    printf("%d passed, %d failed", counts[PASSED], counts[FAILED]);
    if (counts[SKIPPED]) printf(", %d skipped", counts[SKIPPED]);
    putchar('\n');
    return counts[FAILED] > 0 || counts[PASSED] + counts[SKIPPED] == 0;
}

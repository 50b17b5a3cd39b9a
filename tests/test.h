/* The test harness. A test registers itself, and a failed check ends it. */
#ifndef TEST_H_INCLUDED
#define TEST_H_INCLUDED

#include "../fx_grid.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void test_register(const char *name, void (*function)(void));
void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4), noreturn));
void test_skip(const char *why) __attribute__((noreturn));

/* TEST(slip, "effect/wheel-slip") { ... } */
#define TEST(function, name)                                                                                 \
    static void function(void);                                                                              \
    __attribute__((constructor)) static void register_##function(void) {                                     \
        test_register(name, function);                                                                       \
    }                                                                                                        \
    static void function(void)

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_NEAR(value, expected, tolerance)                                                               \
    test_near(__FILE__, __LINE__, #value, (double)(value), (double)(expected), (double)(tolerance))
#define CHECK_BELOW(value, limit) test_below(__FILE__, __LINE__, #value, (double)(value), (double)(limit))
/* For calls that are given &test_error. */
#define CHECK_OK(call)                                                                                       \
    ((call) == FX_OK ? (void)0 : test_fail(__FILE__, __LINE__, "%s: %s", #call, test_error.text))
#define CHECK_FAILS(call, words) test_fails(__FILE__, __LINE__, #call, call, words)

extern fx_error test_error;
void test_near(const char *file, int line, const char *what, double value, double expected, double tolerance);
void test_below(const char *file, int line, const char *what, double value, double limit);
void test_fails(const char *file, int line, const char *what, fx_status status, const char *words);

/* Prints a measured figure under the test's name. */
void test_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* True under `make test-long`, where scenes run at full size. */
bool test_is_long(void);

/* Paths, each valid until the test ends. test_input skips the test if $FX_INPUTS is not set. test_scratch
   names a file in the test's own empty folder, and test_write makes one. test_program is the fx program
   beside the test runner. Tests run in the repository's top folder. */
const char *test_input(const char *relative);
const char *test_scratch(const char *relative);
const char *test_write(const char *relative, const void *bytes, size_t size);
const char *test_program(void);

/* Runs a shell command. Its stdout and stderr are valid until the test ends. */
typedef struct test_output {
    int status;
    const char *out, *err;
} test_output;
test_output test_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

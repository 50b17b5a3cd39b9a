/* What each release promised still holds. README.md describes the releases' folders. */
#include "../test.h"

/* Runs a shell script for each release. It has $release, $stored, $build, $fx and an empty folder, $desk. */
static void for_each_release(const char *script) {
    const test_output output = test_shell(
        "set -e; fx='%s'; build=${fx%%fx}; for stored in tests/compat/*/; do release=$(basename $stored); "
        "desk='%s'$release; mkdir \"$desk\"; %s; done",
        test_program(), test_scratch(""), script);
    if (output.status != 0) test_fail(__FILE__, __LINE__, "%.2000s%.2000s", output.out, output.err);
}

TEST(declarations, "compat/every-function-field-and-constant-is-still-declared") {
    for_each_release("${CC:-cc} -std=c99 -Werror -fsyntax-only -I. -x c $stored/declarations.inc");
}

TEST(callers, "compat/callers-work-and-their-saved-states-load-and-go-on") {
    for_each_release("for source in $stored/callers/*.c; do "
                     "\"${build}compat/$release/callers/$(basename $source .c)\" $stored/stored; done");
}

TEST(commands, "compat/every-flag-and-shot-key-is-still-offered") {
    for_each_release("for command in $(awk '$1 == \"flag\" { print $2 }' $stored/commands.txt | uniq); do "
                     "\"$fx\" $command --help; done | awk -f tests/compat/commands.awk > \"$desk/now\"; "
                     "if grep -vxFf \"$desk/now\" $stored/commands.txt; then exit 1; fi");
}

TEST(shots, "compat/shots-are-still-read-and-planned") {
    for_each_release("for shot in $stored/shots/*.ini; do \"$fx\" farm $shot --frames 1 -o "
                     "\"$desk/$(basename $shot)\"; done");
}

/* Going on from a checkpoint rewrites none of the frames before it. */
TEST(results, "compat/results-stay-current-and-their-checkpoints-resume") {
    for_each_release(
        "for shot in $stored/results/*.ini; do out=\"$desk/$(basename $shot .ini)\"; "
        "cp -R ${shot%.ini} \"$out\"; touch -t 200001010000 \"$out\"/*.0002.*; touch -t 200101010000 "
        "\"$desk/then\"; "
        "\"$fx\" run $shot -o \"$out\" --frames 3; ls \"$out\"/*.0003.* \"$out\"/*.0002.* > \"$desk/made\"; "
        "if find \"$out\"/*.0002.* -newer \"$desk/then\" | grep .; then exit 1; fi; done");
}

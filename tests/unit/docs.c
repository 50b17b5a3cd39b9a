/* The manual: its links lead somewhere, and its page of shot keys is the program's. */
#include "../test.h"

/* Each command prints what is wrong. */
static void check_silent(test_output output, const char *fault) {
    if (output.status != 0 || *output.out || *output.err)
        test_fail(__FILE__, __LINE__, "%s:\n%.2000s%.2000s", fault, output.out, output.err);
}

TEST(links, "unit/docs/links") {
    check_silent(test_shell("awk -f tests/unit/links.awk *.md docs/*.md"), "these links lead nowhere");
}

TEST(broken_links, "unit/docs/broken-links-are-found") {
    const char page[] = "# A `[b.c]`, d\n"
                        "## Twice\n"
                        "## Twice\n"
                        "[1](#a-bc-d) [2](page.md#twice-1) [3](https://example.org/#x) `[4](code.md)`\n"
                        "```\n"
                        "# Comment [5](fenced.md)\n"
                        "```\n"
                        "[6](#comment) ![7](gone.png) [8](page.md) <img src=\"lost.png\">\n";
    test_write("page.md", page, sizeof page - 1);
    const test_output found =
        test_shell("top=$PWD && cd '%s' && awk -f \"$top/tests/unit/links.awk\" page.md", test_scratch(""));
    CHECK(strcmp(found.out, "page.md:8: #comment\npage.md:8: gone.png\npage.md:8: lost.png\n") == 0);
}

TEST(listed_pages, "unit/docs/readme-lists-every-page") {
    check_silent(test_shell("for page in docs/*.md; do grep -qF \"($page\" README.md || echo $page; done"),
                 "README.md has no link to");
}

TEST(named_pages, "unit/docs/comments-name-real-pages") {
    check_silent(
        test_shell("find fx_*.h examples -type f -exec cat {} + | LC_ALL=C tr -cs 'A-Za-z0-9_./-' '\\n' | "
                   "sed -n 's|^\\(docs/.*\\.md\\)\\.*$|\\1|p' | sort -u | "
                   "while read -r page; do test -e $page || echo $page; done"),
        "the headers or examples name a page that is gone");
}

TEST(shot_keys, "unit/docs/shot-keys") {
    check_silent(test_shell("sh docs/shot-keys.sh '%s' | diff docs/shot-keys.md -", test_program()),
                 "run `sh docs/shot-keys.sh build/fx > docs/shot-keys.md`");
}

TEST(sample_solver, "unit/docs/the-sample-solver-cools") {
    const char user[] =
        "int main(void) {\n"
        "    const fx_ember_desc desc = fx_ember_defaults();\n"
        "    fx_ember *ember;\n"
        "    if (fx_ember_create(&desc, &ember, NULL) || fx_ember_step(ember, 1, NULL)) return 1;\n"
        "    return fabsf(ember->heat[999] - 368) > 1;\n"
        "}\n";
    test_write("main.c", user, sizeof user - 1);
    check_silent(
        test_shell(
            "top=$PWD && cd '%s' && sed -n '/^```c/,/^```$/{/^```/!p;}' \"$top/docs/adding-a-solver.md\" | "
            "cat - main.c >ember.c && ${CC:-cc} -std=c99 -Werror -DFX_IMPLEMENTATION -include "
            "\"$top/fx_grid.h\" "
            "ember.c -lm && ./a.out",
            test_scratch("")),
        "the code in docs/adding-a-solver.md does not work");
}

TEST(gallery, "unit/docs/gallery-has-every-shot-and-example") {
    check_silent(test_shell("for file in examples/shots/*.ini examples/[0-9]*.c; do "
                            "grep -qF \"(../$file)\" docs/gallery.md || echo $file; done"),
                 "docs/gallery.md leaves these out");
}

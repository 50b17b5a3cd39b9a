/* The headers as a vendoring user meets them, built by $CC. `make test` has run `make single` first. */
#include "../test.h"

static const char *const headers[] = {"fx_grid.h", "fx_advect.h", "fx_fluid.h",   "fx_flip.h",
                                      "fx_mesh.h", "fx_rbd.h",    "fx_cluster.h", "fx_tread.h"};
enum { HEADERS = sizeof headers / sizeof *headers };

static const char *single_folder(void) {
    static char folder[4096];
    const char *program = test_program();
    snprintf(folder, sizeof folder, "%.*ssingle", (int)strlen(program) - 2, program);
    return folder;
}

static void check_ran(test_output output) {
    if (output.status != 0) test_fail(__FILE__, __LINE__, "%.2000s%.2000s", output.out, output.err);
}

/* The example is the first indented block of the opening comment that starts with a #define. */
TEST(examples, "vendoring/each-single-header-runs-its-own-example-alone") {
    for (int h = 0; h < HEADERS; h++) {
        const char *folder = test_scratch(headers[h]);
        const test_output output =
            test_shell("mkdir '%s' && cp '%s/%s' '%s' && cd '%s' && awk '/^    #define/ { on = 1 } on && "
                       "/^[^ ]/ { exit } on' %s > main.c && "
                       "${CC:-cc} -std=c99 -Wall -Wextra -pedantic -Werror main.c -lm -o main && ./main",
                       folder, single_folder(), headers[h], folder, folder, headers[h]);
        check_ran(output);
        test_note("%s: %.*s", headers[h], (int)strcspn(output.out, "\n"), output.out);
        CHECK(strpbrk(output.out, "123456789") && !strstr(output.out, "must"));
    }
}

TEST(any_order, "vendoring/any-order-twice-over-and-among-hostile-macros") {
    const char text[] =
        "#define near\n#define far\n#define min(a, b) a\n#define max(a, b) a\n#define FX_STATIC\n"
        "#include \"fx_tread.h\"\n#include \"fx_fluid.h\"\n#define FX_IMPLEMENTATION\n#include "
        "\"fx_advect.h\"\n"
        "#include \"fx_rbd.h\"\n#include \"fx_cluster.h\"\n#include \"fx_mesh.h\"\n#include \"fx_rbd.h\"\n"
        "#include \"fx_fluid.h\"\n#include \"fx_tread.h\"\n#include \"fx_grid.h\"\n#include \"fx_flip.h\"\n";
    const char *source = test_write("all.c", text, sizeof text - 1);
    check_ran(test_shell("${CC:-cc} -std=c99 -Wall -Wextra -Werror -I'%s' -c '%s' -o '%s'", single_folder(),
                         source, test_scratch("all.o")));
}

TEST(versions, "vendoring/other-versions-are-refused") {
    for (int h = 1; h < HEADERS; h++) {
        const test_output output =
            test_shell("cp fx_*.h '%s' && sed 's/define FX_HEADERS_VERSION/& 1000 +/' fx_grid.h > '%s' && "
                       "${CC:-cc} -E -x c '%s'",
                       test_scratch(""), test_scratch("fx_grid.h"), test_scratch(headers[h]));
        CHECK(output.status != 0 && strstr(output.err, "different versions"));
    }
}

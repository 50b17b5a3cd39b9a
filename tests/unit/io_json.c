#include "../../examples/io/io_json.h"
#include "../test.h"

static const char sample[] = "\xEF\xBB\xBF{\"list\": [1, -2.5e2, true, null, {}],\r\n"
                             " \"text\": \"a\\n\\\"\\u00e9\\ud83d\\ude00\\ud83d!\"}";

/* From a copy of the exact size, so that the sanitizer sees any read past its end. */
static fx_status try_json(const char *text, size_t size) {
    char *copy = malloc(size ? size : 1);
    io_json root;
    CHECK(copy);
    fx_status status = io_json_parse(memcpy(copy, text, size), size, "a.json", &root, &test_error);
    io_json_free(&root);
    free(copy);
    return status;
}

TEST(json_values, "unit/json/values") {
    io_json root;
    CHECK_OK(io_json_parse(sample, strlen(sample), "a.json", &root, &test_error));
    const io_json *list = io_json_get(&root, "list");
    CHECK(io_json_count(list) == 5);
    CHECK(io_json_number(io_json_at(list, 1), 0) == -250);
    CHECK(io_json_number(io_json_at(list, 2), 0) == 1);
    CHECK(io_json_at(list, 3)->kind == IO_JSON_NULL);
    CHECK(io_json_number(io_json_get(io_json_at(list, 9), "absent"), 7) == 7);
    CHECK(strcmp(io_json_text(io_json_get(&root, "text"), ""),
                 "a\n\"\xC3\xA9\xF0\x9F\x98\x80\xEF\xBF\xBD!") == 0);
    io_json_free(&root);
}

TEST(json_faults, "unit/json/faults") {
    const char *cases[][2] = {{"[1,\r\r2 3]", "a.json:3: expected ',' or ']'"},
                              {"{a: 1}", "key in quotes"},
                              {"[1,]", "expected a JSON value"},
                              {"1e999", "finite"},
                              {"\"C:\\dir\"", "escape"},
                              {"{} {}", "nothing more"},
                              {"[\"a", "the JSON ends here"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_FAILS(try_json(cases[i][0], strlen(cases[i][0])), cases[i][1]);
    for (size_t cut = 0; cut < strlen(sample); cut++) CHECK_FAILS(try_json(sample, cut), "a.json:");
    static char deep[100000];
    CHECK_FAILS(try_json(memset(deep, '[', sizeof deep), sizeof deep), "nests");
}

TEST(json_writing, "unit/json/writing") {
    const char *path = test_scratch("out.json");
    const double numbers[] = {68719477868.0, (double)0.25f, -0.0, NAN, 1e300};
    io_output output;
    CHECK_OK(io_output_open(&output, path, &test_error));
    io_json_write_string(output.file,
                         "</script>&\"\\\n\xC3\xA9 \xE9 \xC0\x80 \xED\xA0\x80 \xE2\x80\xA8\xF0\x9F");
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        fputc(' ', output.file);
        io_json_write_number(output.file, numbers[i]);
    }
    CHECK_OK(io_output_close(&output, FX_OK, &test_error));
    CHECK(strcmp(test_shell("cat '%s'", path).out,
                 "\"\\u003c/script\\u003e\\u0026\\\"\\\\\\u000a\xC3\xA9 \\u00e9 \\u00c0\\u0080 "
                 "\\u00ed\\u00a0\\u0080 "
                 "\\u2028\\u00f0\\u009f\" 68719477868 0.25 0 null 1e+300") == 0);
}

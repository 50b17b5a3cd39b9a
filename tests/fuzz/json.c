/* A libFuzzer target for JSON. The input is parsed; and as a name, it is written, and must come back as one string. */
#define _POSIX_C_SOURCE 200809L
#include "../../examples/io/io_json.h"
#include "input.h"

/* Free the result. */
static io_json write_and_read(const char *name) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    io_json_write_string(file, name);
    fclose(file);
    io_json back;
    require(!strpbrk(text, "<>&\r\n") && io_json_parse(text, size, "written", &back, NULL) == FX_OK);
    require(back.kind == IO_JSON_STRING);
    free(text);
    return back;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    io_json root;
    fx_error error;
    if (io_json_parse((const char *)data, size, "input", &root, &error) == FX_OK) {
        io_json_free(&root);
    } else {
        require_named(&error, "input");
    }
    char *name = strndup((const char *)data, size);
    io_json once = write_and_read(name), twice = write_and_read(once.text); /* the first mends bad UTF-8 */
    require(strcmp(once.text, twice.text) == 0);
    io_json_free(&once);
    io_json_free(&twice);
    free(name);
    return 0;
}

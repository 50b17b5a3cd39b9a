/* A libFuzzer target for Blosc chunks and the LZ4 in them. */
#include "../../examples/io/io_blosc.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t expected =
        size < 6 ? 0 : data[4] | (size_t)data[5] << 8; /* as the header says, if that is small */
    void *plain = malloc(expected + !expected), *scratch = malloc(expected + !expected);
    io_unblosc(data, size, plain, expected, scratch);
    free(plain);
    free(scratch);
    return 0;
}

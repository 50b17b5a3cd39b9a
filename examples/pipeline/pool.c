#include "pool.h"

#include "cli.h"
#include <stdarg.h>
#include <stdlib.h>

typedef union block {
    union block *previous;
    long double alignment;
} block;

static block *latest;

void *pool_array(size_t count, size_t size) {
    bool fits = count <= (SIZE_MAX - sizeof(block)) / size;
    block *made = fits ? calloc(1, sizeof(block) + count * size) : NULL;
    if (!made) {
        cli_note("fx: error: no memory for %zu items of %zu bytes", count, size);
        exit(CLI_FAILED);
    }
#ifdef _OPENMP
#pragma omp critical(pool)
#endif
    {
        made->previous = latest;
        latest = made;
    }
    return made + 1;
}

char *pool_text(const char *format, ...) {
    va_list values;
    va_start(values, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, values) + 1;
    va_end(values);
    char *text = pool_array(size, 1);
    va_start(values, format);
    vsnprintf(text, size, format, values);
    va_end(values);
    return text;
}

void pool_free(void) {
    while (latest) {
        block *previous = latest->previous;
        free(latest);
        latest = previous;
    }
}

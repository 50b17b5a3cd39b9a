/* A loop with a race in it, to show that ThreadSanitizer sees one through threads.c. */
#include "../../../fx_grid.h"

static void add(void *sum, size_t index, int worker) {
    (void)worker;
    *(size_t *)sum += index;
}

int main(void) {
    static size_t sums[100];
    for (size_t n = 0; n < 100; n++) fx_parallel_for(NULL, 9, add, &sums[n]);
    return 0;
}

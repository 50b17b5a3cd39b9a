/* pool.h - memory for what lasts as long as the command: settings, names and plans.

If there is none left, these print a message and exit with status 1. Every file is renamed into place, so
that is as safe as any other kill. Bulk data, such as a grid, belongs to the header that makes it. Any thread may add to the pool. */

#ifndef POOL_H_INCLUDED
#define POOL_H_INCLUDED

#include "../io/io_base.h"

/* All zeros, and never NULL. */
void *pool_array(size_t count, size_t size);
char *pool_text(const char *format, ...) IO_PRINTF(1, 2);
void pool_free(void);

#endif

/* gas_cache.h - the VDB file of one frame of a gas: writing it in the input's axes and units, and reading it back. */

#ifndef GAS_CACHE_H_INCLUDED
#define GAS_CACHE_H_INCLUDED

#include "gas_element.h"

/* In local space and SI units. The velocity is at the cells' centres. */
typedef struct gas_frame {
    fx_grid *grids[GAS_GRIDS]; /* those that the cache does not hold are empty */
} gas_frame;

/* Writes the first of `grids`, as many as the element has fields, and sets the cache's figures. */
fx_status gas_cache_write(const gas_element *gas, const fx_grid *const *grids, const char *path,
                          double *figures, fx_error *error);
/* The same for grids in a frame of their own, which `pose` takes to local space. */
fx_status gas_cache_write_posed(const gas_element *gas, const fx_grid *const *grids, fx_pose pose,
                                const char *path, double *figures, fx_error *error);
/* Fails unless the file could be one of the element's: it has its grids, on its cells, within its domain. */
fx_status gas_cache_check(const gas_element *gas, const char *path, fx_error *error);
/* The same, and then copies it byte for byte. */
fx_status gas_cache_copy(const gas_element *gas, const char *from, const char *to, double *figures,
                         fx_error *error);

/* Reads a frame of the element's source, with the same check. It replaces `frame`, which begins as all zeros; free
   that whatever this returns. */
fx_status gas_cache_read_source(const element *element, int number, gas_frame *frame, fx_error *error);
void gas_frame_free(gas_frame *frame);

/* For element_kind.look. */
fx_status gas_cache_look(const element *element, const char *path, element_look *look, fx_error *error);

#endif

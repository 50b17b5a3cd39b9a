/* io_rig.h - saves a rig as text that can be edited part by part, and loads it. See docs/formats.md. */

#ifndef IO_RIG_H_INCLUDED
#define IO_RIG_H_INCLUDED

#include "../../fx_rbd.h"
#include "io_source.h"

/* What is read back has the same bits. */
fx_status io_write_rig(const char *path, const fx_rig *rig, fx_error *error);
/* Free the rig with fx_rig_destroy. After a failure it is NULL. */
fx_status io_read_rig(const char *path, fx_rig **rig, fx_error *error);

#endif /* IO_RIG_H_INCLUDED */

/* surface_frames.h - finds which frames are stale, and meshes those. A mesh follows only from the frames round it, so
there is no checkpoint: the work starts again that many frames early. */

#ifndef SURFACE_FRAMES_H_INCLUDED
#define SURFACE_FRAMES_H_INCLUDED

#include "surface_colliders.h"
#include "surface_output.h"
#include "surface_tags.h"

/* What is open while the command runs. */
typedef struct surface_job {
    feed particles;
    surface_plan plan;
    solids solids;
    tags tags;
    surface_output output;
} surface_job;

/* Brings the frames that are asked for up to date. */
fx_status frames_update(surface_job *job, fx_error *error);

#endif

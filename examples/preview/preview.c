/* The implementation of the renderer and the page writer, compiled once. */
#define PREVIEW_IMPLEMENTATION
#include "preview_clump.h"
#include "preview_marks.h"
#include "preview_page.h"
#include "preview_pose.h"
#include "preview_render.h"
#include "preview_tyre.h"

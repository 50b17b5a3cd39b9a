/* A libFuzzer target for PLY. */
#define READER io_read_ply
#include "scene_target.h"

/* A libFuzzer target for STL. */
#define READER io_read_stl
#include "scene_target.h"

/* A libFuzzer target for OBJ, its materials and polygon cutting. */
#define READER io_read_obj
#include "scene_target.h"

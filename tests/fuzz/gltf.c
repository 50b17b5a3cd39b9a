/* A libFuzzer target for glTF, GLB and JSON. */
#define READER io_read_gltf
#include "scene_target.h"

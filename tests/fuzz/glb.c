/* A libFuzzer target for GLB, whose buffers a mutation can reach without going through base64. */
#define READER io_read_gltf
#include "scene_target.h"

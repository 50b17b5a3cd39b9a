/* A libFuzzer target for glTF as text, with its data URIs. */
#define READER io_read_gltf
#include "scene_target.h"

/* A libFuzzer target for Houdini's binary geometry, JSON and classic. */
#define EXTENSION ".bgeo"
#include "particles_target.h"

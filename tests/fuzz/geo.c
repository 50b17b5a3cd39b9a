/* A libFuzzer target for Houdini's text geometry, JSON and classic. */
#define EXTENSION ".geo"
#include "particles_target.h"

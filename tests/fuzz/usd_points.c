/* A libFuzzer target for USD Points prims as particles. */
#define EXTENSION ".usda"
#include "particles_target.h"

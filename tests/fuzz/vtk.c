/* A libFuzzer target for legacy VTK. */
#define EXTENSION ".vtk"
#include "particles_target.h"

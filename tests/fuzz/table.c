/* A libFuzzer target for tables of particles. */
#define EXTENSION ".csv"
#include "particles_target.h"

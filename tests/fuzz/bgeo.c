/* A libFuzzer target for classic bgeo, and gzip. */
#define EXTENSION ".bgeo"
#include "particles_target.h"

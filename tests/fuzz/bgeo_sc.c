/* A libFuzzer target for Houdini's geometry in the .sc container or in gzip. */
#define EXTENSION ".bgeo.sc"
#include "particles_target.h"

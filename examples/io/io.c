/* The implementation of every file format, compiled once. */
#define IO_IMPLEMENTATION
#include "io_base.h"
#include "io_scene.h"

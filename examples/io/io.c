/* The implementation of every file format, compiled once. */
#define IO_IMPLEMENTATION
#include "io_base.h"
#include "io_scene.h"
#include "io_deflate.h"
#include "io_png.h"
#include "io_vdb.h"
#include "io_vdb_read.h"
#include "io_usd_write.h"
#include "io_json.h"
#include "io_polygon.h"
#include "io_usd.h"

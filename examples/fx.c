/* The implementation of every fx header, compiled once. Copy it along with the headers if you like. */
#define FX_IMPLEMENTATION
#include "../fx_cluster.h"
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "../fx_rbd.h"
#include "../fx_tread.h"

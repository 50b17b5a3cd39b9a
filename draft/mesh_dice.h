#ifndef FX_MESH_DICE_INCLUDED
#define FX_MESH_DICE_INCLUDED
/* DECLARATIONS */

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 8 Carriers ====================================================================================== */

/* A barycentric deformer. Each point is a weighted mean of places on the surface that it can see from inside, so it
   stays in its own limb. One outside the body rides on the nearest part. An animated mesh, here and in the next
   section, has the rest mesh's vertex count and triangles; its vertices may have a "velocity" (m/s), or are still. */
typedef struct fx_carrier fx_carrier;

/* Binds points, which have a "position" in the rest pose. If they have an "anchor" (three FX_FLOAT32, m), each goes
   with the limb that its anchor is in. It keeps what it needs of both. `host` may be NULL. */
FX_LINKAGE fx_status fx_carrier_create(const fx_mesh *rest, const fx_points *points, const fx_host *host,
                                       fx_carrier **carrier, fx_error *error);
FX_LINKAGE void fx_carrier_destroy(fx_carrier *carrier);

/* Makes the points' poses, in their order: "position", "orientation" (an fx_quat: the turn from the rest pose),
   "velocity", "angular_velocity" (rad/s) and "id" (their FX_UINT64 one, or else from 1). */
FX_LINKAGE fx_status fx_carrier_move(const fx_carrier *carrier, const fx_mesh *animated, fx_points **poses,
                                     fx_error *error);

/* ==== 9 Dicing ======================================================================================== */

#define FX_DICE_LEVELS 3
#define FX_DICE_LIMIT 16000000 /* cubes on the finest level, as estimated from the volume and the area */

typedef struct fx_dice_desc {
    uint32_t cookie;
    int levels;      /* 1 to FX_DICE_LEVELS; each halves the edge */
    float cube_size; /* m: the edge on level 0, the largest; 0 is fitted to `cubes` */
    size_t cubes;    /* about how many there are to be on the finest level */
    fx_host host;
} fx_dice_desc;

/* What had to be done to give a mesh one inside. */
typedef enum fx_closing {
    FX_CLOSED_ALREADY,
    FX_CLOSED_BY_PATCHES, /* its holes were covered, with faces of the cut group */
    FX_CLOSED_BY_WRAPPING /* its shells overlap: their union got a new surface, with the nearest uvs and groups */
} fx_closing;

typedef struct fx_dice_info {
    int levels;
    float cube_size;    /* m, on level 0 */
    double volume;      /* m^3 of the closed body */
    uint32_t cut_group; /* of cut faces: one more than the mesh's highest, or 1 if it has no groups */
    fx_closing closing;
    fx_topology topology; /* of the mesh as it was given */
} fx_dice_info;

/* A body in its rest pose, cut into cubes. The same mesh and description always give the same pieces. */
typedef struct fx_dice fx_dice;

FX_LINKAGE fx_dice_desc fx_dice_defaults(void); /* 8,000 cubes on one level */
FX_LINKAGE fx_status fx_dice_create(const fx_dice_desc *desc, const fx_mesh *rest, fx_dice **dice,
                                    fx_error *error);
FX_LINKAGE void fx_dice_destroy(fx_dice *dice);
FX_LINKAGE fx_dice_info fx_dice_describe(const fx_dice *dice);

/* A level's control points, one a piece; NULL past the last level. The dice owns them. Add columns and change values
   as you like, but not their number. A cell that holds separate bits of the body has a piece for each on level 0.
     "position", "half_size"  m: the piece's box, grown within its cell to at least 0.3 of an edge each way
     "anchor"                 m: a place inside the piece, for fx_carrier_create
     "volume"                 m^3 of the real piece
     "id"                     FX_UINT64, unique over all levels
     "whole"                  FX_INT32: 1 for a plain cube, which has only cut faces
     "parent"                 FX_INT32, past level 0: an index into the level above. Its 1 to 8 children are in a row. */
FX_LINKAGE fx_points *fx_dice_points(const fx_dice *dice, int level);
/* Two indices into level 0, the lower first, for each of the `count` pairs of pieces that share a cut face. */
FX_LINKAGE const uint32_t *fx_dice_bonds(const fx_dice *dice, size_t *count);

/* One piece, closed, in the rest pose and with its control point at 0. This and the meshes below have groups, and
   have uvs and normals if the rest mesh had. A cut face's uvs run from 0 to 1 across its cell. */
FX_LINKAGE fx_status fx_dice_piece(const fx_dice *dice, int level, size_t index, fx_mesh **mesh,
                                   fx_error *error);

/* One moment of the body's breaking. */
typedef struct fx_dice_frame {
    uint32_t cookie;
    const fx_mesh *animated; /* only fx_dice_intact_mesh needs it. Without normals, the rest mesh's are turned. */
    int level;               /* of the poses */
    /* One for each control point of that level, with the columns that fx_carrier_move gives and two FX_INT32 more,
       which are 0 if absent. "stage" is 0 while it is intact, and k once it is loose as part of its ancestor on level
       k - 1. "fallen" is 1 if it is intact but follows its pose, and not the animation. */
    const fx_points *poses;
    /* NULL, or a column of one FX_FLOAT32 on the control points, such as a time of release. Vertices and loose pieces
       get it too, from their own level or else the nearest above that has it. Level 0 must have it. */
    const char *carry;
} fx_dice_frame;

typedef struct fx_dice_report {
    double intact_volume, loose_volume; /* m^3 of the rest pose; their sum is constant */
    size_t intact_pieces;               /* on level 0 */
    size_t loose_pieces;                /* as they are seen, on any level */
} fx_dice_report;

FX_LINKAGE fx_dice_frame fx_dice_frame_defaults(void);
FX_LINKAGE fx_status fx_dice_measure(const fx_dice *dice, const fx_dice_frame *frame, fx_dice_report *report,
                                     fx_error *error);

/* All that is intact, as one closed mesh with no inner faces and a "velocity". While nothing is loose or fallen, it
   has the animated mesh's own vertices and triangles. */
FX_LINKAGE fx_status fx_dice_intact_mesh(const fx_dice *dice, const fx_dice_frame *frame, fx_mesh **mesh,
                                         fx_error *error);
/* The loose pieces, to instance: each one's pose columns, "id", "half_size" and "whole", and the "level" and "index"
   (FX_INT32) to give to fx_dice_piece. */
FX_LINKAGE fx_status fx_dice_loose_points(const fx_dice *dice, const fx_dice_frame *frame, fx_points **points,
                                          fx_error *error);
/* The same pieces as one mesh, with a "velocity". Without `whole_too` it leaves out the plain cubes, for you to instance. */
FX_LINKAGE fx_status fx_dice_loose_mesh(const fx_dice *dice, const fx_dice_frame *frame, bool whole_too,
                                        fx_mesh **mesh, fx_error *error);

#ifdef __cplusplus
}
#endif

/* END OF DECLARATIONS */
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_MESH_DICE_IMPLEMENTED)
#define FXI_MESH_DICE_IMPLEMENTED
/* IMPLEMENTATION */

#endif

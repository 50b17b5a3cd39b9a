#ifndef FX_RBD_RIG_INCLUDED
#define FX_RBD_RIG_INCLUDED
#ifdef __cplusplus
extern "C" {
#endif
/* DECLARATIONS */

/* ==== 9 Rigs ========================================================================================== */

#define FX_RIG_PART_LIMIT 4096
#define FX_RIG_LINK_LIMIT 65536

/* A soft thing: a few bodies in a mesh of springs, at rest, in the axes of the geometry that they stand for. Edit
   the arrays freely, but leave the pointers and the two counts alone. */
typedef struct fx_rig {
    /* Spheres, boxes and capsules. Parts with one `group` above 0 are a piece, and pass through each other; no
       group is above part_count. Their velocities, layers, meets, reports and tag come from a placement. */
    fx_body *parts;
    fx_joint *links; /* `a` and `b` number the parts from 1, and 0 is still the world */
    size_t part_count, link_count;
    size_t bone_count; /* the first parts, which drive the geometry: all but a bag's filling */
    float fit_error; /* m, as rigged: the root mean square distance from the geometry to the bones' surface */
} fx_rig;

/* For a rig of your own: default bodies, all of them bones and of one piece, and welds that join nothing yet. */
FX_LINKAGE fx_status fx_rig_create(size_t part_count, size_t link_count, const fx_host *host, fx_rig **rig,
                                   fx_error *error);
FX_LINKAGE void fx_rig_destroy(fx_rig *rig);

/* ---- Rigging tools ---- */

/* Values are of the thing as a whole: a can has the density and modulus of a can, not of aluminium. */
typedef struct fx_rig_material {
    float density; /* kg/m^3 */
    float modulus; /* Pa: a link's stiffness is this times its area over its length; 0 welds the parts */
    float damping_ratio; /* of the thing's slowest wobble, roughly */
    float yield_strain;  /* past this it dents for good; FX_FAR never does */
    float friction, restitution;
} fx_rig_material;

typedef enum fx_rig_preset {
    FX_RIG_FOAM,
    FX_RIG_RUBBER,
    FX_RIG_ORGANIC, /* heavy, wet and dead */
    FX_RIG_CARDBOARD,
    FX_RIG_METAL,   /* a can, which dents */
    FX_RIG_PLASTIC, /* a thin bottle, which springs back */
    FX_RIG_RIGID,
    FX_RIG_PRESET_COUNT
} fx_rig_preset;

FX_LINKAGE fx_rig_material fx_rig_material_of(fx_rig_preset preset); /* all zero if there is no such preset */
FX_LINKAGE const char *fx_rig_preset_name(fx_rig_preset preset);     /* "foam" and so on; or NULL */

enum { FX_RIG_SPHERES = 1, FX_RIG_BOXES = 2, FX_RIG_CAPSULES = 4 };

typedef struct fx_rig_desc {
    uint32_t cookie;
    int count;       /* the most parts: a few for a pile, and dozens for a hero */
    uint32_t shapes; /* those that fx_rig_fit may choose from */
    int iterations;  /* of its clustering */
    fx_rig_material material;
    fx_host host;
} fx_rig_desc;

FX_LINKAGE fx_rig_desc fx_rig_defaults(void); /* 8 parts of any shape, in foam */

/* Each makes one connected piece of any triangles, even open ones or several shells. The first splats them into the
   finest voxel grid that has no more than `count` cells filled, and puts a box in each. The second clusters them,
   and fits a primitive to each cluster. */
FX_LINKAGE fx_status fx_rig_splat(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                  fx_error *error);
FX_LINKAGE fx_status fx_rig_fit(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error);

typedef struct fx_bag_desc {
    uint32_t cookie;
    int plates;         /* the most in the shell */
    float area_density; /* kg/m^2 of the film */
    float bending;      /* m: about how far the film can jut out before it droops */
    float friction;
    int lumps;               /* loose soft bodies inside; 0 is an empty bag */
    int lump_parts;          /* balls in each, 1 to 4 */
    fx_rig_material filling; /* theirs */
    fx_host host;
} fx_bag_desc;

/* A shell of thin plates, with stiff linear and soft angular springs, round loose soft bodies. Each plate's shaper
   is its normal, for wind. So that the shell can hold its lumps, it is made heavier if it is under a third of their
   mass. Lumps need triangles that enclose something. */
FX_LINKAGE fx_bag_desc fx_bag_defaults(void); /* empty, of 48 plates */
FX_LINKAGE fx_status fx_rig_bag(const fx_bag_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error);

/* ---- Placing ---- */

typedef struct fx_placement {
    uint32_t cookie;
    fx_pose pose;             /* of the rig's origin */
    float scale;              /* of its size; it stays of the same material */
    fx_vec3 velocity;         /* m/s, of that origin */
    fx_vec3 angular_velocity; /* rad/s */
    float mass;     /* kg in all; 0 is the rig's own, scaled. Springs follow it, so it sags alike. */
    uint32_t group; /* of piece 1, and the others count on; 0 takes unused ones, from 2^31 up */
    uint32_t layers, meets, tag; /* of every part, as in fx_body */
    bool reports;
} fx_placement;

/* A rig in a world. It is plain numbers, which stay true of a world that is saved and loaded. */
typedef struct fx_rig_instance {
    uint64_t first_id; /* part n, from 0, is body first_id + n; the links' ids follow the parts' */
    float scale;
} fx_rig_instance;

FX_LINKAGE fx_placement fx_placement_defaults(void); /* as it was rigged, on layer 1, meeting all */
/* Adds all of its bodies and joints or none, though a failure may use up ids. `instance` may be NULL. */
FX_LINKAGE fx_status fx_rig_place(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                  fx_rig_instance *instance, fx_error *error);
/* Removes whatever is left of it. */
FX_LINKAGE void fx_rig_remove(const fx_rig *rig, fx_rig_instance instance, fx_rbd *rbd);

/* These fill rig->bone_count regions, for fx_mesh.h's skins or as colliders: at rest, and as they move now. A bone
   whose body has been removed rides on the nearest that is left; with none left, the call fails. */
FX_LINKAGE void fx_rig_rest(const fx_rig *rig, fx_region *bones);
FX_LINKAGE fx_status fx_rig_bones(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd,
                                  fx_region *bones, fx_error *error);

/* END OF DECLARATIONS */
#ifdef __cplusplus
}
#endif
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_RBD_RIG_IMPLEMENTED)
#define FXI_RBD_RIG_IMPLEMENTED
/* IMPLEMENTATION */

/* END OF IMPLEMENTATION */
#endif

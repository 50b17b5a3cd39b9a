/* Every object and one-shot call of fx_advect.h, fx_fluid.h and fx_flip.h behind one interface, so that each property
   is written once. fluid_subjects.c has the table, and fluid_faults.c the properties. */
#ifndef FLUID_SUBJECT_H_INCLUDED
#define FLUID_SUBJECT_H_INCLUDED

#include "../kit.h"

typedef union fluid_desc {
    fx_advect_desc advect;
    fx_gridless_desc gridless;
    fx_swirl swirl;
    fx_selma_desc selma;
    fx_wavelet_desc wavelet;
    fx_sweetener_desc sweetener;
    fx_projection projection;
    fx_gas_desc gas;
    fx_slab_desc slab;
    fx_gas_edit_desc gas_edit;
    fx_map_gas_desc map_gas;
    fx_body_gas_desc body_gas;
    fx_waves_desc waves;
    fx_levelset_desc levelset;
    fx_viscous_flow viscous_flow;
    fx_flip_desc flip;
    fx_mud_desc mud;
    fx_spray_desc spray;
    fx_water_desc water;
    fx_foam_desc foam;
    fx_sea_desc sea;
    fx_splash_desc splash;
} fluid_desc;

/* All that a caller chooses. Any word of it may be poisoned, since pointers are put in afterward. */
typedef struct fluid_inputs {
    fluid_desc desc;
    union {
        fx_guide guide;
        fx_preroll preroll;
        fx_vec3 middle;
        int rounds;
    } extra;
    fx_domain domain;
    float dt;
    fx_region region; /* to fill, or to follow */
    struct {
        fx_emitter emitter;
        fx_collider collider;
        fx_force force;
    } scene;
    /* The velocity's background, one sample of each grid, and one particle. */
    struct {
        float wind, speed, value, distance;
        fx_vec3 position, velocity;
    } samples;
} fluid_inputs;

typedef struct fluid_run {
    fluid_inputs in;
    int variant, frame;
    fx_host host;
    fx_grid *velocity, *field, *surface; /* made from `samples` */
    fx_points *points;                   /* likewise */
    void *object;
    fx_grid *grids[3]; /* the subject's own; the first is the result of one that has no state */
    float advanced;    /* s, of the last step */
} fluid_run;

enum { TAKES_SCENE = 1, TAKES_REGION = 2, TAKES_SAMPLES = 4 };

/* Only `prepare` and `step` must be set. */
typedef struct fluid_subject {
    void (*prepare)(fluid_inputs *in, int variant);
    void (*lend)(fluid_run *run); /* puts in pointers, other than the host's */
    fx_status (*create)(fluid_run *run);
    fx_status (*fill)(fluid_run *run);
    fx_status (*step)(fluid_run *run, const fx_scene *scene, float dt);
    fx_status (*save)(const fluid_run *run, const fx_stream *stream);
    fx_status (*load)(fluid_run *run, const fx_stream *stream);
    void (*destroy)(fluid_run *run);
    fluid_desc (*describe)(const fluid_run *run);
    fx_status (*configure)(fluid_run *run, const fluid_desc *desc);
    double (*energy)(fluid_run *run); /* the sum of the squares of its results */

    size_t desc_size, extra_size;
    size_t domain_at, host_at; /* bytes into the description; 0 if it has none */
    size_t knob_at;            /* likewise, of a float that may change between steps, and matters */
    unsigned takes;
    int variants;     /* 0 is 1 */
    int thinning;     /* a slow one gets only one trial in this many, unless test_is_long() */
    bool cancels;     /* it reports progress */
    bool needs_time;  /* it refuses a dt of 0 */
    bool spreads_nan; /* it is documented not to look for one in its field */
    bool part_way;    /* it is documented to keep some of a step that failed, beyond its whole substeps */
} fluid_subject;

void fluid_check_same_bits(const fluid_subject *subject);
void fluid_check_allocations(const fluid_subject *subject);
void fluid_check_cancels(const fluid_subject *subject);
void fluid_check_poison(const fluid_subject *subject);
void fluid_check_configure(const fluid_subject *subject);

#endif

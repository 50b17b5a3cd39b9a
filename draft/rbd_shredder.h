#ifndef FX_RBD_SHREDDER_INCLUDED
#define FX_RBD_SHREDDER_INCLUDED
#ifdef __cplusplus
extern "C" {
#endif
/* DECLARATIONS */

/* ==== 10 Shredders ==================================================================================== */

#define FX_SHRED_KIND_LIMIT 256

/* Two rotors of toothed discs mesh, and turn toward each other. A tooth that touches trash sticks to it for a moment,
   and drags it inward. Trash that meets the other rotor while it is stuck, or either one deep between the two, is
   bitten: it stops colliding, is drawn down and removed, and shreds come out underneath. A soft thing goes a part at
   a time, and each pulls the next one in; remove one that is torn in two, or its skin will stretch between the halves.
   Give it a hopper of your own colliders.

   In its own axes, trash comes from +y, and the shafts lie along z at x = -0.83 and 0.83 radii. */
typedef struct fx_shredder_desc {
    uint32_t cookie;
    fx_pose pose;     /* of the middle, between the shafts */
    float radius;     /* m, to the teeth's tips */
    float length;     /* m, of a rotor */
    int discs, teeth; /* on a rotor, 1 to 24; and on a disc, 2 to 8 */
    float spin;       /* rad/s, at first */
    float friction;
    float hold;     /* s for which a tooth sticks; 0 never does */
    uint32_t meets; /* the layers that are trash. The rotors lie on those, and meet nothing else. */
    uint32_t tag;   /* of the first rotor; the second has the next */

    /* Pre-made shreds, which are copied and used at random. Their layers must not be trash. Their poses and
       velocities are not read, and each one's tag is added to that of the trash that it comes from. With none,
       shreds are small plates on layer 2. */
    const fx_body *shreds;
    size_t shred_count;
    float shreds_per_kg; /* of trash */
    int max_shreds;      /* from one body */
    float spray;         /* 0 to 1: the share of those that fly up from the bite */
    uint32_t seed;
    fx_host host;
} fx_shredder_desc;

typedef struct fx_shredder fx_shredder;

/* All but `holding` are totals since it was made. */
typedef struct fx_shredder_report {
    size_t stuck;   /* joints made */
    size_t holding; /* of those, how many are left */
    size_t passed;  /* bodies that have gone through, and been removed */
    size_t shreds;
    double mass; /* kg, of those bodies */
} fx_shredder_report;

/* 1.6 m long, with a radius of 0.3 m, for the trash on layer 1. */
FX_LINKAGE fx_shredder_desc fx_shredder_defaults(void);
/* Adds its rotors to the world, as two keyframed bodies of one form. They stay when it is destroyed. */
FX_LINKAGE fx_status fx_shredder_create(const fx_shredder_desc *desc, fx_rbd *rbd, fx_shredder **shredder,
                                        fx_error *error);
FX_LINKAGE void fx_shredder_destroy(fx_shredder *shredder);
/* Sets the spin in rad/s, 0 or more, for the steps to come. */
FX_LINKAGE fx_status fx_shredder_turn(fx_shredder *shredder, fx_rbd *rbd, float spin, fx_error *error);

/* Give this to fx_rbd_on_contact with the shredder as `user`, or call it from your own function. It ignores contacts
   that are not its rotors'. */
FX_LINKAGE fx_status fx_shredder_contact(void *user, fx_rbd *rbd, const fx_contact *contact, fx_error *error);
/* Call it after each step, with that step's length. It emits the shreds of what is being drawn through, and removes
   what has passed. `report` may be NULL. */
FX_LINKAGE fx_status fx_shredder_update(fx_shredder *shredder, fx_rbd *rbd, float dt,
                                        fx_shredder_report *report, fx_error *error);

/* Either rotor in its body's own axes, for drawing. The shaft is group 0, the discs 1 and the teeth 2. */
FX_LINKAGE fx_status fx_shredder_mesh(const fx_shredder_desc *desc, fx_mesh **mesh, fx_error *error);

/* Save its world at the same moment. Once both are loaded, set the contact function again. */
FX_LINKAGE fx_status fx_shredder_save(const fx_shredder *shredder, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_shredder_load(const fx_stream *stream, const fx_host *host, fx_shredder **shredder,
                                      fx_error *error);

/* END OF DECLARATIONS */
#ifdef __cplusplus
}
#endif
#endif

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_RBD_SHREDDER_IMPLEMENTED)
#define FXI_RBD_SHREDDER_IMPLEMENTED
/* IMPLEMENTATION */

/* ==== 10 Shredders ==================================================================================== */

/* Lengths in radii. */
#define FXI_SHRED_SHAFT 0.83f  /* from the middle to a shaft */
#define FXI_SHRED_HUB 0.62f    /* which just clears the other rotor's tips */
#define FXI_SHRED_DISC 0.72f   /* for drawing; the teeth stand on it */
#define FXI_SHRED_THROAT 0.56f /* the height at which the tips' circles cross */

#define FXI_SHRED_GRIP 60.0f /* rad/s, of a stuck body on its spring. A weld would fire out whatever jams. */
#define FXI_SHRED_MAX_SPIN 1000.0f
#define FXI_SHRED_SIDES 16       /* of a disc that is drawn */
#define FXI_SHRED_TOOTH_POINTS 6 /* a triangle at each face of the disc */

/* A body that is stuck to a rotor, or has been bitten. */
typedef struct fxi_shred_catch {
    uint64_t body;
    uint64_t joint; /* 0 once it is bitten */
    uint64_t rotor;
    float start, end;    /* m: the heights between which a bitten body is drawn */
    float reach;         /* m from its origin to the bite, which stands for its size */
    uint32_t owed, paid; /* shreds */
} fxi_shred_catch;

struct fx_shredder {
    fx_shredder_desc desc; /* it owns the shreds, and `spin` is the latest */
    uint64_t rotors[2];
    fxi_buffer catches;
    size_t catch_count;
    fx_shredder_report report;
};

/* ---- Rotors ---- */

/* The two rotors' discs take turns along the length. The second rotor is the first, turned end for end. */
static float fxi_shred_slot(const fx_shredder_desc *desc) {
    return desc->length / (float)(2 * desc->discs);
}

static float fxi_shred_disc_z(const fx_shredder_desc *desc, int disc) {
    return (2 * (float)disc + 0.5f) * fxi_shred_slot(desc) - desc->length / 2;
}

static fx_vec3 fxi_shred_polar(float radius, float angle, float z) {
    return fx_v3(radius * cosf(angle), radius * sinf(angle), z);
}

/* A hook that leans the way that it turns, which is clockwise. Each disc is ahead of the last, so they bite in turn. */
static void fxi_shred_tooth(const fx_shredder_desc *desc, int index, fx_vec3 *points) {
    static const float radii[3] = {0.9f * FXI_SHRED_HUB, 1, 0.9f * FXI_SHRED_HUB};
    static const float angles[3] = {0, -0.08f, 0.9f};
    const int disc = index / desc->teeth;
    const float turns = ((float)(index % desc->teeth) + 0.382f * (float)disc) / (float)desc->teeth;
    for (int n = 0; n < FXI_SHRED_TOOTH_POINTS; n++) {
        const float z = fxi_shred_disc_z(desc, disc) + (n < 3 ? -0.42f : 0.42f) * fxi_shred_slot(desc);
        points[n] = fxi_shred_polar(radii[n % 3] * desc->radius, 2 * (float)FX_PI * turns + angles[n % 3], z);
    }
}

typedef struct fxi_shred_form {
    fx_solid solids[FX_FORM_LIMIT];
    fx_vec3 points[FX_FORM_LIMIT][FXI_SHRED_TOOTH_POINTS];
} fxi_shred_form;

static fx_status fxi_shred_add_form(const fx_shredder_desc *desc, fx_rbd *rbd, uint32_t *form,
                                    fx_error *error) {
    fxi_shred_form *made;
    FXI_NEW(&desc->host, made, fxi_shred_form, 1);
    const int teeth = desc->discs * desc->teeth;
    for (int n = 0; n < teeth; n++) {
        fxi_shred_tooth(desc, n, made->points[n]);
        made->solids[n] = fx_solid_hull(made->points[n], FXI_SHRED_TOOTH_POINTS);
    }
    made->solids[teeth] = fx_solid_of(fx_shape_capsule(FXI_SHRED_HUB * desc->radius, desc->length / 2));
    made->solids[teeth].pose.rotation = fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0));
    const fx_status status = fx_rbd_add_form(rbd, made->solids, (size_t)teeth + 1, form, error);
    fxi_release(&desc->host, made);
    return status;
}

static fx_vec3 fxi_shred_spin(const fx_shredder_desc *desc, int side) {
    return fx_quat_rotate(desc->pose.rotation, fx_v3(0, 0, side ? desc->spin : -desc->spin));
}

static fx_status fxi_shred_add_rotors(fx_shredder *shredder, fx_rbd *rbd, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    fx_body rotor = fx_body_defaults();
    FXI_TRY(fxi_shred_add_form(desc, rbd, &rotor.form, error));
    rotor.keyframed = rotor.reports = true;
    rotor.friction = desc->friction;
    rotor.layers = rotor.meets = desc->meets;
    for (int side = 0; side < 2; side++) {
        const fx_vec3 shaft = fx_v3((side ? 1.0f : -1.0f) * FXI_SHRED_SHAFT * desc->radius, 0, 0);
        const fx_quat turn = side ? fx_q4(0, 1, 0, 0) : fx_quat_identity();
        rotor.pose =
            fx_pose_of(fx_pose_apply(desc->pose, shaft), fx_quat_multiply(desc->pose.rotation, turn));
        rotor.angular_velocity = fxi_shred_spin(desc, side);
        rotor.tag = desc->tag + (uint32_t)side;
        FXI_TRY(fx_rbd_add(rbd, &rotor, &shredder->rotors[side], error));
    }
    return FX_OK;
}

/* ---- Making ---- */

FX_LINKAGE fx_shredder_desc fx_shredder_defaults(void) {
    fx_shredder_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.pose.rotation = fx_quat_identity();
    desc.radius = 0.3f;
    desc.length = 1.6f;
    desc.discs = 6;
    desc.teeth = 4;
    desc.spin = 7;
    desc.friction = 0.3f;
    desc.hold = 0.25f;
    desc.meets = 1;
    desc.shreds_per_kg = 12;
    desc.max_shreds = 16;
    desc.spray = 0.15f;
    return desc;
}

static fx_status fxi_shred_need_rotor(const fx_shredder_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_shredder_defaults);
    FXI_NEED_RANGE(desc, radius, 1e-3f, 1e3f);
    FXI_NEED_RANGE(desc, length, 0.2f * desc->radius, 200 * desc->radius);
    FXI_NEED_COUNT(desc, discs, 1, 24);
    FXI_NEED_COUNT(desc, teeth, 2, 8);
    return fxi_need_host(&desc->host, error);
}

static fx_status fxi_shred_need_shred(const fx_body *shred, uint32_t trash, fx_error *error) {
    FXI_NEED_DEFAULTS(shred, fx_body_defaults);
    if (!(shred->layers & trash)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "layers is %#x; it must have none of the shredder's meets, %#x",
                    (unsigned)shred->layers, (unsigned)trash);
}

static fx_status fxi_shred_need_desc(const fx_shredder_desc *desc, fx_error *error) {
    FXI_TRY(fxi_shred_need_rotor(desc, error));
    FXI_TRY(fxi_need_pose(&desc->pose, error));
    FXI_NEED_RANGE(desc, spin, 0, FXI_SHRED_MAX_SPIN);
    FXI_NEED_RANGE(desc, friction, 0, 10);
    FXI_NEED_RANGE(desc, hold, 0, 1e3f);
    FXI_NEED_COUNT(desc, meets, 1, FX_LAYER_COLLIDERS - 1);
    FXI_NEED_COUNT(desc, shred_count, 0, FX_SHRED_KIND_LIMIT);
    if (desc->shred_count) FXI_NEED(desc->shreds);
    FXI_NEED_RANGE(desc, shreds_per_kg, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, max_shreds, 0, 10000);
    FXI_NEED_RANGE(desc, spray, 0, 1);
    return FX_OK;
}

static fx_body fxi_shred_plate(const fx_shredder_desc *desc) {
    fx_body plate = fx_body_defaults();
    plate.shape = fx_shape_box(fx_v3_scale(fx_v3(0.16f, 0.03f, 0.08f), desc->radius));
    plate.mass = 2 * desc->radius * desc->radius * desc->radius;
    plate.layers = 2;
    return plate;
}

/* One with room for its shreds, which are copies of the description's if it has any, and with no rotors. */
static fx_status fxi_shred_allocate(const fx_shredder_desc *desc, fx_shredder **shredder, fx_error *error) {
    fx_body *shreds;
    FXI_NEW(&desc->host, *shredder, fx_shredder, 1);
    fx_shredder_desc *own = &(*shredder)->desc;
    *own = *desc;
    own->shreds = NULL;
    own->shred_count = desc->shred_count ? desc->shred_count : 1;
    FXI_NEW(&desc->host, shreds, fx_body, own->shred_count);
    own->shreds = shreds;
    for (size_t n = 0; n < own->shred_count; n++) {
        shreds[n] = desc->shred_count && desc->shreds ? desc->shreds[n] : fxi_shred_plate(desc);
        shreds[n].pose = desc->pose;
        shreds[n].velocity = shreds[n].angular_velocity = fx_v3(0, 0, 0);
    }
    return FX_OK;
}

/* The world is the judge of a body, so each is put in and taken out again. A bad one is then refused now, and not in
   the middle of a step. */
static fx_status fxi_shred_try_shreds(const fx_shredder_desc *desc, fx_rbd *rbd, fx_error *error) {
    for (size_t n = 0; n < desc->shred_count; n++) {
        uint64_t id = 0;
        fx_status status = fxi_shred_need_shred(&desc->shreds[n], desc->meets, error);
        if (status == FX_OK) status = fx_rbd_add(rbd, &desc->shreds[n], &id, error);
        if (status == FX_OK) status = fx_rbd_remove(rbd, id, error);
        FXI_TRY(fxi_blame_item(status, "shreds", n, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_shredder_create(const fx_shredder_desc *desc, fx_rbd *rbd, fx_shredder **shredder,
                                        fx_error *error) {
    FXI_NEED(shredder);
    *shredder = NULL;
    FXI_NEED(rbd);
    FXI_TRY(fxi_shred_need_desc(desc, error));
    fx_shredder *made = NULL;
    fx_status status = fxi_shred_allocate(desc, &made, error);
    if (status == FX_OK) status = fxi_shred_try_shreds(&made->desc, rbd, error);
    if (status == FX_OK) status = fxi_shred_add_rotors(made, rbd, error);
    if (status == FX_OK) {
        *shredder = made;
        return FX_OK;
    }
    if (made && made->rotors[0]) fx_rbd_remove(rbd, made->rotors[0], NULL);
    fx_shredder_destroy(made);
    return status;
}

FX_LINKAGE void fx_shredder_destroy(fx_shredder *shredder) {
    if (!shredder) return;
    const fx_host *host = &shredder->desc.host;
    fxi_buffer_free(host, &shredder->catches);
    fxi_release(host, (void *)shredder->desc.shreds);
    fxi_release(host, shredder);
}

/* ---- Shreds ---- */

/* Within +-1, for each way in which one shred is left to chance. */
static fx_vec3 fxi_shred_chance(const fx_shredder *shredder, unsigned way) {
    const uint64_t first = 16 * (uint64_t)shredder->report.shreds + 3 * way;
    const uint32_t seed = shredder->desc.seed;
    return fx_v3(2 * fx_random(seed, first) - 1, 2 * fx_random(seed, first + 1) - 1,
                 2 * fx_random(seed, first + 2) - 1);
}

/* The place and velocity are in the shredder's axes, and the velocity is in tip speeds. */
static fx_status fxi_shred_emit(fx_shredder *shredder, fx_rbd *rbd, uint32_t tag, fx_vec3 place,
                                fx_vec3 velocity, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    const float which = (fxi_shred_chance(shredder, 0).x + 1) / 2 * (float)desc->shred_count;
    fx_body shred = desc->shreds[(size_t)which % desc->shred_count];
    velocity = fx_v3_madd(velocity, fxi_shred_chance(shredder, 1), 0.3f);
    shred.pose.position = fx_pose_apply(desc->pose, place);
    shred.pose.rotation = fx_quat_from_turn(fx_v3_scale(fxi_shred_chance(shredder, 2), (float)FX_PI));
    shred.velocity = fx_quat_rotate(desc->pose.rotation, fx_v3_scale(velocity, desc->spin * desc->radius));
    shred.angular_velocity = fx_v3_scale(fxi_shred_chance(shredder, 3), 2 * desc->spin);
    shred.tag += tag;
    FXI_TRY(fx_rbd_add(rbd, &shred, NULL, error));
    shredder->report.shreds++;
    return FX_OK;
}

/* Under the rotors, somewhere along the body's width, at some time in the last `dt`. */
static fx_status fxi_shred_drop(fx_shredder *shredder, fx_rbd *rbd, const fx_body *body, float reach,
                                float dt, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    const fx_vec3 chance = fxi_shred_chance(shredder, 4);
    const float fallen = fx_minf(desc->spin * dt, 0.5f) * (chance.y + 1) / 2, end = 0.47f * desc->length;
    const float z = fx_pose_undo(desc->pose, body->pose.position).z + reach * chance.z;
    const fx_vec3 place = fx_v3(0.3f * desc->radius * chance.x, -(FXI_SHRED_THROAT + fallen) * desc->radius,
                                fx_clampf(z, -end, end));
    return fxi_shred_emit(shredder, rbd, body->tag, place, fx_v3(0, -1, 0), error);
}

/* Rounded up or down by chance, so that light parts give their share too. */
static uint32_t fxi_shred_share(const fx_shredder *shredder, float amount, uint64_t id) {
    const float whole = amount + fx_random(~shredder->desc.seed, id);
    return (uint32_t)fx_minf(whole, (float)shredder->desc.max_shreds);
}

/* ---- Contacts ---- */

static fxi_shred_catch *fxi_shred_catches(const fx_shredder *shredder) {
    return (fxi_shred_catch *)shredder->catches.data;
}

/* The body's own, or else a new one that is not yet counted. */
static fx_status fxi_shred_find(fx_shredder *shredder, uint64_t body, fxi_shred_catch **found,
                                fx_error *error) {
    FXI_TRY(fxi_reserve(&shredder->desc.host, &shredder->catches, shredder->catch_count + 1, sizeof **found,
                        error));
    fxi_shred_catch *each = fxi_shred_catches(shredder), *end = each + shredder->catch_count;
    while (each < end && each->body != body) each++;
    if (each == end) FXI_CLEAR(*each);
    *found = each;
    return FX_OK;
}

static void fxi_shred_keep(fx_shredder *shredder, fxi_shred_catch *caught, uint64_t body) {
    shredder->catch_count += !caught->body;
    caught->body = body;
}

static fx_status fxi_shred_stick(fx_shredder *shredder, fx_rbd *rbd, const fx_contact *contact, float mass,
                                 fxi_shred_catch *caught, fx_error *error) {
    fx_joint joint = fx_joint_defaults();
    joint.a = contact->a;
    joint.b = contact->b;
    joint.frame.position = contact->position;
    for (int axis = 0; axis < 3; axis++) {
        joint.linear[axis] =
            fx_axis_spring(mass * FXI_SHRED_GRIP * FXI_SHRED_GRIP, 2 * mass * FXI_SHRED_GRIP);
        joint.angular[axis] = fx_axis_spring(0, 0);
    }
    joint.lifetime = shredder->desc.hold;
    joint.collides = true;
    uint64_t id = 0;
    FXI_TRY(fx_rbd_join(rbd, &joint, &id, error));
    fxi_shred_keep(shredder, caught, contact->b);
    caught->joint = id;
    caught->rotor = contact->a;
    shredder->report.stuck++;
    return FX_OK;
}

/* Down at the speed of the hubs, and toward the middle. */
static fx_status fxi_shred_draw(const fx_shredder *shredder, fx_rbd *rbd, uint64_t id, fx_body *body,
                                fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    const fx_vec3 at = fx_pose_undo(desc->pose, body->pose.position);
    const fx_vec3 way = fx_v3(-at.x / fx_maxf(fx_maxf(at.y, fabsf(at.x)), desc->radius), -1, 0);
    body->keyframed = true;
    body->layers = body->meets = 0;
    body->velocity =
        fx_quat_rotate(desc->pose.rotation, fx_v3_scale(way, FXI_SHRED_HUB * desc->radius * desc->spin));
    body->angular_velocity = fx_v3(0, 0, 0);
    return fx_rbd_set(rbd, id, body, error);
}

static fx_status fxi_shred_bite(fx_shredder *shredder, fx_rbd *rbd, const fx_contact *contact, fx_body *body,
                                fxi_shred_catch *caught, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    if (fx_rbd_has(rbd, caught->joint)) FXI_TRY(fx_rbd_remove(rbd, caught->joint, error));
    FXI_TRY(fxi_shred_draw(shredder, rbd, contact->b, body, error));
    fxi_shred_keep(shredder, caught, contact->b);
    caught->joint = 0;
    caught->reach = fx_v3_distance(contact->position, body->pose.position);
    caught->start = fx_pose_undo(desc->pose, body->pose.position).y;
    /* It goes on until its far side is out of sight between the rotors. */
    caught->end = fx_minf(fx_minf(desc->radius - caught->reach, 0), caught->start - 0.1f * desc->radius);
    caught->owed = fxi_shred_share(shredder, desc->shreds_per_kg * body->mass, 2 * contact->b);

    const uint32_t chips = fxi_shred_share(shredder, desc->spray * (float)caught->owed, 2 * contact->b + 1);
    for (uint32_t n = 0; n < chips && caught->owed; n++, caught->owed--) {
        const fx_vec3 place = fx_v3_madd(fx_pose_undo(desc->pose, contact->position),
                                         fxi_shred_chance(shredder, 4), 0.2f * desc->radius);
        FXI_TRY(fxi_shred_emit(shredder, rbd, body->tag, place, fx_v3(0, 1.5f, 0), error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_shredder_contact(void *user, fx_rbd *rbd, const fx_contact *contact,
                                         fx_error *error) {
    fx_shredder *shredder = (fx_shredder *)user;
    FXI_NEED(shredder);
    FXI_NEED(contact);
    const fx_shredder_desc *desc = &shredder->desc;
    fx_contact touch = *contact; /* with the rotor first, which it need not be if the trash reports too */
    if (touch.b == shredder->rotors[0] || touch.b == shredder->rotors[1]) {
        touch.a = contact->b;
        touch.b = contact->a;
    }
    if (touch.a != shredder->rotors[0] && touch.a != shredder->rotors[1]) return FX_OK;
    if (!touch.b || desc->spin == 0) return FX_OK;
    fx_body body;
    FXI_TRY(fx_rbd_get(rbd, touch.b, &body, error));
    const fx_vec3 at = fx_v3_scale(fx_pose_undo(desc->pose, touch.position), 1 / desc->radius);
    if (body.keyframed || at.y < 0 || fabsf(at.z) * desc->radius > desc->length / 2) return FX_OK;

    fxi_shred_catch *caught = NULL;
    FXI_TRY(fxi_shred_find(shredder, touch.b, &caught, error));
    const bool is_stuck = fx_rbd_has(rbd, caught->joint);
    const bool in_throat = fabsf(at.x) < FXI_SHRED_SHAFT && at.y < FXI_SHRED_THROAT;
    if (in_throat || (is_stuck && caught->rotor != touch.a))
        return fxi_shred_bite(shredder, rbd, &touch, &body, caught, error);
    if (is_stuck || desc->hold == 0) return FX_OK;
    return fxi_shred_stick(shredder, rbd, &touch, body.mass, caught, error);
}

/* ---- Between steps ---- */

static fx_status fxi_shred_feed(fx_shredder *shredder, fx_rbd *rbd, fxi_shred_catch *caught, float dt,
                                fx_error *error) {
    fx_body body;
    FXI_TRY(fx_rbd_get(rbd, caught->body, &body, error));
    const float height = fx_pose_undo(shredder->desc.pose, body.pose.position).y;
    const float gone = fx_clampf((caught->start - height) / (caught->start - caught->end), 0, 1);
    for (; caught->paid < (uint32_t)(gone * (float)caught->owed); caught->paid++)
        FXI_TRY(fxi_shred_drop(shredder, rbd, &body, caught->reach, dt, error));
    if (gone < 1) return fxi_shred_draw(shredder, rbd, caught->body, &body, error);
    FXI_TRY(fx_rbd_remove(rbd, caught->body, error));
    shredder->report.passed++;
    shredder->report.mass += (double)body.mass;
    return FX_OK;
}

static void fxi_shred_forget_ended(fx_shredder *shredder, const fx_rbd *rbd) {
    fxi_shred_catch *catches = fxi_shred_catches(shredder);
    size_t kept = 0;
    shredder->report.holding = 0;
    for (size_t n = 0; n < shredder->catch_count; n++) {
        if (!fx_rbd_has(rbd, catches[n].joint ? catches[n].joint : catches[n].body)) continue;
        shredder->report.holding += catches[n].joint != 0;
        catches[kept++] = catches[n];
    }
    shredder->catch_count = kept;
}

FX_LINKAGE fx_status fx_shredder_update(fx_shredder *shredder, fx_rbd *rbd, float dt,
                                        fx_shredder_report *report, fx_error *error) {
    FXI_NEED(shredder);
    FXI_NEED(rbd);
    FXI_TRY(fxi_need_range("dt", &dt, 0, FXI_HUGE, error));
    for (size_t n = 0; n < shredder->catch_count; n++) {
        fxi_shred_catch *caught = &fxi_shred_catches(shredder)[n];
        if (!caught->joint && fx_rbd_has(rbd, caught->body))
            FXI_TRY(fxi_shred_feed(shredder, rbd, caught, dt, error));
    }
    fxi_shred_forget_ended(shredder, rbd);
    if (report) *report = shredder->report;
    return FX_OK;
}

FX_LINKAGE fx_status fx_shredder_turn(fx_shredder *shredder, fx_rbd *rbd, float spin, fx_error *error) {
    FXI_NEED(shredder);
    FXI_TRY(fxi_need_range("spin", &spin, 0, FXI_SHRED_MAX_SPIN, error));
    fx_body rotors[2];
    for (int side = 0; side < 2; side++)
        FXI_TRY(fx_rbd_get(rbd, shredder->rotors[side], &rotors[side], error));
    if (spin == shredder->desc.spin) return FX_OK; /* and what lies on a still one can sleep */
    shredder->desc.spin = spin;
    for (int side = 0; side < 2; side++) {
        rotors[side].angular_velocity = fxi_shred_spin(&shredder->desc, side);
        FXI_TRY(fx_rbd_set(rbd, shredder->rotors[side], &rotors[side], error));
    }
    return fx_shredder_update(shredder, rbd, 0, NULL, error);
}

/* ---- Drawing ---- */

typedef struct fxi_shred_drawing {
    fx_mesh *mesh;
    uint32_t vertices, triangles; /* so far */
} fxi_shred_drawing;

static void fxi_shred_triangle(fxi_shred_drawing *drawing, uint32_t a, uint32_t b, uint32_t c,
                               uint32_t group) {
    const uint32_t corners[3] = {drawing->vertices + a, drawing->vertices + b, drawing->vertices + c};
    memcpy(drawing->mesh->indices + 3 * drawing->triangles, corners, sizeof corners);
    drawing->mesh->groups[drawing->triangles++] = group;
}

/* Joins the next vertices, which are a convex outline, anticlockwise, and then the same further along z. */
static void fxi_shred_prism(fxi_shred_drawing *drawing, uint32_t sides, uint32_t group) {
    for (uint32_t n = 0; n < sides; n++) {
        const uint32_t next = (n + 1) % sides;
        fxi_shred_triangle(drawing, n, next, sides + next, group);
        fxi_shred_triangle(drawing, n, sides + next, sides + n, group);
        if (n == 0 || next == 0) continue;
        fxi_shred_triangle(drawing, 0, next, n, group);
        fxi_shred_triangle(drawing, sides, sides + n, sides + next, group);
    }
    drawing->vertices += 2 * sides;
}

static void fxi_shred_wheel(fxi_shred_drawing *drawing, float radius, float z, float width, uint32_t group) {
    for (uint32_t n = 0; n < 2 * FXI_SHRED_SIDES; n++) {
        const float angle = 2 * (float)FX_PI * (float)(n % FXI_SHRED_SIDES) / FXI_SHRED_SIDES;
        drawing->mesh->positions[drawing->vertices + n] =
            fxi_shred_polar(radius, angle, z + (n < FXI_SHRED_SIDES ? -width : width) / 2);
    }
    fxi_shred_prism(drawing, FXI_SHRED_SIDES, group);
}

FX_LINKAGE fx_status fx_shredder_mesh(const fx_shredder_desc *desc, fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    FXI_TRY(fxi_shred_need_rotor(desc, error));
    const size_t wheels = (size_t)desc->discs + 1, teeth = (size_t)desc->discs * (size_t)desc->teeth;
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = wheels * 2 * FXI_SHRED_SIDES + teeth * FXI_SHRED_TOOTH_POINTS;
    size.triangle_count = 2 * size.vertex_count - 4 * (wheels + teeth); /* each is closed */
    size.groups = true;
    size.host = desc->host;
    FXI_TRY(fx_mesh_create(&size, mesh, error));
    fxi_shred_drawing drawing = {*mesh, 0, 0};
    fxi_shred_wheel(&drawing, FXI_SHRED_HUB * desc->radius, 0, desc->length, 0);
    for (int disc = 0; disc < desc->discs; disc++) {
        fxi_shred_wheel(&drawing, FXI_SHRED_DISC * desc->radius, fxi_shred_disc_z(desc, disc),
                        0.9f * fxi_shred_slot(desc), 1);
    }
    for (int n = 0; n < (int)teeth; n++) {
        fxi_shred_tooth(desc, n, (*mesh)->positions + drawing.vertices);
        fxi_shred_prism(&drawing, 3, 2);
    }
    return FX_OK;
}

/* ---- Saving ---- */

#define FXI_SHRED_FORMAT 1

static void fxi_shred_archive_shred(fxi_archive *archive, fx_body *shred) {
    float *numbers[] = {
        &shred->scale,     &shred->mass,          &shred->friction,       &shred->restitution,
        &shred->stiffness, &shred->damping_ratio, &shred->linear_damping, &shred->angular_damping,
        &shred->exposure};
    uint32_t *words[] = {&shred->form, &shred->group, &shred->layers, &shred->meets, &shred->tag};
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    for (size_t n = 0; n < sizeof words / sizeof *words; n++) FXI_ARCHIVE_32(archive, *words[n]);
    FXI_ARCHIVE_SMALL(archive, fx_shape_kind, shred->shape.kind, FX_SHAPE_MESH);
    FXI_ARCHIVE_32(archive, shred->shape.half_size);
    FXI_ARCHIVE_32(archive, shred->shaper);
    FXI_ARCHIVE_SMALL(archive, bool, shred->keyframed, 1);
    FXI_ARCHIVE_SMALL(archive, bool, shred->reports, 1);
}

static void fxi_shred_archive_desc(fxi_archive *archive, fx_shredder_desc *desc) {
    float *numbers[] = {&desc->radius, &desc->length,        &desc->spin, &desc->friction,
                        &desc->hold,   &desc->shreds_per_kg, &desc->spray};
    uint32_t *words[] = {&desc->meets, &desc->tag, &desc->seed};
    fxi_archive_section(archive, "DESC");
    FXI_ARCHIVE_32(archive, desc->pose);
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    for (size_t n = 0; n < sizeof words / sizeof *words; n++) FXI_ARCHIVE_32(archive, *words[n]);
    FXI_ARCHIVE_SMALL(archive, int, desc->discs, 24);
    FXI_ARCHIVE_SMALL(archive, int, desc->teeth, 8);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_shreds, 10000);
    FXI_ARCHIVE_SMALL(archive, size_t, desc->shred_count, FX_SHRED_KIND_LIMIT);
}

/* Room is made as each one arrives, so a false count takes no memory. */
static fx_status fxi_shred_archive_catches(fxi_archive *archive, fx_shredder *shredder) {
    const size_t count = fxi_archive_count(archive, shredder->catch_count, FXI_POINT_LIMIT);
    for (size_t n = 0; n < count && archive->status == FX_OK; n++) {
        if (archive->loading) {
            FXI_TRY(fxi_reserve(&archive->host, &shredder->catches, ++shredder->catch_count,
                                sizeof(fxi_shred_catch), archive->error));
        }
        fxi_shred_catch *caught = &fxi_shred_catches(shredder)[n];
        FXI_ARCHIVE_64(archive, caught->body);
        FXI_ARCHIVE_64(archive, caught->joint);
        FXI_ARCHIVE_64(archive, caught->rotor);
        FXI_ARCHIVE_32(archive, caught->start);
        FXI_ARCHIVE_32(archive, caught->end);
        FXI_ARCHIVE_32(archive, caught->reach);
        FXI_ARCHIVE_32(archive, caught->owed);
        FXI_ARCHIVE_32(archive, caught->paid);
    }
    return archive->status;
}

/* Loading makes *shredder, which the caller must destroy even after a failure. */
static fx_status fxi_shred_archive(fxi_archive *archive, fx_shredder **shredder) {
    fx_shredder_desc desc = archive->loading ? fx_shredder_defaults() : (*shredder)->desc;
    fxi_shred_archive_desc(archive, &desc);
    desc.host = archive->host;
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fxi_shred_allocate(&desc, shredder, archive->error));
    for (size_t n = 0; n < desc.shred_count; n++) {
        fx_body shred = (*shredder)->desc.shreds[n];
        fxi_shred_archive_shred(archive, &shred);
        if (archive->loading) ((fx_body *)(*shredder)->desc.shreds)[n] = shred;
    }
    fx_shredder_report report = (*shredder)->report;
    size_t *counts[] = {&report.stuck, &report.holding, &report.passed, &report.shreds};
    fxi_archive_section(archive, "WORK");
    FXI_ARCHIVE_64(archive, (*shredder)->rotors);
    for (size_t n = 0; n < sizeof counts / sizeof *counts; n++)
        FXI_ARCHIVE_SMALL(archive, size_t, *counts[n], SIZE_MAX);
    FXI_ARCHIVE_64(archive, report.mass);
    if (archive->loading) (*shredder)->report = report;
    FXI_TRY(fxi_shred_archive_catches(archive, *shredder));
    return fxi_shred_need_desc(&(*shredder)->desc, archive->error);
}

FX_LINKAGE fx_status fx_shredder_save(const fx_shredder *shredder, const fx_stream *stream, fx_error *error) {
    FXI_NEED(shredder);
    fxi_archive archive;
    fx_shredder *saved = (fx_shredder *)shredder;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SHRD", FXI_SHRED_FORMAT, &shredder->desc.host, error));
    return fxi_archive_close(&archive, fxi_shred_archive(&archive, &saved));
}

FX_LINKAGE fx_status fx_shredder_load(const fx_stream *stream, const fx_host *host, fx_shredder **shredder,
                                      fx_error *error) {
    FXI_NEED(shredder);
    *shredder = NULL;
    fxi_archive archive;
    fx_shredder *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SHRD", FXI_SHRED_FORMAT, host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_shred_archive(&archive, &loaded));
    if (status == FX_OK) *shredder = loaded;
    if (status != FX_OK) fx_shredder_destroy(loaded);
    return status;
}

/* END OF IMPLEMENTATION */
#endif

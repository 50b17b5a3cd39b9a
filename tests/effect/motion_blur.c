/* A frame as it is written, moved along its own velocities, is much nearer the next frame than it was unmoved.

The files are read as a renderer would read them: in their own units and axes, at the rate that shot.usda states. */
#include "../unit/pipeline_desk.h"

/* ==== Velocities, right and wrong ===================================================================== */

typedef enum fault { AS_WRITTEN, TOO_SLOW, TOO_FAST, OTHER_AXES, FAULTS } fault;

/* How far a velocity goes in a frame. The faults are metres for centimetres, the reverse, and axes that are mixed
   up. */
static fx_vec3 step_of(fx_vec3 velocity, float rate, fault fault) {
    if (fault == OTHER_AXES) velocity = fx_v3(velocity.z, velocity.x, velocity.y);
    return fx_v3_scale(velocity, (fault == TOO_SLOW ? 0.01f : fault == TOO_FAST ? 100.0f : 1.0f) / rate);
}

/* Sums of how far one frame is from the next. */
typedef struct gaps {
    double unmoved, moved[FAULTS];
} gaps;

/* ==== Volumes ========================================================================================= */

typedef struct field {
    fx_grid *grid;
    fx_affine to_file, to_grid;
    fx_cells cells;
    float sum;
} field;

static field read_field(const char *path, const char *name) {
    io_vdb vdb;
    field read;
    CHECK_OK(io_read_vdb(path, name, NULL, &vdb, &test_error));
    const io_vdb_grid *source = io_vdb_find(&vdb, name);
    CHECK(source);
    CHECK_OK(io_vdb_to_grid(&vdb, source, NULL, &read.grid, &read.to_file, &test_error));
    CHECK(fx_affine_invert(&read.to_file, &read.to_grid));
    read.cells = source->bounds;
    read.sum = (float)source->active_sum[0];
    io_vdb_free(&vdb);
    return read;
}

static fx_vec3 carried(const fx_affine *transform, fx_vec3 p) {
    return fx_v3_from(fx_affine_point(transform, fx_d3_from(p)));
}

/* Smoke is weighed on a lattice of this many voxels. Finer than that, a solver does not resolve its own eddies. */
#define NODE_VOXELS 3
#define NODES 64 /* along each side; the lattice repeats */

static void deposit(float *nodes, fx_vec3 at, float mass) {
    const fx_vec3 low = fx_v3(floorf(at.x), floorf(at.y), floorf(at.z)), past = fx_v3_sub(at, low);
    for (int corner = 0; corner < 8; corner++) {
        size_t node = 0;
        float share = mass;
        for (int a = 0; a < 3; a++) {
            const int side = corner >> a & 1;
            node = node * NODES + (size_t)((long)fx_v3_at(low, a) + side) % NODES;
            share *= side ? fx_v3_at(past, a) : 1 - fx_v3_at(past, a);
        }
        nodes[node] += share;
    }
}

/* Adds each voxel's share of the smoke where it lies; or, with velocities, where it goes. */
static void weigh(const field *density, const field *vel, float rate, fault fault, float sign, float *nodes) {
    const float size = fx_grid_inspect(density->grid)->domain.cell_size;
    const fx_cells box = density->cells;
    for (int k = box.lo[2]; k < box.hi[2]; k++) {
        for (int j = box.lo[1]; j < box.hi[1]; j++) {
            for (int i = box.lo[0]; i < box.hi[0]; i++) {
                const fx_vec3 centre = fx_v3_scale(fx_v3_from(fx_d3(i + 0.5, j + 0.5, k + 0.5)), size);
                const float own = fx_grid_sample(density->grid, 0, centre);
                if (own == 0) continue;
                fx_vec3 place = carried(&density->to_file, centre);
                if (vel)
                    place = fx_v3_add(place,
                                      step_of(fx_grid_sample_vector(vel->grid, carried(&vel->to_grid, place)),
                                              rate, fault));
                deposit(nodes, fx_v3_scale(place, 1 / (NODE_VOXELS * size)), sign * own / density->sum);
            }
        }
    }
}

static double misplaced(const field *now, const field *vel, const field *next, float rate, fault fault) {
    const size_t count = (size_t)NODES * NODES * NODES;
    float *nodes = calloc(count, sizeof *nodes);
    CHECK(nodes);
    weigh(now, vel, rate, fault, 1, nodes);
    weigh(next, NULL, rate, fault, -1, nodes);
    double sum = 0;
    for (size_t n = 0; n < count; n++) sum += fabsf(nodes[n]);
    free(nodes);
    return sum;
}

static void compare_volumes(const char *now, const char *next, float rate, gaps *sums) {
    const field density = read_field(now, "density"), vel = read_field(now, "vel"),
                later = read_field(next, "density");
    sums->unmoved += misplaced(&density, NULL, &later, rate, AS_WRITTEN);
    for (fault f = 0; f < FAULTS; f++) sums->moved[f] += misplaced(&density, &vel, &later, rate, f);
    fx_grid_destroy(density.grid);
    fx_grid_destroy(vel.grid);
    fx_grid_destroy(later.grid);
}

/* ==== Meshes, points and instances ==================================================================== */

/* The numbers of an attribute's one time sample. A long double holds any id. */
typedef struct array {
    long double *values;
    size_t count;
} array;

static array read_array(const char *text, const char *name) {
    char heading[64];
    snprintf(heading, sizeof heading, " %s.timeSamples = {\n", name);
    const char *at = strstr(text, heading);
    if (!at) test_fail(__FILE__, __LINE__, "there is no %s", name);
    at = strchr(at + strlen(heading), ':');
    io_bytes numbers = {0};
    for (at += strspn(at, ": ([,])"); *at != '\n'; at += strspn(at, " ([,])")) {
        char *end;
        const long double value = strtold(at, &end);
        CHECK(end > at);
        io_bytes_append(&numbers, &value, sizeof value);
        at = end;
    }
    return (array){(long double *)numbers.data, numbers.size / sizeof(long double)};
}

static fx_vec3 vector_at(array vectors, size_t index) {
    CHECK(3 * index + 2 < vectors.count);
    const long double *v = vectors.values + 3 * index;
    return fx_v3((float)v[0], (float)v[1], (float)v[2]);
}

static fx_quat turn_at(array turns, size_t index) {
    const long double *q = turns.values + 4 * index;
    return fx_q4((float)q[1], (float)q[2], (float)q[3], (float)q[0]);
}

typedef enum form {
    VOLUME,
    SURFACE, /* a mesh that is made anew each frame */
    SKIN,    /* one that keeps its vertices */
    POINTS,
    INSTANCES,
    SPINS /* of instances */
} form;

typedef struct frame {
    array places, velocities, names; /* the last are ids, or a surface's corners */
} frame;

static frame read_frame(const char *path, form form) {
    io_bytes file = {0};
    CHECK_OK(io_read_file(path, &file, &test_error));
    io_bytes_append(&file, "", 1);
    const char *text = (const char *)file.data;
    const frame read = {read_array(text, form == SPINS       ? "orientations"
                                         : form == INSTANCES ? "positions"
                                                             : "points"),
                        read_array(text, form == SPINS ? "angularVelocities" : "velocities"),
                        read_array(text, form >= POINTS ? "ids" : "faceVertexIndices")};
    const array shift = read_array(text, "xformOp:translate");
    for (size_t i = 0; form != SPINS && i < read.places.count; i++)
        read.places.values[i] += shift.values[i % 3];
    free(shift.values);
    io_bytes_free(&file);
    return read;
}

static void free_frame(frame frame) {
    free(frame.places.values);
    free(frame.velocities.values);
    free(frame.names.values);
}

/* Each vertex's distance from the next frame's surface. */
static void compare_surfaces(frame now, frame next, float rate, gaps *sums) {
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = next.places.count / 3;
    size.triangle_count = next.names.count / 3;
    fx_mesh *mesh;
    CHECK_OK(fx_mesh_create(&size, &mesh, &test_error));
    for (size_t v = 0; v < mesh->vertex_count; v++) mesh->positions[v] = vector_at(next.places, v);
    for (size_t i = 0; i < next.names.count; i++) mesh->indices[i] = (uint32_t)next.names.values[i];
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(mesh);
    fx_bvh *bvh;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    for (size_t v = 0; v < now.places.count / 3; v += 1 + now.places.count / 6000) {
        const fx_vec3 place = vector_at(now.places, v);
        sums->unmoved += fx_v3_distance(place, fx_bvh_nearest(bvh, 0, place, FX_FAR).position);
        for (fault f = 0; f < FAULTS; f++) {
            const fx_vec3 moved = fx_v3_add(place, step_of(vector_at(now.velocities, v), rate, f));
            sums->moved[f] += fx_v3_distance(moved, fx_bvh_nearest(bvh, 0, moved, FX_FAR).position);
        }
    }
    fx_bvh_destroy(bvh);
    fx_mesh_destroy(mesh);
}

static float angle_between(fx_quat a, fx_quat b) {
    return fx_v3_length(fx_quat_to_turn(fx_quat_multiply(b, fx_quat_inverse(a))));
}

/* From item `i` of this frame, after a step, to item `k` of the next. Spins are in degrees. */
static float gap_after(fx_vec3 step, frame now, size_t i, frame next, size_t k, form form) {
    if (form != SPINS)
        return fx_v3_distance(fx_v3_add(vector_at(now.places, i), step), vector_at(next.places, k));
    const fx_quat turn = fx_quat_from_turn(fx_v3_scale(step, (float)FX_PI / 180));
    return angle_between(fx_quat_multiply(turn, turn_at(now.places, i)), turn_at(next.places, k));
}

/* Each item's distance from itself in the next frame, if it is still there. */
static void compare_items(frame now, frame next, form form, float rate, gaps *sums) {
    const size_t count = now.velocities.count / 3;
    if (form == SKIN) CHECK(now.places.count == next.places.count);
    for (size_t i = 0; i < count; i += 1 + count / 2000) {
        size_t k = form == SKIN ? i : 0;
        while (form != SKIN && k < next.names.count && next.names.values[k] != now.names.values[i]) k++;
        if (form != SKIN && k == next.names.count) continue;
        sums->unmoved += gap_after(fx_v3(0, 0, 0), now, i, next, k, form);
        for (fault f = 0; f < FAULTS; f++)
            sums->moved[f] +=
                gap_after(step_of(vector_at(now.velocities, i), rate, f), now, i, next, k, form);
    }
}

/* ==== Shots =========================================================================================== */

typedef struct effect {
    const char *stem;
    form form;
    double mark; /* which its ratio must be under */
} effect;

typedef struct scene {
    const char *model; /* in examples/shots; NULL for the desk's car */
    const char *shot;  /* it goes on from [shot] */
    int frames;        /* the last few are compared */
    effect effects[8];
} scene;

typedef struct space {
    const char *name;
    desk_car car;
} space;

#define PAIRS 3 /* of frames */

static gaps measure(const effect *effect, int last_frame, float rate) {
    gaps sums = {0};
    for (int number = last_frame - PAIRS; number < last_frame; number++) {
        const char *paths[2];
        for (int i = 0; i < 2; i++) {
            char name[IO_PATH_SIZE];
            snprintf(name, sizeof name, "out/%s.%04d.%s", effect->stem, number + i,
                     effect->form == VOLUME ? "vdb" : "usda");
            paths[i] = test_scratch(name);
        }
        if (effect->form == VOLUME) {
            compare_volumes(paths[0], paths[1], rate, &sums);
            continue;
        }
        const frame now = read_frame(paths[0], effect->form), next = read_frame(paths[1], effect->form);
        if (effect->form == SURFACE) compare_surfaces(now, next, rate, &sums);
        if (effect->form != SURFACE) compare_items(now, next, effect->form, rate, &sums);
        free_frame(now);
        free_frame(next);
    }
    return sums;
}

/* The model in a file of the space's own, through a reference. */
static void write_model(const char *model, const desk_car *space) {
    const double scale = space->units_per_metre;
    CHECK(desk_shell("cp \"$TOP/examples/shots/%s\" model.usda", model).status == 0);
    char text[1024];
    snprintf(text, sizeof text,
             "#usda 1.0\n(\nupAxis = \"%s\"\nmetersPerUnit = %g\n)\ndef Xform \"World\" {\nfloat "
             "xformOp:rotateX = %d\n"
             "float3 xformOp:scale = (%g,%g,%g)\nuniform token[] xformOpOrder = [\"xformOp:rotateX\", "
             "\"xformOp:scale\"]\n"
             "def \"model\" (references = @./model.usda@) {\n}\n}\n",
             space->z_up ? "Z" : "Y", 1 / scale, space->z_up ? 90 : 0, scale, scale, scale);
    desk_write("input.usda", text);
}

static float run_scene(const scene *scene, const space *space) {
    const desk_car *car = &space->car;
    if (!scene->model) desk_write_car("input.usda", *car);
    if (scene->model) write_model(scene->model, car);
    char text[2048];
    snprintf(text, sizeof text,
             "[preview]\nenabled = no\n[output]\nset = no\nply = no\n[shot]\ninput = input.usda\nframe_rate "
             "= %g\nstart = 1\nend = %d\n%s",
             car->frame_rate, scene->frames + 3, scene->shot);
    desk_write("shot.ini", text);
    snprintf(text, sizeof text, "-o out --overwrite --frames %d", scene->frames);
    desk_run(text);
    const char *rate = desk_shell("sed -n 's/.*timeCodesPerSecond = //p' out/shot.usda").out;
    CHECK_NEAR(atof(rate), car->frame_rate, 0);
    return (float)atof(rate);
}

/* Each fault must miss the mark that the true velocities meet. */
static void check_scene(const scene *scene) {
    static const char *const forms[] = {"volume", "surface", "mesh", "points", "instances", "spins"};
    static const space spaces[] = {
        {"m, y up, 24/s", {.units_per_metre = 1, .frame_rate = 24}},
        {"cm, z up, 30/s", {.z_up = true, .units_per_metre = 100, .frame_rate = 30}}};
    for (const space *space = spaces; space < spaces + sizeof spaces / sizeof *spaces; space++) {
        const float rate = run_scene(scene, space);
        for (const effect *each = scene->effects; each->stem; each++) {
            const gaps sums = measure(each, scene->frames, rate);
            const double *moved = sums.moved, unmoved = sums.unmoved;
            test_note("%-22s %-9s %-14s moved/unmoved %.3f; in wrong units %.2f and %.2f, on wrong axes %.2f",
                      each->stem, forms[each->form], space->name, moved[AS_WRITTEN] / unmoved,
                      moved[TOO_SLOW] / unmoved, moved[TOO_FAST] / unmoved, moved[OTHER_AXES] / unmoved);
            CHECK_BELOW(moved[AS_WRITTEN] / unmoved, each->mark);
            for (fault f = TOO_SLOW; f < FAULTS; f++) CHECK_BELOW(each->mark, moved[f] / unmoved);
        }
    }
}

#define CHECK_SCENE(...) check_scene(&(const scene){__VA_ARGS__})

/* Sources stop early in these shots: velocities say where things go, and not what is born. */
#define PUFF "[emitter.puff]\nparts = *\nrate = 3: 1, 4: 0\n"

static void check_the_rest(void) {
    CHECK_SCENE("pudding.usda",
                "preset = fire\n[gas]\ncell_size = 0.08\nwind = 2 0 0\n" PUFF
                "fuel_rate = 3: 0.02, 4: 0\nheating = 3: 9000, 4: 0\n[edit]\nstart = 5\n"
                "[edit.force.gust]\nshape = everywhere\nacceleration = 9 0 0\n[sweeten]\n",
                12, {{"fire", VOLUME, 0.4}, {"fire_edit", VOLUME, 0.4}, {"fire_sweetened", VOLUME, 0.5}});
    CHECK_SCENE("car.usda",
                "preset = race\nquality = 0.35\nwarm_up = 8\n[dust]\ngain = 1: 1, 2: 0\n[crowd]\ncount = "
                "2\n[closeup]\nvehicle = 1\n",
                7, {{"dust_closeup", VOLUME, 0.6}});
    CHECK_SCENE("car.usda", "preset = mud\nquality = 0.5\n[pit]\npasses = 0\n", 31,
                {{"mud", SURFACE, 0.8}, {"mud_clumps", INSTANCES, 0.05}, {"mud_clumps", SPINS, 0.05}});
    CHECK_SCENE("boat.usda", "preset = wake\nquality = 0.4\n", 24,
                {{"water", SURFACE, 0.8}, {"water_spray", POINTS, 0.25}, {"hull", SKIN, 0.15}});
    CHECK_SCENE(
        "walker.usda", "preset = derez\nquality = 0.4\n[detach.all]\n", 24,
        {{"derez_intact", SURFACE, 0.6}, {"derez_loose", INSTANCES, 0.3}, {"derez_loose", SPINS, 0.6}});
    CHECK_SCENE("trash.usda",
                "preset = dump\nquality = 0.4\n[item.can]\nparts = can\ncount = 30\nmaterial = "
                "rigid\n[item.cushion]\nparts = cushion\ncount = 4\n"
                "material = foam\nbodies = 4\n[character]\nparts = banana\nposition = 1: 0 0 0, 12: 3 0 "
                "0\n[shredder]\n",
                11,
                {{"trash_rigid", INSTANCES, 0.3},
                 {"trash_rigid", SPINS, 0.3},
                 {"trash_soft", SURFACE, 0.3},
                 {"trash_character", SKIN, 0.3},
                 {"trash_plant", SPINS, 0.05}});
}

TEST(motion_blur, "effect/motion-blur") {
    CHECK_SCENE("pudding.usda",
                "preset = smoke\n[gas]\ncell_size = 0.08\nwind = 2 0 0\n" PUFF "heating = 1500\n", 10,
                {{"smoke", VOLUME, 0.3}});
    CHECK_SCENE("pudding.usda",
                "preset = sauce\n[liquid]\ncell_size = 0.025\n[emitter.blob]\nparts = *\nrate = 1: 20, 2: "
                "0\nvelocity = 3 2 2\n",
                5, {{"sauce", SURFACE, 0.35}});
    /* A wheel turns by up to 80 degrees a frame, which no straight line follows. */
    CHECK_SCENE(NULL,
                "preset = beach\nquality = 0.2\n[wraps]\nwheels = yes\nwheel_wraps = yes\nbody_wraps = "
                "yes\nresolution = 16\n",
                7,
                {{"sand", POINTS, 0.2},
                 {"stones", INSTANCES, 0.2},
                 {"stones", SPINS, 0.4},
                 {"body_wraps", SKIN, 0.01},
                 {"wheels", SKIN, 0.65},
                 {"wheel_wraps", SKIN, 0.65}});
    if (test_is_long()) check_the_rest();
}

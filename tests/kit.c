#include "kit.h"

static size_t tape_write(void *user, const void *bytes, size_t size) {
    io_bytes_append(&((kit_tape *)user)->bytes, bytes, size);
    return size;
}

static size_t tape_read(void *user, void *bytes, size_t size) {
    kit_tape *tape = user;
    if (size > tape->bytes.size - tape->at) return 0;
    memcpy(bytes, tape->bytes.data + tape->at, size);
    tape->at += size;
    return size;
}

fx_stream kit_stream(kit_tape *tape) {
    return (fx_stream){tape_write, tape_read, tape};
}

bool kit_same_bytes(const kit_tape *a, const kit_tape *b) {
    return a->bytes.size == b->bytes.size && memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0;
}

static void *heap_allocate(void *user, size_t size) {
    kit_heap *heap = user;
    if (++heap->calls == heap->refuse || size > (size_t)1 << 30) return NULL;
    heap->live += size;
    if (heap->live > heap->peak) heap->peak = heap->live;
    void *memory = malloc(size);
    return memory ? memset(memory, 0xff, size) : NULL; /* NaNs, to show up any read of unset memory */
}

static void heap_release(void *user, void *memory, size_t size) {
    ((kit_heap *)user)->live -= size;
    free(memory);
}

fx_host kit_host(kit_heap *heap) {
    return (fx_host){.allocator = {heap_allocate, heap_release, heap}};
}

static void run_backward(void *user, fx_task *task, void *job, int pieces) {
    (void)user;
    while (pieces-- > 0) task(job, pieces, pieces % 3);
}

fx_threads kit_backward_threads(void) {
    return (fx_threads){3, run_backward, NULL};
}

kit_mesh *kit_new_mesh(void) {
    static kit_mesh mesh;
    mesh.vertex_count = mesh.count = 0;
    return &mesh;
}

/* With vertices of its own, so that everything is tested through welding. */
static void add_quad(kit_mesh *mesh, const fx_vec3 *corners) {
    const uint32_t order[6] = {0, 1, 2, 0, 2, 3};
    CHECK(mesh->vertex_count + 4 <= KIT_VERTICES && mesh->count + 2 <= KIT_TRIANGLES);
    for (size_t c = 0; c < 6; c++)
        mesh->indices[3 * mesh->count + c] = (uint32_t)mesh->vertex_count + order[c];
    for (size_t c = 0; c < 4; c++) mesh->positions[mesh->vertex_count++] = corners[c];
    mesh->count += 2;
}

void kit_add_box(kit_mesh *mesh, fx_vec3 lo, fx_vec3 hi) {
    const int sides[6][4] = {{0, 4, 6, 2}, {1, 3, 7, 5}, {0, 1, 5, 4},
                             {2, 6, 7, 3}, {0, 2, 3, 1}, {4, 5, 7, 6}};
    for (int side = 0; side < 6; side++) {
        fx_vec3 corners[4];
        for (int c = 0; c < 4; c++) {
            const int bits = sides[side][c];
            corners[c] = fx_v3(bits & 1 ? hi.x : lo.x, bits & 2 ? hi.y : lo.y, bits & 4 ? hi.z : lo.z);
        }
        add_quad(mesh, corners);
    }
}

void kit_add_ball(kit_mesh *mesh, fx_vec3 centre, float radius) {
    enum { BANDS = 14 };
    for (int quad = 0; quad < 2 * BANDS * BANDS; quad++) {
        fx_vec3 corners[4];
        for (int c = 0; c < 4; c++) {
            const int band = quad % BANDS + (c >= 2), slice = quad / BANDS + (c == 1 || c == 2);
            const double down = FX_PI * band / BANDS, round = FX_PI * slice / BANDS;
            corners[c] = fx_v3_madd(
                centre, fx_v3_from(fx_d3(sin(down) * cos(round), cos(down), sin(down) * sin(round))), radius);
        }
        add_quad(mesh, corners);
    }
}

void kit_flip(kit_mesh *mesh, size_t first, size_t end) {
    for (size_t t = first; t < end; t++) {
        const uint32_t kept = mesh->indices[3 * t];
        mesh->indices[3 * t] = mesh->indices[3 * t + 1];
        mesh->indices[3 * t + 1] = kept;
    }
}

void kit_remove(kit_mesh *mesh, size_t first, size_t end) {
    memmove(mesh->indices + 3 * first, mesh->indices + 3 * end, 3 * (mesh->count - end) * sizeof(uint32_t));
    mesh->count -= end - first;
}

fx_triangles kit_triangles(const kit_mesh *mesh) {
    return fx_triangles_of(mesh->positions, mesh->vertex_count, mesh->indices, mesh->count);
}

fx_bvh *kit_bvh(const kit_mesh *mesh, fx_inside inside) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = kit_triangles(mesh);
    desc.inside = inside;
    fx_bvh *bvh;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    return bvh;
}

fx_grid *kit_grid(fx_domain domain, fx_storage storage, int channels, float background) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = domain;
    desc.storage = storage;
    desc.channels = channels;
    desc.staggered = channels == 3;
    for (int channel = 0; channel < channels; channel++) desc.background[channel] = background;
    fx_grid *grid;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    return grid;
}

void kit_set(fx_grid *grid, int channel, int i, int j, int k, float value) {
    CHECK_OK(fx_grid_write(grid, channel, (fx_cells){{i, j, k}, {i + 1, j + 1, k + 1}}, &value, &test_error));
}

fx_vec3 kit_position(const fx_grid *grid, int channel, int i, int j, int k) {
    const fx_grid_desc *desc = fx_grid_inspect(grid);
    const float back = desc->staggered ? -desc->domain.cell_size / 2 : 0;
    return fx_v3_madd(fx_domain_centre(&desc->domain, i, j, k),
                      fx_v3_from(fx_d3(channel == 0, channel == 1, channel == 2)), back);
}

kit_moments kit_measure(const fx_grid *grid) {
    kit_moments moments = {0, FX_FAR, -FX_FAR, {0, 0, 0}};
    fx_dvec3 weighted = {0, 0, 0};
    for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
        const fx_block block = fx_grid_block(grid, b);
        EACH_CELL(block.cells) {
            const float value = *fx_block_at(&block, 0, i, j, k);
            moments.total += value;
            moments.least = fx_minf(moments.least, value);
            moments.most = fx_maxf(moments.most, value);
            weighted = fx_d3_add(weighted, fx_d3_scale(fx_d3_from(kit_position(grid, 0, i, j, k)), value));
        }
    }
    if (moments.total != 0) moments.centre = fx_v3_from(fx_d3_scale(weighted, 1 / moments.total));
    moments.total *= pow(fx_grid_inspect(grid)->domain.cell_size, 3);
    return moments;
}

double kit_energy(const fx_grid *grid) {
    double sum = 0;
    for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
        const fx_block block = fx_grid_block(grid, b);
        for (int channel = 0; channel < fx_grid_inspect(grid)->channels; channel++) {
            EACH_CELL(block.cells) sum += pow(*fx_block_at(&block, channel, i, j, k), 2);
        }
    }
    return sum;
}

float kit_divergence(const fx_grid *velocity, const fx_grid *open, const fx_grid *solid, int i, int j,
                     int k) {
    float out = 0;
    for (int side = 0; side < 6; side++) {
        const int axis = side / 2, x = i + (side == 1), y = j + (side == 3), z = k + (side == 5);
        const float moving = solid ? fx_grid_get(solid, axis, x, y, z) : 0,
                    share = open ? fx_grid_get(open, axis, x, y, z) : 1;
        out += (side % 2 ? 1.0f : -1.0f) * fx_lerpf(moving, fx_grid_get(velocity, axis, x, y, z), share);
    }
    return out / fx_grid_inspect(velocity)->domain.cell_size;
}

fx_gas_desc kit_still_gas(fx_vec3 lo, fx_vec3 hi, float cell_size) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(lo, hi, cell_size);
    desc.buoyancy = desc.radiation = desc.cooling = desc.dissipation = desc.confinement = desc.turbulence = 0;
    return desc;
}

fx_gas *kit_gas(const fx_gas_desc *desc) {
    fx_gas *gas;
    CHECK_OK(fx_gas_create(desc, &gas, &test_error));
    return gas;
}

fx_scene kit_scene(const fx_emitter *emitter, const fx_collider *collider, const fx_force *force) {
    fx_scene scene = fx_scene_defaults();
    scene.emitters = emitter;
    scene.emitter_count = emitter != NULL;
    scene.colliders = collider;
    scene.collider_count = collider != NULL;
    scene.forces = force;
    scene.force_count = force != NULL;
    return scene;
}

fx_gas_report kit_run(fx_gas *gas, const fx_scene *scene, int steps, float dt) {
    fx_gas_report report = {0};
    for (int step = 0; step < steps; step++) CHECK_OK(fx_gas_step(gas, scene, dt, &report, &test_error));
    return report;
}

#define _POSIX_C_SOURCE 200809L
#include "sweeten_cache.h"

#include "../io/io_vdb.h"
#include "cli.h"
#include "pool.h"
#include "regrid.h"
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#define VELOCITY_MARGIN 4 /* voxels round the fields that get a resampled velocity */
#define FAINT 1e-5        /* of a field's largest value: less is not written */

fx_status cache_open(const char *path, const fx_host *host, cache *cache, fx_error *error) {
    *cache = (struct cache){.host = host};
    fx_status status = io_read_file(path, &cache->bytes, error);
    if (status != FX_OK) return status;
    return io_decode_vdb(path, cache->bytes.data, cache->bytes.size, NULL, host, &cache->vdb, error);
}

void cache_close(cache *cache) {
    for (size_t f = 0; f < FX_FIELD_LIMIT; f++) fx_grid_destroy(cache->fields[f]);
    fx_grid_destroy(cache->velocity);
    io_vdb_free(&cache->vdb);
    io_bytes_free(&cache->bytes);
}

/* ==== Choosing grids ================================================================================== */

static const char *const usual_fields[] = {"density", "smoke", "soot", "temperature", "heat",  "flame",
                                           "flames",  "fuel",  "burn", "Cd",          "color", "colour"};
static const char *const usual_velocities[] = {"vel", "velocity", "v"};

/* The first of that name, whether or not it could be read. Letter case counts only if it must. */
static const io_vdb_grid *find(const io_vdb *vdb, const char *name) {
    const io_vdb_grid *alike = NULL;
    for (const io_vdb_grid *grid = vdb->grids; grid < vdb->grids + vdb->grid_count; grid++) {
        if (strcmp(grid->name, name) == 0) return grid;
        if (!alike && strcasecmp(grid->name, name) == 0) alike = grid;
    }
    return alike;
}

static const char *join(const char *list, const char *name) {
    return pool_text("%s%s\"%.100s\"", list, *list ? ", " : "", name);
}

static const char *all_names(const io_vdb *vdb) {
    const size_t most = 12;
    const char *list = vdb->grid_count ? "" : "none";
    for (size_t i = 0; i < vdb->grid_count && i < most; i++) list = join(list, vdb->grids[i].name);
    return vdb->grid_count > most ? pool_text("%s and more", list) : list;
}

static fx_status fail_to_find(const io_vdb *vdb, const char *name, fx_error *error) {
    return io_fail(error, FX_INVALID, "%s: it has no grid \"%s\"; it has %s", vdb->path, name,
                   all_names(vdb));
}

static fx_status fail_at(const io_vdb *vdb, const io_vdb_grid *grid, const char *cause, fx_error *error) {
    return io_fail(error, FX_INVALID, "%s: grid \"%.100s\": %s", vdb->path, grid->name, cause);
}

/* NULL if the grid can be sweetened. */
static const char *obstacle(const io_vdb_grid *grid) {
    if (grid->left_out) return grid->left_out;
    if (strcmp(grid->grid_class, "level set") == 0) return "it is a level set; convert it to fog";
    if (strcmp(grid->grid_class, "staggered") == 0) return "it is staggered, as only a velocity may be";
    if (strchr(grid->value_type, 'i')) return "it holds integers, which must not be blended";
    return grid->name[0] ? NULL : "it has no name";
}

static bool is_among(const char *const *names, size_t count, const io_vdb *vdb, const io_vdb_grid *grid) {
    for (size_t i = 0; i < count; i++) {
        if (find(vdb, names[i]) == grid) return true;
    }
    return false;
}

/* A vector grid of that name, or three scalar ones named like vel.x, vel_x or velx. */
static bool take_velocity(const io_vdb *vdb, const char *name, cache_plan *plan) {
    static const char *const marks[] = {".", "_", ""};
    const io_vdb_grid *grid = find(vdb, name);
    if (grid && grid->channels != 1) {
        plan->velocity[0] = pool_text("%s", grid->name);
        plan->velocity_count = 1;
    }
    for (size_t m = 0; m < COUNT_OF(marks) && !plan->velocity_count; m++) {
        size_t axis = 0;
        for (; axis < 3 && (grid = find(vdb, pool_text("%s%s%c", name, marks[m], "xyz"[axis]))); axis++)
            plan->velocity[axis] = pool_text("%s", grid->name);
        if (axis == 3) plan->velocity_count = 3;
    }
    return plan->velocity_count > 0;
}

static fx_status choose_velocity(const io_vdb *vdb, const char *asked, cache_plan *plan, fx_error *error) {
    if (!asked) {
        for (size_t i = 0; i < COUNT_OF(usual_velocities) && !plan->velocity_count; i++)
            take_velocity(vdb, usual_velocities[i], plan);
        return FX_OK;
    }
    if (strcmp(asked, "none") == 0) return FX_OK;
    char *names = pool_text("%s", asked), *rest = NULL;
    if (!strchr(names, ',')) {
        if (take_velocity(vdb, names, plan)) return FX_OK;
        const io_vdb_grid *scalar = find(vdb, names);
        return scalar ? fail_at(vdb, scalar, "it is no vector; give three, as in --velocity u,v,w", error)
                      : fail_to_find(vdb, names, error);
    }
    for (; plan->velocity_count < 3; names = NULL) {
        const char *name = plan->velocity[plan->velocity_count++] = strtok_r(names, ", ", &rest);
        if (!name || (plan->velocity_count == 3 && strtok_r(NULL, ", ", &rest)))
            return io_fail(error, FX_INVALID, "--velocity %s: it needs one name or three", asked);
        if (!find(vdb, name)) return fail_to_find(vdb, name, error);
    }
    return FX_OK;
}

static fx_status add_field(const io_vdb *vdb, const io_vdb_grid *grid, cache_plan *plan, fx_error *error) {
    if (is_among(plan->fields, plan->field_count, vdb, grid)) return FX_OK;
    if (is_among(plan->velocity, plan->velocity_count, vdb, grid))
        return fail_at(vdb, grid, "it is the velocity, which is kept as it is", error);
    if (obstacle(grid)) return fail_at(vdb, grid, obstacle(grid), error);
    if (plan->field_count == FX_FIELD_LIMIT) {
        return io_fail(error, FX_TOO_LARGE, "%s: at most %d grids can be sweetened; choose them with --grids",
                       vdb->path, FX_FIELD_LIMIT);
    }
    fx_grid_desc *shape = &plan->shapes[plan->field_count];
    shape->channels = grid->channels;
    memcpy(shape->background, grid->background, sizeof grid->background);
    plan->fields[plan->field_count++] = pool_text("%s", grid->name);
    return FX_OK;
}

static fx_status choose_named(const io_vdb *vdb, const char *asked, cache_plan *plan, fx_error *error) {
    char *rest = NULL;
    for (char *name = strtok_r(pool_text("%s", asked), ",", &rest); name; name = strtok_r(NULL, ",", &rest)) {
        const io_vdb_grid *grid = find(vdb, name + strspn(name, " "));
        fx_status status = grid ? add_field(vdb, grid, plan, error) : fail_to_find(vdb, name, error);
        if (status != FX_OK) return status;
    }
    return FX_OK;
}

/* Those with the usual names, or else the first scalar that will do. */
static fx_status choose_usual(const io_vdb *vdb, cache_plan *plan, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t i = 0; i < COUNT_OF(usual_fields) && status == FX_OK; i++) {
        const io_vdb_grid *grid = find(vdb, usual_fields[i]);
        if (grid && (i == 0 || !obstacle(grid))) status = add_field(vdb, grid, plan, error);
    }
    for (size_t i = 0; i < vdb->grid_count && !plan->field_count && status == FX_OK; i++) {
        const io_vdb_grid *grid = &vdb->grids[i];
        if (grid->channels == 1 && !obstacle(grid) && find(vdb, grid->name) == grid &&
            !is_among(plan->velocity, plan->velocity_count, vdb, grid))
            status = add_field(vdb, grid, plan, error);
    }
    return status;
}

/* An empty grid may have any transform, so it counts only if all are empty. */
static fx_status choose_lattice(const io_vdb *vdb, cache_plan *plan, fx_error *error) {
    const io_vdb_grid *finest = find(vdb, plan->fields[0]);
    for (size_t f = 1; f < plan->field_count; f++) {
        const io_vdb_grid *grid = find(vdb, plan->fields[f]);
        if (grid->active_voxels &&
            (!finest->active_voxels || io_vdb_cell_size(grid) < 0.999f * io_vdb_cell_size(finest)))
            finest = grid;
    }
    plan->empty = !finest->active_voxels;
    plan->domain = fx_domain_unbounded(io_vdb_cell_size(finest));
    plan->to_file = io_vdb_to_file(finest);
    fx_affine inverse;
    if (isnormal(plan->domain.cell_size) && fx_affine_invert(&plan->to_file, &inverse)) return FX_OK;
    return fail_at(vdb, finest, "its voxels have no size", error);
}

fx_status cache_make_plan(const cache *cache, const cache_choice *choice, cache_plan *plan, fx_error *error) {
    const io_vdb *vdb = &cache->vdb;
    *plan = (cache_plan){.empty = true};
    for (size_t i = 0; i < vdb->grid_count; i++) plan->empty = plan->empty && !vdb->grids[i].active_voxels;
    fx_status status = choose_velocity(vdb, choice->velocity, plan, error);
    if (status != FX_OK) return status;
    status = choice->grids ? choose_named(vdb, choice->grids, plan, error) : choose_usual(vdb, plan, error);
    if (status != FX_OK) return status;
    if (!plan->field_count) {
        return io_fail(error, FX_INVALID, "%s: it has no fog to sweeten, such as \"density\"; it has %s",
                       vdb->path, all_names(vdb));
    }
    status = choose_lattice(vdb, plan, error);
    if (status != FX_OK || choice->noise || plan->velocity_count) return status;
    return io_fail(error, FX_INVALID,
                   "%s: it has no velocity grid. Give --noise to use a noise field instead, or name one with "
                   "--velocity; it has %s",
                   vdb->path, all_names(vdb));
}

/* ==== Saying what was chosen ========================================================================== */

/* Whether the grid's voxels are the plan's, but for a shift by whole ones. */
static bool lines_up(const io_vdb_grid *source, const cache_plan *plan, double shift[3]) {
    const double size = (double)plan->domain.cell_size;
    fx_affine from_file;
    fx_affine_invert(&plan->to_file, &from_file);
    const fx_affine to_lattice = fx_affine_multiply(&from_file, &source->transform);
    bool same = true;
    for (int a = 0; a < 3; a++) {
        double offset = to_lattice.m[a][3] / size - 0.5;
        shift[a] = round(offset);
        same = same && fabs(offset - shift[a]) < 1e-3;
        for (int b = 0; b < 3; b++) same = same && fabs(to_lattice.m[a][b] / size - (a == b)) < 1e-6;
    }
    return same;
}

void cache_announce(const cache *cache, const cache_plan *plan) {
    const io_vdb *vdb = &cache->vdb;
    const char *fields = "", *velocity = "", *kept = "", *resampled = "";
    for (const io_vdb_grid *grid = vdb->grids; grid < vdb->grids + vdb->grid_count; grid++) {
        bool sweetened = is_among(plan->fields, plan->field_count, vdb, grid);
        bool moves = is_among(plan->velocity, plan->velocity_count, vdb, grid);
        double shift[3];
        if (sweetened) fields = join(fields, grid->name);
        if (moves) velocity = join(velocity, grid->name);
        if (!sweetened && strlen(kept) < IO_PATH_SIZE) kept = join(kept, grid->name);
        if (sweetened && grid->active_voxels && !lines_up(grid, plan, shift))
            resampled = join(resampled, grid->name);
    }
    cli_note("sweetening %s (--grids)", fields);
    if (*resampled) cli_note("resampling %s onto the voxels of the finest", resampled);
    if (*velocity) cli_note("velocity: %s (--velocity), taken to be in file units a second", velocity);
    if (!*velocity) cli_note("velocity: none, so a noise field stands in");
    if (*kept) cli_note("keeping %s unchanged", kept);
}

/* ==== Onto one lattice ================================================================================ */

/* A grid of the file, on its own lattice. */
typedef struct source {
    fx_grid *grid;
    fx_affine from_lattice, to_lattice; /* positions, between it and the plan's */
    bool lines_up;
    double shift[3]; /* voxels, if it does */
} source;

static fx_status read_source(const cache *cache, const cache_plan *plan, const io_vdb_grid *grid,
                             int channels, source *source, fx_error *error) {
    fx_affine to_file, from_file;
    fx_status status = io_vdb_to_grid(&cache->vdb, grid, cache->host, &source->grid, &to_file, error);
    if (status != FX_OK) return status;
    if (grid->channels != channels)
        return fail_at(&cache->vdb, grid, channels == 1 ? "it must be a scalar" : "it must be a vector",
                       error);
    if (!isfinite(regrid_count(source->grid).squares))
        return fail_at(&cache->vdb, grid, "it holds a NaN or an infinity", error);
    fx_affine_invert(&plan->to_file, &from_file);
    source->to_lattice = fx_affine_multiply(&from_file, &to_file);
    source->lines_up = lines_up(grid, plan, source->shift);
    if (fx_affine_invert(&source->to_lattice, &source->from_lattice)) return FX_OK;
    return fail_at(&cache->vdb, grid, "its voxels have no size", error);
}

/* Voxels that line up are copied, since rounding in a position would smear a little of each onto the next. */
static float sample(const source *source, int channel, const int32_t cell[3], fx_vec3 centre) {
    if (!source->lines_up || fx_grid_inspect(source->grid)->staggered) {
        return fx_grid_sample(source->grid, channel,
                              fx_v3_from(fx_affine_point(&source->from_lattice, fx_d3_from(centre))));
    }
    int32_t at[3];
    for (int a = 0; a < 3; a++) at[a] = cell[a] - (int32_t)fmax(-1e9, fmin(source->shift[a], 1e9));
    return fx_grid_get(source->grid, channel, at[0], at[1], at[2]);
}

static void sample_field(const void *user, const int32_t cell[3], fx_vec3 centre, float *values) {
    const source *field = user;
    for (int c = 0; c < fx_grid_inspect(field->grid)->channels; c++)
        values[c] = sample(field, c, cell, centre);
}

/* NULL if the grid fits the plan's lattice. */
static const char *misfit(const io_vdb_grid *grid, const source *source, const cache_plan *plan) {
    const regrid_census census = regrid_count(source->grid);
    const double size = (double)plan->domain.cell_size, own = (double)io_vdb_cell_size(grid);
    if (census.cells * pow(2 * own / size, 3) > 8 * (double)IO_VDB_VOXEL_LIMIT)
        return "it is too large for the voxels of the finest grid; sweeten it alone, with --grids";
    for (int corner = 0; corner < 8 && census.cells > 0; corner++) {
        double at[3];
        for (int a = 0; a < 3; a++)
            at[a] = own * (corner >> a & 1 ? census.bounds.hi[a] : census.bounds.lo[a]);
        fx_dvec3 p = fx_affine_point(&source->to_lattice, fx_d3(at[0], at[1], at[2]));
        if (!(fmax(fabs(p.x), fmax(fabs(p.y), fabs(p.z))) < FX_CELL_LIMIT * size))
            return "it lies millions of voxels from the other grids, or from the first frame";
    }
    return NULL;
}

static fx_status load_field(cache *cache, const cache_plan *plan, size_t index, fx_error *error) {
    const io_vdb_grid *grid = find(&cache->vdb, plan->fields[index]);
    const fx_grid_desc *shape = &plan->shapes[index];
    fx_grid **field = &cache->fields[index];
    if (grid && obstacle(grid)) return fail_at(&cache->vdb, grid, obstacle(grid), error);
    fx_status status = regrid_create(&plan->domain, shape->channels,
                                     grid ? grid->background : shape->background, cache->host, field, error);
    if (status != FX_OK) return status;
    if (!grid) {
        cli_warn("%s: it has no grid \"%s\", which counts as empty", cache->vdb.path, plan->fields[index]);
        return FX_OK;
    }
    source source = {0};
    status = read_source(cache, plan, grid, shape->channels, &source, error);
    const char *problem = status == FX_OK ? misfit(grid, &source, plan) : NULL;
    if (problem) status = fail_at(&cache->vdb, grid, problem, error);
    if (status == FX_OK) status = regrid_cover(*field, source.grid, &source.to_lattice, 0, error);
    if (status == FX_OK) regrid_fill(*field, sample_field, &source);
    fx_grid_destroy(source.grid);
    return status;
}

typedef struct velocity_sources {
    source parts[3];
    size_t count;
    fx_affine from_file;
} velocity_sources;

static void turn(const velocity_sources *sources, const float in_file[3], float *values) {
    fx_vec3 velocity = fx_v3_from(
        fx_affine_vector(&sources->from_file, fx_d3_from(fx_v3(in_file[0], in_file[1], in_file[2]))));
    for (int a = 0; a < 3; a++) values[a] = fx_v3_at(velocity, a);
}

static void sample_velocity(const void *user, const int32_t cell[3], fx_vec3 centre, float *values) {
    const velocity_sources *sources = user;
    const bool split = sources->count == 3;
    float in_file[3];
    for (int a = 0; a < 3; a++)
        in_file[a] = sample(&sources->parts[split ? a : 0], split ? 0 : a, cell, centre);
    turn(sources, in_file, values);
}

static fx_status resample_velocity(cache *cache, const cache_plan *plan, const velocity_sources *sources,
                                   fx_error *error) {
    const bool split = sources->count == 3;
    float wind[3], background[3];
    for (int a = 0; a < 3; a++)
        wind[a] = fx_grid_inspect(sources->parts[split ? a : 0].grid)->background[split ? 0 : a];
    turn(sources, wind, background);
    fx_status status = regrid_create(&plan->domain, 3, background, cache->host, &cache->velocity, error);
    for (size_t f = 0; f < plan->field_count && status == FX_OK; f++) {
        status = regrid_cover(cache->velocity, cache->fields[f], NULL,
                              VELOCITY_MARGIN * plan->domain.cell_size, error);
    }
    if (status == FX_OK) regrid_fill(cache->velocity, sample_velocity, sources);
    return status;
}

/* A frame with nothing in it needs no velocity. */
static fx_status load_velocity(cache *cache, const cache_plan *plan, fx_error *error) {
    size_t blocks = 0;
    for (size_t f = 0; f < plan->field_count; f++) blocks += fx_grid_block_count(cache->fields[f]);
    if (!blocks) return regrid_create(&plan->domain, 3, NULL, cache->host, &cache->velocity, error);
    velocity_sources sources = {.count = plan->velocity_count};
    fx_affine_invert(&plan->to_file, &sources.from_file);
    fx_status status = FX_OK;
    for (size_t i = 0; i < sources.count && status == FX_OK; i++) {
        const io_vdb_grid *grid = find(&cache->vdb, plan->velocity[i]);
        status = grid ? read_source(cache, plan, grid, sources.count == 1 ? 3 : 1, &sources.parts[i], error)
                      : fail_to_find(&cache->vdb, plan->velocity[i], error);
    }
    if (status == FX_OK) status = resample_velocity(cache, plan, &sources, error);
    for (size_t i = 0; i < sources.count; i++) fx_grid_destroy(sources.parts[i].grid);
    return status;
}

fx_status cache_load(cache *cache, const cache_plan *plan, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t f = 0; f < plan->field_count && status == FX_OK; f++)
        status = load_field(cache, plan, f, error);
    return status == FX_OK && plan->velocity_count ? load_velocity(cache, plan, error) : status;
}

/* ==== Writing ========================================================================================= */

static void spell_key(uint64_t key, char text[FX_NAME_SIZE]) {
    snprintf(text, FX_NAME_SIZE, "%016" PRIx64, key);
}

/* `grid` is the input's, or NULL if it had none. */
static io_vdb_field fine_field(const char *name, const io_vdb_grid *grid, const fx_grid *result,
                               const char *key) {
    const bool fog = grid && strcmp(grid->grid_class, "fog volume") == 0;
    return (io_vdb_field){.name = grid ? grid->name : name,
                          .grid = result,
                          .kind = fx_grid_inspect(result)->channels == 3 ? IO_VDB_COLOUR
                                  : fog                                  ? IO_VDB_FOG
                                                                         : IO_VDB_SCALAR,
                          .threshold = (float)(FAINT * regrid_count(result).largest),
                          .half = grid && grid->half,
                          .key = key,
                          .unit = grid && *grid->unit ? grid->unit : NULL};
}

/* The grids keep their order, and those that the input lacks come last. */
fx_status cache_write(const cache *cache, const cache_plan *plan, const fx_grid *const *results, uint64_t key,
                      const char *path, fx_error *error) {
    const io_vdb *vdb = &cache->vdb;
    io_vdb_field *fields = pool_array(vdb->grid_count + plan->field_count, sizeof *fields);
    io_bytes *records = pool_array(vdb->grid_count, sizeof *records);
    size_t count = vdb->grid_count;
    char key_text[FX_NAME_SIZE];
    spell_key(key, key_text);
    for (size_t f = 0; f < plan->field_count; f++) {
        const io_vdb_grid *grid = find(vdb, plan->fields[f]);
        fields[grid ? (size_t)(grid - vdb->grids) : count++] =
            fine_field(plan->fields[f], grid, results[f], key_text);
    }
    fx_status status = FX_OK;
    for (size_t i = 0; i < vdb->grid_count && status == FX_OK; i++) {
        if (fields[i].grid) continue;
        fields[i] = (io_vdb_field){.name = vdb->grids[i].name, .kind = IO_VDB_COPY, .copy = &records[i]};
        status = io_vdb_extract(vdb, &vdb->grids[i], cache->bytes.data, &records[i], error);
    }
    if (status == FX_OK) status = io_write_vdb(path, fields, count, &plan->to_file, cache->host, NULL, error);
    for (size_t i = 0; i < vdb->grid_count; i++) io_bytes_free(&records[i]);
    return status;
}

bool cache_is_current(const char *path, uint64_t key, const fx_host *host) {
    io_vdb vdb;
    if (io_read_vdb(path, NULL, host, &vdb, NULL) != FX_OK) return false;
    char key_text[FX_NAME_SIZE];
    spell_key(key, key_text);
    bool current = false;
    for (size_t i = 0; i < vdb.grid_count; i++) current = current || strcmp(vdb.grids[i].key, key_text) == 0;
    io_vdb_free(&vdb);
    return current;
}

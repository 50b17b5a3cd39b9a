/* The surface of a liquid's particles, by fx_mesh.h's surfacer. */

#include "../../fx_flip.h"
#include "../../fx_mesh.h"
#include "hash.h"
#include "liquid_element.h"
#include "pack.h"
#include "parts.h"
#include "pool.h"

/* Solver cells within which a particle counts. It is set and not fitted, so that a frame depends on its window
   alone. */
#define SLOW_REACH 1.05
#define FAST_REACH 0.85

#define LEAST_DROP 0.8 /* cells of the mesh, in radius; a smaller one may fall between them */

#define MUD_DETAIL 0.4f    /* of the pit's level */
#define SAUCE_DETAIL 0.04f /* of the subject's size */

typedef struct meshed_liquid {
    liquid_element head;
    const parts *splashes; /* may be NULL */
    fx_surface_desc desc;
    fx_surfacer *surfacer;
    int pushed, pulled; /* the next frames to go in and to come out */
    fx_mesh *mesh;      /* of the last step */
    fx_points *held[2]; /* the particles that were last read of an even frame and of an odd one, or NULL */
    int held_frames[2];
    io_material material;
} meshed_liquid;

static const figure mesh_figures[] = {{.key = "triangles", .title = "Triangles", .unit = ""}};

static uint64_t mesh_hash(const element *element, uint64_t hash, int frame) {
    const meshed_liquid *self = (const meshed_liquid *)element;
    for (int read = frame - element->window; self->splashes && read <= frame + element->window; read++)
        hash = parts_hash(hash_number(hash, self->desc.cell_size), self->splashes, read);
    return shot_hash(hash, &self->head.world->shot->mesh->head, frame);
}

static void mesh_stop(element *element) {
    meshed_liquid *self = (meshed_liquid *)element;
    fx_surfacer_destroy(self->surfacer);
    fx_mesh_destroy(self->mesh);
    for (size_t i = 0; i < COUNT_OF(self->held); i++) {
        fx_points_destroy(self->held[i]);
        self->held[i] = NULL;
    }
    self->surfacer = NULL;
    self->mesh = NULL;
}

/* With any splashes, as one set. */
static fx_status read_particles(const meshed_liquid *self, int frame, fx_points **particles,
                                fx_error *error) {
    const char *path = liquid_source_file(&self->head.element, frame);
    if (!self->splashes) return pack_read_points(path, particles, error);
    fx_points *base = NULL, *matched = NULL;
    fx_status status = pack_read_points(path, &base, error);
    if (status == FX_OK) status = fx_splash_match_base(base, self->desc.radius, NULL, &matched, error);
    fx_points_destroy(base);
    if (status == FX_OK) status = parts_join(self->splashes, frame, matched, particles, error);
    fx_points_destroy(matched);
    return status;
}

/* Mud needs each frame three times. They last until another frame of the same parity is borrowed. */
static fx_status borrow_particles(meshed_liquid *self, int frame, fx_points **particles, fx_error *error) {
    const unsigned slot = (unsigned)frame % 2;
    fx_status status = FX_OK;
    if (!self->held[slot] || self->held_frames[slot] != frame) {
        fx_points_destroy(self->held[slot]);
        self->held[slot] = NULL;
        self->held_frames[slot] = frame;
        status = read_particles(self, frame, &self->held[slot], error);
    }
    *particles = self->held[slot];
    return status;
}

static fx_status push_next(meshed_liquid *self, fx_error *error) {
    const world *world = self->head.world;
    const int frame = self->pushed++;
    fx_points *particles = NULL;
    fx_status status = FX_OK;
    if (frame <= world->end) status = borrow_particles(self, frame, &particles, error);
    if (status == FX_OK)
        status = fx_surfacer_push(self->surfacer, particles, (float)world_time(world, 1), error);
    return status;
}

/* Stiff mud's particles carry velocities that do not move them, so a renderer is given how far they really go.
   That changes the frame's held particles, which nothing reads again. */
static fx_status tag_travel(meshed_liquid *self, int frame, fx_error *error) {
    fx_points *now = NULL, *next = NULL, *lent = NULL;
    fx_tag_desc desc = fx_tag_defaults();
    desc.reach = self->desc.radius * self->desc.look.influence;
    desc.host = self->desc.host;
    fx_status status = borrow_particles(self, frame, &now, error);
    if (status == FX_OK) status = borrow_particles(self, frame + 1, &next, error);
    if (status == FX_OK)
        status = fx_tag_velocity(NULL, next, (float)world_time(self->head.world, 1), now, NULL, error);
    if (status == FX_OK) status = fx_points_create(fx_points_count(now), NULL, &lent, error);
    if (status == FX_OK) status = fx_points_add(lent, fx_points_find(now, "position"), error);
    if (status == FX_OK) status = fx_points_add(lent, fx_points_find(now, "velocity"), error);
    if (status == FX_OK) status = fx_tag_attributes(&desc, lent, self->mesh->vertices, NULL, error);
    fx_points_destroy(lent);
    return status;
}

static fx_status mesh_step(element *element, int frame, double *figures, fx_error *error) {
    meshed_liquid *self = (meshed_liquid *)element;
    fx_status status = FX_OK;
    (void)figures;
    if (!self->surfacer || frame != self->pulled) {
        mesh_stop(element);
        self->pushed = self->pulled = (int)fmax(frame - element->window, self->head.world->start);
        status = fx_surfacer_create(&self->desc, &self->surfacer, error);
    }
    fx_mesh_destroy(self->mesh);
    self->mesh = NULL;
    while (status == FX_OK && self->pulled <= frame) {
        if (fx_surfacer_ready(self->surfacer)) {
            status =
                fx_surfacer_pull(self->surfacer, NULL, self->pulled++ == frame ? &self->mesh : NULL, error);
        } else {
            status = push_next(self, error);
        }
    }
    const world *world = self->head.world;
    const bool sees_next = world->pit && element->window > 0 && frame < world->end;
    return status == FX_OK && sees_next && self->mesh && self->mesh->vertex_count
               ? tag_travel(self, frame, error)
               : status;
}

static fx_status mesh_write(element *element, const char *path, double *figures, fx_error *error) {
    const meshed_liquid *self = (const meshed_liquid *)element;
    element_measure(self->head.world, self->mesh->vertices, figures);
    figures[FIGURE_OWN] = (double)self->mesh->triangle_count;
    io_bytes part = {0};
    pack_put_mesh(&part, self->mesh, self->head.cell_size);
    return pack_write(path, &part, 1, error);
}

static fx_status mesh_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const meshed_liquid *self = (const meshed_liquid *)element;
    const world *world = self->head.world;
    fx_status status = pack_read_mesh(path, 0, &look->surface, error);
    if (status != FX_OK || look->surface->triangle_count == 0) return status;
    look->mesh = preview_mesh_of(look->surface);
    look->mesh.materials = &self->material;
    look->mesh.material_count = 1;
    look->mesh.finish = world->pit ? PREVIEW_MUD : PREVIEW_SAUCE;
    look->mesh.detail_size = (float)world->shot->preview->detail_size;
    if (isnan(look->mesh.detail_size))
        look->mesh.detail_size =
            world->pit ? MUD_DETAIL * world->pit->level : SAUCE_DETAIL * world->subject_size;
    look->mesh.is_sunken = world->pit && world->ground_is_flat;
    return FX_OK;
}

static const element_kind mesh_kind = {
    .task = "mesh",
    .extension = "pack",
    .figures = mesh_figures,
    .figure_count = COUNT_OF(mesh_figures),
    .prim = PRIM_NONE,
    .is_product = true,
    .is_meshing = true,
    .hash = mesh_hash,
    .step = mesh_step,
    .write = mesh_write,
    .look = mesh_look,
    .stop = mesh_stop,
    .destroy = mesh_stop,
};

/* The mesh's cell, in the base's cells. Unless the shot says otherwise, it is fine enough to hold a lone drop. */
static float splash_cell(const shot *shot) {
    const double holding = shot->splash->radius / 2 / LEAST_DROP;
    const double cell = shot_gives(&shot->mesh->head, "cell_size") ? shot->mesh->cell_size
                                                                   : fmin(shot->mesh->cell_size, holding);
    return (float)(cell / shot->splash->upscale);
}

static fx_surface_desc describe(const world *world, float cell_size) {
    const shot_mesh *keys = world->shot->mesh;
    fx_surface_desc desc = fx_surface_defaults();
    desc.radius = (float)keys->radius * cell_size;
    desc.cell_size = (float)keys->cell_size * cell_size;
    if (world->shot->splash) desc.cell_size = cell_size * splash_cell(world->shot);
    desc.fix_blobs = false;
    desc.look.influence = (float)fmax(SLOW_REACH / keys->radius, 1.7);
    desc.look.smoothing = (float)keys->smoothing;
    desc.fast.scale = (float)keys->fast_scale;
    desc.fast.influence = (float)fmax(FAST_REACH / (keys->radius * keys->fast_scale), 1.5);
    desc.fast.smoothing = (float)keys->fast_smoothing;
    desc.slow_speed = keys->fast_speed > 0 ? (float)keys->slow_speed : 0;
    desc.fast_speed = (float)keys->fast_speed;
    desc.window = (int)keys->window;
    desc.host = world->host;
    return desc;
}

fx_status element_mesh(const element *particles, const parts *splashes, element **made, fx_error *error) {
    meshed_liquid *self = pool_array(1, sizeof *self);
    self->head = liquid_product(&mesh_kind, particles, "surface");
    self->splashes = splashes;
    *made = &self->head.element;
    const shot *shot = self->head.world->shot;
    self->desc = describe(self->head.world, self->head.cell_size);
    self->head.element.window = self->desc.window;
    self->material = liquid_material(self->head.world);
    self->head.element.look_key = hash_vector(0, fx_d3_from(self->material.colour));
    /* So that what it would refuse is found before the simulation, and not after. */
    fx_status status = fx_surfacer_create(&self->desc, &self->surfacer, error);
    mesh_stop(*made);
    return status == FX_OK ? FX_OK : shot_fail(error, &shot->mesh->head, NULL, "%s", error->text);
}

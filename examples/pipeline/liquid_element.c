#include "liquid_element.h"

#include "hash.h"
#include "pool.h"

fx_status liquid_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    const shot *shot = world->shot;
    const element *start = shot->pit ? list->items[list->count++] = element_preroll(world) : NULL;
    element *particles = NULL;
    const struct parts *splashes = NULL;
    fx_status status = element_liquid(world, camera, start, &particles, error);
    elements_add(list, particles);
    if (status == FX_OK && shot->splash) status = splash_elements(particles, list, &splashes, error);
    if (status != FX_OK) return status;
    element **mesh = &list->items[list->count++];
    status = element_mesh(particles, splashes, mesh, error);
    if (shot->output->ply) list->items[list->count++] = element_ply(*mesh);
    if (shot->output->usd) list->items[list->count++] = element_usd(*mesh);
    if (status != FX_OK || !shot->pit || shot->clumps->count_per_m2 == 0) return status;
    element **riders = &list->items[list->count++];
    status = element_riders(world, *mesh, riders, error);
    list->items[list->count++] = element_instancer(*riders);
    return status;
}

liquid_element liquid_product(const element_kind *kind, const element *source, const char *suffix) {
    liquid_element made = *(const liquid_element *)source;
    made.element = (element){.kind = kind,
                             .name = pool_text("%s_%s", source->subject, suffix),
                             .subject = source->subject,
                             .source = source};
    return made;
}

const char *liquid_source_file(const element *element, int frame) {
    return element->source_files[frame - ((const liquid_element *)element)->world->start];
}

io_material liquid_material(const world *world) {
    const shot *shot = world->shot;
    const curve *colour =
        shot->pit && shot->liquid->colour.count ? &shot->liquid->colour : &shot->preview->colour;
    return (io_material){fx_v3_from(colour->values[0]), 0.2f, 0};
}

element *liquid_export_of(const element_kind *kind, const element *source, size_t part, const char *stem) {
    liquid_export *self = pool_array(1, sizeof *self);
    self->head = liquid_product(kind, source, kind->task);
    self->head.element.stem = stem;
    self->part = part;
    return &self->head.element;
}

element *liquid_dress(element *element, io_usd_shading shading, io_material material) {
    element->usd_look = (io_usd_look){.shading = shading, .material = material};
    return element;
}

uint64_t liquid_export_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    return hash_text(hash, element->kind->task);
}

fx_status liquid_export_step(element *element, int frame, double *figures, fx_error *error) {
    (void)figures, (void)error;
    ((liquid_export *)element)->frame = frame;
    return FX_OK;
}

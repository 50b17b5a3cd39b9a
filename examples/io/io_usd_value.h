/* io_usd_value.h - the value of a composed prim's property at a time. A private part of io_usd.h. */

#ifndef IO_USD_VALUE_H_INCLUDED
#define IO_USD_VALUE_H_INCLUDED

#include "io_usd_compose.h"

/* The strongest opinion on an attribute's value. Values never mix across layers. */
typedef struct usdi_attribute {
    const usdi_property *property; /* NULL if it has no value, or is blocked */
    const usdi_layer *layer;
    usdi_timing timing; /* from that layer to the stage */
    /* if value clips give it; the property is then theirs, and the layer their anchor's */
    usdi_clipped *clipped;
    double once; /* as the stage's */
} usdi_attribute;

/* The value at one time is a + (b - a) t. Both are NULL if there is none. */
typedef struct usdi_blend {
    const usdi_value *a, *b;
    double t;
} usdi_blend;

static const usdi_property *usdi_opinion_on(usdi_stage *stage, const usdi_opinion *opinion,
                                            const char *name) {
    usdi_spend(stage, 1);
    return usdi_find_property(&stage->store, opinion->spec, name);
}

/* Tries the clip sets that are stronger than the prim's opinion `before`, and moves *tap past them. */
static bool usdi_take_clips(usdi_stage *stage, const usdi_prim *prim, const char *name, size_t before,
                            const usdi_tap **tap, usdi_attribute *attribute) {
    for (; *tap && (*tap)->before <= before; *tap = (*tap)->next) {
        attribute->clipped = usdi_clipped_of(stage, *tap, prim->path, name);
        if (!attribute->clipped) continue;
        attribute->property = &attribute->clipped->property;
        attribute->layer = (*tap)->set->anchor.layer;
        return true;
    }
    return false;
}

static usdi_attribute usdi_attribute_of(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    usdi_attribute attribute = {NULL, NULL, {0, 1}, NULL, stage->once};
    const usdi_tap *tap = prim->taps;
    for (size_t i = 0; !usdi_take_clips(stage, prim, name, i, &tap, &attribute) && i < prim->opinion_count;
         i++) {
        const usdi_opinion *opinion = &prim->opinions[i];
        const usdi_property *property = usdi_opinion_on(stage, opinion, name);
        if (!property) continue;
        if (property->has_spline && !property->sample_count) {
            usdi_warn(stage, prim->path, "the spline of %s is not read; bake it to time samples", name);
        }
        if (!property->sample_count && property->value.kind == USDI_ABSENT) continue;
        if (!property->sample_count && property->value.kind == USDI_BLOCKED) break;
        attribute.property = property;
        attribute.layer = opinion->layer;
        attribute.timing = usdi_timing_then(*opinion->timing, opinion->route->timing);
        break;
    }
    return attribute;
}

static const usdi_value *usdi_property_field(usdi_stage *stage, const usdi_prim *prim, const char *name,
                                             const char *field) {
    const usdi_value *value = NULL;
    for (size_t i = 0; i < prim->opinion_count && !value; i++) {
        const usdi_property *property = usdi_opinion_on(stage, &prim->opinions[i], name);
        if (property) value = usdi_field_value(property->fields, field);
    }
    return value;
}

static void usdi_resolve_target(usdi_stage *stage, usdi_item *item) {
    item->word.path = usdi_map_path(stage, item->author, item->word.path);
}

/* The paths that a relationship or a connection names, in scratch memory. One that is not on the stage is "". */
static const usdi_item *usdi_targets_of(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    usdi_item *targets = NULL;
    for (size_t i = prim->opinion_count; i-- > 0;) {
        const usdi_opinion *opinion = &prim->opinions[i];
        const usdi_property *property = usdi_opinion_on(stage, opinion, name);
        if (property)
            usdi_edit_list(stage, &targets, property->fields, "targets", opinion, usdi_resolve_target);
    }
    return targets;
}

/* The first of them, or NULL. */
static const char *usdi_target_of(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    const usdi_item *targets = usdi_targets_of(stage, prim, name);
    return targets ? targets->word.path : NULL;
}

/* ---- Samples. A default counts as the only one. ---- */

static size_t usdi_sample_count(const usdi_attribute *attribute) {
    if (!attribute->property) return 0;
    return attribute->property->sample_count ? attribute->property->sample_count : 1;
}

/* A sample's kind and size, and its data unless it is a large array of a clip. NULL if it is blocked. */
static const usdi_value *usdi_sample_head(const usdi_attribute *attribute, size_t index) {
    const usdi_property *property = attribute->property;
    const usdi_value *value = property->sample_count ? &property->samples[index].value : &property->value;
    return value->kind == USDI_BLOCKED ? NULL : value;
}

/* With its data. For a clip, that may open a file and fail; see usdi_clipped_value. */
static const usdi_value *usdi_sample_value(const usdi_attribute *attribute, size_t index) {
    const usdi_value *head = usdi_sample_head(attribute, index);
    return head && attribute->clipped ? usdi_clipped_value(attribute->clipped, index) : head;
}

/* In the stage's time codes. */
static double usdi_sample_time(const usdi_attribute *attribute, size_t index) {
    return attribute->timing.offset + attribute->timing.scale * attribute->property->samples[index].time;
}

static double usdi_own_time(const usdi_attribute *attribute, double code) {
    return (code - attribute->timing.offset) / attribute->timing.scale;
}

/* The last sample at or before a time code, or else the first. */
static size_t usdi_index_at(const usdi_attribute *attribute, double code) {
    const double rounding = 1e-7; /* time codes: seconds times a rate can fall just short of a sample */
    return attribute->property
               ? usdi_sample_before(attribute->property, usdi_own_time(attribute, code) + rounding)
               : 0;
}

static const usdi_value *usdi_head_at(const usdi_attribute *attribute, double code) {
    return attribute->property ? usdi_sample_head(attribute, usdi_index_at(attribute, code)) : NULL;
}

static const usdi_value *usdi_held_at(const usdi_attribute *attribute, double code) {
    return attribute->property ? usdi_sample_value(attribute, usdi_index_at(attribute, code)) : NULL;
}

/* Whether an attribute has a sample of `count` elements at just this time code. */
static bool usdi_is_sampled_at(const usdi_attribute *attribute, double code, size_t count) {
    if (!attribute->property->sample_count) return false;
    const size_t index = usdi_index_at(attribute, code + 1e-6);
    const usdi_value *head = usdi_sample_head(attribute, index);
    return head && head->count == count && fabs(usdi_sample_time(attribute, index) - code) < 1e-6;
}

/* As in OpenUSD, the ends hold, and so does a sample whose successor is blocked or of another length. */
static usdi_blend usdi_blend_at(const usdi_attribute *attribute, double code) {
    usdi_blend blend = {NULL, NULL, 0};
    const usdi_property *property = attribute->property;
    if (!property) return blend;
    double time = usdi_own_time(attribute, code);
    size_t index = usdi_index_at(attribute, code);
    blend.a = blend.b = usdi_sample_value(attribute, index);
    if (!blend.a || index + 1 >= property->sample_count || !(time > property->samples[index].time))
        return blend;

    const usdi_value *next = usdi_sample_head(attribute, index + 1);
    if (!next || next->count != blend.a->count) return blend;
    const usdi_sample *pair = &property->samples[index];
    blend.b = usdi_sample_value(attribute, index + 1);
    blend.t = (time - pair[0].time) / (pair[1].time - pair[0].time);
    return blend;
}

static double usdi_blend_number(const usdi_blend *blend, size_t at) {
    double a = usdi_number(blend->a, at);
    return a + (usdi_number(blend->b, at) - a) * blend->t;
}

static fx_dvec3 usdi_blend_vector(const usdi_blend *blend, size_t element) {
    return fx_d3(usdi_blend_number(blend, 3 * element), usdi_blend_number(blend, 3 * element + 1),
                 usdi_blend_number(blend, 3 * element + 2));
}

/* For an attribute from usdi_single_of. */
static double usdi_number_at(const usdi_attribute *attribute, double code, double fallback) {
    usdi_blend blend = usdi_blend_at(attribute, code);
    return blend.a ? usdi_blend_number(&blend, 0) : fallback;
}

/* For an attribute that is read once: its first sample that is not blocked, or that of the moment; or NULL. */
static const usdi_value *usdi_first_value(const usdi_attribute *attribute) {
    if (attribute->once > -USDI_LARGEST) return usdi_held_at(attribute, attribute->once);
    const usdi_value *value = NULL;
    for (size_t i = 0; i < usdi_sample_count(attribute) && !value; i++)
        value = usdi_sample_value(attribute, i);
    return value;
}

static const usdi_value *usdi_value_of(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    usdi_attribute attribute = usdi_attribute_of(stage, prim, name);
    usdi_spend(stage, usdi_sample_count(&attribute) / 16);
    return usdi_first_value(&attribute);
}

static const char *usdi_token_of(usdi_stage *stage, const usdi_prim *prim, const char *name,
                                 const char *fallback) {
    return usdi_text_or(usdi_value_of(stage, prim, name), fallback);
}

/* An attribute whose every sample is blocked, is empty, or holds finite elements of `width` numbers. */
static usdi_attribute usdi_numbers_of(usdi_stage *stage, const usdi_prim *prim, const char *name, int width) {
    usdi_attribute attribute = usdi_attribute_of(stage, prim, name);
    usdi_spend(stage, usdi_sample_count(&attribute) / 16);
    if (attribute.clipped) attribute.clipped->width = width;
    for (size_t i = 0; i < usdi_sample_count(&attribute); i++) {
        const usdi_value *value = usdi_sample_head(&attribute, i);
        if (!value || !value->count) continue;
        if (!usdi_is_numeric(value) || value->width != width) {
            usdi_prim_fail(stage, prim, FX_INVALID, "%s has the wrong type; each element must be %d number%s",
                           name, width, width == 1 ? "" : "s");
        }
        if (value->infinite)
            usdi_prim_fail(stage, prim, FX_INVALID, "%s holds a number that is not finite", name);
    }
    return attribute;
}

/* Likewise, with one element in each. So none of its samples needs a clip's file. */
static usdi_attribute usdi_single_of(usdi_stage *stage, const usdi_prim *prim, const char *name, int width) {
    usdi_attribute attribute = usdi_numbers_of(stage, prim, name, width);
    if (attribute.clipped) attribute.clipped->single = true;
    for (size_t i = 0; i < usdi_sample_count(&attribute); i++) {
        const usdi_value *value = usdi_sample_head(&attribute, i);
        if (value && value->count != 1)
            usdi_prim_fail(stage, prim, FX_INVALID, "%s must not be an array", name);
    }
    return attribute;
}

static bool usdi_same_numbers(usdi_stage *stage, const usdi_value *a, const usdi_value *b) {
    if (!a || !b) return a == b;
    if (a->count != b->count) return false;
    usdi_spend(stage, a->count / 64);
    for (size_t i = 0; i < a->count * a->width; i++) {
        if (usdi_number(a, i) != usdi_number(b, i)) return false;
    }
    return true;
}

/* For an attribute from usdi_numbers_of. A clip's large arrays are compared by their hashes. */
static bool usdi_same_samples(usdi_stage *stage, const usdi_attribute *attribute, size_t i, size_t k) {
    const usdi_value *a = usdi_sample_head(attribute, i), *b = usdi_sample_head(attribute, k);
    if (!a || !b || a->count != b->count || !a->count || (a->data && b->data))
        return usdi_same_numbers(stage, a, b);
    return attribute->clipped->origins[i].hash == attribute->clipped->origins[k].hash;
}

/* It holds only some of its samples, so it is taken to change; but not if, for a moment, the manifest gave them all. */
static bool usdi_is_partial(const usdi_attribute *attribute) {
    const usdi_clipped *clipped = attribute->clipped;
    if (!attribute->property || !clipped || !clipped->partial) return false;
    for (size_t i = 0; i < clipped->property.sample_count; i++) {
        if (clipped->origins[i].track) return true;
    }
    return !clipped->stage->is_moment;
}

/* Exporters often sample a value that never changes. */
static bool usdi_varies(usdi_stage *stage, const usdi_attribute *attribute) {
    for (size_t i = 1; i < usdi_sample_count(attribute); i++) {
        if (!usdi_same_samples(stage, attribute, 0, i)) return true;
    }
    return usdi_is_partial(attribute);
}

/* Makes the scene's range, in time codes for now, hold the samples. */
static void usdi_widen_range(usdi_stage *stage, const usdi_attribute *attribute) {
    io_scene *scene = stage->scene;
    double first = usdi_sample_time(attribute, 0),
           last = usdi_sample_time(attribute, usdi_sample_count(attribute) - 1);
    if (usdi_is_partial(attribute)) usdi_clipped_span(attribute->clipped, &first, &last);
    if (!(fabs(first) + fabs(last) <= USDI_LARGEST)) {
        usdi_fail(&stage->store, FX_INVALID, "%s: time offsets and scales put the samples of %s out of range",
                  attribute->layer->file, attribute->property->name);
    }
    scene->start = scene->animated ? fmin(scene->start, first) : first;
    scene->end = scene->animated ? fmax(scene->end, last) : last;
    scene->animated = true;
}

/* Like usdi_varies, and widens the range if it does. */
static bool usdi_animates(usdi_stage *stage, const usdi_attribute *attribute) {
    if (!usdi_varies(stage, attribute)) return false;
    usdi_widen_range(stage, attribute);
    return true;
}

/* ---- Indices and primvars ---- */

typedef struct usdi_indices {
    const int32_t *at;
    size_t count;
} usdi_indices;

static usdi_indices usdi_indices_of(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    usdi_indices indices = {NULL, 0};
    const usdi_value *value = usdi_value_of(stage, prim, name);
    if (!value) return indices;
    if (value->kind != USDI_INTS) usdi_prim_fail(stage, prim, FX_INVALID, "%s must be of type int[]", name);
    indices.at = (const int32_t *)value->data;
    indices.count = value->count;
    return indices;
}

static bool usdi_all_below(usdi_indices indices, size_t limit) {
    for (size_t i = 0; i < indices.count; i++) {
        if (indices.at[i] < 0 || (size_t)indices.at[i] >= limit) return false;
    }
    return true;
}

/* What each of a primvar's elements belongs to. */
typedef enum usdi_rate { USDI_PER_PRIM, USDI_PER_FACE, USDI_PER_POINT, USDI_PER_CORNER } usdi_rate;

typedef struct usdi_primvar {
    const usdi_value *value; /* NULL if there is none that can be used */
    usdi_indices indices;
    size_t count; /* elements, once the indices are applied */
    usdi_rate rate;
} usdi_primvar;

static usdi_rate usdi_rate_of(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    const char *fallback = usdi_starts(name, "primvars:") ? "constant" : "vertex";
    const char *rate = usdi_text_or(usdi_property_field(stage, prim, name, "interpolation"), fallback);
    if (usdi_same(rate, "constant")) return USDI_PER_PRIM;
    if (usdi_same(rate, "uniform")) return USDI_PER_FACE;
    return usdi_same(rate, "faceVarying") ? USDI_PER_CORNER : USDI_PER_POINT;
}

static usdi_primvar usdi_primvar_of(usdi_stage *stage, const usdi_prim *prim, const char *name, int width) {
    usdi_primvar primvar = {NULL, {NULL, 0}, 0, USDI_PER_PRIM};
    const usdi_value *value = usdi_value_of(stage, prim, name);
    if (!value || !value->count) return primvar;
    usdi_indices indices =
        usdi_indices_of(stage, prim, usdi_join(&stage->store.scratch, name, ":indices", ""));
    usdi_spend(stage, indices.count / 64);
    if (!usdi_is_numeric(value) || value->width != width || value->infinite ||
        !usdi_all_below(indices, value->count)) {
        usdi_warn(stage, prim->path,
                  "%s is left out: it has the wrong type, a bad index or a number that is not finite", name);
        return primvar;
    }
    primvar.value = value;
    primvar.indices = indices;
    primvar.count = indices.count ? indices.count : value->count;
    primvar.rate = usdi_rate_of(stage, prim, name);
    return primvar;
}

/* A constant primvar passes down to the prims that have none of their own. */
static const usdi_prim *usdi_primvar_owner(usdi_stage *stage, const usdi_prim *prim, const char *name) {
    for (const usdi_prim *owner = prim; owner; owner = owner->parent) {
        if (!usdi_attribute_of(stage, owner, name).property) continue;
        return usdi_rate_of(stage, owner, name) == USDI_PER_PRIM ? owner : prim;
    }
    return prim;
}

static double usdi_primvar_number(const usdi_primvar *primvar, size_t element, size_t component) {
    if (primvar->indices.count) element = (size_t)primvar->indices.at[element];
    return usdi_number(primvar->value, element * primvar->value->width + component);
}

static fx_vec3 usdi_primvar_vector(const usdi_primvar *primvar, size_t element) {
    return fx_v3_from(fx_d3(usdi_primvar_number(primvar, element, 0),
                            usdi_primvar_number(primvar, element, 1),
                            usdi_primvar_number(primvar, element, 2)));
}

#endif /* IO_USD_VALUE_H_INCLUDED */

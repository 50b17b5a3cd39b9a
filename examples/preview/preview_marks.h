/* preview_marks.h - tread marks on the ground of a preview.

It bakes and keeps only what the camera sees, no finer than its pixels, so memory goes by the picture's size and not by
the track's. A picture is the same whichever were rendered before it. */

#ifndef PREVIEW_MARKS_H_INCLUDED
#define PREVIEW_MARKS_H_INCLUDED

#include "../../fx_tread.h"
#include "preview_scene.h"

typedef struct preview_marks_desc {
    const fx_marks *marks;  /* it must outlive the preview's */
    const fx_mesh *ribbons; /* those that it was made from, with "time" as FX_FLOAT64 */
    float texel_size;       /* m, likewise */
    fx_soil soil;
} preview_marks_desc;

fx_status preview_marks_create(const preview_marks_desc *desc, preview_marks **marks, fx_error *error);
void preview_marks_destroy(preview_marks *marks);
/* Brings them to `time` seconds, for the scene's camera, size and sun. Then set scene.marks, and render. */
fx_status preview_marks_prepare(preview_marks *marks, const preview_scene *scene, double time,
                                fx_error *error);
/* Of texture that it holds now. */
size_t preview_marks_bytes(const preview_marks *marks);

#endif /* PREVIEW_MARKS_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_MARKS_IMPLEMENTED)
#define PREVIEW_MARKS_IMPLEMENTED

#include "preview_pages.h"
#include "preview_render.h"

enum { PVI_APRON = 24 }; /* texels round a page whose relief can shade it */
enum { PVI_BAKE_SIDE = PVI_PAGE_SIDE + 2 * PVI_APRON, PVI_BAKE_TEXELS = PVI_BAKE_SIDE * PVI_BAKE_SIDE };
#define PVI_TEXELS_A_PIXEL 12 /* past this, every page is made coarser */

struct preview_marks {
    pvi_pages pages; /* first, for the renderer */
    const fx_marks *marks;
    fx_soil soil;
    fx_vec3 sun; /* unit: what the pages are lit by */
};

/* ---- Finding the pages ---- */

static bool pvi_grow_pages(pvi_pages *pages) {
    const size_t size = 2 * (pages->mask + 1);
    pvi_page *items = (pvi_page *)realloc(pages->items, size / 2 * sizeof *items);
    if (items) pages->items = items;
    uint32_t *slots = items ? (uint32_t *)calloc(size, sizeof *slots) : NULL;
    if (!slots) return false;
    free(pages->slots);
    pages->slots = slots;
    pages->mask = size - 1;
    for (size_t i = 0; i < pages->count; i++)
        *pvi_page_slot(pages, items[i].column, items[i].row) = (uint32_t)i + 1;
    return true;
}

static bool pvi_join_page(pvi_pages *pages, const pvi_page *fresh) {
    if (2 * pages->count > pages->mask && !pvi_grow_pages(pages)) return false;
    uint32_t *slot = pvi_page_slot(pages, fresh->column, fresh->row);
    if (!*slot) {
        pages->items[pages->count++] = *fresh;
        *slot = (uint32_t)pages->count;
    }
    pvi_page *page = &pages->items[*slot - 1];
    page->low = fx_minf(page->low, fresh->low);
    page->high = fx_maxf(page->high, fresh->high);
    page->start = fmin(page->start, fresh->start);
    page->end = fmax(page->end, fresh->end);
    return true;
}

/* The page of a coordinate that is kept within a tile's box, and then moved by some texels. */
static int32_t pvi_page_at(const pvi_pages *pages, float place, float low, float high, int margin) {
    return pvi_shift_down(pvi_floor(fx_clampf(place, low, high) / pages->texel) + margin, PVI_PAGE_SHIFT);
}

static bool pvi_cover_triangle(pvi_pages *pages, const fx_mesh *ribbons, const fx_column *times,
                               size_t triangle, fx_bounds tile) {
    pvi_page page = {0, 0, 0, 0, HUGE_VAL, -HUGE_VAL, 0, PVI_PAGE_LEVELS, PVI_PAGE_LEVELS, NULL};
    fx_bounds box = fx_bounds_empty();
    for (size_t k = 0; k < 3; k++) {
        const uint32_t vertex = ribbons->indices[3 * triangle + k];
        box = fx_bounds_add(box, ribbons->positions[vertex]);
        page.start = fmin(page.start, *(const double *)fx_column_at(times, vertex, 0));
        page.end = fmax(page.end, *(const double *)fx_column_at(times, vertex, 0));
    }
    page.low = box.lo.y;
    page.high = box.hi.y;
    const int margin = PVI_APRON + 2;
    const int32_t last_column = pvi_page_at(pages, box.hi.x, tile.lo.x, tile.hi.x, margin),
                  last_row = pvi_page_at(pages, box.hi.z, tile.lo.z, tile.hi.z, margin);
    for (page.row = pvi_page_at(pages, box.lo.z, tile.lo.z, tile.hi.z, -margin); page.row <= last_row;
         page.row++) {
        page.column = pvi_page_at(pages, box.lo.x, tile.lo.x, tile.hi.x, -margin);
        for (; page.column <= last_column; page.column++) {
            if (!pvi_join_page(pages, &page)) return false;
        }
    }
    return true;
}

fx_status preview_marks_create(const preview_marks_desc *desc, preview_marks **marks, fx_error *error) {
    const fx_column *times = fx_points_find(desc->ribbons->vertices, "time");
    const fx_marks_info *info = fx_marks_inspect(desc->marks);
    *marks = NULL;
    if (!times || times->type != FX_FLOAT64)
        return io_fail(error, FX_INVALID, "the ribbons need a column \"time\" of FX_FLOAT64");
    preview_marks *made = (preview_marks *)calloc(1, sizeof *made);
    bool fits = made && pvi_grow_pages(&made->pages);
    if (made) {
        made->pages.texel = desc->texel_size;
        made->marks = desc->marks;
        made->soil = desc->soil;
    }
    for (size_t i = 0; i < info->tile_count && fits; i++) {
        const fx_mark_tile *tile = &info->tiles[i];
        for (size_t t = 0; t < tile->triangle_count && fits; t++)
            fits = pvi_cover_triangle(&made->pages, desc->ribbons, times, tile->triangles[t], tile->box);
    }
    if (fits) *marks = made;
    if (!fits) preview_marks_destroy(made);
    return fits ? FX_OK : io_fail(error, FX_OUT_OF_MEMORY, "no memory to draw the tread marks");
}

void preview_marks_destroy(preview_marks *marks) {
    if (!marks) return;
    for (size_t i = 0; i < marks->pages.count; i++) free(marks->pages.items[i].texels);
    free(marks->pages.items);
    free(marks->pages.slots);
    free(marks);
}

/* Texels in this level and all coarser ones. */
static size_t pvi_texels_from(int level) {
    return level < PVI_PAGE_LEVELS ? 4 * pvi_level_start(level) + 1 : 0;
}

size_t preview_marks_bytes(const preview_marks *marks) {
    size_t texels = 0;
    for (size_t i = 0; i < marks->pages.count; i++) texels += pvi_texels_from(marks->pages.items[i].finest);
    return texels * PVI_MARK_VALUES * sizeof(float);
}

/* ---- Lighting a page ---- */

/* The share of the sun that clears the relief, for a lot of texels in a row. Heights are in texels. */
static pvi_lot pvi_sun_past_relief(const float *heights, fx_vec3 sun) {
    const float across = fx_maxf(fx_maxf(fabsf(sun.x), fabsf(sun.z)), 1e-3f), rise = sun.y / across;
    pvi_lot least;
    for (int n = 0; n < PVI_LOT; n++) least.at[n] = 1;
    for (int step = 2; step < PVI_APRON; step += 1 + step / 6) {
        const float way = (float)step / across, sharpness = 1 / (0.35f + 0.06f * (float)step);
        const float *there =
            heights + (pvi_floor(sun.z * way + 0.5f) * PVI_BAKE_SIDE + pvi_floor(sun.x * way + 0.5f));
        for (int n = 0; n < PVI_LOT; n++) {
            const float clearance = heights[n] + (float)step * rise - there[n];
            least.at[n] = fx_minf(least.at[n], fx_maxf(1 + clearance * sharpness, 0));
        }
    }
    return least;
}

/* Against level ground, as factors less 1. */
static void pvi_light_relief(const float *heights, fx_vec3 sun, pvi_lot *suns, pvi_lot *skies) {
    const ptrdiff_t row = PVI_BAKE_SIDE, reach = 3;
    pvi_lot lit = pvi_sun_past_relief(heights, sun), open;
    for (int n = 0; n < PVI_LOT; n++) {
        const float *height = heights + n;
        const fx_vec3 normal = fx_v3(height[-1] - height[1], 2, height[-row] - height[row]);
        const float round = (height[-reach] + height[reach] + height[-reach * row] + height[reach * row]) / 4,
                    facing = fx_maxf(fx_v3_dot(normal, sun), 0) * pvi_per_root(fx_v3_dot(normal, normal)),
                    level = 2 * sun.y * pvi_per_root(4); /* so that level ground gets exactly 0 */
        lit.at[n] = lit.at[n] * facing / level - 1;
        open.at[n] = fx_clampf(0.7f * (*height - round) / (float)reach, -0.6f, 0);
    }
    *suns = lit;
    *skies = open;
}

static void pvi_light_page(const preview_marks *marks, const float *signals, float *shades, float *texels) {
    float *heights = shades + (size_t)FX_SHADE_DISPLACEMENT * PVI_BAKE_TEXELS;
    for (size_t i = 0; i < PVI_BAKE_TEXELS; i++) heights[i] /= marks->pages.texel;
    const bool has_relief = marks->soil.rut != 0 || marks->soil.print != 0 || marks->soil.berm != 0;
    pvi_lot suns = {{0}}, skies = {{0}};
    for (size_t j = 0; j < PVI_PAGE_SIDE; j++) {
        for (size_t i = 0; i < PVI_PAGE_SIDE; i++, texels += PVI_MARK_VALUES) {
            const size_t at = (j + PVI_APRON) * PVI_BAKE_SIDE + i + PVI_APRON;
            if (has_relief && i % PVI_LOT == 0) pvi_light_relief(heights + at, marks->sun, &suns, &skies);
            texels[PVI_MARK_SUN] = suns.at[i % PVI_LOT];
            texels[PVI_MARK_SKY] = skies.at[i % PVI_LOT];
            texels[PVI_MARK_ALBEDO] = shades[(size_t)FX_SHADE_ALBEDO * PVI_BAKE_TEXELS + at] - 1;
            texels[PVI_MARK_SPECULAR] = shades[(size_t)FX_SHADE_SPECULAR * PVI_BAKE_TEXELS + at] - 1;
            texels[PVI_MARK_PRESSED] = signals[(size_t)FX_SIGNAL_PRESENCE * PVI_BAKE_TEXELS + at];
        }
    }
}

static void pvi_halve_level(float *texels, int level) {
    const size_t side = (size_t)PVI_PAGE_SIDE >> (level + 1), step = PVI_MARK_VALUES, row = 2 * side * step;
    const float *fine = texels + step * pvi_level_start(level);
    float *coarse = texels + step * pvi_level_start(level + 1);
    for (size_t j = 0; j < side; j++) {
        for (size_t i = 0; i < side; i++) {
            const float *from = fine + 2 * j * row + 2 * i * step;
            for (size_t k = 0; k < step; k++)
                *coarse++ = (from[k] + from[step + k] + from[row + k] + from[row + step + k]) / 4;
        }
    }
}

static bool pvi_bake_page(const preview_marks *marks, pvi_page *page) {
    const fx_mark_window window = {page->column * PVI_PAGE_SIDE - PVI_APRON,
                                   page->row * PVI_PAGE_SIDE - PVI_APRON, PVI_BAKE_SIDE, PVI_BAKE_SIDE};
    float *signals =
        (float *)malloc(sizeof(float) * ((size_t)FX_SIGNAL_COUNT + FX_SHADE_COUNT) * PVI_BAKE_TEXELS);
    float *shades = signals ? signals + (size_t)FX_SIGNAL_COUNT * PVI_BAKE_TEXELS : NULL;
    page->texels = (float *)malloc(sizeof(float) * PVI_MARK_VALUES * pvi_texels_from(0));
    const bool baked = signals && page->texels &&
                       fx_marks_bake(marks->marks, window, page->time, signals, NULL) == FX_OK &&
                       fx_soil_shade(&marks->soil, signals, PVI_BAKE_TEXELS, shades, NULL) == FX_OK;
    if (baked) pvi_light_page(marks, signals, shades, page->texels + PVI_MARK_VALUES * pvi_level_start(0));
    for (int level = 0; baked && level < PVI_PAGE_SHIFT; level++) pvi_halve_level(page->texels, level);
    free(signals);
    page->finest = 0;
    return baked;
}

/* ---- Choosing what to hold ---- */

static void pvi_keep_from(pvi_page *page, int level) {
    if (level >= PVI_PAGE_LEVELS) {
        free(page->texels);
        page->texels = NULL;
    } else if (level > page->finest) {
        float *kept =
            (float *)realloc(page->texels, sizeof(float) * PVI_MARK_VALUES * pvi_texels_from(level));
        if (kept) page->texels = kept;
    }
    page->finest = level;
}

/* The finest level that the filter can ask of it; PVI_PAGE_LEVELS if it is out of view. */
static int pvi_level_in_view(const pvi_pages *pages, const pvi_page *page, const pvi_view *view) {
    const float side = (float)PVI_PAGE_SIDE * pages->texel;
    const fx_vec3 corner = fx_v3((float)page->column * side, page->low, (float)page->row * side);
    const fx_bounds box =
        fx_bounds_grow(fx_bounds_of(corner, fx_v3(corner.x + side, page->high, corner.z + side)), side / 4);
    unsigned beyond = 15; /* a bit for each side of the picture that all corners lie past */
    for (int c = 0; c < 8; c++) {
        const fx_vec3 p = pvi_view_place(view, fx_bounds_corner(box, c));
        const float wide = (view->middle[0] + 2) * p.z, tall = (view->middle[1] + 2) * p.z;
        beyond &= (p.x > wide ? 1U : 0U) | (p.x < -wide ? 2U : 0U) | (p.y > tall ? 4U : 0U) |
                  (p.y < -tall ? 8U : 0U);
    }
    const float blur = pvi_distance_to_box(box, view->eye) * view->pixel / pages->texel;
    return beyond ? (int)PVI_PAGE_LEVELS : (int)fx_minf(log2f(fx_maxf(blur, 1)), PVI_PAGE_SHIFT);
}

static void pvi_choose_levels(pvi_pages *pages, const preview_scene *scene, double time) {
    const pvi_view view = pvi_view_of(scene);
    const size_t budget =
        PVI_TEXELS_A_PIXEL * (size_t)scene->width * (size_t)scene->height + 16 * pvi_texels_from(0);
    for (size_t i = 0; i < pages->count; i++) {
        pvi_page *page = &pages->items[i];
        page->wanted = time < page->start ? (int)PVI_PAGE_LEVELS : pvi_level_in_view(pages, page, &view);
    }
    for (int round = 0; round < PVI_PAGE_SHIFT; round++) {
        size_t texels = 0;
        for (size_t i = 0; i < pages->count; i++) texels += pvi_texels_from(pages->items[i].wanted);
        if (texels <= budget) return;
        for (size_t i = 0; i < pages->count; i++)
            pages->items[i].wanted += pages->items[i].wanted < PVI_PAGE_SHIFT;
    }
}

/* A page that cannot be baked is left with fewer levels than it wants. */
static void pvi_refresh_page(void *user, size_t index, int worker) {
    const preview_marks *marks = (const preview_marks *)user;
    pvi_page *page = &marks->pages.items[index];
    (void)worker;
    if (page->finest > page->wanted)
        pvi_keep_from(page, pvi_bake_page(marks, page) ? page->wanted : PVI_PAGE_LEVELS);
}

fx_status preview_marks_prepare(preview_marks *marks, const preview_scene *scene, double time,
                                fx_error *error) {
    const fx_status status = pvi_check_scene(scene, error);
    if (status != FX_OK) return status;
    fx_vec3 sun = fx_v3_unit(scene->sun);
    sun.y = fx_maxf(sun.y, 0.1f);
    const bool is_relit = fx_v3_distance(sun, marks->sun) > 0;
    marks->sun = sun;
    pvi_pages *pages = &marks->pages;
    pvi_choose_levels(pages, scene, time);
    for (pvi_page *page = pages->items; page < pages->items + pages->count; page++) {
        const double shown = time < page->end ? time : (double)FX_FAR;
        const bool is_stale = is_relit || shown != page->time || page->wanted < page->finest;
        pvi_keep_from(page, is_stale ? (int)PVI_PAGE_LEVELS : page->wanted);
        page->time = shown;
    }
    fx_parallel_for(&scene->host, pages->count, pvi_refresh_page, marks);
    for (size_t i = 0; i < pages->count; i++) {
        if (pages->items[i].finest != pages->items[i].wanted)
            return io_fail(error, FX_OUT_OF_MEMORY, "no memory to draw the tread marks");
    }
    return FX_OK;
}

#endif /* PREVIEW_IMPLEMENTATION */

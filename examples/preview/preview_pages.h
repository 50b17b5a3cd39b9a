/* preview_pages.h - private to the renderer: tread marks as lit, mip-mapped pages of texture, and their filter.

Relief is lit before it is filtered, so from afar a track has the mean of its lights and shadows, and does not
shimmer. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_PAGES_IMPLEMENTED)
#define PREVIEW_PAGES_IMPLEMENTED

#include "preview_math.h"

enum { PVI_PAGE_SHIFT = 7, PVI_PAGE_SIDE = 1 << PVI_PAGE_SHIFT, PVI_PAGE_LEVELS = PVI_PAGE_SHIFT + 1 };
enum { PVI_MARK_TAPS = 8 }; /* the most along a pixel's footprint */

/* What a texel holds. All are 0 off the track: the first four are factors, less 1. */
enum { PVI_MARK_SUN, PVI_MARK_SKY, PVI_MARK_ALBEDO, PVI_MARK_SPECULAR, PVI_MARK_PRESSED, PVI_MARK_VALUES };

typedef struct pvi_page {
    int32_t column, row;
    float low, high;   /* m: the heights of its marks */
    double start, end; /* s: when they are made */
    double time;       /* s: what it shows; FX_FAR once all are made */
    int finest;        /* the first level that it holds; PVI_PAGE_LEVELS if none */
    int wanted;        /* and that the view needs */
    float *texels;     /* its levels, the coarsest first */
} pvi_page;

typedef struct pvi_pages {
    pvi_page *items;
    size_t count;
    uint32_t *slots; /* a hash table of their indices plus 1 */
    size_t mask;     /* its size, less 1 */
    float texel;     /* m */
} pvi_pages;

/* Texels in the levels that are coarser than this one. */
static inline size_t pvi_level_start(int level) {
    return (((size_t)1 << 2 * (PVI_PAGE_SHIFT - level)) - 1) / 3;
}

/* The page's own, or the empty one where it would go. */
static inline uint32_t *pvi_page_slot(const pvi_pages *pages, int32_t column, int32_t row) {
    for (size_t at = pvi_hash(column, row) >> 4;; at++) {
        uint32_t *slot = &pages->slots[at & pages->mask];
        if (!*slot || (pages->items[*slot - 1].column == column && pages->items[*slot - 1].row == row))
            return slot;
    }
}

/* Rounds down. */
static inline int32_t pvi_shift_down(int32_t value, int shift) {
    return value < 0 ? ~(~value >> shift) : value >> shift;
}

/* The page of the last texel, which the next is likely to share. */
typedef struct pvi_page_reader {
    const pvi_pages *pages;
    int32_t column, row;
    const pvi_page *page; /* NULL if there is none there, or it has no texels */
    float sum[PVI_MARK_VALUES];
} pvi_page_reader;

/* The page that holds texel (i, j) of a level; NULL if there is none, or it has no texels now. */
PVI_HOT const pvi_page *pvi_turn_to(pvi_page_reader *reader, int level, int32_t i, int32_t j) {
    const int32_t column = pvi_shift_down(i, PVI_PAGE_SHIFT - level),
                  row = pvi_shift_down(j, PVI_PAGE_SHIFT - level);
    if (column != reader->column || row != reader->row) {
        const uint32_t found = *pvi_page_slot(reader->pages, column, row);
        reader->column = column;
        reader->row = row;
        reader->page =
            found && reader->pages->items[found - 1].texels ? &reader->pages->items[found - 1] : NULL;
    }
    return reader->page;
}

PVI_HOT void pvi_add_texel(pvi_page_reader *reader, int level, int32_t i, int32_t j, float weight) {
    const pvi_page *page = pvi_turn_to(reader, level, i, j);
    if (!page) return;
    const int held = pvi_max(level, page->finest);
    const size_t last = (size_t)(PVI_PAGE_SIDE >> level) - 1, x = ((size_t)i & last) >> (held - level),
                 z = ((size_t)j & last) >> (held - level);
    const float *texel =
        page->texels + PVI_MARK_VALUES * (pvi_level_start(held) + (z << (PVI_PAGE_SHIFT - held)) + x);
    for (int k = 0; k < PVI_MARK_VALUES; k++) reader->sum[k] += weight * texel[k];
}

/* x and z are in texels of the finest level. */
PVI_HOT void pvi_add_bilinear(pvi_page_reader *reader, int level, float x, float z, float weight) {
    const float scale = 1 / (float)(1 << level);
    x = x * scale - 0.5f;
    z = z * scale - 0.5f;
    const int32_t i = pvi_floor(x), j = pvi_floor(z);
    const uint32_t last = (uint32_t)(PVI_PAGE_SIDE >> level) - 1;
    const bool is_one_page = ((uint32_t)i & last) != last && ((uint32_t)j & last) != last;
    const pvi_page *page = is_one_page ? pvi_turn_to(reader, level, i, j) : NULL;
    if (is_one_page && !page) return;
    const float u = x - (float)i, v = z - (float)j;
    if (page && page->finest <= level) {
        const size_t row = PVI_MARK_VALUES * (size_t)(last + 1);
        const float *a = page->texels + PVI_MARK_VALUES * (pvi_level_start(level) + ((uint32_t)i & last)) +
                         ((uint32_t)j & last) * row,
                    *b = a + row;
        for (int k = 0; k < PVI_MARK_VALUES; k++) {
            reader->sum[k] += weight * fx_lerpf(fx_lerpf(a[k], a[k + PVI_MARK_VALUES], u),
                                                fx_lerpf(b[k], b[k + PVI_MARK_VALUES], u), v);
        }
        return;
    }
    pvi_add_texel(reader, level, i, j, weight * (1 - u) * (1 - v));
    pvi_add_texel(reader, level, i + 1, j, weight * u * (1 - v));
    pvi_add_texel(reader, level, i, j + 1, weight * (1 - u) * v);
    pvi_add_texel(reader, level, i + 1, j + 1, weight * u * v);
}

PVI_HOT bool pvi_read_any(const pvi_page_reader *reader) {
    bool any = false;
    for (int k = 0; k < PVI_MARK_VALUES; k++) any = any || reader->sum[k] != 0;
    return any;
}

/* Looks at the first level whose texels are as large as the box, so it may be true with none there. */
static bool pvi_marks_may_lie_in(const preview_marks *marks, fx_bounds box) {
    const pvi_pages *pages = (const pvi_pages *)marks;
    const fx_vec3 lo = fx_v3_scale(box.lo, 1 / pages->texel), hi = fx_v3_scale(box.hi, 1 / pages->texel);
    const float size = fx_maxf(hi.x - lo.x, hi.z - lo.z) + 2;
    if (!(size < PVI_PAGE_SIDE && fabsf(lo.x) + fabsf(lo.z) < 1e9f)) return true;
    int level = 1;
    while ((float)(1 << level) < size) level++;
    pvi_page_reader reader = {pages, INT32_MIN, INT32_MIN, NULL, {0}};
    const int32_t i = pvi_shift_down(pvi_floor(lo.x - 1), level),
                  j = pvi_shift_down(pvi_floor(lo.z - 1), level);
    for (int corner = 0; corner < 4; corner++)
        pvi_add_texel(&reader, level, i + (corner & 1), j + (corner >> 1), 1);
    return pvi_read_any(&reader);
}

/* The mean over a pixel's footprint, which is `width` metres across the view and 1 / `slant` times that along it.
   False where there is no mark. */
static bool pvi_filter_marks(const preview_marks *marks, fx_vec3 p, fx_vec3 view, float width, float slant,
                             float values[PVI_MARK_VALUES]) {
    const pvi_pages *pages = (const pvi_pages *)marks;
    const float length = width / slant / pages->texel, x = p.x / pages->texel, z = p.z / pages->texel;
    if (!(fabsf(x) + fabsf(z) + length < 1e9f)) return false;
    const int taps = pvi_min((int)(1 / slant + 0.7f), PVI_MARK_TAPS);
    const float blur = fx_maxf(fx_maxf(width / pages->texel, length / (float)taps), 1);
    const float level = fx_minf(log2f(blur), PVI_PAGE_SHIFT), coarser = level - floorf(level);
    /* Past the coarsest level, a track is thinner than the filter, and fades. */
    const float weight = fx_minf((float)PVI_PAGE_SIDE / blur, 1) / (float)taps;
    const fx_vec3 along = fx_v3_scale(fx_v3_unit(fx_v3(view.x, 0, view.z)), length);
    pvi_page_reader reader = {pages, INT32_MIN, INT32_MIN, NULL, {0}};
    for (int tap = 0; tap < taps; tap++) {
        const fx_vec3 at = fx_v3_madd(fx_v3(x, 0, z), along, ((float)tap + 0.5f) / (float)taps - 0.5f);
        pvi_add_bilinear(&reader, (int)level, at.x, at.z, weight * (1 - coarser));
        if (coarser > 0) pvi_add_bilinear(&reader, (int)level + 1, at.x, at.z, weight * coarser);
    }
    memcpy(values, reader.sum, sizeof reader.sum);
    return pvi_read_any(&reader);
}

#endif /* PREVIEW_IMPLEMENTATION */

/* preview_page.h - writes one HTML page that plays a shot's pictures and plots its figures, offline.

All text is UTF-8 and stays text, whatever it holds; NULL is empty. Paths are relative to the page. */

#ifndef PREVIEW_PAGE_H_INCLUDED
#define PREVIEW_PAGE_H_INCLUDED

#include "../io/io_base.h"

/* One line on a plot. Series with the same title and unit share a plot, and `name` tells them apart. */
typedef struct preview_series {
    const char *title;    /* "Slip ratio" */
    const char *unit;     /* "kg" */
    const char *name;     /* "rear left" */
    const double *values; /* one a frame; NaN leaves a gap */
} preview_series;

/* One row of a table. Facts with the same heading share a table. */
typedef struct preview_fact {
    const char *heading; /* "Time by stage" */
    const char *name, *value;
} preview_fact;

typedef struct preview_link {
    const char *path; /* "shot.usda" */
    const char *note; /* what it holds */
} preview_link;

typedef struct preview_page {
    const char *title, *subtitle;
    size_t frame_count;
    long first_frame;            /* the first picture's number in the artist's scene */
    double frame_rate;           /* frames a second */
    const char *const *pictures; /* a path for each frame; NULL if the shot has no pictures */
    const preview_series *series;
    size_t series_count;
    const preview_fact *facts;
    size_t fact_count;
    const char *const *warnings;
    size_t warning_count;
    const preview_link *links;
    size_t link_count;
} preview_page;

fx_status preview_write_page(const char *path, const preview_page *page, fx_error *error);

#endif /* PREVIEW_PAGE_H_INCLUDED */

/* preview_page.h - writes one HTML page that plays a shot's pictures and plots its figures, offline.

All text is UTF-8 and stays text, whatever it holds; NULL is empty. Paths are relative to the page. */

#ifndef PREVIEW_PAGE_H_INCLUDED
#define PREVIEW_PAGE_H_INCLUDED

#include "../io/io_base.h"
#include "preview_scene.h"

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

/* One cluster on the map. */
typedef struct preview_area {
    const char *name, *state;
    fx_bounds box;               /* m */
    int first_frame, last_frame; /* the last is before the first if it has none */
    double cell_size;            /* m */
    double seconds, bytes;       /* that it took */
} preview_area;

/* The ground from above, in metres with y up. */
typedef struct preview_map {
    const preview_area *areas;
    size_t area_count;
    const fx_vec3 *track; /* optional */
    size_t track_count;
    const fx_vec3 *ways; /* optional: for each vehicle in turn, its place at each frame */
    size_t way_count;
    const preview_camera *cameras; /* one a frame, of which there must be some */
} preview_map;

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
    const preview_map *map; /* optional */
} preview_page;

fx_status preview_write_page(const char *path, const preview_page *page, fx_error *error);

#endif /* PREVIEW_PAGE_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_PAGE_IMPLEMENTED)
#define PREVIEW_PAGE_IMPLEMENTED

#include "../io/io_json.h"
#include "preview_page_map.h"
#include "preview_page_text.h"

static void pvi_write_lines(FILE *file, const char *before, const char *const *lines, const char *after) {
    fputs(before, file);
    for (; *lines; lines++) fprintf(file, "%s\n", *lines);
    fputs(after, file);
}

static void pvi_write_text(FILE *file, const char *before, const char *text) {
    fputs(before, file);
    io_json_write_string(file, text ? text : "");
}

static void pvi_write_texts(FILE *file, const char *key, const char *const *texts, size_t count) {
    fprintf(file, ",\n\"%s\":[", key);
    for (size_t i = 0; i < count; i++) pvi_write_text(file, i ? ",\n" : "", texts[i]);
    fputc(']', file);
}

static void pvi_write_series(FILE *file, const preview_page *page) {
    fputs(",\n\"series\":[", file);
    for (size_t i = 0; i < page->series_count; i++) {
        const preview_series *series = &page->series[i];
        pvi_write_text(file, i ? ",\n{\"title\":" : "{\"title\":", series->title);
        pvi_write_text(file, ",\"unit\":", series->unit);
        pvi_write_text(file, ",\"name\":", series->name);
        fputs(",\"values\":[", file);
        for (size_t frame = 0; series->values && frame < page->frame_count; frame++) {
            if (frame) fputc(',', file);
            io_json_write_number(file, series->values[frame]);
        }
        fputs("]}", file);
    }
    fputc(']', file);
}

static void pvi_write_tables(FILE *file, const preview_page *page) {
    fputs(",\n\"facts\":[", file);
    for (size_t i = 0; i < page->fact_count; i++) {
        pvi_write_text(file, i ? ",\n{\"heading\":" : "{\"heading\":", page->facts[i].heading);
        pvi_write_text(file, ",\"name\":", page->facts[i].name);
        pvi_write_text(file, ",\"value\":", page->facts[i].value);
        fputc('}', file);
    }
    fputs("],\n\"links\":[", file);
    for (size_t i = 0; i < page->link_count; i++) {
        pvi_write_text(file, i ? ",\n{\"path\":" : "{\"path\":", page->links[i].path);
        pvi_write_text(file, ",\"note\":", page->links[i].note);
        fputc('}', file);
    }
    fputc(']', file);
}

static void pvi_write_number(FILE *file, const char *before, double number) {
    fputs(before, file);
    io_json_write_number(file, number);
}

/* From above, to the centimetre. */
static void pvi_write_place(FILE *file, const char *before, fx_vec3 place) {
    fputs(before, file);
    pvi_write_number(file, "[", round(100 * (double)place.x) / 100);
    pvi_write_number(file, ",", round(100 * (double)place.z) / 100);
    fputc(']', file);
}

static void pvi_write_line(FILE *file, const char *before, const fx_vec3 *places, size_t count) {
    fprintf(file, "%s[", before);
    for (size_t i = 0; i < count; i++) pvi_write_place(file, i ? "," : "", places[i]);
    fputc(']', file);
}

static void pvi_write_area(FILE *file, const char *before, const preview_area *area) {
    fprintf(file, "%s{\"first\":%d,\"last\":%d", before, area->first_frame, area->last_frame);
    pvi_write_text(file, ",\"name\":", area->name);
    pvi_write_text(file, ",\"state\":", area->state);
    pvi_write_place(file, ",\"lo\":", area->box.lo);
    pvi_write_place(file, ",\"hi\":", area->box.hi);
    pvi_write_number(file, ",\"cell\":", area->cell_size);
    pvi_write_number(file, ",\"seconds\":", area->seconds);
    pvi_write_number(file, ",\"bytes\":", area->bytes);
    fputc('}', file);
}

static void pvi_write_map(FILE *file, const preview_map *map, size_t frames) {
    fputs(",\n\"map\":{\"areas\":[", file);
    for (size_t i = 0; i < map->area_count; i++) pvi_write_area(file, i ? ",\n" : "", &map->areas[i]);
    pvi_write_line(file, "],\n\"track\":", map->track, map->track_count);
    fputs(",\n\"ways\":[", file);
    for (size_t i = 0; i < map->way_count; i++)
        pvi_write_line(file, i ? ",\n" : "", map->ways + i * frames, frames);
    fputs("],\n\"cameras\":[", file);
    for (size_t i = 0; i < frames; i++) {
        const preview_camera *camera = &map->cameras[i];
        pvi_write_place(file, i ? ",\n{\"at\":" : "{\"at\":", camera->position);
        pvi_write_number(file, ",\"heading\":", (double)atan2f(camera->forward.x, camera->forward.z));
        pvi_write_number(file, ",\"view\":", (double)camera->field_of_view);
        fputc('}', file);
    }
    fputs("]}", file);
}

static void pvi_write_shot(FILE *file, const preview_page *page) {
    pvi_write_text(file, "<script type='application/json' id='shot'>\n{\"title\":", page->title);
    pvi_write_text(file, ",\"subtitle\":", page->subtitle);
    fprintf(file, ",\"frames\":%zu,\"first\":%ld,\"rate\":", page->frame_count, page->first_frame);
    io_json_write_number(file, page->frame_rate);
    pvi_write_texts(file, "pictures", page->pictures, page->pictures ? page->frame_count : 0);
    pvi_write_texts(file, "warnings", page->warnings, page->warning_count);
    pvi_write_series(file, page);
    pvi_write_tables(file, page);
    if (page->map) pvi_write_map(file, page->map, page->frame_count);
    fputs("}\n</script>\n", file);
}

fx_status preview_write_page(const char *path, const preview_page *page, fx_error *error) {
    if (!(page->frame_rate > 0 && isfinite(page->frame_rate))) {
        return io_fail(error, FX_INVALID, "%s: frame_rate is %g; it must be above 0", path, page->frame_rate);
    }
    io_output output;
    fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    fputs("<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n<title>fx</title>\n"
          "<meta name='viewport' content='width=device-width, initial-scale=1'>\n",
          output.file);
    pvi_write_lines(output.file, "<style>\n", pvi_page_style, "</style>\n");
    if (page->map) pvi_write_lines(output.file, "<style>\n", pvi_map_style, "</style>\n");
    pvi_write_lines(output.file, "<body>\n", pvi_page_body, "");
    if (page->map) pvi_write_lines(output.file, "", pvi_map_body, "");
    pvi_write_shot(output.file, page);
    pvi_write_lines(output.file, "<script>\n", pvi_page_script, "");
    if (page->map) pvi_write_lines(output.file, "", pvi_map_script, "");
    fputs("</script>\n</body>\n</html>\n", output.file);
    return io_output_close(&output, FX_OK, error);
}

#endif /* PREVIEW_IMPLEMENTATION */

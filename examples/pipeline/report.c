/* The same figures and guesses twice: as report.json for scripts, and as index.html for people. */
#include "../io/io_json.h"
#include "../preview/preview_page.h"
#include "pool.h"
#include "run.h"

#define WHEELS_PLOTTED 8

static const task *task_at(const run *run, size_t index) {
    if (index < run->elements.count) return &run->simulations[index].caches;
    return index == run->elements.count ? &run->pictures : &run->assembly;
}

static size_t task_count(const run *run) {
    return run->elements.count + 2;
}

/* ==== report.json ===================================================================================== */

static void put_text(FILE *file, const char *before, const char *key, const char *text) {
    fprintf(file, "%s\"%s\": ", before, key);
    io_json_write_string(file, text);
}

static void put_number(FILE *file, const char *before, const char *key, double number) {
    fprintf(file, "%s\"%s\": ", before, key);
    io_json_write_number(file, number);
}

static void put_vector(FILE *file, const char *key, const double *vector) {
    fprintf(file, ", \"%s\": ", key);
    for (int i = 0; i < 3; i++) {
        fputs(i ? ", " : "[", file);
        io_json_write_number(file, vector[i]);
    }
    fputs("]", file);
}

static void put_settings(FILE *file, const run *run) {
    const world *world = &run->world;
    put_text(file, "{\n  ", "shot", world->shot->name);
    put_text(file, ",\n  ", "input", world->assets.input->path);
    put_number(file, ",\n  ", "first_frame", world->start);
    put_number(file, ",\n  ", "last_frame", world->start + (int)run->wanted - 1);
    put_number(file, ",\n  ", "frame_rate", world->assets.frame_rate);
    put_number(file, ",\n  ", "metres_per_unit", world->assets.metres_per_unit);
    put_text(file, ",\n  ", "up_axis", world->assets.up_axis == 2 ? "z" : "y");
}

static void put_remarks(FILE *file, const world *world) {
    fputs(",\n  \"guesses\": [", file);
    for (const guess *each = world->guesses; each; each = each->next) {
        put_text(file, "\n    {", "key", each->key);
        put_text(file, ", ", "value", each->value);
        put_text(file, ", ", "reason", each->reason);
        fputs(each->next ? "}," : "}", file);
    }
    fputs("\n  ],\n  \"warnings\": [", file);
    for (size_t i = 0; i < world->warnings.count; i++) {
        fputs(i ? ",\n    " : "\n    ", file);
        io_json_write_string(file, world->warnings.items[i]);
    }
    fputs("\n  ]", file);
}

static void put_wheels(FILE *file, const world *world) {
    fputs(",\n  \"wheels\": [", file);
    for (size_t i = 0; i < world->info->wheel_count; i++) {
        put_text(file, i ? ",\n    {" : "\n    {", "name", world->wheel_names[i]);
        put_text(file, ", ", "part", world_wheel_path(world, i));
        put_number(file, ", ", "radius", world->info->wheels[i].radius / world->assets.metres_per_unit);
        put_number(file, ", ", "width", world->info->wheels[i].width / world->assets.metres_per_unit);
        fputs("}", file);
    }
    fputs("\n  ]", file);
}

static void put_times(FILE *file, const run *run) {
    fputs(",\n  \"seconds\": {", file);
    for (size_t i = 0; i < task_count(run); i++) {
        put_number(file, i ? ", " : "", task_at(run, i)->name, task_seconds(task_at(run, i)));
    }
    fputs("}", file);
}

static void put_cache(FILE *file, const element *element, const result *cache) {
    const double *figures = cache->record.figures;
    for (size_t i = 0; i < element->headlines; i++)
        put_number(file, ", ", element->kind->figures[i].key, figures[FIGURE_OWN + i]);
    fprintf(file, ", \"%s\": ", element->name);
    put_text(file, "{", "file", cache->name);
    for (size_t i = 0; i < element->kind->figure_count; i++) {
        put_number(file, ", ", element->kind->figures[i].key, figures[FIGURE_OWN + i]);
    }
    put_vector(file, "min", figures + FIGURE_EXTENT);
    put_vector(file, "max", figures + FIGURE_EXTENT + 3);
    put_number(file, ", ", "seconds", cache->record.seconds);
    fputs("}", file);
}

static void put_elements(FILE *file, const element_list *elements) {
    for (size_t i = 0; i < elements->count; i++) {
        const element *element = elements->items[i];
        if (!element->kind->report) continue;
        fprintf(file, ",\n  \"%s\": ", element->name);
        element->kind->report(element, file);
    }
}

static void put_frames(FILE *file, const run *run) {
    fputs(",\n  \"frames\": [", file);
    for (size_t i = 0; i < run->wanted; i++) {
        put_number(file, i ? ",\n    {" : "\n    {", "frame", run->world.start + (int)i);
        if (run->pictures.wanted) put_text(file, ", ", "picture", run->pictures.results[i].name);
        for (size_t k = 0; k < run->elements.count; k++) {
            const result *cache = simulate_cache(&run->simulations[k], i);
            if (cache) put_cache(file, run->simulations[k].element, cache);
        }
        fputs("}", file);
    }
    fputs("\n  ]\n}\n", file);
}

fx_status report_write_json(const run *run, const char *path, fx_error *error) {
    io_output output;
    fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    put_settings(output.file, run);
    put_remarks(output.file, &run->world);
    put_wheels(output.file, &run->world);
    put_times(output.file, run);
    put_elements(output.file, &run->elements);
    put_frames(output.file, run);
    return io_output_close(&output, FX_OK, error);
}

/* ==== index.html ====================================================================================== */

typedef struct plots {
    preview_series items[ELEMENT_LIMIT * RECORD_FIGURES + 2 * WHEELS_PLOTTED + ELEMENT_LIMIT + 1];
    size_t count, frames;
} plots;

/* Returns its values, to be filled. */
static double *add_series(plots *plots, const char *title, const char *unit, const char *name) {
    double *values = pool_array(plots->frames, sizeof *values);
    plots->items[plots->count++] = (preview_series){title, unit, name, values};
    return values;
}

static void plot_figures(plots *plots, const simulation *simulation) {
    const element *element = simulation->element;
    for (size_t k = 0; k < element->kind->figure_count; k++) {
        const figure *figure = &element->kind->figures[k];
        if (!figure->title) continue;
        double *values = add_series(plots, figure->title, figure->unit, element->name);
        for (size_t i = 0; i < plots->frames; i++)
            values[i] = simulate_cache(simulation, i)->record.figures[FIGURE_OWN + k];
    }
}

static void plot_wheel(plots *plots, const world *world, size_t wheel) {
    double *speeds = add_series(plots, "Wheel speed", "m/s", world->wheel_names[wheel]);
    double *slips = add_series(plots, "Slip speed", "m/s", world->wheel_names[wheel]);
    for (size_t i = 0; i < plots->frames; i++) {
        fx_wheel_state state =
            fx_traffic_wheel(world->traffic, wheel, world_time(world, world->start + (int)i));
        speeds[i] = state.speed;
        slips[i] = fx_v3_length(state.slip_velocity);
    }
}

static void plot_time(plots *plots, const task *task) {
    if (task->wanted < plots->frames) return;
    double *values = add_series(plots, "Time for a frame", "s", task->name);
    for (size_t i = 0; i < plots->frames; i++) values[i] = task->results[i].record.seconds;
}

static void list_facts(const run *run, preview_page *page) {
    size_t room = task_count(run);
    for (const guess *each = run->world.guesses; each; each = each->next) room++;
    preview_fact *facts = pool_array(room, sizeof *facts);
    page->facts = facts;
    page->fact_count = room;
    for (const guess *each = run->world.guesses; each; each = each->next) {
        *facts++ = (preview_fact){"Guessed; set a key to override it", each->key,
                                  pool_text("%s (%s)", each->value, each->reason)};
    }
    for (size_t i = 0; i < task_count(run); i++) {
        *facts++ = (preview_fact){"Time by stage", task_at(run, i)->name,
                                  pool_text("%.1f s", task_seconds(task_at(run, i)))};
    }
}

static const char *const *list_pictures(const task *pictures) {
    const char **names = pool_array(pictures->wanted, sizeof(const char *));
    for (size_t i = 0; i < pictures->wanted; i++) names[i] = pictures->results[i].name;
    return pictures->wanted ? names : NULL;
}

static const char *subtitle_of(const run *run) {
    const char *input = run->world.assets.input->path, *caption = preview_caption(run);
    const char *text = pool_text("%s, frames %d to %d", *input ? input : "No input", run->world.start,
                                 run->world.start + (int)run->wanted - 1);
    return caption ? pool_text("%s. From the left: %s", text, caption) : text;
}

fx_status report_write_page(const run *run, const char *path, fx_error *error) {
    static const preview_link links[] = {{"shot.usda", "the caches and the camera, for a USD renderer"},
                                         {"report.json", "these figures"}};
    const world *world = &run->world;
    plots plots = {.frames = run->wanted};
    for (size_t i = 0; i < world->info->wheel_count && i < WHEELS_PLOTTED; i++) plot_wheel(&plots, world, i);
    for (size_t i = 0; i < run->elements.count; i++) plot_figures(&plots, &run->simulations[i]);
    for (size_t i = 0; i <= run->elements.count; i++) {
        if (i == run->elements.count || !run->simulations[i].frame_keys) plot_time(&plots, task_at(run, i));
    }
    preview_page page = {
        .title = world->shot->name,
        .subtitle = subtitle_of(run),
        .frame_count = run->wanted,
        .first_frame = world->start,
        .frame_rate = world->assets.frame_rate,
        .pictures = list_pictures(&run->pictures),
        .series = plots.items,
        .series_count = plots.count,
        .warnings = (const char *const *)world->warnings.items,
        .warning_count = world->warnings.count,
        .links = links,
        .link_count = COUNT_OF(links),
    };
    list_facts(run, &page);
    return preview_write_page(path, &page, error);
}

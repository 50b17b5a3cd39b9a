/* A picture of a volume: which grid to draw, and how opaque it is. */
#include "picture.h"
#include <string.h>

static int suitability(const io_vdb_grid *grid) {
    if (grid->left_out) return 0;
    if (grid->channels != 1) return 1;
    if (strcmp(grid->name, "density") == 0) return 4;
    return strcmp(grid->grid_class, "fog volume") == 0 ? 3 : 2;
}

static const io_vdb_grid *choose_grid(const picture_request *asked, const io_vdb *vdb, fx_error *error) {
    const io_vdb_grid *best = NULL;
    for (const io_vdb_grid *grid = vdb->grids; grid < vdb->grids + vdb->grid_count; grid++) {
        if (asked->grid && strcmp(grid->name, asked->grid) != 0) continue;
        if (!best || suitability(grid) > suitability(best)) best = grid;
    }
    if (best && !best->left_out) return best;
    if (best) {
        io_fail(error, FX_UNSUPPORTED, "%s: grid \"%s\" cannot be drawn: %s", asked->input, best->name,
                best->left_out);
    } else if (asked->grid) {
        io_fail(error, FX_INVALID, "%s: it has no grid \"%s\"; fx info lists those it has", asked->input,
                asked->grid);
    } else {
        io_fail(error, FX_INVALID, "%s: it holds no grids", asked->input);
    }
    return NULL;
}

/* A file does not say how opaque its density is. This gives a cube of the same smoke, at its typical density,
   that optical depth. `cell` is in metres. */
static float fitting_extinction(const picture_smoke *made, double cell, double optical_depth) {
    if (!(made->sum > 0)) return 0;
    double typical = made->squares / made->sum, side = cell * cbrt(made->sum / typical);
    return (float)fmin(optical_depth / (typical * side), 1e29);
}

/* Plain smoke is white, and hides nearly all that is behind it. A fire's is soot, thin enough to show it. */
static void dress_volume(const picture_volume *drawn, preview_volume *volume) {
    const float dull_red = 700; /* K above the air: the least that shows through soot */
    bool burns = drawn->temperature && picture_peak(drawn->temperature) > dull_red;
    double cell = fx_grid_inspect(volume->density)->domain.cell_size * io_scale_of(&volume->transform);
    volume->colour = burns ? fx_v3(0.03f, 0.03f, 0.03f) : fx_v3(0.8f, 0.8f, 0.8f);
    volume->extinction = picture_is_level_set(drawn->source)
                             ? (float)(1.2 / cell)
                             : fitting_extinction(&drawn->smoke, cell, burns ? 5 : 9);
}

static fx_status draw_subject(picture_request *asked, const picture_volume *drawn, fx_error *error) {
    preview_volume volume = preview_volume_of(drawn->smoke.grid);
    volume.temperature = drawn->temperature;
    volume.glow = (float)asked->glow;
    volume.tint = drawn->tint;
    fx_affine to_local = picture_upright(asked, 1);
    volume.transform = fx_affine_multiply(&to_local, &drawn->to_file);
    fx_bounds box = preview_volume_bounds(&volume);
    if (picture_is_empty(box)) {
        cli_warn("%s: grid \"%s\" is empty", asked->input, drawn->source->name);
    } else {
        fx_affine standing = picture_stand(&box);
        volume.transform = fx_affine_multiply(&standing, &volume.transform);
        dress_volume(drawn, &volume);
    }
    picture_frame(asked, box);
    asked->scene.volumes = &volume;
    asked->scene.volume_count = 1;
    fx_status status = preview_render_png(&asked->scene, asked->output, error);
    asked->scene.volumes = NULL;
    return status;
}

static fx_status draw_grid(picture_request *asked, const io_vdb *vdb, const io_vdb_grid *source,
                           fx_error *error) {
    if (!asked->grid && vdb->grid_count > 1)
        cli_note("drawing grid \"%s\"; --grid picks another", source->name);
    fx_grid *values = NULL;
    picture_volume drawn = {.source = source};
    fx_status status = io_vdb_to_grid(vdb, source, &asked->scene.host, &values, &drawn.to_file, error);
    if (status == FX_OK) status = picture_make_smoke(source, values, &drawn.smoke, error);
    fx_grid_destroy(values);
    if (status == FX_OK) status = picture_add_layers(asked, vdb, &drawn, error);
    if (status == FX_OK) status = draw_subject(asked, &drawn, error);
    fx_grid_destroy(drawn.smoke.grid);
    fx_grid_destroy(drawn.temperature);
    fx_grid_destroy(drawn.tint);
    return status;
}

fx_status picture_of_volume(picture_request *asked, fx_error *error) {
    if (asked->clip || !isnan(asked->time))
        cli_warn("%s: a volume has no clips or times to pick", asked->input);
    const char *only = asked->temperature || asked->colour ? NULL : asked->grid;
    io_vdb vdb;
    fx_status status = io_read_vdb(asked->input, only, &asked->scene.host, &vdb, error);
    if (status != FX_OK) return status;
    const io_vdb_grid *source = choose_grid(asked, &vdb, error);
    status = source ? draw_grid(asked, &vdb, source, error) : error->status;
    io_vdb_free(&vdb);
    return status;
}

#include "surface.h"

#include "assets.h"
#include "pool.h"
#include <string.h>

#define LIST_LIMIT 200 /* bytes */

fx_affine surface_from_file(const surface_space *space, bool states_units, int up_axis,
                            double metres_per_unit) {
    if (!states_units || !space->knows_units) return fx_affine_identity();
    const assets file = {.up_axis = up_axis, .metres_per_unit = metres_per_unit},
                 input = {.up_axis = space->up_axis, .metres_per_unit = space->metres_per_unit};
    const fx_affine to_metres = assets_input_to_local(&file), to_input = assets_local_to_input(&input);
    return fx_affine_multiply(&to_input, &to_metres);
}

fx_quat surface_upright(const surface_space *space) {
    return space->up_axis == 2 ? fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)) : fx_quat_identity();
}

fx_status surface_blame(fx_status status, const char *file, fx_error *error) {
    return status == FX_OK ? FX_OK : io_fail(error, status, "%s: %s", file, error->text);
}

const char *surface_list(const char *list, const char *name) {
    const size_t size = strlen(list);
    if (size < LIST_LIMIT) return pool_text("%s%s%s", list, size ? ", " : "", name);
    return strcmp(list + size - 4, " ...") == 0 ? list : pool_text("%s ...", list);
}

fx_status surface_view(const fx_points *points, surface_filter *keep, const void *user, fx_points **view,
                       fx_error *error) {
    fx_status status = fx_points_create(fx_points_count(points), NULL, view, error);
    for (size_t c = 0; c < fx_points_column_count(points) && status == FX_OK; c++) {
        const fx_column *column = fx_points_column(points, c);
        if (keep(user, column)) status = fx_points_add(*view, column, error);
    }
    return status;
}

bool surface_is_named(const fx_column *column, const char *name) {
    return strcmp(column->name, name) == 0;
}

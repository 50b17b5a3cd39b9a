/* io_usd_write_set.h - writes what stands round a shot's effects as one USD layer: meshes that may move, a sun and a sky.

Meshes that are alike share one shape, and materials that are alike are written once. */

#ifndef IO_USD_WRITE_SET_H_INCLUDED
#define IO_USD_WRITE_SET_H_INCLUDED

#include "io_usd_write_look.h"
#include "io_usd_write_mesh.h"

typedef struct io_usd_placing {
    double frame;        /* it may lie between two */
    fx_affine transform; /* from the mesh's own space to the file's */
    bool is_shown;       /* until the next; if not, the transform means nothing */
} io_usd_placing;

typedef struct io_usd_prop {
    const char *name;               /* made into an identifier, which must differ from the other props' */
    const fx_mesh *mesh;            /* props that follow one another with the same mesh share its shape */
    const fx_vec3 *positions;       /* optional: in place of the mesh's own and its normals */
    const io_material *materials;   /* one for each group; groups past the end take the last */
    size_t material_count;          /* with none, it takes the ground's */
    const io_usd_placing *placings; /* by rising frame; each end holds */
    size_t placing_count;
    /* Optional: fills in such positions for each frame. */
    fx_status (*deform)(const void *user, int frame, fx_vec3 *positions, fx_error *error);
    const void *user;
    /* Optional: a later prop that moves as one with this, as a rim does with its tyre. It may name another in turn. */
    const struct io_usd_prop *rider;
    /* it is one of those, and has one placing: in the space of the first, which carries them all */
    bool rides;
} io_usd_prop;

/* Light is measured by the radiance of a white, matt surface that faces it. */
typedef struct io_usd_set {
    io_usd_settings settings;
    const io_usd_prop *props;
    size_t prop_count;
    io_material ground; /* /set/materials/ground */
    fx_vec3 sun;        /* towards it, in the file's axes */
    fx_vec3 sunlight, skylight;
    float exposure; /* stops */
} io_usd_set;

/* Everything goes under the default prim /set. A prop deforms up to one frame past the last, for motion blur. */
fx_status io_write_usd_set(const char *path, const io_usd_set *set, fx_error *error);

#endif /* IO_USD_WRITE_SET_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_WRITE_SET_IMPLEMENTED)
#define IO_USD_WRITE_SET_IMPLEMENTED

/* ==== Shapes ========================================================================================== */

static size_t iouw_group_of(const io_usd_prop *prop, size_t triangle) {
    const size_t group = prop->mesh->groups ? prop->mesh->groups[triangle] : 0;
    return group < prop->material_count ? group : prop->material_count - 1;
}

/* A prop with one material has no subsets. */
static bool iouw_has_subset(const io_usd_prop *prop, size_t group) {
    for (size_t t = 0; prop->material_count > 1 && t < prop->mesh->triangle_count; t++) {
        if (iouw_group_of(prop, t) == group) return true;
    }
    return false;
}

static void iouw_put_subsets(iouw_writer *out, const io_usd_prop *prop) {
    if (prop->material_count > 1)
        fputs("    uniform token subsetFamily:materialBind:familyType = \"partition\"\n", out->file);
    for (size_t group = 0; group < prop->material_count; group++) {
        if (!iouw_has_subset(prop, group)) continue;
        fprintf(out->file,
                "    def GeomSubset \"group_%zu\"\n    {\n        uniform token elementType = \"face\"\n"
                "        uniform token familyName = \"materialBind\"\n        int[] indices = [",
                group);
        for (size_t t = 0, count = 0; t < prop->mesh->triangle_count; t++) {
            if (iouw_group_of(prop, t) == group) fprintf(out->file, "%s%zu", count++ ? ", " : "", t);
        }
        fputs("]\n    }\n", out->file);
    }
}

/* The source's mesh has room for one frame's vertices, and `extents` for every frame's box. */
static fx_status iouw_put_deforming(iouw_writer *out, const io_usd_prop *prop, const iouw_mesh *source,
                                    io_usd_extent *extents, fx_error *error) {
    fputs("    point3f[] points.timeSamples = {\n", out->file);
    for (int i = 0; i <= out->settings->frame_count; i++) {
        const fx_status status = prop->deform(prop->user, iouw_frame(out, i), source->mesh->positions, error);
        if (status != FX_OK) return status;
        fprintf(out->file, "        %d: ", iouw_frame(out, i));
        iouw_put_items(out, source, source->mesh->vertex_count, iouw_item_point);
        fputs(",\n", out->file);
        const fx_bounds box = iouw_mesh_bounds(source);
        extents[i].lo = fx_d3_from(box.lo);
        extents[i].hi = fx_d3_from(box.hi);
    }
    fputs("    }\n    float3[] extent.timeSamples = {\n", out->file);
    for (int i = 0; i <= out->settings->frame_count; i++) {
        fprintf(out->file, "        %d: ", iouw_frame(out, i));
        iouw_put_extent(out, extents[i]);
        fputs(",\n", out->file);
    }
    fputs("    }\n", out->file);
    return FX_OK;
}

static fx_status iouw_put_shape(iouw_writer *out, const io_usd_prop *prop, size_t number, fx_error *error) {
    fx_mesh mesh = *prop->mesh;
    iouw_mesh source = iouw_mesh_of(&mesh, 0, NULL);
    source.is_still = true;
    mesh.groups = NULL;
    if (prop->deform || prop->positions) mesh.normals = NULL;
    if (prop->positions) mesh.positions = (fx_vec3 *)prop->positions;
    fprintf(out->file, "def Mesh \"shape_%zu\"\n{\n", number);
    iouw_put_faces(out, &source);
    fx_status status = FX_OK;
    if (prop->deform) {
        io_usd_extent *extents =
            (io_usd_extent *)calloc((size_t)out->settings->frame_count + 1, sizeof *extents);
        mesh.positions = (fx_vec3 *)calloc(mesh.vertex_count, sizeof *mesh.positions);
        status = extents && mesh.positions
                     ? iouw_put_deforming(out, prop, &source, extents, error)
                     : io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for %s", out->output.path, prop->name);
        free(mesh.positions);
        free(extents);
    } else {
        iouw_put_array(out, &source, "point3f[] points", NULL, mesh.vertex_count, iouw_item_point);
        iouw_put_bounds(out, iouw_mesh_bounds(&source), 0, true);
        source.column = mesh.normals || prop->positions ? NULL : io_mesh_floats(&mesh, "normal", 3);
        if (source.column) iouw_put_usual_column(out, &source);
    }
    iouw_put_subsets(out, prop);
    fputs("}\n", out->file);
    return status;
}

static bool iouw_shares_shape(const io_usd_set *set, size_t index) {
    const io_usd_prop *prop = &set->props[index];
    return index > 0 && !prop->deform && !prop[-1].deform && prop->mesh == prop[-1].mesh &&
           prop->material_count == prop[-1].material_count;
}

/* They are a class's children, so they are drawn only where they are referred to. */
static fx_status iouw_put_shapes(iouw_writer *out, const io_usd_set *set, fx_error *error) {
    fputs("    class Scope \"shapes\"\n    {\n", out->file);
    fx_status status = FX_OK;
    for (size_t i = 0; i < set->prop_count && status == FX_OK; i++) {
        if (!iouw_shares_shape(set, i)) status = iouw_put_shape(out, &set->props[i], i, error);
    }
    fputs("    }\n", out->file);
    return status;
}

/* ==== Props =========================================================================================== */

/* `palette` holds the io_materials so far, to which a new one is added. */
static void iouw_put_paint(iouw_writer *out, int depth, const io_material *material, io_bytes *palette) {
    size_t at = 0;
    while (at < palette->size &&
           memcmp(palette->data + at, (const unsigned char *)material, sizeof *material) != 0)
        at += sizeof *material;
    if (at == palette->size) io_bytes_append(palette, material, sizeof *material);
    fprintf(out->file, "%*srel material:binding = </set/materials/material_%zu>\n", 4 * depth, "",
            at / sizeof *material);
}

static void iouw_put_blinks(iouw_writer *out, const io_usd_prop *prop) {
    const io_usd_placing *first = prop->placings, *end = first + prop->placing_count, *each = first;
    while (each < end && each->is_shown) each++;
    if (each == end) return;
    fputs("        token visibility.timeSamples = {\n", out->file);
    for (each = first; each < end; each++) {
        if (each > first && each->is_shown == each[-1].is_shown) continue;
        fprintf(out->file, "            %.12g: \"%s\",\n", each->frame,
                each->is_shown ? "inherited" : "invisible");
    }
    fputs("        }\n", out->file);
}

static void iouw_put_placings(iouw_writer *out, const io_usd_prop *prop) {
    const bool is_still = prop->placing_count == 1;
    iouw_put_blinks(out, prop);
    fputs("        uniform token[] xformOpOrder = [\"xformOp:transform\"]\n", out->file);
    fprintf(out->file, "        matrix4d xformOp:transform%s", is_still ? " = " : ".timeSamples = {\n");
    for (const io_usd_placing *each = prop->placings; each < prop->placings + prop->placing_count; each++) {
        if (!is_still && !each->is_shown) continue;
        if (!is_still) fprintf(out->file, "            %.12g: ", each->frame);
        iouw_put_matrix(out, &each->transform, is_still ? IOUW_DOUBLE : 7);
        fputs(is_still ? "\n" : ",\n", out->file);
    }
    if (!is_still) fputs("        }\n", out->file);
}

static void iouw_put_prop(iouw_writer *out, const io_usd_set *set, const io_usd_prop *prop,
                          io_bytes *palette) {
    size_t shape = (size_t)(prop - set->props);
    while (iouw_shares_shape(set, shape)) shape--;
    const iouw_name name = iouw_plain_name(prop->name);
    fprintf(out->file,
            "\n    def Mesh \"%s\" (\n        " IOUW_BINDING
            "\n        prepend references = </set/shapes/shape_%zu>\n    )\n    {\n",
            name.text, shape);
    if (prop->material_count) iouw_put_paint(out, 2, prop->materials, palette);
    if (!prop->material_count) fputs("        rel material:binding = </set/materials/ground>\n", out->file);
    if (prop->rides || !prop->rider) iouw_put_placings(out, prop);
    for (size_t group = 0; group < prop->material_count; group++) {
        if (!iouw_has_subset(prop, group)) continue;
        fprintf(out->file,
                "        over \"group_%zu\" (\n            " IOUW_BINDING "\n        )\n        {\n", group);
        iouw_put_paint(out, 3, &prop->materials[group], palette);
        fputs("        }\n", out->file);
    }
    fputs("    }\n", out->file);
}

/* Their motion is written once, on an Xform round them. */
static void iouw_put_carrier(iouw_writer *out, const io_usd_set *set, const io_usd_prop *first,
                             io_bytes *palette) {
    const iouw_name name = iouw_plain_name(first->name);
    fprintf(out->file, "\n    def Xform \"%s\"\n    {\n", name.text);
    iouw_put_placings(out, first);
    for (const io_usd_prop *each = first; each; each = each->rider) iouw_put_prop(out, set, each, palette);
    fputs("    }\n", out->file);
}

static void iouw_put_props(iouw_writer *out, const io_usd_set *set) {
    io_bytes palette = {NULL, 0, 0, false};
    for (const io_usd_prop *each = set->props; each < set->props + set->prop_count; each++) {
        if (each->rides) continue;
        if (each->rider) iouw_put_carrier(out, set, each, &palette);
        if (!each->rider) iouw_put_prop(out, set, each, &palette);
    }
    if (palette.failed) iouw_fail(out, FX_OUT_OF_MEMORY, "no memory for its materials");
    fputs("\n    def Scope \"materials\"\n    {\n", out->file);
    io_usd_look look;
    memset(&look, 0, sizeof look);
    look.material = set->ground;
    iouw_put_look(out, &look, "/set/materials", "ground");
    for (size_t i = 0; i < palette.size / sizeof(io_material); i++) {
        char name[IOUW_NAME_SIZE];
        look.material = ((const io_material *)palette.data)[i];
        snprintf(name, sizeof name, "material_%zu", i);
        iouw_put_look(out, &look, "/set/materials", name);
    }
    fputs("    }\n", out->file);
    io_bytes_free(&palette);
}

/* ==== Lights ========================================================================================== */

static void iouw_put_light(iouw_writer *out, fx_vec3 light, double gain, float exposure) {
    const float most = fx_maxf(fx_maxf(light.x, light.y), fx_maxf(light.z, 1e-20f));
    iouw_put_colour_input(out, 2, "color", fx_v3_scale(light, 1 / most));
    iouw_put_input(out, 2, "intensity", gain * (double)most);
    iouw_put_input(out, 2, "exposure", (double)exposure);
    fputs("    }\n", out->file);
}

/* The sun shines along its -z. Normalised, its intensity is an irradiance, which is pi times our measure. */
static void iouw_put_lights(iouw_writer *out, const io_usd_set *set) {
    const fx_vec3 z = fx_v3_unit(set->sun);
    const fx_vec3 x = fx_v3_unit(fx_v3_cross(fabsf(z.y) < 0.9f ? fx_v3(0, 1, 0) : fx_v3(1, 0, 0), z));
    const fx_affine turn =
        fx_affine_from(fx_d3(0, 0, 0), fx_quat_from_axes(x, fx_v3_cross(z, x), z), fx_d3(1, 1, 1));
    fputs("\n    def DistantLight \"sun\"\n    {\n        uniform token[] xformOpOrder = "
          "[\"xformOp:transform\"]\n"
          "        matrix4d xformOp:transform = ",
          out->file);
    iouw_put_matrix(out, &turn, 7);
    fputs("\n        float inputs:angle = 0.53\n        bool inputs:normalize = 1\n", out->file);
    iouw_put_light(out, set->sunlight, FX_PI, set->exposure);
    fputs("\n    def DomeLight \"sky\"\n    {\n", out->file);
    iouw_put_light(out, set->skylight, 1, set->exposure);
}

fx_status io_write_usd_set(const char *path, const io_usd_set *set, fx_error *error) {
    iouw_writer out;
    fx_status status = iouw_check_frames(path, &set->settings, error);
    if (status == FX_OK) status = iouw_open(&out, path, &set->settings, error);
    if (status != FX_OK) return status;
    iouw_put_stage(&out, "set", iouw_frame(&out, 0), iouw_frame(&out, set->settings.frame_count - 1));
    fputs("def Xform \"set\"\n{\n", out.file);
    status = iouw_put_shapes(&out, set, error);
    if (status != FX_OK) return io_output_close(&out.output, status, error);
    iouw_put_props(&out, set);
    iouw_put_lights(&out, set);
    fputs("}\n", out.file);
    return iouw_close(&out, error);
}

#endif /* IO_IMPLEMENTATION */

/* io_usd_write_instances.h - writes one frame of copies of a few meshes as a USD PointInstancer. */

#ifndef IO_USD_WRITE_INSTANCES_H_INCLUDED
#define IO_USD_WRITE_INSTANCES_H_INCLUDED

#include "io_usd_write_mesh.h"

/* Copies of a few meshes. Each is scaled, turned and then moved. Start from all zeros. */
typedef struct io_usd_instances {
    const fx_mesh *const *prototypes; /* a shot takes them from its first frame, so keep them the same */
    size_t prototype_count;
    size_t count;
    const fx_vec3 *positions; /* m */
    /* The rest are optional. */
    const uint64_t *ids; /* USD's are signed, and have the same bits */
    const fx_quat *orientations;
    const fx_vec3 *scales;
    const uint32_t *prototype_indices;
    const fx_vec3 *velocities;         /* m/s */
    const fx_vec3 *angular_velocities; /* rad/s, in the axes of the positions */
    /* Optional: a file of this kind with the same prototypes, relative to this one, to refer to in place of repeating
       them. */
    const char *prototype_file;
} io_usd_instances;

/* Writes the PointInstancer /instancer at one frame. `to_file` is as above, but must scale every axis alike. Every
   attribute is written, whichever arrays are given: ids then count from 0, and the instances stand still. */
fx_status io_write_usd_instancer(const char *path, const io_usd_settings *settings, int frame,
                                 const io_usd_instances *instances, const fx_affine *to_file,
                                 fx_error *error);

#endif /* IO_USD_WRITE_INSTANCES_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_WRITE_INSTANCES_IMPLEMENTED)
#define IO_USD_WRITE_INSTANCES_IMPLEMENTED

/* The file's axes are ours turned by `turn` and scaled by `scale`, which is negative for a mirror. Prototypes take
   the scale and orientations the turn, so an instance's own scales stay on its own axes. */
typedef struct iouw_instancer {
    const io_usd_instances *set;
    int frame;
    fx_quat turn;
    double scale;
} iouw_instancer;

/* False if the transform shears, or scales unevenly. */
static bool iouw_split_transform(const fx_affine *to_file, iouw_instancer *source) {
    source->scale = cbrt(fx_affine_determinant(to_file));
    fx_vec3 axes[3];
    for (int c = 0; c < 3; c++) {
        fx_dvec3 axis = fx_affine_vector(to_file, fx_d3(c == 0, c == 1, c == 2));
        axes[c] = fx_v3_from(fx_d3_scale(axis, 1 / source->scale));
        /* Unit axes that span a unit volume are at right angles. */
        if (!(fabsf(fx_v3_length(axes[c]) - 1) < 1e-5f)) return false;
    }
    source->turn = fx_quat_from_axes(axes[0], axes[1], axes[2]);
    return true;
}

static fx_dvec3 iouw_turned(const iouw_instancer *source, const fx_vec3 *vectors, size_t index,
                            double scale) {
    return fx_d3_scale(fx_d3_from(vectors ? fx_quat_rotate(source->turn, vectors[index]) : fx_v3(0, 0, 0)),
                       scale);
}

static fx_quat iouw_orientation(const iouw_instancer *source, size_t index) {
    const fx_quat *own = source->set->orientations;
    return own ? fx_quat_multiply(source->turn, own[index]) : source->turn;
}

static fx_vec3 iouw_scale(const iouw_instancer *source, size_t index) {
    return source->set->scales ? source->set->scales[index] : fx_v3(1, 1, 1);
}

static uint32_t iouw_prototype(const io_usd_instances *set, size_t index) {
    return set->prototype_indices ? set->prototype_indices[index] : 0;
}

static void iouw_instance_id(iouw_writer *out, const void *user, size_t index) {
    const uint64_t *ids = ((const iouw_instancer *)user)->set->ids;
    iouw_print(out, "%" PRId64, (int64_t)(ids ? ids[index] : index));
}

static void iouw_instance_prototype(iouw_writer *out, const void *user, size_t index) {
    iouw_print(out, "%" PRIu32, iouw_prototype(((const iouw_instancer *)user)->set, index));
}

static void iouw_instance_position(iouw_writer *out, const void *user, size_t index) {
    const iouw_instancer *source = (const iouw_instancer *)user;
    iouw_put_vector(out, iouw_turned(source, source->set->positions, index, source->scale), IOUW_FLOAT);
}

/* USD puts the real part first, and keeps halves. */
static void iouw_instance_orientation(iouw_writer *out, const void *user, size_t index) {
    fx_quat q = iouw_orientation((const iouw_instancer *)user, index);
    const double values[] = {(double)q.w, (double)q.x, (double)q.y, (double)q.z};
    iouw_put_tuple(out, values, 4, 5);
}

static void iouw_instance_scale(iouw_writer *out, const void *user, size_t index) {
    iouw_put_vector(out, fx_d3_from(iouw_scale((const iouw_instancer *)user, index)), 7);
}

static void iouw_instance_velocity(iouw_writer *out, const void *user, size_t index) {
    const iouw_instancer *source = (const iouw_instancer *)user;
    iouw_put_vector(out, iouw_turned(source, source->set->velocities, index, source->scale), 7);
}

/* Degrees a second. */
static void iouw_instance_spin(iouw_writer *out, const void *user, size_t index) {
    const iouw_instancer *source = (const iouw_instancer *)user;
    iouw_put_vector(out, iouw_turned(source, source->set->angular_velocities, index, 180 / FX_PI), 7);
}

static void iouw_put_instance_array(iouw_writer *out, const iouw_instancer *source, const char *attribute,
                                    iouw_printer *put) {
    iouw_begin_value(out, attribute, source->frame, false);
    iouw_put_list(out, source->set->count, put, source);
    iouw_end_value(out, false);
}

/* Round the instances, from each prototype's own box. */
static fx_bounds iouw_instance_bounds(const iouw_instancer *source, const fx_bounds *boxes) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < source->set->count; i++) {
        const fx_bounds own = boxes[iouw_prototype(source->set, i)];
        if (own.lo.x > own.hi.x) continue;
        fx_pose pose = fx_pose_of(fx_v3_from(iouw_turned(source, source->set->positions, i, source->scale)),
                                  iouw_orientation(source, i));
        fx_vec3 scale = iouw_scale(source, i);
        for (int corner = 0; corner < 8; corner++) {
            fx_vec3 p = fx_bounds_corner(own, corner);
            p = fx_v3(p.x * scale.x, p.y * scale.y, p.z * scale.z);
            fx_vec3 placed = fx_pose_apply(pose, p);
            float slack = 0.003f * fx_v3_length(p); /* for an orientation rounded to halves */
            box = fx_bounds_join(box, fx_bounds_grow(fx_bounds_of(placed, placed), slack));
        }
    }
    return box;
}

/* They are the instancer's children, so they are drawn only as instances. Returns the box round all of those. */
static fx_bounds iouw_put_prototypes(iouw_writer *out, const iouw_instancer *source) {
    const double s = source->scale;
    const fx_affine scaling = fx_affine_from(fx_d3(0, 0, 0), fx_quat_identity(), fx_d3(s, s, s));
    iouw_mesh mesh = iouw_mesh_of(NULL, source->frame, &scaling);
    mesh.is_still = true;
    fx_affine_invert(&mesh.to_file, &mesh.inverse);
    const io_usd_instances *set = source->set;
    if (!set->prototype_file) {
        fputs("    rel prototypes = [", out->file);
        for (size_t i = 0; i < set->prototype_count; i++)
            fprintf(out->file, "%s</instancer/prototype_%zu>", i ? ", " : "", i);
        fputs("]\n", out->file);
    }
    fx_bounds *boxes = (fx_bounds *)calloc(set->prototype_count, sizeof *boxes);
    if (!boxes) {
        iouw_fail(out, FX_OUT_OF_MEMORY, "no memory for its prototypes");
        return fx_bounds_empty();
    }
    for (size_t i = 0; i < set->prototype_count; i++) {
        char name[IOUW_NAME_SIZE];
        snprintf(name, sizeof name, "prototype_%zu", i);
        mesh.mesh = set->prototypes[i];
        if (!set->prototype_file) iouw_put_mesh(out, &mesh, name);
        boxes[i] = iouw_mesh_bounds(&mesh);
    }
    const fx_bounds box = iouw_instance_bounds(source, boxes);
    free(boxes);
    return box;
}

static fx_status iouw_check_instances(const char *path, const io_usd_instances *set, fx_error *error) {
    if (!set->prototype_count || !set->prototypes || (set->count && !set->positions)) {
        return io_fail(error, FX_INVALID, "%s: instances need positions and at least one prototype", path);
    }
    for (size_t i = 0; i < set->prototype_count; i++) {
        if (!set->prototypes[i]) return io_fail(error, FX_INVALID, "%s: prototype %zu is NULL", path, i);
    }
    for (size_t i = 0; i < set->count; i++) {
        if (iouw_prototype(set, i) < set->prototype_count) continue;
        return io_fail(error, FX_INVALID, "%s: instance %zu uses prototype %" PRIu32 " of %zu", path, i,
                       iouw_prototype(set, i), set->prototype_count);
    }
    return FX_OK;
}

fx_status io_write_usd_instancer(const char *path, const io_usd_settings *settings, int frame,
                                 const io_usd_instances *instances, const fx_affine *to_file,
                                 fx_error *error) {
    const fx_affine place = to_file ? *to_file : fx_affine_identity();
    iouw_instancer source = {instances, frame, fx_quat_identity(), 1};
    if (!iouw_split_transform(&place, &source)) {
        return io_fail(error, FX_INVALID, "%s: the transform to the file's axes must scale every axis alike",
                       path);
    }
    iouw_writer out;
    fx_status status = iouw_check_instances(path, instances, error);
    if (status == FX_OK) status = iouw_open(&out, path, settings, error);
    if (status != FX_OK) return status;
    iouw_put_stage(&out, "instancer", frame, frame);
    fputs("def PointInstancer \"instancer\"", out.file);
    if (instances->prototype_file) {
        fputs(" (\n    prepend references = ", out.file);
        iouw_put_asset(&out, instances->prototype_file);
        fputs("</instancer>\n)", out.file);
    }
    fputs("\n{\n", out.file);
    iouw_put_translation(&out, &place, frame);
    iouw_put_instance_array(&out, &source, "int64[] ids", iouw_instance_id);
    iouw_put_instance_array(&out, &source, "int[] protoIndices", iouw_instance_prototype);
    iouw_put_instance_array(&out, &source, "point3f[] positions", iouw_instance_position);
    iouw_put_instance_array(&out, &source, "quath[] orientations", iouw_instance_orientation);
    iouw_put_instance_array(&out, &source, "float3[] scales", iouw_instance_scale);
    iouw_put_instance_array(&out, &source, "vector3f[] velocities", iouw_instance_velocity);
    iouw_put_instance_array(&out, &source, "vector3f[] angularVelocities", iouw_instance_spin);
    iouw_put_bounds(&out, iouw_put_prototypes(&out, &source), frame, false);
    fputs("}\n", out.file);
    return iouw_close(&out, error);
}

#endif /* IO_IMPLEMENTATION */

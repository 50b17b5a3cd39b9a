/* io_rig.h - saves a rig as text that can be edited part by part, and loads it. See docs/formats.md. */

#ifndef IO_RIG_H_INCLUDED
#define IO_RIG_H_INCLUDED

#include "../../fx_rbd.h"
#include "io_source.h"

/* What is read back has the same bits. A rig that could not be placed is refused. */
fx_status io_write_rig(const char *path, const fx_rig *rig, fx_error *error);
/* Free the rig with fx_rig_destroy. After a failure it is NULL. */
fx_status io_read_rig(const char *path, fx_rig **rig, fx_error *error);

#endif /* IO_RIG_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_RIG_IMPLEMENTED)
#define IO_RIG_IMPLEMENTED

#include <ctype.h>
#include <string.h>

/* ==== Keys ============================================================================================ */

/* A word, and the floats of a struct that follow it. A list of keys ends with a NULL name. */
typedef struct ioi_rig_key {
    const char *name;
    size_t offset, count;
} ioi_rig_key;

static const ioi_rig_key ioi_rig_part_keys[] = {{"position", offsetof(fx_body, pose.position), 3},
                                                {"rotation", offsetof(fx_body, pose.rotation), 4},
                                                {"mass", offsetof(fx_body, mass), 1},
                                                {"friction", offsetof(fx_body, friction), 1},
                                                {"restitution", offsetof(fx_body, restitution), 1},
                                                {"stiffness", offsetof(fx_body, stiffness), 1},
                                                {"damping_ratio", offsetof(fx_body, damping_ratio), 1},
                                                {"linear_damping", offsetof(fx_body, linear_damping), 1},
                                                {"angular_damping", offsetof(fx_body, angular_damping), 1},
                                                {"exposure", offsetof(fx_body, exposure), 1},
                                                {"shaper", offsetof(fx_body, shaper), 3},
                                                {NULL, 0, 0}};
static const ioi_rig_key ioi_rig_link_keys[] = {{"position", offsetof(fx_joint, frame.position), 3},
                                                {"rotation", offsetof(fx_joint, frame.rotation), 4},
                                                {"break_force", offsetof(fx_joint, break_force), 1},
                                                {"break_torque", offsetof(fx_joint, break_torque), 1},
                                                {"lifetime", offsetof(fx_joint, lifetime), 1},
                                                {NULL, 0, 0}};
static const ioi_rig_key ioi_rig_axis_keys[] = {{"stiffness", offsetof(fx_joint_axis, stiffness), 1},
                                                {"damping", offsetof(fx_joint_axis, damping), 1},
                                                {"rest", offsetof(fx_joint_axis, rest), 1},
                                                {"yield", offsetof(fx_joint_axis, yield), 1},
                                                {"lower", offsetof(fx_joint_axis, lower), 1},
                                                {"upper", offsetof(fx_joint_axis, upper), 1},
                                                {NULL, 0, 0}};
/* In the order of fx_shape_kind, from FX_SHAPE_SPHERE. */
static const ioi_rig_key ioi_rig_shape_keys[] = {{"sphere", offsetof(fx_shape, half_size), 1},
                                                 {"box", offsetof(fx_shape, half_size), 3},
                                                 {"capsule", offsetof(fx_shape, half_size), 2},
                                                 {NULL, 0, 0}};
static const char *const ioi_rig_axis_names[] = {"slide_x", "slide_y", "slide_z",
                                                 "turn_x",  "turn_y",  "turn_z"};

/* ==== Writing ========================================================================================= */

static void ioi_rig_write_key(FILE *file, const char *before, const ioi_rig_key *key, const void *owner) {
    fprintf(file, "%s%s", before, key->name);
    for (size_t n = 0; n < key->count; n++) {
        float value;
        memcpy(&value, (const char *)owner + key->offset + n * sizeof value, sizeof value);
        fprintf(file, " %.9g", (double)value);
    }
}

/* Only those that differ from `plain`, which is what a reader starts from. */
static void ioi_rig_write_keys(FILE *file, const char *before, const ioi_rig_key *key, const void *owner,
                               const void *plain) {
    for (; key->name; key++) {
        if (memcmp((const char *)owner + key->offset, (const char *)plain + key->offset,
                   key->count * sizeof(float)) != 0)
            ioi_rig_write_key(file, before, key, owner);
    }
}

static void ioi_rig_write_part(FILE *file, const fx_rig *rig, size_t index) {
    const fx_body *part = &rig->parts[index], plain = fx_body_defaults();
    fprintf(file, "\n\n%s %zu", index < rig->bone_count ? "part" : "filler", index + 1);
    ioi_rig_write_key(file, "\n    ", &ioi_rig_shape_keys[part->shape.kind - FX_SHAPE_SPHERE], &part->shape);
    ioi_rig_write_keys(file, "\n    ", ioi_rig_part_keys, part, &plain);
    if (part->group != 1) fprintf(file, "\n    piece %lu", (unsigned long)part->group);
    if (part->keyframed) fputs("\n    keyframed", file);
}

static void ioi_rig_write_link(FILE *file, const fx_joint *link) {
    const fx_joint plain = fx_joint_defaults();
    const fx_joint_axis loose = fx_joint_spring(0, 0);
    fprintf(file, "\n\nlink %lu %lu", (unsigned long)link->a, (unsigned long)link->b);
    ioi_rig_write_keys(file, "\n    ", ioi_rig_link_keys, link, &plain);
    for (int n = 0; n < 6; n++) {
        fprintf(file, "\n    %s", ioi_rig_axis_names[n]);
        ioi_rig_write_keys(file, " ", ioi_rig_axis_keys, n < 3 ? &link->linear[n] : &link->angular[n - 3],
                           &loose);
    }
    if (link->collides) fputs("\n    collides", file);
}

/* A rig is sound if a world takes it. */
static fx_status ioi_rig_try(const fx_rig *rig, fx_error *error) {
    const fx_rbd_desc desc = fx_rbd_defaults();
    const fx_placement placement = fx_placement_defaults();
    fx_rbd *world = NULL;
    fx_status status = fx_rbd_create(&desc, &world, error);
    if (status == FX_OK) status = fx_rig_place(rig, &placement, world, NULL, error);
    fx_rbd_destroy(world);
    return status;
}

fx_status io_write_rig(const char *path, const fx_rig *rig, fx_error *error) {
    fx_error cause;
    if (ioi_rig_try(rig, &cause) != FX_OK) return io_fail(error, cause.status, "%s: %s", path, cause.text);
    io_output output;
    const fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    fprintf(output.file,
            "rig 1\n# Metres, kilograms, seconds and radians. Sizes are half sizes.\nfit_error %.9g",
            (double)rig->fit_error);
    for (size_t n = 0; n < rig->part_count; n++) ioi_rig_write_part(output.file, rig, n);
    for (size_t n = 0; n < rig->link_count; n++) ioi_rig_write_link(output.file, &rig->links[n]);
    fputc('\n', output.file);
    return io_output_close(&output, FX_OK, error);
}

/* ==== Reading ========================================================================================= */

typedef struct ioi_rig_reader {
    io_source source;
    io_span line; /* what is left of it */
    fx_rig *rig;
    size_t bones, fillers, links; /* so far */
    io_table names;               /* of parts, to their numbers from 1 */
    fx_body *part;                /* the one being read, or NULL */
    fx_joint *link;               /* likewise */
    fx_rbd *world; /* holds bodies 1 and 2; each line is tried in it, so a refusal has a place */
} ioi_rig_reader;

/* The first word of the next line that has one before any #. */
static bool ioi_rig_next(ioi_rig_reader *reader, io_span *word) {
    while (io_source_line(&reader->source, &reader->line)) {
        const char *comment = (const char *)memchr(reader->line.at, '#', io_span_size(reader->line));
        if (comment) reader->line.end = comment;
        *word = io_span_word(&reader->line);
        if (io_span_size(*word)) return true;
    }
    return false;
}

static bool ioi_rig_refuse(ioi_rig_reader *reader, io_span word, const char *why) {
    return io_source_fail(&reader->source, FX_INVALID, "\"%.*s\" %s", io_span_width(word), word.at, why);
}

static const ioi_rig_key *ioi_rig_find(const ioi_rig_key *key, io_span word) {
    while (key->name && !io_span_is(word, key->name)) key++;
    return key->name ? key : NULL;
}

/* Lists the keys, and then `others`. */
static bool ioi_rig_unknown(ioi_rig_reader *reader, io_span word, const ioi_rig_key *key,
                            const char *others) {
    char why[256] = "is not one of";
    for (; key->name; key++) snprintf(why + strlen(why), sizeof why - strlen(why), " %s", key->name);
    snprintf(why + strlen(why), sizeof why - strlen(why), "%s", others);
    return ioi_rig_refuse(reader, word, why);
}

/* A rotation that is typed has few digits, so it is made a unit. One that was written keeps its bits. */
static void ioi_rig_mend_rotation(float *q) {
    const float length = sqrtf(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]);
    for (int n = 0; n < 4 && length > 0 && fabsf(length - 1) > 1e-5f; n++) q[n] /= length;
}

static bool ioi_rig_floats(ioi_rig_reader *reader, const ioi_rig_key *key, void *owner) {
    float values[4];
    for (size_t n = 0; n < key->count; n++) {
        double number;
        if (!io_source_number(&reader->source, &reader->line, &number)) return false;
        if (!io_fits_float(number))
            return io_source_fail(&reader->source, FX_INVALID, "%s is %g; it must be finite", key->name,
                                  number);
        values[n] = (float)number;
    }
    if (key->count == 4) ioi_rig_mend_rotation(values);
    memcpy((char *)owner + key->offset, values, key->count * sizeof *values);
    return true;
}

static bool ioi_rig_piece(ioi_rig_reader *reader) {
    double piece;
    if (!io_source_number(&reader->source, &reader->line, &piece)) return false;
    if (!(piece >= 0 && piece <= (double)reader->rig->part_count && piece == floor(piece))) {
        return io_source_fail(&reader->source, FX_INVALID,
                              "piece is %g; it must be a whole number from 0 to %zu", piece,
                              reader->rig->part_count);
    }
    reader->part->group = (uint32_t)piece;
    return true;
}

static bool ioi_rig_part_line(ioi_rig_reader *reader, io_span word) {
    fx_body *part = reader->part;
    const ioi_rig_key *shape = ioi_rig_find(ioi_rig_shape_keys, word),
                      *key = ioi_rig_find(ioi_rig_part_keys, word);
    if (io_span_is(word, "piece")) return ioi_rig_piece(reader);
    if (io_span_is(word, "keyframed")) return part->keyframed = true;
    if (!shape && !key)
        return ioi_rig_unknown(reader, word, ioi_rig_part_keys, " sphere box capsule piece keyframed");
    if (shape) {
        part->shape = fx_shape_sphere(0);
        part->shape.kind = (fx_shape_kind)(FX_SHAPE_SPHERE + (shape - ioi_rig_shape_keys));
    }
    if (!(shape ? ioi_rig_floats(reader, shape, &part->shape) : ioi_rig_floats(reader, key, part)))
        return false;
    fx_body moving = *part;
    moving.keyframed = false;
    return io_source_check(&reader->source, fx_rbd_set(reader->world, 1, &moving, reader->source.error));
}

static bool ioi_rig_axis(ioi_rig_reader *reader, fx_joint_axis *axis) {
    *axis = fx_joint_spring(0, 0);
    for (io_span word = io_span_word(&reader->line); io_span_size(word); word = io_span_word(&reader->line)) {
        const ioi_rig_key *key = ioi_rig_find(ioi_rig_axis_keys, word);
        if (!key) return ioi_rig_unknown(reader, word, ioi_rig_axis_keys, "");
        if (!ioi_rig_floats(reader, key, axis)) return false;
    }
    return true;
}

static bool ioi_rig_try_link(ioi_rig_reader *reader) {
    const fx_body plain = fx_body_defaults();
    fx_error *error = reader->source.error;
    fx_joint joint = *reader->link;
    uint64_t id;
    joint.a = 1;
    joint.b = 2;
    return io_source_check(&reader->source, fx_rbd_set(reader->world, 1, &plain, error)) &&
           io_source_check(&reader->source, fx_rbd_join(reader->world, &joint, &id, error)) &&
           io_source_check(&reader->source, fx_rbd_remove(reader->world, id, error));
}

static bool ioi_rig_link_line(ioi_rig_reader *reader, io_span word) {
    fx_joint *link = reader->link;
    const ioi_rig_key *key = ioi_rig_find(ioi_rig_link_keys, word);
    if (key) return ioi_rig_floats(reader, key, link) && ioi_rig_try_link(reader);
    if (io_span_is(word, "collides")) return link->collides = true;
    for (int n = 0; n < 6; n++) {
        if (!io_span_is(word, ioi_rig_axis_names[n])) continue;
        return ioi_rig_axis(reader, n < 3 ? &link->linear[n] : &link->angular[n - 3]) &&
               ioi_rig_try_link(reader);
    }
    return ioi_rig_unknown(reader, word, ioi_rig_link_keys,
                           " slide_x slide_y slide_z turn_x turn_y turn_z collides");
}

static bool ioi_rig_is_world(io_span name) {
    return io_span_is(name, "0") || io_span_is(name, "world");
}

/* Takes a name from the line, and returns where its number is kept; or NULL after a failure. */
static size_t *ioi_rig_name(ioi_rig_reader *reader, io_span *word) {
    char name[FX_NAME_SIZE] = "";
    *word = io_span_word(&reader->line);
    if (io_span_size(*word) == 0 || io_span_size(*word) >= sizeof name) {
        io_source_fail(&reader->source, FX_INVALID, "expected a part's name, of 1 to %zu bytes",
                       sizeof name - 1);
        return NULL;
    }
    for (size_t n = 0; n < io_span_size(*word); n++) name[n] = (char)tolower((unsigned char)word->at[n]);
    size_t *number = io_table_at(&reader->names, name);
    if (!number) io_source_no_memory(&reader->source);
    return number;
}

static bool ioi_rig_begin_part(ioi_rig_reader *reader, size_t index) {
    io_span name;
    size_t *number = ioi_rig_name(reader, &name);
    if (!number) return false;
    if (*number || ioi_rig_is_world(name)) return ioi_rig_refuse(reader, name, "is a name that is taken");
    *number = index + 1;
    reader->part = &reader->rig->parts[index];
    reader->link = NULL;
    return true;
}

static bool ioi_rig_begin_link(ioi_rig_reader *reader) {
    fx_joint *link = reader->link = &reader->rig->links[reader->links++];
    io_span name;
    reader->part = NULL;
    for (int end = 0; end < 2; end++) {
        const size_t *number = ioi_rig_name(reader, &name);
        if (!number) return false;
        if (!*number && !ioi_rig_is_world(name))
            return ioi_rig_refuse(reader, name, "is not a part above this line");
        *(end ? &link->b : &link->a) = *number;
    }
    if (link->a == link->b) return ioi_rig_refuse(reader, name, "is linked to itself");
    return true;
}

static bool ioi_rig_line(ioi_rig_reader *reader, io_span word) {
    static const ioi_rig_key top[] = {{"fit_error", offsetof(fx_rig, fit_error), 1}, {NULL, 0, 0}};
    if (io_span_is(word, "part")) return ioi_rig_begin_part(reader, reader->bones++);
    if (io_span_is(word, "filler"))
        return ioi_rig_begin_part(reader, reader->rig->bone_count + reader->fillers++);
    if (io_span_is(word, "link")) return ioi_rig_begin_link(reader);
    if (reader->part) return ioi_rig_part_line(reader, word);
    if (reader->link) return ioi_rig_link_line(reader, word);
    if (ioi_rig_find(top, word)) return ioi_rig_floats(reader, top, reader->rig);
    return ioi_rig_unknown(reader, word, top, " part filler link");
}

static bool ioi_rig_line_ends(ioi_rig_reader *reader) {
    const io_span extra = io_span_word(&reader->line);
    return !io_span_size(extra) || ioi_rig_refuse(reader, extra, "is more than the line takes");
}

static bool ioi_rig_header(ioi_rig_reader *reader) {
    io_span word;
    double version;
    if (!io_source_is_text(&reader->source, "a rig")) return false;
    if (!ioi_rig_next(reader, &word) || !io_span_is(word, "rig"))
        return io_source_fail(&reader->source, FX_INVALID, "a rig's first line is \"rig 1\"");
    if (!io_source_number(&reader->source, &reader->line, &version)) return false;
    if (version == 1) return ioi_rig_line_ends(reader);
    return io_source_fail(&reader->source, FX_UNSUPPORTED, "it is of version %g, and we read version 1",
                          version);
}

/* Looks ahead, to make a rig of the right size. */
static bool ioi_rig_make_room(ioi_rig_reader *reader) {
    ioi_rig_reader ahead = *reader;
    for (io_span word; ioi_rig_next(&ahead, &word);) {
        ahead.bones += io_span_is(word, "part");
        ahead.fillers += io_span_is(word, "filler");
        ahead.links += io_span_is(word, "link");
        if (ahead.bones + ahead.fillers <= FX_RIG_PART_LIMIT && ahead.links <= FX_RIG_LINK_LIMIT) continue;
        reader->source.line = ahead.source.line;
        return io_source_fail(&reader->source, FX_TOO_LARGE, "a rig may have %d parts and %d links",
                              FX_RIG_PART_LIMIT, FX_RIG_LINK_LIMIT);
    }
    if (!ahead.bones) return io_source_fail(&reader->source, FX_INVALID, "no part follows");
    const fx_status status =
        fx_rig_create(ahead.bones + ahead.fillers, ahead.links, NULL, &reader->rig, reader->source.error);
    if (status == FX_OK) reader->rig->bone_count = ahead.bones;
    return io_source_check(&reader->source, status);
}

static bool ioi_rig_make_world(ioi_rig_reader *reader) {
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.first_id = 1;
    const fx_body body = fx_body_defaults();
    fx_status status = fx_rbd_create(&desc, &reader->world, reader->source.error);
    for (int n = 0; n < 2 && status == FX_OK; n++)
        status = fx_rbd_add(reader->world, &body, NULL, reader->source.error);
    return io_source_check(&reader->source, status);
}

static void ioi_rig_parse(ioi_rig_reader *reader, const io_bytes *bytes) {
    reader->source.rest.at = bytes->data ? (const char *)bytes->data : "";
    reader->source.rest.end = reader->source.rest.at + bytes->size;
    bool sound = ioi_rig_header(reader) && ioi_rig_make_room(reader) && ioi_rig_make_world(reader);
    for (io_span word; sound && ioi_rig_next(reader, &word);)
        sound = ioi_rig_line(reader, word) && ioi_rig_line_ends(reader);
}

fx_status io_read_rig(const char *path, fx_rig **rig, fx_error *error) {
    fx_error unwanted;
    io_scene unused;
    io_bytes bytes;
    ioi_rig_reader reader;
    memset(&reader, 0, sizeof reader);
    reader.source = io_source_of(path, &unused, error ? error : &unwanted);
    reader.source.status = io_read_file(path, &bytes, error);
    if (reader.source.status == FX_OK) ioi_rig_parse(&reader, &bytes);
    io_bytes_free(&bytes);
    io_table_free(&reader.names);
    fx_rbd_destroy(reader.world);
    if (reader.source.status != FX_OK) fx_rig_destroy(reader.rig);
    *rig = reader.source.status == FX_OK ? reader.rig : NULL;
    return reader.source.status;
}

#endif /* IO_IMPLEMENTATION */

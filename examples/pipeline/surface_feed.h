/* surface_feed.h - particles a frame at a time, in the form that fx_mesh.h wants: its names for the velocity,
radius and id, only the attributes that are asked for, and velocities from ids where the file has none. */

#ifndef SURFACE_FEED_H_INCLUDED
#define SURFACE_FEED_H_INCLUDED

#include "../io/io_particles.h"
#include "surface.h"

#define FEED_HELD 3 /* frames: a velocity from ids needs the ones before and after */

/* What is remembered of a frame. */
typedef struct feed_frame {
    size_t count; /* of its particles */
    uint64_t hash;
    bool hashed;
    bool seen; /* so its warnings have been given */
} feed_frame;

typedef struct feed {
    const char *path;
    io_particles source;
    surface_names names;
    fx_affine to_space; /* from the source's positions */
    double frame_rate;  /* frame numbers a second; 0 makes no velocities */
    float farthest;     /* units from the origin, past which a stray particle is left out */

    fx_points *held[FEED_HELD];
    size_t held_index[FEED_HELD]; /* SIZE_MAX where the frame must be read again */
    feed_frame *frames;
    size_t warnings_given;
    bool seen_particles; /* in any frame, so the warnings that hold for all have been given */

    size_t sample; /* the frame that stands for all: the first with enough particles, or else the fullest */
    fx_points *blank;       /* its columns with no particles, so that an empty frame has the same */
    const char *attributes; /* all that its file has, listed for messages */
} feed;

/* Call feed_close whatever this returns. `space` is that of other particles to line these up with, or NULL. */
fx_status feed_open(feed *feed, const char *path, const surface_names *names, const surface_space *space,
                    fx_error *error);
void feed_close(feed *feed);

/* From now on, makes missing velocities if `frame_rate` is above 0, and leaves out strays that cells of this size
   cannot reach. Hashes count only after this. */
void feed_settle(feed *feed, double frame_rate, float cell_size);

/* The points last until another frame is read, but for the frames next to this one. */
fx_status feed_read(feed *feed, size_t index, const fx_points **points, fx_error *error);
/* Adds all that feed_read gives to a hash. It reads the frame only if that has never been done. */
fx_status feed_hash(feed *feed, size_t index, uint64_t *hash, fx_error *error);

/* The file that holds a frame, with the frame's number if it holds several. */
const char *feed_place(const feed *feed, size_t index);
/* The index of the first frame with this number or a later one; frame_count if there is none. */
size_t feed_search(const feed *feed, double number);
/* Whether there is a frame `index`, and one before it with no gap between. */
bool feed_follows(const feed *feed, size_t index);
/* From one frame to another, once there is a frame rate. */
float feed_seconds(const feed *feed, size_t from, size_t to);
/* Whether the sample has a column: of this name, or of any that a pattern picks. */
bool feed_has(const feed *feed, const char *name);
bool feed_matches(const feed *feed, const char *pattern);
/* Whether --carry asks for an attribute. */
bool feed_carries(const surface_names *names, const char *name);

#endif

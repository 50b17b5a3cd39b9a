#include "surface_frames.h"

#include "../io/io_sequence.h"
#include "hash.h"
#include "pool.h"

typedef struct meshing {
    surface_job *job;
    uint64_t settings; /* the hash of all that holds for every frame */
    bool *stale;       /* for each frame: it is asked for, and must be written */
    size_t written;

    fx_surfacer *surfacer; /* or NULL */
    size_t pushed, pulled; /* the indices of the next frames to go in and to come out */
    size_t start;          /* of the first that went in */

    sequence_progress progress;
    float share, from, to; /* of the present frame's time: what has gone, and what the present stage spans */
} meshing;

/* ==== Which frames are stale ========================================================================== */

/* The first and last frames that one is blended with. A gap ends the window. */
static void find_window(const surface_job *job, size_t index, size_t *first, size_t *last) {
    const size_t window = (size_t)job->plan.desc.window;
    *first = *last = index;
    while (index - *first < window && feed_follows(&job->particles, *first)) --*first;
    while (*last - index < window && feed_follows(&job->particles, *last + 1)) ++*last;
}

static fx_status find_key(const meshing *self, size_t index, uint64_t *key, fx_error *error) {
    surface_job *job = self->job;
    const int frame = job->output.sequence.files[index].frame;
    size_t first = 0, last = 0;
    find_window(job, index, &first, &last);
    *key = hash_number(self->settings, frame);
    fx_status status = FX_OK;
    for (size_t i = first; i <= last && status == FX_OK; i++) {
        *key = hash_number(*key, job->particles.source.frames[i]);
        status = feed_hash(&job->particles, i, key, error);
    }
    if (status == FX_OK) status = tags_hash(&job->tags, frame, key, error);
    return status == FX_OK ? solids_hash(&job->solids, frame, key, error) : status;
}

/* A lone file is always made again. An input that cannot be read is reported when the work reaches it. */
static fx_status find_stale(meshing *self, fx_error *error) {
    const surface_output *output = &self->job->output;
    const sequence *files = &output->sequence;
    cli_progress progress = cli_progress_begin("checking");
    self->stale = pool_array(files->count, sizeof *self->stale);
    for (size_t i = output->first; i < output->end; i++) {
        const fx_status status = sequence_check_record(files, &files->files[i], error);
        if (status != FX_OK) return status;
        uint64_t key = 0;
        fx_error ignored;
        self->stale[i] =
            !files->numbered || !sequence_has_settings(files, &files->files[i], self->settings) ||
            find_key(self, i, &key, &ignored) != FX_OK || !sequence_has_key(files, &files->files[i], key);
        cli_progress_update(&progress,
                            (double)(i + 1 - output->first) / (double)(output->end - output->first),
                            files->files[i].output);
    }
    return FX_OK;
}

/* ==== Progress ======================================================================================== */

/* The headers count from 0 to 1 several times in a stage, so the share is only ever let rise. */
static bool report_progress(void *user, float fraction) {
    meshing *self = user;
    self->share = fx_maxf(self->share, fx_lerpf(self->from, self->to, fraction));
    return sequence_progress_report(&self->progress, self->share);
}

static void begin_stage(meshing *self, float from, float to) {
    self->from = from;
    self->to = to;
    report_progress(self, 0);
}

/* ==== Meshing ========================================================================================= */

static fx_status restart(meshing *self, size_t first, fx_error *error) {
    fx_surfacer_destroy(self->surfacer);
    self->start = self->pushed = self->pulled = first;
    return fx_surfacer_create(&self->job->plan.desc, &self->surfacer, error);
}

static fx_status push_frame(meshing *self, fx_error *error) {
    feed *particles = &self->job->particles;
    const size_t index = self->pushed;
    if (index > self->start && !feed_follows(particles, index))
        return fx_surfacer_push(self->surfacer, NULL, 0, error);
    const fx_points *points = NULL;
    fx_status status = feed_read(particles, self->pushed++, &points, error);
    if (status != FX_OK) return status;
    const bool is_timed = index > self->start && particles->frame_rate > 0;
    status = fx_surfacer_push(self->surfacer, points,
                              is_timed ? feed_seconds(particles, index - 1, index) : 1, error);
    return surface_blame(status, feed_place(particles, index), error);
}

/* The surfacer goes on from the last frame if it holds the start of this one's window. */
static fx_status mesh_frame(meshing *self, size_t index, fx_mesh **mesh, fx_error *error) {
    surface_job *job = self->job;
    size_t first = 0, last = 0;
    fx_scene scene;
    find_window(job, index, &first, &last);
    fx_status status = self->surfacer && first < self->pushed ? FX_OK : restart(self, first, error);
    if (status == FX_OK)
        status = solids_pose(&job->solids, job->output.sequence.files[index].frame, &scene, error);
    for (; status == FX_OK && self->pulled <= index; self->pulled++) {
        const bool wanted = self->pulled == index;
        begin_stage(self, 0, 0.4f);
        while (status == FX_OK && !fx_surfacer_ready(self->surfacer)) status = push_frame(self, error);
        if (status != FX_OK) break;
        if (wanted) begin_stage(self, 0.4f, 0.7f);
        status = surface_blame(fx_surfacer_pull(self->surfacer, &scene, wanted ? mesh : NULL, error),
                               feed_place(&job->particles, self->pulled), error);
    }
    return status;
}

static void describe_mesh(meshing *self, size_t index, const fx_mesh *mesh) {
    surface_job *job = self->job;
    const size_t count = job->particles.frames[index].count;
    if (!job->output.sequence.numbered)
        cli_note("%zu particles give %zu vertices and %zu triangles", count, mesh->vertex_count,
                 mesh->triangle_count);
    if (mesh->triangle_count || !count) return;
    cli_warn("%s: its %zu particles give no surface; %s", feed_place(&job->particles, index), count,
             job->solids.count             ? "a closed collider takes away all that is inside it"
             : job->plan.desc.min_size > 0 ? "lower --min-size, which is in the particles' units"
                                           : "raise --radius, or lower --cell-size or --smoothing");
}

static fx_status update_frame(meshing *self, size_t index, fx_error *error) {
    surface_job *job = self->job;
    const sequence *files = &job->output.sequence;
    fx_mesh *mesh = NULL;
    uint64_t key = 0;
    self->share = 0;
    sequence_progress_next(&self->progress, &files->files[index]);
    fx_status status = mesh_frame(self, index, &mesh, error);
    if (status == FX_OK && mesh) {
        describe_mesh(self, index, mesh);
        status = tags_apply(&job->tags, files->files[index].frame, mesh->vertices, error);
    }
    begin_stage(self, 0.7f, 0.95f);
    if (status == FX_OK) status = output_write(&job->output, &job->plan, index, mesh, error);
    fx_mesh_destroy(mesh);
    if (status != FX_OK || !files->numbered) return status;
    status = find_key(self, index, &key, error);
    return status == FX_OK ? sequence_record(files, &files->files[index], self->settings, key, error)
                           : status;
}

/* ==== The frames that were not asked for ============================================================== */

/* Only their settings are checked, so that a farm's job on a few frames need not read all the others. */
static const bool *find_current(const meshing *self) {
    const sequence *files = &self->job->output.sequence;
    bool *current = pool_array(files->count, sizeof *current);
    for (size_t i = 0; i < files->count; i++)
        current[i] = sequence_has_settings(files, &files->files[i], self->settings);
    return current;
}

static void warn_of_leftovers(const meshing *self, const bool *current) {
    const sequence *files = &self->job->output.sequence;
    io_bytes found;
    if (io_sequence_frames(files->output, &found, NULL) != FX_OK) return;
    size_t count = 0;
    int first = 0;
    for (size_t n = 0; n < found.size / sizeof(int); n++) {
        const int frame = ((const int *)(const void *)found.data)[n];
        const size_t index = feed_search(&self->job->particles, frame);
        if (index < files->count && files->files[index].frame == frame && current[index]) continue;
        if (count++ == 0) first = frame;
    }
    io_bytes_free(&found);
    if (!count) return;
    cli_warn("%s: %zu other files, from frame %d, are of other settings or have no input now; they are left "
             "as they are",
             files->output, count, first);
}

fx_status frames_update(surface_job *job, fx_error *error) {
    const surface_output *output = &job->output;
    meshing self = {.job = job,
                    .settings = hash_text(plan_hash(&job->plan), output_extension(output->format))};
    self.settings = solids_hash_settings(&job->solids, tags_hash_settings(&job->tags, self.settings));
    fx_status status = find_stale(&self, error);
    if (status != FX_OK) return status;
    self.progress = sequence_progress_begin("surface", &output->sequence, self.stale);
    job->plan.desc.host.progress = (fx_progress){report_progress, &self};
    for (size_t i = output->first; i < output->end && status == FX_OK; i++) {
        if (self.stale[i]) status = update_frame(&self, i, error);
        self.written += self.stale[i];
    }
    fx_surfacer_destroy(self.surfacer);
    job->plan.desc.host.progress = (fx_progress){NULL, NULL};
    cli_progress_end();
    if (status != FX_OK || !output->sequence.numbered) return status;
    const bool *current = find_current(&self);
    warn_of_leftovers(&self, current);
    status = output_join(output, &job->plan, current, error);
    if (status != FX_OK) return status;
    cli_note("%s: %zu written, %zu up to date%s", output->sequence.output, self.written,
             output->end - output->first - self.written,
             output->joiner ? pool_text("; %s joins them", output->joiner) : "");
    return FX_OK;
}

/* Gives every parallel loop of a program to a job system of POSIX threads, for ThreadSanitizer to watch. Link it with an
   implementation whose FX_LINKAGE is weak: the two functions at the end then take the place of its own, and pass each
   call on with that job system as the host's. The address of each loop body that was shared out is added to the file
   that $FX_LOOP_LOG names. */
#define _POSIX_C_SOURCE 200809L
#define FX_STATIC
#define FX_IMPLEMENTATION
#define fx_worker_count header_worker_count
#define fx_parallel_for header_parallel_for
#include "../../../fx_grid.h"
#undef fx_worker_count
#undef fx_parallel_for

#include <pthread.h>

enum { WORKERS = 3, BODY_LIMIT = 1024 };

static pthread_mutex_t one_loop = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t start, finish;
static struct {
    fx_task *task;
    void *job;
    int pieces;
} loop;

/* Pieces are dealt out in turn. A shared counter, or one barrier for both ends, would seem to order the workers, and so
   hide races between them. */
static void do_share(int worker) {
    pthread_barrier_wait(&start);
    for (int piece = worker; piece < loop.pieces; piece += WORKERS) loop.task(loop.job, piece, worker);
    pthread_barrier_wait(&finish);
}

static void *work(void *worker) {
    for (;;) do_share(*(const int *)worker);
    return NULL;
}

__attribute__((constructor)) static void start_workers(void) {
    static int numbers[WORKERS];
    if (pthread_barrier_init(&start, NULL, WORKERS) || pthread_barrier_init(&finish, NULL, WORKERS)) abort();
    for (int n = 1; n < WORKERS; n++) {
        pthread_t thread;
        numbers[n] = n;
        if (pthread_create(&thread, NULL, work, &numbers[n]) != 0) abort();
    }
}

static void log_body(fx_loop_body *body) {
    static fx_loop_body *seen[BODY_LIMIT];
    size_t n = 0;
    while (seen[n] && seen[n] != body) n++;
    if (seen[n]) return;
    FILE *log = fopen(getenv("FX_LOOP_LOG"), "a");
    if (!log || n + 1 == BODY_LIMIT) abort();
    seen[n] = body;
    fprintf(log, "%lx\n", (unsigned long)body);
    fclose(log);
}

static void run(void *body, fx_task *task, void *job, int pieces) {
    pthread_mutex_lock(&one_loop);
    log_body(*(fx_loop_body **)body);
    loop.task = task;
    loop.job = job;
    loop.pieces = pieces;
    do_share(0);
    loop.job = NULL;
    pthread_mutex_unlock(&one_loop);
}

/* A host that asks for one worker keeps to it. */
int fx_worker_count(const fx_host *host) {
    return host && host->threads.count == 1 ? 1 : WORKERS;
}

void fx_parallel_for(const fx_host *host, size_t count, fx_loop_body *body, void *user) {
    const fx_host threaded = {.threads = {fx_worker_count(host), run, &body}};
    header_parallel_for(&threaded, count, body, user);
}

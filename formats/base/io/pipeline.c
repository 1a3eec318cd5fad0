#include "pipeline.h"
#include "formats/base/bits.h"
#include "output.h"
#include "put.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

constexpr unsigned MAX_THREADS = 4;
/* A result of this many jobs is complete before a thread would have started. */
constexpr unsigned JOBS_BEFORE_THREADS = 4;

struct scheduler {
    const struct output_pipeline *pipeline;
    struct pm4k_output *output;
    pthread_mutex_t fetch_lock;
    uint64_t fetched_count;
    bool has_ended;
    pthread_mutex_t write_lock;
    pthread_cond_t chunk_written;
    uint64_t written_count;
};

struct worker {
    struct scheduler *scheduler;
    void *job;
    struct pm4k_output *chunk;
    pthread_t thread;
};

static bool fetch_job(struct scheduler *scheduler, void *job, bool should_stop,
                      uint64_t *sequence_number)
{
    pthread_mutex_lock(&scheduler->fetch_lock);
    if (should_stop ||
        (!scheduler->has_ended && !scheduler->pipeline->fetch(scheduler->pipeline->context, job)))
        scheduler->has_ended = true;
    bool has_job = !scheduler->has_ended;
    *sequence_number = scheduler->fetched_count++;
    pthread_mutex_unlock(&scheduler->fetch_lock);
    return has_job;
}

/* Waits for the preceding chunks, then writes this one. Returns false if the output failed. */
static bool write_chunk_in_order(struct scheduler *scheduler, struct pm4k_output *chunk,
                                 uint64_t sequence_number)
{
    pthread_mutex_lock(&scheduler->write_lock);
    while (scheduler->written_count != sequence_number)
        pthread_cond_wait(&scheduler->chunk_written, &scheduler->write_lock);
    if (chunk->error_number)
        pm4k_output_fail(scheduler->output, chunk->error_number);
    pm4k_output_bytes(scheduler->output, chunk->begin, (size_t)(chunk->cursor - chunk->begin));
    chunk->cursor = chunk->begin;
    bool is_ok = !scheduler->output->error_number;
    scheduler->written_count++;
    pthread_cond_broadcast(&scheduler->chunk_written);
    pthread_mutex_unlock(&scheduler->write_lock);
    return is_ok;
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct scheduler *scheduler = worker->scheduler;
    uint64_t sequence_number;
    for (bool is_ok = true; fetch_job(scheduler, worker->job, !is_ok, &sequence_number);) {
        scheduler->pipeline->format(scheduler->pipeline->context, worker->job, worker->chunk);
        is_ok = write_chunk_in_order(scheduler, worker->chunk, sequence_number);
    }
    return nullptr;
}

/* Runs up to `limit` jobs on the calling thread. Returns true if more may follow. */
static bool run_jobs_serially(const struct scheduler *scheduler, void *job, uint64_t limit)
{
    const struct output_pipeline *pipeline = scheduler->pipeline;
    for (uint64_t job_count = 0; job_count < limit; job_count++) {
        if (scheduler->output->error_number || !pipeline->fetch(pipeline->context, job))
            return false;
        pipeline->format(pipeline->context, job, scheduler->output);
    }
    return true;
}

static bool init_worker(struct worker *worker, struct scheduler *scheduler)
{
    worker->scheduler = scheduler;
    if (!worker->job)
        worker->job = calloc(1, scheduler->pipeline->job_size);
    if (!worker->job || pm4k_output_open_memory(&worker->chunk, nullptr) != PM4K_OK)
        return false;
    worker->chunk->color = scheduler->output->color;
    worker->chunk->hint_texts = scheduler->output->hint_texts;
    return true;
}

/* If a thread cannot be created, the remaining threads run all jobs. */
static void run_jobs_in_parallel(struct scheduler *scheduler, struct worker *workers)
{
    size_t thread_count = pm4k_min(scheduler->output->thread_count, MAX_THREADS);
    if (thread_count < 2 || !init_worker(&workers[0], scheduler)) {
        run_jobs_serially(scheduler, workers[0].job, UINT64_MAX);
        return;
    }
    size_t running_count = 1;
    for (; running_count < thread_count; running_count++) {
        struct worker *worker = &workers[running_count];
        if (!init_worker(worker, scheduler) ||
            pthread_create(&worker->thread, nullptr, run_worker, worker) != 0)
            break;
    }
    run_worker(&workers[0]);
    for (size_t i = 1; i < running_count; i++)
        pthread_join(workers[i].thread, nullptr);
}

void pm4k_output_run_pipeline(struct pm4k_output *output, const struct output_pipeline *pipeline)
{
    struct scheduler scheduler = {.pipeline = pipeline,
                                  .output = output,
                                  .fetch_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .write_lock = PTHREAD_MUTEX_INITIALIZER,
                                  .chunk_written = PTHREAD_COND_INITIALIZER};
    struct worker workers[MAX_THREADS] = {{.job = calloc(1, pipeline->job_size)}};
    if (!workers[0].job)
        pm4k_output_fail(output, ENOMEM);
    else if (run_jobs_serially(&scheduler, workers[0].job, JOBS_BEFORE_THREADS))
        run_jobs_in_parallel(&scheduler, workers);
    for (size_t i = 0; i < MAX_THREADS; i++) {
        if (workers[i].job && pipeline->release)
            pipeline->release(workers[i].job);
        free(workers[i].job);
        pm4k_output_free(workers[i].chunk);
    }
}

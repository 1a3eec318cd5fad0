/* Formats a long result on several threads, and writes the chunks in order. */
#ifndef PM4KIT_FORMATS_BASE_IO_PIPELINE_H
#define PM4KIT_FORMATS_BASE_IO_PIPELINE_H

#include <pm4kit/write/output.h>

/* Each thread reuses one job of `job_size` bytes, which is initially zeroed. */
struct output_pipeline {
    void *context;
    size_t job_size;
    /* Fills a job with the next chunk of input; returns false at the end. Calls are serialised. */
    bool (*fetch)(void *context, void *job);
    /* Runs concurrently with other calls of `format` and with `fetch`. */
    void (*format)(const void *context, void *job, struct pm4k_output *output);
    /* Frees what a job points to. May be null. */
    void (*release)(void *job);
};

void pm4k_output_run_pipeline(struct pm4k_output *output, const struct output_pipeline *pipeline);

#endif

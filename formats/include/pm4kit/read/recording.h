/* Reads recorded SPM data in any supported format. */
#ifndef PM4KIT_READ_RECORDING_H
#define PM4KIT_READ_RECORDING_H

#include <pm4kit/plan.h>
#include <pm4kit/read/capture.h>
#include <pm4kit/recording.h>

PM4K_BEGIN_API

/* The two layouts of aqlprofile's descriptor. Both have version number 1. */
enum pm4k_descriptor_layout { PM4K_DESCRIPTOR_OLD, PM4K_DESCRIPTOR_NEW };

/* A zeroed struct selects the defaults. All pointers are borrowed for the duration of the call. */
struct pm4k_recording_options {
    const char *format;           /* NULL to detect it from the content */
    const struct pm4k_chip *chip; /* for a file that names no chip, or only a generation */
    const char *product;   /* the name of `chip`, such as "mi300a", for its topology; may be NULL */
    uint64_t max_size;     /* bytes loaded into memory; 0 for PM4K_DEFAULT_MAX_SIZE */
    uint64_t timestamp_hz; /* 0 for the rate that the file states */

    /* These select the tracks to read. */
    bool has_agent;
    uint64_t agent; /* a rocprofv3 agent handle, or the index of a session in an .rgp file */
    bool has_process;
    uint64_t process;
    const uint64_t *dispatches;
    size_t dispatch_count; /* 0 for all */

    /* Raw samples require at least one of these three, which are checked against each other. */
    struct pm4k_input *descriptor;
    const struct pm4k_plan *stream_plan;
    const struct pm4k_plan *config_plans; /* one plan per candidate builder, linked by `next` */

    bool has_descriptor_layout;
    enum pm4k_descriptor_layout descriptor_layout;
    bool tolerates_bad_descriptor; /* report it as a diagnostic instead of failing */

    pm4k_assembler *assemble; /* reads a setup stream that is assembler source; may be NULL */
};

/* Reads one input and takes ownership of it, also on failure. `options` may be NULL. Errors name
 * the file. The caller frees `*recording` with pm4k_recording_free(). */
enum pm4k_status pm4k_recording_read(struct pm4k_input *input,
                                     const struct pm4k_recording_options *options,
                                     struct pm4k_recording **recording, struct pm4k_error *error);

/* The same for `count` paths: one file, one directory of spm_buffer_N.bin or spm_dump_N.txt, raw
 * files in XCC order, or the driver buffers of one run. */
enum pm4k_status pm4k_recording_open(const char *const *paths, size_t count,
                                     const struct pm4k_recording_options *options,
                                     struct pm4k_recording **recording, struct pm4k_error *error);

/* Merges `count` passes of one workload into a recording that has the counters of all. Samples are
 * paired by their index in a track, and a counter that several passes have is totalled from the
 * first. A scan of the result reports how far the passes disagree. Takes ownership of the passes,
 * also on failure. */
enum pm4k_status pm4k_recording_merge_passes(struct pm4k_recording *const *passes, size_t count,
                                             struct pm4k_recording **recording,
                                             struct pm4k_error *error);

PM4K_END_API

#endif

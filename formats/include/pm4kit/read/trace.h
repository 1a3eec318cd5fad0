/* Opens thread traces: .att files, directories, .rgp files and .pm4k files. */
#ifndef PM4KIT_READ_TRACE_H
#define PM4KIT_READ_TRACE_H

#include <pm4kit/read/input.h>
#include <pm4kit/trace.h>

PM4K_BEGIN_API

/* A zeroed struct, or a NULL pointer, selects the defaults. */
struct pm4k_trace_options {
    const struct pm4k_chip *chip; /* the target of code that does not name one */
    uint64_t max_size;            /* in bytes; 0 for PM4K_DEFAULT_MAX_SIZE */
    bool reads_samples;           /* also read the SPM samples of an .rgp or .pm4k file */
    bool has_agent;               /* keep only the streams of this GPU */
    uint64_t agent;
    const uint64_t *dispatches; /* keep only the streams of these rocprofv3 dispatches */
    size_t dispatch_count;      /* 0 for all */
};

/* Opens one trace: a directory, a container file, or any number of streams and code objects.
 * Streams are read on demand, so the files must outlive the trace. Errors name the file. */
enum pm4k_status pm4k_trace_open(const char *const *paths, size_t path_count,
                                 const struct pm4k_trace_options *options,
                                 struct pm4k_trace **result, struct pm4k_error *error);

/* Opens one stream or container. Takes ownership of `input`, also on failure. */
enum pm4k_status pm4k_trace_read(struct pm4k_input *input, const struct pm4k_trace_options *options,
                                 struct pm4k_trace **result, struct pm4k_error *error);

/* Adds an ELF code object or bare instructions, which take precedence over the trace's own code.
 * If `address` is NULL, the load address is inferred from the dispatches. Takes ownership of
 * `input`, also on failure. */
enum pm4k_status pm4k_trace_add_code(struct pm4k_trace *trace, struct pm4k_input *input,
                                     const uint64_t *address, struct pm4k_error *error);

PM4K_END_API

#endif

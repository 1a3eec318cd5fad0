/* Reads PM4 captures in any supported format. */
#ifndef PM4KIT_READ_CAPTURE_H
#define PM4KIT_READ_CAPTURE_H

#include <pm4kit/capture.h>
#include <pm4kit/read/input.h>

PM4K_BEGIN_API

struct pm4k_read_options;

/* Converts assembler source to the buffers of the empty `capture`. */
typedef enum pm4k_status pm4k_assembler(const struct pm4k_source *source,
                                        const struct pm4k_read_options *options,
                                        struct pm4k_capture *capture, struct pm4k_error *error);

/* A null pointer or a zeroed struct selects the defaults. */
struct pm4k_read_options {
    const char *format; /* NULL to detect it from the content */
    uint64_t skip;      /* bytes to skip at the start of the input */
    uint64_t length;    /* bytes to read; 0 for all */
    uint64_t max_size;  /* limit on bytes loaded into memory; 0 for PM4K_DEFAULT_MAX_SIZE */
    /* If this is not a PM4 engine, the input need not contain recognizable packets. */
    enum pm4k_engine engine;
    /* Read a system log of more than 256 KiB as a kernel log, without the slower search for
     * listings. */
    bool prefers_kernel_log;
    /* Reads assembler source, which is refused if this is NULL. The encoder library provides
     * pm4k_assemble_capture. */
    pm4k_assembler *assemble;
    const struct pm4k_chip *chip; /* overrides the .chip of assembler source; may be NULL */
};

/* Reads a list of captures, which the caller frees with pm4k_capture_free. Takes ownership of
 * `input`, also on failure. A raw stream over 4 MiB is streamed: it stays open until the capture is
 * freed. Error messages do not name the file. */
enum pm4k_status pm4k_capture_read(struct pm4k_input *input,
                                   const struct pm4k_read_options *options,
                                   struct pm4k_capture **capture, struct pm4k_error *error);

/* Adds `input`, which is binary or a text listing of one buffer, as GPU memory at `address`. Takes
 * ownership of `input`. A `max_size` of 0 means PM4K_DEFAULT_MAX_SIZE. */
enum pm4k_status pm4k_capture_read_memory(struct pm4k_capture *capture, uint64_t address,
                                          struct pm4k_input *input, uint64_t max_size,
                                          struct pm4k_error *error);

PM4K_END_API

#endif

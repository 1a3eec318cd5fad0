/* Opens capture files as the tools do: reads them, applies overrides, adds memory, and infers the
 * chip and the engine. */
#ifndef PM4KIT_DECODE_CAPTURE_H
#define PM4KIT_DECODE_CAPTURE_H

#include <pm4kit/diagnostic.h>
#include <pm4kit/read/capture.h>

PM4K_BEGIN_API

/* A file that contains GPU memory, such as an IB that the capture calls. If `path` is a
 * directory, `address` is ignored, and each file in it that is named like "0x1000.bin" is read. */
struct pm4k_memory_file {
    uint64_t address;
    const char *path;
};

/* A null pointer or a zeroed struct selects the defaults. */
struct pm4k_open_options {
    struct pm4k_read_options read;

    /* Overrides the file's chip, unless it is a generation that contains that chip. May be NULL. */
    const struct pm4k_chip *chip;
    enum pm4k_engine engine; /* overrides the engine of every buffer, unless it is unknown */
    uint16_t ip_versions[PM4K_ENGINE_COUNT]; /* as in pm4k_gpu; nonzero ones override the file */

    const struct pm4k_memory_file *memory_files; /* added to every capture */
    size_t memory_file_count;

    bool is_sequence;     /* join all captures, in order, into one */
    bool loads_streams;   /* load streamed buffers into memory, up to `read.max_size` bytes */
    bool skips_inference; /* the caller calls pm4k_capture_infer */

    /* Reports that `chip` contradicts a file. `warning` is valid during the call. May be NULL. */
    void (*on_warning)(void *context, const struct pm4k_diagnostic *warning);
    void *context;
};

/* Opens `path_count` files ("-" is stdin). Sets `*captures` to the list of their captures, which
 * the caller frees with pm4k_capture_free, or to NULL on failure. Error messages name the file. */
enum pm4k_status pm4k_open_capture(const char *const *paths, size_t path_count,
                                   const struct pm4k_open_options *options,
                                   struct pm4k_capture **captures, struct pm4k_error *error);

PM4K_END_API

#endif

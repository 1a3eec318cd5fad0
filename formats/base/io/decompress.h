/* Streaming decompression of zstd and gzip, with concatenated frames and members. */
#ifndef PM4KIT_FORMATS_BASE_IO_DECOMPRESS_H
#define PM4KIT_FORMATS_BASE_IO_DECOMPRESS_H

#include <pm4kit/error.h>

constexpr size_t PM4K_COMPRESSION_MAGIC_SIZE = 4;

/* The bytes from `position` to `size` are unread input, or free space for output. */
struct pm4k_stream_buffer {
    uint8_t *bytes;
    size_t size;
    size_t position;
};

struct pm4k_decompressor;

/* Sets `*decompressor` to null if `head` does not start with a supported magic number. */
enum pm4k_status pm4k_decompressor_new(const uint8_t *head, size_t size,
                                       struct pm4k_decompressor **decompressor,
                                       struct pm4k_error *error);
void pm4k_decompressor_free(struct pm4k_decompressor *decompressor);

/* Decompresses until `output` is full or `input` is consumed. After a failure, `output` has all
 * the data that precedes the error. */
enum pm4k_status pm4k_decompressor_run(struct pm4k_decompressor *decompressor,
                                       struct pm4k_stream_buffer *input,
                                       struct pm4k_stream_buffer *output, struct pm4k_error *error);

/* Call at the end of the input. Fails with PM4K_ERR_CORRUPT if that is inside a frame. */
enum pm4k_status pm4k_decompressor_finish(const struct pm4k_decompressor *decompressor,
                                          struct pm4k_error *error);

/* Returns the length of `name` without a suffix ".zst" or ".gz". */
size_t pm4k_strip_compression_suffix(const char *name);

#endif

/* Reads from an input. */
#ifndef PM4KIT_FORMATS_BASE_IO_INPUT_H
#define PM4KIT_FORMATS_BASE_IO_INPUT_H

#include "formats/base/cleanup.h"

#include <pm4kit/read/input.h>

/* The format, the chip and the engine are detected from this many bytes of an input. */
constexpr size_t PM4K_DETECTION_SIZE = 4 << 20;
constexpr uint64_t PM4K_UNKNOWN_SIZE = UINT64_MAX;

PM4K_DEFINE_CLEANUP(struct pm4k_input, pm4k_input_free)

const char *pm4k_input_get_name(const struct pm4k_input *input);
bool pm4k_input_is_pipe(const struct pm4k_input *input);

/* Returns PM4K_UNKNOWN_SIZE for a pipe, a compressed file, or a file that reports no size. */
uint64_t pm4k_input_get_size(const struct pm4k_input *input);

/* Uncompressed data can start with a compression magic by chance. If nothing has been read yet and
 * `is_uncompressed` accepts the first stored bytes, the input is read without decompression. */
void pm4k_input_reject_compression_if(struct pm4k_input *input,
                                      bool (*is_uncompressed)(const uint8_t *head, size_t size));

/* Returns the next `requested_size` bytes, or all that remain, without consuming them. They are
 * valid until the next call on the input. A read error is deferred until reading reaches it. */
enum pm4k_status pm4k_input_peek(struct pm4k_input *input, size_t requested_size,
                                 const uint8_t **bytes, size_t *size, struct pm4k_error *error);

/* Behaves like pm4k_source.read. Truncated compressed data gives PM4K_ERR_CORRUPT. */
enum pm4k_status pm4k_input_read(struct pm4k_input *input, void *destination, size_t capacity,
                                 size_t *bytes_read, struct pm4k_error *error);

/* Skips up to `count` bytes. */
enum pm4k_status pm4k_input_skip(struct pm4k_input *input, uint64_t count, uint64_t *skipped,
                                 struct pm4k_error *error);

/* Reads exactly `size` bytes at `position`. Requires a known input size. Thread-safe. */
enum pm4k_status pm4k_input_read_at(const struct pm4k_input *input, uint64_t position,
                                    void *destination, size_t size, struct pm4k_error *error);

/* Reads all remaining bytes, as pm4k_source_read_all does. */
enum pm4k_status pm4k_input_read_all(struct pm4k_input *input, uint64_t limit, void **data,
                                     size_t *size, struct pm4k_error *error);

/* Returns a source that reads from the input. Closing the source frees the input. */
struct pm4k_source pm4k_input_get_source(struct pm4k_input *input);

#endif

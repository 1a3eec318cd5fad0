/* Reads raw little-endian dwords. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "parser.h"
#include "readers.h"

#include <stdlib.h>

/* An input that is limited to `remaining_bytes`. */
struct slice {
    struct pm4k_input *input;
    uint64_t remaining_bytes;
};

static enum pm4k_status read_slice(void *context, void *destination, size_t capacity,
                                   size_t *bytes_read, struct pm4k_error *error)
{
    struct slice *slice = context;
    size_t requested_size =
        slice->remaining_bytes < capacity ? (size_t)slice->remaining_bytes : capacity;
    enum pm4k_status status =
        pm4k_input_read(slice->input, destination, requested_size, bytes_read, error);
    slice->remaining_bytes -= *bytes_read;
    return status;
}

static void close_slice(void *context)
{
    struct slice *slice = context;
    pm4k_input_free(slice->input);
    free(slice);
}

static enum pm4k_status attach_stream(struct pm4k_capture_parser *parser,
                                      struct pm4k_buffer *buffer, uint64_t requested_size)
{
    struct slice *slice = malloc(sizeof *slice);
    if (!slice)
        return pm4k_fail_memory(parser->error);
    *slice = (struct slice){parser->input, requested_size - buffer->dwords * 4};
    buffer->stream = (struct pm4k_source){read_slice, close_slice, slice};
    uint64_t size = pm4k_input_get_size(parser->input);
    buffer->stream_dword_count = PM4K_UNKNOWN_LENGTH;
    if (size != PM4K_UNKNOWN_SIZE) {
        size -= parser->options->skip;
        buffer->stream_dword_count = pm4k_min(size, requested_size) / 4;
    }
    parser->input = nullptr;
    return PM4K_OK;
}

enum pm4k_status pm4k_read_raw(struct pm4k_capture_parser *parser)
{
    uint64_t requested_size = parser->options->length ? parser->options->length : UINT64_MAX;
    const uint8_t *bytes;
    size_t size;
    PM4K_TRY(pm4k_input_peek(parser->input, PM4K_DETECTION_SIZE + 1, &bytes, &size, parser->error));
    bool has_more = size > PM4K_DETECTION_SIZE && requested_size > PM4K_DETECTION_SIZE;
    size = has_more ? PM4K_DETECTION_SIZE : size < requested_size ? size : (size_t)requested_size;

    struct pm4k_buffer *buffer = pm4k_capture_add_buffer(parser->capture, PM4K_BUFFER_STREAM);
    if (buffer)
        buffer->words = calloc(size / 4 + 1, sizeof *buffer->words);
    if (!buffer || !buffer->words)
        return pm4k_fail_memory(parser->error);
    buffer->is_from_pipe = pm4k_input_is_pipe(parser->input);

    /* Request one extra byte, so that a deferred decompression error is reported. */
    size_t capacity = has_more || size == requested_size ? size : size + 1;
    struct pm4k_error cause;
    enum pm4k_status status =
        pm4k_input_read(parser->input, buffer->words, capacity, &size, &cause);
    buffer->dwords = size / 4;
    buffer->trailing_bytes = (uint8_t)(size % 4);
    if (status == PM4K_ERR_CORRUPT)
        return pm4k_capture_add_diagnostic(parser->capture, PM4K_ERROR, PM4K_HINT_NONE,
                                           parser->error, "%s", cause.message);
    if (status != PM4K_OK)
        return pm4k_fail_with_hint(parser->error, status, cause.hint, "%s", cause.message);
    return has_more ? attach_stream(parser, buffer, requested_size) : PM4K_OK;
}

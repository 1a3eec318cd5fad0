/* Streams the remainder of a long hex dump without offsets, and parses it on demand. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "hexdump.h"

#include <stdlib.h>

constexpr size_t CHUNK_SIZE = 64 << 10;

struct stream {
    struct pm4k_capture_parser parser; /* its capture has the current chunk and the diagnostics */
    struct hexdump hexdump;
    uint64_t delivered_size; /* of the current chunk, in bytes */
    struct pm4k_diagnostic *diagnostic;
};

static enum pm4k_status merge_diagnostics(struct stream *stream, struct pm4k_error *error)
{
    const struct pm4k_capture *scratch = stream->parser.capture;
    struct pm4k_error merged = {};
    PM4K_TRY(pm4k_parser_report_skipped_lines(&stream->parser));
    for (size_t i = 0; i < scratch->diagnostics.count; i++) {
        pm4k_error_append(&merged, "%s%s", i ? "; " : "", scratch->diagnostics.items[i].message);
        stream->diagnostic->severity =
            pm4k_max(stream->diagnostic->severity, scratch->diagnostics.items[i].severity);
    }
    if (scratch->diagnostics.count && !(stream->diagnostic->message = strdup(merged.message)))
        return pm4k_fail_memory(error);
    return PM4K_OK;
}

static enum pm4k_status read_stream(void *context, void *destination, size_t capacity,
                                    size_t *bytes_read, struct pm4k_error *error)
{
    struct stream *stream = context;
    struct hexdump *hexdump = &stream->hexdump;
    stream->parser.error = error;
    for (*bytes_read = 0;;) {
        size_t size = hexdump->size - stream->delivered_size < capacity - *bytes_read
                          ? (size_t)(hexdump->size - stream->delivered_size)
                          : capacity - *bytes_read;
        memcpy((char *)destination + *bytes_read,
               (const char *)hexdump->builder.buffer->words + stream->delivered_size, size);
        stream->delivered_size += size;
        *bytes_read += size;
        if (*bytes_read == capacity || !stream->parser.is_paused)
            return PM4K_OK;
        stream->delivered_size = hexdump->size = hexdump->line_start = hexdump->next_header = 0;
        enum pm4k_status status = pm4k_hexdump_parse_lines(hexdump);
        /* The parser has added a diagnostic, and the data before the error is still delivered. */
        if (status == PM4K_ERR_CORRUPT)
            stream->parser.is_paused = false;
        else
            PM4K_TRY(status);
        if (!stream->parser.is_paused)
            PM4K_TRY(merge_diagnostics(stream, error));
    }
}

static void close_stream(void *context)
{
    struct stream *stream = context;
    pm4k_hexdump_release(&stream->hexdump);
    pm4k_input_free(stream->parser.input);
    pm4k_capture_free(stream->parser.capture);
    free(stream->parser.lines.bytes);
    free(stream);
}

enum pm4k_status pm4k_hexdump_attach_stream(struct hexdump *hexdump)
{
    struct pm4k_capture_parser *parser = hexdump->parser;
    struct pm4k_buffer *buffer = hexdump->builder.buffer;
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return pm4k_fail_memory(parser->error);
    *stream = (struct stream){
        .parser = *parser, .hexdump = *hexdump, .diagnostic = &buffer->stream_diagnostic};
    buffer->stream = (struct pm4k_source){read_stream, close_stream, stream};
    buffer->stream_dword_count = PM4K_UNKNOWN_LENGTH;
    buffer->is_from_pipe = pm4k_input_is_pipe(parser->input);
    buffer->dwords = hexdump->size / 4;
    buffer->trailing_bytes = 0;
    hexdump->window = (struct window){};
    parser->input = nullptr;
    parser->lines = (struct pm4k_line_splitter){};
    parser->skipped_line_count = 0;

    struct hexdump *streamed = &stream->hexdump;
    stream->parser.options = nullptr;
    stream->parser.kernel_log = nullptr;
    stream->parser.loaded_bytes = stream->parser.diagnostic_count = 0;
    stream->parser.capture = pm4k_capture_new("");
    if (!stream->parser.capture)
        return pm4k_fail_memory(parser->error);
    streamed->parser = &stream->parser;
    streamed->builder = (struct pm4k_buffer_builder){.parser = &stream->parser};
    streamed->is_streamed = true;
    streamed->pause_size = CHUNK_SIZE;
    streamed->size = hexdump->size % 4;
    streamed->next_header = 0;
    PM4K_TRY(pm4k_builder_begin_buffer(&streamed->builder, PM4K_BUFFER_STREAM, nullptr));
    memcpy(streamed->builder.buffer->words, buffer->words + buffer->dwords, streamed->size);
    return PM4K_OK;
}

/* Size-limited reads, diagnostics and the buffer builder of the capture readers. */
#include "parser.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/model/capture.h"

#include <pm4kit/packet.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Includes the per-buffer overhead of malloc and of a walker. */
constexpr size_t BUFFER_METADATA_SIZE = sizeof(struct pm4k_buffer) + 128;
constexpr unsigned METADATA_LIMIT_DIVISOR = 128;
constexpr size_t MAX_DIAGNOSTIC_COUNT = 40;
constexpr size_t READ_CHUNK_SIZE = 1 << 20;
constexpr int MAX_MISSING_DWORDS = 16 << 20;
constexpr unsigned MISSING_DWORDS_PER_LINE = 64;

enum pm4k_status pm4k_parser_read_bytes(struct pm4k_capture_parser *parser, void *destination,
                                        size_t capacity, size_t *bytes_read)
{
    struct pm4k_error cause;
    size_t requested_size =
        parser->remaining_bytes < capacity ? (size_t)parser->remaining_bytes : capacity;
    enum pm4k_status status =
        pm4k_input_read(parser->input, destination, requested_size, bytes_read, &cause);
    parser->consumed_bytes += *bytes_read;
    parser->remaining_bytes =
        *bytes_read < requested_size ? 0 : parser->remaining_bytes - *bytes_read;
    if (status == PM4K_ERR_CORRUPT)
        return pm4k_capture_add_diagnostic(parser->capture, PM4K_ERROR, PM4K_HINT_NONE,
                                           parser->error, "%s", cause.message);
    return status == PM4K_OK
               ? PM4K_OK
               : pm4k_fail_with_hint(parser->error, status, cause.hint, "%s", cause.message);
}

enum pm4k_status pm4k_parser_charge_data(struct pm4k_capture_parser *parser, uint64_t byte_count)
{
    if (byte_count > parser->max_size - parser->loaded_bytes)
        return pm4k_fail_max_size(parser->error, parser->max_size);
    parser->loaded_bytes += byte_count;
    return PM4K_OK;
}

enum pm4k_status pm4k_parser_charge_metadata(struct pm4k_capture_parser *parser,
                                             uint64_t byte_count)
{
    uint64_t allowance =
        (parser->max_size > PM4K_DEFAULT_MAX_SIZE ? parser->max_size : PM4K_DEFAULT_MAX_SIZE) /
        METADATA_LIMIT_DIVISOR;
    parser->metadata_bytes += byte_count;
    if (parser->metadata_bytes > allowance + parser->consumed_bytes)
        return pm4k_fail_with_hint(parser->error, PM4K_ERR_LIMIT, PM4K_HINT_MAX_SIZE,
                                   "buffer metadata (%" PRIu64
                                   " bytes) exceeds the limit of the input size + %" PRIu64 " MiB",
                                   parser->metadata_bytes, allowance >> 20);
    return pm4k_parser_charge_data(parser, byte_count);
}

enum pm4k_status pm4k_parser_add_diagnostic(struct pm4k_capture_parser *parser, bool is_error,
                                            const char *format, ...)
{
    struct pm4k_capture *capture = parser->capture;
    if (parser->diagnostic_count > MAX_DIAGNOSTIC_COUNT && capture->diagnostics.count) {
        if (is_error)
            capture->diagnostics.items[capture->diagnostics.count - 1].severity = PM4K_ERROR;
        return PM4K_OK;
    }
    char text[512] = "further diagnostics are omitted";
    if (++parser->diagnostic_count <= MAX_DIAGNOSTIC_COUNT) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(text, sizeof text, format, arguments);
        va_end(arguments);
    }
    if (!parser->lines.line_number)
        return pm4k_capture_add_diagnostic(capture, is_error ? PM4K_ERROR : PM4K_NOTE,
                                           PM4K_HINT_NONE, parser->error, "%s", text);
    return pm4k_capture_add_diagnostic(capture, is_error ? PM4K_ERROR : PM4K_NOTE, PM4K_HINT_NONE,
                                       parser->error, "line %" PRIu64 ": %s",
                                       parser->lines.line_number, text);
}

enum pm4k_status pm4k_parser_report_skipped_lines(struct pm4k_capture_parser *parser)
{
    uint64_t count = parser->skipped_line_count;
    if (count == 0)
        return PM4K_OK;
    return pm4k_capture_add_diagnostic(parser->capture, PM4K_NOTE, PM4K_HINT_NONE, parser->error,
                                       "skipped %" PRIu64 " %s without data (%sline %" PRIu64 ")",
                                       count, count == 1 ? "line" : "lines",
                                       count == 1 ? "" : "the first is ",
                                       parser->first_skipped_line);
}

enum pm4k_status pm4k_parser_add_metadata(struct pm4k_capture_parser *parser,
                                          enum pm4k_metadata_kind kind, uint64_t value,
                                          const char *text, const char *scope)
{
    PM4K_TRY(pm4k_parser_charge_metadata(parser, 3 * sizeof(struct pm4k_metadata) +
                                                     (text ? strlen(text) : 0)));
    return pm4k_capture_add_metadata(parser->capture, kind, value, text, scope, parser->error);
}

void pm4k_builder_end_buffer(struct pm4k_buffer_builder *builder)
{
    struct pm4k_buffer *buffer = builder->buffer;
    if (buffer && builder->capacity > buffer->dwords) {
        uint32_t *shrunk = reallocarray(buffer->words, buffer->dwords + 1, sizeof *shrunk);
        buffer->words = shrunk ? shrunk : buffer->words;
        builder->parser->loaded_bytes -= 4 * (builder->capacity - buffer->dwords);
    }
    builder->buffer = nullptr;
    builder->capacity = 0;
}

static void remove_last_buffer(struct pm4k_capture_parser *parser)
{
    struct pm4k_buffer *buffer = parser->capture->buffers[--parser->capture->buffer_count];
    parser->metadata_bytes -=
        parser->metadata_bytes < BUFFER_METADATA_SIZE ? 0 : BUFFER_METADATA_SIZE;
    free(buffer->name);
    free(buffer->words);
    free(buffer->unknown);
    free(buffer);
}

void pm4k_builder_discard_buffer(struct pm4k_buffer_builder *builder)
{
    pm4k_builder_end_buffer(builder);
    remove_last_buffer(builder->parser);
}

struct pm4k_parser_checkpoint pm4k_parser_get_checkpoint(const struct pm4k_capture_parser *parser)
{
    return (struct pm4k_parser_checkpoint){parser->lines.line_number, parser->capture->buffer_count,
                                           parser->capture->diagnostics.count,
                                           parser->diagnostic_count, parser->skipped_line_count};
}

void pm4k_parser_roll_back(struct pm4k_capture_parser *parser,
                           struct pm4k_parser_checkpoint checkpoint)
{
    struct pm4k_diagnostics *diagnostics = &parser->capture->diagnostics;
    while (parser->capture->buffer_count > checkpoint.buffer_count)
        remove_last_buffer(parser);
    parser->skipped_line_count = checkpoint.skipped_line_count;
    /* A diagnostic that the parser did not count reports a corrupt input, and is retained. */
    if (diagnostics->count - checkpoint.capture_diagnostic_count !=
        parser->diagnostic_count - checkpoint.diagnostic_count)
        return;
    while (diagnostics->count > checkpoint.capture_diagnostic_count)
        free(diagnostics->items[--diagnostics->count].message);
    parser->diagnostic_count = checkpoint.diagnostic_count;
}

enum pm4k_status pm4k_builder_begin_buffer(struct pm4k_buffer_builder *builder,
                                           enum pm4k_buffer_kind kind, const char *name)
{
    struct pm4k_capture_parser *parser = builder->parser;
    pm4k_builder_end_buffer(builder);
    parser->elision_line = 0;
    /* The first buffer is not charged, so that an input of exactly `max_size` is accepted. */
    if (parser->loaded_bytes || parser->capture->buffer_count)
        PM4K_TRY(pm4k_parser_charge_metadata(parser, BUFFER_METADATA_SIZE));
    struct pm4k_buffer *buffer = pm4k_capture_add_buffer(parser->capture, kind);
    if (!buffer || !(buffer->words = calloc(1, sizeof *buffer->words)) ||
        (name && !(buffer->name = strdup(name))))
        return pm4k_fail_memory(parser->error);
    builder->buffer = buffer;
    return PM4K_OK;
}

static size_t get_bitmap_size(size_t capacity)
{
    return (capacity / 64 + 1) * sizeof(uint64_t);
}

enum pm4k_status pm4k_builder_reserve_dwords(struct pm4k_buffer_builder *builder,
                                             uint64_t additional_count)
{
    struct pm4k_capture_parser *parser = builder->parser;
    struct pm4k_buffer *buffer = builder->buffer;
    uint64_t free_count = builder->capacity - buffer->dwords;
    if (additional_count <= free_count)
        return PM4K_OK;
    uint64_t max_growth = (parser->max_size - parser->loaded_bytes) / 4;
    uint64_t growth =
        builder->capacity / 2 + 64 < max_growth ? builder->capacity / 2 + 64 : max_growth;
    if (growth < additional_count - free_count)
        growth = additional_count - free_count;
    PM4K_TRY(pm4k_parser_charge_data(parser, growth > max_growth ? UINT64_MAX : growth * 4));
    size_t capacity = builder->capacity + growth;
    uint32_t *grown = reallocarray(buffer->words, capacity + 1, sizeof *grown);
    if (!grown)
        return pm4k_fail_memory(parser->error);
    buffer->words = grown;
    if (buffer->unknown) {
        uint64_t *bitmap = realloc(buffer->unknown, get_bitmap_size(capacity));
        if (!bitmap)
            return pm4k_fail_memory(parser->error);
        memset((char *)bitmap + get_bitmap_size(builder->capacity), 0,
               get_bitmap_size(capacity) - get_bitmap_size(builder->capacity));
        buffer->unknown = bitmap;
    }
    builder->capacity = capacity;
    return PM4K_OK;
}

static void set_unknown_bit(struct pm4k_buffer *buffer, uint64_t index, bool is_unknown)
{
    uint64_t *bits = &buffer->unknown[index / 64];
    *bits = (*bits & ~(UINT64_C(1) << index % 64)) | (uint64_t)is_unknown << index % 64;
}

enum pm4k_status pm4k_builder_append_unknown(struct pm4k_buffer_builder *builder, uint64_t count)
{
    struct pm4k_buffer *buffer = builder->buffer;
    if (count == 0)
        return PM4K_OK;
    /* Bound the memory that a few lines with large offsets can allocate. */
    builder->parser->missing_dword_count += count;
    if (builder->parser->missing_dword_count >
        MAX_MISSING_DWORDS + MISSING_DWORDS_PER_LINE * builder->parser->lines.line_number)
        return pm4k_fail(builder->parser->error, PM4K_ERR_LIMIT,
                         "the dwords missing between the offsets exceed the limit of %d Mi dwords",
                         MAX_MISSING_DWORDS >> 20);
    PM4K_TRY(pm4k_builder_reserve_dwords(builder, count));
    if (!buffer->unknown && !(buffer->unknown = calloc(1, get_bitmap_size(builder->capacity))))
        return pm4k_fail_memory(builder->parser->error);
    memset(buffer->words + buffer->dwords, 0, count * 4);
    for (uint64_t end = buffer->dwords + count; buffer->dwords < end;) {
        if (buffer->dwords % 64 == 0 && end - buffer->dwords >= 64) {
            buffer->unknown[buffer->dwords / 64] = UINT64_MAX;
            buffer->dwords += 64;
        } else {
            set_unknown_bit(buffer, buffer->dwords++, true);
        }
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_builder_set_dword(struct pm4k_buffer_builder *builder, uint64_t index,
                                        uint32_t word)
{
    struct pm4k_buffer *buffer = builder->buffer;
    if (index >= buffer->dwords) {
        PM4K_TRY(pm4k_builder_append_unknown(builder, index - buffer->dwords));
        return pm4k_builder_append_dword(builder, word);
    }
    buffer->words[index] = word;
    if (buffer->unknown)
        set_unknown_bit(buffer, index, false);
    return PM4K_OK;
}

enum pm4k_status pm4k_builder_read_bytes(struct pm4k_buffer_builder *builder, uint64_t byte_count)
{
    struct pm4k_capture_parser *parser = builder->parser;
    struct pm4k_buffer *buffer = builder->buffer;
    /* Reserve only for bytes that are available, because a declared size is untrusted. */
    for (size_t bytes_read = READ_CHUNK_SIZE; byte_count && bytes_read == READ_CHUNK_SIZE;
         byte_count -= bytes_read) {
        const uint8_t *peeked;
        size_t size;
        size_t requested_size = pm4k_min(byte_count, READ_CHUNK_SIZE);
        if (pm4k_input_peek(parser->input, requested_size, &peeked, &size, nullptr) != PM4K_OK)
            size = requested_size;
        PM4K_TRY(pm4k_builder_reserve_dwords(builder, pm4k_min(size, parser->remaining_bytes) / 4));
        PM4K_TRY(pm4k_parser_read_bytes(parser, buffer->words + buffer->dwords, requested_size,
                                        &bytes_read));
        buffer->dwords += bytes_read / 4;
        buffer->trailing_bytes = (uint8_t)(bytes_read % 4);
    }
    return PM4K_OK;
}

void pm4k_buffer_trim_to_range(struct pm4k_buffer *buffer, uint64_t first_index,
                               uint64_t dword_count)
{
    if (first_index + dword_count < buffer->dwords)
        buffer->trailing_bytes = 0;
    memmove(buffer->words, buffer->words + first_index, dword_count * 4 + buffer->trailing_bytes);
    for (uint64_t i = 0; buffer->unknown && i < buffer->dwords; i++)
        set_unknown_bit(buffer, i,
                        i < dword_count && !pm4k_buffer_is_dword_known(buffer, first_index + i));
    buffer->dwords = dword_count;
}

bool pm4k_decode_call_packet(const uint32_t *dwords, struct pm4k_call_target *callee)
{
    if (!pm4k_is_plausible_header(dwords[0]) || pm4k_header_get_dword_count(dwords[0]) != 4)
        return false;
    /* gfx8's table has the constant engine's calls as well as the call that all later chips use. */
    const struct pm4k_opcode *opcodes =
        pm4k_opcode_get_table(pm4k_chip_get_generation(PM4K_GFX8), PM4K_ENGINE_GFX);
    const struct pm4k_packet packet = {
        .words = dwords, .op = &opcodes[pm4k_header_get_opcode(dwords[0])], .dword_count = 4};
    return pm4k_packet_get_call_target(&packet, callee);
}

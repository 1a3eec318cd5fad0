/* Reads PAL's binary and text command buffer dumps (cmdBuffer.h, cmdStream.cpp). */
#include "formats/base/bits.h"
#include "readers.h"
#include "text.h"

#include <inttypes.h>

/* Each header begins with its own size in bytes. */
constexpr size_t FILE_HEADER_SIZE = 20;
constexpr size_t SHORT_HEADER_SIZE = 12;
constexpr size_t PACKED_IB2_HEADER_SIZE = 20;
constexpr size_t IB2_HEADER_SIZE = 24;
constexpr size_t MAX_HEADER_SIZE = 64;

struct stream_kind {
    char name[16];
    enum pm4k_engine engine;
};

/* Indexed by sub-engine id. */
static const struct stream_kind stream_kinds[] = {
    {"DE", PM4K_ENGINE_GFX},          {"CE", PM4K_ENGINE_GFX},
    {"CE preamble", PM4K_ENGINE_GFX}, {"compute", PM4K_ENGINE_COMPUTE},
    {"SDMA", PM4K_ENGINE_SDMA},       {"unknown engine", PM4K_ENGINE_UNKNOWN},
};

struct header {
    uint32_t fields[MAX_HEADER_SIZE / 4];
    bool is_present;
};

bool pm4k_probe_pal(const struct pm4k_input_head *head)
{
    return head->size >= FILE_HEADER_SIZE && pm4k_load_le32(head->bytes) == FILE_HEADER_SIZE &&
           pm4k_load_le32(head->bytes + 4) == 1 &&
           (head->size < FILE_HEADER_SIZE + 4 ||
            pm4k_load_le32(head->bytes + FILE_HEADER_SIZE) == SHORT_HEADER_SIZE);
}

static enum pm4k_status read_header(struct pm4k_capture_parser *parser, struct header *header,
                                    uint64_t *position, bool allow_eof)
{
    size_t bytes_read;
    *header = (struct header){};
    PM4K_TRY(pm4k_parser_read_bytes(parser, header->fields, 4, &bytes_read));
    uint32_t size = header->fields[0];
    if (bytes_read == 0 && allow_eof)
        return PM4K_OK;
    if (bytes_read == 4 && (size < SHORT_HEADER_SIZE || size > MAX_HEADER_SIZE))
        return pm4k_parser_add_diagnostic(
            parser, true,
            "invalid PAL header at byte %" PRIu64
            "; the remaining data can be read as raw dwords from that offset",
            *position);
    if (bytes_read == 4)
        PM4K_TRY(pm4k_parser_read_bytes(parser, header->fields + 1, size - 4, &bytes_read));
    header->is_present = size >= SHORT_HEADER_SIZE && bytes_read == size - 4;
    if (!header->is_present)
        return pm4k_parser_add_diagnostic(
            parser, true, "the PAL header at byte %" PRIu64 " is truncated", *position);
    *position += size;
    return PM4K_OK;
}

static enum pm4k_status read_chunk(struct pm4k_buffer_builder *builder, const uint32_t *fields)
{
    const size_t last_kind = PM4K_COUNT(stream_kinds) - 1;
    const struct stream_kind *kind = &stream_kinds[fields[2] < last_kind ? fields[2] : last_kind];
    bool is_ib2 = fields[0] == IB2_HEADER_SIZE || fields[0] == PACKED_IB2_HEADER_SIZE;
    if (fields[1] == 0)
        return PM4K_OK;
    PM4K_TRY(pm4k_builder_begin_buffer(builder, PM4K_BUFFER_IB, is_ib2 ? "IB2" : kind->name));
    struct pm4k_buffer *buffer = builder->buffer;
    buffer->engine = kind->engine;
    if (is_ib2)
        pm4k_buffer_set_address(buffer, (uint64_t)fields[fields[0] / 4 - 1] << 32 |
                                            fields[fields[0] / 4 - 2]);
    PM4K_TRY(pm4k_builder_read_bytes(builder, fields[1]));
    uint64_t bytes_read = buffer->dwords * 4 + buffer->trailing_bytes;
    if (bytes_read == fields[1])
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(builder->parser, true,
                                      "buffer %u is truncated: it has %" PRIu64 " of its %u bytes",
                                      buffer->index, bytes_read, fields[1]);
}

enum pm4k_status pm4k_read_pal(struct pm4k_capture_parser *parser)
{
    struct pm4k_buffer_builder builder = {.parser = parser};
    struct header header;
    uint64_t position = 0;
    PM4K_TRY(read_header(parser, &header, &position, false));
    if (!header.is_present || header.fields[0] < FILE_HEADER_SIZE)
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT,
                         "the file does not begin with PAL's file header");
    const struct pm4k_chip *chip = pm4k_chip_find_by_family(header.fields[2], header.fields[3]);
    if (chip)
        pm4k_capture_set_chip(parser->capture, chip);
    /* List and chunk headers have the same size, so only `chunk_count` distinguishes them. */
    for (uint32_t chunk_count = 0;;) {
        PM4K_TRY(read_header(parser, &header, &position,
                             chunk_count == 0 || parser->remaining_bytes == 0));
        if (!header.is_present)
            return PM4K_OK;
        if (chunk_count == 0 && header.fields[0] == SHORT_HEADER_SIZE) {
            chunk_count = header.fields[2];
            continue;
        }
        chunk_count -= chunk_count > 0;
        PM4K_TRY(read_chunk(&builder, header.fields));
        position += header.fields[1];
    }
}

struct pal_text {
    struct pm4k_buffer_builder builder;
    uint64_t length; /* the dword count in the section title */
};

static enum pm4k_status end_section(struct pal_text *pal)
{
    const struct pm4k_buffer *buffer = pal->builder.buffer;
    pm4k_builder_end_buffer(&pal->builder);
    if (!buffer || buffer->dwords == pal->length)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(pal->builder.parser, true,
                                      "buffer %u has %" PRIu64
                                      " dwords, but its title declares %" PRIu64,
                                      buffer->index, buffer->dwords, pal->length);
}

static enum pm4k_status begin_section(struct pal_text *pal, struct pm4k_text title,
                                      struct pm4k_text remaining)
{
    struct pm4k_pattern_match match;
    if (!pm4k_consume_pattern(&remaining, "= %u", &match) &&
        !pm4k_consume_pattern(&remaining, ": %u", &match))
        return pm4k_parser_skip_line(pal->builder.parser);
    PM4K_TRY(end_section(pal));
    pal->length = match.numbers[0];
    if (pal->length == 0)
        return PM4K_OK;
    char name[PM4K_MAX_NAME];
    pm4k_consume_pattern(&title, "#", &match);
    while (title.end > title.at && (is_blank(title.end[-1]) || title.end[-1] == '-'))
        title.end--;
    pm4k_copy_text(name, title);
    PM4K_TRY(pm4k_builder_begin_buffer(&pal->builder, PM4K_BUFFER_IB, name));
    struct pm4k_buffer *buffer = pal->builder.buffer;
    /* At submit time PAL labels every second stream CE, including compute streams. */
    if (pm4k_starts_with_pattern(title, "dma", &match))
        buffer->engine = PM4K_ENGINE_SDMA;
    else if (pm4k_starts_with_pattern(title, "compute", &match) ||
             pm4k_contains_pattern(title, "- ace", &match))
        buffer->engine = PM4K_ENGINE_COMPUTE;
    else if (pm4k_starts_with_pattern(title, "universal", &match) &&
             !pm4k_contains_pattern(title, "- ce", &match))
        buffer->engine = PM4K_ENGINE_GFX;
    if (pm4k_contains_pattern(remaining, "gpu va: %x", &match))
        pm4k_buffer_set_address(buffer, match.numbers[0]);
    return PM4K_OK;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct pal_text *pal = context;
    struct pm4k_text remaining = line;
    struct pm4k_pattern_match match;
    uint32_t word;
    if (consume_dword(&remaining, &word)) {
        if (!pal->builder.buffer) {
            PM4K_TRY(pm4k_builder_begin_buffer(&pal->builder, PM4K_BUFFER_IB, nullptr));
            pal->builder.buffer->has_open_start = true;
            pal->length = 0;
        }
        pal->length += !pal->builder.buffer->name;
        return pm4k_builder_append_dword(&pal->builder, word);
    }
    if (pm4k_search_pattern(&remaining, "command length", &match))
        return begin_section(pal, (struct pm4k_text){line.at, match.start}, remaining);
    return pm4k_parser_skip_line(pal->builder.parser);
}

enum pm4k_status pm4k_read_pal_text(struct pm4k_capture_parser *parser)
{
    struct pal_text pal = {.builder.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &pal));
    return end_section(&pal);
}

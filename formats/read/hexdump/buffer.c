/* Begins and ends the buffers of a hex dump, and classifies each as a ring or a stream. */
#include "formats/model/detect_engine.h"
#include "hexdump.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A partially known dword becomes unknown. A streamed buffer cannot mark dwords as unknown, and
 * omitting one would shift all later ones, so parsing stops. */
enum pm4k_status pm4k_hexdump_append_unknown(struct hexdump *hexdump, uint64_t byte_count)
{
    if (hexdump->is_streamed) {
        PM4K_TRY(pm4k_capture_add_diagnostic(
            hexdump->parser->capture, PM4K_ERROR, PM4K_HINT_NONE, hexdump->parser->error,
            "reading stopped; correct line %" PRIu64 " to read the remaining data",
            hexdump->parser->lines.line_number));
        return PM4K_ERR_CORRUPT;
    }
    uint64_t end = hexdump->size + byte_count;
    set_buffer_size(hexdump, hexdump->size / 4 * 4);
    PM4K_TRY(pm4k_builder_append_unknown(&hexdump->builder, (end + 3) / 4 - hexdump->size / 4));
    set_buffer_size(hexdump, end);
    return PM4K_OK;
}

bool pm4k_hexdump_is_inside_packet(struct hexdump *hexdump)
{
    const struct pm4k_buffer *buffer = hexdump->builder.buffer;
    while (buffer && hexdump->next_header + 4 <= hexdump->size) {
        uint32_t word = buffer->words[hexdump->next_header / 4];
        hexdump->next_header +=
            pm4k_is_plausible_header(word) ? 4 * pm4k_header_get_dword_count(word) : 4;
    }
    return buffer && hexdump->next_header > hexdump->size;
}

/* Small numbers are also valid packets of type 0 and of other engines, but not their addresses. */
bool pm4k_hexdump_has_packets(struct hexdump *hexdump)
{
    constexpr uint64_t MAX_FRAGMENT_DWORDS = 256;
    const struct pm4k_buffer *buffer = hexdump->builder.buffer;
    set_buffer_size(hexdump, hexdump->size);
    bool has_wide_dword = false;
    for (uint64_t i = 0; i < buffer->dwords; i++) {
        const uint32_t word = buffer->words[i];
        has_wide_dword |= word > UINT16_MAX;
        if (!pm4k_is_plausible_header(word) && word != PM4K_TYPE2_NOP)
            continue;
        /* An excerpt may begin and end inside packets. */
        if (pm4k_buffer_probe_pm4(buffer) ||
            (has_offsets(&hexdump->layout) && buffer->dwords <= MAX_FRAGMENT_DWORDS &&
             is_short_packet_header(word)))
            return true;
        break;
    }
    for (uint64_t i = 0; !has_wide_dword && i < buffer->dwords; i++)
        has_wide_dword = buffer->words[i] > UINT16_MAX;
    return has_wide_dword && pm4k_detect_engine(buffer->words, 4 * buffer->dwords).engine;
}

/* Discards numbers without packets, such as a shader or a table, with their diagnostics. */
static enum pm4k_status skip_buffer(struct hexdump *hexdump, bool is_array)
{
    struct pm4k_capture_parser *parser = hexdump->parser;
    const char *buffer_name = hexdump->builder.buffer->name;
    char name[PM4K_MAX_NAME];
    snprintf(name, sizeof name, "%s", is_array && buffer_name ? buffer_name : "");
    pm4k_builder_end_buffer(&hexdump->builder);
    hexdump->buffer_start.skipped_line_count = parser->skipped_line_count;
    pm4k_parser_roll_back(parser, hexdump->buffer_start);
    hexdump->has_skipped_array |= *name && hexdump->size >= 8;
    hexdump->has_repeat_marker = false;
    hexdump->size = 0;
    if (*name)
        return pm4k_parser_add_diagnostic(
            parser, false, "skipped the array '%s', which contains no packets", name);
    const uint64_t line_number = parser->lines.line_number;
    parser->lines.line_number = hexdump->buffer_start.line_number;
    const enum pm4k_status status = pm4k_parser_add_diagnostic(
        parser, false,
        "skipped the numbers from here to line %" PRIu64 ", which contain no packets",
        hexdump->data_line);
    parser->lines.line_number = line_number;
    return status;
}

enum pm4k_status pm4k_hexdump_end_buffer(struct hexdump *hexdump)
{
    struct pm4k_buffer *buffer = hexdump->builder.buffer;
    struct pm4k_capture_parser *parser = hexdump->parser;
    if (!buffer)
        return PM4K_OK;
    set_buffer_size(hexdump, hexdump->size);
    const char *name = buffer->name ? buffer->name : parser->capture->name;
    const bool is_array = hexdump->array.is_open;
    const bool is_ring =
        parser->format == PM4K_CAPTURE_RING ||
        (!hexdump->is_excerpt &&
         pm4k_probe_ring_bytes((const uint8_t *)buffer->words, hexdump->size, true, name));
    hexdump->array.is_open = false;
    const bool is_accepted =
        is_array ? hexdump->array.has_header_macro : hexdump->accepts_any_dwords;
    if (!is_ring && !is_accepted && !pm4k_hexdump_has_packets(hexdump))
        return skip_buffer(hexdump, is_array);
    pm4k_builder_end_buffer(&hexdump->builder);
    if (hexdump->has_repeat_marker)
        PM4K_TRY(pm4k_parser_add_diagnostic(
            parser, true, "no offset follows the last '*', so the end of the data is missing"));
    hexdump->has_repeat_marker = false;
    if (is_ring)
        return pm4k_parse_debugfs_ring(parser, buffer);
    if (is_array)
        return PM4K_OK;
    free(buffer->name);
    buffer->name = nullptr;
    buffer->has_open_start = hexdump->is_excerpt || (hexdump->base != 0 && buffer->dwords &&
                                                     !pm4k_is_plausible_header(buffer->words[0]));
    buffer->has_open_end |= hexdump->is_excerpt;
    buffer->first_offset = hexdump->is_excerpt ? hexdump->base / 4 : 0;
    return PM4K_OK;
}

enum pm4k_status pm4k_hexdump_begin_buffer(struct hexdump *hexdump, uint64_t base)
{
    PM4K_TRY(pm4k_hexdump_end_buffer(hexdump));
    hexdump->size = hexdump->line_start = hexdump->next_header = hexdump->ambiguous_line = 0;
    hexdump->buffer_start = pm4k_parser_get_checkpoint(hexdump->parser);
    hexdump->data_line = hexdump->buffer_start.line_number;
    hexdump->is_excerpt = false;
    hexdump->base = base;
    PM4K_TRY(pm4k_builder_begin_buffer(&hexdump->builder, PM4K_BUFFER_STREAM,
                                       *hexdump->name ? hexdump->name : nullptr));
    *hexdump->name = '\0';
    return PM4K_OK;
}

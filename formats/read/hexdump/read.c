/* Reads a hex dump into a capture, or makes it a stream if it is long. */
#include "formats/read/capture/readers.h"
#include "hexdump.h"

static bool can_stream(const struct hexdump *hexdump)
{
    const struct pm4k_buffer *buffer = hexdump->builder.buffer;
    return buffer && buffer->index == 0 && !buffer->unknown && !hexdump->array.is_open &&
           !has_offsets(&hexdump->layout) && hexdump->parser->format != PM4K_CAPTURE_RING;
}

/* Returns true if the megabytes that were read so far show that the file is not a capture. */
static bool lacks_packets(struct hexdump *hexdump)
{
    const struct pm4k_buffer *buffer = hexdump->builder.buffer;
    return buffer && buffer->index == 0 && !hexdump->accepts_any_dwords &&
           !hexdump->array.is_open && !pm4k_hexdump_has_packets(hexdump);
}

enum pm4k_status pm4k_read_hexdump(struct pm4k_capture_parser *parser)
{
    const struct pm4k_parser_checkpoint start = pm4k_parser_get_checkpoint(parser);
    /* A buffer is streamed only if it exceeds the largest ring. */
    [[gnu::cleanup(pm4k_hexdump_release)]] struct hexdump hexdump = {
        .parser = parser,
        .builder.parser = parser,
        .accepts_any_dwords =
            parser->options->format || !pm4k_engine_uses_pm4(parser->options->engine),
        .pause_size = 4 * (uint64_t)(PM4K_MAX_IB_DWORDS + PM4K_RING_POINTER_COUNT)};
    PM4K_TRY(pm4k_hexdump_parse_lines(&hexdump));
    if (parser->is_paused && !lacks_packets(&hexdump)) {
        if (can_stream(&hexdump))
            return pm4k_hexdump_attach_stream(&hexdump);
        hexdump.pause_size = UINT64_MAX;
        PM4K_TRY(pm4k_hexdump_parse_lines(&hexdump));
    } else if (parser->is_paused) {
        pm4k_builder_discard_buffer(&hexdump.builder);
    }
    /* The caller reports a text without packets, and its numbers are then irrelevant. */
    if (!parser->capture->buffer_count && !hexdump.has_skipped_array)
        pm4k_parser_roll_back(parser, start);
    return PM4K_OK;
}

/* Reads the packet log of an aqlprofile debug build (cmd_builder.h).
 *
 * The launch packets follow the streams that they launch, and their size fields delimit them. */
#include "formats/base/bits.h"
#include "readers.h"
#include "text.h"

#include <pm4kit/packet.h>

#include <inttypes.h>

struct aqlprofile {
    struct pm4k_buffer_builder streams;  /* consecutive streams that are not split yet */
    struct pm4k_buffer_builder launches; /* the INDIRECT_BUFFER packets that follow them */
};

static enum pm4k_status begin_buffer(struct pm4k_buffer_builder *builder,
                                     enum pm4k_buffer_kind kind, const char *name)
{
    PM4K_TRY(pm4k_builder_begin_buffer(builder, kind, name));
    builder->buffer->engine = PM4K_ENGINE_COMPUTE;
    builder->buffer->is_unpadded = true;
    return PM4K_OK;
}

static bool ends_at_packet_boundary(const uint32_t *words, uint64_t dword_count)
{
    uint64_t at = 0;
    while (at < dword_count)
        at += pm4k_header_get_dword_count(words[at]);
    return at == dword_count && dword_count > 0;
}

/* Splits `streams` into one buffer per launch packet, while the sizes match packet boundaries. */
static enum pm4k_status split_streams(struct aqlprofile *log, struct pm4k_buffer *streams,
                                      const struct pm4k_buffer *launches)
{
    struct pm4k_buffer_builder builder = {.parser = log->streams.parser};
    const uint64_t total_dwords = streams->dwords;
    uint64_t first_size = total_dwords;
    for (uint64_t at = 0, launch = 0; at < total_dwords; launch += 4) {
        struct pm4k_call_target callee;
        bool matches = launch < launches->dwords &&
                       pm4k_decode_call_packet(launches->words + launch, &callee) &&
                       callee.dword_count <= total_dwords - at &&
                       ends_at_packet_boundary(streams->words + at, callee.dword_count);
        uint64_t size = matches ? callee.dword_count : total_dwords - at;
        if (at == 0) {
            first_size = size;
        } else {
            PM4K_TRY(begin_buffer(&builder, PM4K_BUFFER_IB, nullptr));
            for (uint64_t i = 0; i < size; i++)
                PM4K_TRY(pm4k_builder_append_dword(&builder, streams->words[at + i]));
        }
        if (matches)
            pm4k_buffer_set_address(at == 0 ? streams : builder.buffer, callee.address);
        at += size;
    }
    pm4k_builder_end_buffer(&builder);
    streams->dwords = first_size;
    return PM4K_OK;
}

static enum pm4k_status end_group(struct aqlprofile *log)
{
    struct pm4k_capture *capture = log->streams.parser->capture;
    struct pm4k_buffer *launches = log->launches.buffer;
    if (launches && log->streams.buffer) {
        PM4K_TRY(split_streams(log, log->streams.buffer, launches));
        /* Move the launch buffer to the end, which restores the file order. */
        for (; launches->index + 1 < capture->buffer_count; launches->index++) {
            capture->buffers[launches->index] = capture->buffers[launches->index + 1];
            capture->buffers[launches->index]->index--;
        }
        capture->buffers[launches->index] = launches;
    }
    pm4k_builder_end_buffer(&log->streams);
    pm4k_builder_end_buffer(&log->launches);
    return PM4K_OK;
}

static bool is_launch(struct pm4k_text text)
{
    uint32_t words[4];
    struct pm4k_call_target callee;
    for (size_t i = 0; i < PM4K_COUNT(words); i++) {
        if (!consume_dword(&text, &words[i]) ||
            pm4k_header_get_opcode(words[0]) != PM4K_INDIRECT_BUFFER)
            return false;
    }
    return text.at == text.end && pm4k_decode_call_packet(words, &callee);
}

static enum pm4k_status parse_packet(struct aqlprofile *log, uint64_t dword_count,
                                     struct pm4k_text text)
{
    bool is_launch_packet = dword_count == 4 && is_launch(text);
    struct pm4k_buffer_builder *builder = is_launch_packet ? &log->launches : &log->streams;
    if (!is_launch_packet && log->launches.buffer)
        PM4K_TRY(end_group(log));
    if (!builder->buffer)
        PM4K_TRY(begin_buffer(builder, is_launch_packet ? PM4K_BUFFER_STREAM : PM4K_BUFFER_IB,
                              is_launch_packet ? "launch packets" : nullptr));
    if (builder->parser->elision_line)
        PM4K_TRY(pm4k_parser_report_elision(builder->parser));
    uint64_t count = 0;
    for (uint32_t word; consume_dword(&text, &word); count++)
        PM4K_TRY(pm4k_builder_append_dword(builder, word));
    if (count == dword_count)
        return PM4K_OK;
    if (count < dword_count && dword_count <= PM4K_MAX_PACKET_DWORDS)
        PM4K_TRY(pm4k_builder_append_unknown(builder, dword_count - count));
    return pm4k_parser_add_diagnostic(
        builder->parser, true, "the line declares size(%" PRIu64 ") but has %" PRIu64 " dwords",
        dword_count, count);
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct aqlprofile *log = context;
    struct pm4k_capture_parser *parser = log->streams.parser;
    struct pm4k_pattern_match match;
    const char *open_quote = memchr(line.at, '\'', get_text_size(line));
    const char *close_quote =
        open_quote ? memchr(open_quote + 1, '\'', (size_t)(line.end - open_quote - 1)) : nullptr;
    struct pm4k_text remaining = {close_quote ? close_quote : line.end, line.end};
    struct pm4k_text before = {line.at, open_quote ? open_quote : line.at};
    /* Skip AQL queue packets, and comments that quote a packet. */
    if (!pm4k_contains_pattern(before, "aql %$", &match) &&
        !pm4k_starts_with_pattern(before, "//", &match) &&
        pm4k_search_pattern(&remaining, "' size(%u) :", &match))
        return parse_packet(log, match.numbers[0], remaining);
    if (!parser->capture->gpu.chip && pm4k_contains_pattern(line, "name : %w", &match))
        pm4k_set_chip_from_name(parser->capture, match.tokens[0]);
    pm4k_parser_check_elision(parser, line);
    return pm4k_parser_skip_line(parser);
}

enum pm4k_status pm4k_read_aqlprofile(struct pm4k_capture_parser *parser)
{
    struct aqlprofile log = {.streams.parser = parser, .launches.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &log));
    return end_group(&log);
}

/* Reads the output of umr's older --ring option, which has every dword with its index (ring_read.c,
 * dump_ib.c). */
#include "formats/read/capture/readers.h"
#include "formats/read/capture/text.h"

#include <inttypes.h>

struct umr {
    struct pm4k_capture_parser *parser;
    struct pm4k_buffer_builder ring;
    struct pm4k_buffer_builder ib;
    struct pm4k_ring pointers;
    uint64_t next_index; /* the expected ring index */
    uint64_t ib_size;
    enum pm4k_engine engine; /* of the ring that calls the following IBs */
};

static void end_ring(struct umr *umr)
{
    struct pm4k_buffer *buffer = umr->ring.buffer;
    pm4k_builder_end_buffer(&umr->ring);
    if (!buffer)
        return;
    uint64_t dword_count = buffer->dwords;
    uint32_t highest = umr->pointers.rptr | umr->pointers.wptr;
    if (!umr->pointers.size && buffer->first_offset == 0 && dword_count >= 256 &&
        !(dword_count & (dword_count - 1)) && highest < dword_count)
        umr->pointers.size = (uint32_t)dword_count;
    buffer->ring = umr->pointers;
    buffer->has_open_start = buffer->has_open_end = true;
    pm4k_ring_classify(buffer);
    umr->engine = buffer->engine;
    umr->pointers = (struct pm4k_ring){};
}

/* `title` has the format "polaris11.gfx_0.0.0". */
static enum pm4k_status begin_ring(struct umr *umr, struct pm4k_text title, uint64_t index)
{
    char name[PM4K_MAX_NAME];
    struct pm4k_pattern_match match;
    if (pm4k_consume_pattern(&title, "%w.", &match))
        pm4k_set_chip_from_name(umr->parser->capture, match.tokens[0]);
    pm4k_copy_lower_case(name, title);
    PM4K_TRY(pm4k_builder_begin_buffer(&umr->ring, PM4K_BUFFER_RING, name));
    umr->ring.buffer->first_offset = umr->next_index = index;
    return PM4K_OK;
}

static enum pm4k_status add_ring_dword(struct umr *umr, struct pm4k_text title, uint64_t index,
                                       uint32_t word)
{
    if (index >= PM4K_MAX_IB_DWORDS)
        return pm4k_parser_add_diagnostic(umr->parser, true,
                                          "index %" PRIu64 " exceeds the maximum ring size", index);
    uint64_t next = umr->next_index;
    if (umr->ring.buffer && index < next) {
        bool wraps = index == 0 && !(next & (next - 1)) && umr->ring.buffer->first_offset > 0 &&
                     !umr->pointers.size;
        if (wraps)
            umr->pointers.size = (uint32_t)next;
        else
            end_ring(umr);
        umr->next_index = index;
    }
    if (!umr->ring.buffer)
        PM4K_TRY(begin_ring(umr, title, index));
    if (index > umr->next_index)
        PM4K_TRY(pm4k_parser_add_diagnostic(
            umr->parser, false, "the indices are not contiguous: %" PRIu64 " dwords are missing",
            index - umr->next_index));
    PM4K_TRY(pm4k_builder_append_unknown(&umr->ring, index - umr->next_index));
    umr->next_index = index + 1;
    return pm4k_builder_append_dword(&umr->ring, word);
}

static void end_ib(struct umr *umr)
{
    if (umr->ib.buffer)
        umr->ib.buffer->has_open_end = umr->ib.buffer->dwords != umr->ib_size;
    pm4k_builder_end_buffer(&umr->ib);
}

static enum pm4k_status begin_ib(struct umr *umr, uint64_t vmid, uint64_t address, uint64_t size)
{
    end_ring(umr);
    end_ib(umr);
    PM4K_TRY(pm4k_builder_begin_buffer(&umr->ib, vmid & 0xFF ? PM4K_BUFFER_IB : PM4K_BUFFER_STREAM,
                                       nullptr));
    struct pm4k_buffer *buffer = umr->ib.buffer;
    if (address)
        pm4k_buffer_set_address(buffer, address);
    buffer->vmid = (uint8_t)vmid;
    buffer->has_vmid = buffer->vmid != 0;
    buffer->engine = umr->engine;
    umr->ib_size = size;
    return PM4K_OK;
}

static enum pm4k_status add_ib_dword(struct umr *umr, const uint64_t location[3], uint32_t word,
                                     struct pm4k_text remaining)
{
    struct pm4k_capture *capture = umr->parser->capture;
    struct pm4k_pattern_match match;
    if (!umr->ib.buffer || location[2] < umr->ib.buffer->first_offset + umr->ib.buffer->dwords) {
        PM4K_TRY(begin_ib(umr, location[0], location[1], 0));
        umr->ib.buffer->first_offset = location[2];
        umr->ib.buffer->has_open_start = location[2] > 0;
    }
    if (location[2] >= PM4K_MAX_IB_DWORDS)
        return pm4k_parser_add_diagnostic(
            umr->parser, true, "dword %" PRIu64 " exceeds the maximum IB size", location[2]);
    if (!capture->gpu.chip && pm4k_contains_pattern(remaining, ": %w.", &match))
        pm4k_umr_set_chip_from_block(capture, match.tokens[0]);
    return pm4k_builder_set_dword(&umr->ib, location[2] - umr->ib.buffer->first_offset, word);
}

/* Parses "<chip>.<ring>.<member> == <value>". */
static enum pm4k_status parse_ring_line(struct umr *umr, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    uint32_t word;
    skip_blanks(&line);
    const char *space = memchr(line.at, ' ', get_text_size(line));
    const char *dot = space ? memrchr(line.at, '.', (size_t)(space - line.at)) : nullptr;
    if (!dot)
        return PM4K_OK;
    struct pm4k_text remaining = {dot, line.end};
    if (pm4k_consume_pattern(&remaining, ".ring[ %u] ==", &match) &&
        consume_dword(&remaining, &word))
        return add_ring_dword(umr, (struct pm4k_text){line.at, dot}, numbers[0], word);
    if (pm4k_starts_with_pattern(remaining, ".rptr == %u", &match)) {
        end_ring(umr);
        umr->pointers.rptr = (uint32_t)numbers[0];
    } else if (pm4k_starts_with_pattern(remaining, ".wptr == %u", &match)) {
        umr->pointers.wptr = umr->pointers.driver_wptr = (uint32_t)numbers[0];
        umr->pointers.has_pointers = true;
    } else if (pm4k_starts_with_pattern(remaining, ".drv_wptr == %u", &match)) {
        umr->pointers.driver_wptr = (uint32_t)numbers[0];
    }
    return PM4K_OK;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct umr *umr = context;
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    uint32_t word;
    if (pm4k_consume_pattern(&line, "ib[%u@%x + %x ] =", &match) && consume_dword(&line, &word))
        return add_ib_dword(umr, (const uint64_t[]){numbers[0], numbers[1], numbers[2] / 4}, word,
                            line);
    if (pm4k_consume_pattern(&line, "ib[ %u] =", &match) && consume_dword(&line, &word))
        return add_ib_dword(umr, (const uint64_t[]){0, 0, numbers[0]}, word, line);
    if (pm4k_consume_pattern(&line, "dumping ib at", &match) &&
        pm4k_contains_pattern(line, "vmid: %u %x of %u words", &match))
        return begin_ib(umr, numbers[0], numbers[1], numbers[2]);
    if (!pm4k_starts_with_pattern(line, "end of ib", &match))
        return parse_ring_line(umr, line);
    end_ib(umr);
    return PM4K_OK;
}

enum pm4k_status pm4k_read_umr_old(struct pm4k_capture_parser *parser)
{
    struct umr umr = {.parser = parser, .ring.parser = parser, .ib.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &umr));
    end_ring(&umr);
    end_ib(&umr);
    return PM4K_OK;
}

/* Reads the output of umr's --ring-stream, --dump-ib and --dump-ib-file (ring_stream_read.c).
 * Dwords that umr omits are unknown, except register offsets that can be derived from a name. */
#include "formats/base/bits.h"
#include "formats/model/detect_engine.h"
#include "formats/read/capture/readers.h"
#include "formats/read/capture/text.h"
#include "formats/tables/engines.h"

#include <pm4kit/packet.h>

#include <inttypes.h>

constexpr unsigned STREAM_TYPE_PM4 = 4;

struct umr {
    struct pm4k_buffer_builder builder;
    uint64_t vmid;
    uint64_t base;
    uint64_t declared_dword_count; /* from the title; 0 if there is no title */
    uint64_t header_index;         /* of the last packet header */
    uint64_t packet_end;           /* of the last packet that is not PM4; 0 if there is none */
    bool has_header;
    uint64_t missing_dword_count;
};

void pm4k_umr_set_chip_from_block(struct pm4k_capture *capture, struct pm4k_text block)
{
    struct pm4k_pattern_match match;
    if (capture->gpu.chip || !pm4k_starts_with_pattern(block, "gfx%u%$", &match))
        return;
    /* The digits are a concatenated GC version: 930 is 9.3.0, and 10110 is 10.1.10. */
    unsigned version[3] = {};
    const char *at = match.start + 3;
    version[0] = get_digit_value(*at++);
    if (version[0] == 1 && at < block.end)
        version[0] = 10 + get_digit_value(*at++);
    version[1] = at < block.end ? get_digit_value(*at++) : 0;
    for (; at < block.end; at++)
        version[2] = version[2] * 10 + get_digit_value(*at);
    const struct pm4k_chip *chip = pm4k_chip_find_by_gc_version(version[0], version[1], version[2]);
    for (unsigned revision = 0; !chip && revision < 3; revision++)
        chip = pm4k_chip_find_by_gc_version(version[0], version[1], revision);
    /* umr's chip files name an entire family by its first version. */
    bool is_family = version[2] == 0 && (version[0] != 9 || version[1] == 0);
    if (chip && is_family)
        chip = pm4k_chip_get_generation(chip->generation);
    if (!chip && version[0] >= 6 && version[0] <= 9)
        chip = pm4k_chip_get_generation(PM4K_GFX6 + version[0] - 6);
    if (chip)
        pm4k_capture_set_chip(capture, chip);
}

static enum pm4k_status end_buffer(struct umr *umr, bool is_done)
{
    struct pm4k_buffer *buffer = umr->builder.buffer;
    if (!buffer)
        return PM4K_OK;
    uint64_t end = umr->declared_dword_count;
    /* Without a title, the buffer ends with its last packet. */
    if (!end && umr->has_header)
        end = umr->header_index + pm4k_header_get_dword_count(buffer->words[umr->header_index]);
    /* For SDMA, the title does not count the headers. */
    if (umr->packet_end)
        end = umr->packet_end;
    if (is_done && buffer->dwords < end && pm4k_engine_is_decoded(buffer->engine))
        PM4K_TRY(pm4k_builder_append_unknown(&umr->builder, end - buffer->dwords));
    if (!buffer->engine && !umr->declared_dword_count && !umr->has_header &&
        !pm4k_buffer_probe_pm4(buffer))
        pm4k_buffer_mark_not_pm4(buffer);
    buffer->has_open_end = !is_done;
    for (uint64_t i = 0;
         buffer->unknown && pm4k_engine_is_decoded(buffer->engine) && i <= buffer->dwords / 64; i++)
        umr->missing_dword_count += pm4k_count_ones(buffer->unknown[i]);
    pm4k_builder_end_buffer(&umr->builder);
    if (is_done || buffer->dwords >= umr->declared_dword_count)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(umr->builder.parser, false,
                                      "buffer %u is truncated after %" PRIu64 " of its %" PRIu64
                                      " dwords",
                                      buffer->index, buffer->dwords, umr->declared_dword_count);
}

static enum pm4k_status begin_buffer(struct umr *umr, uint64_t vmid, uint64_t base, bool is_called)
{
    PM4K_TRY(end_buffer(umr, false));
    /* umr prints a ring as an IB in VMID 0 at a small offset, and a file as an IB at 0. */
    bool has_address = is_called || vmid != 0 || base >= PM4K_MAX_IB_DWORDS;
    enum pm4k_buffer_kind kind = vmid != 0              ? PM4K_BUFFER_IB
                                 : has_address || !base ? PM4K_BUFFER_STREAM
                                                        : PM4K_BUFFER_RING;
    PM4K_TRY(pm4k_builder_begin_buffer(&umr->builder, kind, nullptr));
    if (has_address) {
        pm4k_buffer_set_address(umr->builder.buffer, base);
        umr->builder.buffer->has_vmid = vmid != 0;
        umr->builder.buffer->vmid = (uint8_t)vmid;
    }
    *umr = (struct umr){.builder = umr->builder,
                        .vmid = vmid,
                        .base = base,
                        .missing_dword_count = umr->missing_dword_count};
    return PM4K_OK;
}

static enum pm4k_status parse_title(struct umr *umr, struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    const uint64_t *numbers = match.numbers;
    if (!pm4k_search_pattern(&line, "at %n@%x from %n@%x of %u words (type %u", &match))
        return PM4K_OK;
    bool has_hex_vmid = pm4k_starts_with_pattern((struct pm4k_text){match.start, line.at}, "at 0x",
                                                 &(struct pm4k_pattern_match){});
    PM4K_TRY(begin_buffer(umr, numbers[0], numbers[1], numbers[3] != 0));
    struct pm4k_buffer *buffer = umr->builder.buffer;
    umr->declared_dword_count = numbers[4] < PM4K_MAX_IB_DWORDS ? numbers[4] : PM4K_MAX_IB_DWORDS;
    if (numbers[5] != STREAM_TYPE_PM4)
        pm4k_buffer_mark_not_pm4(buffer);
    /* Versions that print the VMID in decimal report a ring's write pointer as its base. */
    if (buffer->kind == PM4K_BUFFER_RING && has_hex_vmid)
        buffer->first_offset = numbers[1] / 4;
    return PM4K_OK;
}

/* Derives the omitted register offset of a SET packet from "|---> gfx900.mmGRBM_GFX_INDEX=0x...".
 */
static enum pm4k_status rebuild_offset(struct umr *umr, uint64_t index, struct pm4k_text text)
{
    struct pm4k_capture *capture = umr->builder.parser->capture;
    const struct pm4k_buffer *buffer = umr->builder.buffer;
    struct pm4k_pattern_match match;
    bool is_needed = umr->has_header && index >= umr->header_index + 2 &&
                     !pm4k_buffer_is_dword_known(buffer, umr->header_index + 1);
    if (!capture->gpu.chip && pm4k_starts_with_pattern(text, "|---> %w=[%w.", &match))
        pm4k_umr_set_chip_from_block(capture, match.tokens[1]);
    if ((!is_needed && capture->gpu.chip) || !pm4k_consume_pattern(&text, "|---> %w.", &match))
        return PM4K_OK;
    pm4k_umr_set_chip_from_block(capture, match.tokens[0]);
    if (!is_needed || !capture->gpu.chip ||
        (!pm4k_starts_with_pattern(text, "mm%w=", &match) &&
         !pm4k_starts_with_pattern(text, "reg%w=", &match)))
        return PM4K_OK;
    char name[PM4K_MAX_NAME];
    pm4k_copy_text(name, match.tokens[0]);
    uint32_t header = buffer->words[umr->header_index];
    const struct pm4k_opcode *op = &pm4k_opcode_get_table(
        capture->gpu.chip, PM4K_ENGINE_UNKNOWN)[pm4k_header_get_opcode(header)];
    const struct pm4k_register *reg = pm4k_register_find(capture->gpu.chip, name);
    if (!reg || op->write_encoding != PM4K_WRITES_RUN ||
        index >= umr->header_index + pm4k_header_get_dword_count(header))
        return PM4K_OK;
    uint64_t offset = (uint64_t)reg->address - op->register_base - (index - umr->header_index - 2);
    return offset > UINT16_MAX
               ? PM4K_OK
               : pm4k_builder_set_dword(&umr->builder, umr->header_index + 1, (uint32_t)offset);
}

/* The type in the title is the same for PM4 and video decode, and for all other engines. */
static void set_engine_from_packet(struct pm4k_buffer *buffer, struct pm4k_text text)
{
    static const struct {
        char pattern[24];
        enum pm4k_engine engine;
    } names[] = {
        {"opcode %x [mmuvd_%w", PM4K_ENGINE_VIDEO}, {"opcode %x [reguvd_%w", PM4K_ENGINE_VIDEO},
        {"opcode %x [mes_%w", PM4K_ENGINE_MES},     {"opcode %x [hsa_%w", PM4K_ENGINE_AQL},
        {"opcode %x [vpe", PM4K_ENGINE_VPE},        {"opcode %x/%x", PM4K_ENGINE_SDMA}};
    struct pm4k_pattern_match match;
    const bool may_be_other =
        !pm4k_engine_uses_pm4(buffer->engine) || !pm4k_is_plausible_header(buffer->words[0]);
    for (size_t i = 0; may_be_other && i < PM4K_COUNT(names); i++) {
        if (pm4k_starts_with_pattern(text, names[i].pattern, &match)) {
            buffer->engine = names[i].engine;
            buffer->engine_inferred = false;
            return;
        }
    }
}

/* umr prints the 16-bit members of an AQL packet separately. */
static enum pm4k_status set_half_dword(struct umr *umr, uint64_t index, bool is_high,
                                       uint32_t value)
{
    const struct pm4k_buffer *buffer = umr->builder.buffer;
    const uint32_t word = index < buffer->dwords ? buffer->words[index] : 0;
    return pm4k_builder_set_dword(&umr->builder, index,
                                  is_high ? (word & UINT16_MAX) | value << 16
                                          : (word & ~(uint32_t)UINT16_MAX) | value);
}

static enum pm4k_status parse_data_line(struct umr *umr, const uint64_t *location,
                                        struct pm4k_text text)
{
    struct pm4k_pattern_match match;
    uint64_t value;
    uint64_t index = location[2] / 4;
    size_t digit_count = consume_hex_digits(&text, &value);
    if ((digit_count != 4 && digit_count != 8 && digit_count != 16) || text.at == text.end ||
        *text.at++ != ']')
        return PM4K_OK;
    struct pm4k_buffer *buffer = umr->builder.buffer;
    if (!buffer || location[0] != umr->vmid || location[1] != umr->base) {
        PM4K_TRY(begin_buffer(umr, location[0], location[1], false));
        buffer = umr->builder.buffer;
        buffer->has_open_start = true;
        buffer->first_offset = index;
    }
    index -= umr->declared_dword_count ? 0 : buffer->first_offset;
    if (index >= (umr->declared_dword_count ? umr->declared_dword_count + PM4K_MAX_PACKET_DWORDS
                                            : PM4K_MAX_IB_DWORDS))
        return pm4k_parser_add_diagnostic(
            umr->builder.parser, true, "offset 0x%" PRIx64 " is outside its buffer", location[2]);
    if (digit_count == 4)
        return set_half_dword(umr, index, location[2] % 4 / 2, (uint32_t)value);
    const bool is_header = pm4k_starts_with_pattern(text, "opcode", &match);
    /* umr lists the fields of a header at the header's offset, with the value 0. */
    if (!is_header && index == umr->header_index && umr->packet_end)
        return PM4K_OK;
    PM4K_TRY(pm4k_builder_set_dword(&umr->builder, index, (uint32_t)value));
    if (digit_count == 16)
        return pm4k_builder_set_dword(&umr->builder, index + 1, (uint32_t)(value >> 32));
    if (!is_header)
        return rebuild_offset(umr, index, text);
    umr->header_index = index;
    set_engine_from_packet(buffer, text);
    umr->has_header =
        pm4k_engine_uses_pm4(buffer->engine) && pm4k_is_plausible_header((uint32_t)value);
    if (!pm4k_engine_uses_pm4(buffer->engine) && pm4k_contains_pattern(text, "(%u words", &match))
        umr->packet_end =
            index + pm4k_min(match.numbers[0], PM4K_MAX_PACKET_DWORDS) /
                        (buffer->engine == PM4K_ENGINE_AQL ? 2 : 1); /* its words have 16 bits */
    return PM4K_OK;
}

static enum pm4k_status parse_line(void *context, struct pm4k_text line)
{
    struct umr *umr = context;
    struct pm4k_pattern_match match;
    if (pm4k_consume_pattern(&line, "[%n@%x + %x] [ 0x", &match))
        return parse_data_line(umr, match.numbers, line);
    if (pm4k_consume_pattern(&line, "decoding ib", &match))
        return parse_title(umr, line);
    if (pm4k_consume_pattern(&line, "decoding vcn message at %n@%x", &match)) {
        PM4K_TRY(begin_buffer(umr, match.numbers[0], match.numbers[1], true));
        umr->builder.buffer->engine = PM4K_ENGINE_VIDEO;
        return PM4K_OK;
    }
    return pm4k_starts_with_pattern(line, "done decoding", &match) ? end_buffer(umr, true)
                                                                   : PM4K_OK;
}

enum pm4k_status pm4k_read_umr(struct pm4k_capture_parser *parser)
{
    struct umr umr = {.builder.parser = parser};
    PM4K_TRY(pm4k_parser_read_lines(parser, parse_line, &umr));
    PM4K_TRY(end_buffer(&umr, false));
    if (umr.missing_dword_count == 0)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(
        parser, false, "umr omitted %" PRIu64 " of the dwords; they are shown as unknown",
        umr.missing_dword_count);
}

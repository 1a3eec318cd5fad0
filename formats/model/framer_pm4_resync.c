/* Distinguishes PM4 packets from corrupt data. One random dword in 1300 is a valid header of a long
 * packet, which would hide valid packets, so each decision also checks the following headers. */
#include "formats/base/bits.h"
#include "framer_pm4.h"

#include <string.h>

constexpr unsigned MAX_RECORD_BYTES = 4 * PM4K_MAX_PACKET_DWORDS;
constexpr unsigned SHORT_DWORDS =
    30; /* length masks are exact up to here, so false matches are rare */
constexpr unsigned MIN_VALID_RUN = 3; /* consecutive known packets */
constexpr unsigned MIN_UNKNOWN_RUN = 16;

/* Offsets into a view are in bytes from the framer's position. */
struct view {
    const struct framer *framer;
    size_t size; /* bytes to the end of the buffer, or at least the lookahead */
    size_t step; /* 1 if packets may be misaligned, otherwise 4 */
};

static bool is_captured(const struct view *view, size_t offset)
{
    return framer_is_captured(view->framer, offset);
}

static uint32_t read_dword(const struct view *view, size_t offset)
{
    return offset + 4 <= view->size ? *(const pm4k_dword *)(view->framer->cursor + offset) : 0;
}

/* Returns the size of the known, complete packet at `offset`, or 0. */
static size_t get_valid_packet_size(const struct view *view, size_t offset)
{
    size_t byte_count =
        4 * (size_t)get_valid_dword_count(view->framer->table, read_dword(view, offset));
    return byte_count && offset + byte_count <= view->size && is_captured(view, offset) ? byte_count
                                                                                        : 0;
}

static bool is_run_start(const struct view *view, size_t offset)
{
    size_t start = offset;
    for (unsigned count = 1; count <= MIN_VALID_RUN; count++) {
        size_t byte_count = get_valid_packet_size(view, offset);
        offset += byte_count;
        if (!byte_count)
            return false;
        if (offset == view->size || (count > 1 && offset - start > MAX_RECORD_BYTES))
            break;
    }
    return true;
}

/* 0x80000000 is a common operand, and is padding only on gfx6. */
static bool is_probably_operand(const struct view *view, size_t offset)
{
    const struct pm4k_chip *chip = view->framer->table->chip;
    return read_dword(view, offset) == PM4K_TYPE2_NOP && chip &&
           !pm4k_chip_has_capability(chip, PM4K_CAP_TYPE2_PADDING);
}

static bool is_packet_start(const struct view *view, size_t offset)
{
    size_t byte_count = get_valid_packet_size(view, offset);
    if (!byte_count || is_probably_operand(view, offset))
        return false;
    bool is_distinctive =
        byte_count <= 4 * SHORT_DWORDS && read_dword(view, offset) != PM4K_TYPE2_NOP;
    return (is_distinctive && offset % 4 == 0) || is_run_start(view, offset);
}

/* Tests 8 consecutive byte offsets for a possible header: bit 7 of its last byte is set, and bits
 * 7:3 of its first byte are clear. Bit 7 of byte n of the result represents offset n. */
static uint64_t find_header_candidates(const uint8_t *byte_count)
{
    const uint64_t low_bits = UINT64_C(0x0101010101010101);
    uint64_t first;
    uint64_t last;
    memcpy(&first, byte_count, sizeof first);
    memcpy(&last, byte_count + 3, sizeof last);
    return last & ~((first >> 3 & 0x1F * low_bits) + 0x7F * low_bits) & 0x80 * low_bits;
}

/* Returns the first nonzero offset at which a packet starts, or `limit`. */
static size_t find_next_packet(const struct view *view, size_t limit)
{
    const uint64_t steps = view->step == 1 ? UINT64_MAX : UINT64_C(0x000000FF000000FF);
    size_t offset = view->step;
    for (; offset + 8 <= limit && offset + 11 <= view->size; offset += 8)
        for (uint64_t candidates = find_header_candidates(view->framer->cursor + offset) & steps;
             candidates; candidates &= candidates - 1)
            if (is_packet_start(view, offset + pm4k_count_trailing_zeros(candidates) / 8))
                return offset + pm4k_count_trailing_zeros(candidates) / 8;
    for (; offset < limit; offset += view->step)
        if (is_packet_start(view, offset))
            return offset;
    return limit;
}

/* For a packet that no valid header follows: returns the offset inside it from which valid packets
 * continue past its declared end, which shows that it was truncated. Otherwise returns 0. */
static size_t find_truncation_offset(const struct view *view, size_t declared_size)
{
    for (size_t start = view->step; start < declared_size; start += view->step) {
        if (!(read_dword(view, start) >> 31) || is_probably_operand(view, start))
            continue;
        size_t offset = start;
        size_t last = start;
        for (size_t byte_count;
             offset < declared_size && (byte_count = get_valid_packet_size(view, offset));
             offset += byte_count)
            last = offset;
        if (offset > declared_size && is_run_start(view, last))
            return start;
        start = last;
    }
    return 0;
}

/* Returns the size of a well-formed packet that the tables need not know, or 0. */
static size_t get_unknown_packet_size(const struct view *view, size_t offset)
{
    uint32_t header = read_dword(view, offset);
    const struct pm4k_chip *chip = view->framer->table->chip;
    if (header == PM4K_TYPE2_NOP)
        return 4;
    bool is_type0 = header >> 30 == 0 && (header & 0xFFFF) && chip &&
                    pm4k_register_find_by_address(chip, header & 0xFFFF);
    return is_type0 || header >> 30 == 3 ? 4 * (size_t)pm4k_header_get_dword_count(header) : 0;
}

/* Returns the end of a run of unknown packets if it exactly fills the range before `next`, or 0. */
static size_t find_unknown_run_end(const struct view *view, size_t next)
{
    size_t offset = 0;
    unsigned count = 0;
    for (size_t byte_count; offset < next && (byte_count = get_unknown_packet_size(view, offset));
         offset += byte_count)
        count++;
    bool is_long_run = next == MAX_RECORD_BYTES && count >= MIN_UNKNOWN_RUN;
    bool is_before_tail = offset && next == view->size && next - offset < 4;
    return offset == next || is_before_tail ||
                   (is_long_run && offset > next && offset <= view->size)
               ? offset
               : 0;
}

static size_t count_zero_bytes(const struct view *view, size_t limit)
{
    size_t offset = 0;
    while (offset + 4 <= limit && read_dword(view, offset) == 0)
        offset += 4;
    return offset;
}

static bool has_missing_dwords(const struct view *view, size_t limit)
{
    for (size_t offset = 0; view->framer->buffer->unknown && offset < limit; offset += 4)
        if (!is_captured(view, offset))
            return true;
    return false;
}

static struct classification classify_error(const struct view *view, size_t next)
{
    const struct framer *framer = view->framer;
    bool is_ring = framer->buffer->kind == PM4K_BUFFER_RING;
    uint32_t header = read_dword(view, 0);
    size_t declared_size = 4 * (size_t)pm4k_header_get_dword_count(header);
    bool has_known_opcode = header >> 30 == 3 && !(header & PM4K_HEADER_RESERVED) &&
                            framer->table->lengths[header >> 8 & 0xFF];
    if (next < 4)
        return (struct classification){next, PM4K_DECODE_UNALIGNED_BYTES};
    if (!is_captured(view, 0))
        return (struct classification){next, PM4K_GAP_NOT_CAPTURED};
    if (next - count_zero_bytes(view, next) < 4)
        return (struct classification){next, is_ring ? PM4K_GAP_UNUSED : PM4K_DECODE_ZEROS};
    if (framer->open_start)
        return (struct classification){next, is_ring && !framer->open_end ? PM4K_GAP_OVERWRITTEN
                                                                          : PM4K_GAP_NOT_CAPTURED};
    if (has_known_opcode && declared_size <= next && declared_size <= 4 * SHORT_DWORDS)
        return (struct classification){declared_size, PM4K_CAUSE_NONE};
    if (header >> 30 == 3 && declared_size > next &&
        ((framer->open_end && declared_size > view->size) || has_missing_dwords(view, next)))
        return (struct classification){next, PM4K_GAP_NOT_CAPTURED};
    return (struct classification){next, has_known_opcode && declared_size > next
                                             ? PM4K_DECODE_TRUNCATED
                                             : PM4K_DECODE_INVALID_HEADER};
}

struct classification pm4k_pm4_classify(struct framer *framer)
{
    const struct pm4k_buffer *buffer = framer->buffer;
    bool is_raw_stream =
        buffer->kind == PM4K_BUFFER_STREAM && !buffer->unknown && !buffer->has_address;
    const struct view view = {framer, (size_t)(framer->end - framer->cursor),
                              is_raw_stream ? 1 : 4};

    size_t byte_count = get_valid_packet_size(&view, 0);
    if (byte_count && (!framer->open_start || is_packet_start(&view, 0))) {
        bool is_followed = view.size - byte_count < 4 ||
                           get_valid_dword_count(framer->table, read_dword(&view, byte_count)) ||
                           !is_captured(&view, byte_count);
        size_t truncation_offset = is_followed ? 0 : find_truncation_offset(&view, byte_count);
        if (!truncation_offset)
            return (struct classification){byte_count, PM4K_CAUSE_NONE};
        return (struct classification){truncation_offset, truncation_offset < 4
                                                              ? PM4K_DECODE_UNALIGNED_BYTES
                                                              : PM4K_DECODE_TRUNCATED};
    }
    if (framer->position >= framer->trusted_end) {
        size_t next =
            find_next_packet(&view, view.size < MAX_RECORD_BYTES ? view.size : MAX_RECORD_BYTES);
        size_t trusted_size = is_captured(&view, 0) ? find_unknown_run_end(&view, next) : 0;
        if (!trusted_size)
            return classify_error(&view, next);
        framer->trusted_end = framer->position + trusted_size;
    }
    /* A truncated packet inside the trusted run may have moved the cursor off a packet boundary. */
    byte_count = get_unknown_packet_size(&view, 0);
    if (byte_count && byte_count <= view.size)
        return (struct classification){byte_count, PM4K_CAUSE_NONE};
    framer->trusted_end = 0;
    return pm4k_pm4_classify(framer);
}

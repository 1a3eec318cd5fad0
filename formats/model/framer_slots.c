/* The framer for packet sets whose packets all have one size, such as MES and AQL. An invalid
 * header affects only its own slot, so there is no resynchronization. */
#include "framer_slots.h"
#include "formats/base/bits.h"
#include "framer_table.h"

uint32_t pm4k_get_slot_size(const struct pm4k_opcode *ops)
{
    uint32_t dword_count = 0;
    for (size_t code = PM4K_FIRST_TABLE_CODE; code < PM4K_OPCODE_COUNT; code++) {
        const struct pm4k_length_rule *length = &ops[code].length;
        if (!ops[code].name_length)
            continue;
        if (length->width || (dword_count && length->base != dword_count))
            return 0;
        dword_count = length->base;
    }
    return dword_count;
}

static bool is_all_zero(const pm4k_dword *words, size_t dword_count)
{
    uint32_t bits = 0;
    for (size_t i = 0; i < dword_count; i++)
        bits |= words[i];
    return !bits;
}

/* Sets `*code` for a packet. */
static struct classification classify_slot(struct framer *framer, unsigned *code)
{
    const size_t slot_size = framer->table->slot_dword_count;
    const size_t size = (size_t)(framer->end - framer->cursor);
    const pm4k_dword *words = (const pm4k_dword *)framer->cursor;
    /* The offsets of a ring or an excerpt count from the start of the queue. */
    const size_t phase = framer->open_start ? framer->position / 4 % slot_size : 0;
    const size_t dword_count = pm4k_min(slot_size - phase, size / 4);
    framer->open_start = false;
    if (!dword_count)
        return (struct classification){size, PM4K_DECODE_UNALIGNED_BYTES};
    if (phase || !framer_is_captured(framer, 0) || (dword_count < slot_size && framer->open_end))
        return (struct classification){4 * dword_count, PM4K_GAP_NOT_CAPTURED};
    const struct pm4k_opcode *op = framer->record_op;
    if (!op && is_all_zero(words, dword_count)) {
        const size_t limit = pm4k_min(size / 4, PM4K_MAX_PACKET_DWORDS);
        size_t end = dword_count;
        while (!framer->buffer->unknown && end + slot_size <= limit &&
               is_all_zero(words + end, slot_size))
            end += slot_size;
        return (struct classification){4 * end, framer->buffer->kind == PM4K_BUFFER_RING
                                                    ? PM4K_GAP_UNUSED
                                                    : PM4K_DECODE_ZEROS};
    }
    if (!op && !pm4k_table_framer.measure(framer->table->ops, words, dword_count, &op))
        return (struct classification){4 * dword_count, PM4K_DECODE_INVALID_HEADER};
    if (dword_count < slot_size)
        return (struct classification){4 * dword_count, PM4K_DECODE_TRUNCATED};
    *code = op->code;
    return (struct classification){4 * dword_count, PM4K_CAUSE_NONE};
}

size_t pm4k_read_slots(struct framer *framer, struct walk_state *state, struct pm4k_packet *packets,
                       size_t capacity)
{
    size_t count = 0;
    while (count < capacity && framer->cursor < framer->end && !framer_needs_more(framer) &&
           !(count && packets[count - 1].op->flags & PM4K_OP_CALL)) {
        unsigned code = PM4K_NO_OPCODE;
        const struct classification classification = classify_slot(framer, &code);
        framer_emit(framer, state, classification, code, &packets[count++]);
    }
    return count;
}

const struct pm4k_opcode *pm4k_find_headerless_row(const struct pm4k_opcode *ops)
{
    for (size_t code = PM4K_FIRST_TABLE_CODE; code < PM4K_OPCODE_COUNT; code++)
        if (ops[code].name_length && !ops[code].header_mask)
            return &ops[code];
    return nullptr;
}

/* Headers below 0x100 are no evidence, because they are also the most common ones of SDMA. */
uint64_t pm4k_count_slot_packets(const struct pm4k_opcode *ops, const pm4k_dword *words,
                                 size_t dword_count)
{
    constexpr uint64_t ENOUGH_SLOTS = 64;
    const uint32_t slot_size = pm4k_get_slot_size(ops);
    uint64_t valid_count = 0;
    uint64_t invalid_count = 0;
    for (size_t i = 0;
         slot_size && i + slot_size <= dword_count && valid_count + invalid_count < ENOUGH_SLOTS;
         i += slot_size) {
        const struct pm4k_opcode *op;
        if (!pm4k_table_framer.measure(ops, words + i, slot_size, &op))
            invalid_count += !is_all_zero(words + i, slot_size);
        else if (op->flags & PM4K_OP_PADDING)
            continue;
        else if (pm4k_is_plausible_packet(op, words + i, slot_size))
            valid_count += words[i] > UINT8_MAX;
        else
            invalid_count++;
    }
    return valid_count > invalid_count ? valid_count : 0;
}

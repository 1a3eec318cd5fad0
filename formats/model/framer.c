/* Selects the framer of a packet set, and frames the streams that are not decoded. */
#include "framer.h"
#include "formats/base/bits.h"
#include "framer_pm4.h"
#include "framer_slots.h"

static size_t read_opaque(struct framer *framer, struct walk_state *state,
                          struct pm4k_packet *packets, size_t capacity)
{
    size_t count = 0;
    while (count < capacity && framer->cursor < framer->end && !framer_needs_more(framer)) {
        const size_t size = pm4k_min((size_t)(framer->end - framer->cursor), 4);
        const enum pm4k_cause cause = size < 4                        ? PM4K_DECODE_UNALIGNED_BYTES
                                      : framer_is_captured(framer, 0) ? PM4K_CAUSE_NONE
                                                                      : PM4K_GAP_NOT_CAPTURED;
        framer_emit(framer, state, (struct classification){size, cause},
                    cause ? PM4K_NO_OPCODE : PM4K_DWORD, &packets[count++]);
    }
    return count;
}

static uint32_t measure_opaque(const struct pm4k_opcode *ops, const pm4k_dword *, size_t,
                               const struct pm4k_opcode **op)
{
    *op = &ops[PM4K_DWORD];
    return 1;
}

static const struct framer_operations opaque_framer = {read_opaque, measure_opaque};

static const struct framer_operations *const framers[] = {[PM4K_FRAMER_PM4] = &pm4k_pm4_framer,
                                                          [PM4K_FRAMER_TABLE] = &pm4k_table_framer,
                                                          [PM4K_FRAMER_OPAQUE] = &opaque_framer};

void pm4k_framing_table_init(struct framing_table *table, const struct pm4k_gpu *gpu)
{
    /* gfx11 has every register write encoding, which is all that inference needs from `ops`. */
    struct pm4k_gpu reference = *gpu;
    if (!gpu->chip)
        reference.chip = pm4k_chip_get_generation(PM4K_GFX11);
    *table = (struct framing_table){.chip = gpu->chip, .ops = pm4k_gpu_get_opcodes(&reference)};
    if (table->ops->framer == PM4K_FRAMER_PM4)
        pm4k_pm4_table_init(table);
    else
        table->slot_dword_count = pm4k_get_slot_size(table->ops);
}

void pm4k_framer_init(struct framer *framer, const struct framing_table *table,
                      const struct pm4k_buffer *buffer, uint64_t first, uint64_t dword_count)
{
    static const uint32_t empty_buffer[1];
    bool to_end = first + dword_count == buffer->dwords;
    const uint8_t *start = (const uint8_t *)(buffer->words ? buffer->words + first : empty_buffer);
    *framer =
        (struct framer){.table = table,
                        .buffer = buffer,
                        .cursor = start,
                        .end = start + 4 * dword_count + (to_end ? buffer->trailing_bytes : 0),
                        .position = 4 * (buffer->first_offset + first),
                        .open_start = buffer->has_open_start && first == 0,
                        .open_end = buffer->has_open_end && to_end,
                        .xcc_mask = PM4K_ALL_XCC,
                        .outer_xcc_mask = PM4K_ALL_XCC};
}

size_t pm4k_framer_read(struct framer *framer, struct walk_state *state,
                        struct pm4k_packet *packets, size_t capacity)
{
    if (framer->table->slot_dword_count)
        return pm4k_read_slots(framer, state, packets, capacity);
    return framers[framer->table->ops->framer]->read(framer, state, packets, capacity);
}

uint32_t pm4k_packet_measure(const struct pm4k_packet *record, const struct pm4k_opcode **op)
{
    *op = record->op;
    if (!record->dword_count || record->op->code == PM4K_DWORD ||
        (record->op->name_length && !record->op->header_mask))
        return record->dword_count;
    const struct pm4k_opcode *table = record->op - record->op->code;
    return framers[table->framer]->measure(table, record->words, record->dword_count, op);
}

bool pm4k_is_packet_start(const struct pm4k_opcode *op, const pm4k_dword *words, size_t dword_count)
{
    const struct pm4k_opcode *table = op - op->code;
    return dword_count && framers[table->framer]->measure(table, words, dword_count, &op) &&
           op->name_length && op->code != PM4K_TYPE0 && op->code != PM4K_TYPE2;
}

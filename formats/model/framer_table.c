/* The framer for packet sets whose opcode rows describe both header and length, such as SDMA.
 * These headers have no redundancy: 0 is a NOP and most small numbers are opcodes.
 * Resynchronization therefore also checks the fields of a candidate packet, and the packets after
 * it. */
#include "framer_table.h"
#include "formats/base/bits.h"
#include "formats/tables/fields.h"
#include "framer.h"

constexpr unsigned MIN_RUN_PACKETS = 2;    /* plausible packets, other than padding */
constexpr unsigned MAX_RUN_PACKETS = 1024; /* including padding */
constexpr unsigned MAX_FIELD_DWORDS = 64;  /* the limit of gen_opcodes.py */

/* The unread dwords of the framer. Indices are relative to `words`. */
struct view {
    const struct framer *framer;
    const pm4k_dword *words;
    size_t dword_count;
};

static inline uint32_t measure_packet(const struct pm4k_opcode *ops, const pm4k_dword *words,
                                      size_t available, const struct pm4k_opcode **op)
{
    const uint32_t header = words[0];
    for (const struct pm4k_opcode *row = ops + PM4K_FIRST_TABLE_CODE; row < ops + PM4K_OPCODE_COUNT;
         row++) {
        if ((header & row->header_mask) == row->header_value) {
            *op = row;
            return row->length.word < available ? pm4k_opcode_compute_length(row, words)
                                                : row->length.base;
        }
    }
    *op = &ops[PM4K_NO_OPCODE];
    return 0;
}

static bool is_canonical_address(uint64_t address)
{
    return address >> 48 == 0 || address >> 48 == UINT16_MAX;
}

bool pm4k_is_plausible_packet(const struct pm4k_opcode *op, const pm4k_dword *words,
                              uint32_t dword_count)
{
    uint32_t defined_bits[MAX_FIELD_DWORDS] = {op->header_mask};
    const struct pm4k_packet_field *field = pm4k_opcode_get_fields(op);
    for (const struct pm4k_packet_field *end = field + op->field_count; field < end; field++) {
        if (!pm4k_packet_field_is_active(field, words, dword_count))
            continue;
        if (field->field.kind == PM4K_FIELD_ADDRESS &&
            !is_canonical_address(pm4k_packet_field_get_value(field, words)))
            return false;
        defined_bits[field->word] |= pm4k_packet_field_get_mask(field);
        defined_bits[field->high_word] |= pm4k_packet_field_get_high_mask(field);
    }
    for (uint32_t i = 0; i < dword_count && i < MAX_FIELD_DWORDS; i++)
        if (defined_bits[i] && words[i] & ~defined_bits[i])
            return false;
    return true;
}

/* Returns 0 for an invalid header, and if the header or the length field was not captured. */
static uint32_t measure_at(const struct view *view, size_t index, const struct pm4k_opcode **op)
{
    const size_t available = view->dword_count - index;
    const uint32_t length =
        measure_packet(view->framer->table->ops, view->words + index, available, op);
    return length && framer_is_captured(view->framer, 4 * index) &&
                   ((*op)->length.word >= available ||
                    framer_is_captured(view->framer, 4 * (index + (*op)->length.word)))
               ? length
               : 0;
}

/* An aligned address also parses as a long NOP. Padding, unlike that, is filled with zeros. */
static inline bool is_padding_with_data(const struct pm4k_opcode *op, const pm4k_dword *words,
                                        size_t dword_count)
{
    uint32_t bits = 0;
    for (size_t i = 1; op->flags & PM4K_OP_PADDING && i < dword_count && i < 8; i++)
        bits |= words[i];
    return bits;
}

static bool is_run_start(const struct view *view, size_t start)
{
    unsigned plausible_count = 0;
    size_t index = start;
    for (unsigned count = 0; count < MAX_RUN_PACKETS && plausible_count < MIN_RUN_PACKETS &&
                             index < view->dword_count && index - start <= PM4K_MAX_PACKET_DWORDS;
         count++) {
        const struct pm4k_opcode *op;
        const uint32_t length = measure_at(view, index, &op);
        const uint32_t record_length = pm4k_min(length, PM4K_MAX_PACKET_DWORDS);
        if (!length || record_length > view->dword_count - index)
            return plausible_count &&
                   (length ? view->framer->open_end : !framer_is_captured(view->framer, 4 * index));
        if (op->flags & PM4K_OP_PADDING
                ? !plausible_count && is_padding_with_data(op, view->words + index, length)
                : !pm4k_is_plausible_packet(op, view->words + index, record_length))
            return false;
        plausible_count += !(op->flags & PM4K_OP_PADDING);
        index += length;
    }
    return true;
}

/* Returns the first nonzero index at which a run starts, or `limit`. Zeros cannot start the run,
 * because they are as likely to be operands. */
static size_t find_next_run(const struct view *view, size_t limit)
{
    size_t index = 1;
    while (index < limit && !(view->words[index] && is_run_start(view, index)))
        index++;
    return index;
}

/* Returns the index inside the first packet from which a run continues past its declared `length`,
 * which shows that the packet was truncated there. Otherwise returns 0. */
static size_t find_truncation(const struct view *view, size_t length)
{
    for (size_t start = 1; start < length; start++) {
        const struct pm4k_opcode *op;
        const uint32_t inner_length = measure_at(view, start, &op);
        if (start + inner_length > length && !(op->flags & PM4K_OP_PADDING) &&
            is_run_start(view, start))
            return start;
    }
    return 0;
}

/* Returns true if a packet that ends at `index` is followed by the end or by a likely header. */
static bool is_packet_boundary(const struct view *view, size_t index)
{
    if (index == view->dword_count || !framer_is_captured(view->framer, 4 * index))
        return true;
    const struct pm4k_opcode *op;
    const uint32_t length = measure_at(view, index, &op);
    return length && !is_padding_with_data(op, view->words + index,
                                           pm4k_min(length, view->dword_count - index));
}

/* Returns the size of the zeros at the start of a ring that has not wrapped yet, or 0. */
static size_t count_unused_dwords(const struct view *view, size_t limit)
{
    const struct framer *framer = view->framer;
    const uint32_t ring_size = framer->buffer->ring.size;
    if (!framer->open_start || framer->open_end || framer->position / 4 >= ring_size)
        return 0;
    limit = pm4k_min(limit, ring_size - framer->position / 4);
    for (size_t i = 0; i < limit; i++)
        if (view->words[i])
            return 0;
    return limit;
}

static enum pm4k_cause classify_error(const struct view *view, uint32_t length, size_t next)
{
    const struct framer *framer = view->framer;
    const bool is_ring = framer->buffer->kind == PM4K_BUFFER_RING;
    bool is_zero = true;
    bool is_captured = true;
    for (size_t i = 0; i < next; i++) {
        is_zero &= !view->words[i];
        is_captured &= framer_is_captured(framer, 4 * i);
    }
    if (!is_captured || (length && framer->open_end && next == view->dword_count))
        return PM4K_GAP_NOT_CAPTURED;
    if (is_zero)
        return is_ring ? PM4K_GAP_UNUSED : PM4K_DECODE_ZEROS;
    if (framer->open_start)
        return is_ring && !framer->open_end ? PM4K_GAP_OVERWRITTEN : PM4K_GAP_NOT_CAPTURED;
    return length > next ? PM4K_DECODE_TRUNCATED : PM4K_DECODE_INVALID_HEADER;
}

/* The slow path. Sets `*code` for a packet. */
static struct classification classify_record(struct framer *framer, unsigned *code)
{
    const size_t size = (size_t)(framer->end - framer->cursor);
    const struct view view = {framer, (const pm4k_dword *)framer->cursor, size / 4};
    const size_t limit = pm4k_min(view.dword_count, PM4K_MAX_PACKET_DWORDS);
    if (!view.dword_count)
        return (struct classification){size, PM4K_DECODE_UNALIGNED_BYTES};
    if (framer->payload_dword_count) {
        const bool is_truncated =
            --framer->payload_dword_count && view.dword_count == 1 && !framer->open_end;
        *code = PM4K_DWORD;
        return (struct classification){4, is_truncated ? PM4K_DECODE_TRUNCATED : PM4K_CAUSE_NONE};
    }
    const size_t unused_count = count_unused_dwords(&view, limit);
    if (unused_count)
        return (struct classification){4 * unused_count, PM4K_GAP_UNUSED};

    const struct pm4k_opcode *op;
    const uint32_t length = measure_at(&view, 0, &op);
    const bool is_long = length > limit && limit < view.dword_count;
    if (!length || (length > limit && !is_long) ||
        (framer->open_start && !is_run_start(&view, 0))) {
        const size_t next = find_next_run(&view, limit);
        return (struct classification){4 * next, classify_error(&view, length, next)};
    }
    const size_t truncation =
        is_long || is_packet_boundary(&view, length) ? 0 : find_truncation(&view, length);
    if (truncation)
        return (struct classification){4 * truncation, PM4K_DECODE_TRUNCATED};
    *code = op->code;
    framer->open_start = false;
    framer->payload_dword_count = is_long ? length - (uint32_t)limit : 0;
    return (struct classification){4 * (size_t)(length - framer->payload_dword_count),
                                   PM4K_CAUSE_NONE};
}

static inline bool ends_batch(const struct pm4k_packet *packet)
{
    return packet->op->flags & (PM4K_OP_CALL | PM4K_OP_SKIP);
}

/* Fast path: reads packets that are each followed by another likely header. */
static size_t read_valid_packets(struct framer *framer, struct walk_state *state,
                                 struct pm4k_packet *packets, size_t capacity)
{
    constexpr size_t LOOKAHEAD = 8; /* dwords that the next packet's checks read */
    const struct pm4k_opcode *ops = framer->table->ops;
    const pm4k_dword *words = (const pm4k_dword *)framer->cursor;
    const size_t available = (size_t)(framer->end - framer->cursor) / 4;
    const uint64_t first_offset = framer->position / 4;
    const struct pm4k_opcode *op = nullptr;
    uint32_t length = available ? measure_packet(ops, words, available, &op) : 0;
    size_t index = 0;
    size_t count = 0;
    while (length && length <= PM4K_MAX_PACKET_DWORDS && count < capacity &&
           index + length + LOOKAHEAD <= available) {
        struct pm4k_packet *record = &packets[count];
        *record = (struct pm4k_packet){.words = words + index,
                                       .op = op,
                                       .buffer = framer->buffer,
                                       .offset = first_offset + index,
                                       .draw_index = state->draw_count,
                                       .dword_count = length,
                                       .grbm_index = state->grbm_index,
                                       .xcc_mask = framer->outer_xcc_mask};
        const size_t next = index + length;
        length = measure_packet(ops, words + next, available - next, &op);
        if (!length || is_padding_with_data(op, words + next, length))
            break;
        count++;
        index = next;
        state->opcode_flags |= record->op->flags;
        state->draw_count += pm4k_packet_is_draw_or_dispatch(record);
        if (ends_batch(record))
            break;
    }
    framer->cursor += 4 * index;
    framer->position += 4 * index;
    return count;
}

static size_t read_records(struct framer *framer, struct walk_state *state,
                           struct pm4k_packet *packets, size_t capacity)
{
    size_t count = 0;
    while (count < capacity && framer->cursor < framer->end &&
           !(count && ends_batch(&packets[count - 1]))) {
        if (!framer->buffer->unknown && !framer->open_start && !framer->payload_dword_count) {
            const size_t valid_count =
                read_valid_packets(framer, state, packets + count, capacity - count);
            count += valid_count;
            if (valid_count)
                continue;
        }
        if (framer_needs_more(framer))
            break;
        unsigned code = PM4K_NO_OPCODE;
        const struct classification classification = classify_record(framer, &code);
        framer_emit(framer, state, classification, code, &packets[count++]);
    }
    return count;
}

const struct framer_operations pm4k_table_framer = {read_records, measure_packet};

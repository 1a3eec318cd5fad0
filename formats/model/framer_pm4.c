/* The PM4 framer. It also tracks the state that packets set for later records. */
#include "framer_pm4.h"

static void add_opcode_lengths(struct framing_table *table, const struct pm4k_opcode *ops)
{
    for (size_t code = 0; code < 256; code++)
        if (ops[code].name_length)
            table->lengths[code] |= ops[code].length_mask;
}

static bool can_write_register(const struct pm4k_opcode *op, uint32_t address)
{
    return op->write_encoding == PM4K_WRITES_WRITE_DATA ||
           op->write_encoding == PM4K_WRITES_COPY_DATA ||
           (op->write_encoding != PM4K_WRITES_NONE && op->register_base <= address &&
            address <= op->register_last);
}

void pm4k_pm4_table_init(struct framing_table *table)
{
    const struct pm4k_chip *chip = table->chip;
    add_opcode_lengths(table, table->ops);
    for (unsigned generation = 0; !chip && generation < PM4K_GENERATION_COUNT; generation++) {
        const struct pm4k_chip *generation_chip = pm4k_chip_get_generation(generation);
        add_opcode_lengths(table, pm4k_opcode_get_table(generation_chip, PM4K_ENGINE_GFX));
        add_opcode_lengths(table, pm4k_opcode_get_table(generation_chip, PM4K_ENGINE_COMPUTE));
    }
    table->lengths[PM4K_NOP] = UINT32_MAX;
    for (size_t code = 0; chip && code < 256; code++) {
        const struct pm4k_opcode *op = &table->ops[code];
        table->affects_walk_state[code] = op->flags & (PM4K_OP_CALL | PM4K_OP_SKIP) ||
                                          can_write_register(op, chip->grbm_gfx_index);
    }
}

static void track_grbm_index(const struct pm4k_packet *packet, uint32_t address, uint32_t *index)
{
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        uint32_t register_index = address - writes.address;
        if (writes.origin != PM4K_FROM_PACKET || register_index >= (writes.step ? writes.count : 1))
            continue;
        uint32_t word = writes.word + (writes.step ? register_index : writes.count - 1);
        if (pm4k_packet_is_dword_captured(packet, word))
            *index = packet->words[word];
    }
}

/* Applies the packet's effect on the records from `end_position` on. Returns true for a call or a
 * skip. */
static bool update_walk_state(struct framer *framer, struct walk_state *state,
                              const struct pm4k_packet *packet, uint64_t end_position)
{
    if (pm4k_packet_has_opcode(packet, PM4K_PRED_EXEC) && packet->dword_count == 2) {
        framer->xcc_mask = (uint8_t)(packet->words[1] >> 24);
        framer->xcc_mask_end = end_position + 4 * (uint64_t)pm4k_bits(packet->words[1], 0, 14);
    } else if (framer->table->chip) {
        track_grbm_index(packet, framer->table->chip->grbm_gfx_index, &state->grbm_index);
    }
    return packet->op->flags & (PM4K_OP_CALL | PM4K_OP_SKIP);
}

/* Fast rejection of the most common packet that could affect the walk state. */
static bool is_unrelated_register_write(const struct pm4k_packet *packet,
                                        const struct pm4k_chip *chip)
{
    return packet->op->write_encoding == PM4K_WRITES_RUN && packet->dword_count > 2 &&
           chip->grbm_gfx_index - packet->op->register_base - (packet->words[1] & 0xFFFF) >=
               packet->dword_count - 2;
}

static unsigned get_header_code(uint32_t header)
{
    static const uint16_t codes[] = {PM4K_TYPE0, PM4K_NO_OPCODE, PM4K_TYPE2};
    return header >> 30 == 3 ? header >> 8 & 0xFF : codes[header >> 30];
}

/* Reads one record of any kind. Returns true for a call or a skip. */
static bool read_record(struct framer *framer, struct walk_state *state, struct pm4k_packet *packet)
{
    const struct classification classification = pm4k_pm4_classify(framer);
    if (classification.cause != PM4K_CAUSE_NONE) {
        framer_emit(framer, state, classification, PM4K_NO_OPCODE, packet);
        return false;
    }
    const uint32_t header = *(const pm4k_dword *)framer->cursor;
    framer_emit(framer, state, classification, get_header_code(header), packet);
    packet->header_flags = header >> 30 == 3 ? (uint8_t)header : 0;
    framer->open_start = false;
    if (framer->table->chip && is_unrelated_register_write(packet, framer->table->chip))
        return false;
    return update_walk_state(framer, state, packet, framer->position);
}

/* Fast path: reads valid packets that are each followed by another valid header. Sets `*ends_batch`
 * after a call or a skip. */
static size_t read_valid_packets(struct framer *framer, struct walk_state *state,
                                 struct pm4k_packet *packets, size_t capacity, bool *ends_batch)
{
    const struct framing_table *table = framer->table;
    const pm4k_dword *words = (const pm4k_dword *)framer->cursor;
    const size_t available = (size_t)(framer->end - framer->cursor) / 4;
    const uint64_t first_offset = framer->position / 4;
    const uint64_t shift = framer->position % 4;
    const struct pm4k_buffer *buffer = framer->buffer;
    const uint8_t xcc_mask = framer->outer_xcc_mask;
    uint32_t grbm_index = state->grbm_index;
    uint32_t opcode_flags = 0;
    uint64_t draw_count = state->draw_count;
    size_t index = 0;
    size_t count = 0;
    uint32_t header = available ? words[0] : 0;
    uint32_t dword_count = get_valid_dword_count(table, header);
    while (dword_count && count < capacity && index + dword_count < available) {
        uint32_t next_header = words[index + dword_count];
        uint32_t next_dword_count = get_valid_dword_count(table, next_header);
        if (!next_dword_count)
            break;
        uint32_t code = header == PM4K_TYPE2_NOP ? PM4K_TYPE2 : header >> 8 & 0xFF;
        const struct pm4k_opcode *op = &table->ops[code];
        struct pm4k_packet *record = &packets[count++];
        /* A copy of a local record would stall on the stores to its members. */
        *record = (struct pm4k_packet){.words = words + index,
                                       .op = op,
                                       .buffer = buffer,
                                       .offset = first_offset + index,
                                       .draw_index = draw_count,
                                       .dword_count = dword_count,
                                       .grbm_index = grbm_index,
                                       .xcc_mask = xcc_mask,
                                       .header_flags = (uint8_t)header};
        opcode_flags |= op->flags;
        draw_count += !!(op->flags & (PM4K_OP_DRAW | PM4K_OP_DISPATCH));
        index += dword_count;
        header = next_header;
        dword_count = next_dword_count;
        if (table->affects_walk_state[code] && !is_unrelated_register_write(record, table->chip)) {
            *ends_batch =
                update_walk_state(framer, state, record, 4 * (first_offset + index) + shift);
            grbm_index = state->grbm_index;
            if (*ends_batch)
                break;
        }
    }
    state->draw_count = draw_count;
    state->opcode_flags |= opcode_flags;
    framer->cursor += 4 * index;
    framer->position += 4 * index;
    return count;
}

static size_t read_records(struct framer *framer, struct walk_state *state,
                           struct pm4k_packet *packets, size_t capacity)
{
    size_t count = 0;
    bool ends_batch = false;
    while (count < capacity && !ends_batch && framer->cursor < framer->end) {
        if (!framer->buffer->unknown && !framer->open_start &&
            framer->position >= framer->xcc_mask_end) {
            count +=
                read_valid_packets(framer, state, packets + count, capacity - count, &ends_batch);
            if (count == capacity || ends_batch)
                break;
        }
        if (framer_needs_more(framer))
            break;
        ends_batch = read_record(framer, state, &packets[count++]);
    }
    return count;
}

static uint32_t measure_packet(const struct pm4k_opcode *ops, const pm4k_dword *words, size_t,
                               const struct pm4k_opcode **op)
{
    const unsigned code = get_header_code(words[0]);
    *op = &ops[code];
    return code == PM4K_NO_OPCODE ? 0
           : code == PM4K_TYPE2   ? 1
                                  : pm4k_header_get_dword_count(words[0]);
}

const struct framer_operations pm4k_pm4_framer = {read_records, measure_packet};

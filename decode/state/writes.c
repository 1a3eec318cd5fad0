/* Applies register writes: selects their units, loads their values, and follows the mux ports. */
#include "decode/stream/walker.h"
#include "formats/base/bits.h"
#include "store.h"

/* Each SE has its own mux RAM and write pointer. The global mux RAM has one instance. */
[[gnu::noinline]] static void write_mux_port(struct pm4k_state *state, struct mux_port *port,
                                             struct pm4k_register_entry *entry)
{
    int se = port->ram == PM4K_SE_MUX_RAM ? pm4k_grbm_index_decode(entry->grbm_index).se : -1;
    uint32_t pointer = port->pointers[se < 0 ? 0 : se % MUX_POINTER_COUNT];
    if (entry->address == port->address_register) {
        pointer = pm4k_register_entry_is_known(entry) ? entry->value : PM4K_MUX_RAM_DWORDS;
    } else if (pointer < PM4K_MUX_RAM_DWORDS) {
        const uint32_t grbm_index = entry->grbm_index;
        entry->address = port->ram + pointer++;
        entry->grbm_index =
            se < 0 ? PM4K_INDEX_ALL : (PM4K_INDEX_ALL ^ PM4K_INDEX_ALL_SE) | (uint32_t)se << 16;
        put_entry(state, entry, UINT32_MAX);
        entry->address = port->data_register;
        entry->grbm_index = grbm_index;
    }
    for (int i = 0; i < MUX_POINTER_COUNT; i++)
        if (se < 0 || i == se % MUX_POINTER_COUNT)
            port->pointers[i] = pointer;
}

/* Modifies `entry` and restores it, as write_mux_port does: a copy costs a third of the time. */
static inline void write_register(struct pm4k_state *state, struct pm4k_register_entry *entry,
                                  uint32_t mask)
{
    if (entry->address >= PM4K_GLOBAL_MUX_RAM) {
        state->untracked_count++;
        return;
    }
    for (size_t i = 0; i < PM4K_COUNT(state->ports); i++)
        if (entry->address == state->ports[i].address_register ||
            entry->address == state->ports[i].data_register)
            write_mux_port(state, &state->ports[i], entry);
    const uint32_t grbm_index = entry->grbm_index;
    if (entry->address - SH_FIRST < SH_REGISTER_COUNT ||
        entry->address == state->capture->gpu.chip->grbm_gfx_index)
        entry->grbm_index = PM4K_INDEX_ALL;
    put_entry(state, entry, mask);
    entry->grbm_index = grbm_index;
}

static uint8_t get_opcode(const struct pm4k_packet *packet)
{
    return packet->op->code < PM4K_TYPE2 ? (uint8_t)packet->op->code : 0;
}

/* Clears the reserved bits of a GRBM_GFX_INDEX value, and the index fields that it broadcasts. */
static uint32_t normalize_index(uint32_t grbm_index)
{
    return grbm_index & (PM4K_INDEX_ALL | pm4k_index_get_select_mask(grbm_index));
}

static struct pm4k_register_entry make_entry(const struct pm4k_state *state,
                                             const struct pm4k_packet *packet)
{
    return (struct pm4k_register_entry){.offset = packet->offset,
                                        .serial = state->serial,
                                        .buffer = packet->buffer->index,
                                        .grbm_index = normalize_index(packet->grbm_index),
                                        .xcc_mask = packet->xcc_mask,
                                        .opcode = get_opcode(packet),
                                        .write_index = get_write_index(packet)};
}

struct pm4k_memory_view pm4k_state_get_memory(struct pm4k_state *state,
                                              const struct pm4k_packet *packet)
{
    if (!state->walker)
        return (struct pm4k_memory_view){
            state->own_memory, pm4k_buffer_get_memory_context(state->capture, packet->buffer)};
    pm4k_walker_commit(state->walker, packet);
    return pm4k_walker_get_memory(state->walker);
}

/* Applies a LOAD_*_REG_INDEX whose offsets and values are in memory. Returns false if a pair is
 * not captured. */
[[gnu::noinline]] static bool load_pairs(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    uint64_t memory = (uint64_t)packet->words[2] << 32 | packet->words[1];
    uint64_t pair_count = pm4k_bits(packet->words[4], 0, 14);
    if (pm4k_bits(packet->words[1], 0, 2)) /* the address is relative */
        return false;
    const struct pm4k_memory_view view = pm4k_state_get_memory(state, packet);
    struct pm4k_register_entry entry = make_entry(state, packet);
    entry.known_mask = UINT32_MAX;
    entry.origin = PM4K_ORIGIN_LOAD;
    for (uint64_t i = 0; i < pair_count && consume_load_budget(state, 1); i++) {
        uint32_t pair[2];
        if (pm4k_memory_read(view.memory, &view.context, memory + 8 * i, pair, sizeof pair) <
            sizeof pair)
            return false;
        entry.address = packet->op->register_base + pm4k_bits(pair[0], 0, 16);
        entry.value = pair[1];
        write_register(state, &entry, UINT32_MAX);
    }
    return true;
}

[[gnu::noinline]] static void load_registers(struct pm4k_state *state,
                                             const struct pm4k_packet *packet,
                                             const struct pm4k_writes *writes)
{
    const struct pm4k_memory_view view = pm4k_state_get_memory(state, packet);
    struct pm4k_register_entry entry = make_entry(state, packet);
    if ((state->elides_repeats && pm4k_state_repeat_load(state, &view, writes, entry)) ||
        !consume_load_budget(state, writes->count))
        return;
    uint32_t values[PM4K_MAX_READ_DWORDS];
    uint64_t known_mask = 0;
    for (uint32_t i = 0; i < writes->count; i++, known_mask >>= 1) {
        if (i % PM4K_MAX_READ_DWORDS == 0)
            known_mask = pm4k_memory_read_dwords(&view, writes->memory + 4 * (uint64_t)i, values,
                                                 pm4k_min(writes->count - i, PM4K_MAX_READ_DWORDS));
        entry.address = writes->address + i * writes->step;
        entry.value = known_mask & 1 ? values[i % PM4K_MAX_READ_DWORDS] : 0;
        entry.known_mask = known_mask & 1 ? UINT32_MAX : 0;
        entry.origin = known_mask & 1 ? PM4K_ORIGIN_LOAD : PM4K_ORIGIN_UNKNOWN_SOURCE;
        if (!entry.known_mask)
            state->unknown_write_serial = state->serial;
        write_register(state, &entry, writes->mask);
    }
}

static inline void write_values(struct pm4k_state *state, const struct pm4k_packet *packet,
                                const struct pm4k_writes *writes)
{
    const bool is_immediate = writes->origin == PM4K_FROM_PACKET;
    struct pm4k_register_entry entry = make_entry(state, packet);
    for (uint32_t i = 0; i < writes->count; i++) {
        const bool is_known =
            is_immediate && pm4k_packet_is_dword_captured(packet, writes->word + i);
        entry.address = writes->address + i * writes->step;
        entry.value = is_known ? packet->words[writes->word + i] : 0;
        entry.known_mask = is_known ? UINT32_MAX : 0;
        entry.origin = is_known       ? PM4K_ORIGIN_PACKET
                       : is_immediate ? PM4K_ORIGIN_MISSING_DWORD
                                      : PM4K_ORIGIN_UNKNOWN_SOURCE;
        write_register(state, &entry, writes->mask);
    }
}

void pm4k_state_write(struct pm4k_state *state, const struct pm4k_packet *packet,
                      const struct pm4k_writes *writes)
{
    if (writes->origin == PM4K_FROM_MEMORY_PAIRS && load_pairs(state, packet))
        return;
    if (writes->origin == PM4K_FROM_MEMORY) {
        load_registers(state, packet, writes);
        return;
    }
    if (writes->origin != PM4K_FROM_PACKET) {
        state->unknown_write_serial = state->serial;
        if (!consume_load_budget(state, writes->count))
            return;
    }
    write_values(state, packet, writes);
}

void pm4k_state_apply_writes(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
        if (writes.origin == PM4K_FROM_PACKET)
            write_values(state, packet, &writes);
        else
            pm4k_state_write(state, packet, &writes);
}

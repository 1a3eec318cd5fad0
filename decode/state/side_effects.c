/* The effects of packets on registers and draw state, other than explicit register writes. */
#include "formats/base/bits.h"
#include "formats/model/roles.h"
#include "store.h"

#include <string.h>

/* Values of CLEAR_STATE's CMD field (PAL's packet headers). */
enum context_command { COMMAND_CLEAR, COMMAND_PUSH, COMMAND_POP, COMMAND_PUSH_AND_CLEAR };

constexpr uint64_t MAX_OUTPUT_REGISTERS = 1 << 14;

static bool find_next_context_register(const struct pm4k_state *state, uint32_t *address)
{
    return pm4k_store_find_next_below(state, address, CONTEXT_FIRST + CONTEXT_REGISTER_COUNT);
}

static void push_context(struct pm4k_state *state)
{
    struct unit_list *pushed = &state->pushed;
    if (pm4k_state_repeat_context_command(state, false))
        return;
    pushed->count = 0;
    state->has_pushed = true;
    for (uint32_t address = CONTEXT_FIRST; find_next_context_register(state, &address); address++) {
        const struct pm4k_register_entry *entries = nullptr;
        size_t count = pm4k_state_get_entries(state, address, &entries);
        for (size_t i = 0; i < count && consume_load_budget(state, 1); i++) {
            if (!pm4k_vector_push(pushed, entries[i]))
                state->status = PM4K_ERR_MEMORY;
        }
    }
    pm4k_state_memoize_context(state);
}

static void run_context_command(struct pm4k_state *state, const struct pm4k_packet *packet,
                                enum context_command command)
{
    if (state->status != PM4K_OK)
        return;
    if (command == COMMAND_PUSH || command == COMMAND_PUSH_AND_CLEAR)
        push_context(state);
    if (command == COMMAND_PUSH ||
        (command == COMMAND_POP && pm4k_state_repeat_context_command(state, true)))
        return;
    for (uint32_t address = CONTEXT_FIRST; find_next_context_register(state, &address); address++) {
        if (state->conditions.depth)
            pm4k_state_record_old_value(state, pm4k_state_get_last_write(state, address));
        pm4k_store_unset(state, address);
    }
    if (command != COMMAND_POP) {
        state->cleared = get_location(packet);
    } else if (!state->has_pushed) {
        state->cleared.is_present = false;
    } else if (consume_load_budget(state, state->pushed.count)) {
        for (size_t i = 0; i < state->pushed.count; i++)
            put_entry(state, &state->pushed.items[i], UINT32_MAX);
        pm4k_state_memoize_context(state);
    }
}

static uint32_t read_word(const struct pm4k_packet *packet, uint32_t word)
{
    return word < packet->dword_count && pm4k_packet_is_dword_captured(packet, word)
               ? packet->words[word]
               : 0;
}

/* Later chips keep the opcode in their headers, but no source documents its effect there. */
static void apply_draw_preamble(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    static const char names[][20] = {"VGT_PRIMITIVE_TYPE", "IA_MULTI_VGT_PARAM",
                                     "VGT_LS_HS_CONFIG"};
    for (uint32_t i = 0; i < PM4K_COUNT(names) && 1 + i < packet->dword_count; i++) {
        const struct pm4k_register *reg = pm4k_register_find(state->capture->gpu.chip, names[i]);
        const uint8_t origin =
            packet->op->field_count ? PM4K_FROM_PACKET : PM4K_FROM_UNKNOWN_SOURCE;
        if (reg)
            pm4k_state_write(state, packet,
                             &(struct pm4k_writes){.address = reg->address,
                                                   .count = 1,
                                                   .word = 1 + i,
                                                   .mask = UINT32_MAX,
                                                   .origin = origin});
    }
}

static bool is_enabled(const struct pm4k_packet *packet, enum pm4k_field_role role)
{
    uint64_t value;
    return !pm4k_packet_read_role(packet, role, &value) || value;
}

static uint32_t count_output_registers(const struct pm4k_packet *packet, enum pm4k_field_role role)
{
    constexpr uint32_t INDEX_ONE_DWORD = 2;
    uint64_t size;
    if (role == PM4K_ROLE_INDEX_OUTPUT)
        return is_enabled(packet, PM4K_ROLE_INDEX_ENABLE);
    if (role == PM4K_ROLE_GRID_OUTPUT)
        return is_enabled(packet, PM4K_ROLE_GRID_ENABLE) ? 3 : 0;
    if (pm4k_packet_has_opcode(packet, PM4K_SET_SH_REG_OFFSET))
        return pm4k_bits(packet->words[1], 30, 2) == INDEX_ONE_DWORD ? 1 : 2;
    return pm4k_packet_read_role(packet, PM4K_ROLE_SIZE, &size)
               ? (uint32_t)pm4k_min(size / 4, MAX_OUTPUT_REGISTERS)
               : 1;
}

/* Drivers set the offset of an unused output register to 0. */
static void apply_outputs(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *field = pm4k_opcode_get_fields(packet->op);
    for (const struct pm4k_packet_field *end = field + packet->op->field_count; field < end;
         field++) {
        if (field->field.kind != PM4K_FIELD_REGISTER || !field->role ||
            !pm4k_packet_field_is_active(field, packet->words, packet->dword_count) ||
            !pm4k_packet_is_field_captured(packet, field))
            continue;
        const struct pm4k_writes writes = {
            .address = (uint32_t)pm4k_packet_field_get_value(field, packet->words),
            .count = count_output_registers(packet, field->role),
            .mask = UINT32_MAX,
            .step = 1,
            .origin = PM4K_FROM_UNKNOWN_SOURCE};
        if (writes.address != field->register_base)
            pm4k_state_write(state, packet, &writes);
    }
}

/* The words of a streamed buffer are valid for only one batch, so they are copied. */
static void set_draw_state(struct pm4k_state *state, const struct pm4k_packet *packet,
                           uint32_t slot)
{
    struct draw_state *draw_state = &state->draw_state;
    struct pm4k_packet *copy = &draw_state->packets[slot];
    *copy = *packet;
    draw_state->dirty_mask |= 1U << slot;
    if (!packet->buffer->stream.read)
        return;
    copy->dword_count = pm4k_min(packet->dword_count, MAX_DRAW_STATE_DWORDS);
    copy->words =
        memcpy(state->draw_state_words[slot], packet->words, 4 * (size_t)copy->dword_count);
}

static bool has_predicate_operation(const struct pm4k_packet *packet)
{
    uint64_t operation;
    return !pm4k_packet_read_field(packet, "PRED_OP", &operation) || operation;
}

static void apply_opcode(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    switch (packet->op->code) {
    case PM4K_CLEAR_STATE:
        run_context_command(state, packet, pm4k_bits(read_word(packet, 1), 0, 2));
        break;
    case PM4K_CONTEXT_PUSH:
        run_context_command(state, packet, COMMAND_PUSH);
        break;
    case PM4K_CONTEXT_POP:
        run_context_command(state, packet, COMMAND_POP);
        break;
    case PM4K_DRAW_PREAMBLE:
        if (!pm4k_packet_is_draw_or_dispatch(packet)) /* gfx6 uses the code for a draw */
            apply_draw_preamble(state, packet);
        break;
    case PM4K_NUM_INSTANCES:
        set_draw_state(state, packet, PM4K_SLOT_NUM_INSTANCES);
        break;
    case PM4K_INDEX_TYPE:
        set_draw_state(state, packet, PM4K_SLOT_INDEX_TYPE);
        break;
    case PM4K_INDEX_BASE:
        set_draw_state(state, packet, PM4K_SLOT_INDEX_BASE);
        break;
    case PM4K_INDEX_BUFFER_SIZE:
        set_draw_state(state, packet, PM4K_SLOT_INDEX_BUFFER_SIZE);
        break;
    case PM4K_INDEX_ATTRIBUTES_INDIRECT:
        set_draw_state(state, packet, PM4K_SLOT_INDEX_ATTRIBUTES);
        break;
    case PM4K_SET_PREDICATION:
        set_draw_state(state, packet, PM4K_SLOT_SET_PREDICATION);
        state->is_predicated = has_predicate_operation(packet);
        break;
    case PM4K_SET_BASE:
        set_draw_state(state, packet,
                       PM4K_SLOT_SET_BASE + 2 * pm4k_bits(read_word(packet, 1), 0, 3) +
                           !!(packet->header_flags & PM4K_HEADER_COMPUTE));
        break;
    default:
        break;
    }
}

/* The packets after a chain to a missing buffer are that buffer's, so no packet is lost. */
static bool executes_unknown_packets(const struct pm4k_packet *packet)
{
    struct pm4k_call_target callee;
    if (packet->call == PM4K_CALL_MISSING)
        return !pm4k_packet_get_call_target(packet, &callee) ||
               (!callee.is_chain && callee.dword_count);
    return !packet->op->name_length || packet->op->flags & (PM4K_OP_GENERATOR | PM4K_OP_OPAQUE);
}

void pm4k_state_apply_side_effects(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    if (packet->kind != PM4K_PACKET_COMMAND) {
        if (packet->kind != PM4K_PACKET_DATA && packet->cause != PM4K_GAP_UNUSED)
            state->uncaptured = get_location(packet);
    } else if (executes_unknown_packets(packet)) {
        state->uncaptured = get_location(packet);
        state->stale_serial = state->serial;
    } else if (packet->call == PM4K_CALL_MISSING || packet->call >= PM4K_CALL_LOOP) {
        state->uncaptured = get_location(packet);
    } else if (packet->op->flags & PM4K_OP_OUTPUTS) {
        apply_outputs(state, packet);
    } else {
        apply_opcode(state, packet);
    }
}

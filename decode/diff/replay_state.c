/* Replays one side of a state comparison to each draw and command. */
#include "replay_state.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/model/queues.h"
#include "formats/model/roles.h"

static bool has_multiple_pm4_queues(struct side *side, const struct pm4k_capture *capture)
{
    PM4K_AUTO_FREE uint32_t *ids = pm4k_capture_assign_queues(capture);
    if (!ids)
        (void)pm4k_fail_memory(&side->error);
    const uint32_t *first = nullptr;
    for (size_t i = 0; ids && i < capture->buffer_count; i++) {
        if (capture->buffers[i]->kind == PM4K_BUFFER_MEMORY ||
            !pm4k_engine_uses_pm4(pm4k_queue_id_get_engine(ids[i])))
            continue;
        if (first && *first != ids[i])
            return true;
        first = &ids[i];
    }
    return false;
}

void pm4k_side_replay_start(struct side_replay *replay, struct side *side, bool updates_totals)
{
    static const char ports[][32] = {"RLC_SPM_GLOBAL_MUXSEL_ADDR", "RLC_SPM_GLOBAL_MUXSEL_DATA",
                                     "RLC_SPM_SE_MUXSEL_ADDR", "RLC_SPM_SE_MUXSEL_DATA"};
    *replay = (struct side_replay){.side = side, .updates_totals = updates_totals};
    for (size_t i = 0; i < PM4K_COUNT(ports); i++) {
        const struct pm4k_register *reg = pm4k_register_find(side->chip, ports[i]);
        replay->mux_ports[i] = reg ? reg->address : UINT32_MAX;
    }
    const struct side *sides = side->diff->sides;
    if (side->error.status != PM4K_OK ||
        pm4k_replay_new(side->cursor.walker, &side->cursor.replay, &side->error) != PM4K_OK)
        return;
    pm4k_replay_elide_repeats(side->cursor.replay);
    /* A capture without queue information, such as a raw stream, can equal one with several queues.
     */
    if (!has_multiple_pm4_queues(side, sides[A].capture) ||
        !has_multiple_pm4_queues(side, sides[B].capture))
        pm4k_replay_merge_queues(side->cursor.replay);
}

/* An offset precedes its value, so any dword after a missing one may be a value without a register.
 */
static void record_unassigned_values(struct side_replay *replay, const struct pm4k_packet *packet)
{
    bool follows_unknown = false;
    for (uint32_t i = 1;
         i < packet->dword_count && replay->unassigned_count < MAX_UNASSIGNED_VALUES; i++) {
        if (!pm4k_packet_is_dword_captured(packet, i))
            follows_unknown = true;
        else if (follows_unknown)
            replay->unassigned[replay->unassigned_count++] = packet->words[i];
    }
}

void pm4k_side_replay_cancel_common_gaps(struct side_replay replays[2])
{
    const uint64_t common_count =
        replays[replays[B].missing_dwords < replays[A].missing_dwords].missing_dwords;
    replays[A].missing_dwords -= common_count;
    replays[B].missing_dwords -= common_count;
    if (replays[A].unassigned_count == replays[B].unassigned_count)
        replays[A].unassigned_count = replays[B].unassigned_count = 0;
}

bool pm4k_side_replay_consume_missing_dwords(struct side_replay *replay, uint32_t dword_count)
{
    if (replay->missing_dwords < dword_count)
        return false;
    replay->missing_dwords -= dword_count;
    return true;
}

bool pm4k_side_replay_consume_missing_write(struct side_replay *replay, uint32_t value)
{
    for (size_t i = 0; i < replay->unassigned_count; i++) {
        if (replay->unassigned[i] == value) {
            replay->unassigned[i] = replay->unassigned[--replay->unassigned_count];
            return true;
        }
    }
    return pm4k_side_replay_consume_missing_dwords(replay, 1);
}

enum register_class pm4k_classify_register_by_name(const struct side *side, uint32_t address)
{
    static const char graphics_prefixes[][8] = {"VGT_", "GE_", "PA_",     "IA_",    "WD_",
                                                "DB_",  "CB_", "SPI_GS_", "SPI_ATT"};
    const struct pm4k_register *reg = find_side_register(side, address);
    if (!reg || reg->flags & PM4K_REGISTER_COUNTER)
        return CLASS_SHARED;
    const char *name = pm4k_name(reg->name);
    for (size_t i = 0; i < PM4K_COUNT(graphics_prefixes); i++)
        if (*name == *graphics_prefixes[i] &&
            strncmp(name, graphics_prefixes[i], strlen(graphics_prefixes[i])) == 0)
            return CLASS_GRAPHICS;
    return CLASS_SHARED;
}

static bool has_register_operand(const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    for (size_t i = 0; i < packet->op->field_count; i++)
        if (fields[i].field.kind == PM4K_FIELD_REGISTER &&
            pm4k_packet_field_is_active(&fields[i], packet->words, packet->dword_count))
            return true;
    return false;
}

struct state_mask pm4k_get_used_state(const struct pm4k_packet *packet)
{
    const uint32_t base_slots = ALL_SLOTS >> PM4K_SLOT_SET_BASE << PM4K_SLOT_SET_BASE;
    const struct pm4k_opcode *op = packet->op;
    if (op->flags & PM4K_OP_DRAW)
        return (struct state_mask){1U << CLASS_GRAPHICS | 1U << CLASS_SHARED, ALL_SLOTS};
    if (op->framer != PM4K_FRAMER_PM4)
        return (struct state_mask){};
    const bool is_indirect =
        op->code == PM4K_DISPATCH_INDIRECT || op->code == PM4K_DISPATCH_INDIRECT_INTERLEAVED;
    if (op->flags & PM4K_OP_DISPATCH)
        return (struct state_mask){1U << CLASS_COMPUTE | 1U << CLASS_SHARED,
                                   is_indirect ? base_slots : 0};
    /* These may launch draws or dispatches that have no index. */
    if (op->flags & (PM4K_OP_CALL | PM4K_OP_GENERATOR | PM4K_OP_OPAQUE) || !op->name_length ||
        strncmp(pm4k_name(op->name), "DISPATCH_", 9) == 0)
        return (struct state_mask){ALL_CLASSES, ALL_SLOTS};
    /* A register operand depends on GRBM_GFX_INDEX, and may be a counter. */
    if (op->flags & (PM4K_OP_COPY | PM4K_OP_OUTPUTS) && has_register_operand(packet))
        return (struct state_mask){1U << CLASS_SHARED, 0};
    return (struct state_mask){};
}

/* Returns true if a list of register writes has bits that the state does not record. */
static inline bool has_unmodeled_bits(const struct pm4k_packet *packet)
{
    const pm4k_dword *words = packet->words;
    uint32_t bits = packet->header_flags & (PM4K_HEADER_PREDICATE | PM4K_HEADER_RESERVED);
    if (packet->dword_count < 3)
        return true;
    if (packet->op->write_encoding == PM4K_WRITES_RUN)
        return bits | (words[1] & 0x0FFF0000);
    if (packet->op->write_encoding == PM4K_WRITES_PACKED)
        return bits || 3 * (uint64_t)words[1] != 2 * (packet->dword_count - 2);
    for (uint32_t i = 1; i < packet->dword_count; i += 2)
        bits |= words[i] >> 16;
    return bits || packet->dword_count % 2 == 0;
}

/* Returns true if the state records all effects of a packet that was just applied to it. */
static bool only_sets_state(const struct pm4k_state *state, const struct pm4k_packet *packet)
{
    struct pm4k_writes writes;
    if (packet->op->framer != PM4K_FRAMER_PM4 || packet->kind != PM4K_PACKET_COMMAND)
        return false;
    if (may_write_registers(packet))
        return state->unknown_write_serial != state->serial &&
               pm4k_next_writes(packet, &(uint32_t){}, &writes);
    switch (packet->op->code) {
    case PM4K_NUM_INSTANCES:
    case PM4K_INDEX_TYPE:
    case PM4K_INDEX_BASE:
    case PM4K_INDEX_BUFFER_SIZE:
    case PM4K_INDEX_ATTRIBUTES_INDIRECT:
    case PM4K_SET_BASE:
    case PM4K_PRED_EXEC:
    case PM4K_DRAW_PREAMBLE:
        return packet->op->field_count;
    default:
        return false;
    }
}

/* Returns true if a packet that was just applied, and is not a list of register writes, is a draw,
 * a dispatch or a command. */
static bool is_compared_packet(struct side_replay *replay, const struct pm4k_packet *packet)
{
    struct side *side = replay->side;
    if (pm4k_packet_is_draw_or_dispatch(packet))
        return true;
    if (packet->op->flags & PM4K_OP_PADDING) {
        side->totals.ignored_counts[PM4K_IGNORED_PADDING] += replay->updates_totals;
        return false;
    }
    /* An AQL call also has a completion signal. */
    if (packet->call == PM4K_CALL_FOLLOWED && !(packet->op->flags & PM4K_OP_FENCE) &&
        !pm4k_packet_find_role(packet, PM4K_ROLE_POLL_ADDRESS)) {
        side->totals.ignored_counts[PM4K_IGNORED_CALLS] += replay->updates_totals;
        return false;
    }
    if (only_sets_state(side->cursor.state, packet)) {
        side->has_state = true;
        side->totals.ignored_counts[PM4K_IGNORED_LOADS] +=
            replay->updates_totals && may_write_registers(packet);
        return false;
    }
    if (packet->has_missing_dwords && packet->op->write_encoding == PM4K_WRITES_WRITE_DATA &&
        (!pm4k_packet_is_dword_captured(packet, 1) || has_register_operand(packet))) {
        side->cursor.partial_write_count++;
        return false;
    }
    return true;
}

/* Returns true if the packet is not compared. It is still applied, unless its opcode is ignored,
 * because a write to an ignored register may address a mux port. */
static bool filter_packet(struct side_replay *replay, const struct pm4k_packet *packet)
{
    struct side *side = replay->side;
    record_gap(&side->cursor, packet);
    if (packet->has_missing_dwords && may_write_registers(packet))
        record_unassigned_values(replay, packet);
    side->cursor.partial_write_count +=
        packet->has_missing_dwords && pm4k_opcode_has_register_list(packet->op);
    if (!pm4k_side_skips_packet(side, packet, replay->updates_totals))
        return false;
    if (!pm4k_opcode_set_contains(&side->ignored_ops, packet))
        pm4k_state_apply(side->cursor.state, packet);
    return true;
}

const struct pm4k_packet *pm4k_side_replay_run(struct side_replay *replay)
{
    struct side *side = replay->side;
    struct cursor *cursor = &side->cursor;
    const bool has_packet_filter = side->has_packet_filter;
    if (replay->applied_packet && replay->applied_packet == cursor->current)
        return cursor->current;
    replay->applied_packet = nullptr;
    do {
        for (const struct pm4k_packet *packet = cursor->current;
             packet < cursor->end && !packet->is_skipped; packet++) {
            if ((has_packet_filter || packet->kind == PM4K_PACKET_GAP ||
                 packet->has_missing_dwords) &&
                filter_packet(replay, packet))
                continue;
            pm4k_state_apply(cursor->state, packet);
            const bool is_list = pm4k_opcode_has_register_list(packet->op);
            side->has_state |= is_list;
            if (is_list ? has_unmodeled_bits(packet) && !packet->has_missing_dwords
                        : is_compared_packet(replay, packet)) {
                cursor->is_at_command = !pm4k_packet_is_draw_or_dispatch(packet);
                return replay->applied_packet = cursor->current = packet;
            }
        }
    } while (pm4k_side_refill(side));
    return nullptr;
}

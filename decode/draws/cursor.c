/* Iterates over the draws of a replay. */
#include "cursor.h"

#include "decode/stream/walker.h"
#include "formats/base/bits.h"

enum pm4k_status pm4k_draw_cursor_init(struct draw_cursor *cursor, struct pm4k_walker *walker,
                                       struct pm4k_error *error)
{
    cursor->walker = walker;
    cursor->capture = pm4k_walker_get_capture(walker);
    const struct pm4k_register *reg =
        pm4k_register_find(cursor->capture->gpu.chip, "VGT_EVENT_INITIATOR");
    const struct pm4k_field *field = reg ? pm4k_register_find_field(reg, "EVENT_TYPE") : nullptr;
    for (uint32_t type = 0; field && type < PM4K_COUNT(cursor->event_names); type++) {
        const char *name = pm4k_field_get_value_name(field, type, nullptr);
        if (name && (strstr(name, "FLUSH") || strstr(name, "INV")))
            cursor->event_names[type] = name;
    }
    PM4K_TRY(pm4k_replay_new(walker, &cursor->replay, error));
    return pm4k_inspector_new(cursor->capture, &cursor->inspector, error);
}

void pm4k_draw_cursor_release(struct draw_cursor *cursor)
{
    pm4k_inspector_free(cursor->inspector);
    pm4k_replay_free(cursor->replay);
}

static void add_barrier(struct draw_cursor *cursor, const struct pm4k_packet *packet)
{
    const char *name = pm4k_name(packet->op->name);
    if (packet->op->code == PM4K_EVENT_WRITE && packet->dword_count > 1)
        name = cursor->event_names[pm4k_bits(packet->words[1], 0, 6)];
    for (size_t i = 0; i < cursor->barrier_count; i++)
        if (cursor->barriers[i] == name)
            return;
    if (name && packet->op->framer == PM4K_FRAMER_PM4 && cursor->barrier_count < MAX_BARRIER_NAMES)
        cursor->barriers[cursor->barrier_count++] = name;
}

static void update_pass(struct draw_cursor *cursor)
{
    const struct draw *draw = cursor->draw;
    const struct pm4k_position *position = &cursor->step.position;
    const bool is_compute = cursor->step.packet->op->flags & PM4K_OP_DISPATCH;
    const size_t targets_size = draw->target_count * sizeof *draw->targets;
    cursor->begins_pass = !cursor->pass_count || is_compute != cursor->is_compute_pass ||
                          position->submission != cursor->pass_position.submission ||
                          position->queue != cursor->pass_position.queue ||
                          draw->has_unknown_targets != cursor->has_unknown_targets ||
                          draw->target_count != cursor->target_count ||
                          memcmp(draw->targets, cursor->targets, targets_size) != 0;
    if (!cursor->begins_pass)
        return;
    cursor->pass_count++;
    cursor->pass_position = *position;
    cursor->is_compute_pass = is_compute;
    cursor->has_unknown_targets = draw->has_unknown_targets;
    cursor->target_count = draw->target_count;
    memcpy(cursor->targets, draw->targets, targets_size);
}

enum pm4k_status pm4k_draw_cursor_next(struct draw_cursor *cursor, struct pm4k_error *error)
{
    constexpr uint32_t FLAGS = PM4K_OP_DRAW | PM4K_OP_DISPATCH | PM4K_OP_BARRIER | PM4K_OP_WAIT;
    cursor->draw = nullptr;
    cursor->barrier_count = 0;
    while (pm4k_replay_next(cursor->replay, FLAGS, &cursor->step)) {
        const struct pm4k_packet *packet = cursor->step.packet;
        if (!pm4k_packet_is_draw_or_dispatch(packet)) {
            add_barrier(cursor, packet);
            continue;
        }
        if (!pm4k_packet_has_draw_index(packet))
            break;
        cursor->site =
            (struct draw_site){packet, cursor->step.state, pm4k_walker_get_memory(cursor->walker)};
        PM4K_TRY(pm4k_inspect_draw(cursor->inspector, &cursor->site, false, &cursor->draw, error));
        cursor->call = pm4k_inspector_find_call(cursor->inspector, packet);
        update_pass(cursor);
        return PM4K_OK;
    }
    return pm4k_replay_get_status(cursor->replay, error);
}

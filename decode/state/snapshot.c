/* Copies the register state at one draw or dispatch. */
#include "snapshot.h"
#include "decode/stream/walker.h"
#include "formats/base/cleanup.h"
#include "store.h"

#include <inttypes.h>
#include <stdlib.h>

PM4K_DEFINE_CLEANUP(struct pm4k_replay, pm4k_replay_free)

static enum pm4k_status copy_state(const struct pm4k_step *step, struct pm4k_snapshot **snapshot,
                                   struct pm4k_error *error)
{
    const struct pm4k_state *state = step->state;
    const struct pm4k_register_entry *entries = nullptr;
    size_t entry_count = 0;
    for (uint32_t address = 0; pm4k_state_find_next(state, &address); address++)
        entry_count += pm4k_state_get_entries(state, address, &entries);
    struct pm4k_snapshot *result = malloc(sizeof *result + entry_count * sizeof *result->entries);
    if (!result)
        return pm4k_fail_memory(error);
    *result = (struct pm4k_snapshot){.gpu = step->batch->gpu,
                                     .draw_index = step->packet->draw_index,
                                     .offset = step->packet->offset,
                                     .buffer = step->packet->buffer->index,
                                     .submission = step->position.submission,
                                     .op = step->packet->op,
                                     .is_conditional = step->packet->is_conditional,
                                     .cleared = state->cleared,
                                     .uncaptured = state->uncaptured,
                                     .stale_serial = state->stale_serial,
                                     .untracked_count = state->untracked_count,
                                     .coverage = *step->coverage};
    for (uint32_t address = 0; pm4k_state_find_next(state, &address); address++) {
        size_t count = pm4k_state_get_entries(state, address, &entries);
        for (size_t i = 0; i < count; i++)
            result->entries[result->entry_count++] = entries[i];
    }
    *snapshot = result;
    return PM4K_OK;
}

enum pm4k_status pm4k_snapshot_create(struct pm4k_walker *walker, uint64_t draw_index,
                                      struct pm4k_snapshot **snapshot, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_replay_free) struct pm4k_replay *replay = nullptr;
    *snapshot = nullptr;
    PM4K_TRY(pm4k_replay_new(walker, &replay, error));
    uint64_t draw_count = 0;
    for (struct pm4k_step step; pm4k_replay_next(replay, PM4K_OP_DRAW | PM4K_OP_DISPATCH, &step) &&
                                pm4k_packet_has_draw_index(step.packet);
         draw_count++)
        if (draw_count == draw_index)
            return copy_state(&step, snapshot, error);
    PM4K_TRY(pm4k_replay_get_status(replay, error));
    if (!draw_count)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the capture has no draw or dispatch");
    return pm4k_fail(error, PM4K_ERR_INVALID,
                     "draw index %" PRIu64
                     " is out of range; draws and dispatches are numbered 0 to %" PRIu64,
                     draw_index, draw_count - 1);
}

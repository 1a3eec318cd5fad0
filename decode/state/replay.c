/* Routes the batches of a walk to the state of their queue. */
#include "replay.h"
#include "decode/stream/walker.h"
#include "formats/base/error.h"
#include "formats/model/queues.h"
#include "store.h"

#include <stdlib.h>

struct pm4k_replay {
    struct pm4k_walker *walker;
    bool merges_queues;
    bool elides_repeats;
    size_t queue_count;
    uint32_t queue_ids[PM4K_MAX_REPLAY_QUEUES];
    struct pm4k_state *states[PM4K_MAX_REPLAY_QUEUES];
    struct pm4k_state *current; /* of the last batch */
    uint32_t current_id;
    struct pm4k_batch batch; /* of pm4k_replay_next */
    size_t applied_count;
    struct pm4k_error error;
};

enum pm4k_status pm4k_replay_new(struct pm4k_walker *walker, struct pm4k_replay **replay,
                                 struct pm4k_error *error)
{
    *replay = calloc(1, sizeof **replay);
    if (!*replay)
        return pm4k_fail_memory(error);
    (*replay)->walker = walker;
    pm4k_walker_attach_replay(walker);
    return PM4K_OK;
}

void pm4k_replay_free(struct pm4k_replay *replay)
{
    for (size_t i = 0; replay && i < replay->queue_count; i++)
        pm4k_state_free(replay->states[i]);
    free(replay);
}

void pm4k_replay_merge_queues(struct pm4k_replay *replay)
{
    replay->merges_queues = true;
}

void pm4k_replay_elide_repeats(struct pm4k_replay *replay)
{
    replay->elides_repeats = true;
}

void pm4k_replay_begin_epoch(struct pm4k_replay *replay)
{
    for (size_t i = 0; i < replay->queue_count; i++)
        replay->states[i]->epoch_serial = replay->states[i]->serial;
}

struct pm4k_state *pm4k_replay_get_queue(struct pm4k_replay *replay, uint32_t queue_id)
{
    for (size_t i = 0; i < replay->queue_count; i++)
        if (replay->queue_ids[i] == queue_id)
            return replay->states[i];
    if (replay->queue_count == PM4K_MAX_REPLAY_QUEUES) {
        pm4k_error_set(&replay->error, PM4K_ERR_LIMIT, "the capture uses more than %d queues",
                       PM4K_MAX_REPLAY_QUEUES);
        return nullptr;
    }
    struct pm4k_state *state =
        pm4k_state_create(pm4k_walker_get_capture(replay->walker), replay->walker);
    if (!state) {
        (void)pm4k_fail_memory(&replay->error);
        return nullptr;
    }
    state->elides_repeats = replay->elides_repeats;
    replay->queue_ids[replay->queue_count] = queue_id;
    return replay->states[replay->queue_count++] = state;
}

bool pm4k_replay_next_queue(const struct pm4k_replay *replay, size_t *cursor, uint32_t *queue_id)
{
    if (*cursor >= replay->queue_count)
        return false;
    *queue_id = replay->queue_ids[(*cursor)++];
    return true;
}

struct pm4k_state *pm4k_replay_next_batch(struct pm4k_replay *replay, struct pm4k_batch *batch)
{
    if (pm4k_replay_get_status(replay, &replay->error) != PM4K_OK)
        return nullptr;
    const bool has_batch = pm4k_walker_next(replay->walker, batch);
    uint32_t *queue_id = &batch->position.queue;
    if (has_batch && replay->merges_queues &&
        pm4k_engine_uses_pm4(pm4k_queue_id_get_engine(*queue_id)))
        *queue_id = pm4k_queue_id_make(PM4K_ENGINE_GFX, 0);
    if (replay->current && (!has_batch || *queue_id != replay->current_id)) {
        pm4k_state_set_condition_depth(replay->current, 0);
        replay->current = nullptr;
    }
    if (has_batch && !replay->current) {
        replay->current = pm4k_replay_get_queue(replay, *queue_id);
        replay->current_id = *queue_id;
    }
    if (replay->current)
        pm4k_state_set_condition_depth(replay->current, batch->condition_depth);
    return replay->current;
}

/* Applies the rest of the batch up to a packet with one of `opcode_flags`, and returns that. */
static const struct pm4k_packet *apply_until(struct pm4k_replay *replay, uint32_t opcode_flags)
{
    while (replay->applied_count < replay->batch.count) {
        const struct pm4k_packet *packet = &replay->batch.packets[replay->applied_count++];
        pm4k_state_apply(replay->current, packet);
        if ((!opcode_flags || packet->op->flags & opcode_flags) && !packet->is_skipped)
            return packet;
    }
    return nullptr;
}

bool pm4k_replay_next(struct pm4k_replay *replay, uint32_t opcode_flags, struct pm4k_step *step)
{
    const struct pm4k_packet *packet;
    while (!(packet = apply_until(replay, opcode_flags))) {
        replay->applied_count = replay->batch.count = 0;
        if (!pm4k_replay_next_batch(replay, &replay->batch)) {
            replay->batch.count = 0;
            return false;
        }
    }
    pm4k_walker_commit(replay->walker, packet + 1);
    *step = (struct pm4k_step){.packet = packet,
                               .batch = &replay->batch,
                               .position = replay->batch.position,
                               .state = replay->current,
                               .draw_state = replay->current->draw_state.packets,
                               .stale_serial = replay->current->stale_serial,
                               .coverage = pm4k_walker_get_source(replay->walker).coverage};
    step->position.packet_index += replay->applied_count - 1;
    return replay->current->status == PM4K_OK;
}

size_t pm4k_replay_read_memory(struct pm4k_replay *replay, uint64_t address, void *bytes,
                               size_t size)
{
    const struct pm4k_memory_view view = pm4k_walker_get_memory(replay->walker);
    return pm4k_memory_read(view.memory, &view.context, address, bytes, size);
}

enum pm4k_status pm4k_replay_get_status(const struct pm4k_replay *replay, struct pm4k_error *error)
{
    if (replay->error.status == PM4K_OK)
        return replay->current ? pm4k_state_get_status(replay->current, error) : PM4K_OK;
    if (error)
        *error = replay->error;
    return replay->error.status;
}

/* The replay by batches, for consumers that apply the records themselves. */
#ifndef PM4KIT_DECODE_STATE_REPLAY_H
#define PM4KIT_DECODE_STATE_REPLAY_H

#include <pm4kit/decode/replay.h>

/* Makes all PM4 queues share one state. Must precede the first batch. */
void pm4k_replay_merge_queues(struct pm4k_replay *replay);

/* Lets a repeated load or context pop skip the registers that it does not change, which keep their
 * earlier writer. The caller must drain the changes at each draw. Must precede the first batch. */
void pm4k_replay_elide_repeats(struct pm4k_replay *replay);

/* Makes the next write to each register count as a change, even if it has the same value. */
void pm4k_replay_begin_epoch(struct pm4k_replay *replay);

/* Reads the next batch, and returns the state of its queue, to which the caller applies its records
 * in order. Returns null at the end or after a failure. */
struct pm4k_state *pm4k_replay_next_batch(struct pm4k_replay *replay, struct pm4k_batch *batch);

/* Returns the state of a queue, which is empty before its first batch, or null after a failure. */
struct pm4k_state *pm4k_replay_get_queue(struct pm4k_replay *replay, uint32_t queue_id);

/* Iterates over the ids of the queues that have a state. `*cursor` starts at 0. */
bool pm4k_replay_next_queue(const struct pm4k_replay *replay, size_t *cursor, uint32_t *queue_id);

#endif

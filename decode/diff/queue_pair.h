/* Compares the state of each queue on both sides, and remembers the differences that persist. */
#ifndef PM4KIT_DECODE_DIFF_QUEUE_PAIR_H
#define PM4KIT_DECODE_DIFF_QUEUE_PAIR_H

#include "replay_state.h"

constexpr int BUCKET_COUNT = 4096;

/* The changed registers of one side that no packet has used yet. */
struct deferred_registers {
    PM4K_VECTOR(uint32_t) lists[CLASS_SHARED]; /* per class; shared registers are never deferred */
    uint64_t is_listed[0x10000 / 64];
};

/* One queue on both sides. */
struct queue_pair {
    uint32_t id;
    struct pm4k_state *states[2];
    struct draw_state *draw_states[2];
    uint64_t serials[CLASS_COUNT][2]; /* of each state at the last comparison of the class */
    uint64_t omitted_draw_serials[2]; /* of the last draw that the other side may have omitted */
    uint64_t draw_state_signatures[PM4K_SLOT_COUNT];
    uint32_t differing_slots;
    struct deferred_registers deferred[2];
};

struct state_pass {
    struct side_replay replays[2];
    struct pm4k_packet draws[2]; /* the current draws or commands */
    struct reported *reported[BUCKET_COUNT];
    uint64_t used_buckets[BUCKET_COUNT / 64]; /* those that have had a listed difference */
    uint64_t *signatures;                     /* of the register being compared */
    size_t signature_capacity;
    bool has_ended;
    size_t queue_count;
    struct queue_pair *queues[PM4K_MAX_REPLAY_QUEUES];
};

/* Finds or creates a pair. Returns null after a failure. */
struct queue_pair *pm4k_get_queue_pair(struct pm4k_diff *diff, uint32_t queue_id);

/* Appends the new differences in the `used` state to `diff->changes`. */
void pm4k_compare_queue(struct pm4k_diff *diff, struct queue_pair *queue, struct state_mask used);

/* Appends all reported differences that the `used` state still has. Does not change the totals. */
void pm4k_list_persistent_changes(struct pm4k_diff *diff, const struct queue_pair *queue,
                                  struct state_mask used);

void pm4k_state_pass_free(struct state_pass *pass);

#endif

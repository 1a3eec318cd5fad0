/* The replay: executes the records of a walk on the register and draw state of each queue. */
#ifndef PM4KIT_DECODE_REPLAY_H
#define PM4KIT_DECODE_REPLAY_H

#include <pm4kit/decode/state.h>

PM4K_BEGIN_API

#define PM4K_MAX_REPLAY_QUEUES 256

/* The packets that set draw arguments without naming a register. */
enum pm4k_draw_state_slot {
    PM4K_SLOT_NUM_INSTANCES,
    PM4K_SLOT_INDEX_TYPE,
    PM4K_SLOT_INDEX_BASE,
    PM4K_SLOT_INDEX_BUFFER_SIZE,
    PM4K_SLOT_SET_PREDICATION,
    PM4K_SLOT_INDEX_ATTRIBUTES,
    PM4K_SLOT_SET_BASE = 8, /* plus 2 * BASE_INDEX, plus 1 with PM4K_HEADER_COMPUTE */
    PM4K_SLOT_COUNT = 24
};

/* One executed record, and the state of its queue after it. The pointers are borrowed until the
 * next step. */
struct pm4k_step {
    const struct pm4k_packet *packet;
    const struct pm4k_batch *batch; /* that contains `packet`; has the call depth and the engine */
    struct pm4k_position position;
    const struct pm4k_state *state;
    const struct pm4k_packet *draw_state; /* the last packet per slot; `words` is NULL if unset */
    /* Packets that are not in the capture may have changed the entries up to this `serial`. */
    uint64_t stale_serial;
    const struct pm4k_coverage *coverage; /* up to and including `packet` */
};

struct pm4k_replay;

/* `walker` must be at its start, must follow calls, and must outlive the replay, which becomes its
 * only reader. */
enum pm4k_status pm4k_replay_new(struct pm4k_walker *walker, struct pm4k_replay **replay,
                                 struct pm4k_error *error);
void pm4k_replay_free(struct pm4k_replay *replay);

/* Executes up to and including the next packet with one of `opcode_flags`, such as PM4K_OP_DRAW.
 * With 0, executes one record of any kind. Returns false at the end or after a failure. */
bool pm4k_replay_next(struct pm4k_replay *replay, uint32_t opcode_flags, struct pm4k_step *step);

/* Reads GPU memory after the last step, in its address space. Returns the number of leading bytes
 * that are known. */
size_t pm4k_replay_read_memory(struct pm4k_replay *replay, uint64_t address, void *bytes,
                               size_t size);

/* Reports a failure of the replay. pm4k_walker_get_status reports those of the walk. */
enum pm4k_status pm4k_replay_get_status(const struct pm4k_replay *replay, struct pm4k_error *error);

PM4K_END_API

#endif

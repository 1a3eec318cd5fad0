/* A copy of the register state at one draw or dispatch. */
#ifndef PM4KIT_DECODE_STATE_SNAPSHOT_H
#define PM4KIT_DECODE_STATE_SNAPSHOT_H

#include "units.h"

struct pm4k_snapshot {
    struct pm4k_gpu gpu;
    uint64_t draw_index;
    uint64_t offset;
    uint32_t buffer;
    const struct pm4k_opcode *op;
    uint32_t submission;
    bool is_conditional;
    struct pm4k_state_location cleared;    /* unlisted context registers have their defaults */
    struct pm4k_state_location uncaptured; /* the last missing IB, gap or decode error */
    uint64_t stale_serial;                 /* see pm4k_step */
    struct pm4k_coverage coverage;
    uint64_t untracked_count; /* writes past the limit on register pages */
    size_t entry_count;
    struct pm4k_register_entry entries[]; /* sorted by address; see pm4k_state_get_entries */
};

/* Replays `walker` up to draw or dispatch `draw_index`. The caller frees `*snapshot` with free().
 */
enum pm4k_status pm4k_snapshot_create(struct pm4k_walker *walker, uint64_t draw_index,
                                      struct pm4k_snapshot **snapshot, struct pm4k_error *error);

#endif

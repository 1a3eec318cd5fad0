/* Walker functions that only pm4kit's own code uses. */
#ifndef PM4KIT_DECODE_STREAM_WALKER_H
#define PM4KIT_DECODE_STREAM_WALKER_H

#include "formats/model/memory.h"

#include <pm4kit/decode/walker.h>

/* Receives each batch that the walk returns, whichever consumer reads it. */
struct pm4k_walk_observer {
    void (*observe)(void *context, const struct pm4k_batch *batch);
    void *context;
};

void pm4k_walker_set_observer(struct pm4k_walker *walker, struct pm4k_walk_observer observer);

const struct pm4k_capture *pm4k_walker_get_capture(const struct pm4k_walker *walker);

/* Returns the number of decode errors, call loops and too-deep calls so far. */
uint64_t pm4k_walker_get_error_count(const struct pm4k_walker *walker);

/* Makes the walk fail if later packets of loaded buffers contradict the inferred chip or engine, as
 * it does for streamed buffers. Must precede the first batch. */
void pm4k_walker_check_inference(struct pm4k_walker *walker);

/* Makes the walker return every executed batch, and keeps pm4k_walker_get_memory exact at each
 * record. Must precede the first batch. */
void pm4k_walker_attach_replay(struct pm4k_walker *walker);

/* Adds the records of the current batch before `end` to the coverage, and applies their memory
 * writes. The next batch does that for the remaining records. */
void pm4k_walker_commit(struct pm4k_walker *walker, const struct pm4k_packet *end);

/* Returns the committed memory, in the address space of the current batch. */
struct pm4k_memory_view pm4k_walker_get_memory(struct pm4k_walker *walker);

#endif

/* Finds the memory that a submission uses. */
#ifndef PM4KIT_BINS_RECORD_REACH_H
#define PM4KIT_BINS_RECORD_REACH_H

#include "snapshot.h"

/* Replays the IBs of `capture` on `snapshot`, and retains the bytes that the replay and the draws
 * read. With `is_simulated`, also adds the submission's writes to the address space. */
enum pm4k_status retain_reachable_memory(struct pm4k_capture *capture, struct snapshot *snapshot,
                                         bool is_simulated, struct pm4k_error *error);

#endif

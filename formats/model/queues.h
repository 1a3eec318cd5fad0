/* Assigns the buffers of a capture to queues. */
#ifndef PM4KIT_FORMATS_MODEL_QUEUES_H
#define PM4KIT_FORMATS_MODEL_QUEUES_H

#include <pm4kit/capture.h>

/* A queue id combines an engine and an ordinal within that engine, so corresponding queues of two
 * captures have equal ids. */
static inline uint32_t pm4k_queue_id_make(enum pm4k_engine engine, uint32_t ordinal)
{
    return ordinal << 8 | engine;
}

static inline enum pm4k_engine pm4k_queue_id_get_engine(uint32_t queue_id)
{
    return (enum pm4k_engine)(queue_id & 0xFF);
}

/* Returns the queue id of each buffer, or null if allocation fails. The caller frees the array.
 *
 * A buffer whose submission has no queue runs on the first queue of its engine, except that each
 * further ring name is another queue. An inferred PM4 engine does not imply a separate queue. */
uint32_t *pm4k_capture_assign_queues(const struct pm4k_capture *capture);

#endif

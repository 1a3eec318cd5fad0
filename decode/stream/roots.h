/* Orders the top-level buffers of a walk. */
#ifndef PM4KIT_DECODE_STREAM_ROOTS_H
#define PM4KIT_DECODE_STREAM_ROOTS_H

#include "formats/model/memory_map.h"

/* Returns the indices of all buffers in the order in which they are candidates for the top level,
 * or null if allocation fails. The caller frees the array.
 *
 * Some logs list an IB before the packets that launch it. Such an IB comes after those packets, so
 * that it executes at its call and not also before it. */
uint32_t *pm4k_order_roots(const struct pm4k_memory_map *map);

#endif

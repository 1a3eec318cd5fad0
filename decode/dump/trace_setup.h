/* Recovers the thread-trace setups that a stream programs. */
#ifndef PM4KIT_DECODE_DUMP_TRACE_SETUP_H
#define PM4KIT_DECODE_DUMP_TRACE_SETUP_H

#include "formats/base/cleanup.h"

#include <pm4kit/packet.h>
#include <pm4kit/write/output.h>

struct pm4k_trace_setups;

/* With `skips_broadcasts`, only writes to a selected shader engine are examined. That costs almost
 * nothing, and is how all known drivers program a trace. `chip` may be null. */
enum pm4k_status pm4k_trace_setups_new(const struct pm4k_chip *chip, bool skips_broadcasts,
                                       struct pm4k_trace_setups **result, struct pm4k_error *error);
void pm4k_trace_setups_free(struct pm4k_trace_setups *setups);

PM4K_DEFINE_CLEANUP(struct pm4k_trace_setups, pm4k_trace_setups_free)

/* Returns a source that yields the batches of `source`, and examines them on the way. */
struct pm4k_batch_source pm4k_trace_setups_observe(struct pm4k_trace_setups *setups,
                                                   struct pm4k_batch_source source);

/* Writes the setup of each engine on which tracing was enabled, and returns their number. */
size_t pm4k_write_trace_setups(struct pm4k_output *output, const struct pm4k_trace_setups *setups,
                               enum pm4k_format format);

#endif

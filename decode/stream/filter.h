/* Applies a packet filter to a batch source. */
#ifndef PM4KIT_DECODE_STREAM_FILTER_H
#define PM4KIT_DECODE_STREAM_FILTER_H

#include "formats/base/cleanup.h"
#include "selection.h"

#include <pm4kit/decode/walker.h>

struct pm4k_filter {
    struct pm4k_filter_options options; /* its pattern arrays are not retained */
    struct pm4k_opcode_set opcodes;
    struct pm4k_register_set registers;
};

PM4K_DEFINE_CLEANUP(struct pm4k_filter, pm4k_filter_free)

/* Returns null if `filter` is null or selects all registers. */
static inline const struct pm4k_register_set *
pm4k_filter_get_registers(const struct pm4k_filter *filter)
{
    return filter && filter->options.register_count ? &filter->registers : nullptr;
}

/* Returns true if `filter`, which may be null, can omit packets from a selected buffer. */
bool pm4k_filter_omits_packets(const struct pm4k_filter *filter);

struct pm4k_filtered_source {
    const struct pm4k_filter *filter;
    struct pm4k_batch_source input;
    struct pm4k_batch remaining;
    struct pm4k_packet selected[64];
};

/* Returns a source of the packets of `input` that `filter` selects, or all if it is null. `storage`
 * must outlive the result. */
struct pm4k_batch_source pm4k_filter_apply(const struct pm4k_filter *filter,
                                           struct pm4k_batch_source input,
                                           struct pm4k_filtered_source *storage);

#endif

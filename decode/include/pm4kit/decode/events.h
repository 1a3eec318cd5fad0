/* Decodes a select register value into the event that it selects. */
#ifndef PM4KIT_DECODE_EVENTS_H
#define PM4KIT_DECODE_EVENTS_H

#include <pm4kit/event_code.h>

PM4K_BEGIN_API

/* For a GPU, `unit` is a block name, or the name or address of a select register. For a CPU it is
 * NULL or a register name, such as XScale's EVTSEL. Does not allocate. */
enum pm4k_status pm4k_event_decode(struct pm4k_pmu pmu, const char *unit, uint64_t value,
                                   struct pm4k_decoded_event *decoded, struct pm4k_error *error);

PM4K_END_API

#endif

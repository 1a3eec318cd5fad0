/* Resolves CPU event names, and assigns CPU events to counters. */
#ifndef PM4KIT_ENCODE_EVENTS_CPU_H
#define PM4KIT_ENCODE_EVENTS_CPU_H

#include "formats/model/counters/event_code.h"

/* Finds the event whose name begins `text`. Masks and modifiers may follow the name. */
enum pm4k_status pm4k_cpu_event_resolve_name(const struct pm4k_cpu_pmu *pmu, const char *text,
                                             const struct pm4k_cpu_event **event,
                                             struct pm4k_error *error);

/* Assigns events of one PMU to its counters in the minimum number of passes. Equal values share a
 * counter. `passes` must have capacity for `count` items, and points into `codes` afterwards. */
enum pm4k_status pm4k_cpu_schedule_passes(const struct pm4k_event_code *codes, size_t count,
                                          struct pm4k_cpu_pass *passes, size_t *pass_count,
                                          struct pm4k_error *error);

#endif

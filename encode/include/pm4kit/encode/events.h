/* Encodes an event string into the value that selects the event. */
#ifndef PM4KIT_ENCODE_EVENTS_H
#define PM4KIT_ENCODE_EVENTS_H

#include <pm4kit/event_code.h>

PM4K_BEGIN_API

/* `text` is PMU::NAME[:MASK...][:MODIFIER...], in libpfm4's grammar. The PMU is optional if
 * `default_pmu` is not NULL. Does not allocate. */
enum pm4k_status pm4k_event_encode(const char *text, const struct pm4k_pmu *default_pmu,
                                   struct pm4k_event_code *code, struct pm4k_error *error);

PM4K_END_API

#endif

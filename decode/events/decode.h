/* Decodes event values from text. */
#ifndef PM4KIT_DECODE_EVENTS_DECODE_H
#define PM4KIT_DECODE_EVENTS_DECODE_H

#include <pm4kit/decode/events.h>

/* Like pm4k_event_decode(), for "VALUE" or "UNIT=VALUE", where UNIT overrides `unit`. A colon or
 * whitespace may replace the equals sign. For a CPU, `text` may also be a perf event. */
enum pm4k_status pm4k_event_decode_text(struct pm4k_pmu pmu, const char *unit, const char *text,
                                        struct pm4k_decoded_event *decoded,
                                        struct pm4k_error *error);

/* Returns true if `text` has the form "rNNN[:MODIFIERS]" or "PMU/TERMS/[MODIFIERS]". */
bool pm4k_is_perf_event(const char *text);

/* Computes the select register value that perf programs for the event `text`. */
enum pm4k_status pm4k_parse_perf_event(const struct pm4k_cpu_pmu *pmu, const char *text,
                                       uint64_t *value, struct pm4k_error *error);

#endif

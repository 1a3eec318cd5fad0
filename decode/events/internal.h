/* Helpers that the event renderers share. */
#ifndef PM4KIT_DECODE_EVENTS_INTERNAL_H
#define PM4KIT_DECODE_EVENTS_INTERNAL_H

#include "formats/base/io/json_writer.h"
#include "render.h"

/* Writes null if `text` is empty. */
static inline void write_nonempty_string(struct pm4k_json *json, const char *key, const char *text)
{
    pm4k_json_write_string(json, key, *text ? text : nullptr);
}

/* These begin a record with the members that a list contains. The caller ends the record. */
void pm4k_begin_cpu_event_record(struct pm4k_json *json, const struct pm4k_cpu_pmu *pmu,
                                 const struct pm4k_cpu_event *event);
void pm4k_begin_gpu_event_record(struct pm4k_json *json, const struct pm4k_chip *chip,
                                 const struct pm4k_event *event);
void pm4k_begin_metric_record(struct pm4k_json *json, const struct pm4k_chip *chip,
                              const struct pm4k_metric *metric);

/* Writes one line per mask of `event`. */
void pm4k_write_cpu_masks(struct pm4k_output *output, const struct pm4k_cpu_event *event);

/* Returns the preferred name of the event's number if `event` is an alias, else "". */
const char *pm4k_event_get_alias_target(const struct pm4k_chip *chip,
                                        const struct pm4k_event *event);

#endif

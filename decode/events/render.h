/* Renders the event tables, encoded and decoded events, and passes, as text or JSON Lines. */
#ifndef PM4KIT_DECODE_EVENTS_RENDER_H
#define PM4KIT_DECODE_EVENTS_RENDER_H

#include "formats/model/counters/event_code.h"

#include <pm4kit/config.h>
#include <pm4kit/event_code.h>
#include <pm4kit/write/output.h>

/* Lists every CPU PMU and every chip that has events. */
void pm4k_write_pmus(struct pm4k_output *output, enum pm4k_format format);

/* A null member matches everything. A `block` excludes metrics and CPU events. */
struct pm4k_event_filter {
    const char *glob;
    const char *block;
};

/* Lists the events and metrics of `pmu`, or of all PMUs if it is null. Returns their count. */
size_t pm4k_write_event_list(struct pm4k_output *output, const struct pm4k_pmu *pmu,
                             struct pm4k_event_filter filter, enum pm4k_format format);

/* These write the details of one event or metric. */
void pm4k_write_cpu_event(struct pm4k_output *output, const struct pm4k_cpu_pmu *pmu,
                          const struct pm4k_cpu_event *event, enum pm4k_format format);
enum pm4k_status pm4k_write_gpu_event(struct pm4k_output *output, const struct pm4k_chip *chip,
                                      const struct pm4k_event *event, enum pm4k_format format,
                                      struct pm4k_error *error);
enum pm4k_status pm4k_write_metric(struct pm4k_output *output, const struct pm4k_chip *chip,
                                   const struct pm4k_metric *metric, enum pm4k_format format,
                                   struct pm4k_error *error);

/* These write one line. If `perf_string` is not null, it replaces the text output. */
void pm4k_write_event_code(struct pm4k_output *output, const struct pm4k_event_code *code,
                           const char *perf_string, enum pm4k_format format);
void pm4k_write_decoded_event(struct pm4k_output *output, const struct pm4k_decoded_event *decoded,
                              enum pm4k_format format);
void pm4k_write_event_error(struct pm4k_output *output, const char *input,
                            const struct pm4k_error *error, enum pm4k_format format);

/* These require at least one pass. */
void pm4k_write_cpu_passes(struct pm4k_output *output, const struct pm4k_cpu_pass *passes,
                           size_t count, enum pm4k_format format);
void pm4k_write_gpu_passes(struct pm4k_output *output, const struct pm4k_config *passes,
                           enum pm4k_format format);

#endif

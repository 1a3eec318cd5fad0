/* Splits a run into phases while it is read, and adds them to the scan's summary. */
#ifndef PM4KIT_DECODE_SAMPLES_PHASES_H
#define PM4KIT_DECODE_SAMPLES_PHASES_H

#include "reader.h"

/* Sets `scan->phase_detector`. */
enum pm4k_status pm4k_phase_detector_new(struct pm4k_scan *scan, struct pm4k_error *error);
void pm4k_phase_detector_free(struct phase_detector *detector);

enum pm4k_status pm4k_phase_detector_add(struct pm4k_scan *scan, const struct sample_chunk *chunk,
                                         struct pm4k_error *error);
enum pm4k_status pm4k_phase_detector_finish(struct pm4k_scan *scan, struct pm4k_error *error);

#endif

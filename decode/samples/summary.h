/* Turns the sums of a range of samples into totals and metric values. */
#ifndef PM4KIT_DECODE_SAMPLES_SUMMARY_H
#define PM4KIT_DECODE_SAMPLES_SUMMARY_H

#include "accumulator.h"

/* Fills `scan->summary` from `scan->accumulator`, apart from the phases. */
enum pm4k_status pm4k_scan_summarize(struct pm4k_scan *scan, struct pm4k_error *error);
void pm4k_summary_release(struct pm4k_summary *summary);

/* Sets the duration, totals and metrics of `phase`. pm4k_summary_release() frees those of the
 * summary's phases, also after a failure. */
enum pm4k_status pm4k_scan_summarize_phase(const struct pm4k_scan *scan,
                                           struct accumulator *accumulator,
                                           struct pm4k_phase *phase, struct pm4k_error *error);

#endif

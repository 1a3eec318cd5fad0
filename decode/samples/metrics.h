/* The metrics of a scan, and the operands that connect them to its series. */
#ifndef PM4KIT_DECODE_SAMPLES_METRICS_H
#define PM4KIT_DECODE_SAMPLES_METRICS_H

#include "reader.h"

/* Lists the view's metrics, the recorded ones, and the built-in ones that have a recorded input. */
enum pm4k_status pm4k_scan_build_metrics(struct pm4k_scan *scan, struct pm4k_error *error);
void pm4k_scan_free_metrics(struct pm4k_scan *scan);

/* Decides which metrics the summary and the table contain, and builds their populations. Call it
 * after pm4k_scan_select_series(). */
enum pm4k_status pm4k_scan_assign_operands(struct pm4k_scan *scan, struct pm4k_error *error);

/* Returns the SE or instance after `previous` for which `metric` has a value, if the view groups by
 * one of those. PM4K_NO_INDEX starts and ends the sequence. */
int32_t pm4k_metric_find_next_group(const struct pm4k_scan *scan, const struct metric *metric,
                                    int32_t previous);

/* Returns the scope of `xcc_count` XCC indices from `first_xcc` on, without its operands. */
struct pm4k_metric_scope pm4k_scan_get_scope(const struct pm4k_scan *scan, size_t first_xcc,
                                             size_t xcc_count, int32_t group);

/* Call pm4k_program_release() after a failure too. */
enum pm4k_status pm4k_metric_compile(const struct metric *metric,
                                     const struct pm4k_metric_scope *scope,
                                     struct pm4k_program *program, struct pm4k_error *error);

/* Fills the operands of the table's metrics, or of all, with `row_count` rows of `slice`. */
void pm4k_scan_load_operands(const struct pm4k_scan *scan, bool is_for_table,
                             struct chunk_slice slice, size_t row_count,
                             struct pm4k_operands operands);

#endif

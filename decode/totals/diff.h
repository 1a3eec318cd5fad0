/* Compares the totals and metrics of each kernel or dispatch between two sides of runs. */
#ifndef PM4KIT_DECODE_TOTALS_DIFF_H
#define PM4KIT_DECODE_TOTALS_DIFF_H

#include "decode/metrics/compare.h"
#include "metrics.h"

#include <pm4kit/write/output.h>

struct diff_group {
    uint32_t kernel;  /* an index into `kernels`, where "" is the unnamed kernel */
    uint32_t ordinal; /* of a dispatch among those of the kernel */
};

/* Set `options` and `prints_all`, and zero the other members. */
struct pm4k_totals_diff {
    struct pm4k_comparison_options options;
    bool prints_all;

    bool has_failed;               /* a threshold fails or, without thresholds, anything differs */
    struct pm4k_comparison values; /* sorted by group */
    const struct pm4k_chip *chips[2]; /* the first, and the first that differs from it */
    bool groups_by_dispatch;
    const char *const *requested_metrics; /* borrowed from the options of the runs */
    size_t requested_metric_count;
    struct pm4k_comparator comparator;
    struct pm4k_name_table kernels;
    struct pm4k_hash_map group_indices;
    PM4K_VECTOR(struct diff_group) groups;
    struct pm4k_output *run_lines;
};

/* `side` is 0 for A and 1 for B. Add the runs of A first. */
enum pm4k_status pm4k_totals_diff_add_run(struct pm4k_totals_diff *diff, size_t side,
                                          struct pm4k_columns *columns, struct pm4k_error *error);

/* Fails as pm4k_comparison_check_coverage() does. */
enum pm4k_status pm4k_totals_diff_finish(struct pm4k_totals_diff *diff, struct pm4k_error *error);
void pm4k_write_totals_diff(struct pm4k_output *output, const struct pm4k_totals_diff *diff,
                            enum pm4k_format format);
void pm4k_totals_diff_release(struct pm4k_totals_diff *diff);

#endif

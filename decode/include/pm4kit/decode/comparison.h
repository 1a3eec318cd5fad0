/* The result of comparing named totals and metrics between two sides, A and B. */
#ifndef PM4KIT_DECODE_COMPARISON_H
#define PM4KIT_DECODE_COMPARISON_H

#include <pm4kit/decode/scan.h>

/* Limits the change from A to B of the values whose names match `glob`, ignoring case. */
struct pm4k_threshold {
    const char *glob;
    double max_increase; /* in percent of A's magnitude; INFINITY for no limit */
    double max_decrease; /* likewise, and positive */
};

struct pm4k_comparison_options {
    double tolerance; /* in percent of A's magnitude */
    const struct pm4k_threshold *thresholds;
    size_t threshold_count;
};

enum pm4k_verdict {
    PM4K_VERDICT_NO_VALUE,  /* on either side */
    PM4K_VERDICT_EQUAL,     /* within the tolerance, or not significant */
    PM4K_VERDICT_UNDECIDED, /* the values, such as lower bounds, prove neither of the others */
    PM4K_VERDICT_DIFFERENT
};

struct pm4k_comparison_side {
    union pm4k_value value; /* of repeated runs: the mean */
    double margin; /* half the width of the mean's 95% confidence interval; NaN for a single run */
    uint32_t run_count;      /* the runs in which it has a value */
    uint32_t instance_count; /* of a total: recorded in each XCC */
    bool is_present;
    bool is_float;
    uint8_t flags; /* enum pm4k_value_flag, combined over the runs */
};

/* A total or a metric that is present on at least one side. */
struct pm4k_comparison_row {
    char *name;
    uint32_t group_index; /* of its kernel or dispatch; 0 if the values are not grouped */
    struct pm4k_comparison_side a;
    struct pm4k_comparison_side b;
    double percent_change; /* NaN if a side has no value, or if only side A is 0 */
    double p_value;        /* adjusted for the number of rows; NaN without repeated runs */
    enum pm4k_verdict verdict;
    bool is_metric;
    bool is_plain; /* these four as in struct pm4k_metric_value */
    bool is_sum;
    bool is_alias;
    bool is_user_defined;
    bool instance_count_differs;
    bool has_threshold;
    bool fails_threshold; /* it exceeds a threshold, or cannot be shown to be within it */
};

/* The totals precede the metrics. Each group is in A's order, followed by what only B has. */
struct pm4k_comparison {
    struct pm4k_comparison_row *rows;
    size_t row_count;
    size_t run_counts[2];    /* of A and B */
    size_t difference_count; /* rows that are different or undecided */
    size_t failure_count;    /* rows that fail a threshold */
};

#endif

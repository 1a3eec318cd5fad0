/* Compares named values between two sides, each of one or more runs. */
#ifndef PM4KIT_DECODE_METRICS_COMPARE_H
#define PM4KIT_DECODE_METRICS_COMPARE_H

#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "significance.h"

#include <pm4kit/decode/comparison.h>

/* One value of one run. */
struct pm4k_measurement {
    const char *name;
    uint32_t group_index;
    union pm4k_value value;
    uint32_t instance_count;
    uint8_t flags;
    bool is_float;
    bool is_metric;
    bool is_plain;
    bool is_sum;
    bool is_alias;
    bool is_user_defined;
};

struct pm4k_row_accumulator {
    struct pm4k_comparison_row row;
    struct pm4k_moments moments[2];
    size_t presence_counts[2]; /* the runs that have the name, with or without a value */
};

/* Collects measurements. A zeroed comparator is empty. */
struct pm4k_comparator {
    PM4K_VECTOR(struct pm4k_row_accumulator) rows;
    struct pm4k_hash_map rows_by_name;
    size_t run_counts[2]; /* the caller counts the runs of A and B */
};

/* `side` is 0 for A, and 1 for B. */
enum pm4k_status pm4k_comparator_add(struct pm4k_comparator *comparator, size_t side,
                                     const struct pm4k_measurement *measurement,
                                     struct pm4k_error *error);

/* Judges the rows, and moves them to `comparison`. */
enum pm4k_status pm4k_comparator_finish(struct pm4k_comparator *comparator,
                                        const struct pm4k_comparison_options *options,
                                        struct pm4k_comparison *comparison,
                                        struct pm4k_error *error);
void pm4k_comparator_release(struct pm4k_comparator *comparator);

/* Fails with PM4K_ERR_INVALID if nothing was compared: in the whole comparison, for a metric that
 * the user requested, or for a threshold. */
enum pm4k_status pm4k_comparison_check_coverage(const struct pm4k_comparison *comparison,
                                                const struct pm4k_comparison_options *options,
                                                struct pm4k_error *error);
void pm4k_comparison_release(struct pm4k_comparison *comparison);

/* Parses "GLOB=+5%", "GLOB=-5%" or, for both directions, "GLOB=5%". The caller frees `glob`. */
enum pm4k_status pm4k_threshold_parse(const char *text, struct pm4k_threshold *threshold,
                                      struct pm4k_error *error);

/* Parses a non-negative number with an optional percent sign. */
bool pm4k_parse_percent(const char *text, double *percent);

#endif

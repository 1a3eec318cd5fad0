/* Compares the setup, totals, metrics and phases of SPM recordings. */
#ifndef PM4KIT_DECODE_SAMPLE_DIFF_H
#define PM4KIT_DECODE_SAMPLE_DIFF_H

#include <pm4kit/decode/comparison.h>

PM4K_BEGIN_API

struct pm4k_sample_diff_options {
    struct pm4k_comparison_options comparison; /* the thresholds are borrowed */
    bool per_sample;                           /* divides totals by the sample count */
    bool prints_all; /* text output includes the values that do not differ */
};

/* The range of one phase. `sample_count` is 0 on the side that lacks the phase. */
struct pm4k_phase_range {
    uint64_t first_sample;
    uint64_t sample_count;
    uint64_t duration_ticks;
};

struct pm4k_phase_pair {
    struct pm4k_phase_range a;
    struct pm4k_phase_range b;
    double percent_change; /* of the sample count; NaN if a side lacks the phase */
    bool length_differs;
    struct pm4k_comparison values; /* empty if a side lacks the phase; thresholds do not apply */
};

/* The setup of one run. A chip or an interval that is unknown does not differ from any other. */
struct pm4k_run_setup {
    const struct pm4k_chip *chip;
    pm4k_chip_set chips;
    uint32_t interval;
    bool interval_in_refclk;
    uint64_t timestamp_hz;
    uint64_t sample_count;
};

struct pm4k_sample_diff_result {
    struct pm4k_run_setup a; /* of A's first run */
    struct pm4k_run_setup b; /* of the first run whose setup differs from `a`, or else B's first */
    bool chip_differs;
    bool interval_differs;
    struct pm4k_comparison values;
    struct pm4k_phase_pair *phases; /* in time order, if both summaries have phases */
    size_t phase_count;
    bool has_failed; /* a threshold fails or, without thresholds, anything differs */
};

struct pm4k_sample_diff;

/* `options` may be NULL. */
enum pm4k_status pm4k_sample_diff_new(const struct pm4k_sample_diff_options *options,
                                      struct pm4k_sample_diff **diff, struct pm4k_error *error);
void pm4k_sample_diff_free(struct pm4k_sample_diff *diff);

/* Copies the values of a run to side 0 (A) or 1 (B). Add the runs of A first. With several runs on
 * a side, a difference counts only if it is significant. Fails if the run has no samples. */
enum pm4k_status pm4k_sample_diff_add_run(struct pm4k_sample_diff *diff, size_t side,
                                          const struct pm4k_summary *summary,
                                          struct pm4k_error *error);

/* Call once, after the last run. `diff` owns the result. Fails with PM4K_ERR_INVALID if nothing was
 * compared: at all, for a requested metric, or for a threshold. */
enum pm4k_status pm4k_sample_diff_finish(struct pm4k_sample_diff *diff,
                                         const struct pm4k_sample_diff_result **result,
                                         struct pm4k_error *error);

/* Writes a finished diff as a table, or as one line of JSON for each difference and phase. */
void pm4k_write_sample_diff(struct pm4k_output *output, const struct pm4k_sample_diff *diff,
                            enum pm4k_format format);

PM4K_END_API

#endif

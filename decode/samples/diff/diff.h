/* The state of a sample diff. */
#ifndef PM4KIT_DECODE_SAMPLES_DIFF_DIFF_H
#define PM4KIT_DECODE_SAMPLES_DIFF_DIFF_H

#include "decode/metrics/compare.h"
#include "formats/base/io/json_writer.h"

#include <pm4kit/decode/sample_diff.h>

/* A copy of one phase of a summary. */
struct phase_copy {
    struct pm4k_phase_range range;
    PM4K_VECTOR(struct pm4k_measurement) values; /* the totals first; owns the names */
};

typedef PM4K_VECTOR(struct phase_copy) phase_vector;

struct pm4k_sample_diff {
    struct pm4k_sample_diff_options options;
    struct pm4k_sample_diff_result result;
    struct pm4k_comparator comparator;
    struct pm4k_output *run_lines; /* one line of text that describes each run */
    phase_vector phases[2];
};

/* phases.c. Aligns `diff->phases` and fills the phase pairs of the result. */
enum pm4k_status pm4k_sample_diff_pair_phases(struct pm4k_sample_diff *diff,
                                              struct pm4k_error *error);

/* json.c. The writers of a comparison, here and below, also serve the diff of counter totals. */
void pm4k_json_begin_difference(struct pm4k_json *json, const char *counter, const char *kind);
void pm4k_json_write_comparison_row(struct pm4k_json *json,
                                    const struct pm4k_comparison *comparison,
                                    const struct pm4k_comparison_row *row);

/* text.c. Returns the flags of the values that it writes. */
unsigned pm4k_write_comparison_rows(struct pm4k_output *output,
                                    const struct pm4k_comparison *comparison, bool per_sample,
                                    bool prints_all);
void pm4k_write_comparison_legend(struct pm4k_output *output, const struct pm4k_comparison *values,
                                  unsigned flags);

/* Does not end the line. Returns the number of differences that it states. */
size_t pm4k_write_verdict_counts(struct pm4k_output *output, const struct pm4k_comparison *values,
                                 double tolerance);
void pm4k_write_threshold_counts(struct pm4k_output *output, const struct pm4k_comparison *values,
                                 const struct pm4k_comparison_options *options);
void pm4k_write_sample_diff_text(struct pm4k_output *output, const struct pm4k_sample_diff *diff);

#endif

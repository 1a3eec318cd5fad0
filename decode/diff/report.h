/* Writes the comparisons of one or more pairs of files under one summary. */
#ifndef PM4KIT_DECODE_DIFF_REPORT_H
#define PM4KIT_DECODE_DIFF_REPORT_H

#include <pm4kit/decode/diff.h>

struct pm4k_diff_output {
    struct pm4k_output *output;
    enum pm4k_format format;
    bool is_summary_only;
};

struct pm4k_diff_summary {
    struct pm4k_diff_totals totals;
    bool by_state;
    bool by_counters;
    bool is_grouped;
    uint64_t group_count;
    const struct pm4k_change *end_state; /* borrowed from the last diff; unused with `has_files` */
    size_t end_state_count;
    bool has_files;
    uint64_t same_file_count;
    uint64_t differing_file_count;
    uint64_t unmatched_file_counts[2];
    uint64_t failed_file_count;
    uint64_t skipped_file_count; /* equal files that are not captures */
    uint64_t updated_file_count;
};

/* Consumes and writes the differences of `diff`, and adds its totals to `summary`. `file` is the
 * path of both inputs relative to their directories, or null. */
enum pm4k_status pm4k_diff_write_differences(const struct pm4k_diff_output *output,
                                             struct pm4k_diff *diff, const char *file,
                                             struct pm4k_diff_summary *summary,
                                             struct pm4k_error *error);

/* Writes and counts a file that exists only in the directory of `side`. */
void pm4k_diff_write_unmatched_file(const struct pm4k_diff_output *output, const char *file,
                                    int side, struct pm4k_diff_summary *summary);

void pm4k_diff_write_summary(const struct pm4k_diff_output *output,
                             const struct pm4k_diff_summary *summary);

#endif

/* The counter mode of pm4-diff: compares captures, encoded programs and descriptors. */
#ifndef PM4KIT_BINS_CLI_COUNTER_DIFF_H
#define PM4KIT_BINS_CLI_COUNTER_DIFF_H

#include "capture_options.h"
#include "decode/diff/report.h"

struct cli_counter_diff {
    struct cli *cli;
    const struct pm4k_diff_output *output;
    struct pm4k_diff_totals *totals;
    const char *file; /* the path of both inputs relative to their directories, or null */
    bool has_setups;  /* set if either side has one */
};

/* These add to the totals, and return false after printing an error. The captures must be
 * finalized.
 */
bool cli_diff_counters(struct cli_counter_diff *diff, struct pm4k_capture *const captures[2]);
bool cli_diff_descriptors(struct cli_counter_diff *diff, const char *const paths[2]);

/* Compares the programs in the directories of `paths`, with their descriptors. */
bool cli_diff_programs(struct cli_counter_diff *diff, const struct cli_capture_options options[2],
                       const char *const paths[2]);

#endif

/* The options with which pmc-dump and pmc-diff read a run and select its values. */
#ifndef PM4KIT_BINS_CLI_PROFILE_OPTIONS_H
#define PM4KIT_BINS_CLI_PROFILE_OPTIONS_H

#include "cli.h"
#include "decode/totals/metrics.h"

struct cli_profile_options {
    const char *config;
    struct cli_list streams;
    const char *chip;
    struct cli_number max_size;
    struct cli_list dispatches;

    struct cli_list kernels;
    struct cli_list counters;
    struct cli_list metrics;
    bool groups_by_dispatch; /* set by the tool */
};

/* The first table has the options up to `dispatches`, and the second the others. */
extern const struct cli_option cli_profile_input_table[];
extern const struct cli_option cli_profile_selection_table[];

struct cli_run {
    struct pm4k_totals *totals;
    struct pm4k_columns columns;
    uint64_t *dispatches;
};

/* Reads the passes in `paths`. Returns false after printing an error. `run` starts zeroed, and the
 * caller releases it in either case. */
bool cli_read_run(struct cli *cli, const struct cli_profile_options *options,
                  const char *const *paths, size_t count, struct cli_run *run);
void cli_release_run(struct cli_run *run);

#endif

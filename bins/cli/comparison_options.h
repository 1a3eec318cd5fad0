/* The options that spm-diff and pmc-diff share: limits, repeated runs and the output. */
#ifndef PM4KIT_BINS_CLI_COMPARISON_OPTIONS_H
#define PM4KIT_BINS_CLI_COMPARISON_OPTIONS_H

#include "cli.h"

#include <pm4kit/decode/comparison.h>

struct cli_comparison_options {
    const char *tolerance;
    struct cli_list thresholds;
    struct cli_list runs[2];
    bool all;
    bool json;
};

extern const struct cli_option cli_comparison_option_table[];

/* These return false after printing an error. The first sets the paths of each side's runs. */
bool cli_resolve_runs(struct cli *cli, const struct cli_comparison_options *options,
                      struct cli_list runs[2]);

/* `limits` starts zeroed. The caller releases it, also after a failure. */
bool cli_parse_limits(struct cli *cli, const struct cli_comparison_options *options,
                      struct pm4k_comparison_options *limits);
void cli_release_limits(struct pm4k_comparison_options *limits);

#endif

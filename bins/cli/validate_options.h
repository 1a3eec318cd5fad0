/* The options, rule listings and report that all validators share. Their tools set
 * `min_operand_count` to 0, because --list-rules and --explain accept no file. */
#ifndef PM4KIT_BINS_CLI_VALIDATE_OPTIONS_H
#define PM4KIT_BINS_CLI_VALIDATE_OPTIONS_H

#include "cli.h"

#include "decode/report/findings.h"

struct pm4k_coverage;

struct cli_validate_options {
    pm4k_rule_list *rules; /* set by the tool */
    bool has_input_option; /* set by the tool if it needs no operand */
    struct cli_list disable;
    struct cli_list enable;
    struct cli_list explain;
    const char *baseline;
    const char *write_baseline;
    bool list_rules;
    bool strict;
    bool json;
};

extern const struct cli_option cli_validate_option_table[];

/* Handles --list-rules and --explain, and checks the rule names and the operand count. Returns true
 * if the operands should be validated. */
bool cli_validate_begin(struct cli *cli, const struct cli_validate_options *options);

/* Returns an empty list with the selected rules enabled, or null after reporting a failure. */
struct pm4k_findings *cli_validate_create_findings(struct cli *cli,
                                                   const struct cli_validate_options *options,
                                                   const char *name);

/* Applies or extends the baseline, writes the findings and their summary, and sets the exit code.
 * `checked` is as for pm4k_write_findings_summary. */
void cli_validate_report(struct cli *cli, const struct cli_validate_options *options,
                         struct pm4k_findings *findings, const char *checked);

/* The same for a validator of packets, whose summary also has the coverage of its walk. */
void cli_validate_report_walk(struct cli *cli, const struct cli_validate_options *options,
                              struct pm4k_findings *findings, const char *checked,
                              const struct pm4k_coverage *coverage);

#endif

/* Parses the limits and the runs of a comparison of counter values. */
#include "comparison_options.h"

#include "decode/metrics/compare.h"

#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct cli_comparison_options, member)

const struct cli_option cli_comparison_option_table[] = {
    {"tolerance", CLI_TEXT, AT(tolerance), "PERCENT",
     "ignore a change of up to this percentage of A's value (default 0)", 0},
    {"threshold", CLI_LIST, AT(thresholds), "NAME=+PERCENT",
     "fail only if the values that match the glob NAME rise (or with -PERCENT, fall) by more; may "
     "be repeated",
     0},
    {"a-run", CLI_LIST, AT(runs[0]), "PATH", "a run of side A, instead of A; may be repeated", 0},
    {"b-run", CLI_LIST, AT(runs[1]), "PATH", "a run of side B, instead of B; may be repeated", 0},
    {"all", CLI_FLAG, AT(all), nullptr, "in text, also show the values that do not differ", 0},
    {"json", CLI_FLAG, AT(json), nullptr, "write a line of JSON for each difference", 0},
    {0}};

bool cli_resolve_runs(struct cli *cli, const struct cli_comparison_options *options,
                      struct cli_list runs[2])
{
    bool uses_operands = !options->runs[0].count && !options->runs[1].count;
    size_t stdin_count = 0;
    for (size_t side = 0; side < 2; side++) {
        runs[side] = options->runs[side];
        if (uses_operands && cli->operands.count == 2)
            runs[side] = (struct cli_list){.items = cli->operands.items + side, .count = 1};
        for (size_t i = 0; i < runs[side].count; i++)
            stdin_count += strcmp(runs[side].items[i], "-") == 0;
    }
    if (!runs[0].count || !runs[1].count || (!uses_operands && cli->operands.count))
        cli_fail(cli, "expected either the operands A and B, or --a-run and --b-run; see --help");
    else if (!uses_operands && runs[0].count + runs[1].count == 2)
        cli_fail(cli, "a significance test requires at least two runs on one side; pass single "
                      "runs as the operands A and B");
    else if (stdin_count > 1)
        cli_fail(cli, "only one run can be stdin");
    else
        return true;
    return false;
}

bool cli_parse_limits(struct cli *cli, const struct cli_comparison_options *options,
                      struct pm4k_comparison_options *limits)
{
    struct pm4k_threshold *thresholds = calloc(options->thresholds.count + 1, sizeof *thresholds);
    struct pm4k_error error;
    limits->thresholds = thresholds;
    if (!thresholds) {
        cli_fail(cli, "out of memory");
        return false;
    }
    if (options->tolerance && !pm4k_parse_percent(options->tolerance, &limits->tolerance)) {
        cli_fail(cli, "--tolerance expects a percentage, such as 2 or 0.5, not '%s'",
                 options->tolerance);
        return false;
    }
    for (size_t i = 0; i < options->thresholds.count; i++, limits->threshold_count++)
        if (!cli_check_status_strict(
                cli, pm4k_threshold_parse(options->thresholds.items[i], &thresholds[i], &error),
                "--threshold", &error))
            return false;
    return true;
}

void cli_release_limits(struct pm4k_comparison_options *limits)
{
    for (size_t i = 0; i < limits->threshold_count; i++)
        free((char *)limits->thresholds[i].glob);
    free((void *)limits->thresholds);
}

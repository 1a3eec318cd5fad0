/* pmc-diff: compares the counter totals and metrics of two runs, kernel by kernel. */
#include "bins/cli/comparison_options.h"
#include "bins/cli/profile_options.h"
#include "decode/totals/diff.h"

struct options {
    struct cli_comparison_options comparison;
    struct cli_profile_options shared;
    struct cli_profile_options sides[2];
    const char *by;
};

static const struct cli_option grouping_options[] = {
    {"by", CLI_TEXT, offsetof(struct options, by), "kernel|dispatch",
     "compare the sums of each kernel (the default), or its dispatches in order", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "pmc-diff",
    .operands = "[OPTION...] A B\n[OPTION...] --a-run PATH... --b-run PATH...",
    .summary = "compare the counter totals and metrics of each kernel",
    .has_verdict = true,
    .description = "A and B are each a file or a directory of passes, in any format that pmc-dump\n"
                   "reads. Kernels are matched by name. A difference gives exit code 1; with\n"
                   "--threshold, only a failed threshold does. With repeated runs, a difference\n"
                   "counts only if it is significant, at a 5% false-alarm rate over all kernels.\n"
                   "\n"
                   "--a-X and --b-X set an input option X for one side, as in --b-config FILE.",
    .examples = "# Show the changes above 2%\n"
                "pmc-diff --tolerance 2 before_results.db after_results.db\n"
                "# Fail if the hit rate of any kernel falls by more than 2%\n"
                "pmc-diff --chip mi300x --threshold L2CacheHit=-2% before/ after/",
    .max_operand_count = 2};

/* The setup and the dispatches of a side replace the shared ones. */
static bool inherit_options(struct cli *cli, struct cli_profile_options *side,
                            struct cli_profile_options shared)
{
    if (side->config || side->streams.count) {
        shared.config = nullptr;
        shared.streams = (struct cli_list){};
    }
    if (side->dispatches.count)
        shared.dispatches = (struct cli_list){};
    side->kernels = shared.kernels;
    side->counters = shared.counters;
    side->metrics = shared.metrics;
    side->groups_by_dispatch = shared.groups_by_dispatch;
    return cli_inherit_options(cli, cli_profile_input_table, side, &shared);
}

static void compare_runs(struct cli *cli, struct options *options, const struct cli_list runs[2],
                         struct pm4k_totals_diff *diff)
{
    struct pm4k_error error;
    for (size_t side = 0; side < 2; side++) {
        if (!inherit_options(cli, &options->sides[side], options->shared))
            return;
        for (size_t i = 0; i < runs[side].count; i++) {
            [[gnu::cleanup(cli_release_run)]] struct cli_run run = {};
            if (!cli_read_run(cli, &options->sides[side], &runs[side].items[i], 1, &run) ||
                !cli_check_status_strict(cli,
                                         pm4k_totals_diff_add_run(diff, side, &run.columns, &error),
                                         nullptr, &error))
                return;
        }
    }
    if (!cli_check_status_strict(cli, pm4k_totals_diff_finish(diff, &error), nullptr, &error))
        return;
    pm4k_write_totals_diff(cli->output, diff,
                           options->comparison.json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT);
    if (diff->has_failed)
        cli_set_exit_findings(cli);
}

static void run_diff(struct cli *cli, void *context)
{
    struct options *options = context;
    struct pm4k_totals_diff diff = {.prints_all = options->comparison.all};
    struct cli_list runs[2];
    options->shared.groups_by_dispatch = options->by && strcmp(options->by, "dispatch") == 0;
    if (cli_resolve_runs(cli, &options->comparison, runs) &&
        cli_parse_limits(cli, &options->comparison, &diff.options))
        compare_runs(cli, options, runs, &diff);
    pm4k_totals_diff_release(&diff);
    cli_release_limits(&diff.options);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Comparison", cli_comparison_option_table, &options.comparison, nullptr},
        {"Comparison", grouping_options, &options, nullptr},
        {"Selection", cli_profile_selection_table, &options.shared, nullptr},
        {"Input", cli_profile_input_table, &options.shared, nullptr},
        {"", cli_profile_input_table, &options.sides[0], "a-"},
        {"", cli_profile_input_table, &options.sides[1], "b-"},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_diff, &options);
}

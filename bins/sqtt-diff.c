/* sqtt-diff: compares two thread traces. */
#include "bins/cli/trace_options.h"
#include "decode/metrics/compare.h"

struct side {
    struct cli_trace_options options;
    struct pm4k_trace *trace;
    struct pm4k_trace_summary *summary;
};

struct options {
    struct cli_trace_options trace;
    struct cli_listing_options listing;
    struct side sides[2];
    const char *tolerance;
    bool json;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option diff_options[] = {
    {"tolerance", CLI_TEXT, AT(tolerance), "PERCENT",
     "ignore a change of up to this percentage of the kernel's total in A (default 0)", 0},
    {"json", CLI_FLAG, AT(json), nullptr, "write a line of JSON for each difference", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "sqtt-diff",
    .operands = "[OPTION...] A B",
    .summary = "compare two thread traces by kernel, category and instruction",
    .description =
        "A and B are each a file or a directory that sqtt-dump reads. All values are means\n"
        "per wave, so the runs may differ in size. Kernels are paired by name, and their\n"
        "instructions are aligned, so the code may differ too. A difference, or an error\n"
        "in a trace, gives exit code 1.\n"
        "\n"
        "--a-X and --b-X set an input option X for one side, as in --b-code FILE.",
    .examples = "# What did the change do?\n"
                "sqtt-diff --tolerance 2 before/ after/\n"
                "# Two dispatches of one rocprofv3 run\n"
                "sqtt-diff --a-dispatch 2 --b-dispatch 7 trace/ trace/",
    .min_operand_count = 2,
    .max_operand_count = 2,
    .has_verdict = true};

static bool summarize_side(struct cli *cli, struct options *options, size_t index)
{
    struct side *side = &options->sides[index];
    const struct pm4k_trace_summary_options summary_options =
        cli_get_summary_options(cli, &options->listing);
    struct pm4k_error error;
    if (!cli_inherit_options(cli, cli_trace_option_table, &side->options, &options->trace))
        return false;
    side->trace = cli_open_trace(cli, &side->options, cli->operands.items + index, 1);
    if (!side->trace ||
        !cli_check_status_strict(
            cli, pm4k_trace_summarize(side->trace, &summary_options, &side->summary, &error),
            nullptr, &error))
        return false;
    cli_print_trace_findings(cli, side->summary);
    return true;
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    struct side *sides = options->sides;
    struct pm4k_trace_diff *diff = nullptr;
    struct pm4k_error error;
    double tolerance = 0;
    if (options->tolerance && !pm4k_parse_percent(options->tolerance, &tolerance))
        cli_fail(cli, "--tolerance expects a percentage, such as 2 or 0.5, not '%s'",
                 options->tolerance);
    else if (strcmp(cli->operands.items[0], "-") == 0 && strcmp(cli->operands.items[1], "-") == 0)
        cli_fail(cli, "only one side can be stdin");
    else if (summarize_side(cli, options, 0) && summarize_side(cli, options, 1))
        cli_check_status(cli,
                         pm4k_trace_diff_new(sides[0].summary, sides[1].summary, tolerance,
                                             options->listing.kernel, &diff, &error),
                         nullptr, &error);
    if (diff)
        pm4k_write_trace_diff(cli->output, diff,
                              options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT,
                              options->listing.top.value);
    if (diff && diff->difference_count)
        cli_set_exit_findings(cli);
    pm4k_trace_diff_free(diff);
    for (size_t i = 0; i < 2; i++) {
        pm4k_trace_summary_free(sides[i].summary);
        pm4k_trace_free(sides[i].trace);
    }
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Comparison", diff_options, &options, nullptr},
        {"Comparison", cli_listing_option_table, &options.listing, nullptr},
        {"Input", cli_trace_option_table, &options.trace, nullptr},
        {"", cli_trace_option_table, &options.sides[0].options, "a-"},
        {"", cli_trace_option_table, &options.sides[1].options, "b-"},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

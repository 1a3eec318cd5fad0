/* pmc-dump: prints the counter totals and metrics of a run. */
#include "bins/cli/profile_options.h"
#include "decode/totals/writers.h"

struct options {
    struct cli_profile_options profile;
    const char *format_name;
    const char *by;
    bool json;
    bool all;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option output_options[] = {
    {"format", CLI_TEXT, AT(format_name), "text|json|csv",
     "a summary as text (the default) or JSON, or CSV with one row per kernel, dispatch or unit",
     0},
    {"json", CLI_FLAG, AT(json), nullptr, "the same as --format json", 0},
    {"by", CLI_TEXT, AT(by), "kernel|dispatch|xcc|unit", "also give the values of each of these",
     0},
    {"all", CLI_FLAG, AT(all), nullptr, "in text, do not abridge the output", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "pmc-dump",
    .operands = "[OPTION...] FILE...",
    .summary = "show the counter totals and metrics of each kernel",
    .description =
        "Reads rocprofv3's database, CSV and JSON, rocprof-compute's CSV, or a directory\n"
        "of such files. Also reads the result buffer of a PMC read stream, which requires\n"
        "--config or --pm4.\n"
        "\n"
        "Several files are passes of one run, matched by kernel and dispatch order. A\n"
        "mismatch between passes sets exit code 1.",
    .examples = "# The kernels of a run, by time\n"
                "pmc-dump 1234_results.db\n"
                "# A metric that spans two passes, for each dispatch of one kernel\n"
                "pmc-dump --chip mi300x --kernel 'gemm*' --by dispatch pass_1/ pass_2/\n"
                "# Every value of a result buffer\n"
                "pmc-dump --config l2.yaml --by unit --format csv results.bin",
    .min_operand_count = 1};

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    const char *format = options->format_name ?: options->json ? "json" : "text";
    const char *by = options->by;
    const struct pm4k_totals_view view = {.detail = !by                       ? PM4K_DETAIL_NONE
                                                    : strcmp(by, "xcc") == 0  ? PM4K_DETAIL_XCCS
                                                    : strcmp(by, "unit") == 0 ? PM4K_DETAIL_UNITS
                                                                              : PM4K_DETAIL_GROUPS,
                                          .prints_all = options->all};
    pm4k_totals_writer *write = strcmp(format, "json") == 0  ? pm4k_write_totals_json
                                : strcmp(format, "csv") == 0 ? pm4k_write_totals_csv
                                                             : pm4k_write_totals_text;
    [[gnu::cleanup(cli_release_run)]] struct cli_run run = {};
    struct pm4k_error error;
    options->profile.groups_by_dispatch = by && strcmp(by, "dispatch") == 0;
    if (options->json && write != pm4k_write_totals_json)
        cli_fail(cli, "--json conflicts with --format %s", format);
    else if (cli_read_run(cli, &options->profile, cli->operands.items, cli->operands.count, &run) &&
             cli_check_status_strict(cli,
                                     pm4k_totals_check_detail(&run.columns, view.detail, &error),
                                     run.totals->name, &error))
        write(cli->output, &run.columns, view);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Output", output_options, &options, nullptr},
        {"Selection", cli_profile_selection_table, &options.profile, nullptr},
        {"Input", cli_profile_input_table, &options.profile, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

/* sqtt-dump: prints the summary or a table of a thread trace. */
#include "bins/cli/trace_options.h"

#include <unistd.h>

struct options {
    struct cli_trace_options trace;
    struct cli_listing_options listing;
    const char *table;
    const char *format;
    struct cli_number wave;
    bool json;
};

#define AT(member) offsetof(struct options, member)

/* In the order of enum pm4k_trace_table and enum pm4k_trace_format. */
#define TABLE_NAMES                                                                                \
    "summary|waves|instructions|categories|occupancy|dispatches|markers|tokens|token-list|clocks|" \
    "counters"
#define FORMAT_NAMES "text|json|csv|perfetto"

static const struct cli_option output_options[] = {
    {"table", CLI_TEXT, AT(table), TABLE_NAMES, "print this table instead of the summary", 0},
    {"wave", CLI_NUMBER, AT(wave), "N",
     "print the instruction records of row N of the waves table, counted from 0", 0},
    {"format", CLI_TEXT, AT(format), FORMAT_NAMES,
     "text (the default); one JSON object; a table as CSV; a timeline for ui.perfetto.dev", 0},
    {"json", CLI_FLAG, AT(json), nullptr, "the same as --format json", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "sqtt-dump",
    .operands = "[OPTION...] FILE...",
    .summary = "show where the cycles of a thread trace go",
    .description =
        "Reads one trace: .att files (one per shader engine), a directory of them,\n"
        "rocprofv3's output directory, an .rgp file or a .pm4k file. The summary shows\n"
        "the dispatches, the occupancy, the cycles by category and the instructions that\n"
        "stall most. Instructions are traced on one unit of each engine only.\n"
        "\n"
        "The errors and warnings of sqtt-validate go to stderr, and an error sets exit\n"
        "code 1.",
    .examples = "# Why is this kernel slow?\n"
                "sqtt-dump trace/\n"
                "# Totals for each instruction, with code from elsewhere\n"
                "sqtt-dump --code kernel.hsaco --table instructions --format csv se*.att\n"
                "# Everything that the first traced wave did\n"
                "sqtt-dump --wave 0 trace/\n"
                "# A timeline of waves, dispatches, markers and counters\n"
                "sqtt-dump --format perfetto -o frame.pftrace frame.rgp",
    .min_operand_count = 1};

/* Returns the index of `keyword` in a list such as "a|b|c" that contains it; 0 if it is null. */
static unsigned find_keyword(const char *list, const char *keyword)
{
    unsigned index = 0;
    for (; keyword &&
           (strncmp(list, keyword, strlen(keyword)) != 0 || strcspn(list, "|") != strlen(keyword));
         index++)
        list += strcspn(list, "|") + 1;
    return index;
}

static void dump_trace(struct cli *cli, struct options *options, const struct pm4k_trace_view *view)
{
    struct pm4k_error error;
    options->trace.reads_samples = view->format == PM4K_TRACE_PERFETTO;
    PM4K_CLEANUP(pm4k_trace_free)
    struct pm4k_trace *trace =
        cli_open_trace(cli, &options->trace, cli->operands.items, cli->operands.count);
    PM4K_CLEANUP(pm4k_trace_summary_free) struct pm4k_trace_summary *summary = nullptr;
    if (trace &&
        cli_check_status_strict(cli, pm4k_write_trace(cli->output, trace, view, &summary, &error),
                                nullptr, &error) &&
        summary)
        cli_print_trace_findings(cli, summary);
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    const struct pm4k_trace_view view = {
        .table =
            options->wave.is_set ? PM4K_TABLE_RECORDS : find_keyword(TABLE_NAMES, options->table),
        .format = options->json ? PM4K_TRACE_JSON : find_keyword(FORMAT_NAMES, options->format),
        .wave = options->wave.value,
        .kernel = options->listing.kernel,
        .max_row_count = options->listing.top.value,
        .summary_options = cli_get_summary_options(cli, &options->listing)};
    if (options->json && options->format && strcmp(options->format, "json") != 0)
        cli_fail(cli, "--json conflicts with --format %s", options->format);
    else if (options->wave.is_set && options->table)
        cli_fail(cli, "--wave conflicts with --table");
    else if (view.format == PM4K_TRACE_PERFETTO && !cli->output_path && isatty(STDOUT_FILENO))
        cli_fail(cli, "--format perfetto writes binary data; use -o FILE or a pipe");
    else
        dump_trace(cli, options, &view);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Output", output_options, &options, nullptr},
        {"Output", cli_listing_option_table, &options.listing, nullptr},
        {"Input", cli_trace_option_table, &options.trace, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

/* sqtt-validate: checks thread traces. */
#include "bins/cli/trace_options.h"
#include "bins/cli/validate_options.h"
#include "formats/read/trace/open.h"

#include <inttypes.h>
#include <stdio.h>

struct options {
    struct cli_trace_options trace;
    struct cli_validate_options validate;
};

static const struct cli_tool tool = {
    .name = "sqtt-validate",
    .operands = "[OPTION...] FILE...\n--list-rules | --explain RULE",
    .summary = "check that a thread trace is complete and matches its code",
    .description = "Accepts the same inputs as sqtt-dump. Directories, .rgp files and .pm4k files\n"
                   "are checked one by one, and other files together as one trace. An error means\n"
                   "that totals or addresses are wrong or missing, and sets exit code 1.",
    .examples = "# Check rocprofv3's output\n"
                "sqtt-validate trace/\n"
                "# Is this the code that ran?\n"
                "sqtt-validate --code kernel.hsaco se*.att\n"
                "# Explain a rule\n"
                "sqtt-validate --explain lost-tokens",
    .has_verdict = true};

static void validate_trace(struct cli *cli, const struct options *options, const char *const *paths,
                           size_t count)
{
    struct pm4k_error error;
    const struct pm4k_trace_summary_options summary_options = cli_get_summary_options(cli, nullptr);
    PM4K_CLEANUP(pm4k_trace_free)
    struct pm4k_trace *trace = cli_open_trace(cli, &options->trace, paths, count);
    PM4K_CLEANUP(pm4k_trace_summary_free) struct pm4k_trace_summary *summary = nullptr;
    if (!trace ||
        !cli_check_status_strict(
            cli, pm4k_trace_summarize(trace, &summary_options, &summary, &error), nullptr, &error))
        return;
    PM4K_CLEANUP(pm4k_findings_free)
    struct pm4k_findings *findings =
        cli_validate_create_findings(cli, &options->validate, trace->name);
    if (!findings ||
        !cli_check_status(cli, pm4k_trace_validate(summary, findings, &error), nullptr, &error))
        return;
    uint64_t wave_count = 0, record_count = 0;
    for (size_t i = 0; i < trace->stream_count; i++) {
        wave_count += summary->streams[i].start_count;
        record_count += summary->streams[i].record_count;
    }
    char coverage_text[128];
    snprintf(coverage_text, sizeof coverage_text,
             "%zu stream%s, %" PRIu64 " wave%s and %" PRIu64 " record%s", trace->stream_count,
             trace->stream_count == 1 ? "" : "s", wave_count, wave_count == 1 ? "" : "s",
             record_count, record_count == 1 ? "" : "s");
    cli_validate_report(cli, &options->validate, findings, coverage_text);
}

static void run_test_case(struct cli *cli, const struct options *options, const char *const *paths,
                          size_t count)
{
    cli_begin_test_case(cli, paths, count);
    validate_trace(cli, options, paths, count);
    cli_end_test_case(cli);
}

static void run_tool(struct cli *cli, void *context)
{
    const struct options *options = context;
    if (!cli_validate_begin(cli, &options->validate))
        return;
    const char **paths = cli->operands.items;
    size_t stream_count = 0;
    for (size_t i = 0; i < cli->operands.count; i++) {
        if (pm4k_is_complete_trace(paths[i]))
            run_test_case(cli, options, &paths[i], 1);
        else
            paths[stream_count++] = paths[i];
    }
    if (stream_count)
        run_test_case(cli, options, paths, stream_count);
}

int main(int argc, char **argv)
{
    struct options options = {.validate.rules = pm4k_trace_rule_get};
    const struct cli_option_group groups[] = {
        {"Rules", cli_validate_option_table, &options.validate, nullptr},
        {"Input", cli_trace_option_table, &options.trace, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

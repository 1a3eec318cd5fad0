/* spm-dump: prints the summary or the samples of SPM recordings. */
#include "bins/cli/contents.h"
#include "bins/cli/descriptors.h"
#include "bins/cli/recording_options.h"
#include "formats/base/io/output.h"

#include <pm4kit/write/samples.h>

#include <string.h>
#include <unistd.h>

struct output_format {
    const char *name;
    pm4k_table_writer *write;
    struct pm4k_view view; /* the view settings that the writer requires */
    bool is_summary;       /* the outputs for several recordings can be concatenated */
    bool is_binary;
};

static const struct output_format output_formats[] = {
    {"text", pm4k_write_samples_text, .is_summary = true},
    {"json", pm4k_write_samples_json, .is_summary = true},
    {.name = "csv", .write = pm4k_write_samples_csv},
    {.name = "long", .write = pm4k_write_samples_long},
    {"cbor", pm4k_write_samples_cbor, .is_binary = true},
    {"perfetto", pm4k_write_samples_perfetto, .is_binary = true},
    {"html", pm4k_write_samples_html, .view = {.all_metrics = true, .is_overview = true}},
};

struct options {
    struct cli_recording_options recording;
    struct cli_view_options view;
    const char *format_name;
    const char *by;
    bool json;
    bool all;
    bool list;
    bool phases;

    const struct output_format *output_format;
    size_t recording_count;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option output_options[] = {
    {"format", CLI_TEXT, AT(format_name), "text|json|csv|long|cbor|perfetto|html",
     "a summary as text (the default) or JSON; CSV with one row per sample or per value; typed "
     "arrays; a trace with counter tracks; a report with plots",
     0},
    {"json", CLI_FLAG, AT(json), nullptr, "the same as --format json", 0},
    {"by", CLI_TEXT, AT(by), "device|xcc|se|instance",
     "sum each counter within these units; device merges the XCCs by sample index", 0},
    {"phases", CLI_FLAG, AT(phases), nullptr,
     "split the run where its counters change level, and summarize each phase", 0},
    {"bin", CLI_TEXT, AT(view.bin), "TIME", "sum the samples in bins of TICKS, 40samples or 2.5ms",
     0},
    {"all", CLI_FLAG, AT(all), nullptr,
     "in text, do not abridge the output; in rows, add the built-in metrics", 0},
    {"list", CLI_FLAG, AT(list), nullptr,
     "list the chunks of an .rgp file, or the dispatches, agents and XCCs of another input", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "spm-dump",
    .operands = "[OPTION...] FILE...\n[OPTION...] DESCRIPTOR",
    .summary = "show the totals, metrics and samples of recorded SPM data",
    .description =
        "Reads raw sample files (one per XCC, or their directory), KFD and RADV buffers,\n"
        "and aqlprofile allocations and text dumps. These require a layout: --descriptor,\n"
        "--pm4, --config, or the begin.bin in their directory. Several layouts are checked\n"
        "against each other. .rgp, rocprofv3 and .pm4k files are self-describing.\n"
        "\n"
        "A total is the sum over all units and samples. Mean and peak refer to one unit\n"
        "in one sample. The findings of spm-validate are also shown, and an error sets\n"
        "exit code 1.",
    .examples = "# Summarize a run\n"
                "spm-dump --pm4 begin.bin run/\n"
                "# L2 traffic and hit rate of each XCC over time\n"
                "spm-dump --config l2.yaml --counter 'TCC_*' --metric L2CacheHit \\\n"
                "    --by xcc --bin 100samples --format csv run/\n"
                "# The phases of a run, each with its totals and metrics\n"
                "spm-dump --pm4 begin.bin --phases run/\n"
                "# A report with plots, to open in a browser\n"
                "spm-dump --pm4 begin.bin --format html -o report.html run/\n"
                "# A user-defined metric\n"
                "spm-dump --metric 'per_wave=SQ_INSTS_VALU/SQ_WAVES' --pm4 begin.bin run/\n"
                "# Every value of a RADV ring\n"
                "spm-dump --pm4 setup.bin --chip navi21 --format long ring.raw"};

static enum pm4k_grouping parse_grouping(const char *by)
{
    return !by                         ? PM4K_BY_SERIES
           : strcmp(by, "device") == 0 ? PM4K_BY_DEVICE
           : strcmp(by, "xcc") == 0    ? PM4K_BY_XCC
           : strcmp(by, "se") == 0     ? PM4K_BY_SE
                                       : PM4K_BY_INSTANCE;
}

static void dump_recording(struct cli *cli, const struct pm4k_recording *recording, void *context)
{
    struct options *options = context;
    bool is_text = options->output_format == output_formats;
    pm4k_table_writer *write = options->output_format->write;
    struct pm4k_view view = options->output_format->view;
    view.all_metrics |= options->all;
    view.detects_phases = options->phases;
    if (options->by)
        view.by = parse_grouping(options->by);
    else if (options->phases && options->view.bin)
        view.by = PM4K_BY_DEVICE;
    else if (is_text && options->view.bin)
        view.by = PM4K_BY_XCC;

    struct pm4k_scan *scan = cli_start_scan(cli, recording, &options->view, view);
    const struct pm4k_table *table;
    const struct pm4k_summary *summary;
    struct pm4k_error error;
    if (scan && is_text && options->recording_count++)
        pm4k_output_string(cli->output, "\n");
    if (scan &&
        cli_check_status(cli, pm4k_scan_table(scan, &table, &error), recording->name, &error) &&
        cli_check_status(cli, write(cli->output, table, &error), nullptr, &error) &&
        !pm4k_output_has_failed(cli->output) &&
        cli_check_status(cli, pm4k_scan_finish(scan, &summary, &error), nullptr, &error)) {
        /* The text includes the findings. If it is redirected, errors also go to stderr. */
        bool has_error = pm4k_findings_total(summary->findings, PM4K_ERROR) != 0;
        if (!is_text || (has_error && (cli->output_path || !isatty(STDOUT_FILENO))))
            cli_print_findings(cli, summary);
        else if (has_error)
            cli_set_exit_findings(cli);
    }
    pm4k_scan_free(scan);
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    const char *name = options->format_name ? options->format_name
                       : options->json      ? "json"
                                            : "text";
    for (options->output_format = output_formats; strcmp(options->output_format->name, name) != 0;)
        options->output_format++;
    const char *descriptor = cli_find_descriptor_operand(cli, &options->recording);
    if (options->json && strcmp(name, "json") != 0)
        cli_fail(cli, "--json conflicts with --format %s", name);
    else if (descriptor && options->output_format->is_summary)
        cli_dump_descriptor(cli, &options->recording, descriptor,
                            options->output_format == output_formats ? PM4K_FORMAT_TEXT
                                                                     : PM4K_FORMAT_JSON);
    else if (!cli->operands.count)
        cli_fail(cli, "too few arguments; usage: spm-dump [OPTION...] FILE... (see --help)");
    else if ((options->list || options->phases) && !options->output_format->is_summary)
        cli_fail(cli, "%s writes text or JSON, not %s", options->list ? "--list" : "--phases",
                 name);
    else if (options->list && options->recording.passes.count)
        cli_fail(cli, "--list conflicts with --pass; list each pass separately");
    else if (options->list)
        cli_list_recordings(cli, &options->recording, options->output_format != output_formats);
    else if (options->output_format->is_binary && !cli->output_path && isatty(STDOUT_FILENO))
        cli_fail(cli, "--format %s writes binary data; use -o FILE or a pipe", name);
    else if (!options->output_format->is_summary &&
             cli_count_recordings(cli, &options->recording) > 1)
        cli_fail(cli,
                 "--format %s supports one recording; raw files of one run require --descriptor, "
                 "--pm4 or --config",
                 name);
    else
        cli_for_each_recording(cli, &options->recording, dump_recording, options);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Output", output_options, &options, nullptr},
        {"Selection", cli_view_option_table, &options.view, nullptr},
        {"Input", cli_layout_option_table, &options.recording, nullptr},
        {"Input", cli_recording_option_table, &options.recording, nullptr},
        {"Input", cli_pass_option_table, &options.recording, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

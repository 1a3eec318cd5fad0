/* pm4-hang: reports where the GPU stopped. */
#include "bins/cli/capture_options.h"
#include "decode/hang/incidents.h"
#include "decode/hang/list.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/output.h"

#include <pm4kit/decode/hang.h>

struct options {
    struct cli_capture_options capture;
    bool json;
    bool full;

    struct pm4k_incidents incidents;
    struct pm4k_hang_list list;
    size_t report_count;
};

static const struct cli_option output_options[] = {
    {"full", CLI_FLAG, offsetof(struct options, full), nullptr,
     "print the full report for each of several incidents", 0},
    {"json", CLI_FLAG, offsetof(struct options, json), nullptr, "one line of JSON per incident", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "pm4-hang",
    .operands = "[OPTION...] FILE|DIRECTORY...",
    .summary = "report where the GPU stopped",
    .description =
        "Reads kernel logs, devcoredumps, RADV's hang directory, trace logs, rings, umr's\n"
        "wave lists and KFD's queue registers. The files of one incident give one report:\n"
        "a conclusion, the evidence, and the next step. Estimates are marked with ~.\n"
        "Several incidents give one line each, grouped by signature. The exit code is 0\n"
        "whenever there is a report.",
    .examples = "# What does the kernel log say?\n"
                "sudo dmesg | pm4-hang -\n"
                "# Save the dump within five minutes of the reset, then read it with the log\n"
                "sudo cat /sys/class/devcoredump/devcd*/data > hang.txt\n"
                "pm4-hang hang.txt dmesg.txt\n"
                "# Which draw did RADV stop at?\n"
                "pm4-hang ~/radv_dumps_*\n"
                "# Which of these reports are the same bug?\n"
                "pm4-hang reports/*",
    .min_operand_count = 1};

/* Returns false after printing an error if the output would replace a file of the directory. */
static bool check_directory(struct cli *cli, const char *path)
{
    struct pm4k_directory_listing listing = {};
    struct pm4k_error error;
    bool is_valid = cli_check_status_strict(cli, pm4k_directory_list(path, false, &listing, &error),
                                            nullptr, &error);
    for (size_t i = 0; is_valid && i < listing.count; i++)
        is_valid = cli_check_input_path(cli, listing.items[i].path);
    pm4k_directory_listing_release(&listing);
    return is_valid;
}

/* --memory applies to incidents, and not to each of their files. */
static void read_operand(struct cli *cli, struct options *options, const char *path)
{
    struct pm4k_incidents *incidents = &options->incidents;
    struct cli_capture_options file_options = options->capture;
    const struct pm4k_read_options read_options = cli_get_read_options(&file_options);
    struct pm4k_error error;
    if (cli->output_path && pm4k_is_directory(path) && !check_directory(cli, path))
        return;
    if (!file_options.sequence && pm4k_is_incident_path(path)) {
        cli_check_status_strict(
            cli, pm4k_incidents_read_path(incidents, path, &read_options, &error), nullptr, &error);
        return;
    }
    file_options.memory = (struct cli_list){};
    struct pm4k_capture *captures = file_options.sequence
                                        ? cli_read_sequence(cli, &file_options)
                                        : cli_read_capture(cli, &file_options, path);
    cli_check_status_strict(
        cli, pm4k_incidents_add(incidents, captures, path, &read_options, &error), path, &error);
}

static void report_hang(struct cli *cli, struct options *options, struct pm4k_capture *capture,
                        struct log_incident *subject, bool is_listed)
{
    struct pm4k_error error;
    struct pm4k_hang *hang;
    const bool loads_streams = pm4k_hang_needs_loading(capture);
    if (pm4k_output_has_failed(cli->output) ||
        !cli_apply_capture_options(cli, &options->capture, capture) ||
        !cli_finalize_capture(cli, &options->capture, capture, loads_streams))
        return;
    const enum pm4k_status status =
        pm4k_hang_analyze_with_logs(capture, &options->incidents.logs, subject, &hang, &error);
    if (!loads_streams)
        cli_print_stream_diagnostics(cli, capture);
    if (!cli_check_status_strict(cli, status, capture->name, &error))
        return;
    if (options->json) {
        pm4k_write_hang(cli->output, hang, PM4K_FORMAT_JSON);
    } else if (is_listed && !options->full) {
        cli_check_status(cli, pm4k_hang_list_add(&options->list, hang, &error), capture->name,
                         &error);
    } else {
        pm4k_output_string(cli->output, options->report_count++ ? "\n" : "");
        pm4k_write_hang(cli->output, hang, PM4K_FORMAT_TEXT);
    }
    pm4k_hang_free(hang);
}

/* An incident in the file or the directory of a capture appears in the report on that. */
static bool is_separate_incident(const struct log_incident *log)
{
    return !log->is_joined && !log->owner;
}

static void report_logs(struct cli *cli, struct options *options, bool has_other_reports)
{
    const struct log_incidents *logs = &options->incidents.logs;
    size_t count = has_other_reports;
    for (size_t i = 0; i < logs->count; i++)
        count += is_separate_incident(&logs->items[i]);
    for (size_t i = 0; i < logs->count; i++) {
        struct pm4k_error error;
        struct pm4k_capture *capture;
        if (!is_separate_incident(&logs->items[i]) ||
            !cli_check_status(cli, pm4k_log_create_capture(&logs->items[i], &capture, &error),
                              nullptr, &error))
            continue;
        report_hang(cli, options, capture, &logs->items[i], count > 1);
        pm4k_capture_free(capture);
    }
}

static void report_incidents(struct cli *cli, struct options *options)
{
    const struct pm4k_incidents *incidents = &options->incidents;
    bool has_reports = false;
    for (size_t i = 0; i < incidents->count; i++) {
        struct pm4k_capture *capture = incidents->items[i].capture;
        if (capture && pm4k_capture_is_only_log(capture)) {
            if (!capture->buffer_count)
                cli_print_diagnostics(cli, capture->name, &capture->diagnostics);
        } else if (capture) {
            report_hang(cli, options, capture, nullptr, capture != incidents->logs.only_capture);
            has_reports = true;
        }
    }
    report_logs(cli, options, has_reports);
    if (options->report_count && options->list.count)
        pm4k_output_string(cli->output, "\nOther incidents in the kernel log:\n");
    pm4k_write_hang_list(cli->output, &options->list);
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    struct pm4k_incidents *incidents = &options->incidents;
    struct pm4k_error error;
    for (size_t i = 0; i < (options->capture.sequence ? 1 : cli->operands.count); i++)
        read_operand(cli, options, cli->operands.items[i]);
    cli_print_diagnostics(cli, nullptr, &incidents->skipped_files);
    if (!incidents->count && cli->exit_code != CLI_EXIT_FAILURE)
        cli_fail(cli, "%s: the file records no hang; pass its whole directory",
                 cli->operands.items[0]);
    if (cli_check_status_strict(cli, pm4k_incidents_group(incidents, &error), nullptr, &error))
        report_incidents(cli, options);
    pm4k_hang_list_release(&options->list);
    pm4k_incidents_release(incidents);
    /* Crash dumps are often corrupt, which does not invalidate the report. */
    if (cli->exit_code == CLI_EXIT_FINDINGS)
        cli->exit_code = CLI_EXIT_OK;
}

int main(int argc, char **argv)
{
    struct options options = {.capture.is_for_hang = true};
    const struct cli_option_group groups[] = {
        {"Output", output_options, &options, nullptr},
        {"Input", cli_capture_option_table, &options.capture, nullptr},
        {"Input", cli_sequence_option_table, &options.capture, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

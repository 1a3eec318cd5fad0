/* spm-validate: checks SPM recordings. */
#include "bins/cli/descriptors.h"
#include "bins/cli/recording_options.h"
#include "bins/cli/validate_options.h"

#include <inttypes.h>
#include <stdio.h>

struct options {
    struct cli_recording_options recording;
    struct cli_validate_options validate;
    const char *descriptor; /* set if there are no samples */
};

static const struct cli_tool tool = {
    .name = "spm-validate",
    .operands = "[OPTION...] FILE...\n[OPTION...] DESCRIPTOR\n--list-rules | --explain RULE",
    .summary = "check recorded SPM data against its layout and the event tables",
    .has_verdict = true,
    .description =
        "Accepts the same inputs and layouts as spm-dump. An error means that values are\n"
        "wrong or missing, and sets exit code 1. A warning indicates a condition that\n"
        "often invalidates a measurement, such as gaps, saturation or constant zeros.",
    .examples = "# Check a run\n"
                "spm-validate --pm4 begin.bin run/\n"
                "# Check that the descriptor, the config and the stream match\n"
                "spm-validate --descriptor descriptor.bin --config run.yaml --pm4 begin.bin run/\n"
                "# Explain a rule\n"
                "spm-validate --explain always-zero"};

static void validate(struct cli *cli, const struct pm4k_recording *recording, void *context)
{
    const struct options *options = context;
    struct pm4k_view view = {
        .findings = cli_validate_create_findings(cli, &options->validate, recording->name)};
    const struct pm4k_rule *no_samples;
    if (view.findings && options->descriptor &&
        pm4k_rule_find(pm4k_sample_rule_get, "no-samples", &no_samples, nullptr) == PM4K_OK)
        pm4k_findings_enable(view.findings, no_samples, false);
    struct pm4k_scan *scan =
        view.findings ? cli_start_scan(cli, recording, nullptr, view) : nullptr;
    const struct pm4k_summary *summary;
    struct pm4k_error error;
    if (scan && cli_check_status(cli, pm4k_scan_finish(scan, &summary, &error), nullptr, &error)) {
        char coverage_text[64];
        snprintf(coverage_text, sizeof coverage_text, "%" PRIu64 " sample%s", summary->sample_count,
                 summary->sample_count == 1 ? "" : "s");
        cli_validate_report(cli, &options->validate, view.findings, coverage_text);
        if (!summary->sample_count && !options->descriptor &&
            !pm4k_findings_total(view.findings, PM4K_ERROR))
            cli_fail(cli, "%s: nothing was validated: there are no samples", recording->name);
    }
    pm4k_scan_free(scan);
    pm4k_findings_free(view.findings);
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    options->descriptor = cli_find_descriptor_operand(cli, &options->recording);
    options->validate.has_input_option = options->descriptor != nullptr;
    if (!cli_validate_begin(cli, &options->validate))
        return;
    if (!options->descriptor) {
        cli_for_each_recording(cli, &options->recording, validate, options);
        return;
    }
    struct pm4k_recording *recording =
        cli_read_descriptor(cli, &options->recording, options->descriptor);
    if (recording) {
        recording->xcc_count = 0; /* the samples of an XCC cannot be missing */
        validate(cli, recording, options);
    }
    pm4k_recording_free(recording);
}

int main(int argc, char **argv)
{
    struct options options = {.recording.tolerates_bad_descriptor = true,
                              .validate.rules = pm4k_sample_rule_get};
    const struct cli_option_group groups[] = {
        {"Rules", cli_validate_option_table, &options.validate, nullptr},
        {"Input", cli_layout_option_table, &options.recording, nullptr},
        {"Input", cli_recording_option_table, &options.recording, nullptr},
        {"Input", cli_pass_option_table, &options.recording, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

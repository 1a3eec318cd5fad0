/* spm-diff: compares the totals, metrics and phases of SPM recordings. */
#include "bins/cli/comparison_options.h"
#include "bins/cli/recording_options.h"

#include <pm4kit/decode/sample_diff.h>

struct options {
    struct cli_recording_options recording;
    struct cli_view_options view;
    struct cli_recording_options sides[2];
    struct cli_comparison_options comparison;
    bool per_sample;
    bool phases;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option diff_options[] = {
    {"per-sample", CLI_FLAG, AT(per_sample), nullptr, "compare means, for runs of unequal length",
     0},
    {"phases", CLI_FLAG, AT(phases), nullptr, "also split both runs into phases, and compare those",
     0},
    {0}};

static const struct cli_tool tool = {
    .name = "spm-diff",
    .operands = "[OPTION...] A B\n[OPTION...] --a-run PATH... --b-run PATH...",
    .summary = "compare the totals and metrics of SPM recordings",
    .has_verdict = true,
    .description =
        "A and B are each a file or a directory, in any format that spm-dump reads. The\n"
        "chip, interval and counter set are compared first, then totals and metrics by\n"
        "name. A difference gives exit code 1; with --threshold, only a failed threshold\n"
        "does. With repeated runs, a difference counts only if it is significant, at a 5%\n"
        "false-alarm rate over the whole comparison.\n"
        "\n"
        "--a-X and --b-X set an input option X for one side, as in --b-pm4 FILE. A side\n"
        "that has a layout option does not inherit the shared layout options. --a-pass\n"
        "and --b-pass add a pass to a side, as --pass does for spm-dump.",
    .examples = "# Show the changes above 2%\n"
                "spm-diff --config run.yaml --tolerance 2 before/ after/\n"
                "# Runs of different setups and lengths\n"
                "spm-diff --a-pm4 a/begin.bin --b-pm4 b/begin.bin --per-sample a/ b/\n"
                "# Fail if the hit rate falls significantly, and by more than 2%\n"
                "spm-diff --threshold L2CacheHit=-2% --a-run a1/ --a-run a2/ --a-run a3/ \\\n"
                "    --b-run b1/ --b-run b2/ --b-run b3/",
    .max_operand_count = 2};

/* A side's layout and dispatches replace the shared ones, and a builder applies only to a config.
 */
static bool inherit_options(struct cli *cli, struct cli_recording_options *side,
                            struct cli_recording_options shared)
{
    if (cli_has_layout(side))
        shared.descriptor = shared.pm4 = shared.config = nullptr;
    if (!side->config && !shared.config)
        shared.builder = nullptr;
    if (side->dispatches.count)
        shared.dispatches = (struct cli_list){};
    return cli_inherit_options(cli, cli_layout_option_table, side, &shared) &&
           cli_inherit_options(cli, cli_recording_option_table, side, &shared);
}

static bool check_runs(struct cli *cli, const struct options *options,
                       const struct cli_list runs[2])
{
    if (options->phases && runs[0].count + runs[1].count > 2)
        cli_fail(cli, "--phases compares two single runs, and conflicts with --a-run and --b-run");
    else if ((runs[0].count > 1 && options->sides[0].passes.count) ||
             (runs[1].count > 1 && options->sides[1].passes.count))
        cli_fail(cli, "--a-pass and --b-pass require a single run on their side");
    else
        return true;
    return false;
}

static bool add_run(struct cli *cli, const struct options *options, size_t side, const char *path,
                    struct pm4k_sample_diff *diff)
{
    struct pm4k_recording *recording = cli_read_recording(cli, &options->sides[side], &path, 1);
    struct pm4k_scan *scan =
        recording ? cli_start_scan(cli, recording, &options->view,
                                   (struct pm4k_view){.detects_phases = options->phases})
                  : nullptr;
    const struct pm4k_summary *summary;
    struct pm4k_error error;
    bool is_ok = scan && cli_check_status_strict(cli, pm4k_scan_finish(scan, &summary, &error),
                                                 nullptr, &error);
    if (is_ok) {
        cli_print_findings(cli, summary);
        is_ok = cli_check_status_strict(cli, pm4k_sample_diff_add_run(diff, side, summary, &error),
                                        nullptr, &error);
    }
    pm4k_scan_free(scan);
    pm4k_recording_free(recording);
    return is_ok;
}

static void compare_runs(struct cli *cli, struct options *options, const struct cli_list runs[2],
                         struct pm4k_sample_diff *diff)
{
    for (size_t side = 0; side < 2; side++) {
        if (!inherit_options(cli, &options->sides[side], options->recording))
            return;
        for (size_t i = 0; i < runs[side].count; i++)
            if (!add_run(cli, options, side, runs[side].items[i], diff))
                return;
    }
    const struct pm4k_sample_diff_result *result;
    struct pm4k_error error;
    if (!cli_check_status_strict(cli, pm4k_sample_diff_finish(diff, &result, &error), nullptr,
                                 &error))
        return;
    pm4k_write_sample_diff(cli->output, diff,
                           options->comparison.json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT);
    if (result->has_failed)
        cli_set_exit_findings(cli);
}

static void run_diff(struct cli *cli, void *context)
{
    struct options *options = context;
    struct pm4k_sample_diff_options settings = {.per_sample = options->per_sample,
                                                .prints_all = options->comparison.all};
    struct pm4k_sample_diff *diff = nullptr;
    struct cli_list runs[2];
    struct pm4k_error error;
    if (cli_resolve_runs(cli, &options->comparison, runs) && check_runs(cli, options, runs) &&
        cli_parse_limits(cli, &options->comparison, &settings.comparison) &&
        cli_check_status_strict(cli, pm4k_sample_diff_new(&settings, &diff, &error), nullptr,
                                &error))
        compare_runs(cli, options, runs, diff);
    pm4k_sample_diff_free(diff);
    cli_release_limits(&settings.comparison);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Comparison", cli_comparison_option_table, &options.comparison, nullptr},
        {"Comparison", diff_options, &options, nullptr},
        {"Selection", cli_view_option_table, &options.view, nullptr},
        {"Input", cli_layout_option_table, &options.recording, nullptr},
        {"Input", cli_recording_option_table, &options.recording, nullptr},
        {"", cli_layout_option_table, &options.sides[0], "a-"},
        {"", cli_recording_option_table, &options.sides[0], "a-"},
        {"", cli_pass_option_table, &options.sides[0], "a-"},
        {"", cli_layout_option_table, &options.sides[1], "b-"},
        {"", cli_recording_option_table, &options.sides[1], "b-"},
        {"", cli_pass_option_table, &options.sides[1], "b-"},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_diff, &options);
}

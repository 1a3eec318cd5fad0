/* pm4-validate: checks PM4 streams against the rules, and optionally against a counter config. */
#include "bins/cli/capture_options.h"
#include "bins/cli/config_file.h"
#include "bins/cli/validate_options.h"
#include "decode/recover/program.h"
#include "formats/base/cleanup.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/engines.h"

#include <pm4kit/decode/validate.h>
#include <pm4kit/encode/planner.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct options {
    struct cli_capture_options capture;
    struct cli_validate_options rules;
    const char *origin;
    const char *config;
    const char *builder;
    struct cli_list descriptors;
};

/* What the captures of one or more operands are checked against. */
struct validation {
    const struct options *options;
    struct cli_capture_options capture; /* with the chip of the config */
    struct pm4k_plan *plans;
    struct pm4k_counter_program program;
    bool is_complete;
};

static const struct cli_option stream_options[] = {
    {"origin", CLI_TEXT, offsetof(struct options, origin), "ib|submission|ring",
     "the origin of a raw stream: a user-mode IB, a complete submission to the kernel, or a kernel "
     "ring; more rules run if it is known",
     0},
    {"config", CLI_TEXT, offsetof(struct options, config), "FILE",
     "also check that the input implements this counter config, on its chip; with --sequence or a "
     "directory, also every pass, stop and read",
     0},
    {"descriptor", CLI_LIST, offsetof(struct options, descriptors), "FILE",
     "also check this SPM descriptor; repeat it for each SPM setup", 0},
    {"builder", CLI_TEXT, offsetof(struct options, builder), "default|aqlprofile|radv",
     "require the slots, positions, depths and delays of this builder", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "pm4-validate",
    .operands = "FILE...\nDIRECTORY...\n--list-rules\n--explain RULE",
    .summary = "find errors in a PM4 command stream, without a GPU",
    .has_verdict = true,
    .description =
        "Each finding starts with FILE:BUFFER:OFFSET, where the offset is in dwords, and\n"
        "ends with the name of its rule. An error is a definite bug, and gives exit code 1.\n"
        "A warning is a construct that drivers avoid, or that depends on state outside the\n"
        "capture. A rule is skipped if the capture lacks information that it needs, and\n"
        "the summary lists it.\n"
        "\n"
        "A DIRECTORY is a counter program as pm4-encode writes it. The streams of all its\n"
        "passes are checked as one sequence, with their descriptors, against --config or\n"
        "else against its plan.yaml.",
    .examples = "# Check a command buffer\n"
                "pm4-validate --chip navi31 --engine gfx ib.bin\n"
                "# In CI: a whole submission, with no warnings allowed\n"
                "pm4-validate --strict --sequence --origin submission preamble.bin main.bin\n"
                "# Check that a driver's streams program the counters of a config\n"
                "pm4-validate --config counters.yaml --sequence begin.bin end.bin\n"
                "# Check every pass, read and descriptor of an encoded program\n"
                "pm4-validate --strict --config counters.yaml out/\n"
                "# Read about a rule\n"
                "pm4-validate --explain wrong-count"};

static enum pm4k_origin parse_origin_name(const char *name)
{
    if (!name)
        return PM4K_ORIGIN_UNKNOWN;
    if (strcmp(name, "ring") == 0)
        return PM4K_ORIGIN_RING;
    return strcmp(name, "ib") == 0 ? PM4K_ORIGIN_IB : PM4K_ORIGIN_SUBMISSION;
}

static void show_progress(void *cli, uint64_t bytes)
{
    cli_update_progress(cli, bytes, 0);
}

static void print_undecoded_buffers(struct cli *cli, const struct pm4k_capture *capture)
{
    size_t counts[PM4K_ENGINE_COUNT] = {};
    for (size_t i = 0; i < capture->buffer_count; i++)
        counts[capture->buffers[i]->engine]++;
    for (unsigned engine = 0; engine < PM4K_ENGINE_COUNT; engine++)
        if (counts[engine] && !pm4k_engine_is_decoded(engine))
            cli_print_message(cli, "%s: skipped %zu buffer%s of engine %s, which is not PM4",
                              capture->name, counts[engine], counts[engine] == 1 ? "" : "s",
                              pm4k_engine_get_name(engine));
}

static void validate_capture(struct cli *cli, struct pm4k_capture *capture, void *context)
{
    const struct validation *validation = context;
    const struct options *options = validation->options;
    struct pm4k_coverage coverage = {};
    const struct pm4k_validate_options validate_options = {
        .origin = parse_origin_name(options->origin),
        .plan = validation->plans,
        .is_complete = validation->is_complete,
        .descriptors = validation->program.descriptors.items,
        .descriptor_count = validation->program.descriptors.count,
        .progress = show_progress,
        .context = cli,
        .coverage = &coverage};
    struct pm4k_findings *findings =
        cli_validate_create_findings(cli, &options->rules, capture->name);
    if (!findings)
        return;
    uint64_t packet_count = 0;
    struct pm4k_error error;
    enum pm4k_status status =
        pm4k_validate(capture, &validate_options, findings, &packet_count, &error);
    print_undecoded_buffers(cli, capture);
    char scratch[24];
    char checked[96];
    snprintf(checked, sizeof checked, "%s%" PRIu64 " packet%s for %s%s",
             status == PM4K_OK ? "" : "the first ", packet_count, packet_count == 1 ? "" : "s",
             pm4k_gpu_get_packet_set_name(&capture->gpu, scratch),
             pm4k_gpu_is_packet_set_inferred(&capture->gpu) ? " (inferred)" : "");
    if (status == PM4K_OK || packet_count || pm4k_findings_at(findings, 0))
        cli_validate_report_walk(cli, &options->rules, findings, checked, &coverage);
    cli_check_status(cli, status, capture->name, &error);
    pm4k_findings_free(findings);
}

/* Reads `paths` as the passes of one config. A single chip after --chip replaces the config's, and
 * a generation is narrowed by it. */
static bool read_configs(struct cli *cli, struct validation *validation, const char *const *paths,
                         size_t path_count)
{
    const char *chip_name = validation->capture.chip;
    const struct pm4k_chip *chip = chip_name ? pm4k_chip_find(chip_name) : nullptr;
    const bool is_group = chip && !*chip->code_name;
    PM4K_CLEANUP(pm4k_config_free) struct pm4k_config *configs = nullptr;
    struct pm4k_config **end = &configs;
    for (size_t i = 0; i < path_count; i++) {
        *end = cli_read_config(cli, paths[i], is_group ? nullptr : chip_name, nullptr);
        if (!*end)
            return false;
        while (*end)
            end = &(*end)->next;
    }
    struct pm4k_error error;
    const enum pm4k_builder builder = pm4k_builder_find(validation->options->builder);
    if (configs && !cli_check_status_strict(
                       cli, pm4k_config_plan_expected(configs, builder, &validation->plans, &error),
                       paths[0], &error))
        return false;
    const struct pm4k_chip *config_chip =
        configs ? pm4k_chip_find_group(pm4k_plan_get_chips(validation->plans)) : nullptr;
    if (config_chip && (!chip || chip->members & config_chip->members))
        validation->capture.chip = config_chip->name;
    return true;
}

static void validate_files(struct cli *cli, struct validation *validation, const char *const *paths,
                           size_t path_count)
{
    validation->is_complete |= path_count > 1;
    struct pm4k_capture *captures =
        validation->is_complete || validation->capture.sequence
            ? cli_read_files(cli, &validation->capture, paths, path_count)
            : cli_read_capture(cli, &validation->capture, *paths);
    for (struct pm4k_capture *capture = captures; capture; capture = capture->next) {
        if (cli_finalize_capture(cli, &validation->capture, capture, false))
            validate_capture(cli, capture, validation);
        cli_print_stream_diagnostics(cli, capture);
    }
    pm4k_capture_free(captures);
}

/* `shared` has the plans of --config, if it is given. */
static void validate_directories(struct cli *cli, const struct validation *shared,
                                 const char *const *paths, size_t path_count)
{
    struct pm4k_error error;
    struct validation validation = *shared;
    struct pm4k_counter_program *program = &validation.program;
    *program = (struct pm4k_counter_program){};
    validation.is_complete = true;
    bool is_valid = true;
    for (size_t i = 0; is_valid && i < path_count; i++) {
        const size_t stream_count = program->stream_paths.count;
        is_valid = cli_check_status_strict(
            cli, pm4k_counter_program_add_directory(program, paths[i], true, &error), nullptr,
            &error);
        if (is_valid && program->stream_paths.count == stream_count) {
            cli_fail(cli,
                     "%s is not a directory with begin.bin, start.bin or pass1/, as pm4-encode "
                     "writes it",
                     paths[i]);
            is_valid = false;
        }
    }
    if (is_valid && (shared->plans ||
                     read_configs(cli, &validation, (const char *const *)program->plan_paths.items,
                                  program->plan_paths.count)))
        validate_files(cli, &validation, (const char *const *)program->stream_paths.items,
                       program->stream_paths.count);
    if (!shared->plans)
        pm4k_plan_free(validation.plans);
    pm4k_counter_program_release(program);
}

static bool read_descriptors(struct cli *cli, struct validation *validation)
{
    const struct cli_list *paths = &validation->options->descriptors;
    struct pm4k_error error;
    for (size_t i = 0; i < paths->count; i++)
        if (!cli_check_status_strict(
                cli,
                pm4k_counter_program_add_descriptor(&validation->program, paths->items[i], &error),
                nullptr, &error))
            return false;
    return true;
}

static void validate_operands(struct cli *cli, struct validation *validation)
{
    const size_t step = validation->capture.sequence ? cli->operands.count : 1;
    for (size_t i = 0; i < cli->operands.count && !pm4k_output_has_failed(cli->output); i += step) {
        const char *const *paths = cli->operands.items + i;
        cli_begin_test_case(cli, paths, step);
        if (!pm4k_is_directory(*paths))
            validate_files(cli, validation, paths, step);
        else if (validation->options->descriptors.count)
            cli_fail(cli, "--descriptor applies to files, but %s is a directory", *paths);
        else
            validate_directories(cli, validation, paths, step);
        cli_end_test_case(cli);
    }
}

static void run_tool(struct cli *cli, void *context)
{
    const struct options *options = context;
    struct validation validation = {.options = options, .capture = options->capture};
    if (options->builder && !options->config)
        cli_fail(cli, "--builder requires --config");
    else if (cli_validate_begin(cli, &options->rules) &&
             read_configs(cli, &validation, &options->config, options->config != nullptr) &&
             read_descriptors(cli, &validation))
        validate_operands(cli, &validation);
    pm4k_plan_free(validation.plans);
    pm4k_counter_program_release(&validation.program);
}

int main(int argc, char **argv)
{
    struct options options = {.rules.rules = pm4k_packet_rule};
    const struct cli_option_group groups[] = {
        {"Rules", cli_validate_option_table, &options.rules, nullptr},
        {"What to expect", stream_options, &options, nullptr},
        {"Input", cli_capture_option_table, &options.capture, nullptr},
        {"Input", cli_sequence_option_table, &options.capture, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

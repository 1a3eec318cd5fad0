/* Reads recordings and starts scans as the command-line options specify. */
#include "recording_options.h"

#include "config_file.h"
#include "decode/samples/export/format.h"
#include "decode/samples/open.h"
#include "decode/samples/time_parser.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/base/io/output.h"
#include "formats/base/text.h"
#include "formats/model/counters/plan.h"
#include "formats/read/recording_formats.h"
#include "formats/read/spm/directory.h"
#include "formats/tables/chip_names.h"
#include "options.h"

#include <pm4kit/encode/assembler.h>

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#define AT(member) offsetof(struct cli_recording_options, member)

const struct cli_option cli_layout_option_table[] = {
    {"descriptor", CLI_TEXT, AT(descriptor), "FILE",
     "aqlprofile's descriptor, which has no event names", 0},
    {"descriptor-layout", CLI_TEXT, AT(descriptor_layout), "old|new",
     "required only if the descriptor is valid in both layouts", 0},
    {"pm4", CLI_TEXT, AT(pm4), "FILE", "the stream that programmed the counters", 0},
    {"config", CLI_TEXT, AT(config), "FILE", "the config or plan.yaml of the run", 0},
    {"builder", CLI_TEXT, AT(builder), "default|aqlprofile|radv",
     "the builder that encoded the config; required only if it is ambiguous", 0},
    {"dispatch", CLI_LIST, AT(dispatches), "N",
     "read only this dispatch of a rocprofv3 file; may be repeated", 0},
    {"process", CLI_NUMBER, AT(process), "N",
     "read only this process of a rocprofv3 file, by its PID or else its index", 0},
    {"agent", CLI_NUMBER, AT(agent), "N",
     "read only this agent (GPU) of a rocprofv3 file, or this session of an .rgp file", 0},
    {"timestamp-hz", CLI_NUMBER, AT(timestamp_hz), "N",
     "timestamp ticks per second, which enables times in seconds", 0},
    {0}};

const struct cli_option cli_recording_option_table[] = {
    {"chip", CLI_TEXT, AT(chip), "CHIP",
     "a compiler target (gfx942), code name (navi21) or product (mi300x), which determines the "
     "event names; by default from the file, the config or the stream",
     0},
    {"input-format", CLI_TEXT, AT(input_format), "FORMAT",
     "raw, driver-buffer, allocation, text-dump, radv-ring, rgp, rocprofv3 or pm4k; by default "
     "detected from the content",
     0},
    {"max-size", CLI_SIZE, AT(max_size), "BYTES",
     "limit on the data loaded into memory (default 4G)", 0},
    {0}};

const struct cli_option cli_pass_option_table[] = {
    {"pass", CLI_LIST, AT(passes), "PATH",
     "add another pass of the same workload, with the layout files beside it; may be repeated", 0},
    {0}};

#undef AT
#define AT(member) offsetof(struct cli_view_options, member)

const struct cli_option cli_view_option_table[] = {
    {"counter", CLI_LIST, AT(counters), "GLOB",
     "only these counters or metrics, such as 'TCC_*' or 'TCP_REQ[3]'; may be repeated", 0},
    {"metric", CLI_LIST, AT(metrics), "NAME=FORMULA",
     "add a user-defined metric, or a built-in metric by NAME alone; may be repeated", 0},
    {"from", CLI_TEXT, AT(from), "TIME",
     "start at a timestamp, or at +TICKS, 40samples or 2.5ms after each XCC's first sample", 0},
    {"to", CLI_TEXT, AT(to), "TIME", "stop before this time", 0},
    {0}};

bool cli_has_layout(const struct cli_recording_options *options)
{
    return options->descriptor || options->pm4 || options->config;
}

/* Converts the options that name no file. `dispatches` has capacity for all of them. */
static bool convert_options(struct cli *cli, const struct cli_recording_options *options,
                            uint64_t *dispatches, struct pm4k_recording_options *converted)
{
    const char *descriptor_layout = options->descriptor_layout;
    struct pm4k_error error;
    *converted = (struct pm4k_recording_options){
        .format = options->input_format,
        .product = options->chip,
        .max_size = options->max_size.value,
        .timestamp_hz = options->timestamp_hz.value,
        .has_agent = options->agent.is_set,
        .agent = options->agent.value,
        .has_process = options->process.is_set,
        .process = options->process.value,
        .dispatches = dispatches,
        .dispatch_count = options->dispatches.count,
        .has_descriptor_layout = descriptor_layout != nullptr,
        .descriptor_layout = descriptor_layout && strcmp(descriptor_layout, "new") == 0
                                 ? PM4K_DESCRIPTOR_NEW
                                 : PM4K_DESCRIPTOR_OLD,
        .tolerates_bad_descriptor = options->tolerates_bad_descriptor};
    if (!cli_parse_dispatches(cli, &options->dispatches, dispatches))
        return false;
    if (options->timestamp_hz.is_set && options->timestamp_hz.value == 0) {
        cli_fail(cli, "--timestamp-hz expects a positive frequency, such as 100000000");
        return false;
    }
    return !options->chip ||
           cli_check_status_strict(
               cli, pm4k_parse_chip_name(options->chip, &converted->chip, &error), nullptr, &error);
}

/* Reads `input` and takes ownership of it. Reads `paths` if `input` is null. */
static struct pm4k_recording *read_recording(struct cli *cli,
                                             const struct cli_recording_options *options,
                                             const char *const *paths, size_t count,
                                             struct pm4k_input *input)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *owned_input = input;
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *descriptor = nullptr;
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *config_plans = nullptr;
    PM4K_AUTO_FREE uint64_t *dispatches = calloc(options->dispatches.count + 1, sizeof *dispatches);
    struct pm4k_recording_options converted;
    struct pm4k_recording *recording;
    struct pm4k_error error;
    if (!dispatches || (options->builder && !options->config)) {
        cli_fail(cli, dispatches ? "--builder requires --config" : "out of memory");
        return nullptr;
    }
    if (!convert_options(cli, options, dispatches, &converted) ||
        (options->descriptor &&
         !cli_check_status_strict(cli, pm4k_input_open(options->descriptor, &descriptor, &error),
                                  options->descriptor, &error)) ||
        (options->config &&
         !(config_plans = cli_plan_config(cli, options->config, options->chip, options->builder))))
        return nullptr;
    converted.descriptor = descriptor;
    converted.config_plans = config_plans;
    converted.assemble = pm4k_assemble_capture;
    enum pm4k_status status =
        input ? pm4k_read_samples(pm4k_steal_pointer(&owned_input), options->pm4, &converted,
                                  &recording, &error)
              : pm4k_open_samples(paths, count, options->pm4, &converted, &recording, &error);
    if (cli_check_status_strict(cli, status, nullptr, &error) && recording->chip_inferred &&
        recording->chip)
        cli_print_message(cli, "%s: inferred chip %s%s; --chip sets it",
                          options->pm4 ? options->pm4 : recording->name, recording->chip->name,
                          pm4k_recording_get_chips(recording) & ~recording->chip->members
                              ? ", one of several candidates"
                              : "");
    return recording;
}

/* The files of a directory are not operands, so they have not been compared with the output path.
 */
static bool check_directory_files(struct cli *cli, const struct sample_directory *directory)
{
    const char *layout_paths[] = {directory->descriptor_path, directory->stream_path,
                                  directory->config_path, directory->layout_path};
    for (size_t i = 0; i < PM4K_MAX_XCC + PM4K_COUNT(layout_paths); i++) {
        const char *path = i < PM4K_MAX_XCC ? directory->paths[i] : layout_paths[i - PM4K_MAX_XCC];
        if (path && !cli_check_input_path(cli, path))
            return false;
    }
    return true;
}

/* The library finds the stream and the descriptor of a sample directory, but cannot plan a config.
 * That is used if it is the only layout, or if it is the encoder's own record of the others. */
static const char *select_directory_config(const struct sample_directory *directory)
{
    bool is_plan = directory->config_path && strstr(strrchr(directory->config_path, '/'), "plan");
    return is_plan || (!directory->stream_path && !directory->layout_path) ? directory->config_path
                                                                           : nullptr;
}

/* Lists the directory of a raw sample file. A self-describing file needs no layout. */
static enum pm4k_status list_parent_directory(const char *path, struct sample_directory *directory,
                                              struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    PM4K_AUTO_FREE char *copy = strdup(path);
    struct stat file_status;
    const char *format;
    if (!copy)
        return pm4k_fail_memory(error);
    /* A pipe can be opened only once, and the reader reports a missing file. */
    if (stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode))
        return PM4K_OK;
    PM4K_TRY(pm4k_input_open(path, &input, error));
    PM4K_TRY(pm4k_recording_detect_format(input, &format, error));
    return format ? PM4K_OK : pm4k_sample_directory_list(dirname(copy), directory, error);
}

/* Without layout options, uses the layout files of a directory, and for a pass also those beside a
 * file. */
static struct pm4k_recording *read_pass(struct cli *cli, struct cli_recording_options options,
                                        const char *const *paths, size_t count)
{
    [[gnu::cleanup(pm4k_sample_directory_release)]] struct sample_directory directory = {};
    bool is_directory = count == 1 && pm4k_is_directory(paths[0]);
    bool has_layout = cli_has_layout(&options);
    struct pm4k_error error;
    enum pm4k_status status = PM4K_OK;
    if (is_directory)
        status = pm4k_sample_directory_list(paths[0], &directory, &error);
    else if (options.passes.count && !has_layout)
        status = list_parent_directory(paths[0], &directory, &error);
    if (!cli_check_status_strict(cli, status, is_directory ? nullptr : paths[0], &error) ||
        !check_directory_files(cli, &directory))
        return nullptr;
    if (!has_layout) {
        options.config = select_directory_config(&directory);
        options.pm4 = is_directory ? nullptr : directory.stream_path;
        options.descriptor = is_directory ? nullptr : directory.descriptor_path;
    }
    return read_recording(cli, &options, paths, count, nullptr);
}

struct pm4k_recording *cli_read_recording(struct cli *cli,
                                          const struct cli_recording_options *options,
                                          const char *const *paths, size_t count)
{
    struct pm4k_recording *recording = read_pass(cli, *options, paths, count);
    if (!recording || options->passes.count == 0)
        return recording;
    PM4K_AUTO_FREE struct pm4k_recording **passes =
        calloc(options->passes.count + 1, sizeof(struct pm4k_recording *));
    if (!passes) {
        cli_fail(cli, "out of memory");
        pm4k_recording_free(recording);
        return nullptr;
    }
    struct cli_recording_options pass_options = *options;
    pass_options.descriptor = pass_options.pm4 = pass_options.config = nullptr;
    pass_options.builder = nullptr;
    passes[0] = recording;
    for (size_t i = 1; i <= options->passes.count; i++) {
        passes[i] = read_pass(cli, pass_options, &options->passes.items[i - 1], 1);
        if (passes[i])
            continue;
        while (i--)
            pm4k_recording_free(passes[i]);
        return nullptr;
    }
    struct pm4k_error error;
    cli_check_status_strict(
        cli, pm4k_recording_merge_passes(passes, options->passes.count + 1, &recording, &error),
        nullptr, &error);
    return recording;
}

struct pm4k_recording *cli_read_open_recording(struct cli *cli,
                                               const struct cli_recording_options *options,
                                               struct pm4k_input *input)
{
    return read_recording(cli, options, nullptr, 0, input);
}

size_t cli_count_recordings(const struct cli *cli, const struct cli_recording_options *options)
{
    bool has_directory_operands = pm4k_is_directory(cli->operands.items[0]);
    return (cli_has_layout(options) || options->passes.count) && !has_directory_operands
               ? 1
               : cli->operands.count;
}

void cli_for_each_recording(struct cli *cli, const struct cli_recording_options *options,
                            void (*visit)(struct cli *cli, const struct pm4k_recording *recording,
                                          void *context),
                            void *context)
{
    size_t count = cli_count_recordings(cli, options);
    if (count > 1 && options->passes.count) {
        cli_fail(cli, "--pass requires one recording as the operand, not %zu", count);
        return;
    }
    for (size_t i = 0; i < count && !pm4k_output_has_failed(cli->output); i++) {
        cli_begin_test_case(cli, cli->operands.items + i, cli->operands.count / count);
        struct pm4k_recording *recording =
            cli_read_recording(cli, options, cli->operands.items + i, cli->operands.count / count);
        if (recording)
            visit(cli, recording, context);
        cli_end_test_case(cli);
        pm4k_recording_free(recording);
    }
}

static void show_progress(void *cli, uint64_t processed_bytes, uint64_t total_bytes)
{
    cli_update_progress(cli, processed_bytes, total_bytes);
}

static bool parse_time(struct cli *cli, const char *option, const char *text, uint64_t hz,
                       struct pm4k_time *time)
{
    struct pm4k_error error;
    return !text || cli_check_status(cli, pm4k_time_parse(text, hz, time, &error), option, &error);
}

struct pm4k_scan *cli_start_scan(struct cli *cli, const struct pm4k_recording *recording,
                                 const struct cli_view_options *options, struct pm4k_view view)
{
    if (options) {
        view.counters = options->counters.items;
        view.counter_count = options->counters.count;
        view.metrics = options->metrics.items;
        view.metric_count = options->metrics.count;
        if (!parse_time(cli, "--from", options->from, recording->timestamp_hz, &view.from) ||
            !parse_time(cli, "--to", options->to, recording->timestamp_hz, &view.to) ||
            !parse_time(cli, "--bin", options->bin, recording->timestamp_hz, &view.bin))
            return nullptr;
    }
    view.progress = show_progress;
    view.progress_context = cli;
    struct pm4k_scan *scan;
    struct pm4k_error error;
    cli_check_status(cli, pm4k_scan_new(recording, &view, &scan, &error), recording->name, &error);
    return scan;
}

void cli_print_findings(struct cli *cli, const struct pm4k_summary *summary)
{
    for (size_t i = 0; i < summary->metric_count; i++)
        if (summary->metrics[i].is_user_defined && summary->metrics[i].reason)
            cli_print_message(cli, "%s: %s has no value: %s%s%s", summary->recording->name,
                              summary->metrics[i].name, summary->metrics[i].reason,
                              summary->metrics[i].hint ? "; " : "",
                              summary->metrics[i].hint ? cli_hint_texts[summary->metrics[i].hint]
                                                       : "");
    if (!cli->output_path)
        pm4k_output_flush(cli->output);
    cli_clear_progress(cli);
    pm4k_write_sample_findings(cli->message_output, summary->findings);
    pm4k_output_flush(cli->message_output);
    if (pm4k_findings_total(summary->findings, PM4K_ERROR))
        cli_set_exit_findings(cli);
}

bool cli_parse_dispatches(struct cli *cli, const struct cli_list *texts, uint64_t *dispatches)
{
    for (size_t i = 0; i < texts->count; i++) {
        if (!pm4k_parse_uint64(texts->items[i], &dispatches[i])) {
            cli_fail(cli, "--dispatch expects a number, not '%s'", texts->items[i]);
            return false;
        }
    }
    return true;
}

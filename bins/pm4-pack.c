/* pm4-pack: writes, lists and extracts .pm4k files. */
#include "bins/cli/capture_options.h"
#include "bins/cli/contents.h"
#include "bins/cli/directories.h"
#include "bins/cli/trace_options.h"
#include "formats/base/io/directory.h"
#include "formats/pack/list.h"
#include "formats/pack/open.h"
#include "formats/read/trace/open.h"

#include <pm4kit/read.h>
#include <pm4kit/write/pack.h>

#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

struct options {
    struct cli_capture_options capture;
    struct cli_recording_options recording;
    struct cli_trace_options trace;
    bool keep_names;
    bool list;
    const char *extract;
    bool json;
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option pack_options[] = {
    {"keep-names", CLI_FLAG, AT(keep_names), nullptr,
     "also store the paths of the input files, and process names and ids", 0},
    {"code", CLI_LIST, AT(trace.code), "FILE[@ADDRESS]",
     "store this code with a thread trace, as for sqtt-dump; may be repeated", 0},
    {"list", CLI_FLAG, AT(list), nullptr,
     "list the contents of a .pm4k file, and verify its checksums", 0},
    {"extract", CLI_TEXT, AT(extract), "DIR",
     "write each buffer, sample track and trace stream to DIR", 0},
    {"json", CLI_FLAG, AT(json), nullptr, "print the list as JSON Lines", 0},
    {0}};

static const struct cli_tool tool = {
    .name = "pm4-pack",
    .operands = "[OPTION...] FILE... -o OUT.pm4k\n"
                "--list FILE.pm4k...\n"
                "--extract DIR FILE.pm4k",
    .summary = "store captures, samples or thread traces in one self-describing file",
    .description = "Stores PM4 captures of any format with their chip, engine and addresses, SPM\n"
                   "samples with their layout, and thread traces with their code, compressed and\n"
                   "with checksums. Every tool reads the result without further options. Paths,\n"
                   "process names and process ids are stored only with --keep-names.",
    .examples = "# Pack a raw IB with its chip and an IB that it calls\n"
                "pm4-pack --chip navi31 --memory 0x800000012000=callee.bin ib.bin -o bug.pm4k\n"
                "# Pack the samples of all XCCs, with the layout from their setup stream\n"
                "pm4-pack --chip mi300x --pm4 begin.bin samples/ -o run.pm4k\n"
                "# List the contents, then extract them\n"
                "pm4-pack --list bug.pm4k\n"
                "pm4-pack --extract parts bug.pm4k",
    .min_operand_count = 1};

struct job {
    struct cli *cli;
    const struct options *options;
    struct pm4k_packer *packer;
    struct pm4k_recording *recording;
    struct pm4k_trace *trace;
    struct pm4k_capture *streamed; /* list of captures whose streams are not read yet */
    uint64_t done_bytes;
};

static bool finalize_captures(struct cli *cli, const struct options *options,
                              struct pm4k_capture *captures)
{
    for (struct pm4k_capture *capture = captures; capture; capture = capture->next)
        if (!cli_finalize_capture(cli, &options->capture, capture, false))
            return false;
    return true;
}

static void end_captures(struct cli *cli, struct pm4k_capture *captures)
{
    for (const struct pm4k_capture *capture = captures; capture; capture = capture->next)
        cli_print_stream_diagnostics(cli, capture);
    pm4k_capture_free(captures);
}

static bool is_streamed(const struct pm4k_capture *capture)
{
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->stream.read)
            return true;
    return false;
}

/* Inference runs after packing, so that an inferred chip or engine is printed but not stored. */
static void add_captures(struct job *job, struct pm4k_capture *captures)
{
    struct pm4k_error error;
    if (captures &&
        cli_check_status(job->cli, pm4k_packer_add_capture(job->packer, captures, &error), nullptr,
                         &error))
        finalize_captures(job->cli, job->options, captures);
    while (captures) {
        struct pm4k_capture *capture = captures;
        captures = capture->next;
        capture->next = is_streamed(capture) ? job->streamed : nullptr;
        if (is_streamed(capture))
            job->streamed = capture;
        else
            pm4k_capture_free(capture);
    }
}

/* Takes ownership of `recording`. pm4k_packer_finish reads its samples. */
static void add_recording(struct job *job, struct pm4k_recording *recording)
{
    struct pm4k_error error;
    if (recording && job->recording) {
        cli_fail(job->cli,
                 "%s and %s are two recordings, but a .pm4k file contains at most one; pack them "
                 "separately",
                 job->recording->name, recording->name);
        pm4k_recording_free(recording);
    } else if (recording) {
        job->recording = recording;
        cli_print_recording_diagnostics(job->cli, recording);
        cli_check_status(job->cli, pm4k_packer_add_recording(job->packer, recording, &error),
                         nullptr, &error);
    }
}

/* Takes ownership of `trace`, which may be null. pm4k_packer_finish reads its streams. */
static void add_trace(struct job *job, struct pm4k_trace *trace)
{
    struct pm4k_error error;
    if (trace &&
        cli_check_status_strict(job->cli, pm4k_packer_add_trace(job->packer, trace, &error),
                                trace->name, &error)) {
        cli_print_diagnostics(job->cli, trace->name, &trace->diagnostics);
        job->trace = pm4k_steal_pointer(&trace);
    }
    pm4k_trace_free(trace);
}

/* Returns false if the .rgp file has a thread trace and no samples. */
static bool add_rgp_trace(struct job *job, const char *path)
{
    struct pm4k_trace *trace;
    struct pm4k_error error;
    const struct pm4k_trace_options options = {.max_size = job->options->trace.max_size.value,
                                               .reads_samples = true};
    struct stat file_status;
    if (strcmp(path, "-") == 0 || stat(path, &file_status) != 0 || !S_ISREG(file_status.st_mode)) {
        cli_print_message(job->cli, "%s: only the samples of an .rgp file from a pipe are stored",
                          cli_get_input_name(path));
        return true;
    }
    const enum pm4k_status status = pm4k_trace_open(&path, 1, &options, &trace, &error);
    if (status == PM4K_ERR_MEMORY || status == PM4K_ERR_IO)
        return cli_check_status(job->cli, status, nullptr, &error);
    if (status != PM4K_OK)
        return true; /* the reader of the samples reports a malformed file */
    const bool has_samples = trace->recording != nullptr;
    add_trace(job, trace);
    return has_samples;
}

static void add_with_options(struct job *job, struct pm4k_capture *captures)
{
    if (captures && cli_apply_capture_options(job->cli, &job->options->capture, captures))
        add_captures(job, captures);
    else
        pm4k_capture_free(captures);
}

static bool read_pack(struct cli *cli, const struct options *options, const char *path,
                      struct pm4k_input *input, struct pm4k_capture **captures,
                      struct pm4k_recording **recording, struct pm4k_trace **trace)
{
    struct pm4k_error error;
    const uint64_t max_size = options->capture.max_size.value;
    *captures = nullptr;
    *recording = nullptr;
    *trace = pm4k_trace_new(cli_get_input_name(path), max_size);
    if (!*trace)
        pm4k_input_free(input);
    const bool is_read = cli_check_status_strict(
        cli,
        *trace ? pm4k_pack_read_all(input, max_size, captures, recording, *trace, &error)
               : pm4k_fail_memory(&error),
        cli_get_input_name(path), &error);
    if (*trace && (!is_read || (*trace)->stream_count == 0))
        pm4k_trace_free(pm4k_steal_pointer(trace));
    return is_read;
}

static void add_pack(struct job *job, const char *path, struct pm4k_input *input)
{
    const struct cli_recording_options *overrides = &job->options->recording;
    struct pm4k_capture *captures;
    struct pm4k_recording *recording;
    struct pm4k_trace *trace;
    if (!read_pack(job->cli, job->options, path, input, &captures, &recording, &trace))
        return;
    if (recording && (overrides->chip || overrides->dispatches.count || overrides->agent.is_set ||
                      overrides->process.is_set || overrides->timestamp_hz.is_set))
        cli_fail(job->cli,
                 "%s: packed samples are copied unchanged; to set their chip, clock, dispatch or "
                 "agent, pack the originals",
                 cli_get_input_name(path));
    add_with_options(job, captures);
    add_recording(job, recording);
    add_trace(job, trace);
}

static void add_file(struct job *job, const char *path)
{
    struct cli *cli = job->cli;
    const struct options *options = job->options;
    if (pm4k_is_directory(path)) {
        add_recording(job, cli_read_recording(cli, &options->recording, &path, 1));
        return;
    }
    const char *format;
    struct pm4k_input *input = cli_open_input(cli, path, &format);
    if (!input)
        return;
    if (!format || (options->capture.format && strcasecmp(options->capture.format, format) != 0)) {
        struct pm4k_capture *captures = cli_read_input(cli, &options->capture, path, input);
        if (!captures)
            cli_print_message(cli, "if these are raw SPM samples, specify their layout with "
                                   "--descriptor, --pm4 or --config");
        add_with_options(job, captures);
    } else if (strcmp(format, "pm4k") == 0) {
        add_pack(job, path, input);
    } else if (strcmp(format, "rgp") == 0 && !add_rgp_trace(job, path)) {
        pm4k_input_free(input);
    } else {
        add_recording(job, cli_read_open_recording(cli, &options->recording, input));
    }
}

/* The streams and code objects among the operands are one trace. */
static void add_files(struct job *job)
{
    struct cli *cli = job->cli;
    const char **paths = cli->operands.items;
    size_t trace_path_count = 0;
    for (size_t i = 0; i < cli->operands.count && cli->exit_code != CLI_EXIT_FAILURE; i++) {
        if (!job->options->capture.format && pm4k_is_trace_file(paths[i]))
            paths[trace_path_count++] = paths[i];
        else
            add_file(job, paths[i]);
    }
    if (trace_path_count && cli->exit_code != CLI_EXIT_FAILURE)
        add_trace(job, cli_open_trace(cli, &job->options->trace, paths, trace_path_count));
    else if (job->options->trace.code.count && cli->exit_code != CLI_EXIT_FAILURE)
        cli_fail(cli, "--code requires .att files or a directory of them");
}

static void show_progress(void *context, uint64_t bytes)
{
    struct job *job = context;
    cli_update_progress(job->cli, job->done_bytes += bytes, 0);
}

static void pack_files(struct cli *cli, const struct options *options)
{
    struct job job = {.cli = cli, .options = options};
    struct pm4k_error error;
    const struct pm4k_pack_options packer_options = {options->keep_names, show_progress, &job};
    if (!cli_check_status(cli, pm4k_packer_new(cli->output, &packer_options, &job.packer, &error),
                          nullptr, &error))
        return;
    if (cli_has_layout(&options->recording))
        add_recording(&job, cli_read_recording(cli, &options->recording, cli->operands.items,
                                               cli->operands.count));
    else if (options->capture.sequence)
        add_captures(&job, cli_read_sequence(cli, &options->capture));
    else
        add_files(&job);
    if (cli->exit_code != CLI_EXIT_FAILURE)
        cli_check_status(cli, pm4k_packer_finish(job.packer, &error),
                         cli->operands.count == 1 ? cli_get_input_name(cli->operands.items[0])
                                                  : nullptr,
                         &error);
    pm4k_packer_free(job.packer);
    end_captures(cli, job.streamed);
    pm4k_recording_free(job.recording);
    pm4k_trace_free(job.trace);
}

static void unpack_file(struct cli *cli, const struct options *options, const char *path)
{
    const struct pm4k_contents_options contents = {options->json, options->extract, path};
    struct pm4k_error error;
    const char *format;
    struct pm4k_input *input = cli_open_input(cli, path, &format);
    struct pm4k_capture *captures;
    struct pm4k_recording *recording;
    PM4K_CLEANUP(pm4k_trace_free) struct pm4k_trace *trace = nullptr;
    if (!input || !read_pack(cli, options, path, input, &captures, &recording, &trace))
        return;
    if (recording)
        cli_print_recording_diagnostics(cli, recording);
    if (finalize_captures(cli, options, captures))
        cli_check_status(
            cli, pm4k_write_contents(cli->output, captures, recording, trace, &contents, &error),
            cli_get_input_name(path), &error);
    end_captures(cli, captures);
    pm4k_recording_free(recording);
}

static void run_tool(struct cli *cli, void *context)
{
    struct options *options = context;
    const struct cli_capture_options *capture = &options->capture;
    options->recording.chip = capture->chip;
    options->recording.input_format = capture->format;
    options->recording.max_size = capture->max_size;
    options->trace.chip = capture->chip;
    options->trace.max_size = capture->max_size;
    options->trace.agent = options->recording.agent;
    options->trace.dispatches = options->recording.dispatches;
    if (options->extract && cli->operands.count > 1)
        cli_fail(
            cli,
            "--extract expects one .pm4k file, because the output names of several would collide");
    else if (options->list || options->extract)
        for (size_t i = 0; i < cli->operands.count; i++)
            unpack_file(cli, options, cli->operands.items[i]);
    else if (options->json)
        cli_fail(cli, "--json requires --list or --extract");
    else if (cli_has_layout(&options->recording) &&
             (capture->engine || capture->memory.count || capture->skip.is_set ||
              capture->length.is_set || capture->sequence))
        cli_fail(cli, "with a layout the files are samples, so --engine, --memory, --skip, "
                      "--length and --sequence do not apply");
    else if (!cli->output_path && isatty(STDOUT_FILENO))
        cli_fail(cli, "a .pm4k file is binary; use -o FILE or a pipe");
    else
        pack_files(cli, options);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Packing", pack_options, &options, nullptr},
        {"Input", cli_capture_option_table, &options.capture, nullptr},
        {"Input", cli_sequence_option_table, &options.capture, nullptr},
        {"Samples", cli_layout_option_table, &options.recording, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &options);
}

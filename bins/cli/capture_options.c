/* Translates the capture options for pm4k_open_capture, and prints its results. */
#include "capture_options.h"
#include "decode/stream/open.h"
#include "engine_options.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/output.h"
#include "formats/base/text.h"
#include "formats/tables/chip_names.h"
#include "formats/tables/engines.h"

#include <pm4kit/encode/assembler.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(member) offsetof(struct cli_capture_options, member)

const struct cli_option cli_capture_option_table[] = {
    {"chip", CLI_TEXT, AT(chip), "CHIP",
     "a generation (gfx11), compiler target (gfx942), code name (navi21) or product (mi300x); "
     "by default from the file, else inferred",
     0},
    {"engine", CLI_TEXT, AT(engine), "ENGINE",
     "gfx, compute, sdma, mes or aql, or one that is not decoded: video, vpe or other; by default "
     "from the file, else inferred",
     0},
    {"ip-version", CLI_TEXT, AT(ip_version), "VERSION",
     "the SDMA version, such as 5.2; by default from the chip, else inferred", 0},
    {"input-format", CLI_TEXT, AT(format), "FORMAT",
     "read the file in this format, such as raw or ring; by default detected from its content", 0},
    {"memory", CLI_LIST, AT(memory), "ADDRESS=FILE",
     "supply an IB or other memory at a GPU address, as binary or as a listing; or name a "
     "directory "
     "of files such as 0x1000.bin; may be repeated",
     0},
    {"skip", CLI_SIZE, AT(skip), "BYTES", "skip this many bytes at the start of the file", 0},
    {"length", CLI_SIZE, AT(length), "BYTES", "read only this many bytes", 0},
    {"max-size", CLI_SIZE, AT(max_size), "BYTES", "limit on data loaded into memory (default 4G)",
     0},
    {0}};

const struct cli_option cli_sequence_option_table[] = {
    {"sequence", CLI_FLAG, AT(sequence), nullptr, "run the files in order, as one capture", 0},
    {0}};

uint64_t cli_get_max_size(const struct cli_capture_options *options)
{
    return options->max_size.is_set ? options->max_size.value : PM4K_DEFAULT_MAX_SIZE;
}

static bool parse_memory_file(struct cli *cli, const char *argument, struct pm4k_memory_file *file)
{
    if (pm4k_is_directory(argument)) {
        file->path = argument;
        return true;
    }
    char digits[32];
    size_t length = strcspn(argument, "=");
    snprintf(digits, sizeof digits, "%.*s", (int)length, argument);
    if (!argument[length] || !pm4k_parse_uint64(digits, &file->address)) {
        cli_fail(cli,
                 "--memory expects ADDRESS=FILE as in "
                 "0x800000012000=ib.bin, or a directory, not '%s'",
                 argument);
        return false;
    }
    file->path = argument + length + 1;
    if (pm4k_is_directory(file->path))
        cli_fail(cli, "%s is a directory; pass it to --memory without an address", file->path);
    return !pm4k_is_directory(file->path);
}

static void print_warning(void *cli, const struct pm4k_diagnostic *warning)
{
    cli_print_with_hint(cli, warning->location.file, warning->message, warning->hint);
}

struct pm4k_read_options cli_get_read_options(const struct cli_capture_options *options)
{
    return (struct pm4k_read_options){.format = options->format,
                                      .skip = options->skip.value,
                                      .length = options->length.value,
                                      .prefers_kernel_log = options->is_for_hang,
                                      .max_size = cli_get_max_size(options),
                                      .assemble = pm4k_assemble_capture,
                                      .chip =
                                          options->chip ? pm4k_chip_find(options->chip) : nullptr};
}

static bool check_length(struct cli *cli, const struct cli_capture_options *options)
{
    bool is_valid = !options->length.is_set || options->length.value > 0;
    if (!is_valid)
        cli_fail(cli, "--length 0 leaves nothing to read");
    return is_valid;
}

/* The caller frees `*memory_files`, also on failure. */
static bool get_open_options(struct cli *cli, const struct cli_capture_options *options,
                             struct pm4k_open_options *open_options,
                             struct pm4k_memory_file **memory_files)
{
    struct pm4k_error error;
    *memory_files = calloc(options->memory.count + 1, sizeof **memory_files);
    if (!*memory_files)
        return cli_check_status(cli, pm4k_fail_memory(&error), nullptr, &error);
    *open_options = (struct pm4k_open_options){.read = cli_get_read_options(options),
                                               .memory_files = *memory_files,
                                               .memory_file_count = options->memory.count,
                                               .skips_inference = true,
                                               .on_warning = print_warning,
                                               .context = cli};
    if (!cli_parse_engine_options(cli, options->engine, options->ip_version, &open_options->engine,
                                  open_options->ip_versions))
        return false;
    for (size_t i = 0; i < options->memory.count; i++)
        if (!parse_memory_file(cli, options->memory.items[i], &(*memory_files)[i]))
            return false;
    return !options->chip ||
           cli_check_status(cli, pm4k_parse_chip_name(options->chip, &open_options->chip, &error),
                            nullptr, &error);
}

static struct pm4k_capture *open_files(struct cli *cli, const struct cli_capture_options *options,
                                       const char *const *paths, size_t path_count,
                                       bool is_sequence)
{
    struct pm4k_open_options open_options;
    PM4K_AUTO_FREE struct pm4k_memory_file *memory_files = nullptr;
    if (!check_length(cli, options) ||
        !get_open_options(cli, options, &open_options, &memory_files))
        return nullptr;
    open_options.is_sequence = is_sequence;
    struct pm4k_capture *captures;
    struct pm4k_error error = {};
    enum pm4k_status status =
        pm4k_open_capture(paths, path_count, &open_options, &captures, &error);
    if (options->omits_format_hint && error.hint != PM4K_HINT_MAX_SIZE)
        error.hint = PM4K_HINT_NONE;
    cli_check_status_strict(cli, status, nullptr, &error);
    return captures;
}

struct pm4k_capture *cli_read_capture(struct cli *cli, const struct cli_capture_options *options,
                                      const char *path)
{
    return open_files(cli, options, &path, 1, false);
}

struct pm4k_capture *cli_read_sequence(struct cli *cli, const struct cli_capture_options *options)
{
    return open_files(cli, options, cli->operands.items, cli->operands.count, true);
}

struct pm4k_capture *cli_read_files(struct cli *cli, const struct cli_capture_options *options,
                                    const char *const *paths, size_t path_count)
{
    return open_files(cli, options, paths, path_count, true);
}

struct pm4k_capture *cli_read_input(struct cli *cli, const struct cli_capture_options *options,
                                    const char *path, struct pm4k_input *input)
{
    if (!check_length(cli, options)) {
        pm4k_input_free(input);
        return nullptr;
    }
    const struct pm4k_read_options read_options = cli_get_read_options(options);
    struct pm4k_error error;
    struct pm4k_capture *captures;
    cli_check_status_strict(cli, pm4k_capture_read(input, &read_options, &captures, &error),
                            cli_get_input_name(path), &error);
    return captures;
}

bool cli_apply_capture_options(struct cli *cli, const struct cli_capture_options *options,
                               struct pm4k_capture *captures)
{
    struct pm4k_open_options open_options;
    PM4K_AUTO_FREE struct pm4k_memory_file *memory_files = nullptr;
    struct pm4k_error error;
    return get_open_options(cli, options, &open_options, &memory_files) &&
           cli_check_status_strict(cli, pm4k_capture_apply_options(captures, &open_options, &error),
                                   nullptr, &error);
}

const char *cli_get_input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "stdin" : path;
}

/* For a capture without PM4, the IP version replaces the chip. */
static void print_inferred_engine(struct cli *cli, const struct pm4k_capture *capture)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    const char *name = pm4k_engine_get_name(gpu->engine);
    char version[8];
    if (gpu->ip_version_inferred && pm4k_gpu_format_ip_version(gpu, version))
        cli_print_message(cli, "%s: inferred %s%s version %s; %s", capture->name,
                          gpu->engine_inferred ? "engine " : "", name, version,
                          gpu->engine_inferred ? "--engine and --ip-version set them"
                                               : "--ip-version or --chip sets it");
    else if (gpu->engine_inferred)
        cli_print_message(
            cli, "%s: inferred engine %s%s; --engine sets it", capture->name, name,
            pm4k_engine_is_decoded(gpu->engine) ? "" : ", which is not PM4 and is not decoded");
}

static void print_inferred(struct cli *cli, const struct pm4k_capture *capture)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    struct pm4k_error line = {};
    if (gpu->chip_inferred) {
        pm4k_error_append(&line, "chip %s", gpu->chip->name);
        const char *separator = " (also fits ";
        for (unsigned i = 0; i < PM4K_GENERATION_COUNT; i++) {
            const struct pm4k_chip *generation = pm4k_chip_get_generation(i);
            if (generation != gpu->chip && gpu->candidate_chips & generation->members) {
                pm4k_error_append(&line, "%s%s", separator, generation->name);
                separator = ", ";
            }
        }
        pm4k_error_append(&line, "%s%s", *separator == ',' ? ")" : "",
                          gpu->engine_inferred ? " and " : "");
    }
    if (gpu->engine_inferred)
        pm4k_error_append(&line, "engine %s%s", pm4k_engine_get_name(gpu->engine),
                          gpu->engine == PM4K_ENGINE_COMPUTE ? " (no packet needs gfx)" : "");
    if (gpu->chip_inferred || gpu->engine_inferred)
        cli_print_message(cli, "%s: inferred %s; %s", capture->name, line.message,
                          !gpu->engine_inferred ? "--chip sets it"
                          : gpu->chip_inferred  ? "--chip and --engine set them"
                                                : "--engine sets it");
}

static void print_diagnostic(struct cli *cli, const struct pm4k_capture *capture,
                             const struct pm4k_diagnostic *note)
{
    cli_print_with_hint(cli, capture->name, note->message, note->hint);
    if (note->severity == PM4K_ERROR)
        cli_set_exit_findings(cli);
}

void cli_print_stream_diagnostics(struct cli *cli, const struct pm4k_capture *capture)
{
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->stream_diagnostic.message)
            print_diagnostic(cli, capture, &capture->buffers[i]->stream_diagnostic);
}

bool cli_finalize_capture(struct cli *cli, const struct cli_capture_options *options,
                          struct pm4k_capture *capture, bool load_streams)
{
    struct pm4k_error error;
    const struct pm4k_open_options open_options = {.read = cli_get_read_options(options),
                                                   .loads_streams = load_streams};
    if (!cli_check_status(cli, pm4k_capture_finalize(capture, &open_options, &error), nullptr,
                          &error))
        return false;
    for (size_t i = 0; i < capture->diagnostics.count; i++)
        print_diagnostic(cli, capture, &capture->diagnostics.items[i]);
    if (load_streams)
        cli_print_stream_diagnostics(cli, capture);
    if (options->is_for_hang)
        return true;
    if (capture->buffer_count == 0) {
        cli_fail(cli, "%s: the file contains no packets%s", capture->name,
                 capture->metadata_count ? "; pm4-hang shows its metadata" : "");
        return false;
    }
    (pm4k_engine_uses_pm4(capture->gpu.engine) ? print_inferred : print_inferred_engine)(cli,
                                                                                         capture);
    return true;
}

void cli_for_each_capture(
    struct cli *cli, const struct cli_capture_options *options, bool load_streams,
    void (*visit)(struct cli *cli, struct pm4k_capture *capture, void *context), void *context)
{
    size_t file_count = options->sequence ? 1 : cli->operands.count;
    for (size_t i = 0; i < file_count && !pm4k_output_has_failed(cli->output); i++) {
        struct pm4k_capture *captures =
            options->sequence ? cli_read_sequence(cli, options)
                              : cli_read_capture(cli, options, cli->operands.items[i]);
        for (struct pm4k_capture *capture = captures; capture; capture = capture->next) {
            if (cli_finalize_capture(cli, options, capture, load_streams))
                visit(cli, capture, context);
            if (!load_streams)
                cli_print_stream_diagnostics(cli, capture);
        }
        pm4k_capture_free(captures);
    }
}

/* Opens a trace from files and directories, and groups its streams into runs. */
#include "open.h"

#include "file_names.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/source.h"
#include "formats/read/recording_formats.h"
#include "formats/read/rgp/trace.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/stat.h>

/* Identifies the process of a file by a prefix of its path. */
static int compare_processes(const char *path_a, const char *path_b)
{
    size_t length_a = pm4k_parse_trace_file_name(path_a).process_length;
    size_t length_b = pm4k_parse_trace_file_name(path_b).process_length;
    int order = memcmp(path_a, path_b, pm4k_min(length_a, length_b));
    return order ? order : pm4k_compare(length_a, length_b);
}

static int compare_runs(const struct pm4k_trace_stream *a, const struct pm4k_trace_stream *b)
{
    int order = compare_processes(a->name, b->name);
    order = order ? order : pm4k_compare(a->agent, b->agent);
    return order ? order : pm4k_compare(a->dispatch, b->dispatch);
}

static int compare_streams(const void *left, const void *right)
{
    const struct pm4k_trace_stream *a = left, *b = right;
    int order = compare_runs(a, b);
    order = order ? order : pm4k_compare(a->se, b->se);
    return order ? order : pm4k_compare(a->run, b->run);
}

static int compare_path_with_stream(const void *path, const void *stream)
{
    return compare_processes(path, ((const struct pm4k_trace_stream *)stream)->name);
}

/* Sorts the streams, and numbers their runs and processes. */
static void group_streams(struct pm4k_trace *trace)
{
    struct pm4k_trace_stream *streams = trace->streams;
    for (size_t i = 0; i < trace->stream_count; i++)
        streams[i].run = (uint32_t)i; /* makes the sort stable */
    qsort(streams, trace->stream_count, sizeof *streams, compare_streams);
    streams[0].run = streams[0].process = 0;
    for (size_t i = 1; i < trace->stream_count; i++) {
        const struct pm4k_trace_stream *previous = &streams[i - 1];
        streams[i].process =
            previous->process + (compare_processes(previous->name, streams[i].name) != 0);
        streams[i].run = previous->run + (compare_runs(previous, &streams[i]) != 0 ||
                                          previous->se == streams[i].se);
    }
    for (size_t i = 0; i < trace->code_count; i++) {
        const struct pm4k_trace_stream *stream =
            bsearch(trace->codes[i].name, streams, trace->stream_count, sizeof *streams,
                    compare_path_with_stream);
        trace->codes[i].process = stream ? stream->process : PM4K_ANY_PROCESS;
    }
}

static bool is_selected(const struct pm4k_trace_stream *stream,
                        const struct pm4k_trace_options *options)
{
    bool has_dispatch = options->dispatch_count == 0;
    for (size_t i = 0; i < options->dispatch_count; i++)
        has_dispatch |= stream->has_dispatch && stream->dispatch == options->dispatches[i];
    return has_dispatch && (!options->has_agent || stream->agent == options->agent);
}

static enum pm4k_status select_streams(struct pm4k_trace *trace,
                                       const struct pm4k_trace_options *options,
                                       struct pm4k_error *error)
{
    const struct pm4k_trace_stream first = trace->streams[0];
    size_t count = 0;
    uint32_t run_count = 0, previous_run = 0;
    for (size_t i = 0; i < trace->stream_count; i++) {
        struct pm4k_trace_stream stream = trace->streams[i];
        if (!is_selected(&stream, options)) {
            pm4k_trace_stream_release(&stream);
            continue;
        }
        run_count += count == 0 || stream.run != previous_run;
        previous_run = stream.run;
        stream.run = run_count - 1;
        trace->streams[count++] = stream;
    }
    trace->stream_count = count;
    if (count)
        return PM4K_OK;
    pm4k_error_set(error, PM4K_ERR_INVALID, "%s: no stream has the selected agent and dispatch",
                   trace->name);
    if (first.has_dispatch)
        pm4k_error_append(error, "; the first stream has agent %" PRIu64 " and dispatch %" PRIu64,
                          first.agent, first.dispatch);
    else
        pm4k_error_append(error, "; only rocprofv3's file names contain dispatch numbers");
    return PM4K_ERR_INVALID;
}

static enum pm4k_status add_stream(struct pm4k_trace *trace, const char *path,
                                   struct pm4k_trace_data data, struct pm4k_error *error)
{
    const struct trace_file_name name = pm4k_parse_trace_file_name(path);
    const struct pm4k_trace_stream stream = {.se = name.has_se ? name.se
                                                               : (uint32_t)trace->stream_count,
                                             .has_dispatch = name.has_dispatch,
                                             .agent = name.agent,
                                             .dispatch = name.dispatch};
    return pm4k_trace_append_stream(trace, path, stream, data, error);
}

static struct pm4k_trace_code describe_code_file(const char *path)
{
    const struct trace_file_name name = pm4k_parse_trace_file_name(path);
    return (struct pm4k_trace_code){
        .process = PM4K_ANY_PROCESS, .has_id = name.has_code_id, .id = name.code_id};
}

static bool is_gpu_elf(const uint8_t *head, size_t size)
{
    return size >= sizeof(Elf64_Ehdr) && memcmp(head, ELFMAG, SELFMAG) == 0 &&
           pm4k_load_le(head + offsetof(Elf64_Ehdr, e_machine), 2) == EM_AMDGPU;
}

/* Other programs use the extensions of code objects too, so the content decides. */
static enum pm4k_status check_is_code_file(const char *path, bool *is_code,
                                           struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    const uint8_t *head;
    size_t size;
    PM4K_TRY(pm4k_input_open(path, &input, error));
    PM4K_TRY(pm4k_input_peek(input, sizeof(Elf64_Ehdr), &head, &size, error));
    *is_code = is_gpu_elf(head, size);
    return PM4K_OK;
}

static enum pm4k_status add_directory_entry(struct pm4k_trace *trace, const char *path,
                                            struct pm4k_error *error)
{
    const struct trace_file_name name = pm4k_parse_trace_file_name(path);
    bool is_code = name.has_code_extension && name.has_code_id;
    if (name.has_code_extension && !is_code)
        PM4K_TRY(check_is_code_file(path, &is_code, error));
    if (!is_code && !name.has_stream_extension)
        return PM4K_OK;
    const struct pm4k_trace_data data = {.path = strdup(path)};
    if (!data.path)
        return pm4k_fail_memory(error);
    return is_code ? pm4k_trace_append_code(trace, path, describe_code_file(path), data, error)
                   : add_stream(trace, path, data, error);
}

static enum pm4k_status add_directory(struct pm4k_trace *trace, const char *path,
                                      struct pm4k_error *error)
{
    [[gnu::cleanup(pm4k_directory_listing_release)]] struct pm4k_directory_listing listing = {};
    PM4K_TRY(pm4k_directory_list(path, true, &listing, error));
    for (size_t i = 0; i < listing.count; i++) {
        enum pm4k_status status = add_directory_entry(trace, listing.items[i].path, error);
        if (status != PM4K_OK) {
            pm4k_error_prefix(error, "%s", listing.items[i].path);
            return status;
        }
    }
    return PM4K_OK;
}

static bool is_container(const uint8_t *head, size_t size)
{
    return pm4k_is_rgp(head, size) || pm4k_is_pack(head, size);
}

/* `path` is null if the input cannot be opened a second time, which reading the samples needs. */
static enum pm4k_status add_pack(struct pm4k_trace *trace, const char *path,
                                 struct pm4k_input *input, const struct pm4k_trace_options *options,
                                 struct pm4k_error *error)
{
    bool has_samples;
    PM4K_TRY(pm4k_pack_read_trace(input, trace, &has_samples, error));
    trace->is_grouped = true;
    if (!has_samples || !options->reads_samples || !path)
        return PM4K_OK;
    const struct pm4k_recording_options recording_options = {.max_size = trace->max_size};
    PM4K_TRY(pm4k_recording_open(&path, 1, &recording_options, &trace->recording, error));
    for (size_t i = 0; i < trace->recording->track_count; i++) {
        struct pm4k_track *track = &trace->recording->tracks[i];
        void *bytes = nullptr;
        size_t size = 0;
        const enum pm4k_status status =
            pm4k_source_read_all(&track->source, trace->max_size, &bytes, &size, error);
        track->source.close(track->source.context);
        track->source = (struct pm4k_source){};
        track->bytes = bytes;
        track->size = size;
        PM4K_TRY(status);
    }
    return PM4K_OK;
}

/* Adds a stream, a code object or a container. `is_reopenable` means that `path` names `*input`.
 * Sets `*input` to null if the trace keeps it. */
static enum pm4k_status add_input(struct pm4k_trace *trace, const char *path, bool is_reopenable,
                                  bool is_only_input, struct pm4k_input **input,
                                  const struct pm4k_trace_options *options,
                                  struct pm4k_error *error)
{
    const uint8_t *head;
    size_t size;
    PM4K_TRY(pm4k_input_peek(*input, sizeof(Elf64_Ehdr), &head, &size, error));
    if (is_container(head, size) && !is_only_input)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "an .rgp or .pm4k file is a complete trace, and cannot be combined with "
                         "other inputs");
    if (pm4k_is_rgp(head, size))
        return pm4k_read_rgp_trace(input, options, trace, error);
    if (pm4k_is_pack(head, size))
        return add_pack(trace, is_reopenable ? path : nullptr, pm4k_steal_pointer(input), options,
                        error);
    const bool is_code = is_gpu_elf(head, size);
    struct pm4k_trace_header header;
    if (!is_code && !pm4k_parse_trace_file_name(path).has_stream_extension)
        PM4K_TRY(pm4k_trace_parse_header(pm4k_load_le(head, pm4k_min(size, TRACE_HEADER_SIZE)),
                                         &header, error));
    const struct pm4k_trace_data data =
        is_reopenable ? (struct pm4k_trace_data){.path = strdup(path)}
                      : (struct pm4k_trace_data){.input = pm4k_steal_pointer(input)};
    if (is_reopenable && !data.path)
        return pm4k_fail_memory(error);
    if (!is_code)
        return add_stream(trace, path, data, error);
    PM4K_TRY(pm4k_trace_append_code(trace, path, describe_code_file(path), data, error));
    return pm4k_trace_data_make_rereadable(trace->codes[trace->code_count - 1].data,
                                           trace->max_size, error);
}

static enum pm4k_status add_path(struct pm4k_trace *trace, const char *path, bool is_only_input,
                                 const struct pm4k_trace_options *options, struct pm4k_error *error)
{
    if (pm4k_is_directory(path))
        return add_directory(trace, path, error);
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    const bool is_stdin = strcmp(path, "-") == 0;
    const char *name = is_stdin ? "stdin" : path;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = add_input(trace, name, !is_stdin && !pm4k_input_is_pipe(input), is_only_input,
                           &input, options, error);
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", name);
    return status;
}

static enum pm4k_status finish_trace(struct pm4k_trace *trace,
                                     const struct pm4k_trace_options *options,
                                     struct pm4k_error *error)
{
    if (trace->stream_count == 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "%s: contains no thread-trace streams (*.att)",
                         trace->name);
    trace->chip = options->chip ? options->chip : trace->chip;
    if (!trace->is_grouped)
        group_streams(trace);
    return select_streams(trace, options, error);
}

static const struct pm4k_trace_options default_options = {};

enum pm4k_status pm4k_trace_open(const char *const *paths, size_t path_count,
                                 const struct pm4k_trace_options *options,
                                 struct pm4k_trace **result, struct pm4k_error *error)
{
    *result = nullptr;
    options = options ? options : &default_options;
    if (path_count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID, "path_count is 0");
    PM4K_CLEANUP(pm4k_trace_free)
    struct pm4k_trace *trace =
        pm4k_trace_new(strcmp(paths[0], "-") == 0 ? "stdin" : paths[0], options->max_size);
    if (!trace)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < path_count; i++)
        PM4K_TRY(add_path(trace, paths[i], path_count == 1, options, error));
    PM4K_TRY(finish_trace(trace, options, error));
    *result = pm4k_steal_pointer(&trace);
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_read(struct pm4k_input *input, const struct pm4k_trace_options *options,
                                 struct pm4k_trace **result, struct pm4k_error *error)
{
    *result = nullptr;
    options = options ? options : &default_options;
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *owned_input = input;
    PM4K_CLEANUP(pm4k_trace_free)
    struct pm4k_trace *trace = pm4k_trace_new(pm4k_input_get_name(input), options->max_size);
    if (!trace)
        return pm4k_fail_memory(error);
    enum pm4k_status status =
        add_input(trace, trace->name, false, true, &owned_input, options, error);
    if (status != PM4K_OK) {
        pm4k_error_prefix(error, "%s", trace->name);
        return status;
    }
    PM4K_TRY(finish_trace(trace, options, error));
    *result = pm4k_steal_pointer(&trace);
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_add_code(struct pm4k_trace *trace, struct pm4k_input *input,
                                     const uint64_t *address, struct pm4k_error *error)
{
    const char *name = pm4k_input_get_name(input);
    struct pm4k_trace_code code = describe_code_file(name);
    code.is_supplied = true;
    code.has_address = address != nullptr;
    code.address = address ? *address : 0;

    /* A sequential read does not depend on the reported size, which is wrong for files in /sys. */
    const struct pm4k_trace_data data = {.source = pm4k_input_get_source(input)};
    PM4K_TRY(pm4k_trace_append_code(trace, name, code, data, error));
    return pm4k_trace_data_make_rereadable(trace->codes[trace->code_count - 1].data,
                                           trace->max_size, error);
}

/* Returns null for a pipe, which peeking would consume, and if the file cannot be read. */
static struct pm4k_input *peek_file(const char *path, const uint8_t **head, size_t *size)
{
    struct stat file_status;
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    const bool is_readable =
        strcmp(path, "-") != 0 && stat(path, &file_status) == 0 && S_ISREG(file_status.st_mode) &&
        pm4k_input_open(path, &input, nullptr) == PM4K_OK &&
        pm4k_input_peek(input, sizeof(Elf64_Ehdr), head, size, nullptr) == PM4K_OK;
    return is_readable ? pm4k_steal_pointer(&input) : nullptr;
}

bool pm4k_is_complete_trace(const char *path)
{
    const uint8_t *head;
    size_t size;
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = peek_file(path, &head, &size);
    return input ? is_container(head, size) : pm4k_is_directory(path);
}

bool pm4k_is_trace_file(const char *path)
{
    const struct trace_file_name name = pm4k_parse_trace_file_name(path);
    bool is_code = false;
    if (!pm4k_is_directory(path))
        return name.has_stream_extension ||
               (name.has_code_extension && check_is_code_file(path, &is_code, nullptr) == PM4K_OK &&
                is_code);
    [[gnu::cleanup(pm4k_directory_listing_release)]] struct pm4k_directory_listing listing = {};
    bool has_stream = false;
    if (pm4k_directory_list(path, true, &listing, nullptr) == PM4K_OK)
        for (size_t i = 0; i < listing.count; i++)
            has_stream |= pm4k_parse_trace_file_name(listing.items[i].path).has_stream_extension;
    return has_stream;
}

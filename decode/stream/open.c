/* Opens capture files: read, override the chip and engine, join, add memory, load, infer. */
#include "open.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/model/capture.h"
#include "formats/read/memory_file.h"
#include "reopen.h"

#include <pm4kit/decode/walker.h>

#include <stdio.h>
#include <string.h>

/* A sequence keeps this much of its first files in memory, which covers chip inference. */
constexpr uint64_t MAX_LOADED_SEQUENCE_DWORDS = 2 << 20;

static enum pm4k_status prefix_error(enum pm4k_status status, const char *path,
                                     struct pm4k_error *error)
{
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", strcmp(path, "-") == 0 ? "stdin" : path);
    return status;
}

static void override_chip(struct pm4k_capture *capture, const struct pm4k_open_options *options)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    const struct pm4k_chip *chip = options->chip;
    bool is_stated = gpu->chip && !gpu->chip_inferred;
    if (is_stated && !(gpu->candidate_chips & chip->members) && options->on_warning) {
        char message[128];
        snprintf(message, sizeof message, "the file states %s, but it is read as %s",
                 gpu->chip->name, chip->name);
        options->on_warning(options->context,
                            &(struct pm4k_diagnostic){.severity = PM4K_WARNING,
                                                      .location.file = capture->name,
                                                      .message = message});
    }
    /* A generation does not replace a more specific chip that the file states. */
    if (!is_stated || gpu->candidate_chips & ~chip->members)
        pm4k_capture_set_chip(capture, chip);
}

/* A buffer keeps a packet set that its file states, such as a video ring in a devcoredump. */
static bool accepts_engine(const struct pm4k_buffer *buffer, enum pm4k_engine engine)
{
    if (buffer->engine == PM4K_ENGINE_OTHER)
        return buffer->engine_inferred && !pm4k_engine_uses_pm4(engine);
    return buffer->engine == PM4K_ENGINE_UNKNOWN || buffer->engine_inferred ||
           (pm4k_engine_uses_pm4(buffer->engine) && pm4k_engine_uses_pm4(engine));
}

static void override_engine(struct pm4k_capture *capture, enum pm4k_engine engine)
{
    capture->gpu.engine = PM4K_ENGINE_UNKNOWN;
    capture->gpu.engine_inferred = false;
    for (size_t i = 0; i < capture->buffer_count; i++) {
        if (capture->buffer_count == 1 || accepts_engine(capture->buffers[i], engine)) {
            capture->buffers[i]->engine = engine;
            capture->buffers[i]->engine_inferred = false;
        }
    }
    if (pm4k_engine_uses_pm4(engine))
        capture->gpu.engine = engine;
}

static void override_ip_versions(struct pm4k_gpu *gpu, const struct pm4k_open_options *options)
{
    for (size_t engine = 0; engine < PM4K_ENGINE_COUNT; engine++) {
        if (options->ip_versions[engine] || (options->chip && gpu->ip_version_inferred))
            gpu->ip_versions[engine] = options->ip_versions[engine];
    }
    for (size_t engine = 0; engine < PM4K_ENGINE_COUNT; engine++)
        gpu->ip_version_inferred &= !options->chip && !options->ip_versions[engine];
}

static void override_gpus(struct pm4k_capture *captures, const struct pm4k_open_options *options)
{
    for (struct pm4k_capture *capture = captures; capture; capture = capture->next) {
        if (options->chip)
            override_chip(capture, options);
        if (options->engine != PM4K_ENGINE_UNKNOWN)
            override_engine(capture, options->engine);
        override_ip_versions(&capture->gpu, options);
    }
}

static enum pm4k_status add_memory_files(struct pm4k_capture *captures,
                                         const struct pm4k_open_options *options,
                                         struct pm4k_error *error)
{
    for (struct pm4k_capture *capture = captures; capture; capture = capture->next) {
        const size_t first_index = capture->buffer_count;
        for (size_t i = 0; i < options->memory_file_count; i++) {
            const struct pm4k_memory_file *file = &options->memory_files[i];
            PM4K_TRY(pm4k_capture_add_memory_path(capture, file->address, file->path,
                                                  options->read.max_size, error));
        }
        PM4K_TRY(pm4k_capture_check_memory_files(capture, first_index, error));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_capture_apply_options(struct pm4k_capture *captures,
                                            const struct pm4k_open_options *options,
                                            struct pm4k_error *error)
{
    override_gpus(captures, options);
    return add_memory_files(captures, options, error);
}

enum pm4k_status pm4k_capture_finalize(struct pm4k_capture *capture,
                                       const struct pm4k_open_options *options,
                                       struct pm4k_error *error)
{
    uint64_t max_size = options->read.max_size ? options->read.max_size : PM4K_DEFAULT_MAX_SIZE;
    if (options->loads_streams)
        PM4K_TRY(
            prefix_error(pm4k_capture_load_all(capture, max_size, error), capture->name, error));
    return options->skips_inference
               ? PM4K_OK
               : prefix_error(pm4k_capture_infer(capture, error), capture->name, error);
}

static enum pm4k_status read_file(const char *path, const struct pm4k_open_options *options,
                                  struct pm4k_capture **captures, struct pm4k_error *error)
{
    struct pm4k_input *input;
    PM4K_TRY(pm4k_input_open(path, &input, error));
    struct pm4k_read_options read_options = options->read;
    read_options.engine = options->engine ? options->engine : read_options.engine;
    read_options.chip = options->chip ? options->chip : read_options.chip;
    PM4K_TRY(pm4k_capture_read(input, &read_options, captures, error));
    /* The override precedes the join, because it can resolve contradictory chips. */
    override_gpus(*captures, options);
    return PM4K_OK;
}

/* Leaves a partial list in `*captures` on failure. */
static enum pm4k_status open_files(const char *const *paths, size_t path_count,
                                   const struct pm4k_open_options *options,
                                   struct pm4k_capture **captures, struct pm4k_error *error)
{
    struct pm4k_capture **list_end = captures;
    uint64_t loaded_dword_count = 0;
    for (size_t i = 0; i < path_count; i++) {
        PM4K_TRY(prefix_error(read_file(paths[i], options, list_end, error), paths[i], error));
        if (options->is_sequence && *captures) {
            struct pm4k_capture *last = *list_end;
            if (loaded_dword_count >= MAX_LOADED_SEQUENCE_DWORDS && !options->loads_streams)
                PM4K_TRY(pm4k_capture_defer_file(last, paths[i], &options->read, error));
            for (size_t buffer = 0; buffer < last->buffer_count; buffer++)
                loaded_dword_count += last->buffers[buffer]->dwords;
            list_end = &(*captures)->next;
            PM4K_TRY(pm4k_capture_join(*captures, pm4k_steal_pointer(list_end), error));
        }
        while (*list_end)
            list_end = &(*list_end)->next;
    }
    PM4K_TRY(add_memory_files(*captures, options, error));
    for (struct pm4k_capture *capture = *captures; capture; capture = capture->next)
        PM4K_TRY(pm4k_capture_finalize(capture, options, error));
    return PM4K_OK;
}

enum pm4k_status pm4k_open_capture(const char *const *paths, size_t path_count,
                                   const struct pm4k_open_options *options,
                                   struct pm4k_capture **captures, struct pm4k_error *error)
{
    static const struct pm4k_open_options defaults;
    *captures = nullptr;
    if (path_count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID, "path_count is 0");
    enum pm4k_status status =
        open_files(paths, path_count, options ? options : &defaults, captures, error);
    if (status != PM4K_OK)
        pm4k_capture_free(pm4k_steal_pointer(captures));
    return status;
}

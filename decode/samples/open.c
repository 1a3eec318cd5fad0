/* Recovers the layout of raw samples from their setup stream, and checks the chip against it. */
#include "open.h"
#include "decode/stream/walker.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/model/counters/plan.h"
#include "formats/model/counters/recording.h"
#include "formats/read/spm/directory.h"
#include "formats/read/spm/reconcile.h"

#include <pm4kit/decode/recover.h>
#include <pm4kit/read/capture.h>

#include <inttypes.h>
#include <sys/stat.h>

PM4K_DEFINE_CLEANUP(struct pm4k_capture, pm4k_capture_free)

struct setup_stream {
    struct pm4k_plan *plan; /* null if there is no stream */
    bool is_chip_inferred;
    const struct pm4k_chip *contradicted_chip; /* the stream's chip, if the options exclude it */
    uint64_t decode_error_count;
};

static void release_stream(struct setup_stream *stream)
{
    pm4k_plan_free(stream->plan);
}

static enum pm4k_status recover_plan(const struct pm4k_capture *capture,
                                     struct setup_stream *stream, struct pm4k_error *error)
{
    struct pm4k_walker *walker;
    pm4k_plan_free(pm4k_steal_pointer(&stream->plan));
    PM4K_TRY(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, error));
    struct pm4k_batch_source source = pm4k_walker_get_source(walker);
    enum pm4k_status status = pm4k_recover_spm_plan(capture, &source, &stream->plan, error);
    stream->decode_error_count = pm4k_walker_get_error_count(walker);
    if (status == PM4K_OK)
        status = pm4k_walker_get_status(walker, error);
    pm4k_walker_free(walker);
    return status;
}

/* Returns the chip to decode the stream with, or null to keep the detected one. */
static const struct pm4k_chip *select_chip(const struct pm4k_capture *capture,
                                           const struct pm4k_recording_options *options)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    if (options->chip) /* a generation does not override a more specific chip from the file */
        return gpu->chip_inferred || gpu->chip->members & ~options->chip->members ? options->chip
                                                                                  : nullptr;
    /* If the packets match several generations, the config selects one. */
    const struct pm4k_chip *chip =
        options->config_plans ? options->config_plans->setup.chip : nullptr;
    return chip && gpu->chip_inferred && gpu->chip->generation != chip->generation &&
                   gpu->candidate_chips & chip->members
               ? chip
               : nullptr;
}

/* The recovery narrows the candidates of the capture, but only within the detected generation. */
static enum pm4k_status check_chip(const struct pm4k_capture *capture, const struct pm4k_chip *chip,
                                   struct setup_stream *stream, struct pm4k_error *error)
{
    if (chip->generation != capture->gpu.chip->generation &&
        capture->gpu.candidate_chips & chip->members)
        return PM4K_OK;
    if (recover_plan(capture, stream, nullptr) == PM4K_ERR_MEMORY)
        return pm4k_fail_memory(error);
    if (stream->plan && !(pm4k_plan_get_chips(stream->plan) & chip->members))
        stream->contradicted_chip = stream->plan->setup.chip;
    return PM4K_OK;
}

static enum pm4k_status read_stream(const char *path, const struct pm4k_recording_options *options,
                                    struct setup_stream *stream, struct pm4k_error *error)
{
    const struct pm4k_read_options read_options = {
        .max_size = options->max_size ? options->max_size : PM4K_DEFAULT_MAX_SIZE,
        .assemble = options->assemble,
        .chip = options->chip};
    struct pm4k_input *input;
    PM4K_CLEANUP(pm4k_capture_free) struct pm4k_capture *capture = nullptr;
    PM4K_TRY(pm4k_input_open(path, &input, error));
    PM4K_TRY(pm4k_capture_read(input, &read_options, &capture, error));
    if (options->chip) /* the stream is walked twice */
        PM4K_TRY(pm4k_capture_load_all(capture, read_options.max_size, error));
    PM4K_TRY(pm4k_capture_infer(capture, error));
    if (options->chip)
        PM4K_TRY(check_chip(capture, options->chip, stream, error));
    const struct pm4k_chip *chip = select_chip(capture, options);
    if (chip)
        pm4k_capture_set_chip(capture, chip);
    stream->is_chip_inferred = capture->gpu.chip_inferred && !options->config_plans;
    return recover_plan(capture, stream, error);
}

static enum pm4k_status load_stream(const char *path, const struct pm4k_recording_options *options,
                                    struct setup_stream *stream, struct pm4k_error *error)
{
    enum pm4k_status status = path ? read_stream(path, options, stream, error) : PM4K_OK;
    if (status == PM4K_OK)
        return PM4K_OK;
    pm4k_error_prefix(error, "%s", strcmp(path, "-") == 0 ? "stdin" : path);
    /* The format option applies to the samples. */
    if (error && (error->hint == PM4K_HINT_INPUT_FORMAT || error->hint == PM4K_HINT_RAW_FORMAT ||
                  error->hint == PM4K_HINT_HEX_FORMAT))
        error->hint = PM4K_HINT_NONE;
    return status;
}

static enum pm4k_status report_stream(const struct setup_stream *stream,
                                      struct pm4k_recording *recording, struct pm4k_error *error)
{
    if (!stream->plan || !recording->is_raw)
        return PM4K_OK;
    recording->chip_inferred |= stream->is_chip_inferred;
    if (stream->decode_error_count)
        PM4K_TRY(pm4k_recording_add_diagnostic(recording, "damaged-file", error,
                                               "the setup stream has decode errors (%" PRIu64
                                               "), so its layout may be incomplete",
                                               stream->decode_error_count));
    if (!stream->contradicted_chip)
        return PM4K_OK;
    return pm4k_recording_add_diagnostic(
        recording, "chip-mismatch", error,
        "the setup stream is for %s, but is read as %s, so the event names may be wrong",
        stream->contradicted_chip->name, stream->plan->setup.chip->name);
}

enum pm4k_status pm4k_read_samples(struct pm4k_input *input, const char *stream_path,
                                   const struct pm4k_recording_options *options,
                                   struct pm4k_recording **recording, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *owned_input = input;
    PM4K_CLEANUP(pm4k_recording_free) struct pm4k_recording *result = nullptr;
    [[gnu::cleanup(release_stream)]] struct setup_stream stream = {};
    struct pm4k_recording_options resolved = *options;
    *recording = nullptr;
    PM4K_TRY(load_stream(stream_path, options, &stream, error));
    resolved.stream_plan = stream.plan;
    PM4K_TRY(pm4k_recording_read(pm4k_steal_pointer(&owned_input), &resolved, &result, error));
    PM4K_TRY(report_stream(&stream, result, error));
    *recording = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

static bool is_same_file(const char *path_a, const char *path_b)
{
    struct stat a;
    struct stat b;
    return stat(path_a, &a) == 0 && stat(path_b, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Loads the directory's stream. If another source defines the layout, a stream that cannot be used
 * is not a failure: its error remains in `cause`. */
static enum pm4k_status load_directory_stream(const struct sample_directory *directory,
                                              const struct pm4k_recording_options *options,
                                              struct setup_stream *stream, struct pm4k_error *cause,
                                              struct pm4k_error *error)
{
    enum pm4k_status status = load_stream(directory->stream_path, options, stream, cause);
    if (status == PM4K_OK) {
        cause->status = PM4K_OK;
        return PM4K_OK;
    }
    pm4k_plan_free(pm4k_steal_pointer(&stream->plan));
    bool has_layout = options->descriptor || options->stream_plan || options->config_plans ||
                      directory->descriptor_path;
    if (has_layout && status != PM4K_ERR_MEMORY && status != PM4K_ERR_IO)
        return PM4K_OK;
    return pm4k_fail_with_hint(error, status, cause->hint, "%s", cause->message);
}

enum pm4k_status pm4k_open_samples(const char *const *paths, size_t count, const char *stream_path,
                                   const struct pm4k_recording_options *options,
                                   struct pm4k_recording **recording, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_recording_free) struct pm4k_recording *result = nullptr;
    [[gnu::cleanup(pm4k_sample_directory_release)]] struct sample_directory directory = {};
    [[gnu::cleanup(release_stream)]] struct setup_stream stream = {};
    [[gnu::cleanup(release_stream)]] struct setup_stream directory_stream = {};
    struct pm4k_recording_options resolved = options ? *options : (struct pm4k_recording_options){};
    struct pm4k_error cause = {};
    *recording = nullptr;
    PM4K_TRY(load_stream(stream_path, &resolved, &stream, error));
    if (stream.plan)
        resolved.stream_plan = stream.plan;
    if (count == 1 && pm4k_is_directory(paths[0]))
        PM4K_TRY(pm4k_sample_directory_list(paths[0], &directory, error));
    if (directory.stream_path && !(stream_path && is_same_file(stream_path, directory.stream_path)))
        PM4K_TRY(load_directory_stream(&directory, &resolved, &directory_stream, &cause, error));
    if (!resolved.stream_plan)
        resolved.stream_plan = directory_stream.plan;

    PM4K_TRY(pm4k_recording_open(paths, count, &resolved, &result, error));
    PM4K_TRY(report_stream(stream.plan ? &stream : &directory_stream, result, error));
    if (directory_stream.plan && directory_stream.plan != resolved.stream_plan)
        PM4K_TRY(
            pm4k_compare_setup_streams(resolved.stream_plan, directory_stream.plan, result, error));
    if (cause.status != PM4K_OK)
        PM4K_TRY(pm4k_recording_add_diagnostic(
            result, "layout-mismatch", error, "the directory's begin.bin defines no SPM layout%s",
            cause.message + strnlen(cause.message, strlen(directory.stream_path))));
    *recording = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

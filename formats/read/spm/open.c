/* Detects the format of each input, and combines the files of one run into a recording. */
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/model/counters/timestamp_stats.h"
#include "formats/read/capture/parser.h"
#include "formats/read/recording_formats.h"
#include "formats/tables/chip_names.h"
#include "internal.h"

#include <stdio.h>
#include <strings.h>

struct reader {
    struct pm4k_recording_options options;
    struct pm4k_recording *recording;
    struct pm4k_error *error;
    enum pm4k_recording_format format; /* PM4K_RECORDING_RAW until it is known */
    bool is_single_file;

    struct layout_sources sources;
    bool is_layout_missing; /* the only source was a bad descriptor, which was tolerated */
    bool error_has_prefix;  /* the error already names the descriptor file */
    size_t file_count;
    uint32_t xcc_count; /* according to the files */
};

/* The first bytes of a file. */
struct head {
    const uint8_t *bytes;
    size_t size;
};

static enum pm4k_status select_format_by_name(struct reader *reader, const char *name)
{
    for (reader->format = 0; reader->format < PM4K_RECORDING_FORMAT_COUNT; reader->format++)
        if (strcasecmp(name, pm4k_recording_get_format_name(reader->format)) == 0)
            return PM4K_OK;
    pm4k_error_set(reader->error, PM4K_ERR_INVALID, "unknown SPM format '%s'; the formats are",
                   name);
    for (enum pm4k_recording_format format = 0; format < PM4K_RECORDING_FORMAT_COUNT; format++)
        pm4k_error_append(reader->error, "%s %s", format ? "," : "",
                          pm4k_recording_get_format_name(format));
    return PM4K_ERR_INVALID;
}

static bool is_pm4(struct head head)
{
    return head.size >= 4 && head.bytes[3] >= 0xC0 && pm4k_probe_pm4(head.bytes, head.size);
}

static enum pm4k_status load_descriptor(struct reader *reader, struct head page, const char *name)
{
    const struct pm4k_recording_options *options = &reader->options;
    struct pm4k_error cause;
    enum pm4k_status status =
        pm4k_descriptor_parse_candidates(page.bytes, page.size, options, &reader->sources, &cause);
    if (status == PM4K_OK)
        return PM4K_OK;
    if (is_pm4(page)) {
        pm4k_error_set(&cause, status, "bad descriptor: the file is a PM4 stream");
        cause.hint = PM4K_HINT_SETUP_STREAM;
    }
    if (name)
        pm4k_error_prefix(&cause, "%s", name);
    if (status != PM4K_ERR_FORMAT || !options->tolerates_bad_descriptor) {
        reader->error_has_prefix = name != nullptr;
        return pm4k_fail_with_hint(reader->error, status, cause.hint, "%s", cause.message);
    }
    pm4k_layout_sources_release(&reader->sources);
    reader->sources = (struct layout_sources){};
    reader->is_layout_missing = !options->stream_plan && !options->config_plans;
    return pm4k_recording_add_hinted_diagnostic(reader->recording, "bad-descriptor", cause.hint,
                                                reader->error, "%s", cause.message);
}

static enum pm4k_status fail_without_layout(struct head head, struct pm4k_error *error)
{
    const char *file_type = pm4k_identify_unsupported_binary(
                                &(struct pm4k_input_head){.bytes = head.bytes, .size = head.size})
                                .description;
    if (file_type)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "not SPM data: the file appears to be %s",
                         file_type);
    if (head.size && !memchr(head.bytes, 0, head.size) && memchr(head.bytes, '{', head.size))
        return pm4k_fail_with_hint(
            error, PM4K_ERR_FORMAT, PM4K_HINT_INPUT_FORMAT,
            "the text does not start with {\"rocprofiler-sdk-tool\", as rocprofv3's "
            "JSON does; remove any lines above that key. If other keys precede it, the "
            "format must be set to rocprofv3");
    return pm4k_fail_with_hint(
        error, PM4K_ERR_INVALID, PM4K_HINT_SAMPLE_LAYOUT, "%s, and raw samples require a layout",
        head.size ? "this is not an .rgp, rocprofv3 or .pm4k file" : "the file is empty");
}

/* `first` is the head of the first sample file. */
static enum pm4k_status load_layouts(struct reader *reader, struct head first)
{
    const struct pm4k_recording_options *options = &reader->options;
    if (reader->format == PM4K_RECORDING_ALLOCATION)
        PM4K_TRY(load_descriptor(reader, first, nullptr));
    if (options->descriptor) {
        const char *name = pm4k_input_get_name(options->descriptor);
        struct head page;
        enum pm4k_status status = pm4k_input_peek(options->descriptor, PM4K_DESCRIPTOR_BYTES,
                                                  &page.bytes, &page.size, reader->error);
        if (status != PM4K_OK) {
            pm4k_error_prefix(reader->error, "%s", name);
            return status;
        }
        if (reader->format != PM4K_RECORDING_ALLOCATION)
            PM4K_TRY(load_descriptor(reader, page, name));
        else if (page.size > first.size || memcmp(page.bytes, first.bytes, page.size) != 0)
            PM4K_TRY(
                pm4k_recording_add_diagnostic(reader->recording, "layout-mismatch", reader->error,
                                              "the specified descriptor differs from the one in "
                                              "the allocation, and is ignored"));
    }
    PM4K_TRY(pm4k_layout_sources_add_plans(&reader->sources, options, reader->error));
    const struct pm4k_layout *primary = pm4k_layout_sources_get_primary(&reader->sources);
    if (!primary && !reader->is_layout_missing)
        return fail_without_layout(first, reader->error);
    if (primary) {
        reader->recording->is_raw = true;
        reader->recording->sample_size = pm4k_sample_bytes(&primary->lines);
        reader->recording->xcc_count = primary->xcc_count;
        reader->recording->chip = primary->chip ? primary->chip : options->chip;
    }
    return PM4K_OK;
}

static enum pm4k_recording_format detect_raw_format(const struct reader *reader, struct head head)
{
    if (pm4k_is_text_dump(head.bytes, head.size))
        return PM4K_RECORDING_TEXT_DUMP;
    if (pm4k_is_radv_ring(head.bytes, head.size, reader->recording))
        return PM4K_RECORDING_RADV_RING;
    return pm4k_is_driver_buffer(head.bytes, head.size, reader->recording->sample_size)
               ? PM4K_RECORDING_DRIVER_BUFFER
               : PM4K_RECORDING_RAW;
}

/* A timestamp can start with any magic number, so a file is rejected only if its timestamps do not
 * increase. */
static enum pm4k_status reject_other_file_types(const struct reader *reader, struct head head)
{
    uint32_t sample_size = reader->recording->sample_size;
    size_t written_size = pm4k_count_written_bytes(head.bytes, head.size, sample_size);
    struct pm4k_timestamp_stats stats =
        pm4k_measure_timestamps(head.bytes, written_size, sample_size);
    if (stats.increasing_count * 2 > stats.step_count || written_size == sample_size)
        return PM4K_OK;
    const char *file_type = pm4k_identify_unsupported_binary(
                                &(struct pm4k_input_head){.bytes = head.bytes, .size = head.size})
                                .description;
    if (!file_type && is_pm4(head))
        return pm4k_fail_with_hint(reader->error, PM4K_ERR_FORMAT, PM4K_HINT_SETUP_STREAM,
                                   "the file contains a PM4 stream instead of samples");
    return file_type ? pm4k_fail(reader->error, PM4K_ERR_FORMAT,
                                 "not SPM data: the file appears to be %s", file_type)
                     : PM4K_OK;
}

static enum pm4k_status resolve_format(struct reader *reader, struct head head,
                                       enum pm4k_recording_format *format)
{
    enum pm4k_recording_format detected = detect_raw_format(reader, head);
    bool is_explicit = reader->options.format || reader->format == PM4K_RECORDING_ALLOCATION;
    *format = is_explicit ? reader->format : detected;
    if (!is_explicit && detected == PM4K_RECORDING_RAW)
        PM4K_TRY(reject_other_file_types(reader, head));
    if (is_explicit && *format == PM4K_RECORDING_RAW && detected > PM4K_RECORDING_TEXT_DUMP)
        return pm4k_recording_add_hinted_diagnostic(
            reader->recording, "sample-size", PM4K_HINT_INPUT_FORMAT, reader->error,
            "the file starts with a header of the format %s, so its values are invalid when it "
            "is read as raw samples",
            pm4k_recording_get_format_name(detected));
    if (reader->file_count && (*format == PM4K_RECORDING_DRIVER_BUFFER) !=
                                  (reader->format == PM4K_RECORDING_DRIVER_BUFFER))
        return pm4k_fail_with_hint(reader->error, PM4K_ERR_AMBIGUOUS, PM4K_HINT_INPUT_FORMAT,
                                   "only some of the files appear to be driver buffers");
    reader->format = *format;
    reader->recording->format = pm4k_recording_get_format_name(*format);
    if (is_explicit || reader->file_count || *format <= PM4K_RECORDING_TEXT_DUMP)
        return PM4K_OK;
    return pm4k_recording_add_hinted_diagnostic(
        reader->recording, "reader-note", PM4K_HINT_INPUT_FORMAT, reader->error,
        "inferred the format %s", reader->recording->format);
}

static enum pm4k_status add_track(struct reader *reader, const struct pm4k_input *input,
                                  uint32_t xcc, struct pm4k_track **track)
{
    if (xcc >= PM4K_MAX_XCC)
        return pm4k_fail(reader->error, PM4K_ERR_LIMIT,
                         "the file count exceeds the limit of %d XCCs", PM4K_MAX_XCC);
    const char *name = pm4k_input_get_name(input);
    *track = pm4k_recording_add_track(reader->recording, xcc);
    if (!*track || (!reader->is_single_file && !((*track)->name = strdup(name))))
        return pm4k_fail_memory(reader->error);
    reader->xcc_count = xcc + 1;
    long xcc_in_name = pm4k_parse_xcc_from_path(name);
    if (xcc_in_name < 0 || xcc_in_name == (long)xcc)
        return PM4K_OK;
    return pm4k_recording_add_diagnostic(
        reader->recording, "reader-note", reader->error,
        "the file named for XCC %ld is read as XCC %u, because of its position in the file list; "
        "pass the directory to use the file names",
        xcc_in_name, xcc);
}

/* Sets `*input` to null when it takes ownership. */
static enum pm4k_status read_samples(struct reader *reader, struct pm4k_input **input,
                                     enum pm4k_recording_format format, uint32_t xcc)
{
    struct pm4k_recording *recording = reader->recording;
    struct pm4k_track *track = nullptr;
    if (format < PM4K_RECORDING_DRIVER_BUFFER)
        PM4K_TRY(add_track(reader, *input, xcc, &track));
    struct pm4k_input *owned_input = *input;
    *input = nullptr;
    if (format == PM4K_RECORDING_RAW) {
        track->source = pm4k_input_get_source(owned_input);
        track->size = pm4k_input_get_size(owned_input);
        return PM4K_OK;
    }
    if (format == PM4K_RECORDING_TEXT_DUMP)
        return pm4k_read_text_dump(owned_input, track, reader->error);

    struct seekable_input *seekable;
    enum pm4k_status status = pm4k_seekable_input_new(owned_input, reader->options.max_size,
                                                      recording, &seekable, reader->error);
    if (status == PM4K_OK && format == PM4K_RECORDING_RADV_RING) {
        status = pm4k_read_radv_ring(seekable, track, recording, reader->error);
    } else if (status == PM4K_OK) {
        reader->xcc_count = reader->xcc_count ? reader->xcc_count : recording->xcc_count;
        status = pm4k_read_driver_buffer(seekable, format == PM4K_RECORDING_ALLOCATION,
                                         &reader->xcc_count, recording, reader->error);
    }
    pm4k_seekable_input_release(seekable);
    return status;
}

static enum pm4k_status read_container(struct reader *reader,
                                       const struct container_format *container,
                                       struct pm4k_input **input)
{
    const struct pm4k_recording_options *options = &reader->options;
    const char *name = reader->recording->format =
        pm4k_recording_get_format_name(container->format);
    if (!reader->is_single_file)
        return pm4k_fail(reader->error, PM4K_ERR_INVALID,
                         "this %s file is a complete recording, and cannot be combined with other "
                         "files",
                         name);
    PM4K_TRY(container->read(input, options, reader->recording, reader->error));
    if (!options->descriptor && !options->stream_plan && !options->config_plans)
        return PM4K_OK;
    return pm4k_recording_add_diagnostic(
        reader->recording, "reader-note", reader->error,
        "this %s file is self-describing; the specified layout is ignored", name);
}

static enum pm4k_status read_content(struct reader *reader, struct pm4k_input **input, uint32_t xcc)
{
    const struct pm4k_recording_options *options = &reader->options;
    struct head head;
    PM4K_TRY(pm4k_recording_peek_head(*input, &head.bytes, &head.size, reader->error));
    const struct container_format *container =
        options->format ? pm4k_find_container_format(reader->format)
                        : pm4k_detect_container_format(head.bytes, head.size);
    if (container)
        return read_container(reader, container, input);

    if (!options->format && pm4k_is_descriptor(head.bytes, head.size)) {
        if (head.size == PM4K_DESCRIPTOR_BYTES)
            return pm4k_fail_with_hint(reader->error, PM4K_ERR_INVALID, PM4K_HINT_DESCRIPTOR,
                                       "the file is a descriptor");
        reader->format = PM4K_RECORDING_ALLOCATION;
    }
    if (reader->format == PM4K_RECORDING_ALLOCATION && !reader->is_single_file)
        return pm4k_fail(reader->error, PM4K_ERR_INVALID,
                         "this allocation is a complete recording, and cannot be combined with "
                         "other files");
    if (options->dispatch_count || options->has_agent || options->has_process)
        return pm4k_fail(reader->error, PM4K_ERR_INVALID,
                         "raw samples have no dispatches, processes or agents to select");
    if (reader->file_count == 0)
        PM4K_TRY(load_layouts(reader, head));
    if (reader->is_layout_missing)
        return PM4K_OK;
    enum pm4k_recording_format format;
    PM4K_TRY(resolve_format(reader, head, &format));
    return read_samples(reader, input, format, xcc);
}

/* Takes ownership of `input`. */
static enum pm4k_status read_input(struct reader *reader, struct pm4k_input *input, uint32_t xcc)
{
    char name[sizeof reader->error->message / 2];
    snprintf(name, sizeof name, "%s", pm4k_input_get_name(input));
    enum pm4k_status status = read_content(reader, &input, xcc);
    pm4k_input_free(input);
    reader->file_count++;
    if (status != PM4K_OK && !reader->error_has_prefix)
        pm4k_error_prefix(reader->error, "%s", name);
    return status;
}

static enum pm4k_status open_input(const char *path, struct pm4k_input **input,
                                   struct pm4k_error *error)
{
    enum pm4k_status status = pm4k_input_open(path, input, error);
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%s", path);
    return status;
}

static enum pm4k_status read_path(struct reader *reader, const char *path, uint32_t xcc)
{
    struct pm4k_input *input;
    PM4K_TRY(open_input(path, &input, reader->error));
    return read_input(reader, input, xcc);
}

static enum pm4k_status read_directory(struct reader *reader, const char *path)
{
    struct pm4k_recording_options *options = &reader->options;
    [[gnu::cleanup(pm4k_sample_directory_release)]] struct sample_directory directory;
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *descriptor = nullptr;
    PM4K_TRY(pm4k_sample_directory_list(path, &directory, reader->error));
    if (is_all_zero((const uint8_t *)directory.paths, sizeof directory.paths))
        return pm4k_fail(reader->error, PM4K_ERR_FORMAT,
                         "%s: the directory has no spm_buffer_N.bin or spm_dump_N.txt; pass the "
                         "sample files instead",
                         path);
    if (directory.descriptor_path && !options->descriptor) {
        PM4K_TRY(open_input(directory.descriptor_path, &descriptor, reader->error));
        options->descriptor = descriptor;
    }
    if (directory.layout_path && !options->descriptor && !options->stream_plan &&
        !options->config_plans && !options->format)
        return pm4k_read_extracted(&directory, options, reader->recording, reader->error);
    for (uint32_t xcc = 0; xcc < PM4K_MAX_XCC; xcc++)
        if (directory.paths[xcc])
            PM4K_TRY(read_path(reader, directory.paths[xcc], xcc));
    return PM4K_OK;
}

static enum pm4k_status apply_chip(struct reader *reader)
{
    struct pm4k_recording *recording = reader->recording;
    const struct pm4k_chip *requested_chip = reader->options.chip;
    pm4k_chip_set chips = pm4k_recording_get_chips(recording);
    /* A generation does not override a more specific chip from the file. */
    if (!requested_chip || (chips && !(chips & ~requested_chip->members)))
        return PM4K_OK;
    if (chips && !(recording->chip->members & requested_chip->members))
        PM4K_TRY(pm4k_recording_add_diagnostic(recording, "chip-mismatch", reader->error,
                                               "the file specifies %s, but is read as %s",
                                               recording->chip->name, requested_chip->name));
    recording->chip = requested_chip;
    recording->candidate_chips = 0;
    recording->chip_inferred = false;
    for (size_t i = 0; i < recording->agent_count; i++)
        recording->agents[i].chip = nullptr;
    return PM4K_OK;
}

/* A setup stream does not state the XCC count, so separate files may cover only some of the XCCs
 * of the product. The product's topology applies only if the source states none. */
static enum pm4k_status apply_product(struct reader *reader)
{
    struct pm4k_recording *recording = reader->recording;
    const char *name = reader->options.product;
    bool is_named = name && recording->chip && pm4k_chip_find(name) == recording->chip;
    struct pm4k_topology topology = is_named          ? pm4k_chip_get_product_topology(name)
                                    : recording->chip ? recording->chip->topology
                                                      : (struct pm4k_topology){};
    if (recording->xcc_count == 0 && reader->xcc_count)
        recording->xcc_count = reader->format >= PM4K_RECORDING_DRIVER_BUFFER
                                   ? reader->xcc_count
                                   : pm4k_max(reader->xcc_count, (uint32_t)topology.xcc_count);
    if (!is_named || strncasecmp(name, "gfx", strlen("gfx")) == 0)
        return PM4K_OK;
    if (recording->agent_count == 0 && recording->is_raw && recording->xcc_count &&
        topology.xcc_count) {
        struct pm4k_agent *agent = pm4k_recording_add_agent(recording, false, 0);
        topology.cu_count =
            (uint16_t)(topology.cu_count * recording->xcc_count / topology.xcc_count);
        topology.xcc_count = (uint16_t)recording->xcc_count;
        if (!agent || !pm4k_agent_set_topology(agent, topology))
            return pm4k_fail_memory(reader->error);
    }
    for (size_t i = 0; i < recording->agent_count; i++)
        snprintf(recording->agents[i].product, sizeof recording->agents[i].product, "%s", name);
    return PM4K_OK;
}

/* Of several requested dispatches, one that is absent would otherwise go unnoticed. */
static enum pm4k_status check_dispatches(const struct reader *reader)
{
    const struct pm4k_recording *recording = reader->recording;
    struct pm4k_recording_options single = reader->options;
    single.dispatch_count = 1;
    for (size_t i = 0; i < reader->options.dispatch_count; i++) {
        single.dispatches = &reader->options.dispatches[i];
        bool is_present = false;
        for (size_t k = 0; k < recording->track_count && !is_present; k++)
            is_present = pm4k_track_is_selected(&recording->tracks[k], &single);
        if (!is_present)
            return pm4k_fail_empty_selection(&single, reader->error);
    }
    return PM4K_OK;
}

static enum pm4k_status complete_recording(struct reader *reader)
{
    struct pm4k_recording *recording = reader->recording;
    bool has_all_xccs = reader->format >= PM4K_RECORDING_DRIVER_BUFFER;
    if (pm4k_layout_sources_get_primary(&reader->sources))
        PM4K_TRY(pm4k_layout_sources_apply(&reader->sources, reader->xcc_count, !has_all_xccs,
                                           recording, reader->error));

    if (reader->options.timestamp_hz)
        recording->timestamp_hz = reader->options.timestamp_hz;
    PM4K_TRY(apply_chip(reader));
    PM4K_TRY(apply_product(reader));
    PM4K_TRY(check_dispatches(reader));
    return pm4k_recording_finish(recording, reader->error);
}

static enum pm4k_status init_reader(struct reader *reader, const char *name,
                                    const struct pm4k_recording_options *options,
                                    struct pm4k_error *error)
{
    *reader = (struct reader){
        .recording = pm4k_recording_new(name, pm4k_recording_get_format_name(PM4K_RECORDING_RAW)),
        .options = options ? *options : (struct pm4k_recording_options){},
        .error = error,
        .is_single_file = true};
    if (reader->options.max_size == 0)
        reader->options.max_size = PM4K_DEFAULT_MAX_SIZE;
    if (!reader->recording)
        return pm4k_fail_memory(error);
    return reader->options.format ? select_format_by_name(reader, options->format) : PM4K_OK;
}

static enum pm4k_status finish_reader(struct reader *reader, enum pm4k_status status,
                                      struct pm4k_recording **recording)
{
    if (status == PM4K_OK && (status = complete_recording(reader)) != PM4K_OK)
        pm4k_error_prefix(reader->error, "%s", reader->recording->name);
    pm4k_layout_sources_release(&reader->sources);
    *recording = status == PM4K_OK ? reader->recording : nullptr;
    if (status != PM4K_OK)
        pm4k_recording_free(reader->recording);
    return status;
}

enum pm4k_status pm4k_recording_read(struct pm4k_input *input,
                                     const struct pm4k_recording_options *options,
                                     struct pm4k_recording **recording, struct pm4k_error *error)
{
    struct reader reader;
    enum pm4k_status status = init_reader(&reader, pm4k_input_get_name(input), options, error);
    if (status == PM4K_OK)
        status = read_input(&reader, input, 0);
    else
        pm4k_input_free(input);
    return finish_reader(&reader, status, recording);
}

enum pm4k_status pm4k_recording_open(const char *const *paths, size_t count,
                                     const struct pm4k_recording_options *options,
                                     struct pm4k_recording **recording, struct pm4k_error *error)
{
    *recording = nullptr;
    if (count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the list of sample paths is empty");
    char name[sizeof error->message / 2];
    snprintf(name, sizeof name, count > 1 ? "%s and %zu more" : "%s",
             strcmp(paths[0], "-") == 0 ? "stdin" : paths[0], count - 1);
    bool is_directory = count == 1 && pm4k_is_directory(paths[0]);
    struct reader reader;
    enum pm4k_status status = init_reader(&reader, name, options, error);
    reader.is_single_file = count == 1 && !is_directory;
    if (status == PM4K_OK && is_directory)
        status = read_directory(&reader, paths[0]);
    for (size_t i = 0; i < count && !is_directory && status == PM4K_OK; i++)
        status = read_path(&reader, paths[i], (uint32_t)i);
    return finish_reader(&reader, status, recording);
}

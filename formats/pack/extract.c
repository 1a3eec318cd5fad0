/* Extracts the buffers, tracks and sample layout of a .pm4k file into a directory. */
#include "extract.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/output.h"
#include "formats/model/trace/trace.h"
#include "records.h"

#include <pm4kit/write/pack.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Replaces an existing symbolic link, because following it could write outside the directory. */
static enum pm4k_status open_output_file(const struct pm4k_contents_options *options,
                                         const char *name, struct pm4k_output **output,
                                         struct pm4k_error *error)
{
    char *path;
    *output = nullptr;
    if (!options->output_directory)
        return PM4K_OK;
    PM4K_TRY(pm4k_directory_create(options->output_directory, error));
    if (asprintf(&path, "%s/%s", options->output_directory, name) < 0)
        return pm4k_fail_memory(error);
    struct stat target_status;
    struct stat source_status;
    bool exists = lstat(path, &target_status) == 0;
    enum pm4k_status status;
    if (exists && options->source_path && stat(options->source_path, &source_status) == 0 &&
        source_status.st_dev == target_status.st_dev &&
        source_status.st_ino == target_status.st_ino)
        status = pm4k_fail(error, PM4K_ERR_INVALID,
                           "%s is both an input and an output; extract to another directory", path);
    else if (exists && !S_ISREG(target_status.st_mode) && unlink(path) != 0)
        status = pm4k_fail_with_errno(error, errno, "cannot replace %s", path);
    else
        status = pm4k_output_open_file(path, output, error);
    free(path);
    return status;
}

static enum pm4k_status close_file(struct pm4k_output *output, enum pm4k_status status,
                                   struct pm4k_error *error)
{
    if (output && (status == PM4K_OK || status == PM4K_ERR_CORRUPT)) {
        enum pm4k_status finish_status = pm4k_output_finish(output, error);
        status = finish_status == PM4K_OK ? status : finish_status;
    }
    pm4k_output_free(output);
    return status;
}

static enum pm4k_status copy_track(const struct pm4k_track *track, struct pm4k_output *output,
                                   uint64_t *size, struct pm4k_error *error)
{
    char chunk[64 << 10];
    for (size_t bytes_read = sizeof chunk;
         bytes_read == sizeof chunk && !(output && pm4k_output_has_failed(output));) {
        enum pm4k_status status =
            pm4k_track_read(track, *size, chunk, sizeof chunk, &bytes_read, error);
        *size += bytes_read;
        if (output)
            pm4k_output_bytes(output, chunk, bytes_read);
        PM4K_TRY(status);
    }
    return PM4K_OK;
}

/* Lists the ranges of unknown dwords, which are zeros in the binary file. */
static enum pm4k_status save_unknown_ranges(const struct pm4k_contents_options *options,
                                            const char *stem, const struct pm4k_buffer *buffer,
                                            struct pm4k_error *error)
{
    char name[96];
    struct pm4k_output *output;
    snprintf(name, sizeof name, "%s.unknown.csv", stem);
    PM4K_TRY(open_output_file(options, name, &output, error));
    pm4k_output_string(output, "first,dwords\n");
    for (uint64_t at = 0; at < buffer->dwords; at++) {
        uint64_t first = at;
        while (at < buffer->dwords && !pm4k_buffer_is_dword_known(buffer, at))
            at++;
        if (at > first)
            pm4k_output_printf(output, "%" PRIu64 ",%" PRIu64 "\n", first, at - first);
    }
    return close_file(output, PM4K_OK, error);
}

enum pm4k_status pm4k_extract_buffer(const struct pm4k_contents_options *options,
                                     const struct pm4k_buffer *buffer, size_t capture_index,
                                     struct extracted *extracted, struct pm4k_error *error)
{
    char stem[64];
    struct pm4k_output *output;
    snprintf(stem, sizeof stem, "capture_%03zu_buffer_%03u", capture_index, buffer->index);
    snprintf(extracted->file_name, sizeof extracted->file_name, "%s.bin", stem);
    extracted->size = buffer->dwords * 4 + buffer->trailing_bytes;
    if (options->output_directory && buffer->unknown)
        PM4K_TRY(save_unknown_ranges(options, stem, buffer, error));
    PM4K_TRY(open_output_file(options, extracted->file_name, &output, error));
    if (output && extracted->size)
        pm4k_output_bytes(output, buffer->words, extracted->size);
    const struct pm4k_track stream = {.source = buffer->stream};
    return close_file(output,
                      buffer->stream.read ? copy_track(&stream, output, &extracted->size, error)
                                          : PM4K_OK,
                      error);
}

enum pm4k_status pm4k_extract_mapping(const struct pm4k_contents_options *options,
                                      const struct pm4k_mapping *mapping, size_t capture_index,
                                      size_t index, struct extracted *extracted,
                                      struct pm4k_error *error)
{
    struct pm4k_output *output;
    snprintf(extracted->file_name, sizeof extracted->file_name, "capture_%03zu_mapping_%03zu.bin",
             capture_index, index);
    extracted->size = mapping->size;
    PM4K_TRY(open_output_file(options, extracted->file_name, &output, error));
    if (output)
        pm4k_output_bytes(output, mapping->bytes, mapping->size);
    return close_file(output, PM4K_OK, error);
}

enum pm4k_status pm4k_extract_track(const struct pm4k_contents_options *options,
                                    const struct pm4k_track *track, size_t index,
                                    bool has_unique_xcc, struct extracted *extracted,
                                    struct pm4k_error *error)
{
    struct pm4k_output *output;
    if (has_unique_xcc)
        snprintf(extracted->file_name, sizeof extracted->file_name, "spm_buffer_%u.bin",
                 track->xcc);
    else
        snprintf(extracted->file_name, sizeof extracted->file_name, "track_%03zu_xcc_%u.bin", index,
                 track->xcc);
    extracted->size = 0;
    PM4K_TRY(open_output_file(options, extracted->file_name, &output, error));
    return close_file(output, copy_track(track, output, &extracted->size, error), error);
}

static enum pm4k_status pack_recording(struct pm4k_output *output,
                                       const struct pm4k_recording *recording,
                                       struct pm4k_error *error)
{
    struct pm4k_packer *packer;
    PM4K_TRY(pm4k_packer_new(output, nullptr, &packer, error));
    enum pm4k_status status = pm4k_packer_add_recording(packer, recording, error);
    if (status == PM4K_OK)
        status = pm4k_packer_finish(packer, error);
    pm4k_packer_free(packer);
    return status;
}

/* Writes the recording without samples, so that the directory can be read without options. */
static enum pm4k_status save_layout_pack(const struct pm4k_contents_options *options,
                                         const struct pm4k_recording *recording,
                                         struct pm4k_error *error)
{
    struct pm4k_recording empty = *recording;
    empty.tracks = calloc(empty.track_count + 1, sizeof *empty.tracks);
    if (!empty.tracks)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < empty.track_count; i++) {
        struct pm4k_track *track = &empty.tracks[i];
        *track = recording->tracks[i];
        track->source = (struct pm4k_source){};
        track->read_at = nullptr;
        track->size = 0;
    }
    struct pm4k_output *output;
    enum pm4k_status status = open_output_file(options, PACK_LAYOUT_FILE, &output, error);
    if (status == PM4K_OK)
        status = pack_recording(output, &empty, error);
    free(empty.tracks);
    return close_file(output, status, error);
}

static void write_index(struct pm4k_output *output, int32_t index)
{
    pm4k_output_string(output, ",");
    if (index != PM4K_NO_INDEX)
        pm4k_output_printf(output, "%d", index);
}

enum pm4k_status pm4k_extract_layout(const struct pm4k_contents_options *options,
                                     const struct pm4k_recording *recording,
                                     struct pm4k_error *error)
{
    struct pm4k_output *output;
    if (!options->output_directory)
        return PM4K_OK;
    PM4K_TRY(save_layout_pack(options, recording, error));
    PM4K_TRY(open_output_file(options, "layout.csv", &output, error));
    pm4k_output_string(
        output, "sample_bytes,offset,storage,index,counter,block,instance,event,se,sa,wgp\n");
    for (size_t i = 0; i < recording->series_count; i++) {
        const struct pm4k_series *series = &recording->series[i];
        const struct pm4k_recorded_counter *counter = &recording->counters[series->counter];
        pm4k_output_printf(output, "%u,%u,%s,%u,", recording->sample_size, series->offset,
                           pm4k_pack_storage_names[series->storage], series->counter);
        pm4k_output_csv_cell(output, counter->name);
        pm4k_output_string(output, ",");
        pm4k_output_csv_cell(output, counter->block ? counter->block : "");
        const int32_t numbers[] = {counter->instance, counter->event, series->se, series->sa,
                                   series->wgp};
        for (size_t k = 0; k < PM4K_COUNT(numbers); k++)
            write_index(output, numbers[k]);
        pm4k_output_string(output, "\n");
    }
    return close_file(output, PM4K_OK, error);
}

static enum pm4k_status extract_trace_data(const struct pm4k_contents_options *options,
                                           struct pm4k_trace_data *data,
                                           struct extracted *extracted, struct pm4k_error *error)
{
    struct pm4k_output *output;
    struct pm4k_track stream = {};
    extracted->size = 0;
    PM4K_TRY(open_output_file(options, extracted->file_name, &output, error));
    enum pm4k_status status = pm4k_trace_data_open(data, &stream.source, error);
    if (status == PM4K_OK) {
        status = copy_track(&stream, output, &extracted->size, error);
        stream.source.close(stream.source.context);
    }
    return close_file(output, status, error);
}

enum pm4k_status pm4k_extract_trace_stream(const struct pm4k_contents_options *options,
                                           const struct pm4k_trace_stream *stream,
                                           struct extracted *extracted, struct pm4k_error *error)
{
    if (stream->has_dispatch)
        snprintf(extracted->file_name, sizeof extracted->file_name,
                 "%" PRIu32 "_%" PRIu64 "_shader_engine_%" PRIu32 "_%" PRIu64 ".att",
                 stream->process, stream->agent, stream->se, stream->dispatch);
    else
        snprintf(extracted->file_name, sizeof extracted->file_name,
                 "run_%03" PRIu32 "_se%" PRIu32 ".att", stream->run, stream->se);
    return extract_trace_data(options, stream->data, extracted, error);
}

enum pm4k_status pm4k_extract_trace_code(const struct pm4k_contents_options *options,
                                         const struct pm4k_trace_code *code, size_t index,
                                         struct extracted *extracted, struct pm4k_error *error)
{
    if (code->has_id)
        snprintf(extracted->file_name, sizeof extracted->file_name,
                 "%" PRIu32 "_code%zu_code_object_id_%" PRIu64 ".out", code->process, index,
                 code->id);
    else
        snprintf(extracted->file_name, sizeof extracted->file_name, "code_%03zu.co", index);
    return extract_trace_data(options, code->data, extracted, error);
}

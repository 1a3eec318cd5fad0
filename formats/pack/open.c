/* Reads a .pm4k file as captures, as a recording, or as both. */
#include "open.h"
#include "formats/base/io/input.h"
#include "reader.h"

#include <pm4kit/read.h>

#include <stdlib.h>
#include <string.h>

bool pm4k_is_pack(const uint8_t *head, size_t size)
{
    size_t common_size = 0;
    while (common_size < size && common_size < PACK_MAGIC_SIZE &&
           head[common_size] == (uint8_t)PACK_MAGIC[common_size])
        common_size++;
    if (common_size >= PACK_MAGIC_SIZE / 2 + 1 || (common_size == size && common_size > 1))
        return true;
    size_t suffix_size = PACK_MAGIC_SIZE - common_size - 1;
    for (size_t shift = 0; shift < 3 && size > PACK_MAGIC_SIZE; shift++)
        if (memcmp(head + common_size + shift, &PACK_MAGIC[common_size + 1], suffix_size) == 0)
            return true;
    return false;
}

static enum pm4k_status read_metadata_records(struct pack_reader *reader,
                                              struct pack_captures *captures,
                                              struct pack_samples *samples,
                                              struct pm4k_trace *trace)
{
    for (;;) {
        struct pack_record record;
        PM4K_TRY(pm4k_pack_read_record(reader, &record));
        if (record.type.type == ITEM_OTHER || pm4k_cbor_equals_text(&record.type, "tails"))
            return PM4K_OK;
        if (captures->first)
            PM4K_TRY(pm4k_pack_apply_capture_record(reader, &record, captures));
        if (samples->recording)
            PM4K_TRY(pm4k_pack_apply_recording_record(reader, &record, samples));
        else
            samples->is_skipped |= pm4k_cbor_equals_text(&record.type, "recording");
        if (trace)
            PM4K_TRY(pm4k_pack_apply_trace_record(reader, &record, trace));
    }
}

static enum pm4k_status read_contents(struct pack_reader *reader, struct pack_captures *captures,
                                      struct pack_samples *samples, struct pm4k_trace *trace)
{
    PM4K_TRY(read_metadata_records(reader, captures, samples, trace));
    /* With sections, the last one verifies the end of the file. */
    if (reader->sections.count == 0 && (captures->last || samples->is_present))
        PM4K_TRY(pm4k_pack_verify_remaining(reader));
    if (samples->is_present && !samples->has_series)
        return pm4k_pack_fail_malformed(reader, "the recording has no layout");
    return PM4K_OK;
}

/* Corruption after the start of a capture or recording becomes a diagnostic of it. */
static enum pm4k_status read_pack(struct pm4k_input *input, uint64_t max_size,
                                  struct pack_captures *captures, struct pack_samples *samples,
                                  struct pm4k_trace *trace, struct pm4k_error *error)
{
    struct pack_reader *reader;
    PM4K_TRY(pm4k_pack_open(input, max_size, &reader, error));
    enum pm4k_status status = read_contents(reader, captures, samples, trace);
    free(captures->unknown_bitmap.bytes);
    pm4k_pack_release_pages(&captures->pages);
    pm4k_pack_free_counters(samples);
    if (status == PM4K_ERR_CORRUPT && captures->last)
        status = pm4k_capture_add_diagnostic(captures->last, PM4K_ERROR, PM4K_HINT_NONE, error,
                                             "%s", reader->failure.message);
    else if (status == PM4K_ERR_CORRUPT && samples->has_series)
        status = pm4k_recording_add_diagnostic(samples->recording, "damaged-file", error, "%s",
                                               reader->failure.message);
    else if (status != PM4K_OK)
        status = pm4k_pack_get_failure(reader, error);
    pm4k_pack_release(reader);
    return status;
}

enum pm4k_status pm4k_pack_read_captures(struct pm4k_input *input, uint64_t max_size,
                                         struct pm4k_capture *capture, struct pm4k_error *error)
{
    struct pack_captures captures = {.first = capture};
    PM4K_TRY(read_pack(input, max_size, &captures, &(struct pack_samples){}, nullptr, error));
    if (!captures.last)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "this .pm4k file contains no PM4; spm-dump and sqtt-dump read packed "
                         "samples and thread traces");
    return PM4K_OK;
}

enum pm4k_status pm4k_pack_read_recording(struct pm4k_input *input,
                                          const struct pm4k_recording_options *options,

                                          struct pm4k_recording *recording,
                                          struct pm4k_error *error)
{
    struct pack_samples samples = {.recording = recording, .options = options};
    PM4K_TRY(
        read_pack(input, options->max_size, &(struct pack_captures){}, &samples, nullptr, error));
    if (!samples.is_present)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "this .pm4k file contains no samples; pm4-dump reads packed PM4");
    if ((options->dispatch_count || options->has_agent || options->has_process) &&
        recording->track_count == 0)
        return pm4k_fail_empty_selection(options, error);
    return PM4K_OK;
}

enum pm4k_status pm4k_pack_read_trace(struct pm4k_input *input, struct pm4k_trace *trace,
                                      bool *has_samples, struct pm4k_error *error)
{
    struct pack_samples samples = {};
    PM4K_TRY(read_pack(input, trace->max_size, &(struct pack_captures){}, &samples, trace, error));
    *has_samples = samples.is_skipped;
    return trace->stream_count
               ? PM4K_OK
               : pm4k_fail(error, PM4K_ERR_FORMAT, "this .pm4k file contains no thread trace");
}

enum pm4k_status pm4k_pack_read_all(struct pm4k_input *input, uint64_t max_size,
                                    struct pm4k_capture **captures,
                                    struct pm4k_recording **recording, struct pm4k_trace *trace,
                                    struct pm4k_error *error)
{
    const char *name = pm4k_input_get_name(input);
    struct pack_captures list = {.first = pm4k_capture_new(name)};
    struct pack_samples samples = {.recording = pm4k_recording_new(name, "pm4k")};
    enum pm4k_status status;
    if (list.first && samples.recording) {
        status = read_pack(input, max_size, &list, &samples, trace, error);
    } else {
        pm4k_input_free(input);
        status = pm4k_fail_memory(error);
    }
    if (status == PM4K_OK && samples.has_series)
        status = pm4k_recording_finish(samples.recording, error);
    *captures = status == PM4K_OK && list.last ? list.first : nullptr;
    *recording = status == PM4K_OK && samples.has_series ? samples.recording : nullptr;
    if (!*captures)
        pm4k_capture_free(list.first);
    if (!*recording)
        pm4k_recording_free(samples.recording);
    return status;
}

enum pm4k_status pm4k_pack_read(struct pm4k_input *input, uint64_t max_size,
                                struct pm4k_capture **captures, struct pm4k_recording **recording,
                                struct pm4k_error *error)
{
    return pm4k_pack_read_all(input, max_size, captures, recording, nullptr, error);
}

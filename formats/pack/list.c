/* Lists each item of a .pm4k file on one line. Text and JSON use the same keys. */
#include "list.h"
#include "extract.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "records.h"

#include <inttypes.h>
#include <stdio.h>

struct lister {
    struct pm4k_output *output;
    const struct pm4k_contents_options *options;
    struct pm4k_error *error;
    enum pm4k_status result;
    bool is_first_key;
    struct pm4k_json json;
};

static void begin_line(struct lister *lister, const char *type, size_t index, bool is_nested)
{
    if (lister->options->json) {
        pm4k_json_begin_record(&lister->json, type);
        pm4k_json_write_uint(&lister->json, type, index);
    } else {
        pm4k_output_printf(lister->output, "%s%s %zu:", is_nested ? "  " : "", type, index);
    }
    lister->is_first_key = true;
}

/* A null `text` is written as null in JSON, and omitted from text output. */
static void put_text(struct lister *lister, const char *key, const char *text)
{
    if (lister->options->json) {
        pm4k_json_write_string(&lister->json, key, text);
    } else if (text) {
        pm4k_output_printf(lister->output, "%s %s ", lister->is_first_key ? "" : ",", key);
        pm4k_output_text(lister->output, text);
        lister->is_first_key = false;
    }
}

static void put_number(struct lister *lister, const char *key, bool is_known, uint64_t number)
{
    if (lister->options->json) {
        pm4k_json_write_optional_uint(&lister->json, key, is_known, number);
    } else if (is_known) {
        put_text(lister, key, "");
        pm4k_output_printf(lister->output, "%" PRIu64, number);
    }
}

static void put_address(struct lister *lister, bool is_known, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    put_text(lister, "address", is_known ? text : nullptr);
}

static void put_flag(struct lister *lister, const char *key, bool is_set)
{
    if (lister->options->json)
        pm4k_json_write_bool(&lister->json, key, is_set);
    else if (is_set)
        pm4k_output_printf(lister->output, " (%s)", key);
}

static void end_line(struct lister *lister)
{
    if (lister->options->json)
        pm4k_json_end_record(&lister->json);
    else
        pm4k_output_string(lister->output, "\n");
}

static void end_entry(struct lister *lister, const struct extracted *extracted,
                      enum pm4k_status status)
{
    put_text(lister, "saved", lister->options->output_directory ? extracted->file_name : nullptr);
    put_flag(lister, "damaged", status == PM4K_ERR_CORRUPT);
    end_line(lister);
}

/* Records PM4K_ERR_CORRUPT as the final result, and returns any other failure. */
static enum pm4k_status defer_corruption(struct lister *lister, enum pm4k_status status)
{
    if (status == PM4K_ERR_CORRUPT)
        lister->result = status;
    return status == PM4K_ERR_CORRUPT ? PM4K_OK : status;
}

static uint64_t count_unknown_dwords(const struct pm4k_buffer *buffer)
{
    uint64_t count = 0;
    for (uint64_t i = 0; buffer->unknown && i < buffer->dwords; i++)
        count += !pm4k_buffer_is_dword_known(buffer, i);
    return count;
}

static enum pm4k_status list_buffer(struct lister *lister, const struct pm4k_buffer *buffer,
                                    size_t capture_index, bool has_submissions)
{
    struct extracted extracted;
    enum pm4k_status status =
        pm4k_extract_buffer(lister->options, buffer, capture_index, &extracted, lister->error);
    PM4K_TRY(defer_corruption(lister, status));
    begin_line(lister, "buffer", buffer->index, true);
    put_number(lister, "capture", lister->options->json, capture_index);
    put_text(lister, "kind", pm4k_pack_buffer_kind_names[buffer->kind]);
    put_text(lister, "name", buffer->name);
    put_text(lister, "file", buffer->file);
    put_text(lister, "engine", buffer->engine ? pm4k_engine_get_name(buffer->engine) : nullptr);
    put_number(lister, "dwords", true, extracted.size / 4);
    put_number(lister, "unknown", buffer->unknown || lister->options->json,
               count_unknown_dwords(buffer));
    put_address(lister, buffer->has_address, buffer->address);
    put_number(lister, "vmid", buffer->has_vmid, buffer->vmid);
    put_number(lister, "submission", has_submissions && buffer->submission != PM4K_ALL_SUBMISSIONS,
               buffer->submission);
    put_number(lister, "rptr", buffer->ring.has_pointers, buffer->ring.rptr);
    put_number(lister, "wptr", buffer->ring.has_pointers, buffer->ring.wptr);
    end_entry(lister, &extracted, status);
    return PM4K_OK;
}

static enum pm4k_status list_mapping(struct lister *lister, const struct pm4k_mapping *mapping,
                                     size_t capture_index, size_t index)
{
    struct extracted extracted;
    bool is_saved = lister->options->output_directory && mapping->kind == PM4K_MAPPING_DATA;
    if (is_saved)
        PM4K_TRY(pm4k_extract_mapping(lister->options, mapping, capture_index, index, &extracted,
                                      lister->error));
    begin_line(lister, "mapping", index, true);
    put_number(lister, "capture", lister->options->json, capture_index);
    put_text(lister, "kind", pm4k_pack_mapping_kind_names[mapping->kind]);
    put_address(lister, true, mapping->address);
    put_number(lister, "bytes", true, mapping->size);
    put_number(lister, "vmid", mapping->has_vmid, mapping->vmid);
    put_number(lister, "submission", true, mapping->submission);
    put_text(lister, "saved", is_saved ? extracted.file_name : nullptr);
    end_line(lister);
    return PM4K_OK;
}

static void list_submissions(struct lister *lister, const struct pm4k_capture *capture,
                             size_t capture_index)
{
    for (size_t i = 0; i < capture->queue_count; i++) {
        const struct pm4k_queue *queue = &capture->queues[i];
        begin_line(lister, "queue", i, true);
        put_number(lister, "capture", lister->options->json, capture_index);
        put_text(lister, "name", queue->name);
        put_text(lister, "engine", queue->engine ? pm4k_engine_get_name(queue->engine) : nullptr);
        end_line(lister);
    }
    for (size_t i = 0; i < capture->submission_count; i++) {
        const struct pm4k_submission *submission = &capture->submissions[i];
        bool has_queue = submission->queue != PM4K_NO_QUEUE;
        /* In text, the buffers already show all that is known about such a submission. */
        if (!lister->options->json && !has_queue && !submission->has_vmid)
            continue;
        begin_line(lister, "submission", i, true);
        put_number(lister, "capture", lister->options->json, capture_index);
        put_number(lister, "queue", has_queue, submission->queue);
        put_number(lister, "vmid", submission->has_vmid, submission->vmid);
        end_line(lister);
    }
}

static void list_metadata(struct lister *lister, const struct pm4k_capture *capture,
                          size_t capture_index)
{
    for (size_t i = 0; i < capture->metadata_count; i++) {
        const struct pm4k_metadata *item = &capture->metadata[i];
        const bool is_count = item->kind == PM4K_METADATA_PROCESS ||
                              item->kind == PM4K_METADATA_FENCE_SIGNALED ||
                              item->kind == PM4K_METADATA_FENCE_EMITTED;
        char value[24];
        snprintf(value, sizeof value,
                 is_count && !lister->options->json ? "%" PRIu64 : "0x%" PRIx64, item->value);
        begin_line(lister, "fact", i, true);
        put_number(lister, "capture", lister->options->json, capture_index);
        put_text(lister, "kind", pm4k_pack_metadata_kind_names[item->kind]);
        put_text(lister, "text", item->text);
        put_text(lister, "scope", item->scope);
        put_text(lister, "value", value);
        end_line(lister);
    }
}

static void list_notes(struct lister *lister, const struct pm4k_diagnostics *notes)
{
    for (size_t i = 0; i < notes->count; i++) {
        begin_line(lister, "note", i, true);
        put_text(lister, "text", notes->items[i].message);
        end_line(lister);
    }
}

static enum pm4k_status list_capture(struct lister *lister, const struct pm4k_capture *capture,
                                     size_t index)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    begin_line(lister, "capture", index, false);
    put_text(lister, "name", capture->name);
    put_text(lister, "form", capture->format);
    put_text(lister, "chip", gpu->chip ? gpu->chip->name : nullptr);
    put_flag(lister, "inferred", gpu->chip_inferred);
    put_number(lister, "facts", capture->metadata_count || lister->options->json,
               capture->metadata_count);
    end_line(lister);
    list_metadata(lister, capture, index);
    list_notes(lister, &capture->diagnostics);
    list_submissions(lister, capture, index);
    for (size_t i = 0; i < capture->mapping_count; i++)
        PM4K_TRY(list_mapping(lister, &capture->mappings[i], index, i));
    for (size_t i = 0; i < capture->buffer_count; i++)
        PM4K_TRY(list_buffer(lister, capture->buffers[i], index, capture->submission_count > 0));
    return PM4K_OK;
}

static enum pm4k_status list_track(struct lister *lister, const struct pm4k_recording *recording,
                                   size_t index, bool has_unique_xcc)
{
    const struct pm4k_track *track = &recording->tracks[index];
    struct extracted extracted;
    enum pm4k_status status = pm4k_extract_track(lister->options, track, index, has_unique_xcc,
                                                 &extracted, lister->error);
    PM4K_TRY(defer_corruption(lister, status));
    begin_line(lister, "track", index, true);
    put_number(lister, "dispatch", track->has_dispatch, track->dispatch);
    put_number(lister, "agent", track->has_agent, track->agent);
    put_number(lister, "process", track->has_process, track->process);
    put_number(lister, "xcc", true, track->xcc);
    put_number(lister, "samples", true, extracted.size / recording->sample_size);
    put_flag(lister, "lost_data", track->lost_data);
    put_text(lister, "kernel", track->kernel);
    put_text(lister, "file", track->name);
    end_entry(lister, &extracted, status);
    return PM4K_OK;
}

static enum pm4k_status list_recording(struct lister *lister,
                                       const struct pm4k_recording *recording)
{
    PM4K_TRY(pm4k_extract_layout(lister->options, recording, lister->error));
    begin_line(lister, "recording", 0, false);
    put_text(lister, "name", recording->name);
    put_text(lister, "form", recording->format);
    put_text(lister, "chip", recording->chip ? recording->chip->name : nullptr);
    put_number(lister, "counters", true, recording->counter_count);
    put_number(lister, "series", true, recording->series_count);
    put_number(lister, "sample_bytes", true, recording->sample_size);
    put_number(lister, "interval", recording->interval, recording->interval);
    end_line(lister);
    list_notes(lister, &recording->diagnostics);
    for (size_t i = 0; i < recording->counter_count; i++) {
        begin_line(lister, "counter", i, true);
        put_text(lister, "name", recording->counters[i].name);
        end_line(lister);
    }
    bool has_unique_xccs = true;
    for (size_t i = 1; i < recording->track_count; i++)
        has_unique_xccs &= recording->tracks[i].xcc > recording->tracks[i - 1].xcc;
    for (size_t i = 0; i < recording->track_count; i++)
        PM4K_TRY(list_track(lister, recording, i, has_unique_xccs));
    return PM4K_OK;
}

static enum pm4k_status list_trace(struct lister *lister, const struct pm4k_trace *trace)
{
    struct extracted extracted;
    begin_line(lister, "trace", 0, false);
    put_text(lister, "chip", trace->chip ? trace->chip->name : nullptr);
    put_number(lister, "streams", true, trace->stream_count);
    put_number(lister, "loads", trace->load_count || lister->options->json, trace->load_count);
    end_line(lister);
    for (size_t i = 0; i < trace->code_count; i++) {
        const struct pm4k_trace_code *code = &trace->codes[i];
        PM4K_TRY(pm4k_extract_trace_code(lister->options, code, i, &extracted, lister->error));
        begin_line(lister, "code", i, true);
        put_number(lister, "id", code->has_id, code->id);
        put_address(lister, code->has_address, code->address);
        put_number(lister, "bytes", true, extracted.size);
        end_entry(lister, &extracted, PM4K_OK);
    }
    for (size_t i = 0; i < trace->stream_count; i++) {
        const struct pm4k_trace_stream *stream = &trace->streams[i];
        const enum pm4k_status status =
            pm4k_extract_trace_stream(lister->options, stream, &extracted, lister->error);
        PM4K_TRY(defer_corruption(lister, status));
        begin_line(lister, "stream", i, true);
        put_number(lister, "run", true, stream->run);
        put_number(lister, "dispatch", stream->has_dispatch, stream->dispatch);
        put_number(lister, "agent", stream->has_dispatch, stream->agent);
        put_number(lister, "se", true, stream->se);
        put_number(lister, "bytes", true, extracted.size);
        end_entry(lister, &extracted, status);
    }
    return PM4K_OK;
}

enum pm4k_status
pm4k_write_contents(struct pm4k_output *output, const struct pm4k_capture *captures,
                    const struct pm4k_recording *recording, const struct pm4k_trace *trace,
                    const struct pm4k_contents_options *options, struct pm4k_error *error)
{
    struct lister lister = {
        .output = output, .options = options, .error = error, .json.output = output};
    for (size_t index = 0; captures; captures = captures->next)
        PM4K_TRY(list_capture(&lister, captures, index++));
    if (recording)
        PM4K_TRY(list_recording(&lister, recording));
    if (trace)
        PM4K_TRY(list_trace(&lister, trace));
    return lister.result;
}

/* Converts captures to .pm4k records. */
#include "append.h"
#include "formats/model/capture.h"
#include "formats/tables/engines.h"
#include "writer.h"

#include <stdio.h>
#include <string.h>

static struct buffer_record make_buffer_record(const struct pm4k_buffer *buffer, bool keeps_paths)
{
    /* A name from the input, such as a JSON key, can also be a path. */
    const bool is_path = buffer->name_is_path || (buffer->name && strpbrk(buffer->name, "/\\"));
    return (struct buffer_record){
        .kind = buffer->kind,
        .name = keeps_paths || !is_path ? buffer->name : nullptr,
        .name_is_path = keeps_paths && buffer->name_is_path,
        .file = keeps_paths ? buffer->file : nullptr,
        .engine = buffer->engine,
        .engine_inferred = buffer->engine_inferred,
        .has_address = buffer->has_address,
        .address = buffer->address,
        .has_vmid = buffer->has_vmid,
        .vmid = buffer->vmid,
        .first_offset = buffer->first_offset,
        .has_open_start = buffer->has_open_start,
        .has_open_end = buffer->has_open_end,
        .is_unpadded = buffer->is_unpadded,
        .ring_size = buffer->ring.size,
        .has_pointers = buffer->ring.has_pointers,
        .rptr = buffer->ring.rptr,
        .wptr = buffer->ring.wptr,
        .driver_wptr = buffer->ring.driver_wptr,
        .has_dword_count = buffer->stream.read && buffer->stream_dword_count != PM4K_UNKNOWN_LENGTH,
        .dword_count = buffer->stream_dword_count,
        .has_section = buffer->stream.read != nullptr,
        .is_local =
            buffer->kind == PM4K_BUFFER_MEMORY && buffer->submission != PM4K_ALL_SUBMISSIONS,
        .is_paged = buffer->kind == PM4K_BUFFER_MEMORY,
        .paged_size = buffer->dwords * 4 + buffer->trailing_bytes};
}

void pm4k_packer_append_buffer(struct pm4k_packer *packer, struct pm4k_gpu gpu,
                               const struct pm4k_buffer *buffer)
{
    /* The bitmap precedes the data, so that truncation cannot make unknown dwords appear known. */
    if (buffer->unknown) {
        pm4k_pack_begin_record(packer, "unknown");
        pm4k_pack_end_record_with_data(packer, buffer->unknown, (buffer->dwords + 7) / 8);
    }
    struct buffer_record stored = make_buffer_record(buffer, packer->options.keep_names);
    gpu.engine = buffer->engine;
    if (gpu.ip_versions[gpu.engine] && !gpu.ip_version_inferred)
        pm4k_gpu_format_ip_version(&gpu, stored.ip_version);
    if (stored.is_paged)
        pm4k_pack_add_pages(packer, buffer->words, stored.paged_size);
    pm4k_pack_begin_record(packer, "buffer");
    pm4k_pack_put_fields(packer, pm4k_buffer_record_fields, &stored);
    if (stored.has_section)
        pm4k_pack_defer_section(packer, (struct deferred_section){.buffer = buffer});
    if (stored.is_paged)
        pm4k_pack_end_record_with_page_list(packer);
    else
        pm4k_pack_end_record_with_data(packer, buffer->words,
                                       buffer->dwords * 4 + buffer->trailing_bytes);
}

static void add_record(struct pm4k_packer *packer, const char *type,
                       const struct pack_field *fields, const void *values)
{
    pm4k_pack_begin_record(packer, type);
    pm4k_pack_put_fields(packer, fields, values);
    pm4k_pack_end_record(packer);
}

void pm4k_packer_append_mapping(struct pm4k_packer *packer, const struct pm4k_mapping *mapping)
{
    const struct mapping_record stored = {.kind = mapping->kind,
                                          .submission = mapping->submission,
                                          .address = mapping->address,
                                          .size = mapping->size,
                                          .has_vmid = mapping->has_vmid,
                                          .vmid = mapping->vmid};
    if (mapping->kind != PM4K_MAPPING_DATA) {
        add_record(packer, "mapping", pm4k_mapping_record_fields, &stored);
        return;
    }
    pm4k_pack_add_pages(packer, mapping->bytes, mapping->size);
    pm4k_pack_begin_record(packer, "mapping");
    pm4k_pack_put_fields(packer, pm4k_mapping_record_fields, &stored);
    pm4k_pack_end_record_with_page_list(packer);
}

void pm4k_packer_append_queue(struct pm4k_packer *packer, const struct pm4k_queue *queue)
{
    add_record(packer, "queue", pm4k_queue_record_fields,
               &(struct queue_record){queue->name, queue->engine});
}

void pm4k_packer_append_submission(struct pm4k_packer *packer,
                                   const struct pm4k_submission *submission)
{
    add_record(packer, "submission", pm4k_submission_record_fields,
               &(struct submission_record){.has_queue = submission->queue != PM4K_NO_QUEUE,
                                           .queue = submission->queue,
                                           .has_vmid = submission->has_vmid,
                                           .vmid = submission->vmid});
}

/* Memory precedes the buffers that read it, so that a truncated file has no buffer whose memory is
 * that of an earlier submission. */
static void add_submissions(struct pm4k_packer *packer, const struct pm4k_capture *capture)
{
    size_t mapping_index = 0;
    size_t buffer_index = 0;
    for (size_t index = 0; index == 0 || index < capture->submission_count; index++) {
        bool is_last = index + 1 >= capture->submission_count;
        if (capture->submission_count)
            pm4k_packer_append_submission(packer, &capture->submissions[index]);
        while (mapping_index < capture->mapping_count &&
               (is_last || capture->mappings[mapping_index].submission <= index))
            pm4k_packer_append_mapping(packer, &capture->mappings[mapping_index++]);
        for (; buffer_index < capture->buffer_count; buffer_index++) {
            const struct pm4k_buffer *buffer = capture->buffers[buffer_index];
            if (!is_last && buffer->submission > index &&
                buffer->submission != PM4K_ALL_SUBMISSIONS)
                break;
            pm4k_packer_append_buffer(packer, capture->gpu, buffer);
        }
    }
}

void pm4k_packer_append_note(struct pm4k_packer *packer, const struct pm4k_diagnostic *note)
{
    add_record(packer, "note", pm4k_note_record_fields,
               &(struct note_record){note->message, note->severity == PM4K_ERROR});
}

/* Writes as many items as fit one record, and returns how many it consumed. The column layout
 * halves the size of the hundreds of registers in a crash report. */
static size_t add_metadata(struct pm4k_packer *packer, const struct pm4k_metadata *metadata,
                           size_t remaining_count)
{
    constexpr size_t MAX_ITEM_COUNT = 1024;
    constexpr size_t MAX_TEXT_SIZE = 1 << 20;
    struct metadata_item stored[MAX_ITEM_COUNT];
    size_t count = 0;
    size_t index = 0;
    for (size_t text_size = 0;
         index < remaining_count && count < MAX_ITEM_COUNT && text_size < MAX_TEXT_SIZE; index++) {
        const struct pm4k_metadata *item = &metadata[index];
        if (item->kind == PM4K_METADATA_PROCESS && !packer->options.keep_names)
            continue;
        stored[count++] = (struct metadata_item){pm4k_pack_metadata_kind_names[item->kind],
                                                 item->value, item->text, item->scope};
        text_size +=
            (item->text ? strlen(item->text) : 0) + (item->scope ? strlen(item->scope) : 0);
    }
    if (count == 0)
        return index;
    pm4k_pack_begin_record(packer, "facts");
    pm4k_pack_put_columns(packer, pm4k_metadata_item_fields, stored, count, sizeof *stored);
    pm4k_pack_end_record(packer);
    return index;
}

static void add_capture(struct pm4k_packer *packer, const struct pm4k_capture *capture)
{
    const struct pm4k_gpu *gpu = &capture->gpu;
    struct capture_record stored = {.name = packer->options.keep_names ? capture->name : nullptr,
                                    .chip = gpu->chip,
                                    .candidate_chips = gpu->candidate_chips,
                                    .chip_inferred = gpu->chip_inferred,
                                    .engine = gpu->engine,
                                    .engine_inferred = gpu->engine_inferred};
    if (gpu->chip && gpu->candidate_chips == gpu->chip->members)
        stored.candidate_chips = 0;
    snprintf(stored.format, sizeof stored.format, "%s", capture->format ? capture->format : "");
    add_record(packer, "capture", pm4k_capture_record_fields, &stored);
    for (size_t i = 0; i < capture->diagnostics.count; i++)
        pm4k_packer_append_note(packer, &capture->diagnostics.items[i]);
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->stream_diagnostic.message)
            pm4k_packer_append_note(packer, &capture->buffers[i]->stream_diagnostic);
    for (size_t written_count = 0; written_count < capture->metadata_count;)
        written_count += add_metadata(packer, capture->metadata + written_count,
                                      capture->metadata_count - written_count);
    for (size_t i = 0; i < capture->queue_count; i++)
        pm4k_packer_append_queue(packer, &capture->queues[i]);
    add_submissions(packer, capture);
}

enum pm4k_status pm4k_packer_add_capture(struct pm4k_packer *packer,
                                         const struct pm4k_capture *capture,
                                         struct pm4k_error *error)
{
    for (; capture; capture = capture->next) {
        for (size_t i = 0; i < capture->buffer_count; i++)
            PM4K_TRY(pm4k_buffer_check_unconsumed(capture->buffers[i], error));
        add_capture(packer, capture);
    }
    return pm4k_pack_get_status(packer, error);
}

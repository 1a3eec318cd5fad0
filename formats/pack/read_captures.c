/* Converts the records of captures to the capture model. */
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/io/input.h"
#include "formats/model/capture_format.h"
#include "formats/model/detect_engine.h"
#include "formats/tables/engines.h"
#include "reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Names a capture "FILE(original name)", or else "FILE#number". */
static enum pm4k_status set_capture_name(struct pack_reader *reader, struct pm4k_capture *capture,
                                         const char *original_name, size_t number)
{
    const char *file = pm4k_input_get_name(reader->input);
    char *name;
    if ((original_name ? asprintf(&name, "%s(%s)", file, original_name)
                       : asprintf(&name, "%s#%zu", file, number)) < 0)
        return pm4k_fail_memory(&reader->failure);
    free(capture->name);
    capture->name = name;
    return PM4K_OK;
}

static enum pm4k_status read_capture_record(struct pack_reader *reader,
                                            const struct pack_record *record,
                                            struct pack_captures *captures)
{
    struct pm4k_capture *capture = captures->first;
    if (captures->last)
        capture = captures->last->next = pm4k_capture_new("");
    if (!capture)
        return pm4k_fail_memory(&reader->failure);
    captures->last = capture;
    if (++captures->count == 2 && !captures->first_has_name)
        PM4K_TRY(set_capture_name(reader, captures->first, nullptr, 1));

    struct capture_record stored = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_capture_record_fields, &stored);
    PM4K_AUTO_FREE char *name = stored.name;
    PM4K_TRY(status);
    if (stored.chip && !(stored.candidate_chips & stored.chip->members))
        stored.candidate_chips = stored.chip->members;
    capture->gpu = (struct pm4k_gpu){.chip = stored.chip,
                                     .candidate_chips = stored.candidate_chips,
                                     .chip_inferred = stored.chip_inferred && stored.chip,
                                     .engine = stored.engine,
                                     .engine_inferred = stored.engine_inferred};
    enum pm4k_capture_format format = pm4k_find_capture_format(stored.format);
    capture->format =
        pm4k_capture_format_names[format < PM4K_CAPTURE_FORMAT_COUNT ? format : PM4K_CAPTURE_PACK];
    captures->first_has_name |= name && captures->count == 1;
    return name || captures->count > 1 ? set_capture_name(reader, capture, name, captures->count)
                                       : PM4K_OK;
}

static enum pm4k_status read_note_record(struct pack_reader *reader,
                                         const struct pack_record *record,
                                         struct pm4k_capture *capture)
{
    struct note_record note = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_note_record_fields, &note);
    if (status == PM4K_OK && note.message)
        status = pm4k_capture_add_diagnostic(capture, note.is_error ? PM4K_ERROR : PM4K_NOTE,
                                             PM4K_HINT_NONE, &reader->failure, "%s", note.message);
    free(note.message);
    return status;
}

/* Skips kinds that a later release has added. */
static enum pm4k_status add_metadata(struct pack_reader *reader, const struct metadata_item *item,
                                     struct pm4k_capture *capture)
{
    for (enum pm4k_metadata_kind kind = 0; kind < PM4K_METADATA_KIND_COUNT && item->kind; kind++)
        if (strcmp(item->kind, pm4k_pack_metadata_kind_names[kind]) == 0)
            return pm4k_capture_add_metadata(capture, kind, item->value, item->text, item->scope,
                                             &reader->failure);
    return PM4K_OK;
}

static enum pm4k_status read_metadata_record(struct pack_reader *reader,
                                             const struct pack_record *record,
                                             struct pm4k_capture *capture)
{
    /* A count without a list would cost time without being charged as CBOR items. */
    if (pm4k_cbor_find_value(record->map, "kind").type != ITEM_ARRAY)
        return pm4k_pack_fail_malformed(reader, "a facts record has no kinds");
    void *items = nullptr;
    size_t count = 0;
    enum pm4k_status status = pm4k_pack_decode_columns(
        reader, record, pm4k_metadata_item_fields, sizeof(struct metadata_item), &items, &count);
    struct metadata_item *metadata = items;
    for (size_t i = 0; i < count; i++) {
        if (status == PM4K_OK)
            status = add_metadata(reader, &metadata[i], capture);
        pm4k_pack_free_text(pm4k_metadata_item_fields, &metadata[i]);
    }
    free(items);
    return status;
}

static bool is_buffer_consistent(const struct buffer_record *buffer, uint64_t size,
                                 const struct pack_queue *unknown_bitmap)
{
    if (buffer->ring_size &&
        pm4k_max(buffer->rptr, pm4k_max(buffer->wptr, buffer->driver_wptr)) >= buffer->ring_size)
        return false;
    if (unknown_bitmap->bytes && (buffer->has_section || unknown_bitmap->end != (size / 4 + 7) / 8))
        return false;
    if (buffer->has_section && buffer->is_paged)
        return false;
    if (buffer->has_section &&
        (size == 0 || size % 4 || buffer->has_pointers || buffer->kind == PM4K_BUFFER_MEMORY))
        return false;
    return buffer->first_offset == pm4k_address_truncate(buffer->first_offset);
}

/* Takes ownership of the queue's bytes, and pads them with a zero uint64_t. */
static void *detach_bytes(struct pack_queue *queue)
{
    uint8_t *bytes = realloc(queue->bytes, queue->end + sizeof(uint64_t));
    if (bytes)
        memset(bytes + queue->end, 0, sizeof(uint64_t));
    else
        free(queue->bytes);
    *queue = (struct pack_queue){};
    return bytes;
}

/* On corruption, the buffer retains the data before the error and gets an open end. */
static enum pm4k_status read_buffer_data(struct pack_reader *reader, struct pm4k_buffer *buffer,
                                         const struct buffer_record *stored,
                                         struct pack_captures *captures)
{
    struct pack_queue data = {};
    struct pack_queue *unknown_bitmap = &captures->unknown_bitmap;
    bool has_bitmap = unknown_bitmap->bytes != nullptr;
    enum pm4k_status status =
        stored->is_paged
            ? pm4k_pack_read_paged_data(reader, &captures->pages, stored->paged_size, &data)
            : pm4k_pack_queue_data(reader, &data);
    buffer->has_open_end |= status != PM4K_OK;
    buffer->dwords = data.end / 4;
    buffer->trailing_bytes = (uint8_t)(data.end % 4);
    buffer->words = detach_bytes(&data);
    if (has_bitmap)
        buffer->unknown = detach_bytes(unknown_bitmap);
    if (!buffer->words || (has_bitmap && !buffer->unknown))
        return pm4k_fail_memory(&reader->failure);
    return reader->failure.status;
}

/* Takes ownership of the text of `stored`. Returns null if allocation fails. */
static struct pm4k_buffer *add_buffer(struct pm4k_capture *capture, struct buffer_record *stored)
{
    struct pm4k_buffer *buffer =
        pm4k_capture_add_buffer(capture, stored->kind != PACK_KIND_FOREIGN ? stored->kind
                                         : stored->has_pointers            ? PM4K_BUFFER_RING
                                                                           : PM4K_BUFFER_IB);
    if (!buffer)
        return nullptr;
    buffer->name = pm4k_steal_pointer(&stored->name);
    buffer->file = pm4k_steal_pointer(&stored->file);
    if (stored->is_local && capture->submission_count)
        buffer->submission = (uint32_t)capture->submission_count - 1;
    buffer->name_is_path = stored->name_is_path;
    buffer->engine = stored->engine;
    buffer->engine_inferred = stored->engine_inferred;
    if (stored->kind == PACK_KIND_FOREIGN) {
        buffer->engine =
            buffer->name ? pm4k_engine_find_by_ring_name(buffer->name) : PM4K_ENGINE_UNKNOWN;
        if (pm4k_engine_uses_pm4(buffer->engine))
            pm4k_buffer_mark_not_pm4(buffer);
    }
    /* A version that this release does not know is inferred instead. */
    enum pm4k_engine engine = buffer->engine;
    uint16_t version;
    if (*stored->ip_version &&
        pm4k_parse_ip_version(stored->ip_version, &engine, &version, nullptr) == PM4K_OK)
        capture->gpu.ip_versions[engine] = version;
    buffer->has_address = stored->has_address;
    buffer->address = stored->address;
    buffer->has_vmid = stored->has_vmid;
    buffer->vmid = stored->vmid;
    buffer->first_offset = stored->first_offset;
    buffer->has_open_start = stored->has_open_start;
    buffer->has_open_end = stored->has_open_end;
    buffer->is_unpadded = stored->is_unpadded;
    buffer->ring = (struct pm4k_ring){.size = stored->ring_size,
                                      .rptr = stored->rptr,
                                      .wptr = stored->wptr,
                                      .driver_wptr = stored->driver_wptr,
                                      .has_pointers = stored->has_pointers};
    return buffer;
}

static enum pm4k_status read_buffer_record(struct pack_reader *reader,
                                           const struct pack_record *record,
                                           struct pack_captures *captures)
{
    struct buffer_record stored = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_buffer_record_fields, &stored);
    struct pm4k_buffer *buffer = status == PM4K_OK ? add_buffer(captures->last, &stored) : nullptr;
    pm4k_pack_free_text(pm4k_buffer_record_fields, &stored);
    PM4K_TRY(status);
    if (!buffer)
        return pm4k_fail_memory(&reader->failure);
    uint64_t size = stored.is_paged ? stored.paged_size : reader->remaining_data_size;
    if (!is_buffer_consistent(&stored, size, &captures->unknown_bitmap))
        return pm4k_pack_fail_malformed(reader, "a buffer record is inconsistent");
    PM4K_TRY(pm4k_pack_charge_bytes(reader, size));
    PM4K_TRY(read_buffer_data(reader, buffer, &stored, captures));
    if (!stored.has_section)
        return PM4K_OK;
    buffer->stream_dword_count = stored.has_dword_count ? stored.dword_count : PM4K_UNKNOWN_LENGTH;
    return pm4k_pack_open_section(reader, &buffer->stream, &buffer->stream_diagnostic);
}

static enum pm4k_status read_queue_record(struct pack_reader *reader,
                                          const struct pack_record *record,
                                          struct pm4k_capture *capture)
{
    struct queue_record stored = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_queue_record_fields, &stored);
    PM4K_AUTO_FREE char *name = stored.name;
    PM4K_TRY(status);
    return pm4k_capture_add_queue(capture, name, stored.engine, &reader->failure);
}

static enum pm4k_status read_submission_record(struct pack_reader *reader,
                                               const struct pack_record *record,
                                               struct pm4k_capture *capture)
{
    struct submission_record stored = {};
    PM4K_TRY(pm4k_pack_decode_fields(reader, record, pm4k_submission_record_fields, &stored));
    if (stored.has_queue && stored.queue >= capture->queue_count)
        return pm4k_pack_fail_malformed(reader, "a submission names an undefined queue");
    const struct pm4k_submission submission = {.queue =
                                                   stored.has_queue ? stored.queue : PM4K_NO_QUEUE,
                                               .has_vmid = stored.has_vmid,
                                               .vmid = stored.vmid};
    return pm4k_capture_add_submission(capture, submission, &reader->failure);
}

static enum pm4k_status read_mapping_record(struct pack_reader *reader,
                                            const struct pack_record *record,
                                            struct pack_captures *captures)
{
    struct pm4k_capture *capture = captures->last;
    struct mapping_record stored = {};
    PM4K_TRY(pm4k_pack_decode_fields(reader, record, pm4k_mapping_record_fields, &stored));
    if (stored.submission && stored.submission >= capture->submission_count)
        return pm4k_pack_fail_malformed(reader, "a mapping names an undefined submission");
    if (stored.size > (UINT64_C(1) << 48) - pm4k_address_truncate(stored.address))
        return pm4k_pack_fail_malformed(reader, "a mapping extends past the 48-bit address space");
    const struct pm4k_mapping mapping = {.address = stored.address,
                                         .size = stored.size,
                                         .submission = stored.submission,
                                         .kind = stored.kind,
                                         .has_vmid = stored.has_vmid,
                                         .vmid = stored.vmid};
    return stored.kind == PM4K_MAPPING_DATA
               ? pm4k_pack_read_paged_mapping(reader, &captures->pages, mapping, capture)
               : pm4k_capture_add_mapping(capture, mapping, &reader->failure);
}

enum pm4k_status pm4k_pack_apply_capture_record(struct pack_reader *reader,
                                                const struct pack_record *record,
                                                struct pack_captures *captures)
{
    const struct cbor_view *type = &record->type;
    if (pm4k_cbor_equals_text(type, "capture"))
        return read_capture_record(reader, record, captures);
    if (pm4k_cbor_equals_text(type, "pages"))
        return pm4k_pack_read_pages(reader, &captures->pages);
    if (!captures->last)
        return PM4K_OK;
    if (pm4k_cbor_equals_text(type, "note"))
        return read_note_record(reader, record, captures->last);
    if (pm4k_cbor_equals_text(type, "facts"))
        return read_metadata_record(reader, record, captures->last);
    if (pm4k_cbor_equals_text(type, "queue"))
        return read_queue_record(reader, record, captures->last);
    if (pm4k_cbor_equals_text(type, "submission"))
        return read_submission_record(reader, record, captures->last);
    if (pm4k_cbor_equals_text(type, "mapping"))
        return read_mapping_record(reader, record, captures);
    if (pm4k_cbor_equals_text(type, "unknown")) {
        PM4K_TRY(pm4k_pack_charge_bytes(reader, reader->remaining_data_size));
        return pm4k_pack_queue_data(reader, &captures->unknown_bitmap);
    }
    return pm4k_cbor_equals_text(type, "buffer") ? read_buffer_record(reader, record, captures)
                                                 : PM4K_OK;
}

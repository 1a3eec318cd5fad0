/* Reads the streamed sections ("tails") at the end of a file. Each section is a pm4k_source. */
#include "formats/base/cleanup.h"
#include "formats/base/vector.h"
#include "reader.h"

#include <stdlib.h>
#include <string.h>

struct section_reader {
    struct pack_reader *reader;
    uint64_t index;          /* among all sections of the file */
    struct pack_queue queue; /* read from the file, but not delivered yet */
    uint64_t loaded_bytes;   /* queued bytes that are charged against `max_size` */
    char *source_error;      /* the read error of the original input, or null */
    struct pm4k_diagnostic *diagnostic;
    bool is_complete;
    bool is_closed;
};

/* This many rows stay in the cache during the transposition. */
constexpr size_t TILE_ROWS = 64;

static void restore_rows(const uint8_t *planes, size_t row_count, size_t column_count,
                         bool has_deltas, uint8_t *rows)
{
    for (size_t first = 0; first < row_count; first += TILE_ROWS) {
        size_t end = first + TILE_ROWS < row_count ? first + TILE_ROWS : row_count;
        for (size_t column = 0; column < column_count; column++) {
            const uint8_t *low = planes + column * row_count;
            const uint8_t *high = low + column_count * row_count;
            uint16_t value = 0;
            if (first)
                memcpy(&value, rows + 2 * ((first - 1) * column_count + column), sizeof value);
            for (size_t row = first; row < end; row++) {
                unsigned stored = low[row] | (unsigned)high[row] << 8;
                value = (uint16_t)(has_deltas ? value + (stored >> 1 ^ -(stored & 1)) : stored);
                memcpy(rows + 2 * (row * column_count + column), &value, sizeof value);
            }
        }
    }
}

enum pm4k_status pm4k_pack_verify_remaining(struct pack_reader *reader)
{
    struct pack_record record;
    do
        PM4K_TRY(pm4k_pack_read_record(reader, &record));
    while (record.type.type != ITEM_OTHER);
    return PM4K_OK;
}

static enum pm4k_status read_arranged_data(struct section_reader *section, size_t row_size,
                                           bool has_deltas)
{
    struct pack_reader *reader = section->reader;
    uint64_t size = reader->remaining_data_size;
    if (row_size == 0 || row_size % 2 || size % row_size || size > PACK_MAX_RECORD_SIZE)
        return pm4k_pack_fail_malformed(
            reader, "arranged data is not a multiple of its row size, or exceeds 16 MiB");
    reader->arranged.end = 0;
    PM4K_TRY(pm4k_pack_queue_data(reader, &reader->arranged));
    PM4K_TRY(pm4k_pack_reserve_queue(reader, &section->queue, size));
    restore_rows(reader->arranged.bytes, size / row_size, row_size / 2, has_deltas,
                 section->queue.bytes + section->queue.end);
    section->queue.end += size;
    return PM4K_OK;
}

/* Unarranged data is not queued here, so that it can be decompressed directly into the caller's
 * buffer. */
static enum pm4k_status add_data(struct section_reader *section, const struct pack_record *record,
                                 bool is_requested)
{
    struct data_record data = {};
    struct pack_reader *reader = section->reader;
    PM4K_TRY(pm4k_pack_decode_fields(reader, record, pm4k_data_record_fields, &data));
    if (data.arrangement == PACK_PLAIN) {
        reader->data_is_unarranged = true;
        return PM4K_OK;
    }
    if (!is_requested) {
        PM4K_TRY(pm4k_pack_charge_bytes(reader, reader->remaining_data_size));
        section->loaded_bytes += reader->remaining_data_size;
    }
    return read_arranged_data(section, data.row_size, data.arrangement == PACK_DELTAS);
}

static enum pm4k_status read_end_record(struct section_reader *section,
                                        const struct pack_record *record)
{
    struct end_record end = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(section->reader, record, pm4k_end_record_fields, &end);
    section->source_error = pm4k_steal_pointer(&end.source_error);
    if (section->diagnostic)
        *section->diagnostic =
            (struct pm4k_diagnostic){.severity = end.note.is_error ? PM4K_ERROR : PM4K_NOTE,
                                     .message = pm4k_steal_pointer(&end.note.message)};
    pm4k_pack_free_text(pm4k_end_record_fields, &end);
    return status;
}

static enum pm4k_status end_section(struct section_reader *section,
                                    const struct pack_record *record)
{
    struct pack_reader *reader = section->reader;
    if (!section->is_closed)
        PM4K_TRY(read_end_record(section, record));
    if (++reader->current_section == reader->sections.count)
        PM4K_TRY(pm4k_pack_verify_remaining(reader));
    section->is_complete = true;
    return PM4K_OK;
}

/* Reads one record, which belongs to `requested` or to an earlier section. */
static enum pm4k_status advance_record(const struct section_reader *requested)
{
    struct pack_reader *reader = requested->reader;
    struct pack_record record;
    PM4K_TRY(reader->failure.status);
    struct section_reader *section = reader->sections.items[reader->current_section];
    if (reader->data_is_unarranged && section != requested && !section->is_closed) {
        PM4K_TRY(pm4k_pack_charge_bytes(reader, reader->remaining_data_size));
        section->loaded_bytes += reader->remaining_data_size;
        PM4K_TRY(pm4k_pack_queue_data(reader, &section->queue));
    }
    reader->data_is_unarranged = false;
    PM4K_TRY(pm4k_pack_read_record(reader, &record));
    if (record.type.type == ITEM_OTHER)
        return pm4k_pack_fail_malformed(reader, "a streamed section has no end record");
    if (pm4k_cbor_equals_text(&record.type, "end"))
        return reader->ended_section_count++ == section->index ? end_section(section, &record)
                                                               : PM4K_OK;
    if (pm4k_cbor_equals_text(&record.type, "data") &&
        reader->ended_section_count == section->index && !section->is_closed)
        return add_data(section, &record, section == requested);
    return PM4K_OK;
}

static enum pm4k_status read_section_data(struct section_reader *section, uint8_t *destination,
                                          size_t capacity, size_t *bytes_read)
{
    struct pack_reader *reader = section->reader;
    *bytes_read = 0;
    if (!reader->data_is_unarranged || !reader->remaining_data_size ||
        reader->sections.items[reader->current_section] != section)
        return advance_record(section);
    return pm4k_pack_read_data(reader, destination,
                               reader->remaining_data_size < capacity ? reader->remaining_data_size
                                                                      : capacity,
                               bytes_read);
}

static void drop_queue(struct section_reader *section)
{
    free(section->queue.bytes);
    section->queue = (struct pack_queue){};
    section->reader->loaded_bytes -= section->loaded_bytes;
    section->loaded_bytes = 0;
}

static enum pm4k_status read_section(void *context, void *destination, size_t capacity,
                                     size_t *bytes_read, struct pm4k_error *error)
{
    struct section_reader *section = context;
    struct pack_queue *queue = &section->queue;
    enum pm4k_status status = PM4K_OK;
    pthread_mutex_lock(&section->reader->lock);
    for (*bytes_read = 0; *bytes_read < capacity && status == PM4K_OK;) {
        size_t queued_size = queue->end - queue->start;
        if (queued_size) {
            size_t size =
                queued_size < capacity - *bytes_read ? queued_size : capacity - *bytes_read;
            memcpy((uint8_t *)destination + *bytes_read, queue->bytes + queue->start, size);
            queue->start += size;
            *bytes_read += size;
        } else if (section->is_complete) {
            drop_queue(section);
            if (section->source_error)
                status = pm4k_fail(error, PM4K_ERR_CORRUPT, "%s", section->source_error);
            break;
        } else {
            size_t size;
            status = read_section_data(section, (uint8_t *)destination + *bytes_read,
                                       capacity - *bytes_read, &size);
            *bytes_read += size;
            if (status != PM4K_OK)
                status = pm4k_pack_get_failure(section->reader, error);
        }
    }
    pthread_mutex_unlock(&section->reader->lock);
    return status;
}

static void close_section(void *context)
{
    struct section_reader *section = context;
    pthread_mutex_lock(&section->reader->lock);
    drop_queue(section);
    free(section->source_error);
    section->is_closed = true;
    pthread_mutex_unlock(&section->reader->lock);
    pm4k_pack_release(section->reader);
}

enum pm4k_status pm4k_pack_open_section(struct pack_reader *reader, struct pm4k_source *source,
                                        struct pm4k_diagnostic *diagnostic)
{
    struct section_reader *section = malloc(sizeof *section);
    if (!section || !pm4k_vector_push(&reader->sections, section)) {
        free(section);
        return pm4k_fail_memory(&reader->failure);
    }
    *section = (struct section_reader){
        .reader = reader, .index = reader->declared_section_count - 1, .diagnostic = diagnostic};
    reader->reference_count++;
    *source = (struct pm4k_source){read_section, close_section, section};
    return PM4K_OK;
}

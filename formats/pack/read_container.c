/* Reads checksummed blocks and splits them into records. Data is decompressed only after its
 * checksum is verified. */
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/base/vector.h"
#include "reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd_errors.h>

constexpr size_t DECOMPRESS_STEP_SIZE = 128 << 10;

static enum pm4k_status fail_corrupt(struct pack_reader *reader, const char *reason)
{
    return pm4k_fail(&reader->failure, PM4K_ERR_CORRUPT,
                     "corrupt from byte %" PRIu64 " on: %s; the data before that offset is intact",
                     reader->block_position, reason);
}

enum pm4k_status pm4k_pack_fail_malformed(struct pack_reader *reader, const char *reason)
{
    return pm4k_fail(&reader->failure, PM4K_ERR_FORMAT,
                     "not a valid .pm4k file: %s, in the block at byte %" PRIu64
                     "; pack the originals again",
                     reason, reader->block_position);
}

static enum pm4k_status read_exactly(struct pack_reader *reader, void *destination, size_t size)
{
    size_t bytes_read;
    PM4K_TRY(pm4k_input_read(reader->input, destination, size, &bytes_read, &reader->failure));
    reader->position += bytes_read;
    return bytes_read == size ? PM4K_OK : fail_corrupt(reader, "the file is truncated");
}

static enum pm4k_status read_checksummed(struct pack_reader *reader, void *destination, size_t size)
{
    PM4K_TRY(read_exactly(reader, destination, size));
    reader->checksum = (uint32_t)crc32_z(reader->checksum, destination, size);
    return PM4K_OK;
}

static enum pm4k_status read_header(struct pack_reader *reader)
{
    char magic[PACK_MAGIC_SIZE];
    uint32_t version;
    enum pm4k_status status = read_checksummed(reader, magic, sizeof magic);
    if (status == PM4K_OK && memcmp(magic, PACK_MAGIC, sizeof magic) != 0)
        return pm4k_fail(&reader->failure, PM4K_ERR_FORMAT,
                         "the file does not start with the .pm4k magic; a transfer in text mode "
                         "may have corrupted it");
    PM4K_TRY(status);
    PM4K_TRY(read_checksummed(reader, &version, sizeof version));
    if (version < 1 || version > PACK_VERSION)
        return pm4k_fail(
            &reader->failure, PM4K_ERR_UNSUPPORTED,
            "unsupported .pm4k version %" PRIu32
            " (this release reads versions 1 to %u); the file needs a newer release, or is corrupt",
            version, PACK_VERSION);
    return PM4K_OK;
}

static enum pm4k_status check_end(struct pack_reader *reader)
{
    const uint8_t *bytes;
    size_t size;
    PM4K_TRY(pm4k_input_peek(reader->input, 1, &bytes, &size, &reader->failure));
    reader->block_position = reader->position;
    reader->file_ended = true;
    return size ? fail_corrupt(reader, "trailing data follows the end block") : PM4K_OK;
}

static enum pm4k_status read_block(struct pack_reader *reader)
{
    uint32_t block_header;
    uint32_t checksum;
    reader->block_position = reader->position;
    PM4K_TRY(read_checksummed(reader, &block_header, sizeof block_header));
    uint32_t channel = block_header >> PACK_CHANNEL_SHIFT;
    uint32_t size = block_header - (channel << PACK_CHANNEL_SHIFT);
    if (channel > PACK_END || size > (channel == PACK_END ? 0 : PACK_MAX_BLOCK_SIZE))
        return fail_corrupt(reader, "invalid block header");
    struct pack_queue *compressed = &reader->streams[channel % PACK_END].compressed;
    PM4K_TRY(pm4k_pack_reserve_queue(reader, compressed, size));
    PM4K_TRY(read_checksummed(reader, compressed->bytes + compressed->end, size));
    PM4K_TRY(read_exactly(reader, &checksum, sizeof checksum));
    if (checksum != reader->checksum)
        return fail_corrupt(reader, "block checksum mismatch");
    compressed->end += size;
    if (compressed->end - compressed->start > PACK_MAX_READAHEAD)
        return pm4k_pack_fail_malformed(reader,
                                        "the record and data channels exceed the read-ahead limit");
    return channel == PACK_END ? check_end(reader) : PM4K_OK;
}

enum pm4k_status pm4k_pack_reserve_queue(struct pack_reader *reader, struct pack_queue *queue,
                                         size_t size)
{
    size_t used_size = queue->end - queue->start;
    if (queue->start && queue->start >= used_size) {
        memcpy(queue->bytes, queue->bytes + queue->start, used_size);
        queue->start = 0;
        queue->end = used_size;
    }
    if (!pm4k_reserve(&queue->bytes, &queue->capacity, queue->end + size + 1, 1))
        return pm4k_fail_memory(&reader->failure);
    return PM4K_OK;
}

/* Decompresses at least one more byte of `channel`, unless the file has ended. */
static enum pm4k_status decompress_channel(struct pack_reader *reader, enum pack_channel channel,
                                           ZSTD_outBuffer *out)
{
    struct pack_input_stream *stream = &reader->streams[channel];
    struct pack_queue *compressed = &stream->compressed;
    for (size_t start_position = out->pos;;) {
        if (compressed->bytes && (compressed->start < compressed->end || !stream->has_ended)) {
            ZSTD_inBuffer in = {compressed->bytes, compressed->end, compressed->start};
            size_t result = ZSTD_decompressStream(stream->zstd, out, &in);
            if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
                return pm4k_fail_memory(&reader->failure);
            if (ZSTD_isError(result))
                return pm4k_pack_fail_malformed(reader, ZSTD_getErrorName(result));
            compressed->start = in.pos;
            stream->has_ended = result == 0;
        }
        if (out->pos > start_position)
            return PM4K_OK;
        while (compressed->start == compressed->end && !reader->file_ended)
            PM4K_TRY(read_block(reader));
        if (compressed->start == compressed->end)
            return stream->has_ended
                       ? PM4K_OK
                       : pm4k_pack_fail_malformed(reader, "a zstd frame is not terminated");
    }
}

enum pm4k_status pm4k_pack_read_data(struct pack_reader *reader, void *destination, size_t size,
                                     size_t *bytes_read)
{
    ZSTD_outBuffer out = {destination, size, 0};
    enum pm4k_status status = reader->failure.status;
    for (*bytes_read = 0; *bytes_read < size && status == PM4K_OK; *bytes_read = out.pos) {
        status = decompress_channel(reader, PACK_DATA, &out);
        if (status == PM4K_OK && out.pos == *bytes_read)
            status =
                pm4k_pack_fail_malformed(reader, "the data channel ends before the records do");
    }
    reader->remaining_data_size -= *bytes_read;
    return status;
}

static size_t get_step_size(const struct pack_reader *reader)
{
    return reader->remaining_data_size < DECOMPRESS_STEP_SIZE ? (size_t)reader->remaining_data_size
                                                              : DECOMPRESS_STEP_SIZE;
}

enum pm4k_status pm4k_pack_queue_data(struct pack_reader *reader, struct pack_queue *queue)
{
    do {
        size_t bytes_read;
        PM4K_TRY(pm4k_pack_reserve_queue(reader, queue, get_step_size(reader)));
        enum pm4k_status status = pm4k_pack_read_data(reader, queue->bytes + queue->end,
                                                      get_step_size(reader), &bytes_read);
        queue->end += bytes_read;
        PM4K_TRY(status);
    } while (reader->remaining_data_size);
    return PM4K_OK;
}

static enum pm4k_status skip_data(struct pack_reader *reader)
{
    struct pack_queue *scratch = &reader->records;
    for (size_t bytes_read; reader->remaining_data_size;) {
        PM4K_TRY(pm4k_pack_reserve_queue(reader, scratch, get_step_size(reader)));
        PM4K_TRY(pm4k_pack_read_data(reader, scratch->bytes + scratch->end, get_step_size(reader),
                                     &bytes_read));
    }
    return PM4K_OK;
}

uint64_t pm4k_pack_get_number(const struct pack_record *record, const char *key,
                              uint64_t default_value)
{
    struct cbor_view value = pm4k_cbor_find_value(record->map, key);
    return value.type == ITEM_UNSIGNED || value.type == ITEM_BOOL ? value.number : default_value;
}

enum pm4k_status pm4k_pack_get_failure(const struct pack_reader *reader, struct pm4k_error *error)
{
    if (error && reader->failure.status != PM4K_OK)
        *error = reader->failure;
    return reader->failure.status;
}

/* Limits the item count: a few compressed bytes can expand to millions of items. */
static enum pm4k_status count_items(struct pack_reader *reader, const struct cbor_scan *scan)
{
    constexpr unsigned ITEM_COST = 256;
    uint64_t max_count =
        (reader->max_size > PM4K_DEFAULT_MAX_SIZE ? reader->max_size : PM4K_DEFAULT_MAX_SIZE) /
        ITEM_COST;
    reader->item_count += scan->item_count + scan->size / ITEM_COST;
    if (reader->item_count <= max_count)
        return PM4K_OK;
    return pm4k_fail_with_hint(&reader->failure, PM4K_ERR_LIMIT, PM4K_HINT_MAX_SIZE,
                               "the records exceed the limit of %" PRIu64 " CBOR items", max_count);
}

static enum pm4k_status parse_record(struct pack_reader *reader, const struct cbor_scan *scan,
                                     struct pack_record *record)
{
    struct pack_queue *records = &reader->records;
    PM4K_TRY(count_items(reader, scan));
    record->map = pm4k_cbor_parse_item(records->bytes + records->start, scan->size);
    record->type = pm4k_cbor_find_value(record->map, "type");
    records->start += scan->size;
    reader->remaining_data_size = pm4k_pack_get_number(record, "bytes", 0);
    reader->declared_section_count += pm4k_pack_get_number(record, "tail", false) != 0;
    return record->type.type == ITEM_STRING
               ? PM4K_OK
               : pm4k_pack_fail_malformed(reader, "a record has no type");
}

static enum pm4k_status end_records(struct pack_reader *reader)
{
    uint8_t byte;
    ZSTD_outBuffer out = {&byte, 1, 0};
    PM4K_TRY(decompress_channel(reader, PACK_DATA, &out));
    if (out.pos || reader->records.start != reader->records.end)
        return pm4k_pack_fail_malformed(reader, "the record channel ends early");
    return PM4K_OK;
}

enum pm4k_status pm4k_pack_read_record(struct pack_reader *reader, struct pack_record *record)
{
    struct pack_queue *records = &reader->records;
    struct cbor_scan scan = {.pending_item_count = 1};
    *record = (struct pack_record){};
    PM4K_TRY(reader->failure.status);
    PM4K_TRY(skip_data(reader));
    for (;;) {
        size_t size = records->end - records->start;
        enum cbor_scan_result result =
            size ? pm4k_cbor_scan_item(&scan, records->bytes + records->start, size)
                 : SCAN_NEEDS_MORE;
        if (result == SCAN_MALFORMED)
            return pm4k_pack_fail_malformed(reader, "a record is not CBOR of definite length");
        if (result == SCAN_COMPLETE)
            return parse_record(reader, &scan, record);
        if (size > PACK_MAX_RECORD_SIZE)
            return pm4k_pack_fail_malformed(reader, "a record exceeds the limit of 16 MiB");
        PM4K_TRY(pm4k_pack_reserve_queue(reader, records, DECOMPRESS_STEP_SIZE));
        ZSTD_outBuffer out = {records->bytes + records->end, DECOMPRESS_STEP_SIZE, 0};
        PM4K_TRY(decompress_channel(reader, PACK_RECORDS, &out));
        if (out.pos == 0)
            return end_records(reader);
        records->end += out.pos;
    }
}

enum pm4k_status pm4k_pack_charge_bytes(struct pack_reader *reader, uint64_t size)
{
    if (size > reader->max_size - reader->loaded_bytes)
        return pm4k_fail_max_size(&reader->failure, reader->max_size);
    reader->loaded_bytes += size;
    return PM4K_OK;
}

enum pm4k_status pm4k_pack_open(struct pm4k_input *input, uint64_t max_size,
                                struct pack_reader **reader, struct pm4k_error *error)
{
    struct pack_reader *new_reader = calloc(1, sizeof *new_reader);
    *reader = nullptr;
    if (!new_reader) {
        pm4k_input_free(input);
        return pm4k_fail_memory(error);
    }
    pthread_mutex_init(&new_reader->lock, nullptr);
    new_reader->reference_count = 1;
    new_reader->input = input;
    new_reader->max_size = max_size ? max_size : PM4K_DEFAULT_MAX_SIZE;
    enum pm4k_status status = read_header(new_reader);
    for (size_t i = 0; i < PACK_END && status == PM4K_OK; i++) {
        ZSTD_DCtx *zstd = new_reader->streams[i].zstd = ZSTD_createDCtx();
        if (zstd)
            ZSTD_DCtx_setParameter(zstd, ZSTD_d_windowLogMax, PACK_MAX_WINDOW_LOG);
        else
            status = pm4k_fail_memory(&new_reader->failure);
    }
    if (status != PM4K_OK) {
        status = pm4k_pack_get_failure(new_reader, error);
        pm4k_pack_release(new_reader);
        return status;
    }
    *reader = new_reader;
    return PM4K_OK;
}

void pm4k_pack_release(struct pack_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    bool is_last = --reader->reference_count == 0;
    pthread_mutex_unlock(&reader->lock);
    if (!is_last)
        return;
    for (size_t i = 0; i < reader->sections.count; i++)
        free(reader->sections.items[i]);
    free(reader->sections.items);
    free(reader->records.bytes);
    free(reader->arranged.bytes);
    for (size_t i = 0; i < PACK_END; i++) {
        free(reader->streams[i].compressed.bytes);
        ZSTD_freeDCtx(reader->streams[i].zstd);
    }
    pm4k_input_free(reader->input);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

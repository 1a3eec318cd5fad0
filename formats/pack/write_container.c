/* Writes CBOR records and their data as two zstd frames, split into checksummed blocks. */
#include "formats/base/io/cbor_writer.h"
#include "formats/base/io/output.h"
#include "formats/base/io/put.h"
#include "formats/base/vector.h"
#include "writer.h"

#include <stdlib.h>
#include <zlib.h>

constexpr size_t BLOCK_INPUT_SIZE =
    64 << 10; /* bounds the data before a corrupt byte that is lost with it */
constexpr size_t BLOCK_CAPACITY = 2 * BLOCK_INPUT_SIZE;
constexpr size_t SMALL_SIZE =
    256 << 10; /* up to this size, zstd compresses better with a pledged size */
constexpr unsigned SMALL_RECORDS_LEVEL = 15;

static void put_checksummed(struct pm4k_packer *packer, const void *bytes, size_t size)
{
    packer->checksum = (uint32_t)crc32_z(packer->checksum, bytes, size);
    pm4k_output_bytes(packer->output, bytes, size);
}

static void put_block(struct pm4k_packer *packer, enum pack_channel channel, size_t size)
{
    uint32_t block_header = (uint32_t)channel << PACK_CHANNEL_SHIFT | (uint32_t)size;
    put_checksummed(packer, &block_header, sizeof block_header);
    put_checksummed(packer, packer->block, size);
    pm4k_output_bytes(packer->output, &packer->checksum, sizeof packer->checksum);
}

/* Splits the input into an even number of blocks, so that the two byte planes of arranged samples
 * never share one. With PACK_END as `channel`, only returns the compressed size. */
static size_t compress_blocks(struct pm4k_packer *packer, ZSTD_CCtx *zstd,
                              enum pack_channel channel, ZSTD_inBuffer in, bool is_last)
{
    size_t size = in.size;
    size_t block_count =
        size <= BLOCK_INPUT_SIZE / 2 ? 1 : ((size - 1) / BLOCK_INPUT_SIZE + 2) / 2 * 2;
    size_t total = 0;
    for (size_t block_number = 1; block_number <= block_count; block_number++) {
        in.size =
            block_number == block_count ? size : size / block_count * block_number + block_number;
        for (size_t unflushed_size = 1; unflushed_size && packer->failure.status == PM4K_OK;) {
            ZSTD_outBuffer out = {packer->block, BLOCK_CAPACITY, 0};
            unflushed_size = ZSTD_compressStream2(
                zstd, &out, &in,
                is_last && block_number == block_count ? ZSTD_e_end : ZSTD_e_flush);
            if (ZSTD_isError(unflushed_size))
                pm4k_error_set(&packer->failure, PM4K_ERR_MEMORY, "cannot compress: %s",
                               ZSTD_getErrorName(unflushed_size));
            else if (out.pos && channel != PACK_END)
                put_block(packer, channel, out.pos);
            total += out.pos;
        }
    }
    return total;
}

size_t pm4k_pack_measure_compressed(struct pm4k_packer *packer, ZSTD_CCtx *zstd, const void *bytes,
                                    size_t size)
{
    return compress_blocks(packer, zstd, PACK_END, (ZSTD_inBuffer){bytes, size, 0}, false);
}

static size_t get_pending_size(const struct pm4k_packer *packer, enum pack_channel channel)
{
    const struct pm4k_output *pending = packer->streams[channel].pending;
    return (size_t)(pending->cursor - pending->begin);
}

/* Flushes records before data, so that a reader never has to buffer undescribed data. */
static void flush_pending(struct pm4k_packer *packer, bool is_last)
{
    for (enum pack_channel channel = 0; channel < PACK_END; channel++) {
        struct pack_output_stream *stream = &packer->streams[channel];
        ZSTD_inBuffer in = {stream->pending->begin, get_pending_size(packer, channel), 0};
        if (pm4k_output_has_failed(stream->pending))
            packer->failure.status = pm4k_output_finish(stream->pending, &packer->failure);
        if (in.size == 0 && !is_last)
            continue;
        if (is_last && !stream->has_started) {
            ZSTD_CCtx_setPledgedSrcSize(stream->zstd, in.size);
            if (channel == PACK_RECORDS)
                ZSTD_CCtx_setParameter(stream->zstd, ZSTD_c_compressionLevel, SMALL_RECORDS_LEVEL);
        }
        stream->has_started = true;
        compress_blocks(packer, stream->zstd, channel, in, is_last);
        output_commit(stream->pending, stream->pending->begin);
    }
}

struct pm4k_output *pm4k_pack_put_key(struct pm4k_packer *packer, const char *key)
{
    packer->pair_count++;
    pm4k_cbor_put_text(packer->pairs, key);
    return packer->pairs;
}

void pm4k_pack_begin_record(struct pm4k_packer *packer, const char *type)
{
    output_commit(packer->pairs, packer->pairs->begin);
    packer->pair_count = 0;
    pm4k_cbor_put_text(pm4k_pack_put_key(packer, "type"), type);
}

void pm4k_pack_end_record(struct pm4k_packer *packer)
{
    /* The pair count is known last, so the map head is appended and then copied first. */
    size_t pairs_size;
    size_t size;
    pm4k_output_get_memory(packer->pairs, &pairs_size);
    pm4k_cbor_begin_map(packer->pairs, packer->pair_count);
    const char *bytes = pm4k_output_get_memory(packer->pairs, &size);
    if (pm4k_output_has_failed(packer->pairs)) {
        packer->failure.status = pm4k_output_finish(packer->pairs, &packer->failure);
    } else if (size > PACK_MAX_RECORD_SIZE) {
        pm4k_error_set(&packer->failure, PM4K_ERR_LIMIT,
                       "a record of %zu bytes exceeds the .pm4k limit of %zu bytes", size,
                       PACK_MAX_RECORD_SIZE);
    } else {
        struct pm4k_output *records = packer->streams[PACK_RECORDS].pending;
        if (get_pending_size(packer, PACK_RECORDS) > SMALL_SIZE)
            flush_pending(packer, false);
        pm4k_output_bytes(records, bytes + pairs_size, size - pairs_size);
        pm4k_output_bytes(records, bytes, pairs_size);
    }
}

void pm4k_pack_end_record_with_data(struct pm4k_packer *packer, const void *bytes, size_t size)
{
    struct pack_output_stream *data = &packer->streams[PACK_DATA];
    size_t max_pending_size = data->has_started ? BLOCK_INPUT_SIZE : SMALL_SIZE;
    pm4k_cbor_put_unsigned(pm4k_pack_put_key(packer, "bytes"), size);
    pm4k_pack_end_record(packer);
    if (get_pending_size(packer, PACK_DATA) + size > max_pending_size)
        flush_pending(packer, false);
    if (size > max_pending_size) {
        data->has_started = true;
        compress_blocks(packer, data->zstd, PACK_DATA, (ZSTD_inBuffer){bytes, size, 0}, false);
    } else if (size) {
        pm4k_output_bytes(data->pending, bytes, size);
    }
}

void pm4k_pack_defer_section(struct pm4k_packer *packer, struct deferred_section section)
{
    if (!pm4k_vector_push(&packer->sections, section))
        packer->failure.status = pm4k_fail_memory(&packer->failure);
}

enum pm4k_status pm4k_pack_get_status(const struct pm4k_packer *packer, struct pm4k_error *error)
{
    if (error && packer->failure.status != PM4K_OK)
        *error = packer->failure;
    return packer->failure.status;
}

enum pm4k_status pm4k_packer_new(struct pm4k_output *output,
                                 const struct pm4k_pack_options *options,
                                 struct pm4k_packer **packer, struct pm4k_error *error)
{
    struct pm4k_packer *new_packer = *packer = calloc(1, sizeof *new_packer);
    if (!new_packer)
        return pm4k_fail_memory(error);
    new_packer->output = output;
    if (options)
        new_packer->options = *options;
    new_packer->block = malloc(BLOCK_CAPACITY);
    bool is_allocated =
        new_packer->block && pm4k_output_open_memory(&new_packer->pairs, nullptr) == PM4K_OK;
    for (size_t i = 0; i < PACK_END && is_allocated; i++) {
        new_packer->streams[i].zstd = ZSTD_createCCtx();
        is_allocated = new_packer->streams[i].zstd &&
                       pm4k_output_open_memory(&new_packer->streams[i].pending, nullptr) == PM4K_OK;
    }
    if (!is_allocated) {
        pm4k_packer_free(new_packer);
        *packer = nullptr;
        return pm4k_fail_memory(error);
    }
    const uint32_t version = PACK_VERSION;
    put_checksummed(new_packer, PACK_MAGIC, PACK_MAGIC_SIZE);
    put_checksummed(new_packer, &version, sizeof version);
    return PM4K_OK;
}

void pm4k_packer_free(struct pm4k_packer *packer)
{
    if (!packer)
        return;
    free(packer->sections.items);
    free(packer->pages.items);
    free(packer->page_numbers.entries);
    free(packer->page_list.items);
    pm4k_output_free(packer->pairs);
    free(packer->block);
    for (size_t i = 0; i < PACK_END; i++) {
        ZSTD_freeCCtx(packer->streams[i].zstd);
        pm4k_output_free(packer->streams[i].pending);
    }
    free(packer);
}

enum pm4k_status pm4k_pack_end_file(struct pm4k_packer *packer, struct pm4k_error *error)
{
    flush_pending(packer, true);
    PM4K_TRY(pm4k_pack_get_status(packer, error));
    put_block(packer, PACK_END, 0);
    return PM4K_OK;
}

/* Writes streamed sections. Samples use the arrangement that compresses best. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/output.h"
#include "formats/model/capture.h"
#include "formats/model/counters/recording.h"
#include "formats/model/trace/trace.h"
#include "writer.h"

#include <stdlib.h>

constexpr size_t CHUNK_SIZE = 4 << 20; /* twice the zstd window, as measure_unarranged() requires */
constexpr unsigned CHUNKS_PER_PROBE = 16;
constexpr size_t GROUP_SIZE =
    256 << 10; /* bytes of rows that are arranged, and lost on corruption, together */
constexpr size_t MIN_GROUP_ROWS = 32;
constexpr size_t TILE_ROWS = 64; /* this many rows stay in the cache during the transposition */

/* Transposes rows into byte planes: all low bytes, column by column, then all high bytes. */
static void arrange_rows(const uint16_t *rows, size_t row_count, size_t column_count,
                         bool has_deltas, uint8_t *planes)
{
    for (size_t first = 0; first < row_count; first += TILE_ROWS) {
        size_t end = first + TILE_ROWS < row_count ? first + TILE_ROWS : row_count;
        for (size_t column = 0; column < column_count; column++) {
            uint8_t *low = planes + column * row_count;
            uint8_t *high = low + column_count * row_count;
            uint16_t previous = first ? rows[(first - 1) * column_count + column] : 0;
            for (size_t row = first; row < end; row++) {
                uint16_t value = rows[row * column_count + column];
                uint16_t step = (uint16_t)(value - previous);
                previous = value;
                if (has_deltas)
                    value = (uint16_t)(step << 1 ^ -(step >> 15));
                low[row] = (uint8_t)value;
                high[row] = (uint8_t)(value >> 8);
            }
        }
    }
}

struct chunk {
    uint8_t *bytes;
    uint8_t *arranged;
    ZSTD_CCtx *probe_context;
    size_t row_size;
    size_t size; /* of the complete rows, in bytes */
    bool is_last;
};

/* Arranges the group of rows at `offset`, and returns its size. */
static size_t arrange_group(const struct chunk *chunk, size_t offset,
                            enum pack_arrangement arrangement)
{
    size_t row_count = GROUP_SIZE / chunk->row_size;
    if (row_count < MIN_GROUP_ROWS)
        row_count = MIN_GROUP_ROWS;
    if (row_count > (chunk->size - offset) / chunk->row_size)
        row_count = (chunk->size - offset) / chunk->row_size;
    arrange_rows((const void *)(chunk->bytes + offset), row_count, chunk->row_size / 2,
                 arrangement == PACK_DELTAS, chunk->arranged);
    return row_count * chunk->row_size;
}

static void begin_probe(const struct chunk *chunk, size_t size)
{
    ZSTD_CCtx_reset(chunk->probe_context, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(chunk->probe_context, size);
}

/* Repeated unarranged rows compress to almost nothing once they are in the window, unlike columns.
 * So if more chunks follow, only the second half is measured. */
static size_t measure_unarranged(struct pm4k_packer *packer, const struct chunk *chunk)
{
    size_t half = chunk->size / 2;
    begin_probe(chunk, chunk->size);
    if (chunk->is_last)
        return pm4k_pack_measure_compressed(packer, chunk->probe_context, chunk->bytes,
                                            chunk->size);
    pm4k_pack_measure_compressed(packer, chunk->probe_context, chunk->bytes, half);
    return 2 *
           pm4k_pack_measure_compressed(packer, chunk->probe_context, chunk->bytes + half, half);
}

static enum pack_arrangement choose_arrangement(struct pm4k_packer *packer,
                                                const struct chunk *chunk)
{
    enum pack_arrangement best = PACK_PLAIN;
    size_t min_cost = measure_unarranged(packer, chunk);
    for (enum pack_arrangement other = PACK_PLANES; other < PACK_ARRANGEMENT_COUNT; other++) {
        size_t cost = 0;
        begin_probe(chunk, chunk->size);
        for (size_t offset = 0, size; offset < chunk->size && cost < min_cost; offset += size) {
            size = arrange_group(chunk, offset, other);
            cost +=
                pm4k_pack_measure_compressed(packer, chunk->probe_context, chunk->arranged, size);
        }
        if (cost < min_cost) {
            min_cost = cost;
            best = other;
        }
    }
    return best;
}

/* Returns true if the compressed size of the chunk's end differs from `*last_cost` by more than
 * 1/8. */
static bool has_ratio_changed(struct pm4k_packer *packer, const struct chunk *chunk,
                              size_t *last_cost)
{
    constexpr size_t PROBE_SIZE = 64 << 10;
    size_t size = pm4k_min(chunk->size, PROBE_SIZE);
    begin_probe(chunk, size);
    size_t cost = pm4k_pack_measure_compressed(packer, chunk->probe_context,
                                               chunk->bytes + chunk->size - size, size);
    if (cost + cost / 8 > *last_cost && *last_cost + *last_cost / 8 > cost)
        return false;
    *last_cost = cost;
    return true;
}

static void put_chunk(struct pm4k_packer *packer, const struct chunk *chunk, size_t total_size,
                      enum pack_arrangement arrangement)
{
    size_t offset = 0;
    for (size_t size; arrangement != PACK_PLAIN && offset < chunk->size; offset += size) {
        size = arrange_group(chunk, offset, arrangement);
        pm4k_pack_begin_record(packer, "data");
        pm4k_pack_put_fields(packer, pm4k_data_record_fields,
                             &(struct data_record){arrangement, (uint32_t)chunk->row_size});
        pm4k_pack_end_record_with_data(packer, chunk->arranged, size);
    }
    if (offset < total_size) {
        pm4k_pack_begin_record(packer, "data");
        pm4k_pack_end_record_with_data(packer, chunk->bytes + offset, total_size - offset);
    }
}

static enum pm4k_status copy_chunks(struct pm4k_packer *packer,
                                    const struct deferred_section *section,
                                    struct pm4k_source source, struct chunk *chunk,
                                    struct pm4k_error *error)
{
    const struct pm4k_track stream = {.source = source};
    if (section->buffer) {
        PM4K_TRY(pm4k_buffer_check_unconsumed(section->buffer, error));
        ((struct pm4k_buffer *)section->buffer)->is_stream_consumed = true;
    }
    size_t capacity = CHUNK_SIZE - (chunk->row_size ? CHUNK_SIZE % chunk->row_size : 0);
    enum pack_arrangement arrangement = PACK_PLAIN;
    size_t probe_cost = 0;
    enum pm4k_status status = PM4K_OK;
    for (uint64_t chunk_index = 0; !chunk->is_last && !pm4k_output_has_failed(packer->output);
         chunk_index++) {
        size_t size = 0;
        status = pm4k_track_read(section->track ? section->track : &stream, chunk_index * capacity,
                                 chunk->bytes, capacity, &size, error);
        chunk->is_last = status != PM4K_OK || size < capacity;
        chunk->size = chunk->row_size ? size - size % chunk->row_size : 0;
        /* A short last chunk is too small a sample to justify a change of arrangement. */
        if (chunk->size && (chunk->is_last ? chunk_index == 0
                                           : has_ratio_changed(packer, chunk, &probe_cost) ||
                                                 chunk_index % CHUNKS_PER_PROBE == 0))
            arrangement = choose_arrangement(packer, chunk);
        put_chunk(packer, chunk, size, arrangement);
        PM4K_TRY(pm4k_pack_get_status(packer, error));
        if (packer->options.progress)
            packer->options.progress(packer->options.context, size);
    }
    struct end_record end = {.source_error = status == PM4K_ERR_CORRUPT ? error->message : nullptr};
    if (section->buffer)
        end.note = (struct note_record){section->buffer->stream_diagnostic.message,
                                        section->buffer->stream_diagnostic.severity == PM4K_ERROR};
    pm4k_pack_begin_record(packer, "end");
    pm4k_pack_put_fields(packer, pm4k_end_record_fields, &end);
    pm4k_pack_end_record(packer);
    return status;
}

static enum pm4k_status copy_section(struct pm4k_packer *packer,
                                     const struct deferred_section *section, struct chunk *chunk,
                                     struct pm4k_error *error)
{
    struct pm4k_source source = section->buffer ? section->buffer->stream : (struct pm4k_source){};
    if (section->trace_data)
        PM4K_TRY(pm4k_trace_data_open(section->trace_data, &source, error));
    const enum pm4k_status status = copy_chunks(packer, section, source, chunk, error);
    if (section->trace_data && source.close)
        source.close(source.context);
    return status;
}

static enum pm4k_status copy_sections(struct pm4k_packer *packer, struct chunk *chunk,
                                      struct pm4k_error *error)
{
    enum pm4k_status result = PM4K_OK;
    pm4k_pack_begin_record(packer, "tails");
    pm4k_pack_end_record(packer);
    for (size_t i = 0; i < packer->sections.count; i++) {
        const struct deferred_section *section = &packer->sections.items[i];
        struct pm4k_error cause;
        chunk->row_size =
            section->row_size % 2 == 0 && section->row_size <= CHUNK_SIZE ? section->row_size : 0;
        chunk->is_last = false;
        enum pm4k_status status = copy_section(packer, section, chunk, &cause);
        if (status != PM4K_OK)
            result = pm4k_fail_with_hint(error, status, cause.hint, "%s", cause.message);
        if (status != PM4K_OK && status != PM4K_ERR_CORRUPT)
            break;
    }
    return result;
}

/* Continues after a corrupt section, and then returns PM4K_ERR_CORRUPT. */
static enum pm4k_status write_sections(struct pm4k_packer *packer, struct pm4k_error *error)
{
    struct chunk chunk = {.bytes = malloc(CHUNK_SIZE),
                          .arranged = malloc(CHUNK_SIZE),
                          .probe_context = ZSTD_createCCtx()};
    enum pm4k_status status = chunk.bytes && chunk.arranged && chunk.probe_context
                                  ? copy_sections(packer, &chunk, error)
                                  : pm4k_fail_memory(error);
    ZSTD_freeCCtx(chunk.probe_context);
    free(chunk.arranged);
    free(chunk.bytes);
    return status;
}

enum pm4k_status pm4k_packer_finish(struct pm4k_packer *packer, struct pm4k_error *error)
{
    enum pm4k_status status = packer->sections.count ? write_sections(packer, error) : PM4K_OK;
    if (status == PM4K_OK || status == PM4K_ERR_CORRUPT)
        PM4K_TRY(pm4k_pack_end_file(packer, error));
    return status;
}

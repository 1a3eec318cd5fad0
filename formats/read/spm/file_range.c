/* Tracks that consist of byte ranges of files, so that a driver buffer is not loaded into memory.
 */
#include "formats/base/bits.h"
#include "formats/base/io/input.h"
#include "formats/base/vector.h"
#include "internal.h"

struct range {
    struct seekable_input *seekable;
    uint64_t start;
    uint64_t size;
    uint64_t first_timestamp;
};

typedef PM4K_VECTOR(struct range) range_vector;

enum pm4k_status pm4k_seekable_input_new(struct pm4k_input *input, uint64_t max_size,
                                         struct pm4k_recording *recording,
                                         struct seekable_input **seekable, struct pm4k_error *error)
{
    *seekable = malloc(sizeof **seekable);
    if (!*seekable) {
        pm4k_input_free(input);
        return pm4k_fail_memory(error);
    }
    **seekable = (struct seekable_input){
        .input = input, .size = pm4k_input_get_size(input), .reference_count = 1};
    /* A virtual file system may report a small size that differs from the content. */
    if ((*seekable)->size != PM4K_UNKNOWN_SIZE && (*seekable)->size > 64 << 10)
        return PM4K_OK;
    void *bytes;
    size_t size;
    struct pm4k_error cause;
    enum pm4k_status status = pm4k_input_read_all(input, max_size, &bytes, &size, &cause);
    (*seekable)->bytes = bytes;
    (*seekable)->size = size;
    if (status == PM4K_ERR_CORRUPT)
        return pm4k_recording_add_diagnostic(recording, "damaged-file", error, "%s", cause.message);
    return status == PM4K_OK ? PM4K_OK
                             : pm4k_fail_with_hint(error, status, cause.hint, "%s", cause.message);
}

enum pm4k_status pm4k_seekable_input_read(const struct seekable_input *seekable, uint64_t offset,
                                          void *buffer, size_t size, struct pm4k_error *error)
{
    if (!seekable->bytes)
        return pm4k_input_read_at(seekable->input, offset, buffer, size, error);
    memcpy(buffer, seekable->bytes + offset, size);
    return PM4K_OK;
}

void pm4k_seekable_input_release(struct seekable_input *seekable)
{
    if (!seekable || --seekable->reference_count)
        return;
    pm4k_input_free(seekable->input);
    free(seekable->bytes);
    free(seekable);
}

static enum pm4k_status read_ranges(const void *context, uint64_t offset, void *buffer, size_t size,
                                    struct pm4k_error *error)
{
    const range_vector *ranges = context;
    for (const struct range *range = ranges->items; size; range++) {
        if (offset >= range->size) {
            offset -= range->size;
            continue;
        }
        size_t chunk_size = (size_t)pm4k_min(range->size - offset, size);
        PM4K_TRY(pm4k_seekable_input_read(range->seekable, range->start + offset, buffer,
                                          chunk_size, error));
        buffer = (uint8_t *)buffer + chunk_size;
        size -= chunk_size;
        offset = 0;
    }
    return PM4K_OK;
}

static void close_ranges(void *context)
{
    range_vector *ranges = context;
    for (size_t i = 0; i < ranges->count; i++)
        pm4k_seekable_input_release(ranges->items[i].seekable);
    free(ranges->items);
    free(ranges);
}

enum pm4k_status pm4k_track_add_range(struct pm4k_track *track, struct seekable_input *seekable,
                                      uint64_t start, uint64_t size, struct pm4k_error *error)
{
    struct range range = {seekable, start, size, UINT64_MAX};
    if (size == 0)
        return PM4K_OK;
    if (size >= sizeof range.first_timestamp)
        PM4K_TRY(pm4k_seekable_input_read(seekable, start, &range.first_timestamp, sizeof(uint64_t),
                                          error));
    if (!track->source.context && !(track->source.context = calloc(1, sizeof(range_vector))))
        return pm4k_fail_memory(error);
    track->source.close = close_ranges;
    track->read_at = read_ranges;
    range_vector *ranges = track->source.context;
    if (!pm4k_vector_reserve(ranges, 1))
        return pm4k_fail_memory(error);
    size_t index = ranges->count++;
    for (; index && ranges->items[index - 1].first_timestamp > range.first_timestamp; index--)
        ranges->items[index] = ranges->items[index - 1];
    ranges->items[index] = range;
    seekable->reference_count++;
    track->size += size;
    return PM4K_OK;
}

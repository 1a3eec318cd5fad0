/* Builds tracks from records in any order. Pass 1 collects the timestamps; pass 2 stores the
 * values. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "rocprof.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The timestamps of one track. */
struct timeline {
    uint64_t *items;
    size_t count;
    size_t capacity;
    size_t cursor; /* index of the most recent lookup */
    bool is_unsorted;
};

struct builder {
    const struct rocprof_file *file;
    const struct rocprof_unit *units;
    struct pm4k_recording *recording;
    struct pm4k_error *error;
    struct pm4k_hash_map kernels;
    struct pm4k_hash_map tracks;            /* (process_agent_index and XCC, dispatch) to track */
    PM4K_VECTOR(struct timeline) timelines; /* by track */
    uint64_t duplicate_count;
    uint64_t conflict_count;
};

static int compare_uint64(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return pm4k_compare(a, b);
}

/* Records are ordered by sample or by series, so the match is usually at the cursor or after it. */
static bool seek_timestamp(struct timeline *timeline, uint64_t timestamp)
{
    const uint64_t *timestamps = timeline->items;
    for (size_t index = timeline->cursor; index < timeline->count && index < timeline->cursor + 2;
         index++) {
        if (timestamps[index] == timestamp) {
            timeline->cursor = index;
            return true;
        }
    }
    if (timeline->is_unsorted || timeline->count == 0 ||
        timestamp > timestamps[timeline->count - 1])
        return false;
    const uint64_t *match =
        bsearch(&timestamp, timestamps, timeline->count, sizeof timestamp, compare_uint64);
    if (match)
        timeline->cursor = (size_t)(match - timestamps);
    return match != nullptr;
}

static bool add_timestamp(struct builder *builder, size_t track,
                          const struct rocprof_record *record)
{
    struct timeline *timeline = &builder->timelines.items[track];
    if (seek_timestamp(timeline, record->timestamp))
        return true;
    if (!pm4k_vector_reserve(timeline, 1))
        return false;
    timeline->is_unsorted |=
        timeline->count && record->timestamp < timeline->items[timeline->count - 1];
    timeline->cursor = timeline->count++;
    timeline->items[timeline->cursor] = record->timestamp;
    return true;
}

static void sort_timestamps(struct timeline *timeline)
{
    if (!timeline->is_unsorted)
        return;
    qsort(timeline->items, timeline->count, sizeof *timeline->items, compare_uint64);
    size_t unique_count = 1;
    for (size_t i = 1; i < timeline->count; i++)
        if (timeline->items[i] != timeline->items[unique_count - 1])
            timeline->items[unique_count++] = timeline->items[i];
    *timeline = (struct timeline){timeline->items, unique_count, timeline->capacity, 0, false};
}

/* The absent and saturated markers are NaNs as doubles, so they are valid in both storage types. */
static bool store_value(struct builder *builder, size_t track, const struct rocprof_record *record)
{
    const struct pm4k_recording *recording = builder->recording;
    const struct rocprof_unit *unit = &builder->units[record->source];
    const struct pm4k_series *series = &recording->series[unit->series];
    struct timeline *timeline = &builder->timelines.items[track];
    union rocprof_value value = record->value;
    if (value.count == unit->saturation_value)
        value.count = UINT64_MAX;
    if (series->storage == PM4K_STORED_FLOAT64 && !record->is_float &&
        value.count < PM4K_STORED_ABSENT)
        value.float64 = (double)value.count;
    seek_timestamp(timeline, record->timestamp);
    uint8_t *cell =
        recording->tracks[track].bytes + timeline->cursor * recording->sample_size + series->offset;
    uint64_t existing_value = pm4k_load_le64(cell);
    if (existing_value == PM4K_STORED_ABSENT)
        memcpy(cell, &value, sizeof value);
    else
        ++*(existing_value == value.count ? &builder->duplicate_count : &builder->conflict_count);
    return true;
}

static bool add_track(struct builder *builder, const struct rocprof_batch *batch, uint32_t xcc)
{
    struct pm4k_recording *recording = builder->recording;
    if (!pm4k_vector_push(&builder->timelines, (struct timeline){}))
        return false;
    struct pm4k_track *track = pm4k_recording_add_track(recording, xcc);
    if (!track)
        return false;
    track->has_dispatch = batch->has_dispatch;
    track->dispatch = batch->dispatch;
    track->has_agent = batch->has_agent;
    track->agent = batch->agent;
    track->has_process = batch->has_process_id;
    track->process = batch->process_id;
    if (recording->xcc_count && xcc >= recording->xcc_count)
        recording->xcc_count = xcc + 1;
    uint32_t kernel = pm4k_hash_map_get(&builder->kernels, batch->process, batch->kernel);
    if (!batch->has_kernel || kernel == PM4K_HASH_MAP_UNSET ||
        !builder->file->kernels.items[kernel].name)
        return true;
    track->kernel = strdup(builder->file->kernels.items[kernel].name);
    return track->kernel != nullptr;
}

static bool find_track(struct builder *builder, const struct rocprof_batch *batch, uint32_t xcc,
                       uint32_t *track)
{
    uint32_t *slot = pm4k_hash_map_insert(&builder->tracks,
                                          (uint64_t)batch->process_agent_index << 32 | xcc << 1 |
                                              batch->has_dispatch,
                                          batch->dispatch);
    if (!slot || (*slot == PM4K_HASH_MAP_UNSET && !add_track(builder, batch, xcc)))
        return false;
    if (*slot == PM4K_HASH_MAP_UNSET)
        *slot = (uint32_t)builder->recording->track_count - 1;
    *track = *slot;
    return true;
}

static inline enum pm4k_status for_each_record(struct builder *builder,
                                               bool (*visit)(struct builder *, size_t track,
                                                             const struct rocprof_record *))
{
    const struct rocprof_file *file = builder->file;
    for (size_t k = 0; k < file->batches.count; k++) {
        const struct rocprof_batch *batch = &file->batches.items[k];
        uint32_t tracks[PM4K_MAX_XCC];
        memset(tracks, 0xFF, sizeof tracks);
        for (size_t i = batch->first_record; i < batch->end_record; i++) {
            const struct rocprof_record *record = &file->records.items[i];
            uint32_t xcc = builder->units[record->source].coordinates.indices[ROCPROF_XCC];
            if (tracks[xcc] == PM4K_HASH_MAP_UNSET &&
                !find_track(builder, batch, xcc, &tracks[xcc]))
                return pm4k_fail_memory(builder->error);
            assert(builder->timelines.items);
            if (!visit(builder, tracks[xcc], record))
                return pm4k_fail_memory(builder->error);
        }
    }
    return PM4K_OK;
}

/* Sparse records could otherwise allocate gigabytes of absent values. */
static enum pm4k_status check_size(const struct builder *builder, uint64_t row_count,
                                   uint64_t max_size)
{
    constexpr uint64_t MIN_CHECKED_SIZE = 64 << 20;
    constexpr uint64_t MAX_BYTES_PER_RECORD = 1024;
    const struct pm4k_recording *recording = builder->recording;
    uint64_t size = row_count * recording->sample_size;
    if (size > MIN_CHECKED_SIZE && size / builder->file->records.count > MAX_BYTES_PER_RECORD)
        return pm4k_fail_with_hint(
            builder->error, PM4K_ERR_LIMIT, PM4K_HINT_DISPATCH,
            "the data is too sparse: %zu records fill less than 1%% of %" PRIu64
            " samples of %zu series",
            builder->file->records.count, row_count, recording->series_count);
    if (size > max_size)
        return pm4k_fail_max_size(builder->error, max_size);
    return PM4K_OK;
}

static enum pm4k_status allocate_rows(const struct builder *builder, uint64_t max_size)
{
    const struct pm4k_recording *recording = builder->recording;
    size_t column_count = recording->sample_size / sizeof(uint64_t);
    uint64_t row_count = 0;
    for (size_t i = 0; i < builder->timelines.count; i++) {
        sort_timestamps(&builder->timelines.items[i]);
        row_count += builder->timelines.items[i].count;
    }
    PM4K_TRY(check_size(builder, row_count, max_size));
    for (size_t i = 0; i < builder->timelines.count; i++) {
        const struct timeline *timeline = &builder->timelines.items[i];
        uint64_t *cells = calloc(timeline->count * column_count + 1, sizeof *cells);
        if (!cells)
            return pm4k_fail_memory(builder->error);
        recording->tracks[i].bytes = (uint8_t *)cells;
        recording->tracks[i].size = timeline->count * recording->sample_size;
        for (size_t row = 0; row < timeline->count; row++) {
            *cells++ = timeline->items[row];
            for (size_t column = 1; column < column_count; column++)
                *cells++ = PM4K_STORED_ABSENT;
        }
    }
    return PM4K_OK;
}

static enum pm4k_status build_tracks(struct builder *builder, uint64_t max_size)
{
    struct pm4k_recording *recording = builder->recording;
    for (size_t i = builder->file->kernels.count; i--;) {
        const struct rocprof_symbol *kernel = &builder->file->kernels.items[i];
        uint32_t *index = pm4k_hash_map_insert(&builder->kernels, kernel->process, kernel->id);
        if (!index)
            return pm4k_fail_memory(builder->error);
        *index = (uint32_t)i;
    }
    PM4K_TRY(for_each_record(builder, add_timestamp));
    PM4K_TRY(allocate_rows(builder, max_size));
    PM4K_TRY(for_each_record(builder, store_value));
    pm4k_recording_sort_tracks(recording);
    if (builder->duplicate_count)
        PM4K_TRY(pm4k_recording_add_diagnostic(
            recording, "reader-note", builder->error,
            "records that duplicate an earlier one, and are counted once: %" PRIu64,
            builder->duplicate_count));
    if (builder->conflict_count)
        PM4K_TRY(
            pm4k_recording_add_diagnostic(recording, "timestamp-order", builder->error,
                                          "records with a second, different value for the same "
                                          "instance and timestamp: %" PRIu64 "; the first is used",
                                          builder->conflict_count));
    return PM4K_OK;
}

enum pm4k_status pm4k_rocprof_add_tracks(const struct rocprof_file *file,
                                         const struct rocprof_unit *units, uint64_t max_size,
                                         struct pm4k_recording *recording, struct pm4k_error *error)
{
    struct builder builder = {.file = file, .units = units, .recording = recording, .error = error};
    enum pm4k_status status = build_tracks(&builder, max_size);
    for (size_t i = 0; i < builder.timelines.count; i++)
        free(builder.timelines.items[i].items);
    free(builder.timelines.items);
    free(builder.tracks.entries);
    free(builder.kernels.entries);
    return status;
}

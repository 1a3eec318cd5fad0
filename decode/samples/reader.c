/* Reads samples in chunks that fit the cache, checks them and applies the time window. */
#include "reader.h"

#include "checks.h"
#include "formats/base/error.h"

#include <inttypes.h>

static constexpr size_t CHUNK_SIZE = 64 << 10;
static constexpr size_t CHUNK_VALUE_COUNT = 32 << 10;
static constexpr size_t MIN_CHUNK_ROW_COUNT = 4;

size_t pm4k_chunk_lay_out(struct sample_chunk *chunk, const struct pm4k_scan *scan,
                          size_t row_capacity, uint8_t *storage)
{
    size_t slice_count = scan->reader->max_slice_count;
    size_t size = 0;
    chunk->sample_indices = suballocate(storage, &size, row_capacity * sizeof(uint64_t));
    chunk->slices = suballocate(storage, &size, slice_count * sizeof *chunk->slices);
    for (size_t i = 0; i < slice_count; i++) {
        struct chunk_slice slice = {};
        slice.samples =
            suballocate(storage, &size, row_capacity * scan->recording->sample_size + LINE_BYTES);
        slice.durations = suballocate(storage, &size, row_capacity * sizeof *slice.durations);
        slice.is_present = suballocate(storage, &size, row_capacity * sizeof *slice.is_present);
        if (storage)
            chunk->slices[i] = slice;
    }
    return size;
}

/* Opens the next track, or all tracks of the next dispatch. Returns false if none is left. */
static bool open_tracks(struct pm4k_scan *scan)
{
    struct reader *reader = scan->reader;
    const struct pm4k_track *tracks = scan->recording->tracks;
    size_t first = reader->first_track = reader->end_track;
    if (first == scan->recording->track_count)
        return false;
    reader->run_offset += reader->row_count;
    reader->row_count = 0;
    reader->first_xcc = scan->track_xcc_indices[first];
    while (reader->merges_xccs && reader->first_xcc &&
           scan->xccs[reader->first_xcc - 1].agent_index == tracks[first].agent_index)
        reader->first_xcc--;
    reader->slice_count = reader->merges_xccs ? count_agent_xccs(scan, reader->first_xcc) : 1;
    for (size_t i = first; i < scan->recording->track_count; i++) {
        size_t slice = scan->track_xcc_indices[i] - reader->first_xcc;
        if (slice >= reader->slice_count || reader->cursors[slice].is_open ||
            !pm4k_tracks_share_dispatch(&tracks[i], &tracks[first]))
            break;
        reader->cursors[slice] = (struct track_cursor){.is_open = true, .checker.track_index = i};
        reader->open_count++;
        reader->end_track++;
    }
    return true;
}

static void close_track(struct pm4k_scan *scan, struct track_cursor *cursor)
{
    size_t track_index = cursor->checker.track_index;
    uint32_t size = scan->recording->sample_size;
    uint64_t remainder = cursor->position % size;
    struct pm4k_location location =
        pm4k_scan_get_track_location(scan, track_index, (int64_t)(cursor->position / size));
    pm4k_timestamps_end_track(scan, &cursor->checker);
    if (scan->failure.status == PM4K_ERR_CORRUPT) {
        if (scan->failure.hint == PM4K_HINT_INTACT_COPY) /* a checksum does not locate the error */
            location = pm4k_scan_get_track_location(scan, track_index, -1);
        REPORT_WITH_HINT(scan, CHECK_CORRUPT_FILE, track_index, location, scan->failure.hint, "%s",
                         scan->failure.message);
        scan->failure.status = PM4K_OK;
    } else if (scan->failure.status != PM4K_OK) {
        pm4k_error_prefix(&scan->failure, "%s",
                          location.file ? location.file : scan->recording->name);
    } else if (remainder && !cursor->checker.is_disabled) {
        REPORT(scan, CHECK_TRUNCATED_SAMPLE, track_index, location,
               "%" PRIu64 " trailing byte%s at offset %" PRIu64
               ": the last sample is truncated (expected %u bytes)",
               remainder, remainder == 1 ? "" : "s", cursor->position - remainder, size);
    }
    cursor->is_open = false;
    scan->reader->open_count--;
}

static uint64_t get_timestamp(const struct pm4k_scan *scan, const uint8_t *samples, size_t row)
{
    return pm4k_load_le64(samples + row * scan->recording->sample_size);
}

/* A sample covers the time since the previous one. After a gap, and at the start of a track, that
 * time was not sampled, so the median step takes its place. */
static void measure_durations(struct pm4k_scan *scan, struct track_cursor *cursor,
                              struct chunk_slice slice, size_t row_count)
{
    uint64_t median_step = pm4k_timestamps_get_median_step(&cursor->checker);
    if (median_step)
        scan->reader->median_step = median_step;
    median_step = scan->reader->median_step;
    uint64_t limit = pm4k_min(median_step, UINT64_MAX / GAP_FACTOR) * GAP_FACTOR;
    uint64_t previous =
        cursor->position ? cursor->previous_timestamp : get_timestamp(scan, slice.samples, 0);
    for (size_t row = 0; row < row_count; row++) {
        uint64_t timestamp = get_timestamp(scan, slice.samples, row);
        slice.durations[row] =
            timestamp - previous - 1 < limit ? timestamp - previous : median_step;
        previous = timestamp;
    }
    cursor->previous_timestamp = previous;
}

static bool has_reached(const struct xcc_clock *clock, struct pm4k_time time, uint64_t timestamp,
                        size_t row)
{
    if (time.unit == PM4K_TIME_TICKS)
        return timestamp >= clock->origin && timestamp - clock->origin >= time.value;
    return (time.unit == PM4K_TIME_SAMPLES ? clock->sample_count + row : timestamp) >= time.value;
}

static bool has_window(const struct pm4k_scan *scan)
{
    return scan->view.from.unit || scan->view.to.unit;
}

static void apply_window(const struct pm4k_scan *scan, const struct xcc_clock *clock,
                         struct chunk_slice slice, size_t row_count)
{
    const struct pm4k_view *view = &scan->view;
    for (size_t row = 0; row < row_count; row++) {
        uint64_t timestamp = get_timestamp(scan, slice.samples, row);
        slice.is_present[row] =
            (!view->from.unit || has_reached(clock, view->from, timestamp, row)) &&
            (!view->to.unit || !has_reached(clock, view->to, timestamp, row));
    }
}

static void extend_track_summary(struct pm4k_scan *scan, size_t track_index,
                                 struct chunk_slice slice, size_t row_count)
{
    struct pm4k_track_summary *track = &scan->summary.tracks[track_index];
    for (size_t first = 0, end; first < row_count; first = end) {
        end = find_run_end(slice, first, row_count);
        if (!slice.is_present[first])
            continue;
        if (track->sample_count == 0)
            track->first_timestamp = get_timestamp(scan, slice.samples, first);
        track->last_timestamp = get_timestamp(scan, slice.samples, end - 1);
        track->sample_count += end - first;
        scan->summary.sample_count += end - first;
    }
}

/* Returns the number of rows read, including those outside the time window. */
static size_t read_slice(struct pm4k_scan *scan, struct track_cursor *cursor,
                         struct xcc_clock *clock, struct chunk_slice slice)
{
    size_t track_index = cursor->checker.track_index;
    size_t capacity = scan->reader->chunk_row_count * scan->recording->sample_size;
    size_t size = 0;
    scan->failure.status = pm4k_track_read(&scan->recording->tracks[track_index], cursor->position,
                                           slice.samples, capacity, &size, &scan->failure);
    size_t row_count = size / scan->recording->sample_size;
    if (cursor->position == 0)
        pm4k_timestamps_begin_track(scan, &cursor->checker, slice.samples, size);
    pm4k_timestamps_add(scan, &cursor->checker, slice.samples, row_count);
    if (row_count && !clock->has_origin) {
        clock->has_origin = true;
        clock->origin = get_timestamp(scan, slice.samples, 0);
    }
    if (row_count && scan->needs_durations)
        measure_durations(scan, cursor, slice, row_count);
    if (has_window(scan))
        apply_window(scan, clock, slice, row_count);
    else
        memset(slice.is_present, true, row_count);
    extend_track_summary(scan, track_index, slice, row_count);
    clock->sample_count += row_count;
    cursor->position += size;
    scan->reader->done_bytes += size;
    if (size < capacity || scan->failure.status != PM4K_OK)
        close_track(scan, cursor);
    return row_count;
}

static void remove_absent_rows(const struct pm4k_scan *scan, struct sample_chunk *chunk)
{
    size_t retained_count = 0;
    for (size_t row = 0; row < chunk->row_count; row++) {
        bool is_present = false;
        for (size_t i = 0; i < chunk->slice_count; i++)
            is_present |= chunk->slices[i].is_present[row];
        if (!is_present)
            continue;
        for (size_t i = 0; i < chunk->slice_count && retained_count != row; i++)
            move_slice_rows(scan, advance_slice(scan, chunk->slices[i], retained_count),
                            advance_slice(scan, chunk->slices[i], row), 1);
        chunk->sample_indices[retained_count++] = chunk->sample_indices[row];
    }
    chunk->row_count = retained_count;
}

static void read_rows(struct pm4k_scan *scan, struct sample_chunk *chunk)
{
    struct reader *reader = scan->reader;
    size_t row_count = 0;
    chunk->track_index = reader->first_track;
    chunk->first_xcc = reader->first_xcc;
    chunk->slice_count = reader->slice_count;
    chunk->run_offset = reader->run_offset;
    for (size_t i = 0; i < chunk->slice_count; i++) {
        struct chunk_slice *slice = &chunk->slices[i];
        struct xcc_clock *clock = &reader->clocks[chunk->first_xcc + i];
        size_t count = reader->cursors[i].is_open && scan->failure.status == PM4K_OK
                           ? read_slice(scan, &reader->cursors[i], clock, *slice)
                           : 0;
        memset(slice->is_present + count, false, reader->chunk_row_count - count);
        slice->time_origin = clock->origin;
        row_count = pm4k_max(row_count, count);
    }
    uint64_t first_index = reader->row_count;
    for (size_t row = 0; row < row_count; row++)
        chunk->sample_indices[row] = first_index + row;
    reader->row_count += row_count;
    chunk->row_count = row_count;
    if (has_window(scan))
        remove_absent_rows(scan, chunk);
}

bool pm4k_reader_read_chunk(struct pm4k_scan *scan, struct sample_chunk *chunk)
{
    struct reader *reader = scan->reader;
    chunk->row_count = 0;
    while (!chunk->row_count && scan->failure.status == PM4K_OK &&
           (reader->open_count || open_tracks(scan))) {
        read_rows(scan, chunk);
        if (scan->view.progress)
            scan->view.progress(scan->view.progress_context, reader->done_bytes,
                                reader->total_bytes);
    }
    return chunk->row_count != 0;
}

/* Dispatches need not be listed in time order, so the origin of an XCC is the earliest first
 * timestamp of its tracks that are in memory. */
static void prescan_tracks(const struct pm4k_scan *scan, struct reader *reader)
{
    const struct pm4k_recording *recording = scan->recording;
    bool is_size_known = true;
    for (size_t i = 0; i < recording->track_count; i++) {
        const struct pm4k_track *track = &recording->tracks[i];
        struct xcc_clock *clock = &reader->clocks[scan->track_xcc_indices[i]];
        is_size_known &= track->size != UINT64_MAX;
        reader->total_bytes = is_size_known ? reader->total_bytes + track->size : 0;
        if (!track->bytes || track->size < recording->sample_size)
            continue;
        uint64_t first = get_timestamp(scan, track->bytes, 0);
        if (!clock->has_origin || first < clock->origin)
            *clock = (struct xcc_clock){.has_origin = true, .origin = first};
        if (!reader->median_step && track->size / recording->sample_size > 1 &&
            get_timestamp(scan, track->bytes, 1) > first)
            reader->median_step = get_timestamp(scan, track->bytes, 1) - first;
    }
}

enum pm4k_status pm4k_reader_new(struct pm4k_scan *scan, struct pm4k_error *error)
{
    const struct pm4k_recording *recording = scan->recording;
    struct reader *reader = scan->reader = calloc(1, sizeof *reader);
    if (!reader)
        return pm4k_fail_memory(error);
    reader->merges_xccs = scan->view.by == PM4K_BY_DEVICE || scan->view.detects_phases;
    reader->max_slice_count = 1;
    for (size_t first = 0, count; first < scan->xcc_count && reader->merges_xccs; first += count) {
        count = count_agent_xccs(scan, first);
        reader->max_slice_count = pm4k_max(reader->max_slice_count, count);
    }
    size_t value_count = pm4k_max(recording->series_count, scan->table_operand_count / 4) + 1;
    size_t row_count =
        pm4k_min(CHUNK_SIZE / recording->sample_size, CHUNK_VALUE_COUNT / value_count);
    reader->chunk_row_count = pm4k_max(row_count, MIN_CHUNK_ROW_COUNT);
    reader->median_step = recording->interval_in_refclk ? recording->interval : 0;
    reader->clocks = allocate_array(scan->xcc_count, sizeof *reader->clocks);
    reader->cursors = allocate_array(reader->max_slice_count, sizeof *reader->cursors);
    if (!reader->clocks || !reader->cursors)
        return pm4k_fail_memory(error);
    prescan_tracks(scan, reader);
    return PM4K_OK;
}

void pm4k_reader_free(struct reader *reader)
{
    if (!reader)
        return;
    free(reader->clocks);
    free(reader->cursors);
    free(reader);
}

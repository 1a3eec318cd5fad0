/* Reads the tracks of a recording in chunks, checks them and applies the time window. */
#ifndef PM4KIT_DECODE_SAMPLES_READER_H
#define PM4KIT_DECODE_SAMPLES_READER_H

#include "scan.h"
#include "timestamps.h"

/* The rows of one XCC within a chunk. */
struct chunk_slice {
    uint8_t *samples;
    uint64_t *durations; /* in ticks, or 0 if unknown; set only if the scan needs them */
    bool *is_present;    /* false if the XCC has no sample in the time window for this row */
    uint64_t time_origin;
};

/* Consecutive rows within the time window. It has one slice, or one for each XCC of the agent if
 * the scan merges XCCs. A row is present in at least one slice. */
struct sample_chunk {
    size_t track_index; /* the first of its tracks */
    size_t first_xcc;   /* the XCC index of the first slice */
    size_t slice_count;
    size_t row_count;
    uint64_t *sample_indices; /* of each row within its tracks */
    uint64_t run_offset;      /* the merged rows of the earlier dispatches */
    struct chunk_slice *slices;
};

struct track_cursor {
    bool is_open;
    uint64_t position; /* in bytes */
    uint64_t previous_timestamp;
    struct timestamp_checker checker;
};

/* Relative times continue across the dispatches of an XCC. */
struct xcc_clock {
    bool has_origin;
    uint64_t origin;
    uint64_t sample_count; /* read so far, whether in the time window or not */
};

struct reader {
    bool merges_xccs;
    size_t chunk_row_count;
    size_t max_slice_count;
    struct xcc_clock *clocks; /* by XCC index */
    uint64_t median_step;     /* the latest, for a track with a single sample */
    uint64_t done_bytes;
    uint64_t total_bytes; /* 0 if unknown */

    /* The tracks that are being read together. */
    struct track_cursor *cursors; /* by slice */
    size_t open_count;
    size_t first_track;
    size_t end_track;
    size_t first_xcc;
    size_t slice_count;
    uint64_t row_count; /* read so far */
    uint64_t run_offset;
};

/* Sets `scan->reader`. */
enum pm4k_status pm4k_reader_new(struct pm4k_scan *scan, struct pm4k_error *error);
void pm4k_reader_free(struct reader *reader);

/* Points the arrays of `chunk` into `storage`, and returns their size. If `storage` is null, it
 * only returns the size. */
size_t pm4k_chunk_lay_out(struct sample_chunk *chunk, const struct pm4k_scan *scan,
                          size_t row_capacity, uint8_t *storage);

/* Reads at most `chunk_row_count` rows. Returns false at the end, or with `scan->failure` set. */
bool pm4k_reader_read_chunk(struct pm4k_scan *scan, struct sample_chunk *chunk);

/* Returns the part of `slice` from `row` on. */
static inline struct chunk_slice advance_slice(const struct pm4k_scan *scan,
                                               struct chunk_slice slice, size_t row)
{
    return (struct chunk_slice){slice.samples + row * scan->recording->sample_size,
                                slice.durations + row, slice.is_present + row, slice.time_origin};
}

/* Copies `row_count` rows. The ranges may overlap. */
static inline void move_slice_rows(const struct pm4k_scan *scan, struct chunk_slice destination,
                                   struct chunk_slice source, size_t row_count)
{
    memmove(destination.samples, source.samples, row_count * scan->recording->sample_size);
    memmove(destination.durations, source.durations, row_count * sizeof *source.durations);
    memmove(destination.is_present, source.is_present, row_count * sizeof *source.is_present);
}

/* Returns the end of the run of rows from `first` on that are all present or all absent. */
static inline size_t find_run_end(struct chunk_slice slice, size_t first, size_t row_count)
{
    const bool *end = memchr(slice.is_present + first, !slice.is_present[first], row_count - first);
    return end ? (size_t)(end - slice.is_present) : row_count;
}

#endif

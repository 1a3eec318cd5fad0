/* Checks the timestamps of one track, one window at a time. */
#ifndef PM4KIT_DECODE_SAMPLES_TIMESTAMPS_H
#define PM4KIT_DECODE_SAMPLES_TIMESTAMPS_H

#include <pm4kit/recording.h>

static constexpr size_t TIMESTAMP_WINDOW_SIZE = 64;

/* A step of this many times the median is a gap even in a source with irregular steps. */
static constexpr uint64_t GAP_FACTOR = 8;

struct pm4k_scan;

/* Zero it, and set `track_index`, at the start of each track. */
struct timestamp_checker {
    size_t track_index;
    uint64_t
        timestamps[TIMESTAMP_WINDOW_SIZE + 1]; /* starts with the last of the previous window */
    size_t timestamp_count;
    uint64_t first_sample;  /* the sample index of timestamps[0] */
    uint64_t median_step;   /* of the latest window */
    uint64_t gap_threshold; /* a longer step is a gap */
    bool is_disabled;       /* the sample size is wrong */
};

/* Checks the sample size against the first `size` bytes of a track, which may end mid-sample. */
void pm4k_timestamps_begin_track(struct pm4k_scan *scan, struct timestamp_checker *checker,
                                 const uint8_t *bytes, size_t size);
void pm4k_timestamps_add(struct pm4k_scan *scan, struct timestamp_checker *checker,
                         const uint8_t *samples, size_t row_count);
void pm4k_timestamps_end_track(struct pm4k_scan *scan, struct timestamp_checker *checker);

/* Returns the median of the latest steps, or 0 if there is none yet. */
uint64_t pm4k_timestamps_get_median_step(const struct timestamp_checker *checker);

#endif

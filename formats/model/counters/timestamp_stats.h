/* Detects the size of raw samples, which have no framing, from the stride of their timestamps. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_TIMESTAMP_STATS_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_TIMESTAMP_STATS_H

#include <stddef.h>
#include <stdint.h>

/* A step is the difference between two consecutive timestamps. */
struct pm4k_timestamp_stats {
    size_t step_count;
    size_t increasing_count; /* positive steps that are small enough for a sample interval */
    size_t regular_count;    /* of those, the first and each within 2x of its predecessor */
    size_t outlier_count;    /* steps of either sign that are too large for an interval */
    bool has_large_origin;   /* the first timestamp is much larger than the first step */
};

/* Measures the timestamps in `bytes`, assuming that a sample starts every `sample_size` bytes. */
struct pm4k_timestamp_stats pm4k_measure_timestamps(const uint8_t *bytes, size_t size,
                                                    size_t sample_size);

/* Returns the smallest sample size that yields plausible timestamps, or 0 if there is none. */
size_t pm4k_detect_sample_size(const uint8_t *bytes, size_t size, bool requires_regular_steps);

#endif

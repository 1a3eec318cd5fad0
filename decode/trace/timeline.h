/* Occupancy over time in constant memory, and the conversion of cycles to real time. */
#ifndef PM4KIT_DECODE_TRACE_TIMELINE_H
#define PM4KIT_DECODE_TRACE_TIMELINE_H

#include "formats/base/bits.h"

#include <pm4kit/decode/trace.h>

constexpr size_t TIMELINE_BIN_COUNT = 2048;

/* The wave cycles in a bin are its width times the waves that are running at its end, plus
 * `correction`. The arithmetic is modular. */
struct timeline_bin {
    uint64_t wave_delta; /* starts minus ends */
    uint64_t correction;
};

/* A zeroed timeline is empty. */
struct timeline {
    unsigned shift; /* a bin has 2^shift cycles */
    uint64_t inverted_first_begin;
    uint64_t last_end;
    struct timeline_bin bins[TIMELINE_BIN_COUNT];
};

/* Doubles the width of the bins until they cover `time`. */
void pm4k_timeline_extend(struct timeline *timeline, uint64_t time);

/* Requires `begin` <= `end`. */
static inline void timeline_add_wave(struct timeline *timeline, uint64_t begin, uint64_t end)
{
    if (end >> timeline->shift >= TIMELINE_BIN_COUNT)
        pm4k_timeline_extend(timeline, end);
    const unsigned shift = timeline->shift;
    const uint64_t mask = (UINT64_C(1) << shift) - 1;
    timeline->bins[begin >> shift].wave_delta++;
    timeline->bins[begin >> shift].correction -= begin & mask;
    timeline->bins[end >> shift].wave_delta--;
    timeline->bins[end >> shift].correction += end & mask;
    timeline->inverted_first_begin = pm4k_max(timeline->inverted_first_begin, ~begin);
    timeline->last_end = pm4k_max(timeline->last_end, end);
}

/* Sets the run's duration and occupancy. */
void pm4k_timeline_resample(const struct timeline *timeline, struct pm4k_run_summary *run);

/* Adds a real-time timestamp to a stream. Returns false if allocation fails. */
[[nodiscard]] bool pm4k_stream_add_clock_point(struct pm4k_stream_summary *stream,
                                               struct pm4k_clock_point point);

/* Returns the mean shader cycles per real-time tick, or 0 if the stream has too few timestamps. */
double pm4k_stream_get_clock_ratio(const struct pm4k_stream_summary *stream);

/* Returns the real-time ticks from the stream's first timestamp to `cycle`, which may be negative.
 * Requires a clock ratio. */
double pm4k_stream_convert_cycle(const struct pm4k_stream_summary *stream, uint64_t cycle);

#endif

/* Occupancy over time, and the conversion of cycles to real time. */
#include "timeline.h"

#include <math.h>
#include <stdlib.h>

void pm4k_timeline_extend(struct timeline *timeline, uint64_t time)
{
    for (; time >> timeline->shift >= TIMELINE_BIN_COUNT; timeline->shift++) {
        for (size_t i = 0; i < TIMELINE_BIN_COUNT / 2; i++) {
            const struct timeline_bin first = timeline->bins[2 * i],
                                      second = timeline->bins[2 * i + 1];
            timeline->bins[i] = (struct timeline_bin){first.wave_delta + second.wave_delta,
                                                      first.correction + second.correction -
                                                          (second.wave_delta << timeline->shift)};
        }
        memset(timeline->bins + TIMELINE_BIN_COUNT / 2, 0, sizeof timeline->bins / 2);
    }
}

void pm4k_timeline_resample(const struct timeline *timeline, struct pm4k_run_summary *run)
{
    const uint64_t first = ~timeline->inverted_first_begin, last = timeline->last_end;
    if (first >= last)
        return;
    run->duration = last - first;
    const double interval = (double)run->duration / PM4K_OCCUPANCY_POINT_COUNT;
    uint64_t wave_count = 0;
    for (uint64_t bin = first >> timeline->shift; bin <= last >> timeline->shift; bin++) {
        wave_count += timeline->bins[bin].wave_delta;
        const uint64_t cycles = (wave_count << timeline->shift) + timeline->bins[bin].correction;

        /* The part of the bin that the run covers, in units of `interval`. */
        const double origin = ldexp((double)bin, (int)timeline->shift) - (double)first;
        const double begin = fmax(origin, 0) / interval;
        const double end =
            fmin((origin + ldexp(1, (int)timeline->shift)) / interval, PM4K_OCCUPANCY_POINT_COUNT);
        for (size_t i = (size_t)fmin(begin, end); begin < end && (double)i < end; i++) {
            const double overlap = fmin(end, (double)i + 1) - fmax(begin, (double)i);
            run->occupancy[i] += (double)cycles * overlap / (end - begin) / interval;
        }
    }
}

/* Adjacent timestamps are noisy, so the stored ones are at least this many ticks apart. */
constexpr uint64_t MIN_POINT_SPACING = 10000;
constexpr size_t MAX_POINT_COUNT = 64;

bool pm4k_stream_add_clock_point(struct pm4k_stream_summary *stream, struct pm4k_clock_point point)
{
    if (!stream->clock_points)
        stream->clock_points = calloc(MAX_POINT_COUNT, sizeof point);
    struct pm4k_clock_point *points = stream->clock_points;
    size_t count = stream->clock_point_count;
    if (!points)
        return false;
    if (count &&
        (points[count - 1].realtime >= point.realtime || points[count - 1].cycle >= point.cycle)) {
        /* The hardware may write two timestamps in one tick or cycle. AMD's decoder averages them.
         */
        point = (struct pm4k_clock_point){(points[count - 1].cycle + point.cycle) / 2,
                                          (points[count - 1].realtime + point.realtime) / 2};
        if (count == 1 || point.realtime > points[count - 2].realtime)
            points[count - 1] = point;
        return true;
    }
    const uint64_t spacing =
        count ? pm4k_max(MIN_POINT_SPACING, (point.realtime - points[0].realtime) / MAX_POINT_COUNT)
              : 0;
    if (count >= 2 && points[count - 1].realtime - points[count - 2].realtime < spacing)
        count--;
    if (count == MAX_POINT_COUNT) {
        count /= 2;
        for (size_t i = 0; i < count; i++)
            points[i] = points[2 * i];
    }
    points[count] = point;
    stream->clock_point_count = count + 1;
    return true;
}

double pm4k_stream_get_clock_ratio(const struct pm4k_stream_summary *stream)
{
    if (stream->clock_point_count < 2)
        return 0;
    const struct pm4k_clock_point first = stream->clock_points[0];
    const struct pm4k_clock_point last = stream->clock_points[stream->clock_point_count - 1];
    return last.cycle > first.cycle && last.realtime > first.realtime
               ? (double)(last.cycle - first.cycle) / (double)(last.realtime - first.realtime)
               : 0;
}

double pm4k_stream_convert_cycle(const struct pm4k_stream_summary *stream, uint64_t cycle)
{
    const struct pm4k_clock_point *points = stream->clock_points;
    size_t index = 0;
    while (index + 1 < stream->clock_point_count && points[index + 1].cycle <= cycle)
        index++;
    double ratio = pm4k_stream_get_clock_ratio(stream);
    if (index + 1 < stream->clock_point_count && cycle > points[index].cycle)
        ratio = (double)(points[index + 1].cycle - points[index].cycle) /
                (double)(points[index + 1].realtime - points[index].realtime);
    return (double)(points[index].realtime - points[0].realtime) +
           ((double)cycle - (double)points[index].cycle) / ratio;
}

/* Detects a wrong sample size, gaps and out-of-order samples from the timestamps. */
#include "timestamps.h"

#include "checks.h"
#include "formats/base/bits.h"
#include "formats/model/counters/timestamp_stats.h"

#include <inttypes.h>
#include <stdio.h>

/* A last window with fewer steps uses the threshold of the previous window. */
static constexpr size_t MIN_STEP_COUNT = 8;

/* Returns true if `sample_size` fits the timestamps as well as `other_size`. Counter values can
 * also increase monotonically, so a tie keeps the declared size. */
static bool is_size_consistent(const uint8_t *bytes, size_t size, size_t sample_size,
                               size_t other_size)
{
    struct pm4k_timestamp_stats stats = pm4k_measure_timestamps(bytes, size, sample_size);
    struct pm4k_timestamp_stats other_stats = pm4k_measure_timestamps(bytes, size, other_size);
    bool is_even = stats.step_count && stats.regular_count == stats.step_count;
    /* Counts within one sample can increase from SE to SE, but not from a large timestamp. */
    if (size == sample_size)
        return size % other_size || other_size % (2 * LINE_BYTES) || !other_stats.has_large_origin;
    bool has_one_outlier = stats.step_count > 2 && stats.increasing_count + 1 >= stats.step_count &&
                           !stats.outlier_count;
    /* A multiple of the size can fit better merely by skipping an outlier or averaging jitter. */
    if (other_size % sample_size == 0)
        return has_one_outlier || stats.regular_count * 2 > stats.step_count ||
               stats.increasing_count * 20 >= stats.step_count * 19;
    /* A multiple of the true size would silently skip samples. In contrast, counts that increase
     * from SE to SE decrease again in every sample. */
    if (sample_size % other_size == 0)
        return is_even && other_stats.step_count - other_stats.increasing_count >= stats.step_count;
    return is_even || (has_one_outlier && size % sample_size == 0 && size % other_size);
}

/* Returns true, and the likely cause in `text`, if the timestamps contradict `sample_size`. */
static bool detect_size_mismatch(const uint8_t *bytes, size_t size, size_t sample_size, char *text,
                                 size_t capacity, enum pm4k_hint *hint)
{
    struct pm4k_timestamp_stats stats = pm4k_measure_timestamps(bytes, size, sample_size);
    bool is_increasing = stats.increasing_count * 3 >= stats.step_count * 2;
    size_t detected_size = pm4k_detect_sample_size(bytes, size, true);
    if (!detected_size && !is_increasing)
        detected_size = pm4k_detect_sample_size(bytes, size, false);
    if (detected_size && is_size_consistent(bytes, size, sample_size, detected_size))
        return false;
    bool may_have_header =
        !detected_size && !is_increasing && stats.outlier_count && size > LINE_BYTES;
    size_t size_after_header =
        may_have_header ? pm4k_detect_sample_size(bytes + LINE_BYTES, size - LINE_BYTES, true) : 0;
    *hint = size_after_header ? PM4K_HINT_INPUT_FORMAT : PM4K_HINT_NONE;
    if (detected_size && detected_size != sample_size)
        snprintf(text, capacity,
                 "they fit samples of %zu bytes\nthe layout belongs to another run, or to another "
                 "builder or number of SEs",
                 detected_size);
    else if (size_after_header)
        snprintf(text, capacity,
                 "they fit samples of %zu bytes after a 32-byte header\nthe input has the format "
                 "driver-buffer or radv-ring",
                 size_after_header);
    else if (!is_increasing && stats.outlier_count > 2 &&
             stats.outlier_count * 2 > stats.step_count)
        snprintf(text, capacity, "no other size fits\nthe file does not contain raw SPM samples");
    else
        return false;
    return true;
}

void pm4k_timestamps_begin_track(struct pm4k_scan *scan, struct timestamp_checker *checker,
                                 const uint8_t *bytes, size_t size)
{
    uint32_t sample_size = scan->recording->sample_size;
    char advice[192];
    enum pm4k_hint hint;
    if (!scan->recording->is_raw ||
        !detect_size_mismatch(bytes, size, sample_size, advice, sizeof advice, &hint))
        return;
    checker->is_disabled = scan->summary.has_wrong_sample_size = true;
    REPORT_WITH_HINT(scan, CHECK_SAMPLE_SIZE, checker->track_index,
                     pm4k_scan_get_track_location(scan, checker->track_index, PM4K_NO_POSITION),
                     hint, "the timestamps do not fit the layout's samples of %u bytes; %s",
                     sample_size, advice);
}

static void estimate_step(struct timestamp_checker *checker, bool has_irregular_steps)
{
    uint64_t steps[TIMESTAMP_WINDOW_SIZE];
    size_t count = 0;
    for (size_t i = 1; i < checker->timestamp_count; i++) {
        if (checker->timestamps[i] <= checker->timestamps[i - 1])
            continue;
        uint64_t step = checker->timestamps[i] - checker->timestamps[i - 1];
        size_t index = count++;
        for (; index && steps[index - 1] > step; index--)
            steps[index] = steps[index - 1];
        steps[index] = step;
    }
    if (count == 0 || (count < MIN_STEP_COUNT && checker->median_step))
        return;
    /* Jitter is estimated from quantiles, so that gaps do not contribute to it. */
    uint64_t median_step = steps[(count - 1) / 2];
    uint64_t below = median_step - steps[(count - 1) / 10];
    uint64_t above = steps[(count - 1) * 3 / 4] - median_step;
    double jitter = fmin((double)pm4k_max(below, above), (double)median_step / 2);
    double limit = (double)median_step + fmax((double)median_step / 2, 4 * jitter) + 1;
    if (has_irregular_steps)
        limit = (double)median_step * GAP_FACTOR;
    checker->median_step = median_step;
    checker->gap_threshold = limit < 0x1p63 ? (uint64_t)limit : UINT64_MAX / 2;
}

/* After the shader clock slows down, every step is longer, and none of them is a gap. */
static bool is_isolated_gap(const struct timestamp_checker *checker, size_t index)
{
    constexpr size_t MAX_RUN_LENGTH = 4;
    size_t first = index;
    size_t last = index;
    while (first > 1 &&
           checker->timestamps[first - 1] - checker->timestamps[first - 2] > checker->gap_threshold)
        first--;
    while (last + 1 < checker->timestamp_count &&
           checker->timestamps[last + 1] - checker->timestamps[last] > checker->gap_threshold)
        last++;
    return last - first < MAX_RUN_LENGTH ||
           (checker->timestamps[index] - checker->timestamps[index - 1]) / 4 >
               checker->gap_threshold;
}

static void check_step(struct pm4k_scan *scan, const struct timestamp_checker *checker,
                       size_t index)
{
    uint64_t previous = checker->timestamps[index - 1];
    uint64_t current = checker->timestamps[index];
    if (current > previous &&
        (current - previous <= checker->gap_threshold || !is_isolated_gap(checker, index)))
        return;
    struct pm4k_location location = pm4k_scan_get_track_location(
        scan, checker->track_index, (int64_t)(checker->first_sample + index));
    if (current > previous)
        REPORT(scan, CHECK_GAP, checker->track_index, location,
               "a step of %" PRIu64 " ticks, with a median of %" PRIu64
               ", before timestamp %" PRIu64
               "\nsamples were lost or sampling paused; a longer interval helps",
               current - previous, checker->median_step, current);
    else if (current < previous)
        REPORT(scan, CHECK_ORDER, 2 * checker->track_index, location,
               "the timestamp goes back from %" PRIu64 " to %" PRIu64 "\n%s", previous, current,
               current ? "a ring wrapped, or stale or foreign samples follow"
                       : "the file extends past the written part of the buffer");
    else
        REPORT(scan, CHECK_ORDER, 2 * checker->track_index + 1, location,
               "the timestamp repeats at %" PRIu64 "\n%s", current,
               current ? "a sample was copied twice" : "this part of the buffer was never written");
}

static void check_window(struct pm4k_scan *scan, struct timestamp_checker *checker)
{
    /* Subtracting one makes a zero or negative step wrap, so it compares like a gap. */
    uint64_t longest = 0;
    for (size_t i = 1; i < checker->timestamp_count; i++) {
        uint64_t step = checker->timestamps[i] - checker->timestamps[i - 1] - 1;
        longest = step > longest ? step : longest;
    }
    if (longest >= checker->gap_threshold ||
        longest < checker->median_step - checker->median_step / 4 - 1) {
        estimate_step(checker, scan->recording->has_irregular_steps);
        for (size_t i = 1; i < checker->timestamp_count; i++)
            check_step(scan, checker, i);
    }
    if (!scan->summary.tracks[checker->track_index].median_step)
        scan->summary.tracks[checker->track_index].median_step = checker->median_step;
    checker->first_sample += checker->timestamp_count - 1;
    checker->timestamps[0] = checker->timestamps[checker->timestamp_count - 1];
    checker->timestamp_count = 1;
}

void pm4k_timestamps_add(struct pm4k_scan *scan, struct timestamp_checker *checker,
                         const uint8_t *samples, size_t row_count)
{
    size_t size = scan->recording->sample_size;
    while (row_count && !checker->is_disabled) {
        size_t capacity = PM4K_COUNT(checker->timestamps) - checker->timestamp_count;
        size_t count = row_count < capacity ? row_count : capacity;
        uint64_t *timestamps = checker->timestamps + checker->timestamp_count;
        for (size_t i = 0; i < count; i++, samples += size)
            timestamps[i] = pm4k_load_le(samples, sizeof *timestamps);
        checker->timestamp_count += count;
        row_count -= count;
        if (count == capacity)
            check_window(scan, checker);
    }
}

void pm4k_timestamps_end_track(struct pm4k_scan *scan, struct timestamp_checker *checker)
{
    if (checker->timestamp_count > 1)
        check_window(scan, checker);
}

uint64_t pm4k_timestamps_get_median_step(const struct timestamp_checker *checker)
{
    if (checker->median_step)
        return checker->median_step;
    struct timestamp_checker copy = *checker;
    estimate_step(&copy, false);
    return copy.median_step;
}

/* Detects the size of raw samples from the stride of their timestamps. */
#include "timestamp_stats.h"
#include "formats/base/bits.h"

#include <pm4kit/plan.h>

constexpr size_t MAX_CANDIDATE_SIZE = 16 << 10;
constexpr uint64_t MIN_ORIGIN_TO_STEP_RATIO = 16;

struct pm4k_timestamp_stats pm4k_measure_timestamps(const uint8_t *bytes, size_t size,
                                                    size_t sample_size)
{
    /* 11 minutes at the typical 100 MHz; the longest sample interval is under a millisecond. */
    constexpr uint64_t max_step = UINT64_C(1) << 36;
    struct pm4k_timestamp_stats stats = {};
    uint64_t previous_step = 0;
    for (size_t offset = sample_size; offset + sizeof(uint64_t) <= size; offset += sample_size) {
        uint64_t previous = pm4k_load_le64(bytes + offset - sample_size);
        uint64_t current = pm4k_load_le64(bytes + offset);
        uint64_t step = current - previous;
        bool is_increasing = current > previous && step < max_step;
        stats.increasing_count += is_increasing;
        stats.regular_count +=
            is_increasing &&
            (!stats.step_count || (step / 2 < previous_step && previous_step / 2 < step));
        stats.outlier_count += step >= max_step && previous - current >= max_step;
        stats.has_large_origin |= !stats.step_count && previous / MIN_ORIGIN_TO_STEP_RATIO > step;
        stats.step_count++;
        previous_step = step;
    }
    return stats;
}

/* Counter values can also increase, across samples or SEs. So with fewer than MIN_STEP_COUNT steps,
 * either the origin must be large, or the steps must be regular and cover the complete file. */
static bool has_plausible_timestamps(const uint8_t *bytes, size_t size, size_t candidate_size,
                                     bool requires_regular_steps)
{
    constexpr size_t MIN_STEP_COUNT = 3;
    struct pm4k_timestamp_stats stats = pm4k_measure_timestamps(bytes, size, candidate_size);
    if (stats.step_count == 0 || stats.increasing_count * 10 < stats.step_count * 9)
        return false;
    /* An irregular first step leads from the true timestamp to a slowly changing counter. */
    size_t initial_step_count = stats.step_count < 2 ? 1 : 2;
    struct pm4k_timestamp_stats initial_stats = pm4k_measure_timestamps(
        bytes, initial_step_count * candidate_size + sizeof(uint64_t), candidate_size);
    if (requires_regular_steps && (stats.regular_count * 10 < stats.step_count * 8 ||
                                   initial_stats.regular_count < initial_step_count))
        return false;
    bool is_size_multiple = size % candidate_size == 0;
    if (stats.step_count == 1)
        return stats.has_large_origin && is_size_multiple;
    return stats.step_count >= MIN_STEP_COUNT || stats.has_large_origin ||
           (is_size_multiple && stats.regular_count == stats.step_count);
}

size_t pm4k_detect_sample_size(const uint8_t *bytes, size_t size, bool requires_regular_steps)
{
    for (size_t candidate_size = PM4K_LINE_BYTES;
         candidate_size <= MAX_CANDIDATE_SIZE && candidate_size < size;
         candidate_size += PM4K_LINE_BYTES)
        if (has_plausible_timestamps(bytes, size, candidate_size, requires_regular_steps))
            return candidate_size;
    return 0;
}

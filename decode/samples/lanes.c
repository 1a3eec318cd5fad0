/* Vectorised statistics of the 16-bit words of samples. */
#include "series_values.h"

static constexpr size_t LINE_PAIR_COUNT = LINE_WORD_COUNT / 2;

/* Peaks store the value plus one, so that all ones wraps to 0 and is excluded. */
struct line_sums {
    uint32_t pairs[LINE_PAIR_COUNT]; /* sums of two words read as one dword, modulo 2^32 */
    uint32_t odd[LINE_PAIR_COUNT];
    uint16_t peaks[LINE_WORD_COUNT];
    uint16_t all_ones[LINE_WORD_COUNT];

    /* For 32-bit values whose high half is in the next line: even words, then odd words. */
    uint32_t joined_peaks[2][LINE_PAIR_COUNT];
    uint32_t joined_all_ones[2][LINE_PAIR_COUNT];
};

struct line {
    struct line_sums sums;
    bool is_used;
    bool is_joined;
};

#define INLINE static inline __attribute__((always_inline))

/* The inner loops are not unrolled, so that the compiler vectorises them at the target's width. */
INLINE void add_words(struct line_sums *line, const uint8_t *bytes, size_t stride, size_t row_count)
{
    typedef uint16_t word __attribute__((aligned(1), may_alias));
    struct line_sums sums = *line;
    for (const uint8_t *end = bytes + row_count * stride; bytes != end; bytes += stride) {
        const pm4k_dword *pairs = (const pm4k_dword *)bytes;
        const word *words = (const word *)bytes;
#pragma GCC unroll 1
        for (size_t i = 0; i < LINE_PAIR_COUNT; i++) {
            sums.pairs[i] += pairs[i];
            sums.odd[i] += pairs[i] >> 16;
        }
#pragma GCC unroll 1
        for (size_t i = 0; i < LINE_WORD_COUNT; i++) {
            uint16_t next = (uint16_t)(words[i] + 1);
            sums.peaks[i] = next > sums.peaks[i] ? next : sums.peaks[i];
            sums.all_ones[i] += next == 0;
        }
    }
    *line = sums;
}

INLINE void add_joined(struct line_sums *line, const uint8_t *bytes, size_t stride,
                       size_t row_count)
{
    struct line_sums sums = *line;
    for (const uint8_t *end = bytes + row_count * stride; bytes != end; bytes += stride) {
        const pm4k_dword *low = (const pm4k_dword *)bytes;
        const pm4k_dword *high = low + LINE_PAIR_COUNT;
#pragma GCC unroll 1
        for (size_t i = 0; i < LINE_PAIR_COUNT; i++) {
            uint32_t even = ((low[i] & 0xFFFF) | high[i] << 16) + 1;
            uint32_t odd = (low[i] >> 16 | (high[i] & 0xFFFF0000)) + 1;
            sums.joined_peaks[0][i] =
                even > sums.joined_peaks[0][i] ? even : sums.joined_peaks[0][i];
            sums.joined_peaks[1][i] = odd > sums.joined_peaks[1][i] ? odd : sums.joined_peaks[1][i];
            sums.joined_all_ones[0][i] += even == 0;
            sums.joined_all_ones[1][i] += odd == 0;
        }
    }
    *line = sums;
}

INLINE void add_lines(struct lanes *lanes, const uint8_t *samples, size_t row_count)
{
    size_t stride = lanes->recording->sample_size;
    for (size_t i = 0; i < lanes->line_count; i++) {
        struct line *line = &lanes->lines[i];
        if (line->is_used)
            add_words(&line->sums, samples + i * LINE_BYTES, stride, row_count);
        if (line->is_joined)
            add_joined(&line->sums, samples + i * LINE_BYTES, stride, row_count);
    }
}

#ifdef __x86_64__
#define HAS_AVX2() __builtin_cpu_supports("avx2")
__attribute__((target("avx2")))
#else
#define HAS_AVX2() false
#endif
static void add_lines_avx2(struct lanes *lanes, const uint8_t *samples, size_t row_count)
{
    add_lines(lanes, samples, row_count);
}

static void add_wide(struct lanes *lanes, uint32_t index, const uint8_t *samples, size_t row_count)
{
    const struct pm4k_series *series = &lanes->recording->series[index];
    struct pm4k_statistics statistics = lanes->wide_statistics[index];
    for (size_t row = 0; row < row_count; row++) {
        struct pm4k_statistics single = {.is_float = series->storage == PM4K_STORED_FLOAT64};
        uint8_t flags = load_value(samples + row * lanes->recording->sample_size + series->offset,
                                   series->storage, &single.sum);
        single.peak = single.sum;
        single.value_count = !flags;
        single.flags = flags & PM4K_SATURATED;
        single.saturated_count = single.flags != 0;
        merge_statistics(&statistics, &single);
    }
    lanes->wide_statistics[index] = statistics;
}

void pm4k_lanes_add(struct lanes *lanes, const uint8_t *samples, size_t row_count)
{
    if (lanes->uses_avx2)
        add_lines_avx2(lanes, samples, row_count);
    else
        add_lines(lanes, samples, row_count);
    for (size_t i = 0; i < lanes->wide_count; i++)
        add_wide(lanes, lanes->wide_series[i], samples, row_count);
    lanes->row_count += row_count;
}

static uint64_t get_word_sum(const struct line_sums *sums, size_t word)
{
    uint32_t odd = sums->odd[word / 2];
    return word % 2 ? odd : sums->pairs[word / 2] - (odd << 16);
}

struct pm4k_statistics pm4k_lanes_get_statistics(const struct lanes *lanes, uint32_t series)
{
    const struct pm4k_series *source = &lanes->recording->series[series];
    if (source->storage > PM4K_STORED_SPLIT_32)
        return lanes->wide_statistics[series];
    const struct line *line = &lanes->lines[source->offset / LINE_BYTES];
    size_t word = source->offset % LINE_BYTES / 2;
    struct pm4k_statistics statistics = {.sum.count = get_word_sum(&line->sums, word),
                                         .peak.count = line->sums.peaks[word] - 1U};
    if (source->storage == PM4K_STORED_SPLIT_32) {
        statistics.saturated_count = line->sums.joined_all_ones[word % 2][word / 2];
        statistics.sum.count +=
            (get_word_sum(&line[1].sums, word) << 16) - statistics.saturated_count * UINT32_MAX;
        statistics.peak.count = line->sums.joined_peaks[word % 2][word / 2] - 1U;
    } else if (source->storage == PM4K_STORED_16) {
        statistics.saturated_count = line->sums.all_ones[word];
        statistics.sum.count -= statistics.saturated_count * UINT16_MAX;
    } else if (line->sums.all_ones[word]) {
        statistics.peak.count = UINT16_MAX;
    }
    statistics.value_count = lanes->row_count - statistics.saturated_count;
    statistics.flags = statistics.saturated_count ? PM4K_SATURATED : 0;
    return statistics;
}

void pm4k_lanes_clear(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->line_count; i++)
        lanes->lines[i].sums = (struct line_sums){};
    for (size_t i = 0; i < lanes->wide_count; i++)
        lanes->wide_statistics[lanes->wide_series[i]] = (struct pm4k_statistics){};
    lanes->row_count = 0;
}

bool pm4k_lanes_init(struct lanes *lanes, const struct pm4k_recording *recording)
{
    size_t line_count = (recording->sample_size + LINE_BYTES - 1) / LINE_BYTES;
    *lanes = (struct lanes){
        .recording = recording,
        .lines = allocate_array(line_count, sizeof *lanes->lines),
        .wide_series = allocate_array(recording->series_count, sizeof *lanes->wide_series),
        .wide_statistics = allocate_array(recording->series_count, sizeof *lanes->wide_statistics),
        .uses_avx2 = HAS_AVX2()};
    if (!lanes->lines || !lanes->wide_series || !lanes->wide_statistics)
        return false;
    for (uint32_t i = 0; i < recording->series_count; i++) {
        const struct pm4k_series *series = &recording->series[i];
        struct line *line = &lanes->lines[series->offset / LINE_BYTES];
        if (series->storage > PM4K_STORED_SPLIT_32) {
            lanes->wide_series[lanes->wide_count++] = i;
            continue;
        }
        lanes->line_count = line_count;
        line->is_used = true;
        if (series->storage == PM4K_STORED_SPLIT_32)
            line->is_joined = line[1].is_used = true;
    }
    return true;
}

void pm4k_lanes_release(struct lanes *lanes)
{
    free(lanes->lines);
    free(lanes->wide_series);
    free(lanes->wide_statistics);
}

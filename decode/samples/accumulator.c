/* Sums the series and the metric operands of a range of samples. */
#include "accumulator.h"

#include "metrics.h"

static constexpr size_t OPERAND_BUFFER_VALUE_COUNT = 32 << 10;

/* With this shift, all samples fall into the first sparkline point. */
static constexpr unsigned NO_SPARKLINE_SHIFT = 62;

static void flush_lanes(const struct pm4k_scan *scan, struct accumulator *accumulator)
{
    if (accumulator->lanes.row_count == 0)
        return;
    size_t xcc = accumulator->lanes_xcc;
    size_t point = (accumulator->sample_counts[xcc] - 1) >> accumulator->sparkline_shift;
    for (uint32_t series = 0; series < scan->recording->series_count; series++) {
        struct pm4k_statistics statistics = pm4k_lanes_get_statistics(&accumulator->lanes, series);
        const struct series_info *info = &scan->series_info[series];
        merge_statistics(get_statistics(scan, accumulator, xcc, series), &statistics);
        if (accumulator->sparklines && info->is_selected && !info->is_duplicate) {
            struct sparkline *sparkline = &accumulator->sparklines[info->set_index];
            sparkline->sums[point] += convert_to_double(statistics.sum, statistics.is_float);
            sparkline->value_counts[point] += statistics.value_count;
        }
    }
    pm4k_lanes_clear(&accumulator->lanes);
}

static void downsample_sparklines(const struct pm4k_scan *scan, struct accumulator *accumulator)
{
    accumulator->sparkline_shift++;
    for (size_t i = 0; i < scan->set_count; i++) {
        double *sums = accumulator->sparklines[i].sums;
        uint64_t *counts = accumulator->sparklines[i].value_counts;
        for (size_t point = 0; point < PM4K_SPARKLINE_POINT_COUNT; point++) {
            bool is_retained = point < PM4K_SPARKLINE_POINT_COUNT / 2;
            sums[point] = is_retained ? sums[2 * point] + sums[2 * point + 1] : 0;
            counts[point] = is_retained ? counts[2 * point] + counts[2 * point + 1] : 0;
        }
    }
}

static void add_series(const struct pm4k_scan *scan, struct accumulator *accumulator, size_t xcc,
                       const uint8_t *samples, size_t row_count)
{
    uint64_t *sample_count = &accumulator->sample_counts[xcc];
    if (xcc != accumulator->lanes_xcc)
        flush_lanes(scan, accumulator);
    accumulator->lanes_xcc = xcc;
    while (row_count) {
        if (*sample_count >> accumulator->sparkline_shift == PM4K_SPARKLINE_POINT_COUNT)
            downsample_sparklines(scan, accumulator);
        uint64_t point_size = UINT64_C(1) << accumulator->sparkline_shift;
        uint64_t capacity = pm4k_min(point_size - *sample_count % point_size,
                                     LANES_MAX_ROW_COUNT - accumulator->lanes.row_count);
        size_t count = pm4k_min(row_count, capacity);
        pm4k_lanes_add(&accumulator->lanes, samples, count);
        *sample_count += count;
        if (count == capacity)
            flush_lanes(scan, accumulator);
        samples += count * scan->recording->sample_size;
        row_count -= count;
    }
}

/* Where values can be absent, the sum of an operand covers only its metric's population. */
static void add_operands(const struct pm4k_scan *scan, struct accumulator *accumulator, size_t xcc,
                         struct chunk_slice slice, size_t row_count)
{
    size_t operand_count = scan->operand_sources.count;
    struct pm4k_operands rows = accumulator->operand_rows;
    union pm4k_value *sums = accumulator->operand_sums.values + xcc * operand_count;
    uint8_t *flags = accumulator->operand_sums.flags + xcc * operand_count;
    for (size_t first = 0; first < row_count; first += rows.stride) {
        size_t count = pm4k_min(rows.stride, row_count - first);
        pm4k_scan_load_operands(scan, false, advance_slice(scan, slice, first), count, rows);
        for (size_t i = 0; i < operand_count; i++) {
            double sum = sums[i].float64;
            uint8_t sum_flags = flags[i];
            for (size_t offset = i * rows.stride; offset < i * rows.stride + count; offset++) {
                sum += rows.values[offset].float64;
                sum_flags = pm4k_merge_addend_flags(sum_flags, rows.flags[offset]);
            }
            sums[i].float64 = sum;
            flags[i] = sum_flags;
        }
    }
}

void pm4k_accumulator_add(const struct pm4k_scan *scan, struct accumulator *accumulator,
                          const struct sample_chunk *chunk, size_t first_row, size_t row_count)
{
    for (size_t i = 0; i < chunk->slice_count; i++) {
        size_t xcc = chunk->first_xcc + i;
        for (size_t first = first_row, end; first < first_row + row_count; first = end) {
            end = find_run_end(chunk->slices[i], first, first_row + row_count);
            struct chunk_slice run = advance_slice(scan, chunk->slices[i], first);
            if (!*run.is_present)
                continue;
            add_series(scan, accumulator, xcc, run.samples, end - first);
            if (scan->has_absent_values)
                add_operands(scan, accumulator, xcc, run, end - first);
            uint64_t tick_count = 0;
            for (size_t row = 0; row < end - first && scan->needs_durations; row++)
                tick_count += run.durations[row];
            accumulator->tick_counts[xcc] += tick_count;
        }
    }
}

static void copy_operand_sums(const struct pm4k_scan *scan, struct accumulator *accumulator,
                              size_t xcc)
{
    size_t operand_count = scan->operand_sources.count;
    for (size_t i = 0; i < operand_count; i++) {
        uint32_t source = scan->operand_sources.items[i];
        uint64_t count = source == TICK_COUNT_SOURCE ? accumulator->tick_counts[xcc]
                                                     : accumulator->sample_counts[xcc];
        struct pm4k_statistics sum = {.sum.count = count, .value_count = count};
        if (source < TICK_COUNT_SOURCE)
            sum = *get_statistics(scan, accumulator, xcc, source);
        accumulator->operand_sums.values[xcc * operand_count + i].float64 = (double)sum.sum.count;
        accumulator->operand_sums.flags[xcc * operand_count + i] =
            sum.flags | (sum.value_count ? 0 : PM4K_NO_VALUE) | (count ? 0 : PM4K_PARTIAL);
    }
}

static bool has_counted(const struct pm4k_statistics *statistics)
{
    return statistics->sum.count || statistics->saturated_count;
}

/* The TA, TD and TCP of a CU that the part lacks read 0. If as many units counted as the XCC has
 * CUs, the others do not exist. Otherwise that is certain only of the positions past the last CU.
 */
static void exclude_missing_cus(const struct pm4k_scan *scan, struct accumulator *accumulator,
                                size_t xcc, const struct series_set *set)
{
    const struct pm4k_recording *recording = scan->recording;
    double existing_count = 0;
    double active_count = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < set->series_count; i++) {
            struct pm4k_statistics *statistics =
                get_statistics(scan, accumulator, xcc, set->series[i]);
            double existence = pm4k_get_cu_existence(
                scan->xccs[xcc].device,
                recording->counters[recording->series[set->series[i]].counter].instance);
            if (pass == 0) {
                existing_count += existence;
                active_count += has_counted(statistics);
            } else if (active_count > 0 && !has_counted(statistics) &&
                       (existence == 0 || active_count >= floor(existing_count + 1e-6))) {
                statistics->value_count = 0;
            }
        }
    }
}

void pm4k_accumulator_finish(const struct pm4k_scan *scan, struct accumulator *accumulator)
{
    flush_lanes(scan, accumulator);
    for (size_t xcc = 0; xcc < scan->xcc_count; xcc++) {
        if (!scan->has_absent_values || !accumulator->sample_counts[xcc])
            copy_operand_sums(scan, accumulator, xcc);
        for (uint32_t series = 0; series < scan->recording->series_count; series++) {
            struct pm4k_statistics *statistics = get_statistics(scan, accumulator, xcc, series);
            if (statistics->value_count + statistics->saturated_count <
                accumulator->sample_counts[xcc])
                statistics->flags |= PM4K_PARTIAL;
        }
        for (size_t i = 0; i < scan->set_count; i++)
            if (scan->sets[i].is_per_cu)
                exclude_missing_cus(scan, accumulator, xcc, &scan->sets[i]);
    }
}

void pm4k_accumulator_reset(const struct pm4k_scan *scan, struct accumulator *accumulator)
{
    size_t xcc_count = scan->xcc_count;
    size_t sum_count = xcc_count * scan->operand_sources.count;
    memset(accumulator->sample_counts, 0, xcc_count * sizeof *accumulator->sample_counts);
    memset(accumulator->tick_counts, 0, xcc_count * sizeof *accumulator->tick_counts);
    memset(accumulator->statistics, 0,
           xcc_count * scan->recording->series_count * sizeof *accumulator->statistics);
    memset(accumulator->operand_sums.values, 0, sum_count * sizeof(union pm4k_value));
    memset(accumulator->operand_sums.flags, PM4K_NO_VALUE, sum_count);
}

static struct pm4k_operands allocate_operands(size_t count, size_t row_count)
{
    return (struct pm4k_operands){allocate_array(count * row_count, sizeof(union pm4k_value)),
                                  allocate_array(count * row_count, 1), row_count};
}

struct accumulator *pm4k_accumulator_new(const struct pm4k_scan *scan, bool has_sparklines)
{
    size_t xcc_count = scan->xcc_count;
    size_t operand_count = scan->operand_sources.count;
    size_t buffer_row_count = pm4k_min(OPERAND_BUFFER_VALUE_COUNT / (operand_count + 1), 255) | 1;
    struct accumulator *accumulator = malloc(sizeof *accumulator);
    if (!accumulator)
        return nullptr;
    *accumulator = (struct accumulator){
        .sample_counts = allocate_array(xcc_count, sizeof(uint64_t)),
        .tick_counts = allocate_array(xcc_count, sizeof(uint64_t)),
        .statistics = allocate_array(xcc_count * scan->recording->series_count,
                                     sizeof(struct pm4k_statistics)),
        .operand_sums = allocate_operands(xcc_count * operand_count, 1),
        .sparklines =
            has_sparklines ? allocate_array(scan->set_count, sizeof(struct sparkline)) : nullptr,
        .sparkline_shift = has_sparklines ? 0 : NO_SPARKLINE_SHIFT,
        .operand_rows =
            allocate_operands(scan->has_absent_values ? operand_count : 0, buffer_row_count)};
    if (!pm4k_lanes_init(&accumulator->lanes, scan->recording) || !accumulator->sample_counts ||
        !accumulator->tick_counts || !accumulator->statistics ||
        !accumulator->operand_sums.values || !accumulator->operand_sums.flags ||
        (has_sparklines && !accumulator->sparklines) || !accumulator->operand_rows.values ||
        !accumulator->operand_rows.flags) {
        pm4k_accumulator_free(accumulator);
        return nullptr;
    }
    pm4k_accumulator_reset(scan, accumulator);
    return accumulator;
}

void pm4k_accumulator_free(struct accumulator *accumulator)
{
    if (!accumulator)
        return;
    pm4k_lanes_release(&accumulator->lanes);
    free(accumulator->sample_counts);
    free(accumulator->tick_counts);
    free(accumulator->statistics);
    free(accumulator->operand_sums.values);
    free(accumulator->operand_sums.flags);
    free(accumulator->sparklines);
    free(accumulator->operand_rows.values);
    free(accumulator->operand_rows.flags);
    free(accumulator);
}

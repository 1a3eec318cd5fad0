/* Sums samples into bins. The metric of a bin is computed from its sums, never averaged. */
#include "table.h"

static constexpr size_t MIN_VECTOR_RUN_LENGTH = 8;
static constexpr size_t DEFAULT_CELL_COUNT = 32 << 10;
static constexpr size_t MAX_CELL_COUNT = 512 << 10;
static constexpr size_t MIN_BIN_COUNT = 8;
static constexpr size_t MAX_PLOTTED_BIN_COUNT = 4096;

struct cell {
    union pm4k_value sum;
    union pm4k_value peak;
    uint64_t value_count;
    uint8_t flags;
};

/* The pending bins of one column. */
struct column {
    union pm4k_value *restrict sums;
    union pm4k_value *restrict peaks;
    uint64_t *restrict value_counts;
    uint8_t *restrict flags;
};

static struct column get_column(const struct bins *bins, size_t index, size_t first_bin)
{
    const struct pm4k_table_block *pending = &bins->pending_block;
    size_t offset = index * pending->stride + first_bin;
    return (struct column){pending->values + offset, pending->peaks + offset,
                           bins->value_counts + offset, pending->flags + offset};
}

static inline void merge_cell(struct column column, size_t bin, struct cell cell, bool is_float)
{
    if (cell.value_count &&
        (!column.value_counts[bin] || is_value_greater(cell.peak, column.peaks[bin], is_float)))
        column.peaks[bin] = cell.peak;
    column.flags[bin] |= cell.flags | add_value(&column.sums[bin], cell.sum, is_float);
    column.value_counts[bin] += cell.value_count;
}

/* Returns the previous contents of the cell. */
static struct cell clear_cell(struct column column, size_t bin)
{
    struct cell cell = {column.sums[bin], column.peaks[bin], column.value_counts[bin],
                        column.flags[bin]};
    column.sums[bin].count = column.peaks[bin].count = column.value_counts[bin] =
        column.flags[bin] = 0;
    return cell;
}

/* Makes every bin twice as wide. */
static void double_bin_width(struct table *table)
{
    struct bins *bins = &table->bins;
    struct pm4k_table_block *pending = &bins->pending_block;
    size_t retained_count = 0;
    bins->doubling_count++;
    for (size_t bin = 0; bin < pending->rows; bin++) {
        uint64_t key = bins->keys[bin] / 2;
        uint64_t sample_count = pending->sample_counts[bin];
        if (retained_count == 0 || bins->keys[retained_count - 1] != key) {
            bins->keys[retained_count] = key;
            pending->timestamps[retained_count] = pending->timestamps[bin];
            pending->sample_indices[retained_count] = pending->sample_indices[bin];
            pending->sample_counts[retained_count++] = 0;
        }
        pending->sample_counts[retained_count - 1] += sample_count;
        for (size_t i = 0; i < table->column_count; i++) {
            struct column column = get_column(bins, i, 0);
            merge_cell(column, retained_count - 1, clear_cell(column, bin),
                       is_float_column(table, i));
        }
    }
    pending->rows = retained_count;
}

/* Returns the bin of the sample that is `row_offset` rows after the next one. */
static uint64_t get_bin_key(const struct table *table, size_t row_offset)
{
    const struct bins *bins = &table->bins;
    struct pm4k_time width = table->scan->view.bin;
    uint64_t key = bins->sample_count + row_offset;
    if (width.unit == PM4K_TIME_SAMPLES)
        key /= width.value;
    else if (width.unit)
        key = (bins->input_block.timestamps[bins->next_row + row_offset] - bins->first_timestamp) /
              width.value;
    return bins->doubling_count < 64 ? key >> bins->doubling_count : 0;
}

static inline struct cell sum_values(const union pm4k_value *values, const uint8_t *flags,
                                     size_t count, bool is_float)
{
    struct cell cell = {};
    for (size_t i = 0; i < count; i++) {
        cell.flags |= flags[i] == PM4K_NO_VALUE ? PM4K_PARTIAL : flags[i] & ~PM4K_NO_VALUE;
        if (flags[i] & PM4K_NO_VALUE)
            continue;
        if (!cell.value_count++ || is_value_greater(values[i], cell.peak, is_float))
            cell.peak = values[i];
        cell.flags |= add_value(&cell.sum, values[i], is_float);
    }
    return cell;
}

/* The branch-free fast path, for counts that have no flags and cannot overflow. */
static struct cell sum_counts(const union pm4k_value *values, const uint8_t *flags, size_t count)
{
    struct cell cell = {.value_count = count};
    for (size_t i = 0; i < count; i++) {
        cell.sum.count += values[i].count;
        cell.peak.count = values[i].count > cell.peak.count ? values[i].count : cell.peak.count;
    }
    for (size_t i = 0; i < count; i++)
        cell.flags |= flags[i];
    return cell.flags || cell.peak.count > UINT32_MAX ? sum_values(values, flags, count, false)
                                                      : cell;
}

/* Adds the pending runs to the last bins, one column at a time for cache locality. */
static void add_runs(struct table *table)
{
    struct bins *bins = &table->bins;
    size_t run_count = bins->run_count;
    size_t first_row = bins->next_row;
    for (size_t run = 0; run < run_count; run++)
        first_row -= bins->run_lengths[run];
    for (size_t i = 0; i < table->column_count && run_count; i++) {
        bool is_float = is_float_column(table, i);
        const union pm4k_value *values =
            bins->input_block.values + i * bins->input_block.stride + first_row;
        const uint8_t *flags = bins->input_block.flags + i * bins->input_block.stride + first_row;
        struct column column = get_column(bins, i, bins->pending_block.rows - run_count);
        for (size_t run = 0; run < run_count; run++) {
            size_t count = bins->run_lengths[run];
            merge_cell(column, run,
                       is_float || count < MIN_VECTOR_RUN_LENGTH
                           ? sum_values(values, flags, count, is_float)
                           : sum_counts(values, flags, count),
                       is_float);
            values += count;
            flags += count;
        }
    }
    bins->run_count = 0;
}

/* Adds the next samples to their bin. Returns false if the pending bins must be flushed first. */
static bool add_next_run(struct table *table)
{
    struct bins *bins = &table->bins;
    struct pm4k_table_block *pending = &bins->pending_block;
    if (bins->input_block.track != bins->track_index) {
        if (pending->rows)
            return false;
        bins->track_index = pending->track = bins->input_block.track;
        pending->time_origin = bins->input_block.time_origin;
        bins->first_timestamp = bins->input_block.timestamps[bins->next_row];
        bins->sample_count = bins->doubling_count = 0;
    }
    uint64_t key = get_bin_key(table, 0);
    if (pending->rows == 0 || bins->keys[pending->rows - 1] != key) {
        if (pending->rows == bins->capacity) {
            add_runs(table);
            if (table->scan->view.is_overview)
                double_bin_width(table);
            return table->scan->view.is_overview;
        }
        bins->keys[pending->rows] = key;
        pending->timestamps[pending->rows] = bins->input_block.timestamps[bins->next_row];
        pending->sample_indices[pending->rows] = bins->input_block.sample_indices[bins->next_row];
        pending->sample_counts[pending->rows++] = 0;
    }
    size_t count = 1;
    while (bins->next_row + count < bins->input_block.rows && get_bin_key(table, count) == key)
        count++;
    bins->run_lengths[bins->run_count++] = count;
    pending->sample_counts[pending->rows - 1] += count;
    bins->sample_count += count;
    bins->next_row += count;
    if (bins->next_row == bins->input_block.rows)
        add_runs(table);
    return true;
}

static void move_and_clear(void *destination, void *source, size_t size)
{
    memcpy(destination, source, size);
    memset(source, 0, size);
}

static void flush_bins(struct table *table, struct pm4k_table_block *block)
{
    struct bins *bins = &table->bins;
    block->track = bins->pending_block.track;
    block->rows = bins->pending_block.rows;
    block->time_origin = bins->pending_block.time_origin;
    memcpy(block->sample_indices, bins->pending_block.sample_indices,
           block->rows * sizeof *block->sample_indices);
    memcpy(block->timestamps, bins->pending_block.timestamps,
           block->rows * sizeof *block->timestamps);
    memcpy(block->sample_counts, bins->pending_block.sample_counts,
           block->rows * sizeof *block->sample_counts);
    for (size_t i = 0; i < table->column_count; i++) {
        struct column column = get_column(bins, i, 0);
        size_t row_count = block->rows;
        for (size_t bin = 0; bin < row_count; bin++)
            column.flags[bin] |= column.value_counts[bin] ? 0 : PM4K_NO_VALUE;
        move_and_clear(block->values + i * block->stride, column.sums,
                       row_count * sizeof *column.sums);
        move_and_clear(block->peaks + i * block->stride, column.peaks,
                       row_count * sizeof *column.peaks);
        move_and_clear(block->flags + i * block->stride, column.flags, row_count);
        memset(column.value_counts, 0, row_count * sizeof *column.value_counts);
    }
    bins->pending_block.rows = 0;
}

static bool acquire_bins(void *context, struct pm4k_table_block *block)
{
    struct table *table = context;
    struct bins *bins = &table->bins;
    if (!pm4k_table_allocate_block(table, block, bins->capacity, true))
        return false;
    do {
        if (bins->next_row == bins->input_block.rows) {
            bins->next_row = bins->input_block.rows = 0;
            if (!pm4k_table_acquire_samples(table, &bins->input_block))
                break;
            pm4k_table_fill_samples(table, &bins->input_block);
        }
    } while (add_next_run(table));
    flush_bins(table, block);
    return block->rows != 0;
}

/* The metrics of an overview describe the mean sample of each bin. */
static void fill_bins(const void *context, struct pm4k_table_block *block)
{
    const struct table *table = context;
    if (table->scan->view.is_overview)
        for (size_t i = table->public.column_count; i < table->column_count; i++)
            for (size_t row = 0; row < block->rows; row++)
                block->values[i * block->stride + row].float64 /= (double)block->sample_counts[row];
    pm4k_table_fill_metrics(table, block);
}

/* An overview keeps all bins of a track in memory. */
static size_t get_bin_capacity(const struct table *table)
{
    size_t plot_count = table->public.column_count * table->scan->recording->track_count;
    size_t capacity = (table->scan->view.is_overview ? MAX_CELL_COUNT : DEFAULT_CELL_COUNT) /
                      (table->column_count + 1);
    if (capacity < MIN_BIN_COUNT)
        capacity = MIN_BIN_COUNT;
    if (!table->scan->view.is_overview || !plot_count)
        return capacity;
    size_t bins_per_plot = PM4K_OVERVIEW_VALUE_COUNT / plot_count;
    return pm4k_min(pm4k_min(capacity, MAX_PLOTTED_BIN_COUNT),
                    bins_per_plot < 2 ? 2 : bins_per_plot);
}

enum pm4k_status pm4k_bins_init(struct table *table, struct pm4k_error *error)
{
    struct bins *bins = &table->bins;
    bins->capacity = get_bin_capacity(table);
    bins->track_index = SIZE_MAX;
    table->public.acquire_block = acquire_bins;
    table->public.fill_block = fill_bins;
    if (!pm4k_table_allocate_block(table, &bins->pending_block, bins->capacity, true))
        return pm4k_fail_memory(error);
    bins->keys = allocate_array(bins->capacity, sizeof *bins->keys);
    bins->value_counts = allocate_array(table->column_count * bins->pending_block.stride,
                                        sizeof *bins->value_counts);
    bins->run_lengths = allocate_array(bins->capacity, sizeof *bins->run_lengths);
    return bins->keys && bins->run_lengths && bins->value_counts ? PM4K_OK
                                                                 : pm4k_fail_memory(error);
}

void pm4k_bins_release(struct bins *bins)
{
    pm4k_table_block_release(&bins->input_block);
    pm4k_table_block_release(&bins->pending_block);
    free(bins->keys);
    free(bins->run_lengths);
    free(bins->value_counts);
}

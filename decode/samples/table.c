/* Turns chunks of samples into blocks of columns. */
#include "table.h"

#include "accumulator.h"
#include "metrics.h"
#include "phases.h"

/* The header of a block's storage. */
struct workspace {
    struct sample_chunk chunk; /* unused in a block of bins */
    void *scratch;             /* for pm4k_program_evaluate() */
};

/* Some rows of one column. */
struct cells {
    union pm4k_value *restrict values;
    uint8_t *restrict flags;
    size_t row_count;
};

bool pm4k_scan_advance(struct pm4k_scan *scan, struct sample_chunk *chunk)
{
    if (!pm4k_reader_read_chunk(scan, chunk))
        return false;
    pm4k_accumulator_add(scan, scan->accumulator, chunk, 0, chunk->row_count);
    if (scan->phase_detector && scan->failure.status == PM4K_OK)
        scan->failure.status = pm4k_phase_detector_add(scan, chunk, &scan->failure);
    return true;
}

/* Returns the size of the storage, which may be null. */
static size_t lay_out_block(const struct table *table, struct pm4k_table_block *block,
                            bool for_bins)
{
    const struct pm4k_scan *scan = table->scan;
    size_t cell_count = table->column_count * block->stride;
    uint8_t *storage = block->storage;
    size_t size = 0;
    struct workspace *header = suballocate(storage, &size, sizeof *header);
    struct workspace workspace = {.scratch = suballocate(storage, &size, table->scratch_size)};
    block->timestamps = suballocate(storage, &size, block->stride * sizeof *block->timestamps);
    block->values = suballocate(storage, &size, cell_count * sizeof *block->values);
    block->flags = suballocate(storage, &size, cell_count);
    if (for_bins) {
        block->sample_indices = suballocate(storage, &size, block->stride * sizeof(uint64_t));
        block->sample_counts = suballocate(storage, &size, block->stride * sizeof(uint64_t));
        block->peaks = suballocate(storage, &size, cell_count * sizeof *block->peaks);
    } else {
        size += pm4k_chunk_lay_out(&workspace.chunk, scan, scan->reader->chunk_row_count,
                                   storage ? storage + size : nullptr);
        block->sample_indices = workspace.chunk.sample_indices;
    }
    if (header)
        *header = workspace;
    return size;
}

bool pm4k_table_allocate_block(const struct table *table, struct pm4k_table_block *block,
                               size_t row_count, bool for_bins)
{
    if (block->storage)
        return true;
    /* An odd stride keeps the values of one row from mapping to the same cache set. */
    block->stride = row_count | 1;
    block->storage = calloc(1, lay_out_block(table, block, for_bins));
    if (!block->storage) {
        table->scan->failure.status = pm4k_fail_memory(&table->scan->failure);
        return false;
    }
    lay_out_block(table, block, for_bins);
    return true;
}

void pm4k_table_block_release(struct pm4k_table_block *block)
{
    free(block->storage);
    *block = (struct pm4k_table_block){};
}

/* A row has the timestamp of its first present slice, on the clock of the block's track. */
static void copy_timestamps(const struct pm4k_scan *scan, const struct sample_chunk *chunk,
                            struct pm4k_table_block *block)
{
    for (size_t i = chunk->slice_count; i-- > 0;) {
        struct chunk_slice slice = chunk->slices[i];
        for (size_t row = 0; row < chunk->row_count; row++)
            if (slice.is_present[row])
                block->timestamps[row] = pm4k_load_le64(advance_slice(scan, slice, row).samples) -
                                         slice.time_origin + block->time_origin;
    }
}

bool pm4k_table_acquire_samples(void *context, struct pm4k_table_block *block)
{
    struct table *table = context;
    struct pm4k_scan *scan = table->scan;
    if (scan->reader->merges_xccs && scan->view.by != PM4K_BY_DEVICE) {
        scan->failure.status = pm4k_fail(&scan->failure, PM4K_ERR_INVALID,
                                         "with phases, rows or bins must be grouped by device");
        return false;
    }
    if (!pm4k_table_allocate_block(table, block, scan->reader->chunk_row_count, false))
        return false;
    struct sample_chunk *chunk = &((struct workspace *)block->storage)->chunk;
    block->rows = 0;
    if (!pm4k_scan_advance(scan, chunk))
        return false;
    block->rows = chunk->row_count;
    block->track = chunk->track_index;
    size_t slice = scan->track_xcc_indices[block->track] - chunk->first_xcc;
    while (slice + 1 < chunk->slice_count &&
           !scan->reader->clocks[chunk->first_xcc + slice].has_origin)
        slice++;
    block->time_origin = chunk->slices[slice].time_origin;
    return true;
}

[[gnu::always_inline]] static inline void load_typed_series(enum pm4k_storage storage,
                                                            const uint8_t *bytes,
                                                            size_t sample_size, struct cells cells,
                                                            bool is_addend)
{
    for (size_t row = 0; row < cells.row_count && !is_addend; row++, bytes += sample_size)
        cells.flags[row] = load_value(bytes, storage, &cells.values[row]);
    for (size_t row = 0; row < cells.row_count && is_addend; row++, bytes += sample_size) {
        union pm4k_value value;
        uint8_t flags = load_value(bytes, storage, &value);
        if (can_be_absent(storage) && flags == PM4K_NO_VALUE)
            flags |= PM4K_PARTIAL;
        flags |= add_value(&cells.values[row], value, storage == PM4K_STORED_FLOAT64);
        cells.flags[row] = pm4k_merge_addend_flags(cells.flags[row], flags);
    }
}

/* Each common storage type gets a specialised loop. */
static void load_series(const struct pm4k_recording *recording, uint32_t index,
                        const uint8_t *samples, struct cells cells, bool is_addend)
{
    const struct pm4k_series *series = &recording->series[index];
    const uint8_t *bytes = samples + series->offset;
    size_t sample_size = recording->sample_size;
    if (series->storage == PM4K_STORED_16)
        load_typed_series(PM4K_STORED_16, bytes, sample_size, cells, is_addend);
    else if (series->storage == PM4K_STORED_LOW_16)
        load_typed_series(PM4K_STORED_LOW_16, bytes, sample_size, cells, is_addend);
    else if (series->storage == PM4K_STORED_SPLIT_32)
        load_typed_series(PM4K_STORED_SPLIT_32, bytes, sample_size, cells, is_addend);
    else
        load_typed_series(series->storage, bytes, sample_size, cells, is_addend);
}

static void add_slice(const struct pm4k_scan *scan, const struct column_spec *spec,
                      struct chunk_slice slice, struct cells cells)
{
    for (size_t first = 0, end; first < cells.row_count; first = end) {
        end = find_run_end(slice, first, cells.row_count);
        struct cells run = {cells.values + first, cells.flags + first, end - first};
        for (size_t i = 0; i < spec->series_count && slice.is_present[first]; i++)
            load_series(scan->recording, spec->series[i], advance_slice(scan, slice, first).samples,
                        run, true);
        for (size_t row = 0; row < run.row_count && !slice.is_present[first]; row++)
            run.flags[row] |= PM4K_PARTIAL;
    }
}

static void fill_sum(const struct pm4k_scan *scan, const struct column_spec *spec,
                     const struct sample_chunk *chunk, struct cells cells)
{
    if (spec->series_count == 1 && chunk->slice_count == 1) {
        load_series(scan->recording, *spec->series, chunk->slices->samples, cells, false);
        return;
    }
    memset(cells.values, 0, cells.row_count * sizeof *cells.values);
    memset(cells.flags, PM4K_NO_VALUE, cells.row_count);
    for (size_t i = 0; i < chunk->slice_count; i++)
        add_slice(scan, spec, chunk->slices[i], cells);
}

static struct pm4k_operands get_columns(const struct pm4k_table_block *block, size_t first)
{
    return (struct pm4k_operands){block->values + first * block->stride,
                                  block->flags + first * block->stride, block->stride};
}

void pm4k_table_fill_metrics(const struct table *table, struct pm4k_table_block *block)
{
    const struct workspace *workspace = block->storage;
    size_t context = table->xcc_contexts[table->scan->track_xcc_indices[block->track]];
    for (size_t i = 0; i < table->specs.count; i++)
        if (table->specs.items[i].programs)
            pm4k_program_evaluate(&table->specs.items[i].programs[context],
                                  get_columns(block, table->specs.count), block->rows,
                                  get_columns(block, i), workspace->scratch);
}

void pm4k_table_fill_samples(const void *context, struct pm4k_table_block *block)
{
    const struct table *table = context;
    const struct pm4k_scan *scan = table->scan;
    const struct sample_chunk *chunk = &((const struct workspace *)block->storage)->chunk;
    copy_timestamps(scan, chunk, block);
    for (size_t i = 0; i < table->specs.count; i++) {
        struct pm4k_operands column = get_columns(block, i);
        if (table->specs.items[i].series_count)
            fill_sum(scan, &table->specs.items[i], chunk,
                     (struct cells){column.values, column.flags, block->rows});
    }
    for (size_t i = 0; i < chunk->slice_count; i++)
        pm4k_scan_load_operands(
            scan, true, chunk->slices[i], block->rows,
            get_columns(block, table->specs.count + i * scan->table_operand_count));
    pm4k_table_fill_metrics(table, block);
}

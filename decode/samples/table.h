/* Internal interfaces of the table, which turns chunks of samples into columns. */
#ifndef PM4KIT_DECODE_SAMPLES_TABLE_H
#define PM4KIT_DECODE_SAMPLES_TABLE_H

#include "reader.h"

/* The source of a column: the sum of some series, or a metric. */
struct column_spec {
    const uint32_t *series;
    uint32_t series_count;
    struct pm4k_program *programs; /* for each program context; null for a sum */
};

struct bins {
    struct pm4k_table_block input_block; /* single samples; those before `next_row` are binned */
    size_t next_row;
    struct pm4k_table_block pending_block; /* the bins that have not been returned yet */
    uint64_t *keys;
    uint64_t *value_counts; /* for each pending value */
    size_t *run_lengths;    /* for each of the last bins, its input rows that are not yet summed */
    size_t run_count;
    size_t capacity;
    size_t track_index;
    uint64_t first_timestamp;
    uint64_t sample_count;
    unsigned doubling_count;
};

struct table {
    struct pm4k_table public;
    struct pm4k_scan *scan;
    PM4K_VECTOR(struct pm4k_table_column) columns;
    PM4K_VECTOR(struct column_spec) specs;
    uint32_t *spec_members; /* the storage for the `series` of all specs */

    /* A block has the public columns, followed by the metric operands of each slice. */
    size_t column_count;

    /* The XCCs of an agent share their programs, unless a formula selects XCCs. */
    size_t *xcc_contexts; /* by XCC index */
    size_t context_count;
    size_t scratch_size;

    struct bins bins;
};

static inline bool is_float_column(const struct table *table, size_t index)
{
    return index >= table->columns.count || table->columns.items[index].is_float;
}

enum pm4k_status pm4k_table_plan_columns(struct table *table, struct pm4k_error *error);
void pm4k_table_release_columns(struct table *table);

/* Reads the next chunk, and adds it to the summary and the phases. Returns false at the end, or
 * with `scan->failure` set. */
bool pm4k_scan_advance(struct pm4k_scan *scan, struct sample_chunk *chunk);

/* Allocates the arrays of `block` if it has none. Returns false with the scan's failure set. */
bool pm4k_table_allocate_block(const struct table *table, struct pm4k_table_block *block,
                               size_t row_count, bool for_bins);

/* The `acquire_block` and `fill_block` of a table without bins. */
bool pm4k_table_acquire_samples(void *context, struct pm4k_table_block *block);
void pm4k_table_fill_samples(const void *context, struct pm4k_table_block *block);

/* Computes the metric columns from the operand columns. */
void pm4k_table_fill_metrics(const struct table *table, struct pm4k_table_block *block);

enum pm4k_status pm4k_bins_init(struct table *table, struct pm4k_error *error);
void pm4k_bins_release(struct bins *bins);

#endif

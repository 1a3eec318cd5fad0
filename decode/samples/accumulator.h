/* Sums a range of samples for each XCC: the whole run, or one phase. */
#ifndef PM4KIT_DECODE_SAMPLES_ACCUMULATOR_H
#define PM4KIT_DECODE_SAMPLES_ACCUMULATOR_H

#include "reader.h"

struct sparkline {
    double sums[PM4K_SPARKLINE_POINT_COUNT];
    uint64_t value_counts[PM4K_SPARKLINE_POINT_COUNT];
};

struct accumulator {
    /* By XCC index. They are complete after pm4k_accumulator_finish(). */
    uint64_t *sample_counts;
    uint64_t *tick_counts;
    struct pm4k_statistics *statistics; /* see get_statistics() */
    struct pm4k_operands operand_sums;  /* a single row, with all operands of each XCC in turn */

    struct sparkline *sparklines; /* for each set; null for a phase */
    unsigned sparkline_shift;     /* a point covers 2^shift samples */

    struct lanes lanes; /* never contain samples of two XCCs, or of two sparkline points */
    size_t lanes_xcc;
    struct pm4k_operands operand_rows; /* a buffer for pm4k_scan_load_operands() */
};

/* Returns null if allocation fails. */
struct accumulator *pm4k_accumulator_new(const struct pm4k_scan *scan, bool has_sparklines);
void pm4k_accumulator_free(struct accumulator *accumulator);

void pm4k_accumulator_add(const struct pm4k_scan *scan, struct accumulator *accumulator,
                          const struct sample_chunk *chunk, size_t first_row, size_t row_count);
void pm4k_accumulator_finish(const struct pm4k_scan *scan, struct accumulator *accumulator);

/* Starts another range after pm4k_accumulator_finish(). */
void pm4k_accumulator_reset(const struct pm4k_scan *scan, struct accumulator *accumulator);

static inline struct pm4k_statistics *get_statistics(const struct pm4k_scan *scan,
                                                     const struct accumulator *accumulator,
                                                     size_t xcc, uint32_t series)
{
    return &accumulator->statistics[xcc * scan->recording->series_count + series];
}

#endif

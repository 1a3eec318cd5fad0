/* The population of a metric: the units and samples on which all of its inputs were recorded.
 *
 * The caller keeps values in numbered columns, the operands. A row is a sample, a bin or a whole
 * range, so any source of counter values can use the evaluator. */
#ifndef PM4KIT_DECODE_METRICS_POPULATION_H
#define PM4KIT_DECODE_METRICS_POPULATION_H

#include "formats/model/counters/formula.h"

#include <pm4kit/decode/values.h>

/* Row r of operand i is at i * stride + r. Values are `float64`, and 0 with PM4K_NO_VALUE. */
struct pm4k_operands {
    union pm4k_value *values;
    uint8_t *flags;
    size_t stride;
};

/* A sum has a value if any addend has one, and has all other flags of its addends. */
static inline uint8_t pm4k_merge_addend_flags(uint8_t a, uint8_t b)
{
    return (uint8_t)(((a | b) & ~PM4K_NO_VALUE) | (a & b & PM4K_NO_VALUE));
}

/* An index for each dimension, or -1 where the dimension does not apply. */
struct pm4k_coordinates {
    int32_t indices[PM4K_DIMENSION_COUNT];
};

int pm4k_coordinates_compare(const struct pm4k_coordinates *a, const struct pm4k_coordinates *b);

/* Returns a bit for each dimension that applies. */
unsigned pm4k_coordinates_get_dimensions(const struct pm4k_coordinates *coordinates);

/* One hardware unit within an XCC. */
struct pm4k_input_unit {
    struct pm4k_coordinates coordinates;
    uint32_t operand;
};

struct pm4k_metric_input {
    const char *block; /* not terminated: see `block_length` */
    size_t block_length;
    struct pm4k_input_unit *units; /* malloc'd, not empty, and sorted by coordinates */
    size_t unit_count;
    size_t full_unit_count; /* in one XCC, whether recorded or not */
    bool is_per_cu;         /* its instances are CU positions of an SE, some of which have no CU */
    size_t leader;          /* the first input that is counted on the same units */
};

struct pm4k_population {
    struct pm4k_metric_input *inputs; /* malloc'd, one for each input of the formula */
    size_t input_count;
    uint32_t sample_count_operand;
    uint32_t tick_count_operand;
    uint8_t flags;           /* that apply to every value of the metric */
    bool excludes_saturated; /* treats a saturated value as absent, for a mean over samples */
};

/* Reduces the inputs of each block to the units that they have in common, which may be none. */
void pm4k_population_intersect(struct pm4k_population *population);

/* For rows of single samples, in operands that no other population uses. Where an input is absent
 * on a unit, clears the other inputs of that unit. Where a block has no unit left, clears the whole
 * sample. Cleared values get PM4K_NO_VALUE and PM4K_PARTIAL. */
void pm4k_population_mask(const struct pm4k_population *population, struct pm4k_operands operands,
                          size_t row_count);

void pm4k_population_release(struct pm4k_population *population);

#endif

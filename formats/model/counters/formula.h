/* Parses the formulas of metrics. The grammar is a superset of rocprofiler's. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_FORMULA_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_FORMULA_H

#include "formats/base/cleanup.h"
#include "formats/base/vector.h"

#include <pm4kit/error.h>

enum pm4k_term_kind : uint8_t {
    PM4K_TERM_NUMBER,
    PM4K_TERM_INPUT,    /* an event; `index` refers to the formula's inputs */
    PM4K_TERM_VARIABLE, /* `index` is an enum pm4k_variable */
    PM4K_TERM_NEGATE,
    PM4K_TERM_ADD,
    PM4K_TERM_SUBTRACT,
    PM4K_TERM_MULTIPLY,
    PM4K_TERM_DIVIDE,
    PM4K_TERM_PAIR_MAX,
    PM4K_TERM_PAIR_MIN,
    PM4K_TERM_REDUCE_SUM, /* `index` has a bit for each dimension to reduce, or is 0 for all */
    PM4K_TERM_REDUCE_MAX,
    PM4K_TERM_REDUCE_MIN,
    PM4K_TERM_REDUCE_MEAN,
    PM4K_TERM_SAMPLE_MEAN, /* mean(x): of one unit in one sample */
    PM4K_TERM_SELECT,      /* `index` is an enum pm4k_dimension */
    PM4K_TERM_ACCUMULATE   /* a level that a second counter sums; `index` is its accumulation */
};

/* The order is that in which units are sorted. */
enum pm4k_dimension : uint8_t {
    PM4K_DIMENSION_AGENT,
    PM4K_DIMENSION_XCC,
    PM4K_DIMENSION_AID,
    PM4K_DIMENSION_INSTANCE,
    PM4K_DIMENSION_SE,
    PM4K_DIMENSION_SA,
    PM4K_DIMENSION_WGP,
    PM4K_DIMENSION_COUNT
};

enum pm4k_accumulation : uint8_t {
    PM4K_ACCUMULATE_NONE = 1 << 0,
    PM4K_ACCUMULATE_LOW_RES = 1 << 1,
    PM4K_ACCUMULATE_HIGH_RES = 1 << 2
};

enum pm4k_variable : uint32_t {
    /* These describe the range being evaluated. */
    PM4K_VARIABLE_SAMPLE_COUNT,
    PM4K_VARIABLE_DURATION_CYCLES,
    PM4K_VARIABLE_DURATION_SECONDS,

    /* These are proportional to the units being evaluated. */
    PM4K_VARIABLE_NUM_XCC,
    PM4K_VARIABLE_NUM_SHADER_BANKS,
    PM4K_VARIABLE_ARRAY_COUNT,
    PM4K_VARIABLE_CU_COUNT,
    PM4K_VARIABLE_SIMD_COUNT,
    PM4K_VARIABLE_PEAK_MEMORY_BANDWIDTH,

    PM4K_VARIABLE_SIMD_ARRAYS_PER_ENGINE,
    PM4K_VARIABLE_CU_PER_SIMD_ARRAY,
    PM4K_VARIABLE_SIMD_PER_CU,
    PM4K_VARIABLE_WAVE_FRONT_SIZE,
    PM4K_VARIABLE_MAX_WAVES_PER_SIMD,
    PM4K_VARIABLE_LDS_SIZE_IN_KB,

    /* The remaining agent properties have a value only if the input states one. */
    PM4K_VARIABLE_FIRST_STATED,
    PM4K_VARIABLE_COUNT = PM4K_VARIABLE_FIRST_STATED + 22
};

struct pm4k_term {
    enum pm4k_term_kind kind;
    uint32_t left; /* operands are earlier terms; a single operand is both */
    uint32_t right;
    uint32_t index;
    uint32_t first_range; /* of a selection */
    uint32_t range_count;
    double number;
};

struct pm4k_index_range {
    int32_t first;
    int32_t last; /* inclusive */
};

struct pm4k_formula {
    struct pm4k_term *terms; /* the last one is the result */
    size_t term_count;
    size_t term_capacity;
    char **inputs;          /* the events, each once, in the order of first use */
    uint8_t *accumulations; /* for each input, the enum pm4k_accumulation bits of its uses */
    size_t input_count;
    size_t input_capacity;
    PM4K_VECTOR(struct pm4k_index_range) ranges;
    bool uses_accumulate;
};

/* Returns the formula of the metric `name`, or null if `name` is an input. */
typedef const char *pm4k_formula_lookup(const void *context, const char *name);

/* Expands the metrics that `text` names. `lookup` may be null. A name with spaces or punctuation
 * must be quoted. Within a metric's own definition, its quoted name is an input. */
enum pm4k_status pm4k_formula_parse(const char *text, pm4k_formula_lookup *lookup,
                                    const void *context, struct pm4k_formula **formula,
                                    struct pm4k_error *error);
void pm4k_formula_free(struct pm4k_formula *formula);

PM4K_DEFINE_CLEANUP(struct pm4k_formula, pm4k_formula_free)

/* Returns true if the PM4K_TERM_SELECT `term` includes `index`. */
bool pm4k_formula_selects(const struct pm4k_formula *formula, const struct pm4k_term *term,
                          int32_t index);

bool pm4k_formula_has_term(const struct pm4k_formula *formula, enum pm4k_term_kind kind,
                           uint32_t index);

const char *pm4k_variable_get_name(enum pm4k_variable variable);

static inline bool pm4k_variable_is_time(enum pm4k_variable variable)
{
    return variable <= PM4K_VARIABLE_DURATION_SECONDS;
}

static inline bool pm4k_variable_counts_units(enum pm4k_variable variable)
{
    return variable >= PM4K_VARIABLE_NUM_XCC && variable <= PM4K_VARIABLE_PEAK_MEMORY_BANDWIDTH;
}

static inline bool pm4k_term_is_reduction(enum pm4k_term_kind kind)
{
    return kind >= PM4K_TERM_REDUCE_SUM && kind <= PM4K_TERM_SAMPLE_MEAN;
}

#endif

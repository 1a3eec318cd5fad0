/* The totals and metrics to report for a run, and their values in one group at a time. */
#ifndef PM4KIT_DECODE_TOTALS_METRICS_H
#define PM4KIT_DECODE_TOTALS_METRICS_H

#include "decode/metrics/program.h"
#include "totals.h"

constexpr uint32_t NO_COUNTER = UINT32_MAX;

/* A recorded counter, a metric with a formula, or both. */
struct totals_column {
    char *name;
    const char *unit; /* may be null */
    uint32_t counter; /* or NO_COUNTER */
    bool is_total;    /* its recorded values add up */
    bool is_metric;
    bool is_user_defined;
    bool is_key;
    bool is_plain; /* these three as in struct pm4k_metric_value */
    bool is_sum;
    bool is_alias;

    struct pm4k_metric_definition definition; /* `formula` is null if it is not evaluated */
    uint32_t *inputs;                         /* the counter of each input of the formula */
    struct pm4k_program program;
    char *failure_reason; /* set if the formula has no value in any group */
    bool uses_duration;

    /* Set by pm4k_columns_evaluate(). */
    union pm4k_value value;
    bool is_float;
    uint8_t flags;
    const char *reason; /* why there is no value */
};

/* The operands of one counter within an XCC. */
struct counter_operands {
    uint32_t first;
    uint32_t count;
    uint32_t full_count;     /* including the instances that were not recorded */
    uint32_t *unit_operands; /* by the counter's units, relative to the XCC of each */
    bool is_ratio;
};

struct pm4k_columns {
    const struct pm4k_totals *totals;
    struct totals_column *items;
    size_t count;
    size_t capacity;

    struct counter_operands *counters;
    struct pm4k_device device;
    struct pm4k_scope_xcc xccs[PM4K_MAX_XCC];
    struct pm4k_metric_scope scope;
    double device_xcc_count;
    struct pm4k_operands operands;
    void *scratch;
};

/* metrics.c. Call pm4k_columns_release() after a failure too. */
enum pm4k_status pm4k_columns_init(struct pm4k_columns *columns, const struct pm4k_totals *totals,
                                   struct pm4k_error *error);
void pm4k_columns_release(struct pm4k_columns *columns);

/* evaluate.c. Compiles the formulas of the columns whose inputs are resolved. */
enum pm4k_status pm4k_columns_compile(struct pm4k_columns *columns, struct pm4k_error *error);
void pm4k_columns_evaluate(struct pm4k_columns *columns, const struct totals_group *group);

static inline enum pm4k_hint get_reason_hint(const struct totals_column *column)
{
    return column->reason == column->program.failure_reason ? column->program.failure_hint
                                                            : PM4K_HINT_NONE;
}

/* Returns true if the number is stored as a float, because it is not a count. */
bool pm4k_convert_sum(long double sum, bool is_fractional, union pm4k_value *value);

#endif

/* A work budget, which bounds the time that a pathological input can cost. The caller adds steps
 * in proportion to the input that it has processed, and consumes them in its expensive loops. */
#ifndef PM4KIT_FORMATS_BASE_BUDGET_H
#define PM4KIT_FORMATS_BASE_BUDGET_H

#include <stdint.h>

struct pm4k_budget {
    uint64_t remaining;
};

static inline void pm4k_budget_add(struct pm4k_budget *budget, uint64_t step_count)
{
    budget->remaining += step_count;
}

static inline bool pm4k_budget_allows(const struct pm4k_budget *budget, uint64_t step_count)
{
    return step_count <= budget->remaining;
}

/* Returns false, and leaves the budget at 0, if fewer than `step_count` steps remain. */
static inline bool pm4k_budget_consume(struct pm4k_budget *budget, uint64_t step_count)
{
    bool is_allowed = pm4k_budget_allows(budget, step_count);
    budget->remaining = is_allowed ? budget->remaining - step_count : 0;
    return is_allowed;
}

#endif

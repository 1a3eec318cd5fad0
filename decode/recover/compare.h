/* Compares one pair of plans. The validator and the counter diff share this comparison. */
#ifndef PM4KIT_DECODE_RECOVER_COMPARE_H
#define PM4KIT_DECODE_RECOVER_COMPARE_H

#include "execution.h"
#include "unit_text.h"

constexpr uint32_t NO_MATCH = UINT32_MAX;

struct plan_pair {
    struct pm4k_plan_comparison *comparison;
    const struct pm4k_plan *plans[2];
    size_t indices[2];
    /* For each counter of a side, the index of the other side's counter, or NO_MATCH. */
    uint32_t *matches[2];
};

/* Ignores the plans linked to `a` and `b`. `matches` is null, or receives `matches[0]` of the pair.
 */
enum pm4k_status pm4k_plan_compare(const struct pm4k_plan *a, const struct pm4k_plan *b,
                                   struct pm4k_plan_comparison *comparison, uint32_t *matches,
                                   struct pm4k_error *error);

/* Returns whether the second side is expected to include the end of the measurement. */
static inline bool is_pair_complete(const struct plan_pair *pair)
{
    const struct pm4k_execution *execution = pair->plans[1]->execution;
    return !pair->comparison->is_strict || pair->comparison->is_complete ||
           (execution && execution->is_stopped);
}

static inline bool has_fixed_builder(const struct plan_pair *pair)
{
    return pair->comparison->is_strict && pair->plans[0]->setup.builder;
}

/* properties.c */

/* Reports `difference` with the pair's plans and a formatted message. */
void pm4k_plan_pair_report(const struct plan_pair *pair, struct pm4k_plan_difference difference,
                           const char *format, ...) PM4K_PRINTF(3, 4);
void pm4k_plan_pair_compare_deviations(const struct plan_pair *pair);

/* compare_options.c */
void pm4k_plan_pair_compare_options(const struct plan_pair *pair);

/* compare_results.c */
enum pm4k_status pm4k_plan_pair_compare_results(const struct plan_pair *pair,
                                                struct pm4k_error *error);

#endif

/* Matches the setups of a capture with the plans that a config allows. */
#ifndef PM4KIT_DECODE_RECOVER_EXPECTATION_H
#define PM4KIT_DECODE_RECOVER_EXPECTATION_H

#include <pm4kit/decode/plan_diff.h>

/* Finds the plan of the list `expected` that has the fewest differences from `plan`. Among equally
 * close ones, it prefers one that is not matched yet. `is_matched` has an element for each plan,
 * and is set for the result and for each variant that is as close. */
enum pm4k_status pm4k_plans_find_closest(const struct pm4k_plan *expected,
                                         const struct pm4k_plan *plan, bool *is_matched,
                                         const struct pm4k_plan **closest,
                                         struct pm4k_error *error);

/* Calls `report` for each unmatched plan of the most complete variant of each config. Passes are
 * numbered from 1. */
void pm4k_plans_report_unmatched(const struct pm4k_plan *expected, const bool *is_matched,
                                 void (*report)(void *context, const struct pm4k_plan *plan,
                                                size_t pass_number),
                                 void *context);

#endif

/* Renders plans and configs for a terminal. */
#ifndef PM4KIT_ENCODE_PLAN_EXPLAIN_H
#define PM4KIT_ENCODE_PLAN_EXPLAIN_H

#include <pm4kit/config.h>
#include <pm4kit/write/output.h>

/* Writes the slots, mux lines, sizes and data rate of one plan. */
void pm4k_write_plan_explained(struct pm4k_output *output, const struct pm4k_plan *plan);

/* Writes the requests in the syntax of pm4k_config_add_named(), and "..." after `max_name_count`.
 */
void pm4k_write_config_counters(struct pm4k_output *output, const struct pm4k_config *config,
                                size_t max_name_count);

#endif

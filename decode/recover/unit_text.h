/* Describes units and events in messages. Each function returns its `text` argument. */
#ifndef PM4KIT_DECODE_RECOVER_UNIT_TEXT_H
#define PM4KIT_DECODE_RECOVER_UNIT_TEXT_H

#include <pm4kit/plan.h>

constexpr size_t UNIT_TEXT_SIZE = 160;

/* Such as "SE 1 SA 0 instance 2". Omits the levels that are PM4K_ALL. */
const char *pm4k_unit_format(struct pm4k_unit unit, char text[UNIT_TEXT_SIZE]);
const char *pm4k_grbm_index_format(uint32_t grbm_index, char text[UNIT_TEXT_SIZE]);

/* Such as "instances 0-3, 8" or "SE 1 instance 2 and 15 more". `count` must not be 0. */
const char *pm4k_counters_format_units(const struct pm4k_counter *const *counters, size_t count,
                                       char text[UNIT_TEXT_SIZE]);

/* Such as "TCC_HIT on XCC 0 instance 3". `xcc` may be PM4K_ALL. */
const char *pm4k_counter_format(const struct pm4k_plan *plan, const struct pm4k_counter *counter,
                                int xcc, char text[UNIT_TEXT_SIZE]);

#endif

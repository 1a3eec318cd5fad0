/* Counter and metric values, and the flags that qualify them. */
#ifndef PM4KIT_DECODE_VALUES_H
#define PM4KIT_DECODE_VALUES_H

#include <pm4kit/api.h>

/* An `is_float` member beside the value tells which member is valid. */
union pm4k_value {
    uint64_t count;
    double float64;
};

enum pm4k_value_flag {
    PM4K_NO_VALUE = 1 << 0,  /* the value is absent, and its number is 0 */
    PM4K_SATURATED = 1 << 1, /* saturated values were excluded, so a sum is a lower bound */
    PM4K_MAY_WRAP = 1 << 2,  /* only the low half of a counter was recorded */
    PM4K_PARTIAL = 1 << 3,   /* some instances, XCCs or samples were not recorded */
    PM4K_AVERAGED = 1 << 4,  /* a mean of ratios, because their inputs were not recorded */
    PM4K_UNCERTAIN = 1 << 5  /* with PM4K_SATURATED: the true value may be higher or lower */
};

/* How the values of a metric on several XCCs combine. All kinds but the last two add up over time.
 */
enum pm4k_metric_kind {
    PM4K_METRIC_ADDITIVE,
    PM4K_METRIC_MAXIMUM,
    PM4K_METRIC_MINIMUM,
    PM4K_METRIC_MEAN,
    PM4K_METRIC_RATIO, /* or any other formula that must be evaluated on the sums of its inputs */
    PM4K_METRIC_CONSTANT
};

#endif

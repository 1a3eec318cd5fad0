/* Properties of a metric that follow from its parsed formula. */
#ifndef PM4KIT_DECODE_METRICS_CLASSIFY_H
#define PM4KIT_DECODE_METRICS_CLASSIFY_H

#include "formats/model/counters/formula.h"

#include <pm4kit/decode/values.h>

struct pm4k_formula_class {
    enum pm4k_metric_kind kind;
    bool is_monotonic; /* proven never to decrease when an input increases */
};

enum pm4k_status pm4k_formula_classify(const struct pm4k_formula *formula,
                                       struct pm4k_formula_class *result, struct pm4k_error *error);

#endif

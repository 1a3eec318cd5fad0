/* The properties of a GPU that formulas use, from the input's agent or else from its chip. */
#ifndef PM4KIT_DECODE_METRICS_DEVICE_H
#define PM4KIT_DECODE_METRICS_DEVICE_H

#include "formats/model/counters/formula.h"

#include <pm4kit/recording.h>

struct pm4k_device {
    double properties[PM4K_VARIABLE_COUNT]; /* NaN if unknown; a unit count is that of one XCC */
    bool has_single_chip;
};

/* `chips` are the candidates for the agent. `xcc_count` is that of the input, or 0 if unknown. */
void pm4k_device_init(struct pm4k_device *device, const struct pm4k_agent *agent,
                      pm4k_chip_set chips, uint32_t xcc_count);

#endif

/* Generates seeded random configs. */
#ifndef PM4KIT_TESTS_UNIT_RANDOM_CONFIG_H
#define PM4KIT_TESTS_UNIT_RANDOM_CONFIG_H

#include <pm4kit/config.h>

/* Returns a config whose requests are each valid on their own, or null if none is. */
struct pm4k_config *create_random_config(const struct pm4k_chip *chip, enum pm4k_kind kind,
                                         enum pm4k_builder builder, uint64_t *seed);

#endif

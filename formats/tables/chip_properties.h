/* Properties of a chip's compute units and of its timestamp clock. */
#ifndef PM4KIT_FORMATS_TABLES_CHIP_PROPERTIES_H
#define PM4KIT_FORMATS_TABLES_CHIP_PROPERTIES_H

#include <pm4kit/chips.h>

/* A member is 0 if it is unknown. */
struct pm4k_chip_properties {
    char chips[32]; /* chip or generation names, separated by spaces */
    uint8_t simd_per_cu;
    uint8_t wave_front_size;
    uint8_t max_waves_per_simd;
    uint8_t lds_size_in_kb;
    uint8_t timestamp_mhz;
};

/* `chip` is a single chip. Never returns null. */
const struct pm4k_chip_properties *pm4k_chip_get_properties(const struct pm4k_chip *chip);

/* Returns the rate of SPM timestamps, or 0 unless all of `chips` have the same known rate. */
uint64_t pm4k_get_timestamp_hz(pm4k_chip_set chips);

#endif

/* Combines the properties that an agent states with those of its chip. */
#include "device.h"

#include "formats/base/bits.h"
#include "formats/model/counters/recording.h"
#include "formats/tables/chip_properties.h"
#include "formats/tables/event_tables.h"

#include <math.h>

/* Gives 0 for the properties that a chip does not determine. */
static void get_chip_properties(const struct pm4k_chip *chip,
                                double properties[PM4K_VARIABLE_COUNT])
{
    const struct pm4k_chip_properties *row = pm4k_chip_get_properties(chip);
    const struct pm4k_topology *topology = &chip->topology;
    double cu_count = (double)topology->cu_count / topology->xcc_count;
    double array_count = topology->se_per_xcc * topology->sa_per_se;
    const double values[PM4K_VARIABLE_COUNT] = {
        [PM4K_VARIABLE_CU_COUNT] = cu_count,
        [PM4K_VARIABLE_SIMD_COUNT] = cu_count * row->simd_per_cu,
        [PM4K_VARIABLE_ARRAY_COUNT] = array_count,
        [PM4K_VARIABLE_NUM_SHADER_BANKS] = topology->se_per_xcc,
        [PM4K_VARIABLE_SIMD_ARRAYS_PER_ENGINE] = topology->sa_per_se,
        [PM4K_VARIABLE_CU_PER_SIMD_ARRAY] = ceil(cu_count / array_count),
        [PM4K_VARIABLE_SIMD_PER_CU] = row->simd_per_cu,
        [PM4K_VARIABLE_WAVE_FRONT_SIZE] = row->wave_front_size,
        [PM4K_VARIABLE_MAX_WAVES_PER_SIMD] = row->max_waves_per_simd,
        [PM4K_VARIABLE_LDS_SIZE_IN_KB] = row->lds_size_in_kb};
    memcpy(properties, values, sizeof values);
}

/* Keeps the properties on which all of `chips` agree. Returns their XCC count, or 0. */
static unsigned init_from_chips(struct pm4k_device *device, pm4k_chip_set chips)
{
    unsigned xcc_count = 0;
    *device = (struct pm4k_device){.has_single_chip = pm4k_count_ones(chips) == 1};
    for (bool is_first = true; chips; chips &= chips - 1, is_first = false) {
        const struct pm4k_chip *chip = pm4k_chip_get(pm4k_count_trailing_zeros(chips));
        double properties[PM4K_VARIABLE_COUNT];
        get_chip_properties(chip, properties);
        for (size_t i = 0; i < PM4K_VARIABLE_COUNT; i++)
            device->properties[i] =
                is_first || properties[i] == device->properties[i] ? properties[i] : 0;
        xcc_count =
            is_first || chip->topology.xcc_count == xcc_count ? chip->topology.xcc_count : 0;
    }
    for (size_t i = 0; i < PM4K_VARIABLE_COUNT; i++)
        if (device->properties[i] == 0)
            device->properties[i] = NAN;
    return xcc_count;
}

/* Completes `total` = `count` * `factor` if the agent states only one of the first two. */
static void derive_property(double *properties, const bool *is_stated, enum pm4k_variable total,
                            enum pm4k_variable count, enum pm4k_variable factor)
{
    if (is_stated[total] && !is_stated[count])
        properties[count] = properties[total] / properties[factor];
    else if (is_stated[count] && !is_stated[total])
        properties[total] = properties[count] * properties[factor];
}

/* An XCC count that divides the chip's is a partition of the full product. */
static void find_peak(struct pm4k_device *device, const struct pm4k_chip *chip, const char *product,
                      double xcc_count)
{
    if (fmod(chip->topology.xcc_count, xcc_count) == 0)
        xcc_count = chip->topology.xcc_count;
    double cu_count = round(device->properties[PM4K_VARIABLE_CU_COUNT] * xcc_count);
    const struct pm4k_peak *peak = cu_count >= 0 && cu_count <= UINT32_MAX
                                       ? pm4k_peak_find(chip, (uint32_t)cu_count, product)
                                       : nullptr;
    if (peak)
        device->properties[PM4K_VARIABLE_PEAK_MEMORY_BANDWIDTH] =
            peak->memory_bandwidth / xcc_count;
}

void pm4k_device_init(struct pm4k_device *device, const struct pm4k_agent *agent,
                      pm4k_chip_set chips, uint32_t xcc_count)
{
    double chip_xcc_count = init_from_chips(device, chips);
    double agent_xcc_count;
    if (!pm4k_agent_get_property(agent, "num_xcc", &agent_xcc_count) || agent_xcc_count < 1)
        agent_xcc_count = xcc_count ? xcc_count : fmax(chip_xcc_count, 1);
    bool is_stated[PM4K_VARIABLE_COUNT];
    for (enum pm4k_variable i = 0; i < PM4K_VARIABLE_COUNT; i++) {
        double value;
        is_stated[i] = pm4k_agent_get_property(agent, pm4k_variable_get_name(i), &value);
        if (is_stated[i])
            device->properties[i] = pm4k_variable_counts_units(i) ? value / agent_xcc_count : value;
    }
    device->properties[PM4K_VARIABLE_NUM_XCC] = 1;
    derive_property(device->properties, is_stated, PM4K_VARIABLE_SIMD_COUNT, PM4K_VARIABLE_CU_COUNT,
                    PM4K_VARIABLE_SIMD_PER_CU);
    derive_property(device->properties, is_stated, PM4K_VARIABLE_ARRAY_COUNT,
                    PM4K_VARIABLE_NUM_SHADER_BANKS, PM4K_VARIABLE_SIMD_ARRAYS_PER_ENGINE);
    if (!is_stated[PM4K_VARIABLE_PEAK_MEMORY_BANDWIDTH] && device->has_single_chip)
        find_peak(device, pm4k_chip_get(pm4k_count_trailing_zeros(chips)), agent->product,
                  agent_xcc_count);
}

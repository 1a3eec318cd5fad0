/* Properties of a chip's compute units and of its timestamp clock. */
#include "chip_properties.h"

#include "formats/base/bits.h"

/* A chip uses the first row that names it or its generation. The shader columns are the values that
 * the kernel reports in KFD's topology. Timestamps count the reference clock: see the kernel's
 * soc15_get_xclk(), S_MEMREALTIME in the CDNA 1 and 2 ISA manuals, and gpu_counter_freq in Mesa's
 * amdgpu_devices.c. Other chips have a rate that depends on the board, or no source. */
static const struct pm4k_chip_properties rows[] = {
    {"gfx908", 4, 64, 10, 64, 25},
    {"gfx90a", 4, 64, 8, 64, 25},
    {"gfx942", 4, 64, 8, 64, 100},
    {"gfx950", 4, 64, 8, 160, 100},
    {"gfx6 gfx7 gfx8 gfx9", 4, 64, 10, 64, 0},
    {"navi10 navi12 navi14", 2, 32, 20, 64, 100},
    {"gfx10", 2, 32, 20, 64, 0},
    {"navi21 navi22 navi23 navi24", 2, 32, 16, 64, 100},
    {"navi31 navi32 navi33 gfx12", 2, 32, 16, 64, 100},
    {"gfx10.3 gfx11 gfx11.5", 2, 32, 16, 64, 0},
};

const struct pm4k_chip_properties *pm4k_chip_get_properties(const struct pm4k_chip *chip)
{
    static const struct pm4k_chip_properties unknown = {};
    for (const struct pm4k_chip_properties *row = rows; row < rows + PM4K_COUNT(rows); row++) {
        char names[sizeof row->chips];
        for (char *remaining = memcpy(names, row->chips, sizeof names); remaining;)
            if (pm4k_chip_find(strsep(&remaining, " "))->members & chip->members)
                return row;
    }
    return &unknown;
}

uint64_t pm4k_get_timestamp_hz(pm4k_chip_set chips)
{
    unsigned rate = 0;
    for (bool is_first = true; chips; chips &= chips - 1, is_first = false) {
        unsigned mhz = pm4k_chip_get_properties(pm4k_chip_get(pm4k_count_trailing_zeros(chips)))
                           ->timestamp_mhz;
        rate = is_first || mhz == rate ? mhz : 0;
    }
    return rate * UINT64_C(1000000);
}

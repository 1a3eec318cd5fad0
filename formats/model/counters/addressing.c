/* Maps the units of a counter block to GRBM_GFX_INDEX values and mux sources, and back.
 * Sources: PAL's BuildGrbmGfxIndex() and BuildMuxselEncoding(), and the output of Mesa 26.3. */
#include "mux.h"

#include <pm4kit/events.h>
#include <pm4kit/packet.h>

#include <string.h>

/* In the instance byte of a per-WGP block, bits 1:0 select a unit within the WGP, bits 4:2 the WGP,
 * and bit 5 the WGPs below the SPI, which are numbered from 0 again. */
constexpr unsigned WGP_SHIFT = 2;
constexpr uint32_t WITHIN_WGP_MASK = 3;
constexpr uint32_t BELOW_SPI = 1 << 5;
constexpr int MAX_WGP_COUNT = 8;
constexpr int LEGACY_WGPS_ABOVE_SPI = 4;
constexpr int CUS_PER_WGP = 2;
constexpr unsigned SIMDS_PER_WGP = 4;

constexpr unsigned LEVEL_FLAGS = PM4K_BLOCK_PER_SE | PM4K_BLOCK_PER_SA | PM4K_BLOCK_PER_WGP;

struct pm4k_pmc_geometry pm4k_block_get_pmc_geometry(const struct pm4k_block *block, bool is_legacy)
{
    if (is_legacy)
        return (struct pm4k_pmc_geometry){block->flags, block->instance_count};
    return (struct pm4k_pmc_geometry){
        (uint16_t)((block->flags & ~LEVEL_FLAGS) | block->present_levels), block->present_count};
}

/* Returns the PM4K_BLOCK_PER_* flags of the levels that a unit of `block` has. */
static unsigned get_levels(struct pm4k_addressing addressing, const struct pm4k_block *block)
{
    static const uint8_t scope_levels[] = {[PM4K_SCOPE_SE] = PM4K_BLOCK_PER_SE,
                                           [PM4K_SCOPE_SA] = PM4K_BLOCK_PER_SE | PM4K_BLOCK_PER_SA,
                                           [PM4K_SCOPE_WGP] = LEVEL_FLAGS};
    if (addressing.kind == PM4K_KIND_SPM)
        return scope_levels[block->scope];
    return pm4k_block_get_pmc_geometry(block, addressing.is_legacy).flags & LEVEL_FLAGS;
}

static int count_wgps_above_spi(struct pm4k_addressing addressing)
{
    if (addressing.is_legacy)
        return addressing.kind == PM4K_KIND_SPM ? LEGACY_WGPS_ABOVE_SPI : MAX_WGP_COUNT;
    int count = pm4k_chip_get_perfmon(addressing.chip)->wgps_above_spi;
    return count ? count : MAX_WGP_COUNT;
}

/* Returns true if a unit's `instance` is a CU of the array, which the index splits by WGP. */
static bool has_cu_instances(struct pm4k_addressing addressing, const struct pm4k_block *block)
{
    return !addressing.is_legacy && block->flags & PM4K_BLOCK_PER_CU &&
           !(get_levels(addressing, block) & PM4K_BLOCK_PER_WGP);
}

uint32_t pm4k_unit_encode_grbm_index(struct pm4k_addressing addressing,
                                     const struct pm4k_block *block, struct pm4k_unit unit)
{
    uint32_t index = (unit.se < 0 ? PM4K_INDEX_ALL_SE : (uint32_t)unit.se << 16) |
                     (unit.sa < 0 ? PM4K_INDEX_ALL_SA : (uint32_t)unit.sa << 8);
    if (unit.instance < 0)
        return index | PM4K_INDEX_ALL_INSTANCES;
    int wgp = unit.wgp;
    int instance = unit.instance;
    if (has_cu_instances(addressing, block)) {
        wgp = instance / CUS_PER_WGP;
        instance %= CUS_PER_WGP;
    }
    if (wgp < 0)
        return index | (uint32_t)instance;
    int above_count = count_wgps_above_spi(addressing);
    if (wgp >= above_count) {
        index |= BELOW_SPI;
        wgp -= above_count;
    }
    return index | (uint32_t)wgp << WGP_SHIFT | (uint32_t)instance;
}

bool pm4k_unit_decode_grbm_index(struct pm4k_addressing addressing, const struct pm4k_block *block,
                                 uint32_t index, struct pm4k_unit *unit)
{
    unsigned levels = get_levels(addressing, block);
    *unit = (struct pm4k_unit){PM4K_ALL, PM4K_ALL, PM4K_ALL, PM4K_ALL};
    if (levels & PM4K_BLOCK_PER_SE && !(index & PM4K_INDEX_ALL_SE))
        unit->se = (int16_t)pm4k_bits(index, 16, 8);
    if (levels & PM4K_BLOCK_PER_SA && !(index & PM4K_INDEX_ALL_SA))
        unit->sa = (int16_t)pm4k_bits(index, 8, 8);
    if (index & PM4K_INDEX_ALL_INSTANCES)
        return true;
    unit->instance = (int16_t)pm4k_bits(index, 0, 8);
    bool is_cu_instance = has_cu_instances(addressing, block);
    if (!is_cu_instance && !(levels & PM4K_BLOCK_PER_WGP))
        return true;

    int above_count =
        addressing.is_legacy ? LEGACY_WGPS_ABOVE_SPI : count_wgps_above_spi(addressing);
    int wgp = (int)pm4k_bits(index, WGP_SHIFT, 3);
    int within_wgp = (int)(index & WITHIN_WGP_MASK);
    bool is_valid = unit->instance < (int)(2 * BELOW_SPI) &&
                    (index & BELOW_SPI ? above_count < MAX_WGP_COUNT : wgp < above_count) &&
                    (within_wgp < CUS_PER_WGP || !(block->flags & PM4K_BLOCK_PER_CU));
    wgp += index & BELOW_SPI ? above_count : 0;
    unit->wgp = (int16_t)(is_cu_instance ? PM4K_ALL : wgp);
    unit->instance = (int16_t)(is_cu_instance ? wgp * CUS_PER_WGP + within_wgp : within_wgp);
    return is_valid || addressing.is_legacy;
}

/* From gfx11 on, the two halves of the L2 channels alternate in the mux numbering. Returns the
 * channel count of one half, or 0 if the instances of `block` are not interleaved. */
static int count_interleaved_half(struct pm4k_addressing addressing, const struct pm4k_block *block)
{
    if (addressing.is_legacy || !(block->flags & PM4K_BLOCK_INTERLEAVED))
        return 0;
    return (addressing.l2_channel_count ? addressing.l2_channel_count : block->spm_instance_count) /
           2;
}

struct pm4k_mux_source pm4k_unit_encode_mux_source(struct pm4k_addressing addressing,
                                                   const struct pm4k_block *block,
                                                   struct pm4k_unit unit)
{
    int instance = unit.instance;
    int half_count = count_interleaved_half(addressing, block);
    if (unit.wgp >= 0)
        instance = addressing.is_legacy ? unit.wgp : 2 * unit.wgp;
    else if (half_count)
        instance = instance < half_count ? 2 * instance : 2 * (instance - half_count) + 1;
    return (struct pm4k_mux_source){.block = addressing.is_legacy ? block->legacy_mux_block
                                                                  : block->mux_block,
                                    .sa = unit.sa > 0,
                                    .instance = (uint8_t)instance};
}

bool pm4k_unit_decode_mux_source(struct pm4k_addressing addressing, const struct pm4k_block *block,
                                 int se, struct pm4k_mux_source source, struct pm4k_unit *unit)
{
    *unit = (struct pm4k_unit){PM4K_ALL, PM4K_ALL, PM4K_ALL, source.instance};
    if (block->scope >= PM4K_SCOPE_SE)
        unit->se = (int16_t)se;
    if (block->scope >= PM4K_SCOPE_SA)
        unit->sa = source.sa;
    if (block->scope == PM4K_SCOPE_WGP) {
        unit->wgp = (int16_t)(addressing.is_legacy ? source.instance : source.instance / 2);
        unit->instance = 0;
        return addressing.is_legacy || source.instance % 2 == 0;
    }
    int half_count = count_interleaved_half(addressing, block);
    if (half_count && source.instance < 2 * half_count)
        unit->instance = (int16_t)(source.instance / 2 + source.instance % 2 * half_count);
    return !half_count || source.instance < 2 * half_count;
}

unsigned pm4k_block_count_select_writes(struct pm4k_addressing addressing,
                                        const struct pm4k_block *block)
{
    bool is_per_simd =
        addressing.kind == PM4K_KIND_SPM && block->scope == PM4K_SCOPE_WGP && !addressing.is_legacy;
    return is_per_simd ? SIMDS_PER_WGP : 1;
}

bool pm4k_event_needs_unclamped_mode(struct pm4k_addressing addressing,
                                     const struct pm4k_block *block, unsigned event)
{
    if (addressing.is_legacy || !(block->flags & PM4K_BLOCK_SHADER) ||
        pm4k_chip_get_perfmon(addressing.chip)->mux_format < PM4K_MUX_GFX10)
        return false;
    const struct pm4k_event *row =
        pm4k_event_find_by_number(addressing.chip->members, block->name, event);
    return row && strstr(pm4k_event_get_text(row->name), "_LEVEL");
}

unsigned pm4k_counter_get_spm_mode(struct pm4k_addressing addressing,
                                   const struct pm4k_counter *counter)
{
    bool counts_32_bits = counter->depth == 32 || counter->block->lanes == PM4K_LANES_WIDE;
    unsigned clamped_mode = counts_32_bits ? PM4K_SPM_MODE_32_CLAMPED : PM4K_SPM_MODE_16_CLAMPED;
    return clamped_mode +
           pm4k_event_needs_unclamped_mode(addressing, counter->block, counter->event);
}

/* Validates a request against the hardware, and determines its units and its depth. */
#include "formats/base/bits.h"
#include "formats/model/counters/plan.h"
#include "planning.h"

#include <string.h>

/* RADV programs four WGPs per array, regardless of the chip. */
constexpr int RADV_WGPS = 4;

/* Returns the WGPs per array of the largest member of `chip`, without harvesting. */
static int count_physical_wgps(const struct pm4k_chip *chip)
{
    int wgp_count = 0;
    for (pm4k_chip_set remaining = chip->members; remaining; remaining &= remaining - 1) {
        struct pm4k_topology full = pm4k_chip_get(pm4k_count_trailing_zeros(remaining))->topology;
        int array_count = full.se_per_xcc * full.sa_per_se;
        wgp_count = pm4k_max(wgp_count, (full.cu_count / 2 + array_count - 1) / array_count);
    }
    return wgp_count;
}

static int count_wgps(const struct pm4k_setup *setup, bool is_addressable_extent)
{
    int wgp_count = (int)count_wgps_per_array(setup);
    if (!is_addressable_extent)
        return wgp_count;
    int physical_count = count_physical_wgps(setup->chip);
    if (setup->kind == PM4K_KIND_SPM)
        physical_count = pm4k_max(physical_count, RADV_WGPS);
    return pm4k_max(wgp_count, physical_count);
}

static struct extent get_pmc_extent(const struct pm4k_setup *setup, const struct pm4k_block *block,
                                    bool is_addressable_extent)
{
    bool is_legacy = pm4k_setup_has_legacy_addressing(setup);
    struct pm4k_pmc_geometry geometry = pm4k_block_get_pmc_geometry(block, is_legacy);
    int instance_count = geometry.instance_count;
    if (!is_legacy &&
        (geometry.flags & (PM4K_BLOCK_PER_CU | PM4K_BLOCK_PER_WGP)) == PM4K_BLOCK_PER_CU)
        instance_count = 2 * count_wgps(setup, is_addressable_extent);
    return (struct extent){{[INSTANCE] = instance_count}, block->pmc_slot_count};
}

struct extent pm4k_get_block_extent(const struct pm4k_setup *setup, const struct pm4k_block *block,
                                    bool is_addressable_extent)
{
    if (setup->kind == PM4K_KIND_PMC)
        return get_pmc_extent(setup, block, is_addressable_extent);
    struct extent extent = {{[INSTANCE] = block->spm_instance_count}, block->spm_slot_count};
    if (shares_se_ram(setup))
        return extent;

    int wgp_count = count_wgps(setup, is_addressable_extent);
    if (block->scope >= PM4K_SCOPE_SE)
        extent.sizes[SE] = (int)setup->values[PM4K_SET_SE_PER_XCC];
    if (block->scope >= PM4K_SCOPE_SA)
        extent.sizes[SA] = (int)setup->values[PM4K_SET_SA_PER_SE];
    if (block->scope == PM4K_SCOPE_WGP)
        extent.sizes[WGP] = wgp_count;
    if (block->flags & PM4K_BLOCK_PER_CU)
        extent.sizes[INSTANCE] = 2 * wgp_count;
    return extent;
}

static enum pm4k_status check_pmc_block(const struct pm4k_setup *setup,
                                        const struct pm4k_block *block, struct pm4k_error *error)
{
    if (block->flags & PM4K_BLOCK_NO_PMC)
        return pm4k_fail(
            error, PM4K_ERR_UNSUPPORTED,
            "%s needs a block-specific start and read sequence, which is not supported",
            block->name);
    if (pm4k_get_builder_traits(setup)->emulates_aqlprofile &&
        !(block->flags & PM4K_BLOCK_AQLPROFILE))
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "aqlprofile has no block %s on %s; use the default builder", block->name,
                         setup->chip->name);
    return PM4K_OK;
}

static enum pm4k_status check_spm_block(const struct pm4k_setup *setup,
                                        const struct pm4k_block *block, struct pm4k_error *error)
{
    const struct pm4k_chip *chip = setup->chip;
    if (block->lanes == PM4K_LANES_NONE)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "%s does not support SPM on %s: its %s is unknown; %s", block->name,
                         chip->name, shares_se_ram(setup) ? "SPM delay table" : "SPM mux number",
                         block->flags & PM4K_BLOCK_NO_PMC ? "remove it" : "count it with kind pmc");
    if (shares_se_ram(setup) && block->delay_count < block->spm_instance_count)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "the SPM delay table of %s on %s covers only %u of its %u instances; "
                         "count it with kind pmc",
                         block->name, chip->name, block->delay_count, block->spm_instance_count);
    return PM4K_OK;
}

static enum pm4k_status check_depth(const struct pm4k_setup *setup,
                                    const struct pm4k_request *request, struct pm4k_error *error)
{
    const struct pm4k_block *block = request->block;
    if (request->depth != 16 && request->depth != 32)
        return pm4k_fail(error, PM4K_ERR_INVALID, "depth is %u, but must be 16 or 32",
                         request->depth);
    if (setup->kind == PM4K_KIND_PMC || request->depth == 16 || block->lanes == PM4K_LANES_WIDE)
        return PM4K_OK;
    if (!pm4k_get_builder_traits(setup)->routes_both_halves)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "the %s builder has no 32-bit %s counters; use the default builder",
                         pm4k_builder_get_name(setup->builder), block->name);
    if (request->slot > 0 && request->slot % 2)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "a 32-bit %s counter needs an even slot and the next one, but slot is %d",
                         block->name, request->slot);
    return PM4K_OK;
}

enum pm4k_status pm4k_check_request(const struct pm4k_setup *setup,
                                    const struct pm4k_request *request, const struct extent *extent,
                                    struct pm4k_error *error)
{
    const struct pm4k_block *block = request->block;
    bool is_pmc = setup->kind == PM4K_KIND_PMC;
    PM4K_TRY(is_pmc ? check_pmc_block(setup, block, error) : check_spm_block(setup, block, error));

    if (request->depth)
        PM4K_TRY(check_depth(setup, request, error));

    unsigned event_bit_count =
        !is_pmc && block->lanes == PM4K_LANES_PACKED ? PM4K_PACKED_LANE_BITS : block->event_bits;
    if (request->event >> event_bit_count)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "event %u does not fit the %u-bit select of %s, whose maximum is %u",
                         request->event, event_bit_count, block->name, (1U << event_bit_count) - 1);
    if (request->slot >= extent->slot_count)
        return pm4k_fail(error, PM4K_ERR_INVALID, "%s has no slot %d; its slots are 0 to %d",
                         block->name, request->slot, extent->slot_count - 1);

    static const char level_names[LEVEL_COUNT][12] = {"se", "sa", "wgp", "instance"};
    const int requested_indices[LEVEL_COUNT] = {request->unit.se, request->unit.sa,
                                                request->unit.wgp, request->last_instance};
    for (int level = 0; level < LEVEL_COUNT; level++) {
        /* Configs written for aqlprofile list more PMC instances than exist. They are skipped. */
        if (requested_indices[level] < extent->sizes[level] ||
            (is_pmc && level == INSTANCE && requested_indices[level] < block->instance_count))
            continue;
        if (extent->sizes[level] == 0)
            return pm4k_fail(
                error, PM4K_ERR_INVALID,
                "in %s on %s, a %s counter cannot be restricted by %s; remove that key",
                pm4k_kind_get_name(setup->kind), setup->chip->name, block->name,
                level_names[level]);
        return pm4k_fail(error, PM4K_ERR_INVALID, "%s has no %s %d on %s, only %s%d", block->name,
                         level_names[level], requested_indices[level], setup->chip->name,
                         extent->sizes[level] > 1 ? "0 to " : "", extent->sizes[level] - 1);
    }
    return PM4K_OK;
}

unsigned pm4k_resolve_depth(const struct pm4k_setup *setup, const struct pm4k_config *config,
                            const struct pm4k_request *request)
{
    const struct pm4k_block *block = request->block;
    if (setup->kind == PM4K_KIND_PMC)
        return 0;
    if (!(block->flags & PM4K_BLOCK_SHADER))
        return request->depth ? request->depth : 16;
    if (!pm4k_get_builder_traits(setup)->routes_both_halves ||
        (shares_se_ram(setup) && !setup->values[PM4K_SET_SQ_32BIT]))
        return 16;
    if (request->depth && !overrides_builder(setup, config))
        return request->depth;
    /* A 16-bit counter saturates, which is detectable. Wide and unclamped counters would wrap. */
    bool needs_32_bits =
        request->depth == 32 || block->lanes == PM4K_LANES_WIDE ||
        (request->slot < 0 && (pm4k_event_needs_unclamped_mode(pm4k_setup_get_addressing(setup),
                                                               block, request->event) ||
                               pm4k_find_accumulator(config, request)));
    return needs_32_bits ? 32 : 16;
}

static bool is_pair(const struct pm4k_request *source, const struct pm4k_request *accumulator)
{
    if (source->is_accumulator || !accumulator->is_accumulator)
        return false;
    const struct pm4k_unit all_units = {PM4K_ALL, PM4K_ALL, PM4K_ALL, PM4K_ALL};
    bool has_same_units = memcmp(&source->unit, &accumulator->unit, sizeof all_units) == 0;
    if (accumulator->slot < 0)
        return has_same_units || memcmp(&accumulator->unit, &all_units, sizeof all_units) == 0;
    int stride = source->depth == 32 && source->block->lanes == PM4K_LANES_SINGLE ? 2 : 1;
    return has_same_units && source->slot >= 0 && accumulator->slot == source->slot + stride;
}

const struct pm4k_request *pm4k_find_accumulator(const struct pm4k_config *config,
                                                 const struct pm4k_request *request)
{
    const struct pm4k_request *end = config->requests + config->request_count;
    for (const struct pm4k_request *next = request + 1; next < end; next++)
        if (next->block == request->block)
            return is_pair(request, next) ? next : nullptr;
    return nullptr;
}

const struct pm4k_request *pm4k_find_accumulated(const struct pm4k_config *config,
                                                 const struct pm4k_request *request)
{
    for (const struct pm4k_request *previous = request;
         request->is_accumulator && previous > config->requests;)
        if ((--previous)->block == request->block)
            return is_pair(previous, request) ? previous : nullptr;
    return nullptr;
}

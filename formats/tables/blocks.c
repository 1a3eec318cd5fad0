/* Looks up counter blocks and their registers in the generated tables. */
#include "formats/base/bits.h"
#include "hardware_rows.h"
#include "perfmon.h"

#include <stdlib.h>
#include <strings.h>

const struct pm4k_block *pm4k_perfmon_get_blocks(const struct pm4k_perfmon *perfmon)
{
    return &pm4k_block_tables.blocks[perfmon->first_block];
}

static const struct pm4k_block *find_by_exact_name(const struct pm4k_perfmon *perfmon,
                                                   const char *name)
{
    const struct pm4k_block *blocks = pm4k_perfmon_get_blocks(perfmon);
    for (size_t i = 0; i < perfmon->block_count; i++)
        if (strcasecmp(blocks[i].name, name) == 0)
            return &blocks[i];
    return nullptr;
}

const struct pm4k_block *pm4k_block_find(const struct pm4k_chip *chip, const char *name)
{
    static const char aliases[][2][12] = {
        {"SQ_WGP", "SQ"},       {"SQC", "SQ"},         {"EA", "GCEA"},
        {"GCEA_CPWD", "GCEA"},  {"GRBMSE", "GRBM_SE"}, {"GE", "GE1"},
        {"GEDIST", "GE2_DIST"}, {"GESE", "GE2_SE"},    {"UTCL1", "GC_UTCL1"},
    };
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    const struct pm4k_block *block = find_by_exact_name(perfmon, name);
    for (size_t i = 0; !block && i < PM4K_COUNT(aliases); i++)
        if (strcasecmp(aliases[i][0], name) == 0)
            block = find_by_exact_name(perfmon, aliases[i][1]);
    return block;
}

const struct pm4k_block *pm4k_block_find_by_mux_number(const struct pm4k_chip *chip, bool is_global,
                                                       unsigned mux_block,
                                                       const struct pm4k_block *after)
{
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    const struct pm4k_block *blocks = pm4k_perfmon_get_blocks(perfmon);
    for (size_t i = after ? after->index + 1U : 0; i < perfmon->block_count; i++)
        if (blocks[i].lanes != PM4K_LANES_NONE &&
            (blocks[i].mux_block == mux_block || blocks[i].legacy_mux_block == mux_block) &&
            (blocks[i].scope == PM4K_SCOPE_GLOBAL) == is_global)
            return &blocks[i];
    return nullptr;
}

const uint8_t *pm4k_block_get_delays(const struct pm4k_block *block)
{
    return &pm4k_block_tables.delays[block->first_delay];
}

struct pm4k_lane pm4k_block_get_lane(const struct pm4k_block *block, unsigned slot)
{
    struct pm4k_lane lane = {.width = block->event_bits};
    if (block->lanes == PM4K_LANES_NONE)
        return lane;

    unsigned select = block->lanes == PM4K_LANES_WIDE ? 2 * slot : slot;
    if (block->lanes == PM4K_LANES_PACKED) {
        select = slot / 2;
        lane.lsb = (uint8_t)(slot % 2 * PM4K_PACKED_LANE_BITS);
        lane.width = PM4K_PACKED_LANE_BITS;
    }
    if (select / 2 >= block->row_count)
        return lane;
    const struct pm4k_counter_row *row = &pm4k_block_get_rows(block)[select / 2];
    if (row->select1 || block->lanes == PM4K_LANES_WIDE)
        lane.address = select % 2 ? row->select1 : row->select;
    return lane;
}

static int compare_address(const void *key, const void *element)
{
    uint32_t address = *(const uint32_t *)key;
    const struct pm4k_register_owner *owner = element;
    return pm4k_compare(address, owner->address);
}

bool pm4k_counter_register_find(const struct pm4k_chip *chip, uint32_t address,
                                struct pm4k_counter_register *result)
{
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    const struct pm4k_register_owner *owner =
        bsearch(&address, &pm4k_block_tables.register_owners[perfmon->first_register],
                perfmon->register_count, sizeof *owner, compare_address);
    if (!owner)
        return false;

    *result =
        (struct pm4k_counter_register){.block = &pm4k_perfmon_get_blocks(perfmon)[owner->block],
                                       .row = owner->row,
                                       .role = owner->role};
    for (unsigned slot = 0; slot < PM4K_MAX_SLOTS; slot++)
        if (pm4k_block_get_lane(result->block, slot).address == address &&
            result->slot_count++ == 0)
            result->first_slot = (uint8_t)slot;
    return true;
}

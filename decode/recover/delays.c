/* The SPM sample delays of gfx9, which align the arrival of each instance's counts at the mux. */
#include "internal.h"

void pm4k_recovery_write_delay(struct recovery *recovery, const struct pm4k_packet *packet,
                               const struct pm4k_block *block, uint32_t value)
{
    struct pm4k_grbm_target target = pm4k_grbm_index_decode(packet->grbm_index);
    if (block->scope == PM4K_SCOPE_GLOBAL)
        target.se = 0;
    unsigned se_end = target.se < 0 ? recovery->chip->topology.se_per_xcc : (unsigned)target.se + 1;
    unsigned instance_end =
        target.instance < 0 ? block->spm_instance_count : (unsigned)target.instance + 1;
    recovery->delayed_blocks |= UINT64_C(1) << block->index;
    recovery->delay_digest = pm4k_hash_multiply(recovery->delay_digest + block->index + 1) ^
                             ((uint64_t)packet->grbm_index << 8 | (uint8_t)value);
    if (se_end > PM4K_MAX_SE || instance_end > MAX_DELAY_COUNT)
        return;
    const struct delay_write write = {get_packet_ref(packet), recovery->spm_setup_number,
                                      (uint8_t)value};
    for (unsigned se = (unsigned)pm4k_max(target.se, 0); se < se_end; se++)
        for (unsigned instance = (unsigned)pm4k_max(target.instance, 0); instance < instance_end;
             instance++)
            recovery->delays[block->index][se][instance] = write;
}

/* Compares `write` with the table of `block`, which belongs to the chip of the plan. */
static void check_delay(struct recovery *recovery, struct pending_plan *pending,
                        const struct pm4k_block *block, struct pm4k_unit unit,
                        const struct delay_write *write)
{
    unsigned table_index =
        (unsigned)pm4k_max(unit.se, 0) * block->spm_instance_count + (unsigned)unit.instance;
    if (table_index >= block->delay_count)
        return;
    const uint8_t expected = pm4k_block_get_delays(block)[table_index];
    if (write->setup_number && write->value == expected)
        return;
    const uint64_t delay_max = pending->plan->setup.values[PM4K_SET_SAMPLE_DELAY_MAX];
    const bool is_out_of_range = !write->setup_number || (delay_max && write->value > delay_max);
    pm4k_recovery_add_deviation(
        recovery, pending,
        (struct deviation){
            .property = is_out_of_range ? PROPERTY_DELAY_RANGE : PROPERTY_DELAY_VALUE,
            .is_unwritten = !write->setup_number,
            .block = block,
            .unit = unit,
            .event = NO_EVENT,
            .subject = block->delay_register,
            .expected = is_out_of_range && write->setup_number ? delay_max : expected,
            .actual = write->value,
            .writer = write->setup_number ? write->writer : pending->execution.start});
}

void pm4k_recovery_check_delays(struct recovery *recovery, struct pending_plan *pending)
{
    const struct pm4k_plan *plan = pending->plan;
    uint32_t checked_instances[PM4K_MAX_BLOCKS] = {};
    for (size_t i = 0; i < plan->counter_count; i++) {
        /* The plan's chip may have replaced the block that indexes the delay writes. */
        const struct pm4k_block *block = plan->counters[i].block;
        const unsigned block_index = pending->counters.items[i].counter.block->index;
        struct pm4k_unit unit = plan->counters[i].unit;
        if (!block->delay_count || (unsigned)unit.instance >= MAX_DELAY_COUNT ||
            checked_instances[block_index] >> unit.instance & 1)
            continue;
        checked_instances[block_index] |= 1U << unit.instance;
        const bool is_global = block->scope == PM4K_SCOPE_GLOBAL;
        for (int se = 0; se < (is_global ? 1 : plan->lines.se_count); se++) {
            unit.se = (int16_t)(is_global ? PM4K_ALL : se);
            check_delay(recovery, pending, block, unit,
                        &recovery->delays[block_index][se][unit.instance]);
        }
    }
}

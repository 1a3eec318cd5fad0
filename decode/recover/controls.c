/* Compares the registers that all counters share with the values that a plan needs while its
 * workload runs. */
#include "formats/tables/fields.h"
#include "internal.h"

constexpr uint32_t SHADER_STAGE_BITS = 0x7F;         /* of SQ_PERFCOUNTER_CTRL */
constexpr uint32_t FORCE_EN_AND_VMIDS = 0x1FFFF;     /* of SQ_PERFCOUNTER_CTRL2 */
constexpr uint32_t ENABLE_MODE_BITS = 3 << 8;        /* of CP_PERFMON_CNTL */
constexpr uint32_t RING_MODE_BITS = 3 << 12;         /* of RLC_SPM_PERFMON_CNTL */
constexpr uint32_t BELOW_INTERVAL_BITS = UINT16_MAX; /* likewise */

enum control_flag {
    CONTROL_PER_SE = 1 << 0,
    CONTROL_PREAMBLE = 1 << 1, /* RADV writes it outside the code that its SPM users share */
    CONTROL_OPTIONAL = 1 << 2  /* its reset value is correct */
};

struct control {
    uint32_t address; /* 0 if the chip has no such register */
    bool is_required;
    enum property property;
    uint32_t expected;
    uint32_t mask;
    unsigned flags;
};

struct control_check {
    struct recovery *recovery;
    struct pending_plan *pending;
    bool has_preamble;
};

static void add_control_deviation(const struct control_check *check, const struct control *control,
                                  const struct pm4k_register_entry *entry, uint32_t written_ses)
{
    bool is_unverified = entry ? !pm4k_register_entry_is_known(entry)
                               : control->flags & CONTROL_PREAMBLE && !check->has_preamble;
    pm4k_recovery_add_deviation(
        check->recovery, check->pending,
        (struct deviation){.property = control->property,
                           .is_unwritten = !entry,
                           .is_unverified = is_unverified,
                           .has_se = written_ses != 0,
                           .unit.se = (int16_t)pm4k_count_trailing_zeros(~(uint64_t)written_ses),
                           .subject = control->address,
                           .expected = control->expected,
                           .actual = entry ? entry->value : 0,
                           .writer =
                               entry ? get_entry_writer(entry) : check->pending->execution.start});
}

static bool has_expected_value(const struct recovery *recovery, const struct control *control,
                               const struct pm4k_register_entry *entry)
{
    uint32_t wrong_bits = (entry->value ^ control->expected) & control->mask;
    if (wrong_bits)
        wrong_bits &= pm4k_register_get_defined_bits(
            pm4k_register_find_by_address(recovery->chip, control->address));
    return pm4k_register_entry_is_known(entry) && !wrong_bits;
}

static void check_control(const struct control_check *check, const struct control *control)
{
    struct recovery *recovery = check->recovery;
    if (!control->address || !control->is_required)
        return;
    const struct pm4k_register_entry *entries =
        pm4k_state_get_last_write(recovery->state, control->address);
    size_t entry_count = entries != nullptr;
    if (control->flags & CONTROL_PER_SE)
        entry_count = pm4k_state_get_entries(recovery->state, control->address, &entries);

    uint32_t written_ses = 0;
    for (size_t i = 0; i < entry_count; i++) {
        int se = pm4k_grbm_index_decode(entries[i].grbm_index).se;
        written_ses |= se < 0 || !(control->flags & CONTROL_PER_SE) ? UINT32_MAX : 1U << se % 32;
        if (!has_expected_value(recovery, control, &entries[i])) {
            add_control_deviation(check, control, &entries[i], 0);
            return;
        }
    }
    const struct pm4k_plan *plan = check->pending->plan;
    unsigned se_count = plan->lines.se_count ?: plan->setup.chip->topology.se_per_xcc;
    if (~written_ses & ((1U << se_count) - 1) && !(control->flags & CONTROL_OPTIONAL))
        add_control_deviation(check, control, nullptr, written_ses);
}

/* Every write under PRED_EXEC should be repeated for the other XCCs. The comparison knows how many
 * there are. */
static void check_xcc_coverage(struct recovery *recovery, struct pending_plan *pending)
{
    for (size_t i = 0; i < recovery->register_count; i++) {
        const struct register_info *info = &recovery->registers[i];
        const struct pm4k_register_entry *entries = nullptr;
        size_t count =
            info->use ? pm4k_state_get_entries(recovery->state, info->address, &entries) : 0;
        if (!pm4k_recovery_consume_budget(recovery, 1 + count * count))
            return;
        for (const struct pm4k_register_entry *entry = entries; count--; entry++) {
            uint8_t xcc_mask = 0;
            for (unsigned xcc = 0; xcc < 8; xcc++) {
                const struct pm4k_register_entry *other = pm4k_state_get_unit_entry(
                    recovery->state, info->address, entry->grbm_index, (uint8_t)(1 << xcc));
                xcc_mask |= (uint8_t)((other && other->value == entry->value) << xcc);
            }
            if (entry->xcc_mask != PM4K_ALL_XCC && xcc_mask != PM4K_ALL_XCC)
                pm4k_recovery_add_deviation(recovery, pending,
                                            (struct deviation){.property = PROPERTY_XCC_MASK,
                                                               .subject = info->address,
                                                               .actual = xcc_mask,
                                                               .writer = get_entry_writer(entry)});
        }
    }
}

static bool has_preamble(const struct recovery *recovery)
{
    const struct pm4k_perfmon_registers *registers = &recovery->perfmon->registers;
    return pm4k_recovery_get_known_value(recovery, registers->clock) ||
           pm4k_recovery_get_known_value(recovery, registers->sq_control) ||
           pm4k_recovery_get_known_value(recovery, registers->sqg_events);
}

void pm4k_recovery_check_controls(struct recovery *recovery, struct pending_plan *pending)
{
    const struct pm4k_perfmon *perfmon = recovery->perfmon;
    const struct pm4k_perfmon_registers *registers = &perfmon->registers;
    const bool is_spm = pending->plan->setup.kind == PM4K_KIND_SPM;
    const bool is_gfx9_spm = is_spm && perfmon->mux_format == PM4K_MUX_GFX9;
    const bool is_rdna_spm = is_spm && !is_gfx9_spm;
    unsigned block_flags = 0;
    bool uses_sq = false;
    bool uses_sqg = false;
    for (uint64_t blocks = pending->used_blocks; blocks; blocks &= blocks - 1) {
        const struct pm4k_block *block = &recovery->blocks[pm4k_count_trailing_zeros(blocks)];
        uint32_t control =
            block->flags & PM4K_BLOCK_SHADER ? pm4k_block_get_rows(block)->control : 0;
        block_flags |= block->flags;
        uses_sq |= control && control == registers->sq_control;
        uses_sqg |= control && control == registers->sqg_control;
    }
    const bool is_windowed = block_flags & PM4K_BLOCK_WINDOWED && !is_gfx9_spm;
    /* The other stage bits are those of stages that the chip does not have. */
    const uint32_t stage_mask = ~SHADER_STAGE_BITS | perfmon->sq_stages;
    const uint32_t event_mask = perfmon->sqg_events_on ^ perfmon->sqg_events_off;
    const unsigned sq_flags = CONTROL_PER_SE | CONTROL_PREAMBLE;

    const struct control controls[] = {
        {registers->compute_enable, true, PROPERTY_CONTROL, 1, 1, 0},
        {registers->perfmon_cntl, true, PROPERTY_CONTROL, is_spm ? 0x10 : 1, ENABLE_MODE_BITS, 0},
        {registers->clock, is_spm || perfmon->flags & PM4K_PERFMON_PMC_CLOCK, PROPERTY_CLOCK, 1, 1,
         CONTROL_PREAMBLE},
        {registers->sq_control, uses_sq || is_windowed, PROPERTY_CONTROL, perfmon->sq_stages,
         stage_mask, sq_flags},
        {registers->sqg_control, uses_sqg, PROPERTY_CONTROL, perfmon->sq_stages, stage_mask,
         sq_flags},
        {registers->sq_mask, uses_sq, PROPERTY_CONTROL, UINT32_MAX, UINT32_MAX, sq_flags},
        {registers->sq_control2, !is_spm && (uses_sq || uses_sqg || is_windowed), PROPERTY_CONTROL,
         FORCE_EN_AND_VMIDS, FORCE_EN_AND_VMIDS, sq_flags},
        {registers->sqg_events, is_rdna_spm, PROPERTY_CONTROL, perfmon->sqg_events_on, event_mask,
         CONTROL_PREAMBLE},
        {registers->spm_cntl, is_spm, PROPERTY_CONTROL, 0, BELOW_INTERVAL_BITS & ~RING_MODE_BITS,
         CONTROL_OPTIONAL},
        {registers->spm_cntl, is_spm, PROPERTY_RING_MODE, is_gfx9_spm ? RING_MODE_BITS : 0,
         RING_MODE_BITS, CONTROL_OPTIONAL},
        {registers->accum_mode, is_rdna_spm, PROPERTY_CONTROL, 0, UINT32_MAX, 0},
        {registers->ring_wptr, is_rdna_spm && !registers->se_segment_size, PROPERTY_CONTROL, 0,
         UINT32_MAX, 0},
        {registers->segment_size, is_rdna_spm && registers->se_segment_size, PROPERTY_CONTROL, 0,
         UINT32_MAX, 0},
    };
    const struct control_check check = {recovery, pending, !is_rdna_spm || has_preamble(recovery)};
    for (size_t i = 0; i < PM4K_COUNT(controls); i++)
        check_control(&check, &controls[i]);

    if (recovery->grbm_index < PM4K_INDEX_ALL && !pending->run.has_no_workload)
        pm4k_recovery_add_deviation(recovery, pending,
                                    (struct deviation){.property = PROPERTY_BROADCAST,
                                                       .expected = PM4K_INDEX_ALL,
                                                       .actual = recovery->grbm_index,
                                                       .writer = recovery->index_writer});
    if (is_rdna_spm && pending->plan->setup.values[PM4K_SET_ENGINE] == PM4K_ENGINE_GFX &&
        !recovery->is_window_open)
        pm4k_recovery_add_deviation(recovery, pending,
                                    (struct deviation){.property = PROPERTY_START_EVENT,
                                                       .writer = pending->execution.start});
    if (recovery->has_xcc_writes)
        check_xcc_coverage(recovery, pending);
}

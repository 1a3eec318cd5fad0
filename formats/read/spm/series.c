/* Converts a sample layout to the counters and series of a recording. */
#include "formats/base/bits.h"
#include "formats/model/counters/mux.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/perfmon.h"
#include "internal.h"

/* The units of one block within an XCC. */
struct grid {
    uint32_t outer_count; /* SEs, or arrays of all SEs */
    uint32_t inner_count; /* units in each of those, on a fully enabled chip */
    uint32_t used_count;  /* the highest inner index in the plan, plus 1 */
    bool includes_index_zero;
};

static bool is_gfx9(const struct pm4k_plan *plan)
{
    return pm4k_chip_get_perfmon(plan->setup.chip)->mux_format == PM4K_MUX_GFX9;
}

static uint32_t get_arrays_per_se(const struct pm4k_plan *plan)
{
    return pm4k_setup_has_option(&plan->setup, PM4K_SET_SA_PER_SE)
               ? (uint32_t)plan->setup.values[PM4K_SET_SA_PER_SE]
               : plan->setup.chip->topology.sa_per_se;
}

static struct grid get_default_grid(const struct pm4k_plan *plan, const struct pm4k_block *block)
{
    const struct pm4k_chip *chip = plan->setup.chip;
    struct grid grid = {.outer_count = block->scope == PM4K_SCOPE_GLOBAL ? 1 : plan->lines.se_count,
                        .inner_count = block->spm_instance_count};
    /* aqlprofile lists more TCAs than exist; its delay table has the actual count. */
    if (is_gfx9(plan) && block->delay_count && block->delay_count < grid.inner_count)
        grid.inner_count = block->delay_count;
    if (is_gfx9(plan))
        return grid;
    if (block->scope >= PM4K_SCOPE_SA)
        grid.outer_count *= get_arrays_per_se(plan);
    uint32_t cu_count =
        chip->topology.cu_count / (chip->topology.se_per_xcc * chip->topology.sa_per_se);
    if (pm4k_setup_has_option(&plan->setup, PM4K_SET_CU) && grid.outer_count)
        cu_count = (uint32_t)plan->setup.values[PM4K_SET_CU] / grid.outer_count;
    if (block->scope == PM4K_SCOPE_WGP || block->flags & PM4K_BLOCK_PER_CU)
        grid.inner_count = block->scope == PM4K_SCOPE_WGP ? cu_count / 2 : cu_count;
    /* If the chip is ambiguous, only the plan determines the count. */
    if (pm4k_count_ones(pm4k_plan_get_chips(plan)) > 1)
        grid.inner_count = 1;
    return grid;
}

static void measure_grids(const struct pm4k_plan *plan, struct grid grids[PM4K_MAX_BLOCKS])
{
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        struct grid *grid = &grids[counter->block->index];
        if (grid->outer_count == 0)
            *grid = get_default_grid(plan, counter->block);
        int inner = counter->unit.wgp >= 0 ? counter->unit.wgp : counter->unit.instance;
        grid->includes_index_zero |= inner == 0;
        if (inner >= (int)grid->used_count)
            grid->used_count = (uint32_t)inner + 1;
        if (grid->used_count > grid->inner_count)
            grid->inner_count = grid->used_count;
    }
}

/* From gfx10 on, instance indices are chip-wide, as in Mesa and in .rgp files. */
static int32_t get_instance_index(const struct pm4k_plan *plan,
                                  const struct pm4k_layout_entry *entry,
                                  const struct pm4k_column *column, struct grid grid)
{
    if (is_gfx9(plan) || column->se < 0)
        return entry->instance;
    int32_t outer =
        column->sa < 0 ? column->se : column->se * (int)get_arrays_per_se(plan) + column->sa;
    /* RADV records every enabled unit, and a product may have fewer than the full chip. */
    uint32_t stride = grid.includes_index_zero ? grid.used_count : grid.inner_count;
    return outer * (int32_t)stride + (column->wgp >= 0 ? column->wgp : entry->instance);
}

enum pm4k_status pm4k_add_layout_counters(struct pm4k_recording *recording,
                                          const struct pm4k_layout *layout,
                                          const struct pm4k_plan *plan, struct pm4k_error *error)
{
    struct grid grids[PM4K_MAX_BLOCKS] = {};
    if (plan)
        measure_grids(plan, grids);
    for (size_t i = 0; i < layout->entry_count; i++) {
        const struct pm4k_layout_entry *entry = &layout->entries[i];
        const struct pm4k_column *columns = layout->columns + entry->first_column;
        struct pm4k_recorded_counter counter = {.event = PM4K_NO_INDEX, .instance = PM4K_NO_INDEX};
        if (plan && entry->column_count) {
            struct grid grid = grids[entry->block->index];
            counter.block = (char *)entry->block->name;
            counter.event = entry->event;
            counter.instance = get_instance_index(plan, entry, columns, grid);
            counter.chip_unit_count = grid.outer_count * grid.inner_count;
        }
        if (!pm4k_recording_add_counter(recording, &counter))
            return pm4k_fail_memory(error);
        uint8_t storage = entry->depth == 32     ? PM4K_STORED_SPLIT_32
                          : entry->low_half_only ? PM4K_STORED_LOW_16
                                                 : PM4K_STORED_16;
        for (const struct pm4k_column *column = columns; column < columns + entry->column_count;
             column++)
            if (!pm4k_recording_add_series(recording,
                                           (struct pm4k_series){0, 2 * column->word, column->se,
                                                                column->sa, column->wgp, storage}))
                return pm4k_fail_memory(error);
    }
    return PM4K_OK;
}

static enum pm4k_status diagnose_gfx9_bugs(struct pm4k_recording *recording,
                                           const struct pm4k_plan *plan, struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &plan->setup;
    bool has_low_half_only = false;
    bool has_later_slot = false;
    for (size_t i = 0; i < plan->counter_count; i++) {
        has_low_half_only |= plan->counters[i].low_half_only;
        has_later_slot |= plan->counters[i].low_half_only && plan->counters[i].slot;
    }
    if (has_low_half_only)
        PM4K_TRY(pm4k_recording_add_diagnostic(
            recording, "builder-quirk", error,
            "the samples contain only the low 16 bits of each SQ counter, so a count above 65535 "
            "in one interval wraps"));
    if (has_later_slot && pm4k_setup_has_option(setup, PM4K_SET_SQ_32BIT) &&
        !setup->values[PM4K_SET_SQ_32BIT])
        PM4K_TRY(
            pm4k_recording_add_diagnostic(recording, "builder-quirk", error,
                                          "in 16-bit SQ mode, every SQ counter except the first "
                                          "contains half of another counter instead of its event"));
    unsigned programmed_se_count = setup->values[PM4K_SET_CORE1] ? 8 : 4;
    if (plan->lines.se[0] && plan->lines.se_count != programmed_se_count)
        PM4K_TRY(pm4k_recording_add_diagnostic(
            recording, "builder-quirk", error,
            "the size registers describe %u SEs and the layout has %u, "
            "so the hardware may write samples of another size",
            programmed_se_count, plan->lines.se_count));
    return PM4K_OK;
}

static enum pm4k_status diagnose_duplicate_mux_words(struct pm4k_recording *recording,
                                                     const struct pm4k_plan *plan,
                                                     struct pm4k_error *error)
{
    constexpr unsigned MODULE_SLOTS = 4;
    PM4K_AUTO_FREE uint8_t (*seen)[(UINT16_MAX + 1) / 8] = calloc(PM4K_MAX_SE + 1, sizeof *seen);
    if (!seen)
        return pm4k_fail_memory(error);
    size_t duplicate_count = 0;
    const struct pm4k_counter *first_duplicate = nullptr;
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        struct pm4k_unit unit = counter->unit;
        bool wraps = plan->setup.values[PM4K_SET_REPEAT_MUX_COUNTERS] &&
                     counter->block->lanes == PM4K_LANES_PACKED;
        struct pm4k_mux_source source = pm4k_unit_encode_mux_source(
            pm4k_setup_get_addressing(&plan->setup), counter->block, unit);
        source.counter = wraps ? counter->slot % MODULE_SLOTS : counter->slot;
        uint16_t word = pm4k_mux_pack(pm4k_chip_get_perfmon(plan->setup.chip)->mux_format, source);
        uint8_t *bits = &seen[unit.se + 1][word / 8];
        if (*bits >> word % 8 & 1 && duplicate_count++ == 0)
            first_duplicate = counter;
        *bits |= 1U << word % 8;
    }
    if (!first_duplicate)
        return PM4K_OK;
    char label[PM4K_LABEL_SIZE];
    return pm4k_recording_add_diagnostic(
        recording, "duplicate-mux-word", error,
        "%zu counters, such as %s, have the same mux word as another counter, and may contain that "
        "counter's event\nMesa 26.1 numbers each counter module of a block from 0",
        duplicate_count,
        pm4k_event_format_label(plan->setup.chip, first_duplicate->block, first_duplicate->event,
                                label));
}

enum pm4k_status pm4k_diagnose_builder_bugs(struct pm4k_recording *recording,
                                            const struct pm4k_layout *layout,
                                            const struct pm4k_plan *plan, struct pm4k_error *error)
{
    if (pm4k_layout_has_overlap(layout))
        PM4K_TRY(pm4k_recording_add_diagnostic(
            recording, "builder-quirk", error,
            "two counters have the same offset in a sample, so one shows the other's "
            "values\naqlprofile assigns no position to a block that uses only odd slots"));
    if (!plan)
        return PM4K_OK;
    return is_gfx9(plan) ? diagnose_gfx9_bugs(recording, plan, error)
                         : diagnose_duplicate_mux_words(recording, plan, error);
}

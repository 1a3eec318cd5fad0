/* Detects the conditions under which a valid plan can still produce wrong counts. */
#include "formats/base/diagnostic.h"
#include "formats/tables/perfmon.h"
#include "planning.h"

enum warning {
    PLACEHOLDER_OUTPUT,
    PLACEHOLDER_RING,
    LOW_HALF_ONLY,
    WRONG_HALF,
    WRONG_SIZE,
    REPEATED_WORDS,
    NO_DESCRIPTOR,
    EVENT_DROPPED,
    READ_TWICE,
    SELECT_OVERWRITTEN,
    NEVER_STARTED,
    SQ_STOPPED,
    LEGACY_ADDRESSING,
    WRONG_UNITS,
    ABSENT_UNITS,
    WARNING_COUNT
};

static const char warning_messages[WARNING_COUNT][200] = {
    [PLACEHOLDER_OUTPUT] =
        "output_address is a placeholder; set it before these streams run on a GPU",
    [PLACEHOLDER_RING] = "ring_address is a placeholder; set it before these streams run on a GPU",
    [LOW_HALF_ONLY] = "only the low 16 bits of each SQ counter are sampled, so a count above 65535 "
                      "in one interval wraps",
    [WRONG_HALF] = "with sq_32bit false, SQ slots after the first read half of another counter",
    [WRONG_SIZE] = "the size registers describe 4 SEs, or 8 with core1, which is not se_per_xcc: "
                   "the samples will not match the descriptor",
    [REPEATED_WORDS] = "with repeat_mux_counters, different counters can have the same mux word, "
                       "and the hardware's behaviour is then unknown",
    [NO_DESCRIPTOR] = "a descriptor is limited to 2028 counters and 8192 bytes per sample, so none "
                      "is written; decode the samples with plan.yaml or begin.bin",
    [EVENT_DROPPED] =
        "aqlprofile selects event 0 for SX and GDS on gfx9, regardless of the requested event",
    [READ_TWICE] =
        "aqlprofile reads a block with one instance per array twice with the same GRBM_GFX_INDEX",
    [SELECT_OVERWRITTEN] = "aqlprofile broadcasts a select to both CUs of a WGP, so if they "
                           "request different events in one slot, both count the later event",
    [NEVER_STARTED] =
        "aqlprofile omits CP_PERFMON_CNTL for these blocks, so the counters never start",
    [LEGACY_ADDRESSING] =
        "legacy_addressing is true, as in the plans of release 0.1, so the streams may address "
        "units that do not exist; set it to false for new measurements",
    [WRONG_UNITS] =
        "this builder addresses TA, TD, TCP and (from gfx11 on) SQ, GL2C and GCEA_SE differently "
        "from Mesa 26.3 and PAL, so some units are not counted; the default builder corrects this",
    [ABSENT_UNITS] = "aqlprofile reads a fixed number of instances, which differs from the units "
                     "that this chip has; the default builder reads each unit once",
    [SQ_STOPPED] = "aqlprofile stops the SQ counters, which Mesa avoids on this chip because it "
                   "can hang",
};

bool pm4k_has_conflicting_cu_selects(const struct pm4k_plan *plan, const struct pm4k_block *block)
{
    if (!(block->flags & PM4K_BLOCK_PER_WGP))
        return false;
    unsigned slot_events[PM4K_MAX_SLOTS] = {};
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        if (counter->block != block)
            continue;
        if (slot_events[counter->slot] && slot_events[counter->slot] != counter->event + 1U)
            return true;
        slot_events[counter->slot] = counter->event + 1U;
    }
    return false;
}

/* Returns true if legacy addressing reaches `counter` by another index or mux word. */
static bool is_misaddressed(const struct pm4k_setup *setup, const struct pm4k_counter *counter)
{
    struct pm4k_addressing legacy = {setup->chip, setup->kind, true, 0};
    struct pm4k_addressing current = {setup->chip, setup->kind, false, 0};
    const struct pm4k_block *block = counter->block;
    struct pm4k_mux_source a = pm4k_unit_encode_mux_source(legacy, block, counter->unit);
    struct pm4k_mux_source b = pm4k_unit_encode_mux_source(current, block, counter->unit);
    return a.block != b.block || a.instance != b.instance ||
           pm4k_block_count_select_writes(current, block) > 1 ||
           pm4k_unit_encode_grbm_index(legacy, block, counter->unit) !=
               pm4k_unit_encode_grbm_index(current, block, counter->unit);
}

static bool reads_wrong_units(const struct pm4k_counter *counter)
{
    struct pm4k_pmc_geometry present = pm4k_block_get_pmc_geometry(counter->block, false);
    return counter->unit.instance >= present.instance_count ||
           present.flags != counter->block->flags ||
           (present.flags & (PM4K_BLOCK_PER_CU | PM4K_BLOCK_PER_WGP)) == PM4K_BLOCK_PER_CU;
}

static void check_spm_warnings(const struct pm4k_plan *plan, bool applies[WARNING_COUNT])
{
    const uint64_t *values = plan->setup.values;
    bool is_gfx9 = shares_se_ram(&plan->setup);
    applies[PLACEHOLDER_RING] = values[PM4K_SET_RING_ADDRESS] == PLACEHOLDER_ADDRESS;
    applies[REPEATED_WORDS] = values[PM4K_SET_REPEAT_MUX_COUNTERS];
    applies[NO_DESCRIPTOR] = !pm4k_plan_has_part(plan, PM4K_PART_DESCRIPTOR);
    applies[WRONG_SIZE] =
        is_gfx9 && plan->lines.se[0] && plan->lines.se_count != (values[PM4K_SET_CORE1] ? 8 : 4);
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        applies[LOW_HALF_ONLY] |= counter->low_half_only;
        if (!is_gfx9 && pm4k_setup_has_legacy_addressing(&plan->setup) &&
            is_misaddressed(&plan->setup, counter))
            applies[plan->setup.builder == PM4K_BUILDER_DEFAULT ? LEGACY_ADDRESSING : WRONG_UNITS] =
                true;
        applies[WRONG_HALF] |=
            is_gfx9 && counter->low_half_only && counter->slot && !values[PM4K_SET_SQ_32BIT];
    }
}

static void check_pmc_warnings(const struct pm4k_plan *plan, bool applies[WARNING_COUNT])
{
    applies[PLACEHOLDER_OUTPUT] =
        plan->setup.values[PM4K_SET_OUTPUT_ADDRESS] == PLACEHOLDER_ADDRESS;
    bool is_aqlprofile = pm4k_get_builder_traits(&plan->setup)->emulates_aqlprofile;
    for (size_t i = 0; pm4k_setup_has_legacy_addressing(&plan->setup) && i < plan->counter_count;
         i++)
        applies[is_aqlprofile ? ABSENT_UNITS : LEGACY_ADDRESSING] |=
            reads_wrong_units(&plan->counters[i]);
    if (!is_aqlprofile)
        return;
    unsigned chip_flags = pm4k_chip_get_perfmon(plan->setup.chip)->flags;
    applies[NEVER_STARTED] = !(chip_flags & PM4K_PERFMON_GRBM_FIRST);
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_block *block = plan->counters[i].block;
        applies[EVENT_DROPPED] |= block->flags & PM4K_BLOCK_NO_EVENT && plan->counters[i].event;
        applies[READ_TWICE] |=
            block->instance_count == 1 &&
            (block->flags & (PM4K_BLOCK_PER_SA | PM4K_BLOCK_PER_WGP)) == PM4K_BLOCK_PER_SA;
        applies[SELECT_OVERWRITTEN] |= pm4k_has_conflicting_cu_selects(plan, block);
        applies[NEVER_STARTED] &= !(block->flags & PM4K_BLOCK_PERFMON);
        applies[SQ_STOPPED] |=
            block->flags & PM4K_BLOCK_SHADER && chip_flags & PM4K_PERFMON_NEVER_STOP_SQ;
    }
}

/* No source states the throughput of the RLC, so the threshold is an assumed one line per clock. */
static enum pm4k_status check_data_rate(struct pm4k_plan *plan, struct pm4k_error *error)
{
    uint32_t sample_size = pm4k_sample_bytes(&plan->lines);
    uint32_t interval = (uint32_t)plan->setup.values[PM4K_SET_SAMPLE_INTERVAL];
    if (interval == 0 || sample_size <= interval * PM4K_LINE_BYTES)
        return PM4K_OK;
    return pm4k_diagnostics_add(
        &plan->diagnostics, (struct pm4k_diagnostic){.severity = PM4K_WARNING}, error,
        "%u bytes every %u clocks is %u bytes per clock, more than one %d-byte line, so the "
        "hardware may drop samples; increase sample_interval",
        sample_size, interval, sample_size / interval, PM4K_LINE_BYTES);
}

enum pm4k_status pm4k_plan_add_warnings(struct pm4k_plan *plan, struct pm4k_error *error)
{
    bool applies[WARNING_COUNT] = {false};
    if (plan->setup.kind == PM4K_KIND_SPM)
        check_spm_warnings(plan, applies);
    else
        check_pmc_warnings(plan, applies);
    for (size_t i = 0; i < WARNING_COUNT; i++)
        if (applies[i])
            PM4K_TRY(pm4k_diagnostics_add(&plan->diagnostics,
                                          (struct pm4k_diagnostic){.severity = PM4K_WARNING}, error,
                                          "%s", warning_messages[i]));
    return check_data_rate(plan, error);
}

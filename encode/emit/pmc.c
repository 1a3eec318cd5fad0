/* PMC streams, in the sequence of aqlprofile's pmc_builder.h. */
#include "emit.h"
#include "formats/model/counters/mux.h"
#include "formats/tables/perfmon.h"

constexpr uint32_t ALL_WGPS_AND_VMIDS = 0x1FFFF;

/* PRED_EXEC covers at most 0x3FFF dwords: 18 per result, and 8 of overhead. */
constexpr size_t MAX_PREDICATED_RESULTS = (0x3FFF - 8) / 18;

/* Properties of the complete counter list that all three streams depend on. */
struct pmc_summary {
    unsigned flags;           /* union of the blocks' flags */
    struct pm4k_counter grbm; /* the GRBM counter that is read first; `block` is null if none */
    bool grbm_is_extra;       /* `grbm` is not in the plan, so its result is appended */
};

static struct pmc_summary summarize_counters(const struct emitter *emitter)
{
    const struct pm4k_plan *plan = emitter->plan;
    struct pmc_summary pmc_summary = {
        .flags = emitter->builder->emulates_aqlprofile ? 0 : PM4K_BLOCK_PERFMON};
    if (emitter->perfmon->flags & PM4K_PERFMON_GRBM_FIRST) {
        pmc_summary.grbm.block = pm4k_block_find(plan->setup.chip, "GRBM");
        pmc_summary.grbm.unit = (struct pm4k_unit){PM4K_ALL, PM4K_ALL, PM4K_ALL, 0};
        pmc_summary.grbm_is_extra = true;
        pmc_summary.flags |= pmc_summary.grbm.block->flags;
    }
    for (size_t i = 0; i < plan->counter_count; i++) {
        pmc_summary.flags |= plan->counters[i].block->flags;
        if (pmc_summary.grbm_is_extra && plan->counters[i].block == pmc_summary.grbm.block) {
            pmc_summary.grbm = plan->counters[i];
            pmc_summary.grbm_is_extra = false;
        }
    }
    return pmc_summary;
}

static void emit_perfmon_state(struct emitter *emitter, const struct pmc_summary *pmc_summary,
                               uint32_t state)
{
    if (pmc_summary->flags & PM4K_BLOCK_PERFMON)
        emit_uconfig_write(emitter, emitter->registers->perfmon_cntl, state);
}

static void emit_perfmon_clock(struct emitter *emitter, bool is_enabled)
{
    if (emitter->perfmon->flags & PM4K_PERFMON_PMC_CLOCK)
        emit_uconfig_write(emitter, emitter->registers->clock, is_enabled);
}

static void emit_select(struct emitter *emitter, const struct pm4k_counter *counter,
                        uint32_t target)
{
    const struct pm4k_block *block = counter->block;
    const struct pm4k_counter_row *rows = pm4k_block_get_rows(block);
    emit_grbm_index(emitter, target);
    for (size_t i = 0; block->flags & PM4K_BLOCK_CLEARED && i < block->row_count; i++) {
        emit_uconfig_write(emitter, rows[i].low, 0);
        emit_uconfig_write(emitter, rows[i].high, 0);
    }
    bool drops_event = emitter->builder->emulates_aqlprofile && block->flags & PM4K_BLOCK_NO_EVENT;
    emit_uconfig_write(emitter, rows[counter->slot].select,
                       block->select_base | (drops_event ? 0 : counter->event));
    if (!(block->flags & PM4K_BLOCK_SHADER))
        return;
    if (emitter->registers->sq_mask)
        emit_uconfig_write(emitter, emitter->registers->sq_mask, UINT32_MAX);
    emit_uconfig_write(emitter, rows[counter->slot].control, emitter->perfmon->sq_stages);
}

static void emit_counter(struct emitter *emitter, const struct pm4k_counter *counter)
{
    const struct pm4k_block *block = counter->block;
    struct pm4k_pmc_geometry geometry =
        pm4k_block_get_pmc_geometry(block, emitter->addressing.is_legacy);
    struct pm4k_unit unit = counter->unit;
    if (!emitter->builder->emulates_aqlprofile &&
        pm4k_has_conflicting_cu_selects(emitter->plan, block)) {
        for (unit.wgp = 0; unit.wgp < (int16_t)count_wgps_per_array(&emitter->plan->setup);
             unit.wgp++)
            emit_select(emitter, counter,
                        pm4k_unit_encode_grbm_index(emitter->addressing, block, unit));
    } else {
        bool is_broadcast = geometry.instance_count == 1 || geometry.flags & PM4K_BLOCK_PER_WGP;
        emit_select(emitter, counter,
                    is_broadcast ? PM4K_INDEX_ALL
                                 : pm4k_unit_encode_grbm_index(emitter->addressing, block, unit));
    }
}

void pm4k_emit_pmc_start(struct emitter *emitter)
{
    const struct pm4k_perfmon_registers *registers = emitter->registers;
    struct pmc_summary pmc_summary = summarize_counters(emitter);
    emit_event(emitter, CS_PARTIAL_FLUSH);
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    emit_perfmon_clock(emitter, true);
    emit_perfmon_state(emitter, &pmc_summary, PERFMON_RESET);
    if (pmc_summary.flags & PM4K_BLOCK_WINDOWED)
        emit_uconfig_write(emitter, registers->sq_control, emitter->perfmon->window_stages);
    if (registers->sq_control2 && pmc_summary.flags & (PM4K_BLOCK_WINDOWED | PM4K_BLOCK_SHADER))
        emit_uconfig_write(emitter, registers->sq_control2, ALL_WGPS_AND_VMIDS);

    for (size_t i = 0; i < emitter->plan->counter_count; i++)
        emit_counter(emitter, &emitter->plan->counters[i]);
    if (pmc_summary.grbm_is_extra)
        emit_counter(emitter, &pmc_summary.grbm);

    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    emit_compute_enable(emitter, true);
    emit_perfmon_state(emitter, &pmc_summary, PERFMON_RESET);
    emit_perfmon_state(emitter, &pmc_summary, PERFMON_START);
    emit_event(emitter, CS_PARTIAL_FLUSH);
}

/* aqlprofile omits this wait and relies on the barrier bit of the enclosing AQL packet. */
static void emit_wait_for_idle(struct emitter *emitter)
{
    if (!emitter->builder->emulates_aqlprofile)
        emit_event(emitter, CS_PARTIAL_FLUSH);
}

/* If stopping SQ counters can hang the chip, sample them and leave them running, as Mesa does. */
void pm4k_emit_pmc_stop(struct emitter *emitter)
{
    struct pmc_summary pmc_summary = summarize_counters(emitter);
    bool may_hang = emitter->perfmon->flags & PM4K_PERFMON_NEVER_STOP_SQ &&
                    pmc_summary.flags & PM4K_BLOCK_SHADER;
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    emit_wait_for_idle(emitter);
    emit_perfmon_state(emitter, &pmc_summary,
                       may_hang && !emitter->builder->emulates_aqlprofile
                           ? PERFMON_START | PERFMON_SAMPLE
                           : emitter->perfmon->stop_state);
    emit_perfmon_clock(emitter, false);
    emit_event(emitter, CS_PARTIAL_FLUSH);
}

static void emit_result_copy(struct emitter *emitter, const struct pm4k_counter *counter,
                             uint64_t address)
{
    const struct pm4k_counter_row *row = &pm4k_block_get_rows(counter->block)[counter->slot];
    const uint32_t halves[2] = {row->low, row->high};
    for (size_t half = 0; half < 2 && halves[half]; half++, address += sizeof(uint32_t))
        EMIT(emitter, pm4k_header_build(PM4K_COPY_DATA, 6), emitter->perfmon->copy_control,
             halves[half], 0, (uint32_t)address, (uint32_t)(address >> 32));
}

static uint32_t get_read_index(const struct emitter *emitter, const struct pm4k_block *block,
                               struct pm4k_unit unit)
{
    unsigned instance_count =
        pm4k_block_get_pmc_geometry(block, emitter->addressing.is_legacy).instance_count;
    if (instance_count == 1 && unit.wgp < 0 &&
        (unit.sa < 0 || emitter->builder->emulates_aqlprofile))
        unit.sa = unit.instance = PM4K_ALL;
    return pm4k_unit_encode_grbm_index(emitter->addressing, block, unit);
}

/* Reads the results in [first, end), which belong to one XCC. */
static void emit_results(struct emitter *emitter, const struct pmc_summary *pmc_summary,
                         size_t first, size_t end)
{
    const struct pm4k_plan *plan = emitter->plan;
    uint64_t base = plan->setup.values[PM4K_SET_OUTPUT_ADDRESS];
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    if (pmc_summary->grbm.block)
        emit_result_copy(emitter, &pmc_summary->grbm, base);
    emit_event(emitter, CS_PARTIAL_FLUSH);

    for (size_t i = first; i < end; i++) {
        const struct pm4k_result *result = &plan->results[i];
        const struct pm4k_counter *counter = &plan->counters[result->counter];
        if (i == first || result[-1].counter != result->counter)
            emit_grbm_index(emitter, PM4K_INDEX_ALL);
        emit_grbm_index(emitter, get_read_index(emitter, counter->block, result->unit));
        emit_result_copy(emitter, counter, result->address);
    }
    if (pmc_summary->grbm_is_extra) {
        emit_grbm_index(emitter, PM4K_INDEX_ALL);
        emit_grbm_index(emitter,
                        get_read_index(emitter, pmc_summary->grbm.block, pmc_summary->grbm.unit));
        emit_result_copy(emitter, &pmc_summary->grbm, base + plan->result_count * sizeof(uint64_t));
    }
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
}

/* Splits the reads of one XCC over as many PRED_EXEC packets as their length requires. */
static void emit_xcc_results(struct emitter *emitter, const struct pmc_summary *pmc_summary,
                             uint32_t xcc, size_t results_per_xcc)
{
    size_t end = (xcc + 1) * results_per_xcc;
    for (size_t first = xcc * results_per_xcc; first < end; first += MAX_PREDICATED_RESULTS) {
        EMIT(emitter, pm4k_header_build(PM4K_PRED_EXEC, 2), 0);
        size_t start = emitter->stream.dwords;
        emit_results(emitter, pmc_summary, first,
                     end - first < MAX_PREDICATED_RESULTS ? end : first + MAX_PREDICATED_RESULTS);
        if (emitter->status == PM4K_OK)
            emitter->stream.words[start - 1] =
                1U << (24 + xcc) | (uint32_t)(emitter->stream.dwords - start);
    }
}

/* Writes back the caches for the output range. ACQUIRE_MEM sizes are in units of 256 bytes. */
static void emit_cache_write_back(struct emitter *emitter, uint64_t address, uint64_t byte_count)
{
    constexpr uint32_t COHER_WRITE_BACK = 0x28C40000;
    constexpr uint32_t GCR_GL2_WRITE_BACK = 0x18000;
    constexpr uint32_t POLL_INTERVAL = 0x10;
    uint64_t span = address % 256 + byte_count;
    uint32_t block_count = (uint32_t)(span / 256) +
                           ((emitter->builder->emulates_aqlprofile ? byte_count : span) % 256 != 0);
    bool has_gcr = emitter->perfmon->acquire_dwords == 8;
    EMIT(emitter, pm4k_header_build(PM4K_ACQUIRE_MEM, emitter->perfmon->acquire_dwords),
         has_gcr ? 0 : COHER_WRITE_BACK, block_count, 0, (uint32_t)(address >> 8),
         (uint32_t)(address >> 40) & 0xFF, POLL_INTERVAL);
    if (has_gcr)
        EMIT(emitter, GCR_GL2_WRITE_BACK);
}

void pm4k_emit_pmc_read(struct emitter *emitter)
{
    const struct pm4k_plan *plan = emitter->plan;
    struct pmc_summary pmc_summary = summarize_counters(emitter);
    uint32_t xcc_count = (uint32_t)plan->setup.values[PM4K_SET_XCC];
    emit_wait_for_idle(emitter);
    emit_perfmon_state(emitter, &pmc_summary, PERFMON_START | PERFMON_SAMPLE);
    if (xcc_count == 1)
        emit_results(emitter, &pmc_summary, 0, plan->result_count);
    for (uint32_t xcc = 0; xcc_count > 1 && xcc < xcc_count; xcc++)
        emit_xcc_results(emitter, &pmc_summary, xcc, plan->result_count / xcc_count);
    emit_cache_write_back(emitter, plan->setup.values[PM4K_SET_OUTPUT_ADDRESS],
                          pm4k_plan_get_output_size(plan));
}

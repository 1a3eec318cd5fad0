/* SPM streams for gfx10 and later, in the sequence of RADV without its thread trace packets. */
#include "emit.h"
#include "formats/model/counters/mux.h"
#include "formats/tables/perfmon.h"

/* EVENT_WRITE types and indices. */
enum : uint32_t { PS_PARTIAL_FLUSH = 0x410, PERFCOUNTER_START = 0x17, PERFCOUNTER_STOP = 0x18 };

constexpr uint32_t MAX_LINE_COUNT = 128;
constexpr uint32_t LINE_DWORDS = PM4K_LINE_WORDS / 2;

static bool is_graphics_engine(const struct emitter *emitter)
{
    return emitter->plan->setup.values[PM4K_SET_ENGINE] == PM4K_ENGINE_GFX;
}

/* The graphics CP filters a write that repeats the previous value, even for another unit, unless
 * the packet sets RESET_FILTER_CAM. */
static void emit_unfiltered_write(struct emitter *emitter, uint32_t address, uint32_t value)
{
    emit_uconfig_write_with_flags(
        emitter, is_graphics_engine(emitter) ? PM4K_HEADER_RESET_FILTER_CAM : 0, address, value);
}

static void emit_wait_for_idle(struct emitter *emitter)
{
    if (is_graphics_engine(emitter))
        emit_event(emitter, PS_PARTIAL_FLUSH);
    emit_event(emitter, CS_PARTIAL_FLUSH);
}

static void emit_ring_and_sizes(struct emitter *emitter)
{
    const struct pm4k_perfmon_registers *registers = emitter->registers;
    const uint64_t *values = emitter->plan->setup.values;
    const struct pm4k_lines *lines = &emitter->plan->lines;
    uint64_t address = pm4k_address_truncate(values[PM4K_SET_RING_ADDRESS]);
    uint32_t total_line_count = pm4k_sample_bytes(lines) / PM4K_LINE_BYTES;

    emit_uconfig_write(emitter, registers->spm_cntl,
                       (uint32_t)values[PM4K_SET_SAMPLE_INTERVAL] << 16);
    emit_uconfig_write(emitter, registers->ring_low, (uint32_t)address);
    emit_uconfig_write(emitter, registers->ring_high, (uint32_t)(address >> 32));
    emit_uconfig_write(emitter, registers->ring_size, (uint32_t)values[PM4K_SET_RING_SIZE]);
    emit_uconfig_write(emitter, registers->accum_mode, 0);
    if (!registers->se_segment_size) {
        emit_uconfig_write(emitter, registers->segment_size,
                           total_line_count | (uint32_t)lines->global << 16 |
                               (uint32_t)lines->se[0] << 24);
        emit_uconfig_write(emitter, registers->ring_wptr, 0);
        return;
    }
    uint32_t se_bytes = 0;
    for (unsigned se = 0; se < lines->se_count; se++)
        se_bytes |= (uint32_t)lines->se[se] << 8 * se;
    emit_uconfig_write(emitter, registers->segment_size, 0);
    emit_uconfig_write(emitter, registers->se_segment_size, se_bytes);
    emit_uconfig_write(emitter, registers->global_segment_size,
                       total_line_count | (uint32_t)lines->global << 8);
}

static void emit_mux_ram(struct emitter *emitter, int se, uint32_t line_count, uint32_t address,
                         uint32_t data)
{
    if (line_count == 0)
        return;
    uint32_t ram[MAX_LINE_COUNT][LINE_DWORDS];
    pm4k_fill_mux_ram(emitter, (unsigned)(se + 1), ram, (size_t)line_count * PM4K_LINE_WORDS);
    emit_grbm_index(emitter, se < 0 ? PM4K_INDEX_ALL
                                    : (PM4K_INDEX_ALL & ~PM4K_INDEX_ALL_SE) | (uint32_t)se << 16);
    for (uint32_t line = 0; line < line_count; line++) {
        emit_unfiltered_write(emitter, address, line * LINE_DWORDS);
        emit_port_write_header(emitter, data, LINE_DWORDS);
        emit_words(emitter, ram[line], LINE_DWORDS);
    }
}

static uint32_t get_select_index(const struct emitter *emitter, const struct pm4k_counter *counter)
{
    const struct pm4k_block *block = counter->block;
    uint32_t index = pm4k_unit_encode_grbm_index(emitter->addressing, block, counter->unit);
    if (block->lanes == PM4K_LANES_WIDE)
        index |= PM4K_INDEX_ALL_INSTANCES;
    /* For a global block, Mesa 25.0 selects array 0, and later versions broadcast to all arrays. */
    if (block->scope == PM4K_SCOPE_GLOBAL && emitter->addressing.is_legacy &&
        !emitter->plan->setup.values[PM4K_SET_REPEAT_MUX_COUNTERS])
        index &= ~PM4K_INDEX_ALL_SA;
    return index;
}

static void emit_row(struct emitter *emitter, const struct pm4k_counter *first,
                     const struct row_selects *selects)
{
    const uint32_t *modes = selects->mode_bits;
    const uint32_t *events = selects->event_bits;
    if (first->block->lanes == PM4K_LANES_PACKED) {
        /* Only the first select has a mode field, and it applies to the whole row. */
        emit_unfiltered_write(emitter, selects->row->select, modes[0] | modes[1] | events[0]);
        emit_unfiltered_write(emitter, selects->row->select1, events[1]);
        return;
    }
    if (modes[0])
        emit_unfiltered_write(emitter, selects->row->select, modes[0] | events[0]);
    /* As in PAL, a 32-bit counter clears the odd select of its pair. */
    if (modes[1] || (first->block->lanes == PM4K_LANES_SINGLE && first->depth == 32))
        emit_unfiltered_write(emitter, selects->row->select1, modes[1] | events[1]);
}

static void emit_selects(struct emitter *emitter, const struct order *order)
{
    uint32_t current_index = PM4K_INDEX_ALL;
    for (size_t rank = 0; rank < emitter->plan->counter_count;) {
        /* Collect the rows of one unit, so that each index is written once. */
        struct row_selects rows[PM4K_MAX_SLOTS];
        const struct pm4k_counter *firsts[PM4K_MAX_SLOTS];
        size_t row_count = 0;
        do {
            firsts[row_count] = pm4k_collect_next_row(emitter, order, &rank, &rows[row_count]);
            row_count++;
        } while (rank < emitter->plan->counter_count &&
                 is_same_unit(firsts[0], &emitter->plan->counters[get_sorted_index(order, rank)]));

        uint32_t first_index = get_select_index(emitter, firsts[0]);
        unsigned write_count =
            pm4k_block_count_select_writes(emitter->addressing, firsts[0]->block);
        for (uint32_t index = first_index; index < first_index + write_count; index++) {
            if (index != current_index)
                emit_grbm_index(emitter, index);
            current_index = index;
            for (size_t i = 0; i < row_count; i++)
                emit_row(emitter, firsts[i], &rows[i]);
        }
    }
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
}

void pm4k_emit_rdna_begin(struct emitter *emitter, const struct order *order)
{
    const struct pm4k_perfmon_registers *registers = emitter->registers;
    const struct pm4k_lines *lines = &emitter->plan->lines;

    emit_wait_for_idle(emitter);
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    if (registers->clock)
        emit_uconfig_write(emitter, registers->clock, 1);
    emit_uconfig_write(emitter, registers->sqg_events, emitter->perfmon->sqg_events_on);
    emit_uconfig_write(emitter, registers->perfmon_cntl, PERFMON_RESET);
    emit_uconfig_write(emitter, registers->sq_control, emitter->perfmon->window_stages);
    if (registers->sqg_control)
        emit_uconfig_write(emitter, registers->sqg_control, emitter->perfmon->window_stages);

    emit_ring_and_sizes(emitter);
    for (int se = 0; se < lines->se_count; se++)
        emit_mux_ram(emitter, se, lines->se[se], registers->se_mux_address, registers->se_mux_data);
    emit_mux_ram(emitter, PM4K_ALL, lines->global, registers->global_mux_address,
                 registers->global_mux_data);
    emit_selects(emitter, order);

    emit_uconfig_write(emitter, registers->perfmon_cntl, PERFMON_SPM_START);
    if (is_graphics_engine(emitter))
        emit_event(emitter, PERFCOUNTER_START);
    emit_compute_enable(emitter, true);
}

void pm4k_emit_rdna_end(struct emitter *emitter)
{
    const struct pm4k_perfmon_registers *registers = emitter->registers;
    emit_wait_for_idle(emitter);
    if (is_graphics_engine(emitter) && !(emitter->perfmon->flags & PM4K_PERFMON_NO_STOP_EVENT))
        emit_event(emitter, PERFCOUNTER_STOP);
    emit_compute_enable(emitter, false);
    if (!(emitter->perfmon->flags & PM4K_PERFMON_NEVER_STOP_SQ))
        emit_uconfig_write(emitter, registers->perfmon_cntl, PERFMON_SPM_STOP);
    emit_uconfig_write(emitter, registers->perfmon_cntl, PERFMON_RESET);
    emit_uconfig_write(emitter, registers->sqg_events, emitter->perfmon->sqg_events_off);
    if (registers->clock)
        emit_uconfig_write(emitter, registers->clock, 0);
}

/* SPM streams for gfx9, in the sequence of aqlprofile's spm_builder.h. */
#include "emit.h"
#include "formats/model/counters/mux.h"
#include "formats/tables/perfmon.h"

/* Stall and interrupt when the ring is full, as the kernel driver expects. */
constexpr uint32_t RING_MODE_STALL = 3 << 12;

static void emit_delays(struct emitter *emitter, const struct pm4k_block *block)
{
    bool is_global = block->scope == PM4K_SCOPE_GLOBAL;
    uint32_t se_count = is_global ? 1 : emitter->plan->lines.se_count;
    uint32_t header = pm4k_header_build(PM4K_SET_UCONFIG_REG, 3);
    uint32_t index_offset = emitter->plan->setup.chip->grbm_gfx_index - UCONFIG_BASE;
    uint32_t delay_offset = block->delay_register - UCONFIG_BASE;
    uint32_t instance_count = block->spm_instance_count;
    const uint8_t *delay = pm4k_block_get_delays(block);

    /* Delay writes dominate the stream, so they are appended with one capacity check. */
    uint32_t *cursor = append_dwords(emitter, (size_t)6 * se_count * instance_count);
    for (uint32_t se = 0; cursor && se < se_count; se++) {
        for (uint32_t instance = 0; instance < instance_count; instance++) {
            *cursor++ = header;
            *cursor++ = index_offset;
            *cursor++ = (is_global ? 0 : PM4K_INDEX_ALL_SA) | se << 16 | instance;
            *cursor++ = header;
            *cursor++ = delay_offset;
            *cursor++ = *delay++;
        }
    }
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
}

static void emit_delays_and_sq_selects(struct emitter *emitter)
{
    uint64_t delayed_blocks = 0;
    for (size_t i = 0; i < emitter->plan->counter_count; i++) {
        const struct pm4k_counter *counter = &emitter->plan->counters[i];
        const struct pm4k_block *block = counter->block;
        if (emitter->builder->emulates_aqlprofile || !(delayed_blocks >> block->index & 1))
            emit_delays(emitter, block);
        delayed_blocks |= UINT64_C(1) << block->index;
        if (block->lanes == PM4K_LANES_WIDE) {
            const struct pm4k_counter_row *row = &pm4k_block_get_rows(block)[counter->slot];
            emit_uconfig_write(emitter, row->select, block->spm_select | counter->event);
            emit_uconfig_write(emitter, emitter->registers->sq_mask, UINT32_MAX);
            emit_uconfig_write(emitter, row->control, emitter->perfmon->sq_stages);
        }
    }
}

static void emit_packed_selects(struct emitter *emitter, const struct order *order)
{
    for (size_t rank = 0; rank < emitter->plan->counter_count;) {
        if (emitter->plan->counters[get_sorted_index(order, rank)].block->lanes ==
            PM4K_LANES_WIDE) {
            rank++;
            continue;
        }
        struct row_selects selects;
        const struct pm4k_counter *counter = pm4k_collect_next_row(emitter, order, &rank, &selects);
        for (int select_index = 0; select_index < 2 && selects.mode_bits[select_index];
             select_index++) {
            emit_grbm_index(emitter, pm4k_unit_encode_grbm_index(emitter->addressing,
                                                                 counter->block, counter->unit));
            emit_uconfig_write(emitter, select_index ? selects.row->select1 : selects.row->select,
                               selects.mode_bits[select_index] | selects.event_bits[select_index]);
        }
    }
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
}

static void emit_segment_sizes(struct emitter *emitter)
{
    uint32_t global_line_count = emitter->plan->lines.global;
    uint32_t se_line_count = emitter->plan->lines.se[0];
    emit_uconfig_write(emitter, emitter->registers->segment_size,
                       (global_line_count + 4 * se_line_count) | global_line_count << 11 |
                           se_line_count << 16 | se_line_count << 21 | se_line_count << 26);
    if (emitter->plan->setup.values[PM4K_SET_CORE1])
        emit_uconfig_write(emitter, emitter->registers->segment_size_core1,
                           4 * se_line_count | se_line_count << 12 | se_line_count << 17 |
                               se_line_count << 22 | se_line_count << 27);
}

/* As in aqlprofile, one filler dword terminates the RAM, and a NOP pads the packet. */
static void emit_mux_ram(struct emitter *emitter, unsigned segment, uint32_t line_count,
                         uint32_t address, uint32_t data)
{
    uint32_t dword_count = line_count * PM4K_LINE_WORDS / 2 + 1;
    emit_uconfig_write(emitter, address, 0);
    emit_port_write_header(emitter, data, dword_count);
    uint32_t *ram = append_dwords(emitter, dword_count);
    if (ram)
        pm4k_fill_mux_ram(emitter, segment, ram, (size_t)2 * dword_count);
    EMIT(emitter, PM4K_ONE_DWORD_NOP);
}

void pm4k_emit_gfx9_begin(struct emitter *emitter, const struct order *order)
{
    const struct pm4k_perfmon_registers *registers = emitter->registers;
    const uint64_t *values = emitter->plan->setup.values;

    /* No reset: it moves the ring pointers, so under ROCm the kernel performs it. */
    emit_uconfig_write(emitter, registers->clock, 1);
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    emit_event(emitter, CS_PARTIAL_FLUSH);
    emit_uconfig_write(emitter, registers->perfmon_cntl, PERFMON_SPM_STOP);
    emit_event(emitter, CS_PARTIAL_FLUSH);
    emit_uconfig_write(emitter, registers->spm_cntl,
                       (uint32_t)values[PM4K_SET_SAMPLE_INTERVAL] << 16 | RING_MODE_STALL);
    if (values[PM4K_SET_SAMPLE_DELAY_MAX]) {
        emit_grbm_index(emitter, PM4K_INDEX_ALL);
        emit_uconfig_write(emitter, registers->delay_max,
                           (uint32_t)values[PM4K_SET_SAMPLE_DELAY_MAX]);
    }

    emit_delays_and_sq_selects(emitter);
    emit_packed_selects(emitter, order);
    emit_segment_sizes(emitter);
    emit_mux_ram(emitter, 0, emitter->plan->lines.global, registers->global_mux_address,
                 registers->global_mux_data);
    emit_mux_ram(emitter, 1, emitter->plan->lines.se[0], registers->se_mux_address,
                 registers->se_mux_data);
    emit_uconfig_write(emitter, registers->global_mux_address, 0);
    emit_uconfig_write(emitter, registers->se_mux_address, 0);

    emit_event(emitter, CS_PARTIAL_FLUSH);
    emit_compute_enable(emitter, true);
    emit_uconfig_write(emitter, registers->perfmon_cntl, PERFMON_SPM_START);
    emit_event(emitter, CS_PARTIAL_FLUSH);
}

void pm4k_emit_gfx9_end(struct emitter *emitter)
{
    emit_grbm_index(emitter, PM4K_INDEX_ALL);
    emit_event(emitter, CS_PARTIAL_FLUSH);
    emit_uconfig_write(emitter, emitter->registers->perfmon_cntl, PERFMON_SPM_STOP);
    emit_uconfig_write(emitter, emitter->registers->clock, 0);
}

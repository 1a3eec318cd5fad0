/* Dispatches packets to the parts of a recovery, and decides where each setup begins and ends. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

/* A few dwords can restart a setup of thousands of counters, so the work is bounded. */
constexpr uint64_t INITIAL_BUDGET = 1 << 27;
constexpr uint64_t BUDGET_PER_WRITE = 1024;

constexpr uint32_t COPY_TO_PERFCOUNTERS = 4; /* a DST_SEL of COPY_DATA */

enum pm4k_status pm4k_recovery_new(const struct pm4k_capture *capture,
                                   struct recovery_listener listener, struct recovery **result,
                                   struct pm4k_error *error)
{
    struct pm4k_state *state;
    *result = nullptr;
    PM4K_TRY(pm4k_state_new(capture, &state, error));
    struct recovery *recovery = calloc(1, sizeof *recovery);
    if (!recovery) {
        pm4k_state_free(state);
        return pm4k_fail_memory(error);
    }
    recovery->capture = capture;
    recovery->state = state;
    recovery->chip = capture->gpu.chip;
    recovery->perfmon = pm4k_chip_get_perfmon(recovery->chip);
    recovery->blocks = pm4k_perfmon_get_blocks(recovery->perfmon);
    recovery->listener = listener;
    recovery->budget.remaining = INITIAL_BUDGET;
    recovery->spm_setup_number = 1;
    recovery->grbm_index = PM4K_INDEX_ALL;
    *result = recovery;
    return PM4K_OK;
}

static void release_pending_plan(struct pending_plan *pending)
{
    pm4k_plan_free(pending->plan);
    free(pending->selects.items);
    free(pending->reads.items);
    free(pending->counters.items);
    free(pending->result_origins.items);
    free(pending->deviations.items);
}

void pm4k_recovery_free(struct recovery *recovery)
{
    if (!recovery)
        return;
    pm4k_state_free(recovery->state);
    for (size_t i = 0; i < MAX_PENDING_PLANS; i++)
        release_pending_plan(&recovery->pending_plans[i]);
    release_pending_plan(&recovery->repeat.setup);
    free(recovery);
}

bool pm4k_recovery_watches_register(struct recovery *recovery, uint32_t address)
{
    return get_register_info(recovery, address)->use != USE_NONE;
}

bool pm4k_recovery_has_pending_writes(const struct recovery *recovery)
{
    return recovery->spm.is_open || recovery->pmc.is_open;
}

static void *append_bytes(char **cursor, const void *bytes, size_t size)
{
    void *copy = *cursor;
    if (size)
        memcpy(copy, bytes, size);
    *cursor += size;
    return copy;
}

/* Moves the origins and the deviations into one allocation that the plan owns. */
static bool attach_execution(struct pending_plan *pending)
{
    size_t counter_bytes = pending->counters.count * sizeof(struct counter_origin);
    size_t result_bytes = pending->result_origins.count * sizeof(struct result_origin);
    size_t deviation_bytes = pending->deviations.count * sizeof(struct deviation);
    struct pm4k_execution *execution =
        malloc(sizeof *execution + counter_bytes + result_bytes + deviation_bytes);
    if (!execution)
        return false;
    *execution = pending->execution;
    struct counter_origin *origins = (struct counter_origin *)(execution + 1);
    for (size_t i = 0; i < pending->counters.count; i++)
        origins[i] = pending->counters.items[i].origin;
    char *cursor = (char *)origins + counter_bytes;
    execution->counter_origins = origins;
    execution->result_origins = append_bytes(&cursor, pending->result_origins.items, result_bytes);
    execution->deviations = append_bytes(&cursor, pending->deviations.items, deviation_bytes);
    execution->deviation_count = pending->deviations.count;
    pending->plan->execution = execution;
    return true;
}

static void flush_pending_plans(struct recovery *recovery)
{
    pm4k_recovery_reach_workload(recovery, nullptr);
    for (size_t i = 0; i < recovery->pending_plan_count; i++) {
        struct pending_plan *pending = &recovery->pending_plans[i];
        if (recovery->status == PM4K_OK && recovery->listener.on_plan) {
            if (pending->plan->setup.kind == PM4K_KIND_PMC)
                pm4k_recover_pmc_results(recovery, pending);
            pm4k_recovery_finish_sequence(recovery, pending);
            if (recovery->status == PM4K_OK &&
                (pending->plan->counter_count || pending->has_unknown_block) &&
                pm4k_recovery_check_allocation(recovery, attach_execution(pending)))
                recovery->status = recovery->listener.on_plan(recovery->listener.context,
                                                              pm4k_steal_pointer(&pending->plan),
                                                              &recovery->error);
        }
        pm4k_plan_free(pm4k_steal_pointer(&pending->plan));
    }
    recovery->pending_plan_count = 0;
}

/* RADV writes the selects of all passes of a query before it reads any, each under a COND_EXEC. */
static bool is_next_pass(const struct recovery *recovery)
{
    for (size_t i = 0; i < recovery->pending_plan_count; i++) {
        const struct pending_plan *earlier = &recovery->pending_plans[i];
        if (earlier->plan->setup.kind == PM4K_KIND_PMC && earlier->is_used)
            return false;
    }
    return recovery->pmc_condition_address != 0;
}

/* Returns an empty plan for `writes`, or null after a failure. */
static struct pending_plan *begin_plan(struct recovery *recovery, enum pm4k_kind kind,
                                       const struct pending_writes *writes)
{
    if (recovery->pending_plan_count == MAX_PENDING_PLANS ||
        (kind == PM4K_KIND_PMC ? !is_next_pass(recovery) : !recovery->has_pmc))
        flush_pending_plans(recovery);
    struct pm4k_plan *plan = pm4k_plan_new(recovery->chip, kind);
    if (!pm4k_recovery_check_allocation(recovery, plan))
        return nullptr;
    pm4k_recovery_reset_candidates(recovery);
    recovery->has_pmc |= kind == PM4K_KIND_PMC;
    struct pending_plan *pending = &recovery->pending_plans[recovery->pending_plan_count++];
    *pending = (struct pending_plan){.plan = plan,
                                     .execution.start = writes->last_writer,
                                     .selects = pending->selects,
                                     .reads = pending->reads,
                                     .counters = pending->counters,
                                     .result_origins = pending->result_origins,
                                     .deviations = pending->deviations};
    pending->selects.count = pending->reads.count = pending->counters.count = 0;
    pending->result_origins.count = pending->deviations.count = 0;
    if (recovery->filtered_write.subject && recovery->resets_filter)
        pm4k_recovery_add_deviation(recovery, pending, recovery->filtered_write);
    return pending;
}

static void reset_writes(struct recovery *recovery, struct pending_writes *writes)
{
    *writes = (struct pending_writes){.start_serial = pm4k_state_get_serial(recovery->state)};
    recovery->filtered_write.subject = 0;
}

static void close_pmc_setup(struct recovery *recovery)
{
    struct pending_plan *pending = begin_plan(recovery, PM4K_KIND_PMC, &recovery->pmc);
    if (pending)
        pm4k_recover_pmc_selects(recovery, pending);
    recovery->unknown_register_count = 0;
    reset_writes(recovery, &recovery->pmc);
}

static void recover_spm_setup(struct recovery *recovery, bool is_started)
{
    const bool is_repeat = is_started && recovery->digest == recovery->previous_digest;
    recovery->repeat.is_valid = is_repeat && pm4k_recovery_matches_repeat(recovery);
    if (recovery->repeat.is_valid)
        pm4k_recovery_report_repeated_errors(recovery);
    if (recovery->repeat.is_valid && !recovery->listener.on_plan)
        return;
    struct pending_plan *pending = begin_plan(recovery, PM4K_KIND_SPM, &recovery->spm);
    if (!pending)
        return;
    if (recovery->repeat.is_valid) {
        pm4k_recovery_load_repeat(recovery, pending);
        return;
    }
    recovery->repeat.error_count = 0;
    recovery->is_recording_errors = is_repeat;
    pm4k_recover_spm(recovery, pending, is_started);
    recovery->is_recording_errors = false;
    if (is_repeat && recovery->status == PM4K_OK)
        pm4k_recovery_store_repeat(recovery, pending);
}

static void close_spm_setup(struct recovery *recovery, bool is_started)
{
    if (recovery->perfmon->mux_format != PM4K_MUX_NONE)
        recover_spm_setup(recovery, is_started);
    recovery->previous_digest = recovery->digest;
    recovery->digest = recovery->delayed_blocks = recovery->routed_blocks = 0;
    recovery->delay_digest = recovery->offset_digest = 0;
    recovery->spm_setup_number++;
    recovery->resets_filter = false;
    reset_writes(recovery, &recovery->spm);
}

static void on_select_write(struct recovery *recovery, const struct pm4k_packet *packet,
                            struct register_info *select, uint32_t value)
{
    const struct pm4k_block *block = select->block;
    /* Only single lanes have a mode in the second select. Builders write 0 there to disable it. */
    if (select->role == PM4K_ROLE_SELECT1 && (block->lanes != PM4K_LANES_SINGLE || !value))
        return;
    bool is_spm = pm4k_select_is_spm_mode(block, select->row, value);
    struct pending_writes *writes = is_spm ? &recovery->spm : &recovery->pmc;
    writes->select_masks[block->index] |= 1U << (2 * select->row + select->role);
    writes->blocks |= UINT64_C(1) << block->index;
    writes->is_open = true;
    set_packet_ref(&writes->last_writer, packet);
    select->index_writer = recovery->index_writer;
    if (!is_spm)
        recovery->pmc_condition_address = pm4k_recovery_get_condition_address(recovery, packet);
}

static void on_control_write(struct recovery *recovery, const struct pm4k_packet *packet,
                             uint32_t value)
{
    recovery->was_reset |= pm4k_bits(value, 0, 4) == PERFMON_RESET;
    if (pm4k_bits(value, 0, 4) == PERFMON_COUNTING) {
        recovery->started_after_reset |= recovery->was_reset;
        /* A sample is not where the setup starts, although it has the same state. */
        if (!(value & PERFMON_SAMPLE_ENABLE) || !recovery->pmc.is_open)
            recovery->pmc.last_writer = get_packet_ref(packet);
        if (recovery->pmc.is_open || recovery->unknown_register_count)
            close_pmc_setup(recovery);
        for (size_t i = 0; i < recovery->pending_plan_count; i++)
            recovery->pending_plans[i].is_used = true;
    }
    if (pm4k_bits(value, 4, 4) == PERFMON_COUNTING && recovery->spm.is_open) {
        recovery->spm.last_writer = get_packet_ref(packet);
        close_spm_setup(recovery, true);
    }
    if (recovery->listener.on_plan)
        pm4k_recovery_apply_control(recovery, packet, value);
}

/* Drivers reach the counters of blocks outside the graphics core through COPY_DATA. */
static void record_unknown_register(struct recovery *recovery, const struct pm4k_packet *packet)
{
    if (packet->dword_count < 6 || packet->has_missing_dwords || !recovery->is_reset ||
        pm4k_bits(packet->words[1], 8, 4) != COPY_TO_PERFCOUNTERS ||
        recovery->unknown_register_count == MAX_UNKNOWN_REGISTERS)
        return;
    uint32_t address = packet->words[4];
    const struct pm4k_register *reg = pm4k_register_find_by_address(recovery->chip, address);
    if (reg && (get_register_info(recovery, address)->use != USE_NONE ||
                !strstr(pm4k_name(reg->name), "PERFCOUNTER")))
        return;
    recovery->unknown_registers[recovery->unknown_register_count++] =
        (struct deviation){.property = PROPERTY_UNKNOWN_REGISTER,
                           .subject = address,
                           .actual = packet->words[2],
                           .writer = get_packet_ref(packet)};
}

/* The graphics engine drops a write that repeats the register's last value, even for another unit,
 * unless the packet has RESET_FILTER_CAM. */
static void check_write_filter(struct recovery *recovery, const struct pm4k_packet *packet,
                               const struct register_info *info, uint32_t value)
{
    if (packet->header_flags & PM4K_HEADER_RESET_FILTER_CAM) {
        recovery->resets_filter = true;
        return;
    }
    if (!recovery->resets_filter || recovery->filtered_write.subject || !packet->op->register_base)
        return;
    const struct pm4k_register_entry *last = pm4k_recovery_get_known_value(recovery, info->address);
    if (last && last->value == value && !pm4k_index_covers(last->grbm_index, packet->grbm_index))
        recovery->filtered_write = (struct deviation){.property = PROPERTY_FILTERED_WRITE,
                                                      .subject = info->address,
                                                      .actual = value,
                                                      .writer = get_packet_ref(packet)};
}

/* Handles the effects of a write that depend on the register values before it. */
static void prepare_write(struct recovery *recovery, const struct pm4k_packet *packet,
                          const struct register_info *info, uint32_t value)
{
    if (info->use == USE_SELECT || info->use == USE_OTHER)
        check_write_filter(recovery, packet, info, value);
    if (!recovery->awaits_workload)
        return;
    if (info->use == USE_CONTROL)
        pm4k_recovery_prepare_control(recovery, packet, value);
    else if (info->use == USE_SELECT || info->use == USE_LAYOUT ||
             (info->use == USE_ENABLE && !(value & 1)))
        pm4k_recovery_reach_workload(recovery, packet);
}

/* `value` is null if the packet does not contain it. `*is_applied` tells whether the packet is in
 * the register state already. */
static inline void apply_write(struct recovery *recovery, const struct pm4k_packet *packet,
                               struct register_info *info, const pm4k_dword *value,
                               bool *is_applied)
{
    pm4k_budget_add(&recovery->budget, BUDGET_PER_WRITE);
    if (info->use == USE_INDEX) {
        recovery->grbm_index = value ? *value : PM4K_INDEX_ALL;
        set_packet_ref(&recovery->index_writer, packet);
        return;
    }
    if (!*is_applied)
        pm4k_recovery_update_digest(recovery, packet);
    if (info->use == USE_DELAY) {
        if (value)
            pm4k_recovery_write_delay(recovery, packet, info->block, *value);
        return;
    }
    if (value)
        prepare_write(recovery, packet, info, *value);
    if (!*is_applied)
        pm4k_state_apply(recovery->state, packet);
    *is_applied = true;
    recovery->has_xcc_writes |= packet->xcc_mask != PM4K_ALL_XCC;

    if (info->use == USE_SELECT && value) {
        recovery->has_se_selects |= !(packet->grbm_index & PM4K_INDEX_ALL_SE);
        on_select_write(recovery, packet, info, *value);
    } else if (info->use == USE_LAYOUT) {
        recovery->spm.is_open = true;
        recovery->spm.last_writer = get_packet_ref(packet);
    } else if (info->use == USE_CONTROL && value) {
        on_control_write(recovery, packet, *value);
    }
}

static void apply_writes(struct recovery *recovery, const struct pm4k_packet *packet)
{
    bool is_applied = false;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        /* Only the last write to a data port matters here; the state stores all of them. */
        for (uint32_t i = writes.step ? 0 : writes.count - 1; i < writes.count; i++) {
            struct register_info *info =
                get_register_info(recovery, writes.address + i * writes.step);
            if (info->use == USE_NONE || recovery->status != PM4K_OK)
                continue;
            bool is_known = writes.origin == PM4K_FROM_PACKET &&
                            pm4k_packet_is_dword_captured(packet, writes.word + i);
            apply_write(recovery, packet, info,
                        is_known ? &packet->words[writes.word + i] : nullptr, &is_applied);
        }
    }
}

static void begin_condition(struct recovery *recovery, const struct pm4k_packet *packet)
{
    if (packet->dword_count < 4 || packet->has_missing_dwords)
        return;
    uint64_t address = (uint64_t)packet->words[2] << 32 | packet->words[1];
    if (recovery->pmc.is_open && recovery->pmc_condition_address &&
        recovery->pmc_condition_address != address)
        close_pmc_setup(recovery);
    recovery->condition.buffer = packet->buffer;
    recovery->condition.begin = packet->offset + packet->dword_count;
    recovery->condition.end =
        recovery->condition.begin + pm4k_bits(packet->words[packet->dword_count - 1], 0, 14);
    recovery->condition.address = address;
}

static void apply_copy(struct recovery *recovery, const struct pm4k_packet *packet)
{
    const struct register_info *source = pm4k_recovery_find_copied_register(recovery, packet);
    if (!source) {
        record_unknown_register(recovery, packet);
        apply_writes(recovery, packet);
        return;
    }
    pm4k_budget_add(&recovery->budget, 4 * BUDGET_PER_WRITE);
    if (recovery->pmc.is_open)
        close_pmc_setup(recovery);
    if (recovery->awaits_workload)
        pm4k_recovery_reach_workload(recovery, packet);
    pm4k_recover_pmc_read(recovery, packet, source);
}

void pm4k_recovery_apply_packet(struct recovery *recovery, const struct pm4k_packet *packet)
{
    const uint8_t encoding = packet->op->write_encoding;
    if (recovery->status != PM4K_OK || packet->is_skipped)
        return;
    if (pm4k_packet_has_opcode(packet, PM4K_COPY_DATA))
        apply_copy(recovery, packet);
    else if (pm4k_packet_has_opcode(packet, PM4K_COND_EXEC))
        begin_condition(recovery, packet);
    else if (encoding == PM4K_WRITES_LOAD || encoding == PM4K_WRITES_LOAD_INDEX)
        return; /* a load restores the registers of a queue, and sets up no counters */
    else if (encoding != PM4K_WRITES_NONE || packet->op->code == PM4K_TYPE0)
        apply_writes(recovery, packet);
    if (!packet->op->register_base && recovery->listener.on_plan)
        pm4k_recovery_apply_synchronization(recovery, packet);
}

void pm4k_recovery_end_buffer(struct recovery *recovery, const struct pm4k_buffer *buffer)
{
    if (buffer->kind == PM4K_BUFFER_STREAM && recovery->listener.on_plan)
        pm4k_recovery_end_stream(recovery);
}

enum pm4k_status pm4k_recovery_finish(struct recovery *recovery, struct pm4k_error *error)
{
    if (recovery->status == PM4K_OK && recovery->pmc.is_open)
        close_pmc_setup(recovery);
    if (recovery->status == PM4K_OK && recovery->spm.is_open)
        close_spm_setup(recovery, false);
    flush_pending_plans(recovery);
    if (recovery->status == PM4K_OK)
        return pm4k_state_get_status(recovery->state, error);
    if (error)
        *error = recovery->error;
    return recovery->status;
}

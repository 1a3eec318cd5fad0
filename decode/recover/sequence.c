/* Follows each setup through reset, start, workload, sample and stop. */
#include "internal.h"

enum event_type : uint8_t {
    EVENT_CS_PARTIAL_FLUSH = 7,
    EVENT_PERFCOUNTER_START = 23,
    EVENT_PERFCOUNTER_STOP = 24,
    EVENT_PERFCOUNTER_SAMPLE = 27
};

/* The L2 write-back bits of ACQUIRE_MEM: in COHER_CNTL before gfx10, and in GCR_CNTL after. */
constexpr uint32_t COHER_WRITE_BACK = 1 << 18 | 1 << 23;
constexpr uint32_t GCR_WRITE_BACK = 1 << 15;
constexpr uint32_t ACQUIRE_WITH_GCR_DWORDS = 8;

static bool is_pmc(const struct pending_plan *pending)
{
    return pending->plan->setup.kind == PM4K_KIND_PMC;
}

static uint32_t get_state(const struct pending_plan *pending, uint32_t control)
{
    return pm4k_bits(control, is_pmc(pending) ? 0 : 4, 4);
}

static void add_deviation_at(struct recovery *recovery, struct pending_plan *pending,
                             enum property property, struct pm4k_packet_ref writer)
{
    pm4k_recovery_add_deviation(recovery, pending,
                                (struct deviation){.property = property, .writer = writer});
}

void pm4k_recovery_reach_workload(struct recovery *recovery, const struct pm4k_packet *end)
{
    for (size_t i = 0; recovery->awaits_workload && i < recovery->pending_plan_count; i++) {
        struct pending_plan *pending = &recovery->pending_plans[i];
        if (pending->run.phase != RUN_STARTED)
            continue;
        /* Only a sample enabled counting, and the results are read with no workload after it. */
        if (pending->run.is_started_by_sample && end) {
            pending->run = (struct run_state){.sample_count = pending->run.sample_count};
            continue;
        }
        pending->run.phase = RUN_MEASURED;
        pending->run.has_no_workload = end != nullptr;
        pending->run.end = end ? get_packet_ref(end) : pending->execution.start;
        pm4k_recovery_check_controls(recovery, pending);
    }
    recovery->awaits_workload = false;
}

void pm4k_recovery_prepare_control(struct recovery *recovery, const struct pm4k_packet *packet,
                                   uint32_t value)
{
    for (size_t i = 0; i < recovery->pending_plan_count; i++) {
        const struct pending_plan *pending = &recovery->pending_plans[i];
        if (pending->run.phase == RUN_STARTED &&
            (get_state(pending, value) != PERFMON_COUNTING ||
             (is_pmc(pending) && value & PERFMON_SAMPLE_ENABLE)))
            pm4k_recovery_reach_workload(recovery, packet);
    }
}

static void start_plan(struct recovery *recovery, struct pending_plan *pending,
                       const struct pm4k_packet *packet, bool is_sample)
{
    pending->run = (struct run_state){.phase = RUN_STARTED,
                                      .latch = LATCH_NOT_SAMPLED,
                                      .is_started_by_sample = is_sample,
                                      .sample_count = pending->run.sample_count + 1};
    recovery->awaits_workload = true;
    if (!is_pmc(pending) || is_sample)
        return;
    if (!recovery->is_reset)
        add_deviation_at(recovery, pending, PROPERTY_RESET, get_packet_ref(packet));
    if (!recovery->is_idle)
        add_deviation_at(recovery, pending, PROPERTY_WAIT_BEFORE_START, get_packet_ref(packet));
}

static void sample_plan(const struct recovery *recovery, struct pending_plan *pending)
{
    struct run_state *run = &pending->run;
    run->sample_count++;
    run->is_ended_again |= run->is_in_later_stream;
    if (run->latch != LATCH_NOT_STARTED && run->latch != LATCH_RESET)
        run->latch = recovery->is_idle ? LATCH_VALID : LATCH_BUSY;
}

static void control_plan(struct recovery *recovery, struct pending_plan *pending,
                         const struct pm4k_packet *packet, uint32_t value)
{
    struct run_state *run = &pending->run;
    const uint32_t state = get_state(pending, value);
    const bool is_sample = is_pmc(pending) && value & PERFMON_SAMPLE_ENABLE;
    if (run->phase == RUN_PROGRAMMED) {
        if (state == PERFMON_COUNTING)
            start_plan(recovery, pending, packet, is_sample);
        else
            run->sample_count += is_sample;
        return;
    }
    if (state == PERFMON_RESET && is_pmc(pending))
        run->latch = LATCH_RESET;
    if (is_sample)
        sample_plan(recovery, pending);
    run->is_ended_again |= run->is_in_later_stream && state != PERFMON_COUNTING;
    /* A sample does not resume counting: ROCm's read stream writes COUNTING even after the stop.
     * Where SQ counters must not be stopped, it is how drivers end. */
    if (state != PERFMON_COUNTING || !is_sample)
        run->is_stopped = state != PERFMON_COUNTING;
    else
        run->is_stopped |= (recovery->perfmon->flags & PM4K_PERFMON_NEVER_STOP_SQ) != 0;
}

void pm4k_recovery_apply_control(struct recovery *recovery, const struct pm4k_packet *packet,
                                 uint32_t value)
{
    /* The write controls the newest SPM plan and all passes of a PMC plan. */
    bool has_spm = false;
    for (size_t i = recovery->pending_plan_count; i-- > 0;) {
        struct pending_plan *pending = &recovery->pending_plans[i];
        if (is_pmc(pending) || !has_spm)
            control_plan(recovery, pending, packet, value);
        has_spm |= !is_pmc(pending);
    }
    if (pm4k_bits(value, 0, 4) <= PERFMON_COUNTING)
        recovery->is_reset = pm4k_bits(value, 0, 4) == PERFMON_RESET;
}

static void apply_event(struct recovery *recovery, const struct pm4k_packet *packet)
{
    const uint32_t event = pm4k_bits(packet->words[1], 0, 6);
    if (event == EVENT_PERFCOUNTER_STOP || event == EVENT_PERFCOUNTER_SAMPLE)
        pm4k_recovery_reach_workload(recovery, packet);
    recovery->is_idle |= event == EVENT_CS_PARTIAL_FLUSH && packet->xcc_mask == PM4K_ALL_XCC;
    if (event == EVENT_PERFCOUNTER_START || event == EVENT_PERFCOUNTER_STOP)
        recovery->is_window_open = event == EVENT_PERFCOUNTER_START;
    for (size_t i = 0; event == EVENT_PERFCOUNTER_SAMPLE && i < recovery->pending_plan_count; i++)
        if (is_pmc(&recovery->pending_plans[i]))
            sample_plan(recovery, &recovery->pending_plans[i]);
}

static void record_write_back(struct recovery *recovery, uint64_t begin, uint64_t end)
{
    for (size_t i = 0; i < recovery->pending_plan_count; i++) {
        struct run_state *run = &recovery->pending_plans[i].run;
        if (end - begin > run->write_back_end - run->write_back_begin) {
            run->write_back_begin = begin;
            run->write_back_end = end;
        }
    }
}

/* The range of ACQUIRE_MEM is in units of 256 bytes. */
static void apply_acquire(struct recovery *recovery, const struct pm4k_packet *packet)
{
    const pm4k_dword *words = packet->words;
    bool has_gcr = packet->dword_count >= ACQUIRE_WITH_GCR_DWORDS;
    if (has_gcr && pm4k_bits(words[6], 31, 1)) /* PWS_ENA: waits for an earlier event */
        recovery->is_idle = true;
    if (packet->xcc_mask != PM4K_ALL_XCC ||
        !(has_gcr ? words[7] & GCR_WRITE_BACK : words[1] & COHER_WRITE_BACK))
        return;
    uint64_t begin = pm4k_address_truncate(((uint64_t)words[5] << 32 | words[4]) << 8);
    uint64_t size = pm4k_address_truncate(((uint64_t)words[3] << 32 | words[2]) << 8);
    record_write_back(recovery, begin, begin + size);
}

void pm4k_recovery_apply_synchronization(struct recovery *recovery,
                                         const struct pm4k_packet *packet)
{
    if (packet->op->flags & (PM4K_OP_DRAW | PM4K_OP_DISPATCH)) {
        pm4k_recovery_reach_workload(recovery, nullptr);
        recovery->is_idle = false;
    } else if (packet->has_missing_dwords || packet->dword_count < 2) {
        return;
    } else if (pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE)) {
        apply_event(recovery, packet);
    } else if (pm4k_packet_has_opcode(packet, PM4K_WAIT_REG_MEM)) {
        recovery->is_idle = true;
    } else if (pm4k_packet_has_opcode(packet, PM4K_ACQUIRE_MEM) && packet->dword_count >= 7) {
        apply_acquire(recovery, packet);
    } else if (pm4k_packet_has_opcode(packet, PM4K_RELEASE_MEM) ||
               pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE_EOP)) {
        record_write_back(recovery, 0, UINT64_MAX);
    } else if (pm4k_packet_has_opcode(packet, PM4K_PRED_EXEC) && packet->xcc_mask != PM4K_ALL_XCC &&
               recovery->pending_plan_count) {
        add_deviation_at(recovery, &recovery->pending_plans[recovery->pending_plan_count - 1],
                         PROPERTY_NESTED_PREDICATE, get_packet_ref(packet));
    }
}

void pm4k_recovery_end_stream(struct recovery *recovery)
{
    if (recovery->awaits_workload)
        recovery->is_idle = false;
    pm4k_recovery_reach_workload(recovery, nullptr);
    for (size_t i = 0; i < recovery->pending_plan_count; i++) {
        struct pending_plan *pending = &recovery->pending_plans[i];
        struct run_state *run = &pending->run;
        /* A stream that only ends the setup again shows that the workload ran before it. */
        bool is_newest = i + 1 == recovery->pending_plan_count && !recovery->spm.is_open &&
                         !recovery->pmc.is_open;
        if (run->has_no_workload && run->is_ended_again && is_newest) {
            add_deviation_at(recovery, pending, PROPERTY_EARLY_STOP, run->end);
            run->has_no_workload = false;
        }
        run->is_in_later_stream = run->phase == RUN_MEASURED;
    }
}

void pm4k_recovery_finish_sequence(struct recovery *recovery, struct pending_plan *pending)
{
    const struct run_state *run = &pending->run;
    pending->execution.is_stopped = run->is_stopped;
    if (run->phase == RUN_PROGRAMMED || run->is_started_by_sample)
        add_deviation_at(recovery, pending, PROPERTY_START, pending->execution.start);
    else if (!run->is_stopped)
        add_deviation_at(recovery, pending, PROPERTY_STOP, pending->execution.start);
}

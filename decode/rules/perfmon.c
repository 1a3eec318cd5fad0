/* Rules for starting, sampling and stopping PMC and SPM. */
#include "formats/tables/perfmon.h"
#include "events.h"
#include "formats/base/text.h"
#include "rule.h"

#include <pm4kit/source.h>

#include <inttypes.h>
#include <string.h>

/* The values of PERFMON_STATE and SPM_PERFMON_STATE in CP_PERFMON_CNTL. */
enum { RESET, COUNTING, STOPPED };

static uint32_t get_pmc_state(uint32_t control)
{
    return pm4k_bits(control, 0, 4);
}

static uint32_t get_spm_state(uint32_t control)
{
    return pm4k_bits(control, 4, 4);
}

static bool has_sample_enable(uint32_t control)
{
    return pm4k_bits(control, 10, 1);
}

/* The last write to CP_PERFMON_CNTL; the first member of each rule's state. */
struct control {
    uint32_t address;
    uint32_t value;
    uint64_t epoch; /* the epoch of the write plus 1; 0 if its value is unknown */
};

static bool find_control(struct rule_context *context)
{
    struct control *control = context->state;
    control->address = pm4k_rule_find_register_address(context, "CP_PERFMON_CNTL");
    return control->address != 0;
}

static bool is_control(struct rule_context *context, const struct pm4k_register *reg,
                       uint32_t address)
{
    return reg && address == ((const struct control *)context->state)->address;
}

static void record_control(struct rule_context *context, const struct rule_write *write)
{
    struct control *control = context->state;
    control->value = write->value;
    control->epoch = write->is_known ? context->epoch + 1 : 0;
}

/* Returns 0 (reset) if the value is unknown, because no rule reports that state. */
static uint32_t get_control_value(const struct rule_context *context)
{
    const struct control *control = context->state;
    return control->epoch == context->epoch + 1 ? control->value : 0;
}

static bool matches_counter_name(const struct pm4k_register *reg, const char *glob)
{
    return reg && reg->flags & PM4K_REGISTER_COUNTER &&
           pm4k_glob_matches(glob, pm4k_name(reg->name));
}

static bool is_select(const struct pm4k_register *reg)
{
    return reg && reg->flags & PM4K_REGISTER_COUNTER && strstr(pm4k_name(reg->name), "_SELECT") &&
           strstr(pm4k_name(reg->name), "PERFCOUNTER");
}

static bool is_control_or_select(struct rule_context *context, const struct pm4k_register *reg,
                                 uint32_t address)
{
    return is_control(context, reg, address) || is_select(reg);
}

/* On chips whose SQ counters must not stop, drivers end with a sample. */
static bool ends_counting(const struct rule_context *context, uint32_t control)
{
    return has_sample_enable(control) && context->possible_capabilities & PM4K_CAP_BUG_SQ_STOP;
}

struct run_state {
    struct control control;
    struct pm4k_location start;
    bool is_counting;
};

/* A sample does not start counting: ROCm's read stream writes COUNTING even after the stop. */
static void record_run_state(struct rule_context *context, const struct rule_write *write)
{
    struct run_state *run_state = context->state;
    bool may_count = !has_sample_enable(write->value) ||
                     (run_state->is_counting && !ends_counting(context, write->value));
    run_state->is_counting = get_pmc_state(write->value) == COUNTING && may_count;
    run_state->start = get_packet_location(context->packet);
    record_control(context, write);
}

static void check_stopped_at_end(struct rule_context *context)
{
    const struct run_state *run_state = context->state;
    uint32_t value = get_control_value(context);
    if ((value && run_state->is_counting) || get_spm_state(value) == COUNTING)
        REPORT_WITH_HINT(
            context, run_state->start, PM4K_WARNING, 0, PM4K_HINT_SEQUENCE,
            "CP_PERFMON_CNTL is left at 0x%x, which counts; expected a stop or a reset\n"
            "the stream that stops the counters is missing",
            value);
}

static const struct rule left_counting = {
    .info = {"left-counting", "counters or SPM still run at the end of the capture",
             "Counters that are not stopped continue to count the work of other programs, and SPM "
             "continues to write to its ring. Profilers start and stop in separate streams, so "
             "validate those as one sequence. A write that samples does not count as a start, and "
             "on gfx10 and gfx10.3 it counts as the stop.",
             "PAL's gfx9PerfExperiment.cpp ends with a reset.", PM4K_WARNING, false,
             PM4K_HINT_SEQUENCE},
    .state_size = sizeof(struct run_state),
    .begin = find_control,
    .watches_register = is_control,
    .on_write = record_run_state,
    .on_end = check_stopped_at_end};

struct sequence {
    struct control control;
    bool was_reset;
    bool has_selects;
    bool is_sampled; /* since counting started */
};

static void check_control_order(struct rule_context *context, const struct rule_write *write)
{
    struct sequence *sequence = context->state;
    bool starts = get_pmc_state(write->value) == COUNTING &&
                  get_pmc_state(get_control_value(context)) != COUNTING;
    /* If no select was written, a start may only resume counting. */
    bool is_fresh = sequence->has_selects || context->options->origin == PM4K_ORIGIN_SUBMISSION;
    if (starts && !has_sample_enable(write->value) && !sequence->was_reset) {
        if (is_fresh && !context->epoch)
            REPORT(context, PM4K_WARNING, 0,
                   "counting starts, but PERFMON_STATE was not 0 (reset) before\n"
                   "the reset is missing, so the counters continue from their old values");
        else if (context->epoch)
            pm4k_rule_skip(context, "the reset may be in packets that were not captured",
                           PM4K_HINT_NONE);
        else
            pm4k_rule_skip_unknown_origin(context);
    }
    sequence->was_reset |= get_pmc_state(write->value) == RESET;
    sequence->is_sampled = has_sample_enable(write->value) || (sequence->is_sampled && !starts);
    record_control(context, write);
}

static void check_write_order(struct rule_context *context, const struct rule_write *write)
{
    struct sequence *sequence = context->state;
    uint32_t control = get_control_value(context);
    if (write->address == sequence->control.address) {
        check_control_order(context, write);
        return;
    }
    sequence->has_selects = true;
    if ((get_pmc_state(control) == COUNTING && !ends_counting(context, control)) ||
        get_spm_state(control) == COUNTING)
        REPORT(context, PM4K_WARNING, 1,
               "writes %s while CP_PERFMON_CNTL is 0x%x, which counts\n"
               "the counters were not stopped first, so one total mixes two events",
               pm4k_name(write->reg->name), control);
}

static void check_read_order(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct sequence *sequence = context->state;
    if (pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE)) {
        sequence->is_sampled |= get_event_type(packet) == EVENT_PERFCOUNTER_SAMPLE;
        return;
    }
    if (sequence->is_sampled || get_pmc_state(get_control_value(context)) == RESET)
        return;
    const struct pm4k_register *reg = pm4k_register_find_by_address(
        context->chip, (uint32_t)get_field_value(context, FIELD_SRC_REG, UINT32_MAX));
    if (matches_counter_name(reg, "*_PERFCOUNTER[0-9]*_[LH][OI]"))
        REPORT(context, PM4K_WARNING, 2,
               "reads %s, but the counters were not sampled since they started\n"
               "PERFCOUNTER_SAMPLE or PERFMON_SAMPLE_ENABLE is missing, so the value is stale",
               pm4k_name(reg->name));
}

static const struct rule counter_order = {
    .info = {"counter-order", "counters are started, changed or read out of order",
             "The order is: reset, select, start, work, sample, read. The rule flags a start after "
             "new selects with no reset before it, a select written while counting, and a read "
             "with no sample since the start. SPM needs no reset in the stream, because under ROCm "
             "the kernel resets it.",
             "PAL's gfx9PerfExperiment.cpp; Mesa's si_perfcounter.c.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct sequence),
    .begin = find_control,
    .opcodes = OPCODES(PM4K_EVENT_WRITE, PM4K_COPY_DATA),
    .on_packet = check_read_order,
    .watches_register = is_control_or_select,
    .on_write = check_write_order};

struct idle_state {
    struct control control;
    uint64_t completed_action_count; /* the draws and dispatches that were waited for */
    uint64_t epoch;                  /* of `completed_action_count` */
};

static void check_idle_at_sample(struct rule_context *context)
{
    struct idle_state *idle_state = context->state;
    uint64_t running_count = context->action_count - idle_state->completed_action_count;
    if (running_count && idle_state->epoch == context->epoch)
        REPORT_AT(context, get_packet_location(context->packet), PM4K_WARNING, 0,
                  "samples the counters with %" PRIu64 " draws or dispatches not waited for\n"
                  "a partial flush, or a fence and a wait, is missing before it",
                  running_count);
    idle_state->completed_action_count = context->action_count;
}

static void on_idle_action(struct rule_context *context, const struct pm4k_packet *)
{
    struct idle_state *idle_state = context->state;
    if (idle_state->epoch != context->epoch)
        *idle_state =
            (struct idle_state){idle_state->control, context->action_count, context->epoch};
}

static void on_idle_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct idle_state *idle_state = context->state;
    bool waits = true;
    if (pm4k_packet_has_opcode(packet, PM4K_ACQUIRE_MEM))
        waits = pm4k_bits(packet->words[6], 31, 1); /* PWS_ENA: it waits for an event */
    else if (pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE))
        waits = is_event_in(packet, PARTIAL_FLUSH_EVENTS);
    if (waits)
        idle_state->completed_action_count = context->action_count;
    else if (pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE) &&
             get_event_type(packet) == EVENT_PERFCOUNTER_SAMPLE)
        check_idle_at_sample(context);
}

static void on_idle_control(struct rule_context *context, const struct rule_write *write)
{
    if (has_sample_enable(write->value))
        check_idle_at_sample(context);
}

static const struct rule sample_while_busy = {
    .info = {"sample-while-busy", "counters are sampled before the work has finished",
             "A sample latches the counters at once, while earlier draws and dispatches may still "
             "be running, so the totals come out low and vary from run to run. Wait first, with a "
             "partial flush or with a fence and WAIT_REG_MEM.",
             "PAL's gfx9PerfExperiment.cpp; Mesa's si_perfcounter.c.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct idle_state),
    .begin = find_control,
    .opcodes = OPCODES(PM4K_EVENT_WRITE, PM4K_WAIT_REG_MEM, PM4K_WAIT_REG_MEM64, PM4K_ACQUIRE_MEM),
    .on_packet = on_idle_packet,
    .watches_register = is_control,
    .on_write = on_idle_control,
    .on_action = on_idle_action};

static bool watches_selects(struct rule_context *, const struct pm4k_register *reg, uint32_t)
{
    return is_select(reg);
}

static void check_filtered_write(struct rule_context *context, const struct rule_write *write)
{
    const struct pm4k_packet *packet = context->packet;
    if (packet->grbm_index < PM4K_INDEX_ALL && packet->op->register_base &&
        !(packet->header_flags & PM4K_HEADER_RESET_FILTER_CAM) &&
        pm4k_rule_chip_has(context, PM4K_CAP_FILTER_CAM) &&
        pm4k_rule_is_on_engine(context, PM4K_ENGINE_GFX))
        REPORT(context, PM4K_WARNING, 0,
               "writes %s to one unit with header bit 2 (RESET_FILTER_CAM) at 0, expected 1\n"
               "the header was built for an ordinary register write; the same value for the next "
               "unit may be dropped",
               pm4k_name(write->reg->name));
}

static const struct rule filtered_select = {
    .info = {"filtered-select", "a counter select for one unit may be dropped",
             "From gfx10 on, the graphics engine drops a register write that repeats the last "
             "value, without regard to GRBM_GFX_INDEX. The same select sent to each instance then "
             "reaches only the first, unless header bit 2 resets the filter.",
             "Mesa's ac_cmdbuf.h; PAL's gfx9CmdStream.cpp; Mesa 24.2.0 fixed it.", PM4K_WARNING,
             false, PM4K_HINT_NONE},
    .watches_register = watches_selects,
    .on_write = check_filtered_write};

struct stop_state {
    struct control control;
    bool has_sq;
};

static bool affects_sq_stop(struct rule_context *context, const struct pm4k_register *reg,
                            uint32_t address)
{
    return context->possible_capabilities & PM4K_CAP_BUG_SQ_STOP &&
           (is_control(context, reg, address) ||
            (is_select(reg) && strncmp(pm4k_name(reg->name), "SQ_", 3) == 0));
}

static void check_stop_write(struct rule_context *context, const struct rule_write *write)
{
    struct stop_state *stop_state = context->state;
    if (write->address != stop_state->control.address)
        stop_state->has_sq = true;
    else if (stop_state->has_sq &&
             (get_pmc_state(write->value) == STOPPED || get_spm_state(write->value) == STOPPED) &&
             pm4k_rule_chip_has(context, PM4K_CAP_BUG_SQ_STOP) &&
             pm4k_rule_is_on_engine(context, PM4K_ENGINE_GFX))
        REPORT(context, PM4K_WARNING, 0,
               "CP_PERFMON_CNTL is 0x%x, which stops SQ counters; expected them to run until the "
               "reset on %s\n"
               "the sequence was written for another generation",
               write->value, context->chip->name);
}

static void check_stop_event(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (get_event_type(packet) == EVENT_PERFCOUNTER_STOP &&
        pm4k_rule_chip_has(context, PM4K_CAP_BUG_STOP_EVENT))
        REPORT(context, PM4K_WARNING, 1,
               "sends PERFCOUNTER_STOP, which drivers avoid on %s\n"
               "the sequence was written for another generation",
               context->chip->name);
}

static const struct rule counter_stop = {
    .info =
        {"counter-stop", "counters are stopped in a way that the chip mishandles",
         "Mesa never stops SQ counters on gfx10 and gfx10.3, and never sends the PERFCOUNTER_STOP "
         "event on gfx11, to work around bugs in those chips. It samples the running counters and "
         "then resets them. ROCm does stop SQ counters, so that part is checked on graphics queues "
         "only.",
         "Mesa's ac_gpu_info.c; PAL's gfx9SettingsLoader.cpp; Mesa 21.3.8 added the workaround.",
         PM4K_WARNING, false, PM4K_HINT_NONE},
    .state_size = sizeof(struct stop_state),
    .begin = find_control,
    .opcodes = OPCODES(PM4K_EVENT_WRITE),
    .on_packet = check_stop_event,
    .watches_register = affects_sq_stop,
    .on_write = check_stop_write};

static bool is_ring_register(struct rule_context *context, const struct pm4k_register *reg,
                             uint32_t address)
{
    return is_control(context, reg, address) ||
           (reg && (pm4k_name_equals(reg->name, "RLC_SPM_PERFMON_CNTL") ||
                    pm4k_name_equals(reg->name, "RLC_SPM_PERFMON_RING_BASE_LO") ||
                    pm4k_name_equals(reg->name, "RLC_SPM_PERFMON_RING_SIZE")));
}

struct ring_state {
    struct control control;
    uint64_t zero_interval_epoch; /* 1 plus the epoch in which the interval became 0 */
};

static void check_interval(struct rule_context *context, const struct rule_write *write)
{
    enum { MIN_INTERVAL = 32 };
    struct ring_state *ring_state = context->state;
    bool is_start = is_control(context, write->reg, write->address);
    uint32_t interval = is_start ? 0 : write->value >> 16;
    if (!is_start)
        ring_state->zero_interval_epoch = write->is_known && !interval ? context->epoch + 1 : 0;
    /* Some drivers end a recording with an interval of 0, so that is an error only at a start. */
    if (is_start ? get_spm_state(write->value) == COUNTING &&
                       ring_state->zero_interval_epoch == context->epoch + 1
                 : interval > 0 && interval < MIN_INTERVAL)
        REPORT(context, PM4K_ERROR, interval,
               "the SPM sample interval is %u, expected at least %d\n"
               "it was not set, or overflowed its 16 bits",
               interval, MIN_INTERVAL);
}

static void check_ring_write(struct rule_context *context, const struct rule_write *write)
{
    const char *name = pm4k_name(write->reg->name);
    if (!strstr(name, "_RING_"))
        check_interval(context, write);
    else if (write->value % 32 != 0)
        REPORT(context, PM4K_ERROR, write->address,
               "%s is 0x%x, expected a multiple of 32\nthe ring was not rounded to whole lines",
               name, write->value);
}

const struct rule pm4k_spm_ring_rule = {
    .info = {"spm-ring", "the SPM ring is invalid, or the interval is too short",
             "SPM writes lines of 32 bytes, so the ring's address and size must be multiples of "
             "32. When SPM starts, the ring must have a nonzero address and space for its header "
             "and one sample, and the sample interval must be at least 32 clocks. More than one "
             "line per clock is a warning; the limit of the hardware is not documented.",
             "PAL's gfx9PerfExperiment.cpp; Mesa's ac_spm.c.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .state_size = sizeof(struct ring_state),
    .begin = find_control,
    .watches_register = is_ring_register,
    .on_write = check_ring_write};

static void check_mux_port_write(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct pm4k_writes writes;
    uint32_t cursor = 0;
    if (!pm4k_next_writes(packet, &cursor, &writes) || !writes.step || writes.count < 2)
        return;
    const struct pm4k_register *reg = pm4k_register_find_by_address(context->chip, writes.address);
    if (!matches_counter_name(reg, "RLC_SPM_*_MUXSEL_DATA"))
        return;
    REPORT(context, PM4K_ERROR, writes.address,
           "sends %u dwords to %s with ADDR_INCR at INCREMENT, expected ONE_ADDRESS\n"
           "bit 16 of the control dword is missing, so all but the first go to other registers",
           writes.count, pm4k_name(reg->name));
    context->is_packet_invalid = true;
}

static const struct rule mux_increment = {
    .info = {"mux-increment", "a write to an SPM mux RAM increments past its data port",
             "A mux RAM is filled by writing each dword to the same MUXSEL_DATA register. A "
             "WRITE_DATA that increments its address fills one dword and overwrites the "
             "registers that follow the port.",
             "PAL's gfx9PerfExperiment.cpp.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_WRITE_DATA),
    .on_packet = check_mux_port_write};

const struct rule *const pm4k_perfmon_rules[] = {
    &left_counting, &counter_order,      &sample_while_busy, &filtered_select,
    &counter_stop,  &pm4k_spm_ring_rule, &mux_increment,     nullptr};

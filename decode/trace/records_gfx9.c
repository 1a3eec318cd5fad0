/* Instruction records on gfx9. An ISSUE token gives the time of an instruction, and a later INST
 * token its operation. Source: rocprof-trace-decoder's gfx9wave.cpp. */
#include "no_vectorize.h"

#include "formats/base/bits.h"
#include "wave_state.h"

/* A SIMD issues once in 4 cycles, and that is the resolution of all times. */
constexpr uint64_t ISSUE_CYCLES = 4;

enum issue_status : uint8_t { ISSUE_NONE, ISSUE_STALLED, ISSUE_ISSUED, ISSUE_IMMEDIATE };

static inline unsigned get_field(const struct pm4k_token *token, enum pm4k_token_kind kind,
                                 enum token_field_id id)
{
    return (unsigned)extract_token_field(&token_layouts[PM4K_TRACE_GFX9][kind], token->bits, id);
}

static inline struct gfx9_issue *get_issue(struct gfx9_slot *slot, uint32_t index)
{
    return &slot->queue[index % GFX9_QUEUE_SIZE];
}

static inline struct gfx9_slot *get_slot(struct wave_decoder *decoder, unsigned location)
{
    return &decoder->gfx9.slots[location % PM4K_COUNT(decoder->gfx9.slots)];
}

/* Returns the duration of a record that must not end after `time`. */
static inline uint64_t trim_duration(uint64_t start, uint64_t duration, uint64_t time)
{
    const int64_t distance = (int64_t)(time - start);
    const uint64_t limit = (uint64_t)pm4k_max(distance, (int64_t)ISSUE_CYCLES);
    return pm4k_min(duration, limit);
}

/* Emits the slot's last record, if it has one, with `duration`. Returns the next free event. */
static inline struct pm4k_trace_event *write_last_record(struct pm4k_trace_event *event,
                                                         const struct gfx9_slot *slot,
                                                         unsigned location, uint64_t duration)
{
    event->time = slot->last.time;
    event->type = slot->last.type;
    event->category = slot->last.category;
    event->location = (uint16_t)location;
    event->index = PM4K_UNKNOWN_INSTRUCTION;
    event->record.duration = duration;
    event->record.stall = pm4k_min(slot->last.stall, duration);
    return event + (duration != 0);
}

static void replace_last_record(struct wave_decoder *decoder, struct gfx9_slot *slot,
                                unsigned location, struct gfx9_record record)
{
    decoder->event = write_last_record(decoder->event, slot, location, slot->last.duration);
    slot->last = record;
}

static inline struct gfx9_record make_immediate_record(uint64_t time, uint64_t duration)
{
    return (struct gfx9_record){time, duration, duration, PM4K_TRACE_RECORD, PM4K_CATEGORY_IMMED};
}

/* Moves the immediate instructions at the front of the queue out of it. */
static void dequeue_immediates(struct wave_decoder *decoder, struct gfx9_slot *slot,
                               unsigned location)
{
    for (; slot->first != slot->end && get_issue(slot, slot->first)->duration; slot->first++) {
        const struct gfx9_issue *issue = get_issue(slot, slot->first);
        replace_last_record(decoder, slot, location,
                            make_immediate_record(issue->time, issue->duration));
    }
}

static void drop_first_issue(struct wave_decoder *decoder, struct gfx9_slot *slot,
                             unsigned location)
{
    slot->first++;
    dequeue_immediates(decoder, slot, location);
}

static inline void enqueue_issue(struct gfx9_slot *slot, uint64_t time)
{
    /* A stall in the cycle of the issue belongs to the next instruction. */
    const bool is_stalled_now = slot->stall_times[0] == time;
    *get_issue(slot, slot->end++) = (struct gfx9_issue){time, 0, slot->stall_times[is_stalled_now]};
    slot->stall_times[0] = is_stalled_now ? time : NO_TIME;
    slot->stall_times[1] = NO_TIME;
}

/* An immediate instruction starts at the end of the one before it, if that is known. */
static void add_immediate(struct wave_decoder *decoder, struct gfx9_slot *slot, unsigned location,
                          uint64_t time)
{
    const bool is_queued = slot->first != slot->end;
    struct gfx9_issue *issue = get_issue(slot, slot->end - 1);
    const uint64_t previous_time = is_queued ? issue->time : slot->last.time;
    uint64_t *previous_duration = is_queued ? &issue->duration : &slot->last.duration;
    *previous_duration = trim_duration(previous_time, *previous_duration, time);
    const uint64_t start =
        *previous_duration ? pm4k_min(time, previous_time + *previous_duration) : time;
    const uint64_t duration = time - start + ISSUE_CYCLES;
    if (is_queued)
        *get_issue(slot, slot->end++) = (struct gfx9_issue){start, duration, NO_TIME};
    else
        replace_last_record(decoder, slot, location, make_immediate_record(start, duration));
}

/* Handles a slot of an ISSUE token that is not running, or whose queue is full. Returns true if
 * the slot can accept an instruction. */
static bool recover_slot(struct wave_decoder *decoder, const struct pm4k_token *token,
                         struct gfx9_slot *slot, unsigned location)
{
    report_orphan(decoder, token, &slot->state, location);
    if (slot->state != SLOT_RUNNING)
        return false;
    emit_defect(decoder, token, PM4K_DEFECT_UNPAIRED_ISSUE, location, 0);
    drop_first_issue(decoder, slot, location);
    return true;
}

static inline void decode_issue(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    const unsigned first_index = get_field(token, PM4K_TOKEN_ISSUE, TOKEN_SIMD) * SLOTS_PER_SIMD;
    const unsigned statuses = get_field(token, PM4K_TOKEN_ISSUE, TOKEN_SLOT_MASK);
    const uint64_t time = token->time;
    for (unsigned mask = (statuses | statuses >> 1) & 0x55555; mask; mask &= mask - 1) {
        const unsigned shift = pm4k_count_trailing_zeros(mask);
        const unsigned index = first_index + shift / 2;
        const enum issue_status status = statuses >> shift & 3;
        struct gfx9_slot *slot = &decoder->gfx9.slots[index];
        if (__builtin_expect(
                slot->state != SLOT_RUNNING || slot->end - slot->first == GFX9_QUEUE_SIZE, 0) &&
            !recover_slot(decoder, token, slot, decoder->traced_location + index))
            continue;
        if (status == ISSUE_ISSUED) {
            enqueue_issue(slot, time);
        } else if (status == ISSUE_STALLED) {
            slot->stall_times[1] = slot->stall_times[slot->stall_times[0] == time];
            slot->stall_times[0] = time;
        } else {
            add_immediate(decoder, slot, decoder->traced_location + index, time);
        }
    }
}

/* The phase of the SIMDs' issue cycles is unknown. An instruction that overlaps the wave's
 * second-last one shows that the current estimate is wrong. */
static inline void update_phase(struct gfx9_state *state, struct gfx9_slot *slot)
{
    const struct gfx9_issue *second_last = get_issue(slot, slot->end - 2);
    const uint64_t queued_end = second_last->time + second_last->duration;
    const uint64_t last_end = slot->last.time + slot->last.duration;
    const uint64_t end = slot->end - slot->first == 1 ? last_end : queued_end;
    state->phase += get_issue(slot, slot->first)->time < end;
}

/* Emits the last record, and replaces it by that of the first queued instruction. */
static inline void complete_record(struct wave_decoder *decoder, struct gfx9_slot *slot,
                                   unsigned location, struct token_operation operation,
                                   uint64_t time)
{
    const struct gfx9_issue issue = *get_issue(slot, slot->first);
    update_phase(&decoder->gfx9, slot);
    const unsigned phase = (decoder->gfx9.phase + PM4K_LOCATION_SIMD(location)) % ISSUE_CYCLES;
    const uint64_t delay = (phase + operation.cycles) & ~UINT64_C(3);
    const uint64_t end = pm4k_max(time, issue.time + delay) - delay + ISSUE_CYCLES;

    const uint64_t last_duration = trim_duration(slot->last.time, slot->last.duration, issue.time);
    const uint64_t stall_start = pm4k_max(issue.stall_time, slot->last.time + last_duration);
    const uint64_t start = issue.stall_time == NO_TIME ? issue.time : stall_start;
    decoder->event = write_last_record(decoder->event, slot, location, last_duration);
    slot->last = (struct gfx9_record){start, pm4k_max(end, start + ISSUE_CYCLES) - start,
                                      pm4k_max(issue.time, start) - start, PM4K_TRACE_RECORD,
                                      operation.category};
    slot->first++;
}

static void decode_rare_instruction(struct wave_decoder *decoder, const struct pm4k_token *token,
                                    unsigned location, struct token_operation operation)
{
    struct gfx9_slot *slot = get_slot(decoder, location);
    if (PM4K_LOCATION_SLOT(location) >= GFX9_SLOTS_PER_SIMD) {
        emit_invalid_token(decoder, token);
        return;
    }
    report_orphan(decoder, token, &slot->state, location);
    if (slot->state == SLOT_IN_TRAP && operation.role == OPERATION_INDIRECT) {
        slot->state = SLOT_RUNNING;
        return;
    }
    if (slot->state != SLOT_RUNNING)
        return;
    if (operation.role == OPERATION_UNKNOWN)
        emit_defect(decoder, token, PM4K_DEFECT_UNKNOWN_OPERATION, location,
                    get_field(token, PM4K_TOKEN_INST, TOKEN_OPERATION));
    if (slot->first == slot->end) {
        /* The grant of an export may have no ISSUE token. */
        if (operation.role != OPERATION_IGNORED)
            emit_defect(decoder, token, PM4K_DEFECT_UNPAIRED_ISSUE, location, 0);
    } else if (operation.role == OPERATION_UNKNOWN || operation.role == OPERATION_IGNORED) {
        update_phase(&decoder->gfx9, slot);
        slot->last.duration =
            trim_duration(slot->last.time, slot->last.duration, get_issue(slot, slot->first)->time);
        drop_first_issue(decoder, slot, location);
    } else {
        complete_record(decoder, slot, location, operation, token->time);
        slot->last.type = PM4K_TRACE_JUMP_RECORD;
        slot->state = operation.role == OPERATION_TRAP ? SLOT_IN_TRAP : SLOT_RUNNING;
        dequeue_immediates(decoder, slot, location);
    }
}

static inline unsigned get_slot_index(const struct pm4k_token *token, enum pm4k_token_kind kind)
{
    return get_field(token, kind, TOKEN_SIMD) * SLOTS_PER_SIMD + get_field(token, kind, TOKEN_SLOT);
}

static inline void decode_instruction(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    const unsigned index = get_slot_index(token, PM4K_TOKEN_INST);
    const unsigned location = decoder->traced_location + index;
    const struct token_operation operation =
        pm4k_token_formats[PM4K_TRACE_GFX9]
            .operations[get_field(token, PM4K_TOKEN_INST, TOKEN_OPERATION)];
    struct gfx9_slot *slot = &decoder->gfx9.slots[index];
    if (__builtin_expect(slot->state != SLOT_RUNNING || operation.role != OPERATION_NORMAL ||
                             slot->first == slot->end,
                         0)) {
        decode_rare_instruction(decoder, token, location, operation);
        return;
    }
    complete_record(decoder, slot, location, operation, token->time);
    if (__builtin_expect((slot->first != slot->end) & (get_issue(slot, slot->first)->duration != 0),
                         0))
        dequeue_immediates(decoder, slot, location);
}

static void decode_new_pc(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    const unsigned location = decoder->traced_location + get_slot_index(token, PM4K_TOKEN_INST_PC);
    if (PM4K_LOCATION_SLOT(location) >= GFX9_SLOTS_PER_SIMD)
        emit_invalid_token(decoder, token);
    else if (get_slot(decoder, location)->state != SLOT_IN_TRAP)
        emit_event(decoder, PM4K_TRACE_NEW_PC, token->time, location)->value =
            4 * get_token_field(decoder, token, TOKEN_ADDRESS);
}

static void decode_tokens(struct wave_decoder *decoder)
{
    const struct pm4k_token *token = decoder->token, *end = get_batch_end(decoder);
    for (; token < end && !is_event_batch_full(decoder, decoder->event); token++) {
        if (token->kind == PM4K_TOKEN_INST)
            decode_instruction(decoder, token);
        else if (token->kind == PM4K_TOKEN_ISSUE)
            decode_issue(decoder, token);
        else if (token->kind == PM4K_TOKEN_INST_PC)
            decode_new_pc(decoder, token);
        else
            break;
    }
    decoder->token = token;
}

static void initialize(struct wave_decoder *decoder)
{
    decoder->gfx9.phase = 3;
    for (size_t i = 0; i < PM4K_COUNT(decoder->gfx9.slots); i++)
        decoder->gfx9.slots[i].state = SLOT_EMPTY;
}

static void begin_wave(struct wave_decoder *decoder, unsigned location, enum slot_state state)
{
    struct gfx9_slot *slot = get_slot(decoder, location);
    slot->last = (struct gfx9_record){};
    slot->first = slot->end = 0;
    slot->stall_times[0] = slot->stall_times[1] = NO_TIME;
    slot->state = state;
}

/* Emits all complete records, and then makes `record` the last one. */
static void flush_records(struct wave_decoder *decoder, unsigned location,
                          struct gfx9_record record)
{
    struct gfx9_slot *slot = get_slot(decoder, location);
    while (slot->first != slot->end)
        drop_first_issue(decoder, slot, location);
    replace_last_record(decoder, slot, location, record);
}

static void end_wave(struct wave_decoder *decoder, unsigned location,
                     const struct pm4k_token *token)
{
    struct gfx9_slot *slot = get_slot(decoder, location);
    if (token && slot->state == SLOT_RUNNING && slot->first != slot->end)
        emit_defect(decoder, token, PM4K_DEFECT_UNPAIRED_ISSUE, location, 0);
    flush_records(decoder, location, (struct gfx9_record){});
    slot->state = SLOT_EMPTY;
}

static void suspend_wave(struct wave_decoder *decoder, unsigned location, uint64_t time)
{
    struct gfx9_slot *slot = get_slot(decoder, location);
    if (slot->state != SLOT_RUNNING)
        return;
    flush_records(
        decoder, location,
        (struct gfx9_record){time, ISSUE_CYCLES, 0, PM4K_TRACE_JUMP_RECORD, PM4K_CATEGORY_CONTEXT});
    slot->state = SLOT_IN_TRAP;
}

const struct record_decoder pm4k_gfx9_record_decoder = {initialize, nullptr,  decode_tokens,
                                                        begin_wave, end_wave, suspend_wave};

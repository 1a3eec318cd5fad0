/* Instruction records from gfx10 on. Each token gives the issue time; a READY token before it gives
 * the first attempt. Source: rocprof-trace-decoder's gfx10wave.cpp. */
#include "no_vectorize.h"

#include "formats/base/bits.h"
#include "wave_state.h"

enum start_index : uint8_t { START_READY, START_LAST_END };

/* VALU and IMMED tokens have no operation field, and use these extra operations. */
constexpr unsigned VALU_OPERATION = TOKEN_OPERATION_COUNT;
constexpr unsigned IMMED_OPERATION = TOKEN_OPERATION_COUNT + 1;

/* The `rare_role` of an operation that the table lacks, because OPERATION_UNKNOWN is 0. */
constexpr enum operation_role ROLE_UNKNOWN = OPERATION_IGNORED;

static struct rdna_operation convert_operation(const struct pm4k_trace_header *header,
                                               struct token_operation row)
{
    const uint32_t factors[] = {[SCALE_NONE] = 1,
                                [SCALE_DOUBLE] = header->double_cycles,
                                [SCALE_DERATED] = header->derated_cycles};
    const bool is_common = row.role == OPERATION_NORMAL || row.role == OPERATION_IGNORED;
    return (struct rdna_operation){
        .cycles = row.cycles * factors[row.scale],
        .category = row.category,
        .start_index = row.category == PM4K_CATEGORY_IMMED ? START_LAST_END : START_READY,
        .slot_offset = row.role == OPERATION_IGNORED ? SLOTS_PER_SIMD : 0,
        .rare_role = is_common                       ? 0
                     : row.role == OPERATION_UNKNOWN ? ROLE_UNKNOWN
                                                     : row.role};
}

static void set_issue_format(struct wave_decoder *decoder, enum pm4k_token_kind kind,
                             unsigned first_operation)
{
    const struct token_field *fields = decoder->layouts[kind].fields;
    decoder->rdna.issue_formats[kind] = (struct rdna_issue_format){
        .first_operation = (uint16_t)first_operation,
        .operation_shift = fields[TOKEN_OPERATION].lsb,
        .operation_mask = (uint8_t)get_field_mask(fields[TOKEN_OPERATION]),
        .slot_shift = fields[TOKEN_SLOT].lsb,
        .is_issue = true};
}

static void initialize(struct wave_decoder *decoder)
{
    struct rdna_state *state = &decoder->rdna;
    const struct pm4k_trace_header *header = &decoder->header;
    for (unsigned i = 0; i < TOKEN_OPERATION_COUNT; i++)
        state->operations[i] = convert_operation(header, decoder->format->operations[i]);
    state->operations[VALU_OPERATION] = convert_operation(
        header, (struct token_operation){OPERATION_NORMAL, PM4K_CATEGORY_VALU, 1, SCALE_NONE});
    state->operations[IMMED_OPERATION] = convert_operation(
        header, (struct token_operation){OPERATION_NORMAL, PM4K_CATEGORY_IMMED, 1, SCALE_NONE});
    set_issue_format(decoder, PM4K_TOKEN_INST, 0);
    set_issue_format(decoder, PM4K_TOKEN_VALU, VALU_OPERATION);
    set_issue_format(decoder, PM4K_TOKEN_IMMED, IMMED_OPERATION);
    for (unsigned i = 0; i < SLOTS_PER_SIMD; i++)
        state->slots[i].state = SLOT_EMPTY;
    state->has_early_ready = header->family != PM4K_TRACE_GFX12;
}

/* Before gfx12, a READY token is one cycle late, so it precedes the other tokens of its cycle. */
static void prepare_batch(struct wave_decoder *decoder)
{
    struct pm4k_token *tokens = decoder->batch.tokens;
    for (size_t i = 0; decoder->rdna.has_early_ready && i < decoder->batch.count; i++) {
        if (tokens[i].kind != PM4K_TOKEN_READY || tokens[i].time == 0)
            continue;
        struct pm4k_token ready = tokens[i];
        size_t index = i;
        for (; index && tokens[index - 1].time == ready.time; index--)
            tokens[index] = tokens[index - 1];
        ready.time--;
        tokens[index] = ready;
    }
}

static inline void write_record(struct pm4k_trace_event *event, struct rdna_slot *slot,
                                unsigned location, const struct rdna_operation *operation,
                                uint64_t time)
{
    const uint64_t start = pm4k_min(slot->start_times[operation->start_index], time);
    const uint64_t end = time + operation->cycles;
    event->time = start;
    event->type = PM4K_TRACE_RECORD;
    event->category = operation->category;
    event->location = (uint16_t)location;
    event->index = PM4K_UNKNOWN_INSTRUCTION;
    event->record = (struct pm4k_trace_record){end - start, time - start};
    slot->start_times[START_READY] = NO_TIME;
    slot->start_times[START_LAST_END] = end;
}

static void emit_barrier(struct wave_decoder *decoder, unsigned index,
                         enum pm4k_trace_category category, uint64_t end)
{
    struct rdna_slot *slot = &decoder->rdna.slots[index];
    struct pm4k_trace_event *event = emit_event(decoder, PM4K_TRACE_RECORD, slot->barrier_time,
                                                decoder->traced_location + index);
    end = pm4k_max(end, slot->barrier_time);
    event->category = (uint8_t)category;
    event->record = (struct pm4k_trace_record){end - slot->barrier_time, slot->barrier_stall};
    slot->start_times[START_LAST_END] = end;
    slot->state = SLOT_RUNNING;
}

/* The record of an s_barrier lasts until the wave's next activity. */
static void leave_barrier(struct wave_decoder *decoder, unsigned index, uint64_t time)
{
    if (decoder->rdna.slots[index].state == SLOT_AT_BARRIER)
        emit_barrier(decoder, index, PM4K_CATEGORY_MESSAGE, time);
}

static void issue_instruction(struct wave_decoder *decoder, const struct pm4k_token *token,
                              unsigned index, const struct rdna_operation *operation)
{
    struct rdna_slot *slot = &decoder->rdna.slots[index];
    const unsigned location = decoder->traced_location + index;
    if (operation->rare_role == ROLE_UNKNOWN) {
        emit_defect(decoder, token, PM4K_DEFECT_UNKNOWN_OPERATION, location,
                    get_token_field(decoder, token, TOKEN_OPERATION));
        return;
    }
    report_orphan(decoder, token, &slot->state, location);
    leave_barrier(decoder, index, token->time);
    if (operation->rare_role == OPERATION_RETURN && slot->state == SLOT_IN_TRAP)
        slot->state = SLOT_RUNNING;
    if (operation->rare_role == OPERATION_RETURN || slot->state != SLOT_RUNNING)
        return;
    struct pm4k_trace_event *event = decoder->event;
    write_record(event, slot, location, operation, token->time);
    if (operation->rare_role == OPERATION_BARRIER) {
        slot->barrier_time = event->time;
        slot->barrier_stall = (uint32_t)pm4k_min(event->record.stall, UINT32_MAX);
        slot->state = SLOT_AT_BARRIER;
        return;
    }
    if (operation->rare_role)
        event->type = PM4K_TRACE_JUMP_RECORD;
    if (operation->rare_role == OPERATION_TRAP)
        slot->state = SLOT_IN_TRAP;
    decoder->event++;
}

static inline unsigned get_slot_index(const struct rdna_issue_format *format, uint64_t bits)
{
    return bits >> format->slot_shift & (SLOTS_PER_SIMD - 1);
}

static inline const struct rdna_operation *
get_operation(const struct rdna_state *state, const struct rdna_issue_format *format, uint64_t bits)
{
    return &state->operations[format->first_operation +
                              (bits >> format->operation_shift & format->operation_mask)];
}

/* Returns false if the token is not an instruction token. */
static bool decode_rare_token(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    struct rdna_state *state = &decoder->rdna;
    const struct rdna_issue_format *format = &state->issue_formats[token->kind];
    if (format->is_issue) {
        issue_instruction(decoder, token, get_slot_index(format, token->bits),
                          get_operation(state, format, token->bits));
    } else if (token->kind == PM4K_TOKEN_NEW_PC) {
        const unsigned index = (unsigned)get_token_field(decoder, token, TOKEN_SLOT);
        leave_barrier(decoder, index, token->time);
        if (state->slots[index].state != SLOT_IN_TRAP)
            emit_event(decoder, PM4K_TRACE_NEW_PC, token->time, decoder->traced_location + index)
                ->value = 4 * get_token_field(decoder, token, TOKEN_ADDRESS);
    } else if (token->kind == PM4K_TOKEN_READY || token->kind == PM4K_TOKEN_IMMED_MASK) {
        for (uint64_t mask = get_token_field(decoder, token, TOKEN_SLOT_MASK); mask;
             mask &= mask - 1) {
            const unsigned index = pm4k_count_trailing_zeros(mask);
            if (token->kind == PM4K_TOKEN_IMMED_MASK) {
                issue_instruction(decoder, token, index, &state->operations[IMMED_OPERATION]);
            } else {
                leave_barrier(decoder, index, token->time - (token->time != 0));
                state->slots[index].start_times[START_READY] = token->time;
            }
        }
    } else {
        return false;
    }
    return true;
}

/* VALU, INST and IMMED tokens share one path, so that their order causes no misprediction. */
static void decode_tokens(struct wave_decoder *decoder)
{
    struct rdna_state *state = &decoder->rdna;
    const struct pm4k_token *token = decoder->token, *end = get_batch_end(decoder);
    struct pm4k_trace_event *event = decoder->event;
    const unsigned first_location = decoder->traced_location;
    for (; token < end; token++) {
        const struct rdna_issue_format *format = &state->issue_formats[token->kind];
        if (__builtin_expect(format->is_issue, 1)) {
            const struct rdna_operation *operation = get_operation(state, format, token->bits);
            const unsigned slot_offset = operation->slot_offset;
            const unsigned index = get_slot_index(format, token->bits) + slot_offset;
            struct rdna_slot *slot = &state->slots[index];
            if (__builtin_expect(((unsigned)slot->state | operation->rare_role) == 0, 1)) {
                write_record(event, slot, first_location + index, operation, token->time);
                event += slot_offset == 0;
                continue;
            }
        }
        decoder->event = event;
        const bool is_consumed =
            !is_event_batch_full(decoder, event) && decode_rare_token(decoder, token);
        event = decoder->event;
        if (!is_consumed)
            break;
    }
    decoder->token = token;
    decoder->event = event;
}

static void begin_wave(struct wave_decoder *decoder, unsigned location, enum slot_state state)
{
    decoder->rdna.slots[PM4K_LOCATION_SLOT(location)] =
        (struct rdna_slot){.start_times = {NO_TIME, NO_TIME}, .state = state};
}

static void end_wave(struct wave_decoder *decoder, unsigned location,
                     const struct pm4k_token *token)
{
    struct rdna_slot *slot = &decoder->rdna.slots[PM4K_LOCATION_SLOT(location)];
    if (slot->state == SLOT_AT_BARRIER)
        emit_barrier(decoder, PM4K_LOCATION_SLOT(location), PM4K_CATEGORY_IMMED,
                     slot->start_times[START_LAST_END]);
    /* s_endpgm has no token. It fills the gap before the end of the wave. */
    const uint64_t last_end = slot->start_times[START_LAST_END];
    if (token && slot->state == SLOT_RUNNING && last_end < token->time) {
        struct pm4k_trace_event *event = emit_event(decoder, PM4K_TRACE_RECORD, last_end, location);
        event->category = PM4K_CATEGORY_MESSAGE;
        event->record.duration = token->time - last_end;
    }
    slot->state = SLOT_EMPTY;
}

static void suspend_wave(struct wave_decoder *decoder, unsigned location, uint64_t time)
{
    struct rdna_slot *slot = &decoder->rdna.slots[PM4K_LOCATION_SLOT(location)];
    leave_barrier(decoder, PM4K_LOCATION_SLOT(location), time);
    if (slot->state != SLOT_RUNNING)
        return;
    write_record(decoder->event, slot, location,
                 &(struct rdna_operation){.cycles = 1, .category = PM4K_CATEGORY_CONTEXT}, time);
    decoder->event++->type = PM4K_TRACE_JUMP_RECORD;
    slot->state = SLOT_IN_TRAP;
}

const struct record_decoder pm4k_rdna_record_decoder = {initialize, prepare_batch, decode_tokens,
                                                        begin_wave, end_wave,      suspend_wave};

/* Pairs wave starts with wave ends, follows the compute registers, and checks the stream. Sources:
 * rocprof-trace-decoder's rdna_sqtt.cpp and gfx9wave.cpp. */
#include "no_vectorize.h"

#include "waves.h"

#include "formats/base/bits.h"
#include "formats/model/trace/trace.h"
#include "wave_state.h"

/* Valid streams have no invalid tokens, and arbitrary bytes have about one in a hundred. */
constexpr uint32_t MAX_INVALID_TOKEN_COUNT = 32;

/* The hardware writes a stream in blocks of this many bytes. */
constexpr uint64_t BLOCK_SIZE = 32;

/* In dwords from COMPUTE_DISPATCH_INITIATOR. */
enum compute_register : uint8_t {
    DISPATCH_INITIATOR = 0,
    NUM_THREAD_X = 7,
    NUM_THREAD_Z = 9,
    PGM_LO = 0xC,
    PGM_HI = 0xD,
    PGM_RSRC1 = 0x12,
    PGM_RSRC2 = 0x13
};

constexpr uint32_t USERDATA_2 = 0xC342;
constexpr uint32_t USERDATA_3 = 0xC343;
constexpr uint32_t INITIATOR_WAVE32 = 1 << 15;
constexpr uint64_t REG_INIT_DISPATCH = 2;

/* The `count` field of the compute waves in all available traces from gfx10 on. */
constexpr uint64_t COMPUTE_WAVE_COUNT = 127;

#define KIND(name) (UINT64_C(1) << PM4K_TOKEN_##name)

constexpr uint64_t INSTRUCTION_KINDS = KIND(VALU) | KIND(INST) | KIND(IMMED) | KIND(IMMED_MASK) |
                                       KIND(READY) | KIND(NEW_PC) | KIND(ISSUE) | KIND(INST_PC);
constexpr uint64_t TIME_ONLY_KINDS = KIND(NOP) | KIND(TIME) | KIND(ALU_EXEC) | KIND(VMEM_EXEC) |
                                     KIND(UTIL) | KIND(WAVE_ALLOC) | KIND(POPCOUNT1) |
                                     KIND(POPCOUNT3) | KIND(EVENT) | KIND(EVENT_SYNC) |
                                     KIND(EVENT_CS) | KIND(EVENT_GFX1);

static inline bool is_gfx9(const struct wave_decoder *decoder)
{
    return decoder->header.family == PM4K_TRACE_GFX9;
}

static inline const struct record_decoder *get_record_decoder(const struct wave_decoder *decoder)
{
    return is_gfx9(decoder) ? &pm4k_gfx9_record_decoder : &pm4k_rdna_record_decoder;
}

/* The functions for wave tokens receive the layout, which is a constant where they are inlined. */
static inline unsigned get_location(const struct token_layout *layout, uint64_t bits)
{
    return (unsigned)PM4K_WAVE_LOCATION(extract_token_field(layout, bits, TOKEN_SA),
                                        extract_token_field(layout, bits, TOKEN_CU),
                                        extract_token_field(layout, bits, TOKEN_SIMD),
                                        extract_token_field(layout, bits, TOKEN_SLOT));
}

static inline bool is_traced(const struct wave_decoder *decoder, unsigned location)
{
    return (location & decoder->traced_location_mask) == decoder->traced_location;
}

static inline bool is_valid_location(const struct wave_decoder *decoder, unsigned location)
{
    return PM4K_LOCATION_SLOT(location) < decoder->slot_count;
}

static inline unsigned get_pipe_index(const struct token_layout *layout, uint64_t bits,
                                      bool is_me_inverted)
{
    return (unsigned)((extract_token_field(layout, bits, TOKEN_ME) + is_me_inverted) % 2 * 4 +
                      extract_token_field(layout, bits, TOKEN_PIPE));
}

static uint32_t emit_dispatch(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                              struct pm4k_trace_dispatch dispatch)
{
    dispatch.me = (uint8_t)(pipe_index / 4);
    dispatch.pipe = (uint8_t)(pipe_index % 4);
    decoder->dispatch = dispatch;
    emit_event(decoder, PM4K_TRACE_DISPATCH, time, 0)->dispatch = &decoder->dispatch;
    decoder->ends_batch = true;
    return decoder->dispatch_count++;
}

static void begin_dispatch(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                           unsigned wave_size)
{
    struct pipe *pipe = &decoder->pipes[pipe_index];
    pipe->registers.wave_size = (uint8_t)(is_gfx9(decoder) ? 64 : wave_size);
    pipe->dispatch_index = emit_dispatch(decoder, time, pipe_index, pipe->registers);
    pipe->dispatch_address = pipe->registers.address;
    pipe->has_dispatch = true;
    memset(pipe->registers.workgroup_count, 0, sizeof pipe->registers.workgroup_count);
}

/* Creates a dispatch for a wave if the stream has none with its address. Graphics waves do not
 * start at the compute address, and share one dispatch without an address. */
static inline uint32_t find_dispatch(struct wave_decoder *decoder, const struct pm4k_token *token,
                                     unsigned pipe_index, uint64_t count)
{
    const struct pipe *pipe = &decoder->pipes[pipe_index];
    if (pipe->may_draw && count != COMPUTE_WAVE_COUNT) {
        if (!decoder->graphics_dispatch_index)
            decoder->graphics_dispatch_index =
                1 + emit_dispatch(decoder, token->time, pipe_index, (struct pm4k_trace_dispatch){});
        return decoder->graphics_dispatch_index - 1;
    }
    if (!pipe->has_dispatch || pipe->dispatch_address != pipe->registers.address)
        begin_dispatch(decoder, token->time, pipe_index, 0);
    return pipe->dispatch_index;
}

static inline void emit_wave(struct wave_decoder *decoder, enum pm4k_trace_event_type type,
                             uint64_t time, unsigned location, unsigned flags)
{
    const struct wave_entry *wave = &decoder->waves[location];
    struct pm4k_trace_event *event = decoder->event++;
    event->time = time;
    event->type = (uint8_t)type;
    event->category = 0;
    event->location = (uint16_t)location;
    event->index = wave->dispatch_index;
    event->wave = (struct pm4k_trace_wave){wave->begin, wave->flags | flags};
}

static void abandon_wave(struct wave_decoder *decoder, uint64_t time, unsigned location)
{
    if (is_traced(decoder, location))
        get_record_decoder(decoder)->end_wave(decoder, location, nullptr);
    emit_wave(decoder, PM4K_TRACE_WAVE_END, time, location, PM4K_WAVE_NO_END);
}

/* A WAVE_START with such a count saves or restores a context. */
static inline bool is_context_switch(const struct wave_decoder *decoder, uint64_t count)
{
    return count - decoder->first_context_count < decoder->context_count_range;
}

/* One gap in a stream unpairs each slot at most once, so a repeat is as bad as an invalid token. */
static void report_unpaired(struct wave_decoder *decoder, const struct pm4k_token *token,
                            enum pm4k_trace_defect defect, unsigned location)
{
    struct wave_entry *wave = &decoder->waves[location];
    decoder->invalid_token_count += wave->was_unpaired && !decoder->has_lost_tokens;
    wave->was_unpaired = true;
    emit_defect(decoder, token, defect, location, wave->begin);
}

[[gnu::always_inline]] static inline void start_wave(struct wave_decoder *decoder,
                                                     const struct token_layout *layout,
                                                     const struct pm4k_token *token)
{
    const unsigned location = get_location(layout, token->bits);
    const uint64_t count = extract_token_field(layout, token->bits, TOKEN_COUNT);
    const bool is_switch = is_context_switch(decoder, count);
    const bool is_on_traced_unit = is_traced(decoder, location);
    struct wave_entry *wave = &decoder->waves[location];
    if (!is_valid_location(decoder, location)) {
        emit_invalid_token(decoder, token);
        return;
    }
    if (is_switch) {
        emit_defect(decoder, token, PM4K_DEFECT_CONTEXT_SWITCH, location, 0);
        if (wave->is_occupied && is_on_traced_unit)
            get_record_decoder(decoder)->suspend_wave(decoder, location, token->time);
        if (wave->is_occupied)
            return;
    } else if (wave->is_occupied) {
        report_unpaired(decoder, token, PM4K_DEFECT_SLOT_REUSED, location);
        abandon_wave(decoder, token->time, location);
    }
    wave->dispatch_index =
        find_dispatch(decoder, token, get_pipe_index(layout, token->bits, false), count);
    wave->begin = token->time;
    wave->flags = (is_on_traced_unit ? PM4K_WAVE_TRACED : 0) | (is_switch ? PM4K_WAVE_RESTORED : 0);
    wave->is_occupied = wave->has_been_used = true;
    if (is_on_traced_unit)
        get_record_decoder(decoder)->begin_wave(decoder, location,
                                                is_switch ? SLOT_IN_TRAP : SLOT_RUNNING);
    if (is_on_traced_unit || decoder->reports_all_begins)
        emit_wave(decoder, PM4K_TRACE_WAVE_BEGIN, token->time, location, 0);
}

[[gnu::always_inline]] static inline void end_wave(struct wave_decoder *decoder,
                                                   const struct token_layout *layout,
                                                   const struct pm4k_token *token)
{
    const unsigned location = get_location(layout, token->bits);
    struct wave_entry *wave = &decoder->waves[location];
    if (!wave->is_occupied) {
        if (!is_valid_location(decoder, location)) {
            emit_invalid_token(decoder, token);
            return;
        }
        report_unpaired(decoder, token,
                        wave->has_been_used ? PM4K_DEFECT_UNPAIRED_END : PM4K_DEFECT_OLDER_WAVE,
                        location);
        *wave = (struct wave_entry){
            .flags = PM4K_WAVE_NO_BEGIN, .has_been_used = true, .was_unpaired = true};
    }
    if (is_traced(decoder, location))
        get_record_decoder(decoder)->end_wave(decoder, location, token);
    wave->is_occupied = false;
    emit_wave(decoder, PM4K_TRACE_WAVE_END, token->time, location, 0);
}

static void write_compute_register(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                                   uint64_t index, uint32_t value)
{
    struct pm4k_trace_dispatch *registers = &decoder->pipes[pipe_index].registers;
    constexpr uint64_t HIGH_MASK = UINT64_C(0xFF) << 40;
    if (index >= NUM_THREAD_X && index <= NUM_THREAD_Z)
        registers->workgroup_size[index - NUM_THREAD_X] = value & 0x1FFF;
    else if (index == PGM_LO)
        registers->address = (registers->address & HIGH_MASK) | (uint64_t)value << 8;
    else if (index == PGM_HI)
        registers->address =
            (registers->address & ~HIGH_MASK) | ((uint64_t)value << 40 & HIGH_MASK);
    else if (index == PGM_RSRC1)
        registers->rsrc1 = value;
    else if (index == PGM_RSRC2)
        registers->rsrc2 = value;
    else if (index == DISPATCH_INITIATOR && is_gfx9(decoder))
        begin_dispatch(decoder, time, pipe_index, 64);
}

static void write_register(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    const unsigned pipe_index =
        get_pipe_index(&decoder->layouts[token->kind], token->bits, is_gfx9(decoder));
    const uint64_t index = get_token_field(decoder, token, TOKEN_REGISTER);
    const uint32_t value = (uint32_t)get_token_field(decoder, token, TOKEN_VALUE);
    if (index == USERDATA_2 || index == USERDATA_3)
        pm4k_decode_marker_dword(decoder, token->time, pipe_index, index == USERDATA_3, value);
    else if (token->kind != PM4K_TOKEN_REG || get_token_field(decoder, token, TOKEN_COMPUTE))
        write_compute_register(decoder, token->time, pipe_index, index, value);
}

static void initialize_register(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    const uint64_t initiator = get_token_field(decoder, token, TOKEN_VALUE);
    if (get_token_field(decoder, token, TOKEN_TYPE) == REG_INIT_DISPATCH && (initiator & 1))
        begin_dispatch(decoder, token->time,
                       get_pipe_index(&decoder->layouts[token->kind], token->bits, false),
                       initiator & INITIATOR_WAVE32 ? 32 : 64);
}

static void decode_status(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    const uint64_t type = get_token_field(decoder, token, TOKEN_TYPE);
    if (type == MISC_INVALID)
        emit_invalid_token(decoder, token);
    if (type == MISC_TOKENS_LOST || get_token_field(decoder, token, TOKEN_LOSS)) {
        decoder->has_lost_tokens = true;
        emit_defect(decoder, token, PM4K_DEFECT_LOST_TOKENS, 0, 0);
    }
    if (type == MISC_STALL_BEGIN || get_token_field(decoder, token, TOKEN_STALL))
        emit_defect(decoder, token, PM4K_DEFECT_TRACE_STALL, 0, 0);
    if (type == MISC_CONTEXT_SAVE || get_token_field(decoder, token, TOKEN_CONTEXT_SAVE))
        emit_defect(decoder, token, PM4K_DEFECT_CONTEXT_SWITCH, 0, 0);
    if (type == MISC_TIME_RESET &&
        pm4k_token_decoder_get_restart_count(decoder->token_decoder) > decoder->restart_count) {
        decoder->restart_count++;
        emit_defect(decoder, token, PM4K_DEFECT_CLOCK_RESTART, 0, 0);
    }
}

static void decode_realtime(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    if (get_token_field(decoder, token, TOKEN_LOSS))
        return;
    /* The token has only the low bits of the clock, so add those that it has wrapped past. */
    const uint64_t mask = get_field_mask(decoder->layouts[token->kind].fields[TOKEN_VALUE]);
    uint64_t realtime =
        (decoder->last_realtime & ~mask) | get_token_field(decoder, token, TOKEN_VALUE);
    if (realtime + mask / 2 < decoder->last_realtime)
        realtime += mask + 1;
    decoder->last_realtime = realtime;
    emit_event(decoder, PM4K_TRACE_CLOCK, token->time, 0)->value = realtime;
}

static struct pm4k_trace_event *emit_counters(struct wave_decoder *decoder, uint64_t time,
                                              unsigned location, unsigned bank)
{
    struct pm4k_trace_event *event = emit_event(decoder, PM4K_TRACE_COUNTERS, time, location);
    event->index = bank;
    return event;
}

/* The hardware omits a token whose counts are all 0. As AMD's decoder does, this adds zero counts
 * before a token that follows such a gap, and after the last token. */
static void decode_counters(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    constexpr unsigned COUNTER_WIDTH = 13;
    const unsigned location = get_location(&decoder->layouts[token->kind], token->bits);
    const unsigned bank = (unsigned)get_token_field(decoder, token, TOKEN_BANK);
    const uint64_t values = get_token_field(decoder, token, TOKEN_VALUE);
    const uint64_t delay = UINT64_C(4) * PM4K_LOCATION_CU(location); /* the CUs report in turn */
    const uint64_t time = token->time - pm4k_min(delay, token->time);
    uint64_t *last_time = &decoder->counter_times[PM4K_LOCATION_CU(location)][bank];
    if (decoder->counter_interval && PM4K_LOCATION_SA(location) == 0) {
        if (*last_time && time > *last_time + decoder->counter_interval)
            emit_counters(decoder, time, location, bank);
        *last_time = time;
    }
    struct pm4k_trace_event *event = emit_counters(decoder, time, location, bank);
    for (unsigned i = 0; i < PM4K_COUNT(event->counters); i++)
        event->counters[i] = values >> (COUNTER_WIDTH * i) & ((1U << COUNTER_WIDTH) - 1);
}

static void finish_counters(struct wave_decoder *decoder)
{
    for (unsigned cu = 0; cu < PM4K_COUNT(decoder->counter_times); cu++)
        for (unsigned bank = 0; bank < COUNTER_BANK_COUNT; bank++)
            if (decoder->counter_times[cu][bank])
                emit_counters(decoder, decoder->counter_times[cu][bank] + decoder->counter_interval,
                              PM4K_WAVE_LOCATION(0, cu, 0, 0), bank);
}

/* Concatenated streams repeat the header. Any other HEADER token is invalid. */
static void check_header(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    if (!decoder->first_header)
        decoder->first_header = token->bits;
    else if (token->bits == decoder->first_header)
        emit_defect(decoder, token, PM4K_DEFECT_CLOCK_RESTART, 0, 0);
    else
        emit_invalid_token(decoder, token);
}

static void decode_other_token(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    switch (token->kind) {
    case PM4K_TOKEN_WAVE_START_EXT:
        start_wave(decoder, &decoder->layouts[token->kind], token);
        break;
    case PM4K_TOKEN_REG:
    case PM4K_TOKEN_REG_CS:
    case PM4K_TOKEN_REG_CS_PRIV:
        write_register(decoder, token);
        break;
    case PM4K_TOKEN_REG_INIT:
        initialize_register(decoder, token);
        break;
    case PM4K_TOKEN_TIMESTAMP:
    case PM4K_TOKEN_MISC:
        (get_token_field(decoder, token, TOKEN_REALTIME) ? decode_realtime : decode_status)(decoder,
                                                                                            token);
        break;
    case PM4K_TOKEN_PERF:
        decode_counters(decoder, token);
        break;
    case PM4K_TOKEN_SHADER_DATA:
    case PM4K_TOKEN_SHADER_DATA_SHORT:
        if (!get_token_field(decoder, token, TOKEN_INTERNAL))
            emit_event(decoder, PM4K_TRACE_SHADER_DATA, token->time,
                       get_location(&decoder->layouts[token->kind], token->bits))
                ->value = get_token_field(decoder, token, TOKEN_VALUE);
        break;
    case PM4K_TOKEN_HEADER:
        check_header(decoder, token);
        break;
    default:
        emit_invalid_token(decoder, token);
    }
}

[[gnu::always_inline]] static inline void decode_family_batch(struct wave_decoder *decoder,
                                                              enum pm4k_trace_family family)
{
    const struct token_layout *layouts = token_layouts[family];
    const struct pm4k_token *token = decoder->token, *end = get_batch_end(decoder);
    while (token < end && !decoder->ends_batch && !is_event_batch_full(decoder, decoder->event)) {
        if (token->kind == PM4K_TOKEN_WAVE_END) {
            end_wave(decoder, &layouts[PM4K_TOKEN_WAVE_END], token++);
        } else if (token->kind == PM4K_TOKEN_WAVE_START) {
            start_wave(decoder, &layouts[PM4K_TOKEN_WAVE_START], token++);
        } else if (INSTRUCTION_KINDS >> token->kind & 1) {
            decoder->token = token;
            get_record_decoder(decoder)->decode_tokens(decoder);
            token = decoder->token;
        } else {
            decode_other_token(decoder, token++);
        }
    }
    decoder->token = token;
}

static void decode_batch(struct wave_decoder *decoder)
{
    switch (decoder->header.family) {
    case PM4K_TRACE_GFX9:
        decode_family_batch(decoder, PM4K_TRACE_GFX9);
        break;
    case PM4K_TRACE_GFX10:
        decode_family_batch(decoder, PM4K_TRACE_GFX10);
        break;
    case PM4K_TRACE_GFX11:
        decode_family_batch(decoder, PM4K_TRACE_GFX11);
        break;
    default:
        decode_family_batch(decoder, PM4K_TRACE_GFX12);
    }
}

static void read_batch(struct wave_decoder *decoder)
{
    if (decoder->invalid_token_count >= MAX_INVALID_TOKEN_COUNT) {
        emit_defect(decoder, decoder->token - 1, PM4K_DEFECT_GARBAGE, 0,
                    decoder->invalid_token_count);
        decoder->has_ended = true;
        return;
    }
    const enum pm4k_status status =
        pm4k_token_decoder_next(decoder->token_decoder, &decoder->batch, &decoder->read_error);
    decoder->token = decoder->batch.tokens;
    if (decoder->batch.count) {
        decoder->last_time = get_batch_end(decoder)[-1].time;
        if (get_record_decoder(decoder)->prepare_batch)
            get_record_decoder(decoder)->prepare_batch(decoder);
        return;
    }
    decoder->has_ended = true;
    finish_counters(decoder);
    const uint64_t trailing_size =
        (decoder->batch.byte_offset - (is_gfx9(decoder) ? TRACE_HEADER_SIZE : 0)) % BLOCK_SIZE;
    if (status == PM4K_OK && trailing_size)
        emit_defect(decoder, nullptr, PM4K_DEFECT_STREAM_SIZE, 0, trailing_size);
}

static void flush_waves(struct wave_decoder *decoder)
{
    for (; decoder->flushed_location_count < PM4K_LOCATION_COUNT &&
           !is_event_batch_full(decoder, decoder->event);
         decoder->flushed_location_count++) {
        const unsigned location = decoder->flushed_location_count;
        if (!decoder->waves[location].is_occupied)
            continue;
        emit_defect(decoder, nullptr, PM4K_DEFECT_UNFINISHED_WAVE, location,
                    decoder->waves[location].begin);
        abandon_wave(decoder, decoder->last_time, location);
    }
}

enum pm4k_status pm4k_wave_decoder_next(struct wave_decoder *decoder,
                                        struct pm4k_trace_event **events, size_t *count,
                                        struct pm4k_error *error)
{
    decoder->event = decoder->events;
    decoder->ends_batch = false;
    while (decoder->event == decoder->events && !decoder->has_ended) {
        if (decoder->token == get_batch_end(decoder))
            read_batch(decoder);
        decode_batch(decoder);
    }
    if (decoder->has_ended)
        flush_waves(decoder);
    *events = decoder->events;
    *count = (size_t)(decoder->event - decoder->events);
    if (*count || decoder->read_error.status == PM4K_OK)
        return PM4K_OK;
    if (error)
        *error = decoder->read_error;
    return decoder->read_error.status;
}

static void apply_header(struct wave_decoder *decoder)
{
    const struct pm4k_trace_header *header = &decoder->header;
    decoder->format = &pm4k_token_formats[header->family];
    decoder->layouts = token_layouts[header->family];
    if (is_gfx9(decoder)) {
        /* A CU number above 15 selects no unit, because no wave token can have it. */
        decoder->traced_location =
            header->cu < 16 ? PM4K_WAVE_LOCATION(0, header->cu, 0, 0) : PM4K_LOCATION_COUNT;
        decoder->traced_location_mask = PM4K_WAVE_LOCATION(1, 15, 0, 0);
        decoder->slot_count = GFX9_SLOTS_PER_SIMD;
        decoder->first_context_count = 65;
        decoder->context_count_range = 63;
    } else {
        decoder->traced_location = PM4K_WAVE_LOCATION(
            header->sa, header->cu, pm4k_count_trailing_zeros(header->simd_mask), 0);
        decoder->traced_location_mask = PM4K_WAVE_LOCATION(1, 15, 3, 0);
        decoder->slot_count = SLOTS_PER_SIMD;
        decoder->first_context_count = 66;
        decoder->context_count_range = 24;
    }
    get_record_decoder(decoder)->initialize(decoder);
}

enum pm4k_status pm4k_wave_decoder_open(const struct pm4k_trace *trace, size_t stream_index,
                                        enum wave_selection selection,
                                        struct pm4k_trace_header *header,
                                        struct wave_decoder **result, struct pm4k_error *error)
{
    *result = nullptr;
    PM4K_CLEANUP(pm4k_wave_decoder_free) struct wave_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_token_decoder_open(trace, stream_index, header, &decoder->token_decoder, error));
    pm4k_token_decoder_select_kinds(
        decoder->token_decoder, selection == SELECT_ONLY_REGISTERS ? KIND(REG) : ~TIME_ONLY_KINDS);
    decoder->header = *header;
    decoder->reports_all_begins = selection == SELECT_ALL_BEGINS;
    apply_header(decoder);
    *result = pm4k_steal_pointer(&decoder);
    return PM4K_OK;
}

void pm4k_wave_decoder_free(struct wave_decoder *decoder)
{
    if (decoder)
        pm4k_token_decoder_free(decoder->token_decoder);
    free(decoder);
}

uint64_t pm4k_wave_decoder_get_byte_offset(const struct wave_decoder *decoder)
{
    return decoder->batch.byte_offset;
}

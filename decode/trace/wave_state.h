/* The state of the wave decoder, which turns tokens into events. waves.c drives the other parts. */
#ifndef PM4KIT_DECODE_TRACE_WAVE_STATE_H
#define PM4KIT_DECODE_TRACE_WAVE_STATE_H

#include "tokens.h"

constexpr unsigned SLOTS_PER_SIMD = 32;
constexpr unsigned GFX9_SLOTS_PER_SIMD = 10;
constexpr unsigned PIPE_COUNT = 8; /* 2 MEs with 4 pipes each */

constexpr unsigned COUNTER_BANK_COUNT = 4;
constexpr uint64_t NO_TIME = UINT64_MAX;

/* A batch ends once it has EVENT_BATCH_SIZE events. The loops for common tokens do not check
 * that, and one other token adds at most MAX_EVENTS_PER_TOKEN. */
constexpr size_t EVENT_BATCH_SIZE = 384;
constexpr size_t MAX_EVENTS_PER_TOKEN = 256;
constexpr size_t MAX_EVENT_BATCH_SIZE =
    EVENT_BATCH_SIZE + MAX_TOKEN_BATCH_SIZE + MAX_EVENTS_PER_TOKEN;

enum slot_state : uint8_t {
    SLOT_RUNNING,
    SLOT_AT_BARRIER, /* the last record is incomplete */
    SLOT_IN_TRAP,    /* instruction tokens are dropped */
    SLOT_EMPTY,
    SLOT_ORPHANED /* empty, and an instruction token for it has been reported */
};

/* records_rdna.c: gfx10 and later. */
struct rdna_slot {
    uint64_t start_times[2]; /* for the next record: the READY time, and the last record's end */
    uint64_t barrier_time;
    uint32_t barrier_stall;
    enum slot_state state;
};

struct rdna_operation {
    uint32_t cycles;
    uint8_t category;
    uint8_t start_index;           /* into `start_times` */
    uint8_t slot_offset;           /* selects a dummy slot for an operation that has no record */
    enum operation_role rare_role; /* 0 for the operations that need no special handling */
};

/* How one kind of token selects an operation and a slot. */
struct rdna_issue_format {
    uint16_t first_operation;
    uint8_t operation_shift;
    uint8_t operation_mask;
    uint8_t slot_shift;
    bool is_issue;
    uint8_t padding[2];
};

struct rdna_state {
    struct rdna_slot slots[2 * SLOTS_PER_SIMD];
    struct rdna_issue_format issue_formats[PM4K_TOKEN_KIND_COUNT];
    struct rdna_operation operations[TOKEN_OPERATION_COUNT + 2];
    bool has_early_ready;
};

/* records_gfx9.c */
constexpr unsigned GFX9_QUEUE_SIZE = 16;

struct gfx9_record {
    uint64_t time;
    uint64_t duration; /* 0 if the wave has no record yet */
    uint64_t stall;
    uint8_t type;
    uint8_t category;
};

/* An instruction that waits for its INST token, or an immediate one that follows such. */
struct gfx9_issue {
    uint64_t time;
    uint64_t duration;   /* 0 unless it is immediate */
    uint64_t stall_time; /* of the last stall before it, or NO_TIME */
};

struct gfx9_slot {
    struct gfx9_record last; /* complete, but the next instruction may shorten it */
    uint64_t stall_times[2]; /* the last two different ones, the later first */
    uint32_t first;          /* of the ring `queue` */
    uint32_t end;
    enum slot_state state;
    struct gfx9_issue queue[GFX9_QUEUE_SIZE];
};

struct gfx9_state {
    struct gfx9_slot slots[4 * SLOTS_PER_SIMD];
    unsigned phase;
};

/* markers.c */
constexpr unsigned MAX_MARKER_DWORD_COUNT = 66;

enum marker_protocol : uint8_t { PROTOCOL_UNKNOWN, PROTOCOL_ROCM, PROTOCOL_RGP };

struct marker_buffer {
    uint32_t dwords[MAX_MARKER_DWORD_COUNT + 1]; /* the last stays 0, and terminates a string */
    uint32_t count;
};

struct pipe {
    struct pm4k_trace_dispatch registers; /* the state for the next dispatch */
    uint64_t dispatch_address;
    uint32_t dispatch_index;
    bool has_dispatch;
    bool may_draw; /* a marker has announced work that is not a dispatch */
    struct marker_buffer marker;
};

struct rocm_marker_state {
    uint32_t announcement; /* the word that describes the next value; 0 if none is expected */
    uint32_t code_fields[7];
    uint32_t clock_words[3];
    unsigned clock_word_count; /* 0 outside a clock marker */
};

struct wave_entry {
    uint64_t begin;
    uint32_t dispatch_index;
    uint8_t flags; /* of enum pm4k_wave_flag */
    bool is_occupied;
    bool has_been_used;
    bool was_unpaired; /* the last start or end here was unpaired */
};

struct wave_decoder {
    struct pm4k_token_decoder *token_decoder;
    const struct token_format *format;
    const struct token_layout *layouts; /* by kind */
    struct pm4k_trace_header header;
    struct pm4k_token_batch batch;
    const struct pm4k_token *token; /* the next token of the batch */
    struct pm4k_trace_event *event; /* the next free event */
    uint64_t last_time;
    bool reports_all_begins;
    bool ends_batch; /* an event points to `dispatch` or `marker` */
    bool has_ended;
    unsigned flushed_location_count;
    struct pm4k_error read_error;

    unsigned traced_location;
    unsigned traced_location_mask;
    unsigned slot_count;          /* per SIMD */
    unsigned first_context_count; /* the WAVE_START counts that mean a context switch */
    unsigned context_count_range;

    uint64_t first_header;
    uint64_t restart_count;
    uint32_t invalid_token_count;
    bool has_lost_tokens;
    uint64_t last_realtime;
    uint32_t counter_interval;                      /* in cycles; 0 if no marker gives it */
    uint64_t counter_times[16][COUNTER_BANK_COUNT]; /* of the last PERF token of each CU */
    uint32_t dispatch_count;
    uint32_t graphics_dispatch_index; /* plus 1; 0 until there is one */
    struct pm4k_trace_dispatch dispatch;
    struct pm4k_trace_marker marker;
    enum marker_protocol protocol;
    struct rocm_marker_state rocm;
    struct pipe pipes[PIPE_COUNT];
    union {
        struct rdna_state rdna;
        struct gfx9_state gfx9;
    };
    struct wave_entry waves[PM4K_LOCATION_COUNT];
    struct pm4k_trace_event events[MAX_EVENT_BATCH_SIZE];
};

static inline const struct pm4k_token *get_batch_end(const struct wave_decoder *decoder)
{
    return decoder->batch.tokens + decoder->batch.count;
}

static inline bool is_event_batch_full(const struct wave_decoder *decoder,
                                       const struct pm4k_trace_event *event)
{
    return event >= decoder->events + EVENT_BATCH_SIZE;
}

static inline uint64_t get_token_field(const struct wave_decoder *decoder,
                                       const struct pm4k_token *token, enum token_field_id id)
{
    return extract_token_field(&decoder->layouts[token->kind], token->bits, id);
}

static inline struct pm4k_trace_event *emit_event(struct wave_decoder *decoder,
                                                  enum pm4k_trace_event_type type, uint64_t time,
                                                  unsigned location)
{
    *decoder->event = (struct pm4k_trace_event){
        .time = time, .type = (uint8_t)type, .location = (uint16_t)location};
    return decoder->event++;
}

/* `token` is null for a defect at the end of the stream. */
static inline void emit_defect(struct wave_decoder *decoder, const struct pm4k_token *token,
                               enum pm4k_trace_defect defect, unsigned location, uint64_t detail)
{
    struct pm4k_trace_event *event =
        emit_event(decoder, PM4K_TRACE_DEFECT, token ? token->time : decoder->last_time, location);
    event->index = defect;
    event->defect = (struct pm4k_trace_defect_site){
        decoder->batch.byte_offset + (token ? token->bit_offset / 8 : 0), detail};
}

static inline void emit_invalid_token(struct wave_decoder *decoder, const struct pm4k_token *token)
{
    decoder->invalid_token_count++;
    emit_defect(decoder, token, PM4K_DEFECT_INVALID_TOKEN, 0, token->bits & 0xFFFF);
}

/* Reports the first instruction token of a wave whose start is not in the stream. */
static inline void report_orphan(struct wave_decoder *decoder, const struct pm4k_token *token,
                                 enum slot_state *state, unsigned location)
{
    if (*state != SLOT_EMPTY)
        return;
    *state = SLOT_ORPHANED;
    emit_defect(decoder, token, PM4K_DEFECT_ORPHAN_INSTRUCTION, location, 0);
}

/* The instruction records of one token format. */
struct record_decoder {
    void (*initialize)(struct wave_decoder *decoder);
    void (*prepare_batch)(struct wave_decoder *decoder); /* may be null */

    /* Consumes at least one instruction token, and then those that follow it. */
    void (*decode_tokens)(struct wave_decoder *decoder);

    void (*begin_wave)(struct wave_decoder *decoder, unsigned location, enum slot_state state);

    /* `token` is null if the stream has no end for the wave. */
    void (*end_wave)(struct wave_decoder *decoder, unsigned location,
                     const struct pm4k_token *token);

    /* Drops the wave's instructions until it returns from the trap handler. */
    void (*suspend_wave)(struct wave_decoder *decoder, unsigned location, uint64_t time);
};

extern const struct record_decoder pm4k_rdna_record_decoder;
extern const struct record_decoder pm4k_gfx9_record_decoder;

/* markers.c. Handles a write to SQ_THREAD_TRACE_USERDATA_2 or, with `is_userdata_3`, to _3. */
void pm4k_decode_marker_dword(struct wave_decoder *decoder, uint64_t time, unsigned pipe_index,
                              bool is_userdata_3, uint32_t value);

#endif

/* The pull decoders of a thread trace. Each decodes one stream in constant memory:
 *
 *     bytes -> tokens -> events (waves and instruction records) -> events with instructions
 *
 * Times are shader cycles from the start of the stream. */
#ifndef PM4KIT_DECODE_TRACE_EVENTS_H
#define PM4KIT_DECODE_TRACE_EVENTS_H

#include <pm4kit/trace.h>

PM4K_BEGIN_API

struct pm4k_token {
    uint64_t time;
    uint64_t bits;       /* the token's first 64 bits; the bits after its end are arbitrary */
    uint32_t bit_offset; /* from the `byte_offset` of its batch */
    uint8_t kind;        /* enum pm4k_token_kind */
};

/* Valid until the next call on the decoder. `count` is 0 at the end of the stream. */
struct pm4k_token_batch {
    struct pm4k_token *tokens;
    size_t count;
    uint64_t byte_offset; /* at the end of the stream, its size */
};

struct pm4k_token_decoder;

/* `trace` must outlive the decoder. Sets `*header`. Errors do not name the file. */
enum pm4k_status pm4k_token_decoder_open(const struct pm4k_trace *trace, size_t stream_index,
                                         struct pm4k_trace_header *header,
                                         struct pm4k_token_decoder **result,
                                         struct pm4k_error *error);

/* Omits NOP tokens, and a token that the end of the stream truncates. */
enum pm4k_status pm4k_token_decoder_next(struct pm4k_token_decoder *decoder,
                                         struct pm4k_token_batch *batch, struct pm4k_error *error);
void pm4k_token_decoder_free(struct pm4k_token_decoder *decoder);

/* The location of a wave within its shader engine. `cu` is the WGP from gfx10. */
#define PM4K_WAVE_LOCATION(sa, cu, simd, slot) ((sa) << 11 | (cu) << 7 | (simd) << 5 | (slot))
#define PM4K_LOCATION_SA(location) ((unsigned)(location) >> 11)
#define PM4K_LOCATION_CU(location) ((unsigned)(location) >> 7 & 15)
#define PM4K_LOCATION_SIMD(location) ((unsigned)(location) >> 5 & 3)
#define PM4K_LOCATION_SLOT(location) ((unsigned)(location) & 31)
#define PM4K_LOCATION_COUNT 4096

/* The comments name the members of the event that are valid in addition to `time`. */
enum pm4k_trace_event_type {
    PM4K_TRACE_RECORD,      /* location, category, record; index: the instruction */
    PM4K_TRACE_JUMP_RECORD, /* the same, for a jump whose target is in a PM4K_TRACE_NEW_PC */
    PM4K_TRACE_NEW_PC,      /* location, value: the address */
    PM4K_TRACE_WAVE_BEGIN,  /* location, wave; index: the number of its dispatch event, from 0 */
    PM4K_TRACE_WAVE_END,    /* the same */
    PM4K_TRACE_DISPATCH,    /* dispatch; index: the kernel */
    PM4K_TRACE_MARKER,      /* marker */
    PM4K_TRACE_CLOCK,       /* value: the real-time clock */
    PM4K_TRACE_COUNTERS,    /* location, counters; index: the bank */
    PM4K_TRACE_SHADER_DATA, /* location, value: the operand of s_ttracedata */
    PM4K_TRACE_DEFECT       /* location, defect; index: enum pm4k_trace_defect */
};

enum pm4k_wave_flag {
    PM4K_WAVE_TRACED = 1,   /* it runs on the traced unit */
    PM4K_WAVE_NO_BEGIN = 2, /* the stream has only its end; it has no `begin` and no dispatch */
    PM4K_WAVE_NO_END = 4,   /* `time` is when its slot was reused, or the end of the stream */
    PM4K_WAVE_RESTORED = 8  /* `begin` is the time of a context restore */
};

enum pm4k_trace_defect {
    PM4K_DEFECT_UNREADABLE,        /* no valid header, or corrupt compressed data */
    PM4K_DEFECT_GARBAGE,           /* too many invalid tokens; decoding stops */
    PM4K_DEFECT_INVALID_TOKEN,     /* detail: its low 16 bits */
    PM4K_DEFECT_UNKNOWN_OPERATION, /* detail: the operation */
    PM4K_DEFECT_LOST_TOKENS,
    PM4K_DEFECT_STREAM_SIZE, /* detail: the bytes after the last complete 32-byte block */
    PM4K_DEFECT_UNFINISHED_WAVE,
    PM4K_DEFECT_SLOT_REUSED, /* a wave starts in an occupied slot */
    PM4K_DEFECT_UNPAIRED_END,
    PM4K_DEFECT_OLDER_WAVE,         /* a wave that started before the trace */
    PM4K_DEFECT_ORPHAN_INSTRUCTION, /* an instruction token for a slot without a wave */
    PM4K_DEFECT_UNPAIRED_ISSUE,     /* on gfx9, ISSUE and INST tokens do not alternate */
    PM4K_DEFECT_CLOCK_RESTART,
    PM4K_DEFECT_TRACE_STALL,
    PM4K_DEFECT_CONTEXT_SWITCH,
    PM4K_DEFECT_CODE_MISMATCH,  /* detail: the instruction; category: that of the record */
    PM4K_DEFECT_EARLY_END,      /* detail: the instruction that should have run next */
    PM4K_DEFECT_MISSING_TARGET, /* no NEW_PC token follows a jump */
    PM4K_DEFECT_COUNT
};

struct pm4k_trace_dispatch {
    uint64_t address; /* where its waves start; 0 for waves that may be graphics work */
    uint32_t rsrc1;   /* COMPUTE_PGM_RSRC1 and 2; 0 if the stream does not write them */
    uint32_t rsrc2;
    uint32_t workgroup_size[3];  /* in threads; 0 if unknown */
    uint32_t workgroup_count[3]; /* from an RGP marker; 0 if unknown */
    uint8_t wave_size;           /* 0 if unknown */
    uint8_t me;
    uint8_t pipe;
};

enum pm4k_marker_kind {
    PM4K_MARKER_EVENT, /* id: the API command; value: the command's number */
    PM4K_MARKER_BEGIN, /* a command buffer, a barrier, an API call or a user region */
    PM4K_MARKER_END,
    PM4K_MARKER_INSTANT,
    PM4K_MARKER_CODE_LOAD,   /* id, value: the address, size */
    PM4K_MARKER_CODE_UNLOAD, /* id */
    PM4K_MARKER_CLOCK_RATE   /* value: the frequency of the real-time clock, in Hz */
};

/* A message that the driver or the profiler wrote into the stream. */
struct pm4k_trace_marker {
    enum pm4k_marker_kind kind;
    const char *name; /* a constant, such as "barrier" */
    const char *text; /* from the application, or the name of an API command; may be NULL */
    uint64_t id;
    uint64_t value;
    uint64_t size;
    uint8_t me;
    uint8_t pipe;
};

/* One execution of an instruction. It was first attempted at `time`, issued at `time + stall`,
 * and complete at `time + duration`. */
struct pm4k_trace_record {
    uint64_t duration;
    uint64_t stall;
};

struct pm4k_trace_wave {
    uint64_t begin;
    uint32_t flags; /* of enum pm4k_wave_flag */
};

struct pm4k_trace_defect_site {
    uint64_t byte_offset; /* PM4K_UNKNOWN_OFFSET if it is not found in one token */
    uint64_t detail;
};

#define PM4K_UNKNOWN_OFFSET UINT64_MAX
#define PM4K_UNKNOWN_INSTRUCTION 0

struct pm4k_trace_event {
    uint64_t time;
    uint8_t type;     /* enum pm4k_trace_event_type */
    uint8_t category; /* enum pm4k_trace_category */
    uint16_t location;
    uint32_t index;
    union {
        struct pm4k_trace_record record;
        struct pm4k_trace_wave wave;
        struct pm4k_trace_defect_site defect;
        const struct pm4k_trace_dispatch *dispatch;
        const struct pm4k_trace_marker *marker;
        uint16_t counters[4];
        uint64_t value;
    };
};

/* Maps the addresses of a trace to its code, and numbers the kernels and instructions that ran.
 * One map serves all streams of a trace, which must outlive it. */
struct pm4k_code_map;

enum pm4k_status pm4k_code_map_new(const struct pm4k_trace *trace, struct pm4k_code_map **result,
                                   struct pm4k_error *error);
void pm4k_code_map_free(struct pm4k_code_map *map);

/* The pointers are valid as long as the map. */
struct pm4k_code_location {
    size_t code_index;  /* into the trace's `codes` */
    uint64_t address;   /* the ELF address, or the offset in bare instructions */
    const char *symbol; /* the function that contains it; may be NULL */
    uint64_t symbol_offset;
    const uint8_t *bytes;
    uint32_t size;
};

/* `instruction` is the `index` of a record. Returns false for PM4K_UNKNOWN_INSTRUCTION. */
bool pm4k_code_map_get_location(const struct pm4k_code_map *map, uint32_t instruction,
                                struct pm4k_code_location *location);

/* A zeroed struct, or a NULL pointer, selects the defaults. */
struct pm4k_event_options {
    /* With a map, records and dispatches have an `index`, jumps are resolved into plain records,
     * and a barrier wait that has no token gets a record. Without one, their `index` is 0. */
    struct pm4k_code_map *code_map;
    bool reports_all_begins; /* PM4K_TRACE_WAVE_BEGIN for waves outside the traced unit too */
};

struct pm4k_event_decoder;

/* As pm4k_token_decoder_open. */
enum pm4k_status pm4k_event_decoder_open(const struct pm4k_trace *trace, size_t stream_index,
                                         const struct pm4k_event_options *options,
                                         struct pm4k_trace_header *header,
                                         struct pm4k_event_decoder **result,
                                         struct pm4k_error *error);

/* The events, and what they point to, are valid until the next call. `*count` is 0 at the end of
 * the stream. The events of one wave are in order, but those of different waves interleave
 * loosely. Corrupt tokens give PM4K_TRACE_DEFECT events. Corrupt compressed data gives
 * PM4K_ERR_CORRUPT after the last event. */
enum pm4k_status pm4k_event_decoder_next(struct pm4k_event_decoder *decoder,
                                         const struct pm4k_trace_event **events, size_t *count,
                                         struct pm4k_error *error);
void pm4k_event_decoder_free(struct pm4k_event_decoder *decoder);

PM4K_END_API

#endif

/* The records that the walker returns (packets, gaps and decode errors), and the register writes in
 * a packet. */
#ifndef PM4KIT_PACKET_H
#define PM4KIT_PACKET_H

#include <pm4kit/capture.h>
#include <pm4kit/opcodes.h>

PM4K_BEGIN_API

#define PM4K_ONE_DWORD_NOP 0xFFFF1000U
#define PM4K_TYPE2_NOP 0x80000000U
#define PM4K_MAX_PACKET_DWORDS 0x4001U

/* The flags of a PM4 type 3 header. */
enum pm4k_header_bit {
    PM4K_HEADER_PREDICATE = 1 << 0,
    PM4K_HEADER_COMPUTE = 1 << 1,
    PM4K_HEADER_RESET_FILTER_CAM = 1 << 2,
    PM4K_HEADER_RESERVED = 0xF8
};

/* Builds a type 3 header. `dword_count` includes the header. */
static inline uint32_t pm4k_header_build(unsigned opcode, uint32_t dword_count)
{
    return 0xC0000000U | ((dword_count - 2) & 0x3FFF) << 16 | opcode << 8;
}

/* Returns the packet length, including the header, that a type 0 or type 3 header declares. */
static inline uint32_t pm4k_header_get_dword_count(uint32_t header)
{
    return (header | 0xFF) == (PM4K_ONE_DWORD_NOP | 0xFF) ? 1 : pm4k_bits(header, 16, 14) + 2;
}

/* GRBM_GFX_INDEX selects the units that receive a register write. */
#define PM4K_INDEX_ALL_SA (1U << 29)
#define PM4K_INDEX_ALL_INSTANCES (1U << 30)
#define PM4K_INDEX_ALL_SE (1U << 31)
#define PM4K_INDEX_ALL 0xE0000000U

/* Each member is -1 for a broadcast. */
struct pm4k_grbm_target {
    int se;
    int sa;
    int instance;
};

static inline struct pm4k_grbm_target pm4k_grbm_index_decode(uint32_t grbm_index)
{
    struct pm4k_grbm_target target = {
        grbm_index & PM4K_INDEX_ALL_SE ? -1 : (int)pm4k_bits(grbm_index, 16, 8),
        grbm_index & PM4K_INDEX_ALL_SA ? -1 : (int)pm4k_bits(grbm_index, 8, 8),
        grbm_index & PM4K_INDEX_ALL_INSTANCES ? -1 : (int)pm4k_bits(grbm_index, 0, 8)};
    return target;
}

#define PM4K_ALL_XCC 0xFF

enum pm4k_packet_kind {
    PM4K_PACKET_COMMAND,
    /* One dword of an engine that is not decoded, or of the payload that follows the first
     * PM4K_MAX_PACKET_DWORDS of a longer packet. */
    PM4K_PACKET_DATA,
    PM4K_PACKET_GAP,  /* undecodable dwords that are not an error in the stream */
    PM4K_PACKET_ERROR /* a decode error */
};

/* The cause of a gap or a decode error. */
enum pm4k_cause {
    PM4K_CAUSE_NONE,
    PM4K_GAP_OVERWRITTEN,       /* the rest of a ring's oldest, partly overwritten packet */
    PM4K_GAP_NOT_CAPTURED,      /* the capture omits the header or the end of the packet */
    PM4K_GAP_UNUSED,            /* zeros in a part of a ring that was never written */
    PM4K_DECODE_TRUNCATED,      /* the declared length exceeds the available dwords */
    PM4K_DECODE_INVALID_HEADER, /* the first dword is not a valid header */
    PM4K_DECODE_ZEROS,          /* zeros where a header is expected */
    PM4K_DECODE_UNALIGNED_BYTES /* 1 to 3 bytes, at the end or between packets */
};

/* How the walker handled a packet that calls or chains to another buffer. */
enum pm4k_call {
    PM4K_CALL_NONE,
    PM4K_CALL_FOLLOWED, /* the target's packets come next */
    PM4K_CALL_MISSING,  /* the target is not in the capture */
    PM4K_CALL_VISITED,  /* the target was already walked */
    PM4K_CALL_LOOP,     /* the target is already executing */
    PM4K_CALL_TOO_DEEP  /* the depth would exceed PM4K_MAX_CALL_DEPTH */
};

#define PM4K_MAX_CALL_DEPTH 8

/* The `draw_index` after PM4K_WALK_ONCE has exceeded its limit on repeated calls, and where
 * PM4K_WALK_FLAT may differ from the execution order. */
#define PM4K_UNKNOWN_DRAW_INDEX UINT64_MAX

/* A packet, a gap or a decode error. The records of a buffer cover each of its bytes once. */
struct pm4k_packet {
    const pm4k_dword *words; /* borrowed; words[0] is the header */
    /* Never NULL. Has no name or flags for an unknown opcode, a gap or an error. */
    const struct pm4k_opcode *op;
    const struct pm4k_buffer *buffer;
    uint64_t offset;             /* in dwords from the start of the buffer */
    uint64_t draw_index;         /* the number of draws and dispatches executed earlier */
    uint32_t dword_count;        /* at most PM4K_MAX_PACKET_DWORDS; a longer error is split */
    uint32_t grbm_index;         /* GRBM_GFX_INDEX before the packet; initially PM4K_INDEX_ALL */
    uint8_t kind;                /* enum pm4k_packet_kind */
    uint8_t cause;               /* enum pm4k_cause */
    uint8_t call;                /* enum pm4k_call */
    uint8_t trailing_byte_count; /* 0 to 3 bytes after the dwords of a decode error */
    uint8_t xcc_mask;            /* from the enclosing PRED_EXEC, or PM4K_ALL_XCC */
    uint8_t header_flags;        /* enum pm4k_header_bit; 0 in other packets */
    bool has_missing_dwords : 1; /* see pm4k_packet_is_dword_captured */
    bool is_pending : 1;         /* in a ring, between the read and write pointers */
    bool is_skipped : 1;         /* does not execute: after a chain, or under a false condition */
    bool is_conditional : 1;     /* executes under a condition whose value is unknown */
};

/* The out-of-line part of pm4k_packet_is_dword_captured. */
bool pm4k_packet_lookup_dword_captured(const struct pm4k_packet *packet, uint32_t word);

/* Returns false if the capture omits words[word], whose value is then meaningless. */
static inline bool pm4k_packet_is_dword_captured(const struct pm4k_packet *packet, uint32_t word)
{
    return !packet->has_missing_dwords || pm4k_packet_lookup_dword_captured(packet, word);
}

static inline bool pm4k_packet_has_opcode(const struct pm4k_packet *packet, unsigned opcode)
{
    return packet->op->code == opcode;
}

/* Draws and dispatches share one index. */
static inline bool pm4k_packet_is_draw_or_dispatch(const struct pm4k_packet *packet)
{
    return packet->op->flags & (PM4K_OP_DRAW | PM4K_OP_DISPATCH);
}

/* Returns true for a draw or dispatch that `draw_index` identifies. */
static inline bool pm4k_packet_has_draw_index(const struct pm4k_packet *packet)
{
    return pm4k_packet_is_draw_or_dispatch(packet) && !packet->is_skipped &&
           packet->draw_index != PM4K_UNKNOWN_DRAW_INDEX;
}

/* Returns true for a packet with PM4K_OP_PADDING, except for a driver's trace marker. */
bool pm4k_packet_is_padding(const struct pm4k_packet *packet);

/* Returns a name such as "SET_SH_REG" or "TYPE0". For an unknown opcode, formats its number
 * ("0x9e") into `scratch` and returns that. */
const char *pm4k_packet_get_name(const struct pm4k_packet *packet, char scratch[8]);

/* Returns true for a decode error, and for a call that loops or exceeds the depth limit. */
static inline bool pm4k_packet_is_error(const struct pm4k_packet *packet)
{
    return packet->kind == PM4K_PACKET_ERROR || packet->call >= PM4K_CALL_LOOP;
}

/* Describes a gap, a decode error or a call that was not followed. The text has no location. */
void pm4k_packet_format_diagnostic(const struct pm4k_packet *packet, char *text, size_t size);

/* Reads the field `name`. Returns false if it is absent, inactive or not captured. */
bool pm4k_packet_read_field(const struct pm4k_packet *packet, const char *name, uint64_t *value);

/* Reads the quantity (see pm4k_packet_field_get_quantity) of the field with `role`. Returns false
 * if it is absent, inactive or not captured. */
bool pm4k_packet_read_role(const struct pm4k_packet *packet, enum pm4k_field_role role,
                           uint64_t *value);

enum pm4k_transfer_kind {
    PM4K_TRANSFER_UNKNOWN, /* the written bytes cannot be derived from the packet */
    PM4K_TRANSFER_COPY,    /* the bytes at the GPU address `source` */
    PM4K_TRANSFER_FILL,    /* words[word], repeated */
    PM4K_TRANSFER_DATA     /* the bytes from words[word] on */
};

/* The size of a transfer that may write any byte from its destination on, such as an image copy. */
#define PM4K_UNKNOWN_EXTENT UINT64_MAX

/* A packet's write to memory. Addresses and the size are in bytes. */
struct pm4k_transfer {
    uint64_t destination; /* 0, with PM4K_UNKNOWN_EXTENT, if even the address is unknown */
    uint64_t source;
    uint64_t size;
    uint32_t word;
    uint8_t kind; /* enum pm4k_transfer_kind */
};

/* Iterates over a packet's memory writes. `*cursor` starts at 0. */
bool pm4k_packet_next_transfer(const struct pm4k_packet *packet, uint32_t *cursor,
                               struct pm4k_transfer *transfer);

/* The target of a call or chain packet. `address` is in bytes. */
struct pm4k_call_target {
    uint64_t address;
    uint32_t dword_count;
    uint8_t vmid; /* meaningful only in a call from a ring */
    bool is_chain;
};

bool pm4k_packet_get_call_target(const struct pm4k_packet *packet,
                                 struct pm4k_call_target *call_target);

enum pm4k_write_origin {
    PM4K_FROM_PACKET,         /* the values start at words[word] */
    PM4K_FROM_MEMORY,         /* the values start at the GPU address `memory` */
    PM4K_FROM_UNKNOWN_SOURCE, /* another register, a clock, or an unknown address */
    PM4K_FROM_MEMORY_PAIRS    /* memory selects the registers: any of `count` may change */
};

/* `count` writes to the registers at `address`, `address + step`, and so on. */
struct pm4k_writes {
    uint64_t memory;
    uint32_t address;
    uint32_t count;
    uint32_t word;
    uint32_t mask;  /* the bits that are written */
    uint8_t step;   /* 0 for a data port */
    uint8_t origin; /* enum pm4k_write_origin */
};

/* The out-of-line part of pm4k_next_writes. */
bool pm4k_next_writes_slow(const struct pm4k_packet *packet, uint32_t *cursor,
                           struct pm4k_writes *writes);

/* Iterates over a packet's register writes, in any encoding:
 *
 *     struct pm4k_writes writes;
 *     for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
 *
 * Skips writes whose register offset was not captured. */
static inline bool pm4k_next_writes(const struct pm4k_packet *packet, uint32_t *cursor,
                                    struct pm4k_writes *writes)
{
    const pm4k_dword *words = packet->words;
    for (;;) {
        uint32_t n = (*cursor)++;
        uint32_t offset_word = 1;
        uint32_t shift = 0;
        writes->count = 1;
        writes->word = 2;
        if (packet->op->write_encoding == PM4K_WRITES_RUN) {
            if (n > 0)
                return false;
            writes->count = packet->dword_count - 2;
        } else if (packet->op->write_encoding == PM4K_WRITES_NONE) {
            return false;
        } else if (packet->op->write_encoding == PM4K_WRITES_PACKED) {
            offset_word = 2 + n / 2 * 3;
            shift = n % 2 * 16;
            writes->word = offset_word + 1 + n % 2;
        } else if (packet->op->write_encoding == PM4K_WRITES_PAIRS) {
            offset_word = 1 + 2 * n;
            writes->word = offset_word + 1;
        } else {
            return pm4k_next_writes_slow(packet, cursor, writes);
        }
        if (writes->word >= packet->dword_count)
            return false;
        if (!pm4k_packet_is_dword_captured(packet, offset_word))
            continue;
        writes->memory = 0;
        writes->address = packet->op->register_base + pm4k_bits(words[offset_word], shift, 16);
        writes->mask = UINT32_MAX;
        writes->step = 1;
        writes->origin = PM4K_FROM_PACKET;
        return true;
    }
}

/* A call or chain packet that the walker followed. */
struct pm4k_call_site {
    const struct pm4k_opcode *op;
    const struct pm4k_buffer *buffer;
    uint64_t offset;
    struct pm4k_call_target target; /* `is_chain` is false if it was followed as a call */
};

/* The position of a record in the execution of a capture. It is the same in every walk mode that
 * follows calls. */
struct pm4k_position {
    const struct pm4k_call_site *calls; /* one per call level, outermost first; borrowed */
    uint64_t packet_index;              /* the number of records executed earlier */
    uint32_t submission;
    uint32_t queue; /* an id, which is equal for records that share register state */
};

/* What a result is based on. Counts include each execution of a repeated call. */
struct pm4k_coverage {
    uint64_t packet_count; /* examined */
    uint64_t dword_count;  /* of those packets */

    uint64_t unexecuted_packet_count; /* see pm4k_packet.is_skipped */
    uint64_t undecoded_dword_count;   /* of decode errors, and of engines that are not decoded */

    uint64_t unknown_dword_count;     /* omitted from the capture */
    uint64_t unknown_call_count;      /* whose target was not walked */
    uint64_t unknown_condition_count; /* that test unknown memory */
    uint64_t unknown_write_count;     /* memory writes whose address is unknown */

    uint64_t unused_memory_count;   /* supplied memory files that were never read */
    uint64_t unused_memory_address; /* of the first of them */
};

/* Consecutive records of one buffer that execute under the same conditions. Only the last record
 * can be a call. */
struct pm4k_batch {
    const struct pm4k_packet *packets; /* borrowed, including their words, until the next batch */
    size_t count;                      /* may be 0 */
    const struct pm4k_buffer *buffer;
    struct pm4k_gpu gpu;                /* with this buffer's engine */
    struct pm4k_position position;      /* of the first record */
    const struct pm4k_call_site *entry; /* the call or chain to the buffer, or NULL; borrowed */
    uint32_t depth;                     /* the call depth; 0 in a top-level buffer */
    uint32_t condition_depth; /* the number of enclosing conditions whose value is unknown */
    bool is_first;            /* the first batch of this visit to the buffer */
    bool is_last;             /* the last batch of this visit */
    bool is_called;           /* the buffer is the target of a call or chain */
};

/* An iterator over batches. `next` returns false at the end. */
struct pm4k_batch_source {
    bool (*next)(void *context, struct pm4k_batch *batch);
    void *context;
    const struct pm4k_coverage *coverage; /* complete after the last batch; may be NULL */
};

PM4K_END_API

#endif

/* Splits a buffer into packets, and resynchronizes after a decode error. */
#ifndef PM4KIT_FORMATS_MODEL_FRAMER_H
#define PM4KIT_FORMATS_MODEL_FRAMER_H

#include <pm4kit/packet.h>

/* The maximum lookahead in bytes, so that streamed and loaded buffers are framed identically. */
constexpr size_t FRAMING_LOOKAHEAD = (size_t)5 * 4 * PM4K_MAX_PACKET_DWORDS;

/* The opcodes of one packet set, and the data that the PM4 framer derives from them. */
struct framing_table {
    const struct pm4k_chip *chip; /* null if the table accepts the PM4 packets of every chip */
    const struct pm4k_opcode *ops;
    uint32_t slot_dword_count; /* the size of every packet; 0 if the sizes differ */
    uint32_t lengths[256];     /* by type 3 opcode: a length mask; 0 for an unknown opcode */
    /* The packet may end a batch, or change GRBM_GFX_INDEX or the XCC mask. */
    bool affects_walk_state[PM4K_TYPE2 + 1];
};

/* Selects the packet set of `gpu`, whose chip may be null. */
void pm4k_framing_table_init(struct framing_table *table, const struct pm4k_gpu *gpu);

/* State that persists across the buffers of a walk. */
struct walk_state {
    uint64_t draw_count;
    uint64_t error_count;
    uint64_t irregular_count; /* records other than completely captured packets */
    uint32_t opcode_flags;    /* the union over the records */
    uint32_t grbm_index;
};

struct framer {
    const struct framing_table *table;
    const struct pm4k_buffer *buffer;
    const uint8_t *cursor;
    const uint8_t *end;
    bool has_more;     /* more bytes of the stream follow `end` */
    uint64_t position; /* of `cursor`, in bytes from the start of the buffer */
    bool open_start;
    bool open_end;
    uint64_t trusted_end;         /* unknown packets are accepted before this position */
    uint64_t xcc_mask_end;        /* `xcc_mask` applies before this position */
    uint32_t payload_dword_count; /* what remains of a packet that exceeds the record limit */
    const struct pm4k_opcode *record_op; /* if set, the range is one record without a header */
    uint8_t xcc_mask;
    uint8_t outer_xcc_mask;
};

/* Initializes `framer` for `dword_count` dwords from words[first]. A range that reaches the end of
 * the buffer includes its trailing bytes. */
void pm4k_framer_init(struct framer *framer, const struct framing_table *table,
                      const struct pm4k_buffer *buffer, uint64_t first, uint64_t dword_count);

/* Fills up to `capacity` records, and stops after a call or a skip. Returns 0 at the end, or if
 * `has_more` is set and more lookahead is needed. */
size_t pm4k_framer_read(struct framer *framer, struct walk_state *state,
                        struct pm4k_packet *packets, size_t capacity);

/* Returns the length that the header of `record` declares, and sets `*op` to its opcode. Unlike the
 * record's members, this also describes a truncated packet. Returns 0 for an invalid header. */
uint32_t pm4k_packet_measure(const struct pm4k_packet *record, const struct pm4k_opcode **op);

/* Returns true if `words` starts with a known packet of the packet set of `op`. */
bool pm4k_is_packet_start(const struct pm4k_opcode *op, const pm4k_dword *words,
                          size_t dword_count);

/* The rest of this header is for the framers of the packet sets. */

struct framer_operations {
    /* Implements pm4k_framer_read. */
    size_t (*read)(struct framer *framer, struct walk_state *state, struct pm4k_packet *packets,
                   size_t capacity);
    /* Returns the declared length and the opcode of the packet at `words`, or 0 for an invalid
     * header. Reads at most `available` dwords, which is at least 1. */
    uint32_t (*measure)(const struct pm4k_opcode *ops, const pm4k_dword *words, size_t available,
                        const struct pm4k_opcode **op);
};

extern const struct framer_operations pm4k_pm4_framer;
extern const struct framer_operations pm4k_table_framer;

/* The size and cause of the next record. */
struct classification {
    size_t byte_count;
    enum pm4k_cause cause; /* PM4K_CAUSE_NONE for a packet */
};

static inline bool framer_needs_more(const struct framer *framer)
{
    return framer->has_more && (size_t)(framer->end - framer->cursor) < FRAMING_LOOKAHEAD;
}

/* `offset` is in bytes from the framer's position. */
static inline bool framer_is_captured(const struct framer *framer, size_t offset)
{
    const struct pm4k_packet probe = {.buffer = framer->buffer,
                                      .offset = (framer->position + offset) / 4};
    return !probe.buffer->unknown || pm4k_packet_lookup_dword_captured(&probe, 0);
}

/* Fills in `record`, with the row `code` of the opcode table, and moves the framer past it. */
static inline void framer_emit(struct framer *framer, struct walk_state *state,
                               struct classification classification, unsigned code,
                               struct pm4k_packet *record)
{
    const enum pm4k_cause cause = classification.cause;
    const bool is_masked = framer->position < framer->xcc_mask_end;
    *record =
        (struct pm4k_packet){.words = (const pm4k_dword *)framer->cursor,
                             .op = &framer->table->ops[code],
                             .buffer = framer->buffer,
                             .offset = framer->position / 4,
                             .draw_index = state->draw_count,
                             .dword_count = (uint32_t)(classification.byte_count / 4),
                             .grbm_index = state->grbm_index,
                             .kind = cause >= PM4K_DECODE_TRUNCATED ? PM4K_PACKET_ERROR
                                     : cause                        ? PM4K_PACKET_GAP
                                     : code == PM4K_DWORD           ? PM4K_PACKET_DATA
                                                                    : PM4K_PACKET_COMMAND,
                             .cause = (uint8_t)cause,
                             .trailing_byte_count = (uint8_t)(classification.byte_count % 4),
                             .xcc_mask = is_masked ? framer->xcc_mask : framer->outer_xcc_mask};
    for (uint32_t i = 0; framer->buffer->unknown && i < record->dword_count; i++)
        record->has_missing_dwords |= !pm4k_packet_lookup_dword_captured(record, i);
    state->error_count += record->kind == PM4K_PACKET_ERROR;
    state->irregular_count += record->kind != PM4K_PACKET_COMMAND || record->has_missing_dwords;
    state->opcode_flags |= record->op->flags;
    state->draw_count += pm4k_packet_is_draw_or_dispatch(record);
    framer->cursor += classification.byte_count;
    framer->position += classification.byte_count;
}

#endif

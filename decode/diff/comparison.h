/* Internal types of the diff.
 *
 * A comparison walks each capture twice. The prescan hashes each packet or draw to an id, and the
 * two id sequences are aligned. The second pass walks both sides in lockstep and compares the
 * aligned pairs in full, so a hash collision cannot hide a difference. */
#ifndef PM4KIT_DECODE_DIFF_COMPARISON_H
#define PM4KIT_DECODE_DIFF_COMPARISON_H

#include "align.h"
#include "decode/state/replay.h"
#include "decode/state/units.h"
#include "decode/stream/selection.h"
#include "formats/base/vector.h"
#include "groups.h"

#include <pm4kit/decode/diff.h>
#include <pm4kit/decode/walker.h>

/* A register's key is its address on the primary side, or ONLY_IN_SECONDARY plus its address on
 * the other. */
constexpr uint64_t ONLY_IN_SECONDARY = UINT64_C(1) << 32;
constexpr uint64_t NO_COUNTERPART = UINT64_MAX;

/* One comparable element of a packet: a register write, a field, unparsed bits or the length. */
struct item {
    uint64_t key;        /* items with equal keys are compared */
    uint64_t normalized; /* the value in a representation that is common to both chips */
    struct pm4k_operand operand;
    uint32_t position; /* index in the packet's item list */
    uint8_t kind;      /* enum pm4k_change_kind */
    bool is_fence;
};

struct item_list {
    struct item *items;
    size_t count;
    size_t capacity;
};

struct change_list {
    struct pm4k_change *items;
    size_t count;
    size_t capacity;
};

/* A position in a walk. */
struct cursor {
    struct pm4k_walker *walker;
    const struct pm4k_packet *current;
    const struct pm4k_packet *end;
    size_t index;               /* into the side's sequence */
    uint64_t gap_dwords;        /* uncaptured dwords since the last packet or draw consumed */
    struct pm4k_replay *replay; /* only in a state comparison */
    struct pm4k_state *state;   /* of the current batch's queue */
    uint32_t queue_id;
    size_t command_index; /* into the side's commands */
    bool is_at_command;
    uint32_t partial_write_count; /* like `gap_dwords`: writes that may be commands if complete */
    struct pm4k_batch batch;
    uint64_t epoch; /* counts submissions, between which the driver may reuse an address */
};

/* One input. The two prescans run concurrently, and each writes only to its own side. */
struct side {
    const struct pm4k_diff *diff;
    int side_index;
    bool is_primary; /* depends on the chip rather than on `side_index` */
    const struct pm4k_capture *capture;
    uint64_t dword_count; /* total of all buffers */
    const struct pm4k_chip *chip;
    struct pm4k_register_index registers;
    uint64_t *counterparts; /* per register row: its address on the other chip; null for one chip */
    struct pm4k_opcode_set ignored_ops;
    struct pm4k_register_set *ignored_registers; /* null if there are none */
    bool has_packet_filter;                      /* the options can ignore entire packets */

    struct sequence sequence;
    struct sequence commands; /* in a state comparison: the compared packets between draws */
    uint8_t *draw_opcodes;    /* indexed by draw index */
    size_t draw_count;
    size_t draw_opcode_capacity;
    struct draw_hashes *draws; /* parallel to `sequence`; only for a state comparison */
    size_t draw_capacity;
    struct pm4k_diff_totals totals; /* counted by the prescan */
    uint64_t gap_hash;              /* of the captured dwords in gaps; 0 if there are none */
    bool has_state;                 /* the prescan applied a packet that only sets state */

    struct cursor cursor;
    struct item_list items;
    uint32_t *unparsed_bits; /* a packet's dwords, with the bits of its items cleared */
    struct pm4k_error error;
};

struct pm4k_diff {
    struct pm4k_diff_options options;
    struct side sides[2];
    bool
        needs_items[PM4K_OPCODE_COUNT]; /* per opcode: equality is decided by items, not by bytes */
    struct relocations *relocations;    /* null unless addresses are ignored */
    bool checks_addresses;              /* equal addresses must also agree with the relocation */
    bool has_ended;
    struct pm4k_budget budget; /* for per-unit entries and loaded memory */
    struct change_groups groups;
    struct change_list changes;
    struct change_list end_state;
    struct pm4k_diff_totals totals; /* counted by the second pass */
    struct packet_pass *packet_pass;
    struct state_pass *state_pass;
    struct content_comparison *contents; /* null until the first pair of draws */
    PM4K_VECTOR(char *) texts;           /* of the operands of changes */
    struct pm4k_error error;
};

/* A comparison method. It stores failures in `error` of the diff or of a side. */
struct diff_method {
    void (*prescan)(struct side *side);
    void (*refine)(struct aligner *aligner, struct pm4k_diff *diff); /* may be null */
    void (*begin)(struct pm4k_diff *diff);
    bool (*next)(struct pm4k_diff *diff, struct pm4k_difference *difference);
    void (*end)(struct pm4k_diff *diff);
};

struct diff_method pm4k_diff_get_packet_method(void);
struct diff_method pm4k_diff_get_state_method(void);

static inline bool has_failed(const struct pm4k_diff *diff)
{
    return diff->error.status || diff->sides[A].error.status || diff->sides[B].error.status;
}

static inline bool may_write_registers(const struct pm4k_packet *packet)
{
    return packet->op->write_encoding != PM4K_WRITES_NONE;
}

static inline bool may_contain_address(const struct pm4k_register *reg)
{
    return reg && reg->flags & (PM4K_REGISTER_ADDRESS_LOW | PM4K_REGISTER_ADDRESS_HIGH |
                                PM4K_REGISTER_USER_DATA);
}

/* Returns true if the packet can be compared by its bytes. */
static inline bool is_literal(const struct pm4k_diff *diff, const struct pm4k_packet *packet)
{
    return !packet->has_missing_dwords && !diff->needs_items[packet->op->code];
}

static inline bool have_same_dwords(const struct pm4k_packet *a, const struct pm4k_packet *b)
{
    if (a->dword_count != b->dword_count)
        return false;
    uint32_t differing = 0;
    for (uint32_t i = 0; i < a->dword_count && !differing; i++)
        differing = a->words[i] ^ b->words[i];
    return !differing;
}

static inline void record_gap(struct cursor *cursor, const struct pm4k_packet *packet)
{
    cursor->gap_dwords += packet->cause == PM4K_GAP_NOT_CAPTURED ? packet->dword_count : 0;
}

/* side.c */

/* Copies the current packet of each side in `has` and advances its cursor. Returns false for an
 * unmatched packet that fits in a gap of the other side, which may have contained it. */
bool pm4k_sides_advance(struct side sides[2], const bool has[2], struct pm4k_packet packets[2]);

/* Calls `job(a)` and `job(b)`, concurrently if `threads` is above 1. */
void pm4k_run_job_pair(void *(*job)(void *), void *a, void *b, unsigned threads);

enum pm4k_status pm4k_sides_match_registers(struct side sides[2], struct pm4k_error *error);

/* Returns the address of the same register on the other side, or NO_COUNTERPART. */
uint64_t pm4k_side_get_counterpart(const struct side *side, uint32_t address);

static inline uint64_t get_register_key(const struct side *side, uint32_t address)
{
    if (side->is_primary || !side->counterparts)
        return address;
    const uint64_t counterpart = pm4k_side_get_counterpart(side, address);
    return counterpart == NO_COUNTERPART ? ONLY_IN_SECONDARY | address : counterpart;
}

static inline const struct pm4k_register *find_side_register(const struct side *side,
                                                             uint32_t address)
{
    return address <= UINT16_MAX ? pm4k_register_index_lookup(&side->registers, address)
                                 : pm4k_register_find_by_address(side->chip, address);
}

static inline bool is_register_ignored(const struct side *side, uint32_t address)
{
    if (!side->ignored_registers)
        return false;
    const struct pm4k_register *reg = find_side_register(side, address);
    return pm4k_register_set_contains(side->ignored_registers, reg ? reg->address : address);
}

/* Returns true if the packet must be checked against the relocation even if it is unchanged. */
static inline bool has_checked_address(const struct pm4k_diff *diff,
                                       const struct pm4k_packet *packet)
{
    if (!diff->checks_addresses || !pm4k_opcode_has_register_list(packet->op))
        return diff->checks_addresses && diff->needs_items[packet->op->code];
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
        for (uint32_t i = 0; i < writes.count; i++)
            if (may_contain_address(find_side_register(&diff->sides[A], writes.address + i)))
                return true;
    return false;
}

/* Returns true if the options exclude the packet. `updates_totals` also counts what they ignore. */
bool pm4k_side_skips_packet(struct side *side, const struct pm4k_packet *packet,
                            bool updates_totals);

/* pm4k_side_rewind starts a walk. pm4k_side_refill loads its next batch, or returns false. */
void pm4k_side_rewind(struct side *side);
bool pm4k_side_refill(struct side *side);

/* Reserves capacity for `extra_count` more ids. */
bool pm4k_side_reserve(struct side *side, struct sequence *sequence, size_t extra_count);

/* Returns the opcode of the draw or dispatch at or after `packet`, or null. */
const struct pm4k_opcode *pm4k_side_get_draw_op(const struct side *side,
                                                const struct pm4k_packet *packet);

/* Returns the replay's state and commits its memory at `packet`, a copy of the last one consumed.
 */
struct pm4k_step pm4k_side_get_step(struct side *side, const struct pm4k_packet *packet);

/* items.c */

/* Returns true for a dword that the packet writes to memory, which may be part of a descriptor. */
static inline bool is_payload(const struct pm4k_packet *packet, const struct item *item)
{
    return item->kind == PM4K_CHANGE_DWORD && pm4k_packet_has_opcode(packet, PM4K_WRITE_DATA) &&
           item->operand.number >= 4;
}

/* Fills `side->items`, omitting writes to ignored registers. */
void pm4k_list_items(struct side *side, const struct pm4k_packet *packet);

/* Returns a hash that is equal for packets between which no change would be reported. */
uint64_t pm4k_hash_content(struct side *side, const struct pm4k_packet *packet);

static inline uint64_t hash_packet(struct side *side, const struct pm4k_packet *packet)
{
    if (!is_literal(side->diff, packet))
        return pm4k_hash_content(side, packet);
    uint64_t hash = 0;
    for (uint32_t i = 0; i < packet->dword_count; i++)
        hash = (hash << 23 | hash >> 41) + packet->words[i] * UINT64_C(0xD6E8FEB86659FD93);
    return hash;
}

/* changes.c */

void pm4k_add_change(struct pm4k_diff *diff, const struct pm4k_change *change);

void pm4k_add_property_change(struct pm4k_diff *diff, const char *label, uint64_t a, uint64_t b);

/* Adds a property change unless the two addresses are equal or consistently relocated. */
void pm4k_diff_compare_addresses(struct pm4k_diff *diff, const char *label, uint64_t a, uint64_t b);

/* Appends to `diff->changes`. If one packet is null, all items of the other are listed. */
void pm4k_compare_packets(struct pm4k_diff *diff, const struct pm4k_packet *a,
                          const struct pm4k_packet *b);

/* operands.c */

/* These compare the memory that the last consumed packets test or load. */
void pm4k_compare_conditions(struct pm4k_diff *diff, const struct pm4k_packet packets[2]);
void pm4k_compare_loads(struct pm4k_diff *diff, const struct pm4k_packet packets[2]);

/* Compares the memory that two matched draws use. A failure is also stored in `diff->error`. */
enum pm4k_status pm4k_compare_contents(struct pm4k_diff *diff, const struct pm4k_packet packets[2]);
void pm4k_content_comparison_free(struct content_comparison *contents);

static inline bool may_test_memory(const struct pm4k_packet *packet)
{
    return packet->op->flags & (PM4K_OP_SKIP | PM4K_OP_CALL);
}

static inline bool may_load_registers(const struct pm4k_packet *packet)
{
    const uint8_t encoding = packet->op->write_encoding;
    return encoding == PM4K_WRITES_LOAD || encoding == PM4K_WRITES_LOAD_INDEX ||
           encoding == PM4K_WRITES_COPY_DATA;
}

#endif

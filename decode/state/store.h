/* Internal representation of the register state. */
#ifndef PM4KIT_DECODE_STATE_STORE_H
#define PM4KIT_DECODE_STATE_STORE_H

#include "formats/base/budget.h"
#include "formats/base/vector.h"
#include "formats/model/memory.h"
#include "units.h"

constexpr int REGISTERS_PER_PAGE = 256;
constexpr int NEAR_PAGE_COUNT = PM4K_REGISTER_LIMIT / REGISTERS_PER_PAGE;
constexpr int MAX_FAR_PAGES = 128; /* for the mux RAMs and the registers of other XCCs */
constexpr int CONTEXT_FIRST = 0xA000;
constexpr int CONTEXT_REGISTER_COUNT = 0x400;
constexpr uint32_t SH_FIRST = 0x2C00;
constexpr uint32_t SH_REGISTER_COUNT = 0x400;
constexpr int MUX_POINTER_COUNT = 16;
constexpr uint32_t MAX_CONDITION_DEPTH = UINT8_MAX; /* more than a walk produces */
constexpr uint32_t MAX_DRAW_STATE_DWORDS = 8;
constexpr size_t JOURNAL_SIZE = 2048;
constexpr size_t LOAD_MEMO_COUNT = 128;

struct unit_list {
    struct pm4k_register_entry *items;
    size_t count;
    size_t capacity;
    size_t sorted_from; /* start of the sorted run: same select mask, disjoint, ascending index */
    size_t search_hint; /* the index after the entry last written or looked up */
};

struct page {
    struct pm4k_register_entry last[REGISTERS_PER_PAGE];
    bool has_fast_path[REGISTERS_PER_PAGE]; /* known, broadcast and not a mux port */
    bool is_dirty[REGISTERS_PER_PAGE];      /* listed in `changes` */
    uint64_t set[REGISTERS_PER_PAGE / 64];
    struct unit_list *units; /* one list per register; null until a write is not a broadcast */
    uint32_t number;
};

struct mux_port {
    uint32_t address_register; /* UINT32_MAX if the chip has none */
    uint32_t data_register;
    uint32_t ram;
    uint32_t pointers[MUX_POINTER_COUNT]; /* per SE; PM4K_MUX_RAM_DWORDS or more if unknown */
};

struct condition_level {
    uint64_t serial; /* of the last record before the condition */
    size_t first_record;
};

/* The unknown conditions that enclose the current packet. */
struct conditions {
    uint8_t depth;
    bool has_overflowed;
    PM4K_VECTOR(struct pm4k_register_entry) undo_log; /* the value before each first write */
    struct condition_level levels[MAX_CONDITION_DEPTH + 1];
};

struct journal_position {
    uint64_t index;
    uint64_t serial; /* 0 for no position */
};

struct pm4k_state {
    uint32_t *changes; /* dirty addresses; has capacity for all allocated registers plus one */
    size_t change_count;
    size_t change_capacity;
    size_t page_count;
    size_t unit_capacity; /* total capacity of all unit lists, in entries */
    uint64_t serial;
    uint64_t untracked_count;
    struct pm4k_budget load_budget;
    enum pm4k_status status;
    const struct pm4k_capture *capture;
    struct pm4k_walker *walker;     /* provides the memory in a replay */
    struct pm4k_memory *own_memory; /* otherwise */
    uint32_t own_writer_flags;      /* of the packets that write `own_memory` */
    struct mux_port ports[2];

    struct pm4k_state_location cleared;    /* the last CLEAR_STATE */
    struct pm4k_state_location uncaptured; /* the last record that stands for unknown packets */
    uint64_t stale_serial;
    bool is_predicated;
    bool has_pushed;
    struct unit_list pushed; /* the saved context */
    struct conditions conditions;
    struct draw_state draw_state;
    uint32_t draw_state_words[PM4K_SLOT_COUNT][MAX_DRAW_STATE_DWORDS];

    uint64_t
        unknown_write_serial; /* of the last packet that wrote a value from an unknown source */
    uint64_t epoch_serial;    /* a write to an entry up to this serial always counts as a change */

    /* A repeated load or pop skips unchanged registers, which then keep their earlier writer. */
    bool elides_repeats;
    bool has_journal;
    uint64_t journal_count;
    struct journal_position pushed_position; /* when the context last equaled `pushed` */
    struct load_memo *load_memos[LOAD_MEMO_COUNT];
    uint32_t journal[JOURNAL_SIZE]; /* a ring buffer of the drained changes */

    size_t far_count;
    struct page *far_pages[MAX_FAR_PAGES]; /* sorted by page number */
    struct page *near_pages[NEAR_PAGE_COUNT];
};

static inline void mark_dirty(struct pm4k_state *state, struct page *page, uint32_t address,
                              bool changed)
{
    bool *is_dirty = &page->is_dirty[address % REGISTERS_PER_PAGE];
    state->changes[state->change_count] = address;
    state->change_count += changed & !*is_dirty;
    *is_dirty |= changed;
}

static inline bool consume_load_budget(struct pm4k_state *state, uint64_t register_count)
{
    if (!pm4k_budget_consume(&state->load_budget, register_count))
        state->status = PM4K_ERR_LIMIT;
    return state->status == PM4K_OK;
}

static inline struct pm4k_state_location get_location(const struct pm4k_packet *packet)
{
    return (struct pm4k_state_location){packet->offset, packet->buffer->index, true};
}

/* In the context space, INDEX 1 and 2 only repeat that the register is IA_MULTI_VGT_PARAM or
 * VGT_LS_HS_CONFIG, and the packed encodings omit them. Before gfx10, Mesa puts INDEX 3 in
 * SET_SH_REG, for which no packet header defines it. */
static inline uint8_t get_write_index(const struct pm4k_packet *packet)
{
    if (packet->op->write_encoding != PM4K_WRITES_RUN || packet->dword_count < 2)
        return 0;
    const uint32_t word = packet->words[1];
    const bool is_undefined = word >> 28 == 3 && pm4k_packet_has_opcode(packet, PM4K_SET_SH_REG);
    return is_undefined || word == 0x100002AA || word == 0x200002D6 ? 0 : (uint8_t)(word >> 28);
}

/* repeats.c */

/* Records that the context equals the saved one. */
void pm4k_state_memoize_context(struct pm4k_state *state);

/* These return false if the caller must apply the load, or the push or pop, in full. `entry` has
 * the location and the units of the load. */
bool pm4k_state_repeat_load(struct pm4k_state *state, const struct pm4k_memory_view *view,
                            const struct pm4k_writes *writes, struct pm4k_register_entry entry);
bool pm4k_state_repeat_context_command(struct pm4k_state *state, bool is_pop);

/* Returns null if allocation fails. `walker` may be null, and then the caller sets `own_memory`. */
struct pm4k_state *pm4k_state_create(const struct pm4k_capture *capture,
                                     struct pm4k_walker *walker);

/* Returns the memory before `packet` executes. */
struct pm4k_memory_view pm4k_state_get_memory(struct pm4k_state *state,
                                              const struct pm4k_packet *packet);

/* Applies register writes of `packet`, whose values may be in memory. */
void pm4k_state_write(struct pm4k_state *state, const struct pm4k_packet *packet,
                      const struct pm4k_writes *writes);

/* Applies all register writes of `packet`. */
void pm4k_state_apply_writes(struct pm4k_state *state, const struct pm4k_packet *packet);

/* Applies a record that has no write encoding. */
void pm4k_state_apply_side_effects(struct pm4k_state *state, const struct pm4k_packet *packet);

/* Begins or ends unknown conditions, until `depth` of them enclose the next packet. */
void pm4k_state_set_condition_depth(struct pm4k_state *state, uint32_t depth);

/* Saves the value that `entry` is about to replace, for the end of the enclosing condition. */
void pm4k_state_record_old_value(struct pm4k_state *state, const struct pm4k_register_entry *entry);

/* Records a write of the bits in `mask`. `entry->grbm_index` must be normalized. */
void pm4k_store_put(struct pm4k_state *state, const struct pm4k_register_entry *entry,
                    uint32_t mask);
void pm4k_store_unset(struct pm4k_state *state, uint32_t address);

/* Overwrites `old`, an entry of the store, with `entry`, which has the same units. */
void pm4k_store_replace(struct pm4k_state *state, const struct pm4k_register_entry *old,
                        const struct pm4k_register_entry *entry);

/* pm4k_state_find_next, limited to addresses below `end`, a boundary between near pages. */
bool pm4k_store_find_next_below(const struct pm4k_state *state, uint32_t *address, uint32_t end);

/* pm4k_store_put, which also tracks the enclosing conditions. */
static inline void put_entry(struct pm4k_state *state, const struct pm4k_register_entry *entry,
                             uint32_t mask)
{
    if (state->conditions.depth)
        pm4k_state_record_old_value(state, entry);
    pm4k_store_put(state, entry, mask);
}

#endif

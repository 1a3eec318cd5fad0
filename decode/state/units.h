/* Internal state queries: per-unit entries, write serials and dirty registers. */
#ifndef PM4KIT_DECODE_STATE_UNITS_H
#define PM4KIT_DECODE_STATE_UNITS_H

#include <pm4kit/decode/replay.h>

/* The limit on entries per register. Eight XCCs of four SEs with 16 instances need 512. */
constexpr size_t PM4K_MAX_UNIT_ENTRIES = 1024;

/* Returns the bits of a GRBM_GFX_INDEX value that restrict it to a subset of the units. */
static inline uint32_t pm4k_index_get_select_mask(uint32_t grbm_index)
{
    return (grbm_index & PM4K_INDEX_ALL_SE ? 0 : PM4K_INDEX_ALL_SE | 0xFF0000) |
           (grbm_index & PM4K_INDEX_ALL_SA ? 0 : PM4K_INDEX_ALL_SA | 0xFF00) |
           (grbm_index & PM4K_INDEX_ALL_INSTANCES ? 0 : PM4K_INDEX_ALL_INSTANCES | 0xFF);
}

/* Returns true if `wide` selects every unit that `narrow` selects. */
static inline bool pm4k_index_covers(uint32_t wide, uint32_t narrow)
{
    return ((wide ^ narrow) & pm4k_index_get_select_mask(wide)) == 0;
}

/* A packet that the state refers to. */
struct pm4k_state_location {
    uint64_t offset;
    uint32_t buffer;
    bool is_present;
};

struct draw_state {
    struct pm4k_packet packets[PM4K_SLOT_COUNT]; /* `words` is null in an unset slot */
    uint32_t dirty_mask;                         /* one bit per slot; the consumer clears it */
};

struct draw_state *pm4k_state_get_draw_state(struct pm4k_state *state);

/* Returns true if packets that are not in the capture may have changed `entry` since its write. */
bool pm4k_state_is_stale(const struct pm4k_state *state, const struct pm4k_register_entry *entry);

/* Returns the number of records applied. Later writes have a higher `serial`. */
uint64_t pm4k_state_get_serial(const struct pm4k_state *state);

/* Returns the last write that covers all the given units, or null. Updates a search hint in
 * `state`, so that queries in ascending unit order take constant time. */
const struct pm4k_register_entry *pm4k_state_get_unit_entry(struct pm4k_state *state,
                                                            uint32_t address, uint32_t grbm_index,
                                                            uint8_t xcc_mask);

/* Returns the registers that changed since the last call, each once and unordered. It includes a
 * register that changed and changed back, but not one that was rewritten with its known value. */
size_t pm4k_state_drain_changes(struct pm4k_state *state, const uint32_t **addresses);

#endif

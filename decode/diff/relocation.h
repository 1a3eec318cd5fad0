/* Decides whether two values are one address under a consistent relocation. */
#ifndef PM4KIT_DECODE_DIFF_RELOCATION_H
#define PM4KIT_DECODE_DIFF_RELOCATION_H

#include "address_map.h"
#include "comparison.h"
#include "inline_address.h"

constexpr int RELOCATION_BITMAP_SIZE = 1 << 20;

struct relocation_candidate {
    uint32_t values[2];
};

/* A first pass collects the relocation offsets, which distinguish pointers in user data from
 * constants. If any address moved, the second pass checks all addresses against `map`. */
struct relocations {
    uint64_t distances[RELOCATION_BITMAP_SIZE / 64];     /* indexed by bits 31:12 of the offset */
    uint64_t pointers[RELOCATION_BITMAP_SIZE / 64];      /* hashes of relocated user data values */
    PM4K_VECTOR(struct relocation_candidate) candidates; /* user data that moved by whole pages */
    struct address_map map;
    bool is_collecting;
    bool has_moved_address;
};

static inline bool is_collecting_relocations(const struct pm4k_diff *diff)
{
    return diff->relocations && diff->relocations->is_collecting;
}

enum value_match : uint8_t {
    VALUES_MATCH, /* equal, or ignored and counted */
    VALUES_DIFFER,
    VALUES_CONFLICT /* equal or relocated, but inconsistent with another address */
};

/* One register or payload dword on both sides. */
struct dword_pair {
    const struct pm4k_register *regs[2]; /* null for a payload dword */
    struct dword_window windows[2];      /* only the center, unless it is user data or payload */
    uint32_t partners[2];                /* the other half of an address register */
    bool has_partners;
    bool is_one_sided; /* since the last use, it changed on one side and was not written on the
                          other */
};

/* These also accept equal values, which they check only if `diff->checks_addresses` is set. */
enum value_match pm4k_diff_match_addresses(struct pm4k_diff *diff, struct address_pair pair);
enum value_match pm4k_diff_match_dwords(struct pm4k_diff *diff, const struct dword_pair *pair);

/* Reduces an address to what a relocation preserves: its page offset, and whether it is null. */
static inline uint64_t mask_address(uint64_t address)
{
    return address ? 0x1000 | (address & 0xFFF) : 0;
}

/* The same for a register value, or for a payload dword if `reg` is null. */
uint32_t pm4k_relocations_mask_dword(const struct relocations *relocations,
                                     const struct pm4k_register *reg, uint32_t value);

static inline uint32_t get_masked_value(const struct side *side, uint32_t address, uint32_t value)
{
    const struct pm4k_register *reg =
        side->diff->relocations ? find_side_register(side, address) : nullptr;
    return may_contain_address(reg)
               ? pm4k_relocations_mask_dword(side->diff->relocations, reg, value)
               : value;
}

/* Marks the user data that moved by an observed offset. Returns false if any candidate did not. */
bool pm4k_relocations_resolve(struct relocations *relocations);

void pm4k_relocations_free(struct relocations *relocations);

#endif

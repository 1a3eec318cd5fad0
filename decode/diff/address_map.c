/* Keeps, for each side, the relocation offset of every address range in use. */
#include "address_map.h"
#include "formats/base/bits.h"

#include <search.h>
#include <stdlib.h>

/* Ranges are keyed by 40 bits, which is all that a register without its high half provides. */
constexpr uint64_t KEY_MASK = (UINT64_C(1) << 40) - 1;
constexpr uint64_t PAGE_MASK = (UINT64_C(1) << PAGE_BITS) - 1;
constexpr uint64_t POINTER_SPACE = UINT64_C(1) << 48; /* the keys of 32-bit pointers */

struct mapped_range {
    uint64_t begin;
    uint64_t end;
    uint64_t offset; /* to the other side's address */
    bool has_high_bits;
};

/* Overlapping ranges compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
    const struct mapped_range *first = left;
    const struct mapped_range *second = right;
    return (first->begin >= second->end) - (first->end <= second->begin);
}

static struct mapped_range make_range(const struct address_pair *pair, int side)
{
    const uint64_t key = pair->addresses[side] & KEY_MASK;
    const uint64_t offset = pair->addresses[!side] - pair->addresses[side];
    /* A pointer's page is ambiguous without its high half, so only its own byte is mapped. */
    if (pair->width == WIDTH_32)
        return (struct mapped_range){POINTER_SPACE + key, POINTER_SPACE + key + 1, (uint32_t)offset,
                                     false};
    const uint64_t last = key + pm4k_min(pair->size - (pair->size > 0), KEY_MASK);
    return (struct mapped_range){key & ~PAGE_MASK, (last | PAGE_MASK) + 1, offset,
                                 pair->width == WIDTH_48};
}

static bool have_same_offset(const struct mapped_range *a, const struct mapped_range *b)
{
    return !((a->offset ^ b->offset) &
             (a->has_high_bits && b->has_high_bits ? KEY_MASK << 8 | KEY_MASK : KEY_MASK));
}

/* Merges the overlapping ranges that have the same offset, and drops the others. */
static bool add_range(struct address_map *map, void **tree, struct mapped_range range)
{
    bool is_consistent = true;
    for (struct mapped_range **node; (node = tfind(&range, tree, compare_ranges));) {
        struct mapped_range *old = *node;
        if (!have_same_offset(old, &range)) {
            is_consistent = false;
        } else if (old->begin <= range.begin && old->end >= range.end &&
                   old->has_high_bits >= range.has_high_bits) {
            return is_consistent;
        } else {
            const struct mapped_range *wider = old->has_high_bits ? old : &range;
            range = (struct mapped_range){pm4k_min(old->begin, range.begin),
                                          pm4k_max(old->end, range.end), wider->offset,
                                          wider->has_high_bits};
        }
        tdelete(old, tree, compare_ranges);
        free(old);
    }
    struct mapped_range *added = malloc(sizeof *added);
    if (added)
        *added = range;
    if (!added || !tsearch(added, tree, compare_ranges)) {
        free(added);
        map->is_out_of_memory = true;
    }
    return is_consistent; /* NOLINT(clang-analyzer-unix.Malloc): the tree owns `added` */
}

bool pm4k_address_map_add(struct address_map *map, uint64_t epoch, const struct address_pair *pair)
{
    if (epoch != map->epoch)
        pm4k_address_map_clear(map);
    map->epoch = epoch;
    if (!(pair->addresses[0] & KEY_MASK) || !(pair->addresses[1] & KEY_MASK))
        return true;
    struct cached_address_pair *cached =
        &map->cache[pm4k_hash_mix(pair->addresses[0]) % ADDRESS_CACHE_SIZE];
    if (cached->generation == map->generation && cached->pair.addresses[0] == pair->addresses[0] &&
        cached->pair.addresses[1] == pair->addresses[1] && cached->pair.size >= pair->size &&
        cached->pair.width == pair->width)
        return true;
    bool is_consistent = true;
    for (int side = 0; side < 2; side++)
        is_consistent &= add_range(map, &map->trees[side], make_range(pair, side));
    map->generation += !is_consistent;
    *cached = (struct cached_address_pair){*pair, map->generation};
    return is_consistent;
}

void pm4k_address_map_clear(struct address_map *map)
{
    for (int side = 0; side < 2; side++) {
        tdestroy(map->trees[side], free);
        map->trees[side] = nullptr;
    }
    map->generation++;
}

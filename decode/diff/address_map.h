/* A one-to-one map between the address ranges that two sides use in one epoch. */
#ifndef PM4KIT_DECODE_DIFF_ADDRESS_MAP_H
#define PM4KIT_DECODE_DIFF_ADDRESS_MAP_H

#include <stdint.h>

/* Buffers are relocated by whole pages. A smaller offset is a change, such as a first index. */
constexpr int PAGE_BITS = 12;
constexpr int ADDRESS_CACHE_SIZE = 1024;

/* The number of low address bits that a value provides. */
enum address_width : uint8_t { WIDTH_32, WIDTH_40, WIDTH_48 };

struct address_pair {
    uint64_t addresses[2];
    uint64_t size; /* the bytes from the address on that belong to one buffer; 0 if unknown */
    enum address_width width;
    bool is_one_sided; /* see struct dword_pair */
};

struct cached_address_pair {
    struct address_pair pair;
    uint64_t generation;
};

/* Zero it before the first use. */
struct address_map {
    void *trees[2]; /* per side: a tsearch tree of disjoint ranges */
    uint64_t epoch;
    uint64_t generation; /* of the valid cache entries */
    bool is_out_of_memory;
    struct cached_address_pair cache[ADDRESS_CACHE_SIZE];
};

/* Adds a pair, after clearing the map if `epoch` is new. Returns false if either address already
 * has another counterpart, which the pair then replaces. */
bool pm4k_address_map_add(struct address_map *map, uint64_t epoch, const struct address_pair *pair);

void pm4k_address_map_clear(struct address_map *map);

#endif

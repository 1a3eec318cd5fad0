/* A hash map from a pair of 64-bit keys to a 32-bit value, usually an index into a vector.
 * A zeroed map is empty, and its owner frees `entries`. */
#ifndef PM4KIT_FORMATS_BASE_HASH_MAP_H
#define PM4KIT_FORMATS_BASE_HASH_MAP_H

#include <stddef.h>
#include <stdint.h>

constexpr uint32_t PM4K_HASH_MAP_UNSET = UINT32_MAX;

struct pm4k_hash_entry {
    uint64_t key_a;
    uint64_t key_b;
    uint32_t value;
    bool is_used;
};

struct pm4k_hash_map {
    struct pm4k_hash_entry *entries;
    size_t count;
    size_t capacity; /* a power of two */
};

/* Returns PM4K_HASH_MAP_UNSET if the key is absent. */
uint32_t pm4k_hash_map_get(const struct pm4k_hash_map *map, uint64_t key_a, uint64_t key_b);

/* Returns the address of the key's value, which is PM4K_HASH_MAP_UNSET for a new key. The address
 * is valid until the next insertion. Returns null if allocation fails. */
uint32_t *pm4k_hash_map_insert(struct pm4k_hash_map *map, uint64_t key_a, uint64_t key_b);

#endif

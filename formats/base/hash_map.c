#include "hash_map.h"

#include "bits.h"

#include <stdlib.h>

/* Linear probing. Returns the key's entry, or the unused entry where it belongs. */
static struct pm4k_hash_entry *find_entry(const struct pm4k_hash_map *map, uint64_t key_a,
                                          uint64_t key_b)
{
    for (size_t index = pm4k_hash_mix(pm4k_hash_mix(key_a) + key_b) >> 16;; index++) {
        struct pm4k_hash_entry *entry = &map->entries[index & (map->capacity - 1)];
        if (!entry->is_used || (entry->key_a == key_a && entry->key_b == key_b))
            return entry;
    }
}

static bool grow_map(struct pm4k_hash_map *map)
{
    struct pm4k_hash_map grown = {.count = map->count,
                                  .capacity = map->capacity ? 2 * map->capacity : 64};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        const struct pm4k_hash_entry *entry = &map->entries[i];
        if (entry->is_used)
            *find_entry(&grown, entry->key_a, entry->key_b) = *entry;
    }
    free(map->entries);
    *map = grown;
    return true;
}

uint32_t pm4k_hash_map_get(const struct pm4k_hash_map *map, uint64_t key_a, uint64_t key_b)
{
    const struct pm4k_hash_entry *entry = map->count ? find_entry(map, key_a, key_b) : nullptr;
    return entry && entry->is_used ? entry->value : PM4K_HASH_MAP_UNSET;
}

uint32_t *pm4k_hash_map_insert(struct pm4k_hash_map *map, uint64_t key_a, uint64_t key_b)
{
    if (map->count >= map->capacity / 2 && !grow_map(map))
        return nullptr;
    struct pm4k_hash_entry *entry = find_entry(map, key_a, key_b);
    if (!entry->is_used) {
        *entry = (struct pm4k_hash_entry){key_a, key_b, PM4K_HASH_MAP_UNSET, true};
        map->count++;
    }
    return &entry->value;
}

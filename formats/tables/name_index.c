/* Looks up names in the generated hash tables. */
#include "formats/base/bits.h"
#include "hardware_rows.h"

#include <string.h>

/* Hashes 8 characters, ignoring case. */
static uint64_t mix_hash(uint64_t hash, const char *text)
{
    uint64_t letters = 0;
    memcpy(&letters, text, sizeof letters);
    letters |= UINT64_C(0x2020202020202020);
    return pm4k_hash_multiply(hash >> 32 ^ hash ^ letters);
}

/* Must match hash_name in scripts/fields.py. The last 8 characters may overlap the previous
 * block. */
static uint32_t hash_name(const char *name)
{
    size_t length = strlen(name);
    uint64_t hash = 0;
    if (length < 8) {
        char padded[8] = {};
        memcpy(padded, name, length + 1);
        return (uint32_t)(mix_hash(0, padded) >> 48);
    }
    for (size_t offset = 0; offset + 8 < length; offset += 8)
        hash = mix_hash(hash, name + offset);
    return (uint32_t)(mix_hash(hash, name + length - 8) >> 48);
}

const struct pm4k_name_entry *pm4k_name_index_find(struct pm4k_name_index index, unsigned set,
                                                   const char *name)
{
    for (uint32_t slot = hash_name(name); index.slots[slot & index.mask]; slot++) {
        const struct pm4k_name_entry *entry = &index.entries[index.slots[slot & index.mask] - 1];
        if (entry->sets >> set & 1 &&
            (strcmp(pm4k_name(entry->name), name) == 0 || pm4k_name_equals(entry->name, name)))
            return entry;
    }
    return nullptr;
}

/* Interns strings in a hash map whose second key counts collisions. */
#include "name_table.h"

#include "bits.h"
#include "vector.h"

#include <stdlib.h>

bool pm4k_name_table_intern(struct pm4k_name_table *table, const char *name, size_t length,
                            uint32_t *index)
{
    length = strnlen(name, length);
    uint64_t hash = length;
    size_t offset = 0;
    for (; offset + sizeof hash <= length; offset += sizeof hash)
        hash = pm4k_hash_mix(hash ^ pm4k_load_le64(name + offset));
    for (; offset < length; offset++)
        hash = hash * 257 + (uint8_t)name[offset];
    for (uint64_t collision_count = 0;; collision_count++) {
        uint32_t *slot = pm4k_hash_map_insert(&table->indices, hash, collision_count);
        if (!slot)
            return false;
        if (*slot == PM4K_HASH_MAP_UNSET) {
            if (!pm4k_vector_reserve(table, 1) ||
                !(table->items[table->count] = strndup(name, length)))
                return false;
            *slot = (uint32_t)table->count++;
            table->byte_count += length + 4 * sizeof(struct pm4k_hash_entry);
        }
        *index = *slot;
        if (strncmp(table->items[*slot], name, length) == 0 && !table->items[*slot][length])
            return true;
    }
}

void pm4k_name_table_release(struct pm4k_name_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->items[i]);
    free(table->items);
    free(table->indices.entries);
}

/* Interns strings: equal strings get the same index. A zeroed table is empty. */
#ifndef PM4KIT_FORMATS_BASE_NAME_TABLE_H
#define PM4KIT_FORMATS_BASE_NAME_TABLE_H

#include "hash_map.h"

struct pm4k_name_table {
    char **items; /* in the order of insertion */
    size_t count;
    size_t capacity;
    struct pm4k_hash_map indices;
    uint64_t byte_count; /* an estimate of the memory in use */
};

/* `name` need not be terminated, and ends at a NUL. Returns false if allocation fails. */
[[nodiscard]] bool pm4k_name_table_intern(struct pm4k_name_table *table, const char *name,
                                          size_t length, uint32_t *index);
void pm4k_name_table_release(struct pm4k_name_table *table);

#endif

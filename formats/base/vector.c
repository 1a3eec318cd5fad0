#include "vector.h"

#include "bits.h"

#include <stdlib.h>
#include <string.h>

bool pm4k_reserve(void *array, size_t *capacity, size_t required_count, size_t item_size)
{
    if (required_count <= *capacity)
        return true;
    size_t new_capacity = pm4k_max(*capacity + *capacity / 2 + 8, required_count);
    void *items;
    memcpy((void *)&items, array, sizeof items);
    items = reallocarray(items, new_capacity, item_size);
    if (!items)
        return false;
    memcpy(array, (const void *)&items, sizeof items);
    *capacity = new_capacity;
    return true;
}

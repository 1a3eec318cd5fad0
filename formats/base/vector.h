/* Growable arrays. A zeroed vector is empty, and its owner frees `items`. */
#ifndef PM4KIT_FORMATS_BASE_VECTOR_H
#define PM4KIT_FORMATS_BASE_VECTOR_H

#include <stddef.h>

/* The macros below accept any struct with these three members. */
#define PM4K_VECTOR(type)    \
    struct {                 \
        typeof(type) *items; \
        size_t count;        \
        size_t capacity;     \
    }

/* Grows the malloc'd array whose pointer is at `array` to at least `required_count` items, and
 * does not clear them. Returns false, with the array unchanged, if allocation fails. */
[[nodiscard]] bool pm4k_reserve(void *array, size_t *capacity, size_t required_count,
                                size_t item_size);

/* Ensures capacity for `extra_count` more items. Evaluates to false if allocation fails. */
#define pm4k_vector_reserve(vector, extra_count)                                                  \
    ((vector)->count + (extra_count) <= (vector)->capacity ||                                     \
     pm4k_reserve((void *)&(vector)->items, &(vector)->capacity, (vector)->count + (extra_count), \
                  sizeof(typeof(*(vector)->items))))

/* Appends an item, which is evaluated only if allocation succeeds. Evaluates to false otherwise. */
#define pm4k_vector_push(vector, ...)  \
    (pm4k_vector_reserve(vector, 1) && \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

/* Ensures capacity for one more item in an array of a public struct, whose members are flat. */
#define PM4K_RESERVE_ONE(items, count, capacity) \
    ((count) < (capacity) ||                     \
     pm4k_reserve((void *)&(items), &(capacity), (count) + 1, sizeof(typeof(*(items)))))

#endif

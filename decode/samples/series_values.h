/* Loads and adds the values of series. */
#ifndef PM4KIT_DECODE_SAMPLES_SERIES_VALUES_H
#define PM4KIT_DECODE_SAMPLES_SERIES_VALUES_H

#include "formats/base/bits.h"
#include "lanes.h"

#include <math.h>
#include <stdckdint.h>
#include <stdlib.h>

/* Like calloc(), but never returns null because `count` is 0. */
static inline void *allocate_array(size_t count, size_t size)
{
    return calloc(count + 1, size);
}

/* Returns the next `size` bytes of `storage`. If `storage` is null, it only counts them. */
static inline void *suballocate(uint8_t *storage, size_t *used_size, size_t size)
{
    size_t offset = *used_size;
    *used_size += (size + 63) / 64 * 64;
    return storage ? storage + offset : nullptr;
}

/* Only these storage types have a marker for an absent value. */
static inline bool can_be_absent(enum pm4k_storage storage)
{
    return storage >= PM4K_STORED_64;
}

static inline double convert_to_double(union pm4k_value value, bool is_float)
{
    return is_float ? value.float64 : (double)value.count;
}

static inline bool is_value_greater(union pm4k_value a, union pm4k_value b, bool is_float)
{
    return is_float ? a.float64 > b.float64 : a.count > b.count;
}

/* Returns PM4K_SATURATED if the sum overflows. */
static inline uint8_t add_value(union pm4k_value *sum, union pm4k_value value, bool is_float)
{
    if (is_float) {
        double total = sum->float64 + value.float64;
        if (!isfinite(total))
            return PM4K_SATURATED;
        sum->float64 = total;
    } else if (ckd_add(&sum->count, sum->count, value.count)) {
        sum->count = UINT64_MAX;
        return PM4K_SATURATED;
    }
    return 0;
}

static inline void merge_statistics(struct pm4k_statistics *sum,
                                    const struct pm4k_statistics *addend)
{
    if (addend->value_count &&
        (!sum->value_count || is_value_greater(addend->peak, sum->peak, addend->is_float)))
        sum->peak = addend->peak;
    sum->is_float = addend->is_float;
    sum->flags |= addend->flags | add_value(&sum->sum, addend->sum, addend->is_float);
    sum->value_count += addend->value_count;
    sum->saturated_count += addend->saturated_count;
}

/* Loads one stored value, and returns its flags. */
static inline uint8_t load_value(const uint8_t *bytes, enum pm4k_storage storage,
                                 union pm4k_value *value)
{
    uint64_t all_ones = UINT32_MAX;
    uint64_t stored = 0;
    switch (storage) {
    case PM4K_STORED_16:
        stored = pm4k_load_le(bytes, 2);
        all_ones = UINT16_MAX;
        break;
    case PM4K_STORED_LOW_16:
        stored = pm4k_load_le(bytes, 2);
        break;
    case PM4K_STORED_SPLIT_32:
        stored = pm4k_load_le(bytes, 2) | pm4k_load_le(bytes + LINE_BYTES, 2) << 16;
        break;
    case PM4K_STORED_32:
        stored = pm4k_load_le(bytes, 4);
        break;
    case PM4K_STORED_64:
        stored = pm4k_load_le(bytes, 8);
        all_ones = UINT64_MAX;
        break;
    case PM4K_STORED_FLOAT64:
        value->count = pm4k_load_le(bytes, 8);
        stored = isfinite(value->float64) ? value->count : PM4K_STORED_ABSENT;
        all_ones = UINT64_MAX;
        break;
    }
    uint8_t flags = stored == all_ones             ? PM4K_NO_VALUE | PM4K_SATURATED
                    : stored == PM4K_STORED_ABSENT ? PM4K_NO_VALUE
                                                   : 0;
    value->count = flags ? 0 : stored;
    return flags;
}

#endif

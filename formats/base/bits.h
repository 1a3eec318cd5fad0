/* Integer helpers: comparison, bit counts, little-endian loads and hashing. */
#ifndef PM4KIT_FORMATS_BASE_BITS_H
#define PM4KIT_FORMATS_BASE_BITS_H

#include <pm4kit/api.h>

#include <string.h>

#define PM4K_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#define pm4k_min(a, b) ((a) < (b) ? (a) : (b))
#define pm4k_max(a, b) ((a) > (b) ? (a) : (b))
#define pm4k_compare(a, b) (((a) > (b)) - ((a) < (b)))

/* glibc 2.36 has no <stdbit.h>. `value` has any unsigned type; 0 is invalid for the first two. */
#define pm4k_count_trailing_zeros(value) ((unsigned)__builtin_ctzg(value))
#define pm4k_count_leading_zeros(value) ((unsigned)__builtin_clzg(value))
#define pm4k_count_ones(value) ((unsigned)__builtin_popcountg(value))

/* Loads a little-endian integer of 0 to 8 bytes from any alignment. */
static inline uint64_t pm4k_load_le(const void *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return value;
}

static inline uint32_t pm4k_load_le32(const void *bytes)
{
    return (uint32_t)pm4k_load_le(bytes, 4);
}

static inline uint64_t pm4k_load_le64(const void *bytes)
{
    return pm4k_load_le(bytes, 8);
}

/* Fibonacci hashing: one multiplication, after which only the high bits are well mixed. */
static inline uint64_t pm4k_hash_multiply(uint64_t value)
{
    return value * UINT64_C(0x9E3779B97F4A7C15);
}

/* A hash in which every input bit affects the low bits too. */
static inline uint64_t pm4k_hash_mix(uint64_t value)
{
    value = pm4k_hash_multiply(value ^ value >> 32);
    return value ^ value >> 29;
}

#endif

/* Linkage and basic types shared by every public header. */
#ifndef PM4KIT_API_H
#define PM4KIT_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "pm4kit reads GPU data in place and needs a little-endian host"
#endif

/* The shared libraries export only the declarations between these two macros. */
#ifdef __cplusplus
#define PM4K_BEGIN_API \
    extern "C" {       \
    _Pragma("GCC visibility push(default)")
#define PM4K_END_API              \
    _Pragma("GCC visibility pop") \
    }
#else
#define PM4K_BEGIN_API _Pragma("GCC visibility push(default)")
#define PM4K_END_API _Pragma("GCC visibility pop")
#endif

#if (defined(__cplusplus) && __cplusplus >= 201703L) || \
    (defined(__STDC_VERSION__) && __STDC_VERSION__ >= 202311L)
#define PM4K_NODISCARD [[nodiscard]]
#else
#define PM4K_NODISCARD
#endif

#define PM4K_PRINTF(format_index, first_index) \
    __attribute__((format(printf, format_index, first_index)))

/* A dword of a capture, at any alignment: one extra byte in a file shifts all later dwords. */
typedef uint32_t pm4k_dword __attribute__((aligned(1), may_alias));

/* Extracts `width` bits (0 to 32) of `value`, starting at bit `lsb`. */
static inline uint32_t pm4k_bits(uint32_t value, unsigned lsb, unsigned width)
{
    return (uint32_t)((value >> lsb) & ((UINT64_C(1) << width) - 1));
}

#endif

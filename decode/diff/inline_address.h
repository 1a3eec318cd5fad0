/* Recognizes the addresses of descriptors and 64-bit pointers in user data and packet payloads. */
#ifndef PM4KIT_DECODE_DIFF_INLINE_ADDRESS_H
#define PM4KIT_DECODE_DIFF_INLINE_ADDRESS_H

#include "address_map.h"

#include <pm4kit/chips.h>

/* The kernel reserves the first MiB of an address space, so smaller values are constants. */
constexpr uint64_t MIN_BUFFER_ADDRESS = 1 << 20;

/* The window covers the first 4 dwords of any descriptor of up to 8 that contains its center. */
constexpr int WINDOW_CENTER = 7;
constexpr int WINDOW_SIZE = WINDOW_CENTER + 4;

/* A dword and its neighbors. */
struct dword_window {
    uint32_t values[WINDOW_SIZE];
    uint32_t known_mask; /* one bit per value */
};

static inline void set_window_value(struct dword_window *window, uint32_t index, uint32_t value)
{
    window->values[index] = value;
    window->known_mask |= 1U << index;
}

struct inline_address {
    uint64_t address;
    uint32_t mask; /* the bits of the center dword that belong to the address; 0 if none does */
    enum address_width width;
};

struct inline_address pm4k_find_inline_address(const struct pm4k_chip *chip,
                                               const struct dword_window *window);

#endif

/* A descriptor is recognized by its type, format, channel selects and address range. The layouts
 * are SQ_IMG_RSRC_WORD0-7 and SQ_BUF_RSRC_WORD0-3 in Mesa's register files. */
#include "inline_address.h"

constexpr uint32_t FIRST_IMAGE_TYPE = 8;
constexpr uint32_t SELECT_X = 4;

/* Mesa allocates from the start of each half of the address space. Limiting the offset to 64 GiB
 * excludes the bit patterns of ordinary floats. */
static bool is_plausible_address(uint64_t address)
{
    return address >= MIN_BUFFER_ADDRESS && !((address & ~(UINT64_C(1) << 47)) >> 36);
}

/* DST_SEL_X to DST_SEL_W select 0, 1 or a channel; 2 and 3 are reserved. */
static bool has_valid_selects(uint32_t word3)
{
    bool has_channel = false;
    for (unsigned channel = 0; channel < 4; channel++) {
        const uint32_t select = pm4k_bits(word3, 3 * channel, 3);
        if (select == 2 || select == 3)
            return false;
        has_channel |= select >= SELECT_X;
    }
    return has_channel;
}

/* Returns `count` dwords of which the center has `index`, or null if one is unknown. */
static const uint32_t *get_dwords(const struct dword_window *window, unsigned index, unsigned count)
{
    const unsigned first = WINDOW_CENTER - index;
    return pm4k_bits(~window->known_mask, first, count) ? nullptr : &window->values[first];
}

static struct inline_address find_image_address(const struct pm4k_chip *chip,
                                                const struct dword_window *window, unsigned index)
{
    const uint32_t *words = get_dwords(window, index, index < 4 ? 4 : 8);
    if (!words || words[3] >> 28 < FIRST_IMAGE_TYPE || !has_valid_selects(words[3]) ||
        !pm4k_bits(words[1], 12, 17))
        return (struct inline_address){};
    const uint64_t base = (uint64_t)(words[1] & 0xFF) << 40 | (uint64_t)words[0] << 8;
    if (!is_plausible_address(base))
        return (struct inline_address){};
    if (index < 2)
        return (struct inline_address){base, index ? 0xFF : UINT32_MAX, WIDTH_48};
    /* META_DATA_ADDRESS, of the image's DCC or HTILE. */
    if (chip->generation < PM4K_GFX10)
        return (struct inline_address){(uint64_t)words[7] << 8, index == 7 ? UINT32_MAX : 0,
                                       WIDTH_40};
    const uint64_t metadata = (uint64_t)words[7] << 16 | words[6] >> 24 << 8;
    const uint32_t mask = index == 7 ? UINT32_MAX : 0xFF000000;
    return (struct inline_address){metadata, is_plausible_address(metadata) ? mask : 0, WIDTH_48};
}

/* A buffer descriptor, or a sign-extended pointer into the high half of the address space. */
static struct inline_address find_buffer_address(const struct dword_window *window, unsigned index)
{
    const uint32_t *words = get_dwords(window, index, 2);
    if (!words)
        return (struct inline_address){};
    const uint64_t address = (uint64_t)(words[1] & 0xFFFF) << 32 | words[0];
    const bool is_descriptor = get_dwords(window, index, 4) && words[3] >> 30 == 0 &&
                               pm4k_bits(words[3], 12, 7) && has_valid_selects(words[3]);
    if (!is_plausible_address(address) || (!is_descriptor && words[1] >> 15 != 0x1FFFF))
        return (struct inline_address){};
    return (struct inline_address){address, index ? 0xFFFF : UINT32_MAX, WIDTH_48};
}

struct inline_address pm4k_find_inline_address(const struct pm4k_chip *chip,
                                               const struct dword_window *window)
{
    static const uint8_t image_indices[] = {0, 1, 6, 7};
    struct inline_address result = {};
    for (size_t i = 0; i < sizeof image_indices && !result.mask; i++)
        result = find_image_address(chip, window, image_indices[i]);
    for (unsigned index = 0; index < 2 && !result.mask; index++)
        result = find_buffer_address(window, index);
    return result;
}

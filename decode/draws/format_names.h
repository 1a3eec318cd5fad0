/* Converts the hardware's pixel formats to names in the style of Vulkan, such as B8G8R8A8_UNORM. */
#ifndef PM4KIT_DECODE_DRAWS_FORMAT_NAMES_H
#define PM4KIT_DECODE_DRAWS_FORMAT_NAMES_H

#include <pm4kit/chips.h>

constexpr size_t FORMAT_NAME_SIZE = 48;

struct pixel_format {
    const char *layout; /* channel widths from the top bit down, as in "2_10_10_10"; or "BC1" */
    const char *number_type; /* such as "UNORM" */
};

/* Decodes the FORMAT field of a descriptor of gfx10 or later. `layout` is null if it is unknown. */
struct pixel_format pm4k_decode_unified_format(enum pm4k_generation generation, uint32_t value);

/* Returns 0 if `layout` is not a list of channel widths. */
unsigned pm4k_count_format_channels(const char *layout);

/* Returns the bits per texel, or 0 if unknown. */
unsigned pm4k_count_format_bits(const char *layout);

/* `components` has one letter of "RGBA" for each channel, from bit 0 up. */
void pm4k_write_format_name(struct pixel_format format, const char *components,
                            char text[FORMAT_NAME_SIZE]);

#endif

/* Pixel format numbers and names. Source: IMG_FMT in PAL's gfx9_plus_merged_enum.h and
 * gfx12_merged_enum.h (MIT). */
#include "format_names.h"

#include "formats/base/bits.h"

#include <stdio.h>
#include <stdlib.h>

static const char number_types[][8] = {"UNORM", "SNORM", "USCALED", "SSCALED", "UINT",
                                       "SINT",  "FLOAT", "SRGB",    "UFLOAT",  "SFLOAT"};

/* Bit i selects number_types[i]. */
enum number_type_set : uint16_t {
    UNORM = 1 << 0,
    SNORM = 1 << 1,
    UINT = 1 << 4,
    SINT = 1 << 5,
    FLOAT = 1 << 6,
    SRGB = 1 << 7,
    BOTH_FLOATS = 3 << 8,
    FIXED = 0x3F /* from UNORM to SINT */
};

/* The number types of a layout have consecutive values. gfx12 uses those of gfx11. */
static const struct format_run {
    char layout[12];
    struct {
        uint8_t first_value;
        uint16_t types;
    } gfx10, gfx11;
} format_runs[] = {
    {"8", {0x01, FIXED}, {0x01, FIXED}},
    {"16", {0x07, FIXED | FLOAT}, {0x07, FIXED | FLOAT}},
    {"8_8", {0x0E, FIXED}, {0x0E, FIXED}},
    {"32", {0x14, UINT | SINT | FLOAT}, {0x14, UINT | SINT | FLOAT}},
    {"16_16", {0x17, FIXED | FLOAT}, {0x17, FIXED | FLOAT}},
    {"10_11_11", {0x1E, FIXED | FLOAT}, {0x1E, FLOAT}},
    {"11_11_10", {0x25, FIXED | FLOAT}, {0x1F, FLOAT}},
    {"10_10_10_2", {0x2C, FIXED}, {0x20, UNORM | SNORM | UINT | SINT}},
    {"2_10_10_10", {0x32, FIXED}, {0x24, FIXED}},
    {"8_8_8_8", {0x38, FIXED}, {0x2A, FIXED}},
    {"32_32", {0x3E, UINT | SINT | FLOAT}, {0x30, UINT | SINT | FLOAT}},
    {"16_16_16_16", {0x41, FIXED | FLOAT}, {0x33, FIXED | FLOAT}},
    {"32_32_32", {0x48, UINT | SINT | FLOAT}, {0x3A, UINT | SINT | FLOAT}},
    {"32_32_32_32", {0x4B, UINT | SINT | FLOAT}, {0x3D, UINT | SINT | FLOAT}},
    {"8", {0x80, SRGB}, {0x40, SRGB}},
    {"8_8", {0x81, SRGB}, {0x41, SRGB}},
    {"8_8_8_8", {0x82, SRGB}, {0x42, SRGB}},
    {"5_9_9_9", {0x84, FLOAT}, {0x43, FLOAT}},
    {"5_6_5", {0x85, UNORM}, {0x44, UNORM}},
    {"1_5_5_5", {0x86, UNORM}, {0x45, UNORM}},
    {"5_5_5_1", {0x87, UNORM}, {0x46, UNORM}},
    {"4_4_4_4", {0x88, UNORM}, {0x47, UNORM}},
    {"4_4", {0x89, UNORM}, {0x48, UNORM}},
    {"32", {0x8C, FLOAT}, {0x4B, FLOAT}}, /* clamped to [0, 1] */
    {"8_24", {0x8D, UNORM | UINT}, {0x4C, UNORM | UINT}},
    {"24_8", {0x8F, UNORM | UINT}, {0x4E, UNORM | UINT}},
    {"X24_8_32", {0x91, UINT | FLOAT}, {0x50, UINT | FLOAT}},
    {"GB_GR", {0x93, UNORM | SNORM | UINT | SRGB}, {0x52, UNORM | SNORM | UINT | SRGB}},
    {"BG_RG", {0x97, UNORM | SNORM | UINT | SRGB}, {0x56, UNORM | SNORM | UINT | SRGB}},
    {"BC1", {0xA9, UNORM | SRGB}, {0x6D, UNORM | SRGB}},
    {"BC2", {0xAB, UNORM | SRGB}, {0x6F, UNORM | SRGB}},
    {"BC3", {0xAD, UNORM | SRGB}, {0x71, UNORM | SRGB}},
    {"BC4", {0xAF, UNORM | SNORM}, {0x73, UNORM | SNORM}},
    {"BC5", {0xB1, UNORM | SNORM}, {0x75, UNORM | SNORM}},
    {"BC6", {0xB3, BOTH_FLOATS}, {0x77, BOTH_FLOATS}},
    {"BC7", {0xB5, UNORM | SRGB}, {0x79, UNORM | SRGB}},
    {"ETC2_RGB", {0xB7, UNORM | SRGB}, {}},
    {"ETC2_RGBA", {0xB9, UNORM | SRGB}, {}},
    {"ETC2_R", {0xBB, UNORM | SNORM}, {}},
    {"ETC2_RG", {0xBD, UNORM | SNORM}, {}},
    {"ETC2_RGBA1", {0xBF, UNORM | SRGB}, {}},
};

struct pixel_format pm4k_decode_unified_format(enum pm4k_generation generation, uint32_t value)
{
    for (const struct format_run *run = format_runs; run < format_runs + PM4K_COUNT(format_runs);
         run++) {
        const typeof(run->gfx10) values = generation >= PM4K_GFX11 ? run->gfx11 : run->gfx10;
        uint32_t candidate = values.first_value;
        for (unsigned types = values.types; types; types &= types - 1)
            if (candidate++ == value)
                return (struct pixel_format){run->layout,
                                             number_types[pm4k_count_trailing_zeros(types)]};
    }
    return (struct pixel_format){};
}

static unsigned parse_channel_widths(const char *layout, unsigned widths[4])
{
    for (unsigned count = 0; count < 4;) {
        char *end;
        widths[count++] = (unsigned)strtoul(layout, &end, 10);
        if (end == layout || *end != '_')
            return end == layout || *end ? 0 : count;
        layout = end + 1;
    }
    return 0;
}

unsigned pm4k_count_format_channels(const char *layout)
{
    return parse_channel_widths(layout, (unsigned[4]){});
}

unsigned pm4k_count_format_bits(const char *layout)
{
    unsigned widths[4] = {};
    if (strncmp(layout, "BC", 2) == 0)
        return layout[2] == '1' || layout[2] == '4' ? 4 : 8;
    return parse_channel_widths(layout, widths) ? widths[0] + widths[1] + widths[2] + widths[3] : 0;
}

void pm4k_write_format_name(struct pixel_format format, const char *components,
                            char text[FORMAT_NAME_SIZE])
{
    unsigned widths[4];
    const unsigned count = parse_channel_widths(format.layout, widths);
    /* Vulkan names an array of equal channels in byte order, and a packed one from the top bit. */
    const bool is_packed = count && (widths[0] != widths[count - 1] || widths[0] % 8);
    const bool is_float = strcmp(format.number_type, "FLOAT") == 0;
    int length = count ? 0 : snprintf(text, FORMAT_NAME_SIZE, "%.28s", format.layout);
    for (unsigned i = 0; i < count; i++) {
        const bool is_exponent = is_float && i == 0 && widths[0] == 5;
        length +=
            snprintf(text + length, FORMAT_NAME_SIZE - (size_t)length, "%c%u",
                     is_exponent ? 'E' : components[is_packed ? count - 1 - i : i], widths[i]);
    }
    snprintf(text + length, FORMAT_NAME_SIZE - (size_t)length, "_%.16s",
             !is_float   ? format.number_type
             : is_packed ? "UFLOAT"
                         : "SFLOAT");
}

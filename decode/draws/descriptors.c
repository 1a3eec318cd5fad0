/* Up to gfx9, AMD's headers list descriptors as registers, so the register tables have their
 * fields. The later layouts are the rows below, with the field names that Mesa uses. */
#include "descriptors.h"

#include "decode/shader/encoding.h"
#include "formats/base/bits.h"

#include <stdio.h>

static const struct field_row {
    enum descriptor_kind kind;
    enum generation_set generations;
    uint8_t word, msb, lsb;
    char name[28];
} field_rows[] = {
#define B DESCRIPTOR_BUFFER
    {B, GFX10_12, 0, 31, 0, "BASE_ADDRESS"},
    {B, GFX10_12, 1, 15, 0, "BASE_ADDRESS_HI"},
    {B, GFX10_12, 1, 29, 16, "STRIDE"},
    {B, GFX10, 1, 30, 30, "CACHE_SWIZZLE"},
    {B, GFX10, 1, 31, 31, "SWIZZLE_ENABLE"},
    {B, GFX11_12, 1, 31, 30, "SWIZZLE_ENABLE"},
    {B, GFX10_12, 2, 31, 0, "NUM_RECORDS"},
    {B, GFX10_12, 3, 2, 0, "DST_SEL_X"},
    {B, GFX10_12, 3, 5, 3, "DST_SEL_Y"},
    {B, GFX10_12, 3, 8, 6, "DST_SEL_Z"},
    {B, GFX10_12, 3, 11, 9, "DST_SEL_W"},
    {B, GFX10, 3, 18, 12, "FORMAT"},
    {B, GFX11_12, 3, 17, 12, "FORMAT"},
    {B, GFX12, 3, 19, 18, "STRIDE_SCALE"},
    {B, GFX10_12, 3, 22, 21, "INDEX_STRIDE"},
    {B, GFX10_12, 3, 23, 23, "ADD_TID_ENABLE"},
    {B, GFX10, 3, 24, 24, "RESOURCE_LEVEL"},
    {B, GFX12, 3, 24, 24, "WRITE_COMPRESS_ENABLE"},
    {B, GFX12, 3, 25, 25, "COMPRESSION_EN"},
    {B, GFX10_12, 3, 29, 28, "OOB_SELECT"},
    {B, GFX10_12, 3, 31, 30, "TYPE"},
#define T DESCRIPTOR_IMAGE
    {T, GFX10_12, 0, 31, 0, "BASE_ADDRESS"},
    {T, GFX10_12, 1, 7, 0, "BASE_ADDRESS_HI"},
    {T, GFX10, 1, 19, 8, "MIN_LOD"},
    {T, GFX11, 1, 19, 16, "MAX_MIP"},
    {T, GFX12, 1, 16, 12, "MAX_MIP"},
    {T, GFX10, 1, 28, 20, "FORMAT"},
    {T, GFX11, 1, 27, 20, "FORMAT"},
    {T, GFX12, 1, 24, 17, "FORMAT"},
    {T, GFX12, 1, 29, 25, "BASE_LEVEL"},
    {T, GFX10_12, 1, 31, 30, "WIDTH_LO"},
    {T, GFX10_11, 2, 11, 0, "WIDTH_HI"},
    {T, GFX12, 2, 13, 0, "WIDTH_HI"},
    {T, GFX10_11, 2, 27, 14, "HEIGHT"},
    {T, GFX12, 2, 29, 14, "HEIGHT"},
    {T, GFX10, 2, 31, 31, "RESOURCE_LEVEL"},
    {T, GFX10_12, 3, 2, 0, "DST_SEL_X"},
    {T, GFX10_12, 3, 5, 3, "DST_SEL_Y"},
    {T, GFX10_12, 3, 8, 6, "DST_SEL_Z"},
    {T, GFX10_12, 3, 11, 9, "DST_SEL_W"},
    {T, GFX10_11, 3, 15, 12, "BASE_LEVEL"},
    {T, GFX10_11, 3, 19, 16, "LAST_LEVEL"},
    {T, GFX12, 3, 19, 15, "LAST_LEVEL"},
    {T, GFX10_12, 3, 24, 20, "SW_MODE"},
    {T, GFX10_12, 3, 27, 25, "BC_SWIZZLE"},
    {T, GFX10_12, 3, 31, 28, "TYPE"},
    {T, GFX10_11, 4, 12, 0, "DEPTH"},
    {T, GFX12, 4, 13, 0, "DEPTH"},
    {T, GFX10_11, 4, 28, 16, "BASE_ARRAY"},
    {T, GFX12, 4, 29, 16, "BASE_ARRAY"},
    {T, GFX10_11, 5, 3, 0, "ARRAY_PITCH"},
    {T, GFX10, 5, 7, 4, "MAX_MIP"},
    {T, GFX10_12, 5, 22, 20, "PERF_MOD"},
    {T, GFX10_11, 6, 16, 15, "MAX_UNCOMPRESSED_BLOCK_SIZE"},
    {T, GFX12, 6, 15, 15, "MAX_UNCOMPRESSED_BLOCK_SIZE"},
    {T, GFX10_12, 6, 18, 17, "MAX_COMPRESSED_BLOCK_SIZE"},
    {T, GFX10_11, 6, 19, 19, "META_PIPE_ALIGNED"},
    {T, GFX10_12, 6, 20, 20, "WRITE_COMPRESS_ENABLE"},
    {T, GFX10_12, 6, 21, 21, "COMPRESSION_EN"},
    {T, GFX10_11, 6, 22, 22, "ALPHA_IS_ON_MSB"},
    {T, GFX10_11, 6, 31, 24, "META_DATA_ADDRESS_LO"},
    {T, GFX10_11, 7, 31, 0, "META_DATA_ADDRESS_HI"},
#define S DESCRIPTOR_SAMPLER
    {S, GFX10_12, 0, 2, 0, "CLAMP_X"},
    {S, GFX10_12, 0, 5, 3, "CLAMP_Y"},
    {S, GFX10_12, 0, 8, 6, "CLAMP_Z"},
    {S, GFX10_12, 0, 11, 9, "MAX_ANISO_RATIO"},
    {S, GFX10_12, 0, 14, 12, "DEPTH_COMPARE_FUNC"},
    {S, GFX10_12, 0, 15, 15, "FORCE_UNNORMALIZED"},
    {S, GFX10_12, 0, 18, 16, "ANISO_THRESHOLD"},
    {S, GFX10_12, 0, 20, 20, "FORCE_DEGAMMA"},
    {S, GFX10_12, 0, 26, 21, "ANISO_BIAS"},
    {S, GFX10_12, 0, 27, 27, "TRUNC_COORD"},
    {S, GFX10_12, 0, 28, 28, "DISABLE_CUBE_WRAP"},
    {S, GFX10_12, 0, 30, 29, "FILTER_MODE"},
    {S, GFX10_11, 1, 11, 0, "MIN_LOD"},
    {S, GFX12, 1, 12, 0, "MIN_LOD"},
    {S, GFX10_11, 1, 23, 12, "MAX_LOD"},
    {S, GFX12, 1, 25, 13, "MAX_LOD"},
    {S, GFX10_11, 1, 27, 24, "PERF_MIP"},
    {S, GFX10_12, 2, 13, 0, "LOD_BIAS"},
    {S, GFX10_12, 2, 21, 20, "XY_MAG_FILTER"},
    {S, GFX10_12, 2, 23, 22, "XY_MIN_FILTER"},
    {S, GFX10_12, 2, 25, 24, "Z_FILTER"},
    {S, GFX10_12, 2, 27, 26, "MIP_FILTER"},
    {S, GFX10_12, 2, 29, 29, "ANISO_OVERRIDE"},
    {S, GFX12, 2, 31, 30, "PERF_MIP_LO"},
    {S, GFX12, 3, 1, 0, "PERF_MIP_HI"},
    {S, GFX10, 3, 11, 0, "BORDER_COLOR_PTR"},
    {S, GFX11_12, 3, 29, 18, "BORDER_COLOR_PTR"},
    {S, GFX10_12, 3, 31, 30, "BORDER_COLOR_TYPE"},
#undef B
#undef T
#undef S
};

enum image_type : uint8_t {
    IMAGE_1D = 8,
    IMAGE_2D,
    IMAGE_3D,
    IMAGE_CUBE,
    IMAGE_1D_ARRAY,
    IMAGE_2D_ARRAY,
    IMAGE_2D_MSAA,
    IMAGE_2D_MSAA_ARRAY
};

constexpr uint32_t OOB_SELECT_RAW = 3;
constexpr uint32_t SELECT_X = 4;

static void add_field(struct descriptor_layout *layout, struct descriptor_field field)
{
    if (layout->field_count < PM4K_COUNT(layout->fields))
        layout->fields[layout->field_count++] = field;
}

static void add_register_fields(struct descriptor_layout *layout, const struct pm4k_chip *chip,
                                enum descriptor_kind kind)
{
    static const char prefixes[][12] = {"SQ_BUF_RSRC", "SQ_IMG_RSRC", "SQ_IMG_SAMP"};
    for (unsigned word = 0; word < get_descriptor_dword_count(kind); word++) {
        char name[64];
        snprintf(name, sizeof name, "%s_WORD%u", prefixes[kind], word);
        const struct pm4k_register *reg = pm4k_register_find(chip, name);
        for (size_t i = 0; reg && i < reg->field_count; i++) {
            const struct pm4k_field *field = &pm4k_register_get_fields(reg)[i];
            /* gfx9 gives both parts of the metadata address the same name. */
            const bool is_high_part =
                word == 5 && pm4k_name_equals(field->name, "META_DATA_ADDRESS");
            add_field(layout, (struct descriptor_field){
                                  is_high_part ? "META_DATA_ADDRESS_HI" : pm4k_name(field->name),
                                  field, (uint8_t)word, field->lsb, field->width});
        }
    }
}

void pm4k_descriptor_layouts_init(struct descriptor_layouts *layouts, const struct pm4k_chip *chip)
{
    *layouts = (struct descriptor_layouts){.generation = chip->generation};
    if (chip->generation < PM4K_GFX10)
        for (enum descriptor_kind kind = 0; kind < DESCRIPTOR_KIND_COUNT; kind++)
            add_register_fields(&layouts->kinds[kind], chip, kind);
    for (const struct field_row *row = field_rows; row < field_rows + PM4K_COUNT(field_rows); row++)
        if (row->generations & get_generation_set(chip->generation))
            add_field(&layouts->kinds[row->kind],
                      (struct descriptor_field){row->name, nullptr, row->word, row->lsb,
                                                (uint8_t)(row->msb - row->lsb + 1)});
}

static const struct descriptor_field *find_field(const struct descriptor_layout *layout,
                                                 const char *name)
{
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].name[0] == name[0] && strcmp(layout->fields[i].name, name) == 0)
            return &layout->fields[i];
    return nullptr;
}

uint32_t pm4k_descriptor_read_field(const struct descriptor_layout *layout, const uint32_t *words,
                                    const char *name)
{
    const struct descriptor_field *field = find_field(layout, name);
    return field ? get_descriptor_field(field, words) : 0;
}

uint32_t pm4k_descriptor_get_address_mask(const struct descriptor_layout *layout, unsigned word)
{
    uint32_t mask = 0;
    for (const struct descriptor_field *field = layout->fields;
         field < layout->fields + layout->field_count; field++)
        if (field->word == word && strstr(field->name, "_ADDRESS"))
            mask |= pm4k_bits(UINT32_MAX, 0, field->width) << field->lsb;
    return mask;
}

#define READ(name) pm4k_descriptor_read_field(layout, words, name)

/* Returns the name of the field's value, without the prefix that ends with "FORMAT_". */
static const char *get_format_value_name(const struct descriptor_layout *layout,
                                         const uint32_t *words, const char *field_name)
{
    const struct descriptor_field *field = find_field(layout, field_name);
    const char *name = field
                           ? pm4k_field_get_value_name(field->register_field,
                                                       get_descriptor_field(field, words), nullptr)
                           : nullptr;
    name = name ? strstr(name, "FORMAT_") : nullptr;
    return name ? name + strlen("FORMAT_") : nullptr;
}

static struct pixel_format decode_format(const struct descriptor_layouts *layouts,
                                         enum descriptor_kind kind, const uint32_t *words)
{
    const struct descriptor_layout *layout = &layouts->kinds[kind];
    if (layouts->generation >= PM4K_GFX10)
        return pm4k_decode_unified_format(layouts->generation, READ("FORMAT"));
    const struct pixel_format format = {get_format_value_name(layout, words, "DATA_FORMAT"),
                                        get_format_value_name(layout, words, "NUM_FORMAT")};
    return READ("DATA_FORMAT") && format.number_type ? format : (struct pixel_format){};
}

static struct descriptor decode_buffer(const struct descriptor_layouts *layouts,
                                       const uint32_t *words)
{
    const struct descriptor_layout *layout = &layouts->kinds[DESCRIPTOR_BUFFER];
    const uint64_t record_count = READ("NUM_RECORDS");
    const uint32_t stride = READ("STRIDE");
    const bool counts_bytes =
        !stride || layouts->generation == PM4K_GFX8 || READ("OOB_SELECT") == OOB_SELECT_RAW;
    return (struct descriptor){.is_null = !record_count,
                               .address = (int64_t)READ("BASE_ADDRESS_HI") << 32 | words[0],
                               .size = counts_bytes ? record_count : record_count * stride,
                               .stride = stride};
}

static uint32_t count_inclusive_range(uint32_t first, uint32_t last)
{
    return last < first ? 0 : last - first + 1;
}

static struct descriptor decode_image(const struct descriptor_layouts *layouts,
                                      const uint32_t *words)
{
    static const char type_names[][16] = {"1D",       "2D",       "3D",      "cube",
                                          "1D array", "2D array", "2D MSAA", "2D MSAA array"};
    const struct descriptor_layout *layout = &layouts->kinds[DESCRIPTOR_IMAGE];
    const uint32_t type = READ("TYPE");
    const int64_t address = ((int64_t)READ("BASE_ADDRESS_HI") << 32 | words[0]) << 8;
    /* radeonsi's null descriptor is a 1D image at address 0. */
    if (type < IMAGE_1D || !address)
        return (struct descriptor){.is_null = true};
    /* A multisampled image has one level, and LAST_LEVEL is the log2 of its sample count. */
    const bool is_multisampled = type >= IMAGE_2D_MSAA;
    const bool has_layers = type >= IMAGE_CUBE && type != IMAGE_2D_MSAA;
    const uint32_t last_layer = READ(layouts->generation < PM4K_GFX9 ? "LAST_ARRAY" : "DEPTH");
    struct descriptor image = {
        .address = address,
        .width = (READ("WIDTH") | READ("WIDTH_HI") << 2 | READ("WIDTH_LO")) + 1,
        .height = READ("HEIGHT") + 1,
        .depth = type == IMAGE_3D ? READ("DEPTH") + 1
                 : has_layers     ? count_inclusive_range(READ("BASE_ARRAY"), last_layer)
                                  : 1,
        .first_level = READ("BASE_LEVEL"),
        .level_count =
            is_multisampled ? 1 : count_inclusive_range(READ("BASE_LEVEL"), READ("LAST_LEVEL")),
        .sample_count = is_multisampled ? 1U << READ("LAST_LEVEL") : 1,
        .type = type_names[type - IMAGE_1D]};
    const char *format_layout = decode_format(layouts, DESCRIPTOR_IMAGE, words).layout;
    image.size = (uint64_t)image.width * image.height * image.depth *
                 (format_layout ? pm4k_count_format_bits(format_layout) : 0) / 8;
    return image;
}

struct descriptor pm4k_descriptor_decode(const struct descriptor_layouts *layouts,
                                         enum descriptor_kind kind, const uint32_t *words)
{
    return kind == DESCRIPTOR_BUFFER  ? decode_buffer(layouts, words)
           : kind == DESCRIPTOR_IMAGE ? decode_image(layouts, words)
                                      : (struct descriptor){};
}

const char *pm4k_descriptor_format_name(const struct descriptor_layouts *layouts,
                                        enum descriptor_kind kind, const uint32_t *words,
                                        char text[FORMAT_NAME_SIZE])
{
    static const char select_names[][10] = {"DST_SEL_X", "DST_SEL_Y", "DST_SEL_Z", "DST_SEL_W"};
    const struct descriptor_layout *layout = &layouts->kinds[kind];
    const struct pixel_format format = decode_format(layouts, kind, words);
    if (!format.layout)
        return nullptr;
    /* The swizzle gives the component order of the format, unless it omits a channel. */
    char components[5] = {};
    for (size_t i = 4; i--;)
        if (READ(select_names[i]) >= SELECT_X)
            components[READ(select_names[i]) % SELECT_X] = "RGBA"[i];
    if (!components[3] && !strchr(components, 'A'))
        components[3] = 'A';
    const bool is_complete = strlen(components) >= pm4k_count_format_channels(format.layout);
    pm4k_write_format_name(format, is_complete ? components : "RGBA", text);
    return text;
}

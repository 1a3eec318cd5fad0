/* The layouts of buffer, image and sampler descriptors, and their decoding. */
#ifndef PM4KIT_DECODE_DRAWS_DESCRIPTORS_H
#define PM4KIT_DECODE_DRAWS_DESCRIPTORS_H

#include "format_names.h"

#include <pm4kit/registers.h>

constexpr size_t MAX_DESCRIPTOR_DWORDS = 8;

enum descriptor_kind : uint8_t {
    DESCRIPTOR_BUFFER,
    DESCRIPTOR_IMAGE,
    DESCRIPTOR_SAMPLER,
    DESCRIPTOR_KIND_COUNT
};

struct descriptor_field {
    const char *name;
    const struct pm4k_field *register_field; /* has the value names, before gfx10 */
    uint8_t word;
    uint8_t lsb;
    uint8_t width;
};

struct descriptor_layout {
    size_t field_count;
    struct descriptor_field fields[64];
};

struct descriptor_layouts {
    enum pm4k_generation generation;
    struct descriptor_layout kinds[DESCRIPTOR_KIND_COUNT];
};

/* The memory that a buffer or image descriptor refers to. */
struct descriptor {
    bool is_null; /* accesses read 0 and write nothing */
    int64_t address;
    uint64_t size; /* in bytes; of an image, a lower bound: level 0 without padding */
    uint32_t stride;
    uint32_t width; /* of level 0 */
    uint32_t height;
    uint32_t depth; /* of a 3D image, or the number of layers of the view */
    uint32_t first_level;
    uint32_t level_count;
    uint32_t sample_count;
    const char *type; /* of an image, such as "2D array" */
};

void pm4k_descriptor_layouts_init(struct descriptor_layouts *layouts, const struct pm4k_chip *chip);

/* Returns 0 if the generation has no field `name`. */
uint32_t pm4k_descriptor_read_field(const struct descriptor_layout *layout, const uint32_t *words,
                                    const char *name);

struct descriptor pm4k_descriptor_decode(const struct descriptor_layouts *layouts,
                                         enum descriptor_kind kind, const uint32_t *words);

/* Returns null if the format is invalid or unknown. The result points into `text`. */
const char *pm4k_descriptor_format_name(const struct descriptor_layouts *layouts,
                                        enum descriptor_kind kind, const uint32_t *words,
                                        char text[FORMAT_NAME_SIZE]);

static inline const char *get_descriptor_kind_name(enum descriptor_kind kind)
{
    return kind == DESCRIPTOR_BUFFER ? "buffer" : kind == DESCRIPTOR_IMAGE ? "image" : "sampler";
}

static inline unsigned get_descriptor_dword_count(enum descriptor_kind kind)
{
    return kind == DESCRIPTOR_IMAGE ? 8 : 4;
}

static inline uint32_t get_descriptor_field(const struct descriptor_field *field,
                                            const uint32_t *words)
{
    return pm4k_bits(words[field->word], field->lsb, field->width);
}

/* Returns the bits of dword `word` that hold the address of the resource or of its metadata. */
uint32_t pm4k_descriptor_get_address_mask(const struct descriptor_layout *layout, unsigned word);

#endif

/* Encodes and decodes SPM mux words and GRBM_GFX_INDEX values. */
#include "mux.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/packet.h>

struct bit_range {
    uint8_t lsb;
    uint8_t width;
};

/* From aqlprofile's gfx9 primitives and Mesa's ac_spm.h. */
static const struct mux_encoding {
    struct bit_range block, counter, sa, instance;
    uint16_t timestamp;
    uint16_t timestamp_step;
    uint16_t filler;
} encodings[] = {
    [PM4K_MUX_GFX9] = {{6, 5}, {0, 6}, {0, 0}, {11, 5}, 0xF0F0, 0, 0xFFFF},
    [PM4K_MUX_GFX10] = {{6, 4}, {0, 6}, {10, 1}, {11, 5}, 0xF0F0, 0, 0},
    [PM4K_MUX_GFX11] = {{11, 5}, {0, 5}, {10, 1}, {5, 5}, 0xF840, 1, 0},
};

static uint32_t encode_field(struct bit_range range, uint8_t value)
{
    return pm4k_bits(value, 0, range.width) << range.lsb;
}

static uint8_t decode_field(struct bit_range range, uint16_t word)
{
    return (uint8_t)pm4k_bits(word, range.lsb, range.width);
}

uint16_t pm4k_mux_pack(enum pm4k_mux_format format, struct pm4k_mux_source source)
{
    const struct mux_encoding *encoding = &encodings[format];
    return (uint16_t)(encode_field(encoding->block, source.block) |
                      encode_field(encoding->counter, source.counter) |
                      encode_field(encoding->sa, source.sa) |
                      encode_field(encoding->instance, source.instance));
}

struct pm4k_mux_source pm4k_mux_unpack(enum pm4k_mux_format format, uint16_t word)
{
    const struct mux_encoding *encoding = &encodings[format];
    return (struct pm4k_mux_source){
        decode_field(encoding->block, word), decode_field(encoding->counter, word),
        decode_field(encoding->sa, word), decode_field(encoding->instance, word)};
}

uint16_t pm4k_mux_get_timestamp_word(enum pm4k_mux_format format, unsigned quarter)
{
    return (uint16_t)(encodings[format].timestamp + quarter * encodings[format].timestamp_step);
}

uint16_t pm4k_mux_get_filler_word(enum pm4k_mux_format format)
{
    return encodings[format].filler;
}

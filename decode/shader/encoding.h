/* The instruction sets and the encoding formats, for tables of opcodes. */
#ifndef PM4KIT_DECODE_SHADER_ENCODING_H
#define PM4KIT_DECODE_SHADER_ENCODING_H

#include <pm4kit/chips.h>

enum generation_set : uint8_t {
    GFX9 = 1, /* and gfx8, whose encodings are a subset */
    GFX10 = 2,
    GFX11 = 4,
    GFX12 = 8,
    GFX6 = 16, /* and gfx7 */
    GFX9_10 = GFX9 | GFX10,
    GFX10_11 = GFX10 | GFX11,
    GFX11_12 = GFX11 | GFX12,
    GFX6_10 = GFX6 | GFX9_10,
    GFX9_11 = GFX9 | GFX10_11,
    GFX10_12 = GFX10 | GFX11_12,
    ALL_GENERATIONS = GFX6 | GFX9 | GFX10_12
};

static inline enum generation_set get_generation_set(enum pm4k_generation generation)
{
    return generation >= PM4K_GFX12   ? GFX12
           : generation >= PM4K_GFX11 ? GFX11
           : generation >= PM4K_GFX10 ? GFX10
           : generation >= PM4K_GFX8  ? GFX9
                                      : GFX6;
}

/* Encodings that have the same format share their opcode numbers. */
enum format : uint8_t {
    SOPP,
    SOPC,
    SOP1,
    SOPK,
    SOP2,
    SMEM,
    VOP1,
    VOPC,
    VOP2,
    VOP3,
    VOP3P,
    VOPD,
    VINTERP,
    DS,
    DS_DIRECT,
    BUFFER,
    TYPED_BUFFER,
    FLAT,
    IMAGE,
    SAMPLE,
    EXPORT
};

/* `instruction.operation` is the format above this many bits of opcode. */
constexpr unsigned OPCODE_WIDTH = 10;

#endif

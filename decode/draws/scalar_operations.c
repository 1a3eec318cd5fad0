/* Opcode numbers. Those of gfx9 to gfx12 were read from LLVM 22's disassembler; gfx6 and gfx7 share
 * the scalar opcodes of gfx10. */
#include "scalar_operations.h"

#include "decode/shader/encoding.h"
#include "formats/base/bits.h"

constexpr uint16_t NONE = 1024;

/* The first matching row applies. A row covers `count` opcodes from its first one. */
static const struct operation_row {
    enum format format;
    uint16_t first[5]; /* on gfx9, gfx10, gfx11, gfx12 and gfx6, in the order of generation_set */
    uint16_t count;
    enum effect effect;
    enum node_operation node;
    uint8_t argument;
} operation_rows[] = {
#define ROW(format, gfx6, gfx9, gfx10, gfx11, gfx12, count, ...) \
    {format, {gfx9, gfx10, gfx11, gfx12, gfx6}, count, .effect = __VA_ARGS__}
    ROW(SOP2, 0, 0, 0, 0, 0, 1, EFFECT_ADD),
    ROW(SOP2, 1, 1, 1, 1, 1, 1, EFFECT_COMPUTE, NODE_SUBTRACT),
    ROW(SOP2, 2, 2, 2, 2, 2, 1, EFFECT_COMPUTE, NODE_ADD),
    ROW(SOP2, 3, 3, 3, 3, 3, 1, EFFECT_COMPUTE, NODE_SUBTRACT),
    ROW(SOP2, 4, 4, 4, 4, 4, 1, EFFECT_ADD, NODE_ADD, 1),
    ROW(SOP2, 7, 7, 7, 19, 19, 1, EFFECT_COMPUTE, NODE_MINIMUM),
    ROW(SOP2, 9, 9, 9, 21, 21, 1, EFFECT_COMPUTE, NODE_MAXIMUM),
    ROW(SOP2, 10, 10, 10, 48, 48, 1, EFFECT_COMPUTE_KEEP_SCC, NODE_SELECT),
    ROW(SOP2, 14, 12, 14, 22, 22, 1, EFFECT_COMPUTE_LOGIC, NODE_AND),
    ROW(SOP2, 16, 14, 16, 24, 24, 1, EFFECT_COMPUTE_LOGIC, NODE_OR),
    ROW(SOP2, 18, 16, 18, 26, 26, 1, EFFECT_COMPUTE_LOGIC, NODE_XOR),
    ROW(SOP2, 20, 18, 20, 34, 34, 1, EFFECT_COMPUTE_LOGIC, NODE_AND_NOT),
    ROW(SOP2, 30, 28, 30, 8, 8, 1, EFFECT_COMPUTE_LOGIC, NODE_SHIFT_LEFT),
    ROW(SOP2, 32, 30, 32, 10, 10, 1, EFFECT_COMPUTE_LOGIC, NODE_SHIFT_RIGHT),
    ROW(SOP2, 34, 32, 34, 12, 12, 1, EFFECT_COMPUTE_LOGIC, NODE_SHIFT_SIGNED),
    ROW(SOP2, 38, 36, 38, 44, 44, 1, EFFECT_COMPUTE_KEEP_SCC, NODE_MULTIPLY),
    ROW(SOP2, 39, 37, 39, 38, 38, 1, EFFECT_COMPUTE_LOGIC, NODE_BIT_FIELD),
    ROW(SOP2, NONE, 46, 46, 14, 14, 1, EFFECT_COMPUTE, NODE_ADD, 1),
    ROW(SOP2, NONE, 47, 47, 15, 15, 1, EFFECT_COMPUTE, NODE_ADD, 2),
    ROW(SOP2, NONE, 48, 48, 16, 16, 1, EFFECT_COMPUTE, NODE_ADD, 3),
    ROW(SOP2, NONE, 49, 49, 17, 17, 1, EFFECT_COMPUTE, NODE_ADD, 4),
    ROW(SOP2, NONE, 50, 50, 50, 50, 1, EFFECT_COMPUTE_KEEP_SCC, NODE_PACK),
    ROW(SOP2, NONE, NONE, NONE, NONE, 83, 1, EFFECT_ADD_64),
    ROW(SOP2, 0, 0, 0, 0, 0, 128, EFFECT_CLOBBER),

    ROW(SOP1, 3, 0, 3, 0, 0, 1, EFFECT_MOVE),
    ROW(SOP1, 4, 1, 4, 1, 1, 1, EFFECT_MOVE_64),
    ROW(SOP1, 26, 23, 26, 15, 15, 1, EFFECT_COMPUTE_KEEP_SCC, NODE_SIGN_EXTEND),
    ROW(SOP1, 27, 24, 27, 16, 16, 1, EFFECT_SET_BIT, NODE_AND_NOT),
    ROW(SOP1, 29, 26, 29, 18, 18, 1, EFFECT_SET_BIT, NODE_OR),
    ROW(SOP1, 31, 28, 31, 71, 71, 1, EFFECT_GET_PC),
    ROW(SOP1, 32, 29, 32, 72, 72, 1, EFFECT_JUMP),
    ROW(SOP1, 33, 30, 33, 73, 73, 1, EFFECT_CLOBBER_ALL),     /* s_swappc_b64 */
    ROW(SOP1, 48, 44, 48, 66, 66, 2, EFFECT_CLOBBER_ALL),     /* s_movreld */
    ROW(SOP1, NONE, NONE, 73, 68, 68, 1, EFFECT_CLOBBER_ALL), /* s_movrelsd_2_b32 */
    ROW(SOP1, NONE, 50, NONE, NONE, 88, 1, EFFECT_NONE),      /* these have no destination */
    ROW(SOP1, NONE, NONE, NONE, NONE, 78, 2, EFFECT_CLOBBER_SCC),
    ROW(SOP1, NONE, NONE, NONE, NONE, 81, 3, EFFECT_CLOBBER_SCC),
    ROW(SOP1, 0, 0, 0, 0, 0, 256, EFFECT_CLOBBER),

    ROW(SOPK, 0, 0, 0, 0, 0, 1, EFFECT_MOVE),
    ROW(SOPK, 2, 1, 2, 2, 2, 1, EFFECT_CLOBBER), /* s_cmovk_i32 */
    ROW(SOPK, 15, 14, 15, 15, 15, 1, EFFECT_COMPUTE, NODE_ADD),
    ROW(SOPK, 16, 15, 16, 16, 16, 1, EFFECT_COMPUTE_KEEP_SCC, NODE_MULTIPLY),
    ROW(SOPK, 18, 17, 18, 17, 17, 1, EFFECT_CLOBBER),       /* s_getreg_b32 */
    ROW(SOPK, NONE, 21, 22, 20, 20, 1, EFFECT_CLOBBER_ALL), /* s_call_b64 */
    ROW(SOPK, 3, 2, 3, 3, NONE, 12, EFFECT_CLOBBER_SCC),    /* s_cmpk */

    ROW(SOPC, 0, 0, 0, 0, 0, 1, EFFECT_COMPARE, NODE_EQUAL),
    ROW(SOPC, 1, 1, 1, 1, 1, 1, EFFECT_COMPARE, NODE_EQUAL, 1),
    ROW(SOPC, 6, 6, 6, 6, 6, 1, EFFECT_COMPARE, NODE_EQUAL),
    ROW(SOPC, 7, 7, 7, 7, 7, 1, EFFECT_COMPARE, NODE_EQUAL, 1),
    ROW(SOPC, 8, 8, 8, 8, 8, 1, EFFECT_COMPARE, NODE_GREATER),
    ROW(SOPC, 9, 9, 9, 9, 9, 1, EFFECT_COMPARE, NODE_LESS, 1),
    ROW(SOPC, 10, 10, 10, 10, 10, 1, EFFECT_COMPARE, NODE_LESS),
    ROW(SOPC, 11, 11, 11, 11, 11, 1, EFFECT_COMPARE, NODE_GREATER, 1),
    ROW(SOPC, 12, 12, 12, 12, 12, 1, EFFECT_COMPARE, NODE_TEST_BIT, 1),
    ROW(SOPC, 13, 13, 13, 13, 13, 1, EFFECT_COMPARE, NODE_TEST_BIT),
    ROW(SOPC, 0, 0, 0, 0, 0, 128, EFFECT_CLOBBER_SCC),

    ROW(SOPP, 2, 2, 2, 32, 32, 1, EFFECT_BRANCH),
    ROW(SOPP, 4, 4, 4, 33, 33, 1, EFFECT_BRANCH_SCC),
    ROW(SOPP, 5, 5, 5, 34, 34, 1, EFFECT_BRANCH_SCC, NODE_UNKNOWN, 1),
    ROW(SOPP, 6, 6, 6, 35, 35, 2, EFFECT_BRANCH_VCC),

    ROW(SMEM, 0, 0, 0, 0, 0, 1, EFFECT_LOAD, NODE_LOAD, 1),
    ROW(SMEM, 1, 1, 1, 1, 1, 1, EFFECT_LOAD, NODE_LOAD, 2),
    ROW(SMEM, 2, 2, 2, 2, 2, 1, EFFECT_LOAD, NODE_LOAD, 4),
    ROW(SMEM, 3, 3, 3, 3, 3, 1, EFFECT_LOAD, NODE_LOAD, 8),
    ROW(SMEM, 4, 4, 4, 4, 4, 1, EFFECT_LOAD, NODE_LOAD, 16),
    ROW(SMEM, NONE, NONE, NONE, NONE, 5, 1, EFFECT_LOAD, NODE_LOAD, 3),
    ROW(SMEM, NONE, NONE, NONE, NONE, 8, 4, EFFECT_LOAD_UNKNOWN, NODE_LOAD, 1), /* 8 and 16 bits */
    ROW(SMEM, 30, 36, 36, NONE, NONE, 1, EFFECT_LOAD_UNKNOWN, NODE_LOAD, 2),    /* s_memtime */
    ROW(SMEM, NONE, 37, 37, NONE, NONE, 1, EFFECT_LOAD_UNKNOWN, NODE_LOAD, 2),  /* s_memrealtime */
    ROW(SMEM, 8, 8, 8, 8, 16, 1, EFFECT_BUFFER_LOAD, NODE_LOAD, 1),
    ROW(SMEM, 9, 9, 9, 9, 17, 1, EFFECT_BUFFER_LOAD, NODE_LOAD, 2),
    ROW(SMEM, 10, 10, 10, 10, 18, 1, EFFECT_BUFFER_LOAD, NODE_LOAD, 4),
    ROW(SMEM, 11, 11, 11, 11, 19, 1, EFFECT_BUFFER_LOAD, NODE_LOAD, 8),
    ROW(SMEM, 12, 12, 12, 12, 20, 1, EFFECT_BUFFER_LOAD, NODE_LOAD, 16),
    ROW(SMEM, NONE, NONE, NONE, NONE, 21, 1, EFFECT_BUFFER_LOAD, NODE_LOAD, 3),
    ROW(SMEM, NONE, NONE, NONE, NONE, 24, 4, EFFECT_BUFFER_LOAD, NODE_LOAD, 1),
    ROW(SMEM, NONE, 24, 24, NONE, NONE, 3, EFFECT_BUFFER_LOAD), /* s_buffer_store */

    ROW(VOP1, 2, 2, 2, 2, 2, 1, EFFECT_CLOBBER_LANE),             /* v_readfirstlane_b32 */
    ROW(VOP2, 1, NONE, NONE, NONE, NONE, 1, EFFECT_CLOBBER_LANE), /* v_readlane_b32 */
    ROW(VOP3, 257, 649, 864, 864, 864, 1, EFFECT_CLOBBER_LANE),
    ROW(VOP3, 386, 322, 386, 386, 386, 1, EFFECT_CLOBBER_LANE),
    ROW(VOP3, NONE, NONE, NONE, NONE, 640, 10, EFFECT_CLOBBER_LANE), /* v_s_exp_f32 and others */
    ROW(VOP3, 0, 0, 0, 0, 0, 256, EFFECT_CLOBBER_MASK),
    ROW(VOPC, NONE, 0, 0, NONE, NONE, 256, EFFECT_CLOBBER_MASK),  /* only with SDWA */
    ROW(VOP3, 293, 281, NONE, 768, 768, 3, EFFECT_CLOBBER_CARRY), /* v_add_co_u32 */
    ROW(VOP3, NONE, NONE, 783, NONE, NONE, 2, EFFECT_CLOBBER_CARRY),
    ROW(VOP3, NONE, NONE, 793, NONE, NONE, 1, EFFECT_CLOBBER_CARRY),
    ROW(VOP3, 296, 284, 296, 288, 288, 3, EFFECT_CLOBBER_CARRY), /* v_addc_co_u32 */
    ROW(VOP3, 365, 480, 365, 764, 764, 2, EFFECT_CLOBBER_CARRY), /* v_div_scale */
    ROW(VOP3, 374, 488, 374, 766, 766, 2, EFFECT_CLOBBER_CARRY), /* v_mad_u64_u32 */

    ROW(BUFFER, 112, 62, 113, 43, NONE, 2, EFFECT_NONE), /* cache control has no descriptor */
    ROW(BUFFER, NONE, 40, NONE, NONE, NONE, 2, EFFECT_NONE),
    ROW(BUFFER, 0, 0, 0, 0, 0, 256, EFFECT_USE_BUFFER),
    ROW(TYPED_BUFFER, 0, 0, 0, 0, 0, 16, EFFECT_USE_BUFFER),
    ROW(IMAGE, NONE, NONE, 102, NONE, NONE, 2, EFFECT_NONE),
    ROW(IMAGE, NONE, NONE, NONE, 25, 25, 2, EFFECT_NONE), /* BVH descriptors are not decoded */
    ROW(IMAGE, NONE, NONE, NONE, NONE, 128, 2, EFFECT_NONE),
    ROW(IMAGE, 32, 32, 32, 27, NONE, 224, EFFECT_USE_SAMPLER),
    ROW(IMAGE, 0, 0, 0, 0, 0, 256, EFFECT_USE_IMAGE),
    ROW(SAMPLE, NONE, NONE, NONE, NONE, 24, 1, EFFECT_USE_IMAGE), /* image_msaa_load */
    ROW(SAMPLE, NONE, NONE, NONE, NONE, 0, 256, EFFECT_USE_SAMPLER),
#undef ROW
};

/* Bit n is set if opcode n writes a pair of SGPRs. */
static const struct wide_destinations {
    enum generation_set generations;
    enum format format;
    uint64_t masks[2];
} wide_destinations[] = {
    {GFX9, SOP1, {0x00F82AFF5A0002AA}},
    {GFX9, SOP2, {0x0000018AAAAAA800}},
    {GFX6 | GFX10, SOP1, {0x0F82AFF2D0001550}},
    {GFX6 | GFX10, SOP2, {0x0000062AAAAA8800}},
    {GFX11_12, SOP1, {0x00AAAAAAA81A002A, 0x228A}},
    {GFX11_12, SOP2, {0x00020B2AAA802A00, 0x380000}},
};

static bool has_wide_destination(enum generation_set set, enum format format, unsigned opcode)
{
    for (size_t i = 0; i < PM4K_COUNT(wide_destinations) && opcode < 128; i++)
        if (wide_destinations[i].format == format && wide_destinations[i].generations & set)
            return wide_destinations[i].masks[opcode / 64] >> opcode % 64 & 1;
    return false;
}

struct scalar_operation pm4k_find_operation(enum pm4k_generation generation, uint16_t operation)
{
    const enum generation_set set = get_generation_set(generation);
    const unsigned column = pm4k_count_trailing_zeros((unsigned)set);
    const enum format format = operation >> OPCODE_WIDTH;
    const unsigned opcode = pm4k_bits(operation, 0, OPCODE_WIDTH);
    for (const struct operation_row *row = operation_rows;
         row < operation_rows + PM4K_COUNT(operation_rows); row++)
        if (row->format == format && opcode - row->first[column] < row->count)
            return (struct scalar_operation){row->effect, row->node, row->argument,
                                             has_wide_destination(set, format, opcode)};
    return (struct scalar_operation){};
}

/* Instruction encodings. Sources: AMD's ISA manuals for GCN 2, CDNA 3 and RDNA 2 to 4; the tests
 * compare lengths and kinds with LLVM's disassembler. */
#include "instruction.h"

#include "encoding.h"
#include "formats/base/bits.h"

enum counter_set : uint8_t {
    LOAD = 1 << WAIT_LOAD,
    STORE = 1 << WAIT_STORE,
    LDS = 1 << WAIT_LDS,
    EXPORTS = 1 << WAIT_EXPORT,
    SCALAR = 1 << WAIT_SCALAR,
    SAMPLES = 1 << WAIT_SAMPLE,
    BVH = 1 << WAIT_BVH
};

struct encoding {
    enum generation_set generations;
    uint32_t mask, value; /* of the first dword */
    enum format format;
    uint8_t size;
    uint8_t opcode_lsb, opcode_width;
    enum instruction_kind kind;
    uint8_t counters;
    uint8_t return_bit; /* set in an atomic operation that returns the previous value */
};

constexpr uint32_t TOP_6 = 0xFC000000;
constexpr uint32_t TOP_8 = 0xFF000000;
constexpr uint32_t TOP_9 = 0xFF800000;

/* The first matching row applies. */
static const struct encoding encodings[] = {
    {ALL_GENERATIONS, 0xFE000000, 0x7E000000, VOP1, 4, 9, 8, INSTRUCTION_VECTOR, 0, 0},
    {ALL_GENERATIONS, 0xFE000000, 0x7C000000, VOPC, 4, 17, 8, INSTRUCTION_VECTOR, 0, 0},
    {ALL_GENERATIONS, 0x80000000, 0x00000000, VOP2, 4, 25, 6, INSTRUCTION_VECTOR, 0, 0},
    {ALL_GENERATIONS, TOP_9, 0xBF800000, SOPP, 4, 16, 7, INSTRUCTION_SCALAR, 0, 0},
    {ALL_GENERATIONS, TOP_9, 0xBF000000, SOPC, 4, 16, 7, INSTRUCTION_SCALAR_ALU, 0, 0},
    {ALL_GENERATIONS, TOP_9, 0xBE800000, SOP1, 4, 8, 8, INSTRUCTION_SCALAR, 0, 0},
    {ALL_GENERATIONS, 0xF0000000, 0xB0000000, SOPK, 4, 23, 5, INSTRUCTION_SCALAR, 0, 0},
    {ALL_GENERATIONS, 0xC0000000, 0x80000000, SOP2, 4, 23, 7, INSTRUCTION_SCALAR_ALU, 0, 0},

    {GFX6, 0xF8000000, 0xC0000000, SMEM, 4, 22, 5, INSTRUCTION_SCALAR_MEMORY, LDS, 0},
    {GFX6, TOP_6, 0xC8000000, VINTERP, 4, 16, 2, INSTRUCTION_VECTOR, 0, 0},
    {GFX6, TOP_6, 0xD0000000, VOP3, 8, 17, 9, INSTRUCTION_VECTOR, 0, 0},
    {GFX6, TOP_6, 0xD8000000, DS, 8, 18, 8, INSTRUCTION_MEMORY, LDS, 0},
    {GFX6, TOP_6, 0xDC000000, FLAT, 8, 18, 7, INSTRUCTION_MEMORY, LOAD | LDS, 16},
    {GFX6, TOP_6, 0xE0000000, BUFFER, 8, 18, 7, INSTRUCTION_MEMORY, LOAD, 14},
    {GFX6, TOP_6, 0xE8000000, TYPED_BUFFER, 8, 16, 3, INSTRUCTION_MEMORY, LOAD, 0},
    {GFX6, TOP_6, 0xF0000000, IMAGE, 8, 18, 7, INSTRUCTION_MEMORY, LOAD, 13},
    {GFX6, TOP_6, 0xF8000000, EXPORT, 8, 0, 0, INSTRUCTION_EXPORT, EXPORTS, 0},

    {GFX9, TOP_6, 0xC0000000, SMEM, 8, 18, 8, INSTRUCTION_SCALAR_MEMORY, LDS, 0},
    {GFX10_11, TOP_6, 0xF4000000, SMEM, 8, 18, 8, INSTRUCTION_SCALAR_MEMORY, LDS, 0},
    {GFX12, TOP_6, 0xF4000000, SMEM, 8, 13, 6, INSTRUCTION_SCALAR_MEMORY, SCALAR, 0},

    {GFX9, 0xFFFF0000, 0xD3AC0000, VOP3P, 16, 16, 7, INSTRUCTION_SCALED_MATRIX, 0, 0},
    {GFX9, TOP_9, 0xD3800000, VOP3P, 8, 16, 7, INSTRUCTION_VECTOR, 0, 0},
    {GFX9, TOP_6, 0xD0000000, VOP3, 8, 16, 10, INSTRUCTION_VECTOR, 0, 0},
    {GFX9, TOP_6, 0xD4000000, VINTERP, 4, 16, 2, INSTRUCTION_VECTOR, 0, 0},
    {GFX10_12, TOP_6, 0xD4000000, VOP3, 8, 16, 10, INSTRUCTION_VECTOR, 0, 0},
    {GFX10_12, TOP_8, 0xCC000000, VOP3P, 8, 16, 7, INSTRUCTION_VECTOR, 0, 0},
    {GFX10, TOP_6, 0xC8000000, VINTERP, 4, 16, 2, INSTRUCTION_VECTOR, 0, 0},
    {GFX11_12, TOP_6, 0xC8000000, VOPD, 8, 17, 9, INSTRUCTION_VECTOR, 0, 0},
    {GFX11_12, TOP_8, 0xCD000000, VINTERP, 8, 16, 7, INSTRUCTION_VECTOR, 0, 0},

    {GFX9, TOP_6, 0xD8000000, DS, 8, 17, 8, INSTRUCTION_MEMORY, LDS, 0},
    {GFX10_12, TOP_6, 0xD8000000, DS, 8, 18, 8, INSTRUCTION_MEMORY, LDS, 0},
    {GFX11_12, TOP_8, 0xCE000000, DS_DIRECT, 4, 20, 2, INSTRUCTION_MEMORY, EXPORTS, 0},

    /* A flat access that is neither global nor scratch may go to the LDS. */
    {GFX9_10, TOP_6 | 3 << 14, 0xDC000000, FLAT, 8, 18, 7, INSTRUCTION_MEMORY, LOAD | LDS, 16},
    {GFX9_10, TOP_6, 0xDC000000, FLAT, 8, 18, 7, INSTRUCTION_MEMORY, LOAD, 16},
    {GFX11, TOP_6 | 3 << 16, 0xDC000000, FLAT, 8, 18, 7, INSTRUCTION_MEMORY, LOAD | LDS, 14},
    {GFX11, TOP_6, 0xDC000000, FLAT, 8, 18, 7, INSTRUCTION_MEMORY, LOAD, 14},
    {GFX12, TOP_8, 0xEC000000, FLAT, 12, 14, 8, INSTRUCTION_MEMORY, LOAD | LDS, 52},
    {GFX12, TOP_6, 0xEC000000, FLAT, 12, 14, 8, INSTRUCTION_MEMORY, LOAD, 52},

    {GFX9, TOP_6, 0xE0000000, BUFFER, 8, 18, 7, INSTRUCTION_MEMORY, LOAD, 14},
    {GFX10_11, TOP_6, 0xE0000000, BUFFER, 8, 18, 8, INSTRUCTION_MEMORY, LOAD, 14},
    {GFX12, TOP_6, 0xC4000000, BUFFER, 12, 14, 8, INSTRUCTION_MEMORY, LOAD, 52},
    {GFX9 | GFX11, TOP_6, 0xE8000000, TYPED_BUFFER, 8, 15, 4, INSTRUCTION_MEMORY, LOAD, 0},
    {GFX10, TOP_6, 0xE8000000, TYPED_BUFFER, 8, 16, 3, INSTRUCTION_MEMORY, LOAD, 0},
    {GFX9_10, TOP_6, 0xF0000000, IMAGE, 8, 18, 7, INSTRUCTION_MEMORY, LOAD, 13},
    {GFX11, TOP_6, 0xF0000000, IMAGE, 8, 18, 8, INSTRUCTION_MEMORY, LOAD, 14},
    {GFX12, TOP_6, 0xD0000000, IMAGE, 12, 14, 8, INSTRUCTION_MEMORY, LOAD, 52},
    {GFX12, TOP_6, 0xE4000000, SAMPLE, 12, 14, 8, INSTRUCTION_MEMORY, SAMPLES, 0},

    {GFX9, TOP_6, 0xC4000000, EXPORT, 8, 0, 0, INSTRUCTION_EXPORT, EXPORTS, 0},
    {GFX10_12, TOP_6, 0xF8000000, EXPORT, 8, 0, 0, INSTRUCTION_EXPORT, EXPORTS, 0},
};

enum property : uint8_t {
    HAS_KIND, /* `argument` is the kind */
    IS_IMMEDIATE,
    HAS_LITERAL,  /* a constant always follows */
    HAS_COUNTERS, /* `argument` replaces the LOAD counter of the encoding */
    IS_ATOMIC,    /* counts as a store unless it returns a value */
    AWAITS        /* `argument` is the counter, and the bit field its threshold */
};

static const struct opcode_range {
    enum generation_set generations;
    enum format format;
    uint8_t first, last;
    enum property property;
    uint8_t argument;
    uint8_t lsb, width;
} opcode_ranges[] = {
    {GFX6_10, SOPP, 1, 1, HAS_KIND, INSTRUCTION_END, 0, 0},
    {GFX9_10, SOPP, 27, 27, HAS_KIND, INSTRUCTION_END, 0, 0},
    {GFX9_10, SOPP, 30, 30, HAS_KIND, INSTRUCTION_END, 0, 0},
    {GFX11_12, SOPP, 48, 50, HAS_KIND, INSTRUCTION_END, 0, 0},
    {GFX6_10, SOPP, 2, 2, HAS_KIND, INSTRUCTION_BRANCH, 0, 0},
    {GFX6_10, SOPP, 4, 9, HAS_KIND, INSTRUCTION_BRANCH, 0, 0},
    {GFX6_10, SOPP, 23, 26, HAS_KIND, INSTRUCTION_BRANCH, 0, 0},
    {GFX11_12, SOPP, 32, 42, HAS_KIND, INSTRUCTION_BRANCH, 0, 0},
    {GFX6_10, SOPP, 10, 10, HAS_KIND, INSTRUCTION_BARRIER, 0, 0},
    {GFX11, SOPP, 61, 61, HAS_KIND, INSTRUCTION_BARRIER, 0, 0},
    {GFX12, SOPP, 20, 20, HAS_KIND, INSTRUCTION_BARRIER_WAIT, 0, 0},
    {GFX11_12, SOPP, 7, 7, HAS_KIND, INSTRUCTION_DELAY, 0, 0},
    {GFX12, SOPP, 8, 8, HAS_KIND, INSTRUCTION_DELAY, 0, 0},
    {GFX10, SOPP, 35, 35, HAS_KIND, INSTRUCTION_DEPENDENCY_WAIT, 0, 0},
    {GFX11, SOPP, 8, 8, HAS_KIND, INSTRUCTION_DEPENDENCY_WAIT, 0, 0},

    /* s_nop and s_clause */
    {ALL_GENERATIONS, SOPP, 0, 0, IS_IMMEDIATE, 0, 0, 0},
    {GFX10, SOPP, 33, 33, IS_IMMEDIATE, 0, 0, 0},
    {GFX11_12, SOPP, 5, 5, IS_IMMEDIATE, 0, 0, 0},

    /* s_setreg_imm32_b32, and the multiply-adds with an inline constant */
    {GFX9, SOPK, 20, 20, HAS_LITERAL, 0, 0, 0},
    {GFX6 | GFX10, SOPK, 21, 21, HAS_LITERAL, 0, 0, 0},
    {GFX11_12, SOPK, 19, 19, HAS_LITERAL, 0, 0, 0},
    {GFX11_12, SOP2, 69, 70, HAS_LITERAL, 0, 0, 0},
    {GFX9, VOP2, 23, 24, HAS_LITERAL, 0, 0, 0},
    {GFX9, VOP2, 36, 37, HAS_LITERAL, 0, 0, 0},
    {GFX6 | GFX10, VOP2, 32, 33, HAS_LITERAL, 0, 0, 0},
    {GFX10_12, VOP2, 44, 45, HAS_LITERAL, 0, 0, 0},
    {GFX10_12, VOP2, 55, 56, HAS_LITERAL, 0, 0, 0},

    /* s_sendmsg_rtn */
    {GFX11, SOP1, 76, 77, HAS_COUNTERS, LDS, 0, 0},
    {GFX12, SOP1, 76, 77, HAS_COUNTERS, SCALAR, 0, 0},

    {GFX10_12, BUFFER, 4, 7, HAS_COUNTERS, STORE, 0, 0},
    {GFX10, BUFFER, 24, 31, HAS_COUNTERS, STORE, 0, 0},
    {GFX10, BUFFER, 39, 39, HAS_COUNTERS, STORE, 0, 0},
    {GFX10, BUFFER, 48, 96, IS_ATOMIC, 0, 0, 0},
    {GFX10, BUFFER, 113, 114, HAS_COUNTERS, 0, 0, 0}, /* cache invalidation */
    {GFX10 | GFX12, BUFFER, 132, 135, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, BUFFER, 12, 15, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, BUFFER, 24, 29, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, BUFFER, 36, 37, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, BUFFER, 39, 39, HAS_COUNTERS, STORE, 0, 0},
    {GFX11, BUFFER, 43, 44, HAS_COUNTERS, 0, 0, 0}, /* cache invalidation */
    {GFX11_12, BUFFER, 51, 90, IS_ATOMIC, 0, 0, 0},
    {GFX12, BUFFER, 140, 143, HAS_COUNTERS, STORE, 0, 0},
    {GFX10_11, TYPED_BUFFER, 4, 7, HAS_COUNTERS, STORE, 0, 0},
    {GFX11, TYPED_BUFFER, 12, 15, HAS_COUNTERS, STORE, 0, 0},
    {GFX10, FLAT, 23, 31, HAS_COUNTERS, STORE, 0, 0},
    {GFX10, FLAT, 48, 96, IS_ATOMIC, 0, 0, 0},
    {GFX11_12, FLAT, 24, 29, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, FLAT, 36, 37, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, FLAT, 41, 41, HAS_COUNTERS, STORE, 0, 0},
    {GFX12, FLAT, 44, 44, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, FLAT, 51, 82, IS_ATOMIC, 0, 0, 0},
    {GFX12, FLAT, 84, 84, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, FLAT, 86, 86, IS_ATOMIC, 0, 0, 0},
    {GFX12, FLAT, 89, 115, IS_ATOMIC, 0, 0, 0},
    {GFX10, IMAGE, 8, 11, HAS_COUNTERS, STORE, 0, 0},
    {GFX10, IMAGE, 15, 31, IS_ATOMIC, 0, 0, 0},
    {GFX11_12, IMAGE, 6, 9, HAS_COUNTERS, STORE, 0, 0},
    {GFX11_12, IMAGE, 10, 22, IS_ATOMIC, 0, 0, 0},
    {GFX12, IMAGE, 25, 26, HAS_COUNTERS, BVH, 0, 0},
    {GFX12, IMAGE, 128, 129, HAS_COUNTERS, BVH, 0, 0},
    {GFX12, IMAGE, 131, 135, IS_ATOMIC, 0, 0, 0},

    /* s_waitcnt. A second row for one counter supplies its high bits. */
    {GFX9_10, SOPP, 12, 12, AWAITS, WAIT_LOAD, 0, 4},
    {GFX9_10, SOPP, 12, 12, AWAITS, WAIT_LOAD, 14, 2},
    {GFX9_10, SOPP, 12, 12, AWAITS, WAIT_EXPORT, 4, 3},
    {GFX9, SOPP, 12, 12, AWAITS, WAIT_LDS, 8, 4},
    {GFX10, SOPP, 12, 12, AWAITS, WAIT_LDS, 8, 6},
    {GFX11_12, SOPP, 9, 9, AWAITS, WAIT_EXPORT, 0, 3},
    {GFX11_12, SOPP, 9, 9, AWAITS, WAIT_LDS, 4, 6},
    {GFX11_12, SOPP, 9, 9, AWAITS, WAIT_LOAD, 10, 6},
    {GFX10, SOPK, 23, 23, AWAITS, WAIT_STORE, 0, 6},
    {GFX10, SOPK, 24, 24, AWAITS, WAIT_LOAD, 0, 6},
    {GFX10, SOPK, 25, 25, AWAITS, WAIT_EXPORT, 0, 3},
    {GFX10, SOPK, 26, 26, AWAITS, WAIT_LDS, 0, 6},
    {GFX11, SOPK, 24, 24, AWAITS, WAIT_STORE, 0, 6},
    {GFX11, SOPK, 25, 25, AWAITS, WAIT_LOAD, 0, 6},
    {GFX11, SOPK, 26, 26, AWAITS, WAIT_EXPORT, 0, 3},
    {GFX11, SOPK, 27, 27, AWAITS, WAIT_LDS, 0, 6},
    {GFX12, SOPP, 64, 64, AWAITS, WAIT_LOAD, 0, 6},
    {GFX12, SOPP, 65, 65, AWAITS, WAIT_STORE, 0, 6},
    {GFX12, SOPP, 66, 66, AWAITS, WAIT_SAMPLE, 0, 6},
    {GFX12, SOPP, 67, 67, AWAITS, WAIT_BVH, 0, 3},
    {GFX12, SOPP, 68, 68, AWAITS, WAIT_EXPORT, 0, 3},
    {GFX12, SOPP, 70, 70, AWAITS, WAIT_LDS, 0, 6},
    {GFX12, SOPP, 71, 71, AWAITS, WAIT_SCALAR, 0, 5},
    {GFX12, SOPP, 72, 73, AWAITS, WAIT_LDS, 0, 6},
    {GFX12, SOPP, 72, 72, AWAITS, WAIT_LOAD, 8, 6},
    {GFX12, SOPP, 73, 73, AWAITS, WAIT_STORE, 8, 6},
};

constexpr uint32_t SOURCE_LITERAL = 255;

/* A source operand that selects DPP16, DPP8 or SDWA is followed by a control dword. */
static bool selects_control_dword(enum generation_set generation, uint32_t source)
{
    if (generation == GFX6)
        return false;
    return source == 250 || (source == 249 && (generation & GFX9_10)) ||
           ((source == 233 || source == 234) && generation != GFX9);
}

static bool is_dual_literal_opcode(uint32_t opcode)
{
    return opcode == 1 || opcode == 2; /* v_dual_fmaak_f32 and v_dual_fmamk_f32 */
}

/* Returns the number of dwords that the operands add to the encoding. */
static unsigned count_operand_dwords(enum generation_set generation, enum format format,
                                     uint32_t low, uint32_t high)
{
    const uint32_t source = pm4k_bits(low, 0, 9);
    const uint32_t wide_source = pm4k_bits(high, 0, 9);
    switch (format) {
    case SOP1:
        return pm4k_bits(low, 0, 8) == SOURCE_LITERAL;
    case SOPC:
    case SOP2:
        return pm4k_bits(low, 0, 8) == SOURCE_LITERAL || pm4k_bits(low, 8, 8) == SOURCE_LITERAL;
    case SMEM:
        return generation == GFX6 && source == SOURCE_LITERAL;
    case VOP1:
    case VOP2:
    case VOPC:
        return source == SOURCE_LITERAL || selects_control_dword(generation, source);
    case VOP3:
    case VOP3P:
        return (generation & GFX10_12) &&
               (wide_source == SOURCE_LITERAL || pm4k_bits(high, 9, 9) == SOURCE_LITERAL ||
                pm4k_bits(high, 18, 9) == SOURCE_LITERAL ||
                ((generation & GFX11_12) && selects_control_dword(generation, wide_source)));
    case VOPD:
        return source == SOURCE_LITERAL || wide_source == SOURCE_LITERAL ||
               is_dual_literal_opcode(pm4k_bits(low, 22, 4)) ||
               is_dual_literal_opcode(pm4k_bits(low, 17, 5));
    case IMAGE: /* non-sequential addresses */
        return generation == GFX10 ? pm4k_bits(low, 1, 2) : generation == GFX11 && (low & 1);
    default:
        return 0;
    }
}

static const struct encoding *find_encoding(enum generation_set generation, uint32_t dword)
{
    for (size_t i = 0; i < PM4K_COUNT(encodings); i++)
        if ((encodings[i].generations & generation) &&
            (dword & encodings[i].mask) == encodings[i].value)
            return &encodings[i];
    return nullptr;
}

bool pm4k_instruction_decode(enum pm4k_generation generation, const uint8_t *bytes, size_t size,
                             struct instruction *instruction)
{
    const enum generation_set set = get_generation_set(generation);
    const uint64_t bits = pm4k_load_le(bytes, pm4k_min(size, sizeof bits));
    const uint32_t low = (uint32_t)bits;
    const struct encoding *encoding = find_encoding(set, low);
    if (!encoding)
        return false;
    const uint32_t opcode = pm4k_bits(low, encoding->opcode_lsb, encoding->opcode_width);
    unsigned operand_dword_count =
        count_operand_dwords(set, encoding->format, low, (uint32_t)(bits >> 32));
    uint8_t threshold_widths[WAIT_COUNTER_COUNT] = {};
    *instruction =
        (struct instruction){.kind = encoding->kind,
                             .incremented_counters = encoding->counters,
                             .operation = (uint16_t)(encoding->format << OPCODE_WIDTH | opcode),
                             .branch_offset = 4 + 4 * (int16_t)low};
    for (size_t i = 0; i < PM4K_COUNT(opcode_ranges); i++) {
        const struct opcode_range *range = &opcode_ranges[i];
        if (range->format != encoding->format || !(range->generations & set) ||
            opcode < range->first || opcode > range->last)
            continue;
        switch (range->property) {
        case HAS_KIND:
            instruction->kind = range->argument;
            break;
        case IS_IMMEDIATE:
            instruction->is_immediate = true;
            break;
        case HAS_LITERAL:
            operand_dword_count = 1;
            break;
        case HAS_COUNTERS:
            instruction->incremented_counters = (encoding->counters & ~LOAD) | range->argument;
            break;
        case IS_ATOMIC:
            if (!(bits >> encoding->return_bit & 1))
                instruction->incremented_counters = (encoding->counters & ~LOAD) | STORE;
            break;
        case AWAITS:
            instruction->is_immediate = encoding->format == SOPP;
            instruction->wait_thresholds[range->argument] |=
                pm4k_bits(low, range->lsb, range->width) << threshold_widths[range->argument];
            threshold_widths[range->argument] += range->width;
            break;
        }
    }
    /* A threshold of all ones does not wait. */
    for (unsigned counter = 0; counter < WAIT_COUNTER_COUNT; counter++)
        if (instruction->wait_thresholds[counter] != (1U << threshold_widths[counter]) - 1)
            instruction->awaited_counters |= 1U << counter;
    instruction->size = (uint8_t)(encoding->size + 4 * operand_dword_count);
    return instruction->size <= size;
}

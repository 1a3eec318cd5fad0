/* Packet sets: the names, roles, lengths and fields of packets, per chip and engine. All rows are
 * constant. */
#ifndef PM4KIT_OPCODES_H
#define PM4KIT_OPCODES_H

#include <pm4kit/registers.h>

PM4K_BEGIN_API

/* Values of pm4k_opcode.code, which is unique across packet sets. Codes below 256 are the opcodes
 * of PM4 type 3 headers. A chip that lacks one of these may use its number for another packet. */
enum pm4k_opcode_code {
    PM4K_NOP = 0x10,
    PM4K_SET_BASE = 0x11,
    PM4K_CLEAR_STATE = 0x12,
    PM4K_INDEX_BUFFER_SIZE = 0x13,
    PM4K_DISPATCH_DIRECT = 0x15,
    PM4K_DISPATCH_INDIRECT = 0x16,
    PM4K_ATOMIC_MEM = 0x1E,
    PM4K_SET_PREDICATION = 0x20,
    PM4K_REG_RMW = 0x21,
    PM4K_COND_EXEC = 0x22,
    PM4K_PRED_EXEC = 0x23,
    PM4K_DRAW_INDIRECT = 0x24,
    PM4K_DRAW_INDEX_INDIRECT = 0x25,
    PM4K_INDEX_BASE = 0x26,
    PM4K_DRAW_INDEX_2 = 0x27,
    PM4K_CONTEXT_CONTROL = 0x28,
    PM4K_INDEX_TYPE = 0x2A,
    PM4K_DRAW_INDIRECT_MULTI = 0x2C,
    PM4K_DRAW_INDEX_AUTO = 0x2D,
    PM4K_NUM_INSTANCES = 0x2F,
    PM4K_DRAW_INDEX_MULTI_AUTO = 0x30,
    PM4K_DRAW_INDEX_OFFSET_2 = 0x35,
    PM4K_DRAW_PREAMBLE = 0x36,
    PM4K_WRITE_DATA = 0x37,
    PM4K_DRAW_INDEX_INDIRECT_MULTI = 0x38,
    PM4K_WAIT_REG_MEM = 0x3C,
    PM4K_INDIRECT_BUFFER = 0x3F,
    PM4K_COPY_DATA = 0x40,
    PM4K_CP_DMA = 0x41,
    PM4K_PFP_SYNC_ME = 0x42,
    PM4K_EVENT_WRITE = 0x46,
    PM4K_EVENT_WRITE_EOP = 0x47,
    PM4K_EVENT_WRITE_EOS = 0x48,
    PM4K_RELEASE_MEM = 0x49,
    PM4K_DISPATCH_MESH_INDIRECT_MULTI = 0x4C,
    PM4K_DMA_DATA = 0x50,
    PM4K_ACQUIRE_MEM = 0x58,
    PM4K_LOAD_UCONFIG_REG = 0x5E,
    PM4K_LOAD_SH_REG = 0x5F,
    PM4K_LOAD_CONFIG_REG = 0x60,
    PM4K_LOAD_CONTEXT_REG = 0x61,
    PM4K_LOAD_SH_REG_INDEX = 0x63,
    PM4K_LOAD_UCONFIG_REG_INDEX = 0x64,
    PM4K_SET_CONFIG_REG = 0x68,
    PM4K_SET_CONTEXT_REG = 0x69,
    PM4K_SET_SH_REG = 0x76,
    PM4K_SET_SH_REG_OFFSET = 0x77,
    PM4K_SET_UCONFIG_REG = 0x79,
    PM4K_SET_UCONFIG_REG_INDEX = 0x7A,
    PM4K_LOAD_CONST_RAM = 0x80,
    PM4K_WRITE_CONST_RAM = 0x81,
    PM4K_DUMP_CONST_RAM = 0x83,
    PM4K_INCREMENT_CE_COUNTER = 0x84,
    PM4K_WAIT_ON_DE_COUNTER_DIFF = 0x88,
    PM4K_INDEX_ATTRIBUTES_INDIRECT = 0x91,
    PM4K_WAIT_REG_MEM64 = 0x93,
    PM4K_LOAD_CONTEXT_REG_INDEX = 0x9F,
    PM4K_DISPATCH_INDIRECT_INTERLEAVED = 0xA8,
    PM4K_CONTEXT_PUSH = 0xAB,
    PM4K_CONTEXT_POP = 0xAC,
    PM4K_DISPATCH_TASKMESH_INDIRECT_MULTI_ACE = 0xAD,
    PM4K_EXECUTE_INDIRECT = 0xAE,
    PM4K_EVENT_WRITE_ZPASS = 0xB1,
    PM4K_EXECUTE_INDIRECT_V2 = 0xB4,
    PM4K_SET_SH_REG_PAIRS_PACKED_N = 0xBD,
    PM4K_SET_UCONFIG_REG_PAIRS = 0xBE,
    PM4K_TYPE2 = 0x100,    /* one dword of PM4 padding */
    PM4K_TYPE0,            /* consecutive PM4 register writes */
    PM4K_DWORD,            /* a PM4K_PACKET_DATA record */
    PM4K_NO_OPCODE,        /* a gap or a decode error */
    PM4K_FIRST_TABLE_CODE, /* the other packet sets follow; their codes may change between releases
                            */
    PM4K_OPCODE_COUNT = 384
};

/* Selects the code that splits a stream into packets. */
enum pm4k_framer_kind {
    PM4K_FRAMER_PM4,
    PM4K_FRAMER_TABLE, /* matches headers against the rows, which also give the length */
    PM4K_FRAMER_OPAQUE /* returns each dword as data */
};

/* The roles of a packet, which have the same meaning in every packet set, and other attributes. */
enum pm4k_opcode_flag {
    PM4K_OP_DRAW = 1 << 0,
    PM4K_OP_DISPATCH = 1 << 1,
    /* Calls another buffer, or chains to it if PM4K_ROLE_CHAIN is set. The buffer of an AQL
     * dispatch is its kernel descriptor, which has no call target and is walked only if it is
     * captured. */
    PM4K_OP_CALL = 1 << 2,
    PM4K_OP_SKIP = 1 << 3, /* conditionally skips the following dwords */
    PM4K_OP_WAIT = 1 << 4,
    PM4K_OP_FENCE = 1 << 5,   /* signals that earlier work is complete */
    PM4K_OP_BARRIER = 1 << 6, /* flushes caches or orders work */
    PM4K_OP_COPY = 1 << 7,
    PM4K_OP_WRITE = 1 << 8, /* may write memory, other than by a copy */
    PM4K_OP_PADDING = 1 << 9,
    PM4K_OP_GENERATOR = 1 << 10,     /* executes packets that it generates from memory */
    PM4K_OP_MESH = 1 << 11,          /* a draw with a mesh shader */
    PM4K_OP_BOUND_INDICES = 1 << 12, /* a draw whose indices are relative to INDEX_BASE */
    PM4K_OP_ENDS_ALIGNED = 1 << 13,  /* must end on a multiple of 8 dwords */
    PM4K_OP_OUTPUTS = 1 << 14,       /* has fields that name registers, which it overwrites */
    PM4K_OP_OPAQUE = 1 << 15,        /* may change registers in a way that is not documented */

    PM4K_OP_SCHEDULER = 1 << 24, /* only for the kernel's and KFD's scheduler queues */
    PM4K_OP_ON_GFX = 1 << 25,    /* the PM4 engines that support the opcode */
    PM4K_OP_ON_COMPUTE = 1 << 26,
    PM4K_OP_RETIRED = 1 << 27 /* still in the headers, but no driver sends it to this chip */
};

/* The meaning of a packet field, which is the same in every packet set. */
enum pm4k_field_role {
    PM4K_ROLE_NONE,
    PM4K_ROLE_CALL_ADDRESS,
    PM4K_ROLE_CALL_SIZE,    /* in dwords */
    PM4K_ROLE_CHAIN,        /* 1 if the call does not return */
    PM4K_ROLE_VMID,         /* of a call from a ring */
    PM4K_ROLE_SKIP_COUNT,   /* in dwords after the packet */
    PM4K_ROLE_POLL_ADDRESS, /* the memory that a wait or a skip tests */
    PM4K_ROLE_REFERENCE,
    PM4K_ROLE_MASK,
    PM4K_ROLE_FUNCTION, /* 0 to 6: always, <, <=, ==, !=, >=, > */
    PM4K_ROLE_SOURCE,
    PM4K_ROLE_DESTINATION,
    PM4K_ROLE_SIZE,           /* of a transfer */
    PM4K_ROLE_BACKWARDS,      /* 1 if a copy runs from its last byte to its first */
    PM4K_ROLE_FILL,           /* the dword that a fill repeats */
    PM4K_ROLE_BRANCH_ADDRESS, /* the target for a true condition, then the one for a false one */
    PM4K_ROLE_BRANCH_SIZE,
    PM4K_ROLE_OUTPUT,       /* a register that receives a value which is not in the packet */
    PM4K_ROLE_INDEX_OUTPUT, /* the same, unless PM4K_ROLE_INDEX_ENABLE is 0 */
    PM4K_ROLE_INDEX_ENABLE,
    PM4K_ROLE_GRID_OUTPUT, /* the first of three registers, unless PM4K_ROLE_GRID_ENABLE is 0 */
    PM4K_ROLE_GRID_ENABLE,
    PM4K_ROLE_VALUE,    /* what a fence or a register write stores */
    PM4K_ROLE_REGISTER, /* the register that receives PM4K_ROLE_VALUE */
    PM4K_FIELD_ROLE_COUNT
};

/* How a packet encodes register writes. */
enum pm4k_write_encoding {
    PM4K_WRITES_NONE,
    PM4K_WRITES_RUN,        /* an offset, then values */
    PM4K_WRITES_PAIRS,      /* offset, value, offset, value */
    PM4K_WRITES_PACKED,     /* a count, then two offsets in one dword and two values, repeated */
    PM4K_WRITES_LOAD,       /* LOAD_*_REG: an address, then pairs of offset and count */
    PM4K_WRITES_LOAD_INDEX, /* LOAD_*_REG_INDEX */
    PM4K_WRITES_WRITE_DATA,
    PM4K_WRITES_COPY_DATA,
    PM4K_WRITES_MODIFY,  /* CONTEXT_REG_RMW: offset, mask, data */
    PM4K_WRITES_AND_OR,  /* REG_RMW: address, AND mask, OR mask */
    PM4K_WRITES_TYPE0,   /* an address in the header, then values */
    PM4K_WRITES_OPERANDS /* the fields with PM4K_ROLE_REGISTER and PM4K_ROLE_VALUE */
};

/* True if the `width`-bit value at bit `lsb` of dword `word` indexes a set bit of `value_mask`. */
struct pm4k_condition {
    uint32_t value_mask;
    uint8_t word;
    uint8_t lsb;
    uint8_t width; /* at most 5; 0 if there is no condition */
};

struct pm4k_packet_field {
    struct pm4k_field field;
    struct pm4k_condition conditions[2];
    uint8_t word;      /* the header is dword 0 */
    uint8_t high_word; /* if not 0, the dword that contains bits 32 and up */
    uint8_t high_lsb;
    uint8_t high_width;
    uint8_t shift;      /* see pm4k_packet_field_get_value */
    uint8_t min_dwords; /* packet lengths that have the field; max 0 is no limit */
    uint8_t max_dwords;
    uint8_t role;           /* enum pm4k_field_role */
    uint16_t register_base; /* added to a PM4K_FIELD_REGISTER */
    uint16_t alignment;     /* in bytes, of an address or a size; 0 if the table states none */
    uint8_t bias;           /* 1 if the field stores its quantity less 1 */
    uint8_t unit;           /* of a size, bytes per count; of a destination, bytes written; or 0 */
};

/* For PM4K_FRAMER_TABLE: a packet has `base` dwords, plus `factor` times the value of a field. */
struct pm4k_length_rule {
    uint8_t base;
    uint8_t factor;
    uint8_t word;
    uint8_t lsb;
    uint8_t width;
};

struct pm4k_opcode {
    uint64_t role_field_mask; /* bit n: field n has a role */
    uint32_t name;
    uint32_t first_field;
    uint32_t length_mask;   /* bit n: a length of n dwords is valid; bit 31: 31 or more */
    uint32_t flags;         /* enum pm4k_opcode_flag bits */
    uint32_t header_mask;   /* the header bits that identify the packet, and PM4's count */
    uint32_t header_value;  /* those bits, with a count of 0 */
    uint16_t register_base; /* the register space that it writes or loads */
    uint16_t register_last;
    uint16_t code; /* enum pm4k_opcode_code: the index of the row in its table */
    uint8_t name_length;
    uint8_t field_count;
    uint8_t write_encoding; /* enum pm4k_write_encoding */
    uint8_t framer;         /* enum pm4k_framer_kind; the same in all rows of a table */
    struct pm4k_length_rule length;
};

/* Returns PM4K_OPCODE_COUNT rows, indexed by code. An opcode that the chip or the packet set lacks
 * has `name_length` 0. A PM4 opcode of the other PM4 engine has that engine's layout.
 * PM4K_ENGINE_UNKNOWN selects the graphics layouts, if the chip has graphics, and accepts the
 * lengths of both engines. */
const struct pm4k_opcode *pm4k_opcode_get_table(const struct pm4k_chip *chip,
                                                enum pm4k_engine engine);

/* The same for the chip, engine and IP version of `gpu`, whose `chip` must be set. */
const struct pm4k_opcode *pm4k_gpu_get_opcodes(const struct pm4k_gpu *gpu);

/* Finds an opcode by name or alias, ignoring case. Returns NULL if the chip lacks it. */
const struct pm4k_opcode *pm4k_opcode_find(const struct pm4k_chip *chip, enum pm4k_engine engine,
                                           const char *name);

/* Returns the `field_count` fields of all variants, sorted by dword and bit. */
const struct pm4k_packet_field *pm4k_opcode_get_fields(const struct pm4k_opcode *op);

/* Finds the active field `name` of a packet, ignoring case. Returns NULL if there is none. */
const struct pm4k_packet_field *pm4k_packet_field_find(const struct pm4k_opcode *op,
                                                       const char *name, const pm4k_dword *words,
                                                       uint32_t dword_count);

static inline bool pm4k_opcode_accepts_length(const struct pm4k_opcode *op, uint32_t dword_count)
{
    return op->length_mask >> (dword_count < 31 ? dword_count : 31) & 1;
}

/* Returns true if the packet body is a list of registers and values. */
static inline bool pm4k_opcode_has_register_list(const struct pm4k_opcode *op)
{
    return op->write_encoding == PM4K_WRITES_RUN || op->write_encoding == PM4K_WRITES_PAIRS ||
           op->write_encoding == PM4K_WRITES_PACKED;
}

/* Returns true if a packet of `dword_count` dwords can contain the field. */
static inline bool pm4k_packet_field_accepts_length(const struct pm4k_packet_field *field,
                                                    uint32_t dword_count)
{
    return field->word < dword_count && field->high_word < dword_count &&
           dword_count >= field->min_dwords &&
           (!field->max_dwords || dword_count <= field->max_dwords);
}

/* Returns true if the packet contains the field and meets its conditions. */
static inline bool pm4k_packet_field_is_active(const struct pm4k_packet_field *field,
                                               const pm4k_dword *words, uint32_t dword_count)
{
    if (!pm4k_packet_field_accepts_length(field, dword_count))
        return false;
    for (size_t i = 0;
         i < sizeof field->conditions / sizeof *field->conditions && field->conditions[i].width;
         i++) {
        const struct pm4k_condition *condition = &field->conditions[i];
        if (condition->word >= dword_count ||
            !(condition->value_mask >>
                  pm4k_bits(words[condition->word], condition->lsb, condition->width) &
              1))
            return false;
    }
    return true;
}

/* Returns the field's value, including its high part. An address is in bytes: its low part keeps
 * its bit position, and the result is shifted left by `shift`. A register includes its base. */
static inline uint64_t pm4k_packet_field_get_value(const struct pm4k_packet_field *field,
                                                   const pm4k_dword *words)
{
    uint64_t value = pm4k_bits(words[field->word], field->field.lsb, field->field.width);
    if (field->field.kind == PM4K_FIELD_ADDRESS)
        value <<= field->field.lsb;
    if (field->high_word)
        value |= (uint64_t)pm4k_bits(words[field->high_word], field->high_lsb, field->high_width)
                 << 32;
    return (value << field->shift) + field->register_base;
}

/* Converts a field's value to the quantity that it represents. A size is in bytes. */
static inline uint64_t pm4k_packet_field_get_quantity(const struct pm4k_packet_field *field,
                                                      uint64_t value)
{
    return (value + field->bias) * (field->role == PM4K_ROLE_SIZE && field->unit ? field->unit : 1);
}

PM4K_END_API

#endif

/* The effect of each shader instruction on the scalar registers, and its use of descriptors. */
#ifndef PM4KIT_DECODE_DRAWS_SCALAR_OPERATIONS_H
#define PM4KIT_DECODE_DRAWS_SCALAR_OPERATIONS_H

#include <pm4kit/chips.h>

/* The operation of a node in a dataflow graph, on its operands a, b and c and its immediate. */
enum node_operation : uint8_t {
    NODE_UNKNOWN,
    NODE_RUN_TIME, /* an unknown value that differs from all others; the immediate identifies it */
    NODE_CONSTANT,
    NODE_ENTRY,  /* the initial value of the SGPR with the immediate as its index */
    NODE_PC_LOW, /* of the code address plus the immediate */
    NODE_PC_HIGH,
    NODE_LOAD,  /* the dword at (b << 32 | a) + c + the signed immediate */
    NODE_ADD,   /* (a << immediate) + b + c */
    NODE_CARRY, /* of a + b + c */
    NODE_SUBTRACT,
    NODE_MULTIPLY,
    NODE_AND,
    NODE_OR,
    NODE_XOR,
    NODE_AND_NOT,
    NODE_SHIFT_LEFT,
    NODE_SHIFT_RIGHT,
    NODE_SHIFT_SIGNED,
    NODE_BIT_FIELD,
    NODE_PACK,
    NODE_MINIMUM,
    NODE_MAXIMUM,
    NODE_SIGN_EXTEND, /* the low 16 bits of a */
    NODE_SELECT,      /* c ? a : b */
    NODE_EQUAL,
    NODE_LESS,
    NODE_GREATER,
    NODE_TEST_BIT,
    NODE_BOTH, /* these two are known if one operand decides the result */
    NODE_EITHER
};

enum effect : uint8_t {
    EFFECT_NONE,
    EFFECT_CLOBBER, /* writes an unknown value to the destination and to SCC */
    EFFECT_CLOBBER_SCC,
    EFFECT_CLOBBER_ALL,   /* a call, or a write to a register that M0 selects */
    EFFECT_CLOBBER_LANE,  /* a vector instruction that writes one SGPR */
    EFFECT_CLOBBER_MASK,  /* a vector comparison */
    EFFECT_CLOBBER_CARRY, /* a vector instruction with a second, scalar destination */
    EFFECT_MOVE,
    EFFECT_MOVE_64,
    EFFECT_COMPUTE,       /* `node`, with an unknown SCC */
    EFFECT_COMPUTE_LOGIC, /* `node`, and SCC is set if the result is not 0 */
    EFFECT_COMPUTE_KEEP_SCC,
    EFFECT_ADD, /* SCC is the carry; `argument` is 1 if SCC is also added */
    EFFECT_ADD_64,
    EFFECT_SET_BIT, /* `node` combines the destination with the bit */
    EFFECT_COMPARE, /* SCC is `node`, negated if `argument` is 1 */
    EFFECT_GET_PC,
    EFFECT_JUMP,
    EFFECT_BRANCH,
    EFFECT_BRANCH_SCC, /* taken if SCC equals `argument` */
    EFFECT_BRANCH_VCC,
    EFFECT_LOAD, /* of `argument` dwords */
    EFFECT_LOAD_UNKNOWN,
    EFFECT_BUFFER_LOAD,
    EFFECT_USE_BUFFER,
    EFFECT_USE_IMAGE,
    EFFECT_USE_SAMPLER /* and an image */
};

struct scalar_operation {
    enum effect effect;
    enum node_operation node;
    uint8_t argument;
    bool has_wide_destination; /* of EFFECT_CLOBBER */
};

/* `operation` is that of struct instruction. */
struct scalar_operation pm4k_find_operation(enum pm4k_generation generation, uint16_t operation);

#endif

/* Decodes the length, the kind and the wait counters of a shader instruction, gfx6 to gfx12. */
#ifndef PM4KIT_DECODE_SHADER_INSTRUCTION_H
#define PM4KIT_DECODE_SHADER_INSTRUCTION_H

#include <pm4kit/chips.h>

constexpr size_t MAX_INSTRUCTION_SIZE = 20;

enum instruction_kind : uint8_t {
    INSTRUCTION_SCALAR, /* may also be a control instruction or a message */
    INSTRUCTION_SCALAR_ALU,
    INSTRUCTION_SCALAR_MEMORY,
    INSTRUCTION_VECTOR,
    INSTRUCTION_SCALED_MATRIX, /* v_mfma_scale_*: a scale load and a multiplication */
    INSTRUCTION_MEMORY,        /* vector memory and LDS */
    INSTRUCTION_EXPORT,
    INSTRUCTION_BRANCH,
    INSTRUCTION_END,
    INSTRUCTION_BARRIER,         /* s_barrier */
    INSTRUCTION_BARRIER_WAIT,    /* s_barrier_wait */
    INSTRUCTION_DELAY,           /* s_delay_alu and s_wait_alu */
    INSTRUCTION_DEPENDENCY_WAIT, /* s_waitcnt_depctr */
    INSTRUCTION_KIND_COUNT
};

/* The counters of outstanding operations. Before gfx12, WAIT_LOAD is vmcnt, WAIT_STORE is vscnt
 * and WAIT_LDS is lgkmcnt, and the last three do not exist. */
enum wait_counter : uint8_t {
    WAIT_LOAD,
    WAIT_STORE,
    WAIT_LDS,
    WAIT_EXPORT,
    WAIT_SCALAR,
    WAIT_SAMPLE,
    WAIT_BVH,
    WAIT_COUNTER_COUNT
};

struct instruction {
    uint8_t size; /* in bytes */
    enum instruction_kind kind;
    bool is_immediate;            /* it never uses an execution unit: a wait, s_nop or s_clause */
    uint8_t incremented_counters; /* bit masks of enum wait_counter */
    uint8_t awaited_counters;
    uint8_t wait_thresholds[WAIT_COUNTER_COUNT]; /* operations that may remain outstanding */
    uint16_t operation;    /* equal for instructions with the same encoding and opcode */
    int32_t branch_offset; /* in bytes, from the start of a branch to its target */
};

/* Returns false if the encoding is invalid or the instruction is longer than `size`. The wait
 * counters are valid from gfx9 on. */
bool pm4k_instruction_decode(enum pm4k_generation generation, const uint8_t *bytes, size_t size,
                             struct instruction *instruction);

#endif

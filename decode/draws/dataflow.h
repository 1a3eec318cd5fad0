/* Expresses each descriptor that a shader uses in terms of its initial SGPRs and its scalar loads.
 * The graph depends only on the code, so it is built once and evaluated at each draw. */
#ifndef PM4KIT_DECODE_DRAWS_DATAFLOW_H
#define PM4KIT_DECODE_DRAWS_DATAFLOW_H

#include "code.h"
#include "descriptors.h"
#include "scalar_operations.h"

constexpr unsigned SGPR_COUNT = 106; /* VCC, M0 and EXEC are not tracked */

typedef uint16_t node_id;

struct node {
    uint32_t immediate;
    node_id operands[3]; /* of an inner node, each is lower than its own id */
    enum node_operation operation;
    bool is_needed; /* by a use or by the jump */
};

struct descriptor_use {
    node_id words[MAX_DESCRIPTOR_DWORDS];
    node_id guard; /* 0 if scalar branches skip every such use */
    enum descriptor_kind kind;
    uint32_t offset; /* of the first instruction */
};

struct dataflow {
    PM4K_VECTOR(struct node) nodes;
    PM4K_VECTOR(struct descriptor_use) uses;
    bool is_incomplete; /* the code has a call or several jumps, or exceeds a limit */
    bool has_jump;
    node_id jump_address[2];
    node_id jump_sgprs[SGPR_COUNT];
};

/* Returns null if allocation fails. */
struct dataflow *pm4k_dataflow_build(const struct shader_code *code,
                                     enum pm4k_generation generation, bool is_wave64,
                                     struct pm4k_budget *budget);
void pm4k_dataflow_free(struct dataflow *dataflow);

#endif

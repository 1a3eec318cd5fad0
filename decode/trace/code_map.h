/* The code map: where code objects are loaded, which kernels ran, and a graph of the instructions
 * that ran. */
#ifndef PM4KIT_DECODE_TRACE_CODE_MAP_H
#define PM4KIT_DECODE_TRACE_CODE_MAP_H

#include "decode/shader/code_object.h"
#include "decode/shader/instruction.h"
#include "formats/base/hash_map.h"

#include <pm4kit/decode/trace_events.h>

PM4K_DEFINE_CLEANUP(struct pm4k_code_map, pm4k_code_map_free)

constexpr uint32_t NO_CODE = UINT32_MAX;

/* The state of one element of the trace's `codes`. */
struct code_entry {
    struct code_object *object; /* null until it is needed, and if it is invalid */
    char *error_message;        /* why it is invalid, or has the wrong target */
    bool is_mapped;
    bool is_used;      /* a kernel is in it */
    bool is_ambiguous; /* several of its kernels fit a dispatch */
};

struct code_mapping {
    uint64_t address; /* of ELF address 0 */
    uint64_t start, size;
    uint32_t code_index; /* NO_CODE if a marker names a code object that the trace lacks */
    bool is_from_marker;
    uint64_t id;
    const struct pm4k_trace_load *load; /* may be null */
};

struct code_kernel {
    char *name;
    bool has_symbol;
    bool is_wave64;
    bool has_missing_id; /* a marker says that it is in code object `missing_id` */
    uint64_t missing_id;
    enum pm4k_generation generation;
    uint32_t code_index;   /* or NO_CODE */
    uint64_t address;      /* the ELF address, or without code the GPU address */
    uint64_t load_address; /* of its code object, in the latest dispatch */
    uint32_t entry_node;   /* 0 until a traced wave runs it */
};

/* The nodes that are not instructions. PM4K_UNKNOWN_INSTRUCTION is node 0. */
constexpr uint32_t NODE_DEFERRED = 1; /* the wave's records are queued */
constexpr uint32_t FIRST_INSTRUCTION_NODE = 2;

/* An instruction of one kernel: the part that each record reads. */
struct node {
    uint32_t successors[2]; /* the next instruction, and the target of a taken branch */
    uint32_t category_mask; /* the records that need no further check; 0 until it is expanded */
};

struct node_details {
    uint64_t address;
    uint32_t kernel_index;
    uint32_t code_index;
    struct instruction instruction; /* its size is 0 if there is no valid instruction */
    bool is_expanded;
    bool is_barrier_exit; /* the second record of gfx9's s_barrier */
};

struct pm4k_code_map {
    const struct pm4k_trace *trace;
    struct code_entry *entries;
    uint64_t loaded_size;
    PM4K_VECTOR(struct code_mapping) mappings; /* a later one takes precedence */
    size_t load_mapping_count;                 /* the first ones, from loader events */
    size_t static_mapping_count;               /* those, and the ones that the caller stated */
    size_t stream_index;
    enum pm4k_generation generation;
    bool has_searched_markers;

    PM4K_VECTOR(struct code_kernel) kernels;
    struct pm4k_hash_map kernel_indices;
    PM4K_VECTOR(struct node) nodes;
    PM4K_VECTOR(struct node_details) details;
    struct pm4k_hash_map node_indices;
};

/* code_map.c */
void pm4k_code_map_begin_stream(struct pm4k_code_map *map, size_t stream_index,
                                enum pm4k_generation generation);
enum pm4k_status pm4k_code_map_apply_marker(struct pm4k_code_map *map,
                                            const struct pm4k_trace_marker *marker,
                                            struct pm4k_error *error);

/* Sets `*code_index` to NO_CODE if no code is known at the GPU address. */
enum pm4k_status pm4k_code_map_translate(struct pm4k_code_map *map, uint64_t address,
                                         uint32_t *code_index, uint64_t *elf_address,
                                         struct pm4k_error *error);
enum pm4k_status pm4k_code_map_find_kernel(struct pm4k_code_map *map,
                                           const struct pm4k_trace_dispatch *dispatch,
                                           uint32_t *kernel_index, struct pm4k_error *error);

/* instruction_graph.c. Finds or adds the node of the first instruction from `address` on that has
 * a record. */
enum pm4k_status pm4k_code_map_find_node(struct pm4k_code_map *map, uint32_t kernel_index,
                                         uint32_t code_index, uint64_t address, uint32_t *node,
                                         struct pm4k_error *error);

/* Adds the successors of a node, unless it has them. */
enum pm4k_status pm4k_code_map_expand_node(struct pm4k_code_map *map, uint32_t node,
                                           struct pm4k_error *error);

/* Returns the categories that a record of the instruction can have. */
uint32_t pm4k_get_allowed_categories(const struct node_details *details);

#endif

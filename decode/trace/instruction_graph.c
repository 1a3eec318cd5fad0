/* Builds the graph of the instructions that ran, so that each is decoded once per kernel. */
#include "code_map.h"

constexpr size_t MAX_NODE_COUNT = 1 << 20;

/* Bounds the work for code that consists of instructions without records. */
constexpr unsigned MAX_SILENT_COUNT = 64;

#define CATEGORY(name) (1U << PM4K_CATEGORY_##name)

/* The hardware's categories do not follow the encodings strictly: it reports some scalar and
 * memory instructions, and vector instructions that it skips, as immediate. */
uint32_t pm4k_get_allowed_categories(const struct node_details *details)
{
    static const uint32_t masks[INSTRUCTION_KIND_COUNT] = {
        [INSTRUCTION_SCALAR] = CATEGORY(SALU) | CATEGORY(IMMED) | CATEGORY(MESSAGE),
        [INSTRUCTION_SCALAR_ALU] = CATEGORY(SALU) | CATEGORY(IMMED),
        [INSTRUCTION_SCALAR_MEMORY] = CATEGORY(SMEM) | CATEGORY(IMMED),
        [INSTRUCTION_VECTOR] = CATEGORY(VALU) | CATEGORY(IMMED),
        [INSTRUCTION_SCALED_MATRIX] = CATEGORY(VALU) | CATEGORY(IMMED),
        [INSTRUCTION_MEMORY] =
            CATEGORY(VMEM) | CATEGORY(FLAT) | CATEGORY(LDS) | CATEGORY(BVH) | CATEGORY(IMMED),
        [INSTRUCTION_BRANCH] = CATEGORY(JUMP) | CATEGORY(NEXT),
        [INSTRUCTION_END] = CATEGORY(MESSAGE) | CATEGORY(IMMED),
        [INSTRUCTION_BARRIER] = CATEGORY(MESSAGE) | CATEGORY(IMMED),
        [INSTRUCTION_BARRIER_WAIT] = CATEGORY(MESSAGE) | CATEGORY(IMMED),
        [INSTRUCTION_DEPENDENCY_WAIT] = CATEGORY(IMMED)};
    const struct instruction *instruction = &details->instruction;
    if (instruction->size == 0)
        return 0;
    return masks[instruction->is_immediate ? INSTRUCTION_SCALAR_ALU : instruction->kind];
}

/* Returns the categories for which the address decoder can skip its special cases. */
static uint32_t get_direct_categories(const struct node_details *details)
{
    switch (details->instruction.kind) {
    case INSTRUCTION_BARRIER:
        return details->is_barrier_exit ? CATEGORY(IMMED) : CATEGORY(MESSAGE);
    case INSTRUCTION_BARRIER_WAIT:
    case INSTRUCTION_DEPENDENCY_WAIT:
    case INSTRUCTION_SCALED_MATRIX:
        return 0;
    default:
        return pm4k_get_allowed_categories(details);
    }
}

static enum pm4k_status insert_node(struct pm4k_code_map *map, const struct node_details *details,
                                    uint32_t *node, struct pm4k_error *error)
{
    uint32_t *index = pm4k_hash_map_insert(
        &map->node_indices, (uint64_t)details->kernel_index << 32 | details->code_index,
        details->address << 1 | details->is_barrier_exit);
    if (!index)
        return pm4k_fail_memory(error);
    if (*index == PM4K_HASH_MAP_UNSET) {
        if (map->nodes.count == MAX_NODE_COUNT)
            return pm4k_fail(error, PM4K_ERR_LIMIT,
                             "the trace exceeds the limit of %zu distinct instructions",
                             MAX_NODE_COUNT);
        if (!pm4k_vector_reserve(&map->nodes, 1) || !pm4k_vector_push(&map->details, *details))
            return pm4k_fail_memory(error);
        map->nodes.items[map->nodes.count] = (struct node){};
        *index = (uint32_t)map->nodes.count++;
    }
    *node = *index;
    return PM4K_OK;
}

enum pm4k_status pm4k_code_map_find_node(struct pm4k_code_map *map, uint32_t kernel_index,
                                         uint32_t code_index, uint64_t address, uint32_t *node,
                                         struct pm4k_error *error)
{
    *node = PM4K_UNKNOWN_INSTRUCTION;
    if (code_index == NO_CODE)
        return PM4K_OK;
    struct node_details details = {
        .address = address, .kernel_index = kernel_index, .code_index = code_index};
    for (unsigned i = 0; i < MAX_SILENT_COUNT; i++) {
        size_t size;
        const uint8_t *bytes =
            code_object_get_text(map->entries[code_index].object, details.address, &size);
        if (!bytes || !pm4k_instruction_decode(map->kernels.items[kernel_index].generation, bytes,
                                               size, &details.instruction)) {
            details.instruction = (struct instruction){};
            break;
        }
        if (details.instruction.kind != INSTRUCTION_DELAY &&
            details.instruction.kind != INSTRUCTION_EXPORT)
            break;
        details.address += details.instruction.size;
        details.instruction = (struct instruction){};
    }
    return insert_node(map, &details, node, error);
}

enum pm4k_status pm4k_code_map_expand_node(struct pm4k_code_map *map, uint32_t node,
                                           struct pm4k_error *error)
{
    struct node_details details = map->details.items[node];
    const struct instruction *instruction = &details.instruction;
    if (details.is_expanded || instruction->size == 0)
        return PM4K_OK;
    struct node expanded = {{node, node}, get_direct_categories(&details)};
    if (instruction->kind == INSTRUCTION_BARRIER && !details.is_barrier_exit &&
        map->kernels.items[details.kernel_index].generation == PM4K_GFX9) {
        details.is_barrier_exit = true;
        PM4K_TRY(insert_node(map, &details, &expanded.successors[0], error));
    } else if (instruction->kind != INSTRUCTION_END) {
        PM4K_TRY(pm4k_code_map_find_node(map, details.kernel_index, details.code_index,
                                         details.address + instruction->size,
                                         &expanded.successors[0], error));
    }
    if (instruction->kind == INSTRUCTION_BRANCH)
        PM4K_TRY(pm4k_code_map_find_node(map, details.kernel_index, details.code_index,
                                         details.address + (uint64_t)instruction->branch_offset,
                                         &expanded.successors[1], error));
    map->nodes.items[node] = expanded;
    map->details.items[node].is_expanded = true;
    return PM4K_OK;
}

bool pm4k_code_map_get_location(const struct pm4k_code_map *map, uint32_t instruction,
                                struct pm4k_code_location *location)
{
    if (instruction < FIRST_INSTRUCTION_NODE || instruction >= map->details.count)
        return false;
    const struct node_details *details = &map->details.items[instruction];
    const struct code_object *object = map->entries[details->code_index].object;
    const struct code_symbol *symbol = pm4k_code_object_find_symbol(object, details->address);
    size_t size;
    *location = (struct pm4k_code_location){
        .code_index = details->code_index,
        .address = details->address,
        .symbol = symbol ? symbol->name : nullptr,
        .symbol_offset = symbol ? details->address - symbol->address : 0,
        .bytes = code_object_get_text(object, details->address, &size),
        .size = details->instruction.size};
    return true;
}

/* Evaluates the dataflow graph of a shader with the user data and the memory of one draw. */
#include "formats/base/bits.h"
#include "inspector.h"

static uint32_t compute_value(const struct node *node, uint32_t a, uint32_t b, uint32_t c)
{
    switch (node->operation) {
    case NODE_ADD:
        return (a << node->immediate) + b + c;
    case NODE_CARRY:
        return (uint32_t)(((uint64_t)a + b + c) >> 32);
    case NODE_SUBTRACT:
        return a - b;
    case NODE_MULTIPLY:
        return a * b;
    case NODE_AND:
    case NODE_BOTH:
        return a & b;
    case NODE_OR:
    case NODE_EITHER:
        return a | b;
    case NODE_XOR:
        return a ^ b;
    case NODE_AND_NOT:
        return a & ~b;
    case NODE_SHIFT_LEFT:
        return a << b % 32;
    case NODE_SHIFT_RIGHT:
        return a >> b % 32;
    case NODE_SHIFT_SIGNED:
        return (uint32_t)((int32_t)a >> b % 32);
    case NODE_BIT_FIELD:
        return a >> b % 32 & (uint32_t)((UINT64_C(1) << pm4k_min(b >> 16 & 0x7F, 32)) - 1);
    case NODE_PACK:
        return (a & 0xFFFF) | b << 16;
    case NODE_MINIMUM:
        return pm4k_min(a, b);
    case NODE_MAXIMUM:
        return pm4k_max(a, b);
    case NODE_SIGN_EXTEND:
        return (uint32_t)(int16_t)a;
    case NODE_SELECT:
        return c ? a : b;
    case NODE_EQUAL:
        return a == b;
    case NODE_LESS:
        return a < b;
    case NODE_GREATER:
        return a > b;
    default:
        return a >> b % 32 & 1; /* NODE_TEST_BIT */
    }
}

static struct node_value make_value(uint64_t value, enum resolution resolution)
{
    return (struct node_value){(uint32_t)value, resolution, -1, UNKNOWN_VALUE};
}

static struct node_value evaluate_inner_node(const struct node *node,
                                             const struct node_value *values,
                                             const struct pm4k_memory_view *memory)
{
    const struct node_value *a = &values[node->operands[0]];
    const struct node_value *b = &values[node->operands[1]];
    const struct node_value *c = &values[node->operands[2]];
    if (node->operation == NODE_BOTH || node->operation == NODE_EITHER) {
        const uint32_t deciding_value = node->operation == NODE_EITHER;
        if ((a->resolution == RESOLVED && a->value == deciding_value) ||
            (b->resolution == RESOLVED && b->value == deciding_value))
            return make_value(deciding_value, RESOLVED);
    }
    enum resolution resolution = pm4k_max(a->resolution, b->resolution);
    resolution = pm4k_max(resolution, c->resolution);
    if (resolution != RESOLVED)
        return make_value(0, resolution);
    if (node->operation != NODE_LOAD)
        return make_value(compute_value(node, a->value, b->value, c->value), RESOLVED);
    const uint64_t address = pm4k_address_truncate(
        (((uint64_t)b->value << 32 | a->value) + c->value + (uint64_t)(int32_t)node->immediate) &
        ~UINT64_C(3));
    struct node_value loaded = make_value(0, RESOLVED);
    loaded.load_address = (int64_t)address;
    if (pm4k_memory_read(memory->memory, &memory->context, address, &loaded.value, 4) < 4)
        loaded.resolution = NOT_CAPTURED;
    return loaded;
}

bool pm4k_inspector_evaluate(struct draw_inspector *inspector, const struct draw_site *site,
                             const struct dataflow *dataflow, int64_t address,
                             const struct node_value sgprs[SGPR_COUNT])
{
    if (!pm4k_vector_reserve(&inspector->values, dataflow->nodes.count))
        return false;
    struct node_value *values = inspector->values.items;
    uint64_t step_count = dataflow->nodes.count / 64;
    for (size_t id = 0; id < dataflow->nodes.count; id++) {
        const struct node *node = &dataflow->nodes.items[id];
        if (!node->is_needed)
            continue;
        step_count++;
        const uint64_t pc = (uint64_t)address + node->immediate;
        if (node->operation == NODE_UNKNOWN || node->operation == NODE_RUN_TIME)
            values[id] = make_value(0, RUN_TIME);
        else if (node->operation == NODE_CONSTANT)
            values[id] = make_value(node->immediate, RESOLVED);
        else if (node->operation == NODE_ENTRY)
            values[id] = sgprs[node->immediate];
        else if (node->operation == NODE_PC_LOW || node->operation == NODE_PC_HIGH)
            values[id] = make_value(node->operation == NODE_PC_LOW ? pc : pc >> 32, RESOLVED);
        else
            values[id] = evaluate_inner_node(node, values, &site->memory);
    }
    pm4k_budget_consume(&inspector->cache.budget, step_count);
    return true;
}

bool pm4k_inspector_add_resources(struct draw_inspector *inspector, const struct dataflow *dataflow,
                                  const struct draw_shader *shader)
{
    const struct node_value *values = inspector->values.items;
    for (size_t i = 0; i < dataflow->uses.count; i++) {
        const struct descriptor_use *use = &dataflow->uses.items[i];
        const struct node_value *guard = &values[use->guard];
        if (guard->resolution == RESOLVED && !guard->value)
            continue;
        struct draw_resource resource = {.shader = shader,
                                         .instruction_offset = use->offset,
                                         .kind = use->kind,
                                         .is_conditional = guard->resolution != RESOLVED,
                                         .descriptor_address = UNKNOWN_VALUE,
                                         .user_data_index = UNKNOWN_VALUE};
        for (int word = (int)get_descriptor_dword_count(use->kind); word--;) {
            const struct node_value *value = &values[use->words[word]];
            resource.words[word] = value->value;
            resource.resolution = pm4k_max(resource.resolution, value->resolution);
            /* Shaders patch single dwords, so the first unmodified one locates the descriptor. */
            if (value->load_address >= 4 * (int64_t)word)
                resource.descriptor_address = value->load_address - 4 * (int64_t)word;
            if (value->user_data_index >= word)
                resource.user_data_index = value->user_data_index - word;
        }
        if (resource.resolution == RESOLVED)
            resource.descriptor =
                pm4k_descriptor_decode(&inspector->layouts, use->kind, resource.words);
        if (!pm4k_vector_push(&inspector->draw.resources, resource))
            return false;
    }
    return true;
}

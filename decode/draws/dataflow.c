/* Symbolic execution of the scalar instructions. Equal expressions share a node, and a register
 * whose node differs between the predecessors of a branch target becomes unknown. */
#include "dataflow.h"

#include "decode/shader/encoding.h"
#include "decode/shader/instruction.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"

constexpr size_t MAX_NODE_COUNT = UINT16_MAX;
constexpr size_t MAX_USE_COUNT = 1024;
constexpr size_t MAX_TARGET_COUNT = 16384;
constexpr unsigned MAX_PASS_COUNT = 32;

constexpr node_id UNKNOWN = 0;
constexpr node_id ZERO = 1;
constexpr node_id ONE = 2;

constexpr unsigned SCC = SGPR_COUNT;

struct flow_state {
    node_id registers[SGPR_COUNT + 1];
    node_id guard; /* the condition under which execution gets here */
    bool is_reached;
};

struct builder {
    struct dataflow *dataflow;
    const struct shader_code *code;
    enum pm4k_generation generation;
    unsigned mask_size; /* the SGPRs of a lane mask */
    struct pm4k_hash_map node_ids;
    struct pm4k_hash_map use_indices;
    uint16_t *target_indices; /* by dword; an index in `targets` plus 1, or 0 */
    struct flow_state *targets;
    size_t target_count;
    struct flow_state state;
    bool needs_pass; /* a backward branch changed the state of its target */
    bool is_out_of_memory;

    uint32_t offset; /* of the current instruction */
    uint32_t words[2];
};

void pm4k_dataflow_free(struct dataflow *dataflow)
{
    if (!dataflow)
        return;
    free(dataflow->nodes.items);
    free(dataflow->uses.items);
    free(dataflow);
}

static node_id make_node(struct builder *builder, enum node_operation operation, node_id a,
                         node_id b, node_id c, uint32_t immediate)
{
    struct dataflow *dataflow = builder->dataflow;
    dataflow->is_incomplete |= dataflow->nodes.count == MAX_NODE_COUNT;
    if (a == UNKNOWN || b == UNKNOWN || c == UNKNOWN || dataflow->nodes.count == MAX_NODE_COUNT)
        return UNKNOWN;
    uint32_t *id =
        pm4k_hash_map_insert(&builder->node_ids, (uint64_t)a << 32 | (uint64_t)b << 16 | c,
                             (uint64_t)operation << 32 | immediate);
    if (id && *id == PM4K_HASH_MAP_UNSET &&
        pm4k_vector_push(&dataflow->nodes, (struct node){immediate, {a, b, c}, operation, false}))
        *id = (uint32_t)dataflow->nodes.count - 1;
    builder->is_out_of_memory |= !id || *id == PM4K_HASH_MAP_UNSET;
    return !id || *id == PM4K_HASH_MAP_UNSET ? UNKNOWN : (node_id)*id;
}

static node_id make_leaf(struct builder *builder, enum node_operation operation, uint32_t immediate)
{
    return make_node(builder, operation, ZERO, ZERO, ZERO, immediate);
}

static node_id make_binary(struct builder *builder, enum node_operation operation, node_id a,
                           node_id b)
{
    return make_node(builder, operation, a, b, ZERO, 0);
}

static node_id make_negation(struct builder *builder, node_id condition)
{
    return make_binary(builder, NODE_EQUAL, condition, ZERO);
}

static node_id get_sgpr(const struct builder *builder, unsigned index)
{
    return index < SGPR_COUNT ? builder->state.registers[index] : UNKNOWN;
}

static void set_sgpr(struct builder *builder, unsigned index, node_id value)
{
    if (index < SGPR_COUNT)
        builder->state.registers[index] = value;
}

static void clobber_sgprs(struct builder *builder, unsigned first, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        set_sgpr(builder, first + i, UNKNOWN);
}

/* Returns dword `half` of a scalar source operand. */
static node_id read_source(struct builder *builder, unsigned source, unsigned half)
{
    const unsigned null_source = builder->generation >= PM4K_GFX11 ? 124 : 125;
    if (source == null_source && builder->generation >= PM4K_GFX10)
        return ZERO;
    if (source >= 128 && source <= 192)
        return make_leaf(builder, NODE_CONSTANT, half ? 0 : source - 128);
    if (source >= 193 && source <= 208)
        return make_leaf(builder, NODE_CONSTANT, half ? UINT32_MAX : 192 - source);
    if (source == 255) /* whether a literal is sign-extended depends on the instruction */
        return half && builder->words[1] >> 31
                   ? UNKNOWN
                   : make_leaf(builder, NODE_CONSTANT, half ? 0 : builder->words[1]);
    return get_sgpr(builder, source + half);
}

/* The two arms of one branch together have the guard that the branch had. */
static node_id merge_guards(struct builder *builder, node_id a, node_id b)
{
    const struct node *nodes = builder->dataflow->nodes.items;
    if (a == b || a == ZERO || b == ZERO)
        return a == ZERO ? b : a;
    if (nodes[a].operation == NODE_BOTH && nodes[b].operation == NODE_BOTH &&
        nodes[a].operands[0] == nodes[b].operands[0]) {
        const node_id parent = nodes[a].operands[0];
        const node_id x = nodes[a].operands[1];
        const node_id y = nodes[b].operands[1];
        if (make_negation(builder, pm4k_min(x, y)) == pm4k_max(x, y))
            return parent;
    }
    return make_binary(builder, NODE_EITHER, a, b);
}

static void add_use(struct builder *builder, enum descriptor_kind kind, unsigned first_sgpr,
                    unsigned dword_count)
{
    struct dataflow *dataflow = builder->dataflow;
    struct descriptor_use use = {
        .guard = builder->state.guard, .kind = kind, .offset = builder->offset};
    for (unsigned i = 0; i < MAX_DESCRIPTOR_DWORDS; i++)
        use.words[i] = i < dword_count ? get_sgpr(builder, first_sgpr + i) : ZERO;
    dataflow->is_incomplete |= dataflow->uses.count == MAX_USE_COUNT;
    if (dataflow->uses.count == MAX_USE_COUNT)
        return;
    /* UINT16_MAX is not a node id, so the keys of different kinds differ. */
    const uint64_t high_key = kind == DESCRIPTOR_IMAGE ? pm4k_load_le64(use.words + 4)
                                                       : (uint64_t)UINT16_MAX << 16 | kind;
    uint32_t *index =
        pm4k_hash_map_insert(&builder->use_indices, pm4k_load_le64(use.words), high_key);
    if (index && *index != PM4K_HASH_MAP_UNSET) {
        node_id *guard = &dataflow->uses.items[*index].guard;
        *guard = merge_guards(builder, *guard, use.guard);
    } else if (index && pm4k_vector_push(&dataflow->uses, use)) {
        *index = (uint32_t)dataflow->uses.count - 1;
    } else {
        builder->is_out_of_memory = true;
    }
}

static void execute_vector_memory(struct builder *builder, enum effect effect)
{
    const bool is_gfx12 = builder->generation >= PM4K_GFX12;
    const uint32_t *words = builder->words;
    const unsigned resource = is_gfx12 ? pm4k_bits(words[1], 9, 9) : 4 * pm4k_bits(words[1], 16, 5);
    const unsigned sampler =
        is_gfx12 ? pm4k_bits(words[1], 23, 9)
                 : 4 * pm4k_bits(words[1], builder->generation >= PM4K_GFX11 ? 26 : 21, 5);
    /* R128 selects an image descriptor of 4 dwords. gfx9 uses that bit for 16-bit addresses. */
    const bool is_short = builder->generation != PM4K_GFX9 && words[0] >> (is_gfx12 ? 4 : 15) & 1;
    if (effect == EFFECT_USE_BUFFER)
        add_use(builder, DESCRIPTOR_BUFFER, resource, 4);
    else
        add_use(builder, DESCRIPTOR_IMAGE, resource, is_short ? 4 : 8);
    if (effect == EFFECT_USE_SAMPLER)
        add_use(builder, DESCRIPTOR_SAMPLER, sampler, 4);
}

/* Returns the register offset of a scalar load, and sets `*immediate` to its constant offset. */
static node_id decode_load_offset(struct builder *builder, uint32_t *immediate)
{
    const uint32_t *words = builder->words;
    if (builder->generation < PM4K_GFX8) {
        const unsigned field = pm4k_bits(words[0], 0, 8);
        const bool is_immediate = words[0] >> 8 & 1;
        *immediate = 4 * (is_immediate ? field : field == 255 ? words[1] : 0);
        return is_immediate || field == 255 ? ZERO : get_sgpr(builder, field);
    }
    const unsigned unused_width = builder->generation >= PM4K_GFX12 ? 8 : 11;
    *immediate = (uint32_t)((int32_t)(words[1] << unused_width) >> unused_width);
    if (builder->generation >= PM4K_GFX10)
        return read_source(builder, words[1] >> 25, 0);
    const bool is_immediate = words[0] >> 17 & 1;
    const bool has_second_offset = words[0] >> 14 & 1;
    *immediate = is_immediate ? *immediate : 0;
    return has_second_offset ? get_sgpr(builder, words[1] >> 25)
           : is_immediate    ? ZERO
                             : get_sgpr(builder, pm4k_bits(words[1], 0, 7));
}

static void execute_scalar_memory(struct builder *builder, struct scalar_operation operation)
{
    const bool is_smrd = builder->generation < PM4K_GFX8;
    const unsigned base = 2 * pm4k_bits(builder->words[0], is_smrd ? 9 : 0, 6);
    const unsigned destination = pm4k_bits(builder->words[0], is_smrd ? 15 : 6, 7);
    const node_id low = operation.effect == EFFECT_LOAD ? get_sgpr(builder, base) : UNKNOWN;
    const node_id high = get_sgpr(builder, base + 1);
    uint32_t immediate;
    const node_id offset = decode_load_offset(builder, &immediate);
    if (operation.effect == EFFECT_BUFFER_LOAD)
        add_use(builder, DESCRIPTOR_BUFFER, base, 4);
    for (unsigned i = 0; i < operation.argument; i++) {
        node_id value = make_node(builder, NODE_LOAD, low, high, offset, immediate + 4 * i);
        /* Distinct nodes keep the unresolved descriptors of different loads apart. */
        if (value == UNKNOWN && operation.effect == EFFECT_LOAD)
            value = make_leaf(builder, NODE_RUN_TIME, builder->offset << 4 | i);
        set_sgpr(builder, destination + i, value);
    }
}

static void clobber_vector_result(struct builder *builder, enum format format, enum effect effect)
{
    const uint32_t *words = builder->words;
    const bool has_sdwa_destination = pm4k_bits(words[0], 0, 9) == 249 && words[1] >> 15 & 1;
    if (format == VOPC)
        clobber_sgprs(builder, pm4k_bits(words[1], 8, 7),
                      has_sdwa_destination ? builder->mask_size : 0);
    else if (effect == EFFECT_CLOBBER_CARRY)
        clobber_sgprs(builder, pm4k_bits(words[0], 8, 7), builder->mask_size);
    else
        clobber_sgprs(builder, pm4k_bits(words[0], format == VOP3 ? 0 : 17, 8),
                      effect == EFFECT_CLOBBER_MASK ? builder->mask_size : 1);
}

static void record_jump(struct builder *builder, node_id low, node_id high)
{
    struct dataflow *dataflow = builder->dataflow;
    dataflow->is_incomplete |= dataflow->has_jump;
    dataflow->has_jump = true;
    dataflow->jump_address[0] = low;
    dataflow->jump_address[1] = high;
    memcpy(dataflow->jump_sgprs, builder->state.registers, sizeof dataflow->jump_sgprs);
    builder->state.is_reached = false;
}

static void execute_scalar(struct builder *builder, enum format format,
                           struct scalar_operation operation)
{
    const uint32_t word = builder->words[0];
    const unsigned destination = pm4k_bits(word, 16, 7);
    const unsigned sources[2] = {pm4k_bits(word, 0, 8), pm4k_bits(word, 8, 8)};
    const node_id a = format == SOPK ? make_leaf(builder, NODE_CONSTANT, (uint32_t)(int16_t)word)
                                     : read_source(builder, sources[0], 0);
    const node_id b = format == SOPK   ? get_sgpr(builder, destination)
                      : format == SOP1 ? ZERO
                                       : read_source(builder, sources[1], 0);
    node_id *scc = &builder->state.registers[SCC];
    node_id result;
    switch (operation.effect) {
    case EFFECT_MOVE_64:
        set_sgpr(builder, destination + 1, read_source(builder, sources[0], 1));
        [[fallthrough]];
    case EFFECT_MOVE:
        set_sgpr(builder, destination, a);
        break;
    case EFFECT_COMPUTE:
    case EFFECT_COMPUTE_LOGIC:
    case EFFECT_COMPUTE_KEEP_SCC:
        result = make_node(builder, operation.node, a, b,
                           operation.node == NODE_SELECT ? *scc : ZERO, operation.argument);
        set_sgpr(builder, destination, result);
        if (operation.effect != EFFECT_COMPUTE_KEEP_SCC)
            *scc = operation.effect == EFFECT_COMPUTE
                       ? UNKNOWN
                       : make_binary(builder, NODE_GREATER, result, ZERO);
        break;
    case EFFECT_ADD:
        result = operation.argument ? *scc : ZERO;
        set_sgpr(builder, destination, make_node(builder, NODE_ADD, a, b, result, 0));
        *scc = make_node(builder, NODE_CARRY, a, b, result, 0);
        break;
    case EFFECT_ADD_64:
        result = make_binary(builder, NODE_CARRY, a, b);
        set_sgpr(builder, destination + 1,
                 make_node(builder, NODE_ADD, read_source(builder, sources[0], 1),
                           read_source(builder, sources[1], 1), result, 0));
        set_sgpr(builder, destination, make_binary(builder, NODE_ADD, a, b));
        break;
    case EFFECT_SET_BIT:
        result = make_binary(builder, NODE_SHIFT_LEFT, ONE, a);
        set_sgpr(builder, destination,
                 make_binary(builder, operation.node, get_sgpr(builder, destination), result));
        break;
    case EFFECT_COMPARE:
        result = make_binary(builder, operation.node, a, b);
        *scc = operation.argument ? make_negation(builder, result) : result;
        break;
    case EFFECT_GET_PC:
        set_sgpr(builder, destination, make_leaf(builder, NODE_PC_LOW, builder->offset + 4));
        set_sgpr(builder, destination + 1, make_leaf(builder, NODE_PC_HIGH, builder->offset + 4));
        break;
    case EFFECT_JUMP:
        record_jump(builder, a, read_source(builder, sources[0], 1));
        break;
    case EFFECT_CLOBBER_ALL:
        builder->dataflow->is_incomplete = true;
        clobber_sgprs(builder, 0, SGPR_COUNT);
        *scc = UNKNOWN;
        break;
    case EFFECT_CLOBBER:
        clobber_sgprs(builder, destination, 1 + operation.has_wide_destination);
        [[fallthrough]];
    default:
        *scc = UNKNOWN;
    }
}

/* Returns true if the registers of `target` changed. */
static bool merge_state(struct builder *builder, struct flow_state *target, node_id guard)
{
    bool has_changed = !target->is_reached;
    if (!target->is_reached)
        memcpy(target->registers, builder->state.registers, sizeof target->registers);
    for (size_t i = 0; i < PM4K_COUNT(target->registers); i++) {
        if (target->registers[i] != builder->state.registers[i] &&
            target->registers[i] != UNKNOWN) {
            target->registers[i] = UNKNOWN;
            has_changed = true;
        }
    }
    target->is_reached = true;
    target->guard = merge_guards(builder, target->guard, guard);
    return has_changed;
}

/* Returns the entry of `target_indices` for the target, or null if it is outside the code. */
static uint16_t *find_target_index(const struct builder *builder,
                                   const struct code_instruction *branch)
{
    const int64_t offset = (int64_t)branch->offset + branch->branch_offset;
    return offset >= 0 && offset < builder->code->size ? &builder->target_indices[offset / 4]
                                                       : nullptr;
}

/* A branch on EXEC only skips code without active lanes, so it does not change the guard. */
static void execute_branch(struct builder *builder, const struct code_instruction *branch,
                           struct scalar_operation operation)
{
    struct flow_state *state = &builder->state;
    const bool is_forward = branch->branch_offset > 0;
    node_id guard = is_forward ? state->guard : ZERO;
    if (is_forward &&
        (operation.effect == EFFECT_BRANCH_SCC || operation.effect == EFFECT_BRANCH_VCC)) {
        node_id condition = operation.effect == EFFECT_BRANCH_SCC ? state->registers[SCC] : UNKNOWN;
        if (condition == UNKNOWN)
            condition = make_leaf(builder, NODE_RUN_TIME, builder->offset << 4);
        const node_id arms[2] = {make_negation(builder, condition), condition};
        guard = make_binary(builder, NODE_BOTH, state->guard, arms[operation.argument]);
        state->guard = make_binary(builder, NODE_BOTH, state->guard, arms[!operation.argument]);
    }
    const uint16_t *index = find_target_index(builder, branch);
    if (index && merge_state(builder, &builder->targets[*index - 1], guard) && !is_forward)
        builder->needs_pass = true;
    state->is_reached = operation.effect != EFFECT_BRANCH;
}

static void execute_instruction(struct builder *builder, const struct code_instruction *instruction)
{
    const struct scalar_operation operation =
        pm4k_find_operation(builder->generation, instruction->operation);
    const enum format format = instruction->operation >> OPCODE_WIDTH;
    builder->offset = instruction->offset;
    builder->words[1] = 0;
    memcpy(builder->words, builder->code->bytes + instruction->offset,
           pm4k_min(instruction->size, sizeof builder->words));
    builder->dataflow->is_incomplete |= instruction->kind == INSTRUCTION_KIND_COUNT;
    if (instruction->kind == INSTRUCTION_END || instruction->kind == INSTRUCTION_KIND_COUNT)
        builder->state.is_reached = false;
    else if (instruction->kind == INSTRUCTION_BRANCH)
        execute_branch(builder, instruction, operation);
    else if (operation.effect == EFFECT_NONE)
        return;
    else if (instruction->kind == INSTRUCTION_SCALAR_MEMORY)
        execute_scalar_memory(builder, operation);
    else if (instruction->kind == INSTRUCTION_MEMORY)
        execute_vector_memory(builder, operation.effect);
    else if (instruction->kind == INSTRUCTION_VECTOR)
        clobber_vector_result(builder, format, operation.effect);
    else
        execute_scalar(builder, format, operation);
}

static void run_pass(struct builder *builder)
{
    struct flow_state *state = &builder->state;
    free(builder->use_indices.entries);
    builder->use_indices = (struct pm4k_hash_map){};
    builder->dataflow->uses.count = 0;
    builder->dataflow->has_jump = builder->needs_pass = false;
    for (size_t i = 0; i < builder->target_count; i++)
        builder->targets[i].guard = ZERO;
    *state = (struct flow_state){.guard = ONE, .is_reached = true};
    for (unsigned i = 0; i < SGPR_COUNT; i++)
        state->registers[i] = make_leaf(builder, NODE_ENTRY, i);
    for (size_t i = 0; i < builder->code->instructions.count; i++) {
        const struct code_instruction *instruction = &builder->code->instructions.items[i];
        const uint16_t index = builder->target_indices[instruction->offset / 4];
        if (index) {
            if (state->is_reached)
                merge_state(builder, &builder->targets[index - 1], state->guard);
            *state = builder->targets[index - 1];
            if (state->guard == ZERO) /* only backward branches lead here */
                state->guard = make_leaf(builder, NODE_RUN_TIME, instruction->offset << 4);
        }
        if (state->is_reached)
            execute_instruction(builder, instruction);
    }
}

static void mark_needed_nodes(struct dataflow *dataflow)
{
    struct node *nodes = dataflow->nodes.items;
    for (size_t i = 0; i < dataflow->uses.count; i++) {
        nodes[dataflow->uses.items[i].guard].is_needed = true;
        for (size_t word = 0; word < MAX_DESCRIPTOR_DWORDS; word++)
            nodes[dataflow->uses.items[i].words[word]].is_needed = true;
    }
    for (size_t i = 0; dataflow->has_jump && i < SGPR_COUNT; i++) {
        nodes[dataflow->jump_sgprs[i]].is_needed = true;
        nodes[dataflow->jump_address[i % 2]].is_needed = true;
    }
    for (size_t id = dataflow->nodes.count; id--;)
        for (size_t i = 0; nodes[id].is_needed && i < PM4K_COUNT(nodes[id].operands); i++)
            nodes[nodes[id].operands[i]].is_needed = true;
}

static bool analyze_code(struct builder *builder, struct pm4k_budget *budget)
{
    const struct shader_code *code = builder->code;
    struct dataflow *dataflow = builder->dataflow;
    builder->target_indices = calloc(code->size / 4 + 1, sizeof *builder->target_indices);
    if (!builder->target_indices || !pm4k_vector_push(&dataflow->nodes, (struct node){}) ||
        make_leaf(builder, NODE_CONSTANT, 0) != ZERO || make_leaf(builder, NODE_CONSTANT, 1) != ONE)
        return false;
    for (size_t i = 0; i < code->instructions.count && builder->target_count <= MAX_TARGET_COUNT;
         i++) {
        uint16_t *index = find_target_index(builder, &code->instructions.items[i]);
        if (code->instructions.items[i].kind == INSTRUCTION_BRANCH && index && !*index)
            *index = (uint16_t)++builder->target_count;
    }
    builder->targets = calloc(builder->target_count + 1, sizeof *builder->targets);
    if (!builder->targets)
        return false;
    builder->needs_pass = true;
    for (unsigned pass = 0;
         builder->needs_pass && pass < MAX_PASS_COUNT && builder->target_count <= MAX_TARGET_COUNT;
         pass++) {
        run_pass(builder);
        pm4k_budget_consume(budget, code->instructions.count * INSTRUCTION_STEP_COUNT);
    }
    if (builder->needs_pass) {
        dataflow->is_incomplete = true;
        dataflow->has_jump = false;
        dataflow->uses.count = 0;
    }
    mark_needed_nodes(dataflow);
    return !builder->is_out_of_memory;
}

struct dataflow *pm4k_dataflow_build(const struct shader_code *code,
                                     enum pm4k_generation generation, bool is_wave64,
                                     struct pm4k_budget *budget)
{
    struct builder builder = {.dataflow = calloc(1, sizeof *builder.dataflow),
                              .code = code,
                              .generation = generation,
                              .mask_size = is_wave64 ? 2 : 1};
    if (builder.dataflow && !analyze_code(&builder, budget))
        pm4k_dataflow_free(pm4k_steal_pointer(&builder.dataflow));
    free(builder.node_ids.entries);
    free(builder.use_indices.entries);
    free(builder.target_indices);
    free(builder.targets);
    return builder.dataflow;
}

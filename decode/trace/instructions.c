/* Lists the instructions that ran, and disassembles them. */
#include "decode/shader/disassembler.h"
#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "summary.h"

static int compare_nodes(const void *left, const void *right, void *details)
{
    const struct node_details *a = (const struct node_details *)details + *(const uint32_t *)left;
    const struct node_details *b = (const struct node_details *)details + *(const uint32_t *)right;
    if (a->kernel_index != b->kernel_index)
        return pm4k_compare(a->kernel_index, b->kernel_index);
    return a->code_index != b->code_index ? pm4k_compare(a->code_index, b->code_index)
                                          : pm4k_compare(a->address, b->address);
}

static void append_instruction(struct summary_storage *storage, uint32_t node)
{
    struct pm4k_trace_summary *summary = &storage->summary;
    const struct node_details *details = &storage->map->details.items[node];
    struct pm4k_trace_kernel *kernel = &summary->kernels[details->kernel_index];
    if (kernel->instruction_count++ == 0)
        kernel->first_instruction = summary->instruction_count;
    struct pm4k_trace_instruction *instruction =
        &summary->instructions[summary->instruction_count++];
    instruction->kernel_index = details->kernel_index;
    instruction->operation = details->instruction.operation;
    instruction->is_branch = details->instruction.kind == INSTRUCTION_BRANCH;
    instruction->is_barrier = details->instruction.kind == INSTRUCTION_BARRIER ||
                              details->instruction.kind == INSTRUCTION_BARRIER_WAIT;
    pm4k_code_map_get_location(storage->map, node, &instruction->location);
}

/* Returns the most specific target that is known for the instruction. */
static const struct pm4k_chip *select_chip(const struct pm4k_code_map *map,
                                           const struct pm4k_trace_instruction *instruction)
{
    const struct pm4k_chip *chip = map->entries[instruction->location.code_index].object->chip;
    chip = chip ? chip : map->trace->chip;
    return chip
               ? chip
               : pm4k_chip_get_generation(map->kernels.items[instruction->kernel_index].generation);
}

static enum pm4k_status add_texts(struct summary_storage *storage, const char *library,
                                  struct pm4k_error *error)
{
    struct pm4k_trace_summary *summary = &storage->summary;
    const size_t count = summary->instruction_count;
    PM4K_AUTO_FREE struct disassembly_item *items = calloc(count, sizeof *items);
    if (!items)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_trace_instruction *instruction = &summary->instructions[i];
        const struct pm4k_chip *chip = select_chip(storage->map, instruction);
        items[i] = (struct disassembly_item){
            .chip = chip,
            .bytes = instruction->location.bytes,
            .size = (uint8_t)instruction->location.size,
            .is_wave64 = storage->map->kernels.items[instruction->kernel_index].is_wave64};
    }
    struct pm4k_error cause;
    const enum pm4k_status status =
        pm4k_disassemble(library, items, count, &storage->text_pool, &cause);
    if (status == PM4K_ERR_MEMORY)
        return pm4k_fail_memory(error);
    if (status != PM4K_OK)
        return pm4k_diagnostics_add(&summary->diagnostics,
                                    (struct pm4k_diagnostic){.severity = PM4K_NOTE}, error,
                                    "instructions have no text: %s", cause.message);
    for (size_t i = 0; i < count; i++)
        summary->instructions[i].text = items[i].text;
    return PM4K_OK;
}

enum pm4k_status pm4k_summary_list_instructions(struct summary_storage *storage,
                                                const struct pm4k_trace_summary_options *options,
                                                struct pm4k_error *error)
{
    struct pm4k_trace_summary *summary = &storage->summary;
    const size_t node_count = storage->node_totals.count;
    struct node_details *details = storage->map->details.items;
    PM4K_AUTO_FREE uint32_t *nodes = malloc(node_count * sizeof *nodes);
    storage->node_instructions = malloc(node_count * sizeof *storage->node_instructions);
    summary->instructions = calloc(node_count, sizeof *summary->instructions);
    if (!nodes || !storage->node_instructions || !summary->instructions)
        return pm4k_fail_memory(error);
    size_t count = 0;
    for (uint32_t node = 0; node < node_count; node++) {
        const struct pm4k_trace_totals *totals = storage->node_totals.items[node].by_direction;
        storage->node_instructions[node] = NO_INSTRUCTION;
        if (node >= FIRST_INSTRUCTION_NODE && (totals[0].hits || totals[1].hits))
            nodes[count++] = node;
    }
    qsort_r(nodes, count, sizeof *nodes, compare_nodes, details);

    /* The two nodes of a gfx9 barrier are one instruction. */
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_nodes(&nodes[i - 1], &nodes[i], details) != 0)
            append_instruction(storage, nodes[i]);
        struct pm4k_trace_instruction *instruction =
            &summary->instructions[summary->instruction_count - 1];
        const struct pm4k_trace_totals *totals = storage->node_totals.items[nodes[i]].by_direction;
        add_totals(&instruction->totals, &totals[0]);
        add_totals(&instruction->totals, &totals[1]);
        instruction->taken_count += totals[1].hits;
        storage->node_instructions[nodes[i]] = (uint32_t)summary->instruction_count - 1;
    }
    return count && !options->omits_text ? add_texts(storage, options->llvm_library, error)
                                         : PM4K_OK;
}

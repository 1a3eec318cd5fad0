/* Finds the memory instructions that a wait waits for. A wait with threshold N ends when at most N
 * operations of its counter are outstanding, and operations complete in order. So a search
 * backwards along the edges that ran skips N operations, and collects the older ones until it
 * reaches those that an earlier wait has already covered. */
#include "formats/base/bits.h"
#include "formats/base/budget.h"
#include "summary.h"

constexpr uint8_t MAX_OUTSTANDING_COUNT = 64; /* the counters have at most 6 bits */
constexpr uint64_t STEPS_PER_WAIT = 20000;
constexpr uint64_t STEPS_PER_NODE = 200;

struct search_state {
    uint32_t node;
    uint8_t passed_count;      /* the operations between the node and the wait */
    uint8_t outstanding_limit; /* older operations than these have completed */
};

struct edge {
    uint32_t source;
    uint32_t next; /* the next edge with the same target; 0 ends the list */
};

struct node_visit {
    uint32_t first_edge;
    uint32_t search_id;
    struct search_state state; /* of the last visit */
};

struct wait_search {
    struct summary_storage *storage;
    struct node_visit *visits;
    PM4K_VECTOR(struct edge) edges;
    PM4K_VECTOR(struct search_state) stack;
    struct pm4k_budget budget;
    uint32_t search_id;
};

static void release_search(struct wait_search *search)
{
    free(search->visits);
    free(search->edges.items);
    free(search->stack.items);
}

static bool add_edges(struct wait_search *search)
{
    const struct pm4k_code_map *map = search->storage->map;
    if (!pm4k_vector_push(&search->edges, (struct edge){}))
        return false;
    for (uint32_t node = FIRST_INSTRUCTION_NODE; node < map->nodes.count; node++) {
        const struct node_details *details = &map->details.items[node];
        const bool is_branch = details->instruction.kind == INSTRUCTION_BRANCH;
        for (unsigned is_taken = 0; details->is_expanded && is_taken <= is_branch; is_taken++) {
            struct node_visit *target =
                &search->visits[map->nodes.items[node].successors[is_taken]];
            if (is_branch && !search->storage->node_totals.items[node].by_direction[is_taken].hits)
                continue;
            if (!pm4k_vector_push(&search->edges, (struct edge){node, target->first_edge}))
                return false;
            target->first_edge = (uint32_t)search->edges.count - 1;
        }
    }
    return true;
}

static bool push_predecessors(struct wait_search *search, struct search_state state)
{
    for (uint32_t edge = search->visits[state.node].first_edge; edge;
         edge = search->edges.items[edge].next) {
        state.node = search->edges.items[edge].source;
        struct node_visit *visit = &search->visits[state.node];
        if (visit->search_id == search->search_id &&
            visit->state.passed_count == state.passed_count &&
            visit->state.outstanding_limit >= state.outstanding_limit)
            continue;
        visit->search_id = search->search_id;
        visit->state = state;
        if (!pm4k_vector_push(&search->stack, state))
            return false;
    }
    return true;
}

/* Inserts into the sorted list of the current wait, which starts at `first`. */
static bool add_awaited(struct summary_storage *storage, size_t first, uint32_t instruction)
{
    auto list = &storage->awaited_instructions;
    size_t index = first;
    while (index < list->count && list->items[index] < instruction)
        index++;
    if (instruction == NO_INSTRUCTION || list->count - first == MAX_AWAITED_COUNT ||
        (index < list->count && list->items[index] == instruction))
        return true;
    if (!pm4k_vector_reserve(list, 1))
        return false;
    memmove(list->items + index + 1, list->items + index,
            (list->count++ - index) * sizeof(uint32_t));
    list->items[index] = instruction;
    return true;
}

static bool search_counter(struct wait_search *search, uint32_t wait_node, unsigned counter,
                           size_t first_result)
{
    struct summary_storage *storage = search->storage;
    const struct node_details *details = storage->map->details.items;
    const unsigned threshold = details[wait_node].instruction.wait_thresholds[counter];
    search->search_id++;
    search->stack.count = 0;
    if (!push_predecessors(search, (struct search_state){wait_node, 0, MAX_OUTSTANDING_COUNT}))
        return false;
    for (uint64_t step = 0;
         search->stack.count && step < STEPS_PER_WAIT && pm4k_budget_consume(&search->budget, 1);
         step++) {
        struct search_state state = search->stack.items[--search->stack.count];
        const struct instruction *instruction = &details[state.node].instruction;
        if (instruction->awaited_counters >> counter & 1)
            state.outstanding_limit =
                (uint8_t)pm4k_min(state.outstanding_limit,
                                  state.passed_count + instruction->wait_thresholds[counter]);
        if ((instruction->incremented_counters >> counter & 1) &&
            state.passed_count++ >= threshold &&
            !add_awaited(storage, first_result, storage->node_instructions[state.node]))
            return false;
        if (state.outstanding_limit > pm4k_max(threshold, state.passed_count) &&
            !push_predecessors(search, state))
            return false;
    }
    return true;
}

enum pm4k_status pm4k_summary_find_awaited(struct summary_storage *storage,
                                           struct pm4k_error *error)
{
    const struct pm4k_code_map *map = storage->map;
    struct pm4k_trace_instruction *instructions = storage->summary.instructions;
    [[gnu::cleanup(release_search)]] struct wait_search search = {
        .storage = storage,
        .visits = calloc(map->nodes.count, sizeof *search.visits),
        .budget = {100 * STEPS_PER_WAIT + STEPS_PER_NODE * map->nodes.count}};
    if (!search.visits || !add_edges(&search))
        return pm4k_fail_memory(error);
    for (uint32_t node = FIRST_INSTRUCTION_NODE; node < map->nodes.count; node++) {
        const size_t first = storage->awaited_instructions.count;
        if (storage->node_instructions[node] == NO_INSTRUCTION)
            continue;
        for (unsigned counters = map->details.items[node].instruction.awaited_counters; counters;
             counters &= counters - 1)
            if (!search_counter(&search, node, pm4k_count_trailing_zeros(counters), first))
                return pm4k_fail_memory(error);
        instructions[storage->node_instructions[node]].awaited_count =
            storage->awaited_instructions.count - first;
    }

    /* The list no longer moves, so pointers into it are now valid. */
    const uint32_t *next = storage->awaited_instructions.items;
    for (uint32_t node = FIRST_INSTRUCTION_NODE; next && node < map->nodes.count; node++) {
        if (storage->node_instructions[node] == NO_INSTRUCTION)
            continue;
        struct pm4k_trace_instruction *instruction =
            &instructions[storage->node_instructions[node]];
        instruction->awaited_instructions = next;
        next += instruction->awaited_count;
    }
    return PM4K_OK;
}

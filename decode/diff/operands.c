/* Compares the memory that a pair of packets loads into registers or tests as a condition. */
#include "comparison.h"
#include "decode/stream/walker.h"
#include "formats/base/error.h"
#include "formats/model/roles.h"
#include "relocation.h"

#include <inttypes.h>
#include <stdio.h>

/* The same number of dwords on both sides. */
struct memory_operand {
    struct pm4k_memory_view views[2];
    uint64_t addresses[2];
    uint32_t dword_count;
    const struct pm4k_writes *loads[2]; /* null unless each dword is the value of a register */
    const char *label;                  /* otherwise */
};

static void report_dwords(struct pm4k_diff *diff, const struct memory_operand *operand,
                          uint32_t index, const uint32_t values[2])
{
    struct pm4k_change change = {
        .kind = PM4K_CHANGE_REGISTER, .grbm_index = PM4K_INDEX_ALL, .xcc_mask = PM4K_ALL_XCC};
    if (!operand->loads[A]) {
        snprintf(change.label, sizeof change.label, "%s[%" PRIu32 "]", operand->label, index);
        pm4k_add_property_change(diff, change.label, values[A], values[B]);
        return;
    }
    struct dword_pair pair = {};
    for (int side = A; side <= B; side++) {
        const uint32_t address = operand->loads[side]->address + index * operand->loads[side]->step;
        if (is_register_ignored(&diff->sides[side], address)) {
            diff->totals.ignored_counts[PM4K_IGNORED_REGISTERS]++;
            return;
        }
        pair.regs[side] = find_side_register(&diff->sides[side], address);
        set_window_value(&pair.windows[side], WINDOW_CENTER, values[side]);
        change.sides[side] = (struct pm4k_operand){.value = values[side],
                                                   .reg = pair.regs[side],
                                                   .number = address,
                                                   .known_mask = UINT32_MAX,
                                                   .is_present = true};
    }
    const enum value_match match =
        pair.regs[A] && pair.regs[B] ? pm4k_diff_match_dwords(diff, &pair) : VALUES_DIFFER;
    change.is_inconsistent = match == VALUES_CONFLICT;
    if (match != VALUES_MATCH)
        pm4k_add_change(diff, &change);
}

/* Returns the number of dwords that are unknown on a side. */
static uint32_t compare_operand(struct pm4k_diff *diff, const struct memory_operand *operand)
{
    for (int side = A; side <= B; side++)
        if (!pm4k_memory_may_be_known(operand->views[side].memory,
                                      pm4k_address_truncate(operand->addresses[side]),
                                      4 * (uint64_t)operand->dword_count))
            return operand->dword_count;
    if (!pm4k_budget_consume(&diff->budget, operand->dword_count)) {
        (void)pm4k_fail_with_hint(
            &diff->error, PM4K_ERR_LIMIT, PM4K_HINT_INPUT_RANGE,
            "the comparison exceeded its work limit: the packets load too many registers");
        return 0;
    }
    uint32_t unknown_count = 0;
    for (uint32_t first = 0; first < operand->dword_count; first += PM4K_MAX_READ_DWORDS) {
        const uint32_t count = pm4k_min(operand->dword_count - first, PM4K_MAX_READ_DWORDS);
        uint32_t values[2][PM4K_MAX_READ_DWORDS];
        uint64_t known_mask = UINT64_MAX;
        for (int side = A; side <= B; side++)
            known_mask &= pm4k_memory_read_dwords(&operand->views[side],
                                                  operand->addresses[side] + 4 * (uint64_t)first,
                                                  values[side], count);
        unknown_count += count - pm4k_count_ones(known_mask);
        for (; known_mask; known_mask &= known_mask - 1) {
            const unsigned i = pm4k_count_trailing_zeros(known_mask);
            if (values[A][i] != values[B][i])
                report_dwords(diff, operand, first + i,
                              (const uint32_t[]){values[A][i], values[B][i]});
        }
    }
    return unknown_count;
}

static struct memory_operand make_operand(struct pm4k_diff *diff, const char *label)
{
    struct memory_operand operand = {.label = label};
    for (int side = A; side <= B; side++) {
        const struct cursor *cursor = &diff->sides[side].cursor;
        pm4k_walker_commit(cursor->walker, cursor->current - 1);
        operand.views[side] = pm4k_walker_get_memory(cursor->walker);
    }
    return operand;
}

/* The coverage counts the conditions on unknown memory. */
void pm4k_compare_conditions(struct pm4k_diff *diff, const struct pm4k_packet packets[2])
{
    struct memory_operand operand = make_operand(diff, "tested memory");
    operand.dword_count = packets[A].op->flags & PM4K_OP_CALL ? 2 : 1;
    if (pm4k_packet_read_role(&packets[A], PM4K_ROLE_POLL_ADDRESS, &operand.addresses[A]) &&
        pm4k_packet_read_role(&packets[B], PM4K_ROLE_POLL_ADDRESS, &operand.addresses[B]))
        compare_operand(diff, &operand);
}

void pm4k_compare_loads(struct pm4k_diff *diff, const struct pm4k_packet packets[2])
{
    struct memory_operand operand = make_operand(diff, "loaded memory");
    struct pm4k_writes writes[2];
    uint32_t cursors[2] = {};
    while (pm4k_next_writes(&packets[A], &cursors[A], &writes[A]) &&
           pm4k_next_writes(&packets[B], &cursors[B], &writes[B]) && !has_failed(diff)) {
        const bool has_pairs = writes[A].origin == PM4K_FROM_MEMORY_PAIRS;
        if (writes[A].origin != writes[B].origin ||
            (!has_pairs && writes[A].origin != PM4K_FROM_MEMORY))
            continue;
        operand.dword_count = UINT32_MAX;
        for (int side = A; side <= B; side++) {
            uint64_t count = writes[side].count;
            operand.addresses[side] = writes[side].memory;
            operand.loads[side] = has_pairs ? nullptr : &writes[side];
            if (has_pairs &&
                !(pm4k_packet_read_field(&packets[side], "MEM_ADDR", &operand.addresses[side]) &&
                  pm4k_packet_read_field(&packets[side], "NUM_DWORDS", &count)))
                return;
            operand.dword_count = (uint32_t)pm4k_min(operand.dword_count, count << has_pairs);
        }
        diff->totals.unknown_count += compare_operand(diff, &operand);
    }
}

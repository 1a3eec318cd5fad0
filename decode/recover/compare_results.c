/* Compares which units two PMC programs read, and where they store the results. */
#include "compare.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"

#include <pm4kit/packet.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct result_item {
    uint64_t key; /* the first side's counter, then the XCC and the unit */
    uint32_t index;
    int side;
};

enum result_problem : uint8_t {
    RESULT_OK,
    RESULT_NEVER_READ,
    RESULT_UNEXPECTED,
    RESULT_REPEATED,
    RESULT_MOVED,
    RESULT_OUT_OF_RANGE
};

/* The results of one event that have the same problem. */
struct result_group {
    enum result_problem problem;
    struct result_item first;
    uint64_t detail; /* the read count, or the expected address */
    size_t count;
};

static const struct pm4k_result *get_result(const struct plan_pair *pair, struct result_item item)
{
    return &pair->plans[item.side]->results[item.index];
}

static const struct pm4k_counter *get_counter(const struct plan_pair *pair, struct result_item item)
{
    return &pair->plans[item.side]->counters[get_result(pair, item)->counter];
}

/* Returns false for a result that is not compared. */
static bool make_item(const struct plan_pair *pair, int side, uint32_t index,
                      struct result_item *item)
{
    const struct pm4k_plan *plan = pair->plans[side];
    const struct pm4k_result *result = &plan->results[index];
    const uint32_t match = pair->matches[side][result->counter];
    /* A single XCC may be read with or without PRED_EXEC. */
    const int xcc =
        result->xcc == PM4K_ALL && plan->setup.values[PM4K_SET_XCC] == 1 ? 0 : result->xcc;
    *item = (struct result_item){
        (uint64_t)(side ? match : result->counter) << 40 | (uint64_t)(uint8_t)xcc << 32 |
            (uint64_t)(uint8_t)result->unit.se << 24 | (uint64_t)(uint8_t)result->unit.sa << 16 |
            (uint64_t)(uint8_t)result->unit.wgp << 8 | (uint8_t)result->unit.instance,
        index, side};
    return match != NO_MATCH &&
           !(plan->execution && plan->execution->result_origins[index].is_superseded);
}

static int compare_items(const void *left, const void *right)
{
    const struct result_item *a = left;
    const struct result_item *b = right;
    return pm4k_compare(a->key, b->key) ?: a->side - b->side ?: pm4k_compare(a->index, b->index);
}

/* Returns the address of the second side that corresponds to `address` of the first. */
static uint64_t relocate_address(const struct plan_pair *pair, uint64_t address)
{
    const struct pm4k_setup *expected = &pair->plans[0]->setup;
    if (pm4k_setup_has_option(expected, PM4K_SET_OUTPUT_ADDRESS))
        return address;
    return address - pair->plans[0]->results[0].address + pair->plans[1]->results[0].address;
}

/* Returns the read that writes to the address where a missing result was expected, or null. */
static const struct pm4k_packet_ref *find_replacing_read(const struct plan_pair *pair,
                                                         uint64_t address)
{
    const struct pm4k_plan *plan = pair->plans[1];
    for (size_t i = 0; plan->execution && i < plan->result_count; i++)
        if (plan->results[i].address >= address || i + 1 == plan->result_count)
            return &plan->execution->result_origins[i].read;
    return nullptr;
}

static void report_group(const struct plan_pair *pair, const struct result_group *group)
{
    static const char *const causes[] = {
        [RESULT_NEVER_READ] = "its read is missing, or selects another unit or slot",
        [RESULT_UNEXPECTED] = "the read selects a unit outside the topology",
        [RESULT_REPEATED] = "a read selects the wrong unit or slot, so sums count this unit again",
        [RESULT_MOVED] = "the results are in another order, so readers attribute them wrongly",
        [RESULT_OUT_OF_RANGE] = "the destination address is wrong, or the results are not packed"};
    if (!group->count)
        return;
    const struct pm4k_plan *plan = pair->plans[group->first.side];
    const struct pm4k_result *result = get_result(pair, group->first);
    struct pm4k_counter counter = *get_counter(pair, group->first);
    counter.unit = result->unit;
    struct pm4k_plan_difference difference = {
        .change = PM4K_PLAN_PROPERTY,
        .side = group->first.side,
        .property = "read",
        .cause = causes[group->problem],
        .severity = group->problem == RESULT_OUT_OF_RANGE ? PM4K_WARNING : PM4K_ERROR,
        .identity = (uint64_t)counter.event << 24 | (uint64_t)counter.block->index << 16 |
                    (uint64_t)group->problem << 8 | PROPERTY_COUNT,
        .packet = plan->execution
                      ? &plan->execution->result_origins[group->first.index].read
                      : find_replacing_read(pair, relocate_address(pair, result->address))};
    char problem[96];
    if (group->problem == RESULT_REPEATED)
        snprintf(problem, sizeof problem, "is read %" PRIu64 " times, expected once",
                 group->detail);
    else if (group->problem >= RESULT_MOVED)
        snprintf(problem, sizeof problem, "is written to %#" PRIx64 ", expected %s%#" PRIx64,
                 result->address,
                 group->problem == RESULT_MOVED ? "" : "an address in the buffer at ",
                 group->detail);
    else
        snprintf(problem, sizeof problem, "%s",
                 !pair->comparison->is_strict ? "is read"
                 : group->problem == RESULT_NEVER_READ
                     ? "is never read"
                     : "is read, but the config has no such unit");
    char name[UNIT_TEXT_SIZE];
    const bool has_xccs = pm4k_chip_has_capability(plan->setup.chip, PM4K_CAP_MULTI_XCC);
    pm4k_counter_format(plan, &counter, has_xccs ? result->xcc : PM4K_ALL, name);
    if (group->count > 1)
        pm4k_plan_pair_report(pair, difference, "%s %s (and %zu more)", name, problem,
                              group->count - 1);
    else
        pm4k_plan_pair_report(pair, difference, "%s %s", name, problem);
}

static enum result_problem check_address(const struct plan_pair *pair,
                                         const struct result_item items[2],
                                         uint64_t *expected_address)
{
    const struct pm4k_plan *expected = pair->plans[0];
    const uint64_t address = get_result(pair, items[1])->address;
    if (!pair->comparison->is_strict)
        return RESULT_OK;
    if (has_fixed_builder(pair)) {
        *expected_address = relocate_address(pair, get_result(pair, items[0])->address);
        return pm4k_address_truncate(address ^ *expected_address) ? RESULT_MOVED : RESULT_OK;
    }
    *expected_address = expected->setup.values[PM4K_SET_OUTPUT_ADDRESS];
    const uint64_t size =
        sizeof(uint64_t) * (pm4k_max(expected->result_count, pair->plans[1]->result_count) + 1);
    return pm4k_setup_has_option(&expected->setup, PM4K_SET_OUTPUT_ADDRESS) &&
                   pm4k_address_truncate(address - *expected_address) >= size
               ? RESULT_OUT_OF_RANGE
               : RESULT_OK;
}

/* `items` are the `count` reads of one unit, those of the first side first. */
static struct result_group classify_unit(const struct plan_pair *pair,
                                         const struct result_item *items, size_t count)
{
    size_t first_count = 0;
    while (first_count < count && !items[first_count].side)
        first_count++;
    struct result_group group = {.first = items[count - 1], .count = 1};
    if (first_count == 0 || first_count == count) {
        group.problem = first_count ? RESULT_NEVER_READ : RESULT_UNEXPECTED;
    } else if (2 * first_count != count) {
        group.problem = RESULT_REPEATED;
        group.first = 2 * first_count > count ? items[first_count - 1] : items[count - 1];
        group.detail = pm4k_max(first_count, count - first_count);
    } else if (count == 2) {
        group.problem = check_address(pair, items, &group.detail);
    }
    return group;
}

static void compare_sorted_items(const struct plan_pair *pair, const struct result_item *items,
                                 size_t count)
{
    struct result_group groups[RESULT_OUT_OF_RANGE + 1] = {};
    for (size_t begin = 0, end = 0; begin < count; begin = end) {
        while (end < count && items[end].key == items[begin].key)
            end++;
        const struct result_group unit = classify_unit(pair, items + begin, end - begin);
        struct result_group *group = &groups[unit.problem];
        if (unit.problem == RESULT_OK)
            continue;
        const struct pm4k_counter *counter = get_counter(pair, unit.first);
        if (group->count && group->first.side == unit.first.side &&
            get_counter(pair, group->first)->block == counter->block &&
            get_counter(pair, group->first)->event == counter->event) {
            group->count++;
        } else {
            report_group(pair, group);
            *group = unit;
        }
    }
    /* A missing or repeated read shifts the others, which is no further information. */
    if (groups[RESULT_NEVER_READ].count || groups[RESULT_UNEXPECTED].count)
        groups[RESULT_MOVED].count = 0;
    for (size_t i = 0; i < PM4K_COUNT(groups); i++)
        report_group(pair, &groups[i]);
}

static bool have_same_sequence(const struct plan_pair *pair)
{
    if (pair->plans[0]->result_count != pair->plans[1]->result_count)
        return false;
    for (uint32_t i = 0; i < pair->plans[0]->result_count; i++) {
        struct result_item items[2];
        uint64_t expected_address;
        if (make_item(pair, 0, i, &items[0]) != make_item(pair, 1, i, &items[1]) ||
            items[0].key != items[1].key || check_address(pair, items, &expected_address))
            return false;
    }
    return true;
}

static void report_no_results(const struct plan_pair *pair, int side)
{
    const struct pm4k_plan_difference difference = {
        .change = PM4K_PLAN_PROPERTY,
        .side = side,
        .property = "read",
        .cause = "the stream that copies the results to memory is missing",
        .severity = PM4K_ERROR,
        .identity = PROPERTY_COUNT};
    if (pair->comparison->is_strict)
        pm4k_plan_pair_report(pair, difference,
                              "no counter of the config is read, expected %zu results",
                              pair->plans[0]->result_count);
    else
        pm4k_plan_pair_report(pair, difference, "no result is read");
}

enum pm4k_status pm4k_plan_pair_compare_results(const struct plan_pair *pair,
                                                struct pm4k_error *error)
{
    const size_t counts[] = {pair->plans[0]->result_count, pair->plans[1]->result_count};
    if (!counts[0] || !counts[1]) {
        if (counts[0] != counts[1] && is_pair_complete(pair))
            report_no_results(pair, !counts[1]);
        return PM4K_OK;
    }
    if (have_same_sequence(pair))
        return PM4K_OK;
    PM4K_AUTO_FREE struct result_item *items = malloc((counts[0] + counts[1]) * sizeof *items);
    if (!items)
        return pm4k_fail_memory(error);
    size_t count = 0;
    for (int side = 0; side < 2; side++)
        for (uint32_t i = 0; i < counts[side]; i++)
            count += make_item(pair, side, i, &items[count]);
    qsort(items, count, sizeof *items, compare_items);
    compare_sorted_items(pair, items, count);
    return PM4K_OK;
}

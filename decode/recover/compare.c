/* Matches the counters of two plans, and pairs the plans of two lists. */
#include "compare.h"

#include "formats/base/bits.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/events.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Set in the number of an event that only the second chip has. */
constexpr uint32_t UNTRANSLATED_EVENT = 1 << 16;

/* A counter, with the block and the number that its event has on the first side. */
struct sort_item {
    const char *block;
    uint32_t event;
    uint32_t accumulated_event; /* of the previous slot, plus 1, for an accumulator; else 0 */
    uint64_t unit;
    const struct pm4k_counter *counter;
    uint32_t index;
};

static void translate_event(struct sort_item *sort_item, pm4k_chip_set from, pm4k_chip_set to)
{
    const struct pm4k_event *source_event =
        pm4k_event_find_by_number(from, sort_item->block, sort_item->event);
    const struct pm4k_event *target_event =
        source_event ? pm4k_event_find(to, pm4k_event_get_text(source_event->name)) : nullptr;
    if (target_event) {
        sort_item->block = pm4k_event_get_text(target_event->block);
        sort_item->event = target_event->number;
    } else if (source_event && pm4k_event_find_by_number(to, sort_item->block, sort_item->event)) {
        sort_item->event |= UNTRANSLATED_EVENT;
    }
}

static int compare_events(const struct sort_item *a, const struct sort_item *b)
{
    return (a->block == b->block ? 0 : strcmp(a->block, b->block))
               ?: pm4k_compare(a->event, b->event)
               ?: pm4k_compare(a->accumulated_event, b->accumulated_event);
}

static int compare_units(const struct sort_item *a, const struct sort_item *b)
{
    return compare_events(a, b) ?: pm4k_compare(a->unit, b->unit);
}

static int compare_items(const void *left, const void *right)
{
    const struct sort_item *a = left;
    const struct sort_item *b = right;
    return compare_units(a, b) ?: a->counter->slot - b->counter->slot;
}

static bool is_same_unit(const struct pm4k_counter *a, const struct pm4k_counter *b)
{
    return a->block == b->block && memcmp(&a->unit, &b->unit, sizeof a->unit) == 0;
}

/* An ACCUM_PREV event sums the counter in the previous slot, which is returned. */
static const struct pm4k_counter *find_accumulated(const struct pm4k_plan *plan,
                                                   const struct pm4k_counter *counter)
{
    if (!(counter->block->flags & PM4K_BLOCK_SHADER) || plan->setup.kind != PM4K_KIND_PMC)
        return nullptr;
    const char *name = pm4k_plan_event_name(plan, counter);
    for (size_t i = 0; name && strstr(name, "ACCUM_PREV") && i < plan->counter_count; i++)
        if (plan->counters[i].slot + 1 == counter->slot &&
            is_same_unit(&plan->counters[i], counter))
            return &plan->counters[i];
    return nullptr;
}

static struct sort_item make_item(const struct pm4k_plan *plan, const struct pm4k_counter *counter,
                                  pm4k_chip_set first_side_chips)
{
    const struct pm4k_unit unit = counter->unit;
    struct sort_item item = {.block = counter->block->name,
                             .event = counter->event,
                             .unit = (uint64_t)(unit.se + 1) << 48 | (uint64_t)(unit.sa + 1) << 32 |
                                     (uint64_t)(unit.wgp + 1) << 16 | (uint16_t)unit.instance,
                             .counter = counter,
                             .index = (uint32_t)(counter - plan->counters)};
    if (!(pm4k_plan_get_chips(plan) & first_side_chips))
        translate_event(&item, pm4k_plan_get_chips(plan), first_side_chips);
    return item;
}

static void build_sorted_items(struct sort_item *items, const struct pm4k_plan *plan,
                               pm4k_chip_set first_side_chips)
{
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *accumulated = find_accumulated(plan, &plan->counters[i]);
        items[i] = make_item(plan, &plan->counters[i], first_side_chips);
        if (accumulated)
            items[i].accumulated_event = make_item(plan, accumulated, first_side_chips).event + 1;
    }
    qsort(items, plan->counter_count, sizeof *items, compare_items);
}

static void match_items(const struct plan_pair *pair, struct sort_item *const sides[2])
{
    const struct sort_item *a = sides[0];
    const struct sort_item *b = sides[1];
    const struct sort_item *a_end = a + pair->plans[0]->counter_count;
    const struct sort_item *b_end = b + pair->plans[1]->counter_count;
    while (a < a_end && b < b_end) {
        int order = compare_units(a, b);
        if (order == 0) {
            pair->matches[0][a->index] = b->index;
            pair->matches[1][b->index] = a->index;
        }
        a += order <= 0;
        b += order >= 0;
    }
}

/* Builders select an extra GRBM event on gfx10, and both CUs of a WGP although they read one. */
static bool is_builder_artifact(const struct plan_pair *pair, const struct pm4k_counter *counter)
{
    const struct pm4k_plan *expected = pair->plans[0];
    const struct pm4k_plan *plan = pair->plans[1];
    if (plan->setup.kind != PM4K_KIND_PMC || expected->execution)
        return false;
    bool is_block_requested = false;
    bool is_event_requested = false;
    for (size_t i = 0; i < expected->counter_count; i++) {
        const struct pm4k_counter *requested = &expected->counters[i];
        is_block_requested |= requested->block == counter->block;
        is_event_requested |=
            requested->block == counter->block && requested->event == counter->event;
    }
    if (counter->block->flags & PM4K_BLOCK_PER_WGP)
        return is_event_requested && !plan->result_count;
    return pm4k_chip_get_perfmon(plan->setup.chip)->flags & PM4K_PERFMON_GRBM_FIRST &&
           !is_block_requested && counter->block == pm4k_block_find(plan->setup.chip, "GRBM") &&
           counter->event == 0;
}

/* Returns the unmatched counter of the second side that replaces `missing`, or null. */
static const struct pm4k_counter *find_replacement(const struct plan_pair *pair,
                                                   const struct pm4k_counter *missing)
{
    const struct pm4k_plan *plan = pair->plans[1];
    const struct pm4k_counter *found = nullptr;
    for (size_t i = 0; pair->comparison->is_strict && i < plan->counter_count; i++)
        if (pair->matches[1][i] == NO_MATCH && is_same_unit(&plan->counters[i], missing) &&
            (!found || plan->counters[i].slot == missing->slot))
            found = &plan->counters[i];
    return found;
}

static const struct counter_origin *get_origin(const struct pm4k_plan *plan,
                                               const struct pm4k_counter *counter)
{
    return counter && plan->execution ? &plan->execution->counter_origins[counter - plan->counters]
                                      : nullptr;
}

static const char *format_label(const struct pm4k_plan *plan, const struct pm4k_counter *counter,
                                char scratch[PM4K_LABEL_SIZE])
{
    snprintf(scratch, PM4K_LABEL_SIZE, "%s:%u", counter->block->name, counter->event);
    return pm4k_plan_event_name(plan, counter) ?: scratch;
}

static void report_unmatched_event(const struct plan_pair *pair,
                                   struct pm4k_plan_difference difference)
{
    const struct pm4k_plan *plan = pair->plans[difference.side];
    const struct pm4k_counter *counter = difference.counters[0];
    if (difference.side && is_builder_artifact(pair, counter))
        return;
    const struct pm4k_counter *replacement =
        difference.side ? nullptr : find_replacement(pair, counter);
    const struct counter_origin *origin =
        replacement ? get_origin(pair->plans[1], replacement) : get_origin(plan, counter);
    difference.packet = origin ? &origin->select : nullptr;
    difference.identity =
        (uint64_t)difference.side << 32 | (uint64_t)counter->block->index << 16 | counter->event;
    difference.cause = "the stream was built from another config, or a select is wrong or missing";

    char units[UNIT_TEXT_SIZE];
    char labels[2][PM4K_LABEL_SIZE];
    const char *label = format_label(plan, counter, labels[0]);
    pm4k_counters_format_units(difference.counters, difference.counter_count, units);
    if (difference.side)
        pm4k_plan_pair_report(pair, difference,
                              "counts %s on %s, which the config does not request", label, units);
    else if (replacement)
        pm4k_plan_pair_report(pair, difference, "does not count %s on %s: slot %u counts %s", label,
                              units, replacement->slot,
                              format_label(pair->plans[1], replacement, labels[1]));
    else
        pm4k_plan_pair_report(pair, difference,
                              "does not count %s on %s, which the config requests", label, units);
}

/* `selected` has capacity for a pointer to each counter. */
static void report_unmatched_events(const struct plan_pair *pair, int side,
                                    const struct sort_item *items,
                                    const struct pm4k_counter **selected)
{
    struct pm4k_plan_difference difference = {.change = PM4K_PLAN_UNMATCHED_EVENT,
                                              .side = side,
                                              .counters = selected,
                                              .severity = PM4K_ERROR};
    const size_t count = pair->plans[side]->counter_count;
    for (size_t i = 0; i < count; i++) {
        if (pair->matches[side][items[i].index] == NO_MATCH)
            selected[difference.counter_count++] = items[i].counter;
        if (difference.counter_count &&
            (i + 1 == count || compare_events(&items[i], &items[i + 1]) != 0)) {
            report_unmatched_event(pair, difference);
            difference.counter_count = 0;
        }
    }
}

/* Equal programs list their counters in the same order, which needs no sorting. */
static bool match_in_order(const struct plan_pair *pair)
{
    const struct pm4k_plan *a = pair->plans[0];
    const struct pm4k_plan *b = pair->plans[1];
    if (a->counter_count != b->counter_count || !(pm4k_plan_get_chips(a) & pm4k_plan_get_chips(b)))
        return false;
    for (size_t i = 0; i < a->counter_count; i++)
        if (!is_same_unit(&a->counters[i], &b->counters[i]) ||
            a->counters[i].event != b->counters[i].event ||
            a->counters[i].slot != b->counters[i].slot)
            return false;
    for (uint32_t i = 0; i < a->counter_count; i++)
        pair->matches[0][i] = pair->matches[1][i] = i;
    return true;
}

static enum pm4k_status compare_counters(const struct plan_pair *pair, struct pm4k_error *error)
{
    if (match_in_order(pair))
        return PM4K_OK;
    const size_t total_count = pair->plans[0]->counter_count + pair->plans[1]->counter_count;
    PM4K_AUTO_FREE struct sort_item *items = calloc(total_count, sizeof *items);
    PM4K_AUTO_FREE const struct pm4k_counter **selected =
        calloc(total_count, sizeof(const struct pm4k_counter *));
    if (!items || !selected)
        return pm4k_fail_memory(error);
    struct sort_item *const sides[2] = {items, items + pair->plans[0]->counter_count};
    for (int side = 0; side < 2; side++)
        build_sorted_items(sides[side], pair->plans[side], pm4k_plan_get_chips(pair->plans[0]));
    match_items(pair, sides);
    for (int side = 0; side < 2; side++)
        report_unmatched_events(pair, side, sides[side], selected);
    return PM4K_OK;
}

/* Indexed by the bit numbers of enum pm4k_fixed_member. */
static const struct layout_member {
    const char *name;
    const char *cause;
} layout_members[] = {
    {"slot", "the events are listed in another order, or another builder assigned the slots"},
    {"position", "the mux words are in another order, so readers attribute the counts wrongly"},
    {"depth", "the mux word of an upper half is missing or extra, or the SPM mode differs"}};

static unsigned get_layout_member(const struct pm4k_counter *counter, size_t member)
{
    const unsigned values[] = {counter->slot, counter->position, counter->depth};
    return values[member];
}

/* Reports the first counter whose `member` differs from a fixed value. */
static void compare_layout_member(const struct plan_pair *pair, size_t member)
{
    const struct pm4k_plan *plan = pair->plans[1];
    const struct pm4k_counter *first = nullptr;
    size_t count = 0;
    for (size_t i = 0; i < pair->plans[0]->counter_count; i++) {
        const struct pm4k_counter *expected = &pair->plans[0]->counters[i];
        if (pair->matches[0][i] == NO_MATCH ||
            !(has_fixed_builder(pair) || expected->fixed_members >> member & 1) ||
            get_layout_member(expected, member) ==
                get_layout_member(&plan->counters[pair->matches[0][i]], member))
            continue;
        first = first ?: expected;
        count++;
    }
    if (!first)
        return;
    const struct pm4k_counter *actual =
        &plan->counters[pair->matches[0][first - pair->plans[0]->counters]];
    const struct counter_origin *origin = get_origin(plan, actual);
    char name[UNIT_TEXT_SIZE];
    char suffix[40] = "";
    if (count > 1)
        snprintf(suffix, sizeof suffix, " (and %zu more)", count - 1);
    pm4k_plan_pair_report(pair,
                          (struct pm4k_plan_difference){.change = PM4K_PLAN_PROPERTY,
                                                        .side = 1,
                                                        .property = layout_members[member].name,
                                                        .cause = layout_members[member].cause,
                                                        .severity = PM4K_ERROR,
                                                        .identity = UINT64_MAX - 1 - member,
                                                        .packet = !origin  ? nullptr
                                                                  : member ? &origin->mux
                                                                           : &origin->select},
                          "the %s of %s is %u, expected %u%s", layout_members[member].name,
                          pm4k_counter_format(plan, actual, PM4K_ALL, name),
                          get_layout_member(actual, member), get_layout_member(first, member),
                          suffix);
}

static void compare_layouts(const struct plan_pair *pair)
{
    const bool is_spm = pair->plans[0]->setup.kind == PM4K_KIND_SPM;
    for (size_t member = 0; pair->comparison->is_strict && member < (is_spm ? 3 : 1); member++)
        compare_layout_member(pair, member);
    for (size_t i = 0; i < pair->plans[0]->counter_count; i++) {
        if (pair->matches[0][i] == NO_MATCH)
            continue;
        const struct pm4k_counter *a = &pair->plans[0]->counters[i];
        const struct pm4k_counter *b = &pair->plans[1]->counters[pair->matches[0][i]];
        pair->comparison->layout_change_count +=
            a->slot != b->slot || (is_spm && (a->position != b->position || a->depth != b->depth));
    }
}

static enum pm4k_status compare_pair(struct plan_pair pair, uint32_t *first_matches,
                                     struct pm4k_error *error)
{
    const size_t counts[] = {pair.plans[0]->counter_count, pair.plans[1]->counter_count};
    PM4K_AUTO_FREE uint32_t *matches = malloc((counts[0] + counts[1] + 1) * sizeof *matches);
    if (!matches)
        return pm4k_fail_memory(error);
    memset(matches, UINT8_MAX, (counts[0] + counts[1]) * sizeof *matches);
    for (int side = 0; side < 2; side++) {
        pair.matches[side] = matches + side * counts[0];
        pair.comparison->counter_counts[side] += counts[side];
    }
    pm4k_plan_pair_compare_options(&pair);
    PM4K_TRY(compare_counters(&pair, error));
    if (first_matches)
        memcpy(first_matches, matches, counts[0] * sizeof *matches);
    if (pair.plans[0]->setup.kind != pair.plans[1]->setup.kind)
        return PM4K_OK;
    compare_layouts(&pair);
    pm4k_plan_pair_compare_deviations(&pair);
    return pm4k_plan_pair_compare_results(&pair, error);
}

enum pm4k_status pm4k_plan_compare(const struct pm4k_plan *a, const struct pm4k_plan *b,
                                   struct pm4k_plan_comparison *comparison, uint32_t *matches,
                                   struct pm4k_error *error)
{
    return compare_pair((struct plan_pair){.comparison = comparison, .plans = {a, b}}, matches,
                        error);
}

/* Setups correspond if they count the same events, whatever their other properties are. */
static void record_difference(void *differs, const struct pm4k_plan_difference *difference)
{
    *(bool *)differs |= difference->change != PM4K_PLAN_PROPERTY;
}

static void report_unmatched_setup(const struct plan_pair *pair, int side)
{
    struct pm4k_plan_difference difference = {.change = PM4K_PLAN_UNMATCHED_SETUP,
                                              .indices = {pair->indices[0], pair->indices[1]},
                                              .side = side,
                                              .severity = PM4K_ERROR};
    difference.plans[side] = pair->plans[side];
    pair->comparison->counter_counts[side] += pair->plans[side]->counter_count;
    pair->comparison->report(pair->comparison->context, &difference);
}

enum pm4k_status pm4k_plans_compare(const struct pm4k_plan *a, const struct pm4k_plan *b,
                                    struct pm4k_plan_comparison *comparison,
                                    struct pm4k_error *error)
{
    struct plan_pair pair = {.comparison = comparison, .plans = {a, b}};
    size_t remaining[2] = {pm4k_plan_list_count(a), pm4k_plan_list_count(b)};
    while (remaining[0] || remaining[1]) {
        bool differs = !remaining[0] || !remaining[1];
        struct pm4k_plan_comparison probe = {.report = record_difference, .context = &differs};
        if (!differs && remaining[0] != remaining[1])
            PM4K_TRY(pm4k_plan_compare(pair.plans[0], pair.plans[1], &probe, nullptr, error));
        const int longer_side = remaining[1] > remaining[0];
        if (differs)
            report_unmatched_setup(&pair, longer_side);
        else
            PM4K_TRY(compare_pair(pair, nullptr, error));
        for (int side = 0; side < 2; side++) {
            if (differs && side != longer_side)
                continue;
            pair.plans[side] = pair.plans[side]->next;
            pair.indices[side]++;
            remaining[side]--;
        }
    }
    return PM4K_OK;
}

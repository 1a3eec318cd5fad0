/* Matches the setups of a capture with the passes and variants of a config. */
#include "expectation.h"

#include "compare.h"
#include "formats/base/cleanup.h"
#include "formats/model/counters/plan.h"

#include <stdlib.h>

/* The kind outweighs the events, and an event outweighs all other differences. */
static void add_distance(void *distance, const struct pm4k_plan_difference *difference)
{
    *(uint64_t *)distance += difference->change == PM4K_PLAN_KIND ? UINT64_C(1) << 56
                             : difference->change == PM4K_PLAN_UNMATCHED_EVENT
                                 ? (uint64_t)difference->counter_count << 20
                                 : 1;
}

static bool is_same_variant(const struct pm4k_plan *a, const struct pm4k_plan *b)
{
    return a->config_index == b->config_index && a->variant_index == b->variant_index;
}

enum pm4k_status pm4k_plans_find_closest(const struct pm4k_plan *expected,
                                         const struct pm4k_plan *plan, bool *is_matched,
                                         const struct pm4k_plan **closest, struct pm4k_error *error)
{
    PM4K_AUTO_FREE uint64_t *distances =
        calloc(pm4k_plan_list_count(expected) + 1, sizeof *distances);
    if (!distances)
        return pm4k_fail_memory(error);
    size_t best = 0;
    size_t index = 0;
    *closest = expected;
    for (const struct pm4k_plan *pass = expected; expected->next && pass;
         pass = pass->next, index++) {
        struct pm4k_plan_comparison probe = {
            .report = add_distance, .context = &distances[index], .is_strict = true};
        PM4K_TRY(pm4k_plan_compare(pass, plan, &probe, nullptr, error));
        if (2 * distances[index] + is_matched[index] < 2 * distances[best] + is_matched[best]) {
            best = index;
            *closest = pass;
        }
    }
    index = 0;
    for (const struct pm4k_plan *pass = expected; pass; pass = pass->next, index++)
        is_matched[index] |= index == best || (distances[index] == distances[best] &&
                                               pass->config_index == (*closest)->config_index &&
                                               !is_same_variant(pass, *closest));
    return PM4K_OK;
}

/* The consecutive plans of one variant. */
struct variant {
    const struct pm4k_plan *first;
    const bool *is_matched;
    size_t pass_count;
    size_t matched_count;
};

/* Returns the variant at `*plan`, and advances both cursors past it. */
static struct variant read_variant(const struct pm4k_plan **plan, const bool **is_matched)
{
    struct variant variant = {*plan, *is_matched, 0, 0};
    for (; *plan && is_same_variant(*plan, variant.first); *plan = (*plan)->next) {
        variant.pass_count++;
        variant.matched_count += *(*is_matched)++;
    }
    return variant;
}

void pm4k_plans_report_unmatched(const struct pm4k_plan *expected, const bool *is_matched,
                                 void (*report)(void *context, const struct pm4k_plan *plan,
                                                size_t pass_number),
                                 void *context)
{
    size_t pass_number = 1;
    while (expected) {
        struct variant best = read_variant(&expected, &is_matched);
        while (expected && expected->config_index == best.first->config_index) {
            const struct variant variant = read_variant(&expected, &is_matched);
            if (variant.matched_count * best.pass_count > best.matched_count * variant.pass_count)
                best = variant;
        }
        const struct pm4k_plan *pass = best.first;
        for (size_t i = 0; i < best.pass_count; i++, pass = pass->next, pass_number++)
            if (!best.is_matched[i])
                report(context, pass, pass_number);
    }
}

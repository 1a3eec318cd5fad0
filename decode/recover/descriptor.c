/* Compares SPM descriptors by the sample layouts that they define. */
#include "descriptor.h"

#include "compare.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/read/spm/descriptor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

constexpr size_t MAX_REPORTED_ENTRIES = 8;

struct layout_pair {
    const struct pm4k_layout *layouts[2];
    const struct pm4k_plan_comparison *comparison; /* null to only count the differences */
    const struct pm4k_plan *plan; /* of the first layout, or null if that is a descriptor too */
    bool is_ordered;
    size_t difference_count;
};

PM4K_PRINTF(2, 3) static void report_difference(struct layout_pair *pair, const char *format, ...)
{
    char message[400];
    if (!pair->comparison || pair->difference_count >= MAX_REPORTED_ENTRIES) {
        pair->difference_count++;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    const struct pm4k_plan_difference difference = {
        .change = PM4K_PLAN_PROPERTY,
        .side = 1,
        .property = "descriptor",
        .message = message,
        .cause = "the descriptor belongs to another program, so readers decode the samples wrongly",
        .severity = PM4K_ERROR,
        .identity = pair->difference_count++};
    pair->comparison->report(pair->comparison->context, &difference);
}

static void compare_values(struct layout_pair *pair, const char *subject, uint64_t first,
                           uint64_t second)
{
    if (first != second && pair->plan)
        report_difference(pair,
                          "%s is %" PRIu64 " in the descriptor, but %" PRIu64 " in the program",
                          subject, second, first);
    else if (first != second)
        report_difference(pair, "%s: %" PRIu64 " -> %" PRIu64, subject, first, second);
}

static void compare_entry(struct layout_pair *pair, size_t index)
{
    const struct pm4k_layout_entry *a = &pair->layouts[0]->entries[index];
    const struct pm4k_layout_entry *b = &pair->layouts[1]->entries[index];
    const struct pm4k_column *a_columns = pair->layouts[0]->columns + a->first_column;
    const struct pm4k_column *b_columns = pair->layouts[1]->columns + b->first_column;
    uint32_t column = 0;
    while (column < pm4k_min(a->column_count, b->column_count) &&
           a_columns[column].word == b_columns[column].word)
        column++;
    const bool has_other_word = column < pm4k_min(a->column_count, b->column_count);
    if (!has_other_word && a->column_count == b->column_count && a->depth == b->depth)
        return;
    char name[UNIT_TEXT_SIZE] = "";
    char subject[UNIT_TEXT_SIZE + 64];
    if (pair->plan)
        pm4k_counter_format(pair->plan, &pair->plan->counters[index], PM4K_ALL, name);
    snprintf(subject, sizeof subject, "the %s of entry %zu%s%s%s",
             has_other_word         ? "word offset"
             : a->depth != b->depth ? "depth"
                                    : "unit count",
             index, *name ? " (" : "", name, *name ? ")" : "");
    if (has_other_word)
        compare_values(pair, subject, a_columns[column].word, b_columns[column].word);
    else if (a->depth != b->depth)
        compare_values(pair, subject, a->depth, b->depth);
    else
        compare_values(pair, subject, a->column_count, b->column_count);
}

/* The entries have another order or grouping, so only the set of columns is compared. */
static enum pm4k_status compare_column_sets(struct layout_pair *pair, struct pm4k_error *error)
{
    const struct pm4k_layout *const *layouts = pair->layouts;
    const size_t word_count =
        pm4k_max(pm4k_sample_bytes(&layouts[0]->lines), pm4k_sample_bytes(&layouts[1]->lines)) / 2;
    PM4K_AUTO_FREE uint8_t (*depths)[2] = calloc(word_count + 1, sizeof *depths);
    if (!depths)
        return pm4k_fail_memory(error);
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < layouts[side]->column_count; i++)
            depths[layouts[side]->columns[i].word][side] =
                layouts[side]->entries[layouts[side]->columns[i].entry].depth;
    for (size_t word = 0; word < word_count; word++) {
        if (depths[word][0] == depths[word][1])
            continue;
        char subject[64];
        snprintf(subject, sizeof subject, "the counter depth at word %zu", word);
        compare_values(pair, subject, depths[word][0], depths[word][1]);
    }
    return PM4K_OK;
}

static enum pm4k_status compare_layouts(struct layout_pair *pair, struct pm4k_error *error)
{
    const struct pm4k_layout *a = pair->layouts[0];
    const struct pm4k_layout *b = pair->layouts[1];
    compare_values(pair, "the sample size in bytes", pm4k_sample_bytes(&a->lines),
                   pm4k_sample_bytes(&b->lines));
    if (a->xcc_count)
        compare_values(pair, "the XCC count", a->xcc_count, b->xcc_count);
    if (!pair->plan)
        compare_values(pair, "the entry count", a->entry_count, b->entry_count);
    else if (!pair->is_ordered || a->entry_count != b->entry_count)
        return compare_column_sets(pair, error);
    for (size_t i = 0; i < pm4k_min(a->entry_count, b->entry_count); i++)
        compare_entry(pair, i);
    return PM4K_OK;
}

/* Parses a descriptor in both formats. Fails unless one is valid. */
static enum pm4k_status parse_candidates(const struct pm4k_descriptor *descriptor,
                                         struct pm4k_layout *layouts[2], struct pm4k_error *error)
{
    for (size_t i = 0; i < 2; i++)
        if (pm4k_descriptor_parse(descriptor->bytes, descriptor->size, i, &layouts[i], error) ==
            PM4K_ERR_MEMORY)
            return PM4K_ERR_MEMORY;
    return layouts[0] || layouts[1] ? PM4K_OK : PM4K_ERR_FORMAT;
}

/* A page may be valid in both formats, so this reports the closest combination of the layouts. */
static enum pm4k_status compare_closest(struct layout_pair pair, struct pm4k_layout *layouts[2][2],
                                        struct pm4k_error *error)
{
    struct layout_pair probe = pair;
    size_t min_count = SIZE_MAX;
    probe.comparison = nullptr;
    for (size_t i = 4; i-- > 0;) {
        probe.layouts[0] = layouts[0][i / 2];
        probe.layouts[1] = layouts[1][i % 2];
        probe.difference_count = 0;
        if (!probe.layouts[0] || !probe.layouts[1])
            continue;
        PM4K_TRY(compare_layouts(&probe, error));
        if (probe.difference_count < min_count) {
            min_count = probe.difference_count;
            pair.layouts[0] = probe.layouts[0];
            pair.layouts[1] = probe.layouts[1];
        }
    }
    return min_count == SIZE_MAX ? PM4K_OK : compare_layouts(&pair, error);
}

static void free_layouts(struct pm4k_layout *(*layouts)[2][2])
{
    for (size_t i = 0; i < 4; i++)
        pm4k_layout_free((*layouts)[i / 2][i % 2]);
}

enum pm4k_status pm4k_descriptor_compare_with_plan(const struct pm4k_descriptor *descriptor,
                                                   const struct pm4k_plan *plan,
                                                   const struct pm4k_plan *expected,
                                                   const uint32_t *matches,
                                                   const struct pm4k_plan_comparison *comparison,
                                                   struct pm4k_error *error)
{
    struct pm4k_plan ordered = *plan;
    struct layout_pair pair = {.comparison = comparison, .plan = &ordered};
    pair.is_ordered = expected && expected->counter_count == plan->counter_count;
    PM4K_AUTO_FREE struct pm4k_counter *counters =
        calloc(plan->counter_count + 1, sizeof *counters);
    if (!counters)
        return pm4k_fail_memory(error);
    for (size_t i = 0; pair.is_ordered && i < plan->counter_count; i++)
        if ((pair.is_ordered = matches[i] != NO_MATCH))
            counters[i] = plan->counters[matches[i]];
    ordered.counters = pair.is_ordered ? counters : plan->counters;
    if (expected)
        pm4k_setup_set(&ordered.setup, PM4K_SET_XCC, expected->setup.values[PM4K_SET_XCC]);

    [[gnu::cleanup(free_layouts)]] struct pm4k_layout *layouts[2][2] = {};
    struct pm4k_error problem;
    enum pm4k_status status = pm4k_layout_from_plan(&ordered, &layouts[0][0], &problem);
    if (status == PM4K_OK)
        status = parse_candidates(descriptor, layouts[1], &problem);
    if (status == PM4K_OK)
        return compare_closest(pair, layouts, error);
    if (status == PM4K_ERR_MEMORY)
        return pm4k_fail_memory(error);
    report_difference(&pair, "the descriptor cannot describe the program: %s", problem.message);
    return PM4K_OK;
}

enum pm4k_status pm4k_descriptors_compare(const struct pm4k_descriptor descriptors[2],
                                          struct pm4k_plan_comparison *comparison,
                                          struct pm4k_error *error)
{
    [[gnu::cleanup(free_layouts)]] struct pm4k_layout *layouts[2][2] = {};
    for (int side = 0; side < 2; side++) {
        const enum pm4k_status status = pm4k_descriptor_parse_best(
            descriptors[side].bytes, descriptors[side].size, layouts[side], error);
        if (status != PM4K_OK) {
            pm4k_error_prefix(error, "%s", descriptors[side].name);
            return status;
        }
        comparison->counter_counts[side] += (layouts[side][1] ?: layouts[side][0])->entry_count;
    }
    return compare_closest((struct layout_pair){.comparison = comparison}, layouts, error);
}

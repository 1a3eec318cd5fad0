/* Builds sample layouts. */
#include "sample_layout.h"
#include "formats/base/vector.h"

#include <stdlib.h>

struct pm4k_layout *pm4k_layout_new(const struct pm4k_lines *lines)
{
    struct pm4k_layout *layout = calloc(1, sizeof *layout);
    if (layout)
        layout->lines = *lines;
    return layout;
}

void pm4k_layout_free(struct pm4k_layout *layout)
{
    if (!layout)
        return;
    free(layout->entries);
    free(layout->columns);
    free(layout);
}

enum pm4k_status pm4k_layout_add_entry(struct pm4k_layout *layout,
                                       const struct pm4k_layout_entry *entry,
                                       struct pm4k_error *error)
{
    if (!PM4K_RESERVE_ONE(layout->entries, layout->entry_count, layout->entry_capacity))
        return pm4k_fail_memory(error);
    struct pm4k_layout_entry *added = &layout->entries[layout->entry_count++];
    *added = *entry;
    added->first_column = (uint32_t)layout->column_count;
    added->column_count = 0;
    return PM4K_OK;
}

enum pm4k_status pm4k_layout_add_column(struct pm4k_layout *layout, struct pm4k_unit unit,
                                        uint32_t position, struct pm4k_error *error)
{
    const struct pm4k_lines *lines = &layout->lines;
    size_t index = layout->entry_count - 1;
    struct pm4k_layout_entry *entry = &layout->entries[index];
    bool is_global = unit.se < 0;
    if (unit.se >= lines->se_count)
        return pm4k_fail(error, PM4K_ERR_FORMAT, "counter %zu is on SE %d, but a sample has %u SEs",
                         index, unit.se, lines->se_count);

    uint32_t word_count = PM4K_LINE_WORDS * (is_global ? lines->global : lines->se[unit.se]);
    uint32_t high_offset = entry->depth == 32 ? PM4K_LINE_WORDS : 0;
    if ((uint64_t)position + high_offset >= word_count)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "counter %zu is at word %u%s, but the %s segment has %u words", index,
                         position, high_offset ? " with its upper half in the next line" : "",
                         is_global ? "global" : "SE", word_count);

    if (!PM4K_RESERVE_ONE(layout->columns, layout->column_count, layout->column_capacity))
        return pm4k_fail_memory(error);
    uint32_t word = position;
    if (!is_global)
        word += PM4K_LINE_WORDS * pm4k_lines_count_before_se(lines, (unsigned)unit.se);
    layout->columns[layout->column_count++] = (struct pm4k_column){
        (uint32_t)index, word, high_offset ? word + high_offset : 0, unit.se, unit.sa, unit.wgp};
    entry->column_count++;
    return PM4K_OK;
}

static enum pm4k_status add_counter(struct pm4k_layout *layout, const struct pm4k_counter *counter,
                                    struct pm4k_error *error)
{
    struct pm4k_layout_entry entry = {.block = counter->block,
                                      .instance = counter->unit.instance,
                                      .event = counter->event,
                                      .slot = counter->slot,
                                      .depth = counter->depth,
                                      .low_half_only = counter->low_half_only};
    PM4K_TRY(pm4k_layout_add_entry(layout, &entry, error));

    struct pm4k_unit unit = counter->unit;
    if (unit.se >= 0 || counter->block->scope == PM4K_SCOPE_GLOBAL)
        return pm4k_layout_add_column(layout, unit, counter->position, error);
    for (unsigned se = 0; se < layout->lines.se_count; se++) {
        unit.se = (int16_t)se;
        PM4K_TRY(pm4k_layout_add_column(layout, unit, counter->position, error));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_layout_from_plan(const struct pm4k_plan *plan, struct pm4k_layout **layout,
                                       struct pm4k_error *error)
{
    *layout = nullptr;
    if (plan->setup.kind != PM4K_KIND_SPM)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "expected an SPM setup, but this is a PMC setup, which has no samples");
    PM4K_CLEANUP(pm4k_layout_free) struct pm4k_layout *result = pm4k_layout_new(&plan->lines);
    if (!result)
        return pm4k_fail_memory(error);
    result->chip = plan->setup.chip;
    result->xcc_count = (uint32_t)plan->setup.values[PM4K_SET_XCC];
    result->sample_interval = (uint32_t)plan->setup.values[PM4K_SET_SAMPLE_INTERVAL];

    for (size_t i = 0; i < plan->counter_count; i++)
        PM4K_TRY(add_counter(result, &plan->counters[i], error));
    *layout = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

const struct pm4k_descriptor_offsets *
pm4k_descriptor_get_offsets(enum pm4k_descriptor_layout descriptor_layout)
{
    static const struct pm4k_descriptor_offsets offsets[] = {
        [PM4K_DESCRIPTOR_OLD] = {0, 20, 24, 32, 0x7FFF},
        [PM4K_DESCRIPTOR_NEW] = {20, 24, 32, 40, 0x0FFF},
    };
    return &offsets[descriptor_layout];
}

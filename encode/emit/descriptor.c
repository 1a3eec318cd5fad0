/* Emits the SPM descriptor, in the format of aqlprofile. */
#include "emit.h"

void pm4k_emit_descriptor(struct emitter *emitter)
{
    const struct pm4k_plan *plan = emitter->plan;
    const struct pm4k_lines *lines = &plan->lines;
    const struct pm4k_descriptor_offsets *layout =
        pm4k_descriptor_get_offsets(emitter->builder->descriptor_layout);
    bool is_flat = emitter->builder->has_flat_descriptor;
    uint32_t *page = append_dwords(emitter, PM4K_DESCRIPTOR_BYTES / sizeof *page);
    if (!page)
        return;

    memset(page, 0, PM4K_DESCRIPTOR_BYTES);
    page[PM4K_DESCRIPTOR_VERSION_OFFSET / 4] = 1;
    page[PM4K_DESCRIPTOR_GLOBAL_LINES_OFFSET / 4] =
        is_flat ? pm4k_sample_bytes(lines) / PM4K_LINE_BYTES : lines->global;
    page[PM4K_DESCRIPTOR_SE_LINES_OFFSET / 4] = is_flat ? 0 : lines->se[0];
    page[PM4K_DESCRIPTOR_SE_COUNT_OFFSET / 4] = lines->se_count;
    if (layout->wgp_count_offset)
        page[layout->wgp_count_offset / 4] = 1;
    page[layout->xcc_count_offset / 4] = (uint32_t)plan->setup.values[PM4K_SET_XCC];
    page[layout->entry_count_offset / 4] = (uint32_t)plan->counter_count;

    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        unsigned segment = get_segment_index(counter);
        uint32_t entry = counter->position;
        if (is_flat && segment)
            entry += PM4K_LINE_WORDS * pm4k_lines_count_before_se(lines, segment - 1);
        if (is_flat || !segment)
            entry |= PM4K_MAP_GLOBAL;
        if (counter->depth == 32)
            entry |= PM4K_MAP_32BIT;
        store_word(page + layout->map_offset / 4, i, entry);
    }
}

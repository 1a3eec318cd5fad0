/* Packets under an unknown condition are applied as if it were true. At its end, each register that
 * they wrote keeps only the known bits that it has on both paths. */
#include "formats/base/bits.h"
#include "store.h"

constexpr size_t MAX_UNDO_RECORDS = 1 << 16;

static bool have_same_units(const struct pm4k_register_entry *a,
                            const struct pm4k_register_entry *b)
{
    return a->grbm_index == b->grbm_index && a->xcc_mask == b->xcc_mask;
}

static bool have_same_select_mask(const struct pm4k_register_entry *a,
                                  const struct pm4k_register_entry *b)
{
    return !((a->grbm_index ^ b->grbm_index) & PM4K_INDEX_ALL);
}

void pm4k_state_record_old_value(struct pm4k_state *state, const struct pm4k_register_entry *entry)
{
    struct conditions *conditions = &state->conditions;
    const uint64_t start_serial = conditions->levels[conditions->depth - 1].serial;
    const struct pm4k_register_entry *old =
        pm4k_state_get_unit_entry(state, entry->address, entry->grbm_index, entry->xcc_mask);
    const struct pm4k_register_entry *last = pm4k_state_get_last_write(state, entry->address);
    if (old && have_same_units(old, entry) && old->serial > start_serial)
        return;
    struct pm4k_register_entry record = *entry;
    record.serial = record.value = record.known_mask = 0;
    /* A later write to a subset of the units leaves no single previous value. */
    if (old && old->serial <= start_serial &&
        (old->serial == last->serial ||
         (have_same_units(old, entry) && have_same_select_mask(old, last)))) {
        record.serial = old->serial;
        record.value = old->value;
        record.known_mask = pm4k_state_is_stale(state, old) ? 0 : old->known_mask;
    }
    if (conditions->undo_log.count >= MAX_UNDO_RECORDS)
        conditions->has_overflowed = true;
    else if (!pm4k_vector_push(&conditions->undo_log, record))
        state->status = PM4K_ERR_MEMORY;
}

static void merge_paths(struct pm4k_state *state, const struct pm4k_register_entry *record)
{
    const struct pm4k_register_entry *current =
        pm4k_state_get_unit_entry(state, record->address, record->grbm_index, record->xcc_mask);
    if (!current && !record->known_mask)
        return;
    struct pm4k_register_entry merged = current ? *current : *record;
    merged.known_mask &= current ? record->known_mask & ~(merged.value ^ record->value) : 0;
    if (current && merged.known_mask == current->known_mask)
        return;
    if (!current || pm4k_register_entry_is_known(current))
        merged.origin = PM4K_ORIGIN_CONDITIONAL;
    if (merged.origin != PM4K_ORIGIN_CONDITIONAL)
        merged.value &= merged.known_mask;
    if (current)
        pm4k_store_replace(state, current, &merged);
    else
        pm4k_store_put(state, &merged, UINT32_MAX);
}

/* The enclosing condition keeps the records of the registers that it had not written before. */
static void end_condition(struct pm4k_state *state)
{
    struct conditions *conditions = &state->conditions;
    const struct condition_level *level = conditions->levels + --conditions->depth;
    const size_t first = level->first_record;
    size_t retained_count = first;
    for (size_t i = first; i < conditions->undo_log.count; i++) {
        const struct pm4k_register_entry record = conditions->undo_log.items[i];
        merge_paths(state, &record);
        if (level > conditions->levels && record.serial <= level[-1].serial)
            conditions->undo_log.items[retained_count++] = record;
    }
    conditions->undo_log.count = retained_count;
    if (conditions->has_overflowed)
        state->stale_serial = state->serial;
    conditions->has_overflowed &= conditions->depth > 0;
}

void pm4k_state_set_condition_depth(struct pm4k_state *state, uint32_t depth)
{
    struct conditions *conditions = &state->conditions;
    depth = pm4k_min(depth, MAX_CONDITION_DEPTH);
    while (conditions->depth > depth)
        end_condition(state);
    while (conditions->depth < depth)
        conditions->levels[conditions->depth++] =
            (struct condition_level){state->serial, conditions->undo_log.count};
}

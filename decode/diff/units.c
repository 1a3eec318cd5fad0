/* Compares the per-unit entries of a register on two sides. */
#include "units.h"

/* Restricts `overlap` to the units that `entry` selects. Returns false if none remains. */
static bool intersect_units(struct overlap *overlap, const struct pm4k_register_entry *entry)
{
    uint32_t select_mask = pm4k_index_get_select_mask(entry->grbm_index);
    if ((overlap->grbm_index ^ entry->grbm_index) & select_mask &
        pm4k_index_get_select_mask(overlap->grbm_index))
        return false;
    overlap->grbm_index = (overlap->grbm_index & ~select_mask) | (entry->grbm_index & select_mask);
    overlap->xcc_mask &= entry->xcc_mask;
    return overlap->xcc_mask;
}

static bool are_known_equal(const struct pm4k_register_entry *a,
                            const struct pm4k_register_entry *b)
{
    return a && b && a->value == b->value && a->write_index == b->write_index &&
           pm4k_register_entry_is_known(a) && pm4k_register_entry_is_known(b);
}

/* The number of units is unknown, so per-unit writes never combine into a broadcast: only a later
 * entry that covers the entire overlap supersedes it. */
static bool is_effective(struct overlaps *overlaps, const size_t positions[2],
                         struct overlap *overlap)
{
    for (int side = 0; side < 2; side++) {
        overlap->entries[side] =
            positions[side] ? &overlaps->lists[side][positions[side] - 1] : nullptr;
        if (positions[side] && !intersect_units(overlap, overlap->entries[side]))
            return false;
    }
    if (are_known_equal(overlap->entries[0], overlap->entries[1]))
        return false;
    for (int side = 0; side < 2; side++) {
        for (size_t i = positions[side]; i < overlaps->counts[side] && overlap->xcc_mask; i++) {
            const struct pm4k_register_entry *later = &overlaps->lists[side][i];
            if (pm4k_index_covers(later->grbm_index, overlap->grbm_index))
                overlap->xcc_mask &= (uint8_t)~later->xcc_mask;
            overlaps->cost++;
        }
    }
    return overlap->xcc_mask;
}

static bool are_parallel(const struct overlaps *overlaps)
{
    const struct pm4k_register_entry *const *lists = overlaps->lists;
    bool are_equal = overlaps->counts[0] == overlaps->counts[1];
    for (size_t i = 0; are_equal && i < overlaps->counts[0]; i++)
        are_equal = lists[0][i].grbm_index == lists[1][i].grbm_index &&
                    lists[0][i].xcc_mask == lists[1][i].xcc_mask;
    return are_equal;
}

bool pm4k_overlaps_next(struct overlaps *overlaps, struct overlap *overlap)
{
    size_t *next = overlaps->next;
    if (!overlaps->cost)
        overlaps->are_parallel = are_parallel(overlaps);
    /* In parallel lists, only entries with the same index can share a unit. */
    const bool is_lockstep = overlaps->are_parallel;
    for (; next[0] <= overlaps->counts[0]; next[0]++, next[1] = is_lockstep ? next[0] : 0) {
        while (next[1] <= (is_lockstep ? next[0] : overlaps->counts[1])) {
            const size_t positions[] = {next[0], next[1]++};
            *overlap = (struct overlap){.grbm_index = PM4K_INDEX_ALL, .xcc_mask = PM4K_ALL_XCC};
            overlaps->cost++;
            if ((positions[0] || positions[1]) && is_effective(overlaps, positions, overlap))
                return true;
        }
    }
    return false;
}

/* Finds the units in which two entry lists give a register different values. */
#ifndef PM4KIT_DECODE_DIFF_UNITS_H
#define PM4KIT_DECODE_DIFF_UNITS_H

#include "decode/state/units.h"

/* A set of units and their entry on each side, which is null if the register is unset there. */
struct overlap {
    const struct pm4k_register_entry *entries[2];
    uint32_t grbm_index;
    uint8_t xcc_mask;
};

/* An iterator. Set `lists` and `counts` from pm4k_state_get_entries, and zero the other members. */
struct overlaps {
    const struct pm4k_register_entry *lists[2];
    size_t counts[2];
    size_t next[2];    /* 0 means unset, and i + 1 means entry i */
    bool are_parallel; /* entries with the same index select the same units */
    uint64_t cost;     /* the number of entries examined */
};

/* Finds the next pair of entries that share a unit and are not both known and equal. */
bool pm4k_overlaps_next(struct overlaps *overlaps, struct overlap *overlap);

#endif

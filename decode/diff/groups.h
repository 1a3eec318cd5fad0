/* Collects each distinct change once, with the draws and dispatches that it affects. */
#ifndef PM4KIT_DECODE_DIFF_GROUPS_H
#define PM4KIT_DECODE_DIFF_GROUPS_H

#include "formats/base/hash_map.h"
#include "formats/base/vector.h"

#include <pm4kit/decode/diff.h>

struct draw_range {
    uint64_t first;
    uint64_t last;
};

/* One changed value, or one added or removed packet. */
struct change_group {
    struct pm4k_difference first; /* its first occurrence; points to the next two members */
    struct pm4k_packet packets[2];
    PM4K_VECTOR(struct draw_range) draws; /* indices in B, or in A for a removed packet */
    uint64_t occurrence_count;
    uint32_t index;      /* in order of first occurrence */
    uint32_t list_index; /* the index of the first group with the same draws */
    struct pm4k_change changes[];
};

/* Zero it before the first use. */
struct change_groups {
    struct change_group **items;
    size_t count;
    size_t capacity;
    struct pm4k_hash_map indices;
};

/* `is_persistent` marks changes that an earlier difference reported, and that affect this draw too.
 */
enum pm4k_status pm4k_groups_add(struct change_groups *groups,
                                 const struct pm4k_difference *difference, bool is_persistent,
                                 struct pm4k_error *error);

/* Makes the groups with the same draws adjacent. No group may be added afterwards. */
enum pm4k_status pm4k_groups_sort(struct change_groups *groups, struct pm4k_error *error);

void pm4k_groups_release(struct change_groups *groups);

#endif

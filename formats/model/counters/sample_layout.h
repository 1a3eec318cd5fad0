/* The position of each value in an SPM sample, as a plan or a descriptor defines it. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_SAMPLE_LAYOUT_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_SAMPLE_LAYOUT_H

#include "formats/base/cleanup.h"

#include <pm4kit/plan.h>
#include <pm4kit/read/recording.h>

/* A counter of a plan, or an entry in a descriptor's map. */
struct pm4k_layout_entry {
    const struct pm4k_block *block; /* null if unknown; instance, event and slot are then 0 */
    int16_t instance;
    uint16_t event;
    uint8_t slot;
    uint8_t depth;      /* 16 or 32 */
    bool low_half_only; /* known to be the low half of a 32-bit count */
    uint32_t first_column;
    uint32_t column_count;
};

/* One value of a sample. The columns of an entry are adjacent, ordered by SE, array and WGP. */
struct pm4k_column {
    uint32_t entry;
    uint32_t word;      /* offset from the start of the sample, in 16-bit words */
    uint32_t high_word; /* offset of the upper half if the depth is 32; otherwise 0 */
    int16_t se;         /* each is PM4K_ALL where it does not apply */
    int16_t sa;
    int16_t wgp;
};

/* A layout owns its arrays. The first four words of a sample are its timestamp. */
struct pm4k_layout {
    const struct pm4k_chip *chip; /* null if unknown */
    uint32_t xcc_count;           /* 0 if unknown */
    uint32_t sample_interval;     /* in clock cycles; 0 if unknown */
    struct pm4k_lines lines;      /* see pm4k_sample_bytes */
    struct pm4k_layout_entry *entries;
    size_t entry_count;
    size_t entry_capacity;
    struct pm4k_column *columns;
    size_t column_count;
    size_t column_capacity;
};

/* Returns null if allocation fails. `lines->se_count` is at most PM4K_MAX_SE. */
struct pm4k_layout *pm4k_layout_new(const struct pm4k_lines *lines);
void pm4k_layout_free(struct pm4k_layout *layout);
PM4K_DEFINE_CLEANUP(struct pm4k_layout, pm4k_layout_free)

/* Adds a copy of `entry`, with no columns yet. */
enum pm4k_status pm4k_layout_add_entry(struct pm4k_layout *layout,
                                       const struct pm4k_layout_entry *entry,
                                       struct pm4k_error *error);

/* Adds a column to the last entry, at `position` in the segment of `unit.se` (the global one for
 * PM4K_ALL). The upper half is in the next line. Fails if `position` is outside the segment. */
enum pm4k_status pm4k_layout_add_column(struct pm4k_layout *layout, struct pm4k_unit unit,
                                        uint32_t position, struct pm4k_error *error);

/* Creates one entry for each counter of an SPM plan, in the plan's order. */
enum pm4k_status pm4k_layout_from_plan(const struct pm4k_plan *plan, struct pm4k_layout **layout,
                                       struct pm4k_error *error);

/* aqlprofile's descriptor is one page. Both of its layouts start with these u32 fields. */
constexpr int PM4K_DESCRIPTOR_BYTES = 4096;
constexpr int PM4K_DESCRIPTOR_VERSION_OFFSET = 0;
constexpr int PM4K_DESCRIPTOR_GLOBAL_LINES_OFFSET = 4;
constexpr int PM4K_DESCRIPTOR_SE_LINES_OFFSET = 8;
constexpr int PM4K_DESCRIPTOR_SE_COUNT_OFFSET = 12;
constexpr int PM4K_DESCRIPTOR_SA_COUNT_OFFSET = 16;

/* The flags of a map entry. The old layout has only the first. */
enum pm4k_map_bit {
    PM4K_MAP_GLOBAL = 1 << 15,
    PM4K_MAP_PER_SA = 1 << 14,
    PM4K_MAP_PER_WGP = 1 << 13,
    PM4K_MAP_32BIT = 1 << 12
};

/* Byte offsets of the fields that differ between the two descriptor layouts. */
struct pm4k_descriptor_offsets {
    uint16_t wgp_count_offset;   /* u32; 0 if absent */
    uint16_t xcc_count_offset;   /* u32 */
    uint16_t entry_count_offset; /* u64 */
    uint16_t map_offset;         /* u16 entries, to the end of the page */
    uint16_t position_mask;
};

const struct pm4k_descriptor_offsets *
pm4k_descriptor_get_offsets(enum pm4k_descriptor_layout descriptor_layout);

#endif

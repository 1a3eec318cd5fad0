/* The event and metric tables that scripts/gen_events.py generates, and their private lookups. */
#ifndef PM4KIT_FORMATS_TABLES_EVENT_TABLES_H
#define PM4KIT_FORMATS_TABLES_EVENT_TABLES_H

#include <pm4kit/events.h>

/* The range of `events` that belongs to one block, sorted by event number. */
struct event_block {
    uint32_t name;
    uint32_t first;
    uint32_t count;
};

/* One event or metric of a preset. The strings are offsets into pm4k_event_pool. */
struct pm4k_preset_entry {
    pm4k_chip_set chips;
    uint32_t preset;
    uint32_t name;
};

/* The published peak of a product. */
struct pm4k_peak {
    pm4k_chip_set chips;
    uint32_t product; /* an offset into pm4k_event_pool */
    uint32_t cu_count;
    double memory_bandwidth; /* in GB/s */
};

/* `blocks`, `events_by_name` and `metrics` are sorted by name, in strcasecmp() order. */
struct pm4k_event_tables {
    const struct event_block *blocks;
    const struct pm4k_event *events;
    const uint16_t *events_by_name; /* indices into `events` */
    const struct pm4k_metric *metrics;
    const struct pm4k_preset_entry *presets;
    const struct pm4k_peak *peaks;
    size_t block_count;
    size_t event_count;
    size_t metric_count;
    size_t preset_count;
    size_t peak_count;
};

PM4K_BEGIN_API
extern const struct pm4k_event_tables pm4k_event_tables;
PM4K_END_API

/* Returns the chips on which event `number` of `block` has a name. */
pm4k_chip_set pm4k_event_find_chips_by_number(const char *block, uint32_t number);

/* Returns row `index` among the rows of `name` on all chips, or null after the last. */
const struct pm4k_event *pm4k_event_get_variant(const char *name, size_t index);

/* Returns the row NAME_spm of the metric NAME, or null if `chips` have none. */
const struct pm4k_metric *pm4k_metric_find_streamable(pm4k_chip_set chips,
                                                      const struct pm4k_metric *metric);

/* Returns the product with `chip` and `cu_count`, or null. Among several, prefers the one whose
 * name occurs in `product_name` (such as "AMD Instinct MI325X"), which may be null. */
const struct pm4k_peak *pm4k_peak_find(const struct pm4k_chip *chip, uint32_t cu_count,
                                       const char *product_name);

#endif

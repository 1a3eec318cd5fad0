/* GPU counter events and derived metrics. All rows are constant.
 *
 * A lookup takes a set of chips, and returns only a row that is valid for all of them. Pass
 * `chip->members` for a chip or a group such as "gfx11", and the candidate chips for a capture. */
#ifndef PM4KIT_EVENTS_H
#define PM4KIT_EVENTS_H

#include <pm4kit/chips.h>

PM4K_BEGIN_API

/* The string pool that the rows' offsets refer to. Offset 0 is "". */
extern const char pm4k_event_pool[];

static inline const char *pm4k_event_get_text(uint32_t offset)
{
    return pm4k_event_pool + offset;
}

/* An event name and its select number. A name has one row for each distinct number. */
struct pm4k_event {
    pm4k_chip_set chips;     /* the chips on which this name has this number */
    pm4k_chip_set preferred; /* the subset on which the name is not an alias */
    uint32_t name;           /* "SQ_WAVES" */
    uint32_t block;          /* "SQ" */
    uint32_t description;
    uint16_t number;
    uint8_t name_length;
    bool from_rocm; /* ROCm defines this name for at least one of `chips` */
};

/* Finds an event by name, ignoring case; the enum spelling SQ_PERF_SEL_WAVES is accepted too.
 * Returns NULL unless the name has the same block and number on all `chips`. */
const struct pm4k_event *pm4k_event_find(pm4k_chip_set chips, const char *name);

/* Finds an event by block name and number. Returns NULL unless all `chips` share a name for it. */
const struct pm4k_event *pm4k_event_find_by_number(pm4k_chip_set chips, const char *block,
                                                   uint32_t number);

/* Iterates over the events of `chips`, including aliases, in order of block and number. Pass NULL
 * for the first row. Returns NULL after the last. */
const struct pm4k_event *pm4k_event_next(pm4k_chip_set chips, const struct pm4k_event *after);

struct pm4k_metric {
    pm4k_chip_set chips;
    uint32_t name;    /* "L2CacheHit" */
    uint32_t formula; /* in ROCm's expression syntax */
    uint32_t description;
    uint32_t unit;       /* such as "%" or "GB/s"; "" for a count */
    bool is_key;         /* one of the few metrics that a summary shows first */
    bool is_utilization; /* a percentage of a hardware capacity */
};

/* Finds a metric by name. An exact match takes precedence over a case-insensitive one. */
const struct pm4k_metric *pm4k_metric_find(pm4k_chip_set chips, const char *name);

/* Iterates over the metrics of `chips` in order of name, like pm4k_event_next. */
const struct pm4k_metric *pm4k_metric_next(pm4k_chip_set chips, const struct pm4k_metric *after);

PM4K_END_API

#endif

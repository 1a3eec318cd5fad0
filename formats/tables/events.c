/* Looks up GPU events and metrics in the generated tables. */
#include "event_tables.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool contains_all(pm4k_chip_set chips, pm4k_chip_set required_chips)
{
    return required_chips && (chips & required_chips) == required_chips;
}

/* Returns the index of the first of `count` sorted names that is not less than `name`. */
static size_t find_lower_bound(const char *name, size_t count, uint32_t (*get_name)(size_t index))
{
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (strcasecmp(pm4k_event_get_text(get_name(middle)), name) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static uint32_t get_event_name(size_t index)
{
    return pm4k_event_tables.events[pm4k_event_tables.events_by_name[index]].name;
}

static uint32_t get_block_name(size_t index)
{
    return pm4k_event_tables.blocks[index].name;
}

static uint32_t get_metric_name(size_t index)
{
    return pm4k_event_tables.metrics[index].name;
}

static const struct pm4k_event *get_event_if_name_matches(size_t position, const char *name)
{
    if (position >= pm4k_event_tables.event_count ||
        strcasecmp(pm4k_event_get_text(get_event_name(position)), name) != 0)
        return nullptr;
    return &pm4k_event_tables.events[pm4k_event_tables.events_by_name[position]];
}

const struct pm4k_event *pm4k_event_get_variant(const char *name, size_t index)
{
    if (index >= pm4k_event_tables.event_count)
        return nullptr;
    return get_event_if_name_matches(
        find_lower_bound(name, pm4k_event_tables.event_count, get_event_name) + index, name);
}

static const struct pm4k_event *find_by_exact_name(pm4k_chip_set chips, const char *name)
{
    for (size_t position = find_lower_bound(name, pm4k_event_tables.event_count, get_event_name);;
         position++) {
        const struct pm4k_event *event = get_event_if_name_matches(position, name);
        if (!event || contains_all(event->chips, chips))
            return event;
    }
}

const struct pm4k_event *pm4k_event_find(pm4k_chip_set chips, const char *name)
{
    const struct pm4k_event *event = find_by_exact_name(chips, name);
    const char *infix = event ? nullptr : strcasestr(name, "_PERF_");
    if (!infix)
        return event;
    /* The enum headers spell these as SQ_PERF_SEL_WAVES and SPI_PERF_CSN_WAVE. */
    const char *suffix = infix + strlen("_PERF");
    if (strncasecmp(suffix, "_SEL_", strlen("_SEL_")) == 0)
        suffix += strlen("_SEL");
    char short_name[UINT8_MAX + 1];
    if (strlen(name) >= sizeof short_name)
        return nullptr;
    snprintf(short_name, sizeof short_name, "%.*s%s", (int)(infix - name), name, suffix);
    return find_by_exact_name(chips, short_name);
}

/* Finds the rows of event `number` on all chips, and returns their count. */
static size_t find_rows_by_number(const char *block_name, uint32_t number,
                                  const struct pm4k_event **first)
{
    size_t position = find_lower_bound(block_name, pm4k_event_tables.block_count, get_block_name);
    if (position == pm4k_event_tables.block_count ||
        strcasecmp(pm4k_event_get_text(get_block_name(position)), block_name) != 0)
        return 0;
    const struct event_block *block = &pm4k_event_tables.blocks[position];
    const struct pm4k_event *rows = &pm4k_event_tables.events[block->first];
    size_t low = 0;
    for (size_t high = block->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (rows[middle].number < number)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < block->count && rows[end].number == number)
        end++;
    *first = rows + low;
    return end - low;
}

const struct pm4k_event *pm4k_event_find_by_number(pm4k_chip_set chips, const char *block,
                                                   uint32_t number)
{
    const struct pm4k_event *rows = nullptr;
    const struct pm4k_event *shared = nullptr;
    size_t count = find_rows_by_number(block, number, &rows);
    for (size_t i = 0; i < count; i++) {
        if (contains_all(rows[i].preferred, chips))
            return &rows[i];
        if (!shared && contains_all(rows[i].chips, chips))
            shared = &rows[i];
    }
    return shared;
}

pm4k_chip_set pm4k_event_find_chips_by_number(const char *block, uint32_t number)
{
    const struct pm4k_event *rows = nullptr;
    pm4k_chip_set chips = 0;
    size_t count = find_rows_by_number(block, number, &rows);
    for (size_t i = 0; i < count; i++)
        chips |= rows[i].chips;
    return chips;
}

const struct pm4k_event *pm4k_event_next(pm4k_chip_set chips, const struct pm4k_event *after)
{
    const struct pm4k_event *end = pm4k_event_tables.events + pm4k_event_tables.event_count;
    for (const struct pm4k_event *row = after ? after + 1 : pm4k_event_tables.events; row < end;
         row++)
        if (contains_all(row->chips, chips))
            return row;
    return nullptr;
}

const struct pm4k_metric *pm4k_metric_find(pm4k_chip_set chips, const char *name)
{
    const struct pm4k_metric *match = nullptr;
    for (size_t position = find_lower_bound(name, pm4k_event_tables.metric_count, get_metric_name);
         position < pm4k_event_tables.metric_count &&
         strcasecmp(pm4k_event_get_text(get_metric_name(position)), name) == 0;
         position++) {
        const struct pm4k_metric *metric = &pm4k_event_tables.metrics[position];
        if (contains_all(metric->chips, chips) &&
            (!match || strcmp(pm4k_event_get_text(metric->name), name) == 0))
            match = metric;
    }
    return match;
}

const struct pm4k_metric *pm4k_metric_next(pm4k_chip_set chips, const struct pm4k_metric *after)
{
    const struct pm4k_metric *end = pm4k_event_tables.metrics + pm4k_event_tables.metric_count;
    for (const struct pm4k_metric *row = after ? after + 1 : pm4k_event_tables.metrics; row < end;
         row++)
        if (contains_all(row->chips, chips))
            return row;
    return nullptr;
}

const struct pm4k_metric *pm4k_metric_find_streamable(pm4k_chip_set chips,
                                                      const struct pm4k_metric *metric)
{
    char name[UINT8_MAX + 1];
    snprintf(name, sizeof name, "%s_spm", pm4k_event_get_text(metric->name));
    const struct pm4k_metric *variant = pm4k_metric_find(chips, name);
    /* LdsBankConflict and LDSBankConflict are different metrics. */
    return variant && strcmp(pm4k_event_get_text(variant->name), name) == 0 ? variant : nullptr;
}

const struct pm4k_peak *pm4k_peak_find(const struct pm4k_chip *chip, uint32_t cu_count,
                                       const char *product_name)
{
    char compact_name[128] = "";
    for (size_t length = 0; product_name && *product_name && length + 1 < sizeof compact_name;
         product_name++)
        if (isalnum((unsigned char)*product_name))
            compact_name[length++] = *product_name;
    const struct pm4k_peak *match = nullptr;
    for (size_t i = 0; i < pm4k_event_tables.peak_count; i++) {
        const struct pm4k_peak *peak = &pm4k_event_tables.peaks[i];
        if (contains_all(peak->chips, chip->members) && peak->cu_count == cu_count &&
            (!match || strcasestr(compact_name, pm4k_event_get_text(peak->product))))
            match = peak;
    }
    return match;
}

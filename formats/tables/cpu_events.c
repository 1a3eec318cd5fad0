/* Looks up CPU PMUs, events, masks and fields in the generated tables. */
#include "cpu_events.h"

#include <string.h>
#include <strings.h>

static bool is_name_equal(uint32_t text, size_t text_length, const char *name, size_t length)
{
    return length && length == text_length &&
           strncasecmp(pm4k_cpu_get_text(text), name, length) == 0;
}

const struct pm4k_cpu_pmu *pm4k_cpu_pmu_find(const char *name, size_t length)
{
    for (size_t i = 0; i < pm4k_cpu_tables.pmu_count; i++) {
        const struct pm4k_cpu_pmu *pmu = &pm4k_cpu_tables.pmus[i];
        if (is_name_equal(pmu->name, strlen(pm4k_cpu_get_text(pmu->name)), name, length))
            return pmu;
    }
    return nullptr;
}

const struct pm4k_cpu_event *pm4k_cpu_event_find(const struct pm4k_cpu_pmu *pmu, const char *name,
                                                 size_t length)
{
    size_t prefix_length = strlen(pm4k_cpu_get_text(pmu->prefix));
    if (length > prefix_length && is_name_equal(pmu->prefix, prefix_length, name, prefix_length)) {
        name += prefix_length;
        length -= prefix_length;
    }
    for (size_t i = 0; i < pmu->event_count; i++) {
        const struct pm4k_cpu_event *event = &pm4k_cpu_tables.events[pmu->first_event + i];
        if (is_name_equal(event->name, event->name_length, name, length) ||
            is_name_equal(event->alias, event->alias_length, name, length))
            return event;
    }
    return nullptr;
}

const struct pm4k_cpu_mask *pm4k_cpu_mask_find(const struct pm4k_cpu_event *event, const char *name,
                                               size_t length)
{
    for (size_t i = 0; i < event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = &pm4k_cpu_tables.masks[event->first_mask + i];
        if (is_name_equal(mask->name, mask->name_length, name, length))
            return mask;
    }
    return nullptr;
}

const struct pm4k_cpu_event *pm4k_cpu_event_find_by_code(const struct pm4k_cpu_pmu *pmu,
                                                         uint32_t code)
{
    for (size_t i = 0; i < pmu->event_count; i++)
        if (pm4k_cpu_tables.events[pmu->first_event + i].code == code)
            return &pm4k_cpu_tables.events[pmu->first_event + i];
    return nullptr;
}

const struct pm4k_cpu_field *pm4k_cpu_field_find_by_role(const struct pm4k_cpu_pmu *pmu,
                                                         enum pm4k_cpu_role role)
{
    for (size_t i = 0; i < pmu->value_field_count; i++)
        if (pm4k_cpu_tables.fields[pmu->first_field + i].role == role)
            return &pm4k_cpu_tables.fields[pmu->first_field + i];
    return nullptr;
}

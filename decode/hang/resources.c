/* Selects the object that contains a faulting page. */
#include "analysis.h"
#include "formats/base/bits.h"
#include "formats/base/hash_map.h"

#include <stdio.h>
#include <stdlib.h>

/* A mapped object that overlaps the page explains a fault best, then a released one, and then a
 * mapped one that ends below the page. Returns 0 for any other. */
static unsigned rank_resource(const struct pm4k_hang_resource *resource)
{
    if (resource->overlaps)
        return resource->is_released ? 2 : 3;
    return resource->is_known && !resource->is_released;
}

bool pm4k_hang_offer_resource(const struct pm4k_page_fault *fault, struct pm4k_hang_resource *best,
                              struct pm4k_hang_resource candidate)
{
    const uint64_t page = pm4k_address_truncate(fault->address) & -FAULT_PAGE_SIZE;
    const uint64_t start = pm4k_address_truncate(candidate.address);
    if (!fault->has_address || !candidate.size || candidate.size >> 48 ||
        start >= page + FAULT_PAGE_SIZE)
        return false;
    candidate.is_known = true;
    candidate.overlaps = start + candidate.size > page;
    candidate.distance = candidate.overlaps ? 0 : page - start - candidate.size;
    const unsigned rank = rank_resource(&candidate);
    if (!rank || rank < rank_resource(best) || candidate.distance > PM4K_HANG_MAX_FAULT_DISTANCE)
        return false;
    /* A buffer or an image lies within its memory, and is offered after it. */
    const bool is_better = rank > rank_resource(best) || candidate.distance < best->distance ||
                           (candidate.distance == best->distance && candidate.size <= best->size);
    if (is_better)
        *best = candidate;
    return is_better;
}

static bool is_range_event(const struct pm4k_capture *capture, size_t index)
{
    const struct pm4k_metadata *item = &capture->metadata[index];
    return (item->kind == PM4K_METADATA_ALLOCATION || item->kind == PM4K_METADATA_RELEASE) &&
           item->text && index + 1 < capture->metadata_count &&
           item[1].kind == PM4K_METADATA_RANGE_END && item[1].value > item->value;
}

/* Identifies an object together with its start address. */
static uint64_t hash_object(const struct pm4k_metadata *event)
{
    uint64_t hash = event[1].value;
    for (const char *at = event->text; *at; at++)
        hash = pm4k_hash_mix(hash + (uint8_t)*at);
    return hash;
}

static void offer_last_events(struct pm4k_hang *hang, const struct pm4k_hash_map *last_events,
                              bool offers_api_objects)
{
    const struct pm4k_capture *capture = hang->capture;
    for (size_t i = 0; i < capture->metadata_count; i++) {
        const struct pm4k_metadata *event = &capture->metadata[i];
        if (!is_range_event(capture, i) || (*event->text == 'V') != offers_api_objects ||
            pm4k_hash_map_get(last_events, event->value, hash_object(event)) != i)
            continue;
        struct pm4k_hang_resource resource = {.is_released = event->kind == PM4K_METADATA_RELEASE,
                                              .address = event->value,
                                              .size = event[1].value - event->value};
        snprintf(resource.name, sizeof resource.name, "%s", event->text);
        (void)pm4k_hang_offer_resource(&hang->fault, &hang->fault.allocation, resource);
    }
}

enum pm4k_status pm4k_hang_read_allocations(struct pm4k_hang *hang, struct pm4k_error *error)
{
    const struct pm4k_capture *capture = hang->capture;
    struct pm4k_hash_map last_events = {};
    for (size_t i = 0; hang->fault.has_address && i < capture->metadata_count; i++) {
        const struct pm4k_metadata *event = &capture->metadata[i];
        if (!is_range_event(capture, i))
            continue;
        uint32_t *index = pm4k_hash_map_insert(&last_events, event->value, hash_object(event));
        if (!index) {
            free(last_events.entries);
            return pm4k_fail_memory(error);
        }
        *index = (uint32_t)i;
    }
    /* Of two objects with the same range, the later offer wins. */
    if (last_events.count) {
        offer_last_events(hang, &last_events, false);
        offer_last_events(hang, &last_events, true);
    }
    free(last_events.entries);
    return PM4K_OK;
}

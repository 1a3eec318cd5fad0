/* Builds and searches the index of a capture's memory ranges. */
#include "memory_map.h"
#include "capture.h"
#include "formats/base/bits.h"

#include <stdlib.h>

static uint64_t make_time(uint32_t submission, size_t index)
{
    return (uint64_t)submission << 32 | index;
}

static void add_range(struct pm4k_memory_map *map, struct pm4k_memory_range range, uint64_t address,
                      uint64_t size)
{
    range.begin = pm4k_address_truncate(address);
    range.end = range.begin + pm4k_min(size, PM4K_ADDRESS_LIMIT - range.begin);
    if (range.end == range.begin)
        return;
    map->ranges[map->range_count++] = range;
    map->boundaries[map->boundary_count++] = range.begin;
    map->boundaries[map->boundary_count++] = range.end;
}

static void add_buffer(struct pm4k_memory_map *map, const struct pm4k_buffer *buffer)
{
    const uint64_t size = 4 * buffer->dwords + buffer->trailing_bytes;
    if (!buffer->has_address || !size || buffer->stream.read || buffer->kind == PM4K_BUFFER_RING)
        return;
    const struct pm4k_memory_context context = pm4k_buffer_get_memory_context(map->capture, buffer);
    struct pm4k_memory_range range = {.time = buffer->index + UINT64_C(1),
                                      .buffer = buffer,
                                      .submission = context.submission,
                                      .vmid = (uint16_t)context.vmid,
                                      .source = PM4K_RANGE_LISTED};
    if (buffer->kind == PM4K_BUFFER_MEMORY) {
        range.source =
            buffer->submission == PM4K_ALL_SUBMISSIONS ? PM4K_RANGE_OVERRIDE : PM4K_RANGE_SUPPLIED;
        range.time = make_time(range.submission, buffer->index);
        range.vmid = buffer->has_vmid ? buffer->vmid : PM4K_ANY_VMID;
    }
    map->byte_count += size;
    add_range(map, range, buffer->address,
              4 * pm4k_min(buffer->first_offset, PM4K_ADDRESS_LIMIT) + size);
}

static void add_mapping(struct pm4k_memory_map *map, size_t index)
{
    const struct pm4k_mapping *mapping = &map->capture->mappings[index];
    const struct pm4k_memory_range range = {.time = make_time(mapping->submission, index),
                                            .mapping = mapping,
                                            .submission = mapping->submission,
                                            .vmid =
                                                mapping->has_vmid ? mapping->vmid : PM4K_ANY_VMID,
                                            .source = PM4K_RANGE_MAPPING};
    add_range(map, range, mapping->address, mapping->size);
}

static uint32_t get_group(const struct pm4k_memory_range *range)
{
    return (uint32_t)range->source << 16 | range->vmid;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct pm4k_memory_range *a = left;
    const struct pm4k_memory_range *b = right;
    return get_group(a) != get_group(b) ? pm4k_compare(get_group(a), get_group(b))
                                        : pm4k_compare(a->time, b->time);
}

static int compare_addresses(const void *left, const void *right)
{
    return pm4k_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void sort_unique_boundaries(struct pm4k_memory_map *map)
{
    qsort(map->boundaries, map->boundary_count, sizeof *map->boundaries, compare_addresses);
    size_t unique_count = 0;
    for (size_t i = 0; i < map->boundary_count; i++)
        if (i == 0 || map->boundaries[i] != map->boundaries[i - 1])
            map->boundaries[unique_count++] = map->boundaries[i];
    map->boundary_count = unique_count;
}

/* Returns the number of boundaries at or below `address`. */
static size_t count_boundaries(const struct pm4k_memory_map *map, uint64_t address)
{
    size_t low = 0;
    for (size_t high = map->boundary_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (map->boundaries[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the leaf node of the interval that contains `address`. Node n has the parent n / 2. */
static size_t find_leaf(const struct pm4k_memory_map *map, uint64_t address)
{
    return map->boundary_count + count_boundaries(map, address) - 1;
}

/* Counts the range in `node_offsets`, or, once `node_ranges` exists, prepends it to the node. */
static void add_to_node(struct pm4k_memory_map *map, size_t node, size_t range_index)
{
    if (map->node_ranges)
        map->node_ranges[--map->node_offsets[node]] = (uint32_t)range_index;
    else
        map->node_offsets[node]++;
}

static void add_ranges_to_nodes(struct pm4k_memory_map *map)
{
    for (size_t index = map->range_count; index-- > 0;) {
        size_t left = find_leaf(map, map->ranges[index].begin);
        size_t right = find_leaf(map, map->ranges[index].end);
        for (; left < right; left /= 2, right /= 2) {
            if (left % 2)
                add_to_node(map, left++, index);
            if (right % 2)
                add_to_node(map, --right, index);
        }
    }
}

enum pm4k_status pm4k_memory_map_init(struct pm4k_memory_map *map,
                                      const struct pm4k_capture *capture, struct pm4k_error *error)
{
    const size_t capacity = capture->buffer_count + capture->mapping_count + 1;
    *map = (struct pm4k_memory_map){.capture = capture,
                                    .ranges = calloc(capacity, sizeof *map->ranges),
                                    .boundaries = calloc(2 * capacity, sizeof *map->boundaries),
                                    .byte_count = capture->block_bytes};
    if (!map->ranges || !map->boundaries)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < capture->buffer_count; i++)
        add_buffer(map, capture->buffers[i]);
    for (size_t i = 0; i < capture->mapping_count; i++)
        add_mapping(map, i);
    qsort(map->ranges, map->range_count, sizeof *map->ranges, compare_ranges);
    sort_unique_boundaries(map);

    const size_t node_count = 2 * map->boundary_count;
    map->node_offsets = calloc(node_count + 1, sizeof *map->node_offsets);
    if (!map->node_offsets)
        return pm4k_fail_memory(error);
    add_ranges_to_nodes(map);
    for (size_t node = 1; node <= node_count; node++)
        map->node_offsets[node] += map->node_offsets[node - 1];
    map->node_ranges = calloc(map->node_offsets[node_count] + 1, sizeof *map->node_ranges);
    if (!map->node_ranges)
        return pm4k_fail_memory(error);
    add_ranges_to_nodes(map);
    return PM4K_OK;
}

void pm4k_memory_map_release(struct pm4k_memory_map *map)
{
    free(map->ranges);
    free(map->boundaries);
    free(map->node_offsets);
    free(map->node_ranges);
}

/* The cases of pm4k_memory_map_find, in ascending order of precedence. */
enum precedence {
    NOT_VISIBLE,
    OTHER_FILE_EARLIER,
    OTHER_FILE_LATER,
    NEWEST_MEMORY,
    LISTED_EARLIER,
    LISTED_LATER,
    SUBMISSION_MEMORY,
    OVERRIDE
};

struct search {
    const struct pm4k_memory_map *map;
    const struct pm4k_memory_context *context;
    const struct pm4k_memory_range *best;
    enum precedence precedence;
    uint64_t proximity; /* decides between ranges of equal precedence */
};

static enum precedence get_precedence(const struct search *search,
                                      const struct pm4k_memory_range *range, bool is_later)
{
    const uint32_t submission = search->context->submission;
    if (range->source == PM4K_RANGE_OVERRIDE)
        return OVERRIDE;
    if (range->buffer && range->submission == submission)
        return range->source == PM4K_RANGE_SUPPLIED ? SUBMISSION_MEMORY
               : is_later                           ? LISTED_LATER
                                                    : LISTED_EARLIER;
    if (range->source != PM4K_RANGE_LISTED && !is_later)
        return NEWEST_MEMORY;
    if (range->mapping ||
        pm4k_capture_get_submission(search->map->capture, submission).queue != PM4K_NO_QUEUE)
        return NOT_VISIBLE;
    return is_later ? OTHER_FILE_LATER : OTHER_FILE_EARLIER;
}

static void consider_range(struct search *search, uint32_t range_index, bool is_later)
{
    const struct pm4k_memory_range *range = &search->map->ranges[range_index];
    const enum precedence precedence = get_precedence(search, range, is_later);
    const uint64_t proximity = is_later ? ~range->time : range->time;
    if (precedence == NOT_VISIBLE || precedence < search->precedence ||
        (precedence == search->precedence && proximity < search->proximity))
        return;
    search->best = range;
    search->precedence = precedence;
    search->proximity = proximity;
}

/* Returns the first item of [first, end) whose range sorts after `group` and `time`. */
static const uint32_t *find_upper_bound(const struct pm4k_memory_map *map, const uint32_t *first,
                                        const uint32_t *end, uint32_t group, uint64_t time)
{
    while (first < end) {
        const uint32_t *middle = first + (end - first) / 2;
        const struct pm4k_memory_range *range = &map->ranges[*middle];
        if (get_group(range) == group ? range->time <= time : get_group(range) < group)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* In each group of one source and VMID, only the two ranges nearest in time can apply. */
static void search_node(struct search *search, size_t node)
{
    const struct pm4k_memory_map *map = search->map;
    const struct pm4k_memory_context *context = search->context;
    const uint32_t *end = map->node_ranges + map->node_offsets[node + 1];
    for (const uint32_t *first = map->node_ranges + map->node_offsets[node]; first < end;) {
        const struct pm4k_memory_range *range = &map->ranges[*first];
        const uint32_t *group_end = find_upper_bound(map, first, end, get_group(range), UINT64_MAX);
        if (range->vmid == context->vmid || range->vmid == PM4K_ANY_VMID ||
            context->vmid == PM4K_ANY_VMID) {
            const uint64_t time = range->source == PM4K_RANGE_LISTED
                                      ? context->buffer_index
                                      : make_time(context->submission, UINT32_MAX);
            const uint32_t *later = find_upper_bound(map, first, group_end, get_group(range), time);
            if (later > first)
                consider_range(search, later[-1], false);
            if (later < group_end)
                consider_range(search, *later, true);
        }
        first = group_end;
    }
}

const struct pm4k_memory_range *pm4k_memory_map_find(const struct pm4k_memory_map *map,
                                                     const struct pm4k_memory_context *context,
                                                     uint64_t address, uint64_t *end)
{
    const size_t count = count_boundaries(map, address);
    struct search search = {.map = map, .context = context};
    *end = count < map->boundary_count ? map->boundaries[count] : PM4K_ADDRESS_LIMIT;
    for (size_t node = count ? map->boundary_count + count - 1 : 0; node; node /= 2)
        search_node(&search, node);
    return search.best;
}

struct pm4k_memory_context pm4k_buffer_get_memory_context(const struct pm4k_capture *capture,
                                                          const struct pm4k_buffer *buffer)
{
    const uint32_t index = buffer->submission == PM4K_ALL_SUBMISSIONS ? 0 : buffer->submission;
    const struct pm4k_submission submission = pm4k_capture_get_submission(capture, index);
    const uint32_t submission_vmid = submission.has_vmid ? submission.vmid : PM4K_ANY_VMID;
    return (struct pm4k_memory_context){index, buffer->has_vmid ? buffer->vmid : submission_vmid,
                                        buffer->index};
}

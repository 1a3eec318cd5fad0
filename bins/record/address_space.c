/* Tracks the mappings of a GPU address space as the kernel does. */
#include "address_space.h"
#include "formats/base/bits.h"

#include <stdlib.h>

constexpr size_t MAX_WRITE_COUNT = 4096;
constexpr uint64_t MAX_WRITTEN_SIZE = 256 << 20;

void address_space_release(struct address_space *space)
{
    for (size_t i = 0; i < space->writes.count; i++)
        free(space->writes.items[i].bytes);
    free(space->writes.items);
    free(space->ranges.items);
    free(space->changes.items);
}

/* Returns the index of the first range that ends above `address`. */
static size_t find_range_index(const struct address_space *space, uint64_t address)
{
    size_t low = 0;
    for (size_t high = space->ranges.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (space->ranges.items[middle].address + space->ranges.items[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct record_range *address_space_find_range(const struct address_space *space,
                                                    uint64_t address)
{
    const size_t index = find_range_index(space, address);
    return index < space->ranges.count && space->ranges.items[index].address <= address
               ? &space->ranges.items[index]
               : nullptr;
}

/* Removes the writes within [begin, end), and the first `evicted_count`. */
static void remove_writes(struct address_space *space, uint64_t begin, uint64_t end,
                          size_t evicted_count)
{
    size_t count = 0;
    for (size_t i = 0; i < space->writes.count; i++) {
        const struct pending_write write = space->writes.items[i];
        if (i < evicted_count || (write.address >= begin && write.address + write.size <= end)) {
            space->written_size -= write.size;
            free(write.bytes);
        } else {
            space->writes.items[count++] = write;
        }
    }
    space->writes.count = count;
}

/* Replaces the addresses of `range`, and splits the ranges that overlap its ends. */
static bool replace_range(struct address_space *space, struct record_range range,
                          enum pm4k_mapping_kind kind)
{
    if (!pm4k_vector_reserve(&space->ranges, 2))
        return false;
    struct record_range *ranges = space->ranges.items;
    struct record_range fragments[3];
    size_t fragment_count = 0;
    const uint64_t end = range.address + range.size;
    const size_t first = find_range_index(space, range.address);
    size_t last = find_range_index(space, end);
    if (first < space->ranges.count && ranges[first].address < range.address) {
        fragments[fragment_count] = ranges[first];
        fragments[fragment_count++].size = range.address - ranges[first].address;
    }
    if (kind != PM4K_MAPPING_UNMAPPED)
        fragments[fragment_count++] = range;
    if (last < space->ranges.count && ranges[last].address < end) {
        struct record_range remainder_range = ranges[last++];
        remainder_range.offset += end - remainder_range.address;
        remainder_range.size -= end - remainder_range.address;
        remainder_range.address = end;
        fragments[fragment_count++] = remainder_range;
    }
    memmove(ranges + first + fragment_count, ranges + last,
            (space->ranges.count - last) * sizeof *ranges);
    memcpy(ranges + first, fragments, fragment_count * sizeof *ranges);
    space->ranges.count += fragment_count - (last - first);
    remove_writes(space, range.address, end, 0);
    return pm4k_vector_push(
        &space->changes,
        (struct pm4k_mapping){.address = range.address, .size = range.size, .kind = kind});
}

/* Closing a handle removes the mappings of its buffer. */
static bool close_buffer(struct address_space *space, uint32_t handle)
{
    for (size_t i = space->ranges.count; i-- > 0;) {
        const struct record_range range = space->ranges.items[i];
        if (range.handle == handle && !range.is_sparse &&
            !replace_range(space, range, PM4K_MAPPING_UNMAPPED))
            return false;
    }
    return true;
}

bool address_space_apply_event(struct address_space *space, const struct record_event *event)
{
    struct record_range range = event->range;
    if (event->kind == RECORD_CLOSE_BUFFER)
        return close_buffer(space, range.handle);
    range.address = pm4k_address_truncate(range.address);
    range.size = pm4k_address_truncate(range.size);
    if (event->kind == RECORD_MAP)
        return !range.size ||
               replace_range(space, range,
                             range.is_sparse ? PM4K_MAPPING_ZEROS : PM4K_MAPPING_UNCAPTURED);
    const struct record_range *unmapped =
        range.size ? &range : address_space_find_range(space, range.address);
    return !unmapped || replace_range(space, *unmapped, PM4K_MAPPING_UNMAPPED);
}

bool address_space_add_write(struct address_space *space, struct pending_write write)
{
    remove_writes(space, write.address, write.address + write.size, 0);
    while (space->writes.count >= MAX_WRITE_COUNT || space->written_size > MAX_WRITTEN_SIZE)
        remove_writes(space, 0, 0, 1);
    if (!pm4k_vector_push(&space->writes, write)) {
        free(write.bytes);
        return false;
    }
    space->written_size += write.size;
    return true;
}

void address_space_apply_writes(const struct address_space *space, uint64_t address, uint64_t size,
                                const uint8_t *original, uint8_t *result)
{
    memcpy(result, original, size);
    for (size_t i = 0; i < space->writes.count; i++) {
        const struct pending_write *write = &space->writes.items[i];
        const uint64_t begin = pm4k_max(address, write->address);
        const uint64_t end = pm4k_min(address + size, write->address + write->size);
        if (begin >= end)
            continue;
        const uint8_t *before = write->bytes + (begin - write->address);
        if (memcmp(original + (begin - address), before, end - begin) == 0)
            memcpy(result + (begin - address), before + write->size, end - begin);
    }
}

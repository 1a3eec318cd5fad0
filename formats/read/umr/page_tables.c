/* Translates GPU virtual addresses through recorded page tables. */
#include "page_tables.h"

#include <pm4kit/capture.h>

#include <stdlib.h>
#include <string.h>

#define ENTRY_VALID UINT64_C(1)
#define ENTRY_SYSTEM UINT64_C(2)
#define ENTRY_IS_PAGE (UINT64_C(1) << 54)
#define ENTRY_IS_PAGE_GFX12 (UINT64_C(1) << 63)
#define ENTRY_TRANSLATE_FURTHER (UINT64_C(1) << 56)

constexpr unsigned PAGE_BITS = 12;
constexpr unsigned LEVEL_BITS = 9;
constexpr unsigned TABLE_ALIGNMENT = 64;
constexpr unsigned MAX_OVERLAPS = 8;

static int compare_ranges(const void *a, const void *b)
{
    const struct pm4k_memory_range *x = a;
    const struct pm4k_memory_range *y = b;
    if (x->address != y->address)
        return x->address < y->address ? -1 : 1;
    return (x->size > y->size) - (x->size < y->size);
}

void pm4k_gpu_memory_sort(struct pm4k_gpu_memory *memory)
{
    if (memory->range_count)
        qsort(memory->ranges, memory->range_count, sizeof *memory->ranges, compare_ranges);
}

static size_t find_physical_bytes(const struct pm4k_gpu_memory *memory, uint64_t address,
                                  const uint8_t **bytes)
{
    size_t low = 0;
    for (size_t high = memory->range_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (memory->ranges[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    /* umr records each read separately, so a short range may lie inside a longer one. */
    for (size_t distance = 1; distance <= low && distance <= MAX_OVERLAPS; distance++) {
        const struct pm4k_memory_range *range = &memory->ranges[low - distance];
        uint64_t offset = address - range->address;
        if (offset < range->size) {
            *bytes = memory->bytes + range->data_offset + offset;
            return range->size - offset;
        }
    }
    return 0;
}

static uint64_t get_entry_address(const struct pm4k_gpu_memory *memory, uint64_t entry,
                                  uint64_t alignment)
{
    uint64_t address = pm4k_address_truncate(entry) & ~(alignment - 1);
    return entry & ENTRY_SYSTEM ? address | PM4K_IN_SYSTEM : address - memory->vram_offset;
}

/* Replaces the directory entry `*entry` by the entry of its table that covers `*remaining`. */
static bool read_next_level(const struct pm4k_gpu_memory *memory, uint64_t *entry, unsigned bits,
                            uint64_t *remaining)
{
    const uint8_t *bytes;
    uint64_t entry_address =
        get_entry_address(memory, *entry, TABLE_ALIGNMENT) + (*remaining >> bits) * sizeof *entry;
    *remaining &= (UINT64_C(1) << bits) - 1;
    if (find_physical_bytes(memory, entry_address, &bytes) < sizeof *entry)
        return false;
    memcpy(entry, bytes, sizeof *entry);
    return *entry & ENTRY_VALID;
}

static bool translate_address(const struct pm4k_gpu_memory *memory,
                              const struct pm4k_address_space *space, uint64_t *address)
{
    const bool is_gfx12 = memory->is_gfx12;
    /* PAGE_TABLE_BLOCK_SIZE of VM_CONTEXTn_CNTL is one bit higher on gfx12. */
    const unsigned table_bits =
        PAGE_BITS + LEVEL_BITS + pm4k_bits(space->control, is_gfx12 ? 4 : 3, 4);
    uint64_t remaining = *address - (space->first_page << PAGE_BITS);
    uint64_t entry = space->root;
    bool is_page = false;
    for (unsigned level = pm4k_bits(space->control, 1, 2); level > 0 && !is_page; level--) {
        if (!read_next_level(memory, &entry, table_bits + LEVEL_BITS * (level - 1), &remaining))
            return false;
        is_page = entry & (is_gfx12 ? ENTRY_IS_PAGE_GFX12 : ENTRY_IS_PAGE);
    }
    if (!is_page) {
        /* The last directory entry can set a fragment size, which a further table subdivides. */
        unsigned fragment = (unsigned)(entry >> (is_gfx12 ? 58 : 59)) & 0x1F;
        if (!read_next_level(memory, &entry, PAGE_BITS + fragment, &remaining))
            return false;
        bool has_next_level =
            is_gfx12 ? fragment && !(entry & ENTRY_IS_PAGE_GFX12) : entry & ENTRY_TRANSLATE_FURTHER;
        if (has_next_level && !read_next_level(memory, &entry, PAGE_BITS, &remaining))
            return false;
    }
    *address = get_entry_address(memory, entry, UINT64_C(1) << PAGE_BITS) + remaining;
    return true;
}

size_t pm4k_gpu_memory_find(const struct pm4k_gpu_memory *memory, unsigned vmid, uint64_t address,
                            const uint8_t **bytes)
{
    address = pm4k_address_truncate(address);
    size_t page_bytes_left = (1U << PAGE_BITS) - pm4k_bits((uint32_t)address, 0, PAGE_BITS);
    if (vmid == 0 && memory->vram_first <= address && address < memory->vram_end)
        address -= memory->vram_first;
    else if (!translate_address(memory, &memory->spaces[vmid], &address))
        return 0;
    size_t size = find_physical_bytes(memory, address, bytes);
    return size < page_bytes_left ? size : page_bytes_left;
}

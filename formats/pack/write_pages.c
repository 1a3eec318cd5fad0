/* Stores memory as lists of pages. Each distinct page is written once per file. */
#include "formats/base/bits.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "writer.h"

#include <string.h>
#include <zlib.h>

/* Bounds the time for crafted CRC collisions. A page past the limit is stored again. */
constexpr unsigned MAX_COLLISION_COUNT = 8;

/* Returns the number of the page with these contents, and adds it if it is new. */
static enum pm4k_status intern_page(struct pm4k_packer *packer, const struct pack_page *page,
                                    uint32_t *number)
{
    static const struct pack_page zero_page;
    *number = PACK_ZERO_PAGE;
    if (memcmp(page, &zero_page, sizeof *page) == 0)
        return PM4K_OK;
    uint64_t checksum = crc32_z(0, page->bytes, sizeof *page);
    uint32_t *slot = nullptr;
    for (unsigned i = 0; i < MAX_COLLISION_COUNT; i++) {
        slot = pm4k_hash_map_insert(&packer->page_numbers, checksum, i);
        if (!slot)
            return pm4k_fail_memory(&packer->failure);
        if (*slot == PM4K_HASH_MAP_UNSET)
            break;
        *number = *slot;
        if (memcmp(page, &packer->pages.items[*number - 1], sizeof *page) == 0)
            return PM4K_OK;
    }
    if (!pm4k_vector_push(&packer->pages, *page))
        return pm4k_fail_memory(&packer->failure);
    *number = *slot = (uint32_t)packer->pages.count;
    return PM4K_OK;
}

void pm4k_pack_add_pages(struct pm4k_packer *packer, const void *bytes, uint64_t size)
{
    size_t old_page_count = packer->pages.count;
    packer->page_list.count = 0;
    for (uint64_t offset = 0; offset < size; offset += PACK_PAGE_SIZE) {
        struct pack_page page = {};
        uint32_t number;
        memcpy(&page, (const uint8_t *)bytes + offset, pm4k_min(size - offset, PACK_PAGE_SIZE));
        if (intern_page(packer, &page, &number) != PM4K_OK)
            return;
        if (!pm4k_vector_push(&packer->page_list, number)) {
            pm4k_error_set(&packer->failure, PM4K_ERR_MEMORY, "out of memory");
            return;
        }
    }
    if (packer->pages.count == old_page_count)
        return;
    pm4k_pack_begin_record(packer, "pages");
    pm4k_pack_end_record_with_data(packer, &packer->pages.items[old_page_count],
                                   (packer->pages.count - old_page_count) * PACK_PAGE_SIZE);
}

void pm4k_pack_end_record_with_page_list(struct pm4k_packer *packer)
{
    pm4k_pack_end_record_with_data(packer, packer->page_list.items,
                                   packer->page_list.count * sizeof(uint32_t));
}

/* Resolves the page lists of mapping and buffer records against the pages of the file. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "reader.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static size_t count_pages(const struct pack_page_store *store)
{
    return store->data.end / PACK_PAGE_SIZE;
}

static const uint8_t *get_page(const struct pack_page_store *store, uint32_t number)
{
    return store->data.bytes + (size_t)(number - 1) * PACK_PAGE_SIZE;
}

enum pm4k_status pm4k_pack_read_pages(struct pack_reader *reader, struct pack_page_store *store)
{
    if (reader->remaining_data_size % PACK_PAGE_SIZE)
        return pm4k_pack_fail_malformed(reader, "a pages record contains a partial page");
    /* The store is temporary, so it has its own limit. The copies in captures are charged. */
    if (reader->remaining_data_size / PACK_PAGE_SIZE + count_pages(store) >
        pm4k_max(reader->max_size, PM4K_DEFAULT_MAX_SIZE) / PACK_PAGE_SIZE)
        return pm4k_fail_max_size(&reader->failure, reader->max_size);
    return pm4k_pack_queue_data(reader, &store->data);
}

/* Reads the record's data: one valid page number for each page of `size` bytes. The caller frees
 * `list->bytes`, also on failure. */
static enum pm4k_status read_page_list(struct pack_reader *reader,
                                       const struct pack_page_store *store, uint64_t size,
                                       struct pack_queue *list)
{
    uint64_t page_count = size / PACK_PAGE_SIZE + (size % PACK_PAGE_SIZE != 0);
    if (reader->remaining_data_size != page_count * sizeof(uint32_t))
        return pm4k_pack_fail_malformed(reader, "a page list does not match its record's size");
    PM4K_TRY(pm4k_pack_queue_data(reader, list));
    for (size_t offset = 0; offset < list->end; offset += sizeof(uint32_t))
        if (pm4k_load_le32(list->bytes + offset) > count_pages(store))
            return pm4k_pack_fail_malformed(reader, "a page list names an undefined page");
    return PM4K_OK;
}

static uint32_t get_page_number(const struct pack_queue *list, uint64_t offset)
{
    assert(list->bytes);
    return pm4k_load_le32(list->bytes + offset / PACK_PAGE_SIZE * sizeof(uint32_t));
}

static void release_queue(struct pack_queue *queue)
{
    free(queue->bytes);
}

enum pm4k_status pm4k_pack_read_paged_data(struct pack_reader *reader,
                                           const struct pack_page_store *store, uint64_t size,
                                           struct pack_queue *data)
{
    [[gnu::cleanup(release_queue)]] struct pack_queue list = {};
    PM4K_TRY(read_page_list(reader, store, size, &list));
    PM4K_TRY(pm4k_pack_reserve_queue(reader, data, size));
    for (uint64_t offset = 0; offset < size; offset += PACK_PAGE_SIZE) {
        uint32_t number = get_page_number(&list, offset);
        size_t chunk_size = pm4k_min(size - offset, PACK_PAGE_SIZE);
        if (number == PACK_ZERO_PAGE)
            memset(data->bytes + offset, 0, chunk_size);
        else
            memcpy(data->bytes + offset, get_page(store, number), chunk_size);
    }
    data->end = size;
    return PM4K_OK;
}

/* Copies the listed pages that `capture` does not own yet into one new block, in list order, so
 * that consecutive new pages form one mapping. */
static enum pm4k_status copy_new_pages(struct pack_reader *reader, struct pack_page_store *store,
                                       const struct pack_queue *list, uint64_t size,
                                       struct pm4k_capture *capture)
{
    size_t added_count = count_pages(store) - store->copies.count;
    if (!pm4k_vector_reserve(&store->copies, added_count))
        return pm4k_fail_memory(&reader->failure);
    while (store->copies.count < count_pages(store))
        store->copies.items[store->copies.count++] = (struct pack_page_copy){};

    size_t block_size = 0;
    for (uint64_t offset = 0; offset < size; offset += PACK_PAGE_SIZE) {
        uint32_t number = get_page_number(list, offset);
        if (number != PACK_ZERO_PAGE && store->copies.items[number - 1].owner != capture) {
            store->copies.items[number - 1] = (struct pack_page_copy){.owner = capture};
            block_size += PACK_PAGE_SIZE;
        }
    }
    if (block_size == 0)
        return PM4K_OK;
    PM4K_TRY(pm4k_pack_charge_bytes(reader, block_size));
    uint8_t *cursor = pm4k_capture_add_block(capture, block_size);
    if (!cursor)
        return pm4k_fail_memory(&reader->failure);
    for (uint64_t offset = 0; offset < size; offset += PACK_PAGE_SIZE) {
        uint32_t number = get_page_number(list, offset);
        if (number != PACK_ZERO_PAGE && !store->copies.items[number - 1].bytes) {
            store->copies.items[number - 1].bytes = cursor;
            cursor = mempcpy(cursor, get_page(store, number), PACK_PAGE_SIZE);
        }
    }
    return PM4K_OK;
}

/* Returns null for the zero page. */
static const uint8_t *get_page_copy(const struct pack_page_store *store,
                                    const struct pack_queue *list, uint64_t offset)
{
    uint32_t number = get_page_number(list, offset);
    return number == PACK_ZERO_PAGE ? nullptr : store->copies.items[number - 1].bytes;
}

enum pm4k_status pm4k_pack_read_paged_mapping(struct pack_reader *reader,
                                              struct pack_page_store *store,
                                              struct pm4k_mapping mapping,
                                              struct pm4k_capture *capture)
{
    [[gnu::cleanup(release_queue)]] struct pack_queue list = {};
    PM4K_TRY(pm4k_pack_charge_bytes(reader, reader->remaining_data_size));
    PM4K_TRY(read_page_list(reader, store, mapping.size, &list));
    PM4K_TRY(copy_new_pages(reader, store, &list, mapping.size, capture));
    /* Each run of zero pages, or of pages that are adjacent in one block, becomes one mapping. */
    for (uint64_t start = 0, end; start < mapping.size; start = end) {
        struct pm4k_mapping run = mapping;
        run.bytes = get_page_copy(store, &list, start);
        for (end = start + PACK_PAGE_SIZE; end < mapping.size; end += PACK_PAGE_SIZE)
            if (get_page_copy(store, &list, end) !=
                (run.bytes ? run.bytes + (end - start) : nullptr))
                break;
        run.address += start;
        run.size = pm4k_min(end, mapping.size) - start;
        run.kind = run.bytes ? PM4K_MAPPING_DATA : PM4K_MAPPING_ZEROS;
        PM4K_TRY(pm4k_pack_charge_bytes(reader, sizeof run));
        PM4K_TRY(pm4k_capture_add_mapping(capture, run, &reader->failure));
    }
    return PM4K_OK;
}

void pm4k_pack_release_pages(struct pack_page_store *store)
{
    free(store->data.bytes);
    free(store->copies.items);
}

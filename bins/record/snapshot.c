/* Reads GPU memory from a waiting process, through a cache of blocks. */
#include "snapshot.h"
#include "formats/base/bits.h"

#include <stdlib.h>

void snapshot_clear(struct snapshot *snapshot)
{
    free(snapshot->block_indexes.entries);
    snapshot->block_indexes = (struct pm4k_hash_map){};
    snapshot->blocks.count = 0;
    snapshot->retained.count = 0;
}

void snapshot_begin(struct snapshot *snapshot, struct address_space *space)
{
    snapshot_clear(snapshot);
    *snapshot = (struct snapshot){
        .space = space, .blocks = snapshot->blocks, .retained = snapshot->retained};
}

void snapshot_release(struct snapshot *snapshot)
{
    free(snapshot->block_indexes.entries);
    free(snapshot->blocks.items);
    free(snapshot->retained.items);
}

static bool fetch_bytes(struct snapshot *snapshot, const struct record_read_request *request,
                        uint8_t *bytes)
{
    const int socket = snapshot->space->socket;
    uint32_t error_number = 0;
    snapshot->is_disconnected = snapshot->is_disconnected ||
                                !record_send(socket, request, sizeof *request) ||
                                !record_receive(socket, &error_number, sizeof error_number) ||
                                (!error_number && !record_receive(socket, bytes, request->size));
    if (error_number)
        snapshot->read_error_number = (int)error_number;
    return !error_number && !snapshot->is_disconnected;
}

/* Returns the block at `offset` in `range`, or null if allocation fails. */
static const struct snapshot_block *get_block(struct snapshot *snapshot,
                                              const struct record_range *range, uint64_t offset)
{
    uint32_t *index = pm4k_hash_map_insert(&snapshot->block_indexes, range->address + offset, 0);
    if (index && *index != PM4K_HASH_MAP_UNSET)
        return &snapshot->blocks.items[*index];
    if (!index || !pm4k_vector_reserve(&snapshot->blocks, 1)) {
        snapshot->is_out_of_memory = true;
        return nullptr;
    }
    *index = (uint32_t)snapshot->blocks.count++;
    struct snapshot_block *block = &snapshot->blocks.items[*index];
    const struct record_read_request request = {
        range->offset + offset, range->handle,
        (uint32_t)pm4k_min(range->size - offset, SNAPSHOT_BLOCK_SIZE)};
    if (range->is_sparse)
        memset(block->original, 0, request.size);
    block->is_readable = range->is_sparse || fetch_bytes(snapshot, &request, block->original);
    if (block->is_readable)
        address_space_apply_writes(snapshot->space, range->address + offset, request.size,
                                   block->original, block->current);
    return block;
}

static int compare_ranges(const void *left, const void *right)
{
    return pm4k_compare(((const struct snapshot_range *)left)->address,
                        ((const struct snapshot_range *)right)->address);
}

void snapshot_merge_ranges(struct snapshot *snapshot)
{
    struct snapshot_range *ranges = snapshot->retained.items;
    size_t last = 0;
    if (snapshot->retained.count == 0)
        return;
    qsort(ranges, snapshot->retained.count, sizeof *ranges, compare_ranges);
    for (size_t i = 1; i < snapshot->retained.count; i++) {
        const uint64_t offset = ranges[i].address - ranges[last].address;
        if (offset <= ranges[last].size)
            ranges[last].size = pm4k_max(ranges[last].size, offset + ranges[i].size);
        else
            ranges[++last] = ranges[i];
    }
    snapshot->retained.count = last + 1;
}

size_t snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t size,
                     bool is_original)
{
    size_t read_size = 0;
    for (const struct record_range *range;
         read_size < size &&
         (range = address_space_find_range(snapshot->space, address + read_size));) {
        const uint64_t offset = address + read_size - range->address;
        const uint64_t block_offset = offset % SNAPSHOT_BLOCK_SIZE;
        const struct snapshot_block *block = get_block(snapshot, range, offset - block_offset);
        if (!block || !block->is_readable) {
            if (size <= snapshot->max_retained_size && !snapshot->has_missing_range) {
                snapshot->has_missing_range = true;
                snapshot->missing_address = address + read_size;
            }
            break;
        }
        const uint64_t available_size =
            pm4k_min(range->size - offset, SNAPSHOT_BLOCK_SIZE - block_offset);
        const size_t chunk_size = pm4k_min(size - read_size, available_size);
        memcpy((uint8_t *)bytes + read_size,
               (is_original ? block->original : block->current) + block_offset, chunk_size);
        read_size += chunk_size;
    }
    if (size <= snapshot->max_retained_size && read_size)
        snapshot->is_out_of_memory |=
            !pm4k_vector_push(&snapshot->retained, (struct snapshot_range){address, read_size});
    return read_size;
}

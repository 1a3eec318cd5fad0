/* The memory of a process while it waits in a submission, and the ranges of it to store. */
#ifndef PM4KIT_BINS_RECORD_SNAPSHOT_H
#define PM4KIT_BINS_RECORD_SNAPSHOT_H

#include "address_space.h"
#include "formats/base/hash_map.h"

/* The unit of a read from the process. A block also ends with its mapping. */
constexpr uint64_t SNAPSHOT_BLOCK_SIZE = 16 << 10;

struct snapshot_block {
    bool is_readable;
    uint8_t original[SNAPSHOT_BLOCK_SIZE];
    uint8_t current[SNAPSHOT_BLOCK_SIZE]; /* with the pending writes */
};

struct snapshot_range {
    uint64_t address;
    uint64_t size;
};

/* A zeroed snapshot is valid. Its storage is reused for every submission. */
struct snapshot {
    struct address_space *space;
    PM4K_VECTOR(struct snapshot_block) blocks;
    struct pm4k_hash_map block_indexes;          /* by address */
    PM4K_VECTOR(struct snapshot_range) retained; /* the ranges to store */
    size_t max_retained_size; /* snapshot_read adds reads up to this size to `retained` */
    bool is_disconnected;
    bool is_out_of_memory;
    int read_error_number; /* of the last buffer that the process could not map */
    bool has_missing_range;
    uint64_t missing_address; /* the first address to store that is mapped, but not readable */
};

void snapshot_begin(struct snapshot *snapshot, struct address_space *space);
void snapshot_release(struct snapshot *snapshot);

/* Discards the cached blocks and the retained ranges. */
void snapshot_clear(struct snapshot *snapshot);

/* Copies up to `size` bytes at the 48-bit `address`, and returns the number of leading bytes that
 * are mapped and readable. With `is_original`, omits the pending writes. */
size_t snapshot_read(struct snapshot *snapshot, uint64_t address, void *bytes, size_t size,
                     bool is_original);

/* Sorts `retained`, and merges the ranges that overlap or touch. */
void snapshot_merge_ranges(struct snapshot *snapshot);

#endif

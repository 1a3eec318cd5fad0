/* The GPU address space of one open device file. */
#ifndef PM4KIT_BINS_RECORD_ADDRESS_SPACE_H
#define PM4KIT_BINS_RECORD_ADDRESS_SPACE_H

#include "formats/base/vector.h"
#include "protocol.h"

#include <pm4kit/capture.h>

/* A memory write of an earlier submission, which a simulated device did not execute. */
struct pending_write {
    uint64_t address;
    uint64_t size;
    uint8_t *bytes; /* `size` bytes as the buffer held them, then `size` bytes after the write */
};

struct address_space {
    int socket; /* of the process; borrowed */
    uint32_t device;
    const struct pm4k_chip *chip;             /* null if it is not supported */
    uint8_t vmid;                             /* 0 until the first submission */
    PM4K_VECTOR(struct record_range) ranges;  /* disjoint, and sorted by their 48-bit address */
    PM4K_VECTOR(struct pm4k_mapping) changes; /* of `ranges`, since the last submission */
    PM4K_VECTOR(struct pending_write) writes; /* oldest first */
    uint64_t written_size;                    /* the sum of their sizes */
};

void address_space_release(struct address_space *space);

/* Applies RECORD_MAP, RECORD_UNMAP or RECORD_CLOSE_BUFFER. Returns false if allocation fails. */
bool address_space_apply_event(struct address_space *space, const struct record_event *event);

/* Returns the range that contains the 48-bit `address`, or null. */
const struct record_range *address_space_find_range(const struct address_space *space,
                                                    uint64_t address);

/* Takes ownership of `write.bytes`, and evicts the oldest writes beyond a limit. Returns false if
 * allocation fails. */
bool address_space_add_write(struct address_space *space, struct pending_write write);

/* Copies the `size` bytes that were read at `address` from `original` to `result`, and applies the
 * pending writes whose destination the program has not changed since. */
void address_space_apply_writes(const struct address_space *space, uint64_t address, uint64_t size,
                                const uint8_t *original, uint8_t *result);

#endif

/* The index from a submission, a VMID and an address to the captured memory at that address. */
#ifndef PM4KIT_FORMATS_MODEL_MEMORY_MAP_H
#define PM4KIT_FORMATS_MODEL_MEMORY_MAP_H

#include <pm4kit/capture.h>

constexpr uint64_t PM4K_ADDRESS_LIMIT = UINT64_C(1) << 48;

/* The origin of a memory access. */
struct pm4k_memory_context {
    uint32_t submission;
    uint32_t vmid;         /* or PM4K_ANY_VMID */
    uint32_t buffer_index; /* of the accessing buffer; for a call, the index after the last buffer
                              entered */
};

enum pm4k_range_source : uint8_t {
    PM4K_RANGE_OVERRIDE, /* a PM4K_BUFFER_MEMORY with PM4K_ALL_SUBMISSIONS */
    PM4K_RANGE_SUPPLIED, /* any other PM4K_BUFFER_MEMORY */
    PM4K_RANGE_LISTED,   /* a command buffer whose address the input states */
    PM4K_RANGE_MAPPING
};

/* The addresses [begin, end) of one buffer or one mapping. */
struct pm4k_memory_range {
    uint64_t begin;
    uint64_t end;
    uint64_t time;                      /* orders the ranges of one source and VMID */
    const struct pm4k_buffer *buffer;   /* null for a mapping */
    const struct pm4k_mapping *mapping; /* null for a buffer */
    uint32_t submission;
    uint16_t vmid; /* or PM4K_ANY_VMID */
    enum pm4k_range_source source;
};

/* A segment tree over the intervals between range boundaries. Each node lists the ranges that cover
 * it, so a lookup takes logarithmic time for any number of overlapping ranges. */
struct pm4k_memory_map {
    const struct pm4k_capture *capture;
    struct pm4k_memory_range *ranges; /* sorted by source, VMID and time */
    size_t range_count;
    uint64_t *boundaries;
    size_t boundary_count;
    size_t *node_offsets; /* node n lists node_ranges[node_offsets[n] .. node_offsets[n + 1]) */
    uint32_t *node_ranges;
    uint64_t byte_count; /* the storage size of all ranges */
};

/* `capture` must outlive the map. The caller releases `map`, also after a failure. */
enum pm4k_status pm4k_memory_map_init(struct pm4k_memory_map *map,
                                      const struct pm4k_capture *capture, struct pm4k_error *error);
void pm4k_memory_map_release(struct pm4k_memory_map *map);

/* Returns the range that applies at the 48-bit `address`, or null. The result is the same for all
 * addresses up to `*end`. Of the ranges in the context's address space, the first match applies:
 *
 * 1. Memory supplied for all submissions, the last one given.
 * 2. Memory supplied with this submission.
 * 3. A command buffer of this submission: the first one from `buffer_index` on, because dumps list
 * an IB after its caller, or else the last one before it.
 * 4. The newest mapping or supplied memory at or before this submission.
 * 5. Only if the submission has no queue: a buffer of another file of the sequence. */
const struct pm4k_memory_range *pm4k_memory_map_find(const struct pm4k_memory_map *map,
                                                     const struct pm4k_memory_context *context,
                                                     uint64_t address, uint64_t *end);

/* Returns the context of the top-level buffer `buffer`. */
struct pm4k_memory_context pm4k_buffer_get_memory_context(const struct pm4k_capture *capture,
                                                          const struct pm4k_buffer *buffer);

#endif

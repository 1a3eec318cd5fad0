/* GPU memory during a replay: the captured memory, overlaid with the writes of executed packets. */
#ifndef PM4KIT_FORMATS_MODEL_MEMORY_H
#define PM4KIT_FORMATS_MODEL_MEMORY_H

#include "formats/base/budget.h"
#include "memory_map.h"

#include <pm4kit/packet.h>

enum pm4k_span_kind : uint8_t {
    PM4K_SPAN_EXTERNAL, /* not in the capture; only its memory reader can supply it */
    PM4K_SPAN_UNKNOWN,  /* written with an unknown value, or omitted from a captured buffer */
    PM4K_SPAN_BYTES,
    PM4K_SPAN_FILL
};

/* The contents of consecutive bytes. */
struct pm4k_span {
    uint64_t size;
    union {
        const uint8_t *bytes; /* PM4K_SPAN_BYTES */
        uint32_t pattern;     /* PM4K_SPAN_FILL: repeated, starting with its low byte */
        uint64_t address;     /* PM4K_SPAN_EXTERNAL */
    };
    enum pm4k_span_kind kind;
};

/* A log of writes. Appending is cheap, and most walks never read what they write. */
struct pm4k_write_log {
    uint8_t *bytes;
    size_t size;
    uint32_t last_record_size;
    size_t applied_size; /* the prefix that is in the tree of extents */
};

struct pm4k_memory {
    struct pm4k_memory_map map;
    bool *is_buffer_read;          /* by index in the capture */
    struct pm4k_write_log logs[2]; /* the previous log and the current one */
    size_t log_capacity;
    uint64_t write_count;
    void *extents;                  /* a tsearch tree of the written, disjoint address ranges */
    struct pm4k_budget copy_budget; /* limits the extents that copies create */
    struct pm4k_budget scan_budget; /* limits the searches of unapplied writes */
    /* The bounds of the writes to captured memory that were dropped with an older log. */
    uint64_t dropped_begin;
    uint64_t dropped_end;
    uint32_t dropped_submission;
    bool is_out_of_memory;
    /* Without captured memory: a hash set of the granules that may contain known bytes. */
    uint64_t known_granules[512];
    uint64_t large_begin; /* the bounds of the known writes that are too large for that set */
    uint64_t large_end;
};

/* Memory as one buffer sees it. */
struct pm4k_memory_view {
    struct pm4k_memory *memory;
    struct pm4k_memory_context context;
};

constexpr uint32_t PM4K_MAX_READ_DWORDS = 64;

/* `capture` must outlive `memory`. The caller releases `memory`, also after a failure. */
enum pm4k_status pm4k_memory_init(struct pm4k_memory *memory, const struct pm4k_capture *capture,
                                  struct pm4k_error *error);
void pm4k_memory_release(struct pm4k_memory *memory);

/* Sets the members of `coverage` that count the memory files which no read has reached. */
void pm4k_memory_count_unused(const struct pm4k_memory *memory, struct pm4k_coverage *coverage);

/* Writes `span` at `address`. PM4K_SPAN_BYTES is copied, and is at most one packet long.
 * PM4K_SPAN_EXTERNAL copies the current contents of the memory at `span.address`. */
void pm4k_memory_write(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                       uint64_t address, struct pm4k_span span);

/* Applies the memory writes of an executed packet. Returns false if the address of one is unknown.
 */
bool pm4k_memory_apply_packet(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                              const struct pm4k_packet *packet);

/* A fast test. Returns false only if none of the bytes is known. */
bool pm4k_memory_may_be_known(const struct pm4k_memory *memory, uint64_t address, uint64_t size);

/* Reads up to `size` bytes, and returns the number of leading bytes that are known. */
size_t pm4k_memory_read(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                        uint64_t address, void *bytes, size_t size);

/* Reads at most PM4K_MAX_READ_DWORDS dwords. Returns a mask with bit i set if values[i] is known.
 */
uint64_t pm4k_memory_read_dwords(const struct pm4k_memory_view *view, uint64_t address,
                                 uint32_t *values, uint32_t count);

/* Returns the contents at `address`, with a size of 1 to `max_size` bytes. Its pointer is valid
 * until the next write. */
struct pm4k_span pm4k_memory_get_span(struct pm4k_memory *memory,
                                      const struct pm4k_memory_context *context, uint64_t address,
                                      uint64_t max_size);

/* Returns the captured range at `address` if no packet has overwritten that address, or null.
 * For a range, reduces `*size` to the number of unmodified bytes in it. */
const struct pm4k_memory_range *
pm4k_memory_find_unmodified(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                            uint64_t address, uint64_t *size);

#endif

/* Resolves the target of a call to dwords, and records which targets the walk has entered. */
#ifndef PM4KIT_DECODE_STREAM_TARGETS_H
#define PM4KIT_DECODE_STREAM_TARGETS_H

#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "formats/model/memory.h"

/* A called range of a buffer. */
struct target {
    const struct pm4k_buffer *buffer; /* null if the capture does not contain the target */
    uint64_t first;
    uint64_t dword_count;
    bool is_truncated; /* the captured memory ends before the call's size */
    uint32_t id;       /* an index into `entry_serials` */
};

struct targets {
    struct pm4k_memory *memory;
    bool *is_walked; /* by index in the capture: the whole buffer has been entered */
    struct pm4k_hash_map ids;
    PM4K_VECTOR(uint64_t) entry_serials; /* of the frame that last entered a target; 0 for none */

    /* Buffers for the targets that are not one unmodified range of one captured buffer. */
    PM4K_VECTOR(struct pm4k_buffer *) gathered;
    struct pm4k_hash_map newest_gathered; /* by address and size */
    PM4K_VECTOR(uint32_t) scratch_words;
    PM4K_VECTOR(uint64_t) scratch_unknown;
    uint64_t gathered_size;       /* in bytes */
    uint64_t scanned_dword_count; /* the work of gathering; the walker resets it */
};

/* The caller releases `targets`, also after a failure. */
enum pm4k_status pm4k_targets_init(struct targets *targets, struct pm4k_memory *memory,
                                   struct pm4k_error *error);
void pm4k_targets_release(struct targets *targets);

/* Returns the target that is all of `buffer`. */
enum pm4k_status pm4k_targets_get_buffer(struct targets *targets, const struct pm4k_buffer *buffer,
                                         struct target *target, struct pm4k_error *error);

/* Resolves `callee`, the target of the packet `call`, in the current memory. */
enum pm4k_status pm4k_targets_find(struct targets *targets, struct pm4k_memory_context context,
                                   const struct pm4k_packet *call,
                                   const struct pm4k_call_target *callee, struct target *target,
                                   struct pm4k_error *error);

/* Returns true for a whole command buffer of the capture that the walk has not entered. */
static inline bool pm4k_targets_is_unwalked(const struct targets *targets,
                                            const struct target *target)
{
    return target->buffer->kind != PM4K_BUFFER_MEMORY && !target->first &&
           target->dword_count == target->buffer->dwords &&
           !targets->is_walked[target->buffer->index];
}

#endif

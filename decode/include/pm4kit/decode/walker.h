/* The packet walker: iterates over a capture's packets in execution order. */
#ifndef PM4KIT_DECODE_WALKER_H
#define PM4KIT_DECODE_WALKER_H

#include <pm4kit/packet.h>

PM4K_BEGIN_API

enum pm4k_walk_mode {
    /* Walks a buffer at every call. The walk fails with PM4K_ERR_LIMIT if the repeated dwords
     * exceed 64 times the capture's size plus 16 Mi. */
    PM4K_WALK_EXECUTION,
    /* Returns a buffer only at its first call. Later calls still execute, so draw indices and
     * memory equal those of PM4K_WALK_EXECUTION, but the limit on repeats is not an error. */
    PM4K_WALK_ONCE,
    PM4K_WALK_FLAT /* walks every buffer in memory order, and follows no calls */
};

struct pm4k_walker;

/* `capture` must have a chip (see pm4k_capture_infer) and must outlive the walker.
 *
 * The walker applies the packets that write memory, and evaluates conditions and call targets in
 * that memory. A target that is not one unmodified range of a buffer is returned in a buffer that
 * the walker owns, whose index is `capture->buffer_count` or above.
 *
 * Buffers that no call has reached are walked in order. A call or chain is followed if its target
 * is in the capture. A complete ring is walked from its oldest packet to its newest. A buffer whose
 * engine is not decoded yields PM4K_PACKET_DATA records. The words of a loaded buffer are valid
 * until the walker is freed, and those of a streamed buffer until the next batch. */
enum pm4k_status pm4k_walker_new(const struct pm4k_capture *capture, enum pm4k_walk_mode mode,
                                 struct pm4k_walker **result, struct pm4k_error *error);
void pm4k_walker_free(struct pm4k_walker *walker);

/* Returns false at the end. A decode error is returned as a record, and does not end the walk. */
bool pm4k_walker_next(struct pm4k_walker *walker, struct pm4k_batch *batch);

/* Returns PM4K_OK unless the walk ended early or contradicted the inferred chip or engine. */
enum pm4k_status pm4k_walker_get_status(const struct pm4k_walker *walker, struct pm4k_error *error);

struct pm4k_batch_source pm4k_walker_get_source(struct pm4k_walker *walker);

/* Infers the chip, engines and IP versions that the capture does not state, from its first 4 MiB.
 */
enum pm4k_status pm4k_capture_infer(struct pm4k_capture *capture, struct pm4k_error *error);

/* A packet is selected if it meets every criterion. Decode errors ignore the two pattern lists.
 * A zeroed struct selects everything. */
struct pm4k_filter_options {
    /* Each string is a comma-separated list of names, glob patterns or numbers. */
    const char *const *opcodes;
    size_t opcode_count;
    const char *const *registers; /* matches packets that write, load or read the register */
    size_t register_count;
    uint64_t begin_offset; /* the packet has a dword in [begin_offset, end_offset) */
    uint64_t end_offset;   /* 0 for no limit */
    bool has_buffer;
    uint64_t buffer_index;
};

struct pm4k_filter;

/* Resolves `options` for the chip of `capture`, for use with the dump writers. Fails for a missing
 * buffer, and for a pattern that matches nothing on any chip. `options` may be NULL. */
enum pm4k_status pm4k_filter_new(const struct pm4k_capture *capture,
                                 const struct pm4k_filter_options *options,
                                 struct pm4k_filter **result, struct pm4k_error *error);
void pm4k_filter_free(struct pm4k_filter *filter);

PM4K_END_API

#endif

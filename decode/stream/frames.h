/* The walker's state, shared by the code that reads batches and the code that follows calls. */
#ifndef PM4KIT_DECODE_STREAM_FRAMES_H
#define PM4KIT_DECODE_STREAM_FRAMES_H

#include "formats/model/framer.h"
#include "targets.h"
#include "walker.h"

constexpr unsigned BATCH_PACKETS = 256; /* a batch fits in the L1 cache */
constexpr unsigned REPEAT_FACTOR = 64;
constexpr unsigned MAX_NESTED_CONDITIONS = 8; /* per buffer; deeper ones extend the enclosing one */

/* How a buffer is entered. */
struct entrance {
    struct target target;
    struct pm4k_call_site site; /* `buffer` is null for a top-level buffer */
    uint32_t vmid;
    uint32_t condition_depth;
    uint8_t xcc_mask;
    bool is_repeat; /* PM4K_WALK_ONCE executes the buffer without returning its batches */
    bool is_skipped;
};

/* One call level, and the buffer of its chain that is being walked. Offsets are in dwords. */
struct frame {
    struct framer framer;
    struct pm4k_gpu gpu;
    uint64_t serial;
    uint64_t branch_serial; /* the first serial of the enclosing undecided branch, or 0 */
    struct entrance entrance;
    struct entrance chain;       /* the next buffer after this one ends */
    struct entrance alternative; /* the second target of an undecided branch */
    uint64_t skip_end;           /* records before this offset do not execute */
    uint64_t condition_ends[MAX_NESTED_CONDITIONS];
    uint32_t condition_count;
    bool is_started;
    bool has_tested_memory; /* so a loop may terminate */
};

struct pm4k_walker {
    const struct pm4k_capture *capture;
    enum pm4k_walk_mode mode;
    struct framing_table
        framing_tables[PM4K_ENGINE_COUNT]; /* by engine; initialized on first use */
    struct walk_state state;
    struct pm4k_memory memory;
    struct targets targets;
    uint32_t *queue_ids; /* by buffer index */

    struct frame frames[PM4K_MAX_CALL_DEPTH + 1];
    struct pm4k_call_site calls[PM4K_MAX_CALL_DEPTH];
    size_t frame_count;
    uint32_t *root_order;
    size_t next_root_index;
    uint32_t submission;
    uint32_t queue_id;
    uint32_t next_listed_index; /* follows the last command buffer entered from this root */
    uint64_t serial_count;
    uint64_t packet_index;
    struct pm4k_budget budget;        /* dwords that calls may still add */
    struct pm4k_budget repeat_budget; /* the same for the repeats of PM4K_WALK_ONCE */
    bool has_lost_draw_index;         /* the walk has left the execution order */

    uint8_t *window;
    uint32_t **unrolled_rings;        /* by buffer index */
    struct stream_features *features; /* of streamed data past the inference prefix */
    struct pm4k_gpu feature_gpu;      /* what `features` must confirm */
    struct pm4k_walk_observer observer;
    bool checks_loaded_buffers;
    bool has_replay;
    struct pm4k_error error;

    /* The last batch. `coverage` and `memory` include its records before `uncommitted`. */
    struct pm4k_coverage coverage;
    struct pm4k_memory_context batch_context;
    struct pm4k_call_site batch_entry;
    const struct pm4k_packet *uncommitted;
    struct pm4k_packet *batch_end;
    bool has_deferred_packet; /* *batch_end is the next batch */
    struct pm4k_packet packets[BATCH_PACKETS];
};

static inline bool is_buffer_exhausted(const struct frame *frame)
{
    return frame->framer.cursor == frame->framer.end && !frame->framer.has_more;
}

static inline uint32_t get_condition_depth(const struct frame *frame)
{
    return frame->entrance.condition_depth + frame->condition_count;
}

void pm4k_walker_add_budget(struct pm4k_walker *walker, uint64_t dword_count);

/* Starts `frame` at the beginning of a buffer. On entry, `frame->gpu` is the caller's. */
void pm4k_frame_enter(struct pm4k_walker *walker, struct frame *frame, struct entrance entrance);

/* Pushes the frame of a call from the innermost frame. */
void pm4k_frame_push(struct pm4k_walker *walker, struct entrance entrance);

/* Evaluates a call, branch or skip packet, the last record read from the innermost frame. A failure
 * is stored in `walker->error`. */
void pm4k_frame_execute_control(struct pm4k_walker *walker, struct pm4k_packet *packet);

#endif

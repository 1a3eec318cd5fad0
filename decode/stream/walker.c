/* Reads the buffers of a capture in batches, and applies their records to memory and coverage. */
#include "features.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/model/capture.h"
#include "formats/model/queues.h"
#include "formats/model/roles.h"
#include "frames.h"
#include "roots.h"

#include <stdlib.h>
#include <string.h>

constexpr unsigned WINDOW_BYTES = 512 << 10;
constexpr unsigned BASE_BUDGET = 16 << 20;
constexpr unsigned SUBMISSION_BUDGET = 64 << 10; /* submissions can share their stored memory */

static_assert(WINDOW_BYTES > FRAMING_LOOKAHEAD, "the window must exceed the framing lookahead");

PM4K_DEFINE_CLEANUP(struct pm4k_walker, pm4k_walker_free)

enum pm4k_status pm4k_walker_new(const struct pm4k_capture *capture, enum pm4k_walk_mode mode,
                                 struct pm4k_walker **result, struct pm4k_error *error)
{
    *result = nullptr;
    if (!capture->gpu.chip)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the capture has no chip; call pm4k_capture_infer() first");
    for (size_t i = 0; i < capture->buffer_count; i++)
        PM4K_TRY(pm4k_buffer_check_unconsumed(capture->buffers[i], error));
    PM4K_CLEANUP(pm4k_walker_free) struct pm4k_walker *walker = calloc(1, sizeof *walker);
    if (!walker)
        return pm4k_fail_memory(error);
    walker->capture = capture;
    walker->mode = mode;
    walker->state.grbm_index = PM4K_INDEX_ALL;
    walker->uncommitted = walker->batch_end = walker->packets;
    walker->batch_context.vmid = PM4K_ANY_VMID;
    pm4k_walker_add_budget(walker, BASE_BUDGET + REPEAT_FACTOR * (capture->block_bytes / 4) +
                                       SUBMISSION_BUDGET * (uint64_t)capture->submission_count);
    for (size_t i = 0; i < capture->buffer_count; i++)
        pm4k_walker_add_budget(walker, REPEAT_FACTOR * capture->buffers[i]->dwords);
    walker->unrolled_rings = calloc(capture->buffer_count + 1, sizeof *walker->unrolled_rings);
    walker->queue_ids = pm4k_capture_assign_queues(capture);
    if (!walker->unrolled_rings || !walker->queue_ids)
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_memory_init(&walker->memory, capture, error));
    PM4K_TRY(pm4k_targets_init(&walker->targets, &walker->memory, error));
    walker->root_order = pm4k_order_roots(&walker->memory.map);
    if (!walker->root_order)
        return pm4k_fail_memory(error);
    *result = pm4k_steal_pointer(&walker);
    return PM4K_OK;
}

void pm4k_walker_free(struct pm4k_walker *walker)
{
    if (!walker)
        return;
    for (size_t i = 0; walker->unrolled_rings && i < walker->capture->buffer_count; i++)
        free(walker->unrolled_rings[i]);
    free(walker->unrolled_rings);
    pm4k_targets_release(&walker->targets);
    pm4k_memory_release(&walker->memory);
    free(walker->queue_ids);
    free(walker->root_order);
    free(walker->features);
    free(walker->window);
    free(walker);
}

/* Copies a complete ring from oldest to newest, so that a packet across the wrap is contiguous. */
static enum pm4k_status unroll_ring(struct pm4k_walker *walker, const struct pm4k_buffer *buffer,
                                    struct framer *framer)
{
    size_t size = buffer->dwords;
    size_t oldest = (buffer->ring.wptr + size - buffer->first_offset % size) % size;
    uint32_t *words = malloc(4 * size + 4);
    if (!words)
        return pm4k_fail_memory(&walker->error);
    walker->unrolled_rings[buffer->index] = words;
    memcpy(words, buffer->words + oldest, 4 * (size - oldest));
    memcpy(words + size - oldest, buffer->words, 4 * oldest);
    memcpy(words + size, buffer->words + size, buffer->trailing_bytes);
    framer->cursor = (const uint8_t *)words;
    framer->end = framer->cursor + 4 * size + buffer->trailing_bytes;
    framer->position = 4 * (uint64_t)buffer->ring.wptr;
    framer->open_start = true;
    framer->open_end = false;
    return PM4K_OK;
}

static enum pm4k_status enter_root(struct pm4k_walker *walker, const struct pm4k_buffer *buffer)
{
    struct frame *frame = &walker->frames[walker->frame_count++];
    *frame = (struct frame){.gpu = walker->capture->gpu, .serial = ++walker->serial_count};
    const struct pm4k_memory_context context =
        pm4k_buffer_get_memory_context(walker->capture, buffer);
    walker->submission = context.submission;
    walker->queue_id = walker->queue_ids[buffer->index];
    walker->next_listed_index = 0;
    if (walker->mode == PM4K_WALK_FLAT)
        walker->has_lost_draw_index |= walker->root_order[buffer->index] != buffer->index ||
                                       buffer->kind == PM4K_BUFFER_MEMORY ||
                                       buffer->ring.has_pointers;
    pm4k_frame_enter(walker, frame,
                     (struct entrance){.target = {.buffer = buffer, .dword_count = buffer->dwords},
                                       .vmid = context.vmid,
                                       .xcc_mask = PM4K_ALL_XCC});
    struct framer *framer = &frame->framer;
    framer->has_more = buffer->stream.read != nullptr;
    if (buffer->kind == PM4K_BUFFER_RING) {
        framer->open_start = framer->open_end = true;
        if (walker->mode != PM4K_WALK_FLAT && buffer->ring.has_pointers && buffer->dwords &&
            buffer->dwords == buffer->ring.size)
            return unroll_ring(walker, buffer, framer);
    } else if (buffer->has_address) {
        struct target root_target;
        PM4K_TRY(pm4k_targets_get_buffer(&walker->targets, buffer, &root_target, &walker->error));
        walker->targets.entry_serials.items[root_target.id] = frame->serial;
    }
    if ((framer->has_more || walker->checks_loaded_buffers) && !walker->features &&
        pm4k_engine_uses_pm4(frame->gpu.engine) &&
        (frame->gpu.chip_inferred || frame->gpu.engine_inferred)) {
        walker->feature_gpu = frame->gpu;
        walker->features = pm4k_features_new();
        if (!walker->features)
            return pm4k_fail_memory(&walker->error);
    }
    return PM4K_OK;
}

static const struct pm4k_buffer *find_next_root(struct pm4k_walker *walker)
{
    while (walker->next_root_index < walker->capture->buffer_count) {
        const size_t index = walker->next_root_index++;
        const struct pm4k_buffer *buffer =
            walker->capture
                ->buffers[walker->mode == PM4K_WALK_FLAT ? index : walker->root_order[index]];
        if (walker->mode == PM4K_WALK_FLAT ||
            (buffer->kind != PM4K_BUFFER_MEMORY && !walker->targets.is_walked[buffer->index]))
            return buffer;
    }
    return nullptr;
}

static bool has_stopped(const struct pm4k_walker *walker)
{
    return walker->error.status != PM4K_OK && walker->error.status != PM4K_ERR_CORRUPT;
}

static void refill_window(struct pm4k_walker *walker, struct framer *framer)
{
    if (!walker->window)
        walker->window = malloc(WINDOW_BYTES);
    if (!walker->window) {
        (void)pm4k_fail_memory(&walker->error);
        return;
    }
    const struct pm4k_source *stream = &framer->buffer->stream;
    size_t buffered_size = (size_t)(framer->end - framer->cursor);
    size_t bytes_read = 0;
    walker->capture->buffers[framer->buffer->index]->is_stream_consumed = true;
    memmove(walker->window, framer->cursor, buffered_size);
    struct pm4k_error error;
    enum pm4k_status status = stream->read(stream->context, walker->window + buffered_size,
                                           WINDOW_BYTES - buffered_size, &bytes_read, &error);
    if (status != PM4K_OK)
        walker->error = error;
    framer->cursor = walker->window;
    framer->end = walker->window + buffered_size + bytes_read;
    framer->has_more = status == PM4K_OK && buffered_size + bytes_read == WINDOW_BYTES;
    pm4k_walker_add_budget(walker, REPEAT_FACTOR * (bytes_read / 4));
}

static void wrap_ring_offsets(const struct pm4k_ring *ring, struct pm4k_packet *packets,
                              size_t count)
{
    uint64_t size = ring->size ? ring->size : UINT64_C(1) << 32;
    uint64_t pending_dword_count = (ring->wptr + size - ring->rptr % size) % size;
    for (struct pm4k_packet *packet = packets; packet < packets + count; packet++) {
        packet->offset %= size;
        /* Test the last dword, because the read pointer may be inside the packet. */
        uint64_t last = packet->offset + packet->dword_count - (packet->dword_count > 0);
        packet->is_pending =
            ring->has_pointers && (last + size - ring->rptr % size) % size < pending_dword_count;
    }
}

/* Reads the records that start before the offset `end`. */
static size_t read_records_before(struct pm4k_walker *walker, struct framer *framer, uint64_t end)
{
    const struct framer initial_framer = *framer;
    const struct walk_state initial_state = walker->state;
    const size_t count = pm4k_framer_read(framer, &walker->state, walker->packets,
                                          pm4k_min(end - framer->position / 4, BATCH_PACKETS));
    size_t inside_count = count;
    while (inside_count > 1 && walker->packets[inside_count - 1].offset >= end)
        inside_count--;
    if (inside_count == count)
        return count;
    *framer = initial_framer;
    walker->state = initial_state;
    return pm4k_framer_read(framer, &walker->state, walker->packets, inside_count);
}

static size_t read_skipped_records(struct pm4k_walker *walker, struct frame *frame)
{
    const struct walk_state initial_state = walker->state;
    const size_t count = read_records_before(walker, &frame->framer, frame->skip_end);
    walker->state.draw_count = initial_state.draw_count;
    walker->state.grbm_index = initial_state.grbm_index;
    for (struct pm4k_packet *packet = walker->packets; packet < walker->packets + count; packet++) {
        packet->is_skipped = true;
        packet->draw_index = initial_state.draw_count;
        packet->grbm_index = initial_state.grbm_index;
    }
    return count;
}

/* Reads records that all execute under the same conditions. */
static size_t read_uniform_records(struct pm4k_walker *walker, struct frame *frame)
{
    const uint64_t offset = frame->framer.position / 4;
    while (frame->condition_count && frame->condition_ends[frame->condition_count - 1] <= offset)
        frame->condition_count--;
    if (offset < frame->skip_end)
        return read_skipped_records(walker, frame);
    const size_t count =
        frame->condition_count
            ? read_records_before(walker, &frame->framer,
                                  frame->condition_ends[frame->condition_count - 1])
            : pm4k_framer_read(&frame->framer, &walker->state, walker->packets, BATCH_PACKETS);
    for (size_t i = 0; get_condition_depth(frame) && i < count; i++)
        walker->packets[i].is_conditional = true;
    return count;
}

/* Returns true if the draws after `packet` may execute in another order than that of memory. */
static bool may_change_order(const struct pm4k_walker *walker, const struct pm4k_packet *packet)
{
    if (packet->op->flags & PM4K_OP_CALL)
        return walker->memory.map.range_count || walker->capture->memory_reader.read;
    return packet->op->flags & PM4K_OP_SKIP && packet->buffer->kind != PM4K_BUFFER_RING &&
           pm4k_packet_find_role(packet, PM4K_ROLE_POLL_ADDRESS);
}

/* Returns true if the frame's next records are beyond those from which the chip was inferred. */
static bool is_past_inference(const struct pm4k_walker *walker, const struct frame *frame)
{
    const struct framer *framer = &frame->framer;
    if (framer->buffer->stream.read)
        return framer->position > 4 * framer->buffer->dwords;
    return walker->checks_loaded_buffers && walker->coverage.dword_count > MAX_SCANNED_DWORDS &&
           frame->gpu.engine == walker->feature_gpu.engine;
}

static size_t read_records(struct pm4k_walker *walker, struct frame *frame)
{
    struct framer *framer = &frame->framer;
    const uint64_t error_count = walker->state.error_count;
    walker->state.irregular_count = walker->state.opcode_flags = 0;
    const size_t count = read_uniform_records(walker, frame);
    /* In memory order, only a stream or an IB is expected to start with a packet. */
    if (walker->mode == PM4K_WALK_FLAT &&
        (framer->buffer->kind == PM4K_BUFFER_RING || framer->buffer->kind >= PM4K_BUFFER_MEMORY))
        walker->state.error_count = error_count;
    if (count == 0 && framer->has_more)
        refill_window(walker, framer);
    if (framer->buffer->kind == PM4K_BUFFER_RING)
        wrap_ring_offsets(&framer->buffer->ring, walker->packets, count);
    if (walker->features && is_past_inference(walker, frame))
        pm4k_features_add_unique_packets(walker->features, walker->packets, count);
    for (size_t i = 0; walker->has_lost_draw_index && i < count; i++)
        walker->packets[i].draw_index = PM4K_UNKNOWN_DRAW_INDEX;
    if (walker->mode == PM4K_WALK_FLAT && count)
        walker->has_lost_draw_index |= may_change_order(walker, &walker->packets[count - 1]);
    return count;
}

static void count_record(struct pm4k_coverage *coverage, const struct pm4k_packet *packet)
{
    if (packet->kind == PM4K_PACKET_COMMAND) {
        coverage->packet_count++;
        coverage->dword_count += packet->dword_count;
        for (uint32_t i = 0; packet->has_missing_dwords && i < packet->dword_count; i++)
            coverage->unknown_dword_count += !pm4k_packet_is_dword_captured(packet, i);
    } else if (packet->cause == PM4K_GAP_NOT_CAPTURED || packet->cause == PM4K_GAP_OVERWRITTEN) {
        coverage->unknown_dword_count += packet->dword_count;
    } else if (packet->cause != PM4K_GAP_UNUSED) {
        coverage->undecoded_dword_count += packet->dword_count;
    }
}

static void apply_memory_writes(struct pm4k_walker *walker, const struct pm4k_packet *packet,
                                const struct pm4k_packet *end)
{
#pragma GCC unroll 4
    for (; packet < end; packet++)
        if (__builtin_expect(packet->op->flags & (PM4K_OP_COPY | PM4K_OP_WRITE), 0))
            walker->coverage.unknown_write_count +=
                !pm4k_memory_apply_packet(&walker->memory, &walker->batch_context, packet);
}

void pm4k_walker_commit(struct pm4k_walker *walker, const struct pm4k_packet *end)
{
    const struct pm4k_packet *first = walker->uncommitted;
    if (first >= end)
        return;
    walker->uncommitted = end;
    if (first->is_skipped) {
        walker->coverage.unexecuted_packet_count += (uint64_t)(end - first);
        return;
    }
    if (walker->state.irregular_count) {
        for (const struct pm4k_packet *packet = first; packet < end; packet++)
            count_record(&walker->coverage, packet);
    } else {
        walker->coverage.packet_count += (uint64_t)(end - first);
        walker->coverage.dword_count +=
            (uint64_t)(end[-1].words - first->words) + end[-1].dword_count;
    }
    if (walker->mode != PM4K_WALK_FLAT &&
        walker->state.opcode_flags & (PM4K_OP_COPY | PM4K_OP_WRITE))
        apply_memory_writes(walker, first, end);
}

/* Returns the first record of the next batch, and sets `walker->batch_end`. */
static struct pm4k_packet *select_records(struct pm4k_walker *walker, struct frame *frame)
{
    struct pm4k_packet *first = walker->has_deferred_packet ? walker->batch_end : walker->packets;
    const size_t count = walker->has_deferred_packet ? 1 : read_records(walker, frame);
    const bool has_control = count && walker->mode != PM4K_WALK_FLAT &&
                             first[count - 1].op->flags & (PM4K_OP_CALL | PM4K_OP_SKIP);
    /* A control packet reads memory after all earlier writes, which a replay has yet to step over.
     */
    walker->has_deferred_packet = has_control && count > 1 && walker->has_replay;
    walker->uncommitted = first;
    walker->batch_end = first + count - walker->has_deferred_packet;
    walker->batch_context = (struct pm4k_memory_context){walker->submission, frame->entrance.vmid,
                                                         frame->framer.buffer->index};
    return first;
}

static void leave_buffer(struct pm4k_walker *walker, struct frame *frame)
{
    if (frame->chain.target.buffer)
        pm4k_frame_enter(walker, frame, frame->chain);
    else
        walker->frame_count--;
}

static void read_frame_batch(struct pm4k_walker *walker, struct frame *frame,
                             struct pm4k_batch *batch)
{
    const size_t frame_count = walker->frame_count;
    /* An empty batch of the caller separates the two targets of a branch. */
    const bool has_alternative = frame->alternative.target.buffer != nullptr;
    const struct pm4k_packet *first =
        has_alternative ? walker->batch_end : select_records(walker, frame);
    const size_t count = (size_t)(walker->batch_end - first);
    walker->batch_entry = frame->entrance.site;
    *batch =
        (struct pm4k_batch){.packets = first,
                            .count = count,
                            .buffer = frame->framer.buffer,
                            .gpu = frame->gpu,
                            .position = {.calls = walker->calls,
                                         .packet_index = walker->packet_index,
                                         .submission = walker->submission,
                                         .queue = walker->queue_id},
                            .entry = frame->entrance.site.buffer ? &walker->batch_entry : nullptr,
                            .depth = (uint32_t)frame_count - 1,
                            .condition_depth = get_condition_depth(frame),
                            .is_first = !frame->is_started,
                            .is_called = frame->entrance.site.buffer != nullptr};
    frame->is_started = true;
    walker->packet_index += count && !first->is_skipped ? count : 0;
    if (has_alternative) {
        pm4k_frame_push(walker, frame->alternative);
        frame->alternative.target.buffer = nullptr;
    } else if (count && walker->mode != PM4K_WALK_FLAT &&
               first[count - 1].op->flags & (PM4K_OP_CALL | PM4K_OP_SKIP)) {
        pm4k_walker_commit(walker, walker->batch_end - 1);
        pm4k_frame_execute_control(walker, walker->batch_end - 1);
    }
    batch->is_last = is_buffer_exhausted(frame) && walker->frame_count == frame_count &&
                     !walker->has_deferred_packet && !frame->alternative.target.buffer;
    if (batch->is_last)
        leave_buffer(walker, frame);
}

static void end_walk(struct pm4k_walker *walker)
{
    pm4k_memory_count_unused(&walker->memory, &walker->coverage);
    if (walker->features && walker->error.status == PM4K_OK)
        pm4k_features_check_inference(walker->features, &walker->feature_gpu, &walker->error);
}

/* Returns the frame of the next batch, or null at the end of the walk. */
static struct frame *select_frame(struct pm4k_walker *walker)
{
    pm4k_walker_commit(walker, walker->batch_end);
    if (walker->memory.is_out_of_memory)
        (void)pm4k_fail_memory(&walker->error);
    if (walker->frame_count == 0 && !has_stopped(walker)) {
        const struct pm4k_buffer *root = find_next_root(walker);
        if (!root)
            end_walk(walker);
        if (!root || enter_root(walker, root) != PM4K_OK)
            return nullptr;
    }
    return has_stopped(walker) ? nullptr : &walker->frames[walker->frame_count - 1];
}

bool pm4k_walker_next(struct pm4k_walker *walker, struct pm4k_batch *batch)
{
    for (struct frame *frame; (frame = select_frame(walker));) {
        const bool is_repeat = frame->entrance.is_repeat;
        const uint64_t error_count = walker->state.error_count;
        read_frame_batch(walker, frame, batch);
        if (is_repeat)
            walker->state.error_count = error_count;
        else if (walker->observer.observe)
            walker->observer.observe(walker->observer.context, batch);
        if (!is_repeat || walker->has_replay)
            return true;
    }
    return false;
}

void pm4k_walker_set_observer(struct pm4k_walker *walker, struct pm4k_walk_observer observer)
{
    walker->observer = observer;
}

void pm4k_walker_check_inference(struct pm4k_walker *walker)
{
    walker->checks_loaded_buffers = true;
}

void pm4k_walker_attach_replay(struct pm4k_walker *walker)
{
    walker->has_replay = true;
}

struct pm4k_memory_view pm4k_walker_get_memory(struct pm4k_walker *walker)
{
    return (struct pm4k_memory_view){&walker->memory, walker->batch_context};
}

const struct pm4k_capture *pm4k_walker_get_capture(const struct pm4k_walker *walker)
{
    return walker->capture;
}

enum pm4k_status pm4k_walker_get_status(const struct pm4k_walker *walker, struct pm4k_error *error)
{
    if (error && walker->error.status != PM4K_OK)
        *error = walker->error;
    return walker->error.status;
}

uint64_t pm4k_walker_get_error_count(const struct pm4k_walker *walker)
{
    return walker->state.error_count;
}

static bool read_batch(void *walker, struct pm4k_batch *batch)
{
    return pm4k_walker_next(walker, batch);
}

struct pm4k_batch_source pm4k_walker_get_source(struct pm4k_walker *walker)
{
    return (struct pm4k_batch_source){read_batch, walker, &walker->coverage};
}

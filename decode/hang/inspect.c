/* Replays a capture to find the fetched packets of the hung IB, the packets between two trace
 * points, and the uses of addresses near a page fault. */
#include "inspect.h"
#include "analysis.h"
#include "bindings.h"
#include "decode/state/replay.h"
#include "decode/stream/walker.h"
#include "formats/base/bits.h"
#include "formats/tables/engines.h"

#include <stdlib.h>

/* Identifies the records of an IB, and counts their dwords by validity. */
struct ib_range {
    struct pm4k_hang_ib *ib;
    const struct pm4k_packet
        *call; /* the followed call from the ring that executes the IB, or null */
    const struct pm4k_buffer *buffer; /* contains the IB's address; used without a call */
    uint64_t valid_count;
    uint64_t zero_count;
    uint64_t invalid_count;
};

static uint64_t count_captured_dwords(const struct pm4k_memory_view *view,
                                      const struct pm4k_hang_ib *ib)
{
    const uint64_t ib_size = 4 * (uint64_t)ib->dword_count;
    uint64_t size = 0;
    while (size < ib_size) {
        const struct pm4k_span span =
            pm4k_memory_get_span(view->memory, &view->context, ib->address + size, ib_size - size);
        uint64_t covered_size = span.size;
        if (span.kind == PM4K_SPAN_EXTERNAL) {
            uint8_t bytes[256];
            covered_size = pm4k_memory_read(view->memory, &view->context, ib->address + size, bytes,
                                            pm4k_min(span.size, sizeof bytes));
        }
        if (!covered_size)
            break;
        size += covered_size;
    }
    return size / 4;
}

/* `walker` is at its start, so its memory is as captured. */
static struct ib_range find_ib_range(const struct pm4k_hang *hang, struct pm4k_walker *walker,
                                     struct pm4k_hang_ib *ib)
{
    const struct pm4k_packet *call = &hang->ib.call;
    struct pm4k_memory_view view = pm4k_walker_get_memory(walker);
    struct pm4k_call_target callee;
    if (!ib->is_known)
        return (struct ib_range){.ib = ib};
    if (call->words && pm4k_packet_get_call_target(call, &callee))
        view.context = (struct pm4k_memory_context){call->buffer->submission, callee.vmid,
                                                    call->buffer->index};
    const struct pm4k_memory_range *range = pm4k_memory_map_find(
        &view.memory->map, &view.context, pm4k_address_truncate(ib->address), &(uint64_t){});
    ib->captured_count = count_captured_dwords(&view, ib);
    const bool is_followed = call->call == PM4K_CALL_FOLLOWED || call->call == PM4K_CALL_VISITED;
    return (struct ib_range){
        .ib = ib, .call = is_followed ? call : nullptr, .buffer = range ? range->buffer : nullptr};
}

static bool executes_ib(const struct ib_range *ib_range, const struct pm4k_batch *batch)
{
    const struct pm4k_call_site *site = batch->position.calls;
    if (ib_range->call && batch->depth && site->buffer == ib_range->call->buffer)
        return site->offset == ib_range->call->offset;
    /* An inner IB that no captured packet calls is walked as a top-level buffer. */
    return batch->buffer == ib_range->buffer && !(ib_range->call && batch->depth);
}

/* Returns true if the CP has fetched the packet. */
static bool update_ib_range(struct ib_range *ib_range, const struct pm4k_batch *batch,
                            const struct pm4k_packet *packet)
{
    struct pm4k_hang_ib *ib = ib_range->ib;
    const uint64_t offset =
        pm4k_address_truncate(packet->buffer->address + 4 * packet->offset - ib->address) / 4;
    if (offset >= ib->dword_count || !executes_ib(ib_range, batch))
        return false;
    if (packet->kind == PM4K_PACKET_ERROR)
        *(packet->cause == PM4K_DECODE_ZEROS ? &ib_range->zero_count : &ib_range->invalid_count) +=
            packet->dword_count;
    if (packet->kind >= PM4K_PACKET_GAP)
        return false;
    ib_range->valid_count += packet->dword_count;
    const bool is_fetched = ib->has_progress && offset < ib->fetched_count;
    if (is_fetched && ib->fetched_count - offset <= packet->dword_count)
        ib->fetch_packet = *packet;
    return is_fetched;
}

static void classify_contents(struct pm4k_hang *hang, const struct ib_range *ib_range)
{
    struct pm4k_hang_ib *ib = ib_range->ib;
    if (ib_range->zero_count + ib_range->invalid_count > ib_range->valid_count) {
        ib->contents =
            ib_range->valid_count || ib_range->invalid_count ? PM4K_IB_INVALID : PM4K_IB_ZEROS;
        ib->fetch_packet = (struct pm4k_packet){};
        record_missing_data(hang, PM4K_MISSING_VALID_IB);
    } else if (ib->is_known) {
        ib->contents = !ib_range->buffer && !ib->captured_count ? PM4K_IB_ABSENT
                       : ib->captured_count < ib->dword_count   ? PM4K_IB_TRUNCATED
                                                                : PM4K_IB_COMPLETE;
        if (ib->contents != PM4K_IB_COMPLETE && hang->source != PM4K_HANG_BY_TRACE)
            record_missing_data(hang, PM4K_MISSING_IB);
    }
}

struct inspection {
    struct pm4k_hang *hang;
    struct pm4k_replay *replay;
    struct draw_inspector *inspector; /* null until the first draw */
    bool is_inspector_exhausted;
    struct ib_range ib_ranges[2];
    struct trace trace;
    bool has_trace;
    struct pm4k_wait fetched_wait;
    struct pm4k_hang_queue *queue;
    const struct pm4k_buffer *queue_buffer; /* its unread packets, or null */
};

/* `candidate` receives the shaders, and may be null. A report does not depend on the shaders, so
 * reaching the inspector's limit only ends their inspection. */
static enum pm4k_status inspect_bindings(struct inspection *inspection,
                                         const struct draw_site *site,
                                         struct pm4k_hang_draw *candidate, bool may_have_faulted,
                                         struct pm4k_error *error)
{
    struct pm4k_hang *hang = inspection->hang;
    const bool finds_resources = may_have_faulted && hang->fault.has_address;
    const struct draw *draw;
    if (inspection->is_inspector_exhausted || !(candidate || finds_resources))
        return PM4K_OK;
    if (!inspection->inspector)
        PM4K_TRY(pm4k_inspector_new(hang->capture, &inspection->inspector, error));
    const enum pm4k_status status =
        pm4k_inspect_draw(inspection->inspector, site, finds_resources, &draw, error);
    inspection->is_inspector_exhausted = status == PM4K_ERR_LIMIT;
    if (status != PM4K_OK)
        return inspection->is_inspector_exhausted ? PM4K_OK : status;
    if (candidate)
        pm4k_hang_copy_shaders(candidate, draw, site->state, hang->capture->gpu.chip);
    if (finds_resources)
        pm4k_hang_offer_bindings(hang, draw, site->packet);
    return PM4K_OK;
}

static enum pm4k_status inspect_step(struct inspection *inspection, const struct pm4k_step *step,
                                     struct pm4k_walker *walker, struct pm4k_error *error)
{
    struct pm4k_hang *hang = inspection->hang;
    const struct pm4k_packet *packet = step->packet;
    const bool is_draw = pm4k_packet_is_draw_or_dispatch(packet) && !packet->is_skipped;
    if (hang->fault.has_address && packet->kind == PM4K_PACKET_COMMAND && !packet->is_skipped)
        pm4k_hang_collect_address_uses(hang, packet, step->state);
    if (packet->buffer == inspection->queue_buffer && packet->kind == PM4K_PACKET_COMMAND &&
        packet->offset == packet->buffer->first_offset)
        inspection->queue->packet = *packet;
    bool is_fetched = update_ib_range(&inspection->ib_ranges[0], step->batch, packet);
    is_fetched |= update_ib_range(&inspection->ib_ranges[1], step->batch, packet);
    struct pm4k_hang_draw *candidate = nullptr;
    if (inspection->has_trace) {
        candidate = pm4k_hang_follow_trace(hang, &inspection->trace, packet);
    } else if (is_fetched && is_draw) {
        *(candidate = hang->draws) = (struct pm4k_hang_draw){.packet = *packet};
        hang->draw_count = 1;
    } else if (is_fetched && !packet->is_skipped) {
        pm4k_hang_read_wait(packet, &inspection->fetched_wait);
    }
    if (!is_draw || !pm4k_engine_uses_pm4(step->batch->gpu.engine))
        return PM4K_OK;
    const bool has_started =
        inspection->has_trace ? !inspection->trace.is_done : is_fetched || !hang->ib.has_progress;
    return inspect_bindings(
        inspection, &(struct draw_site){packet, step->state, pm4k_walker_get_memory(walker)},
        candidate, has_started, error);
}

static enum pm4k_status inspect_packets(struct inspection *inspection, struct pm4k_walker *walker,
                                        struct pm4k_error *error)
{
    struct pm4k_hang *hang = inspection->hang;
    const bool uses_packets = inspection->has_trace || hang->ib.is_known ||
                              hang->fault.has_address || inspection->queue_buffer;
    for (struct pm4k_step step; uses_packets && pm4k_replay_next(inspection->replay, 0, &step);)
        PM4K_TRY(inspect_step(inspection, &step, walker, error));
    /* The coverage needs a complete walk in any case. */
    for (struct pm4k_batch batch;
         !uses_packets && pm4k_replay_next_batch(inspection->replay, &batch);)
        continue;
    if (inspection->has_trace)
        pm4k_hang_end_trace(hang, &inspection->trace);
    classify_contents(hang, &inspection->ib_ranges[0]);
    classify_contents(hang, &inspection->ib_ranges[1]);
    if (!inspection->has_trace && is_data_missing(hang, PM4K_MISSING_VALID_IB))
        hang->draw_count = 0;
    else if (!hang->wait.packet.words)
        hang->wait = inspection->fetched_wait;
    PM4K_TRY(pm4k_walker_get_status(walker, error));
    return pm4k_replay_get_status(inspection->replay, error);
}

/* Drivers reuse values, so the last writer before the wait takes precedence over a later one. */
static enum pm4k_status find_writer(struct pm4k_wait *wait, struct pm4k_walker *walker,
                                    struct pm4k_error *error)
{
    bool is_after_wait = false;
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);) {
        for (const struct pm4k_packet *packet = batch.packets; packet < batch.packets + batch.count;
             packet++) {
            is_after_wait |=
                packet->buffer == wait->packet.buffer && packet->offset == wait->packet.offset;
            if (is_after_wait && wait->writer.words)
                return PM4K_OK;
            if (!packet->is_skipped && pm4k_hang_satisfies_wait(packet, wait))
                wait->writer = *packet;
        }
    }
    return pm4k_walker_get_status(walker, error);
}

/* The walker reaches supplied memory only through a call, so packets that only registers name are
 * copied to a top-level buffer of `storage->capture`. `attributes` gives its engine and its range.
 * Sets `*result` to null if memory does not have the first dword. */
static enum pm4k_status copy_memory(struct inspection_storage *storage,
                                    struct pm4k_buffer attributes,
                                    const struct pm4k_buffer **result, struct pm4k_error *error)
{
    struct pm4k_capture *capture = &storage->capture;
    struct pm4k_buffer *buffer = &storage->copies[storage->copy_count++];
    const struct pm4k_memory_view view = pm4k_walker_get_memory(storage->walkers[MEMORY_WALK]);
    *buffer = attributes;
    buffer->index = (uint32_t)capture->buffer_count;
    buffer->submission = (uint32_t)pm4k_max(capture->submission_count, 1) - 1;
    buffer->has_open_end = true;
    if (!(buffer->words = calloc(buffer->dwords + 1, sizeof *buffer->words)))
        return pm4k_fail_memory(error);
    buffer->dwords =
        pm4k_memory_read(view.memory, &view.context, buffer->address + 4 * buffer->first_offset,
                         buffer->words, 4 * buffer->dwords) /
        4;
    *result = buffer->dwords ? buffer : nullptr;
    if (buffer->dwords)
        capture->buffers[capture->buffer_count++] = buffer;
    return PM4K_OK;
}

static enum pm4k_status copy_uncalled_ib(struct inspection_storage *storage,
                                         struct ib_range *ib_range, const struct pm4k_hang *hang,
                                         struct pm4k_error *error)
{
    const struct pm4k_hang_ib *ib = ib_range->ib;
    if (!ib->captured_count || ib_range->call ||
        (ib_range->buffer && ib_range->buffer->kind != PM4K_BUFFER_MEMORY))
        return PM4K_OK;
    const enum pm4k_engine engine = hang->ring ? hang->ring->engine
                                    : hang->ring_name
                                        ? pm4k_engine_find_by_ring_name(hang->ring_name)
                                        : hang->capture->gpu.engine;
    return copy_memory(storage,
                       (struct pm4k_buffer){.kind = PM4K_BUFFER_IB,
                                            .engine = engine,
                                            .has_address = true,
                                            .address = ib->address,
                                            .dwords = ib->captured_count},
                       &ib_range->buffer, error);
}

static enum pm4k_status copy_unread_packets(struct inspection_storage *storage,
                                            struct inspection *inspection, struct pm4k_error *error)
{
    const struct pm4k_hang_queue *queue = inspection->queue;
    if (!queue || !queue->pending_count)
        return PM4K_OK;
    const uint32_t offset = queue->read_pointer & (queue->size - 1);
    const uint32_t count = pm4k_min(queue->pending_count, queue->size - offset);
    return copy_memory(storage,
                       (struct pm4k_buffer){.engine = queue->engine,
                                            .address = queue->address,
                                            .first_offset = offset,
                                            .dwords = pm4k_min(count, PM4K_MAX_PACKET_DWORDS)},
                       &inspection->queue_buffer, error);
}

static enum pm4k_status prepare_walk(struct inspection *inspection,
                                     struct inspection_storage *storage, struct pm4k_error *error)
{
    struct pm4k_hang *hang = inspection->hang;
    const struct pm4k_capture *capture = hang->capture;
    storage->capture = *capture;
    storage->capture.buffers =
        calloc(capture->buffer_count + PM4K_COUNT(storage->copies), sizeof(struct pm4k_buffer *));
    if (!storage->capture.buffers)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < capture->buffer_count; i++)
        storage->capture.buffers[i] = capture->buffers[i];
    PM4K_TRY(pm4k_walker_new(capture, PM4K_WALK_ONCE, &storage->walkers[MEMORY_WALK], error));
    for (size_t level = 0; level < PM4K_COUNT(inspection->ib_ranges); level++) {
        struct ib_range *ib_range = &inspection->ib_ranges[level];
        *ib_range =
            find_ib_range(hang, storage->walkers[MEMORY_WALK], level ? &hang->inner_ib : &hang->ib);
        PM4K_TRY(copy_uncalled_ib(storage, ib_range, hang, error));
    }
    PM4K_TRY(copy_unread_packets(storage, inspection, error));
    PM4K_TRY(
        pm4k_walker_new(&storage->capture, PM4K_WALK_ONCE, &storage->walkers[STATE_WALK], error));
    return pm4k_replay_new(storage->walkers[STATE_WALK], &inspection->replay, error);
}

/* The words of a streamed packet do not outlive its batch, and the report needs only its header. */
static void detach_streamed_packet(struct pm4k_packet *packet, uint32_t *header)
{
    if (!packet->words || !packet->buffer->stream.read)
        return;
    *header = packet->op->header_value;
    packet->words = header;
    packet->dword_count = 1;
}

enum pm4k_status pm4k_hang_inspect(struct pm4k_hang *hang, struct pm4k_hang_queue *queue,
                                   struct inspection_storage *storage, struct pm4k_error *error)
{
    struct inspection inspection = {.hang = hang, .queue = queue};
    inspection.has_trace = pm4k_hang_begin_trace(hang, &inspection.trace);
    /* Trace points locate a hang more precisely than a ring does. */
    if (inspection.has_trace) {
        hang->packet = (struct pm4k_packet){};
        hang->wait = (struct pm4k_wait){};
    }
    enum pm4k_status status = prepare_walk(&inspection, storage, error);
    if (status == PM4K_OK)
        status = inspect_packets(&inspection, storage->walkers[STATE_WALK], error);
    pm4k_replay_free(inspection.replay);
    pm4k_inspector_free(inspection.inspector);
    PM4K_TRY(status);
    for (size_t i = 0; i < hang->fault.use_count; i++)
        detach_streamed_packet(&hang->fault.uses[i].packet, &storage->headers[i]);
    detach_streamed_packet(&hang->fault.resource.draw, &storage->headers[PM4K_HANG_MAX_USES]);
    const struct pm4k_memory_view view = pm4k_walker_get_memory(storage->walkers[MEMORY_WALK]);
    pm4k_hang_read_aql_dispatch(hang, queue && queue->packet.words ? &queue->packet : &hang->packet,
                                &view);
    hang->coverage = *pm4k_walker_get_source(storage->walkers[STATE_WALK]).coverage;
    if (!hang->wait.polls_memory)
        return PM4K_OK;
    PM4K_TRY(
        pm4k_walker_new(&storage->capture, PM4K_WALK_ONCE, &storage->walkers[WRITER_WALK], error));
    return find_writer(&hang->wait, storage->walkers[WRITER_WALK], error);
}

void pm4k_inspection_storage_release(struct inspection_storage *storage)
{
    for (size_t i = 0; i < WALK_COUNT; i++)
        pm4k_walker_free(storage->walkers[i]);
    for (size_t i = 0; i < storage->copy_count; i++)
        free(storage->copies[i].words);
    free(storage->capture.buffers);
}

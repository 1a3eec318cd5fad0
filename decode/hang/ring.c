/* Reads the hung ring: the packet at its read pointer, and its calls and fences. */
#include "analysis.h"
#include "formats/base/bits.h"
#include "formats/base/vector.h"
#include "formats/model/capture_format.h"
#include "formats/tables/engines.h"

#include <string.h>

constexpr int DATA_SEL_32_BITS = 1;

static bool is_busy(const struct pm4k_buffer *buffer)
{
    return buffer->ring.has_pointers && buffer->ring.rptr != buffer->ring.wptr;
}

static bool is_decoded_ring(const struct pm4k_buffer *buffer)
{
    return buffer->kind == PM4K_BUFFER_RING && pm4k_engine_is_decoded(buffer->engine);
}

/* The dumped read pointer of a MES ring is always 0, so it does not indicate pending work. */
static bool is_busy_ring(const struct pm4k_buffer *buffer)
{
    return is_decoded_ring(buffer) && buffer->engine != PM4K_ENGINE_MES && is_busy(buffer);
}

static unsigned score_ring(const struct pm4k_buffer *buffer, const char *hung_name)
{
    if (!is_decoded_ring(buffer) && !buffer->ring.has_pointers)
        return 0;
    if (hung_name)
        return buffer->name ? 2 * (strcmp(buffer->name, hung_name) == 0) : 1;
    return 1U + pm4k_engine_uses_pm4(buffer->engine) +
           (is_busy(buffer) && buffer->engine != PM4K_ENGINE_MES ? 2 : 0);
}

void pm4k_hang_select_ring(struct pm4k_hang *hang, const char *hung_name)
{
    const struct pm4k_capture *capture = hang->capture;
    hang->ring_name = hung_name;
    hang->is_ring_named = hung_name != nullptr;
    unsigned best_score = 0;
    for (size_t i = 0; i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        unsigned score = score_ring(buffer, hung_name);
        hang->other_busy_ring_count += is_busy_ring(buffer);
        if (score > best_score) {
            hang->ring = buffer;
            best_score = score;
        }
    }
    if (!hang->ring)
        return;
    hang->other_busy_ring_count -= is_busy_ring(hang->ring);
    hang->ring_name = hung_name ? hung_name : hang->ring->name;
}

/* Linux 6.12 copies a ring after the reset, when it may contain only later jobs. */
static bool has_ring_changed(const struct pm4k_ring *ring, uint32_t rptr, uint32_t wptr)
{
    const uint32_t mask = ring->size - 1;
    const bool is_pending = ((rptr - ring->rptr) & mask) < ((ring->wptr - ring->rptr) & mask);
    return ring->has_pointers && wptr != ring->wptr && !is_pending;
}

static void select_read_pointer(struct pm4k_hang *hang, const struct queue_registers *registers)
{
    const struct pm4k_ring *ring = &hang->ring->ring;
    const uint32_t mask = ring->size - 1;
    uint32_t wptr = ring->wptr;
    if (hang->ring->engine == PM4K_ENGINE_MES && ring->has_pointers) {
        /* The kernel follows each request of 64 dwords with a status query (mes_v11_0.c). */
        hang->source = PM4K_HANG_BY_LAST_REQUEST;
        hang->read_pointer = (wptr - 2 * 64) & mask;
    } else if (registers->rptr) {
        hang->source = PM4K_HANG_BY_REGISTER;
        hang->pointer_register = registers->rptr->text;
        hang->read_pointer = (uint32_t)(registers->rptr->value >> registers->pointer_shift) & mask;
        const uint32_t saved_wptr =
            registers->wptr ? (uint32_t)(registers->wptr->value >> registers->pointer_shift) & mask
                            : wptr;
        if (has_ring_changed(ring, hang->read_pointer, saved_wptr)) {
            record_missing_data(hang, PM4K_MISSING_CURRENT_RING);
            wptr = saved_wptr;
        }
    } else {
        hang->source = ring->has_pointers ? PM4K_HANG_BY_RING_POINTER : PM4K_HANG_BY_LISTING;
        hang->read_pointer = ring->has_pointers ? ring->rptr : (uint32_t)hang->ring->first_offset;
        if (pm4k_find_capture_format(hang->capture->format) != PM4K_CAPTURE_RADEON_RING)
            record_missing_data(hang, PM4K_MISSING_REGISTERS);
    }
    hang->is_drained = ring->has_pointers && hang->read_pointer == wptr;
}

/* Kernel fences raise an interrupt; the user fences that the kernel writes for a process do not. */
static bool read_pm4_fence(const struct pm4k_packet *packet, uint64_t *value)
{
    uint64_t interrupt;
    uint64_t width;
    if (pm4k_packet_is_padding(packet) || !pm4k_packet_read_field(packet, "INT_SEL", &interrupt) ||
        !interrupt || !pm4k_packet_read_field(packet, "DATA_SEL", &width) || !width ||
        !pm4k_packet_read_field(packet, "DATA", value))
        return false;
    *value = width == DATA_SEL_32_BITS ? (uint32_t)*value : *value;
    return true;
}

struct marker_reader {
    struct ring_markers *markers;
    bool is_pointer_reached;
    bool follows_fence; /* the previous packet is the last marker, an SDMA fence */
    uint64_t fence_address;
};

/* On SDMA, a user fence has 64 bits, which two consecutive packets write (sdma_v*.c). Returns true
 * for the first packet, and removes its marker at the second. */
static bool read_sdma_fence(struct marker_reader *reader, const struct pm4k_packet *packet,
                            uint64_t *value)
{
    struct ring_markers *markers = reader->markers;
    const bool follows_fence = reader->follows_fence;
    uint64_t address;
    reader->follows_fence = false;
    if (!(packet->op->flags & PM4K_OP_FENCE) ||
        !pm4k_packet_read_role(packet, PM4K_ROLE_DESTINATION, &address) ||
        !pm4k_packet_read_role(packet, PM4K_ROLE_VALUE, value))
        return false;
    if (follows_fence && address == reader->fence_address + 4) {
        markers->count--;
        markers->consumed_count = pm4k_min(markers->consumed_count, markers->count);
        return false;
    }
    reader->fence_address = address;
    reader->follows_fence = true;
    return true;
}

static enum pm4k_status add_marker(struct marker_reader *reader, const struct pm4k_packet *packet,
                                   struct pm4k_error *error)
{
    struct ring_marker marker = {.packet = *packet};
    marker.is_fence = packet->buffer->engine == PM4K_ENGINE_SDMA
                          ? read_sdma_fence(reader, packet, &marker.value)
                          : read_pm4_fence(packet, &marker.value);
    if (!marker.is_fence && !pm4k_packet_get_call_target(packet, &marker.callee))
        return PM4K_OK;
    if (!pm4k_vector_push(reader->markers, marker))
        return pm4k_fail_memory(error);
    reader->markers->consumed_count += !reader->is_pointer_reached;
    return PM4K_OK;
}

static enum pm4k_status collect_markers(struct pm4k_hang *hang, struct pm4k_walker *walker,
                                        struct ring_markers *markers, struct pm4k_error *error)
{
    const uint64_t mask = (uint32_t)(hang->ring->ring.size - 1);
    struct marker_reader reader = {.markers = markers};
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);) {
        for (size_t i = 0; batch.buffer == hang->ring && i < batch.count; i++) {
            const struct pm4k_packet *packet = &batch.packets[i];
            if (!reader.is_pointer_reached && !hang->is_drained &&
                ((hang->read_pointer - packet->offset) & mask) < packet->dword_count) {
                reader.is_pointer_reached = true;
                if (packet->kind < PM4K_PACKET_GAP)
                    hang->packet = *packet;
            }
            PM4K_TRY(add_marker(&reader, packet, error));
        }
    }
    markers->is_ordered = reader.is_pointer_reached || hang->is_drained;
    return pm4k_walker_get_status(walker, error);
}

/* Returns true if the last call up to the read pointer is that of the IB registers. */
static bool has_saved_call(const struct pm4k_hang *hang, const struct ring_markers *markers)
{
    const struct pm4k_hang_ib *ib = &markers->registers.ibs[0];
    const bool is_at_call = hang->packet.words && hang->packet.op->flags & PM4K_OP_CALL;
    for (size_t i = pm4k_min(markers->consumed_count + is_at_call, markers->count); i-- > 0;)
        if (!markers->items[i].is_fence)
            return ib->is_known &&
                   pm4k_address_truncate(markers->items[i].callee.address) == ib->address;
    return false;
}

enum pm4k_status pm4k_hang_read_ring(struct pm4k_hang *hang, struct pm4k_walker *walker,
                                     struct ring_markers *markers, struct pm4k_error *error)
{
    pm4k_hang_read_registers(hang, &markers->registers);
    if (!hang->ring || !is_decoded_ring(hang->ring)) {
        if (hang->ring || hang->ring_name)
            record_missing_data(hang, hang->ring ? PM4K_MISSING_PM4 : PM4K_MISSING_RING);
        return PM4K_OK;
    }
    select_read_pointer(hang, &markers->registers);
    PM4K_TRY(collect_markers(hang, walker, markers, error));
    if (is_data_missing(hang, PM4K_MISSING_CURRENT_RING)) {
        if (hang->is_drained || !has_saved_call(hang, markers)) {
            hang->packet = (struct pm4k_packet){};
            markers->is_ordered = false;
        }
    } else if (!hang->packet.words && !hang->is_drained) {
        record_missing_data(hang, PM4K_MISSING_RING);
    }
    return PM4K_OK;
}

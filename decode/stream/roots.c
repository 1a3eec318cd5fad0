/* Finds the IBs that a capture lists before their caller. */
#include "roots.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/model/framer.h"

#include <stdlib.h>

/* A buffer that no call can reach. */
static bool is_launcher(const struct pm4k_buffer *buffer)
{
    return !buffer->stream.read && (!buffer->has_address || buffer->kind == PM4K_BUFFER_RING);
}

static void record_callee(const struct pm4k_memory_map *map, const struct pm4k_packet *packet,
                          uint32_t *positions)
{
    const struct pm4k_buffer *caller = packet->buffer;
    struct pm4k_memory_context context = pm4k_buffer_get_memory_context(map->capture, caller);
    struct pm4k_call_target callee;
    if (!pm4k_packet_get_call_target(packet, &callee))
        return;
    if (caller->kind == PM4K_BUFFER_RING)
        context.vmid = callee.vmid;
    const uint64_t address = pm4k_address_truncate(callee.address);
    const struct pm4k_memory_range *range =
        pm4k_memory_map_find(map, &context, address, &(uint64_t){});
    if (range && range->source == PM4K_RANGE_LISTED && range->begin == address &&
        range->submission == context.submission && range->buffer->index < caller->index &&
        positions[range->buffer->index] == range->buffer->index)
        positions[range->buffer->index] = caller->index;
}

static void scan_launcher(const struct pm4k_memory_map *map, const struct pm4k_buffer *buffer,
                          uint32_t *positions)
{
    struct pm4k_gpu gpu = map->capture->gpu;
    gpu.engine = buffer->engine == PM4K_ENGINE_UNKNOWN ? gpu.engine : buffer->engine;
    struct framing_table table;
    struct framer framer;
    struct walk_state state = {};
    struct pm4k_packet packets[64];
    pm4k_framing_table_init(&table, &gpu);
    pm4k_framer_init(&framer, &table, buffer, 0, buffer->dwords);
    for (size_t count; (count = pm4k_framer_read(&framer, &state, packets, PM4K_COUNT(packets)));)
        record_callee(map, &packets[count - 1], positions);
}

/* A buffer at its own position precedes those that were moved there. */
static int compare_roots(const void *left, const void *right, void *context)
{
    const uint32_t *positions = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    if (positions[a] != positions[b])
        return pm4k_compare(positions[a], positions[b]);
    return pm4k_compare(a == positions[a] ? 0 : a + 1, b == positions[b] ? 0 : b + 1);
}

uint32_t *pm4k_order_roots(const struct pm4k_memory_map *map)
{
    const struct pm4k_capture *capture = map->capture;
    PM4K_AUTO_FREE uint32_t *positions = calloc(capture->buffer_count + 1, sizeof *positions);
    uint32_t *order = positions ? calloc(capture->buffer_count + 1, sizeof *order) : nullptr;
    const struct pm4k_buffer *last_ib = nullptr;
    bool has_scanned = false;
    for (uint32_t i = 0; order && i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        order[i] = positions[i] = i;
        if (!is_launcher(buffer)) {
            last_ib = buffer->has_address ? buffer : last_ib;
        } else if (last_ib && last_ib->submission == buffer->submission) {
            scan_launcher(map, buffer, positions);
            has_scanned = true;
        }
    }
    if (has_scanned)
        qsort_r(order, capture->buffer_count, sizeof *order, compare_roots, positions);
    return order;
}

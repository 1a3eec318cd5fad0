/* Finds the unfinished packet of an AQL queue, and the kernel that it dispatches. */
#include "analysis.h"
#include "formats/model/memory.h"

/* The CP marks a slot as INVALID, which is padding, when it is done with its packet. So the oldest
 * packet begins the used slots, which may wrap around the end of the queue. */
enum pm4k_status pm4k_hang_find_aql_packet(struct pm4k_hang *hang, struct pm4k_walker *walker,
                                           struct pm4k_error *error)
{
    const struct pm4k_capture *capture = hang->capture;
    const struct pm4k_buffer *queue = capture->buffer_count ? capture->buffers[0] : nullptr;
    if (!queue || queue->engine != PM4K_ENGINE_AQL || queue->stream.read)
        return PM4K_OK;
    struct pm4k_packet last_start = {};
    bool is_used = false;
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);) {
        for (size_t i = 0; batch.buffer == queue && !batch.is_called && i < batch.count; i++) {
            const struct pm4k_packet *packet = &batch.packets[i];
            const bool follows_used_slot = is_used;
            is_used = packet->kind == PM4K_PACKET_COMMAND && !(packet->op->flags & PM4K_OP_PADDING);
            if (is_used && !follows_used_slot)
                last_start = *packet;
            if (is_used && !hang->packet.words)
                hang->packet = *packet;
        }
    }
    if (is_used && hang->packet.offset == queue->first_offset)
        hang->packet = last_start;
    if (hang->packet.words)
        hang->source = PM4K_HANG_BY_LISTING;
    return pm4k_walker_get_status(walker, error);
}

void pm4k_hang_read_aql_dispatch(struct pm4k_hang *hang, const struct pm4k_packet *packet,
                                 const struct pm4k_memory_view *view)
{
    constexpr uint64_t ENTRY_OFFSET_POSITION =
        16; /* in the kernel descriptor (LLVM's AMDGPUUsage) */
    uint64_t descriptor;
    uint64_t entry_offset;
    if (!packet->words || !pm4k_packet_read_field(packet, "KERNEL_OBJECT", &descriptor))
        return;
    struct pm4k_hang_draw *draw = &hang->draws[0];
    *draw = (struct pm4k_hang_draw){.packet = *packet};
    hang->draw_count = 1;
    if (pm4k_memory_read(view->memory, &view->context, descriptor + ENTRY_OFFSET_POSITION,
                         &entry_offset, sizeof entry_offset) == sizeof entry_offset)
        draw->shaders[draw->shader_count++] =
            (struct pm4k_shader){.stage = "CS",
                                 .has_high_bits = true,
                                 .address = pm4k_address_truncate(descriptor + entry_offset)};
}

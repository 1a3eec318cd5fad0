/* Renders a dump as binary dwords. */
#include "dump.h"

uint64_t pm4k_render_raw(struct pm4k_output *output, struct pm4k_batch_source source)
{
    uint64_t missing_dword_count = 0;
    for (struct pm4k_batch batch; !output->error_number && source.next(source.context, &batch);) {
        const char *start = nullptr;
        size_t size = 0;
        for (const struct pm4k_packet *packet = batch.packets; packet < batch.packets + batch.count;
             packet++) {
            if (!start || (const char *)packet->words != start + size) {
                pm4k_output_bytes(output, start, size);
                start = (const char *)packet->words;
                size = 0;
            }
            size += 4 * (size_t)packet->dword_count + packet->trailing_byte_count;
            for (uint32_t i = 0; packet->has_missing_dwords && i < packet->dword_count; i++)
                missing_dword_count += !pm4k_packet_lookup_dword_captured(packet, i);
        }
        pm4k_output_bytes(output, start, size);
    }
    return missing_dword_count;
}

/* Renders a dump as assembler source. */
#include "asm_packet.h"
#include "dump.h"
#include "formats/base/io/output.h"

#include <inttypes.h>

static void write_title(const struct renderer *renderer, const struct entry *entry)
{
    struct pm4k_output *output = renderer->output;
    const struct pm4k_capture *capture = renderer->capture;
    const struct pm4k_buffer *buffer = entry->packet.buffer;
    if (entry->is_first)
        pm4k_output_printf(output, ".chip %s%s\n", capture->gpu.chip->name,
                           capture->gpu.chip_inferred ? "  # inferred" : "");
    if (capture->buffer_count > 1) {
        pm4k_output_printf(output, "\n# buffer %u%s", buffer->index, buffer->name ? ": " : "");
        /* Source is stored and shared, so a path is reduced to its base name. */
        const char *slash = buffer->name ? strrchr(buffer->name, '/') : nullptr;
        pm4k_output_text(output, slash ? slash + 1 : buffer->name ? buffer->name : "");
        if (buffer->has_address)
            pm4k_output_printf(output, " at 0x%" PRIx64, buffer->address);
        pm4k_output_string(output, "\n");
    }
    pm4k_output_printf(output, ".engine %s%s\n", pm4k_engine_get_name(entry->engine),
                       entry->engine_inferred ? "  # inferred" : "");
    const struct pm4k_gpu gpu = get_buffer_gpu(renderer, entry);
    char version[8];
    if (pm4k_gpu_format_ip_version(&gpu, version))
        pm4k_output_printf(output, ".ip_version %s%s\n", version,
                           gpu.ip_version_inferred ? "  # inferred" : "");
    if (buffer->ring.has_pointers && strcmp(capture->format, "ring") == 0 &&
        !pm4k_filter_omits_packets(renderer->options->filter))
        pm4k_output_printf(output,
                           ".dword %u %u %u  # rptr, wptr and driver wptr of the ring file\n",
                           buffer->ring.rptr, buffer->ring.wptr, buffer->ring.driver_wptr);
}

static bool is_filler(const struct entry *entry)
{
    return entry->kind == ENTRY_PACKET && entry->packet.op->flags & PM4K_OP_PADDING &&
           entry->packet.dword_count == 1 && !entry->packet.header_flags &&
           (entry->packet.words[0] == PM4K_TYPE2_NOP ||
            !pm4k_packet_has_opcode(&entry->packet, PM4K_TYPE2));
}

void pm4k_render_asm(const struct renderer *renderer, const struct entry *entries, size_t count)
{
    for (const struct entry *entry = entries, *end = entries + count; entry < end;) {
        const struct entry *next = entry + 1;
        if (is_filler(entry))
            while (next < end && is_filler(next) && next->packet.words[0] == entry->packet.words[0])
                next++;
        if (entry->kind == ENTRY_TITLE)
            write_title(renderer, entry);
        else if (entry->kind == ENTRY_DATA)
            pm4k_write_asm_raw(renderer->output, entry->packet.words, entry->packet.dword_count, 0);
        else if (entry->kind == ENTRY_PACKET)
            pm4k_write_asm_packet(renderer->output, &renderer->registers, &entry->packet,
                                  (uint32_t)(next - entry));
        entry = next;
    }
}

/* Renders the headings of a text dump: buffers, and the pending part of a ring. */
#include "dump.h"
#include "formats/base/io/output.h"

#include <inttypes.h>

static void write_buffer_attributes(const struct renderer *renderer, const struct entry *entry)
{
    struct pm4k_output *output = renderer->output;
    const struct pm4k_gpu gpu = get_buffer_gpu(renderer, entry);
    const struct pm4k_buffer *buffer = entry->packet.buffer;
    char version[8];
    if (pm4k_engine_is_decoded(entry->engine))
        pm4k_output_printf(output, "  %s%s, ", gpu.chip->name,
                           gpu.chip_inferred ? " (inferred)" : "");
    else
        pm4k_output_string(output, entry->engine == PM4K_ENGINE_OTHER ? "  not PM4, not decoded"
                                                                      : "  not PM4, not decoded: ");
    if (entry->engine != PM4K_ENGINE_OTHER)
        pm4k_output_printf(output, "%s engine%s", pm4k_engine_get_name(entry->engine),
                           entry->engine_inferred ? " (inferred)" : "");
    if (pm4k_gpu_format_ip_version(&gpu, version))
        pm4k_output_printf(output, ", version %s%s", version,
                           gpu.ip_version_inferred ? " (inferred)" : "");
    if (get_buffer_length(buffer) != PM4K_UNKNOWN_LENGTH)
        pm4k_output_printf(output, ", %" PRIu64 " dwords", get_buffer_length(buffer));
    if (buffer->has_address)
        pm4k_output_printf(output, " at 0x%" PRIx64, buffer->address);
    if (buffer->has_vmid)
        pm4k_output_printf(output, ", VMID %u", buffer->vmid);
    if (buffer->kind != PM4K_BUFFER_RING || !buffer->ring.has_pointers)
        return;
    const struct pm4k_ring *ring = &buffer->ring;
    pm4k_output_printf(output, "\nring, %s: rptr %u (0x%x), wptr %u (0x%x)",
                       buffer->dwords == ring->size ? "oldest first" : "partial", ring->rptr,
                       ring->rptr, ring->wptr, ring->wptr);
    if (ring->driver_wptr != ring->wptr)
        pm4k_output_printf(output, ", driver's wptr %u (0x%x)", ring->driver_wptr,
                           ring->driver_wptr);
    if (ring->rptr == ring->wptr)
        pm4k_output_string(output, ", idle");
}

void pm4k_render_title(const struct renderer *renderer, const struct entry *entry)
{
    struct pm4k_output *output = renderer->output;
    const struct pm4k_capture *capture = renderer->capture;
    const struct pm4k_buffer *buffer = entry->packet.buffer;
    bool is_brief = renderer->options->format == PM4K_DUMP_BRIEF;
    if (is_brief && capture->buffer_count == 1 && !renderer->options->prints_file_name &&
        buffer->kind == PM4K_BUFFER_STREAM && pm4k_engine_is_decoded(entry->engine))
        return;
    pm4k_output_printf(output, "%s%*s", entry->is_first || is_brief ? "" : "\n", 2 * entry->depth,
                       "");
    pm4k_output_set_style(output,
                          entry->kind == ENTRY_PENDING ? PM4K_STYLE_WARNING : PM4K_STYLE_BOLD);
    if (entry->kind == ENTRY_PENDING) {
        pm4k_output_printf(output, "pending, marked >: from rptr %u to wptr %u", buffer->ring.rptr,
                           buffer->ring.wptr);
    } else {
        if (entry->is_first && renderer->options->prints_file_name) {
            pm4k_output_text(output, capture->name);
            pm4k_output_string(output, ", ");
        }
        pm4k_output_printf(output, "%sbuffer %u%s", entry->kind == ENTRY_RESUME ? "back in " : "",
                           buffer->index, buffer->name ? ": " : "");
        pm4k_output_text(output, buffer->name ? buffer->name : "");
    }
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    if (entry->kind == ENTRY_TITLE)
        write_buffer_attributes(renderer, entry);
    pm4k_output_string(output, "\n");
}

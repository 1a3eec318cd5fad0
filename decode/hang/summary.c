/* Words the signature, the conclusion and the next step of a hang. "Probably" marks an estimate. */
#include "analysis.h"
#include "formats/base/error.h"
#include "writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct pm4k_hang_queue *get_stalled_queue(const struct pm4k_hang *hang)
{
    return hang->queue_count && hang->queues->pending_count ? hang->queues : nullptr;
}

/* Returns the wait at which the CP is known to be, rather than one that it has only fetched. */
static const struct pm4k_wait *get_blocking_wait(const struct pm4k_hang *hang)
{
    return hang->packet.words && hang->wait.packet.words == hang->packet.words ? &hang->wait
                                                                               : nullptr;
}

static void append_signature(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const struct pm4k_page_fault *fault = &hang->fault;
    const char *ring = hang->ring_name ? hang->ring_name : hang->ring ? "unnamed" : "no";
    char scratch[8];
    if (hang->source == PM4K_HANG_BY_TRACE)
        pm4k_error_append(text, "trace log");
    else if (hang->source == PM4K_HANG_BY_LISTING && !hang->ring)
        pm4k_error_append(text, "AQL queue");
    else
        pm4k_error_append(text, "%.*s ring", (int)pm4k_min(strcspn(ring, "_0123456789"), 32), ring);
    if (hang->packet.words)
        pm4k_error_append(text, ", at %s", pm4k_packet_get_name(&hang->packet, scratch));
    else if (hang->ib.is_known && !hang->ib.is_estimate)
        pm4k_error_append(text, ", in an IB");
    else if (get_stalled_queue(hang))
        pm4k_error_append(text, ", unread %s queue", pm4k_engine_get_name(hang->queues->engine));
    else if (hang->is_drained)
        pm4k_error_append(text, ", nothing pending");
    else if (hang->wave_count)
        pm4k_error_append(text, ", active waves");
    else
        pm4k_error_append(text, ", location unknown");
    if (hang->log && hang->log->error)
        pm4k_error_append(text, ", %s", hang->log->error);
    if (fault->is_known)
        pm4k_error_append(text, ", page fault");
    if (fault->is_decoded)
        pm4k_error_append(text, " on a %s", fault->is_write ? "write" : "read");
    if (fault->is_decoded && fault->client_name)
        pm4k_error_append(text, " by %s", fault->client_name);
}

static void append_trace_location(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    char scratch[8];
    if (hang->last_point)
        pm4k_error_append(text, "The GPU stopped after trace point %u%s", hang->last_point,
                          hang->is_secondary ? " of a secondary command buffer" : "");
    else
        pm4k_error_append(text, "The GPU stopped before the first trace point of the log");
    if (hang->draw_count > 1)
        pm4k_error_append(text, ", in one of %" PRIu64 " draws or dispatches", hang->draw_count);
    else if (hang->packet.words)
        pm4k_error_append(text, ", %s %s", hang->draw_count ? "in" : "at or after",
                          pm4k_packet_get_name(&hang->packet, scratch));
    if (hang->packet.words && hang->api_call)
        pm4k_error_append(text, " (%s)", hang->api_call);
}

static void append_ring_location(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const struct pm4k_wait *wait = get_blocking_wait(hang);
    const struct pm4k_hang_ib *ib = &hang->ib;
    const bool is_ring_certain = hang->is_ring_named || !hang->other_busy_ring_count;
    const char *stopped =
        is_location_exact(hang) && is_ring_certain ? "stopped" : "probably stopped";
    char scratch[8];
    pm4k_error_append(text, "%s%s ", hang->ring_name ? "Ring " : "The ring",
                      hang->ring_name ? hang->ring_name : "");
    if (ib->is_known && !(wait && (ib->is_estimate || ib->fetched_count == ib->dword_count))) {
        pm4k_error_append(
            text, "%sstopped in the IB at 0x%" PRIx64,
            ib->is_estimate || !is_ring_certain ||
                    (hang->ring && hang->source != PM4K_HANG_BY_REGISTER && !ib->has_progress)
                ? "probably "
                : "",
            ib->address);
        if (ib->fetch_packet.words && !hang->inner_ib.is_known)
            pm4k_error_append(text, ", probably at or before %s",
                              pm4k_packet_get_name(&ib->fetch_packet, scratch));
    } else if (wait) {
        pm4k_error_append(text, "%s at a wait for %s", stopped,
                          wait->polls_memory ? "memory" : "a register");
        if (wait->polls_memory)
            pm4k_error_append(text, " at 0x%" PRIx64, wait->address);
    } else if (hang->packet.words) {
        pm4k_error_append(text, "%s at %s", stopped, pm4k_packet_get_name(&hang->packet, scratch));
    } else if (hang->is_ring_named) {
        pm4k_error_append(text, "timed out");
        if (hang->missing_fence.is_known && hang->missing_fence.is_logged)
            pm4k_error_append(text, " before fence %" PRIu64, hang->missing_fence.value);
    } else {
        pm4k_error_append(text, "%s",
                          hang->is_drained ? "has no unread packets"
                                           : "does not show where it stopped");
    }
}

static void append_queue_state(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const struct pm4k_hang_queue *queue = get_stalled_queue(hang);
    if (!queue) {
        pm4k_error_append(text, "No active queue has unread packets");
        return;
    }
    const bool is_aql = queue->engine == PM4K_ENGINE_AQL;
    pm4k_error_append(text, "The queue at %s has %u unread %s", queue->name,
                      is_aql ? queue->pending_count / AQL_PACKET_DWORDS : queue->pending_count,
                      is_aql ? "AQL packets" : "dwords");
    char scratch[8];
    if (queue->packet.words)
        pm4k_error_append(text, ", beginning with %s",
                          pm4k_packet_get_name(&queue->packet, scratch));
}

static void append_wave_state(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const struct pm4k_wave_group *group = hang->wave_groups;
    pm4k_error_append(text, "Of %" PRIu64 " active %s, %" PRIu64 " %s at one PC", hang->wave_count,
                      hang->wave_count == 1 ? "wave" : "waves", group->count,
                      group->count == 1 ? "is" : "are");
    if (group->has_shader)
        pm4k_error_append(text, " in the shader at 0x%" PRIx64, group->shader_address);
}

/* Queue registers are the best evidence if a queue is stalled, or if there is no other. */
static bool is_queue_state_best(const struct pm4k_hang *hang)
{
    const bool has_other = hang->ring || hang->ring_name || hang->wave_count;
    return hang->queue_count && !hang->packet.words && (get_stalled_queue(hang) || !has_other);
}

/* Appends nothing if the input has no location. */
static void append_location(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    if (hang->source == PM4K_HANG_BY_TRACE)
        append_trace_location(text, hang);
    else if (is_queue_state_best(hang))
        append_queue_state(text, hang);
    else if (hang->source == PM4K_HANG_BY_LISTING && !hang->ring)
        pm4k_error_append(text, "The AQL queue probably stopped at %s",
                          pm4k_packet_get_name(&hang->packet, (char[8]){}));
    else if (hang->source == PM4K_HANG_BY_LAST_REQUEST && hang->packet.words)
        pm4k_error_append(text, "The last request to MES was probably %s",
                          pm4k_packet_get_name(&hang->packet, (char[8]){}));
    else if (hang->ring || hang->ring_name)
        append_ring_location(text, hang);
    else if (hang->wave_count)
        append_wave_state(text, hang);
}

/* A binding also names the shader, but a release explains the fault. */
static const struct pm4k_hang_resource *select_resource(const struct pm4k_page_fault *fault)
{
    const bool is_binding_better = fault->resource.is_known && !fault->allocation.is_released &&
                                   fault->resource.overlaps >= fault->allocation.overlaps;
    return is_binding_better ? &fault->resource : &fault->allocation;
}

static void append_fault(struct pm4k_error *text, const struct pm4k_page_fault *fault)
{
    const struct pm4k_hang_resource *resource = select_resource(fault);
    pm4k_error_append(text, "a page fault");
    if (fault->is_decoded)
        pm4k_error_append(text, " on a %s", fault->is_write ? "write" : "read");
    if (fault->is_decoded && fault->client_name)
        pm4k_error_append(text, " by %s", fault->client_name);
    if (fault->has_address)
        pm4k_error_append(text, " at 0x%" PRIx64, fault->address);
    if (resource->is_known)
        pm4k_error_append(text, ", %s %s%s",
                          resource->overlaps          ? "in"
                          : resource->is_size_minimum ? "probably in or after"
                                                      : "probably past the end of",
                          resource->is_released ? "the released " : "the ", resource->name);
    if (fault->is_unrelated)
        pm4k_error_append(text, ", which may be from another job");
}

static void append_conclusion(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const char *error = hang->log ? hang->log->error : nullptr;
    append_location(text, hang);
    const bool has_location = *text->message;
    if (error || hang->fault.is_known)
        pm4k_error_append(text, "%s", has_location ? ", with " : "The GPU reported ");
    if (error)
        pm4k_error_append(text, "%s%s", error, hang->fault.is_known ? " and " : "");
    if (hang->fault.is_known)
        append_fault(text, &hang->fault);
    if (!*text->message)
        pm4k_error_append(text, "%s",
                          hang->log && hang->log->recovery
                              ? "The kernel reset the GPU, and logged no cause"
                              : "This input does not show where the GPU stopped");
    pm4k_error_append(text, ".");
}

/* TC, TCP and SQC are the caches through which shaders access memory. */
static bool is_shader_client(const struct pm4k_page_fault *fault)
{
    const char *name = fault->client_name;
    return name && (strncmp(name, "TC", 2) == 0 || strncmp(name, "SQC", 3) == 0);
}

static bool append_fault_step(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const struct pm4k_page_fault *fault = &hang->fault;
    const struct pm4k_hang_resource *resource = select_resource(fault);
    const struct pm4k_address_use *use = fault->use_count ? fault->uses : nullptr;
    char scratch[8];
    if (!fault->is_known || fault->is_unrelated)
        return false;
    if (resource->is_released)
        pm4k_error_append(text, "Find out why the %s was released while the GPU still used it",
                          resource->name);
    else if (use && use->distance == 0 && !(resource->is_known && is_shader_client(fault)))
        pm4k_error_append(
            text, "Compare %s of %s at dword %" PRIu64 " with the size and lifetime of its buffer",
            use->name, pm4k_packet_get_name(&use->packet, scratch), use->packet.offset);
    else if (resource->is_known)
        pm4k_error_append(text, "Check the %s of the %s",
                          resource->overlaps || resource->is_size_minimum ? "lifetime and residency"
                                                                          : "bounds",
                          resource->name);
    else if (!fault->has_address && hang->ib.fetch_packet.words)
        pm4k_error_append(
            text, "Check the addresses of %s at dword %" PRIu64 " and of the packets before it",
            pm4k_packet_get_name(&hang->ib.fetch_packet, scratch), hang->ib.fetch_packet.offset);
    else if (is_shader_client(fault) && !hang->draw_count)
        pm4k_error_append(
            text, "Find the shader that made the access: run with RADV_DEBUG=hang (Vulkan), "
                  "GALLIUM_DDEBUG=1000 (OpenGL) or rocgdb (ROCm)");
    else
        return false;
    return true;
}

static bool append_location_step(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    const struct pm4k_wait *wait = get_blocking_wait(hang);
    char scratch[8];
    if (hang->wave_count)
        pm4k_error_append(
            text, "Look for a loop or a wait at the most frequent PC in the shader's disassembly");
    else if (wait && wait->writer.words)
        pm4k_error_append(text, "Find the work before %s at dword %" PRIu64 " that did not finish",
                          pm4k_packet_get_name(&wait->writer, scratch), wait->writer.offset);
    else if (wait)
        pm4k_error_append(
            text, "%s",
            wait->polls_memory
                ? "Find the queue or the thread that should write the awaited value"
                : "Check the kernel log for a failure of the block that owns the register");
    else if (hang->draw_count && hang->draws[0].packet.buffer->engine == PM4K_ENGINE_AQL)
        pm4k_error_append(
            text, "Find the kernel by its KERNEL_OBJECT, and list its waves with umr or rocgdb");
    else if (hang->draw_count)
        pm4k_error_append(
            text, "Inspect the shaders and the register state of the %s at dword %" PRIu64,
            pm4k_packet_get_name(&hang->draws[0].packet, scratch), hang->draws[0].packet.offset);
    else if (get_stalled_queue(hang))
        pm4k_error_append(
            text, "Read the registers again to confirm that the read pointer does not move, "
                  "then list the waves with umr");
    else if (hang->source == PM4K_HANG_BY_LISTING && !hang->ring)
        pm4k_error_append(text,
                          "Find the earlier packet or the signal for which this packet waits");
    else if (hang->source == PM4K_HANG_BY_LAST_REQUEST && !is_mes_error(hang->log))
        pm4k_error_append(text,
                          "Pass the kernel log too; only it shows whether MES failed to respond");
    else if (is_mes_error(hang->log))
        pm4k_error_append(
            text, "Test the current kernel and firmware, and report their versions with the "
                  "devcoredump");
    else if (hang->source == PM4K_HANG_BY_TRACE && hang->packet.words)
        pm4k_error_append(
            text, "Run with RADV_DEBUG=hang,syncshaders, so that earlier work cannot block this "
                  "packet");
    else
        return false;
    return true;
}

static void append_next_step(struct pm4k_error *text, const struct pm4k_hang *hang)
{
    if (!append_fault_step(text, hang) && !append_location_step(text, hang)) {
        /* The packets of the IB are worth more than the ring or the registers. */
        const uint32_t ib_data = 1U << PM4K_MISSING_IB | 1U << PM4K_MISSING_VALID_IB;
        const uint32_t kinds =
            hang->missing_data & ib_data ? hang->missing_data & ib_data : hang->missing_data;
        pm4k_error_append(text, "%s",
                          kinds
                              ? pm4k_missing_data_texts[pm4k_count_trailing_zeros(kinds)].remedy
                              : "run with RADV_DEBUG=hang or GALLIUM_DDEBUG=1000 to find the draw");
        *text->message = (char)pm4k_to_upper(*text->message);
    }
    pm4k_error_append(text, ".");
}

static void format_text(char *destination, size_t size, const struct pm4k_hang *hang,
                        void (*append)(struct pm4k_error *, const struct pm4k_hang *))
{
    struct pm4k_error text = {};
    append(&text, hang);
    snprintf(destination, size, "%.*s", (int)size - 1, text.message);
}

void pm4k_hang_summarize(struct pm4k_hang *hang)
{
    format_text(hang->signature, sizeof hang->signature, hang, append_signature);
    format_text(hang->conclusion, sizeof hang->conclusion, hang, append_conclusion);
    format_text(hang->next_step, sizeof hang->next_step, hang, append_next_step);
}

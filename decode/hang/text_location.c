/* The rows of a text report that locate the hang. */
#include "text.h"

#include <inttypes.h>
#include <stdio.h>

static void write_ring(struct report *report)
{
    const struct pm4k_hang *hang = report->hang;
    struct pm4k_output *output = report->output;
    if (!hang->ring && hang->source == PM4K_HANG_BY_LISTING) {
        begin_row(report, "stopped", ESTIMATE);
        write_packet(report, &hang->packet);
        pm4k_output_string(output, ", the oldest packet of the AQL queue");
        if (!hang->draw_count)
            write_operands(report, &hang->packet, RECORDED);
    }
    if (!hang->ring && !hang->ring_name)
        return;
    begin_row(report, "ring",
              (hang->other_busy_ring_count && !hang->is_ring_named) || is_log_doubtful(hang)
                  ? ESTIMATE
                  : RECORDED);
    pm4k_output_text(output, hang->ring_name ? hang->ring_name : "without a name");
    if (hang->ring && hang->ring->ring.has_pointers)
        pm4k_output_printf(output, ": rptr 0x%x, wptr 0x%x", hang->ring->ring.rptr,
                           hang->ring->ring.wptr);
    if (hang->other_busy_ring_count)
        pm4k_output_printf(output, "; other rings with work pending: %zu",
                           hang->other_busy_ring_count);
    if (!hang->ring || hang->source == PM4K_HANG_NOT_LOCATED || hang->source == PM4K_HANG_BY_TRACE)
        return;
    const bool is_exact = is_location_exact(hang);
    const bool is_overwritten =
        is_data_missing(hang, PM4K_MISSING_CURRENT_RING) && !hang->packet.words;
    begin_row(report, "stopped", is_exact || is_overwritten ? RECORDED : ESTIMATE);
    if (hang->packet.words)
        write_packet(report, &hang->packet);
    else if (hang->is_drained)
        pm4k_output_string(output, "nothing is pending: the read pointer equals the write pointer");
    else
        pm4k_output_printf(output, "at dword %u (0x%x), %s", hang->read_pointer, hang->read_pointer,
                           is_overwritten ? "which was overwritten after the hang"
                                          : "where the file has no packet");
    pm4k_output_printf(output, ", by %s",
                       hang->source == PM4K_HANG_BY_REGISTER       ? hang->pointer_register
                       : hang->source == PM4K_HANG_BY_LISTING      ? "the listing's start"
                       : hang->source == PM4K_HANG_BY_LAST_REQUEST ? "the last request before wptr"
                                                                   : "rptr");
    if (hang->source == PM4K_HANG_BY_REGISTER && hang->ring->ring.has_pointers &&
        hang->read_pointer != hang->ring->ring.rptr)
        pm4k_output_string(output, is_exact ? "; rptr lags" : "");
    if (hang->packet.words && hang->packet.words != hang->ib.call.words && !hang->wait.packet.words)
        write_operands(report, &hang->packet, RECORDED);
}

static void write_contents(struct report *report, const struct pm4k_hang_ib *ib)
{
    if (ib->contents == PM4K_IB_COMPLETE)
        return;
    begin_row(report, "", RECORDED);
    if (ib->contents == PM4K_IB_ABSENT) {
        pm4k_output_string(report->output, "its contents are not in the file");
    } else if (ib->contents == PM4K_IB_TRUNCATED) {
        pm4k_output_printf(report->output, "the file contains only its first %" PRIu64 " dwords",
                           ib->captured_count);
    } else {
        pm4k_output_styled_text(report->output, PM4K_STYLE_WARNING,
                                "its dumped contents are not credible");
        pm4k_output_printf(report->output,
                           ib->contents == PM4K_IB_ZEROS ? ": all %" PRIu64 " dwords are zero"
                                                         : ": most of the %" PRIu64
                                                           " dwords are not valid packets",
                           ib->captured_count);
    }
}

static void write_ib(struct report *report, const char *label, const struct pm4k_hang_ib *ib)
{
    struct pm4k_output *output = report->output;
    if (!ib->is_known)
        return;
    begin_row(report, label, ib->is_estimate ? ESTIMATE : RECORDED);
    pm4k_output_printf(output, "0x%" PRIx64, ib->address);
    if (ib->dword_count || ib->call.words)
        pm4k_output_printf(output, ", %u dwords", ib->dword_count);
    if (ib->call.words)
        pm4k_output_printf(output, ", VMID %u", ib->vmid);
    if (!ib->call.words)
        pm4k_output_string(output, ", by the registers");
    else if (ib->call.words != report->hang->packet.words)
        pm4k_output_printf(output, ", called at dword %" PRIu64 " (0x%" PRIx64 ")", ib->call.offset,
                           ib->call.offset);
    if (ib->has_progress) {
        begin_row(report, "", ESTIMATE);
        pm4k_output_printf(output, "%u dwords fetched", ib->fetched_count);
        if (ib->dword_count)
            pm4k_output_printf(output, " (%" PRIu64 "%%)",
                               UINT64_C(100) * ib->fetched_count / ib->dword_count);
        if (ib->fetch_packet.words) {
            pm4k_output_string(output, ", up to ");
            write_packet(report, &ib->fetch_packet);
            if (ib->fetch_packet.words != report->hang->wait.packet.words &&
                !pm4k_packet_is_draw_or_dispatch(&ib->fetch_packet))
                write_operands(report, &ib->fetch_packet, RECORDED);
        }
    }
    write_contents(report, ib);
}

static void write_headers(struct report *report, const struct pm4k_header_log *log)
{
    constexpr int MAX_PRINTED_HEADERS = 4;
    char label[16];
    if (log->op_count == 0)
        return;
    snprintf(label, sizeof label, "%s saw", log->processor);
    begin_row(report, label, ESTIMATE);
    for (size_t i = 0; i < log->op_count && i < MAX_PRINTED_HEADERS; i++)
        pm4k_output_printf(report->output, "%s%s",
                           i == 0   ? ""
                           : i == 1 ? ", after "
                                    : ", ",
                           pm4k_name(log->ops[i]->name));
}

static void write_trace(struct report *report)
{
    const struct pm4k_hang *hang = report->hang;
    struct pm4k_output *output = report->output;
    if (hang->source != PM4K_HANG_BY_TRACE)
        return;
    begin_row(report, "trace", RECORDED);
    if (hang->last_point)
        pm4k_output_printf(output, "point %u%s was reached", hang->last_point,
                           hang->is_secondary ? " of a secondary command buffer" : "");
    else
        pm4k_output_printf(output, "no point %swas reached",
                           hang->has_last_point ? "" : "in this file ");
    if (hang->has_next_point)
        pm4k_output_printf(output, hang->last_point ? ", %u was not" : ", and the first is %u",
                           hang->next_point);
    else
        pm4k_output_string(output, "; the next point is not in the log");
    if (hang->api_call) {
        begin_row(report, "call", RECORDED);
        pm4k_output_text(output, hang->api_call);
    }
    if (hang->packet.words && hang->draw_count == 0) {
        begin_row(report, "between", RECORDED);
        pm4k_output_string(output, "no draw or dispatch; the first packet is ");
        write_packet(report, &hang->packet);
        write_operands(report, &hang->packet, RECORDED);
    }
}

static void write_draws(struct report *report)
{
    const struct pm4k_hang *hang = report->hang;
    const bool is_traced = hang->source == PM4K_HANG_BY_TRACE;
    for (size_t i = 0; i < get_stored_draw_count(hang); i++) {
        const struct pm4k_hang_draw *draw = &hang->draws[i];
        begin_row(report,
                  i           ? ""
                  : is_traced ? "between"
                              : "last draw",
                  is_traced ? RECORDED : ESTIMATE);
        if (pm4k_packet_has_draw_index(&draw->packet))
            pm4k_output_printf(report->output, "%s %" PRIu64 ": ",
                               draw->packet.op->flags & PM4K_OP_DRAW ? "draw" : "dispatch",
                               draw->packet.draw_index);
        write_packet(report, &draw->packet);
        if (i == 0)
            write_operands(report, &draw->packet, RECORDED);
        begin_row(report, "", RECORDED);
        pm4k_output_string(report->output, draw->shader_count
                                               ? "  shaders:"
                                               : "  its shaders are not set in this file");
        bool is_partial = false;
        for (const struct pm4k_shader *shader = draw->shaders;
             shader < draw->shaders + draw->shader_count; shader++) {
            pm4k_output_printf(report->output, " %s 0x%" PRIx64 "%s", shader->stage,
                               shader->address, shader->has_high_bits ? "" : "*");
            if (shader->size)
                pm4k_output_printf(report->output, " (%u bytes, hash %016" PRIx64 ")", shader->size,
                                   shader->hash);
            is_partial |= !shader->has_high_bits;
        }
        pm4k_output_string(report->output, is_partial ? " (* low 40 bits)" : "");
    }
    if (hang->draw_count > get_stored_draw_count(hang)) {
        begin_row(report, "", RECORDED);
        pm4k_output_printf(report->output, "and %" PRIu64 " more",
                           hang->draw_count - get_stored_draw_count(hang));
    }
}

static void write_register(const struct report *report, uint32_t address)
{
    const struct pm4k_register *reg =
        pm4k_register_find_by_address(report->hang->capture->gpu.chip, address);
    if (reg)
        pm4k_output_string(report->output, pm4k_name(reg->name));
    else
        pm4k_output_printf(report->output, "register 0x%x", address);
}

static void write_wait(struct report *report)
{
    const struct pm4k_wait *wait = &report->hang->wait;
    struct pm4k_output *output = report->output;
    if (!wait->packet.words)
        return;
    bool is_at_read_pointer = wait->packet.words == report->hang->packet.words;
    begin_row(report, "wait",
              is_at_read_pointer || report->hang->source == PM4K_HANG_BY_TRACE ? RECORDED
                                                                               : ESTIMATE);
    if (!is_at_read_pointer) {
        write_packet(report, &wait->packet);
        begin_row(report, "", RECORDED);
    }
    if (wait->writes_request) {
        pm4k_output_printf(output, "writes 0x%x to ", wait->request);
        write_register(report, wait->request_register);
        pm4k_output_string(output, ", then ");
    }
    pm4k_output_string(output, "waits until ");
    if (wait->polls_memory)
        pm4k_output_printf(output, "memory at 0x%" PRIx64, wait->address);
    else
        write_register(report, (uint32_t)wait->address);
    if (wait->mask != UINT32_MAX && wait->mask != UINT64_MAX)
        pm4k_output_printf(output, " & 0x%" PRIx64, wait->mask);
    pm4k_output_printf(output, " %s 0x%" PRIx64, wait->relation, wait->reference);
    if (!wait->polls_memory)
        return;
    begin_row(report, "", RECORDED);
    pm4k_output_string(output, wait->writer.words
                                   ? "that value is written by "
                                   : "no packet in this file writes that value to that address");
    if (wait->writer.words)
        write_packet(report, &wait->writer);
}

static void write_fence(struct report *report, const char *label,
                        const struct pm4k_hang_fence *fence)
{
    if (!fence->is_known)
        return;
    begin_row(report, label,
              fence->is_logged && !is_log_doubtful(report->hang) ? RECORDED : ESTIMATE);
    pm4k_output_printf(report->output, "%" PRIu64 " (0x%" PRIx64 ")", fence->value, fence->value);
    if (fence->packet.words) {
        pm4k_output_string(report->output, ", ");
        write_packet(report, &fence->packet);
    }
}

static void write_waves(struct report *report)
{
    constexpr size_t MAX_PRINTED_GROUPS = 16;
    const struct pm4k_hang *hang = report->hang;
    struct pm4k_output *output = report->output;
    for (size_t i = 0; i < pm4k_min(hang->wave_group_count, MAX_PRINTED_GROUPS); i++) {
        const struct pm4k_wave_group *group = &hang->wave_groups[i];
        begin_row(report, i ? "" : "waves", RECORDED);
        pm4k_output_printf(output, "%" PRIu64 " at PC 0x%" PRIx64, group->count, group->pc);
        if (group->has_shader)
            pm4k_output_printf(output, ", in the shader at 0x%" PRIx64, group->shader_address);
        if (group->instruction) {
            pm4k_output_string(output, ": ");
            pm4k_output_text(output, group->instruction);
        }
    }
    if (hang->wave_group_count > MAX_PRINTED_GROUPS) {
        begin_row(report, "", RECORDED);
        pm4k_output_printf(output, "and %zu more PCs", hang->wave_group_count - MAX_PRINTED_GROUPS);
        pm4k_output_hint(output, PM4K_HINT_JSON);
    }
}

static void write_queue(struct report *report, const struct pm4k_hang_queue *queue)
{
    struct pm4k_output *output = report->output;
    pm4k_output_text(output, queue->name);
    if (!queue->pending_count) {
        pm4k_output_printf(output, ": active and empty, rptr and wptr 0x%x", queue->read_pointer);
        return;
    }
    pm4k_output_printf(output, ": active, rptr 0x%x, wptr 0x%x", queue->read_pointer,
                       queue->write_pointer);
    begin_row(report, "", RECORDED);
    const bool is_aql = queue->engine == PM4K_ENGINE_AQL;
    pm4k_output_printf(output, "  %u %s are unread on the ring at 0x%" PRIx64,
                       is_aql ? queue->pending_count / AQL_PACKET_DWORDS : queue->pending_count,
                       is_aql ? "AQL packets" : "dwords", queue->address);
    if (!queue->packet.words)
        return;
    begin_row(report, "", RECORDED);
    pm4k_output_string(output, "  the first is ");
    write_packet(report, &queue->packet);
    write_operands(report, &queue->packet, RECORDED);
}

static void write_queues(struct report *report)
{
    constexpr size_t MAX_PRINTED_QUEUES = 8;
    const struct pm4k_hang *hang = report->hang;
    for (size_t i = 0; i < hang->queue_count; i++) {
        begin_row(report, i ? "" : "queues", RECORDED);
        if (i >= MAX_PRINTED_QUEUES && !hang->queues[i].pending_count) {
            pm4k_output_printf(report->output, "and %zu more, all empty", hang->queue_count - i);
            return;
        }
        write_queue(report, &hang->queues[i]);
    }
}

void pm4k_write_location_rows(struct report *report)
{
    const struct pm4k_hang *hang = report->hang;
    write_ring(report);
    write_ib(report, "IB", &hang->ib);
    write_ib(report, "inner IB", &hang->inner_ib);
    write_trace(report);
    write_draws(report);
    write_wait(report);
    write_headers(report, &hang->headers[0]);
    write_headers(report, &hang->headers[1]);
    write_fence(report, "last fence", &hang->last_fence);
    write_fence(report, "unsignaled", &hang->missing_fence);
    write_queues(report);
    write_waves(report);
}

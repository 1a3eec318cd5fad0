/* Locates a hang by Mesa's trace points: a WRITE_DATA of an id, then a NOP with 0xcafe0000 plus the
 * id's low 16 bits. RADV numbers the points of secondary command buffers separately, and writes
 * their ids to the dword after the primary id (struct radv_trace_data). */
#include "analysis.h"
#include "formats/model/capture.h"

static const struct pm4k_metadata *find_secondary(const struct pm4k_capture *capture,
                                                  enum pm4k_metadata_kind kind)
{
    for (size_t i = 0; i < capture->metadata_count; i++)
        if (capture->metadata[i].kind == kind &&
            pm4k_metadata_has_scope(&capture->metadata[i], PM4K_SECONDARY_SCOPE))
            return &capture->metadata[i];
    return nullptr;
}

bool pm4k_hang_has_trace(const struct pm4k_capture *capture)
{
    return pm4k_capture_find_metadata(capture, PM4K_METADATA_TRACE_REACHED) ||
           pm4k_capture_find_metadata(capture, PM4K_METADATA_TRACE_MISSED);
}

bool pm4k_hang_begin_trace(const struct pm4k_hang *hang, struct trace *trace)
{
    trace->secondary_reached = find_secondary(hang->capture, PM4K_METADATA_TRACE_REACHED);
    trace->reached = pm4k_capture_find_metadata(hang->capture, PM4K_METADATA_TRACE_REACHED);
    trace->missed = pm4k_capture_find_metadata(hang->capture, PM4K_METADATA_TRACE_MISSED);
    return trace->reached || trace->missed;
}

static void clear_candidates(struct pm4k_hang *hang)
{
    hang->packet = (struct pm4k_packet){};
    hang->wait = (struct pm4k_wait){};
    hang->draw_count = 0;
}

static void process_trace_point(struct pm4k_hang *hang, struct trace *trace,
                                const struct pm4k_packet *marker)
{
    const struct pm4k_packet *previous = &trace->previous;
    uint32_t id = marker->words[1] & 0xFFFF;
    uint64_t address = 0;
    if (previous->words && pm4k_packet_has_opcode(previous, PM4K_WRITE_DATA) &&
        (previous->words[previous->dword_count - 1] & 0xFFFF) == id) {
        id = previous->words[previous->dword_count - 1];
        (void)pm4k_packet_read_field(previous, "DST_ADDR",
                                     &address); /* otherwise a primary point */
        if (hang->packet.words == previous->words)
            hang->packet = (struct pm4k_packet){};
    }
    /* A secondary point only narrows the range after the last primary point. */
    if (address & 4 && !hang->is_secondary) {
        hang->is_secondary = trace->is_open && trace->secondary_reached &&
                             (id & 0xFFFF) == trace->secondary_reached->value;
        if (hang->is_secondary) {
            hang->last_point = id;
            clear_candidates(hang);
        }
        return;
    }
    if (trace->is_open ||
        (trace->reached ? id > trace->reached->value : id == trace->missed->value)) {
        trace->is_done = hang->has_next_point = true;
        hang->next_point = id;
        return;
    }
    trace->is_open = trace->reached && id == trace->reached->value;
    clear_candidates(hang);
}

static struct pm4k_hang_draw *add_candidate(struct pm4k_hang *hang,
                                            const struct pm4k_packet *packet)
{
    if (!hang->packet.words)
        hang->packet = *packet;
    if (!hang->wait.packet.words)
        pm4k_hang_read_wait(packet, &hang->wait);
    if (!pm4k_packet_is_draw_or_dispatch(packet) || hang->draw_count++ >= PM4K_HANG_MAX_DRAWS)
        return nullptr;
    struct pm4k_hang_draw *draw = &hang->draws[hang->draw_count - 1];
    *draw = (struct pm4k_hang_draw){.packet = *packet};
    return draw;
}

struct pm4k_hang_draw *pm4k_hang_follow_trace(struct pm4k_hang *hang, struct trace *trace,
                                              const struct pm4k_packet *packet)
{
    struct pm4k_hang_draw *draw = nullptr;
    if (trace->is_done || packet->is_skipped || packet->kind >= PM4K_PACKET_GAP)
        return nullptr;
    if (pm4k_packet_has_opcode(packet, PM4K_NOP) && !pm4k_packet_is_padding(packet))
        process_trace_point(hang, trace, packet);
    else
        draw = add_candidate(hang, packet);
    trace->previous = *packet;
    return draw;
}

void pm4k_hang_end_trace(struct pm4k_hang *hang, const struct trace *trace)
{
    const struct pm4k_metadata *call =
        hang->is_secondary ? find_secondary(hang->capture, PM4K_METADATA_API_CALL)
                           : pm4k_capture_find_metadata(hang->capture, PM4K_METADATA_API_CALL);
    hang->source = PM4K_HANG_BY_TRACE;
    hang->has_last_point = trace->reached != nullptr;
    if (trace->reached && !hang->is_secondary)
        hang->last_point = (uint32_t)trace->reached->value;
    hang->api_call = call ? call->text : nullptr;
    /* Ids begin at 1, so 0 means that none was reached. */
    if (!trace->is_open && !(trace->is_done && trace->reached && hang->last_point == 0))
        record_missing_data(hang, PM4K_MISSING_TRACE_POINT);
    /* The location is unknown if the log omits points between the last one reached and the next. */
    bool is_adjacent = !hang->last_point || hang->next_point == hang->last_point + 1;
    if (!trace->is_open && !(trace->is_done && is_adjacent)) {
        clear_candidates(hang);
        hang->has_next_point = false;
    } else if (hang->draw_count) {
        hang->packet = hang->draws[0].packet;
    }
}

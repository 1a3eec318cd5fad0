/* Selects the hung job among the markers of a ring: its IB and its fences. */
#include "analysis.h"

static const struct ring_marker *find_next_marker(const struct ring_markers *markers, size_t from,
                                                  bool is_fence)
{
    for (size_t i = from; i < markers->count; i++)
        if (markers->items[i].is_fence == is_fence)
            return &markers->items[i];
    return nullptr;
}

static const struct ring_marker *find_previous_marker(const struct ring_markers *markers,
                                                      size_t end, bool is_fence)
{
    while (end-- > 0)
        if (markers->items[end].is_fence == is_fence)
            return &markers->items[end];
    return nullptr;
}

const struct ring_marker *pm4k_hang_find_fence(const struct ring_markers *markers, uint64_t value)
{
    for (size_t i = 0; i < markers->count; i++)
        if (markers->items[i].is_fence && (uint32_t)markers->items[i].value == (uint32_t)value)
            return &markers->items[i];
    return nullptr;
}

static bool is_unfinished(const struct pm4k_hang_ib *ib)
{
    return ib->is_known && ib->has_progress && ib->fetched_count < ib->dword_count;
}

/* The registers retain the address of a completed IB, so a call that a fence follows is skipped. */
static const struct ring_marker *find_call_by_registers(const struct ring_markers *markers,
                                                        const struct pm4k_hang_ib *ib)
{
    for (size_t i = markers->consumed_count; ib->is_known && i-- > 0;) {
        const struct ring_marker *marker = &markers->items[i];
        if (marker->is_fence && !is_unfinished(ib))
            break;
        if (!marker->is_fence && pm4k_address_truncate(marker->callee.address) == ib->address)
            return marker;
    }
    return nullptr;
}

/* The last IB of a job is its main IB; the earlier ones are preambles. */
static const struct ring_marker *estimate_call(const struct pm4k_hang *hang,
                                               const struct ring_markers *markers)
{
    const struct ring_marker *call = find_next_marker(markers, markers->consumed_count, false);
    const struct ring_marker *fence = hang->missing_fence.is_logged
                                          ? pm4k_hang_find_fence(markers, hang->missing_fence.value)
                                          : nullptr;
    if (fence && fence > markers->items && !fence[-1].is_fence)
        return fence - 1;
    if (hang->source == PM4K_HANG_BY_REGISTER || hang->wait.packet.words)
        return nullptr;
    while (call && call + 1 < markers->items + markers->count && !call[1].is_fence)
        call++;
    return call;
}

static const struct ring_marker *select_call(struct pm4k_hang *hang,
                                             const struct ring_markers *markers,
                                             const struct pm4k_hang_ib *in_registers)
{
    struct pm4k_call_target callee;
    const struct ring_marker *call =
        hang->packet.words && pm4k_packet_get_call_target(&hang->packet, &callee)
            ? find_next_marker(markers, markers->consumed_count, false)
            : find_call_by_registers(markers, in_registers);
    if (!call && !is_unfinished(in_registers)) {
        call = estimate_call(hang, markers);
        hang->ib.is_estimate = call != nullptr;
    }
    if (call) {
        hang->ib.is_known = true;
        hang->ib.address = call->callee.address;
        hang->ib.dword_count = call->callee.dword_count;
        hang->ib.call = call->packet;
        hang->ib.vmid = call->callee.vmid;
    }
    return call;
}

static void add_progress(struct pm4k_hang *hang, const struct pm4k_hang_ib levels[2])
{
    struct pm4k_hang_ib *ib = &hang->ib;
    if (ib->is_known && levels[0].is_known &&
        pm4k_address_truncate(ib->address) == levels[0].address) {
        ib->has_progress = levels[0].has_progress && levels[0].fetched_count <= ib->dword_count;
        ib->fetched_count = levels[0].fetched_count;
        ib->is_estimate = false;
    } else if (is_unfinished(&levels[0])) {
        *(ib->is_known ? &hang->inner_ib : ib) = levels[0];
    } else if (levels[0].is_known && !ib->is_known &&
               (!hang->ring || is_data_missing(hang, PM4K_MISSING_CURRENT_RING))) {
        /* An idle queue retains the address of its last IB. */
        *ib = levels[0];
        ib->is_estimate = true;
    }
    if (ib->is_known && is_unfinished(&levels[1]))
        hang->inner_ib = levels[1];
}

static void read_logged_fences(struct pm4k_hang *hang)
{
    const struct pm4k_hang_log *log = hang->log;
    if (!log || !log->has_fences)
        return;
    hang->last_fence =
        (struct pm4k_hang_fence){.is_known = true, .is_logged = true, .value = log->signaled};
    hang->missing_fence = (struct pm4k_hang_fence){.is_known = log->emitted != log->signaled,
                                                   .is_logged = true,
                                                   .value = (uint32_t)(log->signaled + 1)};
}

static void locate_fence(struct pm4k_hang_fence *fence, const struct ring_markers *markers,
                         const struct ring_marker *estimate)
{
    const struct ring_marker *marker =
        fence->is_logged ? pm4k_hang_find_fence(markers, fence->value) : estimate;
    if (marker && (fence->is_known || !fence->is_logged)) {
        fence->is_known = true;
        fence->value = marker->value;
        fence->packet = marker->packet;
    }
}

static void select_fences(struct pm4k_hang *hang, const struct ring_markers *markers,
                          const struct ring_marker *call)
{
    size_t position = call ? (size_t)(call - markers->items) : markers->consumed_count;
    const struct ring_marker *last = find_previous_marker(
        markers, position < markers->consumed_count ? position : markers->consumed_count, true);
    const struct ring_marker *missing = find_next_marker(markers, position, true);
    /* A ring that waits for one of its own fences identifies the missing fence. */
    const struct ring_marker *awaited =
        hang->wait.packet.words ? pm4k_hang_find_fence(markers, hang->wait.reference) : nullptr;
    if (awaited && pm4k_hang_satisfies_wait(&awaited->packet, &hang->wait)) {
        missing = awaited;
        last = find_previous_marker(markers, (size_t)(awaited - markers->items), true);
    }
    locate_fence(&hang->last_fence, markers, last);
    locate_fence(&hang->missing_fence, markers, missing);
    if (hang->is_ring_named && hang->missing_fence.is_known && !hang->missing_fence.is_logged)
        record_missing_data(hang, PM4K_MISSING_FENCE_LOG);
}

void pm4k_hang_select_job(struct pm4k_hang *hang, struct ring_markers *markers)
{
    if (!markers->is_ordered)
        markers->count = markers->consumed_count = 0;
    read_logged_fences(hang);
    if (hang->packet.words)
        pm4k_hang_read_wait(&hang->packet, &hang->wait);
    select_fences(hang, markers, select_call(hang, markers, &markers->registers.ibs[0]));
    add_progress(hang, markers->registers.ibs);
}

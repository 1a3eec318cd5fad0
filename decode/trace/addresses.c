/* The event decoder: assigns an instruction to each record by following the code from the start of
 * the wave. Tokens give only the category of an instruction, and whether a branch was taken. */
#include "no_vectorize.h"

#include "addresses.h"

#include "code_map.h"
#include "formats/base/bits.h"
#include "waves.h"

/* The events that a wave may queue while it waits for a jump target or for more context. */
constexpr size_t MAX_QUEUE_LENGTH = 1024;
constexpr size_t MAX_IMMEDIATE_RUN_LENGTH = 64;

struct wave_cursor {
    uint32_t node;
    uint32_t kernel_index;
    bool awaits_target;    /* the last record was a jump, and no NEW_PC has arrived for it */
    bool has_early_target; /* on gfx9, the NEW_PC precedes the record of its jump */
    uint64_t early_target;
    PM4K_VECTOR(struct pm4k_trace_event) queue;
    size_t queue_start;
    size_t queued_target_count;
};

/* What each record reads and writes. */
struct fast_cursor {
    uint64_t last_end; /* of the last record, or the begin of the wave */
    uint32_t node;     /* NODE_DEFERRED while the wave's own cursor is current */
};

struct pm4k_event_decoder {
    struct wave_decoder *waves;
    struct pm4k_code_map *map; /* may be null */
    struct pm4k_trace_header header;
    struct pm4k_error *error;
    bool has_flushed;
    PM4K_VECTOR(uint32_t) dispatch_kernels;
    PM4K_VECTOR(struct pm4k_trace_event) output;
    struct fast_cursor fast_cursors[TRACED_SLOT_COUNT];
    struct wave_cursor cursors[TRACED_SLOT_COUNT];
};

static bool is_record(const struct pm4k_trace_event *event)
{
    return event->type == PM4K_TRACE_RECORD || event->type == PM4K_TRACE_JUMP_RECORD;
}

static bool is_immediate(const struct pm4k_trace_event *event)
{
    return event->type == PM4K_TRACE_RECORD && event->category == PM4K_CATEGORY_IMMED;
}

static struct fast_cursor *get_fast_cursor(struct pm4k_event_decoder *decoder,
                                           const struct wave_cursor *cursor)
{
    return &decoder->fast_cursors[cursor - decoder->cursors];
}

static enum pm4k_status emit(struct pm4k_event_decoder *decoder, struct pm4k_trace_event event)
{
    return pm4k_vector_push(&decoder->output, event) ? PM4K_OK : pm4k_fail_memory(decoder->error);
}

static enum pm4k_status emit_record(struct pm4k_event_decoder *decoder, struct wave_cursor *cursor,
                                    struct pm4k_trace_event event, uint32_t node)
{
    event.type = PM4K_TRACE_RECORD;
    event.index = node;
    get_fast_cursor(decoder, cursor)->last_end = event.time + event.record.duration;
    return emit(decoder, event);
}

/* Reports a defect, after which the wave's address is unknown. */
static enum pm4k_status lose_address(struct pm4k_event_decoder *decoder, struct wave_cursor *cursor,
                                     struct pm4k_trace_event event, enum pm4k_trace_defect defect)
{
    event.type = PM4K_TRACE_DEFECT;
    event.index = defect;
    event.defect = (struct pm4k_trace_defect_site){PM4K_UNKNOWN_OFFSET, cursor->node};
    cursor->node = PM4K_UNKNOWN_INSTRUCTION;
    return emit(decoder, event);
}

static enum pm4k_status jump_to(struct pm4k_event_decoder *decoder, struct wave_cursor *cursor,
                                uint64_t address)
{
    struct pm4k_code_map *map = decoder->map;
    cursor->awaits_target = false;
    if (cursor->kernel_index >= map->kernels.count)
        return PM4K_OK; /* no wave has run in the slot */
    const struct code_kernel *kernel = &map->kernels.items[cursor->kernel_index];
    uint32_t code_index = kernel->code_index;
    uint64_t elf_address = address - kernel->load_address;
    size_t size;
    if (code_index == NO_CODE ||
        !code_object_get_text(map->entries[code_index].object, elf_address, &size))
        PM4K_TRY(pm4k_code_map_translate(map, address, &code_index, &elf_address, decoder->error));
    return pm4k_code_map_find_node(map, cursor->kernel_index, code_index, elf_address,
                                   &cursor->node, decoder->error);
}

/* Applies the first queued NEW_PC to the jump that precedes the queued records. */
static enum pm4k_status consume_queued_target(struct pm4k_event_decoder *decoder,
                                              struct wave_cursor *cursor)
{
    struct pm4k_trace_event *first = &cursor->queue.items[cursor->queue_start], *event = first;
    while (event->type != PM4K_TRACE_NEW_PC)
        event++;
    const uint64_t address = event->value;
    memmove(first + 1, first, (size_t)(event - first) * sizeof *event);
    cursor->queue_start++;
    cursor->queued_target_count--;
    return jump_to(decoder, cursor, address);
}

/* An instruction that may or may not have a token. */
static bool has_optional_token(const struct pm4k_event_decoder *decoder,
                               const struct node_details *details)
{
    return details->instruction.kind == INSTRUCTION_DEPENDENCY_WAIT ||
           (details->instruction.kind == INSTRUCTION_BARRIER_WAIT &&
            decoder->header.omits_barrier_wait);
}

/* Decides whether the first of `immediate_count` immediate records belongs to the instruction at
 * `node`. It does if the record after them then fits its instruction. `next` is that record, or
 * another event, or null. */
static enum pm4k_status check_has_token(struct pm4k_event_decoder *decoder, uint32_t node,
                                        size_t immediate_count, const struct pm4k_trace_event *next,
                                        bool *has_token)
{
    struct pm4k_code_map *map = decoder->map;
    *has_token = immediate_count > 0;
    for (size_t i = 0; *has_token && i < immediate_count; i++) {
        PM4K_TRY(pm4k_code_map_expand_node(map, node, decoder->error));
        const struct node_details *details = &map->details.items[node];
        *has_token = pm4k_get_allowed_categories(details) >> PM4K_CATEGORY_IMMED & 1;
        node = map->nodes.items[node].successors[0];
    }
    if (!*has_token || !next || !is_record(next))
        return PM4K_OK;
    for (size_t i = 0;
         i < MAX_IMMEDIATE_RUN_LENGTH && has_optional_token(decoder, &map->details.items[node]);
         i++) {
        PM4K_TRY(pm4k_code_map_expand_node(map, node, decoder->error));
        node = map->nodes.items[node].successors[0];
    }
    const struct node_details *details = &map->details.items[node];
    *has_token = (pm4k_get_allowed_categories(details) >> next->category & 1) &&
                 !details->instruction.is_immediate;
    return PM4K_OK;
}

/* Fills the gap before `next` with a record for an s_barrier_wait that blocked. */
static enum pm4k_status insert_barrier_record(struct pm4k_event_decoder *decoder,
                                              struct wave_cursor *cursor,
                                              struct pm4k_trace_event *next)
{
    const uint64_t start = pm4k_min(get_fast_cursor(decoder, cursor)->last_end, next->time);
    if (next->time == start && next->record.duration > 1) {
        next->time++;
        next->record.duration--;
    }
    const struct pm4k_trace_event record = {.time = start,
                                            .category = PM4K_CATEGORY_IMMED,
                                            .location = next->location,
                                            .record.duration = next->time - start};
    return emit_record(decoder, cursor, record, cursor->node);
}

/* The scale load of a v_mfma_scale_* has no token. As AMD's decoder does, this adds the time for it
 * where the neighbouring records leave a gap. */
static void widen_matrix_record(struct pm4k_trace_event *event, uint64_t last_end,
                                uint64_t next_time)
{
    constexpr uint64_t STEP = 4;
    const uint64_t end = event->time + event->record.duration;
    if (event->time > last_end && event->time >= STEP) {
        event->time -= STEP;
        event->record.duration += end < next_time ? 2 * STEP : STEP;
    } else if (end + STEP <= next_time) {
        event->record.duration += STEP;
    }
}

/* Handles an instruction without a token, or the first queued record. Sets `*is_blocked` if that
 * needs later events. */
static enum pm4k_status resolve_record(struct pm4k_event_decoder *decoder,
                                       struct wave_cursor *cursor, bool is_final, bool *is_blocked)
{
    struct pm4k_code_map *map = decoder->map;
    struct pm4k_trace_event *event = &cursor->queue.items[cursor->queue_start];
    const size_t queued_count = cursor->queue.count - cursor->queue_start;
    PM4K_TRY(pm4k_code_map_expand_node(map, cursor->node, decoder->error));
    const struct node_details details = map->details.items[cursor->node];
    const struct node node = map->nodes.items[cursor->node];
    const bool has_instruction =
        cursor->node != PM4K_UNKNOWN_INSTRUCTION && event->category != PM4K_CATEGORY_CONTEXT;

    bool has_token = !details.is_barrier_exit || is_immediate(event);
    if (has_instruction && has_optional_token(decoder, &details)) {
        size_t count = 0;
        while (count < queued_count && is_immediate(&event[count]))
            count++;
        *is_blocked = count == queued_count && count < MAX_IMMEDIATE_RUN_LENGTH && !is_final;
        if (*is_blocked)
            return PM4K_OK;
        PM4K_TRY(check_has_token(decoder, cursor->node, count,
                                 count < queued_count ? &event[count] : nullptr, &has_token));
        if (!has_token && details.instruction.kind == INSTRUCTION_BARRIER_WAIT)
            PM4K_TRY(insert_barrier_record(decoder, cursor, event));
    }
    if (has_instruction && !has_token) {
        cursor->node = node.successors[0];
        return PM4K_OK;
    }
    if (details.instruction.kind == INSTRUCTION_SCALED_MATRIX &&
        event->category == PM4K_CATEGORY_VALU) {
        *is_blocked = queued_count == 1 && !is_final;
        if (*is_blocked)
            return PM4K_OK;
        widen_matrix_record(event, get_fast_cursor(decoder, cursor)->last_end,
                            event[queued_count > 1].time);
    }

    cursor->queue_start++;
    if (has_instruction && !(pm4k_get_allowed_categories(&details) >> event->category & 1))
        PM4K_TRY(lose_address(decoder, cursor, *event, PM4K_DEFECT_CODE_MISMATCH));
    const bool is_attributed = has_instruction && cursor->node != PM4K_UNKNOWN_INSTRUCTION;
    PM4K_TRY(emit_record(decoder, cursor, *event,
                         is_attributed ? cursor->node : PM4K_UNKNOWN_INSTRUCTION));
    if (is_attributed)
        cursor->node = node.successors[event->category == PM4K_CATEGORY_JUMP];
    if (event->type != PM4K_TRACE_JUMP_RECORD)
        return PM4K_OK;
    cursor->node = PM4K_UNKNOWN_INSTRUCTION;
    cursor->awaits_target = true;
    const bool has_early_target = cursor->has_early_target;
    cursor->has_early_target = false;
    return has_early_target ? jump_to(decoder, cursor, cursor->early_target) : PM4K_OK;
}

static enum pm4k_status resolve_wave_end(struct pm4k_event_decoder *decoder,
                                         struct wave_cursor *cursor, struct pm4k_trace_event event)
{
    const struct node_details *details = &decoder->map->details.items[cursor->node];
    const bool is_at_end =
        details->instruction.size &&
        (details->instruction.kind == INSTRUCTION_END || has_optional_token(decoder, details));
    const bool has_records = get_fast_cursor(decoder, cursor)->last_end != event.wave.begin;
    if (cursor->node != PM4K_UNKNOWN_INSTRUCTION && has_records && !is_at_end &&
        !(event.wave.flags & PM4K_WAVE_NO_END))
        PM4K_TRY(lose_address(decoder, cursor, event, PM4K_DEFECT_EARLY_END));
    cursor->node = PM4K_UNKNOWN_INSTRUCTION;
    cursor->awaits_target = false;
    return emit(decoder, event);
}

/* Resolves queued events until one needs a later event. With `is_final`, none will arrive. */
static enum pm4k_status drain_queue(struct pm4k_event_decoder *decoder, struct wave_cursor *cursor,
                                    bool is_final)
{
    bool is_blocked = false;
    while (cursor->queue_start < cursor->queue.count && !is_blocked) {
        const struct pm4k_trace_event event = cursor->queue.items[cursor->queue_start];
        if (cursor->awaits_target && cursor->queued_target_count) {
            PM4K_TRY(consume_queued_target(decoder, cursor));
        } else if (cursor->awaits_target && is_record(&event)) {
            is_blocked = !is_final;
            cursor->awaits_target = is_blocked;
            if (is_final)
                PM4K_TRY(lose_address(decoder, cursor, event, PM4K_DEFECT_MISSING_TARGET));
        } else if (is_record(&event)) {
            PM4K_TRY(resolve_record(decoder, cursor, is_final, &is_blocked));
        } else if (event.type == PM4K_TRACE_WAVE_END) {
            cursor->queue_start++;
            PM4K_TRY(resolve_wave_end(decoder, cursor, event));
        } else if (decoder->header.family == PM4K_TRACE_GFX9) {
            cursor->queue_start++;
            cursor->queued_target_count--;
            cursor->has_early_target = true;
            cursor->early_target = event.value;
        } else {
            PM4K_TRY(consume_queued_target(decoder, cursor));
        }
    }
    if (!is_blocked)
        cursor->queue_start = cursor->queue.count = 0;
    get_fast_cursor(decoder, cursor)->node =
        is_blocked || cursor->awaits_target ? NODE_DEFERRED : cursor->node;
    return PM4K_OK;
}

static struct wave_cursor *get_cursor(struct pm4k_event_decoder *decoder, unsigned location)
{
    struct wave_cursor *cursor = &decoder->cursors[location % TRACED_SLOT_COUNT];
    if (get_fast_cursor(decoder, cursor)->node != NODE_DEFERRED)
        cursor->node = get_fast_cursor(decoder, cursor)->node;
    return cursor;
}

static enum pm4k_status queue_event(struct pm4k_event_decoder *decoder,
                                    const struct pm4k_trace_event *event)
{
    struct wave_cursor *cursor = get_cursor(decoder, event->location);
    if (!pm4k_vector_push(&cursor->queue, *event))
        return pm4k_fail_memory(decoder->error);
    cursor->queued_target_count += event->type == PM4K_TRACE_NEW_PC;
    return drain_queue(decoder, cursor, cursor->queue.count >= MAX_QUEUE_LENGTH);
}

static enum pm4k_status begin_wave(struct pm4k_event_decoder *decoder,
                                   const struct pm4k_trace_event *event)
{
    struct wave_cursor *cursor = get_cursor(decoder, event->location);
    PM4K_TRY(drain_queue(decoder, cursor, true));
    cursor->kernel_index = decoder->dispatch_kernels.items[event->index];
    struct code_kernel *kernel = &decoder->map->kernels.items[cursor->kernel_index];
    if (!kernel->entry_node)
        PM4K_TRY(pm4k_code_map_find_node(decoder->map, cursor->kernel_index, kernel->code_index,
                                         kernel->address, &kernel->entry_node, decoder->error));
    cursor->awaits_target = cursor->has_early_target = false;
    *get_fast_cursor(decoder, cursor) = (struct fast_cursor){
        event->time,
        event->wave.flags & PM4K_WAVE_RESTORED ? PM4K_UNKNOWN_INSTRUCTION : kernel->entry_node};
    return emit(decoder, *event);
}

/* Resolves all queued events. Afterwards, no wave's address is known. */
static enum pm4k_status reset_cursors(struct pm4k_event_decoder *decoder)
{
    for (unsigned i = 0; i < TRACED_SLOT_COUNT; i++) {
        struct wave_cursor *cursor = get_cursor(decoder, i);
        PM4K_TRY(drain_queue(decoder, cursor, true));
        cursor->awaits_target = cursor->has_early_target = false;
        decoder->fast_cursors[i].node = PM4K_UNKNOWN_INSTRUCTION;
    }
    return PM4K_OK;
}

static enum pm4k_status resolve_event(struct pm4k_event_decoder *decoder,
                                      struct pm4k_trace_event *event)
{
    switch (event->type) {
    case PM4K_TRACE_RECORD:
    case PM4K_TRACE_JUMP_RECORD:
    case PM4K_TRACE_NEW_PC:
        return queue_event(decoder, event);
    case PM4K_TRACE_WAVE_BEGIN:
    case PM4K_TRACE_WAVE_END:
        if (event->wave.flags & PM4K_WAVE_TRACED)
            return (event->type == PM4K_TRACE_WAVE_END ? queue_event : begin_wave)(decoder, event);
        break;
    case PM4K_TRACE_DISPATCH:
        PM4K_TRY(pm4k_code_map_find_kernel(decoder->map, event->dispatch, &event->index,
                                           decoder->error));
        if (!pm4k_vector_push(&decoder->dispatch_kernels, event->index))
            return pm4k_fail_memory(decoder->error);
        break;
    case PM4K_TRACE_MARKER:
        PM4K_TRY(pm4k_code_map_apply_marker(decoder->map, event->marker, decoder->error));
        break;
    case PM4K_TRACE_DEFECT:
        if (event->index == PM4K_DEFECT_LOST_TOKENS)
            PM4K_TRY(reset_cursors(decoder));
        break;
    default:
        break;
    }
    return emit(decoder, *event);
}

/* Resolves events in place while they need no special handling, and returns the first that does. */
static struct pm4k_trace_event *resolve_common_events(struct pm4k_event_decoder *decoder,
                                                      struct pm4k_trace_event *event,
                                                      const struct pm4k_trace_event *end)
{
    const struct node *nodes = decoder->map->nodes.items;
    for (; event < end; event++) {
        if (event->type != PM4K_TRACE_RECORD) {
            if (event->type == PM4K_TRACE_CLOCK ||
                (event->type == PM4K_TRACE_WAVE_END && !(event->wave.flags & PM4K_WAVE_TRACED)))
                continue;
            break;
        }
        struct fast_cursor *cursor = &decoder->fast_cursors[event->location % TRACED_SLOT_COUNT];
        const uint32_t index = cursor->node;
        const unsigned category = event->category;
        if (!(nodes[index].category_mask >> category & 1))
            break;
        event->index = index;
        cursor->node = nodes[index].successors[category == PM4K_CATEGORY_JUMP];
        cursor->last_end = event->time + event->record.duration;
    }
    return event;
}

/* Appends to the output, unless all events were resolved in place. */
static enum pm4k_status resolve_batch(struct pm4k_event_decoder *decoder,
                                      struct pm4k_trace_event *events, size_t count,
                                      bool *is_in_place)
{
    const struct pm4k_trace_event *end = events + count;
    for (struct pm4k_trace_event *first = events; first < end;) {
        struct pm4k_trace_event *event = resolve_common_events(decoder, first, end);
        const size_t common_count = (size_t)(event - first);
        *is_in_place = common_count == count;
        if (*is_in_place)
            break;
        if (!pm4k_vector_reserve(&decoder->output, common_count + 1))
            return pm4k_fail_memory(decoder->error);
        memcpy(decoder->output.items + decoder->output.count, first, common_count * sizeof *first);
        decoder->output.count += common_count;
        if (event == end)
            break;
        PM4K_TRY(resolve_event(decoder, event));
        first = event + 1;
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_event_decoder_next(struct pm4k_event_decoder *decoder,
                                         const struct pm4k_trace_event **events, size_t *count,
                                         struct pm4k_error *error)
{
    decoder->error = error;
    decoder->output.count = 0;
    *count = 0;
    while (decoder->output.count == 0) {
        struct pm4k_trace_event *batch;
        size_t batch_size;
        const enum pm4k_status status =
            pm4k_wave_decoder_next(decoder->waves, &batch, &batch_size, error);
        bool is_in_place = !decoder->map || (batch_size == 0 && decoder->has_flushed);
        if (!is_in_place && batch_size == 0) {
            decoder->has_flushed = true;
            PM4K_TRY(reset_cursors(decoder));
        } else if (!is_in_place) {
            PM4K_TRY(resolve_batch(decoder, batch, batch_size, &is_in_place));
        }
        if (is_in_place) {
            *events = batch;
            *count = batch_size;
            return status;
        }
    }
    *events = decoder->output.items;
    *count = decoder->output.count;
    return PM4K_OK;
}

enum pm4k_status pm4k_event_decoder_open(const struct pm4k_trace *trace, size_t stream_index,
                                         const struct pm4k_event_options *options,
                                         struct pm4k_trace_header *header,
                                         struct pm4k_event_decoder **result,
                                         struct pm4k_error *error)
{
    *result = nullptr;
    PM4K_CLEANUP(pm4k_event_decoder_free)
    struct pm4k_event_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_wave_decoder_open(trace, stream_index,
                                    options && options->reports_all_begins ? SELECT_ALL_BEGINS
                                                                           : SELECT_TRACED_BEGINS,
                                    header, &decoder->waves, error));
    decoder->header = *header;
    decoder->map = options ? options->code_map : nullptr;
    for (unsigned i = 0; i < TRACED_SLOT_COUNT; i++)
        decoder->cursors[i].kernel_index = UINT32_MAX;
    if (decoder->map)
        pm4k_code_map_begin_stream(decoder->map, stream_index, header->generation);
    *result = pm4k_steal_pointer(&decoder);
    return PM4K_OK;
}

void pm4k_event_decoder_free(struct pm4k_event_decoder *decoder)
{
    if (!decoder)
        return;
    for (unsigned i = 0; i < TRACED_SLOT_COUNT; i++)
        free(decoder->cursors[i].queue.items);
    pm4k_wave_decoder_free(decoder->waves);
    free(decoder->dispatch_kernels.items);
    free(decoder->output.items);
    free(decoder);
}

uint64_t pm4k_event_decoder_get_byte_offset(const struct pm4k_event_decoder *decoder)
{
    return pm4k_wave_decoder_get_byte_offset(decoder->waves);
}

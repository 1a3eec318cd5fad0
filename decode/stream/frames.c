/* Control flow: calls, chains, branches and conditional execution. */
#include "frames.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/model/framer_slots.h"
#include "formats/model/roles.h"

constexpr unsigned CALL_COST = 64; /* in dwords, so that calls of empty buffers consume budget */

enum condition_value { CONDITION_FALSE, CONDITION_TRUE, CONDITION_UNKNOWN };

/* The values of PM4K_ROLE_FUNCTION. */
enum function { ALWAYS, LESS, LESS_EQUAL, EQUAL, NOT_EQUAL, GREATER_EQUAL, GREATER };

void pm4k_walker_add_budget(struct pm4k_walker *walker, uint64_t dword_count)
{
    pm4k_budget_add(&walker->budget, dword_count);
    pm4k_budget_add(&walker->repeat_budget, dword_count);
}

void pm4k_frame_enter(struct pm4k_walker *walker, struct frame *frame, struct entrance entrance)
{
    const struct target *target = &entrance.target;
    const struct pm4k_buffer *buffer = target->buffer;
    const bool is_descriptor = entrance.site.buffer && entrance.site.op->flags & PM4K_OP_DISPATCH;
    /* An AQL packet calls PM4. Any other buffer with no stated engine inherits the caller's. */
    if (entrance.site.buffer && frame->gpu.engine == PM4K_ENGINE_AQL) {
        frame->gpu.engine = is_descriptor ? PM4K_ENGINE_AQL : PM4K_ENGINE_COMPUTE;
        frame->gpu.engine_inferred &= is_descriptor;
    } else if (buffer->engine != PM4K_ENGINE_UNKNOWN &&
               !(buffer->engine_inferred && entrance.site.buffer)) {
        frame->gpu.engine = buffer->engine;
        frame->gpu.engine_inferred = buffer->engine_inferred;
    }
    struct framing_table *table = &walker->framing_tables[frame->gpu.engine];
    if (!table->ops)
        pm4k_framing_table_init(table, &frame->gpu);
    pm4k_framer_init(&frame->framer, table, buffer, target->first, target->dword_count);
    frame->framer.open_end |= target->is_truncated;
    frame->framer.record_op = is_descriptor ? pm4k_find_headerless_row(table->ops) : nullptr;
    frame->framer.outer_xcc_mask = entrance.xcc_mask;
    frame->entrance = entrance;
    frame->chain.target.buffer = frame->alternative.target.buffer = nullptr;
    frame->skip_end = entrance.is_skipped ? UINT64_MAX : 0;
    frame->condition_count = 0;
    frame->is_started = false;
    if (buffer->kind != PM4K_BUFFER_MEMORY) {
        walker->targets.is_walked[buffer->index] |= target->dword_count == buffer->dwords;
        walker->next_listed_index = pm4k_max(walker->next_listed_index, buffer->index + 1);
    }
}

void pm4k_frame_push(struct pm4k_walker *walker, struct entrance entrance)
{
    const struct frame *caller = &walker->frames[walker->frame_count - 1];
    walker->calls[walker->frame_count - 1] = entrance.site;
    struct frame *frame = &walker->frames[walker->frame_count++];
    frame->gpu = caller->gpu;
    frame->serial = ++walker->serial_count;
    frame->branch_serial = caller->branch_serial;
    frame->has_tested_memory = false;
    if (!entrance.is_skipped)
        walker->targets.entry_serials.items[entrance.target.id] = frame->serial;
    pm4k_frame_enter(walker, frame, entrance);
}

static struct frame *get_innermost_frame(struct pm4k_walker *walker)
{
    return &walker->frames[walker->frame_count - 1];
}

static bool compare_values(uint64_t function, uint64_t value, uint64_t reference)
{
    const bool results[] = {
        [ALWAYS] = true,
        [LESS] = value<reference, [LESS_EQUAL] = value <= reference, [EQUAL] = value == reference,
                       [NOT_EQUAL] = value != reference, [GREATER_EQUAL] = value >= reference,
                       [GREATER] = value>
            reference};
    return results[function];
}

/* A packet without a function tests for its reference, or for nonzero if it has no reference. */
static enum condition_value evaluate_condition(struct pm4k_walker *walker,
                                               const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *reference_field =
        pm4k_packet_find_role(packet, PM4K_ROLE_REFERENCE);
    const size_t size = reference_field && reference_field->high_word ? 8 : 4;
    uint64_t function = reference_field ? EQUAL : NOT_EQUAL;
    uint64_t reference = 0;
    uint64_t mask = UINT64_MAX;
    uint64_t address;
    uint64_t value = 0;
    pm4k_packet_read_role(packet, PM4K_ROLE_FUNCTION, &function);
    pm4k_packet_read_role(packet, PM4K_ROLE_REFERENCE, &reference);
    pm4k_packet_read_role(packet, PM4K_ROLE_MASK, &mask);
    get_innermost_frame(walker)->has_tested_memory |= function != ALWAYS;
    if (packet->has_missing_dwords || function > GREATER ||
        (function != ALWAYS && !(pm4k_packet_read_role(packet, PM4K_ROLE_POLL_ADDRESS, &address) &&
                                 pm4k_memory_read(&walker->memory, &walker->batch_context, address,
                                                  &value, size) == size))) {
        walker->coverage.unknown_condition_count++;
        return CONDITION_UNKNOWN;
    }
    return compare_values(function, value & mask, reference) ? CONDITION_TRUE : CONDITION_FALSE;
}

/* The kernel wraps each job of a ring in a condition that only preemption makes false. */
static void execute_skip(struct pm4k_walker *walker, const struct pm4k_packet *packet)
{
    struct frame *frame = get_innermost_frame(walker);
    uint64_t dword_count;
    if (packet->is_skipped || packet->buffer->kind == PM4K_BUFFER_RING ||
        !pm4k_packet_find_role(packet, PM4K_ROLE_POLL_ADDRESS) ||
        !pm4k_packet_read_role(packet, PM4K_ROLE_SKIP_COUNT, &dword_count) || !dword_count)
        return;
    uint64_t end = packet->offset + packet->dword_count + dword_count;
    if (frame->condition_count)
        end = pm4k_min(end, frame->condition_ends[frame->condition_count - 1]);
    const enum condition_value condition = evaluate_condition(walker, packet);
    if (condition == CONDITION_FALSE)
        frame->skip_end = end;
    else if (condition == CONDITION_UNKNOWN && frame->condition_count < MAX_NESTED_CONDITIONS)
        frame->condition_ends[frame->condition_count++] = end;
}

static enum pm4k_status fail_budget(struct pm4k_walker *walker)
{
    return pm4k_fail(&walker->error, PM4K_ERR_LIMIT,
                     "repeated IB calls exceed the limit of %u times the capture's size",
                     REPEAT_FACTOR);
}

/* Only a ring's call selects an address space. A raw copy of a ring is recognized by that field. */
static enum pm4k_status resolve_call(struct pm4k_walker *walker, const struct pm4k_packet *packet,
                                     const struct pm4k_call_target *callee,
                                     struct entrance *entrance)
{
    const struct frame *frame = get_innermost_frame(walker);
    struct pm4k_memory_context context = {walker->submission, frame->entrance.vmid,
                                          walker->next_listed_index};
    if (packet->buffer->kind == PM4K_BUFFER_RING || (context.vmid == PM4K_ANY_VMID && callee->vmid))
        context.vmid = callee->vmid;
    *entrance = (struct entrance){.site = {packet->op, packet->buffer, packet->offset, *callee},
                                  .vmid = context.vmid,
                                  .condition_depth = get_condition_depth(frame),
                                  .xcc_mask = packet->xcc_mask,
                                  .is_skipped = packet->is_skipped};
    struct targets *targets = &walker->targets;
    const uint64_t previous_size = targets->gathered_size;
    PM4K_TRY(
        pm4k_targets_find(targets, context, packet, callee, &entrance->target, &walker->error));
    if (entrance->target.buffer && entrance->target.buffer->has_vmid)
        entrance->vmid = entrance->target.buffer->vmid;
    if (walker->capture->memory_reader.read)
        pm4k_walker_add_budget(walker,
                               REPEAT_FACTOR * (targets->gathered_size - previous_size) / 4);
    const uint64_t cost = targets->scanned_dword_count;
    targets->scanned_dword_count = 0;
    return pm4k_budget_consume(&walker->budget, cost) ? PM4K_OK : fail_budget(walker);
}

/* Returns PM4K_CALL_FOLLOWED if the target can be entered. */
static enum pm4k_call classify_call(struct pm4k_walker *walker, const struct entrance *entrance)
{
    const struct frame *frame = get_innermost_frame(walker);
    if (!entrance->target.buffer)
        return PM4K_CALL_MISSING;
    const uint64_t serial = walker->targets.entry_serials.items[entrance->target.id];
    bool may_terminate = entrance->condition_depth > 0;
    for (size_t i = walker->frame_count; i-- > 0;) {
        may_terminate |= walker->frames[i].has_tested_memory;
        if (serial == walker->frames[i].serial) {
            walker->coverage.unknown_call_count += may_terminate;
            return may_terminate ? PM4K_CALL_VISITED : PM4K_CALL_LOOP;
        }
    }
    /* Both targets of a branch chain to the buffer where they join. */
    if (entrance->site.target.is_chain && frame->branch_serial && serial >= frame->branch_serial)
        return PM4K_CALL_VISITED;
    if (entrance->site.target.is_chain || walker->frame_count <= PM4K_MAX_CALL_DEPTH)
        return PM4K_CALL_FOLLOWED;
    return entrance->condition_depth ? PM4K_CALL_MISSING : PM4K_CALL_TOO_DEEP;
}

/* Charges the target to a budget. Clears `entrance->target.buffer` if it is not to be entered. */
static enum pm4k_call admit_call(struct pm4k_walker *walker, struct entrance *entrance)
{
    enum pm4k_call call = classify_call(walker, entrance);
    bool is_entered = call == PM4K_CALL_FOLLOWED;
    const uint64_t cost = entrance->target.dword_count + CALL_COST;
    if (is_entered && walker->mode == PM4K_WALK_ONCE &&
        walker->targets.entry_serials.items[entrance->target.id]) {
        call = PM4K_CALL_VISITED;
        entrance->is_repeat = true;
        is_entered = pm4k_budget_consume(&walker->repeat_budget, cost);
        walker->has_lost_draw_index |= !is_entered;
        walker->coverage.unknown_call_count += !is_entered;
    } else if (is_entered && !pm4k_budget_consume(&walker->budget, cost)) {
        (void)fail_budget(walker);
        is_entered = false;
    }
    walker->state.error_count += call >= PM4K_CALL_LOOP;
    walker->coverage.unknown_call_count += call == PM4K_CALL_MISSING || call >= PM4K_CALL_LOOP;
    if (!is_entered)
        entrance->target.buffer = nullptr;
    return call;
}

/* A skipped call is followed only to a listed buffer, which would otherwise execute as a root. */
static void follow_skipped_call(struct pm4k_walker *walker, struct pm4k_packet *packet,
                                struct entrance entrance)
{
    if (!entrance.target.buffer || !pm4k_targets_is_unwalked(&walker->targets, &entrance.target) ||
        walker->frame_count > PM4K_MAX_CALL_DEPTH)
        return;
    packet->call = PM4K_CALL_FOLLOWED;
    entrance.site.target.is_chain = false;
    pm4k_frame_push(walker, entrance);
}

/* A ring cannot chain. A chain that may not execute is walked as a call. */
static void follow_call(struct pm4k_walker *walker, struct pm4k_packet *packet,
                        struct pm4k_call_target callee)
{
    struct frame *frame = get_innermost_frame(walker);
    struct entrance entrance;
    if (!packet->is_skipped && !pm4k_memory_may_be_known(&walker->memory, callee.address, 4)) {
        packet->call = PM4K_CALL_MISSING;
        walker->coverage.unknown_call_count++;
        return;
    }
    callee.is_chain &= packet->buffer->kind != PM4K_BUFFER_RING && !frame->condition_count;
    if (resolve_call(walker, packet, &callee, &entrance) != PM4K_OK)
        return;
    if (packet->is_skipped) {
        follow_skipped_call(walker, packet, entrance);
        return;
    }
    packet->call = (uint8_t)admit_call(walker, &entrance);
    /* PAL's dumps omit the addresses of a chain, and continue directly with the next buffer. */
    if (callee.is_chain && packet->call != PM4K_CALL_MISSING)
        frame->skip_end = UINT64_MAX;
    if (entrance.target.buffer && callee.is_chain) {
        frame->chain = entrance;
        walker->targets.entry_serials.items[entrance.target.id] = frame->serial;
    } else if (entrance.target.buffer) {
        pm4k_frame_push(walker, entrance);
    }
}

/* Returns the number of targets: the one for a true condition, then the one for a false one. */
static size_t read_branch_targets(const struct pm4k_packet *packet,
                                  struct pm4k_call_target callees[2])
{
    uint32_t cursors[2] = {};
    size_t count = 0;
    for (; count < 2 && !packet->has_missing_dwords; count++) {
        const struct pm4k_packet_field *address =
            pm4k_packet_next_role(packet, PM4K_ROLE_BRANCH_ADDRESS, &cursors[0]);
        const struct pm4k_packet_field *size =
            pm4k_packet_next_role(packet, PM4K_ROLE_BRANCH_SIZE, &cursors[1]);
        if (!address || !size)
            break;
        callees[count] = (struct pm4k_call_target){
            .address = pm4k_packet_field_get_value(address, packet->words),
            .dword_count = (uint32_t)pm4k_packet_field_get_value(size, packet->words)};
    }
    return count;
}

/* Walks each target as a conditional call. */
static void follow_undecided_branch(struct pm4k_walker *walker, struct pm4k_packet *packet,
                                    const struct pm4k_call_target *callees, size_t count)
{
    struct frame *frame = get_innermost_frame(walker);
    struct entrance entrances[2] = {};
    for (size_t i = 0; i < count; i++) {
        if (resolve_call(walker, packet, &callees[i], &entrances[i]) != PM4K_OK)
            return;
        entrances[i].condition_depth++;
        const enum pm4k_call call = admit_call(walker, &entrances[i]);
        if (packet->call != PM4K_CALL_MISSING && (i == 0 || call != PM4K_CALL_VISITED))
            packet->call = (uint8_t)call;
    }
    if (!frame->branch_serial)
        frame->branch_serial = walker->serial_count + 1;
    frame->alternative = entrances[1];
    if (entrances[0].target.buffer)
        pm4k_frame_push(walker, entrances[0]);
}

static void execute_branch(struct pm4k_walker *walker, struct pm4k_packet *packet)
{
    struct pm4k_call_target callees[2];
    const size_t count = read_branch_targets(packet, callees);
    if (packet->is_skipped)
        return;
    walker->coverage.unknown_call_count += !count;
    const enum condition_value condition =
        count ? evaluate_condition(walker, packet) : CONDITION_FALSE;
    const size_t target_index = condition == CONDITION_FALSE;
    if (condition == CONDITION_UNKNOWN) {
        follow_undecided_branch(walker, packet, callees, count);
    } else if (target_index < count) {
        callees[target_index].is_chain = is_buffer_exhausted(get_innermost_frame(walker));
        follow_call(walker, packet, callees[target_index]);
    }
}

/* Like a shader, a kernel descriptor is optional, so a missing one does not reduce the coverage. */
static void follow_kernel_descriptor(struct pm4k_walker *walker, struct pm4k_packet *packet)
{
    struct pm4k_call_target callee = {.dword_count = packet->dword_count};
    struct entrance entrance;
    if (packet->is_skipped || walker->frame_count > PM4K_MAX_CALL_DEPTH ||
        !pm4k_packet_read_field(packet, "KERNEL_OBJECT", &callee.address) ||
        !pm4k_memory_may_be_known(&walker->memory, callee.address, 4) ||
        resolve_call(walker, packet, &callee, &entrance) != PM4K_OK || !entrance.target.buffer)
        return;
    entrance.target.dword_count = pm4k_min(entrance.target.dword_count, callee.dword_count);
    packet->call = PM4K_CALL_FOLLOWED;
    pm4k_frame_push(walker, entrance);
}

void pm4k_frame_execute_control(struct pm4k_walker *walker, struct pm4k_packet *packet)
{
    struct pm4k_call_target callee;
    if (packet->op->flags & PM4K_OP_SKIP)
        execute_skip(walker, packet);
    else if (packet->op->flags & PM4K_OP_DISPATCH)
        follow_kernel_descriptor(walker, packet);
    else if (pm4k_packet_get_call_target(packet, &callee))
        follow_call(walker, packet, callee);
    else
        execute_branch(walker, packet);
}

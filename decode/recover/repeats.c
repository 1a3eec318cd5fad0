/* Reuses the plan of an SPM setup that a profiler repeats with each submission. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>

void pm4k_recovery_update_digest(struct recovery *recovery, const struct pm4k_packet *packet)
{
    if (!recovery->digest)
        recovery->first_writer = get_packet_ref(packet);
    uint64_t digest = recovery->digest ^ ((uint64_t)packet->grbm_index << 32 |
                                          packet->xcc_mask << 1 | packet->has_missing_dwords);
    recovery->offset_digest =
        pm4k_hash_multiply(recovery->offset_digest) +
        (packet->offset - recovery->first_writer.offset) +
        ((uint64_t)(packet->buffer->index - recovery->first_writer.buffer) << 40);
    for (uint32_t i = 0; i < packet->dword_count; i++)
        digest = pm4k_hash_multiply(digest << 29 | digest >> 35) + packet->words[i];
    recovery->digest = digest;
}

bool pm4k_recovery_matches_repeat(const struct recovery *recovery)
{
    /* Packet references can be relocated only if their distances are the same. */
    const bool has_references = recovery->listener.on_plan || recovery->repeat.error_count;
    return recovery->repeat.is_valid &&
           (!has_references || recovery->repeat.offset_digest == recovery->offset_digest);
}

static bool copy_plan(struct pm4k_plan *target, const struct pm4k_plan *source)
{
    target->setup = source->setup;
    target->candidate_chips = source->candidate_chips;
    target->has_errors = source->has_errors;
    target->lines = source->lines;
    target->counters = malloc((source->counter_count + 1) * sizeof *target->counters);
    if (!target->counters)
        return false;
    memcpy(target->counters, source->counters, source->counter_count * sizeof *target->counters);
    target->counter_count = target->counter_capacity = source->counter_count;
    for (size_t i = 0; i < source->diagnostics.count; i++)
        if (pm4k_plan_add_note(target, nullptr, "%s", source->diagnostics.items[i].message) !=
            PM4K_OK)
            return false;
    return true;
}

/* Copies what pm4k_recover_spm() derives. `target->plan` must be empty. */
static bool copy_setup(struct pending_plan *target, const struct pending_plan *source)
{
    target->execution = source->execution;
    target->used_blocks = source->used_blocks;
    target->counters.count = target->deviations.count = 0;
    if (!pm4k_vector_reserve(&target->counters, source->counters.count))
        return false;
    for (size_t i = 0; i < source->counters.count; i++)
        target->counters.items[target->counters.count++] = source->counters.items[i];
    for (size_t i = 0; i < source->deviations.count; i++)
        if (!pm4k_vector_push(&target->deviations, source->deviations.items[i]))
            return false;
    return copy_plan(target->plan, source->plan);
}

void pm4k_recovery_store_repeat(struct recovery *recovery, const struct pending_plan *pending)
{
    struct repeated_setup *repeat = &recovery->repeat;
    repeat->first_writer = recovery->first_writer;
    repeat->offset_digest = recovery->offset_digest;
    repeat->is_valid = repeat->error_count <= MAX_RECORDED_ERRORS;
    /* The text of a deviation belongs to its plan. */
    for (size_t i = 0; i < pending->deviations.count; i++)
        repeat->is_valid &= !pending->deviations.items[i].text;
    if (!repeat->is_valid || !recovery->listener.on_plan)
        return;
    pm4k_plan_free(repeat->setup.plan);
    repeat->setup.plan = pm4k_plan_new(recovery->chip, PM4K_KIND_SPM);
    repeat->is_valid = pm4k_recovery_check_allocation(
        recovery, repeat->setup.plan && copy_setup(&repeat->setup, pending));
}

/* A write before the stored setup is not repeated, so its reference does not move. */
static inline void relocate_ref(struct pm4k_packet_ref *ref, struct pm4k_packet_ref from,
                                struct pm4k_packet_ref to)
{
    if (ref->buffer > from.buffer || (ref->buffer == from.buffer && ref->offset >= from.offset)) {
        ref->buffer += to.buffer - from.buffer;
        ref->offset += to.offset - from.offset;
    }
}

void pm4k_recovery_report_repeated_errors(struct recovery *recovery)
{
    const struct repeated_setup *repeat = &recovery->repeat;
    for (size_t i = 0; i < repeat->error_count; i++) {
        struct setup_error setup_error = repeat->errors[i].setup_error;
        relocate_ref(&setup_error.writer, repeat->first_writer, recovery->first_writer);
        recovery->listener.on_error(recovery->listener.context, &setup_error,
                                    repeat->errors[i].message);
    }
}

void pm4k_recovery_load_repeat(struct recovery *recovery, struct pending_plan *pending)
{
    const struct pm4k_packet_ref from = recovery->repeat.first_writer;
    const struct pm4k_packet_ref to = recovery->first_writer;
    const struct pm4k_packet_ref start = pending->execution.start;
    if (!pm4k_recovery_consume_budget(recovery, recovery->repeat.setup.counters.count) ||
        !pm4k_recovery_check_allocation(recovery, copy_setup(pending, &recovery->repeat.setup)))
        return;
    pending->execution.start = start;
    for (size_t i = 0; i < PM4K_SETUP_KEY_COUNT; i++)
        relocate_ref(&pending->execution.option_writers[i], from, to);
    for (size_t i = 0; i < pending->counters.count; i++) {
        relocate_ref(&pending->counters.items[i].origin.select, from, to);
        relocate_ref(&pending->counters.items[i].origin.mux, from, to);
    }
    for (size_t i = 0; i < pending->deviations.count; i++)
        relocate_ref(&pending->deviations.items[i].writer, from, to);
}

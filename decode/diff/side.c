/* One side of a comparison: its walk, its packet filter, and its register map to the other chip. */
#include "comparison.h"
#include "decode/state/store.h"
#include "decode/stream/walker.h"
#include "formats/base/vector.h"

#include <pthread.h>
#include <stdlib.h>

/* Calls can repeat buffers, so the id count is limited to the dword count plus this constant. */
constexpr int BASE_ID_LIMIT = 16 << 20;

void pm4k_run_job_pair(void *(*job)(void *), void *a, void *b, unsigned threads)
{
    pthread_t thread;
    bool has_thread = threads > 1 && pthread_create(&thread, nullptr, job, b) == 0;
    job(a);
    if (has_thread)
        pthread_join(thread, nullptr);
    else
        job(b);
}

static uint64_t *get_counterpart_slot(struct side *side, const struct pm4k_register *reg)
{
    return &side->counterparts[reg - side->registers.rows];
}

static void match_names(struct side *from, struct side *to, bool by_alias)
{
    for (size_t row = 0; row < from->registers.count; row++) {
        const struct pm4k_register *reg = &from->registers.rows[row];
        if (*get_counterpart_slot(from, reg) != NO_COUNTERPART)
            continue;
        const struct pm4k_register *other = pm4k_register_find(to->chip, pm4k_name(reg->name));
        if (other && *get_counterpart_slot(to, other) == NO_COUNTERPART &&
            (by_alias || other->name == reg->name)) {
            *get_counterpart_slot(from, reg) = other->address;
            *get_counterpart_slot(to, other) = reg->address;
        }
    }
}

enum pm4k_status pm4k_sides_match_registers(struct side sides[2], struct pm4k_error *error)
{
    const int primary = sides[B].chip->register_set < sides[A].chip->register_set;
    sides[primary].is_primary = true;
    if (sides[A].chip->register_set == sides[B].chip->register_set)
        return PM4K_OK;
    for (struct side *side = sides; side < sides + 2; side++) {
        side->counterparts = malloc(side->registers.count * sizeof *side->counterparts);
        if (!side->counterparts)
            return pm4k_fail_memory(error);
        for (size_t row = 0; row < side->registers.count; row++)
            side->counterparts[row] = NO_COUNTERPART;
    }
    match_names(&sides[primary], &sides[!primary], false);
    match_names(&sides[primary], &sides[!primary], true);
    match_names(&sides[!primary], &sides[primary], true);
    return PM4K_OK;
}

uint64_t pm4k_side_get_counterpart(const struct side *side, uint32_t address)
{
    if (!side->counterparts)
        return address;
    const struct side *other = &side->diff->sides[!side->side_index];
    const struct pm4k_register *side_reg = pm4k_register_index_lookup(&side->registers, address);
    if (side_reg && side->counterparts[side_reg - side->registers.rows] != NO_COUNTERPART)
        return side->counterparts[side_reg - side->registers.rows];
    /* A register without a name is matched by address. */
    const struct pm4k_register *other_reg = pm4k_register_index_lookup(&other->registers, address);
    bool is_assigned =
        other_reg &&
        (side_reg || other->counterparts[other_reg - other->registers.rows] != NO_COUNTERPART);
    return is_assigned ? NO_COUNTERPART : address;
}

static bool writes_only_ignored(struct side *side, const struct pm4k_packet *packet,
                                bool updates_totals)
{
    uint64_t ignored_count = 0;
    bool has_other = false;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        /* A load is classified by its first register that is not ignored. */
        bool is_load = writes.origin != PM4K_FROM_PACKET;
        for (uint32_t i = 0; i < writes.count && !(has_other && (is_load || !updates_totals));
             i++) {
            bool is_ignored = is_register_ignored(side, writes.address + i * writes.step);
            ignored_count += is_ignored && (!is_load || i == 0);
            has_other |= !is_ignored;
        }
    }
    side->totals.ignored_counts[PM4K_IGNORED_REGISTERS] += updates_totals ? ignored_count : 0;
    return ignored_count && !has_other;
}

static void count_gap(struct side *side, const struct pm4k_packet *gap)
{
    side->totals.unknown_count += gap->dword_count;
    for (uint32_t i = 0; i < gap->dword_count; i++)
        if (pm4k_packet_is_dword_captured(gap, i) && gap->words[i])
            side->gap_hash = hash_combine(side->gap_hash, gap->words[i]) | UINT64_C(1) << 63;
}

/* An EVENT_WRITE with an address is a query. */
static bool is_barrier(const struct pm4k_packet *packet)
{
    return packet->op->flags & (PM4K_OP_BARRIER | PM4K_OP_FENCE | PM4K_OP_WAIT) &&
           !(pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE) && packet->dword_count > 2);
}

static bool is_memory_copy(const struct pm4k_packet *packet)
{
    struct pm4k_writes writes;
    return packet->op->flags & PM4K_OP_COPY && !pm4k_next_writes(packet, &(uint32_t){}, &writes);
}

bool pm4k_side_skips_packet(struct side *side, const struct pm4k_packet *packet,
                            bool updates_totals)
{
    const struct pm4k_diff_options *options = &side->diff->options;
    if (packet->kind == PM4K_PACKET_GAP) {
        if (updates_totals && packet->cause != PM4K_GAP_UNUSED)
            count_gap(side, packet);
        return true;
    }
    if (options->ignore_padding && pm4k_packet_is_padding(packet)) {
        side->totals.ignored_counts[PM4K_IGNORED_PADDING] += updates_totals;
        return true;
    }
    if (options->ignore_barriers && is_barrier(packet)) {
        side->totals.ignored_counts[PM4K_IGNORED_BARRIERS] += updates_totals;
        return true;
    }
    if (options->ignore_copies && is_memory_copy(packet)) {
        side->totals.ignored_counts[PM4K_IGNORED_COPIES] += updates_totals;
        return true;
    }
    if (pm4k_opcode_set_contains(&side->ignored_ops, packet)) {
        side->totals.ignored_counts[PM4K_IGNORED_OPS] += updates_totals;
        return true;
    }
    return side->ignored_registers && may_write_registers(packet) &&
           writes_only_ignored(side, packet, updates_totals);
}

void pm4k_side_rewind(struct side *side)
{
    pm4k_replay_free(side->cursor.replay);
    pm4k_walker_free(side->cursor.walker);
    side->cursor = (struct cursor){};
    /* pm4k_side_refill reads the status from `side->error`. */
    if (pm4k_walker_new(side->capture, PM4K_WALK_EXECUTION, &side->cursor.walker, &side->error) ==
        PM4K_OK)
        pm4k_walker_attach_replay(side->cursor.walker);
}

/* In a capture without submissions, each top-level buffer counts as one. */
static bool begins_epoch(const struct side *side, const struct pm4k_batch *batch)
{
    if (side->capture->submission_count > 1 || side->capture->queue_count)
        return batch->position.submission != side->cursor.batch.position.submission;
    return batch->is_first && !batch->is_called;
}

bool pm4k_side_refill(struct side *side)
{
    struct cursor *cursor = &side->cursor;
    struct pm4k_batch batch;
    cursor->current = cursor->end;
    if (side->error.status != PM4K_OK)
        return false;
    if (cursor->replay)
        cursor->state = pm4k_replay_next_batch(cursor->replay, &batch);
    if (cursor->replay ? !cursor->state : !pm4k_walker_next(cursor->walker, &batch)) {
        side->totals.coverages[side->side_index] = *pm4k_walker_get_source(cursor->walker).coverage;
        side->totals.decode_error_counts[side->side_index] =
            pm4k_walker_get_error_count(cursor->walker);
        struct pm4k_error error;
        if (pm4k_walker_get_status(cursor->walker, &error) != PM4K_OK ||
            (cursor->replay && pm4k_replay_get_status(cursor->replay, &error) != PM4K_OK))
            side->error = error;
        return false;
    }
    if (side->diff->checks_addresses && begins_epoch(side, &batch)) {
        cursor->epoch++;
        if (cursor->replay)
            pm4k_replay_begin_epoch(cursor->replay);
    }
    cursor->batch = batch;
    cursor->current = batch.packets;
    cursor->end = batch.packets + batch.count;
    cursor->queue_id = batch.position.queue;
    return true;
}

bool pm4k_sides_advance(struct side sides[2], const bool has[2], struct pm4k_packet packets[2])
{
    for (int side_index = A; side_index <= B; side_index++) {
        struct cursor *cursor = &sides[side_index].cursor;
        if (has[side_index]) {
            packets[side_index] = *cursor->current++;
            ++*(cursor->is_at_command ? &cursor->command_index : &cursor->index);
            cursor->gap_dwords = cursor->partial_write_count = 0;
        }
    }
    uint32_t *partial_write_count = &sides[has[A] ? B : A].cursor.partial_write_count;
    if (has[A] != has[B] && *partial_write_count && may_write_registers(&packets[has[B]])) {
        --*partial_write_count;
        return false;
    }
    uint64_t *gap = &sides[has[A] ? B : A].cursor.gap_dwords;
    if (has[A] == has[B] || *gap == 0 || *gap < packets[has[B]].dword_count)
        return true;
    *gap -= packets[has[B]].dword_count;
    return false;
}

const struct pm4k_opcode *pm4k_side_get_draw_op(const struct side *side,
                                                const struct pm4k_packet *packet)
{
    if (packet->draw_index >= side->draw_count || packet->is_skipped)
        return nullptr;
    return &pm4k_opcode_get_table(side->chip,
                                  PM4K_ENGINE_UNKNOWN)[side->draw_opcodes[packet->draw_index]];
}

struct pm4k_step pm4k_side_get_step(struct side *side, const struct pm4k_packet *packet)
{
    struct cursor *cursor = &side->cursor;
    pm4k_walker_commit(cursor->walker, cursor->current);
    struct pm4k_step step = {.packet = packet,
                             .batch = &cursor->batch,
                             .position = cursor->batch.position,
                             .state = cursor->state,
                             .draw_state = cursor->state->draw_state.packets,
                             .stale_serial = cursor->state->stale_serial,
                             .coverage = pm4k_walker_get_source(cursor->walker).coverage};
    step.position.packet_index += (uint64_t)(cursor->current - 1 - cursor->batch.packets);
    return step;
}

bool pm4k_side_reserve(struct side *side, struct sequence *sequence, size_t extra_count)
{
    uint64_t limit = BASE_ID_LIMIT + side->dword_count;
    limit = limit < MAX_SEQUENCE_LENGTH ? limit : MAX_SEQUENCE_LENGTH;
    if (sequence->count + extra_count > limit)
        pm4k_error_set(
            &side->error, PM4K_ERR_LIMIT,
            "the capture executes more than %zu packets, the comparison limit for its size",
            sequence->count);
    else if (sequence->count + extra_count > sequence->capacity &&
             !pm4k_reserve(&sequence->ids, &sequence->capacity, sequence->count + extra_count,
                           sizeof *sequence->ids))
        (void)pm4k_fail_memory(&side->error);
    return side->error.status == PM4K_OK;
}

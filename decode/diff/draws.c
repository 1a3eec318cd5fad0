/* Matches the draws and dispatches of two captures, and then the commands between them. */
#include "formats/base/bits.h"
#include "formats/base/vector.h"
#include "relocation.h"
#include "replay_state.h"

#include <stdlib.h>

/* Slot collisions and units past the limit only reduce the quality of the alignment. */
constexpr int HASH_SLOT_COUNT = 1 << 17;
constexpr int MAX_HASHED_UNITS = 32;

/* A hash of the state, updated incrementally from the dirty registers. It must be equal for draws
 * between which no difference would be reported, so it omits a class until a draw uses that. */
struct state_hash {
    uint32_t sums[CLASS_COUNT];
    uint32_t used_sums[CLASS_COUNT]; /* at the last draw that used the class */
    uint32_t command_sum;
    uint32_t terms[HASH_SLOT_COUNT];
};

/* `key` is a register address or a draw state slot, which are below all register addresses. */
static void replace_term(struct state_hash *hash, enum register_class class_index,
                         uint32_t queue_id, uint32_t key, uint32_t value)
{
    uint32_t *term = &hash->terms[(key + queue_id * 0x9E3779B1U) % HASH_SLOT_COUNT];
    hash->sums[class_index] += value - *term;
    *term = value;
}

static uint32_t hash_register(const struct side *side, const struct pm4k_state *state,
                              uint32_t address)
{
    const struct pm4k_register_entry *entries = nullptr;
    const uint64_t key = get_register_key(side, address);
    uint32_t sum = 0;
    const size_t count = pm4k_state_get_entries(state, address, &entries);
    for (size_t i = 0; i < count && i < MAX_HASHED_UNITS; i++) {
        uint64_t units = ((uint64_t)entries[i].grbm_index << 8 | entries[i].xcc_mask) << 24;
        sum += (uint32_t)hash_combine(hash_combine(units, key),
                                      get_masked_value(side, address, entries[i].value));
    }
    return sum;
}

static uint32_t update_hash(struct state_hash *hash, struct side_replay *replay,
                            struct state_mask used)
{
    const uint32_t queue_id = replay->side->cursor.queue_id;
    struct pm4k_state *state = replay->side->cursor.state;
    struct draw_state *draw_state = pm4k_state_get_draw_state(state);
    const uint32_t *addresses = nullptr;
    for (size_t i = pm4k_state_drain_changes(state, &addresses); i-- > 0;)
        if (is_compared(replay, addresses[i]))
            replace_term(hash, classify_register(replay->side, addresses[i]), queue_id,
                         addresses[i], hash_register(replay->side, state, addresses[i]));
    for (uint32_t dirty = draw_state->dirty_mask & used.slots; dirty; dirty &= dirty - 1) {
        unsigned slot = pm4k_count_trailing_zeros(dirty);
        replace_term(
            hash, CLASS_SHARED, queue_id, slot,
            (uint32_t)hash_combine(slot, hash_packet(replay->side, &draw_state->packets[slot])));
    }
    draw_state->dirty_mask &= ~used.slots;
    uint32_t sum = hash->command_sum;
    for (unsigned i = 0; i < CLASS_COUNT; i++) {
        if (used.classes >> i & 1)
            hash->used_sums[i] = hash->sums[i];
        sum += hash->used_sums[i];
    }
    return sum;
}

static uint32_t make_draw_id(uint32_t class_id, uint32_t arguments, uint32_t state_change)
{
    return make_id(class_id, (uint64_t)arguments << 32 | state_change);
}

/* Only packets of one class are paired. Queues whose classes collide are paired as if they were
 * one.
 */
static uint32_t get_draw_class(const struct pm4k_packet *draw, uint32_t queue_id)
{
    return (draw->op->code + PM4K_OPCODE_COUNT * queue_id + (queue_id >> 8)) %
           (1U << (32 - CONTENT_BITS));
}

static void add_command(struct state_hash *hash, struct side *side,
                        const struct pm4k_packet *command)
{
    struct sequence *commands = &side->commands;
    if (!pm4k_side_reserve(side, commands, 1))
        return;
    const uint32_t id =
        make_id(get_draw_class(command, side->cursor.queue_id), hash_packet(side, command));
    commands->ids[commands->count++] = id;
    hash->command_sum += id;
}

/* Returns false if allocation fails. */
static bool add_draw(struct state_hash *hash, struct side_replay *replay,
                     const struct pm4k_packet *draw)
{
    struct side *side = replay->side;
    struct sequence *sequence = &side->sequence;
    if (!pm4k_side_reserve(side, sequence, 1))
        return true;
    if (!PM4K_RESERVE_ONE(side->draws, sequence->count, side->draw_capacity))
        return false;
    /* Ignored draws also have an index. */
    while (pm4k_packet_has_draw_index(draw) && side->draw_count <= draw->draw_index) {
        if (!PM4K_RESERVE_ONE(side->draw_opcodes, side->draw_count, side->draw_opcode_capacity))
            return false;
        side->draw_opcodes[side->draw_count++] = (uint8_t)draw->op->code;
    }
    const uint32_t previous_sum = sequence->count ? side->draws[sequence->count - 1].state : 0;
    const struct draw_hashes hashes = {
        .arguments = (uint32_t)hash_combine(0, hash_packet(side, draw)),
        .command_count = (uint32_t)side->commands.count,
        .state = update_hash(hash, replay, pm4k_get_used_state(draw))};
    side->draws[sequence->count] = hashes;
    sequence->ids[sequence->count++] = make_draw_id(get_draw_class(draw, side->cursor.queue_id),
                                                    hashes.arguments, hashes.state - previous_sum);
    return true;
}

void pm4k_prescan_draws(struct side *side)
{
    struct side_replay replay;
    pm4k_side_replay_start(&replay, side, true);
    struct state_hash *hash = calloc(1, sizeof *hash);
    bool has_memory = hash != nullptr;
    for (const struct pm4k_packet *packet;
         has_memory && side->error.status == PM4K_OK && (packet = pm4k_side_replay_run(&replay));
         side->cursor.current++) {
        if (side->cursor.is_at_command)
            add_command(hash, side, packet);
        else
            has_memory = add_draw(hash, &replay, packet);
    }
    if (!has_memory)
        (void)pm4k_fail_memory(&side->error);
    side->totals.compared_counts[side->side_index] = side->sequence.count;
    side->totals.command_counts[side->side_index] = side->commands.count;
    free(hash);
}

/* A draw next to an added or removed one has a different state delta from its counterpart. Spans
 * without an exact match are therefore realigned with progressively weaker criteria. */
struct match_criteria {
    bool by_arguments;
    bool by_state; /* by the state delta since the last exact match */
};

static void realign_span(struct aligner *aligner, struct side *sides, struct span span,
                         struct match_criteria match_criteria)
{
    if (span.from[A] == span.to[A] || span.from[B] == span.to[B])
        return;
    for (int side_index = A; side_index <= B; side_index++) {
        const struct draw_hashes *draws = sides[side_index].draws;
        uint32_t *ids = sides[side_index].sequence.ids;
        const uint32_t previous_sum =
            span.from[side_index] ? draws[span.from[side_index] - 1].state : 0;
        for (size_t i = span.from[side_index]; i < span.to[side_index]; i++)
            ids[i] = make_draw_id(ids[i] >> CONTENT_BITS,
                                  match_criteria.by_arguments ? draws[i].arguments : 0,
                                  match_criteria.by_state ? draws[i].state - previous_sum : 0);
    }
    pm4k_align_span(aligner, span);
}

static void realign_unequal(struct aligner *aligner, struct side *sides,
                            struct match_criteria match_criteria)
{
    const struct sequence *a = &sides[A].sequence;
    const struct sequence *b = &sides[B].sequence;
    size_t from[2] = {0, 0};
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        if (is_unmatched(a, i)) {
            i++;
        } else if (is_unmatched(b, j)) {
            j++;
        } else if (a->ids[i++] == b->ids[j++]) {
            realign_span(aligner, sides, (struct span){{from[A], from[B]}, {i - 1, j - 1}},
                         match_criteria);
            from[A] = i;
            from[B] = j;
        }
    }
    realign_span(aligner, sides, (struct span){{from[A], from[B]}, {a->count, b->count}},
                 match_criteria);
}

/* Aligns the commands between each two pairs of matched draws. Returns false if allocation fails.
 */
static bool align_commands(struct side *sides)
{
    struct aligner aligner = pm4k_aligner_create(&sides[A].commands, &sides[B].commands);
    struct span span = {};
    size_t indices[2] = {};
    for (bool has_draws = true; has_draws && !aligner.out_of_memory;) {
        for (int side_index = A; side_index <= B; side_index++) {
            const struct side *side = &sides[side_index];
            size_t index = indices[side_index];
            while (index < side->sequence.count && is_unmatched(&side->sequence, index))
                index++;
            has_draws = index < side->sequence.count;
            span.from[side_index] = span.to[side_index];
            span.to[side_index] =
                has_draws ? side->draws[index].command_count : side->commands.count;
            indices[side_index] = index + 1;
        }
        if (span.from[A] < span.to[A] || span.from[B] < span.to[B])
            pm4k_align_span(&aligner, span);
    }
    free(aligner.trace);
    return !aligner.out_of_memory;
}

void pm4k_refine_draws(struct aligner *aligner, struct pm4k_diff *diff)
{
    static const struct match_criteria rounds[] = {{true, true}, {true, false}, {false, true}};
    for (size_t i = 0; i < PM4K_COUNT(rounds) && !aligner->out_of_memory; i++)
        realign_unequal(aligner, diff->sides, rounds[i]);
    aligner->out_of_memory = aligner->out_of_memory || !align_commands(diff->sides);
}

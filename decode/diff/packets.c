/* The packet comparison method. */
#include "comparison.h"
#include "formats/base/vector.h"

#include <stdlib.h>

constexpr int CLASS_BITS = 32 - CONTENT_BITS;
constexpr int MAX_COMPARED_KEYS = 32;
constexpr int LOOKAHEAD_PACKETS = 8;

struct pair {
    struct pm4k_packet packets[2];
    bool has[2];
};

struct packet_pass {
    struct pair current;
    bool is_pending;  /* `current` differs and is returned after its leading context */
    int first_side;   /* of two unmatched packets that are not comparable, this side's is returned
                         first */
    bool is_split;    /* an aligned pair was not comparable; its second packet is next */
    bool starts_hunk; /* pairs were skipped since the last one returned */
    unsigned trailing_count; /* remaining context pairs after the last difference */
    unsigned first;          /* index of the oldest pair in the ring buffer `recent` */
    unsigned count;
    struct pair recent[PM4K_DIFF_MAX_CONTEXT];
};

static bool is_skipped(struct side *side, const struct pm4k_packet *packet, bool updates_totals)
{
    return (side->has_packet_filter || packet->kind == PM4K_PACKET_GAP) &&
           pm4k_side_skips_packet(side, packet, updates_totals);
}

/* Stores the keys of the first `capacity` written registers that are not ignored. */
static size_t get_first_keys(const struct side *side, const struct pm4k_packet *packet,
                             uint64_t *keys, size_t capacity)
{
    size_t count = 0;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; count < capacity && pm4k_next_writes(packet, &cursor, &writes);)
        for (uint32_t i = 0; count < capacity && i < writes.count; i++)
            if (!is_register_ignored(side, writes.address + i * writes.step))
                keys[count++] = get_register_key(side, writes.address + i * writes.step);
    return count;
}

static unsigned get_opcode_key(const struct pm4k_packet *packet)
{
    return packet->kind < PM4K_PACKET_GAP ? packet->op->code
                                          : PM4K_OPCODE_COUNT + (unsigned)packet->kind;
}

static inline uint32_t make_packet_id(struct side *side, const struct pm4k_packet *packet)
{
    uint64_t key = 0;
    struct pm4k_writes writes;
    if (side->ignored_registers)
        get_first_keys(side, packet, &key, 1);
    else if (pm4k_next_writes(packet, &(uint32_t){}, &writes))
        key = get_register_key(side, writes.address);
    uint64_t class_id = hash_combine(key << 16, get_opcode_key(packet)) >> (64 - CLASS_BITS);
    return make_id((uint32_t)class_id, hash_packet(side, packet));
}

static void prescan_packets(struct side *side)
{
    struct sequence *sequence = &side->sequence;
    while (pm4k_side_refill(side)) {
        const struct pm4k_packet *end = side->cursor.end;
        size_t count = (size_t)(end - side->cursor.current);
        if (!pm4k_side_reserve(side, sequence, count))
            return;
        if (!pm4k_reserve(&side->draw_opcodes, &side->draw_opcode_capacity,
                          side->draw_count + count, 1)) {
            (void)pm4k_fail_memory(&side->error);
            return;
        }
        for (const struct pm4k_packet *packet = side->cursor.current; packet < end; packet++) {
            if (pm4k_packet_has_draw_index(packet))
                side->draw_opcodes[side->draw_count++] = packet->op->code;
            if (!is_skipped(side, packet, true))
                sequence->ids[sequence->count++] = make_packet_id(side, packet);
        }
    }
    side->totals.compared_counts[side->side_index] = sequence->count;
}

static const struct pm4k_packet *peek_packet(struct side *side)
{
    struct cursor *cursor = &side->cursor;
    do {
        for (; cursor->current < cursor->end; cursor->current++) {
            if (!is_skipped(side, cursor->current, false))
                return cursor->current;
            record_gap(cursor, cursor->current);
        }
    } while (pm4k_side_refill(side));
    return nullptr;
}

/* Packets are comparable if they have the same opcode and, if they write registers, share one. */
static bool are_comparable(const struct pm4k_diff *diff, const struct pm4k_packet *a,
                           const struct pm4k_packet *b)
{
    if (get_opcode_key(a) != get_opcode_key(b))
        return false;
    if (!may_write_registers(a) || a->has_missing_dwords || b->has_missing_dwords)
        return true;
    uint64_t a_keys[MAX_COMPARED_KEYS];
    uint64_t b_keys[MAX_COMPARED_KEYS];
    size_t a_count = get_first_keys(&diff->sides[A], a, a_keys, MAX_COMPARED_KEYS);
    size_t b_count = get_first_keys(&diff->sides[B], b, b_keys, MAX_COMPARED_KEYS);
    for (size_t i = 0; i < a_count; i++)
        for (size_t j = 0; j < b_count; j++)
            if (a_keys[i] == b_keys[j])
                return true;
    return !a_count && !b_count;
}

/* Returns true if one of the next unmatched packets of a side is comparable with the other side's
 * packet. An id's class covers only the first register, so the alignment misses lists that differ
 * in their first write. */
static bool has_partner_ahead(struct pm4k_diff *diff, int side_index)
{
    struct side *side = &diff->sides[side_index];
    const struct cursor *cursor = &side->cursor;
    const struct pm4k_packet *other = diff->sides[!side_index].cursor.current;
    size_t index = cursor->index;
    for (const struct pm4k_packet *packet = cursor->current;
         packet < cursor->end && packet < cursor->current + LOOKAHEAD_PACKETS &&
         is_unmatched(&side->sequence, index);
         packet++) {
        if (is_skipped(side, packet, false))
            continue;
        if (side_index == A ? are_comparable(diff, packet, other)
                            : are_comparable(diff, other, packet))
            return true;
        index++;
    }
    return false;
}

/* Sets `pass->current.has` for the next pair. Returns false at the end of both sides. */
static bool select_pair(struct pm4k_diff *diff, struct packet_pass *pass)
{
    const struct pm4k_packet *packets[2];
    bool unmatched[2];
    for (int side_index = A; side_index <= B; side_index++) {
        struct side *side = &diff->sides[side_index];
        packets[side_index] = peek_packet(side);
        unmatched[side_index] =
            packets[side_index] && is_unmatched(&side->sequence, side->cursor.index);
    }
    bool *has = pass->current.has;
    const int first = pass->first_side;
    if (pass->is_split || !packets[A] || !packets[B]) {
        has[A] = packets[A] && !pass->is_split;
        has[B] = packets[B] != nullptr;
        pass->is_split = false;
    } else if (unmatched[A] != unmatched[B]) {
        has[A] = unmatched[A];
        has[B] = unmatched[B];
    } else if (are_comparable(diff, packets[A], packets[B])) {
        has[A] = has[B] = true;
    } else if (!unmatched[A]) {
        has[A] = pass->is_split = true;
        has[B] = false;
    } else {
        has[!first] = has_partner_ahead(diff, !first);
        has[first] = !has[!first];
    }
    return has[A] || has[B];
}

static size_t count_matched_ahead(const struct side *side)
{
    const struct cursor *cursor = &side->cursor;
    size_t limit = (size_t)(cursor->end - cursor->current);
    for (size_t count = 0; count < limit && cursor->index + count < side->sequence.count;) {
        size_t index = cursor->index + count;
        uint64_t bits = side->sequence.unmatched[index / 64] >> (index % 64);
        count += bits ? pm4k_count_trailing_zeros(bits) : 64 - index % 64;
        if (bits && count < limit)
            return count;
    }
    return limit;
}

/* The hot loop: skips pairs with equal bytes, except for the last ones, which may be context. */
static void skip_equal(struct pm4k_diff *diff, struct packet_pass *pass)
{
    struct side *sides = diff->sides;
    const struct pm4k_packet *a = sides[A].cursor.current;
    const struct pm4k_packet *b = sides[B].cursor.current;
    const size_t a_limit = count_matched_ahead(&sides[A]);
    const size_t b_limit = count_matched_ahead(&sides[B]);
    const size_t limit = pm4k_min(a_limit, b_limit);
    const bool is_one_chip = !sides[A].counterparts;
    size_t count = 0;
    for (; count < limit; count++, a++, b++)
        if (a->kind >= PM4K_PACKET_GAP || b->kind != a->kind || a->has_missing_dwords ||
            b->has_missing_dwords || !have_same_dwords(a, b) ||
            !(is_one_chip || !may_write_registers(a)) || is_skipped(&sides[A], a, false) ||
            is_skipped(&sides[B], b, false) || may_test_memory(a) || may_load_registers(a) ||
            has_checked_address(diff, a))
            break;
    if (count <= diff->options.context)
        return;
    for (int side_index = A; side_index <= B; side_index++) {
        sides[side_index].cursor.current += count - diff->options.context;
        sides[side_index].cursor.index += count - diff->options.context;
        sides[side_index].cursor.gap_dwords = 0;
    }
    pass->count = 0;
    pass->starts_hunk = true;
}

static bool emit_difference(struct pm4k_diff *diff, const struct pair *pair, bool differs,
                            struct pm4k_difference *difference)
{
    struct packet_pass *pass = diff->packet_pass;
    *difference = (struct pm4k_difference){.kind = !differs        ? PM4K_DIFFERENCE_CONTEXT
                                                   : !pair->has[A] ? PM4K_DIFFERENCE_ADDED
                                                   : !pair->has[B] ? PM4K_DIFFERENCE_REMOVED
                                                                   : PM4K_DIFFERENCE_CHANGED,
                                           .changes = diff->changes.items,
                                           .change_count = differs ? diff->changes.count : 0,
                                           .starts_hunk = pass->starts_hunk};
    for (int side_index = A; side_index <= B; side_index++) {
        const struct side *side = &diff->sides[side_index];
        const struct pm4k_packet *packet = &pair->packets[side_index];
        if (!pair->has[side_index])
            continue;
        difference->packets[side_index] = packet;
        difference->draw_ops[side_index] = pm4k_side_get_draw_op(side, packet);
    }
    diff->totals.padding_count += differs && pm4k_packet_is_padding(&pair->packets[pair->has[B]]);
    pass->starts_hunk = false;
    return true;
}

static void push_context(struct packet_pass *pass, unsigned context)
{
    pass->recent[(pass->first + pass->count++) % PM4K_DIFF_MAX_CONTEXT] = pass->current;
    if (pass->count > context) {
        pass->first = (pass->first + 1) % PM4K_DIFF_MAX_CONTEXT;
        pass->count--;
        pass->starts_hunk = true;
    }
}

static void compare_pair(struct pm4k_diff *diff, const struct pair *pair)
{
    const struct pm4k_packet *packets = pair->packets;
    diff->changes.count = 0;
    pm4k_compare_packets(diff, pair->has[A] ? &packets[A] : nullptr,
                         pair->has[B] ? &packets[B] : nullptr);
    if (!pair->has[A] || !pair->has[B] || packets[A].is_skipped || packets[B].is_skipped)
        return;
    if (may_test_memory(&packets[A]))
        pm4k_compare_conditions(diff, packets);
    else if (may_load_registers(&packets[A]))
        pm4k_compare_loads(diff, packets);
}

static bool get_next_difference(struct pm4k_diff *diff, struct pm4k_difference *difference)
{
    struct packet_pass *pass = diff->packet_pass;
    const struct pair *pair = &pass->current;
    while (!pass->is_pending) {
        if (!pass->trailing_count && !pass->is_split)
            skip_equal(diff, pass);
        if (!select_pair(diff, pass) || has_failed(diff))
            return false;
        if (!pm4k_sides_advance(diff->sides, pair->has, pass->current.packets))
            continue;
        compare_pair(diff, pair);
        pass->is_pending = !pair->has[A] || !pair->has[B] || diff->changes.count;
        if (!pass->is_pending && pass->trailing_count) {
            pass->trailing_count--;
            return emit_difference(diff, pair, false, difference);
        }
        if (!pass->is_pending)
            push_context(pass, diff->options.context);
    }
    if (pass->count) {
        pair = &pass->recent[pass->first];
        pass->first = (pass->first + 1) % PM4K_DIFF_MAX_CONTEXT;
        pass->count--;
        return emit_difference(diff, pair, false, difference);
    }
    pass->is_pending = false;
    pass->trailing_count = diff->options.context;
    return emit_difference(diff, pair, true, difference);
}

static void begin_pass(struct pm4k_diff *diff)
{
    diff->packet_pass = calloc(1, sizeof *diff->packet_pass);
    if (!diff->packet_pass) {
        (void)pm4k_fail_memory(&diff->error);
        return;
    }
    diff->packet_pass->starts_hunk = true;
    diff->packet_pass->first_side =
        pm4k_sequence_precedes(&diff->sides[B].sequence, &diff->sides[A].sequence) ? B : A;
}

static void end_pass(struct pm4k_diff *diff)
{
    free(diff->packet_pass);
    diff->packet_pass = nullptr;
}

struct diff_method pm4k_diff_get_packet_method(void)
{
    return (struct diff_method){prescan_packets, nullptr, begin_pass, get_next_difference,
                                end_pass};
}

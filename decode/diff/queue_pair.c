/* Compares the registers and draw state of one queue, where either side has changed them. */
#include "queue_pair.h"
#include "formats/base/bits.h"
#include "formats/base/budget.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "relocation.h"
#include "units.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One register on both sides. An address is NO_COUNTERPART if that chip has no such register. */
struct register_pair {
    uint64_t addresses[2];
    struct queue_pair *queue;
    enum register_class class_index;
};

/* In increasing order of precedence among the units of a register. */
enum result_kind : uint8_t { RESULT_KIND_UNKNOWN, RESULT_KIND_IGNORED, RESULT_KIND_LISTED };

/* The reported differences of one register that still exist. */
struct reported {
    struct reported *next;
    struct register_pair register_pair;
    enum result_kind result_kind;
    size_t count;
    uint64_t signatures[];
};

static size_t get_bucket(const struct register_pair *register_pair)
{
    const uint64_t *addresses = register_pair->addresses;
    return addresses[addresses[A] == NO_COUNTERPART ? B : A] % BUCKET_COUNT;
}

static struct reported **find_reported(struct state_pass *pass,
                                       const struct register_pair *register_pair)
{
    const uint64_t *addresses = register_pair->addresses;
    struct reported **link = &pass->reported[get_bucket(register_pair)];
    while (*link && ((*link)->register_pair.addresses[A] != addresses[A] ||
                     (*link)->register_pair.addresses[B] != addresses[B] ||
                     (*link)->register_pair.queue != register_pair->queue))
        link = &(*link)->next;
    return link;
}

static bool was_reported(struct pm4k_diff *diff, const struct reported *reported,
                         uint64_t signature)
{
    if (!reported)
        return false;
    size_t index = 0;
    while (index < reported->count && reported->signatures[index] != signature)
        index++;
    pm4k_budget_consume(&diff->budget, index);
    return index < reported->count;
}

static void replace_reported(struct pm4k_diff *diff, struct reported **link,
                             const struct register_pair *register_pair, size_t count,
                             enum result_kind result_kind)
{
    const size_t bucket = get_bucket(register_pair);
    diff->state_pass->used_buckets[bucket / 64] |= (uint64_t)(result_kind == RESULT_KIND_LISTED)
                                                   << bucket % 64;
    struct reported *old = *link;
    if (old && old->count == count) {
        old->result_kind = result_kind;
        memcpy(old->signatures, diff->state_pass->signatures, count * sizeof *old->signatures);
        return;
    }
    if (old) {
        *link = old->next;
        free(old);
    }
    if (!count)
        return;
    struct reported *result = malloc(sizeof *result + count * sizeof *result->signatures);
    if (!result) {
        (void)pm4k_fail_memory(&diff->error);
        return;
    }
    *result = (struct reported){
        .next = *link, .register_pair = *register_pair, .result_kind = result_kind, .count = count};
    memcpy(result->signatures, diff->state_pass->signatures, count * sizeof *result->signatures);
    *link = result;
}

static uint64_t hash_overlap(const struct overlap *overlap)
{
    uint64_t hash = hash_combine(0, (uint64_t)overlap->grbm_index << 8 | overlap->xcc_mask);
    for (int side = A; side <= B; side++) {
        const struct pm4k_register_entry *entry = overlap->entries[side];
        hash = entry ? hash_combine(hash + entry->write_index,
                                    (uint64_t)entry->known_mask << 32 | entry->value)
                     : ~hash;
    }
    return hash;
}

static bool has_missing_value(const struct pm4k_register_entry *entry)
{
    return entry->origin == PM4K_ORIGIN_MISSING_DWORD || entry->origin == PM4K_ORIGIN_UNIT_OVERFLOW;
}

/* Two different values that both depend on an unknown condition are reported as written. */
static bool are_conditional_values_different(const struct pm4k_register_entry *const entries[2])
{
    return entries[A] && entries[B] && entries[A]->origin == PM4K_ORIGIN_CONDITIONAL &&
           entries[B]->origin == PM4K_ORIGIN_CONDITIONAL && entries[A]->value != entries[B]->value;
}

/* A value loaded from uncaptured memory always counts as different from an immediate value. */
static bool is_undecidable(const struct pm4k_register_entry *a, const struct pm4k_register_entry *b)
{
    return a && b &&
           (has_missing_value(a) || has_missing_value(b) ||
            (a->known_mask == b->known_mask && a->value == b->value &&
             !pm4k_register_entry_is_known(a)));
}

/* Returns true if only one side has a new write, and the other's uncaptured data can contain it. */
static bool consume_missing_write(struct state_pass *pass, const struct overlap *overlap,
                                  const struct register_pair *register_pair)
{
    const struct queue_pair *queue = register_pair->queue;
    const struct pm4k_register_entry *const *entries = overlap->entries;
    bool is_new[2];
    for (int side = A; side <= B; side++)
        is_new[side] = entries[side] &&
                       entries[side]->serial > queue->serials[register_pair->class_index][side];
    /* An indirect draw that the other side omits overwrote the same registers there. */
    for (int side = A; side <= B; side++)
        if (is_new[side] && !is_new[!side] && entries[side]->origin == PM4K_ORIGIN_UNKNOWN_SOURCE &&
            entries[side]->serial <= queue->omitted_draw_serials[side])
            return true;
    return is_new[A] != is_new[B] &&
           pm4k_side_replay_consume_missing_write(&pass->replays[is_new[A] ? B : A],
                                                  entries[is_new[A] ? A : B]->value);
}

static bool read_register(const struct pm4k_state *state, uint32_t address, uint32_t *value)
{
    const struct pm4k_register_entry *entry = pm4k_state_get_last_write(state, address);
    *value = entry ? entry->value : 0;
    return entry && pm4k_register_entry_is_known(entry);
}

/* `is_new` is false if the same two values were compared before. */
static enum value_match match_entries(struct pm4k_diff *diff, const struct pm4k_change *change,
                                      const struct overlap *overlap,
                                      const struct register_pair *register_pair, bool is_new)
{
    const struct pm4k_operand *sides = change->sides;
    if ((sides[A].known_mask & sides[B].known_mask) != UINT32_MAX)
        return VALUES_DIFFER;
    if (!may_contain_address(sides[A].reg) || !may_contain_address(sides[B].reg))
        return sides[A].value == sides[B].value ? VALUES_MATCH : VALUES_DIFFER;
    const struct queue_pair *queue = register_pair->queue;
    struct dword_pair pair = {.regs = {sides[A].reg, sides[B].reg}, .has_partners = true};
    for (int side = A; side <= B; side++) {
        const struct pm4k_register *reg = pair.regs[side];
        pair.has_partners &=
            reg->partner && read_register(queue->states[side], reg->partner, &pair.partners[side]);
        pair.is_one_sided |= is_new && overlap->entries[side]->serial <=
                                           queue->serials[register_pair->class_index][side];
        for (uint32_t i = 0, value; reg->flags & PM4K_REGISTER_USER_DATA && i < WINDOW_SIZE; i++)
            if (read_register(queue->states[side], reg->address + i - WINDOW_CENTER, &value))
                set_window_value(&pair.windows[side], i, value);
        set_window_value(&pair.windows[side], WINDOW_CENTER, (uint32_t)sides[side].value);
    }
    return pm4k_diff_match_dwords(diff, &pair);
}

static struct pm4k_change make_register_change(const struct pm4k_diff *diff,
                                               const struct overlap *overlap)
{
    struct pm4k_change change = {.kind = PM4K_CHANGE_REGISTER,
                                 .grbm_index = overlap->grbm_index,
                                 .xcc_mask = overlap->xcc_mask};
    for (int side = A; side <= B; side++) {
        const struct pm4k_register_entry *entry = overlap->entries[side];
        if (!entry)
            continue;
        const uint32_t known_mask =
            are_conditional_values_different(overlap->entries) ? UINT32_MAX : entry->known_mask;
        change.sides[side] =
            (struct pm4k_operand){.value = entry->value & known_mask,
                                  .reg = find_side_register(&diff->sides[side], entry->address),
                                  .number = entry->address,
                                  .known_mask = known_mask,
                                  .is_present = true,
                                  .has_writer = true,
                                  .buffer = entry->buffer,
                                  .offset = entry->offset};
    }
    return change;
}

/* Reports a register that has the same value, written with a different INDEX field. */
static bool report_write_index(struct pm4k_diff *diff, struct pm4k_change change,
                               const struct overlap *overlap)
{
    const struct pm4k_register_entry *const *entries = overlap->entries;
    if (!entries[A] || !entries[B] || entries[A]->write_index == entries[B]->write_index)
        return false;
    const struct pm4k_register *reg = change.sides[B].reg;
    snprintf(change.label, sizeof change.label, "INDEX of %s",
             reg ? pm4k_name(reg->name) : "an unnamed register");
    change.kind = PM4K_CHANGE_PROPERTY;
    for (int side = A; side <= B; side++) {
        change.sides[side].value = entries[side]->write_index;
        change.sides[side].known_mask = UINT32_MAX;
        change.sides[side].reg = nullptr;
    }
    pm4k_add_change(diff, &change);
    return true;
}

static enum result_kind report_overlap(struct pm4k_diff *diff, const struct overlap *overlap,
                                       const struct register_pair *register_pair, bool is_new)
{
    if (is_undecidable(overlap->entries[A], overlap->entries[B])) {
        diff->totals.unknown_count++;
        return RESULT_KIND_UNKNOWN;
    }
    struct pm4k_change change = make_register_change(diff, overlap);
    const enum value_match match = match_entries(diff, &change, overlap, register_pair, is_new);
    if (match == VALUES_MATCH)
        return report_write_index(diff, change, overlap) ? RESULT_KIND_LISTED : RESULT_KIND_IGNORED;
    change.is_inconsistent = match == VALUES_CONFLICT;
    pm4k_add_change(diff, &change);
    return RESULT_KIND_LISTED;
}

static bool are_same_lists(const struct overlaps *overlaps)
{
    if (overlaps->counts[A] != overlaps->counts[B])
        return false;
    for (size_t i = 0; i < overlaps->counts[A]; i++) {
        const struct pm4k_register_entry *a = &overlaps->lists[A][i];
        const struct pm4k_register_entry *b = &overlaps->lists[B][i];
        if (a->value != b->value || (a->known_mask & b->known_mask) != UINT32_MAX ||
            a->write_index != b->write_index || a->grbm_index != b->grbm_index ||
            a->xcc_mask != b->xcc_mask)
            return false;
    }
    return true;
}

static inline void find_lists(const struct register_pair *register_pair, struct overlaps *overlaps)
{
    for (int side = A; side <= B; side++)
        if (register_pair->addresses[side] != NO_COUNTERPART)
            overlaps->counts[side] = pm4k_state_get_entries(
                register_pair->queue->states[side], (uint32_t)register_pair->addresses[side],
                &overlaps->lists[side]);
}

static bool is_pair_compared(const struct state_pass *pass,
                             const struct register_pair *register_pair)
{
    for (int side = A; side <= B; side++)
        if (register_pair->addresses[side] != NO_COUNTERPART &&
            !is_compared(&pass->replays[side], (uint32_t)register_pair->addresses[side]))
            return false;
    return true;
}

/* Checks an equal or already ignored address against the relocation of the current epoch. */
static enum result_kind recheck_address(struct pm4k_diff *diff, const struct overlap *overlap,
                                        const struct register_pair *register_pair)
{
    if (!diff->checks_addresses ||
        !may_contain_address(find_side_register(&diff->sides[A], overlap->entries[A]->address)))
        return RESULT_KIND_IGNORED;
    const uint64_t ignored_count = diff->totals.ignored_counts[PM4K_IGNORED_ADDRESSES];
    const enum result_kind result_kind = report_overlap(diff, overlap, register_pair, false);
    diff->totals.ignored_counts[PM4K_IGNORED_ADDRESSES] = ignored_count;
    return result_kind;
}

static enum result_kind compare_overlap(struct pm4k_diff *diff, const struct overlap *overlap,
                                        const struct register_pair *register_pair,
                                        const struct reported *reported, uint64_t signature)
{
    if (was_reported(diff, reported, signature))
        return reported->result_kind == RESULT_KIND_IGNORED && reported->count == 1
                   ? recheck_address(diff, overlap, register_pair)
                   : reported->result_kind;
    if (!consume_missing_write(diff->state_pass, overlap, register_pair))
        return report_overlap(diff, overlap, register_pair, true);
    diff->totals.unknown_count++;
    return RESULT_KIND_UNKNOWN;
}

static void compare_register(struct pm4k_diff *diff, const struct register_pair *register_pair)
{
    struct state_pass *pass = diff->state_pass;
    struct overlaps overlaps = {};
    find_lists(register_pair, &overlaps);
    struct reported **link = find_reported(pass, register_pair);
    size_t count = 0;
    enum result_kind result_kind = RESULT_KIND_UNKNOWN;
    if (are_same_lists(&overlaps)) {
        if (diff->checks_addresses && overlaps.counts[A] == 1 &&
            is_pair_compared(pass, register_pair))
            recheck_address(diff,
                            &(struct overlap){{overlaps.lists[A], overlaps.lists[B]},
                                              overlaps.lists[A]->grbm_index,
                                              overlaps.lists[A]->xcc_mask},
                            register_pair);
    } else if (is_pair_compared(pass, register_pair)) {
        for (struct overlap overlap; pm4k_budget_allows(&diff->budget, overlaps.cost + 1) &&
                                     pm4k_overlaps_next(&overlaps, &overlap);) {
            if (!PM4K_RESERVE_ONE(pass->signatures, count, pass->signature_capacity)) {
                (void)pm4k_fail_memory(&diff->error);
                return;
            }
            pass->signatures[count] = hash_overlap(&overlap);
            const enum result_kind unit_result_kind =
                compare_overlap(diff, &overlap, register_pair, *link, pass->signatures[count++]);
            result_kind = pm4k_max(result_kind, unit_result_kind);
        }
        pm4k_budget_consume(&diff->budget, overlaps.cost);
    }
    if (count || *link)
        replace_reported(diff, link, register_pair, count, result_kind);
}

static const struct pm4k_operand *get_present_side(const struct pm4k_change *change)
{
    return &change->sides[change->sides[A].is_present ? A : B];
}

static int compare_by_register(const void *left, const void *right)
{
    const struct pm4k_change *changes[] = {left, right};
    uint64_t keys[2];
    for (size_t i = 0; i < 2; i++)
        keys[i] = (uint64_t)get_present_side(changes[i])->number << 32 |
                  (changes[i]->grbm_index ^ PM4K_INDEX_ALL);
    if (keys[0] != keys[1])
        return pm4k_compare(keys[0], keys[1]);
    if (changes[0]->xcc_mask != changes[1]->xcc_mask)
        return changes[0]->xcc_mask - changes[1]->xcc_mask;
    /* On different chips, one address can belong to two registers. */
    return changes[1]->sides[A].is_present - changes[0]->sides[A].is_present;
}

static void sort_from(struct change_list *list, size_t first)
{
    if (list->count > first + 1)
        qsort(list->items + first, list->count - first, sizeof *list->items, compare_by_register);
}

static void compare_side_register(struct pm4k_diff *diff, struct queue_pair *queue, int side,
                                  uint32_t address, enum register_class class_index)
{
    struct register_pair register_pair = {{address, address}, queue, class_index};
    if (diff->sides[side].counterparts)
        register_pair.addresses[!side] = pm4k_side_get_counterpart(&diff->sides[side], address);
    compare_register(diff, &register_pair);
}

static void defer_register(struct pm4k_diff *diff, struct deferred_registers *deferred,
                           uint32_t address, enum register_class class_index)
{
    uint64_t *bits = &deferred->is_listed[address / 64];
    if (!(*bits >> address % 64 & 1) && !pm4k_vector_push(&deferred->lists[class_index], address))
        (void)pm4k_fail_memory(&diff->error);
    *bits |= UINT64_C(1) << address % 64;
}

static void compare_deferred_registers(struct pm4k_diff *diff, struct queue_pair *queue, int side,
                                       enum register_class class_index)
{
    struct deferred_registers *deferred = &queue->deferred[side];
    for (size_t i = 0; i < deferred->lists[class_index].count; i++) {
        const uint32_t address = deferred->lists[class_index].items[i];
        deferred->is_listed[address / 64] =
            deferred->is_listed[address / 64] & ~(UINT64_C(1) << address % 64);
        compare_side_register(diff, queue, side, address, class_index);
    }
    deferred->lists[class_index].count = 0;
}

static void compare_changed_registers(struct pm4k_diff *diff, struct queue_pair *queue,
                                      unsigned classes)
{
    const size_t first = diff->changes.count;
    const uint32_t *addresses[2];
    size_t counts[2];
    for (int side = A; side <= B; side++)
        counts[side] = pm4k_state_drain_changes(queue->states[side], &addresses[side]);
    const bool is_one_chip = !diff->sides[A].counterparts;
    for (int side = A; side <= B; side++) {
        for (enum register_class class_index = 0; class_index < CLASS_SHARED; class_index++)
            if (classes >> class_index & 1)
                compare_deferred_registers(diff, queue, side, class_index);
        for (size_t i = 0; i < counts[side]; i++) {
            const uint32_t address = addresses[side][i];
            if (side == B && is_one_chip && i < counts[A] && addresses[A][i] == address)
                continue;
            const enum register_class class_index = classify_register(&diff->sides[side], address);
            if (classes >> class_index & 1 || address > UINT16_MAX)
                compare_side_register(diff, queue, side, address, class_index);
            else
                defer_register(diff, &queue->deferred[side], address, class_index);
        }
    }
    for (int side = A; side <= B; side++) {
        const uint64_t serial = pm4k_state_get_serial(queue->states[side]);
        for (unsigned i = 0; i < CLASS_COUNT; i++)
            if (classes >> i & 1)
                queue->serials[i][side] = serial;
    }
    sort_from(&diff->changes, first);
    if (!pm4k_budget_allows(&diff->budget, 1))
        (void)pm4k_fail_with_hint(&diff->error, PM4K_ERR_LIMIT, PM4K_HINT_IGNORE_REGISTER,
                                  "the state comparison exceeded its work limit: too many per-unit "
                                  "register values differ at too many draws");
}

static void compare_draw_state(struct pm4k_diff *diff, const struct queue_pair *queue,
                               unsigned slot)
{
    const struct pm4k_packet *packets[2];
    for (int side = A; side <= B; side++) {
        packets[side] = &queue->draw_states[side]->packets[slot];
        packets[side] = packets[side]->words ? packets[side] : nullptr;
    }
    struct change_list *list = &diff->changes;
    size_t retained_count = list->count;
    pm4k_compare_packets(diff, packets[A], packets[B]);
    for (size_t i = retained_count; i < list->count; i++) {
        struct pm4k_change change = list->items[i];
        for (int side = A; side <= B; side++) {
            if (!packets[side])
                continue;
            change.op = packets[side]->op;
            change.sides[side].has_writer = change.sides[side].is_present;
            change.sides[side].buffer = packets[side]->buffer->index;
            change.sides[side].offset = packets[side]->offset;
        }
        if (change.kind != PM4K_CHANGE_LENGTH || (packets[A] && packets[B]))
            list->items[retained_count++] = change;
    }
    list->count = retained_count;
}

static bool consume_missing_draw_state(struct side_replay replays[2],
                                       const struct queue_pair *queue, unsigned slot)
{
    const int writer = queue->draw_states[A]->dirty_mask >> slot & 1 ? A : B;
    return !(queue->draw_states[!writer]->dirty_mask >> slot & 1) &&
           pm4k_side_replay_consume_missing_dwords(
               &replays[!writer], queue->draw_states[writer]->packets[slot].dword_count);
}

static void compare_dirty_draw_state(struct pm4k_diff *diff, struct queue_pair *queue,
                                     uint32_t slots)
{
    struct state_pass *pass = diff->state_pass;
    struct side_replay *replays = pass->replays;
    for (uint32_t dirty =
             (queue->draw_states[A]->dirty_mask | queue->draw_states[B]->dirty_mask) & slots;
         dirty; dirty &= dirty - 1) {
        const unsigned slot = pm4k_count_trailing_zeros(dirty);
        uint64_t signature = 0;
        for (int side = A; side <= B; side++) {
            const struct pm4k_packet *packet = &queue->draw_states[side]->packets[slot];
            signature = hash_combine(signature, packet->dword_count);
            for (uint32_t i = 0; i < packet->dword_count; i++)
                signature = hash_combine(signature, packet->words[i]);
        }
        if (signature == queue->draw_state_signatures[slot])
            continue;
        queue->draw_state_signatures[slot] = signature;
        const size_t initial_count = diff->changes.count;
        if (consume_missing_draw_state(replays, queue, slot))
            diff->totals.unknown_count++;
        else
            compare_draw_state(diff, queue, slot);
        queue->differing_slots &= ~(1U << slot);
        queue->differing_slots |= (uint32_t)(diff->changes.count > initial_count) << slot;
    }
    for (int side = A; side <= B; side++)
        queue->draw_states[side]->dirty_mask &= ~slots;
}

static void list_register(struct pm4k_diff *diff, const struct register_pair *register_pair)
{
    struct overlaps overlaps = {};
    find_lists(register_pair, &overlaps);
    for (struct overlap overlap; pm4k_overlaps_next(&overlaps, &overlap);) {
        const struct pm4k_change change = make_register_change(diff, &overlap);
        const struct pm4k_operand *sides = change.sides;
        if (is_undecidable(overlap.entries[A], overlap.entries[B]))
            continue;
        if (sides[A].value != sides[B].value || sides[A].known_mask != sides[B].known_mask ||
            !report_write_index(diff, change, &overlap))
            pm4k_add_change(diff, &change);
    }
}

void pm4k_list_persistent_changes(struct pm4k_diff *diff, const struct queue_pair *queue,
                                  struct state_mask used)
{
    const struct state_pass *pass = diff->state_pass;
    const struct pm4k_diff_totals totals = diff->totals;
    const bool checks_addresses = diff->checks_addresses;
    diff->checks_addresses = false;
    for (uint32_t slots = queue->differing_slots & used.slots; slots; slots &= slots - 1)
        compare_draw_state(diff, queue, pm4k_count_trailing_zeros(slots));
    diff->checks_addresses = checks_addresses;
    diff->totals = totals;
    const size_t first = diff->changes.count;
    for (size_t i = 0; i < PM4K_COUNT(pass->used_buckets); i++)
        for (uint64_t bits = pass->used_buckets[i]; bits; bits &= bits - 1)
            for (const struct reported *node =
                     pass->reported[64 * i + pm4k_count_trailing_zeros(bits)];
                 node; node = node->next)
                if (node->result_kind == RESULT_KIND_LISTED && node->register_pair.queue == queue &&
                    used.classes >> node->register_pair.class_index & 1)
                    list_register(diff, &node->register_pair);
    sort_from(&diff->changes, first);
}

struct queue_pair *pm4k_get_queue_pair(struct pm4k_diff *diff, uint32_t queue_id)
{
    struct state_pass *pass = diff->state_pass;
    for (size_t i = 0; i < pass->queue_count; i++)
        if (pass->queues[i]->id == queue_id)
            return pass->queues[i];
    struct pm4k_state *states[2];
    for (int side = A; side <= B; side++) {
        struct pm4k_replay *replay = diff->sides[side].cursor.replay;
        states[side] = pm4k_replay_get_queue(replay, queue_id);
        if (!states[side]) {
            (void)pm4k_replay_get_status(replay, &diff->sides[side].error);
            return nullptr;
        }
    }
    struct queue_pair *queue = calloc(1, sizeof *queue);
    if (!queue) {
        (void)pm4k_fail_memory(&diff->error);
        return nullptr;
    }
    queue->id = queue_id;
    for (int side = A; side <= B; side++) {
        queue->states[side] = states[side];
        queue->draw_states[side] = pm4k_state_get_draw_state(states[side]);
    }
    return pass->queues[pass->queue_count++] = queue;
}

void pm4k_compare_queue(struct pm4k_diff *diff, struct queue_pair *queue, struct state_mask used)
{
    compare_dirty_draw_state(diff, queue, used.slots);
    compare_changed_registers(diff, queue, used.classes | 1U << CLASS_SHARED);
}

void pm4k_state_pass_free(struct state_pass *pass)
{
    if (!pass)
        return;
    for (size_t bucket = 0; bucket < BUCKET_COUNT; bucket++) {
        for (struct reported *node = pass->reported[bucket], *next; node; node = next) {
            next = node->next;
            free(node);
        }
    }
    for (size_t i = 0; i < pass->queue_count; i++) {
        for (int side = A; side <= B; side++)
            for (unsigned class_index = 0; class_index < CLASS_SHARED; class_index++)
                free(pass->queues[i]->deferred[side].lists[class_index].items);
        free(pass->queues[i]);
    }
    free(pass->signatures);
    free(pass);
}

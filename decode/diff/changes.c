/* Lists the changes between two packets. */
#include "comparison.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/vector.h"
#include "relocation.h"

#include <stdio.h>
#include <stdlib.h>

/* The maximum distance, in items, between the two halves of an address. */
constexpr size_t MAX_PARTNER_DISTANCE = 16;

struct pairing {
    struct pm4k_diff *diff;
    const struct pm4k_packet *packets[2];
    bool is_reordered;
};

void pm4k_add_change(struct pm4k_diff *diff, const struct pm4k_change *change)
{
    if (!pm4k_vector_push(&diff->changes, *change))
        (void)pm4k_fail_memory(&diff->error);
}

static struct pm4k_change make_property_change(const char *label, uint64_t a, uint64_t b)
{
    struct pm4k_change change = {
        .sides = {{.value = a, .known_mask = UINT32_MAX, .is_present = true},
                  {.value = b, .known_mask = UINT32_MAX, .is_present = true}},
        .kind = PM4K_CHANGE_PROPERTY,
        .grbm_index = PM4K_INDEX_ALL,
        .xcc_mask = PM4K_ALL_XCC};
    snprintf(change.label, sizeof change.label, "%s", label);
    return change;
}

void pm4k_add_property_change(struct pm4k_diff *diff, const char *label, uint64_t a, uint64_t b)
{
    const struct pm4k_change change = make_property_change(label, a, b);
    pm4k_add_change(diff, &change);
}

void pm4k_diff_compare_addresses(struct pm4k_diff *diff, const char *label, uint64_t a, uint64_t b)
{
    const enum value_match match = pm4k_diff_match_addresses(
        diff, (struct address_pair){.addresses = {a, b}, .width = WIDTH_48});
    if (match == VALUES_MATCH)
        return;
    struct pm4k_change change = make_property_change(label, a, b);
    change.is_inconsistent = match == VALUES_CONFLICT;
    pm4k_add_change(diff, &change);
}

static void add_items(const struct pairing *pairing, const struct item *a, const struct item *b,
                      bool is_inconsistent)
{
    const struct pm4k_packet *packet = pairing->packets[b ? B : A];
    const struct item *items[] = {a, b};
    struct pm4k_change change = {.kind = (a ? a : b)->kind,
                                 .grbm_index = PM4K_INDEX_ALL,
                                 .xcc_mask = PM4K_ALL_XCC,
                                 .is_inconsistent = is_inconsistent};
    for (int side = A; side <= B; side++) {
        const struct pm4k_packet *side_packet = pairing->packets[side];
        uint32_t word = (a ? a : b)->operand.number;
        if (items[side])
            change.sides[side] = items[side]->operand;
        else if (change.kind == PM4K_CHANGE_DWORD && side_packet && word < side_packet->dword_count)
            change.sides[side] = (struct pm4k_operand){.value = side_packet->words[word],
                                                       .number = word,
                                                       .known_mask = UINT32_MAX,
                                                       .is_present = true};
    }
    if (change.kind == PM4K_CHANGE_REGISTER && packet) {
        change.xcc_mask = packet->xcc_mask;
        if ((b ? b : a)->operand.number != pairing->diff->sides[b ? B : A].chip->grbm_gfx_index)
            change.grbm_index = packet->grbm_index;
    }
    pm4k_add_change(pairing->diff, &change);
}

/* Fills one side of `pair` from the items around `item`. Returns true if they contain its partner.
 */
static bool find_neighbors(const struct item_list *list, const struct item *item, int side,
                           struct dword_pair *pair)
{
    const size_t index = (size_t)(item - list->items);
    const struct pm4k_register *reg = pair->regs[side] = item->operand.reg;
    bool has_partner = false;
    for (size_t i = index > MAX_PARTNER_DISTANCE ? index - MAX_PARTNER_DISTANCE : 0;
         i < list->count && i <= index + MAX_PARTNER_DISTANCE; i++) {
        const struct pm4k_operand *neighbor = &list->items[i].operand;
        const uint32_t window_index = neighbor->number - item->operand.number + WINDOW_CENTER;
        if (list->items[i].kind != item->kind || !neighbor->known_mask)
            continue;
        if (window_index < WINDOW_SIZE)
            set_window_value(&pair->windows[side], window_index, (uint32_t)neighbor->value);
        if (reg && reg->partner && neighbor->number == reg->partner) {
            pair->partners[side] = (uint32_t)neighbor->value;
            has_partner = true;
        }
    }
    /* The list omits payload dwords that are 0. */
    pair->windows[side].known_mask |= reg ? 0 : (1U << WINDOW_SIZE) - 1;
    set_window_value(&pair->windows[side], WINDOW_CENTER, (uint32_t)item->operand.value);
    return has_partner;
}

/* Returns a lower bound on the bytes that the packet accesses from `address` on. */
static uint64_t get_extent(const struct pm4k_packet *packet, uint64_t address)
{
    constexpr uint32_t UNBOUNDED_INDEX_COUNT = 1U << 28;
    if (pm4k_packet_has_opcode(packet, PM4K_DRAW_INDEX_2))
        return packet->words[1] < UNBOUNDED_INDEX_COUNT ? packet->words[1] : 0;
    struct pm4k_transfer transfer;
    if (!(packet->op->flags & PM4K_OP_COPY) ||
        !pm4k_packet_next_transfer(packet, &(uint32_t){}, &transfer) ||
        transfer.size == PM4K_UNKNOWN_EXTENT)
        return 0;
    address = pm4k_address_truncate(address);
    return address == pm4k_address_truncate(transfer.destination) ||
                   address == pm4k_address_truncate(transfer.source)
               ? transfer.size
               : 0;
}

static enum value_match match_fields(const struct pairing *pairing, const struct item *a,
                                     const struct item *b)
{
    struct pm4k_diff *diff = pairing->diff;
    if (a->operand.field->kind == PM4K_FIELD_ADDRESS &&
        b->operand.field->kind == PM4K_FIELD_ADDRESS) {
        struct address_pair pair = {.addresses = {a->operand.value, b->operand.value},
                                    .width = WIDTH_48};
        if (diff->checks_addresses) {
            const uint64_t sizes[] = {get_extent(pairing->packets[A], a->operand.value),
                                      get_extent(pairing->packets[B], b->operand.value)};
            pair.size = pm4k_min(sizes[A], sizes[B]);
        }
        return pm4k_diff_match_addresses(diff, pair);
    }
    if (a->normalized == b->normalized)
        return VALUES_MATCH;
    if (!a->is_fence || !b->is_fence)
        return VALUES_DIFFER;
    ++*(diff->options.ignore_fences ? &diff->totals.ignored_counts[PM4K_IGNORED_FENCES]
                                    : &diff->totals.fence_count);
    return diff->options.ignore_fences ? VALUES_MATCH : VALUES_DIFFER;
}

static enum value_match match_items(const struct pairing *pairing, const struct item *a,
                                    const struct item *b)
{
    struct pm4k_diff *diff = pairing->diff;
    if (a->kind == PM4K_CHANGE_FIELD)
        return match_fields(pairing, a, b);
    if (!(may_contain_address(a->operand.reg) && may_contain_address(b->operand.reg)) &&
        !(pairing->packets[A] && is_payload(pairing->packets[A], a)))
        return a->normalized == b->normalized ? VALUES_MATCH : VALUES_DIFFER;
    struct dword_pair pair = {};
    pair.has_partners = find_neighbors(&diff->sides[A].items, a, A, &pair);
    pair.has_partners &= find_neighbors(&diff->sides[B].items, b, B, &pair);
    return pm4k_diff_match_dwords(diff, &pair);
}

static void compare_items(struct pairing *pairing, const struct item *a, const struct item *b)
{
    if (!a->operand.known_mask || !b->operand.known_mask) {
        pairing->diff->totals.unknown_count++;
    } else if (a->kind == PM4K_CHANGE_ORDER) {
        pairing->is_reordered = a->normalized != b->normalized;
    } else if (a->normalized != b->normalized || pairing->diff->checks_addresses) {
        const enum value_match match = match_items(pairing, a, b);
        if (match != VALUES_MATCH)
            add_items(pairing, a, b, match == VALUES_CONFLICT);
    }
}

/* An unmatched field is listed only if it is nonzero, or the first of an unmatched packet. */
static void add_unmatched_item(struct pairing *pairing, const struct item *item, int side)
{
    bool is_first = !pairing->packets[!side] && item->position == 1;
    if (item->kind != PM4K_CHANGE_ORDER && (item->kind != PM4K_CHANGE_FIELD || item->normalized ||
                                            !item->operand.known_mask || is_first))
        add_items(pairing, side == A ? item : nullptr, side == B ? item : nullptr, false);
}

static int compare_by_key(const void *left, const void *right)
{
    const struct item *first = left;
    const struct item *second = right;
    if (first->key != second->key)
        return pm4k_compare(first->key, second->key);
    return pm4k_compare(first->position, second->position);
}

/* Compares the common prefix of keys in packet order, and the remaining items sorted by key. */
static void compare_lists(struct pairing *pairing, struct item_list *a, struct item_list *b)
{
    size_t common_count = 0;
    for (; common_count < a->count && common_count < b->count &&
           a->items[common_count].key == b->items[common_count].key;
         common_count++)
        compare_items(pairing, &a->items[common_count], &b->items[common_count]);
    if (common_count < a->count && common_count < b->count) {
        qsort(a->items + common_count, a->count - common_count, sizeof *a->items, compare_by_key);
        qsort(b->items + common_count, b->count - common_count, sizeof *b->items, compare_by_key);
    }
    for (size_t i = common_count, j = common_count; i < a->count || j < b->count;) {
        if (j == b->count || (i < a->count && a->items[i].key < b->items[j].key))
            add_unmatched_item(pairing, &a->items[i++], A);
        else if (i == a->count || b->items[j].key < a->items[i].key)
            add_unmatched_item(pairing, &b->items[j++], B);
        else
            compare_items(pairing, &a->items[i++], &b->items[j++]);
    }
}

/* Copies two packets of equal length and fills each missing dword from the other packet, so that a
 * missing selector or register offset does not cause false changes. The caller frees the result. */
static uint32_t *fill_unknown(struct pairing *pairing, struct pm4k_packet copies[2])
{
    const uint32_t dword_count = pairing->packets[A]->dword_count;
    uint32_t *words = calloc(2 * (size_t)dword_count, sizeof *words);
    if (!words) {
        (void)pm4k_fail_memory(&pairing->diff->error);
        return nullptr;
    }
    for (uint32_t word = 0; word < dword_count; word++) {
        const bool is_known[] = {pm4k_packet_is_dword_captured(pairing->packets[A], word),
                                 pm4k_packet_is_dword_captured(pairing->packets[B], word)};
        pairing->diff->totals.unknown_count += !is_known[A] || !is_known[B];
        for (int side = A; side <= B && (is_known[A] || is_known[B]); side++)
            words[side * dword_count + word] =
                pairing->packets[is_known[side] ? side : !side]->words[word];
    }
    for (int side = A; side <= B; side++) {
        copies[side] = *pairing->packets[side];
        copies[side].words = words + side * dword_count;
        copies[side].has_missing_dwords = false;
        pairing->packets[side] = &copies[side];
    }
    return words;
}

void pm4k_compare_packets(struct pm4k_diff *diff, const struct pm4k_packet *a,
                          const struct pm4k_packet *b)
{
    struct pairing pairing = {.diff = diff, .packets = {a, b}};
    struct pm4k_packet copies[2];
    [[maybe_unused]] PM4K_AUTO_FREE uint32_t *filled = nullptr;
    if (a && b && a->dword_count == b->dword_count && !a->trailing_byte_count &&
        !b->trailing_byte_count) {
        if (a->has_missing_dwords || b->has_missing_dwords)
            filled = fill_unknown(&pairing, copies);
        /* On different chips, equal bytes can address different registers. */
        if (have_same_dwords(pairing.packets[A], pairing.packets[B]) &&
            !(diff->sides[A].counterparts && may_write_registers(a)) &&
            !has_checked_address(diff, a))
            return;
    }
    for (int side = A; side <= B; side++) {
        diff->sides[side].items.count = 0;
        if (pairing.packets[side])
            pm4k_list_items(&diff->sides[side], pairing.packets[side]);
    }
    const size_t initial_count = diff->changes.count;
    compare_lists(&pairing, &diff->sides[A].items, &diff->sides[B].items);
    if (pairing.is_reordered && diff->changes.count == initial_count)
        pm4k_add_change(diff, &(struct pm4k_change){.kind = PM4K_CHANGE_ORDER});
}

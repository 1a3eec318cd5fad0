/* Classifies pairs of values as relocated addresses, and checks that they agree with each other. */
#include "relocation.h"
#include "decode/stream/walker.h"
#include "formats/base/error.h"

#include <stdlib.h>

constexpr int MAX_CANDIDATES = 1 << 20;

static bool has_bit(const uint64_t *bits, uint32_t index)
{
    return bits[index / 64] >> (index % 64) & 1;
}

static void set_bit(uint64_t *bits, uint32_t index)
{
    bits[index / 64] |= UINT64_C(1) << (index % 64);
}

/* User data contains only the low 32 bits of a pointer, so only those bits of an offset count. */
static uint32_t get_distance_bit(uint64_t from, uint64_t to)
{
    return (uint32_t)(to - from) >> PAGE_BITS;
}

static uint32_t get_pointer_bit(uint32_t value)
{
    return (uint32_t)(hash_combine(0, value) % RELOCATION_BITMAP_SIZE);
}

static void mark_pointers(struct relocations *relocations, const uint32_t values[2])
{
    set_bit(relocations->pointers, get_pointer_bit(values[A]));
    set_bit(relocations->pointers, get_pointer_bit(values[B]));
}

static bool is_relocation(uint64_t from, uint64_t to)
{
    return from && to && (to - from) % (1U << PAGE_BITS) == 0;
}

enum value_match pm4k_diff_match_addresses(struct pm4k_diff *diff, struct address_pair pair)
{
    struct relocations *relocations = diff->relocations;
    const bool has_moved = pair.addresses[A] != pair.addresses[B];
    if (has_moved && !is_relocation(pair.addresses[A], pair.addresses[B]))
        return VALUES_DIFFER;
    if (!relocations) {
        diff->totals.relocation_count += has_moved;
        return has_moved ? VALUES_DIFFER : VALUES_MATCH;
    }
    if (has_moved && relocations->is_collecting) {
        relocations->has_moved_address = true;
        const uint32_t distance_bit = get_distance_bit(pair.addresses[A], pair.addresses[B]);
        if (pair.width != WIDTH_32)
            set_bit(relocations->distances, distance_bit);
    }
    if (diff->checks_addresses) {
        const uint64_t epoch = diff->sides[A].cursor.epoch + diff->sides[B].cursor.epoch;
        const bool is_consistent = pm4k_address_map_add(&relocations->map, epoch, &pair);
        if (relocations->map.is_out_of_memory)
            (void)pm4k_fail_memory(&diff->error);
        if (!is_consistent || (has_moved && pair.is_one_sided))
            return VALUES_CONFLICT;
    }
    diff->totals.ignored_counts[PM4K_IGNORED_ADDRESSES] += has_moved;
    return VALUES_MATCH;
}

/* Mesa's shaders extend a 32-bit pointer with 0xffff8000 from gfx9 on, and with 0 before. */
static bool is_mapped_pointer(const struct side *side, uint32_t pointer)
{
    const struct pm4k_memory_view view = pm4k_walker_get_memory(side->cursor.walker);
    uint64_t end;
    for (uint64_t half = 0; half < 2 && pointer >= MIN_BUFFER_ADDRESS; half++) {
        const struct pm4k_memory_range *range =
            pm4k_memory_map_find(&view.memory->map, &view.context, half << 47 | pointer, &end);
        if (range && (!range->mapping || range->mapping->kind != PM4K_MAPPING_UNMAPPED))
            return true;
    }
    return false;
}

/* A 32-bit value is a pointer if it is mapped on both sides, or moved as far as an address did. */
static enum value_match match_pointers(struct pm4k_diff *diff, const uint32_t values[2],
                                       bool is_one_sided)
{
    struct relocations *relocations = diff->relocations;
    if (values[A] == values[B]) {
        if (!has_bit(relocations->pointers, get_pointer_bit(values[A])))
            return VALUES_MATCH;
    } else if (!is_relocation(values[A], values[B])) {
        return VALUES_DIFFER;
    } else if (!has_bit(relocations->distances, get_distance_bit(values[A], values[B])) &&
               !(is_mapped_pointer(&diff->sides[A], values[A]) &&
                 is_mapped_pointer(&diff->sides[B], values[B]))) {
        if (!relocations->is_collecting || relocations->candidates.count == MAX_CANDIDATES)
            return VALUES_DIFFER;
        if (!pm4k_vector_push(&relocations->candidates,
                              (struct relocation_candidate){{values[A], values[B]}}))
            (void)pm4k_fail_memory(&diff->error);
        return VALUES_MATCH;
    } else if (relocations->is_collecting) {
        mark_pointers(relocations, values);
    }
    return pm4k_diff_match_addresses(
        diff, (struct address_pair){{values[A], values[B]}, 0, WIDTH_32, is_one_sided});
}

static enum value_match match_user_data(struct pm4k_diff *diff, const struct dword_pair *pair,
                                        const uint32_t values[2])
{
    const struct inline_address a =
        pm4k_find_inline_address(diff->sides[A].chip, &pair->windows[A]);
    const struct inline_address b =
        pm4k_find_inline_address(diff->sides[B].chip, &pair->windows[B]);
    if (a.mask && a.mask == b.mask && !((values[A] ^ values[B]) & ~a.mask)) {
        if (values[A] != values[B] && is_collecting_relocations(diff))
            mark_pointers(diff->relocations, values);
        /* The dword with the low bits reports the address, unless this one differs too. */
        if (values[A] == values[B] && a.address != b.address)
            return VALUES_MATCH;
        return pm4k_diff_match_addresses(
            diff,
            (struct address_pair){
                {a.address, b.address}, 0, a.width, pair->is_one_sided && a.mask == UINT32_MAX});
    }
    if (!diff->relocations)
        return values[A] == values[B] ? VALUES_MATCH : VALUES_DIFFER;
    return match_pointers(diff, values, pair->is_one_sided);
}

/* Combines the halves of an address. Returns the other bits of the high register. */
static uint32_t decode_address(const struct side *side, const struct dword_pair *pair,
                               uint64_t *address)
{
    const struct pm4k_register *reg = pair->regs[side->side_index];
    const struct pm4k_register *regs[] = {
        reg, pair->has_partners ? find_side_register(side, reg->partner) : nullptr};
    const uint32_t values[] = {pair->windows[side->side_index].values[WINDOW_CENTER],
                               pair->partners[side->side_index]};
    uint32_t other_bits = 0;
    for (size_t i = 0; i < 2 && regs[i]; i++) {
        const unsigned field_width =
            regs[i]->flags & PM4K_REGISTER_ADDRESS_HIGH && regs[i]->field_count
                ? pm4k_register_get_fields(regs[i])->width
                : 32;
        const unsigned width = pm4k_min(field_width, 64U - regs[i]->address_shift);
        *address |= (uint64_t)pm4k_bits(values[i], 0, width) << regs[i]->address_shift;
        if (i == 0)
            other_bits = (uint32_t)((uint64_t)values[i] >> width);
    }
    return other_bits;
}

static enum value_match match_address_registers(struct pm4k_diff *diff,
                                                const struct dword_pair *pair,
                                                const uint32_t values[2])
{
    const bool is_low = pair->regs[A]->flags & PM4K_REGISTER_ADDRESS_LOW;
    struct address_pair addresses = {.width = pair->has_partners             ? WIDTH_48
                                              : pair->regs[A]->address_shift ? WIDTH_40
                                                                             : WIDTH_32,
                                     .is_one_sided = pair->is_one_sided && is_low};
    if (decode_address(&diff->sides[A], pair, &addresses.addresses[A]) !=
        decode_address(&diff->sides[B], pair, &addresses.addresses[B]))
        return VALUES_DIFFER;
    /* Drivers leave a stale high half when they set the low half to null. */
    if (is_low && !values[A] != !values[B] && pair->partners[A] == pair->partners[B])
        return VALUES_DIFFER;
    if (values[A] == values[B] && (!is_low || addresses.addresses[A] != addresses.addresses[B]))
        return VALUES_MATCH;
    return pm4k_diff_match_addresses(diff, addresses);
}

enum value_match pm4k_diff_match_dwords(struct pm4k_diff *diff, const struct dword_pair *pair)
{
    const uint32_t values[] = {pair->windows[A].values[WINDOW_CENTER],
                               pair->windows[B].values[WINDOW_CENTER]};
    const unsigned flags =
        pair->regs[A] ? pair->regs[A]->flags & pair->regs[B]->flags : PM4K_REGISTER_USER_DATA;
    if (flags & PM4K_REGISTER_USER_DATA)
        return match_user_data(diff, pair, values);
    if (flags & (PM4K_REGISTER_ADDRESS_LOW | PM4K_REGISTER_ADDRESS_HIGH))
        return match_address_registers(diff, pair, values);
    return values[A] == values[B] ? VALUES_MATCH : VALUES_DIFFER;
}

uint32_t pm4k_relocations_mask_dword(const struct relocations *relocations,
                                     const struct pm4k_register *reg, uint32_t value)
{
    if (reg && !(reg->flags & PM4K_REGISTER_USER_DATA))
        return reg->flags & PM4K_REGISTER_ADDRESS_HIGH
                   ? 0
                   : (uint32_t)mask_address((uint64_t)value << reg->address_shift);
    /* An image descriptor stores its address shifted right by 8 bits. */
    if (relocations->is_collecting)
        return pm4k_bits(value, 0, PAGE_BITS - 8);
    return has_bit(relocations->pointers, get_pointer_bit(value)) ? 0 : value;
}

bool pm4k_relocations_resolve(struct relocations *relocations)
{
    bool is_resolved = true;
    for (size_t i = 0; i < relocations->candidates.count; i++) {
        const uint32_t *values = relocations->candidates.items[i].values;
        if (has_bit(relocations->distances, get_distance_bit(values[A], values[B])))
            mark_pointers(relocations, values);
        else
            is_resolved = false;
    }
    return is_resolved;
}

void pm4k_relocations_free(struct relocations *relocations)
{
    if (!relocations)
        return;
    pm4k_address_map_clear(&relocations->map);
    free(relocations->candidates.items);
    free(relocations);
}

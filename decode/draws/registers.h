/* Reads register fields from the state of a replay. */
#ifndef PM4KIT_DECODE_DRAWS_REGISTERS_H
#define PM4KIT_DECODE_DRAWS_REGISTERS_H

#include "code.h"
#include "decode/state/store.h"

struct register_field {
    uint32_t address;
    uint8_t lsb;
    uint8_t width; /* 0 if the chip lacks the field */
};

/* `field_name` is null for the whole register. `name_format` gives the register's name. */
struct register_field pm4k_find_register_field(const struct pm4k_chip *chip, const char *field_name,
                                               const char *name_format, ...) PM4K_PRINTF(3, 4);

/* Returns null if the register is unset. */
static inline const struct pm4k_register_entry *find_entry(const struct pm4k_state *state,
                                                           uint32_t address)
{
    const struct page *page = state->near_pages[address / REGISTERS_PER_PAGE];
    const unsigned slot = address % REGISTERS_PER_PAGE;
    return page && page->set[slot / 64] >> slot % 64 & 1 ? &page->last[slot] : nullptr;
}

/* Returns UNKNOWN_VALUE if the field is absent, unset or stale. */
static inline int64_t read_field(const struct pm4k_state *state, struct register_field field)
{
    const struct pm4k_register_entry *entry = find_entry(state, field.address);
    if (!field.width || !entry || entry->serial <= state->stale_serial ||
        pm4k_bits(~entry->known_mask, field.lsb, field.width))
        return UNKNOWN_VALUE;
    return pm4k_bits(entry->value, field.lsb, field.width);
}

/* The same, for a field that is 0 on chips that lack it and, in a context register, after
 * CLEAR_STATE. */
static inline int64_t read_zeroed_field(const struct pm4k_state *state, struct register_field field)
{
    const bool is_cleared = state->cleared.is_present && !state->stale_serial &&
                            field.address - CONTEXT_FIRST < CONTEXT_REGISTER_COUNT;
    return !field.width || (is_cleared && !find_entry(state, field.address))
               ? 0
               : read_field(state, field);
}

/* Combines the two registers of an address that is stored shifted right by 8. */
static inline int64_t read_address(const struct pm4k_state *state,
                                   const struct register_field halves[2])
{
    const int64_t low = read_field(state, halves[0]);
    const int64_t high = read_zeroed_field(state, halves[1]);
    return low == UNKNOWN_VALUE || high == UNKNOWN_VALUE ? UNKNOWN_VALUE
                                                         : (high & 0xFF) << 40 | low << 8;
}

#endif

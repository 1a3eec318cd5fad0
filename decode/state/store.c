/* The register store: pages of 256 registers, with an entry list for each per-unit register. */
#include "store.h"
#include "formats/base/bits.h"
#include "formats/base/vector.h"

#include <stdlib.h>

constexpr int MAX_UNIT_CAPACITY = 1 << 16;

/* Returns the index of the first far page whose number is at least `number`. */
static size_t find_far_page_index(const struct pm4k_state *state, uint32_t number)
{
    size_t low = 0;
    for (size_t high = state->far_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (state->far_pages[middle]->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct page *find_page(const struct pm4k_state *state, uint32_t address)
{
    uint32_t number = address / REGISTERS_PER_PAGE;
    if (number < NEAR_PAGE_COUNT)
        return state->near_pages[number];
    size_t position = find_far_page_index(state, number);
    return position < state->far_count && state->far_pages[position]->number == number
               ? state->far_pages[position]
               : nullptr;
}

static struct page *add_page(struct pm4k_state *state, uint32_t address)
{
    uint32_t number = address / REGISTERS_PER_PAGE;
    size_t mux_page_count =
        address < PM4K_GLOBAL_MUX_RAM ? 2 * PM4K_MUX_RAM_DWORDS / REGISTERS_PER_PAGE : 0;
    if (number >= NEAR_PAGE_COUNT && state->far_count + mux_page_count >= MAX_FAR_PAGES) {
        state->untracked_count++;
        return nullptr;
    }
    struct page *page = calloc(1, sizeof *page);
    if (!page ||
        !pm4k_reserve(&state->changes, &state->change_capacity,
                      (state->page_count + 1) * REGISTERS_PER_PAGE + 1, sizeof(uint32_t))) {
        free(page);
        state->status = PM4K_ERR_MEMORY;
        return nullptr;
    }
    state->page_count++;
    page->number = number;
    if (number < NEAR_PAGE_COUNT)
        return state->near_pages[number] = page;
    size_t position = find_far_page_index(state, number);
    for (size_t i = state->far_count++; i > position; i--)
        state->far_pages[i] = state->far_pages[i - 1];
    return state->far_pages[position] = page;
}

static bool is_set(const struct page *page, unsigned slot)
{
    return page->set[slot / 64] >> (slot % 64) & 1;
}

static bool is_port(const struct pm4k_state *state, uint32_t address)
{
    for (size_t i = 0; i < PM4K_COUNT(state->ports); i++)
        if (address == state->ports[i].address_register || address == state->ports[i].data_register)
            return true;
    return false;
}

static bool reserve_unit(struct pm4k_state *state, struct unit_list *units)
{
    if (units->count < units->capacity && units->count < PM4K_MAX_UNIT_ENTRIES)
        return true;
    if (units->count >= PM4K_MAX_UNIT_ENTRIES || state->unit_capacity >= MAX_UNIT_CAPACITY)
        return false;
    size_t old_capacity = units->capacity;
    if (!pm4k_vector_reserve(units, 1))
        state->status = PM4K_ERR_MEMORY;
    state->unit_capacity += units->capacity - old_capacity;
    return units->capacity > old_capacity;
}

static struct unit_list *get_unit_list(struct pm4k_state *state, struct page *page, unsigned slot)
{
    if (!page->units && state->unit_capacity < MAX_UNIT_CAPACITY) {
        page->units = calloc(REGISTERS_PER_PAGE, sizeof *page->units);
        if (!page->units)
            state->status = PM4K_ERR_MEMORY;
        state->unit_capacity += REGISTERS_PER_PAGE;
    }
    return page->units ? &page->units[slot] : nullptr;
}

/* Returns the index of the first entry in the sorted run whose GRBM index is >= `grbm_index`. */
static size_t search_sorted_run(const struct unit_list *units, uint32_t grbm_index)
{
    size_t low = units->sorted_from;
    for (size_t remaining_count = units->count - low; remaining_count > 1;
         remaining_count -= remaining_count / 2)
        low += units->items[low + remaining_count / 2 - 1].grbm_index < grbm_index
                   ? remaining_count / 2
                   : 0;
    return low + (units->items[low].grbm_index < grbm_index);
}

/* Like search_sorted_run, but O(1) for units in ascending order, which is how drivers write them.
 */
static inline size_t search_with_hint(struct unit_list *units, uint32_t grbm_index)
{
    size_t position = units->search_hint;
    bool is_inside = position > units->sorted_from && position <= units->count;
    if (is_inside && units->items[position - 1].grbm_index == grbm_index)
        position--;
    else if (!is_inside || units->items[position - 1].grbm_index > grbm_index ||
             (position < units->count && units->items[position].grbm_index < grbm_index))
        position = search_sorted_run(units, grbm_index);
    units->search_hint = position + 1;
    return position;
}

/* Returns true if `entry` can replace at most one entry of the sorted run, and none before it. */
static bool can_join_run(const struct unit_list *units, const struct pm4k_register_entry *entry)
{
    if (!units->count || units->sorted_from > pm4k_register_entry_is_broadcast(units->items))
        return false;
    const struct pm4k_register_entry *member = &units->items[units->sorted_from];
    return member->xcc_mask == entry->xcc_mask &&
           !((member->grbm_index ^ entry->grbm_index) & PM4K_INDEX_ALL);
}

static bool add_to_run(struct pm4k_state *state, struct unit_list *units,
                       const struct pm4k_register_entry *entry)
{
    size_t position = search_with_hint(units, entry->grbm_index);
    if (position == units->count || units->items[position].grbm_index != entry->grbm_index) {
        if (!reserve_unit(state, units))
            return false;
        for (size_t i = units->count++; i > position; i--)
            units->items[i] = units->items[i - 1];
    }
    units->items[position] = *entry;
    return true;
}

/* Returns false if the limit on per-unit entries is reached. */
static bool add_unit(struct pm4k_state *state, struct page *page,
                     const struct pm4k_register_entry *entry)
{
    unsigned slot = entry->address % REGISTERS_PER_PAGE;
    struct unit_list *units = get_unit_list(state, page, slot);
    if (!units)
        return false;
    if (can_join_run(units, entry))
        return add_to_run(state, units, entry);
    if (!units->count && is_set(page, slot)) {
        if (!reserve_unit(state, units))
            return false;
        units->items[units->count++] = page->last[slot];
    }
    size_t retained_count = 0;
    for (size_t i = 0; i < units->count; i++) {
        struct pm4k_register_entry earlier = units->items[i];
        if (pm4k_index_covers(entry->grbm_index, earlier.grbm_index)) {
            if (!(earlier.xcc_mask & ~entry->xcc_mask))
                continue;
            if (earlier.xcc_mask != PM4K_ALL_XCC)
                earlier.xcc_mask &= (uint8_t)~entry->xcc_mask;
        }
        units->items[retained_count++] = earlier;
    }
    units->count = retained_count;
    if (!reserve_unit(state, units))
        return false;
    units->sorted_from = units->count;
    units->items[units->count++] = *entry;
    return true;
}

/* A masked write preserves each other bit that is equal in all the units that it selects. */
static void merge_unwritten_bits(struct pm4k_state *state, struct pm4k_register_entry *entry,
                                 uint32_t mask)
{
    const struct pm4k_register_entry *earlier =
        pm4k_state_get_unit_entry(state, entry->address, entry->grbm_index, entry->xcc_mask);
    entry->known_mask &= mask;
    entry->value &= mask;
    if (!earlier || pm4k_state_is_stale(state, earlier))
        return;
    uint32_t retained_mask = earlier->known_mask & ~mask;
    const struct pm4k_register_entry *all = nullptr;
    size_t count = pm4k_state_get_entries(state, entry->address, &all);
    for (const struct pm4k_register_entry *later = earlier + 1; later < all + count; later++) {
        uint32_t common_select_mask = pm4k_index_get_select_mask(later->grbm_index) &
                                      pm4k_index_get_select_mask(entry->grbm_index);
        if (later->xcc_mask & entry->xcc_mask &&
            !((later->grbm_index ^ entry->grbm_index) & common_select_mask))
            retained_mask &= later->known_mask & ~(later->value ^ earlier->value);
    }
    entry->known_mask |= retained_mask;
    entry->value |= earlier->value & retained_mask;
}

void pm4k_store_put(struct pm4k_state *state, const struct pm4k_register_entry *entry,
                    uint32_t mask)
{
    struct page *page = find_page(state, entry->address);
    if (!page && !(page = add_page(state, entry->address)))
        return;
    struct pm4k_register_entry modified;
    if (mask != UINT32_MAX) {
        modified = *entry;
        merge_unwritten_bits(state, &modified, mask);
        entry = &modified;
    }
    if (!pm4k_register_entry_is_broadcast(entry) && !add_unit(state, page, entry)) {
        modified = *entry;
        modified.grbm_index = PM4K_INDEX_ALL;
        modified.xcc_mask = PM4K_ALL_XCC;
        modified.value = modified.known_mask = 0;
        modified.origin = PM4K_ORIGIN_UNIT_OVERFLOW;
        entry = &modified;
    }
    unsigned slot = entry->address % REGISTERS_PER_PAGE;
    struct pm4k_register_entry *last = &page->last[slot];
    bool is_broadcast = pm4k_register_entry_is_broadcast(entry);
    mark_dirty(state, page, entry->address,
               !is_set(page, slot) || !pm4k_register_entry_is_known(entry) ||
                   !pm4k_register_entry_is_known(last) || last->value != entry->value ||
                   last->grbm_index != entry->grbm_index || last->xcc_mask != entry->xcc_mask ||
                   last->write_index != entry->write_index || last->serial <= state->epoch_serial);
    if (is_broadcast && page->units)
        page->units[slot].count = 0;
    *last = *entry;
    page->set[slot / 64] |= UINT64_C(1) << (slot % 64);
    page->has_fast_path[slot] =
        is_broadcast && pm4k_register_entry_is_known(entry) && !is_port(state, entry->address);
}

void pm4k_store_unset(struct pm4k_state *state, uint32_t address)
{
    struct page *page = find_page(state, address);
    unsigned slot = address % REGISTERS_PER_PAGE;
    page->set[slot / 64] &= ~(UINT64_C(1) << (slot % 64));
    page->has_fast_path[slot] = false;
    if (page->units)
        page->units[slot].count = 0;
    mark_dirty(state, page, address, true);
}

void pm4k_store_replace(struct pm4k_state *state, const struct pm4k_register_entry *old,
                        const struct pm4k_register_entry *entry)
{
    struct page *page = find_page(state, entry->address);
    const unsigned slot = entry->address % REGISTERS_PER_PAGE;
    struct pm4k_register_entry *last = &page->last[slot];
    if (old != last)
        page->units[slot].items[old - page->units[slot].items] = *entry;
    if (old == last || (last->grbm_index == entry->grbm_index && last->xcc_mask == entry->xcc_mask))
        *last = *entry;
    page->has_fast_path[slot] = false;
    mark_dirty(state, page, entry->address, true);
}

bool pm4k_state_is_stale(const struct pm4k_state *state, const struct pm4k_register_entry *entry)
{
    return entry->serial <= state->stale_serial;
}

struct draw_state *pm4k_state_get_draw_state(struct pm4k_state *state)
{
    return &state->draw_state;
}

const struct pm4k_register_entry *pm4k_state_get_last_write(const struct pm4k_state *state,
                                                            uint32_t address)
{
    const struct page *page = find_page(state, address);
    unsigned slot = address % REGISTERS_PER_PAGE;
    return page && is_set(page, slot) ? &page->last[slot] : nullptr;
}

size_t pm4k_state_get_entries(const struct pm4k_state *state, uint32_t address,
                              const struct pm4k_register_entry **entries)
{
    const struct page *page = find_page(state, address);
    unsigned slot = address % REGISTERS_PER_PAGE;
    *entries = nullptr;
    if (!page || !is_set(page, slot))
        return 0;
    if (page->units && page->units[slot].count) {
        *entries = page->units[slot].items;
        return page->units[slot].count;
    }
    *entries = &page->last[slot];
    return 1;
}

static bool covers_units(const struct pm4k_register_entry *entry, uint32_t grbm_index,
                         uint8_t xcc_mask)
{
    return pm4k_index_covers(entry->grbm_index, grbm_index) && !(xcc_mask & ~entry->xcc_mask);
}

const struct pm4k_register_entry *pm4k_state_get_unit_entry(struct pm4k_state *state,
                                                            uint32_t address, uint32_t grbm_index,
                                                            uint8_t xcc_mask)
{
    struct page *page = find_page(state, address);
    unsigned slot = address % REGISTERS_PER_PAGE;
    if (!page || !is_set(page, slot))
        return nullptr;
    struct unit_list *units = page->units ? &page->units[slot] : nullptr;
    if (!units || !units->count)
        return &page->last[slot];

    uint32_t run_index = units->items[units->sorted_from].grbm_index;
    size_t position = search_with_hint(
        units, (run_index & PM4K_INDEX_ALL) | (grbm_index & pm4k_index_get_select_mask(run_index)));
    if (position < units->count && covers_units(&units->items[position], grbm_index, xcc_mask))
        return &units->items[position];
    for (size_t i = units->sorted_from; i-- > 0;)
        if (covers_units(&units->items[i], grbm_index, xcc_mask))
            return &units->items[i];
    return nullptr;
}

static bool find_next_in_page(const struct page *page, uint32_t *address)
{
    uint32_t first = page->number * REGISTERS_PER_PAGE;
    for (uint32_t slot = *address > first ? *address - first : 0; slot < REGISTERS_PER_PAGE;
         slot = (slot | 63) + 1) {
        uint64_t higher_bits = page->set[slot / 64] >> (slot % 64);
        if (higher_bits) {
            *address = first + slot + pm4k_count_trailing_zeros(higher_bits);
            return true;
        }
    }
    return false;
}

uint64_t pm4k_state_get_serial(const struct pm4k_state *state)
{
    return state->serial;
}

bool pm4k_store_find_next_below(const struct pm4k_state *state, uint32_t *address, uint32_t end)
{
    for (uint32_t number = *address / REGISTERS_PER_PAGE; number < end / REGISTERS_PER_PAGE;
         number++)
        if (state->near_pages[number] && find_next_in_page(state->near_pages[number], address))
            return true;
    return false;
}

bool pm4k_state_find_next(const struct pm4k_state *state, uint32_t *address)
{
    if (pm4k_store_find_next_below(state, address, PM4K_REGISTER_LIMIT))
        return true;
    for (size_t i = find_far_page_index(state, *address / REGISTERS_PER_PAGE); i < state->far_count;
         i++)
        if (find_next_in_page(state->far_pages[i], address))
            return true;
    return false;
}

size_t pm4k_state_drain_changes(struct pm4k_state *state, const uint32_t **addresses)
{
    size_t count = state->change_count;
    for (size_t i = 0; state->has_journal && i < count; i++)
        state->journal[state->journal_count++ % JOURNAL_SIZE] = state->changes[i];
    for (size_t i = 0; i < count; i++)
        find_page(state, state->changes[i])->is_dirty[state->changes[i] % REGISTERS_PER_PAGE] =
            false;
    state->change_count = 0;
    *addresses = state->changes;
    return count;
}

static void free_page(struct page *page)
{
    for (size_t slot = 0; page && page->units && slot < REGISTERS_PER_PAGE; slot++)
        free(page->units[slot].items);
    if (page)
        free(page->units);
    free(page);
}

void pm4k_state_free(struct pm4k_state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < NEAR_PAGE_COUNT; i++)
        free_page(state->near_pages[i]);
    for (size_t i = 0; i < state->far_count; i++)
        free_page(state->far_pages[i]);
    for (size_t i = 0; i < LOAD_MEMO_COUNT; i++)
        free(state->load_memos[i]);
    free(state->pushed.items);
    free(state->changes);
    free(state->conditions.undo_log.items);
    if (state->own_memory)
        pm4k_memory_release(state->own_memory);
    free(state->own_memory);
    free(state);
}

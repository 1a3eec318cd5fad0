/* Repeats a register load, a context push or a context pop in time proportional to the number of
 * registers that changed since the previous one. */
#include "formats/base/bits.h"
#include "store.h"

#include <stdlib.h>
#include <string.h>

constexpr uint32_t MIN_MEMOIZED_REGISTERS = 8;
constexpr size_t TOO_MANY_CHANGES = SIZE_MAX;

/* The last load of a register range. */
struct load_memo {
    struct journal_position position;
    uint32_t address;
    uint32_t count;
    bool is_known;
    uint32_t values[]; /* if `is_known` */
};

static struct journal_position get_journal_position(struct pm4k_state *state)
{
    state->has_journal = true;
    return (struct journal_position){state->journal_count, state->serial};
}

/* Copies the registers that may have changed since `position` to `addresses`, which has
 * JOURNAL_SIZE elements. Returns their count, or TOO_MANY_CHANGES if it exceeds `max_count`. */
static size_t list_changes_since(const struct pm4k_state *state, struct journal_position position,
                                 size_t max_count, uint32_t *addresses)
{
    if (position.serial <= pm4k_max(state->stale_serial, state->epoch_serial) ||
        state->journal_count - position.index + state->change_count >
            pm4k_min(max_count, JOURNAL_SIZE))
        return TOO_MANY_CHANGES;
    size_t count = 0;
    for (uint64_t index = position.index; index < state->journal_count; index++)
        addresses[count++] = state->journal[index % JOURNAL_SIZE];
    for (size_t i = 0; i < state->change_count; i++)
        addresses[count++] = state->changes[i];
    return count;
}

/* Unlike pm4k_store_put, does not mark an unknown register as changed if it stays unknown. */
static void restore_entry(struct pm4k_state *state, const struct pm4k_register_entry *entry)
{
    const struct pm4k_register_entry *last = pm4k_state_get_last_write(state, entry->address);
    if (!last || !pm4k_register_entry_is_broadcast(last) || last->value != entry->value ||
        last->known_mask != entry->known_mask || last->origin != entry->origin ||
        last->write_index != entry->write_index ||
        (last->serial != entry->serial &&
         last->serial <= pm4k_max(state->stale_serial, state->epoch_serial)))
        pm4k_store_put(state, entry, UINT32_MAX);
}

static bool is_memoizable(const struct pm4k_state *state, const struct pm4k_writes *writes,
                          const struct pm4k_register_entry *entry)
{
    for (size_t i = 0; i < PM4K_COUNT(state->ports); i++)
        if (state->ports[i].address_register - writes->address < writes->count ||
            state->ports[i].data_register - writes->address < writes->count)
            return false;
    return writes->count >= MIN_MEMOIZED_REGISTERS && writes->step == 1 &&
           writes->mask == UINT32_MAX && writes->address < PM4K_REGISTER_LIMIT &&
           !state->conditions.depth && pm4k_register_entry_is_broadcast(entry);
}

/* Returns the memo of the range, which has no position if it is new, or null if allocation fails.
 */
static struct load_memo *get_load_memo(struct pm4k_state *state, const struct pm4k_writes *writes)
{
    struct load_memo **slot =
        &state->load_memos[pm4k_hash_mix((uint64_t)writes->count << 32 | writes->address) %
                           LOAD_MEMO_COUNT];
    if (*slot && (*slot)->address == writes->address && (*slot)->count == writes->count)
        return *slot;
    free(*slot);
    *slot = malloc(sizeof **slot + writes->count * sizeof *(*slot)->values);
    if (*slot)
        **slot = (struct load_memo){.address = writes->address, .count = writes->count};
    return *slot;
}

static void restore_loaded_register(struct pm4k_state *state, const struct load_memo *memo,
                                    struct pm4k_register_entry *entry, uint32_t index)
{
    entry->address = memo->address + index;
    entry->value = memo->is_known ? memo->values[index] : 0;
    restore_entry(state, entry);
}

/* Loads the registers whose bytes differ from the memo, and returns their count. */
static size_t load_changed_values(struct pm4k_state *state, struct load_memo *memo,
                                  struct pm4k_register_entry *entry, const uint8_t *bytes)
{
    size_t changed_count = 0;
    if (memcmp(memo->values, bytes, sizeof *memo->values * memo->count) == 0)
        return 0;
    for (uint32_t i = 0; i < memo->count; i++) {
        const uint32_t value = pm4k_load_le32(bytes + sizeof value * i);
        if (value == memo->values[i])
            continue;
        memo->values[i] = value;
        restore_loaded_register(state, memo, entry, i);
        changed_count++;
    }
    return changed_count;
}

bool pm4k_state_repeat_load(struct pm4k_state *state, const struct pm4k_memory_view *view,
                            const struct pm4k_writes *writes, struct pm4k_register_entry entry)
{
    if (!is_memoizable(state, writes, &entry))
        return false;
    const uint64_t size = 4 * (uint64_t)writes->count;
    const struct pm4k_span span =
        pm4k_memory_get_span(view->memory, &view->context, writes->memory, size);
    if (span.size < size || span.kind == PM4K_SPAN_FILL ||
        (span.kind == PM4K_SPAN_EXTERNAL && state->capture->memory_reader.read))
        return false;
    struct load_memo *memo = get_load_memo(state, writes);
    if (!memo)
        return false;
    const bool is_known = span.kind == PM4K_SPAN_BYTES;
    entry.known_mask = is_known ? UINT32_MAX : 0;
    entry.origin = is_known ? PM4K_ORIGIN_LOAD : PM4K_ORIGIN_UNKNOWN_SOURCE;
    if (!is_known)
        state->unknown_write_serial = state->serial;
    uint32_t addresses[JOURNAL_SIZE];
    size_t count = list_changes_since(state, memo->position, memo->count, addresses);
    if (count == TOO_MANY_CHANGES || memo->is_known != is_known) {
        memo->is_known = is_known;
        if (is_known)
            memcpy(memo->values, span.bytes, size);
        for (count = 0; count < memo->count; count++)
            restore_loaded_register(state, memo, &entry, (uint32_t)count);
    } else {
        const size_t changed_count =
            is_known ? load_changed_values(state, memo, &entry, span.bytes) : 0;
        for (size_t i = 0; i < count; i++)
            if (addresses[i] - memo->address < memo->count)
                restore_loaded_register(state, memo, &entry, addresses[i] - memo->address);
        count = pm4k_max(count, changed_count);
    }
    memo->position = get_journal_position(state);
    /* memcmp handles about 64 registers in the time of one write. */
    consume_load_budget(state, pm4k_max(count, is_known ? memo->count / 64 : 0));
    return true;
}

static int compare_by_address(const void *address, const void *entry)
{
    return pm4k_compare(*(const uint32_t *)address,
                        ((const struct pm4k_register_entry *)entry)->address);
}

static struct pm4k_register_entry *find_pushed_entry(const struct pm4k_state *state,
                                                     uint32_t address)
{
    return state->pushed.count ? bsearch(&address, state->pushed.items, state->pushed.count,
                                         sizeof *state->pushed.items, compare_by_address)
                               : nullptr;
}

void pm4k_state_memoize_context(struct pm4k_state *state)
{
    bool is_valid = state->elides_repeats && !state->conditions.depth;
    for (size_t i = 0; is_valid && i < state->pushed.count; i++)
        is_valid = pm4k_register_entry_is_broadcast(&state->pushed.items[i]);
    state->pushed_position = is_valid ? get_journal_position(state) : (struct journal_position){};
}

/* Returns false if the saved context has no entry that can receive the register's value. */
static bool push_register(struct pm4k_state *state, uint32_t address)
{
    struct pm4k_register_entry *pushed = find_pushed_entry(state, address);
    const struct pm4k_register_entry *last = pm4k_state_get_last_write(state, address);
    if (!pushed || !last)
        return !pushed && !last;
    *pushed = *last;
    return pm4k_register_entry_is_broadcast(last);
}

static void pop_register(struct pm4k_state *state, uint32_t address)
{
    const struct pm4k_register_entry *pushed = find_pushed_entry(state, address);
    if (pushed)
        restore_entry(state, pushed);
    else if (pm4k_state_get_last_write(state, address))
        pm4k_store_unset(state, address);
}

bool pm4k_state_repeat_context_command(struct pm4k_state *state, bool is_pop)
{
    uint32_t addresses[JOURNAL_SIZE];
    const size_t count = list_changes_since(state, state->pushed_position, JOURNAL_SIZE, addresses);
    if (count == TOO_MANY_CHANGES || state->conditions.depth)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (addresses[i] - CONTEXT_FIRST >= CONTEXT_REGISTER_COUNT)
            continue;
        if (is_pop)
            pop_register(state, addresses[i]);
        else if (!push_register(state, addresses[i]))
            return false;
    }
    state->pushed_position = get_journal_position(state);
    consume_load_budget(state, count / 4);
    return true;
}

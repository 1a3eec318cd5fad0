/* Finds the SPM selects that no mux word reads, or that reach only some units. */
#include "internal.h"

#include <inttypes.h>
#include <string.h>

struct route_check {
    struct recovery *recovery;
    struct pending_plan *pending;
    bool is_started;
    bool shares_ram;
};

/* Returns a bit for each entry of the slot's select register. */
static uint64_t *get_route_bits(struct recovery *recovery, const struct pm4k_block *block,
                                unsigned slot)
{
    uint64_t *routes = recovery->routes[block->index][slot];
    if (!(recovery->routed_slots[block->index] >> slot & 1))
        memset(routes, 0, sizeof recovery->routes[0][0]);
    recovery->routed_slots[block->index] |= UINT64_C(1) << slot;
    return routes;
}

void pm4k_recovery_record_route(struct recovery *recovery, const struct pm4k_block *block,
                                unsigned slot, const struct pm4k_register_entry *select)
{
    const struct pm4k_register_entry *selects;
    pm4k_state_get_entries(recovery->state, select->address, &selects);
    size_t index = (size_t)(select - selects);
    get_route_bits(recovery, block, slot)[index / 64] |= UINT64_C(1) << index % 64;
}

static bool has_equal_routed_select(const struct pm4k_register_entry *selects,
                                    const uint64_t *routed, size_t count,
                                    const struct pm4k_register_entry *select)
{
    for (size_t word = 0; 64 * word < count; word++) {
        for (uint64_t remaining = routed[word]; remaining; remaining &= remaining - 1) {
            const struct pm4k_register_entry *other =
                &selects[64 * word + pm4k_count_trailing_zeros(remaining)];
            if (other->value == select->value &&
                (uint8_t)other->grbm_index == (uint8_t)select->grbm_index)
                return true;
        }
    }
    return false;
}

void pm4k_recovery_report_partial_select(struct recovery *recovery, struct pending_plan *pending,
                                         const struct pm4k_block *block,
                                         const struct pm4k_register_entry *select,
                                         const struct pm4k_register_entry *copy, const char *level,
                                         int unit_index)
{
    const char *name =
        pm4k_name(pm4k_register_find_by_address(recovery->chip, select->address)->name);
    struct setup_error error = {SETUP_ERROR_NO_SELECT, PM4K_ERROR, 1U << 16 | block->index,
                                get_entry_writer(copy ?: select)};
    if (copy) {
        pm4k_recovery_report_error(
            recovery, pending, error,
            "%s is %#" PRIx32 " in %s %d (GRBM_GFX_INDEX %#" PRIx32 "), expected %#" PRIx32
            " as in the others\none mux word reads them all, so the column mixes events",
            name, copy->value, level, unit_index, copy->grbm_index, select->value);
        return;
    }
    if (select == pm4k_state_get_last_write(recovery->state, select->address))
        error.writer = get_register_info(recovery, select->address)->index_writer;
    char unit[UNIT_TEXT_SIZE];
    pm4k_recovery_report_error(
        recovery, pending, error,
        "%s is never written in %s %d: it is written under GRBM_GFX_INDEX %#" PRIx32
        " (%s)\nthe index was not set to broadcast, or the write for one %s is missing",
        name, level, unit_index, select->grbm_index,
        pm4k_grbm_index_format(select->grbm_index, unit), level);
}

static void report_unrouted(const struct route_check *route_check, const struct pm4k_block *block,
                            unsigned slot, unsigned event, const struct pm4k_register_entry *select)
{
    struct recovery *recovery = route_check->recovery;
    const struct pm4k_packet_ref writer = get_entry_writer(select);
    /* The instance byte of a block in a WGP includes the WGP number. */
    if (block->scope != PM4K_SCOPE_WGP && !(block->flags & PM4K_BLOCK_PER_CU) &&
        pm4k_recovery_report_absent_instance(recovery, route_check->pending, block,
                                             pm4k_grbm_index_decode(select->grbm_index).instance,
                                             "selects an event on", writer))
        return;
    char unit[UNIT_TEXT_SIZE];
    pm4k_recovery_report_error(
        recovery, route_check->pending,
        (struct setup_error){SETUP_ERROR_NO_MUX_WORD,
                             get_severity(route_check->is_started && event),
                             1U << 16 | block->index, writer},
        "slot %u of %s (%s) counts event %u for SPM, but no mux word reads it\n"
        "its mux word is missing or reads another slot, so no sample contains it",
        slot, block->name, pm4k_grbm_index_format(select->grbm_index, unit), event);
}

/* A lane with event 0 is treated as unused, unless it is the only one in its register. */
static void check_lane(const struct route_check *route_check, const struct pm4k_block *block,
                       unsigned slot)
{
    struct recovery *recovery = route_check->recovery;
    struct pm4k_lane lane = pm4k_block_get_lane(block, slot);
    const struct pm4k_register_entry *selects = nullptr;
    size_t count = pm4k_state_get_entries(recovery->state, lane.address, &selects);
    if (!pm4k_recovery_consume_budget(recovery, count))
        return;
    const uint64_t *routed = get_route_bits(recovery, block, slot);
    bool has_mode = block->lanes != PM4K_LANES_PACKED || slot % PACKED_SLOT_COUNT < 2;
    unsigned checked_event = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_register_entry *select = &selects[i];
        unsigned event = pm4k_bits(select->value, lane.lsb, lane.width);
        /* A driver may write the same value to each SE or XCC that one word reads. */
        bool is_routed =
            routed[i / 64] >> i % 64 & 1 ||
            (route_check->shares_ram && has_equal_routed_select(selects, routed, count, select));
        if (select->serial <= recovery->spm.start_serial ||
            (has_mode && !pm4k_select_is_spm_mode(block, 0, select->value)) ||
            (!is_routed && event == 0 && block->lanes == PM4K_LANES_PACKED))
            continue;
        if (!is_routed && (route_check->is_started || route_check->pending->plan->lines.global))
            report_unrouted(route_check, block, slot, event, select);
        if (event != checked_event)
            pm4k_recovery_check_event(recovery, block, checked_event = event, select);
    }
}

static void check_selects(const struct route_check *route_check, const struct pm4k_block *block)
{
    struct recovery *recovery = route_check->recovery;
    for (uint32_t remaining = recovery->spm.select_masks[block->index]; remaining;
         remaining &= remaining - 1) {
        unsigned number = pm4k_count_trailing_zeros(remaining);
        bool is_packed = block->lanes == PM4K_LANES_PACKED;
        unsigned slot = is_packed ? 2 * number : pm4k_mux_get_slot(block, number);
        if (block->lanes != PM4K_LANES_NONE && !pm4k_block_get_lane(block, slot).address)
            pm4k_recovery_report_error(
                recovery, route_check->pending,
                (struct setup_error){SETUP_ERROR_ABSENT_COUNTER, PM4K_WARNING,
                                     2U << 16 | block->index,
                                     get_entry_writer(pm4k_state_get_last_write(
                                         recovery->state, get_select_address(block, number)))},
                "enables an SPM mode in counter %u of %s, which does not support SPM\n"
                "more events were requested than the block has counters",
                number / 2, block->name);
        else if (block->lanes != PM4K_LANES_NONE)
            for (unsigned lane = 0; lane < (is_packed ? PACKED_SLOT_COUNT : 1U); lane++)
                check_lane(route_check, block, slot + lane);
    }
    if ((recovery->delayed_blocks & ~recovery->routed_blocks) >> block->index & 1 &&
        !recovery->spm.select_masks[block->index] && route_check->is_started)
        pm4k_recovery_report_error(
            recovery, route_check->pending,
            (struct setup_error){SETUP_ERROR_NO_MUX_WORD, PM4K_WARNING, 3U << 16 | block->index,
                                 route_check->pending->execution.start},
            "the sample delays of %s are written, but no select or mux word for it\n"
            "aqlprofile drops a block whose counters all have odd slots",
            block->name);
}

void pm4k_recovery_check_routes(struct recovery *recovery, struct pending_plan *pending,
                                bool is_started, bool shares_ram)
{
    const struct route_check route_check = {recovery, pending, is_started, shares_ram};
    for (size_t i = 0; i < recovery->perfmon->block_count; i++)
        check_selects(&route_check, &recovery->blocks[i]);
    memset(recovery->routed_slots, 0, sizeof recovery->routed_slots);
}

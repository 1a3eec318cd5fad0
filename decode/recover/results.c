/* Derives the counters, results and topology of a PMC plan from its selects and reads. */
#include "internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr uint32_t SECOND_LANE_BITS = 0x3FF << 10; /* PERF_SEL1, which only SPM uses */

struct result_builder {
    struct recovery *recovery;
    struct pending_plan *pending;
    struct pm4k_addressing addressing;
    size_t last_counter_index;  /* where the search for a counter begins */
    struct pm4k_unit last_unit; /* the highest SE, array and WGP that a read selects */
    bool has_several_samples;
};

static const struct counter_select *get_select(const struct pending_plan *pending,
                                               const struct result_read *read)
{
    return &pending->selects.items[read->select_index];
}

static bool decode_unit(struct pm4k_addressing addressing, const struct pm4k_block *block,
                        uint32_t grbm_index, struct pm4k_unit *unit)
{
    struct pm4k_pmc_geometry geometry = pm4k_block_get_pmc_geometry(block, addressing.is_legacy);
    bool is_valid = pm4k_unit_decode_grbm_index(addressing, block, grbm_index, unit);
    if (!is_valid)
        unit->instance = (int16_t)pm4k_grbm_index_decode(grbm_index).instance;
    if (geometry.instance_count == 1 && !(geometry.flags & PM4K_BLOCK_PER_SE) &&
        block->instance_count == 1)
        unit->instance = 0;
    return is_valid && unit->instance < geometry.instance_count;
}

/* Returns whether `grbm_index` is invalid under the current addressing but valid under the legacy
 * one. Sets `*differs` if the two select different units. */
static bool needs_legacy_addressing(struct pm4k_addressing addressing,
                                    const struct pm4k_block *block, uint32_t grbm_index,
                                    bool is_read, bool *differs)
{
    struct pm4k_unit units[2];
    bool is_valid[2];
    for (int is_legacy = 0; is_legacy < 2; is_legacy++) {
        addressing.is_legacy = is_legacy;
        is_valid[is_legacy] = decode_unit(addressing, block, grbm_index, &units[is_legacy]);
    }
    /* aqlprofile does not select an array to read some blocks that exist in each. */
    unsigned added_levels = pm4k_block_get_pmc_geometry(block, false).flags &
                            ~pm4k_block_get_pmc_geometry(block, true).flags;
    is_valid[0] &= !(is_read && added_levels & PM4K_BLOCK_PER_SA && grbm_index & PM4K_INDEX_ALL_SA);
    *differs |= units[0].instance != units[1].instance || units[0].wgp != units[1].wgp;
    return !is_valid[0] && is_valid[1];
}

static bool is_addressing_relevant(const struct pm4k_block *block)
{
    struct pm4k_pmc_geometry current = pm4k_block_get_pmc_geometry(block, false);
    struct pm4k_pmc_geometry legacy = pm4k_block_get_pmc_geometry(block, true);
    return block->flags & (PM4K_BLOCK_PER_CU | PM4K_BLOCK_PER_WGP) ||
           current.flags != legacy.flags || current.instance_count != legacy.instance_count;
}

/* Selects the current addressing unless an index contradicts it, the caller expects the legacy one,
 * or the stream samples without a wait, as only aqlprofile does. */
static void detect_addressing(struct result_builder *builder)
{
    struct pending_plan *pending = builder->pending;
    bool *differs = &pending->execution.depends_on_addressing;
    uint64_t relevant_blocks = 0;
    for (uint64_t blocks = pending->used_blocks; blocks; blocks &= blocks - 1)
        if (is_addressing_relevant(&builder->recovery->blocks[pm4k_count_trailing_zeros(blocks)]))
            relevant_blocks |= blocks & -blocks;

    const struct pm4k_setup *expected = builder->recovery->listener.expected_setup;
    bool is_legacy = pm4k_recovery_expects_legacy(builder->recovery);
    if (!expected || !expected->builder)
        is_legacy |= pending->reads.count && pending->reads.items[0].latch == LATCH_BUSY;
    for (size_t i = 0; relevant_blocks && i < pending->selects.count; i++) {
        const struct counter_select *select = &pending->selects.items[i];
        if (relevant_blocks >> select->block->index & 1)
            is_legacy |= needs_legacy_addressing(builder->addressing, select->block,
                                                 select->write.grbm_index, false, differs);
    }
    for (size_t i = 0; relevant_blocks && i < pending->reads.count; i++) {
        const struct result_read *read = &pending->reads.items[i];
        const struct pm4k_block *block = get_select(pending, read)->block;
        if (read->half == HALF_LOW && relevant_blocks >> block->index & 1)
            is_legacy |= needs_legacy_addressing(builder->addressing, block, read->grbm_index, true,
                                                 differs);
    }
    builder->addressing.is_legacy = is_legacy;
    pm4k_setup_set(&pending->plan->setup, PM4K_SET_LEGACY_ADDRESSING, is_legacy);
}

/* The instance is PM4K_ALL if the select is broadcast. */
static struct pm4k_counter make_counter(const struct result_builder *builder,
                                        const struct counter_select *select)
{
    const struct pm4k_block *block = select->block;
    struct pm4k_counter counter = {
        .block = block,
        .event = (uint16_t)pm4k_bits(select->write.value, 0, block->event_bits),
        .slot = select->slot};
    decode_unit(builder->addressing, block, select->write.grbm_index, &counter.unit);
    counter.unit.wgp = PM4K_ALL;
    if (select->is_uniform)
        counter.unit.se = counter.unit.sa = PM4K_ALL;
    return counter;
}

static struct deviation make_deviation(enum property property, const struct pm4k_counter *counter)
{
    return (struct deviation){.property = property,
                              .block = counter->block,
                              .unit = counter->unit,
                              .event = (int16_t)counter->event};
}

/* Checks the masks and modes in the bits of a select that are not its event. */
static void check_select_bits(const struct result_builder *builder,
                              const struct counter_select *select)
{
    const struct pm4k_block *block = select->block;
    uint32_t free_bits = (1U << block->event_bits) - 1;
    if (pm4k_block_get_rows(block)[select->slot].select1 && !(block->flags & PM4K_BLOCK_SHADER))
        free_bits |= SECOND_LANE_BITS;
    if (!((select->write.value ^ block->select_base) & ~free_bits))
        return;
    const struct pm4k_counter counter = make_counter(builder, select);
    struct deviation deviation = make_deviation(PROPERTY_SELECT, &counter);
    deviation.expected = block->select_base | counter.event;
    deviation.actual = (select->write.value & ~free_bits) | counter.event;
    deviation.writer = get_entry_writer(&select->write);
    pm4k_recovery_add_deviation(builder->recovery, builder->pending, deviation);
}

/* Results usually follow the order of the counters, so the search begins at the last match. */
static size_t find_or_add_counter(struct result_builder *builder,
                                  const struct pm4k_counter *counter,
                                  const struct counter_select *select)
{
    struct pending_plan *pending = builder->pending;
    const size_t count = pending->counters.count;
    size_t index = builder->last_counter_index;
    for (size_t step = 0; step < count; step++) {
        const struct pm4k_counter *other = &pending->counters.items[index].counter;
        if (other->block == counter->block && other->slot == counter->slot &&
            other->event == counter->event &&
            memcmp(&other->unit, &counter->unit, sizeof other->unit) == 0) {
            pm4k_recovery_consume_budget(builder->recovery, step);
            return builder->last_counter_index = index;
        }
        index = index + 1 == count ? 0 : index + 1;
    }
    const struct recovered_counter added = {.counter = *counter,
                                            .origin.select = get_entry_writer(&select->write)};
    if (pm4k_recovery_consume_budget(builder->recovery, count + 1) &&
        pm4k_recovery_check_allocation(builder->recovery,
                                       pm4k_vector_push(&pending->counters, added)))
        builder->last_counter_index = count;
    return builder->last_counter_index;
}

static int16_t get_xcc_index(const struct recovery *recovery, uint8_t mask)
{
    if (mask && !(mask & (mask - 1)))
        return (int16_t)pm4k_count_trailing_zeros(mask);
    if (mask != PM4K_ALL_XCC)
        return UNKNOWN_XCC;
    return pm4k_chip_has_capability(recovery->chip, PM4K_CAP_MULTI_XCC) ? PM4K_ALL : 0;
}

static bool is_same_source(const struct result_read *a, const struct result_read *b)
{
    return a->select_index == b->select_index && a->xcc_mask == b->xcc_mask &&
           get_first_unit_index(a->grbm_index) == get_first_unit_index(b->grbm_index);
}

static void add_read_deviation(const struct result_builder *builder, enum property property,
                               const struct result_read *read)
{
    const struct counter_select *select = get_select(builder->pending, read);
    struct pm4k_counter counter = make_counter(builder, select);
    decode_unit(builder->addressing, select->block, get_first_unit_index(read->grbm_index),
                &counter.unit);
    struct deviation deviation = make_deviation(property, &counter);
    deviation.has_xcc = read->xcc_mask != PM4K_ALL_XCC;
    deviation.xcc = get_xcc_index(builder->recovery, read->xcc_mask);
    deviation.address = read->address;
    deviation.writer = read->packet;
    pm4k_recovery_add_deviation(builder->recovery, builder->pending, deviation);
}

static int compare_by_address(const void *left, const void *right)
{
    const struct result_read *a = left;
    const struct result_read *b = right;
    return pm4k_compare(a->address, b->address) ?: pm4k_compare(a->order, b->order);
}

/* Returns whether another read, which is not overwritten, copies the same dword. */
static bool is_read_elsewhere(const struct result_builder *builder, const struct result_read *read)
{
    const struct result_read *reads = builder->pending->reads.items;
    const size_t count = builder->pending->reads.count;
    for (size_t i = 0; i < count && pm4k_recovery_consume_budget(builder->recovery, 1); i++)
        if (reads[i].half == read->half && is_same_source(&reads[i], read) &&
            (i + 1 == count || reads[i + 1].address != reads[i].address))
            return true;
    return false;
}

/* Sorts the reads by address and retains the last for each, which is what the memory contains. */
static void resolve_overwrites(const struct result_builder *builder)
{
    struct result_read *reads = builder->pending->reads.items;
    const size_t count = builder->pending->reads.count;
    size_t sorted_count = 1;
    while (sorted_count < count && reads[sorted_count - 1].address < reads[sorted_count].address)
        sorted_count++;
    if (sorted_count >= count)
        return;
    qsort(reads, count, sizeof *reads, compare_by_address);

    /* On gfx10, aqlprofile reads a GRBM counter first, overwrites it, and reads it again later. */
    for (size_t i = 0; i + 1 < count; i++)
        if (reads[i].address == reads[i + 1].address && reads[i].half == HALF_LOW &&
            !is_read_elsewhere(builder, &reads[i]))
            add_read_deviation(builder, PROPERTY_RESULT_OVERLAP, &reads[i]);
    builder->pending->reads.count = 0;
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || reads[i].address != reads[i + 1].address)
            reads[builder->pending->reads.count++] = reads[i];
}

/* Returns whether the unit is read again after a later sample, as in a query that subtracts the
 * first value from the second. */
static bool is_superseded(const struct result_builder *builder, const struct result_read *read)
{
    const struct pending_plan *pending = builder->pending;
    if (!builder->has_several_samples ||
        !pm4k_recovery_consume_budget(builder->recovery, pending->reads.count / 4))
        return false;
    for (size_t i = 0; i < pending->reads.count; i++)
        if (pending->reads.items[i].sample_index > read->sample_index &&
            is_same_source(&pending->reads.items[i], read))
            return true;
    return false;
}

static void track_topology(struct result_builder *builder, const struct result_read *read,
                           struct pm4k_unit unit)
{
    struct pm4k_unit *last = &builder->last_unit;
    if (!(read->grbm_index & PM4K_INDEX_ALL_SE))
        last->se = pm4k_max(last->se, unit.se);
    if (!(read->grbm_index & PM4K_INDEX_ALL_SA))
        last->sa = pm4k_max(last->sa, unit.sa);
    last->wgp = pm4k_max(last->wgp, unit.wgp);
}

static void add_result(struct result_builder *builder, const struct result_read *read,
                       bool has_both_halves)
{
    static const enum property latch_properties[] = {[LATCH_NOT_STARTED] = PROPERTY_SAMPLE,
                                                     [LATCH_NOT_SAMPLED] = PROPERTY_SAMPLE,
                                                     [LATCH_RESET] = PROPERTY_RESET_BEFORE_READ,
                                                     [LATCH_BUSY] = PROPERTY_WAIT_BEFORE_SAMPLE};
    struct recovery *recovery = builder->recovery;
    struct pending_plan *pending = builder->pending;
    struct counter_select *select = &pending->selects.items[read->select_index];
    struct pm4k_result result = {.address = read->address,
                                 .xcc = get_xcc_index(recovery, read->xcc_mask)};
    struct pm4k_counter counter = make_counter(builder, select);
    decode_unit(builder->addressing, select->block, get_first_unit_index(read->grbm_index),
                &result.unit);
    counter.unit.instance = result.unit.instance;
    result.counter = (uint32_t)find_or_add_counter(builder, &counter, select);
    result.depth = (uint8_t)pm4k_counter_get_result_bits(&counter);
    select->is_read = true;
    track_topology(builder, read, result.unit);

    const struct result_origin origin = {read->packet, is_superseded(builder, read)};
    if (recovery->status != PM4K_OK ||
        !pm4k_recovery_check_allocation(recovery,
                                        pm4k_vector_push(&pending->result_origins, origin)) ||
        !pm4k_recovery_record_status(
            recovery, pm4k_plan_add_result(pending->plan, &result, &recovery->error)) ||
        origin.is_superseded)
        return;
    if (!has_both_halves)
        add_read_deviation(builder, PROPERTY_RESULT_HALVES, read);
    /* The state of the latch is the same for all reads of a sample, so one deviation suffices. */
    bool is_reported =
        pending->result_origins.count > 1 && read[-1].latch == read->latch &&
        !pending->result_origins.items[pending->result_origins.count - 2].is_superseded;
    if (read->latch != LATCH_VALID && !is_reported && pending->run.phase != RUN_PROGRAMMED)
        pm4k_recovery_add_deviation(
            recovery, pending,
            (struct deviation){.property = latch_properties[read->latch], .writer = read->packet});
}

/* Pairs each low half with the dword after it. */
static void add_results(struct result_builder *builder)
{
    const struct pending_plan *pending = builder->pending;
    const struct result_read *end = pending->reads.items + pending->reads.count;
    for (const struct result_read *read = pending->reads.items; read < end; read++)
        builder->has_several_samples |= read->sample_index != end[-1].sample_index;
    for (const struct result_read *read = pending->reads.items; read < end; read++) {
        const struct counter_select *select = get_select(pending, read);
        const bool has_high = pm4k_block_get_rows(select->block)[select->slot].high;
        const bool is_pair = read + 1 < end &&
                             read[1].address == read->address + sizeof(uint32_t) &&
                             is_same_source(read, read + 1);
        if (read->half == HALF_LOW || is_pair)
            add_result(builder, read,
                       read->half == HALF_LOW &&
                           (!has_high || (is_pair && read[1].half == HALF_HIGH &&
                                          read[1].sample_index == read->sample_index &&
                                          read[1].latch == read->latch)));
        else
            add_read_deviation(builder, PROPERTY_RESULT_HALVES, read);
        read += is_pair;
    }
}

static int compare_by_write_order(const void *left, const void *right)
{
    const struct pm4k_register_entry *a = &((const struct counter_select *)left)->write;
    const struct pm4k_register_entry *b = &((const struct counter_select *)right)->write;
    return pm4k_compare(a->serial, b->serial) ?: pm4k_compare(a->address, b->address);
}

/* Returns whether a select after `select` replaces it for `instance` in every SE. */
static bool is_replaced(const struct result_builder *builder, const struct counter_select *select,
                        int instance)
{
    const struct pending_plan *pending = builder->pending;
    const struct counter_select *end = pending->selects.items + pending->selects.count;
    pm4k_recovery_consume_budget(builder->recovery, (size_t)(end - select));
    for (const struct counter_select *later = select + 1; later < end; later++)
        if (later->block == select->block && later->slot == select->slot && later->is_uniform &&
            make_counter(builder, later).unit.instance == instance)
            return true;
    return false;
}

/* Adds the counters that are selected but not read. A broadcast select stands for all instances. */
static void add_unread_counters(struct result_builder *builder)
{
    struct pending_plan *pending = builder->pending;
    size_t first_unread = 0;
    while (first_unread < pending->selects.count && pending->selects.items[first_unread].is_read)
        first_unread++;
    if (first_unread == pending->selects.count)
        return;
    qsort(pending->selects.items, pending->selects.count, sizeof *pending->selects.items,
          compare_by_write_order);
    for (size_t i = 0; i < pending->selects.count && builder->recovery->status == PM4K_OK; i++) {
        const struct counter_select *select = &pending->selects.items[i];
        if (select->is_read)
            continue;
        struct pm4k_counter counter = make_counter(builder, select);
        if (counter.unit.instance >= 0) {
            find_or_add_counter(builder, &counter, select);
            continue;
        }
        pending->broadcast_blocks |= UINT64_C(1) << select->block->index;
        const int16_t instance_count =
            pm4k_block_get_pmc_geometry(select->block, builder->addressing.is_legacy)
                .instance_count;
        for (counter.unit.instance = 0; counter.unit.instance < instance_count;
             counter.unit.instance++)
            if (!is_replaced(builder, select, counter.unit.instance))
                find_or_add_counter(builder, &counter, select);
    }
}

static void set_option(struct pending_plan *pending, enum pm4k_setup_key key, uint64_t value)
{
    pm4k_setup_set(&pending->plan->setup, key, value);
    pending->execution.option_writers[key] = pending->result_origins.items[0].read;
}

static void set_topology(const struct result_builder *builder)
{
    struct pending_plan *pending = builder->pending;
    struct pm4k_plan *plan = pending->plan;
    const struct pm4k_unit last = builder->last_unit;
    /* Without PRED_EXEC every XCC would write to the same address, so there is only one. */
    unsigned xcc_count = 1;
    for (size_t i = 0; i < plan->result_count; i++)
        xcc_count = pm4k_max(xcc_count, (unsigned)pm4k_max(plan->results[i].xcc, 0) + 1);
    set_option(pending, PM4K_SET_OUTPUT_ADDRESS, plan->results[0].address);
    set_option(pending, PM4K_SET_XCC, xcc_count);
    if (last.se >= 0)
        set_option(pending, PM4K_SET_SE_PER_XCC, (unsigned)last.se + 1);
    else if (pm4k_recovery_get_topology(builder->recovery).se_per_xcc > 1)
        ADD_NOTE(builder->recovery, plan,
                 "the SE count is unknown, because no counter is in an SE");
    if (last.sa >= 0)
        set_option(pending, PM4K_SET_SA_PER_SE, (unsigned)last.sa + 1);
    if (last.se >= 0 && last.sa >= 0 && last.wgp >= 0) {
        set_option(pending, PM4K_SET_CU,
                   UINT64_C(2) * (unsigned)((last.wgp + 1) * (last.sa + 1) * (last.se + 1)));
        ADD_NOTE(builder->recovery, plan,
                 "cu assumes that every array has all the WGPs that are read");
    }
}

static void check_write_back(const struct result_builder *builder)
{
    struct pending_plan *pending = builder->pending;
    const struct result_read *last = &pending->reads.items[pending->reads.count - 1];
    uint64_t begin = pm4k_address_truncate(pending->reads.items[0].address);
    uint64_t end = pm4k_address_truncate(last->address) + sizeof(uint32_t);
    if (begin < pending->run.write_back_begin || end > pending->run.write_back_end)
        pm4k_recovery_add_deviation(builder->recovery, pending,
                                    (struct deviation){.property = PROPERTY_WRITE_BACK,
                                                       .address = begin,
                                                       .writer = last->packet});
}

/* Selects that are only cleared are not a setup. */
static bool only_clears_selects(const struct pending_plan *pending)
{
    for (size_t i = 0; i < pending->selects.count; i++)
        if (pending->selects.items[i].write.value)
            return false;
    return !pending->is_used;
}

static void add_notes(struct recovery *recovery, const struct pending_plan *pending,
                      size_t unread_count)
{
    struct pm4k_plan *plan = pending->plan;
    if (!plan->result_count)
        ADD_NOTE(recovery, plan,
                 "the capture reads no results, so their addresses and the topology are unknown");
    else if (unread_count)
        ADD_NOTE(recovery, plan, "the results of the last %zu counters are never read",
                 unread_count);
    if (pending->is_truncated)
        ADD_NOTE(recovery, plan, "only the first %zu results are listed", plan->result_count);
    if (pending->condition_address)
        ADD_NOTE(recovery, plan,
                 "the setup is programmed only if the dword at %#" PRIx64 " is not 0",
                 pending->condition_address);
}

void pm4k_recover_pmc_results(struct recovery *recovery, struct pending_plan *pending)
{
    if (only_clears_selects(pending))
        return;
    struct result_builder builder = {.recovery = recovery,
                                     .pending = pending,
                                     .addressing = {.chip = recovery->chip, .kind = PM4K_KIND_PMC},
                                     .last_unit = {PM4K_ALL, PM4K_ALL, PM4K_ALL, PM4K_ALL}};
    pm4k_recovery_reset_candidates(recovery);
    detect_addressing(&builder);
    for (size_t i = 0; i < pending->selects.count; i++)
        check_select_bits(&builder, &pending->selects.items[i]);
    if (pending->reads.count) {
        resolve_overwrites(&builder);
        add_results(&builder);
        check_write_back(&builder);
    }
    if (recovery->status == PM4K_OK && pending->plan->result_count)
        set_topology(&builder);
    size_t read_counter_count = pending->counters.count;
    add_unread_counters(&builder);
    add_notes(recovery, pending, pending->counters.count - read_counter_count);
    pm4k_recovery_resolve_chip(recovery, pending);
}

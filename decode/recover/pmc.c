/* Records the selects of a PMC setup, and the packets that copy its results to memory. */
#include "formats/base/error.h"
#include "internal.h"

#include <inttypes.h>

constexpr size_t MAX_READ_COUNT = 2 << 16; /* two for each result */
constexpr uint32_t ODD_SELECTS = 0xAAAAAAAA;

/* SRC_SEL, DST_SEL and COUNT_SEL of COPY_DATA. */
enum { SEL_REGISTER = 0, SEL_OLD_MEMORY = 1, SEL_L2 = 2, SEL_PERF = 4, SEL_MEMORY = 5 };
constexpr uint32_t COPY_64_BITS = 1 << 16;

static bool is_pmc_select(const struct pm4k_block *block, unsigned row,
                          const struct pm4k_register_entry *select)
{
    /* Counters that share a result register have an enable bit. */
    bool is_off = pm4k_row_shares_result(block, row) && !(select->value & block->select_base);
    return pm4k_register_entry_is_known(select) && !is_off &&
           !pm4k_select_is_spm_mode(block, row, select->value);
}

static bool is_equal_in_every_array(const struct recovery *recovery, const struct pm4k_block *block,
                                    const struct pm4k_register_entry *select)
{
    constexpr uint32_t all_arrays = PM4K_INDEX_ALL_SE | PM4K_INDEX_ALL_SA;
    if ((select->grbm_index & all_arrays) == all_arrays)
        return true;
    struct pm4k_topology topology = recovery->chip->topology;
    unsigned flags = pm4k_block_get_pmc_geometry(block, false).flags;
    uint32_t array_count = flags & PM4K_BLOCK_PER_SA ? topology.sa_per_se : 1;
    for (uint32_t se = 0; se < topology.se_per_xcc; se++) {
        for (uint32_t sa = 0; sa < array_count; sa++) {
            const struct pm4k_register_entry *other = pm4k_state_get_unit_entry(
                recovery->state, select->address, se << 16 | sa << 8 | (select->grbm_index & 0xFF),
                select->xcc_mask);
            if (!other || other->value != select->value)
                return false;
        }
    }
    return true;
}

static bool add_select(struct recovery *recovery, struct pending_plan *pending,
                       const struct pm4k_block *block, unsigned slot,
                       const struct pm4k_register_entry *write)
{
    const struct counter_select select = {.block = block,
                                          .write = *write,
                                          .slot = (uint8_t)slot,
                                          .is_uniform =
                                              is_equal_in_every_array(recovery, block, write)};
    pending->used_blocks |= UINT64_C(1) << block->index;
    return pm4k_recovery_check_allocation(recovery, pm4k_vector_push(&pending->selects, select));
}

/* The result registers of some blocks are not cleared by a reset. */
static void check_cleared(struct recovery *recovery, struct pending_plan *pending,
                          const struct counter_select *select)
{
    const struct pm4k_counter_row *row = &pm4k_block_get_rows(select->block)[select->slot];
    const uint32_t halves[] = {row->low, row->high};
    for (size_t i = 0; i < PM4K_COUNT(halves); i++) {
        const struct pm4k_register_entry *entry = pm4k_state_get_unit_entry(
            recovery->state, halves[i], select->write.grbm_index, FIRST_XCC_MASK);
        if (!entry || entry->value)
            pm4k_recovery_add_deviation(
                recovery, pending,
                (struct deviation){.property = PROPERTY_CLEAR,
                                   .is_unwritten = !entry,
                                   .subject = halves[i],
                                   .actual = entry ? entry->value : 0,
                                   .writer = get_entry_writer(entry ?: &select->write)});
    }
}

static void check_select(struct recovery *recovery, struct pending_plan *pending,
                         const struct counter_select *select)
{
    const struct pm4k_block *block = select->block;
    const struct pm4k_packet_ref writer = get_entry_writer(&select->write);
    /* The instance byte of a block in a WGP includes the WGP number. */
    bool is_absent =
        !(block->flags & (PM4K_BLOCK_PER_WGP | PM4K_BLOCK_PER_CU)) &&
        (block->instance_count > 1 || block->flags & PM4K_BLOCK_PER_SE) &&
        pm4k_recovery_report_absent_instance(
            recovery, pending, block, pm4k_grbm_index_decode(select->write.grbm_index).instance,
            "selects an event on", writer);
    if (!is_absent && select->slot >= block->pmc_slot_count)
        pm4k_recovery_report_error(
            recovery, pending,
            (struct setup_error){SETUP_ERROR_ABSENT_COUNTER, PM4K_WARNING, 2U << 16 | block->index,
                                 writer},
            "selects an event in slot %u of %s, of which only %u are known to count\n"
            "more events were requested than the block has counters",
            select->slot, block->name, block->pmc_slot_count);
    if (select == pending->selects.items || select[-1].write.value != select->write.value ||
        select[-1].block != block)
        pm4k_recovery_check_event(
            recovery, block, pm4k_bits(select->write.value, 0, block->event_bits), &select->write);
    if (block->flags & PM4K_BLOCK_CLEARED && recovery->listener.on_plan)
        check_cleared(recovery, pending, select);
}

/* From gfx11 on, SQ select 2n drives result n, and the odd selects serve only 16-bit SPM. */
static void report_odd_select(struct recovery *recovery, struct pending_plan *pending,
                              const struct pm4k_block *block, unsigned number)
{
    const struct pm4k_register_entry *select =
        pm4k_state_get_last_write(recovery->state, get_select_address(block, number));
    pm4k_recovery_report_error(
        recovery, pending,
        (struct setup_error){SETUP_ERROR_ABSENT_COUNTER, PM4K_WARNING, 4U << 16 | block->index,
                             get_entry_writer(select)},
        "%s_PERFCOUNTER%u_SELECT selects event %u, but an odd select drives no 32-bit counter\n"
        "select n was paired with result n, but result n counts the event of select 2n",
        block->name, number, pm4k_bits(select->value, 0, block->event_bits));
}

static void collect_selects(struct recovery *recovery, struct pending_plan *pending,
                            const struct pm4k_block *block)
{
    for (uint32_t written = recovery->pmc.select_masks[block->index]; written;
         written &= written - 1) {
        const unsigned number = pm4k_count_trailing_zeros(written);
        if (ODD_SELECTS >> number & 1) {
            report_odd_select(recovery, pending, block, number);
            continue;
        }
        const struct pm4k_register_entry *writes = nullptr;
        size_t count =
            pm4k_state_get_entries(recovery->state, get_select_address(block, number), &writes);
        for (size_t i = 0; i < count && pm4k_recovery_consume_budget(recovery, 16); i++)
            if (writes[i].serial > recovery->pmc.start_serial &&
                is_pmc_select(block, number / 2, &writes[i]) &&
                add_select(recovery, pending, block, number / 2, &writes[i]))
                check_select(recovery, pending,
                             &pending->selects.items[pending->selects.count - 1]);
    }
}

static void note_unknown_registers(struct recovery *recovery, struct pending_plan *pending)
{
    struct pm4k_error list = {};
    for (size_t i = 0; i < recovery->unknown_register_count; i++) {
        const struct deviation *write = &recovery->unknown_registers[i];
        size_t first = 0;
        while (recovery->unknown_registers[first].subject != write->subject)
            first++;
        if (first == i)
            pm4k_error_append(&list, "%s%#" PRIx32, i ? ", " : "", write->subject);
        pm4k_recovery_add_deviation(recovery, pending, *write);
    }
    pending->has_unknown_block = true;
    ADD_NOTE(recovery, pending->plan,
             "counting is started, but the registers written (%s) belong to a block that the "
             "tables lack, so its counters are not listed",
             list.message);
}

void pm4k_recover_pmc_selects(struct recovery *recovery, struct pending_plan *pending)
{
    pending->condition_address = recovery->pmc_condition_address;
    for (uint64_t blocks = recovery->pmc.blocks; blocks; blocks &= blocks - 1)
        collect_selects(recovery, pending, &recovery->blocks[pm4k_count_trailing_zeros(blocks)]);
    pending->own_select_count = pending->selects.count;
    if (recovery->unknown_register_count)
        note_unknown_registers(recovery, pending);
}

/* Returns the newest PMC plan under the same COND_EXEC address, or else the newest of all. */
static struct pending_plan *find_plan_for_read(struct recovery *recovery,
                                               uint64_t condition_address)
{
    struct pending_plan *newest = nullptr;
    for (size_t i = recovery->pending_plan_count; i-- > 0;) {
        struct pending_plan *pending = &recovery->pending_plans[i];
        if (pending->plan->setup.kind != PM4K_KIND_PMC)
            continue;
        if (pending->condition_address == condition_address)
            return pending;
        newest = newest ?: pending;
    }
    return newest;
}

/* A block with one instance ignores GRBM_GFX_INDEX: aqlprofile's logs from hardware select and read
 * it under whatever index came before. */
static bool ignores_index(const struct pm4k_block *block)
{
    return block->instance_count == 1 && !(block->flags & PM4K_BLOCK_PER_SE);
}

static const struct pm4k_register_entry *get_unit_value(const struct recovery *recovery,
                                                        const struct pm4k_block *block,
                                                        uint32_t address, uint32_t index)
{
    return ignores_index(block)
               ? pm4k_state_get_last_write(recovery->state, address)
               : pm4k_state_get_unit_entry(recovery->state, address, index, FIRST_XCC_MASK);
}

static bool drives_unit(const struct counter_select *select, const struct pm4k_block *block,
                        unsigned slot, uint32_t index, uint8_t xcc_mask)
{
    return select->block == block && select->slot == slot && select->write.xcc_mask & xcc_mask &&
           (pm4k_index_covers(select->write.grbm_index, index) || ignores_index(block));
}

/* Returns the index of the last select of the setup that reaches the unit, or else of one that an
 * earlier setup left. Returns SIZE_MAX if there is none. */
static size_t find_select(struct recovery *recovery, struct pending_plan *pending,
                          const struct pm4k_block *block, unsigned slot, uint32_t index,
                          uint8_t xcc_mask)
{
    /* The setup's own selects are sorted by block and slot. */
    const struct counter_select *selects = pending->selects.items;
    size_t end = 0;
    for (size_t high = pending->own_select_count; end < high;) {
        size_t middle = (end + high) / 2;
        if (selects[middle].block < block ||
            (selects[middle].block == block && selects[middle].slot <= slot))
            end = middle + 1;
        else
            high = middle;
    }
    for (size_t i = end; i-- > 0 && selects[i].block == block && selects[i].slot == slot;)
        if (drives_unit(&selects[i], block, slot, index, xcc_mask))
            return i;

    pm4k_recovery_consume_budget(recovery, pending->selects.count);
    for (size_t i = pending->own_select_count; i < pending->selects.count; i++)
        if (drives_unit(&selects[i], block, slot, index, xcc_mask))
            return i;
    const struct pm4k_register_entry *write =
        get_unit_value(recovery, block, pm4k_block_get_rows(block)[slot].select, index);
    bool is_found = write && write->xcc_mask & xcc_mask && is_pmc_select(block, slot, write) &&
                    add_select(recovery, pending, block, slot, write);
    return is_found ? pending->selects.count - 1 : SIZE_MAX;
}

/* If counters share a result register, their control register selects one. */
static unsigned get_read_slot(const struct recovery *recovery, const struct register_info *source,
                              uint32_t index)
{
    if (!pm4k_row_shares_result(source->block, source->row))
        return source->row;
    const struct pm4k_register_entry *control = get_unit_value(
        recovery, source->block, pm4k_block_get_rows(source->block)[source->row].control, index);
    unsigned slot = source->row + (control ? pm4k_bits(control->value, 0, 4) : 0);
    return slot < source->block->row_count ? slot : source->row;
}

const struct register_info *pm4k_recovery_find_copied_register(struct recovery *recovery,
                                                               const struct pm4k_packet *packet)
{
    if (packet->dword_count < 6 || packet->has_missing_dwords)
        return nullptr;
    uint32_t from = pm4k_bits(packet->words[1], 0, 4);
    uint32_t to = pm4k_bits(packet->words[1], 8, 4);
    if ((from != SEL_REGISTER && from != SEL_PERF) ||
        (to != SEL_OLD_MEMORY && to != SEL_L2 && to != SEL_MEMORY))
        return nullptr;
    const struct register_info *source = get_register_info(recovery, packet->words[2]);
    return source->use == USE_RESULT ? source : nullptr;
}

/* If the capture has no setup, an earlier stream may have written the selects. */
static void report_unmatched_read(struct recovery *recovery, const struct pm4k_packet *packet,
                                  const struct register_info *source)
{
    const struct pm4k_block *block = source->block;
    if (recovery->started_after_reset && !recovery->has_pmc &&
        !pm4k_state_get_last_write(recovery->state, pm4k_block_get_rows(block)[source->row].select))
        pm4k_recovery_report_error(
            recovery, nullptr,
            (struct setup_error){SETUP_ERROR_UNSELECTED_READ, PM4K_WARNING,
                                 block->index << 8 | source->row, get_packet_ref(packet)},
            "reads slot %u of %s, but counting was reset and started with no event selected\n"
            "the selects are missing, unless an earlier stream wrote them",
            source->row, block->name);
    else if (recovery->listener.on_unmatched_read)
        recovery->listener.on_unmatched_read(recovery->listener.context);
}

static void report_unselected_read(struct recovery *recovery, struct pending_plan *pending,
                                   const struct pm4k_packet *packet, const struct pm4k_block *block,
                                   unsigned slot, uint32_t index)
{
    struct setup_error error = {SETUP_ERROR_UNSELECTED_READ, PM4K_ERROR, block->index << 8 | slot,
                                get_packet_ref(packet)};
    /* Released versions of Mesa do this, so it is only a warning. */
    if (block->lanes == PM4K_LANES_SINGLE && slot % 2 &&
        pm4k_state_get_last_write(recovery->state, get_select_address(block, slot))) {
        error.severity = PM4K_WARNING;
        pm4k_recovery_report_error(
            recovery, pending, error,
            "reads %s_PERFCOUNTER%u_LO, but its select, %s_PERFCOUNTER%u_SELECT, was never "
            "written\n"
            "select n was paired with result n, but result n counts the event of select 2n",
            block->name, slot, block->name, 2 * slot);
        return;
    }
    pm4k_recovery_report_error(recovery, pending, error,
                               "reads slot %u of %s instance %u, in which no event was selected\n"
                               "the select is missing, or was written to another instance or slot",
                               slot, block->name, ignores_index(block) ? 0 : index & 0xFF);
}

static void add_read(struct recovery *recovery, struct pending_plan *pending,
                     struct result_read read)
{
    /* Reading the results again after a new sample replaces them. */
    if (pending->reads.count && pending->reads.items[0].address == read.address &&
        pending->reads.items[pending->reads.count - 1].sample_index != read.sample_index)
        pending->reads.count = 0;
    read.order = (uint32_t)pending->reads.count;
    if (pending->reads.count == MAX_READ_COUNT)
        pending->is_truncated = true;
    else
        pm4k_recovery_check_allocation(recovery, pm4k_vector_push(&pending->reads, read));
}

void pm4k_recover_pmc_read(struct recovery *recovery, const struct pm4k_packet *packet,
                           const struct register_info *source)
{
    const struct pm4k_block *block = source->block;
    const bool is_low = source->role == PM4K_ROLE_LOW;
    struct pending_plan *pending =
        find_plan_for_read(recovery, pm4k_recovery_get_condition_address(recovery, packet));
    if (!pending) {
        if (is_low)
            report_unmatched_read(recovery, packet, source);
        return;
    }
    pending->is_used = true;
    if (!is_low && !recovery->listener.on_plan)
        return;

    /* A read cannot broadcast: it returns the value of unit 0. */
    const uint32_t index = get_first_unit_index(packet->grbm_index);
    const unsigned slot = get_read_slot(recovery, source, index);
    const size_t select_index =
        find_select(recovery, pending, block, slot, index, packet->xcc_mask ?: PM4K_ALL_XCC);
    if (select_index == SIZE_MAX && is_low)
        report_unselected_read(recovery, pending, packet, block, slot, index);
    if (select_index == SIZE_MAX || !recovery->listener.on_plan)
        return;

    /* An address with an XCC base reads that XCC, and the tables do not tell which one it is. */
    const bool has_xcc_base = packet->words[2] != source->address;
    struct result_read read = {.address = (uint64_t)packet->words[5] << 32 | packet->words[4],
                               .packet = get_packet_ref(packet),
                               .grbm_index =
                                   ignores_index(block) ? PM4K_INDEX_ALL : packet->grbm_index,
                               .select_index = (uint32_t)select_index,
                               .sample_index = pending->run.sample_count,
                               .xcc_mask = has_xcc_base ? 0 : packet->xcc_mask,
                               .half = is_low ? HALF_LOW : HALF_HIGH,
                               .latch = pending->run.latch};
    pending->run.write_back_begin = pending->run.write_back_end = 0;
    add_read(recovery, pending, read);
    if (packet->words[1] & COPY_64_BITS) {
        read.address += sizeof(uint32_t);
        read.half = is_low && pm4k_block_get_rows(block)[slot].high ? HALF_HIGH : HALF_NONE;
        add_read(recovery, pending, read);
    }
}

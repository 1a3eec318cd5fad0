/* Narrows the candidate chips of a setup, and looks up their limits in the tables. */
#include "formats/base/error.h"
#include "formats/tables/event_tables.h"
#include "internal.h"

#include <pm4kit/events.h>

#include <stdlib.h>
#include <string.h>

static const struct pm4k_chip *get_first_chip(pm4k_chip_set chips)
{
    return pm4k_chip_get(pm4k_count_trailing_zeros(chips));
}

void pm4k_recovery_reset_candidates(struct recovery *recovery)
{
    const struct pm4k_gpu *gpu = &recovery->capture->gpu;
    recovery->candidate_chips = gpu->candidate_chips ? gpu->candidate_chips : gpu->chip->members;
}

static void filter_candidates(struct recovery *recovery, pm4k_chip_set chips)
{
    if (recovery->candidate_chips & chips)
        recovery->candidate_chips &= chips;
}

static bool matches_delays(const struct recovery *recovery, const struct pm4k_chip *chip,
                           const struct pm4k_block *written)
{
    const struct pm4k_block *block = pm4k_block_find(chip, written->name);
    if (!block || !block->delay_count)
        return false;
    for (unsigned se = 0; se < PM4K_MAX_SE; se++) {
        for (unsigned instance = 0; instance < MAX_DELAY_COUNT; instance++) {
            const struct delay_write *write = &recovery->delays[written->index][se][instance];
            unsigned delay_index = se * block->spm_instance_count + instance;
            if (write->setup_number == recovery->spm_setup_number &&
                (instance >= block->spm_instance_count ||
                 (delay_index < block->delay_count &&
                  pm4k_block_get_delays(block)[delay_index] != write->value)))
                return false;
        }
    }
    return true;
}

/* Applies the memo if it has `key`. Otherwise the caller must store its result in the memo. */
static bool apply_memo(struct recovery *recovery, struct chip_memo *memo, uint64_t key)
{
    key = pm4k_hash_multiply(key) ^ recovery->candidate_chips;
    const bool is_hit = memo->chips && memo->key == key;
    memo->key = key;
    if (is_hit)
        recovery->candidate_chips = memo->chips;
    return is_hit;
}

void pm4k_recovery_filter_by_delays(struct recovery *recovery, uint32_t delay_max)
{
    if (apply_memo(recovery, &recovery->delay_memo,
                   pm4k_hash_multiply(recovery->delay_digest) + delay_max))
        return;
    pm4k_chip_set by_mux_format = 0;
    pm4k_chip_set by_delays = 0;
    pm4k_chip_set by_delay_max = 0;
    for (pm4k_chip_set remaining = recovery->candidate_chips; remaining;
         remaining &= remaining - 1) {
        const struct pm4k_chip *chip = get_first_chip(remaining);
        const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
        if (perfmon->mux_format != recovery->perfmon->mux_format)
            continue;
        bool matches = recovery->delayed_blocks != 0;
        for (uint64_t blocks = recovery->delayed_blocks; matches && blocks; blocks &= blocks - 1)
            matches = matches_delays(recovery, chip,
                                     &recovery->blocks[pm4k_count_trailing_zeros(blocks)]);
        by_mux_format |= chip->members;
        by_delays |= matches ? chip->members : 0;
        if (matches && perfmon->sample_delay_max == delay_max)
            by_delay_max |= chip->members;
    }
    filter_candidates(recovery, by_mux_format);
    filter_candidates(recovery, by_delays);
    filter_candidates(recovery, by_delay_max);
    recovery->delay_memo.chips = recovery->candidate_chips;
}

static uint8_t get_instance_count(const struct pm4k_block *block, enum pm4k_kind kind)
{
    if (kind == PM4K_KIND_SPM)
        return block->spm_instance_count;
    return pm4k_max(pm4k_block_get_pmc_geometry(block, false).instance_count,
                    block->instance_count);
}

/* A block's name may differ between chips: TCC and GL2C have the same registers. */
static const struct pm4k_block *find_equivalent_block(const struct pm4k_chip *chip,
                                                      const struct pm4k_block *block)
{
    const struct pm4k_block *by_name = pm4k_block_find(chip, block->name);
    struct pm4k_counter_register counter_register;
    if (by_name ||
        !pm4k_counter_register_find(chip, get_select_address(block, 0), &counter_register))
        return by_name;
    return counter_register.role == PM4K_ROLE_SELECT && counter_register.row == 0
               ? counter_register.block
               : nullptr;
}

/* The address of the perfmon clock register changed in gfx10. */
static void filter_by_clock_register(struct recovery *recovery)
{
    uint32_t clock = recovery->perfmon->registers.clock;
    if (!clock || !pm4k_state_get_last_write(recovery->state, clock))
        return;
    pm4k_chip_set matching = 0;
    for (pm4k_chip_set remaining = recovery->candidate_chips; remaining; remaining &= remaining - 1)
        matching |= pm4k_chip_get_perfmon(get_first_chip(remaining))->registers.clock == clock
                        ? remaining & -remaining
                        : 0;
    filter_candidates(recovery, matching);
}

static bool has_units(const struct recovery *recovery, const struct pm4k_chip *chip,
                      const struct pm4k_plan *plan, const uint8_t instance_counts[PM4K_MAX_BLOCKS])
{
    if (plan->setup.values[PM4K_SET_SE_PER_XCC] > chip->topology.se_per_xcc ||
        plan->setup.values[PM4K_SET_XCC] > chip->topology.xcc_count)
        return false;
    for (size_t i = 0; i < recovery->perfmon->block_count; i++) {
        if (!instance_counts[i])
            continue;
        const struct pm4k_block *decoded_block = &recovery->blocks[i];
        const struct pm4k_block *block = find_equivalent_block(chip, decoded_block);
        bool is_spm = plan->setup.kind == PM4K_KIND_SPM;
        /* Instance numbers are not comparable if only one chip has the block in each WGP. */
        if (block && !is_spm && (block->flags ^ decoded_block->flags) & PM4K_BLOCK_PER_WGP)
            continue;
        if (!block || instance_counts[i] > get_instance_count(block, plan->setup.kind))
            return false;
    }
    return true;
}

static void filter_by_units(struct recovery *recovery, const struct pm4k_plan *plan,
                            uint64_t broadcast_blocks)
{
    if (!(recovery->candidate_chips & (recovery->candidate_chips - 1)))
        return;
    uint8_t instance_counts[PM4K_MAX_BLOCKS] = {};
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        uint8_t index = counter->block->index;
        int instance = broadcast_blocks >> index & 1 ? 0 : counter->unit.instance;
        if (instance >= instance_counts[index])
            instance_counts[index] = (uint8_t)(instance + 1);
    }
    uint64_t key = plan->setup.values[PM4K_SET_SE_PER_XCC] << 16 |
                   plan->setup.values[PM4K_SET_XCC] << 8 | plan->setup.kind;
    for (size_t i = 0; i < recovery->perfmon->block_count; i++)
        key = pm4k_hash_multiply(key) + instance_counts[i];
    if (apply_memo(recovery, &recovery->unit_memo, key))
        return;
    pm4k_chip_set matching = 0;
    for (pm4k_chip_set remaining = recovery->candidate_chips; remaining; remaining &= remaining - 1)
        matching |= has_units(recovery, get_first_chip(remaining), plan, instance_counts)
                        ? remaining & -remaining
                        : 0;
    filter_candidates(recovery, matching);
    recovery->unit_memo.chips = recovery->candidate_chips;
}

/* Returns the group that consists of `chips`, or else the first of them. */
static const struct pm4k_chip *get_representative_chip(pm4k_chip_set chips)
{
    const struct pm4k_chip *group = pm4k_chip_find_group(chips);
    return group && group->members == chips ? group : get_first_chip(chips);
}

static void add_candidate_note(struct recovery *recovery, struct pm4k_plan *plan)
{
    struct pm4k_error list = {};
    for (pm4k_chip_set remaining = plan->candidate_chips & ~plan->setup.chip->members; remaining;) {
        const struct pm4k_chip *chip = pm4k_chips_get_next(remaining);
        pm4k_error_append(&list, "%s%s", *list.message ? ", " : "", chip->name);
        remaining &= ~chip->members;
    }
    if (*list.message)
        ADD_NOTE(recovery, plan, "the chip is inferred: the stream also matches %s", list.message);
}

static void set_plan_chip(struct pm4k_plan *plan, const struct pm4k_chip *chip)
{
    const struct pm4k_block *equivalent[PM4K_MAX_BLOCKS] = {nullptr};
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_block *block = plan->counters[i].block;
        if (!equivalent[block->index] &&
            !(equivalent[block->index] = pm4k_block_find(chip, block->name)))
            return;
    }
    for (size_t i = 0; i < plan->counter_count; i++)
        plan->counters[i].block = equivalent[plan->counters[i].block->index];
    plan->setup.chip = chip;
}

void pm4k_recovery_resolve_chip(struct recovery *recovery, struct pending_plan *pending)
{
    struct pm4k_plan *plan = pending->plan;
    const size_t count = pending->counters.count;
    plan->counters = malloc(pm4k_max(count, 1U) * sizeof *plan->counters);
    if (!pm4k_recovery_check_allocation(recovery, plan->counters))
        return;
    plan->counter_count = plan->counter_capacity = count;
    for (size_t i = 0; i < count; i++)
        plan->counters[i] = pending->counters.items[i].counter;
    filter_by_clock_register(recovery);
    filter_by_units(recovery, plan, pending->broadcast_blocks);
    pm4k_chip_set in_group = recovery->candidate_chips & recovery->chip->members;
    plan->candidate_chips = recovery->candidate_chips;
    if (in_group != recovery->chip->members)
        set_plan_chip(plan, get_representative_chip(in_group ? in_group : plan->candidate_chips));
    add_candidate_note(recovery, plan);
}

static void invalidate_chip_cache(struct recovery *recovery)
{
    if (recovery->cached_chips == recovery->candidate_chips)
        return;
    memset(recovery->instance_counts, 0, sizeof recovery->instance_counts);
    recovery->searched_blocks = 0;
    recovery->max_topology = (struct pm4k_topology){};
    recovery->cached_chips = recovery->candidate_chips;
}

unsigned pm4k_recovery_get_instance_count(struct recovery *recovery, const struct pm4k_block *block,
                                          enum pm4k_kind kind)
{
    invalidate_chip_cache(recovery);
    uint8_t *maximum = &recovery->instance_counts[kind == PM4K_KIND_SPM][block->index];
    if (*maximum)
        return *maximum;
    for (pm4k_chip_set remaining = recovery->candidate_chips; remaining;
         remaining &= remaining - 1) {
        const struct pm4k_block *equivalent =
            pm4k_block_find(get_first_chip(remaining), block->name);
        *maximum = pm4k_max(*maximum, get_instance_count(equivalent ?: block, kind));
    }
    return *maximum;
}

struct pm4k_topology pm4k_recovery_get_topology(struct recovery *recovery)
{
    invalidate_chip_cache(recovery);
    struct pm4k_topology *maximum = &recovery->max_topology;
    if (maximum->xcc_count)
        return *maximum;
    for (pm4k_chip_set remaining = recovery->candidate_chips; remaining;
         remaining &= remaining - 1) {
        struct pm4k_topology topology = get_first_chip(remaining)->topology;
        maximum->xcc_count = pm4k_max(maximum->xcc_count, topology.xcc_count);
        maximum->se_per_xcc = pm4k_max(maximum->se_per_xcc, topology.se_per_xcc);
        maximum->sa_per_se = pm4k_max(maximum->sa_per_se, topology.sa_per_se);
    }
    return *maximum;
}

bool pm4k_recovery_report_absent_instance(struct recovery *recovery, struct pending_plan *pending,
                                          const struct pm4k_block *block, int instance,
                                          const char *action, struct pm4k_packet_ref writer)
{
    const unsigned count =
        pm4k_recovery_get_instance_count(recovery, block, pending->plan->setup.kind);
    if (instance < (int)count)
        return false;
    pm4k_recovery_report_error(
        recovery, pending,
        (struct setup_error){SETUP_ERROR_ABSENT_COUNTER,
                             get_severity(block->flags & PM4K_BLOCK_AQLPROFILE &&
                                          pm4k_recovery_is_generation_certain(recovery)),
                             1U << 16 | block->index, writer},
        "%s %s instance %d, but %s has at most %u\n"
        "a loop iterates over the instances of a larger chip",
        action, block->name, instance, pm4k_recovery_get_chip_name(recovery), count);
    return true;
}

bool pm4k_recovery_is_generation_certain(const struct recovery *recovery)
{
    return !(recovery->candidate_chips &
             ~pm4k_chip_get_generation(recovery->chip->generation)->members);
}

/* Returns the highest event number that the tables list for `block`, or -1. */
static int get_max_event(struct recovery *recovery, const struct pm4k_block *block)
{
    constexpr int16_t MAX_EVENT = 1023;
    invalidate_chip_cache(recovery);
    int16_t *max_event = &recovery->max_events[block->index];
    if (recovery->searched_blocks >> block->index & 1)
        return *max_event;
    recovery->searched_blocks |= UINT64_C(1) << block->index;
    for (*max_event = MAX_EVENT; *max_event >= 0; --*max_event)
        if (pm4k_event_find_chips_by_number(block->name, (uint32_t)*max_event) &
            recovery->candidate_chips)
            break;
    return *max_event;
}

void pm4k_recovery_check_event(struct recovery *recovery, const struct pm4k_block *block,
                               unsigned event, const struct pm4k_register_entry *select)
{
    if (!recovery->listener.on_error ||
        pm4k_event_find_chips_by_number(block->name, event) & recovery->candidate_chips)
        return;
    int max_event = get_max_event(recovery, block);
    bool is_in_gap = (int)event < max_event;
    if (max_event >= 0)
        pm4k_recovery_report_error(
            recovery, nullptr,
            (struct setup_error){SETUP_ERROR_UNKNOWN_EVENT, is_in_gap ? PM4K_NOTE : PM4K_WARNING,
                                 block->index << 16 | event, get_entry_writer(select)},
            "selects event %u of %s, which the tables do not list for %s (the last is %d)\n%s",
            event, block->name, pm4k_recovery_get_chip_name(recovery), max_event,
            is_in_gap ? "the tables have a gap, or the event number is that of another chip"
                      : "the event number is that of another chip or block");
}

const char *pm4k_recovery_get_chip_name(const struct recovery *recovery)
{
    const struct pm4k_chip *chip = pm4k_chip_find_group(recovery->candidate_chips);
    return (chip ? chip : recovery->chip)->name;
}

/* Builds a plan from a config: resolves the options, allocates slots and assigns positions. */
#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/vector.h"
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/perfmon.h"
#include "planning.h"

#include <inttypes.h>
#include <string.h>

/* On gfx9, aqlprofile picks the select lane by a counter's rank on its instance, but the mux word
 * by its slot. The two agree only if the slots have no gaps. */
static enum pm4k_status check_gfx9_slots(struct slots *slots, struct pm4k_error *error)
{
    const struct pm4k_plan *plan = slots->plan;
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        const struct pm4k_block *block = counter->block;
        if (counter->slot == 0 ||
            (block->lanes == PM4K_LANES_WIDE && plan->setup.values[PM4K_SET_SQ_32BIT]))
            continue;
        if (block->lanes == PM4K_LANES_WIDE &&
            !pm4k_get_builder_traits(&plan->setup)->emulates_aqlprofile)
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "with sq_32bit false, only %s slot 0 is sampled correctly, but slot "
                             "%u is in use; set sq_32bit to true",
                             block->name, counter->slot);
        if (!pm4k_slots_is_previous_used(slots, counter))
            return pm4k_fail(
                error, PM4K_ERR_INVALID,
                "%s instance %d uses slot %u but not slot %u, so the select and the mux word would "
                "refer to different lanes; number the slots from 0 or omit them",
                block->name, counter->unit.instance, counter->slot, counter->slot - 1U);
    }
    return PM4K_OK;
}

/* Rejects two blocks with the same legacy mux number (gfx12), whose mux words would be equal. */
static enum pm4k_status check_mux_numbers(const struct slots *slots, struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &slots->plan->setup;
    const struct pm4k_block *blocks = pm4k_perfmon_get_blocks(pm4k_chip_get_perfmon(setup->chip));
    for (uint64_t remaining = slots->blocks_in_use; remaining; remaining &= remaining - 1) {
        const struct pm4k_block *block = &blocks[pm4k_count_trailing_zeros(remaining)];
        const struct pm4k_block *conflicting_block = pm4k_block_find_by_mux_number(
            setup->chip, block->scope == PM4K_SCOPE_GLOBAL, block->legacy_mux_block, block);
        if (conflicting_block && slots->blocks_in_use >> conflicting_block->index & 1)
            return pm4k_fail(
                error, PM4K_ERR_INVALID,
                "%s and %s have the same mux block number, so they cannot be sampled together; "
                "use the default builder, or set repeat_mux_counters to reproduce Mesa 26.1",
                block->name, conflicting_block->name);
    }
    return PM4K_OK;
}

static enum pm4k_status check_spm(struct slots *slots, const struct pm4k_config *config,
                                  struct pm4k_error *error)
{
    const struct pm4k_setup *setup = &slots->plan->setup;
    if (shares_se_ram(setup))
        return check_gfx9_slots(slots, error);
    if (pm4k_setup_has_legacy_addressing(setup) && !setup->values[PM4K_SET_REPEAT_MUX_COUNTERS])
        PM4K_TRY(check_mux_numbers(slots, error));
    uint32_t required_bytes = PM4K_LINE_BYTES + pm4k_sample_bytes(&slots->plan->lines);
    if (setup->values[PM4K_SET_RING_SIZE] >= required_bytes)
        return PM4K_OK;
    pm4k_error_set(error, PM4K_ERR_INVALID,
                   "ring_size is %" PRIu64 ", but the header and one sample need %u bytes",
                   setup->values[PM4K_SET_RING_SIZE], required_bytes);
    pm4k_error_prefix_location(error, config->option_locations[PM4K_SET_RING_SIZE]);
    return PM4K_ERR_INVALID;
}

/* Returns true if a later request counts the same event in more slots, so that `request` can share
 * that counter. */
static bool has_later_superset(const struct pm4k_config *config, const struct pm4k_request *request)
{
    if (!request->allows_merge || request->slot >= 0 || request->depth == 32 ||
        request->is_accumulator)
        return false;
    for (const struct pm4k_request *other = request + 1;
         other < config->requests + config->request_count; other++)
        if (other->block == request->block && other->event == request->event &&
            (other->depth == 32 || pm4k_find_accumulator(config, other)))
            return !pm4k_find_accumulator(config, request);
    return false;
}

static enum pm4k_status allocate_slots(struct slots *slots, const struct pm4k_config *config,
                                       struct pm4k_error *error)
{
    const struct pm4k_request *end = config->requests + config->request_count;
    bool has_supersets = slots->has_accumulators;
    for (const struct pm4k_request *request = config->requests; request < end; request++) {
        has_supersets |= request->depth == 32 && request->slot < 0;
        if (request->slot >= 0)
            PM4K_TRY(pm4k_slots_reserve(slots, request, error));
    }
    for (const struct pm4k_request *request = config->requests; request < end; request++)
        if (!has_supersets || !has_later_superset(config, request))
            PM4K_TRY(pm4k_slots_allocate(slots, request, error));
    for (const struct pm4k_request *request = config->requests; has_supersets && request < end;
         request++)
        if (has_later_superset(config, request))
            PM4K_TRY(pm4k_slots_allocate(slots, request, error));
    return PM4K_OK;
}

static enum pm4k_status report_absent_units(const struct slots *slots, struct pm4k_error *error)
{
    struct pm4k_plan *plan = slots->plan;
    const struct pm4k_chip *chip = plan->setup.chip;
    for (uint64_t remaining = slots->blocks_with_absent_units; remaining;
         remaining &= remaining - 1) {
        const struct pm4k_block *block = &pm4k_perfmon_get_blocks(
            pm4k_chip_get_perfmon(chip))[pm4k_count_trailing_zeros(remaining)];
        int last = pm4k_get_block_extent(&plan->setup, block, true).sizes[INSTANCE] - 1;
        if (plan->counter_count == 0)
            return pm4k_fail(error, PM4K_ERR_INVALID, "%s has no instance above %d on %s",
                             block->name, last, chip->name);
        PM4K_TRY(pm4k_diagnostics_add(
            &plan->diagnostics, (struct pm4k_diagnostic){.severity = PM4K_WARNING}, error,
            "%s has no instance above %d on %s, so the counters of those instances are omitted",
            block->name, last, chip->name));
    }
    return PM4K_OK;
}

/* Reports the first counter that lacks the depth, position or preceding slot that its request
 * needs. */
static enum pm4k_status report_unmet_request(struct pm4k_plan *plan,
                                             const struct pm4k_config *config,
                                             struct pm4k_error *error)
{
    bool is_spm = plan->setup.kind == PM4K_KIND_SPM;
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        const struct pm4k_request *request = &config->requests[counter->request_index];
        if (!request->depth && request->position < 0 && !request->is_accumulator)
            continue;
        char scratch[PM4K_LABEL_SIZE];
        unsigned depth = is_spm ? counter->depth : pm4k_counter_get_result_bits(counter);
        bool lacks_source =
            request->is_accumulator && request->slot < 0 && !pm4k_find_accumulated(config, request);
        bool has_other_depth = request->depth && request->depth != depth;
        if (!lacks_source && !has_other_depth && !(is_spm && differs_in_position(counter, request)))
            continue;
        const char *label =
            pm4k_event_format_label(plan->setup.chip, counter->block, counter->event, scratch);
        if (lacks_source)
            return pm4k_diagnostics_add(&plan->diagnostics,
                                        (struct pm4k_diagnostic){.severity = PM4K_WARNING}, error,
                                        "%s sums the counter in the previous slot, but follows no "
                                        "%s event; list that event directly before it",
                                        label, counter->block->name);
        return pm4k_plan_add_note(
            plan, error, "the config specifies %s %d for %s, but the %s builder uses %u in %s",
            has_other_depth ? "depth" : "position",
            has_other_depth ? request->depth : request->position, label,
            pm4k_builder_get_name(plan->setup.builder), has_other_depth ? depth : counter->position,
            pm4k_kind_get_name(plan->setup.kind));
    }
    return PM4K_OK;
}

static enum pm4k_status place_spm_counters(struct slots *slots, const struct pm4k_config *config,
                                           struct pm4k_error *error)
{
    struct pm4k_plan *plan = slots->plan;
    PM4K_TRY(pm4k_count_lines(slots, &plan->lines, error));
    PM4K_TRY(check_spm(slots, config, error));
    return pm4k_assign_sample_positions(plan, error);
}

static enum pm4k_status fill_plan(struct slots *slots, const struct pm4k_config *config,
                                  struct pm4k_error *error)
{
    struct pm4k_plan *plan = slots->plan;
    if (config->request_count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the config has no counters");
    if (!pm4k_reserve(&plan->counters, &plan->counter_capacity, config->request_count,
                      sizeof *plan->counters))
        return pm4k_fail_memory(error);
    PM4K_TRY(allocate_slots(slots, config, error));
    PM4K_TRY(report_absent_units(slots, error));

    for (uint32_t unused = config->setup.present_keys & ~plan->setup.present_keys; unused;
         unused &= unused - 1)
        PM4K_TRY(pm4k_plan_add_note(plan, error, "%s has no effect in %s on %s and is ignored",
                                    pm4k_option_get_info(pm4k_count_trailing_zeros(unused))->key,
                                    pm4k_kind_get_name(plan->setup.kind), plan->setup.chip->name));
    PM4K_TRY(plan->setup.kind == PM4K_KIND_PMC ? pm4k_assign_result_addresses(plan, error)
                                               : place_spm_counters(slots, config, error));
    return report_unmet_request(plan, config, error);
}

enum pm4k_status pm4k_config_plan(const struct pm4k_config *config, enum pm4k_builder builder,
                                  struct pm4k_plan **plan, struct pm4k_error *error)
{
    *plan = pm4k_plan_new(config->setup.chip, config->setup.kind);
    if (!*plan)
        return pm4k_fail_memory(error);
    (*plan)->candidate_chips = config->candidate_chips;
    struct slots slots;
    pm4k_slots_init(&slots, *plan, config);
    enum pm4k_status status = pm4k_resolve_setup(config, builder, &(*plan)->setup, error);
    if (status == PM4K_OK)
        status = fill_plan(&slots, config, error);
    pm4k_slots_release(&slots);
    if (status != PM4K_OK) {
        pm4k_plan_free(*plan);
        *plan = nullptr;
    }
    return status;
}

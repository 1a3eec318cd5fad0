/* Adds the values of a profile to the cells of their groups, as they are read. */
#include "totals.h"

#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/model/counters/kernel_name.h"
#include "formats/tables/chip_names.h"

#include <math.h>

static enum pm4k_status charge_size(struct pm4k_totals *totals, uint64_t size,
                                    struct pm4k_error *error)
{
    totals->used_size += size;
    return totals->used_size > totals->profile.max_size
               ? pm4k_fail_max_size(error, totals->profile.max_size)
               : PM4K_OK;
}

/* Matches the kernels that are new against the globs. */
static bool update_selected_kernels(struct pm4k_totals *totals)
{
    const struct pm4k_totals_options *options = &totals->options;
    while (totals->selected_kernels.count < totals->profile.kernels.count) {
        const char *name = totals->profile.kernels.items[totals->selected_kernels.count];
        bool is_selected = false;
        for (size_t i = 0; i < options->kernel_count; i++) {
            bool matches = pm4k_kernel_matches(options->kernels[i], name);
            totals->matched_selectors[i] |= matches;
            is_selected |= matches;
        }
        if (!pm4k_vector_push(&totals->selected_kernels, is_selected))
            return false;
    }
    return true;
}

static bool is_selected(struct pm4k_totals *totals, const struct pm4k_profile_dispatch *dispatch)
{
    const struct pm4k_totals_options *options = &totals->options;
    if (options->kernel_count &&
        (dispatch->kernel == PM4K_NO_KERNEL || !totals->selected_kernels.items[dispatch->kernel]))
        return false;
    bool has_match = options->dispatch_count == 0;
    for (size_t i = 0; i < options->dispatch_count; i++)
        if (dispatch->has_id && dispatch->id == options->dispatches[i])
            has_match = totals->matched_selectors[options->kernel_count + i] = true;
    return has_match;
}

static bool add_agent(struct pm4k_totals *totals, const struct rocprof_agent *device)
{
    double cu_count = 0;
    if (!totals->has_agent)
        return totals->has_agent = pm4k_rocprof_describe_agent(&totals->agent, device);
    pm4k_agent_get_property(&totals->agent, "cu_count", &cu_count);
    totals->has_mixed_agents |= strcmp(device->product, totals->agent.product) != 0 ||
                                cu_count != (double)device->properties[ROCPROF_PROPERTY_cu_count];
    return true;
}

static enum pm4k_status begin_dispatch(void *context, const struct pm4k_profile_dispatch *dispatch,
                                       struct pm4k_error *error)
{
    struct pm4k_totals *totals = context;
    struct totals_pass *pass = &totals->pass;
    pass->group = PM4K_HASH_MAP_UNSET;
    if (!update_selected_kernels(totals))
        return pm4k_fail_memory(error);
    if (!is_selected(totals, dispatch))
        return PM4K_OK;
    uint64_t scope = pm4k_hash_mix(dispatch->process + 1) + dispatch->agent;
    bool is_per_dispatch = totals->options.groups_by_dispatch;
    uint32_t *unseen = pm4k_hash_map_insert(&pass->unseen_dispatches, scope, dispatch->id / 32);
    uint32_t *slot = pm4k_hash_map_insert(
        &pass->groups, is_per_dispatch ? pm4k_hash_mix(scope) + dispatch->kernel : dispatch->kernel,
        is_per_dispatch ? dispatch->id : 0);
    if (!unseen || !slot || (dispatch->device && !add_agent(totals, dispatch->device)))
        return pm4k_fail_memory(error);
    if (*slot == PM4K_HASH_MAP_UNSET) {
        *slot = (uint32_t)totals->groups.count;
        if (!pm4k_vector_push(&totals->groups,
                              (struct totals_group){.kernel = dispatch->kernel,
                                                    .pass = totals->pass_count,
                                                    .has_id = is_per_dispatch && dispatch->has_id,
                                                    .id = dispatch->id,
                                                    .process = dispatch->process}))
            return pm4k_fail_memory(error);
        PM4K_TRY(charge_size(totals, 2 * sizeof(struct totals_group), error));
    }
    pass->group = *slot;
    pass->dispatch_hash = pm4k_hash_mix(pm4k_hash_mix(scope) + dispatch->id);
    pass->duration_ns = dispatch->duration_ns > 0 ? dispatch->duration_ns : NAN;
    totals->visit_count++;
    uint32_t bit = UINT32_C(1) << dispatch->id % 32;
    if (!(*unseen & bit))
        return PM4K_OK;
    PM4K_TRY(
        charge_size(totals, *unseen == UINT32_MAX ? 2 * sizeof(struct pm4k_hash_entry) : 0, error));
    *unseen &= ~bit;
    totals->groups.items[*slot].dispatch_count++;
    totals->groups.items[*slot].duration_ns += pass->duration_ns;
    pass->order_hash = pm4k_hash_mix(pass->order_hash + dispatch->kernel + 1);
    pass->is_unordered |= dispatch->id < pass->last_id;
    pass->last_id = dispatch->id;
    return PM4K_OK;
}

bool pm4k_cell_add_to_unit(struct totals_cell *cell, size_t unit, long double number)
{
    while (cell->unit_sums.count <= unit)
        if (!pm4k_vector_push(&cell->unit_sums, NAN))
            return false;
    long double *sum = &cell->unit_sums.items[unit];
    *sum = isnan(*sum) ? number : *sum + number;
    return true;
}

static enum pm4k_status add_unit_value(struct pm4k_totals *totals, struct totals_cell *cell,
                                       const struct pm4k_profile_value *value,
                                       struct pm4k_error *error)
{
    struct totals_counter *counter = &totals->counters.items[value->counter];
    struct rocprof_coordinates unit = value->unit;
    uint32_t index = counter->next_instance++;
    if (value->resolution == PM4K_RESOLUTION_SEQUENTIAL) {
        unit = (struct rocprof_coordinates){.indices[ROCPROF_INSTANCE] = (uint16_t)index,
                                            .dimension_mask = 1U << ROCPROF_INSTANCE};
    } else {
        uint32_t *slot = pm4k_hash_map_insert(&totals->unit_indices, value->counter,
                                              pm4k_rocprof_get_coordinate_key(&unit, ROCPROF_XCC));
        if (!slot)
            return pm4k_fail_memory(error);
        index = *slot = *slot == PM4K_HASH_MAP_UNSET ? (uint32_t)counter->units.count : *slot;
    }
    if (index > UINT16_MAX)
        return pm4k_fail(error, PM4K_ERR_LIMIT, "%s has more than 65536 values in one dispatch",
                         totals->profile.counters.items[value->counter]);
    if (index >= cell->unit_sums.count)
        PM4K_TRY(
            charge_size(totals, (index + 1 - cell->unit_sums.count) * sizeof cell->sum, error));
    if ((index == counter->units.count && !pm4k_vector_push(&counter->units, unit)) ||
        !pm4k_cell_add_to_unit(cell, index, value->number))
        return pm4k_fail_memory(error);
    return PM4K_OK;
}

static enum pm4k_status add_value(void *context, const struct pm4k_profile_value *value,
                                  struct pm4k_error *error)
{
    struct pm4k_totals *totals = context;
    struct totals_pass *pass = &totals->pass;
    size_t required_count = (size_t)value->counter + 1;
    pass->value_count++;
    if (pass->group == PM4K_HASH_MAP_UNSET)
        return PM4K_OK;
    if (!GROW_ZEROED(&totals->counters, required_count))
        return pm4k_fail_memory(error);
    struct totals_counter *counter = &totals->counters.items[value->counter];
    if (!counter->is_recorded)
        *counter = (struct totals_counter){.is_recorded = true,
                                           .resolution = value->resolution,
                                           .block_instance_count = value->block_instance_count,
                                           .pass = totals->pass_count};
    if (counter->pass != totals->pass_count) {
        counter->repeated_sum += value->number;
        return PM4K_OK;
    }
    if (counter->resolution != value->resolution) /* the file has both X and X[n] */
        return PM4K_OK;
    struct totals_group *group = &totals->groups.items[pass->group];
    if (group->cells.count < required_count) {
        PM4K_TRY(charge_size(
            totals, (required_count - group->cells.count) * sizeof(struct totals_cell), error));
        if (!GROW_ZEROED(&group->cells, required_count))
            return pm4k_fail_memory(error);
    }
    struct totals_cell *cell = &group->cells.items[value->counter];
    if (counter->last_visit != totals->visit_count) {
        counter->last_visit = totals->visit_count;
        counter->next_instance = 0;
        cell->dispatch_count++;
        cell->dispatch_hash += pass->dispatch_hash;
        cell->duration_ns += pass->duration_ns;
    } else if (value->resolution == PM4K_RESOLUTION_SUMMED) {
        pass->repeated_row_count++;
    }
    double number = (double)value->number;
    counter->is_fractional |= number < 0 || (number < 0x1p53 && number != (double)(int64_t)number);
    cell->sum += value->number;
    return value->resolution == PM4K_RESOLUTION_SUMMED ? PM4K_OK
                                                       : add_unit_value(totals, cell, value, error);
}

enum pm4k_status pm4k_totals_new(const struct pm4k_totals_options *options,
                                 struct pm4k_totals **totals, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_totals_free) struct pm4k_totals *result = calloc(1, sizeof *result);
    *totals = nullptr;
    if (!result || !(result->matched_selectors =
                         calloc(options->kernel_count + options->dispatch_count + 1, sizeof(bool))))
        return pm4k_fail_memory(error);
    result->options = *options;
    result->profile = (struct pm4k_profile){.max_size = options->max_size ? options->max_size
                                                                          : PM4K_DEFAULT_MAX_SIZE,
                                            .context = result,
                                            .on_dispatch = begin_dispatch,
                                            .on_value = add_value};
    if (options->chip)
        PM4K_TRY(pm4k_parse_chip_name(options->chip, &result->chip, error));
    *totals = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

void pm4k_totals_release_group(struct totals_group *group)
{
    for (size_t i = 0; i < group->cells.count; i++)
        free(group->cells.items[i].unit_sums.items);
    free(group->cells.items);
    *group = (struct totals_group){};
}

void pm4k_totals_free(struct pm4k_totals *totals)
{
    if (!totals)
        return;
    for (size_t i = 0; i < totals->groups.count; i++)
        pm4k_totals_release_group(&totals->groups.items[i]);
    for (size_t i = 0; i < totals->counters.count; i++)
        free(totals->counters.items[i].units.items);
    pm4k_totals_release_group(&totals->whole);
    pm4k_profile_release(&totals->profile);
    pm4k_diagnostics_release(&totals->diagnostics);
    free(totals->name);
    free(totals->agent.properties);
    free(totals->groups.items);
    free(totals->counters.items);
    free(totals->pass.groups.entries);
    free(totals->pass.unseen_dispatches.entries);
    free(totals->unit_indices.entries);
    free(totals->groups_by_ordinal.entries);
    free(totals->selected_kernels.items);
    free(totals->matched_selectors);
    free(totals);
}

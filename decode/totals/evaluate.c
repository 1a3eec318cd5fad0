/* Connects the counters of a run to the metric evaluator. If the input does not locate its values,
 * the evaluator sees one XCC that has all units and properties of the device. */
#include "metrics.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/tables/chip_names.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

enum { DISPATCH_COUNT_OPERAND, DURATION_OPERAND, FIRST_COUNTER_OPERAND };

/* A product name determines the topology of an input that states none. */
static enum pm4k_status init_device(struct pm4k_columns *columns, struct pm4k_error *error)
{
    const struct pm4k_totals *totals = columns->totals;
    const char *product = totals->options.chip;
    struct pm4k_agent agent = totals->has_agent ? totals->agent : (struct pm4k_agent){};
    bool is_named = product && strncasecmp(product, "gfx", strlen("gfx")) != 0;
    bool is_allocated = totals->has_agent || !is_named ||
                        pm4k_agent_set_topology(&agent, pm4k_chip_get_product_topology(product));
    if (is_named)
        snprintf(agent.product, sizeof agent.product, "%s", product);
    pm4k_device_init(&columns->device, &agent, totals->chips, 0);
    columns->device_xcc_count = totals->chip ? (double)totals->chip->topology.xcc_count : NAN;
    pm4k_agent_get_property(&agent, "num_xcc", &columns->device_xcc_count);
    if (!totals->has_agent)
        free(agent.properties);
    size_t xcc_count = 1;
    for (size_t i = 0; i < totals->counters.count; i++)
        for (size_t n = 0; n < totals->counters.items[i].units.count; n++)
            xcc_count = pm4k_max(
                xcc_count, totals->counters.items[i].units.items[n].indices[ROCPROF_XCC] + 1U);
    for (enum pm4k_variable i = 0; i < PM4K_VARIABLE_COUNT; i++)
        columns->device.properties[i] *= totals->has_mixed_agents ? NAN
                                         : pm4k_variable_counts_units(i) && xcc_count == 1
                                             ? columns->device_xcc_count
                                             : 1;
    for (uint32_t xcc = 0; xcc < xcc_count; xcc++)
        columns->xccs[xcc] = (struct pm4k_scope_xcc){&columns->device, 0, xcc};
    columns->scope = (struct pm4k_metric_scope){.xccs = columns->xccs,
                                                .xcc_count = xcc_count,
                                                .operand_count = FIRST_COUNTER_OPERAND,
                                                .group = -1,
                                                .timestamp_hz = 1'000'000'000};
    return is_allocated ? PM4K_OK : pm4k_fail_memory(error);
}

/* Gives one operand to the units that differ only in their XCC. */
static bool assign_operands(struct pm4k_columns *columns, uint32_t index)
{
    const struct totals_counter *counter = &columns->totals->counters.items[index];
    struct counter_operands *operands = &columns->counters[index];
    struct pm4k_hash_map seen = {};
    bool has_instance[1 << ROCPROF_INDEX_BITS] = {};
    size_t instance_count = 0;
    operands->unit_operands = calloc(counter->units.count + 1, sizeof(uint32_t));
    bool is_ok = operands->unit_operands;
    operands->first = (uint32_t)columns->scope.operand_count;
    for (size_t i = 0; i < counter->units.count && is_ok; i++) {
        const struct rocprof_coordinates *unit = &counter->units.items[i];
        uint32_t *slot =
            pm4k_hash_map_insert(&seen, pm4k_rocprof_get_coordinate_key(unit, ROCPROF_INSTANCE), 0);
        if (!(is_ok = slot))
            break;
        *slot = *slot == PM4K_HASH_MAP_UNSET ? operands->count++ : *slot;
        operands->unit_operands[i] = operands->first + *slot;
        bool *is_known = &has_instance[unit->indices[ROCPROF_INSTANCE] % PM4K_COUNT(has_instance)];
        instance_count += !*is_known;
        *is_known = true;
    }
    free(seen.entries);
    operands->full_count = operands->count = pm4k_max(operands->count, 1U);
    if (instance_count && instance_count < counter->block_instance_count)
        operands->full_count =
            (uint32_t)(operands->count * counter->block_instance_count / instance_count);
    columns->scope.operand_count += operands->count;
    return is_ok;
}

static const struct pm4k_block *find_block(const struct pm4k_totals *totals, uint32_t counter)
{
    const char *name = totals->profile.counters.items[counter];
    char prefix[16];
    snprintf(prefix, sizeof prefix, "%.*s", (int)strcspn(name, "_"), name);
    return totals->chip ? pm4k_block_find(totals->chip, prefix) : nullptr;
}

static bool has_single_unit(const struct pm4k_columns *columns, uint32_t counter)
{
    const struct pm4k_block *block = find_block(columns->totals, counter);
    return block && columns->device_xcc_count == 1 && block->instance_count <= 1 &&
           !((block->flags | block->present_levels) &
             (PM4K_BLOCK_PER_SE | PM4K_BLOCK_PER_SA | PM4K_BLOCK_PER_WGP));
}

static bool is_input(const struct pm4k_formula *formula, uint32_t index)
{
    const struct pm4k_term *term = &formula->terms[index];
    return term->kind == PM4K_TERM_INPUT ||
           (term->kind == PM4K_TERM_ACCUMULATE && is_input(formula, term->left));
}

/* Fails the column if a term needs more detail than the input has. `required` is the resolution
 * that the enclosing terms need. Returns false if allocation fails. */
static bool check_resolution(const struct pm4k_columns *columns, struct totals_column *column,
                             uint32_t index, enum pm4k_resolution required)
{
    const struct pm4k_formula *formula = column->definition.formula;
    const struct pm4k_term *term = &formula->terms[index];
    if (column->failure_reason || term->kind == PM4K_TERM_NUMBER ||
        term->kind == PM4K_TERM_VARIABLE)
        return true;
    if (term->kind == PM4K_TERM_INPUT) {
        uint32_t counter = column->inputs[term->index];
        enum pm4k_resolution available = columns->totals->counters.items[counter].resolution;
        char text[256];
        if (available >= required || has_single_unit(columns, counter))
            return true;
        snprintf(
            text, sizeof text,
            available == PM4K_RESOLUTION_SUMMED
                ? "it needs the value of each instance of %s, but the file has only their sum"
                : "it needs the location of each instance of %s, which the file does not state",
            formula->inputs[term->index]);
        return (column->failure_reason = strdup(text));
    }
    bool is_reduction = pm4k_term_is_reduction(term->kind);
    if (term->kind == PM4K_TERM_SELECT || (is_reduction && term->index))
        required = PM4K_RESOLUTION_LOCATED;
    else if (is_reduction && !(term->kind == PM4K_TERM_REDUCE_SUM && is_input(formula, term->left)))
        required = pm4k_max(required, PM4K_RESOLUTION_NUMBERED);
    return check_resolution(columns, column, term->left, required) &&
           (term->right == term->left || check_resolution(columns, column, term->right, required));
}

static int compare_units(const void *left, const void *right)
{
    return pm4k_coordinates_compare(&((const struct pm4k_input_unit *)left)->coordinates,
                                    &((const struct pm4k_input_unit *)right)->coordinates);
}

static bool init_input(const struct pm4k_columns *columns, uint32_t index,
                       struct pm4k_metric_input *input)
{
    static const enum pm4k_dimension dimensions[ROCPROF_DIMENSION_COUNT] = {
        PM4K_DIMENSION_XCC, PM4K_DIMENSION_INSTANCE, PM4K_DIMENSION_SE, PM4K_DIMENSION_SA,
        PM4K_DIMENSION_WGP};
    const struct pm4k_totals *totals = columns->totals;
    const struct totals_counter *counter = &totals->counters.items[index];
    const struct counter_operands *operands = &columns->counters[index];
    const char *name = totals->profile.counters.items[index];
    *input = (struct pm4k_metric_input){
        .block = name,
        .block_length = strcspn(name, "_"),
        .units = malloc(operands->count * sizeof *input->units),
        .unit_count = operands->count,
        .full_unit_count = operands->full_count,
        /* A gfx9 buffer has 16 texture units for each SE, whatever the number of CUs. */
        .is_per_cu =
            counter->resolution == PM4K_RESOLUTION_LOCATED && totals->chip &&
            totals->chip->generation == PM4K_GFX9 &&
            counter->units.items->dimension_mask >> ROCPROF_SE & 1 &&
            (!strncmp(name, "TA_", 3) || !strncmp(name, "TD_", 3) || !strncmp(name, "TCP_", 4))};
    if (!input->units)
        return false;
    memset(input->units, 0xFF, operands->count * sizeof *input->units);
    for (uint32_t i = 0; i < operands->count; i++)
        input->units[i].operand = operands->first + i;
    for (size_t i = 0; i < counter->units.count; i++)
        for (unsigned n = ROCPROF_INSTANCE; n < ROCPROF_DIMENSION_COUNT; n++)
            if (counter->units.items[i].dimension_mask >> n & 1)
                input->units[operands->unit_operands[i] - operands->first]
                    .coordinates.indices[dimensions[n]] = counter->units.items[i].indices[n];
    qsort(input->units, input->unit_count, sizeof *input->units, compare_units);
    return true;
}

static enum pm4k_status compile_column(const struct pm4k_columns *columns,
                                       struct totals_column *column, struct pm4k_error *error)
{
    const struct pm4k_formula *formula = column->definition.formula;
    struct pm4k_population *population = &column->definition.population;
    if (!check_resolution(columns, column, (uint32_t)formula->term_count - 1,
                          PM4K_RESOLUTION_SUMMED) ||
        !(population->inputs = calloc(formula->input_count + 1, sizeof *population->inputs)))
        return pm4k_fail_memory(error);
    if (column->failure_reason)
        return PM4K_OK;
    population->sample_count_operand = DISPATCH_COUNT_OPERAND;
    population->tick_count_operand = DURATION_OPERAND;
    for (size_t i = 0; i < formula->input_count; i++)
        if (!init_input(columns, column->inputs[i], &population->inputs[population->input_count++]))
            return pm4k_fail_memory(error);
    pm4k_population_intersect(population);
    column->uses_duration =
        pm4k_formula_has_term(formula, PM4K_TERM_VARIABLE, PM4K_VARIABLE_DURATION_SECONDS);
    return pm4k_program_compile(&column->program, &column->definition, &columns->scope, error);
}

enum pm4k_status pm4k_columns_compile(struct pm4k_columns *columns, struct pm4k_error *error)
{
    size_t scratch_size = 1;
    PM4K_TRY(init_device(columns, error));
    for (uint32_t i = 0; i < columns->totals->counters.count; i++)
        if (columns->totals->counters.items[i].is_recorded && !assign_operands(columns, i))
            return pm4k_fail_memory(error);
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->items[i].definition.formula)
            PM4K_TRY(compile_column(columns, &columns->items[i], error));
        scratch_size =
            pm4k_max(scratch_size, pm4k_program_get_scratch_size(&columns->items[i].program));
    }
    size_t operand_count = columns->scope.operand_count * columns->scope.xcc_count;
    columns->operands = (struct pm4k_operands){calloc(operand_count, sizeof(union pm4k_value)),
                                               malloc(operand_count), 1};
    columns->scratch = malloc(scratch_size);
    return columns->operands.values && columns->operands.flags && columns->scratch
               ? PM4K_OK
               : pm4k_fail_memory(error);
}

static void set_operand(struct pm4k_columns *columns, size_t xcc, uint32_t operand,
                        long double number)
{
    size_t index = xcc * columns->scope.operand_count + operand;
    columns->operands.values[index].float64 = isnan(number) ? 0 : (double)number;
    columns->operands.flags[index] = isnan(number) ? PM4K_NO_VALUE | PM4K_PARTIAL : 0;
}

static void load_operands(struct pm4k_columns *columns, const struct totals_group *group)
{
    size_t operand_count = columns->scope.operand_count * columns->scope.xcc_count;
    memset(columns->operands.values, 0, operand_count * sizeof *columns->operands.values);
    memset(columns->operands.flags, PM4K_NO_VALUE | PM4K_PARTIAL, operand_count);
    for (size_t i = 0; i < group->cells.count; i++) {
        const struct totals_cell *cell = pm4k_group_get_cell(group, i);
        const struct totals_counter *counter = &columns->totals->counters.items[i];
        const struct counter_operands *operands = &columns->counters[i];
        if (!cell)
            continue;
        long double divisor = operands->is_ratio ? (long double)cell->dispatch_count : 1;
        if (counter->resolution == PM4K_RESOLUTION_SUMMED)
            set_operand(columns, 0, operands->first, cell->sum / divisor);
        for (size_t n = 0; n < cell->unit_sums.count; n++)
            set_operand(columns, counter->units.items[n].indices[ROCPROF_XCC],
                        operands->unit_operands[n], cell->unit_sums.items[n] / divisor);
    }
}

static uint8_t get_flags(const struct pm4k_columns *columns, const struct totals_group *group,
                         uint32_t counter)
{
    const struct counter_operands *operands = &columns->counters[counter];
    uint64_t count = group->cells.items[counter].dispatch_count;
    return (count < group->dispatch_count || operands->count < operands->full_count ? PM4K_PARTIAL
                                                                                    : 0) |
           (operands->is_ratio && count > 1 ? PM4K_AVERAGED : 0);
}

/* Returns why the inputs cannot be combined, or null. IDs are comparable only within a pass. */
static const char *check_dispatches(const struct pm4k_columns *columns,
                                    const struct totals_group *group,
                                    const struct totals_column *column)
{
    const struct totals_counter *counters = columns->totals->counters.items;
    for (size_t i = 0; i < column->definition.formula->input_count; i++) {
        const struct totals_cell *first = pm4k_group_get_cell(group, column->inputs[0]);
        const struct totals_cell *cell = pm4k_group_get_cell(group, column->inputs[i]);
        if (!first || !cell)
            return "an input was not recorded for these dispatches";
        if (counters[column->inputs[i]].pass == counters[column->inputs[0]].pass
                ? cell->dispatch_hash != first->dispatch_hash
                : group->has_pass_mismatch || cell->dispatch_count != group->dispatch_count ||
                      first->dispatch_count != group->dispatch_count)
            return "its inputs were recorded on different dispatches";
    }
    return nullptr;
}

static const char *evaluate_formula(struct pm4k_columns *columns, const struct totals_group *group,
                                    struct totals_column *column)
{
    size_t input_count = column->definition.formula->input_count;
    const char *reason = column->failure_reason ?: check_dispatches(columns, group, column);
    if (reason)
        return reason;
    const struct totals_cell *cell = input_count ? &group->cells.items[column->inputs[0]] : nullptr;
    double duration_ns = cell ? cell->duration_ns : group->duration_ns;
    if (column->uses_duration && isnan(duration_ns))
        return "the input states no duration";
    for (size_t xcc = 0; xcc < columns->scope.xcc_count; xcc++) {
        set_operand(columns, xcc, DURATION_OPERAND, duration_ns);
        set_operand(columns, xcc, DISPATCH_COUNT_OPERAND,
                    (long double)(cell ? cell->dispatch_count : group->dispatch_count));
    }
    reason = pm4k_program_evaluate(&column->program, columns->operands, 1,
                                   (struct pm4k_operands){&column->value, &column->flags, 1},
                                   columns->scratch);
    column->flags |= column->program.flags;
    for (size_t i = 0; i < input_count; i++)
        column->flags |= get_flags(columns, group, column->inputs[i]);
    return reason;
}

bool pm4k_convert_sum(long double sum, bool is_fractional, union pm4k_value *value)
{
    bool is_float = is_fractional || sum >= 0x1p64L;
    if (is_float)
        value->float64 = (double)fmaxl(fminl(sum, DBL_MAX), -DBL_MAX);
    else
        value->count = (uint64_t)sum;
    return is_float;
}

/* A recorded ratio of several dispatches is computed from its inputs, or else averaged. */
static void evaluate_column(struct pm4k_columns *columns, const struct totals_group *group,
                            struct totals_column *column)
{
    const struct totals_cell *cell = pm4k_group_get_cell(group, column->counter);
    column->is_float = true;
    column->reason = "it was not recorded for these dispatches";
    if (column->definition.formula && !(cell && cell->dispatch_count == 1))
        column->reason = evaluate_formula(columns, group, column);
    if (column->reason && cell) {
        size_t value_count = cell->dispatch_count * pm4k_max(cell->unit_sums.count, 1U);
        column->reason = nullptr;
        column->flags = get_flags(columns, group, column->counter);
        column->flags |= !column->is_total && value_count > 1 ? PM4K_AVERAGED : 0;
        column->is_float = pm4k_convert_sum(
            column->is_total ? cell->sum : cell->sum / (long double)value_count,
            !column->is_total || columns->totals->counters.items[column->counter].is_fractional,
            &column->value);
    }
    if (column->reason) {
        column->value.float64 = 0;
        column->flags = PM4K_NO_VALUE;
    }
}

void pm4k_columns_evaluate(struct pm4k_columns *columns, const struct totals_group *group)
{
    load_operands(columns, group);
    for (size_t i = 0; i < columns->count; i++)
        evaluate_column(columns, group, &columns->items[i]);
}

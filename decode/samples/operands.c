/* Connects the inputs of metrics to the series of a recording, and loads their values. */
#include "metrics.h"

#include "formats/base/error.h"

static constexpr size_t MAX_OPERAND_COUNT = 1 << 21; /* over all XCCs */

struct operand_builder {
    struct pm4k_scan *scan;
    uint32_t *shared_operands; /* by source plus 2: the operand plus 1, or 0 */
};

static enum pm4k_status assign_operand(struct operand_builder *builder, uint32_t source,
                                       uint32_t *operand, struct pm4k_error *error)
{
    struct pm4k_scan *scan = builder->scan;
    uint32_t *shared = &builder->shared_operands[(uint32_t)(source + 2)];
    if (!*shared || scan->has_absent_values) {
        if (scan->operand_sources.count * (scan->xcc_count + 1) > MAX_OPERAND_COUNT)
            return pm4k_fail_with_hint(error, PM4K_ERR_LIMIT, PM4K_HINT_ALL,
                                       "the metrics exceed the limit of %zu input series in total",
                                       MAX_OPERAND_COUNT);
        if (!pm4k_vector_push(&scan->operand_sources, source))
            return pm4k_fail_memory(error);
        *shared = (uint32_t)scan->operand_sources.count;
    }
    *operand = *shared - 1;
    return PM4K_OK;
}

/* Until operands are assigned, the `operand` of a unit is its series. */
static bool init_input(const struct pm4k_scan *scan, const struct series_set *set,
                       struct pm4k_metric_input *input)
{
    const struct pm4k_recording *recording = scan->recording;
    const char *block = set->counter->block;
    *input = (struct pm4k_metric_input){
        .block = block ? block : set->name, /* an event name starts with its block */
        .block_length = block ? strlen(block) : strcspn(set->name, "_"),
        .units = allocate_array(set->series_count, sizeof *input->units),
        .unit_count = set->series_count,
        .full_unit_count = pm4k_max(set->counter->chip_unit_count, set->series_count),
        .is_per_cu = set->is_per_cu};
    for (size_t i = 0; input->units && i < set->series_count; i++) {
        const struct pm4k_series *series = &recording->series[set->series[i]];
        input->units[i] = (struct pm4k_input_unit){
            {{[PM4K_DIMENSION_AGENT] = -1,
              [PM4K_DIMENSION_XCC] = -1,
              [PM4K_DIMENSION_AID] = -1,
              [PM4K_DIMENSION_INSTANCE] = recording->counters[series->counter].instance,
              [PM4K_DIMENSION_SE] = series->se,
              [PM4K_DIMENSION_SA] = series->sa,
              [PM4K_DIMENSION_WGP] = series->wgp}},
            set->series[i]};
    }
    return input->units != nullptr;
}

static enum pm4k_status build_population(struct operand_builder *builder, struct metric *metric,
                                         struct pm4k_error *error)
{
    struct pm4k_scan *scan = builder->scan;
    const struct pm4k_formula *formula = metric->definition.formula;
    struct pm4k_population *population = &metric->definition.population;
    population->inputs = allocate_array(formula->input_count, sizeof *population->inputs);
    if (!population->inputs)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < formula->input_count; i++) {
        const struct series_set *set = pm4k_scan_find_set(scan, formula->inputs[i]);
        population->flags |= set->flags;
        if (!init_input(scan, set, &population->inputs[population->input_count++]))
            return pm4k_fail_memory(error);
    }
    pm4k_population_intersect(population);
    for (size_t i = 0; i < population->input_count; i++) {
        struct pm4k_input_unit *units = population->inputs[i].units;
        for (size_t n = 0; n < population->inputs[i].unit_count; n++)
            PM4K_TRY(assign_operand(builder, units[n].operand, &units[n].operand, error));
    }
    scan->needs_durations |=
        scan->recording->timestamp_hz &&
        pm4k_formula_has_term(formula, PM4K_TERM_VARIABLE, PM4K_VARIABLE_DURATION_SECONDS);
    PM4K_TRY(
        assign_operand(builder, SAMPLE_COUNT_SOURCE, &population->sample_count_operand, error));
    return assign_operand(builder, TICK_COUNT_SOURCE, &population->tick_count_operand, error);
}

/* With a selection of counters, a built-in metric is listed only if its inputs are selected. */
static bool is_in_summary(const struct pm4k_scan *scan, const struct metric *metric)
{
    const struct pm4k_formula *formula = metric->definition.formula;
    if (metric->recorded_set)
        return metric->recorded_set->selected_count != 0;
    for (size_t i = 0;
         i < formula->input_count && !metric->is_requested && scan->view.counter_count; i++) {
        const struct series_set *set = pm4k_scan_find_set(scan, formula->inputs[i]);
        if (!set || set->selected_count != set->series_count)
            return false;
    }
    return true;
}

/* A recorded metric is evaluated only if the rows combine several of its values. */
static bool is_in_table(const struct pm4k_scan *scan, const struct metric *metric)
{
    const struct pm4k_metric_value *value = &metric->value;
    if (metric->recorded_set)
        return scan->view.by || has_bins(scan);
    if (value->is_recorded)
        return false; /* it is additive, so it has the column of a counter */
    return metric->is_requested ||
           (scan->view.all_metrics && !value->is_missing_input && !value->is_plain &&
            !(scan->view.is_overview && value->is_alias));
}

enum pm4k_status pm4k_scan_assign_operands(struct pm4k_scan *scan, struct pm4k_error *error)
{
    const struct pm4k_recording *recording = scan->recording;
    PM4K_AUTO_FREE uint32_t *shared_operands =
        calloc(recording->series_count + 2, sizeof(uint32_t));
    if (!shared_operands)
        return pm4k_fail_memory(error);
    struct operand_builder builder = {scan, shared_operands};
    for (size_t i = 0; i < recording->series_count; i++)
        scan->has_absent_values |= can_be_absent(recording->series[i].storage);
    struct metric *metrics = scan->metrics.items;
    for (size_t i = 0; i < scan->metrics.count; i++) {
        metrics[i].is_in_summary = is_in_summary(scan, &metrics[i]);
        metrics[i].is_in_table = metrics[i].is_in_summary && is_in_table(scan, &metrics[i]);
        if (metrics[i].is_in_table && !metrics[i].missing_inputs)
            PM4K_TRY(build_population(&builder, &metrics[i], error));
    }
    scan->table_operand_count = scan->operand_sources.count;
    for (size_t i = 0; i < scan->metrics.count; i++)
        if (metrics[i].is_in_summary && !metrics[i].is_in_table && !metrics[i].missing_inputs)
            PM4K_TRY(build_population(&builder, &metrics[i], error));
    return PM4K_OK;
}

static enum pm4k_dimension get_group_dimension(const struct pm4k_scan *scan)
{
    return groups_by_se(scan) ? PM4K_DIMENSION_SE : PM4K_DIMENSION_INSTANCE;
}

int32_t pm4k_metric_find_next_group(const struct pm4k_scan *scan, const struct metric *metric,
                                    int32_t previous)
{
    const struct pm4k_population *population = &metric->definition.population;
    enum pm4k_dimension dimension = get_group_dimension(scan);
    if (!population->input_count || !(groups_by_se(scan) || scan->view.by == PM4K_BY_INSTANCE))
        return PM4K_NO_INDEX;
    for (size_t i = 0; i < population->input_count; i++) {
        /* Instances with equal indices in different blocks are unrelated. */
        const struct pm4k_metric_input *input = &population->inputs[i];
        if (!input->unit_count || input->units->coordinates.indices[dimension] < 0 ||
            (dimension == PM4K_DIMENSION_INSTANCE && input->leader != 0))
            return PM4K_NO_INDEX;
    }
    int32_t next = PM4K_NO_INDEX;
    for (size_t i = 0; i < population->inputs->unit_count; i++) {
        int32_t group = population->inputs->units[i].coordinates.indices[dimension];
        if (group > previous && (next < 0 || group < next))
            next = group;
    }
    return next;
}

struct pm4k_metric_scope pm4k_scan_get_scope(const struct pm4k_scan *scan, size_t first_xcc,
                                             size_t xcc_count, int32_t group)
{
    return (struct pm4k_metric_scope){.xccs = scan->xccs + first_xcc,
                                      .xcc_count = xcc_count,
                                      .group_dimension = get_group_dimension(scan),
                                      .group = group,
                                      .interval = scan->recording->interval,
                                      .timestamp_hz = scan->recording->timestamp_hz,
                                      .interval_in_refclk = scan->recording->interval_in_refclk};
}

enum pm4k_status pm4k_metric_compile(const struct metric *metric,
                                     const struct pm4k_metric_scope *scope,
                                     struct pm4k_program *program, struct pm4k_error *error)
{
    *program = (struct pm4k_program){.failure_reason = metric->missing_inputs};
    return metric->missing_inputs
               ? PM4K_OK
               : pm4k_program_compile(program, &metric->definition, scope, error);
}

[[gnu::always_inline]] static inline void
load_typed_operand(enum pm4k_storage storage, const uint8_t *bytes, size_t sample_size,
                   union pm4k_value *restrict values, uint8_t *restrict flags, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++, bytes += sample_size) {
        union pm4k_value value;
        flags[row] = load_value(bytes, storage, &value);
        /* The signed conversion is a single instruction. */
        values[row].float64 = can_be_absent(storage)
                                  ? convert_to_double(value, storage == PM4K_STORED_FLOAT64)
                                  : (double)(int64_t)value.count;
    }
}

static void load_operand(const struct pm4k_scan *scan, uint32_t source, struct chunk_slice slice,
                         union pm4k_value *values, uint8_t *flags, size_t row_count)
{
    if (source >= TICK_COUNT_SOURCE) {
        for (size_t row = 0; row < row_count; row++) {
            uint64_t count = source == SAMPLE_COUNT_SOURCE ? 1 : slice.durations[row];
            values[row].float64 = (double)count;
            flags[row] = count ? 0 : PM4K_NO_VALUE | PM4K_PARTIAL;
        }
        return;
    }
    const struct pm4k_series *series = &scan->recording->series[source];
    const uint8_t *bytes = slice.samples + series->offset;
    size_t sample_size = scan->recording->sample_size;
    if (series->storage == PM4K_STORED_16)
        load_typed_operand(PM4K_STORED_16, bytes, sample_size, values, flags, row_count);
    else if (series->storage == PM4K_STORED_SPLIT_32)
        load_typed_operand(PM4K_STORED_SPLIT_32, bytes, sample_size, values, flags, row_count);
    else
        load_typed_operand(series->storage, bytes, sample_size, values, flags, row_count);
}

void pm4k_scan_load_operands(const struct pm4k_scan *scan, bool is_for_table,
                             struct chunk_slice slice, size_t row_count,
                             struct pm4k_operands operands)
{
    size_t operand_count = is_for_table ? scan->table_operand_count : scan->operand_sources.count;
    for (size_t first = 0, end; first < row_count; first = end) {
        end = find_run_end(slice, first, row_count);
        for (size_t i = 0, offset = first; i < operand_count; i++, offset += operands.stride) {
            if (slice.is_present[first]) {
                load_operand(scan, scan->operand_sources.items[i],
                             advance_slice(scan, slice, first), operands.values + offset,
                             operands.flags + offset, end - first);
            } else {
                memset(operands.values + offset, 0, (end - first) * sizeof *operands.values);
                memset(operands.flags + offset, PM4K_NO_VALUE | PM4K_PARTIAL, end - first);
            }
        }
    }
    for (size_t i = 0; i < scan->metrics.count && scan->has_absent_values; i++) {
        const struct metric *metric = &scan->metrics.items[i];
        if (metric->is_in_table || !is_for_table)
            pm4k_population_mask(&metric->definition.population, operands, row_count);
    }
}

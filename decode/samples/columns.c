/* Decides which columns the table of a view has, and compiles its metrics. */
#include "metrics.h"
#include "table.h"

#include <stdio.h>

struct planner {
    struct table *table;
    const struct pm4k_scan *scan;
    uint32_t *free_members;
    struct pm4k_error *error;
};

static enum pm4k_status add_column(struct planner *planner, struct pm4k_table_column column,
                                   const char *suffix, struct column_spec spec)
{
    struct table *table = planner->table;
    char *label;
    if (!pm4k_vector_reserve(&table->columns, 1) || !pm4k_vector_reserve(&table->specs, 1) ||
        asprintf(&label, "%s%s", column.name, suffix) < 0)
        return pm4k_fail_memory(planner->error);
    column.label = label;
    column.flags |= planner->scan->view.by == PM4K_BY_DEVICE ? planner->scan->device_flags : 0;
    table->columns.items[table->columns.count++] = column;
    table->specs.items[table->specs.count++] = spec;
    return PM4K_OK;
}

static enum pm4k_status add_series(struct planner *planner, uint32_t series)
{
    const struct pm4k_scan *scan = planner->scan;
    const struct series_info *info = &scan->series_info[series];
    struct pm4k_table_column column = pm4k_scan_get_series_column(scan, series);
    char suffix[SUFFIX_SIZE];
    pm4k_format_label_suffix(&column, scan->sets[info->set_index].has_instances, suffix);
    if (info->is_duplicate)
        snprintf(suffix + strlen(suffix), sizeof suffix - strlen(suffix), "#%d", column.counter);
    *planner->free_members = series;
    return add_column(planner, column, suffix,
                      (struct column_spec){planner->free_members++, 1, nullptr});
}

static void set_group(const struct pm4k_scan *scan, struct pm4k_table_column *column, int32_t group)
{
    column->counter = column->sa = column->wgp = PM4K_NO_INDEX;
    column->se = (int16_t)(groups_by_se(scan) ? group : PM4K_NO_INDEX);
    column->instance = groups_by_se(scan) ? PM4K_NO_INDEX : group;
    column->is_subtotal = scan->view.is_overview && group >= 0;
}

/* Adds the sum of `count` series of `set`, which belong to `group`, or to any if that is negative.
 */
static enum pm4k_status add_sum(struct planner *planner, const struct series_set *set,
                                const uint32_t *series, uint32_t count, int32_t group)
{
    struct pm4k_table_column column = pm4k_scan_get_series_column(planner->scan, *series);
    set_group(planner->scan, &column, group);
    bool is_missing_units =
        set->selected_count < set->series_count ||
        (set->series_count < set->counter->chip_unit_count && column.instance < 0);
    column.flags |= (set->flags & PM4K_MAY_WRAP) | (is_missing_units ? PM4K_PARTIAL : 0);
    char suffix[SUFFIX_SIZE];
    pm4k_format_label_suffix(&column, set->has_instances, suffix);
    return add_column(planner, column, suffix, (struct column_spec){series, count, nullptr});
}

static enum pm4k_status add_sums(struct planner *planner, const struct series_set *set)
{
    const struct pm4k_scan *scan = planner->scan;
    uint32_t *series = planner->free_members;
    planner->free_members += set->selected_count;
    pm4k_scan_sort_by_group(scan, set, series);
    if (scan->view.is_overview && set->selected_count)
        PM4K_TRY(add_sum(planner, set, series, set->selected_count, PM4K_NO_INDEX));
    for (uint32_t first = 0, end = 0; first < set->selected_count; first = end) {
        int32_t group = pm4k_scan_get_group(scan, series[first]);
        while (end < set->selected_count && pm4k_scan_get_group(scan, series[end]) == group)
            end++;
        if (!scan->view.is_overview || (group >= 0 && end - first < set->selected_count))
            PM4K_TRY(add_sum(planner, set, series + first, end - first, group));
    }
    return PM4K_OK;
}

static enum pm4k_status compile_programs(struct planner *planner, const struct metric *metric,
                                         int32_t group, struct pm4k_program *programs)
{
    const struct pm4k_scan *scan = planner->scan;
    struct table *table = planner->table;
    for (size_t xcc = 0; xcc < scan->xcc_count; xcc++) {
        size_t context = table->xcc_contexts[xcc];
        if (xcc && context == table->xcc_contexts[xcc - 1])
            continue;
        size_t xcc_count = scan->view.by == PM4K_BY_DEVICE ? count_agent_xccs(scan, xcc) : 1;
        struct pm4k_metric_scope scope = pm4k_scan_get_scope(scan, xcc, xcc_count, group);
        scope.operand_count = scan->table_operand_count;
        PM4K_TRY(pm4k_metric_compile(metric, &scope, &programs[context], planner->error));
        size_t scratch_size = pm4k_program_get_scratch_size(&programs[context]);
        table->scratch_size = pm4k_max(table->scratch_size, scratch_size);
    }
    return PM4K_OK;
}

static enum pm4k_status add_metric_column(struct planner *planner, const struct metric *metric,
                                          int32_t group)
{
    struct table *table = planner->table;
    const struct series_set *set = metric->recorded_set;
    struct pm4k_table_column column = {.name = metric->value.name,
                                       .unit = metric->value.unit,
                                       .event = PM4K_NO_INDEX,
                                       .is_float = true,
                                       .is_metric = true,
                                       .flags = metric->definition.population.flags};
    if (set && set->series_count == 1 && !has_bins(planner->scan) &&
        planner->scan->view.by != PM4K_BY_DEVICE)
        column.flags &= ~PM4K_AVERAGED;
    set_group(planner->scan, &column, group);
    char suffix[SUFFIX_SIZE];
    pm4k_format_label_suffix(&column, true, suffix);
    PM4K_TRY(add_column(planner, column, suffix, (struct column_spec){}));
    struct pm4k_program *programs = allocate_array(table->context_count, sizeof *programs);
    table->specs.items[table->specs.count - 1].programs = programs;
    return programs ? compile_programs(planner, metric, group, programs)
                    : pm4k_fail_memory(planner->error);
}

static enum pm4k_status add_metric(struct planner *planner, const struct metric *metric)
{
    const struct pm4k_scan *scan = planner->scan;
    int32_t group = pm4k_metric_find_next_group(scan, metric, PM4K_NO_INDEX);
    if (scan->view.is_overview || group < 0)
        PM4K_TRY(add_metric_column(planner, metric, PM4K_NO_INDEX));
    for (; group >= 0; group = pm4k_metric_find_next_group(scan, metric, group))
        PM4K_TRY(add_metric_column(planner, metric, group));
    return PM4K_OK;
}

static void assign_contexts(struct table *table)
{
    const struct pm4k_scan *scan = table->scan;
    bool selects_xccs = false;
    for (size_t i = 0; i < scan->metrics.count && scan->view.by != PM4K_BY_DEVICE; i++)
        selects_xccs |= scan->metrics.items[i].is_in_table &&
                        pm4k_formula_has_term(scan->metrics.items[i].definition.formula,
                                              PM4K_TERM_SELECT, PM4K_DIMENSION_XCC);
    for (size_t xcc = 0; xcc < scan->xcc_count; xcc++) {
        table->context_count += xcc == 0 || selects_xccs ||
                                scan->xccs[xcc].agent_index != scan->xccs[xcc - 1].agent_index;
        table->xcc_contexts[xcc] = table->context_count - 1;
    }
}

static bool has_metric_columns(const struct series_set *set)
{
    return set->metric && set->metric->is_in_table;
}

enum pm4k_status pm4k_table_plan_columns(struct table *table, struct pm4k_error *error)
{
    const struct pm4k_scan *scan = table->scan;
    size_t series_count = scan->recording->series_count;
    table->spec_members = allocate_array(series_count, sizeof *table->spec_members);
    table->xcc_contexts = allocate_array(scan->xcc_count, sizeof *table->xcc_contexts);
    if (!table->spec_members || !table->xcc_contexts)
        return pm4k_fail_memory(error);
    assign_contexts(table);
    struct planner planner = {table, scan, table->spec_members, error};
    for (uint32_t series = 0; !scan->view.by && series < series_count; series++) {
        const struct series_set *set = &scan->sets[scan->series_info[series].set_index];
        if (has_metric_columns(set) && series == *set->series)
            PM4K_TRY(add_metric(&planner, set->metric));
        else if (!has_metric_columns(set) && scan->series_info[series].is_selected)
            PM4K_TRY(add_series(&planner, series));
    }
    for (const struct series_set *set = scan->sets;
         scan->view.by && set < scan->sets + scan->set_count; set++)
        PM4K_TRY(has_metric_columns(set) ? add_metric(&planner, set->metric)
                                         : add_sums(&planner, set));
    for (size_t i = 0; i < scan->metrics.count; i++)
        if (scan->metrics.items[i].is_in_table && !scan->metrics.items[i].recorded_set)
            PM4K_TRY(add_metric(&planner, &scan->metrics.items[i]));
    table->public.columns = table->columns.items;
    table->public.column_count = table->columns.count;
    table->column_count =
        table->columns.count + scan->reader->max_slice_count * scan->table_operand_count;
    return PM4K_OK;
}

void pm4k_table_release_columns(struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct pm4k_program *programs = table->specs.items[i].programs;
        for (size_t context = 0; programs && context < table->context_count; context++)
            pm4k_program_release(&programs[context]);
        free(programs);
        free((char *)table->columns.items[i].label);
    }
    free(table->columns.items);
    free(table->specs.items);
    free(table->spec_members);
    free(table->xcc_contexts);
}

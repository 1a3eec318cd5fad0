/* Turns the sums of each XCC and series into those of counters, names and metrics. */
#include "summary.h"

#include "metrics.h"

/* The sums of a range of samples, and what to compute from them. */
struct range {
    const struct pm4k_scan *scan;
    const struct accumulator *accumulator;
    enum pm4k_grouping by;
    uint8_t device_flags;               /* for a value that spans the XCCs */
    struct pm4k_operands operand_means; /* `operand_sums` divided by the sample count */
    struct pm4k_error *error;
};

/* Consecutive XCC indices. */
struct xcc_span {
    size_t first;
    size_t count;
};

typedef PM4K_VECTOR(struct pm4k_subtotal) subtotal_list;

static struct xcc_span get_all_xccs(const struct range *range)
{
    return (struct xcc_span){0, range->scan->xcc_count};
}

/* Returns the XCCs of the subtotals that start at XCC index `first`; none at the end. */
static struct xcc_span get_group_xccs(const struct range *range, size_t first)
{
    size_t count = range->by == PM4K_BY_SERIES ? 0 : count_agent_xccs(range->scan, first);
    return (struct xcc_span){first, range->by == PM4K_BY_XCC ? pm4k_min(count, 1) : count};
}

/* `group` is an SE, an instance or PM4K_NO_INDEX. */
static struct pm4k_subtotal begin_subtotal(const struct range *range, struct xcc_span xccs,
                                           int32_t group)
{
    const struct pm4k_scope_xcc *first = &range->scan->xccs[xccs.first];
    return (struct pm4k_subtotal){
        .index = range->by == PM4K_BY_XCC      ? (int32_t)first->xcc
                 : range->by == PM4K_BY_DEVICE ? (int32_t)first->agent_index
                                               : group,
        .agent_index = first->agent_index,
        .statistics.flags = range->by == PM4K_BY_XCC ? 0 : range->device_flags};
}

static void add_series(const struct range *range, struct pm4k_statistics *sum, uint32_t series,
                       struct xcc_span xccs)
{
    struct pm4k_table_column column = pm4k_scan_get_series_column(range->scan, series);
    sum->is_float = column.is_float;
    sum->flags |= column.flags;
    for (size_t xcc = xccs.first; xcc < xccs.first + xccs.count; xcc++) {
        struct pm4k_statistics statistics =
            *get_statistics(range->scan, range->accumulator, xcc, series);
        statistics.is_float = column.is_float;
        merge_statistics(sum, &statistics);
    }
    if (sum->value_count)
        sum->mean = convert_to_double(sum->sum, sum->is_float) / (double)sum->value_count;
}

/* `series` is sorted by group. Returns false if allocation fails. */
static bool list_subtotals(const struct range *range, const uint32_t *series, size_t count,
                           subtotal_list *list)
{
    for (struct xcc_span xccs = get_group_xccs(range, 0); xccs.count;
         xccs = get_group_xccs(range, xccs.first + xccs.count)) {
        int32_t previous = PM4K_NO_INDEX;
        for (size_t i = 0; i < count; i++) {
            int32_t group = range->by == PM4K_BY_XCC ? PM4K_NO_INDEX
                                                     : pm4k_scan_get_group(range->scan, series[i]);
            if ((i == 0 || group != previous) &&
                !pm4k_vector_push(list, begin_subtotal(range, xccs, group)))
                return false;
            add_series(range, &list->items[list->count - 1].statistics, series[i], xccs);
            previous = group;
        }
    }
    return true;
}

static enum pm4k_status fill_total(const struct range *range, const struct series_set *set,
                                   uint32_t *series, struct pm4k_total *total)
{
    *total = (struct pm4k_total){.name = set->name,
                                 .counter = set->counter,
                                 .instance_count = set->selected_count,
                                 .chip_instance_count = set->counter->chip_unit_count,
                                 .is_derived = set->metric != nullptr};
    struct pm4k_statistics *statistics = &total->statistics;
    pm4k_scan_sort_by_group(range->scan, set, series);
    for (size_t i = 0; i < set->selected_count; i++)
        add_series(range, statistics, series[i], get_all_xccs(range));
    if (statistics->flags & PM4K_PARTIAL && !statistics->value_count &&
        !statistics->saturated_count)
        statistics->flags |= PM4K_NO_VALUE;
    statistics->flags |= set->flags | range->device_flags |
                         (set->selected_count < set->series_count ? PM4K_PARTIAL : 0);

    const struct sparkline *sparklines = range->accumulator->sparklines;
    for (size_t point = 0; sparklines && point < PM4K_SPARKLINE_POINT_COUNT; point++) {
        const struct sparkline *sparkline = &sparklines[set - range->scan->sets];
        if (sparkline->value_counts[point])
            total->sparkline[point] =
                sparkline->sums[point] / (double)sparkline->value_counts[point];
    }
    subtotal_list list = {};
    bool is_listed = total->is_derived || list_subtotals(range, series, set->selected_count, &list);
    total->subtotals = list.items;
    total->subtotal_count = list.count;
    return is_listed ? PM4K_OK : pm4k_fail_memory(range->error);
}

static bool is_duration_unknown(const struct range *range, const struct metric *metric,
                                struct xcc_span xccs)
{
    return range->accumulator->sample_counts[xccs.first] == 1 &&
           !range->accumulator->tick_counts[xccs.first] &&
           pm4k_formula_has_term(metric->definition.formula, PM4K_TERM_VARIABLE,
                                 PM4K_VARIABLE_DURATION_SECONDS);
}

/* Sets the members of `result` that depend on the samples, apart from the subtotals. */
static enum pm4k_status evaluate_metric(const struct range *range, const struct metric *metric,
                                        struct xcc_span xccs, int32_t group,
                                        struct pm4k_metric_value *result)
{
    struct pm4k_metric_scope scope =
        pm4k_scan_get_scope(range->scan, xccs.first, xccs.count, group);
    scope.operand_count = range->scan->operand_sources.count;
    scope.first_operand = xccs.first * scope.operand_count;
    [[gnu::cleanup(pm4k_program_release)]] struct pm4k_program program = {};
    PM4K_TRY(pm4k_metric_compile(metric, &scope, &program, range->error));
    PM4K_AUTO_FREE void *scratch = malloc(pm4k_program_get_scratch_size(&program));
    if (!scratch)
        return pm4k_fail_memory(range->error);
    union pm4k_value value;
    struct pm4k_operands results = {&value, &result->flags, 1};
    pm4k_program_evaluate(&program, range->operand_means, 1, results, scratch);
    result->per_sample = value.float64;
    result->reason =
        pm4k_program_evaluate(&program, range->accumulator->operand_sums, 1, results, scratch);
    if (result->reason && !program.failure_reason && is_duration_unknown(range, metric, xccs))
        result->reason = "the duration of a single sample is unknown";
    result->value = value.float64;
    result->flags |= program.flags;
    result->hint = program.failure_hint;
    return PM4K_OK;
}

static enum pm4k_status list_metric_subtotals(const struct range *range,
                                              const struct metric *metric, subtotal_list *list)
{
    bool splits_xccs = range->by == PM4K_BY_SE || range->by == PM4K_BY_INSTANCE;
    for (struct xcc_span xccs = get_group_xccs(range, 0); xccs.count;
         xccs = get_group_xccs(range, xccs.first + xccs.count)) {
        int32_t group = PM4K_NO_INDEX;
        do {
            group = splits_xccs ? pm4k_metric_find_next_group(range->scan, metric, group) : group;
            if (splits_xccs && group < 0)
                break;
            struct pm4k_metric_value result = {};
            PM4K_TRY(evaluate_metric(range, metric, xccs, group, &result));
            struct pm4k_subtotal subtotal = begin_subtotal(range, xccs, group);
            subtotal.statistics.sum.float64 = result.value;
            subtotal.statistics.is_float = true;
            subtotal.statistics.flags |= result.flags;
            if (!pm4k_vector_push(list, subtotal))
                return pm4k_fail_memory(range->error);
        } while (splits_xccs);
    }
    return PM4K_OK;
}

static enum pm4k_status fill_metric(const struct range *range, const struct metric *metric,
                                    struct pm4k_metric_value *value)
{
    *value = metric->value;
    PM4K_TRY(evaluate_metric(range, metric, get_all_xccs(range), PM4K_NO_INDEX, value));
    if (value->is_missing_input)
        return PM4K_OK;
    value->flags |= range->device_flags;
    subtotal_list list = {};
    enum pm4k_status status = list_metric_subtotals(range, metric, &list);
    value->subtotals = list.items;
    value->subtotal_count = list.count;
    return status;
}

/* The total of a recorded metric is the metric's value. Both lists are in the order of the sets. */
static void copy_derived_totals(struct pm4k_phase *result)
{
    const struct pm4k_metric_value *metric = result->metrics;
    for (size_t i = 0; i < result->total_count; i++) {
        struct pm4k_statistics *statistics = &result->totals[i].statistics;
        if (!result->totals[i].is_derived)
            continue;
        while (!metric->is_recorded || metric->kind == PM4K_METRIC_ADDITIVE)
            metric++;
        statistics->peak.float64 = convert_to_double(statistics->peak, statistics->is_float);
        statistics->sum.float64 = metric->value;
        statistics->is_float = true;
        statistics->flags = metric++->flags;
    }
}

static enum pm4k_status summarize_range(struct range range, struct pm4k_phase *result)
{
    const struct pm4k_scan *scan = range.scan;
    const struct accumulator *accumulator = range.accumulator;
    uint64_t sample_count = 0;
    bool has_empty_xcc = false;
    for (size_t xcc = 0; xcc < scan->xcc_count; xcc++) {
        sample_count += accumulator->sample_counts[xcc];
        has_empty_xcc |= accumulator->sample_counts[xcc] == 0;
        result->duration_ticks = pm4k_max(result->duration_ticks, accumulator->tick_counts[xcc]);
    }
    range.device_flags = scan->device_flags | (sample_count && has_empty_xcc ? PM4K_PARTIAL : 0);

    size_t sum_count = scan->xcc_count * scan->operand_sources.count;
    PM4K_AUTO_FREE union pm4k_value *means = allocate_array(sum_count, sizeof *means);
    PM4K_AUTO_FREE uint32_t *series = allocate_array(scan->recording->series_count, sizeof *series);
    result->totals = allocate_array(scan->set_count, sizeof *result->totals);
    result->metrics = allocate_array(scan->metrics.count, sizeof *result->metrics);
    if (!means || !series || !result->totals || !result->metrics)
        return pm4k_fail_memory(range.error);
    for (size_t i = 0; i < sum_count && sample_count; i++)
        means[i].float64 = accumulator->operand_sums.values[i].float64 / (double)sample_count;
    range.operand_means = (struct pm4k_operands){means, accumulator->operand_sums.flags, 1};

    for (size_t i = 0; i < scan->set_count; i++)
        if (scan->sets[i].selected_count)
            PM4K_TRY(
                fill_total(&range, &scan->sets[i], series, &result->totals[result->total_count++]));
    for (size_t i = 0; i < scan->metrics.count; i++)
        if (scan->metrics.items[i].is_in_summary)
            PM4K_TRY(fill_metric(&range, &scan->metrics.items[i],
                                 &result->metrics[result->metric_count++]));
    copy_derived_totals(result);
    return PM4K_OK;
}

enum pm4k_status pm4k_scan_summarize_phase(const struct pm4k_scan *scan,
                                           struct accumulator *accumulator,
                                           struct pm4k_phase *phase, struct pm4k_error *error)
{
    pm4k_accumulator_finish(scan, accumulator);
    return summarize_range((struct range){scan, accumulator, PM4K_BY_SERIES, .error = error},
                           phase);
}

static void list_counters(const struct range *range, struct pm4k_summary *summary)
{
    const struct pm4k_scan *scan = range->scan;
    for (size_t i = 0; i < scan->recording->counter_count; i++) {
        const struct pm4k_recorded_counter *counter = &scan->recording->counters[i];
        struct pm4k_subtotal subtotal = {.index = (int32_t)i};
        bool is_selected = false;
        for (uint32_t series = counter->first_series;
             series < counter->first_series + counter->series_count; series++) {
            if (!scan->series_info[series].is_selected)
                continue;
            is_selected = true;
            add_series(range, &subtotal.statistics, series, get_all_xccs(range));
            if (scan->sets[scan->series_info[series].set_index].metric)
                subtotal.statistics.flags |= PM4K_NO_VALUE; /* its values cannot be summed */
        }
        if (is_selected)
            summary->counters[summary->counter_count++] = subtotal;
    }
}

enum pm4k_status pm4k_scan_summarize(struct pm4k_scan *scan, struct pm4k_error *error)
{
    struct pm4k_summary *summary = &scan->summary;
    struct range range = {scan, scan->accumulator, scan->view.by, .error = error};
    pm4k_accumulator_finish(scan, scan->accumulator);
    for (size_t xcc = 0; xcc < scan->xcc_count; xcc++) {
        uint64_t sample_count = scan->accumulator->sample_counts[xcc];
        size_t point_count =
            sample_count ? ((sample_count - 1) >> scan->accumulator->sparkline_shift) + 1 : 0;
        summary->sparkline_point_count = pm4k_max(summary->sparkline_point_count, point_count);
    }
    summary->counters = allocate_array(scan->recording->counter_count, sizeof *summary->counters);
    if (!summary->counters)
        return pm4k_fail_memory(error);
    list_counters(&range, summary);
    struct pm4k_phase run = {};
    enum pm4k_status status = summarize_range(range, &run);
    summary->totals = run.totals;
    summary->total_count = run.total_count;
    summary->metrics = run.metrics;
    summary->metric_count = run.metric_count;
    return status;
}

void pm4k_summary_release(struct pm4k_summary *summary)
{
    for (size_t i = 0; i < summary->total_count; i++)
        free(summary->totals[i].subtotals);
    for (size_t i = 0; i < summary->metric_count; i++)
        free(summary->metrics[i].subtotals);
    for (size_t i = 0; i < summary->phase_count; i++) {
        free(summary->phases[i].totals);
        free(summary->phases[i].metrics);
    }
    free(summary->phases);
    free(summary->tracks);
    free(summary->counters);
    free(summary->totals);
    free(summary->metrics);
}

/* Collects the setups, totals and metrics of the runs of a sample diff. */
#include "diff.h"
#include "decode/samples/export/format.h"
#include "formats/base/error.h"
#include "formats/base/io/output.h"

enum pm4k_status pm4k_sample_diff_new(const struct pm4k_sample_diff_options *options,
                                      struct pm4k_sample_diff **diff, struct pm4k_error *error)
{
    PM4K_AUTO_FREE struct pm4k_sample_diff *result = calloc(1, sizeof *result);
    *diff = nullptr;
    if (!result)
        return pm4k_fail_memory(error);
    if (options)
        result->options = *options;
    PM4K_TRY(pm4k_output_open_memory(&result->run_lines, error));
    *diff = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

void pm4k_sample_diff_free(struct pm4k_sample_diff *diff)
{
    if (!diff)
        return;
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < diff->phases[side].count; i++) {
            struct phase_copy *phase = &diff->phases[side].items[i];
            for (size_t k = 0; k < phase->values.count; k++)
                free((char *)phase->values.items[k].name);
            free(phase->values.items);
        }
        free(diff->phases[side].items);
    }
    for (size_t i = 0; i < diff->result.phase_count; i++)
        pm4k_comparison_release(&diff->result.phases[i].values);
    free(diff->result.phases);
    pm4k_comparison_release(&diff->result.values);
    pm4k_comparator_release(&diff->comparator);
    pm4k_output_free(diff->run_lines);
    free(diff);
}

/* The totals and metrics of a summary or of one of its phases. */
struct value_list {
    const struct pm4k_total *totals;
    size_t total_count;
    const struct pm4k_metric_value *metrics;
    size_t metric_count;
    uint64_t divisor; /* the sample count if values are per sample; otherwise 0 */
};

/* Returns false for a value that is not compared. A recorded ratio is compared as a metric. */
static bool get_measurement(const struct value_list *list, size_t index,
                            struct pm4k_measurement *measurement)
{
    if (index >= list->total_count) {
        const struct pm4k_metric_value *metric = &list->metrics[index - list->total_count];
        *measurement = (struct pm4k_measurement){.name = metric->name,
                                                 .value.float64 = list->divisor ? metric->per_sample
                                                                                : metric->value,
                                                 .flags = metric->flags,
                                                 .is_float = true,
                                                 .is_metric = true,
                                                 .is_plain = metric->is_plain,
                                                 .is_sum = metric->is_sum,
                                                 .is_alias = metric->is_alias,
                                                 .is_user_defined = metric->is_user_defined};
        if (metric->is_recorded && metric->kind == PM4K_METRIC_ADDITIVE) /* compared as a total */
            return false;
        return !metric->is_missing_input || metric->is_user_defined;
    }
    const struct pm4k_total *total = &list->totals[index];
    const struct pm4k_statistics *statistics = &total->statistics;
    *measurement = (struct pm4k_measurement){.name = total->name,
                                             .value = statistics->sum,
                                             .instance_count = total->instance_count,
                                             .flags = statistics->flags,
                                             .is_float = statistics->is_float || list->divisor};
    if (list->divisor)
        measurement->value.float64 =
            (statistics->is_float ? statistics->sum.float64 : (double)statistics->sum.count) /
            (double)list->divisor;
    return !total->is_derived;
}

static enum pm4k_status copy_phase(struct pm4k_sample_diff *diff, size_t side,
                                   const struct pm4k_summary *summary,
                                   const struct pm4k_phase *phase, struct pm4k_error *error)
{
    phase_vector *phases = &diff->phases[side];
    if (!pm4k_vector_push(phases,
                          (struct phase_copy){.range = {phase->first_sample, phase->sample_count,
                                                        phase->duration_ticks}}))
        return pm4k_fail_memory(error);
    struct phase_copy *copy = &phases->items[phases->count - 1];
    /* A phase counts each sample index once, and a summary once for each XCC. */
    uint64_t divisor = phase->sample_count * pm4k_recording_count_xccs(summary->recording);
    const struct value_list list = {phase->totals, phase->total_count, phase->metrics,
                                    phase->metric_count, diff->options.per_sample ? divisor : 0};
    for (size_t i = 0; i < list.total_count + list.metric_count; i++) {
        struct pm4k_measurement measurement;
        if (!get_measurement(&list, i, &measurement))
            continue;
        if (!pm4k_vector_reserve(&copy->values, 1) ||
            !(measurement.name = strdup(measurement.name)))
            return pm4k_fail_memory(error);
        copy->values.items[copy->values.count++] = measurement;
    }
    return PM4K_OK;
}

static void add_setup(struct pm4k_sample_diff *diff, size_t side,
                      const struct pm4k_summary *summary)
{
    const struct pm4k_recording *recording = summary->recording;
    struct pm4k_sample_diff_result *result = &diff->result;
    const struct pm4k_run_setup setup = {
        recording->chip,         pm4k_recording_get_chips(recording),
        recording->interval,     recording->interval_in_refclk,
        recording->timestamp_hz, summary->sample_count};
    bool is_first_of_side = diff->comparator.run_counts[side] == 0;
    if (side == 0 && is_first_of_side)
        result->a = setup;
    if (result->chip_differs || result->interval_differs)
        return;
    result->chip_differs = result->a.chips && setup.chips && !(result->a.chips & setup.chips);
    result->interval_differs = result->a.interval && setup.interval &&
                               (result->a.interval != setup.interval ||
                                result->a.interval_in_refclk != setup.interval_in_refclk);
    if (is_first_of_side || result->chip_differs || result->interval_differs)
        result->b = setup;
}

enum pm4k_status pm4k_sample_diff_add_run(struct pm4k_sample_diff *diff, size_t side,
                                          const struct pm4k_summary *summary,
                                          struct pm4k_error *error)
{
    size_t *run_counts = diff->comparator.run_counts;
    if (side > 1 || (side == 0 ? run_counts[1] != 0 : run_counts[0] == 0))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the runs of side 0 must precede those of side 1");
    if (summary->sample_count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "%s: nothing was compared: there are no samples in the selected range",
                         summary->recording->name);
    if (summary->phase_count && run_counts[side])
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED, "phases can be paired only between two runs");
    add_setup(diff, side, summary);
    run_counts[side]++;
    pm4k_output_string(diff->run_lines, side ? "B  " : "A  ");
    pm4k_write_recording_line(diff->run_lines, summary);
    if (pm4k_output_has_failed(diff->run_lines))
        return pm4k_fail_memory(error);

    const struct value_list list = {summary->totals, summary->total_count, summary->metrics,
                                    summary->metric_count,
                                    diff->options.per_sample ? summary->sample_count : 0};
    for (size_t i = 0; i < list.total_count + list.metric_count; i++) {
        struct pm4k_measurement measurement;
        if (get_measurement(&list, i, &measurement))
            PM4K_TRY(pm4k_comparator_add(&diff->comparator, side, &measurement, error));
    }
    for (size_t i = 0; i < summary->phase_count; i++)
        PM4K_TRY(copy_phase(diff, side, summary, &summary->phases[i], error));
    return PM4K_OK;
}

enum pm4k_status pm4k_sample_diff_finish(struct pm4k_sample_diff *diff,
                                         const struct pm4k_sample_diff_result **result,
                                         struct pm4k_error *error)
{
    const struct pm4k_comparison_options *options = &diff->options.comparison;
    struct pm4k_comparison *values = &diff->result.values;
    *result = nullptr;
    if (diff->comparator.run_counts[1] == 0 || values->rows)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "a diff is finished once, after a run has been added to each side");
    PM4K_TRY(pm4k_comparator_finish(&diff->comparator, options, values, error));
    PM4K_TRY(pm4k_comparison_check_coverage(values, options, error));
    PM4K_TRY(pm4k_sample_diff_pair_phases(diff, error));
    bool differs =
        values->difference_count || diff->result.chip_differs || diff->result.interval_differs;
    for (size_t i = 0; i < diff->result.phase_count; i++)
        differs |=
            diff->result.phases[i].length_differs || diff->result.phases[i].values.difference_count;
    diff->result.has_failed = options->threshold_count ? values->failure_count != 0 : differs;
    *result = &diff->result;
    return PM4K_OK;
}

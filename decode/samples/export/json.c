/* Writes the summary of a scan as one JSON object. */
#include "decode/report/findings.h"
#include "format.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/recording.h"

static const char kind_names[][12] = {
    [PM4K_METRIC_ADDITIVE] = "additive", [PM4K_METRIC_MAXIMUM] = "maximum",
    [PM4K_METRIC_MINIMUM] = "minimum",   [PM4K_METRIC_MEAN] = "mean",
    [PM4K_METRIC_RATIO] = "ratio",       [PM4K_METRIC_CONSTANT] = "constant"};

static void write_index(struct pm4k_json *json, const char *key, int32_t index)
{
    pm4k_json_write_optional_uint(json, key, index >= 0, (uint64_t)index);
}

static void write_nonzero(struct pm4k_json *json, const char *key, uint64_t value)
{
    pm4k_json_write_optional_uint(json, key, value != 0, value);
}

static void write_statistics(struct pm4k_json *json, const struct pm4k_statistics *statistics,
                             bool is_derived)
{
    unsigned empty_flags = statistics->value_count ? 0 : PM4K_NO_VALUE;
    pm4k_json_write_value(json, "sum", statistics->sum, statistics->is_float,
                          is_derived ? PM4K_NO_VALUE : statistics->flags);
    pm4k_json_write_double(json, "mean", statistics->mean, empty_flags);
    pm4k_json_write_value(json, "peak", statistics->peak, statistics->is_float, empty_flags);
    pm4k_json_write_uint(json, "values", statistics->value_count);
    pm4k_json_write_uint(json, "saturated", statistics->saturated_count);
    pm4k_json_write_flags(json, "marks", statistics->flags);
}

static void write_identity(struct pm4k_json *json, const struct pm4k_track *track, bool has_xcc)
{
    pm4k_json_write_optional_uint(json, "xcc", has_xcc, track->xcc);
    pm4k_json_write_optional_uint(json, "dispatch", track->has_dispatch, track->dispatch);
    pm4k_json_write_optional_uint(json, "agent", track->has_agent, track->agent);
    pm4k_json_write_optional_uint(json, "process", track->has_process, track->process);
}

static void write_tracks(struct pm4k_json *json, const struct pm4k_summary *summary)
{
    pm4k_json_begin_array(json, "tracks");
    for (size_t i = 0; i < summary->recording->track_count; i++) {
        const struct pm4k_track *track = &summary->recording->tracks[i];
        const struct pm4k_track_summary *range = &summary->tracks[i];
        pm4k_json_begin_object(json, nullptr);
        write_identity(json, track, true);
        pm4k_json_write_uint(json, "samples", range->sample_count);
        pm4k_json_write_optional_uint(json, "first", range->sample_count, range->first_timestamp);
        pm4k_json_write_optional_uint(json, "last", range->sample_count, range->last_timestamp);
        write_nonzero(json, "step", range->median_step);
        pm4k_json_write_bool(json, "lost_data", track->lost_data);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_counters(struct pm4k_json *json, const struct pm4k_summary *summary)
{
    pm4k_json_begin_array(json, "counters");
    for (size_t i = 0; i < summary->counter_count; i++) {
        const struct pm4k_subtotal *subtotal = &summary->counters[i];
        const struct pm4k_recorded_counter *counter =
            &summary->recording->counters[subtotal->index];
        pm4k_json_begin_object(json, nullptr);
        write_index(json, "index", subtotal->index);
        pm4k_json_write_string(json, "name", counter->name);
        pm4k_json_write_string(json, "block", counter->block);
        write_index(json, "instance", counter->instance);
        write_index(json, "event", counter->event);
        write_statistics(json, &subtotal->statistics, false);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_subtotals(struct pm4k_json *json, const struct pm4k_summary *summary,
                            const struct pm4k_subtotal *subtotals, size_t count, bool is_metric)
{
    if (summary->by == PM4K_BY_SERIES)
        return;
    pm4k_json_begin_array(json, "parts");
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_statistics *statistics = &subtotals[i].statistics;
        pm4k_json_begin_object(json, nullptr);
        write_index(json, pm4k_grouping_get_name(summary->by), subtotals[i].index);
        const struct pm4k_agent *agent = &summary->recording->agents[subtotals[i].agent_index];
        pm4k_json_write_optional_uint(json, "agent", agent->has_handle, agent->handle);
        if (is_metric) {
            pm4k_json_write_value(json, "value", statistics->sum, true, statistics->flags);
            pm4k_json_write_flags(json, "marks", statistics->flags);
        } else {
            write_statistics(json, statistics, false);
        }
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_totals(struct pm4k_json *json, const struct pm4k_total *totals, size_t count)
{
    pm4k_json_begin_object(json, "totals");
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_statistics *statistics = &totals[i].statistics;
        pm4k_json_write_value(json, totals[i].name, statistics->sum, statistics->is_float,
                              statistics->flags);
    }
    pm4k_json_end_object(json);
}

static void write_total_details(struct pm4k_json *json, const struct pm4k_summary *summary)
{
    pm4k_json_begin_object(json, "total_details");
    for (size_t i = 0; i < summary->total_count; i++) {
        const struct pm4k_total *total = &summary->totals[i];
        pm4k_json_begin_object(json, total->name);
        pm4k_json_write_uint(json, "instances", total->instance_count);
        write_nonzero(json, "chip_instances", total->chip_instance_count);
        pm4k_json_write_string(json, "unit", total->counter->unit);
        write_statistics(json, &total->statistics, total->is_derived);
        write_subtotals(json, summary, total->subtotals, total->subtotal_count, false);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_object(json);
}

static void write_metrics(struct pm4k_json *json, const struct pm4k_metric_value *metrics,
                          size_t count)
{
    pm4k_json_begin_object(json, "metrics");
    for (size_t i = 0; i < count; i++)
        pm4k_json_write_double(json, metrics[i].name, metrics[i].value, metrics[i].flags);
    pm4k_json_end_object(json);
}

static void write_metric_details(struct pm4k_json *json, const struct pm4k_summary *summary)
{
    pm4k_json_begin_object(json, "metric_details");
    for (size_t i = 0; i < summary->metric_count; i++) {
        const struct pm4k_metric_value *metric = &summary->metrics[i];
        pm4k_json_begin_object(json, metric->name);
        pm4k_json_write_string(json, "formula", metric->formula);
        pm4k_json_write_string(json, "unit", metric->unit);
        pm4k_json_write_string(json, "kind", kind_names[metric->kind]);
        if (metric->reason)
            pm4k_json_write_message(json, "reason", metric->reason, metric->hint);
        else
            pm4k_json_write_null(json, "reason");
        pm4k_json_write_flags(json, "marks", metric->flags);
        write_subtotals(json, summary, metric->subtotals, metric->subtotal_count, true);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_object(json);
}

static void write_units(struct pm4k_json *json, const struct pm4k_summary *summary)
{
    pm4k_json_begin_object(json, "units");
    for (size_t i = 0; i < summary->metric_count; i++)
        if (summary->metrics[i].unit)
            pm4k_json_write_string(json, summary->metrics[i].name, summary->metrics[i].unit);
    pm4k_json_end_object(json);
}

static void write_phase(struct pm4k_json *json, const struct pm4k_phase *phase,
                        uint64_t timestamp_hz)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_uint(json, "first_sample", phase->first_sample);
    pm4k_json_write_uint(json, "sample_count", phase->sample_count);
    write_nonzero(json, "duration_ticks", phase->duration_ticks);
    pm4k_json_write_double(json, "duration_seconds",
                           (double)phase->duration_ticks / (double)pm4k_max(timestamp_hz, 1),
                           phase->duration_ticks && timestamp_hz ? 0 : PM4K_NO_VALUE);
    write_totals(json, phase->totals, phase->total_count);
    write_metrics(json, phase->metrics, phase->metric_count);
    pm4k_json_begin_object(json, "total_marks");
    for (size_t i = 0; i < phase->total_count; i++)
        if (phase->totals[i].statistics.flags & ~PM4K_NO_VALUE)
            pm4k_json_write_flags(json, phase->totals[i].name, phase->totals[i].statistics.flags);
    pm4k_json_end_object(json);
    pm4k_json_begin_object(json, "metric_marks");
    for (size_t i = 0; i < phase->metric_count; i++)
        if (phase->metrics[i].flags & ~PM4K_NO_VALUE)
            pm4k_json_write_flags(json, phase->metrics[i].name, phase->metrics[i].flags);
    pm4k_json_end_object(json);
    pm4k_json_end_object(json);
}

/* Writes the indices of the columns whose value in `row` has `flag`. */
static void write_flagged_columns(struct pm4k_json *json, const char *key,
                                  const struct pm4k_table *table,
                                  const struct pm4k_table_block *block, size_t row, unsigned flag)
{
    pm4k_json_begin_array(json, key);
    for (size_t i = 0; i < table->column_count; i++)
        if (block->flags[i * block->stride + row] & flag)
            pm4k_json_write_uint(json, nullptr, i);
    pm4k_json_end_array(json);
}

static void write_bin(struct pm4k_json *json, const struct pm4k_table *table,
                      const struct pm4k_table_block *block, size_t row)
{
    pm4k_json_begin_object(json, nullptr);
    write_identity(json, &table->recording->tracks[block->track], table->by != PM4K_BY_DEVICE);
    pm4k_json_write_uint(json, "sample", block->sample_indices[row]);
    pm4k_json_write_uint(json, "timestamp", block->timestamps[row]);
    pm4k_json_write_uint(json, "samples", block->sample_counts[row]);
    pm4k_json_begin_array(json, "values");
    for (size_t i = 0, offset = row; i < table->column_count; i++, offset += block->stride)
        pm4k_json_write_value(json, nullptr, block->values[offset], table->columns[i].is_float,
                              block->flags[offset]);
    pm4k_json_end_array(json);
    write_flagged_columns(json, "saturated", table, block, row, PM4K_SATURATED);
    write_flagged_columns(json, "uncertain", table, block, row, PM4K_UNCERTAIN);
    write_flagged_columns(json, "partial", table, block, row, PM4K_PARTIAL);
    pm4k_json_end_object(json);
}

static void write_bins(struct pm4k_json *json, const struct pm4k_table *table)
{
    pm4k_json_begin_array(json, "columns");
    for (size_t i = 0; i < table->column_count; i++)
        pm4k_json_write_string(json, nullptr, table->columns[i].label);
    pm4k_json_end_array(json);
    pm4k_json_begin_array(json, "bins");
    struct pm4k_table_block block = {};
    while (!pm4k_output_has_failed(json->output) && pm4k_table_next(table, &block))
        for (size_t row = 0; row < block.rows; row++)
            write_bin(json, table, &block, row);
    pm4k_table_block_release(&block);
    pm4k_json_end_array(json);
}

static void write_summary(struct pm4k_json *json, const struct pm4k_summary *summary)
{
    const struct pm4k_recording *recording = summary->recording;
    pm4k_json_write_uint(json, "samples", summary->sample_count);
    pm4k_json_write_string(json, "file", recording->name);
    pm4k_json_write_string(json, "form", recording->format);
    pm4k_json_write_string(json, "chip", recording->chip ? recording->chip->name : nullptr);
    write_nonzero(json, "interval", recording->interval);
    write_nonzero(json, "timestamp_hz", recording->timestamp_hz);
    pm4k_json_write_optional_uint(json, "sample_bytes", recording->is_raw, recording->sample_size);
    pm4k_json_write_uint(json, "xccs", pm4k_recording_count_xccs(recording));
    write_nonzero(json, "device_xccs", recording->xcc_count);
    write_tracks(json, summary);
    write_counters(json, summary);
    write_totals(json, summary->totals, summary->total_count);
    write_total_details(json, summary);
    write_metrics(json, summary->metrics, summary->metric_count);
    write_units(json, summary);
    write_metric_details(json, summary);
    if (summary->has_phases) {
        pm4k_json_begin_array(json, "phases");
        for (size_t i = 0; i < summary->phase_count; i++)
            write_phase(json, &summary->phases[i], recording->timestamp_hz);
        pm4k_json_end_array(json);
    }
    pm4k_json_begin_array(json, "findings");
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(summary->findings, i)); i++)
        pm4k_write_finding_json(json, finding);
    pm4k_json_end_array(json);
}

enum pm4k_status pm4k_write_samples_json(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error)
{
    struct pm4k_json json = {.output = output};
    if (table->is_binned) {
        pm4k_json_begin_object(&json, nullptr);
        write_bins(&json, table);
    }
    const struct pm4k_summary *summary;
    PM4K_TRY(table->finish(table->context, &summary, error));
    if (!table->is_binned)
        pm4k_json_begin_object(&json, nullptr); /* so that a failed scan writes nothing */
    write_summary(&json, summary);
    pm4k_json_end_record(&json);
    return PM4K_OK;
}

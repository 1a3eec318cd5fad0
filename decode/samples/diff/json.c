/* Writes a sample diff as JSON Lines. */
#include "decode/samples/export/format.h"
#include "diff.h"

#include <math.h>

static void write_optional_double(struct pm4k_json *json, const char *key, double value)
{
    pm4k_json_write_double(json, key, value, isfinite(value) ? 0 : PM4K_NO_VALUE);
}

static void write_interval(struct pm4k_json *json, const char *key,
                           const struct pm4k_comparison_side *side)
{
    double mean = side->is_float ? side->value.float64 : (double)side->value.count;
    if (isnan(side->margin)) {
        pm4k_json_write_null(json, key);
        return;
    }
    pm4k_json_begin_array(json, key);
    write_optional_double(json, nullptr, mean - side->margin);
    write_optional_double(json, nullptr, mean + side->margin);
    pm4k_json_end_array(json);
}

void pm4k_json_begin_difference(struct pm4k_json *json, const char *counter, const char *kind)
{
    pm4k_json_begin_record(json, "difference");
    pm4k_json_write_string(json, "counter", counter);
    pm4k_json_write_string(json, "kind", kind);
}

void pm4k_json_write_comparison_row(struct pm4k_json *json,
                                    const struct pm4k_comparison *comparison,
                                    const struct pm4k_comparison_row *row)
{
    pm4k_json_write_value(json, "a", row->a.value, row->a.is_float, row->a.flags);
    pm4k_json_write_value(json, "b", row->b.value, row->b.is_float, row->b.flags);
    write_optional_double(json, "percent", row->percent_change);
    pm4k_json_write_flags(json, "a_marks", row->a.flags);
    pm4k_json_write_flags(json, "b_marks", row->b.flags);
    if (row->instance_count_differs) {
        pm4k_json_write_uint(json, "a_instances", row->a.instance_count);
        pm4k_json_write_uint(json, "b_instances", row->b.instance_count);
    }
    if (row->verdict == PM4K_VERDICT_UNDECIDED)
        pm4k_json_write_bool(json, "undecided", true);
    if (row->has_threshold)
        pm4k_json_write_bool(json, "fails_threshold", row->fails_threshold);
    if (comparison->run_counts[0] + comparison->run_counts[1] == 2)
        return;
    pm4k_json_write_uint(json, "a_runs", row->a.run_count);
    pm4k_json_write_uint(json, "b_runs", row->b.run_count);
    write_interval(json, "a_interval", &row->a);
    write_interval(json, "b_interval", &row->b);
    write_optional_double(json, "p_value", row->p_value);
}

static const char *get_kind(const struct pm4k_comparison_row *row)
{
    return row->is_metric ? "metric" : "total";
}

static void write_range(struct pm4k_json *json, const char *key, struct pm4k_phase_range range)
{
    if (range.sample_count == 0) {
        pm4k_json_write_null(json, key);
        return;
    }
    pm4k_json_begin_object(json, key);
    pm4k_json_write_uint(json, "first_sample", range.first_sample);
    pm4k_json_write_uint(json, "sample_count", range.sample_count);
    pm4k_json_write_uint(json, "duration_ticks", range.duration_ticks);
    pm4k_json_end_object(json);
}

static void write_phase(struct pm4k_json *json, const struct pm4k_phase_pair *pair, size_t index)
{
    pm4k_json_begin_record(json, "phase");
    pm4k_json_write_uint(json, "phase", index);
    write_range(json, "a", pair->a);
    write_range(json, "b", pair->b);
    write_optional_double(json, "percent", pair->percent_change);
    pm4k_json_write_bool(json, "length_differs", pair->length_differs);
    pm4k_json_begin_array(json, "differences");
    for (size_t i = 0; i < pair->values.row_count; i++) {
        const struct pm4k_comparison_row *row = &pair->values.rows[i];
        if (row->verdict <= PM4K_VERDICT_EQUAL)
            continue;
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "counter", row->name);
        pm4k_json_write_string(json, "kind", get_kind(row));
        pm4k_json_write_comparison_row(json, &pair->values, row);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
    pm4k_json_end_record(json);
}

static void write_json(struct pm4k_json *json, const struct pm4k_sample_diff_result *result)
{
    if (result->chip_differs) {
        pm4k_json_begin_difference(json, nullptr, "chip");
        pm4k_json_write_string(json, "a", result->a.chip->name);
        pm4k_json_write_string(json, "b", result->b.chip->name);
        pm4k_json_end_record(json);
    }
    if (result->interval_differs) {
        pm4k_json_begin_difference(json, nullptr, "interval");
        pm4k_json_write_uint(json, "a", result->a.interval);
        pm4k_json_write_uint(json, "b", result->b.interval);
        pm4k_json_end_record(json);
    }
    for (size_t i = 0; i < result->values.row_count; i++) {
        const struct pm4k_comparison_row *row = &result->values.rows[i];
        if (row->verdict <= PM4K_VERDICT_EQUAL)
            continue;
        pm4k_json_begin_difference(json, row->name, get_kind(row));
        pm4k_json_write_comparison_row(json, &result->values, row);
        pm4k_json_end_record(json);
    }
    for (size_t i = 0; i < result->phase_count; i++)
        write_phase(json, &result->phases[i], i);
}

void pm4k_write_sample_diff(struct pm4k_output *output, const struct pm4k_sample_diff *diff,
                            enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON)
        write_json(&(struct pm4k_json){.output = output}, &diff->result);
    else
        pm4k_write_sample_diff_text(output, diff);
}

/* Writes samples as CBOR, with one typed array per column. */
#include "format.h"
#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/io/cbor_writer.h"

#include "decode/report/findings.h"

#include <math.h>

/* RFC 8746's tags for little-endian arrays. Counts are always 64 bits wide, because numpy
 * silently wraps arithmetic on narrower types. */
enum { TAG_UINT8 = 64, TAG_UINT64 = 71, TAG_FLOAT64 = 86 };

static void write_text_member(struct pm4k_output *output, const char *key, const char *text)
{
    pm4k_cbor_put_text(output, key);
    pm4k_cbor_put_text(output, text);
}

static void write_number_member(struct pm4k_output *output, const char *key, uint64_t number,
                                bool is_known)
{
    pm4k_cbor_put_text(output, key);
    if (is_known)
        pm4k_cbor_put_unsigned(output, number);
    else
        pm4k_cbor_put_null(output);
}

static void write_index_member(struct pm4k_output *output, const char *key, int64_t index)
{
    write_number_member(output, key, (uint64_t)index, index >= 0);
}

static void write_flags_member(struct pm4k_output *output, uint8_t flags)
{
    flags &= ~PM4K_NO_VALUE;
    pm4k_cbor_put_text(output, "marks");
    pm4k_cbor_begin_array(output, pm4k_count_ones(flags));
    for (unsigned remaining = flags; remaining; remaining &= remaining - 1)
        pm4k_cbor_put_text(output, pm4k_value_flag_get_name(remaining & -remaining));
}

static void write_column(struct pm4k_output *output, const struct pm4k_table_column *column)
{
    pm4k_cbor_begin_indefinite_map(output);
    write_text_member(output, "label", column->label);
    write_text_member(output, "name", column->name);
    write_text_member(output, "kind", column->is_metric ? "metric" : "counter");
    write_text_member(output, "unit", column->unit);
    write_text_member(output, "block", column->block);
    write_index_member(output, "event", column->event);
    write_index_member(output, "index", column->counter);
    write_index_member(output, "instance", column->instance);
    write_index_member(output, "se", column->se);
    write_index_member(output, "sa", column->sa);
    write_index_member(output, "wgp", column->wgp);
    write_flags_member(output, column->flags);
    pm4k_cbor_end_indefinite(output);
}

static void write_header(struct pm4k_output *output, const struct pm4k_table *table)
{
    const struct pm4k_recording *recording = table->recording;
    write_text_member(output, "format", "pm4kit-samples");
    write_number_member(output, "version", 2, true);
    write_text_member(output, "chip", recording->chip ? recording->chip->name : nullptr);
    write_number_member(output, "interval", recording->interval, recording->interval);
    write_number_member(output, "timestamp_hz", recording->timestamp_hz, recording->timestamp_hz);
    pm4k_cbor_put_text(output, "columns");
    pm4k_cbor_begin_array(output, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        write_column(output, &table->columns[i]);
}

static void write_array(struct pm4k_output *output, unsigned tag, const void *items, size_t size)
{
    pm4k_cbor_put_tag(output, tag);
    pm4k_cbor_put_bytes(output, items, size);
}

static void write_floats(struct pm4k_output *output, const union pm4k_value *values,
                         const uint8_t *flags, size_t row_count)
{
    pm4k_cbor_put_tag(output, TAG_FLOAT64);
    pm4k_cbor_begin_bytes(output, row_count * sizeof(double));
    for (size_t row = 0; row < row_count; row++) {
        double float_value = flags[row] & PM4K_NO_VALUE ? NAN : values[row].float64;
        output_commit(output, put_bytes(output_reserve(output, sizeof float_value), &float_value,
                                        sizeof float_value));
    }
}

static void write_values_member(struct pm4k_output *output, const char *key,
                                const struct pm4k_table *table,
                                const struct pm4k_table_block *block,
                                const union pm4k_value *values)
{
    pm4k_cbor_put_text(output, key);
    pm4k_cbor_begin_array(output, table->column_count);
    for (size_t i = 0, index = 0; i < table->column_count; i++, index += block->stride) {
        if (table->columns[i].is_float)
            write_floats(output, values + index, block->flags + index, block->rows);
        else
            write_array(output, TAG_UINT64, values + index, block->rows * sizeof *values);
    }
}

static void write_flags(struct pm4k_output *output, const uint8_t *flags, size_t row_count)
{
    uint8_t combined_flags = 0;
    for (size_t row = 0; row < row_count; row++)
        combined_flags |= flags[row];
    if (combined_flags)
        write_array(output, TAG_UINT8, flags, row_count);
    else
        pm4k_cbor_put_null(output);
}

static void write_block(const struct row_writer *writer, const struct pm4k_table_block *block,
                        struct pm4k_output *output)
{
    const struct pm4k_table *table = writer->table;
    const struct pm4k_track *track = &table->recording->tracks[block->track];
    pm4k_cbor_begin_indefinite_map(output);
    write_number_member(output, "xcc", track->xcc, table->by != PM4K_BY_DEVICE);
    write_number_member(output, "agent", track->agent, track->has_agent);
    write_number_member(output, "process", track->process, track->has_process);
    write_number_member(output, "dispatch", track->dispatch, track->has_dispatch);
    write_text_member(output, "kernel", track->kernel);
    pm4k_cbor_put_text(output, "timestamps");
    write_array(output, TAG_UINT64, block->timestamps, block->rows * sizeof *block->timestamps);
    write_number_member(output, "time_origin", block->time_origin, true);
    pm4k_cbor_put_text(output, "sample_indices");
    write_array(output, TAG_UINT64, block->sample_indices,
                block->rows * sizeof *block->sample_indices);
    write_values_member(output, "values", table, block, block->values);
    pm4k_cbor_put_text(output, "flags");
    pm4k_cbor_begin_array(output, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        write_flags(output, block->flags + i * block->stride, block->rows);
    if (table->is_binned) {
        pm4k_cbor_put_text(output, "samples");
        write_array(output, TAG_UINT64, block->sample_counts,
                    block->rows * sizeof *block->sample_counts);
        write_values_member(output, "peaks", table, block, block->peaks);
    }
    pm4k_cbor_end_indefinite(output);
}

static void write_result(struct pm4k_output *output, const char *name, union pm4k_value value,
                         bool is_float, uint8_t flags, const char *reason)
{
    pm4k_cbor_put_text(output, name);
    pm4k_cbor_begin_indefinite_map(output);
    pm4k_cbor_put_text(output, "value");
    if (flags & PM4K_NO_VALUE)
        pm4k_cbor_put_null(output);
    else if (is_float)
        pm4k_cbor_put_double(output, value.float64);
    else
        pm4k_cbor_put_unsigned(output, value.count);
    write_flags_member(output, flags);
    write_text_member(output, "reason", reason);
    pm4k_cbor_end_indefinite(output);
}

static void write_finding(struct pm4k_output *output, const struct pm4k_finding *finding)
{
    pm4k_cbor_begin_indefinite_map(output);
    write_text_member(output, "rule", finding->rule->name);
    write_text_member(output, "severity", pm4k_severity_get_name(finding->severity));
    write_index_member(output, "xcc", finding->place.unit);
    write_index_member(output, "sample", finding->place.position);
    write_text_member(output, "counter", finding->place.subject);
    write_text_member(output, "message", finding->message);
    write_text_member(output, "cause", finding->cause);
    write_number_member(output, "count", finding->count, true);
    pm4k_cbor_end_indefinite(output);
}

static void write_summary(struct pm4k_output *output, const struct pm4k_summary *summary)
{
    write_number_member(output, "samples", summary->sample_count, true);
    pm4k_cbor_put_text(output, "totals");
    pm4k_cbor_begin_map(output, summary->total_count);
    for (size_t i = 0; i < summary->total_count; i++) {
        const struct pm4k_statistics *statistics = &summary->totals[i].statistics;
        write_result(output, summary->totals[i].name, statistics->sum, statistics->is_float,
                     statistics->flags, nullptr);
    }
    pm4k_cbor_put_text(output, "metrics");
    pm4k_cbor_begin_map(output, summary->metric_count);
    for (size_t i = 0; i < summary->metric_count; i++) {
        const struct pm4k_metric_value *metric = &summary->metrics[i];
        write_result(output, metric->name, (union pm4k_value){.float64 = metric->value}, true,
                     metric->flags, metric->reason);
    }
    pm4k_cbor_put_text(output, "findings");
    pm4k_cbor_begin_indefinite_array(output);
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(summary->findings, i)); i++)
        write_finding(output, finding);
    pm4k_cbor_end_indefinite(output);
}

enum pm4k_status pm4k_write_samples_cbor(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error)
{
    pm4k_cbor_begin_indefinite_map(output);
    write_header(output, table);
    pm4k_cbor_put_text(output, "blocks");
    pm4k_cbor_begin_indefinite_array(output);
    pm4k_write_rows(output, (struct row_writer){table, nullptr, write_block});
    pm4k_cbor_end_indefinite(output);
    const struct pm4k_summary *summary;
    PM4K_TRY(pm4k_finish_rows(output, table, &summary, error));
    if (summary)
        write_summary(output, summary);
    pm4k_cbor_end_indefinite(output);
    return PM4K_OK;
}

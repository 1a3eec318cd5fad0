/* Writes the summary of a scan as text. */
#include "text.h"

#include "decode/report/findings.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The limits that make an abridged summary fit a screen. */
static constexpr size_t MAX_TOTAL_COUNT = 30;
static constexpr size_t MAX_METRIC_COUNT = 20;
static constexpr size_t MAX_UNAVAILABLE_COUNT = 3;
static constexpr size_t MAX_FINDINGS_PER_RULE = 3;
static constexpr int MAX_NAME_WIDTH = 48;

static void widen_column(int *width, const char *text, int limit)
{
    int length = (int)strnlen(text, (size_t)limit);
    *width = length > *width ? length : *width;
}

static const char *format_double(char text[NUMBER_SIZE], double value, unsigned flags)
{
    return pm4k_format_number(text, (union pm4k_value){.float64 = value}, true, flags);
}

/* A recorded metric is listed with the counters. */
static bool is_metric_listed(const struct text_report *report,
                             const struct pm4k_metric_value *metric)
{
    return !metric->is_recorded &&
           (metric->is_user_defined ||
            !(metric->is_plain || (metric->is_alias && !report->is_unabridged)));
}

static void sort_metrics(struct text_report *report)
{
    const struct pm4k_summary *summary = report->summary;
    for (size_t i = 0; i < summary->metric_count; i++) {
        if (!is_metric_listed(report, &summary->metrics[i]))
            continue;
        report->metric_order[report->metric_count++] = i;
        report->available_count += is_available(&summary->metrics[i]);
    }
    pm4k_sort_metrics(summary, report->metric_order, report->metric_count);
}

/* Returns how many of the metrics in `metric_order` are printed. */
static size_t count_printed_metrics(const struct text_report *report)
{
    size_t count = report->available_count + MAX_UNAVAILABLE_COUNT;
    if (report->is_unabridged || report->summary->by)
        return report->metric_count;
    if (report->available_count > MAX_METRIC_COUNT)
        for (count = MAX_METRIC_COUNT;
             count < report->available_count &&
             report->summary->metrics[report->metric_order[count]].is_user_defined;)
            count++;
    return pm4k_min(count, report->metric_count);
}

static void measure_columns(struct text_report *report)
{
    const struct pm4k_summary *summary = report->summary;
    char text[NUMBER_SIZE];
    report->name_width = summary->by == PM4K_BY_INSTANCE ? 14 : summary->has_phases ? 12 : 8;
    if (summary->by && summary->recording->agent_count > 1)
        report->name_width += 12;
    report->total_width = report->value_width = 5;
    for (size_t i = 0; i < summary->total_count; i++) {
        const struct pm4k_statistics *statistics = &summary->totals[i].statistics;
        widen_column(&report->name_width, summary->totals[i].name, MAX_NAME_WIDTH);
        widen_column(&report->total_width,
                     pm4k_format_number(text, statistics->sum, statistics->is_float, 0),
                     NUMBER_SIZE);
        widen_column(&report->value_width,
                     pm4k_format_number(text, statistics->peak, statistics->is_float, 0),
                     NUMBER_SIZE);
        widen_column(&report->symbol_width, pm4k_format_flag_symbols(text, statistics->flags),
                     NUMBER_SIZE);
    }
    for (size_t i = 0; i < count_printed_metrics(report); i++) {
        const struct pm4k_metric_value *metric = &summary->metrics[report->metric_order[i]];
        widen_column(&report->name_width, metric->name, MAX_NAME_WIDTH);
        widen_column(&report->total_width, format_double(text, metric->value, 0), NUMBER_SIZE);
    }
}

static void write_value(struct text_report *report, union pm4k_value value, bool is_float,
                        unsigned flags, int symbol_width)
{
    char number[NUMBER_SIZE];
    char symbols[NUMBER_SIZE];
    pm4k_output_printf(report->output, "  %*s%-*s", report->total_width,
                       pm4k_format_number(number, value, is_float, flags), symbol_width,
                       pm4k_format_flag_symbols(symbols, flags));
    report->flags |= pm4k_get_visible_flags(flags);
}

static void write_statistics(struct text_report *report, const struct pm4k_statistics *statistics)
{
    char mean[NUMBER_SIZE];
    char peak[NUMBER_SIZE];
    unsigned empty_flags = statistics->value_count ? 0 : PM4K_NO_VALUE;
    write_value(report, statistics->sum, statistics->is_float, statistics->flags,
                report->symbol_width);
    pm4k_output_printf(
        report->output, "  %*s  %*s", report->value_width,
        format_double(mean, statistics->mean, empty_flags), report->value_width,
        pm4k_format_number(peak, statistics->peak, statistics->is_float, empty_flags));
}

/* Returns false, and writes nothing, if the subtotal would repeat the total. */
static bool write_group_name(const struct text_report *report, const struct pm4k_subtotal *subtotal)
{
    const struct pm4k_summary *summary = report->summary;
    bool has_index = subtotal->index >= 0 && summary->by != PM4K_BY_DEVICE;
    char name[NUMBER_SIZE] = "";
    if (summary->recording->agent_count > 1)
        snprintf(name, sizeof name, "agent %" PRIu64 "%s",
                 summary->recording->agents[subtotal->agent_index].handle, has_index ? " " : "");
    if (has_index)
        snprintf(name + strlen(name), sizeof name - strlen(name), "%s %d",
                 pm4k_grouping_get_name(summary->by), subtotal->index);
    if (*name)
        pm4k_output_printf(report->output, "  %-*s", report->name_width - 2, name);
    return *name;
}

static void write_totals(struct text_report *report)
{
    const struct pm4k_summary *summary = report->summary;
    struct pm4k_output *output = report->output;
    size_t printed_count =
        report->is_unabridged || summary->by || summary->total_count <= MAX_TOTAL_COUNT + 1
            ? summary->total_count
            : MAX_TOTAL_COUNT;
    if (printed_count == 0)
        return;
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "\n%-*s  %*s%*s  %*s  %*s  over time", report->name_width, "counter",
                       report->total_width, "total", report->symbol_width, "", report->value_width,
                       "mean", report->value_width, "peak");
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    for (const struct pm4k_total *total = summary->totals; total < summary->totals + printed_count;
         total++) {
        pm4k_write_padded(output, total->name, report->name_width);
        write_statistics(report, &total->statistics);
        pm4k_write_sparkline(output, total->sparkline, summary->sparkline_point_count);
        pm4k_output_string(output, "\n");
        for (size_t i = 0; i < total->subtotal_count; i++) {
            if (!write_group_name(report, &total->subtotals[i]))
                continue;
            write_statistics(report, &total->subtotals[i].statistics);
            pm4k_output_string(output, "\n");
        }
    }
    pm4k_write_omitted(output, summary->total_count - printed_count, "counters", PM4K_HINT_ALL);
}

static void write_metric(struct text_report *report, const struct pm4k_metric_value *metric)
{
    struct pm4k_output *output = report->output;
    pm4k_write_padded(output, metric->name, report->name_width);
    write_value(report, (union pm4k_value){.float64 = metric->value}, true, metric->flags, 0);
    pm4k_write_annotation(output, metric->reason ? metric->reason : metric->unit, metric->hint);
    pm4k_output_string(output, "\n");
    for (const struct pm4k_subtotal *subtotal = metric->subtotals;
         subtotal < metric->subtotals + metric->subtotal_count; subtotal++) {
        if (!write_group_name(report, subtotal))
            continue;
        write_value(report, subtotal->statistics.sum, true, subtotal->statistics.flags, 0);
        pm4k_output_string(output, "\n");
    }
}

static void write_busiest(const struct text_report *report)
{
    const struct pm4k_summary *summary = report->summary;
    const struct pm4k_metric_value *busiest = nullptr;
    for (size_t i = 0; i < summary->metric_count; i++) {
        const struct pm4k_metric_value *metric = &summary->metrics[i];
        if (has_utilization(metric) && !metric->is_alias &&
            (!busiest || metric->value > busiest->value))
            busiest = metric;
    }
    char text[NUMBER_SIZE];
    char symbols[NUMBER_SIZE];
    if (busiest)
        pm4k_output_printf(report->output, "busiest: %s, at %s%%%s of peak\n", busiest->name,
                           format_double(text, busiest->value, 0),
                           pm4k_format_flag_symbols(symbols, busiest->flags));
}

static void write_metrics(struct text_report *report)
{
    size_t printed_count = count_printed_metrics(report);
    if (printed_count == 0)
        return;
    pm4k_output_set_style(report->output, PM4K_STYLE_BOLD);
    pm4k_output_printf(report->output, "\n%-*s  %*s", report->name_width, "metric",
                       report->total_width, "value");
    pm4k_output_set_style(report->output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(report->output, "\n");
    for (size_t i = 0; i < printed_count; i++)
        write_metric(report, &report->summary->metrics[report->metric_order[i]]);
    pm4k_write_omitted(report->output, report->metric_count - printed_count, "metrics",
                       PM4K_HINT_ALL);
}

void pm4k_write_sample_findings(struct pm4k_output *output, const struct pm4k_findings *findings)
{
    size_t omitted_count = 0;
    const struct pm4k_finding *finding;
    for (int severity = PM4K_ERROR; severity >= PM4K_NOTE; severity--) {
        for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++) {
            if ((int)finding->severity != severity)
                continue;
            size_t earlier_count = 0;
            for (size_t n = 0; n < i && earlier_count < MAX_FINDINGS_PER_RULE; n++)
                earlier_count += pm4k_findings_at(findings, n)->rule == finding->rule;
            if (earlier_count < MAX_FINDINGS_PER_RULE)
                pm4k_write_finding(output, finding);
            else
                omitted_count++;
        }
    }
    pm4k_write_omitted(output, omitted_count, "findings of these rules; spm-validate lists them",
                       PM4K_HINT_NONE);
}

static int get_cell_width(const struct pm4k_table_column *column)
{
    int width = 14;
    widen_column(&width, column->label, MAX_NAME_WIDTH);
    return width;
}

/* Writes the columns that tell the tracks of a recording apart; their titles if `track` is null. */
static void write_identity(struct pm4k_output *output, const struct pm4k_table *table,
                           const struct pm4k_track *track)
{
    const struct pm4k_recording *recording = table->recording;
    const struct pm4k_track *first = recording->tracks;
    const struct {
        const char *title;
        bool is_shown;
        uint64_t value;
    } columns[] = {
        {"process",
         first && first->has_process && first->process != first[recording->track_count - 1].process,
         track ? track->process : 0},
        {"  agent", recording->agent_count > 1, track ? track->agent : 0},
        {"dispatch", first && first->has_dispatch, track ? track->dispatch : 0},
        {"xcc", table->by != PM4K_BY_DEVICE, track ? track->xcc : 0}};
    for (size_t i = 0; i < PM4K_COUNT(columns); i++) {
        if (columns[i].is_shown && track)
            pm4k_output_printf(output, "%*" PRIu64 "  ", (int)strlen(columns[i].title),
                               columns[i].value);
        else if (columns[i].is_shown)
            pm4k_output_printf(output, "%s  ", columns[i].title);
    }
}

static void write_bin_block(const struct row_writer *writer, const struct pm4k_table_block *block,
                            struct pm4k_output *output)
{
    const struct pm4k_table *table = writer->table;
    for (size_t row = 0; row < block->rows; row++) {
        write_identity(output, table, &table->recording->tracks[block->track]);
        pm4k_output_printf(output, "%20" PRIu64 "  %7" PRIu64, block->timestamps[row],
                           block->sample_counts[row]);
        for (size_t i = 0, offset = row; i < table->column_count; i++, offset += block->stride) {
            char text[NUMBER_SIZE];
            char symbols[NUMBER_SIZE];
            unsigned flags = block->flags[offset];
            pm4k_format_number(text, block->values[offset], table->columns[i].is_float, flags);
            pm4k_format_flag_symbols(symbols, flags);
            pm4k_output_printf(output, "  %*s%s",
                               get_cell_width(&table->columns[i]) - (int)strlen(symbols), text,
                               symbols);
        }
        pm4k_output_string(output, "\n");
    }
}

static void write_bins(struct pm4k_output *output, const struct pm4k_table *table)
{
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    write_identity(output, table, nullptr);
    pm4k_output_printf(output, "%20s  samples", "timestamp");
    for (size_t i = 0; i < table->column_count; i++) {
        const char *label = table->columns[i].label;
        int padding = get_cell_width(&table->columns[i]) - (int)strnlen(label, MAX_NAME_WIDTH);
        pm4k_output_printf(output, "  %*s", padding, "");
        pm4k_output_text(output, label);
    }
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    pm4k_write_rows(output, (struct row_writer){table, nullptr, write_bin_block});
    pm4k_output_string(output, "\n");
}

enum pm4k_status pm4k_write_samples_text(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error)
{
    struct text_report report = {.output = output, .is_unabridged = table->is_unabridged};
    if (table->is_binned)
        write_bins(output, table);
    const struct pm4k_summary *summary;
    PM4K_TRY(table->finish(table->context, &summary, error));
    report.summary = summary;
    PM4K_AUTO_FREE size_t *order = calloc(summary->metric_count + 1, sizeof *order);
    if (!order)
        return pm4k_fail_memory(error);
    report.metric_order = order;
    sort_metrics(&report);
    measure_columns(&report);
    pm4k_write_recording_line(output, report.summary);
    if (report.is_unabridged || !report.summary->has_wrong_sample_size) {
        write_busiest(&report);
        write_metrics(&report);
        write_totals(&report);
        pm4k_write_phases_text(&report);
    }
    const struct pm4k_findings *findings = report.summary->findings;
    if (report.flags || pm4k_findings_at(findings, 0))
        pm4k_output_string(output, "\n");
    pm4k_write_flag_legend(output, report.flags);
    if (report.is_unabridged)
        pm4k_write_findings(output, findings, PM4K_FORMAT_TEXT);
    else
        pm4k_write_sample_findings(output, findings);
    return PM4K_OK;
}

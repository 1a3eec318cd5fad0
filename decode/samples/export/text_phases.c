/* Writes the phases of a run as text: a column for each phase, and a row for each value. */
#include "text.h"

#include "formats/base/bits.h"
#include "formats/base/io/output.h"

#include <stdio.h>

static constexpr size_t PHASES_PER_TABLE = 6;

/* The limits that make an abridged summary fit a screen or two. */
static constexpr size_t MAX_PHASE_COUNT = 2 * PHASES_PER_TABLE;
static constexpr size_t MAX_ROW_COUNT = 12;

struct phase_table {
    struct text_report *report;
    const struct pm4k_phase *first;
    const struct pm4k_phase *end;
    int cell_width;
};

/* Leaves one position for a flag symbol, so that the digits of a column line up. */
static void write_cell(const struct phase_table *table, const char *text, unsigned flags,
                       bool is_last)
{
    char symbols[NUMBER_SIZE];
    pm4k_output_printf(table->report->output, " %*s%-*s", table->cell_width, text, !is_last,
                       pm4k_format_flag_symbols(symbols, flags));
    table->report->flags |= pm4k_get_visible_flags(flags);
}

static void write_value_cell(const struct phase_table *table, const struct pm4k_phase *phase,
                             union pm4k_value value, bool is_float, unsigned flags)
{
    char text[NUMBER_SIZE];
    write_cell(table, pm4k_format_number(text, value, is_float, flags), flags,
               phase + 1 == table->end);
}

static void begin_row(const struct phase_table *table, const char *name)
{
    pm4k_output_string(table->report->output, "\n");
    pm4k_write_padded(table->report->output, name, table->report->name_width);
}

static void write_ranges(const struct phase_table *table)
{
    const struct pm4k_summary *summary = table->report->summary;
    struct pm4k_output *output = table->report->output;
    const struct pm4k_phase *phase;
    char text[NUMBER_SIZE];
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    begin_row(table, "phase");
    for (phase = table->first; phase < table->end; phase++)
        write_value_cell(table, phase, (union pm4k_value){(uint64_t)(phase - summary->phases)},
                         false, 0);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    begin_row(table, "first sample");
    for (phase = table->first; phase < table->end; phase++)
        write_value_cell(table, phase, (union pm4k_value){phase->first_sample}, false, 0);
    begin_row(table, "samples");
    for (phase = table->first; phase < table->end; phase++)
        write_value_cell(table, phase, (union pm4k_value){phase->sample_count}, false, 0);
    begin_row(table, "duration");
    for (phase = table->first; phase < table->end; phase++)
        write_cell(table,
                   phase->duration_ticks ? pm4k_format_duration(text, phase->duration_ticks,
                                                                summary->recording->timestamp_hz)
                                         : "-",
                   0, phase + 1 == table->end);
}

static void write_table(const struct phase_table *table)
{
    const struct text_report *report = table->report;
    const struct pm4k_summary *summary = report->summary;
    size_t limit = report->is_unabridged ? SIZE_MAX : MAX_ROW_COUNT;
    write_ranges(table);
    for (size_t n = 0; n < pm4k_min(report->available_count, limit); n++) {
        size_t i = report->metric_order[n];
        begin_row(table, summary->metrics[i].name);
        for (const struct pm4k_phase *phase = table->first; phase < table->end; phase++)
            write_value_cell(table, phase, (union pm4k_value){.float64 = phase->metrics[i].value},
                             true, phase->metrics[i].flags);
        pm4k_write_annotation(report->output, summary->metrics[i].unit, PM4K_HINT_NONE);
    }
    for (size_t i = 0; i < pm4k_min(summary->total_count, limit); i++) {
        begin_row(table, summary->totals[i].name);
        for (const struct pm4k_phase *phase = table->first; phase < table->end; phase++) {
            const struct pm4k_statistics *statistics = &phase->totals[i].statistics;
            write_value_cell(table, phase, statistics->sum, statistics->is_float,
                             statistics->flags);
        }
    }
    pm4k_output_string(report->output, "\n");
    size_t omitted_count = report->available_count - pm4k_min(report->available_count, limit) +
                           summary->total_count - pm4k_min(summary->total_count, limit);
    pm4k_write_omitted(report->output, omitted_count, "metrics and counters", PM4K_HINT_ALL);
}

void pm4k_write_phases_text(struct text_report *report)
{
    const struct pm4k_summary *summary = report->summary;
    size_t count = report->is_unabridged ? summary->phase_count
                                         : pm4k_min(summary->phase_count, MAX_PHASE_COUNT);
    int duration_width =
        (int)strlen(summary->recording->timestamp_hz ? "123.4 us" : "123,456 ticks");
    for (size_t first = 0; first < count; first += PHASES_PER_TABLE)
        write_table(
            &(struct phase_table){report, summary->phases + first,
                                  summary->phases + pm4k_min(first + PHASES_PER_TABLE, count),
                                  pm4k_max(report->total_width, duration_width)});
    pm4k_write_omitted(report->output, summary->phase_count - count, "phases", PM4K_HINT_ALL);
}

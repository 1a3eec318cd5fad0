/* Writes a sample diff as tables of text. */
#include "decode/samples/export/format.h"
#include "diff.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

constexpr size_t MAX_NAME_WIDTH = 48;
constexpr size_t CELL_SIZE = 3 * NUMBER_SIZE + 8;

struct cells {
    char a[CELL_SIZE];
    char b[CELL_SIZE];
    char change[CELL_SIZE];
};

static const char *format_double(char text[NUMBER_SIZE], double value)
{
    return pm4k_format_number(text, (union pm4k_value){.float64 = value}, true, 0);
}

static void format_percent(char text[CELL_SIZE], double percent)
{
    char number[NUMBER_SIZE];
    snprintf(text, CELL_SIZE, "%s%s%%", percent > 0 ? "+" : "", format_double(number, percent));
}

static void format_side(char text[CELL_SIZE], const struct pm4k_comparison_side *side)
{
    char number[NUMBER_SIZE];
    char symbols[NUMBER_SIZE];
    char margin[NUMBER_SIZE];
    bool has_margin = isfinite(side->margin);
    snprintf(text, CELL_SIZE, "%s%s%s%s",
             side->is_present ? pm4k_format_number(number, side->value, side->is_float, side->flags)
                              : "absent",
             pm4k_format_flag_symbols(symbols, side->flags), has_margin ? " +/- " : "",
             has_margin ? format_double(margin, side->margin) : "");
}

static struct cells format_row(const struct pm4k_comparison_row *row)
{
    struct cells cells;
    format_side(cells.a, &row->a);
    format_side(cells.b, &row->b);
    if (row->verdict != PM4K_VERDICT_UNDECIDED && !isnan(row->percent_change))
        format_percent(cells.change, row->percent_change);
    else
        snprintf(cells.change, sizeof cells.change, "%s",
                 !row->a.is_present                       ? "only in B"
                 : !row->b.is_present                     ? "only in A"
                 : row->verdict == PM4K_VERDICT_UNDECIDED ? "undecided"
                 : row->verdict == PM4K_VERDICT_DIFFERENT ? "differs"
                                                          : "-");
    return cells;
}

/* An alias repeats another metric. A plain metric repeats the total of its event, unless it is a
 * mean or an extreme that differs. */
static bool is_row_visible(const struct pm4k_comparison_row *row, bool prints_all)
{
    if (row->verdict > PM4K_VERDICT_EQUAL)
        return !(row->is_sum || row->is_alias) || row->fails_threshold || row->is_user_defined;
    return prints_all && (!(row->is_plain || row->is_alias) || row->is_user_defined);
}

static int widen_column(int width, const char *text)
{
    int length = (int)strnlen(text, MAX_NAME_WIDTH);
    return pm4k_max(length, width);
}

static void write_row_end(struct pm4k_output *output, const struct pm4k_comparison_row *row,
                          const char *change)
{
    char number[NUMBER_SIZE];
    pm4k_output_set_style(output, row->fails_threshold                ? PM4K_STYLE_ERROR
                                  : row->verdict > PM4K_VERDICT_EQUAL ? PM4K_STYLE_WARNING
                                                                      : PM4K_STYLE_DIM);
    pm4k_output_printf(output, "%10s", change);
    if (!isnan(row->p_value))
        pm4k_output_printf(output, "  %9s",
                           row->p_value < 1e-4 ? "<0.0001" : format_double(number, row->p_value));
    pm4k_output_string(output, row->fails_threshold ? "  fails its threshold" : "");
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

unsigned pm4k_write_comparison_rows(struct pm4k_output *output,
                                    const struct pm4k_comparison *comparison, bool per_sample,
                                    bool prints_all)
{
    const struct pm4k_comparison_row *end = comparison->rows + comparison->row_count;
    const char *titles[] = {per_sample ? "per sample" : "total", "metric"};
    bool is_repeated = comparison->run_counts[0] + comparison->run_counts[1] > 2;
    int name_width = (int)strlen("per sample");
    int width = 0;
    for (const struct pm4k_comparison_row *row = comparison->rows; row < end; row++) {
        struct cells cells = format_row(row);
        if (is_row_visible(row, prints_all)) {
            name_width = widen_column(name_width, row->name);
            width = widen_column(widen_column(width, cells.a), cells.b);
        }
    }
    unsigned flags = 0;
    const char *title = nullptr;
    for (const struct pm4k_comparison_row *row = comparison->rows; row < end; row++) {
        if (!is_row_visible(row, prints_all))
            continue;
        if (title != titles[row->is_metric]) {
            title = titles[row->is_metric];
            pm4k_output_set_style(output, PM4K_STYLE_BOLD);
            pm4k_output_printf(output, "\n%-*s  %*s  %*s  %10s%s", name_width, title, width, "A",
                               width, "B", "change", is_repeated ? "    p-value" : "");
            pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
            pm4k_output_string(output, "\n");
        }
        struct cells cells = format_row(row);
        pm4k_write_padded(output, row->name, name_width);
        pm4k_output_printf(output, "  %*s  %*s  ", width, cells.a, width, cells.b);
        write_row_end(output, row, cells.change);
        flags |= pm4k_get_visible_flags(row->a.flags) | pm4k_get_visible_flags(row->b.flags);
    }
    return flags;
}

static void write_setup(struct pm4k_output *output, const struct pm4k_sample_diff_result *result)
{
    if (result->chip_differs)
        pm4k_output_printf(output, "the chips differ: %s and %s\n", result->a.chip->name,
                           result->b.chip->name);
    if (result->interval_differs)
        pm4k_output_printf(output, "the intervals differ: %u and %u clocks%s\n", result->a.interval,
                           result->b.interval,
                           result->a.interval == result->b.interval ? ", of different clocks" : "");
    size_t only_in_a_count = 0;
    size_t only_in_b_count = 0;
    for (size_t i = 0; i < result->values.row_count; i++) {
        const struct pm4k_comparison_row *row = &result->values.rows[i];
        only_in_a_count += !row->is_metric && !row->b.is_present;
        only_in_b_count += !row->is_metric && !row->a.is_present;
        if (row->instance_count_differs) {
            pm4k_output_text(output, row->name);
            pm4k_output_printf(output, " was recorded on %u and %u instances\n",
                               row->a.instance_count, row->b.instance_count);
        }
    }
    if (only_in_a_count || only_in_b_count)
        pm4k_output_printf(output, "the counters differ: %zu only in A, %zu only in B\n",
                           only_in_a_count, only_in_b_count);
}

static void format_range(char text[CELL_SIZE], struct pm4k_phase_range range, uint64_t hz)
{
    char duration[NUMBER_SIZE];
    if (range.sample_count == 0)
        snprintf(text, CELL_SIZE, "%31s", "absent");
    else
        snprintf(text, CELL_SIZE, "%7" PRIu64 " %8" PRIu64 " %14s", range.first_sample,
                 range.sample_count, pm4k_format_duration(duration, range.duration_ticks, hz));
}

static void write_phase_table(struct pm4k_output *output,
                              const struct pm4k_sample_diff_result *result)
{
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "\nphase  %7s %8s %14s  %7s %8s %14s  %10s", "A from", "samples",
                       "duration", "B from", "samples", "duration", "change");
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    for (size_t i = 0; i < result->phase_count; i++) {
        const struct pm4k_phase_pair *pair = &result->phases[i];
        struct cells cells;
        format_range(cells.a, pair->a, result->a.timestamp_hz);
        format_range(cells.b, pair->b, result->b.timestamp_hz);
        if (isnan(pair->percent_change))
            snprintf(cells.change, CELL_SIZE, "only in %s", pair->a.sample_count ? "A" : "B");
        else
            format_percent(cells.change, pair->percent_change);
        pm4k_output_printf(output, "%5zu  %s  %s  ", i, cells.a, cells.b);
        pm4k_output_set_style(output, pair->length_differs ? PM4K_STYLE_WARNING : PM4K_STYLE_DIM);
        pm4k_output_printf(output, "%10s", cells.change);
        pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
        pm4k_output_string(output, "\n");
    }
}

/* With no tolerance, noise makes nearly every value of every phase differ, so the values of a phase
 * are then written only if its length differs. */
static unsigned write_phases(struct pm4k_output *output, const struct pm4k_sample_diff *diff)
{
    const struct pm4k_sample_diff_options *options = &diff->options;
    unsigned flags = 0;
    if (diff->result.phase_count)
        write_phase_table(output, &diff->result);
    for (size_t i = 0; i < diff->result.phase_count; i++) {
        const struct pm4k_phase_pair *pair = &diff->result.phases[i];
        bool is_notable = pair->values.difference_count &&
                          (pair->length_differs || options->comparison.tolerance > 0);
        if (!pair->values.row_count || (!is_notable && !options->prints_all))
            continue;
        pm4k_output_printf(output, "\nin phase %zu:", i);
        flags |= pm4k_write_comparison_rows(output, &pair->values, options->per_sample,
                                            options->prints_all);
    }
    return flags;
}

size_t pm4k_write_verdict_counts(struct pm4k_output *output, const struct pm4k_comparison *values,
                                 double tolerance)
{
    bool is_repeated = values->run_counts[0] + values->run_counts[1] > 2;
    size_t counts[PM4K_VERDICT_DIFFERENT + 1] = {};
    char number[NUMBER_SIZE];
    for (size_t i = 0; i < values->row_count; i++)
        counts[values->rows[i].verdict] += is_row_visible(&values->rows[i], true);
    pm4k_output_printf(output, "%zu of %zu values differ%s", counts[PM4K_VERDICT_DIFFERENT],
                       counts[PM4K_VERDICT_DIFFERENT] + counts[PM4K_VERDICT_UNDECIDED] +
                           counts[PM4K_VERDICT_EQUAL],
                       is_repeated ? " significantly" : "");
    if (tolerance > 0)
        pm4k_output_printf(output, " by more than %s%%", format_double(number, tolerance));
    if (counts[PM4K_VERDICT_UNDECIDED])
        pm4k_output_printf(output, "; not provably equal: %zu", counts[PM4K_VERDICT_UNDECIDED]);
    if (counts[PM4K_VERDICT_NO_VALUE])
        pm4k_output_printf(output, "; without a value: %zu", counts[PM4K_VERDICT_NO_VALUE]);
    return counts[PM4K_VERDICT_DIFFERENT];
}

void pm4k_write_threshold_counts(struct pm4k_output *output, const struct pm4k_comparison *values,
                                 const struct pm4k_comparison_options *options)
{
    size_t threshold_count = 0;
    for (size_t i = 0; i < values->row_count; i++)
        threshold_count += values->rows[i].has_threshold;
    if (options->threshold_count)
        pm4k_output_printf(output, "%zu of %zu values with a threshold fail it\n",
                           values->failure_count, threshold_count);
}

void pm4k_write_comparison_legend(struct pm4k_output *output, const struct pm4k_comparison *values,
                                  unsigned flags)
{
    pm4k_output_string(output, "\n");
    pm4k_write_flag_legend(output, flags);
    if (values->run_counts[0] + values->run_counts[1] > 2)
        pm4k_output_string(output, "Values are means, +/- their 95% confidence interval. The "
                                   "p-values are adjusted for the number of values.\n");
}

static void write_conclusion(struct pm4k_output *output, const struct pm4k_sample_diff *diff)
{
    const struct pm4k_sample_diff_result *result = &diff->result;
    const struct pm4k_comparison *values = &result->values;
    bool is_repeated = values->run_counts[0] + values->run_counts[1] > 2;
    size_t changed_phase_count = 0;
    for (size_t i = 0; i < result->phase_count; i++)
        changed_phase_count += result->phases[i].length_differs;
    size_t difference_count =
        pm4k_write_verdict_counts(output, values, diff->options.comparison.tolerance);
    if (result->phase_count) {
        pm4k_output_printf(output, "; %zu of %zu phases differ in length", changed_phase_count,
                           result->phase_count);
    } else if (difference_count && !diff->options.per_sample && !is_repeated &&
               result->a.sample_count != result->b.sample_count) {
        pm4k_output_string(output, "; the runs differ in length");
        pm4k_output_hint(output, PM4K_HINT_PER_SAMPLE);
    }
    pm4k_output_string(output, "\n");
    pm4k_write_threshold_counts(output, values, &diff->options.comparison);
}

void pm4k_write_sample_diff_text(struct pm4k_output *output, const struct pm4k_sample_diff *diff)
{
    const struct pm4k_comparison *values = &diff->result.values;
    size_t size;
    const char *run_lines = pm4k_output_get_memory(diff->run_lines, &size);
    pm4k_output_bytes(output, run_lines, size);
    write_setup(output, &diff->result);
    unsigned flags = pm4k_write_comparison_rows(output, values, diff->options.per_sample,
                                                diff->options.prints_all);
    flags |= write_phases(output, diff);
    pm4k_write_comparison_legend(output, values, flags);
    write_conclusion(output, diff);
}

/* Writes the summary of a run as text: a table of groups, then the totals and the metrics. */
#include "writers.h"

#include "decode/samples/export/format.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/kernel_name.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

constexpr size_t MAX_ROW_COUNT = 30;
constexpr size_t MAX_TABLE_COLUMN_COUNT = 4;
constexpr size_t MAX_NAME_WIDTH = 56;
constexpr int VALUE_WIDTH = 16;
constexpr int RANK_COUNT = 4;

struct writer {
    struct pm4k_output *output;
    struct pm4k_columns *columns;
    size_t max_row_count;
    unsigned flags; /* of the values written so far */
};

/* Lower ranks are more important. A column that repeats another has RANK_COUNT. */
static int get_rank(const struct totals_column *column)
{
    return column->is_user_defined                                                   ? 0
           : column->counter == NO_COUNTER && (column->is_plain || column->is_alias) ? RANK_COUNT
           : column->reason                                                          ? 3
           : column->is_key                                                          ? 1
           : column->is_metric && !column->is_plain                                  ? 2
                                                                                     : 3;
}

static void write_value(struct writer *writer, const struct totals_column *column, int width,
                        const char *unit)
{
    char number[NUMBER_SIZE];
    char symbols[NUMBER_SIZE];
    char text[3 * NUMBER_SIZE];
    unit = column->reason ? nullptr : unit;
    snprintf(text, sizeof text, "%s%s%s%s",
             pm4k_format_number(number, column->value, column->is_float, column->flags),
             pm4k_format_flag_symbols(symbols, column->flags), unit ? " " : "", unit ?: "");
    pm4k_output_printf(writer->output, "  %*s", width, text);
    writer->flags |= column->flags;
}

static const char *format_time(char text[NUMBER_SIZE], double duration_ns)
{
    return duration_ns < 0x1p63 ? pm4k_format_duration(text, (uint64_t)duration_ns, 1'000'000'000)
                                : "-";
}

static int get_column_width(const struct totals_column *column)
{
    return pm4k_max((int)strnlen(column->name, MAX_NAME_WIDTH), VALUE_WIDTH - 2);
}

static void write_groups(struct writer *writer, const struct pm4k_short_name *names)
{
    struct pm4k_output *output = writer->output;
    struct pm4k_columns *columns = writer->columns;
    const struct pm4k_totals *totals = columns->totals;
    bool is_per_dispatch = totals->options.groups_by_dispatch;
    const struct totals_column *shown[MAX_TABLE_COLUMN_COUNT];
    size_t shown_count = 0;
    for (int rank = 0; rank < RANK_COUNT; rank++)
        for (size_t i = 0; i < columns->count && shown_count < MAX_TABLE_COLUMN_COUNT; i++)
            if (get_rank(&columns->items[i]) == rank && (rank == 0 || !columns->items[i].reason))
                shown[shown_count++] = &columns->items[i];
    size_t row_count = pm4k_min(totals->groups.count, writer->max_row_count);
    int width = (int)strlen("kernel");
    for (size_t i = 0; i < row_count; i++)
        if (totals->groups.items[i].kernel != PM4K_NO_KERNEL)
            width = pm4k_max(width, (int)strlen(names[totals->groups.items[i].kernel].text));
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "\n%-*s  %8s  %10s", width, "kernel",
                       is_per_dispatch ? "dispatch" : "calls", "time");
    for (size_t i = 0; i < shown_count; i++) {
        pm4k_output_printf(output, "  %*s",
                           pm4k_max(get_column_width(shown[i]) - (int)strlen(shown[i]->name), 0),
                           "");
        pm4k_output_text(output, shown[i]->name);
    }
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    for (size_t row = 0; row < row_count; row++) {
        const struct totals_group *group = &totals->groups.items[row];
        char time[NUMBER_SIZE];
        pm4k_columns_evaluate(columns, group);
        pm4k_write_padded(output, group->kernel == PM4K_NO_KERNEL ? "-" : names[group->kernel].text,
                          width);
        pm4k_output_printf(output, "  %8" PRIu64 "  %10s",
                           is_per_dispatch ? group->id : group->dispatch_count,
                           format_time(time, group->duration_ns));
        for (size_t i = 0; i < shown_count; i++)
            write_value(writer, shown[i], get_column_width(shown[i]), shown[i]->unit);
        pm4k_output_string(output, "\n");
    }
    pm4k_write_omitted(output, totals->groups.count - row_count,
                       is_per_dispatch ? "dispatches" : "kernels", PM4K_HINT_ALL);
    pm4k_columns_evaluate(columns, &totals->whole);
}

static void write_list(struct writer *writer, bool lists_totals)
{
    struct pm4k_output *output = writer->output;
    const struct totals_column *first = writer->columns->items;
    const struct totals_column *end = first + writer->columns->count;
    int rank_count = RANK_COUNT + (writer->max_row_count == SIZE_MAX);
    int width = (int)strlen("metric");
    size_t count = 0;
    size_t hidden_zero_count = 0;
    for (const struct totals_column *column = first; column < end; column++)
        width = pm4k_max(width, (int)strnlen(column->name, MAX_NAME_WIDTH));
    for (int rank = 0; rank < rank_count; rank++) {
        for (const struct totals_column *column = first; column < end; column++) {
            if (column->is_total != lists_totals || get_rank(column) != rank)
                continue;
            bool is_zero = is_always_zero(writer->columns, column);
            if (count++ >= writer->max_row_count) {
                hidden_zero_count += is_zero;
                continue;
            }
            if (count == 1) {
                pm4k_output_set_style(output, PM4K_STYLE_BOLD);
                pm4k_output_printf(output, "\n%-*s  %*s", width, lists_totals ? "total" : "metric",
                                   VALUE_WIDTH, "value");
                pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
                pm4k_output_string(output, "\n");
            }
            pm4k_write_padded(output, column->name, width);
            write_value(writer, column, VALUE_WIDTH, nullptr);
            pm4k_write_annotation(output,
                                  column->reason
                                      ?: is_zero ? "always zero"
                                                 : column->unit,
                                  column->reason ? get_reason_hint(column) : PM4K_HINT_NONE);
            pm4k_output_string(output, "\n");
        }
    }
    char description[NUMBER_SIZE];
    snprintf(description, sizeof description, "totals (%zu always zero)", hidden_zero_count);
    pm4k_write_omitted(output, count - pm4k_min(count, writer->max_row_count),
                       lists_totals ? description : "metrics", PM4K_HINT_ALL);
}

static void write_part(void *output, const struct totals_part *part)
{
    char number[NUMBER_SIZE];
    pm4k_write_padded(output, part->name, 32);
    pm4k_output_printf(output, "  %*s ", VALUE_WIDTH,
                       pm4k_format_number(number, part->value, part->is_float, 0));
    for (unsigned i = 0; i < ROCPROF_DIMENSION_COUNT; i++)
        if (part->unit.dimension_mask >> i & 1)
            pm4k_output_printf(output, " %s %u", pm4k_dimension_keys[i], part->unit.indices[i]);
    pm4k_output_string(output, "\n");
}

void pm4k_write_totals_line(struct pm4k_output *output, const struct pm4k_totals *totals)
{
    const struct totals_group *whole = &totals->whole;
    char time[NUMBER_SIZE];
    pm4k_output_text(output, totals->name);
    pm4k_output_printf(output, ": %s, %u pass%s, %" PRIu64 " dispatch%s",
                       totals->chip ? totals->chip->name : "unknown chip", totals->pass_count,
                       totals->pass_count == 1 ? "" : "es", whole->dispatch_count,
                       whole->dispatch_count == 1 ? "" : "es");
    if (!isnan(whole->duration_ns))
        pm4k_output_printf(output, ", %s", format_time(time, whole->duration_ns));
    pm4k_output_string(output, "\n");
}

void pm4k_write_totals_text(struct pm4k_output *output, struct pm4k_columns *columns,
                            struct pm4k_totals_view view)
{
    const struct pm4k_totals *totals = columns->totals;
    const struct pm4k_name_table *kernels = &totals->profile.kernels;
    PM4K_AUTO_FREE struct pm4k_short_name *names =
        pm4k_shorten_kernel_names(kernels->items, kernels->count);
    struct writer writer = {output, columns, view.prints_all ? SIZE_MAX : MAX_ROW_COUNT, 0};
    if (!names) {
        pm4k_output_fail(output, ENOMEM);
        return;
    }
    pm4k_write_totals_line(output, totals);
    pm4k_columns_evaluate(columns, &totals->whole);
    if (kernels->count)
        write_groups(&writer, names);
    write_list(&writer, true);
    write_list(&writer, false);
    if (view.detail >= PM4K_DETAIL_XCCS) {
        pm4k_output_string(output, "\n");
        pm4k_totals_visit_parts(columns, view.detail, write_part, output);
    }
    pm4k_output_string(output, writer.flags & ~PM4K_NO_VALUE || !totals->chip ? "\n" : "");
    pm4k_write_flag_legend(output, writer.flags & ~PM4K_NO_VALUE);
    if (!totals->chip) {
        pm4k_output_string(output, "Built-in metrics depend on the chip");
        pm4k_output_hint(output, PM4K_HINT_CHIP);
        pm4k_output_string(output, "\n");
    }
}

/* Formats values, durations and flags, and runs the row pipeline of the sample writers. */
#include "format.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/base/io/pipeline.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char *put_printed(char *cursor, int digits, double value)
{
    char text[NUMBER_SIZE];
    snprintf(text, sizeof text, "%.*g", digits, value);
    return pm4k_put_float_text(cursor, text);
}

void pm4k_json_write_value(struct pm4k_json *json, const char *key, union pm4k_value value,
                           bool is_float, unsigned flags)
{
    pm4k_json_begin_value(json, key);
    char *cursor = output_reserve(json->output, NUMBER_SIZE);
    output_commit(json->output,
                  flags & PM4K_NO_VALUE ? PUT(cursor, "null") : put_value(cursor, value, is_float));
}

void pm4k_json_write_double(struct pm4k_json *json, const char *key, double value, unsigned flags)
{
    pm4k_json_write_value(json, key, (union pm4k_value){.float64 = value}, true, flags);
}

void pm4k_json_write_flags(struct pm4k_json *json, const char *key, unsigned flags)
{
    pm4k_json_begin_array(json, key);
    for (flags &= ~PM4K_NO_VALUE; flags; flags &= flags - 1)
        pm4k_json_write_string(json, nullptr, pm4k_value_flag_get_name(flags & -flags));
    pm4k_json_end_array(json);
}

static char *put_grouped(char *cursor, uint64_t value)
{
    char digits[32];
    size_t length = (size_t)(put_decimal(digits, value) - digits);
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *cursor++ = ',';
        *cursor++ = digits[i];
    }
    return cursor;
}

const char *pm4k_format_number(char text[NUMBER_SIZE], union pm4k_value value, bool is_float,
                               unsigned flags)
{
    char *cursor = text;
    if (flags & PM4K_NO_VALUE)
        cursor = PUT(cursor, "-");
    else if (!is_float)
        cursor = put_grouped(cursor, value.count);
    else if (fabs(value.float64) >= 999.95 && fabs(value.float64) < 1e15)
        cursor = put_grouped(value.float64 < 0 ? PUT(cursor, "-") : cursor,
                             (uint64_t)(fabs(value.float64) + 0.5));
    else
        cursor = put_printed(cursor, 4, value.float64 + 0.0); /* the sum turns -0 into 0 */
    *cursor = '\0';
    return text;
}

const char *pm4k_format_duration(char text[NUMBER_SIZE], uint64_t ticks, uint64_t hz)
{
    static const char units[][4] = {"s", "ms", "us", "ns"};
    union pm4k_value value = {.count = ticks};
    size_t unit = 0;
    if (hz)
        for (value.float64 = (double)ticks / (double)hz; value.float64 < 1 && unit < 3; unit++)
            value.float64 *= 1000;
    size_t length = strlen(pm4k_format_number(text, value, hz != 0, 0));
    snprintf(text + length, NUMBER_SIZE - length, " %s", hz ? units[unit] : "ticks");
    return text;
}

static const struct {
    enum pm4k_value_flag flag;
    char symbol;
    char description[76];
} flag_symbols[] = {
    {PM4K_SATURATED, '+', "saturated values are excluded, so the value is a lower bound"},
    {PM4K_UNCERTAIN, '?',
     "uncertain: an input saturated, so the true value may be higher or lower"},
    {PM4K_PARTIAL, '*', "partial: covers only some of the chip's instances, XCCs or samples"},
    {PM4K_MAY_WRAP, '~', "may wrap: only the low 16 bits of a count were recorded"},
    {PM4K_AVERAGED, '^', "a mean of ratios, because their inputs were not recorded"},
};

const char *pm4k_grouping_get_name(enum pm4k_grouping by)
{
    static const char names[][12] = {[PM4K_BY_SERIES] = "series",
                                     [PM4K_BY_XCC] = "xcc",
                                     [PM4K_BY_SE] = "se",
                                     [PM4K_BY_INSTANCE] = "instance",
                                     [PM4K_BY_DEVICE] = "device"};
    return names[by];
}

const char *pm4k_value_flag_get_name(enum pm4k_value_flag flag)
{
    static const char names[][12] = {"no_value", "saturated", "may_wrap",
                                     "partial",  "averaged",  "uncertain"};
    return names[pm4k_count_trailing_zeros((unsigned)flag)];
}

const char *pm4k_value_flag_get_description(enum pm4k_value_flag flag)
{
    for (size_t i = 0; i < PM4K_COUNT(flag_symbols); i++)
        if (flag_symbols[i].flag == flag)
            return flag_symbols[i].description;
    return nullptr;
}

unsigned pm4k_get_visible_flags(unsigned flags)
{
    if (flags & PM4K_NO_VALUE)
        return 0;
    return flags & PM4K_UNCERTAIN ? flags & ~PM4K_SATURATED : flags;
}

const char *pm4k_format_flag_symbols(char text[NUMBER_SIZE], unsigned flags)
{
    char *cursor = text;
    flags = pm4k_get_visible_flags(flags);
    for (size_t i = 0; i < PM4K_COUNT(flag_symbols); i++)
        if (flags & flag_symbols[i].flag)
            *cursor++ = flag_symbols[i].symbol;
    *cursor = '\0';
    return text;
}

void pm4k_write_flag_legend(struct pm4k_output *output, unsigned flags)
{
    for (size_t i = 0; i < PM4K_COUNT(flag_symbols); i++) {
        if (!(flags & flag_symbols[i].flag))
            continue;
        pm4k_output_set_style(output, PM4K_STYLE_DIM);
        pm4k_output_printf(output, "%c %s", flag_symbols[i].symbol, flag_symbols[i].description);
        pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
        pm4k_output_string(output, "\n");
    }
}

/* The requested metrics come first, then the utilisations from the highest, then the key metrics.
 */
static unsigned get_rank(const struct pm4k_metric_value *metric)
{
    if (metric->is_user_defined || has_utilization(metric))
        return !metric->is_user_defined;
    return 2U + 4U * !is_available(metric) + 2U * (metric->reason != nullptr) + !metric->is_key;
}

static int compare_metrics(const void *left, const void *right, void *context)
{
    const struct pm4k_metric_value *a = (struct pm4k_metric_value *)context + *(const size_t *)left;
    const struct pm4k_metric_value *b =
        (struct pm4k_metric_value *)context + *(const size_t *)right;
    int order = pm4k_compare(get_rank(a), get_rank(b));
    if (order == 0 && has_utilization(a) && !a->is_user_defined)
        order = pm4k_compare(b->value, a->value);
    return order ? order : pm4k_compare(a, b);
}

void pm4k_sort_metrics(const struct pm4k_summary *summary, size_t *indices, size_t count)
{
    qsort_r(indices, count, sizeof *indices, compare_metrics, summary->metrics);
}

void pm4k_write_padded(struct pm4k_output *output, const char *text, int width)
{
    pm4k_output_text(output, text);
    for (; *text && width > 0; text++)
        width -= (*text & 0xC0) != 0x80;
    pm4k_output_printf(output, "%*s", width, "");
}

void pm4k_write_omitted(struct pm4k_output *output, size_t count, const char *description,
                        enum pm4k_hint hint)
{
    if (count == 0)
        return;
    pm4k_output_set_style(output, PM4K_STYLE_DIM);
    pm4k_output_printf(output, "... and %zu more %s", count, description);
    pm4k_output_hint(output, hint);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
}

void pm4k_write_annotation(struct pm4k_output *output, const char *text, enum pm4k_hint hint)
{
    if (!text || !*text)
        return;
    pm4k_output_string(output, "  ");
    pm4k_output_set_style(output, PM4K_STYLE_DIM);
    pm4k_output_text(output, text);
    pm4k_output_hint(output, hint);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
}

void pm4k_write_sparkline(struct pm4k_output *output, const double *points, size_t count)
{
    static const char bars[][4] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double maximum = 0;
    for (size_t i = 0; i < count; i++)
        maximum = fmax(maximum, points[i]);
    pm4k_output_string(output, count ? "  " : "");
    pm4k_output_set_style(output, PM4K_STYLE_PACKET);
    for (size_t i = 0; i < count; i++) {
        double fraction = points[i] > 0 && isfinite(maximum) ? points[i] / maximum : 0;
        pm4k_output_string(output, bars[(size_t)(fraction * 7 + 0.5)]);
    }
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
}

void pm4k_write_count(struct pm4k_output *output, uint64_t count, const char *noun,
                      const char *plural_suffix)
{
    char text[NUMBER_SIZE];
    pm4k_output_printf(output, ", %s %s%s",
                       pm4k_format_number(text, (union pm4k_value){count}, false, 0), noun,
                       count == 1 ? "" : plural_suffix);
}

struct extent pm4k_summary_get_extent(const struct pm4k_summary *summary)
{
    const struct pm4k_track *tracks = summary->recording->tracks;
    struct extent xccs[PM4K_MAX_XCC] = {};
    struct extent maximum = {};
    for (size_t i = 0; i < summary->recording->track_count; i++) {
        const struct pm4k_track_summary *track = &summary->tracks[i];
        if (i && tracks[i].agent_index != tracks[i - 1].agent_index)
            memset(xccs, 0, sizeof xccs);
        struct extent *xcc = &xccs[tracks[i].xcc];
        xcc->dispatch_count++;
        xcc->ticks += track->last_timestamp > track->first_timestamp
                          ? track->last_timestamp - track->first_timestamp
                          : 0;
        maximum.ticks = pm4k_max(xcc->ticks, maximum.ticks);
        maximum.dispatch_count = pm4k_max(xcc->dispatch_count, maximum.dispatch_count);
    }
    return maximum;
}

void pm4k_write_recording_line(struct pm4k_output *output, const struct pm4k_summary *summary)
{
    const struct pm4k_recording *recording = summary->recording;
    struct extent extent = pm4k_summary_get_extent(summary);
    size_t xcc_count = pm4k_recording_count_xccs(recording);
    char text[NUMBER_SIZE];
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_text(output, recording->name);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_printf(output, ": %s", recording->chip ? recording->chip->name : "unknown chip");
    if (recording->agent_count > 1)
        pm4k_write_count(output, recording->agent_count, "agent", "s");
    if (xcc_count && xcc_count < recording->xcc_count)
        pm4k_output_printf(output, ", %zu of %u XCCs", xcc_count, recording->xcc_count);
    else if (xcc_count > 1)
        pm4k_write_count(output, xcc_count, "XCC", "s");
    if (extent.dispatch_count > 1)
        pm4k_write_count(output, extent.dispatch_count, "dispatch", "es");
    pm4k_write_count(output, summary->sample_count, "sample", "s");
    if (extent.ticks && !summary->has_wrong_sample_size)
        pm4k_output_printf(output, " in %s",
                           pm4k_format_duration(text, extent.ticks, recording->timestamp_hz));
    if (recording->interval)
        pm4k_output_printf(output, ", every %u %sclocks", recording->interval,
                           recording->interval_in_refclk ? "reference " : "");
    pm4k_output_string(output, "\n");
}

static bool acquire_block(void *context, void *block)
{
    const struct pm4k_table *table = ((const struct row_writer *)context)->table;
    return table->acquire_block(table->context, block);
}

static void format_block(const void *context, void *block, struct pm4k_output *output)
{
    const struct row_writer *writer = context;
    writer->table->fill_block(writer->table->context, block);
    writer->write_block(writer, block, output);
}

static void release_block(void *block)
{
    pm4k_table_block_release(block);
}

void pm4k_write_rows(struct pm4k_output *output, struct row_writer writer)
{
    const struct output_pipeline pipeline = {&writer, sizeof(struct pm4k_table_block),
                                             acquire_block, format_block, release_block};
    pm4k_output_run_pipeline(output, &pipeline);
}

enum pm4k_status pm4k_finish_rows(struct pm4k_output *output, const struct pm4k_table *table,
                                  const struct pm4k_summary **summary, struct pm4k_error *error)
{
    *summary = nullptr;
    return pm4k_output_has_failed(output) ? PM4K_OK : table->finish(table->context, summary, error);
}

/* The static sections of the HTML report: heading, findings, metrics and totals. */
#include "formats/base/diagnostic.h"
#include "formats/base/io/output.h"
#include "formats/tables/event_tables.h"
#include "report.h"

#include "decode/report/findings.h"
#include <pm4kit/events.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>

static constexpr size_t SECTION_LIMIT = 190000;
static constexpr size_t TOTALS_LIMIT = 700000;
static constexpr size_t MAX_BAR_COUNT = 32;

/* A list that counts the items that exceed its size limit. */
struct section {
    struct pm4k_output *page;
    size_t limit;
    size_t item_start;
    size_t omitted_count;
};

static struct section open_section(struct pm4k_output *page, const char *opening)
{
    pm4k_output_string(page, opening);
    return (struct section){page, get_page_size(page) + SECTION_LIMIT, get_page_size(page), 0};
}

static void end_item(struct section *section)
{
    section->omitted_count +=
        !truncate_to_limit(section->page, section->item_start, section->limit);
    section->item_start = get_page_size(section->page);
}

static void close_section(const struct section *section, const char *closing)
{
    pm4k_output_string(section->page, closing);
    if (section->omitted_count)
        pm4k_output_printf(
            section->page,
            "<p class=\"remark\">Omitted because of the size limit: %zu. The text and JSON "
            "formats list them all.</p>\n",
            section->omitted_count);
}

/* Writes nothing if `text` is null or empty. */
static void write_between(struct pm4k_output *page, const char *prefix, const char *text,
                          const char *suffix)
{
    if (!text || !*text)
        return;
    pm4k_output_string(page, prefix);
    pm4k_output_html_text(page, text);
    pm4k_output_string(page, suffix);
}

static void write_value(struct pm4k_output *page, union pm4k_value value, bool is_float)
{
    char text[NUMBER_SIZE];
    pm4k_output_string(page, pm4k_format_number(text, value, is_float, 0));
}

static void write_count(struct pm4k_output *page, uint64_t count)
{
    write_value(page, (union pm4k_value){.count = count}, false);
}

static void write_double(struct pm4k_output *page, double number)
{
    write_value(page, (union pm4k_value){.float64 = number}, true);
}

static double get_sum(const struct pm4k_statistics *statistics)
{
    return statistics->is_float ? statistics->sum.float64 : (double)statistics->sum.count;
}

static void write_flags(struct pm4k_output *page, uint8_t flags)
{
    for (unsigned remaining = pm4k_get_visible_flags(flags); remaining;
         remaining &= remaining - 1) {
        write_between(page, "<span class=\"mark\" title=\"",
                      pm4k_value_flag_get_description(remaining & -remaining), "\">");
        write_between(page, "", pm4k_value_flag_get_name(remaining & -remaining), "</span>");
    }
}

static void write_check_result(struct pm4k_output *page, const struct pm4k_findings *findings)
{
    pm4k_output_string(page, "<div><dt>Checks</dt>");
    bool is_clean = true;
    for (enum pm4k_severity severity = PM4K_ERROR; severity > PM4K_NOTE; severity--) {
        uint64_t count = pm4k_findings_total(findings, severity);
        const char *name = pm4k_severity_get_name(severity);
        if (count)
            pm4k_output_printf(page, "<dd class=\"%s\">%" PRIu64 " %s%s</dd>", name, count, name,
                               count == 1 ? "" : "s");
        is_clean &= !count;
    }
    pm4k_output_string(page, is_clean ? "<dd class=\"good\">nothing wrong found</dd></div>\n"
                                      : "</div>\n");
}

/* A report is meant to be shared, so it does not reveal the directory of its input. */
static const char *get_base_name(const char *path)
{
    for (const char *cursor = path; *cursor; cursor++)
        if (cursor[0] == '/' && cursor[1] && cursor[1] != '/')
            path = cursor + 1;
    return path;
}

static void write_header(struct pm4k_output *page, const struct pm4k_summary *summary)
{
    const struct pm4k_recording *recording = summary->recording;
    struct extent extent = pm4k_summary_get_extent(summary);
    char text[NUMBER_SIZE];
    struct section title = open_section(page, "<header>\n<small>SPM report</small>\n<h1>");
    title.limit = get_page_size(page) + SECTION_LIMIT / 10;
    write_between(page, "", get_base_name(recording->name), "");
    end_item(&title);
    pm4k_output_string(page, "</h1>\n<dl>\n");
    write_between(page, "<div><dt>Chip</dt><dd>",
                  recording->chip ? recording->chip->name : "not known",
                  recording->chip_inferred ? " (inferred)</dd></div>\n" : "</dd></div>\n");
    if (recording->agent_count > 1)
        pm4k_output_printf(page, "<div><dt>Agents</dt><dd>%zu</dd></div>\n",
                           recording->agent_count);
    pm4k_output_printf(page, "<div><dt>XCCs</dt><dd>%zu", pm4k_recording_count_xccs(recording));
    if (recording->xcc_count > pm4k_recording_count_xccs(recording))
        pm4k_output_printf(page, " of %" PRIu32, recording->xcc_count);
    if (extent.dispatch_count > 1) {
        pm4k_output_string(page, "</dd></div>\n<div><dt>Dispatches</dt><dd>");
        write_count(page, extent.dispatch_count);
    }
    pm4k_output_string(page, "</dd></div>\n<div><dt>Samples</dt><dd>");
    write_count(page, summary->sample_count);
    write_between(page, "</dd></div>\n<div><dt>Length</dt><dd>",
                  pm4k_format_duration(text, extent.ticks, recording->timestamp_hz),
                  "</dd></div>\n");
    if (recording->interval)
        pm4k_output_printf(page, "<div><dt>Interval</dt><dd>%" PRIu32 " %s clocks</dd></div>\n",
                           recording->interval,
                           recording->interval_in_refclk ? "reference" : "shader");
    write_check_result(page, summary->findings);
    pm4k_output_string(page, "</dl>\n");
    const struct pm4k_skipped_rule *skipped;
    for (size_t i = 0; (skipped = pm4k_findings_get_skipped_rule(summary->findings, i)); i++) {
        pm4k_output_printf(page, "<p class=\"remark\">The check <code>%s</code> ",
                           skipped->rule->name);
        write_between(page, "did not run in full, because ", skipped->reason, "");
        write_between(page, "; ", pm4k_output_get_hint_text(page, skipped->hint), "");
        pm4k_output_string(page, ".</p>\n");
    }
    pm4k_output_string(page, "</header>\n");
}

static void write_finding(struct pm4k_output *page, const struct pm4k_finding *finding)
{
    const char *severity = pm4k_severity_get_name(finding->severity);
    pm4k_output_printf(page, "<p class=\"finding %s\"><code>%s</code><b>%s</b> ", severity,
                       finding->rule->name, severity);
    if (finding->place.unit != PM4K_NO_POSITION)
        pm4k_output_printf(page, "XCC %" PRId64 "%s ", finding->place.unit,
                           finding->place.position != PM4K_NO_POSITION ? "," : ":");
    if (finding->place.position != PM4K_NO_POSITION)
        pm4k_output_printf(page, "sample %" PRId64 ": ", finding->place.position);
    write_between(page, "<a class=\"name\">", finding->place.subject, "</a>: ");
    pm4k_output_html_text(page, finding->message);
    if (finding->count > 1)
        pm4k_output_printf(page,
                           finding->is_mixed ? " (and %" PRIu64 " more of this rule)"
                                             : " (%" PRIu64 " times)",
                           finding->count - finding->is_mixed);
    write_between(page, "<small>Likely cause: ", finding->cause, "</small>");
    write_between(page, "<small>Hint: ", pm4k_output_get_hint_text(page, finding->hint),
                  "</small>");
    pm4k_output_string(page, "</p>\n");
}

static void write_findings(struct pm4k_output *page, const struct pm4k_findings *findings)
{
    if (!pm4k_findings_at(findings, 0))
        return;
    struct section section = open_section(page, "<h2>Findings</h2>\n<div class=\"scroll\">\n");
    const struct pm4k_finding *finding;
    for (int severity = PM4K_ERROR; severity >= PM4K_NOTE; severity--) {
        for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++) {
            if ((int)finding->severity == severity)
                write_finding(page, finding);
            end_item(&section);
        }
    }
    close_section(&section, "</div>\n");
}

static const char *get_metric_description(const struct pm4k_recording *recording,
                                          const struct pm4k_metric_value *metric)
{
    pm4k_chip_set chips = pm4k_recording_get_chips(recording);
    const struct pm4k_metric *row = chips ? pm4k_metric_find(chips, metric->name) : nullptr;
    const struct pm4k_metric *variant = row ? pm4k_metric_find_streamable(chips, row) : nullptr;
    bool is_builtin = (row && metric->formula == pm4k_event_get_text(row->formula)) ||
                      (variant && metric->formula == pm4k_event_get_text(variant->formula));
    return is_builtin && row->description ? pm4k_event_get_text(row->description) : metric->formula;
}

static void write_card(struct pm4k_output *page, const struct pm4k_recording *recording,
                       const struct pm4k_metric_value *metric)
{
    pm4k_output_string(page, "<div class=\"card\"");
    write_between(page, " title=\"", metric->formula, "\"");
    pm4k_output_string(page, ">");
    write_between(page, "<a class=\"name\">", metric->name, "</a>");
    pm4k_output_string(page, "<div class=\"value\">");
    if (metric->reason)
        pm4k_output_string(page, "no value");
    else
        write_double(page, metric->value);
    write_between(page, " <small>", metric->reason ? nullptr : metric->unit, "</small>");
    write_flags(page, metric->flags);
    pm4k_output_string(page, "</div>");
    write_between(page, "<small>",
                  metric->reason ? metric->reason : get_metric_description(recording, metric),
                  "</small>");
    pm4k_output_string(page, "</div>\n");
}

/* Built-in metrics that are redundant or lack an input go into a collapsed section. */
static bool is_prominent(const struct pm4k_metric_value *metric)
{
    return metric->is_user_defined ||
           !(metric->is_plain || metric->is_alias || metric->is_missing_input);
}

static void write_metrics(struct pm4k_output *page, const struct pm4k_summary *summary,
                          bool prominent)
{
    PM4K_AUTO_FREE size_t *indices = calloc(summary->metric_count + 1, sizeof *indices);
    size_t count = 0;
    if (!indices)
        pm4k_output_fail(page, ENOMEM);
    for (size_t i = 0; indices && i < summary->metric_count; i++)
        if (is_prominent(&summary->metrics[i]) == prominent)
            indices[count++] = i;
    if (!count)
        return;
    pm4k_sort_metrics(summary, indices, count);
    if (prominent)
        pm4k_output_printf(page, "<h2>Metrics <small>%zu</small></h2>\n", count);
    else
        pm4k_output_printf(page,
                           "<details><summary>Metrics that restate another value or lack an input: "
                           "%zu</summary>\n",
                           count);
    struct section section = open_section(page, "<div class=\"cards scroll\">\n");
    for (size_t i = 0; i < count; i++) {
        write_card(page, summary->recording, &summary->metrics[indices[i]]);
        end_item(&section);
    }
    close_section(&section, prominent ? "</div>\n" : "</div>\n</details>\n");
}

/* Writes a bar for each subtotal, and the percentage by which the highest exceeds their mean. */
static void write_balance(struct pm4k_output *page, const struct pm4k_total *total,
                          const char *group_name)
{
    double sum = 0;
    double highest = 0;
    for (size_t i = 0; i < total->subtotal_count; i++) {
        sum += get_sum(&total->subtotals[i].statistics);
        highest = fmax(highest, get_sum(&total->subtotals[i].statistics));
    }
    if (total->subtotal_count < 2 || !(sum > 0) || !isfinite(sum))
        return;
    pm4k_output_printf(page, "+%.0f%% <span class=\"bars\">",
                       fabs(highest / sum * (double)total->subtotal_count - 1) * 100);
    for (size_t i = 0; i < total->subtotal_count && total->subtotal_count <= MAX_BAR_COUNT; i++) {
        const struct pm4k_subtotal *subtotal = &total->subtotals[i];
        pm4k_output_printf(page, "<i style=\"height:%.0f%%\" title=\"%s %" PRId32 ": ",
                           fmax(get_sum(&subtotal->statistics), 0) / highest * 100, group_name,
                           subtotal->index);
        write_value(page, subtotal->statistics.sum, subtotal->statistics.is_float);
        pm4k_output_string(page, "\"></i>");
    }
    pm4k_output_string(page, "</span>");
}

static const char *get_counter_description(const struct pm4k_recording *recording,
                                           const struct pm4k_recorded_counter *counter)
{
    pm4k_chip_set chips = pm4k_recording_get_chips(recording);
    const struct pm4k_event *event = chips ? pm4k_event_find(chips, counter->name) : nullptr;
    return event && !counter->description ? pm4k_event_get_text(event->description)
                                          : counter->description;
}

static void write_total(struct pm4k_output *page, const struct pm4k_summary *summary,
                        const struct pm4k_total *total)
{
    const struct pm4k_statistics *statistics = &total->statistics;
    pm4k_output_string(page, "<tr><td>");
    write_between(page, "<a class=\"name\">", total->name, "</a>");
    write_flags(page, statistics->flags);
    write_between(page, " <small>", get_counter_description(summary->recording, total->counter),
                  "</small>");
    pm4k_output_printf(page, "<td>%" PRIu32, total->instance_count);
    if (total->chip_instance_count > total->instance_count)
        pm4k_output_printf(page, " of %" PRIu32, total->chip_instance_count);
    if (!statistics->value_count) {
        pm4k_output_string(page, "<td>no value<td><td><td>\n");
        return;
    }
    pm4k_output_string(page, statistics->flags & PM4K_SATURATED ? "<td>&ge; " : "<td>");
    write_value(page, statistics->sum, statistics->is_float);
    write_between(page, " ", total->counter->unit, "");
    pm4k_output_string(page, "<td>");
    write_double(page, statistics->mean);
    pm4k_output_string(page, "<td>");
    write_value(page, statistics->peak, statistics->is_float);
    pm4k_output_string(page, "<td>");
    write_balance(page, total, get_grouping_name(summary->by));
    pm4k_output_string(page, "\n");
}

static void write_totals(struct pm4k_output *page, const struct pm4k_summary *summary)
{
    size_t count = 0;
    for (size_t i = 0; i < summary->total_count; i++)
        count += !summary->totals[i].is_derived;
    if (!count)
        return;
    pm4k_output_printf(page, "<h2>Counters <small>%zu</small></h2>\n", count);
    pm4k_output_printf(page,
                       "<div class=\"scroll\"><table>\n<tr><th>Counter"
                       "<th title=\"Units that counted it, in each XCC\">Units<th>Total"
                       "<th title=\"Of one unit in one sample\">Mean per unit"
                       "<th title=\"Of one unit in one sample\">Peak per unit"
                       "<th title=\"How far the highest lies above the mean\">Busiest %s\n",
                       get_grouping_name(summary->by));
    struct section section = open_section(page, "");
    section.limit = get_page_size(page) + TOTALS_LIMIT;
    for (size_t i = 0; i < summary->total_count; i++) {
        if (!summary->totals[i].is_derived)
            write_total(page, summary, &summary->totals[i]);
        end_item(&section);
    }
    close_section(&section, "</table></div>\n");
}

void pm4k_report_write_summary(struct pm4k_output *page, const struct pm4k_summary *summary)
{
    write_header(page, summary);
    write_findings(page, summary->findings);
    write_metrics(page, summary, true);
    write_totals(page, summary);
    write_metrics(page, summary, false);
}

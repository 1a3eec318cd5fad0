/* Writes findings, summaries and rule descriptions as text or JSON. */
#include "findings.h"
#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/base/io/output.h"

#include <inttypes.h>
#include <string.h>

constexpr size_t TEXT_WIDTH = 80;

/* Word-wraps ASCII `text`, starting at `column`. Returns the column after the last word. */
static size_t write_wrapped(struct pm4k_output *output, const char *text, size_t column, int indent)
{
    while (*text) {
        size_t length = strcspn(text, " ");
        if (column == 0 || column + 1 + length > TEXT_WIDTH) {
            pm4k_output_printf(output, "%s%*s", column ? "\n" : "", indent, "");
            column = (size_t)indent;
        } else {
            pm4k_output_string(output, " ");
            column++;
        }
        pm4k_output_bytes(output, text, length);
        column += length;
        text += length + strspn(text + length, " ");
    }
    return column;
}

/* The labels and the JSON keys of each kind of location. */
static const struct {
    char unit_label[8], position_label[8];
    char unit_key[8], position_key[8], subject_key[8];
    char last_unit_key[12], last_position_key[12];
} location_names[] = {
    [PM4K_IN_PACKETS] = {"", "", "buffer", "offset", "op", "last_buffer", "last_offset"},
    [PM4K_IN_SAMPLES] = {"xcc ", "sample ", "xcc", "sample", "counter", "last_xcc", "last_sample"},
    [PM4K_IN_TRACE] = {"se ", "byte ", "se", "byte", "kernel", "last_se", "last_byte"}};

static void write_position(struct pm4k_output *output, enum pm4k_location_kind kind, int64_t unit,
                           int64_t position)
{
    if (unit != PM4K_NO_POSITION)
        pm4k_output_printf(output, "%s%" PRId64 "%s", location_names[kind].unit_label, unit,
                           position == PM4K_NO_POSITION ? "" : ":");
    if (position != PM4K_NO_POSITION)
        pm4k_output_printf(output, "%s%" PRId64, location_names[kind].position_label, position);
}

static void write_repeat_count(struct pm4k_output *output, const struct pm4k_finding *finding)
{
    const struct pm4k_location *location = &finding->place;
    if (finding->is_mixed)
        pm4k_output_printf(output, " (and %" PRIu64 " more of this rule", finding->count - 1);
    else
        pm4k_output_printf(output, " (%" PRIu64 " times", finding->count);
    if (finding->last_unit != location->unit || finding->last_position != location->position) {
        pm4k_output_string(output, ", last at ");
        write_position(output, location->kind, finding->last_unit, finding->last_position);
    }
    pm4k_output_string(output, ")");
}

void pm4k_write_finding(struct pm4k_output *output, const struct pm4k_finding *finding)
{
    static const enum pm4k_style styles[] = {PM4K_STYLE_DIM, PM4K_STYLE_WARNING, PM4K_STYLE_ERROR};
    const enum pm4k_style style = styles[finding->severity];
    const struct pm4k_location *location = &finding->place;
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_text(output, location->file);
    if (location->unit != PM4K_NO_POSITION || location->position != PM4K_NO_POSITION)
        pm4k_output_string(output, ":");
    write_position(output, location->kind, location->unit, location->position);
    pm4k_output_string(output, ": ");
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_styled_text(output, style, pm4k_severity_get_name(finding->severity));
    pm4k_output_string(output, ": ");
    if (location->subject) {
        pm4k_output_styled_text(output, PM4K_STYLE_PACKET, location->subject);
        pm4k_output_string(output, ": ");
    }
    pm4k_output_text(output, finding->message);
    if (!finding->cause)
        pm4k_output_hint(output, finding->hint);
    if (finding->count > 1)
        write_repeat_count(output, finding);
    pm4k_output_string(output, " [");
    pm4k_output_styled_text(output, style, finding->rule->name);
    pm4k_output_string(output, "]\n");
    if (finding->cause) {
        pm4k_output_styled_text(output, PM4K_STYLE_DIM, "    likely cause: ");
        pm4k_output_text(output, finding->cause);
        pm4k_output_hint(output, finding->hint);
        pm4k_output_string(output, "\n");
    }
}

static void write_json_position(struct pm4k_json *json, const char *key, int64_t value)
{
    pm4k_json_write_optional_uint(json, key, value != PM4K_NO_POSITION, (uint64_t)value);
}

void pm4k_write_finding_json(struct pm4k_json *json, const struct pm4k_finding *finding)
{
    const struct pm4k_location *location = &finding->place;
    auto names = &location_names[location->kind];
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "type", "finding");
    pm4k_json_write_string(json, "rule", finding->rule->name);
    pm4k_json_write_string(json, "severity", pm4k_severity_get_name(finding->severity));
    pm4k_json_write_string(json, "file", location->file);
    if (location->kind !=
        PM4K_IN_PACKETS) { /* so that one script can read the findings of every validator */
        pm4k_json_write_null(json, "buffer");
        pm4k_json_write_null(json, "offset");
    }
    write_json_position(json, names->unit_key, location->unit);
    write_json_position(json, names->position_key, location->position);
    pm4k_json_write_string(json, names->subject_key, location->subject);
    if (finding->cause) {
        pm4k_json_write_string(json, "message", finding->message);
        pm4k_json_write_message(json, "cause", finding->cause, finding->hint);
    } else {
        pm4k_json_write_message(json, "message", finding->message, finding->hint);
        pm4k_json_write_null(json, "cause");
    }
    pm4k_json_write_uint(json, "count", finding->count);
    if (finding->count > 1) {
        write_json_position(json, names->last_unit_key, finding->last_unit);
        write_json_position(json, names->last_position_key, finding->last_position);
    }
    if (finding->is_mixed)
        pm4k_json_write_bool(json, "mixed", true);
    pm4k_json_end_object(json);
}

void pm4k_write_findings(struct pm4k_output *output, const struct pm4k_findings *findings,
                         enum pm4k_format format)
{
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++) {
        if (format == PM4K_FORMAT_JSON) {
            pm4k_write_finding_json(&(struct pm4k_json){.output = output}, finding);
            pm4k_output_string(output, "\n");
        } else {
            pm4k_write_finding(output, finding);
        }
    }
}

/* Returns the index of the first rule from `index` on that was skipped for `reason`, or SIZE_MAX.
 */
static size_t find_next_skipped(const struct pm4k_findings *findings, size_t index,
                                const char *reason)
{
    const struct pm4k_skipped_rule *skipped;
    for (; (skipped = pm4k_findings_get_skipped_rule(findings, index)); index++)
        if (strcmp(skipped->reason, reason) == 0)
            return index;
    return SIZE_MAX;
}

/* Writes each distinct reason once, with the names of its rules. */
static void write_skipped_rules(struct pm4k_output *output, const struct pm4k_findings *findings)
{
    const struct pm4k_skipped_rule *first;
    for (size_t i = 0; (first = pm4k_findings_get_skipped_rule(findings, i)); i++) {
        if (find_next_skipped(findings, 0, first->reason) != i)
            continue;
        const char *hint = pm4k_output_get_hint_text(output, first->hint);
        pm4k_output_set_style(output, PM4K_STYLE_DIM);
        pm4k_output_printf(output, "  not run, because %s", first->reason);
        if (hint)
            pm4k_output_printf(output, " (%s)", hint);
        pm4k_output_string(output, ":");
        size_t column = strlen("  not run, because :") + strlen(first->reason) +
                        (hint ? strlen(" ()") + strlen(hint) : 0);
        for (size_t j = i; j != SIZE_MAX; j = find_next_skipped(findings, j + 1, first->reason))
            column = write_wrapped(output, pm4k_findings_get_skipped_rule(findings, j)->rule->name,
                                   column, 4);
        pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
        pm4k_output_string(output, "\n");
    }
}

void pm4k_write_findings_summary(struct pm4k_output *output, const struct pm4k_findings *findings,
                                 const char *checked)
{
    const char *separator = ": ";
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, pm4k_findings_get_name(findings));
    for (int severity = PM4K_ERROR; severity >= PM4K_NOTE; severity--) {
        uint64_t total = pm4k_findings_total(findings, severity);
        if (total == 0 && severity == PM4K_NOTE)
            continue;
        pm4k_output_printf(output, "%s%" PRIu64 " %s%s", separator, total,
                           pm4k_severity_get_name(severity), total == 1 ? "" : "s");
        separator = ", ";
    }
    if (checked) {
        pm4k_output_string(output, " in ");
        pm4k_output_text(output, checked);
    }
    if (pm4k_findings_get_suppressed_count(findings))
        pm4k_output_printf(output, "; %" PRIu64 " suppressed by the baseline",
                           pm4k_findings_get_suppressed_count(findings));
    pm4k_output_string(output, "\n");
    write_skipped_rules(output, findings);
}

void pm4k_json_write_findings_summary(struct pm4k_json *json, const struct pm4k_findings *findings)
{
    pm4k_json_write_string(json, "file", pm4k_findings_get_name(findings));
    pm4k_json_write_uint(json, "errors", pm4k_findings_total(findings, PM4K_ERROR));
    pm4k_json_write_uint(json, "warnings", pm4k_findings_total(findings, PM4K_WARNING));
    pm4k_json_write_uint(json, "notes", pm4k_findings_total(findings, PM4K_NOTE));
    pm4k_json_write_uint(json, "suppressed", pm4k_findings_get_suppressed_count(findings));
    pm4k_json_begin_array(json, "not_run");
    const struct pm4k_skipped_rule *skipped;
    for (size_t i = 0; (skipped = pm4k_findings_get_skipped_rule(findings, i)); i++) {
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "rule", skipped->rule->name);
        pm4k_json_write_message(json, "reason", skipped->reason, skipped->hint);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_rule_text(struct pm4k_output *output, const struct pm4k_rule *rule)
{
    const char *hint = pm4k_output_get_hint_text(output, rule->hint);
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, rule->name);
    pm4k_output_printf(output, " (%s%s): %s\n\n", pm4k_severity_get_name(rule->severity),
                       rule->off_by_default ? ", off unless enabled" : "", rule->summary);
    write_wrapped(output, rule->explanation, 0, 2);
    if (hint) {
        pm4k_output_string(output, "\n\n");
        write_wrapped(output, hint, write_wrapped(output, "Option:", 0, 2), 2);
    }
    if (rule->reference) {
        pm4k_output_string(output, "\n\n");
        write_wrapped(output, rule->reference, write_wrapped(output, "Evidence:", 0, 2), 2);
    }
    pm4k_output_string(output, "\n");
}

void pm4k_write_rule(struct pm4k_output *output, const struct pm4k_rule *rule,
                     enum pm4k_format format)
{
    if (format == PM4K_FORMAT_TEXT) {
        write_rule_text(output, rule);
        return;
    }
    struct pm4k_json json = {.output = output};
    const char *hint = pm4k_output_get_hint_text(output, rule->hint);
    pm4k_json_begin_record(&json, "rule");
    pm4k_json_write_string(&json, "rule", rule->name);
    pm4k_json_write_string(&json, "severity", pm4k_severity_get_name(rule->severity));
    pm4k_json_write_bool(&json, "default", !rule->off_by_default);
    pm4k_json_write_string(&json, "summary", rule->summary);
    pm4k_json_write_string(&json, "explanation", rule->explanation);
    pm4k_json_write_string(&json, "evidence", rule->reference);
    if (hint)
        pm4k_json_write_string(&json, "hint", hint);
    pm4k_json_end_record(&json);
}

void pm4k_write_rule_list(struct pm4k_output *output, pm4k_rule_list *rules,
                          enum pm4k_format format)
{
    const struct pm4k_rule *rule;
    size_t name_width = 0;
    for (size_t i = 0; (rule = rules(i)); i++)
        name_width = pm4k_max(name_width, strlen(rule->name));
    for (size_t i = 0; (rule = rules(i)); i++) {
        if (format == PM4K_FORMAT_JSON)
            pm4k_write_rule(output, rule, format);
        else
            pm4k_output_printf(output, "%-*s  %-7s  %s%s\n", (int)name_width, rule->name,
                               pm4k_severity_get_name(rule->severity), rule->summary,
                               rule->off_by_default ? " (off)" : "");
    }
}

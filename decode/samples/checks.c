/* Checks the layout of a recording before a scan, and its totals afterwards. */
#include "checks.h"

#include "accumulator.h"
#include "formats/tables/event_tables.h"

#include <pm4kit/events.h>

#include <inttypes.h>
#include <stdio.h>

struct pm4k_location pm4k_scan_get_track_location(const struct pm4k_scan *scan, size_t track,
                                                  int64_t sample)
{
    const struct pm4k_track *entry = &scan->recording->tracks[track];
    return (struct pm4k_location){PM4K_IN_SAMPLES, entry->name, nullptr, entry->xcc, sample};
}

static struct pm4k_location get_subject_location(const char *subject)
{
    return (struct pm4k_location){PM4K_IN_SAMPLES, nullptr, subject, PM4K_NO_POSITION,
                                  PM4K_NO_POSITION};
}

static struct pm4k_finding *add_finding(struct pm4k_scan *scan, const struct pm4k_rule *rule,
                                        enum pm4k_severity severity, uint64_t key,
                                        struct pm4k_location location, enum pm4k_hint hint)
{
    struct pm4k_finding *finding =
        pm4k_findings_add(scan->findings, rule, severity, key, &location);
    if (finding)
        finding->hint = hint;
    return finding;
}

struct pm4k_finding *pm4k_scan_add_finding(struct pm4k_scan *scan, enum check check, uint64_t key,
                                           struct pm4k_location location, enum pm4k_hint hint)
{
    const struct pm4k_rule *rule = pm4k_sample_rule_get(check);
    return add_finding(scan, rule, rule->severity, key, location, hint);
}

static struct pm4k_finding *add_note(struct pm4k_scan *scan, enum check check, enum pm4k_hint hint)
{
    return add_finding(scan, pm4k_sample_rule_get(check), PM4K_NOTE, 0,
                       get_subject_location(nullptr), hint);
}

/* Merged passes add their diagnostics after the last sample. */
static void report_diagnostics(struct pm4k_scan *scan, bool is_after_samples)
{
    struct pm4k_location location = get_subject_location(nullptr);
    for (size_t i = 0; i < scan->recording->diagnostics.count; i++) {
        const struct pm4k_diagnostic *diagnostic = &scan->recording->diagnostics.items[i];
        const struct pm4k_rule *rule = nullptr;
        if (is_after_samples != (strcmp(diagnostic->rule, "pass-mismatch") == 0))
            continue;
        if (pm4k_rule_find(pm4k_sample_rule_get, diagnostic->rule, &rule, nullptr) != PM4K_OK &&
            pm4k_rule_find(pm4k_sample_rule_get, "reader-note", &rule, nullptr) != PM4K_OK)
            continue;
        /* Complemented indices do not collide with the keys of the scan's findings. */
        pm4k_findings_set_message(
            scan->findings,
            add_finding(scan, rule, diagnostic->severity, ~i, location, diagnostic->hint), "%s",
            diagnostic->message);
    }
}

static void check_events(struct pm4k_scan *scan)
{
    const struct pm4k_recording *recording = scan->recording;
    pm4k_chip_set chips = pm4k_recording_get_chips(recording);
    size_t ambiguous_count = 0;
    for (size_t i = 0; i < scan->set_count; i++) {
        const struct series_set *set = &scan->sets[i];
        const struct pm4k_recorded_counter *counter = set->counter;
        if (counter->has_event_name || !set->selected_count)
            continue;
        if (!counter->block || counter->event == PM4K_NO_INDEX)
            pm4k_findings_skip_rule(scan->findings, pm4k_sample_rule_get(CHECK_EVENT),
                                    "the events are not known", PM4K_HINT_SAMPLE_LAYOUT);
        else if (!chips ||
                 chips & pm4k_event_find_chips_by_number(counter->block, (uint32_t)counter->event))
            ambiguous_count++;
        else
            REPORT(scan, CHECK_EVENT, i, get_subject_location(set->name),
                   "%s has no event %d in block %s", recording->chip->name, counter->event,
                   counter->block);
    }
    if (ambiguous_count)
        pm4k_findings_set_message(scan->findings, add_note(scan, CHECK_EVENT, PM4K_HINT_CHIP),
                                  "events shown by number, because their names depend on the chip: "
                                  "%zu",
                                  ambiguous_count);
}

void pm4k_check_layout(struct pm4k_scan *scan)
{
    const struct pm4k_recording *recording = scan->recording;
    report_diagnostics(scan, false);
    check_events(scan);
    for (size_t i = 0; i < recording->track_count; i++)
        if (recording->tracks[i].lost_data)
            REPORT(
                scan, CHECK_DATA_LOSS, i, pm4k_scan_get_track_location(scan, i, PM4K_NO_POSITION),
                "the driver flags lost data, so totals may be too low\nits ring filled up; use a "
                "longer interval or a larger buffer");
    if (!recording->xcc_count || !scan->xcc_count)
        return;
    uint32_t highest = 0;
    size_t min_xcc_count = SIZE_MAX;
    for (size_t first = 0, count; first < scan->xcc_count; first += count) {
        count = count_agent_xccs(scan, first);
        highest = pm4k_max(highest, scan->xccs[first + count - 1].xcc);
        min_xcc_count = pm4k_min(min_xcc_count, count);
    }
    if (highest >= recording->xcc_count)
        REPORT(scan, CHECK_XCC_COUNT, 0, get_subject_location(nullptr),
               "there are samples for XCC %u, but the layout's last XCC is %u", highest,
               recording->xcc_count - 1);
    else if (min_xcc_count < recording->xcc_count)
        pm4k_findings_set_message(scan->findings, add_note(scan, CHECK_XCC_COUNT, PM4K_HINT_NONE),
                                  "totals cover %zu of %u XCCs", min_xcc_count,
                                  recording->xcc_count);
}

static bool is_zero(const struct pm4k_statistics *statistics)
{
    return statistics->value_count && !statistics->saturated_count && !statistics->sum.count &&
           !statistics->peak.count;
}

static void check_instances(struct pm4k_scan *scan, const struct series_set *set)
{
    constexpr size_t MAX_PRINTED_COUNT = 3;
    char list[MAX_PRINTED_COUNT * (SUFFIX_SIZE + 16) + 8] = "";
    size_t zero_count = 0;
    size_t unit_count = 0;
    for (size_t xcc = 0; xcc < scan->xcc_count; xcc++) {
        for (size_t i = 0; i < set->series_count && scan->accumulator->sample_counts[xcc]; i++) {
            uint32_t series = set->series[i];
            const struct pm4k_statistics *statistics =
                get_statistics(scan, scan->accumulator, xcc, series);
            bool is_counted = scan->series_info[series].is_selected &&
                              (statistics->value_count || statistics->saturated_count);
            unit_count += is_counted;
            if (!is_counted || !is_zero(statistics) || ++zero_count > MAX_PRINTED_COUNT)
                continue;
            char suffix[SUFFIX_SIZE];
            struct pm4k_table_column column = pm4k_scan_get_series_column(scan, series);
            pm4k_format_label_suffix(&column, set->has_instances, suffix);
            snprintf(list + strlen(list), sizeof list - strlen(list), "%sxcc%u%s",
                     zero_count > 1 ? ", " : "", scan->xccs[xcc].xcc, suffix);
        }
    }
    if (zero_count)
        REPORT(scan, CHECK_ZERO_INSTANCE, (uint64_t)(set - scan->sets),
               get_subject_location(set->name),
               "always zero on %zu of %zu units: %s%s\nunits that are fused off or had no work, "
               "or a power profile that gates them",
               zero_count, unit_count, list, zero_count > MAX_PRINTED_COUNT ? ", ..." : "");
}

static void check_sample_counts(struct pm4k_scan *scan)
{
    bool has_window = scan->view.from.unit || scan->view.to.unit;
    bool is_window_empty = has_window && scan->reader->done_bytes;
    if (scan->summary.sample_count == 0 && scan->recording->counter_count)
        REPORT_WITH_HINT(
            scan, CHECK_EMPTY, UINT32_MAX, get_subject_location(nullptr),
            is_window_empty ? PM4K_HINT_TIME_WINDOW : PM4K_HINT_NONE, "%s",
            is_window_empty
                ? "no sample lies in the time window\na plain number is an absolute timestamp, "
                  "and +N counts ticks since the first sample"
                : "there are no samples");
    for (size_t xcc = 0; xcc < scan->xcc_count && scan->summary.sample_count; xcc++) {
        struct pm4k_location location = get_subject_location(nullptr);
        location.unit = scan->xccs[xcc].xcc;
        if (!scan->accumulator->sample_counts[xcc])
            REPORT(scan, CHECK_EMPTY, xcc, location, "this XCC has no samples%s",
                   has_window ? " in the time window" : "");
    }
}

void pm4k_check_values(struct pm4k_scan *scan)
{
    const struct pm4k_summary *summary = &scan->summary;
    report_diagnostics(scan, true);
    check_sample_counts(scan);
    if (summary->has_wrong_sample_size)
        return;
    size_t zero_count = 0;
    for (size_t i = 0; i < summary->total_count; i++)
        zero_count += is_zero(&summary->totals[i].statistics);
    if (zero_count > 1 && zero_count == summary->total_count) {
        REPORT(scan, CHECK_ZERO, 0, get_subject_location(nullptr),
               "all %zu counters are zero in every sample\nclock gating: set the power profile "
               "(power_dpm_force_performance_level) to profile_standard",
               zero_count);
        return;
    }
    const struct pm4k_total *total = summary->totals;
    for (size_t i = 0; i < scan->set_count; i++) {
        const struct series_set *set = &scan->sets[i];
        if (!set->selected_count)
            continue;
        const struct pm4k_statistics *statistics = &total++->statistics;
        if (statistics->saturated_count)
            REPORT(scan, CHECK_SATURATED, i, get_subject_location(set->name),
                   "saturated in %" PRIu64 " of %" PRIu64 " values, so its total is a lower bound",
                   statistics->saturated_count,
                   statistics->saturated_count + statistics->value_count);
        if (set->formula)
            continue;
        if (is_zero(statistics))
            REPORT(scan, CHECK_ZERO, i, get_subject_location(set->name),
                   "zero in every sample\nthe workload never causes the event, or the block is "
                   "clock-gated: set the power profile to profile_standard");
        else
            check_instances(scan, set);
    }
}

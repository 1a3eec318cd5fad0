/* The state of a scan, and its series grouped by counter name. */
#ifndef PM4KIT_DECODE_SAMPLES_SCAN_H
#define PM4KIT_DECODE_SAMPLES_SCAN_H

#include "decode/metrics/program.h"
#include "formats/model/counters/recording.h"
#include "series_values.h"

#include <pm4kit/decode/scan.h>

/* The series of one counter name, sorted by instance, SE, array and WGP, without duplicates. */
struct series_set {
    const char *name;
    const struct pm4k_recorded_counter *counter; /* the first with this name */
    uint32_t *series;
    uint32_t series_count;
    uint32_t selected_count;
    bool is_float;
    bool has_instances; /* its labels include the instance */
    bool is_per_cu;     /* as in struct pm4k_metric_input */
    bool is_requested;  /* the view names it as a metric */
    uint8_t flags;      /* PM4K_MAY_WRAP, PM4K_PARTIAL, PM4K_AVERAGED */

    /* Set if the input recorded the values of a metric that is not additive. */
    const char *formula;    /* the counter's formula, or `fallback_formula` */
    char *fallback_formula; /* combines the recorded values themselves */
    enum pm4k_metric_kind kind;
    struct metric *metric;
};

struct series_info {
    uint32_t set_index;
    bool is_duplicate; /* an earlier series counts the same event on the same unit */
    bool is_selected;
};

struct metric {
    struct pm4k_metric_value value; /* the members that do not depend on the samples */
    struct pm4k_metric_definition definition;
    struct series_set
        *recorded_set;    /* if the input recorded its values, and they are not additive */
    char *name;           /* of a user-defined formula */
    char *missing_inputs; /* the reason for `value.is_missing_input` */
    bool is_requested;
    bool is_in_summary;
    bool is_in_table;
};

/* The source of an operand is the index of a series, or one of these. */
static constexpr uint32_t SAMPLE_COUNT_SOURCE = UINT32_MAX;
static constexpr uint32_t TICK_COUNT_SOURCE = UINT32_MAX - 1;

struct pm4k_scan {
    const struct pm4k_recording *recording;
    struct pm4k_view view;
    struct pm4k_findings *findings;

    struct series_set *sets; /* in the order of their first counters */
    size_t set_count;
    uint32_t *sets_by_name;
    uint32_t *set_members; /* the storage for the `series` of all sets */
    struct series_info *series_info;

    PM4K_VECTOR(struct metric) metrics;
    PM4K_VECTOR(uint32_t) operand_sources; /* those that the table uses come first */
    size_t table_operand_count;
    bool has_absent_values; /* values may be absent, so each metric has operands of its own */
    bool needs_durations;

    /* The XCCs of all agents that have tracks. An "XCC index" refers to this list. */
    struct pm4k_scope_xcc *xccs;
    size_t xcc_count;
    size_t *track_xcc_indices;
    struct pm4k_device *devices; /* for each agent */
    uint8_t device_flags;        /* PM4K_PARTIAL if an agent lacks some XCCs */

    struct reader *reader;
    struct accumulator *accumulator;
    struct phase_detector *phase_detector;
    struct table *table;
    struct pm4k_error failure;

    struct pm4k_summary summary;
    bool is_finished;
};

/* Groups the series into sets. */
enum pm4k_status pm4k_scan_build_sets(struct pm4k_scan *scan, struct pm4k_error *error);

/* Marks the series and the metrics that the view's globs match. */
enum pm4k_status pm4k_scan_select_series(struct pm4k_scan *scan, struct pm4k_error *error);

/* Prefers an exact match to one that ignores case. Returns null if `name` was not recorded. */
struct series_set *pm4k_scan_find_set_by_name(const struct pm4k_scan *scan, const char *name);

/* Also accepts an alias of the event. */
struct series_set *pm4k_scan_find_set(const struct pm4k_scan *scan, const char *name);

/* Returns the number of consecutive XCC indices, from `first` on, that belong to one agent. */
static inline size_t count_agent_xccs(const struct pm4k_scan *scan, size_t first)
{
    size_t end = first;
    while (end < scan->xcc_count && scan->xccs[end].agent_index == scan->xccs[first].agent_index)
        end++;
    return end - first;
}

static inline bool groups_by_se(const struct pm4k_scan *scan)
{
    return scan->view.by == PM4K_BY_SE || (scan->view.by == PM4K_BY_XCC && scan->view.is_overview);
}

static inline bool has_bins(const struct pm4k_scan *scan)
{
    return scan->view.bin.unit || scan->view.is_overview;
}

/* Returns the SE or the instance of `series` if the view groups by that, else PM4K_NO_INDEX. */
int32_t pm4k_scan_get_group(const struct pm4k_scan *scan, uint32_t series);

/* Stores the selected series of `set` in `series`, sorted by group. */
void pm4k_scan_sort_by_group(const struct pm4k_scan *scan, const struct series_set *set,
                             uint32_t *series);

/* Returns the column of one series, without its label. */
struct pm4k_table_column pm4k_scan_get_series_column(const struct pm4k_scan *scan, uint32_t series);

/* Formats the part of a label that follows the name, such as "[3].se1". */
static constexpr size_t SUFFIX_SIZE = 64;
void pm4k_format_label_suffix(const struct pm4k_table_column *column, bool with_instance,
                              char suffix[SUFFIX_SIZE]);

#endif

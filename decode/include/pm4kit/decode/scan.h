/* A scan is one pass over a recording. It validates and sums every sample, returns the samples as a
 * table on request, and ends with a summary. */
#ifndef PM4KIT_DECODE_SCAN_H
#define PM4KIT_DECODE_SCAN_H

#include <pm4kit/decode/findings.h>
#include <pm4kit/decode/values.h>
#include <pm4kit/recording.h>

PM4K_BEGIN_API

enum pm4k_time_unit {
    PM4K_TIME_UNSET,
    PM4K_TIME_TIMESTAMP, /* an absolute timestamp; as a bin width, ticks */
    PM4K_TIME_TICKS,     /* timestamp ticks since the first sample of each XCC, across dispatches */
    PM4K_TIME_SAMPLES    /* samples since that sample */
};

struct pm4k_time {
    enum pm4k_time_unit unit;
    uint64_t value;
};

enum pm4k_grouping {
    PM4K_BY_SERIES,
    PM4K_BY_XCC,
    PM4K_BY_SE,
    PM4K_BY_INSTANCE,
    PM4K_BY_DEVICE /* a row merges the samples with one index in all XCCs of a dispatch */
};

/* Selects what a scan returns. A zeroed view selects every series of every sample. */
struct pm4k_view {
    const char *const *counters; /* globs for the names or labels of counters and metrics */
    size_t counter_count;
    const char *const *metrics; /* "NAME=FORMULA", or the name of a built-in metric */
    size_t metric_count;
    enum pm4k_grouping by;
    struct pm4k_time from; /* inclusive */
    struct pm4k_time to;   /* exclusive */
    struct pm4k_time bin;
    bool all_metrics; /* the table includes the built-in metrics that were not requested */

    /* Splits the summary into phases. This requires a single agent, and PM4K_BY_DEVICE if the rows
     * of the table are read. */
    bool detects_phases;

    /* Requests a table for plotting. Each counter and metric has a column for the XCC, and one for
     * each SE (or instance, with PM4K_BY_INSTANCE). Bins are widened until the table has about
     * PM4K_OVERVIEW_VALUE_COUNT values at most, and metrics describe the mean sample of a bin. */
    bool is_overview;

    /* A list for the rules of pm4k_sample_rule_get(), which the caller owns. If it is NULL, the
     * scan creates one. */
    struct pm4k_findings *findings;

    /* Called after each chunk of input. `total_bytes` is 0 if unknown. May be NULL. */
    void (*progress)(void *context, uint64_t done_bytes, uint64_t total_bytes);
    void *progress_context;
};

enum { PM4K_OVERVIEW_VALUE_COUNT = 200000, PM4K_SPARKLINE_POINT_COUNT = 32 };

/* Statistics of the values of one or more series. */
struct pm4k_statistics {
    union pm4k_value sum;
    union pm4k_value peak;    /* the highest value of one unit in one sample */
    double mean;              /* of one unit in one sample */
    uint64_t value_count;     /* the values in `sum` */
    uint64_t saturated_count; /* the values excluded from `sum` */
    bool is_float;
    uint8_t flags; /* enum pm4k_value_flag */
};

/* The statistics of a counter, or of one agent or one XCC, SE or instance of an agent. */
struct pm4k_subtotal {
    int32_t index;
    uint32_t agent_index;
    struct pm4k_statistics statistics;
};

/* The total of all counters with one name. An event recorded twice on a unit is added once. */
struct pm4k_total {
    const char *name;
    const struct pm4k_recorded_counter *counter; /* the first with this name */
    struct pm4k_statistics statistics; /* with `is_derived`, `sum` is the metric's value */
    uint32_t instance_count;           /* recorded in each XCC */
    uint32_t chip_instance_count;      /* present in each XCC; 0 if unknown */
    struct pm4k_subtotal *subtotals;   /* by the view's grouping */
    size_t subtotal_count;
    bool is_derived; /* the input recorded it as a metric that is not additive */
    double sparkline[PM4K_SPARKLINE_POINT_COUNT]; /* the mean over equal ranges of samples */
};

struct pm4k_metric_value {
    const char *name;
    const char *formula; /* NULL for a recorded ratio without a usable formula */
    const char *unit;    /* may be NULL */
    const char *reason;  /* why there is no value; NULL if there is one */
    enum pm4k_hint hint; /* the setting that would remove `reason` */
    enum pm4k_metric_kind kind;
    double value;
    double per_sample; /* the value for the mean sample */

    /* By the view's grouping, if all inputs have that dimension. Only `sum` and `flags` are set. */
    struct pm4k_subtotal *subtotals;
    size_t subtotal_count;
    uint8_t flags;         /* enum pm4k_value_flag */
    bool is_user_defined;  /* the view's `metrics` name it */
    bool is_recorded;      /* the input contains its values, so it is also among the totals */
    bool is_plain;         /* it is only the sum, mean, minimum or maximum of one event */
    bool is_sum;           /* it is only the sum of one event */
    bool is_alias;         /* it is another name of a built-in metric, and was not requested */
    bool is_missing_input; /* one of its inputs was not recorded */
    bool is_utilization;   /* it is the percentage of a hardware capacity that was used */
    bool is_key;           /* it is one of the chip's headline metrics */
};

/* A range of samples in which no counter changes level. Samples are merged over XCCs by index. */
struct pm4k_phase {
    uint64_t first_sample; /* continues across dispatches */
    uint64_t sample_count;
    uint64_t duration_ticks;   /* 0 if unknown */
    struct pm4k_total *totals; /* as in the summary, without subtotals and sparklines */
    size_t total_count;
    struct pm4k_metric_value *metrics;
    size_t metric_count;
};

/* Covers the samples within the view's time window. */
struct pm4k_track_summary {
    uint64_t sample_count;
    uint64_t first_timestamp; /* 0 if there are no samples */
    uint64_t last_timestamp;
    uint64_t median_step; /* between timestamps, in ticks; 0 if unknown */
};

/* Lists what the view selects. The scan owns the summary and everything in it. */
struct pm4k_summary {
    const struct pm4k_recording *recording;
    enum pm4k_grouping by;
    uint64_t sample_count;             /* summed over all tracks */
    struct pm4k_track_summary *tracks; /* one for each track of the recording */
    struct pm4k_subtotal *counters;    /* `index` refers to the recording's counters */
    size_t counter_count;
    struct pm4k_total *totals;
    size_t total_count;
    struct pm4k_metric_value *metrics;
    size_t metric_count;
    struct pm4k_phase *phases; /* if the view has `detects_phases` */
    size_t phase_count;
    bool has_phases;              /* the view has `detects_phases` */
    size_t sparkline_point_count; /* less than PM4K_SPARKLINE_POINT_COUNT for a short run */
    const struct pm4k_findings *findings;
    bool has_wrong_sample_size; /* the layout does not match the samples, so no value is valid */
};

/* A series, a sum of series, or a metric. An index that does not apply is PM4K_NO_INDEX. */
struct pm4k_table_column {
    const char *label; /* unique, such as "TCP_REQ[3].se1" */
    const char *name;  /* of the counter or the metric */
    const char *unit;  /* may be NULL */
    const char *block; /* may be NULL */
    int32_t event;
    int32_t counter; /* the index of the recorded counter, for a single series */
    int32_t instance;
    int16_t se;
    int16_t sa;
    int16_t wgp;
    bool is_float;
    bool is_metric;   /* its values cannot be summed */
    bool is_subtotal; /* in an overview: one SE or instance of an earlier column */
    uint8_t flags;    /* enum pm4k_value_flag: those that apply to all of its values */
};

/* Consecutive rows of one track. A row is a sample or a bin. Zero a block before its first use, and
 * release it with pm4k_table_block_release(). */
struct pm4k_table_block {
    size_t track; /* an index into the recording's tracks; by device, the first of the dispatch */
    size_t rows;
    size_t stride;            /* row r of column c is at c * stride + r */
    uint64_t *timestamps;     /* for a bin, that of its first sample */
    uint64_t *sample_indices; /* within the track; for a bin, that of its first sample */
    uint64_t time_origin;     /* the timestamp from which relative times count */
    union pm4k_value *values; /* for a bin, the sum, or the metric of the sums */
    uint8_t *flags;           /* enum pm4k_value_flag, for each value */

    /* NULL unless the rows are bins. */
    uint64_t *sample_counts; /* for each row */
    union pm4k_value *peaks; /* for each value: the highest in one sample of the bin */

    void *storage; /* the allocation that contains the arrays */
};

void pm4k_table_block_release(struct pm4k_table_block *block);

/* The rows of a recording, track by track. They can be read once. */
struct pm4k_table {
    const struct pm4k_recording *recording;
    const struct pm4k_table_column *columns;
    size_t column_count;
    enum pm4k_grouping by;
    bool is_binned;
    bool is_unabridged; /* the view has `counters` or `all_metrics`, so text omits nothing */

    void *context;
    /* Reads the next rows into `block`. Returns false at the end or on failure. Calls must not
     * overlap. */
    bool (*acquire_block)(void *context, struct pm4k_table_block *block);
    /* Computes the values of an acquired block. May run concurrently with any other call. */
    void (*fill_block)(const void *context, struct pm4k_table_block *block);
    /* Equivalent to pm4k_scan_finish(), which also returns a failure that ended the rows. */
    enum pm4k_status (*finish)(void *context, const struct pm4k_summary **summary,
                               struct pm4k_error *error);
};

/* Reads and computes the next rows. Returns false at the end or on failure. */
static inline bool pm4k_table_next(const struct pm4k_table *table, struct pm4k_table_block *block)
{
    if (!table->acquire_block(table->context, block))
        return false;
    table->fill_block(table->context, block);
    return true;
}

/* The rules that samples are checked against, as a pm4k_rule_list. */
const struct pm4k_rule *pm4k_sample_rule_get(size_t index);

struct pm4k_scan;

/* `recording` and the strings of `view` must outlive the scan. `view` may be NULL. A recording with
 * streamed tracks can be scanned only once. */
enum pm4k_status pm4k_scan_new(const struct pm4k_recording *recording, const struct pm4k_view *view,
                               struct pm4k_scan **scan, struct pm4k_error *error);
void pm4k_scan_free(struct pm4k_scan *scan);

/* Returns the table, which the scan owns. */
enum pm4k_status pm4k_scan_table(struct pm4k_scan *scan, const struct pm4k_table **table,
                                 struct pm4k_error *error);

/* Reads the remaining samples and returns the summary. Corrupt samples are reported as findings,
 * not as a failure. Further calls return the same result. */
enum pm4k_status pm4k_scan_finish(struct pm4k_scan *scan, const struct pm4k_summary **summary,
                                  struct pm4k_error *error);

PM4K_END_API

#endif

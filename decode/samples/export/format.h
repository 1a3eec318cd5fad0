/* Locale-independent formatting of values, durations and flags, shared by the sample writers. */
#ifndef PM4KIT_DECODE_SAMPLES_EXPORT_FORMAT_H
#define PM4KIT_DECODE_SAMPLES_EXPORT_FORMAT_H

#include "formats/base/io/json_writer.h"
#include "formats/base/io/put.h"
#include "formats/model/counters/recording.h"

#include <pm4kit/write/samples.h>

__extension__ typedef unsigned __int128 uint128;

/* The buffer size for any one number, duration or list of flags. */
static constexpr size_t NUMBER_SIZE = 64;

/* Writes a finite number with enough digits to round-trip. */
char *pm4k_put_double(char *cursor, double value);

static inline char *put_value(char *cursor, union pm4k_value value, bool is_float)
{
    return is_float ? pm4k_put_double(cursor, value.float64) : put_decimal(cursor, value.count);
}

/* These write null if `flags` has PM4K_NO_VALUE. */
void pm4k_json_write_value(struct pm4k_json *json, const char *key, union pm4k_value value,
                           bool is_float, unsigned flags);
void pm4k_json_write_double(struct pm4k_json *json, const char *key, double value, unsigned flags);

/* Writes an array of the names of `flags`, without PM4K_NO_VALUE. */
void pm4k_json_write_flags(struct pm4k_json *json, const char *key, unsigned flags);

/* Formats "1,234,567", "12.34", or "-" for PM4K_NO_VALUE. The formatters return `text`. */
const char *pm4k_format_number(char text[NUMBER_SIZE], union pm4k_value value, bool is_float,
                               unsigned flags);

/* Formats "2.5 ms", or "250,000 ticks" if `hz` is 0. */
const char *pm4k_format_duration(char text[NUMBER_SIZE], uint64_t ticks, uint64_t hz);

/* Returns the flags to show beside a value. An uncertain value is not shown as a lower bound. */
unsigned pm4k_get_visible_flags(unsigned flags);

/* Formats one symbol for each flag. The legend has one line for each. */
const char *pm4k_format_flag_symbols(char text[NUMBER_SIZE], unsigned flags);
void pm4k_write_flag_legend(struct pm4k_output *output, unsigned flags);

static inline bool has_utilization(const struct pm4k_metric_value *metric)
{
    return metric->is_utilization && !metric->reason;
}

static inline bool is_available(const struct pm4k_metric_value *metric)
{
    return metric->is_user_defined || !metric->is_missing_input;
}

/* Sorts indices of metrics by importance. The available ones come first. */
void pm4k_sort_metrics(const struct pm4k_summary *summary, size_t *indices, size_t count);

/* Writes text from an input, padded with spaces to `width` characters. */
void pm4k_write_padded(struct pm4k_output *output, const char *text, int width);

/* Writes the line "... and COUNT more DESCRIPTION", unless `count` is 0. */
void pm4k_write_omitted(struct pm4k_output *output, size_t count, const char *description,
                        enum pm4k_hint hint);

/* Writes a unit or a reason after a value, unless `text` is null or empty. */
void pm4k_write_annotation(struct pm4k_output *output, const char *text, enum pm4k_hint hint);

/* Writes two spaces and one bar for each point, scaled to the highest. */
void pm4k_write_sparkline(struct pm4k_output *output, const double *points, size_t count);

/* Writes ", 1,024 samples". */
void pm4k_write_count(struct pm4k_output *output, uint64_t count, const char *noun,
                      const char *plural_suffix);

/* The maximum over XCCs of the totals of their tracks. */
struct extent {
    uint64_t ticks;
    uint64_t dispatch_count;
};

struct extent pm4k_summary_get_extent(const struct pm4k_summary *summary);

/* Returns a name such as "xcc", or "series" for PM4K_BY_SERIES. */
const char *pm4k_grouping_get_name(enum pm4k_grouping by);

/* Returns the name that exports use, such as "may_wrap". */
const char *pm4k_value_flag_get_name(enum pm4k_value_flag flag);

/* Returns a description in lower case; null for PM4K_NO_VALUE. */
const char *pm4k_value_flag_get_description(enum pm4k_value_flag flag);

/* Writes the line "NAME: gfx942, 8 XCCs, 1,024 samples, ...". */
void pm4k_write_recording_line(struct pm4k_output *output, const struct pm4k_summary *summary);

/* Writes the first few findings of each rule, and the number of the others. */
void pm4k_write_sample_findings(struct pm4k_output *output, const struct pm4k_findings *findings);

/* Calls `write_block` for each block of rows, on as many threads as the output has. */
struct row_writer {
    const struct pm4k_table *table;
    const void *context;
    void (*write_block)(const struct row_writer *writer, const struct pm4k_table_block *block,
                        struct pm4k_output *output);
};

void pm4k_write_rows(struct pm4k_output *output, struct row_writer writer);

/* Calls the table's `finish`. If the output has failed, sets `*summary` to null instead. */
enum pm4k_status pm4k_finish_rows(struct pm4k_output *output, const struct pm4k_table *table,
                                  const struct pm4k_summary **summary, struct pm4k_error *error);

#endif

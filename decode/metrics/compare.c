/* Compares named values. A verdict holds for every value that the flags leave possible. */
#include "compare.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/text.h"

#include <math.h>

/* Floats that are mathematically equal may differ by this relative rounding error. */
constexpr double ROUNDING_ERROR = 1e-12;

static double convert_side_to_double(const struct pm4k_comparison_side *side)
{
    return side->is_float ? side->value.float64 : (double)side->value.count;
}

/* Returns the row of the measurement's name and kind, which may be new. Null if allocation fails.
 */
static struct pm4k_row_accumulator *find_row(struct pm4k_comparator *comparator,
                                             const struct pm4k_measurement *measurement)
{
    uint64_t hash = pm4k_hash_mix((uint64_t)measurement->group_index << 1 | measurement->is_metric);
    for (const char *cursor = measurement->name; *cursor; cursor++)
        hash = pm4k_hash_mix(hash + (uint8_t)*cursor);
    for (uint64_t collision_count = 0;; collision_count++) {
        uint32_t *index = pm4k_hash_map_insert(&comparator->rows_by_name, hash, collision_count);
        if (!index || !pm4k_vector_reserve(&comparator->rows, 1))
            return nullptr;
        if (*index == PM4K_HASH_MAP_UNSET) {
            char *name = strdup(measurement->name);
            if (!name)
                return nullptr;
            *index = (uint32_t)comparator->rows.count++;
            comparator->rows.items[*index] = (struct pm4k_row_accumulator){
                .row = {.name = name,
                        .group_index = measurement->group_index,
                        .is_metric = measurement->is_metric,
                        .is_plain = measurement->is_plain,
                        .is_sum = measurement->is_sum,
                        .is_alias = measurement->is_alias,
                        .a.instance_count = measurement->instance_count}};
        }
        struct pm4k_row_accumulator *match = &comparator->rows.items[*index];
        if (match->row.is_metric == measurement->is_metric &&
            match->row.group_index == measurement->group_index &&
            strcmp(match->row.name, measurement->name) == 0)
            return match;
    }
}

enum pm4k_status pm4k_comparator_add(struct pm4k_comparator *comparator, size_t side,
                                     const struct pm4k_measurement *measurement,
                                     struct pm4k_error *error)
{
    struct pm4k_row_accumulator *accumulator = find_row(comparator, measurement);
    if (!accumulator)
        return pm4k_fail_memory(error);
    struct pm4k_comparison_row *row = &accumulator->row;
    struct pm4k_comparison_side *value = side ? &row->b : &row->a;
    row->is_user_defined |= measurement->is_user_defined;
    row->instance_count_differs |= measurement->instance_count != row->a.instance_count;
    if (side && (!value->is_present || measurement->instance_count != row->a.instance_count))
        value->instance_count = measurement->instance_count;
    accumulator->presence_counts[side]++;
    value->is_present = true;
    value->flags |= measurement->flags & ~PM4K_NO_VALUE;
    if (measurement->flags & PM4K_NO_VALUE)
        return PM4K_OK;
    value->value = measurement->value;
    value->is_float = measurement->is_float;
    pm4k_moments_add(&accumulator->moments[side], convert_side_to_double(value));
    return PM4K_OK;
}

static void finish_side(struct pm4k_comparison_side *side, struct pm4k_moments moments)
{
    side->run_count = (uint32_t)moments.count;
    side->margin = pm4k_moments_get_margin(moments);
    side->flags |= moments.count ? 0 : PM4K_NO_VALUE;
    if (moments.squared_deviation_sum != 0) {
        side->value.float64 = moments.mean;
        side->is_float = true;
    }
}

/* Returns B - A. Counts above 2^53 can differ although their doubles are equal. */
static double get_difference(const struct pm4k_comparison_row *row)
{
    uint64_t a = row->a.value.count;
    uint64_t b = row->b.value.count;
    if (row->a.is_float || row->b.is_float)
        return convert_side_to_double(&row->b) - convert_side_to_double(&row->a);
    return b >= a ? (double)(b - a) : -(double)(a - b);
}

/* Judges whether the change in `direction` (1 or -1) is at most `max_percent`. A saturated value is
 * a lower bound, and an uncertain one is no bound. */
static enum pm4k_verdict judge_change(const struct pm4k_comparison_row *row, int direction,
                                      double max_percent)
{
    if (isinf(max_percent))
        return PM4K_VERDICT_EQUAL;
    if ((row->a.flags | row->b.flags) & PM4K_UNCERTAIN)
        return PM4K_VERDICT_UNDECIDED;
    bool is_exact = max_percent == 0 && !row->a.is_float && !row->b.is_float;
    double limit = (max_percent / 100 + (is_exact ? 0 : ROUNDING_ERROR)) *
                   fabs(convert_side_to_double(&row->a));
    bool can_be_larger = (direction > 0 ? row->b : row->a).flags & PM4K_SATURATED;
    bool can_be_smaller = (direction > 0 ? row->a : row->b).flags & PM4K_SATURATED;
    /* A p-value is NaN without repeated runs. */
    if (direction * get_difference(row) > limit && !(row->p_value >= PM4K_SIGNIFICANCE_LEVEL))
        return can_be_smaller ? PM4K_VERDICT_UNDECIDED : PM4K_VERDICT_DIFFERENT;
    return can_be_larger ? PM4K_VERDICT_UNDECIDED : PM4K_VERDICT_EQUAL;
}

static enum pm4k_verdict judge_range(const struct pm4k_comparison_row *row, double max_increase,
                                     double max_decrease)
{
    enum pm4k_verdict increase = judge_change(row, 1, max_increase);
    enum pm4k_verdict decrease = judge_change(row, -1, max_decrease);
    return pm4k_max(increase, decrease);
}

static bool has_both_values(const struct pm4k_comparison_row *row)
{
    return row->a.run_count && row->b.run_count;
}

/* Returns the verdict that follows from the presence of the values alone; EQUAL if they can be
 * compared. */
static enum pm4k_verdict judge_presence(const struct pm4k_comparator *comparator,
                                        const struct pm4k_row_accumulator *accumulator)
{
    const struct pm4k_comparison_row *row = &accumulator->row;
    const size_t *run_counts = comparator->run_counts;
    if (!row->is_metric &&
        (accumulator->presence_counts[0] != run_counts[0] ||
         accumulator->presence_counts[1] != run_counts[1] || row->instance_count_differs))
        return PM4K_VERDICT_DIFFERENT;
    if (has_both_values(row))
        return run_counts[0] + run_counts[1] > 2 && isnan(row->p_value) ? PM4K_VERDICT_UNDECIDED
                                                                        : PM4K_VERDICT_EQUAL;
    if ((row->a.flags | row->b.flags) & PM4K_SATURATED)
        return PM4K_VERDICT_UNDECIDED;
    return row->a.run_count || row->b.run_count ? PM4K_VERDICT_DIFFERENT : PM4K_VERDICT_NO_VALUE;
}

static void judge_row(const struct pm4k_comparator *comparator,
                      struct pm4k_row_accumulator *accumulator,
                      const struct pm4k_comparison_options *options)
{
    struct pm4k_comparison_row *row = &accumulator->row;
    enum pm4k_verdict presence = judge_presence(comparator, accumulator);
    row->verdict = presence == PM4K_VERDICT_EQUAL
                       ? judge_range(row, options->tolerance, options->tolerance)
                       : presence;
    for (size_t i = 0; i < options->threshold_count && presence != PM4K_VERDICT_NO_VALUE; i++) {
        const struct pm4k_threshold *threshold = &options->thresholds[i];
        if (!pm4k_glob_matches(threshold->glob, row->name))
            continue;
        enum pm4k_verdict verdict =
            presence == PM4K_VERDICT_EQUAL
                ? judge_range(row, threshold->max_increase, threshold->max_decrease)
                : presence;
        row->has_threshold = true;
        row->fails_threshold |= verdict != PM4K_VERDICT_EQUAL;
        row->verdict = pm4k_max(row->verdict, verdict);
    }
    double difference = has_both_values(row) ? get_difference(row) : NAN;
    double reference = fabs(convert_side_to_double(&row->a));
    row->percent_change = difference == 0 ? 0 : reference == 0 ? NAN : 100 * difference / reference;
}

static enum pm4k_status test_significance(struct pm4k_comparator *comparator,
                                          struct pm4k_error *error)
{
    PM4K_AUTO_FREE double **p_values = calloc(comparator->rows.count + 1, sizeof(double *));
    if (!p_values)
        return pm4k_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < comparator->rows.count; i++) {
        struct pm4k_comparison_row *row = &comparator->rows.items[i].row;
        const struct pm4k_moments *moments = comparator->rows.items[i].moments;
        finish_side(&row->a, moments[0]);
        finish_side(&row->b, moments[1]);
        row->p_value = NAN;
        if (!has_both_values(row) || moments[0].count + moments[1].count < 3)
            continue;
        row->p_value = pm4k_test_means(moments[0], moments[1]);
        p_values[count++] = &row->p_value;
    }
    pm4k_adjust_p_values(p_values, count);
    return PM4K_OK;
}

enum pm4k_status pm4k_comparator_finish(struct pm4k_comparator *comparator,
                                        const struct pm4k_comparison_options *options,
                                        struct pm4k_comparison *comparison,
                                        struct pm4k_error *error)
{
    PM4K_TRY(test_significance(comparator, error));
    *comparison = (struct pm4k_comparison){
        .rows = calloc(comparator->rows.count + 1, sizeof *comparison->rows),
        .run_counts = {comparator->run_counts[0], comparator->run_counts[1]}};
    if (!comparison->rows)
        return pm4k_fail_memory(error);
    for (int is_metric = 0; is_metric < 2; is_metric++) {
        for (size_t i = 0; i < comparator->rows.count; i++) {
            struct pm4k_comparison_row *row = &comparator->rows.items[i].row;
            if (row->is_metric != is_metric)
                continue;
            judge_row(comparator, &comparator->rows.items[i], options);
            comparison->difference_count += row->verdict > PM4K_VERDICT_EQUAL;
            comparison->failure_count += row->fails_threshold;
            comparison->rows[comparison->row_count++] = *row;
            row->name = nullptr;
        }
    }
    return PM4K_OK;
}

void pm4k_comparator_release(struct pm4k_comparator *comparator)
{
    for (size_t i = 0; i < comparator->rows.count; i++)
        free(comparator->rows.items[i].row.name);
    free(comparator->rows.items);
    free(comparator->rows_by_name.entries);
}

static bool has_comparable_match(const struct pm4k_comparison *comparison, const char *glob)
{
    for (size_t i = 0; i < comparison->row_count; i++)
        if (has_both_values(&comparison->rows[i]) &&
            pm4k_glob_matches(glob, comparison->rows[i].name))
            return true;
    return false;
}

enum pm4k_status pm4k_comparison_check_coverage(const struct pm4k_comparison *comparison,
                                                const struct pm4k_comparison_options *options,
                                                struct pm4k_error *error)
{
    bool has_verdict = false;
    for (size_t i = 0; i < comparison->row_count; i++) {
        const struct pm4k_comparison_row *row = &comparison->rows[i];
        has_verdict |= row->verdict != PM4K_VERDICT_NO_VALUE;
        if (row->is_user_defined && row->verdict == PM4K_VERDICT_NO_VALUE)
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "cannot compare the metric %s: it has no value on either side",
                             row->name);
    }
    if (!has_verdict)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "nothing was compared: no selected total or metric has a value");
    for (size_t i = 0; i < options->threshold_count; i++)
        if (!has_comparable_match(comparison, options->thresholds[i].glob))
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "the threshold for '%s' matches no total or metric that has a value "
                             "on both sides",
                             options->thresholds[i].glob);
    return PM4K_OK;
}

void pm4k_comparison_release(struct pm4k_comparison *comparison)
{
    for (size_t i = 0; i < comparison->row_count; i++)
        free(comparison->rows[i].name);
    free(comparison->rows);
}

bool pm4k_parse_percent(const char *text, double *percent)
{
    char *end;
    *percent = strtod(text, &end);
    bool has_number = end != text;
    end += strspn(end, " ");
    end += *end == '%';
    return has_number && !end[strspn(end, " ")] && isfinite(*percent) && *percent >= 0;
}

enum pm4k_status pm4k_threshold_parse(const char *text, struct pm4k_threshold *threshold,
                                      struct pm4k_error *error)
{
    const char *separator = strrchr(text, '=');
    const char *limit = separator ? separator + 1 + strspn(separator + 1, " ") : "";
    size_t glob_length = separator ? (size_t)(separator - text) : 0;
    while (glob_length && text[glob_length - 1] == ' ')
        glob_length--;
    double percent;
    if (glob_length == 0 || !pm4k_parse_percent(limit + (*limit == '-'), &percent))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "expected NAME=+PERCENT or NAME=-PERCENT, such as "
                         "TCC_MISS=+5%%, not '%s'",
                         text);
    *threshold = (struct pm4k_threshold){.glob = strndup(text, glob_length),
                                         .max_increase = *limit == '-' ? INFINITY : percent,
                                         .max_decrease = *limit == '+' ? INFINITY : percent};
    return threshold->glob ? PM4K_OK : pm4k_fail_memory(error);
}

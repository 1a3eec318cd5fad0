/* All groups share one comparator, so p-values are adjusted over the whole comparison. */
#include "diff.h"

#include "decode/samples/diff/diff.h"
#include "decode/samples/export/format.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/kernel_name.h"
#include "writers.h"

#include <errno.h>
#include <strings.h>

static enum pm4k_status add_group(struct pm4k_totals_diff *diff, size_t side,
                                  struct pm4k_columns *columns, const struct totals_group *group,
                                  struct pm4k_error *error)
{
    const char *name = pm4k_totals_get_kernel(columns->totals, group) ?: "";
    struct diff_group key = {.ordinal = group->ordinal};
    uint32_t *slot = nullptr;
    if (!pm4k_name_table_intern(&diff->kernels, name, strlen(name), &key.kernel) ||
        !(slot = pm4k_hash_map_insert(&diff->group_indices, key.kernel, key.ordinal)) ||
        (*slot == PM4K_HASH_MAP_UNSET && !pm4k_vector_push(&diff->groups, key)))
        return pm4k_fail_memory(error);
    *slot = *slot == PM4K_HASH_MAP_UNSET ? (uint32_t)diff->groups.count - 1 : *slot;
    const struct pm4k_measurement calls = {
        .name = "dispatches", .group_index = *slot, .value.count = group->dispatch_count};
    if (*name && !diff->groups_by_dispatch && !columns->totals->options.counter_count)
        PM4K_TRY(pm4k_comparator_add(&diff->comparator, side, &calls, error));
    pm4k_columns_evaluate(columns, group);
    for (size_t i = 0; i < columns->count; i++) {
        const struct totals_column *column = &columns->items[i];
        const struct pm4k_measurement measurement = {
            .name = column->name,
            .group_index = *slot,
            .value = column->value,
            .flags = column->flags,
            .is_float = column->is_float,
            .is_metric = !column->is_total,
            .is_plain = column->is_plain && !column->is_total,
            .is_sum = column->is_sum,
            .is_alias = column->is_alias,
            .is_user_defined = column->is_user_defined && !column->reason};
        PM4K_TRY(pm4k_comparator_add(&diff->comparator, side, &measurement, error));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_totals_diff_add_run(struct pm4k_totals_diff *diff, size_t side,
                                          struct pm4k_columns *columns, struct pm4k_error *error)
{
    const struct pm4k_totals *totals = columns->totals;
    if (!diff->run_lines)
        PM4K_TRY(pm4k_output_open_memory(&diff->run_lines, error));
    pm4k_output_string(diff->run_lines, side ? "B  " : "A  ");
    pm4k_write_totals_line(diff->run_lines, totals);
    if (pm4k_output_has_failed(diff->run_lines))
        return pm4k_fail_memory(error);
    diff->chips[0] = diff->chips[0] ?: totals->chip;
    if (totals->chip && !(totals->chip->members & diff->chips[0]->members))
        diff->chips[1] = diff->chips[1] ?: totals->chip;
    diff->groups_by_dispatch = totals->options.groups_by_dispatch;
    diff->requested_metrics = totals->options.metrics;
    diff->requested_metric_count = totals->options.metric_count;
    diff->comparator.run_counts[side]++;
    for (size_t i = 0; i < totals->groups.count; i++)
        PM4K_TRY(add_group(diff, side, columns, &totals->groups.items[i], error));
    return PM4K_OK;
}

/* A requested metric may lack a value for some kernels, but not for all. */
static enum pm4k_status check_requested_metrics(const struct pm4k_totals_diff *diff,
                                                struct pm4k_error *error)
{
    for (size_t i = 0; i < diff->requested_metric_count; i++) {
        const char *name = diff->requested_metrics[i] + strspn(diff->requested_metrics[i], " ");
        size_t length = strcspn(name, "=");
        bool has_value = false;
        while (length && name[length - 1] == ' ')
            length--;
        for (size_t n = 0; n < diff->values.row_count && !has_value; n++) {
            const struct pm4k_comparison_row *row = &diff->values.rows[n];
            has_value = row->is_user_defined && strncasecmp(row->name, name, length) == 0 &&
                        !row->name[length];
        }
        if (!has_value)
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "cannot compare the metric %.*s: it has no value on either side",
                             (int)length, name);
    }
    return PM4K_OK;
}

/* A counting sort, which keeps the order of the rows within a group. */
static bool sort_by_group(struct pm4k_totals_diff *diff)
{
    struct pm4k_comparison *values = &diff->values;
    PM4K_AUTO_FREE size_t *starts = calloc(diff->groups.count + 1, sizeof *starts);
    PM4K_AUTO_FREE struct pm4k_comparison_row *rows = calloc(values->row_count + 1, sizeof *rows);
    if (!starts || !rows)
        return false;
    for (size_t i = 0; i < values->row_count; i++)
        starts[values->rows[i].group_index + 1]++;
    for (size_t i = 1; i < diff->groups.count; i++)
        starts[i] += starts[i - 1];
    for (size_t i = 0; i < values->row_count; i++)
        rows[starts[values->rows[i].group_index]++] = values->rows[i];
    free(values->rows);
    values->rows = pm4k_steal_pointer(&rows);
    return true;
}

enum pm4k_status pm4k_totals_diff_finish(struct pm4k_totals_diff *diff, struct pm4k_error *error)
{
    PM4K_TRY(pm4k_comparator_finish(&diff->comparator, &diff->options, &diff->values, error));
    PM4K_TRY(pm4k_comparison_check_coverage(&diff->values, &diff->options, error));
    PM4K_TRY(check_requested_metrics(diff, error));
    diff->has_failed = diff->options.threshold_count
                           ? diff->values.failure_count != 0
                           : diff->values.difference_count || diff->chips[1];
    return sort_by_group(diff) ? PM4K_OK : pm4k_fail_memory(error);
}

static void write_json(struct pm4k_json *json, const struct pm4k_totals_diff *diff)
{
    if (diff->chips[1]) {
        pm4k_json_begin_difference(json, nullptr, "chip");
        pm4k_json_write_string(json, "a", diff->chips[0]->name);
        pm4k_json_write_string(json, "b", diff->chips[1]->name);
        pm4k_json_end_record(json);
    }
    for (size_t i = 0; i < diff->values.row_count; i++) {
        const struct pm4k_comparison_row *row = &diff->values.rows[i];
        struct diff_group group = diff->groups.items[row->group_index];
        const char *kernel = diff->kernels.items[group.kernel];
        if (row->verdict <= PM4K_VERDICT_EQUAL)
            continue;
        pm4k_json_begin_difference(json, row->name, row->is_metric ? "metric" : "total");
        pm4k_json_write_string(json, "kernel", *kernel ? kernel : nullptr);
        pm4k_json_write_optional_uint(json, "call", diff->groups_by_dispatch, group.ordinal + 1);
        pm4k_json_write_comparison_row(json, &diff->values, row);
        pm4k_json_end_record(json);
    }
}

/* Returns the flags of the values that it writes. */
static unsigned write_group(struct pm4k_output *output, const struct pm4k_totals_diff *diff,
                            const struct pm4k_comparison *slice,
                            const struct pm4k_short_name *names)
{
    struct diff_group group = diff->groups.items[slice->rows->group_index];
    bool is_in_a = false;
    bool is_in_b = false;
    bool is_visible = diff->prints_all;
    bool has_failure = false;
    for (size_t i = 0; i < slice->row_count; i++) {
        is_in_a |= slice->rows[i].a.is_present;
        is_in_b |= slice->rows[i].b.is_present;
        is_visible |= slice->rows[i].verdict > PM4K_VERDICT_EQUAL;
        has_failure |= slice->rows[i].fails_threshold;
    }
    if (!is_visible)
        return 0;
    if (*names[group.kernel].text || !is_in_a || !is_in_b) {
        pm4k_output_string(output, "\nkernel ");
        pm4k_output_styled_text(output, PM4K_STYLE_PACKET,
                                *names[group.kernel].text ? names[group.kernel].text : "-");
        if (diff->groups_by_dispatch)
            pm4k_output_printf(output, ", call %u", group.ordinal + 1);
    }
    if (is_in_a && is_in_b)
        return pm4k_write_comparison_rows(output, slice, false, diff->prints_all);
    pm4k_output_printf(output, ": only in %s%s\n", is_in_a ? "A" : "B",
                       has_failure ? ", which fails its threshold" : "");
    return 0;
}

void pm4k_write_totals_diff(struct pm4k_output *output, const struct pm4k_totals_diff *diff,
                            enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON) {
        write_json(&(struct pm4k_json){.output = output}, diff);
        return;
    }
    PM4K_AUTO_FREE struct pm4k_short_name *names =
        pm4k_shorten_kernel_names(diff->kernels.items, diff->kernels.count);
    const struct pm4k_comparison *values = &diff->values;
    unsigned flags = 0;
    size_t size;
    const char *run_lines = pm4k_output_get_memory(diff->run_lines, &size);
    if (!names) {
        pm4k_output_fail(output, ENOMEM);
        return;
    }
    pm4k_output_bytes(output, run_lines, size);
    if (diff->chips[1])
        pm4k_output_printf(output, "the chips differ: %s and %s\n", diff->chips[0]->name,
                           diff->chips[1]->name);
    for (size_t first = 0, end = 0; first < values->row_count; first = end) {
        while (end < values->row_count &&
               values->rows[end].group_index == values->rows[first].group_index)
            end++;
        struct pm4k_comparison slice = *values;
        slice.rows += first;
        slice.row_count = end - first;
        flags |= write_group(output, diff, &slice, names);
    }
    pm4k_write_comparison_legend(output, values, flags);
    pm4k_write_verdict_counts(output, values, diff->options.tolerance);
    pm4k_output_string(output, "\n");
    pm4k_write_threshold_counts(output, values, &diff->options);
}

void pm4k_totals_diff_release(struct pm4k_totals_diff *diff)
{
    pm4k_comparison_release(&diff->values);
    pm4k_comparator_release(&diff->comparator);
    pm4k_name_table_release(&diff->kernels);
    pm4k_output_free(diff->run_lines);
    free(diff->group_indices.entries);
    free(diff->groups.items);
}

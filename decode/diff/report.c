/* Passes the results of a comparison to the text or the JSON renderer. */
#include "report.h"
#include "comparison.h"
#include "formats/base/error.h"
#include "formats/base/io/output.h"
#include "writer.h"

enum pm4k_status pm4k_diff_write_differences(const struct pm4k_diff_output *output,
                                             struct pm4k_diff *diff, const char *file,
                                             struct pm4k_diff_summary *summary,
                                             struct pm4k_error *error)
{
    const bool is_json = output->format == PM4K_FORMAT_JSON;
    struct pm4k_diff_report report = {.output = output->output,
                                      .captures = {diff->sides[A].capture, diff->sides[B].capture},
                                      .file = file,
                                      .by_state = diff->options.by_state,
                                      .is_grouped = diff->options.grouped};
    for (struct pm4k_difference difference;
         !pm4k_output_has_failed(output->output) && pm4k_diff_next(diff, &difference);) {
        if (report.is_grouped && difference.kind != PM4K_DIFFERENCE_CONTEXT)
            PM4K_TRY(pm4k_groups_add(&diff->groups, &difference, false, error));
        else if (!report.is_grouped && !output->is_summary_only)
            (is_json ? pm4k_write_difference_json : pm4k_write_difference_text)(&report,
                                                                                &difference);
    }
    /* After a write failure, the remaining differences are not needed. */
    diff->has_ended = true;
    PM4K_TRY(pm4k_diff_status(diff, error));
    PM4K_TRY(pm4k_groups_sort(&diff->groups, error));
    if (!output->is_summary_only)
        (is_json ? pm4k_write_groups_json : pm4k_write_groups_text)(&report, &diff->groups);
    summary->is_grouped = report.is_grouped;
    summary->group_count += diff->groups.count;
    summary->by_state = diff->options.by_state;
    summary->end_state = diff->end_state.items;
    summary->end_state_count = diff->end_state.count;
    if (!is_json && !output->is_summary_only && !report.is_grouped)
        pm4k_write_end_state_text(&report, summary->end_state, summary->end_state_count);
    pm4k_diff_add_totals(diff, &summary->totals);
    return PM4K_OK;
}

void pm4k_diff_write_unmatched_file(const struct pm4k_diff_output *output, const char *file,
                                    int side, struct pm4k_diff_summary *summary)
{
    summary->unmatched_file_counts[side]++;
    if (output->is_summary_only)
        return;
    if (output->format == PM4K_FORMAT_JSON)
        pm4k_write_unmatched_file_json(output->output, file, side);
    else
        pm4k_write_unmatched_file_text(output->output, file, side);
}

void pm4k_diff_write_summary(const struct pm4k_diff_output *output,
                             const struct pm4k_diff_summary *summary)
{
    if (output->format == PM4K_FORMAT_JSON)
        pm4k_write_diff_summary_json(output->output, summary);
    else
        pm4k_write_diff_summary_text(output->output, summary);
}

enum pm4k_status pm4k_write_diff(struct pm4k_output *output, struct pm4k_diff *diff,
                                 enum pm4k_format format, struct pm4k_error *error)
{
    const struct pm4k_diff_output diff_output = {.output = output, .format = format};
    struct pm4k_diff_summary summary = {};
    PM4K_TRY(pm4k_diff_write_differences(&diff_output, diff, nullptr, &summary, error));
    pm4k_diff_write_summary(&diff_output, &summary);
    return PM4K_OK;
}

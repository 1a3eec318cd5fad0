/* Renders a hang report as one screen of text: the conclusion, the evidence and the next step. */
#include "text.h"

#include <inttypes.h>
#include <string.h>

static void write_generations(struct pm4k_output *output, pm4k_chip_set candidate_chips)
{
    const struct pm4k_chip *oldest = pm4k_chip_get(pm4k_count_trailing_zeros(candidate_chips));
    const struct pm4k_chip *newest = pm4k_chip_get(63 - pm4k_count_leading_zeros(candidate_chips));
    pm4k_output_printf(output, "%s to %s", pm4k_chip_get_generation(oldest->generation)->name,
                       pm4k_chip_get_generation(newest->generation)->name);
}

static void write_origin(struct report *report)
{
    const struct pm4k_hang *hang = report->hang;
    const struct pm4k_gpu *gpu = &hang->capture->gpu;
    struct pm4k_output *output = report->output;
    if (hang->process && hang->process->text) {
        begin_row(report, "process", RECORDED);
        pm4k_output_text(output, hang->process->text);
        if (hang->process->value)
            pm4k_output_printf(output, " (pid %" PRIu64 ")", hang->process->value);
    }
    const bool is_unknown_version = hang->unknown_version && gpu->chip_inferred;
    const bool has_no_evidence = gpu->chip_inferred && !hang->capture->buffer_count;
    begin_row(report, "chip",
              gpu->chip_inferred && !is_unknown_version && !has_no_evidence ? ESTIMATE : RECORDED);
    if (is_unknown_version) {
        pm4k_output_string(output, "unknown GC version ");
        pm4k_output_text(output, hang->unknown_version);
        pm4k_output_printf(output, ", read with the tables of %s", gpu->chip->name);
    } else if (has_no_evidence) {
        pm4k_output_string(output, "not stated");
    } else if (is_chip_known(gpu)) {
        pm4k_output_string(output, gpu->chip->name);
    } else {
        write_generations(output, gpu->candidate_chips);
    }
    if (gpu->chip_inferred && !is_unknown_version && !has_no_evidence) {
        pm4k_output_string(output, ", inferred from the packets");
        pm4k_output_hint(output, PM4K_HINT_CHIP);
    }
    if (!gpu->chip_inferred && *gpu->chip->code_name &&
        strcmp(gpu->chip->code_name, gpu->chip->name) != 0)
        pm4k_output_printf(output, " (%s)", gpu->chip->code_name);
    if (hang->kernel) {
        pm4k_output_string(output, ", kernel ");
        pm4k_output_text(output, hang->kernel);
    }
    pm4k_output_string(output, hang->is_vram_lost ? "; the reset lost VRAM" : "");
}

static void write_optional_text(struct pm4k_output *output, const char *prefix, const char *text)
{
    if (!text)
        return;
    pm4k_output_string(output, prefix);
    pm4k_output_text(output, text);
}

static void write_log_position(const struct report *report, const struct pm4k_hang_log *log)
{
    struct pm4k_output *output = report->output;
    if (strcmp(log->file, report->hang->capture->name) != 0) {
        pm4k_output_text(output, log->file);
        pm4k_output_string(output, ", ");
    }
    if (log->line)
        pm4k_output_printf(output, "line %" PRIu64, log->line);
    else
        pm4k_output_string(output, "a timeout message");
    write_optional_text(output, ", time ", log->time);
}

static void write_logs(struct report *report)
{
    constexpr size_t MAX_PRINTED_MISMATCHES = 3;
    const struct pm4k_hang *hang = report->hang;
    struct pm4k_output *output = report->output;
    if (hang->log) {
        begin_row(report, "kernel log", hang->is_log_estimate ? ESTIMATE : RECORDED);
        write_log_position(report, hang->log);
        write_optional_text(output, ", device ", hang->log->device);
        write_optional_text(output, "; ", hang->log->error);
        write_optional_text(output, "; ", hang->log->recovery);
        if (hang->is_log_estimate)
            pm4k_output_string(output, "; no ring or fence confirms that it is this incident");
    }
    for (size_t i = 0; i < pm4k_min(hang->other_log_count, MAX_PRINTED_MISMATCHES); i++) {
        const struct pm4k_hang_log *log = &hang->other_logs[i];
        begin_row(report, i ? "" : "mismatch", RECORDED);
        write_log_position(report, log);
        write_optional_text(output, ": ring ", log->ring_name);
        if (log->has_fences)
            pm4k_output_printf(output, ", signaled %" PRIu64 ", emitted %" PRIu64, log->signaled,
                               log->emitted);
        pm4k_output_string(output, "; not used: the dump does not confirm it");
    }
    if (hang->other_log_count > MAX_PRINTED_MISMATCHES) {
        begin_row(report, "", RECORDED);
        pm4k_output_printf(output, "and %zu more", hang->other_log_count - MAX_PRINTED_MISMATCHES);
        pm4k_output_hint(output, PM4K_HINT_JSON);
    }
}

/* The next step does not need to be repeated as a remedy, unless that has a hint. */
static void write_missing_data(struct report *report)
{
    const char *label = "missing";
    for (unsigned kind = 0; kind < PM4K_MISSING_DATA_COUNT; kind++) {
        const struct missing_data_text *text = &pm4k_missing_data_texts[kind];
        if (!is_data_missing(report->hang, kind))
            continue;
        begin_row(report, label, RECORDED);
        label = "";
        pm4k_output_string(report->output, text->description);
        if (!text->hint && strstr(report->hang->next_step, text->remedy + 1))
            continue;
        begin_row(report, "", RECORDED);
        pm4k_output_string(report->output, "  ");
        pm4k_output_styled_text(report->output, PM4K_STYLE_DIM, text->remedy);
        pm4k_output_hint(report->output, text->hint);
    }
}

static void write_hang_text(struct pm4k_output *output, const struct pm4k_hang *hang)
{
    struct report report = {.output = output, .hang = hang};
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, hang->conclusion);
    begin_row(&report, "file", RECORDED);
    pm4k_output_text(output, hang->capture->name);
    write_origin(&report);
    pm4k_write_location_rows(&report);
    pm4k_write_fault_rows(&report);
    write_logs(&report);
    write_missing_data(&report);
    begin_row(&report, "next step", RECORDED);
    pm4k_output_text(output, hang->next_step);
    pm4k_output_string(output, report.has_estimates
                                   ? "\n~ marks an estimate; other rows are read from the file.\n"
                                   : "\n");
}

void pm4k_write_hang(struct pm4k_output *output, const struct pm4k_hang *hang,
                     enum pm4k_format format)
{
    if (format == PM4K_FORMAT_JSON)
        pm4k_write_hang_json(output, hang);
    else
        write_hang_text(output, hang);
}

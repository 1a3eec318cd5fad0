/* The summary of a trace as one screen of text. */
#include "decode/samples/export/format.h"
#include "timeline.h"
#include "writers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

constexpr size_t DEFAULT_DISPATCH_COUNT = 4;
constexpr size_t DEFAULT_RUN_COUNT = 2;
constexpr size_t DEFAULT_INSTRUCTION_COUNT = 6;
constexpr size_t DEFAULT_AWAITED_COUNT = 2;
constexpr size_t MAX_NAME_WIDTH = 40;
constexpr size_t MAX_TEXT_WIDTH = 56;
constexpr unsigned SIMDS_PER_UNIT = 4;

struct text_report {
    struct pm4k_output *output;
    const struct pm4k_trace_summary *summary;
    const struct pm4k_trace_view *view;
    struct pm4k_trace_totals categories[PM4K_CATEGORY_COUNT];
    struct pm4k_trace_totals total;
    uint64_t wave_count, traced_wave_count; /* of the selected kernels */
    uint32_t *order;                        /* scratch space for sorting */
};

static size_t get_row_limit(const struct text_report *report, size_t default_count)
{
    return report->view->max_row_count ? report->view->max_row_count : default_count;
}

#define FORMAT_COUNT(value) \
    pm4k_format_number((char[NUMBER_SIZE]){}, (union pm4k_value){.count = (value)}, false, 0)
#define FORMAT_FLOAT(value) \
    pm4k_format_number((char[NUMBER_SIZE]){}, (union pm4k_value){.float64 = (value)}, true, 0)

static double divide(uint64_t numerator, uint64_t denominator)
{
    return denominator ? (double)numerator / (double)denominator : 0;
}

/* printf would use the locale's decimal separator. */
static void write_percent(struct pm4k_output *output, uint64_t part, uint64_t total)
{
    const unsigned tenths = (unsigned)lround(1000 * fmin(divide(part, total), 1));
    pm4k_output_printf(output, "%4u.%u%%", tenths / 10, tenths % 10);
}

static void write_heading(struct pm4k_output *output, const char *text)
{
    pm4k_output_string(output, "\n");
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, text);
    pm4k_output_string(output, "\n");
}

/* Abbreviates text from an input to `width` bytes. */
static void write_abbreviated(struct pm4k_output *output, const char *text, size_t width)
{
    char prefix[256];
    width = pm4k_min(width, sizeof prefix - 1);
    if (strlen(text) > width) {
        snprintf(prefix, sizeof prefix, "%.*s...", (int)width - 3, text);
        text = prefix;
    }
    pm4k_output_text(output, text);
}

void pm4k_write_instruction_text(struct pm4k_output *output,
                                 const struct pm4k_trace_instruction *instruction, size_t width)
{
    if (instruction->text)
        write_abbreviated(output, instruction->text, width);
    for (size_t i = 0; !instruction->text && i < instruction->location.size; i += 4)
        pm4k_output_printf(output, "%s0x%08" PRIx32, i ? " " : "",
                           pm4k_load_le32(instruction->location.bytes + i));
}

/* Writes the set bits as ranges, such as "0-3, 8". */
static void write_bit_ranges(struct pm4k_output *output, uint64_t bits)
{
    for (const char *separator = ""; bits; separator = ", ") {
        const unsigned first = pm4k_count_trailing_zeros(bits);
        const uint64_t remaining = bits & (bits + (bits & -bits));
        const unsigned last = first + pm4k_count_ones(bits ^ remaining) - 1;
        pm4k_output_printf(output, "%s%u", separator, first);
        if (last > first)
            pm4k_output_printf(output, "-%u", last);
        bits = remaining;
    }
}

static void write_title(const struct text_report *report)
{
    const struct pm4k_trace_summary *summary = report->summary;
    const struct pm4k_trace *trace = summary->trace;
    struct pm4k_output *output = report->output;
    uint64_t wave_count = 0;
    double shader_hz = 0;
    for (size_t i = 0; i < trace->stream_count; i++) {
        wave_count += summary->streams[i].start_count;
        if (shader_hz == 0)
            shader_hz =
                pm4k_stream_get_clock_ratio(&summary->streams[i]) * (double)summary->realtime_hz;
    }
    pm4k_output_styled_text(output, PM4K_STYLE_BOLD, trace->name);
    pm4k_output_printf(output, ": %s", pm4k_summary_get_chip(summary)->name);
    if (summary->run_count > 1)
        pm4k_write_count(output, summary->run_count, "run", "s");
    pm4k_write_count(output, trace->stream_count, summary->run_count > 1 ? "stream" : "engine",
                     "s");
    pm4k_write_count(output, summary->dispatch_count, "dispatch", "es");
    pm4k_write_count(output, wave_count, "wave", "s");
    if (shader_hz > 0)
        pm4k_output_printf(output, ", shader clock %s MHz", FORMAT_FLOAT(shader_hz / 1e6));
    pm4k_output_string(output, "\n");
}

static void write_active_units(const struct text_report *report)
{
    constexpr size_t MAX_ENGINE_COUNT = 4;
    const struct pm4k_trace_summary *summary = report->summary;
    size_t count = 0;
    for (size_t i = 0; i < summary->trace->stream_count; i++) {
        const struct pm4k_stream_summary *stream = &summary->streams[i];
        if (!stream->active_units || count++ >= get_row_limit(report, MAX_ENGINE_COUNT))
            continue;
        pm4k_output_printf(report->output, "  engine %" PRIu32 " ran waves on",
                           summary->trace->streams[i].se);
        for (unsigned sa = 0; sa < 2; sa++) {
            const uint32_t units = pm4k_bits(stream->active_units, 16 * sa, 16);
            if (units)
                pm4k_output_printf(report->output, "%s SA %u %s ",
                                   sa && (uint16_t)stream->active_units ? " and" : "", sa,
                                   get_unit_name(&stream->header));
            write_bit_ranges(report->output, units);
        }
        pm4k_output_string(report->output, "\n");
    }
    pm4k_write_omitted(report->output,
                       count - pm4k_min(count, get_row_limit(report, MAX_ENGINE_COUNT)), "engines",
                       PM4K_HINT_ROW_COUNT);
}

static bool is_same_unit(const struct pm4k_trace_header *a, const struct pm4k_trace_header *b)
{
    return a->sa == b->sa && a->cu == b->cu && a->simd_mask == b->simd_mask;
}

static void write_traced_unit(const struct text_report *report)
{
    const struct pm4k_trace_summary *summary = report->summary;
    struct pm4k_output *output = report->output;
    const struct pm4k_trace_header *header = nullptr;
    uint64_t engines = 0;
    bool has_other_units = false;
    for (size_t i = 0; i < summary->trace->stream_count; i++) {
        const struct pm4k_stream_summary *stream = &summary->streams[i];
        if (!stream->has_header || (report->total.hits && !stream->record_count))
            continue;
        header = header ? header : &stream->header;
        if (is_same_unit(header, &stream->header) && summary->trace->streams[i].se < 64)
            engines |= UINT64_C(1) << summary->trace->streams[i].se;
        else
            has_other_units = true;
    }
    if (!header)
        return;
    pm4k_output_printf(output, "Traced unit: SA %u %s %u SIMD ", header->sa, get_unit_name(header),
                       header->cu);
    write_bit_ranges(output, header->simd_mask);
    pm4k_output_printf(output, " of engine%s ", pm4k_count_ones(engines) > 1 ? "s" : "");
    write_bit_ranges(output, engines);
    pm4k_output_string(output, has_other_units ? ", and other units of other engines.\n" : ".\n");
    if (report->total.hits) {
        pm4k_output_printf(
            output,
            "Hit counts and instruction cycles cover only the traced unit: %s of %s waves.\n",
            FORMAT_COUNT(report->traced_wave_count), FORMAT_COUNT(report->wave_count));
    } else {
        pm4k_output_string(
            output, "No wave has instruction records, which exist only for the traced unit.\n");
        write_active_units(report);
    }
}

static int compare_dispatches(const void *left, const void *right, void *dispatches)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct pm4k_dispatch_summary *rows = dispatches;
    return rows[a].duration != rows[b].duration ? pm4k_compare(rows[b].duration, rows[a].duration)
                                                : pm4k_compare(a, b);
}

static const char *format_dimensions(char text[NUMBER_SIZE], const uint32_t dimensions[3])
{
    int length = snprintf(text, NUMBER_SIZE, "%" PRIu32, dimensions[0]);
    for (size_t i = 1; i < 3 && (dimensions[i] > 1 || dimensions[2] > 1); i++)
        length += snprintf(text + length, NUMBER_SIZE - (size_t)length, "x%" PRIu32, dimensions[i]);
    return multiply_dimensions(dimensions) ? text : "-";
}

static void write_dispatches(const struct text_report *report)
{
    const struct pm4k_trace_summary *summary = report->summary;
    struct pm4k_output *output = report->output;
    size_t count = 0;
    for (uint32_t i = 0; i < summary->dispatch_count; i++)
        if (is_kernel_selected(report->view->kernel,
                               &summary->kernels[summary->dispatches[i].kernel_index]))
            report->order[count++] = i;
    const size_t row_count = pm4k_min(count, get_row_limit(report, DEFAULT_DISPATCH_COUNT));
    if (count == 0)
        return;
    if (row_count < count)
        qsort_r(report->order, count, sizeof *report->order, compare_dispatches,
                summary->dispatches);
    write_heading(output,
                  "Dispatch      cycles     waves  cycles/wave      groups  threads  kernel");
    for (size_t i = 0; i < row_count; i++) {
        const struct pm4k_dispatch_summary *row = &summary->dispatches[report->order[i]];
        char groups[NUMBER_SIZE], threads[NUMBER_SIZE];
        pm4k_output_printf(output, "%8" PRIu32 " %11s %9s %12s %11s %8s  ", report->order[i],
                           FORMAT_COUNT(row->duration), FORMAT_COUNT(row->wave_count),
                           FORMAT_FLOAT(round(divide(row->wave_cycles, row->wave_count))),
                           format_dimensions(groups, row->dispatch.workgroup_count),
                           format_dimensions(threads, row->dispatch.workgroup_size));
        write_abbreviated(output, summary->kernels[row->kernel_index].name, MAX_NAME_WIDTH);
        pm4k_output_string(output, "\n");
    }
    pm4k_write_omitted(output, count - row_count, "dispatches that are shorter",
                       PM4K_HINT_ROW_COUNT);
}

static void write_run(const struct text_report *report, size_t index)
{
    const struct pm4k_trace_summary *summary = report->summary;
    const struct pm4k_run_summary *run = &summary->runs[index];
    double peak = 0, mean = 0;
    unsigned unit_count = 0;
    for (size_t i = 0; i < PM4K_OCCUPANCY_POINT_COUNT; i++) {
        peak = fmax(peak, run->occupancy[i]);
        mean += run->occupancy[i] / PM4K_OCCUPANCY_POINT_COUNT;
    }
    for (size_t i = 0; i < run->stream_count; i++)
        unit_count += pm4k_count_ones(summary->streams[run->first_stream + i].active_units);
    pm4k_write_sparkline(report->output, run->occupancy, PM4K_OCCUPANCY_POINT_COUNT);
    pm4k_output_printf(report->output, "  %s cycles\n  ", FORMAT_COUNT(run->duration));
    if (summary->run_count > 1)
        pm4k_output_printf(report->output, "run %zu: ", index);
    pm4k_output_printf(
        report->output, "mean %s waves, peak %s; at the peak %s per SIMD on the %u active %s%s\n",
        FORMAT_FLOAT(round(10 * mean) / 10), FORMAT_FLOAT(round(10 * peak) / 10),
        FORMAT_FLOAT(round(10 * peak / (unit_count * SIMDS_PER_UNIT)) / 10), unit_count,
        get_unit_name(&summary->streams[run->first_stream].header), unit_count == 1 ? "" : "s");
}

static void write_occupancy(const struct text_report *report)
{
    const size_t limit = get_row_limit(report, DEFAULT_RUN_COUNT);
    size_t count = 0;
    for (size_t i = 0; i < report->summary->run_count; i++) {
        if (report->summary->runs[i].duration == 0)
            continue;
        if (count == 0)
            write_heading(report->output, "Occupancy over time, on all units");
        if (count++ < limit)
            write_run(report, i);
    }
    pm4k_write_omitted(report->output, count - pm4k_min(count, limit), "runs", PM4K_HINT_ROW_COUNT);
}

static int compare_categories(const void *left, const void *right, void *categories)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct pm4k_trace_totals *totals = categories;
    return totals[a].latency != totals[b].latency
               ? pm4k_compare(totals[b].latency, totals[a].latency)
               : pm4k_compare(a, b);
}

static void write_categories(struct text_report *report)
{
    static const char *const descriptions[PM4K_CATEGORY_COUNT] = {
        "scalar memory",  "scalar ALU",
        "vector memory",  "flat memory",
        "local memory",   "vector ALU",
        "branches taken", "branches not taken",
        "waits, s_nop",   "barriers, messages, s_endpgm",
        "traps",          "ray tracing"};
    struct pm4k_output *output = report->output;
    for (uint32_t i = 0; i < PM4K_CATEGORY_COUNT; i++)
        report->order[i] = i;
    qsort_r(report->order, PM4K_CATEGORY_COUNT, sizeof *report->order, compare_categories,
            report->categories);
    write_heading(output, "Category    share         cycles        stalled         hits");
    for (size_t i = 0; i < PM4K_CATEGORY_COUNT; i++) {
        const struct pm4k_trace_totals *totals = &report->categories[report->order[i]];
        if (totals->hits == 0)
            continue;
        pm4k_output_printf(output, "  %-8s", get_category_name(report->order[i]));
        write_percent(output, totals->latency, report->total.latency);
        pm4k_output_printf(output, " %14s %14s %12s", FORMAT_COUNT(totals->latency),
                           FORMAT_COUNT(totals->stall), FORMAT_COUNT(totals->hits));
        pm4k_write_annotation(output, descriptions[report->order[i]], PM4K_HINT_NONE);
        pm4k_output_string(output, "\n");
    }
}

/* A barrier's waiting time is in its duration, not in its stall. */
static uint64_t get_stalled_cycles(const struct pm4k_trace_instruction *instruction)
{
    return instruction->is_barrier ? instruction->totals.latency : instruction->totals.stall;
}

static int compare_instructions(const void *left, const void *right, void *instructions)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const uint64_t cycles_a =
        get_stalled_cycles((const struct pm4k_trace_instruction *)instructions + a);
    const uint64_t cycles_b =
        get_stalled_cycles((const struct pm4k_trace_instruction *)instructions + b);
    return cycles_a != cycles_b ? pm4k_compare(cycles_b, cycles_a) : pm4k_compare(a, b);
}

static void write_awaited(const struct text_report *report,
                          const struct pm4k_trace_instruction *wait)
{
    const size_t count =
        pm4k_min(wait->awaited_count, get_row_limit(report, DEFAULT_AWAITED_COUNT));
    pm4k_output_set_style(report->output, PM4K_STYLE_DIM);
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_trace_instruction *awaited =
            &report->summary->instructions[wait->awaited_instructions[i]];
        pm4k_output_printf(report->output, "%31s %#9" PRIx64 "    ", i ? "" : "waits for",
                           awaited->location.address);
        pm4k_write_instruction_text(report->output, awaited, MAX_TEXT_WIDTH - 14);
        if (i + 1 == count && count < wait->awaited_count)
            pm4k_output_printf(report->output, " and %zu more", wait->awaited_count - count);
        pm4k_output_string(report->output, "\n");
    }
    pm4k_output_set_style(report->output, PM4K_STYLE_DEFAULT);
}

static void write_instructions(const struct text_report *report)
{
    const struct pm4k_trace_summary *summary = report->summary;
    struct pm4k_output *output = report->output;
    size_t count = 0;
    uint64_t attributed_count = 0;
    for (uint32_t i = 0; i < summary->instruction_count; i++) {
        const struct pm4k_trace_instruction *instruction = &summary->instructions[i];
        if (!is_kernel_selected(report->view->kernel, &summary->kernels[instruction->kernel_index]))
            continue;
        attributed_count += instruction->totals.hits;
        if (get_stalled_cycles(instruction))
            report->order[count++] = i;
    }
    qsort_r(report->order, count, sizeof *report->order, compare_instructions,
            summary->instructions);
    if (count)
        write_heading(output,
                      "  share      stalled       hits   address  instruction that stalls most");
    uint32_t kernel_index = UINT32_MAX;
    for (size_t i = 0; i < pm4k_min(count, get_row_limit(report, DEFAULT_INSTRUCTION_COUNT)); i++) {
        const struct pm4k_trace_instruction *instruction = &summary->instructions[report->order[i]];
        if (instruction->kernel_index != kernel_index) {
            kernel_index = instruction->kernel_index;
            pm4k_output_string(output, "  in ");
            write_abbreviated(output, summary->kernels[kernel_index].name, 2 * MAX_NAME_WIDTH);
            pm4k_output_string(output, ":\n");
        }
        write_percent(output, get_stalled_cycles(instruction), report->total.latency);
        pm4k_output_printf(output, " %12s %10s %#9" PRIx64 "  ",
                           FORMAT_COUNT(get_stalled_cycles(instruction)),
                           FORMAT_COUNT(instruction->totals.hits), instruction->location.address);
        pm4k_write_instruction_text(output, instruction, MAX_TEXT_WIDTH);
        pm4k_output_string(output, "\n");
        write_awaited(report, instruction);
    }
    const uint64_t expected_count =
        report->total.hits - report->categories[PM4K_CATEGORY_CONTEXT].hits;
    if (attributed_count < expected_count) {
        pm4k_output_printf(output, "\n%s of %s records have no instruction",
                           FORMAT_COUNT(expected_count - attributed_count),
                           FORMAT_COUNT(expected_count));
        pm4k_output_hint(output, PM4K_HINT_CODE);
        pm4k_output_string(output, "\n");
    }
}

enum pm4k_status pm4k_write_summary_text(struct pm4k_output *output,
                                         const struct pm4k_trace_summary *summary,
                                         const struct pm4k_trace_view *view,
                                         struct pm4k_error *error)
{
    PM4K_AUTO_FREE uint32_t *order = calloc(
        summary->dispatch_count + summary->instruction_count + PM4K_CATEGORY_COUNT, sizeof *order);
    if (!order)
        return pm4k_fail_memory(error);
    struct text_report report = {
        .output = output, .summary = summary, .view = view, .order = order};
    pm4k_summary_sum_categories(summary, view, report.categories);
    for (size_t i = 0; i < PM4K_CATEGORY_COUNT; i++)
        add_totals(&report.total, &report.categories[i]);
    for (size_t i = 0; i < summary->kernel_count; i++) {
        if (!is_kernel_selected(view->kernel, &summary->kernels[i]))
            continue;
        report.wave_count += summary->kernels[i].wave_count;
        report.traced_wave_count += summary->kernels[i].traced_wave_count;
    }
    write_title(&report);
    write_traced_unit(&report);
    write_dispatches(&report);
    write_occupancy(&report);
    if (report.total.hits) {
        write_categories(&report);
        write_instructions(&report);
    }
    return PM4K_OK;
}

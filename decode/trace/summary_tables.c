/* The tables that are derived from the summary, and the summary as JSON. */
#include "decode/samples/export/format.h"
#include "timeline.h"
#include "writers.h"

#include <stdio.h>

static int compare_by_address(const void *left, const void *right, void *trace)
{
    const struct pm4k_code_location *a =
        &(*(const struct pm4k_trace_instruction *const *)left)->location;
    const struct pm4k_code_location *b =
        &(*(const struct pm4k_trace_instruction *const *)right)->location;
    const uint64_t number_a = get_code_number(trace, a->code_index);
    const uint64_t number_b = get_code_number(trace, b->code_index);
    if (number_a != number_b)
        return pm4k_compare(number_a, number_b);
    return a->code_index != b->code_index ? pm4k_compare(a->code_index, b->code_index)
                                          : pm4k_compare(a->address, b->address);
}

static void write_instruction_row(struct table_writer *writer,
                                  const struct pm4k_trace_summary *summary,
                                  const struct pm4k_trace_instruction *instruction)
{
    const struct pm4k_code_location *location = &instruction->location;
    const char *text = instruction->text;
    char mnemonic[64];
    uint64_t awaited_addresses[MAX_AWAITED_COUNT];
    snprintf(mnemonic, sizeof mnemonic, "%.*s", text ? (int)strcspn(text, " ") : 0,
             text ? text : "");
    for (size_t i = 0; i < instruction->awaited_count; i++)
        awaited_addresses[i] =
            summary->instructions[instruction->awaited_instructions[i]].location.address;
    table_write_number(writer, get_code_number(summary->trace, location->code_index));
    pm4k_table_write_offset(writer, true, location->address);
    table_write_number(writer, instruction->totals.hits);
    table_write_number(writer, instruction->totals.latency);
    table_write_number(writer, instruction->totals.stall);
    table_write_number(writer, instruction->totals.idle);
    pm4k_table_write_text(writer, text ? mnemonic : nullptr);
    pm4k_table_write_text(writer, text);
    pm4k_table_write_text(writer, summary->kernels[instruction->kernel_index].name);
    pm4k_table_write_text(writer, location->symbol);
    pm4k_table_write_optional(writer, instruction->is_branch, instruction->taken_count);
    pm4k_table_write_offsets(writer, awaited_addresses, instruction->awaited_count);
}

enum pm4k_status pm4k_write_instruction_table(struct table_writer *writer, const char *key,
                                              const struct pm4k_trace_summary *summary,
                                              const struct pm4k_trace_view *view,
                                              struct pm4k_error *error)
{
    static const struct column columns[] = {{"code_object", 11},
                                            {"address", 9},
                                            {"hits", 9},
                                            {"latency", 11},
                                            {"stall", 11},
                                            {"idle", 10},
                                            {"mnemonic", 0},
                                            {"text", -1},
                                            {"kernel", 0},
                                            {"symbol", 0},
                                            {"taken", 0},
                                            {"waits_for", 0},
                                            {}};
    void *trace = (void *)summary->trace;
    PM4K_AUTO_FREE const struct pm4k_trace_instruction **rows =
        (const struct pm4k_trace_instruction **)calloc(summary->instruction_count + 1,
                                                       sizeof *rows);
    if (!rows)
        return pm4k_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < summary->kernel_count; i++) {
        const struct pm4k_trace_kernel *kernel = &summary->kernels[i];
        const size_t selected_count =
            is_kernel_selected(view->kernel, kernel) ? kernel->instruction_count : 0;
        for (size_t k = 0; k < selected_count; k++)
            rows[count++] = &summary->instructions[kernel->first_instruction + k];
    }
    qsort_r((void *)rows, count, sizeof *rows, compare_by_address, trace);
    pm4k_table_begin(writer, key, columns);
    for (size_t i = 0; i < count;) {
        /* A function that several kernels call has one row for each address. */
        struct pm4k_trace_instruction row = *rows[i];
        while (++i < count &&
               compare_by_address((const void *)&rows[i - 1], (const void *)&rows[i], trace) == 0) {
            add_totals(&row.totals, &rows[i]->totals);
            row.taken_count += rows[i]->taken_count;
        }
        write_instruction_row(writer, summary, &row);
    }
    pm4k_table_end(writer);
    return PM4K_OK;
}

void pm4k_summary_sum_categories(const struct pm4k_trace_summary *summary,
                                 const struct pm4k_trace_view *view,
                                 struct pm4k_trace_totals totals[PM4K_CATEGORY_COUNT])
{
    memset(totals, 0, PM4K_CATEGORY_COUNT * sizeof *totals);
    for (size_t i = 0; i < summary->kernel_count; i++) {
        if (!is_kernel_selected(view->kernel, &summary->kernels[i]))
            continue;
        for (size_t k = 0; k < PM4K_CATEGORY_COUNT; k++)
            add_totals(&totals[k], &summary->kernels[i].categories[k]);
    }
}

static void write_categories(struct table_writer *writer, const char *key,
                             const struct pm4k_trace_totals totals[PM4K_CATEGORY_COUNT])
{
    static const struct column columns[] = {
        {"category", -8}, {"hits", 12}, {"latency", 14}, {"stall", 14}, {}};
    pm4k_table_begin(writer, key, columns);
    for (unsigned i = 0; i < PM4K_CATEGORY_COUNT; i++) {
        if (totals[i].hits == 0)
            continue;
        pm4k_table_write_text(writer, get_category_name(i));
        table_write_number(writer, totals[i].hits);
        table_write_number(writer, totals[i].latency);
        table_write_number(writer, totals[i].stall);
    }
    pm4k_table_end(writer);
}

enum pm4k_status pm4k_write_category_table(struct table_writer *writer, const char *key,
                                           const struct pm4k_trace_summary *summary,
                                           const struct pm4k_trace_view *view, struct pm4k_error *)
{
    struct pm4k_trace_totals totals[PM4K_CATEGORY_COUNT];
    pm4k_summary_sum_categories(summary, view, totals);
    write_categories(writer, key, totals);
    return PM4K_OK;
}

enum pm4k_status pm4k_write_occupancy_table(struct table_writer *writer, const char *key,
                                            const struct pm4k_trace_summary *summary,
                                            const struct pm4k_trace_view *, struct pm4k_error *)
{
    static const struct column columns[] = {{"se", 3},
                                            {"starts", 8},
                                            {"ends", 8},
                                            {"first_start", 11},
                                            {"last_end", 11},
                                            {"wave_cycles", 13},
                                            {"active_cus", 10},
                                            {"traced_sa", 0},
                                            {"traced_cu", 0},
                                            {"traced_simd_mask", 0},
                                            {"traced_waves", 12},
                                            {"records", 0},
                                            RUN_COLUMNS,
                                            {}};
    pm4k_table_begin(writer, key, columns);
    for (size_t i = 0; i < summary->trace->stream_count; i++) {
        const struct pm4k_stream_summary *stream = &summary->streams[i];
        if (!stream->has_header)
            continue;
        table_write_number(writer, summary->trace->streams[i].se);
        table_write_number(writer, stream->start_count);
        table_write_number(writer, stream->end_count);
        pm4k_table_write_optional(writer, stream->start_count, stream->first_start);
        pm4k_table_write_optional(writer, stream->end_count, stream->last_end);
        table_write_number(writer, stream->wave_cycles);
        table_write_number(writer, pm4k_count_ones(stream->active_units));
        table_write_number(writer, stream->header.sa);
        table_write_number(writer, stream->header.cu);
        table_write_number(writer, stream->header.simd_mask);
        table_write_number(writer, stream->traced_wave_count);
        table_write_number(writer, stream->record_count);
        write_run_cells(writer, &summary->trace->streams[i]);
    }
    pm4k_table_end(writer);
    return PM4K_OK;
}

static void write_dimensions(struct table_writer *writer, const uint32_t dimensions[3])
{
    for (size_t i = 0; i < 3; i++)
        pm4k_table_write_optional(writer, multiply_dimensions(dimensions), dimensions[i]);
}

enum pm4k_status pm4k_write_dispatch_table(struct table_writer *writer, const char *key,
                                           const struct pm4k_trace_summary *summary,
                                           const struct pm4k_trace_view *view, struct pm4k_error *)
{
    static const struct column columns[] = {{"dispatch", 8},
                                            {"address", 15},
                                            {"me", 0},
                                            {"pipe", 0},
                                            {"groups_x", 0},
                                            {"groups_y", 0},
                                            {"groups_z", 0},
                                            {"threads_x", 0},
                                            {"threads_y", 0},
                                            {"threads_z", 0},
                                            {"wave_size", 0},
                                            {"rsrc1", 0},
                                            {"rsrc2", 0},
                                            {"se", 0},
                                            {"time", 0},
                                            {"duration", 10},
                                            {"waves", 8},
                                            {"wave_cycles", 13},
                                            {"traced_waves", 12},
                                            RUN_COLUMNS,
                                            {"kernel", -1},
                                            {}};
    pm4k_table_begin(writer, key, columns);
    for (size_t i = 0; i < summary->dispatch_count; i++) {
        const struct pm4k_dispatch_summary *row = &summary->dispatches[i];
        const struct pm4k_trace_dispatch *dispatch = &row->dispatch;
        const struct pm4k_trace_stream *stream = &summary->trace->streams[row->stream_index];
        if (!is_kernel_selected(view->kernel, &summary->kernels[row->kernel_index]))
            continue;
        table_write_number(writer, i);
        pm4k_table_write_address(writer, dispatch->address, dispatch->address);
        table_write_number(writer, dispatch->me);
        table_write_number(writer, dispatch->pipe);
        write_dimensions(writer, dispatch->workgroup_count);
        write_dimensions(writer, dispatch->workgroup_size);
        pm4k_table_write_optional(writer, dispatch->wave_size, dispatch->wave_size);
        pm4k_table_write_optional(writer, dispatch->rsrc1, dispatch->rsrc1);
        pm4k_table_write_optional(writer, dispatch->rsrc1, dispatch->rsrc2);
        table_write_number(writer, stream->se);
        table_write_number(writer, row->time);
        pm4k_table_write_optional(writer, row->wave_count, row->duration);
        table_write_number(writer, row->wave_count);
        table_write_number(writer, row->wave_cycles);
        table_write_number(writer, row->traced_wave_count);
        write_run_cells(writer, stream);
        pm4k_table_write_text(writer, summary->kernels[row->kernel_index].name);
    }
    pm4k_table_end(writer);
    return PM4K_OK;
}

enum pm4k_status pm4k_write_clock_table(struct table_writer *writer, const char *key,
                                        const struct pm4k_trace_summary *summary,
                                        const struct pm4k_trace_view *, struct pm4k_error *)
{
    static const struct column columns[] = {{"se", 3},
                                            {"first_cycle", 11},
                                            {"first_realtime", 16},
                                            {"last_cycle", 11},
                                            {"last_realtime", 16},
                                            {"shader_hz", 11},
                                            RUN_COLUMNS,
                                            {}};
    pm4k_table_begin(writer, key, columns);
    for (size_t i = 0; i < summary->trace->stream_count; i++) {
        const struct pm4k_stream_summary *stream = &summary->streams[i];
        if (stream->clock_point_count == 0)
            continue;
        const double hz = pm4k_stream_get_clock_ratio(stream) * (double)summary->realtime_hz;
        const bool has_rate = hz >= 1 && hz < 1e18;
        table_write_number(writer, summary->trace->streams[i].se);
        table_write_number(writer, stream->clock_points[0].cycle);
        table_write_number(writer, stream->clock_points[0].realtime);
        table_write_number(writer, stream->clock_points[stream->clock_point_count - 1].cycle);
        table_write_number(writer, stream->clock_points[stream->clock_point_count - 1].realtime);
        pm4k_table_write_optional(writer, has_rate, has_rate ? (uint64_t)hz : 0);
        write_run_cells(writer, &summary->trace->streams[i]);
    }
    pm4k_table_end(writer);
    return PM4K_OK;
}

static void write_runs(struct pm4k_json *json, const struct pm4k_trace_summary *summary)
{
    pm4k_json_begin_array(json, "runs");
    for (size_t i = 0; i < summary->run_count; i++) {
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_uint(json, "run", i);
        pm4k_json_write_uint(json, "duration", summary->runs[i].duration);
        pm4k_json_begin_array(json, "occupancy");
        for (size_t k = 0; k < PM4K_OCCUPANCY_POINT_COUNT; k++)
            pm4k_json_write_double(json, nullptr, summary->runs[i].occupancy[k], 0);
        pm4k_json_end_array(json);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

static void write_kernels(struct table_writer *writer, const struct pm4k_trace_summary *summary,
                          const struct pm4k_trace_view *view)
{
    struct pm4k_json *json = &writer->json;
    pm4k_json_begin_array(json, "kernels");
    for (size_t i = 0; i < summary->kernel_count; i++) {
        const struct pm4k_trace_kernel *kernel = &summary->kernels[i];
        if (!is_kernel_selected(view->kernel, kernel))
            continue;
        pm4k_json_begin_object(json, nullptr);
        pm4k_json_write_string(json, "kernel", kernel->name);
        pm4k_json_write_bool(json, "has_code", kernel->has_code);
        pm4k_json_write_uint(json, "waves", kernel->wave_count);
        pm4k_json_write_uint(json, "wave_cycles", kernel->wave_cycles);
        pm4k_json_write_uint(json, "traced_waves", kernel->traced_wave_count);
        write_categories(writer, "categories", kernel->categories);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

enum pm4k_status pm4k_write_summary_json(struct table_writer *writer, const char *,
                                         const struct pm4k_trace_summary *summary,
                                         const struct pm4k_trace_view *view,
                                         struct pm4k_error *error)
{
    pm4k_json_write_string(&writer->json, "name", summary->trace->name);
    pm4k_json_write_string(&writer->json, "chip", pm4k_summary_get_chip(summary)->name);
    write_runs(&writer->json, summary);
    write_kernels(writer, summary, view);
    PM4K_TRY(pm4k_write_dispatch_table(writer, "dispatches", summary, view, error));
    PM4K_TRY(pm4k_write_occupancy_table(writer, "occupancy", summary, view, error));
    PM4K_TRY(pm4k_write_category_table(writer, "categories", summary, view, error));
    return pm4k_write_instruction_table(writer, "instructions", summary, view, error);
}

/* Selects the passes and the writer for a view of a trace. */
#include "formats/base/error.h"
#include "formats/model/trace/trace.h"
#include "writers.h"

#include <inttypes.h>

static const struct {
    const char *name;
    summary_table_writer *write; /* null for a table that is written during the first pass */
    bool has_text;
    bool has_second_pass;
    bool has_kernels;
} tables[] = {
    [PM4K_TABLE_SUMMARY] = {"summary", pm4k_write_summary_json, true, false, true},
    [PM4K_TABLE_WAVES] = {"waves", nullptr, false, false, true},
    [PM4K_TABLE_INSTRUCTIONS] = {"instructions", pm4k_write_instruction_table, true, false, true},
    [PM4K_TABLE_CATEGORIES] = {"categories", pm4k_write_category_table, false, false, true},
    [PM4K_TABLE_OCCUPANCY] = {"occupancy", pm4k_write_occupancy_table, false, false, false},
    [PM4K_TABLE_DISPATCHES] = {"dispatches", pm4k_write_dispatch_table, false, false, true},
    [PM4K_TABLE_MARKERS] = {"markers", nullptr, false, false, false},
    [PM4K_TABLE_TOKENS] = {"tokens", pm4k_write_token_count_table, false, true, false},
    [PM4K_TABLE_TOKEN_LIST] = {"token-list", pm4k_write_token_list, false, true, false},
    [PM4K_TABLE_CLOCKS] = {"clocks", pm4k_write_clock_table, false, false, false},
    [PM4K_TABLE_COUNTERS] = {"counters", nullptr, false, false, false},
    [PM4K_TABLE_RECORDS] = {"records", pm4k_write_record_table, true, true, false},
};

static enum pm4k_status check_view(const struct pm4k_trace_view *view, struct pm4k_error *error)
{
    const bool is_summary = view->table == PM4K_TABLE_SUMMARY;
    const bool is_perfetto = view->format == PM4K_TRACE_PERFETTO;
    if (view->table > PM4K_TABLE_RECORDS || view->format > PM4K_TRACE_PERFETTO)
        return pm4k_fail(error, PM4K_ERR_INVALID, "invalid table %u or format %u", view->table,
                         view->format);
    if (is_summary && view->format == PM4K_TRACE_CSV)
        return pm4k_fail_with_hint(error, PM4K_ERR_INVALID, PM4K_HINT_TABLE,
                                   "CSV requires one table");
    if (!is_summary && is_perfetto)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "Perfetto output shows the complete trace, not the table '%s'",
                         tables[view->table].name);
    if (view->kernel && (!tables[view->table].has_kernels || is_perfetto))
        return pm4k_fail(error, PM4K_ERR_INVALID, "the %s output cannot be filtered by kernel",
                         is_perfetto ? "Perfetto" : tables[view->table].name);
    return PM4K_OK;
}

static enum pm4k_status check_selection(const struct pm4k_trace_summary *summary,
                                        const struct pm4k_trace_view *view,
                                        struct pm4k_error *error)
{
    uint64_t wave_count = 0;
    bool has_kernel = !view->kernel;
    for (size_t i = 0; i < summary->trace->stream_count; i++)
        wave_count += summary->streams[i].unit_wave_count;
    for (size_t i = 0; i < summary->kernel_count; i++)
        has_kernel |= is_kernel_selected(view->kernel, &summary->kernels[i]);
    if (view->table == PM4K_TABLE_RECORDS && view->wave >= wave_count)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "%s: there is no wave %" PRIu64 "; the traced unit ran %" PRIu64
                         " waves, which are numbered from 0",
                         summary->trace->name, view->wave, wave_count);
    if (!has_kernel)
        return pm4k_fail(error, PM4K_ERR_INVALID, "%s: none of its %zu kernels matches '%s'%s%s",
                         summary->trace->name, summary->kernel_count, view->kernel,
                         summary->kernel_count ? "; the first is " : "",
                         summary->kernel_count ? summary->kernels[0].name : "");
    return PM4K_OK;
}

static enum pm4k_status build_summary(const struct pm4k_trace *trace,
                                      const struct pm4k_trace_view *view,
                                      struct pm4k_trace_summary **summary, struct pm4k_error *error)
{
    const bool is_perfetto = view->format == PM4K_TRACE_PERFETTO;
    struct pm4k_trace_summary_options options = view->summary_options;
    options.omits_text |= !tables[view->table].has_text || is_perfetto;
    for (size_t i = 0;
         (is_perfetto || tables[view->table].has_second_pass) && i < trace->stream_count; i++) {
        const enum pm4k_status status =
            pm4k_trace_data_make_rereadable(trace->streams[i].data, trace->max_size, error);
        if (status != PM4K_OK) {
            pm4k_error_prefix(error, "%s", trace->streams[i].name);
            return status;
        }
    }
    PM4K_TRY(pm4k_trace_summarize(trace, &options, summary, error));
    return check_selection(*summary, view, error);
}

static enum pm4k_status write_view(struct pm4k_output *output, const struct pm4k_trace *trace,
                                   const struct pm4k_trace_view *view,
                                   struct pm4k_trace_summary **summary, struct pm4k_error *error)
{
    summary_table_writer *write = tables[view->table].write;
    if (write)
        PM4K_TRY(build_summary(trace, view, summary, error));
    if (view->format == PM4K_TRACE_PERFETTO)
        return pm4k_write_trace_perfetto(output, *summary, view, error);
    if (view->table == PM4K_TABLE_SUMMARY && view->format == PM4K_TRACE_TEXT)
        return pm4k_write_summary_text(output, *summary, view, error);

    struct table_writer writer = {.output = output, .format = view->format, .json.output = output};
    if (view->format == PM4K_TRACE_JSON)
        pm4k_json_begin_record(&writer.json, tables[view->table].name);
    PM4K_TRY(write ? write(&writer, "rows", *summary, view, error)
                   : pm4k_write_event_table(&writer, "rows", trace, view, summary, error));
    if (view->format == PM4K_TRACE_JSON)
        pm4k_json_end_record(&writer.json);
    return write || !*summary ? PM4K_OK : check_selection(*summary, view, error);
}

enum pm4k_status pm4k_write_trace(struct pm4k_output *output, const struct pm4k_trace *trace,
                                  const struct pm4k_trace_view *view,
                                  struct pm4k_trace_summary **summary, struct pm4k_error *error)
{
    static const struct pm4k_trace_view default_view = {};
    PM4K_CLEANUP(pm4k_trace_summary_free) struct pm4k_trace_summary *owned_summary = nullptr;
    view = view ? view : &default_view;
    if (summary)
        *summary = nullptr;
    PM4K_TRY(check_view(view, error));
    PM4K_TRY(write_view(output, trace, view, &owned_summary, error));
    if (summary)
        *summary = pm4k_steal_pointer(&owned_summary);
    return PM4K_OK;
}

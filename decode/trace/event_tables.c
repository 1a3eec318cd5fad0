/* The tables that have a row for each event: waves, the records of a wave, markers and counters.
 * They are written while the trace is decoded. */
#include "addresses.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "writers.h"

#include <inttypes.h>

/* On gfx9, a wave ends one issue cycle after its WAVE_END token. */
constexpr uint64_t GFX9_END_DELAY = 4;

struct wave_row {
    uint64_t begin;
    uint64_t end;
    uint64_t record_count;
    uint32_t dispatch_index; /* in the stream */
    uint16_t location;
    bool is_finished;
    bool has_end;
};

struct event_table {
    struct table_writer *writer;
    const struct pm4k_trace_view *view;
    const char *key;
    const struct column *columns;             /* null once the table has begun */
    const struct pm4k_trace_summary *summary; /* of an earlier pass, for the records */

    /* Waves are numbered in the order of their begin and location, but end in any order. `rows`
     * starts with number `first_number`, and the rows before `next_number` are done. */
    PM4K_VECTOR(struct wave_row) rows;
    uint64_t first_number;
    uint64_t next_number;
    uint64_t slot_numbers[TRACED_SLOT_COUNT];
    uint64_t record_index;
};

static struct wave_row *get_row(struct event_table *table, unsigned location)
{
    return &table->rows
                .items[table->slot_numbers[location % TRACED_SLOT_COUNT] - table->first_number];
}

static bool begin_wave(struct event_table *table, const struct pm4k_trace_event *event)
{
    if (!pm4k_vector_reserve(&table->rows, 1))
        return false;
    struct wave_row *rows = table->rows.items;
    size_t index = table->rows.count++;
    for (; index > table->next_number - table->first_number && !rows[index - 1].is_finished &&
           rows[index - 1].begin == event->time && rows[index - 1].location > event->location;
         index--) {
        rows[index] = rows[index - 1];
        table->slot_numbers[rows[index].location % TRACED_SLOT_COUNT]++;
    }
    rows[index] = (struct wave_row){
        .begin = event->time, .dispatch_index = event->index, .location = event->location};
    table->slot_numbers[event->location % TRACED_SLOT_COUNT] = table->first_number + index;
    return true;
}

static void write_wave_row(struct event_table *table, const struct observed_stream *stream,
                           const struct wave_row *row)
{
    struct table_writer *writer = table->writer;
    const struct pm4k_trace_summary *summary = stream->summary;
    const struct stream_dispatch *dispatch = &stream->dispatches[row->dispatch_index];
    const struct pm4k_trace_kernel *kernel = &summary->kernels[dispatch->kernel_index];
    const bool is_gfx9 = summary->streams[stream->index].header.family == PM4K_TRACE_GFX9;
    if (!is_kernel_selected(table->view->kernel, kernel))
        return;
    table_write_number(writer, summary->trace->streams[stream->index].se);
    table_write_number(writer, PM4K_LOCATION_SA(row->location));
    table_write_number(writer, PM4K_LOCATION_CU(row->location));
    table_write_number(writer, PM4K_LOCATION_SIMD(row->location));
    table_write_number(writer, PM4K_LOCATION_SLOT(row->location));
    table_write_number(writer, row->begin);
    pm4k_table_write_optional(writer, row->has_end, row->end + (is_gfx9 ? GFX9_END_DELAY : 0));
    table_write_number(writer, row->record_count);
    table_write_number(writer, table->next_number);
    table_write_number(writer, dispatch->dispatch_index);
    write_run_cells(writer, &summary->trace->streams[stream->index]);
}

static void end_wave(struct event_table *table, const struct observed_stream *stream,
                     const struct pm4k_trace_event *event)
{
    struct wave_row *row = get_row(table, event->location);
    row->end = event->time;
    row->is_finished = true;
    row->has_end = !(event->wave.flags & PM4K_WAVE_NO_END);
    size_t index = table->next_number - table->first_number;
    for (; index < table->rows.count && table->rows.items[index].is_finished;
         index++, table->next_number++)
        if (table->view->table == PM4K_TABLE_WAVES)
            write_wave_row(table, stream, &table->rows.items[index]);
    if (index > table->rows.count / 2) {
        table->rows.count -= index;
        memmove(table->rows.items, table->rows.items + index, table->rows.count * sizeof *row);
        table->first_number = table->next_number;
    }
}

static void write_record_row(struct event_table *table, const struct pm4k_trace_event *event)
{
    struct table_writer *writer = table->writer;
    const struct summary_storage *storage = get_storage(table->summary);
    const uint32_t index = event->index < storage->node_totals.count
                               ? storage->node_instructions[event->index]
                               : NO_INSTRUCTION;
    const bool is_known = index != NO_INSTRUCTION;
    const struct pm4k_trace_instruction instruction =
        is_known ? table->summary->instructions[index] : (struct pm4k_trace_instruction){};
    table_write_number(writer, table->record_index++);
    pm4k_table_write_text(writer, get_category_name(event->category));
    table_write_number(writer, event->time);
    table_write_number(writer, event->record.stall);
    table_write_number(writer, event->record.duration);
    pm4k_table_write_offset(writer, is_known, instruction.location.address);
    pm4k_table_write_optional(
        writer, is_known,
        is_known ? get_code_number(table->summary->trace, instruction.location.code_index) : 0);
    pm4k_table_write_text(writer, instruction.text);
}

static enum pm4k_status observe_wave_event(struct event_table *table,
                                           const struct observed_stream *stream,
                                           const struct pm4k_trace_event *event,
                                           struct pm4k_error *error)
{
    if (event->type == PM4K_TRACE_RECORD) {
        get_row(table, event->location)->record_count++;
        if (table->summary &&
            table->slot_numbers[event->location % TRACED_SLOT_COUNT] == table->view->wave)
            write_record_row(table, event);
    } else if (event->type == PM4K_TRACE_WAVE_BEGIN && !begin_wave(table, event)) {
        return pm4k_fail_memory(error);
    } else if (event->type == PM4K_TRACE_WAVE_END && (event->wave.flags & PM4K_WAVE_TRACED)) {
        end_wave(table, stream, event);
    }
    return PM4K_OK;
}

static void write_marker_row(struct table_writer *writer, const struct pm4k_trace_stream *stream,
                             const struct pm4k_trace_event *event)
{
    const bool is_marker = event->type == PM4K_TRACE_MARKER;
    const struct pm4k_trace_marker marker =
        is_marker ? *event->marker
                  : (struct pm4k_trace_marker){.kind = PM4K_MARKER_INSTANT,
                                               .name = "shader data",
                                               .id = event->location,
                                               .value = event->value};
    table_write_number(writer, stream->se);
    table_write_number(writer, event->time);
    pm4k_table_write_optional(writer, is_marker, marker.me);
    pm4k_table_write_optional(writer, is_marker, marker.pipe);
    pm4k_table_write_text(writer, marker.name);
    pm4k_table_write_text(writer, marker.kind == PM4K_MARKER_BEGIN ? "begin"
                                  : marker.kind == PM4K_MARKER_END ? "end"
                                                                   : nullptr);
    table_write_number(writer, marker.id);
    pm4k_table_write_address(writer, true, marker.value);
    pm4k_table_write_optional(writer, marker.kind == PM4K_MARKER_CODE_LOAD, marker.size);
    write_run_cells(writer, stream);
    pm4k_table_write_text(writer, marker.text);
}

static void write_counter_row(struct table_writer *writer, const struct pm4k_trace_stream *stream,
                              const struct pm4k_trace_event *event)
{
    table_write_number(writer, stream->se);
    table_write_number(writer, event->time);
    table_write_number(writer, PM4K_LOCATION_CU(event->location));
    table_write_number(writer, event->index);
    for (size_t i = 0; i < PM4K_COUNT(event->counters); i++)
        table_write_number(writer, event->counters[i]);
    table_write_number(writer, PM4K_LOCATION_SA(event->location));
    write_run_cells(writer, stream);
}

static enum pm4k_status observe_events(void *context, const struct observed_stream *stream,
                                       const struct pm4k_trace_event *events, size_t count,
                                       struct pm4k_error *error)
{
    struct event_table *table = context;
    const struct pm4k_trace_stream *source = &stream->summary->trace->streams[stream->index];
    const enum pm4k_trace_table kind = table->view->table;

    /* Nothing is written for an input that is not a trace. */
    if (table->columns)
        pm4k_table_begin(table->writer, table->key, pm4k_steal_pointer(&table->columns));
    for (const struct pm4k_trace_event *event = events; count; count--, event++) {
        if (kind == PM4K_TABLE_WAVES || kind == PM4K_TABLE_RECORDS)
            PM4K_TRY(observe_wave_event(table, stream, event, error));
        else if (kind == PM4K_TABLE_COUNTERS && event->type == PM4K_TRACE_COUNTERS)
            write_counter_row(table->writer, source, event);
        else if (kind == PM4K_TABLE_MARKERS &&
                 (event->type == PM4K_TRACE_MARKER || event->type == PM4K_TRACE_SHADER_DATA))
            write_marker_row(table->writer, source, event);
    }
    const bool is_complete = kind == PM4K_TABLE_RECORDS && table->next_number > table->view->wave;
    return is_complete || pm4k_output_has_failed(table->writer->output)
               ? pm4k_fail(error, PM4K_ERR_CLOSED, "the output is closed")
               : PM4K_OK;
}

static enum pm4k_status run_pass(struct event_table *table, const struct pm4k_trace *trace,
                                 struct pm4k_trace_summary **summary, struct pm4k_error *error)
{
    struct pm4k_trace_summary_options options = table->view->summary_options;
    options.omits_text = true;
    const enum pm4k_status status = pm4k_trace_observe(
        trace, &options, &(struct trace_observer){observe_events, table, false}, summary, error);
    free(table->rows.items);
    if (!table->columns)
        pm4k_table_end(table->writer);
    return status == PM4K_ERR_CLOSED ? PM4K_OK : status;
}

enum pm4k_status pm4k_write_event_table(struct table_writer *writer, const char *key,
                                        const struct pm4k_trace *trace,
                                        const struct pm4k_trace_view *view,
                                        struct pm4k_trace_summary **summary,
                                        struct pm4k_error *error)
{
    static const struct column wave_columns[] = {
        {"se", 3},   {"sa", 2},       {"cu", 2},   {"simd", 4},
        {"slot", 4}, {"begin", 11},   {"end", 11}, {"instructions", 12},
        {"wave", 7}, {"dispatch", 8}, RUN_COLUMNS, {}};
    static const struct column marker_columns[] = {
        {"se", 3}, {"time", 11},  {"me", 2},   {"pipe", 4}, {"marker", -17}, {"phase", -5},
        {"id", 5}, {"value", 18}, {"size", 0}, RUN_COLUMNS, {"text", -1},    {}};
    static const struct column counter_columns[] = {{"se", 3}, {"time", 11}, {"cu", 2}, {"bank", 4},
                                                    {"c0", 5}, {"c1", 5},    {"c2", 5}, {"c3", 5},
                                                    {"sa", 0}, RUN_COLUMNS,  {}};
    struct event_table table = {.writer = writer,
                                .view = view,
                                .key = key,
                                .columns = view->table == PM4K_TABLE_WAVES     ? wave_columns
                                           : view->table == PM4K_TABLE_MARKERS ? marker_columns
                                                                               : counter_columns};
    return run_pass(&table, trace, summary, error);
}

enum pm4k_status pm4k_write_record_table(struct table_writer *writer, const char *key,
                                         const struct pm4k_trace_summary *summary,
                                         const struct pm4k_trace_view *view,
                                         struct pm4k_error *error)
{
    static const struct column columns[] = {{"index", 7},       {"category", -8}, {"time", 11},
                                            {"stall", 7},       {"duration", 8},  {"address", 9},
                                            {"code_object", 0}, {"text", -1},     {}};
    struct event_table table = {
        .writer = writer, .view = view, .key = key, .columns = columns, .summary = summary};
    PM4K_CLEANUP(pm4k_trace_summary_free) struct pm4k_trace_summary *second_summary = nullptr;
    return run_pass(&table, summary->trace, &second_summary, error);
}

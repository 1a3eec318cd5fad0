/* The writers of the views of a trace. view.c selects one. */
#ifndef PM4KIT_DECODE_TRACE_WRITERS_H
#define PM4KIT_DECODE_TRACE_WRITERS_H

#include "row_writer.h"
#include "summary.h"

/* The last columns of a table with rows for each stream: they tell rocprofv3's runs apart. */
#define RUN_COLUMNS {"run", 3}, {"agent", 0}, {"dispatch_id", 0}

static inline void write_run_cells(struct table_writer *writer,
                                   const struct pm4k_trace_stream *stream)
{
    table_write_number(writer, stream->run);
    pm4k_table_write_optional(writer, stream->has_dispatch, stream->agent);
    pm4k_table_write_optional(writer, stream->has_dispatch, stream->dispatch);
}

/* Returns the number in a code object's file name, or else its index in the container. */
static inline uint64_t get_code_number(const struct pm4k_trace *trace, size_t code_index)
{
    const struct pm4k_trace_code *code = &trace->codes[code_index];
    return code->has_id ? code->id : trace->load_count && !code->is_supplied ? code_index : 0;
}

/* summary_tables.c: tables that need only the summary. `key` is as for pm4k_table_begin. */
typedef enum pm4k_status summary_table_writer(struct table_writer *writer, const char *key,
                                              const struct pm4k_trace_summary *summary,
                                              const struct pm4k_trace_view *view,
                                              struct pm4k_error *error);
summary_table_writer pm4k_write_instruction_table;
summary_table_writer pm4k_write_category_table;
summary_table_writer pm4k_write_occupancy_table;
summary_table_writer pm4k_write_dispatch_table;
summary_table_writer pm4k_write_clock_table;
summary_table_writer pm4k_write_summary_json;

/* Sums the categories of the kernels that the view selects. */
void pm4k_summary_sum_categories(const struct pm4k_trace_summary *summary,
                                 const struct pm4k_trace_view *view,
                                 struct pm4k_trace_totals totals[PM4K_CATEGORY_COUNT]);

/* event_tables.c and token_tables.c: tables that decode the trace again, while they write it. */
summary_table_writer pm4k_write_record_table;
summary_table_writer pm4k_write_token_count_table;
summary_table_writer pm4k_write_token_list;

/* event_tables.c: tables that are written during the pass that builds the summary. */
enum pm4k_status pm4k_write_event_table(struct table_writer *writer, const char *key,
                                        const struct pm4k_trace *trace,
                                        const struct pm4k_trace_view *view,
                                        struct pm4k_trace_summary **summary,
                                        struct pm4k_error *error);

/* summary_text.c */
enum pm4k_status pm4k_write_summary_text(struct pm4k_output *output,
                                         const struct pm4k_trace_summary *summary,
                                         const struct pm4k_trace_view *view,
                                         struct pm4k_error *error);

/* Writes the text of an instruction, or its dwords if it has none, in at most `width` columns. */
void pm4k_write_instruction_text(struct pm4k_output *output,
                                 const struct pm4k_trace_instruction *instruction, size_t width);

/* perfetto.c. May add a diagnostic to the summary. */
enum pm4k_status pm4k_write_trace_perfetto(struct pm4k_output *output,
                                           struct pm4k_trace_summary *summary,
                                           const struct pm4k_trace_view *view,
                                           struct pm4k_error *error);

#endif

/* Summarizes, validates, compares and writes thread traces. Times are in shader cycles. */
#ifndef PM4KIT_DECODE_TRACE_H
#define PM4KIT_DECODE_TRACE_H

#include <pm4kit/decode/findings.h>
#include <pm4kit/decode/trace_events.h>
#include <pm4kit/read/trace.h>

PM4K_BEGIN_API

/* Sums over instruction records, which exist only for the traced unit. */
struct pm4k_trace_totals {
    uint64_t hits;
    uint64_t latency; /* the durations, which include the stalls */
    uint64_t stall;
    uint64_t idle; /* the gaps before the records; 0 in the totals of a category */
};

struct pm4k_trace_instruction {
    struct pm4k_code_location location;
    uint32_t kernel_index;
    uint16_t operation; /* equal for instructions with the same encoding and opcode */
    bool is_branch;
    bool is_barrier;
    const char *text; /* NULL without a disassembler */
    struct pm4k_trace_totals totals;
    uint64_t taken_count;

    /* For a wait, the indices of the memory instructions that it waits for on the paths that ran.
     */
    const uint32_t *awaited_instructions;
    size_t awaited_count;
};

struct pm4k_trace_kernel {
    const char *name; /* the symbol, or a name made of the address */
    bool has_symbol;
    bool has_code;
    uint64_t wave_count; /* on all units; only waves that start and end in the trace */
    uint64_t wave_cycles;
    uint64_t traced_wave_count; /* the waves that have instruction records */
    struct pm4k_trace_totals categories[PM4K_CATEGORY_COUNT];
    size_t first_instruction;
    size_t instruction_count;
};

/* One dispatch, on all engines of a run. */
struct pm4k_dispatch_summary {
    struct pm4k_trace_dispatch dispatch;
    size_t stream_index; /* the first stream that has it */
    uint32_t kernel_index;
    uint64_t time; /* in that stream */
    uint64_t wave_count;
    uint64_t wave_cycles;
    uint64_t traced_wave_count;
    uint64_t
        duration; /* from the first wave's start to the last one's end, on the slowest engine */
};

/* A timestamp of the real-time clock, which all engines share. */
struct pm4k_clock_point {
    uint64_t cycle;
    uint64_t realtime;
};

struct pm4k_defect_summary {
    uint64_t count;
    struct pm4k_trace_event first;
};

struct pm4k_stream_summary {
    struct pm4k_trace_header header; /* zeroed if the stream has none */
    bool has_header;
    char *error_message; /* for PM4K_DEFECT_UNREADABLE */
    uint64_t start_count;
    uint64_t end_count;
    uint64_t first_start; /* valid if `start_count` is not 0 */
    uint64_t last_end;
    uint64_t wave_cycles;
    uint64_t unit_wave_count;   /* the waves on the traced unit */
    uint64_t traced_wave_count; /* those of them that have instruction records */
    uint64_t record_count;
    uint32_t active_units; /* bit 16 * SA + CU is set if that CU or WGP ran a wave */
    struct pm4k_clock_point *clock_points; /* the first, the last, and a subset of the others */
    size_t clock_point_count;
    struct pm4k_defect_summary defects[PM4K_DEFECT_COUNT];
};

#define PM4K_OCCUPANCY_POINT_COUNT 64

/* The engines of a run are aligned at their first dispatch. */
struct pm4k_run_summary {
    size_t first_stream;
    size_t stream_count;
    uint64_t duration; /* from the first wave's start to the last one's end */
    double occupancy[PM4K_OCCUPANCY_POINT_COUNT]; /* the mean number of waves, in equal intervals */
};

/* The summary owns everything that it points to, except `trace`, which must outlive it. */
struct pm4k_trace_summary {
    const struct pm4k_trace *trace;
    struct pm4k_stream_summary *streams; /* one for each stream of the trace */
    struct pm4k_run_summary *runs;
    size_t run_count;
    struct pm4k_dispatch_summary *dispatches;
    size_t dispatch_count;
    struct pm4k_trace_kernel *kernels;
    size_t kernel_count;
    struct pm4k_trace_instruction *instructions; /* those that ran, by kernel and address */
    size_t instruction_count;
    uint64_t realtime_hz;
    struct pm4k_diagnostics diagnostics; /* such as why instructions have no text */
};

/* A zeroed struct, or a NULL pointer, selects the defaults. */
struct pm4k_trace_summary_options {
    bool omits_text;          /* do not run the disassembler, which calls fork() */
    const char *llvm_library; /* the path of libLLVM; NULL to search for it */
    void (*report_progress)(void *context, uint64_t byte_count); /* may be NULL */
    void *progress_context;
};

/* Decodes all streams. A corrupt stream is not a failure: pm4k_trace_validate reports it. */
enum pm4k_status pm4k_trace_summarize(const struct pm4k_trace *trace,
                                      const struct pm4k_trace_summary_options *options,
                                      struct pm4k_trace_summary **summary,
                                      struct pm4k_error *error);
void pm4k_trace_summary_free(struct pm4k_trace_summary *summary);

/* The rules of pm4k_trace_validate, as a pm4k_rule_list. */
const struct pm4k_rule *pm4k_trace_rule_get(size_t index);

/* Adds the defects of a summary to a list that was created with pm4k_trace_rule_get. */
enum pm4k_status pm4k_trace_validate(const struct pm4k_trace_summary *summary,
                                     struct pm4k_findings *findings, struct pm4k_error *error);

enum pm4k_trace_table {
    PM4K_TABLE_SUMMARY,
    PM4K_TABLE_WAVES,
    PM4K_TABLE_INSTRUCTIONS,
    PM4K_TABLE_CATEGORIES,
    PM4K_TABLE_OCCUPANCY,
    PM4K_TABLE_DISPATCHES,
    PM4K_TABLE_MARKERS,
    PM4K_TABLE_TOKENS,
    PM4K_TABLE_TOKEN_LIST,
    PM4K_TABLE_CLOCKS,
    PM4K_TABLE_COUNTERS,
    PM4K_TABLE_RECORDS /* of one wave */
};

/* The summary is text, JSON or Perfetto. The tables are text, JSON or CSV. */
enum pm4k_trace_format { PM4K_TRACE_TEXT, PM4K_TRACE_JSON, PM4K_TRACE_CSV, PM4K_TRACE_PERFETTO };

/* A zeroed struct, or a NULL pointer, selects the summary as text. */
struct pm4k_trace_view {
    enum pm4k_trace_table table;
    enum pm4k_trace_format format;
    uint64_t wave;        /* for PM4K_TABLE_RECORDS: its row in PM4K_TABLE_WAVES, from 0 */
    const char *kernel;   /* a glob that selects kernels; may be NULL */
    size_t max_row_count; /* of each list in the text summary; 0 to fit one screen */
    struct pm4k_trace_summary_options summary_options;
};

/* Decodes the trace and writes one view of it. Some views decode it twice, and then load a stream
 * from a pipe into memory. `summary` may be NULL; otherwise the caller frees `*summary`, which
 * is NULL if the output failed before the end of the trace. */
enum pm4k_status pm4k_write_trace(struct pm4k_output *output, const struct pm4k_trace *trace,
                                  const struct pm4k_trace_view *view,
                                  struct pm4k_trace_summary **summary, struct pm4k_error *error);

enum pm4k_trace_scope { PM4K_SCOPE_KERNEL, PM4K_SCOPE_CATEGORY, PM4K_SCOPE_INSTRUCTION };

/* One side of a compared item. The numbers are means per wave. */
struct pm4k_trace_side {
    const struct pm4k_trace_kernel *kernel;           /* NULL if this side lacks it */
    const struct pm4k_trace_instruction *instruction; /* the same; only in that scope */
    double hits;
    double cycles; /* the latency; for a kernel, the duration of a wave */
    double stall;
};

struct pm4k_trace_comparison {
    enum pm4k_trace_scope scope;
    enum pm4k_trace_category category; /* only in that scope */
    struct pm4k_trace_side sides[2];
    bool has_code_change;
    bool is_difference; /* it exceeds the tolerance */
};

/* Each kernel is followed by its categories and its instructions. */
struct pm4k_trace_diff {
    const struct pm4k_trace_summary *summaries[2];
    double tolerance;
    struct pm4k_trace_comparison *comparisons;
    size_t comparison_count;
    size_t difference_count;
};

/* `tolerance` is in percent of A's value for a kernel. For a category or an instruction, it is in
 * percent of the total of A's kernel. `kernel` is a glob, or NULL. The summaries must outlive the
 * diff. Fails if neither has a wave. */
enum pm4k_status pm4k_trace_diff_new(const struct pm4k_trace_summary *a,
                                     const struct pm4k_trace_summary *b, double tolerance,
                                     const char *kernel, struct pm4k_trace_diff **result,
                                     struct pm4k_error *error);
void pm4k_trace_diff_free(struct pm4k_trace_diff *diff);

/* Text shows the `max_row_count` largest instruction differences of each kernel; 0 means 10. */
void pm4k_write_trace_diff(struct pm4k_output *output, const struct pm4k_trace_diff *diff,
                           enum pm4k_format format, size_t max_row_count);

PM4K_END_API

#endif

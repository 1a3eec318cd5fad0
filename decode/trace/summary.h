/* The pass over a trace that builds its summary, and that other writers observe. */
#ifndef PM4KIT_DECODE_TRACE_SUMMARY_H
#define PM4KIT_DECODE_TRACE_SUMMARY_H

#include "code_map.h"
#include "formats/base/text.h"

#include <pm4kit/decode/trace.h>

PM4K_DEFINE_CLEANUP(struct pm4k_trace_summary, pm4k_trace_summary_free)

constexpr uint32_t NO_INSTRUCTION = UINT32_MAX;
constexpr size_t MAX_AWAITED_COUNT = 64; /* for one wait */

/* The totals of a node: [0] without, and [1] with a taken branch. */
struct node_totals {
    struct pm4k_trace_totals by_direction[2];
};

struct summary_storage {
    struct pm4k_trace_summary summary;
    struct pm4k_code_map *map;
    size_t dispatch_capacity;
    size_t kernel_capacity;
    PM4K_VECTOR(struct node_totals) node_totals;
    uint32_t *node_instructions; /* each node's index in `instructions`, or NO_INSTRUCTION */
    PM4K_VECTOR(uint32_t) awaited_instructions;
    char *text_pool;
};

static inline const struct summary_storage *get_storage(const struct pm4k_trace_summary *summary)
{
    return (const struct summary_storage *)summary;
}

/* A dispatch in the current stream. */
struct stream_dispatch {
    uint32_t dispatch_index; /* in the summary */
    uint32_t kernel_index;
    uint64_t wave_count;
    uint64_t wave_cycles;
    uint64_t first_begin; /* UINT64_MAX without waves */
    uint64_t last_end;
};

struct observed_stream {
    const struct pm4k_trace_summary *summary; /* incomplete; it has no instructions yet */
    size_t index;
    const struct stream_dispatch *dispatches; /* by the `index` of a wave event */
    size_t dispatch_count;
};

/* `observe` receives each batch of events after it is summed, and a `count` of 0 at the end of a
 * stream. PM4K_ERR_CLOSED ends the pass early. */
struct trace_observer {
    enum pm4k_status (*observe)(void *context, const struct observed_stream *stream,
                                const struct pm4k_trace_event *events, size_t count,
                                struct pm4k_error *error);
    void *context;
    bool needs_all_begins;
};

/* summary.c. `observer` may be null. */
enum pm4k_status pm4k_trace_observe(const struct pm4k_trace *trace,
                                    const struct pm4k_trace_summary_options *options,
                                    const struct trace_observer *observer,
                                    struct pm4k_trace_summary **result, struct pm4k_error *error);

/* Returns the target of the code that ran, or else the generation of the streams. */
const struct pm4k_chip *pm4k_summary_get_chip(const struct pm4k_trace_summary *summary);

/* instructions.c. Builds the summary's instructions from the node totals. */
enum pm4k_status pm4k_summary_list_instructions(struct summary_storage *storage,
                                                const struct pm4k_trace_summary_options *options,
                                                struct pm4k_error *error);

/* waits.c. Sets the awaited instructions of each wait. */
enum pm4k_status pm4k_summary_find_awaited(struct summary_storage *storage,
                                           struct pm4k_error *error);

static inline void add_totals(struct pm4k_trace_totals *sum, const struct pm4k_trace_totals *totals)
{
    sum->hits += totals->hits;
    sum->latency += totals->latency;
    sum->stall += totals->stall;
    sum->idle += totals->idle;
}

static inline struct pm4k_trace_totals sum_categories(const struct pm4k_trace_kernel *kernel)
{
    struct pm4k_trace_totals sum = {};
    for (size_t i = 0; i < PM4K_CATEGORY_COUNT; i++)
        add_totals(&sum, &kernel->categories[i]);
    return sum;
}

/* `glob` may be null. */
static inline bool is_kernel_selected(const char *glob, const struct pm4k_trace_kernel *kernel)
{
    return !glob || pm4k_glob_matches(glob, kernel->name);
}

static inline uint64_t multiply_dimensions(const uint32_t dimensions[3])
{
    return (uint64_t)dimensions[0] * dimensions[1] * dimensions[2];
}

static inline const char *get_unit_name(const struct pm4k_trace_header *header)
{
    return header->family == PM4K_TRACE_GFX9 ? "CU" : "WGP";
}

static inline const char *get_category_name(unsigned category)
{
    static const char names[PM4K_CATEGORY_COUNT][8] = {"smem",  "salu",    "vmem",    "flat",
                                                       "lds",   "valu",    "jump",    "next",
                                                       "immed", "message", "context", "bvh"};
    return names[category];
}

#endif

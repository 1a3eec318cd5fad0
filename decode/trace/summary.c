/* Sums the events of all streams by stream, dispatch, kernel, category and instruction. */
#include "no_vectorize.h"

#include "summary.h"

#include "addresses.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "timeline.h"

constexpr size_t MAX_DISPATCH_COUNT = 1 << 18;
constexpr uint64_t DEFAULT_REALTIME_HZ = 100000000;

/* A wave on the traced unit. */
struct traced_wave {
    uint64_t latest_end;
    struct pm4k_trace_totals categories[PM4K_CATEGORY_COUNT];
};

struct summarizer {
    struct summary_storage *storage;
    const struct pm4k_trace_summary_options *options;
    const struct trace_observer *observer;
    struct pm4k_error *error;
    uint64_t byte_count; /* of the finished streams */

    /* The current run */
    struct timeline timeline;
    struct pm4k_hash_map dispatch_indices; /* by kernel, and its dispatch count in the stream */

    /* The current stream */
    size_t stream_index;
    uint64_t origin;
    struct pm4k_hash_map kernel_dispatch_counts;
    PM4K_VECTOR(struct stream_dispatch) dispatches;
    struct traced_wave waves[TRACED_SLOT_COUNT];
};

static void clear_map(struct pm4k_hash_map *map)
{
    free(map->entries);
    *map = (struct pm4k_hash_map){};
}

static void free_summarizer(struct summarizer *summarizer)
{
    if (!summarizer)
        return;
    clear_map(&summarizer->dispatch_indices);
    clear_map(&summarizer->kernel_dispatch_counts);
    free(summarizer->dispatches.items);
    free(summarizer);
}

PM4K_DEFINE_CLEANUP(struct summarizer, free_summarizer)

/* Adds the nodes and kernels that the last batch has added to the code map. */
static enum pm4k_status follow_code_map(struct summary_storage *storage, struct pm4k_error *error)
{
    struct pm4k_trace_summary *summary = &storage->summary;
    const struct pm4k_code_map *map = storage->map;
    while (storage->node_totals.count < map->nodes.count)
        if (!pm4k_vector_push(&storage->node_totals, (struct node_totals){}))
            return pm4k_fail_memory(error);
    while (summary->kernel_count < map->kernels.count) {
        const struct code_kernel *kernel = &map->kernels.items[summary->kernel_count];
        if (!PM4K_RESERVE_ONE(summary->kernels, summary->kernel_count, storage->kernel_capacity))
            return pm4k_fail_memory(error);
        summary->kernels[summary->kernel_count++] =
            (struct pm4k_trace_kernel){.name = kernel->name,
                                       .has_symbol = kernel->has_symbol,
                                       .has_code = kernel->code_index != NO_CODE};
    }
    return PM4K_OK;
}

/* The n-th dispatch of a kernel is the same one in all streams of a run. */
static enum pm4k_status add_dispatch(struct summarizer *summarizer,
                                     const struct pm4k_trace_event *event)
{
    struct pm4k_trace_summary *summary = &summarizer->storage->summary;
    uint32_t *ordinal = pm4k_hash_map_insert(&summarizer->kernel_dispatch_counts, event->index, 0);
    uint32_t *index =
        ordinal ? pm4k_hash_map_insert(&summarizer->dispatch_indices, event->index, ++*ordinal)
                : nullptr;
    if (!index)
        return pm4k_fail_memory(summarizer->error);
    if (*index == PM4K_HASH_MAP_UNSET) {
        if (summary->dispatch_count == MAX_DISPATCH_COUNT)
            return pm4k_fail(summarizer->error, PM4K_ERR_LIMIT,
                             "the trace exceeds the limit of %zu dispatches", MAX_DISPATCH_COUNT);
        if (!PM4K_RESERVE_ONE(summary->dispatches, summary->dispatch_count,
                              summarizer->storage->dispatch_capacity))
            return pm4k_fail_memory(summarizer->error);
        *index = (uint32_t)summary->dispatch_count++;
        summary->dispatches[*index] =
            (struct pm4k_dispatch_summary){.dispatch = *event->dispatch,
                                           .stream_index = summarizer->stream_index,
                                           .kernel_index = event->index,
                                           .time = event->time};
    }
    if (summarizer->dispatches.count == 0)
        summarizer->origin = event->time;
    const struct stream_dispatch dispatch = {
        .dispatch_index = *index, .kernel_index = event->index, .first_begin = UINT64_MAX};
    return pm4k_vector_push(&summarizer->dispatches, dispatch)
               ? PM4K_OK
               : pm4k_fail_memory(summarizer->error);
}

static void end_traced_wave(struct summarizer *summarizer, struct pm4k_stream_summary *stream,
                            const struct pm4k_trace_event *event)
{
    struct pm4k_trace_summary *summary = &summarizer->storage->summary;
    const struct stream_dispatch *dispatch = &summarizer->dispatches.items[event->index];
    struct pm4k_trace_kernel *kernel = &summary->kernels[dispatch->kernel_index];
    struct traced_wave *wave = &summarizer->waves[event->location % TRACED_SLOT_COUNT];
    uint64_t record_count = 0;
    for (size_t i = 0; i < PM4K_CATEGORY_COUNT; i++) {
        record_count += wave->categories[i].hits;
        add_totals(&kernel->categories[i], &wave->categories[i]);
    }
    stream->unit_wave_count++;
    stream->record_count += record_count;
    stream->traced_wave_count += record_count != 0;
    kernel->traced_wave_count += record_count != 0;
    summary->dispatches[dispatch->dispatch_index].traced_wave_count += record_count != 0;
}

static inline void end_wave(struct summarizer *summarizer, struct pm4k_stream_summary *stream,
                            const struct pm4k_trace_event *event)
{
    const uint32_t flags = event->wave.flags;
    const uint64_t begin = event->wave.begin, end = pm4k_max(begin, event->time);
    stream->active_units |= 1U << (event->location >> 7);
    if (!(flags & PM4K_WAVE_NO_END)) {
        stream->end_count++;
        stream->last_end = pm4k_max(stream->last_end, end);
    }
    if (flags & PM4K_WAVE_NO_BEGIN)
        return;
    stream->start_count += !(flags & PM4K_WAVE_RESTORED);
    stream->first_start = pm4k_min(stream->first_start, begin);
    if (flags & PM4K_WAVE_TRACED)
        end_traced_wave(summarizer, stream, event);
    if (begin >= summarizer->origin)
        timeline_add_wave(&summarizer->timeline, begin - summarizer->origin,
                          end - summarizer->origin);
    if (flags & PM4K_WAVE_NO_END)
        return;
    struct stream_dispatch *dispatch = &summarizer->dispatches.items[event->index];
    dispatch->wave_count++;
    dispatch->wave_cycles += end - begin;
    dispatch->first_begin = pm4k_min(dispatch->first_begin, begin);
    dispatch->last_end = pm4k_max(dispatch->last_end, end);
}

static void add_defect(struct pm4k_stream_summary *stream, const struct pm4k_trace_event *event)
{
    if (stream->defects[event->index].count++ == 0)
        stream->defects[event->index].first = *event;
}

static enum pm4k_status add_other_event(struct summarizer *summarizer,
                                        struct pm4k_stream_summary *stream,
                                        const struct pm4k_trace_event *event)
{
    switch (event->type) {
    case PM4K_TRACE_WAVE_BEGIN:
        if (event->wave.flags & PM4K_WAVE_TRACED)
            summarizer->waves[event->location % TRACED_SLOT_COUNT] =
                (struct traced_wave){.latest_end = event->time};
        break;
    case PM4K_TRACE_DISPATCH:
        return add_dispatch(summarizer, event);
    case PM4K_TRACE_MARKER:
        if (event->marker->kind == PM4K_MARKER_CLOCK_RATE && event->marker->value)
            summarizer->storage->summary.realtime_hz = event->marker->value;
        break;
    case PM4K_TRACE_CLOCK:
        if (!pm4k_stream_add_clock_point(stream,
                                         (struct pm4k_clock_point){event->time, event->value}))
            return pm4k_fail_memory(summarizer->error);
        break;
    case PM4K_TRACE_DEFECT:
        add_defect(stream, event);
        break;
    default:
        break;
    }
    return PM4K_OK;
}

static enum pm4k_status add_events(struct summarizer *summarizer,
                                   struct pm4k_stream_summary *stream,
                                   const struct pm4k_trace_event *events, size_t count)
{
    struct node_totals *node_totals = summarizer->storage->node_totals.items;
    for (const struct pm4k_trace_event *event = events; event < events + count; event++) {
        if (event->type == PM4K_TRACE_RECORD) {
            const struct pm4k_trace_record record = event->record;
            const uint64_t time = event->time;
            struct traced_wave *wave = &summarizer->waves[event->location % TRACED_SLOT_COUNT];
            struct pm4k_trace_totals *category = &wave->categories[event->category];
            struct pm4k_trace_totals *totals =
                &node_totals[event->index].by_direction[event->category == PM4K_CATEGORY_JUMP];
            const uint64_t latest_end = wave->latest_end;
            wave->latest_end = pm4k_max(latest_end, time + record.duration);
            totals->hits++;
            totals->latency += record.duration;
            totals->stall += record.stall;
            totals->idle += pm4k_max(time, latest_end) - latest_end;
            category->hits++;
            category->latency += record.duration;
            category->stall += record.stall;
        } else if (event->type == PM4K_TRACE_WAVE_END) {
            end_wave(summarizer, stream, event);
        } else {
            PM4K_TRY(add_other_event(summarizer, stream, event));
        }
    }
    return PM4K_OK;
}

static void finish_stream(struct summarizer *summarizer, struct pm4k_stream_summary *stream)
{
    struct pm4k_trace_summary *summary = &summarizer->storage->summary;
    for (size_t i = 0; i < summarizer->dispatches.count; i++) {
        const struct stream_dispatch *part = &summarizer->dispatches.items[i];
        struct pm4k_dispatch_summary *dispatch = &summary->dispatches[part->dispatch_index];
        if (part->wave_count == 0)
            continue;
        stream->wave_cycles += part->wave_cycles;
        dispatch->wave_count += part->wave_count;
        dispatch->wave_cycles += part->wave_cycles;
        dispatch->duration = pm4k_max(dispatch->duration, part->last_end - part->first_begin);
        summary->kernels[part->kernel_index].wave_count += part->wave_count;
        summary->kernels[part->kernel_index].wave_cycles += part->wave_cycles;
    }
    summarizer->dispatches.count = 0;
    clear_map(&summarizer->kernel_dispatch_counts);
}

static enum pm4k_status notify_observer(const struct summarizer *summarizer,
                                        const struct pm4k_trace_event *events, size_t count)
{
    const struct observed_stream stream = {&summarizer->storage->summary, summarizer->stream_index,
                                           summarizer->dispatches.items,
                                           summarizer->dispatches.count};
    const struct trace_observer *observer = summarizer->observer;
    return observer
               ? observer->observe(observer->context, &stream, events, count, summarizer->error)
               : PM4K_OK;
}

static enum pm4k_status decode_stream(struct summarizer *summarizer,
                                      struct pm4k_stream_summary *stream, struct pm4k_error *error)
{
    struct summary_storage *storage = summarizer->storage;
    const struct pm4k_trace_summary_options *options = summarizer->options;
    const struct pm4k_event_options event_options = {
        storage->map, summarizer->observer && summarizer->observer->needs_all_begins};
    PM4K_CLEANUP(pm4k_event_decoder_free) struct pm4k_event_decoder *decoder = nullptr;
    summarizer->error = error;
    PM4K_TRY(pm4k_event_decoder_open(storage->summary.trace, summarizer->stream_index,
                                     &event_options, &stream->header, &decoder, error));
    stream->has_header = true;
    for (;;) {
        const struct pm4k_trace_event *events;
        size_t count;
        const enum pm4k_status status = pm4k_event_decoder_next(decoder, &events, &count, error);
        if (count == 0) {
            summarizer->byte_count += pm4k_event_decoder_get_byte_offset(decoder);
            PM4K_TRY(notify_observer(summarizer, nullptr, 0));
            return status;
        }
        PM4K_TRY(follow_code_map(storage, error));
        PM4K_TRY(add_events(summarizer, stream, events, count));
        PM4K_TRY(notify_observer(summarizer, events, count));
        if (options->report_progress)
            options->report_progress(options->progress_context,
                                     summarizer->byte_count +
                                         pm4k_event_decoder_get_byte_offset(decoder));
    }
}

/* A stream that is not a trace, or that cannot be decompressed, is a defect. */
static enum pm4k_status summarize_stream(struct summarizer *summarizer, struct pm4k_error *error)
{
    const struct pm4k_trace_summary *summary = &summarizer->storage->summary;
    struct pm4k_stream_summary *stream = &summary->streams[summarizer->stream_index];
    struct pm4k_error cause;
    stream->first_start = UINT64_MAX;
    const enum pm4k_status status = decode_stream(summarizer, stream, &cause);
    summarizer->error = nullptr;
    finish_stream(summarizer, stream);
    if (status == PM4K_OK)
        return PM4K_OK;
    if (status != PM4K_ERR_FORMAT && status != PM4K_ERR_CORRUPT)
        return pm4k_fail_with_hint(error, status, cause.hint, "%s: %s",
                                   summary->trace->streams[summarizer->stream_index].name,
                                   cause.message);
    stream->defects[PM4K_DEFECT_UNREADABLE] =
        (struct pm4k_defect_summary){1, {.defect.byte_offset = PM4K_UNKNOWN_OFFSET}};
    stream->error_message = strdup(cause.message);
    return stream->error_message ? PM4K_OK : pm4k_fail_memory(error);
}

static enum pm4k_status summarize_runs(struct summarizer *summarizer, struct pm4k_error *error)
{
    struct pm4k_trace_summary *summary = &summarizer->storage->summary;
    const struct pm4k_trace *trace = summary->trace;
    bool has_header = false;
    for (size_t i = 0; i < trace->stream_count; i++) {
        struct pm4k_run_summary *run = &summary->runs[trace->streams[i].run];
        if (run->stream_count++ == 0)
            run->first_stream = i;
        summarizer->stream_index = i;
        PM4K_TRY(summarize_stream(summarizer, error));
        has_header |= summary->streams[i].has_header;
        if (i + 1 < trace->stream_count && trace->streams[i + 1].run == trace->streams[i].run)
            continue;
        pm4k_timeline_resample(&summarizer->timeline, run);
        summarizer->timeline = (struct timeline){};
        clear_map(&summarizer->dispatch_indices);
    }
    return has_header ? PM4K_OK
                      : pm4k_fail(error, PM4K_ERR_FORMAT, "%s: %s", trace->streams[0].name,
                                  summary->streams[0].error_message);
}

enum pm4k_status pm4k_trace_observe(const struct pm4k_trace *trace,
                                    const struct pm4k_trace_summary_options *options,
                                    const struct trace_observer *observer,
                                    struct pm4k_trace_summary **result, struct pm4k_error *error)
{
    static const struct pm4k_trace_summary_options default_options = {};
    *result = nullptr;
    struct summary_storage *storage = calloc(1, sizeof *storage);
    PM4K_CLEANUP(pm4k_trace_summary_free)
    struct pm4k_trace_summary *summary = storage ? &storage->summary : nullptr;
    PM4K_CLEANUP(free_summarizer) struct summarizer *summarizer = calloc(1, sizeof *summarizer);
    if (!summary || !summarizer)
        return pm4k_fail_memory(error);
    summary->trace = trace;
    summary->realtime_hz = DEFAULT_REALTIME_HZ;
    summary->run_count = trace->streams[trace->stream_count - 1].run + 1;
    summary->streams = calloc(trace->stream_count, sizeof *summary->streams);
    summary->runs = calloc(summary->run_count, sizeof *summary->runs);
    if (!summary->streams || !summary->runs)
        return pm4k_fail_memory(error);
    summarizer->storage = storage;
    summarizer->options = options ? options : &default_options;
    summarizer->observer = observer;
    PM4K_TRY(pm4k_code_map_new(trace, &storage->map, error));
    PM4K_TRY(summarize_runs(summarizer, error));
    PM4K_TRY(follow_code_map(storage, error));
    PM4K_TRY(pm4k_summary_list_instructions(storage, summarizer->options, error));
    PM4K_TRY(pm4k_summary_find_awaited(storage, error));
    *result = pm4k_steal_pointer(&summary);
    return PM4K_OK;
}

enum pm4k_status pm4k_trace_summarize(const struct pm4k_trace *trace,
                                      const struct pm4k_trace_summary_options *options,
                                      struct pm4k_trace_summary **summary, struct pm4k_error *error)
{
    return pm4k_trace_observe(trace, options, nullptr, summary, error);
}

void pm4k_trace_summary_free(struct pm4k_trace_summary *summary)
{
    if (!summary)
        return;
    struct summary_storage *storage = (struct summary_storage *)summary;
    for (size_t i = 0; summary->streams && i < summary->trace->stream_count; i++) {
        free(summary->streams[i].error_message);
        free(summary->streams[i].clock_points);
    }
    free(summary->streams);
    free(summary->runs);
    free(summary->dispatches);
    free(summary->kernels);
    free(summary->instructions);
    pm4k_diagnostics_release(&summary->diagnostics);
    pm4k_code_map_free(storage->map);
    free(storage->node_totals.items);
    free(storage->node_instructions);
    free(storage->awaited_instructions.items);
    free(storage->text_pool);
    free(storage);
}

const struct pm4k_chip *pm4k_summary_get_chip(const struct pm4k_trace_summary *summary)
{
    const struct pm4k_code_map *map = get_storage(summary)->map;
    for (size_t i = 0; i < summary->trace->code_count; i++)
        if (map->entries[i].is_used && map->entries[i].object->chip)
            return map->entries[i].object->chip;
    const struct pm4k_stream_summary *stream = summary->streams;
    while (!stream->has_header)
        stream++;
    return summary->trace->chip ? summary->trace->chip
                                : pm4k_chip_get_generation(stream->header.generation);
}

/* Writes a trace as a Perfetto timeline: dispatches, markers, occupancy, counters and waves. */
#include "decode/report/perfetto.h"
#include "formats/base/diagnostic.h"
#include "timeline.h"
#include "writers.h"

#include <pm4kit/write/samples.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* The tracks of a stream. Slices on one track must nest, so each slot has its own. */
constexpr unsigned DISPATCH_LANE_COUNT = 64;
constexpr unsigned MARKER_TRACKS_PER_PIPE = 8;
enum stream_track : uint16_t {
    ENGINE_TRACK,
    OCCUPANCY_TRACK,
    FIRST_DISPATCH_TRACK = 64,
    FIRST_MARKER_TRACK = 128,
    FIRST_UNIT_TRACK = 256,
    FIRST_COUNTER_TRACK = 512,
    FIRST_SLOT_TRACK = 4096,
    STREAM_TRACK_COUNT = FIRST_SLOT_TRACK + PM4K_LOCATION_COUNT
};

/* The writer of SPM samples uses the IDs below this. */
constexpr uint64_t FIRST_TRACK_ID = UINT64_C(1) << 40;

/* The real-time tokens of gfx11 have this many bits. */
constexpr unsigned MIN_CLOCK_WIDTH = 36;

struct perfetto_writer {
    struct pm4k_output *output;
    struct pm4k_output *scratch;
    const struct pm4k_trace_summary *summary; /* of the first pass */
    uint64_t clock_offset;                    /* added to real-time timestamps, in ticks */
    uint64_t first_realtime;                  /* the lowest of all streams; 0 if none has a clock */

    size_t stream_index;
    uint64_t wave_count;
    bool is_declared[STREAM_TRACK_COUNT];
};

static const struct pm4k_stream_summary *get_stream(const struct perfetto_writer *writer)
{
    return &writer->summary->streams[writer->stream_index];
}

static bool has_clock(const struct pm4k_stream_summary *stream)
{
    return pm4k_stream_get_clock_ratio(stream) > 0;
}

/* A stream without a clock starts with the others, and has one cycle per nanosecond. */
static uint64_t convert_to_nanoseconds(const struct perfetto_writer *writer, uint64_t cycle)
{
    constexpr double MAX_DISTANCE = 1e18;
    constexpr uint64_t MAX_TIME = UINT64_C(1) << 62;
    const struct pm4k_stream_summary *stream = get_stream(writer);
    const uint64_t hz = writer->summary->realtime_hz;
    const bool is_timed = has_clock(stream);
    const uint64_t ticks = writer->clock_offset +
                           (is_timed ? stream->clock_points[0].realtime : writer->first_realtime);
    const uint64_t origin =
        ticks / hz * 1000000000 + (uint64_t)(1e9 * (double)(ticks % hz) / (double)hz);
    const double distance =
        is_timed ? pm4k_stream_convert_cycle(stream, cycle) * 1e9 / (double)hz : (double)cycle;
    const int64_t time =
        (int64_t)(origin % MAX_TIME) + llround(fmax(-MAX_DISTANCE, fmin(distance, MAX_DISTANCE)));
    return (uint64_t)pm4k_max(time, 0);
}

static uint64_t get_track_id(const struct perfetto_writer *writer, unsigned track)
{
    return FIRST_TRACK_ID + writer->stream_index * STREAM_TRACK_COUNT + track;
}

static void write_text_field(struct pm4k_output *scratch, unsigned field, const char *text,
                             const char *detail)
{
    const size_t start = open_field(scratch, field);
    pm4k_output_text(scratch, text);
    pm4k_output_string(scratch, detail && *text ? ": " : "");
    pm4k_output_text(scratch, detail ? detail : "");
    close_field(scratch, start);
}

/* Declares a track, unless it is declared. */
PM4K_PRINTF(4, 5)
static void declare_track(struct perfetto_writer *writer, unsigned track, unsigned parent,
                          const char *format, ...)
{
    if (writer->is_declared[track])
        return;
    writer->is_declared[track] = true;
    char name[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    const struct open_packet packet =
        begin_track_packet(writer->scratch, get_track_id(writer, track),
                           track == parent ? 0 : get_track_id(writer, parent));
    write_text_field(writer->scratch, TRACK_NAME, name, nullptr);
    if (track == OCCUPANCY_TRACK || (track >= FIRST_COUNTER_TRACK && track < FIRST_SLOT_TRACK)) {
        const size_t counter = open_field(writer->scratch, TRACK_COUNTER);
        write_number(writer->scratch, COUNTER_UNIT, UNIT_COUNT);
        close_field(writer->scratch, counter);
    }
    end_packet(writer->output, writer->scratch, packet);
}

/* `name` and `detail` may be null. `value` is used only by a counter. */
static void write_event(struct perfetto_writer *writer, enum event_type type, unsigned track,
                        uint64_t cycle, const char *name, const char *detail, uint64_t value)
{
    const struct open_packet packet = begin_event_packet(
        writer->scratch, type, get_track_id(writer, track), convert_to_nanoseconds(writer, cycle));
    if (name)
        write_text_field(writer->scratch, EVENT_NAME, name, detail);
    if (type == COUNTER)
        write_number(writer->scratch, EVENT_COUNT, value);
    end_packet(writer->output, writer->scratch, packet);
}

static void write_slice(struct perfetto_writer *writer, unsigned track, uint64_t begin,
                        uint64_t end, const char *name, const char *detail)
{
    write_event(writer, SLICE_BEGIN, track, begin, name, detail, 0);
    write_event(writer, SLICE_END, track, pm4k_max(begin, end), nullptr, nullptr, 0);
}

static void declare_engine(struct perfetto_writer *writer)
{
    const struct pm4k_trace_stream *source = &writer->summary->trace->streams[writer->stream_index];
    char run[80] = "";
    if (source->has_dispatch)
        snprintf(run, sizeof run, "Agent %" PRIu64 ", dispatch %" PRIu64 ", ", source->agent,
                 source->dispatch);
    else if (writer->summary->run_count > 1)
        snprintf(run, sizeof run, "Run %" PRIu32 ", ", source->run);
    declare_track(writer, ENGINE_TRACK, ENGINE_TRACK, "%sSE %02" PRIu32 "%s", run, source->se,
                  has_clock(get_stream(writer)) ? "" : " (not aligned; 1 ns = 1 cycle)");
}

static unsigned declare_unit(struct perfetto_writer *writer, unsigned location)
{
    const struct pm4k_trace_header *header = &get_stream(writer)->header;
    const unsigned sa = PM4K_LOCATION_SA(location), cu = PM4K_LOCATION_CU(location);
    const unsigned track = FIRST_UNIT_TRACK + 16 * sa + cu;
    declare_track(writer, track, ENGINE_TRACK, "SA %u %s %02u%s", sa, get_unit_name(header), cu,
                  sa == header->sa && cu == header->cu ? " (traced)" : "");
    return track;
}

static void write_wave_event(struct perfetto_writer *writer, const struct observed_stream *stream,
                             const struct pm4k_trace_event *event)
{
    if (event->wave.flags & PM4K_WAVE_NO_BEGIN)
        return;
    writer->wave_count += event->type == PM4K_TRACE_WAVE_BEGIN ? 1 : -1;
    declare_track(writer, OCCUPANCY_TRACK, ENGINE_TRACK, "Occupancy (waves)");
    write_event(writer, COUNTER, OCCUPANCY_TRACK, event->time, nullptr, nullptr,
                writer->wave_count);
    if (event->type == PM4K_TRACE_WAVE_BEGIN)
        return;

    /* A mangled name would be most of the file, so a wave names its dispatch. */
    char name[48];
    *put_decimal(PUT(name, "Wave of dispatch "), stream->dispatches[event->index].dispatch_index) =
        '\0';
    const unsigned track = FIRST_SLOT_TRACK + event->location;
    if (!writer->is_declared[track])
        declare_track(writer, track, declare_unit(writer, event->location), "SIMD %u slot %02u",
                      PM4K_LOCATION_SIMD(event->location), PM4K_LOCATION_SLOT(event->location));
    write_slice(writer, track, event->wave.begin, event->time, name,
                event->wave.flags & PM4K_WAVE_NO_END ? "its end is missing" : nullptr);
}

static void write_marker(struct perfetto_writer *writer, const struct pm4k_trace_event *event)
{
    static const char region_names[][16] = {"", "command buffer", "barrier", "API call", "user"};
    const struct pm4k_trace_marker *marker = event->marker;
    const bool is_region = marker->kind == PM4K_MARKER_BEGIN || marker->kind == PM4K_MARKER_END;
    unsigned region = 0;
    for (unsigned i = 1; is_region && i < PM4K_COUNT(region_names); i++)
        region = strcmp(marker->name, region_names[i]) == 0 ? i : region;
    const unsigned track =
        FIRST_MARKER_TRACK + (4 * marker->me + marker->pipe) * MARKER_TRACKS_PER_PIPE + region;
    declare_track(writer, track, ENGINE_TRACK, "Markers of ME %u pipe %u%s%s", marker->me,
                  marker->pipe, region ? ": " : "", region_names[region]);
    if (marker->kind == PM4K_MARKER_END)
        write_event(writer, SLICE_END, track, event->time, nullptr, nullptr, 0);
    else
        write_event(writer, is_region ? SLICE_BEGIN : INSTANT, track, event->time,
                    marker->text && strcmp(marker->name, "user") == 0 ? "" : marker->name,
                    marker->text, 0);
}

static void write_counters(struct perfetto_writer *writer, const struct pm4k_trace_event *event)
{
    const unsigned unit = declare_unit(writer, event->location);
    for (unsigned i = 0; i < PM4K_COUNT(event->counters); i++) {
        const unsigned counter = 4 * event->index + i;
        const unsigned track = FIRST_COUNTER_TRACK + 16 * (unit - FIRST_UNIT_TRACK) + counter;
        declare_track(writer, track, unit, "SQ counter %u", counter);
        write_event(writer, COUNTER, track, event->time, nullptr, nullptr, event->counters[i]);
    }
}

static void write_shader_data(struct perfetto_writer *writer, const struct pm4k_trace_event *event)
{
    char value[24];
    *put_hex(PUT(value, "0x"), event->value, 1) = '\0';
    write_event(writer, INSTANT, declare_unit(writer, event->location), event->time, "shader data",
                value, 0);
}

/* Dispatches may overlap, so each gets the first track that is free. */
static void write_dispatches(struct perfetto_writer *writer, const struct observed_stream *stream)
{
    uint64_t lane_ends[DISPATCH_LANE_COUNT] = {};
    for (size_t i = 0; i < stream->dispatch_count; i++) {
        const struct stream_dispatch *dispatch = &stream->dispatches[i];
        if (dispatch->wave_count == 0)
            continue;
        unsigned lane = 0;
        while (lane + 1 < DISPATCH_LANE_COUNT && lane_ends[lane] > dispatch->first_begin)
            lane++;
        lane_ends[lane] = dispatch->last_end;
        char name[48];
        *put_decimal(PUT(name, "Dispatch "), dispatch->dispatch_index) = '\0';
        declare_track(writer, FIRST_DISPATCH_TRACK + lane, ENGINE_TRACK, "Dispatches");
        write_slice(writer, FIRST_DISPATCH_TRACK + lane, dispatch->first_begin, dispatch->last_end,
                    name, stream->summary->kernels[dispatch->kernel_index].name);
    }
}

static enum pm4k_status observe_events(void *context, const struct observed_stream *stream,
                                       const struct pm4k_trace_event *events, size_t count,
                                       struct pm4k_error *error)
{
    struct perfetto_writer *writer = context;
    writer->stream_index = stream->index;
    declare_engine(writer);
    for (size_t i = 0; i < count; i++) {
        const struct pm4k_trace_event *event = &events[i];
        if (event->type == PM4K_TRACE_WAVE_BEGIN || event->type == PM4K_TRACE_WAVE_END)
            write_wave_event(writer, stream, event);
        else if (event->type == PM4K_TRACE_MARKER)
            write_marker(writer, event);
        else if (event->type == PM4K_TRACE_COUNTERS)
            write_counters(writer, event);
        else if (event->type == PM4K_TRACE_SHADER_DATA)
            write_shader_data(writer, event);
    }
    if (count == 0) {
        write_dispatches(writer, stream);
        writer->wave_count = 0;
        memset(writer->is_declared, 0, sizeof writer->is_declared);
    }
    return pm4k_output_has_failed(writer->output)
               ? pm4k_fail(error, PM4K_ERR_CLOSED, "the output is closed")
               : PM4K_OK;
}

/* Returns null, and sets the clock offset, if the samples' timestamps are values of the trace's
 * real-time clock. Otherwise returns why they are not. */
static const char *relate_clocks(struct perfetto_writer *writer,
                                 const struct pm4k_recording *recording)
{
    const struct pm4k_trace_summary *summary = writer->summary;
    const struct pm4k_track *track = recording->tracks;
    if (recording->track_count == 0 || !track->bytes || track->size < recording->sample_size)
        return "the file has no samples";
    if (writer->first_realtime == 0)
        return "the trace has no real-time timestamps";
    if (recording->timestamp_hz != summary->realtime_hz)
        return "their timestamps have another frequency than the trace's clock";
    uint64_t last_realtime = 0;
    for (size_t i = 0; i < summary->trace->stream_count; i++) {
        const struct pm4k_stream_summary *stream = &summary->streams[i];
        if (has_clock(stream))
            last_realtime = pm4k_max(last_realtime,
                                     stream->clock_points[stream->clock_point_count - 1].realtime);
    }
    const uint64_t first = pm4k_load_le64(track->bytes);
    const uint64_t last = pm4k_load_le64(track->bytes + (track->size / recording->sample_size - 1) *
                                                            recording->sample_size);
    const uint64_t offset =
        (first - writer->first_realtime + (UINT64_C(1) << (MIN_CLOCK_WIDTH - 1))) >>
        MIN_CLOCK_WIDTH << MIN_CLOCK_WIDTH;
    if (last < writer->first_realtime + offset || first > last_realtime + offset)
        return "their timestamps do not overlap the trace's real-time timestamps";
    writer->clock_offset = offset;
    return nullptr;
}

static enum pm4k_status write_samples(struct pm4k_output *output,
                                      const struct pm4k_recording *recording,
                                      struct pm4k_error *error)
{
    struct pm4k_scan *scan;
    const struct pm4k_table *table;
    PM4K_TRY(pm4k_scan_new(recording, nullptr, &scan, error));
    enum pm4k_status status = pm4k_scan_table(scan, &table, error);
    if (status == PM4K_OK)
        status = pm4k_write_samples_perfetto(output, table, error);
    pm4k_scan_free(scan);
    return status;
}

enum pm4k_status pm4k_write_trace_perfetto(struct pm4k_output *output,
                                           struct pm4k_trace_summary *summary,
                                           const struct pm4k_trace_view *view,
                                           struct pm4k_error *error)
{
    const struct pm4k_trace *trace = summary->trace;
    PM4K_CLEANUP(pm4k_output_free) struct pm4k_output *scratch = nullptr;
    PM4K_TRY(pm4k_output_open_memory(&scratch, error));
    struct perfetto_writer writer = {.output = output, .scratch = scratch, .summary = summary};
    for (size_t i = 0; i < trace->stream_count; i++) {
        const struct pm4k_stream_summary *stream = &summary->streams[i];
        if (has_clock(stream) &&
            (!writer.first_realtime || stream->clock_points[0].realtime < writer.first_realtime))
            writer.first_realtime = stream->clock_points[0].realtime;
    }
    const char *reason = trace->recording ? relate_clocks(&writer, trace->recording) : nullptr;
    if (reason)
        PM4K_TRY(pm4k_diagnostics_add(&summary->diagnostics,
                                      (struct pm4k_diagnostic){.severity = PM4K_NOTE}, error,
                                      "the SPM counters are omitted, because %s", reason));
    else if (trace->recording)
        PM4K_TRY(write_samples(output, trace->recording, error));

    struct pm4k_trace_summary_options options = view->summary_options;
    options.omits_text = true;
    PM4K_CLEANUP(pm4k_trace_summary_free) struct pm4k_trace_summary *second_summary = nullptr;
    const enum pm4k_status status =
        pm4k_trace_observe(trace, &options, &(struct trace_observer){observe_events, &writer, true},
                           &second_summary, error);
    return status == PM4K_ERR_CLOSED ? PM4K_OK : status;
}

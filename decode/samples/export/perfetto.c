/* Writes samples as a Perfetto trace. A counter track holds
 * each value until the next, so every unsampled range starts with a 0 and an instant event. */
#include "decode/report/perfetto.h"
#include "format.h"
#include "formats/base/bits.h"
#include "formats/base/hash_map.h"
#include "formats/base/io/output.h"
#include "formats/base/io/pipeline.h"

#include <inttypes.h>

/* The trace tracks of a group, relative to its first ID. */
enum group_track { GROUP_TRACK, DISPATCH_TRACK, FLAG_TRACK, FIRST_COLUMN_TRACK };

/* The trace tracks of one XCC of one agent and process. */
struct group {
    const struct pm4k_track *source; /* the first recording track with these keys */
    uint64_t first_id;
    uint64_t origin; /* the timestamp that corresponds to trace time 0 */

    /* The state after the most recently fetched block. */
    bool has_rows;
    size_t track;
    uint64_t last_timestamp;
    uint64_t step; /* the median between rows; 0 if unknown */

    uint64_t slice_end; /* of the latest slice on DISPATCH_TRACK */
};

struct trace {
    const struct pm4k_table *table;
    struct group *groups;
    size_t group_count;
    uint32_t *group_indices; /* by recording track */
    uint64_t next_id;
};

struct job {
    struct pm4k_table_block block;
    struct group previous; /* the block's group before this block */
    uint64_t step;
    struct pm4k_output *scratch; /* buffers a packet with text until its length is known */
};

/* If the timestamp rate is unknown, one tick is written as one nanosecond. */
static uint128 convert_to_nanoseconds(const struct trace *trace, uint64_t ticks)
{
    uint64_t hz = trace->table->recording->timestamp_hz;
    return hz ? (uint128)ticks * 1000000000 / hz : ticks;
}

static uint64_t get_trace_time(const struct trace *trace, const struct group *group,
                               uint64_t timestamp)
{
    return (uint64_t)convert_to_nanoseconds(trace, timestamp - group->origin);
}

static void write_flag_names(struct pm4k_output *scratch, uint8_t flags)
{
    for (unsigned remaining = flags; remaining; remaining &= remaining - 1)
        pm4k_output_printf(scratch, "%s%s%s", remaining == flags ? " (" : ", ",
                           pm4k_value_flag_get_name(remaining & -remaining),
                           remaining & (remaining - 1) ? "" : ")");
}

static void write_group_name(struct pm4k_output *scratch, const struct trace *trace,
                             const struct group *group)
{
    const struct pm4k_track *source = group->source;
    if (source->has_agent)
        pm4k_output_printf(scratch, "Agent %" PRIu64 ", ", source->agent);
    if (source->has_process)
        pm4k_output_printf(scratch, "process %" PRIu64 ", ", source->process);
    if (trace->table->by == PM4K_BY_DEVICE)
        pm4k_output_string(scratch, "All XCCs");
    else
        pm4k_output_printf(scratch, "XCC %" PRIu32, source->xcc);
    if (group->origin)
        pm4k_output_printf(scratch, ", from timestamp %" PRIu64, group->origin);
    pm4k_output_string(scratch, trace->table->recording->timestamp_hz ? "" : " (1 ns = 1 tick)");
}

static void write_counter(struct pm4k_output *scratch, const struct pm4k_table_column *column)
{
    size_t counter = open_field(scratch, TRACK_COUNTER);
    if (column->unit) {
        size_t unit = open_field(scratch, COUNTER_UNIT_NAME);
        pm4k_output_text(scratch, column->unit);
        close_field(scratch, unit);
    } else if (!column->is_metric) {
        write_number(scratch, COUNTER_UNIT, UNIT_COUNT);
    }
    close_field(scratch, counter);
}

/* `role` is an enum group_track, plus the column index for a column. */
static void declare_track(struct pm4k_output *output, struct pm4k_output *scratch,
                          const struct trace *trace, const struct group *group, size_t role,
                          uint64_t id)
{
    const struct pm4k_table_column *column =
        role >= FIRST_COLUMN_TRACK ? &trace->table->columns[role - FIRST_COLUMN_TRACK] : nullptr;
    const struct open_packet packet =
        begin_track_packet(scratch, id, role == GROUP_TRACK ? 0 : group->first_id + GROUP_TRACK);
    size_t name = open_field(scratch, TRACK_NAME);
    if (column) {
        pm4k_output_text(scratch, column->label);
        write_flag_names(scratch, column->flags);
    } else if (role == GROUP_TRACK) {
        write_group_name(scratch, trace, group);
    } else {
        pm4k_output_string(scratch, role == FLAG_TRACK ? "Flagged values" : "Dispatches");
    }
    close_field(scratch, name);
    if (column)
        write_counter(scratch, column);
    end_packet(output, scratch, packet);
}

struct named_event {
    enum event_type type;
    uint64_t track;
    uint64_t time;
    const char *name;   /* null for the end of a slice */
    const char *kernel; /* may be null */
    uint8_t flags;
};

static void write_named_event(struct pm4k_output *output, struct pm4k_output *scratch,
                              struct named_event fields)
{
    const struct open_packet packet =
        begin_event_packet(scratch, fields.type, fields.track, fields.time);
    if (fields.name) {
        size_t name = open_field(scratch, EVENT_NAME);
        pm4k_output_text(scratch, fields.name);
        pm4k_output_string(scratch, fields.kernel ? ": " : "");
        pm4k_output_text(scratch, fields.kernel ? fields.kernel : "");
        write_flag_names(scratch, fields.flags);
        close_field(scratch, name);
    }
    end_packet(output, scratch, packet);
}

/* The bytes that the packets of one row have in common: all fields before the track ID. */
struct prefix {
    char bytes[32];
    size_t size;
    size_t event_start;
};

constexpr int PACKET_START = 2; /* after the key and a one-byte length */

static struct prefix build_prefix(uint64_t time)
{
    struct prefix prefix = {};
    char *cursor = put_key(prefix.bytes, TRACE_PACKET, WIRE_DELIMITED) + 1;
    cursor = put_number(put_number(cursor, PACKET_TIMESTAMP, time), PACKET_SEQUENCE, SEQUENCE_ID);
    cursor = put_key(cursor, PACKET_EVENT, WIRE_DELIMITED) + 1;
    prefix.event_start = (size_t)(cursor - prefix.bytes);
    prefix.size = (size_t)(put_number(cursor, EVENT_TYPE, COUNTER) - prefix.bytes);
    return prefix;
}

static inline void write_value(struct pm4k_output *output, const struct prefix *prefix,
                               uint64_t track, union pm4k_value value, bool is_float)
{
    char *packet = output_reserve(output, MAX_NUMERIC_SIZE);
    memcpy(packet, prefix->bytes, sizeof prefix->bytes);
    char *cursor = put_number(packet + prefix->size, EVENT_TRACK, track);
    if (!is_float && value.count <= INT64_MAX) {
        cursor = put_number(cursor, EVENT_COUNT, value.count);
    } else {
        double number = is_float ? value.float64 : (double)value.count;
        cursor = put_bytes(put_key(cursor, EVENT_DOUBLE, WIRE_FIXED_64), &number, sizeof number);
    }
    packet[PACKET_START - 1] = (char)(cursor - packet - PACKET_START);
    packet[prefix->event_start - 1] = (char)((size_t)(cursor - packet) - prefix->event_start);
    output_commit(output, cursor);
}

/* Ends the values of the row at `last_timestamp`, one `step` later. */
static void write_gap(struct pm4k_output *output, struct pm4k_output *scratch,
                      const struct trace *trace, const struct group *group, uint64_t last_timestamp,
                      uint64_t step)
{
    uint64_t last_time = get_trace_time(trace, group, last_timestamp);
    uint64_t time = get_trace_time(trace, group, last_timestamp + step);
    time = pm4k_max(time, last_time + 1);
    struct prefix prefix = build_prefix(time);
    for (size_t i = 0; i < trace->table->column_count; i++)
        write_value(output, &prefix, group->first_id + FIRST_COLUMN_TRACK + i, (union pm4k_value){},
                    trace->table->columns[i].is_float);
    write_named_event(output, scratch,
                      (struct named_event){.type = INSTANT,
                                           .track = group->first_id + FLAG_TRACK,
                                           .time = time,
                                           .name = "Not sampled"});
}

static void write_row(struct pm4k_output *output, const struct trace *trace, const struct job *job,
                      size_t row)
{
    const struct pm4k_table_block block = job->block;
    const struct pm4k_table_column *columns = trace->table->columns;
    size_t column_count = trace->table->column_count;
    uint64_t first_id = job->previous.first_id;
    uint64_t time = get_trace_time(trace, &job->previous, block.timestamps[row]);
    struct prefix prefix = build_prefix(time);
    for (size_t i = 0, index = row; i < column_count; i++, index += block.stride) {
        unsigned flags = block.flags[index] & ~columns[i].flags;
        /* A saturated sample was measured, and 0 would be further from it than the held value. */
        if (!(flags & PM4K_NO_VALUE) || !(flags & PM4K_SATURATED))
            write_value(output, &prefix, first_id + FIRST_COLUMN_TRACK + i,
                        flags & PM4K_NO_VALUE ? (union pm4k_value){} : block.values[index],
                        columns[i].is_float);
        if (flags)
            write_named_event(
                output, job->scratch,
                (struct named_event){
                    INSTANT, first_id + FLAG_TRACK, time, columns[i].label, nullptr,
                    (uint8_t)(flags & PM4K_SATURATED ? flags & ~PM4K_NO_VALUE : flags)});
    }
}

static int compare_steps(const void *left, const void *right)
{
    return pm4k_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns the lower median of the first steps of a block that has at least two rows. */
static uint64_t get_median_step(const struct pm4k_table_block *block)
{
    uint64_t steps[32];
    size_t count = pm4k_min(block->rows - 1, PM4K_COUNT(steps));
    for (size_t i = 0; i < count; i++)
        steps[i] = block->timestamps[i + 1] - block->timestamps[i];
    qsort(steps, count, sizeof *steps, compare_steps);
    return steps[(count - 1) / 2];
}

/* Fills the block here, in order, because a gap can lie between two blocks. */
static bool fetch_block(void *context, void *job_memory)
{
    enum { MIN_MEDIAN_ROWS = 4 };
    struct trace *trace = context;
    struct job *job = job_memory;
    const struct pm4k_table_block *block = &job->block;
    if (!pm4k_table_next(trace->table, &job->block))
        return false;
    struct group *group = &trace->groups[trace->group_indices[block->track]];
    /* Perfetto drops events from 2^63 ns on. */
    if (!group->has_rows && convert_to_nanoseconds(trace, block->timestamps[0]) > INT64_MAX / 2)
        group->origin = block->timestamps[0];
    job->previous = *group;
    if (block->rows >= (group->step ? MIN_MEDIAN_ROWS : 2))
        group->step = get_median_step(block);
    job->step = group->step;
    group->has_rows = true;
    group->track = block->track;
    group->last_timestamp = block->timestamps[block->rows - 1];
    return true;
}

/* Within a track, a gap is a step above this. The steps of .rgp files vary by a factor of 3. */
static uint64_t get_max_step(const struct trace *trace, uint64_t step)
{
    if (step == 0)
        return UINT64_MAX;
    return trace->table->recording->has_irregular_steps ? 8 * step : step + step * 3 / 4;
}

static void write_block(const void *context, void *job_memory, struct pm4k_output *output)
{
    const struct trace *trace = context;
    struct job *job = job_memory;
    const struct group *group = &job->previous;
    const uint64_t *timestamps = job->block.timestamps;
    if (!job->scratch && pm4k_output_open_memory(&job->scratch, nullptr) != PM4K_OK) {
        pm4k_output_fail(output, ENOMEM);
        return;
    }
    for (size_t i = 0; !group->has_rows && i < FIRST_COLUMN_TRACK + trace->table->column_count; i++)
        declare_track(output, job->scratch, trace, group, i, group->first_id + i);
    /* Nothing is sampled between two dispatches. */
    uint64_t max_first_step = group->track == job->block.track ? get_max_step(trace, group->step)
                                                               : pm4k_max(group->step, 1);
    if (group->has_rows && timestamps[0] - group->last_timestamp > max_first_step)
        write_gap(output, job->scratch, trace, group, group->last_timestamp, group->step);
    uint64_t max_step = get_max_step(trace, job->step);
    for (size_t row = 0; row < job->block.rows; row++) {
        if (row && timestamps[row] > timestamps[row - 1] &&
            timestamps[row] - timestamps[row - 1] > max_step)
            write_gap(output, job->scratch, trace, group, timestamps[row - 1], job->step);
        write_row(output, trace, job, row);
    }
}

static void release_job(void *job_memory)
{
    struct job *job = job_memory;
    pm4k_table_block_release(&job->block);
    pm4k_output_free(job->scratch);
}

/* Perfetto holds the last value to the end of the trace, which another group may extend. */
static void write_final_gaps(struct pm4k_output *output, struct pm4k_output *scratch,
                             const struct trace *trace)
{
    const struct group *end = trace->groups + trace->group_count;
    uint64_t end_time = 0;
    for (const struct group *group = trace->groups; group < end; group++) {
        uint64_t time = get_trace_time(trace, group, group->last_timestamp);
        end_time = pm4k_max(end_time, time);
    }
    for (const struct group *group = trace->groups; group < end; group++)
        if (group->has_rows &&
            (group->source->has_dispatch ||
             get_trace_time(trace, group, group->last_timestamp + 2 * group->step) < end_time))
            write_gap(output, scratch, trace, group, group->last_timestamp, group->step);
}

static void write_dispatches(struct pm4k_output *output, struct pm4k_output *scratch,
                             struct trace *trace, const struct pm4k_summary *summary)
{
    const struct pm4k_track *previous = nullptr;
    const struct group *previous_group = nullptr;
    for (size_t i = 0; i < summary->recording->track_count; i++) {
        const struct pm4k_track *source = &summary->recording->tracks[i];
        const struct pm4k_track_summary *span = &summary->tracks[i];
        struct group *group = &trace->groups[trace->group_indices[i]];
        /* If XCCs are merged, the first one with samples represents the dispatch. */
        if (!source->has_dispatch || !span->sample_count || !group->has_rows ||
            (group == previous_group && source->dispatch == previous->dispatch))
            continue;
        previous = source;
        previous_group = group;
        char name[MAX_NUMERIC_SIZE];
        *put_decimal(PUT(name, "Dispatch "), source->dispatch) = '\0';
        uint64_t id = group->first_id + DISPATCH_TRACK;
        uint64_t begin = get_trace_time(trace, group, span->first_timestamp);
        uint64_t end = get_trace_time(trace, group, span->last_timestamp);
        /* An end event closes the newest slice of its track, so slices must not overlap there. */
        if (begin < group->slice_end)
            declare_track(output, scratch, trace, group, DISPATCH_TRACK, id = trace->next_id++);
        else
            group->slice_end = end;
        write_named_event(output, scratch,
                          (struct named_event){SLICE_BEGIN, id, begin, name, source->kernel, 0});
        write_named_event(output, scratch,
                          (struct named_event){SLICE_END, id, end, nullptr, nullptr, 0});
    }
}

static bool assign_groups(struct trace *trace)
{
    const struct pm4k_recording *recording = trace->table->recording;
    struct pm4k_hash_map groups = {};
    size_t i = 0;
    for (; i < recording->track_count; i++) {
        const struct pm4k_track *track = &recording->tracks[i];
        uint32_t xcc = trace->table->by == PM4K_BY_DEVICE ? 0 : track->xcc;
        uint32_t *index =
            pm4k_hash_map_insert(&groups, (uint64_t)track->agent_index << 32 | xcc, track->process);
        if (!index)
            break;
        if (*index == PM4K_HASH_MAP_UNSET) {
            *index = (uint32_t)trace->group_count++;
            trace->groups[*index] = (struct group){.source = track, .first_id = trace->next_id};
            trace->next_id += FIRST_COLUMN_TRACK + trace->table->column_count;
        }
        trace->group_indices[i] = *index;
    }
    free(groups.entries);
    return i == recording->track_count;
}

enum pm4k_status pm4k_write_samples_perfetto(struct pm4k_output *output,
                                             const struct pm4k_table *table,
                                             struct pm4k_error *error)
{
    size_t track_count = table->recording->track_count;
    PM4K_AUTO_FREE struct group *groups = calloc(track_count + 1, sizeof *groups);
    PM4K_AUTO_FREE uint32_t *group_indices = calloc(track_count + 1, sizeof *group_indices);
    PM4K_CLEANUP(pm4k_output_free) struct pm4k_output *scratch = nullptr;
    struct trace trace = {
        .table = table, .groups = groups, .group_indices = group_indices, .next_id = 1};
    if (!groups || !group_indices || !assign_groups(&trace))
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_output_open_memory(&scratch, error));
    pm4k_output_run_pipeline(output,
                             &(struct output_pipeline){&trace, sizeof(struct job), fetch_block,
                                                       write_block, release_job});
    const struct pm4k_summary *summary;
    PM4K_TRY(pm4k_finish_rows(output, table, &summary, error));
    if (summary) {
        write_final_gaps(output, scratch, &trace);
        write_dispatches(output, scratch, &trace, summary);
    }
    return PM4K_OK;
}

/* Collects and writes the points of the report's plots. An overview table normally fits the size
 * limit. If it does not, as with thousands of dispatches, adjacent points of an XCC are merged. */
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/recording.h"
#include "report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* Columns are omitted if an XCC would have fewer points. */
static constexpr size_t MIN_POINT_COUNT = 16;

/* Sizes in bytes. Escaping turns one byte into at most six. */
static constexpr size_t NAMES_LIMIT = 1200000;
static constexpr size_t DISPATCHES_LIMIT = 300000;
static constexpr size_t COLUMN_OVERHEAD = 128;
static constexpr size_t ESCAPE_GROWTH = 6;

struct cell {
    double mean; /* per sample */
    union pm4k_value peak;
    uint64_t weight; /* the number of samples in the mean; 0 if it has no value */
    bool is_saturated;
};

struct point {
    size_t trace;      /* identifies its agent and XCC */
    size_t track;      /* of its first row */
    uint64_t position; /* the number of samples of that track before it */
    uint64_t timestamp;
    uint64_t sample_count;
    uint64_t row_count; /* of the table */
};

struct plots {
    const struct pm4k_table *table;
    size_t *columns; /* the indices of the table columns that are plotted */
    size_t column_count;

    /* One extra point past the capacity is the buffer for the next row. */
    struct point *points;
    struct cell *cells; /* `column_count` for each point */
    size_t point_count;
    size_t capacity;
    uint64_t rows_per_point;
    size_t *ends; /* for each trace: one past its last point, or 0 if it has none */
    size_t trace_count;
    bool *is_uncertain;     /* for each column: a saturated value is not a lower bound */
    uint64_t *track_starts; /* on the sample axis, where the XCCs start each dispatch together */
};

/* Metrics come first, and subtotals last. */
static unsigned get_rank(const struct pm4k_table_column *column)
{
    return 2U * column->is_subtotal + !column->is_metric;
}

static void choose_columns(struct plots *plots)
{
    const struct pm4k_table *table = plots->table;
    size_t min_point_count = MIN_POINT_COUNT * table->recording->agent_count *
                             pm4k_recording_count_xccs(table->recording);
    size_t bytes = 0;
    for (unsigned rank = 0; rank < 4; rank++) {
        for (size_t i = 0; i < table->column_count; i++) {
            const struct pm4k_table_column *column = &table->columns[i];
            size_t text = strlen(column->label) + (column->unit ? strlen(column->unit) : 0);
            size_t size = COLUMN_OVERHEAD + ESCAPE_GROWTH * text;
            if (get_rank(column) != rank || bytes + size > NAMES_LIMIT ||
                (plots->column_count + 1) * min_point_count > PM4K_OVERVIEW_VALUE_COUNT)
                continue;
            bytes += size;
            plots->columns[plots->column_count++] = i;
        }
    }
}

static const struct pm4k_table_column *get_column(const struct plots *plots, size_t index)
{
    return &plots->table->columns[plots->columns[index]];
}

static struct cell *get_cells(const struct plots *plots, size_t point)
{
    return plots->cells + point * plots->column_count;
}

static void merge_cell(struct cell *cell, const struct cell *addend, bool is_float)
{
    cell->is_saturated |= addend->is_saturated;
    if (!addend->weight)
        return;
    if (!cell->weight || (is_float ? addend->peak.float64 > cell->peak.float64
                                   : addend->peak.count > cell->peak.count))
        cell->peak = addend->peak;
    cell->weight += addend->weight;
    double fraction = (double)addend->weight / (double)cell->weight;
    cell->mean = cell->mean * (1 - fraction) + addend->mean * fraction;
}

/* Merges the point at `index`, which is at least `point_count`, into its XCC's last, or appends it.
 */
static void add_point(struct plots *plots, size_t index)
{
    struct point point = plots->points[index];
    size_t *end = &plots->ends[point.trace];
    if (*end && plots->points[*end - 1].row_count + point.row_count <= plots->rows_per_point) {
        plots->points[*end - 1].row_count += point.row_count;
        plots->points[*end - 1].sample_count += point.sample_count;
        for (size_t i = 0; i < plots->column_count; i++)
            merge_cell(get_cells(plots, *end - 1) + i, get_cells(plots, index) + i,
                       get_column(plots, i)->is_float);
        return;
    }
    plots->points[plots->point_count] = point;
    memmove(get_cells(plots, plots->point_count), get_cells(plots, index),
            plots->column_count * sizeof *plots->cells);
    *end = ++plots->point_count;
}

static void downsample(struct plots *plots)
{
    size_t count = plots->point_count;
    plots->point_count = 0;
    plots->rows_per_point *= 2;
    memset(plots->ends, 0, plots->trace_count * sizeof *plots->ends);
    for (size_t i = 0; i < count; i++)
        add_point(plots, i);
}

static void add_row(struct plots *plots, const struct pm4k_table_block *block, size_t row,
                    uint64_t *position)
{
    const struct pm4k_track *track = &plots->table->recording->tracks[block->track];
    size_t xcc = plots->table->by == PM4K_BY_DEVICE ? 0 : track->xcc;
    uint64_t sample_count = block->sample_counts ? block->sample_counts[row] : 1;
    plots->points[plots->point_count] =
        (struct point){(size_t)track->agent_index * PM4K_MAX_XCC + xcc,
                       block->track,
                       *position,
                       block->timestamps[row],
                       sample_count,
                       1};
    *position += sample_count;
    for (size_t i = 0; i < plots->column_count; i++) {
        const struct pm4k_table_column *column = get_column(plots, i);
        size_t offset = plots->columns[i] * block->stride + row;
        union pm4k_value value = block->values[offset];
        double number = column->is_float ? value.float64 : (double)value.count;
        get_cells(plots, plots->point_count)[i] =
            (struct cell){.mean = column->is_metric ? number : number / (double)sample_count,
                          .peak = sample_count > 1 ? block->peaks[offset] : value,
                          .weight = block->flags[offset] & PM4K_NO_VALUE ? 0 : sample_count,
                          .is_saturated = block->flags[offset] & PM4K_SATURATED};
        plots->is_uncertain[i] |= block->flags[offset] & PM4K_UNCERTAIN;
    }
    add_point(plots, plots->point_count);
    while (plots->point_count > plots->capacity)
        downsample(plots);
}

struct plots *pm4k_plots_new(const struct pm4k_table *table)
{
    struct plots *plots = calloc(1, sizeof *plots);
    if (!plots)
        return nullptr;
    plots->table = table;
    plots->rows_per_point = 1;
    plots->columns = calloc(table->column_count + 1, sizeof *plots->columns);
    if (plots->columns)
        choose_columns(plots);
    plots->capacity = PM4K_OVERVIEW_VALUE_COUNT / (plots->column_count ? plots->column_count : 1);
    plots->points = calloc(plots->capacity + 1, sizeof *plots->points);
    plots->cells = calloc(PM4K_OVERVIEW_VALUE_COUNT + plots->column_count, sizeof *plots->cells);
    plots->trace_count = table->recording->agent_count * PM4K_MAX_XCC;
    plots->ends = calloc(plots->trace_count + 1, sizeof *plots->ends);
    plots->is_uncertain = calloc(plots->column_count + 1, sizeof *plots->is_uncertain);
    plots->track_starts = calloc(table->recording->track_count + 1, sizeof *plots->track_starts);
    if (!plots->columns || !plots->points || !plots->cells || !plots->ends ||
        !plots->is_uncertain || !plots->track_starts) {
        pm4k_plots_free(plots);
        return nullptr;
    }
    struct pm4k_table_block block = {};
    uint64_t position = 0;
    for (size_t track = 0; pm4k_table_next(table, &block); track = block.track) {
        position = block.track == track ? position : 0;
        for (size_t row = 0; row < block.rows; row++)
            add_row(plots, &block, row, &position);
    }
    pm4k_table_block_release(&block);
    return plots;
}

void pm4k_plots_free(struct plots *plots)
{
    if (!plots)
        return;
    free(plots->columns);
    free(plots->points);
    free(plots->cells);
    free(plots->ends);
    free(plots->is_uncertain);
    free(plots->track_starts);
    free(plots);
}

/* Writes at least five significant digits, which exceeds the resolution of a plot. */
static char *put_rounded(char *cursor, double number)
{
    if (number < 0)
        cursor = PUT(cursor, "-");
    number = fabs(number);
    int exponent = 0;
    for (; number >= 1e7; exponent++)
        number /= 10;
    for (; number < 1e4 && number != floor(number); exponent--)
        number *= 10;
    cursor = put_decimal(cursor, (uint64_t)llround(number));
    if (exponent)
        cursor = put_decimal(exponent < 0 ? PUT(cursor, "e-") : PUT(cursor, "e"),
                             (uint64_t)abs(exponent));
    return cursor;
}

enum quantity { TIMES, SAMPLES, TRACKS, POSITIONS, MEANS, PEAKS, SATURATED };

/* The points of one XCC. */
struct xcc_points {
    const struct plots *plots;
    size_t *points;
    size_t count;
};

static char *put_quantity(char *cursor, const struct xcc_points *trace, enum quantity quantity,
                          size_t index, size_t column)
{
    const struct point *point = &trace->plots->points[trace->points[index]];
    const struct cell *cell = get_cells(trace->plots, trace->points[index]) + column;
    uint64_t origin = trace->plots->points[trace->points[0]].timestamp;
    if (quantity == TIMES)
        return point->timestamp < origin ? put_decimal(PUT(cursor, "-"), origin - point->timestamp)
                                         : put_decimal(cursor, point->timestamp - origin);
    if (quantity == POSITIONS)
        return put_decimal(cursor, trace->plots->track_starts[point->track] + point->position);
    if (quantity == TRACKS)
        return put_decimal(cursor, point->track);
    if (quantity == SAMPLES || quantity == SATURATED)
        return put_decimal(cursor, quantity == SAMPLES ? point->sample_count : index);
    if (!cell->weight || !isfinite(cell->mean))
        return PUT(cursor, "null");
    if (quantity == MEANS)
        return put_rounded(cursor, cell->mean);
    if (!get_column(trace->plots, column)->is_float)
        return put_decimal(cursor, cell->peak.count);
    return get_column(trace->plots, column)->is_metric
               ? put_rounded(cursor, cell->peak.float64)
               : pm4k_put_double(cursor, cell->peak.float64);
}

static void write_array(struct pm4k_json *json, const char *key, const struct xcc_points *trace,
                        enum quantity quantity, size_t column)
{
    pm4k_json_begin_array(json, key);
    for (size_t i = 0; i < trace->count; i++) {
        if (quantity == SATURATED &&
            !get_cells(trace->plots, trace->points[i])[column].is_saturated)
            continue;
        pm4k_json_begin_value(json, nullptr);
        char *cursor = output_reserve(json->output, NUMBER_SIZE);
        output_commit(json->output, put_quantity(cursor, trace, quantity, i, column));
    }
    pm4k_json_end_array(json);
}

/* JavaScript would round a 64-bit number. */
static void write_decimal_string(struct pm4k_json *json, const char *key, uint64_t number)
{
    char text[NUMBER_SIZE];
    *put_decimal(text, number) = '\0';
    pm4k_json_write_string(json, key, text);
}

static void write_xcc(struct pm4k_json *json, const struct xcc_points *trace)
{
    const struct point *first = &trace->plots->points[trace->points[0]];
    const struct pm4k_recording *recording = trace->plots->table->recording;
    const struct pm4k_track *track = &recording->tracks[first->track];
    bool has_bins = false;
    for (size_t i = 0; i < trace->count; i++)
        has_bins |= trace->plots->points[trace->points[i]].sample_count > 1;
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_optional_uint(json, "xcc", trace->plots->table->by != PM4K_BY_DEVICE,
                                  track->xcc);
    if (recording->agent_count > 1)
        write_decimal_string(json, "agent", track->agent);
    write_decimal_string(json, "origin", first->timestamp);
    write_array(json, "times", trace, TIMES, 0);
    write_array(json, "samples", trace, SAMPLES, 0);
    if (track->has_dispatch) {
        write_array(json, "tracks", trace, TRACKS, 0);
        write_array(json, "positions", trace, POSITIONS, 0);
    }
    pm4k_json_begin_array(json, "series");
    for (size_t i = 0; i < trace->plots->column_count; i++) {
        pm4k_json_begin_object(json, nullptr);
        write_array(json, "peaks", trace, PEAKS, i);
        if (has_bins)
            write_array(json, "means", trace, MEANS, i);
        write_array(json, "saturated", trace, SATURATED, i);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
    pm4k_json_end_object(json);
}

static void write_xccs(struct pm4k_json *json, struct xcc_points trace)
{
    const struct plots *plots = trace.plots;
    pm4k_json_write_bool(json, "merged", plots->rows_per_point > 1);
    pm4k_json_begin_array(json, "xccs");
    for (size_t index = 0; index < plots->trace_count; index++) {
        trace.count = 0;
        for (size_t i = 0; i < plots->ends[index]; i++)
            if (plots->points[i].trace == index)
                trace.points[trace.count++] = i;
        if (trace.count)
            write_xcc(json, &trace);
    }
    pm4k_json_end_array(json);
}

static void write_column(struct pm4k_json *json, const struct pm4k_table_column *column,
                         bool is_uncertain)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "name", column->name);
    pm4k_json_write_string(json, "suffix", column->label + strlen(column->name));
    pm4k_json_write_string(json, "unit", column->unit);
    pm4k_json_write_uint(json, "part", column->is_subtotal);
    pm4k_json_write_flags(json, "marks", column->flags | (is_uncertain ? PM4K_UNCERTAIN : 0));
    pm4k_json_end_object(json);
}

/* Writes the dispatch number and kernel name of each track, up to DISPATCHES_LIMIT bytes. */
static void write_dispatches(struct pm4k_json *json, const struct pm4k_recording *recording)
{
    size_t limit = get_page_size(json->output) + DISPATCHES_LIMIT;
    bool has_several_processes = false;
    for (size_t i = 0; i < recording->track_count; i++)
        has_several_processes |= recording->tracks[i].process != recording->tracks->process;
    pm4k_json_begin_array(json, "dispatches");
    for (size_t i = 0; i < recording->track_count && recording->tracks[i].has_dispatch; i++) {
        size_t start = get_page_size(json->output);
        pm4k_json_begin_array(json, nullptr);
        write_decimal_string(json, nullptr, recording->tracks[i].dispatch);
        pm4k_json_write_string(json, nullptr, recording->tracks[i].kernel);
        if (has_several_processes)
            write_decimal_string(json, nullptr, recording->tracks[i].process);
        pm4k_json_end_array(json);
        if (!truncate_to_limit(json->output, start, limit))
            break;
    }
    pm4k_json_end_array(json);
}

/* A dispatch starts after the longest XCC of the agent's previous dispatch. */
static bool align_dispatches(struct plots *plots, const struct pm4k_summary *summary)
{
    const struct pm4k_recording *recording = summary->recording;
    PM4K_AUTO_FREE uint64_t *agent_ends = calloc(recording->agent_count + 1, sizeof *agent_ends);
    for (size_t i = 0; agent_ends && i < recording->track_count; i++) {
        const struct pm4k_track *track = &recording->tracks[i];
        uint64_t *end = &agent_ends[track->agent_index];
        plots->track_starts[i] =
            i && pm4k_tracks_share_dispatch(track, track - 1) ? plots->track_starts[i - 1] : *end;
        *end = pm4k_max(*end, plots->track_starts[i] + summary->tracks[i].sample_count);
    }
    return agent_ends != nullptr;
}

void pm4k_plots_write(struct pm4k_output *page, struct plots *plots,
                      const struct pm4k_summary *summary, size_t limit)
{
    const struct pm4k_table *table = plots->table;
    PM4K_AUTO_FREE size_t *indices = calloc(plots->point_count + 1, sizeof *indices);
    if (!indices || !align_dispatches(plots, summary)) {
        pm4k_output_fail(page, ENOMEM);
        return;
    }
    struct pm4k_json json = {.output = page};
    pm4k_json_begin_object(&json, nullptr);
    pm4k_json_write_uint(&json, "hz", table->recording->timestamp_hz);
    pm4k_json_write_string(&json, "by", get_grouping_name(table->by));
    pm4k_json_write_uint(&json, "omitted", table->column_count - plots->column_count);
    pm4k_json_begin_array(&json, "columns");
    for (size_t i = 0; i < plots->column_count; i++)
        write_column(&json, get_column(plots, i), plots->is_uncertain[i]);
    pm4k_json_end_array(&json);
    write_dispatches(&json, table->recording);

    /* The loop terminates, because one point for each XCC and column needs less than 2 MB. */
    for (size_t start = get_page_size(page);; downsample(plots)) {
        write_xccs(&json, (struct xcc_points){.plots = plots, .points = indices});
        if (page->error_number || truncate_to_limit(page, start, limit))
            break;
    }
    pm4k_json_end_object(&json);
}

/* Writes samples as CSV: the wide format has one row per sample, the long format one per value. */
#include "format.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"

#include <errno.h>
#include <stdlib.h>

constexpr size_t CELLS_PER_BATCH = 256;

/* The columns that identify a track in addition to its XCC. The wide format omits those that the
 * source does not have, because pandas drops the rows of a group whose key is empty. */
struct key_columns {
    bool has_agent;
    bool has_dispatch;
    bool has_process;
};

static struct key_columns get_key_columns(const struct pm4k_recording *recording)
{
    struct key_columns columns = {};
    for (size_t i = 0; i < recording->track_count; i++) {
        columns.has_agent |= recording->tracks[i].has_agent;
        columns.has_dispatch |= recording->tracks[i].has_dispatch;
        columns.has_process |= recording->tracks[i].has_process;
    }
    return columns;
}

static char *put_optional(char *cursor, bool is_present, uint64_t number)
{
    *cursor++ = ',';
    return is_present ? put_decimal(cursor, number) : cursor;
}

/* Writes the cells `xcc` and `timestamp`. */
static char *put_row_start(char *cursor, const struct pm4k_table *table,
                           const struct pm4k_table_block *block, size_t row)
{
    if (table->by != PM4K_BY_DEVICE)
        cursor = put_decimal(cursor, table->recording->tracks[block->track].xcc);
    return put_optional(cursor, true, block->timestamps[row]);
}

/* Writes the cells from `agent` to `process`, each after a comma. */
static char *put_row_keys(char *cursor, const struct pm4k_table *table,
                          const struct pm4k_table_block *block, size_t row,
                          struct key_columns columns)
{
    const struct pm4k_track *track = &table->recording->tracks[block->track];
    uint64_t hz = table->recording->timestamp_hz;
    if (columns.has_agent)
        cursor = put_optional(cursor, track->has_agent, track->agent);
    if (columns.has_dispatch)
        cursor = put_optional(cursor, track->has_dispatch, track->dispatch);
    cursor = PUT(put_optional(cursor, true, block->sample_indices[row]), ",");
    if (hz)
        cursor = pm4k_put_double(
            cursor, (double)(int64_t)(block->timestamps[row] - block->time_origin) / (double)hz);
    return columns.has_process ? put_optional(cursor, track->has_process, track->process) : cursor;
}

/* Most values have 16 bits, and a table lookup is three times faster than formatting them. */
struct cell_cache {
    uint64_t *texts;             /* a comma and the digits, with the length in the top byte */
    size_t count;                /* 0 if the recording is too small to amortise the table */
    size_t integer_column_count; /* the number of columns before the first float column */
};

struct wide_format {
    struct key_columns key_columns;
    struct cell_cache cache;
};

static struct cell_cache build_cell_cache(const struct pm4k_table *table)
{
    constexpr size_t ENTRY_COUNT = UINT16_MAX + 1;
    constexpr size_t MIN_RECORDING_SIZE = 1 << 20;
    struct cell_cache cells = {};
    bool is_large = false;
    for (size_t i = 0; i < table->recording->track_count; i++)
        is_large |=
            table->recording->tracks[i].size > MIN_RECORDING_SIZE / table->recording->track_count;
    cells.texts = is_large ? malloc(ENTRY_COUNT * sizeof *cells.texts) : nullptr;
    for (; cells.texts && cells.count < ENTRY_COUNT; cells.count++) {
        char text[16] = ",";
        text[sizeof(uint64_t) - 1] = (char)(put_decimal(text + 1, cells.count) - text);
        memcpy(&cells.texts[cells.count], text, sizeof(uint64_t));
    }
    while (cells.integer_column_count < table->column_count &&
           !table->columns[cells.integer_column_count].is_float)
        cells.integer_column_count++;
    return cells;
}

/* A cell cannot show flags, so a sum that omits saturated values is left empty. */
[[gnu::noinline]] static char *put_cell(char *cursor, union pm4k_value value, bool is_float,
                                        unsigned flags)
{
    *cursor++ = ',';
    return flags & (PM4K_NO_VALUE | PM4K_SATURATED) ? cursor : put_value(cursor, value, is_float);
}

static char *put_cells(char *cursor, const struct row_writer *writer,
                       const struct pm4k_table_block *block, size_t row, size_t column, size_t end)
{
    const struct cell_cache cache = ((const struct wide_format *)writer->context)->cache;
    const union pm4k_value *values = block->values;
    const uint8_t *flags = block->flags;
    size_t stride = block->stride;
    size_t cell = column * stride + row;
    for (size_t last = cache.integer_column_count < end ? cache.integer_column_count : end;
         column < last; column++, cell += stride) {
        if (__builtin_expect(values[cell].count >= cache.count || flags[cell], 0)) {
            cursor = put_cell(cursor, values[cell], false, flags[cell]);
            continue;
        }
        uint64_t text = cache.texts[values[cell].count];
        memcpy(cursor, &text, sizeof text);
        cursor += text >> 56;
    }
    for (; column < end; column++, cell += stride)
        cursor =
            put_cell(cursor, values[cell], writer->table->columns[column].is_float, flags[cell]);
    return cursor;
}

static void write_wide_block(const struct row_writer *writer, const struct pm4k_table_block *block,
                             struct pm4k_output *output)
{
    const struct pm4k_table *table = writer->table;
    const struct wide_format *format = writer->context;
    for (size_t row = 0; row < block->rows; row++) {
        char *cursor = put_row_start(output_reserve(output, 4 * NUMBER_SIZE), table, block, row);
        cursor = put_row_keys(cursor, table, block, row, format->key_columns);
        if (table->is_binned)
            cursor = put_decimal(PUT(cursor, ","), block->sample_counts[row]);
        for (size_t column = 0, count = 0; column < table->column_count; column += count) {
            count = table->column_count - column;
            count = pm4k_min(count, CELLS_PER_BATCH);
            output_commit(output, cursor);
            cursor = output_reserve(output, (count + 1) * NUMBER_SIZE);
            cursor = put_cells(cursor, writer, block, row, column, column + count);
        }
        output_commit(output, PUT(cursor, "\n"));
    }
}

static enum pm4k_status finish_rows(struct pm4k_output *output, const struct pm4k_table *table,
                                    struct pm4k_error *error)
{
    const struct pm4k_summary *summary;
    return pm4k_finish_rows(output, table, &summary, error);
}

enum pm4k_status pm4k_write_samples_csv(struct pm4k_output *output, const struct pm4k_table *table,
                                        struct pm4k_error *error)
{
    struct wide_format format = {get_key_columns(table->recording), build_cell_cache(table)};
    pm4k_output_printf(output, "xcc,timestamp%s%s,sample,seconds%s%s",
                       format.key_columns.has_agent ? ",agent" : "",
                       format.key_columns.has_dispatch ? ",dispatch" : "",
                       format.key_columns.has_process ? ",process" : "",
                       table->is_binned ? ",samples" : "");
    for (size_t i = 0; i < table->column_count; i++) {
        pm4k_output_string(output, ",");
        pm4k_output_csv_cell(output, table->columns[i].label);
    }
    pm4k_output_string(output, "\n");
    pm4k_write_rows(output, (struct row_writer){table, &format, write_wide_block});
    free(format.cache.texts);
    return finish_rows(output, table, error);
}

/* The preformatted cells from `index` to `wgp` of each column, with their commas. */
struct long_cells {
    const char *text;
    size_t *starts; /* column_count + 1 offsets into `text` */
};

static char *put_flags(char *cursor, unsigned flags)
{
    for (flags &= ~PM4K_NO_VALUE; flags; flags &= flags - 1) {
        const char *name = pm4k_value_flag_get_name(flags & -flags);
        cursor = put_bytes(cursor, name, strlen(name));
        if (flags & (flags - 1))
            *cursor++ = '|';
    }
    return cursor;
}

static void write_long_block(const struct row_writer *writer, const struct pm4k_table_block *block,
                             struct pm4k_output *output)
{
    const struct pm4k_table *table = writer->table;
    const struct long_cells *cells = writer->context;
    for (size_t row = 0; row < block->rows; row++) {
        char start[NUMBER_SIZE] = "";
        size_t start_length = (size_t)(put_row_start(start, table, block, row) - start);
        char end[2 * NUMBER_SIZE] = "";
        size_t end_length = (size_t)(PUT(put_row_keys(end, table, block, row,
                                                      (struct key_columns){true, true, true}),
                                         "\n") -
                                     end);
        for (size_t i = 0; i < table->column_count; i++) {
            const char *text = cells->text + cells->starts[i];
            size_t length = cells->starts[i + 1] - cells->starts[i];
            char *cursor = output_reserve(output, 6 * NUMBER_SIZE);
            memcpy(cursor, start, NUMBER_SIZE / 2);
            cursor += start_length;
            /* A fixed-size copy is faster, and the buffer of `text` is padded. */
            if (length <= NUMBER_SIZE) {
                memcpy(cursor, text, NUMBER_SIZE);
                cursor += length;
            } else {
                output_commit(output, cursor);
                pm4k_output_bytes(output, text, length);
                cursor = output_reserve(output, 4 * NUMBER_SIZE);
            }
            size_t cell = i * block->stride + row;
            unsigned flags = block->flags[cell] | table->columns[i].flags;
            if (!(flags & PM4K_NO_VALUE))
                cursor = put_value(cursor, block->values[cell], table->columns[i].is_float);
            *cursor++ = ',';
            cursor = flags ? put_flags(cursor, flags) : cursor;
            if (end_length <= NUMBER_SIZE / 2)
                memcpy(cursor, end, NUMBER_SIZE / 2);
            else
                memcpy(cursor, end, sizeof end);
            output_commit(output, cursor + end_length);
        }
    }
}

static void write_index(struct pm4k_output *output, int32_t index)
{
    char *cursor = output_reserve(output, NUMBER_SIZE);
    output_commit(output, PUT(index < 0 ? cursor : put_decimal(cursor, (uint64_t)index), ","));
}

static void write_long_cells(struct pm4k_output *output, const struct pm4k_table_column *column)
{
    pm4k_output_string(output, ",");
    write_index(output, column->counter);
    pm4k_output_csv_cell(output, column->name);
    pm4k_output_string(output, ",");
    pm4k_output_csv_cell(output, column->block ? column->block : "");
    pm4k_output_string(output, ",");
    const int32_t indices[] = {column->instance, column->event, column->se, column->sa,
                               column->wgp};
    for (size_t i = 0; i < PM4K_COUNT(indices); i++)
        write_index(output, indices[i]);
}

enum pm4k_status pm4k_write_samples_long(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error)
{
    struct pm4k_output *text;
    PM4K_TRY(pm4k_output_open_memory(&text, error));
    struct long_cells cells = {.starts = calloc(table->column_count + 1, sizeof *cells.starts)};
    for (size_t i = 0; cells.starts && i < table->column_count; i++) {
        write_long_cells(text, &table->columns[i]);
        pm4k_output_get_memory(text, &cells.starts[i + 1]);
    }
    cells.text = pm4k_output_get_memory(text, nullptr);
    if (cells.starts && !pm4k_output_has_failed(text)) {
        pm4k_output_string(output,
                           "xcc,timestamp,index,counter,block,instance,event,se,sa,wgp,value,flags,"
                           "agent,dispatch,sample,seconds,process\n");
        pm4k_write_rows(output, (struct row_writer){table, &cells, write_long_block});
    } else {
        pm4k_output_fail(output, ENOMEM);
    }
    free(cells.starts);
    pm4k_output_free(text);
    return finish_rows(output, table, error);
}

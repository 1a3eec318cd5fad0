/* Writes the rows of a table as aligned text, CSV or JSON. */
#include "row_writer.h"

#include "decode/samples/export/format.h"
#include "formats/base/bits.h"

static bool is_hidden(const struct table_writer *writer, const struct column *column)
{
    return writer->format == PM4K_TRACE_TEXT && column->width == 0;
}

static bool is_last_visible(const struct table_writer *writer)
{
    const struct column *next = writer->column + 1;
    while (next->name && is_hidden(writer, next))
        next++;
    return !next->name;
}

static void begin_cell(struct table_writer *writer)
{
    if (writer->format != PM4K_TRACE_JSON)
        return;
    if (writer->column == writer->columns)
        pm4k_json_begin_object(&writer->json, nullptr);
}

static void end_cell(struct table_writer *writer)
{
    if (writer->format != PM4K_TRACE_JSON && !is_hidden(writer, writer->column)) {
        char *cursor = output_reserve(writer->output, 1);
        const char separator = writer->format == PM4K_TRACE_CSV ? ',' : ' ';
        *cursor = (char)(is_last_visible(writer) ? '\n' : separator);
        output_commit(writer->output, cursor + 1);
    }
    if ((++writer->column)->name)
        return;
    writer->column = writer->columns;
    if (writer->format == PM4K_TRACE_JSON)
        pm4k_json_end_object(&writer->json);
}

/* Writes a cell of text or CSV that needs no escaping. */
static void write_plain_cell(struct table_writer *writer, const char *text, int length)
{
    const int width = writer->format == PM4K_TRACE_TEXT ? writer->column->width : 0;
    if (is_hidden(writer, writer->column))
        return;
    char *cursor = output_reserve(writer->output, (size_t)length + 128);
    if (width > length)
        cursor = put_spaces(cursor, (size_t)(width - length));
    cursor = put_bytes(cursor, text, (size_t)length);
    if (-width > length && !is_last_visible(writer))
        cursor = put_spaces(cursor, (size_t)(-width - length));
    output_commit(writer->output, cursor);
}

void pm4k_table_write_text(struct table_writer *writer, const char *text)
{
    const struct column *column = writer->column;
    begin_cell(writer);
    if (writer->format == PM4K_TRACE_JSON)
        pm4k_json_write_string(&writer->json, column->name, text);
    else if (writer->format == PM4K_TRACE_CSV)
        pm4k_output_csv_cell(writer->output, text ? text : "");
    else if (!text)
        write_plain_cell(writer, "-", 1);
    else if (!is_hidden(writer, column))
        pm4k_write_padded(writer->output, text, is_last_visible(writer) ? 0 : -column->width);
    end_cell(writer);
}

enum notation : uint8_t { DECIMAL, HEXADECIMAL };

static char *put_integer(char *cursor, uint64_t value, enum notation notation)
{
    return notation == DECIMAL ? put_decimal(cursor, value) : put_hex(PUT(cursor, "0x"), value, 1);
}

static void write_integer(struct table_writer *writer, bool is_known, uint64_t value,
                          enum notation notation)
{
    char text[NUMBER_SIZE];
    if (!is_known) {
        pm4k_table_write_text(writer, nullptr);
        return;
    }
    begin_cell(writer);
    if (writer->format != PM4K_TRACE_JSON)
        write_plain_cell(writer, text, (int)(put_integer(text, value, notation) - text));
    else if (notation == DECIMAL)
        pm4k_json_write_uint(&writer->json, writer->column->name, value);
    else
        pm4k_json_write_address(&writer->json, writer->column->name, value);
    end_cell(writer);
}

static enum notation get_offset_notation(const struct table_writer *writer)
{
    return writer->format == PM4K_TRACE_TEXT ? HEXADECIMAL : DECIMAL;
}

void pm4k_table_write_optional(struct table_writer *writer, bool is_known, uint64_t value)
{
    write_integer(writer, is_known, value, DECIMAL);
}

void pm4k_table_write_offset(struct table_writer *writer, bool is_known, uint64_t offset)
{
    write_integer(writer, is_known, offset, get_offset_notation(writer));
}

void pm4k_table_write_address(struct table_writer *writer, bool is_known, uint64_t address)
{
    write_integer(writer, is_known, address, HEXADECIMAL);
}

void pm4k_table_write_offsets(struct table_writer *writer, const uint64_t *offsets, size_t count)
{
    begin_cell(writer);
    if (writer->format == PM4K_TRACE_JSON) {
        pm4k_json_begin_array(&writer->json, writer->column->name);
        for (size_t i = 0; i < count; i++)
            pm4k_json_write_uint(&writer->json, nullptr, offsets[i]);
        pm4k_json_end_array(&writer->json);
    } else {
        for (size_t i = 0; i < count && !is_hidden(writer, writer->column); i++) {
            char *cursor = output_reserve(writer->output, NUMBER_SIZE);
            output_commit(writer->output, put_integer(i ? PUT(cursor, " ") : cursor, offsets[i],
                                                      get_offset_notation(writer)));
        }
    }
    end_cell(writer);
}

void pm4k_table_begin(struct table_writer *writer, const char *key, const struct column *columns)
{
    writer->columns = writer->column = columns;
    if (writer->format == PM4K_TRACE_JSON) {
        pm4k_json_begin_array(&writer->json, key);
        return;
    }
    for (const struct column *column = columns; column->name; column++) {
        write_plain_cell(writer, column->name, (int)strlen(column->name));
        end_cell(writer);
    }
}

void pm4k_table_end(struct table_writer *writer)
{
    if (writer->format == PM4K_TRACE_JSON)
        pm4k_json_end_array(&writer->json);
}

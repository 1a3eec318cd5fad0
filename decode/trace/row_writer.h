/* Writes the rows of a table as aligned text, CSV or JSON. */
#ifndef PM4KIT_DECODE_TRACE_ROW_WRITER_H
#define PM4KIT_DECODE_TRACE_ROW_WRITER_H

#include "formats/base/io/json_writer.h"

#include <pm4kit/decode/trace.h>

struct column {
    const char *name; /* null ends a list */
    int8_t width;     /* in text: negative to align left, 0 to omit the column */
};

/* Set the first two members. Write one cell for each column; the last one ends the row. */
struct table_writer {
    struct pm4k_output *output;
    enum pm4k_trace_format format;
    struct pm4k_json json;
    const struct column *columns;
    const struct column *column; /* of the next cell */
};

/* In JSON, the table is the array `key` of the object that `writer->json` has open. */
void pm4k_table_begin(struct table_writer *writer, const char *key, const struct column *columns);
void pm4k_table_end(struct table_writer *writer);

/* A cell that is not known, or null text, is empty in CSV and null in JSON. */
void pm4k_table_write_optional(struct table_writer *writer, bool is_known, uint64_t value);
void pm4k_table_write_text(struct table_writer *writer, const char *text);

/* Hexadecimal in text, and decimal otherwise. */
void pm4k_table_write_offset(struct table_writer *writer, bool is_known, uint64_t offset);

/* A 64-bit value such as a GPU address: hexadecimal, and a string in JSON. */
void pm4k_table_write_address(struct table_writer *writer, bool is_known, uint64_t address);

/* A list of offsets: an array in JSON, and otherwise separated by spaces. */
void pm4k_table_write_offsets(struct table_writer *writer, const uint64_t *offsets, size_t count);

static inline void table_write_number(struct table_writer *writer, uint64_t value)
{
    pm4k_table_write_optional(writer, true, value);
}

#endif

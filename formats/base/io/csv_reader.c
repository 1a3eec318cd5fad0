/* Splits rows in a fixed buffer. A row that crosses its end is split again after a refill. */
#include "csv_reader.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"

#include <inttypes.h>

constexpr size_t MAX_ROW_SIZE = 4 << 20;
constexpr size_t READ_SIZE = 256 << 10;

enum split_result { SPLIT_COMPLETE, SPLIT_INCOMPLETE, SPLIT_STRAY_QUOTE, SPLIT_NO_MEMORY };

/* Returns the closing quote of the field whose text starts at `cursor`, or null. */
static char *find_closing_quote(char *cursor, const char *end)
{
    while ((cursor = memchr(cursor, '"', (size_t)(end - cursor))) && cursor[1] == '"')
        cursor += 2;
    return cursor;
}

/* The byte at `reader->end` is a newline, which stops every loop. */
static enum split_result split_row(struct pm4k_csv_reader *reader)
{
    char *cursor = reader->cursor;
    const char separator = reader->separator;
    reader->repeats_prefix = reader->prefix_size &&
                             reader->prefix_size < (size_t)(reader->end - cursor) &&
                             memcmp(reader->prefix, cursor, reader->prefix_size) == 0;
    reader->prefix_size *= reader->repeats_prefix;
    reader->fields.count = reader->repeats_prefix ? reader->prefix_field_count : 0;
    for (cursor += reader->prefix_size;; cursor++) {
        if (reader->fields.count == reader->prefix_field_count) {
            reader->prefix = reader->cursor;
            reader->prefix_size = (size_t)(cursor - reader->cursor);
        }
        while (*cursor == ' ')
            cursor++;
        char *start = cursor;
        char *stop;
        if (*cursor == '"') {
            if (!(stop = find_closing_quote(++start, reader->end)))
                return SPLIT_INCOMPLETE;
            for (cursor = stop + 1; *cursor == ' ' || *cursor == '\r';)
                cursor++;
            if (*cursor != separator && *cursor != '\n')
                return SPLIT_STRAY_QUOTE;
        } else {
            while (*cursor != separator && *cursor != '\n')
                cursor++;
            for (stop = cursor; stop > start && (stop[-1] == ' ' || stop[-1] == '\r');)
                stop--;
        }
        if (!pm4k_vector_push(&reader->fields,
                              (struct pm4k_csv_field){start, (size_t)(stop - start)}))
            return SPLIT_NO_MEMORY;
        if (*cursor == '\n')
            break;
    }
    if (cursor == reader->end && (!reader->is_at_end || reader->read_error.status != PM4K_OK))
        return SPLIT_INCOMPLETE;
    reader->cursor = cursor + (cursor < reader->end);
    return SPLIT_COMPLETE;
}

static enum pm4k_status refill_buffer(struct pm4k_csv_reader *reader, struct pm4k_error *error)
{
    size_t size = reader->buffer ? (size_t)(reader->end - reader->cursor) : 0;
    size_t bytes_read = 0;
    if (size >= MAX_ROW_SIZE)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "row %" PRIu64 " exceeds the limit of %zu bytes, or has an unclosed quote",
                         reader->row_number, MAX_ROW_SIZE);
    if (!reader->buffer && !(reader->buffer = malloc(MAX_ROW_SIZE + READ_SIZE + 1)))
        return pm4k_fail_memory(error);
    if (size)
        memmove(reader->buffer, reader->cursor, size);
    reader->read_error.status = pm4k_input_read(reader->input, reader->buffer + size, READ_SIZE,
                                                &bytes_read, &reader->read_error);
    reader->is_at_end = bytes_read < READ_SIZE || reader->read_error.status != PM4K_OK;
    reader->cursor = reader->buffer;
    reader->end = reader->buffer + size + bytes_read;
    *reader->end = '\n';
    reader->prefix_size = 0;
    return PM4K_OK;
}

enum pm4k_status pm4k_csv_read_row(struct pm4k_csv_reader *reader, struct pm4k_error *error)
{
    reader->row_number++;
    for (;;) {
        enum split_result result =
            reader->cursor == reader->end ? SPLIT_INCOMPLETE : split_row(reader);
        if (result == SPLIT_COMPLETE)
            return PM4K_OK;
        if (result == SPLIT_NO_MEMORY)
            return pm4k_fail_memory(error);
        if (result == SPLIT_STRAY_QUOTE)
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "row %" PRIu64 ": field %zu has text after its closing quote",
                             reader->row_number, reader->fields.count + 1);
        if (reader->is_at_end)
            break;
        PM4K_TRY(refill_buffer(reader, error));
    }
    reader->fields.count = 0;
    if (reader->read_error.status != PM4K_OK)
        return pm4k_fail(error, reader->read_error.status, "%s", reader->read_error.message);
    if (reader->cursor == reader->end)
        return PM4K_OK;
    return pm4k_fail(error, PM4K_ERR_CORRUPT, "the file ends within a quoted field of row %" PRIu64,
                     reader->row_number);
}

void pm4k_csv_reader_release(struct pm4k_csv_reader *reader)
{
    free(reader->buffer);
    free(reader->fields.items);
}

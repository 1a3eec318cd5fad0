/* Splits CSV (RFC 4180, with any separator) into fields, without copying them. */
#ifndef PM4KIT_FORMATS_BASE_IO_CSV_READER_H
#define PM4KIT_FORMATS_BASE_IO_CSV_READER_H

#include "formats/base/vector.h"
#include "input.h"

/* Without its enclosing quotes and blanks. A quote within it is still doubled. */
struct pm4k_csv_field {
    const char *text;
    size_t length;
};

/* Set the first two members, and zero the others. */
struct pm4k_csv_reader {
    struct pm4k_input *input;
    char separator;

    /* If the fields before this index equal those of the previous row, they are not split again,
     * and `repeats_prefix` is set. */
    size_t prefix_field_count;
    bool repeats_prefix;

    PM4K_VECTOR(struct pm4k_csv_field) fields; /* valid until the next row is read */
    uint64_t row_number;                       /* counted from 1 */

    char *buffer;
    char *cursor;
    char *end;
    const char *prefix;
    size_t prefix_size;
    bool is_at_end;
    struct pm4k_error read_error; /* deferred until the rows before it have been returned */
};

/* Reads the next row. At the end of the input, there are no fields. */
enum pm4k_status pm4k_csv_read_row(struct pm4k_csv_reader *reader, struct pm4k_error *error);
void pm4k_csv_reader_release(struct pm4k_csv_reader *reader);

#endif

/* Reads a file that lists one item per line. */
#ifndef PM4KIT_FORMATS_BASE_IO_LINE_READER_H
#define PM4KIT_FORMATS_BASE_IO_LINE_READER_H

#include <pm4kit/error.h>

struct pm4k_line_reader;

/* "-" is stdin. The error message does not include `path`. */
enum pm4k_status pm4k_line_reader_open(const char *path, struct pm4k_line_reader **reader,
                                       struct pm4k_error *error);
void pm4k_line_reader_free(struct pm4k_line_reader *reader);

/* Returns the next non-blank line, trimmed and valid until the next call, or null at the end.
 * A line that contains NUL is an error, and so may be one longer than 64 KiB. */
enum pm4k_status pm4k_line_reader_next(struct pm4k_line_reader *reader, const char **line,
                                       struct pm4k_error *error);

#endif

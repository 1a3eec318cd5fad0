/* Splits a byte source into lines, reading it in chunks. */
#ifndef PM4KIT_FORMATS_BASE_IO_LINE_SPLITTER_H
#define PM4KIT_FORMATS_BASE_IO_LINE_SPLITTER_H

#include <pm4kit/source.h>

#include <string.h>

struct pm4k_text {
    const char *at;
    const char *end;
};

/* Set `source` and `max_line_length`, and zero the other members. The caller frees `bytes`. */
struct pm4k_line_splitter {
    struct pm4k_source source;
    size_t max_line_length;
    uint64_t line_number; /* of the last line, from 1 */
    bool is_truncated;    /* the source ended in that line */

    char *bytes;
    size_t capacity;
    size_t size;
    size_t next_offset;  /* start of the next line */
    size_t complete_end; /* end of the last complete line in `bytes` */
    char line_terminator;
    bool needs_cleaning;
    bool has_ended;
};

/* Returns false if pm4k_clean_line would not change the text. */
bool pm4k_needs_cleaning(const char *text, size_t size);

/* Removes ANSI escape sequences and byte order marks from a line, and returns its new end. */
char *pm4k_clean_line(char *line, const char *end);

/* Reads the next chunk, which may complete a line or reach the end of the source. */
enum pm4k_status pm4k_line_splitter_refill(struct pm4k_line_splitter *splitter,
                                           struct pm4k_error *error);

/* Returns the next non-blank line, cleaned and without trailing whitespace, or a null `line->at`
 * at the end. It is valid until the next call, and the caller may overwrite the byte after it. */
static inline enum pm4k_status pm4k_line_splitter_next(struct pm4k_line_splitter *splitter,
                                                       struct pm4k_text *line,
                                                       struct pm4k_error *error)
{
    for (;;) {
        *line = (struct pm4k_text){};
        if (splitter->next_offset >= splitter->complete_end) {
            if (splitter->has_ended)
                return PM4K_OK;
            PM4K_TRY(pm4k_line_splitter_refill(splitter, error));
            continue;
        }
        char *start = splitter->bytes + splitter->next_offset;
        char *end = memchr(start, splitter->line_terminator,
                           splitter->complete_end - splitter->next_offset);
        splitter->line_number++;
        splitter->is_truncated = !end;
        end = end ? end : splitter->bytes + splitter->complete_end;
        splitter->next_offset += (size_t)(end - start) + 1;
        if (splitter->needs_cleaning)
            end = pm4k_clean_line(start, end);
        while (end > start && (uint8_t)end[-1] <= ' ')
            end--;
        *line = (struct pm4k_text){start, end};
        if (start < end)
            return PM4K_OK;
    }
}

#endif

#include "line_splitter.h"

#include "formats/base/vector.h"

#include <inttypes.h>

constexpr size_t CHUNK_SIZE = 64 << 10;
constexpr char ESCAPE = 0x1B;

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0" /* appears in text copied from a web page */

bool pm4k_needs_cleaning(const char *text, size_t size)
{
    return memchr(text, ESCAPE, size) || memchr(text, *NO_BREAK_SPACE, size) ||
           memchr(text, *BYTE_ORDER_MARK, size);
}

char *pm4k_clean_line(char *line, const char *end)
{
    char *destination = line;
    for (const char *cursor = line; cursor < end;) {
        if (*cursor != ESCAPE && (uint8_t)*cursor < 0xC2) {
            *destination++ = *cursor++;
        } else if (*cursor == ESCAPE && end - cursor > 1 && cursor[1] == '[') {
            for (cursor += 2; cursor < end && (uint8_t)*cursor < '@';)
                cursor++;
            cursor += cursor < end;
        } else if (end - cursor >= 3 && memcmp(cursor, BYTE_ORDER_MARK, 3) == 0) {
            cursor += 3;
        } else {
            bool is_space = end - cursor >= 2 && memcmp(cursor, NO_BREAK_SPACE, 2) == 0;
            *destination++ = (char)(is_space ? ' ' : *cursor);
            cursor += is_space ? 2 : 1;
        }
    }
    return destination;
}

static void drop_consumed_lines(struct pm4k_line_splitter *splitter)
{
    size_t consumed_size = splitter->complete_end;
    /* The kernel pads a devcoredump with NUL bytes, which must not count as a line. */
    while (consumed_size < splitter->size && splitter->bytes[consumed_size] == '\0')
        consumed_size++;
    splitter->size -= consumed_size;
    if (consumed_size)
        memmove(splitter->bytes, splitter->bytes + consumed_size, splitter->size);
    splitter->next_offset = splitter->complete_end = 0;
}

/* A CR in the last byte may begin a CRLF, so it does not end a line yet. */
static void find_last_line_end(struct pm4k_line_splitter *splitter, size_t appended_size)
{
    const char *start = splitter->bytes + splitter->size - appended_size;
    const char *last = memrchr(start, '\n', appended_size);
    if (!last && appended_size)
        last = memrchr(start, '\r', appended_size - 1);
    splitter->line_terminator = (char)(last ? *last : '\n');
    splitter->complete_end = splitter->has_ended ? splitter->size
                             : last              ? (size_t)(last + 1 - splitter->bytes)
                                                 : 0;
}

enum pm4k_status pm4k_line_splitter_refill(struct pm4k_line_splitter *splitter,
                                           struct pm4k_error *error)
{
    drop_consumed_lines(splitter);
    if (splitter->size > splitter->max_line_length)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "line %" PRIu64 " is longer than the limit of %zu KiB",
                         splitter->line_number + 1, splitter->max_line_length >> 10);
    if (!pm4k_reserve(&splitter->bytes, &splitter->capacity, splitter->size + CHUNK_SIZE, 1))
        return pm4k_fail_memory(error);
    size_t bytes_read;
    PM4K_TRY(splitter->source.read(splitter->source.context, splitter->bytes + splitter->size,
                                   CHUNK_SIZE, &bytes_read, error));
    splitter->size += bytes_read;
    splitter->has_ended = bytes_read < CHUNK_SIZE;
    find_last_line_end(splitter, bytes_read);
    splitter->needs_cleaning = pm4k_needs_cleaning(splitter->bytes, splitter->complete_end);
    return PM4K_OK;
}

#include "line_splitter.h"

#include "input.h"
#include "line_reader.h"
#include <pm4kit/read/input.h>

#include <inttypes.h>
#include <stdlib.h>

constexpr size_t MAX_LINE_LENGTH = 64 << 10;

struct pm4k_line_reader {
    struct pm4k_line_splitter splitter;
};

enum pm4k_status pm4k_line_reader_open(const char *path, struct pm4k_line_reader **reader,
                                       struct pm4k_error *error)
{
    struct pm4k_input *input = nullptr;
    *reader = nullptr;
    PM4K_TRY(pm4k_input_open(path, &input, error));
    *reader = calloc(1, sizeof **reader);
    if (!*reader) {
        pm4k_input_free(input);
        return pm4k_fail_memory(error);
    }
    (*reader)->splitter.source = pm4k_input_get_source(input);
    (*reader)->splitter.max_line_length = MAX_LINE_LENGTH;
    return PM4K_OK;
}

void pm4k_line_reader_free(struct pm4k_line_reader *reader)
{
    if (!reader)
        return;
    reader->splitter.source.close(reader->splitter.source.context);
    free(reader->splitter.bytes);
    free(reader);
}

enum pm4k_status pm4k_line_reader_next(struct pm4k_line_reader *reader, const char **line,
                                       struct pm4k_error *error)
{
    struct pm4k_line_splitter *splitter = &reader->splitter;
    struct pm4k_text text;
    *line = nullptr;
    PM4K_TRY(pm4k_line_splitter_next(splitter, &text, error));
    if (!text.at)
        return PM4K_OK;
    if (memchr(text.at, '\0', (size_t)(text.end - text.at)))
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "line %" PRIu64 " contains a NUL byte; save the list as UTF-8 text",
                         splitter->line_number);
    splitter->bytes[text.end - splitter->bytes] = '\0';
    *line = text.at + strspn(text.at, " \t");
    return PM4K_OK;
}

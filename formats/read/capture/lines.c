/* Reads the lines of a text capture, without their prefixes. */
#include "formats/base/error.h"
#include "formats/read/incident/kernel_log.h"
#include "prefix.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>

constexpr size_t MAX_LINE_SIZE = 48 << 20;

static enum pm4k_status read_bytes(void *context, void *destination, size_t capacity,
                                   size_t *bytes_read, struct pm4k_error *error)
{
    (void)error; /* the parser reports through its own `error` */
    return pm4k_parser_read_bytes(context, destination, capacity, bytes_read);
}

enum pm4k_status pm4k_parser_read_lines(struct pm4k_capture_parser *parser,
                                        pm4k_line_callback *callback, void *context)
{
    struct pm4k_line_splitter *lines = &parser->lines;
    lines->source = (struct pm4k_source){.read = read_bytes, .context = parser};
    lines->max_line_length = MAX_LINE_SIZE;
    for (parser->is_paused = false; !parser->is_paused;) {
        struct pm4k_text line;
        PM4K_TRY(pm4k_line_splitter_next(lines, &line, parser->error));
        if (!line.at) {
            free(lines->bytes);
            *lines = (struct pm4k_line_splitter){};
            break;
        }
        parser->raw_line = line;
        if (parser->kernel_log)
            PM4K_TRY(pm4k_kernel_log_parse_line(parser->kernel_log, line, lines->line_number));
        if (pm4k_may_have_prefix(&parser->prefix, line))
            pm4k_strip_line_prefix(&parser->prefix, &line);
        enum pm4k_status status = line.at < line.end ? callback(context, line) : PM4K_OK;
        if (status == PM4K_ERR_LIMIT || status == PM4K_ERR_FORMAT)
            pm4k_error_prefix(parser->error, "line %" PRIu64, lines->line_number);
        PM4K_TRY(status);
    }
    return PM4K_OK;
}

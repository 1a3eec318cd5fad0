/* Assigns each line of a hex dump to the current block, to a new block or array, or to none. */
#include "formats/base/error.h"
#include "hexdump.h"

#include <inttypes.h>
#include <stdlib.h>

constexpr size_t MAX_WINDOW_SIZE = 64 << 10;

/* The properties of a line that do not depend on a layout. */
struct line_summary {
    uint64_t signature;
    uint32_t header;          /* the first packet header in hex, or 0 */
    unsigned max_dword_count; /* of a run of numbers with eight hex digits */
    unsigned token_count;
    bool may_be_data;
    struct pm4k_text macro; /* a packet header macro */
};

static struct line_summary summarize_line(struct pm4k_text line)
{
    struct line_summary summary = {};
    struct scanner scanner = {};
    struct token token;
    unsigned dword_count = 0;
    unsigned number_count = 0;
    unsigned count = 0;
    pm4k_scan_begin_line(&scanner, line);
    for (; count < 2 * MAX_LABEL_TOKEN_COUNT && scan_next_token(&scanner, &token); count++) {
        const size_t digit_count = token.is_number ? get_text_size(token.digits) : 0;
        dword_count = digit_count == 8 && !token.is_label ? dword_count + 1 : 0;
        number_count = digit_count ? number_count + 1 : 0;
        summary.max_dword_count =
            dword_count > summary.max_dword_count ? dword_count : summary.max_dword_count;
        summary.may_be_data |= digit_count >= 8 || number_count >= 4 || token.has_hex_prefix;
        summary.signature = pm4k_extend_line_signature(summary.signature, &token);
        if (dword_count && !summary.header && pm4k_is_plausible_header((uint32_t)token.hex))
            summary.header = (uint32_t)token.hex;
        if (!digit_count &&
            pm4k_begins_with_header_macro((struct pm4k_text){token.digits.at, line.end}))
            summary.macro = token.digits;
    }
    summary.token_count = count;
    summary.may_be_data |= count && number_count == count;
    return summary;
}

static enum pm4k_status parse_repeat_marker(struct hexdump *hexdump)
{
    hexdump->has_repeat_marker = has_offsets(&hexdump->layout);
    if (hexdump->has_repeat_marker || hexdump->data_line + 1 != hexdump->parser->lines.line_number)
        return PM4K_OK;
    return pm4k_parser_add_diagnostic(hexdump->parser, true,
                                      "'*' denotes repeated lines, but without offsets their count "
                                      "is unknown; repeat the dump with -v");
}

static enum pm4k_status skip_line(struct hexdump *hexdump, struct pm4k_text line,
                                  const struct line_summary *summary)
{
    struct pm4k_capture_parser *parser = hexdump->parser;
    struct pm4k_pattern_match match;
    /* Without offsets, the loss of complete packets would be undetectable. */
    const bool is_unchecked = hexdump->builder.buffer && !has_offsets(&hexdump->layout);
    pm4k_scan_begin_line(&hexdump->scanner, line);
    pm4k_scan_to_end(&hexdump->scanner);
    if (hexdump->builder.buffer && line.end[-1] == '*' &&
        summary->token_count + has_offsets(&hexdump->layout) <= hexdump->layout.label_token_count &&
        !memchr(line.at, '*', get_text_size(line) - 1))
        return parse_repeat_marker(hexdump);
    if (summary->macro.at && is_unchecked) {
        PM4K_TRY(pm4k_parser_add_diagnostic(
            parser, true, "%.*s is evaluated only inside an array, so this header is unknown",
            PM4K_QUOTE(summary->macro)));
        return pm4k_hexdump_append_unknown(hexdump, 4);
    }
    if (summary->max_dword_count >= 2)
        return pm4k_parser_add_diagnostic(
            parser, summary->header != 0,
            "skipped %s that %s not part of a listing; read the line on its own to decode it",
            summary->header ? "a packet" : "dwords", summary->header ? "is" : "are");
    const uint32_t header = pm4k_hexdump_is_inside_packet(hexdump) ? 0 : summary->header;
    if (is_unchecked && !hexdump->ambiguous_line && (header || pm4k_is_elision_marker(line))) {
        hexdump->ambiguous_line = parser->lines.line_number;
        hexdump->ambiguous_header = header;
    }
    if (pm4k_contains_pattern(line, "amdgpu_ring_%w", &match))
        pm4k_copy_text(hexdump->name, (struct pm4k_text){match.start, line.end});
    return pm4k_parser_skip_line(parser);
}

static bool is_same_notation(const struct layout *a, const struct layout *b)
{
    return memcmp(&a->notation, &b->notation, sizeof a->notation) == 0;
}

/* Begins a block at the first line of the window, if that line begins a listing. */
static enum pm4k_status parse_block_start(struct hexdump *hexdump, struct pm4k_text line,
                                          bool *is_consumed)
{
    const struct layout *current = &hexdump->layout;
    const bool is_open = hexdump->builder.buffer;
    struct layout layout;
    const bool is_found = pm4k_hexdump_select_layout(&hexdump->window, &layout);
    if (!is_found || !has_offsets(&layout)) {
        /* After a gap in the offsets, a single line does not show that it has one. */
        if (is_open && has_offsets(current) && is_found && is_same_notation(current, &layout) &&
            layout.label_signature == current->label_signature)
            return pm4k_hexdump_parse_line(hexdump, line, true, is_consumed);
        PM4K_TRY(pm4k_hexdump_parse_other_label(hexdump, line, true, is_consumed));
    }
    if (!is_found || *is_consumed || hexdump->is_streamed ||
        (is_open && current->has_header && !layout.has_header && !has_offsets(&layout)))
        return PM4K_OK;
    /* The same listing continues after a large gap, which the parser reports. */
    if (!is_open || !has_offsets(current) || !has_offsets(&layout) ||
        !is_same_notation(current, &layout) || layout.label_signature != current->label_signature ||
        layout.offset_radix != current->offset_radix || layout.offset_unit != current->offset_unit)
        PM4K_TRY(pm4k_hexdump_end_buffer(hexdump));
    hexdump->layout = layout;
    hexdump->scanner.has_text_column = layout.has_text_column;
    hexdump->digit_count_mask = 0;
    return pm4k_hexdump_parse_line(hexdump, line, true, is_consumed);
}

/* Clears `*is_done`, with no other effect, if the line can be assigned only with a full window. */
static enum pm4k_status assign_line(struct hexdump *hexdump, struct pm4k_text line, bool has_window,
                                    bool *is_done)
{
    *is_done = true;
    if (hexdump->array.is_open)
        return pm4k_hexdump_parse_arrays(hexdump, line);
    if (hexdump->scanner.in_comment) {
        if (!memmem(line.at, get_text_size(line), "*/", 2))
            return pm4k_parser_skip_line(hexdump->parser);
        if (!has_window) {
            *is_done = false;
            return PM4K_OK;
        }
        pm4k_scan_begin_line(&hexdump->scanner, line);
        line = hexdump->scanner.remaining;
        hexdump->window.lines[0].text = line;
        if (line.at == line.end)
            return PM4K_OK;
    }
    bool is_consumed = false;
    if (hexdump->builder.buffer)
        PM4K_TRY(pm4k_hexdump_parse_line(hexdump, line, false, &is_consumed));
    if (!is_consumed && hexdump->builder.buffer)
        PM4K_TRY(pm4k_hexdump_parse_other_label(hexdump, line, false, &is_consumed));
    if (is_consumed)
        return PM4K_OK;
    const struct line_summary summary = summarize_line(line);
    const uint64_t line_number = hexdump->parser->lines.line_number;
    const bool opens_array =
        !hexdump->is_streamed && pm4k_line_opens_array(line, (struct pm4k_text){});
    /* A rejected window need not be examined again for each of its similar lines. */
    const bool may_begin_block =
        summary.may_be_data &&
        (summary.header || summary.signature != hexdump->rejected_signature ||
         line_number >= hexdump->rejected_line + WINDOW_LINE_COUNT / 2);
    if ((opens_array || may_begin_block) && !has_window) {
        *is_done = false;
        return PM4K_OK;
    }
    if (opens_array && pm4k_line_opens_array(line, get_window_line(&hexdump->window, 1)))
        return pm4k_hexdump_parse_arrays(hexdump, line);
    if (may_begin_block) {
        PM4K_TRY(parse_block_start(hexdump, line, &is_consumed));
        hexdump->rejected_signature = is_consumed ? 0 : summary.signature;
        hexdump->rejected_line = line_number;
    }
    return is_consumed ? PM4K_OK : skip_line(hexdump, line, &summary);
}

static void pop_window_line(struct window *window)
{
    window->size -= window->lines[0].size;
    free(window->lines[0].storage);
    memmove(window->lines, window->lines + 1, --window->count * sizeof *window->lines);
}

void pm4k_hexdump_release(struct hexdump *hexdump)
{
    while (hexdump->window.count)
        pop_window_line(&hexdump->window);
}

/* Assigns lines of the window until one needs more lines after it. */
static enum pm4k_status drain_window(struct hexdump *hexdump, bool is_at_end)
{
    struct window *window = &hexdump->window;
    struct pm4k_line_splitter *lines = &hexdump->parser->lines;
    const uint64_t line_number = lines->line_number;
    enum pm4k_status status = PM4K_OK;
    for (bool is_done = true; status == PM4K_OK && is_done && window->count;) {
        lines->line_number = window->lines[0].line_number;
        lines->is_truncated = window->lines[0].is_truncated;
        status = assign_line(hexdump, window->lines[0].text,
                             is_at_end || window->count == WINDOW_LINE_COUNT ||
                                 window->size > MAX_WINDOW_SIZE,
                             &is_done);
        if (is_done)
            pop_window_line(window);
    }
    if (status == PM4K_OK)
        lines->line_number = line_number;
    else if (is_at_end && status == PM4K_ERR_LIMIT)
        pm4k_error_prefix(hexdump->parser->error, "line %" PRIu64, lines->line_number);
    return status;
}

static enum pm4k_status defer_line(struct hexdump *hexdump, struct pm4k_text line)
{
    struct window *window = &hexdump->window;
    const struct pm4k_line_splitter *lines = &hexdump->parser->lines;
    const size_t size = get_text_size(line);
    char *storage = calloc(1, size + 1);
    if (!storage)
        return pm4k_fail_memory(hexdump->parser->error);
    memcpy(storage, line.at, size);
    window->lines[window->count++] = (struct window_line){
        storage, size, {storage, storage + size}, lines->line_number, lines->is_truncated};
    window->size += size;
    return window->count == WINDOW_LINE_COUNT || window->size > MAX_WINDOW_SIZE
               ? drain_window(hexdump, false)
               : PM4K_OK;
}

static enum pm4k_status receive_line(void *context, struct pm4k_text line)
{
    struct hexdump *hexdump = context;
    bool is_done = false;
    if (!hexdump->window.count)
        PM4K_TRY(assign_line(hexdump, line, false, &is_done));
    if (!is_done)
        PM4K_TRY(defer_line(hexdump, line));
    hexdump->parser->is_paused = hexdump->size > hexdump->pause_size;
    return PM4K_OK;
}

enum pm4k_status pm4k_hexdump_parse_lines(struct hexdump *hexdump)
{
    PM4K_TRY(pm4k_parser_read_lines(hexdump->parser, receive_line, hexdump));
    if (hexdump->parser->is_paused)
        return PM4K_OK;
    PM4K_TRY(drain_window(hexdump, true));
    hexdump->parser->lines = (struct pm4k_line_splitter){};
    if (hexdump->array.is_open)
        PM4K_TRY(pm4k_hexdump_end_array(hexdump));
    return hexdump->is_streamed ? PM4K_OK : pm4k_hexdump_end_buffer(hexdump);
}

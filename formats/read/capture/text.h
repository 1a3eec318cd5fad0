/* Line iteration and pattern matching for the text readers. */
#ifndef PM4KIT_FORMATS_READ_CAPTURE_TEXT_H
#define PM4KIT_FORMATS_READ_CAPTURE_TEXT_H

#include "parser.h"

constexpr unsigned PM4K_MAX_NAME = 96;

/* Expands to the two arguments of "%.*s". */
#define PM4K_QUOTE(text) \
    (int)(get_text_size(text) < PM4K_MAX_NAME ? get_text_size(text) : PM4K_MAX_NAME), (text).at

static inline size_t get_text_size(struct pm4k_text text)
{
    return (size_t)(text.end - text.at);
}

static inline bool is_blank(char c)
{
    return (uint8_t)c <= ' ';
}

static inline bool is_digit(char c)
{
    return (uint8_t)(c - '0') < 10;
}

static inline char to_lower_ascii(char c)
{
    return (char)((uint8_t)(c - 'A') < 26 ? c | 0x20 : c);
}

static inline void skip_blanks(struct pm4k_text *text)
{
    while (text->at < text->end && is_blank(*text->at))
        text->at++;
}

/* Results of get_digit_value() other than 0 to 15. */
enum { PM4K_LETTER = 16, PM4K_NOT_ALNUM = 32 };
extern const uint8_t pm4k_digit_values[256];

static inline unsigned get_digit_value(char c)
{
    return pm4k_digit_values[(uint8_t)c] ^ PM4K_NOT_ALNUM;
}

/* Consumes up to 16 hex digits and returns their count. */
static inline size_t consume_hex_digits(struct pm4k_text *text, uint64_t *value)
{
    const char *start = text->at;
    const char *end = get_text_size(*text) > 16 ? start + 16 : text->end;
    const char *at = start;
    uint64_t sum = 0;
    for (; at < end && get_digit_value(*at) < 16; at++)
        sum = sum << 4 | get_digit_value(*at);
    *value = sum;
    text->at = at;
    return (size_t)(at - start);
}

static inline bool consume_hex_prefix(struct pm4k_text *text)
{
    bool has_prefix = get_text_size(*text) > 2 && text->at[0] == '0' && (text->at[1] | 0x20) == 'x';
    text->at += has_prefix ? 2 : 0;
    return has_prefix;
}

/* Consumes leading blanks and a dword of exactly eight hex digits. */
static inline bool consume_dword(struct pm4k_text *text, uint32_t *word)
{
    struct pm4k_text remaining = *text;
    uint64_t value;
    skip_blanks(&remaining);
    consume_hex_prefix(&remaining);
    if (consume_hex_digits(&remaining, &value) != 8 ||
        (remaining.at < remaining.end && !is_blank(*remaining.at)))
        return false;
    *word = (uint32_t)value;
    *text = remaining;
    return true;
}

struct pm4k_pattern_match {
    uint64_t numbers[6];
    struct pm4k_text tokens[2];
    const char *start;
};

/* Consumes the start of `text` if it matches `pattern`. Letters in a pattern are lowercase and
 * match either case; a space matches zero or more blanks. Conversions: %x hex with optional 0x, %u
 * decimal, %n hex with 0x or else decimal, %w a token up to a blank or the next pattern character,
 * %$ the end of the text. */
bool pm4k_consume_pattern(struct pm4k_text *text, const char *pattern,
                          struct pm4k_pattern_match *match);

/* Consumes `text` through the first match of `pattern`, which must begin with a literal character.
 */
bool pm4k_search_pattern(struct pm4k_text *text, const char *pattern,
                         struct pm4k_pattern_match *match);

static inline bool pm4k_starts_with_pattern(struct pm4k_text text, const char *pattern,
                                            struct pm4k_pattern_match *match)
{
    return pm4k_consume_pattern(&text, pattern, match);
}

static inline bool pm4k_contains_pattern(struct pm4k_text text, const char *pattern,
                                         struct pm4k_pattern_match *match)
{
    return pm4k_search_pattern(&text, pattern, match);
}

/* Copies `text` without leading and trailing blanks, truncated to the buffer size. */
void pm4k_copy_text(char name[PM4K_MAX_NAME], struct pm4k_text text);
void pm4k_copy_lower_case(char name[PM4K_MAX_NAME], struct pm4k_text text);

/* Consumes the next non-blank line of `text`, and returns it without trailing blanks. */
bool pm4k_split_line(struct pm4k_text *text, struct pm4k_text *line);

typedef enum pm4k_status pm4k_line_callback(void *context, struct pm4k_text line);

/* Calls `callback` for each remaining non-blank line, without its prefix and trailing blanks. If
 * the callback sets `is_paused`, the next call resumes at the following line. */
enum pm4k_status pm4k_parser_read_lines(struct pm4k_capture_parser *parser,
                                        pm4k_line_callback *callback, void *context);

/* Returns in `*format` the first format with a signature in the head, or PM4K_CAPTURE_FORMAT_COUNT,
 * and sets `parser->prefix`. If `*format` is a valid format on entry, only that one is tried. */
enum pm4k_status pm4k_find_text_signature(struct pm4k_capture_parser *parser,
                                          enum pm4k_capture_format *format);

/* Sets the chip if `name` is a chip name and the capture has no chip yet. */
void pm4k_set_chip_from_name(struct pm4k_capture *capture, struct pm4k_text name);

/* Returns true for a line such as "..." or "snip", which marks omitted text. */
bool pm4k_is_elision_marker(struct pm4k_text line);

/* Records an elision marker. In a format without offsets, it is the only sign of missing packets.
 */
static inline void pm4k_parser_check_elision(struct pm4k_capture_parser *parser,
                                             struct pm4k_text line)
{
    if (!parser->elision_line && pm4k_is_elision_marker(line))
        parser->elision_line = parser->lines.line_number;
}

/* Reports that the current buffer continues after `elision_line`. */
enum pm4k_status pm4k_parser_report_elision(struct pm4k_capture_parser *parser);

/* Counts the current line as skipped. */
static inline enum pm4k_status pm4k_parser_skip_line(struct pm4k_capture_parser *parser)
{
    if (parser->skipped_line_count++ == 0)
        parser->first_skipped_line = parser->lines.line_number;
    return PM4K_OK;
}

#endif

/* Pattern matching and string helpers for the text readers. */
#include "text.h"

#include <inttypes.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a designator cannot be enclosed */
#define VALUE(c, value) [c] = (value) ^ PM4K_NOT_ALNUM
#define HEX(c, value) VALUE(c, value), VALUE((c) ^ 0x20, value)
#define LETTERS(c)                                                             \
    HEX(c, PM4K_LETTER), HEX((c) + 1, PM4K_LETTER), HEX((c) + 2, PM4K_LETTER), \
        HEX((c) + 3, PM4K_LETTER)

/* Values are XORed with PM4K_NOT_ALNUM, so that omitted characters decode to it. */
const uint8_t pm4k_digit_values[256] = {
    VALUE('0', 0), VALUE('1', 1),
    VALUE('2', 2), VALUE('3', 3),
    VALUE('4', 4), VALUE('5', 5),
    VALUE('6', 6), VALUE('7', 7),
    VALUE('8', 8), VALUE('9', 9),
    HEX('a', 10),  HEX('b', 11),
    HEX('c', 12),  HEX('d', 13),
    HEX('e', 14),  HEX('f', 15),
    LETTERS('g'),  LETTERS('k'),
    LETTERS('o'),  LETTERS('s'),
    LETTERS('w'),  VALUE('_', PM4K_LETTER),
};

static bool consume_number(struct pm4k_text *text, char conversion, uint64_t *value)
{
    if ((conversion != 'u' && consume_hex_prefix(text)) || conversion == 'x')
        return consume_hex_digits(text, value) > 0;
    const char *start = text->at;
    for (*value = 0; text->at < text->end && is_digit(*text->at); text->at++) {
        if (text->at - start == 19)
            return false;
        *value = *value * 10 + (uint64_t)(*text->at - '0');
    }
    return text->at > start;
}

static bool consume_token(struct pm4k_text *text, char delimiter, struct pm4k_text *token)
{
    token->at = text->at;
    while (text->at < text->end && text->at - token->at < PM4K_MAX_NAME && !is_blank(*text->at) &&
           *text->at != delimiter)
        text->at++;
    token->end = text->at;
    return token->end > token->at;
}

bool pm4k_consume_pattern(struct pm4k_text *text, const char *pattern,
                          struct pm4k_pattern_match *match)
{
    struct pm4k_text remaining = *text;
    uint64_t *number = match->numbers;
    struct pm4k_text *token = match->tokens;
    skip_blanks(&remaining);
    match->start = remaining.at;
    for (; *pattern; pattern++) {
        bool matches = true;
        if (*pattern == ' ')
            skip_blanks(&remaining);
        else if (*pattern != '%')
            matches = remaining.at < remaining.end && to_lower_ascii(*remaining.at++) == *pattern;
        else if (*++pattern == 'w')
            matches = consume_token(&remaining, pattern[1], token++);
        else if (*pattern == '$')
            matches = remaining.at == remaining.end;
        else
            matches = consume_number(&remaining, *pattern, number++);
        if (!matches)
            return false;
    }
    *text = remaining;
    return true;
}

bool pm4k_search_pattern(struct pm4k_text *text, const char *pattern,
                         struct pm4k_pattern_match *match)
{
    for (const char *at = text->at; at < text->end; at++) {
        if ((*at | 0x20) != (*pattern | 0x20))
            continue;
        struct pm4k_text remaining = {at, text->end};
        if (!is_blank(*at) && pm4k_consume_pattern(&remaining, pattern, match)) {
            *text = remaining;
            return true;
        }
    }
    return false;
}

bool pm4k_split_line(struct pm4k_text *text, struct pm4k_text *line)
{
    while (text->at < text->end) {
        line->at = text->at;
        while (text->at < text->end && *text->at != '\n' && *text->at != '\r')
            text->at++;
        line->end = text->at;
        text->at += text->at < text->end;
        while (line->end > line->at && is_blank(line->end[-1]))
            line->end--;
        if (line->at < line->end)
            return true;
    }
    return false;
}

void pm4k_copy_text(char name[PM4K_MAX_NAME], struct pm4k_text text)
{
    skip_blanks(&text);
    size_t size = get_text_size(text) < PM4K_MAX_NAME ? get_text_size(text) : PM4K_MAX_NAME - 1;
    while (size > 0 && is_blank(text.at[size - 1]))
        size--;
    memcpy(name, text.at, size);
    name[size] = '\0';
}

void pm4k_copy_lower_case(char name[PM4K_MAX_NAME], struct pm4k_text text)
{
    pm4k_copy_text(name, text);
    for (char *at = name; *at; at++)
        *at = to_lower_ascii(*at);
}

bool pm4k_is_elision_marker(struct pm4k_text line)
{
    struct pm4k_pattern_match match;
    while (line.at < line.end && (is_blank(*line.at) || strchr("[<(>", *line.at)))
        line.at++;
    return pm4k_starts_with_pattern(line, "...", &match) ||
           pm4k_starts_with_pattern(line, "\xE2\x80\xA6", &match) ||
           pm4k_starts_with_pattern(line, "snip", &match);
}

enum pm4k_status pm4k_parser_report_elision(struct pm4k_capture_parser *parser)
{
    const uint64_t line = parser->elision_line;
    parser->elision_line = 0;
    return pm4k_parser_add_diagnostic(
        parser, true, "data is missing before this line: line %" PRIu64 " is an elision marker",
        line);
}

void pm4k_set_chip_from_name(struct pm4k_capture *capture, struct pm4k_text name)
{
    char copy[PM4K_MAX_NAME];
    pm4k_copy_text(copy, name);
    const struct pm4k_chip *chip = capture->gpu.chip ? nullptr : pm4k_chip_find(copy);
    if (chip)
        pm4k_capture_set_chip(capture, chip);
}

/* Removes the prefixes that mail programs, loggers and CI systems add to the lines of a text. */
#include "prefix.h"
#include "formats/base/bits.h"
#include "formats/base/text.h"
#include "text.h"

constexpr unsigned MAX_LABEL_TOKENS = 12;
constexpr size_t MAX_TIMESTAMP_SIZE = 40;
constexpr size_t LINE_NUMBER_WIDTH = 6; /* of cat -n and nl */
constexpr size_t NUMBERING_SAMPLE_SIZE = 2048;

static bool consume_pattern(struct pm4k_text *text, const char *pattern)
{
    struct pm4k_pattern_match match;
    return pm4k_consume_pattern(text, pattern, &match);
}

static void skip_token(struct pm4k_text *text)
{
    while (text->at < text->end && !is_blank(*text->at))
        text->at++;
}

/* dmesg's "[   12.000001]" and "[Mon Jan  4 12:00:01 2027]", or a logger's "[12:00:01]". */
static bool consume_bracketed_time(struct pm4k_text *text)
{
    const char *end = text->at + pm4k_min(get_text_size(*text), MAX_TIMESTAMP_SIZE);
    bool has_time = false;
    for (const char *at = text->at + 1; at < end && *at != ',' && *at != 'x'; at++) {
        if (*at == ']') {
            text->at = at + 1;
            return has_time;
        }
        has_time |= (at[-1] == '.' || at[-1] == ':') && is_digit(*at) && is_digit(at[-2]);
    }
    return false;
}

/* The kernel's caller ID, as in "[ T1234]", follows the time. */
static bool consume_kernel_time(struct pm4k_text *text)
{
    if (!consume_bracketed_time(text))
        return false;
    if (text->at < text->end && *text->at == '[' && !consume_pattern(text, "[ t%u]"))
        consume_pattern(text, "[ c%u]");
    return true;
}

static bool consume_clock_time(struct pm4k_text *text)
{
    if (!consume_pattern(text, "%u:%u:%u"))
        return false;
    skip_token(text);
    return true;
}

/* GitLab adds a stream ID such as "01O". Only the journal prints a UTC offset and then a host. */
static bool consume_iso_time(struct pm4k_text *text)
{
    if (!consume_pattern(text, "%u-%u-%u") || text->at++ == text->end || !consume_clock_time(text))
        return false;
    const char *at = text->at;
    if (to_lower_ascii(at[-1]) != 'z') {
        if (!consume_pattern(text, "%w kernel:") &&
            (at[-5] == '+' || at[-5] == '-' || at[-6] == '+' || at[-6] == '-'))
            consume_pattern(text, "%w %w[%u]:");
    } else if (text->end - at >= 4 && is_digit(at[1]) && is_digit(at[2]) &&
               (to_lower_ascii(at[3]) == 'o' || to_lower_ascii(at[3]) == 'e') &&
               (text->end - at == 4 || at[4] == ' ' || at[4] == '+')) {
        text->at += 4 + (text->end - at > 4 && at[4] == '+');
    }
    return true;
}

/* "Jan  4 12:00:01 host program[71]:", or only the time. */
static bool consume_syslog_header(struct pm4k_text *text)
{
    if (get_digit_value(*text->at) < 10 || !consume_pattern(text, "%w %u ") ||
        !consume_clock_time(text))
        return false;
    struct pm4k_text remaining = *text;
    if (consume_pattern(&remaining, "%w %w:") &&
        (remaining.at[-2] == ']' || to_lower_ascii(remaining.at[-2]) == 'l'))
        *text = remaining;
    return true;
}

static bool consume_quote(struct pm4k_text *text)
{
    text->at++;
    return true;
}

/* The log level of dmesg -r. */
static bool consume_log_level(struct pm4k_text *text)
{
    return consume_pattern(text, "<%u>");
}

/* `consume` is tried if the text has `character` at `index`. It may advance `text` on failure. */
static const struct prefix_kind {
    uint8_t index;
    char character;
    bool (*consume)(struct pm4k_text *text);
} prefix_kinds[] = {
    {0, '>', consume_quote},      {0, '[', consume_kernel_time}, {0, '<', consume_log_level},
    {2, ':', consume_clock_time}, {4, '-', consume_iso_time},    {3, ' ', consume_syslog_header},
};

static bool consume_known_prefix(struct pm4k_text *line)
{
    const char *start = line->at;
    while (start < line->end && start - line->at < PM4K_MAX_PREFIX_INDENT && *start == ' ')
        start++;
    for (size_t i = 0; i < PM4K_COUNT(prefix_kinds); i++) {
        const struct prefix_kind *kind = &prefix_kinds[i];
        struct pm4k_text remaining = {start, line->end};
        if (kind->index < get_text_size(remaining) && start[kind->index] == kind->character &&
            *start != ' ' && kind->consume(&remaining)) {
            line->at = remaining.at + (remaining.at < line->end && *remaining.at == ' ');
            return true;
        }
    }
    return false;
}

/* Consumes a right-aligned number and its tab, which a terminal may have turned into spaces. */
static bool consume_line_number(struct pm4k_text *line, uint64_t *number)
{
    struct pm4k_text remaining = *line;
    skip_blanks(&remaining);
    const char *start = remaining.at;
    for (*number = 0; remaining.at < remaining.end && is_digit(*remaining.at); remaining.at++)
        *number = *number * 10 + get_digit_value(*remaining.at);
    const size_t width = (size_t)(remaining.at - line->at);
    if (remaining.at == start || *start == '0' ||
        (remaining.at < remaining.end
             ? *remaining.at != '\t' && (*remaining.at != ' ' || width != LINE_NUMBER_WIDTH)
             : width < LINE_NUMBER_WIDTH))
        return false;
    line->at = remaining.at + (remaining.at < remaining.end);
    return true;
}

static void strip_known_prefixes(struct pm4k_text *line)
{
    while (consume_known_prefix(line))
        continue;
}

/* A column of indices begins with 0 or is not right-aligned, and its lines have no title. */
bool pm4k_detect_line_numbers(const struct pm4k_input_head *head)
{
    struct pm4k_text sample = {(const char *)head->bytes,
                               (const char *)head->bytes +
                                   pm4k_min(head->size, NUMBERING_SAMPLE_SIZE)};
    sample.at += pm4k_get_bom_size(head->bytes, head->size);
    uint64_t line_count = 0;
    uint64_t numbered_count = 0;
    uint64_t last_number = 0;
    for (struct pm4k_text line; pm4k_split_line(&sample, &line); line_count++) {
        uint64_t number;
        strip_known_prefixes(&line);
        const char *start = line.at;
        if (!consume_line_number(&line, &number)) {
            if (!numbered_count && consume_pattern(&line, "0") &&
                (line.at == line.end || is_blank(*line.at)))
                return false;
            continue;
        }
        const bool is_aligned = (size_t)(line.at - start) >= LINE_NUMBER_WIDTH && *start == ' ';
        numbered_count += last_number ? number == last_number + 1 : number == 1 || is_aligned;
        if (!numbered_count)
            return false;
        last_number = number;
    }
    return 2 * numbered_count > line_count;
}

/* Consumes one token; a padded number in brackets counts as one. Returns the class of its last
 * character, or 0 if there is no token. */
static char consume_label_token(struct pm4k_text *text)
{
    skip_blanks(text);
    const char *start = text->at;
    if (start < text->end && *start == '[') {
        text->at++;
        skip_blanks(text);
    }
    skip_token(text);
    if (text->at == start)
        return 0;
    char last = to_lower_ascii(text->at[-1]);
    bool is_timestamp =
        (is_digit(last) || last == 'z') && memchr(start, ':', (size_t)(text->at - start));
    return (char)(is_timestamp ? '0' : get_digit_value(last) == PM4K_NOT_ALNUM ? last : 'a');
}

void pm4k_detect_line_label(struct pm4k_line_prefix *prefix, struct pm4k_text sample)
{
    *prefix = (struct pm4k_line_prefix){.has_line_numbers = prefix->has_line_numbers};
    pm4k_strip_line_prefix(prefix, &sample);
    char char_class;
    for (uint8_t token_count = 1;
         token_count <= MAX_LABEL_TOKENS && (char_class = consume_label_token(&sample));
         token_count++) {
        if (strchr("0:]>|)", char_class)) {
            prefix->label_token_count = token_count;
            prefix->label_char_class = char_class;
        }
    }
}

void pm4k_strip_line_prefix(const struct pm4k_line_prefix *prefix, struct pm4k_text *line)
{
    uint64_t number;
    strip_known_prefixes(line);
    if (prefix->has_line_numbers && consume_line_number(line, &number))
        strip_known_prefixes(line);
    if (!prefix->label_token_count)
        return;
    struct pm4k_text remaining = *line;
    char char_class = 0;
    for (unsigned i = 0; i < prefix->label_token_count; i++)
        char_class = consume_label_token(&remaining);
    /* A line that consists only of a label ending in ':' is a heading, so it is not stripped. */
    if (char_class == prefix->label_char_class &&
        (remaining.at < remaining.end || char_class != ':'))
        line->at = remaining.at + (remaining.at < remaining.end);
}

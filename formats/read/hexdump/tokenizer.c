/* Slow paths of the hex dump tokenizer: punctuation, comments and suffixes. */
#include "formats/base/bits.h"
#include "hexdump.h"

#include <stdckdint.h>

constexpr size_t MAX_SYMBOL_SIZE = 256;

static void skip_comment(struct scanner *scanner)
{
    const char *close = memmem(scanner->remaining.at, get_text_size(scanner->remaining), "*/", 2);
    scanner->in_comment = !close;
    scanner->remaining.at = close ? close + 2 : scanner->remaining.end;
}

void pm4k_scan_begin_line(struct scanner *scanner, struct pm4k_text line)
{
    scanner->remaining = line;
    scanner->line_start = line.at;
    scanner->opened_list = scanner->in_list = scanner->is_truncated = false;
    scanner->repeat_count = 0;
    if (scanner->in_comment)
        skip_comment(scanner);
}

void pm4k_scan_to_end(struct scanner *scanner)
{
    struct token token;
    if (!scanner->has_text_column &&
        memchr(scanner->remaining.at, '*', get_text_size(scanner->remaining))) {
        while (scan_next_token(scanner, &token))
            continue;
    }
}

/* Skips gdb's "<ib+16>" and "<repeats 12 times>". */
static void skip_angle_brackets(struct scanner *scanner)
{
    struct pm4k_pattern_match match;
    size_t size = get_text_size(scanner->remaining);
    const char *close = memchr(scanner->remaining.at, '>', pm4k_min(size, MAX_SYMBOL_SIZE));
    if (size && to_lower_ascii(*scanner->remaining.at) == 'r' &&
        pm4k_starts_with_pattern(scanner->remaining, "repeats %u times>", &match))
        scanner->repeat_count = match.numbers[0];
    if (close)
        scanner->remaining.at = close + 1;
}

/* A slash and an asterisk at the end of a directory name do not open a comment. */
static bool is_glob(const struct scanner *scanner)
{
    const char *slash = scanner->remaining.at - 1;
    return slash > scanner->line_start && !is_blank(slash[-1]) && !strchr(",;{)", slash[-1]) &&
           !memmem(slash, (size_t)(scanner->remaining.end - slash), "*/", 2);
}

bool pm4k_scan_punctuation(struct scanner *scanner)
{
    struct pm4k_text *remaining = &scanner->remaining;
    struct pm4k_pattern_match match;
    char c = *remaining->at++;
    char next = (char)(remaining->at < remaining->end ? *remaining->at : '\0');
    /* These characters delimit an ASCII column, but also begin a shell prompt or a mail quote. */
    bool ends_data =
        scanner->has_text_column ? c == '|' || (c == '>' && remaining->end[-1] == '<') : false;
    /* "IB #2:" is a label, not a comment. */
    struct pm4k_text numbered = *remaining;
    if (c == '#' && is_digit(next) && pm4k_consume_pattern(&numbered, "%u", &match) &&
        numbered.at - remaining->at <= 4) {
        *remaining = numbered;
        return true;
    }
    if (ends_data || c == '#' || (c == '/' && next == '/')) {
        remaining->at = remaining->end;
        return false;
    }
    if (c == '/' && next == '*' && !scanner->has_text_column && !is_glob(scanner)) {
        remaining->at++;
        skip_comment(scanner);
    } else if (c == '<') {
        skip_angle_brackets(scanner);
    } else if (c == '{' || (c == '=' && pm4k_consume_pattern(remaining, "[", &match))) {
        scanner->opened_list = scanner->in_list = !scanner->has_text_column;
    } else if (c == '$' || (c == '[' && scanner->in_list)) {
        /* gdb numbers its results, and can number the items: "$1 = {[0] = ". */
        pm4k_consume_pattern(remaining, c == '$' ? "%u =" : "%n] =", &match);
    } else if (c == '.' && pm4k_consume_pattern(remaining, "..}", &match)) {
        scanner->is_truncated = true;
    } else if (c == '\\' && next == 'x') {
        remaining->at++;
    }
    return true;
}

static bool is_number_suffix(struct pm4k_text text, struct token *token)
{
    struct pm4k_pattern_match match;
    if (to_lower_ascii(*text.at) != 'u' && to_lower_ascii(*text.at) != 'h')
        return false;
    bool is_assembler_hex = pm4k_starts_with_pattern(text, "h%$", &match);
    token->has_hex_prefix |= is_assembler_hex;
    return is_assembler_hex || pm4k_starts_with_pattern(text, "u%$", &match) ||
           pm4k_starts_with_pattern(text, "ul%$", &match) ||
           pm4k_starts_with_pattern(text, "ull%$", &match) ||
           pm4k_starts_with_pattern(text, "u32%$", &match);
}

/* WinDbg separates the halves of a 64-bit number with a backtick. */
static void join_low_half(struct scanner *scanner, struct token *token)
{
    struct pm4k_text low = {scanner->remaining.at + 1, scanner->remaining.end};
    uint64_t value;
    if (get_text_size(token->digits) != 8 || !consume_hex_digits(&low, &value) ||
        low.at - scanner->remaining.at != 9)
        return;
    token->hex = token->hex << 32 | value;
    /* Callers derive the digit count from the text size, which must be 16. */
    token->digits = (struct pm4k_text){low.at - 16, low.at};
    scanner->remaining.at = low.at;
}

void pm4k_scan_token_suffix(struct scanner *scanner, struct token *token)
{
    if (*scanner->remaining.at == '`')
        join_low_half(scanner, token);
    const char *at = scanner->remaining.at;
    const char *end = scanner->remaining.end;
    /* A point between digits indicates a timestamp, which is not data. */
    while (at < end && (get_digit_value(*at) != PM4K_NOT_ALNUM ||
                        (*at == '.' && end - at > 1 && is_digit(at[1]) && is_digit(at[-1]))))
        at++;
    if (at > token->digits.end &&
        !(token->is_number && is_number_suffix((struct pm4k_text){token->digits.end, at}, token))) {
        token->is_number = false;
        token->digits.end = at;
    }
    token->is_label = at < end && *at == ':' && (end - at == 1 || is_blank(at[1]));
    scanner->remaining.at = at + token->is_label;
}

bool pm4k_parse_token(const struct token *token, unsigned radix, uint64_t *value)
{
    size_t digit_count = get_text_size(token->digits);
    *value = token->hex;
    if (radix == 16 || token->has_hex_prefix)
        return token->is_number && digit_count <= 16;
    *value = 0;
    if (!token->is_number || digit_count > 22)
        return false;
    /* No radix up to 10 overflows with this many digits. */
    const char *at = token->digits.at;
    uint64_t sum = 0;
    for (const char *end = at + pm4k_min(digit_count, 19); at < end; at++) {
        if (get_digit_value(*at) >= radix)
            return false;
        sum = sum * radix + get_digit_value(*at);
    }
    for (*value = sum; at < token->digits.end; at++) {
        if (get_digit_value(*at) >= radix || ckd_mul(value, *value, radix) ||
            ckd_add(value, *value, get_digit_value(*at)))
            return false;
    }
    return true;
}

uint64_t pm4k_extend_line_signature(uint64_t signature, const struct token *token)
{
    uint64_t hash = 0;
    for (const char *at = token->digits.at; !token->is_number && at < token->digits.end; at++) {
        if (is_digit(*at)) {
            hash = 0;
            break;
        }
        hash = hash * 131 + (uint8_t)to_lower_ascii(*at);
    }
    return (signature + hash + 1) * UINT64_C(0x9E3779B97F4A7C15);
}

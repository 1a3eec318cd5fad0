/* Parses a hex dump whose layout is known. */
#include "formats/base/bits.h"
#include "hexdump.h"

#include <pm4kit/packet.h>

#include <inttypes.h>
#include <stdlib.h>

constexpr size_t MAX_GAP_SIZE = 16 << 20; /* bytes; a larger gap begins a new buffer */

/* Appends `byte_count` bytes that repeat the last `period` bytes. */
static enum pm4k_status repeat_bytes(struct hexdump *hexdump, uint64_t period, uint64_t byte_count)
{
    uint8_t *at;
    PM4K_TRY(append_bytes(hexdump, byte_count, &at));
    for (uint64_t copied_size = 0, step; copied_size < byte_count; copied_size += step) {
        step = copied_size + period < byte_count - copied_size ? copied_size + period
                                                               : byte_count - copied_size;
        memcpy(at + copied_size, at - period, step);
    }
    return PM4K_OK;
}

static bool is_contiguous(const struct hexdump *hexdump, uint64_t offset)
{
    return hexdump->builder.buffer && offset - hexdump->base == hexdump->size &&
           !hexdump->has_repeat_marker;
}

static enum pm4k_status seek_to_offset(struct hexdump *hexdump, uint64_t offset)
{
    if (!hexdump->builder.buffer || offset < hexdump->base ||
        offset - hexdump->base < hexdump->size)
        return pm4k_hexdump_begin_buffer(hexdump, offset);
    uint64_t gap = offset - hexdump->base - hexdump->size;
    uint64_t period = hexdump->size - hexdump->line_start;
    bool has_repeat_marker = hexdump->has_repeat_marker && period > 0;
    hexdump->has_repeat_marker = false;
    if (has_repeat_marker || gap == 0)
        return repeat_bytes(hexdump, period, gap);
    PM4K_TRY(pm4k_parser_add_diagnostic(
        hexdump->parser, true, "the offsets are not contiguous: %" PRIu64 " bytes are missing",
        gap));
    return gap > MAX_GAP_SIZE ? pm4k_hexdump_begin_buffer(hexdump, offset)
                              : pm4k_hexdump_append_unknown(hexdump, gap);
}

/* od and hexdump end with the total length, which also removes the zero padding of the last number.
 */
static bool is_final_offset(const struct hexdump *hexdump, uint64_t offset)
{
    const uint64_t length = offset - hexdump->base;
    if (!hexdump->builder.buffer || offset < hexdump->base || length < hexdump->line_start)
        return false;
    return length < hexdump->size
               ? hexdump->size - length < 8
               : hexdump->has_repeat_marker || length - hexdump->size <= MAX_GAP_SIZE;
}

static bool has_one_invalid_digit(const struct token *token, size_t digit_count)
{
    size_t invalid_count = 0;
    bool has_decimal = false;
    for (const char *at = token->digits.at; at < token->digits.end; at++) {
        invalid_count += get_digit_value(*at) >= 16;
        has_decimal |= is_digit(*at);
    }
    return get_text_size(token->digits) == digit_count && digit_count >= 8 && invalid_count == 1 &&
           has_decimal;
}

/* Returns true if the file ends in a number that is shorter than all previous ones. */
static bool is_truncated_number(const struct hexdump *hexdump, const struct token *token)
{
    constexpr size_t MIN_SAMPLE_SIZE = 64;
    return hexdump->parser->lines.is_truncated && hexdump->digit_count_mask &&
           token->digits.end == hexdump->scanner.remaining.end &&
           hexdump->layout.notation.byte_count && hexdump->size >= MIN_SAMPLE_SIZE &&
           get_text_size(token->digits) <
               pm4k_count_trailing_zeros(hexdump->digit_count_mask | 1U << 31) &&
           !(hexdump->digit_count_mask & (hexdump->digit_count_mask - 1));
}

/* Returns true if `token`, which is not valid data, is at a position where data is expected. */
static bool is_malformed_number(const struct hexdump *hexdump, const struct token *token)
{
    const struct notation notation = hexdump->layout.notation;
    struct scanner lookahead = hexdump->scanner;
    struct token next;
    uint64_t value;
    size_t size = get_text_size(token->digits);
    bool has_next = scan_next_token(&lookahead, &next);
    if (hexdump->layout.has_trailers)
        return false;
    /* An item of a C array, such as a macro. */
    if (has_next && next.has_hex_prefix && *token->digits.end == ',')
        return true;
    if (notation.min_digits != notation.max_digits)
        return token->is_number && (token->has_hex_prefix || !notation.has_prefix);
    if (!has_next)
        return token->is_number ? size + 1 >= notation.min_digits ||
                                      hexdump->parser->lines.is_truncated || token->has_hex_prefix
                                : has_one_invalid_digit(token, notation.min_digits);
    return decode_token(&next, notation, &value) &&
           (token->is_number || size == notation.min_digits);
}

static enum pm4k_status report_malformed_number(struct hexdump *hexdump, const struct token *token)
{
    const struct notation notation = hexdump->layout.notation;
    PM4K_TRY(pm4k_parser_add_diagnostic(hexdump->parser, true,
                                        "'%.*s' is not a valid number in the notation of this file",
                                        PM4K_QUOTE(token->digits)));
    return pm4k_hexdump_append_unknown(hexdump, notation.byte_count ? notation.byte_count
                                                                    : notation.min_digits / 2);
}

static enum pm4k_status apply_repeats(struct hexdump *hexdump, size_t byte_count)
{
    uint64_t repeat_count = hexdump->scanner.repeat_count - 1;
    hexdump->scanner.repeat_count = 0;
    return repeat_bytes(hexdump, byte_count,
                        repeat_count < UINT64_MAX / 16 / byte_count ? repeat_count * byte_count
                                                                    : UINT64_MAX / 2);
}

/* Fast path for numbers of `digit_count` digits, each after one separator. */
[[gnu::always_inline]] static inline enum pm4k_status
parse_fixed_width_numbers(struct hexdump *hexdump, size_t digit_count, unsigned digit_bits)
{
    const struct notation notation = hexdump->layout.notation;
    const size_t byte_count = digit_count * digit_bits / 8;
    const size_t prefix_size = notation.has_prefix ? 2 : 0;
    const char *end = hexdump->scanner.remaining.end;
    const char *at = hexdump->scanner.remaining.at;
    uint8_t *start;
    const uint64_t size = hexdump->size;
    PM4K_TRY(append_bytes(hexdump, (size_t)(end - at) / (digit_count + 1) * byte_count, &start));
    uint8_t *destination = start;
    while (end - at > (ptrdiff_t)(prefix_size + digit_count)) {
        const char *digits = at + 1 + prefix_size + (at[0] == ',' && at[1] == ' ');
        const char *next = digits + digit_count;
        if ((*at != ' ' && *at != '\t' && *at != ',') || next > end ||
            (prefix_size && (digits[-2] != '0' || digits[-1] != 'x')) ||
            (next < end && *next != ' ' && *next != '\t' && *next != ','))
            break;
        uint32_t value = 0;
        unsigned all_digits = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < digit_count; i++) {
            all_digits |= get_digit_value(digits[i]);
            value = value << digit_bits | get_digit_value(digits[i]);
        }
        if (all_digits >> digit_bits || (uint64_t)value >> 8 * byte_count ||
            (next + 1 < end && next[1] == '<'))
            break;
        value = notation.byte_count ? value : __builtin_bswap32(value << (32 - 8 * byte_count));
        memcpy(destination, &value, sizeof value);
        destination += byte_count;
        at = next;
    }
    hexdump->size = size + (size_t)(destination - start);
    hexdump->scanner.remaining.at = at;
    return PM4K_OK;
}

static enum pm4k_status parse_common_numbers(struct hexdump *hexdump)
{
    const struct notation notation = hexdump->layout.notation;
    if (notation.radix == 8 && notation.max_digits == 6)
        return parse_fixed_width_numbers(hexdump, 6, 3);
    switch (notation.radix == 16 ? notation.max_digits : 0) {
    case 2:
        return parse_fixed_width_numbers(hexdump, 2, 4);
    case 4:
        return parse_fixed_width_numbers(hexdump, 4, 4);
    case 8:
        return parse_fixed_width_numbers(hexdump, 8, 4);
    default:
        return PM4K_OK;
    }
}

/* A decimal column has at most one number for each dword. Further ones may be data. */
static enum pm4k_status skip_decimal_column(struct hexdump *hexdump)
{
    struct token token;
    unsigned count = 0;
    while (scan_next_token(&hexdump->scanner, &token) && token.is_number)
        if (++count > hexdump->layout.column_count && get_text_size(token.digits) == 8)
            return pm4k_parser_add_diagnostic(hexdump->parser, true,
                                              "'%.*s' follows a decimal column, so it is skipped",
                                              PM4K_QUOTE(token.digits));
    return PM4K_OK;
}

/* Dwords with eight digits can also come from %x, which the first short one reveals. */
static bool switch_to_unpadded(struct hexdump *hexdump, const struct token *token)
{
    struct notation *notation = &hexdump->layout.notation;
    if (!token->is_number || notation->radix != 16 || notation->byte_count != 4 ||
        notation->min_digits != 8 || hexdump->layout.has_trailers || hexdump->is_streamed ||
        hexdump->parser->lines.is_truncated || hexdump->size < 4 * WINDOW_LINE_COUNT)
        return false;
    for (uint64_t i = 0; i < hexdump->size / 4; i++)
        if (hexdump->builder.buffer->words[i] >> 28 == 0)
            return false;
    notation->min_digits = 1;
    return true;
}

/* Returns the size of a token that does not match the notation exactly, or 0. */
static size_t decode_short_token(struct hexdump *hexdump, const struct token *token,
                                 uint64_t *value)
{
    if (is_short_group(&hexdump->layout, token))
        return get_text_size(token->digits) / 2;
    return switch_to_unpadded(hexdump, token) ? decode_token(token, hexdump->layout.notation, value)
                                              : 0;
}

/* Parses a run of numbers. `token` is the first, and decodes to `byte_count` bytes. */
static enum pm4k_status parse_run(struct hexdump *hexdump, struct token *token, size_t byte_count,
                                  uint64_t value)
{
    struct scanner *scanner = &hexdump->scanner;
    const struct layout *layout = &hexdump->layout;
    hexdump->line_start = hexdump->size;
    hexdump->data_line = hexdump->parser->lines.line_number;
    for (unsigned count = 1;; count++) {
        uint8_t *at;
        if (byte_count && !is_truncated_number(hexdump, token)) {
            hexdump->digit_count_mask |= 1U << get_text_size(token->digits) % 32;
            PM4K_TRY(append_bytes(hexdump, byte_count, &at));
            store_token(at, layout->notation, token, byte_count, value);
        } else {
            byte_count = 0;
            PM4K_TRY(report_malformed_number(hexdump, token));
        }
        if (count == layout->column_count)
            return skip_decimal_column(hexdump);
        if (scanner->remaining.at == scanner->remaining.end)
            return PM4K_OK;
        if (!layout->column_count)
            PM4K_TRY(parse_common_numbers(hexdump));
        if (is_at_text_column(scanner, hexdump->size - hexdump->line_start))
            return PM4K_OK;
        bool has_more = scan_next_token(scanner, token);
        if (scanner->repeat_count && byte_count)
            PM4K_TRY(apply_repeats(hexdump, byte_count));
        if (!has_more)
            break;
        byte_count = decode_token(token, layout->notation, &value);
        byte_count = byte_count ? byte_count : decode_short_token(hexdump, token, &value);
        if (!byte_count && !is_malformed_number(hexdump, token))
            break;
    }
    if (!scanner->is_truncated)
        return PM4K_OK;
    hexdump->builder.buffer->has_open_end = true;
    return pm4k_parser_add_diagnostic(
        hexdump->parser, true,
        "gdb truncated the array; 'set print elements unlimited' prints all of it");
}

static enum pm4k_status begin_run(struct hexdump *hexdump, struct token *token, size_t byte_count,
                                  uint64_t value)
{
    if (!hexdump->builder.buffer)
        PM4K_TRY(pm4k_hexdump_begin_buffer(hexdump, 0));
    /* A text line may quote the header of the packet that follows it. */
    if (hexdump->ambiguous_line &&
        (!hexdump->ambiguous_header || hexdump->ambiguous_header != value))
        PM4K_TRY(pm4k_parser_add_diagnostic(
            hexdump->parser, true,
            "data may be missing before this line: line %" PRIu64
            " contains a packet header or an elision marker, but does not match the layout",
            hexdump->ambiguous_line));
    hexdump->ambiguous_line = 0;
    bool is_word = !token->has_hex_prefix && get_text_size(token->digits) < 8 &&
                   hexdump->layout.notation.min_digits == 1 && byte_count;
    for (const char *at = token->digits.at; is_word && at < token->digits.end; at++)
        is_word = !is_digit(*at) && get_text_size(token->digits) > 2;
    if (is_word)
        PM4K_TRY(pm4k_parser_add_diagnostic(hexdump->parser, false, "'%.*s' is parsed as a number",
                                            PM4K_QUOTE(token->digits)));
    PM4K_TRY(parse_run(hexdump, token, byte_count, value));
    if (hexdump->scanner.remaining.at < hexdump->scanner.remaining.end)
        pm4k_scan_to_end(&hexdump->scanner);
    return PM4K_OK;
}

/* Returns true if the line ends in at least `min_count` numbers, from the current token on. */
static bool runs_to_end(const struct hexdump *hexdump, unsigned min_count)
{
    struct scanner lookahead = hexdump->scanner;
    struct token token;
    uint64_t value;
    unsigned count = 1;
    for (; scan_next_token(&lookahead, &token); count++) {
        if (!decode_token(&token, hexdump->layout.notation, &value))
            return false;
    }
    return count >= min_count;
}

/* With offsets, a line continues the buffer if its offset does. Without, it must end in dwords that
 * begin a packet or belong to an incomplete one. */
enum pm4k_status pm4k_hexdump_parse_other_label(struct hexdump *hexdump, struct pm4k_text line,
                                                bool allows_numbers, bool *is_consumed)
{
    const struct layout *layout = &hexdump->layout;
    struct scanner *scanner = &hexdump->scanner;
    struct token token;
    struct token previous = {};
    *is_consumed = false;
    pm4k_scan_begin_line(scanner, line);
    for (unsigned i = 0;
         hexdump->builder.buffer && i < MAX_LABEL_TOKEN_COUNT && scan_next_token(scanner, &token);
         i++, previous = token) {
        uint64_t value;
        uint64_t offset;
        const size_t byte_count = decode_token(&token, layout->notation, &value);
        if (has_offsets(layout)) {
            *is_consumed = byte_count &&
                           pm4k_parse_token(&previous, layout->offset_radix, &offset) &&
                           is_contiguous(hexdump, offset * layout->offset_unit);
        } else if ((token.is_number || scanner->opened_list) && !allows_numbers &&
                   (!byte_count || !i || scanner->opened_list)) {
            break;
        } else if (byte_count && (i == 0 || scanner->opened_list)) {
            *is_consumed = runs_to_end(hexdump, 1);
        } else if (byte_count == 4 && token.has_hex_prefix == layout->notation.has_prefix &&
                   (get_text_size(token.digits) >= 8 || token.has_hex_prefix)) {
            const bool is_header = pm4k_is_plausible_header((uint32_t)value);
            /* A single dword is a remark, unless the lines have labels and may be as short. */
            const bool may_be_single = layout->label_token_count &&
                                       (is_header || hexdump->size - hexdump->line_start == 4);
            *is_consumed = (is_header || pm4k_hexdump_is_inside_packet(hexdump)) &&
                           runs_to_end(hexdump, may_be_single ? 1 : 2);
        }
        if (*is_consumed)
            return begin_run(hexdump, &token, byte_count, value);
    }
    scanner->in_comment = false;
    return PM4K_OK;
}

/* Fast path for one dword per line, which has the highest per-line overhead. */
static bool is_next_dword(const struct hexdump *hexdump, struct pm4k_text line, uint32_t *word)
{
    const struct layout *layout = &hexdump->layout;
    return layout->label_token_count == 0 && layout->notation.byte_count == 4 &&
           layout->notation.radix == 16 && hexdump->digit_count_mask & 1U << 8 &&
           !hexdump->ambiguous_line && consume_dword(&line, word) && line.at == line.end;
}

static enum pm4k_status append_dword_line(struct hexdump *hexdump, uint32_t word)
{
    uint8_t *at;
    hexdump->line_start = hexdump->size;
    hexdump->data_line = hexdump->parser->lines.line_number;
    PM4K_TRY(append_bytes(hexdump, sizeof word, &at));
    memcpy(at, &word, sizeof word);
    return PM4K_OK;
}

/* Returns false unless the line begins with the layout's label. `*offset` is in bytes. */
static bool consume_label(struct hexdump *hexdump, uint64_t *offset)
{
    const struct layout *layout = &hexdump->layout;
    struct token token;
    uint64_t signature = 0;
    for (unsigned i = 0; i < layout->label_token_count; i++) {
        if (!scan_next_token(&hexdump->scanner, &token) ||
            (i == layout->offset_token_index && has_offsets(layout) &&
             !pm4k_parse_token(&token, layout->offset_radix, offset)))
            return false;
        signature = pm4k_extend_line_signature(signature, &token);
    }
    *offset *= layout->offset_unit;
    return signature == layout->label_signature;
}

/* A first offset that is not an address or an index from 1 shows that earlier dwords are omitted.
 */
static bool is_excerpt_start(const struct hexdump *hexdump, uint64_t offset, uint64_t value)
{
    const struct pm4k_text label = {hexdump->scanner.line_start, hexdump->scanner.remaining.at};
    if (hexdump->layout.offset_unit == 4)
        return offset > 4 || (offset == 4 && !pm4k_is_plausible_header((uint32_t)value));
    return offset > 0 && offset % 4 == 0 && offset < 4 * (uint64_t)PM4K_MAX_IB_DWORDS &&
           !memchr(label.at, '<', get_text_size(label));
}

static bool is_near_offset(const struct hexdump *hexdump, uint64_t offset)
{
    return offset >= hexdump->base + hexdump->size &&
           (hexdump->has_repeat_marker || offset - hexdump->base - hexdump->size <= MAX_GAP_SIZE);
}

static enum pm4k_status parse_data(struct hexdump *hexdump, uint64_t offset, struct token *token,
                                   bool allows_any_offset, bool *is_consumed)
{
    const struct layout *layout = &hexdump->layout;
    const bool is_open = hexdump->builder.buffer;
    uint64_t value;
    size_t byte_count = decode_token(token, layout->notation, &value);
    const bool is_next =
        is_open &&
        (has_offsets(layout) ? is_contiguous(hexdump, offset) || hexdump->has_repeat_marker
                             : hexdump->data_line + 1 == hexdump->parser->lines.line_number);
    if (!byte_count && is_next &&
        (has_offsets(layout) || layout->notation.byte_count ||
         hexdump->scanner.remaining.at == hexdump->scanner.remaining.end))
        byte_count = decode_short_token(hexdump, token, &value);
    if (!byte_count &&
        !(is_next && !token->is_label &&
          (token->is_number || has_one_invalid_digit(token, layout->notation.min_digits)) &&
          is_malformed_number(hexdump, token)))
        return PM4K_OK;
    /* Titles also contain numbers, so a short number is data only if numbers fill its line. */
    if (!has_offsets(layout) && is_open && !is_next && get_text_size(token->digits) < 8 &&
        !token->has_hex_prefix && !layout->has_trailers && !layout->has_text_column &&
        !runs_to_end(hexdump, 1))
        return PM4K_OK;
    if (has_offsets(layout) && !is_contiguous(hexdump, offset)) {
        if (!allows_any_offset && !is_near_offset(hexdump, offset))
            return PM4K_OK;
        PM4K_TRY(seek_to_offset(hexdump, offset));
        if (hexdump->size == 0)
            hexdump->is_excerpt = is_excerpt_start(hexdump, offset, value);
    }
    *is_consumed = true;
    return begin_run(hexdump, token, byte_count, value);
}

enum pm4k_status pm4k_hexdump_parse_line(struct hexdump *hexdump, struct pm4k_text line,
                                         bool allows_any_offset, bool *is_consumed)
{
    struct scanner *scanner = &hexdump->scanner;
    struct token token;
    uint64_t offset = 0;
    uint32_t word;
    *is_consumed =
        get_text_size(line) <= sizeof "0x12345678" && is_next_dword(hexdump, line, &word);
    if (*is_consumed)
        return append_dword_line(hexdump, word);
    pm4k_scan_begin_line(scanner, line);
    if (consume_label(hexdump, &offset)) {
        if (scan_next_token(scanner, &token)) {
            PM4K_TRY(parse_data(hexdump, offset, &token, allows_any_offset, is_consumed));
        } else if (has_offsets(&hexdump->layout) && is_final_offset(hexdump, offset)) {
            *is_consumed = true;
            hexdump->size = pm4k_min(hexdump->size, offset - hexdump->base);
            return seek_to_offset(hexdump, offset);
        }
    }
    scanner->in_comment &= *is_consumed;
    return PM4K_OK;
}

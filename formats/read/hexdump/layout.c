/* The table of number formats, and the rule that selects the layout of a block of lines. */
#include "formats/base/bits.h"
#include "hexdump.h"

#include <pm4kit/packet.h>

/* Columns: radix, least and most digits, bytes per number, has 0x. */
static const struct notation notations[] = {
    {16, 8, 8, 4, false},   /* %08x, od -tx4, xxd -e, WinDbg's dd and dc */
    {16, 2, 2, 1, true},    /* xxd -i, gdb's x/bx */
    {16, 4, 4, 2, true},    /* gdb's x/hx */
    {16, 1, 8, 4, true},    /* %#x, C literals, gdb's x/wx and print/x */
    {16, 1, 16, 8, true},   /* gdb's x/gx */
    {16, 4, 4, 0, false},   /* xxd */
    {16, 2, 2, 1, false},   /* hexdump -C, od -tx1, xxd -g1, WinDbg's db */
    {16, 4, 4, 2, false},   /* hexdump, od -x */
    {16, 16, 16, 8, false}, /* od -tx8, xxd -e -g8, WinDbg's dq */
    {16, 8, 8, 0, false},   /* xxd -g4 */
    {8, 6, 6, 2, false},    /* od, hexdump -o */
    {8, 3, 3, 1, false},    /* od -b, hexdump -b */
    {8, 11, 11, 4, false},  /* od -to4 */
    {8, 22, 22, 8, false},  /* od -to8 */
    {2, 8, 8, 1, false},    /* xxd -b */
    {16, 6, 0, 0, false},   /* xxd -p */
    {10, 1, 10, 4, false},  /* %u, %d, od -tu4 and -td4, gdb's print */
    {16, 1, 8, 4, false},   /* %x */
    {10, 1, 3, 1, false},   /* od -tu1 */
    {10, 1, 5, 2, false},   /* od -d, hexdump -d */
    {10, 1, 20, 8, false},  /* od -tu8 and -td8 */
    {16, 1, 2, 1, false},   /* %x of bytes */
    {16, 1, 2, 1, true},    /* gdb's print/x of bytes */
};

constexpr unsigned MAX_SAMPLE_TOKENS = 256; /* of one line */
constexpr unsigned OFFSET_COLUMN_COUNT = 4; /* the first number, and the tokens before it */
constexpr unsigned MIN_UNLABELLED_TOKENS = 4;

/* One line, read in a candidate layout. */
struct sample_line {
    struct token columns[OFFSET_COLUMN_COUNT]; /* by distance from the first number */
    struct token last;
    bool is_complete; /* `last` ends the line */
    size_t byte_count;
    size_t first_byte_count; /* of the first number */
    unsigned token_count;
    bool has_trailer;
    bool is_malformed; /* the data ends at a number that the notation does not allow */
    bool follows_repeat_marker;
};

/* The lines of the window that have the label of the first. */
struct sample {
    struct layout layout;
    struct sample_line lines[WINDOW_LINE_COUNT];
    unsigned line_count;
    unsigned token_count;
    unsigned malformed_count;
    unsigned trailer_count;
    bool has_padding; /* a number has a leading zero */
    bool has_padded_dword;
    bool contradicts_text_column;
    size_t size;
    uint8_t bytes[2048 + sizeof(uint64_t)];
};

/* Any word or number in a text can be read in such a notation. */
static bool has_variable_width(struct notation notation)
{
    return notation.min_digits == 1 && !notation.has_prefix;
}

static bool has_text_column(struct pm4k_text line)
{
    const char *gap = memmem(line.at, get_text_size(line), "  ", 2);
    if (!gap)
        return false;
    const char *dot = memrchr(gap, '.', (size_t)(line.end - gap));
    return dot && (line.end[-1] == '|' || line.end[-1] == '<' ||
                   memmem(gap, (size_t)(line.end - gap), "..", 2));
}

/* An address is followed by gdb's symbol, and an index by a bracket or an equals sign. */
static bool is_index_token(struct scanner scanner)
{
    struct pm4k_pattern_match match;
    struct token next;
    return pm4k_starts_with_pattern(scanner.remaining, "<%w>:", &match) ||
           pm4k_starts_with_pattern(scanner.remaining, "=", &match) ||
           (pm4k_starts_with_pattern(scanner.remaining, "]", &match) && !scanner.in_list &&
            scan_next_token(&scanner, &next));
}

/* The data of a line is its first run of numbers with a packet header, or else its longest. */
static bool find_data_run(struct pm4k_text line, struct layout *layout)
{
    struct scanner scanner = {.has_text_column = layout->has_text_column};
    struct token token;
    uint64_t signature = 0;
    uint64_t run_signature = 0;
    unsigned run_length = 0;
    unsigned best_length = 0;
    pm4k_scan_begin_line(&scanner, line);
    for (unsigned i = 0; i < (run_length ? MAX_SAMPLE_TOKENS : MAX_LABEL_TOKEN_COUNT) &&
                         scan_next_token(&scanner, &token);
         i++) {
        uint64_t value;
        const size_t byte_count = decode_token(&token, layout->notation, &value);
        run_length = scanner.opened_list ? 0 : run_length;
        scanner.opened_list = false;
        /* Outside a list, a decimal number before hex numbers is a column of its own. */
        const bool may_begin_run = token.has_hex_prefix == layout->notation.has_prefix ||
                                   scanner.in_list || line.end[-1] == ',';
        run_signature = run_length ? run_signature : signature;
        run_length = byte_count && (run_length || may_begin_run) && !is_index_token(scanner)
                         ? run_length + 1
                         : 0;
        const bool is_header =
            run_length && byte_count == 4 && pm4k_is_plausible_header((uint32_t)value);
        if ((run_length > best_length || is_header) && i + 1 - run_length < MAX_LABEL_TOKEN_COUNT) {
            best_length = run_length;
            layout->label_token_count = i + 1 - run_length;
            layout->label_signature = run_signature;
        }
        if (is_header)
            break;
        signature = pm4k_extend_line_signature(signature, &token);
    }
    return best_length > 0;
}

static bool parse_decimal(const struct token *token, uint32_t *dword)
{
    uint64_t value;
    if (token->has_hex_prefix || !pm4k_parse_token(token, 10, &value) || value > UINT32_MAX)
        return false;
    *dword = (uint32_t)(token->is_negative ? -value : value);
    return true;
}

/* Returns the count of dwords before a column that repeats one of them in decimal, or 0. */
static unsigned find_decimal_column(struct pm4k_text line, const struct layout *layout,
                                    bool must_repeat)
{
    struct scanner scanner = {};
    struct token token;
    uint32_t values[2] = {}; /* the first may be an offset */
    uint64_t value;
    uint32_t decimal;
    pm4k_scan_begin_line(&scanner, line);
    for (unsigned i = 0; i < layout->label_token_count; i++)
        scan_next_token(&scanner, &token);
    for (unsigned count = 0; count < MAX_SAMPLE_TOKENS && scan_next_token(&scanner, &token);
         count++) {
        const bool is_data = decode_token(&token, layout->notation, &value);
        /* A small number that is also valid data may be equal by chance. */
        if (count && parse_decimal(&token, &decimal) && (!is_data || decimal > UINT16_MAX) &&
            (decimal == values[0] || (count > 1 && decimal == values[1])))
            return count;
        if (!is_data)
            return !must_repeat && parse_decimal(&token, &decimal) &&
                           !(scan_next_token(&scanner, &token) && token.is_number)
                       ? count
                       : 0;
        if (count < PM4K_COUNT(values))
            values[count] =
                token.has_hex_prefix || !layout->notation.has_prefix ? (uint32_t)value : 0;
    }
    return 0;
}

/* xxd -e and xxd -g4 differ only in byte order, and both print the characters in file order. */
static bool contradicts_text(const uint8_t *bytes, size_t size, struct pm4k_text text)
{
    for (size_t i = 0; get_text_size(text) == size && i < size; i++)
        if (get_digit_value(text.at[i]) != PM4K_NOT_ALNUM &&
            to_lower_ascii(text.at[i]) != to_lower_ascii((char)bytes[i]))
            return true;
    return false;
}

/* `token` is the first after the label. */
static void sample_data(struct sample *sample, struct sample_line *line, struct scanner *scanner,
                        struct token token)
{
    const struct layout *layout = &sample->layout;
    const size_t start = sample->size;
    do {
        uint64_t value;
        size_t byte_count = decode_token(&token, layout->notation, &value);
        if (!byte_count && line->token_count && is_short_group(layout, &token))
            byte_count = get_text_size(token.digits) / 2;
        if (layout->column_count && line->token_count == layout->column_count) {
            line->has_trailer = true;
            return;
        }
        if (!byte_count) {
            line->has_trailer = !layout->has_text_column;
            line->is_malformed = token.is_number && !token.is_label &&
                                 (token.has_hex_prefix || !layout->notation.has_prefix);
            return;
        }
        /* A decimal number before one with 0x belongs to the label. */
        if (token.has_hex_prefix && !layout->notation.has_prefix && line->token_count &&
            parse_decimal(&line->columns[0], &(uint32_t){})) {
            line->is_malformed = true;
            return;
        }
        line->last = token;
        line->is_complete = scanner->remaining.at == scanner->remaining.end;
        const bool is_padded = *token.digits.at == '0' && get_text_size(token.digits) > 1;
        sample->has_padding |= is_padded;
        sample->has_padded_dword |= is_padded && get_text_size(token.digits) == 8;
        if (sample->size + byte_count + sizeof value <= sizeof sample->bytes) {
            store_token(sample->bytes + sample->size, layout->notation, &token, byte_count, value);
            sample->size += byte_count;
        }
        line->first_byte_count = line->token_count++ ? line->first_byte_count : byte_count;
        line->byte_count += byte_count;
        if (is_at_text_column(scanner, line->byte_count)) {
            sample->contradicts_text_column |=
                sample->size - start == line->byte_count &&
                contradicts_text(sample->bytes + start, line->byte_count, scanner->remaining);
            return;
        }
    } while (line->token_count < MAX_SAMPLE_TOKENS && scan_next_token(scanner, &token));
}

/* Returns false unless `text` has the layout's label, or only its first numbers. */
static bool sample_line(struct sample *sample, struct sample_line *line, struct pm4k_text text)
{
    const struct layout *layout = &sample->layout;
    struct scanner scanner = {.has_text_column = layout->has_text_column};
    struct token token;
    uint64_t signature = 0;
    pm4k_scan_begin_line(&scanner, text);
    for (unsigned distance = layout->label_token_count; distance > 0; distance--) {
        if (!scan_next_token(&scanner, &token))
            return false;
        signature = pm4k_extend_line_signature(signature, &token);
        if (distance < OFFSET_COLUMN_COUNT)
            line->columns[distance] = token;
    }
    if (signature != layout->label_signature)
        return false;
    if (!scan_next_token(&scanner, &token))
        return layout->label_token_count > 0;
    line->columns[0] = token;
    sample_data(sample, line, &scanner, token);
    return line->token_count || line->is_malformed;
}

static bool is_unlabelled_data(struct pm4k_text line, struct notation notation)
{
    struct scanner scanner = {};
    struct token token;
    uint64_t value;
    pm4k_scan_begin_line(&scanner, line);
    return scan_next_token(&scanner, &token) && decode_token(&token, notation, &value);
}

static void sample_window(struct sample *sample, const struct window *window)
{
    const struct layout layout = sample->layout;
    memset(sample, 0, offsetof(struct sample, bytes));
    sample->layout = layout;
    bool follows_repeat_marker = false;
    for (size_t i = 0; i < window->count; i++) {
        const struct pm4k_text text = get_window_line(window, i);
        struct sample_line *line = &sample->lines[sample->line_count];
        *line = (struct sample_line){.follows_repeat_marker = follows_repeat_marker};
        if (!sample_line(sample, line, text)) {
            /* Labelled lines among unlabelled data are remarks on it. */
            if (layout.label_token_count && is_unlabelled_data(text, layout.notation))
                return;
            follows_repeat_marker |= text.end[-1] == '*';
            continue;
        }
        follows_repeat_marker = false;
        sample->line_count++;
        sample->token_count += line->token_count;
        sample->malformed_count += line->is_malformed;
        sample->trailer_count += line->has_trailer && line->token_count;
        if (sample->lines[0].is_malformed || line->token_count == MAX_SAMPLE_TOKENS)
            return;
    }
}

/* Counts the lines whose offset follows from the previous line: twice if it is exact. Returns 0
 * unless they are the majority. */
static unsigned count_offset_steps(const struct sample *sample, unsigned distance, unsigned radix,
                                   unsigned unit)
{
    unsigned pair_count = 0;
    unsigned exact_count = 0;
    unsigned plausible_count = 0;
    for (const struct sample_line *line = sample->lines + 1;
         line < sample->lines + sample->line_count; line++) {
        const size_t size = line[-1].byte_count - (distance ? 0 : line[-1].first_byte_count);
        const bool is_last = line->token_count <= !distance;
        uint64_t previous;
        uint64_t offset;
        pair_count += size > 0;
        if (!size || !pm4k_parse_token(&line[-1].columns[distance], radix, &previous) ||
            !pm4k_parse_token(&line->columns[distance], radix, &offset) || offset <= previous)
            continue;
        const uint64_t step = (offset - previous) * unit;
        if (line->follows_repeat_marker)
            plausible_count += is_last || step % size == 0;
        else if (step == size)
            exact_count++;
        else /* od and hexdump pad the last number, and then print the length. */
            plausible_count += is_last && step < size && size - step < 8;
    }
    return 2 * (exact_count + plausible_count) > pair_count - (distance && pair_count)
               ? 2 * exact_count + plausible_count
               : 0;
}

/* Makes the first number of each line a part of its label. */
static void extend_label(struct sample *sample, const struct window *window)
{
    struct layout *layout = &sample->layout;
    layout->label_token_count++;
    layout->label_signature =
        pm4k_extend_line_signature(layout->label_signature, &(struct token){.is_number = true});
    layout->column_count -= layout->column_count > 0;
    sample_window(sample, window);
}

/* Returns true if the first number of each line is not data: a short constant at the end of a
 * label, as in "cs 2", or a time or an ID of eight decimal digits. */
static bool has_label_column(const struct sample *sample)
{
    const struct notation notation = sample->layout.notation;
    const struct token *first = &sample->lines[0].columns[0];
    bool is_constant = has_variable_width(notation) && sample->layout.label_token_count &&
                       first->hex && get_text_size(first->digits) < 8;
    bool is_decimal = notation.radix == 16 && notation.max_digits == 8 && !notation.has_prefix &&
                      sample->line_count >= 4;
    for (unsigned i = 0; i < sample->line_count && (is_constant || is_decimal); i++) {
        const struct token *token = &sample->lines[i].columns[0];
        uint32_t value;
        is_constant &= sample->lines[i].token_count && token->hex == first->hex;
        is_decimal &=
            parse_decimal(token, &value) && value >= 10'000'000 && token->hex != PM4K_TYPE2_NOP;
    }
    return (is_constant || is_decimal) && sample->line_count >= 3 &&
           sample->lines[0].token_count >= 2;
}

/* Returns the count of hex numbers in each line of a table whose last column is decimal, or 0. */
static unsigned count_hex_columns(const struct sample *sample)
{
    bool has_nonzero = false;
    for (const struct sample_line *line = sample->lines; line < sample->lines + sample->line_count;
         line++) {
        if (line->token_count != sample->lines[0].token_count || line->last.has_hex_prefix ||
            !line->is_complete)
            return 0;
        has_nonzero |= line->last.hex != 0;
    }
    return has_nonzero && sample->line_count >= 3 ? sample->lines[0].token_count - 1 : 0;
}

/* A column is the offset if it advances by the size of the previous line's data. */
static void find_offset_column(struct sample *sample, const struct window *window)
{
    struct layout *layout = &sample->layout;
    unsigned best_count = 0;
    for (unsigned distance = 0;
         distance < OFFSET_COLUMN_COUNT && distance <= layout->label_token_count; distance++) {
        const struct token *first = &sample->lines[0].columns[distance];
        /* If the steps do not decide, seven digits are od's octal, except in hexdump's format. */
        const bool is_od = get_text_size(first->digits) == 7 &&
                           !(layout->notation.radix == 16 && layout->notation.byte_count == 2);
        const uint8_t radixes[] = {is_od ? 8 : 16, is_od ? 16 : 10, is_od ? 10 : 8};
        for (size_t i = 0; first->is_number && i < 2 * PM4K_COUNT(radixes); i++) {
            const uint8_t unit = i < PM4K_COUNT(radixes) ? 1 : 4;
            const uint8_t radix = radixes[i % PM4K_COUNT(radixes)];
            const unsigned count = count_offset_steps(sample, distance, radix, unit);
            if (count <= best_count)
                continue;
            best_count = count;
            layout->offset_token_index = layout->label_token_count - distance;
            layout->offset_radix = radix;
            layout->offset_unit = unit;
        }
    }
    if (has_offsets(layout) && layout->offset_token_index == layout->label_token_count)
        extend_label(sample, window);
}

/* Returns false if the first line, or most lines, do not fit the notation. */
static bool sample_notation(struct sample *sample, const struct window *window)
{
    struct layout *layout = &sample->layout;
    const struct pm4k_text first = window->lines[0].text;
    if (!find_data_run(first, layout))
        return false;
    const bool is_hex_dword = layout->notation.radix == 16 && layout->notation.byte_count == 4;
    if (is_hex_dword && !layout->has_text_column)
        layout->column_count = find_decimal_column(first, layout, true);
    sample_window(sample, window);
    if (is_hex_dword && sample->lines[0].is_malformed &&
        (layout->column_count = find_decimal_column(first, layout, false))) {
        sample_window(sample, window);
        if (sample->line_count < 2 || !sample->has_padded_dword)
            return false;
    }
    if (layout->notation.has_prefix && !layout->column_count && sample->line_count &&
        (layout->column_count = count_hex_columns(sample)))
        sample_window(sample, window);
    if (has_label_column(sample))
        extend_label(sample, window);
    if (!sample->lines[0].token_count || sample->lines[0].is_malformed ||
        sample->contradicts_text_column)
        return false;
    find_offset_column(sample, window);
    layout->has_trailers = 2 * sample->trailer_count > sample->line_count;
    return 2 * sample->malformed_count <= sample->line_count;
}

static bool starts_with_header(const struct sample *sample)
{
    return sample->size >= 4 && pm4k_is_plausible_header(pm4k_load_le32(sample->bytes));
}

/* A byte-swapped address can resemble a header, but another header does not follow its packet. */
static bool contains_header(const struct sample *sample)
{
    for (size_t i = 0; i + 4 <= sample->size; i += 4) {
        const uint32_t word = pm4k_load_le32(sample->bytes + i);
        const size_t next = i + 4 * (size_t)pm4k_header_get_dword_count(word);
        if (is_short_packet_header(word) &&
            (next + 4 > sample->size ||
             pm4k_is_plausible_header(pm4k_load_le32(sample->bytes + next))))
            return true;
    }
    return starts_with_header(sample);
}

/* Each line may have a label of its own, such as the name of its packet or register. */
static bool ends_with_data(struct pm4k_text line, struct notation notation)
{
    struct scanner scanner = {};
    struct token token;
    uint64_t value;
    bool is_data = false;
    pm4k_scan_begin_line(&scanner, line);
    if (is_unlabelled_data(line, notation))
        return false;
    for (unsigned i = 0; i < MAX_SAMPLE_TOKENS && scan_next_token(&scanner, &token); i++)
        is_data = decode_token(&token, notation, &value);
    return is_data;
}

/* Distinguishes the first line of a listing from a sentence that contains a number. */
static bool begins_listing(const struct sample *sample, const struct window *window)
{
    const struct layout *layout = &sample->layout;
    const struct sample_line *first = &sample->lines[0];
    const bool is_ambiguous =
        has_variable_width(layout->notation) || layout->notation.max_digits - 1U < 7;
    if (has_offsets(layout))
        return true;
    if (!layout->label_token_count && !first->has_trailer)
        return !is_ambiguous || layout->has_header || sample->token_count >= MIN_UNLABELLED_TOKENS;
    /* The high half of an address is also a header, of a long packet. */
    if (starts_with_header(sample) && is_short_packet_header(pm4k_load_le32(sample->bytes)) &&
        (!layout->label_token_count || sample->size > 4 ||
         (!first->has_trailer && window->count > 1 &&
          ends_with_data(get_window_line(window, 1), layout->notation))))
        return true;
    if (has_variable_width(layout->notation) && !layout->has_header)
        return false;
    return (first->byte_count >= 12 && first->token_count >= 3) ||
           (sample->line_count >= 4 && first->has_trailer == layout->has_trailers);
}

bool pm4k_hexdump_select_layout(const struct window *window, struct layout *layout)
{
    struct sample sample;
    bool window_has_text_column = false;
    for (size_t i = 0; i < pm4k_min(window->count, 4); i++)
        window_has_text_column |= has_text_column(get_window_line(window, i));
    unsigned best_rank = 0;
    constexpr unsigned MAX_RANK = 8;
    for (size_t i = 0; i < PM4K_COUNT(notations) && best_rank < MAX_RANK; i++) {
        sample.layout =
            (struct layout){.notation = notations[i], .has_text_column = window_has_text_column};
        if (!sample_notation(&sample, window))
            continue;
        sample.layout.has_header = contains_header(&sample);
        /* Numbers with leading zeros show that the shorter ones are not in the same notation. */
        const bool is_unpadded_hex = has_variable_width(notations[i]) && notations[i].radix == 16;
        if ((is_unpadded_hex && sample.has_padded_dword && !starts_with_header(&sample)) ||
            !begins_listing(&sample, window))
            continue;
        const bool is_exact = !sample.malformed_count && !(is_unpadded_hex && sample.has_padding);
        const unsigned rank =
            1 + 4U * sample.layout.has_header + 2U * has_offsets(&sample.layout) + is_exact;
        if (rank > best_rank) {
            best_rank = rank;
            *layout = sample.layout;
        }
    }
    return best_rank > 0;
}

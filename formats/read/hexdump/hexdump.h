/* Hex dumps: bytes printed as numbers by xxd, od, hexdump, gdb, a C array or printf.
 *
 * A line consists of label tokens, a run of numbers and a trailer. A block is a series of lines
 * with the same layout. layout.c selects the layout from the first lines of a block, parser.c
 * parses the lines of a known layout, and blocks.c decides where a block begins. */
#ifndef PM4KIT_FORMATS_READ_HEXDUMP_HEXDUMP_H
#define PM4KIT_FORMATS_READ_HEXDUMP_HEXDUMP_H

#include "formats/read/capture/text.h"

/* The number format of a dump. */
struct notation {
    uint8_t radix; /* of numbers without 0x */
    uint8_t min_digits;
    uint8_t max_digits; /* 0 for no limit */
    uint8_t byte_count; /* per little-endian number; 0 if the digits are in file byte order */
    bool has_prefix;    /* 0x */
};

constexpr unsigned MAX_LABEL_TOKEN_COUNT = 24;

struct layout {
    struct notation notation;
    bool has_text_column;
    bool has_trailers;           /* most lines have text after their data */
    bool has_header;             /* the first lines contain a packet header */
    unsigned column_count;       /* numbers before a decimal column; 0 if there is none */
    unsigned label_token_count;  /* tokens before the data */
    uint64_t label_signature;    /* hash of the label tokens */
    unsigned offset_token_index; /* among the label tokens */
    uint8_t offset_radix;
    uint8_t offset_unit; /* in bytes; 0 if the lines have no offsets */
};

static inline bool has_offsets(const struct layout *layout)
{
    return layout->offset_unit != 0;
}

/* Enough lines to tell decimal from hex offsets if each line has one dword. */
constexpr size_t WINDOW_LINE_COUNT = 24;

/* Copies of the lines from one that may begin a block. */
struct window {
    struct window_line {
        char *storage;
        size_t size;
        struct pm4k_text text;
        uint64_t line_number;
        bool is_truncated;
    } lines[WINDOW_LINE_COUNT];
    size_t count;
    size_t size; /* in bytes */
};

static inline struct pm4k_text get_window_line(const struct window *window, size_t index)
{
    return index < window->count ? window->lines[index].text : (struct pm4k_text){};
}

/* One random dword in 8192 passes this test. */
static inline bool is_short_packet_header(uint32_t word)
{
    return pm4k_is_plausible_header(word) && pm4k_header_get_dword_count(word) <= 256;
}

struct token {
    struct pm4k_text digits; /* without 0x or a suffix */
    uint64_t hex;            /* the last 16 digits, parsed as hex */
    bool is_number;          /* consists of hex digits only */
    bool has_hex_prefix;
    bool is_negative;
    bool is_label;     /* followed by a colon and a blank */
    bool is_list_item; /* next to a comma */
};

struct scanner {
    struct pm4k_text remaining;
    const char *line_start;
    bool has_text_column;
    bool in_comment;       /* a C comment continues on the next line */
    bool opened_list;      /* "{" or "= [" precedes the last token */
    bool in_list;          /* a list was opened earlier in the line */
    bool is_truncated;     /* gdb's "...}" ended the line */
    uint64_t repeat_count; /* of gdb's "<repeats N times>" before the last token or the end */
};

/* Consumes a punctuation character and the construct that it begins. Returns false if it ends the
 * line's data. */
bool pm4k_scan_punctuation(struct scanner *scanner);

/* Consumes the characters that follow a token's hex digits. */
void pm4k_scan_token_suffix(struct scanner *scanner, struct token *token);

static inline __attribute__((always_inline)) bool scan_next_token(struct scanner *scanner,
                                                                  struct token *token)
{
    const char *at = scanner->remaining.at;
    const char *end = scanner->remaining.end;
    const char *gap = at;
    for (;;) {
        if (at == end) {
            scanner->remaining.at = at;
            return false;
        }
        if (*at == ' ' || *at == ',' || *at == '\t' || *at == ':' || *at == ']') {
            at++;
        } else if (get_digit_value(*at) != PM4K_NOT_ALNUM) {
            break;
        } else {
            scanner->remaining.at = at;
            if (!pm4k_scan_punctuation(scanner))
                return false;
            at = scanner->remaining.at;
        }
    }
    token->is_list_item = *gap == ',';
    token->is_negative = at > gap && at[-1] == '-';
    token->has_hex_prefix = end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x';
    at += token->has_hex_prefix ? 2 : 0;
    token->digits.at = at;
    uint64_t hex = 0;
    unsigned digit = PM4K_NOT_ALNUM;
    for (; at < end && (digit = get_digit_value(*at)) < 16; at++)
        hex = hex << 4 | digit;
    token->hex = hex;
    token->digits.end = scanner->remaining.at = at;
    token->is_number = at > token->digits.at;
    token->is_label = false;
    if (at < end && *at != ' ' && *at != ',' && *at != '\t')
        pm4k_scan_token_suffix(scanner, token);
    token->is_list_item |= scanner->remaining.at < end && *scanner->remaining.at == ',';
    return true;
}

/* Parses a token in `radix`, or in hex if it has the 0x prefix. */
bool pm4k_parse_token(const struct token *token, unsigned radix, uint64_t *value);

/* Returns the number of bytes that `token` encodes in `notation`, or 0 if it is not data. */
static inline size_t decode_token(const struct token *token, struct notation notation,
                                  uint64_t *value)
{
    size_t digit_count = get_text_size(token->digits);
    *value = token->hex;
    if (!token->is_number || token->is_label)
        return 0;
    if (token->has_hex_prefix != notation.has_prefix) {
        /* A list of dwords can mix hex and decimal literals, and %#x prints 0 without 0x. */
        if (notation.byte_count != 4 || notation.radix == 8)
            return 0;
        if (token->has_hex_prefix)
            return digit_count == 8 || (digit_count < 8 && token->is_list_item) ? 4 : 0;
        if (!token->is_list_item && (digit_count > 1 || token->hex))
            return 0;
        notation =
            (struct notation){.radix = 10, .min_digits = 1, .max_digits = 10, .byte_count = 4};
    }
    if (digit_count < notation.min_digits ||
        (notation.max_digits && digit_count > notation.max_digits))
        return 0;
    if (!notation.byte_count)
        return digit_count % 2 ? 0 : digit_count / 2;
    if (notation.radix != 16 && (!pm4k_parse_token(token, notation.radix, value) ||
                                 *value >> 4 * notation.byte_count >> 4 * notation.byte_count))
        return 0;
    if (token->is_negative && notation.radix == 10)
        *value = -*value;
    return notation.byte_count;
}

/* Writes a decoded token, and up to 7 bytes after it. */
static inline void store_token(uint8_t *at, struct notation notation, const struct token *token,
                               size_t byte_count, uint64_t value)
{
    if (notation.byte_count) {
        memcpy(at, &value, sizeof value);
        return;
    }
    for (const char *digit = token->digits.at; byte_count--; digit += 2)
        *at++ = (uint8_t)(get_digit_value(digit[0]) << 4 | get_digit_value(digit[1]));
}

/* Returns true for xxd's last group of bytes, which may be shorter than the others. */
static inline bool is_short_group(const struct layout *layout, const struct token *token)
{
    size_t digit_count = get_text_size(token->digits);
    bool is_xxd =
        !layout->notation.byte_count || (layout->notation.radix == 16 && layout->has_text_column);
    return is_xxd && token->is_number && !token->is_label && !token->has_hex_prefix &&
           digit_count % 2 == 0 && digit_count < layout->notation.min_digits;
}

/* A character column follows two spaces, and has one character for each byte of its line. */
static inline bool is_at_text_column(struct scanner *scanner, uint64_t byte_count)
{
    const char *gap = scanner->remaining.at;
    if (!scanner->has_text_column || get_text_size(scanner->remaining) <= 2 || gap[0] != ' ' ||
        gap[1] != ' ')
        return false;
    skip_blanks(&scanner->remaining);
    return get_text_size(scanner->remaining) <= byte_count;
}

/* Hashes `token` into `signature`. All tokens with digits hash alike, so that timestamps do not
 * change a line's signature. */
uint64_t pm4k_extend_line_signature(uint64_t signature, const struct token *token);

/* Skips the remainder of the line, and tracks C comments that begin or end in it. */
void pm4k_scan_to_end(struct scanner *scanner);

void pm4k_scan_begin_line(struct scanner *scanner, struct pm4k_text line);

/* Parser state of an array initializer. */
struct array {
    bool is_open;
    bool has_header_macro;
    char opening_bracket;
    uint8_t item_bytes;
    uint64_t depth;
    uint64_t parenthesis_depth; /* within the current item */
    size_t item_size;
    char item[512];
};

struct hexdump {
    struct pm4k_capture_parser *parser;
    struct layout layout; /* of the current buffer's lines */
    struct window window;
    bool accepts_any_dwords; /* a buffer need not contain packets */
    bool is_streamed;
    uint64_t pause_size; /* parsing pauses after the line at which `size` exceeds this */
    struct scanner scanner;
    struct pm4k_buffer_builder builder;
    uint64_t size;             /* of the buffer, in bytes */
    uint64_t base;             /* the offset of the buffer's first byte */
    uint64_t line_start;       /* byte index in the buffer of the last data line */
    uint64_t data_line;        /* the line number of that line */
    bool has_repeat_marker;    /* a `*` line follows that line */
    uint32_t digit_count_mask; /* bit n is set after a number with n digits */
    uint64_t next_header;      /* byte index of the next packet header; computed lazily */
    uint64_t ambiguous_line;   /* a skipped line that may have contained data; 0 if none */
    uint32_t ambiguous_header; /* the packet header in that line, or 0 */
    uint64_t rejected_line;    /* the last line that did not begin a block */
    uint64_t rejected_signature;
    bool is_excerpt;
    bool has_skipped_array;
    struct pm4k_parser_checkpoint buffer_start;
    char name[PM4K_MAX_NAME]; /* of the next buffer: a ring name or an array name */
    struct array array;
};

static inline void set_buffer_size(struct hexdump *hexdump, uint64_t size)
{
    hexdump->size = size;
    hexdump->builder.buffer->dwords = size / 4;
    hexdump->builder.buffer->trailing_bytes = (uint8_t)(size % 4);
}

static inline enum pm4k_status append_bytes(struct hexdump *hexdump, uint64_t byte_count,
                                            uint8_t **at)
{
    if (byte_count / 4 + 3 > hexdump->builder.capacity - hexdump->size / 4) {
        set_buffer_size(hexdump, hexdump->size);
        PM4K_TRY(pm4k_builder_reserve_dwords(&hexdump->builder, byte_count / 4 + 3));
    }
    *at = (uint8_t *)hexdump->builder.buffer->words + hexdump->size;
    hexdump->size += byte_count;
    return PM4K_OK;
}

/* Ends the current buffer, if any, and begins one at offset `base`. */
enum pm4k_status pm4k_hexdump_begin_buffer(struct hexdump *hexdump, uint64_t base);
enum pm4k_status pm4k_hexdump_end_buffer(struct hexdump *hexdump);
enum pm4k_status pm4k_hexdump_append_unknown(struct hexdump *hexdump, uint64_t byte_count);
bool pm4k_hexdump_has_packets(struct hexdump *hexdump);

/* Returns true if the dwords parsed so far end inside a packet. */
bool pm4k_hexdump_is_inside_packet(struct hexdump *hexdump);

/* Returns false unless all of `text` is a constant expression with known names. */
bool pm4k_evaluate_c_expression(struct pm4k_text text, uint64_t *value);
bool pm4k_begins_with_header_macro(struct pm4k_text text);

/* `next_line` may be empty. */
bool pm4k_line_opens_array(struct pm4k_text line, struct pm4k_text next_line);

/* Parses a line that opens or continues an array. */
enum pm4k_status pm4k_hexdump_parse_arrays(struct hexdump *hexdump, struct pm4k_text line);

/* Handles an array that is still open at the end of the file. */
enum pm4k_status pm4k_hexdump_end_array(struct hexdump *hexdump);

/* Returns false unless the first line of `window` begins a listing. If several notations fit, the
 * first one applies that gives a packet header; the next criterion is an offset column. */
bool pm4k_hexdump_select_layout(const struct window *window, struct layout *layout);

/* Parses a line that has the current layout, and otherwise clears `*is_consumed`. An offset far
 * from the expected one is accepted only with `allows_any_offset`. */
enum pm4k_status pm4k_hexdump_parse_line(struct hexdump *hexdump, struct pm4k_text line,
                                         bool allows_any_offset, bool *is_consumed);

/* Parses a line that continues the buffer under another label, and otherwise clears `*is_consumed`.
 * A number in the label may begin an offset column, unless `allows_numbers` is set. */
enum pm4k_status pm4k_hexdump_parse_other_label(struct hexdump *hexdump, struct pm4k_text line,
                                                bool allows_numbers, bool *is_consumed);

/* Parses up to the end of the input or the next pause. */
enum pm4k_status pm4k_hexdump_parse_lines(struct hexdump *hexdump);
void pm4k_hexdump_release(struct hexdump *hexdump);

/* Makes the remaining input of a paused parser the stream of its buffer. */
enum pm4k_status pm4k_hexdump_attach_stream(struct hexdump *hexdump);

#endif

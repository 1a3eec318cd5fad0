/* Parses array initializers in source code. Each array becomes a buffer. */
#include "formats/base/bits.h"
#include "hexdump.h"

#include <inttypes.h>

/* Returns the name in "uint32_t ib[4]", "uint32_t ib" or "const ib: [u32; 4]". */
static struct pm4k_text get_declared_name(struct pm4k_text text)
{
    const char *bracket = memchr(text.at, '[', get_text_size(text));
    struct pm4k_text name = {.end = bracket ? bracket : text.end};
    while (name.end > text.at && (is_blank(name.end[-1]) || name.end[-1] == ':'))
        name.end--;
    for (name.at = name.end; name.at > text.at && get_digit_value(name.at[-1]) != PM4K_NOT_ALNUM;)
        name.at--;
    return name;
}

/* Skips the start of "std::to_array<u32>({", "vec![" or "&[". */
static void skip_constructor(struct pm4k_text *text)
{
    struct pm4k_pattern_match match;
    if (pm4k_starts_with_pattern(*text, "std::", &match)) {
        const char *brace = memchr(text->at, '{', get_text_size(*text));
        text->at = brace ? brace : text->at;
    } else if (!pm4k_consume_pattern(text, "vec!", &match)) {
        pm4k_consume_pattern(text, "&", &match);
    }
}

/* Consumes the text before an array's opening bracket, which may be on the next line. */
static bool consume_declaration(struct pm4k_text *line, struct pm4k_text *name)
{
    struct pm4k_pattern_match match;
    const char *equals = memchr(line->at, '=', get_text_size(*line));
    const char *brace = equals ? nullptr : memchr(line->at, '{', get_text_size(*line));
    if (!equals && !brace)
        return false;
    const struct pm4k_text before = {line->at, equals ? equals : brace};
    struct pm4k_text remaining = {equals ? equals + 1 : brace, line->end};
    skip_blanks(&remaining);
    *name = get_declared_name(before);
    if (equals)
        skip_constructor(&remaining);
    bool opens_array = !equals ? pm4k_contains_pattern(before, "> %w%$", &match) ||
                                     pm4k_contains_pattern(before, "] %$", &match) ||
                                     pm4k_contains_pattern(before, "std::%w %w%$", &match)
                       : remaining.at < remaining.end
                           ? *remaining.at == '{' || *remaining.at == '['
                           : pm4k_contains_pattern(before, "] %$", &match);
    /* gdb's "$1 = {" has no name. */
    if (!opens_array || name->at == name->end || is_digit(*name->at) ||
        pm4k_contains_pattern(before, "//", &match) ||
        pm4k_starts_with_pattern(before, "/*", &match))
        return false;
    *line = remaining;
    return true;
}

/* Returns true for the items of "ib = {c0017900 00000200}", which are not C literals. */
static bool starts_with_bare_hex(struct pm4k_text items)
{
    struct scanner scanner = {};
    struct token token;
    uint64_t value;
    pm4k_scan_begin_line(&scanner, items);
    return scan_next_token(&scanner, &token) && token.is_number && !token.has_hex_prefix &&
           get_text_size(token.digits) > 1 &&
           (*token.digits.at == '0' || !pm4k_parse_token(&token, 10, &value));
}

bool pm4k_line_opens_array(struct pm4k_text line, struct pm4k_text next_line)
{
    struct pm4k_text name;
    return pm4k_begins_with_header_macro(line) ||
           (consume_declaration(&line, &name) &&
            !starts_with_bare_hex(get_text_size(line) > 1 || !next_line.at ? line : next_line));
}

/* Returns the size of the element type in `declaration`, or 4. */
static uint8_t get_item_size(struct pm4k_text declaration)
{
    static const struct {
        char pattern[12];
        uint8_t size;
    } types[] = {{"char ", 1},   {"int8_t", 1}, {"u8", 1},      {"byte ", 1}, {"short ", 2},
                 {"int16_t", 2}, {"u16", 2},    {"int64_t", 8}, {"u64", 8},   {"long long", 8}};
    struct pm4k_pattern_match match;
    for (size_t i = 0; i < PM4K_COUNT(types); i++) {
        struct pm4k_text remaining = declaration;
        if (pm4k_search_pattern(&remaining, types[i].pattern, &match) &&
            (match.start == declaration.at || *types[i].pattern == 'i' ||
             get_digit_value(match.start[-1]) == PM4K_NOT_ALNUM) &&
            (is_blank(remaining.at[-1]) || get_digit_value(*remaining.at) == PM4K_NOT_ALNUM))
            return types[i].size;
    }
    return 4;
}

static enum pm4k_status add_value(struct hexdump *hexdump, uint64_t value)
{
    uint8_t *at;
    PM4K_TRY(append_bytes(hexdump, hexdump->array.item_bytes, &at));
    memcpy(at, &value, sizeof value);
    return PM4K_OK;
}

static enum pm4k_status end_item(struct hexdump *hexdump)
{
    struct array *array = &hexdump->array;
    struct pm4k_text item = {array->item, array->item + array->item_size};
    struct pm4k_text remaining = item;
    struct pm4k_pattern_match match;
    uint64_t value;
    if (array->item_size == 0)
        return PM4K_OK;
    bool is_valid = array->item_size < sizeof array->item;
    array->item_size = array->parenthesis_depth = 0;
    array->has_header_macro |= pm4k_begins_with_header_macro(item);
    if (*item.at == '[' && pm4k_consume_pattern(&remaining, "[ %n ] =", &match))
        is_valid &= match.numbers[0] == hexdump->size / array->item_bytes;
    const unsigned sign_bit = 8U * array->item_bytes - 1;
    if (is_valid && pm4k_evaluate_c_expression(remaining, &value) &&
        (value >> sign_bit <= 1 || ~value >> sign_bit >> 1 == 0))
        return add_value(hexdump, value);
    while (is_blank(item.end[-1]))
        item.end--;
    PM4K_TRY(pm4k_parser_add_diagnostic(
        hexdump->parser, true, "'%.*s' is not a number or a known macro, so its dword is unknown",
        PM4K_QUOTE(item)));
    return pm4k_hexdump_append_unknown(hexdump, array->item_bytes);
}

static bool consume_integer_literal(struct pm4k_text *text, uint64_t *value)
{
    const char *start = text->at;
    if (consume_hex_prefix(text))
        return consume_hex_digits(text, value) > 0;
    for (*value = 0; text->at < text->end && text->at - start < 19 && is_digit(*text->at);)
        *value = *value * 10 + get_digit_value(*text->at++);
    return text->at - start == 1 || (text->at > start && *start != '0');
}

/* Fast path for integer literals that are followed by a comma. */
static enum pm4k_status parse_literal_items(struct hexdump *hexdump, struct pm4k_text *line)
{
    for (uint64_t value;;) {
        skip_blanks(line);
        struct pm4k_text remaining = *line;
        if (!consume_integer_literal(&remaining, &value) ||
            value >> (8 * hexdump->array.item_bytes - 1) > 1 || remaining.at == remaining.end ||
            *remaining.at != ',')
            return PM4K_OK;
        line->at = remaining.at + 1;
        PM4K_TRY(add_value(hexdump, value));
    }
}

static void extend_item(struct array *array, char c)
{
    bool is_redundant_blank =
        is_blank(c) && (!array->item_size || is_blank(array->item[array->item_size - 1]));
    if (!is_redundant_blank && array->item_size < sizeof array->item)
        array->item[array->item_size++] = c;
    array->parenthesis_depth += (c == '(') - (c == ')' && array->parenthesis_depth > 0);
}

/* A list without an element type, as in Python, consists of bytes if no item is larger. */
static void narrow_to_bytes(struct hexdump *hexdump)
{
    struct pm4k_buffer *buffer = hexdump->builder.buffer;
    if (hexdump->array.item_bytes != 4 || buffer->unknown || hexdump->size < 16)
        return;
    for (uint64_t i = 0; i < hexdump->size / 4; i++)
        if (buffer->words[i] > UINT8_MAX)
            return;
    hexdump->size /= 4;
    for (uint64_t i = 0; i < hexdump->size; i++)
        ((uint8_t *)buffer->words)[i] = (uint8_t)buffer->words[i];
}

static enum pm4k_status parse_character(struct hexdump *hexdump, char c)
{
    struct array *array = &hexdump->array;
    if (c == ',' && array->parenthesis_depth == 0)
        return end_item(hexdump);
    if (!array->opening_bracket && !is_blank(c))
        array->opening_bracket = c == '[' ? '[' : '{';
    if (c == array->opening_bracket && array->item_size == 0) {
        array->depth++;
    } else if (c == (array->opening_bracket == '[' ? ']' : '}')) {
        PM4K_TRY(end_item(hexdump));
        array->depth -= array->depth > 0;
        if (array->depth == 0) {
            narrow_to_bytes(hexdump);
            return pm4k_hexdump_end_buffer(hexdump);
        }
    } else {
        extend_item(array, c);
    }
    return PM4K_OK;
}

/* Parses up to the end of the line or of the array. */
static enum pm4k_status parse_items(struct hexdump *hexdump, struct pm4k_text *line)
{
    struct array *array = &hexdump->array;
    struct pm4k_pattern_match match;
    while (array->is_open && line->at < line->end) {
        if (hexdump->scanner.in_comment) {
            hexdump->scanner.in_comment = !pm4k_search_pattern(line, "*/", &match);
            line->at = hexdump->scanner.in_comment ? line->end : line->at;
            continue;
        }
        if (array->item_size == 0)
            PM4K_TRY(parse_literal_items(hexdump, line));
        if (line->at == line->end)
            break;
        const char c = *line->at;
        if (c == '/' && pm4k_consume_pattern(line, "/*", &match)) {
            hexdump->scanner.in_comment = true;
        } else if (c == '#' || (c == '/' && pm4k_starts_with_pattern(*line, "//", &match))) {
            if (pm4k_starts_with_pattern(*line, "#if", &match) ||
                pm4k_starts_with_pattern(*line, "#include", &match))
                PM4K_TRY(pm4k_parser_add_diagnostic(
                    hexdump->parser, true,
                    "'%.*s' is not evaluated; preprocess the file with cc -E first",
                    PM4K_QUOTE(*line)));
            line->at = line->end;
        } else {
            line->at++;
            PM4K_TRY(parse_character(hexdump, c));
        }
    }
    extend_item(array, ' ');
    return PM4K_OK;
}

static enum pm4k_status open_array(struct hexdump *hexdump, struct pm4k_text *line)
{
    const char *start = line->at;
    struct pm4k_text name;
    /* Items without a declaration continue the current buffer. */
    bool is_pasted = pm4k_begins_with_header_macro(*line);
    if (!is_pasted && !consume_declaration(line, &name))
        return PM4K_OK;
    if (!is_pasted)
        pm4k_copy_text(hexdump->name, name);
    if (!is_pasted || !hexdump->builder.buffer || has_offsets(&hexdump->layout))
        PM4K_TRY(pm4k_hexdump_begin_buffer(hexdump, 0));
    hexdump->array = (struct array){
        .is_open = true, .item_bytes = get_item_size((struct pm4k_text){start, line->at})};
    return PM4K_OK;
}

enum pm4k_status pm4k_hexdump_parse_arrays(struct hexdump *hexdump, struct pm4k_text line)
{
    while (line.at < line.end) {
        if (!hexdump->array.is_open && !hexdump->scanner.in_comment)
            PM4K_TRY(open_array(hexdump, &line));
        if (!hexdump->array.is_open)
            break;
        PM4K_TRY(parse_items(hexdump, &line));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_hexdump_end_array(struct hexdump *hexdump)
{
    if (hexdump->array.depth == 0)
        return end_item(hexdump);
    /* The last item is dropped, because it may be truncated. */
    return pm4k_parser_add_diagnostic(hexdump->parser, true,
                                      "the file ends inside an array, after %" PRIu64 " dwords",
                                      hexdump->size / 4);
}

/* Escapes text from an input for terminals, JSON, CSV and HTML. */
#include "formats/base/bits.h"
#include "output.h"
#include "put.h"

enum { INVALID_CODE_POINT = 0x110000 };

/* Decodes one code point. For an invalid byte, returns INVALID_CODE_POINT with a length of 1. */
static uint32_t decode_utf8(const char *text, size_t *length)
{
    static const uint32_t min_code_points[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *length = 1;
    if (bytes[0] < 0x80)
        return bytes[0];
    size_t byte_count = pm4k_count_leading_zeros(~((uint32_t)bytes[0] << 24));
    if (byte_count < 2 || byte_count > 4)
        return INVALID_CODE_POINT;
    uint32_t code_point = bytes[0] & 0x7FU >> byte_count;
    for (size_t i = 1; i < byte_count; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return INVALID_CODE_POINT;
        code_point = code_point << 6 | (bytes[i] & 0x3F);
    }
    if (code_point < min_code_points[byte_count] || code_point >= INVALID_CODE_POINT ||
        (code_point >= 0xD800 && code_point < 0xE000))
        return INVALID_CODE_POINT;
    *length = byte_count;
    return code_point;
}

bool pm4k_is_utf8(const char *text)
{
    for (size_t length; *text; text += length)
        if (decode_utf8(text, &length) == INVALID_CODE_POINT)
            return false;
    return true;
}

/* Control characters, line separators, bidirectional overrides, and the two that XML forbids. */
static bool is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7F && code_point < 0xA0) ||
           (code_point >= 0x2028 && code_point <= 0x202E) ||
           (code_point >= 0x2066 && code_point <= 0x2069) || code_point == 0xFFFE ||
           code_point == 0xFFFF;
}

/* Writes the escape sequence for a code point, or returns null if the format needs none. */
typedef char *escape_function(char *cursor, uint32_t code_point);

static void write_escaped(struct pm4k_output *output, const char *text, escape_function *escape)
{
    for (size_t length; *text; text += length) {
        uint32_t code_point = decode_utf8(text, &length);
        char *cursor = output_reserve(output, 16);
        char *end = escape ? escape(cursor, code_point) : nullptr;
        if (!end && (code_point == INVALID_CODE_POINT || is_control(code_point))) {
            end = cursor;
            for (size_t i = 0; i < length; i++)
                end = put_hex_digits(PUT(end, "\\x"), (uint8_t)text[i], 2);
        }
        output_commit(output, end ? end : put_bytes(cursor, text, length));
    }
}

void pm4k_output_text(struct pm4k_output *output, const char *text)
{
    write_escaped(output, text, nullptr);
}

static char *escape_json(char *cursor, uint32_t code_point)
{
    if (code_point == '"')
        return PUT(cursor, "\\\"");
    if (code_point == '\\')
        return PUT(cursor, "\\\\");
    if (code_point == INVALID_CODE_POINT || code_point == '<' || is_control(code_point))
        return put_hex_digits(PUT(cursor, "\\u"),
                              code_point == INVALID_CODE_POINT ? 0xFFFD : code_point, 4);
    return nullptr;
}

void pm4k_output_json_text(struct pm4k_output *output, const char *text)
{
    write_escaped(output, text, escape_json);
}

void pm4k_output_json_string(struct pm4k_output *output, const char *text)
{
    if (!text) {
        pm4k_output_string(output, "null");
        return;
    }
    pm4k_output_string(output, "\"");
    pm4k_output_json_text(output, text);
    pm4k_output_string(output, "\"");
}

void pm4k_output_styled_text(struct pm4k_output *output, enum pm4k_style style, const char *text)
{
    pm4k_output_set_style(output, style);
    pm4k_output_text(output, text);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
}

static char *escape_csv(char *cursor, uint32_t code_point)
{
    return code_point == '"' ? PUT(cursor, "\"\"") : nullptr;
}

void pm4k_output_csv_cell(struct pm4k_output *output, const char *text)
{
    const char *quote = strpbrk(text, ",;\"") ? "\"" : "";
    pm4k_output_string(output, quote);
    if (strspn(text + strspn(text, " "), "=+-@") > 0)
        pm4k_output_string(output, "'");
    write_escaped(output, text, escape_csv);
    pm4k_output_string(output, quote);
}

static char *escape_html(char *cursor, uint32_t code_point)
{
    if (code_point < 0x80 && strchr("<>&\"'", (int)code_point))
        return PUT(put_decimal(PUT(cursor, "&#"), code_point), ";");
    return nullptr;
}

void pm4k_output_html_text(struct pm4k_output *output, const char *text)
{
    write_escaped(output, text, escape_html);
}

static char *escape_html_except_newline(char *cursor, uint32_t code_point)
{
    return code_point == '\n' ? PUT(cursor, "\n") : escape_html(cursor, code_point);
}

void pm4k_output_html_lines(struct pm4k_output *output, const char *text)
{
    write_escaped(output, text, escape_html_except_newline);
}

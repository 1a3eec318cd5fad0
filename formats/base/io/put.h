/* Unchecked writes for hot loops: reserve capacity once, append at the cursor, then commit it.
 *
 *     char *cursor = output_reserve(output, 64);
 *     cursor = put_decimal(PUT(cursor, "count "), count);
 *     output_commit(output, cursor);
 */
#ifndef PM4KIT_FORMATS_BASE_IO_PUT_H
#define PM4KIT_FORMATS_BASE_IO_PUT_H

#include "output.h"

#include <pm4kit/api.h>

#include <string.h>

/* The maximum size for output_reserve. Wide stores may overwrite PUT_SLACK bytes past it. */
enum { OUTPUT_MAX_RESERVE = 64 << 10, PUT_SLACK = 256 };

/* The table generator pads each string pool, so this many bytes of any name can be read. */
constexpr size_t PM4K_NAME_PADDING = 64;

struct pm4k_output {
    char *cursor;
    char *end;
    char *begin;
    uint32_t buffer_epoch; /* incremented when a flush or reallocation invalidates pointers */
    bool color;
    unsigned thread_count;
    int descriptor;       /* -1 for memory */
    int error_number;     /* the first errno */
    char *path;           /* the final path of a file that is not finished yet */
    char *temporary_path; /* its path until then; null for an O_TMPFILE that is not linked yet */
    bool owns_descriptor;
    pm4k_output_observer *observer; /* may be null */
    void *observer_context;
    const char *const *hint_texts; /* may be null */
};

/* Flushes or grows the buffer. OUTPUT_MAX_RESERVE bytes are then free, even after a failure. */
void pm4k_output_ensure_capacity(struct pm4k_output *output);

static inline char *output_reserve(struct pm4k_output *output, size_t size)
{
    if (__builtin_expect((size_t)(output->end - output->cursor) < size, 0))
        pm4k_output_ensure_capacity(output);
    return output->cursor;
}

static inline void output_commit(struct pm4k_output *output, char *cursor)
{
    output->cursor = cursor;
}

static inline char *put_bytes(char *cursor, const void *bytes, size_t size)
{
    memcpy(cursor, bytes, size);
    return cursor + size;
}

#define PUT(cursor, literal) put_bytes(cursor, "" literal, sizeof(literal) - 1)

/* Copies a name from a string pool, with one fixed-size copy if it is short enough. */
static inline char *put_name(char *cursor, const char *name, size_t length)
{
    if (length > PM4K_NAME_PADDING)
        return put_bytes(cursor, name, length);
    memcpy(cursor, name, PM4K_NAME_PADDING);
    return cursor + length;
}

/* Returns eight ASCII hex digits, with the most significant digit in the lowest byte. */
static inline uint64_t encode_hex_digits(uint32_t value)
{
    uint64_t nibbles = value;
    nibbles = (nibbles | nibbles << 16) & UINT64_C(0x0000FFFF0000FFFF);
    nibbles = (nibbles | nibbles << 8) & UINT64_C(0x00FF00FF00FF00FF);
    nibbles = (nibbles | nibbles << 4) & UINT64_C(0x0F0F0F0F0F0F0F0F);
    uint64_t letters = (nibbles + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);
    return __builtin_bswap64(nibbles + UINT64_C(0x3030303030303030) + letters * ('a' - '0' - 10));
}

/* Writes the low `digit_count` (1 to 8) hex digits, with no prefix. */
static inline char *put_hex_digits(char *cursor, uint32_t value, unsigned digit_count)
{
    uint64_t text = encode_hex_digits(value) >> (8 * (8 - digit_count));
    memcpy(cursor, &text, sizeof text);
    return cursor + digit_count;
}

/* Writes at least `digit_count` (1 to 8) hex digits, with no prefix. */
static inline char *put_hex(char *cursor, uint64_t value, unsigned digit_count)
{
    unsigned required_digit_count = (67U - (unsigned)__builtin_clzll(value | 1)) / 4;
    if (required_digit_count > 8)
        /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it overlooks the widening of a dword */
        return put_hex_digits(
            put_hex_digits(cursor, (uint32_t)(value >> 32), required_digit_count - 8),
            (uint32_t)value, 8);
    return put_hex_digits(cursor, (uint32_t)value,
                          required_digit_count > digit_count ? required_digit_count : digit_count);
}

/* Returns the eight digits (0 to 9) of a value below 10^8, the most significant in the low byte. */
static inline uint64_t encode_decimal_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t high = fours * 10486 >> 20 & UINT64_C(0x0000007F0000007F);
    uint64_t twos = high | (fours - high * 100) << 16;
    high = twos * 103 >> 10 & UINT64_C(0x000F000F000F000F);
    return high | (twos - high * 10) << 8;
}

/* Copies the output of "%g", and replaces the locale's decimal separator by a full stop. */
char *pm4k_put_float_text(char *cursor, const char *printed);

char *pm4k_put_long_decimal(char *cursor, uint64_t value);

static inline char *put_decimal(char *cursor, uint64_t value)
{
    if (value >= 100000000)
        return pm4k_put_long_decimal(cursor, value);
    uint64_t digits = encode_decimal_digits((uint32_t)value);
    unsigned leading_zero_count = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    digits = (digits + UINT64_C(0x3030303030303030)) >> (8 * leading_zero_count);
    memcpy(cursor, &digits, sizeof digits);
    return cursor + 8 - leading_zero_count;
}

bool pm4k_is_utf8(const char *text);

/* Writes at most 8 bytes, and nothing unless `color` is set. */
char *pm4k_put_style(char *cursor, bool color, enum pm4k_style style);

static inline char *put_style(char *cursor, bool color, enum pm4k_style style)
{
    return color ? pm4k_put_style(cursor, true, style) : cursor;
}

/* Writes `count` spaces, at most 64. */
static inline char *put_spaces(char *cursor, size_t count)
{
    memset(cursor, ' ', 64);
    return cursor + count;
}

/* Pads from column `used` to column `width` (at most 64), with at least one space. */
static inline char *put_padding(char *cursor, size_t used, size_t width)
{
    return put_spaces(cursor, used < width ? width - used : 1);
}

#endif

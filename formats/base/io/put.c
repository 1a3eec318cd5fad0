/* The out-of-line part of put.h, and terminal styles. */
#include "put.h"
#include "output.h"

char *pm4k_put_long_decimal(char *cursor, uint64_t value)
{
    uint32_t groups[2];
    size_t group_count = 0;
    for (; value >= 100000000; value /= 100000000)
        groups[group_count++] = (uint32_t)(value % 100000000);
    cursor = put_decimal(cursor, value);
    while (group_count > 0) {
        uint64_t digits =
            encode_decimal_digits(groups[--group_count]) + UINT64_C(0x3030303030303030);
        cursor = put_bytes(cursor, &digits, sizeof digits);
    }
    return cursor;
}

char *pm4k_put_float_text(char *cursor, const char *printed)
{
    for (const char *source = printed; *source; source++) {
        if ((*source >= '0' && *source <= '9') || strchr("e+-infa", *source))
            *cursor++ = *source;
        else if (source > printed && cursor[-1] != '.')
            *cursor++ = '.';
    }
    return cursor;
}

char *pm4k_put_style(char *cursor, bool color, enum pm4k_style style)
{
    static const char codes[][8] = {
        [PM4K_STYLE_DEFAULT] = "\033[m",      [PM4K_STYLE_DIM] = "\033[0;2m",
        [PM4K_STYLE_BOLD] = "\033[0;1m",      [PM4K_STYLE_PACKET] = "\033[0;36m",
        [PM4K_STYLE_REGISTER] = "\033[0;33m", [PM4K_STYLE_VALUE_NAME] = "\033[0;32m",
        [PM4K_STYLE_DRAW] = "\033[1;35m",     [PM4K_STYLE_ERROR] = "\033[1;31m",
        [PM4K_STYLE_WARNING] = "\033[1;33m",  [PM4K_STYLE_ADDED] = "\033[0;32m",
        [PM4K_STYLE_REMOVED] = "\033[0;31m"};
    return color ? put_bytes(cursor, codes[style], strlen(codes[style])) : cursor;
}

void pm4k_output_set_style(struct pm4k_output *output, enum pm4k_style style)
{
    output_commit(output, pm4k_put_style(output_reserve(output, 8), output->color, style));
}

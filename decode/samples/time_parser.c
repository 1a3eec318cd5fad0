/* Parses the bounds of a time window and the width of a bin. */
#include "time_parser.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/text.h"

#include <string.h>
#include <strings.h>

static const struct {
    char name[4];
    uint64_t units_per_second;
} time_units[] = {{"s", 1}, {"ms", 1000}, {"us", 1000000}, {"µs", 1000000}, {"ns", 1000000000}};

/* Uses integer arithmetic, so that a value such as "0.3ms" converts to the exact tick. */
static bool parse_duration(char *digits, uint64_t hz, uint64_t units_per_second, uint64_t *ticks)
{
    __extension__ unsigned __int128 divisor = units_per_second;
    char *point = strchr(digits, '.');
    if (point) {
        memmove(point, point + 1, strlen(point));
        for (; *point; point++)
            divisor *= 10;
    }
    uint64_t number;
    if (!pm4k_parse_uint64(digits, &number))
        return false;
    __extension__ unsigned __int128 result =
        ((unsigned __int128)number * hz + divisor / 2) / divisor;
    *ticks = (uint64_t)result;
    return result <= UINT64_MAX;
}

enum pm4k_status pm4k_time_parse(const char *text, uint64_t timestamp_hz, struct pm4k_time *time,
                                 struct pm4k_error *error)
{
    const char *number = text + (*text == '+');
    time->unit = *text == '+' ? PM4K_TIME_TICKS : PM4K_TIME_TIMESTAMP;
    if (pm4k_parse_uint64(number, &time->value))
        return PM4K_OK;
    char digits[24] = "";
    size_t length = strspn(number, "0123456789.");
    if (length < sizeof digits)
        memcpy(digits, number, length);
    const char *unit = number + length + strspn(number + length, " ");
    time->unit = PM4K_TIME_SAMPLES;
    if ((strcasecmp(unit, "samples") == 0 || strcasecmp(unit, "sample") == 0) &&
        pm4k_parse_uint64(digits, &time->value))
        return PM4K_OK;
    time->unit = PM4K_TIME_TICKS;
    for (size_t i = 0; i < PM4K_COUNT(time_units); i++) {
        if (strcasecmp(unit, time_units[i].name) != 0)
            continue;
        if (timestamp_hz == 0)
            return pm4k_fail_with_hint(
                error, PM4K_ERR_INVALID, PM4K_HINT_TIMESTAMP_RATE,
                "cannot convert '%s' to ticks, because the timestamp rate is unknown", text);
        if (parse_duration(digits, timestamp_hz, time_units[i].units_per_second, &time->value))
            return PM4K_OK;
    }
    return pm4k_fail(error, PM4K_ERR_INVALID,
                     "'%s' is not a valid time; expected a timestamp, +TICKS, 40samples or 2.5ms",
                     text);
}

/* Describes units and events in messages. */
#include "unit_text.h"

#include "formats/model/counters/plan.h"

#include <pm4kit/packet.h>

#include <stdio.h>

constexpr int SUFFIX_RESERVE = 48; /* for one more range, and the count of the remaining units */

static int put_level(char *text, const char *level, int number)
{
    return number < 0 ? 0 : sprintf(text, "%s %d ", level, number);
}

static int put_parent(char *text, struct pm4k_unit unit)
{
    int length = put_level(text, "SE", unit.se);
    length += put_level(text + length, "SA", unit.sa);
    return length + put_level(text + length, "WGP", unit.wgp);
}

const char *pm4k_unit_format(struct pm4k_unit unit, char text[UNIT_TEXT_SIZE])
{
    int length = put_parent(text, unit);
    if (unit.instance < 0)
        sprintf(text + length, "all instances");
    else
        sprintf(text + length, "instance %d", unit.instance);
    return text;
}

const char *pm4k_grbm_index_format(uint32_t grbm_index, char text[UNIT_TEXT_SIZE])
{
    const struct pm4k_grbm_target target = pm4k_grbm_index_decode(grbm_index);
    return pm4k_unit_format((struct pm4k_unit){(int16_t)target.se, (int16_t)target.sa, PM4K_ALL,
                                               (int16_t)target.instance},
                            text);
}

static bool have_same_parent(struct pm4k_unit a, struct pm4k_unit b)
{
    return a.se == b.se && a.sa == b.sa && a.wgp == b.wgp;
}

const char *pm4k_counters_format_units(const struct pm4k_counter *const *counters, size_t count,
                                       char text[UNIT_TEXT_SIZE])
{
    const struct pm4k_unit first = counters[0]->unit;
    int length = put_parent(text, first);
    length += sprintf(text + length, "instance%s",
                      count > 1 && have_same_parent(first, counters[1]->unit) ? "s" : "");
    size_t printed_count = 0;
    while (printed_count < count && have_same_parent(first, counters[printed_count]->unit) &&
           length < (int)UNIT_TEXT_SIZE - SUFFIX_RESERVE) {
        size_t last = printed_count;
        while (last + 1 < count && have_same_parent(first, counters[last + 1]->unit) &&
               counters[last + 1]->unit.instance == counters[last]->unit.instance + 1)
            last++;
        length += sprintf(text + length, "%s %d", printed_count ? "," : "",
                          counters[printed_count]->unit.instance);
        if (last > printed_count)
            length += sprintf(text + length, "-%d", counters[last]->unit.instance);
        printed_count = last + 1;
    }
    if (printed_count < count)
        sprintf(text + length, " and %zu more", count - printed_count);
    return text;
}

const char *pm4k_counter_format(const struct pm4k_plan *plan, const struct pm4k_counter *counter,
                                int xcc, char text[UNIT_TEXT_SIZE])
{
    const char *name = pm4k_plan_event_name(plan, counter);
    int length = name ? sprintf(text, "%.64s on ", name)
                      : sprintf(text, "%s:%u on ", counter->block->name, counter->event);
    length += put_level(text + length, "XCC", xcc);
    char unit[UNIT_TEXT_SIZE];
    sprintf(text + length, "%.64s", pm4k_unit_format(counter->unit, unit));
    return text;
}

/* Parses the bounds of a time window and the width of a bin. */
#ifndef PM4KIT_DECODE_SAMPLES_TIME_PARSER_H
#define PM4KIT_DECODE_SAMPLES_TIME_PARSER_H

#include <pm4kit/decode/scan.h>

/* Accepts a timestamp ("123"), ticks ("+123"), samples ("40samples"), and a duration ("2.5ms") if
 * `timestamp_hz` is not 0. */
enum pm4k_status pm4k_time_parse(const char *text, uint64_t timestamp_hz, struct pm4k_time *time,
                                 struct pm4k_error *error);

#endif

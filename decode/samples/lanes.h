/* Vectorised sums, peaks and saturation counts of the 16-bit words in each line of a sample. Words
 * are mapped to series only when the statistics are read. */
#ifndef PM4KIT_DECODE_SAMPLES_LANES_H
#define PM4KIT_DECODE_SAMPLES_LANES_H

#include <pm4kit/decode/scan.h>

enum {
    LINE_WORD_COUNT = 16,
    LINE_BYTES = 32,
    LANES_MAX_ROW_COUNT = UINT16_MAX /* more rows would overflow the counters */
};

struct line;

struct lanes {
    const struct pm4k_recording *recording;
    struct line *lines; /* one for each line of a sample */
    size_t line_count;
    uint32_t *wide_series; /* the series that are not made of 16-bit words */
    size_t wide_count;
    struct pm4k_statistics *wide_statistics; /* by series */
    size_t row_count;
    bool uses_avx2;
};

/* Returns false if allocation fails. */
bool pm4k_lanes_init(struct lanes *lanes, const struct pm4k_recording *recording);
void pm4k_lanes_release(struct lanes *lanes);

/* Reads up to LINE_BYTES past the last sample. */
void pm4k_lanes_add(struct lanes *lanes, const uint8_t *samples, size_t row_count);

struct pm4k_statistics pm4k_lanes_get_statistics(const struct lanes *lanes, uint32_t series);
void pm4k_lanes_clear(struct lanes *lanes);

#endif

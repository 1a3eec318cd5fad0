/* Helpers that the renderers of a hang report share. */
#ifndef PM4KIT_DECODE_HANG_WRITER_H
#define PM4KIT_DECODE_HANG_WRITER_H

#include "analysis.h"
#include "formats/base/bits.h"

struct missing_data_text {
    char key[16];
    char description[88];
    char remedy[88];
    enum pm4k_hint hint;
};

extern const struct missing_data_text pm4k_missing_data_texts[PM4K_MISSING_DATA_COUNT];

void pm4k_write_hang_json(struct pm4k_output *output, const struct pm4k_hang *hang);

/* Returns false if the file names no chip and the packets match several generations. */
static inline bool is_chip_known(const struct pm4k_gpu *gpu)
{
    return !gpu->chip_inferred || pm4k_chip_find_group(gpu->candidate_chips);
}

static inline const char *get_known_chip_name(const struct pm4k_hang *hang)
{
    const struct pm4k_gpu *gpu = &hang->capture->gpu;
    return is_chip_known(gpu) && !(hang->unknown_version && gpu->chip_inferred) ? gpu->chip->name
                                                                                : nullptr;
}

/* Returns true if the ring and the fences come from a log that may describe another hang than the
 * packets do. */
static inline bool is_log_doubtful(const struct pm4k_hang *hang)
{
    return hang->is_log_estimate && hang->source != PM4K_HANG_NOT_LOCATED;
}

static inline bool is_location_exact(const struct pm4k_hang *hang)
{
    return hang->source == PM4K_HANG_BY_REGISTER &&
           !is_data_missing(hang, PM4K_MISSING_CURRENT_RING);
}

static inline size_t get_stored_draw_count(const struct pm4k_hang *hang)
{
    return (size_t)pm4k_min(hang->draw_count, PM4K_HANG_MAX_DRAWS);
}

#endif

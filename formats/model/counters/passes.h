/* The state of merged passes. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_PASSES_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_PASSES_H

#include "recording.h"

constexpr size_t MAX_PASS_COUNT = 64;

struct pass {
    struct pm4k_recording *recording;
    size_t first_series;   /* of this pass in the merged recording */
    uint64_t sample_count; /* read so far, on all tracks */
};

/* Shared by the merged tracks. */
struct merger {
    struct pm4k_recording *merged;
    struct pass passes[MAX_PASS_COUNT];
    size_t pass_count;
    double *series_sums; /* by merged series */
    size_t reference_count;
    size_t unfinished_track_count;
};

/* Adds a "pass-mismatch" diagnostic for each pass after the first. Call it after the last sample.
 */
enum pm4k_status pm4k_report_pass_disagreements(const struct merger *merger,
                                                struct pm4k_error *error);

#endif

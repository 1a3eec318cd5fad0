/* Compares the sample layouts of two setup streams. */
#ifndef PM4KIT_FORMATS_READ_SPM_RECONCILE_H
#define PM4KIT_FORMATS_READ_SPM_RECONCILE_H

#include <pm4kit/plan.h>
#include <pm4kit/recording.h>

/* Adds a diagnostic if the stream in a sample directory differs from the one that was used. */
enum pm4k_status pm4k_compare_setup_streams(const struct pm4k_plan *used_plan,
                                            const struct pm4k_plan *directory_plan,
                                            struct pm4k_recording *recording,
                                            struct pm4k_error *error);

#endif

/* Compares an SPM descriptor with the program that it describes, or with another descriptor. */
#ifndef PM4KIT_DECODE_RECOVER_DESCRIPTOR_H
#define PM4KIT_DECODE_RECOVER_DESCRIPTOR_H

#include <pm4kit/decode/plan_diff.h>
#include <pm4kit/decode/validate.h>
#include <pm4kit/recording.h>

/* Reports the differences as property "descriptor". `expected` is null, or gives the order of the
 * map and the XCC count; `matches` then maps its counters to those of `plan`. */
enum pm4k_status pm4k_descriptor_compare_with_plan(const struct pm4k_descriptor *descriptor,
                                                   const struct pm4k_plan *plan,
                                                   const struct pm4k_plan *expected,
                                                   const uint32_t *matches,
                                                   const struct pm4k_plan_comparison *comparison,
                                                   struct pm4k_error *error);

/* Reports the differences likewise, without plans. Fails if a descriptor is invalid. */
enum pm4k_status pm4k_descriptors_compare(const struct pm4k_descriptor descriptors[2],
                                          struct pm4k_plan_comparison *comparison,
                                          struct pm4k_error *error);

/* Writes the word offsets and the depth of each counter of a raw recording. */
void pm4k_write_sample_layout(struct pm4k_output *output, const struct pm4k_recording *recording,
                              enum pm4k_format format);

#endif

/* Parses aqlprofile's SPM descriptor. */
#ifndef PM4KIT_FORMATS_READ_SPM_DESCRIPTOR_H
#define PM4KIT_FORMATS_READ_SPM_DESCRIPTOR_H

#include "formats/model/counters/sample_layout.h"

/* Parses the page in the given layout. The caller frees `*layout`. */
enum pm4k_status pm4k_descriptor_parse(const void *bytes, size_t size,
                                       enum pm4k_descriptor_layout descriptor_layout,
                                       struct pm4k_layout **layout, struct pm4k_error *error);

/* Sets the element for the most plausible layout, or both if they are equally plausible. The caller
 * frees both, also after a failure. */
enum pm4k_status pm4k_descriptor_parse_best(const void *bytes, size_t size,
                                            struct pm4k_layout *layouts[2],
                                            struct pm4k_error *error);

/* Returns true if `bytes` starts with a complete descriptor page. */
bool pm4k_is_descriptor(const uint8_t *bytes, size_t size);

#endif

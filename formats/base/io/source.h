/* Loads a byte source into memory. */
#ifndef PM4KIT_FORMATS_BASE_IO_SOURCE_H
#define PM4KIT_FORMATS_BASE_IO_SOURCE_H

#include <pm4kit/source.h>

/* Appends the remaining bytes of `source`, and a NUL, to the malloc'd `*data` of `*size` bytes
 * (initially null and 0). Fails if `*size` exceeds `max_size`. The caller frees `*data`, also
 * after a failure. */
enum pm4k_status pm4k_source_read_all(const struct pm4k_source *source, uint64_t max_size,
                                      void **data, size_t *size, struct pm4k_error *error);

#endif

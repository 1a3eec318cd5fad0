/* A sequential byte stream that a callback supplies. */
#ifndef PM4KIT_SOURCE_H
#define PM4KIT_SOURCE_H

#include <pm4kit/error.h>

/* `read` fills all `capacity` bytes unless the data ends or the call fails; `*bytes_read` bytes
 * are valid in either case. `close` may be NULL. */
struct pm4k_source {
    enum pm4k_status (*read)(void *context, void *destination, size_t capacity, size_t *bytes_read,
                             struct pm4k_error *error);
    void (*close)(void *context);
    void *context;
};

/* The default limit on data that must be loaded into memory completely. */
#define PM4K_DEFAULT_MAX_SIZE (UINT64_C(4) << 30)

#endif

/* Matches and shortens the demangled names of kernels. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_KERNEL_NAME_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_KERNEL_NAME_H

#include <stddef.h>

struct pm4k_short_name {
    char text[72];
};

/* Returns true if `glob` equals `name`, or matches all of it or its function name, with or without
 * the template arguments. `name` may be null. */
bool pm4k_kernel_matches(const char *glob, const char *name);

/* Returns a distinct short name for each of `count` distinct names, or null if allocation fails.
 * The caller frees the array. */
struct pm4k_short_name *pm4k_shorten_kernel_names(char *const *names, size_t count);

#endif

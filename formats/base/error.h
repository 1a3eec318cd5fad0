/* Builds error messages. `error` may be null in every call. */
#ifndef PM4KIT_FORMATS_BASE_ERROR_H
#define PM4KIT_FORMATS_BASE_ERROR_H

#include <pm4kit/error.h>

/* Inserts "PREFIX: " before the message. */
void pm4k_error_prefix(struct pm4k_error *error, const char *format, ...) PM4K_PRINTF(2, 3);

void pm4k_error_append(struct pm4k_error *error, const char *format, ...) PM4K_PRINTF(2, 3);
void pm4k_error_set_hint(struct pm4k_error *error, enum pm4k_hint hint);

/* Sets the error for a failed system call: the message, ": ", and the text of `error_number`. */
void pm4k_error_set_errno(struct pm4k_error *error, int error_number, const char *format, ...)
    PM4K_PRINTF(3, 4);

#define pm4k_fail_with_hint(error, status, hint, ...) \
    (pm4k_error_set(error, status, __VA_ARGS__), pm4k_error_set_hint(error, hint), (status))

#define pm4k_fail_with_errno(error, error_number, ...) \
    (pm4k_error_set_errno(error, error_number, __VA_ARGS__), PM4K_ERR_IO)

/* The failure for data that exceeds the caller's `max_size`. */
#define pm4k_fail_max_size(error, max_size)                                             \
    pm4k_fail_with_hint(error, PM4K_ERR_LIMIT, PM4K_HINT_MAX_SIZE,                      \
                        "the data to load into memory exceeds the limit of %llu bytes", \
                        (unsigned long long)(max_size))

#endif

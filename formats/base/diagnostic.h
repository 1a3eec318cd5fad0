/* Builds lists of diagnostics. A zeroed list is empty. */
#ifndef PM4KIT_FORMATS_BASE_DIAGNOSTIC_H
#define PM4KIT_FORMATS_BASE_DIAGNOSTIC_H

#include <pm4kit/diagnostic.h>

#include <stdarg.h>

/* Appends a copy of `attributes` with the formatted message. */
enum pm4k_status pm4k_diagnostics_add(struct pm4k_diagnostics *diagnostics,
                                      struct pm4k_diagnostic attributes, struct pm4k_error *error,
                                      const char *format, ...) PM4K_PRINTF(4, 5);
enum pm4k_status pm4k_diagnostics_vadd(struct pm4k_diagnostics *diagnostics,
                                       struct pm4k_diagnostic attributes, struct pm4k_error *error,
                                       const char *format, va_list arguments) PM4K_PRINTF(4, 0);

/* Appends the items of `source` to `destination`, and leaves `source` empty. */
enum pm4k_status pm4k_diagnostics_move(struct pm4k_diagnostics *destination,
                                       struct pm4k_diagnostics *source, struct pm4k_error *error);

/* Frees the items and leaves the list empty. */
void pm4k_diagnostics_release(struct pm4k_diagnostics *diagnostics);

/* Returns "note", "warning" or "error". */
const char *pm4k_severity_get_name(enum pm4k_severity severity);

#endif

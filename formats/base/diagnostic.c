#include "diagnostic.h"

#include "vector.h"

#include <stdio.h>
#include <stdlib.h>

enum pm4k_status pm4k_diagnostics_vadd(struct pm4k_diagnostics *diagnostics,
                                       struct pm4k_diagnostic attributes, struct pm4k_error *error,
                                       const char *format, va_list arguments)
{
    if (!pm4k_vector_reserve(diagnostics, 1) ||
        vasprintf(&attributes.message, format, arguments) < 0)
        return pm4k_fail_memory(error);
    diagnostics->items[diagnostics->count++] = attributes;
    return PM4K_OK;
}

enum pm4k_status pm4k_diagnostics_add(struct pm4k_diagnostics *diagnostics,
                                      struct pm4k_diagnostic attributes, struct pm4k_error *error,
                                      const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    enum pm4k_status status =
        pm4k_diagnostics_vadd(diagnostics, attributes, error, format, arguments);
    va_end(arguments);
    return status;
}

enum pm4k_status pm4k_diagnostics_move(struct pm4k_diagnostics *destination,
                                       struct pm4k_diagnostics *source, struct pm4k_error *error)
{
    if (!pm4k_vector_reserve(destination, source->count))
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < source->count; i++)
        destination->items[destination->count++] = source->items[i];
    source->count = 0;
    return PM4K_OK;
}

void pm4k_diagnostics_release(struct pm4k_diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->count; i++)
        free(diagnostics->items[i].message);
    free(diagnostics->items);
    *diagnostics = (struct pm4k_diagnostics){};
}

const char *pm4k_severity_get_name(enum pm4k_severity severity)
{
    static const char names[][8] = {
        [PM4K_NOTE] = "note", [PM4K_WARNING] = "warning", [PM4K_ERROR] = "error"};
    return names[severity];
}

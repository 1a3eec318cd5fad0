#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PM4K_PRINTF(3, 0)
static void format_message(struct pm4k_error *error, size_t offset, const char *format,
                           va_list arguments)
{
    vsnprintf(error->message + offset, sizeof error->message - offset, format, arguments);
}

void pm4k_error_set(struct pm4k_error *error, enum pm4k_status status, const char *format, ...)
{
    if (!error)
        return;
    error->status = status;
    error->hint = PM4K_HINT_NONE;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, 0, format, arguments);
    va_end(arguments);
}

void pm4k_error_append(struct pm4k_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, strlen(error->message), format, arguments);
    va_end(arguments);
}

void pm4k_error_prefix(struct pm4k_error *error, const char *format, ...)
{
    if (!error)
        return;
    const struct pm4k_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, 0, format, arguments);
    va_end(arguments);
    pm4k_error_append(error, ": %s", cause.message);
}

void pm4k_error_set_hint(struct pm4k_error *error, enum pm4k_hint hint)
{
    if (error)
        error->hint = hint;
}

void pm4k_error_set_errno(struct pm4k_error *error, int error_number, const char *format, ...)
{
    if (!error)
        return;
    error->status = PM4K_ERR_IO;
    error->hint = PM4K_HINT_NONE;
    va_list arguments;
    va_start(arguments, format);
    format_message(error, 0, format, arguments);
    va_end(arguments);
    char text[128];
    pm4k_error_append(error, ": %s", strerror_r(error_number, text, sizeof text));
}

/* Resolves register fields by name. */
#include "registers.h"

#include <stdarg.h>
#include <stdio.h>

struct register_field pm4k_find_register_field(const struct pm4k_chip *chip, const char *field_name,
                                               const char *name_format, ...)
{
    char name[64];
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(name, sizeof name, name_format, arguments);
    va_end(arguments);
    const struct pm4k_register *reg = pm4k_register_find(chip, name);
    if (reg && !field_name)
        return (struct register_field){reg->address, 0, 32};
    const struct pm4k_field *field = reg ? pm4k_register_find_field(reg, field_name) : nullptr;
    return field ? (struct register_field){reg->address, field->lsb, field->width}
                 : (struct register_field){};
}

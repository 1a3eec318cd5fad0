/* Parses chip names, with suggestions for misspelled ones. */
#include "chip_names.h"
#include "formats/base/suggest.h"

enum pm4k_status pm4k_parse_chip_name(const char *name, const struct pm4k_chip **chip,
                                      struct pm4k_error *error)
{
    *chip = pm4k_chip_find(name);
    if (*chip)
        return PM4K_OK;
    struct pm4k_suggestion suggestion = {.input_name = name};
    for (size_t i = 0; pm4k_chip_get_alias(i); i++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_chip_get_alias(i));
    pm4k_error_set(error, PM4K_ERR_INVALID,
                   "unknown chip '%.64s' (expected a generation such as gfx11, a target such as "
                   "gfx942, a code name or a product)",
                   name);
    pm4k_suggestion_append_to_error(&suggestion, error);
    return PM4K_ERR_INVALID;
}

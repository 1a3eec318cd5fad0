/* Chip names and aliases. */
#ifndef PM4KIT_FORMATS_TABLES_CHIP_NAMES_H
#define PM4KIT_FORMATS_TABLES_CHIP_NAMES_H

#include <pm4kit/chips.h>
#include <pm4kit/error.h>

/* Like pm4k_chip_find, but an unknown name gives an error that suggests a valid one. */
enum pm4k_status pm4k_parse_chip_name(const char *name, const struct pm4k_chip **chip,
                                      struct pm4k_error *error);

/* Enumerates the names that pm4k_chip_find accepts. Returns null if `index` is too large. */
const char *pm4k_chip_get_alias(size_t index);

/* Returns the topology of the product that `name` denotes, such as "mi300a". For any other name
 * that pm4k_chip_find accepts, returns the topology of the chip. */
struct pm4k_topology pm4k_chip_get_product_topology(const char *name);

#endif

/* Counter definitions from a user's file, which take precedence over the built-in names. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_DEFINITIONS_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_DEFINITIONS_H

#include <pm4kit/chips.h>
#include <pm4kit/error.h>

/* An event if `block` is not null, and otherwise a metric. */
struct pm4k_definition {
    const char *name;
    const char *block;
    const char *expression;
    pm4k_chip_set chips;            /* the chips that it names individually */
    pm4k_chip_set generation_chips; /* the members of the generations that it names */
    uint32_t event;
    uint32_t index; /* the order of definition */
};

/* A zeroed list is empty. It owns the strings of its items. */
struct pm4k_definitions {
    struct pm4k_definition *items;
    size_t count;
    size_t capacity;
};

/* Appends a copy of `definition`. Call pm4k_definitions_sort() before the next lookup. */
enum pm4k_status pm4k_definitions_add(struct pm4k_definitions *definitions,
                                      struct pm4k_definition definition, struct pm4k_error *error);
void pm4k_definitions_sort(struct pm4k_definitions *definitions);

/* Returns the last definition of `name` for `chip`, or else for its generation, or null.
 * `definitions` may be null. */
const struct pm4k_definition *pm4k_definitions_find(const struct pm4k_definitions *definitions,
                                                    const struct pm4k_chip *chip, const char *name);

void pm4k_definitions_release(struct pm4k_definitions *definitions);

#endif

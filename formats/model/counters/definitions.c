/* Stores counter definitions, sorted by name. */
#include "definitions.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr size_t MAX_DEFINITIONS = 8192;
constexpr size_t MAX_DEFINITION_BYTES = 4096;

enum pm4k_status pm4k_definitions_add(struct pm4k_definitions *definitions,
                                      struct pm4k_definition definition, struct pm4k_error *error)
{
    const char *value = definition.block ? definition.block : definition.expression;
    size_t name_size = strlen(definition.name) + 1;
    size_t value_size = strlen(value) + 1;
    if (definitions->count == MAX_DEFINITIONS || name_size + value_size > MAX_DEFINITION_BYTES)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "at most %zu counter definitions of %zu bytes each are supported",
                         MAX_DEFINITIONS, MAX_DEFINITION_BYTES);
    if (!PM4K_RESERVE_ONE(definitions->items, definitions->count, definitions->capacity))
        return pm4k_fail_memory(error);
    char *strings = malloc(name_size + value_size);
    if (!strings)
        return pm4k_fail_memory(error);
    definition.name = memcpy(strings, definition.name, name_size);
    value = memcpy(strings + name_size, value, value_size);
    definition.expression = definition.block ? nullptr : value;
    definition.block = definition.block ? value : nullptr;
    definition.index = (uint32_t)definitions->count;
    definitions->items[definitions->count++] = definition;
    return PM4K_OK;
}

static int compare_definitions(const void *a, const void *b)
{
    const struct pm4k_definition *left = a;
    const struct pm4k_definition *right = b;
    int order = strcasecmp(left->name, right->name);
    return order ? order : (int)right->index - (int)left->index;
}

void pm4k_definitions_sort(struct pm4k_definitions *definitions)
{
    if (definitions->count)
        qsort(definitions->items, definitions->count, sizeof *definitions->items,
              compare_definitions);
}

const struct pm4k_definition *pm4k_definitions_find(const struct pm4k_definitions *definitions,
                                                    const struct pm4k_chip *chip, const char *name)
{
    size_t count = definitions ? definitions->count : 0;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcasecmp(definitions->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct pm4k_definition *generation_match = nullptr;
    for (; low < count && strcasecmp(definitions->items[low].name, name) == 0; low++) {
        const struct pm4k_definition *definition = &definitions->items[low];
        if (!(chip->members & ~definition->chips))
            return definition;
        if (!generation_match && !(chip->members & ~definition->generation_chips))
            generation_match = definition;
    }
    return generation_match;
}

void pm4k_definitions_release(struct pm4k_definitions *definitions)
{
    for (size_t i = 0; i < definitions->count; i++)
        free((void *)definitions->items[i].name);
    free(definitions->items);
    *definitions = (struct pm4k_definitions){};
}

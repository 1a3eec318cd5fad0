/* Restricts the inputs of a metric to the units and samples that they have in common. */
#include "population.h"

#include "formats/base/bits.h"

#include <stdlib.h>

int pm4k_coordinates_compare(const struct pm4k_coordinates *a, const struct pm4k_coordinates *b)
{
    for (size_t i = 0; i < PM4K_DIMENSION_COUNT; i++)
        if (a->indices[i] != b->indices[i])
            return pm4k_compare(a->indices[i], b->indices[i]);
    return 0;
}

unsigned pm4k_coordinates_get_dimensions(const struct pm4k_coordinates *coordinates)
{
    unsigned dimensions = 0;
    for (size_t i = 0; i < PM4K_DIMENSION_COUNT; i++)
        dimensions |= (unsigned)(coordinates->indices[i] >= 0) << i;
    return dimensions;
}

static bool has_same_unit_type(const struct pm4k_metric_input *a, const struct pm4k_metric_input *b)
{
    return a->block_length == b->block_length && memcmp(a->block, b->block, a->block_length) == 0 &&
           pm4k_coordinates_get_dimensions(&a->units->coordinates) ==
               pm4k_coordinates_get_dimensions(&b->units->coordinates);
}

/* Keeps the units of `input` that `other` has too. Returns true if any was removed. */
static bool intersect_units(struct pm4k_metric_input *input, const struct pm4k_metric_input *other)
{
    size_t old_count = input->unit_count;
    input->unit_count = 0;
    for (size_t i = 0, j = 0; i < old_count && j < other->unit_count;) {
        int order =
            pm4k_coordinates_compare(&input->units[i].coordinates, &other->units[j].coordinates);
        if (order == 0)
            input->units[input->unit_count++] = input->units[i];
        i += order <= 0;
        j += order >= 0;
    }
    return input->unit_count != old_count;
}

void pm4k_population_intersect(struct pm4k_population *population)
{
    struct pm4k_metric_input *inputs = population->inputs;
    for (size_t i = 0; i < population->input_count; i++) {
        inputs[i].leader = 0;
        while (!has_same_unit_type(&inputs[i], &inputs[inputs[i].leader]))
            inputs[i].leader++;
        size_t *full_unit_count = &inputs[inputs[i].leader].full_unit_count;
        *full_unit_count = pm4k_max(*full_unit_count, inputs[i].full_unit_count);
    }
    for (size_t i = 0; i < population->input_count; i++)
        if (inputs[i].leader != i && intersect_units(&inputs[inputs[i].leader], &inputs[i]))
            population->flags |= PM4K_PARTIAL;
    for (size_t i = 0; i < population->input_count; i++) {
        if (inputs[i].leader != i && intersect_units(&inputs[i], &inputs[inputs[i].leader]))
            population->flags |= PM4K_PARTIAL;
        inputs[i].full_unit_count = inputs[inputs[i].leader].full_unit_count;
    }
}

/* The value stays flagged as saturated only if that is a reason to exclude it. */
static void clear_operand(const struct pm4k_population *population, struct pm4k_operands row,
                          uint32_t operand)
{
    uint8_t *flags = &row.flags[operand * row.stride];
    row.values[operand * row.stride].float64 = 0;
    *flags = (*flags & ~(population->excludes_saturated ? 0 : PM4K_SATURATED)) | PM4K_NO_VALUE |
             PM4K_PARTIAL;
}

/* Returns false if the unit was cleared. */
static bool mask_unit(const struct pm4k_population *population, size_t leader, size_t unit,
                      struct pm4k_operands row)
{
    const struct pm4k_metric_input *inputs = population->inputs;
    unsigned mask = PM4K_NO_VALUE | (population->excludes_saturated ? 0 : PM4K_SATURATED);
    bool is_absent = false;
    for (size_t i = leader; i < population->input_count; i++)
        if (inputs[i].leader == leader)
            is_absent |=
                (row.flags[inputs[i].units[unit].operand * row.stride] & mask) == PM4K_NO_VALUE;
    for (size_t i = leader; i < population->input_count && is_absent; i++)
        if (inputs[i].leader == leader)
            clear_operand(population, row, inputs[i].units[unit].operand);
    return !is_absent;
}

static void mask_row(const struct pm4k_population *population, struct pm4k_operands row)
{
    const struct pm4k_metric_input *inputs = population->inputs;
    bool is_complete = true;
    for (size_t i = 0; i < population->input_count; i++) {
        bool has_unit = inputs[i].leader != i;
        for (size_t unit = 0; inputs[i].leader == i && unit < inputs[i].unit_count; unit++)
            has_unit |= mask_unit(population, i, unit, row);
        is_complete &= has_unit;
    }
    if (is_complete)
        return;
    clear_operand(population, row, population->sample_count_operand);
    clear_operand(population, row, population->tick_count_operand);
    for (size_t i = 0; i < population->input_count; i++)
        for (size_t unit = 0; unit < inputs[i].unit_count; unit++)
            clear_operand(population, row, inputs[i].units[unit].operand);
}

void pm4k_population_mask(const struct pm4k_population *population, struct pm4k_operands operands,
                          size_t row_count)
{
    bool has_absent = false;
    for (size_t i = 0; i < population->input_count; i++) {
        const struct pm4k_metric_input *input = &population->inputs[i];
        for (size_t unit = 0; unit < input->unit_count; unit++)
            for (size_t row = 0; row < row_count; row++)
                has_absent |= operands.flags[input->units[unit].operand * operands.stride + row] &
                              PM4K_NO_VALUE;
    }
    for (size_t row = 0; row < row_count && has_absent; row++)
        mask_row(population, (struct pm4k_operands){operands.values + row, operands.flags + row,
                                                    operands.stride});
}

void pm4k_population_release(struct pm4k_population *population)
{
    for (size_t i = 0; i < population->input_count; i++)
        free(population->inputs[i].units);
    free(population->inputs);
}

/* Runs each instruction over a tile of rows, so that the inner loops vectorise. */
#include "program.h"

#include "formats/base/bits.h"

#include <math.h>

static constexpr size_t MAX_TILE_ROW_COUNT = 128;
static constexpr size_t TILE_VALUE_COUNT = 16384;

/* Unlike PM4K_NO_VALUE, this flag is not skipped by a reduction. */
static constexpr uint8_t ZERO_DIVISOR = 1 << 7;

struct column {
    union pm4k_value *restrict values;
    uint8_t *restrict flags;
};

struct tile {
    struct pm4k_operands operands;
    struct pm4k_operands registers; /* one for each instruction */
    size_t row_count;
};

static size_t get_tile_row_count(const struct pm4k_program *program)
{
    size_t row_count = TILE_VALUE_COUNT / (program->instructions.count + 1);
    return pm4k_min(row_count + 1, MAX_TILE_ROW_COUNT);
}

size_t pm4k_program_get_scratch_size(const struct pm4k_program *program)
{
    return get_tile_row_count(program) * (program->instructions.count + 1) *
           (sizeof(union pm4k_value) + 1);
}

static struct column get_column(const struct tile *tile, uint32_t argument)
{
    const struct pm4k_operands *columns =
        argument & PM4K_OPERAND_BIT ? &tile->operands : &tile->registers;
    size_t offset = (argument & ~PM4K_OPERAND_BIT) * columns->stride;
    return (struct column){columns->values + offset, columns->flags + offset};
}

[[gnu::always_inline]] static inline void combine_values(enum pm4k_operation operation,
                                                         struct column result, struct column left,
                                                         struct column right, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++) {
        double a = left.values[row].float64;
        double b = right.values[row].float64;
        result.values[row].float64 = operation == PM4K_OP_ADD        ? a + b
                                     : operation == PM4K_OP_SUBTRACT ? a - b
                                     : operation == PM4K_OP_MULTIPLY ? a * b
                                     : operation == PM4K_OP_DIVIDE   ? a / b
                                     : operation == PM4K_OP_PAIR_MAX ? pm4k_max(a, b)
                                                                     : pm4k_min(a, b);
    }
}

static void run_binary(enum pm4k_operation operation, struct column result, struct column left,
                       struct column right, size_t row_count)
{
    if (operation == PM4K_OP_ADD)
        combine_values(PM4K_OP_ADD, result, left, right, row_count);
    else if (operation == PM4K_OP_SUBTRACT)
        combine_values(PM4K_OP_SUBTRACT, result, left, right, row_count);
    else if (operation == PM4K_OP_MULTIPLY)
        combine_values(PM4K_OP_MULTIPLY, result, left, right, row_count);
    else if (operation == PM4K_OP_DIVIDE)
        combine_values(PM4K_OP_DIVIDE, result, left, right, row_count);
    else
        combine_values(operation, result, left, right, row_count);
    uint8_t any_flags = 0;
    for (size_t row = 0; row < row_count; row++)
        any_flags |= result.flags[row] = left.flags[row] | right.flags[row];
    for (size_t row = 0; row < row_count && operation == PM4K_OP_DIVIDE; row++)
        if (right.values[row].float64 == 0 && !(result.flags[row] & PM4K_NO_VALUE))
            any_flags |= result.flags[row] |= ZERO_DIVISOR;
    for (size_t row = 0; row < row_count && any_flags & (PM4K_NO_VALUE | ZERO_DIVISOR); row++)
        if (result.flags[row] & (PM4K_NO_VALUE | ZERO_DIVISOR))
            result.values[row].float64 = 0;
}

static void run_sum(const struct tile *tile, const uint32_t *arguments, size_t count,
                    struct column result)
{
    size_t row_count = tile->row_count;
    memset(result.values, 0, row_count * sizeof *result.values);
    memset(result.flags, PM4K_NO_VALUE, row_count);
    for (size_t i = 0; i < count; i++) {
        struct column addend = get_column(tile, arguments[i]);
        for (size_t row = 0; row < row_count; row++)
            result.values[row].float64 += addend.values[row].float64;
        for (size_t row = 0; row < row_count; row++)
            result.flags[row] = pm4k_merge_addend_flags(result.flags[row], addend.flags[row]);
    }
}

/* A unit that does not exist counts 0. So up to `instruction->number` units that are zero, or that
 * divide by zero, are left out of a minimum or a mean. */
static void run_reduction(const struct tile *tile, const struct pm4k_instruction *instruction,
                          const uint32_t *arguments, struct column result)
{
    for (size_t row = 0; row < tile->row_count; row++) {
        double sum = 0;
        double minimum = INFINITY;
        double maximum = -INFINITY;
        double count = 0;
        double skipped_count = 0;
        uint8_t flags = 0;
        for (size_t i = 0; i < instruction->argument_count; i++) {
            struct column argument = get_column(tile, arguments[i]);
            double value = argument.values[row].float64;
            uint8_t unit_flags = argument.flags[row];
            if (value == 0 && skipped_count < instruction->number &&
                !(unit_flags & PM4K_SATURATED)) {
                skipped_count++;
                continue;
            }
            flags |= unit_flags;
            if (unit_flags & PM4K_NO_VALUE)
                continue;
            sum += value;
            minimum = pm4k_min(minimum, value);
            maximum = pm4k_max(maximum, value);
            count++;
        }
        if (instruction->operation == PM4K_OP_LONGEST && maximum - minimum > 1)
            flags |= PM4K_PARTIAL;
        result.flags[row] = count > 0 ? flags & ~PM4K_NO_VALUE : flags | PM4K_NO_VALUE;
        result.values[row].float64 = count == 0                               ? 0
                                     : instruction->operation == PM4K_OP_MEAN ? sum / count
                                     : instruction->operation == PM4K_OP_MIN  ? minimum
                                                                              : maximum;
    }
}

static void run_instruction(const struct pm4k_program *program, uint32_t index,
                            const struct tile *tile)
{
    const struct pm4k_instruction *instruction = &program->instructions.items[index];
    const uint32_t *arguments = program->arguments.items + instruction->first_argument;
    struct column result = get_column(tile, index);
    if (instruction->operation == PM4K_OP_CONSTANT) {
        for (size_t row = 0; row < tile->row_count; row++)
            result.values[row].float64 = instruction->number;
        memset(result.flags, 0, tile->row_count);
    } else if (instruction->operation == PM4K_OP_IF_PRESENT) {
        struct column samples = get_column(tile, arguments[0]);
        for (size_t row = 0; row < tile->row_count; row++) {
            result.flags[row] = samples.flags[row];
            result.values[row].float64 =
                samples.flags[row] & PM4K_NO_VALUE ? 0 : instruction->number;
        }
    } else if (instruction->operation < PM4K_OP_SUM) {
        run_binary(instruction->operation, result, get_column(tile, arguments[0]),
                   get_column(tile, arguments[1]), tile->row_count);
    } else if (instruction->operation == PM4K_OP_SUM) {
        run_sum(tile, arguments, instruction->argument_count, result);
    } else {
        run_reduction(tile, instruction, arguments, result);
    }
}

static const char *get_reason(struct column result)
{
    return *result.flags & ZERO_DIVISOR        ? "a divisor is zero"
           : *result.flags & PM4K_NO_VALUE     ? "no sample has values for all of its inputs"
           : !isfinite(result.values->float64) ? "the result overflows"
                                               : nullptr;
}

static void store_results(const struct pm4k_program *program, struct column source,
                          struct column results, size_t row_count)
{
    for (size_t row = 0; row < row_count; row++) {
        double value = source.values[row].float64;
        uint8_t flags = source.flags[row];
        if (flags || !isfinite(value)) {
            if (flags & ZERO_DIVISOR || !isfinite(value)) {
                flags = (flags & ~ZERO_DIVISOR) | PM4K_NO_VALUE;
                value = 0;
            }
            if (flags & PM4K_SATURATED && !(flags & PM4K_NO_VALUE) && !program->is_monotonic)
                flags |= PM4K_UNCERTAIN;
        }
        results.values[row].float64 = value;
        results.flags[row] = flags;
    }
}

const char *pm4k_program_evaluate(const struct pm4k_program *program, struct pm4k_operands operands,
                                  size_t row_count, struct pm4k_operands results, void *scratch)
{
    if (program->failure_reason) {
        memset(results.values, 0, row_count * sizeof *results.values);
        memset(results.flags, PM4K_NO_VALUE, row_count);
        return program->failure_reason;
    }
    uint32_t count = (uint32_t)program->instructions.count;
    size_t stride = get_tile_row_count(program);
    union pm4k_value *registers = scratch;
    const char *reason = nullptr;
    for (size_t first = 0; first < row_count; first += stride) {
        struct tile tile = {{operands.values + first, operands.flags + first, operands.stride},
                            {registers, (uint8_t *)(registers + count * stride), stride},
                            pm4k_min(stride, row_count - first)};
        for (uint32_t i = 0; i < count; i++)
            run_instruction(program, i, &tile);
        if (first == 0)
            reason = get_reason(get_column(&tile, count - 1));
        store_results(program, get_column(&tile, count - 1),
                      (struct column){results.values + first, results.flags + first},
                      tile.row_count);
    }
    return reason;
}

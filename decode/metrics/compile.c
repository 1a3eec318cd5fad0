/* Unrolls a formula over the units of a scope. An input stands for the sum over its units, and
 * within a reduction for each unit in turn. */
#include "program.h"

#include "formats/base/bits.h"

#include <math.h>
#include <stdlib.h>

static constexpr size_t MAX_ELEMENT_COUNT = 1 << 21;
static constexpr unsigned ALL_DIMENSIONS = (1U << PM4K_DIMENSION_COUNT) - 1;

/* The first instruction gives the share of each XCC's units that the inputs cover. */
static constexpr uint32_t COVERAGE_INSTRUCTION = 0;

/* The value of a term on one unit. A term without dimensions has a single element. */
struct element {
    struct pm4k_coordinates coordinates;
    uint32_t argument;
    uint32_t xcc_index; /* in the scope */
    double absence;     /* the probability that the unit does not exist */
};

struct selection {
    const struct pm4k_term *term;
    const struct selection *outer;
};

/* What encloses a term. */
struct context {
    const struct selection *selection;
    bool is_per_unit;
    bool is_summed; /* no maximum, minimum or mean encloses it */
};

struct compiler {
    struct pm4k_program *program;
    const struct pm4k_metric_definition *metric;
    const struct pm4k_metric_scope *scope;
    PM4K_VECTOR(struct element) stack; /* each term pushes its elements, sorted by coordinates */
    double coverage;                   /* 0 until an input with several units is summed */
    bool has_mixed_coverage;
    bool uses_unit_count;
    enum pm4k_status status;
};

/* The functions below return false to stop, with `status` or the program's `failure_reason` set. */
static bool compile_term(struct compiler *compiler, uint32_t index, struct context context);

static bool stop(struct compiler *compiler, enum pm4k_status status)
{
    compiler->status = status;
    return false;
}

static bool fail_without_value(struct compiler *compiler, const char *reason, enum pm4k_hint hint)
{
    compiler->program->failure_reason = reason;
    compiler->program->failure_hint = hint;
    return false;
}

static bool push_element(struct compiler *compiler, struct element element)
{
    if (compiler->stack.count + compiler->program->arguments.count >= MAX_ELEMENT_COUNT)
        return stop(compiler, PM4K_ERR_LIMIT);
    return pm4k_vector_push(&compiler->stack, element) || stop(compiler, PM4K_ERR_MEMORY);
}

static void clear_dimensions(struct pm4k_coordinates *coordinates, unsigned dimensions)
{
    for (size_t i = 0; i < PM4K_DIMENSION_COUNT; i++)
        if (dimensions >> i & 1)
            coordinates->indices[i] = -1;
}

static bool push_scalar(struct compiler *compiler, uint32_t argument)
{
    struct element element = {.argument = argument};
    clear_dimensions(&element.coordinates, ALL_DIMENSIONS);
    return push_element(compiler, element);
}

static bool emit(struct compiler *compiler, enum pm4k_operation operation,
                 const struct element *arguments, size_t count, double number, uint32_t *result)
{
    struct pm4k_program *program = compiler->program;
    struct pm4k_instruction instruction = {operation, (uint32_t)program->arguments.count,
                                           (uint32_t)count, number};
    if (!pm4k_vector_reserve(&program->arguments, count) ||
        !pm4k_vector_push(&program->instructions, instruction))
        return stop(compiler, PM4K_ERR_MEMORY);
    for (size_t i = 0; i < count; i++)
        program->arguments.items[program->arguments.count++] = arguments[i].argument;
    *result = (uint32_t)program->instructions.count - 1;
    return true;
}

static bool push_constant(struct compiler *compiler, double number)
{
    uint32_t result;
    return emit(compiler, PM4K_OP_CONSTANT, nullptr, 0, number, &result) &&
           push_scalar(compiler, result);
}

static int compare_elements(const void *left, const void *right)
{
    return pm4k_coordinates_compare(&((const struct element *)left)->coordinates,
                                    &((const struct element *)right)->coordinates);
}

/* Reduces the elements from `first` on over `dimensions`. */
static bool reduce_elements(struct compiler *compiler, size_t first, enum pm4k_operation operation,
                            unsigned dimensions)
{
    struct element *elements = compiler->stack.items;
    size_t end = compiler->stack.count;
    for (size_t i = first; i < end; i++)
        clear_dimensions(&elements[i].coordinates, dimensions);
    if (dimensions != ALL_DIMENSIONS)
        qsort(elements + first, end - first, sizeof *elements, compare_elements);
    compiler->stack.count = first;
    for (size_t next = first; first < end; first = next) {
        struct element result = elements[first];
        double absent_count = 0;
        for (; next < end && compare_elements(&result, &elements[next]) == 0; next++) {
            absent_count += elements[next].absence;
            result.absence = fmin(result.absence, elements[next].absence);
        }
        if (next - first > 1 && !emit(compiler, operation, elements + first, next - first,
                                      ceil(absent_count - 1e-6), &result.argument))
            return false;
        elements[compiler->stack.count++] = result;
    }
    return true;
}

/* Combines the terms at `left` and `right`, which are the top two of the stack. The one with fewer
 * dimensions is repeated over the others. */
static bool combine_elements(struct compiler *compiler, size_t left, size_t right,
                             enum pm4k_operation operation)
{
    size_t bounds[] = {left, right, compiler->stack.count};
    unsigned dimensions[] = {
        pm4k_coordinates_get_dimensions(&compiler->stack.items[left].coordinates),
        pm4k_coordinates_get_dimensions(&compiler->stack.items[right].coordinates)};
    size_t wide = (dimensions[1] & ~dimensions[0]) != 0;
    size_t narrow = !wide;
    for (size_t i = bounds[wide]; i < bounds[wide + 1]; i++) {
        struct element result = compiler->stack.items[i];
        struct element key = result;
        clear_dimensions(&key.coordinates, ~dimensions[narrow]);
        const struct element *match =
            bsearch(&key, compiler->stack.items + bounds[narrow],
                    bounds[narrow + 1] - bounds[narrow], sizeof key, compare_elements);
        if (!match)
            return fail_without_value(compiler,
                                      "the inputs of reduce() were not recorded on the same units",
                                      PM4K_HINT_NONE);
        struct element pair[] = {wide ? *match : result, wide ? result : *match};
        if (!emit(compiler, operation, pair, 2, 0, &result.argument) ||
            !push_element(compiler, result))
            return false;
    }
    size_t count = compiler->stack.count - bounds[2];
    memmove(compiler->stack.items + left, compiler->stack.items + bounds[2],
            count * sizeof *compiler->stack.items);
    compiler->stack.count = left + count;
    return true;
}

/* Applies `operation` to the scalar on top of the stack and `number`. */
static bool scale_top(struct compiler *compiler, enum pm4k_operation operation, double number)
{
    size_t top = compiler->stack.count;
    return push_constant(compiler, number) && combine_elements(compiler, top - 1, top, operation);
}

static uint32_t get_operand(const struct pm4k_metric_scope *scope, size_t xcc_index,
                            uint32_t operand)
{
    return (uint32_t)(scope->first_operand + xcc_index * scope->operand_count + operand) |
           PM4K_OPERAND_BIT;
}

/* rocprofiler gives index 0 to a dimension that does not apply. */
static bool is_selected(const struct pm4k_formula *formula, const struct selection *selection,
                        const struct pm4k_coordinates *coordinates)
{
    for (; selection; selection = selection->outer)
        if (!pm4k_formula_selects(formula, selection->term,
                                  pm4k_max(coordinates->indices[selection->term->index], 0)))
            return false;
    return true;
}

static double get_cus_per_se(const struct pm4k_device *device)
{
    return device->properties[PM4K_VARIABLE_CU_COUNT] /
           device->properties[PM4K_VARIABLE_NUM_SHADER_BANKS];
}

double pm4k_get_cu_existence(const struct pm4k_device *device, int32_t instance)
{
    double cus_per_se = get_cus_per_se(device);
    return isfinite(cus_per_se) ? fmin(fmax(cus_per_se - instance, 0), 1) : 1;
}

static bool is_in_group(const struct pm4k_metric_scope *scope, const struct pm4k_input_unit *unit)
{
    return scope->group < 0 || unit->coordinates.indices[scope->group_dimension] == scope->group;
}

static double get_existence(const struct pm4k_metric_input *input, const struct pm4k_device *device,
                            const struct pm4k_input_unit *unit)
{
    return input->is_per_cu
               ? pm4k_get_cu_existence(device, unit->coordinates.indices[PM4K_DIMENSION_INSTANCE])
               : 1;
}

static void add_coverage(struct compiler *compiler, const struct pm4k_metric_input *input)
{
    const struct pm4k_device *device = compiler->scope->xccs->device;
    double unit_count = 0;
    int32_t last_se = 0;
    for (const struct pm4k_input_unit *unit = input->units; unit < input->units + input->unit_count;
         unit++) {
        last_se = pm4k_max(last_se, unit->coordinates.indices[PM4K_DIMENSION_SE]);
        if (is_in_group(compiler->scope, unit))
            unit_count += get_existence(input, device, unit);
    }
    double coverage = unit_count / (input->is_per_cu && get_cus_per_se(device) > 0
                                        ? get_cus_per_se(device) * (last_se + 1)
                                        : (double)input->full_unit_count);
    compiler->has_mixed_coverage |=
        compiler->coverage != 0 && fabs(coverage - compiler->coverage) > 1e-9;
    compiler->coverage = coverage;
}

/* A dimension with one index is dropped, so that the input can be combined with any other. */
static void drop_uniform_dimensions(struct element *elements, size_t count)
{
    unsigned uniform = ALL_DIMENSIONS;
    for (size_t i = 1; i < count; i++)
        for (size_t n = 0; n < PM4K_DIMENSION_COUNT; n++)
            if (elements[i].coordinates.indices[n] != elements[0].coordinates.indices[n])
                uniform &= ~(1U << n);
    for (size_t i = 0; i < count; i++)
        clear_dimensions(&elements[i].coordinates, uniform);
}

static bool compile_input(struct compiler *compiler, const struct pm4k_metric_input *input,
                          struct context context)
{
    const struct pm4k_metric_scope *scope = compiler->scope;
    size_t first = compiler->stack.count;
    if (input->unit_count == 0)
        return fail_without_value(compiler, "its inputs were recorded on different units",
                                  PM4K_HINT_NONE);
    for (uint32_t xcc = 0; xcc < scope->xcc_count; xcc++) {
        for (const struct pm4k_input_unit *unit = input->units;
             unit < input->units + input->unit_count; unit++) {
            if (!is_in_group(scope, unit))
                continue;
            /* Only the CU count of a whole XCC is known, not which SEs have the extra CUs. */
            double existence = get_existence(input, scope->xccs[xcc].device, unit);
            struct element element = {unit->coordinates, get_operand(scope, xcc, unit->operand),
                                      xcc, 1 - (scope->group < 0 ? existence : floor(existence))};
            element.coordinates.indices[PM4K_DIMENSION_AGENT] =
                (int32_t)scope->xccs[xcc].agent_index;
            element.coordinates.indices[PM4K_DIMENSION_XCC] = (int32_t)scope->xccs[xcc].xcc;
            if (is_selected(compiler->metric->formula, context.selection, &element.coordinates) &&
                !push_element(compiler, element))
                return false;
        }
    }
    if (compiler->stack.count == first)
        return fail_without_value(compiler, "a unit that it selects was not recorded",
                                  PM4K_HINT_NONE);
    if (input->full_unit_count > 1 && (context.is_summed || scope->group >= 0))
        add_coverage(compiler, input);
    drop_uniform_dimensions(compiler->stack.items + first, compiler->stack.count - first);
    return true;
}

/* The XCCs run concurrently, so a range lasts as long as its longest XCC. */
static bool compile_time(struct compiler *compiler, enum pm4k_variable variable)
{
    const struct pm4k_metric_scope *scope = compiler->scope;
    const struct pm4k_population *population = &compiler->metric->population;
    bool is_seconds = variable == PM4K_VARIABLE_DURATION_SECONDS;
    bool is_cycles = variable == PM4K_VARIABLE_DURATION_CYCLES;
    if (is_seconds && !scope->timestamp_hz)
        return fail_without_value(compiler, "the timestamp rate is unknown",
                                  PM4K_HINT_TIMESTAMP_RATE);
    if (is_cycles && !scope->interval)
        return fail_without_value(compiler, "the sample interval is unknown", PM4K_HINT_NONE);
    if (is_cycles && scope->interval_in_refclk && compiler->metric->is_builtin)
        return fail_without_value(compiler, "the sample interval is not in shader clocks",
                                  PM4K_HINT_NONE);
    size_t first = compiler->stack.count;
    uint32_t operand =
        is_seconds ? population->tick_count_operand : population->sample_count_operand;
    for (size_t xcc = 0; xcc < scope->xcc_count; xcc++)
        if (!push_scalar(compiler, get_operand(scope, xcc, operand)))
            return false;
    return reduce_elements(compiler, first, is_seconds ? PM4K_OP_MAX : PM4K_OP_LONGEST,
                           ALL_DIMENSIONS) &&
           (!is_cycles || scale_top(compiler, PM4K_OP_MULTIPLY, scope->interval)) &&
           (!is_seconds || scale_top(compiler, PM4K_OP_DIVIDE, (double)scope->timestamp_hz));
}

/* A unit count adds up the XCCs that have samples in the row. */
static bool compile_property(struct compiler *compiler, enum pm4k_variable variable)
{
    const struct pm4k_metric_scope *scope = compiler->scope;
    bool counts_units = pm4k_variable_counts_units(variable);
    size_t first = compiler->stack.count;
    for (size_t xcc = 0; xcc < scope->xcc_count; xcc++) {
        const struct pm4k_device *device = scope->xccs[xcc].device;
        double value = device->properties[variable];
        if (isnan(value))
            return device->has_single_chip
                       ? fail_without_value(
                             compiler,
                             variable == PM4K_VARIABLE_PEAK_MEMORY_BANDWIDTH
                                 ? "the product's peak memory bandwidth is unknown"
                                 : "it uses an agent property that the input does not have",
                             PM4K_HINT_NONE)
                       : fail_without_value(compiler, "it depends on the chip", PM4K_HINT_CHIP);
        if (!counts_units && value != scope->xccs->device->properties[variable])
            return fail_without_value(compiler, "the agents differ in a property that it uses",
                                      PM4K_HINT_AGENT);
        struct element samples = {
            .argument = get_operand(scope, xcc, compiler->metric->population.sample_count_operand)};
        uint32_t result;
        if (counts_units && !(emit(compiler, PM4K_OP_IF_PRESENT, &samples, 1, value, &result) &&
                              push_scalar(compiler, result)))
            return false;
    }
    if (!counts_units)
        return push_constant(compiler, scope->xccs->device->properties[variable]);
    if (!reduce_elements(compiler, first, PM4K_OP_SUM, ALL_DIMENSIONS))
        return false;
    compiler->uses_unit_count |= variable != PM4K_VARIABLE_NUM_XCC;
    return variable == PM4K_VARIABLE_NUM_XCC ||
           (push_scalar(compiler, COVERAGE_INSTRUCTION) &&
            combine_elements(compiler, first, first + 1, PM4K_OP_MULTIPLY));
}

/* Divides the sum of the elements from `first` on by the sum of their sample counts. */
static bool compile_sample_mean(struct compiler *compiler, size_t first)
{
    size_t end = compiler->stack.count;
    for (size_t i = first; i < end; i++)
        if (!push_scalar(compiler, get_operand(compiler->scope, compiler->stack.items[i].xcc_index,
                                               compiler->metric->population.sample_count_operand)))
            return false;
    if (!reduce_elements(compiler, end, PM4K_OP_SUM, ALL_DIMENSIONS))
        return false;
    uint32_t sample_count = compiler->stack.items[--compiler->stack.count].argument;
    return reduce_elements(compiler, first, PM4K_OP_SUM, ALL_DIMENSIONS) &&
           push_scalar(compiler, sample_count) &&
           combine_elements(compiler, first, first + 1, PM4K_OP_DIVIDE);
}

static bool compile_operator(struct compiler *compiler, const struct pm4k_term *term,
                             struct context context)
{
    static const enum pm4k_operation operations[] = {
        [PM4K_TERM_ADD] = PM4K_OP_ADD,           [PM4K_TERM_SUBTRACT] = PM4K_OP_SUBTRACT,
        [PM4K_TERM_MULTIPLY] = PM4K_OP_MULTIPLY, [PM4K_TERM_DIVIDE] = PM4K_OP_DIVIDE,
        [PM4K_TERM_PAIR_MAX] = PM4K_OP_PAIR_MAX, [PM4K_TERM_PAIR_MIN] = PM4K_OP_PAIR_MIN,
        [PM4K_TERM_REDUCE_SUM] = PM4K_OP_SUM,    [PM4K_TERM_REDUCE_MAX] = PM4K_OP_MAX,
        [PM4K_TERM_REDUCE_MIN] = PM4K_OP_MIN,    [PM4K_TERM_REDUCE_MEAN] = PM4K_OP_MEAN,
        [PM4K_TERM_NEGATE] = PM4K_OP_MULTIPLY};
    size_t left = compiler->stack.count;
    bool is_reduction = pm4k_term_is_reduction(term->kind);
    context.is_per_unit |= is_reduction;
    context.is_summed &= !is_reduction || term->kind == PM4K_TERM_REDUCE_SUM;
    if (!compile_term(compiler, term->left, context))
        return false;
    if (term->kind == PM4K_TERM_SAMPLE_MEAN)
        return compile_sample_mean(compiler, left);
    if (is_reduction)
        return reduce_elements(compiler, left, operations[term->kind],
                               term->index ? term->index : ALL_DIMENSIONS);
    size_t right = compiler->stack.count;
    return (term->kind == PM4K_TERM_NEGATE ? push_constant(compiler, -1)
                                           : compile_term(compiler, term->right, context)) &&
           combine_elements(compiler, left, right, operations[term->kind]);
}

static bool compile_term(struct compiler *compiler, uint32_t index, struct context context)
{
    const struct pm4k_term *term = &compiler->metric->formula->terms[index];
    size_t first = compiler->stack.count;
    bool is_compiled;
    switch (term->kind) {
    case PM4K_TERM_NUMBER:
        return push_constant(compiler, term->number);
    case PM4K_TERM_VARIABLE:
        return pm4k_variable_is_time(term->index) ? compile_time(compiler, term->index)
                                                  : compile_property(compiler, term->index);
    case PM4K_TERM_SELECT:
        context.selection = &(struct selection){term, context.selection};
        return compile_term(compiler, term->left, context);
    case PM4K_TERM_ACCUMULATE: /* the operand already contains the accumulated level */
        return compile_term(compiler, term->left, context);
    case PM4K_TERM_INPUT:
        is_compiled =
            compile_input(compiler, &compiler->metric->population.inputs[term->index], context);
        break;
    default:
        is_compiled = compile_operator(compiler, term, context);
    }
    return is_compiled &&
           (context.is_per_unit || reduce_elements(compiler, first, PM4K_OP_SUM, ALL_DIMENSIONS));
}

static bool compile_formula(struct compiler *compiler)
{
    const struct pm4k_metric_scope *scope = compiler->scope;
    struct pm4k_program *program = compiler->program;
    uint32_t result;
    if (scope->xcc_count == 0)
        return fail_without_value(compiler, "there are no samples", PM4K_HINT_NONE);
    if (!emit(compiler, PM4K_OP_CONSTANT, nullptr, 0, 1, &result) ||
        !compile_term(compiler, (uint32_t)compiler->metric->formula->term_count - 1,
                      (struct context){.is_summed = true}) ||
        !emit(compiler, PM4K_OP_SUM, compiler->stack.items, 1, 0, &result))
        return false;
    if (compiler->has_mixed_coverage && (compiler->uses_unit_count || compiler->metric->is_builtin))
        return fail_without_value(compiler, "its inputs cover different parts of the device",
                                  PM4K_HINT_NONE);
    if (compiler->coverage != 0)
        program->instructions.items[COVERAGE_INSTRUCTION].number = compiler->coverage;
    return true;
}

enum pm4k_status pm4k_program_compile(struct pm4k_program *program,
                                      const struct pm4k_metric_definition *metric,
                                      const struct pm4k_metric_scope *scope,
                                      struct pm4k_error *error)
{
    *program = (struct pm4k_program){.flags = metric->population.flags,
                                     .is_monotonic = metric->is_monotonic};
    struct compiler compiler = {.program = program, .metric = metric, .scope = scope};
    compile_formula(&compiler);
    free(compiler.stack.items);
    if (compiler.status == PM4K_ERR_LIMIT)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "a formula exceeds the limit of %zu operations over all of its units",
                         MAX_ELEMENT_COUNT);
    return compiler.status == PM4K_OK ? PM4K_OK : pm4k_fail_memory(error);
}

void pm4k_program_release(struct pm4k_program *program)
{
    free(program->instructions.items);
    free(program->arguments.items);
}

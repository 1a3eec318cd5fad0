/* Derives the kind and the monotonicity of a formula from its terms, from the leaves up. */
#include "classify.h"

#include "formats/base/cleanup.h"

struct term_class {
    enum pm4k_metric_kind kind;
    bool is_unit_count; /* a constant that is proportional to the units evaluated */
    bool is_input;
    bool has_input;
    bool is_positive; /* it has no input, and is above zero */
    bool is_number;   /* it has no input or variable, and `number` is its value */
    bool is_linear;   /* a sum of numeric multiples of the inputs, plus a number */
    bool has_negative_coefficient;
    bool is_monotonic;
    double number;
    double coefficient; /* of the input that find_negative_coefficients() is examining */
};

static double apply_operator(enum pm4k_term_kind kind, double left, double right)
{
    switch (kind) {
    case PM4K_TERM_NEGATE:
        return -left;
    case PM4K_TERM_ADD:
        return left + right;
    case PM4K_TERM_SUBTRACT:
        return left - right;
    case PM4K_TERM_MULTIPLY:
        return left * right;
    case PM4K_TERM_DIVIDE:
        return right != 0 ? left / right : 0;
    default:
        return left;
    }
}

static struct term_class classify_leaf(const struct pm4k_term *term)
{
    if (term->kind == PM4K_TERM_INPUT)
        return (struct term_class){PM4K_METRIC_ADDITIVE, .is_input = true, .has_input = true,
                                   .is_linear = true};
    if (term->kind == PM4K_TERM_NUMBER)
        return (struct term_class){PM4K_METRIC_CONSTANT, .is_positive = term->number > 0,
                                   .is_number = true, .is_linear = true, .number = term->number};
    /* A duration adds up over time, and is the maximum over XCCs. */
    return (struct term_class){
        pm4k_variable_is_time(term->index) ? PM4K_METRIC_MAXIMUM : PM4K_METRIC_CONSTANT,
        .is_unit_count = pm4k_variable_counts_units(term->index), .is_positive = true};
}

static enum pm4k_metric_kind scale_kind(const struct term_class *value,
                                        const struct term_class *factor, bool is_division)
{
    if (factor->kind != PM4K_METRIC_CONSTANT)
        return PM4K_METRIC_RATIO;
    if (factor->is_unit_count)
        return is_division && value->kind == PM4K_METRIC_ADDITIVE ? PM4K_METRIC_MEAN
                                                                  : PM4K_METRIC_RATIO;
    return factor->is_positive || value->kind == PM4K_METRIC_ADDITIVE ? value->kind
                                                                      : PM4K_METRIC_RATIO;
}

static enum pm4k_metric_kind combine_kinds(enum pm4k_term_kind kind, const struct term_class *left,
                                           const struct term_class *right)
{
    if (left->kind == PM4K_METRIC_CONSTANT && right->kind == PM4K_METRIC_CONSTANT)
        return PM4K_METRIC_CONSTANT;
    bool is_additive = left->kind == PM4K_METRIC_ADDITIVE && right->kind == PM4K_METRIC_ADDITIVE;
    switch (kind) {
    case PM4K_TERM_MULTIPLY:
        return left->kind == PM4K_METRIC_CONSTANT ? scale_kind(right, left, false)
                                                  : scale_kind(left, right, false);
    case PM4K_TERM_DIVIDE:
        return scale_kind(left, right, true);
    case PM4K_TERM_SELECT:
        return left->kind;
    case PM4K_TERM_REDUCE_MAX:
        return is_additive || left->kind == PM4K_METRIC_MAXIMUM ? PM4K_METRIC_MAXIMUM
                                                                : PM4K_METRIC_RATIO;
    case PM4K_TERM_REDUCE_MIN:
        return is_additive || left->kind == PM4K_METRIC_MINIMUM ? PM4K_METRIC_MINIMUM
                                                                : PM4K_METRIC_RATIO;
    case PM4K_TERM_REDUCE_MEAN:
        return is_additive ? PM4K_METRIC_MEAN : PM4K_METRIC_RATIO;
    case PM4K_TERM_PAIR_MAX:
    case PM4K_TERM_PAIR_MIN:
    case PM4K_TERM_SAMPLE_MEAN:
        return PM4K_METRIC_RATIO;
    default:
        return is_additive ? PM4K_METRIC_ADDITIVE : PM4K_METRIC_RATIO;
    }
}

/* The operand of a unary term is both `left` and `right`. */
static struct term_class classify_operator(enum pm4k_term_kind kind, const struct term_class *left,
                                           const struct term_class *right)
{
    bool is_arithmetic = kind <= PM4K_TERM_DIVIDE;
    struct term_class result = {.kind = combine_kinds(kind, left, right),
                                .is_unit_count = left->is_unit_count != right->is_unit_count,
                                .has_input = left->has_input || right->has_input,
                                .is_positive = left->is_positive && right->is_positive &&
                                               kind != PM4K_TERM_NEGATE &&
                                               kind != PM4K_TERM_SUBTRACT,
                                .is_number = left->is_number && right->is_number && is_arithmetic,
                                .is_linear = left->is_linear && right->is_linear,
                                .number = apply_operator(kind, left->number, right->number)};
    if (kind == PM4K_TERM_MULTIPLY)
        result.is_linear &= left->is_number || right->is_number;
    else if (kind == PM4K_TERM_DIVIDE)
        result.is_linear &= right->is_number;
    else if (!is_arithmetic)
        result.is_linear &= kind == PM4K_TERM_REDUCE_SUM && left->is_input;
    return result;
}

static void find_negative_coefficients(const struct pm4k_formula *formula, uint32_t input_index,
                                       struct term_class *classes)
{
    for (size_t i = 0; i < formula->term_count; i++) {
        const struct pm4k_term *term = &formula->terms[i];
        const struct term_class *left = &classes[term->left];
        const struct term_class *right = &classes[term->right];
        bool scales = term->kind == PM4K_TERM_MULTIPLY || term->kind == PM4K_TERM_DIVIDE;
        if (!classes[i].has_input || !classes[i].is_linear)
            continue;
        classes[i].coefficient =
            term->kind == PM4K_TERM_INPUT
                ? term->index == input_index
                : apply_operator(term->kind,
                                 scales && left->is_number ? left->number : left->coefficient,
                                 scales && right->is_number ? right->number : right->coefficient);
        classes[i].has_negative_coefficient |= classes[i].coefficient < 0;
    }
}

static bool preserves_monotonicity(const struct pm4k_term *term, const struct term_class *classes)
{
    const struct term_class *left = &classes[term->left];
    const struct term_class *right = &classes[term->right];
    switch (term->kind) {
    case PM4K_TERM_ADD:
    case PM4K_TERM_PAIR_MAX:
    case PM4K_TERM_PAIR_MIN:
    case PM4K_TERM_SELECT:
        return left->is_monotonic && right->is_monotonic;
    case PM4K_TERM_MULTIPLY:
        return (left->is_monotonic && right->is_positive) ||
               (left->is_positive && right->is_monotonic);
    case PM4K_TERM_DIVIDE:
        return left->is_monotonic && right->is_positive;
    /* A reduction skips a unit whose values are all saturated. That lowers the result only if the
     * unit's true value is not negative, and for a minimum or mean, if it is the highest. */
    case PM4K_TERM_REDUCE_SUM:
    case PM4K_TERM_REDUCE_MAX:
    case PM4K_TERM_REDUCE_MIN:
    case PM4K_TERM_REDUCE_MEAN:
        return left->is_input;
    default:
        return false;
    }
}

enum pm4k_status pm4k_formula_classify(const struct pm4k_formula *formula,
                                       struct pm4k_formula_class *result, struct pm4k_error *error)
{
    PM4K_AUTO_FREE struct term_class *classes = calloc(formula->term_count, sizeof *classes);
    if (!classes)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < formula->term_count; i++) {
        const struct pm4k_term *term = &formula->terms[i];
        classes[i] =
            term->kind <= PM4K_TERM_VARIABLE
                ? classify_leaf(term)
                : classify_operator(term->kind, &classes[term->left], &classes[term->right]);
    }
    for (uint32_t input = 0; input < formula->input_count; input++)
        find_negative_coefficients(formula, input, classes);
    for (size_t i = 0; i < formula->term_count; i++)
        classes[i].is_monotonic = !classes[i].has_input ||
                                  (classes[i].is_linear && !classes[i].has_negative_coefficient) ||
                                  preserves_monotonicity(&formula->terms[i], classes);
    const struct term_class *root = &classes[formula->term_count - 1];
    *result = (struct pm4k_formula_class){root->kind, root->is_monotonic};
    return PM4K_OK;
}

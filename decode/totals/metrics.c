/* Lists the columns of a run, and resolves the inputs of their formulas to recorded counters. */
#include "metrics.h"

#include "decode/metrics/classify.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tables/event_tables.h"

#include <strings.h>

/* Returns the recorded counter whose name is `name` followed by `suffix`, or NO_COUNTER. */
static uint32_t find_counter(const struct pm4k_totals *totals, const char *name, const char *suffix)
{
    size_t length = strlen(name);
    for (uint32_t i = 0; i < totals->counters.count; i++) {
        const char *candidate = totals->profile.counters.items[i];
        if (totals->counters.items[i].is_recorded && strncasecmp(candidate, name, length) == 0 &&
            strcasecmp(candidate + length, suffix) == 0)
            return i;
    }
    return NO_COUNTER;
}

static const struct pm4k_metric *find_builtin(const struct pm4k_totals *totals, const char *name)
{
    return totals->chips ? pm4k_metric_find(totals->chips, name) : nullptr;
}

/* The kind and the unit of a metric are the same on every chip that has it. */
static const struct pm4k_metric *find_on_any_chip(const struct pm4k_totals *totals,
                                                  const char *name)
{
    const struct pm4k_metric *row = find_builtin(totals, name);
    for (size_t i = pm4k_chip_get_count(); !row && i--;)
        row = pm4k_metric_find(pm4k_chip_get(i)->members, name);
    return row;
}

static const char *look_up_formula(const void *context, const char *name)
{
    const struct pm4k_totals *totals = context;
    size_t length = strlen(name);
    if (find_counter(totals, name, "") != NO_COUNTER)
        return nullptr;
    for (size_t i = 0; i < totals->options.metric_count; i++) {
        const char *text = totals->options.metrics[i] + strspn(totals->options.metrics[i], " ");
        if (strncasecmp(text, name, length) == 0 &&
            text[length + strspn(text + length, " ")] == '=')
            return strchr(text, '=') + 1;
    }
    const struct pm4k_metric *row = find_builtin(totals, name);
    return row ? pm4k_event_get_text(row->formula) : nullptr;
}

static const char *look_up_on_any_chip(const void *context, const char *name)
{
    const struct pm4k_metric *row = find_on_any_chip(context, name);
    return row ? pm4k_event_get_text(row->formula) : nullptr;
}

static void release_column(struct totals_column *column)
{
    pm4k_formula_free(column->definition.formula);
    pm4k_population_release(&column->definition.population);
    pm4k_program_release(&column->program);
    free(column->name);
    free(column->inputs);
    free(column->failure_reason);
}

/* rocprof-compute records X_sum instead of X, and X_ACCUM for accumulate(X). */
static enum pm4k_status resolve_inputs(const struct pm4k_totals *totals,
                                       struct totals_column *column, struct pm4k_error *error)
{
    const struct pm4k_formula *formula = column->definition.formula;
    struct pm4k_error missing = {};
    if (!(column->inputs = calloc(formula->input_count + 1, sizeof *column->inputs)))
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < formula->input_count; i++) {
        const char *name = formula->inputs[i];
        bool is_accumulated = formula->accumulations[i] & ~PM4K_ACCUMULATE_NONE;
        if (pm4k_count_ones(formula->accumulations[i]) > 1)
            return pm4k_fail(
                error, PM4K_ERR_UNSUPPORTED,
                "%s is accumulated in one use but not in another; name %s_ACCUM instead", name,
                name);
        column->inputs[i] = find_counter(totals, name, is_accumulated ? "_ACCUM" : "");
        if (column->inputs[i] == NO_COUNTER && !is_accumulated)
            column->inputs[i] = find_counter(totals, name, "_sum");
        if (column->inputs[i] == NO_COUNTER)
            pm4k_error_append(&missing, "%s%s%s", *missing.message ? ", " : "not recorded: ", name,
                              is_accumulated ? "_ACCUM" : "");
    }
    return !*missing.message || (column->failure_reason = strdup(missing.message))
               ? PM4K_OK
               : pm4k_fail_memory(error);
}

static enum pm4k_status parse_formula(const struct pm4k_totals *totals,
                                      struct totals_column *column, const char *text,
                                      struct pm4k_error *error)
{
    PM4K_TRY(pm4k_formula_parse(text, look_up_formula, totals, &column->definition.formula, error));
    return resolve_inputs(totals, column, error);
}

static struct totals_column *add_column(struct pm4k_columns *columns, const char *name,
                                        size_t length, const struct pm4k_metric *row)
{
    const struct totals_column column = {.unit = row && row->unit ? pm4k_event_get_text(row->unit)
                                                                  : nullptr,
                                         .counter = NO_COUNTER,
                                         .is_metric = true,
                                         .is_key = row && row->is_key};
    if (!pm4k_vector_push(columns, column))
        return nullptr;
    struct totals_column *added = &columns->items[columns->count - 1];
    return (added->name = strndup(name, length)) ? added : nullptr;
}

static struct totals_column *find_column(const struct pm4k_columns *columns, const char *name)
{
    for (size_t i = 0; i < columns->count; i++)
        if (strcasecmp(columns->items[i].name, name) == 0)
            return &columns->items[i];
    return nullptr;
}

/* A recorded name without a known formula is a count, unless one of its values is fractional. */
static enum pm4k_status add_recorded(struct pm4k_columns *columns, uint32_t index,
                                     struct pm4k_error *error)
{
    const struct pm4k_totals *totals = columns->totals;
    const char *name = totals->profile.counters.items[index];
    const struct pm4k_metric *row = find_on_any_chip(totals, name);
    const char *stated = totals->profile.expressions.items[index];
    const char *text = stated ?: row ? pm4k_event_get_text(row->formula) : nullptr;
    struct totals_column *column = add_column(columns, name, strlen(name), row);
    PM4K_CLEANUP(pm4k_formula_free) struct pm4k_formula *formula = nullptr;
    struct pm4k_formula_class class = {.kind = totals->counters.items[index].is_fractional
                                                   ? PM4K_METRIC_RATIO
                                                   : PM4K_METRIC_ADDITIVE};
    if (!column || (text && pm4k_formula_parse(text, look_up_on_any_chip, totals, &formula,
                                               nullptr) == PM4K_ERR_MEMORY))
        return pm4k_fail_memory(error);
    if (formula)
        PM4K_TRY(pm4k_formula_classify(formula, &class, error));
    column->counter = index;
    column->is_total = class.kind < PM4K_METRIC_RATIO;
    column->is_metric = text || !column->is_total;
    column->is_plain = formula && formula->input_count == 1 && formula->term_count <= 2;
    columns->counters[index].is_ratio = !column->is_total;
    if (column->is_total || !formula || !(stated || find_builtin(totals, name)))
        return PM4K_OK;
    enum pm4k_status status = parse_formula(totals, column, text, nullptr);
    if (status != PM4K_OK)
        pm4k_formula_free(pm4k_steal_pointer(&column->definition.formula));
    return status == PM4K_ERR_MEMORY ? pm4k_fail_memory(error) : PM4K_OK;
}

/* A metric that was not requested is dropped unless all of its inputs were recorded. */
static enum pm4k_status add_builtin(struct pm4k_columns *columns, const struct pm4k_metric *row,
                                    bool is_requested, struct pm4k_error *error)
{
    const char *name = pm4k_event_get_text(row->name);
    const char *text = pm4k_event_get_text(row->formula);
    struct totals_column *column = add_column(columns, name, strlen(name), row);
    if (!column)
        return pm4k_fail_memory(error);
    column->is_user_defined = is_requested;
    column->definition.is_builtin = true;
    enum pm4k_status status = parse_formula(columns->totals, column, text, error);
    if (status == PM4K_ERR_MEMORY || is_requested)
        return status;
    const struct pm4k_formula *formula = column->definition.formula;
    if (status != PM4K_OK || column->failure_reason || formula->input_count == 0) {
        release_column(&columns->items[--columns->count]);
        return PM4K_OK;
    }
    column->is_plain =
        formula->input_count == 1 && formula->term_count <= 2 && strstr(name, formula->inputs[0]);
    column->is_sum =
        column->is_plain && formula->terms[formula->term_count - 1].kind == PM4K_TERM_REDUCE_SUM;
    column->is_alias = find_builtin(columns->totals, text) != nullptr;
    return PM4K_OK;
}

static enum pm4k_status fail_unknown_name(const struct pm4k_totals *totals, const char *name,
                                          struct pm4k_error *error)
{
    struct pm4k_suggestion suggestion = {.input_name = name};
    for (size_t i = 0; i < totals->profile.counters.count; i++)
        pm4k_suggestion_add_candidate(&suggestion, totals->profile.counters.items[i]);
    for (const struct pm4k_metric *row = nullptr;
         totals->chips && (row = pm4k_metric_next(totals->chips, row));)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_event_get_text(row->name));
    pm4k_error_set(error, PM4K_ERR_INVALID, "'%s' is not a counter or metric of %s", name,
                   totals->chip ? totals->chip->name : "the input, which names no chip");
    pm4k_suggestion_append_to_error(&suggestion, error);
    pm4k_error_set_hint(error, totals->chip ? PM4K_HINT_NONE : PM4K_HINT_CHIP);
    return PM4K_ERR_INVALID;
}

static enum pm4k_status add_user_metric(struct pm4k_columns *columns, const char *text,
                                        struct pm4k_error *error)
{
    const struct pm4k_totals *totals = columns->totals;
    const char *equals = strchr(text, '=');
    PM4K_AUTO_FREE char *copy = strndup(text, strcspn(text, "="));
    if (!copy)
        return pm4k_fail_memory(error);
    const char *name = pm4k_trim_blanks(copy);
    struct totals_column *column = find_column(columns, name);
    const struct pm4k_metric *row = find_builtin(totals, name);
    if (!equals && column) {
        column->is_user_defined = column->is_metric = true;
        return PM4K_OK;
    }
    if (!equals)
        return row ? add_builtin(columns, row, true, error)
                   : fail_unknown_name(totals, name, error);
    if (column || !*name)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the metric name '%s' is empty or already in use",
                         name);
    if (!(column = add_column(columns, name, strlen(name), nullptr)))
        return pm4k_fail_memory(error);
    column->is_user_defined = true;
    PM4K_TRY(parse_formula(totals, column, equals + 1, error));
    const struct pm4k_formula *formula = column->definition.formula;
    for (size_t i = 0; i < formula->input_count; i++)
        if (column->inputs[i] == NO_COUNTER && !pm4k_event_get_variant(formula->inputs[i], 0))
            return fail_unknown_name(totals, formula->inputs[i], error);
    return PM4K_OK;
}

static bool matches_selection(const struct pm4k_totals_options *options, const char *name)
{
    for (size_t i = 0; i < options->counter_count; i++)
        if (pm4k_glob_matches(options->counters[i], name))
            return true;
    return options->counter_count == 0;
}

/* A built-in metric is also selected if all of its inputs are. */
static bool is_selected(const struct pm4k_totals *totals, const struct totals_column *column)
{
    if (column->is_user_defined || matches_selection(&totals->options, column->name))
        return true;
    for (size_t i = 0; column->counter == NO_COUNTER && i < column->definition.formula->input_count;
         i++)
        if (!matches_selection(&totals->options, totals->profile.counters.items[column->inputs[i]]))
            return false;
    return column->counter == NO_COUNTER;
}

static enum pm4k_status apply_selection(struct pm4k_columns *columns, struct pm4k_error *error)
{
    const struct pm4k_totals *totals = columns->totals;
    for (size_t i = 0; i < totals->options.counter_count; i++) {
        bool has_match = false;
        for (size_t n = 0; n < columns->count; n++)
            has_match |= pm4k_glob_matches(totals->options.counters[i], columns->items[n].name);
        if (!has_match)
            return pm4k_fail(error, PM4K_ERR_INVALID, "no total or metric matches '%s'",
                             totals->options.counters[i]);
    }
    size_t kept_count = 0;
    for (size_t i = 0; i < columns->count; i++)
        if (is_selected(totals, &columns->items[i]))
            columns->items[kept_count++] = columns->items[i];
        else
            release_column(&columns->items[i]);
    columns->count = kept_count;
    return PM4K_OK;
}

enum pm4k_status pm4k_columns_init(struct pm4k_columns *columns, const struct pm4k_totals *totals,
                                   struct pm4k_error *error)
{
    *columns = (struct pm4k_columns){
        .totals = totals, .counters = calloc(totals->counters.count, sizeof *columns->counters)};
    if (!columns->counters)
        return pm4k_fail_memory(error);
    for (uint32_t i = 0; i < totals->counters.count; i++)
        if (totals->counters.items[i].is_recorded)
            PM4K_TRY(add_recorded(columns, i, error));
    for (size_t i = 0; i < totals->options.metric_count; i++)
        PM4K_TRY(add_user_metric(columns, totals->options.metrics[i], error));
    for (const struct pm4k_metric *row = nullptr;
         totals->chips && (row = pm4k_metric_next(totals->chips, row));) {
        const char *name = pm4k_event_get_text(row->name);
        if (!strstr(name, "_spm") && !find_column(columns, name))
            PM4K_TRY(add_builtin(columns, row, false, error));
    }
    PM4K_TRY(apply_selection(columns, error));
    return pm4k_columns_compile(columns, error);
}

void pm4k_columns_release(struct pm4k_columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        release_column(&columns->items[i]);
    for (size_t i = 0; columns->counters && i < columns->totals->counters.count; i++)
        free(columns->counters[i].unit_operands);
    free(columns->items);
    free(columns->counters);
    free(columns->operands.values);
    free(columns->operands.flags);
    free(columns->scratch);
}

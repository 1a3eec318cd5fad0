/* Collects the metrics of a scan from the view, the recording and the chip, and parses them. */
#include "metrics.h"

#include "decode/metrics/classify.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/events.h>

#include <stdio.h>
#include <strings.h>

/* The row NAME_spm computes NAME from events that SPM can stream. */
#define VARIANT_SUFFIX "_spm"

/* Choosing a variant parses formulas, which can name further metrics that have variants. */
static constexpr unsigned MAX_VARIANT_DEPTH = 4;

struct resolver {
    const struct pm4k_scan *scan;
    pm4k_chip_set chips;
    unsigned variant_depth;
    bool *is_out_of_memory;
};

static enum pm4k_status parse_formula(struct resolver resolver, const char *text,
                                      struct pm4k_formula **formula, struct pm4k_error *error);

static size_t count_missing_inputs(const struct pm4k_scan *scan, const struct pm4k_formula *formula)
{
    size_t count = formula->uses_accumulate;
    for (size_t i = 0; i < formula->input_count; i++)
        count += !pm4k_scan_find_set(scan, formula->inputs[i]);
    return count;
}

/* Returns SIZE_MAX if `text` cannot be parsed. */
static size_t count_missing_in_text(struct resolver resolver, const char *text)
{
    PM4K_CLEANUP(pm4k_formula_free) struct pm4k_formula *formula = nullptr;
    enum pm4k_status status = parse_formula(resolver, text, &formula, nullptr);
    *resolver.is_out_of_memory |= status == PM4K_ERR_MEMORY;
    return status == PM4K_OK ? count_missing_inputs(resolver.scan, formula) : SIZE_MAX;
}

/* Returns the variant of `row` instead if fewer of its inputs are missing. */
static const char *get_builtin_formula(struct resolver resolver, const struct pm4k_metric *row)
{
    const struct pm4k_metric *variant = pm4k_metric_find_streamable(resolver.chips, row);
    const char *formula = pm4k_event_get_text(row->formula);
    if (!variant || ++resolver.variant_depth > MAX_VARIANT_DEPTH)
        return formula;
    const char *variant_formula = pm4k_event_get_text(variant->formula);
    return count_missing_in_text(resolver, variant_formula) <
                   count_missing_in_text(resolver, formula)
               ? variant_formula
               : formula;
}

static const char *find_user_formula(const struct pm4k_view *view, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < view->metric_count; i++) {
        const char *text = view->metrics[i] + strspn(view->metrics[i], " ");
        if (strncasecmp(text, name, length) != 0)
            continue;
        text += length + strspn(text + length, " ");
        if (*text == '=')
            return text + 1;
    }
    return nullptr;
}

static const struct pm4k_metric *find_builtin(const struct resolver *resolver, const char *name)
{
    return resolver->chips ? pm4k_metric_find(resolver->chips, name) : nullptr;
}

/* Returns the unit of the built-in metric `name`, or null. */
static const char *get_unit(const struct resolver *resolver, const char *name)
{
    const struct pm4k_metric *row = find_builtin(resolver, name);
    return row && row->unit ? pm4k_event_get_text(row->unit) : nullptr;
}

static const char *get_recorded_unit(const struct resolver *resolver, const struct series_set *set)
{
    return set->counter->unit ? set->counter->unit : get_unit(resolver, set->name);
}

static const char *look_up_formula(const void *context, const char *name)
{
    const struct resolver *resolver = context;
    const struct series_set *set = pm4k_scan_find_set_by_name(resolver->scan, name);
    if (set)
        return set->formula;
    const char *user_formula = find_user_formula(&resolver->scan->view, name);
    const struct pm4k_metric *row = user_formula ? nullptr : find_builtin(resolver, name);
    return row ? get_builtin_formula(*resolver, row) : user_formula;
}

static enum pm4k_status parse_formula(struct resolver resolver, const char *text,
                                      struct pm4k_formula **formula, struct pm4k_error *error)
{
    return pm4k_formula_parse(text, look_up_formula, &resolver, formula, error);
}

/* A formula that cannot be parsed counts as a ratio, whose values are averaged and flagged. */
static enum pm4k_status classify_recorded(struct resolver resolver, struct series_set *set,
                                          struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_formula_free) struct pm4k_formula *formula = nullptr;
    struct pm4k_formula_class class = {.kind = PM4K_METRIC_RATIO};
    enum pm4k_status status =
        set->formula ? parse_formula(resolver, set->formula, &formula, error) : PM4K_OK;
    if (status == PM4K_ERR_MEMORY)
        return status;
    if (formula)
        PM4K_TRY(pm4k_formula_classify(formula, &class, error));
    set->kind = set->formula || set->counter->is_ratio ? class.kind : PM4K_METRIC_ADDITIVE;
    return PM4K_OK;
}

/* Without its inputs, a recorded metric combines its own values as its kind requires. */
static enum pm4k_status build_fallback_formula(struct series_set *set, struct pm4k_error *error)
{
    static const char reductions[][4] = {
        [PM4K_METRIC_MAXIMUM] = "max", [PM4K_METRIC_MINIMUM] = "min", [PM4K_METRIC_MEAN] = "avr"};
    char quote = strchr(set->name, '\'') ? '"' : '\'';
    char *text;
    int length =
        set->kind >= PM4K_METRIC_RATIO
            ? asprintf(&text, "mean(%c%s%c)", quote, set->name, quote)
            : asprintf(&text, "reduce(%c%s%c,%s)", quote, set->name, quote, reductions[set->kind]);
    if (length < 0)
        return pm4k_fail_memory(error);
    set->formula = set->fallback_formula = text;
    return PM4K_OK;
}

/* Sets `formula` in the sets that are not additive. */
static enum pm4k_status resolve_recorded(struct pm4k_scan *scan, struct resolver resolver,
                                         struct pm4k_error *error)
{
    struct series_set *end = scan->sets + scan->set_count;
    for (struct series_set *set = scan->sets; set < end; set++)
        set->formula = set->counter->formula && *set->counter->formula &&
                               strcmp(set->counter->formula, set->name) != 0
                           ? set->counter->formula
                           : nullptr;
    for (struct series_set *set = scan->sets; set < end; set++)
        PM4K_TRY(classify_recorded(resolver, set, error));
    for (struct series_set *set = scan->sets; set < end; set++)
        if (set->kind == PM4K_METRIC_ADDITIVE)
            set->formula = nullptr;
    for (struct series_set *set = scan->sets; set < end; set++)
        if (set->kind != PM4K_METRIC_ADDITIVE &&
            (!set->formula || set->kind == PM4K_METRIC_CONSTANT ||
             count_missing_in_text(resolver, set->formula)))
            PM4K_TRY(build_fallback_formula(set, error));
    return PM4K_OK;
}

static bool is_known_unstreamable(const struct pm4k_recording *recording,
                                  const struct pm4k_event *event)
{
    const char *block_name = pm4k_event_get_text(event->block);
    const struct pm4k_block *block = pm4k_block_find(recording->chip, block_name);
    /* From gfx10 on, the tables have the SPM data only of the blocks that RADV streams. */
    bool is_table_complete = pm4k_chip_get_perfmon(recording->chip)->mux_format == PM4K_MUX_GFX9;
    return (!block || block->lanes == PM4K_LANES_NONE) &&
           (is_table_complete || strcmp(block_name, "GRBM") == 0);
}

static enum pm4k_status describe_missing_inputs(const struct resolver *resolver,
                                                struct metric *metric, struct pm4k_error *error)
{
    const struct pm4k_formula *formula = metric->definition.formula;
    struct pm4k_error text = {};
    for (size_t i = 0; i < formula->input_count; i++) {
        const char *name = formula->inputs[i];
        if (pm4k_scan_find_set(resolver->scan, name))
            continue;
        const struct pm4k_event *event =
            resolver->chips ? pm4k_event_find(resolver->chips, name) : nullptr;
        pm4k_error_append(&text, "%s%s%s", *text.message ? ", " : "not recorded: ", name,
                          event && is_known_unstreamable(resolver->scan->recording, event)
                              ? " (cannot be streamed)"
                              : "");
    }
    if (formula->uses_accumulate)
        pm4k_error_append(&text, "%saccumulate() cannot be streamed", *text.message ? "; " : "");
    metric->missing_inputs = strdup(text.message);
    metric->value.is_missing_input = true;
    return metric->missing_inputs ? PM4K_OK : pm4k_fail_memory(error);
}

static bool is_possible_event(const struct resolver *resolver, const char *name)
{
    const struct pm4k_event *event;
    for (size_t i = 0; (event = pm4k_event_get_variant(name, i)); i++)
        if (!resolver->chips || event->chips & resolver->chips)
            return true;
    return resolver->chips && pm4k_event_find(resolver->chips, name);
}

static enum pm4k_status check_event_names(const struct resolver *resolver,
                                          const struct pm4k_formula *formula,
                                          struct pm4k_error *error)
{
    const struct pm4k_scan *scan = resolver->scan;
    for (size_t i = 0; i < formula->input_count; i++) {
        const char *name = formula->inputs[i];
        if (pm4k_scan_find_set(scan, name) || is_possible_event(resolver, name))
            continue;
        struct pm4k_suggestion suggestion = {.input_name = name};
        for (size_t n = 0; n < scan->set_count; n++)
            pm4k_suggestion_add_candidate(&suggestion, scan->sets[n].name);
        for (enum pm4k_variable n = 0; n < PM4K_VARIABLE_COUNT; n++)
            pm4k_suggestion_add_candidate(&suggestion, pm4k_variable_get_name(n));
        pm4k_error_set(error, PM4K_ERR_INVALID, "'%s' is not a known event, metric or variable",
                       name);
        pm4k_suggestion_append_to_error(&suggestion, error);
        if (pm4k_count_ones(resolver->chips) != 1)
            pm4k_error_set_hint(error, PM4K_HINT_CHIP);
        return PM4K_ERR_INVALID;
    }
    return PM4K_OK;
}

static void release_metric(struct metric *metric)
{
    pm4k_formula_free(metric->definition.formula);
    pm4k_population_release(&metric->definition.population);
    free(metric->name);
    free(metric->missing_inputs);
}

static bool has_recorded_input(const struct pm4k_scan *scan, const struct pm4k_formula *formula)
{
    for (size_t i = 0; i < formula->input_count; i++)
        if (pm4k_scan_find_set(scan, formula->inputs[i]))
            return true;
    return false;
}

static void mark_redundant(const struct resolver *resolver, struct metric *metric)
{
    const struct pm4k_formula *formula = metric->definition.formula;
    struct pm4k_metric_value *value = &metric->value;
    value->is_plain = formula->input_count == 1 && formula->term_count <= 2 &&
                      strstr(value->name, formula->inputs[0]);
    value->is_sum =
        value->is_plain && formula->terms[formula->term_count - 1].kind == PM4K_TERM_REDUCE_SUM;
    value->is_alias = find_builtin(resolver, value->formula) != nullptr;
}

/* Appends a metric and takes ownership of its name. `text` is the formula to parse. A built-in
 * metric that was not requested is dropped unless one of its inputs was recorded. */
static enum pm4k_status add_metric(struct pm4k_scan *scan, const struct resolver *resolver,
                                   struct metric new_metric, const char *text,
                                   struct pm4k_error *error)
{
    if (!pm4k_vector_push(&scan->metrics, new_metric)) {
        release_metric(&new_metric);
        return pm4k_fail_memory(error);
    }
    struct metric *metric = &scan->metrics.items[scan->metrics.count - 1];
    enum pm4k_status status = parse_formula(*resolver, text, &metric->definition.formula, error);
    const struct pm4k_formula *formula = metric->definition.formula;
    if (status == PM4K_OK && metric->name)
        status = check_event_names(resolver, formula, error);
    if (status != PM4K_OK) {
        pm4k_error_prefix(error, "metric %s", metric->value.name);
        return status;
    }
    metric->is_requested = metric->value.is_user_defined;
    if (!metric->is_requested && !metric->value.is_recorded) {
        if (!has_recorded_input(scan, formula)) {
            release_metric(&scan->metrics.items[--scan->metrics.count]);
            return PM4K_OK;
        }
        mark_redundant(resolver, metric);
    }
    struct pm4k_formula_class class;
    PM4K_TRY(pm4k_formula_classify(formula, &class, error));
    metric->value.kind = metric->recorded_set ? metric->recorded_set->kind : class.kind;
    metric->definition.is_monotonic = class.is_monotonic;
    return count_missing_inputs(scan, formula) ? describe_missing_inputs(resolver, metric, error)
                                               : PM4K_OK;
}

static bool is_user_metric(const struct pm4k_scan *scan, const char *name)
{
    for (size_t i = 0; i < scan->metrics.count && scan->metrics.items[i].value.is_user_defined; i++)
        if (strcmp(scan->metrics.items[i].value.name, name) == 0)
            return true;
    return false;
}

static enum pm4k_status add_builtin(struct pm4k_scan *scan, const struct resolver *resolver,
                                    const struct pm4k_metric *row, bool is_requested,
                                    struct pm4k_error *error)
{
    const char *name = pm4k_event_get_text(row->name);
    if (is_user_metric(scan, name) || pm4k_scan_find_set_by_name(scan, name))
        return PM4K_OK;
    struct metric metric = {.value = {.name = name,
                                      .formula = get_builtin_formula(*resolver, row),
                                      .unit = get_unit(resolver, name),
                                      .is_user_defined = is_requested,
                                      .is_utilization = row->is_utilization,
                                      .is_key = row->is_key},
                            .definition.is_builtin = true};
    return add_metric(scan, resolver, metric, metric.value.formula, error);
}

static enum pm4k_status add_requested(struct pm4k_scan *scan, const struct resolver *resolver,
                                      const char *name, struct pm4k_error *error)
{
    struct series_set *set = pm4k_scan_find_set_by_name(scan, name);
    const struct pm4k_metric *row = find_builtin(resolver, name);
    if (set && (row || set->formula || set->counter->formula)) {
        set->is_requested = true;
        return PM4K_OK;
    }
    if (row)
        return add_builtin(scan, resolver, row, true, error);
    pm4k_error_set(error, PM4K_ERR_INVALID, "%s has no metric %s: define it as NAME=FORMULA",
                   resolver->chips ? scan->recording->chip->name : "an unknown chip", name);
    struct pm4k_suggestion suggestion = {.input_name = name};
    while (resolver->chips && (row = pm4k_metric_next(resolver->chips, row)))
        pm4k_suggestion_add_candidate(&suggestion, pm4k_event_get_text(row->name));
    pm4k_suggestion_append_to_error(&suggestion, error);
    return PM4K_ERR_INVALID;
}

static enum pm4k_status add_user_metric(struct pm4k_scan *scan, const struct resolver *resolver,
                                        const char *text, struct pm4k_error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return add_requested(scan, resolver, text, error);
    const char *start = text + strspn(text, " ");
    size_t length = (size_t)(equals - start);
    while (length && start[length - 1] == ' ')
        length--;
    if (length == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID, "'%s' has no name; expected NAME=FORMULA", text);
    PM4K_AUTO_FREE char *name = strndup(start, length);
    if (!name)
        return pm4k_fail_memory(error);
    const struct series_set *set = pm4k_scan_find_set(scan, name);
    if (is_user_metric(scan, name) || (set && strcmp(set->name, name) == 0))
        return pm4k_fail(error, PM4K_ERR_INVALID, "the metric name %s is already in use", name);
    struct metric metric = {.value = {.name = name,
                                      .formula = equals + 1 + strspn(equals + 1, " "),
                                      .is_user_defined = true}};
    if (!find_user_formula(&scan->view, metric.value.formula))
        metric.value.unit = get_unit(resolver, metric.value.formula);
    metric.name = pm4k_steal_pointer(&name);
    return add_metric(scan, resolver, metric, metric.value.formula, error);
}

static enum pm4k_status add_recorded(struct pm4k_scan *scan, const struct resolver *resolver,
                                     struct series_set *set, struct pm4k_error *error)
{
    bool is_averaged = set->fallback_formula && set->kind == PM4K_METRIC_RATIO;
    struct metric metric = {.value = {.name = set->name,
                                      .formula = is_averaged ? nullptr : set->counter->formula,
                                      .unit = get_recorded_unit(resolver, set),
                                      .is_recorded = true},
                            .recorded_set = set->formula ? set : nullptr};
    set->flags |= is_averaged ? PM4K_AVERAGED : 0;
    metric.definition.population.excludes_saturated = is_averaged;

    /* Parsing the quoted name expands the set's formula, within which that name is the input. */
    char quote = strchr(set->name, '\'') ? '"' : '\'';
    PM4K_AUTO_FREE char *text = nullptr;
    if (asprintf(&text, "%c%s%c", quote, set->name, quote) < 0) {
        text = nullptr;
        return pm4k_fail_memory(error);
    }
    return add_metric(scan, resolver, metric, text, error);
}

enum pm4k_status pm4k_scan_build_metrics(struct pm4k_scan *scan, struct pm4k_error *error)
{
    bool is_out_of_memory = false;
    struct resolver resolver = {scan, pm4k_recording_get_chips(scan->recording), 0,
                                &is_out_of_memory};
    PM4K_TRY(resolve_recorded(scan, resolver, error));
    for (size_t i = 0; i < scan->view.metric_count; i++)
        PM4K_TRY(add_user_metric(scan, &resolver, scan->view.metrics[i], error));
    for (size_t i = 0; i < scan->set_count; i++)
        if (scan->sets[i].formula || scan->sets[i].is_requested ||
            (scan->sets[i].counter->formula && *scan->sets[i].counter->formula))
            PM4K_TRY(add_recorded(scan, &resolver, &scan->sets[i], error));
    for (const struct pm4k_metric *row = nullptr;
         resolver.chips && (row = pm4k_metric_next(resolver.chips, row));)
        if (!strstr(pm4k_event_get_text(row->name), VARIANT_SUFFIX))
            PM4K_TRY(add_builtin(scan, &resolver, row, false, error));
    for (size_t i = 0; i < scan->metrics.count; i++)
        if (scan->metrics.items[i].recorded_set)
            scan->metrics.items[i].recorded_set->metric = &scan->metrics.items[i];
    return is_out_of_memory ? pm4k_fail_memory(error) : PM4K_OK;
}

void pm4k_scan_free_metrics(struct pm4k_scan *scan)
{
    for (size_t i = 0; i < scan->metrics.count; i++)
        release_metric(&scan->metrics.items[i]);
    for (size_t i = 0; i < scan->set_count; i++)
        free(scan->sets[i].fallback_formula);
    free(scan->metrics.items);
    free(scan->operand_sources.items);
}

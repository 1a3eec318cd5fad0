/* A recursive-descent parser for metric formulas. */
#include "formula.h"

#include "formats/base/bits.h"
#include "formats/base/error.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Metrics may name each other, so a short text can expand to a deep or very large formula. */
static constexpr int MAX_DEPTH = 64;
static constexpr int MAX_TERM_COUNT = 4096;
static constexpr int MAX_NAME_SIZE = 256;

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
#define DIGITS "0123456789"

/* The properties are those of get_agent_property() in rocprofiler-sdk, and a few more members of
 * its agent record. */
static const char variable_names[][28] = {"sample_count",
                                          "duration_cycles",
                                          "duration_seconds",
                                          "num_xcc",
                                          "num_shader_banks",
                                          "array_count",
                                          "cu_count",
                                          "simd_count",
                                          "peak_memory_bandwidth",
                                          "simd_arrays_per_engine",
                                          "cu_per_simd_array",
                                          "simd_per_cu",
                                          "wave_front_size",
                                          "max_waves_per_simd",
                                          "lds_size_in_kb",
                                          "cpu_cores_count",
                                          "mem_banks_count",
                                          "caches_count",
                                          "io_links_count",
                                          "cpu_core_id_base",
                                          "simd_id_base",
                                          "gds_size_in_kb",
                                          "num_gws",
                                          "max_slots_scratch_cu",
                                          "gfx_target_version",
                                          "vendor_id",
                                          "device_id",
                                          "location_id",
                                          "domain",
                                          "drm_render_minor",
                                          "hive_id",
                                          "num_sdma_engines",
                                          "num_sdma_xgmi_engines",
                                          "num_sdma_queues_per_engine",
                                          "num_cp_queues",
                                          "max_engine_clk_ccompute",
                                          "max_engine_clk_fcompute"};
static_assert(PM4K_COUNT(variable_names) == PM4K_VARIABLE_COUNT);

/* A list of keywords ends with an empty name. */
struct keyword {
    char name[24];
    uint8_t value;
};

/* PM4K_TERM_ADD stands for pavg(), which is a sum divided by two. */
static const struct keyword functions[] = {
    {"reduce", PM4K_TERM_REDUCE_SUM},     {"select", PM4K_TERM_SELECT},
    {"accumulate", PM4K_TERM_ACCUMULATE}, {"pmax", PM4K_TERM_PAIR_MAX},
    {"pmin", PM4K_TERM_PAIR_MIN},         {"pavg", PM4K_TERM_ADD},
    {"mean", PM4K_TERM_SAMPLE_MEAN},      {}};
static const struct keyword reductions[] = {
    {"sum", PM4K_TERM_REDUCE_SUM},  {"max", PM4K_TERM_REDUCE_MAX},  {"min", PM4K_TERM_REDUCE_MIN},
    {"avr", PM4K_TERM_REDUCE_MEAN}, {"avg", PM4K_TERM_REDUCE_MEAN}, {}};
static const struct keyword resolutions[] = {{"HIGH_RES", PM4K_ACCUMULATE_HIGH_RES},
                                             {"LOW_RES", PM4K_ACCUMULATE_LOW_RES},
                                             {"NONE", PM4K_ACCUMULATE_NONE},
                                             {}};
static const struct keyword dimensions[] = {
    {"DIMENSION_AGENT", PM4K_DIMENSION_AGENT},       {"DIMENSION_XCC", PM4K_DIMENSION_XCC},
    {"DIMENSION_AID", PM4K_DIMENSION_AID},           {"DIMENSION_SHADER_ENGINE", PM4K_DIMENSION_SE},
    {"DIMENSION_SHADER_ARRAY", PM4K_DIMENSION_SA},   {"DIMENSION_WGP", PM4K_DIMENSION_WGP},
    {"DIMENSION_INSTANCE", PM4K_DIMENSION_INSTANCE}, {}};

struct parser {
    struct pm4k_formula *formula;
    pm4k_formula_lookup *lookup;
    const void *context;
    struct pm4k_error *error;
    const char *text;
    const char *cursor;
    const char *metric_name;    /* whose formula `text` is; null for the outermost */
    const struct parser *outer; /* where that metric was named */
    unsigned depth;
};

static enum pm4k_status parse_sum(struct parser *parser);

static char peek_character(struct parser *parser)
{
    for (;; parser->cursor += strcspn(parser->cursor, "\n")) {
        parser->cursor += strspn(parser->cursor, " \t\r\n");
        if (parser->cursor[0] != '/' || parser->cursor[1] != '/')
            return *parser->cursor;
    }
}

static bool accept_character(struct parser *parser, char character)
{
    bool found = peek_character(parser) == character;
    parser->cursor += found;
    return found;
}

static enum pm4k_status fail_expected(struct parser *parser, const char *expected)
{
    if (!peek_character(parser))
        return pm4k_fail(parser->error, PM4K_ERR_INVALID, "the formula ends, but %s is expected",
                         expected);
    return pm4k_fail(parser->error, PM4K_ERR_INVALID, "column %td: expected %s before '%.20s'",
                     parser->cursor - parser->text + 1, expected, parser->cursor);
}

static uint32_t get_last_term(const struct parser *parser)
{
    return (uint32_t)parser->formula->term_count - 1;
}

static enum pm4k_status add_term(struct parser *parser, struct pm4k_term term)
{
    struct pm4k_formula *formula = parser->formula;
    if (formula->term_count == MAX_TERM_COUNT)
        return pm4k_fail(
            parser->error, PM4K_ERR_LIMIT,
            "the formula has more than %d terms, including those of the metrics that it names",
            MAX_TERM_COUNT);
    if (!PM4K_RESERVE_ONE(formula->terms, formula->term_count, formula->term_capacity))
        return pm4k_fail_memory(parser->error);
    formula->terms[formula->term_count++] = term;
    return PM4K_OK;
}

static enum pm4k_status add_operator(struct parser *parser, enum pm4k_term_kind kind, uint32_t left)
{
    return add_term(parser,
                    (struct pm4k_term){.kind = kind, .left = left, .right = get_last_term(parser)});
}

/* Applies `term` to the last term. */
static enum pm4k_status add_unary(struct parser *parser, struct pm4k_term term)
{
    term.left = term.right = get_last_term(parser);
    return add_term(parser, term);
}

static enum pm4k_status expect_character(struct parser *parser, char character)
{
    return accept_character(parser, character)
               ? PM4K_OK
               : fail_expected(parser, (char[]){'\'', character, '\'', '\0'});
}

static enum pm4k_status parse_name(struct parser *parser, const char *expected,
                                   char name[MAX_NAME_SIZE])
{
    char first = peek_character(parser);
    bool is_quoted = first == '"' || first == '\'';
    const char *start = parser->cursor + is_quoted;
    size_t length =
        is_quoted ? (size_t)(strchrnul(start, first) - start) : strspn(start, LETTERS DIGITS);
    if (length == 0)
        return fail_expected(parser, expected);
    if (length >= MAX_NAME_SIZE)
        return pm4k_fail(parser->error, PM4K_ERR_LIMIT, "a name is longer than %d bytes",
                         MAX_NAME_SIZE - 1);
    memcpy(name, start, length);
    name[length] = '\0';
    parser->cursor = start + length;
    return !is_quoted || accept_character(parser, first) ? PM4K_OK
                                                         : fail_expected(parser, "a closing quote");
}

static enum pm4k_status parse_number(struct parser *parser)
{
    locale_t c_locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!c_locale)
        return pm4k_fail_memory(parser->error);
    char *end;
    double number = strtod_l(parser->cursor, &end, c_locale);
    freelocale(c_locale);
    if (end == parser->cursor || !isfinite(number))
        return fail_expected(parser, "a finite number");
    parser->cursor = end;
    return add_term(parser, (struct pm4k_term){.kind = PM4K_TERM_NUMBER, .number = number});
}

static enum pm4k_status parse_keyword(struct parser *parser, const struct keyword *keywords,
                                      uint8_t *value)
{
    peek_character(parser);
    size_t length = strspn(parser->cursor, LETTERS DIGITS);
    for (const struct keyword *keyword = keywords; *keyword->name; keyword++) {
        if (strlen(keyword->name) == length &&
            strncasecmp(keyword->name, parser->cursor, length) == 0) {
            parser->cursor += length;
            *value = keyword->value;
            return PM4K_OK;
        }
    }
    char expected[MAX_NAME_SIZE];
    char *end = expected;
    for (const struct keyword *keyword = keywords; *keyword->name; keyword++)
        end = stpcpy(stpcpy(end, keyword == keywords ? ""
                                 : *keyword[1].name  ? ", "
                                                     : " or "),
                     keyword->name);
    return fail_expected(parser, expected);
}

static enum pm4k_status parse_index(struct parser *parser, int32_t *index)
{
    peek_character(parser);
    size_t digit_count = strspn(parser->cursor, DIGITS);
    if (digit_count == 0 || digit_count > 6)
        return fail_expected(parser, "an index below 1000000");
    *index = (int32_t)strtol(parser->cursor, nullptr, 10);
    parser->cursor += digit_count;
    return PM4K_OK;
}

/* Parses a list such as "[0, 2:5]", and applies it to the last term. */
static enum pm4k_status parse_selection(struct parser *parser, enum pm4k_dimension dimension)
{
    struct pm4k_formula *formula = parser->formula;
    struct pm4k_term term = {PM4K_TERM_SELECT, .index = dimension,
                             .first_range = (uint32_t)formula->ranges.count};
    PM4K_TRY(expect_character(parser, '['));
    do {
        struct pm4k_index_range range = {};
        PM4K_TRY(parse_index(parser, &range.first));
        range.last = range.first;
        if (accept_character(parser, ':') || accept_character(parser, '-'))
            PM4K_TRY(parse_index(parser, &range.last));
        if (formula->ranges.count == MAX_TERM_COUNT)
            return pm4k_fail(parser->error, PM4K_ERR_LIMIT,
                             "the formula has more than %d index ranges", MAX_TERM_COUNT);
        if (!pm4k_vector_push(&formula->ranges, range))
            return pm4k_fail_memory(parser->error);
        term.range_count++;
    } while (accept_character(parser, ','));
    PM4K_TRY(expect_character(parser, ']'));
    return add_unary(parser, term);
}

static enum pm4k_status parse_select_arguments(struct parser *parser)
{
    PM4K_TRY(expect_character(parser, '['));
    do {
        uint8_t dimension = 0;
        PM4K_TRY(parse_keyword(parser, dimensions, &dimension));
        PM4K_TRY(expect_character(parser, '='));
        PM4K_TRY(parse_selection(parser, dimension));
    } while (accept_character(parser, ','));
    return expect_character(parser, ']');
}

static enum pm4k_status parse_reduce_arguments(struct parser *parser)
{
    uint8_t kind = 0;
    uint32_t dimension_mask = 0;
    PM4K_TRY(parse_keyword(parser, reductions, &kind));
    if (accept_character(parser, ',')) {
        PM4K_TRY(expect_character(parser, '['));
        do {
            uint8_t dimension = 0;
            PM4K_TRY(parse_keyword(parser, dimensions, &dimension));
            dimension_mask |= 1U << dimension;
        } while (accept_character(parser, ','));
        PM4K_TRY(expect_character(parser, ']'));
    }
    return add_unary(parser, (struct pm4k_term){kind, .index = dimension_mask});
}

static enum pm4k_status parse_accumulate_arguments(struct parser *parser)
{
    uint8_t accumulation = 0;
    if (parser->formula->terms[get_last_term(parser)].kind != PM4K_TERM_INPUT)
        return pm4k_fail(parser->error, PM4K_ERR_INVALID,
                         "the first argument of accumulate() must be an event");
    PM4K_TRY(parse_keyword(parser, resolutions, &accumulation));
    parser->formula->uses_accumulate |= accumulation != PM4K_ACCUMULATE_NONE;
    return add_unary(parser, (struct pm4k_term){PM4K_TERM_ACCUMULATE, .index = accumulation});
}

static enum pm4k_status parse_second_operand(struct parser *parser, enum pm4k_term_kind kind)
{
    uint32_t left = get_last_term(parser);
    PM4K_TRY(parse_sum(parser));
    PM4K_TRY(add_operator(parser, kind, left));
    if (kind != PM4K_TERM_ADD)
        return PM4K_OK;
    left = get_last_term(parser);
    PM4K_TRY(add_term(parser, (struct pm4k_term){PM4K_TERM_NUMBER, .number = 2}));
    return add_operator(parser, PM4K_TERM_DIVIDE, left);
}

static enum pm4k_status parse_call(struct parser *parser)
{
    uint8_t kind = 0;
    PM4K_TRY(parse_keyword(parser, functions, &kind));
    PM4K_TRY(expect_character(parser, '('));
    PM4K_TRY(parse_sum(parser));
    if (kind == PM4K_TERM_SAMPLE_MEAN) {
        PM4K_TRY(add_unary(parser, (struct pm4k_term){.kind = kind}));
    } else {
        PM4K_TRY(expect_character(parser, ','));
        PM4K_TRY(kind == PM4K_TERM_REDUCE_SUM   ? parse_reduce_arguments(parser)
                 : kind == PM4K_TERM_SELECT     ? parse_select_arguments(parser)
                 : kind == PM4K_TERM_ACCUMULATE ? parse_accumulate_arguments(parser)
                                                : parse_second_operand(parser, kind));
    }
    return expect_character(parser, ')');
}

static enum pm4k_status parse_formula(struct parser *parser)
{
    PM4K_TRY(parse_sum(parser));
    return peek_character(parser) ? fail_expected(parser, "+, -, * or /") : PM4K_OK;
}

static enum pm4k_status expand_metric(struct parser *parser, const char *name, const char *text)
{
    for (const struct parser *enclosing = parser; enclosing->metric_name;
         enclosing = enclosing->outer)
        if (strcasecmp(enclosing->metric_name, name) == 0)
            return pm4k_fail(parser->error, PM4K_ERR_INVALID, "%s is defined recursively", name);
    struct parser inner = *parser;
    inner.text = inner.cursor = text;
    inner.metric_name = name;
    inner.outer = parser;
    enum pm4k_status status = parse_formula(&inner);
    if (status == PM4K_ERR_INVALID)
        pm4k_error_prefix(parser->error, "in %s", name);
    return status;
}

static enum pm4k_status add_input(struct parser *parser, const char *name)
{
    struct pm4k_formula *formula = parser->formula;
    uint32_t index = 0;
    while (index < formula->input_count && strcasecmp(formula->inputs[index], name) != 0)
        index++;
    if (index == formula->input_count) {
        if (!PM4K_RESERVE_ONE(formula->inputs, formula->input_count, formula->input_capacity))
            return pm4k_fail_memory(parser->error);
        formula->inputs[index] = strdup(name);
        if (!formula->inputs[index])
            return pm4k_fail_memory(parser->error);
        formula->input_count++;
    }
    return add_term(parser, (struct pm4k_term){PM4K_TERM_INPUT, .index = index});
}

static enum pm4k_status parse_identifier(struct parser *parser)
{
    char name[MAX_NAME_SIZE];
    const char *start = parser->cursor;
    bool is_quoted = *start == '"' || *start == '\'';
    PM4K_TRY(parse_name(parser, "a name, a number or '('", name));
    if (peek_character(parser) == '(') {
        parser->cursor = start;
        return parse_call(parser);
    }
    /* The match is case-sensitive, because a user may define a metric SIMD_COUNT. */
    for (uint32_t i = 0; i < PM4K_VARIABLE_COUNT && !is_quoted; i++)
        if (*name == *variable_names[i] && strcmp(name, variable_names[i]) == 0)
            return add_term(parser, (struct pm4k_term){PM4K_TERM_VARIABLE, .index = i});
    bool is_self = is_quoted && parser->metric_name && strcasecmp(parser->metric_name, name) == 0;
    const char *text = parser->lookup && !is_self ? parser->lookup(parser->context, name) : nullptr;
    PM4K_TRY(text ? expand_metric(parser, name, text) : add_input(parser, name));
    return peek_character(parser) == '[' ? parse_selection(parser, PM4K_DIMENSION_INSTANCE)
                                         : PM4K_OK;
}

static enum pm4k_status parse_factor(struct parser *parser)
{
    if (++parser->depth > MAX_DEPTH)
        return pm4k_fail(parser->error, PM4K_ERR_LIMIT, "the formula nests deeper than %d",
                         MAX_DEPTH);
    if (accept_character(parser, '-')) {
        PM4K_TRY(parse_factor(parser));
        PM4K_TRY(add_operator(parser, PM4K_TERM_NEGATE, get_last_term(parser)));
    } else if (accept_character(parser, '(')) {
        PM4K_TRY(parse_sum(parser));
        PM4K_TRY(expect_character(parser, ')'));
    } else {
        PM4K_TRY(strspn(parser->cursor, DIGITS ".") ? parse_number(parser)
                                                    : parse_identifier(parser));
    }
    parser->depth--;
    return PM4K_OK;
}

static enum pm4k_status parse_product(struct parser *parser)
{
    PM4K_TRY(parse_factor(parser));
    for (char character = peek_character(parser);
         accept_character(parser, '*') || accept_character(parser, '/');
         character = peek_character(parser)) {
        uint32_t left = get_last_term(parser);
        PM4K_TRY(parse_factor(parser));
        PM4K_TRY(
            add_operator(parser, character == '*' ? PM4K_TERM_MULTIPLY : PM4K_TERM_DIVIDE, left));
    }
    return PM4K_OK;
}

static enum pm4k_status parse_sum(struct parser *parser)
{
    PM4K_TRY(parse_product(parser));
    for (char character = peek_character(parser);
         accept_character(parser, '+') || accept_character(parser, '-');
         character = peek_character(parser)) {
        uint32_t left = get_last_term(parser);
        PM4K_TRY(parse_product(parser));
        PM4K_TRY(add_operator(parser, character == '+' ? PM4K_TERM_ADD : PM4K_TERM_SUBTRACT, left));
    }
    return PM4K_OK;
}

static enum pm4k_status list_accumulations(struct pm4k_formula *formula, struct pm4k_error *error)
{
    formula->accumulations = calloc(formula->input_count + 1, sizeof *formula->accumulations);
    if (!formula->accumulations)
        return pm4k_fail_memory(error);
    for (size_t i = 0; i < formula->term_count; i++) {
        const struct pm4k_term *term = &formula->terms[i];
        bool is_accumulated = i + 1 < formula->term_count && term[1].kind == PM4K_TERM_ACCUMULATE;
        if (term->kind == PM4K_TERM_INPUT)
            formula->accumulations[term->index] |=
                is_accumulated ? term[1].index : PM4K_ACCUMULATE_NONE;
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_formula_parse(const char *text, pm4k_formula_lookup *lookup,
                                    const void *context, struct pm4k_formula **formula,
                                    struct pm4k_error *error)
{
    *formula = nullptr;
    PM4K_CLEANUP(pm4k_formula_free) struct pm4k_formula *result = calloc(1, sizeof *result);
    if (!result)
        return pm4k_fail_memory(error);
    struct parser parser = {.formula = result,
                            .lookup = lookup,
                            .context = context,
                            .error = error,
                            .text = text,
                            .cursor = text};
    PM4K_TRY(parse_formula(&parser));
    PM4K_TRY(list_accumulations(result, error));
    *formula = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

void pm4k_formula_free(struct pm4k_formula *formula)
{
    if (!formula)
        return;
    for (size_t i = 0; i < formula->input_count; i++)
        free(formula->inputs[i]);
    free((void *)formula->inputs);
    free(formula->accumulations);
    free(formula->ranges.items);
    free(formula->terms);
    free(formula);
}

bool pm4k_formula_selects(const struct pm4k_formula *formula, const struct pm4k_term *term,
                          int32_t index)
{
    const struct pm4k_index_range *ranges = formula->ranges.items + term->first_range;
    for (size_t i = 0; i < term->range_count; i++)
        if (index >= ranges[i].first && index <= ranges[i].last)
            return true;
    return false;
}

bool pm4k_formula_has_term(const struct pm4k_formula *formula, enum pm4k_term_kind kind,
                           uint32_t index)
{
    for (size_t i = 0; i < formula->term_count; i++)
        if (formula->terms[i].kind == kind && formula->terms[i].index == index)
            return true;
    return false;
}

const char *pm4k_variable_get_name(enum pm4k_variable variable)
{
    return variable_names[variable];
}

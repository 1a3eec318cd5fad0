/* Builds configs, and parses counter names into requests. */
#include "config.h"
#include "event_code.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/base/vector.h"
#include "formats/tables/chip_names.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"

#include "formats/base/bits.h"
#include "formats/base/diagnostic.h"
#include "formats/model/counters/formula.h"
#include "plan.h"
#include <pm4kit/config.h>
#include <pm4kit/event_code.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr size_t MAX_NAME_LENGTH = 256;
constexpr unsigned MAX_INSTANCE = 255;

struct pm4k_config *pm4k_config_new(const struct pm4k_chip *chip, enum pm4k_kind kind)
{
    struct pm4k_config *config = calloc(1, sizeof *config);
    if (config)
        config->setup = (struct pm4k_setup){.chip = chip, .kind = kind};
    return config;
}

enum pm4k_status pm4k_config_new_by_chip_name(const char *chip, enum pm4k_kind kind,
                                              struct pm4k_config **config, struct pm4k_error *error)
{
    const struct pm4k_chip *resolved_chip = nullptr;
    *config = nullptr;
    PM4K_TRY(pm4k_parse_chip_name(chip, &resolved_chip, error));
    *config = pm4k_config_new(resolved_chip, kind);
    if (!*config)
        return pm4k_fail_memory(error);
    struct pm4k_topology product = (*config)->product = pm4k_chip_get_product_topology(chip);
    if (product.xcc_count != resolved_chip->topology.xcc_count)
        pm4k_setup_set(&(*config)->setup, PM4K_SET_XCC, product.xcc_count);
    return PM4K_OK;
}

void pm4k_config_free(struct pm4k_config *config)
{
    while (config) {
        struct pm4k_config *next = config->next;
        pm4k_diagnostics_release(&config->diagnostics);
        free(config->requests);
        free(config);
        config = next;
    }
}

enum pm4k_kind pm4k_config_get_kind(const struct pm4k_config *config)
{
    const struct pm4k_setup *setup = &config->setup;
    if (setup->kind != PM4K_KIND_UNSET)
        return setup->kind;
    bool requires_pmc = pm4k_chip_get_perfmon(setup->chip)->mux_format == PM4K_MUX_NONE ||
                        pm4k_setup_has_option(setup, PM4K_SET_OUTPUT_ADDRESS);
    return requires_pmc ? PM4K_KIND_PMC : PM4K_KIND_SPM;
}

/* Returns the next digit of `*index` in base `count`. */
static int16_t extract_digit(unsigned *index, unsigned count)
{
    unsigned base = count ? count : 1;
    int16_t digit = (int16_t)(*index % base);
    *index /= base;
    return digit;
}

void pm4k_request_set_flat_index(struct pm4k_request *request, const struct pm4k_config *config,
                                 unsigned index)
{
    const struct pm4k_block *block = request->block;
    const struct pm4k_chip *chip = config->setup.chip;
    struct pm4k_unit *unit = &request->unit;
    bool is_pmc = pm4k_config_get_kind(config) == PM4K_KIND_PMC;
    if (is_pmc ? !(block->flags & PM4K_BLOCK_PER_SE) : block->scope == PM4K_SCOPE_GLOBAL) {
        unit->instance = (int16_t)index;
    } else if (!is_pmc && chip->generation < PM4K_GFX10) {
        unit->instance = extract_digit(&index, block->spm_instance_count);
    } else if (!is_pmc) {
        struct pm4k_topology topology = chip->topology;
        unsigned array_count = pm4k_max(topology.se_per_xcc * topology.sa_per_se, 1);
        unsigned wgp_count = (topology.cu_count / 2U + array_count - 1) / array_count;
        unit->instance = extract_digit(
            &index, block->flags & PM4K_BLOCK_PER_CU ? 2 * wgp_count : block->spm_instance_count);
        if (block->scope == PM4K_SCOPE_WGP)
            unit->wgp = extract_digit(&index, wgp_count);
        if (block->scope >= PM4K_SCOPE_SA)
            unit->sa = extract_digit(&index, topology.sa_per_se);
        unit->se = (int16_t)index;
    }
    request->last_instance = unit->instance;
}

void pm4k_error_prefix_location(struct pm4k_error *error, struct pm4k_config_place location)
{
    if (location.line)
        pm4k_error_prefix(error, "line %u, column %u", location.line, location.column);
}

enum pm4k_status pm4k_config_add(struct pm4k_config *config, const struct pm4k_request *request,
                                 struct pm4k_error *error)
{
    if (config->request_count >= PM4K_MAX_REQUESTS)
        return pm4k_fail(error, PM4K_ERR_LIMIT, "a config may list at most %d counters",
                         PM4K_MAX_REQUESTS);
    if (!PM4K_RESERVE_ONE(config->requests, config->request_count, config->request_capacity))
        return pm4k_fail_memory(error);
    struct pm4k_request *added = &config->requests[config->request_count++];
    *added = *request;
    if (added->last_instance < added->unit.instance)
        added->last_instance = added->unit.instance;
    return PM4K_OK;
}

enum pm4k_status pm4k_block_resolve_name(const struct pm4k_chip *chip, const char *name,
                                         const struct pm4k_block **block, struct pm4k_error *error)
{
    *block = pm4k_block_find(chip, name);
    if (*block)
        return PM4K_OK;
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    struct pm4k_suggestion suggestion = {.input_name = name};
    for (size_t i = 0; i < perfmon->block_count; i++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_perfmon_get_blocks(perfmon)[i].name);
    pm4k_error_set(error, PM4K_ERR_INVALID, "unknown block '%.80s' on %s", name, chip->name);
    pm4k_suggestion_append_to_error(&suggestion, error);
    for (size_t i = 0; !suggestion.best_name && i < perfmon->block_count; i++)
        pm4k_error_append(error, "%s%s", i ? ", " : "; its blocks are ",
                          pm4k_perfmon_get_blocks(perfmon)[i].name);
    return PM4K_ERR_INVALID;
}

/* The config that names are added to, and the names that are defined besides the built-in ones. */
struct resolver {
    struct pm4k_config *config;
    const struct pm4k_definitions *definitions; /* may be null */
};

static const struct pm4k_definition *find_definition(const struct resolver *resolver,
                                                     const char *name)
{
    return pm4k_definitions_find(resolver->definitions, resolver->config->setup.chip, name);
}

/* `prototype` supplies every member except the block and the event. */
static enum pm4k_status add_event(const struct resolver *resolver, const char *name,
                                  struct pm4k_request prototype, struct pm4k_error *error)
{
    struct pm4k_config *config = resolver->config;
    const struct pm4k_chip *chip = config->setup.chip;
    const struct pm4k_definition *definition = find_definition(resolver, name);
    if (definition && definition->block) {
        PM4K_TRY(pm4k_block_resolve_name(chip, definition->block, &prototype.block, error));
        prototype.event = definition->event;
        return pm4k_config_add(config, &prototype, error);
    }
    const struct pm4k_event *event;
    PM4K_TRY(pm4k_gpu_event_resolve_name(chip, name, &event, error));
    prototype.block = pm4k_block_find(chip, pm4k_event_get_text(event->block));
    if (!prototype.block)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "%s is an event of block %s, whose counter registers on %s are unknown",
                         name, pm4k_event_get_text(event->block), chip->name);
    prototype.event = event->number;
    int flat_index = -1;
    if (!pm4k_event_find(chip->members, name) &&
        pm4k_event_find_by_gpa_name(chip, name, &flat_index) && flat_index >= 0) {
        if (prototype.unit.instance != PM4K_ALL)
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "%s already selects an instance, and cannot have an instance list",
                             name);
        pm4k_request_set_flat_index(&prototype, config, (unsigned)flat_index);
    }
    prototype.is_accumulator = strstr(pm4k_event_get_text(event->name), "_ACCUM_PREV");
    return pm4k_config_add(config, &prototype, error);
}

/* Adds the event `name`, directly followed by the counter that accumulates it. Chips that have no
 * separate high-resolution event use the same one for both resolutions, as aqlprofile does. */
static enum pm4k_status add_accumulated_event(const struct resolver *resolver, const char *name,
                                              bool is_high_resolution,
                                              struct pm4k_request prototype,
                                              struct pm4k_error *error)
{
    struct pm4k_config *config = resolver->config;
    const struct pm4k_chip *chip = config->setup.chip;
    PM4K_TRY(add_event(resolver, name, prototype, error));
    struct pm4k_request request = config->requests[config->request_count - 1];

    char low_name[MAX_NAME_LENGTH];
    char high_name[MAX_NAME_LENGTH];
    snprintf(low_name, sizeof low_name, "%s_ACCUM_PREV", request.block->name);
    snprintf(high_name, sizeof high_name, "%s_ACCUM_PREV_HIRES", request.block->name);
    const struct pm4k_event *accumulator =
        is_high_resolution ? pm4k_event_find(chip->members, high_name) : nullptr;
    /* In a group of chips, the members may disagree on the number of the high-resolution event. */
    const struct pm4k_event *variant;
    for (size_t i = 0;
         is_high_resolution && !accumulator && (variant = pm4k_event_get_variant(high_name, i));
         i++)
        if (variant->chips & chip->members)
            return pm4k_gpu_event_resolve_name(chip, high_name, &accumulator, error);
    if (!accumulator)
        accumulator = pm4k_event_find(chip->members, low_name);
    if (!accumulator)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "cannot accumulate %.80s: block %s of %s has no accumulating counter",
                         name, request.block->name, chip->name);
    request.event = accumulator->number;
    request.is_accumulator = true;
    return pm4k_config_add(config, &request, error);
}

/* `uses` has the enum pm4k_accumulation bits of the input's uses in a formula. */
static enum pm4k_status add_formula_input(const struct resolver *resolver, const char *name,
                                          unsigned uses, struct pm4k_request prototype,
                                          struct pm4k_error *error)
{
    if (!(uses & (PM4K_ACCUMULATE_LOW_RES | PM4K_ACCUMULATE_HIGH_RES)))
        return add_event(resolver, name, prototype, error);
    if (uses & PM4K_ACCUMULATE_LOW_RES)
        PM4K_TRY(add_accumulated_event(resolver, name, false, prototype, error));
    if (uses & PM4K_ACCUMULATE_HIGH_RES)
        PM4K_TRY(add_accumulated_event(resolver, name, true, prototype, error));
    return PM4K_OK;
}

static const char *find_formula(const void *context, const char *name)
{
    const struct resolver *resolver = context;
    const struct pm4k_definition *definition = find_definition(resolver, name);
    if (definition)
        return definition->expression;
    const struct pm4k_metric *metric =
        pm4k_metric_find(resolver->config->setup.chip->members, name);
    return metric ? pm4k_event_get_text(metric->formula) : nullptr;
}

static enum pm4k_status add_formula(const struct resolver *resolver, const char *name,
                                    const char *text, struct pm4k_request prototype,
                                    struct pm4k_error *error)
{
    struct pm4k_formula *formula = nullptr;
    enum pm4k_status status = pm4k_formula_parse(text, find_formula, resolver, &formula, error);
    if (status != PM4K_OK) {
        pm4k_error_prefix(error, "the expression of %.80s", name);
        return status;
    }
    if (formula->uses_accumulate && pm4k_config_get_kind(resolver->config) == PM4K_KIND_SPM)
        status = pm4k_diagnostics_add(&resolver->config->diagnostics,
                                      (struct pm4k_diagnostic){.severity = PM4K_NOTE}, error,
                                      "%.80s uses accumulate(), which the SPM tools do not "
                                      "evaluate; they show the accumulator as a counter of its own",
                                      name);
    for (size_t i = 0; status == PM4K_OK && i < formula->input_count; i++)
        status = add_formula_input(resolver, formula->inputs[i], formula->accumulations[i],
                                   prototype, error);
    pm4k_formula_free(formula);
    return status;
}

static enum pm4k_status add_metric(const struct resolver *resolver,
                                   const struct pm4k_metric *metric, struct pm4k_request prototype,
                                   struct pm4k_error *error)
{
    const struct pm4k_metric *streamable = nullptr;
    if (pm4k_config_get_kind(resolver->config) == PM4K_KIND_SPM)
        PM4K_TRY(
            pm4k_metric_select_for_spm(resolver->config->setup.chip, metric, &streamable, error));
    prototype.metric = pm4k_event_get_text(metric->name);
    return add_formula(resolver, prototype.metric,
                       pm4k_event_get_text((streamable ? streamable : metric)->formula), prototype,
                       error);
}

/* rocprof-compute defines EVENT_ACCUM in a file beside the input file that names it. Returns true
 * if `name` has that form, and stores its formula. */
static bool format_accumulation(const struct pm4k_chip *chip, const char *name,
                                char formula[static 2 * MAX_NAME_LENGTH])
{
    int length = (int)strlen(name) - (int)strlen("_ACCUM");
    if (length <= 0 || strcasecmp(name + length, "_ACCUM") != 0 ||
        pm4k_event_find(chip->members, name))
        return false;
    char event_name[MAX_NAME_LENGTH];
    snprintf(event_name, sizeof event_name, "%.*s", length, name);
    snprintf(formula, 2 * MAX_NAME_LENGTH, "accumulate(%s,HIGH_RES)", event_name);
    return pm4k_event_find(chip->members, event_name);
}

static enum pm4k_status add_event_or_metric(const struct resolver *resolver, const char *name,
                                            struct pm4k_request prototype, struct pm4k_error *error)
{
    const struct pm4k_chip *chip = resolver->config->setup.chip;
    const struct pm4k_definition *definition = find_definition(resolver, name);
    const struct pm4k_metric *metric = definition ? nullptr : pm4k_metric_find(chip->members, name);
    char formula[2 * MAX_NAME_LENGTH];
    if (definition && definition->expression)
        return add_formula(resolver, name, definition->expression, prototype, error);
    if (metric)
        return add_metric(resolver, metric, prototype, error);
    if (!definition && format_accumulation(chip, name, formula))
        return add_formula(resolver, name, formula, prototype, error);
    return add_event(resolver, name, prototype, error);
}

/* Removes rocprofv3's suffix ":device=N" from `name`, with a note. */
static enum pm4k_status remove_device_suffix(struct pm4k_config *config, char *name,
                                             struct pm4k_error *error)
{
    char *suffix = strcasestr(name, ":device=");
    uint64_t device = 0;
    if (!suffix || !pm4k_parse_uint64(suffix + strlen(":device="), &device))
        return PM4K_OK;
    *suffix = '\0';
    return pm4k_diagnostics_add(
        &config->diagnostics, (struct pm4k_diagnostic){.severity = PM4K_NOTE}, error,
        "'%s:%s' is counted on any device that runs the streams", name, suffix + 1);
}

static enum pm4k_status add_bare_name(const struct resolver *resolver, const char *name,
                                      struct pm4k_request prototype, struct pm4k_error *error)
{
    struct pm4k_config *config = resolver->config;
    const struct pm4k_chip *chip = config->setup.chip;
    struct pm4k_pmu pmu;
    PM4K_TRY(pm4k_pmu_parse_prefix(name, &(struct pm4k_pmu){.gpu = chip}, &pmu, &name, error));
    if (!pmu.gpu || chip->members & ~pmu.gpu->members)
        return pm4k_fail(error, PM4K_ERR_INVALID, "%s has the PMU prefix %s, but the chip is %s",
                         name, pm4k_pmu_get_name(pmu), chip->name);
    const char *colon = strchr(name, ':');
    if (!colon)
        return add_event_or_metric(resolver, name, prototype, error);

    char buffer[MAX_NAME_LENGTH];
    memcpy(buffer, name, strlen(name) + 1);
    buffer[colon - name] = '\0';
    uint64_t number = 0;
    if (!pm4k_parse_uint64(pm4k_trim_blanks(buffer + (colon - name) + 1), &number) ||
        number > UINT32_MAX)
        return pm4k_fail(
            error, PM4K_ERR_INVALID,
            "'%s' has no event number after the colon; expected BLOCK:number, such as TCC:17",
            name);
    PM4K_TRY(pm4k_block_resolve_name(chip, pm4k_trim_blanks(buffer), &prototype.block, error));
    prototype.event = (uint32_t)number;
    return pm4k_config_add(config, &prototype, error);
}

/* Parses an instance such as "3", or a range such as "0-3". */
static bool parse_range(char *text, struct pm4k_request *prototype)
{
    char *dash = strchr(text, '-');
    if (dash)
        *dash = '\0';
    uint64_t first = 0;
    uint64_t last = 0;
    if (!pm4k_parse_uint64(pm4k_trim_blanks(text), &first) ||
        !pm4k_parse_uint64(pm4k_trim_blanks(dash ? dash + 1 : text), &last) || first > last ||
        last > MAX_INSTANCE)
        return false;
    prototype->unit.instance = (int16_t)first;
    prototype->last_instance = (int16_t)last;
    return true;
}

/* `name_text` has `length` bytes: one name, optionally followed by instances in brackets. */
static enum pm4k_status add_counter_name(const struct resolver *resolver, const char *name_text,
                                         size_t length, struct pm4k_request prototype,
                                         struct pm4k_error *error)
{
    char text[MAX_NAME_LENGTH];
    if (length >= sizeof text)
        return pm4k_fail(error, PM4K_ERR_INVALID, "counter name '%.40s...' is too long", name_text);
    memcpy(text, name_text, length);
    text[length] = '\0';
    char *name = pm4k_trim_blanks(text);
    PM4K_TRY(remove_device_suffix(resolver->config, name, error));
    char *ranges = strchr(name, '[');
    if (!ranges)
        return add_bare_name(resolver, name, prototype, error);

    char *last = name + strlen(name) - 1;
    bool is_closed = *last == ']';
    *last = *ranges++ = '\0';
    name = pm4k_trim_blanks(name);
    while (ranges) {
        if (!is_closed || !parse_range(strsep(&ranges, ","), &prototype))
            return pm4k_fail(
                error, PM4K_ERR_INVALID,
                "'%.*s' has an invalid instance list; expected a list such as [3], [0-3] or [0,2]",
                (int)length, name_text);
        PM4K_TRY(add_bare_name(resolver, name, prototype, error));
    }
    return PM4K_OK;
}

#define SEPARATORS " \t\r\n,;"

/* Returns the length of the first item. It may have whitespace after a colon and around brackets.
 */
static size_t measure_name(const char *text)
{
    const char *cursor = text + strcspn(text, SEPARATORS ":[");
    if (*cursor == ':') {
        cursor += 1 + strspn(cursor + 1, " \t");
        cursor += strcspn(cursor, SEPARATORS "[");
    }
    if (cursor[strspn(cursor, " \t")] == '[') {
        cursor += strcspn(cursor, "]");
        cursor += strcspn(cursor, SEPARATORS);
    }
    return (size_t)(cursor - text);
}

enum pm4k_status pm4k_config_add_defined_names(struct pm4k_config *config,
                                               const struct pm4k_definitions *definitions,
                                               const char *names, struct pm4k_config_place location,
                                               struct pm4k_error *error)
{
    struct pm4k_request prototype = pm4k_request_make(nullptr, 0);
    prototype.allows_merge = true;
    prototype.location = location;
    size_t initial_count = config->request_count;
    const char *cursor = names + strspn(names, SEPARATORS);
    enum pm4k_status status =
        *cursor ? PM4K_OK : pm4k_fail(error, PM4K_ERR_INVALID, "a counter name is missing");
    while (status == PM4K_OK && *cursor) {
        size_t length = measure_name(cursor);
        prototype.location.column = location.column + (uint32_t)(cursor - names);
        status = add_counter_name(&(struct resolver){config, definitions}, cursor, length,
                                  prototype, error);
        cursor += length + strspn(cursor + length, SEPARATORS);
    }
    if (status != PM4K_OK) {
        config->request_count = initial_count;
        pm4k_error_prefix_location(error, prototype.location);
    }
    return status;
}

enum pm4k_status pm4k_config_add_named(struct pm4k_config *config, const char *names,
                                       struct pm4k_config_place location, struct pm4k_error *error)
{
    return pm4k_config_add_defined_names(config, nullptr, names, location, error);
}

/* Resolves PMU, event and metric names, and formats event strings. */
#include "event_code.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/tables/chip_names.h"
#include "formats/tables/cpu_events.h"

#include "formats/model/counters/formula.h"
#include <pm4kit/blocks.h>
#include <pm4kit/event_code.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

constexpr int MAX_QUOTED_LENGTH = 96;

enum pm4k_status pm4k_pmu_resolve_name(const char *name, size_t length, struct pm4k_pmu *pmu,
                                       struct pm4k_error *error)
{
    *pmu = (struct pm4k_pmu){.cpu = pm4k_cpu_pmu_find(name, length)};
    if (pmu->cpu)
        return PM4K_OK;
    char input_name[MAX_QUOTED_LENGTH + 1] = "";
    strncat(input_name, name, length < MAX_QUOTED_LENGTH ? length : MAX_QUOTED_LENGTH);
    pmu->gpu = pm4k_chip_find(input_name);
    if (pmu->gpu)
        return PM4K_OK;
    struct pm4k_suggestion suggestion = {.input_name = input_name};
    pm4k_error_set(error, PM4K_ERR_INVALID, "unknown PMU '%s' (expected ", input_name);
    for (size_t i = 0; i < pm4k_cpu_tables.pmu_count; i++) {
        const char *pmu_name = pm4k_cpu_get_text(pm4k_cpu_tables.pmus[i].name);
        /* A substring of a long name, such as "zen2", outranks any misspelling. */
        if (length > 2 && strcasestr(pmu_name, input_name))
            suggestion = (struct pm4k_suggestion){.input_name = input_name, .best_name = pmu_name};
        pm4k_suggestion_add_candidate(&suggestion, pmu_name);
        pm4k_error_append(error, "%s, ", pmu_name);
    }
    for (size_t i = 0; error && pm4k_chip_get_alias(i); i++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_chip_get_alias(i));
    pm4k_error_append(error, "or a GPU such as gfx942)");
    pm4k_suggestion_append_to_error(&suggestion, error);
    return PM4K_ERR_INVALID;
}

const char *pm4k_pmu_get_name(struct pm4k_pmu pmu)
{
    return pmu.cpu ? pm4k_cpu_get_text(pmu.cpu->name) : pmu.gpu->name;
}

/* Returns the name of any PMU that defines the event in `text`, or null. */
static const char *find_pmu_with_event(const char *text)
{
    for (size_t i = 0; i < pm4k_cpu_tables.pmu_count; i++)
        if (pm4k_cpu_event_find(&pm4k_cpu_tables.pmus[i], text, strcspn(text, ":.")))
            return pm4k_cpu_get_text(pm4k_cpu_tables.pmus[i].name);
    for (size_t i = pm4k_chip_get_count(); i-- > 0;) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        if (pm4k_event_find(chip->members, text) || pm4k_metric_find(chip->members, text))
            return chip->name;
    }
    return nullptr;
}

enum pm4k_status pm4k_pmu_parse_prefix(const char *text, const struct pm4k_pmu *default_pmu,
                                       struct pm4k_pmu *pmu, const char **event_text,
                                       struct pm4k_error *error)
{
    const char *colons = strstr(text, "::");
    *event_text = colons ? colons + 2 : text;
    if (colons)
        return pm4k_pmu_resolve_name(text, (size_t)(colons - text), pmu, error);
    if (default_pmu) {
        *pmu = *default_pmu;
        return PM4K_OK;
    }
    pm4k_error_set(error, PM4K_ERR_INVALID, "'%.*s' has no PMU prefix; expected PMU::NAME",
                   MAX_QUOTED_LENGTH, text);
    const char *example = find_pmu_with_event(text);
    if (example)
        pm4k_error_append(error, ", as in %s::%.*s", example, MAX_QUOTED_LENGTH, text);
    return PM4K_ERR_INVALID;
}

static void append_chips(pm4k_chip_set chips, struct pm4k_error *error)
{
    for (size_t i = 0; i < pm4k_chip_get_count(); i++)
        if (chips >> i & 1)
            pm4k_error_append(error, " %s", pm4k_chip_get(i)->name);
}

enum pm4k_status pm4k_gpu_event_resolve_name(const struct pm4k_chip *chip, const char *name,
                                             const struct pm4k_event **event,
                                             struct pm4k_error *error)
{
    *event = pm4k_event_find(chip->members, name);
    if (!*event)
        *event = pm4k_event_find_by_gpa_name(chip, name, &(int){0});

    if (*event)
        return PM4K_OK;
    pm4k_chip_set defining_chips = 0;
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        pm4k_chip_set single_chip = pm4k_chip_get(i)->members;
        defining_chips |= pm4k_event_find(single_chip, name) || pm4k_metric_find(single_chip, name)
                              ? single_chip
                              : 0;
    }
    if (defining_chips & chip->members) {
        pm4k_error_set(error, PM4K_ERR_AMBIGUOUS,
                       "the chips of %s define '%s' differently; specify one of them:", chip->name,
                       name);
        append_chips(defining_chips & chip->members, error);
        return PM4K_ERR_AMBIGUOUS;
    }
    pm4k_error_set(error, PM4K_ERR_INVALID, "%s has no event or metric '%.*s'", chip->name,
                   MAX_QUOTED_LENGTH, name);
    if (defining_chips) {
        pm4k_error_append(error, " (known on");
        append_chips(defining_chips, error);
        pm4k_error_append(error, ")");
    }
    /* To bound the cost, compare only ROCm's names and those with the same first two letters. */
    struct pm4k_suggestion suggestion = {.input_name = name};
    for (const struct pm4k_event *row = nullptr;
         error && (row = pm4k_event_next(chip->members, row));)
        if (row->from_rocm || strncasecmp(name, pm4k_event_get_text(row->name), 2) == 0)
            pm4k_suggestion_add_candidate(&suggestion, pm4k_event_get_text(row->name));
    for (const struct pm4k_metric *row = nullptr;
         error && (row = pm4k_metric_next(chip->members, row));)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_event_get_text(row->name));
    pm4k_suggestion_append_to_error(&suggestion, error);
    if (!suggestion.best_name)
        pm4k_error_append(error, "; see `pm4-events list %s`", chip->name);
    return PM4K_ERR_INVALID;
}

enum pm4k_status pm4k_event_block_resolve_name(const struct pm4k_chip *chip, const char *name,
                                               const char **block, struct pm4k_error *error)
{
    const struct pm4k_block *counters = pm4k_block_find(chip, name);
    if (counters) {
        *block = counters->name;
        return PM4K_OK;
    }
    pm4k_error_set(error, PM4K_ERR_INVALID,
                   "'%.*s' is not one of %s's blocks with known events:", MAX_QUOTED_LENGTH, name,
                   chip->name);
    uint32_t last = 0;
    for (const struct pm4k_event *row = nullptr; (row = pm4k_event_next(chip->members, row));) {
        if (row->block == last)
            continue;
        last = row->block;
        *block = pm4k_event_get_text(last);
        if (strcasecmp(*block, name) == 0)
            return PM4K_OK;
        pm4k_error_append(error, " %s", *block);
    }
    if (!last)
        pm4k_error_append(error, " none");
    return PM4K_ERR_INVALID;
}

static const char *find_metric_formula(const void *chip, const char *name)
{
    const struct pm4k_metric *metric =
        pm4k_metric_find(((const struct pm4k_chip *)chip)->members, name);
    return metric ? pm4k_event_get_text(metric->formula) : nullptr;
}

enum pm4k_status pm4k_metric_parse(const struct pm4k_chip *chip, const struct pm4k_metric *metric,
                                   struct pm4k_formula **formula, struct pm4k_error *error)
{
    return pm4k_formula_parse(pm4k_event_get_text(metric->formula), find_metric_formula, chip,
                              formula, error);
}

static char *put_number(char *cursor, uint32_t number)
{
    if (number >= 10)
        cursor = put_number(cursor, number / 10);
    *cursor = (char)('0' + number % 10);
    return cursor + 1;
}

/* The table generators verify that the longest name fits in `code->name`. */
void pm4k_event_code_format_name(struct pm4k_event_code *code)
{
    char *cursor = stpcpy(stpcpy(code->name, pm4k_pmu_get_name(code->pmu)), "::");
    const struct pm4k_cpu_pmu *pmu = code->pmu.cpu;
    if (!pmu) {
        stpcpy(cursor, pm4k_event_get_text(code->gpu_event->name));
        return;
    }
    const struct pm4k_cpu_event *event = code->cpu_event;
    cursor = stpcpy(cursor, pm4k_cpu_get_text(event->name));
    if (code->numeric_mask)
        cursor += sprintf(
            cursor, ":0x%" PRIx32,
            pm4k_cpu_field_get(pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_MASK), code->value));
    for (size_t i = 0; i < event->mask_count; i++)
        if (code->masks >> i & 1)
            cursor = stpcpy(stpcpy(cursor, ":"),
                            pm4k_cpu_get_text(pm4k_cpu_tables.masks[event->first_mask + i].name));
    for (size_t i = 0; i < pmu->value_field_count; i++) {
        const struct pm4k_cpu_field *field = &pm4k_cpu_tables.fields[pmu->first_field + i];
        if (!field->modifier)
            continue;
        *cursor++ = ':';
        *cursor++ = field->modifier;
        *cursor++ = '=';
        cursor = put_number(cursor, pm4k_cpu_field_get(field, code->value));
    }
    *cursor = '\0';
}

/* perf sets the enable bit itself, and derives the privilege bits from the modifier letters. */
enum pm4k_status pm4k_event_code_format_for_perf(const struct pm4k_event_code *code,
                                                 char perf_string[PM4K_PERF_STRING_SIZE],
                                                 struct pm4k_error *error)
{
    const struct pm4k_cpu_pmu *pmu = code->pmu.cpu;
    if (!pmu)
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED, "perf cannot count the GPU event %s",
                         code->name);
    const struct pm4k_cpu_field *fields = &pm4k_cpu_tables.fields[pmu->first_field];
    uint64_t privilege_bits = 0;
    for (size_t i = 0; i < pmu->value_field_count; i++)
        if (fields[i].role == PM4K_CPU_RING)
            privilege_bits |= pm4k_cpu_field_get_mask(&fields[i]);
    if (privilege_bits && !(code->value & privilege_bits))
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "%s counts at no privilege level, which perf cannot express; add u or k",
                         code->name);
    uint64_t config = code->value;
    const struct pm4k_cpu_field *mask_field = pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_MASK);
    for (size_t i = 0; i < code->cpu_event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = &pm4k_cpu_tables.masks[code->cpu_event->first_mask + i];
        if (code->masks == UINT32_C(1) << i)
            config = pm4k_cpu_field_set(mask_field, config, mask->perf_code);
    }

    uint64_t implied_bits = (code->value & privilege_bits) == privilege_bits ? privilege_bits : 0;
    char letters[40] = "";
    for (size_t i = 0; i < pmu->value_field_count; i++) {
        if (fields[i].perf && pm4k_cpu_field_get(&fields[i], code->value & ~implied_bits))
            letters[strlen(letters)] = fields[i].perf;
        if (fields[i].perf || fields[i].role == PM4K_CPU_ON)
            config &= ~pm4k_cpu_field_get_mask(&fields[i]);
    }
    if (pmu->perf_name)
        snprintf(perf_string, PM4K_PERF_STRING_SIZE, "%s/event=0x%x,umask=0x%" PRIx32 "/%s",
                 pm4k_cpu_get_text(pmu->perf_name), code->cpu_event->code,
                 pm4k_cpu_field_get(mask_field, config), letters);
    else
        snprintf(perf_string, PM4K_PERF_STRING_SIZE, "r%" PRIx64 "%s%s", config,
                 *letters ? ":" : "", letters);
    return PM4K_OK;
}

/* Converts the event syntax of Linux perf into the value of a select register. */
#include "decode.h"
#include "formats/base/error.h"
#include "formats/base/text.h"
#include "formats/tables/cpu_events.h"

#include <stdio.h>
#include <string.h>

constexpr size_t MAX_EVENT_LENGTH = 255;

/* These modifiers control sampling and scheduling, and do not affect the select register. */
static const char ignored_modifiers[] = "pPSDWebIR";

bool pm4k_is_perf_event(const char *text)
{
    if (strchr(text, '/'))
        return true;
    size_t digit_count = *text == 'r' ? strspn(text + 1, "0123456789abcdefABCDEFx") : 0;
    return digit_count && strchr(":", text[1 + digit_count]);
}

/* Parses "rNNN", where NNN is hex with an optional 0x prefix. */
static enum pm4k_status parse_raw_event(const char *text, uint64_t *value, struct pm4k_error *error)
{
    char number[MAX_EVENT_LENGTH + sizeof "0x"];
    snprintf(number, sizeof number, "%s%s", strncmp(text, "r0x", 3) == 0 ? "" : "0x", text + 1);
    return pm4k_parse_uint64(number, value)
               ? PM4K_OK
               : pm4k_fail(error, PM4K_ERR_INVALID, "'%s' is not a 64-bit raw event", text);
}

static const struct pm4k_cpu_field *find_field_by_name(const struct pm4k_cpu_pmu *pmu,
                                                       const char *name)
{
    const struct pm4k_cpu_field *fields = &pm4k_cpu_tables.fields[pmu->first_field];
    for (size_t i = 0; i < pmu->value_field_count; i++)
        if (strcmp(pm4k_cpu_get_text(fields[i].name), name) == 0 && !fields[i].perf)
            return &fields[i];
    return nullptr;
}

/* `term` is NAME=NUMBER, a raw event, or NAME, which means NAME=1. */
static enum pm4k_status apply_term(const struct pm4k_cpu_pmu *pmu, char *term, uint64_t *value,
                                   struct pm4k_error *error)
{
    if (pm4k_is_perf_event(term))
        return parse_raw_event(term, value, error);
    const char *name = strsep(&term, "=");
    if (strcmp(name, "name") == 0 || strcmp(name, "period") == 0 || strcmp(name, "freq") == 0)
        return PM4K_OK;
    uint64_t number = 1;
    if (term && !pm4k_parse_uint64(term, &number))
        return pm4k_fail(error, PM4K_ERR_INVALID, "the value '%s' of %s is not a number", term,
                         name);
    if (strcmp(name, "config") == 0) {
        *value |= number;
        return PM4K_OK;
    }
    bool is_event = strcmp(name, "event") == 0;
    const struct pm4k_cpu_field *low =
        is_event ? pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_EVENT) : find_field_by_name(pmu, name);
    const struct pm4k_cpu_field *high =
        is_event ? pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_EVENT_HIGH) : nullptr;
    if (!low)
        return pm4k_fail(error, PM4K_ERR_INVALID, "%s has no perf term '%s'",
                         pm4k_cpu_get_text(pmu->name), name);
    unsigned width = low->width + (high ? high->width : 0U);
    if (number >> width)
        return pm4k_fail(error, PM4K_ERR_INVALID, "%s=%s does not fit in %u bits", name, term,
                         width);
    *value =
        pm4k_cpu_field_set(high, pm4k_cpu_field_set(low, *value, number), number >> low->width);
    return PM4K_OK;
}

static enum pm4k_status apply_terms(const struct pm4k_cpu_pmu *pmu, const char *pmu_name,
                                    char *terms, uint64_t *value, struct pm4k_error *error)
{
    /* Linux appends an index to uncore names, and calls XScale's PMUs armv5_xscale1 and so on. */
    const char *expected_name = pmu->perf_name ? pm4k_cpu_get_text(pmu->perf_name) : "cpu";
    if (strncmp(pmu_name, expected_name, strlen(expected_name)) != 0 &&
        !strstr(pmu_name, pm4k_cpu_get_text(pmu->name)))
        return pm4k_fail(error, PM4K_ERR_INVALID, "the perf PMU of %s is %s, not '%s'",
                         pm4k_cpu_get_text(pmu->name), expected_name, pmu_name);
    while (terms) {
        terms += strspn(terms, " ");
        PM4K_TRY(apply_term(pmu, strsep(&terms, ","), value, error));
    }
    return PM4K_OK;
}

/* Sets the bits that perf derives from `modifiers`, and those that it always sets. */
static enum pm4k_status apply_modifiers(const struct pm4k_cpu_pmu *pmu, const char *modifiers,
                                        uint64_t *value, struct pm4k_error *error)
{
    const struct pm4k_cpu_field *fields = &pm4k_cpu_tables.fields[pmu->first_field];
    for (const char *letter = modifiers; *letter; letter++) {
        bool is_valid = strchr(ignored_modifiers, *letter) || *letter == 'h';
        for (size_t i = 0; i < pmu->value_field_count; i++)
            is_valid |= fields[i].perf == *letter;
        if (!is_valid)
            return pm4k_fail(error, PM4K_ERR_INVALID, "%s has no perf modifier '%.1s'",
                             pm4k_cpu_get_text(pmu->name), letter);
    }
    bool counts_all_levels = !strpbrk(modifiers, "ukh");
    for (size_t i = 0; i < pmu->value_field_count; i++) {
        const struct pm4k_cpu_field *field = &fields[i];
        bool is_set = field->role == PM4K_CPU_ON ||
                      (field->role == PM4K_CPU_RING && counts_all_levels) ||
                      (field->perf && strchr(modifiers, field->perf));
        if (is_set || field->perf)
            *value = pm4k_cpu_field_set(field, *value, is_set);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_parse_perf_event(const struct pm4k_cpu_pmu *pmu, const char *text,
                                       uint64_t *value, struct pm4k_error *error)
{
    char buffer[MAX_EVENT_LENGTH + 1];
    if (strlen(text) > MAX_EVENT_LENGTH)
        return pm4k_fail(error, PM4K_ERR_INVALID, "'%.40s...' is longer than %zu characters", text,
                         MAX_EVENT_LENGTH);
    char *remaining = memcpy(buffer, text, strlen(text) + 1);
    *value = 0;
    if (strchr(text, '/')) {
        const char *pmu_name = strsep(&remaining, "/");
        char *terms = strsep(&remaining, "/");
        if (!remaining)
            return pm4k_fail(error, PM4K_ERR_INVALID, "'%s' lacks the / after its terms", text);
        PM4K_TRY(apply_terms(pmu, pmu_name, terms, value, error));
    } else {
        PM4K_TRY(parse_raw_event(strsep(&remaining, ":"), value, error));
    }
    return apply_modifiers(pmu, remaining ? remaining + (*remaining == ':') : "", value, error);
}

/* Parses event strings in libpfm4's grammar, and encodes them. */
#include "cpu.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/model/counters/event_code.h"
#include "formats/tables/cpu_events.h"

#include <pm4kit/encode/events.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATORS ":."

constexpr int MAX_QUOTED_LENGTH = 96;

/* The text between two separators. */
struct token {
    const char *text;
    size_t length;
    size_t name_length; /* length before the equals sign, if any */
};

struct parser {
    const struct pm4k_cpu_pmu *pmu;
    const struct pm4k_cpu_event *event;
    struct pm4k_event_code *code;
    uint32_t specified_fields;
    bool has_privilege_modifier;
    struct pm4k_error *error;
};

#define QUOTED(token) \
    (int)((token).length < MAX_QUOTED_LENGTH ? (token).length : MAX_QUOTED_LENGTH), (token).text

static struct token read_token(const char *text)
{
    size_t name_length = strcspn(text, SEPARATORS "=");
    size_t value_length = text[name_length] == '=' ? strcspn(text + name_length, SEPARATORS) : 0;
    return (struct token){text, name_length + value_length, name_length};
}

static void copy_token(char input_name[MAX_QUOTED_LENGTH + 1], struct token token)
{
    input_name[0] = '\0';
    strncat(input_name, token.text,
            token.length < MAX_QUOTED_LENGTH ? token.length : MAX_QUOTED_LENGTH);
}

enum pm4k_status pm4k_cpu_event_resolve_name(const struct pm4k_cpu_pmu *pmu, const char *text,
                                             const struct pm4k_cpu_event **event,
                                             struct pm4k_error *error)
{
    struct token token = read_token(text);
    *event = pm4k_cpu_event_find(pmu, text, token.length);
    if (*event)
        return PM4K_OK;
    char input_name[MAX_QUOTED_LENGTH + 1];
    copy_token(input_name, token);
    struct pm4k_suggestion suggestion = {.input_name = input_name};
    for (size_t i = 0; error && i < pmu->event_count; i++) {
        const struct pm4k_cpu_event *other = &pm4k_cpu_tables.events[pmu->first_event + i];
        pm4k_suggestion_add_candidate(&suggestion, pm4k_cpu_get_text(other->name));
        if (other->alias)
            pm4k_suggestion_add_candidate(&suggestion, pm4k_cpu_get_text(other->alias));
    }
    pm4k_error_set(error, PM4K_ERR_INVALID, "%s has no event '%s'", pm4k_cpu_get_text(pmu->name),
                   input_name);
    pm4k_suggestion_append_to_error(&suggestion, error);
    return PM4K_ERR_INVALID;
}

static const struct pm4k_cpu_mask *get_mask(const struct parser *parser, size_t index)
{
    return &pm4k_cpu_tables.masks[parser->event->first_mask + index];
}

static const struct pm4k_cpu_field *get_field(const struct parser *parser, size_t index)
{
    return &pm4k_cpu_tables.fields[parser->pmu->first_field + index];
}

static void append_masks(const struct parser *parser, uint32_t masks)
{
    for (size_t i = 0; i < parser->event->mask_count; i++)
        if (masks >> i & 1)
            pm4k_error_append(parser->error, " %s", pm4k_cpu_get_text(get_mask(parser, i)->name));
}

static enum pm4k_status fail_unknown_attribute(const struct parser *parser, struct token token)
{
    pm4k_error_set(parser->error, PM4K_ERR_INVALID,
                   "'%.*s' is not a mask or modifier of %s (masks:", QUOTED(token),
                   pm4k_cpu_get_text(parser->event->name));
    append_masks(parser, UINT32_MAX);
    pm4k_error_append(parser->error, "%s; modifiers:", parser->event->mask_count ? "" : " none");
    bool has_modifiers = false;
    for (size_t i = 0; i < parser->pmu->value_field_count; i++) {
        if (get_field(parser, i)->modifier) {
            pm4k_error_append(parser->error, " %c", get_field(parser, i)->modifier);
            has_modifiers = true;
        }
    }
    pm4k_error_append(parser->error, "%s)", has_modifiers ? "" : " none");
    return PM4K_ERR_INVALID;
}

/* Parses a C integer literal, so 010 is octal. An overflow exceeds the width of every field. */
static bool read_number(const char *text, size_t length, const struct pm4k_cpu_field *field,
                        uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 0);
    return length && end == text + length && *number >> field->width == 0;
}

static bool read_boolean(const char *text, size_t length, uint64_t *number)
{
    *number = length == 1 && strchr("1yYtT", *text);
    return length == 1 && (*number || strchr("0nNfF", *text));
}

static enum pm4k_status parse_modifier(struct parser *parser, size_t index, struct token token)
{
    const struct pm4k_cpu_field *field = get_field(parser, index);
    bool has_value = token.length > token.name_length;
    const char *text = token.text + token.name_length + has_value;
    size_t length = token.length - token.name_length - has_value;
    uint64_t number = 1;
    if (field->width > 1 && !read_number(text, length, field, &number))
        return pm4k_fail(parser->error, PM4K_ERR_INVALID,
                         "'%.*s': expected %c=N, with N from 0 to %" PRIu32 " (octal after a 0)",
                         QUOTED(token), field->modifier, pm4k_cpu_field_get(field, UINT64_MAX));
    if (field->width == 1 && has_value && !read_boolean(text, length, &number))
        return pm4k_fail(parser->error, PM4K_ERR_INVALID, "'%.*s': %c accepts 1, 0, y, n, t or f",
                         QUOTED(token), field->modifier);
    uint32_t previous_value = pm4k_cpu_field_get(field, parser->code->value);
    if (parser->specified_fields >> index & 1 && previous_value != number)
        return pm4k_fail(parser->error, PM4K_ERR_INVALID,
                         "'%.*s' contradicts the earlier %c=%" PRIu32, QUOTED(token),
                         field->modifier, previous_value);
    parser->specified_fields |= UINT32_C(1) << index;
    parser->has_privilege_modifier |= field->role == PM4K_CPU_RING || field->role == PM4K_CPU_HOST;
    parser->code->value = pm4k_cpu_field_set(field, parser->code->value, number);
    return PM4K_OK;
}

static enum pm4k_status fail_mixed_masks(const struct parser *parser, struct token token)
{
    return pm4k_fail(parser->error, PM4K_ERR_INVALID,
                     "'%.*s': a numeric mask cannot be combined with other masks", QUOTED(token));
}

static enum pm4k_status parse_numeric_mask(struct parser *parser, struct token token)
{
    const struct pm4k_cpu_field *field = pm4k_cpu_field_find_by_role(parser->pmu, PM4K_CPU_MASK);
    uint64_t number;
    if (!field)
        return fail_unknown_attribute(parser, token);
    if (!read_number(token.text, token.length, field, &number))
        return pm4k_fail(parser->error, PM4K_ERR_INVALID,
                         "'%.*s' is not a mask from 0x0 to 0x%" PRIx32, QUOTED(token),
                         pm4k_cpu_field_get(field, UINT64_MAX));
    if (parser->code->masks || parser->code->numeric_mask)
        return fail_mixed_masks(parser, token);
    parser->code->numeric_mask = true;
    parser->code->value = pm4k_cpu_field_set(field, parser->code->value, number);
    return PM4K_OK;
}

static enum pm4k_status parse_attribute(struct parser *parser, struct token token)
{
    if (token.text[0] == '0' && tolower((unsigned char)token.text[1]) == 'x')
        return parse_numeric_mask(parser, token);
    const struct pm4k_cpu_mask *mask = pm4k_cpu_mask_find(parser->event, token.text, token.length);
    if (mask && parser->code->numeric_mask)
        return fail_mixed_masks(parser, token);
    if (mask) {
        parser->code->masks |= UINT32_C(1) << (mask - get_mask(parser, 0));
        return PM4K_OK;
    }
    int letter = tolower((unsigned char)token.text[0]);
    for (size_t i = 0; token.name_length == 1 && i < parser->pmu->value_field_count; i++)
        if (get_field(parser, i)->modifier == letter)
            return parse_modifier(parser, i, token);
    return fail_unknown_attribute(parser, token);
}

static enum pm4k_status resolve_masks(const struct parser *parser)
{
    struct pm4k_event_code *code = parser->code;
    if (code->numeric_mask)
        return PM4K_OK;
    bool has_explicit_masks = code->masks != 0;
    uint32_t bits = 0;
    for (size_t i = 0; i < parser->event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = get_mask(parser, i);
        uint32_t mask_bit = UINT32_C(1) << i;
        if (!has_explicit_masks && mask->is_default)
            code->masks |= mask_bit;
        if (!(code->masks & mask_bit))
            continue;
        if (mask->is_exclusive && code->masks != mask_bit) {
            pm4k_error_set(parser->error, PM4K_ERR_INVALID, "'%s' cannot be combined with",
                           pm4k_cpu_get_text(mask->name));
            append_masks(parser, code->masks & ~mask_bit);
            return PM4K_ERR_INVALID;
        }
        bits |= mask->code;
    }
    if (code->masks) {
        code->value = pm4k_cpu_field_set(pm4k_cpu_field_find_by_role(parser->pmu, PM4K_CPU_MASK),
                                         code->value, bits);
    } else if (parser->event->mask_count && parser->pmu->needs_mask) {
        pm4k_error_set(parser->error, PM4K_ERR_INVALID, "'%s' needs one or more of its masks:",
                       pm4k_cpu_get_text(parser->event->name));
        append_masks(parser, UINT32_MAX);
        return PM4K_ERR_INVALID;
    }
    return PM4K_OK;
}

static void set_code_and_defaults(const struct parser *parser)
{
    unsigned low_width = pm4k_cpu_field_find_by_role(parser->pmu, PM4K_CPU_EVENT)->width;
    uint64_t value = parser->code->value;
    for (size_t i = 0; i < parser->pmu->value_field_count; i++) {
        const struct pm4k_cpu_field *field = get_field(parser, i);
        if (field->role == PM4K_CPU_EVENT)
            value = pm4k_cpu_field_set(field, value, parser->event->code);
        else if (field->role == PM4K_CPU_EVENT_HIGH)
            value = pm4k_cpu_field_set(field, value, parser->event->code >> low_width);
        else if (field->role == PM4K_CPU_ON ||
                 (field->role == PM4K_CPU_RING && !parser->has_privilege_modifier))
            value |= pm4k_cpu_field_get_mask(field);
    }
    parser->code->value = value;
}

static enum pm4k_status encode_cpu_event(const char *text, struct pm4k_event_code *code,
                                         struct pm4k_error *error)
{
    PM4K_TRY(pm4k_cpu_event_resolve_name(code->pmu.cpu, text, &code->cpu_event, error));
    struct parser parser = {
        .pmu = code->pmu.cpu, .event = code->cpu_event, .code = code, .error = error};
    code->value = parser.event->preset;
    for (struct token token = read_token(text); token.text[token.length];) {
        token = read_token(token.text + token.length + 1);
        PM4K_TRY(parse_attribute(&parser, token));
    }
    PM4K_TRY(resolve_masks(&parser));
    set_code_and_defaults(&parser);
    return PM4K_OK;
}

static enum pm4k_status encode_gpu_event(const char *text, struct pm4k_event_code *code,
                                         struct pm4k_error *error)
{
    const struct pm4k_chip *chip = code->pmu.gpu;
    const char *attributes = strpbrk(text, SEPARATORS);
    if (attributes)
        return pm4k_fail(error, PM4K_ERR_INVALID, "'%.*s': GPU events have no masks or modifiers",
                         MAX_QUOTED_LENGTH, attributes + 1);
    if (pm4k_metric_find(chip->members, text))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "'%s' is a metric, which has no select value; plan it, or encode the "
                         "events in its formula",
                         text);
    PM4K_TRY(pm4k_gpu_event_resolve_name(chip, text, &code->gpu_event, error));
    code->value = code->gpu_event->number;
    return PM4K_OK;
}

enum pm4k_status pm4k_event_encode(const char *text, const struct pm4k_pmu *default_pmu,
                                   struct pm4k_event_code *code, struct pm4k_error *error)
{
    const char *separator = strpbrk(text, ", \t\n\v\f\r");
    if (separator)
        return pm4k_fail(
            error, PM4K_ERR_INVALID,
            "unexpected %s before '%.*s'; expected one event, with colons as separators",
            *separator == ',' ? "comma" : "space", QUOTED(read_token(separator + 1)));
    memset(code, 0, offsetof(struct pm4k_event_code, name));
    PM4K_TRY(pm4k_pmu_parse_prefix(text, default_pmu, &code->pmu, &text, error));
    PM4K_TRY(code->pmu.cpu ? encode_cpu_event(text, code, error)
                           : encode_gpu_event(text, code, error));
    pm4k_event_code_format_name(code);
    return PM4K_OK;
}

/* Parses numbers, registers and field values. */
#include "assembly.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tables/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum pm4k_status pm4k_asm_fail_with_suggestion(struct assembly *assembly,
                                               const struct pm4k_suggestion *suggestion)
{
    pm4k_suggestion_append_to_error(suggestion, assembly->lexer.error);
    pm4k_asm_prefix_location(&assembly->lexer, assembly->lexer.token.location);
    return PM4K_ERR_FORMAT;
}

static enum pm4k_status fail_unexpected_token(struct assembly *assembly, const char *operand_name)
{
    const struct asm_token *token = &assembly->lexer.token;
    if (token->kind == TOKEN_END)
        return asm_fail(&assembly->lexer, "expected %s at the end of the source", operand_name);
    return asm_fail(&assembly->lexer, "expected %s, not %s%s", operand_name, token->text,
                    token->kind == TOKEN_KEY ? "=" : "");
}

enum pm4k_status pm4k_asm_read_number(struct assembly *assembly, const char *operand_name,
                                      uint64_t min, uint64_t max, uint32_t *value)
{
    const struct asm_token *token = &assembly->lexer.token;
    uint64_t number = 0;
    if (token->kind != TOKEN_WORD || !pm4k_parse_uint64(token->text, &number))
        return fail_unexpected_token(assembly, operand_name);
    if (number < min || number > max)
        return asm_fail(&assembly->lexer, "%s must be from %" PRIu64 " to %" PRIu64 ", not %s",
                        operand_name, min, max, token->text);
    *value = (uint32_t)number;
    return pm4k_asm_next_token(&assembly->lexer);
}

static bool is_hex(const char *text)
{
    text += *text == '-';
    return text[0] == '0' && pm4k_to_upper(text[1]) == 'X';
}

static enum pm4k_status read_float(struct assembly *assembly, uint64_t *value)
{
    char *end = nullptr;
    float number = strtof_l(assembly->lexer.token.text, &end, assembly->c_locale);
    uint32_t bits = 0;
    if (*end || !isfinite(number))
        return fail_unexpected_token(assembly, "a 32-bit float, or its bits in hex");
    memcpy(&bits, &number, sizeof bits);
    *value = bits;
    return pm4k_asm_next_token(&assembly->lexer);
}

/* Stores a negative number as its two's complement in the field's width. */
static enum pm4k_status read_numeric(struct assembly *assembly, const struct pm4k_field *field,
                                     uint64_t *value)
{
    const struct asm_token *token = &assembly->lexer.token;
    bool negative = token->text[0] == '-';
    if (!token_is_data(token))
        return fail_unexpected_token(assembly, "a number");
    if (field->kind == PM4K_FIELD_FLOAT && !is_hex(token->text))
        return read_float(assembly, value);
    if (!pm4k_parse_uint64(token->text + negative, value)) {
        if (field->width == 32 && field->kind == PM4K_FIELD_BITS && !is_hex(token->text) &&
            strchr(token->text, '.'))
            return read_float(assembly, value);
        return fail_unexpected_token(assembly, "a decimal number, or hex after 0x");
    }
    if (token->text[negative] == '0' && token->text[negative + 1] && !is_hex(token->text))
        return asm_fail(&assembly->lexer,
                        "%s has a leading zero; add 0x if it is hex, or remove the zeros if it is "
                        "decimal",
                        token->text);
    if (negative) {
        uint64_t range = UINT64_C(1) << field->width;
        if (*value > range / 2 || field->kind == PM4K_FIELD_ADDRESS)
            return asm_fail(&assembly->lexer, "%s does not fit in %u bits", token->text,
                            field->width);
        *value = (range - *value) % range;
    }
    return pm4k_asm_next_token(&assembly->lexer);
}

static enum pm4k_status read_dword_of_kind(struct assembly *assembly, enum pm4k_field_kind kind,
                                           uint32_t *value)
{
    struct pm4k_field dword_field = {.width = 32, .kind = kind};
    struct asm_location location = assembly->lexer.token.location;
    uint64_t number = 0;
    PM4K_TRY(read_numeric(assembly, &dword_field, &number));
    if (number > UINT32_MAX)
        return asm_fail_at(&assembly->lexer, location, "0x%" PRIx64 " does not fit in a dword",
                           number);
    *value = (uint32_t)number;
    return PM4K_OK;
}

enum pm4k_status pm4k_asm_read_dword(struct assembly *assembly, uint32_t *value)
{
    return read_dword_of_kind(assembly, PM4K_FIELD_BITS, value);
}

static enum pm4k_status fail_unknown_register(struct assembly *assembly)
{
    struct pm4k_suggestion suggestion = {.input_name = assembly->lexer.token.text};
    struct pm4k_register_index index = pm4k_chip_get_registers(assembly->gpu.chip);
    const struct pm4k_opcode *op = assembly->packet.op;
    for (size_t i = 0; i < index.count; i++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_name(index.rows[i].name));
    for (size_t i = 0; assembly->lexer.token.kind == TOKEN_KEY && i < op->field_count; i++)
        pm4k_suggestion_add_candidate(&suggestion,
                                      pm4k_name(pm4k_opcode_get_fields(op)[i].field.name));
    pm4k_error_set(assembly->lexer.error, PM4K_ERR_FORMAT, "%s has no register %s",
                   assembly->gpu.chip->name, suggestion.input_name);
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

enum pm4k_status pm4k_asm_read_register(struct assembly *assembly, uint32_t *address,
                                        const struct pm4k_register **reg)
{
    const struct asm_token *token = &assembly->lexer.token;
    uint64_t number = 0;
    if (!token_is_number(token)) {
        *reg = pm4k_register_find(assembly->gpu.chip, token->text);
        if (!*reg)
            return fail_unknown_register(assembly);
        *address = (*reg)->address;
    } else if (pm4k_parse_uint64(token->text, &number) && number <= UINT32_MAX) {
        *address = (uint32_t)number;
        *reg = pm4k_register_find_by_address(assembly->gpu.chip, *address);
    } else {
        return fail_unexpected_token(assembly, "a register name or dword address");
    }
    return pm4k_asm_next_token(&assembly->lexer);
}

static enum pm4k_status fail_unknown_value(struct assembly *assembly,
                                           const struct pm4k_field *field)
{
    constexpr unsigned MAX_LISTED = 16;
    struct pm4k_error *error = assembly->lexer.error;
    struct pm4k_suggestion suggestion = {.input_name = assembly->lexer.token.text};
    size_t count = 0;
    for (; pm4k_field_get_value_name_at(field, count); count++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_field_get_value_name_at(field, count));
    pm4k_error_set(error, PM4K_ERR_FORMAT, "%s has no value %s", pm4k_name(field->name),
                   suggestion.input_name);
    if (!suggestion.best_name) {
        pm4k_error_append(error, "; expected a number");
        for (size_t i = 0; i < count && i < MAX_LISTED; i++)
            pm4k_error_append(error, ", %s", pm4k_field_get_value_name_at(field, i));
        if (count > MAX_LISTED)
            pm4k_error_append(error, " and %zu more names", count - MAX_LISTED);
    }
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

enum pm4k_status pm4k_asm_read_field_value(struct assembly *assembly,
                                           const struct pm4k_field *field, uint64_t *value)
{
    const struct asm_token *token = &assembly->lexer.token;
    uint32_t named_value = 0;
    if (token->kind != TOKEN_WORD)
        return fail_unexpected_token(assembly, "a value");
    if (field->kind == PM4K_FIELD_REGISTER) {
        const struct pm4k_register *reg = nullptr;
        PM4K_TRY(pm4k_asm_read_register(assembly, &named_value, &reg));
        *value = named_value;
        return PM4K_OK;
    }
    if (token_is_number(token))
        return read_numeric(assembly, field, value);
    if (!pm4k_field_find_value(field, token->text, &named_value))
        return fail_unknown_value(assembly, field);
    *value = named_value;
    return pm4k_asm_next_token(&assembly->lexer);
}

/* Fields are usually listed in order, so the search starts after the previous match. */
static enum pm4k_status find_register_field(struct assembly *assembly,
                                            const struct pm4k_register *reg, size_t *index)
{
    const struct pm4k_field *fields = pm4k_register_get_fields(reg);
    for (size_t tried = 0; tried < reg->field_count; tried++, ++*index) {
        if (*index == reg->field_count)
            *index = 0;
        if (is_field_token(&assembly->lexer.token, &fields[*index]))
            return PM4K_OK;
    }
    struct pm4k_suggestion suggestion = {.input_name = assembly->lexer.token.text};
    for (size_t i = 0; i < reg->field_count; i++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_name(fields[i].name));
    pm4k_error_set(assembly->lexer.error, PM4K_ERR_FORMAT, "%s has no field %s on %s",
                   pm4k_name(reg->name), suggestion.input_name, assembly->gpu.chip->name);
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

static enum pm4k_status read_register_field(struct assembly *assembly,
                                            const struct pm4k_field *field, uint32_t *assigned_bits,
                                            uint32_t *value)
{
    struct asm_lexer *lexer = &assembly->lexer;
    uint64_t number = 0;
    if (*assigned_bits >> field->lsb & 1)
        return asm_fail(lexer, "%s is given twice", pm4k_name(field->name));
    PM4K_TRY(pm4k_asm_next_token(lexer));
    struct asm_location location = lexer->token.location;
    PM4K_TRY(pm4k_asm_read_field_value(assembly, field, &number));
    if (number >> field->width)
        return asm_fail_at(lexer, location, "%" PRIu64 " does not fit in the %u bit%s of %s",
                           number, field->width, field->width == 1 ? "" : "s",
                           pm4k_name(field->name));
    *assigned_bits |= 1U << field->lsb;
    *value |= (uint32_t)number << field->lsb;
    return PM4K_OK;
}

/* Returns true unless the register is one dword of untyped data, such as user data. */
static bool is_integer_register(const struct pm4k_register *reg)
{
    const struct pm4k_field *field = pm4k_register_get_fields(reg);
    return reg->flags & (PM4K_REGISTER_ADDRESS_LOW | PM4K_REGISTER_ADDRESS_HIGH) ||
           (reg->field_count && (field->width < 32 || field->kind == PM4K_FIELD_NUMBER));
}

enum pm4k_status pm4k_asm_read_register_value(struct assembly *assembly,
                                              const struct pm4k_register *reg, uint32_t *value)
{
    struct asm_lexer *lexer = &assembly->lexer;
    if (lexer->token.kind != TOKEN_OPEN) {
        bool is_float = reg && reg->flags & PM4K_REGISTER_FLOAT;
        if (!token_is_data(&lexer->token))
            return fail_unexpected_token(assembly, "a number or (FIELD=VALUE ...)");
        if (reg && !is_float && !is_hex(lexer->token.text) && strchr(lexer->token.text, '.') &&
            is_integer_register(reg))
            return asm_fail(lexer, "%s is not a float register; expected an integer, not %s",
                            pm4k_name(reg->name), lexer->token.text);
        return read_dword_of_kind(assembly, is_float ? PM4K_FIELD_FLOAT : PM4K_FIELD_BITS, value);
    }
    if (!reg)
        return asm_fail(lexer, "%s has no register at that address, so the value must be a number",
                        assembly->gpu.chip->name);
    PM4K_TRY(pm4k_asm_next_token(lexer));
    uint32_t assigned_bits = 0;
    *value = 0;
    for (size_t index = 0; lexer->token.kind != TOKEN_CLOSE;) {
        if (lexer->token.kind == TOKEN_KEY) {
            PM4K_TRY(find_register_field(assembly, reg, &index));
            PM4K_TRY(read_register_field(assembly, &pm4k_register_get_fields(reg)[index++],
                                         &assigned_bits, value));
        } else if (token_is_data(&lexer->token)) {
            uint32_t bits = 0;
            PM4K_TRY(pm4k_asm_read_dword(assembly, &bits));
            *value |= bits;
        } else {
            return fail_unexpected_token(assembly, "FIELD=VALUE or ')'");
        }
    }
    return pm4k_asm_next_token(lexer);
}

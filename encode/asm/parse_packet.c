/* Parses a packet's name, options, fields, registers and data. */
#include "assembly.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/tables/engines.h"
#include "formats/tables/fields.h"

#include <strings.h>

/* The layouts of .packet, and of TYPE0, which is parsed like a SET packet. */
static const struct pm4k_opcode raw_layout = {.length_mask = UINT32_MAX};
static const struct pm4k_opcode type0_layout = {
    .length_mask = ~3U, .register_last = UINT16_MAX, .write_encoding = PM4K_WRITES_RUN};

static enum pm4k_status fail_unknown_packet(struct assembly *assembly,
                                            const struct pm4k_opcode *previous)
{
    struct asm_lexer *lexer = &assembly->lexer;
    const char *input_name = lexer->token.text;
    struct pm4k_suggestion suggestion = {.input_name = input_name};
    const struct pm4k_opcode *ops = pm4k_gpu_get_opcodes(&assembly->gpu);
    char scratch[24];
    bool is_value_missing = pm4k_register_find(assembly->gpu.chip, input_name) != nullptr;
    for (size_t i = 0; previous && i < previous->field_count; i++)
        is_value_missing |=
            is_field_token(&lexer->token, &pm4k_opcode_get_fields(previous)[i].field);
    if (is_value_missing)
        return asm_fail(lexer, "%s is not a packet; write %s=VALUE after a packet name", input_name,
                        input_name);
    for (size_t code = 0; code < PM4K_OPCODE_COUNT; code++)
        if (ops[code].name_length && code != PM4K_DWORD)
            pm4k_suggestion_add_candidate(&suggestion, pm4k_name(ops[code].name));
    pm4k_error_set(lexer->error, PM4K_ERR_FORMAT, "%s has no packet %s",
                   pm4k_gpu_get_packet_set_name(&assembly->gpu, scratch), input_name);
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

/* Without a chip, an IP version supplies the generation for register names. */
static enum pm4k_status require_chip(struct assembly *assembly)
{
    struct pm4k_gpu *gpu = &assembly->gpu;
    /* AQL has only one version. */
    if ((gpu->ip_versions[gpu->engine] || gpu->engine == PM4K_ENGINE_AQL) &&
        (!gpu->chip || gpu->chip_inferred)) {
        gpu->chip = pm4k_chip_get_generation(pm4k_gpu_get_packet_set(gpu)->generation);
        gpu->chip_inferred = true;
    }
    if (!gpu->chip)
        return asm_fail_with_hint(&assembly->lexer, PM4K_HINT_CHIP,
                                  "packet names depend on the chip, but no directive such as "
                                  "\".chip gfx1100\"%s precedes them",
                                  pm4k_engine_uses_pm4(gpu->engine) ? ""
                                  : gpu->engine == PM4K_ENGINE_MES  ? " or \".ip_version 11.0\""
                                                                    : " or \".ip_version 6.0\"");
    return PM4K_OK;
}

static enum pm4k_status read_name(struct assembly *assembly)
{
    struct asm_lexer *lexer = &assembly->lexer;
    struct pending_packet *packet = &assembly->packet;
    const struct pm4k_opcode *previous = packet->op;
    const enum pm4k_engine engine = assembly->gpu.engine;
    const bool is_raw = lexer->token.text[0] == '.';
    *packet =
        (struct pending_packet){.location = lexer->token.location, .repeat = 1, .dword_count = 1};
    if (!pm4k_engine_uses_pm4(engine) && (is_raw || !pm4k_engine_is_decoded(engine)))
        return asm_fail(lexer, "engine %s does not accept %s; use .dword for raw dwords",
                        pm4k_engine_get_name(engine), lexer->token.text);
    if (is_raw) {
        uint32_t code = 0;
        packet->op = &raw_layout;
        packet->name = ".packet";
        PM4K_TRY(pm4k_asm_next_token(lexer));
        PM4K_TRY(pm4k_asm_read_number(assembly, "an opcode", 0, UINT8_MAX, &code));
        packet->code = (uint16_t)code;
        packet->header = pm4k_header_build(code, 2);
        return PM4K_OK;
    }
    PM4K_TRY(require_chip(assembly));
    const struct pm4k_opcode *op = pm4k_gpu_find_opcode(&assembly->gpu, lexer->token.text);
    if (!op)
        return fail_unknown_packet(assembly, previous);
    packet->op = op->code == PM4K_TYPE0 ? &type0_layout : op;
    packet->name = pm4k_name(op->name);
    packet->code = op->code;
    packet->header = op->header_value;
    return pm4k_asm_next_token(lexer);
}

enum option { PREDICATE, COMPUTE, RESET_CAM, HEADER, COUNT, DWORDS, REPEAT, OPTION_COUNT };

static const struct {
    char name[12];
    uint32_t flag; /* the header bit that it sets; 0 if it expects a number */
    uint32_t min;
    uint32_t max;
} options[OPTION_COUNT] = {
    [PREDICATE] = {"+predicate", PM4K_HEADER_PREDICATE, 0, 0},
    [COMPUTE] = {"+compute", PM4K_HEADER_COMPUTE, 0, 0},
    [RESET_CAM] = {"+reset_cam", PM4K_HEADER_RESET_FILTER_CAM, 0, 0},
    [HEADER] = {"+header", 0, 0, UINT8_MAX},
    [COUNT] = {"+count", 0, 0, 0x3FFF},
    [DWORDS] = {"+dwords", 0, 1, PM4K_MAX_PACKET_DWORDS},
    [REPEAT] = {"+repeat", 0, 1, UINT32_MAX},
};

static enum pm4k_status find_option(struct assembly *assembly, enum option *option)
{
    struct pm4k_suggestion suggestion = {.input_name = assembly->lexer.token.text};
    for (*option = 0; *option < OPTION_COUNT; ++*option)
        if (strcasecmp(suggestion.input_name, options[*option].name) == 0)
            return PM4K_OK;
    for (size_t i = 0; i < OPTION_COUNT; i++)
        pm4k_suggestion_add_candidate(&suggestion, options[i].name);
    pm4k_error_set(assembly->lexer.error, PM4K_ERR_FORMAT, "unknown option %s",
                   suggestion.input_name);
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

static enum pm4k_status read_option(struct assembly *assembly)
{
    struct asm_lexer *lexer = &assembly->lexer;
    struct pending_packet *packet = &assembly->packet;
    enum option option = 0;
    PM4K_TRY(find_option(assembly, &option));
    const char *name = options[option].name;
    uint32_t value = options[option].flag;
    if ((lexer->token.kind == TOKEN_KEY) == (value != 0))
        return asm_fail(lexer, "%s expects %s", name, value ? "no value" : "a number after '='");
    if (option <= (packet->op->framer == PM4K_FRAMER_PM4 ? HEADER : COUNT) &&
        packet->code >= PM4K_TYPE2)
        return asm_fail(lexer, "%s applies only to type 3 packets; .dword writes any header", name);
    PM4K_TRY(pm4k_asm_next_token(lexer));
    if (!value)
        PM4K_TRY(
            pm4k_asm_read_number(assembly, name, options[option].min, options[option].max, &value));
    if (option == COUNT) {
        packet->forced_count = value;
        packet->has_forced_count = true;
    } else if (option == DWORDS) {
        packet->forced_dword_count = value;
    } else if (option == REPEAT) {
        packet->repeat = value;
    } else {
        packet->header |= value;
    }
    return PM4K_OK;
}

/* Parses [N]=BITS. */
static enum pm4k_status read_patch(struct assembly *assembly)
{
    struct asm_token *token = &assembly->lexer.token;
    uint64_t word = 0;
    uint32_t bits = 0;
    bool closed = token->text[token->length - 1] == ']';
    token->text[token->length - 1] = '\0';
    const unsigned min_word = assembly->packet.op->framer == PM4K_FRAMER_PM4;
    if (!closed || !pm4k_parse_uint64(token->text + 1, &word) || word < min_word ||
        word >= PM4K_MAX_PACKET_DWORDS)
        return asm_fail(&assembly->lexer, "write [N]=BITS, where N is a%s dword from %u to %u",
                        min_word ? " body" : "", min_word, PM4K_MAX_PACKET_DWORDS - 1);
    PM4K_TRY(pm4k_asm_next_token(&assembly->lexer));
    PM4K_TRY(pm4k_asm_read_dword(assembly, &bits));
    assembly->patches[word] |= bits;
    if (word >= assembly->packet.patch_end)
        assembly->packet.patch_end = (uint32_t)word + 1;
    return PM4K_OK;
}

static enum pm4k_status read_data(struct assembly *assembly)
{
    struct pending_packet *packet = &assembly->packet;
    uint32_t value = 0;
    if (packet->register_count && packet->op->write_encoding != PM4K_WRITES_RUN)
        return asm_fail(&assembly->lexer, "in %s each value needs its register: REGISTER=VALUE",
                        packet->name);
    if (packet->dword_count == 1 && packet->field_count)
        for (uint32_t end = pm4k_opcode_count_field_dwords(packet->op); packet->dword_count < end;)
            append_dword(assembly, 0);
    PM4K_TRY(pm4k_asm_check_capacity(assembly, 1, assembly->lexer.token.location));
    const struct pm4k_register *reg =
        packet->register_count
            ? pm4k_register_find_by_address(assembly->gpu.chip, packet->next_register)
            : nullptr;
    PM4K_TRY(pm4k_asm_read_register_value(assembly, reg, &value));
    append_dword(assembly, value);
    packet->has_data |= !packet->register_count;
    packet->next_register++;
    return PM4K_OK;
}

static enum pm4k_status fail_outside_space(struct assembly *assembly, uint32_t address,
                                           struct asm_location location)
{
    const struct pending_packet *packet = &assembly->packet;
    const struct pm4k_opcode *ops = pm4k_opcode_get_table(assembly->gpu.chip, assembly->gpu.engine);
    const char *packet_name = "WRITE_DATA";
    for (size_t code = UINT8_MAX; code > 0; code--)
        if (ops[code].write_encoding == PM4K_WRITES_RUN && address >= ops[code].register_base &&
            address <= ops[code].register_last)
            packet_name = pm4k_name(ops[code].name);
    return asm_fail_at(&assembly->lexer, location,
                       "%s writes registers 0x%x to 0x%x, but the address is 0x%x; use %s",
                       packet->name, packet->op->register_base, packet->op->register_last, address,
                       packet_name);
}

static enum pm4k_status read_write(struct assembly *assembly)
{
    const struct pending_packet *packet = &assembly->packet;
    const struct pm4k_opcode *op = packet->op;
    struct asm_location location = assembly->lexer.token.location;
    const struct pm4k_register *reg = nullptr;
    uint32_t address = 0;
    uint32_t value = 0;

    /* A name must be in the packet's register space. An address only has to fit in the offset. */
    const bool is_numeric = token_is_number(&assembly->lexer.token);
    uint32_t last = is_numeric ? (uint32_t)op->register_base + UINT16_MAX : op->register_last;
    PM4K_TRY(pm4k_asm_read_register(assembly, &address, &reg));
    bool is_continuation = op->write_encoding == PM4K_WRITES_RUN && packet->register_count;
    if (!(is_continuation && address == packet->next_register)) {
        if (is_numeric && pm4k_opcode_is_byte_address(op, address))
            return asm_fail_at(&assembly->lexer, location,
                               "0x%x is a byte address, but %s expects the dword address 0x%x",
                               address, packet->name, address / 4);
        if (address < op->register_base || address > last)
            return fail_outside_space(assembly, address, location);
        if (is_continuation)
            return asm_fail_at(&assembly->lexer, location,
                               "%s writes consecutive registers: expected 0x%x, but the address is "
                               "0x%x; start another packet",
                               packet->name, packet->next_register, address);
    }
    PM4K_TRY(pm4k_asm_read_register_value(assembly, reg, &value));
    return pm4k_asm_add_write(assembly, address, value, location);
}

static enum pm4k_status read_field(struct assembly *assembly, const struct pm4k_packet_field *field)
{
    struct pending_packet *packet = &assembly->packet;
    for (size_t i = 0; i < packet->field_count; i++)
        if (assembly->fields[i].first == field)
            return asm_fail(&assembly->lexer, "%s is given twice", pm4k_name(field->field.name));
    struct field_assignment *assignment = &assembly->fields[packet->field_count++];
    assignment->first = field;
    assignment->location = assembly->lexer.token.location;
    PM4K_TRY(pm4k_asm_next_token(&assembly->lexer));
    return pm4k_asm_read_field_value(assembly, &field->field, &assignment->value);
}

static enum pm4k_status fail_unknown_field(struct assembly *assembly)
{
    const struct pending_packet *packet = &assembly->packet;
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    struct pm4k_error *error = assembly->lexer.error;
    struct pm4k_suggestion suggestion = {.input_name = assembly->lexer.token.text};
    if (!packet->op->field_count)
        return asm_fail(&assembly->lexer, "%s has no fields; specify its body as numbers",
                        packet->name);
    for (size_t i = 0; i < packet->op->field_count; i++)
        pm4k_suggestion_add_candidate(&suggestion, pm4k_name(fields[i].field.name));
    char scratch[24];
    pm4k_error_set(error, PM4K_ERR_FORMAT, "%s has no field %s on %s", packet->name,
                   suggestion.input_name, pm4k_gpu_get_packet_set_name(&assembly->gpu, scratch));
    for (size_t i = 0; !suggestion.best_name && i < packet->op->field_count; i++)
        pm4k_error_append(error, "%s %s", i ? "," : "; its fields are",
                          pm4k_name(fields[i].field.name));
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

static enum pm4k_status read_assignment(struct assembly *assembly)
{
    const struct pm4k_opcode *op = assembly->packet.op;
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(op);
    if (assembly->packet.has_data)
        return asm_fail(&assembly->lexer, "fields and registers must precede positional numbers");
    for (size_t i = 0; i < op->field_count; i++)
        if (is_field_token(&assembly->lexer.token, &fields[i].field))
            return read_field(assembly, &fields[i]);
    return pm4k_opcode_has_register_list(op) ? read_write(assembly) : fail_unknown_field(assembly);
}

enum pm4k_status pm4k_asm_read_packet(struct assembly *assembly)
{
    const struct asm_token *token = &assembly->lexer.token;
    PM4K_TRY(read_name(assembly));
    for (;;) {
        if (token->text[0] == '+')
            PM4K_TRY(read_option(assembly));
        else if (token->kind == TOKEN_KEY)
            PM4K_TRY(token->text[0] == '[' ? read_patch(assembly) : read_assignment(assembly));
        else if (token_is_data(token))
            PM4K_TRY(read_data(assembly));
        else
            return pm4k_asm_finish_packet(assembly);
    }
}

/* Rules for the values that registers receive. */
#include "formats/base/vector.h"
#include "rule.h"

#include <stdlib.h>

constexpr uint32_t SET_ADDRESS_COUNT = 0x10000; /* the registers that SET packets can reach */

/* A register field that lacks some values. */
struct enumeration {
    const struct pm4k_field *field; /* null ends the list of a register */
    uint64_t defined_values;
};

struct enumerations {
    PM4K_VECTOR(struct enumeration) fields;
    uint32_t first_fields[SET_ADDRESS_COUNT]; /* by register address */
};

/* A value is defined if any candidate chip defines it, or uses its bits for another field. */
static uint64_t merge_defined_values(const struct rule_context *context, uint32_t address,
                                     const struct pm4k_field *field)
{
    uint64_t defined_values = 0;
    for (size_t i = 0; i < context->candidate_count; i++) {
        const struct pm4k_register *reg =
            pm4k_register_find_by_address(context->candidate_chips[i], address);
        const struct pm4k_field *other =
            reg ? pm4k_register_find_field(reg, pm4k_name(field->name)) : nullptr;
        if (reg)
            defined_values |= other && other->lsb == field->lsb && other->width == field->width
                                  ? pm4k_field_get_defined_values(other)
                                  : UINT64_MAX;
    }
    return defined_values;
}

static bool add_enumerations(struct rule_context *context, const struct pm4k_register *reg,
                             uint32_t address)
{
    struct enumerations *enumerations = context->state;
    const size_t first = enumerations->fields.count;
    /* This list names the values that Mesa uses; the hardware accepts any. */
    if (!reg || address >= SET_ADDRESS_COUNT || pm4k_name_equals(reg->name, "SX_BLEND_OPT_EPSILON"))
        return false;
    const struct pm4k_field *fields = pm4k_register_get_fields(reg);
    for (const struct pm4k_field *field = fields; field < fields + reg->field_count; field++) {
        if (!field->value_list || field->width > 6)
            continue;
        const struct enumeration enumeration = {field,
                                                merge_defined_values(context, address, field)};
        if (~enumeration.defined_values << (64 - (1U << field->width)))
            context->out_of_memory |= !pm4k_vector_push(&enumerations->fields, enumeration);
    }
    if (enumerations->fields.count == first)
        return false;
    enumerations->first_fields[address] = (uint32_t)first;
    context->out_of_memory |= !pm4k_vector_push(&enumerations->fields, (struct enumeration){});
    return !context->out_of_memory;
}

[[gnu::noinline]] static void report_reserved_value(struct rule_context *context,
                                                    const struct rule_write *write,
                                                    const struct pm4k_field *field, uint32_t value)
{
    char scratch[24];
    REPORT(context, PM4K_WARNING, (uint64_t)write->address << 12 | field->lsb << 6 | value,
           "%s.%s is %u, which is undefined on %s\n"
           "a value of another generation or another enumeration, or an adjacent field that "
           "overflows",
           pm4k_rule_get_register_name(context, write->address, scratch), pm4k_name(field->name),
           value, context->chip->name);
}

static void check_enumerations(struct rule_context *context, const struct rule_write *write)
{
    const struct enumerations *enumerations = context->state;
    for (const struct enumeration *enumeration =
             &enumerations->fields.items[enumerations->first_fields[write->address]];
         enumeration->field; enumeration++) {
        const struct pm4k_field *field = enumeration->field;
        const uint32_t value = pm4k_bits(write->value, field->lsb, field->width);
        if (!(enumeration->defined_values >> value & 1))
            report_reserved_value(context, write, field, value);
    }
}

static void release_enumerations(void *state)
{
    free(((struct enumerations *)state)->fields.items);
}

static const struct rule reserved_value = {
    .info = {"reserved-value", "a register field has a value that its enumeration lacks",
             "The field selects one of a list of formats, modes or operations, and the value is "
             "reserved or past the end of the list. What the hardware then does is undefined; an "
             "unknown export format, for example, can make a draw write only zeros.",
             "The enumerations of AMD's register headers, as Mesa assigns them to fields.",
             PM4K_WARNING, false, PM4K_HINT_NONE},
    .state_size = sizeof(struct enumerations),
    .watches_register = add_enumerations,
    .on_write = check_enumerations,
    .is_pure = true,
    .release = release_enumerations};

/* Each address has two consecutive entries. */
enum program_register {
    COMPUTE_LOW,
    COMPUTE_HIGH,
    PS_LOW,
    PS_HIGH,
    VS_LOW,
    VS_HIGH,
    ES_LOW,
    ES_HIGH,
    COLOR_FORMATS,
    STAGES,
    PROGRAM_REGISTER_COUNT
};

static const char program_register_names[PROGRAM_REGISTER_COUNT][24] = {
    "COMPUTE_PGM_LO",        "COMPUTE_PGM_HI",       "SPI_SHADER_PGM_LO_PS", "SPI_SHADER_PGM_HI_PS",
    "SPI_SHADER_PGM_LO_VS",  "SPI_SHADER_PGM_HI_VS", "SPI_SHADER_PGM_LO_ES", "SPI_SHADER_PGM_HI_ES",
    "SPI_SHADER_COL_FORMAT", "VGT_SHADER_STAGES_EN"};

/* The masks have a bit for each enum program_register. */
struct program_state {
    uint32_t addresses[PROGRAM_REGISTER_COUNT];
    uint64_t epoch; /* of `zero_mask` and `is_ngg` */
    uint32_t zero_mask;
    uint32_t written_mask;
    bool is_ngg; /* from gfx10 on, the ES program is then the vertex stage */
};

static bool find_program_registers(struct rule_context *context)
{
    struct program_state *state = context->state;
    for (size_t i = 0; i < PROGRAM_REGISTER_COUNT; i++)
        state->addresses[i] = pm4k_rule_find_register_address(context, program_register_names[i]);
    return true;
}

static size_t find_program_register(const struct program_state *state, uint32_t address)
{
    size_t index = 0;
    while (index < PROGRAM_REGISTER_COUNT && state->addresses[index] != address)
        index++;
    return index;
}

static bool is_program_register(struct rule_context *context, const struct pm4k_register *reg,
                                uint32_t address)
{
    return reg && address &&
           find_program_register(context->state, address) < PROGRAM_REGISTER_COUNT;
}

static void record_program_register(struct rule_context *context, const struct rule_write *write)
{
    constexpr uint32_t PRIMGEN_EN = 1 << 13;
    struct program_state *state = context->state;
    const size_t index = find_program_register(state, write->address);
    if (state->epoch != context->epoch)
        state->zero_mask = 0;
    state->epoch = context->epoch;
    state->written_mask |= 1U << index;
    state->zero_mask &= ~(1U << index);
    state->zero_mask |= (uint32_t)(write->is_known && write->value == 0) << index;
    if (index == STAGES)
        state->is_ngg = context->chip->generation >= PM4K_GFX10 && write->value & PRIMGEN_EN;
}

static void check_program(struct rule_context *context, enum program_register low)
{
    const struct program_state *state = context->state;
    const bool is_high_unset = !(state->written_mask >> (low + 1) & 1);
    if (state->zero_mask >> low & 1 && (is_high_unset || state->zero_mask >> (low + 1) & 1))
        REPORT(context, PM4K_WARNING, low,
               "%s is 0 and %s is %s, expected the address of a program\n"
               "the shader was not uploaded, or its address was never patched in",
               program_register_names[low], program_register_names[low + 1],
               is_high_unset ? "not written" : "0");
}

static void check_programs(struct rule_context *context, const struct pm4k_packet *packet)
{
    constexpr uint32_t LOW_MASK = 1 << COMPUTE_LOW | 1 << PS_LOW | 1 << VS_LOW | 1 << ES_LOW;
    const struct program_state *state = context->state;
    if (!(state->zero_mask & LOW_MASK) || state->epoch != context->epoch)
        return;
    if (packet->op->flags & PM4K_OP_DISPATCH) {
        check_program(context, COMPUTE_LOW);
        return;
    }
    check_program(context,
                  state->is_ngg || context->chip->generation >= PM4K_GFX11 ? ES_LOW : VS_LOW);
    if (!(state->zero_mask >> COLOR_FORMATS & 1))
        check_program(context, PS_LOW);
}

static const struct rule null_program = {
    .info = {"null-program", "a draw or dispatch runs a shader at address 0",
             "Address 0 is not mapped in a user's address space, so the first instruction fetch "
             "faults. The rule checks the compute program of a dispatch, and the vertex and pixel "
             "programs of a draw. A draw that exports no colour may lack a pixel shader.",
             "The kernel's amdgpu_vm.h reserves the lowest addresses.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct program_state),
    .begin = find_program_registers,
    .watches_register = is_program_register,
    .on_write = record_program_register,
    .on_action = check_programs};

const struct rule *const pm4k_value_rules[] = {&reserved_value, &null_program, nullptr};

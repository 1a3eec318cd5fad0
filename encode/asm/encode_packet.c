/* Encodes the pending packet: its length, field variants and header. */
#include "assembly.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/tables/fields.h"

#include <inttypes.h>

constexpr unsigned MAX_MASK_LENGTH = 31; /* in pm4k_opcode.length_mask */

/* Returns the assigned field's next variant after `field`, or its first variant for null. */
static const struct pm4k_packet_field *find_next_variant(const struct pm4k_opcode *op,
                                                         const struct field_assignment *assignment,
                                                         const struct pm4k_packet_field *field)
{
    if (!field)
        return assignment->first;
    for (const struct pm4k_packet_field *end = pm4k_opcode_get_fields(op) + op->field_count;
         ++field < end;)
        if (field->field.name == assignment->first->field.name)
            return field;
    return nullptr;
}

static const struct pm4k_packet_field *
find_variant_by_length(const struct pm4k_opcode *op, const struct field_assignment *assignment,
                       uint32_t dword_count)
{
    const struct pm4k_packet_field *field = nullptr;
    while ((field = find_next_variant(op, assignment, field)) &&
           !pm4k_packet_field_accepts_length(field, dword_count))
        ;
    return field;
}

static bool contains_all_fields(const struct assembly *assembly, uint32_t dword_count)
{
    for (size_t i = 0; i < assembly->packet.field_count; i++)
        if (!find_variant_by_length(assembly->packet.op, &assembly->fields[i], dword_count))
            return false;
    return true;
}

static enum pm4k_status fail_length(struct assembly *assembly, uint32_t dword_count)
{
    constexpr unsigned MAX_LISTED = 3;
    const struct pending_packet *packet = &assembly->packet;
    struct pm4k_error *error = assembly->lexer.error;
    uint32_t lengths = packet->op->length_mask;
    pm4k_error_set(error, PM4K_ERR_FORMAT, "%s has %u dword%s including its header, but expects",
                   packet->name, dword_count, dword_count == 1 ? "" : "s");
    for (unsigned listed = 0; lengths && listed < MAX_LISTED; listed++, lengths &= lengths - 1)
        pm4k_error_append(error, "%s %u", listed ? " or" : "", pm4k_count_trailing_zeros(lengths));
    pm4k_error_append(error, "%s; add +dwords=%u to force this length", lengths ? " or more" : "",
                      dword_count);
    pm4k_asm_prefix_location(&assembly->lexer, packet->location);
    return PM4K_ERR_FORMAT;
}

/* Without data operands, selects the shortest valid length that contains every assigned field. */
static enum pm4k_status choose_length(struct assembly *assembly, uint32_t *dword_count)
{
    const struct pending_packet *packet = &assembly->packet;
    uint32_t min_dwords =
        packet->dword_count > packet->patch_end ? packet->dword_count : packet->patch_end;
    if (packet->forced_dword_count) {
        *dword_count = packet->forced_dword_count;
        if (min_dwords > *dword_count)
            return asm_fail_at(&assembly->lexer, packet->location,
                               "%s has %u dwords including its header, more than +dwords=%u; "
                               "+count=N changes only the header",
                               packet->name, min_dwords, *dword_count);
        return PM4K_OK;
    }
    *dword_count = min_dwords;
    if (packet->dword_count > 1 || pm4k_opcode_has_register_list(packet->op))
        return pm4k_opcode_accepts_length(packet->op, min_dwords)
                   ? PM4K_OK
                   : fail_length(assembly, min_dwords);
    if (min_dwords == 1 && packet->code < PM4K_TYPE2 && packet->code != PM4K_NOP)
        min_dwords = 2;
    *dword_count = 0;
    for (uint32_t length = min_dwords; length == min_dwords || length <= MAX_MASK_LENGTH;
         length++) {
        if (!pm4k_opcode_accepts_length(packet->op, length))
            continue;
        *dword_count = length;
        if (contains_all_fields(assembly, length))
            break;
    }
    return *dword_count ? PM4K_OK : fail_length(assembly, min_dwords);
}

static void describe_condition(const struct pm4k_opcode *op, const struct pm4k_condition *condition,
                               struct pm4k_error *error)
{
    constexpr unsigned MAX_LISTED = 4;
    const struct pm4k_packet_field *selector = pm4k_opcode_get_fields(op);
    while (selector->word != condition->word || selector->field.lsb != condition->lsb)
        selector++;
    uint32_t all = pm4k_bits(UINT32_MAX, 0, 1U << condition->width);
    bool inverted = pm4k_count_ones(condition->value_mask & all) > MAX_LISTED;
    uint32_t values = (inverted ? ~condition->value_mask : condition->value_mask) & all;
    pm4k_error_append(error, " %s%s", pm4k_name(selector->field.name),
                      inverted ? " other than " : "=");
    for (const char *separator = ""; values; values &= values - 1, separator = " or ") {
        uint32_t value = pm4k_count_trailing_zeros(values);
        const char *name = pm4k_field_get_value_name(&selector->field, value, nullptr);
        if (selector->field.width != condition->width)
            pm4k_error_append(error, "%s%u in its low %u bits", separator, value, condition->width);
        else if (name)
            pm4k_error_append(error, "%s%s", separator, name);
        else
            pm4k_error_append(error, "%s%u", separator, value);
    }
}

static enum pm4k_status fail_inactive_field(struct assembly *assembly,
                                            const struct field_assignment *assignment,
                                            uint32_t dword_count)
{
    const struct pending_packet *packet = &assembly->packet;
    const struct pm4k_packet_field *field =
        find_variant_by_length(packet->op, assignment, dword_count);
    const char *name = pm4k_name(assignment->first->field.name);
    struct pm4k_error *error = assembly->lexer.error;
    if (!field)
        return asm_fail_at(&assembly->lexer, assignment->location, "a %s of %u dwords has no %s",
                           packet->name, dword_count, name);
    pm4k_error_set(error, PM4K_ERR_FORMAT, "%s requires", name);
    for (size_t i = 0; i < PM4K_COUNT(field->conditions) && field->conditions[i].width; i++) {
        pm4k_error_append(error, "%s", i ? ", and" : "");
        describe_condition(packet->op, &field->conditions[i], error);
    }
    pm4k_asm_prefix_location(&assembly->lexer, assignment->location);
    return PM4K_ERR_FORMAT;
}

static enum pm4k_status fail_out_of_range(struct assembly *assembly,
                                          const struct field_assignment *assignment,
                                          const struct pm4k_packet_field *field)
{
    struct asm_lexer *lexer = &assembly->lexer;
    const char *name = pm4k_name(field->field.name);
    unsigned bits = field->field.width + field->high_width;
    if (field->field.kind == PM4K_FIELD_REGISTER)
        return asm_fail_at(lexer, assignment->location,
                           "%s expects a register from 0x%x to 0x%" PRIx64 ", not 0x%" PRIx64, name,
                           field->register_base, field->register_base + (UINT64_C(1) << bits) - 1,
                           assignment->value);
    if (field->field.kind == PM4K_FIELD_ADDRESS) {
        unsigned alignment = field->field.lsb + field->shift;
        if (pm4k_bits((uint32_t)assignment->value, 0, alignment))
            return asm_fail_at(lexer, assignment->location,
                               "%s must be a multiple of %u; [%u]=BITS sets other bits", name,
                               1U << alignment, field->word);
        bits += alignment;
    }
    return asm_fail_at(lexer, assignment->location,
                       "0x%" PRIx64 " does not fit in the %u bit%s of %s", assignment->value, bits,
                       bits == 1 ? "" : "s", name);
}

/* The inverse of pm4k_packet_field_get_value. Returns false if `value` is out of range. */
static bool store_field(const struct pm4k_packet_field *field, uint64_t value, uint32_t *words)
{
    uint64_t bits = (value - field->register_base) >> field->shift;
    uint32_t low =
        (uint32_t)bits >> (field->field.kind == PM4K_FIELD_ADDRESS ? field->field.lsb : 0);
    words[field->word] |= pm4k_bits(low, 0, field->field.width) << field->field.lsb;
    words[field->high_word] |= pm4k_bits((uint32_t)(bits >> 32), 0, field->high_width)
                               << field->high_lsb;
    return pm4k_packet_field_get_value(field, words) == value;
}

/* Selector fields are unconditional, so they are stored in the first pass. */
static enum pm4k_status store_fields(struct assembly *assembly, uint32_t dword_count,
                                     bool conditional)
{
    for (size_t i = 0; i < assembly->packet.field_count; i++) {
        const struct field_assignment *assignment = &assembly->fields[i];
        const struct pm4k_packet_field *field = nullptr;
        if ((assignment->first->conditions[0].width != 0) != conditional)
            continue;
        while ((field = find_next_variant(assembly->packet.op, assignment, field)) &&
               !pm4k_packet_field_is_active(field, assembly->words, dword_count))
            ;
        if (!field)
            return fail_inactive_field(assembly, assignment, dword_count);
        if (!store_field(field, assignment->value, assembly->words))
            return fail_out_of_range(assembly, assignment, field);
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_asm_check_capacity(struct assembly *assembly, uint32_t dword_count,
                                         struct asm_location location)
{
    if (assembly->packet.dword_count + dword_count > PM4K_MAX_PACKET_DWORDS)
        return asm_fail_at(&assembly->lexer, location, "the packet exceeds the limit of %u dwords",
                           PM4K_MAX_PACKET_DWORDS);
    return PM4K_OK;
}

enum pm4k_status pm4k_asm_add_write(struct assembly *assembly, uint32_t address, uint32_t value,
                                    struct asm_location location)
{
    struct pending_packet *packet = &assembly->packet;
    enum pm4k_write_encoding encoding = packet->op->write_encoding;
    uint32_t offset = address - packet->op->register_base;
    uint32_t number = packet->register_count++;
    if (encoding == PM4K_WRITES_PACKED && number % 2) {
        assembly->words[packet->dword_count - 3] |= offset << 16;
        assembly->words[packet->dword_count - 1] = value;
        return PM4K_OK;
    }
    PM4K_TRY(pm4k_asm_check_capacity(assembly,
                                     encoding == PM4K_WRITES_PACKED ? 3
                                     : encoding == PM4K_WRITES_RUN  ? 1
                                                                    : 2,
                                     location));
    if (encoding == PM4K_WRITES_PACKED && number == 0)
        append_dword(assembly, 0);
    if (packet->code == PM4K_TYPE0 && number == 0)
        packet->header = offset;
    else if (encoding != PM4K_WRITES_RUN || number == 0)
        append_dword(assembly, offset);
    append_dword(assembly, value);
    if (encoding == PM4K_WRITES_PACKED)
        append_dword(assembly, 0);
    packet->next_register = address + 1;
    return PM4K_OK;
}

/* Packed writes come in pairs. Like the drivers, pad an odd count by writing the first register
 * again. The count is the packet's only field. */
static enum pm4k_status complete_packed(struct assembly *assembly)
{
    struct pending_packet *packet = &assembly->packet;
    uint32_t *words = assembly->words;
    if (packet->register_count % 2) {
        uint32_t offset = pm4k_bits(words[2], 0, 16);
        uint32_t value = words[3];
        for (uint32_t n = 1; n < packet->register_count; n++)
            if (pm4k_bits(words[2 + n / 2 * 3], n % 2 * 16, 16) == offset)
                value = words[3 + n / 2 * 3 + n % 2];
        PM4K_TRY(pm4k_asm_add_write(assembly, packet->op->register_base + offset, value,
                                    packet->location));
    }
    if (!packet->field_count)
        words[1] = packet->register_count;
    return PM4K_OK;
}

/* Clears the dwords that no operand has set, then stores the fields and the patches. */
static enum pm4k_status store_operands(struct assembly *assembly, uint32_t dword_count)
{
    const struct pending_packet *packet = &assembly->packet;
    assembly->words[0] = packet->header;
    for (uint32_t i = packet->dword_count; i < dword_count; i++)
        assembly->words[i] = 0;
    if (packet->field_count) {
        PM4K_TRY(store_fields(assembly, dword_count, false));
        PM4K_TRY(store_fields(assembly, dword_count, true));
    }
    for (uint32_t i = 0; i < packet->patch_end; i++) {
        assembly->words[i] |= assembly->patches[i];
        assembly->patches[i] = 0;
    }
    return PM4K_OK;
}

static enum pm4k_status encode_pm4_packet(struct assembly *assembly, uint32_t *dword_count)
{
    const struct pending_packet *packet = &assembly->packet;
    if (packet->op->write_encoding == PM4K_WRITES_PACKED && packet->register_count)
        PM4K_TRY(complete_packed(assembly));
    PM4K_TRY(choose_length(assembly, dword_count));
    PM4K_TRY(store_operands(assembly, *dword_count));
    uint32_t count = packet->code == PM4K_TYPE2 ? 0 : pm4k_bits(*dword_count - 2, 0, 14);
    assembly->words[0] |= (packet->has_forced_count ? packet->forced_count : count) << 16;
    return PM4K_OK;
}

/* Sets a length field that is 0 from the number of data operands, if it can represent it. */
static void derive_length_field(struct assembly *assembly)
{
    const struct pending_packet *packet = &assembly->packet;
    const struct pm4k_length_rule *rule = &packet->op->length;
    if (!rule->factor || packet->dword_count <= rule->base || packet->forced_dword_count ||
        pm4k_bits(assembly->words[rule->word], rule->lsb, rule->width))
        return;
    for (size_t i = 0; i < packet->field_count; i++)
        if (assembly->fields[i].first->word == rule->word &&
            assembly->fields[i].first->field.lsb == rule->lsb)
            return;
    const uint32_t value = (packet->dword_count - rule->base) / rule->factor;
    if (!(value >> rule->width))
        assembly->words[rule->word] |= value << rule->lsb;
}

/* The fields determine the length here, so they are stored before it is known. */
static enum pm4k_status encode_table_packet(struct assembly *assembly, uint32_t *dword_count)
{
    const struct pending_packet *packet = &assembly->packet;
    const struct pm4k_opcode *op = packet->op;
    const uint32_t used_count = pm4k_max(packet->dword_count, packet->patch_end);
    const uint32_t stored_count = pm4k_max(
        used_count, pm4k_max(pm4k_opcode_count_field_dwords(op), (uint32_t)op->length.base));
    PM4K_TRY(store_operands(assembly, stored_count));
    derive_length_field(assembly);
    *dword_count = packet->forced_dword_count ? packet->forced_dword_count
                                              : pm4k_opcode_compute_length(op, assembly->words);
    if (*dword_count > PM4K_MAX_PACKET_DWORDS)
        return asm_fail_at(&assembly->lexer, packet->location,
                           "%s declares %u dwords, but the limit is %u; add +dwords=N, and write "
                           "the remaining dwords with .dword",
                           packet->name, *dword_count, PM4K_MAX_PACKET_DWORDS);
    if (used_count > *dword_count ||
        (packet->has_data && !packet->forced_dword_count && packet->dword_count < *dword_count))
        return asm_fail_at(&assembly->lexer, packet->location,
                           "%s has %u dwords including its header, but expects %u; add +dwords=%u "
                           "to force this length",
                           packet->name, used_count, *dword_count, used_count);
    for (size_t i = 0; i < packet->field_count; i++)
        if (!find_variant_by_length(op, &assembly->fields[i], *dword_count))
            return fail_inactive_field(assembly, &assembly->fields[i], *dword_count);
    for (uint32_t i = stored_count; i < *dword_count; i++)
        assembly->words[i] = 0;
    return PM4K_OK;
}

enum pm4k_status pm4k_asm_finish_packet(struct assembly *assembly)
{
    const struct pending_packet *packet = &assembly->packet;
    uint32_t dword_count = 0;
    PM4K_TRY(packet->op->framer == PM4K_FRAMER_PM4 ? encode_pm4_packet(assembly, &dword_count)
                                                   : encode_table_packet(assembly, &dword_count));
    return pm4k_asm_emit(assembly, assembly->words, dword_count * sizeof *assembly->words,
                         packet->repeat, packet->location);
}

/* Builds the index of an opcode's fields. */
#include "fields.h"
#include "formats/base/bits.h"

#include <string.h>

#define FIELD_NAME(name) #name,
static const char field_names[][24] = {RULE_FIELDS(FIELD_NAME)};

static void mark_used(struct field_index *index, unsigned word, unsigned lsb, unsigned width)
{
    if (word < INDEXED_WORD_COUNT)
        index->used_bits[word] |= pm4k_bits(UINT32_MAX, 0, width) << lsb;
}

static void record_field_bits(struct field_index *index, const struct pm4k_packet_field *field)
{
    /* The alignment rules check the bits below an address field. */
    unsigned lsb = field->field.kind == PM4K_FIELD_ADDRESS ? 0 : field->field.lsb;
    mark_used(index, field->word, lsb, field->field.lsb + field->field.width - lsb);
    /* Drivers sign-extend a wide value into its high dword, unless that has other fields. */
    if (field->high_word)
        mark_used(index, field->high_word, field->high_lsb,
                  field->high_width < 24 ? field->high_width : 32);
}

static bool is_enumeration(const struct pm4k_field *field)
{
    return field->value_list && field->width <= 6;
}

uint64_t pm4k_field_get_defined_values(const struct pm4k_field *field)
{
    if (!is_enumeration(field))
        return UINT64_MAX;
    uint64_t defined_values = 1; /* 0 is always valid: unused fields are zero */
    for (uint32_t value = 1; value < 1U << field->width; value++) {
        const char *name = pm4k_field_get_value_name(field, value, nullptr);
        if (name && !strstr(name, "RESERVED") && !strstr(name, "UNUSED"))
            defined_values |= UINT64_C(1) << value;
    }
    return defined_values;
}

static void record_field_values(struct field_index *index, const struct pm4k_field *field,
                                unsigned field_number)
{
    if (!is_enumeration(field) || index->enumerations.count == MAX_ENUMERATIONS)
        return;
    uint64_t defined_values = pm4k_field_get_defined_values(field);
    if (pm4k_count_ones(defined_values) == 1U << field->width)
        return;
    index->defined_values[index->enumerations.count] = defined_values;
    index->enumerations.items[index->enumerations.count++] = (uint8_t)field_number;
}

void pm4k_field_index_build(struct field_index *index, const struct pm4k_opcode *op)
{
    memset(index, 0, sizeof *index);
    index->fields = pm4k_opcode_get_fields(op);
    index->used_bits[0] = op->header_mask;
    for (unsigned i = 0; i < op->field_count; i++) {
        const struct pm4k_packet_field *field = &index->fields[i];
        for (size_t id = 0; id < FIELD_ID_COUNT; id++) {
            if (strcmp(pm4k_name(field->field.name), field_names[id]) == 0) {
                index->next_variant[i] = index->first[id];
                index->first[id] = (uint8_t)(i + 1);
            }
        }
        if (field->field.kind == PM4K_FIELD_ADDRESS)
            index->addresses.items[index->addresses.count++] = (uint8_t)i;
        if (field->field.kind == PM4K_FIELD_REGISTER)
            index->registers.items[index->registers.count++] = (uint8_t)i;
        if (field->role) {
            index->next_with_role[i] = index->first_with_role[field->role];
            index->first_with_role[field->role] = (uint8_t)(i + 1);
        }
        record_field_bits(index, field);
        record_field_values(index, &field->field, i);
    }
    for (size_t word = 0; word < INDEXED_WORD_COUNT; word++)
        if (!index->used_bits[word])
            index->used_bits[word] = UINT32_MAX;
}

void pm4k_field_index_widen(struct field_index *index, const struct pm4k_opcode *other_op)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(other_op);
    for (const struct pm4k_packet_field *field = fields; field < fields + other_op->field_count;
         field++) {
        record_field_bits(index, field);
        for (unsigned i = 0; i < index->enumerations.count; i++) {
            const struct pm4k_packet_field *indexed = &index->fields[index->enumerations.items[i]];
            if (indexed->word == field->word && indexed->field.lsb == field->field.lsb)
                index->defined_values[i] |= pm4k_field_get_defined_values(&field->field);
        }
    }
}

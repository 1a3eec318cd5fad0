/* Field lookups that only pm4kit's own code uses. */
#ifndef PM4KIT_FORMATS_TABLES_FIELDS_H
#define PM4KIT_FORMATS_TABLES_FIELDS_H

#include <pm4kit/opcodes.h>

/* Enumerates the value names of `field`. Returns null if `index` is too large. */
const char *pm4k_field_get_value_name_at(const struct pm4k_field *field, size_t index);

/* Returns the bits that belong to a field, or all bits if the register has no fields. */
uint32_t pm4k_register_get_defined_bits(const struct pm4k_register *reg);

/* Returns the number of dwords that the header and the fields span. Data may follow them. */
uint32_t pm4k_opcode_count_field_dwords(const struct pm4k_opcode *op);

/* Returns the length that `words`, at least `op->length.base` dwords, declare by `op->length`. */
static inline uint32_t pm4k_opcode_compute_length(const struct pm4k_opcode *op,
                                                  const pm4k_dword *words)
{
    const struct pm4k_length_rule *rule = &op->length;
    return rule->base + rule->factor * pm4k_bits(words[rule->word], rule->lsb, rule->width);
}

/* Returns true if `address` is outside the register space of `op`, but is the byte address of a
 * register inside it. */
static inline bool pm4k_opcode_is_byte_address(const struct pm4k_opcode *op, uint32_t address)
{
    return op->register_base && address > op->register_last && address % 4 == 0 &&
           address / 4 >= op->register_base && address / 4 <= op->register_last;
}

/* These return the field's bits in its `word` and in its `high_word`. */
static inline uint32_t pm4k_packet_field_get_mask(const struct pm4k_packet_field *field)
{
    return pm4k_bits(UINT32_MAX, 0, field->field.width) << field->field.lsb;
}

static inline uint32_t pm4k_packet_field_get_high_mask(const struct pm4k_packet_field *field)
{
    return pm4k_bits(UINT32_MAX, 0, field->high_width) << field->high_lsb;
}

#endif

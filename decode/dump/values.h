/* Formats registers, fields and packets for the text and JSON renderers. */
#ifndef PM4KIT_DECODE_DUMP_VALUES_H
#define PM4KIT_DECODE_DUMP_VALUES_H

#include "formats/base/io/put.h"
#include "formats/model/roles.h"

#include <pm4kit/packet.h>

constexpr unsigned MAX_VALUE_SIZE = 256;
constexpr unsigned MAX_FIELDS_SIZE = 8192; /* enough for all fields of a register */

struct text_style {
    const struct pm4k_gpu *gpu;
    bool color;
    bool all_fields;
    const char
        *chip_hint; /* printed after an event number whose name depends on the chip; may be null */
};

/* Writes the shortest decimal that parses to the same float. */
char *pm4k_put_float(char *out, uint32_t bits);

/* Writes the register's name, or `address` in hex if `reg` is null. */
static inline char *put_register_name(char *out, const struct pm4k_register *reg, uint32_t address)
{
    return reg ? put_name(out, pm4k_name(reg->name), reg->name_length)
               : put_hex(PUT(out, "0x"), address, 4);
}

/* Writes the name of `value`, or formats it by the field's kind. For a packet field, `value` is the
 * result of pm4k_packet_field_get_value. */
char *pm4k_put_field_value(char *out, const struct text_style *style,
                           const struct pm4k_field *field, uint64_t value);

/* Writes a register's fields ("  A=1 B=NAME"), a float, or nothing. Long lists wrap at the start
 * column `column` (at most 64); 0 disables wrapping. */
char *pm4k_put_register_fields(char *out, const struct text_style *style,
                               const struct pm4k_register *reg, uint32_t value, size_t column);

/* The same as JSON members, each preceded by a comma. Needs 2 * MAX_FIELDS_SIZE bytes. */
char *pm4k_put_register_fields_json(char *out, const struct pm4k_gpu *gpu,
                                    const struct pm4k_register *reg, uint32_t value);

/* These write the events of a counter select, or the sources of two mux words. */
char *pm4k_put_counter_select(char *out, const struct text_style *style, uint32_t address,
                              uint32_t value);
char *pm4k_put_counter_select_json(char *out, const struct pm4k_gpu *gpu, uint32_t address,
                                   uint32_t value);
char *pm4k_put_mux_dword(char *out, const struct pm4k_chip *chip, bool is_global, uint32_t value);
/* Returns false unless `address` is a mux data port, or a dword of a mux RAM in the state. */
bool pm4k_is_mux_address(const struct pm4k_chip *chip, uint32_t address, bool *is_global);
char *pm4k_put_mux_word(char *out, const struct pm4k_chip *chip, bool is_global, uint16_t word);
char *pm4k_put_mux_dword_json(char *out, const struct pm4k_chip *chip, bool is_global,
                              uint32_t value);

/* Returns the contribution of the high register of a pair to a GPU address. */
static inline uint64_t get_address_high_bits(const struct pm4k_register *high, uint32_t value)
{
    unsigned width = high->field_count ? pm4k_register_get_fields(high)->width : 32;
    return (uint64_t)pm4k_bits(value, 0, width) << high->address_shift;
}

/* Writes "  [SE 1, instance 3]", or nothing for a broadcast. */
char *pm4k_put_grbm_target(char *out, uint32_t grbm_index, uint8_t xcc_mask);

/* Writes a summary, such as " DB_Z_INFO=0x2 and 3 more". Needs MAX_FIELDS_SIZE bytes. */
char *pm4k_put_packet_summary(char *out, const struct text_style *style,
                              const struct pm4k_packet *packet);

/* Returns true if the packet contains only register offsets and values, with no control bits. */
bool pm4k_is_simple_write(const struct pm4k_packet *packet);

/* Returns true if the quantity of a field differs from its stored value, or is a size in bytes. */
static inline bool has_quantity(const struct pm4k_packet_field *field)
{
    return field->bias || (field->role == PM4K_ROLE_SIZE && field->unit);
}

/* Returns true if the field is printed by default at this value. */
static inline bool is_packet_field_printed(const struct pm4k_packet_field *packet_field,
                                           uint64_t value)
{
    const struct pm4k_field *field = &packet_field->field;
    if (packet_field->register_base) /* drivers leave an unused register operand at 0 */
        return value != packet_field->register_base;
    return value || has_quantity(packet_field) || field->width >= 16 ||
           field->kind >= PM4K_FIELD_ADDRESS || (field->value_list && field->width >= 3);
}

/* Returns false if the register has no fields, or only one unnamed-value field of 32 bits. */
static inline bool has_subfields(const struct pm4k_register *reg, const struct pm4k_field *fields)
{
    return reg->field_count > 1 ||
           (reg->field_count == 1 && (fields->width < 32 || fields->value_list));
}

#endif

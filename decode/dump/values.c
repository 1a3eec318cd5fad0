/* Formats field values, registers and packet summaries as text. */
#include "values.h"
#include "formats/base/io/output.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

constexpr unsigned LINE_WIDTH = 120;
constexpr unsigned SUMMARY_ITEMS = 4;

char *pm4k_put_float(char *out, uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    float size = fabsf(value);
    /* Most values are multiples of 0.5, and snprintf is slow. */
    if (size < 1e6F && 2 * size == (float)(uint32_t)(2 * size)) {
        out = put_decimal(signbit(value) ? PUT(out, "-") : out, (uint32_t)size);
        return (uint32_t)(2 * size) % 2 ? PUT(out, ".5") : PUT(out, ".0");
    }
    char text[32];
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, (double)value);
        if (!isfinite(value) || strtof(text, nullptr) == value)
            break;
    }
    return pm4k_put_float_text(out, text);
}

static char *put_signed(char *out, uint64_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return value & sign ? put_decimal(PUT(out, "-"), 2 * sign - value) : put_decimal(out, value);
}

static char *put_register_operand(char *out, const struct text_style *style, uint32_t address)
{
    const struct pm4k_register *reg = pm4k_register_find_by_address(style->gpu->chip, address);
    out = put_register_name(put_style(out, style->color, PM4K_STYLE_REGISTER), reg, address);
    return put_style(out, style->color, PM4K_STYLE_DEFAULT);
}

static char *put_value_slow(char *out, const struct text_style *style,
                            const struct pm4k_field *field, uint64_t value)
{
    size_t length;
    const char *name =
        field->value_list ? pm4k_field_get_value_name(field, (uint32_t)value, &length) : nullptr;
    if (name) {
        out = put_name(put_style(out, style->color, PM4K_STYLE_VALUE_NAME), name, length);
        return put_style(out, style->color, PM4K_STYLE_DEFAULT);
    }
    switch (field->kind) {
    case PM4K_FIELD_NUMBER:
        return put_decimal(out, value);
    case PM4K_FIELD_SIGNED:
        return put_signed(out, value, field->width);
    case PM4K_FIELD_FLOAT:
        return pm4k_put_float(out, (uint32_t)value);
    case PM4K_FIELD_REGISTER:
        return put_register_operand(out, style, (uint32_t)value);
    default:
        return put_hex(PUT(out, "0x"), value, 1);
    }
}

static inline char *put_value(char *out, const struct text_style *style,
                              const struct pm4k_field *field, uint64_t value)
{
    if (field->value_list || field->kind > PM4K_FIELD_BITS || value > 9 ||
        (value > 0 && field->kind == PM4K_FIELD_SIGNED))
        return put_value_slow(out, style, field, value);
    *out = (char)('0' + value);
    return out + 1;
}

char *pm4k_put_field_value(char *out, const struct text_style *style,
                           const struct pm4k_field *field, uint64_t value)
{
    return put_value(out, style, field, value);
}

static char *put_fields(char *out, const struct text_style *style, const struct pm4k_field *fields,
                        size_t count, uint32_t value, size_t column, size_t prefix_width)
{
    const bool prints_zero = style->all_fields || (count == 1 && fields->value_list);
    const char *start = out;
    size_t used = column + prefix_width + 1; /* columns used, excluding color escapes */
    uint32_t undefined_bits = value;
    *out++ = ' ';
    for (const struct pm4k_field *field = fields; field < fields + count; field++) {
        uint32_t bits = pm4k_bits(value, field->lsb, field->width);
        undefined_bits &= ~(bits << field->lsb);
        if (!bits && !prints_zero)
            continue;
        if (column && used + field->name_length + 4 > LINE_WIDTH && out > start + 1) {
            out = put_spaces(PUT(out, "\n "), column);
            used = column + 1;
        }
        const char *item = out;
        out = put_name(PUT(out, " "), pm4k_name(field->name), field->name_length);
        out = put_value(PUT(out, "="), style, field, bits);
        used += (size_t)(out - item);
        if (style->color && out[-1] == 'm' && out[-2] == '[')
            used -= sizeof "\033[0;32m\033[m" - 1;
    }
    if (undefined_bits)
        out = put_hex(PUT(out, " undefined bits 0x"), undefined_bits, 1);
    return out == start + 1 ? out - 1 : out;
}

char *pm4k_put_register_fields(char *out, const struct text_style *style,
                               const struct pm4k_register *reg, uint32_t value, size_t column)
{
    if (!reg)
        return out;
    if (reg->flags & PM4K_REGISTER_FLOAT)
        return pm4k_put_float(PUT(out, "  "), value);
    const char *start = out;
    if (reg->flags & PM4K_REGISTER_COUNTER)
        out = pm4k_put_counter_select(out, style, reg->address, value);
    const struct pm4k_field *fields = pm4k_register_get_fields(reg);
    if (has_subfields(reg, fields))
        out =
            put_fields(out, style, fields, reg->field_count, value, column, (size_t)(out - start));
    return out;
}

char *pm4k_put_grbm_target(char *out, uint32_t grbm_index, uint8_t xcc_mask)
{
    struct pm4k_grbm_target target = pm4k_grbm_index_decode(grbm_index);
    char *start = out;
    out = PUT(out, "  [");
    if (xcc_mask != PM4K_ALL_XCC) {
        out = PUT(out, "XCC ");
        for (unsigned xcc = 0; xcc < 8; xcc++)
            if (xcc_mask >> xcc & 1)
                out = PUT(put_decimal(out, xcc), "+");
        out = xcc_mask ? PUT(out - 1, ", ") : PUT(out, "none, ");
    }
    if (target.se >= 0)
        out = PUT(put_decimal(PUT(out, "SE "), (uint64_t)target.se), ", ");
    if (target.sa >= 0)
        out = PUT(put_decimal(PUT(out, "SA "), (uint64_t)target.sa), ", ");
    if (target.instance >= 0)
        out = PUT(put_decimal(PUT(out, "instance "), (uint64_t)target.instance), ", ");
    return out == start + 3 ? start : PUT(out - 2, "]");
}

static char *put_write_summary(char *out, const struct text_style *style,
                               const struct pm4k_packet *packet, uint64_t *item_count)
{
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        uint32_t count = writes.origin == PM4K_FROM_MEMORY_PAIRS ? 0 : writes.count;
        for (uint32_t i = 0; i < count && *item_count + i < SUMMARY_ITEMS; i++) {
            out = put_register_operand(PUT(out, " "), style, writes.address + i * writes.step);
            if (writes.origin == PM4K_FROM_PACKET &&
                pm4k_packet_is_dword_captured(packet, writes.word + i))
                out = put_hex(PUT(out, "=0x"), packet->words[writes.word + i], 1);
        }
        *item_count += count;
    }
    return out;
}

static char *put_field_summary(char *out, const struct text_style *style,
                               const struct pm4k_packet *packet, uint64_t *item_count)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    /* Wide fields are usually operands, so they are listed before flags. */
    for (int operands = 1; operands >= 0; operands--) {
        for (size_t i = 0; i < packet->op->field_count; i++) {
            const struct pm4k_field *field = &fields[i].field;
            if ((field->width >= 6) != operands ||
                !pm4k_packet_field_is_active(&fields[i], packet->words, packet->dword_count) ||
                !pm4k_packet_is_field_captured(packet, &fields[i]))
                continue;
            uint64_t value = pm4k_packet_field_get_value(&fields[i], packet->words);
            if (value && (*item_count)++ < SUMMARY_ITEMS) {
                out = put_name(PUT(out, " "), pm4k_name(field->name), field->name_length);
                out = put_value(PUT(out, "="), style, field, value);
            }
        }
    }
    return out;
}

char *pm4k_put_packet_summary(char *out, const struct text_style *style,
                              const struct pm4k_packet *packet)
{
    uint64_t item_count = 0;
    if (packet->kind == PM4K_PACKET_DATA && !packet->has_missing_dwords)
        return put_hex_digits(PUT(out, " 0x"), packet->words[0], 8);
    out = put_write_summary(out, style, packet, &item_count);
    if (item_count == 0)
        out = put_field_summary(out, style, packet, &item_count);
    if (item_count > SUMMARY_ITEMS)
        out = PUT(put_decimal(PUT(out, " and "), item_count - SUMMARY_ITEMS), " more");
    return out;
}

bool pm4k_is_simple_write(const struct pm4k_packet *packet)
{
    const pm4k_dword *words = packet->words;
    uint32_t extra_bits = 0;
    switch (packet->has_missing_dwords ? PM4K_WRITES_NONE : packet->op->write_encoding) {
    case PM4K_WRITES_RUN:
        return packet->dword_count > 2 && words[1] >> 16 == 0;
    case PM4K_WRITES_PAIRS:
        for (uint32_t i = 1; i < packet->dword_count; i += 2)
            extra_bits |= words[i] >> 16;
        return !extra_bits && packet->dword_count % 2 == 1;
    case PM4K_WRITES_PACKED:
        return packet->dword_count % 3 == 2 && words[1] == packet->dword_count / 3 * 2;
    default:
        return false;
    }
}

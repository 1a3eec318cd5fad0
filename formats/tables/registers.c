/* Register, field and value name lookups. */
#include "fields.h"
#include "hardware_rows.h"

const char *pm4k_field_get_value_name(const struct pm4k_field *field, uint32_t value,
                                      size_t *length)
{
    struct pm4k_row_span list = pm4k_hardware_tables.value_lists[field->value_list];
    const struct pm4k_named_value *values = pm4k_hardware_tables.values + list.first;

    /* Values are sorted and most lists are dense, so search down from the highest possible
     * index. */
    size_t end = value < list.count ? value + 1 : list.count;
    while (end && values[end - 1].value > value)
        end--;
    if (!end || values[end - 1].value != value)
        return nullptr;
    if (length)
        *length = values[end - 1].name_length;
    return pm4k_name(values[end - 1].name);
}

const char *pm4k_field_get_value_name_at(const struct pm4k_field *field, size_t index)
{
    struct pm4k_row_span list = pm4k_hardware_tables.value_lists[field->value_list];
    return index < list.count ? pm4k_name(pm4k_hardware_tables.values[list.first + index].name)
                              : nullptr;
}

bool pm4k_field_find_value(const struct pm4k_field *field, const char *name, uint32_t *value)
{
    struct pm4k_row_span list = pm4k_hardware_tables.value_lists[field->value_list];
    for (size_t i = list.first; i < list.first + list.count; i++) {
        if (pm4k_name_equals(pm4k_hardware_tables.values[i].name, name)) {
            *value = pm4k_hardware_tables.values[i].value;
            return true;
        }
    }
    return false;
}

struct pm4k_register_index pm4k_chip_get_registers(const struct pm4k_chip *chip)
{
    struct pm4k_row_span span = pm4k_hardware_tables.register_spans[chip->register_set];
    return (struct pm4k_register_index){pm4k_hardware_tables.registers + span.first, span.count,
                                        pm4k_hardware_tables.register_pages[chip->register_set],
                                        pm4k_hardware_tables.register_slots};
}

/* The two segments of an XCC's registers (gfx_v9_4_3.c in the kernel). */
static bool is_xcc_register(uint32_t offset)
{
    return (offset >= 0x2000 && offset < 0x3400) || offset >= 0xA000;
}

const struct pm4k_register *pm4k_register_find_by_address(const struct pm4k_chip *chip,
                                                          uint32_t address)
{
    struct pm4k_register_index index = pm4k_chip_get_registers(chip);
    if (pm4k_chip_has_capability(chip, PM4K_CAP_MULTI_XCC) && is_xcc_register(address & UINT16_MAX))
        address &= UINT16_MAX;
    return pm4k_register_index_lookup(&index, address);
}

const struct pm4k_register *pm4k_register_find(const struct pm4k_chip *chip, const char *name)
{
    const struct pm4k_name_entry *entry =
        pm4k_name_index_find(pm4k_hardware_tables.register_names, chip->register_set, name);
    struct pm4k_register_index index = pm4k_chip_get_registers(chip);
    return entry ? pm4k_register_index_lookup(&index, entry->number) : nullptr;
}

const struct pm4k_field *pm4k_register_get_fields(const struct pm4k_register *reg)
{
    return pm4k_hardware_tables.fields + reg->first_field;
}

uint32_t pm4k_register_get_defined_bits(const struct pm4k_register *reg)
{
    const struct pm4k_field *fields = pm4k_register_get_fields(reg);
    uint32_t bits = reg->field_count ? 0 : UINT32_MAX;
    for (size_t i = 0; i < reg->field_count; i++)
        bits |= pm4k_bits(UINT32_MAX, 0, fields[i].width) << fields[i].lsb;
    return bits;
}

const struct pm4k_field *pm4k_register_find_field(const struct pm4k_register *reg, const char *name)
{
    const struct pm4k_field *fields = pm4k_register_get_fields(reg);
    for (size_t i = 0; i < reg->field_count; i++)
        if (pm4k_name_equals(fields[i].name, name))
            return &fields[i];
    return nullptr;
}

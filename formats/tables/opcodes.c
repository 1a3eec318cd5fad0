/* Opcode and packet field lookups. */
#include "fields.h"
#include "formats/base/bits.h"
#include "hardware_rows.h"

static bool has_graphics_member(const struct pm4k_chip *chip)
{
    for (pm4k_chip_set remaining = chip->members; remaining; remaining &= remaining - 1)
        if (pm4k_chip_has_capability(
                &pm4k_hardware_tables.chips[pm4k_count_trailing_zeros(remaining)],
                PM4K_CAP_GRAPHICS))
            return true;
    return false;
}

const struct pm4k_opcode *pm4k_opcode_get_table(const struct pm4k_chip *chip,
                                                enum pm4k_engine engine)
{
    return pm4k_gpu_get_opcodes(&(struct pm4k_gpu){.chip = chip, .engine = engine});
}

const struct pm4k_opcode *pm4k_gpu_get_opcodes(const struct pm4k_gpu *gpu)
{
    const struct pm4k_hardware_tables *tables = &pm4k_hardware_tables;
    enum pm4k_engine engine = gpu->engine;
    if (!pm4k_engine_uses_pm4(engine)) {
        const struct pm4k_packet_set *set = pm4k_gpu_get_packet_set(gpu);
        return tables->opcodes + (set ? set->first_row : tables->opaque_start);
    }
    if (engine == PM4K_ENGINE_UNKNOWN && !has_graphics_member(gpu->chip))
        engine = PM4K_ENGINE_COMPUTE;
    return tables->opcodes + tables->opcode_starts[gpu->chip->register_set][engine];
}

const struct pm4k_opcode *pm4k_gpu_find_opcode(const struct pm4k_gpu *gpu, const char *name)
{
    const struct pm4k_name_entry *entry = pm4k_name_index_find(
        pm4k_hardware_tables.opcode_names,
        pm4k_engine_uses_pm4(gpu->engine) ? gpu->chip->register_set : PM4K_TABLE_SETS_BIT, name);
    const struct pm4k_opcode *op = entry ? pm4k_gpu_get_opcodes(gpu) + entry->number : nullptr;
    return op && op->name_length ? op : nullptr;
}

const struct pm4k_opcode *pm4k_opcode_find(const struct pm4k_chip *chip, enum pm4k_engine engine,
                                           const char *name)
{
    return pm4k_gpu_find_opcode(&(struct pm4k_gpu){.chip = chip, .engine = engine}, name);
}

const struct pm4k_packet_field *pm4k_opcode_get_fields(const struct pm4k_opcode *op)
{
    return pm4k_hardware_tables.packet_fields + op->first_field;
}

const struct pm4k_packet_field *pm4k_packet_field_find(const struct pm4k_opcode *op,
                                                       const char *name, const pm4k_dword *words,
                                                       uint32_t dword_count)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(op);
    for (size_t i = 0; i < op->field_count; i++)
        if (pm4k_name_equals(fields[i].field.name, name) &&
            pm4k_packet_field_is_active(&fields[i], words, dword_count))
            return &fields[i];
    return nullptr;
}

uint32_t pm4k_opcode_count_field_dwords(const struct pm4k_opcode *op)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(op);
    uint32_t last = 0;
    for (size_t i = 0; i < op->field_count; i++) {
        uint32_t word = pm4k_max(fields[i].high_word, fields[i].word);
        last = word > last ? word : last;
    }
    return last + 1;
}

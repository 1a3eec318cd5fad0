/* Only SH and context registers are tracked, because a write to others can have a side effect. A
 * shadow of their values is several times faster than the full register state. */
#include "overhead.h"

#include "formats/base/io/output.h"

#include <inttypes.h>
#include <stdio.h>

static const uint32_t space_bases[2] = {0x2C00, 0xA000};

static void add_offender(struct offender offenders[OFFENDER_COUNT], uint64_t count, uint64_t id)
{
    for (size_t i = OFFENDER_COUNT; i && count > offenders[i - 1].count; i--) {
        if (i < OFFENDER_COUNT)
            offenders[i] = offenders[i - 1];
        offenders[i - 1] = (struct offender){count, id};
    }
}

static void invalidate_registers(struct overhead *overhead, uint64_t address, uint32_t count)
{
    for (size_t space = 0; space < 2; space++) {
        const uint64_t first = address - space_bases[space];
        overhead->has_context_write |= space && first < SPACE_REGISTER_COUNT;
        overhead->has_context_change |= space && first < SPACE_REGISTER_COUNT;
        for (uint64_t i = first; i < SPACE_REGISTER_COUNT && i < first + count; i++)
            overhead->registers[space][i].tagged_value = 0;
    }
}

static inline void add_writes(struct overhead *overhead, const struct pm4k_packet *packet,
                              bool is_context)
{
    const uint64_t tag = (uint64_t)(overhead->epoch + 1) << 32;
    const struct pm4k_opcode op = *packet->op;
    /* The packed encoding repeats its first write to fill the last pair. */
    const pm4k_dword *words = packet->words;
    const uint32_t count = packet->dword_count;
    const bool is_filled = op.write_encoding == PM4K_WRITES_PACKED && count >= 5 &&
                           words[count - 3] >> 16 == (words[2] & 0xFFFF);
    const struct pm4k_packet local = {.words = words, .op = &op, .dword_count = count - is_filled};
    bool has_change = false;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(&local, &cursor, &writes);) {
        const uint32_t first = writes.address - op.register_base;
        for (uint32_t i = 0; i < writes.count && first + i < SPACE_REGISTER_COUNT; i++) {
            struct shadow_register *shadow = &overhead->registers[is_context][first + i];
            const uint64_t tagged_value = tag | words[writes.word + i];
            has_change |= shadow->tagged_value != tagged_value;
            shadow->redundant_count += shadow->tagged_value == tagged_value;
            shadow->write_count++;
            shadow->tagged_value = tagged_value;
        }
    }
    overhead->has_context_write |= is_context;
    overhead->has_context_change |= is_context & has_change;
}

static void add_draw(struct overhead *overhead, const struct pm4k_packet *packet)
{
    add_offender(overhead->largest_draws, overhead->pending_dword_count, packet->draw_index);
    overhead->draw_count++;
    overhead->draw_dword_count += overhead->pending_dword_count;
    overhead->pending_dword_count = 0;
    if (!(packet->op->flags & PM4K_OP_DRAW))
        return;
    const bool is_roll = overhead->has_drawn && overhead->has_context_write;
    overhead->roll_count += is_roll;
    overhead->redundant_roll_count += is_roll && !overhead->has_context_change;
    overhead->has_drawn = true;
    overhead->has_context_write = overhead->has_context_change = false;
}

static void add_other_packet(struct overhead *overhead, const struct pm4k_packet *packet)
{
    const struct pm4k_opcode *op = packet->op;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; op->write_encoding && pm4k_next_writes(packet, &cursor, &writes);)
        invalidate_registers(overhead, writes.address, writes.count);
    for (size_t i = 0; op->flags & PM4K_OP_OUTPUTS && i < op->field_count; i++) {
        const struct pm4k_packet_field *field = &pm4k_opcode_get_fields(op)[i];
        if (field->field.kind == PM4K_FIELD_REGISTER &&
            pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            invalidate_registers(overhead, pm4k_packet_field_get_value(field, packet->words),
                                 field->role == PM4K_ROLE_GRID_OUTPUT ? 3 : 1);
    }
    if (op->code == PM4K_CLEAR_STATE || op->code == PM4K_CONTEXT_POP)
        invalidate_registers(overhead, space_bases[1], SPACE_REGISTER_COUNT);
    if (!op->name_length || op->flags & (PM4K_OP_GENERATOR | PM4K_OP_OPAQUE) ||
        packet->call > PM4K_CALL_FOLLOWED)
        overhead->epoch++;
    if (pm4k_packet_is_draw_or_dispatch(packet))
        add_draw(overhead, packet);
}

void pm4k_overhead_add_batch(struct overhead *overhead, const struct pm4k_batch *batch)
{
    if (!pm4k_engine_uses_pm4(batch->gpu.engine) || (batch->count && batch->packets->is_skipped))
        return;
    /* Another process may run between two submissions, so drivers must set all state again. */
    overhead->epoch += batch->position.submission != overhead->position.submission ||
                       batch->position.queue != overhead->position.queue;
    overhead->position = batch->position;
    for (const struct pm4k_packet *packet = batch->packets; packet < batch->packets + batch->count;
         packet++) {
        const uint32_t base = packet->op->register_base;
        overhead->pending_dword_count += packet->dword_count;
        if (pm4k_opcode_has_register_list(packet->op) &&
            (base == space_bases[0] || base == space_bases[1]) && !packet->has_missing_dwords &&
            !packet->is_conditional && !(packet->header_flags & PM4K_HEADER_PREDICATE) &&
            packet->xcc_mask == PM4K_ALL_XCC && packet->grbm_index >= PM4K_INDEX_ALL)
            add_writes(overhead, packet, base == space_bases[1]);
        else
            add_other_packet(overhead, packet);
    }
}

struct register_totals {
    uint64_t write_count;
    uint64_t redundant_count;
    struct offender most_redundant[OFFENDER_COUNT];
    struct offender most_changed[OFFENDER_COUNT]; /* of the context registers */
};

static struct register_totals sum_registers(const struct overhead *overhead)
{
    struct register_totals totals = {};
    for (size_t space = 0; space < 2; space++) {
        for (uint32_t i = 0; i < SPACE_REGISTER_COUNT; i++) {
            const struct shadow_register *shadow = &overhead->registers[space][i];
            const uint64_t change_count = shadow->write_count - shadow->redundant_count;
            totals.write_count += shadow->write_count;
            totals.redundant_count += shadow->redundant_count;
            add_offender(totals.most_redundant, shadow->redundant_count, space_bases[space] + i);
            if (space && change_count > 1)
                add_offender(totals.most_changed, change_count, space_bases[space] + i);
        }
    }
    return totals;
}

/* `chip` is null for a draw. */
static const char *get_offender_name(const struct pm4k_chip *chip, const struct offender *offender,
                                     char text[32])
{
    const struct pm4k_register *reg =
        chip ? pm4k_register_find_by_address(chip, (uint32_t)offender->id) : nullptr;
    snprintf(text, 32, chip ? "0x%" PRIx64 : "draw %" PRIu64, offender->id);
    return reg ? pm4k_name(reg->name) : text;
}

static void write_offenders_text(struct pm4k_output *output, const char *heading, const char *unit,
                                 const struct pm4k_chip *chip, const struct offender *offenders)
{
    if (!offenders->count)
        return;
    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    pm4k_output_printf(output, "\n  %-34s%12s", heading, unit);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    for (size_t i = 0; i < OFFENDER_COUNT && offenders[i].count; i++)
        pm4k_output_printf(output, "  %-34s%12" PRIu64 "\n",
                           get_offender_name(chip, &offenders[i], (char[32]){}),
                           offenders[i].count);
}

static uint64_t compute_dwords_per_draw(const struct overhead *overhead)
{
    const uint64_t count = overhead->draw_count;
    return count ? (overhead->draw_dword_count + count / 2) / count : 0;
}

void pm4k_write_overhead_text(struct pm4k_output *output, const struct pm4k_chip *chip,
                              const struct overhead *overhead)
{
    const struct register_totals totals = sum_registers(overhead);
    const struct {
        const char *name;
        uint64_t count;
    } rows[] = {{"SH and context register writes", totals.write_count},
                {"  redundant", totals.redundant_count},
                {"context rolls", overhead->roll_count},
                {"  from redundant writes only", overhead->redundant_roll_count},
                {"dwords per draw or dispatch", compute_dwords_per_draw(overhead)}};
    if (!totals.write_count && !overhead->draw_count)
        return;
    pm4k_output_string(output, "\n");
    for (size_t i = 0; i < (overhead->draw_count ? sizeof rows / sizeof *rows : 2); i++)
        pm4k_output_printf(output, "  %-34s%12" PRIu64 "\n", rows[i].name, rows[i].count);
    write_offenders_text(output, "most redundant registers", "writes", chip, totals.most_redundant);
    write_offenders_text(output, "most changed context registers", "writes", chip,
                         totals.most_changed);
    write_offenders_text(output, "largest draws", "dwords", nullptr, overhead->largest_draws);
}

static void write_offenders_json(struct pm4k_json *json, const char *key,
                                 const struct pm4k_chip *chip, const struct offender *offenders)
{
    pm4k_json_begin_array(json, key);
    for (size_t i = 0; i < OFFENDER_COUNT && offenders[i].count; i++) {
        pm4k_json_begin_object(json, nullptr);
        if (chip)
            pm4k_json_write_string(json, "register",
                                   get_offender_name(chip, &offenders[i], (char[32]){}));
        else
            pm4k_json_write_uint(json, "number", offenders[i].id);
        pm4k_json_write_uint(json, chip ? "writes" : "dwords", offenders[i].count);
        pm4k_json_end_object(json);
    }
    pm4k_json_end_array(json);
}

void pm4k_write_overhead_json(struct pm4k_json *json, const struct pm4k_chip *chip,
                              const struct overhead *overhead)
{
    const struct register_totals totals = sum_registers(overhead);
    pm4k_json_write_uint(json, "register_writes", totals.write_count);
    pm4k_json_write_uint(json, "redundant_writes", totals.redundant_count);
    pm4k_json_write_uint(json, "context_rolls", overhead->roll_count);
    pm4k_json_write_uint(json, "redundant_context_rolls", overhead->redundant_roll_count);
    pm4k_json_write_optional_uint(json, "dwords_per_draw", overhead->draw_count,
                                  compute_dwords_per_draw(overhead));
    write_offenders_json(json, "most_redundant_registers", chip, totals.most_redundant);
    write_offenders_json(json, "most_changed_registers", chip, totals.most_changed);
    write_offenders_json(json, "largest_draws", nullptr, overhead->largest_draws);
}

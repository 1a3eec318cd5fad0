/* Rules for the encoding of a well-formed packet. */
#include "rule.h"

static bool has_packed_pairs(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->write_encoding == PM4K_WRITES_PACKED;
}

static void check_pairs(struct rule_context *context, const struct pm4k_packet *packet)
{
    char scratch[24];
    for (uint32_t word = 2; word < packet->dword_count; word += 3) {
        const uint32_t offset = pm4k_bits(packet->words[word], 0, 16);
        if (offset == packet->words[word] >> 16 ||
            (word > 2 && offset == packet->words[word - 3] >> 16))
            REPORT(
                context, PM4K_ERROR, offset,
                "writes %s twice in a row, expected different adjacent registers\n"
                "a register was queued twice, or one write was padded with itself",
                pm4k_rule_get_register_name(context, packet->op->register_base + offset, scratch));
    }
}

static const struct rule pairs_encoding = {
    .info = {"pairs-form", "packed register pairs repeat an offset",
             "Two adjacent entries of a packed pairs packet must not name the same register. "
             "Mesa's header also calls for that in the unpacked form, and for header bit 2 "
             "(RESET_FILTER_CAM) on a graphics queue. Neither is checked, because radeonsi works "
             "without them.",
             "Mesa's sid.h and ac_pm4.c.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .accepts_opcode = has_packed_pairs,
    .on_packet = check_pairs};

static bool check_header_bits(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (packet->header_flags & PM4K_HEADER_RESERVED)
        REPORT(context, PM4K_ERROR, packet->header_flags & PM4K_HEADER_RESERVED,
               "header 0x%08x has bits 7:3 set to 0x%x, expected 0\n"
               "a flag was shifted to the wrong bit, or this dword is not a header",
               packet->words[0], packet->header_flags >> 3);
    return false;
}

static bool has_fixed_fields(struct rule_context *, const struct pm4k_opcode *op)
{
    return (op->field_count || op->framer != PM4K_FRAMER_PM4) && !pm4k_opcode_has_register_list(op);
}

static void check_body_bits(struct rule_context *context, const struct pm4k_packet *packet)
{
    const struct field_index *index = context->fields;
    for (uint32_t word = is_pm4_frame(context);
         word < packet->dword_count && word < INDEXED_WORD_COUNT; word++)
        if (packet->words[word] & ~index->used_bits[word])
            REPORT(context, PM4K_WARNING, 0x100 + word,
                   "dword %u is 0x%08x, but its bits 0x%08x are reserved on %s\n"
                   "fields of another generation or engine, or a value that overflows its field",
                   word, packet->words[word], packet->words[word] & ~index->used_bits[word],
                   context->frame->packet_set_name);
    for (unsigned i = 0; i < index->enumerations.count; i++) {
        const struct pm4k_packet_field *field = &index->fields[index->enumerations.items[i]];
        if (field->word >= packet->dword_count)
            continue;
        uint32_t value =
            pm4k_bits(packet->words[field->word], field->field.lsb, field->field.width);
        if (!(index->defined_values[i] >> value & 1) &&
            pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            REPORT(context, PM4K_WARNING, 0x1000 + 64 * i + value,
                   "%s is %u, which is undefined on %s\n"
                   "a value of another generation, or an adjacent field that overflows",
                   pm4k_name(field->field.name), value, context->frame->packet_set_name);
    }
}

static const struct rule reserved_bits = {
    .info = {"reserved-bits", "a reserved bit or value is used",
             "Bits 7:3 of a PM4 header must be 0, and anything else is an error. Elsewhere, a bit "
             "that belongs to no field, or a selector with a value that has no name, is a "
             "warning: firmware may ignore it today, and the public tables have gaps.",
             "AMD's packet tables in Mesa; Mesa 26.0.0 stopped setting cache fields that gfx12 "
             "lacks.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .is_generic = true,
    .on_decode_error = check_header_bits,
    .accepts_opcode = has_fixed_fields,
    .on_packet = check_body_bits,
    .is_pure = true};

const struct rule *const pm4k_encoding_rules[] = {&pairs_encoding, &reserved_bits, nullptr};

/* Field access for packet records. */
#include "roles.h"

bool pm4k_packet_lookup_dword_captured(const struct pm4k_packet *packet, uint32_t word)
{
    const struct pm4k_buffer *buffer = packet->buffer;
    uint64_t index = packet->offset + word - buffer->first_offset;
    if (buffer->ring.size)
        index = (index + buffer->ring.size) % buffer->ring.size;
    return index < buffer->dwords && pm4k_buffer_is_dword_known(buffer, index);
}

bool pm4k_packet_is_padding(const struct pm4k_packet *packet)
{
    /* Mesa marks a trace point with 0xcafe0000 + id. */
    return packet->op->flags & PM4K_OP_PADDING &&
           (packet->dword_count != 2 || packet->words[1] >> 16 != 0xCAFE);
}

bool pm4k_packet_read_field(const struct pm4k_packet *packet, const char *name, uint64_t *value)
{
    const struct pm4k_packet_field *field =
        pm4k_packet_field_find(packet->op, name, packet->words, packet->dword_count);
    if (!field)
        return false;
    *value = pm4k_packet_field_get_value(field, packet->words);
    return pm4k_packet_is_field_captured(packet, field);
}

bool pm4k_packet_read_role(const struct pm4k_packet *packet, enum pm4k_field_role role,
                           uint64_t *value)
{
    const struct pm4k_packet_field *field = pm4k_packet_find_role(packet, role);
    if (!field)
        return false;
    *value =
        pm4k_packet_field_get_quantity(field, pm4k_packet_field_get_value(field, packet->words));
    return pm4k_packet_is_field_captured(packet, field);
}

/* Not inlined, so that the common case needs no stack frame. */
[[gnu::noinline]] static bool read_call_roles(const struct pm4k_packet *packet,
                                              struct pm4k_call_target *call_target)
{
    uint64_t values[PM4K_ROLE_VMID + 1] = {};
    bool has_size = false;
    const struct pm4k_packet_field *field = pm4k_opcode_get_fields(packet->op);
    for (const struct pm4k_packet_field *end = field + packet->op->field_count; field < end;
         field++) {
        if (!field->role || field->role > PM4K_ROLE_VMID ||
            !pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            continue;
        if (!pm4k_packet_is_field_captured(packet, field))
            return false;
        values[field->role] = pm4k_packet_field_get_value(field, packet->words);
        has_size |= field->role == PM4K_ROLE_CALL_SIZE;
    }
    *call_target =
        (struct pm4k_call_target){.address = values[PM4K_ROLE_CALL_ADDRESS] & ~UINT64_C(3),
                                  .dword_count = (uint32_t)values[PM4K_ROLE_CALL_SIZE],
                                  .vmid = (uint8_t)values[PM4K_ROLE_VMID],
                                  .is_chain = values[PM4K_ROLE_CHAIN]};
    return has_size;
}

bool pm4k_packet_get_call_target(const struct pm4k_packet *packet,
                                 struct pm4k_call_target *call_target)
{
    if (!(packet->op->flags & PM4K_OP_CALL) ||
        !pm4k_opcode_accepts_length(packet->op, packet->dword_count))
        return false;
    /* Every PM4 call has this layout. Decoding it by roles would take ten times as long. */
    if (packet->op->framer == PM4K_FRAMER_PM4 && packet->dword_count == 4 &&
        !packet->has_missing_dwords) {
        const pm4k_dword *words = packet->words;
        *call_target =
            (struct pm4k_call_target){.address = (uint64_t)words[2] << 32 | (words[1] & ~3U),
                                      .dword_count = pm4k_bits(words[3], 0, 20),
                                      .vmid = (uint8_t)pm4k_bits(words[3], 24, 4),
                                      .is_chain = pm4k_bits(words[3], 20, 1)};
        return true;
    }
    return read_call_roles(packet, call_target);
}

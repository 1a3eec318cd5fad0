/* Finds the fields of a packet by role. */
#ifndef PM4KIT_FORMATS_MODEL_ROLES_H
#define PM4KIT_FORMATS_MODEL_ROLES_H

#include "formats/base/bits.h"

#include <pm4kit/packet.h>

static inline bool pm4k_packet_is_field_captured(const struct pm4k_packet *packet,
                                                 const struct pm4k_packet_field *field)
{
    return pm4k_packet_is_dword_captured(packet, field->word) &&
           pm4k_packet_is_dword_captured(packet, field->high_word);
}

/* Returns the next active field with `role`, or null. `*cursor` starts at 0. */
static inline const struct pm4k_packet_field *
pm4k_packet_next_role(const struct pm4k_packet *packet, enum pm4k_field_role role, uint32_t *cursor)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    while (*cursor < 64 && packet->op->role_field_mask >> *cursor) {
        *cursor += pm4k_count_trailing_zeros(packet->op->role_field_mask >> *cursor);
        const struct pm4k_packet_field *field = &fields[(*cursor)++];
        if (field->role == role &&
            pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            return field;
    }
    return nullptr;
}

static inline const struct pm4k_packet_field *
pm4k_packet_find_role(const struct pm4k_packet *packet, enum pm4k_field_role role)
{
    return pm4k_packet_next_role(packet, role, &(uint32_t){});
}

/* Returns true for the value that a fence writes, and for the reference of a wait on memory. */
static inline bool pm4k_packet_is_fence_value(const struct pm4k_packet *packet,
                                              const struct pm4k_packet_field *field)
{
    if (field->role == PM4K_ROLE_VALUE)
        return packet->op->flags & PM4K_OP_FENCE;
    return field->role == PM4K_ROLE_REFERENCE && packet->op->flags & PM4K_OP_WAIT &&
           pm4k_packet_find_role(packet, PM4K_ROLE_POLL_ADDRESS);
}

#endif

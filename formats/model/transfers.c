/* Derives the memory writes of a packet from the roles of its fields. */
#include "formats/tables/fields.h"
#include "roles.h"
#include "transfers_pm4.h"

/* The active fields of a packet that describe a transfer. Each may be null. */
struct operands {
    const struct pm4k_packet_field *destination;
    const struct pm4k_packet_field *source;
    const struct pm4k_packet_field *size;
    const struct pm4k_packet_field *fill;
    const struct pm4k_packet_field *value;
    bool is_backwards;
    uint32_t next_cursor; /* of the next destination, or UINT32_MAX */
};

/* Selects the first destination whose field index is at least `cursor`. */
static struct operands find_operands(const struct pm4k_packet *packet, uint32_t cursor)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    struct operands operands = {.next_cursor = UINT32_MAX};
    for (uint64_t mask = packet->op->role_field_mask; mask; mask &= mask - 1) {
        const uint32_t index = pm4k_count_trailing_zeros(mask);
        const struct pm4k_packet_field *field = &fields[index];
        if (!pm4k_packet_field_is_active(field, packet->words, packet->dword_count))
            continue;
        if (field->role == PM4K_ROLE_DESTINATION && operands.destination)
            operands.next_cursor = pm4k_min(operands.next_cursor, index);
        else if (field->role == PM4K_ROLE_DESTINATION && index >= cursor)
            operands.destination = field;
        else if (field->role == PM4K_ROLE_SOURCE)
            operands.source = field;
        else if (field->role == PM4K_ROLE_SIZE)
            operands.size = field;
        else if (field->role == PM4K_ROLE_FILL)
            operands.fill = field;
        else if (field->role == PM4K_ROLE_VALUE)
            operands.value = field;
        else if (field->role == PM4K_ROLE_BACKWARDS)
            operands.is_backwards = pm4k_packet_field_get_value(field, packet->words);
    }
    return operands;
}

/* Returns true if the fields other than the destination determine the written bytes. */
static bool find_transfer_data(const struct pm4k_packet *packet, const struct operands *operands,
                               struct pm4k_transfer *transfer)
{
    if (operands->value) {
        transfer->kind = PM4K_TRANSFER_DATA;
        transfer->word = operands->value->word;
        transfer->size = (operands->value->field.width + operands->value->high_width) / 8;
        return true;
    }
    if (!operands->size || !pm4k_packet_is_field_captured(packet, operands->size))
        return false;
    transfer->size = pm4k_packet_field_get_quantity(
        operands->size, pm4k_packet_field_get_value(operands->size, packet->words));
    if (operands->source) {
        transfer->kind = PM4K_TRANSFER_COPY;
        transfer->source = pm4k_packet_field_get_value(operands->source, packet->words);
        return true;
    }
    const struct pm4k_packet_field *fill = operands->fill;
    transfer->kind = fill ? PM4K_TRANSFER_FILL : PM4K_TRANSFER_DATA;
    transfer->word = fill ? fill->word : pm4k_opcode_count_field_dwords(packet->op);
    return fill ||
           4 * (uint64_t)transfer->word + transfer->size == 4 * (uint64_t)packet->dword_count;
}

/* If the field exists but is inactive, the packet's selectors choose another kind of destination.
 */
static bool has_destination_field(const struct pm4k_opcode *op)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(op);
    for (size_t i = 0; i < op->field_count; i++)
        if (fields[i].role == PM4K_ROLE_DESTINATION)
            return true;
    return false;
}

bool pm4k_packet_next_transfer(const struct pm4k_packet *packet, uint32_t *cursor,
                               struct pm4k_transfer *transfer)
{
    if (!(packet->op->flags & (PM4K_OP_COPY | PM4K_OP_WRITE)) || *cursor == UINT32_MAX)
        return false;
    const bool is_first = *cursor == 0;
    if (pm4k_pm4_decode_transfer(packet, transfer)) {
        *cursor = UINT32_MAX;
        return transfer->size > 0;
    }
    const struct operands operands = find_operands(packet, *cursor);
    const struct pm4k_packet_field *destination = operands.destination;
    *cursor = operands.next_cursor;
    *transfer = (struct pm4k_transfer){.size = PM4K_UNKNOWN_EXTENT};
    if (!destination)
        return is_first && !has_destination_field(packet->op);
    if (!pm4k_packet_is_field_captured(packet, destination))
        return true;
    transfer->destination = pm4k_packet_field_get_value(destination, packet->words);
    if (destination->unit)
        transfer->size = destination->unit;
    if (!find_transfer_data(packet, &operands, transfer) || packet->has_missing_dwords ||
        operands.is_backwards)
        transfer->kind = PM4K_TRANSFER_UNKNOWN;
    /* No public source says which end the addresses of a backward copy are, so cover both. */
    if (operands.is_backwards && transfer->size <= transfer->destination) {
        transfer->destination -= transfer->size;
        transfer->size *= 2;
    }
    return true;
}

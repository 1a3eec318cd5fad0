/* Finds the packets that use addresses near a page fault. */
#include "analysis.h"

#include <string.h>

static uint64_t get_magnitude(int64_t distance)
{
    return (uint64_t)(distance < 0 ? -distance : distance);
}

/* `use.address` starts a range of `byte_count` bytes; only its low `bit_count` bits are known. */
static void add_address_use(struct pm4k_page_fault *fault, struct pm4k_address_use use,
                            uint64_t byte_count, unsigned bit_count)
{
    const uint64_t mask = (UINT64_C(1) << bit_count) - 1;
    int64_t start =
        (int64_t)(use.address & mask) - (int64_t)(fault->address & mask & -FAULT_PAGE_SIZE);
    int64_t last = start + (int64_t)(byte_count ? byte_count - 1 : 0);
    use.distance = start >= (int64_t)FAULT_PAGE_SIZE ? start : last < 0 ? last : 0;
    /* Drivers write 0 for an unbound buffer, which is not evidence for a null pointer fault. */
    if (get_magnitude(use.distance) > PM4K_HANG_MAX_FAULT_DISTANCE ||
        (use.address == 0 && byte_count == 0))
        return;
    size_t position = 0;
    for (; position < fault->use_count &&
           get_magnitude(fault->uses[position].distance) <= get_magnitude(use.distance);
         position++)
        if (fault->uses[position].address == use.address && fault->uses[position].name == use.name)
            return;
    if (position == PM4K_HANG_MAX_USES)
        return;
    fault->use_count += fault->use_count < PM4K_HANG_MAX_USES;
    memmove(&fault->uses[position + 1], &fault->uses[position],
            (fault->use_count - 1 - position) * sizeof use);
    fault->uses[position] = use;
}

static void collect_field_addresses(struct pm4k_page_fault *fault, const struct pm4k_packet *packet)
{
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    for (const struct pm4k_packet_field *field = fields; field < fields + packet->op->field_count;
         field++) {
        if (field->field.kind != PM4K_FIELD_ADDRESS ||
            !pm4k_packet_field_is_active(field, packet->words, packet->dword_count) ||
            !pm4k_packet_is_dword_captured(packet, field->word) ||
            !pm4k_packet_is_dword_captured(packet, field->high_word))
            continue;
        struct pm4k_call_target callee;
        uint64_t byte_count = 0;
        if (pm4k_packet_get_call_target(packet, &callee))
            byte_count = 4 * (uint64_t)callee.dword_count;
        else if (!pm4k_packet_read_role(packet, PM4K_ROLE_SIZE, &byte_count) &&
                 !pm4k_packet_read_field(packet, "BYTE_COUNT", &byte_count))
            byte_count = 0;
        const struct pm4k_address_use use = {*packet, pm4k_name(field->field.name),
                                             pm4k_packet_field_get_value(field, packet->words), 0};
        add_address_use(fault, use, byte_count, 48);
    }
}

static void collect_register_address(struct pm4k_hang *hang, const struct pm4k_packet *packet,
                                     const struct pm4k_state *state,
                                     const struct pm4k_register *reg)
{
    struct pm4k_address_use use = {.packet = *packet, .name = pm4k_name(reg->name)};
    bool has_high_bits;
    if (reg->flags & PM4K_REGISTER_ADDRESS_LOW) {
        /* With fewer than 40 known bits, too many addresses would match by coincidence. */
        if (pm4k_hang_get_register_address(state, hang->capture->gpu.chip, reg, &use.address,
                                           &has_high_bits) &&
            (has_high_bits || reg->address_shift >= 8))
            add_address_use(&hang->fault, use, 0, has_high_bits ? 48 : 40);
    } else if (reg->flags & PM4K_REGISTER_USER_DATA) {
        /* Two user data registers can be a pointer or the start of a buffer descriptor. Values
         * below 2^32 are treated as counts. */
        const struct pm4k_register_entry *low = pm4k_state_get_last_write(state, reg->address);
        const struct pm4k_register_entry *high = pm4k_state_get_last_write(state, reg->address + 1);
        use.address =
            low && high ? pm4k_address_truncate((uint64_t)high->value << 32 | low->value) : 0;
        if (use.address >> 32 && pm4k_register_entry_is_known(low))
            add_address_use(&hang->fault, use, 0, 48);
    }
}

void pm4k_hang_collect_address_uses(struct pm4k_hang *hang, const struct pm4k_packet *packet,
                                    const struct pm4k_state *state)
{
    struct pm4k_writes writes;
    collect_field_addresses(&hang->fault, packet);
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        for (uint32_t i = 0; writes.origin == PM4K_FROM_PACKET && i < writes.count; i++) {
            const struct pm4k_register *reg = pm4k_register_find_by_address(
                hang->capture->gpu.chip, writes.address + i * writes.step);
            if (reg && reg->flags & (PM4K_REGISTER_ADDRESS_LOW | PM4K_REGISTER_USER_DATA))
                collect_register_address(hang, packet, state, reg);
        }
    }
}

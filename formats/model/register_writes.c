/* Decodes the less common register write encodings. pm4k_next_writes inlines the common ones. */
#include "roles.h"

/* SRC_SEL and DST_SEL of WRITE_DATA and COPY_DATA. */
enum { SEL_REGISTER = 0, SEL_MEMORY = 1, SEL_L2 = 2, SEL_PERF = 4, SEL_IMMEDIATE = 5 };

static bool are_dwords_captured(const struct pm4k_packet *packet, uint32_t dword_count)
{
    for (uint32_t word = 1; word < dword_count; word++)
        if (word >= packet->dword_count || !pm4k_packet_is_dword_captured(packet, word))
            return false;
    return true;
}

static uint64_t read_address(const struct pm4k_packet *packet, uint32_t word)
{
    return (uint64_t)packet->words[word + 1] << 32 | (packet->words[word] & ~3U);
}

/* The memory is an image of the whole register space, so it is indexed by register offset. */
static bool decode_load(const struct pm4k_packet *packet, uint32_t *cursor,
                        struct pm4k_writes *writes)
{
    for (uint32_t word = 1 + 2 * *cursor; word + 1 < packet->dword_count; word += 2, ++*cursor) {
        uint32_t offset = pm4k_bits(packet->words[word], 0, 16);
        writes->count = pm4k_bits(packet->words[word + 1], 0, 14);
        if (!writes->count || !pm4k_packet_is_dword_captured(packet, word) ||
            !pm4k_packet_is_dword_captured(packet, word + 1))
            continue;
        writes->address = packet->op->register_base + offset;
        writes->memory = read_address(packet, 1) + 4 * (uint64_t)offset;
        writes->origin =
            are_dwords_captured(packet, 3) ? PM4K_FROM_MEMORY : PM4K_FROM_UNKNOWN_SOURCE;
        return true;
    }
    return false;
}

static bool decode_load_index(const struct pm4k_packet *packet, struct pm4k_writes *writes)
{
    if (!are_dwords_captured(packet, 5))
        return false;
    const pm4k_dword *words = packet->words;
    writes->address = packet->op->register_base;
    if (pm4k_bits(words[3], 31, 1)) { /* DATA_FORMAT: pairs of offset and data */
        writes->count = packet->op->register_last + 1U - writes->address;
        writes->origin = PM4K_FROM_MEMORY_PAIRS;
        return true;
    }
    writes->address += pm4k_bits(words[3], 0, 16);
    writes->count = pm4k_bits(words[4], 0, 14);
    writes->memory = read_address(packet, 1);
    /* With a nonzero INDEX, the address comes from SET_BASE or from memory. */
    writes->origin = pm4k_bits(words[1], 0, 2) ? PM4K_FROM_UNKNOWN_SOURCE : PM4K_FROM_MEMORY;
    return writes->count > 0;
}

static bool decode_write_data(const struct pm4k_packet *packet, struct pm4k_writes *writes)
{
    if (packet->dword_count < 5 || !are_dwords_captured(packet, 3) ||
        pm4k_bits(packet->words[1], 8, 4) != SEL_REGISTER)
        return false;
    writes->address = packet->words[2];
    writes->word = 4;
    writes->count = packet->dword_count - 4;
    writes->step = !pm4k_bits(packet->words[1], 16, 1);
    return true;
}

static bool decode_copy_data(const struct pm4k_packet *packet, struct pm4k_writes *writes)
{
    if (packet->dword_count < 6 || !are_dwords_captured(packet, 2) ||
        !pm4k_packet_is_dword_captured(packet, 4))
        return false;
    uint32_t control = packet->words[1];
    uint32_t source_select = pm4k_bits(control, 0, 4);
    uint32_t destination_select = pm4k_bits(control, 8, 4);
    if (destination_select != SEL_REGISTER && destination_select != SEL_PERF)
        return false;
    writes->address = packet->words[4];
    writes->count = 1 + pm4k_bits(control, 16, 1);
    if (source_select == SEL_IMMEDIATE) {
        writes->word = 2;
    } else if ((source_select == SEL_MEMORY || source_select == SEL_L2) &&
               are_dwords_captured(packet, 4)) {
        writes->origin = PM4K_FROM_MEMORY;
        writes->memory = read_address(packet, 2);
    } else {
        writes->origin = PM4K_FROM_UNKNOWN_SOURCE;
    }
    return true;
}

static bool decode_context_rmw(const struct pm4k_packet *packet, struct pm4k_writes *writes)
{
    if (packet->dword_count < 4 || !are_dwords_captured(packet, 3))
        return false;
    writes->address = packet->op->register_base + pm4k_bits(packet->words[1], 0, 16);
    writes->mask = packet->words[2];
    writes->word = 3;
    return true;
}

/* The register becomes (old & AND_MASK) | OR_MASK. Either mask may come from another register. */
static bool decode_reg_rmw(const struct pm4k_packet *packet, struct pm4k_writes *writes)
{
    if (packet->dword_count < 4 || !are_dwords_captured(packet, 2))
        return false;
    writes->address = pm4k_bits(packet->words[1], 0, 18);
    if (pm4k_bits(packet->words[1], 30, 2) || !are_dwords_captured(packet, 4)) {
        writes->origin = PM4K_FROM_UNKNOWN_SOURCE;
        return true;
    }
    writes->mask = ~packet->words[2] | packet->words[3];
    writes->word = 3;
    return true;
}

static bool decode_operands(const struct pm4k_packet *packet, struct pm4k_writes *writes)
{
    uint64_t address;
    const struct pm4k_packet_field *value = pm4k_packet_find_role(packet, PM4K_ROLE_VALUE);
    if (!value || !pm4k_packet_read_role(packet, PM4K_ROLE_REGISTER, &address))
        return false;
    writes->address = (uint32_t)address;
    writes->word = value->word;
    return true;
}

/* The caller has already incremented `*cursor`, so it is 1 on the first call. */
bool pm4k_next_writes_slow(const struct pm4k_packet *packet, uint32_t *cursor,
                           struct pm4k_writes *writes)
{
    *writes = (struct pm4k_writes){.count = 1, .mask = UINT32_MAX, .step = 1};
    if (packet->op->write_encoding == PM4K_WRITES_LOAD)
        return decode_load(packet, cursor, writes);
    if (*cursor > 1)
        return false;
    switch (packet->op->write_encoding) {
    case PM4K_WRITES_LOAD_INDEX:
        return decode_load_index(packet, writes);
    case PM4K_WRITES_WRITE_DATA:
        return decode_write_data(packet, writes);
    case PM4K_WRITES_COPY_DATA:
        return decode_copy_data(packet, writes);
    case PM4K_WRITES_MODIFY:
        return decode_context_rmw(packet, writes);
    case PM4K_WRITES_AND_OR:
        return decode_reg_rmw(packet, writes);
    case PM4K_WRITES_OPERANDS:
        return decode_operands(packet, writes);
    default: /* PM4K_WRITES_TYPE0 */
        writes->address = pm4k_bits(packet->words[0], 0, 16);
        writes->word = 1;
        writes->count = packet->dword_count - 1;
        return true;
    }
}

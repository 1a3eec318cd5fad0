/* Decodes the condition of a wait, and addresses in registers. */
#include "analysis.h"
#include "decode/state/units.h"
#include "formats/base/bits.h"

#include <string.h>

bool pm4k_hang_read_wait(const struct pm4k_packet *packet, struct pm4k_wait *result)
{
    /* Indexed by FUNCTION. Function 0 (ALWAYS) does not wait. */
    static const char relations[][3] = {"", "<", "<=", "==", "!=", ">=", ">"};
    struct pm4k_wait wait = {.packet = *packet};
    uint64_t function;
    uint64_t request_register;
    if (!(packet->op->flags & PM4K_OP_WAIT))
        return false;
    wait.polls_memory = pm4k_packet_read_role(packet, PM4K_ROLE_POLL_ADDRESS, &wait.address);
    if (!pm4k_packet_read_role(packet, PM4K_ROLE_FUNCTION, &function) || function == 0 ||
        function >= PM4K_COUNT(relations) ||
        !(wait.polls_memory || pm4k_packet_read_field(packet, "POLL_REG", &wait.address)) ||
        !pm4k_packet_read_role(packet, PM4K_ROLE_REFERENCE, &wait.reference) ||
        !pm4k_packet_read_role(packet, PM4K_ROLE_MASK, &wait.mask))
        return false;
    wait.writes_request = pm4k_packet_read_field(packet, "WRITE_REG", &request_register);
    /* The kernel passes the request as the reference, and its acknowledge bits as the mask. */
    if (wait.writes_request) {
        wait.request_register = (uint32_t)request_register;
        wait.request = (uint32_t)wait.reference;
        wait.reference &= wait.mask;
    }
    wait.relation = relations[function];
    *result = wait;
    return true;
}

bool pm4k_hang_satisfies_wait(const struct pm4k_packet *packet, const struct pm4k_wait *wait)
{
    constexpr int FIRST_DATA_WORD = 4;
    uint64_t address;
    uint64_t value;
    if (!wait->polls_memory || pm4k_opcode_has_register_list(packet->op))
        return false;
    if (pm4k_packet_has_opcode(packet, PM4K_WRITE_DATA)) {
        if (!pm4k_packet_read_field(packet, "DST_ADDR", &address) ||
            packet->dword_count <= FIRST_DATA_WORD)
            return false;
        value = packet->words[FIRST_DATA_WORD];
    } else if (!(pm4k_packet_read_field(packet, "ADDRESS", &address) ||
                 pm4k_packet_read_role(packet, PM4K_ROLE_DESTINATION, &address)) ||
               !pm4k_packet_read_field(packet, "DATA", &value)) {
        return false;
    }
    return pm4k_address_truncate(address ^ wait->address) == 0 &&
           (value & wait->mask) == wait->reference && strchr(wait->relation, '=') &&
           *wait->relation != '!';
}

static bool get_known_value(const struct pm4k_state *state, uint32_t address, uint32_t *value)
{
    const struct pm4k_register_entry *entry = pm4k_state_get_last_write(state, address);
    *value = entry ? entry->value : 0;
    return entry && pm4k_register_entry_is_known(entry) && !pm4k_state_is_stale(state, entry);
}

bool pm4k_hang_get_register_address(const struct pm4k_state *state, const struct pm4k_chip *chip,
                                    const struct pm4k_register *low, uint64_t *address,
                                    bool *has_high_bits)
{
    const struct pm4k_register *high =
        low->partner ? pm4k_register_find_by_address(chip, low->partner) : nullptr;
    uint32_t value;
    if (!get_known_value(state, low->address, &value))
        return false;
    *address = (uint64_t)value << low->address_shift;
    *has_high_bits = !high || get_known_value(state, high->address, &value);
    if (high && *has_high_bits)
        *address = pm4k_address_truncate(*address | (uint64_t)value << high->address_shift);
    return true;
}

/* Sets of opcodes and registers, selected by name, alias, glob pattern or number. */
#ifndef PM4KIT_DECODE_STREAM_SELECTION_H
#define PM4KIT_DECODE_STREAM_SELECTION_H

#include <pm4kit/packet.h>

struct pm4k_opcode_set {
    bool opcodes[PM4K_OPCODE_COUNT];
};

struct pm4k_register_set {
    uint64_t bits[PM4K_REGISTER_LIMIT / 64];
};

/* `patterns` is a comma-separated list. A pattern that matches nothing on any chip is an error. */
enum pm4k_status pm4k_opcode_set_add(struct pm4k_opcode_set *set, const struct pm4k_chip *chip,
                                     const char *patterns, struct pm4k_error *error);
enum pm4k_status pm4k_register_set_add(struct pm4k_register_set *set, const struct pm4k_chip *chip,
                                       const char *patterns, struct pm4k_error *error);

static inline bool pm4k_opcode_set_contains(const struct pm4k_opcode_set *set,
                                            const struct pm4k_packet *packet)
{
    return set->opcodes[packet->op->code];
}

static inline bool pm4k_register_set_contains(const struct pm4k_register_set *set, uint32_t address)
{
    return address < PM4K_REGISTER_LIMIT && set->bits[address / 64] >> (address % 64) & 1;
}

#endif

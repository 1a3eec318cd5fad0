/* Checks whether a packet from the table framer is likely to be a real one. */
#ifndef PM4KIT_FORMATS_MODEL_FRAMER_TABLE_H
#define PM4KIT_FORMATS_MODEL_FRAMER_TABLE_H

#include <pm4kit/opcodes.h>

/* Returns true if the packet sets no undefined bit and all its addresses are canonical. */
bool pm4k_is_plausible_packet(const struct pm4k_opcode *op, const pm4k_dword *words,
                              uint32_t dword_count);

#endif

/* Frames and detects the packet sets of the table framer whose packets all have one size. */
#ifndef PM4KIT_FORMATS_MODEL_FRAMER_SLOTS_H
#define PM4KIT_FORMATS_MODEL_FRAMER_SLOTS_H

#include "framer.h"

/* Returns the size in dwords of every packet in the table `ops`, or 0 if the sizes differ. */
uint32_t pm4k_get_slot_size(const struct pm4k_opcode *ops);

/* Implements pm4k_framer_read. */
size_t pm4k_read_slots(struct framer *framer, struct walk_state *state, struct pm4k_packet *packets,
                       size_t capacity);

/* Returns the row for the record that a dispatch points to, or null if the table has none. */
const struct pm4k_opcode *pm4k_find_headerless_row(const struct pm4k_opcode *ops);

/* Returns the number of plausible packets among the first used slots, or 0 unless they outnumber
 * the invalid ones. */
uint64_t pm4k_count_slot_packets(const struct pm4k_opcode *ops, const pm4k_dword *words,
                                 size_t dword_count);

#endif

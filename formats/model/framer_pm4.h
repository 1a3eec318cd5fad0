/* The interface between the PM4 framer's fast path and its resynchronization. */
#ifndef PM4KIT_FORMATS_MODEL_FRAMER_PM4_H
#define PM4KIT_FORMATS_MODEL_FRAMER_PM4_H

#include "framer.h"

/* Completes `table`, whose `chip` and `ops` are set. */
void pm4k_pm4_table_init(struct framing_table *table);

/* Returns the packet length if the opcode is known and accepts that length, and 0 otherwise. */
static inline uint32_t get_valid_dword_count(const struct framing_table *table, uint32_t header)
{
    if ((header & (0xC0000000U | PM4K_HEADER_RESERVED)) != 0xC0000000U)
        return header == PM4K_TYPE2_NOP;
    uint32_t dword_count = pm4k_header_get_dword_count(header);
    return table->lengths[header >> 8 & 0xFF] >> (dword_count < 31 ? dword_count : 31) & 1
               ? dword_count
               : 0;
}

/* The slow path: classifies the next record. */
struct classification pm4k_pm4_classify(struct framer *framer);

#endif

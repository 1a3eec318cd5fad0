/* The PM4 framer's header tests for code that does not know the chip yet. */
#ifndef PM4KIT_FORMATS_MODEL_PM4_HEADER_H
#define PM4KIT_FORMATS_MODEL_PM4_HEADER_H

#include <pm4kit/packet.h>

/* Returns true if `word` is a valid type 3 header on some chip. */
static inline bool pm4k_is_plausible_header(uint32_t word)
{
    return (word & 0xC00000F8) == 0xC0000000 && (word & 0xF000) != 0;
}

/* `header` must be a type 3 header. */
static inline unsigned pm4k_header_get_opcode(uint32_t header)
{
    return pm4k_bits(header, 8, 8);
}

/* Returns true if packets occur anywhere in `bytes`. */
bool pm4k_probe_pm4(const uint8_t *bytes, size_t size);

#endif

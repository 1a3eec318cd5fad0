/* Tests whether unidentified bytes contain PM4 packets, on any chip. */
#include "formats/base/bits.h"
#include "pm4_header.h"

/* One random dword in 8192 is a plausible header of a packet this short. */
constexpr unsigned MAX_SHORT_PACKET_DWORDS = 256;
constexpr unsigned MIN_PACKET_RUN = 3;
/* Any small number is a valid type 0 header, so only graphics registers are accepted. */
constexpr unsigned FIRST_TYPE0_REGISTER = 0x2000;

static uint32_t get_short_packet_length(uint32_t word)
{
    uint32_t dword_count = pm4k_header_get_dword_count(word);
    return pm4k_is_plausible_header(word) && dword_count <= MAX_SHORT_PACKET_DWORDS ? dword_count
                                                                                    : 0;
}

static bool starts_packet_run(const uint8_t *bytes, size_t size)
{
    size_t offset = 0;
    for (unsigned count = 0; count < MIN_PACKET_RUN; count++) {
        if (offset + 4 > size)
            return offset == size;
        uint32_t dword_count = get_short_packet_length(pm4k_load_le32(bytes + offset));
        if (dword_count == 0)
            return false;
        offset += (size_t)dword_count * 4;
    }
    return true;
}

static bool starts_with_packet(const uint8_t *bytes, size_t size)
{
    size_t offset = 0;
    while (offset + 4 <= size) {
        uint32_t word = pm4k_load_le32(bytes + offset);
        if (pm4k_is_plausible_header(word) && (offset == 0 || get_short_packet_length(word)))
            return true;
        if (word == PM4K_TYPE2_NOP)
            offset += 4;
        else if (word >> 16 < 64 && (word & 0xFFFF) >= FIRST_TYPE0_REGISTER)
            offset += (size_t)pm4k_header_get_dword_count(word) * 4;
        else
            return false;
    }
    return offset == size && size > 0;
}

bool pm4k_probe_pm4(const uint8_t *bytes, size_t size)
{
    if (starts_with_packet(bytes, size))
        return true;
    for (size_t offset = 0; offset + 4 <= size; offset++) {
        if (bytes[offset + 3] >= 0xC0 && starts_packet_run(bytes + offset, size - offset))
            return true;
    }
    return false;
}

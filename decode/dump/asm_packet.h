/* Renders records as assembler source. */
#ifndef PM4KIT_DECODE_DUMP_ASM_PACKET_H
#define PM4KIT_DECODE_DUMP_ASM_PACKET_H

#include "formats/base/io/put.h"

#include <pm4kit/packet.h>

/* Writes `repeat` copies of a packet, a gap or a decode error. */
void pm4k_write_asm_packet(struct pm4k_output *output, const struct pm4k_register_index *registers,
                           const struct pm4k_packet *packet, uint32_t repeat);

/* Writes raw dwords, followed by 0 to 3 trailing bytes. */
void pm4k_write_asm_raw(struct pm4k_output *output, const pm4k_dword *words, uint64_t dword_count,
                        unsigned trailing_byte_count);

#endif

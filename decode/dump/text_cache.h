/* Caches the rendered text of packets, because drivers repeat the same packets. */
#ifndef PM4KIT_DECODE_DUMP_TEXT_CACHE_H
#define PM4KIT_DECODE_DUMP_TEXT_CACHE_H

#include "formats/base/io/put.h"

#include <pm4kit/packet.h>

constexpr unsigned CACHE_SLOT_BITS = 13;
constexpr unsigned CACHE_SIZE = 1 << 20;

/* A zeroed cache is empty. */
struct text_cache {
    struct cache_slot {
        uint32_t hash;
        uint32_t end; /* end of the record's header in `records`; 0 if seen only once */
    } slots[1 << CACHE_SLOT_BITS];
    size_t used;
    _Alignas(8) char records[CACHE_SIZE];
};

/* Must depend only on the packet's dwords, opcode, GRBM index, XCC mask and call status. */
typedef void packet_writer(const void *context, const struct pm4k_packet *packet);

/* Renders `packet` to `output` with `write`, or copies the cached text of an equal packet. */
void pm4k_text_cache_write(struct text_cache *cache, struct pm4k_output *output,
                           const struct pm4k_packet *packet, packet_writer *write,
                           const void *context);

#endif

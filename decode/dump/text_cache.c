/* A direct-mapped cache from packets to their rendered text. */
#include "text_cache.h"
#include "formats/base/bits.h"

constexpr unsigned MAX_DWORDS = 64;
constexpr unsigned MAX_TEXT_SIZE = 16 << 10;

/* In `records`, each header is followed by the packet's dwords and then by its text. */
struct record_header {
    const struct pm4k_opcode *op;
    uint64_t context_key;
    size_t length;
};

static uint64_t get_context_key(const struct pm4k_packet *packet)
{
    return (uint64_t)packet->grbm_index << 32 | packet->dword_count << 16 |
           (uint32_t)packet->call << 8 | packet->xcc_mask;
}

static uint32_t hash_packet(const struct pm4k_packet *packet, uint64_t context_key)
{
    uint64_t hash = context_key;
    for (uint32_t i = 0; i < packet->dword_count; i++)
        hash = (hash << 23 | hash >> 41) + pm4k_hash_multiply(packet->words[i]);
    return (uint32_t)(pm4k_hash_multiply(hash) >> 32);
}

static bool copy_cached_text(const struct text_cache *cache, const struct cache_slot *slot,
                             struct pm4k_output *output, const struct pm4k_packet *packet,
                             uint64_t context_key)
{
    struct record_header header;
    memcpy(&header, cache->records + slot->end - sizeof header, sizeof header);
    if (header.op != packet->op || header.context_key != context_key)
        return false;
    const pm4k_dword *words = (const pm4k_dword *)(cache->records + slot->end);
    for (uint32_t i = 0; i < packet->dword_count; i++)
        if (words[i] != packet->words[i])
            return false;
    output_commit(output, put_bytes(output_reserve(output, header.length),
                                    words + packet->dword_count, header.length));
    return true;
}

static void store_text(struct text_cache *cache, struct cache_slot *slot,
                       const struct record_header *header, const struct pm4k_packet *packet,
                       const char *text)
{
    size_t size = sizeof *header + 4 * (size_t)packet->dword_count + header->length;
    if (size > CACHE_SIZE - cache->used) {
        memset(cache->slots, 0, sizeof cache->slots);
        cache->used = 0;
        return;
    }
    char *out = put_bytes(cache->records + cache->used, header, sizeof *header);
    slot->end = (uint32_t)(out - cache->records);
    put_bytes(put_bytes(out, packet->words, 4 * (size_t)packet->dword_count), text, header->length);
    cache->used += size;
}

void pm4k_text_cache_write(struct text_cache *cache, struct pm4k_output *output,
                           const struct pm4k_packet *packet, packet_writer *write,
                           const void *context)
{
    if (packet->has_missing_dwords || packet->dword_count > MAX_DWORDS) {
        write(context, packet);
        return;
    }
    const uint64_t context_key = get_context_key(packet);
    const uint32_t hash = hash_packet(packet, context_key);
    struct cache_slot *slot = &cache->slots[hash >> (32 - CACHE_SLOT_BITS)];
    if (slot->hash != hash) {
        /* Store a packet only at its second occurrence, so that unique packets cost no copy. */
        *slot = (struct cache_slot){.hash = hash};
        write(context, packet);
    } else if (!slot->end || !copy_cached_text(cache, slot, output, packet, context_key)) {
        const uint32_t flush_count = output->buffer_epoch;
        const char *text = output->cursor;
        write(context, packet);
        if (output->buffer_epoch == flush_count && output->cursor - text <= MAX_TEXT_SIZE)
            store_text(
                cache, slot,
                &(struct record_header){packet->op, context_key, (size_t)(output->cursor - text)},
                packet, text);
    }
}

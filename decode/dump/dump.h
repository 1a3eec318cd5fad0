/* The interface between the dump pipeline and its renderers. */
#ifndef PM4KIT_DECODE_DUMP_DUMP_H
#define PM4KIT_DECODE_DUMP_DUMP_H

#include "decode/stream/filter.h"
#include "formats/tables/engines.h"
#include "text_cache.h"
#include "values.h"

#include <pm4kit/decode/dump.h>

constexpr unsigned DWORDS_PER_LINE = 8;

enum entry_kind : uint8_t {
    ENTRY_PACKET,
    ENTRY_FOLD,    /* a run of padding; `packet` is its first packet */
    ENTRY_DATA,    /* `packet` combines up to DWORDS_PER_LINE data records */
    ENTRY_TITLE,   /* the start of a buffer */
    ENTRY_RESUME,  /* the return to a buffer after a call */
    ENTRY_PENDING, /* the start of a ring's pending packets */
};

/* One item to render. For a heading, only `packet.buffer` is set. */
struct entry {
    struct pm4k_packet packet;
    uint64_t fold_dword_count;
    uint32_t fold_packet_count;
    enum entry_kind kind;
    uint8_t depth;
    uint8_t engine;
    bool engine_inferred : 1;
    bool is_called : 1;
    bool is_first : 1;
};

struct renderer {
    struct pm4k_output *output;
    struct text_cache *cache;
    const struct pm4k_capture *capture;
    const struct pm4k_dump_options *options;
    struct pm4k_register_index registers;
    struct text_style style;
};

void pm4k_render_text(const struct renderer *renderer, const struct entry *entries, size_t count);
void pm4k_render_json(const struct renderer *renderer, const struct entry *entries, size_t count);
void pm4k_render_asm(const struct renderer *renderer, const struct entry *entries, size_t count);
void pm4k_render_title(const struct renderer *renderer, const struct entry *entry);

/* Returns the number of uncaptured dwords, which it writes as 0. */
uint64_t pm4k_render_raw(struct pm4k_output *output, struct pm4k_batch_source source);

/* Returns the length in dwords, or PM4K_UNKNOWN_LENGTH. */
static inline uint64_t get_buffer_length(const struct pm4k_buffer *buffer)
{
    return buffer->stream.read ? buffer->stream_dword_count : buffer->dwords;
}

/* `title` is an ENTRY_TITLE. */
static inline struct pm4k_gpu get_buffer_gpu(const struct renderer *renderer,
                                             const struct entry *title)
{
    struct pm4k_gpu gpu = renderer->capture->gpu;
    gpu.engine = title->engine;
    return gpu;
}

static inline const struct pm4k_register *find_register(const struct renderer *renderer,
                                                        uint32_t address)
{
    const struct pm4k_register *reg = pm4k_register_index_lookup(&renderer->registers, address);
    return reg ? reg : pm4k_register_find_by_address(renderer->capture->gpu.chip, address);
}

static inline bool is_register_selected(const struct renderer *renderer,
                                        const struct pm4k_register *reg, uint32_t address)
{
    const struct pm4k_register_set *set = pm4k_filter_get_registers(renderer->options->filter);
    return !set || pm4k_register_set_contains(set, reg ? reg->address : address);
}

#endif

/* Derives the queue of each buffer from its submission, or from its engine and ring name. */
#include "queues.h"
#include "capture.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/hash_map.h"

static enum pm4k_engine get_queue_engine(enum pm4k_engine engine, bool is_inferred)
{
    return engine == PM4K_ENGINE_UNKNOWN || (engine == PM4K_ENGINE_COMPUTE && is_inferred)
               ? PM4K_ENGINE_GFX
               : engine;
}

static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;
    for (; *name; name++)
        hash = pm4k_hash_mix(hash + (uint8_t)*name);
    return hash;
}

static bool assign_buffers(const struct pm4k_capture *capture, const uint32_t *stated_ids,
                           struct pm4k_hash_map *ring_ids, uint32_t *ids)
{
    uint32_t ring_counts[PM4K_ENGINE_COUNT] = {};
    for (size_t i = 0; i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        const uint32_t queue = pm4k_capture_get_submission(capture, buffer->submission).queue;
        const enum pm4k_engine engine =
            buffer->engine == PM4K_ENGINE_UNKNOWN
                ? get_queue_engine(capture->gpu.engine, capture->gpu.engine_inferred)
                : get_queue_engine(buffer->engine, buffer->engine_inferred);
        ids[i] = pm4k_queue_id_make(engine, 0);
        if (queue < capture->queue_count) {
            ids[i] = stated_ids[queue];
        } else if (buffer->kind == PM4K_BUFFER_RING && buffer->name) {
            uint32_t *id = pm4k_hash_map_insert(ring_ids, engine, hash_name(buffer->name));
            if (!id)
                return false;
            if (*id == PM4K_HASH_MAP_UNSET)
                *id = pm4k_queue_id_make(engine, ring_counts[engine]++);
            ids[i] = *id;
        }
    }
    return true;
}

uint32_t *pm4k_capture_assign_queues(const struct pm4k_capture *capture)
{
    PM4K_AUTO_FREE uint32_t *ids = calloc(capture->buffer_count + 1, sizeof *ids);
    PM4K_AUTO_FREE uint32_t *stated_ids = calloc(capture->queue_count + 1, sizeof *stated_ids);
    if (!ids || !stated_ids)
        return nullptr;
    uint32_t queue_counts[PM4K_ENGINE_COUNT] = {};
    for (size_t i = 0; i < capture->queue_count; i++) {
        const enum pm4k_engine engine = get_queue_engine(capture->queues[i].engine, false);
        stated_ids[i] = pm4k_queue_id_make(engine, queue_counts[engine]++);
    }
    struct pm4k_hash_map ring_ids = {};
    const bool is_assigned = assign_buffers(capture, stated_ids, &ring_ids, ids);
    free(ring_ids.entries);
    return is_assigned ? pm4k_steal_pointer(&ids) : nullptr;
}

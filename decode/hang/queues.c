/* Finds the active hardware queues in a register dump. A user queue has no timeout, so its pointers
 * are often the only record of a stall (kfd_mqd_manager_v*.c). */
#include "analysis.h"
#include "formats/base/bits.h"
#include "formats/base/vector.h"
#include "formats/model/capture.h"

#include <stdlib.h>
#include <string.h>

/* The consecutive registers of one scope. */
struct register_block {
    const struct pm4k_metadata *items;
    size_t count;
};

static bool read_register(struct register_block block, const char *name, uint32_t *value)
{
    for (size_t i = 0; i < block.count; i++) {
        if (block.items[i].text && strcmp(block.items[i].text, name) == 0) {
            *value = (uint32_t)block.items[i].value;
            return true;
        }
    }
    return false;
}

static uint64_t read_ring_address(struct register_block block, const char *low, const char *high)
{
    uint32_t halves[2] = {};
    if (read_register(block, low, &halves[0]))
        (void)read_register(block, high, &halves[1]); /* a missing half is 0 */
    return pm4k_address_truncate(((uint64_t)halves[1] << 32 | halves[0]) << 8);
}

static bool read_compute_queue(struct register_block block, struct pm4k_hang_queue *queue)
{
    constexpr unsigned NO_UPDATE_RPTR_BIT = 27; /* KFD sets it only for AQL */
    uint32_t active;
    uint32_t control;
    if (!read_register(block, "CP_HQD_ACTIVE", &active) || !(active & 1) || active == UINT32_MAX ||
        !read_register(block, "CP_HQD_PQ_CONTROL", &control) ||
        !read_register(block, "CP_HQD_PQ_RPTR", &queue->read_pointer) ||
        !(read_register(block, "CP_HQD_PQ_WPTR_LO", &queue->write_pointer) ||
          read_register(block, "CP_HQD_PQ_WPTR", &queue->write_pointer)))
        return false;
    queue->engine =
        pm4k_bits(control, NO_UPDATE_RPTR_BIT, 1) ? PM4K_ENGINE_AQL : PM4K_ENGINE_COMPUTE;
    queue->size = 2U << pm4k_min(pm4k_bits(control, 0, 6), 30);
    queue->address = read_ring_address(block, "CP_HQD_PQ_BASE", "CP_HQD_PQ_BASE_HI");
    return true;
}

/* SDMA's pointers count bytes. */
static bool read_sdma_queue(struct register_block block, struct pm4k_hang_queue *queue)
{
    uint32_t control;
    if (!read_register(block, "SDMA_RB_CNTL", &control) || !(control & 1) ||
        !read_register(block, "SDMA_RB_RPTR", &queue->read_pointer) ||
        !read_register(block, "SDMA_RB_WPTR", &queue->write_pointer))
        return false;
    queue->engine = PM4K_ENGINE_SDMA;
    queue->read_pointer /= 4;
    queue->write_pointer /= 4;
    queue->size = 1U << pm4k_bits(control, 1, 5);
    queue->address = read_ring_address(block, "SDMA_RB_BASE", "SDMA_RB_BASE_HI");
    return true;
}

static int compare_queues(const void *left, const void *right)
{
    const struct pm4k_hang_queue *a = left;
    const struct pm4k_hang_queue *b = right;
    return a->pending_count != b->pending_count ? pm4k_compare(b->pending_count, a->pending_count)
                                                : strcmp(a->name, b->name);
}

enum pm4k_status pm4k_hang_read_queues(struct pm4k_hang *hang, struct pm4k_hang_queue **storage,
                                       struct pm4k_error *error)
{
    const struct pm4k_capture *capture = hang->capture;
    size_t capacity = 0;
    for (size_t first = 0, end = 0; first < capture->metadata_count; first = end) {
        const struct pm4k_metadata *items = &capture->metadata[end++];
        if (items->kind != PM4K_METADATA_REGISTER || !items->scope)
            continue;
        while (end < capture->metadata_count &&
               pm4k_metadata_has_scope(&capture->metadata[end], items->scope))
            end++;
        const struct register_block block = {items, end - first};
        struct pm4k_hang_queue queue = {.name = items->scope};
        if (!read_compute_queue(block, &queue) && !read_sdma_queue(block, &queue))
            continue;
        queue.pending_count = (queue.write_pointer - queue.read_pointer) & (queue.size - 1);
        if (!PM4K_RESERVE_ONE(*storage, hang->queue_count, capacity))
            return pm4k_fail_memory(error);
        (*storage)[hang->queue_count++] = queue;
    }
    if (hang->queue_count)
        qsort(*storage, hang->queue_count, sizeof **storage, compare_queues);
    hang->queues = *storage;
    return PM4K_OK;
}

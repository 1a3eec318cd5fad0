/* The step of the hang analysis that replays the capture. */
#ifndef PM4KIT_DECODE_HANG_INSPECT_H
#define PM4KIT_DECODE_HANG_INSPECT_H

#include <pm4kit/decode/hang.h>
#include <pm4kit/decode/walker.h>

enum { MEMORY_WALK, STATE_WALK, WRITER_WALK, WALK_COUNT };

/* Owns the words and buffers of the packets that the step stores in a hang. Initialize it to zero.
 */
struct inspection_storage {
    struct pm4k_walker *walkers[WALK_COUNT];
    struct pm4k_capture capture;  /* a shallow copy, which owns only the array `buffers` */
    struct pm4k_buffer copies[3]; /* of memory that no call reaches: two IBs and a queue */
    size_t copy_count;
    uint32_t headers[PM4K_HANG_MAX_USES + 1]; /* of streamed packets */
};

/* The IBs and the page fault of `hang` must be set. Also finds the first unread packet of `queue`,
 * which may be null. Reads a streamed buffer to its end. */
enum pm4k_status pm4k_hang_inspect(struct pm4k_hang *hang, struct pm4k_hang_queue *queue,
                                   struct inspection_storage *storage, struct pm4k_error *error);
void pm4k_inspection_storage_release(struct inspection_storage *storage);

#endif

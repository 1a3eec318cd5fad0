/* Resolves call targets. A target is walked in its captured buffer if possible, and otherwise from
 * a copy. */
#include "targets.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/model/framer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t BASE_TARGET_LIMIT = 1 << 18;
constexpr uint32_t MAX_CALL_DWORDS = 1 << 20;
constexpr uint64_t BASE_GATHER_LIMIT = 16 << 20;
constexpr uint64_t READER_GATHER_LIMIT = 1 << 30;
constexpr uint64_t GATHER_LIMIT_FACTOR = 8;
constexpr uint64_t GATHER_CHUNK_SIZE = 16 << 10;
constexpr uint64_t SPAN_COST = 16; /* in dwords */

enum pm4k_status pm4k_targets_init(struct targets *targets, struct pm4k_memory *memory,
                                   struct pm4k_error *error)
{
    *targets = (struct targets){.memory = memory};
    targets->is_walked = calloc(memory->map.capture->buffer_count + 1, sizeof *targets->is_walked);
    return targets->is_walked ? PM4K_OK : pm4k_fail_memory(error);
}

void pm4k_targets_release(struct targets *targets)
{
    for (size_t i = 0; i < targets->gathered.count; i++)
        free(targets->gathered.items[i]);
    free(targets->gathered.items);
    free(targets->newest_gathered.entries);
    free(targets->scratch_words.items);
    free(targets->scratch_unknown.items);
    free(targets->entry_serials.items);
    free(targets->ids.entries);
    free(targets->is_walked);
}

static enum pm4k_status assign_id(struct targets *targets, struct target *target,
                                  struct pm4k_error *error)
{
    const size_t limit = BASE_TARGET_LIMIT + targets->memory->map.range_count;
    uint32_t *id = pm4k_hash_map_insert(&targets->ids, target->first,
                                        target->dword_count << 32 | target->buffer->index);
    if (!id)
        return pm4k_fail_memory(error);
    if (*id == PM4K_HASH_MAP_UNSET) {
        if (targets->entry_serials.count >= limit)
            return pm4k_fail(error, PM4K_ERR_LIMIT,
                             "the number of distinct call targets exceeds the limit of %zu", limit);
        *id = (uint32_t)targets->entry_serials.count;
        if (!pm4k_vector_push(&targets->entry_serials, 0))
            return pm4k_fail_memory(error);
    }
    target->id = *id;
    return PM4K_OK;
}

enum pm4k_status pm4k_targets_get_buffer(struct targets *targets, const struct pm4k_buffer *buffer,
                                         struct target *target, struct pm4k_error *error)
{
    *target = (struct target){.buffer = buffer, .dword_count = buffer->dwords};
    return assign_id(targets, target, error);
}

/* Reads a span into the scratch words at byte `offset`, and returns the number of bytes covered. */
static uint64_t gather_span(struct targets *targets, const struct pm4k_memory_context *context,
                            uint64_t address, uint64_t offset, struct pm4k_span span)
{
    uint8_t *bytes = (uint8_t *)targets->scratch_words.items + offset;
    if (span.kind != PM4K_SPAN_UNKNOWN)
        return pm4k_memory_read(targets->memory, context, address + offset, bytes, span.size);
    memset(bytes, 0, span.size);
    for (uint64_t i = offset / 4; 4 * i < offset + span.size; i++)
        targets->scratch_unknown.items[i / 64] |= UINT64_C(1) << i % 64;
    return span.size;
}

static bool grow_scratch(struct targets *targets, uint64_t size)
{
    targets->scratch_words.count = 0;
    bool has_memory = pm4k_vector_reserve(&targets->scratch_words, size / 4 + 1);
    while (has_memory && targets->scratch_unknown.count <= size / 256)
        has_memory = pm4k_vector_push(&targets->scratch_unknown, 0);
    return has_memory;
}

/* Describes in `buffer` the scratch copy of `callee`, up to the first byte that is not captured.
 * The copy is empty if its first dword is unknown. Returns false if allocation fails. */
static bool gather_scratch(struct targets *targets, const struct pm4k_memory_context *context,
                           const struct pm4k_call_target *callee, struct pm4k_buffer *buffer)
{
    const uint64_t size = 4 * (uint64_t)pm4k_min(callee->dword_count, MAX_CALL_DWORDS);
    uint64_t offset = 0;
    bool has_unknown = false;
    targets->scratch_unknown.count = 0;
    for (bool is_complete = true; is_complete && offset < size;) {
        const struct pm4k_span span =
            pm4k_memory_get_span(targets->memory, context, callee->address + offset,
                                 pm4k_min(size - offset, GATHER_CHUNK_SIZE));
        if (span.kind == PM4K_SPAN_UNKNOWN && offset < 4)
            break;
        if (!grow_scratch(targets, offset + span.size))
            return false;
        const uint64_t covered_size = gather_span(targets, context, callee->address, offset, span);
        has_unknown |= span.kind == PM4K_SPAN_UNKNOWN;
        is_complete = covered_size == span.size;
        offset += covered_size;
        targets->scanned_dword_count += SPAN_COST + covered_size / 64;
    }
    *buffer =
        (struct pm4k_buffer){.kind = PM4K_BUFFER_MEMORY,
                             .submission = context->submission,
                             .has_address = true,
                             .has_vmid = context->vmid != PM4K_ANY_VMID,
                             .vmid = (uint8_t)context->vmid,
                             .address = callee->address,
                             .words = targets->scratch_words.items,
                             .dwords = offset / 4,
                             .has_open_end = offset < size,
                             .unknown = has_unknown ? targets->scratch_unknown.items : nullptr};
    return true;
}

static size_t get_bitmap_size(const struct pm4k_buffer *buffer)
{
    return buffer->unknown ? (buffer->dwords + 63) / 64 * sizeof *buffer->unknown : 0;
}

static bool have_same_contents(const struct pm4k_buffer *a, const struct pm4k_buffer *b)
{
    return a->dwords == b->dwords && !a->unknown == !b->unknown &&
           memcmp(a->words, b->words, 4 * a->dwords) == 0 &&
           (!a->unknown || memcmp(a->unknown, b->unknown, get_bitmap_size(a)) == 0);
}

/* Copies `scratch`, its bitmap and its words into one allocation. */
static enum pm4k_status add_gathered(struct targets *targets, const struct pm4k_buffer *scratch,
                                     struct pm4k_error *error)
{
    const struct pm4k_memory_map *map = &targets->memory->map;
    const size_t bitmap_size = get_bitmap_size(scratch);
    const size_t size = sizeof *scratch + bitmap_size + 4 * scratch->dwords;
    const uint64_t limit =
        GATHER_LIMIT_FACTOR * map->byte_count +
        (map->capture->memory_reader.read ? READER_GATHER_LIMIT : BASE_GATHER_LIMIT);
    targets->gathered_size += size;
    if (targets->gathered_size > limit)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "the IBs read from memory exceed the limit of %" PRIu64 " MiB",
                         limit >> 20);
    struct pm4k_buffer *buffer =
        pm4k_vector_reserve(&targets->gathered, 1) ? malloc(size) : nullptr;
    if (!buffer)
        return pm4k_fail_memory(error);
    *buffer = *scratch;
    buffer->index = (uint32_t)(map->capture->buffer_count + targets->gathered.count);
    buffer->words =
        memcpy((uint8_t *)(buffer + 1) + bitmap_size, scratch->words, 4 * scratch->dwords);
    if (scratch->unknown)
        buffer->unknown = memcpy(buffer + 1, scratch->unknown, bitmap_size);
    targets->gathered.items[targets->gathered.count++] = buffer;
    return PM4K_OK;
}

static enum pm4k_status gather_target(struct targets *targets,
                                      const struct pm4k_memory_context *context,
                                      const struct pm4k_call_target *callee, struct target *target,
                                      struct pm4k_error *error)
{
    struct pm4k_buffer scratch;
    if (!gather_scratch(targets, context, callee, &scratch))
        return pm4k_fail_memory(error);
    if (!scratch.dwords)
        return PM4K_OK;
    uint32_t *newest =
        pm4k_hash_map_insert(&targets->newest_gathered, pm4k_address_truncate(callee->address),
                             (uint64_t)context->vmid << 32 | callee->dword_count);
    if (!newest)
        return pm4k_fail_memory(error);
    if (*newest == PM4K_HASH_MAP_UNSET ||
        !have_same_contents(targets->gathered.items[*newest], &scratch)) {
        PM4K_TRY(add_gathered(targets, &scratch, error));
        *newest = (uint32_t)targets->gathered.count - 1;
    }
    *target =
        (struct target){.buffer = targets->gathered.items[*newest], .dword_count = scratch.dwords};
    return PM4K_OK;
}

/* Returns the command buffer of the capture that starts at `address`, or null. */
static const struct pm4k_buffer *find_listed(const struct targets *targets,
                                             const struct pm4k_memory_context *context,
                                             uint64_t address)
{
    const struct pm4k_memory_range *range =
        pm4k_memory_map_find(&targets->memory->map, context, address, &(uint64_t){});
    return range && range->source == PM4K_RANGE_LISTED && range->begin == address ? range->buffer
                                                                                  : nullptr;
}

/* A dump lists one copy of a reused address per call. If none follows the last buffer entered, an
 * earlier copy may still be unwalked. */
static const struct pm4k_buffer *select_listed(const struct targets *targets,
                                               struct pm4k_memory_context context,
                                               const struct pm4k_buffer *caller, uint64_t address)
{
    const struct pm4k_buffer *listed = find_listed(targets, &context, address);
    if (!listed || listed->index >= context.buffer_index)
        return listed;
    context.buffer_index = caller->index + 1;
    const struct pm4k_buffer *first = find_listed(targets, &context, address);
    return first && !targets->is_walked[first->index] ? first : listed;
}

/* Sets `target` if `callee` is an unmodified, aligned range of one captured buffer. */
static void find_unmodified_target(struct targets *targets,
                                   const struct pm4k_memory_context *context,
                                   const struct pm4k_call_target *callee, struct target *target)
{
    const uint64_t address = pm4k_address_truncate(callee->address);
    const uint64_t call_size = pm4k_max(4 * (uint64_t)callee->dword_count, 1);
    uint64_t size = call_size;
    const struct pm4k_memory_range *range =
        pm4k_memory_find_unmodified(targets->memory, context, address, &size);
    if (!range || !range->buffer || range->begin % 4 ||
        (address - range->begin) / 4 < range->buffer->first_offset)
        return;
    if (size < call_size &&
        (address + size < range->end || targets->memory->map.capture->memory_reader.read ||
         pm4k_memory_get_span(targets->memory, context, address + size, 1).kind !=
             PM4K_SPAN_EXTERNAL))
        return;
    *target = (struct target){.buffer = range->buffer,
                              .first = (address - range->begin) / 4 - range->buffer->first_offset,
                              .dword_count = size / 4};
}

/* A job that a ring has finished may have had another IB at the same address. */
static bool is_stale(const struct pm4k_packet *call, const struct pm4k_call_target *callee,
                     const struct target *target)
{
    const struct pm4k_buffer *buffer = target->buffer;
    if (call->buffer->kind != PM4K_BUFFER_RING || !call->buffer->ring.has_pointers ||
        call->is_pending)
        return false;
    if (buffer->kind == PM4K_BUFFER_MEMORY)
        return target->first &&
               !pm4k_is_packet_start(call->op, buffer->words + target->first, target->dword_count);
    return pm4k_address_truncate(buffer->address ^ callee->address) ||
           !(buffer->dwords == callee->dword_count ||
             (buffer->has_open_end && buffer->dwords < callee->dword_count));
}

enum pm4k_status pm4k_targets_find(struct targets *targets, struct pm4k_memory_context context,
                                   const struct pm4k_packet *call,
                                   const struct pm4k_call_target *callee, struct target *target,
                                   struct pm4k_error *error)
{
    /* A dump shows a listed buffer as it was executed, so no write applies to it. */
    const struct pm4k_buffer *listed =
        select_listed(targets, context, call->buffer, pm4k_address_truncate(callee->address));
    *target = (struct target){.buffer = listed, .dword_count = listed ? listed->dwords : 0};
    if (!target->buffer)
        find_unmodified_target(targets, &context, callee, target);
    if (!target->buffer)
        PM4K_TRY(gather_target(targets, &context, callee, target, error));
    if (target->buffer && is_stale(call, callee, target))
        target->buffer = nullptr;
    target->is_truncated = !listed && target->dword_count < callee->dword_count;
    return target->buffer ? assign_id(targets, target, error) : PM4K_OK;
}

/* Logs the memory writes of packets, and overlays them on the captured memory at the next read.
 *
 * When the current log is full, the previous one is dropped and its values become unknown. That
 * depends only on the writes, so every consumer of a walk knows the same values. */
#include "memory.h"
#include "formats/base/bits.h"
#include "formats/base/vector.h"

#include <search.h>
#include <stdlib.h>

constexpr size_t MIN_LOG_CAPACITY = 1 << 20;
constexpr size_t MIN_LOG_CAPACITY_WITH_MEMORY = 8 << 20;
constexpr size_t LOG_BYTES_PER_COPY_SPAN = 128;
constexpr uint64_t SCAN_STEPS_PER_WRITE = 16;
constexpr uint64_t GRANULE_SIZE = 256;
constexpr uint64_t MAX_FILTERED_SIZE = 16 * GRANULE_SIZE;

/* A record of the log. The bytes of PM4K_SPAN_BYTES follow it. */
struct logged_write {
    uint64_t address;
    struct pm4k_span span;
    struct pm4k_memory_context context;
    uint32_t previous_record_size;
};

/* A written range. `key` is the VMID followed by the 48-bit address. */
struct extent {
    uint64_t key;
    struct pm4k_span span;
    uint32_t submission;
};

static uint64_t make_key(const struct pm4k_memory_context *context, uint64_t address)
{
    return (uint64_t)context->vmid << 48 | address;
}

static uint64_t get_end_key(const struct extent *extent)
{
    return extent->key + extent->span.size;
}

static size_t get_record_size(struct pm4k_span span)
{
    return sizeof(struct logged_write) +
           (span.kind == PM4K_SPAN_BYTES ? (span.size + 7) / 8 * 8 : 0);
}

static struct pm4k_span skip_bytes(struct pm4k_span span, uint64_t count)
{
    const unsigned shift = 8 * (count % 4);
    span.size -= count;
    if (span.kind == PM4K_SPAN_BYTES)
        span.bytes += count;
    else if (span.kind == PM4K_SPAN_EXTERNAL)
        span.address += count;
    else if (span.kind == PM4K_SPAN_FILL && shift)
        span.pattern = span.pattern >> shift | span.pattern << (32 - shift);
    return span;
}

/* Extents that overlap compare as equal. */
static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left;
    const struct extent *b = right;
    return (a->key >= get_end_key(b)) - (b->key >= get_end_key(a));
}

static struct extent *find_overlap(const struct pm4k_memory *memory, uint64_t key, uint64_t size)
{
    const struct extent query = {.key = key, .span.size = size};
    struct extent *const *node =
        (struct extent *const *)tfind(&query, &memory->extents, compare_extents);
    return node ? *node : nullptr;
}

static void insert_extent(struct pm4k_memory *memory, struct extent extent)
{
    struct extent *copy = malloc(sizeof *copy);
    if (copy)
        *copy = extent;
    if (!copy || !tsearch(copy, &memory->extents, compare_extents)) {
        free(copy);
        memory->is_out_of_memory = true;
    }
}

static void replace_extents(struct pm4k_memory *memory, struct extent extent)
{
    const uint64_t end = get_end_key(&extent);
    for (struct extent *old; (old = find_overlap(memory, extent.key, extent.span.size));) {
        if (old->key == extent.key && get_end_key(old) == end) {
            *old = extent;
            return;
        }
        const struct extent original = *old;
        if (original.key < extent.key) {
            old->span.size = extent.key - original.key;
        } else {
            tdelete(old, &memory->extents, compare_extents);
            free(old);
        }
        if (get_end_key(&original) > end)
            insert_extent(memory,
                          (struct extent){end, skip_bytes(original.span, end - original.key),
                                          original.submission});
    }
    insert_extent(memory, extent);
}

/* What applies at an address: a write, or else a captured range, or neither. */
struct resolution {
    const struct extent *extent;
    const struct pm4k_memory_range *range;
    bool is_dropped;
    uint64_t size; /* the number of bytes for which it is the same */
};

static struct resolution resolve_address(const struct pm4k_memory *memory,
                                         const struct pm4k_memory_context *context,
                                         uint64_t address, uint64_t max_size)
{
    uint64_t end;
    struct resolution result = {.range =
                                    pm4k_memory_map_find(&memory->map, context, address, &end)};
    const uint32_t capture_time = result.range ? result.range->submission : 0;
    const uint64_t key = make_key(context, address);
    result.size = pm4k_min(max_size, end - address);
    const struct extent *extent;
    while ((extent = find_overlap(memory, key, result.size)) && extent->key > key)
        result.size = extent->key - key;
    if (extent)
        result.size = pm4k_min(result.size, get_end_key(extent) - key);
    /* Memory that was captured at a later submission supersedes a write. */
    if (extent && extent->submission >= capture_time) {
        result.extent = extent;
    } else if (address < memory->dropped_end && memory->dropped_submission >= capture_time) {
        result.is_dropped = address >= memory->dropped_begin;
        end = result.is_dropped ? memory->dropped_end : memory->dropped_begin;
        result.size = pm4k_min(result.size, end - address);
    }
    if (result.range && result.range->buffer && !result.extent)
        memory->is_buffer_read[result.range->buffer->index] = true;
    return result;
}

static struct pm4k_span get_buffer_span(const struct pm4k_buffer *buffer, uint64_t offset,
                                        uint64_t size)
{
    if (offset / 4 < buffer->first_offset)
        return (struct pm4k_span){.size = pm4k_min(size, 4 * buffer->first_offset - offset),
                                  .kind = PM4K_SPAN_UNKNOWN};
    offset -= 4 * buffer->first_offset;
    const bool is_known =
        offset / 4 >= buffer->dwords || pm4k_buffer_is_dword_known(buffer, offset / 4);
    if (buffer->unknown) {
        /* One bitmap word per span bounds the cost of a lookup. */
        uint64_t end = offset / 4 + 1;
        while (end % 64 && end < buffer->dwords &&
               pm4k_buffer_is_dword_known(buffer, end) == is_known)
            end++;
        size = pm4k_min(size, 4 * end - offset);
    }
    return (struct pm4k_span){.size = size,
                              .bytes = (const uint8_t *)buffer->words + offset,
                              .kind = is_known ? PM4K_SPAN_BYTES : PM4K_SPAN_UNKNOWN};
}

static struct pm4k_span get_applied_span(const struct pm4k_memory *memory,
                                         const struct pm4k_memory_context *context,
                                         uint64_t address, uint64_t max_size)
{
    const struct resolution resolution = resolve_address(memory, context, address, max_size);
    const struct pm4k_memory_range *range = resolution.range;
    struct pm4k_span span = {.address = address, .kind = PM4K_SPAN_EXTERNAL};
    if (resolution.extent)
        span = skip_bytes(resolution.extent->span,
                          make_key(context, address) - resolution.extent->key);
    else if (resolution.is_dropped)
        span.kind = PM4K_SPAN_UNKNOWN;
    else if (range && range->buffer)
        return get_buffer_span(range->buffer, address - range->begin, resolution.size);
    else if (range && range->mapping->kind == PM4K_MAPPING_DATA)
        span = (struct pm4k_span){.bytes = range->mapping->bytes + (address - range->begin),
                                  .kind = PM4K_SPAN_BYTES};
    else if (range && range->mapping->kind == PM4K_MAPPING_ZEROS)
        span = (struct pm4k_span){.pattern = 0, .kind = PM4K_SPAN_FILL};
    span.size = resolution.size;
    return span;
}

/* Resolves the whole source before the first write, because the two ranges may overlap. */
static void apply_copy(struct pm4k_memory *memory, const struct logged_write *write)
{
    PM4K_VECTOR(struct pm4k_span) spans = {};
    const uint64_t source = pm4k_address_truncate(write->span.address);
    for (uint64_t offset = 0; offset < write->span.size && !memory->is_out_of_memory;) {
        struct pm4k_span span = {.size = write->span.size - offset, .kind = PM4K_SPAN_UNKNOWN};
        if (source + offset < PM4K_ADDRESS_LIMIT &&
            (offset == 0 || pm4k_budget_consume(&memory->copy_budget, 1)))
            span = get_applied_span(memory, &write->context, source + offset, span.size);
        memory->is_out_of_memory |= !pm4k_vector_push(&spans, span);
        offset += span.size;
    }
    uint64_t key = make_key(&write->context, write->address);
    for (size_t i = 0; i < spans.count; key += spans.items[i++].size)
        replace_extents(memory, (struct extent){key, spans.items[i], write->context.submission});
    free(spans.items);
}

static void apply_logs(struct pm4k_memory *memory)
{
    for (struct pm4k_write_log *log = memory->logs; log < memory->logs + 2; log++) {
        while (log->applied_size < log->size) {
            const struct logged_write *write = (const void *)(log->bytes + log->applied_size);
            log->applied_size += get_record_size(write->span);
            if (write->span.kind == PM4K_SPAN_EXTERNAL)
                apply_copy(memory, write);
            else
                replace_extents(memory, (struct extent){make_key(&write->context, write->address),
                                                        write->span, write->context.submission});
        }
    }
}

static void clear_extents(struct pm4k_memory *memory)
{
    tdestroy(memory->extents, free);
    memory->extents = nullptr;
    memory->copy_budget = (struct pm4k_budget){memory->log_capacity / LOG_BYTES_PER_COPY_SPAN};
}

static bool has_captured_memory(const struct pm4k_memory *memory)
{
    return memory->map.range_count || memory->map.capture->memory_reader.read;
}

static void record_dropped_writes(struct pm4k_memory *memory, const struct pm4k_write_log *log)
{
    for (size_t offset = 0; offset < log->size;) {
        const struct logged_write *write = (const void *)(log->bytes + offset);
        const uint64_t write_end = write->address + write->span.size;
        uint64_t end;
        offset += get_record_size(write->span);
        if (!pm4k_memory_map_find(&memory->map, &write->context, write->address, &end) &&
            write_end <= end && !memory->map.capture->memory_reader.read)
            continue;
        memory->dropped_begin = pm4k_min(memory->dropped_begin, write->address);
        memory->dropped_end = pm4k_max(memory->dropped_end, write_end);
        memory->dropped_submission = write->context.submission;
    }
}

static void rotate_logs(struct pm4k_memory *memory)
{
    const struct pm4k_write_log oldest = memory->logs[0];
    if (has_captured_memory(memory))
        record_dropped_writes(memory, &oldest);
    clear_extents(memory);
    memory->logs[0] =
        (struct pm4k_write_log){.bytes = memory->logs[1].bytes, .size = memory->logs[1].size};
    memory->logs[1] = (struct pm4k_write_log){.bytes = oldest.bytes};
}

enum pm4k_status pm4k_memory_init(struct pm4k_memory *memory, const struct pm4k_capture *capture,
                                  struct pm4k_error *error)
{
    *memory = (struct pm4k_memory){.dropped_begin = PM4K_ADDRESS_LIMIT,
                                   .large_begin = PM4K_ADDRESS_LIMIT};
    PM4K_TRY(pm4k_memory_map_init(&memory->map, capture, error));
    memory->is_buffer_read = calloc(capture->buffer_count + 1, sizeof *memory->is_buffer_read);
    if (!memory->is_buffer_read)
        return pm4k_fail_memory(error);
    memory->log_capacity = has_captured_memory(memory)
                               ? MIN_LOG_CAPACITY_WITH_MEMORY + memory->map.byte_count / 2
                               : MIN_LOG_CAPACITY;
    clear_extents(memory);
    return PM4K_OK;
}

void pm4k_memory_release(struct pm4k_memory *memory)
{
    clear_extents(memory);
    free(memory->logs[0].bytes);
    free(memory->logs[1].bytes);
    free(memory->is_buffer_read);
    pm4k_memory_map_release(&memory->map);
}

void pm4k_memory_count_unused(const struct pm4k_memory *memory, struct pm4k_coverage *coverage)
{
    const struct pm4k_capture *capture = memory->map.capture;
    coverage->unused_memory_count = 0;
    for (size_t i = 0; i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        if (buffer->kind == PM4K_BUFFER_MEMORY && buffer->name_is_path &&
            !memory->is_buffer_read[i] && coverage->unused_memory_count++ == 0)
            coverage->unused_memory_address = buffer->address;
    }
}

static uint64_t hash_granule(const struct pm4k_memory *memory, uint64_t granule)
{
    return (pm4k_hash_multiply(granule) >> 32) % (64 * PM4K_COUNT(memory->known_granules));
}

static bool may_be_known(const struct pm4k_memory *memory, uint64_t address, uint64_t size)
{
    if (size > MAX_FILTERED_SIZE ||
        (address < memory->large_end && address + size > memory->large_begin))
        return true;
    for (uint64_t granule = address / GRANULE_SIZE; granule * GRANULE_SIZE < address + size;
         granule++) {
        const uint64_t bit = hash_granule(memory, granule);
        if (memory->known_granules[bit / 64] >> bit % 64 & 1)
            return true;
    }
    return false;
}

bool pm4k_memory_may_be_known(const struct pm4k_memory *memory, uint64_t address, uint64_t size)
{
    return has_captured_memory(memory) ||
           may_be_known(memory, pm4k_address_truncate(address), size);
}

/* Most writes of a stream without memory replace unknown bytes by unknown bytes. Returns false for
 * those, and otherwise records where known bytes may now be. */
static bool filter_write(struct pm4k_memory *memory, uint64_t address, const struct pm4k_span *span)
{
    if (span->kind == PM4K_SPAN_UNKNOWN ||
        (span->kind == PM4K_SPAN_EXTERNAL &&
         !may_be_known(memory, pm4k_address_truncate(span->address), span->size)))
        return may_be_known(memory, address, span->size);
    if (span->size > MAX_FILTERED_SIZE) {
        memory->large_begin = pm4k_min(memory->large_begin, address);
        memory->large_end = pm4k_max(memory->large_end, address + span->size);
        return true;
    }
    for (uint64_t granule = address / GRANULE_SIZE; granule * GRANULE_SIZE < address + span->size;
         granule++) {
        const uint64_t bit = hash_granule(memory, granule);
        memory->known_granules[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    return true;
}

void pm4k_memory_write(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                       uint64_t address, struct pm4k_span span)
{
    address = pm4k_address_truncate(address);
    span.size = pm4k_min(span.size, PM4K_ADDRESS_LIMIT - address);
    if (!span.size || (!has_captured_memory(memory) && !filter_write(memory, address, &span)))
        return;
    memory->write_count++;
    struct pm4k_write_log *log = &memory->logs[1];
    if (log->size + get_record_size(span) > memory->log_capacity)
        rotate_logs(memory);
    if (!log->bytes)
        log->bytes = malloc(memory->log_capacity);
    if (!log->bytes) {
        memory->is_out_of_memory = true;
        return;
    }
    struct logged_write *write = (void *)(log->bytes + log->size);
    *write = (struct logged_write){address, span, *context, log->last_record_size};
    log->last_record_size = (uint32_t)get_record_size(span);
    pm4k_budget_add(&memory->scan_budget, SCAN_STEPS_PER_WRITE);
    if (span.kind == PM4K_SPAN_BYTES)
        write->span.bytes = memcpy(write + 1, span.bytes, span.size);
    log->size += get_record_size(span);
}

/* A write of unknown size is assumed to end with the captured range that contains its address. */
static uint64_t estimate_extent(const struct pm4k_memory *memory,
                                const struct pm4k_memory_context *context, uint64_t address)
{
    constexpr uint64_t MAX_UNCAPTURED_EXTENT = 1 << 24;
    uint64_t end;
    address = pm4k_address_truncate(address);
    const struct pm4k_memory_range *range =
        pm4k_memory_map_find(&memory->map, context, address, &end);
    return range ? range->end - address : pm4k_min(end - address, MAX_UNCAPTURED_EXTENT);
}

/* An occlusion query writes 16 bytes for each render backend, and drivers put other data right
 * after them. A shader engine has at most 4 backends, and the APUs of gfx9 have at most 2. */
static uint64_t limit_occlusion_size(const struct pm4k_chip *chip, uint64_t size)
{
    const uint64_t se_count = chip ? chip->topology.se_per_xcc : 0;
    const uint64_t backend_count =
        se_count == 1 && chip->generation == PM4K_GFX9 ? 2 : 4 * se_count;
    return se_count ? pm4k_min(size, 16 * backend_count) : size;
}

static struct pm4k_span convert_transfer(const struct pm4k_packet *packet,
                                         const struct pm4k_transfer *transfer)
{
    const bool is_certain =
        !packet->is_conditional && !(packet->header_flags & PM4K_HEADER_PREDICATE);
    switch (is_certain ? transfer->kind : PM4K_TRANSFER_UNKNOWN) {
    case PM4K_TRANSFER_COPY:
        return (struct pm4k_span){
            .size = transfer->size, .address = transfer->source, .kind = PM4K_SPAN_EXTERNAL};
    case PM4K_TRANSFER_FILL:
        return (struct pm4k_span){.size = transfer->size,
                                  .pattern = packet->words[transfer->word],
                                  .kind = PM4K_SPAN_FILL};
    case PM4K_TRANSFER_DATA:
        return (struct pm4k_span){.size = transfer->size,
                                  .bytes = (const uint8_t *)(packet->words + transfer->word),
                                  .kind = PM4K_SPAN_BYTES};
    default:
        return (struct pm4k_span){.size = transfer->size, .kind = PM4K_SPAN_UNKNOWN};
    }
}

bool pm4k_memory_apply_packet(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                              const struct pm4k_packet *packet)
{
    bool has_addresses = true;
    struct pm4k_transfer transfer;
    for (uint32_t cursor = 0; pm4k_packet_next_transfer(packet, &cursor, &transfer);) {
        /* Drivers prefetch into L2 with a copy of a range onto itself. */
        if (transfer.kind == PM4K_TRANSFER_COPY && transfer.source == transfer.destination)
            continue;
        if (packet->op->code == PM4K_EVENT_WRITE && pm4k_bits(packet->words[1], 8, 4) == 1)
            transfer.size = limit_occlusion_size(memory->map.capture->gpu.chip, transfer.size);
        if (transfer.size == PM4K_UNKNOWN_EXTENT) {
            has_addresses &= transfer.destination != 0;
            transfer.size =
                transfer.destination ? estimate_extent(memory, context, transfer.destination) : 0;
        }
        pm4k_memory_write(memory, context, transfer.destination,
                          convert_transfer(packet, &transfer));
    }
    return has_addresses;
}

/* A load usually reads a recent write, which is cheaper to find than to apply all writes. On entry,
 * `span->size` is the maximum size. */
static bool find_recent_write(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                              uint64_t address, struct pm4k_span *span)
{
    const struct pm4k_write_log *log = &memory->logs[1];
    uint64_t end = address + span->size;
    uint32_t record_size = log->last_record_size;
    for (size_t offset = log->size;
         offset > log->applied_size && pm4k_budget_consume(&memory->scan_budget, 1);) {
        offset -= record_size;
        const struct logged_write *write = (const void *)(log->bytes + offset);
        record_size = write->previous_record_size;
        if (write->address >= end || write->address + write->span.size <= address ||
            write->context.vmid != context->vmid)
            continue;
        if (write->address > address) {
            end = write->address;
            continue;
        }
        *span = skip_bytes(write->span, address - write->address);
        span->size = pm4k_min(span->size, end - address);
        return span->kind != PM4K_SPAN_EXTERNAL && write->context.submission == context->submission;
    }
    return false;
}

struct pm4k_span pm4k_memory_get_span(struct pm4k_memory *memory,
                                      const struct pm4k_memory_context *context, uint64_t address,
                                      uint64_t max_size)
{
    address = pm4k_address_truncate(address);
    if (!pm4k_memory_may_be_known(memory, address, max_size))
        return (struct pm4k_span){.size = max_size, .address = address, .kind = PM4K_SPAN_EXTERNAL};
    struct pm4k_span span = {.size = max_size};
    if (find_recent_write(memory, context, address, &span))
        return span;
    apply_logs(memory);
    return get_applied_span(memory, context, address, max_size);
}

size_t pm4k_memory_read(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                        uint64_t address, void *bytes, size_t size)
{
    const struct pm4k_memory_reader *reader = &memory->map.capture->memory_reader;
    for (size_t offset = 0; offset < size;) {
        const struct pm4k_span span =
            pm4k_memory_get_span(memory, context, address + offset, size - offset);
        uint8_t *destination = (uint8_t *)bytes + offset;
        size_t known_size = span.size;
        if (span.kind == PM4K_SPAN_BYTES)
            memcpy(destination, span.bytes, span.size);
        else if (span.kind == PM4K_SPAN_FILL)
            for (size_t i = 0; i < span.size; i++)
                destination[i] = (uint8_t)(span.pattern >> 8 * (i % 4));
        else if (span.kind == PM4K_SPAN_EXTERNAL && reader->read)
            known_size = reader->read(reader->context, context->submission, context->vmid,
                                      span.address, destination, span.size);
        else
            known_size = 0;
        if (known_size < span.size)
            return offset + known_size;
        offset += span.size;
    }
    return size;
}

uint64_t pm4k_memory_read_dwords(const struct pm4k_memory_view *view, uint64_t address,
                                 uint32_t *values, uint32_t count)
{
    const bool has_reader = view->memory->map.capture->memory_reader.read != nullptr;
    uint64_t known_mask = 0;
    for (uint64_t index = 0; index < count;) {
        const uint64_t start = address + 4 * index;
        const struct pm4k_span span =
            pm4k_memory_get_span(view->memory, &view->context, start, 4 * (count - index));
        const bool is_unknown =
            span.kind == PM4K_SPAN_UNKNOWN || (span.kind == PM4K_SPAN_EXTERNAL && !has_reader);
        const size_t known_count = is_unknown
                                       ? 0
                                       : pm4k_memory_read(view->memory, &view->context, start,
                                                          values + index, 4 * (count - index)) /
                                             4;
        if (known_count)
            known_mask |= UINT64_MAX >> (64 - known_count) << index;
        index += known_count ? known_count : is_unknown ? (span.size + 3) / 4 : 1;
    }
    return known_mask;
}

const struct pm4k_memory_range *
pm4k_memory_find_unmodified(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                            uint64_t address, uint64_t *size)
{
    if (!memory->map.range_count)
        return nullptr;
    apply_logs(memory);
    address = pm4k_address_truncate(address);
    const struct resolution first = resolve_address(memory, context, address, *size);
    const struct pm4k_memory_range *range =
        first.extent || first.is_dropped ? nullptr : first.range;
    uint64_t offset = first.size;
    while (range && offset < *size && address + offset < range->end) {
        const struct resolution next =
            resolve_address(memory, context, address + offset, *size - offset);
        if (next.extent || next.is_dropped || next.range != range)
            break;
        offset += next.size;
    }
    *size = offset;
    return range;
}

/* Replays one submission to find the memory that it uses. */
#include "reach.h"
#include "decode/draws/draws.h"
#include "decode/stream/walker.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/model/roles.h"

#include <pm4kit/decode/replay.h>

constexpr uint64_t MAX_PENDING_WRITE_SIZE = 16 << 20;

/* The inspector reads code in chunks that extend past its end, so only its reads up to the size of
 * a scalar load are retained. */
constexpr size_t MAX_SCALAR_LOAD_SIZE = 64;
constexpr int64_t MAX_COMMAND_COUNT = 1 << 20;

PM4K_DEFINE_CLEANUP(struct pm4k_walker, pm4k_walker_free)
PM4K_DEFINE_CLEANUP(struct pm4k_replay, pm4k_replay_free)

struct search {
    struct snapshot *snapshot;
    struct pm4k_replay *replay;
    struct draw_inspector *inspector; /* null until the first draw */
    PM4K_VECTOR(struct snapshot_range) written_ranges;
};

static void release_search(struct search *search)
{
    pm4k_inspector_free(search->inspector);
    free(search->written_ranges.items);
}

static size_t read_memory(void *snapshot, uint32_t, uint32_t, uint64_t address, void *bytes,
                          size_t size)
{
    return snapshot_read(snapshot, address, bytes, size, false);
}

/* Reads through the replay, so that the source is retained if a packet copied the range. */
static void retain_range(struct search *search, uint64_t address, uint64_t size)
{
    uint8_t bytes[4096];
    for (uint64_t offset = 0; offset < size; offset += sizeof bytes) {
        const size_t chunk_size = pm4k_min(size - offset, sizeof bytes);
        if (pm4k_replay_read_memory(search->replay, address + offset, bytes, chunk_size) == 0 &&
            !address_space_find_range(search->snapshot->space,
                                      pm4k_address_truncate(address + offset)))
            break;
    }
}

static void retain_indices(struct search *search, const struct draw_arguments *arguments,
                           const int64_t *command)
{
    const struct index_range range = pm4k_draw_get_index_range(arguments, command);
    if (range.size)
        retain_range(search, range.address, range.size);
}

static enum pm4k_status retain_draw_memory(struct search *search,
                                           const struct pm4k_capture *capture,
                                           const struct draw_site *site, struct pm4k_error *error)
{
    const struct draw *draw;
    if (!search->inspector)
        PM4K_TRY(pm4k_inspector_new(capture, &search->inspector, error));
    search->snapshot->max_retained_size = MAX_SCALAR_LOAD_SIZE;
    const enum pm4k_status status = pm4k_inspect_draw(search->inspector, site, true, &draw, error);
    search->snapshot->max_retained_size = SIZE_MAX;
    PM4K_TRY(status);
    for (const struct draw_shader *shader = draw->shaders;
         shader < draw->shaders + draw->shader_count; shader++)
        if (shader->address >= 0) /* without code, the read reports an unmappable buffer */
            retain_range(search, (uint64_t)shader->address,
                         shader->code ? shader->code->scanned_size : sizeof(uint32_t));
    const struct draw_arguments *arguments = &draw->arguments;
    if (!arguments->command_dword_count)
        retain_indices(search, arguments, nullptr);
    else
        for (int64_t i = 0; i < pm4k_min(arguments->command_count, MAX_COMMAND_COUNT); i++) {
            int64_t values[MAX_INDIRECT_DWORDS] = {};
            pm4k_draw_read_command(arguments, &site->memory, (uint64_t)i, values); /* retains it */
            retain_indices(search, arguments, values);
        }
    return PM4K_OK;
}

static bool collect_written_ranges(struct search *search, const struct pm4k_packet *packet)
{
    struct pm4k_transfer transfer;
    for (uint32_t cursor = 0; pm4k_packet_next_transfer(packet, &cursor, &transfer);) {
        const bool is_copy =
            transfer.kind == PM4K_TRANSFER_COPY && transfer.source != transfer.destination;
        if ((is_copy || transfer.kind == PM4K_TRANSFER_DATA) && transfer.size &&
            transfer.size <= MAX_PENDING_WRITE_SIZE &&
            !pm4k_vector_push(&search->written_ranges,
                              (struct snapshot_range){pm4k_address_truncate(transfer.destination),
                                                      transfer.size}))
            return false;
    }
    return true;
}

/* A later submission may use what this one uploads, such as a shader or an index buffer. */
static bool add_pending_write(struct search *search, struct snapshot_range range)
{
    PM4K_AUTO_FREE uint8_t *bytes = malloc(2 * range.size);
    if (!bytes)
        return false;
    if (snapshot_read(search->snapshot, range.address, bytes, range.size, true) < range.size ||
        pm4k_replay_read_memory(search->replay, range.address, bytes + range.size, range.size) <
            range.size)
        return true;
    return address_space_add_write(
        search->snapshot->space,
        (struct pending_write){range.address, range.size, pm4k_steal_pointer(&bytes)});
}

enum pm4k_status retain_reachable_memory(struct pm4k_capture *capture, struct snapshot *snapshot,
                                         bool is_simulated, struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_walker_free) struct pm4k_walker *walker = nullptr;
    PM4K_CLEANUP(pm4k_replay_free) struct pm4k_replay *replay = nullptr;
    capture->memory_reader = (struct pm4k_memory_reader){read_memory, snapshot};
    snapshot->max_retained_size = SIZE_MAX;
    PM4K_TRY(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, error));
    PM4K_TRY(pm4k_replay_new(walker, &replay, error));
    [[gnu::cleanup(release_search)]] struct search search = {.snapshot = snapshot,
                                                             .replay = replay};
    for (struct pm4k_step step; pm4k_replay_next(replay, 0, &step);) {
        const struct pm4k_packet *packet = step.packet;
        if (packet->kind != PM4K_PACKET_COMMAND || packet->is_skipped)
            continue;
        uint64_t address;
        if (pm4k_packet_read_role(packet, PM4K_ROLE_POLL_ADDRESS, &address))
            retain_range(&search, address, sizeof(uint32_t));
        if (pm4k_packet_is_draw_or_dispatch(packet))
            PM4K_TRY(retain_draw_memory(
                &search, capture,
                &(struct draw_site){packet, step.state, pm4k_walker_get_memory(walker)}, error));
        if (is_simulated && !collect_written_ranges(&search, packet))
            return pm4k_fail_memory(error);
    }
    snapshot->max_retained_size = 0;
    for (size_t i = 0; i < search.written_ranges.count; i++)
        if (!add_pending_write(&search, search.written_ranges.items[i]))
            return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_replay_get_status(replay, error));
    return pm4k_walker_get_status(walker, error);
}

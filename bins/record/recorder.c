/* Handles the events of the recorded processes, and writes each submission with its memory. */
#include "recorder.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/io/output.h"
#include "formats/model/capture.h"
#include "formats/pack/append.h"
#include "reach.h"

#include <pm4kit/decode/replay.h>

#include <amdgpu_drm.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

constexpr unsigned AMDGPU_IP_TYPE_VPE = 9;     /* Linux 6.7 */
constexpr uint64_t MAX_MAPPING_SIZE = 1 << 20; /* a longer range is stored in parts */

PM4K_DEFINE_CLEANUP(struct pm4k_capture, pm4k_capture_free)

/* Each kernel context has its own queues, so the order of contexts does not affect the state. */
struct queue_key {
    uint32_t vmid; /* 0 after the address space was closed */
    uint32_t context;
    uint32_t ip_type;
    uint32_t ring;
};

struct recorder {
    struct cli *cli;
    struct recorder_options options;
    struct pm4k_packer *packer;
    const struct pm4k_chip *chip; /* of the first submission */
    uint32_t submission_count;
    PM4K_VECTOR(struct address_space) spaces;
    PM4K_VECTOR(struct queue_key) queues;
    PM4K_VECTOR(const char *) reported_formats;
    struct pm4k_diagnostics notes;
    bool is_vmid_used[UINT8_MAX + 1];
    uint8_t max_vmid; /* the highest that was ever used */
    struct snapshot snapshot;
    uint8_t mapping_bytes[MAX_MAPPING_SIZE];
};

struct recorder *recorder_new(struct cli *cli, struct recorder_options options)
{
    struct pm4k_error error;
    struct recorder *recorder = calloc(1, sizeof *recorder);
    const enum pm4k_status status =
        recorder ? pm4k_packer_new(cli->output, nullptr, &recorder->packer, &error)
                 : pm4k_fail_memory(&error);
    if (!cli_check_status(cli, status, nullptr, &error) || !recorder) {
        free(recorder);
        return nullptr;
    }
    recorder->cli = cli;
    recorder->options = options;
    return recorder;
}

void recorder_free(struct recorder *recorder)
{
    for (size_t i = 0; i < recorder->spaces.count; i++)
        address_space_release(&recorder->spaces.items[i]);
    for (size_t i = 0; i < recorder->notes.count; i++)
        free(recorder->notes.items[i].message);
    free(recorder->notes.items);
    free(recorder->spaces.items);
    free(recorder->queues.items);
    free((void *)recorder->reported_formats.items);
    snapshot_release(&recorder->snapshot);
    pm4k_packer_free(recorder->packer);
    free(recorder);
}

static bool check_allocation(struct recorder *recorder, bool has_succeeded)
{
    if (!has_succeeded && recorder->cli->exit_code != CLI_EXIT_FAILURE)
        cli_fail(recorder->cli, "out of memory");
    return has_succeeded;
}

void recorder_report_missing(struct recorder *recorder, const char *format, ...)
{
    for (size_t i = 0; i < recorder->reported_formats.count; i++)
        if (recorder->reported_formats.items[i] == format)
            return;
    char message[512] = "the recording is incomplete: ";
    const size_t prefix_length = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + prefix_length, sizeof message - prefix_length, format, arguments);
    va_end(arguments);
    cli_print_message(recorder->cli, "%s", message);
    cli_set_exit_findings(recorder->cli);
    check_allocation(recorder,
                     pm4k_vector_push(&recorder->reported_formats, format) &&
                         pm4k_vector_push(&recorder->notes,
                                          (struct pm4k_diagnostic){.severity = PM4K_ERROR,
                                                                   .message = strdup(message)}) &&
                         recorder->notes.items[recorder->notes.count - 1].message);
}

static struct address_space *find_space(struct recorder *recorder, int socket, uint32_t device)
{
    for (size_t i = 0; i < recorder->spaces.count; i++)
        if (recorder->spaces.items[i].socket == socket &&
            recorder->spaces.items[i].device == device)
            return &recorder->spaces.items[i];
    return nullptr;
}

static void remove_space(struct recorder *recorder, struct address_space *space)
{
    for (size_t i = 0; i < recorder->queues.count; i++)
        if (recorder->queues.items[i].vmid == space->vmid)
            recorder->queues.items[i].vmid = 0;
    recorder->is_vmid_used[space->vmid] = false;
    address_space_release(space);
    *space = recorder->spaces.items[--recorder->spaces.count];
}

void recorder_remove_process(struct recorder *recorder, int socket)
{
    for (size_t i = recorder->spaces.count; i-- > 0;)
        if (recorder->spaces.items[i].socket == socket)
            remove_space(recorder, &recorder->spaces.items[i]);
}

static enum pm4k_engine get_engine(uint32_t ip_type)
{
    return ip_type == AMDGPU_HW_IP_GFX        ? PM4K_ENGINE_GFX
           : ip_type == AMDGPU_HW_IP_COMPUTE  ? PM4K_ENGINE_COMPUTE
           : ip_type == AMDGPU_HW_IP_DMA      ? PM4K_ENGINE_SDMA
           : ip_type <= AMDGPU_HW_IP_VCN_JPEG ? PM4K_ENGINE_VIDEO
           : ip_type == AMDGPU_IP_TYPE_VPE    ? PM4K_ENGINE_VPE
                                              : PM4K_ENGINE_OTHER;
}

/* At the replay's limit on queues, reuses one of a closed address space. */
static uint32_t get_queue_index(struct recorder *recorder, struct queue_key key)
{
    struct queue_key *queues = recorder->queues.items;
    const uint32_t count = (uint32_t)recorder->queues.count;
    for (uint32_t i = 0; i < count; i++)
        if (memcmp(&queues[i], &key, sizeof key) == 0)
            return i;
    for (uint32_t i = 0; count >= PM4K_MAX_REPLAY_QUEUES / 2 && i < count; i++) {
        if (queues[i].vmid == 0 && queues[i].ip_type == key.ip_type) {
            queues[i] = key;
            return i;
        }
    }
    check_allocation(recorder, pm4k_vector_push(&recorder->queues, key));
    pm4k_packer_append_queue(recorder->packer,
                             &(struct pm4k_queue){.engine = get_engine(key.ip_type)});
    return count;
}

static void write_mapping(struct recorder *recorder, const struct address_space *space,
                          struct pm4k_mapping mapping)
{
    mapping.submission = recorder->submission_count;
    mapping.has_vmid = true;
    mapping.vmid = space->vmid;
    pm4k_packer_append_mapping(recorder->packer, &mapping);
}

static void write_memory(struct recorder *recorder, struct snapshot_range range, bool clears_cache)
{
    struct snapshot *snapshot = &recorder->snapshot;
    for (uint64_t offset = 0; offset < range.size; offset += MAX_MAPPING_SIZE) {
        const size_t size = snapshot_read(snapshot, range.address + offset, recorder->mapping_bytes,
                                          pm4k_min(range.size - offset, MAX_MAPPING_SIZE), false);
        if (size == 0)
            return;
        write_mapping(recorder, snapshot->space,
                      (struct pm4k_mapping){.address = range.address + offset,
                                            .size = size,
                                            .bytes = recorder->mapping_bytes});
        if (clears_cache)
            snapshot_clear(snapshot);
    }
}

/* Gives `space` a VMID at its first submission. Returns false if it cannot be recorded. */
static bool activate_space(struct recorder *recorder, struct address_space *space)
{
    if (!space->chip) {
        recorder_report_missing(recorder,
                                "the program uses a chip that this release does not know");
        return false;
    }
    if (recorder->chip && space->chip != recorder->chip) {
        recorder_report_missing(recorder, "the program uses %s too, but only %s is recorded",
                                space->chip->name, recorder->chip->name);
        return false;
    }
    if (space->vmid)
        return true;
    const bool *unused = memchr(recorder->is_vmid_used + 1, false, UINT8_MAX);
    if (!unused) {
        recorder_report_missing(recorder, "more than %d device files are in use", UINT8_MAX);
        return false;
    }
    space->vmid = (uint8_t)(unused - recorder->is_vmid_used);
    recorder->is_vmid_used[space->vmid] = true;
    if (space->vmid <= recorder->max_vmid) { /* discard the previous owner's mappings first */
        if (!check_allocation(recorder, pm4k_vector_reserve(&space->changes, 1)))
            return false;
        struct pm4k_mapping *changes = space->changes.items;
        memmove(changes + 1, changes, space->changes.count++ * sizeof *changes);
        changes[0] = (struct pm4k_mapping){.size = pm4k_address_truncate(UINT64_MAX),
                                           .kind = PM4K_MAPPING_UNMAPPED};
    }
    recorder->max_vmid = pm4k_max(recorder->max_vmid, space->vmid);
    return true;
}

static bool add_ib(struct recorder *recorder, struct pm4k_capture *capture,
                   const struct record_ib *ib)
{
    constexpr uint64_t MAX_IB_SIZE = 16 << 20; /* more than any engine accepts */
    const size_t size = pm4k_min(ib->size, MAX_IB_SIZE);
    struct pm4k_buffer *buffer = pm4k_capture_add_buffer(capture, PM4K_BUFFER_IB);
    if (!buffer || !(buffer->words = malloc(size + sizeof *buffer->words)))
        return false;
    const size_t read_size = snapshot_read(&recorder->snapshot, pm4k_address_truncate(ib->address),
                                           buffer->words, size, false);
    buffer->engine = get_engine(ib->ip_type);
    buffer->has_address = true;
    buffer->address = ib->address;
    buffer->dwords = read_size / 4;
    buffer->trailing_bytes = read_size % 4;
    buffer->has_open_end = read_size < ib->size;
    if (buffer->has_open_end)
        recorder_report_missing(recorder,
                                "only %zu of the %" PRIu64 " bytes of the IB at 0x%" PRIx64
                                " in submission %u are mapped and readable",
                                read_size, ib->size, ib->address, recorder->submission_count);
    return true;
}

static void release_process(int socket)
{
    record_send(socket, &(struct record_read_request){}, sizeof(struct record_read_request));
}

static void report_snapshot_errors(struct recorder *recorder)
{
    const struct snapshot *snapshot = &recorder->snapshot;
    check_allocation(recorder, !snapshot->is_out_of_memory);
    if (snapshot->is_disconnected)
        recorder_report_missing(recorder, "a process ended during submission %u",
                                recorder->submission_count);
    else if (snapshot->has_missing_range)
        recorder_report_missing(recorder,
                                "the buffer at 0x%" PRIx64
                                " in submission %u cannot be mapped: %s; "
                                "for radeonsi's shaders, set AMD_DEBUG=nodmashaders",
                                snapshot->missing_address, recorder->submission_count,
                                strerror(snapshot->read_error_number));
}

/* Records IBs of one queue. With `is_last`, lets the process continue as early as possible. Returns
 * false if it has not done so. */
static bool record_submission(struct recorder *recorder, struct address_space *space,
                              uint32_t context, const struct record_ib *ibs, size_t ib_count,
                              bool is_last)
{
    struct snapshot *snapshot = &recorder->snapshot;
    struct pm4k_error error;
    PM4K_CLEANUP(pm4k_capture_free) struct pm4k_capture *capture = pm4k_capture_new("submission");
    if (!check_allocation(recorder, capture))
        return false;
    pm4k_capture_set_chip(capture, space->chip);
    if (!recorder->chip) {
        recorder->chip = space->chip;
        cli_check_status(recorder->cli, pm4k_packer_add_capture(recorder->packer, capture, &error),
                         nullptr, &error);
    }
    snapshot_begin(snapshot, space);
    for (size_t i = 0; i < ib_count; i++)
        if (!check_allocation(recorder, add_ib(recorder, capture, &ibs[i])))
            return false;
    if (retain_reachable_memory(capture, snapshot, recorder->options.is_simulated, &error) !=
        PM4K_OK)
        recorder_report_missing(recorder, "submission %u cannot be replayed: %s",
                                recorder->submission_count, error.message);
    const bool is_released = is_last && !recorder->options.stores_all_memory;
    if (is_released)
        release_process(space->socket);

    const struct queue_key key = {space->vmid, context, ibs->ip_type, ibs->ring};
    pm4k_packer_append_submission(
        recorder->packer,
        &(struct pm4k_submission){get_queue_index(recorder, key), true, space->vmid});
    for (size_t i = 0; i < space->changes.count; i++)
        write_mapping(recorder, space, space->changes.items[i]);
    space->changes.count = 0;
    snapshot->max_retained_size = recorder->options.stores_all_memory ? SIZE_MAX : 0;
    if (recorder->options.stores_all_memory) {
        for (size_t i = 0; i < space->ranges.count; i++) {
            const struct record_range *range = &space->ranges.items[i];
            if (!range->is_sparse)
                write_memory(recorder, (struct snapshot_range){range->address, range->size}, true);
        }
    } else {
        snapshot_merge_ranges(snapshot);
        for (size_t i = 0; i < snapshot->retained.count; i++)
            write_memory(recorder, snapshot->retained.items[i], false);
    }
    for (size_t i = 0; i < capture->buffer_count; i++)
        pm4k_packer_append_buffer(recorder->packer, capture->gpu, capture->buffers[i]);
    report_snapshot_errors(recorder);
    recorder->submission_count++;
    return is_released;
}

/* The IBs of a gang submission run on several engines, and become one submission per engine. */
static bool handle_submission(struct recorder *recorder, int socket, struct address_space *space,
                              const struct record_event *event)
{
    struct record_ib ibs[RECORD_MAX_IB_COUNT] = {};
    const size_t count = event->submit.ib_count;
    if (count > RECORD_MAX_IB_COUNT || !record_receive(socket, ibs, count * sizeof *ibs))
        return false;
    if (!space)
        recorder_report_missing(recorder, "a process closed its connection to the recorder");
    bool is_released = false;
    if (space && recorder->cli->exit_code != CLI_EXIT_FAILURE && activate_space(recorder, space)) {
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && ibs[end].ip_type == ibs[first].ip_type &&
                   ibs[end].ring == ibs[first].ring)
                end++;
            is_released = record_submission(recorder, space, event->submit.context, ibs + first,
                                            end - first, end == count);
        }
    }
    if (!is_released)
        release_process(socket);
    return true;
}

bool recorder_handle_event(struct recorder *recorder, int socket)
{
    struct record_event event;
    if (!record_receive(socket, &event, sizeof event))
        return false;
    struct address_space *space = find_space(recorder, socket, event.device);
    switch (event.kind) {
    case RECORD_OPEN_DEVICE:
        const struct address_space new_space = {
            .socket = socket,
            .device = event.device,
            .chip = pm4k_chip_find_by_family(event.chip.family, event.chip.external_revision)};
        check_allocation(recorder, pm4k_vector_push(&recorder->spaces, new_space));
        break;
    case RECORD_CLOSE_DEVICE:
        if (space)
            remove_space(recorder, space);
        break;
    case RECORD_MAP:
    case RECORD_UNMAP:
    case RECORD_CLOSE_BUFFER:
        check_allocation(recorder, !space || address_space_apply_event(space, &event));
        break;
    case RECORD_SUBMIT:
        return handle_submission(recorder, socket, space, &event);
    case RECORD_REJECTED:
        cli_print_message(recorder->cli, "the kernel rejected a recorded submission: %s",
                          strerror(event.error_number));
        cli_set_exit_findings(recorder->cli);
        break;
    case RECORD_USER_QUEUE:
        recorder_report_missing(recorder, "the program uses a user queue, whose submissions bypass "
                                          "the kernel; for radeonsi, unset AMD_USERQ");
        break;
    case RECORD_KFD_QUEUE:
        recorder_report_missing(
            recorder, "the program uses a KFD (ROCm) queue, whose submissions bypass the kernel");
        break;
    case RECORD_OUT_OF_MEMORY:
        recorder_report_missing(recorder, "the preload library ran out of memory");
        break;
    }
    return true;
}

void recorder_finish(struct recorder *recorder)
{
    struct cli *cli = recorder->cli;
    struct pm4k_error error;
    if (cli->exit_code == CLI_EXIT_FAILURE)
        return;
    if (recorder->submission_count == 0) {
        cli_fail(cli, "nothing was recorded: the program submitted no IB to an amdgpu device%s",
                 recorder->options.is_simulated
                     ? "; check that its driver is installed and supports the chip; OpenGL in an "
                       "X11 window needs GALLIUM_DRIVER=zink"
                     : "; without a GPU, use --simulate CHIP");
        return;
    }
    for (size_t i = 0; i < recorder->notes.count; i++)
        pm4k_packer_append_note(recorder->packer, &recorder->notes.items[i]);
    if (cli_check_status(cli, pm4k_packer_finish(recorder->packer, &error), nullptr, &error) &&
        !pm4k_output_has_failed(cli->output))
        cli_print_message(cli, "recorded %u submission%s to %zu queue%s of %s",
                          recorder->submission_count, recorder->submission_count == 1 ? "" : "s",
                          recorder->queues.count, recorder->queues.count == 1 ? "" : "s",
                          recorder->chip->name);
}

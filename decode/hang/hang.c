/* Hang analysis: reads the ring, joins a kernel log, selects the job and the page fault, and then
 * inspects the packets. */
#include "analysis.h"
#include "formats/base/vector.h"
#include "formats/model/capture.h"
#include "inspect.h"
#include "logs.h"

#include <stdlib.h>

/* Owns what the pointers of `hang` do not borrow from the capture. */
struct analysis {
    struct pm4k_hang hang; /* must be first: pm4k_hang_free casts its address */
    struct pm4k_walker *ring_walker;
    struct ring_markers markers;
    struct inspection_storage inspection;
    struct log_incidents own_logs;
    PM4K_VECTOR(struct pm4k_hang_log) other_logs;
    struct pm4k_wave_group *wave_groups;
    struct pm4k_hang_queue *queues;
};

static const char *find_text(const struct pm4k_capture *capture, enum pm4k_metadata_kind kind)
{
    const struct pm4k_metadata *item = pm4k_capture_find_metadata(capture, kind);
    return item ? item->text : nullptr;
}

static void read_metadata(struct pm4k_hang *hang)
{
    const struct pm4k_capture *capture = hang->capture;
    hang->kernel = find_text(capture, PM4K_METADATA_KERNEL);
    hang->unknown_version = find_text(capture, PM4K_METADATA_UNKNOWN_CHIP);
    hang->process = pm4k_capture_find_metadata(capture, PM4K_METADATA_PROCESS);
    hang->is_vram_lost = pm4k_capture_find_metadata(capture, PM4K_METADATA_VRAM_LOST) != nullptr;
}

static void join_log(struct pm4k_hang *hang, struct log_incident *log)
{
    const struct pm4k_metadata *kernel = pm4k_log_find_item(log, PM4K_METADATA_KERNEL);
    const struct pm4k_metadata *process = pm4k_log_find_item(log, PM4K_METADATA_PROCESS);
    log->is_joined = true;
    hang->log = &log->summary;
    if (kernel && !hang->kernel)
        hang->kernel = kernel->text;
    if (process && (!hang->process || !hang->process->text))
        hang->process = process;
    hang->is_vram_lost |= pm4k_log_find_item(log, PM4K_METADATA_VRAM_LOST) != nullptr;
    if (log->summary.ring_name) {
        hang->ring_name = log->summary.ring_name;
        hang->is_ring_named = true;
    }
}

/* A log names the hung ring only among the rings of the capture. */
static void select_ring(struct pm4k_hang *hang, const struct log_incidents *logs)
{
    const char *dumped_name = find_text(hang->capture, PM4K_METADATA_HUNG_RING);
    const char *logged_name = dumped_name ? nullptr : pm4k_logs_find_ring_name(logs, hang->capture);
    struct pm4k_hang trial = {.capture = hang->capture};
    if (logged_name)
        pm4k_hang_select_ring(&trial, logged_name);
    pm4k_hang_select_ring(hang, trial.ring && trial.ring->name ? logged_name : dumped_name);
    hang->is_ring_named = dumped_name != nullptr;
}

static enum pm4k_status list_other_logs(struct analysis *analysis, struct log_incidents *logs,
                                        struct pm4k_error *error)
{
    struct pm4k_hang *hang = &analysis->hang;
    for (size_t i = 0; i < logs->count; i++)
        if (pm4k_log_is_mismatch(logs, &logs->items[i], hang) &&
            !pm4k_vector_push(&analysis->other_logs, logs->items[i].summary))
            return pm4k_fail_memory(error);
    hang->other_logs = analysis->other_logs.items;
    hang->other_log_count = analysis->other_logs.count;
    return PM4K_OK;
}

/* Returns 0 if it is unknown. A dump also shows 0 for a job whose VMID was already released. */
static uint8_t get_job_vmid(const struct analysis *analysis)
{
    const struct pm4k_hang *hang = &analysis->hang;
    const struct pm4k_metadata *stated =
        pm4k_capture_find_metadata(hang->capture, PM4K_METADATA_VMID);
    if (hang->ib.vmid && !hang->ib.is_estimate)
        return hang->ib.vmid;
    if (stated && stated->value)
        return (uint8_t)stated->value;
    return analysis->markers.registers.vmid ? analysis->markers.registers.vmid : hang->ib.vmid;
}

static enum pm4k_status run_analysis(struct analysis *analysis, struct log_incidents *logs,
                                     struct log_incident *subject, struct pm4k_error *error)
{
    struct pm4k_hang *hang = &analysis->hang;
    const struct pm4k_capture *capture = hang->capture;
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->stream.read && pm4k_hang_needs_loading(capture))
            return pm4k_fail(error, PM4K_ERR_INVALID,
                             "the capture is still streamed; call pm4k_capture_load_all() first");
    PM4K_TRY(pm4k_walker_new(capture, PM4K_WALK_ONCE, &analysis->ring_walker, error));
    read_metadata(hang);
    if (!subject)
        select_ring(hang, logs);
    PM4K_TRY(pm4k_hang_read_ring(hang, analysis->ring_walker, &analysis->markers, error));
    if (!hang->ring)
        PM4K_TRY(pm4k_hang_find_aql_packet(hang, analysis->ring_walker, error));
    struct log_incident *log = subject ? subject : pm4k_logs_select(logs, hang, &analysis->markers);
    if (log)
        join_log(hang, log);
    if (!subject)
        PM4K_TRY(list_other_logs(analysis, logs, error));
    pm4k_hang_select_job(hang, &analysis->markers);
    pm4k_hang_read_fault(hang, log, get_job_vmid(analysis));
    PM4K_TRY(pm4k_hang_read_allocations(hang, error));
    PM4K_TRY(pm4k_hang_read_waves(hang, &analysis->wave_groups, error));
    if (!hang->is_ring_named)
        PM4K_TRY(pm4k_hang_read_queues(hang, &analysis->queues, error));
    PM4K_TRY(pm4k_hang_inspect(hang, analysis->queues, &analysis->inspection, error));
    if (subject)
        record_missing_data(hang, PM4K_MISSING_DEVCOREDUMP);
    else if (hang->source == PM4K_HANG_NOT_LOCATED && !hang->missing_data && !hang->wave_count &&
             !hang->queue_count)
        record_missing_data(hang, PM4K_MISSING_LOCATION);
    pm4k_hang_summarize(hang);
    return PM4K_OK;
}

/* If the capture is only a log, its first incident is the subject. */
static enum pm4k_status run_with_own_logs(struct analysis *analysis, struct pm4k_error *error)
{
    const struct pm4k_capture *capture = analysis->hang.capture;
    struct log_incidents *logs = &analysis->own_logs;
    PM4K_TRY(pm4k_logs_add(logs, capture, capture, error));
    if (!logs->count || !pm4k_capture_is_only_log(capture))
        return run_analysis(analysis, logs, nullptr, error);
    PM4K_TRY(run_analysis(analysis, logs, logs->items, error));
    return list_other_logs(analysis, logs, error);
}

enum pm4k_status pm4k_hang_analyze_with_logs(const struct pm4k_capture *capture,
                                             struct log_incidents *logs,
                                             struct log_incident *subject, struct pm4k_hang **hang,
                                             struct pm4k_error *error)
{
    struct analysis *analysis = calloc(1, sizeof *analysis);
    *hang = nullptr;
    if (!analysis)
        return pm4k_fail_memory(error);
    analysis->hang.capture = capture;
    const enum pm4k_status status =
        logs ? run_analysis(analysis, logs, subject, error) : run_with_own_logs(analysis, error);
    if (status == PM4K_OK)
        *hang = &analysis->hang;
    else
        pm4k_hang_free(&analysis->hang);
    return status;
}

enum pm4k_status pm4k_hang_analyze(const struct pm4k_capture *capture, struct pm4k_hang **hang,
                                   struct pm4k_error *error)
{
    return pm4k_hang_analyze_with_logs(capture, nullptr, nullptr, hang, error);
}

void pm4k_hang_free(struct pm4k_hang *hang)
{
    struct analysis *analysis = (struct analysis *)hang;
    if (!analysis)
        return;
    pm4k_walker_free(analysis->ring_walker);
    pm4k_inspection_storage_release(&analysis->inspection);
    free(analysis->markers.items);
    free(analysis->own_logs.items);
    free(analysis->other_logs.items);
    free(analysis->wave_groups);
    free(analysis->queues);
    free(analysis);
}

/* Joins an incident of a kernel log to a capture, if its ring and fences agree with it. */
#include "logs.h"
#include "analysis.h"
#include "formats/base/vector.h"
#include "formats/model/capture.h"
#include "formats/model/capture_format.h"

#include <string.h>

/* In ascending order of certainty. */
enum agreement { CONTRADICTED, UNVERIFIED, SAME_RING, SAME_FAULT, SAME_FENCES, SAME_JOB };

const struct pm4k_metadata *pm4k_log_find_item(const struct log_incident *log,
                                               enum pm4k_metadata_kind kind)
{
    for (size_t i = 0; i < log->item_count; i++)
        if (log->items[i].kind == kind)
            return &log->items[i];
    return nullptr;
}

static const char *find_text(const struct log_incident *log, enum pm4k_metadata_kind kind)
{
    const struct pm4k_metadata *item = pm4k_log_find_item(log, kind);
    return item ? item->text : nullptr;
}

static void summarize_log(struct log_incident *log)
{
    const struct pm4k_metadata *title = pm4k_log_find_item(log, PM4K_METADATA_LOG_INCIDENT);
    const struct pm4k_metadata *signaled = pm4k_log_find_item(log, PM4K_METADATA_FENCE_SIGNALED);
    const struct pm4k_metadata *emitted = pm4k_log_find_item(log, PM4K_METADATA_FENCE_EMITTED);
    log->summary = (struct pm4k_hang_log){
        .file = log->source->name,
        .line = title ? title->value : 0,
        .time = title ? title->text : nullptr,
        .device = find_text(log, PM4K_METADATA_DEVICE),
        .ring_name = signaled ? signaled->text : find_text(log, PM4K_METADATA_HUNG_RING),
        .has_fences = signaled && emitted,
        .signaled = signaled ? signaled->value : 0,
        .emitted = emitted ? emitted->value : 0,
        .error = find_text(log, PM4K_METADATA_ERROR),
        .recovery = find_text(log, PM4K_METADATA_RECOVERY)};
}

/* Format 1 of .pm4k stores a timeout message as two fences without a scope. */
static bool begins_incident(const struct pm4k_metadata *item)
{
    return item->kind == PM4K_METADATA_LOG_INCIDENT ||
           (item->kind == PM4K_METADATA_FENCE_SIGNALED && !item->scope);
}

static bool is_log_item(const struct pm4k_metadata *item)
{
    return pm4k_metadata_has_scope(item, PM4K_LOG_SCOPE) ||
           item->kind == PM4K_METADATA_FENCE_EMITTED;
}

enum pm4k_status pm4k_logs_add(struct log_incidents *logs, const struct pm4k_capture *source,
                               const struct pm4k_capture *owner, struct pm4k_error *error)
{
    for (size_t i = 0; i < source->metadata_count; i++) {
        const struct pm4k_metadata *items = &source->metadata[i];
        if (!begins_incident(items))
            continue;
        struct log_incident log = {
            .items = items, .item_count = 1, .source = source, .owner = owner};
        while (i + log.item_count < source->metadata_count && is_log_item(&items[log.item_count]) &&
               !begins_incident(&items[log.item_count]))
            log.item_count++;
        summarize_log(&log);
        if (!pm4k_vector_push(logs, log))
            return pm4k_fail_memory(error);
    }
    return PM4K_OK;
}

bool pm4k_hang_needs_loading(const struct pm4k_capture *capture)
{
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->kind == PM4K_BUFFER_RING)
            return true;
    for (size_t i = 0; i < capture->metadata_count; i++)
        if (capture->metadata[i].kind == PM4K_METADATA_REGISTER &&
            !pm4k_metadata_has_scope(&capture->metadata[i], PM4K_LOG_SCOPE))
            return true;
    return pm4k_hang_has_trace(capture);
}

bool pm4k_capture_is_only_log(const struct pm4k_capture *capture)
{
    /* The registers and code bytes of a kernel oops can pass for a listing of packets. */
    const bool is_listing = pm4k_find_capture_format(capture->format) == PM4K_CAPTURE_HEX &&
                            !pm4k_hang_needs_loading(capture);
    for (size_t i = 0; i < capture->metadata_count; i++)
        if (!is_log_item(&capture->metadata[i]))
            return false;
    return capture->metadata_count && (!capture->buffer_count || is_listing);
}

static bool accompanies(const struct log_incidents *logs, const struct log_incident *log,
                        const struct pm4k_capture *capture)
{
    return (log->owner ? log->owner : logs->only_capture) == capture;
}

/* MES has no timeout message, so its error stands for its ring in `capture`. */
static const char *get_ring_name(const struct log_incident *log, const struct pm4k_capture *capture)
{
    for (size_t i = 0;
         !log->summary.ring_name && is_mes_error(&log->summary) && i < capture->buffer_count; i++)
        if (capture->buffers[i]->engine == PM4K_ENGINE_MES)
            return capture->buffers[i]->name;
    return log->summary.ring_name;
}

const char *pm4k_logs_find_ring_name(const struct log_incidents *logs,
                                     const struct pm4k_capture *capture)
{
    const char *name = nullptr;
    for (size_t i = 0; i < logs->count; i++) {
        const struct log_incident *log = &logs->items[i];
        const char *logged_name = get_ring_name(log, capture);
        if (!logged_name || !accompanies(logs, log, capture))
            continue;
        if (name && strcmp(name, logged_name) != 0)
            return nullptr;
        name = logged_name;
    }
    return name;
}

/* After a reset the kernel continues with the fence that follows the last one emitted. */
static enum agreement compare_later_fences(const struct pm4k_hang_log *log,
                                           const struct ring_markers *markers)
{
    if (pm4k_hang_find_fence(markers, log->signaled + 1) ||
        pm4k_hang_find_fence(markers, log->emitted + 1))
        return SAME_FENCES;
    bool has_fence = false;
    for (size_t i = 0; i < markers->count; i++) {
        if (markers->items[i].is_fence && markers->items[i].value > log->emitted)
            return UNVERIFIED;
        has_fence |= markers->items[i].is_fence;
    }
    return has_fence ? CONTRADICTED : UNVERIFIED;
}

static enum agreement compare_fences(const struct pm4k_hang_log *log, const struct pm4k_hang *hang,
                                     const struct ring_markers *markers)
{
    constexpr uint32_t MAX_OMITTED_FENCES = 64;
    if (is_data_missing(hang, PM4K_MISSING_CURRENT_RING) && !markers->is_ordered)
        return compare_later_fences(log, markers);
    const struct ring_marker *signaled = pm4k_hang_find_fence(markers, log->signaled);
    const struct ring_marker *missing =
        log->emitted == log->signaled ? signaled : pm4k_hang_find_fence(markers, log->signaled + 1);
    const size_t consumed_count = markers->consumed_count;
    const bool is_exact = markers->is_ordered && hang->source == PM4K_HANG_BY_REGISTER;
    /* The CP cannot have signaled a fence that it has not read. */
    if (signaled && is_exact && (size_t)(signaled - markers->items) > consumed_count)
        return CONTRADICTED;
    if (missing)
        return (size_t)(missing - markers->items) >= consumed_count &&
                       (!signaled || (size_t)(signaled - markers->items) < consumed_count)
                   ? SAME_JOB
                   : SAME_FENCES;
    /* An excerpt may omit the fence, but then has fences near it. */
    const bool is_excerpt =
        hang->ring && (hang->ring->dwords != hang->ring->ring.size || hang->ring->unknown);
    for (size_t i = 0; i < markers->count; i++)
        if (markers->items[i].is_fence)
            return is_excerpt && (uint32_t)(markers->items[i].value - log->signaled +
                                            MAX_OMITTED_FENCES) <= 2 * MAX_OMITTED_FENCES
                       ? UNVERIFIED
                       : CONTRADICTED;
    return UNVERIFIED;
}

/* Older dumps give the id of the thread, so ids are compared only if there is no name. */
static bool is_other_process(const struct log_incident *log, const struct pm4k_hang *hang)
{
    const struct pm4k_metadata *logged = pm4k_log_find_item(log, PM4K_METADATA_PROCESS);
    const struct pm4k_metadata *dumped = hang->process;
    if (!logged || !dumped)
        return false;
    if (logged->text && dumped->text && *dumped->text)
        return strncmp(logged->text, dumped->text, strlen(logged->text)) != 0;
    return dumped->value && logged->value != dumped->value;
}

static enum agreement compare_log(const struct log_incident *log, const struct pm4k_hang *hang,
                                  const struct ring_markers *markers)
{
    const struct pm4k_hang_log *summary = &log->summary;
    const bool has_names = summary->ring_name && hang->ring_name;
    if (has_names && strcmp(summary->ring_name, hang->ring_name) != 0)
        return CONTRADICTED;
    const enum agreement by_fences =
        summary->has_fences ? compare_fences(summary, hang, markers) : UNVERIFIED;
    if (by_fences != UNVERIFIED)
        return by_fences;
    if (is_other_process(log, hang))
        return CONTRADICTED;
    const struct pm4k_metadata *logged = pm4k_log_find_item(log, PM4K_METADATA_FAULT_ADDRESS);
    const struct pm4k_metadata *dumped =
        pm4k_capture_find_metadata(hang->capture, PM4K_METADATA_FAULT_ADDRESS);
    if (logged && dumped && logged->value &&
        pm4k_address_truncate(logged->value ^ dumped->value) == 0)
        return SAME_FAULT;
    if (has_names)
        return SAME_RING;
    return hang->is_ring_named && !summary->ring_name ? CONTRADICTED : UNVERIFIED;
}

struct log_incident *pm4k_logs_select(struct log_incidents *logs, struct pm4k_hang *hang,
                                      const struct ring_markers *markers)
{
    struct log_incident *best = nullptr;
    enum agreement best_agreement = CONTRADICTED;
    bool is_ambiguous = false;
    for (size_t i = 0; i < logs->count; i++) {
        struct log_incident *log = &logs->items[i];
        const enum agreement agreement = compare_log(log, hang, markers);
        /* Among the files of several incidents, only fences are evidence enough, and not even they
         * if the log is part of another capture and names another process. */
        if (!accompanies(logs, log, hang->capture) &&
            (agreement < SAME_FENCES || is_other_process(log, hang) ||
             (log->owner && log->owner != log->source) ||
             (log->owner && strcmp(log->owner->name, hang->capture->name) != 0)))
            continue;
        if (agreement == best_agreement)
            is_ambiguous |= best && (!log->summary.has_fences || !best->summary.has_fences ||
                                     log->summary.signaled != best->summary.signaled);
        if (agreement > best_agreement) {
            best = log;
            best_agreement = agreement;
            is_ambiguous = false;
        }
    }
    hang->is_log_estimate = best && !is_ambiguous && best_agreement == UNVERIFIED;
    return is_ambiguous ? nullptr : best;
}

bool pm4k_log_is_mismatch(const struct log_incidents *logs, const struct log_incident *log,
                          const struct pm4k_hang *hang)
{
    const struct pm4k_hang_log *joined = hang->log;
    const bool is_copy = joined && joined->has_fences && log->summary.has_fences &&
                         joined->signaled == log->summary.signaled &&
                         joined->emitted == log->summary.emitted;
    if (&log->summary == joined || is_copy)
        return false;
    return log->owner == hang->capture || (!joined && accompanies(logs, log, hang->capture));
}

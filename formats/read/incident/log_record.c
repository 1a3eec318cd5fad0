/* Decides which records of a kernel log form one incident. */
#include "log_record.h"

/* Twice the longest default job timeout, which is 60 s on compute rings (amdgpu_device.c). */
constexpr uint64_t MAX_GAP_SECONDS = 120;
constexpr uint64_t SECONDS_PER_DAY = 24 * 60 * 60;

static bool is_adjacent(const struct pm4k_log_record *incident,
                        const struct pm4k_log_record *record)
{
    if (*incident->device && *record->device && strcmp(incident->device, record->device) != 0)
        return false;
    const bool is_time_of_day = strchr(record->time, ':');
    if (!*incident->time || !*record->time || is_time_of_day == !strchr(incident->time, ':'))
        return true;
    const uint64_t gap = record->seconds - incident->seconds;
    return (is_time_of_day ? (gap + SECONDS_PER_DAY) % SECONDS_PER_DAY : gap) <= MAX_GAP_SECONDS;
}

static bool continues_incident(const struct pm4k_log_record *incident,
                               const struct pm4k_log_record *record)
{
    if (!incident->line_number || incident->is_recovered || !is_adjacent(incident, record))
        return false;
    /* radeon repeats its message, and amdgpu follows one with the result of a soft recovery. */
    if (*record->ring && *incident->ring)
        return strcmp(record->ring, incident->ring) == 0 &&
               (!record->has_fences || record->signaled == incident->signaled);
    if (!*record->ring && (incident->recovery || !record->fault_count))
        return true;
    return !*incident->ring && (!incident->pid || !record->pid || incident->pid == record->pid);
}

/* The hardware latches the status of one fault, so later faults often have status 0. */
static unsigned score_fault(const struct pm4k_log_fault *fault)
{
    return 2U * fault->has_address + (fault->status != 0);
}

static void copy_if_empty(char *destination, const char *source)
{
    if (!*destination)
        memcpy(destination, source, strlen(source) + 1);
}

/* The first error and the first complete fault are the cause; those of the recovery are effects. */
static void merge_cause(struct pm4k_log_record *incident, const struct pm4k_log_record *record)
{
    if (record->fault_count &&
        (!incident->fault_count || score_fault(&record->fault) > score_fault(&incident->fault)))
        incident->fault = record->fault;
    incident->fault_count += record->fault_count;
    if (!*incident->ring)
        copy_if_empty(incident->error, record->error);
}

enum pm4k_status pm4k_log_merge_record(struct pm4k_capture_parser *parser,
                                       struct pm4k_log_record *incident,
                                       const struct pm4k_log_record *record)
{
    if (!record->line_number)
        return PM4K_OK;
    if (!continues_incident(incident, record)) {
        PM4K_TRY(pm4k_log_store_incident(parser, incident));
        *incident = *record;
        return PM4K_OK;
    }
    if (!incident->recovery || !(*incident->ring || incident->fault_count || *incident->error))
        merge_cause(incident, record);
    copy_if_empty(incident->ring, record->ring);
    copy_if_empty(incident->device, record->device);
    copy_if_empty(incident->process, record->process);
    incident->pid = incident->pid ? incident->pid : record->pid;
    incident->pci_id = incident->pci_id ? incident->pci_id : record->pci_id;
    if (record->has_fences) {
        incident->has_fences = true;
        incident->signaled = record->signaled;
        incident->emitted = record->emitted;
    }
    if (*record->time)
        incident->seconds = record->seconds;
    incident->recovery = record->recovery ? record->recovery : incident->recovery;
    incident->is_recovered = record->is_recovered;
    incident->is_vram_lost |= record->is_vram_lost;
    return PM4K_OK;
}

enum pm4k_status pm4k_log_store_incident(struct pm4k_capture_parser *parser,
                                         const struct pm4k_log_record *incident)
{
    const struct pm4k_log_fault *fault = &incident->fault;
    const struct {
        bool is_present;
        enum pm4k_metadata_kind kind;
        uint64_t value;
        const char *text;
    } items[] = {
        {true, PM4K_METADATA_LOG_INCIDENT, incident->line_number, incident->time},
        {*incident->device || incident->pci_id, PM4K_METADATA_DEVICE, incident->pci_id,
         incident->device},
        {*incident->kernel != 0, PM4K_METADATA_KERNEL, 0, incident->kernel},
        {*incident->process != 0, PM4K_METADATA_PROCESS, incident->pid, incident->process},
        {*incident->ring != 0, PM4K_METADATA_HUNG_RING, 0, incident->ring},
        {incident->has_fences, PM4K_METADATA_FENCE_SIGNALED, incident->signaled, incident->ring},
        {incident->has_fences, PM4K_METADATA_FENCE_EMITTED, incident->emitted, incident->ring},
        {incident->fault_count != 0, PM4K_METADATA_FAULT_COUNT, incident->fault_count, fault->hub},
        {fault->has_address, PM4K_METADATA_FAULT_ADDRESS, fault->address, fault->hub},
        {fault->status_register != nullptr, PM4K_METADATA_REGISTER, fault->status,
         fault->status_register},
        {fault->has_vmid, PM4K_METADATA_VMID, fault->vmid, ""},
        {fault->has_client, PM4K_METADATA_FAULT_CLIENT, fault->client, fault->client_name},
        {fault->has_access, PM4K_METADATA_FAULT_ACCESS, fault->is_write, ""},
        {*incident->error != 0, PM4K_METADATA_ERROR, 0, incident->error},
        {incident->recovery != nullptr, PM4K_METADATA_RECOVERY, 0, incident->recovery},
        {incident->is_vram_lost, PM4K_METADATA_VRAM_LOST, 0, ""},
    };
    for (size_t i = 0; incident->line_number && i < sizeof items / sizeof *items; i++)
        if (items[i].is_present)
            PM4K_TRY(pm4k_parser_add_metadata(parser, items[i].kind, items[i].value,
                                              *items[i].text ? items[i].text : nullptr,
                                              PM4K_LOG_SCOPE));
    return PM4K_OK;
}

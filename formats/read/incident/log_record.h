/* Groups the records of a kernel log into incidents, and stores those as metadata. */
#ifndef PM4KIT_FORMATS_READ_INCIDENT_LOG_RECORD_H
#define PM4KIT_FORMATS_READ_INCIDENT_LOG_RECORD_H

#include "formats/read/capture/text.h"

struct pm4k_log_fault {
    bool has_address;
    bool has_vmid;
    bool has_client;
    bool has_access;
    bool is_write;
    uint8_t vmid;
    uint32_t client;
    uint32_t status;
    uint64_t address;
    const char *status_register; /* a static string; null if the status was not logged */
    char hub[PM4K_MAX_NAME];
    char client_name[PM4K_MAX_NAME];
};

/* One timeout, fault or other error with its continuation lines, or several that were merged. */
struct pm4k_log_record {
    uint64_t line_number; /* of the first line; 0 for an empty record */
    uint64_t seconds;     /* of the last merged record; valid if `time` is not empty */
    char time[PM4K_MAX_NAME];
    char device[PM4K_MAX_NAME]; /* the PCI address */
    uint32_t pci_id;
    char kernel[PM4K_MAX_NAME];
    char process[PM4K_MAX_NAME];
    uint64_t pid;

    char ring[PM4K_MAX_NAME]; /* not empty for a timeout */
    bool has_fences;
    uint64_t signaled;
    uint64_t emitted;

    uint64_t fault_count;
    struct pm4k_log_fault fault;
    char error[2 * PM4K_MAX_NAME];

    const char *recovery; /* a static string: the last step of the recovery, or null */
    bool is_recovered;    /* the recovery has ended, with any result */
    bool is_vram_lost;
};

/* Merges `record` into `incident` if it continues it. Otherwise stores `incident` and replaces it.
 */
enum pm4k_status pm4k_log_merge_record(struct pm4k_capture_parser *parser,
                                       struct pm4k_log_record *incident,
                                       const struct pm4k_log_record *record);

/* Adds the metadata of `incident` to `parser->capture`, unless it is empty. */
enum pm4k_status pm4k_log_store_incident(struct pm4k_capture_parser *parser,
                                         const struct pm4k_log_record *incident);

#endif

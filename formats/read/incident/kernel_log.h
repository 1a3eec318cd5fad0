/* Finds the messages of amdgpu, KFD and radeon in the lines of any text. */
#ifndef PM4KIT_FORMATS_READ_INCIDENT_KERNEL_LOG_H
#define PM4KIT_FORMATS_READ_INCIDENT_KERNEL_LOG_H

#include "log_record.h"

constexpr size_t PM4K_MAX_LOG_TAIL = 160;

struct pm4k_log_device {
    char address[PM4K_MAX_NAME]; /* empty if the kernel did not print it */
    uint32_t pci_id;
};

struct pm4k_kernel_log {
    struct pm4k_capture_parser *parser;
    bool keyword_filter[4096]; /* indexed by a hash of the first four characters of a pattern */
    struct pm4k_log_record incident;
    struct pm4k_log_record record;
    struct pm4k_text line;
    uint64_t line_number;

    char hub[PM4K_MAX_NAME]; /* for the next fault */
    char kernel[PM4K_MAX_NAME];
    struct pm4k_log_device devices[16]; /* since the last boot */
    size_t device_count;

    /* The unmatched end of the previous line, which a mail program may have wrapped. */
    char tail[PM4K_MAX_LOG_TAIL];
    size_t tail_size;
};

void pm4k_kernel_log_init(struct pm4k_kernel_log *log, struct pm4k_capture_parser *parser);

/* `line` may have any prefix. */
enum pm4k_status pm4k_kernel_log_parse_line(struct pm4k_kernel_log *log, struct pm4k_text line,
                                            uint64_t line_number);

/* Stores the last incident in `parser->capture`. Parsing may continue afterwards. */
enum pm4k_status pm4k_kernel_log_flush(struct pm4k_kernel_log *log);

#endif

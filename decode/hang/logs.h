/* The incidents of kernel logs, and the rule that joins one to a capture. */
#ifndef PM4KIT_DECODE_HANG_LOGS_H
#define PM4KIT_DECODE_HANG_LOGS_H

#include <pm4kit/decode/hang.h>

/* Borrows the metadata of the capture that the log was read into. */
struct log_incident {
    struct pm4k_hang_log summary;
    const struct pm4k_metadata *items;
    size_t item_count;
    const struct pm4k_capture *source;
    const struct pm4k_capture *owner; /* in whose file or directory it is; may be null */
    bool is_joined;
};

/* Its owner frees `items`. */
struct log_incidents {
    struct log_incident *items;
    size_t count;
    size_t capacity;
    /* The capture to which the incidents without an owner were passed, if there is only one. */
    const struct pm4k_capture *only_capture;
};

/* Appends the incidents in the metadata of `source`. */
enum pm4k_status pm4k_logs_add(struct log_incidents *logs, const struct pm4k_capture *source,
                               const struct pm4k_capture *owner, struct pm4k_error *error);

/* Returns the item of that kind, or null. */
const struct pm4k_metadata *pm4k_log_find_item(const struct log_incident *log,
                                               enum pm4k_metadata_kind kind);

/* Returns true if the incidents of a kernel log are all that `capture` records of a hang. */
bool pm4k_capture_is_only_log(const struct pm4k_capture *capture);

/* Returns the ring that the logs of `capture` name, if they name only one. Otherwise null. */
const char *pm4k_logs_find_ring_name(const struct log_incidents *logs,
                                     const struct pm4k_capture *capture);

/* Returns the one incident that agrees with the ring, the fences and the fault of `hang`, or null.
 * Sets `hang->is_log_estimate`. */
struct ring_markers;
struct log_incident *pm4k_logs_select(struct log_incidents *logs, struct pm4k_hang *hang,
                                      const struct ring_markers *markers);

/* Returns true if the report on `hang` must list `log` as not joined. */
bool pm4k_log_is_mismatch(const struct log_incidents *logs, const struct log_incident *log,
                          const struct pm4k_hang *hang);

/* Like pm4k_hang_analyze, with the incidents of other files. If `subject` is not null, `capture` is
 * empty and the report is on that incident. `logs` must outlive the result. */
enum pm4k_status pm4k_hang_analyze_with_logs(const struct pm4k_capture *capture,
                                             struct log_incidents *logs,
                                             struct log_incident *subject, struct pm4k_hang **hang,
                                             struct pm4k_error *error);

/* Returns true if `capture` has a ring, registers or trace points. The analysis then walks it
 * several times, so it cannot be streamed. */
bool pm4k_hang_needs_loading(const struct pm4k_capture *capture);

#endif

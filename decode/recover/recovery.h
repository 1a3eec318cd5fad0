/* Tracks the counter registers of a stream, packet by packet, and derives a plan for each setup. */
#ifndef PM4KIT_DECODE_RECOVER_RECOVERY_H
#define PM4KIT_DECODE_RECOVER_RECOVERY_H

#include "execution.h"

#include <pm4kit/packet.h>

enum setup_error_kind : uint8_t {
    SETUP_ERROR_ABSENT_COUNTER,
    SETUP_ERROR_NO_SELECT,
    SETUP_ERROR_NO_MUX_WORD,
    SETUP_ERROR_REPEATED_WORD,
    SETUP_ERROR_LINE_COUNT,
    SETUP_ERROR_UNSELECTED_READ,
    SETUP_ERROR_UNKNOWN_EVENT,
    SETUP_ERROR_RING,
    SETUP_ERROR_KIND_COUNT
};

/* An inconsistency that corrupts the counts of a setup, whatever its config is. */
struct setup_error {
    enum setup_error_kind kind;
    enum pm4k_severity severity;
    uint32_t key; /* equal for errors that are reported as repeats */
    struct pm4k_packet_ref writer;
};

struct recovery_listener {
    /* Takes ownership of `plan`. If this is null, setups are only checked for errors. */
    enum pm4k_status (*on_plan)(void *context, struct pm4k_plan *plan, struct pm4k_error *error);
    /* `message` has the likely cause after a line break. If this is null, the first error of each
     * kind becomes a note of the plan. */
    void (*on_error)(void *context, const struct setup_error *setup_error, const char *message);
    /* Called for a result read that precedes every setup. May be null. */
    void (*on_unmatched_read)(void *context);
    void *context;
    /* The setup that the caller expects, or null. Its addressing applies where a stream is valid in
     * both. */
    const struct pm4k_setup *expected_setup;
};

struct recovery;

/* `capture` must outlive the recovery. */
enum pm4k_status pm4k_recovery_new(const struct pm4k_capture *capture,
                                   struct recovery_listener listener, struct recovery **result,
                                   struct pm4k_error *error);
void pm4k_recovery_free(struct recovery *recovery);

/* Returns whether the recovery needs the writes to the register at `address`. */
bool pm4k_recovery_watches_register(struct recovery *recovery, uint32_t address);

/* The packets that the recovery needs in addition to those writes, draws and dispatches. The first
 * two suffice if `on_plan` is null. */
#define PM4K_RECOVERY_OPCODES                                                               \
    PM4K_COPY_DATA, PM4K_COND_EXEC, PM4K_PRED_EXEC, PM4K_EVENT_WRITE, PM4K_EVENT_WRITE_EOP, \
        PM4K_RELEASE_MEM, PM4K_ACQUIRE_MEM, PM4K_WAIT_REG_MEM

/* Accepts any record. */
void pm4k_recovery_apply_packet(struct recovery *recovery, const struct pm4k_packet *packet);

/* Call this after the last packet of each buffer. The workload of a running setup that has no draw
 * or dispatch is assumed to execute at the end of a raw stream. */
void pm4k_recovery_end_buffer(struct recovery *recovery, const struct pm4k_buffer *buffer);

/* Returns whether a setup is partly written. */
bool pm4k_recovery_has_pending_writes(const struct recovery *recovery);

/* Passes on the remaining plans. Returns the first failure, at which the recovery stopped. */
enum pm4k_status pm4k_recovery_finish(struct recovery *recovery, struct pm4k_error *error);

#endif

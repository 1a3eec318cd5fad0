/* Internal interface between the steps of the hang analysis. */
#ifndef PM4KIT_DECODE_HANG_ANALYSIS_H
#define PM4KIT_DECODE_HANG_ANALYSIS_H

#include <pm4kit/decode/hang.h>
#include <pm4kit/decode/state.h>
#include <pm4kit/decode/walker.h>

#include <string.h>

constexpr uint64_t FAULT_PAGE_SIZE = 4096;
constexpr unsigned AQL_PACKET_DWORDS = 16;

/* The register values of the hung queue at the timeout. */
struct queue_registers {
    const struct pm4k_metadata *rptr;
    const struct pm4k_metadata *wptr;
    unsigned pointer_shift;     /* converts the pointers to dwords */
    struct pm4k_hang_ib ibs[2]; /* IB1 and IB2 */
    uint8_t vmid;               /* of the IB; 0 if unknown */
};

static inline void record_missing_data(struct pm4k_hang *hang, enum pm4k_hang_missing_data kind)
{
    hang->missing_data |= 1U << kind;
}

static inline bool is_data_missing(const struct pm4k_hang *hang, enum pm4k_hang_missing_data kind)
{
    return hang->missing_data >> kind & 1;
}

static inline bool is_mes_error(const struct pm4k_hang_log *log)
{
    return log && log->error && strstr(log->error, "MES");
}

/* Fills `registers` and `hang->headers` from the capture's register dump. */
void pm4k_hang_read_registers(struct pm4k_hang *hang, struct queue_registers *registers);

/* Sets `hang->ring` to the ring `hung_name`, or if that is null to the most likely one. */
void pm4k_hang_select_ring(struct pm4k_hang *hang, const char *hung_name);

/* An IB call or a kernel fence. */
struct ring_marker {
    struct pm4k_packet packet;
    bool is_fence;
    uint64_t value;
    struct pm4k_call_target callee;
};

/* The contents of the hung ring. Its owner frees `items`. */
struct ring_markers {
    struct ring_marker *items; /* oldest first */
    size_t count;
    size_t capacity;
    size_t consumed_count; /* the number of markers before the read pointer */
    bool is_ordered;       /* the read pointer is in the captured range, so that count is valid */
    struct queue_registers registers;
};

const struct ring_marker *pm4k_hang_find_fence(const struct ring_markers *markers, uint64_t value);

/* Finds the packet at the read pointer, and the markers. Runs `walker` to its end, if there is a
 * ring. */
enum pm4k_status pm4k_hang_read_ring(struct pm4k_hang *hang, struct pm4k_walker *walker,
                                     struct ring_markers *markers, struct pm4k_error *error);

/* If the capture is an AQL queue, estimates `hang->packet` and runs `walker` to its end. */
enum pm4k_status pm4k_hang_find_aql_packet(struct pm4k_hang *hang, struct pm4k_walker *walker,
                                           struct pm4k_error *error);

/* If `packet` is an AQL dispatch, makes it the only candidate. */
struct pm4k_memory_view;
void pm4k_hang_read_aql_dispatch(struct pm4k_hang *hang, const struct pm4k_packet *packet,
                                 const struct pm4k_memory_view *view);

/* Selects the IB and the fences, using `hang->log`. */
void pm4k_hang_select_job(struct pm4k_hang *hang, struct ring_markers *markers);

/* These fill the array of `hang`, and return it in `*storage`, which the caller frees. */
enum pm4k_status pm4k_hang_read_waves(struct pm4k_hang *hang, struct pm4k_wave_group **storage,
                                      struct pm4k_error *error);
enum pm4k_status pm4k_hang_read_queues(struct pm4k_hang *hang, struct pm4k_hang_queue **storage,
                                       struct pm4k_error *error);

/* Replaces `*best` and returns true if `candidate`, whose range is set, explains the fault better.
 */
bool pm4k_hang_offer_resource(const struct pm4k_page_fault *fault, struct pm4k_hang_resource *best,
                              struct pm4k_hang_resource candidate);

/* Offers the objects of RADV's allocation history. */
enum pm4k_status pm4k_hang_read_allocations(struct pm4k_hang *hang, struct pm4k_error *error);

/* Sets the signature, the conclusion and the next step. */
void pm4k_hang_summarize(struct pm4k_hang *hang);

/* Returns false unless the packet polls memory or a register. */
bool pm4k_hang_read_wait(const struct pm4k_packet *packet, struct pm4k_wait *result);

/* Returns true if the packet writes the value that `wait` polls for. */
bool pm4k_hang_satisfies_wait(const struct pm4k_packet *packet, const struct pm4k_wait *wait);

/* Combines `low` and its high register into a GPU address. Returns false if `low` is unknown. */
bool pm4k_hang_get_register_address(const struct pm4k_state *state, const struct pm4k_chip *chip,
                                    const struct pm4k_register *low, uint64_t *address,
                                    bool *has_high_bits);

/* `log` may be null, and `job_vmid` is 0 if it is unknown. */
struct log_incident;
void pm4k_hang_read_fault(struct pm4k_hang *hang, const struct log_incident *log, uint8_t job_vmid);

/* Records the packet's addresses that are near the page fault. `state` includes the packet. */
void pm4k_hang_collect_address_uses(struct pm4k_hang *hang, const struct pm4k_packet *packet,
                                    const struct pm4k_state *state);

/* The state of the search for Mesa's trace points. Initialize it to zero. */
struct trace {
    const struct pm4k_metadata *reached;
    const struct pm4k_metadata *missed;
    const struct pm4k_metadata *secondary_reached;
    struct pm4k_packet previous;
    bool is_open; /* the walk is past the last point reached */
    bool is_done;
};

bool pm4k_hang_has_trace(const struct pm4k_capture *capture);

/* Returns false if the capture has no trace point metadata. */
bool pm4k_hang_begin_trace(const struct pm4k_hang *hang, struct trace *trace);

/* Returns the entry of `hang->draws` that it added for `packet`, without shaders, or null. */
struct pm4k_hang_draw *pm4k_hang_follow_trace(struct pm4k_hang *hang, struct trace *trace,
                                              const struct pm4k_packet *packet);
void pm4k_hang_end_trace(struct pm4k_hang *hang, const struct trace *trace);

#endif

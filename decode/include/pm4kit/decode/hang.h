/* Locates a GPU hang in a capture. In the result, a packet whose `words` is NULL is absent. */
#ifndef PM4KIT_DECODE_HANG_H
#define PM4KIT_DECODE_HANG_H

#include <pm4kit/packet.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

enum {
    PM4K_HANG_MAX_DRAWS = 6,
    PM4K_HANG_MAX_USES = 5,
    PM4K_HANG_MAX_HEADERS = 8,
    PM4K_HANG_MAX_FAULT_DISTANCE = 1 << 20 /* in bytes from the faulting page */
};

/* The source of the hang's location, in descending order of reliability. */
enum pm4k_hang_source {
    PM4K_HANG_NOT_LOCATED,
    PM4K_HANG_BY_TRACE,
    PM4K_HANG_BY_REGISTER,     /* the hardware read pointer, saved at the timeout */
    PM4K_HANG_BY_RING_POINTER, /* the driver's copy of the read pointer, which can lag by one job */
    PM4K_HANG_BY_LISTING,      /* by default, umr lists a ring from its read pointer */
    PM4K_HANG_BY_LAST_REQUEST  /* a MES ring has no usable read pointer */
};

enum pm4k_ib_contents {
    PM4K_IB_ABSENT,
    PM4K_IB_COMPLETE,
    PM4K_IB_TRUNCATED,
    PM4K_IB_ZEROS,  /* not credible: no driver submits only zeros */
    PM4K_IB_INVALID /* not credible: most dwords are not valid packets */
};

struct pm4k_hang_ib {
    bool is_known;
    bool is_estimate; /* inferred from the order of jobs, not from the registers */
    uint64_t address;
    uint32_t dword_count;
    struct pm4k_packet call; /* in the ring */
    uint8_t vmid;            /* of `call` */
    bool has_progress;
    uint32_t fetched_count; /* dwords, estimated from registers; execution lags behind the fetch */
    enum pm4k_ib_contents contents;
    uint64_t captured_count;         /* dwords that the capture contains */
    struct pm4k_packet fetch_packet; /* contains the last dword fetched */
};

struct pm4k_hang_fence {
    bool is_known;
    bool is_logged; /* from the kernel log; otherwise inferred from the ring */
    uint64_t value;
    struct pm4k_packet packet;
};

struct pm4k_shader {
    char stage[4];
    bool has_high_bits; /* otherwise only the low 40 bits are known */
    uint64_t address;
    const char *api_stage; /* a static string such as "vs"; NULL if unknown */
    uint32_t size;         /* of its code in bytes; 0 if memory lacks the code */
    uint64_t hash;         /* of its code, as in the draw list */
};

/* A draw or dispatch that may have caused the hang. */
struct pm4k_hang_draw {
    struct pm4k_packet packet;
    size_t shader_count;
    struct pm4k_shader shaders[6];
};

/* A wait, which ends when `(polled value & mask) relation reference` is true. */
struct pm4k_wait {
    struct pm4k_packet packet;
    const char *relation; /* a static string such as "==" or ">=" */
    bool polls_memory;
    uint64_t address; /* a GPU address or a register address */
    uint64_t reference;
    uint64_t mask;
    bool writes_request; /* it first writes `request` to `request_register` */
    uint32_t request_register;
    uint32_t request;
    struct pm4k_packet writer; /* a packet that writes `reference` to the polled address */
};

/* A packet that uses an address near the faulting page. */
struct pm4k_address_use {
    struct pm4k_packet packet;
    const char *name; /* of the field or register; a static string */
    uint64_t address;
    int64_t distance; /* in bytes from the page to the packet's range; 0 if they overlap */
};

/* The object that contains the faulting page, or that ends nearest below it. */
struct pm4k_hang_resource {
    bool is_known;
    bool is_released;     /* it had been unmapped */
    bool is_size_minimum; /* the padding and the mip levels of an image are not known */
    char name[96];
    uint64_t address;
    uint64_t size;           /* in bytes */
    uint64_t distance;       /* in bytes from its end to the page; 0 if they overlap or adjoin */
    bool overlaps;           /* with the page */
    struct pm4k_packet draw; /* a draw or dispatch to which it is bound */
};

enum pm4k_fault_source {
    PM4K_FAULT_BY_DUMP,    /* the last fault since boot, as a devcoredump or RADV states it */
    PM4K_FAULT_BY_LOG,     /* the first complete fault of the kernel log's incident */
    PM4K_FAULT_BY_REGISTER /* the status register, whose VMID is the job's; it has no address */
};

struct pm4k_page_fault {
    bool is_known;
    bool is_ruled_out; /* the dump has the lines of a fault, but with status 0 */
    bool is_unrelated; /* its VMID is not the hung job's, so it may be from an earlier job */
    enum pm4k_fault_source source;
    uint64_t count; /* of the faults in the kernel log's incident; otherwise 0 */
    bool has_address;
    uint64_t address; /* of the page */
    const char *hub;
    bool is_hub_estimate;
    bool has_status;
    uint32_t status;
    bool is_decoded; /* `is_write`, `client` and `causes` are valid */
    bool is_write;
    bool has_vmid;
    uint8_t vmid;
    uint16_t client;
    const char *client_name; /* NULL if unknown */
    char causes[96];         /* such as "not valid, not readable" */
    size_t use_count;
    struct pm4k_address_use uses[PM4K_HANG_MAX_USES]; /* nearest first */
    struct pm4k_hang_resource resource;               /* among those bound to a draw or dispatch */
    struct pm4k_hang_resource allocation;             /* from RADV's allocation history */
};

/* One incident of a kernel log. Each string may be NULL. */
struct pm4k_hang_log {
    const char *file;
    uint64_t line;
    const char *time;      /* as printed: seconds since boot, or the time of day */
    const char *device;    /* the PCI address */
    const char *ring_name; /* set for a timeout */
    bool has_fences;
    uint64_t signaled;
    uint64_t emitted;
    const char *error;    /* other than a timeout or a page fault */
    const char *recovery; /* its last step */
};

/* The waves that are at one PC. */
struct pm4k_wave_group {
    uint64_t pc;
    uint64_t count;
    bool has_shader;
    uint64_t shader_address;
    const char *instruction; /* may be NULL */
};

/* An active hardware queue, from its registers. The pointers are in dwords. */
struct pm4k_hang_queue {
    const char *name;
    enum pm4k_engine engine;
    uint64_t address; /* of its ring */
    uint32_t read_pointer;
    uint32_t write_pointer;
    uint32_t pending_count; /* dwords; an AQL packet has 16 */
    uint32_t size;
    struct pm4k_packet packet; /* at the read pointer, if memory has it */
};

/* The last packet headers that one CP microengine processed, newest first. */
struct pm4k_header_log {
    const char *processor; /* "PFP", "ME" or "MEC" */
    size_t op_count;
    const struct pm4k_opcode *ops[PM4K_HANG_MAX_HEADERS];
};

/* Data whose absence limits the analysis. */
enum pm4k_hang_missing_data {
    PM4K_MISSING_LOCATION,     /* the capture has neither a ring nor trace points */
    PM4K_MISSING_RING,         /* the hung ring, or its range at the read pointer */
    PM4K_MISSING_PM4,          /* the engine of the hung ring is not decoded */
    PM4K_MISSING_REGISTERS,    /* only the driver's read pointer is available */
    PM4K_MISSING_CURRENT_RING, /* the ring changed after the registers were saved */
    PM4K_MISSING_IB,           /* the IB is absent or truncated */
    PM4K_MISSING_VALID_IB,     /* the dumped IB is not the executed one */
    PM4K_MISSING_FENCE_LOG,    /* the kernel's timeout message */
    PM4K_MISSING_TRACE_POINT,  /* the last point reached is not in the log */
    PM4K_MISSING_DEVCOREDUMP,  /* there is only a kernel log */
    PM4K_MISSING_DATA_COUNT
};

/* Its pointers are borrowed from `capture`. */
struct pm4k_hang {
    const struct pm4k_capture *capture;
    const struct pm4k_metadata *process;
    const char *kernel;
    bool is_vram_lost;
    const char *unknown_version; /* a GC version that the chip table lacks, or NULL */

    const struct pm4k_hang_log *log; /* the incident that agrees with the capture, or NULL */
    bool is_log_estimate;            /* no ring or fault confirms that it belongs to the capture */
    const struct pm4k_hang_log *other_logs; /* those that were considered and not joined */
    size_t other_log_count;

    const char *ring_name;
    bool is_ring_named; /* the dump names the hung ring; otherwise it is the first busy one */
    const struct pm4k_buffer *ring;
    size_t other_busy_ring_count;
    enum pm4k_hang_source source;
    const char *pointer_register;
    uint32_t read_pointer;
    bool is_drained; /* the read pointer equals the write pointer */
    struct pm4k_packet packet;

    struct pm4k_hang_ib ib;
    struct pm4k_hang_ib inner_ib; /* a chained or called IB that the registers identify */
    struct pm4k_header_log headers[2];
    struct pm4k_hang_fence last_fence;
    struct pm4k_hang_fence missing_fence;

    bool has_last_point;
    bool has_next_point;
    uint32_t last_point;
    uint32_t next_point;
    bool is_secondary; /* the last point is in a secondary command buffer */
    const char *api_call;

    /* The draws between the two trace points, or the last one before the fetch position. */
    uint64_t draw_count; /* only the first PM4K_HANG_MAX_DRAWS are stored */
    struct pm4k_hang_draw draws[PM4K_HANG_MAX_DRAWS];
    struct pm4k_wait wait;
    struct pm4k_page_fault fault;

    uint64_t wave_count;
    const struct pm4k_wave_group *wave_groups; /* the largest first */
    size_t wave_group_count;
    const struct pm4k_hang_queue *queues; /* only if no ring is named; the most pending first */
    size_t queue_count;

    struct pm4k_coverage coverage;
    uint32_t missing_data; /* bit n is set for enum pm4k_hang_missing_data value n */
    char signature[192];   /* equal for hangs with the same ring type, packet and fault client */
    char conclusion[640];  /* one sentence, which may quote the input */
    char next_step[384];   /* the same */
};

/* `capture` must have a chip and outlive the result. If it has a ring, registers or trace points,
 * it must be loaded (pm4k_capture_load_all). Use pm4k_capture_join to add a kernel log or other
 * files of the incident. A capture without hang information is not an error: `missing_data` reports
 * it. */
enum pm4k_status pm4k_hang_analyze(const struct pm4k_capture *capture, struct pm4k_hang **hang,
                                   struct pm4k_error *error);
void pm4k_hang_free(struct pm4k_hang *hang);

void pm4k_write_hang(struct pm4k_output *output, const struct pm4k_hang *hang,
                     enum pm4k_format format);

PM4K_END_API

#endif

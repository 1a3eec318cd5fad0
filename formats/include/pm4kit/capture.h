/* A capture: submissions to queues, their command buffers, and the memory that they can read. */
#ifndef PM4KIT_CAPTURE_H
#define PM4KIT_CAPTURE_H

#include <pm4kit/chips.h>
#include <pm4kit/diagnostic.h>
#include <pm4kit/source.h>

PM4K_BEGIN_API

enum pm4k_buffer_kind {
    PM4K_BUFFER_STREAM,  /* packets of unknown origin */
    PM4K_BUFFER_IB,      /* a user-mode indirect buffer */
    PM4K_BUFFER_RING,    /* a kernel ring, or an excerpt of one */
    PM4K_BUFFER_RUNLIST, /* packets for the KFD scheduler */
    PM4K_BUFFER_MEMORY   /* supplied memory, which is reached only through its address */
};

/* The pointers are dword indices modulo `size`. */
struct pm4k_ring {
    uint32_t size; /* in dwords; 0 if unknown */
    uint32_t rptr;
    uint32_t wptr;
    uint32_t driver_wptr;
    bool has_pointers;
};

#define PM4K_UNKNOWN_LENGTH UINT64_MAX

/* The `submission` of supplied memory that is visible to the whole capture. */
#define PM4K_ALL_SUBMISSIONS UINT32_MAX

/* A buffer owns everything that it points to. */
struct pm4k_buffer {
    uint32_t index; /* in `capture->buffers` */
    enum pm4k_buffer_kind kind;
    char *name;        /* text from the input, or NULL */
    char *file;        /* set if the buffer was joined from another capture; otherwise NULL */
    bool name_is_path; /* `name` is a file name, which is packed only on request */
    enum pm4k_engine engine;
    bool engine_inferred;
    uint32_t submission; /* index in `capture->submissions`; 0 if there are none */

    bool has_address;
    bool has_vmid;
    uint8_t vmid;
    uint64_t address; /* of dword 0, as the input states it; only the low 48 bits are significant */

    uint32_t *words; /* in memory order, also for a ring */
    uint64_t dwords;
    uint8_t trailing_bytes; /* 0 to 3 bytes that follow the last complete dword in `words` */
    uint64_t *unknown;      /* bit i is set if the input omits words[i]; NULL if it omits none */

    /* For an excerpt, words[0] is dword `first_offset` of the original buffer. Ring offsets wrap.
     */
    uint64_t first_offset;
    bool has_open_start; /* it may begin inside a packet, which is not an error */
    bool has_open_end;   /* it may end inside a packet */
    bool is_unpadded;    /* it was printed before the driver padded it */

    /* If `stream.read` is set, `words` contains only the start, and only one walk is possible. */
    struct pm4k_source stream;
    uint64_t stream_dword_count; /* the length of a streamed buffer, or PM4K_UNKNOWN_LENGTH */
    bool is_from_pipe;
    bool is_stream_consumed; /* reading has gone past `words`, so another pass is an error */
    struct pm4k_diagnostic
        stream_diagnostic; /* set at the end of the stream; `message` may be NULL */

    struct pm4k_ring ring;
};

/* A hardware or user queue. Each queue has its own register state. */
struct pm4k_queue {
    char *name; /* text from the input, or NULL */
    enum pm4k_engine engine;
};

/* The `queue` of a submission whose input names none, such as one file of a sequence. The queue of
 * each of its buffers is then derived from the buffer's engine and ring name. */
#define PM4K_NO_QUEUE UINT32_MAX

/* Submissions execute in index order. A capture that has none is one submission to PM4K_NO_QUEUE.
 */
struct pm4k_submission {
    uint32_t queue; /* index in `capture->queues`, or PM4K_NO_QUEUE */
    bool has_vmid;
    uint8_t vmid; /* the address space of its buffers, unless they state their own */
};

enum pm4k_mapping_kind {
    PM4K_MAPPING_DATA,       /* `bytes` has the contents */
    PM4K_MAPPING_ZEROS,      /* all bytes are 0 */
    PM4K_MAPPING_UNCAPTURED, /* mapped, with unknown contents */
    PM4K_MAPPING_UNMAPPED
};

/* The contents of an address range from one submission on, until a later mapping replaces them. */
struct pm4k_mapping {
    uint64_t address;
    uint64_t size;        /* in bytes */
    const uint8_t *bytes; /* points into one of `capture->blocks`, which mappings can share */
    uint32_t submission;
    enum pm4k_mapping_kind kind;
    bool has_vmid; /* otherwise the mapping is in every address space */
    uint8_t vmid;
};

/* The VMID of an access whose address space is unknown. It matches memory in any address space. */
#define PM4K_ANY_VMID 0x100U

/* Supplies the memory that a capture does not contain, for example from an emulator. */
struct pm4k_memory_reader {
    /* Copies up to `size` bytes at the 48-bit `address` to `bytes`. Returns the number of leading
     * bytes that are known. A diff with several threads calls it concurrently. */
    size_t (*read)(void *context, uint32_t submission, uint32_t vmid, uint64_t address, void *bytes,
                   size_t size);
    void *context;
};

/* Information in a crash report other than packets. */
enum pm4k_metadata_kind {
    PM4K_METADATA_PROCESS,        /* text: the process name; value: its id */
    PM4K_METADATA_KERNEL,         /* text: the kernel release */
    PM4K_METADATA_HUNG_RING,      /* text: the ring name */
    PM4K_METADATA_FAULT_ADDRESS,  /* text: the hub; value: the page address */
    PM4K_METADATA_FAULT_STATUS,   /* text: the hub; value: its status register */
    PM4K_METADATA_VRAM_LOST,      /* has no text or value */
    PM4K_METADATA_REGISTER,       /* text: the register name; scope: its queue, if it has one */
    PM4K_METADATA_TRACE_REACHED,  /* value: the id of the last trace point that the GPU reached */
    PM4K_METADATA_FENCE_SIGNALED, /* value: the last signaled fence of the hung ring */
    PM4K_METADATA_FENCE_EMITTED,  /* value: the last emitted fence of the hung ring */
    PM4K_METADATA_API_CALL,       /* text: the call that follows the last trace point reached */
    PM4K_METADATA_TRACE_MISSED,   /* value: the id of the first trace point that was not reached */
    PM4K_METADATA_UNKNOWN_CHIP,   /* text: a GC version that the chip table lacks, as "12.1.0" */
    PM4K_METADATA_VMID,           /* value: the VMID of the hung job, or in a log of the fault */
    PM4K_METADATA_WAVE,           /* value: the PC of a wave; text: its instruction */
    PM4K_METADATA_WAVE_SHADER,    /* value: the start of the shader of the preceding wave */
    PM4K_METADATA_ALLOCATION,     /* text: an object; value: the address at which it was mapped */
    PM4K_METADATA_RELEASE,        /* the same for an object that was unmapped */
    PM4K_METADATA_RANGE_END,      /* value: the end address of the preceding object */
    /* Begins an incident of a kernel log, whose items all have the scope PM4K_LOG_SCOPE. value: its
     * line number; text: its timestamp. The following kinds occur only there. */
    PM4K_METADATA_LOG_INCIDENT,
    PM4K_METADATA_DEVICE,       /* text: the PCI address; value: the PCI device id, or 0 */
    PM4K_METADATA_FAULT_COUNT,  /* text: the hub; value: the number of logged page faults */
    PM4K_METADATA_FAULT_CLIENT, /* text: the client name; value: its id */
    PM4K_METADATA_FAULT_ACCESS, /* value: 1 for a write, 0 for a read */
    PM4K_METADATA_ERROR,        /* text: an error other than a timeout or a page fault */
    PM4K_METADATA_RECOVERY,     /* text: the last step of the recovery */
    /* text: the API call that emitted the packets from a position on; value: the buffer index in
     * bits 32 and up, and the offset */
    PM4K_METADATA_CALL_MARKER,
    PM4K_METADATA_KIND_COUNT
};

#define PM4K_LOG_SCOPE "log"

/* The scope of a trace point or an API call in a secondary command buffer. */
#define PM4K_SECONDARY_SCOPE "secondary"

struct pm4k_metadata {
    enum pm4k_metadata_kind kind;
    uint64_t value;
    char *text;  /* from the input, or NULL */
    char *scope; /* from the input, or NULL */
};

/* Only the library allocates a capture, which owns everything that it points to. */
struct pm4k_capture {
    char *name;         /* of the file */
    const char *format; /* the name of the input format; a static string */
    struct pm4k_gpu gpu;
    struct pm4k_buffer **buffers; /* in submission order, apart from supplied memory */
    size_t buffer_count;
    size_t buffer_capacity;
    struct pm4k_queue *queues;
    size_t queue_count;
    size_t queue_capacity;
    struct pm4k_submission *submissions;
    size_t submission_count;
    size_t submission_capacity;
    struct pm4k_mapping *mappings;
    size_t mapping_count;
    size_t mapping_capacity;
    void **blocks; /* the storage of the mappings */
    size_t block_count;
    size_t block_capacity;
    uint64_t block_bytes;                    /* the total size of `blocks` */
    struct pm4k_memory_reader memory_reader; /* optional; the caller sets it before a walk */
    struct pm4k_diagnostics diagnostics;     /* from the reader, such as skipped lines */
    struct pm4k_metadata *metadata;          /* in input order */
    size_t metadata_count;
    size_t metadata_capacity;
    struct pm4k_capture *next; /* the next, independent capture of the same file */
};

/* Also frees the captures linked through `next`. */
void pm4k_capture_free(struct pm4k_capture *capture);

/* Creates a capture of one stream from a copy of `size` bytes. `chip` may be NULL, to infer it. */
enum pm4k_status pm4k_capture_of_bytes(const void *bytes, size_t size, const struct pm4k_chip *chip,
                                       enum pm4k_engine engine, struct pm4k_capture **capture,
                                       struct pm4k_error *error);

/* Sets the chip and marks it as not inferred. */
void pm4k_capture_set_chip(struct pm4k_capture *capture, const struct pm4k_chip *chip);

/* Moves the contents of `appended` to the end of `capture`, as later submissions. Frees `appended`,
 * also on failure. Fails if the two captures state incompatible chips. */
enum pm4k_status pm4k_capture_join(struct pm4k_capture *capture, struct pm4k_capture *appended,
                                   struct pm4k_error *error);

/* Loads every streamed buffer into memory, up to a total of `limit` bytes. */
enum pm4k_status pm4k_capture_load_all(struct pm4k_capture *capture, uint64_t limit,
                                       struct pm4k_error *error);

static inline bool pm4k_buffer_is_dword_known(const struct pm4k_buffer *buffer, uint64_t index)
{
    return !buffer->unknown || !(buffer->unknown[index / 64] >> (index % 64) & 1);
}

/* The GPU translates 48 address bits. Drivers may or may not sign-extend bit 47. */
static inline uint64_t pm4k_address_truncate(uint64_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

PM4K_END_API

#endif

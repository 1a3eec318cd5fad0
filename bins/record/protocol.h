/* The messages between the preload library and pm4-record, on one stream socket per process.
 *
 * The library sends events. After RECORD_SUBMIT it answers read requests, and it passes the
 * submission to the kernel when it receives a request of size 0. */
#ifndef PM4KIT_BINS_RECORD_PROTOCOL_H
#define PM4KIT_BINS_RECORD_PROTOCOL_H

#include <errno.h>
#include <stdint.h>
#include <sys/socket.h>

/* The environment variable with the name of the abstract socket. */
#define RECORD_SOCKET_VARIABLE "PM4KIT_RECORD_SOCKET"

constexpr uint32_t RECORD_MAX_IB_COUNT = 1024; /* the kernel's limit is 192 */

enum record_event_kind : uint32_t {
    RECORD_OPEN_DEVICE,
    RECORD_CLOSE_DEVICE,
    RECORD_MAP,
    RECORD_UNMAP,
    RECORD_CLOSE_BUFFER,
    RECORD_SUBMIT, /* followed by `submit.ib_count` struct record_ib */
    RECORD_REJECTED,
    RECORD_USER_QUEUE,
    RECORD_KFD_QUEUE,
    RECORD_OUT_OF_MEMORY
};

/* An address range that is backed by the buffer `handle` from byte `offset` on. */
struct record_range {
    uint64_t address;
    uint64_t size;
    uint64_t offset;
    uint32_t handle;
    uint32_t is_sparse; /* a PRT range, which has no buffer and reads as zeros */
};

/* The layout is the same in 32-bit and 64-bit processes. */
struct record_event {
    enum record_event_kind kind;
    uint32_t device; /* identifies an open device file within the process */
    union {
        struct record_range range;
        struct {
            uint32_t family;
            uint32_t external_revision;
        } chip;
        struct {
            uint32_t context;
            uint32_t ib_count;
        } submit;
        int32_t error_number; /* of RECORD_REJECTED */
    };
};

struct record_ib {
    uint64_t address;
    uint64_t size; /* in bytes */
    uint32_t ip_type;
    uint32_t ring;
};

/* The reply is a uint32_t errno value, followed by `size` bytes if that is 0. */
struct record_read_request {
    uint64_t offset;
    uint32_t handle;
    uint32_t size;
};

static inline bool record_send(int socket, const void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        ssize_t count = send(socket, (const char *)bytes + offset, size - offset, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return false;
        offset += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

static inline bool record_receive(int socket, void *bytes, size_t size)
{
    for (size_t offset = 0; offset < size;) {
        ssize_t count = recv(socket, (char *)bytes + offset, size - offset, MSG_WAITALL);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        offset += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

#endif

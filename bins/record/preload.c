/* The preload library: reports a process's amdgpu ioctls to pm4-record, and reads its buffers on
 * request. It changes no argument and no result of a call. */
#include "connection.h"
#include "formats/base/bits.h"
#include "protocol.h"

#include <amdgpu_drm.h>
#include <dlfcn.h>
#include <linux/kcmp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr unsigned KFD_IOCTL_TYPE = 0x4B; /* from kfd_ioctl.h, which Debian cannot compile */
constexpr unsigned KFD_CREATE_QUEUE_COMMAND = 2;
constexpr unsigned AMDGPU_USERQ_COMMAND = 0x16; /* Linux 6.16 */
constexpr int MAX_DESCRIPTOR_COUNT = 1 << 20;   /* the default of fs.nr_open */

struct buffer {
    uint8_t *bytes; /* null until the first read */
    uint64_t size;
    bool has_exact_size; /* false for an imported buffer, of which only the mapped part is known */
    bool is_user_memory;
};

/* An open device file. Buffer handles and the GPU address space belong to it. */
struct device {
    struct device *next;
    uint32_t id;
    bool is_amdgpu;
    struct buffer *buffers; /* indexed by handle */
    size_t buffer_count;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct device *devices;
static uint32_t last_device_id;
/* Atomic, because close() must not lock: it is called from signal handlers. */
static _Atomic(uint32_t) device_ids[MAX_DESCRIPTOR_COUNT];
static int descriptor_limit; /* `device_ids` is 0 from this index on */

static int call_next_ioctl(int descriptor, unsigned long request, void *argument)
{
    typedef int ioctl_function(int, unsigned long, ...);
    static _Atomic(ioctl_function *) next_ioctl;
    if (!next_ioctl)
        next_ioctl = (ioctl_function *)dlsym(RTLD_NEXT, "ioctl");
    return next_ioctl(descriptor, request, argument);
}

static void *to_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

static bool send_event(struct record_event event)
{
    return connection_send(&event, sizeof event);
}

static void unmap_buffer(struct buffer *buffer)
{
    if (buffer->bytes && !buffer->is_user_memory)
        munmap(buffer->bytes, buffer->size);
    *buffer = (struct buffer){};
}

/* Returns a descriptor that refers to `device`, or -1 if all were closed. */
static int find_descriptor(const struct device *device)
{
    for (int descriptor = 0; descriptor < descriptor_limit; descriptor++)
        if (device_ids[descriptor] == device->id)
            return descriptor;
    return -1;
}

static void free_closed_devices(void)
{
    for (struct device **link = &devices, *device; (device = *link);) {
        if (find_descriptor(device) >= 0) {
            link = &device->next;
            continue;
        }
        if (device->is_amdgpu)
            send_event((struct record_event){.kind = RECORD_CLOSE_DEVICE, .device = device->id});
        for (size_t i = 0; i < device->buffer_count; i++)
            unmap_buffer(&device->buffers[i]);
        *link = device->next;
        free(device->buffers);
        free(device);
    }
}

static struct device *add_device(int descriptor)
{
    struct device *device = malloc(sizeof *device);
    if (!device) {
        send_event((struct record_event){.kind = RECORD_OUT_OF_MEMORY});
        return nullptr;
    }
    /* Other DRM drivers use the same command numbers. */
    char name[8] = "";
    struct drm_version version = {.name = name, .name_len = sizeof name - 1};
    /* Mesa's no-op shim ignores `return_size`, and its struct is larger than that of old headers.
     */
    union {
        uint8_t padding[4096];
        struct drm_amdgpu_info_device device;
    } info = {};
    struct drm_amdgpu_info query = {.return_pointer = (uintptr_t)&info,
                                    .return_size = sizeof info.device,
                                    .query = AMDGPU_INFO_DEV_INFO};
    *device = (struct device){.next = devices, .id = ++last_device_id};
    devices = device;
    device->is_amdgpu = call_next_ioctl(descriptor, DRM_IOCTL_VERSION, &version) == 0 &&
                        strcmp(name, "amdgpu") == 0 &&
                        call_next_ioctl(descriptor, DRM_IOCTL_AMDGPU_INFO, &query) == 0;
    if (device->is_amdgpu)
        send_event((struct record_event){.kind = RECORD_OPEN_DEVICE,
                                         .device = device->id,
                                         .chip = {info.device.family, info.device.external_rev}});
    return device;
}

/* Returns null unless `descriptor` is an amdgpu device. Duplicated descriptors share a device. */
static struct device *get_device(int descriptor)
{
    struct device *device = devices;
    const uint32_t id = device_ids[descriptor];
    while (device && (id ? device->id != id
                         : syscall(SYS_kcmp, getpid(), getpid(), KCMP_FILE, descriptor,
                                   find_descriptor(device)) != 0))
        device = device->next;
    if (!device) {
        free_closed_devices();
        device = add_device(descriptor);
    }
    device_ids[descriptor] = device ? device->id : 0;
    descriptor_limit = pm4k_max(descriptor_limit, descriptor + 1);
    return device && device->is_amdgpu ? device : nullptr;
}

static struct buffer *get_buffer(struct device *device, uint32_t handle)
{
    if (handle >= device->buffer_count) {
        const size_t count = 2 * (size_t)handle + 1;
        struct buffer *buffers = reallocarray(device->buffers, count, sizeof *buffers);
        if (!buffers) {
            send_event((struct record_event){.kind = RECORD_OUT_OF_MEMORY});
            return nullptr;
        }
        memset(buffers + device->buffer_count, 0, (count - device->buffer_count) * sizeof *buffers);
        device->buffers = buffers;
        device->buffer_count = count;
    }
    return &device->buffers[handle];
}

static void set_buffer(struct device *device, uint32_t handle, struct buffer value)
{
    struct buffer *buffer = get_buffer(device, handle);
    if (buffer) {
        unmap_buffer(buffer);
        *buffer = value;
    }
}

/* The driver's own mapping is not usable, because it may be unmapped before the submission.
 * Returns an errno value. */
static uint32_t map_buffer(int descriptor, uint32_t handle, struct buffer *buffer)
{
    union drm_amdgpu_gem_mmap arguments = {.in.handle = handle};
    if (buffer->bytes)
        return 0;
    if (!handle) /* user memory on Mesa's shim */
        return EFAULT;
    if (call_next_ioctl(descriptor, DRM_IOCTL_AMDGPU_GEM_MMAP, &arguments) != 0)
        return (uint32_t)errno;
    void *bytes = mmap(nullptr, buffer->size, PROT_READ, MAP_SHARED, descriptor,
                       (off_t)arguments.out.addr_ptr);
    if (bytes == MAP_FAILED)
        return (uint32_t)errno;
    buffer->bytes = bytes;
    return 0;
}

static bool answer_request(int descriptor, struct device *device,
                           const struct record_read_request *request)
{
    constexpr uint64_t PAGE_MASK = 4095;
    struct buffer *buffer = get_buffer(device, request->handle);
    const uint32_t error_number =
        !buffer || request->offset + request->size > ((buffer->size + PAGE_MASK) & ~PAGE_MASK)
            ? ERANGE
            : map_buffer(descriptor, request->handle, buffer);
    return connection_send(&error_number, sizeof error_number) &&
           (error_number || connection_send(buffer->bytes + request->offset, request->size));
}

/* The hash of this thread's last submission, if the kernel asked to repeat the call; or 0. */
static thread_local uint64_t interrupted_submission_hash;

/* Returns a hash of the submission's IB list. */
static uint64_t report_submission(int descriptor, struct device *device,
                                  const struct drm_amdgpu_cs_in *arguments)
{
    static struct record_ib ibs[RECORD_MAX_IB_COUNT];
    const uint64_t *chunks = to_pointer(arguments->chunks);
    uint32_t ib_count = 0;
    uint64_t hash = 1;
    for (uint32_t i = 0; i < arguments->num_chunks && ib_count < RECORD_MAX_IB_COUNT; i++) {
        const struct drm_amdgpu_cs_chunk *chunk = to_pointer(chunks[i]);
        const struct drm_amdgpu_cs_chunk_ib *ib = to_pointer(chunk->chunk_data);
        if (chunk->chunk_id != AMDGPU_CHUNK_ID_IB)
            continue;
        ibs[ib_count++] = (struct record_ib){ib->va_start, ib->ib_bytes, ib->ip_type, ib->ring};
        hash = pm4k_hash_mix(hash ^ ib->va_start) + ib->ib_bytes;
    }
    if (ib_count == 0 || hash == interrupted_submission_hash)
        return hash;
    struct record_read_request request;
    bool is_connected =
        send_event((struct record_event){.kind = RECORD_SUBMIT,
                                         .device = device->id,
                                         .submit = {arguments->ctx_id, ib_count}}) &&
        connection_send(ibs, ib_count * sizeof *ibs);
    while (is_connected && connection_receive(&request, sizeof request) && request.size)
        is_connected = answer_request(descriptor, device, &request);
    return hash;
}

static void report_mapping(struct device *device, const struct drm_amdgpu_gem_va *arguments)
{
    const bool is_map =
        arguments->operation == AMDGPU_VA_OP_MAP || arguments->operation == AMDGPU_VA_OP_REPLACE;
    const bool is_sparse = arguments->flags & AMDGPU_VM_PAGE_PRT;
    const uint64_t end = arguments->offset_in_bo + arguments->map_size;
    const struct buffer *buffer =
        is_map && !is_sparse ? get_buffer(device, arguments->handle) : nullptr;
    if (buffer && !buffer->has_exact_size && buffer->size < end)
        set_buffer(device, arguments->handle, (struct buffer){.size = end});
    /* AMDGPU_VA_OP_UNMAP removes the whole mapping at the address, which size 0 denotes. */
    const uint64_t size = arguments->operation == AMDGPU_VA_OP_UNMAP ? 0 : arguments->map_size;
    send_event((struct record_event){.kind = is_map ? RECORD_MAP : RECORD_UNMAP,
                                     .device = device->id,
                                     .range = {arguments->va_address, size, arguments->offset_in_bo,
                                               arguments->handle, is_sparse}});
}

/* Requests are matched by number, because their structs grow between kernel releases. */
enum command {
    CLOSE_BUFFER = _IOC_NR(DRM_IOCTL_GEM_CLOSE),
    CREATE_BUFFER = DRM_COMMAND_BASE + DRM_AMDGPU_GEM_CREATE,
    PIN_MEMORY = DRM_COMMAND_BASE + DRM_AMDGPU_GEM_USERPTR,
    MAP_BUFFER = DRM_COMMAND_BASE + DRM_AMDGPU_GEM_VA,
    SUBMIT = DRM_COMMAND_BASE + DRM_AMDGPU_CS,
    USER_QUEUE = DRM_COMMAND_BASE + AMDGPU_USERQ_COMMAND
};

/* Returns the value that report_result needs, because results overwrite the arguments. */
static uint64_t report_call(int descriptor, struct device *device, unsigned command, void *argument)
{
    if (command ==
        CLOSE_BUFFER) { /* before the call, after which any thread may reuse the handle */
        const uint32_t handle = ((const struct drm_gem_close *)argument)->handle;
        if (handle < device->buffer_count)
            unmap_buffer(&device->buffers[handle]);
        send_event((struct record_event){
            .kind = RECORD_CLOSE_BUFFER, .device = device->id, .range.handle = handle});
    }
    if (command == SUBMIT)
        return report_submission(descriptor, device, argument);
    return command == CREATE_BUFFER ? ((const struct drm_amdgpu_gem_create_in *)argument)->bo_size
                                    : 0;
}

static void report_result(struct device *device, unsigned command, void *argument,
                          uint64_t saved_value, int error_number)
{
    const struct drm_amdgpu_gem_userptr *pinned = argument;
    if (command == SUBMIT) {
        const bool is_repeated =
            error_number == EINTR || error_number == EAGAIN || error_number == ENOMEM;
        interrupted_submission_hash = is_repeated ? saved_value : 0;
        if (error_number && !is_repeated)
            send_event(
                (struct record_event){.kind = RECORD_REJECTED, .error_number = error_number});
    } else if (error_number) {
        return;
    } else if (command == CREATE_BUFFER) {
        set_buffer(device, ((const struct drm_amdgpu_gem_create_out *)argument)->handle,
                   (struct buffer){.size = saved_value, .has_exact_size = true});
    } else if (command == PIN_MEMORY && pinned->handle) { /* Mesa's shim returns no handle */
        set_buffer(device, pinned->handle,
                   (struct buffer){to_pointer(pinned->addr), pinned->size, true, true});
    } else if (command == MAP_BUFFER) {
        report_mapping(device, argument);
    } else if (command == USER_QUEUE) {
        send_event((struct record_event){.kind = RECORD_USER_QUEUE});
    }
}

static bool is_observed(unsigned long request)
{
    const unsigned command = _IOC_NR(request);
    if (_IOC_TYPE(request) == KFD_IOCTL_TYPE) /* the console's requests have no size */
        return command == KFD_CREATE_QUEUE_COMMAND && _IOC_SIZE(request);
    return _IOC_TYPE(request) == DRM_IOCTL_BASE &&
           (command == CLOSE_BUFFER || command == CREATE_BUFFER || command == PIN_MEMORY ||
            command == MAP_BUFFER || command == SUBMIT || command == USER_QUEUE);
}

/* Socket calls are cancellation points, but ioctl is not. */
static int lock_state(void)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mutex);
    return cancel_state;
}

static void unlock_state(int cancel_state)
{
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancel_state, nullptr);
}

[[gnu::visibility("default")]] int ioctl(int descriptor, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!is_observed(request) || !argument || descriptor < 0 || descriptor >= MAX_DESCRIPTOR_COUNT)
        return call_next_ioctl(descriptor, request, argument);

    const bool is_kfd = _IOC_TYPE(request) == KFD_IOCTL_TYPE;
    const unsigned command = _IOC_NR(request);
    const int original_errno = errno;
    int cancel_state = lock_state();
    struct device *device = is_kfd ? nullptr : get_device(descriptor);
    const uint64_t saved_value = device ? report_call(descriptor, device, command, argument) : 0;
    unlock_state(cancel_state);

    /* The lock is released, because the call may wait for another thread's submission. */
    errno = original_errno;
    const int result = call_next_ioctl(descriptor, request, argument);
    const int result_errno = errno;

    cancel_state = lock_state();
    if (device && (device = get_device(descriptor)))
        report_result(device, command, argument, saved_value, result ? result_errno : 0);
    if (is_kfd && result == 0)
        send_event((struct record_event){.kind = RECORD_KFD_QUEUE});
    unlock_state(cancel_state);
    errno = result_errno;
    return result;
}

[[gnu::visibility("default")]] int close(int descriptor)
{
    typedef int close_function(int);
    static _Atomic(close_function *) next_close;
    if (!next_close)
        next_close = (close_function *)dlsym(RTLD_NEXT, "close");
    if (descriptor >= 0 && descriptor < MAX_DESCRIPTOR_COUNT && device_ids[descriptor])
        device_ids[descriptor] = 0;
    return next_close(descriptor);
}

/* Another thread may have held the lock during the fork, so the device list is not freed. */
static void reset_in_child(void)
{
    pthread_mutex_init(&mutex, nullptr);
    devices = nullptr;
    while (descriptor_limit)
        device_ids[--descriptor_limit] = 0;
    connection_reset();
}

[[gnu::constructor]] static void register_fork_handler(void)
{
    pthread_atfork(nullptr, nullptr, reset_in_child);
}

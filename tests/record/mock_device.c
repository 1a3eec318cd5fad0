/* A preloaded mock of the amdgpu and KFD ioctls. Any regular file serves as the device: the buffer
 * with handle N is at offset N MiB. Like the kernel, it refuses to map NO_CPU_ACCESS buffers. */
#include <amdgpu_drm.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_uint last_handle;
static bool is_inaccessible[256];
static bool has_interrupted;

static int fail_with(int error_number)
{
    errno = error_number;
    return -1;
}

[[gnu::visibility("default")]] int ioctl(int descriptor, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != DRM_IOCTL_BASE)
        return _IOC_TYPE(request) == 'K' ? 0
                                         : (int)syscall(SYS_ioctl, descriptor, request, argument);
    if (request == DRM_IOCTL_VERSION) {
        memcpy(((struct drm_version *)argument)->name, "amdgpu", sizeof "amdgpu");
    } else if (request == DRM_IOCTL_AMDGPU_INFO) {
        struct drm_amdgpu_info_device *info;
        memcpy((void *)&info, &((struct drm_amdgpu_info *)argument)->return_pointer,
               sizeof(void *));
        *info = (struct drm_amdgpu_info_device){.family = 143, .external_rev = 0x28}; /* navi21 */
    } else if (request == DRM_IOCTL_AMDGPU_GEM_CREATE) {
        union drm_amdgpu_gem_create *create = argument;
        const unsigned handle = ++last_handle;
        is_inaccessible[handle] = create->in.domain_flags & AMDGPU_GEM_CREATE_NO_CPU_ACCESS;
        create->out = (struct drm_amdgpu_gem_create_out){.handle = handle};
    } else if (request == DRM_IOCTL_AMDGPU_GEM_MMAP) {
        union drm_amdgpu_gem_mmap *map = argument;
        if (is_inaccessible[map->in.handle])
            return fail_with(EPERM);
        map->out.addr_ptr = (uint64_t)map->in.handle << 20;
    } else if (request == DRM_IOCTL_AMDGPU_CS && !has_interrupted) {
        has_interrupted = true; /* a repeated call must be recorded once */
        return fail_with(EINTR);
    }
    return 0;
}

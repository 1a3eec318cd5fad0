/* Injects faults into a tool through LD_PRELOAD. Environment variables select the fault:
 *
 *   FAIL_SITE=N       the first allocation from the Nth distinct call stack fails
 *   FILE_SIZE=zero    files report a size of 0, as in debugfs
 *   FILE_SIZE=page    files report their size rounded up to a page, as in sysfs
 *   FILE_SIZE=shrink  files report a size larger than their contents until the first read
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

#define EXPORTED __attribute__((visibility("default")))
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

enum { STACK_DEPTH = 6, MAX_SITES = 4096 };

static long site_to_fail;
static const char *file_size_mode;
static uint64_t sites[MAX_SITES];
static long site_count;

/* A child process cannot write the marker to the test, so its allocations always succeed. */
static void disable_allocation_failures(void)
{
    site_to_fail = 0;
}

__attribute__((constructor)) static void read_environment(void)
{
    pthread_atfork(nullptr, nullptr, disable_allocation_failures);
    const char *site = getenv("FAIL_SITE");
    site_to_fail = site ? strtol(site, nullptr, 10) : 0;
    file_size_mode = getenv("FILE_SIZE");
}

struct stack {
    uint64_t hash;
    int depth;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
    struct stack *stack = context;
    stack->hash = (stack->hash ^ _Unwind_GetIP(frame)) * 0x9E3779B97F4A7C15U;
    return ++stack->depth < STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static bool should_fail_allocation(void)
{
    if (site_count >= site_to_fail || site_count == MAX_SITES)
        return false;
    struct stack stack = {};
    _Unwind_Backtrace(add_frame, &stack);
    for (long i = 0; i < site_count; i++)
        if (sites[i] == stack.hash)
            return false;
    sites[site_count++] = stack.hash;
    if (site_count < site_to_fail)
        return false;
    static const char marker[] = "[allocation failed]";
    if (write(STDERR_FILENO, marker, sizeof marker - 1) < 0)
        abort();
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORTED void *malloc(size_t size)
{
    return should_fail_allocation() ? nullptr : NEXT(malloc)(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return should_fail_allocation() ? nullptr : NEXT(calloc)(count, size);
}

EXPORTED void *realloc(void *block, size_t size)
{
    return should_fail_allocation() ? nullptr : NEXT(realloc)(block, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return should_fail_allocation() ? nullptr : NEXT(aligned_alloc)(alignment, size);
}

/* A sanitizer's strdup does not call malloc. */
EXPORTED char *strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy ? memcpy(copy, text, size) : nullptr;
}

EXPORTED int fstat(int descriptor, struct stat *file_status)
{
    int result = fstatat(descriptor, "", file_status, AT_EMPTY_PATH);
    if (result != 0 || !S_ISREG(file_status->st_mode) || !file_size_mode)
        return result;
    if (strcmp(file_size_mode, "zero") == 0)
        file_status->st_size = 0;
    else if (strcmp(file_size_mode, "page") == 0)
        file_status->st_size = (file_status->st_size | 0xFFF) + 1;
    else if (lseek(descriptor, 0, SEEK_CUR) == 0)
        file_status->st_size *= 2;
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

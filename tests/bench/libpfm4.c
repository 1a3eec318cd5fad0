/* The event_encode benchmark for libpfm4, which is loaded at run time to avoid a build dependency.
 */
#include "event_lines.h"

#include <dlfcn.h>
#include <stdlib.h>

/* libpfm4's pfm_pmu_encode_arg_t. */
struct request {
    uint64_t *codes;
    char **name;
    size_t size;
    int count;
    int index;
};

typedef int libpfm_encoder(const char *event, int levels, int os, struct request *request);

static libpfm_encoder *get_encoding;

static uint64_t encode_event(const char *text)
{
    enum { KERNEL_AND_USER = 0x9, OS_NONE = 0 };
    uint64_t value = 0;
    char *name = nullptr;
    struct request request = {.codes = &value, .name = &name, .count = 1};
    int status = get_encoding(text, KERNEL_AND_USER, OS_NONE, &request);
    free(name);
    return status == 0 ? value : 0;
}

int main(int argc, char **argv)
{
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    void *library = dlopen("libpfm.so.4", RTLD_NOW);
    if (!library || ((int (*)(void))dlsym(library, "pfm_initialize"))() != 0)
        return 2;
    get_encoding = (libpfm_encoder *)dlsym(library, "pfm_get_os_event_encoding");
    return encode_lines(argc == 2 ? argv[1] : nullptr, encode_event);
}

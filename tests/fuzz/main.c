/* Runs the selected target under libFuzzer, or replays files through it in any other build.
 * If no target is selected, lists the targets with their seed patterns. */
#include "fuzz.h"

#include <stdio.h>
#include <string.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker defines these
extern const struct fuzz_target *const __start_fuzz_targets[] __attribute__((weak));
extern const struct fuzz_target *const __stop_fuzz_targets[] __attribute__((weak));
// NOLINTEND(bugprone-reserved-identifier)

int LLVMFuzzerInitialize(void);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *selected_target;

int LLVMFuzzerInitialize(void)
{
    const char *name = getenv("PM4KIT_FUZZ_TARGET");
    for (const struct fuzz_target *const *row = __start_fuzz_targets; row != __stop_fuzz_targets;
         row++) {
        if (!name)
            printf("%s %s\n", (*row)->name, (*row)->seeds);
        else if (strcmp(name, (*row)->name) == 0)
            selected_target = *row;
    }
    if (!selected_target)
        exit(name ? 2 : 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    selected_target->run(data, size);
    return 0;
}

#ifndef WITH_LIBFUZZER
static void replay_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    FUZZ_CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint8_t *data = malloc(size ? size : 1);
    FUZZ_CHECK(data && fseek(file, 0, SEEK_SET) == 0 && fread(data, 1, size, file) == size);
    fclose(file);
    fprintf(stderr, "%s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
}

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize();
    for (int i = 1; i < argc; i++)
        replay_file(argv[i]);
    return 0;
}
#endif

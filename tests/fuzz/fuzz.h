/* All fuzz targets are linked into one program. PM4KIT_FUZZ_TARGET selects one by name. */
#ifndef PM4KIT_TESTS_FUZZ_FUZZ_H
#define PM4KIT_TESTS_FUZZ_FUZZ_H

#include <pm4kit/api.h>

#include <stdlib.h>

struct fuzz_target {
    const char *name;
    const char *seeds; /* space-separated glob patterns, relative to fixtures/ */
    void (*run)(const uint8_t *data, size_t size);
};

/* Defines a target function with the parameters `data` and `size`, and registers it. */
#define FUZZ_TARGET(name, seeds)                                                                 \
    static void fuzz_##name(const uint8_t *data, size_t size);                                   \
    static const struct fuzz_target target_##name = {#name, seeds, fuzz_##name};                 \
    __attribute__((used,                                                                         \
                   section("fuzz_targets"))) static const struct fuzz_target *const row_##name = \
        &target_##name;                                                                          \
    static void fuzz_##name(const uint8_t *data, size_t size)

/* A property that must hold for any input. */
#define FUZZ_CHECK(condition) ((condition) ? (void)0 : abort())

#endif

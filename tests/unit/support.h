/* Helpers for the unit tests. FIXTURES and SHARED are directory paths that end in a slash. */
#ifndef PM4KIT_TESTS_UNIT_SUPPORT_H
#define PM4KIT_TESTS_UNIT_SUPPORT_H

#include <criterion/criterion.h>
#include <pm4kit/capture.h>

/* Needs a `struct pm4k_error error` in scope. */
#define assert_ok(call) cr_assert_eq((call), PM4K_OK, "%s", error.message)

/* Skips the test, or fails it if .ci/run requires every dependency. */
void skip_without_dependency(const char *name);

/* Returns the file's bytes, NUL-terminated, which the caller frees. `size` may be null. */
void *read_file(const char *path, size_t *size);

/* Returns a capture with a copy of `words`, which the caller frees. */
struct pm4k_capture *create_capture_from_dwords(const char *chip, enum pm4k_engine engine,
                                                const uint32_t *words, size_t dword_count);

/* A seeded pseudo-random sequence (splitmix64). */
uint64_t next_random(uint64_t *seed);
uint32_t next_random_below(uint64_t *seed, uint32_t bound);

#endif

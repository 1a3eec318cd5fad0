/* Helpers for the diff tests. */
#ifndef PM4KIT_TESTS_UNIT_DIFF_SUPPORT_H
#define PM4KIT_TESTS_UNIT_DIFF_SUPPORT_H

#include "support.h"

#include <pm4kit/decode/diff.h>

struct diff_result {
    /* Such as "~3,6 DB_Z_INFO:1>2 | +9": the offsets, then each change's values in hex. A side
     * without a value has '-', and an unknown value is '?'. Added and removed packets
     * have no changes here. Longer text is truncated. */
    char text[4096];
    struct pm4k_diff_totals totals;
    size_t end_state_count;
};

/* Compares two captures, and frees them. */
struct diff_result compare_captures(struct pm4k_capture *a, struct pm4k_capture *b,
                                    struct pm4k_diff_options options);

/* For Navi 31, unless the source names a chip. */
struct pm4k_capture *assemble_capture(const char *source);

struct diff_result expect_diff_at(int line, struct pm4k_diff_options options, const char *a,
                                  const char *b, const char *expected);
#define expect_diff(...) expect_diff_at(__LINE__, __VA_ARGS__)

#endif

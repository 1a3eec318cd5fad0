/* Writes a JUnit XML report, which CI systems display as test results. */
#ifndef PM4KIT_DECODE_REPORT_JUNIT_H
#define PM4KIT_DECODE_REPORT_JUNIT_H

#include <pm4kit/write/output.h>

enum pm4k_junit_result { PM4K_JUNIT_PASSED, PM4K_JUNIT_FAILURE, PM4K_JUNIT_ERROR };

struct pm4k_junit_case {
    char *name;
    char *text; /* the lines that explain the result */
    enum pm4k_junit_result result;
};

void pm4k_write_junit(struct pm4k_output *output, const char *suite_name,
                      const struct pm4k_junit_case *cases, size_t case_count);

#endif

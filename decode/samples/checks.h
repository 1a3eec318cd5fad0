/* The rules that samples are checked against. */
#ifndef PM4KIT_DECODE_SAMPLES_CHECKS_H
#define PM4KIT_DECODE_SAMPLES_CHECKS_H

#include "scan.h"

#include "decode/report/findings.h"

/* The rules that a scan refers to by index. Readers name the others in their diagnostics. */
enum check {
    CHECK_CORRUPT_FILE,
    CHECK_TRUNCATED_SAMPLE,
    CHECK_SAMPLE_SIZE,
    CHECK_ORDER,
    CHECK_DATA_LOSS,
    CHECK_GAP,
    CHECK_SATURATED,
    CHECK_ZERO,
    CHECK_ZERO_INSTANCE,
    CHECK_EVENT,
    CHECK_EMPTY,
    CHECK_XCC_COUNT
};

struct pm4k_location pm4k_scan_get_track_location(const struct pm4k_scan *scan, size_t track,
                                                  int64_t sample);

/* Returns null if the finding is a repeat, or if its rule is disabled. */
struct pm4k_finding *pm4k_scan_add_finding(struct pm4k_scan *scan, enum check check, uint64_t key,
                                           struct pm4k_location location, enum pm4k_hint hint);

#define REPORT_WITH_HINT(scan, check, key, location, hint, ...) \
    pm4k_findings_set_message(                                  \
        (scan)->findings, pm4k_scan_add_finding(scan, check, key, location, hint), __VA_ARGS__)

#define REPORT(scan, check, key, location, ...) \
    REPORT_WITH_HINT(scan, check, key, location, PM4K_HINT_NONE, __VA_ARGS__)

/* The checks that run before the first sample, and those that need the summary. */
void pm4k_check_layout(struct pm4k_scan *scan);
void pm4k_check_values(struct pm4k_scan *scan);

#endif

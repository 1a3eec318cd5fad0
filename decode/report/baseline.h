/* A baseline: a text file of accepted findings, which docs/reference/baselines.md defines. */
#ifndef PM4KIT_DECODE_REPORT_BASELINE_H
#define PM4KIT_DECODE_REPORT_BASELINE_H

#include <pm4kit/decode/findings.h>

#define PM4K_BASELINE_HEADER "# pm4kit baseline 1"

struct pm4k_baseline;

/* The error message does not include `path`. */
enum pm4k_status pm4k_baseline_read(const char *path, struct pm4k_baseline **baseline,
                                    struct pm4k_error *error);
void pm4k_baseline_free(struct pm4k_baseline *baseline);

/* Suppresses the findings of one input that the baseline accepts. */
enum pm4k_status pm4k_baseline_apply(const struct pm4k_baseline *baseline,
                                     struct pm4k_findings *findings, struct pm4k_error *error);

/* Writes the section of one input. The file must begin with the line PM4K_BASELINE_HEADER. */
enum pm4k_status pm4k_write_baseline_section(struct pm4k_output *output,
                                             const struct pm4k_findings *findings,
                                             struct pm4k_error *error);

#endif

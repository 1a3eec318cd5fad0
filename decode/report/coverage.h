/* Sums and renders the coverage record of a result. */
#ifndef PM4KIT_DECODE_REPORT_COVERAGE_H
#define PM4KIT_DECODE_REPORT_COVERAGE_H

#include "formats/base/io/json_writer.h"

#include <pm4kit/packet.h>

void pm4k_coverage_add(struct pm4k_coverage *sum, const struct pm4k_coverage *addend);

void pm4k_json_write_coverage(struct pm4k_json *json, const char *key,
                              const struct pm4k_coverage *coverage);

/* Writes `prefix` and the nonzero counts of what was not examined as a line, if there are any. */
void pm4k_write_coverage_line(struct pm4k_output *output, const char *prefix,
                              const struct pm4k_coverage *coverage);

#endif

/* Builds lists of findings, and writes findings, summaries and rule descriptions. */
#ifndef PM4KIT_DECODE_REPORT_FINDINGS_H
#define PM4KIT_DECODE_REPORT_FINDINGS_H

#include "formats/base/cleanup.h"
#include "formats/base/io/json_writer.h"

#include <pm4kit/decode/findings.h>

PM4K_DEFINE_CLEANUP(struct pm4k_findings, pm4k_findings_free)

bool pm4k_findings_is_rule_enabled(const struct pm4k_findings *findings,
                                   const struct pm4k_rule *rule);

/* Counts one occurrence. Occurrences with the same rule, severity and `key` are repeats. Returns
 * the finding if it is new, and otherwise null, so that a repeat costs no formatting. The caller
 * may set `hint` and add to `count`. */
struct pm4k_finding *pm4k_findings_add(struct pm4k_findings *findings, const struct pm4k_rule *rule,
                                       enum pm4k_severity severity, uint64_t key,
                                       const struct pm4k_location *location);

/* Sets the message. The text after a line break becomes the cause. `finding` may be null. */
void pm4k_findings_set_message(struct pm4k_findings *findings, struct pm4k_finding *finding,
                               const char *format, ...) PM4K_PRINTF(3, 4);

/* Records that a rule did not run on some or all of the input. Only the first reason is stored.
 * `reason` is a constant that follows "because", such as "the engine is unknown". */
void pm4k_findings_skip_rule(struct pm4k_findings *findings, const struct pm4k_rule *rule,
                             const char *reason, enum pm4k_hint hint);

/* Removes the findings whose entry in `is_suppressed` is set, and counts their occurrences. No
 * finding may be added afterwards. */
void pm4k_findings_suppress(struct pm4k_findings *findings, const bool *is_suppressed);
uint64_t pm4k_findings_get_suppressed_count(const struct pm4k_findings *findings);

/* Fails if a finding was lost because an allocation failed. */
enum pm4k_status pm4k_findings_get_status(const struct pm4k_findings *findings,
                                          struct pm4k_error *error);

const char *pm4k_findings_get_name(const struct pm4k_findings *findings);

void pm4k_write_finding(struct pm4k_output *output, const struct pm4k_finding *finding);

/* Writes one object, as an array element or a top-level value, without a line break. */
void pm4k_write_finding_json(struct pm4k_json *json, const struct pm4k_finding *finding);

/* Writes the totals and the skipped rules. `checked` is null, or text such as "812 packets". */
void pm4k_write_findings_summary(struct pm4k_output *output, const struct pm4k_findings *findings,
                                 const char *checked);

/* Writes the same as members of an open JSON object. */
void pm4k_json_write_findings_summary(struct pm4k_json *json, const struct pm4k_findings *findings);

/* Writes one line for each rule. */
void pm4k_write_rule_list(struct pm4k_output *output, pm4k_rule_list *rules,
                          enum pm4k_format format);
void pm4k_write_rule(struct pm4k_output *output, const struct pm4k_rule *rule,
                     enum pm4k_format format);

#endif

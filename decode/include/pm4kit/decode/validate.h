/* Checks a capture's packets against rules:
 *
 *     pm4k_findings_new(pm4k_packet_rule, "my stream", &findings, &error);
 *     pm4k_validate(capture, NULL, findings, NULL, &error);
 *     assert(pm4k_findings_total(findings, PM4K_ERROR) == 0);
 */
#ifndef PM4KIT_DECODE_VALIDATE_H
#define PM4KIT_DECODE_VALIDATE_H

#include <pm4kit/decode/findings.h>
#include <pm4kit/packet.h>

PM4K_BEGIN_API

/* The packet rules, as a pm4k_rule_list. */
const struct pm4k_rule *pm4k_packet_rule(size_t index);

/* The origin of the capture's raw streams. It does not override a buffer's kind in the capture. */
enum pm4k_origin {
    PM4K_ORIGIN_UNKNOWN,
    PM4K_ORIGIN_IB,         /* a user-mode IB, which may rely on others and be unpadded */
    PM4K_ORIGIN_SUBMISSION, /* all IBs of one submission to the kernel, in order */
    PM4K_ORIGIN_RING        /* a kernel ring */
};

struct pm4k_plan;

/* The contents of an SPM descriptor file. */
struct pm4k_descriptor {
    const char *name;
    const void *bytes; /* NULL if the setup has no descriptor */
    size_t size;
};

/* A zeroed struct selects the defaults. */
struct pm4k_validate_options {
    enum pm4k_origin origin;
    /* The plans from pm4k_config_plan_expected, or the passes from pm4k_config_plan; may be NULL.
     */
    const struct pm4k_plan *plan;
    /* The capture includes the end of the measurement, so every pass must be programmed, stopped
     * and read. A setup that is stopped implies this. */
    bool is_complete;
    const struct pm4k_descriptor *descriptors; /* of the SPM setups, in order */
    size_t descriptor_count;
    void (*progress)(void *context, uint64_t bytes); /* may be NULL */
    void *context;
    struct pm4k_coverage *coverage; /* receives the coverage of the walk; may be NULL */
};

/* Adds to `findings`, which must have been created for pm4k_packet_rule. The capture must have a
 * chip (see pm4k_capture_infer). An invalid stream is not a failure, and after a failure the
 * findings so far remain valid. It is a failure if no packet or no rule was checked.
 * `packet_count` receives the number of packets checked. It and
 * `options` may be NULL. */
enum pm4k_status pm4k_validate(const struct pm4k_capture *capture,
                               const struct pm4k_validate_options *options,
                               struct pm4k_findings *findings, uint64_t *packet_count,
                               struct pm4k_error *error);

PM4K_END_API

#endif

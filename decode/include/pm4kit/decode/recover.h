/* Recovers the counter plans that a stream programs.
 *
 * A plan is derived from the register values when counting starts, so the order and packing of the
 * writes do not matter. A setup that is never started is recovered at the end of the capture. If
 * the SPM delays or the units exclude some chips, the plan has fewer candidates than the capture.
 *
 * The capture must have a chip (see pm4k_capture_infer). `source` walks it in execution order; pass
 * NULL for a default walk that skips decode errors. */
#ifndef PM4KIT_DECODE_RECOVER_H
#define PM4KIT_DECODE_RECOVER_H

#include <pm4kit/packet.h>
#include <pm4kit/plan.h>

PM4K_BEGIN_API

/* Returns all plans, linked by `next`, or NULL if there is none. The caller frees them with
 * pm4k_plan_free. Fails with PM4K_ERR_LIMIT if they need more than 1 GiB. */
enum pm4k_status pm4k_recover_plans(const struct pm4k_capture *capture,
                                    const struct pm4k_batch_source *source,
                                    struct pm4k_plan **plans, struct pm4k_error *error);

/* Returns the SPM plan that describes the samples. Fails if there is none, or if several differ. */
enum pm4k_status pm4k_recover_spm_plan(const struct pm4k_capture *capture,
                                       const struct pm4k_batch_source *source,
                                       struct pm4k_plan **plan, struct pm4k_error *error);

PM4K_END_API

#endif

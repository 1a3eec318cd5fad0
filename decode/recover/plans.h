/* Recovers plans one at a time, in bounded memory. */
#ifndef PM4KIT_DECODE_RECOVER_PLANS_H
#define PM4KIT_DECODE_RECOVER_PLANS_H

#include <pm4kit/decode/recover.h>

/* `on_plan` takes ownership of the plan, which the packet at `offset` in `buffer` started. */
struct pm4k_plan_callback {
    enum pm4k_status (*on_plan)(void *context, struct pm4k_plan *plan, uint32_t buffer,
                                uint64_t offset, struct pm4k_error *error);
    void *context;
};

/* Passes the plans to `callback` in the order in which they start. */
enum pm4k_status pm4k_recover_each_plan(const struct pm4k_capture *capture,
                                        const struct pm4k_batch_source *source,
                                        struct pm4k_plan_callback callback,
                                        struct pm4k_error *error);

#endif

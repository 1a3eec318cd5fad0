/* Frees a local pointer at the end of its scope, so that a function can return with PM4K_TRY:
 *
 *     PM4K_DEFINE_CLEANUP(struct pm4k_plan, pm4k_plan_free)
 *     ...
 *     PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *plan = nullptr;
 *     PM4K_TRY(pm4k_config_plan(config, &plan, error));
 *     *result = pm4k_steal_pointer(&plan);
 */
#ifndef PM4KIT_FORMATS_BASE_CLEANUP_H
#define PM4KIT_FORMATS_BASE_CLEANUP_H

#include <stdlib.h>
#include <string.h>

#define PM4K_DEFINE_CLEANUP(type, free_function)                                        \
    [[maybe_unused]] static inline void free_function##_cleanup(typeof(type) **pointer) \
    {                                                                                   \
        free_function(*pointer);                                                        \
    }

#define PM4K_CLEANUP(free_function) [[gnu::cleanup(free_function##_cleanup)]]

/* For memory from malloc(), of any pointer type. */
#define PM4K_AUTO_FREE [[gnu::cleanup(pm4k_free_pointer)]]

/* Returns the pointer at `variable` and sets that to null, which transfers ownership. */
static inline void *pm4k_steal_untyped(void *variable)
{
    void *pointer;
    memcpy((void *)&pointer, variable, sizeof pointer);
    memset(variable, 0, sizeof pointer);
    return pointer;
}

#define pm4k_steal_pointer(variable) ((typeof(*(variable)))pm4k_steal_untyped((void *)(variable)))

static inline void pm4k_free_pointer(void *variable)
{
    free(pm4k_steal_untyped(variable));
}

#endif

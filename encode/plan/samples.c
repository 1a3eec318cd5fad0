/* Finds the plans that may have produced samples for which only the config is known. */
#include "formats/base/cleanup.h"
#include "formats/model/counters/plan.h"
#include "planning.h"

static bool states_positions(const struct pm4k_config *config)
{
    for (size_t i = 0; i < config->request_count; i++)
        if (config->requests[i].position >= 0)
            return true;
    return false;
}

static bool matches_stated_layout(const struct pm4k_plan *plan, const struct pm4k_config *config)
{
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_request *request = &config->requests[plan->counters[i].request_index];
        if (differs_in_depth(&plan->counters[i], request) ||
            differs_in_position(&plan->counters[i], request))
            return false;
    }
    return true;
}

/* Returns the builder, other than the default one, that may have produced the samples. */
static enum pm4k_builder find_alternative_builder(const struct pm4k_config *config)
{
    const struct pm4k_setup *setup = &config->setup;
    if (shares_se_ram(setup))
        return setup->builder == PM4K_BUILDER_UNSET ? PM4K_BUILDER_AQLPROFILE : PM4K_BUILDER_UNSET;
    /* In release 0.1, `default` meant `radv` from gfx10 on. Its plans name `radv`, but a config
     * that a user wrote may name `default` and belong to samples of either release. */
    bool may_be_radv = setup->builder == PM4K_BUILDER_UNSET ||
                       (setup->builder == PM4K_BUILDER_DEFAULT && !states_positions(config));
    return may_be_radv ? PM4K_BUILDER_RADV : PM4K_BUILDER_UNSET;
}

enum pm4k_status pm4k_config_plan_samples(const struct pm4k_config *config,
                                          enum pm4k_builder builder, struct pm4k_plan **plan,
                                          struct pm4k_error *error)
{
    struct pm4k_config spm = *config;
    if (spm.setup.kind == PM4K_KIND_UNSET)
        spm.setup.kind = PM4K_KIND_SPM;
    enum pm4k_builder alternative = find_alternative_builder(&spm);
    if (builder != PM4K_BUILDER_UNSET || alternative == PM4K_BUILDER_UNSET ||
        spm.setup.kind != PM4K_KIND_SPM)
        return pm4k_config_plan(&spm, builder, plan, error);

    *plan = nullptr;
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *first = nullptr;
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *second = nullptr;
    enum pm4k_status status = pm4k_config_plan(&spm, builder, &first, error);
    if (status == PM4K_ERR_MEMORY ||
        pm4k_config_plan(&spm, alternative, &second, nullptr) == PM4K_ERR_MEMORY)
        return pm4k_fail_memory(error);
    if (!first && !second)
        return status;

    bool keeps_first = first;
    bool keeps_second = second;
    if (first && second) {
        keeps_second = matches_stated_layout(second, &spm);
        keeps_first = matches_stated_layout(first, &spm);
        if (!keeps_first && !keeps_second)
            keeps_first = keeps_second = true;
        /* If the sizes differ, the timestamps of the samples confirm or refute the named builder.
         */
        if (spm.setup.builder != PM4K_BUILDER_UNSET &&
            pm4k_sample_bytes(&first->lines) != pm4k_sample_bytes(&second->lines)) {
            keeps_first = true;
            keeps_second = false;
        }
    }
    if (keeps_first)
        *plan = pm4k_steal_pointer(&first);
    if (keeps_second)
        *(keeps_first ? &(*plan)->next : plan) = pm4k_steal_pointer(&second);
    return PM4K_OK;
}

/* Builds the plans that a stream may match to implement a config. */
#include "formats/base/bits.h"
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"
#include "planning.h"

/* Removes the values that the config leaves to the program. */
static void relax_options(struct pm4k_plan *plan, const struct pm4k_config *config)
{
    struct pm4k_setup *setup = &plan->setup;
    uint32_t fixed_keys = config->setup.present_keys | 1U << PM4K_SET_SAMPLE_INTERVAL |
                          1U << PM4K_SET_XCC | 1U << PM4K_SET_SE_PER_XCC;
    if (setup->builder)
        fixed_keys |=
            1U << PM4K_SET_SQ_32BIT | 1U << PM4K_SET_CORE1 | 1U << PM4K_SET_SAMPLE_DELAY_MAX;
    setup->present_keys &= fixed_keys | 1U << PM4K_SET_LEGACY_ADDRESSING;
}

/* Returns false if a stated position or depth is not the builder's. */
static bool apply_stated_layout(struct pm4k_plan *plan, const struct pm4k_config *config)
{
    const bool has_layout =
        plan->setup.kind == PM4K_KIND_SPM && !overrides_builder(&plan->setup, config);
    bool matches_builder = true;
    for (size_t i = 0; i < plan->counter_count; i++) {
        struct pm4k_counter *counter = &plan->counters[i];
        const struct pm4k_request *request = &config->requests[counter->request_index];
        if (request->slot >= 0)
            counter->fixed_members |= PM4K_FIXED_SLOT;
        if (has_layout && request->position >= 0) {
            matches_builder &= !differs_in_position(counter, request);
            counter->fixed_members |= PM4K_FIXED_POSITION;
            counter->position = (uint16_t)request->position;
        }
        if (has_layout && request->depth) {
            matches_builder &= !differs_in_depth(counter, request);
            counter->fixed_members |= PM4K_FIXED_DEPTH;
            counter->depth = request->depth;
        }
    }
    return matches_builder;
}

struct variant {
    enum pm4k_builder builder;
    bool is_builder_specified;
    uint16_t config_index;
    uint16_t index;
};

static enum pm4k_status plan_pass(const struct pm4k_config *config, struct variant variant,
                                  struct pm4k_plan **result, struct pm4k_error *error)
{
    PM4K_TRY(pm4k_config_plan(config, variant.builder, result, error));
    struct pm4k_plan *plan = *result;
    plan->config_index = variant.config_index;
    plan->variant_index = variant.index;
    pm4k_setup_set(&plan->setup, PM4K_SET_LEGACY_ADDRESSING,
                   pm4k_setup_has_legacy_addressing(&plan->setup));
    if (!apply_stated_layout(plan, config) || !variant.is_builder_specified)
        plan->setup.builder = PM4K_BUILDER_UNSET;
    relax_options(plan, config);
    return PM4K_OK;
}

/* A config that does not fit in one pass is split as for encoding. */
static enum pm4k_status plan_variant(const struct pm4k_config *config, struct variant variant,
                                     struct pm4k_plan **plans, struct pm4k_error *error)
{
    enum pm4k_status status = plan_pass(config, variant, plans, error);
    if (status != PM4K_ERR_LIMIT)
        return status;
    PM4K_CLEANUP(pm4k_config_free) struct pm4k_config *passes = nullptr;
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *first = nullptr;
    PM4K_TRY(pm4k_config_split(config, variant.builder, &passes, error));
    struct pm4k_plan **end = &first;
    for (const struct pm4k_config *pass = passes; pass; pass = pass->next) {
        PM4K_TRY(plan_pass(pass, variant, end, error));
        end = &(*end)->next;
    }
    *plans = pm4k_steal_pointer(&first);
    return PM4K_OK;
}

/* Appends a variant for each kind and builder that the config allows. Fails, with the error of the
 * first variant, if there is none. */
static enum pm4k_status plan_variants(const struct pm4k_config *config, struct variant variant,
                                      struct pm4k_plan **plans, struct pm4k_error *error)
{
    static const enum pm4k_builder builders[] = {PM4K_BUILDER_DEFAULT, PM4K_BUILDER_AQLPROFILE,
                                                 PM4K_BUILDER_RADV};
    struct pm4k_config alternative = *config;
    alternative.next = nullptr;
    enum pm4k_status first_status = PM4K_OK;
    struct pm4k_plan **end = plans;
    for (;;) {
        for (size_t i = 0; i < (variant.is_builder_specified ? 1 : PM4K_COUNT(builders)); i++) {
            if (!variant.is_builder_specified)
                variant.builder = builders[i];
            enum pm4k_status status =
                plan_variant(&alternative, variant, end, variant.index ? nullptr : error);
            if (status == PM4K_ERR_MEMORY)
                return pm4k_fail_memory(error);
            first_status = variant.index++ ? first_status : status;
            while (*end)
                end = &(*end)->next;
        }
        /* A config without a kind is planned as SPM where possible, and may be PMC too. */
        if (alternative.setup.kind || (*plans && (*plans)->setup.kind == PM4K_KIND_PMC))
            return *plans ? PM4K_OK : first_status;
        alternative.setup.kind = PM4K_KIND_PMC;
    }
}

enum pm4k_status pm4k_config_plan_expected(const struct pm4k_config *config,
                                           enum pm4k_builder builder, struct pm4k_plan **plans,
                                           struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *first = nullptr;
    struct pm4k_plan **end = &first;
    *plans = nullptr;
    for (uint16_t index = 0; config; config = config->next, index++) {
        const struct variant variant = {builder, builder || config->setup.builder, index, 0};
        PM4K_TRY(plan_variants(config, variant, end, error));
        while (*end)
            end = &(*end)->next;
    }
    *plans = pm4k_steal_pointer(&first);
    return PM4K_OK;
}

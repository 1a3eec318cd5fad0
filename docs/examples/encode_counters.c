/* Plans some counters by name and makes the stream that starts them. Needs only pm4kit-encode. */
#include <pm4kit/encode.h>

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    struct pm4k_config *config = pm4k_config_new(pm4k_chip_find("mi300x"), PM4K_KIND_SPM);
    if (!config)
        return 1;
    pm4k_setup_set(&config->setup, PM4K_SET_SAMPLE_INTERVAL, 4096);

    struct pm4k_error error;
    struct pm4k_plan *plan = NULL;
    struct pm4k_stream begin = {0};
    struct pm4k_config_place nowhere = {0};
    enum pm4k_status status =
        pm4k_config_add_named(config, "SQ_WAVES TCC_HIT[0-1]", nowhere, &error);
    if (status == PM4K_OK)
        status = pm4k_config_plan(config, PM4K_BUILDER_DEFAULT, &plan, &error);
    if (status == PM4K_OK)
        status = pm4k_plan_emit(plan, PM4K_PART_BEGIN, &begin, &error);

    if (status == PM4K_OK) {
        for (size_t i = 0; i < plan->counter_count; i++) {
            const struct pm4k_counter *counter = &plan->counters[i];
            printf("%s[%d] event %u is word %u of its segment\n", counter->block->name,
                   counter->unit.instance, counter->event, counter->position);
        }
        printf("%zu dwords start samples of %u bytes\n", begin.dwords,
               pm4k_sample_bytes(&plan->lines));
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    free(begin.words);
    pm4k_plan_free(plan);
    pm4k_config_free(config);
    return status != PM4K_OK;
}

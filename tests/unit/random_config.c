/* Generates seeded random configs. */
#include "random_config.h"
#include "formats/tables/perfmon.h"
#include "support.h"

#include <pm4kit/encode/planner.h>

#include <string.h>

struct pm4k_config *create_random_config(const struct pm4k_chip *chip, enum pm4k_kind kind,
                                         enum pm4k_builder builder, uint64_t *seed)
{
    struct pm4k_error error;
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    struct pm4k_config *config = pm4k_config_new(chip, kind);
    config->setup.builder = builder;
    for (uint32_t attempt_count = 1 + next_random_below(seed, 60); attempt_count > 0;
         attempt_count--) {
        const struct pm4k_block *block =
            &pm4k_perfmon_get_blocks(perfmon)[next_random_below(seed, perfmon->block_count)];
        struct pm4k_request request = pm4k_request_make(block, next_random_below(seed, 64));
        if (next_random_below(seed, 2))
            request.unit.instance = request.last_instance = (int16_t)next_random_below(seed, 4);
        struct pm4k_config single_request_config = {
            .setup = config->setup, .requests = &request, .request_count = 1};
        struct pm4k_plan *plan = nullptr;
        if (strcmp(block->name, "GCEA_SE") != 0 &&
            pm4k_config_plan(&single_request_config, builder, &plan, nullptr) == PM4K_OK)
            assert_ok(pm4k_config_add(config, &request, &error));
        pm4k_plan_free(plan);
    }
    if (config->request_count)
        return config;
    pm4k_config_free(config);
    return nullptr;
}

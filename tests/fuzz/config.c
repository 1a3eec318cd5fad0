/* Fuzzes the config reader, the planner and the emitters. */
#include "encode/plan/explain.h"
#include "formats/model/counters/plan.h"
#include "fuzz.h"

#include <pm4kit/encode/planner.h>
#include <pm4kit/read/config.h>
#include <pm4kit/write/plan.h>

#include <string.h>

static struct pm4k_config *parse_config(const void *text, size_t size, const char *chip)
{
    struct pm4k_input *input = nullptr;
    struct pm4k_config *config = nullptr;
    struct pm4k_error error;
    if (pm4k_input_open_memory(text, size, "config", &input, &error) == PM4K_OK)
        FUZZ_CHECK((pm4k_config_read(input, chip, PM4K_KIND_UNSET, &config, &error) == PM4K_OK) ==
                   (config != nullptr));
    pm4k_input_free(input);
    return config;
}

static void check_same_streams(const struct pm4k_plan *plan, const struct pm4k_plan *replanned)
{
    struct pm4k_stream first = {};
    struct pm4k_stream second = {};
    for (enum pm4k_part part = 0; part < PM4K_PART_COUNT; part++) {
        if (!pm4k_plan_has_part(plan, part))
            continue;
        FUZZ_CHECK(pm4k_plan_emit(plan, part, &first, nullptr) == PM4K_OK);
        FUZZ_CHECK(pm4k_plan_emit(replanned, part, &second, nullptr) == PM4K_OK);
        FUZZ_CHECK(first.dwords == second.dwords &&
                   memcmp(first.words, second.words, first.dwords * sizeof *first.words) == 0);
    }
    free(first.words);
    free(second.words);
}

/* A written plan must be a config that produces the same streams. */
static void check_pass(const struct pm4k_config *pass, bool as_json)
{
    struct pm4k_plan *plan = nullptr;
    struct pm4k_plan *replanned = nullptr;
    struct pm4k_output *output = nullptr;
    FUZZ_CHECK(pm4k_config_plan(pass, PM4K_BUILDER_UNSET, &plan, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    pm4k_write_plan(output, plan, as_json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT);
    size_t size = 0;
    const char *text = pm4k_output_get_memory(output, &size);
    struct pm4k_config *config = parse_config(text, size, nullptr);
    FUZZ_CHECK(config &&
               pm4k_config_plan(config, PM4K_BUILDER_UNSET, &replanned, nullptr) == PM4K_OK);
    check_same_streams(plan, replanned);

    FUZZ_CHECK(pm4k_plan_add_warnings(plan, nullptr) == PM4K_OK);
    pm4k_write_plan_explained(output, plan);
    pm4k_write_plan_results_csv(output, plan);
    pm4k_write_config_counters(output, pass, 8);
    pm4k_config_free(config);
    pm4k_output_free(output);
    pm4k_plan_free(replanned);
    pm4k_plan_free(plan);
}

/* For a quarter of the inputs, `size` selects a chip override. */
FUZZ_TARGET(config, "configs/* reference/*-encode/*-s[lq]*/config.json")
{
    const struct pm4k_chip *chip =
        size % 4 ? nullptr : pm4k_chip_get(size / 4 % pm4k_chip_get_count());
    struct pm4k_config *config = parse_config(data, size, chip ? chip->name : nullptr);
    if (!config)
        return;
    struct pm4k_error error;
    struct pm4k_plan *plan = nullptr;
    struct pm4k_config *passes = nullptr;
    FUZZ_CHECK((pm4k_config_plan_samples(config, PM4K_BUILDER_UNSET, &plan, &error) == PM4K_OK) ==
               (plan != nullptr));
    if (pm4k_config_split(config, PM4K_BUILDER_UNSET, &passes, &error) == PM4K_OK)
        check_pass(passes, size % 2);
    pm4k_config_free(passes);
    pm4k_plan_free(plan);
    pm4k_config_free(config);
}

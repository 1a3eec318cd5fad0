/* Properties of plans, passes and streams, over seeded random configs for every chip. */
#include "formats/tables/perfmon.h"
#include "random_config.h"
#include "support.h"

#include "formats/model/counters/sample_layout.h"
#include <pm4kit/decode/walker.h>
#include <pm4kit/encode/planner.h>

#include <stdlib.h>
#include <string.h>

static struct pm4k_error error;

static struct pm4k_config *create_config(const char *chip, enum pm4k_kind kind, const char *names)
{
    struct pm4k_config *config = pm4k_config_new(pm4k_chip_find(chip), kind);
    cr_assert(config);
    assert_ok(pm4k_config_add_named(config, names, (struct pm4k_config_place){}, &error));
    return config;
}

static void check_packets(const struct pm4k_plan *plan, enum pm4k_part part)
{
    struct pm4k_stream stream = {};
    assert_ok(pm4k_plan_emit(plan, part, &stream, &error));
    const struct pm4k_chip *chip = plan->setup.chip;
    struct pm4k_capture *capture =
        create_capture_from_dwords(chip->name, PM4K_ENGINE_UNKNOWN, stream.words, stream.dwords);
    struct pm4k_walker *walker = nullptr;
    assert_ok(pm4k_walker_new(capture, PM4K_WALK_FLAT, &walker, &error));
    size_t error_count = 0;
    size_t copy_count = 0;
    uint32_t target = PM4K_INDEX_ALL;
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);) {
        for (size_t i = 0; i < batch.count; i++) {
            const struct pm4k_packet *packet = &batch.packets[i];
            error_count += packet->op->code >= PM4K_TYPE2;
            target = packet->grbm_index;
            copy_count += packet->words[0] == pm4k_header_build(PM4K_COPY_DATA, 6) &&
                          packet->words[4] % 8 == 0;
        }
    }
    cr_assert(error_count == 0 && target == PM4K_INDEX_ALL, "part %d on %s", (int)part, chip->name);
    if (part == PM4K_PART_READ)
        cr_assert_eq(copy_count,
                     pm4k_plan_get_output_size(plan) / 8 +
                         (chip->generation == PM4K_GFX10 || chip->generation == PM4K_GFX10_3));
    pm4k_walker_free(walker);
    pm4k_capture_free(capture);
    free(stream.words);
}

static void check_no_word_is_shared(const struct pm4k_plan *plan)
{
    struct pm4k_layout *layout = nullptr;
    assert_ok(pm4k_layout_from_plan(plan, &layout, &error));
    uint8_t *uses = calloc(pm4k_sample_bytes(&plan->lines) / 2, 1);
    memset(uses, 1, PM4K_TIMESTAMP_WORDS);
    size_t collision_count = 0;
    for (size_t i = 0; i < layout->column_count; i++) {
        collision_count += uses[layout->columns[i].word]++;
        if (layout->columns[i].high_word)
            collision_count += uses[layout->columns[i].high_word]++;
    }
    for (size_t i = 0; i < plan->counter_count; i++)
        if (plan->counters[i].depth == 32)
            collision_count +=
                plan->counters[i].high_position != plan->counters[i].position + PM4K_LINE_WORDS;
    cr_assert_eq(collision_count, 0, "%s", plan->setup.chip->name);
    free(uses);
    pm4k_layout_free(layout);
}

static void check_passes(const struct pm4k_config *config)
{
    struct pm4k_config *passes = nullptr;
    struct pm4k_plan *plan = nullptr;
    assert_ok(pm4k_config_split(config, PM4K_BUILDER_UNSET, &passes, &error));
    cr_assert_eq(pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, &error),
                 passes->next ? PM4K_ERR_LIMIT : PM4K_OK);
    pm4k_plan_free(plan);

    size_t request_count = 0;
    for (const struct pm4k_config *pass = passes; pass; pass = pass->next) {
        request_count += pass->request_count;
        assert_ok(pm4k_config_plan(pass, PM4K_BUILDER_UNSET, &plan, &error));
        if (plan->setup.kind == PM4K_KIND_SPM)
            check_no_word_is_shared(plan);
        for (enum pm4k_part part = 0; part < PM4K_PART_COUNT; part++)
            if (part != PM4K_PART_DESCRIPTOR && pm4k_plan_has_part(plan, part))
                check_packets(plan, part);
        pm4k_plan_free(plan);
    }
    cr_assert_eq(request_count, config->request_count);
    pm4k_config_free(passes);
}

Test(planner, random_configs_split_into_valid_passes)
{
    uint64_t seed = 3;
    size_t checked_count = 0;
    for (size_t iteration = 0; iteration < 12 * pm4k_chip_get_count(); iteration++) {
        struct pm4k_config *config = create_random_config(
            pm4k_chip_get(iteration / 12), iteration % 2 ? PM4K_KIND_SPM : PM4K_KIND_PMC,
            iteration % 3 ? PM4K_BUILDER_DEFAULT : PM4K_BUILDER_AQLPROFILE, &seed);
        if (config)
            check_passes(config);
        checked_count += config != nullptr;
        pm4k_config_free(config);
    }
    cr_assert_gt(checked_count, 300);
}

Test(planner, mixed_depths_and_accumulators_split_into_valid_passes)
{
    uint64_t seed = 17;
    size_t checked_count = 0;
    for (size_t iteration = 0; iteration < 6 * pm4k_chip_get_count(); iteration++) {
        struct pm4k_config *config = create_random_config(
            pm4k_chip_get(iteration / 6), PM4K_KIND_SPM, PM4K_BUILDER_DEFAULT, &seed);
        if (!config)
            continue;
        for (size_t i = 0; i < config->request_count; i++)
            config->requests[i].depth = next_random_below(&seed, 3) ? 0 : 32;
        for (uint32_t pair_count = next_random_below(&seed, 6); pair_count > 0; pair_count--) {
            struct pm4k_request request =
                pm4k_request_make(pm4k_block_find(config->setup.chip, "SQ"), 2 + pair_count);
            assert_ok(pm4k_config_add(config, &request, &error));
            request.event = 1;
            request.is_accumulator = true;
            assert_ok(pm4k_config_add(config, &request, &error));
        }
        check_passes(config);
        checked_count++;
        pm4k_config_free(config);
    }
    cr_assert_gt(checked_count, 100);
}

Test(planner, instance_ranges_use_minimum_pass_count)
{
    enum { TCC_SLOTS = 4, TCC_INSTANCES = 16 };
    uint64_t seed = 5;
    for (int iteration = 0; iteration < 200; iteration++) {
        struct pm4k_config *config = pm4k_config_new(pm4k_chip_find("gfx942"), PM4K_KIND_PMC);
        unsigned load[TCC_INSTANCES] = {};
        unsigned max_load = 0;
        for (uint32_t event = 1 + next_random_below(&seed, 40); event > 0; event--) {
            struct pm4k_request request =
                pm4k_request_make(pm4k_block_find(config->setup.chip, "TCC"), event);
            uint32_t first = next_random_below(&seed, TCC_INSTANCES);
            request.unit.instance = (int16_t)first;
            request.last_instance =
                (int16_t)(first + next_random_below(&seed, TCC_INSTANCES - first));
            assert_ok(pm4k_config_add(config, &request, &error));
            for (int i = request.unit.instance; i <= request.last_instance; i++)
                max_load = ++load[i] > max_load ? load[i] : max_load;
        }
        struct pm4k_config *passes = nullptr;
        assert_ok(pm4k_config_split(config, PM4K_BUILDER_UNSET, &passes, &error));
        unsigned count = 0;
        for (const struct pm4k_config *pass = passes; pass; pass = pass->next)
            count++;
        cr_assert_eq(count, (max_load + TCC_SLOTS - 1) / TCC_SLOTS);
        pm4k_config_free(passes);
        pm4k_config_free(config);
    }
}

Test(planner, plan_samples_returns_each_candidate_builder)
{
    struct pm4k_plan *plan = nullptr;
    struct pm4k_config *config = create_config("gfx942", PM4K_KIND_UNSET, "SQ_WAVES SPI:3");
    assert_ok(pm4k_config_plan_samples(config, PM4K_BUILDER_UNSET, &plan, &error));
    cr_assert(plan->next && plan->next->setup.builder == PM4K_BUILDER_AQLPROFILE);
    cr_assert(plan->counters[0].position == 0 && plan->next->counters[0].position == 1);
    pm4k_plan_free(plan);

    assert_ok(pm4k_config_plan_samples(config, PM4K_BUILDER_DEFAULT, &plan, &error));
    cr_assert_null(plan->next);
    pm4k_plan_free(plan);

    pm4k_setup_set(&config->setup, PM4K_SET_SE_PER_XCC, 3);
    assert_ok(pm4k_config_plan_samples(config, PM4K_BUILDER_UNSET, &plan, &error));
    cr_assert(plan->setup.builder == PM4K_BUILDER_AQLPROFILE && !plan->next);
    pm4k_plan_free(plan);
    pm4k_config_free(config);
}

Test(planner, a_plan_has_only_the_parts_of_its_kind)
{
    struct pm4k_plan *plan = nullptr;
    struct pm4k_stream stream = {};
    struct pm4k_config *config = create_config("gfx90a", PM4K_KIND_PMC, "SQ_WAVES");
    assert_ok(pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, &error));
    cr_assert_eq(pm4k_plan_emit(plan, PM4K_PART_BEGIN, &stream, &error), PM4K_ERR_INVALID);
    cr_assert_eq(stream.dwords, 0);
    pm4k_plan_free(plan);
    pm4k_config_free(config);
}

Test(planner, every_slot_of_a_large_chip_fits_its_size_registers)
{
    struct pm4k_config *config = pm4k_config_new(pm4k_chip_find("navi21"), PM4K_KIND_SPM);
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(config->setup.chip);
    for (size_t i = 0; i < perfmon->block_count; i++) {
        const struct pm4k_block *block = &pm4k_perfmon_get_blocks(perfmon)[i];
        for (unsigned event = 0; event < block->spm_slot_count; event++) {
            struct pm4k_request request = pm4k_request_make(block, event);
            assert_ok(pm4k_config_add(config, &request, &error));
        }
    }
    pm4k_setup_set(&config->setup, PM4K_SET_CU, 128);
    struct pm4k_plan *plan = nullptr;
    assert_ok(pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, &error));
    cr_assert_leq(pm4k_sample_bytes(&plan->lines), UINT8_MAX * PM4K_LINE_BYTES);
    pm4k_plan_free(plan);
    check_passes(config);
    pm4k_config_free(config);
}

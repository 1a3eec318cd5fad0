/* Recovers, compares and encodes the counter setups of arbitrary streams. */
#include "decode/recover/compare.h"
#include "fuzz.h"

#include "formats/model/counters/sample_layout.h"
#include <pm4kit/decode.h>
#include <pm4kit/encode.h>
#include <pm4kit/read/config.h>
#include <pm4kit/write.h>

static void count_difference(void *count, const struct pm4k_plan_difference *difference)
{
    *(size_t *)count += difference->change != PM4K_PLAN_OPTION;
}

static void write_difference(void *report, const struct pm4k_plan_difference *difference)
{
    pm4k_write_plan_difference(report, difference, PM4K_FORMAT_TEXT);
    pm4k_write_plan_difference(report, difference, PM4K_FORMAT_JSON);
}

static struct pm4k_plan *recover_plans(const void *bytes, size_t size, const struct pm4k_chip *chip)
{
    struct pm4k_capture *capture = nullptr;
    struct pm4k_plan *plans = nullptr;
    if (pm4k_capture_of_bytes(bytes, size, chip, PM4K_ENGINE_UNKNOWN, &capture, nullptr) ==
            PM4K_OK &&
        pm4k_capture_infer(capture, nullptr) == PM4K_OK)
        FUZZ_CHECK(pm4k_recover_plans(capture, nullptr, &plans, nullptr) == PM4K_OK || !plans);
    pm4k_capture_free(capture);
    return plans;
}

static struct pm4k_plan *plan_config_text(const char *text, size_t size)
{
    struct pm4k_input *input = nullptr;
    struct pm4k_config *config = nullptr;
    struct pm4k_plan *plan = nullptr;
    if (pm4k_input_open_memory(text, size, "config", &input, nullptr) == PM4K_OK &&
        pm4k_config_read(input, nullptr, PM4K_KIND_UNSET, &config, nullptr) == PM4K_OK)
        FUZZ_CHECK(pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, nullptr) == PM4K_OK ||
                   !plan);
    pm4k_config_free(config);
    pm4k_input_free(input);
    return plan;
}

/* If the encoder accepts a recovered SPM config, its stream counts the same in the same slots. */
static void check_round_trip(const struct pm4k_plan *plan, struct pm4k_output *output)
{
    size_t size = 0;
    pm4k_write_plan(output, plan, PM4K_FORMAT_TEXT);
    const char *text = pm4k_output_get_memory(output, &size);
    struct pm4k_plan *planned = plan_config_text(text, size);
    struct pm4k_stream begin = {};
    if (planned && plan->setup.kind == PM4K_KIND_SPM && !plan->has_errors &&
        pm4k_plan_emit(planned, PM4K_PART_BEGIN, &begin, nullptr) == PM4K_OK) {
        struct pm4k_plan *recovered =
            recover_plans(begin.words, 4 * begin.dwords, plan->setup.chip);
        size_t difference_count = 0;
        struct pm4k_plan_comparison comparison = {
            .report = count_difference, .context = &difference_count, .is_strict = true};
        FUZZ_CHECK(recovered &&
                   pm4k_plan_compare(planned, recovered, &comparison, nullptr, nullptr) == PM4K_OK);
        FUZZ_CHECK(difference_count == 0);
        pm4k_plan_free(recovered);
    }
    free(begin.words);
    pm4k_plan_free(planned);
}

static void write_state(const uint8_t *data, size_t size, struct pm4k_output *output)
{
    struct pm4k_capture *capture;
    FUZZ_CHECK(pm4k_capture_of_bytes(data, size, nullptr, PM4K_ENGINE_UNKNOWN, &capture, nullptr) ==
               PM4K_OK);
    FUZZ_CHECK(pm4k_capture_infer(capture, nullptr) == PM4K_OK);
    for (enum pm4k_format format = PM4K_FORMAT_TEXT; format <= PM4K_FORMAT_JSON; format++) {
        struct pm4k_walker *walker;
        FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, nullptr) == PM4K_OK);
        (void)pm4k_write_state(output, walker, 0, &(struct pm4k_snapshot_options){.format = format},
                               nullptr);
        pm4k_walker_free(walker);
    }
    pm4k_capture_free(capture);
}

/* Trailing bytes select a chip instead of the inferred one. */
FUZZ_TARGET(recover, "mesa/*-perf-query.bin mesa/gfx10*-spm-setup.bin mesa/gfx12*-spm-setup.bin "
                     "reference/spm-encode/*-sq-*/begin.bin reference/pmc-encode/*-mixed/start.bin")
{
    const struct pm4k_chip *chip =
        size % 4 ? pm4k_chip_get(data[size - 1] % pm4k_chip_get_count()) : nullptr;
    struct pm4k_plan *plans = recover_plans(data, size, chip);
    struct pm4k_output *output = nullptr;
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    if (plans) {
        check_round_trip(plans, output);
        struct pm4k_plan_report report = {.output = output, .names = {"a", "b"}};
        for (int is_strict = 0; is_strict < 2; is_strict++) {
            struct pm4k_plan_comparison comparison = {
                .report = write_difference, .context = &report, .is_strict = is_strict};
            FUZZ_CHECK(pm4k_plans_compare(plans, plans->next, &comparison, nullptr) == PM4K_OK);
        }
        struct pm4k_layout *layout = nullptr;
        FUZZ_CHECK(plans->setup.kind == PM4K_KIND_PMC ||
                   pm4k_layout_from_plan(plans, &layout, nullptr) == PM4K_OK);
        pm4k_layout_free(layout);
    }
    write_state(data, size, output);
    pm4k_output_free(output);
    pm4k_plan_free(plans);
}

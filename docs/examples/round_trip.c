/* Encodes a config, gets the counters back from the stream alone, and checks the stream against the
 * config. A driver's test would put its own stream in the middle. */
#include <pm4kit/decode.h>
#include <pm4kit/encode.h>

#include <stdio.h>
#include <stdlib.h>

static enum pm4k_status encode(const struct pm4k_chip *chip, struct pm4k_plan **plan,
                               struct pm4k_stream *begin, struct pm4k_error *error)
{
    struct pm4k_config *config = pm4k_config_new(chip, PM4K_KIND_SPM);
    if (!config)
        return pm4k_fail_memory(error);
    enum pm4k_status status =
        pm4k_config_add_named(config, "SQ_WAVES TCC_HIT[3]", (struct pm4k_config_place){0}, error);
    if (status == PM4K_OK)
        status = pm4k_config_plan(config, PM4K_BUILDER_DEFAULT, plan, error);
    pm4k_config_free(config);
    return status == PM4K_OK ? pm4k_plan_emit(*plan, PM4K_PART_BEGIN, begin, error) : status;
}

static enum pm4k_status list_counters(const struct pm4k_capture *capture, struct pm4k_error *error)
{
    struct pm4k_plan *plan;
    PM4K_TRY(pm4k_recover_spm_plan(capture, NULL, &plan, error));
    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        const char *name = pm4k_plan_event_name(plan, counter);
        printf("%s on instance %d, %u bits\n", name ? name : "an unnamed event",
               counter->unit.instance, counter->depth);
    }
    pm4k_plan_free(plan);
    return PM4K_OK;
}

static enum pm4k_status validate(const struct pm4k_capture *capture, const struct pm4k_plan *plan,
                                 struct pm4k_error *error)
{
    struct pm4k_findings *findings;
    PM4K_TRY(pm4k_findings_new(pm4k_packet_rule, "begin", &findings, error));
    const struct pm4k_validate_options options = {.plan = plan};
    enum pm4k_status status = pm4k_validate(capture, &options, findings, NULL, error);
    if (status == PM4K_OK)
        printf("%llu errors\n", (unsigned long long)pm4k_findings_total(findings, PM4K_ERROR));
    pm4k_findings_free(findings);
    return status;
}

int main(void)
{
    const struct pm4k_chip *chip = pm4k_chip_find("mi300x");
    struct pm4k_error error;
    struct pm4k_plan *plan = NULL;
    struct pm4k_stream begin = {0};
    struct pm4k_capture *capture = NULL;
    enum pm4k_status status = encode(chip, &plan, &begin, &error);
    if (status == PM4K_OK)
        status = pm4k_capture_of_bytes(begin.words, begin.dwords * sizeof *begin.words, chip,
                                       PM4K_ENGINE_COMPUTE, &capture, &error);
    if (status == PM4K_OK)
        status = list_counters(capture, &error);
    if (status == PM4K_OK)
        status = validate(capture, plan, &error);
    if (status != PM4K_OK)
        fprintf(stderr, "%s\n", error.message);
    pm4k_capture_free(capture);
    free(begin.words);
    pm4k_plan_free(plan);
    return status != PM4K_OK;
}

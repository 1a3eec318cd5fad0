/* Compares the kinds, options and sample sizes of two plans. */
#include "compare.h"
#include "formats/model/counters/mux.h"
#include "formats/model/counters/plan.h"

#include <pm4kit/packet.h>

#include <inttypes.h>
#include <stdio.h>

constexpr size_t VALUE_TEXT_SIZE = 24;
constexpr char OTHER_CONFIG[] = "the stream was built from another config, or the value is wrong";

static const char *format_value(const struct pm4k_setup *setup, enum pm4k_setup_key key,
                                char text[VALUE_TEXT_SIZE])
{
    const enum pm4k_option_type type = pm4k_option_get_info(key)->type;
    const uint64_t value = setup->values[key];
    if (type == PM4K_OPTION_ENGINE)
        return pm4k_engine_get_name((enum pm4k_engine)value);
    if (type == PM4K_OPTION_BOOL)
        return value ? "true" : "false";
    snprintf(text, VALUE_TEXT_SIZE, type == PM4K_OPTION_ADDRESS ? "0x%" PRIx64 : "%" PRIu64, value);
    return text;
}

static bool is_compared(const struct plan_pair *pair, enum pm4k_setup_key key)
{
    const struct pm4k_plan *plan = pair->plans[1];
    const bool is_strict = pair->comparison->is_strict;
    if (key == PM4K_SET_SE_PER_XCC) /* on gfx10, an SE without counters has no size */
        return !is_strict || plan->setup.kind != PM4K_KIND_SPM ||
               pm4k_chip_get_perfmon(plan->setup.chip)->mux_format != PM4K_MUX_GFX10 ||
               plan->setup.values[key] > pair->plans[0]->setup.values[key];
    if (key == PM4K_SET_LEGACY_ADDRESSING)
        return is_strict && plan->execution && plan->execution->depends_on_addressing;
    /* The comparison of the units covers the arrays and the CUs. */
    return key == PM4K_SET_SAMPLE_INTERVAL || key == PM4K_SET_XCC ||
           (is_strict && key != PM4K_SET_CU && key != PM4K_SET_SA_PER_SE);
}

static bool has_different_value(const struct plan_pair *pair, enum pm4k_setup_key key)
{
    const struct pm4k_setup *a = &pair->plans[0]->setup;
    const struct pm4k_setup *b = &pair->plans[1]->setup;
    uint64_t different_bits = a->values[key] ^ b->values[key];
    /* A register has 48 bits of an address, which a config may sign-extend. */
    if (pm4k_option_get_info(key)->type == PM4K_OPTION_ADDRESS)
        different_bits = pm4k_address_truncate(different_bits);
    return pm4k_setup_has_option(a, key) && pm4k_setup_has_option(b, key) && different_bits;
}

/* From gfx11 on, the SE count is derived from the total of the segment sizes. */
static bool is_total_size(const struct plan_pair *pair, enum pm4k_setup_key key)
{
    const struct pm4k_plan *plan = pair->plans[1];
    return key == PM4K_SET_SE_PER_XCC && plan->setup.kind == PM4K_KIND_SPM &&
           pm4k_chip_get_perfmon(plan->setup.chip)->mux_format == PM4K_MUX_GFX11;
}

static void report_option(const struct plan_pair *pair, enum pm4k_setup_key key)
{
    const struct pm4k_plan *plan = pair->plans[1];
    struct pm4k_plan_difference difference = {.change = PM4K_PLAN_OPTION,
                                              .key = key,
                                              .cause = OTHER_CONFIG,
                                              .severity = PM4K_ERROR,
                                              .identity = key};
    if (plan->execution && plan->execution->option_writers[key].opcode)
        difference.packet = &plan->execution->option_writers[key];
    if (is_total_size(pair, key)) {
        const uint64_t se_count = pair->plans[0]->setup.values[key];
        difference.cause = "the total is miscounted, or is for another number of SEs";
        pm4k_plan_pair_report(pair, difference,
                              "TOTAL_NUM_SEGMENT is %" PRIu32 ", expected %" PRIu64 " for %" PRIu64
                              " SEs",
                              pm4k_sample_bytes(&plan->lines) / PM4K_LINE_BYTES,
                              plan->lines.global + se_count * plan->lines.se[0], se_count);
        return;
    }
    char values[2][VALUE_TEXT_SIZE];
    pm4k_plan_pair_report(pair, difference, "%s is %s, but the config has %s",
                          pm4k_option_get_info(key)->key,
                          format_value(&plan->setup, key, values[1]),
                          format_value(&pair->plans[0]->setup, key, values[0]));
}

static void compare_sample_sizes(const struct plan_pair *pair)
{
    const struct pm4k_lines *expected = &pair->plans[0]->lines;
    const struct pm4k_lines *actual = &pair->plans[1]->lines;
    const struct pm4k_execution *execution = pair->plans[1]->execution;
    if (!has_fixed_builder(pair) || has_different_value(pair, PM4K_SET_SE_PER_XCC) ||
        (expected->global == actual->global &&
         pm4k_sample_bytes(expected) == pm4k_sample_bytes(actual)))
        return;
    pm4k_plan_pair_report(
        pair,
        (struct pm4k_plan_difference){
            .change = PM4K_PLAN_PROPERTY,
            .side = 1,
            .property = "sample-size",
            .cause = "the segment sizes differ from the builder's, so readers misalign the samples",
            .severity = PM4K_ERROR,
            .identity = UINT64_MAX,
            .packet = execution ? &execution->option_writers[PM4K_SET_SE_PER_XCC] : nullptr},
        "a sample has %" PRIu32 " bytes with %u global lines, expected %" PRIu32 " with %u",
        pm4k_sample_bytes(actual), actual->global, pm4k_sample_bytes(expected), expected->global);
}

void pm4k_plan_pair_compare_options(const struct plan_pair *pair)
{
    const enum pm4k_kind kinds[] = {pair->plans[0]->setup.kind, pair->plans[1]->setup.kind};
    if (kinds[0] != kinds[1])
        pm4k_plan_pair_report(pair,
                              (struct pm4k_plan_difference){.change = PM4K_PLAN_KIND,
                                                            .cause = OTHER_CONFIG,
                                                            .severity = PM4K_ERROR},
                              "the setup is of kind %s, but the config has %s",
                              pm4k_kind_get_name(kinds[1]), pm4k_kind_get_name(kinds[0]));
    for (enum pm4k_setup_key key = 0; key < PM4K_SETUP_KEY_COUNT; key++)
        if (has_different_value(pair, key) && is_compared(pair, key))
            report_option(pair, key);
    if (kinds[0] == PM4K_KIND_SPM && kinds[1] == PM4K_KIND_SPM)
        compare_sample_sizes(pair);
}

/* Encoding and then recovering gives the plan back, for seeded random configs on every chip. */
#include "decode/recover/plans.h"
#include "formats/base/bits.h"
#include "formats/base/vector.h"
#include "formats/model/counters/plan.h"
#include "random_config.h"
#include "support.h"

#include <pm4kit/decode.h>
#include <pm4kit/encode.h>

#include <stdlib.h>
#include <string.h>

static struct pm4k_error error;

static void append_words(struct pm4k_stream *stream, const uint32_t *words, size_t count)
{
    cr_assert(
        pm4k_reserve(&stream->words, &stream->capacity, stream->dwords + count, sizeof *words));
    memcpy(stream->words + stream->dwords, words, count * sizeof *words);
    stream->dwords += count;
}

#define APPEND(stream, ...)                               \
    append_words(stream, (const uint32_t[]){__VA_ARGS__}, \
                 PM4K_COUNT(((const uint32_t[]){__VA_ARGS__})))

static struct pm4k_stream emit_streams(const struct pm4k_plan *plan)
{
    struct pm4k_stream all = {};
    struct pm4k_stream stream = {};
    for (enum pm4k_part stream_kind = 0; stream_kind < PM4K_PART_COUNT; stream_kind++) {
        if (stream_kind == PM4K_PART_DESCRIPTOR || !pm4k_plan_has_part(plan, stream_kind))
            continue;
        assert_ok(pm4k_plan_emit(plan, stream_kind, &stream, &error));
        append_words(&all, stream.words, stream.dwords);
    }
    free(stream.words);
    return all;
}

static struct pm4k_plan *recover_plans(const char *chip, struct pm4k_stream stream)
{
    struct pm4k_capture *capture =
        create_capture_from_dwords(chip, PM4K_ENGINE_GFX, stream.words, stream.dwords);
    struct pm4k_plan *plans = nullptr;
    assert_ok(pm4k_recover_plans(capture, nullptr, &plans, &error));
    pm4k_capture_free(capture);
    return plans;
}

/* aqlprofile drops the event of some blocks, and broadcasts a CU's select to the other CU. */
static unsigned get_counted_event(const struct pm4k_plan *plan, const struct pm4k_counter *counter)
{
    unsigned event = counter->event;
    if (plan->setup.kind != PM4K_KIND_PMC || plan->setup.builder != PM4K_BUILDER_AQLPROFILE)
        return event;
    for (const struct pm4k_counter *later = counter;
         counter->block->flags & PM4K_BLOCK_PER_WGP && later < plan->counters + plan->counter_count;
         later++)
        event =
            later->block == counter->block && later->slot == counter->slot ? later->event : event;
    return counter->block->flags & PM4K_BLOCK_NO_EVENT ? 0 : event;
}

static bool is_same_counter(const struct pm4k_plan *plan, const struct pm4k_counter *expected,
                            const struct pm4k_counter *actual)
{
    return expected->block == actual->block && expected->slot == actual->slot &&
           memcmp(&expected->unit, &actual->unit, sizeof expected->unit) == 0 &&
           expected->position == actual->position &&
           expected->high_position == actual->high_position && expected->depth == actual->depth &&
           expected->low_half_only == actual->low_half_only &&
           get_counted_event(plan, expected) == actual->event;
}

static void check_counters(const struct pm4k_plan *plan, const struct pm4k_plan *actual)
{
    const char *chip = plan->setup.chip->name;
    cr_assert(actual && !actual->next && actual->setup.kind == plan->setup.kind, "%s", chip);
    size_t extra_count = plan->setup.kind == PM4K_KIND_PMC
                             ? pm4k_plan_get_output_size(plan) / 8 - plan->result_count
                             : 0;
    cr_assert_eq(actual->counter_count, plan->counter_count + extra_count, "%s, %s: %zu of %zu",
                 chip, pm4k_kind_get_name(plan->setup.kind), actual->counter_count,
                 plan->counter_count);
    for (const struct pm4k_counter *expected = plan->counters;
         expected < plan->counters + plan->counter_count; expected++) {
        size_t i = 0;
        while (i < actual->counter_count && !is_same_counter(plan, expected, &actual->counters[i]))
            i++;
        if (i == actual->counter_count)
            cr_assert_fail("%s, %s: %s[%d] slot %u", chip, pm4k_kind_get_name(plan->setup.kind),
                           expected->block->name, expected->unit.instance, expected->slot);
    }
    cr_assert_eq(pm4k_sample_bytes(&actual->lines), pm4k_sample_bytes(&plan->lines), "%s", chip);
    cr_assert_eq(actual->result_count, plan->result_count + extra_count, "%s", chip);
    for (size_t i = 0; i < plan->result_count; i++) {
        const struct pm4k_result *expected = &plan->results[i];
        const struct pm4k_result *actual_result = &actual->results[i];
        if (expected->address != actual_result->address || expected->xcc != actual_result->xcc ||
            expected->unit.se != actual_result->unit.se ||
            !is_same_counter(plan, &plan->counters[expected->counter],
                             &actual->counters[actual_result->counter]))
            cr_assert_fail("%s: result %zu", chip, i);
    }
}

/* Re-encodes the writes with WRITE_DATA, writes the mux RAM one dword at a time, and omits
 * redundant GRBM_GFX_INDEX writes. */
static struct pm4k_stream repack_stream(struct pm4k_stream stream)
{
    enum { GRBM_GFX_INDEX = 0x200, UCONFIG = 0xC000 };
    struct pm4k_stream other = {};
    uint32_t target = PM4K_INDEX_ALL;
    for (const uint32_t *packet = stream.words; packet < stream.words + stream.dwords;
         packet += pm4k_header_get_dword_count(*packet)) {
        unsigned opcode = pm4k_bits(*packet, 8, 8);
        if (opcode == PM4K_WRITE_DATA) {
            for (uint32_t i = 4; i < pm4k_header_get_dword_count(*packet); i++)
                APPEND(&other, pm4k_header_build(PM4K_SET_UCONFIG_REG, 3), packet[2] - UCONFIG,
                       packet[i]);
        } else if (opcode != PM4K_SET_UCONFIG_REG) {
            append_words(&other, packet, pm4k_header_get_dword_count(*packet));
        } else if (packet[1] != GRBM_GFX_INDEX || packet[2] != target) {
            target = packet[1] == GRBM_GFX_INDEX ? packet[2] : target;
            APPEND(&other, pm4k_header_build(PM4K_WRITE_DATA, 5), 0, UCONFIG + packet[1], 0,
                   packet[2]);
        }
    }
    return other;
}

static void check_no_error(const struct pm4k_plan *plan, struct pm4k_stream stream)
{
    const struct pm4k_chip *chip = plan->setup.chip;
    bool is_for_gfx = plan->setup.values[PM4K_SET_ENGINE] == PM4K_ENGINE_GFX;
    struct pm4k_capture *capture =
        create_capture_from_dwords(chip->name, is_for_gfx ? PM4K_ENGINE_GFX : PM4K_ENGINE_COMPUTE,
                                   stream.words, stream.dwords);
    struct pm4k_findings *findings = nullptr;
    assert_ok(pm4k_findings_new(pm4k_packet_rule, "streams", &findings, &error));
    const struct pm4k_validate_options options = {.plan = plan, .is_complete = true};
    assert_ok(pm4k_validate(capture, &options, findings, nullptr, &error));
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++)
        cr_expect(strcmp(finding->rule->name, "unknown-event") == 0, "%s, %s: %s", chip->name,
                  pm4k_kind_get_name(plan->setup.kind), finding->message);
    pm4k_findings_free(findings);
    pm4k_capture_free(capture);
}

static void check_round_trip(const struct pm4k_config *pass)
{
    struct pm4k_plan *plan = nullptr;
    assert_ok(pm4k_config_plan(pass, PM4K_BUILDER_UNSET, &plan, &error));
    struct pm4k_stream streams[2] = {emit_streams(plan)};
    if (plan->setup.kind == PM4K_KIND_SPM)
        streams[1] = repack_stream(streams[0]);
    if (plan->setup.builder != PM4K_BUILDER_AQLPROFILE)
        check_no_error(plan, streams[0]);
    for (size_t i = 0; i < 2 && streams[i].words; i++) {
        struct pm4k_plan *actual = recover_plans(plan->setup.chip->name, streams[i]);
        check_counters(plan, actual);
        cr_assert_not(actual->has_errors, "%s: %s", plan->setup.chip->name,
                      actual->diagnostics.items[0].message);
        pm4k_plan_free(actual);
        free(streams[i].words);
    }
    pm4k_plan_free(plan);
}

static size_t check_random_configs(enum pm4k_kind kind, enum pm4k_builder builder,
                                   unsigned iteration_count)
{
    uint64_t seed = 2 * kind + builder;
    size_t chip_count = 0;
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        bool is_supported = false;
        for (unsigned iteration = 0; iteration < iteration_count; iteration++) {
            struct pm4k_config *config =
                create_random_config(pm4k_chip_get(i), kind, builder, &seed);
            struct pm4k_config *passes = nullptr;
            if (config)
                assert_ok(pm4k_config_split(config, PM4K_BUILDER_UNSET, &passes, &error));
            if (passes)
                check_round_trip(passes);
            is_supported |= passes != nullptr;
            pm4k_config_free(passes);
            pm4k_config_free(config);
        }
        chip_count += is_supported;
    }
    return chip_count;
}

Test(recover, spm_of_the_default_and_radv_builders)
{
    cr_assert_geq(check_random_configs(PM4K_KIND_SPM, PM4K_BUILDER_DEFAULT, 8), 27);
}

Test(recover, spm_of_aqlprofile)
{
    cr_assert_eq(check_random_configs(PM4K_KIND_SPM, PM4K_BUILDER_AQLPROFILE, 30), 6);
}

Test(recover, pmc_of_the_default_builder)
{
    cr_assert_geq(check_random_configs(PM4K_KIND_PMC, PM4K_BUILDER_DEFAULT, 5), 45);
}

Test(recover, pmc_of_aqlprofile)
{
    cr_assert_geq(check_random_configs(PM4K_KIND_PMC, PM4K_BUILDER_AQLPROFILE, 8), 10);
}

static struct pm4k_plan *recover_from_source(const char *source)
{
    struct pm4k_capture *capture = nullptr;
    struct pm4k_plan *plans = nullptr;
    assert_ok(pm4k_assemble_text(source, nullptr, &capture, &error));
    assert_ok(pm4k_capture_infer(capture, &error));
    assert_ok(pm4k_recover_plans(capture, nullptr, &plans, &error));
    pm4k_capture_free(capture);
    return plans;
}

#define SET(assignment) "SET_UCONFIG_REG " assignment "\n"
#define RUN SET("CP_PERFMON_CNTL=1") SET("CP_PERFMON_CNTL=0x402")
#define READ(name, address) "COPY_DATA SRC_REG=" name " DST_SEL=MEMORY DST_ADDR=" address "\n"
#define ONLY_IF(address, dwords) "COND_EXEC " address " 0 0 " dwords "\n"

Test(recover, each_pass_of_a_query_keeps_its_results)
{
    struct pm4k_plan *first = recover_from_source(
        ".chip navi21\n" ONLY_IF("0x1000", "3") SET("GRBM_PERFCOUNTER0_SELECT=2")
            ONLY_IF("0x1008", "3") SET("GRBM_PERFCOUNTER0_SELECT=7") RUN ONLY_IF("0x1000", "6")
                READ("GRBM_PERFCOUNTER0_LO", "0x2000") ONLY_IF("0x1008", "6")
                    READ("GRBM_PERFCOUNTER0_LO", "0x3000"));
    const struct pm4k_plan *second = first->next;
    cr_assert(second && !second->next && first->result_count == 1 && second->result_count == 1);
    cr_assert(first->counters[0].event == 2 && first->results[0].address == 0x2000);
    cr_assert(second->counters[0].event == 7 && second->results[0].address == 0x3000);
    pm4k_plan_free(first);
}

Test(recover, a_later_setup_has_an_earlier_select_only_if_it_reads_it)
{
    struct pm4k_plan *first = recover_from_source(
        ".chip navi21\n" SET("GRBM_PERFCOUNTER0_SELECT=2") SET("GRBM_PERFCOUNTER1_SELECT=3")
            RUN SET("SQ_PERFCOUNTER0_SELECT=4") RUN READ("GRBM_PERFCOUNTER1_LO", "0x2000")
                SET("GRBM_PERFCOUNTER0_SELECT=0"));
    const struct pm4k_plan *second = first->next;
    cr_assert(first->counter_count == 2 && second && second->counter_count == 2 && !second->next);
    cr_assert(second->counters[0].event == 3 && second->counters[1].event == 4);
    pm4k_plan_free(first);
}

#define SQ_ON(se, event) SET("GRBM_GFX_INDEX=0x600" se "0000") SET("SQ_PERFCOUNTER0_SELECT=" event)

Test(recover, ses_are_kept_apart_only_if_they_differ)
{
    struct pm4k_plan *equal = recover_from_source(".chip navi21\n" SQ_ON("0", "4") SQ_ON("1", "4")
                                                      SQ_ON("2", "4") SQ_ON("3", "4") RUN);
    cr_assert(equal->counter_count == 1 && equal->counters[0].unit.se == PM4K_ALL);
    struct pm4k_plan *different =
        recover_from_source(".chip navi21\n" SQ_ON("0", "4") SQ_ON("2", "5") RUN);
    cr_assert(different->counter_count == 2 && different->counters[1].unit.se == 2 &&
              different->counters[1].event == 5);
    pm4k_plan_free(equal);
    pm4k_plan_free(different);
}

static enum pm4k_status recover_spm_plan(const char *const *cases, size_t count)
{
    struct pm4k_stream stream = {};
    for (size_t i = 0; i < count; i++) {
        size_t size;
        uint32_t *words = read_file(cases[i], &size);
        append_words(&stream, words, size / 4);
        free(words);
    }
    struct pm4k_capture *capture =
        create_capture_from_dwords("gfx942", PM4K_ENGINE_COMPUTE, stream.words, stream.dwords);
    struct pm4k_plan *plan;
    enum pm4k_status status = pm4k_recover_spm_plan(capture, nullptr, &plan, &error);
    cr_assert_eq(plan != nullptr, status == PM4K_OK);
    pm4k_plan_free(plan);
    pm4k_capture_free(capture);
    free(stream.words);
    return status;
}

Test(recover, samples_need_one_spm_setup)
{
    const char *const files[] = {FIXTURES "reference/pmc-encode/gfx942-grbm/start.bin",
                                 FIXTURES "reference/spm-encode/gfx942-sq-waves/begin.bin",
                                 FIXTURES "reference/spm-encode/gfx942-sq-waves/begin.bin",
                                 FIXTURES "reference/spm-encode/gfx942-each-block/begin.bin"};
    cr_assert_eq(recover_spm_plan(files, 1), PM4K_ERR_INVALID);
    cr_assert_not_null(strstr(error.message, "PMC counters"));
    assert_ok(recover_spm_plan(files, 3));
    cr_assert_eq(recover_spm_plan(files, 4), PM4K_ERR_AMBIGUOUS);
}

static enum pm4k_status count_and_free_plan(void *count, struct pm4k_plan *plan, uint32_t buffer,
                                            uint64_t offset, struct pm4k_error *unused)
{
    (void)buffer, (void)offset, (void)unused;
    ++*(size_t *)count;
    pm4k_plan_free(plan);
    return PM4K_OK;
}

Test(recover, restarts_exhaust_the_work_budget)
{
    enum { RESTART_COUNT = 100000, SEGMENT_SIZE = 0x1C87, PERFMON_CNTL = 0x1808 };
    const uint32_t set = pm4k_header_build(PM4K_SET_UCONFIG_REG, 3);
    struct pm4k_stream stream = {};
    for (int i = 0; i < RESTART_COUNT; i++)
        APPEND(&stream, set, SEGMENT_SIZE, 0xFFFF08F7, set, PERFMON_CNTL, 0x10);
    struct pm4k_capture *capture =
        create_capture_from_dwords("navi31", PM4K_ENGINE_GFX, stream.words, stream.dwords);
    size_t count = 0;
    cr_assert_eq(pm4k_recover_each_plan(capture, nullptr,
                                        (struct pm4k_plan_callback){count_and_free_plan, &count},
                                        &error),
                 PM4K_ERR_LIMIT);
    pm4k_capture_free(capture);
    free(stream.words);
}

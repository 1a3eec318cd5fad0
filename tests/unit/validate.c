/* Tests the rule engine through the library. tests/cli/rule_cases tests the individual rules. */
#include "decode/report/findings.h"
#include "formats/base/bits.h"
#include "support.h"

#include <pm4kit/decode/scan.h>
#include <pm4kit/decode/validate.h>
#include <pm4kit/decode/walker.h>
#include <pm4kit/read/capture.h>

#include <stdlib.h>
#include <string.h>

enum { USER_DATA = 0x240, DRAW_INDEX_AUTO = 0x2D };

static struct pm4k_findings *validate_capture(struct pm4k_capture *capture, uint64_t *packet_count)
{
    struct pm4k_error error;
    struct pm4k_findings *findings;
    assert_ok(pm4k_findings_new(pm4k_packet_rule, "test", &findings, &error));
    assert_ok(pm4k_validate(capture, nullptr, findings, packet_count, &error));
    pm4k_capture_free(capture);
    return findings;
}

static const struct pm4k_finding *get_only_finding(const struct pm4k_findings *findings,
                                                   const char *rule)
{
    const struct pm4k_finding *finding = pm4k_findings_at(findings, 0);
    cr_assert(finding, "no finding, expected %s", rule);
    cr_assert_str_eq(finding->rule->name, rule, "%s", finding->message);
    cr_assert_null(pm4k_findings_at(findings, 1), "%s", pm4k_findings_at(findings, 1)->message);
    return finding;
}

static size_t put_user_data(uint32_t *words, size_t length, uint32_t value_count,
                            uint32_t declared_count)
{
    words[length++] = pm4k_header_build(PM4K_SET_SH_REG, 2 + declared_count);
    words[length++] = USER_DATA;
    while (value_count--)
        words[length++] = 0x4000ABCD;
    return length;
}

Test(validate, rules_are_described_and_named_once)
{
    const struct pm4k_rule *rule;
    size_t count = 0;
    for (; (rule = pm4k_packet_rule(count)); count++) {
        const struct pm4k_rule *found;
        cr_assert_eq(pm4k_rule_find(pm4k_packet_rule, rule->name, &found, nullptr), PM4K_OK);
        cr_assert_eq(found, rule, "%s is named twice", rule->name);
        cr_assert_eq(strspn(rule->name, "abcdefghijklmnopqrstuvwxyz-"), strlen(rule->name));
        cr_assert(*rule->summary && *rule->explanation);
    }
    cr_assert_geq(count, 50);
}

/* The walker returns batches of 256 packets, and locating the error needs the next record. */
Test(validate, a_wrong_count_is_located_at_any_batch_position)
{
    enum { PACKET_COUNT = 530 };
    uint32_t words[PACKET_COUNT * 6];
    uint64_t seed = 7;
    for (size_t corrupt_index = 0; corrupt_index < PACKET_COUNT; corrupt_index++) {
        size_t length = 0;
        size_t offset = 0;
        for (size_t i = 0; i < PACKET_COUNT; i++) {
            uint32_t value_count = 2 + next_random_below(&seed, 3);
            offset = i == corrupt_index ? length : offset;
            length = put_user_data(words, length, value_count,
                                   value_count + (i != corrupt_index  ? 0
                                                  : corrupt_index % 2 ? -1U
                                                                      : 1));
        }
        struct pm4k_findings *findings = validate_capture(
            create_capture_from_dwords("navi31", PM4K_ENGINE_COMPUTE, words, length), nullptr);
        const struct pm4k_finding *finding = get_only_finding(findings, "wrong-count");
        cr_assert_eq(finding->place.position, (int64_t)offset);
        cr_assert_str_eq(finding->place.subject, "SET_SH_REG");
        cr_assert_eq(finding->count, 1);
        pm4k_findings_free(findings);
    }
}

Test(validate, repeats_are_counted_although_valid_packets_are_cached)
{
    uint32_t words[1000 * 6];
    size_t length = 0;
    while (length < PM4K_COUNT(words)) {
        length = put_user_data(words, length, 1, 1);
        length = put_user_data(words, length, 1, 1);
        words[length - 2] = 0x0C; /* of the pixel shader */
    }
    uint64_t packet_count;
    struct pm4k_findings *findings = validate_capture(
        create_capture_from_dwords("navi31", PM4K_ENGINE_COMPUTE, words, length), &packet_count);
    const struct pm4k_finding *finding = get_only_finding(findings, "graphics-register");
    cr_assert_eq(packet_count, 2000);
    cr_assert_eq(finding->count, 1000);
    cr_assert_eq(finding->place.position, 3);
    cr_assert_eq(finding->last_position, 5997);
    pm4k_findings_free(findings);
}

Test(validate, findings_past_the_limit_are_counted_in_the_last)
{
    uint32_t words[2 * 150 * 3];
    for (size_t length = 0; length < PM4K_COUNT(words);) {
        length = put_user_data(words, length, 1, 1);
        words[length - 2] = 0x1000 + (uint32_t)(length / 3 - 1) % 150;
    }
    struct pm4k_findings *findings = validate_capture(
        create_capture_from_dwords("navi31", PM4K_ENGINE_COMPUTE, words, PM4K_COUNT(words)),
        nullptr);
    for (size_t i = 0; i < PM4K_FINDINGS_PER_RULE; i++) {
        const struct pm4k_finding *finding = pm4k_findings_at(findings, i);
        cr_assert_eq(finding->is_mixed, i == 99);
        cr_assert_eq(finding->count, i == 99 ? 102 : 2);
    }
    cr_assert_null(pm4k_findings_at(findings, PM4K_FINDINGS_PER_RULE));
    pm4k_findings_free(findings);
}

Test(validate, the_accepted_cache_is_cleared_when_the_engine_changes)
{
    const uint32_t words[] = {pm4k_header_build(PM4K_SET_CONTEXT_REG, 3), 0x8E, 0xF};
    struct pm4k_error error;
    struct pm4k_capture *capture = create_capture_from_dwords("navi21", PM4K_ENGINE_GFX, words, 3);
    assert_ok(pm4k_capture_join(
        capture, create_capture_from_dwords("navi21", PM4K_ENGINE_COMPUTE, words, 3), &error));
    struct pm4k_findings *findings = validate_capture(capture, nullptr);
    cr_assert_eq(get_only_finding(findings, "graphics-only")->place.unit, 1);
    pm4k_findings_free(findings);
}

Test(validate, missing_dwords_are_not_treated_as_zeros)
{
    const uint32_t words[] = {pm4k_header_build(PM4K_WRITE_DATA, 5), 0x500, 0, 0, 7,
                              pm4k_header_build(DRAW_INDEX_AUTO, 3), 3,     2};
    struct pm4k_findings *findings =
        validate_capture(create_capture_from_dwords("navi21", PM4K_ENGINE_GFX, words, 8), nullptr);
    get_only_finding(findings, "null-address");
    pm4k_findings_free(findings);

    struct pm4k_capture *capture = create_capture_from_dwords("navi21", PM4K_ENGINE_GFX, words, 8);
    capture->buffers[0]->unknown = calloc(1, sizeof(uint64_t));
    capture->buffers[0]->unknown[0] = 1 << 2;
    findings = validate_capture(capture, nullptr);
    cr_assert_null(pm4k_findings_at(findings, 0));
    const struct pm4k_skipped_rule *skipped;
    for (size_t i = 0; (skipped = pm4k_findings_get_skipped_rule(findings, i)); i++)
        if (strcmp(skipped->rule->name, "null-address") == 0)
            break;
    cr_assert(skipped && strstr(skipped->reason, "dwords"));
    pm4k_findings_free(findings);
}

Test(validate, a_capture_without_a_chip_is_refused)
{
    struct pm4k_error error;
    struct pm4k_findings *findings;
    struct pm4k_capture *capture = create_capture_from_dwords(nullptr, PM4K_ENGINE_UNKNOWN,
                                                              (uint32_t[]){PM4K_ONE_DWORD_NOP}, 1);
    assert_ok(pm4k_findings_new(pm4k_packet_rule, "test", &findings, &error));
    cr_assert_eq(pm4k_validate(capture, nullptr, findings, nullptr, &error), PM4K_ERR_INVALID);
    assert_ok(pm4k_capture_infer(capture, &error));
    assert_ok(pm4k_validate(capture, nullptr, findings, nullptr, &error));
    pm4k_findings_free(findings);
    pm4k_capture_free(capture);
}

Test(validate, findings_of_another_validator_are_refused)
{
    struct pm4k_error error;
    struct pm4k_findings *findings;
    struct pm4k_capture *capture =
        create_capture_from_dwords("navi21", PM4K_ENGINE_GFX, (uint32_t[]){PM4K_ONE_DWORD_NOP}, 1);
    assert_ok(pm4k_findings_new(pm4k_sample_rule_get, "test", &findings, &error));
    cr_assert_eq(pm4k_validate(capture, nullptr, findings, nullptr, &error), PM4K_ERR_INVALID);
    pm4k_findings_free(findings);
    pm4k_capture_free(capture);
}

Test(validate, a_second_pass_over_a_stream_is_refused)
{
    constexpr size_t DWORD_COUNT = 3 << 20;
    struct pm4k_error error;
    struct pm4k_input *input;
    struct pm4k_capture *capture;
    struct pm4k_findings *findings;
    uint32_t *words = malloc(4 * DWORD_COUNT);
    for (size_t i = 0; i < DWORD_COUNT; i++)
        words[i] = pm4k_header_build(PM4K_NOP, 1024);
    assert_ok(pm4k_input_open_memory(words, 4 * DWORD_COUNT, "stream", &input, &error));
    assert_ok(
        pm4k_capture_read(input, &(struct pm4k_read_options){.format = "raw"}, &capture, &error));
    assert_ok(pm4k_capture_infer(capture, &error));
    assert_ok(pm4k_findings_new(pm4k_packet_rule, "test", &findings, &error));
    assert_ok(pm4k_validate(capture, nullptr, findings, nullptr, &error));
    cr_assert_eq(pm4k_validate(capture, nullptr, findings, nullptr, &error), PM4K_ERR_INVALID);
    cr_assert_eq(pm4k_capture_load_all(capture, UINT64_MAX, &error), PM4K_ERR_INVALID);
    pm4k_findings_free(findings);
    pm4k_capture_free(capture);
    free(words);
}

/* A driver's unit test: builds the expected stream, then walks and validates it, and compares the
 * driver's dwords with it, all in memory. */
#include <pm4kit/decode.h>
#include <pm4kit/encode.h>

#include <stdio.h>
#include <stdlib.h>

static enum pm4k_status build_stream(struct pm4k_packet_builder *builder, struct pm4k_error *error)
{
    const struct pm4k_named_value depth[] = {{"Z_ENABLE", 1}, {"ZFUNC", 1}};
    const struct pm4k_named_value draw[] = {{"INDEX_COUNT", 3}, {"SOURCE_SELECT", 2}};
    PM4K_TRY(pm4k_packet_builder_set_register(builder, "DB_DEPTH_CONTROL", depth, 2, error));
    return pm4k_packet_builder_append(builder, "DRAW_INDEX_AUTO", draw, 2, error);
}

static enum pm4k_status print_packets(const struct pm4k_capture *capture, struct pm4k_error *error)
{
    struct pm4k_walker *walker;
    char scratch[8];
    PM4K_TRY(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, error));
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);)
        for (size_t i = 0; i < batch.count; i++)
            puts(pm4k_packet_get_name(&batch.packets[i], scratch));
    enum pm4k_status status = pm4k_walker_get_status(walker, error);
    pm4k_walker_free(walker);
    return status;
}

static enum pm4k_status count_errors(const struct pm4k_capture *capture, struct pm4k_error *error)
{
    struct pm4k_findings *findings;
    PM4K_TRY(pm4k_findings_new(pm4k_packet_rule, "expected", &findings, error));
    enum pm4k_status status = pm4k_validate(capture, NULL, findings, NULL, error);
    printf("%llu errors\n", (unsigned long long)pm4k_findings_total(findings, PM4K_ERROR));
    pm4k_findings_free(findings);
    return status;
}

static enum pm4k_status count_differences(struct pm4k_capture *expected,
                                          struct pm4k_capture *actual, struct pm4k_error *error)
{
    struct pm4k_diff *diff;
    unsigned count = 0;
    PM4K_TRY(pm4k_diff_new(expected, actual, NULL, &diff, error));
    for (struct pm4k_difference difference; pm4k_diff_next(diff, &difference);)
        count++;
    printf("%u differences\n", count);
    enum pm4k_status status = pm4k_diff_status(diff, error);
    pm4k_diff_free(diff);
    return status;
}

int main(void)
{
    static const uint32_t driver_words[] = {0xC0016900, 0x200, 0x12, 0xC0012D00, 3, 2};
    struct pm4k_packet_builder builder = {pm4k_chip_find("navi31"), PM4K_ENGINE_GFX, NULL, 0, 0};
    struct pm4k_capture *expected = NULL;
    struct pm4k_capture *actual = NULL;
    struct pm4k_error error;
    int has_failed = build_stream(&builder, &error) ||
                     pm4k_capture_of_bytes(builder.words, 4 * builder.dword_count, builder.chip,
                                           builder.engine, &expected, &error) ||
                     pm4k_capture_of_bytes(driver_words, sizeof driver_words, builder.chip,
                                           builder.engine, &actual, &error) ||
                     print_packets(expected, &error) || count_errors(expected, &error) ||
                     count_differences(expected, actual, &error);
    if (has_failed)
        fprintf(stderr, "%s\n", error.message);
    pm4k_capture_free(expected);
    pm4k_capture_free(actual);
    free(builder.words);
    return has_failed;
}

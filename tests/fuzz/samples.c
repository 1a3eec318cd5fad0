/* Fuzz targets for SPM descriptors, sample buffers and metric formulas. */
#include "formats/base/bits.h"
#include "formats/read/spm/descriptor.h"
#include "fuzz.h"

#include "decode/samples/time_parser.h"

#include <pm4kit/decode/sample_diff.h>
#include <pm4kit/decode/scan.h>
#include <pm4kit/encode/planner.h>
#include <pm4kit/read/recording.h>
#include <pm4kit/write/samples.h>

#include <string.h>

static struct pm4k_recording *read_bytes(const uint8_t *data, size_t size,
                                         const struct pm4k_recording_options *options)
{
    struct pm4k_input *input;
    struct pm4k_recording *recording = nullptr;
    struct pm4k_error error;
    if (pm4k_input_open_memory(data, size, "samples", &input, &error) == PM4K_OK)
        (void)pm4k_recording_read(input, options, &recording, &error); /* null on failure */
    return recording;
}

/* `variant` selects the options and the number of runs. */
static void compare_with_itself(struct pm4k_output *output, const struct pm4k_summary *summary,
                                size_t variant)
{
    const struct pm4k_sample_diff_options options = {.per_sample = variant % 2, .prints_all = true};
    const struct pm4k_sample_diff_result *result;
    struct pm4k_sample_diff *diff;
    enum pm4k_status status = pm4k_sample_diff_new(&options, &diff, nullptr);
    size_t run_count = variant % 3 ? 2 : 4;
    for (size_t run = 0; run < run_count && status == PM4K_OK; run++)
        status = pm4k_sample_diff_add_run(diff, run >= run_count / 2, summary, nullptr);
    if (status == PM4K_OK && pm4k_sample_diff_finish(diff, &result, nullptr) == PM4K_OK) {
        for (size_t i = 0; i < result->values.row_count; i++)
            FUZZ_CHECK(result->values.rows[i].verdict != PM4K_VERDICT_DIFFERENT);
        pm4k_write_sample_diff(output, diff, variant % 5 ? PM4K_FORMAT_TEXT : PM4K_FORMAT_JSON);
    }
    pm4k_sample_diff_free(diff);
}

/* `variant` selects the writer and the view. Frees the recording. */
static void write_all(struct pm4k_recording *recording, struct pm4k_view view, size_t variant)
{
    pm4k_table_writer *writers[] = {pm4k_write_samples_text, pm4k_write_samples_json,
                                    pm4k_write_samples_csv,  pm4k_write_samples_long,
                                    pm4k_write_samples_cbor, pm4k_write_samples_perfetto,
                                    pm4k_write_samples_html};
    pm4k_table_writer *write = writers[variant % PM4K_COUNT(writers)];
    struct pm4k_scan *scan = nullptr;
    const struct pm4k_table *table;
    const struct pm4k_summary *summary;
    struct pm4k_output *output;
    struct pm4k_error error;
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    view.all_metrics = view.is_overview = write == pm4k_write_samples_html;
    view.by = variant / 4 % (PM4K_BY_DEVICE + 1);
    view.detects_phases = view.by == PM4K_BY_DEVICE && variant % 2 && !view.is_overview;
    view.bin = (struct pm4k_time){variant / 16 % 4, 3};
    if (recording && pm4k_scan_new(recording, &view, &scan, &error) == PM4K_OK &&
        pm4k_scan_table(scan, &table, &error) == PM4K_OK &&
        write(output, table, &error) == PM4K_OK) {
        FUZZ_CHECK(pm4k_scan_finish(scan, &summary, &error) == PM4K_OK);
        compare_with_itself(output, summary, variant);
    }
    pm4k_output_free(output);
    pm4k_scan_free(scan);
    pm4k_recording_free(recording);
}

static size_t get_variant(const uint8_t *data, size_t size)
{
    return size ? data[size - 1] : 0;
}

static struct pm4k_plan *create_plan(const char *chip, const char *first, const char *second)
{
    struct pm4k_config *config = pm4k_config_new(pm4k_chip_find(chip), PM4K_KIND_SPM);
    struct pm4k_config_place location = {};
    struct pm4k_plan *plan;
    FUZZ_CHECK(config && pm4k_config_add_named(config, first, location, nullptr) == PM4K_OK &&
               pm4k_config_add_named(config, second, location, nullptr) == PM4K_OK &&
               pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, nullptr) == PM4K_OK);
    pm4k_config_free(config);
    return plan;
}

/* The bytes are the descriptor, and also the samples: raw, or as the allocation that they start. */
FUZZ_TARGET(spm_descriptor, "reference/spm-decode/*/descriptor.bin")
{
    size_t variant = get_variant(data, size);
    struct pm4k_recording_options options = {.format =
                                                 size > PM4K_DESCRIPTOR_BYTES ? nullptr : "raw",
                                             .max_size = 1 << 20,
                                             .has_descriptor_layout = variant & 64,
                                             .descriptor_layout = variant & 1,
                                             .tolerates_bad_descriptor = variant & 128};
    if (pm4k_input_open_memory(data, size, "descriptor", &options.descriptor, nullptr) == PM4K_OK)
        write_all(read_bytes(data, size, &options), (struct pm4k_view){}, variant);
    pm4k_input_free(options.descriptor);
}

FUZZ_TARGET(spm_buffer, "reference/spm-decode/*/driver_buffer.bin reference/spm-decode/new-*/spm_* "
                        "mesa/rgp/gfx10*.raw spm/spm_dump_0.txt")
{
    static const char *const formats[] = {nullptr, "driver-buffer", "radv-ring", "text-dump"};
    size_t variant = get_variant(data, size);
    struct pm4k_plan *plan = variant / 64 == 2 || size % 64 == 32
                                 ? create_plan("navi21", "GL2C_REQ[0]", "GL2C_MISS[0]")
                                 : create_plan("gfx942", "SQ_WAVES", "TCC_HIT[0]");
    const struct pm4k_recording_options options = {
        .format = formats[variant / 64], .max_size = 1 << 20, .config_plans = plan};
    /* Compressed samples are streamed without a limit, so a few bytes could take minutes. */
    if (size < 4 || (memcmp(data + 1, "\xB5\x2F\xFD", 3) != 0 &&
                     memcmp(data + 1, "*M\x18", 3) != 0 && memcmp(data, "\x1F\x8B", 2) != 0))
        write_all(read_bytes(data, size, &options), (struct pm4k_view){}, variant);
    pm4k_plan_free(plan);
}

/* One metric a line. The last is also tried as a glob and as a time. */
FUZZ_TARGET(spm_formula, "spm/metrics.txt")
{
    uint16_t samples[3][160];
    for (size_t i = 0; i < sizeof samples / 2; i++)
        samples[i / 160][i % 160] =
            i % 160 < 4 ? (uint16_t)(i % 160 ? 0 : i) : (uint16_t)(i % 7 - 1);
    char *text = strndup((const char *)data, size);
    const char *lines[8];
    struct pm4k_view view = {.metrics = lines};
    for (char *remaining = text; remaining && *remaining && view.metric_count < PM4K_COUNT(lines);)
        lines[view.metric_count++] = strsep(&remaining, "\n");
    struct pm4k_plan *plan = create_plan("gfx942", "SQ_WAVES", "L2CacheHit[0-3]");
    const struct pm4k_recording_options options = {.format = "raw", .config_plans = plan};
    write_all(read_bytes((const uint8_t *)samples, sizeof samples, &options), view, size);
    if (view.metric_count) {
        view = (struct pm4k_view){.counters = &lines[view.metric_count - 1], .counter_count = 1};
        if (pm4k_time_parse(*view.counters, 1000000, &view.from, nullptr) == PM4K_OK)
            view.counter_count = 0;
        write_all(read_bytes((const uint8_t *)samples, sizeof samples, &options), view, size);
    }
    pm4k_plan_free(plan);
    free(text);
}

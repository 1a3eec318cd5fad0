/* The HTML report on recordings at the limits of size and name length. */
#include "formats/model/counters/recording.h"
#include "support.h"

#include <pm4kit/decode/scan.h>
#include <pm4kit/write/samples.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_LIMIT = 5000000 };

#define SPIKE UINT64_C(98765432109876543)

struct dimensions {
    size_t counter_count;
    size_t name_length;
    uint32_t xcc_count;
    size_t dispatch_count;
    size_t sample_count;
};

static void add_track(struct pm4k_recording *recording, uint32_t xcc, size_t dispatch,
                      size_t sample_count)
{
    struct pm4k_track *track = pm4k_recording_add_track(recording, xcc);
    size_t word_count = recording->sample_size / sizeof(uint64_t);
    uint64_t *values = calloc(sample_count, recording->sample_size);
    uint64_t state = dispatch;
    for (size_t i = 0; i < sample_count * word_count; i++) {
        state = state * UINT64_C(6364136223846793005) + 1442695040888963407;
        values[i] =
            i % word_count ? state >> 16 : 1000 + 10 * (dispatch * sample_count + i / word_count);
    }
    track->has_dispatch = true;
    track->dispatch = dispatch;
    track->kernel = strdup("void kernel<<C>(float const*, float*, unsigned long)");
    track->bytes = (uint8_t *)values;
    track->size = sample_count * recording->sample_size;
}

/* Values of 48 bits. The first counter's very last is SPIKE. Names grow sixfold when escaped. */
static struct pm4k_recording *create_recording(struct dimensions dimensions)
{
    struct pm4k_recording *recording = pm4k_recording_new("made up", "raw");
    char *name = calloc(1, dimensions.name_length + 32);
    for (size_t i = 0; i < dimensions.counter_count; i++) {
        memset(name, '<', dimensions.name_length);
        snprintf(name + dimensions.name_length, 32, "C%zu", i);
        pm4k_recording_add_counter(
            recording, &(struct pm4k_recorded_counter){.name = name, .event = -1, .instance = -1});
        pm4k_recording_add_series(
            recording,
            (struct pm4k_series){.se = -1, .sa = -1, .wgp = -1, .storage = PM4K_STORED_64});
    }
    free(name);
    for (size_t i = 0; i < dimensions.dispatch_count * dimensions.xcc_count; i++)
        add_track(recording, (uint32_t)(i % dimensions.xcc_count), i / dimensions.xcc_count,
                  dimensions.sample_count);
    struct pm4k_track *last = &recording->tracks[recording->track_count - 1];
    memcpy(last->bytes + last->size - recording->sample_size + 8, &(uint64_t){SPIKE}, 8);
    cr_assert_eq(pm4k_recording_finish(recording, nullptr), PM4K_OK);
    return recording;
}

static struct pm4k_output *create_report(struct dimensions dimensions)
{
    struct pm4k_recording *recording = create_recording(dimensions);
    struct pm4k_scan *scan;
    const struct pm4k_table *table;
    struct pm4k_output *output;
    struct pm4k_view view = {.is_overview = true};
    cr_assert_eq(pm4k_scan_new(recording, &view, &scan, nullptr), PM4K_OK);
    cr_assert_eq(pm4k_scan_table(scan, &table, nullptr), PM4K_OK);
    cr_assert_eq(pm4k_output_open_memory(&output, nullptr), PM4K_OK);
    enum pm4k_status status = pm4k_write_samples_html(output, table, nullptr);
    pm4k_scan_free(scan);
    pm4k_recording_free(recording);
    if (status == PM4K_ERR_UNSUPPORTED) {
        pm4k_output_free(output);
        skip_without_dependency("dygraphs");
    }
    cr_assert_eq(status, PM4K_OK);
    return output;
}

static void check_report(struct dimensions dimensions, const char *expected)
{
    struct pm4k_output *output = create_report(dimensions);
    size_t size;
    const char *page = pm4k_output_get_memory(output, &size);
    const char *data = strstr(page, "id=\"data\">");
    cr_expect_lt(size, PAGE_LIMIT);
    cr_expect(strstr(page, expected), "no '%s'", expected);
    cr_expect(!strstr(page, "<<C"));
    cr_expect(dimensions.name_length > 1000 || strstr(data, "98765432109876543"),
              "the peak is lost");
    pm4k_output_free(output);
}

Test(report, long_numbers_are_merged_to_fit)
{
    check_report((struct dimensions){48, 2, 1, 1, 8192}, "\"merged\":true");
}

Test(report, many_dispatches_keep_their_peaks)
{
    check_report((struct dimensions){20, 2, 2, 12000, 2}, "\"merged\":true");
}

Test(report, omitted_counters_are_counted)
{
    check_report((struct dimensions){4000, 40, 8, 1, 20}, "Omitted because of the size limit");
}

Test(report, an_oversized_name_is_omitted)
{
    check_report((struct dimensions){2, 1 << 20, 1, 1, 4}, "\"omitted\":2");
}

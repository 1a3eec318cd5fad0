/* The scan and its writers, on random recordings, compared with naive sums and printf. */
#include "decode/samples/accumulator.h"
#include "decode/samples/export/format.h"
#include "decode/samples/time_parser.h"
#include "formats/base/bits.h"
#include "formats/model/counters/recording.h"
#include "formats/read/spm/descriptor.h"
#include "support.h"

#include <pm4kit/read/recording.h>

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

enum { LINE_COUNT = 6, WORD_COUNT = 16 * LINE_COUNT, SAMPLE_SIZE = 2 * WORD_COUNT };

/* Every third word is all ones or next to it, so that both halves of a count often are. */
static uint16_t generate_word(uint64_t *seed)
{
    uint64_t bits = next_random(seed);
    return (uint16_t)(bits % 3 ? bits >> 48 >> (bits >> 8 & 15) : 0xFFFF - (bits % 5 == 0));
}

static struct pm4k_recording *generate_recording(uint64_t seed, size_t sample_count)
{
    struct pm4k_error error;
    struct pm4k_recording *recording = pm4k_recording_new("random", "raw");
    recording->is_raw = true;
    recording->sample_size = SAMPLE_SIZE;
    for (size_t count = 1 + next_random_below(&seed, 40); count; count--) {
        uint8_t storage = (uint8_t)next_random_below(&seed, PM4K_STORED_32 + 1);
        uint32_t word =
            4 + next_random_below(&seed, WORD_COUNT - 4 - (storage > PM4K_STORED_LOW_16 ? 16 : 0));
        pm4k_recording_add_counter(recording,
                                   &(struct pm4k_recorded_counter){.event = -1, .instance = -1});
        pm4k_recording_add_series(recording,
                                  (struct pm4k_series){0, 2 * word, -1, -1, -1, storage});
    }
    struct pm4k_track *track = pm4k_recording_add_track(recording, 0);
    uint16_t *words = malloc(sample_count * SAMPLE_SIZE);
    for (size_t i = 0; i < sample_count * WORD_COUNT; i++)
        words[i] = generate_word(&seed);
    for (uint64_t i = 0; i < sample_count; i++)
        memcpy(words + i * WORD_COUNT, &(uint64_t){INT64_MAX - 4000 + 400 * i}, sizeof(uint64_t));
    track->bytes = (uint8_t *)words;
    track->size = sample_count * SAMPLE_SIZE;
    assert_ok(pm4k_recording_finish(recording, &error));
    return recording;
}

/* Returns false if the value is saturated. */
static bool read_expected_value(const struct pm4k_recording *recording, size_t sample,
                                size_t series, uint64_t *value)
{
    struct pm4k_series source = recording->series[series];
    const uint16_t *word =
        (uint16_t *)recording->tracks[0].bytes + sample * WORD_COUNT + source.offset / 2;
    *value = *word;
    if (source.storage <= PM4K_STORED_LOW_16)
        return source.storage == PM4K_STORED_LOW_16 || *value != 0xFFFF;
    *value += 65536ULL * word[source.storage == PM4K_STORED_32 ? 1 : 16];
    return *value != 0xFFFFFFFF;
}

static void check_sums(const struct pm4k_recording *recording, size_t sample_count, bool uses_avx2)
{
    struct pm4k_error error;
    struct pm4k_scan *scan;
    const struct pm4k_summary *summary;
    assert_ok(pm4k_scan_new(recording, &(struct pm4k_view){}, &scan, &error));
    scan->accumulator->lanes.uses_avx2 &= uses_avx2;
    assert_ok(pm4k_scan_finish(scan, &summary, &error));
    cr_assert_eq(summary->sample_count, sample_count);
    for (size_t series = 0; series < recording->series_count; series++) {
        uint64_t sum = 0;
        uint64_t peak = 0;
        uint64_t saturated_count = 0;
        for (size_t sample = 0; sample < sample_count; sample++) {
            uint64_t value;
            bool is_count = read_expected_value(recording, sample, series, &value);
            saturated_count += !is_count;
            sum += is_count ? value : 0;
            peak = is_count && value > peak ? value : peak;
        }
        const struct pm4k_statistics *statistics = &summary->counters[series].statistics;
        cr_assert(statistics->sum.count == sum && statistics->peak.count == peak &&
                      statistics->saturated_count == saturated_count &&
                      statistics->value_count == sample_count - saturated_count,
                  "series %zu of %zu samples", series, sample_count);
    }
    pm4k_scan_free(scan);
}

Test(samples, sums_match_a_naive_sum_at_each_vector_width)
{
    static const size_t lengths[] = {1, 2, 31, 33, 341, 342, 1000, 5000};
    for (size_t iteration = 0; iteration < 4 * PM4K_COUNT(lengths); iteration++) {
        size_t sample_count = lengths[iteration % PM4K_COUNT(lengths)];
        struct pm4k_recording *recording = generate_recording(iteration, sample_count);
        check_sums(recording, sample_count, true);
        check_sums(recording, sample_count, false);
        pm4k_recording_free(recording);
    }
}

static enum pm4k_status read_full_samples(const void *context, uint64_t position, void *destination,
                                          size_t size, struct pm4k_error *error)
{
    (void)context;
    (void)error;
    for (size_t at = 0; at < size; at += 16) {
        uint64_t sample[] = {position + at + 1, UINT64_C(0xFFFFFFFEFFFFFFFE)};
        memcpy((uint8_t *)destination + at, sample, sizeof sample);
    }
    return PM4K_OK;
}

/* Long enough for one point of a sparkline to span more samples than a lane can count. */
Test(samples, lanes_are_flushed_before_they_overflow)
{
    const uint64_t sample_count = 70 << 16;
    struct pm4k_error error;
    struct pm4k_recording *recording = pm4k_recording_new("full", "raw");
    for (size_t i = 0; i < 4; i++) {
        pm4k_recording_add_counter(recording, &(struct pm4k_recorded_counter){});
        pm4k_recording_add_series(recording, (struct pm4k_series){.storage = PM4K_STORED_16});
    }
    *pm4k_recording_add_track(recording, 0) =
        (struct pm4k_track){.size = 16 * sample_count, .read_at = read_full_samples};
    struct pm4k_scan *scan;
    const struct pm4k_summary *summary;
    assert_ok(pm4k_recording_finish(recording, &error));
    assert_ok(pm4k_scan_new(recording, &(struct pm4k_view){}, &scan, &error));
    assert_ok(pm4k_scan_finish(scan, &summary, &error));
    cr_assert_eq(summary->counters[0].statistics.sum.count, sample_count * 0xFFFE);
    cr_assert_eq(summary->counters[1].statistics.sum.count, 0);
    cr_assert_eq(summary->counters[1].statistics.saturated_count, sample_count);
    pm4k_scan_free(scan);
    pm4k_recording_free(recording);
}

static enum pm4k_status read_zero_bytes(void *, void *, size_t, size_t *bytes_read,
                                        struct pm4k_error *)
{
    *bytes_read = 0;
    return PM4K_OK;
}

Test(samples, a_second_scan_of_a_streamed_track_fails)
{
    struct pm4k_error error;
    struct pm4k_recording *recording = generate_recording(1, 1);
    recording->tracks[0].source.read = read_zero_bytes;
    for (int scan_index = 0; scan_index < 2; scan_index++) {
        struct pm4k_scan *scan;
        const struct pm4k_summary *summary;
        assert_ok(pm4k_scan_new(recording, nullptr, &scan, &error));
        cr_assert_eq(pm4k_scan_finish(scan, &summary, &error),
                     scan_index ? PM4K_ERR_INVALID : PM4K_OK);
        pm4k_scan_free(scan);
    }
    pm4k_recording_free(recording);
}

static char *write_to_string(const struct pm4k_recording *recording, pm4k_table_writer *write,
                             struct pm4k_view view, unsigned thread_count, bool uses_avx2)
{
    struct pm4k_error error;
    struct pm4k_scan *scan;
    const struct pm4k_table *table;
    struct pm4k_output *output;
    assert_ok(pm4k_output_open_memory(&output, &error));
    pm4k_output_set_threads(output, thread_count);
    assert_ok(pm4k_scan_new(recording, &view, &scan, &error));
    scan->accumulator->lanes.uses_avx2 &= uses_avx2;
    assert_ok(pm4k_scan_table(scan, &table, &error));
    assert_ok(write(output, table, &error));
    char *text = strdup(pm4k_output_get_memory(output, nullptr));
    pm4k_output_free(output);
    pm4k_scan_free(scan);
    return text;
}

Test(samples, a_large_csv_matches_printf)
{
    enum { SAMPLE_COUNT = 6000 };
    struct pm4k_recording *recording = generate_recording(5, SAMPLE_COUNT);
    char *text = write_to_string(recording, pm4k_write_samples_csv, (struct pm4k_view){}, 2, true);
    const char *line = strchr(text, '\n') + 1;
    for (uint64_t sample = 0; sample < SAMPLE_COUNT; sample++) {
        char row[1024];
        char *position = row + sprintf(row, "0,%" PRIu64 ",%" PRIu64 ",",
                                       INT64_MAX - 4000 + 400 * sample, sample);
        for (size_t series = 0; series < recording->series_count; series++) {
            uint64_t value;
            *position++ = ',';
            if (read_expected_value(recording, sample, series, &value))
                position += sprintf(position, "%" PRIu64, value);
        }
        *position++ = '\n';
        if (strncmp(line, row, (size_t)(position - row)) != 0)
            cr_assert_fail("row %" PRIu64 " is %.200s", sample, line);
        line += position - row;
    }
    cr_assert_str_empty(line);
    free(text);
    pm4k_recording_free(recording);
}

Test(samples, output_is_the_same_at_any_thread_count_and_vector_width)
{
    pm4k_table_writer *writers[] = {pm4k_write_samples_csv, pm4k_write_samples_long,
                                    pm4k_write_samples_json, pm4k_write_samples_text};
    const char *metric = "third=counter_0/3";
    struct pm4k_recording *recording = generate_recording(5, 6000);
    for (size_t iteration = 0; iteration < 2 * PM4K_COUNT(writers); iteration++) {
        struct pm4k_view view = {.metrics = &metric, .metric_count = 1};
        if (iteration % 2)
            view.bin = (struct pm4k_time){PM4K_TIME_TICKS, 500};
        char *serial = write_to_string(recording, writers[iteration / 2], view, 1, false);
        char *parallel = write_to_string(recording, writers[iteration / 2], view, 4, true);
        cr_assert(strlen(serial) > 1000 && strcmp(serial, parallel) == 0, "turn %zu", iteration);
        free(serial);
        free(parallel);
    }
    pm4k_recording_free(recording);
}

static const char *format_double(char text[NUMBER_SIZE], double value)
{
    *pm4k_put_double(text, value) = '\0';
    return text;
}

Test(samples, doubles_round_trip)
{
    char text[NUMBER_SIZE];
    cr_assert_str_eq(format_double(text, 0.1), "0.1");
    cr_assert_str_eq(format_double(text, -62.5), "-62.5");
    cr_assert_str_eq(format_double(text, 0.00125), "0.00125");
    cr_assert_str_eq(format_double(text, -0.0), "0");
    cr_assert_str_eq(format_double(text, 123456789012.0), "123456789012");
    uint64_t seed = 3;
    for (size_t iteration = 0; iteration < 200000; iteration++) {
        double value = ldexp((double)next_random(&seed), (int)next_random_below(&seed, 80) - 84);
        if (iteration % 4 == 0) /* just beside a power of ten */
            value = pow(10, (double)next_random_below(&seed, 22) - 5) *
                    (1 + DBL_EPSILON / 2 * ((double)next_random_below(&seed, 17) - 8));
        if (iteration % 100 == 1)
            value = ldexp(-value, (int)next_random_below(&seed, 1900) - 1000);
        if (strtod(format_double(text, value), nullptr) != value)
            cr_assert_fail("%.17g became %s", value, text);
    }
}

Test(samples, times_are_exact)
{
    static const struct {
        const char *text;
        struct pm4k_time time;
    } cases[] = {{"18446744073709551615", {PM4K_TIME_TIMESTAMP, UINT64_MAX}},
                 {"+0x10", {PM4K_TIME_TICKS, 16}},
                 {"1 Sample", {PM4K_TIME_SAMPLES, 1}},
                 {"0.3ms", {PM4K_TIME_TICKS, 30000}},
                 {"2.5 us", {PM4K_TIME_TICKS, 250}},
                 {"1.5samples", {0}},
                 {"-3", {0}},
                 {"999999999999999s", {0}},
                 {"", {0}}};
    for (size_t i = 0; i < PM4K_COUNT(cases); i++) {
        struct pm4k_time time;
        if (pm4k_time_parse(cases[i].text, 100000000, &time, nullptr) != PM4K_OK)
            time = (struct pm4k_time){};
        cr_assert(time.unit == cases[i].time.unit && time.value == cases[i].time.value, "%s",
                  cases[i].text);
    }
}

Test(samples, a_descriptor_is_read_in_the_requested_layout)
{
    struct pm4k_error error;
    size_t size;
    void *page = read_file(FIXTURES "reference/spm-decode/ambiguous-as-old/descriptor.bin", &size);
    struct pm4k_layout *old;
    struct pm4k_layout *new;
    assert_ok(pm4k_descriptor_parse(page, size, PM4K_DESCRIPTOR_OLD, &old, &error));
    assert_ok(pm4k_descriptor_parse(page, size, PM4K_DESCRIPTOR_NEW, &new, &error));
    cr_assert(old->xcc_count == 1 && old->entry_count == 2 && old->columns[1].word == 65);
    cr_assert(new->xcc_count == 2 && new->entry_count == 1 && new->columns[1].word == 64);
    pm4k_layout_free(old);
    pm4k_layout_free(new);
    free(page);
}

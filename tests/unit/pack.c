/* Library tests of the .pm4k writer and reader. */
#include "formats/base/bits.h"
#include "formats/model/counters/recording.h"
#include "formats/tables/chip_names.h"
#include "support.h"

#include <pm4kit/read.h>
#include <pm4kit/write.h>

#include <stdlib.h>
#include <string.h>

static struct pm4k_output *write_pack(const struct pm4k_capture *capture,
                                      const struct pm4k_recording *recording)
{
    struct pm4k_error error;
    struct pm4k_output *output;
    struct pm4k_packer *packer;
    assert_ok(pm4k_output_open_memory(&output, &error));
    assert_ok(pm4k_packer_new(output, nullptr, &packer, &error));
    assert_ok(pm4k_packer_add_capture(packer, capture, &error));
    if (recording) {
        assert_ok(pm4k_packer_add_recording(packer, recording, &error));
        cr_assert_eq(pm4k_packer_add_recording(packer, recording, &error), PM4K_ERR_INVALID);
    }
    assert_ok(pm4k_packer_finish(packer, &error));
    pm4k_packer_free(packer);
    return output;
}

static struct pm4k_input *make_input(const void *bytes, size_t size)
{
    struct pm4k_error error;
    struct pm4k_input *input;
    assert_ok(pm4k_input_open_memory(bytes, size, "pack", &input, &error));
    return input;
}

static const uint32_t nop[] = {0xC0011000, 1, 2};

Test(pack, every_chip_and_set_of_chips_comes_back)
{
    struct pm4k_error error;
    uint64_t seed = 4;
    for (size_t i = 0; pm4k_chip_get_alias(i); i++) {
        struct pm4k_capture *capture =
            create_capture_from_dwords(pm4k_chip_get_alias(i), PM4K_ENGINE_GFX, nop, 3);
        capture->gpu.candidate_chips |=
            UINT64_C(1) << next_random_below(&seed, (uint32_t)pm4k_chip_get_count());
        struct pm4k_output *output = write_pack(capture, nullptr);
        size_t size;
        const char *bytes = pm4k_output_get_memory(output, &size);
        struct pm4k_capture *read;
        assert_ok(pm4k_capture_read(make_input(bytes, size), nullptr, &read, &error));
        cr_assert_eq(read->gpu.chip, capture->gpu.chip, "%s", pm4k_chip_get_alias(i));
        cr_assert_eq(read->gpu.candidate_chips, capture->gpu.candidate_chips, "%s",
                     pm4k_chip_get_alias(i));
        pm4k_capture_free(read);
        pm4k_capture_free(capture);
        pm4k_output_free(output);
    }
}

/* Uses the readers that detect the format, as the tools do. */
static bool captures_report_corruption(const void *bytes, size_t size)
{
    struct pm4k_error error;
    struct pm4k_capture *capture;
    if (pm4k_capture_read(make_input(bytes, size), nullptr, &capture, &error) != PM4K_OK)
        return true;
    bool is_corrupt =
        capture->diagnostics.count && capture->diagnostics.items[0].severity == PM4K_ERROR;
    pm4k_capture_free(capture);
    return is_corrupt;
}

static bool samples_report_corruption(const void *bytes, size_t size)
{
    struct pm4k_error error;
    struct pm4k_recording *recording;
    if (pm4k_recording_read(make_input(bytes, size), &(struct pm4k_recording_options){}, &recording,
                            &error) != PM4K_OK)
        return true;
    bool is_corrupt = recording->diagnostics.count != 0;
    for (size_t i = 0; i < recording->track_count; i++) {
        char buffer[4096];
        is_corrupt |= pm4k_track_read(&recording->tracks[i], 0, buffer, sizeof buffer, &size,
                                      &error) != PM4K_OK;
    }
    pm4k_recording_free(recording);
    return is_corrupt;
}

/* Each sample has one value: its XCC, plus its row index on odd XCCs. */
static struct pm4k_recording *make_recording(size_t track_count, size_t row_count)
{
    struct pm4k_recording *recording = pm4k_recording_new("run", "raw");
    cr_assert(pm4k_recording_add_counter(recording, &(struct pm4k_recorded_counter){.name = "X"}));
    cr_assert(
        pm4k_recording_add_series(recording, (struct pm4k_series){.storage = PM4K_STORED_64}));
    for (uint32_t xcc = 0; xcc < track_count; xcc++) {
        struct pm4k_track *track = pm4k_recording_add_track(recording, xcc);
        uint64_t *cells = calloc(2 * row_count, sizeof *cells);
        for (size_t row = 0; row < row_count; row++)
            cells[2 * row + 1] = xcc + (xcc % 2 ? row : 0);
        track->bytes = (uint8_t *)cells;
        track->size = 2 * row_count * sizeof *cells;
    }
    return recording;
}

Test(pack, any_changed_lost_or_added_byte_is_reported)
{
    struct pm4k_capture *capture = create_capture_from_dwords("navi21", PM4K_ENGINE_GFX, nop, 3);
    struct pm4k_recording *recording = make_recording(2, 20);
    struct pm4k_output *output = write_pack(capture, recording);
    size_t size;
    const char *intact = pm4k_output_get_memory(output, &size);
    char *bytes = malloc(size + 1);
    bool (*const readers[])(const void *, size_t) = {captures_report_corruption,
                                                     samples_report_corruption};
    for (size_t k = 0; k < PM4K_COUNT(readers); k++) {
        cr_assert_not(readers[k](intact, size));
        for (size_t at = 0; at < size; at++) {
            cr_assert(readers[k](intact, at), "truncated at %zu", at);
            memcpy(bytes, intact, size);
            bytes[at] = (char)(bytes[at] ^ 1 << at % 8);
            cr_assert(readers[k](bytes, size), "changed at %zu", at);
            memcpy(bytes + at, intact + at + 1, size - at - 1);
            cr_assert(readers[k](bytes, size - 1), "deleted at %zu", at);
            memcpy(bytes + at, intact + at, 1);
            memcpy(bytes + at + 1, intact + at, size - at);
            cr_assert(readers[k](bytes, size + 1), "duplicated at %zu", at);
        }
    }
    free(bytes);
    pm4k_output_free(output);
    pm4k_recording_free(recording);
    pm4k_capture_free(capture);
}

Test(pack, tracks_that_are_passed_over_are_held_within_the_limit)
{
    enum { TRACK_COUNT = 3, ROW_COUNT = 5000, TRACK_SIZE = 16 * ROW_COUNT };
    struct pm4k_error error;
    struct pm4k_recording *recording = make_recording(TRACK_COUNT, ROW_COUNT);
    struct pm4k_output *output = write_pack(nullptr, recording);
    size_t size;
    size_t bytes_read;
    const char *bytes = pm4k_output_get_memory(output, &size);
    char *buffer = malloc(TRACK_SIZE + 1);
    struct pm4k_capture *none;
    struct pm4k_recording *read;

    assert_ok(pm4k_pack_read(make_input(bytes, size), 0, &none, &read, &error));
    cr_assert_null(none);
    for (size_t i = TRACK_COUNT; i-- > 0;) {
        assert_ok(
            pm4k_track_read(&read->tracks[i], 0, buffer, TRACK_SIZE + 1, &bytes_read, &error));
        cr_assert_eq(bytes_read, TRACK_SIZE);
        cr_assert_arr_eq(buffer, recording->tracks[i].bytes, TRACK_SIZE);
    }
    pm4k_recording_free(read);

    assert_ok(pm4k_pack_read(make_input(bytes, size), TRACK_SIZE, &none, &read, &error));
    cr_assert_eq(pm4k_track_read(&read->tracks[2], 0, buffer, 1, &bytes_read, &error),
                 PM4K_ERR_LIMIT);
    pm4k_recording_free(read);
    free(buffer);
    pm4k_output_free(output);
    pm4k_recording_free(recording);
}

/* Reads the drivers' sample buffers: KFD's, which has one partition per XCC, and RADV's ring. */
#include "formats/base/bits.h"
#include "formats/model/counters/timestamp_stats.h"
#include "formats/tables/perfmon.h"
#include "internal.h"

/* Fields of KFD's partition header. */
constexpr size_t VALID_SIZE_OFFSET = 4;
constexpr size_t LOSS_FLAG_OFFSET = 8;
constexpr size_t RESERVED_OFFSET = 12;

/* The partitioning of one or more consecutive KFD buffers. */
struct geometry {
    uint64_t start_offset;
    uint64_t partition_size; /* including the header */
    uint32_t buffer_count;
    uint32_t xcc_count;
};

size_t pm4k_count_written_bytes(const uint8_t *head, size_t size, uint32_t sample_size)
{
    size_t used_size = size;
    while (used_size && !head[used_size - 1])
        used_size--;
    used_size += (sample_size - used_size % sample_size) % sample_size;
    return pm4k_min(used_size, size);
}

/* A sample of zeros can resemble a header, and a counter can increase like a timestamp, so both the
 * header fields and the timestamps are checked. */
static bool has_header_before_samples(const uint8_t *head, size_t size, uint32_t sample_size,
                                      uint64_t valid_size)
{
    size_t capacity = size - BUFFER_HEADER_SIZE;
    struct pm4k_timestamp_stats raw_stats = pm4k_measure_timestamps(
        head, pm4k_count_written_bytes(head, size, sample_size), sample_size);
    struct pm4k_timestamp_stats framed_stats = pm4k_measure_timestamps(
        head + BUFFER_HEADER_SIZE, (size_t)pm4k_min(valid_size, capacity), sample_size);
    bool is_header = valid_size % sample_size == 0 &&
                     is_all_zero(head + RESERVED_OFFSET, BUFFER_HEADER_SIZE - RESERVED_OFFSET);
    bool is_raw = size > sample_size + BUFFER_HEADER_SIZE &&
                  raw_stats.increasing_count * 2 > raw_stats.step_count;
    bool is_framed =
        framed_stats.step_count
            ? framed_stats.increasing_count * 2 > framed_stats.step_count &&
                  (!is_raw || (is_header && raw_stats.regular_count < raw_stats.step_count))
            : is_header && valid_size <= capacity && size != sample_size &&
                  (!is_raw || (valid_size && raw_stats.regular_count < raw_stats.step_count));
    /* Raw samples of another layout have valid timestamps only at their actual sample size. */
    return is_framed && ((is_header && valid_size) || !pm4k_detect_sample_size(head, size, true));
}

bool pm4k_is_driver_buffer(const uint8_t *head, size_t size, uint32_t sample_size)
{
    if (size < BUFFER_HEADER_SIZE || pm4k_load_le32(head + VALID_SIZE_OFFSET) % PM4K_LINE_BYTES ||
        is_all_zero(head, size))
        return false;
    /* If the first partition is empty, check the version: only its top and low bytes are used. */
    uint32_t valid_size = pm4k_load_le32(head + VALID_SIZE_OFFSET);
    if (valid_size == 0 && (pm4k_load_le32(head) & 0x00FFFF00 ||
                            pm4k_load_le32(head + LOSS_FLAG_OFFSET) > 1 || size % PM4K_LINE_BYTES))
        return false;
    return has_header_before_samples(head, size, sample_size, valid_size);
}

static uint32_t get_ring_unit_size(const struct pm4k_recording *recording)
{
    return recording->chip ? pm4k_chip_get_perfmon(recording->chip)->ring_unit : 0;
}

bool pm4k_is_radv_ring(const uint8_t *head, size_t size, const struct pm4k_recording *recording)
{
    return size >= BUFFER_HEADER_SIZE && get_ring_unit_size(recording) &&
           pm4k_load_le32(head + VALID_SIZE_OFFSET) == 0 &&
           has_header_before_samples(head, size, recording->sample_size,
                                     (uint64_t)pm4k_load_le32(head) *
                                         get_ring_unit_size(recording));
}

/* Scores the plausibility of the partition headers at the offsets that `geometry` implies. */
static enum pm4k_status score_geometry(const struct seekable_input *input, struct geometry geometry,
                                       uint32_t sample_size, int *score, struct pm4k_error *error)
{
    *score = 0;
    for (uint32_t partition = 0; partition < geometry.buffer_count * geometry.xcc_count;
         partition++) {
        uint8_t header[BUFFER_HEADER_SIZE];
        PM4K_TRY(pm4k_seekable_input_read(
            input, geometry.start_offset + partition * geometry.partition_size, header,
            sizeof header, error));
        uint32_t valid_size = pm4k_load_le32(header + VALID_SIZE_OFFSET);
        if (valid_size > geometry.partition_size - BUFFER_HEADER_SIZE)
            *score -= 4;
        else if (valid_size && valid_size % PM4K_LINE_BYTES == 0)
            *score += (valid_size % sample_size == 0) +
                      2 * is_all_zero(header + RESERVED_OFFSET, sizeof header - RESERVED_OFFSET);
    }
    return PM4K_OK;
}

struct search {
    const struct seekable_input *input;
    uint32_t sample_size;
    struct geometry best;
    int best_score;
    uint32_t declared_xcc_count;
};

/* aqlprofile rounds a partition down to a multiple of the sample size. With a wrong layout only the
 * unrounded size finds the partitions, and the timestamp check then reports the actual size. */
static enum pm4k_status try_geometry(struct search *search, struct geometry geometry,
                                     struct pm4k_error *error)
{
    uint64_t capacity = search->input->size - geometry.start_offset;
    uint64_t nominal_size = capacity / geometry.buffer_count / geometry.xcc_count;
    if (nominal_size < BUFFER_HEADER_SIZE)
        return PM4K_OK;
    uint64_t sizes[] = {nominal_size - (nominal_size - BUFFER_HEADER_SIZE) % search->sample_size,
                        nominal_size};
    bool is_undeclared = geometry.xcc_count != search->declared_xcc_count;
    for (size_t i = 0; i < PM4K_COUNT(sizes); i++) {
        if (is_undeclared && sizes[i] * geometry.xcc_count != capacity)
            continue;
        int score;
        geometry.partition_size = sizes[i];
        PM4K_TRY(score_geometry(search->input, geometry, search->sample_size, &score, error));
        /* Empty partitions score 0, so an exact file size breaks the tie. */
        score = 2 * score + (sizes[0] * geometry.xcc_count == capacity);
        if (!search->best.xcc_count ||
            (score > search->best_score && (score > 0 || !is_undeclared))) {
            search->best = geometry;
            search->best_score = score;
        }
    }
    return PM4K_OK;
}

/* An allocation has 3 buffers, or 6 in later aqlprofile versions. `xcc_count` is 0 if the layout
 * comes from a setup stream, which does not contain it. */
static enum pm4k_status find_geometry(struct search *search, bool is_allocation, uint32_t xcc_count,
                                      struct pm4k_error *error)
{
    constexpr uint32_t MAX_CANDIDATE_XCC_COUNT = 16;
    search->declared_xcc_count = xcc_count ? xcc_count : 1;
    if (!is_allocation) {
        for (uint32_t attempt = 0; attempt <= MAX_CANDIDATE_XCC_COUNT; attempt++)
            PM4K_TRY(try_geometry(
                search, (struct geometry){0, 0, 1, attempt ? attempt : search->declared_xcc_count},
                error));
    } else if (search->input->size > PM4K_DESCRIPTOR_BYTES) {
        for (uint32_t buffer_count = 3; buffer_count <= 6; buffer_count += 3)
            PM4K_TRY(try_geometry(search,
                                  (struct geometry){PM4K_DESCRIPTOR_BYTES, 0, buffer_count,
                                                    search->declared_xcc_count},
                                  error));
    }
    if (search->best.xcc_count)
        return PM4K_OK;
    return pm4k_fail(error, PM4K_ERR_FORMAT,
                     "the file size of %" PRIu64 " bytes is too small for %s", search->input->size,
                     is_allocation ? "an allocation" : "a driver buffer");
}

static enum pm4k_status add_partition(struct seekable_input *input, uint64_t offset,
                                      uint64_t partition_size, struct pm4k_track *track,
                                      struct pm4k_recording *recording, struct pm4k_error *error)
{
    uint8_t header[BUFFER_HEADER_SIZE];
    PM4K_TRY(pm4k_seekable_input_read(input, offset, header, sizeof header, error));
    uint64_t valid_size = pm4k_load_le32(header + VALID_SIZE_OFFSET);
    uint64_t capacity = partition_size - sizeof header;
    uint64_t usable_size = pm4k_min(valid_size, capacity);
    uint64_t trailing_size = usable_size % recording->sample_size;
    track->lost_data |= pm4k_load_le32(header + LOSS_FLAG_OFFSET) != 0;
    if (valid_size > capacity)
        PM4K_TRY(pm4k_recording_add_diagnostic(
            recording, "damaged-file", error,
            "the header of XCC %u at offset %" PRIu64 " declares %" PRIu64
            " valid bytes, but the partition's capacity is %" PRIu64
            "\nthe file is truncated, or is not a driver buffer of this layout",
            track->xcc, offset, valid_size, capacity));
    else if (trailing_size)
        PM4K_TRY(pm4k_recording_add_diagnostic(
            recording, "cut-sample", error,
            "the %" PRIu64 " valid bytes of XCC %u end %" PRIu64 " bytes into a sample of %u",
            valid_size, track->xcc, trailing_size, recording->sample_size));
    /* Omit a truncated sample, which would misalign the samples of the next buffer. */
    return pm4k_track_add_range(track, input, offset + sizeof header, usable_size - trailing_size,
                                error);
}

enum pm4k_status pm4k_read_driver_buffer(struct seekable_input *input, bool is_allocation,
                                         uint32_t *xcc_count, struct pm4k_recording *recording,
                                         struct pm4k_error *error)
{
    struct search search = {.input = input, .sample_size = recording->sample_size};
    PM4K_TRY(find_geometry(&search, is_allocation, *xcc_count, error));
    struct geometry geometry = search.best;
    *xcc_count = geometry.xcc_count;
    while (recording->track_count < geometry.xcc_count)
        if (!pm4k_recording_add_track(recording, (uint32_t)recording->track_count))
            return pm4k_fail_memory(error);
    uint32_t partition_count = geometry.buffer_count * geometry.xcc_count;
    for (uint32_t partition = 0; partition < partition_count; partition++)
        PM4K_TRY(add_partition(input, geometry.start_offset + partition * geometry.partition_size,
                               geometry.partition_size,
                               &recording->tracks[partition % geometry.xcc_count], recording,
                               error));
    bool is_complete = input->size == partition_count * geometry.partition_size &&
                       (geometry.partition_size - BUFFER_HEADER_SIZE) % recording->sample_size == 0;
    if (is_allocation || is_complete || (geometry.xcc_count == 1 && recording->xcc_count <= 1))
        return PM4K_OK;
    return pm4k_recording_add_diagnostic(
        recording, "damaged-file", error,
        "the file's %" PRIu64 " bytes do not divide into equal partitions of a header and complete "
        "samples, so XCCs may be missing\nthe file is truncated, or the layout belongs to another "
        "run",
        input->size);
}

enum pm4k_status pm4k_read_radv_ring(struct seekable_input *input, struct pm4k_track *track,
                                     struct pm4k_recording *recording, struct pm4k_error *error)
{
    uint32_t unit_count;
    if (!get_ring_unit_size(recording))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "a RADV ring requires the setup stream or config of a chip from gfx10 on");
    if (input->size < BUFFER_HEADER_SIZE)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "the file size of %" PRIu64 " bytes is too small for a ring", input->size);
    PM4K_TRY(pm4k_seekable_input_read(input, 0, &unit_count, sizeof unit_count, error));
    uint64_t written_size = (uint64_t)unit_count * get_ring_unit_size(recording);
    uint64_t capacity = input->size - BUFFER_HEADER_SIZE;
    uint64_t usable_size = pm4k_min(written_size, capacity);
    if (written_size > capacity)
        PM4K_TRY(
            pm4k_recording_add_diagnostic(recording, "ring-overflow", error,
                                          "the ring overflowed, or the file is truncated: %" PRIu64
                                          " bytes were written, and the capacity is %" PRIu64,
                                          written_size, capacity));
    else if (written_size % recording->sample_size)
        PM4K_TRY(
            pm4k_recording_add_diagnostic(recording, "ring-overflow", error,
                                          "the ring overflowed: the %" PRIu64
                                          " bytes written are not a multiple of the sample size %u",
                                          written_size, recording->sample_size));
    return pm4k_track_add_range(track, input, BUFFER_HEADER_SIZE,
                                usable_size - usable_size % recording->sample_size, error);
}

/* Fuzzes the self-describing formats (.rgp, rocprofv3 JSON, .pm4k), merging and decompression. */
#include "formats/base/bits.h"
#include "formats/base/io/input.h"
#include "formats/pack/list.h"
#include "formats/read/rgp/chunks.h"
#include "fuzz.h"

#include <pm4kit/decode.h>
#include <pm4kit/read.h>
#include <pm4kit/write.h>

#include <string.h>
#include <zlib.h>
#include <zstd.h>

enum { MAX_SIZE = 1 << 20 };

static struct pm4k_input *open_bytes(const void *data, size_t size)
{
    struct pm4k_input *input;
    return pm4k_input_open_memory(data, size, "fuzz", &input, nullptr) == PM4K_OK ? input : nullptr;
}

static struct pm4k_output *open_memory_output(void)
{
    struct pm4k_output *output;
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    return output;
}

/* Returns null if a stream could not be read to its end. */
static struct pm4k_output *pack_to_memory(const struct pm4k_capture *captures,
                                          const struct pm4k_recording *recording)
{
    struct pm4k_output *output = open_memory_output();
    struct pm4k_packer *packer;
    FUZZ_CHECK(pm4k_packer_new(output, nullptr, &packer, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_packer_add_capture(packer, captures, nullptr) == PM4K_OK);
    FUZZ_CHECK(!recording || pm4k_packer_add_recording(packer, recording, nullptr) == PM4K_OK);
    enum pm4k_status status = pm4k_packer_finish(packer, nullptr);
    pm4k_packer_free(packer);
    if (status == PM4K_OK || status == PM4K_ERR_CORRUPT)
        return output;
    pm4k_output_free(output);
    return nullptr;
}

/* Checks that a pack can be read, and that repacking it yields the same bytes. */
static void check_round_trip(const struct pm4k_capture *captures,
                             const struct pm4k_recording *recording)
{
    struct pm4k_output *first = pack_to_memory(captures, recording);
    if (!first)
        return;
    size_t size;
    size_t second_size;
    const char *bytes = pm4k_output_get_memory(first, &size);
    struct pm4k_capture *read_captures;
    struct pm4k_recording *read_recording;
    FUZZ_CHECK(pm4k_pack_read(open_bytes(bytes, size), 0, &read_captures, &read_recording,
                              nullptr) == PM4K_OK);
    struct pm4k_output *second = pack_to_memory(read_captures, read_recording);
    FUZZ_CHECK(second);
    const char *second_bytes = pm4k_output_get_memory(second, &second_size);
    FUZZ_CHECK(size == second_size && memcmp(bytes, second_bytes, size) == 0);
    pm4k_capture_free(read_captures);
    pm4k_recording_free(read_recording);
    pm4k_output_free(second);
    pm4k_output_free(first);
}

static void summarize_recording(const struct pm4k_recording *recording)
{
    struct pm4k_scan *scan;
    const struct pm4k_summary *summary;
    if (pm4k_scan_new(recording, &(struct pm4k_view){}, &scan, nullptr) == PM4K_OK)
        FUZZ_CHECK(pm4k_scan_finish(scan, &summary, nullptr) != PM4K_OK || summary);
    pm4k_scan_free(scan);
}

static void read_recording(const uint8_t *data, size_t size, const char *format)
{
    const struct pm4k_recording_options options = {
        .format = format, .max_size = MAX_SIZE, .has_agent = size % 7 == 0, .agent = size % 2};
    struct pm4k_error error;
    struct pm4k_recording *recording;
    struct pm4k_input *input = open_bytes(data, size);
    if (!input || pm4k_recording_read(input, &options, &recording, &error) != PM4K_OK)
        return;
    summarize_recording(recording);
    if (size % 4 == 1) /* the round trip dominates the run time */
        check_round_trip(nullptr, recording);
    pm4k_recording_free(recording);
}

FUZZ_TARGET(rgp, "mesa/rgp/*.rgp profiler/*.rgp")
{
    read_recording(data, size, "rgp");
    struct pm4k_input *input = open_bytes(data, size);
    struct pm4k_output *output = open_memory_output();
    /* Any status is acceptable for fuzzed input. */
    if (input)
        (void)pm4k_write_chunks(output, input, MAX_SIZE, size % 2, nullptr);
    pm4k_output_free(output);
    pm4k_input_free(input);
}

FUZZ_TARGET(rocprof, "profiler/*.json")
{
    read_recording(data, size, "rocprofv3");
}

FUZZ_TARGET(pack_round_trip, "captures/* hang/*")
{
    const struct pm4k_read_options options = {.max_size = MAX_SIZE};
    struct pm4k_error error;
    struct pm4k_capture *captures;
    struct pm4k_input *input = open_bytes(data, size);
    if (input && pm4k_capture_read(input, &options, &captures, &error) == PM4K_OK) {
        check_round_trip(captures, nullptr);
        pm4k_capture_free(captures);
    }
}

static void walk_capture(struct pm4k_capture *capture)
{
    struct pm4k_walker *walker;
    if (pm4k_capture_load_all(capture, MAX_SIZE, nullptr) != PM4K_OK ||
        pm4k_capture_infer(capture, nullptr) != PM4K_OK ||
        pm4k_walker_new(capture, PM4K_WALK_ONCE, &walker, nullptr) != PM4K_OK)
        return;
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);)
        FUZZ_CHECK(batch.buffer);
    pm4k_walker_free(walker);
}

static void read_pack(const void *bytes, size_t size, bool should_list)
{
    struct pm4k_error error;
    struct pm4k_capture *captures;
    struct pm4k_recording *recording;
    struct pm4k_input *input = open_bytes(bytes, size);
    if (!input || pm4k_pack_read(input, MAX_SIZE, &captures, &recording, &error) != PM4K_OK)
        return;
    struct pm4k_output *output = open_memory_output();
    if (should_list)
        /* Any status is acceptable for fuzzed input. */
        (void)pm4k_write_contents(output, captures, recording, nullptr,
                                  &(struct pm4k_contents_options){}, &error);
    /* Reading out of file order forces the streamed sections of the captures to be buffered. */
    if (recording && !should_list)
        summarize_recording(recording);
    for (struct pm4k_capture *capture = captures; capture && !should_list; capture = capture->next)
        walk_capture(capture);
    pm4k_output_free(output);
    pm4k_capture_free(captures);
    pm4k_recording_free(recording);
}

FUZZ_TARGET(pm4k, "profiler/*.pm4k pack/*/*.pm4k")
{
    read_pack(data, size, size % 2);
}

static void put_block(struct pm4k_output *file, uint32_t *checksum, uint32_t channel,
                      const void *bytes, size_t size)
{
    size_t capacity = sizeof(uint32_t) + ZSTD_compressBound(size);
    uint8_t *block = malloc(capacity);
    FUZZ_CHECK(block);
    size_t stored_size = bytes ? ZSTD_compress(block + 4, capacity - 4, bytes, size, 1) : 0;
    uint32_t head = channel << 24 | (uint32_t)stored_size;
    memcpy(block, &head, sizeof head);
    *checksum = (uint32_t)crc32_z(*checksum, block, sizeof head + stored_size);
    pm4k_output_bytes(file, block, sizeof head + stored_size);
    pm4k_output_bytes(file, checksum, sizeof *checksum);
    free(block);
}

/* Checksums would reject nearly every mutation, so this target wraps the input in a valid
 * container. The input is the records, the separator "DATA", and the data. */
FUZZ_TARGET(pm4k_records, "profiler/*.records")
{
    static const char header[] = "\x89PM4K\r\n\x1a\1\0\0";
    const uint8_t *separator = size ? memmem(data, size, "DATA", 4) : nullptr;
    if (!separator)
        return;
    struct pm4k_output *file = open_memory_output();
    uint32_t checksum = (uint32_t)crc32_z(0, (const void *)header, sizeof header);
    pm4k_output_bytes(file, header, sizeof header);
    put_block(file, &checksum, 0, data, (size_t)(separator - data));
    put_block(file, &checksum, 1, separator + 4, (size_t)(data + size - separator) - 4);
    put_block(file, &checksum, 2, nullptr, 0);
    const char *bytes = pm4k_output_get_memory(file, &size);
    read_pack(bytes, size, false);
    read_pack(bytes, size, true);
    pm4k_output_free(file);
}

/* Merges the recording with itself, or with a prefix of itself. */
FUZZ_TARGET(merge_passes, "profiler/*.json profiler/*.rgp profiler/*.pm4k")
{
    const struct pm4k_recording_options options = {.max_size = MAX_SIZE};
    struct pm4k_recording *passes[2];
    struct pm4k_recording *merged;
    size_t count = 0;
    for (size_t i = 0; i < PM4K_COUNT(passes); i++) {
        struct pm4k_input *input = open_bytes(data, i && size % 2 ? size - size / 8 : size);
        count += input && pm4k_recording_read(input, &options, &passes[count], nullptr) == PM4K_OK;
    }
    if (pm4k_recording_merge_passes(passes, count, &merged, nullptr) != PM4K_OK)
        return;
    summarize_recording(merged);
    pm4k_recording_free(merged);
}

/* Checks that the bytes before a decompression error do not depend on the size of the reads. */
FUZZ_TARGET(decompress, "compressed/*")
{
    static uint8_t buffers[2][MAX_SIZE];
    size_t sizes[2] = {};
    for (size_t i = 0; i < PM4K_COUNT(buffers); i++) {
        struct pm4k_input *input = open_bytes(data, size);
        size_t read_size = i ? 256 : MAX_SIZE;
        enum pm4k_status status = PM4K_OK;
        for (size_t count = read_size;
             input && status == PM4K_OK && count == read_size && sizes[i] < MAX_SIZE;
             sizes[i] += count)
            status = pm4k_input_read(input, buffers[i] + sizes[i], read_size, &count, nullptr);
        pm4k_input_free(input);
    }
    FUZZ_CHECK(sizes[0] == sizes[1] && memcmp(buffers[0], buffers[1], sizes[0]) == 0);
}

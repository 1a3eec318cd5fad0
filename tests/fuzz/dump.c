/* Dumps arbitrary bytes in every format, and checks that the records cover each byte once. */
#include "fuzz.h"

#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/walker.h>

#include <string.h>

static void check_raw(const struct pm4k_capture *capture, const uint8_t *data, size_t size)
{
    struct pm4k_walker *walker;
    struct pm4k_output *output;
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_FLAT, &walker, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    pm4k_write_dump(output, capture, pm4k_walker_get_source(walker),
                    &(struct pm4k_dump_options){.format = PM4K_DUMP_RAW});
    size_t written;
    const char *bytes = pm4k_output_get_memory(output, &written);
    FUZZ_CHECK(written == size && (size == 0 || memcmp(bytes, data, size) == 0));
    pm4k_output_free(output);
    pm4k_walker_free(walker);
}

FUZZ_TARGET(dump, "mesa/*-draws.bin mesa/*-perf-query.bin mesa/*-compute-queue.bin engines/*.bin")
{
    struct pm4k_capture *capture;
    struct pm4k_walker *walker;
    struct pm4k_output *output;
    FUZZ_CHECK(pm4k_capture_of_bytes(data, size, nullptr, PM4K_ENGINE_UNKNOWN, &capture, nullptr) ==
               PM4K_OK);
    FUZZ_CHECK(pm4k_capture_infer(capture, nullptr) == PM4K_OK);
    check_raw(capture, data, size);

    /* The input size selects the options, so that every byte remains part of the stream. */
    struct pm4k_buffer *buffer = capture->buffers[0];
    size_t selector = size / 4;
    buffer->has_address = selector % 3 == 1;
    if (selector % 3 == 2) {
        buffer->kind = PM4K_BUFFER_RING;
        buffer->ring = (struct pm4k_ring){
            .size = (uint32_t)selector, .wptr = data[0] % (uint32_t)selector, .has_pointers = true};
    }
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_ONCE, &walker, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    pm4k_output_set_color(output, selector % 5 == 0);
    const struct pm4k_dump_options options = {.format = (enum pm4k_dump_format)(selector % 4)};
    pm4k_write_dump(output, capture, pm4k_walker_get_source(walker), &options);
    pm4k_output_free(output);
    pm4k_walker_free(walker);
    pm4k_capture_free(capture);
}

/* Fuzzes the assembler with arbitrary source, and with round trips of arbitrary bytes. */
#include "formats/tables/engines.h"
#include "fuzz.h"

#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/walker.h>
#include <pm4kit/encode/assembler.h>

#include <string.h>

FUZZ_TARGET(asm_source, "asm/*.pm4s")
{
    const struct pm4k_asm_options options = {.max_size = 1 << 20};
    struct pm4k_capture *capture = nullptr;
    struct pm4k_error error;
    char *text = strndup((const char *)data, size);
    if (text && pm4k_assemble_text(text, &options, &capture, &error) != PM4K_OK)
        FUZZ_CHECK(strncmp(error.message, "source:", 7) == 0);
    pm4k_capture_free(capture);
    free(text);
}

static void check_round_trip(const uint8_t *data, size_t size, const struct pm4k_gpu *gpu)
{
    const struct pm4k_dump_options options = {.format = PM4K_DUMP_ASM};
    struct pm4k_capture *capture = nullptr;
    struct pm4k_capture *reassembled = nullptr;
    struct pm4k_walker *walker = nullptr;
    struct pm4k_output *output = nullptr;
    FUZZ_CHECK(pm4k_capture_of_bytes(data, size, gpu->chip, gpu->engine, &capture, nullptr) ==
               PM4K_OK);
    capture->gpu.ip_versions[gpu->engine] = gpu->ip_versions[gpu->engine];
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_FLAT, &walker, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    pm4k_write_dump(output, capture, pm4k_walker_get_source(walker), &options);
    FUZZ_CHECK(pm4k_assemble_text(pm4k_output_get_memory(output, nullptr), nullptr, &reassembled,
                                  nullptr) == PM4K_OK);
    const struct pm4k_buffer *buffer = reassembled->buffers[0];
    FUZZ_CHECK(4 * buffer->dwords + buffer->trailing_bytes == size);
    FUZZ_CHECK(!size || memcmp(buffer->words, data, size) == 0);
    pm4k_output_free(output);
    pm4k_walker_free(walker);
    pm4k_capture_free(reassembled);
    pm4k_capture_free(capture);
}

/* The input size selects the chip and engine, so that the seeds remain valid streams. */
FUZZ_TARGET(asm_round_trip, "mesa/*-radeonsi-draws.bin mesa/*-compute-queue.bin")
{
    check_round_trip(data, size,
                     &(struct pm4k_gpu){.chip = pm4k_chip_get(size / 4 % pm4k_chip_get_count()),
                                        .engine = size % 3});
}

FUZZ_TARGET(asm_packet_sets, "engines/sdma*.bin engines/mes*.bin engines/aql*.bin")
{
    const struct pm4k_packet_set *set;
    for (size_t i = 0; (set = pm4k_packet_set_get(i)); i++) {
        struct pm4k_gpu gpu = {.chip = pm4k_chip_get_generation(set->generation),
                               .engine = set->engine};
        gpu.ip_versions[set->engine] = set->version;
        check_round_trip(data, size, &gpu);
    }
}

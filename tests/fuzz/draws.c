/* Uses arbitrary bytes as the code, the user data and the descriptors of a dispatch. */
#include "fuzz.h"

#include <pm4kit/decode/draws.h>

#include <string.h>

struct fuzz_input {
    const uint8_t *data;
    size_t size;
};

/* Every address is in the input, so that any pointer leads to more of it. */
static size_t read_memory(void *context, uint32_t, uint32_t, uint64_t address, void *bytes,
                          size_t size)
{
    const struct fuzz_input *input = context;
    const size_t offset = address % input->size;
    size = size < input->size - offset ? size : input->size - offset;
    memcpy(bytes, input->data + offset, size);
    return size;
}

FUZZ_TARGET(draws, "draws/shader-*.bin")
{
    /* COMPUTE_PGM_LO and HI, RSRC2 with 16 user SGPRs, the user data, and DISPATCH_DIRECT */
    uint32_t stream[30] = {0xC0027600,        0x20C, 0, 0, 0xC0017600, 0x213, 32, 0xC0107600, 0x240,
                           [25] = 0xC0031500, 1,     1, 1, 1};
    if (size < 64)
        return;
    memcpy(stream + 9, data + size - 64, 64);
    struct pm4k_capture *capture;
    struct pm4k_walker *walker;
    struct pm4k_output *output;
    const struct pm4k_chip *chip =
        pm4k_chip_get_generation((enum pm4k_generation)(size / 4 % PM4K_GENERATION_COUNT));
    FUZZ_CHECK(pm4k_capture_of_bytes(stream, sizeof stream, chip, PM4K_ENGINE_COMPUTE, &capture,
                                     nullptr) == PM4K_OK);
    capture->memory_reader =
        (struct pm4k_memory_reader){read_memory, &(struct fuzz_input){data, size}};
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    const struct pm4k_draw_options options = {.format = (enum pm4k_format)(size % 2),
                                              .llvm_library = "/nonexistent"};
    const enum pm4k_status status = pm4k_write_draw(output, walker, 0, &options, nullptr);
    FUZZ_CHECK(status == PM4K_OK || status == PM4K_ERR_LIMIT);
    pm4k_output_free(output);
    pm4k_walker_free(walker);
    pm4k_capture_free(capture);
}

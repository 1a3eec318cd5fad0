/* Compares two halves of the input, or the input and a modified copy. The packet diff must report a
 * difference exactly if the bytes differ, and every option and output format must succeed. */
#include "fuzz.h"

#include <pm4kit/decode/diff.h>

#include <string.h>

static struct pm4k_diff_totals run_comparison(struct pm4k_capture *const captures[2],
                                              const struct pm4k_diff_options *options,
                                              enum pm4k_format format)
{
    struct pm4k_diff *diff;
    struct pm4k_output *output;
    struct pm4k_diff_totals totals = {};
    enum pm4k_status status = pm4k_diff_new(captures[0], captures[1], options, &diff, nullptr);
    FUZZ_CHECK(status == PM4K_OK || (status == PM4K_ERR_LIMIT && options->by_state));
    if (status != PM4K_OK)
        return totals;
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    pm4k_output_set_color(output, options->context == 1);
    status = pm4k_write_diff(output, diff, format, nullptr);
    pm4k_diff_add_totals(diff, &totals);
    FUZZ_CHECK(status != PM4K_OK ||
               totals.compared_counts[0] + totals.command_counts[0] - totals.removed_count ==
                   totals.compared_counts[1] + totals.command_counts[1] - totals.added_count);
    pm4k_output_free(output);
    pm4k_diff_free(diff);
    return totals;
}

static struct pm4k_capture *make_capture(const uint8_t *data, size_t size, unsigned generation)
{
    struct pm4k_capture *capture;
    const struct pm4k_chip *chip = pm4k_chip_get_generation(generation % PM4K_GENERATION_COUNT);
    FUZZ_CHECK(pm4k_capture_of_bytes(data, size, chip, PM4K_ENGINE_GFX, &capture, nullptr) ==
               PM4K_OK);
    return capture;
}

FUZZ_TARGET(
    diff,
    "mesa/pairs/*.bin mesa/*-perf-query.bin mesa/*-compute-queue.bin engines/sdma*-copies.bin")
{
    static const char *const registers[] = {"DB_*,SPI_SHADER_USER_DATA_PS_*"};
    static const char *const ops[] = {"EVENT_WRITE,DRAW_INDEX_2"};
    if (size < 8)
        return;
    /* The last bytes select the options. They are padding in most seeds. */
    const uint8_t *option_bytes = data + size - 4;
    size -= 4;
    const size_t a_size = option_bytes[0] & 1 ? size / 8 * 4 : size;
    const size_t b_start = option_bytes[0] & 1 ? a_size : 0;
    struct pm4k_capture *captures[] = {
        make_capture(data, a_size, option_bytes[1]),
        make_capture(data + b_start, size - b_start, option_bytes[1])};
    uint8_t *b_bytes = (uint8_t *)captures[1]->buffers[0]->words;
    b_bytes[(size - b_start) * option_bytes[2] / 256] ^= option_bytes[0] >> 1;
    const bool differ = a_size != size - b_start || memcmp(data, b_bytes, a_size) != 0;
    const struct pm4k_diff_totals totals =
        run_comparison(captures, &(struct pm4k_diff_options){},
                       option_bytes[3] & 1 ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT);
    FUZZ_CHECK((pm4k_diff_count(&totals) > 0) == differ);

    const unsigned flags = option_bytes[3];
    if (flags & 128)
        pm4k_capture_set_chip(captures[1],
                              pm4k_chip_get_generation(option_bytes[2] % PM4K_GENERATION_COUNT));
    run_comparison(captures,
                   &(struct pm4k_diff_options){.by_state = flags & 1,
                                               .ignore_addresses = flags & 2,
                                               .ignore_padding = flags & 4,
                                               .ignore_fences = flags & 4,
                                               .ignored_registers = registers,
                                               .ignored_register_count = flags >> 3 & 1,
                                               .ignored_ops = ops,
                                               .ignored_op_count = flags >> 4 & 1,
                                               .context = flags >> 5 & 3,
                                               .ignore_barriers = option_bytes[2] & 2,
                                               .ignore_copies = option_bytes[2] & 2,
                                               .grouped = option_bytes[2] & 4},
                   option_bytes[2] & 1 ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT);
    pm4k_capture_free(captures[0]);
    pm4k_capture_free(captures[1]);
}

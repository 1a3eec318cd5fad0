/* Library tests of the capture readers and the hang analysis. */
#include "support.h"

#include <pm4kit/decode/capture.h>
#include <pm4kit/decode/hang.h>
#include <pm4kit/decode/walker.h>
#include <pm4kit/read/capture.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct pm4k_capture *read_text(const char *text, size_t size)
{
    struct pm4k_error error;
    struct pm4k_input *input;
    struct pm4k_capture *capture;
    assert_ok(pm4k_input_open_memory(text, size, "text", &input, &error));
    assert_ok(pm4k_capture_read(input, nullptr, &capture, &error));
    return capture;
}

/* Generates register writes whose values include zeros, small numbers and hex words such as 0xface.
 */
static uint32_t *generate_packets(uint64_t *seed, size_t dword_count)
{
    static const uint32_t masks[] = {0, 0xFF, 0xFACE, UINT32_MAX};
    uint32_t *words = malloc(4 * dword_count);
    cr_assert(words);
    for (size_t at = 0; at < dword_count; at += 4) {
        words[at] = pm4k_header_build(PM4K_SET_SH_REG, 4);
        words[at + 1] = 0x240 + next_random_below(seed, 14);
        words[at + 2] = (uint32_t)next_random(seed) & masks[next_random_below(seed, 4)];
        words[at + 3] = (uint32_t)next_random(seed) & masks[next_random_below(seed, 4)];
    }
    return words;
}

static char *generate_hexdump(uint64_t *seed, const uint32_t *words, size_t dword_count,
                              size_t *size)
{
    static const char *const prefixes[] = {"", "  ", "amdgpu: ib ", "> "};
    static const char *const separators[] = {" ", ", ", "\t", ";", " | "};
    static const char *const line_ends[] = {"\n", "\r\n", "\r", " \n\n"};
    const char *prefix = prefixes[next_random_below(seed, 4)];
    const char *separator = separators[next_random_below(seed, 5)];
    const char *line_end = line_ends[next_random_below(seed, 4)];
    const char *hex_prefix = next_random_below(seed, 2) ? "0x" : "";
    const size_t width = 1 + next_random_below(seed, 9);
    const uint32_t offset_style = next_random_below(seed, 3);
    char *text;
    FILE *file = open_memstream(&text, size);
    cr_assert(file);
    for (size_t at = 0; at < dword_count; at++) {
        if (at % width == 0)
            fputs(prefix, file);
        if (at % width == 0 && offset_style)
            fprintf(file, offset_style == 1 ? "%06zx: " : "[%zu] ",
                    offset_style == 1 ? 4 * at : at);
        fprintf(file, "%s%08x%s", hex_prefix, words[at],
                at % width == width - 1 || at + 1 == dword_count ? line_end : separator);
    }
    cr_assert_eq(fclose(file), 0);
    return text;
}

Test(captures, any_layout_gives_the_dwords_back)
{
    uint64_t seed = 5;
    for (unsigned iteration = 0; iteration < 400; iteration++) {
        /* Every tenth input spans several chunks of the line splitter. */
        size_t dword_count = 4 * (size_t)(8 + next_random_below(&seed, iteration % 10 ? 60 : 6000));
        uint32_t *words = generate_packets(&seed, dword_count);
        size_t size;
        char *text = generate_hexdump(&seed, words, dword_count, &size);
        struct pm4k_capture *capture = read_text(text, size);
        cr_assert(capture->buffer_count == 1 && capture->diagnostics.count == 0 &&
                      capture->buffers[0]->dwords == dword_count,
                  "iteration %u: %.200s", iteration, text);
        cr_assert_arr_eq(capture->buffers[0]->words, words, 4 * dword_count, "iteration %u: %.200s",
                         iteration, text);
        pm4k_capture_free(capture);
        free(text);
        free(words);
    }
}

Test(captures, a_streamed_listing_can_be_held)
{
    enum { LINES = 1200000, LINE = 9 };
    struct pm4k_error error;
    struct pm4k_hang *hang;
    char *text = malloc((size_t)LINES * LINE + 1);
    cr_assert(text);
    for (size_t i = 0; i < LINES; i++)
        memcpy(text + i * LINE, "ffff1000\n", LINE + 1);
    struct pm4k_capture *capture = read_text(text, (size_t)LINES * LINE);
    const struct pm4k_buffer *buffer = capture->buffers[0];
    cr_assert(buffer->stream.read && buffer->dwords < LINES);
    assert_ok(pm4k_capture_infer(capture, &error));
    capture->buffers[0]->kind = PM4K_BUFFER_RING; /* which needs several walks */
    cr_assert_eq(pm4k_hang_analyze(capture, &hang, &error), PM4K_ERR_INVALID);
    assert_ok(pm4k_capture_load_all(capture, PM4K_DEFAULT_MAX_SIZE, &error));
    cr_assert(buffer->dwords == LINES && buffer->words[LINES - 1] == PM4K_ONE_DWORD_NOP);
    pm4k_capture_free(capture);
    free(text);
}

/* For every prefix of a dump, the report names the correct packet or none. */
Test(captures, a_cut_devcoredump_never_names_another_packet)
{
    struct pm4k_error error;
    size_t size;
    char *text = read_file(FIXTURES "hang/synthetic-devcoredump.txt", &size);
    unsigned located_count = 0;
    for (size_t truncated_size = 100; truncated_size <= size; truncated_size += 13) {
        struct pm4k_capture *capture = read_text(text, truncated_size);
        struct pm4k_hang *hang;
        assert_ok(pm4k_capture_infer(capture, &error));
        assert_ok(pm4k_hang_analyze(capture, &hang, &error));
        if (hang->packet.words) {
            cr_assert(pm4k_packet_has_opcode(&hang->packet, PM4K_INDIRECT_BUFFER) &&
                          hang->packet.offset == 71,
                      "truncated at %zu", truncated_size);
            located_count++;
        }
        cr_assert(hang->packet.words || hang->missing_data, "truncated at %zu", truncated_size);
        cr_assert(!hang->fault.is_known || hang->fault.address == UINT64_C(0x800000410000),
                  "truncated at %zu", truncated_size);
        cr_assert(!hang->missing_fence.is_known || hang->missing_fence.value == 42,
                  "truncated at %zu", truncated_size);
        pm4k_hang_free(hang);
        pm4k_capture_free(capture);
    }
    cr_assert_gt(located_count, 100);
    free(text);
}

static void count_warning(void *context, const struct pm4k_diagnostic *warning)
{
    unsigned *warning_count = context;
    *warning_count += warning->severity == PM4K_WARNING;
}

Test(captures, open_joins_overrides_and_infers)
{
    const char *paths[] = {FIXTURES "hang/synthetic-devcoredump.txt",
                           FIXTURES "mesa/gfx11-navi31-radv-draws.bin"};
    struct pm4k_error error;
    struct pm4k_capture *capture;
    assert_ok(pm4k_open_capture(paths, 2, nullptr, &capture, &error));
    cr_assert_str_eq(capture->gpu.chip->name, "gfx1100");
    cr_assert(!capture->gpu.chip_inferred && capture->next->gpu.chip_inferred);
    const size_t buffer_count = capture->buffer_count;
    pm4k_capture_free(capture);

    unsigned warning_count = 0;
    const struct pm4k_open_options options = {.chip = pm4k_chip_find("navi21"),
                                              .memory_files =
                                                  &(struct pm4k_memory_file){0x1000, paths[1]},
                                              .memory_file_count = 1,
                                              .is_sequence = true,
                                              .on_warning = count_warning,
                                              .context = &warning_count};
    assert_ok(pm4k_open_capture(paths, 2, &options, &capture, &error));
    cr_assert(!capture->next && capture->gpu.chip == options.chip && warning_count == 1);
    cr_assert_eq(capture->buffer_count, buffer_count + 2);
    cr_assert_eq(capture->buffers[buffer_count + 1]->address, 0x1000);
    pm4k_capture_free(capture);

    paths[1] = FIXTURES "absent.bin";
    cr_assert_eq(pm4k_open_capture(paths, 2, nullptr, &capture, &error), PM4K_ERR_IO);
    cr_assert(!capture && strstr(error.message, "absent.bin: "));
}

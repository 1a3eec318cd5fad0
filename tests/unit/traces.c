/* Tests the instruction decoder against LLVM, and the pull decoders of thread traces. */
#include "decode/shader/disassembler.h"
#include "decode/shader/instruction.h"
#include "formats/base/bits.h"

#include <pm4kit/decode/trace.h>

#include <criterion/criterion.h>
#include <stdio.h>

constexpr size_t ENCODING_COUNT = 6000;
constexpr size_t DWORD_COUNT = MAX_INSTRUCTION_SIZE / 4;

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Returns the counter that an instruction increments from gfx10 on, or -1 if its text does not say.
 */
static int get_expected_counter(const char *text, bool has_th_field)
{
    char mnemonic[64];
    snprintf(mnemonic, sizeof mnemonic, "%.*s", (int)strcspn(text, " "), text);
    if (!has_prefix(text, "global_") && !has_prefix(text, "flat_") &&
        !has_prefix(text, "scratch_") && !strstr(mnemonic, "buffer_") &&
        !has_prefix(text, "image_"))
        return -1;
    if (has_prefix(text, "s_"))
        return -1;

    /* LLVM prints these temporal hints without their return bit. */
    if (strstr(text, "TH_ATOMIC_0x") || strstr(text, "TH_ATOMIC_CASCADE"))
        return -1;
    if (strstr(mnemonic, "_atomic_"))
        return strstr(text, has_th_field ? "_RETURN" : " glc") ? WAIT_LOAD : WAIT_STORE;
    return strstr(mnemonic, "_store")                               ? WAIT_STORE
           : strstr(mnemonic, "_load") && !strstr(mnemonic, "msaa") ? WAIT_LOAD
                                                                    : -1;
}

static void check_kind(const struct pm4k_chip *chip, const struct instruction *instruction,
                       const char *text)
{
    const bool is_branch =
        has_prefix(text, "s_branch") ||
        (has_prefix(text, "s_cbranch") && !strstr(text, "_fork") && !strstr(text, "_join"));
    cr_expect_eq(instruction->kind == INSTRUCTION_BRANCH, is_branch, "%s: %s", chip->name, text);
    cr_expect_eq(instruction->kind == INSTRUCTION_END, has_prefix(text, "s_endpgm"), "%s: %s",
                 chip->name, text);
    const int counter = chip->generation == PM4K_GFX9
                            ? -1
                            : get_expected_counter(text, chip->generation == PM4K_GFX12);
    if (counter >= 0)
        cr_expect_eq(instruction->incremented_counters & 3, 1 << counter, "%s: %s", chip->name,
                     text);
}

/* Sparse random bits are more often a valid instruction. The top bits select an encoding. */
static void generate_encoding(uint64_t *state, uint32_t dwords[DWORD_COUNT])
{
    for (size_t i = 0; i < DWORD_COUNT; i++) {
        const uint64_t bits = pm4k_hash_mix(pm4k_hash_mix(++*state));
        dwords[i] = i ? (uint32_t)(bits & bits >> 32) & 0x03FFFFFF
                      : (uint32_t)bits & ((uint32_t)(bits >> 32) | 0xFFFFC000);
    }
    if (*state % 4 < 3)
        dwords[0] |= 0xC0000000;
    else if (*state % 3 == 0)
        dwords[0] = 0xBF800000 | (dwords[0] & 0x7F0000);
}

/* A length is right if LLVM decodes exactly that many bytes, and cannot decode fewer. */
static void compare_with_llvm(const char *chip_name)
{
    static uint32_t dwords[ENCODING_COUNT][DWORD_COUNT];
    static struct instruction instructions[ENCODING_COUNT];
    static struct disassembly_item items[3 * ENCODING_COUNT];
    const struct pm4k_chip *chip = pm4k_chip_find(chip_name);
    uint64_t state = 0;
    for (size_t i = 0; i < ENCODING_COUNT; i++) {
        const uint8_t *bytes = (const uint8_t *)dwords[i];
        do
            generate_encoding(&state, dwords[i]);
        while (!pm4k_instruction_decode(chip->generation, bytes, MAX_INSTRUCTION_SIZE,
                                        &instructions[i]));
        const uint8_t sizes[] = {MAX_INSTRUCTION_SIZE, instructions[i].size,
                                 instructions[i].size - 4};
        for (size_t k = 0; k < 3; k++)
            items[3 * i + k] =
                (struct disassembly_item){.chip = chip, .bytes = bytes, .size = sizes[k]};
    }
    char *text_pool;
    struct pm4k_error error;
    const enum pm4k_status status =
        pm4k_disassemble(nullptr, items, PM4K_COUNT(items), &text_pool, &error);
    if (status == PM4K_ERR_UNSUPPORTED && !getenv("PM4KIT_REQUIRE_DEPENDENCIES"))
        cr_skip_test("%s", error.message);
    cr_assert_eq(status, PM4K_OK, "%s", error.message);
    size_t valid_count = 0, wrong_length_count = 0;
    for (size_t i = 0; i < ENCODING_COUNT; i++) {
        const char *text = items[3 * i].text, *exact_text = items[3 * i + 1].text;
        if (!text)
            continue;
        valid_count++;
        wrong_length_count += !exact_text || strcmp(text, exact_text) != 0 ||
                              (items[3 * i + 2].text && strcmp(text, items[3 * i + 2].text) == 0);
        check_kind(chip, &instructions[i], text);
    }
    cr_expect_gt(valid_count, 500, "%s: %zu", chip_name, valid_count);

    /* LLVM ignores a few operand fields that an opcode does not use, such as a literal source. */
    cr_expect_leq(wrong_length_count, valid_count / 200, "%s: %zu of %zu", chip_name,
                  wrong_length_count, valid_count);
    free(text_pool);
}

Test(traces, lengths_kinds_and_counters_equal_llvms_on_random_encodings)
{
    static const char *const chip_names[] = {"gfx942", "gfx1030", "gfx1100", "gfx1201"};
    for (size_t i = 0; i < PM4K_COUNT(chip_names); i++)
        compare_with_llvm(chip_names[i]);
}

static struct pm4k_trace *open_fixture(void)
{
    struct pm4k_trace *trace;
    cr_assert_eq(
        pm4k_trace_open(&(const char *){FIXTURES "traces/gfx12.rgp"}, 1, nullptr, &trace, nullptr),
        PM4K_OK);
    return trace;
}

/* The fixture has 16 waves, of which 4 are traced. Each runs 4 instructions and 3 iterations of 8.
 */
Test(traces, the_token_decoder_returns_tokens_in_time_order)
{
    struct pm4k_trace *trace = open_fixture();
    struct pm4k_token_decoder *decoder;
    struct pm4k_trace_header header;
    struct pm4k_token_batch batch;
    uint64_t time = 0, start_count = 0;
    cr_assert_eq(pm4k_token_decoder_open(trace, 1, &header, &decoder, nullptr), PM4K_ERR_INVALID);
    cr_assert_eq(pm4k_token_decoder_open(trace, 0, &header, &decoder, nullptr), PM4K_OK);
    cr_expect_eq(header.generation, PM4K_GFX12);
    do {
        cr_assert_eq(pm4k_token_decoder_next(decoder, &batch, nullptr), PM4K_OK);
        for (size_t i = 0; i < batch.count; time = batch.tokens[i++].time) {
            cr_assert_geq(batch.tokens[i].time, time);
            start_count += batch.tokens[i].kind == PM4K_TOKEN_WAVE_START;
        }
    } while (batch.count);
    cr_expect_eq(start_count, 16);
    pm4k_token_decoder_free(decoder);
    pm4k_trace_free(trace);
}

Test(traces, records_have_instructions_only_with_a_code_map)
{
    struct pm4k_trace *trace = open_fixture();
    struct pm4k_code_map *map;
    cr_assert_eq(pm4k_code_map_new(trace, &map, nullptr), PM4K_OK);
    for (int has_map = 0; has_map < 2; has_map++) {
        const struct pm4k_event_options options = {.code_map = map};
        struct pm4k_event_decoder *decoder;
        struct pm4k_trace_header header;
        const struct pm4k_trace_event *events;
        struct pm4k_code_location location;
        size_t count, record_count = 0, located_count = 0;
        cr_assert_eq(pm4k_event_decoder_open(trace, 0, has_map ? &options : nullptr, &header,
                                             &decoder, nullptr),
                     PM4K_OK);
        do {
            cr_assert_eq(pm4k_event_decoder_next(decoder, &events, &count, nullptr), PM4K_OK);
            for (size_t i = 0; i < count; i++) {
                if (events[i].type != PM4K_TRACE_RECORD)
                    continue;
                record_count++;
                located_count += pm4k_code_map_get_location(map, events[i].index, &location) &&
                                 strcmp(location.symbol, "_amdgpu_cs_main") == 0;
            }
        } while (count);
        cr_expect_eq(record_count, 4 * (4 + 3 * 8));
        cr_expect_eq(located_count, has_map ? record_count : 0);
        pm4k_event_decoder_free(decoder);
    }
    pm4k_code_map_free(map);
    pm4k_trace_free(trace);
}

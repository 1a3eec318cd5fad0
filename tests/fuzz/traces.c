/* Fuzz targets for thread traces: streams, containers, code objects and instructions. */
#include "decode/shader/code_object.h"
#include "decode/shader/instruction.h"
#include "fuzz.h"

#include <pm4kit/decode/trace.h>

#include <string.h>

static void check_summary(const struct pm4k_trace_summary *summary, struct pm4k_output *output)
{
    struct pm4k_findings *findings;
    FUZZ_CHECK(pm4k_findings_new(pm4k_trace_rule_get, "input", &findings, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_trace_validate(summary, findings, nullptr) == PM4K_OK);
    pm4k_write_findings(output, findings, PM4K_FORMAT_TEXT);
    pm4k_findings_free(findings);

    uint64_t stream_hits = 0, category_hits = 0, instruction_hits = 0;
    for (size_t i = 0; i < summary->trace->stream_count; i++)
        stream_hits += summary->streams[i].record_count;
    for (size_t i = 0; i < summary->kernel_count; i++)
        for (size_t k = 0; k < PM4K_CATEGORY_COUNT; k++)
            category_hits += summary->kernels[i].categories[k].hits;
    for (size_t i = 0; i < summary->instruction_count; i++)
        instruction_hits += summary->instructions[i].totals.hits;
    FUZZ_CHECK(stream_hits == category_hits && instruction_hits <= category_hits);

    struct pm4k_trace_diff *diff;
    if (pm4k_trace_diff_new(summary, summary, 0, nullptr, &diff, nullptr) == PM4K_OK) {
        FUZZ_CHECK(diff->difference_count == 0);
        pm4k_write_trace_diff(output, diff, PM4K_FORMAT_TEXT, 0);
    }
    pm4k_trace_diff_free(diff);
}

/* `selector` picks the view. `code` may be null. */
static void run_view(const uint8_t *data, size_t size, const uint8_t *code, size_t code_size,
                     size_t selector)
{
    struct pm4k_input *input;
    struct pm4k_trace *trace;
    struct pm4k_output *output;
    struct pm4k_trace_summary *summary;
    struct pm4k_error error;
    const struct pm4k_trace_options options = {.max_size = 16 << 20, .reads_samples = true};
    if (pm4k_input_open_memory(data, size, "input", &input, &error) != PM4K_OK ||
        pm4k_trace_read(input, &options, &trace, &error) != PM4K_OK)
        return;
    if (code && pm4k_input_open_memory(code, code_size, "code", &input, &error) == PM4K_OK &&
        pm4k_trace_add_code(trace, input, nullptr, &error) != PM4K_OK) {
        pm4k_trace_free(trace);
        return;
    }
    constexpr size_t TABLE_COUNT = PM4K_TABLE_RECORDS + 1;
    const size_t table = selector % (TABLE_COUNT + 2);
    const struct pm4k_trace_view view = {
        .table = table < TABLE_COUNT ? table : PM4K_TABLE_SUMMARY,
        .format = table == TABLE_COUNT ? PM4K_TRACE_PERFETTO : selector / (TABLE_COUNT + 2) % 3,
        .summary_options.omits_text = true};
    FUZZ_CHECK(pm4k_output_open_memory(&output, nullptr) == PM4K_OK);
    if (pm4k_write_trace(output, trace, &view, &summary, &error) == PM4K_OK)
        check_summary(summary, output);
    pm4k_output_free(output);
    pm4k_trace_summary_free(summary);
    pm4k_trace_free(trace);
}

static size_t select_view(const uint8_t *data, size_t size)
{
    size_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += data[i];
    return sum;
}

FUZZ_TARGET(trace, "traces/*.rgp traces/before/*.att pack/format-2/trace.pm4k")
{
    run_view(data, size, nullptr, 0, select_view(data, size));
}

/* The last 128 bytes of a stream are also its code, so that the fuzzer can make the two agree. */
FUZZ_TARGET(trace_with_code, "traces/*/*.att")
{
    constexpr size_t CODE_SIZE = 128;
    if (size > CODE_SIZE)
        run_view(data, size - CODE_SIZE, data + size - CODE_SIZE, CODE_SIZE,
                 select_view(data, size));
}

FUZZ_TARGET(code_object, "traces/*/*.out")
{
    struct code_object *object;
    void *copy = malloc(size + 1);
    FUZZ_CHECK(copy);
    if (pm4k_code_object_parse(memcpy(copy, data, size), size, &object, nullptr) != PM4K_OK)
        return;
    for (size_t offset = 0; offset < object->text_size; offset += 4) {
        struct instruction instruction;
        const struct code_symbol *symbol =
            pm4k_code_object_find_symbol(object, object->text_address + offset);
        FUZZ_CHECK(!symbol || strlen(symbol->name) > 0);
        if (pm4k_instruction_decode(size % PM4K_GENERATION_COUNT, object->text + offset,
                                    object->text_size - offset, &instruction))
            FUZZ_CHECK(instruction.size >= 4 && instruction.size <= MAX_INSTRUCTION_SIZE &&
                       instruction.size <= object->text_size - offset);
    }
    pm4k_code_object_free(object);
}

/* The memory lookup and the overlay of writes, against a model with one cell per byte. */
#include "formats/model/memory.h"
#include "formats/model/capture.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>

constexpr uint64_t BASE_ADDRESS = 0x6FA0; /* the space crosses a page boundary */
constexpr uint32_t SPACE_SIZE = 192;
constexpr uint32_t SUBMISSION_COUNT = 4;
constexpr uint32_t VMID_COUNT = 2;
constexpr int UNKNOWN = -1;

static struct pm4k_error error;

struct model {
    int bytes[VMID_COUNT][SPACE_SIZE];
};

struct range {
    uint32_t offset;
    uint32_t size;
};

static struct range generate_range(uint64_t *seed)
{
    const uint32_t size = 1 + next_random_below(seed, 40);
    return (struct range){next_random_below(seed, SPACE_SIZE - size + 1), size};
}

static void add_random_mapping(struct pm4k_capture *capture, uint32_t submission, uint64_t *seed)
{
    const struct range range = generate_range(seed);
    uint8_t *bytes = pm4k_capture_add_block(capture, range.size);
    for (uint32_t i = 0; i < range.size; i++)
        bytes[i] = (uint8_t)next_random(seed);
    struct pm4k_mapping mapping = {
        .address = BASE_ADDRESS + range.offset, .size = range.size, .submission = submission};
    mapping.kind = next_random_below(seed, 2) ? PM4K_MAPPING_DATA : next_random_below(seed, 4);
    mapping.bytes = mapping.kind == PM4K_MAPPING_DATA ? bytes : nullptr;
    mapping.has_vmid = next_random_below(seed, 2);
    mapping.vmid = (uint8_t)next_random_below(seed, VMID_COUNT);
    assert_ok(pm4k_capture_add_mapping(capture, mapping, &error));
}

static void model_mapping(struct model *model, const struct pm4k_mapping *mapping)
{
    for (uint32_t vmid = 0; vmid < VMID_COUNT; vmid++)
        for (uint64_t i = 0; i < mapping->size && (!mapping->has_vmid || mapping->vmid == vmid);
             i++)
            model->bytes[vmid][mapping->address - BASE_ADDRESS + i] =
                mapping->kind == PM4K_MAPPING_DATA    ? mapping->bytes[i]
                : mapping->kind == PM4K_MAPPING_ZEROS ? 0
                                                      : UNKNOWN;
}

static void write_randomly(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                           int *cells, uint64_t *seed)
{
    const struct range range = generate_range(seed);
    const uint32_t source = next_random_below(seed, SPACE_SIZE - range.size + 1);
    const uint32_t pattern = (uint32_t)next_random(seed);
    struct pm4k_span span = {.size = range.size,
                             .kind = (enum pm4k_span_kind)next_random_below(seed, 4)};
    uint8_t bytes[SPACE_SIZE];
    int values[SPACE_SIZE];
    for (uint32_t i = 0; i < range.size; i++) {
        bytes[i] = (uint8_t)next_random(seed);
        const int by_kind[] = {[PM4K_SPAN_EXTERNAL] = cells[source + i],
                               [PM4K_SPAN_UNKNOWN] = UNKNOWN,
                               [PM4K_SPAN_BYTES] = bytes[i],
                               [PM4K_SPAN_FILL] = (uint8_t)(pattern >> i % 4 * 8)};
        values[i] = by_kind[span.kind];
    }
    if (span.kind == PM4K_SPAN_BYTES)
        span.bytes = bytes;
    else if (span.kind == PM4K_SPAN_FILL)
        span.pattern = pattern;
    else
        span.address = BASE_ADDRESS + source;
    memcpy(cells + range.offset, values, range.size * sizeof *values);
    pm4k_memory_write(memory, context, BASE_ADDRESS + range.offset, span);
}

static void check_random_read(struct pm4k_memory *memory, const struct pm4k_memory_context *context,
                              const int *cells, uint64_t *seed)
{
    const struct range range = generate_range(seed);
    const int *expected = cells + range.offset;
    uint8_t bytes[SPACE_SIZE];
    const size_t size =
        pm4k_memory_read(memory, context, BASE_ADDRESS + range.offset, bytes, range.size);
    bool is_equal = size == range.size || expected[size] == UNKNOWN;
    for (size_t i = 0; i < size; i++)
        is_equal &= bytes[i] == expected[i];

    uint32_t values[SPACE_SIZE / 4];
    const uint64_t known_mask =
        pm4k_memory_read_dwords(&(struct pm4k_memory_view){memory, *context},
                                BASE_ADDRESS + range.offset, values, range.size / 4);
    for (uint32_t i = 0; i < range.size / 4; i++, expected += 4) {
        const bool is_known = (expected[0] | expected[1] | expected[2] | expected[3]) >= 0;
        is_equal &=
            (known_mask >> i & 1) == is_known && (!is_known || (uint8_t)values[i] == expected[0]);
    }
    if (!is_equal)
        cr_assert_fail("%u bytes at offset %u differ in submission %u", range.size, range.offset,
                       context->submission);
}

static void check_random_capture(uint64_t seed, bool has_mappings)
{
    struct pm4k_capture *capture = pm4k_capture_new("random");
    assert_ok(pm4k_capture_add_queue(capture, nullptr, PM4K_ENGINE_GFX, &error));
    for (uint32_t submission = 0; submission < SUBMISSION_COUNT; submission++) {
        assert_ok(pm4k_capture_add_submission(capture, (struct pm4k_submission){}, &error));
        for (uint32_t i = has_mappings ? next_random_below(&seed, 24) : 0; i > 0; i--)
            add_random_mapping(capture, submission, &seed);
    }
    struct pm4k_memory memory;
    struct model model;
    assert_ok(pm4k_memory_init(&memory, capture, &error));
    memset(&model, UNKNOWN, sizeof model);
    for (uint32_t submission = 0; submission < SUBMISSION_COUNT; submission++) {
        for (size_t i = 0; i < capture->mapping_count; i++)
            if (capture->mappings[i].submission == submission)
                model_mapping(&model, &capture->mappings[i]);
        for (int step = 0; step < 40; step++) {
            const struct pm4k_memory_context context = {submission,
                                                        next_random_below(&seed, VMID_COUNT), 0};
            if (next_random_below(&seed, 3))
                check_random_read(&memory, &context, model.bytes[context.vmid], &seed);
            else
                write_randomly(&memory, &context, model.bytes[context.vmid], &seed);
        }
    }
    pm4k_memory_release(&memory);
    pm4k_capture_free(capture);
}

Test(memory, random_mappings_and_writes_match_the_model)
{
    for (uint64_t seed = 0; seed < 300; seed++)
        check_random_capture(seed, seed % 3);
}

Test(memory, a_write_dropped_from_the_log_is_unknown_instead_of_stale)
{
    struct pm4k_capture *capture = pm4k_capture_new("zeros");
    const struct pm4k_memory_context context = {.vmid = PM4K_ANY_VMID};
    const struct pm4k_span fill = {.size = 4, .pattern = 7, .kind = PM4K_SPAN_FILL};
    struct pm4k_memory memory;
    uint32_t value = 1;
    assert_ok(pm4k_capture_add_mapping(
        capture, (struct pm4k_mapping){.address = 0x1000, .size = 8, .kind = PM4K_MAPPING_ZEROS},
        &error));
    assert_ok(pm4k_memory_init(&memory, capture, &error));
    pm4k_memory_write(&memory, &context, 0x1000, fill);
    for (int i = 0; i < 1000000; i++)
        pm4k_memory_write(&memory, &context, 0x9000, fill);
    cr_expect_eq(pm4k_memory_read(&memory, &context, 0x1000, &value, 4), 0);
    cr_expect(pm4k_memory_read(&memory, &context, 0x1004, &value, 4) == 4 && value == 0);
    cr_expect(pm4k_memory_read(&memory, &context, 0x9000, &value, 4) == 4 && value == 7);
    pm4k_memory_release(&memory);
    pm4k_capture_free(capture);
}

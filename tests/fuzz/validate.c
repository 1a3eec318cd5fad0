/* Validates arbitrary bytes as a stream, an IB or a ring. Every decode error must be reported. */
#include "fuzz.h"

#include <pm4kit/decode/state.h>
#include <pm4kit/decode/validate.h>
#include <pm4kit/decode/walker.h>

/* Returns the number of decode errors. */
static uint64_t track_state(const struct pm4k_capture *capture)
{
    struct pm4k_walker *walker;
    struct pm4k_state *state;
    uint64_t decode_error_count = 0;
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_state_new(capture, &state, nullptr) == PM4K_OK);
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);) {
        for (size_t i = 0; i < batch.count; i++) {
            pm4k_state_apply(state, &batch.packets[i]);
            decode_error_count += batch.packets[i].kind == PM4K_PACKET_ERROR;
        }
    }
    for (uint32_t address = 0; pm4k_state_find_next(state, &address); address++)
        FUZZ_CHECK(pm4k_state_get_last_write(state, address));
    pm4k_state_free(state);
    pm4k_walker_free(walker);
    return decode_error_count;
}

/* The input size selects the chip, engine and buffer kind, so that every byte is stream data. */
static struct pm4k_capture *create_capture(const uint8_t *data, size_t size)
{
    size_t selector = size / 4;
    const struct pm4k_chip *chip =
        selector % 2 ? pm4k_chip_get(selector / 2 % pm4k_chip_get_count()) : nullptr;
    struct pm4k_capture *capture;
    FUZZ_CHECK(pm4k_capture_of_bytes(data, size, chip, (enum pm4k_engine)(selector % 3), &capture,
                                     nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_capture_infer(capture, nullptr) == PM4K_OK);
    struct pm4k_buffer *buffer = capture->buffers[0];
    buffer->has_address = selector % 5 == 1; /* at 0, so that it can call itself */
    if (selector % 5 == 2) {
        buffer->kind = PM4K_BUFFER_RING;
        buffer->ring = (struct pm4k_ring){
            .size = (uint32_t)selector, .wptr = data[0] % (uint32_t)selector, .has_pointers = true};
    } else if (selector % 5 == 3) {
        buffer->kind = PM4K_BUFFER_IB;
        buffer->unknown = calloc(selector / 64 + 1, sizeof *buffer->unknown);
        FUZZ_CHECK(buffer->unknown);
        for (size_t i = 0; i < selector; i++)
            buffer->unknown[i / 64] |= (uint64_t)(buffer->words[i] == 1) << i % 64;
    }
    return capture;
}

FUZZ_TARGET(
    validate,
    "mesa/*-draws.bin mesa/*-perf-query.bin mesa/*-compute-queue.bin engines/sdma*-copies.bin "
    "mesa/*-spm-*.bin reference/*-encode/*-sq-waves/*.bin")
{
    struct pm4k_capture *capture = create_capture(data, size);
    struct pm4k_findings *findings;
    FUZZ_CHECK(pm4k_findings_new(pm4k_packet_rule, "fuzz", &findings, nullptr) == PM4K_OK);
    for (size_t i = 0; pm4k_packet_rule(i); i++)
        pm4k_findings_enable(findings, pm4k_packet_rule(i), true);
    const struct pm4k_validate_options options = {.origin = (enum pm4k_origin)(size / 8 % 4)};
    enum pm4k_status status = pm4k_validate(capture, &options, findings, nullptr, nullptr);
    FUZZ_CHECK(status == PM4K_OK || status == PM4K_ERR_LIMIT);
    if (track_state(capture) && status == PM4K_OK)
        FUZZ_CHECK(pm4k_findings_total(findings, PM4K_ERROR));
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++)
        FUZZ_CHECK(*finding->message && finding->severity <= finding->rule->severity);
    pm4k_findings_free(findings);
    pm4k_capture_free(capture);
}

/* Replays a stream whose every address maps to the input itself, so that calls, conditions, loads
 * and copies all find memory. The walk modes must agree on each position and draw index. */
#include "formats/base/bits.h"
#include "fuzz.h"

#include <pm4kit/decode/replay.h>

#include <string.h>

/* Bounds the time that repeated calls can take. */
constexpr uint64_t MAX_PACKET_COUNT = 20000;

struct input {
    const uint8_t *data;
    size_t size;
};

static size_t read_input(void *context, uint32_t, uint32_t, uint64_t address, void *bytes,
                         size_t size)
{
    const struct input *input = context;
    const size_t offset = address % input->size;
    size = pm4k_min(size, input->size - offset);
    memcpy(bytes, input->data + offset, size);
    return size;
}

static void check_batch(struct pm4k_replay *replay, const struct pm4k_batch *batch)
{
    for (size_t i = 0; i < batch->count && !batch->packets->is_skipped; i++) {
        const struct pm4k_packet *packet = &batch->packets[i];
        struct pm4k_step step;
        do {
            if (!pm4k_replay_next(replay, 0, &step) ||
                step.position.packet_index > MAX_PACKET_COUNT)
                return;
        } while (step.position.packet_index < batch->position.packet_index + i);
        FUZZ_CHECK(step.position.packet_index == batch->position.packet_index + i);
        FUZZ_CHECK(step.packet->offset == packet->offset &&
                   step.packet->buffer->index == packet->buffer->index);
        FUZZ_CHECK(step.packet->draw_index == packet->draw_index &&
                   step.batch->depth == batch->depth);
        FUZZ_CHECK(step.packet->is_conditional == (batch->condition_depth > 0));
    }
}

FUZZ_TARGET(replay, "mesa/*-preamble.bin mesa/*-perf-query.bin mesa/*-radv-draws.bin")
{
    if (size < 8)
        return;
    struct input input = {data, size / 4 * 4};
    struct pm4k_capture *capture;
    struct pm4k_walker *walkers[2];
    struct pm4k_replay *replay;
    const struct pm4k_chip *chip = pm4k_chip_get_generation(data[size - 1] % PM4K_GENERATION_COUNT);
    const enum pm4k_engine engine = data[size - 2] % 8 == 7 ? PM4K_ENGINE_SDMA : PM4K_ENGINE_GFX;
    FUZZ_CHECK(pm4k_capture_of_bytes(data, size, chip, engine, &capture, nullptr) == PM4K_OK);
    capture->buffers[0]->has_address = data[size - 3] & 1;
    if (!(data[size - 3] & 2))
        capture->memory_reader = (struct pm4k_memory_reader){read_input, &input};
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_ONCE, &walkers[0], nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walkers[1], nullptr) == PM4K_OK);
    FUZZ_CHECK(pm4k_replay_new(walkers[1], &replay, nullptr) == PM4K_OK);
    for (struct pm4k_batch batch;
         pm4k_walker_next(walkers[0], &batch) && batch.position.packet_index < MAX_PACKET_COUNT;)
        check_batch(replay, &batch);
    pm4k_replay_free(replay);
    pm4k_walker_free(walkers[0]);
    pm4k_walker_free(walkers[1]);
    pm4k_capture_free(capture);
}

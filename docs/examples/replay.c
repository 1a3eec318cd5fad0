/* Prints a register at each draw. A callback supplies the GPU memory, as an emulator would. */
#include <pm4kit/decode.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MEMORY_ADDRESS 0x1000U

static size_t read_memory(void *context, uint32_t submission, uint32_t vmid, uint64_t address,
                          void *bytes, size_t size)
{
    /* An IB that sets DB_DEPTH_CONTROL to 6 and draws. */
    static const uint32_t memory[] = {0xC0016900, 0x200, 6, 0xC0012D00, 3, 2};
    const uint64_t offset = address - MEMORY_ADDRESS;
    (void)context, (void)submission, (void)vmid;
    if (offset >= sizeof memory)
        return 0;
    if (size > sizeof memory - offset)
        size = sizeof memory - offset;
    memcpy(bytes, (const char *)memory + offset, size);
    return size;
}

static enum pm4k_status print_draws(struct pm4k_replay *replay, const struct pm4k_chip *chip,
                                    struct pm4k_error *error)
{
    const uint32_t address = pm4k_register_find(chip, "DB_DEPTH_CONTROL")->address;
    struct pm4k_step step;
    while (pm4k_replay_next(replay, PM4K_OP_DRAW, &step)) {
        const struct pm4k_register_entry *entry = pm4k_state_get_last_write(step.state, address);
        if (entry && pm4k_register_entry_is_known(entry) && entry->serial > step.stale_serial)
            printf("draw %" PRIu64 ": DB_DEPTH_CONTROL=%" PRIu32 "\n", step.packet->draw_index,
                   entry->value);
    }
    return pm4k_replay_get_status(replay, error);
}

int main(void)
{
    static const uint32_t call[] = {0xC0023F00, MEMORY_ADDRESS, 0, 6};
    const struct pm4k_chip *chip = pm4k_chip_find("navi21");
    struct pm4k_capture *capture = NULL;
    struct pm4k_walker *walker = NULL;
    struct pm4k_replay *replay = NULL;
    struct pm4k_error error;
    enum pm4k_status status =
        pm4k_capture_of_bytes(call, sizeof call, chip, PM4K_ENGINE_GFX, &capture, &error);
    if (status == PM4K_OK) {
        capture->memory_reader.read = read_memory;
        status = pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, &error);
    }
    if (status == PM4K_OK)
        status = pm4k_replay_new(walker, &replay, &error);
    if (status == PM4K_OK)
        status = print_draws(replay, chip, &error);
    if (status == PM4K_OK)
        status = pm4k_walker_get_status(walker, &error);
    if (status != PM4K_OK)
        fprintf(stderr, "%s\n", error.message);
    pm4k_replay_free(replay);
    pm4k_walker_free(walker);
    pm4k_capture_free(capture);
    return status != PM4K_OK;
}

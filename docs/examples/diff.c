/* Names the registers that differ at the draws of two command buffers in memory. */
#include <pm4kit/decode.h>

#include <inttypes.h>
#include <stdio.h>

static void print_registers(const struct pm4k_difference *difference)
{
    for (size_t i = 0; i < difference->change_count; i++) {
        const struct pm4k_operand *sides = difference->changes[i].sides;
        if (sides[0].reg && sides[1].reg)
            printf("%s: 0x%" PRIx64 " -> 0x%" PRIx64 "\n", pm4k_name(sides[0].reg->name),
                   sides[0].value, sides[1].value);
    }
}

int main(void)
{
    /* Each sets DB_DEPTH_CONTROL and draws. */
    static const uint32_t ibs[2][6] = {{0xC0016900, 0x200, 0x10, 0xC0012D00, 3, 2},
                                       {0xC0016900, 0x200, 0x16, 0xC0012D00, 3, 2}};
    const struct pm4k_diff_options options = {.by_state = true};
    struct pm4k_error error;
    struct pm4k_capture *captures[] = {NULL, NULL};
    struct pm4k_diff *diff = NULL;
    enum pm4k_status status = PM4K_OK;
    for (int side = 0; side < 2 && status == PM4K_OK; side++)
        status = pm4k_capture_of_bytes(ibs[side], sizeof ibs[side], pm4k_chip_find("navi31"),
                                       PM4K_ENGINE_GFX, &captures[side], &error);
    if (status == PM4K_OK)
        status = pm4k_diff_new(captures[0], captures[1], &options, &diff, &error);
    if (status == PM4K_OK) {
        for (struct pm4k_difference difference; pm4k_diff_next(diff, &difference);)
            print_registers(&difference);
        status = pm4k_diff_status(diff, &error);
    }
    if (status != PM4K_OK)
        fprintf(stderr, "%s\n", error.message);
    pm4k_diff_free(diff);
    pm4k_capture_free(captures[0]);
    pm4k_capture_free(captures[1]);
    return status != PM4K_OK;
}

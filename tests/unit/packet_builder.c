/* Tests the packet builder against dwords from the PM4 packet definitions. */
#include <pm4kit/encode/packet_builder.h>

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

typedef struct pm4k_named_value values[];

Test(packet_builder, encodes_registers_fields_and_data)
{
    static const uint32_t expected[] = {0xC0016900, 0x200,      0x12,   0xC0017600, 0x207,
                                        64,         0xC0017900, 0x242,  0,          0xC0033701,
                                        0x500,      0x1000,     0x8000, 7};
    struct pm4k_packet_builder builder = {.chip = pm4k_chip_find("navi21"),
                                          .engine = PM4K_ENGINE_GFX};
    struct pm4k_error error = {};
    cr_assert(
        !pm4k_packet_builder_set_register(&builder, "DB_DEPTH_CONTROL",
                                          (values){{"Z_ENABLE", 1}, {"ZFUNC", 1}}, 2, &error) &&
            !pm4k_packet_builder_set_register(&builder, "COMPUTE_NUM_THREAD_X",
                                              (values){{nullptr, 64}}, 1, &error) &&
            !pm4k_packet_builder_set_register(&builder, "VGT_PRIMITIVE_TYPE", nullptr, 0, &error) &&
            !pm4k_packet_builder_append(
                &builder, "WRITE_DATA",
                (values){
                    {"+header", 1}, {"DST_SEL", 5}, {"DST_ADDR", 0x800000001000}, {nullptr, 7}},
                4, &error),
        "%s", error.message);
    cr_assert_eq(4 * builder.dword_count, sizeof expected);
    cr_assert_arr_eq(builder.words, expected, sizeof expected);
    free(builder.words);
}

Test(packet_builder, leaves_the_stream_unchanged_on_failure)
{
    struct pm4k_packet_builder builder = {.chip = pm4k_chip_find("navi21"),
                                          .engine = PM4K_ENGINE_GFX};
    struct pm4k_error error;
    cr_assert(pm4k_packet_builder_set_register(&builder, "DB_DEPTH_CONTROL", (values){{"ZFUNC", 8}},
                                               1, &error));
    cr_assert(strstr(error.message, "ZFUNC") && !strstr(error.message, "source:"), "%s",
              error.message);
    cr_assert(pm4k_packet_builder_set_register(&builder, "NO_SUCH_REGISTER", nullptr, 0, nullptr));
    cr_assert(pm4k_packet_builder_append(&builder, "NOP NOP", nullptr, 0, nullptr));
    cr_assert_eq(builder.dword_count, 0);
}

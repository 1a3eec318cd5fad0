/* The packet comparison and its ignore options. */
#include "diff_support.h"

#include <stdlib.h>

#define DRAW(count) " DRAW_INDEX_AUTO INDEX_COUNT=" #count " "
#define CONTEXT(writes) " SET_CONTEXT_REG " writes " "
#define PACKED(writes) " SET_CONTEXT_REG_PAIRS_PACKED " writes " "
#define USER(value) " SET_SH_REG SPI_SHADER_USER_DATA_PS_0=" #value " "
#define INDICES(address) " INDEX_BASE INDEX_BASE=" #address " "

static const struct pm4k_diff_options defaults;
static const struct pm4k_diff_options addresses = {.ignore_addresses = true};

Test(diff_packets, changes_identify_registers_fields_and_reserved_bits)
{
    expect_diff(defaults, DRAW(3), DRAW(3), "");
    expect_diff(defaults, DRAW(3), DRAW(6), "~0,0 INDEX_COUNT:3>6");
    expect_diff(defaults, CONTEXT("DB_Z_INFO=1 2"), CONTEXT("DB_Z_INFO=1 3"),
                "~0,0 DB_STENCIL_INFO:2>3");
    expect_diff(defaults, DRAW(3), DRAW(3) "+predicate", "~0,0 [0]:c0012d00>c0012d01");
    expect_diff(defaults, "EVENT_WRITE EVENT_TYPE=4", "EVENT_WRITE EVENT_TYPE=4 [1]=0x4000",
                "~0,0 [1]:4>4004");
    expect_diff(defaults, "NOP 1 2", "NOP 1 0 7", "~0,0 length:3>4 [2]:2>0 [3]:->7");
    expect_diff(defaults, "WRITE_DATA DST_REG=DB_Z_INFO 1", "WRITE_DATA DST_REG=DB_Z_INFO 2",
                "~0,0 DB_Z_INFO:1>2");
    expect_diff(defaults, DRAW(3) ".byte 1", DRAW(3) ".byte 2", "~3,3 [0]:1>2");
    expect_diff(defaults, "", DRAW(3), "+0");
}

Test(diff_packets, only_comparable_packets_are_paired)
{
    expect_diff(defaults, CONTEXT("DB_Z_INFO=1"), CONTEXT("DB_EQAA=1"), "-0 | +0");
    expect_diff(defaults, CONTEXT("DB_Z_INFO=1") CONTEXT("DB_EQAA=1") DRAW(3),
                CONTEXT("DB_EQAA=2") "NOP" DRAW(4),
                "-0 | ~3,0 DB_EQAA:1>2 | +3 | ~6,4 INDEX_COUNT:3>4");
    expect_diff(defaults, CONTEXT("DB_STENCIL_INFO=2"),
                CONTEXT("DB_EQAA=1") CONTEXT("DB_Z_INFO=1 2"), "+0 | ~0,3 DB_Z_INFO:->1");
    expect_diff(defaults, DRAW(1) DRAW(2), DRAW(2) DRAW(3), "-0 | +3");
}

Test(diff_packets, packed_writes_are_compared_by_register)
{
    expect_diff(defaults, PACKED("DB_Z_INFO=1 DB_EQAA=2"), PACKED("DB_EQAA=2 DB_Z_INFO=1"),
                "~0,0 order");
    expect_diff(defaults, PACKED("DB_Z_INFO=1 DB_EQAA=2 CB_TARGET_MASK=3"),
                PACKED("DB_Z_INFO=5 DB_EQAA=2 CB_TARGET_MASK=3"), "~0,0 DB_Z_INFO:1>5");
    expect_diff(defaults, PACKED("DB_Z_INFO=1 DB_EQAA=2"),
                PACKED("DB_Z_INFO=1 CB_TARGET_MASK=3 DB_EQAA=2"), "~0,0 CB_TARGET_MASK:->3");
}

Test(diff_packets, context_surrounds_each_difference)
{
    expect_diff((struct pm4k_diff_options){.context = 1},
                DRAW(1) DRAW(2) DRAW(3) DRAW(4) DRAW(5) DRAW(6) DRAW(7),
                DRAW(1) DRAW(2) DRAW(4) DRAW(5) DRAW(6) DRAW(7) "NOP",
                "=3,3 | -6 | =9,6 | =18,15 | +18");
}

/* VGT_PRIMITIVE_TYPE moved to another space with gfx7, and DB_Z_INFO within its own with gfx9. */
Test(diff_packets, generations_are_compared_by_name)
{
    expect_diff(defaults, ".chip gfx8" CONTEXT("DB_Z_INFO=1"), ".chip gfx9" CONTEXT("DB_Z_INFO=1"),
                "");
    expect_diff(defaults, ".chip gfx8" CONTEXT("DB_Z_INFO=1"), ".chip gfx9" CONTEXT("DB_Z_INFO=2"),
                "~0,0 DB_Z_INFO:1>2");
    expect_diff(defaults, ".chip gfx8" CONTEXT("0xa010=1"), ".chip gfx9" CONTEXT("0xa010=1"),
                "+0 | -0");
    expect_diff((struct pm4k_diff_options){.by_state = true},
                ".chip gfx6 SET_CONFIG_REG VGT_PRIMITIVE_TYPE=4" DRAW(3),
                ".chip gfx7 SET_UCONFIG_REG VGT_PRIMITIVE_TYPE=6" DRAW(3),
                "~3,3 VGT_PRIMITIVE_TYPE:4>6");
}

Test(diff_packets, an_address_moves_by_page_multiples_and_not_from_zero)
{
    struct diff_result moved = expect_diff(addresses, INDICES(0x1006), INDICES(0x500003006), "");
    cr_expect_eq(moved.totals.ignored_counts[PM4K_IGNORED_ADDRESSES], 1);
    moved = expect_diff(defaults, INDICES(0x1006), INDICES(0x3006), "~0,0 INDEX_BASE:1006>3006");
    cr_expect_eq(moved.totals.relocation_count, 1);
    expect_diff(addresses, INDICES(0x1000), INDICES(0x1800), "~0,0 INDEX_BASE:1000>1800");
    expect_diff(addresses, INDICES(0x1000), INDICES(0), "~0,0 INDEX_BASE:1000>0");
    expect_diff(addresses, DRAW(0x1000), DRAW(0x2000), "~0,0 INDEX_COUNT:1000>2000");
    expect_diff(addresses, CONTEXT("CB_COLOR0_BASE=0x11"), CONTEXT("CB_COLOR0_BASE=0x21"), "");
    expect_diff(addresses, CONTEXT("CB_COLOR0_BASE=0x11"), CONTEXT("CB_COLOR0_BASE=0x12"),
                "~0,0 CB_COLOR0_BASE:11>12");
    expect_diff(addresses, CONTEXT("CB_COLOR0_BASE=0"), CONTEXT("CB_COLOR0_BASE=0x10"),
                "~0,0 CB_COLOR0_BASE:0>10");
}

Test(diff_packets, a_high_half_is_evaluated_with_its_low_half)
{
    for (int by_state = 0; by_state < 2; by_state++) {
        const struct pm4k_diff_options options = {.by_state = by_state, .ignore_addresses = true};
        expect_diff(options, CONTEXT("TA_BC_BASE_ADDR=0x10 0"), CONTEXT("TA_BC_BASE_ADDR=0x20 1"),
                    "");
        struct diff_result result =
            compare_captures(assemble_capture(CONTEXT("TA_BC_BASE_ADDR=0x10 1")),
                             assemble_capture(CONTEXT("TA_BC_BASE_ADDR=0x11 2")), options);
        cr_expect_eq(result.totals.changed_count, 1);
        cr_expect_eq(result.totals.ignored_counts[PM4K_IGNORED_ADDRESSES], 0);
    }
}

Test(diff_packets, user_data_moves_only_as_far_as_a_known_address)
{
    expect_diff(addresses, USER(0x1040) INDICES(0x8000), USER(0x4040) INDICES(0xb000), "");
    expect_diff(addresses, USER(0x4040) INDICES(0x8000), USER(0x1040) INDICES(0xb000),
                "~0,0 SPI_SHADER_USER_DATA_PS_0:4040>1040");
    expect_diff(addresses, USER(0) INDICES(0x8000), USER(0x3000) INDICES(0xb000),
                "~0,0 SPI_SHADER_USER_DATA_PS_0:0>3000");
    expect_diff((struct pm4k_diff_options){.by_state = true, .ignore_addresses = true},
                USER(0x1040) DRAW(3) "DMA_DATA DST_ADDR=0x8000",
                USER(0x4040) DRAW(3) "DMA_DATA DST_ADDR=0xb000", "");
}

/* Floats differ only in their high bits, as relocated pointers do. */
Test(diff_packets, ignoring_addresses_does_not_confuse_constants)
{
    expect_diff(addresses, USER(1.0) USER(2.0) USER(3.0), USER(2.0) USER(3.0), "-0");
    expect_diff(addresses, INDICES(0x8000) USER(0x1000) USER(0x2000) USER(0x3000),
                INDICES(0x9000) USER(0x2000) USER(0x3000) USER(0x4000), "");
}

#define FENCE(value) " RELEASE_MEM DATA_SEL=VALUE_32BIT ADDRESS=0x1000 DATA=" #value " "
#define WAIT(value) " WAIT_REG_MEM MEM_SPACE=MEMORY POLL_ADDR=0x1000 REFERENCE=" #value " "

Test(diff_packets, ignoring_fences_ignores_only_their_values)
{
    const struct pm4k_diff_options fences = {.ignore_fences = true};
    struct diff_result result = expect_diff(fences, FENCE(1) WAIT(1), FENCE(9) WAIT(9), "");
    cr_expect_eq(result.totals.ignored_counts[PM4K_IGNORED_FENCES], 2);
    expect_diff(defaults, FENCE(1), FENCE(9), "~0,0 DATA:1>9");
    expect_diff(fences, FENCE(1), FENCE(9) "GL2_WB=1", "~0,0 GL2_WB:0>1");
    expect_diff(fences, FENCE(1), "", "-0");
    expect_diff(fences, "WAIT_REG_MEM POLL_REG=GRBM_STATUS REFERENCE=1",
                "WAIT_REG_MEM POLL_REG=GRBM_STATUS REFERENCE=2", "~0,0 REFERENCE:1>2");
}

Test(diff_packets, ignored_items_are_counted)
{
    const char *const registers[] = {"db_z_*"};
    const char *const ops[] = {"EVENT_*"};
    const struct pm4k_diff_options options = {.ignore_padding = true,
                                              .ignored_registers = registers,
                                              .ignored_register_count = 1,
                                              .ignored_ops = ops,
                                              .ignored_op_count = 1};
    struct diff_result result =
        expect_diff(options, "NOP" CONTEXT("DB_Z_INFO=1 2") CONTEXT("DB_Z_INFO=4") "NOP 0xcafe0001",
                    CONTEXT("DB_STENCIL_INFO=2") "EVENT_WRITE EVENT_TYPE=4 NOP 0 0", "-8");
    cr_expect_eq(result.totals.ignored_counts[PM4K_IGNORED_PADDING], 2);
    cr_expect_eq(result.totals.ignored_counts[PM4K_IGNORED_REGISTERS], 2);
    cr_expect_eq(result.totals.ignored_counts[PM4K_IGNORED_OPS], 1);
    expect_diff(options, PACKED("DB_Z_INFO=1 DB_EQAA=2 CB_TARGET_MASK=3"),
                PACKED("DB_EQAA=2 CB_TARGET_MASK=4"), "~0,0 CB_TARGET_MASK:3>4");
}

static struct pm4k_capture *assemble_with_unknown_dword(const char *source, unsigned word)
{
    struct pm4k_capture *capture = assemble_capture(source);
    struct pm4k_buffer *buffer = capture->buffers[0];
    buffer->unknown = calloc(1, sizeof *buffer->unknown);
    cr_assert(buffer->unknown);
    buffer->unknown[0] = UINT64_C(1) << word;
    buffer->words[word] = 0;
    return capture;
}

Test(diff_packets, a_missing_dword_is_counted_and_masks_no_other_change)
{
    for (int by_state = 0; by_state < 2; by_state++) {
        struct diff_result result =
            compare_captures(assemble_with_unknown_dword(CONTEXT("DB_Z_INFO=1 2"), 2),
                             assemble_capture(CONTEXT("DB_Z_INFO=1 3")),
                             (struct pm4k_diff_options){.by_state = by_state});
        cr_expect_str_eq(result.text,
                         by_state ? "$ DB_STENCIL_INFO:2>3" : "~0,0 DB_STENCIL_INFO:2>3");
        cr_expect_eq(result.totals.unknown_count, 1);
    }
    struct diff_result result =
        compare_captures(assemble_with_unknown_dword(CONTEXT("DB_Z_INFO=1"), 1),
                         assemble_capture(CONTEXT("DB_Z_INFO=1")), defaults);
    cr_expect_str_eq(result.text, "");
}

Test(diff_packets, a_gap_accounts_for_packets_that_fit_in_it)
{
    for (int by_state = 0; by_state < 2; by_state++) {
        struct pm4k_capture *lossy = assemble_with_unknown_dword(DRAW(1) DRAW(2) DRAW(4), 3);
        lossy->buffers[0]->unknown[0] = 7 << 3;
        struct diff_result result =
            compare_captures(lossy, assemble_capture(DRAW(1) DRAW(2) DRAW(3) DRAW(4)),
                             (struct pm4k_diff_options){.by_state = by_state});
        cr_expect_str_eq(result.text, "+6");
        cr_expect_eq(result.totals.unknown_count, 3);
    }
}

Test(diff_packets, totals_include_the_differences_that_were_not_read)
{
    struct pm4k_error error;
    struct pm4k_diff *diff;
    struct pm4k_diff_totals totals = {};
    struct pm4k_capture *captures[] = {assemble_capture(DRAW(3)), assemble_capture(DRAW(4))};
    assert_ok(pm4k_diff_new(captures[0], captures[1], nullptr, &diff, &error));
    pm4k_diff_add_totals(diff, &totals);
    cr_expect_eq(pm4k_diff_count(&totals), 1);
    pm4k_diff_free(diff);
    pm4k_capture_free(captures[0]);
    pm4k_capture_free(captures[1]);
}

Test(diff_packets, a_capture_must_be_prepared)
{
    struct pm4k_error error;
    struct pm4k_diff *diff;
    struct pm4k_capture *captures[] = {assemble_capture(DRAW(3)), assemble_capture(DRAW(3))};
    captures[1]->gpu = (struct pm4k_gpu){};
    cr_expect_eq(pm4k_diff_new(captures[0], captures[1], &defaults, &diff, &error),
                 PM4K_ERR_INVALID);
    assert_ok(pm4k_diff_prepare(captures, (const uint64_t[]){1024, 1024}, 1, &error));
    cr_expect_eq(captures[1]->gpu.chip, captures[0]->gpu.chip);
    cr_expect(captures[1]->gpu.chip_inferred);
    cr_expect_str_eq(compare_captures(captures[0], captures[1], defaults).text, "");
}

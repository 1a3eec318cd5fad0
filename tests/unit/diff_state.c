/* The comparison of state. */
#include "diff_support.h"
#include "formats/base/bits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DRAW(count) " DRAW_INDEX_AUTO INDEX_COUNT=" #count " "
#define Z(value) " SET_CONTEXT_REG DB_Z_INFO=" #value " "
#define MASK(value) " SET_CONTEXT_REG CB_TARGET_MASK=" #value " "
#define UNITS(index) " SET_UCONFIG_REG GRBM_GFX_INDEX=" #index " "
#define SELECT(value) " SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=" #value " "

static const struct pm4k_diff_options state = {.by_state = true};

Test(diff_state, order_packing_and_dead_writes_make_no_difference)
{
    expect_diff(state, Z(1) MASK(2) DRAW(3) DRAW(3),
                Z(7) "SET_CONTEXT_REG_PAIRS CB_TARGET_MASK=2 DB_Z_INFO=1" DRAW(3) Z(5) Z(1) DRAW(3),
                "");
}

Test(diff_state, a_persistent_difference_is_reported_once)
{
    struct diff_result result =
        expect_diff(state, Z(1) DRAW(3) Z(9) Z(1) DRAW(3) DRAW(3),
                    Z(2) DRAW(3) Z(2) DRAW(3) DRAW(3), "~3,3 DB_Z_INFO:1>2");
    cr_expect_eq(result.end_state_count, 1);
    result = expect_diff(state, Z(1) DRAW(3) DRAW(4) DRAW(5) DRAW(6),
                         Z(2) DRAW(3) Z(1) DRAW(4) Z(2) DRAW(5) Z(3) DRAW(6) Z(1),
                         "~3,3 DB_Z_INFO:1>2 | ~9,15 DB_Z_INFO:1>2 | ~12,21 DB_Z_INFO:1>3");
    cr_expect_eq(result.end_state_count, 0);
}

Test(diff_state, one_sided_writes_and_the_end_state_are_compared)
{
    expect_diff(state, Z(0) DRAW(3) MASK(1), DRAW(3) MASK(2),
                "~3,0 DB_Z_INFO:0>- | $ CB_TARGET_MASK:1>2");
    expect_diff(state, Z(1) DRAW(3), Z(1) "CLEAR_STATE" DRAW(3), "+3 | ~3,5 DB_Z_INFO:1>-");
}

#define LOAD " LOAD_CONTEXT_REG_INDEX MEM_ADDR=0x1000 REG=DB_Z_INFO NUM_DWORDS=1 "

Test(diff_state, a_load_from_absent_memory_is_not_a_value)
{
    cr_expect_eq(expect_diff(state, Z(1) LOAD DRAW(3), Z(2) LOAD DRAW(3), "").totals.unknown_count,
                 1);
    expect_diff(state, LOAD Z(0) DRAW(3), LOAD DRAW(3), "~8,5 DB_Z_INFO:0>?");
}

/* `unknown_mask` has a bit set for each missing dword. */
static struct pm4k_capture *assemble_lossy(const char *source, uint64_t unknown_mask)
{
    struct pm4k_capture *capture = assemble_capture(source);
    uint64_t *unknown = capture->buffers[0]->unknown = malloc(sizeof *unknown);
    cr_assert(unknown);
    *unknown = unknown_mask;
    return capture;
}

Test(diff_state, a_missing_write_is_not_a_difference)
{
    enum { PACKET = 7, OFFSET = 2 };
    static const struct {
        const char *sources[2];
        uint64_t unknown_mask[2];
        const char *expected;
    } cases[] = {
        {{Z(1) DRAW(3) DRAW(4), Z(1) DRAW(3) DRAW(4)}, {0, PACKET}, ""},
        {{Z(1) DRAW(3), Z(1) DRAW(3)}, {OFFSET, 0}, ""},
        {{"NUM_INSTANCES 2" DRAW(3), "NUM_INSTANCES 2" DRAW(3)}, {0, 3}, ""},
        /* A gap does not account for another value or a later write, and equal gaps cancel. */
        {{Z(1) MASK(2) DRAW(3), Z(1) DRAW(3)}, {0, OFFSET}, "~6,3 CB_TARGET_MASK:2>-"},
        {{Z(1) MASK(2) DRAW(3), Z(1) MASK(3) DRAW(3)}, {0, PACKET}, "~6,6 CB_TARGET_MASK:2>3"},
        {{Z(1) DRAW(3) MASK(2), Z(1) DRAW(3)}, {0, PACKET}, "$ CB_TARGET_MASK:2>-"},
        {{Z(1) MASK(2) DRAW(3), Z(1) DRAW(3)}, {PACKET, PACKET}, "~6,3 CB_TARGET_MASK:2>-"},
    };
    for (size_t i = 0; i < PM4K_COUNT(cases); i++) {
        struct diff_result result =
            compare_captures(assemble_lossy(cases[i].sources[0], cases[i].unknown_mask[0]),
                             assemble_lossy(cases[i].sources[1], cases[i].unknown_mask[1]), state);
        cr_expect_str_eq(result.text, cases[i].expected, "case %zu: %s", i, result.text);
        cr_expect_eq(result.end_state_count, *cases[i].expected != 0, "case %zu", i);
        cr_expect_gt(result.totals.unknown_count, 0, "case %zu", i);
    }
}

Test(diff_state, arguments_count_also_from_earlier_packets)
{
    expect_diff(state, DRAW(3), DRAW(4), "~0,0 INDEX_COUNT:3>4");
    struct diff_result result =
        expect_diff(state, "NUM_INSTANCES 1" DRAW(3) "NUM_INSTANCES 1" DRAW(3),
                    "NUM_INSTANCES 2" DRAW(3) DRAW(3), "~2,2 NUM_INSTANCES:1>2");
    cr_expect_eq(result.end_state_count, 1);
    expect_diff(state, DRAW(3), "INDEX_BUFFER_SIZE 0" DRAW(3), "~0,2 INDEX_BUFFER_SIZE:->0");
    expect_diff(state, "SET_BASE 1 0x1000 0 SET_BASE +compute 1 0x2000 0" DRAW(3),
                "SET_BASE +compute 1 0x2000 0 SET_BASE 1 0x1000 0" DRAW(3), "");
}

Test(diff_state, draws_are_matched_around_added_and_removed_ones)
{
    expect_diff(state, Z(1) DRAW(3) Z(2) DRAW(3) Z(3) DRAW(3), Z(1) DRAW(3) Z(3) DRAW(3), "-9");
    /* The added draw sets state that the next one must restore. */
    expect_diff(state, Z(1) DRAW(3) MASK(1) DRAW(3), Z(1) DRAW(3) Z(2) DRAW(3) Z(1) MASK(1) DRAW(3),
                "+9");
    /* The removed draw leaves its state to the next. */
    expect_diff(state, DRAW(3) Z(1) DRAW(3) MASK(1) DRAW(3), DRAW(3) Z(1) MASK(1) DRAW(3), "-6");
    expect_diff(state, Z(1) DRAW(3), Z(2) DRAW(9) Z(3) DRAW(3), "+3 | ~3,9 DB_Z_INFO:1>3");
    expect_diff(state, Z(1) DRAW(3), Z(2) DRAW(9) Z(1) DRAW(4), "+3 | ~3,9 INDEX_COUNT:3>4");
    expect_diff(state, DRAW(3), "DISPATCH_DIRECT DIM_X=3", "-0 | +0");
}

#define MUX(line, words)                                 \
    " SET_UCONFIG_REG RLC_SPM_GLOBAL_MUXSEL_ADDR=" #line \
    " WRITE_DATA ADDR_INCR=ONE_ADDRESS DST_REG=RLC_SPM_GLOBAL_MUXSEL_DATA " words

Test(diff_state, the_mux_ram_is_compared_instead_of_its_ports)
{
    expect_diff(state, MUX(0, "1 2") MUX(8, "3 4"), MUX(8, "3 4") MUX(0, "1 2"), "");
    expect_diff(state, MUX(8, "1 2 3"), MUX(8, "1 5 3"), "$ [ffff0009]:2>5");
    const char *const ports[] = {"RLC_SPM_*"};
    expect_diff((struct pm4k_diff_options){.by_state = true,
                                           .ignored_registers = ports,
                                           .ignored_register_count = 1},
                MUX(8, "1 2 3") DRAW(3), MUX(8, "1 5 3") DRAW(3), "");
}

Test(diff_state, units_are_compared_separately)
{
    expect_diff(state, UNITS(0xa0000001) SELECT(1) UNITS(0xa0000002) SELECT(2) UNITS(0xe0000000),
                UNITS(0xa0000002) SELECT(3) UNITS(0xa0000001) SELECT(1) UNITS(0xe0000000),
                "$ TA_PERFCOUNTER0_SELECT@a0000002/ff:2>3");
    expect_diff(state, SELECT(1) UNITS(0xe0000000),
                SELECT(1) UNITS(0xa0000002) SELECT(1) UNITS(0xe0000000), "");
}

static struct pm4k_capture *make_many_unit_capture(unsigned value)
{
    static char source[1 << 17];
    char *at = source;
    for (unsigned unit = 0; unit < 900; unit++)
        at += sprintf(
            at, "SET_UCONFIG_REG GRBM_GFX_INDEX=%u SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=%u ",
            PM4K_INDEX_ALL_SA | unit / 30 << 16 | unit % 30, value);
    for (unsigned draw = 0; draw < 200; draw++)
        at += sprintf(at, "SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=%u" DRAW(3), draw);
    return assemble_capture(source);
}

Test(diff_state, per_unit_comparisons_are_limited)
{
    struct pm4k_error error;
    struct pm4k_diff *diff;
    struct pm4k_capture *a = make_many_unit_capture(1000);
    struct pm4k_capture *b = make_many_unit_capture(2000);
    assert_ok(pm4k_diff_new(a, b, &state, &diff, &error));
    struct pm4k_difference difference;
    cr_assert(pm4k_diff_next(diff, &difference));
    cr_expect_eq(difference.change_count, 899);
    cr_expect_not(pm4k_diff_next(diff, &difference));
    cr_expect_eq(pm4k_diff_status(diff, &error), PM4K_ERR_LIMIT);
    pm4k_diff_free(diff);
    pm4k_capture_free(a);
    pm4k_capture_free(b);
}

static struct pm4k_capture *make_two_queue_capture(const char *graphics, const char *compute)
{
    struct pm4k_error error;
    struct pm4k_capture *capture = assemble_capture(graphics);
    assert_ok(pm4k_capture_join(capture, assemble_capture(compute), &error));
    capture->buffers[0]->engine = PM4K_ENGINE_GFX;
    capture->buffers[1]->engine = PM4K_ENGINE_COMPUTE;
    return capture;
}

#define THREADS(count) " SET_SH_REG COMPUTE_NUM_THREAD_X=" #count " DISPATCH_DIRECT DIM_X=1 "

Test(diff_state, a_compute_queue_has_registers_of_its_own)
{
    struct diff_result result =
        compare_captures(make_two_queue_capture(THREADS(1), THREADS(8)),
                         make_two_queue_capture(THREADS(2), THREADS(8)), state);
    cr_expect_str_eq(result.text, "~3,3 COMPUTE_NUM_THREAD_X:1>2");
    cr_expect_eq(result.end_state_count, 1);
}

/* A chip of 3 SEs of 3 instances in 3 XCCs. Writes select one of the first two of each, or all. */
enum { SIDE = 3, CELL_COUNT = SIDE * SIDE * SIDE };

static bool covers_cell(uint32_t grbm_index, uint8_t xcc_mask, int cell)
{
    const struct pm4k_grbm_target target = pm4k_grbm_index_decode(grbm_index);
    return (target.se < 0 || target.se == cell % SIDE) &&
           (target.instance < 0 || target.instance == cell / SIDE % SIDE) &&
           xcc_mask >> (cell / SIDE / SIDE) & 1;
}

static struct pm4k_capture *make_random_unit_writes(uint64_t *seed, uint32_t cells[CELL_COUNT])
{
    char source[2048];
    char *at = stpcpy(source, ".chip mi300x .engine compute ");
    for (uint32_t writes = next_random_below(seed, 7); writes > 0; writes--) {
        const uint32_t se = next_random_below(seed, SIDE);
        const uint32_t instance = next_random_below(seed, SIDE);
        const uint32_t index = PM4K_INDEX_ALL_SA | (se == 2 ? PM4K_INDEX_ALL_SE : se << 16) |
                               (instance == 2 ? PM4K_INDEX_ALL_INSTANCES : instance);
        const uint8_t xcc_mask = (const uint8_t[]){1, 2, 3, 0xFF, 0xFF}[next_random_below(seed, 5)];
        const uint32_t value = 1 + next_random_below(seed, 2);
        at += sprintf(at,
                      "SET_UCONFIG_REG GRBM_GFX_INDEX=%u PRED_EXEC EXEC_COUNT=3 DEVICE_SELECT=%u "
                      "SET_UCONFIG_REG TA_PERFCOUNTER0_SELECT=%u ",
                      index, xcc_mask, value);
        for (int cell = 0; cell < CELL_COUNT; cell++)
            cells[cell] = covers_cell(index, xcc_mask, cell) ? value : cells[cell];
    }
    stpcpy(at, UNITS(0xe0000000));
    return assemble_capture(source);
}

Test(diff_state, random_writes_to_units_agree_with_a_table_of_all_units)
{
    struct pm4k_error error;
    uint64_t seed = 4;
    for (unsigned iteration = 0; iteration < 1500; iteration++) {
        uint32_t cells[2][CELL_COUNT] = {};
        struct pm4k_capture *a = make_random_unit_writes(&seed, cells[0]);
        struct pm4k_capture *b = make_random_unit_writes(&seed, cells[1]);
        struct pm4k_diff *diff;
        struct pm4k_difference difference = {};
        assert_ok(pm4k_diff_new(a, b, &state, &diff, &error));
        pm4k_diff_next(diff, &difference);
        bool is_reported[CELL_COUNT] = {false};
        for (size_t i = 0; i < difference.change_count; i++) {
            const struct pm4k_change *change = &difference.changes[i];
            bool is_true = false;
            for (int cell = 0; cell < CELL_COUNT; cell++) {
                bool is_match = covers_cell(change->grbm_index, change->xcc_mask, cell) &&
                                change->sides[0].value == cells[0][cell] &&
                                change->sides[1].value == cells[1][cell];
                is_reported[cell] |= is_match;
                is_true |= is_match;
            }
            cr_assert(is_true, "round %u", iteration);
        }
        bool agrees = true;
        for (int cell = 0; cell < CELL_COUNT; cell++)
            agrees &= is_reported[cell] == (cells[0][cell] != cells[1][cell]);
        cr_assert(agrees, "round %u", iteration);
        pm4k_diff_free(diff);
        pm4k_capture_free(a);
        pm4k_capture_free(b);
    }
}

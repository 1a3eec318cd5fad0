/* The state tracker, on synthetic streams and against a reference table with one cell per unit. */
#include "decode/state/snapshot.h"
#include "decode/state/units.h"
#include "formats/base/bits.h"
#include "formats/model/capture.h"
#include "support.h"

#include <pm4kit/decode.h>

#include <stdlib.h>
#include <string.h>

/* Addresses on gfx9, from the kernel's headers. */
enum {
    GFX_INDEX = 0xC200,
    DB_DEPTH_CONTROL = 0xA200,
    COMPUTE_PGM_LO = 0x2E0C,
    TA_SELECT = 0xDAC0,
    SE_MUX_ADDRESS = 0xDC85,
    SE_MUX_DATA = 0xDC86
};

#define UCONFIG(address, value) 0xC0017900, (address) - 0xC000, (value)
#define CONTEXT(address, value) 0xC0016900, (address) - 0xA000, (value)
#define SH(address, value) 0xC0017600, (address) - 0x2C00, (value)
#define INDEX(value) UCONFIG(GFX_INDEX, value)
#define ON_XCCS(mask, dwords) 0xC0002300, (uint32_t)(mask) << 24 | (dwords)
#define CLEAR_STATE(command) 0xC0001200, (command)
#define DRAW 0xC0012D00, 3, 2

static struct pm4k_capture *capture;
static struct pm4k_state *state;
static struct pm4k_error error;

static void release_fixture(void)
{
    pm4k_state_free(state);
    pm4k_capture_free(capture);
    state = nullptr;
    capture = nullptr;
}

TestSuite(state, .fini = release_fixture);

static void run_capture(void)
{
    struct pm4k_walker *walker = nullptr;
    assert_ok(pm4k_state_new(capture, &state, &error));
    assert_ok(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, &error));
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);)
        for (size_t i = 0; i < batch.count; i++)
            pm4k_state_apply(state, &batch.packets[i]);
    pm4k_walker_free(walker);
}

static void load_capture(const char *chip, const uint32_t *words, size_t dword_count)
{
    release_fixture();
    capture = create_capture_from_dwords(chip, PM4K_ENGINE_GFX, words, dword_count);
}

#define LOAD(chip, ...)                                 \
    load_capture(chip, (const uint32_t[]){__VA_ARGS__}, \
                 PM4K_COUNT(((const uint32_t[]){__VA_ARGS__})))
#define RUN(chip, ...) (LOAD(chip, __VA_ARGS__), run_capture())

static void add_memory(uint64_t address, const uint32_t *words, size_t dword_count)
{
    struct pm4k_buffer *memory = pm4k_capture_add_buffer(capture, PM4K_BUFFER_MEMORY);
    memory->has_address = true;
    memory->address = address;
    memory->dwords = dword_count;
    memory->words = memcpy(malloc(4 * dword_count), words, 4 * dword_count);
}

static size_t count_entries(uint32_t address)
{
    const struct pm4k_register_entry *entries = nullptr;
    return pm4k_state_get_entries(state, address, &entries);
}

static uint32_t get_unit_value(uint32_t address, uint32_t index, uint8_t xcc_mask)
{
    const struct pm4k_register_entry *entry =
        pm4k_state_get_unit_entry(state, address, index, xcc_mask);
    cr_assert_not_null(entry);
    return entry->value;
}

Test(state, keeps_the_last_value_and_its_writer)
{
    RUN("gfx900", CONTEXT(DB_DEPTH_CONTROL, 1), CONTEXT(DB_DEPTH_CONTROL, 2));
    const struct pm4k_register_entry *last = pm4k_state_get_last_write(state, DB_DEPTH_CONTROL);
    cr_assert(last->value == 2 && last->offset == 3 && last->opcode == PM4K_SET_CONTEXT_REG);
    cr_assert_null(pm4k_state_get_last_write(state, DB_DEPTH_CONTROL + 1));
}

Test(state, a_broadcast_replaces_targeted_writes)
{
    RUN("gfx900", UCONFIG(TA_SELECT, 9), INDEX(0xA0000001), UCONFIG(TA_SELECT, 1));
    cr_assert_eq(get_unit_value(TA_SELECT, 0x10001, PM4K_ALL_XCC), 1);
    cr_assert_eq(get_unit_value(TA_SELECT, 0x10002, PM4K_ALL_XCC), 9);
    RUN("gfx900", INDEX(0xA0000001), UCONFIG(TA_SELECT, 1), INDEX(0xE0000005),
        UCONFIG(TA_SELECT, 2));
    cr_assert_eq(count_entries(TA_SELECT), 1);
    cr_assert(pm4k_register_entry_is_broadcast(pm4k_state_get_last_write(state, TA_SELECT)));
}

Test(state, sh_registers_follow_xcc_masks_but_not_the_index)
{
    RUN("gfx942", INDEX(1), SH(COMPUTE_PGM_LO, 1), INDEX(2), SH(COMPUTE_PGM_LO, 2), ON_XCCS(4, 3),
        SH(COMPUTE_PGM_LO, 3));
    cr_assert_eq(count_entries(COMPUTE_PGM_LO), 2);
    cr_assert_eq(get_unit_value(COMPUTE_PGM_LO, 1, 1), 2);
    cr_assert_eq(get_unit_value(COMPUTE_PGM_LO, 1, 4), 3);
    cr_assert_eq(count_entries(GFX_INDEX), 1);
}

Test(state, clear_state_clears_pushes_and_pops_only_the_context)
{
    RUN("navi21", CONTEXT(DB_DEPTH_CONTROL, 1), SH(COMPUTE_PGM_LO, 5), CLEAR_STATE(0));
    cr_assert_null(pm4k_state_get_last_write(state, DB_DEPTH_CONTROL));
    cr_assert_eq(pm4k_state_get_last_write(state, COMPUTE_PGM_LO)->value, 5);
    RUN("navi21", CONTEXT(DB_DEPTH_CONTROL, 1), CLEAR_STATE(3), CONTEXT(DB_DEPTH_CONTROL + 1, 2),
        CLEAR_STATE(2));
    cr_assert_eq(pm4k_state_get_last_write(state, DB_DEPTH_CONTROL)->value, 1);
    cr_assert_null(pm4k_state_get_last_write(state, DB_DEPTH_CONTROL + 1));
}

Test(state, a_load_is_known_only_for_captured_memory)
{
    LOAD("gfx900", CONTEXT(0xA003, 7), 0xC0036100, 0x1000, 0, 2, 2);
    add_memory(0x1000, (const uint32_t[]){10, 11, 12}, 3);
    run_capture();
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA002)->value, 12);
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA002)->origin, PM4K_ORIGIN_LOAD);
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA003)->known_mask, 0);
}

Test(state, a_load_of_pairs_may_change_any_register)
{
    RUN("navi21", CONTEXT(DB_DEPTH_CONTROL, 7), 0xC0039F00, 0x1000, 0, 0x80000000, 1);
    cr_assert_eq(pm4k_state_get_last_write(state, DB_DEPTH_CONTROL)->known_mask, 0);
    LOAD("navi21", CONTEXT(DB_DEPTH_CONTROL, 7), 0xC0039F00, 0x1000, 0, 0x80000000, 1);
    add_memory(0x1000, (const uint32_t[]){5, 55}, 2);
    run_capture();
    cr_assert_eq(pm4k_state_get_last_write(state, DB_DEPTH_CONTROL)->value, 7);
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA005)->value, 55);
}

Test(state, a_masked_write_keeps_the_other_bits)
{
    RUN("navi21", CONTEXT(0xA001, 0x1234), 0xC0025100, 1, 0xF0, 0xAA, 0xC0025100, 2, 0xF0, 0xAA);
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA001)->value, 0x12A4);
    cr_assert(pm4k_register_entry_is_known(pm4k_state_get_last_write(state, 0xA001)));
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA002)->known_mask, 0xF0);
}

Test(state, a_missing_dword_is_unknown)
{
    LOAD("gfx900", CONTEXT(0xA001, 1), CONTEXT(0xA001, 2));
    capture->buffers[0]->unknown = calloc(1, sizeof(uint64_t));
    capture->buffers[0]->unknown[0] = 1 << 5;
    run_capture();
    cr_assert_eq(pm4k_state_get_last_write(state, 0xA001)->origin, PM4K_ORIGIN_MISSING_DWORD);
}

Test(state, each_se_has_a_mux_ram_and_a_pointer)
{
    RUN("gfx900", UCONFIG(SE_MUX_ADDRESS, 8), UCONFIG(SE_MUX_DATA, 100), INDEX(0x60010000),
        0xC0043700, 0x110000, SE_MUX_DATA, 0, 101, 102, INDEX(0x60000000),
        UCONFIG(SE_MUX_DATA, 103));
    cr_assert_eq(get_unit_value(PM4K_SE_MUX_RAM + 8, 0x10000, PM4K_ALL_XCC), 100);
    cr_assert_eq(get_unit_value(PM4K_SE_MUX_RAM + 9, 0x10000, PM4K_ALL_XCC), 101);
    cr_assert_eq(get_unit_value(PM4K_SE_MUX_RAM + 10, 0x10000, PM4K_ALL_XCC), 102);
    cr_assert_eq(get_unit_value(PM4K_SE_MUX_RAM + 9, 0, PM4K_ALL_XCC), 103);
    cr_assert_null(pm4k_state_get_last_write(state, PM4K_GLOBAL_MUX_RAM + 8));
}

Test(state, changes_omit_redundant_writes)
{
    RUN("gfx900", CONTEXT(0xA001, 1), CONTEXT(0xA002, 2), CONTEXT(0xA001, 3));
    const uint32_t *changes = nullptr;
    cr_assert_eq(pm4k_state_drain_changes(state, &changes), 2);
    const uint32_t words[] = {0xC0026900, 1, 3, 9};
    struct pm4k_packet packet = {
        .words = words,
        .op = &pm4k_opcode_get_table(capture->gpu.chip, PM4K_ENGINE_GFX)[0x69],
        .buffer = capture->buffers[0],
        .dword_count = 4,
        .grbm_index = PM4K_INDEX_ALL,
        .xcc_mask = PM4K_ALL_XCC};
    pm4k_state_apply(state, &packet);
    cr_assert_eq(pm4k_state_drain_changes(state, &changes), 1);
    cr_assert_eq(changes[0], 0xA002);
    cr_assert_eq(pm4k_state_drain_changes(state, &changes), 0);
}

static size_t append_words(uint32_t *words, size_t count, const uint32_t *new_words,
                           size_t dword_count)
{
    memcpy(words + count, new_words, 4 * dword_count);
    return count + dword_count;
}

Test(state, too_many_units_make_a_register_unknown)
{
    static uint32_t words[6 * 1025];
    size_t count = 0;
    for (uint32_t index = 0; index < 1025; index++)
        count =
            append_words(words, count, (const uint32_t[]){INDEX(index), UCONFIG(TA_SELECT, 1)}, 6);
    load_capture("gfx900", words, count);
    run_capture();
    cr_assert_eq(count_entries(TA_SELECT), 1);
    cr_assert_eq(pm4k_state_get_last_write(state, TA_SELECT)->origin, PM4K_ORIGIN_UNIT_OVERFLOW);
}

Test(state, excessive_loads_exceed_the_limit)
{
    static uint32_t words[3 + 2 * 1200] = {0xC0005E00 | (1 + 2 * 1200) << 16, 0x1000};
    for (size_t i = 4; i < PM4K_COUNT(words); i += 2)
        words[i] = 0x3FFF;
    load_capture("gfx900", words, PM4K_COUNT(words));
    run_capture();
    cr_assert_eq(pm4k_state_get_status(state, &error), PM4K_ERR_LIMIT);
}

Test(state, matches_a_per_unit_reference_table)
{
    for (uint64_t seed = 1; seed <= 200; seed++) {
        uint64_t random = seed;
        uint32_t words[8 * 30];
        uint32_t cells[3 * 27] = {}; /* XCC, SE, SA and instance, three of each */
        size_t count = 0;
        for (uint32_t value = 1; value <= 30; value++) {
            uint32_t se = next_random_below(&random, 3);
            uint32_t sa = next_random_below(&random, 3);
            uint32_t instance = next_random_below(&random, 3);
            uint32_t all = next_random_below(&random, 8);
            uint32_t xccs =
                next_random_below(&random, 2) ? 0xFF : 1 + next_random_below(&random, 7);
            count =
                append_words(words, count,
                             (const uint32_t[]){INDEX(all << 29 | se << 16 | sa << 8 | instance),
                                                ON_XCCS(xccs, 3), UCONFIG(TA_SELECT, value)},
                             8);
            for (uint32_t cell = 0; cell < PM4K_COUNT(cells); cell++)
                if (xccs >> (cell / 27) & 1 && (all & 4 || cell / 9 % 3 == se) &&
                    (all & 1 || cell / 3 % 3 == sa) && (all & 2 || cell % 3 == instance))
                    cells[cell] = value;
        }
        load_capture("gfx942", words, count);
        run_capture();
        for (uint32_t cell = 0; cell < PM4K_COUNT(cells); cell++) {
            const struct pm4k_register_entry *entry = pm4k_state_get_unit_entry(
                state, TA_SELECT, (cell / 9 % 3) << 16 | (cell / 3 % 3) << 8 | cell % 3,
                (uint8_t)(1 << (cell / 27)));
            if ((entry ? entry->value : 0) != cells[cell])
                cr_assert_fail("seed %u, cell %u", (unsigned)seed, cell);
        }
    }
}

static enum pm4k_status create_snapshot(uint64_t draw_index, struct pm4k_snapshot **snapshot)
{
    struct pm4k_walker *walker;
    assert_ok(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, &error));
    enum pm4k_status status = pm4k_snapshot_create(walker, draw_index, snapshot, &error);
    pm4k_walker_free(walker);
    return status;
}

Test(state, a_snapshot_stops_at_its_draw)
{
    LOAD("gfx900", CONTEXT(0xA001, 1), DRAW, CONTEXT(0xA001, 2), DRAW, CONTEXT(0xA001, 3));
    struct pm4k_snapshot *snapshot = nullptr;
    assert_ok(create_snapshot(1, &snapshot));
    cr_assert(snapshot->entry_count == 1 && snapshot->entries[0].value == 2 &&
              snapshot->offset == 9);
    free(snapshot);
    cr_assert_eq(create_snapshot(2, &snapshot), PM4K_ERR_INVALID);
    cr_assert_not_null(strstr(error.message, "0 to 1"));
}

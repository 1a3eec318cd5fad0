/* Changes each dword that the replay reads in Mesa's submissions with memory. */
#include "diff_support.h"
#include "formats/base/bits.h"
#include "formats/base/vector.h"

#include <pm4kit/decode/capture.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CAPTURES FIXTURES "../../shared/captures/with-memory/"

constexpr uint32_t REGISTER_COUNT = 0x10000;

struct mutation {
    uint32_t buffer;
    uint64_t offset;
    uint32_t bit_mask;   /* the bits that may be flipped */
    bool is_overwritten; /* a register value that no draw or dispatch uses */
    int ignore_category; /* that counts the dword under --state, or -1 */
};

struct mutations {
    PM4K_VECTOR(struct mutation) list;
    size_t unused_writes[REGISTER_COUNT]; /* per register: an index in `list` plus 1, or 0 */
};

static struct pm4k_capture *open_submission(const char *directory, const char *chip)
{
    char paths[3][512];
    static const char *const names[] = {"preamble.bin", "ib.bin", "memory"};
    for (size_t i = 0; i < 3; i++)
        snprintf(paths[i], sizeof paths[i], CAPTURES "%s/%s", directory, names[i]);
    if (access(paths[1], R_OK) != 0)
        cr_skip_test("the captures with memory are absent");
    const size_t first = access(paths[0], R_OK) != 0;
    const struct pm4k_open_options options = {.chip = pm4k_chip_find(chip),
                                              .engine = PM4K_ENGINE_GFX,
                                              .memory_files =
                                                  &(struct pm4k_memory_file){.path = paths[2]},
                                              .memory_file_count = 1,
                                              .is_sequence = true,
                                              .loads_streams = true};
    struct pm4k_error error;
    struct pm4k_capture *capture;
    assert_ok(pm4k_open_capture((const char *[]){paths[0], paths[1]} + first, 2 - first, &options,
                                &capture, &error));
    return capture;
}

/* Lists the dword at `word`, which points into a buffer of `capture`. */
static void add_mutation(struct mutations *mutations, const struct pm4k_capture *capture,
                         const pm4k_dword *word, uint32_t bit_mask, int ignore_category)
{
    for (uint32_t i = 0; i < capture->buffer_count; i++) {
        const uint64_t offset = ((uintptr_t)word - (uintptr_t)capture->buffers[i]->words) / 4;
        if (offset < capture->buffers[i]->dwords) {
            cr_assert(pm4k_vector_push(
                &mutations->list, (struct mutation){i, offset, bit_mask, false, ignore_category}));
            return;
        }
    }
    cr_assert_fail("the packet is in no buffer");
}

static void record_write(struct mutations *mutations, uint32_t address, size_t position)
{
    size_t *unused = &mutations->unused_writes[address % REGISTER_COUNT];
    if (*unused)
        mutations->list.items[*unused - 1].is_overwritten = true;
    *unused = position;
}

/* Returns the position of the new mutation, or 0 if the capture lacks the address. */
static size_t add_loaded_dword(struct mutations *mutations, const struct pm4k_capture *capture,
                               uint64_t address)
{
    for (size_t i = 0; i < capture->buffer_count; i++) {
        const struct pm4k_buffer *buffer = capture->buffers[i];
        const uint64_t offset = pm4k_address_truncate(address - buffer->address) / 4;
        if (buffer->has_address && offset < buffer->dwords) {
            add_mutation(mutations, capture, buffer->words + offset, UINT32_MAX, -1);
            return mutations->list.count;
        }
    }
    return 0;
}

static void add_packet(struct mutations *mutations, const struct pm4k_capture *capture,
                       const struct pm4k_packet *packet)
{
    const size_t first = mutations->list.count;
    const bool writes_registers = packet->op->write_encoding != PM4K_WRITES_NONE;
    /* These two header bits of a register write belong to its packing. */
    const uint32_t header_mask =
        writes_registers ? ~(uint32_t)(PM4K_HEADER_COMPUTE | PM4K_HEADER_RESET_FILTER_CAM)
                         : UINT32_MAX;
    const int category = packet->op->flags & PM4K_OP_PADDING  ? PM4K_IGNORED_PADDING
                         : packet->call == PM4K_CALL_FOLLOWED ? PM4K_IGNORED_CALLS
                         : writes_registers && !pm4k_opcode_has_register_list(packet->op)
                             ? PM4K_IGNORED_LOADS
                             : -1;
    for (uint32_t i = 0; i < packet->dword_count; i++)
        add_mutation(mutations, capture, packet->words + i, i ? UINT32_MAX : header_mask, category);
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
        for (uint32_t i = 0; i < writes.count; i++)
            record_write(mutations, writes.address + i * writes.step,
                         writes.origin == PM4K_FROM_PACKET ? first + writes.word + i + 1
                         : writes.origin == PM4K_FROM_MEMORY
                             ? add_loaded_dword(mutations, capture, writes.memory + 4 * (uint64_t)i)
                             : 0);
    const bool is_dispatch = packet->op->flags & PM4K_OP_DISPATCH;
    for (uint32_t address = 0; pm4k_packet_is_draw_or_dispatch(packet) && address < REGISTER_COUNT;
         address++)
        if (is_dispatch == (address >= 0x2E00 && address < 0x3000))
            mutations->unused_writes[address] = 0;
}

static struct mutations *list_mutations(const struct pm4k_capture *capture)
{
    struct pm4k_error error;
    struct pm4k_walker *walker;
    struct mutations *mutations = calloc(1, sizeof *mutations);
    cr_assert(mutations);
    assert_ok(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, &error));
    for (struct pm4k_batch batch; pm4k_walker_next(walker, &batch);)
        for (size_t i = 0; i < batch.count && !batch.packets[i].is_skipped; i++)
            add_packet(mutations, capture, &batch.packets[i]);
    pm4k_walker_free(walker);
    return mutations;
}

/* Returns true if the comparison has a difference, or counts anything in `ignore_category`. */
static bool is_noticed(struct pm4k_capture *const captures[2], bool by_state, int ignore_category)
{
    struct pm4k_error error;
    struct pm4k_diff *diff;
    struct pm4k_difference difference;
    struct pm4k_diff_totals totals = {};
    assert_ok(pm4k_diff_new(captures[0], captures[1],
                            &(struct pm4k_diff_options){.by_state = by_state}, &diff, &error));
    const bool differs = pm4k_diff_next(diff, &difference);
    if (!differs)
        pm4k_diff_add_totals(diff, &totals);
    pm4k_diff_free(diff);
    return differs || (ignore_category >= 0 && totals.ignored_counts[ignore_category]);
}

static void check_submission(const char *directory, const char *chip)
{
    struct pm4k_capture *const captures[] = {open_submission(directory, chip),
                                             open_submission(directory, chip)};
    struct mutations *mutations = list_mutations(captures[0]);
    uint64_t seed = 5;
    cr_assert_gt(mutations->list.count, 300);
    cr_assert_not(is_noticed(captures, false, -1) || is_noticed(captures, true, -1));
    for (size_t i = 0; i < mutations->list.count; i++) {
        const struct mutation *mutation = &mutations->list.items[i];
        uint32_t *word = &captures[1]->buffers[mutation->buffer]->words[mutation->offset];
        uint32_t bit = 0;
        while (!bit)
            bit = 1U << next_random_below(&seed, 32) & mutation->bit_mask;
        *word ^= bit;
        const bool is_packet_change = is_noticed(captures, false, -1);
        const bool is_state_change =
            mutation->is_overwritten || is_noticed(captures, true, mutation->ignore_category);
        *word ^= bit;
        if (!is_packet_change || !is_state_change)
            cr_expect_fail("%s: buffer %u, dword %zu, 0x%x ^ 0x%x is unnoticed%s", directory,
                           mutation->buffer, (size_t)mutation->offset, *word, bit,
                           is_packet_change ? " by state" : "");
    }
    free(mutations->list.items);
    free(mutations);
    pm4k_capture_free(captures[0]);
    pm4k_capture_free(captures[1]);
}

Test(diff_mutations, radv_on_gfx9)
{
    check_submission("gfx9-vega10-radv", "vega10");
}

Test(diff_mutations, radeonsi_on_gfx11)
{
    check_submission("gfx11-navi31-radeonsi", "navi31");
}

Test(diff_mutations, radv_on_gfx12)
{
    check_submission("gfx12-gfx1201-radv", "gfx1201");
}

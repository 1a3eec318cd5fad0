/* The replay: queues, submissions, positions, the memory reader, and random programs against an
 * interpreter. */
#include "formats/base/bits.h"
#include "formats/model/capture.h"
#include "support.h"

#include <pm4kit/decode.h>

#include <stdlib.h>
#include <string.h>

/* Encodings on gfx9, from the kernel's soc15d.h. */
constexpr uint32_t FIRST_REGISTER = 0xA200;
#define SET(index, value) 0xC0016900, 0x200 + (index), (value)
#define LOAD(index, address) 0xC0039F00, (address), 0, 0x200 + (index), 1
#define WRITE(address, value) 0xC0033700, 5 << 8, (address), 0, (value)
#define COND_EXEC(address, dword_count) 0xC0032200, (address), 0, 0, (dword_count)
#define CALL(address, dword_count) 0xC0023F00, (address), 0, (dword_count)
#define NUM_INSTANCES(count) 0xC0002F00, (count)
#define DRAW 0xC0012D00, 3, 2
#define WORDS(...) (const uint32_t[]){__VA_ARGS__}, sizeof(const uint32_t[]){__VA_ARGS__} / 4

constexpr int64_t UNKNOWN = -1;
constexpr int64_t UNSET = -2;

static struct pm4k_capture *capture;
static struct pm4k_walker *walker;
static struct pm4k_replay *replay;
static struct pm4k_step step;
static struct pm4k_error error;

static void create_capture(void)
{
    capture = pm4k_capture_new("test");
    pm4k_capture_set_chip(capture, pm4k_chip_get_generation(PM4K_GFX9));
    capture->gpu.engine = PM4K_ENGINE_GFX;
}

static void release_fixture(void)
{
    pm4k_replay_free(replay);
    pm4k_walker_free(walker);
    pm4k_capture_free(capture);
    replay = nullptr;
    walker = nullptr;
    capture = nullptr;
}

TestSuite(replay, .init = create_capture, .fini = release_fixture);

static struct pm4k_buffer *add_ib(const uint32_t *words, size_t dword_count)
{
    struct pm4k_buffer *buffer = pm4k_capture_add_buffer(capture, PM4K_BUFFER_IB);
    buffer->words = memcpy(malloc(4 * dword_count), words, 4 * dword_count);
    buffer->dwords = dword_count;
    return buffer;
}

static void add_ib_at(uint64_t address, const uint32_t *words, size_t dword_count)
{
    struct pm4k_buffer *buffer = add_ib(words, dword_count);
    buffer->has_address = true;
    buffer->address = address;
}

static void submit_ib(uint32_t queue, uint8_t vmid, const uint32_t *words, size_t dword_count)
{
    while (capture->queue_count <= queue)
        assert_ok(pm4k_capture_add_queue(capture, nullptr, PM4K_ENGINE_GFX, &error));
    assert_ok(
        pm4k_capture_add_submission(capture, (struct pm4k_submission){queue, true, vmid}, &error));
    add_ib(words, dword_count);
}

/* The mapping belongs to the last submission. */
static void map_words(uint8_t vmid, uint64_t address, const uint32_t *words, size_t dword_count)
{
    const struct pm4k_mapping mapping = {
        .address = address,
        .size = 4 * dword_count,
        .bytes = memcpy(pm4k_capture_add_block(capture, 4 * dword_count), words, 4 * dword_count),
        .submission = (uint32_t)capture->submission_count - 1,
        .has_vmid = true,
        .vmid = vmid};
    assert_ok(pm4k_capture_add_mapping(capture, mapping, &error));
}

static bool step_to_draw(void)
{
    if (!replay) {
        assert_ok(pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, &error));
        assert_ok(pm4k_replay_new(walker, &replay, &error));
    }
    return pm4k_replay_next(replay, PM4K_OP_DRAW, &step);
}

static int64_t get_value(uint32_t index)
{
    const struct pm4k_register_entry *entry =
        pm4k_state_get_last_write(step.state, FIRST_REGISTER + index);
    return !entry ? UNSET : pm4k_register_entry_is_known(entry) ? entry->value : UNKNOWN;
}

static int64_t get_value_at_next_draw(void)
{
    cr_assert(step_to_draw());
    return get_value(0);
}

Test(replay, each_queue_keeps_its_registers_and_draw_state)
{
    submit_ib(0, 1, WORDS(SET(0, 10), NUM_INSTANCES(4)));
    submit_ib(1, 1, WORDS(DRAW, SET(0, 20), NUM_INSTANCES(5)));
    submit_ib(0, 1, WORDS(DRAW));
    cr_expect_eq(get_value_at_next_draw(), UNSET);
    cr_expect_null(step.draw_state[PM4K_SLOT_NUM_INSTANCES].words);
    const uint32_t second_queue = step.position.queue;
    cr_expect_eq(get_value_at_next_draw(), 10);
    cr_expect_eq(step.draw_state[PM4K_SLOT_NUM_INSTANCES].words[1], 4);
    cr_expect(step.position.submission == 2 && step.position.queue != second_queue);
}

Test(replay, too_many_queues_fail_with_a_limit)
{
    for (uint32_t queue = 0; queue <= PM4K_MAX_REPLAY_QUEUES; queue++)
        submit_ib(queue, 1, WORDS(SET(0, 1)));
    cr_expect_not(step_to_draw());
    cr_expect_eq(pm4k_replay_get_status(replay, nullptr), PM4K_ERR_LIMIT);
}

Test(replay, a_load_does_not_see_another_vmid)
{
    submit_ib(0, 3, WORDS(LOAD(0, 0x1000), DRAW));
    map_words(5, 0x1000, WORDS(55));
    submit_ib(0, 5, WORDS(LOAD(0, 0x1000), DRAW, WRITE(0x1000, 56)));
    submit_ib(0, 3, WORDS(LOAD(0, 0x1000), DRAW));
    cr_expect_eq(get_value_at_next_draw(), UNKNOWN);
    cr_expect_eq(get_value_at_next_draw(), 55);
    cr_expect_eq(get_value_at_next_draw(), UNKNOWN);
}

Test(replay, a_reused_address_has_the_contents_of_each_submission)
{
    for (uint32_t value = 1; value <= 3; value++) {
        submit_ib(0, 1, WORDS(CALL(0x1000, 6)));
        if (value != 2)
            map_words(1, 0x1000, WORDS(SET(0, value), DRAW));
    }
    cr_expect_eq(get_value_at_next_draw(), 1);
    cr_expect_eq(get_value_at_next_draw(), 1);
    cr_expect_eq(get_value_at_next_draw(), 3);
}

Test(replay, each_call_takes_the_next_listed_copy_of_an_address)
{
    constexpr uint32_t COPY_COUNT = 200;
    uint32_t calls[COPY_COUNT][4];
    for (uint32_t i = 0; i < COPY_COUNT; i++)
        memcpy(calls[i], (const uint32_t[]){CALL(0x1000, 6)}, sizeof *calls);
    add_ib((const void *)calls, sizeof calls / 4);
    for (uint32_t i = 0; i < COPY_COUNT; i++)
        add_ib_at(0x1000, WORDS(SET(0, i), DRAW));
    for (uint32_t i = 0; i < COPY_COUNT; i++)
        cr_assert_eq(get_value_at_next_draw(), i);
    cr_expect_not(step_to_draw());
}

Test(replay, an_ib_listed_before_its_caller_executes_only_at_the_call)
{
    add_ib_at(0x1000, WORDS(DRAW));
    add_ib(WORDS(SET(0, 1), CALL(0x1000, 3)));
    cr_expect_eq(get_value_at_next_draw(), 1);
    cr_expect_not(step_to_draw());
}

Test(replay, each_execution_of_a_packet_has_its_own_position)
{
    add_ib(WORDS(CALL(0x1000, 6), CALL(0x1000, 6)));
    add_ib_at(0x1000, WORDS(SET(0, 1), DRAW));
    for (uint64_t call = 0; call < 2; call++) {
        cr_assert(step_to_draw());
        cr_expect(step.packet->draw_index == call && step.position.packet_index == 3 * call + 2);
        cr_expect(step.batch->depth == 1 && step.position.calls[0].offset == 4 * call);
        cr_expect_eq(step.coverage->packet_count, 3 * call + 3);
    }
}

Test(replay, memory_at_a_step_excludes_later_writes)
{
    add_ib(
        WORDS(WRITE(0x1000, 1), DRAW, WRITE(0x1000, 2), DRAW, WRITE(0x1000, 3), CALL(0x2000, 1)));
    for (uint32_t expected = 1; expected <= 2; expected++) {
        uint32_t values[2];
        cr_assert(step_to_draw());
        cr_expect_eq(pm4k_replay_read_memory(replay, 0x1000, values, sizeof values), 4);
        cr_expect_eq(values[0], expected);
    }
}

static size_t read_emulated_memory(void *, uint32_t submission, uint32_t vmid, uint64_t address,
                                   void *bytes, size_t size)
{
    const uint32_t words[] = {LOAD(0, 0x1020), DRAW, 100 * submission + vmid};
    if (address - 0x1000 >= sizeof words)
        return 0;
    size = pm4k_min(size, sizeof words - (address - 0x1000));
    memcpy(bytes, (const uint8_t *)words + (address - 0x1000), size);
    return size;
}

Test(replay, the_memory_reader_supplies_ibs_and_values_below_the_writes)
{
    capture->memory_reader.read = read_emulated_memory;
    submit_ib(0, 3, WORDS(CALL(0x1000, 8)));
    submit_ib(0, 4,
              WORDS(CALL(0x1000, 8), WRITE(0x1020, 9), CALL(0x1000, 8), CALL(0x5000, 8), DRAW));
    cr_expect_eq(get_value_at_next_draw(), 3);
    cr_expect_eq(get_value_at_next_draw(), 104);
    cr_expect_eq(get_value_at_next_draw(), 9);
    cr_assert(step_to_draw());
    cr_expect_eq(step.coverage->unknown_call_count, 1);
    cr_expect_leq(pm4k_state_get_last_write(step.state, FIRST_REGISTER)->serial, step.stale_serial);
}

/* Random programs read a few memory cells. The last UNKNOWN_CELL_COUNT are not captured. */
constexpr uint32_t CELL_ADDRESS = 0x1000;
constexpr uint32_t CELL_COUNT = 6;
constexpr uint32_t UNKNOWN_CELL_COUNT = 3;
constexpr uint32_t REGISTER_COUNT = 3;
constexpr uint32_t MAX_PROGRAM_DWORDS = 2048;

struct program {
    uint32_t words[MAX_PROGRAM_DWORDS];
    uint32_t dword_count;
    uint64_t seed;
    uint32_t cell_count;
};

static void append_words(struct program *program, const uint32_t *words, size_t dword_count)
{
    memcpy(program->words + program->dword_count, words, 4 * dword_count);
    program->dword_count += (uint32_t)dword_count;
}

static void append_random_packet(struct program *program)
{
    const uint32_t address =
        CELL_ADDRESS + 4 * next_random_below(&program->seed, program->cell_count);
    const uint32_t index = next_random_below(&program->seed, REGISTER_COUNT);
    const uint32_t value = next_random_below(&program->seed, 3);
    const uint32_t kind = next_random_below(&program->seed, 5);
    if (kind == 0)
        append_words(program, WORDS(WRITE(address, value)));
    else if (kind == 1)
        append_words(program, WORDS(LOAD(index, address)));
    else if (kind == 2)
        append_words(program, WORDS(COND_EXEC(address, 0)));
    else
        append_words(program, WORDS(SET(index, value)));
}

/* Each COND_EXEC gets a random, properly nested range of the packets after it. */
static void generate_program(struct program *program)
{
    uint32_t open_ends[64];
    size_t open_count = 0;
    for (int i = 0; i < 40 || open_count; i++) {
        const uint32_t start = program->dword_count;
        if (i < 40)
            append_random_packet(program);
        if (i < 40 && program->words[start] == 0xC0032200)
            open_ends[open_count++] = program->dword_count;
        while (open_count && next_random_below(&program->seed, 3) == 0) {
            const uint32_t end = open_ends[--open_count];
            program->words[end - 1] = program->dword_count - end;
        }
    }
    append_words(program, WORDS(DRAW));
}

static void interpret_program(const struct program *program, uint32_t cells[CELL_COUNT],
                              int64_t registers[REGISTER_COUNT])
{
    for (const uint32_t *words = program->words; words < program->words + program->dword_count;) {
        const uint32_t *next = words + pm4k_bits(words[0], 16, 14) + 2;
        if (words[0] == 0xC0016900)
            registers[words[1] - 0x200] = words[2];
        else if (words[0] == 0xC0039F00)
            registers[words[3] - 0x200] = cells[(words[1] - CELL_ADDRESS) / 4];
        else if (words[0] == 0xC0033700)
            cells[(words[2] - CELL_ADDRESS) / 4] = words[4];
        else if (words[0] == 0xC0032200 && !cells[(words[1] - CELL_ADDRESS) / 4])
            next += words[4];
        words = next;
    }
}

/* A known bit must have its value for every content of the uncaptured cells. */
static bool matches_interpreter(const struct program *program, uint32_t unknown_bits)
{
    uint32_t cells[CELL_COUNT] = {0, 1, 2, unknown_bits & 1, unknown_bits & 2, unknown_bits & 4};
    int64_t registers[REGISTER_COUNT] = {UNSET, UNSET, UNSET};
    bool is_match = true;
    interpret_program(program, cells, registers);
    for (uint32_t i = 0; i < REGISTER_COUNT; i++) {
        const struct pm4k_register_entry *entry =
            pm4k_state_get_last_write(step.state, FIRST_REGISTER + i);
        if (program->cell_count < CELL_COUNT || !entry)
            is_match &= get_value(i) == registers[i];
        else
            is_match &= registers[i] == UNSET
                            ? !entry->known_mask
                            : !((entry->value ^ registers[i]) & entry->known_mask);
    }
    return is_match;
}

Test(replay, random_programs_match_an_interpreter)
{
    for (uint64_t seed = 0; seed < 1500; seed++) {
        struct program program = {.seed = seed,
                                  .cell_count = CELL_COUNT - (seed % 3 ? 0 : UNKNOWN_CELL_COUNT)};
        generate_program(&program);
        submit_ib(0, 1, program.words, program.dword_count);
        map_words(1, CELL_ADDRESS, WORDS(0, 1, 2));
        cr_assert(step_to_draw(), "seed %zu", (size_t)seed);
        for (uint32_t unknown_bits = 0; unknown_bits < 1U << UNKNOWN_CELL_COUNT; unknown_bits++)
            if (!matches_interpreter(&program, unknown_bits))
                cr_assert_fail("seed %zu, unknown cells 0x%x", (size_t)seed, unknown_bits);
        release_fixture();
        create_capture();
    }
}
